/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings and their indices, completion queues and event queues */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/shared.h"
#include "driver/steering.h"
#include "fake/machine.h"

#define VECTOR 5

static void test_wrap(Card *card)
{
    Qp *a = qp_new(card->root, .entries = 1, .send_stride = 80);
    Qp *b = qp_new(card->root, .entries = 1, .recv_stride = 32);

    qp_connect(a, b);
    for (int id = 0; id < 5; id++) {
        qp_recv_at(b, id, 0, 100);
        qp_send(a, .id = id, .sge = { mr_write(a->mr, 0, pattern(id), 100) });
        expect_recv(b, id, SUCCESS);
        expect_send(a, id, SUCCESS);
        g_assert_true(mr_holds(b->mr, 0, pattern(id), 100));
    }
}

/* A doorbell does bounded work, however much is posted. */
static void test_deepest(Card *card)
{
    enum {
        DEPTH = 16384
    };
    Qp *a = qp_new(card->root, .entries = DEPTH, .send_stride = 64);
    Qp *b =
        qp_new(card->root, .entries = DEPTH, .send_stride = 64,
               .recv_stride = 16, .recv_cq = cq_new(card->root, 65536, NULL));
    struct ruet_cqe cqe;
    int id;

    qp_connect(a, b);
    for (id = 0; id < DEPTH; id++) {
        qp_recv(b, .id = id);
        qp_push_send(a, &(Send){ .id = id });
    }
    ring_publish(a->send);
    for (id = 0; cq_poll(b->recv_cq, &cqe); id++) {
        g_assert_cmpuint(cqe.id, ==, id);
    }
    g_assert_cmpint(id, <, DEPTH / 4);
    for (; id < DEPTH; id++) {
        expect_recv(b, id, SUCCESS);
    }
    for (id = 0; id < DEPTH; id++) {
        expect_send(a, id, SUCCESS);
    }
}

static void test_no_rings(Card *card)
{
    struct ruet_cmd_create_qp cmd = { .pd = cpu_to_le32(card->root->pd) };
    Qp qp = *qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    qp.handle = qp.number =
        context_create(card->root, RUET_CMD_CREATE_QP, &cmd, sizeof(cmd));
    peer = peer_attach(&qp, RUET_QPS_RTS);
    context_doorbell(card->root, RUET_DB_SEND, qp.handle);
    context_doorbell(card->root, RUET_DB_RECV, qp.handle);
    peer_send(peer, WRITE_ONLY, .ack_request = true, .addr = qp.mr->iova,
              .rkey = qp.mr->key, .dma_length = 8, .length = 8);
    expect_ack(peer, 0);
    g_assert_true(mr_holds(qp.mr, 0, pattern(0), 8));
    peer_send(peer, SEND_ONLY, .psn = 1);
    expect_nak(peer, 1, SYNDROME_RNR + qp.attr.min_rnr_timer);
    expect_ok(qp_modify(&qp, RUET_QPS_ERR, 0));
    expect_ok(qp_modify(&qp, RUET_QPS_RESET, 0));
}

static void test_bad_indices(Card *card)
{
    static const uint32_t indices[] = { QP_ENTRIES + 1, 1U << 31, UINT32_MAX };

    for (int i = 0; i < 2 * ARRAY_SIZE(indices); i++) {
        Peer *peer = peer_new(card, RUET_QPT_RC);
        Qp *qp = peer->qp;
        Ring *ring = i % 2 ? qp->recv : qp->send;

        ring->index = indices[i / 2];
        ring_publish(ring);
        if (ring == qp->recv) {
            peer_send(peer, SEND_ONLY);
        }
        expect_qp_event(qp, QP_FATAL);
        expect_qp_state(qp, ERR);
        g_assert_true(eq_idle(card->events));
        g_assert_true(cq_idle(qp->send_cq) && cq_idle(qp->recv_cq));
        card_drain(card, 1);

        qp_reset(qp);
        qp_raise(qp, RUET_QPS_RTS);
        qp_send(qp, .id = 1);
        expect_packet(peer, SEND_ONLY, 0);
    }
}

