/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs, their address tables and keys, and UET address handles */
#include "qemu/osdep.h"
#include "job.h"
#include "uet.h"

UetJob *uet_job_find(RuetPort *port, uint32_t id)
{
    UetJob *job =
        g_hash_table_lookup(port->core->uet->jobs, GUINT_TO_POINTER(id));

    return job && job->port == port ? job : NULL;
}

const uint64_t *uet_job_stats(RuetContext *root, uint32_t handle)
{
    UetJob *job = ruet_object_lookup(root, handle, RUET_KIND_JOB);

    return job ? job->stats : NULL;
}

static void job_finalize(RuetObject *obj)
{
    UetJob *job = container_of(obj, UetJob, obj);

    if (obj->handle) {
        g_hash_table_remove(obj->core->uet->jobs, GUINT_TO_POINTER(job->id));
    }
    g_free(job->table);
}

RuetStatus uet_create_job(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_job *cmd = in;
    uint32_t size = le32_to_cpu(cmd->addresses);
    uint32_t id = le32_to_cpu(cmd->id);
    RuetCore *core = ctx->obj.core;
    RuetPort *port;
    UetJob *job;

    if (!ruet_check_zero(core, "reserved", cmd->reserved)) {
        return RUET_ERR_UNSUPPORTED;
    }
    port = ruet_port_lookup(core, cmd->port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    if (id > RUET_MAX_JOB_ID || size > UET_MAX_JOB_ADDRESSES) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "job id %u, addresses %u: the limits are %d and %d",
                           id, size, RUET_MAX_JOB_ID, UET_MAX_JOB_ADDRESSES);
    }
    if (g_hash_table_contains(core->uet->jobs, GUINT_TO_POINTER(id))) {
        return ruet_refuse(core, RUET_ERR_EXISTS, "job id %u: taken", id);
    }

    job = ruet_object_new(ctx, RUET_KIND_JOB, sizeof(*job), job_finalize);
    if (!job) {
        return RUET_ERR_NO_RESOURCES;
    }
    if (!ruet_object_charge(&job->obj, size * sizeof(UetJobEntry))) {
        ruet_object_free(&job->obj);
        return RUET_ERR_NO_RESOURCES;
    }
    job->port = port;
    job->id = id;
    job->size = size;
    job->table = g_new0(UetJobEntry, size);
    ruet_budget_spend(core, size * sizeof(UetJobEntry));
    g_hash_table_insert(core->uet->jobs, GUINT_TO_POINTER(id), job);
    ruet_object_publish(&job->obj, out);
    return RUET_OK;
}

static RuetStatus address_init(UetAddress *address, RuetCore *core,
                               const struct ruet_uet_address *given)
{
    if (!ruet_check_zero(core, "UET address reserved", given->reserved) ||
        !ruet_check_range(core, "encapsulation", given->encapsulation, 0,
                          RUET_UET_IP)) {
        return RUET_ERR_UNSUPPORTED;
    }
    address->qpn = le32_to_cpu(given->qpn);
    address->route.encapsulation = given->encapsulation;
    if (address->qpn & RUET_RU_RESERVED) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "UET address: qpn 0x%x has reserved bits set",
                           address->qpn);
    }
    return ruet_path_init(&address->route.path, core, &given->address);
}

static RuetStatus check_entry(UetJob *job, uint32_t index, bool filled)
{
    if (index >= job->size) {
        return ruet_refuse(job->obj.core, RUET_ERR_INVALID,
                           "job %u: address index %u: the table has %u entries",
                           job->id, index, job->size);
    }
    if (filled && !job->table[index].address.route.path.port) {
        return ruet_refuse(job->obj.core, RUET_ERR_STATE,
                           "job %u: address %u is empty", job->id, index);
    }
    return RUET_OK;
}

const UetAddress *uet_job_address(UetJob *job, uint32_t index)
{
    return check_entry(job, index, true) ? NULL : &job->table[index].address;
}

static RuetStatus find_job(RuetContext *ctx,
                           const struct ruet_cmd_job_address *cmd, bool filled,
                           UetJob **job)
{
    *job = ruet_object_lookup(ctx, le32_to_cpu(cmd->job), RUET_KIND_JOB);
    return *job ? check_entry(*job, le32_to_cpu(cmd->index), filled) :
                  RUET_ERR_HANDLE;
}

