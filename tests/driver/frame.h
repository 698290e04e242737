/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Test driver: the addresses that tests use, and Ethernet, IP, TCP and UDP
 * frames.  This shares no code with the device, whose judge it is.
 */
#ifndef RDMA_UET_TEST_FRAME_H
#define RDMA_UET_TEST_FRAME_H

#include "qemu/units.h"

#define ETHERNET_SIZE 14
#define TAG_SIZE      4
#define IPV4_SIZE     20
#define IPV6_SIZE     40
#define UDP_SIZE      8
#define TCP_SIZE      20

/* A station has one MAC, and a GID on each network.  This is its index. */
typedef enum Network {
    NETWORK_IPV4,
    NETWORK_IPV6,
    NETWORK_IPV4_VLAN,
    NETWORK_IPV6_VLAN,
    NETWORK_COUNT
} Network;

#define NETWORK_VLAN 0x123
/* The station that the test itself plays. */
#define PEER_STATION 200

static inline bool network_tagged(Network network)
{
    return network == NETWORK_IPV4_VLAN || network == NETWORK_IPV6_VLAN;
}

static inline unsigned network_version(Network network)
{
    return network == NETWORK_IPV4 || network == NETWORK_IPV4_VLAN ? 4 : 6;
}

void station_mac(unsigned station, uint8_t *mac);
void station_gid(unsigned station, Network network, uint8_t *gid);

/* Fixed bytes that do not repeat, from @start on to PATTERN_SIZE. */
#define PATTERN_SIZE (2 * MiB)
const uint8_t *pattern(size_t start);

typedef struct Packet {
    uint8_t dmac[6];
    uint8_t smac[6];
    uint8_t tags;
    uint16_t tci[2];    /* the outer tag's first */
    uint16_t ethertype; /* if @version is 0 */

    uint8_t version;
    uint8_t src[16]; /* IPv4 uses the last four bytes, as in a GID */
    uint8_t dst[16];
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t flow_label;
    uint8_t options; /* eight-byte IPv4 options or IPv6 extension headers */
    bool dont_fragment;
    bool more_fragments;
    uint16_t fragment_offset;
    uint8_t protocol;

    uint16_t src_port;
    uint16_t dst_port;
    bool no_l3_checksum;
    bool no_l4_checksum;

    const uint8_t *data;
    size_t length;
} Packet;

/* A UDP datagram with 100 bytes of data. */
Packet packet_between(unsigned from, unsigned to, Network network);
GByteArray *packet_build(const Packet *packet);
/* Asserts that @frame is a well-formed UDP datagram with no options. */
Packet packet_parse(const GByteArray *frame);

/* Stands for all stations, as the address of pause frames. */
#define ALL_STATIONS 0
/* PFC for these @priorities or, with none, a plain pause frame */
GByteArray *pause_build(unsigned from, unsigned to, uint8_t priorities,
                        uint16_t quanta);

/* Brings the header checksum up to date after an edit. */
void ipv4_seal(uint8_t *header);

#endif
