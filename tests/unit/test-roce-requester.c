/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The RC requester against a scripted responder */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "fake/machine.h"

#define MTU     QP_PATH_MTU
#define WINDOW  16
#define FLOOR   (250 * MS)
#define PROBE   (10 * MS)
#define FOREVER (100000 * MS)

static void post(Qp *qp, enum ruet_send_opcode opcode, uint32_t id,
                 uint32_t length)
{
    qp_send(qp, opcode, .id = id, .remote = PEER_MEMORY,
            .sge = { opcode == RUET_OP_READ ?
                         mr_sge(qp->mr, 0, length) :
                         mr_write(qp->mr, 0, pattern(0), length) });
}

static void take_packets(Peer *peer, uint32_t psn, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        g_assert_true(peer_take(peer));
        g_assert_cmphex(peer->got.psn, ==, (psn + i) & PSN_MASK);
    }
    expect_silence(peer);
}

static void expect_probe(Peer *peer, uint32_t psn)
{
    g_assert_cmpint(fake_await_frame(peer->qp->ctx->card->bus, 1, PROBE), >, 0);
    take_packets(peer, psn, 1);
    g_assert_true(peer->got.ack_request);
}

/* Responds in full to @request. */
static void serve_read(Peer *peer, Roce request)
{
    uint32_t start = request.addr - PEER_MEMORY.addr;
    uint32_t count = MAX(1, DIV_ROUND_UP(request.dma_length, MTU));

    for (uint32_t i = 0; i < count; i++) {
        peer_send(peer,
                  count == 1    ? READ_ONLY :
                  !i            ? READ_FIRST :
                  i + 1 < count ? READ_MIDDLE :
                                  READ_LAST,
                  .psn = request.psn + i, .data = pattern(start + i * MTU),
                  .length = MIN(request.dma_length - i * MTU, MTU));
    }
}

static void test_coalesced_ack(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    qp->attr.sq_psn = PSN_MASK - 1;
    peer = peer_attach(qp, RUET_QPS_RTS);
    for (int id = 0; id < 4; id++) {
        qp_send(qp, .id = id, .unsignaled = id == 1);
    }
    post(qp, RUET_OP_SEND, 4, 2 * MTU);
    take_packets(peer, PSN_MASK - 1, 6);
    g_assert_true(cq_idle(qp->send_cq));

    peer_answer(peer, 2, SYNDROME_ACK);
    expect_send(qp, 0, SUCCESS);
    expect_send(qp, 2, SUCCESS);
    expect_send(qp, 3, SUCCESS);
    g_assert_true(cq_idle(qp->send_cq));
    /* An ACK may carry a credit count, which does not limit us. */
    peer_answer(peer, 3, 1);
    expect_send(qp, 4, SUCCESS);
    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
}

static void test_stale_responses(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    peer_answer(peer, 0, SYNDROME_ACK);
    qp_send(peer->qp, .id = 1);
    take_packets(peer, 0, 1);
    peer_answer(peer, 1, SYNDROME_ACK);
    peer_answer(peer, 1000, NAK_REMOTE_ACCESS);
    peer_answer(peer, PSN_MASK - 5, NAK_SEQUENCE);
    peer_answer(peer, PSN_MASK, NAK_REMOTE_ACCESS);
    peer_send(peer, READ_ONLY, .psn = PSN_MASK - 5, .length = 4);
    expect_stat(card, RX_DROP_STALE_RESPONSE, 6);
    g_assert_true(cq_idle(peer->qp->send_cq));
    expect_silence(peer);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
}

