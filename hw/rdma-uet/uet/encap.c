/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET packets in frames: the two encapsulations, and the CRC trailer */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma-uet/core/crc.h"
#include "hw/rdma-uet/core/frame.h"
#include "encap.h"

#define ENTROPY_SIZE     4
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
static uint32_t encap_trailer(const UetRoute *route, const uint8_t *shim,
                              const uint8_t *end)
{
    const uint8_t *start = shim - (route->path.ipv4 ? 2 * 4 : 2 * 16);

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
            .traffic_class = frame->key.traffic_class & ~UET_ECN_MASK,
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

bool uet_frame_parse(UetArrival *arrival, const RuetUetConfig *config,
                     const RuetGid *gid, const RuetFrame *frame,
                     enum ruet_stat *cause)
{
    const uint8_t *shim = frame->data + frame->l4;
    UetRoute *route = &arrival->back;
    const uint8_t *start, *end;

    *route = encap_route_back(gid, frame);
    *cause = RUET_STAT_RX_DROP_TRUNCATED;
    if (frame->l3_end > frame->length ||
        frame->l3_end <
            frame->l4 + encap_shim_size(route) + encap_trailer_size(config)) {
        return false;
    }
    start = shim + encap_shim_size(route);
    end = frame->data + frame->l3_end - encap_trailer_size(config);

    /* Options would break the CRC's run, and no answer may go to a group. */
    *cause = RUET_STAT_RX_DROP_MALFORMED;
    if (frame->fragment || frame->l4 - frame->l3 != encap_ip_size(route) ||
        !ruet_frame_l3_ok(frame) || is_multicast_ether_addr(frame->key.smac) ||
        (route->encapsulation == RUET_UET_UDP &&
         lduw_be_p(shim + 4) != frame->l3_end - frame->l4)) {
        return false;
    }
    if (config->crc &&
        encap_trailer(route, shim, end) != (uint32_t)ldl_be_p(end)) {
        *cause = RUET_STAT_UET_CRC_ERRORS;
        return false;
    }

    arrival->frame_length = frame->length;
    arrival->entropy = lduw_be_p(shim);
    arrival->marked =
        (frame->key.traffic_class & UET_ECN_MASK) == UET_ECN_CONGESTED;
    return uet_packet_parse(&arrival->packet, start, end - start);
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
