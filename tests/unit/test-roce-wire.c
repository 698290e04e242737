/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The RoCEv2 format: what the card sends, and what it accepts or counts */
#include "qemu/osdep.h"
#include "driver/peer.h"

static Peer *peer_on(Card *card, enum ruet_qp_type type, Network network)
{
    Qp *qp = qp_new(card->root, type);

    qp->attr.address.sgid_index = network;
    return peer_attach(qp, RUET_QPS_RTS);
}

static void test_outer_headers(Card *card)
{
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        Qp *qp = qp_new(card->root, RUET_QPT_UC);
        const Packet *net;
        Peer *peer;

        qp->attr.address.sgid_index = network;
        qp->attr.address.hop_limit = 33;
        qp->attr.address.traffic_class = 0x68;
        qp->attr.address.flow_label = 0xabcde;
        qp->attr.address.sl = 13;
        peer = peer_attach(qp, RUET_QPS_RTS);
        net = &peer->got_net;

        qp_send(qp, .id = 1);
        expect_packet(peer, UC + SEND_ONLY, 0);
        g_assert_cmpuint(net->hop_limit, ==, 33);
        g_assert_cmphex(net->traffic_class, ==, 0x6a); /* ECN-capable */
        g_assert_cmphex(net->tci[0], ==,
                        net->tags ? 5 << 13 | NETWORK_VLAN : 0);
        g_assert_true(net->version == 4 ? net->dont_fragment :
                                          net->flow_label == 0xabcde);
        /* The label's low 14 bits, with its top six folded in. */
        g_assert_cmphex(net->src_port, ==, 0xc000 | (0x3cde ^ 0x2a));
    }
}

static void test_source_port(Card *card)
{
    for (int i = 0; i < 12; i++) {
        Peer *peer = peer_on(card, i % 3, i % NETWORK_COUNT);
        Qp *qp = peer->qp;
        uint64_t both = ((uint64_t)PEER_QPN << 24) + qp->number;
        uint16_t port = 0xc000 + (both * 0x61c8864680b583ebULL >> 50);

        qp_send(qp, .ah = qp_new_ah(qp), .dest_qpn = PEER_QPN);
        g_assert_true(peer_take(peer));
        g_assert_cmphex(peer->got_net.src_port, ==,
                        qp->type == RUET_QPT_UD ? 0xc000 : port);
        if (qp->type == RUET_QPT_RC) {
            peer_send(peer, WRITE_ONLY, .ack_request = true);
            expect_ack(peer, 0);
            g_assert_cmphex(peer->got_net.src_port, ==, port);
        }
    }
}

static void check_message(Peer *peer, enum ruet_send_opcode opcode,
                          uint32_t length, uint32_t *psn)
{
    bool imm = opcode == RUET_OP_SEND_IMM || opcode == RUET_OP_WRITE_IMM;
    bool write = opcode >= RUET_OP_WRITE;
    uint8_t base = (peer->qp->type == RUET_QPT_UC ? UC : 0) +
                   (write ? WRITE_FIRST : SEND_FIRST);
    uint32_t mtu = 128 << peer->qp->attr.path_mtu;
    const Roce *got = &peer->got;

    qp_send(peer->qp, opcode, RUET_SEND_SOLICITED, .imm = 0xdeadbeef,
            .sge = { mr_write(peer->qp->mr, 0, pattern(0), length) },
            .remote = PEER_MEMORY);
    for (uint32_t done = 0; !done || done < length; done += mtu) {
        bool last = length - done <= mtu;
        uint8_t part = !last ? (done ? SEND_MIDDLE : SEND_FIRST) :
                               (done ? SEND_LAST : SEND_ONLY) + imm;

        expect_packet(peer, base + part, (*psn)++);
        expect_data(peer, done, MIN(length - done, mtu));
        g_assert_cmpint(got->solicited, ==, last && (imm || !write));
        g_assert_cmphex(got->imm, ==, last && imm ? 0xdeadbeef : 0);
        if (peer->qp->type == RUET_QPT_RC) {
            g_assert_true(got->ack_request || !last);
        } else {
            g_assert_false(got->ack_request);
        }
        if (write && !done) {
            g_assert_cmphex(got->addr, ==, PEER_MEMORY.addr);
            g_assert_cmphex(got->rkey, ==, PEER_MEMORY.key);
            g_assert_cmpuint(got->dma_length, ==, length);
        }
    }
    if (peer->qp->type == RUET_QPT_RC) {
        peer_answer(peer, *psn - 1, SYNDROME_ACK);
    }
    expect_send(peer->qp, 0, SUCCESS);
    expect_silence(peer);
}

