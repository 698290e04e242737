/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the libqos bus offers beyond bus.h */
#ifndef RDMA_UET_TEST_QEMU_H
#define RDMA_UET_TEST_QEMU_H

#include "libqtest.h"
#include "libqos/pci.h"
#include "bus.h"

#define QEMU_DEVICE_ID "card"

QTestState *qemu_state(Bus *bus);
QPCIDevice *qemu_device(Bus *bus);
/* Where a BAR is mapped. */
uint64_t qemu_bar(Bus *bus, unsigned bar, uint64_t *size);
void qemu_mask_vector(Bus *bus, unsigned vector, bool masked);
/* Maps the BARs and sets up MSI-X, as is needed again after a PCI reset. */
void qemu_configure(Bus *bus);

#endif
