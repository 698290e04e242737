/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Congestion notification packets (IBA A17.9.3), in answer to ECN marks */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/core/stream.h"
#include "connection.h"

/* As ConnectX's cnp_dscp and cnp_802p_prio */
#define CNP_DSCP     48
#define CNP_PRIORITY 6
#define CNP_RESERVED 16

static RoceNotifier *cnp_notifier(const RoceQp *rq)
{
    return &roce_card(rq->qp.obj.core)->notifiers[rq->qp.port->number - 1];
}

static void cnp_send(RoceQp *rq)
{
    RuetQp *qp = &rq->qp;
    RuetPath path = qp->path;
    RocePacket packet = {
        .opcode = ROCE_CNP,
        .dest_qpn = qp->attr.dest_qpn,
        .length = CNP_RESERVED,
    };
    uint8_t *payload;

    path.traffic_class = CNP_DSCP << RUET_DSCP_SHIFT;
    path.priority = CNP_PRIORITY;
    payload = roce_packet_begin(qp, &path, &packet);
    memset(payload, 0, packet.length);
    roce_packet_finish(qp, &path, &packet, payload);
    ruet_count(qp->port, qp, RUET_STAT_NP_CNP_SENT, 1);
    ruet_port_transmit(qp->port, qp);
}

static bool cnp_step(RuetTask *task)
{
    RoceNotifier *notifier = container_of(task, RoceNotifier, task);
    RoceQp *rq = QTAILQ_FIRST(&notifier->qps);
    RuetPort *port = notifier->port;

    if (!rq) {
        return false;
    }
    if (port->blocked || ruet_port_paused(port, CNP_PRIORITY)) {
        ruet_task_park(port, task);
        return false;
    }
    roce_cnp_halt(rq);
    if (ruet_qp_can_receive(&rq->qp)) {
        cnp_send(rq);
    }
    return true;
}

void roce_notifier_init(RoceNotifier *notifier, RuetPort *port)
{
    notifier->task.step = cnp_step;
    notifier->port = port;
    QTAILQ_INIT(&notifier->qps);
}

static void cnp_owe(RoceQp *rq)
{
    rq->cnp.notifier = cnp_notifier(rq);
    QTAILQ_INSERT_TAIL(&rq->cnp.notifier->qps, rq, cnp.owed);
    ruet_task_wake(rq->qp.obj.core, &rq->cnp.notifier->task);
}

void roce_cnp_marked(RoceQp *rq)
{
    int64_t now = ruet_now(rq->qp.obj.core);

    if (!rq->cnp.notifier && now >= rq->cnp.quiet_until) {
        rq->cnp.quiet_until = now + rq->qp.port->link.dcqcn.cnp_interval;
        cnp_owe(rq);
    }
}

void roce_cnp_halt(RoceQp *rq)
{
    if (rq->cnp.notifier) {
        QTAILQ_REMOVE(&rq->cnp.notifier->qps, rq, cnp.owed);
        rq->cnp.notifier = NULL;
    }
}

void roce_cnp_visit(RuetStream *s, RoceQp *rq)
{
    bool owed = rq->cnp.notifier;

    ruet_visit_future(s, &rq->cnp.quiet_until);
    if (VISIT_BOOL(s, owed) && ruet_stream_restoring(s)) {
        cnp_owe(rq);
    }
}
