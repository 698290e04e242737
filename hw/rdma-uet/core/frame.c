/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Parsing of Ethernet frames, and their checksums.
 *
 * eth_get_protocols() is of no use here: it takes iovecs, copies each header
 * out, and does not report all the fields that a flow can match.
 */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "net/checksum.h"
#include "frame.h"

#define MAX_VLAN_TAGS       2
#define MAX_IPV6_EXTENSIONS 8

static void frame_parse_ipv4(RuetFrame *frame)
{
    const uint8_t *ip = frame->data + frame->l3;
    struct ruet_flow_key *key = &frame->key;
    size_t room = frame->length - frame->l3;
    size_t header;

    if (room < RUET_IPV4_HLEN || ip[0] >> 4 != 4) {
        return;
    }
    header = (ip[0] & 0xf) * 4UL;
    if (header < RUET_IPV4_HLEN || header > room) {
        return;
    }

    key->layers |= RUET_LAYER_IPV4;
    key->traffic_class = ip[1];
    key->ipv4_flags = ip[6] >> 5;
    key->hop_limit = ip[8];
    key->protocol = ip[9];
    memcpy(key->src_ip, ip + 12, 4);
    memcpy(key->dst_ip, ip + 16, 4);
    frame->fragment = lduw_be_p(ip + 6) & (IP_MF | IP_OFFMASK);
    frame->l4 = frame->l3 + header;
    frame->l3_end = frame->l3 + lduw_be_p(ip + 2);
}

static void frame_skip_ipv6_extensions(RuetFrame *frame)
{
    for (int i = 0; i < MAX_IPV6_EXTENSIONS && !frame->fragment; i++) {
        const uint8_t *ext = frame->data + frame->l4;
        uint8_t type = frame->key.protocol;
        size_t size;

        if (frame->length - frame->l4 < 8) {
            return;
        }
        switch (type) {
        case IP6_HOP_BY_HOP:
        case IP6_ROUTING:
        case IP6_DESTINATON:
            size = (ext[1] + 1UL) * 8;
            break;
        case IP6_FRAGMENT:
            size = 8;
            break;
        default:
            return;
        }
        if (size > frame->length - frame->l4) {
            return;
        }
        frame->routed |= type == IP6_ROUTING && ext[3];
        frame->fragment = type == IP6_FRAGMENT;
        frame->key.protocol = ext[0];
        frame->l4 += size;
    }
}

static void frame_parse_ipv6(RuetFrame *frame)
{
    const uint8_t *ip = frame->data + frame->l3;
    struct ruet_flow_key *key = &frame->key;

    if (frame->length - frame->l3 < RUET_IPV6_HLEN || ip[0] >> 4 != 6) {
        return;
    }

    key->layers |= RUET_LAYER_IPV6;
    key->traffic_class = ldl_be_p(ip) >> 20;
    key->flow_label = cpu_to_be32(ldl_be_p(ip) & 0xfffff);
    key->protocol = ip[6];
    key->hop_limit = ip[7];
    memcpy(key->src_ip, ip + 8, 16);
    memcpy(key->dst_ip, ip + 24, 16);
    frame->l4 = frame->l3 + RUET_IPV6_HLEN;
    frame->l3_end = frame->l4 + lduw_be_p(ip + 4);
    frame_skip_ipv6_extensions(frame);
}

static void frame_parse_grh(RuetFrame *frame)
{
    const uint8_t *grh = frame->data + frame->l3;

    if (frame->length - frame->l3 >= RUET_GRH_SIZE && grh[0] >> 4 == 6 &&
        grh[6] == RUET_GRH_NEXT_BTH) {
        frame->grh = true;
        frame->l4 = frame->l3 + RUET_GRH_SIZE;
        frame->l3_end = frame->l4 + lduw_be_p(grh + 4);
    }
}

static void frame_parse_l4(RuetFrame *frame)
{
    struct ruet_flow_key *key = &frame->key;
    size_t room = frame->length - frame->l4;

    if (key->protocol == IP_PROTO_TCP && room >= RUET_TCP_HLEN) {
        key->layers |= RUET_LAYER_TCP;
    } else if (key->protocol == IP_PROTO_UDP && room >= RUET_UDP_HLEN) {
        key->layers |= RUET_LAYER_UDP;
    } else {
        return;
    }
    key->src_port = lduw_he_p(frame->data + frame->l4);
    key->dst_port = lduw_he_p(frame->data + frame->l4 + 2);
}

