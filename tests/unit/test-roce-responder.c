/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The RC responder against a scripted requester */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "fake/machine.h"

#define MTU QP_PATH_MTU

static void request_read(Peer *peer, uint32_t psn, uint32_t offset,
                         uint32_t length)
{
    Mr *mr = peer->qp->mr;

    peer_send(peer, READ_REQUEST, .psn = psn, .addr = mr->iova + offset,
              .rkey = mr->key, .dma_length = length);
}

static void take_read(Peer *peer, uint32_t psn, uint32_t offset,
                      uint32_t length)
{
    uint32_t count = MAX(1, DIV_ROUND_UP(length, MTU));

    for (uint32_t i = 0; i < count; i++) {
        expect_packet(peer,
                      count == 1    ? READ_ONLY :
                      !i            ? READ_FIRST :
                      i + 1 < count ? READ_MIDDLE :
                                      READ_LAST,
                      psn + i);
        expect_data(peer, offset + i * MTU, MIN(length - i * MTU, MTU));
        g_assert_cmphex(peer->got.syndrome, <, SYNDROME_RNR);
    }
}

static Peer *readable_peer(Card *card, uint32_t psn, uint8_t max_reads)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    qp->attr.rq_psn = psn;
    qp->attr.max_peer_reads = max_reads;
    mr_write(qp->mr, 0, pattern(0), QP_BUFFER_SIZE);
    return peer_attach(qp, RUET_QPS_RTS);
}

static void test_acks(Card *card)
{
    Peer *peer = readable_peer(card, PSN_MASK - 1, 16);
    Qp *qp = peer->qp;

    qp_recv_at(qp, 1, 0, 4 * MTU);
    peer_send(peer, SEND_FIRST, .psn = PSN_MASK - 1, .length = MTU);
    peer_send(peer, SEND_MIDDLE, .psn = PSN_MASK, .length = MTU);
    expect_silence(peer);
    peer_send(peer, SEND_MIDDLE, .psn = 0, .ack_request = true, .length = MTU);
    expect_ack(peer, 0);
    g_assert_cmpuint(peer->got.msn, ==, 0);
    g_assert_true(cq_idle(qp->recv_cq));
    peer_send(peer, SEND_LAST_IMM, .psn = 1, .ack_request = true, .imm = 5,
              .length = 2);
    expect_ack(peer, 1);
    g_assert_cmpuint(peer->got.msn, ==, 1);
    g_assert_cmpuint(expect_recv(qp, 1, SUCCESS).length, ==, 3 * MTU + 2);

    /* While the port is paused, one ACK comes to stand for many. */
    fake_congest(card->bus, 1, 1);
    for (int psn = 2; psn < 10; psn++) {
        peer_send(peer, WRITE_ONLY, .psn = psn, .ack_request = true);
        bus_settle(card->bus);
    }
    expect_ack(peer, 2);
    fake_resume(card->bus, 1);
    expect_ack(peer, 9);
    g_assert_cmpuint(peer->got.msn, ==, 9);
    expect_silence(peer);
}

static void test_out_of_sequence(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    for (int psn = 0; psn < 2; psn++) {
        qp_recv(peer->qp, .id = psn);
        /* One NAK for each gap, however many packets follow it. */
        peer_send(peer, SEND_ONLY, .psn = psn + 1, .ack_request = true);
        expect_nak(peer, psn, NAK_SEQUENCE);
        peer_send(peer, SEND_ONLY, .psn = psn + 0x7fffff, .ack_request = true);
        expect_silence(peer);
        g_assert_true(cq_idle(peer->qp->recv_cq));
        peer_send(peer, SEND_ONLY, .psn = psn, .ack_request = true);
        expect_ack(peer, psn);
        expect_recv(peer->qp, psn, SUCCESS);
    }
    g_assert_cmpuint(port_stat(card, 1, OUT_OF_SEQUENCE), >=, 2);
}

