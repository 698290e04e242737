/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decoding the entries of send and receive rings */
#include "qemu/osdep.h"
#include "command.h"
#include "ring.h"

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

static bool native_load_sges(RuetQp *qp, RuetSgList *sg,
                             const struct ruet_sge *sge, unsigned count,
                             size_t room)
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

static RuetWcStatus native_load_message(RuetQp *qp, RuetSend *send,
                                        const SendEntry *entry)
{
    size_t room = qp->sq.stride - sizeof(entry->wqe);
    bool into_guest = ruet_op_in(send->opcode, RUET_OPS_INTO_GUEST);

    if (send->flags & RUET_SEND_INLINE) {
        uint16_t length = le16_to_cpu(entry->wqe.inline_length);

        if (into_guest || length > room) {
            return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                               "QP 0x%x: %u inline bytes: the stride holds "
                               "%zu, and reads and atomics have none",
                               qp->obj.handle, length, room);
        }
        memcpy(send->data, entry->data, length);
        send->length = length;
        return RUET_WC_SUCCESS;
    }

    if (!native_load_sges(qp, &send->sg, entry->sge, entry->wqe.num_sge,
                          room)) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    return ruet_send_check_sg(qp, send);
}

static RuetWcStatus native_load_operands(RuetQp *qp, RuetSend *send,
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
        if (!ruet_check_zero(qp->obj.core, "pages.reserved",
                             entry->pages.reserved)) {
            return RUET_WC_MW_BIND_ERR;
        }
        send->pages = ruet_native_pages(&entry->pages);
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
        return native_load_message(qp, send, entry);
    }
}

bool ruet_native_fetch_send(RuetQp *qp, RuetSend *send, bool whole)
{
    SendEntry entry;
    const struct ruet_send_wqe *wqe = &entry.wqe;

    if (!ruet_native_copy_entry(&qp->sq, send->index, &entry, qp->sq.stride,
                                RUET_FROM_GUEST)) {
        return false;
    }
    send->id = le32_to_cpu(wqe->id);
    send->opcode = wqe->opcode;
    if (!whole) {
        return true;
    }

    send->flags = le16_to_cpu(wqe->flags);
    send->length = 0;
    memcpy(send->imm64, wqe->imm64, sizeof(send->imm64));
    send->invalidate_key = le32_to_cpu(wqe->invalidate_key);
    send->remote_addr = le64_to_cpu(wqe->remote_addr);
    send->remote_key = le64_to_cpu(wqe->remote_key);
    send->segment_size = le16_to_cpu(wqe->segment_size);
    send->atomic_op = wqe->atomic_op;
    send->atomic_type = wqe->atomic_type;
    send->ah = le32_to_cpu(wqe->ah);
    send->dest_qpn = le32_to_cpu(wqe->dest_qpn);
    send->qkey = le32_to_cpu(wqe->qkey);
    send->status = ruet_send_check_opcode(qp, send) ?:
                       native_load_operands(qp, send, &entry);
    return true;
}

bool ruet_native_fetch_recv(RuetQp *qp, RuetRing *ring, RuetRecv *recv)
{
    RecvEntry entry;

    if (!ruet_native_copy_entry(ring, ring->index, &entry, ring->stride,
                                RUET_FROM_GUEST)) {
        return false;
    }
    recv->id = le32_to_cpu(entry.wqe.id);
    recv->malformed =
        !native_load_sges(qp, &recv->sg, entry.sge, entry.wqe.num_sge,
                          ring->stride - sizeof(entry.wqe));
    return true;
}
