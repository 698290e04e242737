/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One context cannot use, or ring the doorbell of, another's objects */
#include "qemu/osdep.h"
#include "driver/objects.h"

/* Repeats the last such command in @ctx, with @handle in one field. */
static enum ruet_status repeat_with(Context *ctx, enum ruet_opcode opcode,
                                    size_t field, uint32_t handle)
{
    struct ruet_command command = card_recall(ctx->card, opcode);
    enum ruet_status status;

    g_assert_cmpuint(le32_to_cpu(command.context), ==, ctx->handle);
    stl_le_p(command.body + field, handle);
    status = card_submit(ctx->card, &command);
    g_array_set_size(ctx->card->history, ctx->card->history->len - 1);
    return status;
}

#define expect_refused(ctx, opcode, name, field, handle)               \
    expect_status(repeat_with(ctx, RUET_CMD_##opcode,                  \
                              offsetof(struct ruet_cmd_##name, field), \
                              handle),                                 \
                  RUET_ERR_HANDLE)

static void check_commands(Context *owner, Context *other)
{
    Objects theirs = objects_new(owner);
    const uint32_t *h = theirs.handles;
    struct ruet_cmd_bind_stat_set unbind = {
        .qp = cpu_to_le32(h[RUET_KIND_QP]),
    };

    objects_new(other);
    expect_refused(other, CREATE_MR, create_mr, pd, h[RUET_KIND_PD]);
    expect_refused(other, CREATE_AH, create_ah, pd, h[RUET_KIND_PD]);
    expect_refused(other, CREATE_QP, create_qp, pd, h[RUET_KIND_PD]);
    expect_refused(other, CREATE_QP, create_qp, send_cq, h[RUET_KIND_CQ]);
    expect_refused(other, CREATE_QP, create_qp, recv_cq, h[RUET_KIND_CQ]);
    expect_refused(other, MODIFY_QP, modify_qp, qp, h[RUET_KIND_QP]);
    expect_refused(other, CREATE_WQ, create_wq, pd, h[RUET_KIND_PD]);
    expect_refused(other, CREATE_WQ, create_wq, cq, h[RUET_KIND_CQ]);
    expect_refused(other, MODIFY_WQ, modify_wq, wq, h[RUET_KIND_WQ]);
    expect_refused(other, CREATE_RSS_QP, create_rss_qp, pd, h[RUET_KIND_PD]);
    expect_refused(other, CREATE_RSS_QP, create_rss_qp, table,
                   h[RUET_KIND_RSS_TABLE]);
    expect_refused(other, CREATE_FLOW, create_flow, qp, h[RUET_KIND_QP]);
    expect_refused(other, CREATE_FLOW, create_flow, counters,
                   h[RUET_KIND_COUNTERS]);
    expect_refused(other, CREATE_MW, create_mw, pd, h[RUET_KIND_PD]);
    expect_refused(other, CREATE_SRQ, create_srq, pd, h[RUET_KIND_PD]);
    expect_status(context_object(other, RUET_CMD_QUERY_SRQ, RUET_KIND_SRQ,
                                 h[RUET_KIND_SRQ]),
                  RUET_ERR_HANDLE);
    expect_status(rss_table_create(other, &theirs.wq, 1), RUET_ERR_HANDLE);
    expect_status(
        context_command(other, RUET_CMD_BIND_STAT_SET, &unbind, sizeof(unbind)),
        RUET_ERR_HANDLE);
    expect_status(
        context_object(other, RUET_CMD_QUERY_QP, RUET_KIND_QP, h[RUET_KIND_QP]),
        RUET_ERR_HANDLE);
    expect_status(
        context_object(other, RUET_CMD_QUERY_WQ, RUET_KIND_WQ, h[RUET_KIND_WQ]),
        RUET_ERR_HANDLE);
    expect_status(context_object(other, RUET_CMD_QUERY_COUNTERS,
                                 RUET_KIND_COUNTERS, h[RUET_KIND_COUNTERS]),
                  RUET_ERR_HANDLE);
    for (int kind = 0; kind < RUET_KIND_COUNT; kind++) {
        if (h[kind]) {
            expect_status(context_destroy(other, kind, h[kind]),
                          RUET_ERR_HANDLE);
        }
    }
    expect_qp_state(theirs.qp, RTS);
}

static void test_commands(Card *card)
{
    Context *a = context_new(card);
    Context *b = context_new(card);

    check_commands(a, b);
    check_commands(card->root, b);
    check_commands(a, card->root);
    expect_status(context_destroy(b, RUET_KIND_CONTEXT, a->handle),
                  RUET_ERR_HANDLE);
    expect_status(context_destroy(b, RUET_KIND_EQ, card->events->handle),
                  RUET_ERR_HANDLE);
    expect_status(context_destroy(b, RUET_KIND_GID, card->gids[0][0]),
                  RUET_ERR_HANDLE);
}

/* Rings every doorbell of every page but the owner's, in use or not. */
static void ring_elsewhere(Context *owner, uint32_t handle)
{
    for (uint32_t page = 0; page < owner->card->config.max_contexts; page++) {
        Context other = { .card = owner->card, .page = page };

        for (int db = 0; db <= RUET_DB_CQ_IDLE && page != owner->page;
             db += 4) {
            context_doorbell(&other, db, handle);
        }
    }
}

static void test_doorbells(Card *card)
{
    Context *owner = context_new(card);
    Context *other = context_new(card);
    Ring *eq = eq_new(card, 4, 2, 0);
    Qp *qp = qp_new(owner, RUET_QPT_UC, .send_cq = cq_new(owner, 4, eq));

    g_assert_cmpuint(owner->page, !=, other->page);
    qp_raise(qp, RUET_QPS_RTS);

    qp_push_send(qp, &(Send){ .id = 1 });
    ring_store_index(qp->send);
    ring_elsewhere(owner, qp->handle);
    ring_elsewhere(owner, qp->send_cq->handle);
    g_assert_true(cq_idle(qp->send_cq));
    context_doorbell(owner, RUET_DB_SEND, qp->handle);
    expect_send(qp, 1, SUCCESS);
    g_assert_true(eq_idle(eq));

    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    bus_settle(card->bus);
    qp_push_recv(qp, &(Recv){ .id = 2 });
    ring_store_index(qp->recv);
    ring_elsewhere(owner, qp->handle);
    g_assert_true(cq_idle(qp->recv_cq));
    context_doorbell(owner, RUET_DB_RECV, qp->handle);
    expect_recv(qp, 2, FLUSH_ERR);
}

static void test_keys(Card *card)
{
    Context *owner = context_new(card);
    Context *other = context_new(card);
    Qp *victim = qp_new(owner, RUET_QPT_UD);
    Sge secret = mr_sge(victim->mr, 0, 64);
    Qp *qp = qp_new(other, RUET_QPT_RC);

    qp_raise(qp, RUET_QPS_RTS);
    qp_send(qp, .sge = { secret });
    expect_send(qp, 0, LOC_PROT_ERR);

    qp_reset(qp);
    qp_raise(qp, RUET_QPS_RTS);
    qp_recv(qp, .sge = { secret });
    qp_send(qp, .inline_data = pattern(0), .inline_length = 64);
    expect_recv(qp, 0, LOC_PROT_ERR);

    for (int i = 0; i < 2; i++) {
        Qp *a = qp_new(other, RUET_QPT_RC);
        Qp *b = qp_new(other, RUET_QPT_RC);

        qp_connect(a, b);
        qp_send(a, i ? RUET_OP_READ : RUET_OP_WRITE, .remote = secret,
                .sge = { mr_write(a->mr, 0, pattern(0), 64) });
        expect_send(a, 0, REM_ACCESS_ERR);
        g_assert_true(mr_holds(a->mr, 0, pattern(0), 64));
    }
    g_assert_true(mr_blank(victim->mr));

    qp = qp_new(other, RUET_QPT_UD);
    qp_raise(qp, RUET_QPS_RTS);
    qp_send(qp, .ah = qp_new_ah(victim), .dest_qpn = qp->number);
    expect_send(qp, 0, LOC_QP_OP_ERR);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/isolation/commands", test_commands);
    card_test("/isolation/doorbells", test_doorbells);
    card_test("/isolation/keys", test_keys);
    return g_test_run();
}