void ruet_frame_parse(RuetFrame *frame, const uint8_t *data, size_t length)
{
    struct ruet_flow_key *key = &frame->key;
    uint16_t type = lduw_be_p(data + 2 * ETH_ALEN);

    *frame = (RuetFrame){ .data = data, .length = length, .l3 = ETH_HLEN };
    memcpy(key->dmac, data, ETH_ALEN);
    memcpy(key->smac, data + ETH_ALEN, ETH_ALEN);

    for (int tags = 0; tags < MAX_VLAN_TAGS; tags++) {
        if ((type != ETH_P_VLAN && type != ETH_P_DVLAN) ||
            length - frame->l3 < RUET_VLAN_HLEN) {
            break;
        }
        if (!tags) {
            key->layers |= RUET_LAYER_VLAN;
            key->vlan_tci = lduw_he_p(data + frame->l3);
        }
        type = lduw_be_p(data + frame->l3 + 2);
        frame->l3 += RUET_VLAN_HLEN;
    }
    key->ethertype = cpu_to_be16(type);

    if (type == ETH_P_IP) {
        frame_parse_ipv4(frame);
    } else if (type == ETH_P_IPV6) {
        frame_parse_ipv6(frame);
    } else if (type == RUET_ETH_P_ROCE) {
        frame_parse_grh(frame);
    }
    if (frame->l4 && !frame->fragment) {
        frame_parse_l4(frame);
    }
}

uint16_t ruet_frame_cqe_flags(const RuetFrame *frame)
{
    return (ruet_frame_has(frame, RUET_LAYER_VLAN) ? RUET_CQE_VLAN : 0) |
           (ruet_frame_has(frame, RUET_LAYER_IPV4) ? RUET_CQE_IPV4 : 0) |
           (ruet_frame_has(frame, RUET_LAYER_IPV6) ? RUET_CQE_IPV6 : 0);
}

static uint32_t frame_sum(const uint8_t *data, size_t length)
{
    return net_checksum_add(length, (uint8_t *)data);
}

static uint16_t frame_ipv4_checksum(const RuetFrame *frame)
{
    return net_checksum_finish(
        frame_sum(frame->data + frame->l3, frame->l4 - frame->l3));
}

void ruet_frame_set_traffic_class(const RuetFrame *frame, uint8_t *data,
                                  uint8_t traffic_class)
{
    uint8_t *ip = data + frame->l3;

    if (ruet_frame_has(frame, RUET_LAYER_IPV6)) {
        stw_be_p(ip, deposit32(lduw_be_p(ip), 4, 8, traffic_class));
        return;
    }
    ip[1] = traffic_class;
    stw_be_p(ip + 10, 0);
    stw_be_p(ip + 10, net_raw_checksum(ip, frame->l4 - frame->l3));
}

/* The offset of the TCP or UDP checksum, or 0 if it cannot be worked out. */
static size_t frame_l4_checksum_offset(const RuetFrame *frame)
{
    bool tcp = ruet_frame_has(frame, RUET_LAYER_TCP);

    if (!ruet_frame_has(frame, RUET_LAYER_TCP | RUET_LAYER_UDP) ||
        frame->routed || frame->l3_end > frame->length ||
        frame->l3_end < frame->l4 + (tcp ? RUET_TCP_HLEN : RUET_UDP_HLEN)) {
        return 0;
    }
    return frame->l4 + (tcp ? 16 : 6);
}

static uint32_t frame_l4_sum(const RuetFrame *frame)
{
    const struct ruet_flow_key *key = &frame->key;
    size_t length = frame->l3_end - frame->l4;

    return frame_sum(key->src_ip, sizeof(key->src_ip)) +
           frame_sum(key->dst_ip, sizeof(key->dst_ip)) + key->protocol +
           length + frame_sum(frame->data + frame->l4, length);
}

bool ruet_frame_l3_ok(const RuetFrame *frame)
{
    return ruet_frame_has(frame, RUET_LAYER_IPV6) ||
           (ruet_frame_has(frame, RUET_LAYER_IPV4) &&
            !frame_ipv4_checksum(frame));
}

bool ruet_frame_l4_ok(const RuetFrame *frame)
{
    size_t offset = frame_l4_checksum_offset(frame);

    /* A UDP checksum of 0 says that there is none. */
    return offset &&
           (ruet_frame_has(frame, RUET_LAYER_TCP) ||
            lduw_he_p(frame->data + offset)) &&
           !net_checksum_finish(frame_l4_sum(frame));
}

void ruet_frame_set_checksums(uint8_t *data, size_t length)
{
    RuetFrame frame;
    size_t offset;

    ruet_frame_parse(&frame, data, length);
    if (ruet_frame_has(&frame, RUET_LAYER_IPV4)) {
        stw_he_p(data + frame.l3 + 10, 0);
        stw_be_p(data + frame.l3 + 10, frame_ipv4_checksum(&frame));
    }

    offset = frame_l4_checksum_offset(&frame);
    if (offset) {
        stw_he_p(data + offset, 0);
        stw_be_p(data + offset,
                 ruet_frame_has(&frame, RUET_LAYER_UDP) ?
                     net_checksum_finish_nozero(frame_l4_sum(&frame)) :
                     net_checksum_finish(frame_l4_sum(&frame)));
    }
}
