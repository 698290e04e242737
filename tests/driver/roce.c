/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: RoCE packets */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "roce.h"

/* A GRH is an IPv6 header with this for its next one. */
#define GRH_NEXT_HEADER 0x1b

static bool has_deth(uint8_t opcode)
{
    return (opcode & 0xe0) == UD;
}

static bool has_reth(uint8_t opcode)
{
    opcode &= 0x1f;
    return opcode == WRITE_FIRST || opcode == WRITE_ONLY ||
           opcode == WRITE_ONLY_IMM || opcode == READ_REQUEST;
}

static bool has_aeth(uint8_t opcode)
{
    return opcode == READ_FIRST || opcode == READ_LAST || opcode == READ_ONLY ||
           opcode == ACKNOWLEDGE;
}

static bool has_imm(uint8_t opcode)
{
    opcode &= 0x1f;
    return opcode == SEND_LAST_IMM || opcode == SEND_ONLY_IMM ||
           opcode == WRITE_LAST_IMM || opcode == WRITE_ONLY_IMM;
}

static size_t headers_size(uint8_t opcode)
{
    return BTH_SIZE + 8 * has_deth(opcode) + 16 * has_reth(opcode) +
           4 * has_aeth(opcode) + 4 * has_imm(opcode);
}

static size_t ip_offset(const GByteArray *frame)
{
    return ETHERNET_SIZE + (frame->data[12] == 0x81 ? TAG_SIZE : 0);
}

static bool is_v1(const GByteArray *frame)
{
    return lduw_be_p(frame->data + ip_offset(frame) - 2) == ROCE_V1_TYPE;
}

size_t roce_offset(const GByteArray *frame)
{
    size_t ip = ip_offset(frame);

    if (is_v1(frame)) {
        return ip + IPV6_SIZE;
    }
    return ip + (frame->data[ip] >> 4 == 4 ? IPV4_SIZE : IPV6_SIZE) + UDP_SIZE;
}

/*
 * The Ethernet CRC-32 of eight bytes of ones and the IP packet up to @end, with
 * ones in place of every field that a router may change.
 */
static uint32_t icrc(const GByteArray *frame, size_t end)
{
    g_autofree uint8_t *copy = g_memdup2(frame->data, end);
    uint8_t *ip = copy + ip_offset(frame);
    uint8_t *bth = copy + roce_offset(frame);
    uint32_t crc = 0xffffffff;

    if (ip[0] >> 4 == 4 && !is_v1(frame)) {
        ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
    } else {
        ip[0] |= 0x0f;
        ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
    }
    if (!is_v1(frame)) {
        bth[-2] = bth[-1] = 0xff;
    }
    bth[4] = 0xff;
    memset(ip - 8, 0xff, 8);

    for (const uint8_t *p = ip - 8; p < copy + end; p++) {
        crc ^= *p;
        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        }
    }
    return ~crc;
}

void roce_seal(GByteArray *frame)
{
    size_t end = frame->len - ICRC_SIZE;

    stl_le_p(frame->data + end, icrc(frame, end));
}

GByteArray *roce_build(const Packet *net, const Roce *roce)
{
    size_t pad = -roce->length % 4;
    size_t size = headers_size(roce->opcode) + roce->length + pad + ICRC_SIZE;
    g_autofree uint8_t *start = g_malloc0(size);
    uint8_t *p = start;
    Packet packet = *net;
    GByteArray *frame;

    p[0] = roce->opcode;
    p[1] =
        roce->solicited << 7 | roce->migrated << 6 | pad << 4 | roce->version;
    stw_be_p(p + 2, roce->pkey);
    stl_be_p(p + 4, roce->dest_qpn);
    stl_be_p(p + 8, (uint32_t)roce->ack_request << 31 | (roce->psn & PSN_MASK));
    p += BTH_SIZE;
    if (has_deth(roce->opcode)) {
        stl_be_p(p, roce->qkey);
        stl_be_p(p + 4, roce->src_qpn);
        p += 8;
    }
    if (has_reth(roce->opcode)) {
        stq_be_p(p, roce->addr);
        stl_be_p(p + 8, roce->rkey);
        stl_be_p(p + 12, roce->dma_length);
        p += 16;
    }
    if (has_aeth(roce->opcode)) {
        stl_be_p(p, roce->msn);
        p[0] = roce->syndrome;
        p += 4;
    }
    if (has_imm(roce->opcode)) {
        stl_be_p(p, roce->imm);
        p += 4;
    }
    if (roce->length) {
        memcpy(p, roce->data, roce->length);
    }

    packet.dst_port = ROCE_PORT;
    packet.no_l4_checksum = true;
    packet.data = start;
    packet.length = size;
    if (net->ethertype == ROCE_V1_TYPE) {
        packet.version = 6;
        packet.protocol = GRH_NEXT_HEADER;
    }
    frame = packet_build(&packet);
    if (net->ethertype == ROCE_V1_TYPE) {
        stw_be_p(frame->data + ip_offset(frame) - 2, ROCE_V1_TYPE);
    }
    roce_seal(frame);
    return frame;
}

