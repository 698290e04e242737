/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "device.h"
#include "eq.h"
#include "../trace.h"

/* The most events that one entry to the core writes. */
#define EVENT_BUDGET 1024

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
        struct ruet_eqe eqe = {
            .handle = cpu_to_le32(source->handle),
            .event = ctz32(source->pending),
        };
        RuetRingResult result = ruet_ring_push(&eq->ring, &eqe);

        if (result != RUET_RING_OK) {
            return result;
        }
        trace_rdma_uet_event(eq->obj.handle, eqe.event, source->handle);
        source->pending &= ~BIT(eqe.event);
        if (!source->pending) {
            ruet_event_cancel(source);
        }
    }
    return RUET_RING_OK;
}

static void eq_deliver(RuetEq *eq, unsigned *budget)
{
    RuetCore *core = eq->obj.core;
    uint32_t before = eq->ring.index;
    RuetRingResult result = eq_write_events(eq, budget);

    if (result != RUET_RING_BROKEN &&
        eq->wants_doorbell != (result == RUET_RING_WAIT)) {
        eq->wants_doorbell = !eq->wants_doorbell;
        /* The driver may have made room before it could see the wish. */
        result = ruet_ring_want_doorbell(&eq->ring, eq->wants_doorbell) ?
                     eq_write_events(eq, budget) :
                     RUET_RING_BROKEN;
    }

    if (result == RUET_RING_BROKEN) {
        ruet_device_fail(core, "an event queue is unusable");
    } else if (eq->ring.index != before) {
        ruet_interrupt(core, eq->vector);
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

bool ruet_eq_drop_events(RuetEq *eq)
{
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

    ruet_eq_drop_events(eq);
    if (QTAILQ_IN_USE(eq, busy)) {
        QTAILQ_REMOVE(&events->busy, eq, busy);
    }
    if (events->async == eq) {
        events->async = NULL;
    }
    ruet_ring_finalize(&eq->ring);
}

RuetStatus ruet_create_eq(RuetContext *ctx, const void *in, void *out)
{
    static const RuetRingLimits limits = { "EQ", RUET_MAX_CQES,
                                           sizeof(struct ruet_eqe),
                                           sizeof(struct ruet_eqe) };
    const struct ruet_cmd_create_eq *cmd = in;
    uint16_t vector = le16_to_cpu(cmd->vector);
    uint16_t flags = le16_to_cpu(cmd->flags);
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    RuetEq *eq;

    if (!ruet_check_bits(core, "flags", flags, RUET_EQ_ASYNC) ||
        !ruet_check_zero(core, "reserved", cmd->reserved)) {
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
                           core->events.async->obj.handle);
    }

    eq = ruet_object_new(ctx, RUET_KIND_EQ, sizeof(*eq), eq_finalize);
    if (!eq) {
        return RUET_ERR_NO_RESOURCES;
    }
    QTAILQ_INIT(&eq->sources);
    eq->vector = vector;
    status = ruet_ring_init(&eq->ring, &eq->obj, &cmd->ring, &limits);
    if (status) {
        ruet_object_free(&eq->obj);
        return status;
    }

    if (flags & RUET_EQ_ASYNC) {
        core->events.async = eq;
    }
    ruet_object_publish(&eq->obj, out);
    return RUET_OK;
}
