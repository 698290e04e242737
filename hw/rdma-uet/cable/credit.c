/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sender's side of flow control.  docs/cable.md has the protocol.
 *
 * A request follows the frames through the same socket, so a remote that reads
 * it has read all that came before.  Its grant says how much more may follow.
 * Both carry a running total, and so a lost one is made good by the next.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "cable.h"
#include "hw/rdma-uet/trace.h"

/* An unanswered request is repeated after this long, then twice, and so on. */
#define FIRST_RETRY_MS 20
#define MAX_DOUBLINGS  6

/* How long a silent remote is waited for, before and after it has spoken. */
#define UNKNOWN_WAIT_MS 500
#define STALLED_WAIT_MS 120000

/* What any remote is taken to have room for, before its first grant. */
#define INITIAL_WINDOW (32 * KiB)

static bool credit_unanswered(const CableCredit *credit)
{
    return credit->answered != credit->requested;
}

static bool credit_exhausted(const CableLink *link)
{
    const CableCredit *credit = &link->credit;

    return link->queue.cost && credit->mode != CABLE_NO_CREDITS &&
           credit->sent + cable_queue_first_cost(&link->queue) > credit->limit;
}

/*
 * This adds up the waits that have expired, and does not read the clock.  So a
 * time in which our own process did not run is not held against the remote.
 */
bool cable_credit_silent(const CableLink *link, unsigned ms)
{
    unsigned doublings = MIN(link->credit.retries, MAX_DOUBLINGS);
    unsigned periods = (link->credit.retries - doublings + 1) << doublings;

    return (periods - 1) * FIRST_RETRY_MS >= ms;
}

static void credit_start_timer(CableCredit *credit)
{
    int64_t wait = FIRST_RETRY_MS << MIN(credit->retries, MAX_DOUBLINGS);

    credit->granted = false;
    timer_mod(&credit->timer, qemu_clock_get_ms(CABLE_CLOCK) + wait);
}

static void credit_send_request(CableLink *link)
{
    CableCredit *credit = &link->credit;
    uint64_t position = credit->sent + CABLE_MESSAGE_COST;

    if (!cable_send_message(link, CABLE_REQUEST, position, link->queue.cost,
                            cable_queue_first_cost(&link->queue))) {
        cable_block(link->cable);
        return;
    }
    credit->sent = credit->requested = position;
    credit->declared = link->queue.cost;
    if (!timer_pending(&credit->timer)) {
        credit_start_timer(credit);
    }
}

static void credit_set_mode(CableLink *link, CableMode mode, uint32_t window)
{
    CableCredit *credit = &link->credit;

    trace_rdma_uet_udp_mode(cable_link_index(link), mode);
    credit->mode = mode;
    credit->limit = credit->sent + window;
    credit->window = window;
    credit->answered = credit->requested;
    credit->retries = 0;
    timer_del(&credit->timer);
    cable_wake(link);
}

/* The remote may have as many senders as we have, and no larger a buffer. */
void cable_credit_reset(CableLink *link)
{
    credit_set_mode(link, CABLE_UNKNOWN,
                    MIN(link->cable->reserved, INITIAL_WINDOW));
}

void cable_credit_abandon(CableLink *link)
{
    credit_set_mode(link, CABLE_NO_CREDITS, 0);
}

void cable_credit_accept(CableLink *link)
{
    if (link->credit.mode != CABLE_CREDITS) {
        credit_set_mode(link, CABLE_CREDITS, 0);
        credit_send_request(link);
    }
}

void cable_credit_marked(CableLink *link, CableMark mark)
{
    CableCredit *credit = &link->credit;
    bool needs_request =
        mark == CABLE_MARK_OFFER || credit->mode != CABLE_CREDITS;

    if (mark == CABLE_MARK_NONE) {
        if (credit->mode != CABLE_NO_CREDITS) {
            cable_credit_abandon(link);
        }
    } else if (needs_request &&
               (credit->retries || !credit_unanswered(credit))) {
        /* Any request tells a remote that has just started of our credits. */
        credit->retries = 0;
        timer_del(&credit->timer);
        credit_send_request(link);
    }
}

