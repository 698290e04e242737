/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The EQ object, apart from event.h because every object holds a source */
#ifndef HW_RDMA_UET_EQ_H
#define HW_RDMA_UET_EQ_H

#include "object.h"
#include "ring.h"

struct RuetEq {
    RuetObject obj;
    RuetRing ring;
    QTAILQ_HEAD(, RuetEventSource) sources;
    QTAILQ_ENTRY(RuetEq) busy;
    uint16_t vector;
    bool wants_doorbell;
};

typedef struct RuetEqArgs {
    RuetRingDesc ring;
    uint16_t vector;
    uint16_t flags;
} RuetEqArgs;

extern const RuetKind ruet_eq_kind;

RuetStatus ruet_eq_create(RuetContext *ctx, const RuetEqArgs *args,
                          RuetObject **made);
/* Raises the interrupt for entries that have just been written. */
void ruet_eq_interrupt(RuetEq *eq);
/* Has @eq, which may be NULL, take the asynchronous events from now on. */
void ruet_events_set_async(RuetCore *core, RuetEq *eq);

#endif