static void test_window(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    post(peer->qp, RUET_OP_WRITE, 1, 30 * MTU);
    for (int psn = 0; psn < WINDOW; psn++) {
        expect_packet(peer, psn ? WRITE_MIDDLE : WRITE_FIRST, psn);
        g_assert_cmpint(peer->got.ack_request, ==, psn % 8 == 7);
    }
    expect_silence(peer);
    peer_answer(peer, 7, SYNDROME_ACK);
    take_packets(peer, WINDOW, 8);
    g_assert_true(peer->got.ack_request);
    peer_answer(peer, WINDOW + 7, SYNDROME_ACK);
    take_packets(peer, WINDOW + 8, 6);
    peer_answer(peer, 29, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
}

/* QPs to one peer share a window, and no QP may keep it for good. */
static void test_shared_window(Card *card)
{
    for (int way = 0; way < 5; way++) {
        Peer *hog = peer_new(card, RUET_QPT_RC);
        Peer *peer = peer_new(card, RUET_QPT_RC);

        post(hog->qp, RUET_OP_SEND, 1, WINDOW * MTU);
        take_packets(hog, 0, WINDOW);
        post(peer->qp, RUET_OP_WRITE, 2, 8);
        if (way == 0) {
            expect_ok(qp_destroy(hog->qp));
        } else if (way == 1) {
            qp_reset(hog->qp);
        } else if (way == 2) {
            expect_ok(qp_modify(hog->qp, RUET_QPS_ERR, 0));
        } else {
            peer_answer(hog, way == 3 ? WINDOW - 1 : 0,
                        way == 3 ? SYNDROME_ACK : SYNDROME_RNR);
        }
        expect_packet(peer, WRITE_ONLY, 0);
        peer_answer(peer, 0, SYNDROME_ACK);
        expect_send(peer->qp, 2, SUCCESS);
    }
}

/* A QP whose peer has died must not hold up a live one for long. */
static void test_dead_peer(Card *card)
{
    Qp *hog = qp_new(card->root, RUET_QPT_RC);
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    hog->attr.timeout = 0;
    post(peer_attach(hog, RUET_QPS_RTS)->qp, RUET_OP_SEND, 1, 2 * WINDOW * MTU);
    card_drain(card, 1);
    qp_aim(qp, PEER_STATION + 1, PEER_QPN);
    qp_raise(qp, RUET_QPS_RTS);
    qp_send(qp, .id = 1);
    g_assert_cmpint(fake_await_frame(card->bus, 1, FLOOR), >=, 0);
}

/* Loss may mean a full socket, so the window shrinks until ACKs come back. */
static void test_window_after_loss(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Mr *mr = mr_new(card->root, 512 * MTU, 0);
    unsigned sent, burst = 0;

    qp_send(peer->qp, .sge = { mr_sge(mr, 0, mr->length) });
    take_packets(peer, 0, WINDOW);
    peer_answer(peer, 0, NAK_SEQUENCE);
    sent = card_drain(card, 1);
    g_assert_cmpuint(sent, ==, WINDOW / 2);
    for (int i = 0; i < 20; i++, sent += burst) {
        peer_answer(peer, sent - 1, SYNDROME_ACK);
        burst = card_drain(card, 1);
        g_assert_cmpuint(burst, <=, WINDOW);
    }
    g_assert_cmpuint(burst, ==, WINDOW);
}

static void test_sequence_nak(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    qp_send(qp, .id = 1);
    post(qp, RUET_OP_WRITE, 2, 3 * MTU);
    qp_send(qp, .id = 3, .inline_data = pattern(9), .inline_length = 9);
    take_packets(peer, 0, 5);

    peer_answer(peer, 2, NAK_SEQUENCE);
    expect_send(qp, 1, SUCCESS);
    expect_packet(peer, WRITE_MIDDLE, 2);
    expect_data(peer, MTU, MTU);
    expect_packet(peer, WRITE_LAST, 3);
    expect_packet(peer, SEND_ONLY, 4);
    expect_data(peer, 9, 9);
    peer_answer(peer, 4, SYNDROME_ACK);
    expect_send(qp, 2, SUCCESS);
    expect_send(qp, 3, SUCCESS);
    expect_stat(card, SEQUENCE_NAKS_RECEIVED, 1);
    expect_stat(card, RETRANSMITS, 3);
}

static void test_fatal_naks(Card *card)
{
    for (int code = 0; code < 3; code++) {
        Peer *peer = peer_new(card, RUET_QPT_RC);
        Qp *qp = peer->qp;

        qp_recv(qp, .id = 9);
        for (int id = 0; id < 3; id++) {
            qp_send(qp, .id = id, .unsignaled = id);
        }
        take_packets(peer, 0, 3);
        peer_answer(peer, 1, NAK_INVALID_REQUEST + code);
        expect_send(qp, 0, SUCCESS);
        expect_cqe(qp->send_cq, 1, RUET_WC_REM_INV_REQ_ERR + code);
        expect_send(qp, 2, FLUSH_ERR);
        expect_recv(qp, 9, FLUSH_ERR);
        expect_qp_state(qp, ERR);
    }
    g_assert_true(eq_idle(card->events));
}

static void test_timeout(Card *card)
{
    static const uint8_t timeouts[] = { 1, 14, 18 };

    for (int i = 0; i < ARRAY_SIZE(timeouts); i++) {
        int64_t period = MAX(4096LL << timeouts[i], FLOOR);
        Qp *qp = qp_new(card->root, RUET_QPT_RC);
        Peer *peer;

        qp->attr.timeout = timeouts[i];
        qp->attr.retry_count = i;
        peer = peer_attach(qp, RUET_QPS_RTS);
        for (int id = 0; id < 3; id++) {
            qp_send(qp, .id = id);
        }
        take_packets(peer, 0, 3);

        /* Progress gives the next request its retries afresh. */
        for (int psn = 0; psn < 2; psn++) {
            for (int retry = 0; retry < qp->attr.retry_count; retry++) {
                int64_t waited = 0;

                if (psn) { /* the wire has lost a packet, so a probe goes */
                    waited = fake_await_frame(card->bus, 1, PROBE);
                    take_packets(peer, retry ? psn : 2, 1);
                }
                waited += fake_await_frame(card->bus, 1, 4 * period);
                g_assert_cmpint(waited, >=, period);
                take_packets(peer, psn, 3 - psn);
            }
            if (!psn) {
                peer_answer(peer, 0, SYNDROME_ACK);
                expect_send(qp, 0, SUCCESS);
            }
        }
        if (qp->attr.retry_count) {
            expect_probe(peer, 1);
        }
        g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
        expect_send(qp, 1, RETRY_EXC_ERR);
        expect_send(qp, 2, FLUSH_ERR);
        expect_qp_state(qp, ERR);
    }
    expect_stat(card, ACK_TIMEOUTS, 1 + 3 + 5);
}

/* Loses PSN 0, and recovers. */
static Peer *peer_on_lossy_wire(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    qp_send(peer->qp, .id = 0);
    take_packets(peer, 0, 1);
    peer_answer(peer, 0, NAK_SEQUENCE);
    take_packets(peer, 0, 1);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(peer->qp, 0, SUCCESS);
    return peer;
}

static void test_probe_write(Card *card)
{
    Peer *peer = peer_on_lossy_wire(card);

    post(peer->qp, RUET_OP_WRITE, 1, 3 * MTU);
    take_packets(peer, 1, 3);
    expect_probe(peer, 3);
    expect_data(peer, 2 * MTU, MTU);

    /* The probe shows a gap, and the packet that fills it is lost too. */
    peer_answer(peer, 2, NAK_SEQUENCE);
    take_packets(peer, 2, 2);
    expect_probe(peer, 2);
    peer_answer(peer, 2, SYNDROME_ACK);
    expect_probe(peer, 3);
    peer_answer(peer, 3, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
    expect_stat(card, ACK_TIMEOUTS, 0);
}

static void test_probe_read(Card *card)
{
    Peer *peer = peer_on_lossy_wire(card);

    post(peer->qp, RUET_OP_READ, 1, 2 * MTU);
    expect_packet(peer, READ_REQUEST, 1);
    peer_send(peer, READ_FIRST, .psn = 1, .data = pattern(0), .length = MTU);
    expect_probe(peer, 2);
    serve_read(peer, peer->got);
    expect_send(peer->qp, 1, SUCCESS);
    g_assert_true(mr_take(peer->qp->mr, 0, pattern(0), 2 * MTU));
    expect_stat(card, ACK_TIMEOUTS, 0);
}

static void test_probe_ends(Card *card)
{
    Peer *peer = peer_on_lossy_wire(card);

    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
    qp_send(peer->qp, .id = 1);
    take_packets(peer, 1, 1);
    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), >=, FLOOR);
}

