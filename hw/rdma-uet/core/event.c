/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "cq.h"
#include "describe.h"
#include "eq.h"
#include "stream.h"
#include "hw/rdma-uet/trace.h"

/* The most events that one entry to the core writes. */
#define EVENT_BUDGET 1024
#define MAX_EVENT    RUET_EVENT_QP_LAST_WQE

void ruet_eq_kick(RuetEq *eq)
{
    if (!QTAILQ_IN_USE(eq, busy)) {
        QTAILQ_INSERT_TAIL(&eq->obj.core->events.busy, eq, busy);
    }
}

void ruet_event_post(RuetEq *eq, RuetEventSource *source, uint32_t handle,
                     enum ruet_event event)
{
    if (!eq) {
        return;
    }
    if (!source->pending) {
        source->eq = eq;
        source->handle = handle;
        QTAILQ_INSERT_TAIL(&eq->sources, source, link);
    }
    source->pending |= BIT(event);
    ruet_eq_kick(eq);
}

void ruet_event_async(RuetObject *obj, enum ruet_event event)
{
    ruet_event_post(obj->core->events.async, &obj->async, obj->handle, event);
}

void ruet_event_cancel(RuetEventSource *source)
{
    if (source->eq) {
        QTAILQ_REMOVE(&source->eq->sources, source, link);
        source->eq = NULL;
        source->pending = 0;
    }
}

static RuetRingResult eq_write_events(RuetEq *eq, unsigned *budget)
{
    for (; *budget && !QTAILQ_EMPTY(&eq->sources); --*budget) {
        RuetEventSource *source = QTAILQ_FIRST(&eq->sources);
        enum ruet_event event = ctz32(source->pending);
        RuetRingResult result = ruet_ring_room(&eq->ring);

        if (result != RUET_RING_OK) {
            return result;
        }
        if (!eq->obj.core->interface->write_event(&eq->ring, event,
                                                  source->handle)) {
            return RUET_RING_BROKEN;
        }
        eq->ring.index++;
        trace_rdma_uet_event(eq->obj.number, event, source->handle);
        source->pending &= ~BIT(event);
        if (!source->pending) {
            ruet_event_cancel(source);
        }
    }
    return RUET_RING_OK;
}

void ruet_eq_interrupt(RuetEq *eq)
{
    const RuetInterface *interface = eq->obj.core->interface;

    if (!interface->take_interrupt || interface->take_interrupt(eq)) {
        ruet_interrupt(eq->obj.core, eq->vector);
    }
}

void ruet_events_set_async(RuetCore *core, RuetEq *eq)
{
    RuetEq *old = core->events.async;
    RuetEventSource *source, *next;

    core->events.async = eq;
    if (!old || old == eq) {
        return;
    }
    QTAILQ_FOREACH_SAFE(source, &old->sources, link, next) {
        uint32_t left = source->pending & ~BIT(RUET_EVENT_COMPLETION);

        if (left) {
            ruet_event_cancel(source);
        }
        for (; left; left &= left - 1) {
            ruet_event_post(eq, source, source->handle, ctz32(left));
        }
    }
}

static void eq_deliver(RuetEq *eq, unsigned *budget)
{
    RuetCore *core = eq->obj.core;
    uint32_t before = eq->ring.index;
    RuetRingResult result = eq_write_events(eq, budget);

    if (result != RUET_RING_BROKEN &&
        eq->wants_doorbell != (result == RUET_RING_WAIT)) {
        eq->wants_doorbell = !eq->wants_doorbell;
        /* The driver may have made room before it could see the flag. */
        result = ruet_ring_want_doorbell(&eq->ring, eq->wants_doorbell) ?
                     eq_write_events(eq, budget) :
                     RUET_RING_BROKEN;
    }

    if (result == RUET_RING_BROKEN) {
        ruet_device_fail(core, "an event queue is unusable");
    } else if (eq->ring.index != before) {
        ruet_eq_interrupt(eq);
    }
}

void ruet_events_deliver(RuetCore *core)
{
    unsigned budget = EVENT_BUDGET;

    while (!QTAILQ_EMPTY(&core->events.busy)) {
        RuetEq *eq = QTAILQ_FIRST(&core->events.busy);

        QTAILQ_REMOVE(&core->events.busy, eq, busy);
        eq_deliver(eq, &budget);
        if (!budget) {
            ruet_eq_kick(eq);
            core->ops->defer(core->opaque);
            break;
        }
    }
}

/* Forgets the events that wait. */
static bool eq_dismantle(RuetObject *obj)
{
    RuetEq *eq = container_of(obj, RuetEq, obj);

    while (!QTAILQ_EMPTY(&eq->sources) && !ruet_budget_spent(eq->obj.core)) {
        ruet_event_cancel(QTAILQ_FIRST(&eq->sources));
        ruet_budget_spend(eq->obj.core, RUET_COST_VISIT);
    }
    return QTAILQ_EMPTY(&eq->sources);
}

static void eq_finalize(RuetObject *obj)
{
    RuetEq *eq = container_of(obj, RuetEq, obj);
    RuetEvents *events = &obj->core->events;

    eq_dismantle(obj);
    if (QTAILQ_IN_USE(eq, busy)) {
        QTAILQ_REMOVE(&events->busy, eq, busy);
    }
    if (events->async == eq) {
        events->async = NULL;
    }
    ruet_ring_finalize(&eq->ring);
}

