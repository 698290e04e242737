/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work requests: taking them from rings, and completing them */
#include "qemu/osdep.h"
#include "device.h"
#include "names.h"
#include "stats.h"
#include "hw/rdma-uet/trace.h"

#define KNOWN_SEND_FLAGS                                          \
    (RUET_SEND_SIGNALED | RUET_SEND_SOLICITED | RUET_SEND_FENCE | \
     RUET_SEND_INLINE | RUET_SEND_CHECKSUM)

/* If the ring cannot be written, the next use of it finds that out. */
void ruet_send_suppress_doorbells(RuetQp *qp)
{
    if (!qp->doorbells_suppressed) {
        qp->doorbells_suppressed = true;
        ruet_ring_want_doorbell(&qp->sq, false);
    }
}

/*
 * Doorbells are turned on again only when the ring is empty.  A QP that stops
 * before then is waiting for an ACK or for room, and those wake it.
 */
RuetRingResult ruet_send_poll(RuetQp *qp, uint32_t index)
{
    RuetRingResult result = ruet_ring_poll(&qp->sq, index);

    if (result != RUET_RING_WAIT || !qp->doorbells_suppressed) {
        return result;
    }
    qp->doorbells_suppressed = false;
    return ruet_ring_want_doorbell(&qp->sq, true) ?
               ruet_ring_poll(&qp->sq, index) :
               RUET_RING_BROKEN;
}

static bool wqe_read_send(RuetQp *qp, uint32_t index, RuetSend *send,
                          bool whole)
{
    RuetRingResult result = ruet_send_poll(qp, index);

    if (result == RUET_RING_WAIT) {
        return false;
    }
    send->index = index;
    send->options = (RuetSendOptions){ 0 };
    if (result == RUET_RING_BROKEN ||
        !qp->obj.core->interface->fetch_send(qp, send, whole)) {
        ruet_qp_fatal(qp, "a ring is unusable");
        return false;
    }
    return true;
}

/* Takes the next entry of @srq's ring or, if that is NULL, of the QP's own. */
static bool wqe_read_recv(RuetQp *qp, RuetSrq *srq, RuetRing *ring)
{
    RuetRingResult result = srq && srq->failed ?
                                RUET_RING_BROKEN :
                                ruet_ring_poll(ring, ring->index);

    if (result == RUET_RING_WAIT) {
        return false;
    }
    if (result == RUET_RING_OK &&
        qp->obj.core->interface->fetch_recv(qp, ring, &qp->recv)) {
        return true;
    }
    if (srq) {
        ruet_srq_fail(srq);
    }
    ruet_qp_fatal(qp, srq ? "its SRQ has failed" : "a ring is unusable");
    return false;
}

RuetWcStatus ruet_send_check_opcode(RuetQp *qp, const RuetSend *send)
{
    if (!ruet_op_in(send->opcode, qp->transport->opcodes) ||
        send->flags & ~(KNOWN_SEND_FLAGS | qp->transport->send_flags)) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: opcode %u, flags 0x%x: not for a %s QP",
                           qp->obj.number, send->opcode, send->flags,
                           qp->transport->name);
    }
    return RUET_WC_SUCCESS;
}

RuetWcStatus ruet_send_check_sg(RuetQp *qp, RuetSend *send)
{
    bool atomic = ruet_op_in(send->opcode, RUET_OPS_ATOMIC);
    bool into_guest = ruet_op_in(send->opcode, RUET_OPS_INTO_GUEST);
    RuetCore *core = qp->obj.core;

    send->sg.pd = qp->pd;
    if (send->sg.length > RUET_MAX_MESSAGE) {
        return ruet_refuse(core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: message of %" PRIu64 " bytes: over 2 GiB",
                           qp->obj.number, send->sg.length);
    }
    if (atomic && send->sg.length < sizeof(uint64_t)) {
        return ruet_refuse(core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: atomic of %" PRIu64 " bytes: must be 8",
                           qp->obj.number, send->sg.length);
    }
    if (atomic && send->sg.length > sizeof(uint64_t)) {
        ruet_guest_error(
            core, "QP 0x%x: atomic of %" PRIu64 " bytes: only 8 are used",
            qp->obj.number, send->sg.length);
    }
    send->length = atomic ? sizeof(uint64_t) :
                            send->options.header_length + send->sg.length;
    return ruet_sg_check(qp, &send->sg,
                         into_guest ? RUET_ACCESS_LOCAL_WRITE : 0) ?
               RUET_WC_SUCCESS :
               RUET_WC_LOC_PROT_ERR;
}

