/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's side of a ring in guest memory */
#ifndef HW_RDMA_UET_RING_H
#define HW_RDMA_UET_RING_H

#include "pages.h"

typedef enum RuetRingType {
    RUET_RING_SEND,
    RUET_RING_RECV,
    RUET_RING_CQ,
    RUET_RING_EQ,
} RuetRingType;

struct RuetRing {
    RuetObject *owner;
    RuetPages pages;
    uint32_t entries; /* 0 if there is no ring */
    uint32_t stride;
    uint32_t offset; /* of the first entry in @pages */
    uint64_t record; /* the address of the driver's index, if not in @pages */
    RuetRingType type;
    /* Work rings: the oldest entry not done with.  Others: the next to fill. */
    uint32_t index;
    uint32_t driver_index; /* as last read, and found possible */
    bool complained; /* of an impossible index, which is logged only once */
};

struct RuetRingDesc {
    RuetPagesDesc pages;
    uint32_t entries; /* 0 leaves a QP without the ring */
    uint32_t stride;
    uint32_t offset;
    uint64_t record;
};

typedef enum RuetRingResult {
    RUET_RING_OK,
    RUET_RING_WAIT,   /* nothing to take, or no room */
    RUET_RING_BROKEN, /* a DMA error, or an impossible index */
} RuetRingResult;

RuetStatus ruet_ring_init(RuetRing *ring, RuetObject *owner,
                          const RuetRingDesc *desc, RuetRingType type);
void ruet_ring_finalize(RuetRing *ring);

static inline void ruet_ring_restart(RuetRing *ring)
{
    ring->index = ring->driver_index = 0;
    ring->complained = false;
}

/* Tells the driver whether to ring the doorbell when it moves the ring on. */
bool ruet_ring_want_doorbell(RuetRing *ring, bool want);

/* Whether the driver has produced entry @index, which is not yet done with. */
RuetRingResult ruet_ring_poll(RuetRing *ring, uint32_t index);

/* Reads the driver's index afresh, and counts the entries not yet taken. */
bool ruet_ring_available(RuetRing *ring, uint32_t *count);

/*
 * Counts the pushed entries that the driver has not consumed.  A stopped card
 * cannot read the driver's index, and goes by the last one that it has seen.
 */
bool ruet_ring_unconsumed(RuetRing *ring, uint32_t *count);
/* Whether the driver has consumed every entry that was pushed. */
bool ruet_ring_drained(RuetRing *ring);

/* Whether a CQ or EQ can take entry ring->index. */
RuetRingResult ruet_ring_room(RuetRing *ring);

/* @ring is NULL in a load. */
void ruet_visit_ring_desc(RuetStream *s, RuetRingDesc *desc,
                          const RuetRing *ring);
/* The indices of a ring that the driver fills, and of one that the card does */
void ruet_visit_work_ring(RuetStream *s, RuetRing *ring);
void ruet_visit_result_ring(RuetStream *s, RuetRing *ring);

#endif