static void test_segmentation(Card *card)
{
    for (int i = 0; i < 10; i++) {
        Qp *qp = qp_new(card->root, i < 5 ? RUET_QPT_RC : RUET_QPT_UC);
        uint32_t mtu = 256 << i % 5;
        uint32_t lengths[] = { 0, 1, 2, 3, mtu, mtu + 1, 2 * mtu, 3 * mtu - 1 };
        uint32_t psn = PSN_MASK - 10 * i;
        Peer *peer;

        qp->attr.path_mtu = 1 + i % 5;
        qp->attr.sq_psn = psn;
        qp->attr.address.sgid_index = i % NETWORK_COUNT;
        peer = peer_attach(qp, RUET_QPS_RTS);
        for (int op = RUET_OP_SEND; op <= RUET_OP_WRITE_IMM; op++) {
            for (int j = 0; j < ARRAY_SIZE(lengths); j++) {
                check_message(peer, op, lengths[j], &psn);
            }
        }
    }
}

static GByteArray *short_send(Peer *peer)
{
    return peer_frame(peer, UC + SEND_ONLY, .length = 5);
}

static bool delivered(Peer *peer, GByteArray *frame)
{
    struct ruet_cqe cqe;

    peer_inject(peer, frame);
    bus_settle(peer->card->bus);
    if (!cq_poll(peer->qp->recv_cq, &cqe)) {
        g_assert_true(mr_blank(peer->qp->mr));
        return false;
    }
    g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
    g_assert_cmpuint(cqe.length, ==, 5);
    g_assert_true(mr_take(peer->qp->mr, 0, pattern(0), 5));
    qp_recv_at(peer->qp, 0, 0, 2000);
    return true;
}

static Peer *listener(Card *card, Network network)
{
    Peer *peer = peer_on(card, RUET_QPT_UC, network);

    qp_recv_at(peer->qp, 0, 0, 2000);
    return peer;
}

static void test_tolerated(Card *card)
{
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        Peer *peer = listener(card, network);
        GByteArray *frame = short_send(peer);
        size_t bth = roce_offset(frame);
        uint8_t *ip = frame->data + ETHERNET_SIZE + TAG_SIZE * peer->net.tags;

        /* What routers and switches change is outside the ICRC. */
        if (peer->net.version == 4) {
            ip[1] = 0xb9;
            ip[8]--;
            ipv4_seal(ip);
        } else {
            stl_be_p(ip, 0x6b912345);
            ip[7]--;
        }
        if (peer->net.tags) {
            frame->data[ETHERNET_SIZE] |= 0xe0;
        }
        frame->data[bth + 4] = 0xc0; /* FECN and BECN */
        g_assert_true(delivered(peer, frame));

        /* Bytes after the IP packet are the link's padding. */
        g_assert_true(delivered(
            peer, g_byte_array_append(short_send(peer), pattern(0), 6)));
        g_assert_true(
            delivered(peer, peer_frame(peer, UC + SEND_ONLY, .migrated = true,
                                       .length = 5)));
        g_assert_true(delivered(peer, peer_frame(peer, UC + SEND_ONLY,
                                                 .pkey = 0x7fff, .length = 5)));
    }
}

static void test_icrc(Card *card)
{
    uint64_t errors = 0;

    for (Network network = 0; network < NETWORK_COUNT; network++) {
        Peer *peer = listener(card, network);
        g_autoptr(GByteArray) good = short_send(peer);
        size_t bth = roce_offset(good);

        for (size_t i = bth - UDP_SIZE; i < good->len; i++) {
            GByteArray *frame;

            /* Skip the UDP header after its source port, and the ECN byte. */
            if ((i >= bth - 6 && i < bth) || i == bth + 4) {
                continue;
            }
            frame = short_send(peer);
            frame->data[i] ^= 0x04;
            g_assert_false(delivered(peer, frame));
            if (i < bth || i >= bth + BTH_SIZE) {
                expect_stat(card, ICRC_ERRORS, ++errors);
            }
            errors = port_stat(card, 1, ICRC_ERRORS);
        }
        g_assert_true(delivered(peer, short_send(peer)));
    }
}

#define expect_drop(peer, frame, name)                       \
    do {                                                     \
        uint64_t before_ = port_stat((peer)->card, 1, name); \
        g_assert_false(delivered(peer, frame));              \
        expect_stat((peer)->card, name, before_ + 1);        \
        expect_silence(peer);                                \
    } while (0)

/* A datagram to the RoCE port with the first @size bytes after @frame's UDP. */
static GByteArray *resized(Peer *peer, GByteArray *frame, size_t size)
{
    g_autoptr(GByteArray) old = frame;
    Packet packet = peer->net;

    packet.dst_port = ROCE_PORT;
    packet.no_l4_checksum = true;
    packet.data = old->data + roce_offset(old);
    packet.length = size;
    frame = packet_build(&packet);
    if (size >= BTH_SIZE + ICRC_SIZE) {
        roce_seal(frame);
    }
    return frame;
}

