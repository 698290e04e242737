/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: the object table, and where numbering goes on */
#include "qemu/osdep.h"
#include "stream.h"
#include "wq.h"

/* The card has just noted its reason, as it does for a guest. */
void ruet_stream_refused(RuetStream *s)
{
    const RuetErrors *errors = &s->core->errors;

    ruet_stream_fail(
        s, "refused: %s",
        errors->entries[(errors->total - 1) % RUET_KEPT_ERRORS].text);
}

bool ruet_stream_check(RuetStream *s, RuetStatus status)
{
    if (status) {
        ruet_stream_refused(s);
    }
    return ruet_stream_ok(s);
}

void ruet_visit_plain(RuetStream *s, void *object)
{
    RUET_STREAM_CREATE(s, object, ruet_object_create_plain, s->kind);
}

static uint32_t object_handle_of(const RuetObject *obj)
{
    return obj ? obj->handle : 0;
}

uint32_t ruet_visit_handle(RuetStream *s, const void *object)
{
    uint32_t handle = object_handle_of(object);

    return VISIT(s, 32, handle);
}

void *ruet_visit_object(RuetStream *s, void *object, enum ruet_kind kind,
                        bool optional)
{
    uint32_t handle = ruet_visit_handle(s, object);

    if (!s->loading) {
        return object;
    }
    object = ruet_object_find(s->core, handle, kind);
    if (!object && (handle || !optional)) {
        ruet_stream_fail(s, "there is no %s 0x%x",
                         ruet_kind_name(s->core, kind), handle);
    }
    return object;
}

static void object_add_oldest_first(GPtrArray *objects, RuetContext *ctx,
                                    enum ruet_kind kind)
{
    RuetObject *obj;

    QTAILQ_FOREACH_REVERSE(obj, &ctx->objects[kind], siblings) {
        g_ptr_array_add(objects, obj);
    }
}

/* Age matters: a derived region, for one, must come after its parent. */
static GPtrArray *object_list(RuetCore *core, const RuetKind *kind)
{
    RuetContext *root = &core->objects.root;
    GPtrArray *objects = g_ptr_array_new();
    RuetObject *obj;

    object_add_oldest_first(objects, root, kind->id);
    QTAILQ_FOREACH_REVERSE(obj, &root->objects[RUET_KIND_CONTEXT], siblings) {
        object_add_oldest_first(objects, container_of(obj, RuetContext, obj),
                                kind->id);
    }
    if (kind->compare) {
        g_ptr_array_sort(objects, kind->compare);
    }
    return objects;
}

/* Sees to it that the next object that is made gets s->handle. */
static void object_reserve_handle(RuetStream *s)
{
    RuetObjectTable *table = &s->core->objects;
    uint32_t handle = s->handle;
    bool free;

    if (s->kind->seek) {
        free = handle && s->kind->seek(s->owner, handle);
    } else {
        free =
            ruet_handle_is_ordinary(handle) && !ruet_object_at(s->core, handle);
        table->next_handle = handle;
    }
    ruet_stream_require(s, free, "the handle is taken or impossible");
}

static void object_visit_one(RuetStream *s, const RuetKind *kind,
                             RuetObject *obj)
{
    RuetContext *root = &s->core->objects.root;
    RuetContext *owner = obj ? obj->owner : NULL;
    uint32_t handle = object_handle_of(obj);

    ruet_stream_subject(s, kind->name, VISIT(s, 32, handle));
    owner = ruet_visit_object(s, owner, RUET_KIND_CONTEXT, true);
    s->owner = owner ?: root;
    ruet_stream_require(s, s->owner == root || !kind->root_only,
                        "only the root context can have one");
    if (ruet_stream_restoring(s)) {
        object_reserve_handle(s);
    }
    if (s->core->interface->visit_object) {
        s->core->interface->visit_object(s, obj);
    }
    if (ruet_stream_ok(s)) {
        kind->visit(s, obj);
    }
}

static void object_visit_kind(RuetStream *s, const RuetKind *kind,
                              bool any_allowed)
{
    g_autoptr(GPtrArray) objects = object_list(s->core, kind);
    uint32_t count = objects->len;

    s->kind = kind;
    ruet_stream_subject(s, kind->name, 0);
    VISIT_RANGE(s, 32, count, 0,
                any_allowed ? ruet_object_limit(s->core, kind->id) : 0);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        object_visit_one(s, kind, s->loading ? NULL : objects->pdata[i]);
    }
}

static void object_visit_next_wq(RuetStream *s, RuetContext *ctx)
{
    uint32_t number = ruet_wq_next_number(ctx);

    VISIT(s, 32, number);
    if (ruet_stream_restoring(s)) {
        ruet_stream_require(s, ruet_wq_seek(ctx, number),
                            "a context's next WQ number is taken");
    }
}

/* Stale packets and keys must go on missing the objects that are made later. */
static void object_visit_numbering(RuetStream *s)
{
    RuetObjectTable *table = &s->core->objects;
    uint32_t next_wq_range;

    ruet_stream_subject(s, "numbering", 0);
    for (unsigned page = 0; page < s->core->config.max_contexts; page++) {
        if (table->by_page[page]) {
            object_visit_next_wq(s, table->by_page[page]);
        }
    }
    next_wq_range = table->next_wq_range % RUET_WQ_RANGES;
    VISIT(s, 32, next_wq_range);
    if (s->loading) {
        table->next_wq_range = next_wq_range;
    }
    VISIT(s, 32, table->next_handle);
    ruet_stream_require(s, ruet_handle_is_ordinary(table->next_handle),
                        "the next handle is impossible");
    VISIT(s, 8, table->next_key_tag);
}

void ruet_visit_objects(RuetStream *s)
{
    RuetCore *core = s->core;
    enum ruet_device_state state = core->state;

    /* A failed card keeps its objects, but could not create them. */
    if (s->loading) {
        core->state = RUET_DEVICE_RUNNING;
    }
    for (unsigned i = 0; i < core->objects.order->len; i++) {
        const RuetKind *kind = core->objects.order->pdata[i];

        if (s->version >= kind->first_format) {
            object_visit_kind(s, kind, state != RUET_DEVICE_RESET);
        }
    }
    core->state = state;
    object_visit_numbering(s);
}
