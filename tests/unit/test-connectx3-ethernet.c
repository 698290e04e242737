/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: the offloads of raw QPs, and the ports' statistics */
#include "qemu/osdep.h"
#include <zlib.h>
#include "driver/connectx3-verbs.h"
#include "fake/machine.h"

#define TCI (6 << 13 | NETWORK_VLAN)

/* In a CQE */
enum {
    STATUS_IPV4 = 1 << 6,
    STATUS_FRAGMENT = 1 << 7,
    STATUS_IPV6 = 1 << 8,
    STATUS_TCP = 1 << 10,
    STATUS_UDP = 1 << 11,
    STATUS_IP_OK = 1 << 12,
};

/* A QP that gets the frames for the first port's MAC. */
static HcaQp *raw_qp(Hca *hca, uint32_t flags)
{
    HcaQp *qp = hca_qp_start(hca_qp_new(hca, QP_RAW, .flags = flags));
    uint8_t mac[6];

    station_mac(1, mac);
    hca_attach_mac(qp, mac);
    return qp;
}

static void send_packet(HcaQp *qp, const Packet *packet, HcaSend send)
{
    g_autoptr(GByteArray) frame = packet_build(packet);

    hca_write(qp->mr, 0, frame->data, frame->len);
    send.opcode = WQE_SEND;
    send.sge[0] = hca_sge(qp->mr, 0, frame->len);
    hca_expect_send(qp, hca_post_send(qp, &send), CQE_OK);
}

static void expect_sent(Hca *hca, const Packet *packet)
{
    g_autoptr(GByteArray) want = packet_build(packet);
    g_autoptr(GByteArray) got = card_capture(hca->card, 1);

    g_assert_nonnull(got);
    g_assert_cmpmem(got->data, got->len, want->data, want->len);
}

static HcaCqe receive(HcaQp *qp, const Packet *packet)
{
    hca_recv(qp, hca_sge(qp->mr, 0, 7), hca_sge(qp->mr, 7, 10000));
    card_inject(qp->hca->card, 1, packet_build(packet));
    return hca_expect_recv(qp, qp->rq.index - 1, CQE_OK);
}

static void expect_received(HcaQp *qp, const Packet *packet, size_t length)
{
    g_autoptr(GByteArray) want = packet_build(packet);
    g_autofree uint8_t *got = g_malloc(length);

    hca_read(qp->mr, 0, got, length);
    g_assert_cmpmem(got, length, want->data, want->len);
}

static void test_send_offloads(Hca *hca)
{
    HcaQp *qp = raw_qp(hca, 0);

    for (int i = 0; i < 4; i++) {
        Packet bare = packet_between(1, PEER_STATION, i / 2), full;

        bare.protocol = i % 2 ? IPPROTO_TCP : IPPROTO_UDP;
        full = bare;
        full.tags = 1;
        full.tci[0] = TCI;
        bare.no_l3_checksum = bare.no_l4_checksum = true;
        send_packet(qp, &bare, (HcaSend){ 0 });
        expect_sent(hca, &bare);
        send_packet(qp, &bare, (HcaSend){ .flags = WQE_CHECKSUMS, .tci = TCI });
        expect_sent(hca, &full);
    }
}

/* The headers are inline, and the longer ones take a second block. */
static void test_segmentation(Hca *hca)
{
    HcaQp *qp = raw_qp(hca, 0);

    hca_fill(qp->mr, 0, 0, 4000);
    for (int i = 0; i < 12; i++) {
        Packet packet = packet_between(1, PEER_STATION, i % 2);
        g_autoptr(GByteArray) headers = NULL;

        packet.protocol = IPPROTO_TCP;
        packet.length = 0;
        headers = packet_build(&packet);
        hca_complete(qp, CQE_OK, WQE_LSO,
                     { hca_sge(qp->mr, 0, 1), hca_sge(qp->mr, 1, 2999),
                       hca_sge(qp->mr, 3000, 1000) },
                     .bytes = headers->data, .length = headers->len,
                     .mss = 1400, .flags = WQE_CHECKSUMS, .tci = TCI);

        for (unsigned sent = 0; sent < 4000; sent += 1400) {
            g_autoptr(GByteArray) got = card_capture(hca->card, 1);
            uint8_t *ip = got->data + ETHERNET_SIZE + TAG_SIZE;
            uint8_t *tcp = got->data + TAG_SIZE + headers->len - TCP_SIZE;
            size_t length = MIN(4000 - sent, 1400);

            g_assert_cmpuint(got->len, ==, TAG_SIZE + headers->len + length);
            g_assert_cmphex(lduw_be_p(got->data + ETHERNET_SIZE), ==, TCI);
            g_assert_cmpuint(lduw_be_p(ip + (i % 2 ? 4 : 2)), ==,
                             (i % 2 ? 0 : IPV4_SIZE) + TCP_SIZE + length);
            g_assert_cmpuint(ldl_be_p(tcp + 4), ==, sent);
            g_assert_cmpmem(tcp + TCP_SIZE, length, pattern(sent), length);
        }
    }
    g_assert_cmpuint(card_drain(hca->card, 1), ==, 0);
}

