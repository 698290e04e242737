/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: WQs, RSS, flows and their counters */
#include "qemu/osdep.h"
#include "../core/rss.h"
#include "visit.h"

void ruet_visit_wq(RuetStream *s, void *object)
{
    struct ruet_cmd_create_wq cmd = { 0 };
    RuetWq *wq = object;

    ruet_visit_ring_desc(s, &cmd.ring, wq ? &wq->qp.rq : NULL);
    cmd.pd = ruet_visit_handle(s, wq ? wq->qp.pd : NULL);
    cmd.cq = ruet_visit_handle(s, wq ? wq->qp.recv_cq : NULL);
    wq = ruet_stream_create(s, wq, ruet_create_wq, &cmd);
    if (wq) {
        ruet_visit_qp_state(s, &wq->qp);
        VISIT_RANGE(s, 8, wq->wanted, RUET_WQS_RESET, RUET_WQS_ERR);
    }
}

void ruet_visit_rss_table(RuetStream *s, void *object)
{
    struct ruet_cmd_create_rss_table cmd = { 0 };
    RuetRssTable *table = object;
    uint32_t size = table ? table->size : 0;

    cmd.size = cpu_to_le32(VISIT(s, 32, size));
    if (table) {
        for (uint32_t i = 0; i < size; i++) {
            ruet_visit_handle(s, table->entries[i]);
        }
    } else {
        cmd.addr = cpu_to_le64(ruet_stream_skip(s, size * sizeof(ruet_le32)));
    }
    ruet_stream_create(s, table, ruet_create_rss_table, &cmd);
}

void ruet_visit_rss_qp(RuetStream *s, void *object)
{
    struct ruet_cmd_create_rss_qp cmd = { 0 };
    RuetRssQp *rss = object;

    if (rss) {
        cmd.fields = cpu_to_le32(rss->fields);
        memcpy(cmd.key, rss->key, sizeof(cmd.key));
    }
    cmd.pd = ruet_visit_handle(s, rss ? rss->qp.pd : NULL);
    cmd.table = ruet_visit_handle(s, rss ? rss->table : NULL);
    VISIT_BYTES(s, cmd.fields);
    VISIT_BYTES(s, cmd.key);
    rss = ruet_stream_create(s, rss, ruet_create_rss_qp, &cmd);
    if (rss) {
        ruet_visit_qp_state(s, &rss->qp);
    }
}

void ruet_visit_counters(RuetStream *s, void *object)
{
    RuetCounters *counters =
        ruet_stream_create(s, object, ruet_create_counters, NULL);

    if (counters) {
        VISIT(s, 64, counters->packets);
        VISIT(s, 64, counters->bytes);
    }
}

static void describe_flow(struct ruet_cmd_create_flow *cmd,
                          const RuetFlow *flow)
{
    cmd->port = flow->port->number;
    cmd->flags = cpu_to_le32(flow->flags);
    cmd->tag = cpu_to_le32(flow->tag);
    cmd->priority = cpu_to_le16(flow->priority);
    if (flow->bucket) {
        cmd->type = RUET_FLOW_NORMAL;
        cmd->value = flow->bucket->value.fields;
        cmd->mask = flow->bucket->group->mask.fields;
    } else {
        cmd->type = flow->list - flow->port->flows.lists;
    }
}

/*
 * Since it got the flow, the QP may have been reset, or moved to another port.
 * So the command is shown one that it neither refuses nor starts.
 */
static void restore_flow(RuetStream *s, RuetQp *qp,
                         struct ruet_cmd_create_flow *cmd)
{
    enum ruet_qp_state state = qp->state;
    RuetPort *port = qp->port;

    cmd->qp = cpu_to_le32(qp->obj.handle);
    qp->state = RUET_QPS_INIT;
    qp->port = NULL;
    ruet_stream_command(s, ruet_create_flow, cmd);
    qp->state = state;
    qp->port = port;
}

void ruet_visit_flow(RuetStream *s, void *object)
{
    struct ruet_cmd_create_flow cmd = { 0 };
    RuetFlow *flow = object;
    RuetQp *qp;

    if (flow) {
        describe_flow(&cmd, flow);
    }
    qp = ruet_visit_object(s, flow ? flow->qp : NULL, RUET_KIND_QP, false);
    cmd.counters = ruet_visit_handle(s, flow ? flow->counters : NULL);
    VISIT_BYTES(s, cmd.port);
    VISIT_BYTES(s, cmd.type);
    VISIT_BYTES(s, cmd.flags);
    VISIT_BYTES(s, cmd.tag);
    if (cmd.type == RUET_FLOW_NORMAL) {
        /* The ABI fixes each byte of a key. */
        VISIT_BYTES(s, cmd.priority);
        VISIT_BYTES(s, cmd.value);
        VISIT_BYTES(s, cmd.mask);
    }
    if (ruet_stream_restoring(s)) {
        restore_flow(s, qp, &cmd);
    }
}
