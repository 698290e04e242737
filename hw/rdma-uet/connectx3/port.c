/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for ports, and their tables of MACs, VLANs and GIDs */
#include "qemu/osdep.h"
#include "net/eth.h"
#include "hw/rdma-uet/link/link.h"
#include "command.h"

#define QUERY_SIZE 0x100
#define MAC_VALID  BIT_ULL(63)
#define VLAN_VALID (1U << 31)
#define INDEX_MASK (CX3_PORT_TABLE_SIZE - 1)
QEMU_BUILD_BUG_ON(CX3_PORT_TABLE_SIZE > RUET_MORE_MACS);

enum {
    QUERY_FLAGS = 0x00,
    QUERY_IB_MTU = 0x01,
    QUERY_MTU = 0x02,
    QUERY_SPEED = 0x05,
    QUERY_GIDS_PKEYS = 0x07,
    QUERY_VLANS_MACS = 0x0a,
    QUERY_MAC = 0x10,
    GENERAL_FLAGS = 0x03,
    GENERAL_MTU = 0x06,
    GENERAL_TX_PAUSE = 0x08,
    GENERAL_TX_PFC = 0x09,
    GENERAL_RX_PAUSE = 0x0c,
    GENERAL_RX_PFC = 0x0d,
};
#define QUERY_LINK_UP     0x80
#define QUERY_ETHERNET    0x0a /* it is the only type, and the one suggested */
#define IB_MTU_4096       5
#define LOG_TABLE_SIZE    7
#define GENERAL_HAS_MTU   1
#define GENERAL_HAS_PAUSE 6
#define GENERAL_PAUSE_ON  0x80

/*
 * The driver's MTU has room for a header, two VLAN tags and the FCS.  The core
 * allows for a header and one tag by itself.
 */
#define FRAME_OVERHEAD (ETH_HLEN + 4 + ETH_FCS_LEN)
#define MAX_NETDEV_MTU (RUET_MAX_MTU - 4)

bool cx3_port_is_active(const RuetPort *port)
{
    return port->link_up && port->flags & RUET_PORT_ENABLED;
}

static void port_put_mac(uint8_t *mac, uint64_t entry)
{
    stw_be_p(mac, entry >> 32);
    stl_be_p(mac + 2, entry);
}

bool cx3_port_mac(RuetPort *port, unsigned index, uint8_t *mac)
{
    uint64_t entry = cx3_port(port)->macs[index & INDEX_MASK];

    port_put_mac(mac, entry);
    return entry & MAC_VALID ||
           ruet_refuse(port->core, false,
                       "MAC index %u: port %u has no such entry",
                       index & INDEX_MASK, port->number);
}

bool cx3_port_vlan(RuetPort *port, unsigned index, uint16_t *vlan)
{
    uint32_t entry = cx3_port(port)->vlans[index & INDEX_MASK];

    *vlan = entry & RUET_VLAN_ID_MASK;
    return entry & VLAN_VALID ||
           ruet_refuse(port->core, false,
                       "VLAN index %u: port %u has no such entry",
                       index & INDEX_MASK, port->number);
}

/* The first in the table is the port's own, or else its permanent one. */
void cx3_port_apply_macs(RuetPort *port)
{
    const uint64_t *table = cx3_port(port)->macs;

    port->more_mac_count = 0;
    for (unsigned i = 0; i < CX3_PORT_TABLE_SIZE; i++) {
        uint8_t *mac = port->more_macs[port->more_mac_count];

        port_put_mac(mac, table[i]);
        port->more_mac_count +=
            table[i] & MAC_VALID && !is_multicast_ether_addr(mac);
    }
    memcpy(port->mac,
           port->more_mac_count ? port->more_macs[0] :
                                  port->core->config.mac[port->number - 1],
           ETH_ALEN);
}

/* Leaves a GID that has not changed alone. */
static RuetStatus port_set_gid(RuetPort *port, unsigned index,
                               const uint8_t *entry)
{
    RuetGidArgs args = { .vlan = RUET_NO_VLAN,
                         .port = port->number,
                         .index = index,
                         .roce_v1 = entry[CX3_GID_VERSION] != 2 };
    RuetGid *old = port->gids[index];
    RuetObject *made;

    memcpy(args.endpoint.gid, entry, sizeof(args.endpoint.gid));
    memcpy(args.endpoint.mac, port->mac, ETH_ALEN);
    if (old && old->roce_v1 == args.roce_v1 &&
        !memcmp(old->endpoint.gid, entry, sizeof(args.endpoint.gid))) {
        return RUET_OK;
    }
    if (old) {
        ruet_object_free(&old->obj);
    }
    return ruet_is_zero(args.endpoint.gid) ?
               RUET_OK :
               ruet_gid_create(&port->core->objects.root, &args, &made);
}

/*
 * mlx4_en names no priority until it is told to, so none means that the port
 * follows its link.
 */
static void port_set_pause(RuetPort *port, const uint8_t *in)
{
    RuetPauseConfig config = { .pfc = in[GENERAL_TX_PFC] | in[GENERAL_RX_PFC] };

    if (in[GENERAL_TX_PAUSE] & GENERAL_PAUSE_ON) {
        config.flags |= RUET_PAUSE_TX;
    }
    if (in[GENERAL_RX_PAUSE] & GENERAL_PAUSE_ON) {
        config.flags |= RUET_PAUSE_RX;
    }
    if (config.pfc) {
        config.flags |= RUET_PAUSE_OWN_PFC;
    }
    ruet_link_set_pause(port, config);
}

