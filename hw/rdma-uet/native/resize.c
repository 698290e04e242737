/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Moving a CQ or SRQ to a new ring.
 *
 * A long ring is copied over several entries to the core.  The driver keeps off
 * the old ring meanwhile, but the card goes on using it: a CQ grows at its end,
 * and an SRQ loses requests that have been copied already.
 */
#include "qemu/osdep.h"
#include "ring.h"

#define CHUNK_BYTES (16 * KiB)

typedef struct RuetResize {
    RuetRing ring;  /* the new one */
    uint32_t first; /* the index in the old ring of the new ring's entry 0 */
    uint32_t copied;
} RuetResize;

static void resize_free(void *opaque)
{
    RuetResize *resize = opaque;

    ruet_ring_finalize(&resize->ring);
    g_free(resize);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuetResize, resize_free)

static RuetStatus resize_begin(RuetResize *resize, RuetRing *old,
                               const RuetRingDesc *desc, RuetRingType type)
{
    RuetStatus status = ruet_ring_init(&resize->ring, old->owner, desc, type);
    bool device_produces = type == RUET_RING_CQ;
    uint32_t count;

    if (status) {
        return status;
    }
    if (device_produces ? !ruet_ring_unconsumed(old, &count) :
                          !ruet_ring_available(old, &count)) {
        return RUET_ERR_INVALID;
    }
    resize->first = device_produces ? old->driver_index : old->index;
    return RUET_OK;
}

/* Copies some of the next @count entries, as far as the old ring's end. */
static bool resize_copy_chunk(RuetResize *resize, RuetRing *old, uint32_t count,
                              bool device_produces)
{
    uint32_t index = resize->first + resize->copied;
    RuetRing *ring = &resize->ring;
    uint8_t chunk[CHUNK_BYTES];
    size_t size;

    count = MIN(count, old->entries - index % old->entries);
    count = MIN(count, sizeof(chunk) / old->stride);
    size = count * old->stride;
    if (!ruet_native_copy_entry(old, index, chunk, size, RUET_FROM_GUEST)) {
        return false;
    }
    for (uint32_t i = 1; device_produces && i <= count; i++) {
        chunk[i * old->stride - 1] = ruet_owner(0, ring->entries);
    }
    if (!ruet_native_copy_entry(ring, resize->copied, chunk, size,
                                RUET_TO_GUEST)) {
        return false;
    }
    resize->copied += count;
    return true;
}

static RuetStatus resize_copy(RuetResize *resize, RuetRing *old,
                              bool device_produces)
{
    uint32_t end = device_produces ? old->index : old->driver_index;
    uint32_t count = end - resize->first;
    RuetRing *ring = &resize->ring;
    RuetObject *owner = old->owner;

    if (count > ring->entries || ring->stride != old->stride) {
        return ruet_refuse(
            owner->core, RUET_ERR_INVALID,
            "%s 0x%x: %u entries of stride %u: it needs %u of stride %u",
            ruet_object_name(owner), owner->handle, ring->entries, ring->stride,
            count, old->stride);
    }
    while (resize->copied < count) {
        if (ruet_budget_spent(owner->core)) {
            return RUET_PAUSED;
        }
        if (!resize_copy_chunk(resize, old, count - resize->copied,
                               device_produces)) {
            return RUET_ERR_DMA;
        }
    }
    return RUET_OK;
}

static RuetStatus resize_set_indices(RuetResize *resize, const RuetRing *old,
                                     bool device_produces)
{
    ruet_le32 produced = cpu_to_le32(resize->copied);
    RuetRing *ring = &resize->ring;

    ring->index = old->index - resize->first;
    if (device_produces) {
        return RUET_OK;
    }
    ring->driver_index = resize->copied;
    if (!ruet_pages_copy(ring->owner, &ring->pages,
                         offsetof(struct ruet_ring_header, driver_index),
                         &produced, sizeof(produced), RUET_TO_GUEST)) {
        return RUET_ERR_DMA;
    }
    return RUET_OK;
}

RuetStatus ruet_native_resize(RuetRing *ring, const RuetRingDesc *desc,
                              RuetRingType type, struct ruet_resp_resize *resp)
{
    RuetCore *core = ring->owner->core;
    g_autoptr(RuetResize) resize = ruet_budget_resume(core);
    bool device_produces = type == RUET_RING_CQ;
    RuetStatus status = RUET_OK;
    RuetRing old;

    if (!resize) {
        resize = g_new0(RuetResize, 1);
        status = resize_begin(resize, ring, desc, type);
    }
    status = status ?: resize_copy(resize, ring, device_produces);
    if (status == RUET_PAUSED) {
        return ruet_budget_pause(core, g_steal_pointer(&resize), resize_free);
    }
    status = status ?: resize_set_indices(resize, ring, device_produces);
    if (status) {
        return status;
    }

    old = *ring;
    *ring = resize->ring;
    resize->ring = old;
    resp->copied = cpu_to_le32(resize->copied);
    return RUET_OK;
}
