/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queues: receive rings for RSS, each backed by a raw QP */
#include "qemu/osdep.h"
#include "device.h"
#include "wq.h"

static const RuetTransport wq_transport = {
    .name = "WQ",
    .qp_size = sizeof(RuetWq),
};

static const enum ruet_qp_state qp_states[] = {
    [RUET_WQS_RESET] = RUET_QPS_RESET,
    [RUET_WQS_READY] = RUET_QPS_RTR,
    [RUET_WQS_ERR] = RUET_QPS_ERR,
};

static void range_put(RuetCore *core, RuetWqRange *range)
{
    if (range && !--range->references) {
        clear_bit(range->index, core->objects.wq_ranges);
        g_free(range);
    }
}

void ruet_wq_range_leave(RuetContext *ctx)
{
    range_put(ctx->obj.core, ctx->wq_range);
    ctx->wq_range = NULL;
}

static RuetWqRange *range_new(RuetObjectTable *table)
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
        ctx->wq_range = range_new(table);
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

static uint32_t draw_number(RuetWq *wq)
{
    RuetContext *ctx = wq->qp.obj.owner;
    uint32_t number;

    if (!ctx->wq_range) {
        ctx->wq_range = range_new(&ctx->obj.core->objects);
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
    range_put(obj->core, container_of(obj, RuetWq, qp.obj)->range);
    ruet_qp_finalize(obj);
}

RuetStatus ruet_create_wq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_wq *cmd = in;
    RuetPd *pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    struct ruet_resp_create *resp = out;
    RuetStatus status;
    RuetWq *wq;

    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    if (!wq_number_available(ctx)) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_NO_RESOURCES,
                           "WQ: every range of numbers is in use");
    }
    wq = ruet_qp_new(ctx, RUET_KIND_WQ, RUET_QPT_RAW, &wq_transport, pd);
    if (!wq) {
        return RUET_ERR_NO_RESOURCES;
    }
    wq->qp.obj.finalize = wq_finalize;
    status = ruet_qp_add_recv_ring(&wq->qp, &cmd->ring, cmd->cq);
    if (status) {
        ruet_object_free(&wq->qp.obj);
        return status;
    }

    ruet_object_publish_at(&wq->qp.obj, draw_number(wq), resp);
    resp->number = resp->handle;
    return RUET_OK;
}

/* The QP has the last word once it is in use, since it can fail by itself. */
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

RuetStatus ruet_modify_wq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_modify_wq *cmd = in;
    RuetWq *wq = ruet_object_lookup(ctx, le32_to_cpu(cmd->wq), RUET_KIND_WQ);
    uint32_t to = le32_to_cpu(cmd->state);
    enum ruet_wq_state from;

    if (!wq) {
        return RUET_ERR_HANDLE;
    }
    if (to >= ARRAY_SIZE(qp_states)) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "WQ 0x%x: unknown state %u", wq->qp.obj.handle, to);
    }
    from = ruet_wq_state(wq);
    if ((from == RUET_WQS_ERR && to == RUET_WQS_READY) ||
        (from == RUET_WQS_RESET && to == RUET_WQS_ERR)) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_STATE,
                           "WQ 0x%x: no transition from state %u to %u",
                           wq->qp.obj.handle, from, to);
    }

    wq->wanted = to;
    if (wq->qp.port) {
        ruet_qp_set_state(&wq->qp, qp_states[to]);
    }
    return RUET_OK;
}

RuetStatus ruet_query_wq(RuetContext *ctx, const void *in, void *out)
{
    RuetWq *wq = ruet_object_lookup_cmd(ctx, in, RUET_KIND_WQ);
    struct ruet_resp_query_wq *resp = out;

    if (!wq) {
        return RUET_ERR_HANDLE;
    }
    resp->rss_users = cpu_to_le32(wq->rss_users);
    resp->state = ruet_wq_state(wq);
    resp->port = wq->qp.port ? wq->qp.port->number : 0;
    return RUET_OK;
}