static void test_duplicates(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    qp_recv_at(qp, 1, 0, 8);
    qp_recv_at(qp, 2, 8, 8);
    for (int round = 0; round < 2; round++) {
        peer_send(peer, SEND_ONLY, .ack_request = true, .length = 8);
        /* A duplicate's ACK names the latest PSN, not its own. */
        expect_ack(peer, round);
        peer_send(peer, WRITE_ONLY, .psn = 1, .ack_request = true,
                  .addr = qp->mr->iova + 16, .rkey = qp->mr->key,
                  .dma_length = 8, .length = 8);
        expect_ack(peer, 1);
        g_assert_cmpuint(peer->got.msn, ==, 2);
        if (!round) {
            expect_recv(qp, 1, SUCCESS);
            g_assert_true(mr_take(qp->mr, 0, pattern(0), 8));
            g_assert_true(mr_take(qp->mr, 16, pattern(0), 8));
        }
    }
    g_assert_true(mr_blank(qp->mr));
    g_assert_true(cq_idle(qp->recv_cq));
    expect_stat(card, DUPLICATE_REQUESTS, 2);
}

static void test_rnr(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;
    uint8_t rnr = SYNDROME_RNR + qp->attr.min_rnr_timer;

    peer_send(peer, SEND_ONLY, .ack_request = true);
    expect_nak(peer, 0, rnr);
    /* A sequence NAK now would cut the requester's wait short. */
    peer_send(peer, SEND_ONLY, .psn = 1, .ack_request = true);
    expect_silence(peer);
    qp_recv(qp, .id = 1);
    peer_send(peer, SEND_ONLY, .ack_request = true);
    expect_ack(peer, 0);
    expect_recv(qp, 1, SUCCESS);

    peer_send(peer, WRITE_FIRST, .psn = 1, .addr = qp->mr->iova,
              .rkey = qp->mr->key, .dma_length = MTU + 4, .length = MTU);
    for (int posted = 0; posted <= 1; posted++) {
        peer_send(peer, WRITE_LAST_IMM, .psn = 2, .ack_request = true,
                  .data = pattern(MTU), .length = 4);
        if (!posted) {
            expect_nak(peer, 2, rnr);
            qp_recv(qp, .id = 2);
        }
    }
    expect_ack(peer, 2);
    g_assert_cmpuint(expect_recv(qp, 2, SUCCESS).length, ==, MTU + 4);
    g_assert_true(mr_take(qp->mr, 0, pattern(0), MTU + 4));
    g_assert_true(mr_blank(qp->mr));
    expect_stat(card, RNR_NAKS_SENT, 2);
}

static void test_reads(Card *card)
{
    static const uint32_t lengths[] = { 0, 1, MTU, MTU + 1, 50 * MTU - 1 };
    uint32_t psn = PSN_MASK - 3;
    Peer *peer = readable_peer(card, psn, 1);

    for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
        request_read(peer, psn, 3, lengths[i]);
        take_read(peer, psn, 3, lengths[i]);
        g_assert_cmpuint(peer->got.msn, ==, i + 1);
        expect_silence(peer);
        psn += MAX(1, DIV_ROUND_UP(lengths[i], MTU));
    }
}

static void test_replayed_reads(Card *card)
{
    Peer *peer = readable_peer(card, 0, 2);

    for (int round = 0; round < 2; round++) {
        request_read(peer, 0, 0, 3 * MTU);
        take_read(peer, 0, 0, 3 * MTU);
        request_read(peer, 3, 5000, 10);
        take_read(peer, 3, 5000, 10);
    }
    request_read(peer, 1, MTU, 2 * MTU);
    take_read(peer, 1, MTU, 2 * MTU);
    expect_stat(card, DUPLICATE_REQUESTS, 3);

    peer_send(peer, WRITE_ONLY, .psn = 4, .ack_request = true);
    expect_ack(peer, 4);
    g_assert_cmpuint(peer->got.msn, ==, 3);

    /* A replay is no way around the key check. */
    expect_ok(context_destroy(card->root, RUET_KIND_MR, peer->qp->mr->handle));
    request_read(peer, 3, 5000, 10);
    while (peer_take(peer)) {
        g_assert_cmphex(peer->got.opcode, ==, ACKNOWLEDGE);
    }
}

