/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ring's header, and the entries that the card writes */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/host-utils.h"
#include "ring.h"

typedef struct NativeRingLimits {
    const char *name;
    uint32_t max_entries;
    uint32_t min_stride;
    uint32_t max_stride;
} NativeRingLimits;

static const NativeRingLimits native_ring_limits[] = {
    [RUET_RING_SEND] = { "send ring", RUET_MAX_WQES,
                         sizeof(struct ruet_send_wqe), RUET_MAX_SEND_STRIDE },
    [RUET_RING_RECV] = { "receive ring", RUET_MAX_WQES,
                         sizeof(struct ruet_recv_wqe), RUET_MAX_RECV_STRIDE },
    [RUET_RING_CQ] = { "CQ", RUET_MAX_CQES, sizeof(struct ruet_cqe),
                       sizeof(struct ruet_cqe) },
    [RUET_RING_EQ] = { "EQ", RUET_MAX_CQES, sizeof(struct ruet_eqe),
                       sizeof(struct ruet_eqe) },
};

/* Small rings may share a page. */
static RuetStatus native_ring_load_pages(RuetRing *ring, RuetPagesDesc desc)
{
    uint64_t size = sizeof(struct ruet_ring_header) +
                    (uint64_t)ring->entries * ring->stride;
    uint64_t offset = desc.addr % BIT(RUET_MIN_PAGE_SHIFT);
    RuetStatus status;

    if (desc.layout != RUET_PAGES_CONTIGUOUS || offset % RUET_RING_ALIGN ||
        offset + size > BIT(RUET_MIN_PAGE_SHIFT)) {
        offset = 0;
    }
    desc.addr -= offset;
    status = ruet_pages_load(&ring->pages, ring->owner, &desc, size);
    ring->pages.base += offset;
    return status;
}

RuetStatus ruet_native_ring_init(RuetRing *ring, RuetRingType type,
                                 const RuetPagesDesc *pages)
{
    const NativeRingLimits *limits = &native_ring_limits[type];
    uint32_t entries = ring->entries, stride = ring->stride;
    RuetCore *core = ring->owner->core;

    if (!is_power_of_2(entries) || entries > limits->max_entries) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "%s entries %u: not a power of two up to %u",
                           limits->name, entries, limits->max_entries);
    }
    if (stride % 16 || stride < limits->min_stride ||
        stride > limits->max_stride) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "%s stride %u: not a multiple of 16 from %u to %u",
                           limits->name, stride, limits->min_stride,
                           limits->max_stride);
    }
    ring->offset = sizeof(struct ruet_ring_header);
    return native_ring_load_pages(ring, *pages);
}

bool ruet_native_copy_entry(RuetRing *ring, uint32_t index, void *buf,
                            size_t len, RuetCopy how)
{
    uint64_t offset = sizeof(struct ruet_ring_header) +
                      (uint64_t)(index & (ring->entries - 1)) * ring->stride;

    return ruet_pages_copy(ring->owner, &ring->pages, offset, buf, len, how);
}

bool ruet_native_read_index(RuetRing *ring, uint32_t *index)
{
    if (!ruet_pages_copy(ring->owner, &ring->pages,
                         offsetof(struct ruet_ring_header, driver_index), index,
                         sizeof(*index), RUET_FROM_GUEST)) {
        return false;
    }
    smp_mb_acquire(); /* the index comes before the entries that it covers */
    le32_to_cpus(index);
    return true;
}

bool ruet_native_peek_index(const RuetRing *ring, uint32_t *index)
{
    RuetCore *core = ring->owner->core;
    uint64_t addr = ruet_pages_address(
        &ring->pages, offsetof(struct ruet_ring_header, driver_index));

    if (!ruet_running(core) ||
        !core->ops->dma_read(core->opaque, addr, index, sizeof(*index))) {
        return false;
    }
    le32_to_cpus(index);
    return true;
}

bool ruet_native_want_doorbell(RuetRing *ring, bool want)
{
    ruet_le32 value = cpu_to_le32(want);

    if (!ruet_pages_copy(ring->owner, &ring->pages,
                         offsetof(struct ruet_ring_header, doorbell), &value,
                         sizeof(value), RUET_TO_GUEST)) {
        return false;
    }
    /* Either the driver sees this flag, or the card next sees its new index. */
    smp_mb();
    return true;
}

bool ruet_native_write_completion(RuetRing *ring,
                                  const RuetCompletion *completion)
{
    struct ruet_cqe cqe = {
        .queue = cpu_to_le32(completion->queue),
        .id = cpu_to_le32(completion->id),
        .length = cpu_to_le32(completion->length),
        .src_qpn = cpu_to_le32(completion->src_qpn),
        .rss_hash = cpu_to_le32(completion->rss_hash),
        .flow_tag = cpu_to_le32(completion->flow_tag),
        .timestamp = cpu_to_le64(completion->timestamp),
        .flags = cpu_to_le16(completion->flags),
        .vlan_tci = cpu_to_le16(completion->vlan_tci),
        .srq = cpu_to_le32(completion->srq),
        .opcode = completion->opcode,
        .status = completion->status,
        .code = completion->code,
        .owner = ruet_owner(ring->index, ring->entries),
    };

    memcpy(cqe.smac, completion->smac, sizeof(cqe.smac));
    memcpy(cqe.imm64, completion->imm64, sizeof(cqe.imm64));
    if (completion->flags & RUET_CQE_TAG) {
        stq_le_p(cqe.tag, completion->tag);
    }
    if (completion->flags & RUET_CQE_INVALIDATED) {
        cqe.invalidated_key = cpu_to_le32(completion->invalidated_key);
    }
    return ruet_native_copy_entry(ring, ring->index, &cqe, sizeof(cqe),
                                  RUET_TO_GUEST_ORDERED);
}

bool ruet_native_write_event(RuetRing *ring, enum ruet_event event,
                             uint32_t handle)
{
    struct ruet_eqe eqe = {
        .handle = cpu_to_le32(handle),
        .event = event,
        .owner = ruet_owner(ring->index, ring->entries),
    };

    return ruet_native_copy_entry(ring, ring->index, &eqe, sizeof(eqe),
                                  RUET_TO_GUEST_ORDERED);
}
