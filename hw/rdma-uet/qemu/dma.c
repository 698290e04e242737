/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rdma-uet device's access to guest memory.
 *
 * pci_dma_rw() copies with memmove(), which can tear a word or write it twice.
 * So RAM is mapped for the length of one call, and copied word by word.
 */
#include "qemu/osdep.h"
#include "pci.h"

/* DMA reaches memory alone, so it never comes back in through a register. */
#define DMA_ATTRS ((MemTxAttrs){ .memory = true })

/* Copies as much as is contiguous RAM, and returns how much that was. */
static size_t rdma_uet_dma_ram(AddressSpace *as, uint64_t addr, void *buf,
                               size_t len, DMADirection direction)
{
    dma_addr_t mapped = len;
    void *ram = dma_memory_map(as, addr, &mapped, direction, DMA_ATTRS);
    ram_addr_t offset;

    if (!ram) {
        return 0;
    }
    if (!memory_region_from_host(ram, &offset)) {
        /* This is a bounce buffer, which would hide an error. */
        dma_memory_unmap(as, ram, mapped, direction, 0);
        return 0;
    }
    if (direction == DMA_DIRECTION_FROM_DEVICE) {
        ruet_words_store(ram, buf, mapped);
    } else {
        ruet_words_load(buf, ram, mapped);
    }
    dma_memory_unmap(as, ram, mapped, direction, mapped);
    return mapped;
}

static bool rdma_uet_dma(RdmaUetState *s, uint64_t addr, uint8_t *buf,
                         size_t len, DMADirection direction)
{
    AddressSpace *as = pci_get_address_space(&s->parent_obj);

    if (s->unplugged) {
        return false;
    }
    dma_barrier(as, direction);
    while (len) {
        size_t done = rdma_uet_dma_ram(as, addr, buf, len, direction);

        if (!done) {
            return dma_memory_rw(as, addr, buf, len, direction, DMA_ATTRS) ==
                   MEMTX_OK;
        }
        addr += done;
        buf += done;
        len -= done;
    }
    return true;
}

bool rdma_uet_dma_read(void *opaque, uint64_t addr, void *buf, size_t len)
{
    return rdma_uet_dma(opaque, addr, buf, len, DMA_DIRECTION_TO_DEVICE);
}

bool rdma_uet_dma_write(void *opaque, uint64_t addr, const void *buf,
                        size_t len)
{
    return rdma_uet_dma(opaque, addr, (void *)buf, len,
                        DMA_DIRECTION_FROM_DEVICE);
}
