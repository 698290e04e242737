/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC and UC requesters: from work requests to packets (IBA 9.7.3 and 9.8.2) */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/mw.h"
#include "hw/rdma-uet/core/stats.h"
#include "connection.h"
#include "hw/rdma-uet/trace.h"

/* A burst ends with a request for an ACK.  A large window needs fewer. */
#define BURST     8
#define MAX_BURST 32

static uint8_t requester_operation_of(const RuetSend *send, bool first,
                                      bool last)
{
    bool write =
        send->opcode == RUET_OP_WRITE || send->opcode == RUET_OP_WRITE_IMM;
    bool imm =
        send->opcode == RUET_OP_SEND_IMM || send->opcode == RUET_OP_WRITE_IMM;
    uint8_t operation;

    if (last && send->opcode == RUET_OP_SEND_INVALIDATE) {
        return first ? ROCE_SEND_ONLY_INVALIDATE : ROCE_SEND_LAST_INVALIDATE;
    }
    if (!last) {
        operation = first ? ROCE_SEND_FIRST : ROCE_SEND_MIDDLE;
    } else if (first) {
        operation = imm ? ROCE_SEND_ONLY_IMM : ROCE_SEND_ONLY;
    } else {
        operation = imm ? ROCE_SEND_LAST_IMM : ROCE_SEND_LAST;
    }
    /* The write operations stand in the same order as the sends. */
    return operation + (write ? ROCE_WRITE_FIRST : 0);
}

/* Builds packet @n of a send or write. */
static bool requester_build_data(RoceQp *rq, const RuetSend *send, uint32_t n,
                                 uint32_t psn, bool ack_request)
{
    uint32_t offset = n * roce_path_mtu(rq);
    uint32_t length = MIN(send->length - offset, roce_path_mtu(rq));
    bool last = offset + length == send->length;
    RuetQp *qp = &rq->qp;
    RocePacket packet = {
        .opcode = roce_qp_service(qp) | requester_operation_of(send, !n, last),
        .solicited = last && send->flags & RUET_SEND_SOLICITED &&
                     send->opcode != RUET_OP_WRITE,
        .ack_request = ack_request,
        .dest_qpn = qp->attr.dest_qpn,
        .psn = psn,
        .length = length,
        .reth = { send->remote_addr, send->length, send->remote_key },
        .srq = send->dest_srq,
        .imm = send->imm,
        .invalidate_key = send->invalidate_key,
    };
    uint8_t *payload = roce_packet_begin(qp, &qp->path, &packet);

    if (!ruet_send_load(qp, send, &rq->requester.ahead,
                        (RuetPayload){ payload, offset, length }, packet.psn,
                        packet.psn + 1)) {
        return false;
    }
    roce_packet_finish(qp, &qp->path, &packet, payload);
    return true;
}

/* Builds an answered request; for a read, that of @packets from @n on. */
static void requester_build_answered(RoceQp *rq, const RuetSend *send,
                                     uint32_t n, uint32_t psn, uint32_t packets)
{
    uint32_t offset = n * roce_path_mtu(rq);
    RuetQp *qp = &rq->qp;
    RocePacket packet = {
        .opcode = roce_qp_service(qp),
        .ack_request = true,
        .dest_qpn = qp->attr.dest_qpn,
        .psn = psn,
        .srq = send->dest_srq,
        .reth = {
            .addr = send->remote_addr + offset,
            .length = MIN(send->length - offset, packets * roce_path_mtu(rq)),
            .key = send->remote_key,
        },
    };
    uint8_t *payload;

    switch (send->opcode) {
    case RUET_OP_READ:
        packet.opcode |= ROCE_READ_REQUEST;
        break;
    case RUET_OP_COMPARE_SWAP:
        packet.opcode |= ROCE_COMPARE_SWAP;
        packet.operand = send->atomic.operand;
        packet.compare = send->atomic.compare;
        break;
    case RUET_OP_FETCH_ADD:
        packet.opcode |= ROCE_FETCH_ADD;
        packet.operand = send->atomic.operand;
        break;
    case RUET_OP_ATOMIC_WRITE:
        packet.opcode |= ROCE_ATOMIC_WRITE;
        packet.length = sizeof(uint64_t);
        break;
    default:
        packet.opcode |= ROCE_FLUSH;
        packet.reth.length = send->flush.length;
        packet.placement = send->flush.placement;
        packet.level = send->flush.level;
    }

    payload = roce_packet_begin(qp, &qp->path, &packet);
    if (packet.length) {
        stq_le_p(payload, send->atomic.operand);
    }
    roce_packet_finish(qp, &qp->path, &packet, payload);
}

/*
 * A responder sends a read's data as fast as it can, so a long read is asked
 * for in pieces that fit the window.  Their bounds never move, because a
 * repeated request must lie within one that the responder remembers.
 */