static void test_no_timeout(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    qp->attr.timeout = 0;
    peer = peer_attach(qp, RUET_QPS_RTS);
    qp_send(qp, .id = 1);
    take_packets(peer, 0, 1);
    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(qp, 1, SUCCESS);
}

static void test_endless_naks(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    qp_send(peer->qp, .id = 1);
    for (int i = 0; i <= peer->qp->attr.retry_count; i++) {
        g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), >=, 0);
        take_packets(peer, 0, 1);
        peer_answer(peer, 0, NAK_SEQUENCE);
    }
    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
    expect_send(peer->qp, 1, RETRY_EXC_ERR);
}

static void test_rnr_timers(Card *card)
{
    /* InfiniBand's RNR timer codes, in tens of microseconds. */
    static const int64_t delays[32] = {
        65536, 1,    2,    3,    4,    6,     8,     12,    16,    24,    32,
        48,    64,   96,   128,  192,  256,   384,   512,   768,   1024,  1536,
        2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152,
    };
    Peer *peer = peer_new(card, RUET_QPT_RC);

    qp_send(peer->qp, .id = 1);
    qp_send(peer->qp, .id = 2);
    take_packets(peer, 0, 2);
    /* A count of 7 means for ever. */
    for (int code = 0; code < 32; code++) {
        int64_t delay = delays[code] * 10000;

        peer_answer(peer, 1, SYNDROME_RNR + code);
        g_assert_cmpint(fake_await_frame(card->bus, 1, delay * 5 / 4), >=,
                        delay);
        take_packets(peer, 1, 1);
    }
    expect_send(peer->qp, 1, SUCCESS);
    peer_answer(peer, 1, SYNDROME_ACK);
    expect_send(peer->qp, 2, SUCCESS);
    expect_stat(card, RNR_NAKS_RECEIVED, 32);
}

