/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: one object of every kind that a user's context can hold */
#include "qemu/osdep.h"
#include "objects.h"

Objects objects_new(Context *ctx)
{
    Objects o = { .qp = raw_qp_new(ctx, 1), .wq = wq_new_ready(ctx) };
    uint32_t *h = o.handles;

    h[RUET_KIND_PD] = ctx->pd;
    h[RUET_KIND_MR] = o.qp->mr->handle;
    h[RUET_KIND_CQ] = o.qp->send_cq->handle;
    h[RUET_KIND_AH] = qp_new_ah(o.qp);
    h[RUET_KIND_QP] = o.qp->handle;
    h[RUET_KIND_WQ] = o.wq->handle;
    h[RUET_KIND_RSS_TABLE] = rss_table_new(ctx, &o.wq, 1);
    o.rss = rss_qp_new(ctx, h[RUET_KIND_RSS_TABLE], RSS_ALL, rss_key);
    h[RUET_KIND_COUNTERS] = counters_new(ctx);
    h[RUET_KIND_FLOW] = flow_new(o.qp, .counters = h[RUET_KIND_COUNTERS]);
    o.srq = srq_new(ctx, 16, 0, NULL);
    h[RUET_KIND_SRQ] = o.srq->handle;
    h[RUET_KIND_MW] = mw_new(ctx, 1) >> 8;
    return o;
}
