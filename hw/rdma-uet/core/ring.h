/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's side of a ring in guest memory */
#ifndef HW_RDMA_UET_RING_H
#define HW_RDMA_UET_RING_H

#include "pages.h"

typedef struct RuetRing {
    RuetObject *owner;
    RuetPages pages;
    uint32_t entries; /* 0 if there is no ring */
    uint32_t stride;
    /* Work rings: the oldest entry not done with.  Others: the next to fill. */
    uint32_t index;
    uint32_t driver_index; /* as last read, and found possible */
    bool complained; /* of an impossible index, which is logged only once */
} RuetRing;

typedef struct RuetRingLimits {
    const char *name;
    uint32_t max_entries;
    uint32_t min_stride;
    uint32_t max_stride;
} RuetRingLimits;

typedef enum RuetRingResult {
    RUET_RING_OK,
    RUET_RING_WAIT,   /* nothing to take, or no room */
    RUET_RING_BROKEN, /* a DMA error, or an impossible index */
} RuetRingResult;

RuetStatus ruet_ring_init(RuetRing *ring, RuetObject *owner,
                          const struct ruet_ring_desc *desc,
                          const RuetRingLimits *limits);
void ruet_ring_finalize(RuetRing *ring);

static inline void ruet_ring_restart(RuetRing *ring)
{
    ring->index = ring->driver_index = 0;
    ring->complained = false;
}

/* Where entry @index lies in the ring's pages. */
static inline uint64_t ruet_ring_offset(const RuetRing *ring, uint32_t index)
{
    return sizeof(struct ruet_ring_header) +
           (uint64_t)(index & (ring->entries - 1)) * ring->stride;
}

/* Tells the driver whether to ring the doorbell when it moves the ring on. */
bool ruet_ring_want_doorbell(RuetRing *ring, bool want);

/* Whether the driver has produced entry @index, which is not yet done with. */
RuetRingResult ruet_ring_poll(RuetRing *ring, uint32_t index);
/* Copies the first @len bytes of a produced entry. */
bool ruet_ring_read(RuetRing *ring, uint32_t index, void *buf, size_t len);

/* Reads the driver's index afresh, and counts the entries not yet taken. */
bool ruet_ring_available(RuetRing *ring, uint32_t *count);

/*
 * Counts the pushed entries that the driver has not consumed.  A stopped card
 * cannot read the driver's index, and goes by the last one that it has seen.
 */
bool ruet_ring_unconsumed(RuetRing *ring, uint32_t *count);
/* Whether the driver has consumed every entry that was pushed. */
bool ruet_ring_drained(RuetRing *ring);

/* Carries out a RESIZE, and may pause.  Only success changes @ring. */
RuetStatus ruet_ring_resize(RuetRing *ring, const struct ruet_ring_desc *desc,
                            const RuetRingLimits *limits, bool device_produces,
                            struct ruet_resp_resize *resp);

/* Appends @entry, after setting its last byte to the owner value. */
RuetRingResult ruet_ring_push(RuetRing *ring, void *entry);

#endif
