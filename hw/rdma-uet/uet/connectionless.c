/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The delivery modes without a PDC: RUDI, which may repeat, and UUD */
#include "qemu/osdep.h"
#include "connectionless.h"
#include "request.h"
#include "target.h"

/* A response is handled as an ACK that covers its own packet and no other. */
void uet_rudi_answered(UetPdc *pdc, const UetPacket *answer)
{
    uint32_t base = pdc->sender.base;
    uint32_t psn = base + (int16_t)(answer->pds.psn - base);
    UetPacket packet = *answer;

    if (uet_is_nack(&answer->pds)) {
        packet.pds.psn = psn;
        uet_sender_nack(pdc, &packet.pds);
    } else if (answer->pds.next < UET_NEXT_RESPONSE ||
               answer->ses.opcode == UET_NO_RESPONSE) {
        uet_drop(pdc->port, NULL, pdc->job, RUET_STAT_RX_DROP_MALFORMED);
    } else {
        packet.pds.flags &= UET_PDS_RETX | UET_PDS_MARKED;
        packet.pds.psn = base - 1;
        packet.pds.offset = psn - packet.pds.psn;
        uet_sender_ack(pdc, &packet);
    }
}

RuetWcStatus uet_uud_send(UetMessage *message)
{
    UetPacket packet = { .pds.type = UET_UUD };
    UetQp *qp = message->qp;

    uet_request_build_alone(message, &packet);
    if (!message->progress.status) {
        /* One path for each pair of QPs keeps their datagrams in order. */
        uet_fep_emit(&message->to.route, &packet,
                     UET_FIRST_ENTROPY | (qp->name ^ message->to.qpn), NULL,
                     message->job);
    }
    return message->progress.status;
}

static bool connectionless_carries(const UetPacket *packet)
{
    const UetSes *ses = &packet->ses;

    if (packet->pds.type == UET_UUD) {
        return ses->opcode == UET_OP_DATAGRAM_SEND &&
               ses->flags & UET_SES_START && ses->flags & UET_SES_END;
    }
    return (ses->opcode == UET_OP_READ || ses->opcode == UET_OP_WRITE) &&
           !(ses->flags & UET_SES_HEADER_DATA);
}

static void connectionless_respond(const UetRequest *req)
{
    const UetArrival *arrival = req->arrival;
    const UetAssembly *message = req->message;
    bool ok = message->code == UET_RC_OK;
    bool has_data = ok && message->opcode == UET_OP_READ;
    uint8_t marked = arrival->marked ? UET_PDS_MARKED : 0;
    UetPacket response = {
        .pds = {
            .type = UET_RUDI_RESPONSE,
            .next = has_data ? UET_NEXT_DATA : UET_NEXT_RESPONSE,
            .flags = (req->packet->pds.flags & UET_PDS_RETX) | marked,
            .psn = req->packet->pds.psn,
        },
        .ses = {
            .opcode = ok ? UET_DEFAULT_RESPONSE : UET_RESPONSE,
            .code = message->code,
            .message_id = message->access.message_id,
            .job = message->access.job,
            .payload_length = req->length,
            .message_offset = req->offset,
            .length = ok ? message->access.length : 0,
        },
    };
    UetAnswer *answer = uet_fep_queue(&arrival->back, &response,
                                      arrival->entropy, message->access.job);

    if (answer) {
        answer->read = message->access;
    }
}

void uet_connectionless_request(const UetArrival *arrival)
{
    const UetPacket *packet = &arrival->packet;
    UetAssembly message = uet_assembly_for(&packet->ses);
    UetRequest req = uet_target_request(arrival, NULL, &message);

    if (!uet_has_request(&packet->pds)) {
        uet_drop(req.port, NULL, UET_NO_JOB, RUET_STAT_RX_DROP_MALFORMED);
        return;
    }
    if (connectionless_carries(packet)) {
        uet_target_judge(&req);
    } else {
        uet_target_fail(&req,
                        uet_operation_refuse(&req, UET_RC_UNSUPPORTED_OP));
    }
    if (packet->pds.type == UET_RUDI) {
        connectionless_respond(&req);
    } else if (message.code == UET_RC_OK) {
        uet_operation_finish(&req);
    }
}
