/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: a PDC's two windows of PSNs, and its peer's congestion window */
#include "qemu/osdep.h"
#include "state.h"

static void pdc_visit_nscc(RuetStream *s, UetNscc *nscc)
{
    int64_t period_left = nscc->period_end - s->now;
    bool in_period = nscc->period_end;

    VISIT(s, 32, nscc->window);
    VISIT_RANGE(s, 32, nscc->base_rtt, 0, NANOSECONDS_PER_SECOND);
    VISIT_RANGE(s, 32, nscc->average_delay, 0, NANOSECONDS_PER_SECOND);
    ruet_visit_past(s, &nscc->decreased_at);
    ruet_visit_amount(s, &nscc->undelayed_bytes);
    ruet_visit_amount(s, &nscc->period_bytes);
    VISIT_BOOL(s, nscc->quick_adapt_due);
    if (VISIT_BOOL(s, in_period)) {
        ruet_visit_amount(s, &period_left);
    }
    if (s->version >= 2) {
        VISIT(s, 32, nscc->saved_window);
        VISIT(s, 32, nscc->bytes_to_ignore);
    }
    if (s->loading) {
        /* The bounds are tuning, which another release may change. */
        nscc->window = MIN(MAX(nscc->window, nscc->packet),
                           nscc->packet * RUET_MAX_SEND_WINDOW);
        nscc->period_end = in_period ? MAX(s->now + period_left, 1) : 0;
    }
}

/* What is in flight to the peer adds up as the slots are visited. */
void uet_visit_peer(RuetStream *s, UetPeer *peer)
{
    pdc_visit_nscc(s, &peer->nscc);
    ruet_visit_amount(s, &peer->rtt);
    ruet_visit_amount(s, &peer->rtt_variation);
    ruet_visit_amount(s, &peer->reorder_ns);
}

static void pdc_visit_part(RuetStream *s, UetSlot *slot, uint32_t whole)
{
    VISIT_RANGE(s, 32, slot->offset, 0, whole);
    VISIT_RANGE(s, 16, slot->length, 0,
                MIN(whole - slot->offset, uet_config(s->core)->payload_size));
}

static void pdc_visit_request(RuetStream *s, UetSlot *slot, GHashTable *open)
{
    uint32_t index = s->loading ? 0 : slot->message->send.index;
    bool cut_short = slot->kind == UET_SLOT_CUT_SHORT;

    VISIT(s, 32, index);
    VISIT_BOOL(s, cut_short);
    if (s->loading) {
        slot->kind = cut_short ? UET_SLOT_CUT_SHORT : UET_SLOT_REQUEST;
        slot->message = g_hash_table_lookup(open, GUINT_TO_POINTER(index));
        if (!ruet_stream_require(s, slot->message,
                                 "a packet is of no open message")) {
            return;
        }
        slot->message->progress.packets++;
    }
    pdc_visit_part(s, slot, slot->message->progress.offset);
}

static void pdc_visit_transmission(RuetStream *s, UetPdc *pdc, UetSlot *slot)
{
    UetSlotState state = slot->state;
    uint16_t weight = slot->weight;

    QEMU_BUILD_BUG_ON(UET_SLOT_IN_FLIGHT != 1 || UET_SLOT_ARRIVED != 2 ||
                      UET_SLOT_DONE != 3);
    VISIT_RANGE(s, 8, state, UET_SLOT_WAITING, UET_SLOT_DONE);
    VISIT_RANGE(s, 8, slot->tries, 1, UINT8_MAX);
    VISIT_BOOL(s, slot->arrived);
    VISIT_BOOL(s, slot->guaranteed);
    VISIT(s, 32, slot->serial);
    ruet_visit_past(s, &slot->sent_at);
    if (state == UET_SLOT_IN_FLIGHT) {
        VISIT(s, 16, weight);
    }
    if (s->loading) {
        uet_sender_set_state(pdc, slot, state);
        if (weight) {
            uet_peer_charge(pdc, slot, weight);
        }
    }
}

/* A target sends only read data, and a closing initiator no request. */
static UetSlotKind pdc_kind_of_slots(const UetPdc *pdc)
{
    if (!pdc->initiator) {
        return UET_SLOT_READ_DATA;
    }
    if (pdc->draining) {
        return UET_SLOT_ABANDONED;
    }
    return pdc->closing ? UET_SLOT_CLOSE : UET_SLOT_REQUEST;
}