/* An ACK or NAK must not overtake the responses to earlier reads. */
static void test_response_order(Card *card)
{
    Peer *peer = readable_peer(card, 0, 2);

    for (uint32_t psn = 0; psn <= 6; psn += 6) {
        fake_congest(card->bus, 1, 1);
        request_read(peer, psn, 0, 3 * MTU);
        request_read(peer, psn + 3, 100, 2 * MTU);
        peer_send(peer, WRITE_ONLY, .psn = psn + 5, .ack_request = true,
                  .dma_length = psn, .length = psn);
        bus_settle(card->bus);
        fake_resume(card->bus, 1);
        take_read(peer, psn, 0, 3 * MTU);
        take_read(peer, psn + 3, 100, 2 * MTU);
        if (psn) {
            expect_nak(peer, psn + 5, NAK_REMOTE_ACCESS);
        } else {
            expect_ack(peer, 5);
        }
        expect_silence(peer);
    }
}

static void test_too_many_reads(Card *card)
{
    for (int limit = 0; limit <= 16; limit += 8) {
        Peer *peer = readable_peer(card, 0, limit);

        fake_congest(card->bus, 1, 1);
        for (int i = 0; i <= limit; i++) {
            request_read(peer, 2 * i, 0, 2 * MTU);
        }
        bus_settle(card->bus);
        fake_resume(card->bus, 1);
        do {
            g_assert_true(peer_take(peer));
        } while (peer->got.opcode != ACKNOWLEDGE);
        g_assert_cmphex(peer->got.syndrome, ==, NAK_INVALID_REQUEST);
        g_assert_cmphex(peer->got.psn, ==, 2 * limit);
        expect_qp_event(peer->qp, QP_REQUEST_ERROR);
    }
}

static void test_region_vanishes(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Mr *mr = peer->qp->mr;

    peer_send(peer, WRITE_FIRST, .addr = mr->iova, .rkey = mr->key,
              .dma_length = 2 * MTU, .length = MTU);
    /* The word that the next packet ends is kept back, and never lands. */
    g_assert_true(mr_take(mr, 0, pattern(0), MTU - MR_ALIGNED));
    expect_ok(context_destroy(card->root, RUET_KIND_MR, mr->handle));
    peer_send(peer, WRITE_LAST, .psn = 1, .length = MTU);
    expect_nak(peer, 1, NAK_REMOTE_ACCESS);
    expect_qp_event(peer->qp, QP_ACCESS_ERROR);
    g_assert_true(mr_blank(mr));

    peer = readable_peer(card, 0, 1);
    fake_congest(card->bus, 1, 1);
    request_read(peer, 0, 0, 3 * MTU);
    expect_packet(peer, READ_FIRST, 0);
    expect_ok(context_destroy(card->root, RUET_KIND_MR, peer->qp->mr->handle));
    fake_resume(card->bus, 1);
    expect_nak(peer, 1, NAK_REMOTE_ACCESS);
    expect_qp_event(peer->qp, QP_ACCESS_ERROR);
    expect_stat(card, ACCESS_ERRORS, 2);
}

static void test_send_too_long(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    qp_recv_at(qp, 1, 0, MTU + 7);
    qp_recv_at(qp, 2, 0, 5000);
    peer_send(peer, SEND_FIRST, .length = MTU);
    peer_send(peer, SEND_LAST, .psn = 1, .length = 8);
    expect_nak(peer, 1, NAK_INVALID_REQUEST);
    expect_recv(qp, 1, LOC_LEN_ERR);
    expect_recv(qp, 2, FLUSH_ERR);
    expect_qp_state(qp, ERR);
    mr_erase(qp->mr, 0, MTU + 7);
    g_assert_true(mr_blank(qp->mr));
}

typedef struct Invalid {
    const char *name;
    unsigned count; /* the last packet is the invalid one */
    Roce packets[2];
} Invalid;

#define SEND_START  { SEND_FIRST, .length = MTU }
#define WRITE_START { WRITE_FIRST, .dma_length = MTU + 8, .length = MTU }

