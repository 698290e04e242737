/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC, XRC and UC QPs, as transports */
#include "qemu/osdep.h"
#include "connection.h"

void roce_connection_receive(RoceQp *rq, const RocePacket *packet)
{
    if (packet->traits & ROCE_IS_RESPONSE) {
        roce_completer_receive(rq, packet);
        return;
    }

    if (rq->qp.state == RUET_QPS_RTR && !rq->responder.established) {
        rq->responder.established = true;
        ruet_event_async(&rq->qp.obj, RUET_EVENT_QP_ESTABLISHED);
    }
    if (roce_service(packet->opcode) == ROCE_UC) {
        roce_uc_respond(rq, packet);
    } else {
        roce_rc_respond(rq, packet);
    }
}

/* Replies go first: they open the peer's window, which in turn bounds them. */
static bool rc_send(RoceQp *rq)
{
    return roce_reply_step(rq) || roce_tail_probe_step(rq) ||
           roce_rc_request_step(rq);
}

/* A step of a QP that DCQCN has slowed.  An ACK need not wait for its rate. */
static bool connection_limited_step(RoceQp *rq, bool (*send)(RoceQp *rq))
{
    RuetCore *core = rq->qp.obj.core;
    bool worked;

    if (roce_dcqcn_holds(rq)) {
        roce_window_leave(&rq->requester.share);
        return !rq->responder.pending && roce_reply_step(rq);
    }
    worked = send(rq);
    if (rq->dcqcn.rate && core->tx_length) {
        roce_dcqcn_sent(rq, core->tx_length);
    }
    return worked;
}

static bool rc_step(RuetQp *qp)
{
    RoceQp *rq = roce_qp(qp);

    return rq->dcqcn.rate ? connection_limited_step(rq, rc_send) : rc_send(rq);
}

static bool uc_step(RuetQp *qp)
{
    RoceQp *rq = roce_qp(qp);

    return rq->dcqcn.rate ? connection_limited_step(rq, roce_uc_request_step) :
                            roce_uc_request_step(rq);
}

static bool rc_sending(RuetQp *qp)
{
    return qp->sq.index != roce_qp(qp)->requester.fetched;
}

static bool uc_sending(RuetQp *qp)
{
    RoceRequester *req = &roce_qp(qp)->requester;

    return req->next_psn != req->unacked_psn;
}

static void connection_modified(RuetQp *qp, uint32_t mask)
{
    RoceRequester *req = &roce_qp(qp)->requester;

    /* rdma_cm takes the peer's MTU.  Short packets get through all the same. */
    if (mask & RUET_QP_PATH_MTU &&
        roce_mtu_bytes(qp->attr.path_mtu) > roce_port_mtu(qp->port)) {
        ruet_guest_error(qp->obj.core,
                         "QP 0x%x: path MTU %u: the port carries %u",
                         qp->obj.number, roce_mtu_bytes(qp->attr.path_mtu),
                         roce_port_mtu(qp->port));
    }
    if (mask & RUET_QP_RQ_PSN) {
        roce_qp(qp)->responder.expected_psn = qp->attr.rq_psn;
    }
    if (mask & RUET_QP_SQ_PSN) {
        req->next_psn = qp->attr.sq_psn;
        req->unacked_psn = req->high_psn = req->fetch_psn = req->next_psn;
    }
}

static RuetStatus rc_reserve(RuetQp *qp, const RuetQpAttr *attr)
{
    if (!roce_answers_reserve(roce_qp(qp), attr->max_peer_reads)) {
        return RUET_ERR_NO_RESOURCES;
    }
    return RUET_OK;
}

static void rc_modified(RuetQp *qp, uint32_t mask)
{
    RoceShare *share = &roce_qp(qp)->requester.share;

    connection_modified(qp, mask);
    if (mask & RUET_QP_SQ_PSN || (mask & RUET_QP_ADDRESS && share->window)) {
        roce_window_join(share, qp);
    }
}

