/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE packets (IBA chapter 9, and annexes A16 and A17) */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/crc.h"
#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/stats.h"
#include "packet.h"
#include "hw/rdma-uet/trace.h"

#define BTH_SIZE            12
#define DETH_SIZE           8
#define RETH_SIZE           16
#define AETH_SIZE           4
#define IMM_SIZE            4
#define IETH_SIZE           4
#define XRCETH_SIZE         4
#define FETH_SIZE           4
#define ATOMIC_ETH_SIZE     28
#define ATOMIC_ACK_ETH_SIZE 8
#define ICRC_SIZE           4
#define LRH_SIZE            8

#define BTH_SOLICITED   0x80
#define BTH_MIGRATED    0x40
#define BTH_PAD_SHIFT   4
#define BTH_VERSION     0x0f
#define BTH_BECN        0x40
#define BTH_ACK_REQUEST 0x80000000
#define LOW_24          0xffffff

#define ONLY          (ROCE_IS_FIRST | ROCE_IS_LAST)
#define ANSWERED      (ONLY | ROCE_IS_ANSWERED)
#define READ_RESPONSE (ROCE_IS_READ | ROCE_IS_RESPONSE)

static const uint16_t operations[32] = {
    [ROCE_SEND_FIRST] = ROCE_IS_SEND | ROCE_IS_FIRST,
    [ROCE_SEND_MIDDLE] = ROCE_IS_SEND,
    [ROCE_SEND_LAST] = ROCE_IS_SEND | ROCE_IS_LAST,
    [ROCE_SEND_LAST_IMM] = ROCE_IS_SEND | ROCE_IS_LAST | ROCE_HAS_IMM,
    [ROCE_SEND_ONLY] = ROCE_IS_SEND | ONLY,
    [ROCE_SEND_ONLY_IMM] = ROCE_IS_SEND | ONLY | ROCE_HAS_IMM,
    [ROCE_WRITE_FIRST] = ROCE_IS_WRITE | ROCE_IS_FIRST | ROCE_HAS_RETH,
    [ROCE_WRITE_MIDDLE] = ROCE_IS_WRITE,
    [ROCE_WRITE_LAST] = ROCE_IS_WRITE | ROCE_IS_LAST,
    [ROCE_WRITE_LAST_IMM] = ROCE_IS_WRITE | ROCE_IS_LAST | ROCE_HAS_IMM,
    [ROCE_WRITE_ONLY] = ROCE_IS_WRITE | ONLY | ROCE_HAS_RETH,
    [ROCE_WRITE_ONLY_IMM] = ROCE_IS_WRITE | ONLY | ROCE_HAS_RETH | ROCE_HAS_IMM,
    [ROCE_READ_REQUEST] = ROCE_IS_READ | ANSWERED | ROCE_HAS_RETH,
    [ROCE_READ_RESPONSE_FIRST] = READ_RESPONSE | ROCE_IS_FIRST | ROCE_HAS_AETH,
    [ROCE_READ_RESPONSE_MIDDLE] = READ_RESPONSE,
    [ROCE_READ_RESPONSE_LAST] = READ_RESPONSE | ROCE_IS_LAST | ROCE_HAS_AETH,
    [ROCE_READ_RESPONSE_ONLY] = READ_RESPONSE | ONLY | ROCE_HAS_AETH,
    [ROCE_ACKNOWLEDGE] = ROCE_IS_RESPONSE | ONLY | ROCE_HAS_AETH,
    [ROCE_ATOMIC_ACKNOWLEDGE] =
        ROCE_IS_RESPONSE | ONLY | ROCE_HAS_AETH | ROCE_HAS_ATOMIC_ACK_ETH,
    [ROCE_COMPARE_SWAP] = ANSWERED | ROCE_HAS_ATOMIC_ETH,
    [ROCE_FETCH_ADD] = ANSWERED | ROCE_HAS_ATOMIC_ETH,
    [ROCE_SEND_LAST_INVALIDATE] = ROCE_IS_SEND | ROCE_IS_LAST | ROCE_HAS_IETH,
    [ROCE_SEND_ONLY_INVALIDATE] = ROCE_IS_SEND | ONLY | ROCE_HAS_IETH,
    [ROCE_FLUSH] = ANSWERED | ROCE_HAS_FETH | ROCE_HAS_RETH,
    [ROCE_ATOMIC_WRITE] = ANSWERED | ROCE_HAS_RETH,
};

