/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains, memory regions, and access by key */
#ifndef HW_RDMA_UET_MEMORY_H
#define HW_RDMA_UET_MEMORY_H

#include "object.h"
#include "pages.h"

#define RUET_MAX_MR_SIZE (1ULL << 40)

struct RuetPd {
    RuetObject obj;
};

typedef struct RuetSge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} RuetSge;

typedef struct RuetSgList {
    uint32_t count;
    uint64_t length;
    RuetSge sge[RUET_MAX_SGE];
} RuetSgList;

/*
 * Whether @qp may use all of @range with the rights in @access; 0 asks for a
 * local read.  An empty range needs no key.
 */
bool ruet_key_check(RuetQp *qp, const RuetSge *range, uint32_t access);
/*
 * Checks and copies @range.  Nothing is remembered between calls, so a key
 * stops working at once when its region goes.
 */
bool ruet_key_copy(RuetQp *qp, const RuetSge *range, uint32_t access, void *buf,
                   RuetCopy how);

bool ruet_sg_check(RuetQp *qp, const RuetSgList *sg, uint32_t access);
/* Local access to bytes of a list, which the caller knows to be long enough. */
bool ruet_sg_copy(RuetQp *qp, const RuetSgList *sg, uint64_t offset, void *buf,
                  size_t len, RuetCopy how);

RuetCommandFn ruet_create_pd;
RuetCommandFn ruet_create_mr;

#endif
