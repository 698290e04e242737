/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues, and XRC */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/shared.h"

enum {
    XRC = 0xa0
};

typedef struct Shared {
    Ring *srq;
    Mr *mr;
    Peer *peers[2];
} Shared;

/* The SRQ has a PD of its own, which is the one that its keys must be in. */
static Shared shared_new(Card *card, unsigned receives)
{
    Context *ctx = context_new(card);
    Shared s = {
        .srq = srq_new(ctx, 8, 0, NULL),
        .mr = mr_new(ctx, 64 * KiB, ACCESS_ALL),
    };

    ctx->pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    for (int i = 0; i < ARRAY_SIZE(s.peers); i++) {
        s.peers[i] =
            peer_attach(qp_new(ctx, RUET_QPT_RC, .srq = s.srq), RUET_QPS_RTS);
    }
    for (unsigned id = 0; id < receives; id++) {
        srq_recv(s.srq, id, mr_sge(s.mr, id * 4096ULL, 4096));
    }
    return s;
}

static void test_interleaved(Card *card)
{
    Shared s = shared_new(card, 2);
    Peer *a = s.peers[0], *b = s.peers[1];
    struct ruet_cqe cqe;

    peer_send(a, SEND_FIRST, .length = QP_PATH_MTU);
    peer_send(b, SEND_ONLY, .length = 7, .data = pattern(9));
    peer_send(a, SEND_LAST, .psn = 1, .length = 1,
              .data = pattern(QP_PATH_MTU));
    cqe = expect_recv(b->qp, 1, SUCCESS);
    g_assert_cmpuint(cqe.srq, ==, s.srq->handle);
    g_assert_cmpuint(cqe.queue, ==, b->qp->handle);
    expect_recv(a->qp, 0, SUCCESS);
    g_assert_true(mr_take(s.mr, 0, pattern(0), QP_PATH_MTU + 1));
    g_assert_true(mr_take(s.mr, 4096, pattern(9), 7));
    g_assert_true(mr_blank(s.mr));

    peer_send(b, SEND_ONLY, .psn = 1);
    expect_nak(b, 1, SYNDROME_RNR | b->qp->attr.min_rnr_timer);
    expect_status(context_destroy(s.srq->ctx, RUET_KIND_SRQ, s.srq->handle),
                  RUET_ERR_BUSY);
}

static void test_limit(Card *card)
{
    Shared s = shared_new(card, 4);

    expect_ok(srq_set_limit(s.srq, 3));
    peer_send(s.peers[0], SEND_ONLY, .psn = 0);
    srq_recv(s.srq, 4, mr_sge(s.mr, 0, 1));
    peer_send(s.peers[0], SEND_ONLY, .psn = 1);
    g_assert_true(eq_idle(card->events));
    g_assert_cmpuint(srq_limit(s.srq), ==, 3);

    peer_send(s.peers[0], SEND_ONLY, .psn = 2);
    expect_event(card->events, RUET_EVENT_SRQ_LIMIT, s.srq->handle);
    g_assert_cmpuint(srq_limit(s.srq), ==, 0);
    peer_send(s.peers[0], SEND_ONLY, .psn = 3);
    g_assert_true(eq_idle(card->events));
}

static void test_last_wqe(Card *card)
{
    Shared s = shared_new(card, 3);
    Qp *a = s.peers[0]->qp, *b = s.peers[1]->qp;

    peer_send(s.peers[0], SEND_FIRST, .length = QP_PATH_MTU);
    expect_ok(qp_modify(a, RUET_QPS_ERR, 0));
    expect_recv(a, 0, FLUSH_ERR);
    expect_qp_event(a, QP_LAST_WQE);
    qp_send(a, .id = 9);
    expect_send(a, 9, FLUSH_ERR);
    g_assert_true(cq_idle(a->recv_cq) && eq_idle(card->events));

    /* A QP that goes in mid-message hands its request back. */
    peer_send(s.peers[1], SEND_FIRST, .length = QP_PATH_MTU);
    expect_ok(qp_destroy(b));
    g_assert_cmpuint(expect_recv(b, 1, FLUSH_ERR).srq, ==, s.srq->handle);
}

static void test_resize(Card *card)
{
    Shared s = shared_new(card, 8);
    Peer *peer = s.peers[0];

    for (uint32_t psn = 0; psn < 12; psn++) {
        if (psn == 3) {
            expect_status(ring_resize(s.srq, RUET_KIND_SRQ, 4),
                          RUET_ERR_INVALID);
            expect_ok(ring_resize(s.srq, RUET_KIND_SRQ, 16));
            g_assert_cmpuint(s.srq->index, ==, 5);
            for (uint32_t id = 8; id < 12; id++) {
                srq_recv(s.srq, id, mr_sge(s.mr, id * 4096ULL, 4096));
            }
        }
        peer_send(peer, SEND_ONLY, .psn = psn, .length = 4);
        expect_recv(peer->qp, psn, SUCCESS);
        g_assert_true(mr_take(s.mr, psn * 4096ULL, pattern(0), 4));
    }
}