RuetStatus ruet_eq_create(RuetContext *ctx, const RuetEqArgs *args,
                          RuetObject **made)
{
    uint16_t vector = args->vector;
    uint16_t flags = args->flags;
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    RuetEq *eq;

    if (!ruet_check_bits(core, "flags", flags, RUET_EQ_ASYNC)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (vector >= RUET_MSIX_VECTORS) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "EQ vector %u: must be below %d", vector,
                           RUET_MSIX_VECTORS);
    }
    if (flags & RUET_EQ_ASYNC && core->events.async) {
        return ruet_refuse(core, RUET_ERR_BUSY,
                           "EQ 0x%x already takes the asynchronous events",
                           core->events.async->obj.number);
    }

    eq = ruet_object_new(ctx, RUET_KIND_EQ, sizeof(*eq), eq_finalize);
    if (!eq) {
        return RUET_ERR_NO_RESOURCES;
    }
    QTAILQ_INIT(&eq->sources);
    eq->vector = vector;
    status = ruet_ring_init(&eq->ring, &eq->obj, &args->ring, RUET_RING_EQ);
    if (!status && flags & RUET_EQ_ASYNC) {
        core->events.async = eq;
    }
    return ruet_object_finish(&eq->obj, status, made);
}

static void eq_visit(RuetStream *s, void *object)
{
    RuetEqArgs args = { 0 };
    RuetEq *eq = object;

    if (eq) {
        args.vector = eq->vector;
        args.flags = eq == s->core->events.async ? RUET_EQ_ASYNC : 0;
    }
    ruet_visit_ring_desc(s, &args.ring, eq ? &eq->ring : NULL);
    VISIT(s, 16, args.vector);
    VISIT(s, 16, args.flags);
    eq = RUET_STREAM_CREATE(s, eq, ruet_eq_create, &args);
    if (eq) {
        ruet_visit_result_ring(s, &eq->ring);
        VISIT_BOOL(s, eq->wants_doorbell);
    }
}

/* Where an event of @handle waits, if it can wait for @eq. */
static RuetEventSource *event_find_source(RuetEq *eq, uint32_t handle,
                                          unsigned event)
{
    RuetCore *core = eq->obj.core;
    RuetObject *obj;
    RuetCq *cq;

    if (event == RUET_EVENT_COMPLETION) {
        cq = ruet_object_find(core, handle, RUET_KIND_CQ);
        return cq && cq->eq == eq ? &cq->completion : NULL;
    }
    if (eq != core->events.async) {
        return NULL;
    }
    if (event == RUET_EVENT_PORT_CHANGE) {
        return handle - 1 < core->config.ports ?
                   &core->ports[handle - 1].event :
                   NULL;
    }
    obj = ruet_object_at(core, handle);
    return obj ? &obj->async : NULL;
}

static void event_visit_event(RuetStream *s, RuetEq *eq, uint32_t handle,
                              unsigned event)
{
    RuetEventSource *source;

    VISIT(s, 32, handle);
    VISIT_RANGE(s, 8, event, 0, MAX_EVENT);
    source = event_find_source(eq, handle, event);
    if (s->loading &&
        ruet_stream_require(s, source, "an event has no source")) {
        ruet_event_post(eq, source, handle, event);
    }
}

/* They stand in the order in which the driver is to get them. */
static void event_visit_waiting(RuetStream *s, RuetEq *eq)
{
    RuetEventSource *source;
    uint32_t count = 0;

    ruet_stream_subject(s, "EQ", eq->obj.handle);
    QTAILQ_FOREACH(source, &eq->sources, link) {
        count += ctpop32(source->pending);
    }
    VISIT(s, 32, count);
    QTAILQ_FOREACH(source, &eq->sources, link) {
        for (uint32_t left = source->pending; left; left &= left - 1) {
            event_visit_event(s, eq, source->handle, ctz32(left));
        }
    }
    for (; count && ruet_stream_restoring(s); count--) {
        event_visit_event(s, eq, 0, 0);
    }
}

void ruet_visit_events(RuetStream *s)
{
    RuetContext *root = &s->core->objects.root;
    RuetObject *obj;

    QTAILQ_FOREACH_REVERSE(obj, &root->objects[RUET_KIND_EQ], siblings) {
        event_visit_waiting(s, container_of(obj, RuetEq, obj));
    }
}

static void eq_describe(Visitor *v, RuetObject *obj)
{
    RuetEq *eq = container_of(obj, RuetEq, obj);
    RuetEventSource *source;
    uint64_t waiting = 0;

    QTAILQ_FOREACH(source, &eq->sources, link) {
        waiting += ctpop32(source->pending);
    }
    ruet_put_number(v, "vector", eq->vector);
    ruet_put_bool(v, "async", obj->core->events.async == eq);
    ruet_put_number(v, "waiting", waiting);
    ruet_begin_ring(v, "ring", &eq->ring, true);
    ruet_end_dict(v);
}

const RuetKind ruet_eq_kind = {
    .id = RUET_KIND_EQ,
    .name = "EQ",
    .order = 20,
    .root_only = true,
    .limit = RUET_MSIX_VECTORS,
    .dismantle = eq_dismantle,
    .visit = eq_visit,
    .report = { "eqs", "Event queues", eq_describe },
};
