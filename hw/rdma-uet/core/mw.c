/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory windows, and the requests that change what keys mean (IBA 10.6.7) */
#include "qemu/osdep.h"
#include "describe.h"
#include "mw.h"
#include "qp.h"
#include "stream.h"

static void mw_unbind(RuetMw *mw)
{
    ruet_object_put(mw->mr);
    mw->mr = NULL;
}

static void mw_finalize(RuetObject *obj)
{
    RuetMw *mw = container_of(obj, RuetMw, obj);

    mw_unbind(mw);
    ruet_object_put(mw->pd);
}

RuetStatus ruet_mw_create(RuetContext *ctx, const RuetMwArgs *args,
                          RuetObject **made)
{
    uint32_t type = args->type;
    RuetPd *pd;
    RuetMw *mw;

    if (type != 1 && type != 2) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "MW type %u: must be 1 or 2", type);
    }
    pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    if (!pd) {
        return RUET_ERR_HANDLE;
    }

    mw = ruet_object_new(ctx, RUET_KIND_MW, sizeof(*mw), mw_finalize);
    if (!mw) {
        return RUET_ERR_NO_RESOURCES;
    }
    mw->pd = ruet_object_get(pd);
    mw->type = type;
    ruet_object_finish(&mw->obj, RUET_OK, made);
    mw->key = ruet_key_new(&mw->obj);
    return RUET_OK;
}

RuetMw *ruet_mw_find(RuetCore *core, uint32_t key)
{
    RuetMw *mw =
        ruet_object_by_number(core, RUET_KIND_MW, key >> RUET_KEY_TAG_BITS);

    return mw && mw->key == key ? mw : NULL;
}

static const char *mw_broken_bind_rule(RuetQp *qp, const RuetSend *send,
                                       const RuetMw *mw, const RuetMr *mr)
{
    uint32_t access = send->region.access;

    if (!mw || mw->pd != qp->pd) {
        return "no such window in the QP's PD";
    }
    if (mw->type == 2 && (mw->mr || !send->region.length)) {
        return "a window of type 2 is unbound only by invalidation";
    }
    if (access & ~(RUET_ACCESS_REMOTE | RUET_ACCESS_LOCAL_WRITE |
                   (mw->type == 2 ? RUET_ACCESS_ZERO_BASED : 0))) {
        return "a window of this type cannot have these rights";
    }
    if (!send->region.length) {
        return NULL;
    }
    if (!mr || mr->pd != qp->pd) {
        return "no such region in the QP's PD";
    }
    if (!(mr->access & RUET_ACCESS_MW_BIND) || mr->restricted) {
        return "the region takes no windows";
    }
    if (access & RUET_ACCESS_REMOTE_MODIFY &&
        !(mr->access & RUET_ACCESS_LOCAL_WRITE)) {
        return "remote writes need a region with LOCAL_WRITE";
    }
    if (!ruet_range_within(send->remote_addr, send->region.length, mr->iova,
                           mr->length)) {
        return "outside the region";
    }
    return NULL;
}

static bool mw_bind(RuetQp *qp, const RuetSend *send)
{
    RuetCore *core = qp->obj.core;
    uint32_t key = send->remote_key;
    RuetMw *mw =
        ruet_object_by_number(core, RUET_KIND_MW, key >> RUET_KEY_TAG_BITS);
    RuetMr *mr = ruet_mr_find(core, send->region.mr_key);
    const char *rule = mw_broken_bind_rule(qp, send, mw, mr);

    if (rule) {
        return ruet_refuse(core, false, "QP 0x%x: bind of 0x%x to 0x%x: %s",
                           qp->obj.number, key, send->region.mr_key, rule);
    }

    mw_unbind(mw);
    mw->key = key;
    if (send->region.length) {
        mw->mr = ruet_object_get(mr);
        mw->qp = qp->obj.number;
        mw->access = send->region.access;
        mw->iova = mw->access & RUET_ACCESS_ZERO_BASED ? 0 : send->remote_addr;
        mw->length = send->region.length;
        mw->offset = send->remote_addr - mr->iova;
    }
    return true;
}

