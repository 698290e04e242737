// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * The ibv_wr_*() calls.  They build WQEs in the ring, where the device does
 * not look until ibv_wr_complete().  The first error fails the whole batch.
 */
#include "ruet.h"

#include <ccan/array_size.h>

static void ruet_wr_start(struct ibv_qp_ex *ibqp)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);

	ruet_queue_lock(&qp->queue, &qp->queue.send_lock);
	qp->batch.first_index = qp->queue.sq.work.ring.index;
	qp->batch.err = ruet_cannot_send(&ibqp->qp_base) ? -EINVAL : 0;
	qp->batch.wqe = NULL;
}

static void ruet_wr_abort(struct ibv_qp_ex *ibqp)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);

	qp->queue.sq.work.ring.index = qp->batch.first_index;
	ruet_queue_unlock(&qp->queue, &qp->queue.send_lock);
}

static int ruet_wr_complete(struct ibv_qp_ex *ibqp)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);
	int err = qp->batch.err;

	if (unlikely(err || !qp->batch.wqe)) {
		ruet_wr_abort(ibqp);
		return -err;
	}

	ruet_kick(&qp->queue, &qp->queue.sq.work, RUET_DB_SEND);
	ruet_queue_unlock(&qp->queue, &qp->queue.send_lock);
	return 0;
}

/* Returns the new WQE, or NULL if the batch has failed. */
static inline struct ruet_send_wqe *ruet_wr_begin(struct ibv_qp_ex *ibqp,
						  enum ibv_wr_opcode opcode)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);
	struct ruet_batch *batch = &qp->batch;

	if (unlikely(batch->err))
		return NULL;

	batch->op = ruet_op(opcode);
	ruet_batch_check(batch,
			 ruet_begin_send(&qp->queue.sq, opcode, ibqp->wr_id,
					 ibqp->wr_flags, &batch->wqe));
	if (unlikely(!batch->wqe))
		return NULL;

	/* A request that is given no peer must fail, not go to entry 0. */
	if (qp->queue.sq.type_bit == RUET_ON_RU)
		batch->wqe->addr_index = htole32(UINT32_MAX);
	qp->queue.sq.work.ring.index++;
	return batch->wqe;
}

static void ruet_wr_send(struct ibv_qp_ex *qp)
{
	ruet_wr_begin(qp, IBV_WR_SEND);
}

static void ruet_wr_send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_SEND_WITH_IMM);

	if (likely(wqe))
		ruet_set_imm(&ruet_qp_of(qp)->queue.sq, wqe, imm);
}

static void ruet_wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey,
			       uint64_t addr)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_RDMA_WRITE);

	if (likely(wqe))
		ruet_set_remote(wqe, addr, rkey);
}

static void ruet_wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey,
				   uint64_t addr, __be32 imm)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp,
						  IBV_WR_RDMA_WRITE_WITH_IMM);

	if (likely(wqe)) {
		ruet_set_remote(wqe, addr, rkey);
		ruet_set_imm(&ruet_qp_of(qp)->queue.sq, wqe, imm);
	}
}

static void ruet_wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey,
			      uint64_t addr)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_RDMA_READ);

	if (likely(wqe))
		ruet_set_remote(wqe, addr, rkey);
}

static void ruet_wr_atomic(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
			   uint32_t rkey, uint64_t addr, uint64_t compare_add,
			   uint64_t swap)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, opcode);

	if (likely(wqe)) {
		ruet_set_remote(wqe, addr, rkey);
		ruet_set_atomic(wqe, compare_add, swap);
	}
}

static void ruet_wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t rkey,
				   uint64_t addr, uint64_t compare,
				   uint64_t swap)
{
	ruet_wr_atomic(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, addr, compare,
		       swap);
}

static void ruet_wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t rkey,
				     uint64_t addr, uint64_t add)
{
	ruet_wr_atomic(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, addr, add, 0);
}

/* The operand is little-endian, so the bytes arrive as they were given. */
static void ruet_wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey,
				 uint64_t addr, const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	ruet_wr_atomic(qp, IBV_WR_ATOMIC_WRITE, rkey, addr, le64toh(value), 0);
}

