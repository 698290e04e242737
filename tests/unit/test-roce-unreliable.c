/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UC, UD and GSI against a scripted peer */
#include "qemu/osdep.h"
#include "driver/peer.h"

#define MTU QP_PATH_MTU

static void test_uc_loss(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);
    Qp *qp = peer->qp;

    qp_recv_at(qp, 1, 0, 5000);
    qp_recv_at(qp, 2, 0, 5000);
    /* A lost middle, a lost first and a lost last: each message is dropped. */
    peer_send(peer, UC + SEND_FIRST, .psn = 0, .length = MTU);
    peer_send(peer, UC + SEND_LAST, .psn = 2, .length = 8);
    peer_send(peer, UC + SEND_MIDDLE, .psn = 4, .length = MTU);
    peer_send(peer, UC + SEND_LAST, .psn = 5, .length = 8);
    peer_send(peer, UC + SEND_FIRST, .psn = 6, .length = MTU);
    g_assert_true(cq_idle(qp->recv_cq));
    g_assert_cmpuint(port_stat(card, 1, OUT_OF_SEQUENCE), >, 0);

    /* The next message starts over in the same receive. */
    peer_send(peer, UC + SEND_FIRST, .psn = 8, .data = pattern(9),
              .length = MTU);
    peer_send(peer, UC + SEND_LAST, .psn = 9, .ack_request = true,
              .data = pattern(9 + MTU), .length = 8);
    g_assert_cmpuint(expect_recv(qp, 1, SUCCESS).length, ==, MTU + 8);
    g_assert_true(mr_take(qp->mr, 0, pattern(9), MTU + 8));
    g_assert_true(mr_blank(qp->mr));
    expect_silence(peer);
}

static void test_uc_bad_requests(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);
    Qp *qp = peer->qp;

    peer_send(peer, UC + SEND_ONLY, .length = 8);
    expect_stat(card, RX_DROP_NO_BUFFER, 1);
    peer_send(peer, UC + WRITE_FIRST, .psn = 1, .addr = qp->mr->iova - 1,
              .rkey = qp->mr->key, .dma_length = MTU + 8, .length = MTU);
    peer_send(peer, UC + WRITE_LAST, .psn = 2, .length = 8);
    expect_stat(card, ACCESS_ERRORS, 1);
    peer_send(peer, UC + WRITE_ONLY, .psn = 3, .addr = qp->mr->iova,
              .rkey = qp->mr->key, .dma_length = 4, .length = 8);
    g_assert_true(mr_blank(qp->mr));

    qp_recv_at(qp, 1, 0, 7);
    qp_recv_at(qp, 2, 0, 8);
    peer_send(peer, UC + SEND_ONLY, .psn = 4, .length = 8);
    expect_recv(qp, 1, LOC_LEN_ERR);
    peer_send(peer, UC + SEND_ONLY, .psn = 5, .length = 8);
    expect_recv(qp, 2, SUCCESS);
    expect_qp_state(qp, RTS);
    expect_silence(peer);
    g_assert_true(eq_idle(card->events));
}

static void test_ud_send(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UD);
    Peer *peer;
    uint32_t ah;

    qp->attr.sq_psn = PSN_MASK;
    qp->attr.address.flow_label = 0x123;
    peer = peer_attach(qp, RUET_QPS_RTS);
    ah = qp_new_ah(qp);

    qp_send(qp, .ah = ah, .dest_qpn = PEER_QPN, .qkey = 0x1234,
            .sge = { mr_write(qp->mr, 0, pattern(0), 4096) });
    expect_packet(peer, UD + SEND_ONLY, PSN_MASK);
    expect_data(peer, 0, 4096);
    g_assert_cmphex(peer->got.qkey, ==, 0x1234);
    g_assert_cmphex(peer->got.src_qpn, ==, qp->number);
    g_assert_cmphex(peer->got_net.src_port, ==, 0xc123);
    g_assert_false(peer->got.ack_request);

    qp_send(qp, RUET_OP_SEND_IMM, RUET_SEND_SOLICITED, .imm = 9, .ah = ah,
            .dest_qpn = PEER_QPN, .qkey = 0x80000000);
    expect_packet(peer, UD + SEND_ONLY_IMM, 0);
    g_assert_cmphex(peer->got.qkey, ==, QP_QKEY);
    g_assert_cmphex(peer->got.imm, ==, 9);
    g_assert_true(peer->got.solicited);
    expect_send(qp, 0, SUCCESS);
    expect_send(qp, 0, SUCCESS);

    /* A datagram's limit follows the port's MTU. */
    card_set_port(card, 1, RUET_PORT_ENABLED, 1500);
    for (int over = 0; over <= 1; over++) {
        qp_send(qp, .ah = ah, .dest_qpn = PEER_QPN,
                .sge = { mr_sge(qp->mr, 0, over ? 1500 : 1024) });
        expect_send(qp, 0, SUCCESS);
        g_assert_cmpuint(card_drain(card, 1), ==, !over);
    }
}

