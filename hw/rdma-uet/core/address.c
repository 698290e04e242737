/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GID tables, paths to peers, and address handles */
#include "qemu/osdep.h"
#include "net/checksum.h"
#include "address.h"
#include "device.h"
#include "frame.h"
#include "memory.h"

#define VLAN_PRIORITY_SHIFT 13
#define GID_IPV4_OFFSET     12
#define GRH_SOURCE          8
#define GRH_DESTINATION     24

/* An index has 8 bits, so every index that a guest gives is in the table. */
QEMU_BUILD_BUG_ON(RUET_GIDS_PER_PORT != UINT8_MAX + 1);

static const uint8_t ipv4_prefix[GID_IPV4_OFFSET] = { [10] = 0xff, 0xff };

static bool gid_is_ipv4(const uint8_t *gid)
{
    return !memcmp(gid, ipv4_prefix, sizeof(ipv4_prefix));
}

bool ruet_gid_is_multicast(const uint8_t *gid)
{
    return gid_is_ipv4(gid) ? gid[GID_IPV4_OFFSET] >> 4 == 0xe : gid[0] == 0xff;
}

static const uint8_t *address_in_frame(const RuetFrame *frame, bool source)
{
    if (frame->grh) {
        return frame->data + frame->l3 +
               (source ? GRH_SOURCE : GRH_DESTINATION);
    }
    return source ? frame->key.src_ip : frame->key.dst_ip;
}

void ruet_gid_of_destination(uint8_t *gid, const RuetFrame *frame)
{
    size_t prefix =
        ruet_frame_has(frame, RUET_LAYER_IPV4) ? GID_IPV4_OFFSET : 0;

    memcpy(gid, ipv4_prefix, prefix);
    memcpy(gid + prefix, address_in_frame(frame, false), 16 - prefix);
}

/* Compares @gid with the frame's source, or with its destination. */
static bool gid_equals(const uint8_t *gid, bool roce_v1, const RuetFrame *frame,
                       bool source)
{
    const uint8_t *ip = address_in_frame(frame, source);

    if (roce_v1) {
        return frame->grh && !memcmp(gid, ip, 16);
    }
    if (gid_is_ipv4(gid)) {
        return ruet_frame_has(frame, RUET_LAYER_IPV4) &&
               !memcmp(gid + GID_IPV4_OFFSET, ip, 4);
    }
    return ruet_frame_has(frame, RUET_LAYER_IPV6) && !memcmp(gid, ip, 16);
}

/* A tag with id 0 gives only a priority, and counts as no tag. */
static bool address_vlan_equals(uint16_t vlan, const RuetFrame *frame)
{
    return frame->l3 <= ETH_HLEN + RUET_VLAN_HLEN &&
           (be16_to_cpu(frame->key.vlan_tci) & RUET_VLAN_ID_MASK) ==
               (vlan == RUET_NO_VLAN ? 0 : vlan);
}

static bool gid_is_on_link(const RuetGid *gid, const RuetFrame *frame)
{
    if (gid->obj.core->interface->split_addresses) {
        return ruet_port_has_mac(gid->port, frame->key.dmac);
    }
    return !memcmp(gid->endpoint.mac, frame->key.dmac, ETH_ALEN) &&
           address_vlan_equals(gid->vlan, frame);
}

RuetGid *ruet_gid_match(RuetPort *port, const RuetFrame *frame)
{
    for (unsigned i = 0; i < port->gids_end; i++) {
        RuetGid *gid = port->gids[i];

        if (gid && gid_equals(gid->endpoint.gid, gid->roce_v1, frame, false) &&
            gid_is_on_link(gid, frame)) {
            return gid;
        }
    }
    return NULL;
}

bool ruet_gid_has_mac(RuetPort *port, const uint8_t *mac)
{
    for (unsigned i = 0; i < port->gids_end; i++) {
        if (port->gids[i] &&
            !memcmp(port->gids[i]->endpoint.mac, mac, ETH_ALEN)) {
            return true;
        }
    }
    return false;
}

static void gid_finalize(RuetObject *obj)
{
    RuetGid *gid = container_of(obj, RuetGid, obj);
    RuetPort *port = gid->port;

    port->gids[gid->index] = NULL;
    while (port->gids_end && !port->gids[port->gids_end - 1]) {
        port->gids_end--;
    }
}

