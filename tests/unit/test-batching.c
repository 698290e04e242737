/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work that the card gathers: doorbells it can do without, ACKs, interrupts */
#include "qemu/osdep.h"
#include "core/device.h"
#include "driver/peer.h"
#include "driver/shared.h"
#include "fake/machine.h"

#define VECTOR 5

static bool wants_doorbell(Ring *ring)
{
    uint32_t wanted;

    pages_read(&ring->pages, offsetof(struct ruet_ring_header, doorbell),
               &wanted, sizeof(wanted));
    return wanted;
}

static unsigned frames_sent(Card *card)
{
    unsigned count = 0;
    GByteArray *frame;

    for (; (frame = bus_capture(card->bus, 1)); count++) {
        g_byte_array_unref(frame);
    }
    return count;
}

static void test_lone_requests_go_at_once(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    for (int psn = 0; psn < 20; psn++) {
        qp_send(peer->qp, .id = psn);
        g_assert_cmpuint(frames_sent(card), ==, 1);
        g_assert_true(wants_doorbell(peer->qp->send));
        peer_answer(peer, psn, 0);
        expect_send(peer->qp, psn, SUCCESS);
    }
}

static void test_stream_needs_no_doorbells(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);
    unsigned at_once;

    for (int id = 0; id < 40; id++) {
        qp_send(peer->qp, .id = id);
    }
    at_once = frames_sent(card);
    g_assert_cmpuint(at_once, >, 0);
    g_assert_cmpuint(at_once, <, 10);
    g_assert_false(wants_doorbell(peer->qp->send));

    bus_settle(card->bus);
    g_assert_cmpuint(frames_sent(card), ==, 40 - at_once);
    g_assert_true(wants_doorbell(peer->qp->send));
}

static void test_full_window_needs_no_doorbells(Card *card)
{
    uint32_t window = card->config.send_window;
    Peer *peer = peer_new(card, RUET_QPT_RC);

    for (int id = 0; id < window + 3; id++) {
        qp_send(peer->qp, .id = id);
        bus_settle(card->bus);
    }
    g_assert_cmpuint(frames_sent(card), ==, window);
    g_assert_false(wants_doorbell(peer->qp->send));

    peer_answer(peer, window - 1, 0);
    g_assert_cmpuint(frames_sent(card), ==, 3);
    g_assert_true(wants_doorbell(peer->qp->send));
}

/* However a QP stopped short of the ring's end, a later request is seen. */
static void test_doorbells_return(Card *card)
{
    static const enum ruet_qp_state stops[] = { RUET_QPS_ERR, RUET_QPS_RESET };

    for (int i = 0; i < ARRAY_SIZE(stops); i++) {
        Peer *peer = peer_new(card, RUET_QPT_RC);
        struct ruet_cqe cqe;

        for (int id = 0; id < 30; id++) {
            qp_send(peer->qp, .id = id);
        }
        card_drain(card, 1);
        g_assert_false(wants_doorbell(peer->qp->send));

        if (stops[i] == RUET_QPS_ERR) {
            expect_ok(qp_modify(peer->qp, RUET_QPS_ERR, 0));
            qp_send(peer->qp, .id = 30);
            for (int id = 0; id <= 30; id++) {
                expect_send(peer->qp, id, FLUSH_ERR);
            }
        } else {
            qp_reset(peer->qp);
            qp_raise(peer->qp, RUET_QPS_RTS);
            qp_send(peer->qp, .id = 30);
            g_assert_cmpuint(card_drain(card, 1), ==, 1);
        }
        g_assert_false(cq_poll(peer->qp->send_cq, &cqe));
        g_assert_true(wants_doorbell(peer->qp->send));
    }
}

static void test_one_ack_and_interrupt(Card *card)
{
    Ring *eq = eq_new(card, 8, VECTOR, 0);
    Ring *cq = cq_new(card->root, 16, eq);
    Peer *peer = peer_attach(qp_new(card->root, .recv_cq = cq), RUET_QPS_RTS);

    context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
    for (int psn = 0; psn < 8; psn++) {
        g_autoptr(GByteArray) frame = peer_frame(
            peer, .opcode = SEND_ONLY, .psn = psn, .ack_request = true);

        qp_recv(peer->qp, .id = psn);
        fake_inject_batched(card->bus, 1, frame);
        expect_recv(peer->qp, psn, SUCCESS);
    }
    g_assert_cmpuint(frames_sent(card), ==, 0);
    g_assert_false(bus_take_interrupt(card->bus, VECTOR));

    ruet_core_end_batch(fake_core(card->bus));
    g_assert_true(bus_take_interrupt(card->bus, VECTOR));
    expect_ack(peer, 7);
    expect_silence(peer);
}