static void test_malformed(Card *card)
{
    Peer *peer = listener(card, NETWORK_IPV4);
    GByteArray *frame;

    for (size_t size = 0; size < BTH_SIZE + 16 + 4 + ICRC_SIZE; size++) {
        frame = resized(peer, peer_frame(peer, UC + WRITE_ONLY_IMM), size);
        if (size < BTH_SIZE + ICRC_SIZE) {
            expect_drop(peer, frame, RX_DROP_TRUNCATED);
        } else {
            expect_drop(peer, frame, RX_DROP_MALFORMED);
        }
    }
    /* A pad that is longer than the payload. */
    expect_drop(peer, resized(peer, short_send(peer), BTH_SIZE + ICRC_SIZE),
                RX_DROP_MALFORMED);
    expect_drop(peer, peer_frame(peer, UC + SEND_ONLY, .version = 1),
                RX_DROP_MALFORMED);
    expect_drop(peer, peer_frame(peer, 0xff), RX_DROP_MALFORMED);
    expect_drop(peer, peer_frame(peer, UC + READ_REQUEST), RX_DROP_MALFORMED);
    expect_drop(peer, peer_frame(peer, SEND_ONLY), RX_DROP_NO_QP);
    expect_drop(peer, peer_frame(peer, UD + SEND_ONLY), RX_DROP_NO_QP);

    frame = short_send(peer);
    stw_be_p(frame->data + roce_offset(frame) - 4, 2000);
    roce_seal(frame);
    expect_drop(peer, frame, RX_DROP_MALFORMED);
    frame = short_send(peer);
    frame->data[ETHERNET_SIZE + 10] ^= 1;
    expect_drop(peer, frame, RX_DROP_MALFORMED);

    g_assert_true(delivered(peer, short_send(peer)));
}

static void test_truncated(Card *card)
{
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        Peer *peer = listener(card, network);
        g_autoptr(GByteArray) good = short_send(peer);

        for (size_t len = 0; len < good->len; len++) {
            GByteArray *frame = g_byte_array_set_size(short_send(peer), len);

            /* Without a whole UDP header, nothing says that it is RoCE. */
            if (len >= ETHERNET_SIZE && len < roce_offset(good)) {
                expect_drop(peer, frame, RX_DROP_UNCLAIMED);
            } else {
                expect_drop(peer, frame, RX_DROP_TRUNCATED);
            }
        }
    }
}

static void test_misaddressed(Card *card)
{
    Peer *peer = listener(card, NETWORK_IPV4_VLAN);
    Qp *elsewhere = qp_new(card->root, RUET_QPT_UD, .port = 2);
    Packet right = peer->net;

    qp_raise(elsewhere, RUET_QPS_RTS);
    expect_drop(peer, peer_frame(peer, UC + SEND_ONLY, .dest_qpn = 0xfffff0),
                RX_DROP_NO_QP);
    expect_drop(peer, peer_frame(peer, UD + SEND_ONLY, .dest_qpn = 1),
                RX_DROP_NO_QP);
    expect_drop(
        peer,
        peer_frame(peer, UC + SEND_ONLY, .dest_qpn = peer->qp->mr->handle),
        RX_DROP_NO_QP);
    expect_drop(peer,
                peer_frame(peer, UD + SEND_ONLY, .dest_qpn = elsewhere->number),
                RX_DROP_NO_QP);
    expect_drop(peer, peer_frame(peer, UC + SEND_ONLY, .pkey = 0x8001),
                RX_DROP_PKEY);

    peer->net.src[15]++;
    expect_drop(peer, short_send(peer), RX_DROP_WRONG_PEER);
    peer->net = packet_between(PEER_STATION, 1, NETWORK_IPV4);
    memcpy(peer->net.src, right.src, sizeof(right.src));
    expect_drop(peer, short_send(peer), RX_DROP_WRONG_PEER);

    /* These match no GID, so they are not RoCE to this port. */
    peer->net = right;
    peer->net.dst[15]++;
    expect_drop(peer, short_send(peer), RX_DROP_UNCLAIMED);
    peer->net = right;
    peer->net.dmac[5]++;
    expect_drop(peer, short_send(peer), RX_DROP_UNCLAIMED);
    peer->net = right;
    peer->net.tci[0]++;
    expect_drop(peer, short_send(peer), RX_DROP_UNCLAIMED);
    peer->net = right;
    peer->net.more_fragments = true;
    expect_drop(peer, short_send(peer), RX_DROP_UNCLAIMED);

    peer->net = right;
    g_assert_true(delivered(peer, short_send(peer)));
    expect_ok(context_destroy(card->root, RUET_KIND_GID,
                              card->gids[0][NETWORK_IPV4_VLAN]));
    expect_drop(peer, short_send(peer), RX_DROP_UNCLAIMED);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/roce/outer-headers", test_outer_headers);
    card_test("/roce/source-port", test_source_port);
    card_test("/roce/segmentation", test_segmentation);
    card_test("/roce/tolerated", test_tolerated);
    card_test("/roce/icrc", test_icrc);
    card_test("/roce/malformed", test_malformed);
    card_test("/roce/truncated", test_truncated);
    card_test("/roce/misaddressed", test_misaddressed);
    return g_test_run();
}
