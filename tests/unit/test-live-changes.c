/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queues that change under traffic: SQD, and CQ resizing and moderation */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/shared.h"
#include "fake/machine.h"

static void test_drain(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    qp_send(qp, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    expect_ok(qp_modify(qp, RUET_QPS_SQD, RUET_QP_NOTIFY_DRAINED));
    qp_send(qp, .id = 2);
    g_assert_true(qp_query(qp).draining);
    expect_status(qp_modify(qp, RUET_QPS_SQD, RUET_QP_TIMEOUT), RUET_ERR_STATE);

    /* What was begun is retried, and the QP still receives. */
    peer_answer(peer, 0, NAK_SEQUENCE);
    expect_packet(peer, SEND_ONLY, 0);
    qp_recv(qp, 7);
    peer_send(peer, SEND_ONLY);
    expect_recv(qp, 7, SUCCESS);
    g_assert_true(eq_idle(card->events));

    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(qp, 1, SUCCESS);
    expect_qp_event(qp, SQ_DRAINED);
    g_assert_false(qp_query(qp).draining);
    qp->attr.timeout = 20;
    expect_ok(qp_modify(qp, RUET_QPS_SQD, RUET_QP_TIMEOUT));
    g_assert_cmpuint(qp_query(qp).timeout, ==, 20);
    expect_silence(peer);

    expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
    expect_packet(peer, SEND_ONLY, 1);
    g_assert_true(eq_idle(card->events));
}

static void test_drain_in_one_batch(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_RC)->qp;
    struct ruet_command batch[2];

    expect_ok(qp_modify(qp, RUET_QPS_SQD, RUET_QP_NOTIFY_DRAINED));
    batch[0] = card_recall(card, RUET_CMD_MODIFY_QP);
    expect_qp_event(qp, SQ_DRAINED);
    expect_ok(qp_modify(qp, RUET_QPS_SQD, RUET_QP_TIMEOUT));
    batch[1] = card_recall(card, RUET_CMD_MODIFY_QP);
    expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));

    card_post(card, batch, 2);
    expect_qp_event(qp, SQ_DRAINED);
}

/* Linux adds the port to every change of a drained QP's address. */
static void test_drained_moves(Card *card)
{
    Qp *a = qp_new(card->root, RUET_QPT_RC),
       *b = qp_new(card->root, RUET_QPT_RC);
    Qp *qps[] = { a, b };

    qp_connect(a, b);
    for (unsigned port = 1; port <= 2; port++) {
        for (int i = 0; i < 2; i++) {
            Qp *qp = qps[i];

            expect_ok(qp_modify(qp, RUET_QPS_SQD, 0));
            qp->attr.port = port;
            expect_status(qp_modify(qp, RUET_QPS_SQD, RUET_QP_PORT),
                          port == 1 ? RUET_OK : RUET_ERR_INVALID);
            qp->attr.address.port = port;
            qp_aim(qp, card_station(card, port), qps[!i]->number);
            expect_ok(
                qp_modify(qp, RUET_QPS_SQD, RUET_QP_PORT | RUET_QP_ADDRESS));
            expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
            g_assert_cmpuint(qp_query(qp).port, ==, port);
        }
        qp_recv(b, .id = port);
        qp_send(a, .id = port);
        expect_recv(b, port, SUCCESS);
        expect_send(a, port, SUCCESS);
        g_assert_cmpuint(port_stat(card, port, LOOPBACK_PACKETS), >, 0);
    }
}

static void test_heavy_batch_pauses(Card *card)
{
    struct ruet_command batch[2];
    uint32_t regions;

    mr_new(card->root, 100, 0);
    regions = card_count(card, RUET_KIND_MR);
    batch[0] = card_recall(card, RUET_CMD_CREATE_MR);
    stq_le_p(batch[0].body + offsetof(struct ruet_cmd_create_mr, pages.addr),
             card_ram(card, 1 * MiB, 8));
    stl_le_p(batch[0].body + offsetof(struct ruet_cmd_create_mr, pages.count),
             1 * MiB / 8);
    stq_le_p(batch[0].body + offsetof(struct ruet_cmd_create_mr, length),
             512 * MiB - MR_OFFSET);
    batch[1] = batch[0];

    card_post(card, batch, 2);
    g_assert_cmpuint(bus_read_register(card->bus, RUET_REG_CMDQ_CONSUMER), ==,
                     card->producer - 1);
    bus_settle(card->bus);
    g_assert_cmpuint(card_count(card, RUET_KIND_MR), ==, regions + 2);
}