static void test_unreachable_rings(Card *card)
{
    for (int i = 0; i < 3; i++) {
        Qp *qp = qp_new(card->root, RUET_QPT_UC);
        Ring *rings[] = { qp->send, qp->recv, qp->send_cq };
        Ring *ring = rings[i];

        qp_raise(qp, RUET_QPS_RTS);
        qp_recv(qp, .id = 1);
        fake_fail_dma(card->bus, ring->pages.base, ring->pages.size);
        qp_send(qp, .id = 1);
        if (ring == qp->send_cq) {
            expect_event(card->events, RUET_EVENT_CQ_ERROR, ring->handle);
        }
        expect_qp_event(qp, QP_FATAL);
        expect_qp_state(qp, ERR);
        g_assert_true(eq_idle(card->events));
    }
    card_check_working(card);
}

static void test_arming(Card *card)
{
    Ring *eq = eq_new(card, 4, VECTOR, 0);
    Context *ctx = context_new(card);
    Ring *cq = cq_new(ctx, 16, eq);
    Qp *qp = qp_new(ctx, RUET_QPT_UC, .recv_cq = cq);
    static const struct {
        bool arm, arm_solicited, solicited, event;
    } steps[] = {
        { .solicited = true },
        { .arm = true, .event = true },
        { .solicited = true },
        { .arm_solicited = true },
        { .solicited = true, .event = true },
        { .solicited = true },
        /* The wider request stands, whichever came last. */
        { .arm = true, .arm_solicited = true, .event = true },
        { .arm_solicited = true },
        { .arm = true, .event = true },
        { .arm_solicited = true },
    };

    qp_raise(qp, RUET_QPS_RTS);
    for (int i = 0; i < ARRAY_SIZE(steps); i++) {
        if (steps[i].arm) {
            context_doorbell(ctx, RUET_DB_CQ_ARM, cq->handle);
        }
        if (steps[i].arm_solicited) {
            context_doorbell(ctx, RUET_DB_CQ_ARM_SOLICITED, cq->handle);
        }
        g_assert_true(eq_idle(eq));
        qp_recv(qp, .id = i);
        qp_send(qp, .flags = steps[i].solicited ? RUET_SEND_SOLICITED : 0);
        expect_recv(qp, i, SUCCESS);
        if (steps[i].event) {
            expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
        }
        g_assert_true(eq_idle(eq));
        g_assert_cmpint(bus_take_interrupt(card->bus, VECTOR), ==,
                        steps[i].event);
    }

    qp_recv(qp, .id = 99);
    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
    g_assert_true(eq_idle(card->events));
}

static void complete_receive(Qp *qp, bool solicited)
{
    qp_recv(qp, .id = 1);
    qp_send(qp, .flags = solicited ? RUET_SEND_SOLICITED : 0);
    expect_send(qp, 0, SUCCESS);
}

static bool arming_fires(Ring *cq, Ring *eq, enum ruet_doorbell doorbell)
{
    struct ruet_eqe eqe;

    g_assert_true(eq_idle(eq));
    context_doorbell(cq->ctx, doorbell, cq->handle);
    return eq_poll(eq, &eqe);
}

/* CQEs that an event has announced raise another if they stay unpolled. */
static void expect_reminder(Card *card, Ring *cq, Ring *eq)
{
    context_doorbell(card->root, RUET_DB_CQ_ARM_SOLICITED, cq->handle);
    bus_advance(card->bus, 200 * MS);
    expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
}

