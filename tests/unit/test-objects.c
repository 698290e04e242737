/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The object table: kinds, users, tear-down, limits and the memory cap */
#include "qemu/osdep.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "fake/machine.h"

static void check_usage(Card *card, const struct ruet_resp_query_usage *want)
{
    struct ruet_resp_query_usage usage = card_usage(card);

    for (int kind = 0; kind < RUET_KIND_COUNT; kind++) {
        g_assert_cmpuint(usage.objects[kind], ==, want->objects[kind]);
        g_assert_cmpuint(ruet_core_object_count(fake_core(card->bus), kind), ==,
                         want->objects[kind]);
    }
    g_assert_cmpuint(usage.host_memory, ==, want->host_memory);
}

static void test_kinds(Card *card)
{
    struct ruet_cmd_create_job job = { .addresses = cpu_to_le32(1), .port = 1 };
    struct ruet_cmd_create_job_key key = { .pd = cpu_to_le32(card->root->pd) };
    Objects o = objects_new(card->root);
    uint32_t *h = o.handles;

    h[RUET_KIND_CONTEXT] = context_new(card)->handle;
    h[RUET_KIND_EQ] = card->events->handle;
    h[RUET_KIND_GID] = card->gids[0][0];
    h[RUET_KIND_XRCD] = xrcd_new(card);
    h[RUET_KIND_JOB] =
        context_create(card->root, RUET_CMD_CREATE_JOB, &job, sizeof(job));
    key.job = cpu_to_le32(h[RUET_KIND_JOB]);
    h[RUET_KIND_JOB_KEY] =
        context_create(card->root, RUET_CMD_CREATE_JOB_KEY, &key, sizeof(key));
    h[RUET_KIND_STAT_SET] =
        context_create(card->root, RUET_CMD_CREATE_STAT_SET, NULL, 0);
    for (int kind = 0; kind < RUET_KIND_COUNT; kind++) {
        g_assert_cmpuint(h[kind], >, 1);
        g_assert_cmpuint(h[kind], <, 1 << 24);
        for (int other = 0; other < RUET_KIND_COUNT; other++) {
            struct ruet_command ah = card_recall(card, RUET_CMD_CREATE_AH);

            if (other != kind) {
                g_assert_cmpuint(h[kind], !=, h[other]);
                expect_status(context_destroy(card->root, other, h[kind]),
                              RUET_ERR_HANDLE);
            }
            stl_le_p(ah.body + offsetof(struct ruet_cmd_create_ah, pd),
                     h[other]);
            expect_status(card_submit(card, &ah),
                          other == RUET_KIND_PD ? RUET_OK : RUET_ERR_HANDLE);
        }
    }
    /* A WQ is backed by a QP, but must not pass for one. */
    expect_status(qp_modify(o.wq, RUET_QPS_ERR, 0), RUET_ERR_HANDLE);
    expect_status(wq_modify(o.qp, RUET_WQS_ERR), RUET_ERR_HANDLE);
    expect_status(rss_table_create(card->root, &o.qp, 1), RUET_ERR_HANDLE);
    expect_status(flow_try(o.wq), RUET_ERR_HANDLE);
}

static void test_busy(Card *card)
{
    Context *ctx = context_new(card);
    struct ruet_resp_query_usage empty = card_usage(card), usage;
    Ring *eq = eq_new(card, 4, 2, 0);
    Ring *cq = cq_new(ctx, 4, eq);
    Objects o = objects_new(ctx);
    const uint32_t *h = o.handles;
    /* Users come before what they use. */
    const struct {
        enum ruet_kind kind;
        uint32_t handle;
        bool busy_at_first;
    } order[] = {
        { RUET_KIND_FLOW, h[RUET_KIND_FLOW] },
        { RUET_KIND_COUNTERS, h[RUET_KIND_COUNTERS], true },
        { RUET_KIND_QP, o.qp->handle, true },
        { RUET_KIND_CQ, o.qp->send_cq->handle, true },
        { RUET_KIND_CQ, o.qp->recv_cq->handle, true },
        { RUET_KIND_QP, o.rss->handle },
        { RUET_KIND_RSS_TABLE, h[RUET_KIND_RSS_TABLE], true },
        { RUET_KIND_WQ, o.wq->handle, true },
        { RUET_KIND_CQ, o.wq->recv_cq->handle, true },
        { RUET_KIND_MR, o.qp->mr->handle },
        { RUET_KIND_MR, o.wq->mr->handle },
        { RUET_KIND_AH, h[RUET_KIND_AH] },
        { RUET_KIND_SRQ, h[RUET_KIND_SRQ] },
        { RUET_KIND_MW, h[RUET_KIND_MW] },
    };

    usage = card_usage(card);
    for (int i = 0; i < ARRAY_SIZE(order); i++) {
        if (order[i].busy_at_first) {
            expect_status(context_destroy(ctx, order[i].kind, order[i].handle),
                          RUET_ERR_BUSY);
        }
    }
    expect_status(context_destroy(card->root, RUET_KIND_EQ, eq->handle),
                  RUET_ERR_BUSY);
    check_usage(card, &usage);

    for (int i = 0; i < ARRAY_SIZE(order); i++) {
        expect_status(context_destroy(ctx, RUET_KIND_PD, ctx->pd),
                      RUET_ERR_BUSY);
        expect_ok(context_destroy(ctx, order[i].kind, order[i].handle));
        expect_status(context_destroy(ctx, order[i].kind, order[i].handle),
                      RUET_ERR_HANDLE);
    }
    expect_ok(context_destroy(ctx, RUET_KIND_CQ, cq->handle));
    expect_ok(context_destroy(card->root, RUET_KIND_EQ, eq->handle));
    usage = card_usage(card);
    g_assert_cmpmem(usage.objects, sizeof(usage.objects), empty.objects,
                    sizeof(empty.objects));
    expect_ok(context_destroy(ctx, RUET_KIND_PD, ctx->pd));
}

