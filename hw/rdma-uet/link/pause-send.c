/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The pause frames that the last hop sends when a lossless queue fills.
 *
 * A switch pauses only the ports that feed the queue, each on its own cable.
 * Here the senders share one wire, so each frame is addressed to one of them.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/stats.h"
#include "last-hop.h"
#include "hw/rdma-uet/trace.h"

#define BLOCKED_RETRY_NS (100 * SCALE_US)

const uint8_t link_pause_address[ETH_ALEN] = { 0x01, 0x80, 0xc2, 0, 0, 0x01 };

uint8_t link_lossless(const RuetPort *port)
{
    bool pauses = port->link.pause && port->pause.flags & RUET_PAUSE_TX;

    return ruet_port_pfc(port) ?: pauses ? RUET_ALL_PRIORITIES : 0;
}

/* A pause is renewed when half of it has passed at this @rate. */
static int64_t pause_renewal_time(uint64_t rate)
{
    return ruet_wire_time(LINK_MAX_QUANTA * LINK_QUANTUM / 2, rate);
}

/*
 * Stops the priorities in @paused, and restarts the rest of @named.  If @named
 * is 0, a plain pause frame does either for the whole link.
 */
static void pause_transmit(RuetPort *port, const uint8_t *mac, uint8_t named,
                           uint8_t paused)
{
    uint8_t data[ETH_ZLEN] = { 0 };
    uint8_t *body = data + ETH_HLEN;
    RuetFrame frame;

    if (!ruet_running(port->core) || !(port->flags & RUET_PORT_ENABLED) ||
        !port->link_up) {
        return;
    }
    memcpy(data, mac, ETH_ALEN);
    memcpy(data + ETH_ALEN, port->mac, ETH_ALEN);
    stw_be_p(data + 2 * ETH_ALEN, RUET_ETH_P_MAC_CONTROL);
    if (named) {
        stw_be_p(body, LINK_PFC_OPCODE);
        stw_be_p(body + 2, named);
    } else {
        stw_be_p(body, LINK_PAUSE_OPCODE);
        stw_be_p(body + 2, paused ? LINK_MAX_QUANTA : 0);
    }
    for (size_t i = 0; i < RUET_PRIORITIES; i++) {
        if (named & BIT(i)) {
            stw_be_p(body + 4 + 2 * i, paused & BIT(i) ? LINK_MAX_QUANTA : 0);
            ruet_count(port, NULL, RUET_STAT_TX_PRIO0_PAUSE + i, 1);
        }
    }
    trace_rdma_uet_link_send_pause(port->number, named, paused);
    ruet_count(port, NULL, RUET_STAT_TX_PAUSE_CTRL_PHY, 1);
    ruet_frame_parse(&frame, data, sizeof(data));
    ruet_port_forward(port, &frame, RUET_WAY_OUT);
}

int64_t ruet_link_pause_all(RuetPort *port, uint8_t priorities)
{
    if (port->blocked) {
        return BLOCKED_RETRY_NS;
    }
    pause_transmit(port, link_pause_address, priorities, RUET_ALL_PRIORITIES);
    return pause_renewal_time(ruet_link_speed(&port->link));
}

/* The table's last entry stands for all stations, once the others are taken. */
static LinkSender *pause_find_sender(LastHop *hop, const uint8_t *mac)
{
    for (unsigned i = 0; i < hop->sender_count; i++) {
        if (!memcmp(hop->senders[i].mac, mac, ETH_ALEN)) {
            return &hop->senders[i];
        }
    }
    if (hop->sender_count < LINK_MAX_STATIONS) {
        hop->senders[hop->sender_count] = (LinkSender){ 0 };
        memcpy(hop->senders[hop->sender_count++].mac, mac, ETH_ALEN);
    } else {
        memcpy(hop->senders[LINK_MAX_STATIONS - 1].mac, link_pause_address,
               ETH_ALEN);
    }
    return &hop->senders[hop->sender_count - 1];
}

void link_note_sender(LastHop *hop, const uint8_t *mac, unsigned priority)
{
    RuetPort *port = hop->port;
    LinkSender *sender;

    if (hop->queues[priority].bytes <= port->link.xoff ||
        !(link_lossless(port) & BIT(priority)) ||
        is_multicast_ether_addr(mac)) {
        return;
    }
    sender = pause_find_sender(hop, mac);
    sender->wanted |= BIT(priority);
    /* It is sending again, so its link may be faster and its pauses shorter. */
    if (ruet_now(port->core) - sender->told_at >
        pause_renewal_time(RUET_NOMINAL_RATE)) {
        sender->told &= ~BIT(priority);
    }
}

static uint8_t pause_full_queues(const LastHop *hop)
{
    uint8_t full = 0;

    for (unsigned i = 0; i < RUET_PRIORITIES; i++) {
        full |= (hop->queues[i].bytes > hop->port->link.xon) << i;
    }
    return full & link_lossless(hop->port);
}

int64_t link_update_senders(LastHop *hop, int64_t now)
{
    RuetPort *port = hop->port;
    int64_t renewal = pause_renewal_time(ruet_link_speed(&port->link));
    uint8_t full = pause_full_queues(hop);
    int64_t next = RUET_NEVER;

    for (unsigned i = hop->sender_count; i--;) {
        LinkSender *sender = &hop->senders[i];

        sender->wanted &= full;
        if (sender->wanted != sender->told ||
            now - sender->told_at >= renewal) {
            uint8_t named = sender->wanted | sender->told;

            if (port->blocked) {
                return now + BLOCKED_RETRY_NS;
            }
            if (named) {
                pause_transmit(port, sender->mac,
                               ruet_port_pfc(port) ? named : 0, sender->wanted);
            }
            sender->told = sender->wanted;
            sender->told_at = now;
        }
        if (sender->told) {
            next = MIN(next, sender->told_at + renewal);
        } else {
            *sender = hop->senders[--hop->sender_count];
        }
    }
    return next;
}
