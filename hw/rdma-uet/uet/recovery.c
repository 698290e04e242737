/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a PDC's sender makes of ACKs, NACKs and silence.
 *
 * As in RACK (RFC 8985), a packet is lost once a later transmission has
 * arrived and some time for reordering has passed.  A timeout resends just one
 * packet, whose ACK then shows what else is missing.  So a peer that the host
 * has merely descheduled costs a probe or two.
 */
#include "qemu/osdep.h"
#include "initiator.h"
#include "read.h"
#include "hw/rdma-uet/trace.h"

#define MIN_TIMEOUTS   8
#define MIN_TIMEOUT_NS (5 * SCALE_MS)
#define MIN_REORDER_NS (20 * SCALE_US)
/* How long the packets of a silent PDC may hold up the others. */
#define STALL_NS (50 * SCALE_MS)

static int64_t recovery_now(const UetPdc *pdc)
{
    return ruet_now(pdc->port->core);
}

/* The slot of a PSN that has been sent and is not done. */
static UetSlot *recovery_outstanding(UetPdc *pdc, uint32_t psn)
{
    const UetSender *sender = &pdc->sender;

    if (psn - sender->base >= sender->sent - sender->base ||
        uet_slot(pdc, psn)->state == UET_SLOT_DONE) {
        return NULL;
    }
    return uet_slot(pdc, psn);
}

/* Whether an ACK or NACK can be about the slot's last transmission. */
static bool recovery_answers_last(const UetSlot *slot, const UetPds *pds)
{
    return slot->state == UET_SLOT_IN_FLIGHT &&
           (slot->tries > 1) == !!(pds->flags & UET_PDS_RETX);
}

static void recovery_resend(UetPdc *pdc, UetSlot *slot)
{
    uet_sender_set_state(pdc, slot, UET_SLOT_WAITING);
    uet_fep_wake(pdc);
}

static void recovery_lose(UetPdc *pdc, UetSlot *slot)
{
    uet_nscc_loss(pdc->nscc, slot->weight);
    recovery_resend(pdc, slot);
}

static void recovery_resend_all(UetPdc *pdc)
{
    for (uint32_t psn = pdc->sender.base; psn != pdc->sender.sent; psn++) {
        if (uet_slot(pdc, psn)->state == UET_SLOT_IN_FLIGHT) {
            recovery_resend(pdc, uet_slot(pdc, psn));
        }
    }
}

/*
 * Counts a timeout or refusal.  False means that the PDC has failed, which
 * takes both a count and a time: our own host may have been paused.
 */
static bool recovery_count_timeout(UetPdc *pdc)
{
    UetSender *sender = &pdc->sender;

    if (!sender->timeouts) {
        sender->stuck_since = recovery_now(pdc);
    }
    sender->timeouts += sender->timeouts < UINT32_MAX;
    if (sender->timeouts >= MIN_TIMEOUTS &&
        recovery_now(pdc) - sender->stuck_since >=
            uet_give_up_ns(pdc->port->core)) {
        uet_pdc_fail(pdc, RUET_WC_RETRY_EXC_ERR, "no retry has made progress");
        return false;
    }
    return true;
}

static UetSlot *recovery_first_unanswered(UetPdc *pdc)
{
    for (uint32_t psn = pdc->sender.base; psn != pdc->sender.sent; psn++) {
        UetSlot *slot = uet_slot(pdc, psn);

        if (slot->state == UET_SLOT_IN_FLIGHT ||
            slot->state == UET_SLOT_ARRIVED) {
            return slot;
        }
    }
    return NULL;
}

void uet_sender_timed_out(RuetTimer *timer)
{
    UetPdc *pdc = container_of(timer, UetPdc, sender.timeout);
    UetSender *sender = &pdc->sender;
    UetSlot *slot = recovery_first_unanswered(pdc);

    if (ruet_peer_extend_timeout(pdc->port, uet_pdc_mac(pdc), timer)) {
        return;
    }
    if (!slot) {
        /* The target resends lost read data itself. */
        if (!sender->waiting && pdc->messages.reads &&
            recovery_count_timeout(pdc)) {
            uet_sender_watch(pdc);
        }
        return;
    }
    trace_rdma_uet_pds_timeout(pdc->id, sender->base, sender->timeouts);
    uet_pdc_count(pdc, RUET_STAT_ACK_TIMEOUTS);
    if (!recovery_count_timeout(pdc)) {
        return;
    }
    if (!sender->probing &&
        recovery_now(pdc) - sender->stuck_since >= STALL_NS) {
        sender->probing = true;
        uet_peer_stalled(pdc->peer);
    }
    if (sender->probing) {
        recovery_resend_all(pdc);
    }
    sender->probe = true;
    recovery_resend(pdc, slot);
}