/* As when a process is killed: everything alive, and work under way. */
static void test_close_context(Card *card)
{
    Objects neighbour = objects_new(context_new(card));
    struct ruet_resp_query_usage before = card_usage(card);

    for (int round = 0; round < 10; round++) {
        Context *ctx = context_new(card);
        Objects o = objects_new(ctx);
        Peer *peer = peer_attach(qp_new(ctx, RUET_QPT_RC), RUET_QPS_RTS);
        Qp *qp = peer->qp;
        uint64_t dma;

        flow_new(o.rss, .counters = o.handles[RUET_KIND_COUNTERS]);
        qp_recv_at(qp, 0, 0, 5000);
        peer_send(peer, SEND_FIRST, .length = QP_PATH_MTU);
        qp_send(qp, .sge = { mr_sge(qp->mr, 0, QP_BUFFER_SIZE) });

        expect_ok(context_close(ctx));
        card_drain(card, 1);
        dma = fake_dma_count(card->bus);
        peer_send(peer, SEND_LAST, .psn = 1, .ack_request = true, .length = 4);
        peer_answer(peer, 3, SYNDROME_ACK);
        context_doorbell(ctx, RUET_DB_SEND, qp->handle);
        bus_advance(card->bus, 10000 * MS);
        expect_silence(peer);
        g_assert_cmpuint(fake_dma_count(card->bus), ==, dma);
        check_usage(card, &before);
        expect_status(context_command(ctx, RUET_CMD_CREATE_PD, NULL, 0),
                      RUET_ERR_HANDLE);
    }
    expect_qp_state(neighbour.qp, RTS);
}

static void test_reset(Card *card)
{
    static const struct ruet_resp_query_usage nothing;
    struct ruet_resp_query_usage usage;

    objects_new(card->root);
    objects_new(context_new(card));
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_enable(card);
    usage = card_usage(card);
    g_assert_cmpmem(usage.objects, sizeof(usage.objects), nothing.objects,
                    sizeof(nothing.objects));
}

static void test_contexts(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t pages = 1 | 1 << ctx->page;

    for (int i = 2; i < card->config.max_contexts; i++) {
        ctx = context_new(card);
        pages |= 1 << ctx->page;
    }
    g_assert_cmphex(pages, ==, (1 << card->config.max_contexts) - 1);
    expect_status(context_command(card->root, RUET_CMD_CREATE_CONTEXT, NULL, 0),
                  RUET_ERR_NO_RESOURCES);
    expect_ok(context_close(ctx));
    g_assert_cmpuint(context_new(card)->page, ==, ctx->page);
    expect_status(context_close(card->root), RUET_ERR_HANDLE);
}

static void test_memory_cap(void)
{
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    struct ruet_resp_query_usage before;
    struct ruet_command command;
    enum ruet_status status;
    Context *ctx;

    config.max_host_memory = 1 * MiB;
    card = card_new(&config);
    before = card_usage(card);
    ctx = context_new(card);
    mr_new(ctx, 4 * MiB, 0);
    command = card_recall(card, RUET_CMD_CREATE_MR);
    do {
        status = card_submit(card, &command);
        g_assert_cmpuint(card_usage(card).host_memory, <=, 1 * MiB);
    } while (status == RUET_OK);
    expect_status(status, RUET_ERR_NO_RESOURCES);
    /* Each copy of the list takes 8 KiB. */
    g_assert_cmpuint(card_count(card, RUET_KIND_MR), <, 128);
    g_assert_cmpuint(card_count(card, RUET_KIND_MR), >, 64);

    expect_ok(context_close(ctx));
    check_usage(card, &before);

    /* The count alone must not make the device allocate. */
    command.context = RUET_ROOT_CONTEXT;
    stl_le_p(command.body + offsetof(struct ruet_cmd_create_mr, pd),
             card->root->pd);
    stl_le_p(command.body + offsetof(struct ruet_cmd_create_mr, pages.count),
             UINT32_MAX);
    stq_le_p(command.body + offsetof(struct ruet_cmd_create_mr, length),
             UINT32_MAX * 4096ULL - MR_OFFSET);
    g_assert_cmpint(card_submit(card, &command), !=, RUET_OK);
    check_usage(card, &before);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/objects/kinds", test_kinds);
    card_test("/objects/busy", test_busy);
    card_test("/objects/close-context", test_close_context);
    card_test("/objects/reset", test_reset);
    card_test("/objects/contexts", test_contexts);
    g_test_add_func("/objects/memory-cap", test_memory_cap);
    return g_test_run();
}
