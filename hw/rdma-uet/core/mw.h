/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory windows, and the requests that change what keys mean */
#ifndef HW_RDMA_UET_MW_H
#define HW_RDMA_UET_MW_H

#include "memory.h"

typedef struct RuetMw {
    RuetObject obj;
    RuetPd *pd;
    uint32_t key;
    uint8_t type;

    /* While it is bound */
    RuetMr *mr;
    uint32_t qp; /* the number of the QP that bound it */
    uint32_t access;
    uint64_t iova;
    uint64_t length;
    uint64_t offset; /* of the first byte in @mr */
} RuetMw;

typedef struct RuetMwArgs {
    uint32_t pd;
    uint32_t type;
} RuetMwArgs;

extern const RuetKind ruet_mw_kind;

RuetStatus ruet_mw_create(RuetContext *ctx, const RuetMwArgs *args,
                          RuetObject **made);
/* The window that has @key, bound or not, in whatever PD. */
RuetMw *ruet_mw_find(RuetCore *core, uint32_t key);

/* Invalidates a fast region or a window of type 2, for @qp or for its peer. */
bool ruet_key_invalidate(RuetQp *qp, uint32_t key, bool remote);
/* Carries out a bind, a registration or a local invalidation. */
RuetWcStatus ruet_key_request(RuetQp *qp, const RuetSend *send);

#endif
