/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work requests: taking them from rings, and completing them */
#include "qemu/osdep.h"
#include "cq.h"
#include "device.h"
#include "qp.h"
#include "srq.h"
#include "stats.h"
#include "../debug/names.h"
#include "../trace.h"

#define KNOWN_SEND_FLAGS                                          \
    (RUET_SEND_SIGNALED | RUET_SEND_SOLICITED | RUET_SEND_FENCE | \
     RUET_SEND_INLINE | RUET_SEND_CHECKSUM)

typedef struct SendEntry {
    struct ruet_send_wqe wqe;
    union {
        struct ruet_sge sge[RUET_MAX_SGE];
        uint8_t data[RUET_MAX_INLINE];
        struct ruet_pages pages;
    };
} SendEntry;
QEMU_BUILD_BUG_ON(sizeof(SendEntry) != RUET_MAX_SEND_STRIDE);

typedef struct RecvEntry {
    struct ruet_recv_wqe wqe;
    struct ruet_sge sge[RUET_MAX_SGE];
} RecvEntry;
QEMU_BUILD_BUG_ON(sizeof(RecvEntry) != RUET_MAX_RECV_STRIDE);

/* If the ring cannot be written, the next use of it finds that out. */
void ruet_send_hush(RuetQp *qp)
{
    if (!qp->hushed) {
        qp->hushed = true;
        ruet_ring_want_doorbell(&qp->sq, false);
    }
}

/*
 * A QP that stops short of the ring's end waits for something that a doorbell
 * would not bring.  So only the end has to ask for doorbells again.
 */
RuetRingResult ruet_send_poll(RuetQp *qp, uint32_t index)
{
    RuetRingResult result = ruet_ring_poll(&qp->sq, index);

    if (result != RUET_RING_WAIT || !qp->hushed) {
        return result;
    }
    qp->hushed = false;
    return ruet_ring_want_doorbell(&qp->sq, true) ?
               ruet_ring_poll(&qp->sq, index) :
               RUET_RING_BROKEN;
}

static RuetRingResult try_entry(RuetQp *qp, RuetRing *ring, uint32_t index,
                                void *entry)
{
    RuetRingResult result = ring == &qp->sq ? ruet_send_poll(qp, index) :
                                              ruet_ring_poll(ring, index);

    if (result == RUET_RING_OK &&
        !ruet_ring_read(ring, index, entry, ring->stride)) {
        return RUET_RING_BROKEN;
    }
    return result;
}

static bool read_entry(RuetQp *qp, RuetRing *ring, uint32_t index, void *entry)
{
    RuetRingResult result = try_entry(qp, ring, index, entry);

    if (result == RUET_RING_BROKEN) {
        ruet_qp_fatal(qp, "a ring is unusable");
    }
    return result == RUET_RING_OK;
}

static bool read_srq_entry(RuetQp *qp, RuetSrq *srq, void *entry)
{
    RuetRingResult result =
        srq->failed ? RUET_RING_BROKEN :
                      try_entry(qp, &srq->ring, srq->ring.index, entry);

    if (result == RUET_RING_BROKEN) {
        ruet_srq_fail(srq);
        ruet_qp_fatal(qp, "its SRQ has failed");
    }
    return result == RUET_RING_OK;
}

static bool load_sges(RuetQp *qp, RuetSgList *sg, const struct ruet_sge *sge,
                      unsigned count, size_t room)
{
    size_t most = MIN(room / sizeof(*sge), RUET_MAX_SGE);

    sg->count = 0;
    sg->length = 0;
    if (count > most) {
        return ruet_refuse(qp->obj.core, false,
                           "QP 0x%x: num_sge %u: the stride holds %zu",
                           qp->obj.handle, count, most);
    }
    for (; sg->count < count; sge++) {
        sg->sge[sg->count++] = (RuetSge){
            .addr = le64_to_cpu(sge->addr),
            .length = le32_to_cpu(sge->length),
            .key = le32_to_cpu(sge->key),
        };
        sg->length += le32_to_cpu(sge->length);
    }
    return true;
}

