/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC and UC responders: checking and carrying out requests (IBA 9.7.4) */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/mw.h"
#include "hw/rdma-uet/core/stats.h"
#include "connection.h"
#include "hw/rdma-uet/trace.h"

typedef enum Verdict {
    DONE,
    NOT_READY,
    INVALID_REQUEST,
    ACCESS_ERROR,
    RECEIVE_ERROR, /* responder.recv_status says which */
} Verdict;

static Verdict responder_invalid(RoceQp *rq, const RocePacket *packet,
                                 const char *rule)
{
    trace_rdma_uet_roce_invalid_request(rq->qp.obj.number, packet->opcode,
                                        packet->psn, rule);
    ruet_guest_error(
        rq->qp.obj.core,
        "QP 0x%x: the peer's opcode 0x%02x, PSN 0x%06x, %u bytes: %s",
        rq->qp.obj.number, packet->opcode, packet->psn, packet->length, rule);
    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_INVALID_REQUESTS, 1);
    return INVALID_REQUEST;
}

static Verdict responder_access_error(RoceQp *rq)
{
    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_ACCESS_ERRORS, 1);
    return ACCESS_ERROR;
}

/* The right that the QP must grant.  A flush's are checked with its key. */
static uint32_t responder_right_needed(const RocePacket *packet)
{
    if (packet->traits & ROCE_IS_WRITE ||
        roce_operation(packet->opcode) == ROCE_ATOMIC_WRITE) {
        return RUET_ACCESS_REMOTE_WRITE;
    }
    if (packet->traits & ROCE_HAS_ATOMIC_ETH) {
        return RUET_ACCESS_REMOTE_ATOMIC;
    }
    return packet->traits & ROCE_IS_READ ? RUET_ACCESS_REMOTE_READ : 0;
}

static const char *responder_broken_answered_rule(RoceQp *rq,
                                                  const RocePacket *packet)
{
    bool write = roce_operation(packet->opcode) == ROCE_ATOMIC_WRITE;
    uint8_t placements = RUET_FLUSH_GLOBAL | RUET_FLUSH_PERSISTENT;

    if (packet->length != (write ? sizeof(uint64_t) : 0)) {
        return "wrong payload length";
    }
    if ((write || packet->traits & ROCE_HAS_ATOMIC_ETH) &&
        (packet->reth.length != sizeof(uint64_t) ||
         packet->reth.addr % sizeof(uint64_t))) {
        return "an atomic needs 8 aligned bytes";
    }
    if (packet->traits & ROCE_HAS_FETH &&
        (!packet->placement || packet->placement & ~placements ||
         packet->level > RUET_FLUSH_REGION)) {
        return "unknown flush placement or level";
    }
    return roce_answer_room(rq) ? NULL : "too many reads in flight";
}

/* The rule that @packet breaks whatever memory it names, if any. */
static const char *responder_broken_rule(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    uint32_t traits = packet->traits;
    uint32_t kind = traits & (ROCE_IS_SEND | ROCE_IS_WRITE);
    uint32_t mtu = roce_path_mtu(rq);

    if (!kind && !(traits & ROCE_IS_ANSWERED)) {
        return "unsupported opcode";
    }
    if (resp->message != (traits & ROCE_IS_FIRST ? 0 : kind)) {
        return "opcode out of order";
    }
    if (traits & ROCE_HAS_XRCETH &&
        (!ruet_qp_srq(&rq->qp) ||
         (resp->message && packet->srq != resp->message_srq))) {
        return "no such SRQ in the XRC domain";
    }
    if (responder_right_needed(packet) & ~rq->qp.attr.access) {
        return "the QP does not allow the operation";
    }
    if (packet->reth.length > RUET_MAX_MESSAGE) {
        return "message too long";
    }
    if (!kind) {
        return responder_broken_answered_rule(rq, packet);
    }
    if (packet->length > mtu ||
        (!(traits & ROCE_IS_LAST) && packet->length != mtu) ||
        (!(traits & ROCE_IS_FIRST) && !packet->length)) {
        return "wrong payload length";
    }
    return NULL;
}

static void responder_complete_message(RoceQp *rq, const RocePacket *packet)
{
    bool write = packet->traits & ROCE_IS_WRITE;
    bool imm = packet->traits & ROCE_HAS_IMM;
    RuetCompletion cqe = {
        .opcode = write ? RUET_OP_RECV_WRITE_IMM : RUET_OP_RECV,
        .length = rq->responder.received,
    };

    if (imm) {
        cqe.flags = RUET_CQE_IMM;
        cqe.imm = packet->imm;
    } else if (packet->traits & ROCE_HAS_IETH) {
        cqe.flags = RUET_CQE_INVALIDATED;
        cqe.invalidated_key = packet->invalidate_key;
    }
    if (imm || !write) {
        ruet_recv_complete(&rq->qp, &cqe, packet->solicited);
    }
}

static bool responder_store(RoceQp *rq, const RuetBuffer *buffer,
                            const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    RuetPayload payload = { (void *)packet->payload, resp->received,
                            packet->length };

    return ruet_message_store_in_order(buffer, &resp->held, payload,
                                       packet->traits & ROCE_IS_LAST);
}

