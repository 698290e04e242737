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
    QLIST_HEAD(,
               RuetQp) holders; /* the XRC QPs that hold one of its requests */
    uint32_t limit;
    bool failed;
};

/* An entry has been taken, which may pass the limit. */
void ruet_srq_taken(RuetSrq *srq);
void ruet_srq_fail(RuetSrq *srq);
/* @qp has begun to hold a request of @srq, which may be NULL. */
void ruet_srq_lend(RuetSrq *srq, RuetQp *qp);
/* Takes the requests back from XRC QPs.  False if the budget is spent first. */
bool ruet_srq_take_back(RuetSrq *srq);

RuetCommandFn ruet_create_xrcd;
RuetCommandFn ruet_create_srq;
RuetCommandFn ruet_modify_srq;
RuetCommandFn ruet_query_srq;
RuetCommandFn ruet_resize_srq;

#endif
