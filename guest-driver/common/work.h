/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Work requests and their completions, for the kernel driver and the provider
 * alike.  Functions that can fail return 0 or a negative errno.
 */
#ifndef RUET_COMMON_WORK_H
#define RUET_COMMON_WORK_H

#include "opcodes.h"
#include "refuse.h"
#include "ring.h"

/*
 * A send or receive ring.  A WQE's id is its index, so a CQE retires the
 * unsignalled requests before it too.  @retired belongs to whoever polls the
 * ring's CQ, and the rest to whoever posts.
 *
 * With @ids, every request has a CQE, and @retired counts those.  Each hands
 * its id on to a later request, so a slow one holds up no other.
 */
struct ruet_work_ring {
	struct ruet_ring ring;
	uint64_t *wr_ids; /* by id */
	uint32_t *ids; /* by index, or NULL */
	uint32_t retired;
	struct ruet_logger *logger;
};

static inline uint32_t ruet_send_stride(uint32_t sges, uint32_t inline_bytes)
{
	const uint32_t unit = sizeof(struct ruet_sge);
	uint32_t units = (inline_bytes + unit - 1) / unit;

	if (units < sges)
		units = sges;
	return sizeof(struct ruet_send_wqe) + (units ?: 1) * unit;
}

static inline uint32_t ruet_recv_stride(uint32_t sges)
{
	return sizeof(struct ruet_recv_wqe) +
	       (sges ?: 1) * sizeof(struct ruet_sge);
}

static inline uint32_t ruet_max_inline(uint32_t stride)
{
	return stride - sizeof(struct ruet_send_wqe);
}

static inline uint32_t ruet_max_send_sge(uint32_t stride)
{
	uint32_t sges = ruet_max_inline(stride) / sizeof(struct ruet_sge);

	return sges < RUET_MAX_SGE ? sges : RUET_MAX_SGE;
}

static inline uint32_t ruet_max_recv_sge(uint32_t stride)
{
	return (stride - sizeof(struct ruet_recv_wqe)) /
	       sizeof(struct ruet_sge);
}

static inline bool ruet_qp_cap_valid(struct ruet_logger *logger,
				     const struct ruet_verbs(qp_cap) * cap,
				     uint32_t max_wqes)
{
	return !ruet_out_of_range(logger, cap->max_send_wr, 0, max_wqes) &&
	       !ruet_out_of_range(logger, cap->max_recv_wr, 0, max_wqes) &&
	       !ruet_out_of_range(logger, cap->max_send_sge, 0, RUET_MAX_SGE) &&
	       !ruet_out_of_range(logger, cap->max_recv_sge, 0, RUET_MAX_SGE) &&
	       !ruet_out_of_range(logger, cap->max_inline_data, 0,
				  RUET_MAX_INLINE);
}

/* The id of the next request. */
static inline uint32_t ruet_work_id(const struct ruet_work_ring *work)
{
	uint32_t index = work->ring.index;

	return work->ids ? work->ids[index & (work->ring.entries - 1)] : index;
}

/* Returns the next slot, or NULL if full.  The caller advances the index. */
static inline void *ruet_work_reserve(struct ruet_work_ring *work,
				      uint64_t wr_id)
{
	struct ruet_ring *ring = &work->ring;

	if (ring->index - ruet_load_acquire(&work->retired) >= ring->entries)
		return ruet_refuse(work->logger, NULL,
				   "the queue is full with %u requests",
				   ring->entries);
	work->wr_ids[ruet_work_id(work) & (ring->entries - 1)] = wr_id;
	return ruet_ring_slot(ring, ring->index);
}

/*
 * Returns the wr_id for a CQE's @id.  Release the CQE first: a request that
 * takes the freed slot may complete at once, and needs the room in the CQ.
 */
static inline uint64_t ruet_work_retire_to(struct ruet_work_ring *work,
					   uint32_t id, uint32_t retired)
{
	uint64_t wr_id = work->wr_ids[id & (work->ring.entries - 1)];

	if (work->ids) {
		work->ids[work->retired & (work->ring.entries - 1)] = id;
		retired = work->retired + 1;
	}
	ruet_store_release(&work->retired, retired);
	return wr_id;
}

