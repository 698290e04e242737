/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The target's SES: from packets to messages.
 *
 * Any packet of a message may come first, and the message is whole when its
 * bytes add up.  Every packet names the whole range, so each is checked against
 * all of it.  The first error is the verdict on the rest of the message.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/stats.h"
#include "operation.h"
#include "target.h"
#include "hw/rdma-uet/trace.h"

static UetAccess target_access_of(const UetSes *ses)
{
    return (UetAccess){
        .key = ses->key,
        .addr = ses->buffer_offset,
        .length = ses->length,
        .job = ses->job,
        .qpn = uet_ses_qpn(ses),
        .message_id = ses->message_id,
    };
}

static bool target_is_alone(const UetSes *ses)
{
    return ses->flags & UET_SES_START && ses->flags & UET_SES_END;
}

static bool target_is_consistent(const UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;
    const UetAccess *first = &req->message->access;
    UetAccess access = target_access_of(ses);

    return ses->opcode == req->message->opcode && access.key == first->key &&
           access.addr == first->addr && access.length == first->length &&
           access.job == first->job && access.qpn == first->qpn &&
           access.length <= RUET_MAX_MESSAGE &&
           ruet_range_within(req->offset, req->length, 0, access.length) &&
           (!target_is_alone(ses) || req->length == access.length) &&
           (ses->opcode == UET_OP_READ || req->length == req->packet->length);
}

static UetCode target_run(UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;

    if (ses->opcode == UET_OP_MESSAGE_ERROR ||
        ses->flags & UET_SES_INITIATOR_ERROR) {
        return UET_RC_INITIATOR_ERROR;
    }
    if (!target_is_consistent(req)) {
        return uet_operation_refuse(req, UET_RC_UNSUPPORTED_SIZE);
    }
    return uet_operation_run(req);
}

static enum ruet_stat target_cause_of(UetCode code)
{
    switch (code) {
    case UET_RC_NO_MATCH:
        return RUET_STAT_RNR_NAKS_SENT;
    case UET_RC_BAD_JOB:
        return RUET_STAT_RX_DROP_NO_JOB;
    case UET_RC_BAD_INDEX:
        return RUET_STAT_RX_DROP_NO_QP;
    case UET_RC_UNDELIVERABLE:
        return RUET_STAT_RX_DROP_QP_STATE;
    case UET_RC_PERMISSION:
    case UET_RC_OP_VIOLATION:
    case UET_RC_BAD_KEY:
    case UET_RC_BAD_ADDRESS:
    case UET_RC_HOST_ERROR:
        return RUET_STAT_ACCESS_ERRORS;
    default:
        return RUET_STAT_INVALID_REQUESTS;
    }
}

/* An error is counted once for its message. */
static void target_judge(UetRequest *req, size_t frame_length)
{
    UetAssembly *message = req->message;
    RuetPort *port = req->pdc->port;
    RuetQp *qp;

    if (message->code != UET_RC_OK) {
        return;
    }
    message->code = target_run(req);
    qp = req->qp ? &req->qp->qp : NULL;
    trace_rdma_uet_ses_execute(req->pdc->id, message->access.message_id,
                               qp ? qp->obj.handle : 0, message->opcode,
                               req->offset, req->length, message->code);
    ruet_credit(port, qp, RUET_STAT_RX_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_BYTES, frame_length);
    ruet_credit(port, qp, RUET_STAT_RX_UET_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_UET_BYTES, frame_length);
    if (message->code != UET_RC_OK) {
        uet_drop(port, qp, req->packet->ses.job,
                 target_cause_of(message->code));
        if (message->receive) {
            uet_receive_return(message->receive);
        }
    }
}

static UetAssembly *target_find_assembly(UetPdc *pdc, uint16_t message_id)
{
    UetAssembly *message;

    QLIST_FOREACH(message, &pdc->assemblies, link) {
        if (message->access.message_id == message_id) {
            break;
        }
    }
    return message;
}

UetAssembly *uet_assembly_new(UetPdc *pdc, const UetAssembly *initial)
{
    UetCard *card = uet_card(pdc->port->core);
    UetAssembly *message;

    if (pdc->assembly_count == UET_MAX_PDC_ASSEMBLIES ||
        card->assemblies == UET_MAX_ASSEMBLIES) {
        return NULL;
    }
    message = g_memdup2(initial, sizeof(*initial));
    QLIST_INSERT_HEAD(&pdc->assemblies, message, link);
    pdc->assembly_count++;
    card->assemblies++;
    return message;
}

static void target_assembly_free(UetPdc *pdc, UetAssembly *message)
{
    if (message->receive) {
        uet_receive_return(message->receive);
    }
    QLIST_REMOVE(message, link);
    pdc->assembly_count--;
    uet_card(pdc->port->core)->assemblies--;
    g_free(message);
}

void uet_target_abort(UetPdc *pdc)
{
    UetAssembly *message, *next;

    QLIST_FOREACH_SAFE(message, &pdc->assemblies, link, next) {
        target_assembly_free(pdc, message);
    }
}

static uint32_t target_part_length(const UetPdc *pdc, const UetPacket *packet)
{
    const UetSes *ses = &packet->ses;

    if (!(ses->flags & UET_SES_START)) {
        return ses->payload_length;
    }
    if (ses->opcode != UET_OP_READ) {
        return packet->length;
    }
    return ses->flags & UET_SES_END ?
               ses->length :
               MIN(ses->length, uet_config(pdc->port->core)->payload_size);
}

UetNack uet_target_execute(UetPdc *pdc, const UetArrival *arrival,
                           UetResponse *response)
{
    const UetPacket *packet = &arrival->packet;
    const UetSes *ses = &packet->ses;
    bool alone = target_is_alone(ses);
    UetAssembly fresh = {
        .access = target_access_of(ses),
        .expected = ses->length,
        .initiator = ses->initiator,
        .opcode = ses->opcode,
        .code = UET_RC_OK,
    };
    UetRequest req = {
        .pdc = pdc,
        .packet = packet,
        .response = response,
        .offset = ses->message_offset,
        .length = target_part_length(pdc, packet),
    };
    UetAssembly *message =
        alone ? &fresh : target_find_assembly(pdc, ses->message_id);
    bool later;

    if (ses->opcode == UET_OP_READ && !uet_sender_has_room(pdc)) {
        return UET_NACK_NO_RESOURCE;
    }
    message = message ?: uet_assembly_new(pdc, &fresh);
    if (!message) {
        uet_drop(pdc->port, NULL, ses->job, RUET_STAT_RX_DROP_UET_LIMIT);
        return UET_NACK_NO_MESSAGE;
    }
    req.message = message;
    target_judge(&req, arrival->frame_length);

    response->code = message->code;
    response->message_id = ses->message_id;
    response->job = ses->job;
    response->length = message->code == UET_RC_OK ? ses->length : 0;
    /* Under ROD the PDS refuses the packet, so that nothing can overtake it. */
    later = pdc->ordered && message->code == UET_RC_NO_MATCH;

    message->bytes += req.length;
    if (ses->opcode == UET_OP_MESSAGE_ERROR) {
        message->expected = ses->message_offset;
    }
    if (later || alone || message->bytes >= message->expected) {
        if (message->receive) {
            uet_operation_complete(message, RUET_WC_SUCCESS);
        }
        if (!alone) {
            target_assembly_free(pdc, message);
        }
    }
    return later ? UET_NACK_NO_BUFFER : UET_ACCEPTED;
}