static void credit_expire(void *opaque)
{
    CableLink *link = opaque;
    CableCredit *credit = &link->credit;
    bool credits = credit->mode == CABLE_CREDITS;
    bool unanswered = credit_unanswered(credit);

    if (!unanswered && !credit_exhausted(link)) {
        return;
    }
    if (credit->granted) {
        credit_start_timer(credit);
        return;
    }

    credit->retries += unanswered || !credits;
    if (cable_credit_silent(link,
                            credits ? STALLED_WAIT_MS : UNKNOWN_WAIT_MS)) {
        cable_credit_abandon(link);
    } else {
        credit_start_timer(credit);
        /* A remote that has shown no mark would take a request for a frame. */
        if (credits || unanswered) {
            credit_send_request(link);
        }
    }
    /* A longer silence changes what cable_has_room() says. */
    link->cable->room_made |= link->held;
    cable_resume(link->cable);
}

void cable_credit_init(CableLink *link)
{
    CableCredit *credit = &link->credit;

    /* A grant that was meant for an earlier cable here will not match. */
    credit->sent = credit->requested = g_random_int();
    timer_init_ms(&credit->timer, CABLE_CLOCK, credit_expire, link);
    cable_credit_reset(link);
}

/* Asking twice in each window lets one half fill while the other is read. */
static uint64_t credit_next_request(const CableCredit *credit)
{
    return credit->requested + credit->window / 2;
}

uint64_t cable_credit_available(const CableLink *link)
{
    const CableCredit *credit = &link->credit;
    uint64_t first = cable_queue_first_cost(&link->queue);
    uint64_t end = credit->limit;

    if (credit->mode == CABLE_NO_CREDITS) {
        return link->queue.cost;
    }
    if (credit->mode == CABLE_CREDITS) {
        end = MIN(end, credit_next_request(credit) + first);
    } else if (credit->sent + credit->window == credit->limit) {
        /* One frame must go, whatever its size, to carry our mark. */
        end = MAX(end, credit->sent + first);
    }
    return end - MIN(end, credit->sent);
}

static bool credit_request_due(const CableLink *link)
{
    const CableCredit *credit = &link->credit;
    bool has_sent = credit->sent != credit->requested;

    if (credit->probe >= credit->requested && !credit_unanswered(credit)) {
        return true;
    }
    if (credit_exhausted(link)) {
        return has_sent || !credit->declared;
    }
    /* What was granted for frames that have now left is free for others. */
    return has_sent && (credit->sent >= credit_next_request(credit) ||
                        (credit->declared && !link->queue.cost));
}

void cable_credit_request(CableLink *link)
{
    CableCredit *credit = &link->credit;

    if (credit->mode == CABLE_CREDITS && credit_request_due(link)) {
        credit_send_request(link);
    }
    if (credit_exhausted(link) && !timer_pending(&credit->timer)) {
        credit_start_timer(credit);
    }
}

void cable_credit_granted(CableLink *link, uint32_t position, uint32_t window)
{
    CableCredit *credit = &link->credit;
    uint32_t behind = credit->requested - position;

    if (behind > credit->requested - credit->answered) {
        trace_rdma_uet_udp_drop(sizeof(CableMessage), "a grant of no request");
        return;
    }
    credit->answered = credit->requested - behind;
    credit->limit = MAX(credit->limit, credit->answered + window);
    credit->window = window;
    credit->granted = true;
    if (credit->retries) {
        credit->retries = 0;
        credit_start_timer(credit);
    }
    cable_wake(link);
}

static CableLink *credit_link_of(UdpCable *cable, const uint8_t *mac)
{
    int remote = cable_remotes_route(&cable->remotes, mac);

    if (remote < 0 || cable->links[remote].credit.mode != CABLE_CREDITS) {
        return NULL;
    }
    return &cable->links[remote];
}

bool cable_is_lossless(UdpCable *cable, const uint8_t *mac)
{
    return credit_link_of(cable, mac);
}

bool cable_is_stalled(UdpCable *cable, const uint8_t *mac, uint64_t *probe)
{
    CableLink *link = credit_link_of(cable, mac);

    if (!link) {
        return false;
    }
    if (!*probe) {
        *probe = link->credit.probe = link->credit.sent;
        cable_wake(link);
        qemu_bh_schedule(cable->resume_bh);
    }
    return link->credit.answered <= *probe;
}
