/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Test driver: two cards that hold every kind of object, with transfers half
 * done.  Whatever happens to the cards between the two calls must not show.
 */
#ifndef RDMA_UET_TEST_WORKLOAD_H
#define RDMA_UET_TEST_WORKLOAD_H

#include "shared.h"
#include "steering.h"
#include "uet.h"

#define WORKLOAD_WQS 2

typedef struct Side {
    Card *card;
    Context *ctx;
    Qp *rc;
    Qp *ru;
    Qp *offers; /* NULL in format 1 */
    Qp *ud;
    Qp *xrc;
    Qp *wqs[WORKLOAD_WQS];
    Ring *xrc_cq;
    Ring *eq; /* full, with another event waiting */
    Ring *woken[2];
    Mr *fast;
    Mr *region;
    uint32_t job_key;
    uint32_t window_key;
    uint32_t device_key;
    uint32_t counters;
    uint32_t stat_set;
    uint32_t last_handle;
} Side;

typedef struct Workload {
    Side sides[2];
    /* The UET requests under way give offsets, which the card refuses. */
    bool by_offset;
} Workload;

Workload *workload_begin(void);
/* Ends the transfers, checks them, uses the other objects, and frees all. */
void workload_end(Workload *workload);
void workload_free(Workload *workload);

#endif