uint32_t roce_read_end(const RoceRequest *request, uint32_t psn)
{
    uint32_t left =
        request->piece - (psn - request->first_psn) % request->piece;

    return psn + MIN(left, request->end_psn - psn);
}

/* An earlier request may yet be sent again, and need the key that is going. */
static bool requester_local_must_wait(RoceQp *rq, const RuetSend *send)
{
    RoceRequester *req = &rq->requester;

    return (send->flags & RUET_SEND_FENCE && req->reads) ||
           (send->opcode == RUET_OP_LOCAL_INVALIDATE &&
            req->fetched != rq->qp.sq.index);
}

/* A request that sends nothing acts here, so going back cannot repeat it. */
static bool requester_fetch_request(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RuetSend *send = &req->sending.send;
    RoceRequest *request;
    uint32_t packets;

    if (rq->qp.state != RUET_QPS_RTS ||
        req->fetched - rq->qp.sq.index == ROCE_MAX_REQUESTS ||
        !ruet_send_fetch(&rq->qp, req->fetched, send)) {
        return false;
    }
    req->sending.valid = true;
    packets = roce_packet_count(rq, send->length);

    if (send->status) {
        /* It takes a PSN that is never sent, and so never acknowledged. */
    } else if (ruet_op_in(send->opcode, RUET_OPS_LOCAL)) {
        if (requester_local_must_wait(rq, send)) {
            return false;
        }
        send->status = ruet_key_request(&rq->qp, send);
        packets = send->status ? 1 : 0;
    } else if (ruet_op_in(send->opcode, ROCE_OPS_ANSWERED) &&
               !rq->qp.attr.max_reads) {
        send->status = ruet_refuse(rq->qp.obj.core, RUET_WC_LOC_QP_OP_ERR,
                                   "QP 0x%x: opcode %u, but max_reads is 0",
                                   rq->qp.obj.number, send->opcode);
    }

    request = roce_request(rq, req->fetched++);
    *request = (RoceRequest){
        .id = send->id,
        .length = send->length,
        .first_psn = req->fetch_psn,
        .end_psn = req->fetch_psn + packets,
        .opcode = send->opcode,
        .signaled = send->flags & RUET_SEND_SIGNALED,
        .piece =
            MIN(roce_window_limit(req->share.window) / 2, ROCE_MAX_READ_PIECE),
        .status = send->status,
    };
    req->fetch_psn = request->end_psn;
    trace_rdma_uet_roce_request(rq->qp.obj.number, send->id,
                                extract32(request->first_psn, 0, ROCE_PSN_BITS),
                                packets);
    return true;
}

const RuetSend *roce_request_load(RoceQp *rq, RoceCachedSend *cache,
                                  uint32_t index)
{
    RoceRequest *request = roce_request(rq, index);
    RuetSend *send = &cache->send;

    if (request->status || (cache->valid && send->index == index)) {
        return request->status ? NULL : send;
    }

    cache->valid = ruet_send_fetch(&rq->qp, index, send);
    if (!cache->valid) {
        request->status = RUET_WC_LOC_QP_OP_ERR;
    } else if (send->status) {
        request->status = send->status;
    } else if (send->opcode != request->opcode ||
               send->length != request->length) {
        request->status = ruet_refuse(rq->qp.obj.core, RUET_WC_LOC_QP_OP_ERR,
                                      "QP 0x%x: request %u changed in flight",
                                      rq->qp.obj.number, index);
    }
    return request->status ? NULL : send;
}

/*
 * The QP's own window: DCQCN's, or one packet for a peer that had no receive,
 * and would discard the rest if it still has none.  The next ACK wakes the QP.
 */
static bool requester_window_is_full(const RoceQp *rq)
{
    uint64_t in_flight = rq->requester.next_psn - rq->requester.unacked_psn;
    uint64_t window = rq->qp.port->link.dcqcn.window;

    if (unlikely(roce_peer_not_ready(&rq->requester))) {
        /* A burst must finish, since its last packet asks for the ACK. */
        return in_flight && !rq->requester.burst;
    }
    return unlikely(window) && in_flight * roce_path_mtu(rq) >= window;
}

/* Makes sure that req->burst covers the next packet, if it may go now. */
static bool requester_reserve(RoceQp *rq, const RoceRequest *request,
                              const RuetSend *send)
{
    RoceWindow *window = rq->requester.share.window;
    RoceRequester *req = &rq->requester;
    bool read = ruet_op_in(request->opcode, ROCE_OPS_ANSWERED);
    uint32_t packets;

    if (requester_window_is_full(rq)) {
        roce_window_leave(&req->share);
        return false;
    }
    if (req->burst) {
        return true;
    }
    if ((read && req->reads >= rq->qp.attr.max_reads) ||
        (send->flags & RUET_SEND_FENCE && req->reads &&
         req->next_psn == request->first_psn)) {
        roce_window_leave(&req->share);
        return false;
    }

    if (read) {
        packets = roce_read_end(request, req->next_psn) - req->next_psn;
    } else if (roce_peer_not_ready(req)) {
        packets = 1;
    } else {
        packets = MAX(MIN(window->size / 2, BURST),
                      MIN(window->size / BURST, MAX_BURST));
        packets = MIN(packets, request->end_psn - req->next_psn);
    }
    req->burst = roce_window_take(&req->share, req->next_psn - req->unacked_psn,
                                  packets);
    /* Even as a probe, a read asks for a whole piece. */
    if (read && req->burst) {
        req->burst = packets;
    }
    return req->burst;
}

