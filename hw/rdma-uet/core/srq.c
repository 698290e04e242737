/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues and XRC domains */
#include "qemu/osdep.h"
#include "device.h"
#include "qp.h"
#include "srq.h"

RuetStatus ruet_create_xrcd(RuetContext *ctx, const void *in, void *out)
{
    return ruet_object_create_plain(ctx, RUET_KIND_XRCD, sizeof(RuetXrcd), out);
}

void ruet_srq_fail(RuetSrq *srq)
{
    if (!srq->failed) {
        ruet_failure(srq->obj.core, "SRQ 0x%x has failed: its ring is unusable",
                     srq->obj.handle);
        srq->failed = true;
        ruet_event_async(&srq->obj, RUET_EVENT_SRQ_ERROR);
    }
}

void ruet_srq_taken(RuetSrq *srq)
{
    uint32_t left = srq->ring.driver_index - srq->ring.index;

    if (left >= srq->limit) {
        return;
    }
    if (!ruet_ring_available(&srq->ring, &left)) {
        ruet_srq_fail(srq);
    } else if (left < srq->limit) {
        srq->limit = 0;
        ruet_event_async(&srq->obj, RUET_EVENT_SRQ_LIMIT);
    }
}

void ruet_srq_lend(RuetSrq *srq, RuetQp *qp)
{
    if (srq && srq->xrcd) {
        QLIST_INSERT_HEAD(&srq->holders, qp, holder);
    }
}

/* An XRC QP outlives the SRQs that it serves, even in mid-message. */
bool ruet_srq_take_back(RuetSrq *srq)
{
    while (!QLIST_EMPTY(&srq->holders) && !ruet_budget_spent(srq->obj.core)) {
        ruet_recv_drop(QLIST_FIRST(&srq->holders));
        ruet_budget_spend(srq->obj.core, RUET_COST_VISIT);
    }
    return QLIST_EMPTY(&srq->holders);
}

static void srq_finalize(RuetObject *obj)
{
    RuetSrq *srq = container_of(obj, RuetSrq, obj);

    ruet_srq_take_back(srq);
    ruet_ring_finalize(&srq->ring);
    ruet_object_put(srq->cq);
    ruet_object_put(srq->xrcd);
    ruet_object_put(srq->pd);
}

static RuetStatus srq_build(RuetSrq *srq, const struct ruet_cmd_create_srq *cmd)
{
    RuetContext *ctx = srq->obj.owner;
    RuetContext *root = &srq->obj.core->objects.root;

    srq->pd = ruet_object_use(ctx, cmd->pd, RUET_KIND_PD);
    if (!srq->pd) {
        return RUET_ERR_HANDLE;
    }
    if (cmd->xrcd || cmd->cq) {
        srq->xrcd = ruet_object_use(root, cmd->xrcd, RUET_KIND_XRCD);
        srq->cq =
            srq->xrcd ? ruet_object_use(ctx, cmd->cq, RUET_KIND_CQ) : NULL;
        if (!srq->cq) {
            return RUET_ERR_HANDLE;
        }
    }
    return ruet_ring_init(&srq->ring, &srq->obj, &cmd->ring, &ruet_recv_limits);
}

RuetStatus ruet_create_srq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_srq *cmd = in;
    struct ruet_resp_create *resp = out;
    RuetStatus status;
    RuetSrq *srq;

    if (!ruet_check_zero(ctx->obj.core, "reserved", cmd->reserved)) {
        return RUET_ERR_UNSUPPORTED;
    }
    srq = ruet_object_new(ctx, RUET_KIND_SRQ, sizeof(*srq), srq_finalize);
    if (!srq) {
        return RUET_ERR_NO_RESOURCES;
    }
    status = srq_build(srq, cmd);
    if (status) {
        ruet_object_free(&srq->obj);
        return status;
    }
    ruet_object_publish(&srq->obj, resp);
    resp->number = resp->handle;
    return RUET_OK;
}

static RuetStatus check_limit(RuetSrq *srq, uint32_t limit, uint32_t entries)
{
    if (srq->failed) {
        return ruet_refuse(srq->obj.core, RUET_ERR_STATE, "SRQ 0x%x has failed",
                           srq->obj.handle);
    }
    if (limit > entries) {
        return ruet_refuse(srq->obj.core, RUET_ERR_INVALID,
                           "SRQ 0x%x: limit %u: over its %u entries",
                           srq->obj.handle, limit, entries);
    }
    return RUET_OK;
}

RuetStatus ruet_modify_srq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_modify_srq *cmd = in;
    RuetSrq *srq =
        ruet_object_lookup(ctx, le32_to_cpu(cmd->srq), RUET_KIND_SRQ);
    uint32_t limit = le32_to_cpu(cmd->limit);
    RuetStatus status;

    status = srq ? check_limit(srq, limit, srq->ring.entries) : RUET_ERR_HANDLE;
    if (!status) {
        srq->limit = limit;
    }
    return status;
}

RuetStatus ruet_query_srq(RuetContext *ctx, const void *in, void *out)
{
    RuetSrq *srq = ruet_object_lookup_cmd(ctx, in, RUET_KIND_SRQ);
    struct ruet_resp_query_srq *resp = out;

    if (!srq) {
        return RUET_ERR_HANDLE;
    }
    resp->limit = cpu_to_le32(srq->limit);
    return RUET_OK;
}

RuetStatus ruet_resize_srq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_resize *cmd = in;
    RuetSrq *srq = ruet_object_lookup_cmd(ctx, &cmd->object, RUET_KIND_SRQ);

    if (!srq) {
        return RUET_ERR_HANDLE;
    }
    return check_limit(srq, srq->limit, le32_to_cpu(cmd->ring.entries)) ?:
               ruet_ring_resize(&srq->ring, &cmd->ring, &ruet_recv_limits,
                                false, out);
}