static RuetWcStatus load_message(RuetQp *qp, RuetSend *send,
                                 const SendEntry *entry)
{
    size_t room = qp->sq.stride - sizeof(entry->wqe);
    bool atomic = ruet_op_in(send->opcode, RUET_OPS_ATOMIC);
    bool into_guest = atomic || send->opcode == RUET_OP_READ;
    RuetCore *core = qp->obj.core;

    if (send->flags & RUET_SEND_INLINE) {
        uint16_t length = le16_to_cpu(entry->wqe.inline_length);

        if (into_guest || length > room) {
            return ruet_refuse(core, RUET_WC_LOC_QP_OP_ERR,
                               "QP 0x%x: %u inline bytes: the stride holds "
                               "%zu, and reads and atomics have none",
                               qp->obj.handle, length, room);
        }
        memcpy(send->data, entry->data, length);
        send->length = length;
        return RUET_WC_SUCCESS;
    }

    send->sg.pd = qp->pd;
    if (!load_sges(qp, &send->sg, entry->sge, entry->wqe.num_sge, room)) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    if (send->sg.length > RUET_MAX_MESSAGE) {
        return ruet_refuse(core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: message of %" PRIu64 " bytes: over 2 GiB",
                           qp->obj.handle, send->sg.length);
    }
    if (atomic && send->sg.length < sizeof(uint64_t)) {
        return ruet_refuse(core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: atomic of %" PRIu64 " bytes: must be 8",
                           qp->obj.handle, send->sg.length);
    }
    if (atomic && send->sg.length > sizeof(uint64_t)) {
        ruet_guest_error(
            core, "QP 0x%x: atomic of %" PRIu64 " bytes: only 8 are used",
            qp->obj.handle, send->sg.length);
    }
    send->length = atomic ? sizeof(uint64_t) : send->sg.length;
    return ruet_sg_check(qp, &send->sg,
                         into_guest ? RUET_ACCESS_LOCAL_WRITE : 0) ?
               RUET_WC_SUCCESS :
               RUET_WC_LOC_PROT_ERR;
}

static RuetWcStatus load_operands(RuetQp *qp, RuetSend *send,
                                  const SendEntry *entry)
{
    const struct ruet_send_wqe *wqe = &entry->wqe;

    switch (send->opcode) {
    case RUET_OP_REGISTER_MR:
        if (qp->sq.stride < sizeof(*wqe) + sizeof(entry->pages)) {
            return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                               "QP 0x%x: stride %u: no room for ruet_pages",
                               qp->obj.handle, qp->sq.stride);
        }
        send->pages = entry->pages;
        /* fall through */
    case RUET_OP_BIND_MW:
        send->region.length = le64_to_cpu(wqe->bind.length);
        send->region.access = le32_to_cpu(wqe->bind.access);
        send->region.mr_key = le32_to_cpu(wqe->bind.mr_key);
        /* fall through */
    case RUET_OP_LOCAL_INVALIDATE:
        return RUET_WC_SUCCESS;
    case RUET_OP_FLUSH:
        send->flush.length = le32_to_cpu(wqe->flush.length);
        send->flush.placement = wqe->flush.placement;
        send->flush.level = wqe->flush.level;
        return RUET_WC_SUCCESS;
    default:
        send->atomic.operand = le64_to_cpu(wqe->atomic.operand);
        send->atomic.compare = le64_to_cpu(wqe->atomic.compare);
        if (send->opcode == RUET_OP_ATOMIC_WRITE) {
            send->length = sizeof(uint64_t);
            return RUET_WC_SUCCESS;
        }
        return load_message(qp, send, entry);
    }
}

static RuetWcStatus load_send(RuetQp *qp, RuetSend *send,
                              const SendEntry *entry)
{
    const struct ruet_send_wqe *wqe = &entry->wqe;
    uint16_t known = KNOWN_SEND_FLAGS |
                     (qp->type == RUET_QPT_RU ? RUET_SEND_IMM64 : 0) |
                     (qp->type == RUET_QPT_RAW ? RUET_SEND_SEGMENT : 0);

    if (!ruet_op_in(wqe->opcode, qp->transport->opcodes) ||
        send->flags & ~known) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: opcode %u, flags 0x%x: not for a %s QP",
                           qp->obj.handle, wqe->opcode, send->flags,
                           qp->transport->name);
    }
    memcpy(send->imm64, wqe->imm64, sizeof(send->imm64));
    send->invalidate_key = le32_to_cpu(wqe->invalidate_key);
    send->remote_addr = le64_to_cpu(wqe->remote_addr);
    send->remote_key = le64_to_cpu(wqe->remote_key);
    send->segment_size = le16_to_cpu(wqe->segment_size);
    send->ah = le32_to_cpu(wqe->ah);
    send->dest_qpn = le32_to_cpu(wqe->dest_qpn);
    send->qkey = le32_to_cpu(wqe->qkey);
    return load_operands(qp, send, entry);
}

