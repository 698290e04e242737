/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's side of a ring in guest memory */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/host-utils.h"
#include "device.h"
#include "ring.h"

/* Small rings may share a page. */
static RuetStatus ring_load_pages(RuetRing *ring, struct ruet_pages desc)
{
    uint64_t size = sizeof(struct ruet_ring_header) +
                    (uint64_t)ring->entries * ring->stride;
    uint64_t addr = le64_to_cpu(desc.addr);
    uint64_t offset = addr % BIT(RUET_MIN_PAGE_SHIFT);
    RuetStatus status;

    if (desc.layout != RUET_PAGES_CONTIGUOUS || offset % RUET_RING_ALIGN ||
        offset + size > BIT(RUET_MIN_PAGE_SHIFT)) {
        offset = 0;
    }
    desc.addr = cpu_to_le64(addr - offset);
    status = ruet_pages_load(&ring->pages, ring->owner, &desc, size);
    ring->pages.base += offset;
    return status;
}

RuetStatus ruet_ring_init(RuetRing *ring, RuetObject *owner,
                          const struct ruet_ring_desc *desc,
                          const RuetRingLimits *limits)
{
    uint32_t entries = le32_to_cpu(desc->entries);
    uint32_t stride = le32_to_cpu(desc->stride);

    if (!is_power_of_2(entries) || entries > limits->max_entries) {
        return ruet_refuse(owner->core, RUET_ERR_INVALID,
                           "%s entries %u: not a power of two up to %u",
                           limits->name, entries, limits->max_entries);
    }
    if (stride % 16 || stride < limits->min_stride ||
        stride > limits->max_stride) {
        return ruet_refuse(owner->core, RUET_ERR_INVALID,
                           "%s stride %u: not a multiple of 16 from %u to %u",
                           limits->name, stride, limits->min_stride,
                           limits->max_stride);
    }

    ring->owner = owner;
    ring->entries = entries;
    ring->stride = stride;
    return ring_load_pages(ring, desc->pages);
}

void ruet_ring_finalize(RuetRing *ring)
{
    ruet_pages_free(&ring->pages);
}

static bool ring_copy(RuetRing *ring, uint64_t offset, void *buf, size_t len,
                      RuetCopy how)
{
    return ruet_pages_copy(ring->owner, &ring->pages, offset, buf, len, how);
}

bool ruet_ring_want_doorbell(RuetRing *ring, bool want)
{
    ruet_le32 value = cpu_to_le32(want);

    if (!ring->entries) {
        return true;
    }
    if (!ring_copy(ring, offsetof(struct ruet_ring_header, doorbell), &value,
                   sizeof(value), RUET_TO_GUEST)) {
        return false;
    }
    /* Either the driver sees the wish, or we next see its new index. */
    smp_mb();
    return true;
}

/* Reads the driver's index, which may have moved forward as far as @limit. */
static bool refresh(RuetRing *ring, uint32_t limit)
{
    ruet_le32 value;
    uint32_t index;

    if (!ring_copy(ring, offsetof(struct ruet_ring_header, driver_index),
                   &value, sizeof(value), RUET_FROM_GUEST)) {
        return false;
    }
    smp_mb_acquire(); /* the index comes before the entries that it covers */

    index = le32_to_cpu(value);
    if (index - ring->driver_index > limit - ring->driver_index) {
        if (!ring->complained) {
            ruet_guest_error(
                ring->owner->core, "%s 0x%x: driver_index %u: must be %u to %u",
                ruet_kind_name(ring->owner->kind), ring->owner->handle, index,
                ring->driver_index, limit);
        }
        ring->complained = true;
        return false;
    }
    ring->driver_index = index;
    return true;
}

RuetRingResult ruet_ring_poll(RuetRing *ring, uint32_t index)
{
    if (index == ring->driver_index && ring->entries &&
        !refresh(ring, ring->index + ring->entries)) {
        return RUET_RING_BROKEN;
    }
    return index == ring->driver_index ? RUET_RING_WAIT : RUET_RING_OK;
}

bool ruet_ring_read(RuetRing *ring, uint32_t index, void *buf, size_t len)
{
    return ring_copy(ring, ruet_ring_offset(ring, index), buf, len,
                     RUET_FROM_GUEST);
}

static bool ring_full(const RuetRing *ring)
{
    return ring->index - ring->driver_index == ring->entries;
}

RuetRingResult ruet_ring_push(RuetRing *ring, void *entry)
{
    if (ring_full(ring) && !refresh(ring, ring->index)) {
        return RUET_RING_BROKEN;
    }
    if (ring_full(ring)) {
        return RUET_RING_WAIT;
    }

    ((uint8_t *)entry)[ring->stride - 1] =
        ruet_owner(ring->index, ring->entries);
    if (!ring_copy(ring, ruet_ring_offset(ring, ring->index), entry,
                   ring->stride, RUET_TO_GUEST_ORDERED)) {
        return RUET_RING_BROKEN;
    }
    ring->index++;
    return RUET_RING_OK;
}

bool ruet_ring_available(RuetRing *ring, uint32_t *count)
{
    bool ok = refresh(ring, ring->index + ring->entries);

    *count = ring->driver_index - ring->index;
    return ok;
}

bool ruet_ring_unconsumed(RuetRing *ring, uint32_t *count)
{
    bool ok = ring->index == ring->driver_index || ring->owner->core->stopped ||
              refresh(ring, ring->index);

    *count = ring->index - ring->driver_index;
    return ok;
}

bool ruet_ring_drained(RuetRing *ring)
{
    return refresh(ring, ring->index) && ring->driver_index == ring->index;
}