RuetStatus uet_set_job_address(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_job_address *cmd = in;
    UetJobEntry entry = { .given = cmd->address };
    RuetStatus status;
    UetJob *job;

    status = find_job(ctx, cmd, false, &job) ?:
                 address_init(&entry.address, ctx->obj.core, &cmd->address);
    if (status) {
        return status;
    }
    if (entry.address.route.path.port != job->port) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_INVALID,
                           "job %u: address on port %u: the job is on %u",
                           job->id, cmd->address.address.port,
                           job->port->number);
    }
    job->table[le32_to_cpu(cmd->index)] = entry;
    return RUET_OK;
}

RuetStatus uet_clear_job_address(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_job_address *cmd = in;
    UetJob *job;
    RuetStatus status = find_job(ctx, cmd, true, &job);

    if (!status) {
        job->table[le32_to_cpu(cmd->index)] = (UetJobEntry){ 0 };
    }
    return status;
}

RuetStatus uet_query_job_address(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_job_address *cmd = in;
    struct ruet_uet_address *resp = out;
    UetJob *job;
    RuetStatus status = find_job(ctx, cmd, true, &job);

    if (!status) {
        *resp = job->table[le32_to_cpu(cmd->index)].given;
    }
    return status;
}

static void job_key_finalize(RuetObject *obj)
{
    UetJobKey *key = container_of(obj, UetJobKey, obj);

    ruet_object_put(key->job);
    ruet_object_put(key->pd);
}

RuetStatus uet_create_job_key(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_job_key *cmd = in;
    RuetPd *pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    UetJob *job = ruet_object_lookup(&ctx->obj.core->objects.root,
                                     le32_to_cpu(cmd->job), RUET_KIND_JOB);
    struct ruet_resp_create *resp = out;
    UetJobKey *key;

    if (!pd || !job) {
        return RUET_ERR_HANDLE;
    }
    key =
        ruet_object_new(ctx, RUET_KIND_JOB_KEY, sizeof(*key), job_key_finalize);
    if (!key) {
        return RUET_ERR_NO_RESOURCES;
    }
    key->pd = ruet_object_get(pd);
    key->job = ruet_object_get(job);
    ruet_object_publish(&key->obj, resp);
    resp->number = resp->handle;
    return RUET_OK;
}

RuetStatus uet_job_key_lookup(RuetPd *pd, uint32_t handle, UetJobKey **key)
{
    *key = NULL;
    if (!handle) {
        return RUET_OK;
    }
    *key = ruet_object_lookup(pd->obj.owner, handle, RUET_KIND_JOB_KEY);
    if (!*key) {
        return RUET_ERR_HANDLE;
    }
    if ((*key)->pd != pd) {
        return ruet_refuse(pd->obj.core, RUET_ERR_INVALID,
                           "job key 0x%x: not of PD 0x%x", handle,
                           pd->obj.handle);
    }
    return RUET_OK;
}

RuetStatus uet_create_ah(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_uet_ah *cmd = in;
    RuetPd *pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    UetAddress address;
    RuetStatus status;
    UetAh *ah;

    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    status = address_init(&address, ctx->obj.core, &cmd->address);
    if (status) {
        return status;
    }

    ah = ruet_ah_new(pd, sizeof(*ah));
    if (!ah) {
        return RUET_ERR_NO_RESOURCES;
    }
    ah->address = address;
    ruet_object_publish(&ah->ah.obj, out);
    return RUET_OK;
}

const UetAddress *uet_ah_address(RuetPd *pd, uint32_t handle)
{
    RuetAh *ah = ruet_object_lookup(pd->obj.owner, handle, RUET_KIND_AH);

    if (ah && (ah->path.port || ah->pd != pd)) {
        return ruet_refuse(pd->obj.core, NULL,
                           "AH 0x%x: not a UET address of PD 0x%x", handle,
                           pd->obj.handle);
    }
    return ah ? &container_of(ah, UetAh, ah)->address : NULL;
}