bool ruet_send_fetch(RuetQp *qp, uint32_t index, RuetSend *send)
{
    if (!wqe_read_send(qp, index, send, true)) {
        return false;
    }
    trace_rdma_uet_send_fetch(qp->obj.number, index, send->id, send->opcode,
                              send->length);
    return true;
}

bool ruet_send_read(RuetQp *qp, const RuetSend *send, uint32_t offset,
                    void *buf, size_t len)
{
    uint32_t header = send->options.header_length;
    size_t first = 0;

    if (send->flags & RUET_SEND_INLINE) {
        memcpy(buf, send->data + offset, len);
        return true;
    }
    if (offset < header) {
        first = MIN(len, header - offset);
        memcpy(buf, send->header + offset, first);
    }
    return ruet_sg_copy(qp, &send->sg, offset + first - header,
                        (uint8_t *)buf + first, len - first, RUET_FROM_GUEST);
}

bool ruet_send_load(RuetQp *qp, const RuetSend *send, RuetReadAhead *ahead,
                    RuetPayload payload, uint64_t packet, uint64_t next)
{
    RuetBuffer buffer = ruet_sg_buffer(qp, &send->sg, send->length);

    if (send->flags & RUET_SEND_INLINE) {
        return ruet_send_read(qp, send, payload.offset, payload.data,
                              payload.length);
    }
    return ruet_message_load(&buffer, ahead, payload, packet, next);
}

void ruet_qp_complete(RuetQp *qp, RuetCq *cq, RuetCompletion *cqe,
                      bool solicited)
{
    cqe->queue = qp->obj.number;
    if (cqe->status && cqe->status != RUET_WC_FLUSH_ERR && qp->port) {
        ruet_count(qp->port, qp, RUET_STAT_ERROR_COMPLETIONS, 1);
    }
    if (!ruet_cq_push(cq, cqe, solicited)) {
        ruet_qp_fatal(qp, "its CQ has failed");
    }
}

void ruet_send_complete(RuetQp *qp, uint32_t id, uint8_t opcode,
                        uint32_t length, bool signaled, RuetWcStatus status)
{
    RuetCompletion cqe = {
        .id = id,
        .length = status ? 0 : length,
        .opcode = opcode & ~RUET_OP_RECV,
        .status = status,
    };

    trace_rdma_uet_send_done(qp->obj.number, id, status);
    qp->sq.index++;
    if (signaled || status) {
        ruet_qp_complete(qp, qp->send_cq, &cqe, false);
    }
    if (status && status != RUET_WC_FLUSH_ERR && qp->state != RUET_QPS_ERR) {
        ruet_qp_fail(qp, qp->transport->send_error_state,
                     "%s request %u has met %s", ruet_op_name(opcode), id,
                     ruet_wc_status_name(status));
    }
}

void ruet_send_finish(RuetQp *qp, const RuetSend *send, RuetWcStatus status)
{
    qp->sq.index += send->options.more_slots;
    ruet_send_complete(qp, send->id, send->opcode, send->length,
                       send->flags & RUET_SEND_SIGNALED, status);
}

bool ruet_send_step(RuetQp *qp,
                    RuetWcStatus (*build)(RuetQp *qp, const RuetSend *send))
{
    RuetSend send;

    if (qp->state != RUET_QPS_RTS ||
        !ruet_send_fetch(qp, qp->sq.index, &send)) {
        return false;
    }
    ruet_send_finish(qp, &send, send.status ?: build(qp, &send));
    return true;
}

