/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: the object table, contexts, and where numbering goes on */
#include "qemu/osdep.h"
#include "../core/wq.h"
#include "visit.h"

/* The card has just noted its reason, as it does for a guest. */
void ruet_stream_refused(RuetStream *s)
{
    const RuetErrors *errors = &s->core->errors;

    ruet_stream_fail(
        s, "refused: %s",
        errors->entries[(errors->total - 1) % RUET_KEPT_ERRORS].text);
}

bool ruet_stream_command(RuetStream *s, RuetCommandFn *run, const void *cmd)
{
    uint64_t response[RUET_CMD_BODY_SIZE / sizeof(uint64_t)] = { 0 };

    if (ruet_stream_restoring(s) && run(s->owner, cmd, response)) {
        ruet_stream_refused(s);
    }
    return ruet_stream_ok(s);
}

void *ruet_stream_create(RuetStream *s, void *object, RuetCommandFn *run,
                         const void *cmd)
{
    if (!ruet_stream_command(s, run, cmd)) {
        return NULL;
    }
    return object ?: ruet_object_at(s->core, s->handle);
}

static uint32_t handle_of(const RuetObject *obj)
{
    return obj ? obj->handle : 0;
}

ruet_le32 ruet_visit_handle(RuetStream *s, const void *object)
{
    uint32_t handle = handle_of(object);

    return cpu_to_le32(VISIT(s, 32, handle));
}

void *ruet_visit_object(RuetStream *s, void *object, enum ruet_kind kind,
                        bool optional)
{
    uint32_t handle = le32_to_cpu(ruet_visit_handle(s, object));

    if (!s->loading) {
        return object;
    }
    object = ruet_object_find(s->core, handle, kind);
    if (!object && (handle || !optional)) {
        ruet_stream_fail(s, "there is no %s 0x%x", ruet_kind_name(kind),
                         handle);
    }
    return object;
}