/*
 * The timeout of RFC 6298.  Its floor grows with @limit, since a peer that the
 * host has not scheduled yet has lost nothing.  Even the lowest floor is longer
 * than a delayed ACK.
 */
static int64_t recovery_first_timeout(const UetPeer *peer, int64_t limit)
{
    int64_t floor = MAX(limit / 16, MIN_TIMEOUT_NS);

    return MIN(MAX(peer->rtt + 4 * peer->rtt_variation, floor), limit);
}

void uet_sender_watch(UetPdc *pdc)
{
    UetSender *sender = &pdc->sender;
    RuetCore *core = pdc->port->core;
    int64_t limit = uet_max_timeout(core);
    int64_t timeout;

    if (!ruet_timer_pending(&sender->timeout)) {
        timeout = recovery_first_timeout(pdc->peer, limit)
                  << MIN(sender->timeouts, 16);
        ruet_timer_start(core, &sender->timeout, MIN(timeout, limit),
                         uet_sender_timed_out);
    }
}

void uet_sender_progress(UetPdc *pdc)
{
    UetSender *sender = &pdc->sender;

    sender->timeouts = 0;
    sender->pause_ns = 0;
    sender->probing = false;
    ruet_timer_stop(pdc->port->core, &sender->timeout);
    if (sender->base != sender->sent || pdc->messages.reads) {
        uet_sender_watch(pdc);
    }
    uet_fep_wake(pdc);
}

void uet_sender_detect_losses(RuetTimer *timer)
{
    UetPdc *pdc = container_of(timer, UetPdc, sender.reorder);
    int64_t grace = MAX(pdc->peer->rtt / 4, MIN_REORDER_NS);
    UetSender *sender = &pdc->sender;
    int64_t cutoff, wait = 0;

    cutoff =
        recovery_now(pdc) - sender->latest_rtt - grace - pdc->peer->reorder_ns;
    for (uint32_t psn = sender->base; psn != sender->sent; psn++) {
        UetSlot *slot = uet_slot(pdc, psn);

        if (slot->state != UET_SLOT_IN_FLIGHT ||
            uet_psn_diff(slot->serial, sender->latest_serial) >= 0) {
            continue;
        }
        if (slot->sent_at <= cutoff) {
            recovery_lose(pdc, slot);
        } else {
            wait = MIN_NON_ZERO(wait, slot->sent_at - cutoff);
        }
    }
    if (wait) {
        ruet_timer_start(pdc->port->core, timer, wait,
                         uet_sender_detect_losses);
    }
}

static void recovery_measure(UetPdc *pdc, const UetSlot *slot,
                             const UetPds *ack, UetSignals *signals)
{
    int64_t rtt = recovery_now(pdc) - slot->sent_at;
    UetSender *sender = &pdc->sender;
    UetPeer *peer = pdc->peer;

    if (!recovery_answers_last(slot, ack)) {
        /* A packet that a later one overtook has turned up after all. */
        if (!(ack->flags & UET_PDS_RETX) && !slot->arrived &&
            !sender->timeouts) {
            peer->reorder_ns =
                MIN(peer->reorder_ns + peer->rtt / 2, 4 * peer->rtt);
        }
        return;
    }
    if (uet_psn_diff(slot->serial, sender->latest_serial) > 0) {
        sender->latest_serial = slot->serial;
        sender->latest_rtt = rtt;
    }
    if (slot->tries <= 2) {
        signals->rtt =
            MAX(rtt - (int64_t)ack->service_time * UET_SERVICE_NS, 1);
        uet_peer_sample(peer, signals->rtt);
    }
}

/* These return whether they learnt anything. */
static bool recovery_note_arrival(UetPdc *pdc, UetSlot *slot,
                                  UetSignals *signals)
{
    if (!slot || slot->arrived) {
        return false;
    }
    signals->bytes += slot->weight;
    slot->arrived = true;
    uet_sender_set_state(pdc, slot, UET_SLOT_ARRIVED);
    return true;
}

