/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Receive-side scaling: indirection tables and RSS QPs */
#ifndef HW_RDMA_UET_RSS_H
#define HW_RDMA_UET_RSS_H

#include "toeplitz.h"
#include "wq.h"

typedef struct RuetRssTable {
    RuetObject obj;
    uint32_t size;
    RuetWq *entries[RUET_MAX_RSS_TABLE_SIZE];
} RuetRssTable;

/* It is a user of its table's WQs for as long as it has a port. */
typedef struct RuetRssQp {
    RuetQp qp;
    RuetRssTable *table; /* NULL with late binding, which has the next two */
    uint32_t first_qp;
    uint32_t size;
    uint32_t fields;
    uint8_t key[RUET_RSS_KEY_SIZE];
    RuetToeplitz toeplitz;
} RuetRssQp;

typedef struct RuetRssTableArgs {
    uint32_t size;
    uint32_t wqs[RUET_MAX_RSS_TABLE_SIZE];
} RuetRssTableArgs;

typedef struct RuetRssQpArgs {
    uint32_t pd;
    uint32_t table;
    /* With late binding: raw QPs with consecutive numbers, for a table */
    uint32_t first_qp;
    uint32_t size;
    uint32_t fields;
    uint8_t key[RUET_RSS_KEY_SIZE];
} RuetRssQpArgs;

extern const RuetKind ruet_rss_table_kind;
extern const RuetTransport ruet_rss_transport;

RuetStatus ruet_rss_table_create(RuetContext *ctx, const RuetRssTableArgs *args,
                                 RuetObject **made);
RuetStatus ruet_rss_qp_create(RuetContext *ctx, const RuetRssQpArgs *args,
                              RuetObject **made);

static inline bool ruet_qp_is_rss(const RuetQp *qp)
{
    return qp->transport == &ruet_rss_transport;
}

/* Takes an RSS QP from RESET to RTR on @port, as its first flow does. */
RuetStatus ruet_rss_start(RuetQp *qp, RuetPort *port);
/* Hashes @frame, notes the hash in @cqe, and returns its queue or NULL. */
RuetQp *ruet_rss_select(RuetQp *qp, const RuetFrame *frame,
                        RuetCompletion *cqe);

#endif
