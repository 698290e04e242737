/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The receiving half of a PDC: each packet reaches the SES once */
#include "qemu/osdep.h"
#include "initiator.h"
#include "read.h"
#include "target.h"

/* An ACK is put off for no more than this many bytes, or this long. */
#define ACK_BYTES        (16 * KiB)
#define MIN_PACKET_BYTES KiB
#define ACK_DELAY_NS     SCALE_MS

void uet_receiver_restart(UetPdc *pdc)
{
    UetReceiver *receiver = &pdc->receiver;

    ruet_timer_stop(pdc->port->core, &receiver->delay);
    memset(receiver, 0, sizeof(*receiver));
    receiver->cack = pdc->start_psn - 1;
    receiver->expected = pdc->start_psn;
}

/* The record of a packet that has arrived, until a later one replaces it. */
static const UetResponse *receiver_recall(const UetReceiver *receiver,
                                          uint32_t psn)
{
    const UetResponse *response = &receiver->responses[psn % UET_WINDOW];

    return response->arrived && response->psn == psn ? response : NULL;
}

static void receiver_pass_arrived(UetReceiver *receiver)
{
    while (receiver_recall(receiver, receiver->expected)) {
        receiver->expected++;
        receiver->ahead--;
    }
}

void uet_receiver_find_gap(UetReceiver *receiver)
{
    receiver->expected = receiver->cack + 1;
    receiver->ahead = 0;
    for (uint32_t i = 0; i < UET_WINDOW; i++) {
        receiver->ahead += !!receiver_recall(receiver, receiver->expected + i);
    }
    receiver_pass_arrived(receiver);
}

/* The sender has seen every response up to @clear. */
static void receiver_advance(UetReceiver *receiver, uint32_t clear)
{
    while (receiver->cack + 1 != receiver->expected &&
           (uet_psn_diff(receiver->cack, clear) < 0 ||
            !receiver_recall(receiver, receiver->cack + 1)->guaranteed)) {
        receiver->cack++;
    }
}

static UetOpcode receiver_response_opcode(const UetResponse *response)
{
    if (response->has_data) {
        return UET_RESPONSE_WITH_DATA;
    }
    return response->code > UET_RC_OK || response->deferred ?
               UET_RESPONSE :
               UET_DEFAULT_RESPONSE;
}

static void receiver_add_response(UetPacket *ack, const UetResponse *response)
{
    ack->pds.next = response->has_data ? UET_NEXT_DATA : UET_NEXT_RESPONSE;
    ack->ses = (UetSes){
        .opcode = receiver_response_opcode(response),
        .list = response->deferred ? UET_LIST_OVERFLOW : 0,
        .generation = response->generation,
        .code = response->code,
        .message_id = response->message_id,
        .read_id = response->message_id,
        .job = response->job,
        .payload_length = response->data_length,
        .length = response->length,
    };
    ack->payload = response->data;
    ack->length = response->data_length;
}

/* The bitmap starts at @first, or just before it. */
static void receiver_add_sack(const UetReceiver *receiver, UetPds *pds,
                              uint32_t first)
{
    first = QEMU_ALIGN_DOWN(first, UET_SACK_ALIGN);
    pds->sack_offset = first - pds->psn;
    pds->sack = 0;
    if (receiver->ahead || receiver->cack + 1 != receiver->expected) {
        for (unsigned i = 0; i < UET_SACK_BITS; i++) {
            if (receiver_recall(receiver, first + i)) {
                pds->sack |= BIT_ULL(i);
            }
        }
    }
}

static UetPacket receiver_make_ack(UetPdc *pdc, uint32_t psn)
{
    UetReceiver *receiver = &pdc->receiver;
    const UetResponse *response = receiver_recall(receiver, psn);
    UetPacket ack = {
        .pds = {
            .type = UET_ACK_CC,
            .psn = receiver->cack,
            .offset = psn - receiver->cack,
            .source = pdc->id,
            .destination = pdc->remote_id,
            .cc_type = UET_CC_NSCC,
            .mpr = UET_WINDOW / UET_MPR_UNIT,
            .service_time = 1, /* 0 would mean that it is not known */
            .received = DIV_ROUND_UP(receiver->bytes, UET_RECEIVED_UNIT),
            .out_of_order = receiver->ahead,
        },
    };

    if (uet_pdc_is_ordered(pdc)) {
        ack.pds.out_of_order = UET_NOT_COUNTED;
    }
    /* It starts as early as it can and still show @psn. */
    receiver_add_sack(
        receiver, &ack.pds,
        receiver->cack +
            MAX(1, ack.pds.offset - (UET_SACK_BITS - UET_SACK_ALIGN)));
    if (response && response->code) {
        receiver_add_response(&ack, response);
        if (response->guaranteed && ack.pds.offset > 0) {
            ack.pds.flags |= UET_PDS_WANT_CLEAR;
        }
    }
    if (!pdc->initiator &&
        uet_card(pdc->port->core)->targets > UET_MAX_PDCS * 3 / 4) {
        ack.pds.flags |= UET_PDS_WANT_CLOSE;
    }
    receiver->owed_bytes = 0;
    return ack;
}

