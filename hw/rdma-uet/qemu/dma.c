/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rdma-uet device's access to guest memory.
 *
 * pci_dma_rw() copies with memmove(), which can tear a word or write it twice.
 * So RAM is mapped, and copied word by word.  The sections of RAM that DMA has
 * met stay mapped until the memory map changes.  Behind an IOMMU, a mapping
 * lasts for one call.
 */
#include "qemu/osdep.h"
#include "pci.h"

/* DMA reaches memory alone, so it never comes back in through a register. */
#define DMA_ATTRS ((MemTxAttrs){ .memory = true })

static void rdma_uet_dma_forget(MemoryListener *listener)
{
    RdmaUetDma *dma = container_of(listener, RdmaUetDma, listener);

    while (dma->count) {
        address_space_cache_destroy(&dma->sections[--dma->count].cache);
    }
}

void rdma_uet_dma_init(RdmaUetState *s)
{
    s->dma.listener = (MemoryListener){
        .name = TYPE_RDMA_UET,
        .commit = rdma_uet_dma_forget,
    };
    memory_listener_register(&s->dma.listener,
                             pci_get_address_space(&s->parent_obj));
}

void rdma_uet_dma_finalize(RdmaUetState *s)
{
    memory_listener_unregister(&s->dma.listener);
    rdma_uet_dma_forget(&s->dma.listener);
}

/* A section that is met at a lower address replaces its earlier entry. */
static RdmaUetSection *rdma_uet_dma_map(RdmaUetDma *dma, AddressSpace *as,
                                        uint64_t addr)
{
    RdmaUetSection new = { addr }, *section = dma->sections;
    uint64_t end = addr + address_space_cache_init(&new.cache, as, addr,
                                                   INT64_MAX - addr, true);

    if (dma->count == ARRAY_SIZE(dma->sections)) {
        rdma_uet_dma_forget(&dma->listener);
    }
    while (section < dma->sections + dma->count &&
           section->start + section->cache.len != end) {
        section++;
    }
    if (section < dma->sections + dma->count) {
        address_space_cache_destroy(&section->cache);
    } else {
        dma->count++;
    }
    *section = new;
    return section;
}

static RdmaUetSection *rdma_uet_dma_section(RdmaUetDma *dma, AddressSpace *as,
                                            uint64_t addr)
{
    for (unsigned i = 0; i < dma->count; i++) {
        if (addr - dma->sections[i].start < dma->sections[i].cache.len) {
            return &dma->sections[i];
        }
    }
    return addr < INT64_MAX ? rdma_uet_dma_map(dma, as, addr) : NULL;
}

static void rdma_uet_dma_copy(void *ram, void *buf, size_t len,
                              DMADirection direction)
{
    if (direction == DMA_DIRECTION_FROM_DEVICE) {
        ruet_words_store(ram, buf, len);
    } else {
        ruet_words_load(buf, ram, len);
    }
}

/* These two copy as much as is contiguous RAM, and return how much that was. */
static size_t rdma_uet_dma_cached(RdmaUetSection *section, uint64_t addr,
                                  void *buf, size_t len, DMADirection direction)
{
    uint64_t offset = addr - section->start;

    len = MIN(len, section->cache.len - offset);
    rdma_uet_dma_copy(section->cache.ptr + offset, buf, len, direction);
    if (direction == DMA_DIRECTION_FROM_DEVICE) {
        address_space_cache_invalidate(&section->cache, offset, len);
    }
    return len;
}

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
    rdma_uet_dma_copy(ram, buf, mapped, direction);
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
        RdmaUetSection *section = rdma_uet_dma_section(&s->dma, as, addr);
        size_t done =
            section && section->cache.ptr ?
                rdma_uet_dma_cached(section, addr, buf, len, direction) :
                rdma_uet_dma_ram(as, addr, buf, len, direction);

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
