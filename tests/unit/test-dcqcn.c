/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DCQCN: the CNPs that a QP sends, and what it makes of those it gets */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "fake/machine.h"

#define ECT  2
#define CE   3
#define US   1000LL
#define MBIT 1000000

#define SETTINGS                                                      \
    "rate=1Gbit,dcqcn-cut-interval=50us,dcqcn-increase-interval=1ms," \
    "dcqcn-alpha-interval=1ms,dcqcn-g=1/2,dcqcn-fast-steps=2,"        \
    "dcqcn-ai=10Mbit,dcqcn-hai=50Mbit,dcqcn-min-rate=10Mbit"

static const uint8_t reserved[16];

static void send_cnp(Peer *peer)
{
    peer_send(peer, CNP, .data = reserved, .length = sizeof(reserved));
    bus_advance(peer->card->bus, US);
}

static void send_marked(Peer *peer, uint32_t psn)
{
    peer->net.traffic_class = CE;
    qp_recv_at(peer->qp, psn, 0, 64);
    peer_send(peer, UC + SEND_ONLY, .psn = psn, .length = 8);
}

static void post(Peer *peer, uint32_t length)
{
    qp_send(peer->qp, RUET_OP_SEND, .unsignaled = true,
            .sge = { mr_sge(peer->qp->mr, 0, length) });
}

/* The rates are brought up to date when the QP sends. */
static void expect_rates(Peer *peer, double rate, double target)
{
    post(peer, 8);
    expect_object(peer->card, "qps", peer->qp->handle,
                  "{'dcqcn': {'rate': %d, 'target-rate': %d}}",
                  (int)(rate * MBIT), (int)(target * MBIT));
}

static void test_cnp_format(Card *card)
{
    static const uint8_t bth[BTH_SIZE] = { 0x81, 0,    0xff, 0xff,
                                           0x40, 0xab, 0xcd, 0xef };
    Peer *peer = peer_new(card, RUET_QPT_UC);
    g_autoptr(GByteArray) frame = NULL;
    g_autoptr(GByteArray) sealed = g_byte_array_new();

    send_marked(peer, 0);
    frame = card_capture(card, 1);
    g_assert_cmpuint(frame->len, ==, 74);
    g_assert_cmphex(packet_parse(frame).traffic_class, ==, 48 << 2 | ECT);
    g_assert_cmpmem(frame->data + roce_offset(frame), BTH_SIZE, bth, BTH_SIZE);
    g_assert_cmpmem(frame->data + roce_offset(frame) + BTH_SIZE, 16, reserved,
                    16);
    roce_seal(g_byte_array_append(sealed, frame->data, frame->len));
    g_assert_cmpmem(frame->data, frame->len, sealed->data, sealed->len);
    expect_recv(peer->qp, 0, SUCCESS);
}

static void test_cnp_pacing(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);

    for (uint32_t psn = 0; psn < 12; psn++) {
        send_marked(peer, psn);
        bus_advance(card->bus, US);
    }
    g_assert_cmpuint(card_drain(card, 1), ==, 3);
    expect_stat(card, NP_ECN_MARKED_ROCE_PACKETS, 12);
    expect_stat(card, NP_CNP_SENT, 3);
}

static void test_cnp_passes_pause(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);

    card_link(card, "pfc=on");
    card_inject(card, 1, pause_build(PEER_STATION, 1, BIT(0), 0xffff));
    send_marked(peer, 0);
    expect_stat(card, NP_CNP_SENT, 1);

    /* One that is still owed goes with its QP. */
    bus_advance(card->bus, 10 * US);
    card_inject(card, 1, pause_build(PEER_STATION, 1, BIT(6), 0xffff));
    send_marked(peer, 1);
    expect_ok(qp_destroy(peer->qp));
    bus_advance(card->bus, 10 * MS);
    expect_stat(card, NP_CNP_SENT, 1);
}

