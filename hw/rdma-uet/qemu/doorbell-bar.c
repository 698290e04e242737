/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The size of a card's doorbell BAR.
 *
 * The BAR has a page for each context, which makes 4 or 8 MiB by default.
 * Firmware gives a port that is empty at boot a memory window of only 2 MiB,
 * and a guest that uses ACPI hot plug never enlarges it.  So a card that is
 * hot-plugged takes the largest BAR that the window holds, and offers that many
 * contexts.
 */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/pci/pci_bridge.h"
#include "pci.h"
#include "hw/rdma-uet/trace.h"

static uint32_t rdma_uet_min_doorbell_pages(RdmaUetState *s)
{
    return RDMA_UET_BASE_GET_CLASS(s)->min_doorbell_pages;
}

uint32_t rdma_uet_max_doorbell_pages(RdmaUetState *s)
{
    return RDMA_UET_BASE_GET_CLASS(s)->max_doorbell_pages(&s->config);
}

/* Adds up the BARs that go in a bridge's window for non-prefetchable memory. */
static void rdma_uet_sum_bars(PCIBus *bus, PCIDevice *pdev, void *opaque)
{
    uint64_t *sum = opaque;

    for (int i = 0; i < PCI_NUM_REGIONS; i++) {
        const PCIIORegion *region = &pdev->io_regions[i];

        if (!(region->type &
              (PCI_BASE_ADDRESS_SPACE_IO | PCI_BASE_ADDRESS_MEM_PREFETCH))) {
            *sum += region->size;
        }
    }
}

uint32_t rdma_uet_fit_doorbell_pages(RdmaUetState *s)
{
    PCIBus *bus = pci_get_bus(&s->parent_obj);
    PCIDevice *bridge = pci_bridge_get_device(bus);
    uint32_t max_pages = rdma_uet_max_doorbell_pages(s);
    uint64_t base, end, others = 0;

    if (!DEVICE(s)->hotplugged || !bridge) {
        return max_pages;
    }
    base = pci_bridge_get_base(bridge, PCI_BASE_ADDRESS_SPACE_MEMORY);
    if (!base) {
        return max_pages; /* firmware has yet to place the window */
    }
    end = pci_bridge_get_limit(bridge, PCI_BASE_ADDRESS_SPACE_MEMORY) + 1;
    pci_for_each_device_under_bus(bus, rdma_uet_sum_bars, &others);
    others -= memory_region_size(&s->doorbells);

    for (uint32_t pages = max_pages; pages >= rdma_uet_min_doorbell_pages(s);
         pages /= 2) {
        uint64_t size = (uint64_t)pages * RUET_DOORBELL_PAGE_SIZE;

        if (base + others + size <= end && ROUND_UP(base, size) + size <= end) {
            trace_rdma_uet_fit_doorbells(end - base, pages);
            return pages;
        }
    }
    /* The window is closed or full, so the guest has to make one anyway. */
    return max_pages;
}

bool rdma_uet_resize_doorbells(RdmaUetState *s, uint32_t pages)
{
    uint64_t size = (uint64_t)pages * RUET_DOORBELL_PAGE_SIZE;
    PCIDevice *pdev = &s->parent_obj;
    uint32_t bar = pci_bar(pdev, RUET_BAR_DOORBELLS);

    if (!is_power_of_2(pages) || pages < rdma_uet_min_doorbell_pages(s) ||
        pages > rdma_uet_max_doorbell_pages(s)) {
        return false;
    }
    s->doorbell_pages = pages;
    ruet_core_set_doorbell_pages(s->core, pages);
    memory_region_set_size(&s->doorbells, size);
    pdev->io_regions[RUET_BAR_DOORBELLS].size = size;
    pci_set_quad(pdev->wmask + bar, -size);
    /* A stream's address is aligned to its own BAR, which may be smaller. */
    pci_set_quad(pdev->cmask + bar, RUET_DOORBELL_PAGE_SIZE - 1);
    /* Writing the address again has QEMU map the BAR with its new size. */
    pci_default_write_config(pdev, bar, pci_get_long(pdev->config + bar), 4);
    return true;
}
