/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC and UC responders: checking and carrying out requests (IBA 9.7.4) */
#include "qemu/osdep.h"
#include "../core/stats.h"
#include "connection.h"
#include "../trace.h"

typedef enum Verdict {
    DONE,
    NOT_READY,
    INVALID_REQUEST,
    ACCESS_ERROR,
    RECEIVE_ERROR, /* responder.recv_status says which */
} Verdict;

static Verdict invalid(RoceQp *rq, const RocePacket *packet, const char *rule)
{
    trace_rdma_uet_roce_invalid_request(rq->qp.obj.handle, packet->opcode,
                                        packet->psn, rule);
    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_INVALID_REQUESTS, 1);
    return INVALID_REQUEST;
}

static Verdict access_error(RoceQp *rq)
{
    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_ACCESS_ERRORS, 1);
    return ACCESS_ERROR;
}

/* The rule that @packet breaks whatever memory it names, if any. */
static const char *broken_rule(RoceQp *rq, const RocePacket *packet)
{
    uint32_t traits = packet->traits;
    uint32_t kind = traits & (ROCE_IS_SEND | ROCE_IS_WRITE | ROCE_IS_READ);
    uint32_t access = le32_to_cpu(rq->qp.attr.access);
    uint32_t mtu = roce_path_mtu(rq);

    if (!kind) {
        return "unsupported opcode";
    }
    if (rq->responder.message != (traits & ROCE_IS_FIRST ? 0 : kind)) {
        return "opcode out of order";
    }
    if ((kind == ROCE_IS_WRITE && !(access & RUET_ACCESS_REMOTE_WRITE)) ||
        (kind == ROCE_IS_READ && !(access & RUET_ACCESS_REMOTE_READ))) {
        return "the QP does not allow the operation";
    }
    if (packet->length > (kind == ROCE_IS_READ ? 0 : mtu) ||
        (!(traits & ROCE_IS_LAST) && packet->length != mtu) ||
        (!(traits & ROCE_IS_FIRST) && !packet->length)) {
        return "wrong payload length";
    }
    if (packet->reth.length > RUET_MAX_MESSAGE) {
        return "message too long";
    }
    return NULL;
}

static void complete_message(RoceQp *rq, const RocePacket *packet)
{
    bool write = packet->traits & ROCE_IS_WRITE;
    bool imm = packet->traits & ROCE_HAS_IMM;
    struct ruet_cqe cqe = {
        .opcode = write ? RUET_OP_RECV_WRITE_IMM : RUET_OP_RECV,
        .length = cpu_to_le32(rq->responder.received),
        .flags = cpu_to_le16(imm ? RUET_CQE_IMM : 0),
        .imm = packet->imm,
    };

    if (imm || !write) {
        ruet_recv_complete(&rq->qp, &cqe, packet->solicited);
    }
}

static Verdict execute_send(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;

    if (!ruet_recv_hold(&rq->qp)) {
        return NOT_READY;
    }
    resp->recv_status = ruet_recv_write(&rq->qp, resp->received,
                                        packet->payload, packet->length);
    return resp->recv_status ? RECEIVE_ERROR : DONE;
}

static Verdict execute_write(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    bool first = packet->traits & ROCE_IS_FIRST;
    bool last = packet->traits & ROCE_IS_LAST;
    bool imm = packet->traits & ROCE_HAS_IMM;
    uint32_t left;
    RuetSge piece;

    if (first) {
        resp->target = packet->reth;
    }
    left = resp->target.length - resp->received;
    if (last ? packet->length != left : packet->length >= left) {
        return invalid(rq, packet, "the payloads and the RETH length differ");
    }
    if (imm && !ruet_recv_hold(&rq->qp)) {
        return NOT_READY;
    }

    piece = resp->target;
    piece.addr += resp->received;
    piece.length = packet->length;
    /* The whole range is checked before any of it is written. */
    if ((first && !last &&
         !ruet_key_check(&rq->qp, &resp->target, RUET_ACCESS_REMOTE_WRITE)) ||
        !ruet_key_copy(&rq->qp, &piece, RUET_ACCESS_REMOTE_WRITE,
                       (void *)packet->payload,
                       last ? RUET_TO_GUEST_ORDERED : RUET_TO_GUEST)) {
        resp->recv_status = imm ? RUET_WC_LOC_ACCESS_ERR : RUET_WC_SUCCESS;
        return access_error(rq);
    }
    return DONE;
}

static Verdict execute_read(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;

    if (!ruet_key_check(&rq->qp, &packet->reth, RUET_ACCESS_REMOTE_READ)) {
        return access_error(rq);
    }
    if (!roce_reply_read(rq, &packet->reth, resp->expected_psn)) {
        return invalid(rq, packet, "too many reads in flight");
    }
    resp->expected_psn += roce_packet_count(rq, packet->reth.length);
    resp->msn++;
    return DONE;
}