/* The card has codes for only a few speeds.  This is the next at or above. */
static uint8_t port_speed_code(const RuetPort *port)
{
    static const struct {
        uint32_t mbit;
        uint8_t code;
    } speeds[] = {
        { 100, 0x04 },   { 1000, 0x02 },  { 10000, 0x01 },
        { 20000, 0x08 }, { 40000, 0x40 }, { 56000, 0x20 },
    };
    unsigned i = 0;

    while (i + 1 < ARRAY_SIZE(speeds) &&
           speeds[i].mbit * RUET_MBIT < ruet_link_speed(&port->link)) {
        i++;
    }
    return speeds[i].code;
}

/* Each table comes whole. */
static RuetStatus port_set_part(RuetPort *port, unsigned part,
                                const uint8_t *in)
{
    RuetStatus status = RUET_OK;

    switch (part) {
    case CX3_SET_GENERAL:
        if (in[GENERAL_FLAGS] & GENERAL_HAS_MTU) {
            uint8_t mac[ETH_ALEN];

            memcpy(mac, port->mac, sizeof(mac));
            status = ruet_port_set(
                port, port->flags, mac,
                MAX(lduw_be_p(in + GENERAL_MTU) - FRAME_OVERHEAD, 0));
        }
        if (!status && in[GENERAL_FLAGS] & GENERAL_HAS_PAUSE) {
            port_set_pause(port, in);
        }
        return status;
    case CX3_SET_MACS:
        for (size_t i = 0; i < CX3_PORT_TABLE_SIZE; i++) {
            cx3_port(port)->macs[i] = ldq_be_p(in + i * sizeof(uint64_t));
        }
        cx3_port_apply_macs(port);
        return RUET_OK;
    case CX3_SET_VLANS:
        for (size_t i = 0; i < CX3_PORT_TABLE_SIZE; i++) {
            cx3_port(port)->vlans[i] = ldl_be_p(in + i * sizeof(uint32_t));
        }
        return RUET_OK;
    case CX3_SET_GIDS:
        for (size_t i = 0; i < CX3_PORT_TABLE_SIZE && !status; i++) {
            status = port_set_gid(port, i, in + i * CX3_GID_ENTRY_SIZE);
        }
        return status;
    default:
        return ruet_refuse(port->core, RUET_ERR_UNSUPPORTED,
                           "port %u has no part 0x%x", port->number, part);
    }
}

static Cx3Status port_set(Cx3Call *call)
{
    RuetPort *port = ruet_port_lookup(call->core, call->modifier & 0xff);

    if (!port ||
        !ruet_check_range(call->core, "the opcode modifier", call->variant,
                          CX3_SET_PORT_ETHERNET, CX3_SET_PORT_ETHERNET)) {
        return CX3_BAD_PARAMETER;
    }
    return cx3_status(port_set_part(port, call->modifier >> 8, call->in));
}

static Cx3Status port_query(Cx3Call *call)
{
    const RuetPort *port = ruet_port_lookup(call->core, call->modifier & 0xff);
    uint8_t *out = call->out;

    if (!port) {
        return CX3_BAD_PARAMETER;
    }
    out[QUERY_FLAGS] =
        QUERY_ETHERNET | (cx3_port_is_active(port) ? QUERY_LINK_UP : 0);
    out[QUERY_IB_MTU] = IB_MTU_4096;
    stw_be_p(out + QUERY_MTU, MAX_NETDEV_MTU);
    out[QUERY_SPEED] = port_speed_code(port);
    out[QUERY_GIDS_PKEYS] = LOG_TABLE_SIZE << 4;
    out[QUERY_VLANS_MACS] = LOG_TABLE_SIZE << 4 | LOG_TABLE_SIZE;
    memcpy(out + QUERY_MAC + 2, call->core->config.mac[port->number - 1],
           ETH_ALEN);
    return CX3_OK;
}

/* The link is up only while the port is open. */
static Cx3Status port_open_or_close(Cx3Call *call)
{
    RuetPort *port = ruet_port_lookup(call->core, call->modifier);
    bool was_active;

    if (!port) {
        return CX3_BAD_PARAMETER;
    }
    was_active = cx3_port_is_active(port);
    port->flags = call->opcode == CX3_CMD_INIT_PORT ? RUET_PORT_ENABLED : 0;
    if (was_active != cx3_port_is_active(port)) {
        ruet_event_post(call->core->events.async, &port->event, port->number,
                        RUET_EVENT_PORT_CHANGE);
    }
    return CX3_OK;
}

/* The filters are left to steering, and to the guest's network stack. */
const Cx3Command cx3_port_commands[] = {
    { CX3_COMMAND(QUERY_PORT, port_query), .out_size = QUERY_SIZE,
      .early = true },
    { CX3_COMMAND(SET_PORT, port_set), .in_size = CX3_MAILBOX_SIZE },
    { CX3_COMMAND(INIT_PORT, port_open_or_close) },
    { CX3_COMMAND(CLOSE_PORT, port_open_or_close) },
    { CX3_COMMAND(SET_VLAN_FLTR, NULL) },
    { CX3_COMMAND(SET_MCAST_FLTR, NULL) },
    {},
};