static bool recovery_finish(UetPdc *pdc, UetSlot *slot,
                            const UetPacket *response, UetSignals *signals)
{
    if (!slot) {
        return false;
    }
    recovery_note_arrival(pdc, slot, signals);
    uet_sender_set_state(pdc, slot, UET_SLOT_DONE);
    slot->guaranteed = response && response->pds.flags & UET_PDS_WANT_CLEAR;
    if (slot->kind == UET_SLOT_REQUEST || slot->kind == UET_SLOT_CUT_SHORT) {
        uet_initiator_answered(pdc, slot, response);
    } else if (slot->kind == UET_SLOT_READ_DATA) {
        uet_read_delivered(pdc, slot);
    }
    return true;
}

static bool recovery_apply_ack(UetPdc *pdc, const UetPacket *ack,
                               UetSignals *signals)
{
    const UetPds *pds = &ack->pds;
    uint32_t acked = pds->psn + pds->offset;
    UetSender *sender = &pdc->sender;
    UetSlot *named =
        pds->flags & UET_PDS_PROBED ? NULL : recovery_outstanding(pdc, acked);
    bool verdict =
        pds->next >= UET_NEXT_RESPONSE && ack->ses.opcode != UET_NO_RESPONSE;
    bool news = false;

    if (named) {
        recovery_measure(pdc, named, pds, signals);
    }
    for (uint32_t psn = sender->base; uet_psn_diff(psn, pds->psn) <= 0; psn++) {
        UetSlot *slot = recovery_outstanding(pdc, psn);

        news |= recovery_finish(pdc, slot,
                                slot == named && verdict ? ack : NULL, signals);
    }
    if (named && named->state != UET_SLOT_DONE) {
        if (verdict || named->kind >= UET_SLOT_READ_DATA) {
            news |= recovery_finish(pdc, named, ack, signals);
        } else {
            news |= recovery_note_arrival(pdc, named, signals);
        }
    }
    for (uint64_t bits = pds->sack; bits; bits &= bits - 1) {
        uint32_t psn = pds->psn + pds->sack_offset + ctz64(bits);

        news |=
            recovery_note_arrival(pdc, recovery_outstanding(pdc, psn), signals);
    }
    return news;
}

/*
 * The receiver's count of bytes covers packets that no SACK has shown.  One
 * that does not use NSCC leaves it 0, and then the slots' own count stands.
 */
static void recovery_count_received(UetSender *sender, const UetPds *ack,
                                    UetSignals *signals)
{
    int32_t units = sextract32(ack->received - sender->received, 0, 24);

    if (ack->received) {
        signals->bytes = (int64_t)MAX(units, 0) * UET_RECEIVED_UNIT;
        sender->received = units > 0 ? ack->received : sender->received;
    }
}

void uet_sender_ack(UetPdc *pdc, const UetPacket *ack)
{
    UetSender *sender = &pdc->sender;
    const UetPds *pds = &ack->pds;
    UetSignals signals = {
        .marked = pds->flags & UET_PDS_MARKED,
        .brake = pds->brake,
        .restore = pds->restore,
        /* A service time of 0 is not valid.  A mark is echoed at once. */
        .held = !pds->service_time && !(pds->flags & UET_PDS_MARKED),
    };
    UetSlot *first;
    bool news;

    if (sender->sent - 1 - pds->psn > 4 * UET_WINDOW) {
        uet_drop(pdc->port, NULL, pdc->job, RUET_STAT_RX_DROP_STALE_RESPONSE);
        return;
    }
    pdc->remote_id = pds->source;
    sender->mpr = pds->mpr;
    pdc->close_wanted |= pds->flags & UET_PDS_WANT_CLOSE;
    if (signals.marked) {
        uet_pdc_count(pdc, RUET_STAT_UET_ECN_ECHOES);
    }

    news = recovery_apply_ack(pdc, ack, &signals);
    while (sender->base != sender->sent &&
           !recovery_outstanding(pdc, sender->base)) {
        sender->clear_due |= uet_slot(pdc, sender->base++)->guaranteed;
    }
    if (pdc->initiator && pdc->closing && !pdc->draining &&
        sender->base == sender->next) {
        uet_pdc_free(pdc);
        return;
    }

    /*
     * The target has the first packet but has not acknowledged it, so its
     * response was lost.
     */
    first = recovery_outstanding(pdc, sender->base);
    if (first && first->state == UET_SLOT_ARRIVED &&
        pds->psn == sender->base - 1) {
        recovery_resend(pdc, first);
    }
    if (news) {
        recovery_count_received(sender, pds, &signals);
        uet_nscc_configure(pdc->nscc, &pdc->port->link, pdc->peer->max_packets);
        uet_nscc_ack(pdc->nscc, recovery_now(pdc), &signals);
        uet_sender_progress(pdc);
        uet_sender_detect_losses(&sender->reorder);
        uet_initiator_resume(pdc);
    }
}

