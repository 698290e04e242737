/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions as UET peers see them: second keys, and restrictions */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "region.h"
#include "uet.h"

/* An assigned key is the 32-bit one with the top bit of UET's 48 set. */
#define ASSIGNED BIT_ULL(47)

/* The table has, for each PD and chosen key, a chain of a region per job. */
static guint region_hash(gconstpointer key)
{
    const RuetMr *mr = key;

    return qemu_xxhash4(mr->uet.key, mr->pd->obj.handle);
}

static gboolean region_equal(gconstpointer a, gconstpointer b)
{
    const RuetMr *x = a, *y = b;

    return x->pd == y->pd && x->uet.key == y->uet.key;
}

GHashTable *uet_region_table_new(void)
{
    return g_hash_table_new(region_hash, region_equal);
}

static RuetMr *first_chosen(RuetPd *pd, uint64_t key)
{
    RuetMr wanted = { .pd = pd, .uet.key = key };

    return g_hash_table_lookup(pd->obj.core->uet->regions, &wanted);
}

bool uet_key_taken(RuetPd *pd, uint32_t key)
{
    return first_chosen(pd, key) || first_chosen(pd, key | ASSIGNED);
}

static uint32_t job_of(const RuetMr *mr)
{
    return mr->uet.job_key ? mr->uet.job_key->job->id : UET_NO_JOB;
}

static RuetMr *find_in_chain(RuetMr *mr, uint32_t job)
{
    while (mr && job_of(mr) != job) {
        mr = mr->uet.same_key;
    }
    return mr;
}

static RuetMr *find_given(RuetPd *pd, uint64_t key)
{
    RuetMr *mr = ruet_mr_find(pd->obj.core, key);

    if (!mr || mr->pd != pd) {
        return NULL;
    }
    return key == mr->key || key == mr->uet.key ? mr : NULL;
}

static RuetMr *find(RuetPd *pd, uint64_t key, uint32_t job)
{
    RuetMr *chain = first_chosen(pd, key);
    RuetMr *mr = find_in_chain(chain, job) ?: find_in_chain(chain, UET_NO_JOB);

    return mr ?: find_given(pd, key);
}

static void add_chosen(RuetMr *mr)
{
    mr->uet.same_key = first_chosen(mr->pd, mr->uet.key);
    g_hash_table_add(mr->obj.core->uet->regions, mr);
}

static void remove_chosen(RuetMr *mr)
{
    GHashTable *table = mr->obj.core->uet->regions;
    RuetMr *before = first_chosen(mr->pd, mr->uet.key);

    if (before != mr) {
        while (before->uet.same_key != mr) {
            before = before->uet.same_key;
        }
        before->uet.same_key = mr->uet.same_key;
    } else if (mr->uet.same_key) {
        g_hash_table_add(table, mr->uet.same_key);
    } else {
        g_hash_table_remove(table, mr);
    }
}

static void update_flags(RuetMr *mr)
{
    mr->restricted = mr->uet.job_key || mr->uet.qp;
    mr->fixed = mr->restricted || mr->uet.chosen || mr->uet.derived;
}

static void region_finalize(RuetObject *obj)
{
    RuetMr *mr = container_of(obj, RuetMr, obj);

    if (mr->uet.chosen) {
        remove_chosen(mr);
    }
    if (mr->parent) {
        mr->parent->uet.derived--;
        update_flags(mr->parent);
    }
    ruet_object_put(mr->uet.job_key);
    ruet_mr_finalize(obj);
}

static RuetStatus check_names(RuetMr *mr, uint64_t key, uint32_t key_handle,
                              UetJobKey **job_key)
{
    UetJobKey *inherited = mr->parent ? mr->parent->uet.job_key : NULL;
    RuetStatus status = uet_job_key_lookup(mr->pd, key_handle, job_key);
    RuetCore *core = mr->obj.core;

    if (status) {
        return status;
    }
    *job_key = *job_key ?: inherited;
    if (inherited && inherited->job != (*job_key)->job) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "derived MR: must stay in its parent's job %u",
                           inherited->job->id);
    }
    if (key && (find_given(mr->pd, key) ||
                find_in_chain(first_chosen(mr->pd, key),
                              *job_key ? (*job_key)->job->id : UET_NO_JOB))) {
        return ruet_refuse(core, RUET_ERR_EXISTS, "MR key 0x%" PRIx64 ": taken",
                           key);
    }
    return RUET_OK;
}