/* At a low rate, the end of a burst may be further off than the timeout. */
static bool requester_wants_ack(const RoceQp *rq)
{
    const RuetLinkSettings *link = &rq->qp.port->link;

    return rq->requester.burst == 1 || rq->dcqcn.rate || link->rate ||
           link->dcqcn.window;
}

static bool requester_send_next(RoceQp *rq, RoceRequest *request,
                                const RuetSend *send)
{
    RoceRequester *req = &rq->requester;
    uint32_t n = req->next_psn - request->first_psn;
    uint32_t packets = 1;

    if (ruet_op_in(request->opcode, ROCE_OPS_ANSWERED)) {
        packets = req->burst;
        requester_build_answered(rq, send, n, req->next_psn, packets);
        req->reads++;
    } else if (!requester_build_data(rq, send, n, req->next_psn,
                                     requester_wants_ack(rq))) {
        request->status = RUET_WC_LOC_PROT_ERR;
        return false;
    }

    if (roce_psn_before(req->next_psn, req->high_psn)) {
        ruet_count(rq->qp.port, &rq->qp, RUET_STAT_RETRANSMITS, 1);
    }
    req->burst -= packets;
    req->next_psn += packets;
    if (roce_psn_before(req->high_psn, req->next_psn)) {
        req->high_psn = req->next_psn;
    }
    if (req->next_psn == request->end_psn) {
        req->current++;
    }
    if (!ruet_timer_pending(&req->timer)) {
        roce_completer_start_timer(rq);
    }
    return true;
}

bool roce_request_repeat(RoceQp *rq, uint32_t psn)
{
    RoceRequester *req = &rq->requester;
    RuetReadAhead ahead = req->ahead; /* kept for the packet at next_psn */
    uint32_t index = rq->qp.sq.index;
    const RoceRequest *request;
    const RuetSend *send;
    bool built = true;
    uint32_t n;

    while (!roce_psn_before(psn, roce_request(rq, index)->end_psn)) {
        index++;
    }
    request = roce_request(rq, index);
    n = psn - request->first_psn;
    send = roce_request_load(rq, &req->sending, index);
    if (!send) {
        roce_completer_retire(rq);
        return false;
    }

    if (ruet_op_in(request->opcode, ROCE_OPS_ANSWERED)) {
        requester_build_answered(rq, send, n, psn,
                                 roce_read_end(request, psn) - psn);
    } else {
        built = requester_build_data(rq, send, n, psn, true);
        req->ahead = ahead;
    }
    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_RETRANSMITS, built);
    return built;
}

bool roce_rc_request_step(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RoceRequest *request;
    const RuetSend *send;

    if (req->rnr_wait ||
        (req->current == req->fetched && !requester_fetch_request(rq))) {
        roce_window_leave(&req->share);
        return false;
    }

    request = roce_request(rq, req->current);
    if (request->first_psn == request->end_psn) {
        req->current++;
        roce_completer_retire(rq);
        return true;
    }
    send = roce_request_load(rq, &req->sending, req->current);
    if (send && !requester_reserve(rq, request, send)) {
        return false;
    }
    if (send && requester_send_next(rq, request, send)) {
        return true;
    }

    /* The request has failed, but those before it complete first. */
    roce_window_leave(&req->share);
    roce_completer_retire(rq);
    return false;
}

/* UC has one request in hand, which began at unacked_psn. */
bool roce_uc_request_step(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RuetSend *send = &req->sending.send;
    uint32_t n = req->next_psn - req->unacked_psn;

    if (!n && (rq->qp.state != RUET_QPS_RTS ||
               !ruet_send_fetch(&rq->qp, rq->qp.sq.index, send))) {
        return false;
    }
    if (!send->status && ruet_op_in(send->opcode, RUET_OPS_LOCAL)) {
        ruet_send_finish(&rq->qp, send, ruet_key_request(&rq->qp, send));
        return true;
    }

    if (!send->status &&
        !requester_build_data(rq, send, n, req->next_psn, false)) {
        send->status = RUET_WC_LOC_PROT_ERR;
    }
    if (!send->status) {
        req->high_psn = ++req->next_psn;
    }
    if (send->status || n + 1 == roce_packet_count(rq, send->length)) {
        req->unacked_psn = req->next_psn;
        ruet_send_finish(&rq->qp, send, send->status);
    }
    return true;
}
