/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queues, indirection tables and RSS QPs, on a card with two ports */
#include "qemu/osdep.h"
#include "driver/steering.h"

static Qp *rss_over(Qp *wq)
{
    return rss_qp_new(wq->ctx, rss_table_new(wq->ctx, &wq, 1), RSS_ALL,
                      rss_key);
}

static GByteArray *frame_to(unsigned port, uint16_t src_port)
{
    Packet packet = packet_between(PEER_STATION, port, NETWORK_IPV4);

    packet.src_port = src_port;
    return packet_build(&packet);
}

static bool receives(Qp *wq, unsigned port)
{
    g_autoptr(GByteArray) frame = frame_to(port, 1);

    bus_inject(wq->ctx->card->bus, port, frame);
    return slots_take(wq, frame);
}

static uint32_t another_wq(Card *card, const struct ruet_command *create)
{
    expect_ok(card_submit(card, create));
    g_assert_cmpuint(card_number(card), ==, card_handle(card));
    return card_number(card);
}

static void test_numbers(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t foreign = wq_new(context_new(card))->number;
    uint32_t first = wq_new(ctx)->number;
    struct ruet_command create = card_recall(card, RUET_CMD_CREATE_WQ);
    uint32_t second;

    g_assert_cmpuint(first % RUET_WQ_RANGE, ==, 0);
    g_assert_cmpuint(foreign % RUET_WQ_RANGE, ==, 0);
    g_assert_cmpuint(first, !=, foreign);

    /* Neither a destroyed WQ's number nor the rest of the range is free. */
    for (uint32_t i = 1; i < RUET_WQ_RANGE; i++) {
        uint32_t pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);

        g_assert_cmpuint(pd / RUET_WQ_RANGE, !=, first / RUET_WQ_RANGE);
        g_assert_cmpuint(another_wq(card, &create), ==, first + i);
        expect_ok(context_destroy(ctx, RUET_KIND_WQ, first + i));
    }
    second = another_wq(card, &create);
    g_assert_cmpuint(second % RUET_WQ_RANGE, ==, 0);
    g_assert_true(second != first && second != foreign);
    expect_ok(context_destroy(ctx, RUET_KIND_WQ, second));
    g_assert_cmpuint(another_wq(card, &create), ==, second + 1);
}

/* Spent ranges come back, or a long-lived process would run out. */
static void test_ranges_return(Card *card)
{
    Context *ctx = context_new(card);
    struct ruet_command create;
    uint64_t memory = 0;

    expect_ok(context_destroy(ctx, RUET_KIND_WQ, wq_new(ctx)->handle));
    create = card_recall(card, RUET_CMD_CREATE_WQ);
    for (int range = 0; range < 200; range++) {
        for (int i = 0; i < RUET_WQ_RANGE; i++) {
            expect_ok(
                context_destroy(ctx, RUET_KIND_WQ, another_wq(card, &create)));
        }
        memory = memory ?: card_usage(card).host_memory;
        g_assert_cmpuint(card_usage(card).host_memory, ==, memory);
        g_array_set_size(card->history, 0);
    }
}

static void test_transitions(Card *card)
{
    for (int i = 0; i < 2 * 3 * 3; i++) {
        enum ruet_wq_state from = i % 3, to = i / 3 % 3;
        bool allowed = !(from == RUET_WQS_ERR && to == RUET_WQS_READY) &&
                       !(from == RUET_WQS_RESET && to == RUET_WQS_ERR);
        Qp *wq = wq_new(card->root);

        if (i >= 9) {
            qp_raise(rss_over(wq), RUET_QPS_RTR);
        }
        for (unsigned state = RUET_WQS_READY; state <= from; state++) {
            expect_ok(wq_modify(wq, state));
        }
        g_assert_cmpint(wq_modify(wq, to) == RUET_OK, ==, allowed);
        g_assert_cmpuint(wq_query(wq).state, ==, allowed ? to : from);
    }
}

