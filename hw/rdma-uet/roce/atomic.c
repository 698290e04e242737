/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Carrying out atomics, atomic writes and flushes (IBA 9.4.5 to 9.4.7).
 *
 * The core has one thread of control, so an atomic is atomic among all the
 * card's QPs, but not against the guest's CPUs.
 */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "connection.h"

bool roce_execute_atomic(RoceQp *rq, const RocePacket *packet,
                         uint64_t *original)
{
    uint8_t operation = roce_operation(packet->opcode);
    RuetQp *qp = &rq->qp;
    uint64_t value;

    if (operation == ROCE_ATOMIC_WRITE) {
        value = ldq_he_p(packet->payload);
        smp_wmb(); /* earlier writes land first: that is what it is for */
        return ruet_key_copy(qp, &packet->reth, RUET_ACCESS_REMOTE_WRITE,
                             &value, RUET_TO_GUEST);
    }

    if (!ruet_key_copy(qp, &packet->reth, RUET_ACCESS_REMOTE_ATOMIC, &value,
                       RUET_FROM_GUEST)) {
        return false;
    }
    *original = le64_to_cpu(value);
    if (operation == ROCE_COMPARE_SWAP && *original != packet->compare) {
        return true;
    }
    value = cpu_to_le64(packet->operand +
                        (operation == ROCE_FETCH_ADD ? *original : 0));
    return ruet_key_copy(qp, &packet->reth, RUET_ACCESS_REMOTE_ATOMIC, &value,
                         RUET_TO_GUEST);
}

/* The card holds no written data back, so a barrier makes it all visible. */
bool roce_execute_flush(RoceQp *rq, const RocePacket *packet)
{
    uint32_t access =
        (packet->placement & RUET_FLUSH_GLOBAL ? RUET_ACCESS_FLUSH_GLOBAL : 0) |
        (packet->placement & RUET_FLUSH_PERSISTENT ?
             RUET_ACCESS_FLUSH_PERSISTENT :
             0);
    RuetQp *qp = &rq->qp;

    smp_mb(); /* the writes come before the answer that vouches for them */
    if (access & ~qp->attr.access) {
        return ruet_refuse(qp->obj.core, false,
                           "QP 0x%x does not allow a flush of placement %u",
                           qp->obj.number, packet->placement);
    }
    return packet->level == RUET_FLUSH_REGION ?
               ruet_key_check_rights(qp, packet->reth.key, access) :
               ruet_key_check(qp, &packet->reth, access);
}
