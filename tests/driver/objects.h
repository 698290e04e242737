/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: one object of every kind that a user's context can hold */
#ifndef RDMA_UET_TEST_OBJECTS_H
#define RDMA_UET_TEST_OBJECTS_H

#include "shared.h"
#include "steering.h"

/* Each uses all the others that it can.  The flow leads to @qp. */
typedef struct Objects {
    Qp *qp;
    Qp *wq;
    Qp *rss;
    Ring *srq;
    uint32_t handles[RUET_KIND_COUNT]; /* 0 for kinds that only the root has */
} Objects;

Objects objects_new(Context *ctx);

#endif