static uint32_t roce_traits_of(uint8_t opcode)
{
    uint8_t operation = roce_operation(opcode);

    switch (roce_service(opcode)) {
    case ROCE_RC:
        return operations[operation];
    case ROCE_XRC:
        return operations[operation] |
               (operations[operation] & ROCE_IS_RESPONSE ? 0 : ROCE_HAS_XRCETH);
    case ROCE_UC:
        return operation <= ROCE_WRITE_ONLY_IMM ? operations[operation] : 0;
    case ROCE_UD:
        return operation == ROCE_SEND_ONLY || operation == ROCE_SEND_ONLY_IMM ?
                   operations[operation] | ROCE_HAS_DETH :
                   0;
    default:
        return opcode == ROCE_CNP ? ROCE_IS_CNP : 0;
    }
}

static size_t roce_headers_size(uint32_t traits)
{
    return BTH_SIZE + (traits & ROCE_HAS_DETH ? DETH_SIZE : 0) +
           (traits & ROCE_HAS_RETH ? RETH_SIZE : 0) +
           (traits & ROCE_HAS_AETH ? AETH_SIZE : 0) +
           (traits & ROCE_HAS_XRCETH ? XRCETH_SIZE : 0) +
           (traits & ROCE_HAS_FETH ? FETH_SIZE : 0) +
           (traits & ROCE_HAS_ATOMIC_ETH ? ATOMIC_ETH_SIZE : 0) +
           (traits & ROCE_HAS_ATOMIC_ACK_ETH ? ATOMIC_ACK_ETH_SIZE : 0) +
           (traits & ROCE_HAS_IETH ? IETH_SIZE : 0) +
           (traits & ROCE_HAS_IMM ? IMM_SIZE : 0);
}

/* RoCEv1 has nothing between the GRH and the BTH. */
static size_t roce_udp_size(bool v1)
{
    return v1 ? 0 : RUET_UDP_HLEN;
}

/*
 * The CRC-32 of the bytes from @ip to @end, behind a blank local route header
 * and with all ones in the fields that a router may change (A17.3.3).
 */
static uint32_t roce_icrc(const uint8_t *ip, const uint8_t *end, bool ipv4,
                          bool v1)
{
    uint8_t head[LRH_SIZE + RUET_IPV6_HLEN + RUET_UDP_HLEN + BTH_SIZE];
    size_t size = ruet_ip_header_size(ipv4) + roce_udp_size(v1) + BTH_SIZE;
    uint8_t *copy = head + LRH_SIZE;
    uint8_t *udp = copy + ruet_ip_header_size(ipv4);

    memset(head, 0xff, LRH_SIZE);
    memcpy(copy, ip, size);
    if (ipv4) {
        copy[1] = copy[8] = copy[10] = copy[11] = 0xff;
    } else {
        copy[0] |= 0x0f;
        copy[1] = copy[2] = copy[3] = copy[7] = 0xff;
    }
    if (!v1) {
        udp[6] = udp[7] = 0xff;
    }
    udp[roce_udp_size(v1) + 4] = 0xff;

    /* Unlike zlib, ISA-L multiplies without carry where the host can. */
    return ruet_crc32(ruet_crc32(0, head, LRH_SIZE + size), ip + size,
                      end - ip - size);
}

static void roce_parse_extensions(RocePacket *packet, const uint8_t *p)
{
    if (packet->traits & ROCE_HAS_DETH) {
        packet->qkey = ldl_be_p(p);
        packet->src_qpn = ldl_be_p(p + 4) & LOW_24;
        p += DETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_XRCETH) {
        packet->srq = ldl_be_p(p) & LOW_24;
        p += XRCETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_FETH) {
        packet->placement = extract8(p[3], 0, 4);
        packet->level = extract8(p[3], 4, 2);
        p += FETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_ATOMIC_ETH) {
        packet->reth =
            (RuetSge){ ldq_be_p(p), sizeof(uint64_t), ldl_be_p(p + 8) };
        packet->operand = ldq_be_p(p + 12);
        packet->compare = ldq_be_p(p + 20);
        p += ATOMIC_ETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_RETH) {
        packet->reth.addr = ldq_be_p(p);
        packet->reth.key = ldl_be_p(p + 8);
        packet->reth.length = ldl_be_p(p + 12);
        p += RETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_AETH) {
        packet->syndrome = p[0];
        packet->msn = ldl_be_p(p) & LOW_24;
        p += AETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_ATOMIC_ACK_ETH) {
        packet->original = ldq_be_p(p);
        p += ATOMIC_ACK_ETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_IETH) {
        packet->invalidate_key = ldl_be_p(p);
        p += IETH_SIZE;
    }
    if (packet->traits & ROCE_HAS_IMM) {
        packet->imm = ldl_he_p(p);
        p += IMM_SIZE;
    }
    packet->payload = p;
}

