/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "cq.h"
#include "device.h"
#include "../trace.h"

static const RuetRingLimits limits = {
    .name = "CQ",
    .max_entries = RUET_MAX_CQES,
    .min_stride = sizeof(struct ruet_cqe),
    .max_stride = sizeof(struct ruet_cqe),
};

void ruet_cq_notify(RuetTimer *timer)
{
    RuetCq *cq = container_of(timer, RuetCq, timer);

    ruet_timer_stop(cq->obj.core, timer);
    cq->held = 0;
    cq->arm = RUET_CQ_UNARMED;
    ruet_event_post(cq->eq, &cq->completion, cq->obj.handle,
                    RUET_EVENT_COMPLETION);
}

/* Raises the event for @held CQEs, or lets moderation hold it back. */
static void cq_moderate(RuetCq *cq, uint32_t held)
{
    if (held >= cq->count || !cq->period_us) {
        ruet_cq_notify(&cq->timer);
        return;
    }
    if (!cq->held) {
        ruet_timer_start(cq->obj.core, &cq->timer,
                         (int64_t)cq->period_us * SCALE_US, ruet_cq_notify);
    }
    cq->held = held;
}

void ruet_cq_arm(RuetCq *cq, bool solicited_only)
{
    RuetCqArm arm = solicited_only ? RUET_CQ_ARMED_SOLICITED : RUET_CQ_ARMED;
    uint32_t waiting;

    cq->arm = MAX(cq->arm, arm);
    if (!ruet_ring_unconsumed(&cq->ring, &waiting)) {
        ruet_cq_fail(cq, "its ring is unusable");
        return;
    }
    if (cq->arm == RUET_CQ_ARMED_SOLICITED) {
        waiting = waiting > cq->unsolicited;
    }
    if (waiting > cq->held) {
        cq_moderate(cq, waiting);
    }
}

void ruet_cq_fail(RuetCq *cq, const char *reason)
{
    if (!cq->failed && ruet_running(cq->obj.core)) {
        ruet_failure(cq->obj.core, "CQ 0x%x has failed: %s", cq->obj.handle,
                     reason);
        cq->failed = true;
        ruet_event_async(&cq->obj, RUET_EVENT_CQ_ERROR);
    }
}

bool ruet_cq_push(RuetCq *cq, struct ruet_cqe *cqe, bool solicited)
{
    RuetRingResult result;

    if (ruet_faults_watch(cq->obj.core, RUET_ON_COMPLETION) && !cq->failed) {
        ruet_fault_completion(cq);
    }
    if (cq->failed) {
        return false;
    }
    if (cq->timestamps) {
        cqe->timestamp = cpu_to_le64(ruet_now(cq->obj.core));
    }
    result = ruet_ring_push(&cq->ring, cqe);
    if (result != RUET_RING_OK) {
        if (result == RUET_RING_WAIT) {
            ruet_guest_error(cq->obj.core,
                             "CQ 0x%x: overrun: all %u entries await polling",
                             cq->obj.handle, cq->ring.entries);
        }
        ruet_cq_fail(cq, result == RUET_RING_WAIT ? "it was overrun" :
                                                    "its ring is unusable");
        return false;
    }
    trace_rdma_uet_completion(cq->obj.handle, le32_to_cpu(cqe->queue),
                              le32_to_cpu(cqe->id), cqe->opcode, cqe->status,
                              le32_to_cpu(cqe->length));

    if (cq->obj.core->config.rest_vcpus) {
        ruet_spin_completion(cq, le32_to_cpu(cqe->length));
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

RuetStatus ruet_create_cq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_cq *cmd = in;
    RuetCore *core = ctx->obj.core;
    RuetEq *eq = NULL;
    RuetStatus status;
    RuetCq *cq;

    if (!ruet_check_bits(core, "flags", le32_to_cpu(cmd->flags),
                         RUET_CQ_TIMESTAMPS)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (cmd->eq) {
        eq = ruet_object_lookup(&core->objects.root, le32_to_cpu(cmd->eq),
                                RUET_KIND_EQ);
        if (!eq) {
            return RUET_ERR_HANDLE;
        }
    }

    cq = ruet_object_new(ctx, RUET_KIND_CQ, sizeof(*cq), cq_finalize);
    if (!cq) {
        return RUET_ERR_NO_RESOURCES;
    }
    cq->eq = ruet_object_get(eq);
    cq->timestamps = le32_to_cpu(cmd->flags) & RUET_CQ_TIMESTAMPS;
    status = ruet_ring_init(&cq->ring, &cq->obj, &cmd->ring, &limits);
    if (status) {
        ruet_object_free(&cq->obj);
        return status;
    }
    ruet_object_publish(&cq->obj, out);
    return RUET_OK;
}

RuetStatus ruet_modify_cq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_modify_cq *cmd = in;
    RuetCq *cq = ruet_object_lookup(ctx, le32_to_cpu(cmd->cq), RUET_KIND_CQ);

    if (!cq) {
        return RUET_ERR_HANDLE;
    }
    cq->count = le16_to_cpu(cmd->count);
    cq->period_us = le16_to_cpu(cmd->period_us);
    return RUET_OK;
}

RuetStatus ruet_resize_cq(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_resize *cmd = in;
    RuetCq *cq = ruet_object_lookup_cmd(ctx, &cmd->object, RUET_KIND_CQ);
    RuetStatus status;

    if (!cq) {
        return RUET_ERR_HANDLE;
    }
    if (cq->failed) {
        return ruet_refuse(ctx->obj.core, RUET_ERR_STATE, "CQ 0x%x has failed",
                           cq->obj.handle);
    }
    status = ruet_ring_resize(&cq->ring, &cmd->ring, &limits, true, out);
    if (!status) {
        cq->spin.asking = false; /* the new ring's header is zeroed */
    }
    return status;
}