static void pdc_visit_slots(RuetStream *s, UetPdc *pdc, GHashTable *open)
{
    UetSlotKind kind = pdc_kind_of_slots(pdc);
    UetSender *sender = &pdc->sender;
    uint32_t slots = sender->next - sender->base;
    uint32_t sent = sender->sent - sender->base;
    uint32_t base = sender->base;

    VISIT(s, 32, base);
    VISIT_RANGE(s, 16, slots, kind == UET_SLOT_CLOSE,
                kind == UET_SLOT_CLOSE ? 1 : UET_WINDOW);
    VISIT_RANGE(s, 16, sent, 0, slots);
    if (s->loading) {
        uet_sender_restart(pdc, base);
        /* The receiver may since have offered less than is in flight. */
        sender->mpr = UET_WINDOW / UET_MPR_UNIT;
    }

    for (uint32_t i = 0; i < slots && ruet_stream_ok(s); i++) {
        UetSlot *slot =
            s->loading ? uet_sender_append(pdc, kind) : uet_slot(pdc, base + i);

        if (i < sent) {
            pdc_visit_transmission(s, pdc, slot);
        }
        /* A slot that is done may outlast its message. */
        if (slot->state != UET_SLOT_DONE && kind == UET_SLOT_REQUEST) {
            pdc_visit_request(s, slot, open);
        } else if (slot->state != UET_SLOT_DONE && kind == UET_SLOT_READ_DATA) {
            uet_visit_access(s, &slot->read);
            pdc_visit_part(s, slot, slot->read.length);
        }
    }
    if (s->version >= 2) {
        VISIT(s, 8, sender->mpr);
    } else {
        sender->mpr = 0;
    }
    if (ruet_stream_restoring(s)) {
        sender->sent = base + sent;
    }
}

void uet_visit_sender(RuetStream *s, UetPdc *pdc, GHashTable *open)
{
    UetSender *sender = &pdc->sender;

    pdc_visit_slots(s, pdc, open);
    VISIT(s, 32, sender->serial);
    VISIT(s, 32, sender->latest_serial);
    ruet_visit_amount(s, &sender->latest_rtt);
    ruet_visit_past(s, &sender->went_back_at);
    if (VISIT(s, 32, sender->timeouts)) {
        ruet_visit_past(s, &sender->stuck_since);
    }
    ruet_visit_amount(s, &sender->pause_ns);
    VISIT_BOOL(s, sender->probe);
    VISIT_BOOL(s, sender->probing);
    VISIT_BOOL(s, sender->clear_due);
    ruet_visit_read_ahead(s, &sender->ahead);
    ruet_visit_timer(s, &sender->timeout, uet_sender_timed_out);
    ruet_visit_timer(s, &sender->reorder, uet_sender_detect_losses);
    ruet_visit_timer(s, &sender->pause, uet_sender_pause_over);
    if (s->version >= 2) {
        VISIT(s, 32, sender->received);
        if (uet_pdc_is_ordered(pdc)) {
            pdc_visit_nscc(s, pdc->nscc);
        }
    }
}

static void pdc_visit_response(RuetStream *s, UetResponse *response)
{
    VISIT(s, 32, response->psn);
    VISIT_RANGE(s, 8, response->code, UET_RC_NULL, UET_MAX_CODE);
    VISIT(s, 16, response->message_id);
    VISIT(s, 32, response->job);
    VISIT(s, 32, response->length);
    if (VISIT_BOOL(s, response->has_data)) {
        VISIT_RANGE(s, 8, response->data_length, 0, UET_ACK_DATA);
        ruet_visit_bytes(s, response->data, response->data_length);
    }
    if (s->version >= 2) {
        VISIT_BOOL(s, response->guaranteed);
        VISIT_BOOL(s, response->deferred);
        VISIT(s, 8, response->generation);
    } else {
        response->guaranteed = response->code > UET_RC_OK || response->has_data;
    }
}

static void pdc_visit_responses(RuetStream *s, UetReceiver *receiver)
{
    uint32_t count = 0;

    for (unsigned i = 0; i < UET_WINDOW; i++) {
        count += receiver->responses[i].arrived;
    }
    VISIT_RANGE(s, 16, count, 0, UET_WINDOW);
    for (unsigned i = 0; i < UET_WINDOW; i++) {
        if (receiver->responses[i].arrived) {
            pdc_visit_response(s, &receiver->responses[i]);
        }
    }
    for (; count && ruet_stream_restoring(s); count--) {
        UetResponse response = { .arrived = true };

        pdc_visit_response(s, &response);
        receiver->responses[response.psn % UET_WINDOW] = response;
    }
}

void uet_visit_receiver(RuetStream *s, UetPdc *pdc)
{
    UetReceiver *receiver = &pdc->receiver;

    VISIT(s, 32, receiver->cack);
    pdc_visit_responses(s, receiver);
    if (s->loading) {
        uet_receiver_find_gap(receiver);
    }
    VISIT(s, 64, receiver->bytes);
    if (VISIT(s, 32, receiver->owed_bytes)) {
        VISIT(s, 32, receiver->owed_psn);
        VISIT(s, 16, receiver->owed_entropy);
        ruet_visit_past(s, &receiver->owed_at);
    }
    ruet_visit_timer(s, &receiver->delay, uet_receiver_delay_over);
}
