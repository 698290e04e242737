/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The ring of an SRQ, for the kernel driver and the provider alike.  Callers
 * hold the SRQ's lock, which nests inside a CQ's.
 */
#ifndef RUET_COMMON_SHARED_H
#define RUET_COMMON_SHARED_H

#include "work.h"

/*
 * Requests complete in any order, so a WQE's id is not its index but a place
 * in @wr_ids.  Each unused place holds the next, from @first_free on.
 */
struct ruet_shared_ring {
	struct ruet_ring ring;
	uint64_t *wr_ids;
	uint32_t first_free;
	uint32_t outstanding;
};

/*
 * Takes on a new or larger ring, and @wr_ids of the same length.  Returns the
 * old array, for the caller to free.
 */
static inline uint64_t *ruet_shared_adopt(struct ruet_shared_ring *shared,
					  const struct ruet_ring *ring,
					  uint64_t *wr_ids)
{
	uint64_t *old = shared->wr_ids;

	/* The list of unused places ends in the old length, and so goes on. */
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
		return -ENOMEM;
	if ((uint32_t)wr->num_sge > ruet_max_recv_sge(ring->stride))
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
	uint32_t place = id & (shared->ring.entries - 1);
	uint64_t wr_id = shared->wr_ids[place];

	shared->wr_ids[place] = shared->first_free;
	shared->first_free = place;
	shared->outstanding--;
	return wr_id;
}

/*
 * Like ruet_cqe_discard(), for a QP of this SRQ or for the SRQ itself.  The
 * SRQ gets back the room of the requests that will now never be polled.
 */
static inline void ruet_shared_discard(struct ruet_shared_ring *shared,
				       struct ruet_ring *cq, uint32_t handle)
{
	for (uint32_t i = 0; i < cq->entries; i++) {
		struct ruet_cqe *cqe = ruet_ring_peek(cq, cq->index + i);

		if (!cqe)
			break;
		if (cqe->queue && cqe->srq &&
		    (cqe->queue == cpu_to_le32(handle) ||
		     cqe->srq == cpu_to_le32(handle))) {
			ruet_shared_retire(shared, le32_to_cpu(cqe->id));
			cqe->queue = 0;
		}
	}
	ruet_cqe_discard(cq, handle);
}

#endif