RuetStatus uet_create_mr(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_uet_mr *cmd = in;
    struct ruet_resp_create_uet_mr *resp = out;
    uint64_t key = le64_to_cpu(cmd->key);
    RuetMr *mr, *parent = NULL;
    UetJobKey *job_key;
    RuetStatus status;

    if (!ruet_check_bits(ctx->obj.core, "mr.flags", le32_to_cpu(cmd->mr.flags),
                         0)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (cmd->parent) {
        parent =
            ruet_object_lookup(ctx, le32_to_cpu(cmd->parent), RUET_KIND_MR);
        if (!parent) {
            return RUET_ERR_HANDLE;
        }
    }
    status = ruet_mr_build(ctx, &cmd->mr, parent, &mr);
    if (status) {
        return status;
    }
    status = check_names(mr, key, le32_to_cpu(cmd->job_key), &job_key);
    if (status) {
        ruet_object_free(&mr->obj);
        return status;
    }

    status = ruet_mr_publish(mr, &resp->create);
    if (status) {
        return status;
    }
    mr->obj.finalize = region_finalize;
    mr->uet.job_key = ruet_object_get(job_key);
    mr->uet.chosen = key;
    mr->uet.key = key ?: mr->key | ASSIGNED;
    update_flags(mr);
    if (key) {
        add_chosen(mr);
    }
    if (parent) {
        parent->uet.derived++;
        update_flags(parent);
    }
    resp->key = cpu_to_le64(mr->uet.key);
    return RUET_OK;
}

static RuetStatus find_pair(RuetContext *ctx,
                            const struct ruet_cmd_attach_mr *cmd, UetQp **qp,
                            RuetMr **mr)
{
    RuetQp *base = ruet_object_lookup(ctx, le32_to_cpu(cmd->qp), RUET_KIND_QP);

    *mr = ruet_object_lookup(ctx, le32_to_cpu(cmd->mr), RUET_KIND_MR);
    if (!base || !*mr) {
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

RuetStatus uet_attach_mr(RuetContext *ctx, const void *in, void *out)
{
    RuetStatus status;
    RuetMr *mr;
    UetQp *qp;

    status = find_pair(ctx, in, &qp, &mr);
    if (status) {
        return status;
    }
    if (mr->pd != qp->qp.pd || mr->flags ||
        (mr->uet.job_key &&
         (!qp->job_key || qp->job_key->job != mr->uet.job_key->job))) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "MR 0x%x: not a plain one of QP 0x%x's PD and job",
                           mr->obj.handle, qp->qp.obj.handle);
    }
    /* A window would let RoCE peers round the restriction. */
    if (mr->obj.users > mr->uet.derived) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_BUSY,
                           "MR 0x%x: already attached, or has windows",
                           mr->obj.handle);
    }
    ruet_object_get(mr);
    mr->uet.qp = qp;
    QLIST_INSERT_HEAD(&qp->regions, mr, uet.attached);
    update_flags(mr);
    return RUET_OK;
}

static void detach(RuetMr *mr)
{
    QLIST_REMOVE(mr, uet.attached);
    mr->uet.qp = NULL;
    update_flags(mr);
    ruet_object_put(mr);
}

RuetStatus uet_detach_mr(RuetContext *ctx, const void *in, void *out)
{
    RuetStatus status;
    RuetMr *mr;
    UetQp *qp;

    status = find_pair(ctx, in, &qp, &mr);
    if (status) {
        return status;
    }
    if (mr->uet.qp != qp) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "MR 0x%x: not attached to QP 0x%x", mr->obj.handle,
                           qp->qp.obj.handle);
    }
    detach(mr);
    return RUET_OK;
}

bool uet_regions_detach(RuetQp *qp)
{
    RuetMr *mr, *next;

    if (qp->type != RUET_QPT_RU) {
        return true;
    }
    QLIST_FOREACH_SAFE(mr, &uet_qp(qp)->regions, uet.attached, next) {
        if (ruet_budget_spent(qp->obj.core)) {
            return false;
        }
        detach(mr);
        ruet_budget_spend(qp->obj.core, RUET_COST_VISIT);
    }
    return true;
}

static UetCode refuse(UetQp *qp, const UetAccess *access, UetCode code,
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
    RuetMr *mr = find(qp->qp.pd, access->key, access->job);

    if (!mr) {
        return refuse(qp, access, UET_RC_BAD_KEY, "no such key in the PD");
    }
    if ((mr->uet.job_key && job_of(mr) != access->job) ||
        (mr->uet.qp && mr->uet.qp != qp)) {
        return refuse(qp, access, UET_RC_PERMISSION,
                      "the region is for another job or QP");
    }
    if (rights & ~mr->access) {
        return refuse(qp, access, UET_RC_OP_VIOLATION,
                      "the region lacks the right");
    }

    if (!ruet_range_within(access->addr, access->length, mr->iova,
                           mr->length)) {
        return refuse(qp, access, UET_RC_BAD_ADDRESS, "outside the region");
    }
    *offset = access->addr - mr->iova;
    *found = mr;
    return UET_RC_OK;
}
