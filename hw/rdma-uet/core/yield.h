/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finding the CPUs that only wait for the card */
#ifndef HW_RDMA_UET_SPIN_H
#define HW_RDMA_UET_SPIN_H

#include "typedefs.h"

/* This only guides a heuristic, so it is not migrated. */
typedef struct RuetSpin {
    bool asking;           /* for RUET_DB_CQ_IDLE */
    bool yielded;          /* at the last such doorbell */
    uint64_t frame_serial; /* the core's, at that time */
    int64_t doorbell_at;
    int64_t completion_at;
} RuetSpin;

/* A completion of @length bytes has been written. */
void ruet_spin_completion(RuetCq *cq, uint32_t length);
/* Returns whether the CPU that rang RUET_DB_CQ_IDLE should yield. */
bool ruet_spin_doorbell(RuetCq *cq);
/* The same at a send doorbell, for a driver that has no idle doorbell. */
bool ruet_spin_send_doorbell(RuetQp *qp);
/* The card has worked.  Wakes the CPUs, if they now have something to do. */
void ruet_spin_progress(RuetCore *core);

#endif