static void test_rnr_resends_one(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    post(peer->qp, RUET_OP_SEND, 1, 5 * MTU);
    take_packets(peer, 0, 5);
    for (int i = 0; i < 3; i++) {
        peer_answer(peer, 0, SYNDROME_RNR + 1);
        fake_await_frame(card->bus, 1, FOREVER);
        take_packets(peer, 0, 1);
        g_assert_true(peer->got.ack_request);
    }
    peer_answer(peer, 0, SYNDROME_ACK);
    take_packets(peer, 1, 4);
    peer_answer(peer, 4, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
}

static void test_rnr_exhausted(Card *card)
{
    for (int retries = 0; retries < 7; retries += 3) {
        Qp *qp = qp_new(card->root, RUET_QPT_RC);
        Peer *peer;

        qp->attr.rnr_retry = retries;
        qp->attr.retry_count = 0;
        peer = peer_attach(qp, RUET_QPS_RTS);
        qp_send(qp, .id = 1);
        for (int i = 0; i <= retries; i++) {
            g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), >=, 0);
            take_packets(peer, 0, 1);
            peer_answer(peer, 0, SYNDROME_RNR + 1);
        }
        expect_send(qp, 1, RNR_RETRY_EXC_ERR);
    }
}

static void test_long_read(Card *card)
{
    enum {
        LENGTH = 40 * MTU + 1
    };
    Peer *peer = peer_new(card, RUET_QPT_RC);
    uint32_t done = 0;

    post(peer->qp, RUET_OP_READ, 1, LENGTH);
    while (done < LENGTH) {
        expect_packet(peer, READ_REQUEST, done / MTU);
        g_assert_cmphex(peer->got.addr, ==, PEER_MEMORY.addr + done);
        g_assert_cmphex(peer->got.rkey, ==, PEER_MEMORY.key);
        g_assert_cmpuint(peer->got.dma_length, <=, WINDOW / 2 * MTU);
        g_assert_true(cq_idle(peer->qp->send_cq));
        done += peer->got.dma_length;
        serve_read(peer, peer->got);
    }
    expect_send(peer->qp, 1, SUCCESS);
    g_assert_true(mr_take(peer->qp->mr, 0, pattern(0), LENGTH));
    g_assert_true(mr_blank(peer->qp->mr));
}

static void test_lost_read_response(Card *card)
{
    enum {
        BY_TIMEOUT, /* first, since a probe finds any later loss */
        BY_GAP,
        BY_ACK
    };

    for (int way = BY_TIMEOUT; way <= BY_ACK; way++) {
        Peer *peer = peer_new(card, RUET_QPT_RC);
        Qp *qp = peer->qp;
        Roce again;

        post(qp, RUET_OP_READ, 1, 3 * MTU);
        qp_send(qp, .id = 2);
        expect_packet(peer, READ_REQUEST, 0);
        expect_packet(peer, SEND_ONLY, 3);
        peer_send(peer, READ_FIRST, .length = MTU);
        if (way == BY_GAP) {
            peer_send(peer, READ_LAST, .psn = 2, .length = MTU);
        } else if (way == BY_ACK) {
            peer_answer(peer, 3, SYNDROME_ACK);
        } else {
            fake_await_frame(card->bus, 1, FOREVER);
        }
        g_assert_true(cq_idle(qp->send_cq));

        expect_packet(peer, READ_REQUEST, 1);
        again = peer->got;
        g_assert_cmphex(again.addr, ==, PEER_MEMORY.addr + MTU);
        g_assert_cmpuint(again.dma_length, ==, 2 * MTU);
        expect_packet(peer, SEND_ONLY, 3);
        serve_read(peer, again);
        peer_answer(peer, 3, SYNDROME_ACK);
        expect_send(qp, 1, SUCCESS);
        expect_send(qp, 2, SUCCESS);
        g_assert_true(mr_holds(qp->mr, 0, pattern(0), 3 * MTU));
    }
}

