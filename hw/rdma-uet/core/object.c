/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The one table that holds every object of a card */
#include "qemu/osdep.h"
#include "device.h"
#include "report.h"
#include "hw/rdma-uet/trace.h"

static int object_compare_kinds(gconstpointer a, gconstpointer b)
{
    return (int)(*(const RuetKind *const *)a)->order -
           (int)(*(const RuetKind *const *)b)->order;
}

void ruet_kinds_add(RuetCore *core, const RuetKind *const *kinds)
{
    for (; kinds && *kinds; kinds++) {
        const RuetKind *kind = *kinds;
        RuetReport report = { kind->report.name, kind->report.description,
                              .list = true, .kind = kind };

        core->objects.kinds[kind->id] = kind;
        g_ptr_array_add(core->objects.order, (void *)kind);
        g_array_append_val(core->reports, report);
    }
    g_ptr_array_sort(core->objects.order, object_compare_kinds);
}

const char *ruet_kind_name(const RuetCore *core, enum ruet_kind kind)
{
    return core->objects.kinds[kind]->name;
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
    size_t extra = core->interface->object_size;
    RuetObject *obj;

    size += extra;
    if (!ruet_quota_has_object(ctx, kind) ||
        !ruet_quota_has_memory(core, kind, size)) {
        return NULL;
    }

    obj = g_malloc0(size);
    obj->interface_state = (uint8_t *)obj + size - extra;
    obj->core = core;
    obj->owner = ctx;
    obj->kind = kind;
    obj->finalize = finalize;
    obj->charged = size;
    core->objects.host_memory += size;
    ruet_budget_spend(core, size);
    return obj;
}

void ruet_object_publish_at(RuetObject *obj, uint32_t handle)
{
    RuetObjectTable *table = &obj->core->objects;

    obj->handle = handle;
    ruet_handles_add(&table->handles, handle, obj);
    table->counts[obj->kind]++;
    table->root_counts[obj->kind] += ruet_context_is_root(obj->owner);
    QTAILQ_INSERT_HEAD(&obj->owner->objects[obj->kind], obj, siblings);
    obj->number = obj->core->interface->number(obj);
    trace_rdma_uet_object_create(ruet_object_name(obj), obj->number,
                                 obj->owner->obj.number);
}

/*
 * Handles are used in a cycle, so that a stale packet or key rarely names a new
 * object.
 */
void ruet_object_publish(RuetObject *obj)
{
    RuetObjectTable *table = &obj->core->objects;
    uint32_t handle =
        ruet_handles_next_free(&table->handles, table->next_handle);

    table->next_handle = ruet_handle_after(handle);
    ruet_object_publish_at(obj, handle);
}

RuetStatus ruet_object_finish(RuetObject *obj, RuetStatus status,
                              RuetObject **made)
{
    if (status) {
        ruet_object_free(obj);
    } else {
        ruet_object_publish(obj);
        *made = obj;
    }
    return status;
}

RuetStatus ruet_object_create_plain(RuetContext *ctx, const RuetKind *kind,
                                    RuetObject **made)
{
    RuetObject *obj = ruet_object_new(ctx, kind->id, kind->size, NULL);

    return obj ? ruet_object_finish(obj, RUET_OK, made) : RUET_ERR_NO_RESOURCES;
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
        trace_rdma_uet_object_destroy(ruet_object_name(obj), obj->number);
        if (obj->core->interface->forget) {
            obj->core->interface->forget(obj);
        }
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
                           ctx->obj.number, ruet_kind_name(ctx->obj.core, kind),
                           handle);
    }
    return obj;
}

bool ruet_object_dismantle(RuetObject *obj)
{
    const RuetKind *kind = obj->core->objects.kinds[obj->kind];

    if (kind->dismantle && !kind->dismantle(obj)) {
        return false;
    }
    ruet_object_free(obj);
    return true;
}

RuetStatus ruet_object_destroy(RuetObject *obj)
{
    if (obj->users) {
        return ruet_refuse(obj->core, RUET_ERR_BUSY, "%s 0x%x has %u users",
                           ruet_object_name(obj), obj->number, obj->users);
    }
    return ruet_object_dismantle(obj) ? RUET_OK : RUET_PAUSED;
}
