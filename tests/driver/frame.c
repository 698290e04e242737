/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: addresses, and Ethernet, IP, TCP and UDP frames */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "frame.h"

enum {
    TYPE_IPV4 = 0x0800,
    TYPE_VLAN = 0x8100,
    TYPE_IPV6 = 0x86dd,
    TYPE_SERVICE_VLAN = 0x88a8,
};

void station_mac(unsigned station, uint8_t *mac)
{
    memcpy(mac, (uint8_t[]){ 0x52, 0x54, 0, 0x12, 0x34, station }, 6);
}

void station_gid(unsigned station, Network network, uint8_t *gid)
{
    memset(gid, 0, 16);
    if (network_version(network) == 4) {
        gid[10] = gid[11] = 0xff;
        gid[12] = 10;
    } else {
        gid[0] = 0xfd;
    }
    gid[14] = network;
    gid[15] = station;
}

const uint8_t *pattern(size_t start)
{
    static uint32_t words[PATTERN_SIZE / 4];

    if (!words[0]) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(1);

        for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
            words[i] = g_rand_int(rand);
        }
    }
    g_assert_cmpuint(start, <, PATTERN_SIZE);
    return (const uint8_t *)words + start;
}

Packet packet_between(unsigned from, unsigned to, Network network)
{
    Packet packet = {
        .tags = network_tagged(network),
        .tci = { NETWORK_VLAN },
        .version = network_version(network),
        .hop_limit = 64,
        .dont_fragment = true,
        .protocol = IPPROTO_UDP,
        .src_port = 50000,
        .dst_port = 7,
        .data = pattern(0),
        .length = 100,
    };

    station_mac(from, packet.smac);
    station_mac(to, packet.dmac);
    station_gid(from, network, packet.src);
    station_gid(to, network, packet.dst);
    return packet;
}

/* RFC 1071 */
static uint16_t sum(uint32_t total, const uint8_t *data, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        total += i % 2 ? data[i] : data[i] << 8;
    }
    while (total >> 16) {
        total = (total & 0xffff) + (total >> 16);
    }
    return total;
}

static uint16_t l4_sum(const Packet *packet, const uint8_t *l4, size_t len)
{
    size_t skip = packet->version == 4 ? 12 : 0;
    uint32_t total = packet->protocol + len;

    total = sum(total, packet->src + skip, 16 - skip);
    total = sum(total, packet->dst + skip, 16 - skip);
    return sum(total, l4, len);
}

void ipv4_seal(uint8_t *header)
{
    stw_be_p(header + 10, 0);
    stw_be_p(header + 10, ~sum(0, header, (header[0] & 0xf) * 4));
}

static size_t l4_header_size(const Packet *packet)
{
    if (!packet->version || packet->fragment_offset) {
        return 0;
    }
    return packet->protocol == IPPROTO_TCP ? TCP_SIZE :
           packet->protocol == IPPROTO_UDP ? UDP_SIZE :
                                             0;
}

/* Each of these fills in zeroed memory, and returns where its part ends. */
static uint8_t *put_ethernet(uint8_t *p, const Packet *packet)
{
    memcpy(p, packet->dmac, 6);
    memcpy(p + 6, packet->smac, 6);
    p += 12;
    for (int i = 0; i < packet->tags; i++, p += TAG_SIZE) {
        stw_be_p(p, i + 1 < packet->tags ? TYPE_SERVICE_VLAN : TYPE_VLAN);
        stw_be_p(p + 2, packet->tci[i]);
    }
    stw_be_p(p, packet->version == 4 ? TYPE_IPV4 :
                packet->version == 6 ? TYPE_IPV6 :
                                       packet->ethertype);
    return p + 2;
}

static uint8_t *put_ipv4(uint8_t *p, const Packet *packet, size_t l4_size)
{
    size_t size = IPV4_SIZE + 8 * packet->options;

    p[0] = 0x40 | size / 4;
    p[1] = packet->traffic_class;
    stw_be_p(p + 2, size + l4_size);
    stw_be_p(p + 4, 0x4242);
    stw_be_p(p + 6, packet->dont_fragment << 14 | packet->more_fragments << 13 |
                        packet->fragment_offset);
    p[8] = packet->hop_limit;
    p[9] = packet->protocol;
    memcpy(p + 12, packet->src + 12, 4);
    memcpy(p + 16, packet->dst + 12, 4);
    memset(p + IPV4_SIZE, 1, size - IPV4_SIZE); /* the no-operation option */
    if (!packet->no_l3_checksum) {
        ipv4_seal(p);
    }
    return p + size;
}

static uint8_t *put_ipv6(uint8_t *p, const Packet *packet, size_t l4_size)
{
    uint8_t *next_header = p + 6;
    uint8_t *end = p + IPV6_SIZE;

    stl_be_p(p, 6 << 28 | packet->traffic_class << 20 | packet->flow_label);
    p[7] = packet->hop_limit;
    memcpy(p + 8, packet->src, 16);
    memcpy(p + 24, packet->dst, 16);
    for (int i = 0; i < packet->options; i++, end += 8) {
        *next_header = i ? IPPROTO_DSTOPTS : IPPROTO_HOPOPTS;
        next_header = end;
    }
    if (packet->more_fragments || packet->fragment_offset) {
        *next_header = IPPROTO_FRAGMENT;
        next_header = end;
        stw_be_p(end + 2,
                 packet->fragment_offset << 3 | packet->more_fragments);
        end += 8;
    }
    *next_header = packet->protocol;
    stw_be_p(p + 4, end - p - IPV6_SIZE + l4_size);
    return end;
}