bool ruet_send_fetch(RuetQp *qp, uint32_t index, RuetSend *send)
{
    SendEntry entry;

    if (!read_entry(qp, &qp->sq, index, &entry)) {
        return false;
    }
    send->index = index;
    send->id = le32_to_cpu(entry.wqe.id);
    send->opcode = entry.wqe.opcode;
    send->flags = le16_to_cpu(entry.wqe.flags);
    send->length = 0;
    send->status = load_send(qp, send, &entry);
    trace_rdma_uet_send_fetch(qp->obj.handle, index, send->id, send->opcode,
                              send->length);
    return true;
}

bool ruet_send_read(RuetQp *qp, const RuetSend *send, uint32_t offset,
                    void *buf, size_t len)
{
    if (send->flags & RUET_SEND_INLINE) {
        memcpy(buf, send->data + offset, len);
        return true;
    }
    return ruet_sg_copy(qp, &send->sg, offset, buf, len, RUET_FROM_GUEST);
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

void ruet_qp_complete(RuetQp *qp, RuetCq *cq, struct ruet_cqe *cqe,
                      bool solicited)
{
    cqe->queue = cpu_to_le32(qp->obj.handle);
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
    struct ruet_cqe cqe = {
        .id = cpu_to_le32(id),
        .length = cpu_to_le32(status ? 0 : length),
        .opcode = opcode & ~RUET_OP_RECV,
        .status = status,
    };

    trace_rdma_uet_send_done(qp->obj.handle, id, status);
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
    SendEntry entry;

    if (!read_entry(qp, &qp->sq, qp->sq.index, &entry)) {
        return false;
    }
    ruet_send_complete(qp, le32_to_cpu(entry.wqe.id), entry.wqe.opcode, 0, true,
                       RUET_WC_FLUSH_ERR);
    return true;
}

bool ruet_recv_hold(RuetQp *qp)
{
    RuetSrq *srq = ruet_qp_srq(qp);
    RuetRing *ring = srq ? &srq->ring : &qp->rq;
    RuetRecv *recv = &qp->recv;
    RecvEntry entry;

    if (recv->held) {
        return true;
    }
    if (srq ? !read_srq_entry(qp, srq, &entry) :
              !read_entry(qp, ring, ring->index, &entry)) {
        return false;
    }
    ring->index++;
    if (srq) {
        ruet_srq_taken(srq);
    }

    recv->held = true;
    ruet_srq_lend(srq, qp);
    recv->id = le32_to_cpu(entry.wqe.id);
    recv->srq = srq ? srq->obj.handle : 0;
    recv->status = RUET_WC_FLUSH_ERR;
    recv->sg.pd = srq ? srq->pd : qp->pd;
    recv->malformed = !load_sges(qp, &recv->sg, entry.sge, entry.wqe.num_sge,
                                 ring->stride - sizeof(entry.wqe));
    trace_rdma_uet_recv_fetch(qp->obj.handle, ring->index - 1, recv->id,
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
                           qp->obj.handle, recv->sg.length, length);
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
static RuetCq *release_recv(RuetQp *qp, struct ruet_cqe *cqe)
{
    RuetSrq *srq = ruet_object_find(qp->obj.core, qp->recv.srq, RUET_KIND_SRQ);

    ruet_recv_drop(qp);
    cqe->queue = cpu_to_le32(qp->obj.handle);
    cqe->id = cpu_to_le32(qp->recv.id);
    cqe->srq = cpu_to_le32(qp->recv.srq);
    cqe->opcode |= RUET_OP_RECV;
    return srq && srq->cq ? srq->cq : qp->recv_cq;
}

void ruet_recv_complete(RuetQp *qp, struct ruet_cqe *cqe, bool solicited)
{
    ruet_qp_complete(qp, release_recv(qp, cqe), cqe, solicited);
}

void ruet_recv_abandon(RuetQp *qp)
{
    struct ruet_cqe cqe = { .status = RUET_WC_FLUSH_ERR };

    if (qp->recv.held && qp->recv.srq && ruet_running(qp->obj.core)) {
        ruet_cq_push(release_recv(qp, &cqe), &cqe, false);
    }
    ruet_recv_drop(qp);
}

void ruet_recv_reject(RuetQp *qp, RuetWcStatus status)
{
    struct ruet_cqe cqe = { .status = status };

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
