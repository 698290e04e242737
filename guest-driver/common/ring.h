/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The driver's side of a ring, for the kernel driver and the provider alike.
 * Callers serialise all access to a ring.
 */
#ifndef RUET_COMMON_RING_H
#define RUET_COMMON_RING_H

#include "hw/rdma-uet/abi.h"
#include "portable.h"

struct ruet_ring {
	struct ruet_ring_header *header;
	uint32_t entries;
	uint32_t stride;
	uint32_t index; /* of the next entry to produce or consume */
#ifndef __KERNEL__
	struct ruet_pd *domain; /* the parent domain that it is in, if any */
	bool custom; /* the memory is from that domain's allocator */
	bool packed; /* the memory is from the heap */
#endif
};

static inline uint32_t ruet_ring_entries(uint32_t wanted)
{
	return wanted > 1 ? 2U << (31 - __builtin_clz(wanted - 1)) : wanted;
}

static inline size_t ruet_ring_bytes(uint32_t entries, uint32_t stride)
{
	return sizeof(struct ruet_ring_header) + (size_t)entries * stride;
}

static inline void *ruet_ring_slot(const struct ruet_ring *ring, uint32_t index)
{
	return (char *)(ring->header + 1) +
	       (size_t)(index & (ring->entries - 1)) * ring->stride;
}

/*
 * Gives the device the entries before @ring->index.  Returns whether to ring
 * the doorbell, which the device suppresses while it is working on the ring.
 */
static inline bool ruet_ring_publish(struct ruet_ring *ring)
{
	ruet_store_release(&ring->header->driver_index,
			   cpu_to_le32(ring->index));
	ruet_device_fence();
	return ruet_load(&ring->header->doorbell);
}

/* The CQE or EQE at @index, if the device has written it. */
static inline void *ruet_ring_peek(const struct ruet_ring *ring, uint32_t index)
{
	uint8_t *entry = ruet_ring_slot(ring, index);
	uint8_t *owner = &entry[ring->stride - 1];

	if (ruet_load_acquire(owner) != ruet_owner(index, ring->entries))
		return NULL;
	return entry;
}

/* Gives a CQ's oldest entry back to the device, which may overwrite it. */
static inline void ruet_cqe_release(struct ruet_ring *cq)
{
	cq->index++;
	ruet_store_release(&cq->header->driver_index, cpu_to_le32(cq->index));
}

/* Returns a CQ's oldest entry, or NULL if the CQ is empty. */
static inline struct ruet_cqe *ruet_cqe_next(const struct ruet_ring *cq)
{
	return ruet_ring_peek(cq, cq->index);
}

#endif
