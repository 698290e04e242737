/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: rings, EQs and their waiting events, CQs and SRQs */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "../core/cq.h"
#include "../core/eq.h"
#include "visit.h"

#define MAX_EVENT RUET_EVENT_QP_LAST_WQE

void ruet_visit_ring_desc(RuetStream *s, struct ruet_ring_desc *desc,
                          const RuetRing *ring)
{
    uint64_t size = 0;

    if (ring) {
        desc->entries = cpu_to_le32(ring->entries);
        desc->stride = cpu_to_le32(ring->stride);
        size = sizeof(struct ruet_ring_header) +
               (uint64_t)ring->entries * ring->stride;
    }
    VISIT_BYTES(s, desc->entries);
    if (desc->entries) {
        VISIT_BYTES(s, desc->stride);
        ruet_visit_pages(s, &desc->pages, ring ? &ring->pages : NULL, size);
    }
}

static void visit_indices(RuetStream *s, uint32_t *consumer, uint32_t *producer,
                          uint32_t entries)
{
    uint32_t filled = *producer - *consumer;

    VISIT(s, 32, *consumer);
    VISIT_RANGE(s, 32, filled, 0, entries);
    *producer = *consumer + filled;
}

void ruet_visit_work_ring(RuetStream *s, RuetRing *ring)
{
    if (ring->entries) {
        visit_indices(s, &ring->index, &ring->driver_index, ring->entries);
    }
}

static void visit_result_ring(RuetStream *s, RuetRing *ring)
{
    visit_indices(s, &ring->driver_index, &ring->index, ring->entries);
}

void ruet_visit_eq(RuetStream *s, void *object)
{
    struct ruet_cmd_create_eq cmd = { 0 };
    RuetEq *eq = object;

    if (eq) {
        cmd.vector = cpu_to_le16(eq->vector);
        cmd.flags =
            cpu_to_le16(eq == s->core->events.async ? RUET_EQ_ASYNC : 0);
    }
    ruet_visit_ring_desc(s, &cmd.ring, eq ? &eq->ring : NULL);
    VISIT_BYTES(s, cmd.vector);
    VISIT_BYTES(s, cmd.flags);
    eq = ruet_stream_create(s, eq, ruet_create_eq, &cmd);
    if (eq) {
        visit_result_ring(s, &eq->ring);
        VISIT_BOOL(s, eq->wants_doorbell);
    }
}

void ruet_visit_cq(RuetStream *s, void *object)
{
    struct ruet_cmd_create_cq cmd = { 0 };
    RuetCq *cq = object;

    if (cq && cq->timestamps) {
        cmd.flags = cpu_to_le32(RUET_CQ_TIMESTAMPS);
    }
    ruet_visit_ring_desc(s, &cmd.ring, cq ? &cq->ring : NULL);
    cmd.eq = ruet_visit_handle(s, cq ? cq->eq : NULL);
    VISIT_BYTES(s, cmd.flags);
    cq = ruet_stream_create(s, cq, ruet_create_cq, &cmd);
    if (!cq) {
        return;
    }

    QEMU_BUILD_BUG_ON(RUET_CQ_ARMED_SOLICITED != 1 || RUET_CQ_ARMED != 2);
    visit_result_ring(s, &cq->ring);
    VISIT_RANGE(s, 8, cq->arm, RUET_CQ_UNARMED, RUET_CQ_ARMED);
    VISIT_BOOL(s, cq->failed);
    VISIT(s, 16, cq->count);
    VISIT(s, 16, cq->period_us);
    VISIT(s, 16, cq->held);
    ruet_visit_timer(s, &cq->timer, ruet_cq_notify);
    /* In format 1, any CQE that waits may be a solicited one. */
    if (s->version >= 2) {
        VISIT_RANGE(s, 32, cq->unsolicited, 0, RUET_MAX_CQES);
    }
}

void ruet_visit_srq(RuetStream *s, void *object)
{
    struct ruet_cmd_create_srq cmd = { 0 };
    RuetSrq *srq = object;

    ruet_visit_ring_desc(s, &cmd.ring, srq ? &srq->ring : NULL);
    cmd.pd = ruet_visit_handle(s, srq ? srq->pd : NULL);
    cmd.xrcd = ruet_visit_handle(s, srq ? srq->xrcd : NULL);
    cmd.cq = ruet_visit_handle(s, srq ? srq->cq : NULL);
    srq = ruet_stream_create(s, srq, ruet_create_srq, &cmd);
    if (srq) {
        ruet_visit_work_ring(s, &srq->ring);
        VISIT_RANGE(s, 32, srq->limit, 0, srq->ring.entries);
        VISIT_BOOL(s, srq->failed);
    }
}

/* Where an event of @handle waits, if it can wait for @eq. */
static RuetEventSource *find_source(RuetEq *eq, uint32_t handle, unsigned event)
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

static void visit_event(RuetStream *s, RuetEq *eq, uint32_t handle,
                        unsigned event)
{
    RuetEventSource *source;

    VISIT(s, 32, handle);
    VISIT_RANGE(s, 8, event, 0, MAX_EVENT);
    source = find_source(eq, handle, event);
    if (s->loading &&
        ruet_stream_require(s, source, "an event has no source")) {
        ruet_event_post(eq, source, handle, event);
    }
}

/* They stand in the order in which the driver is to get them. */
static void visit_waiting(RuetStream *s, RuetEq *eq)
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
            visit_event(s, eq, source->handle, ctz32(left));
        }
    }
    for (; count && ruet_stream_restoring(s); count--) {
        visit_event(s, eq, 0, 0);
    }
}

void ruet_visit_events(RuetStream *s)
{
    RuetContext *root = &s->core->objects.root;
    RuetObject *obj;

    QTAILQ_FOREACH_REVERSE(obj, &root->objects[RUET_KIND_EQ], siblings) {
        visit_waiting(s, container_of(obj, RuetEq, obj));
    }
}