static void test_state_waits_for_port(Card *card)
{
    Qp *wq = wq_new_ready(card->root);
    Qp *failed = wq_new_ready(card->root);

    g_assert_cmpuint(wq_query(wq).port, ==, 0);
    flow_new(rss_over(wq), .port = 2);
    g_assert_cmpuint(wq_query(wq).port, ==, 2);
    g_assert_true(receives(wq, 2));

    expect_ok(wq_modify(failed, RUET_WQS_ERR));
    g_assert_true(cq_idle(failed->recv_cq));
    flow_new(rss_over(failed));
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        expect_recv(failed, slot, FLUSH_ERR);
    }
}

static void test_flush_and_restart(Card *card)
{
    Qp *wq = wq_new(card->root);

    flow_new(rss_over(wq));
    g_assert_false(receives(wq, 1));
    expect_ok(wq_modify(wq, RUET_WQS_READY));
    slots_post(wq);
    g_assert_true(receives(wq, 1));

    expect_ok(wq_modify(wq, RUET_WQS_ERR));
    for (int i = 1; i <= SLOT_COUNT; i++) {
        g_assert_cmpuint(expect_recv(wq, i % SLOT_COUNT, FLUSH_ERR).queue, ==,
                         wq->handle);
    }
    qp_recv(wq, .id = 99);
    expect_recv(wq, 99, FLUSH_ERR);
    g_assert_false(receives(wq, 1));
    expect_stat(card, RX_DROP_QP_STATE, 2);
    g_assert_true(eq_idle(card->events));

    expect_ok(wq_modify(wq, RUET_WQS_RESET));
    wq->recv->index = 0;
    ring_store_index(wq->recv);
    expect_ok(wq_modify(wq, RUET_WQS_READY));
    slots_post(wq);
    g_assert_true(receives(wq, 1));
}

static void test_fatal(Card *card)
{
    enum {
        BAD_KEY,
        BAD_INDEX,
        OVERRUN
    };

    for (int fault = BAD_KEY; fault <= OVERRUN; fault++) {
        Qp *wq = wq_new(card->root);
        uint32_t flow = flow_new(rss_over(wq));

        expect_ok(wq_modify(wq, RUET_WQS_READY));
        if (fault == BAD_KEY) {
            qp_recv(wq, .id = 1, .sge = { { .length = SLOT_SIZE } });
            qp_recv_at(wq, 2, 0, SLOT_SIZE);
            card_inject(card, 1, frame_to(1, 1));
            expect_recv(wq, 1, LOC_PROT_ERR);
            expect_recv(wq, 2, FLUSH_ERR);
        } else if (fault == BAD_INDEX) {
            wq->recv->index = SLOT_COUNT + 1;
            ring_publish(wq->recv);
            card_inject(card, 1, frame_to(1, 1));
        } else {
            for (int i = 0; i <= wq->recv_cq->entries; i++) {
                qp_recv_at(wq, i, 0, SLOT_SIZE);
                card_inject(card, 1, frame_to(1, 1));
            }
            expect_event(card->events, RUET_EVENT_CQ_ERROR,
                         wq->recv_cq->handle);
        }
        expect_qp_event(wq, WQ_FATAL);
        g_assert_cmpuint(wq_query(wq).state, ==, RUET_WQS_ERR);
        g_assert_true(eq_idle(card->events));
        expect_ok(context_destroy(card->root, RUET_KIND_FLOW, flow));
    }
}

static void test_port_for_life(Card *card)
{
    Qp *wqs[] = { wq_new_ready(card->root), wq_new_ready(card->root) };
    uint32_t both = rss_table_new(card->root, wqs, 2);
    Qp *first = rss_over(wqs[1]);
    Qp *second = rss_qp_new(card->root, both, RSS_ALL, rss_key);

    first->attr.port = 2;
    qp_raise(first, RUET_QPS_INIT);
    for (int gone = 0; gone <= 1; gone++) {
        g_assert_cmpuint(wq_query(wqs[1]).port, ==, 2);
        g_assert_cmpuint(wq_query(wqs[1]).rss_users, ==, !gone);
        expect_status(qp_modify(second, RUET_QPS_INIT, RUET_QP_PORT),
                      RUET_ERR_INVALID);
        expect_status(flow_try(second), RUET_ERR_INVALID);
        /* The refusals changed nothing, not even for the table's other WQ. */
        expect_qp_state(second, RESET);
        g_assert_cmpuint(wq_query(wqs[0]).port, ==, 0);
        g_assert_cmpuint(wq_query(wqs[0]).rss_users, ==, 0);
        if (!gone) {
            expect_ok(qp_destroy(first));
        }
    }
    flow_new(second, .port = 2);
    expect_qp_state(second, RTR);
    g_assert_cmpuint(qp_query(second).port, ==, 2);
    expect_status(flow_try(second, .port = 1), RUET_ERR_INVALID);
}