static void test_arming_late(Card *card)
{
    Ring *eq = eq_new(card, 4, VECTOR, 0);
    Ring *cq = cq_new(card->root, 4, eq);
    Qp *qp = qp_new(card->root, RUET_QPT_UC, .recv_cq = cq);

    qp_raise(qp, RUET_QPS_RTS);
    for (int lap = 0; lap < 3; lap++) {
        complete_receive(qp, false);
        complete_receive(qp, true);
        complete_receive(qp, false);
        for (int polled = 0; polled < 2; polled++) {
            g_assert_true(arming_fires(cq, eq, RUET_DB_CQ_ARM));
            expect_reminder(card, cq, eq);
            expect_recv(qp, 1, SUCCESS);
        }
        g_assert_false(arming_fires(cq, eq, RUET_DB_CQ_ARM_SOLICITED));
        g_assert_true(arming_fires(cq, eq, RUET_DB_CQ_ARM));
        expect_recv(qp, 1, SUCCESS);
    }

    qp_recv(qp, .id = 2);
    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    g_assert_true(arming_fires(cq, eq, RUET_DB_CQ_ARM_SOLICITED));
    expect_ok(ring_resize(cq, RUET_KIND_CQ, 16));
    expect_reminder(card, cq, eq);
    expect_recv(qp, 2, FLUSH_ERR);
    g_assert_false(arming_fires(cq, eq, RUET_DB_CQ_ARM_SOLICITED));
    g_assert_false(arming_fires(cq, eq, RUET_DB_CQ_ARM));
}

/* This is perftest's loop, which takes each event for a completion. */
static void test_arming_then_polling(Card *card)
{
    Ring *eq = eq_new(card, 4, VECTOR, 0);
    Ring *cq = cq_new(card->root, 4, eq);
    Qp *qp = qp_new(card->root, RUET_QPT_UC, .recv_cq = cq);

    qp_raise(qp, RUET_QPS_RTS);
    context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
    for (int i = 0; i < 6; i++) {
        complete_receive(qp, false);
        expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
        g_assert_false(arming_fires(cq, eq, RUET_DB_CQ_ARM));
        expect_recv(qp, 1, SUCCESS);
        bus_advance(card->bus, i % 2 * 1000 * MS);
        g_assert_true(eq_idle(eq));
    }
}

/* A waiting CQE counts once towards moderation, however many armings follow. */
static void test_arming_late_moderated(Card *card)
{
    Ring *eq = eq_new(card, 4, VECTOR, 0);
    Ring *cq = cq_new(card->root, 4, eq);
    Qp *qp = qp_new(card->root, RUET_QPT_UC, .recv_cq = cq);

    qp_raise(qp, RUET_QPS_RTS);
    expect_ok(cq_moderate(cq, 2, 1000));
    complete_receive(qp, false);
    g_assert_false(arming_fires(cq, eq, RUET_DB_CQ_ARM));
    g_assert_false(arming_fires(cq, eq, RUET_DB_CQ_ARM));
    bus_advance(card->bus, MS);
    expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
    complete_receive(qp, false);
    g_assert_true(arming_fires(cq, eq, RUET_DB_CQ_ARM));
}

static void test_overrun(Card *card)
{
    Ring *cq = cq_new(card->root, 4, NULL);
    Qp *qp = qp_new(card->root, RUET_QPT_UC, .send_cq = cq);

    qp_raise(qp, RUET_QPS_RTS);
    context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
    for (int id = 0; id < 5; id++) {
        g_assert_true(eq_idle(card->events));
        qp_send(qp, .id = id);
    }
    expect_event(card->events, RUET_EVENT_CQ_ERROR, cq->handle);
    expect_qp_event(qp, QP_FATAL);
    expect_qp_state(qp, ERR);
    for (int id = 0; id < 4; id++) {
        expect_send(qp, id, SUCCESS);
    }
    qp_send(qp, .id = 5);
    g_assert_true(cq_idle(cq));
    g_assert_true(eq_idle(card->events));
}

static void test_bad_consumer_index(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UC, .entries = 4);

    qp_raise(qp, RUET_QPS_RTS);
    qp->send_cq->index = 1000;
    ring_store_index(qp->send_cq);
    for (int id = 0; id < 5; id++) {
        qp_send(qp, .id = id);
    }
    expect_event(card->events, RUET_EVENT_CQ_ERROR, qp->send_cq->handle);
    expect_qp_event(qp, QP_FATAL);
}