bool roce_packet_parse(RocePacket *packet, const RuetFrame *frame,
                       enum ruet_stat *cause)
{
    bool ipv4 = ruet_frame_has(frame, RUET_LAYER_IPV4);
    const uint8_t *udp = frame->data + frame->l4;
    size_t start = frame->l4 + roce_udp_size(frame->grh);
    const uint8_t *bth = frame->data + start;
    size_t size, overhead;

    *cause = RUET_STAT_RX_DROP_TRUNCATED;
    if (frame->l3_end > frame->length ||
        frame->l3_end < start + BTH_SIZE + ICRC_SIZE) {
        return false;
    }
    size = frame->l3_end - start - ICRC_SIZE;

    /* RoCE has neither IPv4 options nor IPv6 extension headers. */
    *cause = RUET_STAT_RX_DROP_MALFORMED;
    if (!frame->grh && (frame->l4 - frame->l3 != ruet_ip_header_size(ipv4) ||
                        !ruet_frame_l3_ok(frame) ||
                        lduw_be_p(udp + 4) != frame->l3_end - frame->l4)) {
        return false;
    }
    if (roce_icrc(frame->data + frame->l3, bth + size, ipv4, frame->grh) !=
        (uint32_t)ldl_le_p(bth + size)) {
        *cause = RUET_STAT_ICRC_ERRORS;
        return false;
    }

    *packet = (RocePacket){
        .opcode = bth[0],
        .traits = roce_traits_of(bth[0]),
        .solicited = bth[1] & BTH_SOLICITED,
        .pkey = lduw_be_p(bth + 2),
        .dest_qpn = ldl_be_p(bth + 4) & LOW_24,
        .ack_request = ldl_be_p(bth + 8) & BTH_ACK_REQUEST,
        .psn = ldl_be_p(bth + 8) & LOW_24,
    };
    overhead =
        roce_headers_size(packet->traits) + extract8(bth[1], BTH_PAD_SHIFT, 2);
    /* An RC or XRC responder answers an unknown opcode; the others cannot. */
    if (bth[1] & BTH_VERSION || size % 4 || size < overhead ||
        (!packet->traits && roce_service(packet->opcode) != ROCE_RC)) {
        return false;
    }
    packet->length = size - overhead;
    roce_parse_extensions(packet, bth + BTH_SIZE);
    return true;
}

/* Varies between connections, so that switches and RSS can spread them. */
static uint16_t roce_source_port(const RuetQp *qp, const RuetPath *path,
                                 const RocePacket *packet)
{
    uint64_t qpns = ((uint64_t)packet->dest_qpn << 24) + ruet_qp_number(qp);

    if (path->src_port) {
        return path->src_port;
    }
    if (path->flow_label) {
        return ROCE_FIRST_SOURCE_PORT |
               ((path->flow_label ^ path->flow_label >> 14) & 0x3fff);
    }
    if (roce_service(packet->opcode) == ROCE_UD) {
        return ROCE_FIRST_SOURCE_PORT;
    }
    return ROCE_FIRST_SOURCE_PORT + (qpns * 0x61c8864680b583ebULL >> 50);
}

static uint8_t *roce_write_extensions(const RocePacket *packet, uint32_t traits,
                                      uint8_t *p)
{
    if (traits & ROCE_HAS_DETH) {
        stl_be_p(p, packet->qkey);
        stl_be_p(p + 4, packet->src_qpn);
        p += DETH_SIZE;
    }
    if (traits & ROCE_HAS_XRCETH) {
        stl_be_p(p, packet->srq & LOW_24);
        p += XRCETH_SIZE;
    }
    if (traits & ROCE_HAS_FETH) {
        stl_be_p(p, (packet->level & 3) << 4 | (packet->placement & 0xf));
        p += FETH_SIZE;
    }
    if (traits & ROCE_HAS_ATOMIC_ETH) {
        stq_be_p(p, packet->reth.addr);
        stl_be_p(p + 8, packet->reth.key);
        stq_be_p(p + 12, packet->operand);
        stq_be_p(p + 20, packet->compare);
        p += ATOMIC_ETH_SIZE;
    }
    if (traits & ROCE_HAS_RETH) {
        stq_be_p(p, packet->reth.addr);
        stl_be_p(p + 8, packet->reth.key);
        stl_be_p(p + 12, packet->reth.length);
        p += RETH_SIZE;
    }
    if (traits & ROCE_HAS_AETH) {
        stl_be_p(p, (uint32_t)packet->syndrome << 24 | (packet->msn & LOW_24));
        p += AETH_SIZE;
    }
    if (traits & ROCE_HAS_ATOMIC_ACK_ETH) {
        stq_be_p(p, packet->original);
        p += ATOMIC_ACK_ETH_SIZE;
    }
    if (traits & ROCE_HAS_IETH) {
        stl_be_p(p, packet->invalidate_key);
        p += IETH_SIZE;
    }
    if (traits & ROCE_HAS_IMM) {
        stl_he_p(p, packet->imm);
        p += IMM_SIZE;
    }
    return p;
}

