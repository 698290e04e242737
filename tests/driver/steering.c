/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: raw QPs, work queues, RSS and flows */
#include "qemu/osdep.h"
#include "steering.h"

const uint8_t rss_key[RUET_RSS_KEY_SIZE] = {
    0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67,
    0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb,
    0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3, 0x80, 0x30,
    0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

Qp *raw_qp_new(Context *ctx, unsigned port)
{
    Qp *qp = qp_new(ctx, .type = RUET_QPT_RAW, .port = port);

    qp_raise(qp, RUET_QPS_RTS);
    slots_post(qp);
    return qp;
}

void raw_send(Qp *qp, const GByteArray *frame, unsigned flags)
{
    Sge sge = mr_write(qp->mr, SLOT_COUNT * SLOT_SIZE, frame->data, frame->len);

    qp_send(qp, .flags = flags, .sge = { sge });
    expect_send(qp, 0, SUCCESS);
}

void slots_post(Qp *qp)
{
    for (int slot = 0; slot < SLOT_COUNT; slot++) {
        qp_recv_at(qp, slot, slot * SLOT_SIZE, SLOT_SIZE);
    }
}

bool slot_take(Qp *qp, const GByteArray *frame, struct ruet_cqe *cqe)
{
    bus_settle(qp->ctx->card->bus);
    if (!cq_poll(qp->recv_cq, cqe)) {
        return false;
    }
    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_cmpuint(cqe->opcode, ==, RUET_OP_RECV);
    g_assert_cmpuint(cqe->queue, ==, qp->handle);
    g_assert_cmpuint(cqe->length, ==, frame->len);
    g_assert_true(
        mr_take(qp->mr, cqe->id * SLOT_SIZE, frame->data, frame->len));
    qp_recv_at(qp, cqe->id, cqe->id * SLOT_SIZE, SLOT_SIZE);
    return true;
}

unsigned slots_take(Qp *qp, const GByteArray *frame)
{
    struct ruet_cqe cqe;
    unsigned count = 0;

    while (slot_take(qp, frame, &cqe)) {
        count++;
    }
    return count;
}

Qp *wq_new(Context *ctx)
{
    Qp *wq = card_own(ctx->card, sizeof(*wq));
    struct ruet_cmd_create_wq cmd = { .pd = cpu_to_le32(ctx->pd) };

    wq->ctx = ctx;
    wq->recv = ring_new(ctx, SLOT_COUNT, sizeof(RecvEntry), RUET_DB_RECV);
    wq->recv_cq = cq_new(ctx, 2 * SLOT_COUNT, NULL);
    wq->mr = mr_new(ctx, SLOT_COUNT * SLOT_SIZE, RUET_ACCESS_LOCAL_WRITE);
    cmd.ring = ring_desc(wq->recv);
    cmd.cq = cpu_to_le32(wq->recv_cq->handle);
    wq->handle = context_create(ctx, RUET_CMD_CREATE_WQ, &cmd, sizeof(cmd));
    wq->number = card_number(ctx->card);
    wq->recv->handle = wq->handle;
    return wq;
}

Qp *wq_new_ready(Context *ctx)
{
    Qp *wq = wq_new(ctx);

    expect_ok(wq_modify(wq, RUET_WQS_READY));
    slots_post(wq);
    return wq;
}

enum ruet_status wq_modify(Qp *wq, enum ruet_wq_state state)
{
    struct ruet_cmd_modify_wq cmd = {
        .wq = cpu_to_le32(wq->handle),
        .state = cpu_to_le32(state),
    };

    return context_command(wq->ctx, RUET_CMD_MODIFY_WQ, &cmd, sizeof(cmd));
}

struct ruet_resp_query_wq wq_query(Qp *wq)
{
    struct ruet_resp_query_wq response;

    expect_ok(
        context_object(wq->ctx, RUET_CMD_QUERY_WQ, RUET_KIND_WQ, wq->handle));
    response = wq->ctx->card->response.wq;
    le32_to_cpus(&response.rss_users);
    return response;
}

enum ruet_status rss_table_create(Context *ctx, Qp *const *wqs, uint32_t size)
{
    uint64_t addr = card_ram(ctx->card, size * sizeof(uint32_t), 8);
    struct ruet_cmd_create_rss_table cmd = {
        .addr = cpu_to_le64(addr),
        .size = cpu_to_le32(size),
    };

    for (uint32_t i = 0; i < size; i++) {
        uint32_t handle = cpu_to_le32(wqs[i]->handle);

        bus_write(ctx->card->bus, addr + i * sizeof(handle), &handle,
                  sizeof(handle));
    }
    return context_command(ctx, RUET_CMD_CREATE_RSS_TABLE, &cmd, sizeof(cmd));
}

uint32_t rss_table_new(Context *ctx, Qp *const *wqs, uint32_t size)
{
    expect_ok(rss_table_create(ctx, wqs, size));
    return card_handle(ctx->card);
}

Qp *rss_qp_new(Context *ctx, uint32_t table, uint32_t fields,
               const uint8_t *key)
{
    Qp *qp = card_own(ctx->card, sizeof(*qp));
    struct ruet_cmd_create_rss_qp cmd = {
        .pd = cpu_to_le32(ctx->pd),
        .table = cpu_to_le32(table),
        .fields = cpu_to_le32(fields),
    };

    memcpy(cmd.key, key, sizeof(cmd.key));
    qp->ctx = ctx;
    qp->type = RUET_QPT_RAW;
    qp->attr.port = 1;
    qp->handle = context_create(ctx, RUET_CMD_CREATE_RSS_QP, &cmd, sizeof(cmd));
    qp->number = card_number(ctx->card);
    return qp;
}

enum ruet_status flow_create(const Flow *flow)
{
    struct ruet_cmd_create_flow cmd = {
        .value = flow->value,
        .mask = flow->mask,
        .qp = cpu_to_le32(flow->qp->handle),
        .counters = cpu_to_le32(flow->counters),
        .tag = cpu_to_le32(flow->tag),
        .priority = cpu_to_le16(flow->priority),
        .port = flow->port ?: 1,
        .type = flow->type,
        .flags = cpu_to_le32(flow->flags),
    };

    return context_command(flow->qp->ctx, RUET_CMD_CREATE_FLOW, &cmd,
                           sizeof(cmd));
}

uint32_t flow_add(const Flow *flow)
{
    expect_ok(flow_create(flow));
    return card_handle(flow->qp->ctx->card);
}

uint32_t counters_new(Context *ctx)
{
    return context_create(ctx, RUET_CMD_CREATE_COUNTERS, NULL, 0);
}

struct ruet_resp_query_counters counters_query(Context *ctx, uint32_t handle)
{
    struct ruet_resp_query_counters response;

    expect_ok(context_object(ctx, RUET_CMD_QUERY_COUNTERS, RUET_KIND_COUNTERS,
                             handle));
    response = ctx->card->response.counters;
    le64_to_cpus(&response.packets);
    le64_to_cpus(&response.bytes);
    return response;
}