void uet_sender_pause_over(RuetTimer *timer)
{
    uet_fep_wake(container_of(timer, UetPdc, sender.pause));
}

static void recovery_back_off(UetPdc *pdc, UetSlot *slot)
{
    UetSender *sender = &pdc->sender;

    recovery_resend(pdc, slot);
    if (uet_pdc_is_ordered(pdc)) {
        recovery_resend_all(pdc);
        sender->probing = true;
    }
    if (!ruet_timer_pending(&sender->pause)) {
        sender->pause_ns = uet_next_backoff(sender->pause_ns);
        ruet_timer_start(pdc->port->core, &sender->pause, sender->pause_ns,
                         uet_sender_pause_over);
    }
}

/* Every packet behind a gap draws a NACK, and one go-back serves them all. */
static void recovery_go_back(UetPdc *pdc, UetSlot *slot)
{
    UetSender *sender = &pdc->sender;

    if (slot->tries == 1 ||
        recovery_now(pdc) - sender->went_back_at > pdc->peer->rtt) {
        sender->went_back_at = recovery_now(pdc);
        recovery_lose(pdc, slot);
        recovery_resend_all(pdc);
    }
}

/* The path works, so the timeout starts again with the packet's resending. */
static void recovery_trimmed(UetPdc *pdc, UetSlot *slot)
{
    uet_nscc_trimmed(pdc->nscc, recovery_now(pdc), slot->weight);
    ruet_timer_stop(pdc->port->core, &pdc->sender.timeout);
    uet_sender_watch(pdc);
    recovery_resend(pdc, slot);
}

static void recovery_retry(UetPdc *pdc, UetSlot *slot, UetNack code)
{
    slot->arrived = false;
    /* The target is alive but has no receive yet, so no timeout counts. */
    if (code == UET_NACK_NO_BUFFER && uet_pdc_is_ordered(pdc)) {
        uet_pdc_count(pdc, RUET_STAT_RNR_NAKS_RECEIVED);
        pdc->sender.timeouts = 0;
    } else if (!recovery_count_timeout(pdc)) {
        return;
    }

    switch (code) {
    case UET_NACK_OUT_OF_ORDER:
        recovery_go_back(pdc, slot);
        break;
    case UET_NACK_TRIMMED ... UET_NACK_TRIMMED_ACK:
        recovery_trimmed(pdc, slot);
        break;
    case UET_NACK_INFERRED_LOSS:
        recovery_lose(pdc, slot);
        break;
    default:
        recovery_back_off(pdc, slot);
    }
}

static void recovery_fail_by_nack(UetPdc *pdc, const UetPds *nack)
{
    g_autofree char *reason =
        g_strdup_printf("NACK 0x%02x for PSN 0x%x", nack->nack_code, nack->psn);

    uet_pdc_fail(pdc, RUET_WC_REM_OP_ERR, reason);
}

void uet_sender_nack(UetPdc *pdc, const UetPds *nack)
{
    UetSlot *slot = recovery_outstanding(pdc, nack->psn);

    uet_pdc_count(pdc, RUET_STAT_UET_NACKS_RECEIVED);
    if (!slot) {
        uet_drop(pdc->port, NULL, pdc->job, RUET_STAT_RX_DROP_STALE_RESPONSE);
        return;
    }

    switch (nack->nack_code) {
    case UET_NACK_INVALID_PDC:
    case UET_NACK_PDC_MISMATCH:
        uet_pdc_forgotten(pdc, nack->psn);
        break;
    case UET_NACK_CLOSING:
    case UET_NACK_CLOSING_IN_ERROR:
    case UET_NACK_RESPONSE_LOST:
    case UET_NACK_INVALID_SYN:
    case UET_NACK_MODE_MISMATCH:
    case UET_NACK_NEW_START_PSN:
    case UET_NACK_UNEXPECTED:
    case UET_NACK_EXPERIMENTAL_FATAL:
        recovery_fail_by_nack(pdc, nack);
        break;
    default:
        if (recovery_answers_last(slot, nack)) {
            recovery_retry(pdc, slot, nack->nack_code);
        }
    }
}