static void test_eq_full(Card *card)
{
    enum {
        CQS = 8,
        GONE = 5
    };
    Ring *eq = eq_new(card, 2, VECTOR, 0);
    Qp *qps[CQS];

    for (int i = 0; i < CQS; i++) {
        qps[i] = qp_new(card->root, RUET_QPT_UC,
                        .send_cq = cq_new(card->root, 4, eq));
        qp_raise(qps[i], RUET_QPS_RTS);
    }
    /* The last CQ fires three times while its first event waits. */
    for (int i = 0; i < CQS + 2; i++) {
        Qp *qp = qps[MIN(i, CQS - 1)];

        context_doorbell(card->root, RUET_DB_CQ_ARM, qp->send_cq->handle);
        qp_send(qp, .id = i);
    }
    expect_ok(qp_destroy(qps[GONE]));
    expect_ok(
        context_destroy(card->root, RUET_KIND_CQ, qps[GONE]->send_cq->handle));

    for (int i = 0; i < CQS; i++) {
        if (i != GONE) {
            bus_take_interrupt(card->bus, VECTOR);
            expect_event(eq, RUET_EVENT_COMPLETION, qps[i]->send_cq->handle);
            bus_settle(card->bus);
            g_assert_true(i > 2 || bus_take_interrupt(card->bus, VECTOR));
        }
    }
    g_assert_true(eq_idle(eq));
}

static void test_no_async_eq(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UC);

    expect_ok(context_destroy(card->root, RUET_KIND_EQ, card->events->handle));
    qp_raise(qp, RUET_QPS_RTS);
    qp->send->index = UINT32_MAX;
    ring_publish(qp->send);
    bus_set_link(card->bus, 2, false);
    expect_qp_state(qp, ERR);
    g_assert_true(eq_idle(card->events));
}

/* Programs poll a message's last byte, and all poll a CQE's owner. */
static void test_write_order(Card *card)
{
    enum {
        FIRST,
        LAST,
        BODY,
        OWNER,
        SIZE = MR_ALIGNED + 1000 /* so that it ends with a whole word */
    };
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;
    uint64_t cqe =
        pages_address(&qp->recv_cq->pages, sizeof(struct ruet_ring_header));
    Bus *bus = card->bus;

    fake_watch(bus, FIRST, pages_address(&qp->mr->pages, MR_OFFSET + SIZE - 9));
    fake_watch(bus, LAST, pages_address(&qp->mr->pages, MR_OFFSET + SIZE - 8));
    fake_watch(bus, BODY, cqe + sizeof(struct ruet_cqe) - 9);
    fake_watch(bus, OWNER, cqe + offsetof(struct ruet_cqe, owner));
    qp_recv(qp, .id = 1);
    peer_send(peer, WRITE_ONLY_IMM, .addr = qp->mr->iova, .rkey = qp->mr->key,
              .dma_length = SIZE, .length = SIZE);
    expect_recv(qp, 1, SUCCESS);
    for (int watch = FIRST; watch < OWNER; watch++) {
        g_assert_cmpuint(fake_watched(bus, watch), <,
                         fake_watched(bus, watch + 1));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/ring/wrap", test_wrap);
    card_test("/ring/deepest", test_deepest);
    card_test("/ring/none", test_no_rings);
    card_test("/ring/bad-indices", test_bad_indices);
    card_test("/ring/unreachable", test_unreachable_rings);
    card_test("/cq/arming", test_arming);
    card_test("/cq/arming-late", test_arming_late);
    /* A card that has just been loaded may raise a second event. */
    if (!getenv("RDMA_UET_MIGRATE")) {
        card_test("/cq/arming-then-polling", test_arming_then_polling);
    }
    card_test("/cq/arming-late-moderated", test_arming_late_moderated);
    card_test("/cq/overrun", test_overrun);
    card_test("/cq/bad-index", test_bad_consumer_index);
    card_test("/cq/write-order", test_write_order);
    card_test("/eq/full", test_eq_full);
    card_test("/eq/no-async", test_no_async_eq);
    return g_test_run();
}
