/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How work requests look on the wire */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma-uet/core/names.h"
#include "atomic.h"
#include "request.h"
#include "transfer.h"

#define SEND_OPS (BIT(RUET_OP_SEND) | BIT(RUET_OP_SEND_IMM))

static uint8_t request_atomic_op(const RuetSend *send)
{
    if (ruet_op_in(send->opcode, RUET_OPS_ATOMIC)) {
        return send->opcode == RUET_OP_FETCH_ADD ? RUET_ATOMIC_SUM :
                                                   RUET_ATOMIC_CSWAP;
    }
    return send->atomic_op;
}

uint8_t uet_request_atomic_type(const RuetSend *send)
{
    return ruet_op_in(send->opcode, RUET_OPS_ATOMIC) ? RUET_TYPE_UINT64 :
                                                       send->atomic_type;
}

/* These two return the rule that is broken, if any. */
static const char *request_check_atomic(const RuetSend *send)
{
    bool conditional = uet_atomic_is_conditional(send->atomic_op);
    UetCode code = uet_atomic_check(send->atomic_op, send->atomic_type);
    unsigned size;

    if (code != UET_RC_OK) {
        return uet_code_text(code);
    }
    size = uet_atomic_size(send->atomic_type);
    if (send->opcode == RUET_OP_FETCH_ATOMIC) {
        return send->length == (2 + conditional) * size ?
                   NULL :
                   "its SGEs must hold just the result and the operands";
    }
    if (conditional || send->atomic_op == RUET_ATOMIC_READ) {
        return "that operation must fetch";
    }
    return send->length && !(send->length % size) ?
               NULL :
               "it must have whole elements";
}

static const char *request_check_flags(const RuetSend *send)
{
    uint16_t flags = send->flags;

    if (ctpop16(flags & UET_SEND_MODES) > 1 ||
        ctpop16(flags & UET_SEND_TRANSFERS) > 1) {
        return "its flags exclude each other";
    }
    if (flags & (UET_SEND_KINDS | RUET_SEND_UUD) &&
        !ruet_op_in(send->opcode, SEND_OPS)) {
        return "only a send can have those flags";
    }
    if (flags & RUET_SEND_UUD && flags & UET_SEND_KINDS) {
        return "UUD carries only plain sends";
    }
    if (flags & RUET_SEND_RUDI && send->opcode != RUET_OP_READ &&
        send->opcode != RUET_OP_WRITE) {
        return "RUDI carries only reads, and writes without an immediate";
    }
    return NULL;
}

RuetWcStatus uet_request_check(const UetMessage *message)
{
    const RuetSend *send = &message->send;
    const RuetQp *qp = &message->qp->qp;
    const char *rule = request_check_flags(send);

    if (!rule && (send->opcode == RUET_OP_ATOMIC ||
                  send->opcode == RUET_OP_FETCH_ATOMIC)) {
        rule = request_check_atomic(send);
    }
    if (rule) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: %s of %u bytes, flags 0x%x: %s",
                           qp->obj.handle, ruet_op_name(send->opcode),
                           send->length, send->flags, rule);
    }
    if ((send->opcode == RUET_OP_ATOMIC || send->flags & RUET_SEND_UUD) &&
        send->length > uet_config(qp->obj.core)->payload_size) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_LEN_ERR,
                           "QP 0x%x: %s of %u bytes: it must fit in one packet",
                           qp->obj.handle, ruet_op_name(send->opcode),
                           send->length);
    }
    return RUET_WC_SUCCESS;
}

static UetOpcode request_send_opcode(const UetMessage *message)
{
    uint16_t flags = message->send.flags;
    bool tagged = flags & RUET_SEND_TAGGED;

    if (message->transfer.stage == UET_STAGE_AWAITING) {
        return UET_OP_NOOP;
    }
    if (flags & RUET_SEND_DEFERRABLE) {
        return tagged ? UET_OP_DEFERRABLE_TAGGED : UET_OP_DEFERRABLE_SEND;
    }
    if (flags & RUET_SEND_RENDEZVOUS) {
        return tagged ? UET_OP_RENDEZVOUS_TAGGED : UET_OP_RENDEZVOUS_SEND;
    }
    if (flags & RUET_SEND_UUD) {
        return UET_OP_DATAGRAM_SEND;
    }
    return tagged ? UET_OP_TAGGED_SEND : UET_OP_SEND;
}

UetOpcode uet_request_opcode(const UetMessage *message)
{
    switch (message->send.opcode) {
    case RUET_OP_SEND:
    case RUET_OP_SEND_IMM:
        return request_send_opcode(message);
    case RUET_OP_WRITE:
    case RUET_OP_WRITE_IMM:
        return UET_OP_WRITE;
    case RUET_OP_READ:
        return UET_OP_READ;
    case RUET_OP_ATOMIC:
        return UET_OP_ATOMIC;
    case RUET_OP_ACCEPT:
        return message->transfer.reads ? UET_OP_READ : UET_OP_READY_TO_RESTART;
    default:
        return UET_OP_FETCHING_ATOMIC;
    }
}

