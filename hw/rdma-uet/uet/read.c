/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The target of a read: from requests to the packets that carry the data.
 *
 * Each request asks for one packet.  An initiator may ask faster than the data
 * leaves, so requests for consecutive packets share an entry in the queue.
 */
#include "qemu/osdep.h"
#include "read.h"
#include "transfer.h"

/* What is read: a region, or the message of a rendezvous send. */
typedef struct Source {
    UetMessage *rendezvous;
    RuetBuffer buffer;
} Source;

static UetCode read_find_source(const UetRoute *from, const UetAccess *access,
                                Source *source)
{
    UetCode code;
    UetQp *qp;

    source->rendezvous = uet_transfer_of_read(from, access);
    if (source->rendezvous) {
        return ruet_range_within(access->addr, access->length, 0,
                                 source->rendezvous->send.length) ?
                   UET_RC_OK :
                   UET_RC_BAD_ADDRESS;
    }
    code = uet_operation_find_qp(from->path.port, access, &qp);
    if (code != UET_RC_OK) {
        return code;
    }
    return uet_operation_buffer(qp, access, RUET_ACCESS_REMOTE_READ,
                                &source->buffer);
}

static UetCode read_load(const Source *source, const UetAccess *access,
                         RuetReadAhead *ahead, RuetPayload payload,
                         uint32_t psn)
{
    uint64_t packet = uet_packet_name(psn, access->message_id, payload.offset);
    uint64_t next = uet_packet_name(psn + 1, access->message_id,
                                    payload.offset + payload.length);
    UetMessage *message = source->rendezvous;

    if (!message) {
        return ruet_message_load(&source->buffer, ahead, payload, packet,
                                 next) ?
                   UET_RC_OK :
                   UET_RC_HOST_ERROR;
    }
    payload.offset += access->addr;
    if (!ruet_send_load(&message->qp->qp, &message->send, ahead, payload,
                        packet, next)) {
        uet_transfer_answered(message, RUET_WC_LOC_PROT_ERR);
        return UET_RC_HOST_ERROR;
    }
    return UET_RC_OK;
}

/* The response keeps the data until the initiator has it. */
static UetCode read_into_response(const UetRequest *req, const Source *source)
{
    UetResponse *response = req->response;
    UetCode code =
        read_load(source, &req->message->access, &(RuetReadAhead){ 0 },
                  (RuetPayload){ response->data, 0, req->length }, 0);

    if (code == UET_RC_OK) {
        response->has_data = true;
        response->data_length = req->length;
        if (source->rendezvous) {
            uet_transfer_was_read(source->rendezvous, req->length);
        }
    }
    return code;
}

static bool read_continues(const UetRead *last, const UetRead *next,
                           uint32_t payload)
{
    const UetAccess *a = &last->access, *b = &next->access;

    return a->message_id == b->message_id && a->key == b->key &&
           a->addr == b->addr && a->length == b->length && a->job == b->job &&
           a->qpn == b->qpn && last->offset + last->length == next->offset &&
           !(last->length % payload);
}

static void read_enqueue(UetPdc *pdc, const UetRead *read)
{
    UetRead *last = g_queue_peek_tail(&pdc->reads);

    if (last &&
        read_continues(last, read, uet_config(pdc->port->core)->payload_size)) {
        last->length += read->length;
    } else {
        g_queue_push_tail(&pdc->reads, g_memdup2(read, sizeof(*read)));
    }
    uet_fep_wake(pdc);
}

UetCode uet_read_run(const UetRequest *req)
{
    const RuetUetConfig *config = uet_config(req->port->core);
    const UetAccess *access = &req->message->access;
    const UetRoute *from = &req->arrival->back;
    UetPacket reply = {
        .pds = { .type = UET_RUD, .next = UET_NEXT_DATA },
        .length = req->length,
    };
    Source source;
    UetCode code;

    if (req->length > config->payload_size ||
        uet_frame_mtu(config, from, &reply) > req->port->mtu) {
        return ruet_refuse(req->port->core, UET_RC_UNSUPPORTED_SIZE,
                           "QP 0x%x: a read of %u bytes a packet passes "
                           "uet-payload-size or the port's MTU",
                           access->qpn, req->length);
    }
    code = read_find_source(from, access, &source);
    if (code != UET_RC_OK || !req->pdc) {
        return code;
    }
    if (access->length <= UET_ACK_DATA && req->length == access->length) {
        return read_into_response(req, &source);
    }
    read_enqueue(req->pdc, &(UetRead){ *access, req->offset, req->length });
    return UET_RC_OK;
}

void uet_reads_advance(UetPdc *pdc)
{
    UetRead *read = g_queue_peek_head(&pdc->reads);
    UetSlot *slot;

    if (!read) {
        return;
    }
    slot = uet_sender_append(pdc, UET_SLOT_READ_DATA);
    slot->read = read->access;
    slot->offset = read->offset;
    slot->length = MIN(read->length, uet_config(pdc->port->core)->payload_size);
    read->offset += slot->length;
    read->length -= slot->length;
    if (!read->length) {
        g_free(g_queue_pop_head(&pdc->reads));
    }
}

void uet_read_build(const UetRoute *route, const UetAccess *access,
                    uint32_t offset, uint32_t length, RuetReadAhead *ahead,
                    UetPacket *packet)
{
    uint8_t *frame = route->path.port->core->tx_frame;
    Source source;
    UetCode code = read_find_source(route, access, &source);

    packet->pds.next = UET_NEXT_DATA;
    if (code == UET_RC_OK) {
        code = read_load(&source, access, ahead,
                         (RuetPayload){ uet_frame_payload(frame, route, packet),
                                        offset, length },
                         packet->pds.psn);
    }
    packet->length = code == UET_RC_OK ? length : 0;
    packet->ses = (UetSes){
        .opcode = UET_RESPONSE_WITH_DATA,
        .code = code,
        .message_id = access->message_id,
        .read_id = access->message_id,
        .job = access->job,
        .payload_length = packet->length,
        .message_offset = offset,
        .length = code == UET_RC_OK ? access->length : 0,
    };
}

void uet_read_delivered(UetPdc *pdc, const UetSlot *slot)
{
    UetMessage *message = uet_transfer_of_read(&pdc->route, &slot->read);

    if (message) {
        uet_transfer_was_read(message, slot->length);
    }
}

void uet_read_failed(UetPdc *pdc, const UetAccess *access)
{
    UetMessage *message = uet_transfer_of_read(&pdc->route, access);

    if (message) {
        uet_transfer_answered(message, RUET_WC_REM_OP_ERR);
    }
}

void uet_reads_closed(UetPdc *pdc)
{
    for (uint32_t psn = pdc->sender.base; psn != pdc->sender.sent; psn++) {
        UetSlot *slot = uet_slot(pdc, psn);

        if (slot->state != UET_SLOT_DONE) {
            uet_sender_set_state(pdc, slot, UET_SLOT_DONE);
            uet_read_delivered(pdc, slot);
        }
    }
}

void uet_reads_abort(UetPdc *pdc)
{
    UetRead *read;

    for (uint32_t psn = pdc->sender.base; psn != pdc->sender.next; psn++) {
        const UetSlot *slot = uet_slot(pdc, psn);

        if (slot->kind == UET_SLOT_READ_DATA && slot->state != UET_SLOT_DONE) {
            uet_read_failed(pdc, &slot->read);
        }
    }
    while ((read = g_queue_pop_head(&pdc->reads))) {
        uet_read_failed(pdc, &read->access);
        g_free(read);
    }
}