/* The same for a ring that completes in order: any but an RU QP's. */
static inline uint64_t ruet_work_retire(struct ruet_work_ring *work,
					uint32_t id)
{
	return ruet_work_retire_to(work, id, id + 1);
}

/* Empties a queue that is in RESET.  Its CQEs must have been discarded. */
static inline void ruet_work_restart(struct ruet_work_ring *work)
{
	work->ring.index = 0;
	work->retired = 0;
	for (uint32_t i = 0; work->ids && i < work->ring.entries; i++)
		work->ids[i] = i;
	if (work->ring.header)
		ruet_store_release(&work->ring.header->driver_index, 0);
}

static inline void ruet_set_sge(struct ruet_sge *sge, uint64_t addr,
				uint32_t length, uint32_t key)
{
	sge->addr = cpu_to_le64(addr);
	sge->length = cpu_to_le32(length);
	sge->key = cpu_to_le32(key);
}

static inline void ruet_set_sges(void *to, const struct ruet_verbs(sge) * from,
				 size_t count)
{
	struct ruet_sge *sges = to;

	for (size_t i = 0; i < count; i++)
		ruet_set_sge(&sges[i], from[i].addr, from[i].length,
			     from[i].lkey);
}

static inline void ruet_set_recv(struct ruet_recv_wqe *wqe, uint32_t id,
				 const struct ruet_verbs(recv_wr) * wr)
{
	wqe->id = cpu_to_le32(id);
	wqe->num_sge = wr->num_sge;
	ruet_set_sges(wqe + 1, wr->sg_list, wr->num_sge);
}

static inline int ruet_put_recv(struct ruet_work_ring *work,
				const struct ruet_verbs(recv_wr) * wr)
{
	struct ruet_recv_wqe *wqe = ruet_work_reserve(work, wr->wr_id);

	if (!wqe)
		return -ENOMEM;
	if (ruet_out_of_range(work->logger, wr->num_sge, 0,
			      ruet_max_recv_sge(work->ring.stride)))
		return -EINVAL;

	ruet_set_recv(wqe, ruet_work_id(work), wr);
	work->ring.index++;
	return 0;
}

struct ruet_send_queue {
	struct ruet_work_ring work;
	uint16_t type_bit; /* as in ruet_op.qp_types */
	uint16_t forced_flags; /* the hardware has no sq_sig_all */
};

/*
 * Starts a WQE with no data in the next slot, without taking the slot.
 * @flags are the verbs', of which the inline flag is left to the caller.
 */
static __always_inline int ruet_begin_send(struct ruet_send_queue *sq,
					   uint32_t opcode, uint64_t wr_id,
					   unsigned int flags,
					   struct ruet_send_wqe **out)
{
	const struct ruet_op *op = ruet_op(opcode);
	uint16_t wqe_flags = sq->forced_flags;
	struct ruet_send_wqe *wqe;

	if (!op || !(op->qp_types & sq->type_bit))
		return ruet_refuse(sq->work.logger, op ? -EINVAL : -EOPNOTSUPP,
				   "this type of QP has no opcode %u", opcode);

	if (flags & RUET_VERBS(SEND_SIGNALED))
		wqe_flags |= RUET_SEND_SIGNALED;
	if (flags & RUET_VERBS(SEND_SOLICITED))
		wqe_flags |= RUET_SEND_SOLICITED;
	if (flags & RUET_VERBS(SEND_FENCE))
		wqe_flags |= RUET_SEND_FENCE;
	if (flags & RUET_VERBS(SEND_IP_CSUM)) {
		if (sq->type_bit != RUET_ON_RAW)
			return ruet_refuse(sq->work.logger, -EINVAL,
					   "SEND_IP_CSUM needs a raw QP");
		wqe_flags |= RUET_SEND_CHECKSUM;
	}

