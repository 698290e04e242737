/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queues: receive rings for RSS, each backed by a raw QP */
#include "qemu/osdep.h"
#include "describe.h"
#include "stream.h"
#include "wq.h"

static const RuetTransport wq_transport = {
    .name = "WQ",
    .type = RUET_QPT_RAW,
    .qp_size = sizeof(RuetWq),
    .missing_states = BIT(RUET_QPS_INIT) | BIT(RUET_QPS_RTS),
};

static const enum ruet_qp_state qp_states[] = {
    [RUET_WQS_RESET] = RUET_QPS_RESET,
    [RUET_WQS_READY] = RUET_QPS_RTR,
    [RUET_WQS_ERR] = RUET_QPS_ERR,
};

static void wq_range_put(RuetCore *core, RuetWqRange *range)
{
    if (range && !--range->references) {
        clear_bit(range->index, core->objects.wq_ranges);
        g_free(range);
    }
}

void ruet_wq_range_leave(RuetContext *ctx)
{
    wq_range_put(ctx->obj.core, ctx->wq_range);
    ctx->wq_range = NULL;
}

static RuetWqRange *wq_range_new(RuetObjectTable *table)
{
    RuetWqRange *range = g_new0(RuetWqRange, 1);

    do {
        range->index = table->next_wq_range++ % RUET_WQ_RANGES;
    } while (test_and_set_bit(range->index, table->wq_ranges));
    range->references = 1;
    return range;
}

uint32_t ruet_wq_next_number(const RuetContext *ctx)
{
    const RuetWqRange *range = ctx->wq_range;

    return range ? RUET_FIRST_WQ + range->index * RUET_WQ_RANGE + range->drawn :
                   0;
}

bool ruet_wq_seek(RuetContext *ctx, uint32_t number)
{
    uint32_t index = (number - RUET_FIRST_WQ) / RUET_WQ_RANGE;
    RuetObjectTable *table = &ctx->obj.core->objects;

    if (!ctx->wq_range || ctx->wq_range->index != index) {
        ruet_wq_range_leave(ctx);
        if (index >= RUET_WQ_RANGES || test_bit(index, table->wq_ranges)) {
            return !number;
        }
        table->next_wq_range = index;
        ctx->wq_range = wq_range_new(table);
    }
    if (number < ruet_wq_next_number(ctx)) {
        return false;
    }
    ctx->wq_range->drawn = number % RUET_WQ_RANGE;
    return true;
}

/* A single WQ holds a whole range, so the ranges can run out before the WQs. */
static bool wq_number_available(const RuetContext *ctx)
{
    const RuetObjectTable *table = &ctx->obj.core->objects;
    unsigned reserve = table->reserve_open ? 0 : RUET_RESERVED_OBJECTS;

    return ctx->wq_range ||
           bitmap_count_one(table->wq_ranges, RUET_WQ_RANGES) + reserve <
               RUET_WQ_RANGES;
}

static uint32_t wq_draw_number(RuetWq *wq)
{
    RuetContext *ctx = wq->qp.obj.owner;
    uint32_t number;

    if (!ctx->wq_range) {
        ctx->wq_range = wq_range_new(&ctx->obj.core->objects);
    }
    wq->range = ctx->wq_range;
    wq->range->references++;
    number = ruet_wq_next_number(ctx);
    if (++wq->range->drawn == RUET_WQ_RANGE) {
        ruet_wq_range_leave(ctx);
    }
    return number;
}

static void wq_finalize(RuetObject *obj)
{
    wq_range_put(obj->core, container_of(obj, RuetWq, qp.obj)->range);
    ruet_qp_finalize(obj);
}

