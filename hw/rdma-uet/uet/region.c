/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions as UET peers see them: second keys, and restrictions */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "region.h"
#include "state.h"

/* An assigned key is the 32-bit one with the top bit of UET's 48 set. */
#define ASSIGNED BIT_ULL(47)

/* @mr may be NULL. */
static UetRegion *region_of(RuetMr *mr)
{
    return mr ? container_of(mr, UetRegion, mr) : NULL;
}

uint64_t uet_mr_key(RuetMr *mr)
{
    return region_of(mr)->key;
}

/* The table has, for each PD and chosen key, a chain of a region per job. */
static guint region_hash(gconstpointer key)
{
    const UetRegion *region = key;

    return qemu_xxhash4(region->key, region->mr.pd->obj.handle);
}

static gboolean region_equal(gconstpointer a, gconstpointer b)
{
    const UetRegion *x = a, *y = b;

    return x->mr.pd == y->mr.pd && x->key == y->key;
}

GHashTable *uet_region_table_new(void)
{
    return g_hash_table_new(region_hash, region_equal);
}

static UetRegion *region_first_chosen(RuetPd *pd, uint64_t key)
{
    UetRegion wanted = { .mr.pd = pd, .key = key };

    return g_hash_table_lookup(uet_card(pd->obj.core)->regions, &wanted);
}

bool uet_key_taken(RuetPd *pd, uint32_t key)
{
    return region_first_chosen(pd, key) ||
           region_first_chosen(pd, key | ASSIGNED);
}

static uint32_t region_job_of(const UetRegion *region)
{
    return region->job_key ? region->job_key->job->id : UET_NO_JOB;
}

static UetRegion *region_find_in_chain(UetRegion *region, uint32_t job)
{
    while (region && region_job_of(region) != job) {
        region = region->same_key;
    }
    return region;
}

static UetRegion *region_find_given(RuetPd *pd, uint64_t key)
{
    UetRegion *region = region_of(ruet_mr_find(pd->obj.core, key));

    if (!region || region->mr.pd != pd) {
        return NULL;
    }
    return key == region->mr.key || key == region->key ? region : NULL;
}

static UetRegion *region_find(RuetPd *pd, uint64_t key, uint32_t job)
{
    UetRegion *chain = region_first_chosen(pd, key);
    UetRegion *region = region_find_in_chain(chain, job) ?:
                            region_find_in_chain(chain, UET_NO_JOB);

    return region ?: region_find_given(pd, key);
}

static void region_add_chosen(UetRegion *region)
{
    region->same_key = region_first_chosen(region->mr.pd, region->key);
    g_hash_table_add(uet_card(region->mr.obj.core)->regions, region);
}

static void region_remove_chosen(UetRegion *region)
{
    GHashTable *table = uet_card(region->mr.obj.core)->regions;
    UetRegion *before = region_first_chosen(region->mr.pd, region->key);

    if (before != region) {
        while (before->same_key != region) {
            before = before->same_key;
        }
        before->same_key = region->same_key;
    } else if (region->same_key) {
        g_hash_table_add(table, region->same_key);
    } else {
        g_hash_table_remove(table, region);
    }
}

static void region_update_flags(UetRegion *region)
{
    region->mr.restricted = region->job_key || region->qp;
    region->mr.fixed =
        region->mr.restricted || region->chosen || region->derived;
}

static void region_finalize(RuetObject *obj)
{
    UetRegion *region = container_of(obj, UetRegion, mr.obj);
    UetRegion *parent = region_of(region->mr.parent);

    if (region->chosen) {
        region_remove_chosen(region);
    }
    if (parent) {
        parent->derived--;
        region_update_flags(parent);
    }
    ruet_object_put(region->job_key);
    ruet_mr_finalize(obj);
}