/* A key that is invalid already may be invalidated again. */
bool ruet_key_invalidate(RuetQp *qp, uint32_t key, bool remote)
{
    RuetCore *core = qp->obj.core;
    RuetMr *mr =
        ruet_object_by_number(core, RUET_KIND_MR, key >> RUET_KEY_TAG_BITS);
    RuetMw *mw = ruet_mw_find(core, key);
    RuetPd *pd = ruet_qp_pd(qp);

    if (mw && mw->pd == pd && mw->type == 2 &&
        (!remote || !mw->mr || mw->qp == qp->obj.number)) {
        mw_unbind(mw);
        return true;
    }
    if (mr && mr->key == key && mr->pd == pd && mr->flags == RUET_MR_FAST &&
        !mr->obj.users && (!remote || mr->access & RUET_ACCESS_REMOTE)) {
        mr->valid = false;
        return true;
    }
    return ruet_refuse(core, false,
                       "QP 0x%x: key 0x%x: not one that %s can invalidate",
                       qp->obj.number, key, remote ? "the peer" : "it");
}

RuetWcStatus ruet_key_request(RuetQp *qp, const RuetSend *send)
{
    bool ok;

    if (send->opcode == RUET_OP_BIND_MW) {
        ok = mw_bind(qp, send);
    } else if (send->opcode == RUET_OP_REGISTER_MR) {
        ok = ruet_mr_register(qp, send);
    } else {
        ok = ruet_key_invalidate(qp, send->invalidate_key, false);
    }
    return ok ? RUET_WC_SUCCESS : RUET_WC_MW_BIND_ERR;
}

static void mw_visit_binding(RuetStream *s, RuetMw *mw)
{
    RuetMr *mr = ruet_visit_object(s, mw->mr, RUET_KIND_MR, true);
    RuetSend send = { .opcode = RUET_OP_BIND_MW, .remote_key = mw->key };
    uint64_t offset = mw->offset;
    uint32_t qp = mw->qp;

    if (!mr) {
        return;
    }
    send.region.length = mw->length;
    send.region.access = mw->access;
    VISIT(s, 32, qp);
    VISIT(s, 32, send.region.access);
    VISIT(s, 64, offset);
    VISIT_RANGE(s, 64, send.region.length, 1, UINT64_MAX);
    send.region.mr_key = mr->key;
    send.remote_addr = mr->iova + offset;
    ruet_stream_key_request(s, mw->pd, qp, &send);
}

static void mw_visit(RuetStream *s, void *object)
{
    RuetMw *mw = object;
    RuetMwArgs args = { .type = mw ? mw->type : 0 };

    ruet_visit_key_tag(s, mw ? mw->key : 0);
    args.pd = ruet_visit_handle(s, mw ? mw->pd : NULL);
    VISIT(s, 32, args.type);
    mw = RUET_STREAM_CREATE(s, mw, ruet_mw_create, &args);
    if (mw) {
        mw_visit_binding(s, mw);
    }
}

static void mw_describe(Visitor *v, RuetObject *obj)
{
    RuetMw *mw = container_of(obj, RuetMw, obj);

    ruet_put_handle(v, "pd", mw->pd);
    ruet_put_number(v, "type", mw->type);
    ruet_put_number(v, "key", mw->key);
    if (mw->mr) {
        ruet_put_handle(v, "mr", mw->mr);
        ruet_put_number(v, "qp", mw->qp);
        ruet_put_number(v, "iova", mw->iova);
        ruet_put_number(v, "length", mw->length);
        ruet_put_access(v, mw->access);
    }
}

const RuetKind ruet_mw_kind = {
    .id = RUET_KIND_MW,
    .name = "MW",
    .order = 170,
    .limit = 524288,
    .size = sizeof(RuetMw),
    .visit = mw_visit,
    .report = { "mws", "Memory windows", mw_describe },
};