static void test_broken_ring(Card *card)
{
    Shared s = shared_new(card, 0);

    s.srq->index = 9;
    ring_store_index(s.srq);
    peer_send(s.peers[0], SEND_ONLY);
    expect_event(card->events, RUET_EVENT_SRQ_ERROR, s.srq->handle);
    expect_qp_event(s.peers[0]->qp, QP_FATAL);
    expect_qp_event(s.peers[0]->qp, QP_LAST_WQE);
    expect_status(srq_set_limit(s.srq, 1), RUET_ERR_STATE);
}

/* One process's share of an XRC domain. */
typedef struct Target {
    Ring *cq;
    Ring *srq;
    Mr *mr;
} Target;

static Target target_new(Card *card, uint32_t xrcd)
{
    Context *ctx = context_new(card);
    Target t = { .cq = cq_new(ctx, 8, NULL) };

    t.mr = mr_new(ctx, 8192, ACCESS_ATOMIC);
    t.srq = srq_new(ctx, 8, xrcd, t.cq);
    srq_recv(t.srq, 1, mr_sge(t.mr, 0, 4096));
    return t;
}

static Qp *xrc_connect(Card *card, uint32_t xrcd)
{
    Qp *from = qp_new(card->root, RUET_QPT_XRC_SEND);
    Qp *to = qp_new(card->root, RUET_QPT_XRC_RECV, .xrcd = xrcd);

    to->attr.access = ACCESS_ATOMIC;
    qp_connect(from, to);
    return from;
}

static void test_xrc(Card *card)
{
    uint32_t xrcd = xrcd_new(card);
    Target t[] = { target_new(card, xrcd), target_new(card, xrcd) };
    Target stranger = target_new(card, xrcd_new(card));
    Qp *qp = xrc_connect(card, xrcd);

    for (int i = 0; i < ARRAY_SIZE(t); i++) {
        uint32_t srq = t[i].srq->handle;

        qp_push_send(qp, &(Send){ .dest_qpn = srq,
                                  .sge = { mr_write(qp->mr, i * 4096ULL,
                                                    pattern(i), 3000) } });
        qp_push_send(
            qp, &(Send){ RUET_OP_READ, .dest_qpn = srq,
                         .sge = { mr_sge(qp->mr, (i + 2) * 4096ULL, 3000) },
                         .remote = mr_sge(t[i].mr, 0, 0) });
        qp_push_send(
            qp, &(Send){ RUET_OP_FETCH_ADD, .dest_qpn = srq, .operand = 1,
                         .sge = { mr_sge(qp->mr, 20000, 8) },
                         .remote = mr_store64(t[i].mr, 4096 + MR_ALIGNED, i) });
    }
    ring_publish(qp->send);
    for (int i = 0; i < ARRAY_SIZE(t); i++) {
        for (int n = 0; n < 3; n++) {
            expect_send(qp, 0, SUCCESS);
        }
        g_assert_cmpuint(expect_cqe(t[i].cq, 1, RUET_WC_SUCCESS).srq, ==,
                         t[i].srq->handle);
        g_assert_true(mr_holds(qp->mr, (i + 2) * 4096ULL, pattern(i), 3000));
        g_assert_cmpuint(mr_load64(t[i].mr, 4096 + MR_ALIGNED), ==, i + 1);
    }

    /* A key counts only in the PD of the SRQ that is named with it. */
    qp_send(qp, RUET_OP_WRITE, .dest_qpn = t[0].srq->handle,
            .sge = { mr_sge(qp->mr, 0, 1) }, .remote = mr_sge(t[1].mr, 0, 0));
    expect_send(qp, 0, REM_ACCESS_ERR);
    qp = xrc_connect(card, xrcd);
    qp_send(qp, .dest_qpn = stranger.srq->handle,
            .sge = { mr_sge(qp->mr, 0, 1) });
    expect_send(qp, 0, REM_INV_REQ_ERR);
    g_assert_true(cq_idle(stranger.cq));
    expect_status(context_destroy(card->root, RUET_KIND_XRCD, xrcd),
                  RUET_ERR_BUSY);
}

/* The test driver knows no XRCETH, so it travels in the payload. */
static void test_xrc_process_dies(Card *card)
{
    uint32_t xrcd = xrcd_new(card);
    Target t = target_new(card, xrcd);
    Peer *peer = peer_attach(
        qp_new(card->root, RUET_QPT_XRC_RECV, .xrcd = xrcd), RUET_QPS_RTR);
    uint8_t data[4 + QP_PATH_MTU] = { 0 };

    stl_be_p(data, t.srq->handle);
    peer_send(peer, XRC + SEND_FIRST, .data = data, .length = sizeof(data));
    mr_erase(t.mr, 0, QP_PATH_MTU);
    expect_ok(context_close(t.srq->ctx));
    peer_send(peer, XRC + SEND_LAST, .psn = 1, .data = data, .length = 8);
    expect_packet(peer, XRC + ACKNOWLEDGE, 1);
    g_assert_cmphex(peer->got.data[0], ==, NAK_INVALID_REQUEST);
    expect_qp_state(peer->qp, ERR);
    g_assert_true(mr_blank(t.mr) && cq_idle(t.cq));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/srq/interleaved", test_interleaved);
    card_test("/srq/limit", test_limit);
    card_test("/srq/last-wqe", test_last_wqe);
    card_test("/srq/resize", test_resize);
    card_test("/srq/broken-ring", test_broken_ring);
    card_test("/srq/xrc", test_xrc);
    card_test("/srq/xrc-process-dies", test_xrc_process_dies);
    return g_test_run();
}