static uint8_t *put_l4(uint8_t *p, const Packet *packet)
{
    size_t header = l4_header_size(packet);
    size_t size = header + packet->length;
    uint16_t checksum;

    if (packet->length) {
        memcpy(p + header, packet->data, packet->length);
    }
    if (!header) {
        return p + size;
    }
    stw_be_p(p, packet->src_port);
    stw_be_p(p + 2, packet->dst_port);
    if (header == TCP_SIZE) {
        p[12] = TCP_SIZE / 4 << 4;
    } else {
        stw_be_p(p + 4, size);
    }
    if (!packet->no_l4_checksum) {
        checksum = ~l4_sum(packet, p, size);
        if (header == TCP_SIZE) {
            stw_be_p(p + 16, checksum);
        } else {
            stw_be_p(p + 6, checksum ?: 0xffff);
        }
    }
    return p + size;
}

GByteArray *packet_build(const Packet *packet)
{
    size_t l4_size = l4_header_size(packet) + packet->length;
    uint8_t *start = g_malloc0(128 + 8 * packet->options + l4_size);
    uint8_t *p = put_ethernet(start, packet);

    if (packet->version == 4) {
        p = put_ipv4(p, packet, l4_size);
    } else if (packet->version == 6) {
        p = put_ipv6(p, packet, l4_size);
    }
    return g_byte_array_new_take(start, put_l4(p, packet) - start);
}

static size_t get_ipv4(Packet *packet, const uint8_t *p)
{
    g_assert_cmphex(p[0], ==, 0x45);
    g_assert_cmphex(sum(0, p, IPV4_SIZE), ==, 0xffff);
    g_assert_cmphex(lduw_be_p(p + 6) & 0xbfff, ==, 0);
    packet->version = 4;
    packet->traffic_class = p[1];
    packet->dont_fragment = p[6] & 0x40;
    packet->hop_limit = p[8];
    packet->protocol = p[9];
    memset(packet->src + 10, 0xff, 2);
    memset(packet->dst + 10, 0xff, 2);
    memcpy(packet->src + 12, p + 12, 4);
    memcpy(packet->dst + 12, p + 16, 4);
    return lduw_be_p(p + 2) - IPV4_SIZE;
}

static size_t get_ipv6(Packet *packet, const uint8_t *p)
{
    g_assert_cmpuint(p[0] >> 4, ==, 6);
    packet->version = 6;
    packet->traffic_class = ldl_be_p(p) >> 20;
    packet->flow_label = ldl_be_p(p) & 0xfffff;
    packet->protocol = p[6];
    packet->hop_limit = p[7];
    memcpy(packet->src, p + 8, 16);
    memcpy(packet->dst, p + 24, 16);
    return lduw_be_p(p + 4);
}

Packet packet_parse(const GByteArray *frame)
{
    const uint8_t *p = frame->data + 12;
    Packet packet = { 0 };
    size_t size, used;

    g_assert_cmpuint(frame->len, >=,
                     ETHERNET_SIZE + TAG_SIZE + IPV4_SIZE + UDP_SIZE);
    memcpy(packet.dmac, frame->data, 6);
    memcpy(packet.smac, frame->data + 6, 6);
    if (lduw_be_p(p) == TYPE_VLAN) {
        packet.tci[packet.tags++] = lduw_be_p(p + 2);
        p += TAG_SIZE;
    }
    if (lduw_be_p(p) == TYPE_IPV4) {
        size = get_ipv4(&packet, p + 2);
        p += 2 + IPV4_SIZE;
    } else {
        g_assert_cmphex(lduw_be_p(p), ==, TYPE_IPV6);
        g_assert_cmpuint(frame->len, >=, p - frame->data + 2 + IPV6_SIZE);
        size = get_ipv6(&packet, p + 2);
        p += 2 + IPV6_SIZE;
    }

    /* Only padding to Ethernet's minimum may follow the datagram. */
    used = p - frame->data + size;
    g_assert_cmpuint(frame->len, >=, used);
    g_assert_cmpuint(frame->len, <=, MAX(used, 60));
    g_assert_cmpuint(packet.protocol, ==, IPPROTO_UDP);
    g_assert_cmpuint(size, >=, UDP_SIZE);
    g_assert_cmpuint(lduw_be_p(p + 4), ==, size);
    packet.src_port = lduw_be_p(p);
    packet.dst_port = lduw_be_p(p + 2);
    packet.no_l4_checksum = !lduw_be_p(p + 6);
    g_assert_true(packet.no_l4_checksum || l4_sum(&packet, p, size) == 0xffff);
    packet.data = p + UDP_SIZE;
    packet.length = size - UDP_SIZE;
    return packet;
}

GByteArray *pause_build(unsigned from, unsigned to, uint8_t priorities,
                        uint16_t quanta)
{
    uint8_t data[60] = { 0x01, 0x80, 0xc2, 0, 0, 0x01, [12] = 0x88, 0x08 };

    if (to != ALL_STATIONS) {
        station_mac(to, data);
    }
    station_mac(from, data + 6);
    stw_be_p(data + 14, priorities ? 0x0101 : 0x0001);
    stw_be_p(data + 16, priorities ?: quanta);
    for (size_t i = 0; i < 8; i++) {
        stw_be_p(data + 18 + 2 * i, priorities >> i & 1 ? quanta : 0);
    }
    return g_byte_array_append(g_byte_array_new(), data, sizeof(data));
}
