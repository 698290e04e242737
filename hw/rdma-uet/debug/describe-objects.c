/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reports on contexts, memory, addresses, jobs and the queues beside QPs */
#include "qemu/osdep.h"
#include "../core/cq.h"
#include "../core/eq.h"
#include "../core/mw.h"
#include "../core/stats.h"
#include "../uet/qp.h"
#include "describe.h"

void ruet_describe_context(Visitor *v, RuetObject *obj)
{
    RuetContext *ctx = container_of(obj, RuetContext, obj);
    uint64_t objects = 0, memory = obj->charged;

    for (unsigned kind = RUET_KIND_CONTEXT + 1; kind < RUET_KIND_COUNT;
         kind++) {
        RuetObject *owned;

        QTAILQ_FOREACH(owned, &ctx->objects[kind], siblings) {
            objects++;
            memory += owned->charged;
        }
    }
    put_number(v, "doorbell-page", ctx->page);
    put_number(v, "objects", objects);
    put_number(v, "host-memory", memory);
}

void ruet_describe_eq(Visitor *v, RuetObject *obj)
{
    RuetEq *eq = container_of(obj, RuetEq, obj);
    RuetEventSource *source;
    uint64_t waiting = 0;

    QTAILQ_FOREACH(source, &eq->sources, link) {
        waiting += ctpop32(source->pending);
    }
    put_number(v, "vector", eq->vector);
    put_bool(v, "async", obj->core->events.async == eq);
    put_number(v, "waiting", waiting);
    ruet_begin_ring(v, "ring", &eq->ring, true);
    end_dict(v);
}

void ruet_describe_gid(Visitor *v, RuetObject *obj)
{
    RuetGid *gid = container_of(obj, RuetGid, obj);

    put_number(v, "port", gid->port->number);
    put_number(v, "index", gid->index);
    ruet_put_gid(v, "address", gid->endpoint.gid);
    ruet_put_mac(v, "mac", gid->endpoint.mac);
    if (gid->vlan != RUET_NO_VLAN) {
        put_number(v, "vlan", gid->vlan);
    }
}

static const char *mr_type(const RuetMr *mr)
{
    return mr->flags & RUET_MR_PHYSICAL          ? "physical" :
           mr->flags & RUET_MR_FAST              ? "fast" :
           mr->parent                            ? "derived" :
           mr->pages.layout == RUET_PAGES_DEVICE ? "device" :
                                                   "plain";
}

void ruet_describe_mr(Visitor *v, RuetObject *obj)
{
    RuetMr *mr = container_of(obj, RuetMr, obj);

    put_handle(v, "pd", mr->pd);
    put_string(v, "type", mr_type(mr));
    put_bool(v, "valid", mr->valid);
    put_number(v, "key", mr->key);
    put_number(v, "iova", mr->iova);
    put_number(v, "length", mr->length);
    ruet_put_access(v, mr->access);
    put_handle(v, "parent", mr->parent);
    put_handle(v, "qp", mr->uet.qp);
    if (mr->uet.key) {
        put_number(v, "uet-key", mr->uet.key);
    }
    if (mr->uet.job_key) {
        put_number(v, "job", mr->uet.job_key->job->id);
    }
}

void ruet_describe_mw(Visitor *v, RuetObject *obj)
{
    RuetMw *mw = container_of(obj, RuetMw, obj);

    put_handle(v, "pd", mw->pd);
    put_number(v, "type", mw->type);
    put_number(v, "key", mw->key);
    if (mw->mr) {
        put_handle(v, "mr", mw->mr);
        put_number(v, "qp", mw->qp);
        put_number(v, "iova", mw->iova);
        put_number(v, "length", mw->length);
        ruet_put_access(v, mw->access);
    }
}

void ruet_describe_cq(Visitor *v, RuetObject *obj)
{
    static const char *const arms[] = {
        [RUET_CQ_UNARMED] = "no",
        [RUET_CQ_ARMED_SOLICITED] = "solicited",
        [RUET_CQ_ARMED] = "any",
    };
    RuetCq *cq = container_of(obj, RuetCq, obj);

    put_string(v, "state", cq->failed ? "failed" : "ok");
    put_handle(v, "eq", cq->eq);
    put_string(v, "armed", ruet_name_in(arms, cq->arm));
    ruet_begin_ring(v, "ring", &cq->ring, true);
    end_dict(v);

    begin_dict(v, "moderation");
    put_number(v, "count", cq->count);
    put_number(v, "period-us", cq->period_us);
    put_number(v, "held", cq->held);
    end_dict(v);
}

void ruet_describe_ah(Visitor *v, RuetObject *obj)
{
    RuetAh *ah = container_of(obj, RuetAh, obj);
    const RuetPath *path = &ah->path;

    put_handle(v, "pd", ah->pd);
    put_string(v, "type", path->port ? "roce" : "uet");
    if (!path->port) {
        const UetAddress *address = &container_of(ah, UetAh, ah)->address;

        put_number(v, "remote-qp", address->qpn);
        path = &address->route.path;
    }
    put_number(v, "port", path->port->number);
    ruet_put_path(v, path);
}

void ruet_describe_srq(Visitor *v, RuetObject *obj)
{
    RuetSrq *srq = container_of(obj, RuetSrq, obj);

    put_string(v, "state", srq->failed ? "failed" : "ok");
    put_handle(v, "pd", srq->pd);
    put_handle(v, "xrcd", srq->xrcd);
    put_handle(v, "cq", srq->cq);
    put_number(v, "limit", srq->limit);
    ruet_begin_ring(v, "ring", &srq->ring, false);
    end_dict(v);
}

void ruet_describe_stat_set(Visitor *v, RuetObject *obj)
{
    ruet_put_counters(v, container_of(obj, RuetStatSet, obj)->values, false);
}

void ruet_describe_job(Visitor *v, RuetObject *obj)
{
    UetJob *job = container_of(obj, UetJob, obj);
    uint32_t filled = 0;

    for (uint32_t i = 0; i < job->size; i++) {
        filled += job->table[i].address.route.path.port != NULL;
    }
    put_number(v, "job", job->id);
    put_number(v, "port", job->port->number);
    put_number(v, "table-size", job->size);
    put_number(v, "addresses", filled);
    ruet_put_counters(v, job->stats, false);
}

void ruet_describe_job_key(Visitor *v, RuetObject *obj)
{
    UetJobKey *key = container_of(obj, UetJobKey, obj);

    put_handle(v, "pd", key->pd);
    put_number(v, "job", key->job->id);
}
