/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work queues: receive rings for RSS, each backed by a raw QP */
#ifndef HW_RDMA_UET_WQ_H
#define HW_RDMA_UET_WQ_H

#include "qp.h"

/* Lives while it has WQs, or numbers left for its context. */
struct RuetWqRange {
    uint32_t index;
    uint32_t drawn;
    uint32_t references;
};

typedef struct RuetWq {
    RuetQp qp; /* stays in RESET until it has a port */
    RuetWqRange *range;
    enum ruet_wq_state wanted; /* matters only until then */
    uint32_t rss_users;
} RuetWq;

typedef struct RuetWqArgs {
    RuetRingDesc ring;
    uint32_t pd;
    uint32_t cq;
} RuetWqArgs;

extern const RuetKind ruet_wq_kind;

RuetStatus ruet_wq_create(RuetContext *ctx, const RuetWqArgs *args,
                          RuetObject **made);
RuetStatus ruet_wq_modify(RuetWq *wq, uint32_t to);
enum ruet_wq_state ruet_wq_state(const RuetWq *wq);

/* The first call gives the WQ its port; later ones must name the same. */
void ruet_wq_attach(RuetWq *wq, RuetPort *port);
void ruet_wq_detach(RuetWq *wq);

/* Ends @ctx's use of its current range of WQ numbers, if it has one. */
void ruet_wq_range_leave(RuetContext *ctx);
/* The number of @ctx's next WQ, or 0 if that will start a range. */
uint32_t ruet_wq_next_number(const RuetContext *ctx);
/* Sets that number.  False if it has been drawn, or its range is in use. */
bool ruet_wq_seek(RuetContext *ctx, uint32_t number);

#endif
