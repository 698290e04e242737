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
/* Each of these resets the card, and configures it again. */
void qemu_reset_function(Bus *bus);
void qemu_reset_machine(Bus *bus);
/* Needs BusConfig.root_port. */
void qemu_unplug(Bus *bus);

/* A CPU's access of 1, 2, 4 or 8 bytes. */
uint64_t qemu_read(Bus *bus, uint64_t addr, unsigned width);
void qemu_write(Bus *bus, uint64_t addr, unsigned width, uint64_t value);

#endif