static void test_read_limit_and_fence(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    qp->attr.max_reads = 2;
    peer = peer_attach(qp, RUET_QPS_RTS);
    qp_send(qp, .id = 0);
    for (int id = 1; id <= 3; id++) {
        post(qp, RUET_OP_READ, id, 8);
    }
    qp_send(qp, .id = 4, .flags = RUET_SEND_FENCE,
            .sge = { mr_sge(qp->mr, 0, 8) });
    take_packets(peer, 0, 3);

    /* A read response acknowledges all that precedes it. */
    peer_send(peer, READ_ONLY, .psn = 1, .length = 8);
    expect_send(qp, 0, SUCCESS);
    take_packets(peer, 3, 1);
    peer_send(peer, READ_ONLY, .psn = 2, .length = 8);
    expect_silence(peer);
    peer_send(peer, READ_ONLY, .psn = 3, .data = pattern(77), .length = 8);
    expect_packet(peer, SEND_ONLY, 4);
    expect_data(peer, 77, 8);
}

static void test_bad_responses(Card *card)
{
    static const struct {
        enum ruet_send_opcode request;
        uint32_t length;
        Roce response;
    } cases[] = {
        { RUET_OP_SEND, 0, { READ_ONLY, .length = 8 } },
        { RUET_OP_READ, 8, { READ_ONLY, .length = 9 } },
        { RUET_OP_READ, 8, { READ_ONLY, .length = 7 } },
        { RUET_OP_READ, 8, { READ_FIRST, .length = MTU } },
        { RUET_OP_READ, 2 * MTU, { READ_FIRST, .length = MTU - 4 } },
        { RUET_OP_READ, 2 * MTU, { READ_ONLY, .length = 2 * MTU } },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        Peer *peer = peer_new(card, RUET_QPT_RC);

        post(peer->qp, cases[i].request, i, cases[i].length);
        take_packets(peer, 0, 1);
        peer_inject(peer, peer_build(peer, &cases[i].response));
        expect_send(peer->qp, i, BAD_RESP_ERR);
        g_assert_true(mr_blank(peer->qp->mr));
    }
}

/* rdma_cm gives a QP the MTU of the end that called. */
static void test_path_mtu_over_port(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    card_set_port(card, 1, RUET_PORT_ENABLED, 1500);
    qp->attr.path_mtu = 5;
    peer = peer_attach(qp, RUET_QPS_RTS);
    post(qp, RUET_OP_WRITE, 1, 1400);
    expect_packet(peer, WRITE_ONLY, 0);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(qp, 1, SUCCESS);

    post(qp, RUET_OP_WRITE, 2, 4096);
    g_assert_cmpint(fake_await_frame(card->bus, 1, FOREVER), ==, -1);
    expect_send(qp, 2, RETRY_EXC_ERR);
    expect_stat(card, TX_DROP_OVERSIZED, 8);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/requester/coalesced-ack", test_coalesced_ack);
    card_test("/requester/stale-responses", test_stale_responses);
    card_test("/requester/window/one-qp", test_window);
    card_test("/requester/window/shared", test_shared_window);
    card_test("/requester/window/dead-peer", test_dead_peer);
    card_test("/requester/window/after-loss", test_window_after_loss);
    card_test("/requester/nak/sequence", test_sequence_nak);
    card_test("/requester/nak/fatal", test_fatal_naks);
    card_test("/requester/nak/endless", test_endless_naks);
    card_test("/requester/timeout/retries", test_timeout);
    card_test("/requester/timeout/none", test_no_timeout);
    card_test("/requester/tail-probe/write", test_probe_write);
    card_test("/requester/tail-probe/read", test_probe_read);
    card_test("/requester/tail-probe/ends", test_probe_ends);
    card_test("/requester/rnr/resends-one", test_rnr_resends_one);
    card_test("/requester/rnr/timers", test_rnr_timers);
    card_test("/requester/rnr/exhausted", test_rnr_exhausted);
    card_test("/requester/read/long", test_long_read);
    card_test("/requester/read/lost-response", test_lost_read_response);
    card_test("/requester/read/limit-and-fence", test_read_limit_and_fence);
    card_test("/requester/read/bad-responses", test_bad_responses);
    card_test("/requester/path-mtu-over-port", test_path_mtu_over_port);
    return g_test_run();
}