/* Whatever was posted in SQE is flushed, however soon the QP leaves it. */
static void test_leave_sqe_early(Card *card)
{
    Qp *qp =
        qp_new(card->root, RUET_QPT_UC, .entries = 2048, .send_stride = 80);
    Peer *peer = peer_attach(qp, RUET_QPS_RTS);
    struct ruet_command resume;
    uint32_t id = 0;

    expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
    resume = card_recall(card, RUET_CMD_MODIFY_QP);
    qp_push_send(qp, &(Send){ .id = id++, .sge = { { .length = 1 } } });
    while (id < 1500) {
        qp_push_send(qp, &(Send){ .id = id++ });
    }
    ring_publish(qp->send);
    qp_send(qp, .id = id++);
    card_post(card, &resume, 1);

    expect_send(qp, 0, LOC_PROT_ERR);
    for (uint32_t i = 1; i < id; i++) {
        expect_send(qp, i, FLUSH_ERR);
    }
    expect_silence(peer);
    qp_send(qp, .id = id);
    expect_send(qp, id, SUCCESS);
}

/* A QP in ERR makes one completion for each send. */
static Qp *completion_source(Card *card, Ring *cq)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UD, .send_cq = cq);

    qp_raise(qp, RUET_QPS_INIT);
    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    return qp;
}

static void test_resize(Card *card)
{
    Ring *cq = cq_new(card->root, 4, NULL);
    Qp *qp = completion_source(card, cq);
    uint64_t memory = card_usage(card).host_memory;
    uint32_t made = 0, seen = 0;

    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 3; i++) {
            qp_send(qp, .id = made++);
        }
        expect_status(ring_resize(cq, RUET_KIND_CQ, 2), RUET_ERR_INVALID);
        expect_ok(ring_resize(cq, RUET_KIND_CQ, 256));
        for (int i = 0; i < 10; i++) {
            qp_send(qp, .id = made++);
        }
        for (; seen < made; seen++) {
            if (made - seen == 4) {
                expect_ok(ring_resize(cq, RUET_KIND_CQ, 4));
            }
            expect_send(qp, seen, FLUSH_ERR);
        }
        g_assert_true(cq_idle(cq));
    }
    g_assert_cmpuint(card_usage(card).host_memory, ==, memory);
}

static void test_moderation(Card *card)
{
    Ring *eq = eq_new(card, 4, 2, 0);
    Ring *cq = cq_new(card->root, 16, eq);
    Qp *qp = completion_source(card, cq);

    expect_ok(cq_moderate(cq, 3, 1000));
    context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
    for (int i = 0; i < 3; i++) {
        g_assert_true(eq_idle(eq));
        qp_send(qp, .id = i);
    }
    expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
    for (int i = 0; i < 3; i++) {
        expect_send(qp, i, FLUSH_ERR);
    }

    context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
    bus_advance(card->bus, 5 * MS);
    qp_send(qp, .id = 3);
    bus_advance(card->bus, MS - 1);
    g_assert_true(eq_idle(eq));
    bus_advance(card->bus, 1);
    expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
}

static void test_timestamps(Card *card)
{
    Ring *cq = ring_new(card->root, 4, sizeof(struct ruet_cqe), RUET_DB_CQ_ARM);
    struct ruet_cmd_create_cq cmd = {
        .ring = ring_desc(cq),
        .flags = cpu_to_le32(RUET_CQ_TIMESTAMPS),
    };
    uint64_t now;
    Qp *qp;

    cq->handle =
        context_create(card->root, RUET_CMD_CREATE_CQ, &cmd, sizeof(cmd));
    qp = completion_source(card, cq);
    bus_advance(card->bus, 5000 * MS);
    now = fake_now(card->bus);
    qp_send(qp, .id = 1);
    g_assert_cmpuint(expect_send(qp, 1, FLUSH_ERR).timestamp, ==, now);
    g_assert_cmpuint(bus_read_register(card->bus, RUET_REG_CLOCK_HI), ==,
                     now >> 32);
    g_assert_cmpuint(bus_read_register(card->bus, RUET_REG_CLOCK_LO), ==,
                     (uint32_t)now);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/live/drain", test_drain);
    card_test("/live/drain-in-one-batch", test_drain_in_one_batch);
    card_test("/live/drained-moves", test_drained_moves);
    card_test("/live/heavy-batch-pauses", test_heavy_batch_pauses);
    card_test("/live/leave-sqe-early", test_leave_sqe_early);
    card_test("/live/cq-resize", test_resize);
    card_test("/live/cq-moderation", test_moderation);
    card_test("/live/cq-timestamps", test_timestamps);
    return g_test_run();
}
