/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How work requests look on the wire, and what their responses mean */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/names.h"
#include "request.h"

static const uint8_t opcodes[] = {
    [RUET_OP_SEND] = UET_OP_SEND,
    [RUET_OP_SEND_IMM] = UET_OP_SEND,
    [RUET_OP_WRITE] = UET_OP_WRITE,
    [RUET_OP_WRITE_IMM] = UET_OP_WRITE,
    [RUET_OP_READ] = UET_OP_READ,
    [RUET_OP_COMPARE_SWAP] = UET_OP_FETCHING_ATOMIC,
    [RUET_OP_FETCH_ADD] = UET_OP_FETCHING_ATOMIC,
};

static uint32_t request_length(const RuetSend *send)
{
    return send->opcode == RUET_OP_COMPARE_SWAP ? UET_CSWAP_SIZE : send->length;
}

bool uet_request_fits(const UetMessage *message)
{
    const RuetQp *qp = &message->qp->qp;
    const RuetUetConfig *config = uet_config(qp->obj.core);
    const RuetSend *send = &message->send;
    UetPacket largest = {
        .pds = { .type = UET_RUD, .next = UET_NEXT_STANDARD },
        .ses.opcode = opcodes[send->opcode],
        .length = MIN(request_length(send), config->payload_size),
    };
    size_t mtu = uet_frame_mtu(config, &message->to.route, &largest);

    if (mtu > qp->port->mtu) {
        return ruet_refuse(qp->obj.core, false,
                           "QP 0x%x: its packets need an MTU of %zu, and port "
                           "%u has %u: raise that, or lower uet-payload-size",
                           qp->obj.handle, mtu, qp->port->number,
                           qp->port->mtu);
    }
    return true;
}

static UetSes request_header(const UetPdc *pdc, const UetMessage *message)
{
    const RuetSend *send = &message->send;
    uint32_t qpn = message->to.qpn;
    UetSes ses = {
        .opcode = opcodes[send->opcode],
        .flags = qpn & RUET_RU_ABSOLUTE ? 0 : UET_SES_RELATIVE,
        .message_id = message->progress.id,
        .generation = pdc->messages.generation,
        .job = pdc->job,
        .pid = qpn & RUET_RU_PID_MASK,
        .index = (qpn & RUET_RU_INDEX_MASK) >> RUET_RU_INDEX_SHIFT,
        .initiator = message->qp->src_id,
        .length = request_length(send),
    };

    if (ses.opcode != UET_OP_SEND) {
        ses.buffer_offset = send->remote_addr;
        ses.key = send->remote_key;
    }
    return ses;
}

/* The wire has one width, so a 32-bit immediate is its first four bytes. */
static void request_add_immediate(const RuetSend *send, UetSes *ses)
{
    if (send->opcode == RUET_OP_SEND_IMM || send->opcode == RUET_OP_WRITE_IMM) {
        ses->flags |= UET_SES_HEADER_DATA;
        ses->header_data = send->flags & RUET_SEND_IMM64 ?
                               ldq_be_p(send->imm64) :
                               (uint64_t)be32_to_cpu(send->imm) << 32;
    }
}

static void request_add_operands(const RuetSend *send, UetPacket *packet,
                                 uint8_t *data)
{
    packet->ses.atomic_type = UET_ATOMIC_UINT64;
    packet->ses.atomic_control = UET_ATOMIC_COHERENT;
    packet->length = request_length(send);
    if (send->opcode == RUET_OP_FETCH_ADD) {
        packet->ses.atomic_opcode = UET_ATOMIC_SUM;
        stq_be_p(data, send->atomic.operand);
    } else {
        packet->ses.atomic_opcode = UET_ATOMIC_CSWAP;
        memset(data, 0, UET_CSWAP_SIZE);
        stq_be_p(data + UET_CSWAP_COMPARE, send->atomic.compare);
        stq_be_p(data + UET_CSWAP_SWAP, send->atomic.operand);
    }
}

