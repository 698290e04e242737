/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sharing the card between QPs.
 *
 * Only the scheduler sends frames, and only between steps.  So a frame that
 * loops back never finds its QP in the middle of something, and an answer to
 * it waits its turn and does not recurse.
 */
#include "qemu/osdep.h"
#include "device.h"
#include "qp.h"

/* Steps for one entry to the core, and for one QP before the next has a turn */
#define BUDGET 256
#define TURN   16
/* So many send doorbells with no frame in return are the start of a stream. */
#define STREAM_DOORBELLS 4

void ruet_qp_unschedule(RuetQp *qp)
{
    if (qp->list) {
        QTAILQ_REMOVE(qp->list, qp, link);
        qp->list = NULL;
    }
    if (qp->wait_queue) {
        ruet_backpressure_leave(qp);
    }
}

static void move_to(RuetQp *qp, RuetQpList *list)
{
    if (qp->list != list) {
        ruet_qp_unschedule(qp);
        QTAILQ_INSERT_TAIL(list, qp, link);
        qp->list = list;
    }
}

void ruet_qp_wake(RuetQp *qp)
{
    move_to(qp, &qp->obj.core->runnable);
}

void ruet_qp_park(RuetQp *qp)
{
    move_to(qp, &qp->port->parked);
}

/*
 * A lone request is served in the doorbell's thread, since a hand-off costs
 * more than the work.  A stream is not: the driver goes on posting, with no
 * more doorbells, and what gathers meanwhile leaves in one batch.
 */
bool ruet_qp_send_doorbell(RuetQp *qp)
{
    RuetCore *core = qp->obj.core;

    if (!core->stopped) {
        ruet_send_hush(qp);
    }
    ruet_qp_wake(qp);
    if (core->unanswered_doorbells < STREAM_DOORBELLS) {
        core->unanswered_doorbells++;
        return true;
    }
    core->ops->defer(core->opaque);
    return false;
}

static bool step(RuetQp *qp)
{
    const RuetTransport *transport = qp->transport;
    RuetCore *core = qp->obj.core;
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
    if (qp->port->blocked) {
        ruet_qp_park(qp);
        return false;
    }
    if (ruet_backpressure_hold(qp)) {
        return false;
    }

    core->tx_length = 0;
    worked = transport->step(qp);
    if (core->tx_length) {
        ruet_port_transmit(qp, core->tx_frame, core->tx_length);
    }
    return worked;
}

/* Returns the number of steps taken. */
static int take_turn(RuetQp *qp)
{
    ruet_qp_unschedule(qp);
    for (int steps = 1; steps <= TURN; steps++) {
        if (!step(qp)) {
            return steps;
        }
    }
    ruet_qp_wake(qp);
    return TURN;
}

/* A QP that has waited for the wire goes before the next turn is over. */
static RuetQp *scheduler_next(RuetCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_backpressure_release(&core->ports[i]);
    }
    return QTAILQ_FIRST(&core->runnable);
}

void ruet_work(RuetCore *core)
{
    int budget = BUDGET;
    RuetQp *qp;

    if (core->stopped) {
        return;
    }
    while (ruet_running(core) && (qp = scheduler_next(core))) {
        if (budget <= 0) {
            core->ops->defer(core->opaque);
            break;
        }
        budget -= take_turn(qp);
    }
    if (ruet_running(core)) {
        ruet_events_deliver(core);
        ruet_timers_program(core);
    }
    if (core->config.rest_vcpus) {
        core->ops->rouse(core->opaque);
    }
}

void ruet_core_end_batch(RuetCore *core)
{
    ruet_work(core);
}

void ruet_core_set_stopped(RuetCore *core, bool stopped)
{
    core->stopped = stopped;
}

void ruet_core_run(RuetCore *core)
{
    core->unanswered_doorbells = 0;
    if (ruet_faults_watch(core, RUET_ON_SETTING)) {
        ruet_faults_strike(core);
    }
    ruet_timers_expire(core);
    ruet_commands_run(core);
    ruet_work(core);
}

void ruet_core_resume(RuetCore *core, unsigned number)
{
    RuetPort *port = &core->ports[number - 1];

    port->blocked = false;
    ruet_backpressure_resume(port);
    while (!QTAILQ_EMPTY(&port->parked)) {
        ruet_qp_wake(QTAILQ_FIRST(&port->parked));
    }
    ruet_work(core);
}
