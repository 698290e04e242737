/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ConnectX-3 Pro's programming interface: see docs/connectx3.md */
#ifndef HW_RDMA_UET_CONNECTX3_CONNECTX3_H
#define HW_RDMA_UET_CONNECTX3_CONNECTX3_H

#include "hw/rdma-uet/core/core.h"
#include "abi.h"

extern const RuetInterface cx3_interface;

/* The size of the doorbell BAR, in pages, unless hot plug has to shrink it. */
uint32_t cx3_doorbell_pages(const RuetConfig *config);

RuetCore *cx3_new(const RuetConfig *config, const RuetOps *ops, void *opaque);

/* The BARs take any access.  Each value is the big-endian number on the bus. */
uint64_t cx3_read_register(RuetCore *core, uint64_t offset, unsigned size);
void cx3_write_register(RuetCore *core, uint64_t offset, uint64_t value,
                        unsigned size);
void cx3_write_doorbell(RuetCore *core, uint64_t offset, uint64_t value,
                        unsigned size);

#endif