static RuetStatus region_check_names(UetRegion *region, uint64_t key,
                                     uint32_t key_handle, UetJobKey **job_key)
{
    UetJobKey *inherited =
        region->mr.parent ? region_of(region->mr.parent)->job_key : NULL;
    RuetStatus status = uet_job_key_lookup(region->mr.pd, key_handle, job_key);
    RuetCore *core = region->mr.obj.core;

    if (status) {
        return status;
    }
    *job_key = *job_key ?: inherited;
    if (inherited && inherited->job != (*job_key)->job) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "derived MR: must stay in its parent's job %u",
                           inherited->job->id);
    }
    if (key &&
        (region_find_given(region->mr.pd, key) ||
         region_find_in_chain(region_first_chosen(region->mr.pd, key),
                              *job_key ? (*job_key)->job->id : UET_NO_JOB))) {
        return ruet_refuse(core, RUET_ERR_EXISTS, "MR key 0x%" PRIx64 ": taken",
                           key);
    }
    return RUET_OK;
}

RuetStatus uet_mr_create(RuetContext *ctx, const UetMrArgs *args,
                         RuetObject **made)
{
    uint64_t key = args->key;
    UetRegion *region, *parent = NULL;
    UetJobKey *job_key;
    RuetMr *mr;
    RuetStatus status;

    if (!ruet_check_bits(ctx->obj.core, "mr.flags", args->mr.flags, 0)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (args->parent) {
        parent = ruet_object_lookup(ctx, args->parent, RUET_KIND_MR);
        if (!parent) {
            return RUET_ERR_HANDLE;
        }
    }
    status = ruet_mr_build(ctx, &args->mr, parent ? &parent->mr : NULL, &mr);
    if (status) {
        return status;
    }
    region = region_of(mr);
    status = region_check_names(region, key, args->job_key, &job_key);
    if (status) {
        ruet_object_free(&region->mr.obj);
        return status;
    }

    status = ruet_mr_publish(mr, made);
    if (status) {
        return status;
    }
    mr->obj.finalize = region_finalize;
    mr->extended = true;
    region->job_key = ruet_object_get(job_key);
    region->chosen = key;
    region->key = key ?: region->mr.key | ASSIGNED;
    region_update_flags(region);
    if (key) {
        region_add_chosen(region);
    }
    if (parent) {
        parent->derived++;
        region_update_flags(parent);
    }
    return RUET_OK;
}

static RuetStatus region_find_pair(RuetContext *ctx, uint32_t qp_handle,
                                   uint32_t mr_handle, UetQp **qp,
                                   UetRegion **region)
{
    RuetQp *base = ruet_object_lookup(ctx, qp_handle, RUET_KIND_QP);

    *region = ruet_object_lookup(ctx, mr_handle, RUET_KIND_MR);
    if (!base || !*region) {
        return RUET_ERR_HANDLE;
    }
    if (base->type != RUET_QPT_RU) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "QP 0x%x: only an RU QP can have regions",
                           base->obj.handle);
    }
    *qp = uet_qp(base);
    return RUET_OK;
}

RuetStatus uet_mr_attach(RuetContext *ctx, uint32_t qp_handle,
                         uint32_t mr_handle)
{
    RuetStatus status;
    UetRegion *region;
    UetQp *qp;

    status = region_find_pair(ctx, qp_handle, mr_handle, &qp, &region);
    if (status) {
        return status;
    }
    if (region->mr.pd != qp->qp.pd || region->mr.flags ||
        (region->job_key &&
         (!qp->job_key || qp->job_key->job != region->job_key->job))) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "MR 0x%x: not a plain one of QP 0x%x's PD and job",
                           region->mr.obj.handle, qp->qp.obj.handle);
    }
    /* A window would let RoCE peers round the restriction. */
    if (region->mr.obj.users > region->derived) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_BUSY,
                           "MR 0x%x: already attached, or has windows",
                           region->mr.obj.handle);
    }
    ruet_object_get(region);
    region->qp = qp;
    QLIST_INSERT_HEAD(&qp->regions, region, attached);
    region_update_flags(region);
    return RUET_OK;
}