RuetStatus ruet_wq_create(RuetContext *ctx, const RuetWqArgs *args,
                          RuetObject **made)
{
    RuetPd *pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    RuetStatus status;
    RuetWq *wq;

    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    if (!wq_number_available(ctx)) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_NO_RESOURCES,
                           "WQ: every range of numbers is in use");
    }
    wq = ruet_qp_new(ctx, RUET_KIND_WQ, &wq_transport, pd);
    if (!wq) {
        return RUET_ERR_NO_RESOURCES;
    }
    wq->qp.obj.finalize = wq_finalize;
    status = ruet_qp_add_recv_ring(&wq->qp, &args->ring, args->cq);
    if (status) {
        ruet_object_free(&wq->qp.obj);
        return status;
    }

    ruet_object_publish_at(&wq->qp.obj, wq_draw_number(wq));
    *made = &wq->qp.obj;
    return RUET_OK;
}

/* A WQ that is in use can fail by itself, whatever the driver asked for. */
enum ruet_wq_state ruet_wq_state(const RuetWq *wq)
{
    return wq->qp.state == RUET_QPS_ERR ? RUET_WQS_ERR : wq->wanted;
}

void ruet_wq_attach(RuetWq *wq, RuetPort *port)
{
    wq->rss_users++;
    if (!wq->qp.port) {
        wq->qp.port = port;
        ruet_qp_set_state(&wq->qp, qp_states[wq->wanted]);
    }
}

void ruet_wq_detach(RuetWq *wq)
{
    wq->rss_users--;
}

RuetStatus ruet_wq_modify(RuetWq *wq, uint32_t to)
{
    RuetCore *core = wq->qp.obj.core;
    enum ruet_wq_state from;

    if (to >= ARRAY_SIZE(qp_states)) {
        return ruet_refuse(core, RUET_ERR_INVALID, "WQ 0x%x: unknown state %u",
                           wq->qp.obj.number, to);
    }
    from = ruet_wq_state(wq);
    if ((from == RUET_WQS_ERR && to == RUET_WQS_READY) ||
        (from == RUET_WQS_RESET && to == RUET_WQS_ERR)) {
        return ruet_refuse(core, RUET_ERR_STATE,
                           "WQ 0x%x: no transition from state %u to %u",
                           wq->qp.obj.number, from, to);
    }

    wq->wanted = to;
    if (wq->qp.port) {
        ruet_qp_set_state(&wq->qp, qp_states[to]);
    }
    return RUET_OK;
}

static void wq_visit(RuetStream *s, void *object)
{
    RuetWqArgs args = { 0 };
    RuetWq *wq = object;

    ruet_visit_ring_desc(s, &args.ring, wq ? &wq->qp.rq : NULL);
    args.pd = ruet_visit_handle(s, wq ? wq->qp.pd : NULL);
    args.cq = ruet_visit_handle(s, wq ? wq->qp.recv_cq : NULL);
    wq = RUET_STREAM_CREATE(s, wq, ruet_wq_create, &args);
    if (wq) {
        ruet_visit_qp_state(s, &wq->qp);
        VISIT_RANGE(s, 8, wq->wanted, RUET_WQS_RESET, RUET_WQS_ERR);
    }
}

static void wq_describe(Visitor *v, RuetObject *obj)
{
    static const char *const states[] = {
        [RUET_WQS_RESET] = "RESET",
        [RUET_WQS_READY] = "READY",
        [RUET_WQS_ERR] = "ERR",
    };
    RuetWq *wq = container_of(obj, RuetWq, qp.obj);

    ruet_put_string(v, "state", ruet_name_in(states, ruet_wq_state(wq)));
    ruet_put_handle(v, "pd", wq->qp.pd);
    ruet_put_handle(v, "cq", wq->qp.recv_cq);
    if (wq->qp.port) {
        ruet_put_number(v, "port", wq->qp.port->number);
    }
    ruet_begin_ring(v, "ring", &wq->qp.rq, false);
    ruet_end_dict(v);
}

const RuetKind ruet_wq_kind = {
    .id = RUET_KIND_WQ,
    .name = "WQ",
    .order = 120,
    .limit = 131072,
    .reserve = RUET_RESERVED_OBJECTS,
    .size = sizeof(RuetWq),
    .visit = wq_visit,
    .seek = ruet_wq_seek,
    .report = { "wqs", "Work queues", wq_describe },
};
