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

/* Forgets the events that wait.  False if the budget is spent first. */
bool ruet_eq_drop_events(RuetEq *eq);

#endif
