// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Builder calls for what UET has and the verbs proposal lacks: tags, offers,
 * typed atomics and delivery modes.  The device checks how they are combined.
 */
#include "uet.h"

#include <ccan/array_size.h>

/* Both sets of numbers are UET's. */
static_assert((int)UETDV_ATOMIC_MSWAP == RUET_ATOMIC_MSWAP, "operations");
static_assert((int)UETDV_TYPE_DOUBLE == RUET_TYPE_DOUBLE, "types");

/* Adds @flags[@choice] to the current request. */
static void ruet_wr_choose(struct ibv_qp_ex *qp, const uint16_t *flags,
			   size_t count, unsigned int choice)
{
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (ruet_out_of_range(qp->qp_base.context, choice, 0, count - 1))
		ruet_batch_check(&ruet_qp_of(qp)->batch, -EINVAL);
	else if (likely(wqe))
		wqe->flags |= htole16(flags[choice]);
}

void uetdv_wr_set_delivery(struct ibv_qp_ex *qp, enum uetdv_delivery delivery)
{
	static const uint16_t flags[] = {
		[UETDV_DELIVERY_RUD] = RUET_SEND_RUD,
		[UETDV_DELIVERY_ROD] = RUET_SEND_ROD,
		[UETDV_DELIVERY_RUDI] = RUET_SEND_RUDI,
		[UETDV_DELIVERY_UUD] = RUET_SEND_UUD,
	};

	ruet_wr_choose(qp, flags, ARRAY_SIZE(flags), delivery);
}

void uetdv_wr_set_protocol(struct ibv_qp_ex *qp, enum uetdv_protocol protocol)
{
	static const uint16_t flags[] = {
		[UETDV_PROTOCOL_DEFERRABLE] = RUET_SEND_DEFERRABLE,
		[UETDV_PROTOCOL_RENDEZVOUS] = RUET_SEND_RENDEZVOUS,
	};

	ruet_wr_choose(qp, flags, ARRAY_SIZE(flags), protocol);
}

void uetdv_wr_set_tag(struct ibv_qp_ex *qp, uint64_t tag)
{
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (likely(wqe)) {
		wqe->flags |= htole16(RUET_SEND_TAGGED);
		wqe->remote_key = htole64(tag);
	}
}

/* Each of the rest starts as the request that takes the same kind of data. */

static void ruet_wr_make_atomic(struct ibv_qp_ex *qp, uint8_t opcode,
				enum uetdv_atomic_op op,
				enum uetdv_atomic_type type)
{
	struct ibv_context *context = qp->qp_base.context;
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (ruet_out_of_range(context, op, 0, UETDV_ATOMIC_MSWAP) ||
	    ruet_out_of_range(context, type, 0, UETDV_TYPE_DOUBLE_COMPLEX)) {
		ruet_batch_check(&ruet_qp_of(qp)->batch, -EINVAL);
	} else if (likely(wqe)) {
		wqe->opcode = opcode;
		wqe->atomic_op = op;
		wqe->atomic_type = type;
	}
}

void uetdv_wr_atomic(struct ibv_qp_ex *qp, uint64_t rkey64,
		     uint64_t remote_addr, enum uetdv_atomic_op op,
		     enum uetdv_atomic_type type)
{
	uetdv_wr_rdma_write64(qp, rkey64, remote_addr);
	ruet_wr_make_atomic(qp, RUET_OP_ATOMIC, op, type);
}

void uetdv_wr_fetch_atomic(struct ibv_qp_ex *qp, uint64_t rkey64,
			   uint64_t remote_addr, enum uetdv_atomic_op op,
			   enum uetdv_atomic_type type)
{
	uetdv_wr_rdma_read64(qp, rkey64, remote_addr);
	ruet_wr_make_atomic(qp, RUET_OP_FETCH_ATOMIC, op, type);
}

void uetdv_wr_accept(struct ibv_qp_ex *qp, uint32_t offer)
{
	struct ruet_send_wqe *wqe;

	ibv_wr_rdma_read(qp, 0, 0);
	wqe = ruet_ru_wqe(qp);
	if (likely(wqe)) {
		wqe->opcode = RUET_OP_ACCEPT;
		wqe->offer = htole32(offer);
	}
}
