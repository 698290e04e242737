/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How many objects and how much host memory a guest may have */
#ifndef HW_RDMA_UET_QUOTA_H
#define HW_RDMA_UET_QUOTA_H

#include "typedefs.h"

/*
 * The most objects of @kind that there can be.  The limits that verbs report
 * are no lower than a ConnectX-3's, and together well under the number of
 * handles.
 */
uint32_t ruet_object_limit(const RuetCore *core, enum ruet_kind kind);
/* The same, or fewer if max-host-memory would not hold so many. */
uint32_t ruet_quota_advertised(const RuetCore *core, enum ruet_kind id);

/* These log a refusal.  Only the driver's own commands may use the reserve. */
bool ruet_quota_has_object(RuetContext *ctx, enum ruet_kind kind);
bool ruet_quota_has_memory(RuetCore *core, enum ruet_kind kind, uint64_t size);

#endif