	wqe = ruet_work_reserve(&sq->work, wr_id);
	if (!wqe)
		return -ENOMEM;

	*wqe = (struct ruet_send_wqe){
		.opcode = op->opcode,
		.flags = cpu_to_le16(wqe_flags),
		.id = cpu_to_le32(ruet_work_id(&sq->work)),
	};
	*out = wqe;
	return 0;
}

static inline void ruet_set_remote(struct ruet_send_wqe *wqe, uint64_t addr,
				   uint64_t key)
{
	wqe->remote_addr = cpu_to_le64(addr);
	wqe->remote_key = cpu_to_le64(key);
}

/* @compare_add and @swap mean what they do in a verbs work request. */
static inline void ruet_set_atomic(struct ruet_send_wqe *wqe,
				   uint64_t compare_add, uint64_t swap)
{
	if (wqe->opcode == RUET_OP_COMPARE_SWAP) {
		wqe->atomic.compare = cpu_to_le64(compare_add);
		wqe->atomic.operand = cpu_to_le64(swap);
	} else {
		wqe->atomic.operand = cpu_to_le64(compare_add);
	}
}

static inline void ruet_set_destination(struct ruet_send_wqe *wqe, uint32_t ah,
					uint32_t qpn, uint32_t qkey)
{
	wqe->ah = cpu_to_le32(ah);
	wqe->dest_qpn = cpu_to_le32(qpn);
	wqe->qkey = cpu_to_le32(qkey);
}

static inline int ruet_set_gather(const struct ruet_send_queue *sq,
				  struct ruet_send_wqe *wqe,
				  const struct ruet_verbs(sge) * sges,
				  size_t num_sge)
{
	if (ruet_out_of_range(sq->work.logger, num_sge, 0,
			      ruet_max_send_sge(sq->work.ring.stride)))
		return -EINVAL;

	wqe->num_sge = num_sge;
	ruet_set_sges(wqe + 1, sges, num_sge);
	return 0;
}

static inline bool ruet_cannot_inline(const struct ruet_send_queue *sq,
				      const struct ruet_op *op)
{
	return ruet_refuse_if(sq->work.logger,
			      !(op->traits & RUET_TAKES_INLINE),
			      "only sends and writes take inline data");
}

/* Appends inline data to the WQE, which already holds @*used bytes. */
static inline int ruet_add_inline(const struct ruet_send_queue *sq,
				  struct ruet_send_wqe *wqe, uint32_t *used,
				  const void *data, size_t length)
{
	uint32_t max = ruet_max_inline(sq->work.ring.stride);

	if (length > max - *used)
		return ruet_refuse(sq->work.logger, -EINVAL,
				   "%u + %zu bytes exceed max_inline_data %u",
				   *used, length, max);
	if (!length)
		return 0;

	memcpy((char *)(wqe + 1) + *used, data, length);
	*used += length;
	wqe->flags |= cpu_to_le16(RUET_SEND_INLINE);
	wqe->inline_length = cpu_to_le16(*used);
	return 0;
}

/* Gives the WQE the data of a work request, inline or by reference. */
static inline int ruet_set_data(const struct ruet_send_queue *sq,
				const struct ruet_op *op,
				struct ruet_send_wqe *wqe,
				const struct ruet_verbs(send_wr) * wr)
{
	uint32_t used = 0;
	int err = 0;

	if (op->traits & RUET_NO_DATA)
		return 0;
	if (!(wr->send_flags & RUET_VERBS(SEND_INLINE)))
		return ruet_set_gather(sq, wqe, wr->sg_list, wr->num_sge);
	if (ruet_cannot_inline(sq, op) ||
	    ruet_out_of_range(sq->work.logger, wr->num_sge, 0, INT_MAX))
		return -EINVAL;

	for (int i = 0; i < wr->num_sge && !err; i++)
		err = ruet_add_inline(sq, wqe, &used,
				      (void *)(uintptr_t)wr->sg_list[i].addr,
				      wr->sg_list[i].length);
	return err;
}

#endif
