/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The pause frames that a port obeys, and the watchdog that ends a storm.
 *
 * Several last hops can pause one port.  Each has its own times, so that one
 * that has drained does not lift the pause of another.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/stats.h"
#include "last-hop.h"
#include "hw/rdma-uet/trace.h"

/* The opcode, the enable vector and eight times */
#define PFC_SIZE (4 + 2 * RUET_PRIORITIES)

/* Forgets the stations whose pauses are over, and gives each priority's end. */
static void pause_find_ends(LastHop *hop, int64_t now, int64_t *ends)
{
    for (unsigned i = hop->pauser_count; i--;) {
        LinkPauser *pauser = &hop->pausers[i];
        int64_t last = 0;

        for (unsigned p = 0; p < RUET_PRIORITIES; p++) {
            ends[p] = MAX(ends[p], pauser->until[p]);
            last = MAX(last, pauser->until[p]);
        }
        if (last <= now) {
            *pauser = hop->pausers[--hop->pauser_count];
        }
    }
}

static void pause_begin_storm(LastHop *hop, uint8_t priorities, int64_t now)
{
    RuetPort *port = hop->port;

    ruet_failure(port->core,
                 "port %u: pause storm: priorities 0x%02x were paused for "
                 "%" PRIu64 " ms, and now ignore pauses",
                 port->number, priorities, port->link.watchdog / SCALE_MS);
    ruet_count(port, NULL, RUET_STAT_TX_PAUSE_STORM_ERROR_EVENTS, 1);
    for (unsigned p = 0; p < RUET_PRIORITIES; p++) {
        if (priorities & BIT(p)) {
            hop->watchdogs[p].storm_until = now + port->link.watchdog;
            for (unsigned i = 0; i < hop->pauser_count; i++) {
                hop->pausers[i].until[p] = 0;
            }
        }
    }
}

/*
 * A pause ends only here, in a timer, which the scheduler follows.  So frames
 * that end a pause and at once begin another do not put the watchdog back.
 */
static void pause_update(RuetTimer *timer)
{
    LastHop *hop = container_of(timer, LastHop, pause_timer);
    RuetPort *port = hop->port;
    int64_t now = ruet_now(port->core), next = RUET_NEVER;
    int64_t ends[RUET_PRIORITIES] = { 0 };
    uint8_t paused = 0, stuck = 0;

    pause_find_ends(hop, now, ends);
    for (unsigned p = 0; p < RUET_PRIORITIES; p++) {
        int64_t limit = hop->watchdogs[p].paused_since + port->link.watchdog;

        if (ends[p] <= now) {
            continue;
        }
        if (limit <= now) {
            stuck |= BIT(p);
        } else {
            paused |= BIT(p);
            next = MIN(next, MIN(ends[p], limit));
        }
    }
    if (stuck) {
        pause_begin_storm(hop, stuck, now);
    }
    ruet_egress_set_paused(port, paused);
    if (paused) {
        ruet_timer_start(port->core, timer, next - now, pause_update);
    }
}

void link_pauses_kick(LastHop *hop)
{
    if (hop->pauser_count || hop->port->egress.paused) {
        ruet_timer_start(hop->port->core, &hop->pause_timer, 1, pause_update);
    }
}

/* When the table is full, the rest share its last entry. */
static LinkPauser *pause_find_pauser(LastHop *hop, const uint8_t *mac)
{
    for (unsigned i = 0; i < hop->pauser_count; i++) {
        if (!memcmp(hop->pausers[i].mac, mac, ETH_ALEN)) {
            return &hop->pausers[i];
        }
    }
    if (hop->pauser_count < LINK_MAX_STATIONS) {
        hop->pausers[hop->pauser_count] = (LinkPauser){ 0 };
        memcpy(hop->pausers[hop->pauser_count++].mac, mac, ETH_ALEN);
    }
    return &hop->pausers[hop->pauser_count - 1];
}

static void pause_obey(LastHop *hop, const uint8_t *from, unsigned priority,
                       uint64_t quanta)
{
    LinkWatchdog *watchdog = &hop->watchdogs[priority];
    RuetPort *port = hop->port;
    int64_t now = ruet_now(port->core);

    trace_rdma_uet_link_pause(port->number, priority, quanta);
    /* A storm lasts until no pause has come for the watchdog's time. */
    if (now < watchdog->storm_until) {
        if (quanta) {
            watchdog->storm_until = now + port->link.watchdog;
        }
        return;
    }
    pause_find_pauser(hop, from)->until[priority] =
        now +
        ruet_wire_time(quanta * LINK_QUANTUM, ruet_link_speed(&port->link));
    if (quanta && !ruet_port_paused(port, priority)) {
        watchdog->paused_since = now;
        ruet_egress_set_paused(port, port->egress.paused | BIT(priority));
    }
}

/* As 802.1Qbb has it, a port with PFC takes no plain pause frames. */
bool link_receive_pause(RuetPort *port, const RuetFrame *frame)
{
    const uint8_t *body = frame->data + ETH_HLEN;
    uint8_t pfc = ruet_port_pfc(port);
    uint16_t opcode;

    if (!ruet_frame_is_mac_control(frame) ||
        (memcmp(frame->key.dmac, link_pause_address, ETH_ALEN) &&
         !ruet_port_has_mac(port, frame->key.dmac))) {
        return false;
    }
    if (frame->length < ETH_HLEN + PFC_SIZE) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_TRUNCATED);
        return true;
    }
    opcode = lduw_be_p(body);
    if (opcode != LINK_PAUSE_OPCODE && opcode != LINK_PFC_OPCODE) {
        return false;
    }

    ruet_count(port, NULL, RUET_STAT_RX_PAUSE_CTRL_PHY, 1);
    for (size_t p = 0; p < RUET_PRIORITIES; p++) {
        if (opcode == LINK_PAUSE_OPCODE) {
            if (!pfc && port->pause.flags & RUET_PAUSE_RX) {
                pause_obey(link_hop(port), frame->key.smac, p,
                           lduw_be_p(body + 2));
            }
        } else if (body[3] & BIT(p)) {
            ruet_count(port, NULL, RUET_STAT_RX_PRIO0_PAUSE + p, 1);
            if (pfc & BIT(p)) {
                pause_obey(link_hop(port), frame->key.smac, p,
                           lduw_be_p(body + 4 + 2 * p));
            }
        }
    }
    link_pauses_kick(link_hop(port));
    return true;
}
