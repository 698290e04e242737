/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the responses to a request mean for it */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/names.h"
#include "atomic.h"
#include "request.h"

RuetWcStatus uet_request_status(UetCode code)
{
    switch (code) {
    case UET_RC_NO_MATCH:
    case UET_RC_BAD_GENERATION:
    case UET_RC_DISABLED_GENERATION:
        return RUET_WC_SUCCESS;
    case UET_RC_PERMISSION:
    case UET_RC_OP_VIOLATION:
    case UET_RC_BAD_JOB:
    case UET_RC_BAD_KEY:
    case UET_RC_BAD_ADDRESS:
        return RUET_WC_REM_ACCESS_ERR;
    case UET_RC_UNSUPPORTED_OP:
    case UET_RC_UNSUPPORTED_SIZE:
    case UET_RC_ATOMIC_OP ... UET_RC_ATOMIC_UNALIGNED:
    case UET_RC_BAD_INDEX:
    case UET_RC_BAD_PID:
    case UET_RC_TOO_LONG:
        return RUET_WC_REM_INV_REQ_ERR;
    default:
        return RUET_WC_REM_OP_ERR;
    }
}

/* The target's log is in another QEMU, so this one says what was asked. */
void uet_request_refused(const UetMessage *message, UetCode code)
{
    const RuetSend *send = &message->send;
    const RuetQp *qp = &message->qp->qp;
    g_autofree char *request =
        g_strdup_printf("QP 0x%x: %s of %u bytes to QP 0x%x of job %u",
                        qp->obj.handle, ruet_op_name(send->opcode),
                        send->length, message->to.qpn, message->job);

    if (uet_request_status(code) == RUET_WC_REM_OP_ERR) {
        ruet_failure(qp->obj.core, "%s: %s", request, uet_code_text(code));
    } else if (send->opcode <= RUET_OP_SEND_IMM) {
        ruet_guest_error(qp->obj.core, "%s: the target answers: %s", request,
                         uet_code_text(code));
    } else {
        ruet_guest_error(
            qp->obj.core,
            "%s, key 0x%" PRIx64 " at 0x%" PRIx64 ": the target answers: %s",
            request, send->remote_key, send->remote_addr, uet_code_text(code));
    }
}

RuetWcStatus uet_request_take_data(UetMessage *message, const UetPacket *packet)
{
    RuetQp *qp = &message->qp->qp;
    uint32_t payload = uet_config(qp->obj.core)->payload_size;
    uint32_t offset = packet->ses.message_offset;
    uint32_t span = uet_request_span(message);
    UetOpcode opcode = uet_request_opcode(message);
    const RuetSend *send = &message->send;
    RuetPayload data = { (void *)packet->payload, offset, packet->length };
    RuetBuffer buffer = ruet_sg_buffer(qp, &send->sg, span);
    UetProgress *progress = &message->progress;
    uint8_t old[UET_MAX_ELEMENT];

    if (opcode != UET_OP_FETCHING_ATOMIC && opcode != UET_OP_READ) {
        return ruet_refuse(
            qp->obj.core, RUET_WC_BAD_RESP_ERR,
            "QP 0x%x: %s request %u: its response may have no data",
            qp->obj.handle, ruet_op_name(send->opcode), send->id);
    }
    if (offset % payload || (offset && offset >= progress->offset) ||
        packet->length != MIN(span - offset, payload) ||
        packet->length != packet->ses.payload_length) {
        return ruet_refuse(qp->obj.core, RUET_WC_BAD_RESP_ERR,
                           "QP 0x%x: %zu bytes at %u were not asked for: has "
                           "the peer another uet-payload-size?",
                           qp->obj.handle, packet->length, offset);
    }
    if (opcode == UET_OP_FETCHING_ATOMIC) {
        data.data = memcpy(old, packet->payload, span);
        uet_atomic_swap_bytes(uet_request_atomic_type(send), old, span);
    }
    /* The source of a rendezvous waits until all is read, wanted or not. */
    data.offset = MIN(offset, buffer.length);
    data.length = MIN(data.length, buffer.length - data.offset);
    if (!ruet_message_store(&buffer, &progress->held, data,
                            progress->reads <= 1 && progress->offset == span)) {
        return RUET_WC_LOC_PROT_ERR;
    }
    return RUET_WC_SUCCESS;
}
