/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: properties, registers, ports, statistics and addresses */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "net/eth.h"
#include "../core/stats.h"
#include "../roce/connection.h"
#include "visit.h"

#define MAX_VLAN       0xfff
#define MAX_FLOW_LABEL 0xfffff
#define MAX_PRIORITY   7

static void match(RuetStream *s, const char *name, uint32_t here)
{
    uint32_t saved = here;

    if (VISIT(s, 32, saved) != here) {
        ruet_stream_fail(s, "%s is %u here, and was %u", name, here, saved);
    }
}

static void match_mac(RuetStream *s, const char *name, const uint8_t *here)
{
    uint8_t mac[ETH_ALEN];

    memcpy(mac, here, sizeof(mac));
    VISIT_BYTES(s, mac);
    if (memcmp(mac, here, sizeof(mac))) {
        ruet_stream_fail(s, "%s differs, and was %02x:%02x:%02x:%02x:%02x:%02x",
                         name, mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
    }
}

/* Those that the guest or a peer has seen. */
static void visit_properties(RuetStream *s)
{
    const RuetConfig *config = &s->core->config;

    ruet_stream_subject(s, "properties", 0);
    match(s, "ports", config->ports);
    match(s, "max-contexts", config->max_contexts);
    if (s->version == 1) {
        uint32_t window =
            ruet_visit_number(s, 32, 0, RUET_MIN_SEND_WINDOW,
                              RUET_MAX_SEND_WINDOW, "send-window");

        s->read_piece = MIN(window / 2, ROCE_MAX_READ_PIECE);
    }
    match(s, "uet-payload-size", config->uet.payload_size);
    match(s, "uet-udp-port", config->uet.udp_port);
    match(s, "uet-ip-protocol", config->uet.ip_protocol);
    match(s, "uet-crc", config->uet.crc);
    for (unsigned i = 0; i < config->ports; i++) {
        match_mac(s, i ? "mac2" : "mac", config->mac[i]);
    }
}

static void visit_registers(RuetStream *s)
{
    RuetCore *core = s->core;
    RuetCommandQueue *queue = &core->commands;

    ruet_stream_subject(s, "registers", 0);
    VISIT_RANGE(s, 8, core->state, RUET_DEVICE_RESET, RUET_DEVICE_FAILED);
    VISIT(s, 64, queue->addr);
    VISIT(s, 32, queue->entries);
    if (core->state == RUET_DEVICE_RESET) {
        return;
    }
    VISIT(s, 32, queue->producer);
    VISIT(s, 32, queue->consumer);
    ruet_stream_require(s,
                        is_power_of_2(queue->entries) &&
                            queue->entries <= RUET_MAX_CMDQ_ENTRIES &&
                            queue->producer - queue->consumer <= queue->entries,
                        "the command queue's size or indices are impossible");
}

/* Only those that are not zero, so that a release may add more. */
void ruet_visit_stats(RuetStream *s, uint64_t *stats)
{
    unsigned count = 0, statistic = 0;

    for (unsigned i = 0; i < RUET_STAT_COUNT; i++) {
        count += !!stats[i];
    }
    for (VISIT(s, 16, count); count && ruet_stream_ok(s); count--) {
        while (!s->loading && !stats[statistic]) {
            statistic++;
        }
        VISIT_RANGE(s, 16, statistic, 0, RUET_STAT_COUNT - 1);
        VISIT(s, 64, stats[statistic]);
        statistic++;
    }
}

static void visit_port_state(RuetStream *s, RuetPort *port)
{
    ruet_stream_subject(s, "port", port->number);
    VISIT_RANGE(s, 8, port->flags, 0,
                RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS);
    VISIT_BYTES(s, port->mac);
    ruet_stream_require(s, !is_multicast_ether_addr(port->mac),
                        "the MAC is not unicast");
    VISIT_RANGE(s, 16, port->mtu, RUET_MIN_MTU, RUET_MAX_MTU);
    VISIT_BOOL(s, port->link_up);
    if (s->version == 1) {
        /* The size and growth of the port's one window: peers start afresh. */
        ruet_stream_skip(s, 2 * sizeof(uint32_t));
    }
    ruet_visit_stats(s, port->stats);
    ruet_visit_stats(s, port->bound_stats);
}

void ruet_visit_card(RuetStream *s)
{
    visit_properties(s);
    visit_registers(s);
    for (unsigned i = 0; i < s->core->config.ports; i++) {
        visit_port_state(s, &s->core->ports[i]);
    }
}

void ruet_visit_stat_set(RuetStream *s, void *object)
{
    RuetStatSet *set =
        ruet_stream_create(s, object, ruet_create_stat_set, NULL);

    if (set) {
        ruet_visit_stats(s, set->values);
    }
}

RuetPort *ruet_visit_port(RuetStream *s, RuetPort *port, bool optional)
{
    unsigned number =
        ruet_visit_number(s, 8, port ? port->number : 0, !optional,
                          s->core->config.ports, "port");

    if (!s->loading) {
        return port;
    }
    return number && ruet_stream_ok(s) ? &s->core->ports[number - 1] : NULL;
}

void ruet_visit_gid(RuetStream *s, void *object)
{
    struct ruet_cmd_create_gid cmd = { 0 };
    RuetGid *gid = object;

    if (gid) {
        memcpy(cmd.gid, gid->endpoint.gid, sizeof(cmd.gid));
        memcpy(cmd.mac, gid->endpoint.mac, sizeof(cmd.mac));
        cmd.vlan = cpu_to_le16(gid->vlan);
        cmd.port = gid->port->number;
        cmd.index = gid->index;
    }
    VISIT_BYTES(s, cmd.gid);
    VISIT_BYTES(s, cmd.mac);
    VISIT_BYTES(s, cmd.vlan);
    VISIT_BYTES(s, cmd.port);
    VISIT_BYTES(s, cmd.index);
    ruet_stream_create(s, gid, ruet_create_gid, &cmd);
}

/* As the driver gave it.  The card only hands it back. */
void ruet_visit_address(RuetStream *s, struct ruet_address *address)
{
    VISIT_BYTES(s, address->dgid);
    VISIT_BYTES(s, address->dmac);
    VISIT_BYTES(s, address->port);
    VISIT_BYTES(s, address->sgid_index);
    VISIT_BYTES(s, address->flow_label);
    VISIT_BYTES(s, address->hop_limit);
    VISIT_BYTES(s, address->traffic_class);
    VISIT_BYTES(s, address->sl);
}

/* A path outlives its GID, so no command could make it again. */
void ruet_visit_path(RuetStream *s, RuetPath *path)
{
    path->port = ruet_visit_port(s, path->port, false);
    VISIT_BYTES(s, path->local.gid);
    VISIT_BYTES(s, path->local.mac);
    VISIT_BYTES(s, path->remote.gid);
    VISIT_BYTES(s, path->remote.mac);
    VISIT_RANGE(s, 32, path->flow_label, 0, MAX_FLOW_LABEL);
    VISIT(s, 16, path->vlan);
    ruet_stream_require(s, path->vlan <= MAX_VLAN || path->vlan == RUET_NO_VLAN,
                        "the VLAN id has more than 12 bits");
    VISIT_RANGE(s, 8, path->priority, 0, MAX_PRIORITY);
    VISIT(s, 8, path->hop_limit);
    VISIT(s, 8, path->traffic_class);
    VISIT_BOOL(s, path->ipv4);
}

void ruet_visit_ah(RuetStream *s, void *object)
{
    RuetAh *ah = object;
    RuetPd *pd = ruet_visit_object(s, ah ? ah->pd : NULL, RUET_KIND_PD, false);
    bool uet = ah && !ah->path.port;
    struct ruet_resp_create resp;

    VISIT_BOOL(s, uet);
    if (!ruet_stream_require(s, pd && pd->obj.owner == s->owner,
                             "the PD is another context's")) {
        return;
    }
    if (!ah) {
        ah = ruet_ah_new(pd, uet ? sizeof(UetAh) : sizeof(RuetAh));
        if (!ah) {
            ruet_stream_refused(s);
            return;
        }
        ruet_object_publish(&ah->obj, &resp);
    }
    if (uet) {
        uet_visit_address(s, &container_of(ah, UetAh, ah)->address);
    } else {
        ruet_visit_path(s, &ah->path);
    }
}
