/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues */
#include "qemu/osdep.h"
#include "cq.h"
#include "device.h"
#include "ring.h"
#include "../trace.h"

/* Each level includes the one before, and arming never lowers it. */
typedef enum RuetCqArm {
    RUET_CQ_UNARMED,
    RUET_CQ_ARMED_SOLICITED,
    RUET_CQ_ARMED,
} RuetCqArm;

struct RuetCq {
    RuetObject obj;
    RuetRing ring;
    RuetEq *eq;
    RuetEventSource completion;
    RuetCqArm arm;
    bool failed;
};

void ruet_cq_arm(RuetCq *cq, bool solicited_only)
{
    RuetCqArm arm = solicited_only ? RUET_CQ_ARMED_SOLICITED : RUET_CQ_ARMED;

    cq->arm = MAX(cq->arm, arm);
}

bool ruet_cq_push(RuetCq *cq, struct ruet_cqe *cqe, bool solicited)
{
    RuetRingResult result;

    if (cq->failed) {
        return false;
    }
    result = ruet_ring_push(&cq->ring, cqe);
    if (result != RUET_RING_OK) {
        if (result == RUET_RING_WAIT) {
            ruet_guest_error(cq->obj.core, "CQ 0x%x: overrun of %u entries",
                             cq->obj.handle, cq->ring.entries);
        }
        cq->failed = true;
        ruet_event_async(&cq->obj, RUET_EVENT_CQ_ERROR);
        return false;
    }
    trace_rdma_uet_completion(cq->obj.handle, le32_to_cpu(cqe->queue),
                              le32_to_cpu(cqe->id), cqe->opcode, cqe->status,
                              le32_to_cpu(cqe->length));

    if (cq->arm == RUET_CQ_ARMED ||
        (cq->arm == RUET_CQ_ARMED_SOLICITED && (solicited || cqe->status))) {
        cq->arm = RUET_CQ_UNARMED;
        ruet_event_post(cq->eq, &cq->completion, cq->obj.handle,
                        RUET_EVENT_COMPLETION);
    }
    return true;
}

static void cq_finalize(RuetObject *obj)
{
    RuetCq *cq = container_of(obj, RuetCq, obj);

    ruet_event_cancel(&cq->completion);
    ruet_object_put(cq->eq);
    ruet_ring_finalize(&cq->ring);
}

RuetStatus ruet_create_cq(RuetContext *ctx, const void *in, void *out)
{
    static const RuetRingLimits limits = { "CQ", RUET_MAX_CQES,
                                           sizeof(struct ruet_cqe),
                                           sizeof(struct ruet_cqe) };
    const struct ruet_cmd_create_cq *cmd = in;
    RuetCore *core = ctx->obj.core;
    RuetEq *eq = NULL;
    RuetStatus status;
    RuetCq *cq;

    if (!ruet_is_zero(cmd->reserved)) {
        return ruet_refuse_reserved(core, "CREATE_CQ");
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
    status = ruet_ring_init(&cq->ring, &cq->obj, &cmd->ring, &limits);
    if (status) {
        ruet_object_free(&cq->obj);
        return status;
    }
    ruet_object_publish(&cq->obj, out);
    return RUET_OK;
}
