/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Test driver of -device connectx3: a card with every kind of object, stopped
 * in the middle of its transfers.  Whatever a test does between the beginning
 * and the end, such as a migration, they must then finish with the right data.
 */
#ifndef RDMA_UET_TEST_CONNECTX3_WORKLOAD_H
#define RDMA_UET_TEST_CONNECTX3_WORKLOAD_H

#include "connectx3-verbs.h"

/* A cable joins the ports.  Each _A is on port 1, and its _B on port 2. */
typedef enum HcaRole {
    HCA_RC_A,
    HCA_RC_B,
    HCA_XRC_A,
    HCA_XRC_B,
    HCA_UD_A,
    HCA_UD_B,
    HCA_RAW_A,
    HCA_WQ_B, /* the one entry in the table of an RSS QP */
    HCA_FAILED,
    HCA_ROLES
} HcaRole;

typedef struct HcaWorkload {
    Hca *hca;
    HcaQp *qps[HCA_ROLES];
    HcaRing *eq;
    HcaRing *srq;
    HcaMr *fast;
    HcaMr *lent; /* whose MPT entry the driver has, to change it */
    uint64_t lent_entry;
    uint32_t window;
} HcaWorkload;

HcaWorkload *hca_workload_begin(bool managed_steering);
/* Frees it too. */
void hca_workload_end(HcaWorkload *w);

/* A new pair of RC QPs moves data. */
void hca_check_working(Hca *hca);

#endif
