/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DCQCN (Zhu and others, SIGCOMM 2015): congestion control for RoCEv2 */
#ifndef HW_RDMA_UET_ROCE_DCQCN_H
#define HW_RDMA_UET_ROCE_DCQCN_H

#include "hw/rdma-uet/core/egress.h"

/* The reaction point: a QP's rate limiter */
typedef struct RoceDcqcn {
    uint64_t rate; /* in bits a second; 0 while the QP is not limited */
    uint64_t target;
    uint32_t alpha; /* a fraction of RUET_ONE */
    /* The increases since the last cut, by time and by bytes sent */
    uint32_t timer_steps;
    uint32_t byte_steps;
    uint32_t bytes;
    int64_t cut_at;
    int64_t alpha_at;
    int64_t increased_at;
    RuetPacer pacer;
} RoceDcqcn;

/* The notification point: the CNP that a QP owes, or has last sent */
typedef struct RoceCnp {
    int64_t quiet_until;
    struct RoceNotifier *notifier; /* NULL unless one is owed */
    QTAILQ_ENTRY(RoceQp) owed;
} RoceCnp;

/* Sends a port's CNPs, which must not wait for their QPs' pauses or rates. */
typedef struct RoceNotifier {
    RuetTask task;
    RuetPort *port;
    QTAILQ_HEAD(, RoceQp) qps;
} RoceNotifier;

typedef struct RoceQp RoceQp;

/* dcqcn.c */
void roce_dcqcn_notified(RoceQp *rq);
/* For a limited QP.  True means that it must wait, and will be woken. */
bool roce_dcqcn_holds(RoceQp *rq);
void roce_dcqcn_sent(RoceQp *rq, size_t length);
void roce_dcqcn_halt(RoceQp *rq);
void roce_dcqcn_visit(RuetStream *s, RoceQp *rq);
void roce_dcqcn_describe(Visitor *v, RoceQp *rq);

/* cnp.c */
void roce_notifier_init(RoceNotifier *notifier, RuetPort *port);
/* A packet for @rq has been marked. */
void roce_cnp_marked(RoceQp *rq);
void roce_cnp_halt(RoceQp *rq);
void roce_cnp_visit(RuetStream *s, RoceQp *rq);

#endif
