/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for WQs, RSS, flows and flow counters */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma-uet/core/rss.h"
#include "command.h"

static RuetStatus native_create_wq(NativeCall *call)
{
    const struct ruet_cmd_create_wq *cmd = call->in;
    RuetWqArgs args = {
        .ring = ruet_native_ring(&cmd->ring),
        .pd = le32_to_cpu(cmd->pd),
        .cq = le32_to_cpu(cmd->cq),
    };

    return ruet_wq_create(call->ctx, &args, &call->made);
}

static RuetStatus native_modify_wq(NativeCall *call)
{
    const struct ruet_cmd_modify_wq *cmd = call->in;

    return ruet_wq_modify(call->target, le32_to_cpu(cmd->state));
}

static RuetStatus native_query_wq(NativeCall *call)
{
    RuetWq *wq = call->target;
    struct ruet_resp_query_wq *resp = call->out;

    resp->rss_users = cpu_to_le32(wq->rss_users);
    resp->state = ruet_wq_state(wq);
    resp->port = wq->qp.port ? wq->qp.port->number : 0;
    return RUET_OK;
}

static RuetStatus native_create_rss_table(NativeCall *call)
{
    const struct ruet_cmd_create_rss_table *cmd = call->in;
    RuetRssTableArgs args = { .size = le32_to_cpu(cmd->size) };
    RuetCore *core = call->ctx->obj.core;
    uint64_t addr = le64_to_cpu(cmd->addr);

    /* The constructor refuses any other size. */
    if (is_power_of_2(args.size) && args.size <= ARRAY_SIZE(args.wqs) &&
        !ruet_dma_read(core, addr, args.wqs, args.size * sizeof(args.wqs[0]))) {
        return ruet_refuse(core, RUET_ERR_DMA,
                           "RSS table at 0x%" PRIx64 ": DMA error", addr);
    }
    for (unsigned i = 0; i < ARRAY_SIZE(args.wqs); i++) {
        le32_to_cpus(&args.wqs[i]);
    }
    return ruet_rss_table_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_rss_qp(NativeCall *call)
{
    const struct ruet_cmd_create_rss_qp *cmd = call->in;
    RuetRssQpArgs args = {
        .pd = le32_to_cpu(cmd->pd),
        .table = le32_to_cpu(cmd->table),
        .fields = le32_to_cpu(cmd->fields),
    };

    memcpy(args.key, cmd->key, sizeof(args.key));
    return ruet_rss_qp_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_flow(NativeCall *call)
{
    const struct ruet_cmd_create_flow *cmd = call->in;
    RuetFlowArgs args = {
        .value = cmd->value,
        .mask = cmd->mask,
        .qp = le32_to_cpu(cmd->qp),
        .counters = le32_to_cpu(cmd->counters),
        .tag = le32_to_cpu(cmd->tag),
        .flags = le32_to_cpu(cmd->flags),
        .priority = le16_to_cpu(cmd->priority),
        .port = cmd->port,
        .type = cmd->type,
    };

    return ruet_flow_create(call->ctx, &args, &call->made);
}

static RuetStatus native_query_counters(NativeCall *call)
{
    RuetCounters *counters = call->target;
    struct ruet_resp_query_counters *resp = call->out;

    resp->packets = cpu_to_le64(counters->packets);
    resp->bytes = cpu_to_le64(counters->bytes);
    return RUET_OK;
}

const NativeCommand ruet_native_steering_commands[] = {
    { NATIVE_OP(CREATE_WQ, native_create_wq), NATIVE_INPUT(create_wq),
      .reserved = { NATIVE_FIELD(create_wq, ring.pages.reserved) } },
    { NATIVE_OP(MODIFY_WQ, native_modify_wq), NATIVE_ON(WQ, modify_wq, wq) },
    { NATIVE_OP(QUERY_WQ, native_query_wq), NATIVE_QUERY(WQ) },
    { NATIVE_OP(CREATE_RSS_TABLE, native_create_rss_table),
      NATIVE_INPUT(create_rss_table),
      .reserved = { NATIVE_FIELD(create_rss_table, reserved) } },
    { NATIVE_OP(CREATE_RSS_QP, native_create_rss_qp),
      NATIVE_INPUT(create_rss_qp) },
    { NATIVE_OP(CREATE_FLOW, native_create_flow), NATIVE_INPUT(create_flow) },
    { NATIVE_OP(CREATE_COUNTERS, NULL), .plain = &ruet_counters_kind },
    { NATIVE_OP(QUERY_COUNTERS, native_query_counters),
      NATIVE_QUERY(COUNTERS) },
    {},
};
