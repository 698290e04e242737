/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The send window that a port's RC QPs share */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "../core/device.h"
#include "../core/qp.h"
#include "window.h"
#include "../trace.h"

/* Any socket holds this many, so loss below it has another cause. */
#define MIN_SIZE 8
/* How long the packets of a dead connection may hold up the others. */
#define STALL_NS (50 * SCALE_MS)

void roce_window_reset(RoceWindow *window, RuetCore *core)
{
    ruet_timer_stop(core, &window->stall);
    *window = (RoceWindow){ .core = core, .size = core->config.send_window };
    QTAILQ_INIT(&window->waiters);
}

static void wake_first(RoceWindow *window)
{
    if (!QTAILQ_EMPTY(&window->waiters)) {
        ruet_qp_wake(QTAILQ_FIRST(&window->waiters)->qp);
    }
}

/* Nothing has come back, so what is out is in no socket that is being read. */
static void stalled(RuetTimer *timer)
{
    RoceWindow *window = container_of(timer, RoceWindow, stall);

    trace_rdma_uet_roce_window_stall(window->used);
    window->epoch++;
    window->used = 0;
    wake_first(window);
}

static void catch_up(RoceWindow *window, RoceShare *share)
{
    if (share->epoch != window->epoch) {
        share->epoch = window->epoch;
        share->packets = 0;
    }
}

/* A burst that is larger than the window may go alone. */
static bool fits(RoceWindow *window, uint32_t used, uint32_t packets)
{
    return !used || used + packets <= window->size;
}

void roce_window_leave(RoceWindow *window, RoceShare *share)
{
    bool first;

    if (!QTAILQ_IN_USE(share, waiting)) {
        return;
    }
    first = QTAILQ_FIRST(&window->waiters) == share;
    QTAILQ_REMOVE(&window->waiters, share, waiting);
    if (first) {
        ruet_timer_stop(window->core, &window->stall);
        wake_first(window);
    }
}

bool roce_window_take(RoceWindow *window, RoceShare *share, uint32_t in_flight,
                      uint32_t packets)
{
    RoceShare *first = QTAILQ_FIRST(&window->waiters);

    /* Its own ACK or timeout wakes a QP that has a whole window out. */
    if (!fits(window, in_flight, packets)) {
        roce_window_leave(window, share);
        return false;
    }
    if ((first && first != share) || !fits(window, window->used, packets)) {
        if (!QTAILQ_IN_USE(share, waiting)) {
            QTAILQ_INSERT_TAIL(&window->waiters, share, waiting);
        }
        if (!ruet_timer_pending(&window->stall)) {
            ruet_timer_start(window->core, &window->stall, STALL_NS, stalled);
        }
        return false;
    }

    roce_window_leave(window, share);
    catch_up(window, share);
    share->packets += packets;
    window->used += packets;
    return true;
}

void roce_window_trim(RoceWindow *window, RoceShare *share, uint32_t packets)
{
    catch_up(window, share);
    if (share->packets > packets) {
        window->used -= share->packets - packets;
        share->packets = packets;
        wake_first(window);
    }
}

void roce_window_acknowledged(RoceWindow *window, uint32_t packets)
{
    window->growth += packets;
    if (window->growth >= window->size) {
        window->growth = 0;
        window->size = MIN(window->size + 1, window->core->config.send_window);
    }
}

void roce_window_lost(RoceWindow *window)
{
    if (window->size > MIN_SIZE) {
        window->size = MAX(window->size / 2, MIN_SIZE);
    }
    window->growth = 0;
}
