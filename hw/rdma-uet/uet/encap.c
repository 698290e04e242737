/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET packets in frames: the two encapsulations, and the CRC trailer */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma-uet/core/crc.h"
#include "hw/rdma-uet/core/frame.h"
#include "encap.h"

#define ENTROPY_SIZE     4
#define UDP_CHECKSUM     6
#define CRC_SIZE         4
#define ANSWER_HOP_LIMIT 64

static size_t encap_ip_size(const UetRoute *route)
{
    return ruet_ip_header_size(route->path.ipv4);
}

static size_t encap_shim_size(const UetRoute *route)
{
    return route->encapsulation == RUET_UET_UDP ? RUET_UDP_HLEN : ENTROPY_SIZE;
}

static size_t encap_trailer_size(const RuetUetConfig *config)
{
    return config->crc ? CRC_SIZE : 0;
}

/* The CRC starts with the two addresses, which end the IP header. */
static size_t encap_addresses_size(const UetRoute *route)
{
    return route->path.ipv4 ? 2 * 4 : 2 * 16;
}

static uint32_t encap_trailer(const UetRoute *route, const uint8_t *shim,
                              const uint8_t *end)
{
    const uint8_t *start = shim - encap_addresses_size(route);

    return ruet_crc32c(start, end - start);
}

bool uet_frame_is_uet(const RuetUetConfig *config, const RuetFrame *frame)
{
    if (ruet_frame_has(frame, RUET_LAYER_UDP)) {
        return be16_to_cpu(frame->key.dst_port) == config->udp_port;
    }
    return ruet_frame_has(frame, RUET_LAYER_IPV4 | RUET_LAYER_IPV6) &&
           frame->key.protocol == config->ip_protocol;
}

static UetRoute encap_route_back(const RuetGid *gid, const RuetFrame *frame)
{
    UetRoute route = {
        .path = {
            .port = gid->port,
            .local = gid->endpoint,
            .remote = gid->endpoint, /* for the prefix of an IPv4 GID */
            .vlan = gid->vlan,
            .priority = be16_to_cpu(frame->key.vlan_tci) >> 13,
            .hop_limit = ANSWER_HOP_LIMIT,
            .traffic_class = frame->key.traffic_class & ~RUET_ECN_MASK,
            .ipv4 = ruet_frame_has(frame, RUET_LAYER_IPV4),
        },
        .encapsulation =
            ruet_frame_has(frame, RUET_LAYER_UDP) ? RUET_UET_UDP : RUET_UET_IP,
    };
    RuetEndpoint *remote = &route.path.remote;
    size_t size = route.path.ipv4 ? 4 : 16;

    memcpy(remote->gid + sizeof(remote->gid) - size, frame->key.src_ip, size);
    memcpy(remote->mac, frame->key.smac, ETH_ALEN);
    return route;
}

/* Some hosts cannot leave the UDP checksum out, so it counts as 0. */
static bool encap_crc_is_right(const UetRoute *route, const uint8_t *shim,
                               const uint8_t *end)
{
    size_t before = encap_addresses_size(route);
    g_autofree uint8_t *copy = NULL;
    uint32_t given = ldl_be_p(end);

    if (route->encapsulation == RUET_UET_UDP &&
        lduw_be_p(shim + UDP_CHECKSUM)) {
        copy = g_memdup2(shim - before, before + (end - shim));
        end = copy + before + (end - shim);
        shim = copy + before;
        stw_be_p(copy + before + UDP_CHECKSUM, 0);
    }
    return encap_trailer(route, shim, end) == given;
}

/* Whether the lengths and the CRC are those that the sender wrote. */
static bool encap_is_intact(const RuetUetConfig *config, const UetRoute *route,
                            const RuetFrame *frame, enum ruet_stat *cause)
{
    const uint8_t *shim = frame->data + frame->l4;

    *cause = RUET_STAT_RX_DROP_TRUNCATED;
    if (frame->l3_end > frame->length ||
        frame->l3_end <
            frame->l4 + encap_shim_size(route) + encap_trailer_size(config)) {
        return false;
    }
    *cause = RUET_STAT_RX_DROP_MALFORMED;
    if (route->encapsulation == RUET_UET_UDP &&
        lduw_be_p(shim + 4) != frame->l3_end - frame->l4) {
        return false;
    }
    *cause = RUET_STAT_UET_CRC_ERRORS;
    return !config->crc ||
           encap_crc_is_right(route, shim,
                              frame->data + frame->l3_end - CRC_SIZE);
}

