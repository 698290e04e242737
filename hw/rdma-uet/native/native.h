/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's own programming interface: see docs/specification.md */
#ifndef HW_RDMA_UET_NATIVE_NATIVE_H
#define HW_RDMA_UET_NATIVE_NATIVE_H

#include "hw/rdma-uet/uet/uet.h"

extern const RuetInterface ruet_native_interface;

RuetCore *ruet_native_new(const RuetConfig *config, const RuetUetConfig *uet,
                          const RuetOps *ops, void *opaque);

/* The BARs take any access, and refuse those that the ABI does not define. */
uint64_t ruet_native_read_register(RuetCore *core, uint64_t offset,
                                   unsigned size);
void ruet_native_write_register(RuetCore *core, uint64_t offset, uint64_t value,
                                unsigned size);
void ruet_native_write_doorbell(RuetCore *core, uint64_t offset, uint64_t value,
                                unsigned size);

#endif