/* mlx4_en's send QPs have no receive ring, and nonsense for its record. */
static void test_send_only(Hca *hca)
{
    HcaQp *qp = hca_qp_new(hca, QP_RAW);
    HcaCommand init = hca_qp_command(qp, RST2INIT_QP);
    Packet packet = packet_between(1, PEER_STATION, NETWORK_IPV4);
    uint64_t transfers;

    init.mailbox[8 + 9] = init.mailbox[8 + 0x70] = 0;
    stq_be_p(init.mailbox + 8 + 0xa0, BUS_HOLE);
    g_assert_cmphex(hca_submit(hca, &init), ==, HCA_OK);
    hca_qp_modify(qp, INIT2RTR_QP);
    hca_qp_modify(qp, RTR2RTS_QP);
    send_packet(qp, &packet, (HcaSend){ 0 });
    expect_sent(hca, &packet);
    hca_qp_modify(qp, TO_ERR_QP);
    transfers = fake_dma_count(hca->card->bus);
    bus_advance(hca->card->bus, 1000 * MS);
    g_assert_cmpuint(fake_dma_count(hca->card->bus), ==, transfers);
    hca_expect_no_event(hca->events);
}

static void test_checksums(Hca *hca)
{
    static const struct {
        Packet packet;
        uint16_t status;
        bool good;
    } cases[] = {
        { { .version = 4, .protocol = IPPROTO_TCP },
          STATUS_IPV4 | STATUS_TCP | STATUS_IP_OK,
          true },
        { { .version = 6, .protocol = IPPROTO_UDP },
          STATUS_IPV6 | STATUS_UDP | STATUS_IP_OK,
          true },
        { { .version = 4, .protocol = IPPROTO_TCP, .no_l4_checksum = true },
          STATUS_IPV4 | STATUS_TCP | STATUS_IP_OK },
        { { .version = 4, .protocol = IPPROTO_ICMP, .no_l3_checksum = true },
          STATUS_IPV4 },
        { { .version = 4, .protocol = IPPROTO_UDP, .more_fragments = true },
          STATUS_IPV4 | STATUS_FRAGMENT | STATUS_IP_OK },
        { { .ethertype = 0x0806 } },
    };
    HcaQp *qp = raw_qp(hca, 0);

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Packet packet = cases[i].packet;
        HcaCqe cqe;

        station_mac(1, packet.dmac);
        packet.data = pattern(0);
        packet.length = 104;
        cqe = receive(qp, &packet);
        g_assert_cmphex(lduw_be_p(cqe.bytes + 0x10), ==, cases[i].status);
        g_assert_cmpint(lduw_be_p(cqe.bytes + 0x1a) == 0xffff, ==,
                        cases[i].good);
        expect_received(qp, &packet, cqe.length);
    }
}

static void test_tag_and_fcs(const void *data)
{
    uint32_t flags = GPOINTER_TO_UINT(data), fcs;
    g_autoptr(Hca) hca = hca_new(NULL);
    HcaQp *qp = raw_qp(hca, flags);
    Packet packet = packet_between(PEER_STATION, 1, NETWORK_IPV4_VLAN);
    g_autoptr(GByteArray) frame = NULL;
    HcaCqe cqe;

    packet.tci[0] = TCI;
    frame = packet_build(&packet);
    cqe = receive(qp, &packet);
    g_assert_cmpint(cqe.tagged, ==, !(flags & QP_KEEP_VLAN));
    if (cqe.tagged) {
        g_assert_cmphex(lduw_be_p(cqe.bytes + 0xc), ==, TCI);
        packet.tags = 0;
    }
    if (flags & QP_KEEP_FCS) {
        cqe.length -= sizeof(fcs);
        hca_read(qp->mr, cqe.length, &fcs, sizeof(fcs));
        g_assert_cmphex(le32_to_cpu(fcs), ==,
                        crc32(0, frame->data, frame->len));
    }
    expect_received(qp, &packet, cqe.length);
}

/* A frame for the port's own MAC stays only if the request says that it may. */
static void test_loopback(Hca *hca)
{
    static const HcaSend looping[] = {
        { .flags = WQE_LOOPBACK },
        { .srq = 0x525400, .imm = 0x00123401 }, /* the destination MAC */
    };
    Packet packet = packet_between(1, 1, NETWORK_IPV4);
    HcaQp *qp = raw_qp(hca, 0), *sender = hca_qp_start(hca_qp_new(hca, QP_RAW));

    for (size_t i = 0; i < ARRAY_SIZE(looping); i++) {
        hca_recv(qp, hca_sge(qp->mr, 0, 200));
        send_packet(sender, &packet, (HcaSend){ 0 });
        expect_sent(hca, &packet);
        hca_expect_no_cqe(qp->recv_cq);
        send_packet(sender, &packet, looping[i]);
        expect_received(qp, &packet, hca_expect_recv(qp, i, CQE_OK).length);
        g_assert_cmpuint(card_drain(hca->card, 1), ==, 0);
    }
}