static UetNack encap_trimming(const RuetUetConfig *config,
                              const RuetFrame *frame)
{
    uint8_t dscp = frame->key.traffic_class >> RUET_DSCP_SHIFT;

    if (dscp && dscp == config->last_hop_dscp) {
        return UET_NACK_TRIMMED_LAST_HOP;
    }
    return dscp && dscp == config->trimmed_dscp ? UET_NACK_TRIMMED :
                                                  UET_ACCEPTED;
}

bool uet_frame_parse(UetArrival *arrival, const RuetUetConfig *config,
                     const RuetGid *gid, const RuetFrame *frame,
                     enum ruet_stat *cause)
{
    size_t end = MIN(frame->l3_end, frame->length), start;
    UetRoute *route = &arrival->back;
    bool intact;

    *route = encap_route_back(gid, frame);
    start = frame->l4 + encap_shim_size(route);
    *cause = RUET_STAT_RX_DROP_TRUNCATED;
    if (end < start) {
        return false;
    }
    /* Options would break the CRC's run, and no answer may go to a group. */
    *cause = RUET_STAT_RX_DROP_MALFORMED;
    if (frame->fragment || frame->l4 - frame->l3 != encap_ip_size(route) ||
        !ruet_frame_l3_ok(frame) || is_multicast_ether_addr(frame->key.smac)) {
        return false;
    }

    /* A good CRC shows that it was the sender who chose the DSCP. */
    intact = encap_is_intact(config, route, frame, cause);
    arrival->trimmed =
        intact && config->crc ? UET_ACCEPTED : encap_trimming(config, frame);
    if (!intact && !arrival->trimmed) {
        return false;
    }
    arrival->frame_length = frame->length;
    arrival->entropy = lduw_be_p(frame->data + frame->l4);
    arrival->marked =
        (frame->key.traffic_class & RUET_ECN_MASK) == RUET_ECN_CONGESTED;

    *cause = RUET_STAT_RX_DROP_MALFORMED;
    if (arrival->trimmed) {
        return uet_packet_parse_pds(&arrival->packet, frame->data + start,
                                    end - start);
    }
    return uet_packet_parse(&arrival->packet, frame->data + start,
                            end - encap_trailer_size(config) - start);
}

size_t uet_frame_mtu(const RuetUetConfig *config, const UetRoute *route,
                     const UetPacket *packet)
{
    return encap_ip_size(route) + encap_shim_size(route) +
           uet_packet_header_size(packet) + packet->length +
           encap_trailer_size(config);
}

uint8_t *uet_frame_payload(uint8_t *frame, const UetRoute *route,
                           const UetPacket *packet)
{
    return frame + ruet_path_header_size(&route->path) +
           encap_shim_size(route) + uet_packet_header_size(packet);
}

size_t uet_frame_finish(uint8_t *frame, const RuetUetConfig *config,
                        const UetRoute *route, const UetPacket *packet,
                        uint16_t entropy)
{
    size_t size = uet_frame_mtu(config, route, packet) - encap_ip_size(route);
    uint8_t *shim = frame + ruet_path_header_size(&route->path);
    bool udp = route->encapsulation == RUET_UET_UDP;
    uint8_t *end = shim + size - encap_trailer_size(config);

    ruet_path_write_headers(&route->path, frame,
                            udp ? IP_PROTO_UDP : config->ip_protocol, size);
    memset(shim, 0, encap_shim_size(route));
    stw_be_p(shim, entropy);
    if (udp) {
        stw_be_p(shim + 2, config->udp_port);
        stw_be_p(shim + 4, size);
    }
    uet_packet_write_headers(packet, shim + encap_shim_size(route));
    if (config->crc) {
        stl_be_p(end, encap_trailer(route, shim, end));
    }
    return shim + size - frame;
}