/* Returns whether a CPU that rings every @gap ns gets to rest. */
static bool rests(Ring *cq, int64_t gap)
{
    Bus *bus = cq->ctx->card->bus;

    /* The machine ends a rest by itself, after a moment. */
    fake_core(bus)->ops->wake_cpus(fake_core(bus)->opaque);
    bus_advance(bus, MS / 10);
    for (int i = 0; i < 2; i++) {
        bus_advance(bus, gap);
        context_doorbell(cq->ctx, RUET_DB_CQ_IDLE, cq->handle);
    }
    return fake_resting(bus);
}

static void write_and_poll(Qp *a, Qp *b, uint32_t size)
{
    qp_send(a, RUET_OP_WRITE, .sge = { mr_sge(a->mr, 0, size) },
            .remote = mr_sge(b->mr, 0, size));
    expect_send(a, 0, SUCCESS);
}

static void test_rest(const void *enabled)
{
    g_autoptr(Card) card = card_new(NULL);
    Qp *a = qp_new(card->root);
    Qp *b = qp_new(card->root);

    fake_core(card->bus)->config.yield_vcpus = enabled;
    qp_connect(a, b);

    write_and_poll(a, b, QP_BUFFER_SIZE);
    g_assert_cmpint(wants_doorbell(a->send_cq), ==, !!enabled);
    /* A program that works between polls must keep its CPU. */
    g_assert_false(rests(a->send_cq, MS / 20));
    g_assert_cmpint(rests(a->send_cq, 1000), ==, !!enabled);
    /* Work that writes nothing which it might poll leaves the CPU asleep. */
    ruet_core_end_batch(fake_core(card->bus));
    g_assert_cmpint(fake_resting(card->bus), ==, !!enabled);
    write_and_poll(a, b, QP_BUFFER_SIZE);
    g_assert_false(fake_resting(card->bus));
    g_assert_cmpint(rests(a->send_cq, 1000), ==, !!enabled);
    /* Nothing happened during that rest, so the stream is over. */
    g_assert_false(rests(a->send_cq, 1000));
    g_assert_false(wants_doorbell(a->send_cq));

    /* A new ring has to ask afresh. */
    write_and_poll(a, b, QP_BUFFER_SIZE);
    expect_ok(ring_resize(a->send_cq, RUET_KIND_CQ, 2 * QP_ENTRIES));
    write_and_poll(a, b, QP_BUFFER_SIZE);
    g_assert_cmpint(wants_doorbell(a->send_cq), ==, !!enabled);

    write_and_poll(a, b, 64);
    g_assert_false(wants_doorbell(a->send_cq));
    g_assert_false(rests(a->send_cq, 1000));

    /* No CPU sleeps through a completion that is already there. */
    qp_send(a, RUET_OP_WRITE, .sge = { mr_sge(a->mr, 0, QP_BUFFER_SIZE) },
            .remote = mr_sge(b->mr, 0, QP_BUFFER_SIZE));
    g_assert_false(rests(a->send_cq, 1000));
    expect_send(a, 0, SUCCESS);
    bus_advance(card->bus, 100 * MS);
    g_assert_false(rests(a->send_cq, 1000));
}

/* Once its work is done and its last timer has run, a card asks for no time. */
static void test_idle(Card *card)
{
    card_check_working(card);
    bus_advance(card->bus, 10000 * MS);
    g_assert_cmpint(fake_deadline(card->bus), ==, RUET_NEVER);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/batching/lone-requests", test_lone_requests_go_at_once);
    card_test("/batching/stream", test_stream_needs_no_doorbells);
    card_test("/batching/full-window", test_full_window_needs_no_doorbells);
    card_test("/batching/doorbells-return", test_doorbells_return);
    card_test("/batching/one-ack-and-interrupt", test_one_ack_and_interrupt);
    g_test_add_data_func("/batching/rest/on", "on", test_rest);
    g_test_add_data_func("/batching/rest/off", NULL, test_rest);
    card_test("/batching/idle", test_idle);
    return g_test_run();
}