static void visit_context(RuetStream *s, void *object)
{
    RuetContext **by_page = s->core->objects.by_page;
    RuetContext *ctx = ruet_stream_create(s, object, ruet_create_context, NULL);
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

static void visit_pd(RuetStream *s, void *object)
{
    ruet_stream_create(s, object, ruet_create_pd, NULL);
}

static void visit_xrcd(RuetStream *s, void *object)
{
    ruet_stream_create(s, object, ruet_create_xrcd, NULL);
}

typedef struct Kind {
    enum ruet_kind kind;
    RuetObjectVisitor *visit;
    bool root_only;
} Kind;

/* Each kind comes after those that it can use. */
static const Kind kinds[] = {
    { RUET_KIND_CONTEXT, visit_context, true },
    { RUET_KIND_EQ, ruet_visit_eq, true },
    { RUET_KIND_GID, ruet_visit_gid, true },
    { RUET_KIND_STAT_SET, ruet_visit_stat_set, true },
    { RUET_KIND_JOB, uet_visit_job, true },
    { RUET_KIND_XRCD, visit_xrcd, true },
    { RUET_KIND_PD, visit_pd },
    { RUET_KIND_JOB_KEY, uet_visit_job_key },
    { RUET_KIND_MR, ruet_visit_mr },
    { RUET_KIND_CQ, ruet_visit_cq },
    { RUET_KIND_SRQ, ruet_visit_srq },
    { RUET_KIND_WQ, ruet_visit_wq },
    { RUET_KIND_RSS_TABLE, ruet_visit_rss_table },
    { RUET_KIND_QP, ruet_visit_qp },
    { RUET_KIND_COUNTERS, ruet_visit_counters },
    { RUET_KIND_FLOW, ruet_visit_flow },
    { RUET_KIND_MW, ruet_visit_mw },
    { RUET_KIND_AH, ruet_visit_ah },
};
QEMU_BUILD_BUG_ON(ARRAY_SIZE(kinds) != RUET_KIND_COUNT);

static void add_oldest_first(GPtrArray *objects, RuetContext *ctx,
                             enum ruet_kind kind)
{
    RuetObject *obj;

    QTAILQ_FOREACH_REVERSE(obj, &ctx->objects[kind], siblings) {
        g_ptr_array_add(objects, obj);
    }
}

static int compare_flows(gconstpointer a, gconstpointer b)
{
    const RuetFlow *x = *(RuetFlow *const *)a, *y = *(RuetFlow *const *)b;

    if (x->port != y->port) {
        return x->port->number - y->port->number;
    }
    return (x->serial > y->serial) - (x->serial < y->serial);
}

/* Age matters among a context's regions and WQs, and among a port's flows. */
static GPtrArray *list_objects(RuetCore *core, enum ruet_kind kind)
{
    RuetContext *root = &core->objects.root;
    GPtrArray *objects = g_ptr_array_new();
    RuetObject *obj;

    add_oldest_first(objects, root, kind);
    QTAILQ_FOREACH_REVERSE(obj, &root->objects[RUET_KIND_CONTEXT], siblings) {
        add_oldest_first(objects, container_of(obj, RuetContext, obj), kind);
    }
    if (kind == RUET_KIND_FLOW) {
        g_ptr_array_sort(objects, compare_flows);
    }
    return objects;
}

/* Sees to it that the next object that is made gets s->handle. */
static void reserve_handle(RuetStream *s, enum ruet_kind kind)
{
    RuetObjectTable *table = &s->core->objects;
    uint32_t handle = s->handle;
    bool free;

    if (kind == RUET_KIND_WQ) {
        free = handle && ruet_wq_seek(s->owner, handle);
    } else {
        free =
            ruet_handle_is_ordinary(handle) && !ruet_object_at(s->core, handle);
        table->next_handle = handle;
    }
    ruet_stream_require(s, free, "the handle is taken or impossible");
}

static void visit_one(RuetStream *s, const Kind *kind, RuetObject *obj)
{
    RuetContext *root = &s->core->objects.root;
    RuetContext *owner = obj ? obj->owner : NULL;
    uint32_t handle = handle_of(obj);

    ruet_stream_subject(s, ruet_kind_name(kind->kind), VISIT(s, 32, handle));
    owner = ruet_visit_object(s, owner, RUET_KIND_CONTEXT, true);
    s->owner = owner ?: root;
    ruet_stream_require(s, s->owner == root || !kind->root_only,
                        "only the root context can have one");
    if (ruet_stream_restoring(s)) {
        reserve_handle(s, kind->kind);
    }
    if (ruet_stream_ok(s)) {
        kind->visit(s, obj);
    }
}

static void visit_kind(RuetStream *s, const Kind *kind, bool any_allowed)
{
    g_autoptr(GPtrArray) objects = list_objects(s->core, kind->kind);
    uint32_t count = objects->len;

    ruet_stream_subject(s, ruet_kind_name(kind->kind), 0);
    VISIT_RANGE(s, 32, count, 0,
                any_allowed ? ruet_object_limit(s->core, kind->kind) : 0);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        visit_one(s, kind, s->loading ? NULL : objects->pdata[i]);
    }
}

static void visit_next_wq(RuetStream *s, RuetContext *ctx)
{
    uint32_t number = ruet_wq_next_number(ctx);

    VISIT(s, 32, number);
    if (ruet_stream_restoring(s)) {
        ruet_stream_require(s, ruet_wq_seek(ctx, number),
                            "a context's next WQ number is taken");
    }
}

/* Stale packets and keys must go on missing the objects that are made later. */
static void visit_numbering(RuetStream *s)
{
    RuetObjectTable *table = &s->core->objects;
    uint32_t next_wq_range;

    ruet_stream_subject(s, "numbering", 0);
    for (unsigned page = 0; page < s->core->config.max_contexts; page++) {
        if (table->by_page[page]) {
            visit_next_wq(s, table->by_page[page]);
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

    /* A failed card keeps its objects, but would not run their commands. */
    if (s->loading) {
        core->state = RUET_DEVICE_RUNNING;
    }
    for (unsigned i = 0; i < ARRAY_SIZE(kinds); i++) {
        visit_kind(s, &kinds[i], state != RUET_DEVICE_RESET);
    }
    core->state = state;
    visit_numbering(s);
}
