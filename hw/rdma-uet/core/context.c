/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Contexts, each of which owns the objects of one process */
#include "qemu/osdep.h"
#include "describe.h"
#include "stream.h"
#include "wq.h"

static void context_init(RuetContext *ctx, uint32_t page)
{
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        QTAILQ_INIT(&ctx->objects[kind]);
    }
    ctx->page = page;
    ctx->obj.core->objects.by_page[page] = ctx;
}

static bool context_destroy_kind(RuetContext *ctx, enum ruet_kind kind)
{
    RuetObject *newest;

    while ((newest = QTAILQ_FIRST(&ctx->objects[kind]))) {
        if (ruet_budget_spent(newest->core) || !ruet_object_dismantle(newest)) {
            return false;
        }
    }
    return true;
}

/*
 * Other contexts go first, since their objects can use the root's.  After each
 * step the objects that are left are whole, and can migrate.
 */
static bool context_dismantle(RuetObject *obj)
{
    RuetContext *ctx = container_of(obj, RuetContext, obj);
    const GPtrArray *order = obj->core->objects.order;

    if (!context_destroy_kind(ctx, RUET_KIND_CONTEXT)) {
        return false;
    }
    for (unsigned i = order->len; i--;) {
        const RuetKind *kind = order->pdata[i];

        if (!context_destroy_kind(ctx, kind->id)) {
            return false;
        }
    }
    ruet_wq_range_leave(ctx);
    return true;
}

static void context_finalize(RuetObject *obj)
{
    RuetContext *ctx = container_of(obj, RuetContext, obj);

    context_dismantle(obj);
    obj->core->objects.by_page[ctx->page] = NULL;
}

RuetStatus ruet_context_create(RuetContext *root, const void *args,
                               RuetObject **made)
{
    RuetObjectTable *table = &root->obj.core->objects;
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
    return ruet_object_finish(&ctx->obj, RUET_OK, made);
}

void ruet_objects_init(RuetCore *core)
{
    RuetObjectTable *table = &core->objects;

    table->order = g_ptr_array_new();
    table->next_handle = RUET_FIRST_HANDLE;
    table->doorbell_pages = core->config.max_contexts;
    table->root.obj.core = core;
    context_init(&table->root, 0);
}

void ruet_core_set_doorbell_pages(RuetCore *core, uint32_t pages)
{
    core->objects.doorbell_pages = pages;
}

bool ruet_objects_reset(RuetCore *core)
{
    if (!context_dismantle(&core->objects.root.obj)) {
        return false;
    }
    core->objects.next_handle = RUET_FIRST_HANDLE;
    core->objects.next_wq_range = 0;
    return true;
}

static void context_visit(RuetStream *s, void *object)
{
    RuetContext **by_page = s->core->objects.by_page;
    RuetContext *ctx = RUET_STREAM_CREATE(s, object, ruet_context_create, NULL);
    uint32_t page;

    if (!ctx) {
        return;
    }
    page = ctx->page;
    VISIT_RANGE(s, 32, page, 1, s->core->config.max_contexts - 1);
    if (page != ctx->page &&
        ruet_stream_require(s, !by_page[page], "its doorbell page is taken")) {
        by_page[ctx->page] = NULL;
        by_page[page] = ctx;
        ctx->page = page;
    }
}

static void context_describe(Visitor *v, RuetObject *obj)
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
    ruet_put_number(v, "doorbell-page", ctx->page);
    ruet_put_number(v, "objects", objects);
    ruet_put_number(v, "host-memory", memory);
}

/* The number of doorbell pages is the limit: see ruet_object_limit(). */
const RuetKind ruet_context_kind = {
    .id = RUET_KIND_CONTEXT,
    .name = "context",
    .order = 10,
    .root_only = true,
    .dismantle = context_dismantle,
    .visit = context_visit,
    .report = { "contexts", "Contexts", context_describe },
};