/* An offer has its place in the order, and its data needs none. */
UetMode uet_request_mode(const UetMessage *message)
{
    uint16_t flags = message->send.flags;

    if (flags & RUET_SEND_RUD || message->send.opcode == RUET_OP_ACCEPT ||
        message->transfer.stage != UET_STAGE_OPENING) {
        return UET_MODE_RUD;
    }
    if (flags & RUET_SEND_RUDI) {
        return UET_MODE_RUDI;
    }
    return flags & RUET_SEND_ROD || message->qp->flags & RUET_RU_ORDERED ?
               UET_MODE_ROD :
               UET_MODE_RUD;
}

/* The request_length of its packets */
static uint32_t request_length(const UetMessage *message)
{
    const RuetSend *send = &message->send;

    if (message->transfer.stage == UET_STAGE_RESTART ||
        send->opcode == RUET_OP_ACCEPT) {
        return message->transfer.restart.length;
    }
    switch (uet_request_opcode(message)) {
    case UET_OP_NOOP:
        return 0;
    case UET_OP_FETCHING_ATOMIC:
        return uet_atomic_is_conditional(request_atomic_op(send)) ?
                   UET_CSWAP_SIZE :
                   uet_atomic_size(uet_request_atomic_type(send));
    default:
        return send->length;
    }
}

uint32_t uet_request_span(const UetMessage *message)
{
    UetOpcode opcode = uet_request_opcode(message);

    if (opcode == UET_OP_FETCHING_ATOMIC) {
        return uet_atomic_size(uet_request_atomic_type(&message->send));
    }
    return uet_op_is_rendezvous(opcode) || opcode == UET_OP_READY_TO_RESTART ?
               0 :
               request_length(message);
}

static bool request_has_immediate(const RuetSend *send)
{
    return send->opcode == RUET_OP_SEND_IMM ||
           send->opcode == RUET_OP_WRITE_IMM ||
           (send->opcode == RUET_OP_ATOMIC && send->flags & RUET_SEND_IMM64);
}

bool uet_request_needs_receive(const UetMessage *message)
{
    return message->transfer.stage == UET_STAGE_OPENING &&
           (message->send.opcode == RUET_OP_SEND ||
            request_has_immediate(&message->send));
}

/* The target's token stands for a buffer that it has set aside. */
bool uet_request_may_be_deferred(const UetMessage *message)
{
    return uet_op_is_deferrable(uet_request_opcode(message)) &&
           !message->transfer.restart.token;
}

