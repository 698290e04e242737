/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parsing of Ethernet frames, and their checksums */
#ifndef HW_RDMA_UET_FRAME_H
#define HW_RDMA_UET_FRAME_H

#include "qemu/bswap.h"
#include "net/eth.h"
#include "typedefs.h"

#define RUET_VLAN_HLEN 4
#define RUET_IPV4_HLEN 20
#define RUET_IPV6_HLEN 40
#define RUET_UDP_HLEN  8
#define RUET_TCP_HLEN  20

/* RoCEv1 has its own EtherType, and a GRH in the form of IPv6's header. */
#define RUET_ETH_P_ROCE   0x8915
#define RUET_GRH_NEXT_BTH 0x1b

#define RUET_ETH_P_MAC_CONTROL 0x8808

/* An IP traffic class is a DSCP, and two bits for ECN (RFC 3168). */
#define RUET_DSCP_SHIFT    2
#define RUET_ECN_MASK      3
#define RUET_ECN_CAPABLE   2
#define RUET_ECN_CONGESTED 3

static inline uint64_t ruet_mac_value(const uint8_t *mac)
{
    return (uint64_t)lduw_be_p(mac) << 32 | (uint32_t)ldl_be_p(mac + 2);
}

/* A layer is in key.layers only if its whole header is in the frame. */
struct RuetFrame {
    const uint8_t *data;
    size_t length;
    struct ruet_flow_key key;
    size_t l3;            /* where the IP header starts */
    size_t l4;            /* where what follows it, options and all, starts */
    size_t l3_end;        /* where the IP header says that the packet ends */
    const RuetQp *sender; /* if it has looped back */
    bool grh;             /* it is RoCEv1, with no layer or address in @key */
    bool fragment;
    /* An IPv6 routing header hides the address that the checksum covers. */
    bool routed;
};

/* Without options or extension headers. */
static inline size_t ruet_ip_header_size(bool ipv4)
{
    return ipv4 ? RUET_IPV4_HLEN : RUET_IPV6_HLEN;
}

/* @length is at least ETH_HLEN. */
void ruet_frame_parse(RuetFrame *frame, const uint8_t *data, size_t length);

static inline bool ruet_frame_has(const RuetFrame *frame, unsigned layers)
{
    return frame->key.layers & layers;
}

/* A VLAN tag's priority counts unless it is 0, and then the DSCP's class. */
static inline unsigned ruet_priority(unsigned pcp, uint8_t traffic_class)
{
    return pcp ?: traffic_class >> 5;
}

static inline unsigned ruet_frame_priority(const RuetFrame *frame)
{
    return ruet_priority(be16_to_cpu(frame->key.vlan_tci) >> 13,
                         frame->key.traffic_class);
}

static inline bool ruet_frame_is_mac_control(const RuetFrame *frame)
{
    return lduw_be_p(frame->data + 2 * ETH_ALEN) == RUET_ETH_P_MAC_CONTROL;
}

/* Changes @data, a copy of the IP packet in @frame, and its header checksum. */
void ruet_frame_set_traffic_class(const RuetFrame *frame, uint8_t *data,
                                  uint8_t traffic_class);

/* The CQE flags that tell of the VLAN tag and the IP version. */
uint16_t ruet_frame_cqe_flags(const RuetFrame *frame);

bool ruet_frame_l3_ok(const RuetFrame *frame);
bool ruet_frame_l4_ok(const RuetFrame *frame);
/* Fills in such IPv4, TCP and UDP checksums as the frame has. */
void ruet_frame_set_checksums(uint8_t *data, size_t length);

#endif
