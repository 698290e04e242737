/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one table that holds every object of a card, and the contexts */
#include "qemu/osdep.h"
#include "device.h"
#include "eq.h"
#include "wq.h"
#include "../uet/uet.h"
#include "../trace.h"

static const char *const kind_names[RUET_KIND_COUNT] = {
    [RUET_KIND_CONTEXT] = "context",
    [RUET_KIND_EQ] = "EQ",
    [RUET_KIND_GID] = "GID",
    [RUET_KIND_PD] = "PD",
    [RUET_KIND_MR] = "MR",
    [RUET_KIND_CQ] = "CQ",
    [RUET_KIND_AH] = "AH",
    [RUET_KIND_QP] = "QP",
    [RUET_KIND_STAT_SET] = "stat set",
    [RUET_KIND_WQ] = "WQ",
    [RUET_KIND_RSS_TABLE] = "RSS table",
    [RUET_KIND_FLOW] = "flow",
    [RUET_KIND_COUNTERS] = "counters",
    [RUET_KIND_MW] = "MW",
    [RUET_KIND_SRQ] = "SRQ",
    [RUET_KIND_XRCD] = "XRC domain",
    [RUET_KIND_JOB] = "job",
    [RUET_KIND_JOB_KEY] = "job key",
};

/* Every kind comes before the kinds that it can use; in one, newest first. */
static const enum ruet_kind teardown_order[] = {
    RUET_KIND_CONTEXT,  RUET_KIND_AH, RUET_KIND_MW,        RUET_KIND_FLOW,
    RUET_KIND_COUNTERS, RUET_KIND_QP, RUET_KIND_RSS_TABLE, RUET_KIND_WQ,
    RUET_KIND_SRQ,      RUET_KIND_CQ, RUET_KIND_MR,        RUET_KIND_JOB_KEY,
    RUET_KIND_XRCD,     RUET_KIND_PD, RUET_KIND_JOB,       RUET_KIND_STAT_SET,
    RUET_KIND_GID,      RUET_KIND_EQ,
};
QEMU_BUILD_BUG_ON(ARRAY_SIZE(teardown_order) != RUET_KIND_COUNT);

const char *ruet_kind_name(enum ruet_kind kind)
{
    return kind_names[kind];
}

uint32_t ruet_core_object_count(const RuetCore *core, enum ruet_kind kind)
{
    return core->objects.counts[kind];
}

bool ruet_object_charge(RuetObject *obj, uint64_t size)
{
    if (!ruet_quota_has_memory(obj->core, obj->kind, size)) {
        return false;
    }
    obj->core->objects.host_memory += size;
    obj->charged += size;
    return true;
}

void ruet_object_refund(RuetObject *obj, uint64_t size)
{
    obj->core->objects.host_memory -= size;
    obj->charged -= size;
}

void *ruet_object_new(RuetContext *ctx, enum ruet_kind kind, size_t size,
                      void (*finalize)(RuetObject *obj))
{
    RuetCore *core = ctx->obj.core;
    RuetObject *obj;

    if (!ruet_quota_has_object(ctx, kind) ||
        !ruet_quota_has_memory(core, kind, size)) {
        return NULL;
    }

    obj = g_malloc0(size);
    obj->core = core;
    obj->owner = ctx;
    obj->kind = kind;
    obj->finalize = finalize;
    obj->charged = size;
    core->objects.host_memory += size;
    ruet_budget_spend(core, size);
    return obj;
}

void ruet_object_publish_at(RuetObject *obj, uint32_t handle,
                            struct ruet_resp_create *resp)
{
    RuetObjectTable *table = &obj->core->objects;

    obj->handle = handle;
    ruet_handles_add(&table->handles, handle, obj);
    table->counts[obj->kind]++;
    table->root_counts[obj->kind] += ruet_context_is_root(obj->owner);
    QTAILQ_INSERT_HEAD(&obj->owner->objects[obj->kind], obj, siblings);
    resp->handle = cpu_to_le32(handle);
    trace_rdma_uet_object_create(kind_names[obj->kind], handle,
                                 obj->owner->obj.handle);
}

/* Handles go round, so that stale packets and keys rarely meet a new owner. */
void ruet_object_publish(RuetObject *obj, struct ruet_resp_create *resp)
{
    RuetObjectTable *table = &obj->core->objects;
    uint32_t handle =
        ruet_handles_next_free(&table->handles, table->next_handle);

    table->next_handle = ruet_handle_after(handle);
    ruet_object_publish_at(obj, handle, resp);
}

RuetStatus ruet_object_create_plain(RuetContext *ctx, enum ruet_kind kind,
                                    size_t size, struct ruet_resp_create *resp)
{
    RuetObject *obj = ruet_object_new(ctx, kind, size, NULL);

    if (!obj) {
        return RUET_ERR_NO_RESOURCES;
    }
    ruet_object_publish(obj, resp);
    return RUET_OK;
}

void ruet_object_free(RuetObject *obj)
{
    RuetObjectTable *table = &obj->core->objects;

    /* What is charged to an object was allocated, and now has to be freed. */
    ruet_budget_spend(obj->core, 2 * RUET_COST_VISIT + obj->charged / 8);
    if (obj->finalize) {
        obj->finalize(obj);
    }
    ruet_event_cancel(&obj->async);
    if (obj->handle) {
        trace_rdma_uet_object_destroy(kind_names[obj->kind], obj->handle);
        QTAILQ_REMOVE(&obj->owner->objects[obj->kind], obj, siblings);
        ruet_handles_remove(&table->handles, obj->handle);
        table->counts[obj->kind]--;
        table->root_counts[obj->kind] -= ruet_context_is_root(obj->owner);
    }
    table->host_memory -= obj->charged;
    g_free(obj);
}