/* Fields of DUMP_ETH_STATS, of frames with priority 0 or with no tag */
#define expect_counter(hca, offset, value)                                     \
    g_assert_cmpuint(hca_output(hca, offset, (offset) < RX_DROPS ? 8 : 4), ==, \
                     value)
enum {
    RX_BROADCAST = 8 * 98,
    RX_MULTICAST = 8 * 107,
    RX_BYTES_PRIORITY_0 = 8 * 119,
    RX_FRAMES_PRIORITY_0 = 8 * 144,
    RX_FRAMES = 8 * 168,
    TX_BROADCAST = 8 * 287,
    TX_BYTES = 8 * 335,
    TX_FRAMES = 8 * 363,
    RX_DROPS = 8 * 369,
    RX_NO_BUFFER = RX_DROPS + 20,
    RX_TOO_LONG = RX_DROPS + 24,
    TX_DROPPED = RX_DROPS + 32,
};

static void test_statistics(Hca *hca)
{
    Packet in = packet_between(PEER_STATION, 1, NETWORK_IPV4);
    Packet tagged = packet_between(PEER_STATION, 1, NETWORK_IPV4_VLAN);
    Packet out = packet_between(1, PEER_STATION, NETWORK_IPV4);
    HcaQp *qp = raw_qp(hca, 0);

    receive(qp, &tagged);
    card_inject(hca->card, 1, packet_build(&in));
    in.dmac[0] = 1;
    card_inject(hca->card, 1, packet_build(&in));
    memset(in.dmac, 0xff, 6);
    card_inject(hca->card, 1, packet_build(&in));
    memset(out.dmac, 0xff, 6);
    send_packet(qp, &out, (HcaSend){ 0 });

    hca_run(hca, DUMP_ETH_STATS, 1 << 8 | 1);
    expect_counter(hca, RX_FRAMES_PRIORITY_0, 1);
    expect_counter(hca, RX_BYTES_PRIORITY_0, 146 + 4);
    expect_counter(hca, RX_FRAMES, 3);
    expect_counter(hca, RX_MULTICAST, 1);
    expect_counter(hca, RX_BROADCAST, 1);
    expect_counter(hca, RX_NO_BUFFER, 1);
    expect_counter(hca, TX_FRAMES, 1);
    expect_counter(hca, TX_BYTES, 142 + 4);
    expect_counter(hca, TX_BROADCAST, 1);
    /* That has cleared them. */
    hca_run(hca, DUMP_ETH_STATS, 1);
    expect_counter(hca, RX_FRAMES, 0);
    expect_counter(hca, RX_NO_BUFFER, 0);

    /* The QP's counter has its frames, and is cleared apart. */
    for (int cleared = 0; cleared <= 1; cleared++) {
        hca_run(hca, QUERY_IF_STAT, 1U << 31);
        expect_counter(hca, 0x10, cleared ? 0 : 1);
        expect_counter(hca, 0x18, cleared ? 0 : 146);
        expect_counter(hca, 0x20, cleared ? 0 : 1);
        expect_counter(hca, 0x28, cleared ? 0 : 142);
    }
}

static void test_mtu(Hca *hca)
{
    Packet in = packet_between(PEER_STATION, 1, NETWORK_IPV4_VLAN);
    Packet out = packet_between(1, PEER_STATION, NETWORK_IPV4);
    HcaQp *qp = raw_qp(hca, QP_KEEP_VLAN);

    hca_set_mtu(hca, 1, 9000);
    in.length = out.length = 9000 - IPV4_SIZE - UDP_SIZE;
    expect_received(qp, &in, receive(qp, &in).length);
    send_packet(qp, &out, (HcaSend){ 0 });
    expect_sent(hca, &out);

    hca_set_mtu(hca, 1, 1500);
    card_inject(hca->card, 1, packet_build(&in));
    send_packet(qp, &out, (HcaSend){ 0 });
    hca_run(hca, CLOSE_PORT, 1);
    out.length = 100;
    send_packet(qp, &out, (HcaSend){ 0 });
    g_assert_cmpuint(card_drain(hca->card, 1), ==, 0);
    hca_run(hca, DUMP_ETH_STATS, 1);
    expect_counter(hca, RX_TOO_LONG, 1);
    expect_counter(hca, TX_DROPPED, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/ethernet/send/offloads", test_send_offloads);
    hca_test("/ethernet/send/segmentation", test_segmentation);
    hca_test("/ethernet/send/only", test_send_only);
    hca_test("/ethernet/receive/checksums", test_checksums);
    g_test_add_data_func("/ethernet/receive/strip", NULL, test_tag_and_fcs);
    g_test_add_data_func("/ethernet/receive/strip-and-fcs",
                         GUINT_TO_POINTER(QP_KEEP_FCS), test_tag_and_fcs);
    g_test_add_data_func("/ethernet/receive/whole",
                         GUINT_TO_POINTER(QP_KEEP_FCS | QP_KEEP_VLAN),
                         test_tag_and_fcs);
    hca_test("/ethernet/loopback", test_loopback);
    hca_test("/ethernet/statistics", test_statistics);
    hca_test("/ethernet/mtu", test_mtu);
    return g_test_run();
}