static void ruet_wr_flush(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr,
			  size_t length, uint8_t placement, uint8_t level)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_FLUSH);

	if (unlikely(!wqe))
		return;

	ruet_set_remote(wqe, addr, rkey);
	wqe->flush.length = htole32(length);
	wqe->flush.placement = placement;
	wqe->flush.level = level;
	if (ruet_out_of_range(qp->qp_base.context, length, 0, UINT32_MAX))
		ruet_batch_check(&ruet_qp_of(qp)->batch, -EINVAL);
}

static void ruet_wr_send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_SEND_WITH_INV);

	if (likely(wqe))
		wqe->invalidate_key = htole32(rkey);
}

static void ruet_wr_local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_LOCAL_INV);

	if (likely(wqe))
		wqe->invalidate_key = htole32(rkey);
}

static void ruet_wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw,
			    uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	struct ruet_send_wqe *wqe = ruet_wr_begin(qp, IBV_WR_BIND_MW);

	if (likely(wqe))
		ruet_batch_check(&ruet_qp_of(qp)->batch,
				 ruet_not_equal(mw->context, mw->type,
						IBV_MW_TYPE_2) ?
					 -EINVAL :
					 ruet_set_bind(wqe, mw, rkey, info));
}

/* The WQE for a setter to fill in.  A setter with no request is an error. */
static inline struct ruet_send_wqe *ruet_wr_current(struct ruet_qp *qp)
{
	if (unlikely(!qp->batch.wqe && !qp->batch.err))
		qp->batch.err = ruet_refuse(qp->vqp.qp.context, -EINVAL,
					    "a setter must follow a request");
	return qp->batch.wqe;
}

static void ruet_wr_set_ud_addr(struct ibv_qp_ex *ibqp, struct ibv_ah *ah,
				uint32_t qpn, uint32_t qkey)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);
	struct ruet_send_wqe *wqe = ruet_wr_current(qp);

	if (unlikely(!wqe))
		return;

	if (ruet_missing(ibqp->qp_base.context, ah) ||
	    ruet_not_equal(ah->context, ibqp->qp_base.qp_type, IBV_QPT_UD))
		ruet_batch_check(&qp->batch, -EINVAL);
	else
		ruet_set_destination(wqe, to_ruet_ah(ah)->handle, qpn, qkey);
}

static void ruet_wr_set_xrc_srqn(struct ibv_qp_ex *ibqp, uint32_t srqn)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);
	struct ruet_send_wqe *wqe = ruet_wr_current(qp);

	if (unlikely(!wqe))
		return;

	if (ruet_not_equal(ibqp->qp_base.context, ibqp->qp_base.qp_type,
			   IBV_QPT_XRC_SEND))
		ruet_batch_check(&qp->batch, -EINVAL);
	else
		wqe->dest_srq = htole32(srqn);
}

static void ruet_wr_set_sge_list(struct ibv_qp_ex *ibqp, size_t count,
				 const struct ibv_sge *sges)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);
	struct ruet_send_wqe *wqe = ruet_wr_current(qp);

	if (likely(wqe))
		ruet_batch_check(&qp->batch, ruet_set_gather(&qp->queue.sq, wqe,
							     sges, count));
}

static void ruet_wr_set_sge(struct ibv_qp_ex *ibqp, uint32_t lkey,
			    uint64_t addr, uint32_t length)
{
	struct ruet_send_wqe *wqe = ruet_wr_current(ruet_qp_of(ibqp));

	/* Every stride has room for one SGE. */
	if (likely(wqe)) {
		wqe->num_sge = 1;
		ruet_set_sge((struct ruet_sge *)(wqe + 1), addr, length, lkey);
	}
}

static void ruet_wr_set_inline_data_list(struct ibv_qp_ex *ibqp, size_t count,
					 const struct ibv_data_buf *bufs)
{
	struct ruet_qp *qp = ruet_qp_of(ibqp);
	struct ruet_send_wqe *wqe = ruet_wr_current(qp);
	uint32_t used = 0;
	int err;

	if (unlikely(!wqe))
		return;

	err = ruet_cannot_inline(&qp->queue.sq, qp->batch.op) ? -EINVAL : 0;
	for (size_t i = 0; i < count && !err; i++)
		err = ruet_add_inline(&qp->queue.sq, wqe, &used, bufs[i].addr,
				      bufs[i].length);
	ruet_batch_check(&qp->batch, err);
}