static void test_rss_users(Card *card)
{
    Qp *wq = wq_new_ready(card->root);
    Qp *twice[] = { wq, wq };
    uint32_t table = rss_table_new(card->root, twice, 2);
    Qp *a = rss_qp_new(card->root, table, RSS_ALL, rss_key);
    Qp *b = rss_qp_new(card->root, table, RSS_ALL, rss_key);

    qp_raise(a, RUET_QPS_RTR);
    qp_raise(b, RUET_QPS_RTR);
    g_assert_cmpuint(wq_query(wq).rss_users, ==, 2);
    expect_ok(qp_destroy(a));
    g_assert_cmpuint(wq_query(wq).rss_users, ==, 1);
    expect_ok(qp_destroy(b));
    g_assert_cmpuint(wq_query(wq).rss_users, ==, 0);
}

static void test_rss_qp_states(Card *card)
{
    Qp *wq = wq_new_ready(card->root);
    Qp *rss = rss_over(wq);

    qp_raise(rss, RUET_QPS_INIT);
    flow_new(rss);
    expect_qp_state(rss, INIT);
    g_assert_false(receives(wq, 1));
    expect_ok(qp_modify(rss, RUET_QPS_RTR, 0));
    g_assert_true(receives(wq, 1));
    g_assert_false(receives(wq, 2));

    context_doorbell(card->root, RUET_DB_SEND, rss->handle);
    context_doorbell(card->root, RUET_DB_RECV, rss->handle);
    context_doorbell(card->root, RUET_DB_SEND, wq->handle);
    expect_ok(qp_modify(rss, RUET_QPS_ERR, 0));
    g_assert_false(receives(wq, 1));
    g_assert_cmpuint(wq_query(wq).state, ==, RUET_WQS_READY);
    expect_ok(qp_modify(rss, RUET_QPS_RESET, 0));
    qp_raise(rss, RUET_QPS_RTR);
    g_assert_true(receives(wq, 1));
    g_assert_cmpuint(wq_query(wq).rss_users, ==, 1);
}

static void test_empty_neighbour(Card *card)
{
    enum {
        FRAMES = 100
    };
    Qp *wqs[] = { wq_new(card->root), wq_new_ready(card->root) };
    unsigned received = 0;

    expect_ok(wq_modify(wqs[0], RUET_WQS_READY));
    flow_new(rss_qp_new(card->root, rss_table_new(card->root, wqs, 2), RSS_ALL,
                        rss_key));
    for (int i = 0; i < FRAMES; i++) {
        g_autoptr(GByteArray) frame = frame_to(1, i);

        bus_inject(card->bus, 1, frame);
        received += slots_take(wqs[1], frame);
    }
    g_assert_true(received > FRAMES / 4 && received < FRAMES * 3 / 4);
    expect_stat(card, RX_DROP_NO_BUFFER, FRAMES - received);
    slots_post(wqs[0]);
    g_assert_true(cq_idle(wqs[0]->recv_cq));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/wq/numbers", test_numbers);
    card_test("/wq/ranges-return", test_ranges_return);
    card_test("/wq/transitions", test_transitions);
    card_test("/wq/state-waits-for-port", test_state_waits_for_port);
    card_test("/wq/flush-and-restart", test_flush_and_restart);
    card_test("/wq/fatal", test_fatal);
    card_test("/wq/port-for-life", test_port_for_life);
    card_test("/wq/rss-users", test_rss_users);
    card_test("/wq/rss-qp-states", test_rss_qp_states);
    card_test("/wq/empty-neighbour", test_empty_neighbour);
    return g_test_run();
}