/* Carries out the packet at expected_psn.  Only DONE moves that on. */
static Verdict execute(RoceQp *rq, const RocePacket *packet)
{
    const char *rule = broken_rule(rq, packet);
    RoceResponder *resp = &rq->responder;
    uint32_t traits = packet->traits;
    Verdict verdict;

    resp->recv_status = RUET_WC_SUCCESS;
    if (rule) {
        return invalid(rq, packet, rule);
    }
    if (traits & ROCE_IS_READ) {
        return execute_read(rq, packet);
    }

    if (traits & ROCE_IS_FIRST) {
        resp->received = 0;
    }
    verdict = traits & ROCE_IS_SEND ? execute_send(rq, packet) :
                                      execute_write(rq, packet);
    if (verdict != DONE) {
        return verdict;
    }

    resp->expected_psn++;
    resp->received += packet->length;
    resp->message = traits & (ROCE_IS_SEND | ROCE_IS_WRITE);
    if (traits & ROCE_IS_LAST) {
        resp->message = 0;
        resp->msn++;
        complete_message(rq, packet);
    }
    return DONE;
}

static void rc_duplicate(RoceQp *rq, const RocePacket *packet, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;

    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_DUPLICATE_REQUESTS, 1);
    if (packet->traits & ROCE_IS_READ) {
        roce_reply_read_again(rq, &packet->reth, psn);
    } else if (!resp->reply) { /* a waiting NAK acknowledges it as well */
        roce_reply(rq, ROCE_ACK_NO_CREDITS, resp->expected_psn - 1);
    }
}

static void rc_in_sequence(RoceQp *rq, const RocePacket *packet, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;

    switch (execute(rq, packet)) {
    case DONE:
        resp->nak_sent = false;
        /* Its response acknowledges a read, and all that came before it. */
        if (packet->traits & ROCE_IS_READ) {
            resp->reply = false;
        } else if (packet->ack_request || resp->reply) {
            roce_reply(rq, ROCE_ACK_NO_CREDITS, psn);
        }
        break;
    case NOT_READY:
        ruet_count(rq->qp.port, &rq->qp, RUET_STAT_RNR_NAKS_SENT, 1);
        resp->nak_sent = true;
        roce_reply(rq, ROCE_RNR_NAK | rq->qp.attr.min_rnr_timer, psn);
        break;
    case INVALID_REQUEST:
        roce_reply_fatal(rq, ROCE_NAK_INVALID_REQUEST, psn);
        break;
    case ACCESS_ERROR:
        roce_reply_fatal(rq, ROCE_NAK_ACCESS, psn);
        break;
    case RECEIVE_ERROR:
        roce_reply_fatal(rq,
                         resp->recv_status == RUET_WC_LOC_LEN_ERR ?
                             ROCE_NAK_INVALID_REQUEST :
                             ROCE_NAK_OPERATION,
                         psn);
        break;
    }
}

void roce_rc_respond(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    uint32_t psn = roce_psn_expand(packet->psn, resp->expected_psn);

    if (resp->failing) {
        ruet_drop(rq->qp.port, &rq->qp, RUET_STAT_RX_DROP_QP_STATE);
    } else if (psn == resp->expected_psn) {
        rc_in_sequence(rq, packet, psn);
    } else if (roce_psn_before(psn, resp->expected_psn)) {
        rc_duplicate(rq, packet, psn);
    } else {
        ruet_drop(rq->qp.port, &rq->qp, RUET_STAT_OUT_OF_SEQUENCE);
        if (!resp->nak_sent) {
            resp->nak_sent = true;
            roce_reply(rq, ROCE_NAK_SEQUENCE, resp->expected_psn);
        }
    }
}

/*
 * UC drops a message that has a gap or a fault, and starts afresh at the next
 * first packet, with the same receive request (IBA 9.8.2.2).
 */
void roce_uc_respond(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    uint32_t psn = roce_psn_expand(packet->psn, resp->expected_psn);
    RuetQp *qp = &rq->qp;
    Verdict verdict;

    if (packet->traits & ROCE_IS_FIRST) {
        resp->expected_psn = psn;
        resp->message = 0;
    } else if (psn != resp->expected_psn || !resp->message) {
        resp->message = 0;
        ruet_drop(qp->port, qp, RUET_STAT_OUT_OF_SEQUENCE);
        return;
    }

    verdict = execute(rq, packet);
    if (verdict != DONE) {
        resp->message = 0;
    }
    if (verdict == NOT_READY) {
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_NO_BUFFER);
    } else if (resp->recv_status == RUET_WC_LOC_LEN_ERR) {
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_SHORT_BUFFER);
        ruet_recv_reject(qp, resp->recv_status);
    } else if (verdict == RECEIVE_ERROR) {
        ruet_qp_fail_recv(qp, resp->recv_status);
    }
}
