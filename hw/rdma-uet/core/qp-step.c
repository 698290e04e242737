/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs as tasks of the scheduler */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "device.h"
#include "frame.h"
#include "qp.h"

/* So many send doorbells with no frame in return are the start of a stream. */
#define STREAM_DOORBELLS 4
/* A request that has so many before it can wait this long. */
#define POSTPONE_BACKLOG 4
#define POSTPONE_NS      (100 * SCALE_US)

void ruet_qp_wake(RuetQp *qp)
{
    ruet_task_wake(qp->obj.core, &qp->task);
}

/*
 * A single request is served in the doorbell's thread, since a hand-off costs
 * more than the work.  A stream of them is left to deferred work.  The driver
 * goes on posting without doorbells meanwhile, and the frames leave in one
 * batch.
 */
bool ruet_qp_send_doorbell(RuetQp *qp)
{
    RuetCore *core = qp->obj.core;

    if (!core->stopped) {
        ruet_send_suppress_doorbells(qp);
    }
    ruet_qp_wake(qp);
    if (core->unanswered_doorbells < STREAM_DOORBELLS) {
        core->unanswered_doorbells++;
        return true;
    }
    core->ops->defer(core->opaque);
    return false;
}

/* The tasks are awake already, and run after any timer. */
static void qp_postponed_too_long(RuetTimer *timer)
{
}

/*
 * Behind many requests in flight, a new one waits for the next ACK, as in
 * Nagle's algorithm.  It then shares a system call with others.
 */
bool ruet_qp_postpone_doorbell(RuetQp *qp)
{
    RuetCore *core = qp->obj.core;
    uint32_t backlog;

    if (core->stopped || !qp->transport->sending ||
        !qp->transport->sending(qp) ||
        !ruet_ring_available(&qp->sq, &backlog) ||
        backlog <= POSTPONE_BACKLOG) {
        return false;
    }
    ruet_qp_wake(qp);
    if (!ruet_timer_pending(&core->postponed_doorbells)) {
        ruet_timer_start(core, &core->postponed_doorbells, POSTPONE_NS,
                         qp_postponed_too_long);
        ruet_timers_program(core);
    }
    return true;
}

static bool qp_is_paused(const RuetQp *qp)
{
    return ruet_port_paused(qp->port, qp->transport->connected ?
                                          ruet_path_priority(&qp->path) :
                                          qp->last_priority);
}

/*
 * Where a datagram or raw QP sends next is not known until it has built the
 * frame.  So it waits for the destination and priority of its last one.
 */
static bool qp_waits_for_wire(RuetQp *qp)
{
    if (qp->port->blocked ||
        (unlikely(qp->port->egress.paused) && qp_is_paused(qp))) {
        ruet_task_park(qp->port, &qp->task);
        return true;
    }
    if (unlikely(qp->port->link.rate) &&
        ruet_egress_hold(qp->port, &qp->task)) {
        return true;
    }
    if (qp->transport->connected) {
        return ruet_backpressure_hold(qp->port, &qp->task, qp->path.remote.mac,
                                      false);
    }
    return qp->has_sent &&
           ruet_backpressure_hold(qp->port, &qp->task, qp->last_dmac, true);
}

bool ruet_qp_step(RuetTask *task)
{
    RuetQp *qp = container_of(task, RuetQp, task);
    const RuetTransport *transport = qp->transport;
    bool worked;

    if (qp->state == RUET_QPS_ERR) {
        if (transport->halt) {
            transport->halt(qp);
        }
        if (transport->flush) {
            return transport->flush(qp);
        }
        return ruet_recv_flush(qp) || ruet_send_flush(qp);
    }
    if (qp->stale_sends) {
        qp->stale_sends--;
        return ruet_send_flush(qp);
    }
    if (qp->state == RUET_QPS_SQE) {
        return ruet_send_flush(qp);
    }
    if (!ruet_qp_can_receive(qp) || !transport->step) {
        return false;
    }
    if (qp->notify_drained && !ruet_qp_draining(qp)) {
        qp->notify_drained = false;
        ruet_event_async(&qp->obj, RUET_EVENT_SQ_DRAINED);
    }
    if (qp_waits_for_wire(qp)) {
        return false;
    }
    worked = transport->step(qp);
    ruet_port_transmit(qp->port, qp);
    return worked;
}
