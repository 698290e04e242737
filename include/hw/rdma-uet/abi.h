/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The rdma-uet hardware ABI, shared by the device, its tests, the kernel
 * driver and the provider.  docs/specification.md describes it in prose.
 *
 * Fields are little-endian unless their type says otherwise.  The driver
 * writes reserved fields as zero and ignores them on reading.
 */
#ifndef HW_RDMA_UET_ABI_H
#define HW_RDMA_UET_ABI_H

#include "hw/rdma-uet/types.h"
#include "hw/rdma-uet/registers.h"
#include "hw/rdma-uet/queues.h"
#include "hw/rdma-uet/commands.h"
#include "hw/rdma-uet/commands-memory.h"
#include "hw/rdma-uet/commands-qp.h"
#include "hw/rdma-uet/commands-steering.h"
#include "hw/rdma-uet/commands-uet.h"
#include "hw/rdma-uet/stats.h"

#endif