static unsigned roce_pad_size(const RocePacket *packet)
{
    return -packet->length % 4;
}

/* As on ConnectX, a QP that obeys CNPs says that it is ECN-capable. */
static void roce_write_ip(const RuetQp *qp, const RuetPath *path,
                          uint8_t *frame, size_t size)
{
    RuetPath capable = *path;

    if (qp->transport->connected && qp->port->link.dcqcn.enabled &&
        !(path->traffic_class & RUET_ECN_MASK)) {
        capable.traffic_class |= RUET_ECN_CAPABLE;
    }
    ruet_path_write_headers(&capable, frame, IP_PROTO_UDP, size);
}

uint8_t *roce_packet_begin(RuetQp *qp, const RuetPath *path,
                           const RocePacket *packet)
{
    uint32_t traits = roce_traits_of(packet->opcode);
    size_t size = roce_udp_size(path->roce_v1) + roce_headers_size(traits) +
                  packet->length + roce_pad_size(packet) + ICRC_SIZE;
    uint8_t *frame = qp->obj.core->tx_frame;
    uint8_t *udp = frame + ruet_path_header_size(path);
    uint8_t *bth = udp + roce_udp_size(path->roce_v1);

    if (path->roce_v1) {
        ruet_path_write_headers(path, frame, RUET_GRH_NEXT_BTH, size);
    } else {
        roce_write_ip(qp, path, frame, size);
        stw_be_p(udp, roce_source_port(qp, path, packet));
        stw_be_p(udp + 2, ROCE_UDP_PORT);
        stw_be_p(udp + 4, size);
        stw_be_p(udp + 6, 0); /* the ICRC does the checksum's job */
    }

    bth[0] = packet->opcode;
    bth[1] = (packet->solicited ? BTH_SOLICITED : 0) | BTH_MIGRATED |
             roce_pad_size(packet) << BTH_PAD_SHIFT;
    stw_be_p(bth + 2, ROCE_DEFAULT_PKEY);
    stl_be_p(bth + 4, packet->dest_qpn & LOW_24);
    stl_be_p(bth + 8, (packet->ack_request ? BTH_ACK_REQUEST : 0) |
                          (packet->psn & LOW_24));
    if (traits & ROCE_IS_CNP) {
        bth[1] = 0;
        bth[4] = BTH_BECN;
    }
    return roce_write_extensions(packet, traits, bth + BTH_SIZE);
}

/* Writes @icrc at @end, and hands the frame to the scheduler. */
static void roce_packet_seal(RuetQp *qp, uint8_t *end, uint32_t icrc)
{
    RuetCore *core = qp->obj.core;

    stl_le_p(end, icrc);
    core->tx_length = end + ICRC_SIZE - core->tx_frame;
    ruet_count(qp->port, qp, RUET_STAT_TX_ROCE_PACKETS, 1);
    ruet_count(qp->port, qp, RUET_STAT_TX_ROCE_BYTES, core->tx_length);
    if (is_multicast_ether_addr(core->tx_frame)) {
        ruet_count(qp->port, qp, RUET_STAT_TX_ROCE_MULTICAST, 1);
    }
}

bool roce_packet_finish_prebuilt(RuetQp *qp, size_t length)
{
    uint8_t *data = qp->obj.core->tx_frame;
    RuetFrame frame;
    bool ipv4;

    if (length < ETH_HLEN || length > RUET_MAX_FRAME - ICRC_SIZE) {
        return false;
    }
    ruet_frame_parse(&frame, data, length);
    ipv4 = ruet_frame_has(&frame, RUET_LAYER_IPV4);
    if ((!frame.grh && !roce_is_v2(&frame)) ||
        length < frame.l4 + roce_udp_size(frame.grh) + BTH_SIZE) {
        return false;
    }
    roce_packet_seal(
        qp, data + length,
        roce_icrc(data + frame.l3, data + length, ipv4, frame.grh));
    return true;
}

void roce_packet_finish(RuetQp *qp, const RuetPath *path,
                        const RocePacket *packet, uint8_t *payload)
{
    RuetCore *core = qp->obj.core;
    uint8_t *ip = core->tx_frame + ruet_path_header_size(path) -
                  ruet_ip_header_size(path->ipv4);
    uint8_t *end = payload + packet->length + roce_pad_size(packet);

    memset(payload + packet->length, 0, roce_pad_size(packet));
    roce_packet_seal(qp, end, roce_icrc(ip, end, path->ipv4, path->roce_v1));
    trace_rdma_uet_roce_send(ruet_qp_number(qp), packet->opcode,
                             packet->psn & LOW_24, packet->length);
}
