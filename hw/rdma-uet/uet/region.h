/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions as UET peers see them: second keys, and restrictions */
#ifndef HW_RDMA_UET_UET_REGION_H
#define HW_RDMA_UET_UET_REGION_H

#include "qp.h"

/* Every region of a card with UET is one of these, however it was made. */
typedef struct UetRegion {
    RuetMr mr;
    uint64_t key; /* a second one, or 0 */
    bool chosen;
    uint32_t derived;
    struct UetRegion *same_key; /* in another job */
    UetJobKey *job_key;
    UetQp *qp;
    QLIST_ENTRY(UetRegion) attached;
} UetRegion;

GHashTable *uet_region_table_new(void);
/* Whether a chosen key in @pd would hide a region that was given @key. */
bool uet_key_taken(RuetPd *pd, uint32_t key);
/* False if the budget is spent before the last region of the RU QP. */
bool uet_regions_detach(RuetQp *qp);

/* Checks all of @access, and on UET_RC_OK says where it begins. */
UetCode uet_region_resolve(UetQp *qp, const UetAccess *access, uint32_t rights,
                           RuetMr **mr, uint64_t *offset);

#endif
