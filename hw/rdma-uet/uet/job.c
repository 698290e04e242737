/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs, their address tables and keys, and UET address handles */
#include "qemu/osdep.h"
#include "job.h"

UetJob *uet_job_find(RuetPort *port, uint32_t id)
{
    UetJob *job =
        g_hash_table_lookup(uet_card(port->core)->jobs, GUINT_TO_POINTER(id));

    return job && job->port == port ? job : NULL;
}

const uint64_t *uet_job_stats(const UetJob *job)
{
    return job->stats;
}

static void job_finalize(RuetObject *obj)
{
    UetJob *job = container_of(obj, UetJob, obj);

    if (obj->handle) {
        g_hash_table_remove(uet_card(obj->core)->jobs,
                            GUINT_TO_POINTER(job->id));
    }
    g_free(job->table);
}

RuetStatus uet_job_create(RuetContext *ctx, const UetJobArgs *args,
                          RuetObject **made)
{
    uint32_t size = args->addresses;
    uint32_t id = args->id;
    RuetCore *core = ctx->obj.core;
    RuetPort *port;
    UetJob *job;

    port = ruet_port_lookup(core, args->port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    if (id > RUET_MAX_JOB_ID || size > UET_MAX_JOB_ADDRESSES) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "job id %u, addresses %u: the limits are %d and %d",
                           id, size, RUET_MAX_JOB_ID, UET_MAX_JOB_ADDRESSES);
    }
    if (g_hash_table_contains(uet_card(core)->jobs, GUINT_TO_POINTER(id))) {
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
    g_hash_table_insert(uet_card(core)->jobs, GUINT_TO_POINTER(id), job);
    return ruet_object_finish(&job->obj, RUET_OK, made);
}

static RuetStatus job_address_init(UetAddress *address, RuetCore *core,
                                   const UetAddressArgs *given)
{
    if (!ruet_check_range(core, "encapsulation", given->encapsulation, 0,
                          RUET_UET_IP)) {
        return RUET_ERR_UNSUPPORTED;
    }
    address->qpn = given->qpn;
    address->route.encapsulation = given->encapsulation;
    if (address->qpn & RUET_RU_RESERVED) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "UET address: qpn 0x%x has reserved bits set",
                           address->qpn);
    }
    return ruet_path_init(&address->route.path, core, &given->address);
}

static RuetStatus job_check_entry(UetJob *job, uint32_t index, bool filled)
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
    return job_check_entry(job, index, true) ? NULL :
                                               &job->table[index].address;
}

RuetStatus uet_job_set_address(UetJob *job, uint32_t index,
                               const UetAddressArgs *given)
{
    UetJobEntry entry = { .given = *given };
    RuetStatus status =
        job_check_entry(job, index, false) ?:
            job_address_init(&entry.address, job->obj.core, given);

    if (status) {
        return status;
    }
    if (entry.address.route.path.port != job->port) {
        return ruet_refuse(job->obj.core, RUET_ERR_INVALID,
                           "job %u: address on port %u: the job is on %u",
                           job->id, given->address.port, job->port->number);
    }
    job->table[index] = entry;
    return RUET_OK;
}

RuetStatus uet_job_clear_address(UetJob *job, uint32_t index)
{
    RuetStatus status = job_check_entry(job, index, true);

    if (!status) {
        job->table[index] = (UetJobEntry){ 0 };
    }
    return status;
}

RuetStatus uet_job_query_address(UetJob *job, uint32_t index,
                                 UetAddressArgs *given)
{
    RuetStatus status = job_check_entry(job, index, true);

    if (!status) {
        *given = job->table[index].given;
    }
    return status;
}

static void job_key_finalize(RuetObject *obj)
{
    UetJobKey *key = container_of(obj, UetJobKey, obj);

    ruet_object_put(key->job);
    ruet_object_put(key->pd);
}

RuetStatus uet_job_key_create(RuetContext *ctx, const UetJobKeyArgs *args,
                              RuetObject **made)
{
    RuetPd *pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    UetJob *job = ruet_object_lookup(&ctx->obj.core->objects.root, args->job,
                                     RUET_KIND_JOB);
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
    return ruet_object_finish(&key->obj, RUET_OK, made);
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

RuetStatus uet_ah_create(RuetContext *ctx, const UetAhArgs *args,
                         RuetObject **made)
{
    RuetPd *pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    UetAddress address;
    RuetStatus status;
    UetAh *ah;

    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    status = job_address_init(&address, ctx->obj.core, &args->address);
    if (status) {
        return status;
    }

    ah = ruet_ah_new(pd, sizeof(*ah));
    if (!ah) {
        return RUET_ERR_NO_RESOURCES;
    }
    ah->address = address;
    return ruet_object_finish(&ah->ah.obj, RUET_OK, made);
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