bool uet_request_fits(const UetMessage *message)
{
    const RuetQp *qp = &message->qp->qp;
    const RuetUetConfig *config = uet_config(qp->obj.core);
    UetOpcode opcode = uet_request_opcode(message);
    UetPacket largest = {
        .pds = { .type = UET_RUD, .next = UET_NEXT_STANDARD },
        /* The data of a rendezvous goes in packets that are no larger. */
        .ses.opcode = uet_op_is_rendezvous(opcode) ? UET_OP_READ : opcode,
        .length = MIN(request_length(message), config->payload_size),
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

static uint16_t request_index_of(uint32_t qpn)
{
    return (qpn & RUET_RU_INDEX_MASK) >> RUET_RU_INDEX_SHIFT;
}

static UetSes request_header(const UetMessage *message)
{
    const UetTransfer *transfer = &message->transfer;
    /* Whoever sends the two tokens puts its own first. */
    uint64_t tokens = (uint64_t)transfer->token << 32 | transfer->restart.token;
    const RuetSend *send = &message->send;
    uint32_t qpn = message->to.qpn, own = message->qp->name;
    UetSes ses = {
        .opcode = uet_request_opcode(message),
        .flags = qpn & RUET_RU_ABSOLUTE ? 0 : UET_SES_RELATIVE,
        .message_id = message->progress.id,
        .job = message->job,
        .pid = qpn & RUET_RU_PID_MASK,
        .index = request_index_of(qpn),
        .initiator = message->qp->src_id,
        .length = request_length(message),
    };

    if (ses.opcode == UET_OP_READY_TO_RESTART) {
        ses.key = tokens;
    } else if (!ruet_op_in(send->opcode, SEND_OPS)) {
        ses.buffer_offset = send->remote_addr;
        ses.key = send->remote_key;
    } else if (uet_op_is_tagged(ses.opcode)) {
        ses.key = send->remote_key;
    }

    if (uet_op_is_deferrable(ses.opcode)) {
        ses.buffer_offset = tokens;
    } else if (uet_op_is_rendezvous(ses.opcode)) {
        ses.source.pid = own & RUET_RU_PID_MASK;
        ses.source.index = request_index_of(own);
        ses.source.key = UET_RENDEZVOUS_KEY | transfer->token;
    } else if (uet_op_is_atomic(ses.opcode)) {
        ses.atomic_opcode = request_atomic_op(send);
        ses.atomic_type = uet_request_atomic_type(send);
        ses.atomic_control = UET_ATOMIC_COHERENT;
    }
    return ses;
}

static void request_add_immediate(const RuetSend *send, UetSes *ses)
{
    if (request_has_immediate(send) && ses->opcode != UET_OP_NOOP) {
        ses->flags |= UET_SES_HEADER_DATA;
        ses->header_data = send->flags & RUET_SEND_IMM64 ?
                               ldq_be_p(send->imm64) :
                               (uint64_t)be32_to_cpu(send->imm) << 32;
    }
}

static bool request_load_operands(UetMessage *message, const UetSes *ses,
                                  uint8_t *data)
{
    bool conditional = uet_atomic_is_conditional(ses->atomic_opcode);
    unsigned size = uet_atomic_size(ses->atomic_type);
    uint8_t *operand = data + (conditional ? UET_CSWAP_SIZE - size : 0);
    uint8_t *compare = data + UET_MAX_ELEMENT - size;
    const RuetSend *send = &message->send;
    RuetQp *qp = &message->qp->qp;
    bool ok = true;

    memset(data, 0, ses->length);
    if (send->opcode == RUET_OP_ATOMIC) {
        ok = ruet_send_read(qp, send, 0, data, send->length);
    } else if (send->opcode == RUET_OP_FETCH_ATOMIC) {
        ok =
            ruet_send_read(qp, send, size, operand, size) &&
            (!conditional || ruet_send_read(qp, send, 2 * size, compare, size));
    } else {
        stq_le_p(operand, send->atomic.operand);
        if (conditional) {
            stq_le_p(compare, send->atomic.compare);
        }
    }
    uet_atomic_swap_bytes(ses->atomic_type, data, ses->length);
    return ok;
}

/* Adds what depends on the packet's place in the message. */
static void request_add_part(UetMessage *message, const UetRoute *route,
                             RuetReadAhead *ahead, UetPacket *packet)
{
    UetSes *ses = &packet->ses;
    uint32_t offset = ses->message_offset, end = offset + ses->payload_length;
    RuetQp *qp = &message->qp->qp;
    RuetPayload payload = {
        uet_frame_payload(qp->obj.core->tx_frame, route, packet),
        message->transfer.restart.start + offset, ses->payload_length
    };
    uint32_t psn = packet->pds.psn;
    bool ok = true;

    if (!offset) {
        ses->flags |= UET_SES_START;
        request_add_immediate(&message->send, ses);
    }
    /* A message that has been deferred ends with an empty packet. */
    if (end == uet_request_span(message) || end == offset) {
        ses->flags |= UET_SES_END;
    }

    if (uet_op_is_atomic(ses->opcode)) {
        packet->length = ses->length;
        ok = request_load_operands(message, ses, payload.data);
    } else if (ses->opcode != UET_OP_READ && payload.length) {
        packet->length = payload.length;
        ok = ruet_send_load(qp, &message->send, ahead, payload,
                            uet_packet_name(psn, ses->message_id, offset),
                            uet_packet_name(psn + 1, ses->message_id, end));
    }
    /* A packet that has a PSN must go, even if its region has gone. */
    if (!ok) {
        memset(payload.data, 0, packet->length);
        ses->flags |= UET_SES_INITIATOR_ERROR;
        message->progress.status = RUET_WC_LOC_PROT_ERR;
    }
}

void uet_request_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet)
{
    UetSes *ses = &packet->ses;

    packet->pds.next = UET_NEXT_STANDARD;
    *ses = request_header(slot->message);
    ses->generation = pdc->messages.generation;
    ses->message_offset = slot->offset;
    ses->payload_length = slot->length;
    if (slot->kind == UET_SLOT_CUT_SHORT) {
        ses->opcode = UET_OP_MESSAGE_ERROR;
        ses->flags |= UET_SES_END;
    } else {
        request_add_part(slot->message, &pdc->route, &pdc->sender.ahead,
                         packet);
    }
}

void uet_request_build_alone(UetMessage *message, UetPacket *packet)
{
    packet->pds.next = UET_NEXT_STANDARD;
    packet->ses = request_header(message);
    packet->ses.payload_length = message->send.length;
    request_add_part(message, &message->to.route, &(RuetReadAhead){ 0 },
                     packet);
}
