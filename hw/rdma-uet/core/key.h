/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Access to memory by key */
#ifndef HW_RDMA_UET_KEY_H
#define HW_RDMA_UET_KEY_H

#include "memory.h"

typedef struct RuetSge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} RuetSge;

typedef struct RuetSgList {
    RuetPd *pd; /* in which its keys count */
    uint32_t count;
    uint64_t length;
    RuetSge sge[RUET_MAX_SGE];
} RuetSgList;

/*
 * Whether @qp's peer may use all of @range with the rights in @access.
 * An empty range needs no key.
 */
bool ruet_key_check(RuetQp *qp, const RuetSge *range, uint32_t access);
/*
 * Checks and copies @range.  Nothing is remembered between calls, so a key
 * stops working at once when its region goes.
 */
bool ruet_key_copy(RuetQp *qp, const RuetSge *range, uint32_t access, void *buf,
                   RuetCopy how);
/* The same check, which also finds the region and offset of @range. */
bool ruet_key_resolve(RuetQp *qp, const RuetSge *range, uint32_t access,
                      RuetMr **mr, uint64_t *offset);
/* The same check for a key alone, wherever its bytes are. */
bool ruet_key_check_rights(RuetQp *qp, uint32_t key, uint32_t access);

/* @access is RUET_ACCESS_LOCAL_WRITE, or 0 to read. */
bool ruet_sg_check(RuetQp *qp, const RuetSgList *sg, uint32_t access);
/* Local access to bytes of a list, which the caller knows to be long enough. */
bool ruet_sg_copy(RuetQp *qp, const RuetSgList *sg, uint64_t offset, void *buf,
                  size_t len, RuetCopy how);

#endif