RuetObject *ruet_object_at(RuetCore *core, uint32_t handle)
{
    return ruet_handles_find(&core->objects.handles, handle);
}

void *ruet_object_find(RuetCore *core, uint32_t handle, enum ruet_kind kind)
{
    RuetObject *obj = ruet_object_at(core, handle);

    return obj && obj->kind == kind ? obj : NULL;
}

void *ruet_object_lookup(RuetContext *ctx, uint32_t handle, enum ruet_kind kind)
{
    RuetObject *obj = ruet_object_find(ctx->obj.core, handle, kind);

    if (!obj || obj->owner != ctx) {
        return ruet_refuse(ctx->obj.core, NULL, "context 0x%x has no %s 0x%x",
                           ctx->obj.handle, kind_names[kind], handle);
    }
    return obj;
}

void *ruet_object_lookup_cmd(RuetContext *ctx, const void *in,
                             enum ruet_kind kind)
{
    const struct ruet_cmd_object *cmd = in;

    if (le32_to_cpu(cmd->kind) != kind) {
        return ruet_refuse(ctx->obj.core, NULL, "kind %u: must be %u (%s)",
                           le32_to_cpu(cmd->kind), kind, kind_names[kind]);
    }
    return ruet_object_lookup(ctx, le32_to_cpu(cmd->handle), kind);
}

static bool context_empty(RuetContext *ctx);

/*
 * Frees an object that may have any number of others hanging on it.  False
 * means that the budget is spent, and that this has to be called again.
 */
static bool object_dismantle(RuetObject *obj)
{
    bool bare = true;

    switch (obj->kind) {
    case RUET_KIND_CONTEXT:
        bare = context_empty(container_of(obj, RuetContext, obj));
        break;
    case RUET_KIND_EQ:
        bare = ruet_eq_drop_events(container_of(obj, RuetEq, obj));
        break;
    case RUET_KIND_SRQ:
        bare = ruet_srq_take_back(container_of(obj, RuetSrq, obj));
        break;
    case RUET_KIND_QP:
        bare = uet_regions_detach(container_of(obj, RuetQp, obj));
        break;
    default:
        break;
    }
    if (bare) {
        ruet_object_free(obj);
    }
    return bare;
}

RuetStatus ruet_destroy(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_object *cmd = in;
    uint32_t kind = le32_to_cpu(cmd->kind);
    RuetObject *obj;

    if (kind >= RUET_KIND_COUNT) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_HANDLE,
                           "kind %u: there is no such kind", kind);
    }
    obj = ruet_object_lookup_cmd(ctx, in, kind);
    if (!obj) {
        return RUET_ERR_HANDLE;
    }
    if (obj->users) {
        return ruet_refuse(obj->core, RUET_ERR_BUSY, "%s 0x%x has %u users",
                           kind_names[kind], obj->handle, obj->users);
    }
    return object_dismantle(obj) ? RUET_OK : RUET_PAUSED;
}

RuetStatus ruet_query_usage(RuetContext *ctx, const void *in, void *out)
{
    const RuetObjectTable *table = &ctx->obj.core->objects;
    struct ruet_resp_query_usage *resp = out;

    resp->host_memory = cpu_to_le64(table->host_memory);
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        resp->objects[kind] = cpu_to_le32(table->counts[kind]);
    }
    return RUET_OK;
}

static void context_init(RuetContext *ctx, uint32_t page)
{
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        QTAILQ_INIT(&ctx->objects[kind]);
    }
    ctx->page = page;
    ctx->obj.core->objects.by_page[page] = ctx;
}

/* After each step the objects that are left are whole, and can migrate. */
static bool context_empty(RuetContext *ctx)
{
    for (unsigned i = 0; i < ARRAY_SIZE(teardown_order); i++) {
        RuetObject *obj;

        while ((obj = QTAILQ_FIRST(&ctx->objects[teardown_order[i]]))) {
            if (ruet_budget_spent(obj->core) || !object_dismantle(obj)) {
                return false;
            }
        }
    }
    ruet_wq_range_leave(ctx);
    return true;
}

static void context_finalize(RuetObject *obj)
{
    RuetContext *ctx = container_of(obj, RuetContext, obj);

    context_empty(ctx);
    obj->core->objects.by_page[ctx->page] = NULL;
}

RuetStatus ruet_create_context(RuetContext *root, const void *in, void *out)
{
    RuetObjectTable *table = &root->obj.core->objects;
    struct ruet_resp_create *resp = out;
    RuetContext *ctx;
    uint32_t page = 1;

    ctx = ruet_object_new(root, RUET_KIND_CONTEXT, sizeof(*ctx),
                          context_finalize);
    if (!ctx) {
        return RUET_ERR_NO_RESOURCES;
    }
    /* The limit on contexts leaves a page free. */
    while (table->by_page[page]) {
        page++;
    }
    context_init(ctx, page);
    ruet_object_publish(&ctx->obj, resp);
    resp->number = cpu_to_le32(page);
    return RUET_OK;
}

void ruet_objects_init(RuetCore *core)
{
    RuetObjectTable *table = &core->objects;

    table->next_handle = RUET_FIRST_HANDLE;
    table->usable_pages = core->config.max_contexts;
    table->root.obj.core = core;
    context_init(&table->root, 0);
}

void ruet_core_set_doorbell_pages(RuetCore *core, uint32_t pages)
{
    core->objects.usable_pages = MIN(pages, core->config.max_contexts);
}

bool ruet_objects_reset(RuetCore *core)
{
    if (!context_empty(&core->objects.root)) {
        return false;
    }
    core->objects.next_handle = RUET_FIRST_HANDLE;
    core->objects.next_wq_range = 0;
    return true;
}
