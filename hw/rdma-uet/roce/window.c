/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The send window that a port's RC QPs to one MAC share.
 *
 * QPs whose far ends have gone never give their part of the window back.  So
 * when the window stalls, what is in flight is written off, and each QP has to
 * show that it is answered: it sends one packet outside the window, a probe,
 * and takes no room again until it has had a response.
 */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma-uet/core/frame.h"
#include "roce.h"
#include "window.h"
#include "hw/rdma-uet/trace.h"

/* Any socket holds this many, so loss below it has another cause. */
#define MIN_SIZE 8
/*
 * How long the packets of dead connections may hold up the others.  Where a
 * false alarm can overflow the peer's socket, it has to be rarer.
 */
#define LOSSLESS_STALL_NS (20 * SCALE_MS)
#define LOSSY_STALL_NS    (50 * SCALE_MS)
/* Probing goes on for this long after the last sign of a dead connection. */
#define PROBING_NS NANOSECONDS_PER_SECOND
/* Each interval, a window's worth of probes go, or this part of all. */
#define PACE_NS      SCALE_MS
#define PACE_DIVISOR 8

void roce_window_join(RoceShare *share, RuetQp *qp)
{
    const uint8_t *mac = qp->path.remote.mac;
    uint64_t key = ruet_mac_value(mac);
    RoceWindow *window;

    roce_window_quit(share);
    window = g_hash_table_lookup(roce_windows(qp->port), &key);
    if (!window) {
        window = g_new0(RoceWindow, 1);
        window->key = key;
        memcpy(window->mac, mac, ETH_ALEN);
        window->port = qp->port;
        window->size = window->limit = ruet_peer_window(qp->port, mac);
        QTAILQ_INIT(&window->waiters);
        QTAILQ_INIT(&window->probers);
        g_hash_table_insert(roce_windows(qp->port), &window->key, window);
    }
    window->users++;
    *share = (RoceShare){
        .window = window,
        .qp = qp,
        .answered_epoch = window->epoch - 1,
    };
}

void roce_window_quit(RoceShare *share)
{
    RoceWindow *window = share->window;

    if (!window) {
        return;
    }
    roce_window_leave(share);
    roce_window_trim(share, 0);
    share->window = NULL;
    if (!--window->users) {
        ruet_timer_stop(window->port->core, &window->pace);
        g_hash_table_remove(roce_windows(window->port), &window->key);
        g_free(window);
    }
}

uint32_t roce_window_limit(RoceWindow *window)
{
    uint32_t limit = ruet_peer_window(window->port, window->mac);

    /* The wire has become lossless or ceased to be, so start afresh. */
    if (window->size > limit || window->limit != limit) {
        window->size = limit;
    }
    window->limit = limit;
    return limit;
}

static void window_wake_first(RoceWindow *window)
{
    if (!QTAILQ_EMPTY(&window->waiters)) {
        ruet_qp_wake(QTAILQ_FIRST(&window->waiters)->qp);
    }
}

void roce_window_leave(RoceShare *share)
{
    RoceWindow *window = share->window;

    if (share->wait == ROCE_WAIT_PROBE) {
        QTAILQ_REMOVE(&window->probers, share, waiting);
        window->prober_count--;
    } else if (share->wait == ROCE_WAIT_ROOM) {
        bool first = QTAILQ_FIRST(&window->waiters) == share;

        QTAILQ_REMOVE(&window->waiters, share, waiting);
        if (first) {
            ruet_timer_stop(window->port->core, &window->stall);
            window_wake_first(window);
        }
    }
    share->wait = ROCE_WAIT_NONE;
}

static void window_release_probes(RuetTimer *timer)
{
    RoceWindow *window = container_of(timer, RoceWindow, pace);
    uint32_t quota = MAX(window->size, window->prober_count / PACE_DIVISOR);

    for (; quota && window->prober_count; quota--) {
        RoceShare *share = QTAILQ_FIRST(&window->probers);

        roce_window_leave(share);
        share->may_probe = true;
        ruet_qp_wake(share->qp);
    }
    if (window->prober_count) {
        ruet_timer_start(window->port->core, timer, PACE_NS,
                         window_release_probes);
    }
}

static void window_start_probing(RoceWindow *window)
{
    window->probe_until = ruet_now(window->port->core) + PROBING_NS;
}