static void region_detach(UetRegion *region)
{
    QLIST_REMOVE(region, attached);
    region->qp = NULL;
    region_update_flags(region);
    ruet_object_put(region);
}

RuetStatus uet_mr_detach(RuetContext *ctx, uint32_t qp_handle,
                         uint32_t mr_handle)
{
    RuetStatus status;
    UetRegion *region;
    UetQp *qp;

    status = region_find_pair(ctx, qp_handle, mr_handle, &qp, &region);
    if (status) {
        return status;
    }
    if (region->qp != qp) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "MR 0x%x: not attached to QP 0x%x",
                           region->mr.obj.handle, qp->qp.obj.handle);
    }
    region_detach(region);
    return RUET_OK;
}

bool uet_regions_detach(RuetQp *qp)
{
    UetRegion *region, *next;

    QLIST_FOREACH_SAFE(region, &uet_qp(qp)->regions, attached, next) {
        if (ruet_budget_spent(qp->obj.core)) {
            return false;
        }
        region_detach(region);
        ruet_budget_spend(qp->obj.core, RUET_COST_VISIT);
    }
    return true;
}

static UetCode region_refuse(UetQp *qp, const UetAccess *access, UetCode code,
                             const char *rule)
{
    return ruet_refuse(qp->qp.obj.core, code,
                       "QP 0x%x: job %u, key 0x%" PRIx64
                       ", %u bytes at 0x%" PRIx64 ": %s",
                       qp->qp.obj.handle, access->job, access->key,
                       access->length, access->addr, rule);
}

UetCode uet_region_resolve(UetQp *qp, const UetAccess *access, uint32_t rights,
                           RuetMr **found, uint64_t *offset)
{
    UetRegion *region = region_find(qp->qp.pd, access->key, access->job);

    /* A small header has no room to say that a key is idempotent too. */
    if (!region && access->key >> 12 == RUET_KEY_OPTIMIZED >> 12) {
        region = region_find(qp->qp.pd, access->key | RUET_KEY_IDEMPOTENT,
                             access->job);
    }
    if (!region) {
        return region_refuse(qp, access, UET_RC_BAD_KEY,
                             "no such key in the PD");
    }
    if ((region->job_key && region_job_of(region) != access->job) ||
        (region->qp && region->qp != qp)) {
        return region_refuse(qp, access, UET_RC_PERMISSION,
                             "the region is for another job or QP");
    }
    if (rights & ~region->mr.access) {
        return region_refuse(qp, access, UET_RC_OP_VIOLATION,
                             "the region lacks the right");
    }

    if (!ruet_range_within(access->addr, access->length, region->mr.iova,
                           region->mr.length)) {
        return region_refuse(qp, access, UET_RC_BAD_ADDRESS,
                             "outside the region");
    }
    *offset = access->addr - region->mr.iova;
    *found = &region->mr;
    return UET_RC_OK;
}

RuetMr *uet_visit_mr(RuetStream *s, RuetMr *mr, RuetMrArgs *mr_args)
{
    UetRegion *region = region_of(mr);
    UetMrArgs args = { *mr_args, region && region->chosen ? region->key : 0 };

    VISIT(s, 64, args.key);
    args.job_key = ruet_visit_handle(s, region ? region->job_key : NULL);
    args.parent = ruet_visit_handle(s, mr ? mr->parent : NULL);
    ruet_visit_translation(s, &args.mr, mr, args.parent);
    return RUET_STREAM_CREATE(s, mr, uet_mr_create, &args);
}

void uet_describe_mr(Visitor *v, RuetMr *mr)
{
    const UetRegion *region = container_of(mr, UetRegion, mr);

    ruet_put_handle(v, "qp", region->qp);
    if (region->key) {
        ruet_put_number(v, "uet-key", region->key);
    }
    if (region->job_key) {
        ruet_put_number(v, "job", region->job_key->job->id);
    }
}