static void test_cut_and_recover(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);

    card_link(card, SETTINGS ",dcqcn-clamp=on");
    send_cnp(peer);
    send_cnp(peer);
    expect_rates(peer, 500, 1000);
    bus_advance(card->bus, 50 * US);
    send_cnp(peer);
    expect_rates(peer, 250, 500);
    expect_stat(card, RP_CNP_HANDLED, 3);

    /* Two steps of fast recovery, and one of additive increase */
    bus_advance(card->bus, MS);
    expect_rates(peer, 375, 500);
    bus_advance(card->bus, 2 * MS);
    expect_rates(peer, 473.75, 510);
    /* Alpha has halved three times, so this cut is of a sixteenth. */
    send_cnp(peer);
    expect_rates(peer, 444.140625, 473.75);
}

static void test_hyper_increase(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);

    card_link(card, SETTINGS ",dcqcn-clamp=on,dcqcn-fast-steps=0,"
                             "dcqcn-byte-counter=16K");
    send_cnp(peer);
    bus_advance(card->bus, 50 * US);
    send_cnp(peer);
    post(peer, 16 * KiB);
    bus_advance(card->bus, 900 * US);
    expect_rates(peer, 380, 510);
    bus_advance(card->bus, 100 * US);
    expect_rates(peer, 470, 560);
}

/* With no link model, as behind a router, the rate starts from 40 Gbit/s. */
static void test_forged_flood(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);

    for (unsigned i = 0; i < 30; i++) {
        send_cnp(peer);
        bus_advance(card->bus, 600 * US);
    }
    /* At 2 Mbit/s, a frame of 1,106 bytes takes 4.4 ms. */
    post(peer, 20 * KiB);
    for (unsigned i = 0; i < 40; i++) {
        send_cnp(peer);
        bus_advance(card->bus, 500 * US);
    }
    g_assert_cmpuint(card_drain(card, 1), ==, 5);

    bus_advance(card->bus, 1000 * MS);
    g_assert_cmpuint(card_drain(card, 1), ==, 15);
    post(peer, 20 * KiB);
    bus_advance(card->bus, 5 * US);
    g_assert_cmpuint(card_drain(card, 1), ==, 20);
}

static void test_ack_is_not_held(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    card_link(card, SETTINGS);
    send_cnp(peer);
    post(peer, 2 * KiB);
    expect_packet(peer, SEND_FIRST, 0);
    g_assert_cmphex(peer->got_net.traffic_class, ==, ECT);
    qp_recv_at(peer->qp, 0, 0, 64);
    peer_send(peer, SEND_ONLY, .ack_request = true, .length = 8);
    bus_advance(card->bus, 10 * US);
    expect_ack(peer, 0);
    expect_silence(peer);
}

static void test_window(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    card_link(card, "dcqcn-window=3K");
    post(peer, 8 * KiB);
    for (uint32_t psn = 0; psn < 3; psn++) {
        expect_packet(peer, psn ? SEND_MIDDLE : SEND_FIRST, psn);
        g_assert_true(peer->got.ack_request);
    }
    expect_silence(peer);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_packet(peer, SEND_MIDDLE, 3);
    expect_silence(peer);
}

static void test_ignored(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Peer *datagrams = peer_new(card, RUET_QPT_UD);

    send_cnp(datagrams);
    peer_send(peer, CNP, .dest_qpn = 0x777, .length = 16);
    peer->net.src[15] ^= 1;
    send_cnp(peer);
    peer->net.src[15] ^= 1;
    card_link(card, "dcqcn=off");
    send_cnp(peer);
    expect_stat(card, RP_CNP_IGNORED, 4);
    expect_stat(card, RP_CNP_HANDLED, 0);
    expect_stat(card, RX_DROP_MALFORMED, 0);

    post(peer, 8);
    expect_packet(peer, SEND_ONLY, 0);
    g_assert_cmphex(peer->got_net.traffic_class, ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/dcqcn/cnp-format", test_cnp_format);
    card_test("/dcqcn/cnp-pacing", test_cnp_pacing);
    card_test("/dcqcn/cnp-passes-pause", test_cnp_passes_pause);
    card_test("/dcqcn/cut-and-recover", test_cut_and_recover);
    card_test("/dcqcn/hyper-increase", test_hyper_increase);
    card_test("/dcqcn/forged-flood", test_forged_flood);
    card_test("/dcqcn/ack-is-not-held", test_ack_is_not_held);
    card_test("/dcqcn/window", test_window);
    card_test("/dcqcn/ignored", test_ignored);
    return g_test_run();
}