static void receiver_acknowledge(UetPdc *pdc, const UetArrival *arrival,
                                 uint32_t psn)
{
    UetPacket ack = receiver_make_ack(pdc, psn);

    ack.pds.flags |= (arrival->packet.pds.flags & UET_PDS_RETX) |
                     (arrival->marked ? UET_PDS_MARKED : 0);
    uet_fep_answer(&arrival->back, &ack, arrival->entropy, pdc->job);
}

void uet_receiver_delay_over(RuetTimer *timer)
{
    UetPdc *pdc = container_of(timer, UetPdc, receiver.delay);
    UetReceiver *receiver = &pdc->receiver;
    int64_t held = ruet_now(pdc->port->core) - receiver->owed_at;
    UetPacket ack;

    if (!receiver->owed_bytes) {
        return;
    }
    ack = receiver_make_ack(pdc, receiver->owed_psn);
    ack.pds.service_time = CLAMP(held / UET_SERVICE_NS, 1, UINT16_MAX);
    uet_fep_answer(&pdc->route, &ack, receiver->owed_entropy, pdc->job);
}

static void receiver_acknowledge_soon(UetPdc *pdc, const UetArrival *arrival)
{
    const UetPacket *packet = &arrival->packet;
    UetReceiver *receiver = &pdc->receiver;
    RuetCore *core = pdc->port->core;

    receiver->owed_bytes += MAX(packet->length, MIN_PACKET_BYTES);
    if (packet->pds.flags & (UET_PDS_ACK_NOW | UET_PDS_SYN | UET_PDS_RETX) ||
        arrival->marked || receiver->cack != packet->pds.psn ||
        receiver->owed_bytes >= ACK_BYTES) {
        receiver_acknowledge(pdc, arrival, packet->pds.psn);
        return;
    }
    receiver->owed_psn = packet->pds.psn;
    receiver->owed_entropy = arrival->entropy;
    receiver->owed_at = ruet_now(core);
    if (!ruet_timer_pending(&receiver->delay)) {
        ruet_timer_start(core, &receiver->delay, ACK_DELAY_NS,
                         uet_receiver_delay_over);
    }
}

static void receiver_refuse(UetPdc *pdc, const UetArrival *arrival,
                            UetNack code, enum ruet_stat cause)
{
    uet_drop(pdc->port, NULL, pdc->job, cause);
    uet_fep_nack(arrival, pdc, code);
}

static UetNack receiver_execute(UetPdc *pdc, const UetArrival *arrival,
                                UetResponse *response)
{
    const UetPacket *packet = &arrival->packet;

    if (packet->pds.type == UET_CONTROL) {
        pdc->close_wanted |= packet->pds.next == UET_CONTROL_CLOSE_REQUEST;
    } else if (pdc->initiator) {
        uet_initiator_data(pdc, packet, response);
    } else {
        return uet_target_execute(pdc, arrival, response);
    }
    return UET_ACCEPTED;
}

static void receiver_take_new(UetPdc *pdc, const UetArrival *arrival)
{
    const UetPacket *packet = &arrival->packet;
    UetReceiver *receiver = &pdc->receiver;
    uint32_t psn = packet->pds.psn;
    UetResponse response = { .psn = psn, .arrived = true };
    UetNack refusal;

    if (psn != receiver->expected) {
        uet_pdc_count(pdc, RUET_STAT_OUT_OF_SEQUENCE);
        if (uet_pdc_is_ordered(pdc)) {
            uet_fep_nack(arrival, pdc, UET_NACK_OUT_OF_ORDER);
            return;
        }
    }
    refusal = receiver_execute(pdc, arrival, &response);
    if (refusal) {
        uet_fep_nack(arrival, pdc, refusal);
        return;
    }

    receiver->responses[psn % UET_WINDOW] = response;
    receiver->bytes += uet_packet_weight(packet);
    receiver->ahead++;
    receiver_pass_arrived(receiver);
    receiver_advance(receiver, receiver->cack);
    receiver_acknowledge_soon(pdc, arrival);
    uet_initiator_resume(pdc);
}

