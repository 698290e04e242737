/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues */
#ifndef HW_RDMA_UET_CQ_H
#define HW_RDMA_UET_CQ_H

#include "object.h"
#include "ring.h"
#include "spin.h"
#include "timer.h"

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
    bool timestamps;
    bool failed;
    /* CQEs since the last solicited or failed one, up to RUET_MAX_CQES. */
    uint32_t unsolicited;
    RuetSpin spin;

    /* Moderation: @held CQEs would each have raised the event by now. */
    RuetTimer timer;
    uint16_t count;
    uint16_t period_us;
    uint16_t held;
};

/* False means that the CQ has failed, and the completion is lost. */
bool ruet_cq_push(RuetCq *cq, struct ruet_cqe *cqe, bool solicited);
void ruet_cq_fail(RuetCq *cq, const char *reason);
/* CQEs that the driver has not yet consumed count as if they came now. */
void ruet_cq_arm(RuetCq *cq, bool solicited_only);
/* Raises the completion event of the CQ whose timer this is. */
void ruet_cq_notify(RuetTimer *timer);

RuetCommandFn ruet_create_cq;
RuetCommandFn ruet_modify_cq;
RuetCommandFn ruet_resize_cq;

#endif
