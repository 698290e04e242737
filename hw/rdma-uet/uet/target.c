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
#include "read.h"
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

/* Whether such a request's length is that of data which it lacks. */
static bool target_names_other_data(uint8_t opcode)
{
    return uet_op_is_rendezvous(opcode) || opcode == UET_OP_READY_TO_RESTART;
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
           (!target_is_alone(ses) || req->length == access.length ||
            target_names_other_data(ses->opcode)) &&
           (ses->opcode == UET_OP_READ || req->length == req->packet->length);
}

static UetCode target_check_generation(UetPdc *pdc, const UetSes *ses)
{
    UetGeneration *generation = &pdc->generation;

    if (generation->disabled_for) {
        UetQp *qp = uet_qp_find(pdc->port, generation->job, generation->qpn);

        if (qp && qp->qp.state == RUET_QPS_RTS &&
            !uet_qp_meets(qp, generation->disabled_for)) {
            return UET_RC_DISABLED_GENERATION;
        }
        generation->disabled_for = UET_NEED_NOTHING;
        generation->number++;
    }
    return ses->generation == generation->number ? UET_RC_OK :
                                                   UET_RC_BAD_GENERATION;
}

static UetCode target_run(UetRequest *req)
{
    const UetSes *ses = &req->packet->ses;
    UetCode code = UET_RC_OK;

    if (ses->opcode == UET_OP_MESSAGE_ERROR ||
        ses->flags & UET_SES_INITIATOR_ERROR) {
        return UET_RC_INITIATOR_ERROR;
    }
    if (!target_is_consistent(req)) {
        return uet_operation_refuse(req, UET_RC_UNSUPPORTED_SIZE);
    }
    if (req->pdc && !req->message->bytes) {
        code = target_check_generation(req->pdc, ses);
    }
    return code == UET_RC_OK ? uet_operation_run(req) : code;
}

static enum ruet_stat target_cause_of(UetCode code)
{
    switch (code) {
    case UET_RC_NO_MATCH:
    case UET_RC_BAD_GENERATION:
    case UET_RC_DISABLED_GENERATION:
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

void uet_target_fail(UetRequest *req, UetCode code)
{
    UetAssembly *message = req->message;
    UetPdc *pdc = req->pdc;
    enum ruet_stat cause = target_cause_of(code);

    if (code == UET_RC_NO_MATCH && !pdc) {
        cause = RUET_STAT_RX_DROP_NO_BUFFER;
    } else if (code == UET_RC_NO_MATCH && uet_pdc_is_ordered(pdc)) {
        pdc->generation.disabled_for = req->lacks;
        pdc->generation.job = message->access.job;
        pdc->generation.qpn = message->access.qpn;
        code = UET_RC_DISABLED_GENERATION;
    } else if (pdc && message->opcode == UET_OP_READ &&
               cause != RUET_STAT_RNR_NAKS_SENT) {
        uet_read_failed(pdc, &message->access);
    }
    message->code = code;
    uet_drop(req->port, req->qp ? &req->qp->qp : NULL, req->packet->ses.job,
             cause);
    if (message->receive) {
        uet_receive_return(message->receive);
    }
}

void uet_target_judge(UetRequest *req)
{
    size_t frame_length = req->arrival->frame_length;
    UetCode code = target_run(req);
    RuetQp *qp = req->qp ? &req->qp->qp : NULL;
    RuetPort *port = req->port;

    trace_rdma_uet_ses_execute(req->pdc ? req->pdc->id : 0,
                               req->message->access.message_id,
                               qp ? qp->obj.handle : 0, req->message->opcode,
                               req->offset, req->length, code);
    ruet_credit(port, qp, RUET_STAT_RX_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_BYTES, frame_length);
    ruet_credit(port, qp, RUET_STAT_RX_UET_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_UET_BYTES, frame_length);
    if (code != UET_RC_OK) {
        uet_target_fail(req, code);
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

static uint32_t target_part_length(const RuetCore *core,
                                   const UetPacket *packet)
{
    const UetSes *ses = &packet->ses;
    uint32_t rest = ses->length - ses->message_offset;

    if (ses->opcode != UET_OP_READ) {
        return ses->flags & UET_SES_START ? packet->length :
                                            ses->payload_length;
    }
    /* Some initiators give the length that they ask for, and some give 0. */
    if (ses->payload_length) {
        return ses->payload_length;
    }
    return target_is_alone(ses) ? rest :
                                  MIN(rest, uet_config(core)->payload_size);
}

UetAssembly uet_assembly_for(const UetSes *ses)
{
    return (UetAssembly){
        .access = target_access_of(ses),
        .expected = ses->length,
        .initiator = ses->initiator,
        .opcode = ses->opcode,
        .code = UET_RC_OK,
    };
}

UetRequest uet_target_request(const UetArrival *arrival, UetPdc *pdc,
                              UetAssembly *message)
{
    RuetPort *port = arrival->back.path.port;

    return (UetRequest){
        .arrival = arrival,
        .packet = &arrival->packet,
        .port = port,
        .pdc = pdc,
        .message = message,
        .offset = arrival->packet.ses.message_offset,
        .length = target_part_length(port->core, &arrival->packet),
    };
}

/* Only a message's first error, or its deferral, must arrive. */
static void target_respond(UetRequest *req, UetResponse *response)
{
    const UetAssembly *message = req->message;
    const UetSes *ses = &req->packet->ses;
    bool was_deferred = message->deferred;
    UetCode before = message->code;

    req->response = response;
    if (before == UET_RC_OK) {
        uet_target_judge(req);
    }
    response->code = message->code;
    response->deferred = message->deferred && message->code == UET_RC_OK;
    response->guaranteed = response->has_data || message->code != before ||
                           message->deferred != was_deferred;
    response->generation = req->pdc->generation.number;
    response->message_id = ses->message_id;
    response->job = ses->job;
    response->length =
        message->code == UET_RC_OK && !message->deferred ? ses->length : 0;
}

UetNack uet_target_execute(UetPdc *pdc, const UetArrival *arrival,
                           UetResponse *response)
{
    const UetSes *ses = &arrival->packet.ses;
    bool alone = target_is_alone(ses);
    UetAssembly fresh = uet_assembly_for(ses);
    UetAssembly *message =
        alone ? &fresh : target_find_assembly(pdc, ses->message_id);
    UetRequest req;

    if (ses->opcode == UET_OP_READ && pdc->reads.length == UET_MAX_READS) {
        return UET_NACK_NO_RESOURCE;
    }
    message = message ?: uet_assembly_new(pdc, &fresh);
    if (!message) {
        uet_drop(pdc->port, NULL, ses->job, RUET_STAT_RX_DROP_UET_LIMIT);
        return UET_NACK_NO_MESSAGE;
    }
    req = uet_target_request(arrival, pdc, message);
    target_respond(&req, response);

    message->bytes += req.length;
    /* Only a message whose data is not wanted can end before its length. */
    if (ses->opcode == UET_OP_MESSAGE_ERROR) {
        message->expected = ses->message_offset;
    } else if (ses->flags & UET_SES_END &&
               (message->deferred || message->code != UET_RC_OK)) {
        message->expected = req.offset + req.length;
    }
    if (alone || message->bytes >= message->expected) {
        if (message->code == UET_RC_OK) {
            uet_operation_finish(&req);
        }
        if (!alone) {
            target_assembly_free(pdc, message);
        }
    }
    return UET_ACCEPTED;
}
