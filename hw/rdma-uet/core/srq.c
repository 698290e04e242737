/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues and XRC domains */
#include "qemu/osdep.h"
#include "describe.h"
#include "qp.h"
#include "srq.h"
#include "stream.h"

void ruet_srq_fail(RuetSrq *srq)
{
    if (!srq->failed) {
        ruet_failure(srq->obj.core, "SRQ 0x%x has failed: its ring is unusable",
                     srq->obj.number);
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

/* Takes its requests back from XRC QPs, which can outlive it in mid-message. */
static bool srq_dismantle(RuetObject *obj)
{
    RuetSrq *srq = container_of(obj, RuetSrq, obj);

    while (!QLIST_EMPTY(&srq->holders) && !ruet_budget_spent(srq->obj.core)) {
        ruet_recv_drop(QLIST_FIRST(&srq->holders));
        ruet_budget_spend(srq->obj.core, RUET_COST_VISIT);
    }
    return QLIST_EMPTY(&srq->holders);
}

static void srq_finalize(RuetObject *obj)
{
    RuetSrq *srq = container_of(obj, RuetSrq, obj);

    srq_dismantle(obj);
    ruet_ring_finalize(&srq->ring);
    ruet_object_put(srq->cq);
    ruet_object_put(srq->xrcd);
    ruet_object_put(srq->pd);
}

static RuetStatus srq_build(RuetSrq *srq, const RuetSrqArgs *args)
{
    RuetContext *ctx = srq->obj.owner;
    RuetContext *root = &srq->obj.core->objects.root;

    srq->pd = ruet_object_use(ctx, args->pd, RUET_KIND_PD);
    if (!srq->pd) {
        return RUET_ERR_HANDLE;
    }
    if (args->xrcd || args->cq) {
        srq->xrcd = ruet_object_use(root, args->xrcd, RUET_KIND_XRCD);
        srq->cq =
            srq->xrcd ? ruet_object_use(ctx, args->cq, RUET_KIND_CQ) : NULL;
        if (!srq->cq) {
            return RUET_ERR_HANDLE;
        }
    }
    return ruet_ring_init(&srq->ring, &srq->obj, &args->ring, RUET_RING_RECV);
}

RuetStatus ruet_srq_create(RuetContext *ctx, const RuetSrqArgs *args,
                           RuetObject **made)
{
    RuetStatus status;
    RuetSrq *srq;

    srq = ruet_object_new(ctx, RUET_KIND_SRQ, sizeof(*srq), srq_finalize);
    if (!srq) {
        return RUET_ERR_NO_RESOURCES;
    }
    status = srq_build(srq, args);
    return ruet_object_finish(&srq->obj, status, made);
}

RuetStatus ruet_srq_check_limit(RuetSrq *srq, uint32_t limit, uint32_t entries)
{
    if (srq->failed) {
        return ruet_refuse(srq->obj.core, RUET_ERR_STATE, "SRQ 0x%x has failed",
                           srq->obj.number);
    }
    if (limit > entries) {
        return ruet_refuse(srq->obj.core, RUET_ERR_INVALID,
                           "SRQ 0x%x: limit %u: over its %u entries",
                           srq->obj.number, limit, entries);
    }
    return RUET_OK;
}

static void srq_visit(RuetStream *s, void *object)
{
    RuetSrqArgs args = { 0 };
    RuetSrq *srq = object;

    ruet_visit_ring_desc(s, &args.ring, srq ? &srq->ring : NULL);
    args.pd = ruet_visit_handle(s, srq ? srq->pd : NULL);
    args.xrcd = ruet_visit_handle(s, srq ? srq->xrcd : NULL);
    args.cq = ruet_visit_handle(s, srq ? srq->cq : NULL);
    srq = RUET_STREAM_CREATE(s, srq, ruet_srq_create, &args);
    if (srq) {
        ruet_visit_work_ring(s, &srq->ring);
        VISIT_RANGE(s, 32, srq->limit, 0, srq->ring.entries);
        VISIT_BOOL(s, srq->failed);
    }
}

static void srq_describe(Visitor *v, RuetObject *obj)
{
    RuetSrq *srq = container_of(obj, RuetSrq, obj);

    ruet_put_string(v, "state", srq->failed ? "failed" : "ok");
    ruet_put_handle(v, "pd", srq->pd);
    ruet_put_handle(v, "xrcd", srq->xrcd);
    ruet_put_handle(v, "cq", srq->cq);
    ruet_put_number(v, "limit", srq->limit);
    ruet_begin_ring(v, "ring", &srq->ring, false);
    ruet_end_dict(v);
}

const RuetKind ruet_xrcd_kind = {
    .id = RUET_KIND_XRCD,
    .name = "XRC domain",
    .order = 60,
    .root_only = true,
    .limit = 65536,
    .size = sizeof(RuetXrcd),
    .visit = ruet_visit_plain,
    .report = { "xrcds", "XRC domains" },
};

const RuetKind ruet_srq_kind = {
    .id = RUET_KIND_SRQ,
    .name = "SRQ",
    .order = 110,
    .limit = 65536,
    .size = sizeof(RuetSrq),
    .dismantle = srq_dismantle,
    .visit = srq_visit,
    .report = { "srqs", "Shared receive queues", srq_describe },
};