/* Nothing has come back for a while, though QPs wait for room. */
static void window_stalled(RuetTimer *timer)
{
    RoceWindow *window = container_of(timer, RoceWindow, stall);

    trace_rdma_uet_roce_window_stall(window->used);
    window->epoch++;
    window->used = 0;
    window_start_probing(window);
    /* A QP that leaves the queue wakes the next one. */
    window_wake_first(window);
    while (!QTAILQ_EMPTY(&window->waiters)) {
        roce_window_leave(QTAILQ_FIRST(&window->waiters));
    }
}

static bool window_must_probe(const RoceShare *share)
{
    const RoceWindow *window = share->window;

    return window->probe_until && share->answered_epoch != window->epoch &&
           ruet_now(window->port->core) < window->probe_until;
}

static bool window_take_probe(RoceShare *share, uint32_t in_flight)
{
    RoceWindow *window = share->window;

    /* A packet in flight is the probe.  Its ACK or timeout wakes the QP. */
    if (in_flight || share->may_probe) {
        roce_window_leave(share);
        share->may_probe = false;
        return !in_flight;
    }
    if (share->wait == ROCE_WAIT_NONE) {
        share->wait = ROCE_WAIT_PROBE;
        QTAILQ_INSERT_TAIL(&window->probers, share, waiting);
        window->prober_count++;
    }
    if (!ruet_timer_pending(&window->pace)) {
        ruet_timer_start(window->port->core, &window->pace, PACE_NS,
                         window_release_probes);
    }
    return false;
}

static void window_wait_for_room(RoceShare *share)
{
    RoceWindow *window = share->window;

    if (share->wait != ROCE_WAIT_ROOM) {
        roce_window_leave(share);
        share->wait = ROCE_WAIT_ROOM;
        QTAILQ_INSERT_TAIL(&window->waiters, share, waiting);
    }
    if (!ruet_timer_pending(&window->stall)) {
        bool lossless = ruet_peer_is_lossless(window->port, window->mac);

        ruet_timer_start(window->port->core, &window->stall,
                         lossless ? LOSSLESS_STALL_NS : LOSSY_STALL_NS,
                         window_stalled);
    }
}

static void window_catch_up(RoceShare *share)
{
    if (share->epoch != share->window->epoch) {
        share->epoch = share->window->epoch;
        share->packets = 0;
    }
}

/* A burst that is larger than the window may go alone. */
static bool window_fits(RoceWindow *window, uint32_t used, uint32_t packets)
{
    return !used || used + packets <= window->size;
}

uint32_t roce_window_take(RoceShare *share, uint32_t in_flight,
                          uint32_t packets)
{
    RoceWindow *window = share->window;
    RoceShare *first = QTAILQ_FIRST(&window->waiters);

    if (window_must_probe(share)) {
        return window_take_probe(share, in_flight);
    }
    /* Its own ACK or timeout wakes a QP that has a whole window out. */
    if (!window_fits(window, in_flight, packets)) {
        roce_window_leave(share);
        return 0;
    }
    if ((first && first != share) ||
        !window_fits(window, window->used, packets)) {
        window_wait_for_room(share);
        return 0;
    }

    roce_window_leave(share);
    window_catch_up(share);
    share->packets += packets;
    window->used += packets;
    return packets;
}

void roce_window_trim(RoceShare *share, uint32_t packets)
{
    window_catch_up(share);
    if (share->packets > packets) {
        share->window->used -= share->packets - packets;
        share->packets = packets;
        window_wake_first(share->window);
    }
}

void roce_window_answered(RoceShare *share, uint32_t packets)
{
    RoceWindow *window = share->window;

    share->answered_epoch = window->epoch;
    window->growth += packets;
    if (window->growth >= window->size) {
        uint32_t limit = roce_window_limit(window);

        window->growth = 0;
        window->size = MIN(window->size + 1, limit);
    }
}

void roce_window_lost(RoceShare *share)
{
    RoceWindow *window = share->window;

    if (window->size > MIN_SIZE) {
        window->size = MAX(window->size / 2, MIN_SIZE);
    }
    window->growth = 0;
}

/* Shrinks the window only if this QP had been getting answers. */
void roce_window_timed_out(RoceShare *share)
{
    RoceWindow *window = share->window;

    if (window->probe_until && share->answered_epoch != window->epoch) {
        window_start_probing(window);
    } else if (!ruet_peer_is_lossless(window->port, window->mac)) {
        roce_window_lost(share);
    }
}
