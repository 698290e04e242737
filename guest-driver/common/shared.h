/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The ring of an SRQ, for the kernel driver and the provider alike.  Callers
 * hold the SRQ's lock, which nests inside a CQ's.
 */
#ifndef RUET_COMMON_SHARED_H
#define RUET_COMMON_SHARED_H

#include "work.h"

/*
 * Requests complete in any order, so a WQE's id is not its ring index but an
 * index into @wr_ids.  The unused elements form a free list from @first_free.
 */
struct ruet_shared_ring {
	struct ruet_ring ring;
	uint64_t *wr_ids;
	uint32_t first_free;
	uint32_t outstanding;
	struct ruet_logger *logger;
};

/*
 * Switches to a new or larger ring, and @wr_ids of the same length.  Returns
 * the old array, for the caller to free.
 */
static inline uint64_t *ruet_shared_set_ring(struct ruet_shared_ring *shared,
					     const struct ruet_ring *ring,
					     uint64_t *wr_ids)
{
	uint64_t *old = shared->wr_ids;

	/* The free list ends with the old length: the first new element. */
	for (uint32_t i = 0; i < ring->entries; i++)
		wr_ids[i] = i < shared->ring.entries ? old[i] : i + 1;
	shared->wr_ids = wr_ids;
	shared->ring = *ring;
	shared->ring.index =
		le32_to_cpu(ruet_load(&ring->header->driver_index));
	return old;
}

static inline int ruet_shared_put(struct ruet_shared_ring *shared,
				  const struct ruet_verbs(recv_wr) * wr)
{
	struct ruet_ring *ring = &shared->ring;
	uint32_t id = shared->first_free;

	if (shared->outstanding == ring->entries)
		return ruet_refuse(shared->logger, -ENOMEM,
				   "the SRQ is full with %u requests",
				   ring->entries);
	if (ruet_out_of_range(shared->logger, wr->num_sge, 0,
			      ruet_max_recv_sge(ring->stride)))
		return -EINVAL;

	shared->first_free = shared->wr_ids[id];
	shared->wr_ids[id] = wr->wr_id;
	shared->outstanding++;
	ruet_set_recv(ruet_ring_slot(ring, ring->index++), id, wr);
	return 0;
}

/* Returns the wr_id for a CQE's @id. */
static inline uint64_t ruet_shared_retire(struct ruet_shared_ring *shared,
					  uint32_t id)
{
	uint32_t slot = id & (shared->ring.entries - 1);
	uint64_t wr_id = shared->wr_ids[slot];

	shared->wr_ids[slot] = shared->first_free;
	shared->first_free = slot;
	shared->outstanding--;
	return wr_id;
}

/*
 * Whether a CQE belongs to the QP, WQ or SRQ @handle.  @srq is the handle of a
 * QP's SRQ, an SRQ's own handle, or else 0.
 */
static inline bool ruet_cqe_belongs(const struct ruet_cqe *cqe, uint32_t handle,
				    uint32_t srq)
{
	if (cqe->srq && le32_to_cpu(cqe->srq) != srq)
		return false;
	return le32_to_cpu(cqe->queue) == handle || (cqe->srq && handle == srq);
}

/*
 * Removes the CQEs of a reset or destroyed queue.  Older entries move up over
 * the gaps, so the device gets all the room back at once.  The requests of the
 * removed CQEs are retired from @shared, which is the ring of @srq.
 */
static inline void ruet_cqes_discard(struct ruet_ring *cq, uint32_t handle,
				     uint32_t srq,
				     struct ruet_shared_ring *shared)
{
	uint32_t count = 0, freed = 0;

	while (count < cq->entries && ruet_ring_peek(cq, cq->index + count))
		count++;

	while (count--) {
		struct ruet_cqe *cqe = ruet_ring_slot(cq, cq->index + count);

		if (ruet_cqe_belongs(cqe, handle, srq)) {
			if (cqe->srq)
				ruet_shared_retire(shared,
						   le32_to_cpu(cqe->id));
			freed++;
		} else if (freed) {
			/* The owner byte belongs to the slot, and stays. */
			memcpy(ruet_ring_slot(cq, cq->index + count + freed),
			       cqe, offsetof(struct ruet_cqe, owner));
		}
	}

	cq->index += freed;
	ruet_store_release(&cq->header->driver_index, cpu_to_le32(cq->index));
}

#endif