static void test_ud_receive(Card *card)
{
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        Qp *qp = qp_new(card->root, RUET_QPT_UD);
        bool ipv4 = network_version(network) == 4;
        size_t ip_size = ipv4 ? IPV4_SIZE : IPV6_SIZE;
        g_autoptr(GByteArray) frame = NULL;
        struct ruet_cqe cqe;
        Peer *peer;

        qp->attr.address.sgid_index = network;
        peer = peer_attach(qp, RUET_QPS_RTR);
        peer->net.tci[0] |= 3 << 13;
        qp_recv(qp, .sge = { mr_sge(qp->mr, 1000, RUET_GRH_SIZE),
                             mr_sge(qp->mr, 0, 33) });
        frame = peer_frame(peer, UD + SEND_ONLY, .psn = 999, .length = 33);
        bus_inject(card->bus, 1, frame);

        cqe = expect_recv(qp, 0, SUCCESS);
        g_assert_cmpuint(cqe.length, ==, RUET_GRH_SIZE + 33);
        g_assert_cmphex(cqe.src_qpn, ==, PEER_QPN);
        g_assert_cmpmem(cqe.smac, 6, peer->net.smac, 6);
        g_assert_cmphex(cqe.flags, ==,
                        RUET_CQE_GRH | (ipv4 ? RUET_CQE_IPV4 : RUET_CQE_IPV6) |
                            (peer->net.tags ? RUET_CQE_VLAN : 0));
        g_assert_true(!peer->net.tags || cqe.vlan_tci == peer->net.tci[0]);
        g_assert_true(mr_take(qp->mr, 0, pattern(0), 33));
        g_assert_true(mr_holds(
            qp->mr, 1000 + RUET_GRH_SIZE - ip_size,
            frame->data + roce_offset(frame) - UDP_SIZE - ip_size, ip_size));
        mr_erase(qp->mr, 1000, RUET_GRH_SIZE);
        g_assert_true(mr_blank(qp->mr));
    }
}

static void test_ud_drops(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UD);
    Qp *qp = peer->qp;

    peer_send(peer, UD + SEND_ONLY);
    expect_stat(card, RX_DROP_NO_BUFFER, 1);
    qp_recv_at(qp, 1, 0, RUET_GRH_SIZE + 7);
    qp_recv_at(qp, 2, 0, RUET_GRH_SIZE - 1);
    qp_recv_at(qp, 3, 0, RUET_GRH_SIZE);
    peer_send(peer, UD + SEND_ONLY, .qkey = QP_QKEY + 1);
    expect_stat(card, RX_DROP_QKEY, 1);
    peer_send(peer, UD + SEND_FIRST, .length = MTU);
    expect_stat(card, RX_DROP_MALFORMED, 1);

    peer_send(peer, UD + SEND_ONLY, .length = 8);
    expect_recv(qp, 1, LOC_LEN_ERR);
    peer_send(peer, UD + SEND_ONLY);
    expect_recv(qp, 2, LOC_LEN_ERR);
    g_assert_true(mr_blank(qp->mr));
    peer_send(peer, UD + SEND_ONLY);
    expect_recv(qp, 3, SUCCESS);
    expect_silence(peer);
}

static void test_gsi(Card *card)
{
    enum {
        GSI_QKEY = 0x80010000
    };
    struct ruet_command again;
    Qp *qp = NULL;

    for (unsigned port = 1; port <= 2; port++) {
        Peer *peer;

        qp = qp_new(card->root, RUET_QPT_GSI, .port = port);
        qp->attr.qkey = GSI_QKEY;
        peer = peer_attach(qp, RUET_QPS_RTS);
        qp_send(qp, .ah = qp_new_ah(qp), .dest_qpn = PEER_QPN,
                .qkey = GSI_QKEY);
        expect_packet(peer, UD + SEND_ONLY, 0);
        g_assert_cmphex(peer->got.src_qpn, ==, 1);
        g_assert_cmphex(peer->got.qkey, ==, GSI_QKEY);

        /* A stranger's oversized MAD must not cost the kernel its receive. */
        qp_recv_at(qp, 1, 0, RUET_GRH_SIZE + 256);
        peer_send(peer, UD + SEND_ONLY, .length = 257);
        g_assert_cmpuint(port_stat(card, port, RX_DROP_SHORT_BUFFER), ==, 1);
        peer_send(peer, UD + SEND_ONLY, .dest_qpn = qp->handle);
        g_assert_true(cq_idle(qp->recv_cq));
        peer_send(peer, UD + SEND_ONLY, .length = 256);
        g_assert_cmpuint(expect_recv(qp, 1, SUCCESS).queue, ==, qp->handle);
    }

    again = card_recall(card, RUET_CMD_CREATE_QP);
    expect_status(card_submit(card, &again), RUET_ERR_BUSY);
    expect_ok(qp_destroy(qp));
    expect_ok(card_submit(card, &again));
    again.body[offsetof(struct ruet_cmd_create_qp, port)] = 3;
    expect_status(card_submit(card, &again), RUET_ERR_INVALID);
}

static void test_ud_over_mtu(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UD);
    Qp *qp = peer->qp;
    uint32_t ah = qp_new_ah(qp);

    qp_send(qp, .id = 1, .ah = ah, .dest_qpn = PEER_QPN,
            .sge = { mr_sge(qp->mr, 0, 4097) });
    expect_send(qp, 1, SUCCESS);
    expect_silence(peer);
    expect_stat(card, TX_DROP_OVERSIZED, 1);

    qp_send(qp, .id = 2, .ah = ah, .dest_qpn = PEER_QPN,
            .sge = { mr_sge(qp->mr, 0, 4096) });
    expect_send(qp, 2, SUCCESS);
    expect_packet(peer, UD + SEND_ONLY, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uc/loss", test_uc_loss);
    card_test("/uc/bad-requests", test_uc_bad_requests);
    card_test("/ud/send", test_ud_send);
    card_test("/ud/receive", test_ud_receive);
    card_test("/ud/over-mtu", test_ud_over_mtu);
    card_test("/ud/drops", test_ud_drops);
    card_test("/ud/gsi", test_gsi);
    return g_test_run();
}
