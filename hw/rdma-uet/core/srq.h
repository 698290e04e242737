/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues and XRC domains */
#ifndef HW_RDMA_UET_SRQ_H
#define HW_RDMA_UET_SRQ_H

#include "memory.h"
#include "ring.h"

struct RuetXrcd {
    RuetObject obj;
};

struct RuetSrq {
    RuetObject obj;
    RuetRing ring;
    RuetPd *pd;
    RuetXrcd *xrcd; /* these two: XRC only */
    RuetCq *cq;
    /* The XRC QPs that hold one of its requests */
    QLIST_HEAD(, RuetQp) holders;
    uint32_t limit;
    bool failed;
};

typedef struct RuetSrqArgs {
    RuetRingDesc ring;
    uint32_t pd;
    uint32_t xrcd;
    uint32_t cq;
} RuetSrqArgs;

extern const RuetKind ruet_xrcd_kind, ruet_srq_kind;

RuetStatus ruet_srq_create(RuetContext *ctx, const RuetSrqArgs *args,
                           RuetObject **made);
/* Whether the SRQ can have @limit, if its ring has @entries. */
RuetStatus ruet_srq_check_limit(RuetSrq *srq, uint32_t limit, uint32_t entries);
/* An entry has been taken, which may pass the limit. */
void ruet_srq_taken(RuetSrq *srq);
void ruet_srq_fail(RuetSrq *srq);
/* @qp has begun to hold a request of @srq, which may be NULL. */
void ruet_srq_lend(RuetSrq *srq, RuetQp *qp);

#endif
