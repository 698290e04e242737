/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Regions as UET peers see them: second keys, and restrictions */
#ifndef HW_RDMA_UET_UET_REGION_H
#define HW_RDMA_UET_UET_REGION_H

#include "qp.h"

GHashTable *uet_region_table_new(void);

/* Checks all of @access, and on UET_RC_OK says where it begins. */
UetCode uet_region_resolve(UetQp *qp, const UetAccess *access, uint32_t rights,
                           RuetMr **mr, uint64_t *offset);

#endif