RuetStatus ruet_gid_create(RuetContext *ctx, const RuetGidArgs *args,
                           RuetObject **made)
{
    uint16_t vlan = args->vlan;
    RuetCore *core = ctx->obj.core;
    RuetPort *port;
    RuetGid *gid;

    port = ruet_port_lookup(core, args->port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    if (vlan != RUET_NO_VLAN && vlan > RUET_VLAN_ID_MASK) {
        return ruet_refuse(core, RUET_ERR_INVALID, "GID vlan %u: over 12 bits",
                           vlan);
    }
    if (port->gids[args->index]) {
        return ruet_refuse(core, RUET_ERR_BUSY, "GID index %u: already taken",
                           args->index);
    }

    gid = ruet_object_new(ctx, RUET_KIND_GID, sizeof(*gid), gid_finalize);
    if (!gid) {
        return RUET_ERR_NO_RESOURCES;
    }
    gid->endpoint = args->endpoint;
    gid->vlan = vlan;
    gid->roce_v1 = args->roce_v1;
    gid->port = port;
    gid->index = args->index;
    port->gids[gid->index] = gid;
    port->gids_end = MAX(port->gids_end, gid->index + 1);
    return ruet_object_finish(&gid->obj, RUET_OK, made);
}

RuetStatus ruet_path_init(RuetPath *path, RuetCore *core,
                          const RuetAddress *address)
{
    uint32_t flow_label = address->flow_label;
    RuetPort *port;
    RuetGid *gid;

    port = ruet_port_lookup(core, address->port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    gid = port->gids[address->sgid_index];
    if (!gid) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "sgid_index %u: port %u has no such GID",
                           address->sgid_index, port->number);
    }
    if (!gid->roce_v1 &&
        gid_is_ipv4(gid->endpoint.gid) != gid_is_ipv4(address->dgid)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "sgid_index %u: not of the dgid's IP version",
                           address->sgid_index);
    }
    if (flow_label > RUET_MAX_FLOW_LABEL) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "flow_label 0x%x: over 20 bits", flow_label);
    }

    *path = (RuetPath){
        .port = port,
        .local = gid->endpoint,
        .flow_label = flow_label,
        .vlan = gid->vlan,
        .priority = address->sl & 7,
        .hop_limit = address->hop_limit,
        .traffic_class = address->traffic_class,
        .ipv4 = !gid->roce_v1 && gid_is_ipv4(address->dgid),
        .roce_v1 = gid->roce_v1,
    };
    if (core->interface->split_addresses) {
        memcpy(path->local.mac, address->smac, sizeof(address->smac));
        path->vlan = address->vlan;
        path->src_port = address->src_port;
    }
    memcpy(path->remote.gid, address->dgid, sizeof(address->dgid));
    memcpy(path->remote.mac, address->dmac, sizeof(address->dmac));
    return RUET_OK;
}

bool ruet_path_matches(const RuetPath *path, const RuetFrame *frame)
{
    return gid_equals(path->remote.gid, path->roce_v1, frame, true) &&
           gid_equals(path->local.gid, path->roce_v1, frame, false) &&
           address_vlan_equals(path->vlan, frame);
}

size_t ruet_path_header_size(const RuetPath *path)
{
    return ETH_HLEN + (path->vlan == RUET_NO_VLAN ? 0 : RUET_VLAN_HLEN) +
           ruet_ip_header_size(path->ipv4);
}

static void address_write_ipv4(const RuetPath *path, uint8_t *ip,
                               uint8_t protocol, size_t payload)
{
    ip[0] = 0x45;
    ip[1] = path->traffic_class;
    stw_be_p(ip + 2, RUET_IPV4_HLEN + payload);
    stw_be_p(ip + 4, 0); /* RFC 6864: with DF set, the id means nothing */
    stw_be_p(ip + 6, IP_DF);
    ip[8] = path->hop_limit;
    ip[9] = protocol;
    stw_be_p(ip + 10, 0);
    memcpy(ip + 12, path->local.gid + GID_IPV4_OFFSET, 4);
    memcpy(ip + 16, path->remote.gid + GID_IPV4_OFFSET, 4);
    stw_be_p(ip + 10, net_raw_checksum(ip, RUET_IPV4_HLEN));
}

static void address_write_ipv6(const RuetPath *path, uint8_t *ip,
                               uint8_t protocol, size_t payload)
{
    stl_be_p(ip, 6 << 28 | path->traffic_class << 20 | path->flow_label);
    stw_be_p(ip + 4, payload);
    ip[6] = protocol;
    ip[7] = path->hop_limit;
    memcpy(ip + 8, path->local.gid, 16);
    memcpy(ip + 24, path->remote.gid, 16);
}

unsigned ruet_path_priority(const RuetPath *path)
{
    return ruet_priority(path->vlan == RUET_NO_VLAN ? 0 : path->priority,
                         path->roce_v1 ? 0 : path->traffic_class);
}

void ruet_path_write_headers(const RuetPath *path, uint8_t *frame,
                             uint8_t protocol, size_t payload)
{
    uint8_t *type = frame + 2 * ETH_ALEN;

    memcpy(frame, path->remote.mac, ETH_ALEN);
    memcpy(frame + ETH_ALEN, path->local.mac, ETH_ALEN);
    if (path->vlan != RUET_NO_VLAN) {
        stw_be_p(type, ETH_P_VLAN);
        stw_be_p(type + 2, path->priority << VLAN_PRIORITY_SHIFT | path->vlan);
        type += RUET_VLAN_HLEN;
    }
    if (path->ipv4) {
        stw_be_p(type, ETH_P_IP);
        address_write_ipv4(path, type + 2, protocol, payload);
    } else {
        stw_be_p(type, path->roce_v1 ? RUET_ETH_P_ROCE : ETH_P_IPV6);
        address_write_ipv6(path, type + 2, protocol, payload);
    }
}

static void ah_finalize(RuetObject *obj)
{
    ruet_object_put(container_of(obj, RuetAh, obj)->pd);
}

void *ruet_ah_new(RuetPd *pd, size_t size)
{
    RuetAh *ah =
        ruet_object_new(pd->obj.owner, RUET_KIND_AH, size, ah_finalize);

    if (ah) {
        ah->pd = ruet_object_get(pd);
    }
    return ah;
}

RuetStatus ruet_ah_create(RuetContext *ctx, const RuetAhArgs *args,
                          RuetObject **made)
{
    RuetPd *pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    RuetStatus status;
    RuetPath path;
    RuetAh *ah;

    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    status = ruet_path_init(&path, ctx->obj.core, &args->address);
    if (status) {
        return status;
    }

    ah = ruet_ah_new(pd, sizeof(*ah));
    if (!ah) {
        return RUET_ERR_NO_RESOURCES;
    }
    ah->path = path;
    return ruet_object_finish(&ah->obj, RUET_OK, made);
}
