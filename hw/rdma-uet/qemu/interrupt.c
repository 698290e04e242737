/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rdma-uet device's interrupts: an MSI-X message for each vector, or one
 * INTx line for all of them while the guest has not enabled MSI-X.
 */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci.h"
#include "system/runstate.h"
#include "pci.h"

void rdma_uet_interrupt(void *opaque, unsigned vector)
{
    RdmaUetState *s = opaque;
    PCIDevice *pdev = &s->parent_obj;

    if (s->unplugged) {
        return;
    }
    if (!runstate_is_running()) {
        s->held_vectors |= 1U << vector;
    } else if (msix_enabled(pdev)) {
        msix_notify(pdev, vector);
    } else {
        s->intx_vectors |= 1U << vector;
        pci_irq_assert(pdev);
    }
}

void rdma_uet_raise_held_vectors(RdmaUetState *s)
{
    for (; s->held_vectors; s->held_vectors &= s->held_vectors - 1) {
        rdma_uet_interrupt(s, ctz32(s->held_vectors));
    }
}

uint32_t rdma_uet_clear_intx(RdmaUetState *s)
{
    uint32_t vectors = s->intx_vectors;

    s->intx_vectors = 0;
    if (!s->unplugged) {
        pci_irq_deassert(&s->parent_obj);
    }
    return vectors;
}