static Verdict responder_execute_send(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    RuetBuffer buffer;

    if (!ruet_recv_hold(&rq->qp)) {
        return NOT_READY;
    }
    buffer = ruet_sg_buffer(&rq->qp, &rq->qp.recv.sg, RUET_MAX_MESSAGE);
    resp->recv_status =
        ruet_recv_check(&rq->qp, (uint64_t)resp->received + packet->length);
    if (!resp->recv_status && !responder_store(rq, &buffer, packet)) {
        resp->recv_status = RUET_WC_LOC_PROT_ERR;
    }
    if (resp->recv_status) {
        return RECEIVE_ERROR;
    }
    /* The message has been placed by the time that this is found out. */
    if (packet->traits & ROCE_HAS_IETH &&
        !ruet_key_invalidate(&rq->qp, packet->invalidate_key, true)) {
        resp->recv_status = RUET_WC_LOC_ACCESS_ERR;
        return responder_access_error(rq);
    }
    return DONE;
}

static Verdict responder_execute_write(RoceQp *rq, const RocePacket *packet)
{
    RoceResponder *resp = &rq->responder;
    bool first = packet->traits & ROCE_IS_FIRST;
    bool last = packet->traits & ROCE_IS_LAST;
    bool imm = packet->traits & ROCE_HAS_IMM;
    RuetBuffer buffer = { .qp = &rq->qp };
    uint32_t left;

    if (first) {
        resp->target = packet->reth;
    }
    left = resp->target.length - resp->received;
    if (last ? packet->length != left : packet->length >= left) {
        return responder_invalid(rq, packet,
                                 "the payloads and the RETH length differ");
    }
    if (imm && !ruet_recv_hold(&rq->qp)) {
        return NOT_READY;
    }

    /* The whole range is checked before any of it is written. */
    buffer.length = resp->target.length;
    if (!ruet_key_resolve(&rq->qp, &resp->target, RUET_ACCESS_REMOTE_WRITE,
                          &buffer.mr, &buffer.start) ||
        !responder_store(rq, &buffer, packet)) {
        resp->recv_status = imm ? RUET_WC_LOC_ACCESS_ERR : RUET_WC_SUCCESS;
        return responder_access_error(rq);
    }
    return DONE;
}

static Verdict responder_execute_answered(RoceQp *rq, const RocePacket *packet)
{
    uint64_t original = 0;
    bool ok;

    if (packet->traits & ROCE_IS_READ) {
        ok = ruet_key_check(&rq->qp, &packet->reth, RUET_ACCESS_REMOTE_READ);
    } else if (packet->traits & ROCE_HAS_FETH) {
        ok = roce_execute_flush(rq, packet);
    } else {
        ok = roce_execute_atomic(rq, packet, &original);
    }
    if (!ok) {
        return responder_access_error(rq);
    }
    roce_answer(rq, packet, original);
    return DONE;
}

/* Carries out the packet at expected_psn.  Only DONE moves that on. */
static Verdict responder_execute(RoceQp *rq, const RocePacket *packet)
{
    const char *rule = responder_broken_rule(rq, packet);
    RoceResponder *resp = &rq->responder;
    uint32_t traits = packet->traits;
    Verdict verdict;

    resp->recv_status = RUET_WC_SUCCESS;
    if (rule) {
        return responder_invalid(rq, packet, rule);
    }
    if (traits & ROCE_IS_ANSWERED) {
        return responder_execute_answered(rq, packet);
    }

    if (traits & ROCE_IS_FIRST) {
        resp->received = 0;
        resp->message_srq = packet->srq;
    }
    verdict = traits & ROCE_IS_SEND ? responder_execute_send(rq, packet) :
                                      responder_execute_write(rq, packet);
    if (verdict != DONE) {
        return verdict;
    }

    resp->expected_psn++;
    resp->received += packet->length;
    resp->message = traits & (ROCE_IS_SEND | ROCE_IS_WRITE);
    if (traits & ROCE_IS_LAST) {
        resp->message = 0;
        resp->msn++;
        responder_complete_message(rq, packet);
    }
    return DONE;
}

static void rc_duplicate(RoceQp *rq, const RocePacket *packet, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;

    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_DUPLICATE_REQUESTS, 1);
    if (packet->traits & ROCE_IS_ANSWERED) {
        roce_answer_again(rq, packet, psn);
    } else if (!resp->reply) { /* a waiting NAK acknowledges it as well */
        roce_reply(rq, ROCE_ACK_NO_CREDITS, resp->expected_psn - 1);
    }
}

static void rc_in_sequence(RoceQp *rq, const RocePacket *packet, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;

    rq->qp.xrc_srq = packet->srq;
    switch (responder_execute(rq, packet)) {
    case DONE:
        resp->nak_sent = false;
        /* An answer acknowledges its request, and all that came before. */
        if (packet->traits & ROCE_IS_ANSWERED) {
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

    verdict = responder_execute(rq, packet);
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
