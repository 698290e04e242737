/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Telling switches where a port's addresses are, after the card has moved */
#include "qemu/osdep.h"
#include "address.h"
#include "device.h"
#include "frame.h"

#define ETHERTYPE_RARP      0x8035
#define ARP_ETHERNET        1
#define ARP_REVERSE_REQUEST 3
#define ARP_SENDER_OFFSET   8
#define ARP_TARGET_OFFSET   18

typedef struct Station {
    uint8_t mac[ETH_ALEN];
    uint16_t vlan;
} Station;

static Station announce_station_of(const uint8_t *mac, uint16_t vlan)
{
    Station station = { .vlan = vlan };

    memcpy(station.mac, mac, ETH_ALEN);
    return station;
}

/* A reverse ARP request (RFC 903), which is what QEMU sends too. */
static void announce_announce(const Station *station, RuetSendFn *send,
                              void *opaque)
{
    uint8_t frame[ETH_ZLEN] = { [0 ... ETH_ALEN - 1] = 0xff };
    uint8_t *type = frame + 2 * ETH_ALEN, *arp;

    memcpy(frame + ETH_ALEN, station->mac, ETH_ALEN);
    if (station->vlan != RUET_NO_VLAN) {
        stw_be_p(type, ETH_P_VLAN);
        stw_be_p(type + 2, station->vlan);
        type += RUET_VLAN_HLEN;
    }
    stw_be_p(type, ETHERTYPE_RARP);

    arp = type + 2;
    stw_be_p(arp, ARP_ETHERNET);
    stw_be_p(arp + 2, ETH_P_IP);
    arp[4] = ETH_ALEN;
    arp[5] = sizeof(uint32_t);
    stw_be_p(arp + 6, ARP_REVERSE_REQUEST);
    memcpy(arp + ARP_SENDER_OFFSET, station->mac, ETH_ALEN);
    memcpy(arp + ARP_TARGET_OFFSET, station->mac, ETH_ALEN);
    send(opaque, frame, sizeof(frame));
}

static bool announce_is_repeat(const Station *stations, unsigned index)
{
    for (unsigned i = 0; i < index; i++) {
        if (!memcmp(&stations[i], &stations[index], sizeof(Station))) {
            return true;
        }
    }
    return false;
}

void ruet_core_announce(RuetCore *core, unsigned number, RuetSendFn *send,
                        void *opaque)
{
    const RuetPort *port = &core->ports[number - 1];
    Station stations[2 + RUET_MORE_MACS + RUET_GIDS_PER_PORT];
    unsigned count = 0;

    stations[count++] =
        announce_station_of(core->config.mac[number - 1], RUET_NO_VLAN);
    stations[count++] = announce_station_of(port->mac, RUET_NO_VLAN);
    for (unsigned i = 0; i < port->more_mac_count; i++) {
        stations[count++] =
            announce_station_of(port->more_macs[i], RUET_NO_VLAN);
    }
    for (unsigned i = 0; i < RUET_GIDS_PER_PORT; i++) {
        const RuetGid *gid = port->gids[i];

        if (gid && !core->interface->split_addresses) {
            stations[count++] =
                announce_station_of(gid->endpoint.mac, gid->vlan);
        }
    }
    for (unsigned i = 1; i < count; i++) {
        if (!announce_is_repeat(stations, i)) {
            announce_announce(&stations[i], send, opaque);
        }
    }
}