static Packet parse_grh(const GByteArray *frame)
{
    const uint8_t *grh = frame->data + ip_offset(frame);
    Packet net = { .ethertype = ROCE_V1_TYPE, .data = grh + IPV6_SIZE };

    g_assert_cmpuint(frame->len, >=, roce_offset(frame));
    memcpy(net.dmac, frame->data, 6);
    memcpy(net.smac, frame->data + 6, 6);
    if (ip_offset(frame) > ETHERNET_SIZE) {
        net.tci[net.tags++] = lduw_be_p(frame->data + ETHERNET_SIZE);
    }
    g_assert_cmpuint(grh[0] >> 4, ==, 6);
    net.traffic_class = ldl_be_p(grh) >> 20;
    net.flow_label = ldl_be_p(grh) & 0xfffff;
    net.length = lduw_be_p(grh + 4);
    g_assert_cmpuint(net.length, ==, frame->len - roce_offset(frame));
    g_assert_cmphex(grh[6], ==, GRH_NEXT_HEADER);
    net.hop_limit = grh[7];
    memcpy(net.src, grh + 8, 16);
    memcpy(net.dst, grh + 24, 16);
    return net;
}

Roce roce_parse(const GByteArray *frame, Packet *net)
{
    const uint8_t *p, *end;
    size_t pad;
    Roce roce;

    if (is_v1(frame)) {
        *net = parse_grh(frame);
    } else {
        *net = packet_parse(frame);
        g_assert_cmpuint(net->dst_port, ==, ROCE_PORT);
    }
    g_assert_cmpuint(net->length, >=, BTH_SIZE + ICRC_SIZE);
    g_assert_cmpuint(net->length % 4, ==, 0);
    p = net->data;
    end = p + net->length - ICRC_SIZE;
    g_assert_cmphex((uint32_t)ldl_le_p(end), ==,
                    icrc(frame, end - frame->data));

    pad = p[1] >> 4 & 3;
    g_assert_cmpuint(end - p, >=, headers_size(p[0]) + pad);
    g_assert_cmphex(p[4] | (p[8] & 0x7f), ==, 0);
    roce = (Roce){
        .opcode = p[0],
        .solicited = p[1] & 0x80,
        .migrated = p[1] & 0x40,
        .version = p[1] & 0xf,
        .pkey = lduw_be_p(p + 2),
        .dest_qpn = ldl_be_p(p + 4),
        .ack_request = p[8] & 0x80,
        .psn = ldl_be_p(p + 8) & PSN_MASK,
    };
    p += BTH_SIZE;
    if (has_deth(roce.opcode)) {
        roce.qkey = ldl_be_p(p);
        roce.src_qpn = ldl_be_p(p + 4);
        p += 8;
    }
    if (has_reth(roce.opcode)) {
        roce.addr = ldq_be_p(p);
        roce.rkey = ldl_be_p(p + 8);
        roce.dma_length = ldl_be_p(p + 12);
        p += 16;
    }
    if (has_aeth(roce.opcode)) {
        roce.syndrome = p[0];
        roce.msn = ldl_be_p(p) & PSN_MASK;
        p += 4;
    }
    if (has_imm(roce.opcode)) {
        roce.imm = ldl_be_p(p);
        p += 4;
    }
    roce.data = p;
    roce.length = end - p - pad;
    /* Anything else in the pad would be a leak of the host's memory. */
    g_assert_cmpmem(end - pad, pad, "\0\0\0", pad);
    return roce;
}