bool ruet_send_flush(RuetQp *qp)
{
    RuetSend send;

    if (!wqe_read_send(qp, qp->sq.index, &send, false)) {
        return false;
    }
    qp->sq.index += send.options.more_slots;
    qp->stale_sends -= MIN(qp->stale_sends, send.options.more_slots);
    ruet_send_complete(qp, send.id, send.opcode, 0, true, RUET_WC_FLUSH_ERR);
    return true;
}

bool ruet_recv_hold(RuetQp *qp)
{
    RuetSrq *srq = ruet_qp_srq(qp);
    RuetRing *ring = srq ? &srq->ring : &qp->rq;
    RuetRecv *recv = &qp->recv;

    if (recv->held) {
        return true;
    }
    if (!wqe_read_recv(qp, srq, ring)) {
        return false;
    }
    ring->index++;
    if (srq) {
        ruet_srq_taken(srq);
    }

    recv->held = true;
    ruet_srq_lend(srq, qp);
    recv->srq = srq ? srq->obj.handle : 0;
    recv->status = RUET_WC_FLUSH_ERR;
    recv->sg.pd = srq ? srq->pd : qp->pd;
    trace_rdma_uet_recv_fetch(qp->obj.number, ring->index - 1, recv->id,
                              recv->sg.length);
    return true;
}

RuetWcStatus ruet_recv_check(RuetQp *qp, uint64_t length)
{
    RuetRecv *recv = &qp->recv;

    if (recv->malformed) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    if (length > MIN(recv->sg.length, RUET_MAX_MESSAGE)) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: receive of %" PRIu64
                           " bytes: the message has %" PRIu64 " or more",
                           qp->obj.number, recv->sg.length, length);
    }
    return RUET_WC_SUCCESS;
}

RuetWcStatus ruet_recv_write(RuetQp *qp, uint64_t offset, const void *buf,
                             size_t len)
{
    RuetWcStatus status = ruet_recv_check(qp, offset + len);

    if (!status && !ruet_sg_copy(qp, &qp->recv.sg, offset, (void *)buf, len,
                                 RUET_TO_GUEST_ORDERED)) {
        return RUET_WC_LOC_PROT_ERR;
    }
    return status;
}

void ruet_recv_drop(RuetQp *qp)
{
    qp->recv.held = false;
    QLIST_SAFE_REMOVE(qp, holder);
}

/* Returns the CQ that qp->recv completes to. */
static RuetCq *wqe_release_recv(RuetQp *qp, RuetCompletion *cqe)
{
    RuetSrq *srq = ruet_object_find(qp->obj.core, qp->recv.srq, RUET_KIND_SRQ);

    ruet_recv_drop(qp);
    cqe->queue = qp->obj.number;
    cqe->id = qp->recv.id;
    cqe->srq = qp->recv.srq;
    cqe->opcode |= RUET_OP_RECV;
    return srq && srq->cq ? srq->cq : qp->recv_cq;
}

void ruet_recv_complete(RuetQp *qp, RuetCompletion *cqe, bool solicited)
{
    ruet_qp_complete(qp, wqe_release_recv(qp, cqe), cqe, solicited);
}

void ruet_recv_abandon(RuetQp *qp)
{
    RuetCompletion cqe = { .status = RUET_WC_FLUSH_ERR };

    if (qp->recv.held && qp->recv.srq && ruet_running(qp->obj.core)) {
        ruet_cq_push(wqe_release_recv(qp, &cqe), &cqe, false);
    }
    ruet_recv_drop(qp);
}

void ruet_recv_reject(RuetQp *qp, RuetWcStatus status)
{
    RuetCompletion cqe = { .status = status };

    ruet_recv_complete(qp, &cqe, false);
}

bool ruet_recv_flush(RuetQp *qp)
{
    /* An SRQ's other requests stay there, for its other QPs. */
    if (qp->recv.held || (qp->rq.entries && ruet_recv_hold(qp))) {
        ruet_recv_reject(qp, qp->recv.status);
        return true;
    }
    if (qp->srq && !qp->last_wqe_reported) {
        qp->last_wqe_reported = true;
        ruet_event_async(&qp->obj, RUET_EVENT_QP_LAST_WQE);
    }
    return false;
}
