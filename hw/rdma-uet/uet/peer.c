/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the PDCs to one peer share: a window, and knowledge of the round trip.
 *
 * NSCC sets the window in bytes.  Packets are limited too, since a host socket
 * drops in silence once it holds a certain number, however small they are.
 */
#include "qemu/osdep.h"
#include "pdc.h"

/* A packet counts as its UDP length plus 40, in either encapsulation. */
#define OVERHEAD    (8 + 4 + 40)
#define MAX_HEADERS (12 + 44)

uint16_t uet_packet_weight(const UetPacket *packet)
{
    return OVERHEAD + uet_packet_header_size(packet) + packet->length;
}

/* The wire to a peer can turn out to be lossless, or cease to be. */
static void peer_update_limit(const UetPdc *pdc, UetPeer *peer)
{
    peer->max_packets = ruet_peer_window(pdc->port, uet_pdc_mac(pdc));
    uet_nscc_configure(pdc->nscc, &pdc->port->link, peer->max_packets);
}

static void peer_init_nscc(const UetPdc *pdc, UetPeer *peer, UetNscc *nscc)
{
    uint32_t payload = uet_config(pdc->port->core)->payload_size;

    uet_nscc_init(nscc, OVERHEAD + MAX_HEADERS + payload, &pdc->port->link,
                  peer->max_packets);
}

void uet_peer_get(UetPdc *pdc)
{
    UetKey key = { .port = pdc->key.port, .vlan = pdc->key.vlan };
    RuetCore *core = pdc->port->core;
    UetPeer *peer;

    memcpy(key.remote, pdc->key.remote, sizeof(key.remote));
    peer = g_hash_table_lookup(uet_card(core)->peers, &key);
    if (!peer) {
        peer = g_new0(UetPeer, 1);
        peer->key = key;
        peer->max_packets = ruet_peer_window(pdc->port, uet_pdc_mac(pdc));
        QTAILQ_INIT(&peer->waiters);
        peer_init_nscc(pdc, peer, &peer->nscc);
        g_hash_table_insert(uet_card(core)->peers, &peer->key, peer);
    }
    peer->users++;
    pdc->peer = peer;
    pdc->nscc = &peer->nscc;
    if (uet_pdc_is_ordered(pdc)) {
        pdc->nscc = &pdc->own_nscc;
        peer_init_nscc(pdc, peer, pdc->nscc);
    }
}

void uet_peer_put(UetPdc *pdc)
{
    UetPeer *peer = pdc->peer;

    uet_peer_leave(pdc);
    if (!--peer->users) {
        g_hash_table_remove(uet_card(pdc->port->core)->peers, &peer->key);
        g_free(peer);
    }
}

bool uet_peer_has_room(const UetPdc *pdc)
{
    const UetPeer *peer = pdc->peer;

    return peer->packets < peer->max_packets && uet_nscc_has_room(pdc->nscc);
}

static void peer_wake_first(UetPeer *peer)
{
    if (!QTAILQ_EMPTY(&peer->waiters)) {
        uet_fep_wake(QTAILQ_FIRST(&peer->waiters));
    }
}

void uet_peer_leave(UetPdc *pdc)
{
    if (QTAILQ_IN_USE(pdc, waiter)) {
        QTAILQ_REMOVE(&pdc->peer->waiters, pdc, waiter);
        peer_wake_first(pdc->peer);
    }
}

bool uet_peer_admit(UetPdc *pdc)
{
    UetPdc *first = QTAILQ_FIRST(&pdc->peer->waiters);

    peer_update_limit(pdc, pdc->peer);
    /* Its own ACK or timeout wakes a PDC that has filled its own window. */
    if (uet_pdc_is_ordered(pdc) && !uet_nscc_has_room(pdc->nscc)) {
        uet_peer_leave(pdc);
        return false;
    }
    if ((!first || first == pdc) && uet_peer_has_room(pdc)) {
        return true;
    }
    if (!QTAILQ_IN_USE(pdc, waiter)) {
        QTAILQ_INSERT_TAIL(&pdc->peer->waiters, pdc, waiter);
    }
    return false;
}

void uet_peer_stalled(UetPeer *peer)
{
    UetPdc *pdc;

    while ((pdc = QTAILQ_FIRST(&peer->waiters))) {
        QTAILQ_REMOVE(&peer->waiters, pdc, waiter);
        pdc->sender.probing = true;
        uet_fep_wake(pdc);
    }
}

void uet_peer_charge(UetPdc *pdc, UetSlot *slot, uint16_t weight)
{
    slot->weight = weight;
    pdc->nscc->in_flight += weight;
    pdc->peer->packets++;
}

void uet_peer_release(UetPdc *pdc, UetSlot *slot)
{
    if (slot->weight) {
        pdc->nscc->in_flight -= slot->weight;
        pdc->peer->packets--;
        slot->weight = 0;
        peer_wake_first(pdc->peer);
    }
}

/* RFC 6298, section 2 */
void uet_peer_sample(UetPeer *peer, int64_t rtt)
{
    if (!peer->rtt) {
        peer->rtt = rtt;
        peer->rtt_variation = rtt / 2;
    } else {
        peer->rtt_variation += (ABS(peer->rtt - rtt) - peer->rtt_variation) / 4;
        peer->rtt += (rtt - peer->rtt) / 8;
    }
}
