/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's side of a ring in guest memory */
#include "qemu/osdep.h"
#include "ring.h"
#include "stream.h"

RuetStatus ruet_ring_init(RuetRing *ring, RuetObject *owner,
                          const RuetRingDesc *desc, RuetRingType type)
{
    ring->owner = owner;
    ring->entries = desc->entries;
    ring->stride = desc->stride;
    ring->offset = desc->offset;
    ring->record = desc->record;
    ring->type = type;
    return owner->core->interface->ring_init(ring, type, &desc->pages);
}

void ruet_ring_finalize(RuetRing *ring)
{
    ruet_pages_free(&ring->pages);
}

bool ruet_ring_want_doorbell(RuetRing *ring, bool want)
{
    return !ring->entries ||
           ring->owner->core->interface->want_doorbell(ring, want);
}

/* Reads the driver's index, which may have moved forward as far as @limit. */
static bool ring_refresh(RuetRing *ring, uint32_t limit)
{
    uint32_t index;

    if (!ring->owner->core->interface->read_index(ring, &index)) {
        return false;
    }
    if (index - ring->driver_index > limit - ring->driver_index) {
        if (!ring->complained) {
            ruet_guest_error(ring->owner->core,
                             "%s 0x%x: driver_index %u: must be %u to %u",
                             ruet_object_name(ring->owner), ring->owner->number,
                             index, ring->driver_index, limit);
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
        !ring_refresh(ring, ring->index + ring->entries)) {
        return RUET_RING_BROKEN;
    }
    return index == ring->driver_index ? RUET_RING_WAIT : RUET_RING_OK;
}

static bool ring_full(const RuetRing *ring)
{
    return ring->index - ring->driver_index == ring->entries;
}

RuetRingResult ruet_ring_room(RuetRing *ring)
{
    if (ring_full(ring) && !ring_refresh(ring, ring->index)) {
        return RUET_RING_BROKEN;
    }
    return ring_full(ring) ? RUET_RING_WAIT : RUET_RING_OK;
}

bool ruet_ring_available(RuetRing *ring, uint32_t *count)
{
    bool ok = ring_refresh(ring, ring->index + ring->entries);

    *count = ring->driver_index - ring->index;
    return ok;
}

bool ruet_ring_unconsumed(RuetRing *ring, uint32_t *count)
{
    bool ok = ring->index == ring->driver_index || ring->owner->core->stopped ||
              ring_refresh(ring, ring->index);

    *count = ring->index - ring->driver_index;
    return ok;
}

bool ruet_ring_drained(RuetRing *ring)
{
    return ring_refresh(ring, ring->index) && ring->driver_index == ring->index;
}

void ruet_visit_ring_desc(RuetStream *s, RuetRingDesc *desc,
                          const RuetRing *ring)
{
    uint64_t size = 0;

    if (ring) {
        desc->entries = ring->entries;
        desc->stride = ring->stride;
        desc->offset = ring->offset;
        desc->record = ring->record;
        size = ring->offset + (uint64_t)ring->entries * ring->stride;
    }
    VISIT(s, 32, desc->entries);
    if (desc->entries) {
        VISIT(s, 32, desc->stride);
        if (s->core->interface->visit_ring) {
            s->core->interface->visit_ring(s, desc);
        }
        ruet_visit_pages(s, &desc->pages, ring ? &ring->pages : NULL, size);
    }
}

static void ring_visit_indices(RuetStream *s, uint32_t *consumer,
                               uint32_t *producer, uint32_t entries)
{
    uint32_t filled = *producer - *consumer;

    VISIT(s, 32, *consumer);
    VISIT_RANGE(s, 32, filled, 0, entries);
    *producer = *consumer + filled;
}

void ruet_visit_work_ring(RuetStream *s, RuetRing *ring)
{
    if (ring->entries) {
        ring_visit_indices(s, &ring->index, &ring->driver_index, ring->entries);
    }
}

void ruet_visit_result_ring(RuetStream *s, RuetRing *ring)
{
    ring_visit_indices(s, &ring->driver_index, &ring->index, ring->entries);
}
