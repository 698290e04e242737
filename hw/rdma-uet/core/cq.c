/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "cq.h"
#include "describe.h"
#include "stream.h"
#include "hw/rdma-uet/trace.h"

/* How long a program may take to poll after it has armed the CQ again */
#define REMINDER_NS (200 * SCALE_MS)

/* Counts the CQEs that are not yet consumed.  A CQ that fails has none. */
static uint32_t cq_unconsumed(RuetCq *cq)
{
    uint32_t count;

    if (!ruet_ring_unconsumed(&cq->ring, &count)) {
        ruet_cq_fail(cq, "its ring is unusable");
        return 0;
    }
    return count;
}

/* How many of @unconsumed CQEs the CQ is armed for */
static uint32_t cq_wanted(const RuetCq *cq, uint32_t unconsumed)
{
    return cq->arm == RUET_CQ_ARMED_SOLICITED ? unconsumed > cq->unsolicited :
                                                unconsumed;
}

static void cq_notify(RuetCq *cq)
{
    ruet_timer_stop(cq->obj.core, &cq->timer);
    cq->held = 0;
    cq->arm = RUET_CQ_UNARMED;
    cq->announced = cq_unconsumed(cq);
    ruet_event_post(cq->eq, &cq->completion, cq->obj.handle,
                    RUET_EVENT_COMPLETION);
}

/* The moderation period has ended, or a reminder is due. */
static void cq_expire(RuetTimer *timer)
{
    RuetCq *cq = container_of(timer, RuetCq, timer);

    if (cq->held || cq_wanted(cq, cq_unconsumed(cq))) {
        cq_notify(cq);
    }
}

/* Raises the event for @held CQEs, or lets moderation hold it back. */
static void cq_moderate(RuetCq *cq, uint32_t held)
{
    if (held >= cq->count || !cq->period_us) {
        cq_notify(cq);
        return;
    }
    if (!cq->held) {
        ruet_timer_start(cq->obj.core, &cq->timer,
                         (int64_t)cq->period_us * SCALE_US, cq_expire);
    }
    cq->held = held;
}

/*
 * Most programs take an event, arm the CQ, and only then poll.  Some, such as
 * perftest, assume that each event means a new completion.  So CQEs that an
 * event has announced raise another only if the program leaves them unpolled.
 */
void ruet_cq_arm(RuetCq *cq, bool solicited_only)
{
    RuetCqArm arm = solicited_only ? RUET_CQ_ARMED_SOLICITED : RUET_CQ_ARMED;
    uint32_t unconsumed = cq_unconsumed(cq);

    cq->arm = MAX(cq->arm, arm);
    if (cq_wanted(cq, unconsumed) <= cq->held) {
        return;
    }
    if (unconsumed == cq->announced) {
        ruet_timer_start(cq->obj.core, &cq->timer, REMINDER_NS, cq_expire);
    } else {
        cq_moderate(cq, cq_wanted(cq, unconsumed));
    }
}

void ruet_cq_fail(RuetCq *cq, const char *reason)
{
    if (!cq->failed && ruet_running(cq->obj.core)) {
        ruet_failure(cq->obj.core, "CQ 0x%x has failed: %s", cq->obj.number,
                     reason);
        cq->failed = true;
        ruet_event_async(&cq->obj, RUET_EVENT_CQ_ERROR);
    }
}

bool ruet_cq_push(RuetCq *cq, RuetCompletion *cqe, bool solicited)
{
    RuetRingResult result;

    if (unlikely(cq->obj.core->hooks.completion) && !cq->failed) {
        cq->obj.core->hooks.completion(cq);
    }
    if (cq->failed) {
        return false;
    }
    if (cq->timestamps) {
        cqe->timestamp = ruet_now(cq->obj.core);
    }
    result = ruet_ring_room(&cq->ring);
    if (result == RUET_RING_OK &&
        !cq->obj.core->interface->write_completion(&cq->ring, cqe)) {
        result = RUET_RING_BROKEN;
    }
    if (result != RUET_RING_OK) {
        if (result == RUET_RING_WAIT) {
            ruet_guest_error(cq->obj.core,
                             "CQ 0x%x: overrun: all %u entries await polling",
                             cq->obj.number, cq->ring.entries);
        }
        ruet_cq_fail(cq, result == RUET_RING_WAIT ? "it was overrun" :
                                                    "its ring is unusable");
        return false;
    }
    cq->ring.index++;
    cq->announced = 0;
    trace_rdma_uet_completion(cq->obj.number, cqe->queue, cqe->id, cqe->opcode,
                              cqe->status, cqe->length);

    if (cq->obj.core->config.yield_vcpus) {
        ruet_spin_completion(cq, cqe->length);
    }
    solicited = solicited || cqe->status;
    cq->unsolicited = solicited ? 0 : MIN(cq->unsolicited + 1, RUET_MAX_CQES);
    if (cq->arm == RUET_CQ_ARMED ||
        (cq->arm == RUET_CQ_ARMED_SOLICITED && solicited)) {
        cq_moderate(cq, cq->held + 1);
    }
    return true;
}