static void ruet_wr_set_inline_data(struct ibv_qp_ex *qp, void *addr,
				    size_t length)
{
	struct ibv_data_buf buf = { .addr = addr, .length = length };

	ruet_wr_set_inline_data_list(qp, 1, &buf);
}

/* Returns EOPNOTSUPP unless that type of QP has all of those operations. */
int ruet_check_send_ops(struct ibv_context *context, uint64_t send_ops_flags,
			uint16_t type_bit)
{
	static const struct {
		uint64_t flag;
		enum ibv_wr_opcode opcode;
	} builders[] = {
		{ IBV_QP_EX_WITH_SEND, IBV_WR_SEND },
		{ IBV_QP_EX_WITH_SEND_WITH_IMM, IBV_WR_SEND_WITH_IMM },
		{ IBV_QP_EX_WITH_RDMA_WRITE, IBV_WR_RDMA_WRITE },
		{ IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
		  IBV_WR_RDMA_WRITE_WITH_IMM },
		{ IBV_QP_EX_WITH_RDMA_READ, IBV_WR_RDMA_READ },
		{ IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
		  IBV_WR_ATOMIC_CMP_AND_SWP },
		{ IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
		  IBV_WR_ATOMIC_FETCH_AND_ADD },
		{ IBV_QP_EX_WITH_ATOMIC_WRITE, IBV_WR_ATOMIC_WRITE },
		{ IBV_QP_EX_WITH_FLUSH, IBV_WR_FLUSH },
		{ IBV_QP_EX_WITH_SEND_WITH_INV, IBV_WR_SEND_WITH_INV },
		{ IBV_QP_EX_WITH_LOCAL_INV, IBV_WR_LOCAL_INV },
		{ IBV_QP_EX_WITH_BIND_MW, IBV_WR_BIND_MW },
	};
	uint64_t supported = 0;

	for (size_t i = 0; i < ARRAY_SIZE(builders); i++) {
		const struct ruet_op *op = ruet_op(builders[i].opcode);

		if (op && op->qp_types & type_bit)
			supported |= builders[i].flag;
	}
	return ruet_unsupported(context, send_ops_flags, supported) ?
		       EOPNOTSUPP :
		       0;
}

void ruet_qp_init_ex(struct ruet_qp *qp)
{
	struct ibv_qp_ex *ex = &qp->vqp.qp_ex;

	qp->vqp.comp_mask |= VERBS_QP_EX;
	ex->wr_start = ruet_wr_start;
	ex->wr_complete = ruet_wr_complete;
	ex->wr_abort = ruet_wr_abort;
	ex->wr_send = ruet_wr_send;
	ex->wr_send_imm = ruet_wr_send_imm;
	ex->wr_rdma_write = ruet_wr_rdma_write;
	ex->wr_rdma_write_imm = ruet_wr_rdma_write_imm;
	ex->wr_rdma_read = ruet_wr_rdma_read;
	ex->wr_atomic_cmp_swp = ruet_wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = ruet_wr_atomic_fetch_add;
	ruet_set_wr_atomic_write(ex, ruet_wr_atomic_write);
	ruet_set_wr_flush(ex, ruet_wr_flush);
	ex->wr_send_inv = ruet_wr_send_inv;
	ex->wr_local_inv = ruet_wr_local_inv;
	ex->wr_bind_mw = ruet_wr_bind_mw;
	ex->wr_set_xrc_srqn = ruet_wr_set_xrc_srqn;
	ex->wr_set_ud_addr = ruet_wr_set_ud_addr;
	ex->wr_set_sge = ruet_wr_set_sge;
	ex->wr_set_sge_list = ruet_wr_set_sge_list;
	ex->wr_set_inline_data = ruet_wr_set_inline_data;
	ex->wr_set_inline_data_list = ruet_wr_set_inline_data_list;
}