static const Invalid invalid[] = {
    { "middle-alone", 1, { { SEND_MIDDLE, .length = MTU } } },
    { "last-alone", 1, { { WRITE_LAST, .length = 8 } } },
    { "first-twice", 2, { SEND_START, SEND_START } },
    { "only-in-message", 2, { WRITE_START, { SEND_ONLY } } },
    { "read-in-message", 2, { SEND_START, { READ_REQUEST } } },
    { "send-then-write", 2, { SEND_START, { WRITE_LAST, .length = 8 } } },
    { "write-then-send", 2, { WRITE_START, { SEND_LAST, .length = 8 } } },
    { "short-first", 1, { { SEND_FIRST, .length = MTU - 4 } } },
    { "padded-middle", 2, { SEND_START, { SEND_MIDDLE, .length = MTU - 1 } } },
    { "empty-last", 2, { SEND_START, { SEND_LAST } } },
    { "over-mtu", 1, { { SEND_ONLY, .length = MTU + 1 } } },
    { "write-over", 1, { { WRITE_ONLY, .dma_length = 8, .length = 9 } } },
    { "write-under", 1, { { WRITE_ONLY, .dma_length = 8, .length = 7 } } },
    { "write-of-none", 1, { { WRITE_ONLY, .length = 8 } } },
    { "first-over", 1, { { WRITE_FIRST, .dma_length = 8, .length = MTU } } },
    { "middle-over", 2, { WRITE_START, { WRITE_MIDDLE, .length = MTU } } },
    { "last-over", 2, { WRITE_START, { WRITE_LAST, .length = 9 } } },
    { "last-under", 2, { WRITE_START, { WRITE_LAST, .length = 7 } } },
    { "read-over-2-gib", 1, { { READ_REQUEST, .dma_length = 0x80000001 } } },
    { "reserved-opcode", 1, { { 0x1f } } },
};

static void test_invalid(const void *data)
{
    const Invalid *test = data;
    g_autoptr(Card) card = card_new(NULL);
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;
    struct ruet_cqe cqe;

    qp_recv_at(qp, 1, 0, 5000);
    for (unsigned i = 0; i < test->count; i++) {
        Roce packet = test->packets[i];

        packet.psn = i;
        packet.addr = qp->mr->iova;
        packet.rkey = qp->mr->key;
        mr_erase(qp->mr, 0, MTU);
        peer_inject(peer, peer_build(peer, &packet));
    }
    expect_nak(peer, test->count - 1, NAK_INVALID_REQUEST);
    expect_qp_event(qp, QP_REQUEST_ERROR);
    expect_qp_state(qp, ERR);
    g_assert_true(cq_wait(qp->recv_cq, &cqe));
    g_assert_cmpuint(cqe.status, !=, RUET_WC_SUCCESS);
    g_assert_true(mr_blank(qp->mr));
    expect_stat(card, INVALID_REQUESTS, 1);
}

/* All are remembered, also those from before the limit was raised. */
static void test_deep_reads(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    uint64_t memory = card_usage(card).host_memory;
    Qp *qp = peer->qp;

    mr_write(qp->mr, 0, pattern(0), 256);
    request_read(peer, 0, 0, 8);
    expect_packet(peer, READ_ONLY, 0);
    qp->attr.max_peer_reads = 128;
    expect_ok(qp_modify(qp, RUET_QPS_SQD, 0));
    expect_ok(qp_modify(qp, RUET_QPS_SQD, RUET_QP_MAX_PEER_READS));

    fake_congest(card->bus, 1, 1);
    for (uint32_t psn = 0; psn <= 128; psn++) {
        request_read(peer, psn, psn, 8);
    }
    fake_resume(card->bus, 1);
    for (uint32_t psn = 0; psn <= 128; psn++) {
        expect_packet(peer, READ_ONLY, psn);
        expect_data(peer, psn, 8);
    }
    request_read(peer, 1, 1, 8);
    expect_packet(peer, READ_ONLY, 1);

    qp_reset(qp);
    g_assert_cmpuint(card_usage(card).host_memory, ==, memory);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/responder/acks", test_acks);
    card_test("/responder/out-of-sequence", test_out_of_sequence);
    card_test("/responder/duplicates", test_duplicates);
    card_test("/responder/rnr", test_rnr);
    card_test("/responder/read/lengths", test_reads);
    card_test("/responder/read/replayed", test_replayed_reads);
    card_test("/responder/read/order", test_response_order);
    card_test("/responder/read/too-many", test_too_many_reads);
    card_test("/responder/region-vanishes", test_region_vanishes);
    card_test("/responder/send-too-long", test_send_too_long);
    for (int i = 0; i < ARRAY_SIZE(invalid); i++) {
        g_autofree char *path =
            g_strconcat("/responder/invalid/", invalid[i].name, NULL);

        g_test_add_data_func(path, &invalid[i], test_invalid);
    }
    card_test("/responder/read/deep", test_deep_reads);
    return g_test_run();
}
