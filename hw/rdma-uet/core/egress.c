/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What holds a port's frames back on purpose: its rate, and pauses.
 *
 * No frame is queued here.  A task that may not send waits before it builds
 * its next one, as it does for a full wire.
 */
#include "qemu/osdep.h"
#include "device.h"

/*
 * On a real host timers fire late and a step takes time, which would lower the
 * rate.  So a pacer whose timer was late makes up for lost time with a burst.
 * That is at most this time, this part of the buffer that it will meet, and the
 * depth that draws marks.
 */
#define MAX_CREDIT_NS  (4 * SCALE_MS)
#define BUFFER_DIVISOR 8

bool ruet_pacer_holds(RuetPort *port, RuetPacer *pacer,
                      void (*expire)(RuetTimer *timer))
{
    int64_t wait = pacer->next_at - ruet_now(port->core);

    if (wait > 0 && !ruet_timer_pending(&pacer->timer)) {
        ruet_timer_start(port->core, &pacer->timer, wait, expire);
    }
    return wait > 0;
}

void ruet_pacer_expired(RuetPort *port, RuetPacer *pacer)
{
    bool late = ruet_now(port->core) > pacer->timer.deadline;
    const RuetLinkSettings *link = &port->link;
    uint64_t bytes = link->buffer / BUFFER_DIVISOR;
    int64_t burst = ruet_wire_time(
        link->ecn ? MIN(bytes, link->ecn_min) : bytes, ruet_link_speed(link));

    pacer->credit = late ? MIN(burst, MAX_CREDIT_NS) : 0;
}

void ruet_pacer_charge(RuetPort *port, RuetPacer *pacer, size_t length,
                       uint64_t rate)
{
    pacer->next_at = MAX(pacer->next_at, ruet_now(port->core) - pacer->credit) +
                     ruet_wire_time(length + RUET_WIRE_OVERHEAD, rate);
}

void ruet_egress_init(RuetPort *port)
{
    port->egress.port = port;
    QTAILQ_INIT(&port->egress.waiting);
}

void ruet_egress_reset(RuetPort *port)
{
    ruet_timer_stop(port->core, &port->egress.pacer.timer);
    port->egress.pacer = (RuetPacer){ 0 };
    port->egress.turn = NULL;
    port->egress.paused = 0;
}

/* The scheduler runs next, and releases a task. */
static void egress_link_free(RuetTimer *timer)
{
    RuetEgress *egress = container_of(timer, RuetEgress, pacer.timer);

    ruet_pacer_expired(egress->port, &egress->pacer);
}

bool ruet_egress_hold(RuetPort *port, RuetTask *task)
{
    RuetEgress *egress = &port->egress;

    if (!ruet_pacer_holds(port, &egress->pacer, egress_link_free) &&
        (egress->turn == task || QTAILQ_EMPTY(&egress->waiting))) {
        return false;
    }
    ruet_task_unschedule(task);
    QTAILQ_INSERT_TAIL(&egress->waiting, task, link);
    task->list = &egress->waiting;
    task->keeps_place = true;
    return true;
}

void ruet_egress_charge(RuetPort *port, size_t length)
{
    ruet_pacer_charge(port, &port->egress.pacer, length, port->link.rate);
    port->egress.turn = NULL;
}

void ruet_egress_release(RuetPort *port)
{
    RuetEgress *egress = &port->egress;
    RuetTask *task = QTAILQ_FIRST(&egress->waiting);

    if (task && !egress->releasing &&
        !ruet_pacer_holds(port, &egress->pacer, egress_link_free)) {
        egress->turn = task;
        ruet_task_unschedule(task);
        ruet_task_wake(port->core, task);
        task->released_by = egress;
        egress->releasing = true;
    }
}

void ruet_egress_set_paused(RuetPort *port, uint8_t priorities)
{
    bool resumed = port->egress.paused & ~priorities;

    port->egress.paused = priorities;
    if (resumed) {
        ruet_port_wake_tasks(port);
    }
}