static void connection_query(RuetQp *qp, RuetQpAttr *attr)
{
    RoceQp *rq = roce_qp(qp);

    attr->sq_psn = extract32(rq->requester.high_psn, 0, ROCE_PSN_BITS);
    attr->rq_psn = extract32(rq->responder.expected_psn, 0, ROCE_PSN_BITS);
}

static void connection_halt(RuetQp *qp)
{
    roce_dcqcn_halt(roce_qp(qp));
    roce_cnp_halt(roce_qp(qp));
}

static void rc_halt(RuetQp *qp)
{
    RoceRequester *req = &roce_qp(qp)->requester;

    connection_halt(qp);
    ruet_timer_stop(qp->obj.core, &req->timer);
    roce_tail_probe_stop(roce_qp(qp));
    roce_window_quit(&req->share);
}

static void connection_reset(RuetQp *qp)
{
    RoceQp *rq = roce_qp(qp);

    roce_answers_free(rq);
    memset(&rq->requester, 0, sizeof(rq->requester));
    memset(&rq->responder, 0, sizeof(rq->responder));
}

#define UC_OPCODES                                                    \
    (BIT(RUET_OP_SEND) | BIT(RUET_OP_SEND_IMM) | BIT(RUET_OP_WRITE) | \
     BIT(RUET_OP_WRITE_IMM) | RUET_OPS_LOCAL)
#define RC_OPCODES \
    (UC_OPCODES | ROCE_OPS_ANSWERED | BIT(RUET_OP_SEND_INVALIDATE))

#define PATH \
    (RUET_QP_ADDRESS | RUET_QP_PATH_MTU | RUET_QP_DEST_QPN | RUET_QP_RQ_PSN)
/* What a reliable QP is told about each of its two roles. */
#define REQUESTER                                                \
    (RUET_QP_TIMEOUT | RUET_QP_RETRY_COUNT | RUET_QP_RNR_RETRY | \
     RUET_QP_MAX_READS)
#define RESPONDER (RUET_QP_MAX_PEER_READS | RUET_QP_MIN_RNR_TIMER)

#define CONNECTION(requester, responder)                                     \
    .qp_size = sizeof(RoceQp), .rules.init = RUET_QP_PORT | RUET_QP_ACCESS,  \
    .rules.rtr = PATH | (responder), .rules.rtr_optional = RUET_QP_ACCESS,   \
    .rules.rts = RUET_QP_SQ_PSN | (requester),                               \
    .rules.rts_optional =                                                    \
        RUET_QP_ACCESS | ((responder) & RUET_QP_MIN_RNR_TIMER),              \
    .rules.sqd = RUET_QP_ACCESS | RUET_QP_ADDRESS | (requester) |            \
                 (responder) | ((requester) ? RUET_QP_PORT : 0),             \
    .connected = true, .query = connection_query, .reset = connection_reset, \
    .visit = roce_connection_visit, .describe = roce_connection_describe,    \
    .waits_for = roce_connection_waits_for

#define RELIABLE(requester, responder)                                         \
    CONNECTION(requester, responder), .opcodes = RC_OPCODES,                   \
        .send_error_state = RUET_QPS_ERR, .step = rc_step,                     \
        .reserve = rc_reserve, .modified = rc_modified, .sending = rc_sending, \
        .halt = rc_halt

const RuetTransport roce_rc_transport = {
    .name = "RC",
    .type = RUET_QPT_RC,
    RELIABLE(REQUESTER, RESPONDER),
};

const RuetTransport roce_xrc_send_transport = {
    .name = "XRC send",
    .type = RUET_QPT_XRC_SEND,
    RELIABLE(REQUESTER, 0),
};

const RuetTransport roce_xrc_recv_transport = {
    .name = "XRC receive",
    .type = RUET_QPT_XRC_RECV,
    .root_only = true,
    RELIABLE(RUET_QP_TIMEOUT, RESPONDER),
};

const RuetTransport roce_uc_transport = {
    .name = "UC",
    .type = RUET_QPT_UC,
    CONNECTION(0, 0),
    .opcodes = UC_OPCODES,
    .send_error_state = RUET_QPS_SQE,
    .step = uc_step,
    .modified = connection_modified,
    .sending = uc_sending,
    .halt = connection_halt,
};