static void cq_finalize(RuetObject *obj)
{
    RuetCq *cq = container_of(obj, RuetCq, obj);

    ruet_timer_stop(obj->core, &cq->timer);
    ruet_event_cancel(&cq->completion);
    ruet_object_put(cq->eq);
    ruet_ring_finalize(&cq->ring);
}

RuetStatus ruet_cq_create(RuetContext *ctx, const RuetCqArgs *args,
                          RuetObject **made)
{
    RuetCore *core = ctx->obj.core;
    RuetEq *eq = NULL;
    RuetStatus status;
    RuetCq *cq;

    if (!ruet_check_bits(core, "flags", args->flags, RUET_CQ_TIMESTAMPS)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (args->eq) {
        eq = ruet_object_lookup(&core->objects.root, args->eq, RUET_KIND_EQ);
        if (!eq) {
            return RUET_ERR_HANDLE;
        }
    }

    cq = ruet_object_new(ctx, RUET_KIND_CQ, sizeof(*cq), cq_finalize);
    if (!cq) {
        return RUET_ERR_NO_RESOURCES;
    }
    cq->eq = ruet_object_get(eq);
    cq->timestamps = args->flags & RUET_CQ_TIMESTAMPS;
    status = ruet_ring_init(&cq->ring, &cq->obj, &args->ring, RUET_RING_CQ);
    return ruet_object_finish(&cq->obj, status, made);
}

static void cq_visit(RuetStream *s, void *object)
{
    RuetCqArgs args = { 0 };
    RuetCq *cq = object;

    if (cq && cq->timestamps) {
        args.flags = RUET_CQ_TIMESTAMPS;
    }
    ruet_visit_ring_desc(s, &args.ring, cq ? &cq->ring : NULL);
    args.eq = ruet_visit_handle(s, cq ? cq->eq : NULL);
    VISIT(s, 32, args.flags);
    cq = RUET_STREAM_CREATE(s, cq, ruet_cq_create, &args);
    if (!cq) {
        return;
    }

    QEMU_BUILD_BUG_ON(RUET_CQ_ARMED_SOLICITED != 1 || RUET_CQ_ARMED != 2);
    ruet_visit_result_ring(s, &cq->ring);
    VISIT_RANGE(s, 8, cq->arm, RUET_CQ_UNARMED, RUET_CQ_ARMED);
    VISIT_BOOL(s, cq->failed);
    VISIT(s, 16, cq->count);
    VISIT(s, 16, cq->period_us);
    VISIT(s, 16, cq->held);
    ruet_visit_timer(s, &cq->timer, cq_expire);
    /* In format 1, any CQE that waits may be a solicited one. */
    if (s->version >= 2) {
        VISIT_RANGE(s, 32, cq->unsolicited, 0, RUET_MAX_CQES);
    }
}

static void cq_describe(Visitor *v, RuetObject *obj)
{
    static const char *const arms[] = {
        [RUET_CQ_UNARMED] = "no",
        [RUET_CQ_ARMED_SOLICITED] = "solicited",
        [RUET_CQ_ARMED] = "any",
    };
    RuetCq *cq = container_of(obj, RuetCq, obj);

    ruet_put_string(v, "state", cq->failed ? "failed" : "ok");
    ruet_put_handle(v, "eq", cq->eq);
    ruet_put_string(v, "armed", ruet_name_in(arms, cq->arm));
    ruet_begin_ring(v, "ring", &cq->ring, true);
    ruet_end_dict(v);

    ruet_begin_dict(v, "moderation");
    ruet_put_number(v, "count", cq->count);
    ruet_put_number(v, "period-us", cq->period_us);
    ruet_put_number(v, "held", cq->held);
    ruet_end_dict(v);
}

const RuetKind ruet_cq_kind = {
    .id = RUET_KIND_CQ,
    .name = "CQ",
    .order = 100,
    .limit = 65536,
    .reserve = RUET_RESERVED_OBJECTS,
    .size = sizeof(RuetCq),
    .visit = cq_visit,
    .report = { "cqs", "Completion queues", cq_describe },
};