/* A packet that has a PSN must go, even if its region has gone. */
static void request_add_data(UetPdc *pdc, const UetSlot *slot,
                             UetPacket *packet, uint8_t *data)
{
    RuetPayload payload = { data, slot->offset, slot->length };
    UetMessage *message = slot->message;
    uint16_t id = message->progress.id;
    uint32_t psn = packet->pds.psn;

    packet->length = slot->length;
    if (!ruet_send_load(
            &message->qp->qp, &message->send, &pdc->sender.ahead, payload,
            uet_packet_name(psn, id, slot->offset),
            uet_packet_name(psn + 1, id, slot->offset + slot->length))) {
        memset(data, 0, slot->length);
        packet->ses.flags |= UET_SES_INITIATOR_ERROR;
        message->progress.status = RUET_WC_LOC_PROT_ERR;
    }
}

void uet_request_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet)
{
    const RuetSend *send = &slot->message->send;
    UetSes *ses = &packet->ses;
    uint8_t *data;

    packet->pds.next = UET_NEXT_STANDARD;
    *ses = request_header(pdc, slot->message);
    ses->message_offset = slot->offset;
    ses->payload_length = slot->length;
    if (slot->kind == UET_SLOT_CUT_SHORT) {
        ses->opcode = UET_OP_MESSAGE_ERROR;
        ses->flags |= UET_SES_END;
        return;
    }
    if (!slot->offset) {
        ses->flags |= UET_SES_START;
        request_add_immediate(send, ses);
    }
    if (slot->offset + slot->length == send->length) {
        ses->flags |= UET_SES_END;
    }

    data = uet_frame_payload(pdc->port->core->tx_frame, &pdc->route, packet);
    if (uet_request_is_atomic(slot->message)) {
        request_add_operands(send, packet, data);
    } else if (send->opcode != RUET_OP_READ) {
        request_add_data(pdc, slot, packet, data);
    }
}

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
    g_autofree char *request = g_strdup_printf(
        "QP 0x%x: %s of %u bytes to QP 0x%x of job %u", qp->obj.handle,
        ruet_op_name(send->opcode), send->length, message->to.qpn,
        message->job_key->job->id);

    if (uet_request_status(code) == RUET_WC_REM_OP_ERR) {
        ruet_failure(qp->obj.core, "%s: %s", request, uet_code_text(code));
    } else if (opcodes[send->opcode] == UET_OP_SEND) {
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
    const RuetSend *send = &message->send;
    RuetPayload data = { (void *)packet->payload, offset, packet->length };
    RuetBuffer buffer = ruet_sg_buffer(qp, &send->sg, send->length);
    UetProgress *progress = &message->progress;
    uint64_t old;

    if (!uet_request_is_atomic(message) && send->opcode != RUET_OP_READ) {
        return ruet_refuse(
            qp->obj.core, RUET_WC_BAD_RESP_ERR,
            "QP 0x%x: %s request %u: its response may have no data",
            qp->obj.handle, ruet_op_name(send->opcode), send->id);
    }
    if (offset % payload || (offset && offset >= progress->offset) ||
        packet->length != MIN(send->length - offset, payload) ||
        packet->length != packet->ses.payload_length) {
        return ruet_refuse(qp->obj.core, RUET_WC_BAD_RESP_ERR,
                           "QP 0x%x: %zu bytes at %u were not asked for: has "
                           "the peer another uet-payload-size?",
                           qp->obj.handle, packet->length, offset);
    }
    if (uet_request_is_atomic(message)) {
        old = cpu_to_le64(ldq_be_p(packet->payload));
        data.data = &old;
    }
    if (!ruet_message_store(&buffer, &progress->held, data,
                            progress->reads <= 1 &&
                                progress->offset == send->length)) {
        return RUET_WC_LOC_PROT_ERR;
    }
    return RUET_WC_SUCCESS;
}