/* For a packet that takes a PSN, or asks about one. */
static void receiver_take_sequenced(UetPdc *pdc, const UetArrival *arrival,
                                    bool asking)
{
    const UetPds *pds = &arrival->packet.pds;
    int32_t distance = uet_psn_diff(pds->psn, pdc->receiver.cack);

    if (distance > UET_WINDOW || distance < -UET_WINDOW) {
        receiver_refuse(pdc, arrival, UET_NACK_OUT_OF_WINDOW,
                        RUET_STAT_RX_DROP_UET_WINDOW);
        return;
    }
    /* Read data can overtake the first ACK. */
    pdc->remote_id = pds->source;
    if (distance <= 0 || receiver_recall(&pdc->receiver, pds->psn)) {
        if (!asking) {
            uet_pdc_count(pdc, RUET_STAT_DUPLICATE_REQUESTS);
        }
        receiver_acknowledge(pdc, arrival, pds->psn);
    } else if (asking) {
        uet_fep_nack(arrival, pdc, UET_NACK_NOT_RECEIVED);
    } else {
        receiver_take_new(pdc, arrival);
    }
}

/* An initiator that gives its requests up leaves gaps before the close. */
static void receiver_take_close(UetPdc *pdc, const UetArrival *arrival)
{
    uint32_t psn = arrival->packet.pds.psn;

    if (pdc->initiator || psn - pdc->receiver.expected > UET_WINDOW) {
        receiver_refuse(pdc, arrival, UET_NACK_OUT_OF_WINDOW,
                        RUET_STAT_RX_DROP_UET_WINDOW);
        return;
    }
    uet_reads_closed(pdc);
    pdc->start_psn = psn + 1;
    uet_receiver_restart(pdc);
    receiver_acknowledge(pdc, arrival, psn);
    uet_pdc_free(pdc);
}

static void receiver_take_control(UetPdc *pdc, const UetArrival *arrival)
{
    const UetPds *pds = &arrival->packet.pds;
    UetReceiver *receiver = &pdc->receiver;
    UetPacket ack;

    switch (pds->next) {
    case UET_CONTROL_NOOP:
    case UET_CONTROL_NEGOTIATION:
    case UET_CONTROL_CLOSE_REQUEST:
    case UET_CONTROL_ACK_REQUEST:
        receiver_take_sequenced(pdc, arrival,
                                pds->next == UET_CONTROL_ACK_REQUEST);
        break;
    case UET_CONTROL_CLEAR:
        receiver_advance(receiver, pds->payload);
        /* Packets that waited behind the cleared ones need not time out. */
        if (uet_psn_diff(receiver->expected - 1, pds->payload) > 0) {
            receiver_acknowledge(pdc, arrival, receiver->cack);
        }
        break;
    case UET_CONTROL_CLEAR_REQUEST:
        if (pdc->remote_id) {
            pdc->sender.clear_due = true;
            uet_fep_wake(pdc);
        }
        break;
    case UET_CONTROL_PROBE:
        ack = receiver_make_ack(pdc, receiver->cack);
        ack = (UetPacket){ .pds = ack.pds };
        ack.pds.next = UET_NEXT_NONE;
        ack.pds.flags = UET_PDS_PROBED;
        ack.pds.offset = pds->offset;
        if (ABS((int64_t)uet_psn_diff(pds->payload, receiver->cack)) <=
            UET_WINDOW) {
            receiver_add_sack(receiver, &ack.pds, pds->payload);
        }
        uet_fep_answer(&arrival->back, &ack, arrival->entropy, pdc->job);
        break;
    case UET_CONTROL_CREDIT:
    case UET_CONTROL_CREDIT_REQUEST:
        /* The card neither needs credits nor gives any. */
        break;
    default:
        uet_drop(pdc->port, NULL, pdc->job, RUET_STAT_RX_DROP_MALFORMED);
    }
}

void uet_receiver_take(UetPdc *pdc, const UetArrival *arrival)
{
    const UetPds *pds = &arrival->packet.pds;
    bool control = pds->type == UET_CONTROL;

    if (control && pds->next == UET_CONTROL_CLOSE) {
        receiver_take_close(pdc, arrival);
    } else if (pdc->closing && !pdc->initiator) {
        receiver_refuse(pdc, arrival, UET_NACK_CLOSING_IN_ERROR,
                        RUET_STAT_RX_DROP_NO_PDC);
    } else if (control) {
        receiver_take_control(pdc, arrival);
    } else if (uet_is_rod(pds) != uet_pdc_is_ordered(pdc)) {
        receiver_refuse(pdc, arrival, UET_NACK_MODE_MISMATCH,
                        RUET_STAT_RX_DROP_MALFORMED);
    } else if (pdc->initiator ? pds->next != UET_NEXT_DATA :
                                !uet_has_request(pds)) {
        receiver_refuse(pdc, arrival, UET_NACK_UNEXPECTED,
                        RUET_STAT_RX_DROP_MALFORMED);
    } else {
        if (ABS((int64_t)uet_psn_diff(pds->psn, pdc->receiver.cack)) <=
            2 * UET_WINDOW) {
            receiver_advance(&pdc->receiver, pds->psn + pds->offset);
        }
        receiver_take_sequenced(pdc, arrival, false);
    }
}
