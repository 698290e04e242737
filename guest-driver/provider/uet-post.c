// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * The data path of RU QPs.  The builder calls start a request as ibv_wr_*()
 * do, and then fill in what those have no room for.
 */
#include "uet.h"

/* These return 0 or a negative errno, as the shared data path does. */

static inline int ruet_set_peer(struct ruet_send_wqe *wqe,
				const struct ibv_qp *qp, struct ibv_ah *ah,
				uint32_t index)
{
	if (ah && (ruet_other_pd(qp->pd, ah) ||
		   ruet_refuse_if(qp->context, !to_ruet_ah(ah)->extended,
				  "ah must come from uetdv_create_ah_ex()")))
		return -EINVAL;

	wqe->ah = htole32(ah ? to_ruet_ah(ah)->handle : 0);
	wqe->addr_index = htole32(ah ? 0 : index);
	return 0;
}

static int ruet_set_imm64(struct ruet_send_wqe *wqe,
			  const struct ruet_ru_qp *ru, __be64 imm)
{
	if (!ru->imm64)
		return ruet_refuse(ru->qp.vqp.qp.context, -EINVAL,
				   "the QP's imm_data_size is 32, not 64");

	wqe->flags |= htole16(RUET_SEND_IMM64);
	memcpy(wqe->imm64, &imm, sizeof(wqe->imm64));
	return 0;
}

static int ruet_narrow_sges(struct ibv_context *context,
			    struct ibv_sge to[RUET_MAX_SGE],
			    const struct uetdv_sge64 *from, size_t num_sge)
{
	if (ruet_out_of_range(context, num_sge, 0, RUET_MAX_SGE))
		return -EINVAL;

	for (size_t i = 0; i < num_sge; i++)
		to[i] = ruet_narrow_sge(&from[i]);
	return 0;
}

/* Returns the RU request being built.  If there is none, the batch fails. */
struct ruet_send_wqe *ruet_ru_wqe(struct ibv_qp_ex *qp)
{
	struct ruet_ru_qp *ru = to_ruet_ru_qp(&qp->qp_base);

	if (likely(ru && ru->qp.batch.wqe))
		return ru->qp.batch.wqe;

	if (!ruet_qp_of(qp)->batch.err)
		ruet_log(qp->qp_base.context,
			 "this call needs a request on an RU QP\n");
	ruet_batch_check(&ruet_qp_of(qp)->batch, -EINVAL);
	return NULL;
}

static void ruet_wr_set_key64(struct ibv_qp_ex *qp, uint64_t rkey64)
{
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (likely(wqe))
		wqe->remote_key = htole64(rkey64);
}

void uetdv_wr_set_imm64(struct ibv_qp_ex *qp, __be64 imm)
{
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (likely(wqe))
		ruet_batch_check(&ruet_qp_of(qp)->batch,
				 ruet_set_imm64(wqe,
						to_ruet_ru_qp(&qp->qp_base),
						imm));
}

void uetdv_wr_send_imm64(struct ibv_qp_ex *qp, __be64 imm)
{
	ibv_wr_send_imm(qp, 0);
	uetdv_wr_set_imm64(qp, imm);
}

void uetdv_wr_rdma_read64(struct ibv_qp_ex *qp, uint64_t rkey64,
			  uint64_t remote_addr)
{
	ibv_wr_rdma_read(qp, 0, remote_addr);
	ruet_wr_set_key64(qp, rkey64);
}

void uetdv_wr_rdma_write64(struct ibv_qp_ex *qp, uint64_t rkey64,
			   uint64_t remote_addr)
{
	ibv_wr_rdma_write(qp, 0, remote_addr);
	ruet_wr_set_key64(qp, rkey64);
}

void uetdv_wr_rdma_write64_imm32(struct ibv_qp_ex *qp, uint64_t rkey64,
				 uint64_t remote_addr, __be32 imm)
{
	ibv_wr_rdma_write_imm(qp, 0, remote_addr, imm);
	ruet_wr_set_key64(qp, rkey64);
}

void uetdv_wr_rdma_write64_imm64(struct ibv_qp_ex *qp, uint64_t rkey64,
				 uint64_t remote_addr, __be64 imm)
{
	uetdv_wr_rdma_write64_imm32(qp, rkey64, remote_addr, 0);
	uetdv_wr_set_imm64(qp, imm);
}

void uetdv_wr_rdma_write64_imm(struct ibv_qp_ex *qp, uint64_t rkey64,
			       uint64_t remote_addr, __be64 imm)
{
	uetdv_wr_rdma_write64_imm64(qp, rkey64, remote_addr, imm);
}

void uetdv_wr_rdma_write_imm64(struct ibv_qp_ex *qp, uint32_t rkey,
			       uint64_t remote_addr, __be64 imm)
{
	uetdv_wr_rdma_write64_imm64(qp, rkey, remote_addr, imm);
}

void uetdv_wr_atomic_cmp_swp64(struct ibv_qp_ex *qp, uint64_t rkey64,
			       uint64_t remote_addr, uint64_t compare,
			       uint64_t swap)
{
	ibv_wr_atomic_cmp_swp(qp, 0, remote_addr, compare, swap);
	ruet_wr_set_key64(qp, rkey64);
}

void uetdv_wr_atomic_fetch_add64(struct ibv_qp_ex *qp, uint64_t rkey64,
				 uint64_t remote_addr, uint64_t add)
{
	ibv_wr_atomic_fetch_add(qp, 0, remote_addr, add);
	ruet_wr_set_key64(qp, rkey64);
}

void uetdv_wr_set_ru_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah,
			  unsigned int addr_idx)
{
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (likely(wqe))
		ruet_batch_check(&ruet_qp_of(qp)->batch,
				 ruet_set_peer(wqe, &qp->qp_base, ah,
					       addr_idx));
}

void uetdv_wr_set_job_key(struct ibv_qp_ex *qp, uint32_t jkey)
{
	struct ruet_send_wqe *wqe = ruet_ru_wqe(qp);

	if (likely(wqe))
		wqe->job_key = htole32(jkey);
}

void uetdv_wr_set_sge64_list(struct ibv_qp_ex *qp, size_t num_sge,
			     const struct uetdv_sge64 *sg_list)
{
	struct ibv_sge sges[RUET_MAX_SGE];

	ruet_batch_check(&ruet_qp_of(qp)->batch,
			 ruet_narrow_sges(qp->qp_base.context, sges, sg_list,
					  num_sge));
	if (likely(ruet_ru_wqe(qp)))
		ibv_wr_set_sge_list(qp, num_sge, sges);
}

void uetdv_wr_set_sge64(struct ibv_qp_ex *qp, uint64_t lkey64, uint64_t addr,
			uint32_t length)
{
	struct uetdv_sge64 sge = {
		.addr = addr,
		.lkey64 = lkey64,
		.length = length,
	};

	uetdv_wr_set_sge64_list(qp, 1, &sge);
}

static int ruet_set_operands(struct ruet_send_wqe *wqe,
			     const struct ruet_ru_qp *ru,
			     const struct ruet_op *op,
			     const struct uetdv_send_wr *wr)
{
	if (op->traits & (RUET_TAKES_REMOTE | RUET_TAKES_ATOMIC))
		ruet_set_remote(wqe, wr->wr.ru_rdma.remote_addr,
				wr->wr.ru_rdma.rkey64);
	if (op->traits & RUET_TAKES_ATOMIC)
		ruet_set_atomic(wqe, wr->wr.ru_atomic.compare_add,
				wr->wr.ru_atomic.swap);
	if (op->traits & RUET_TAKES_IMM) {
		if (wr->send_flags & UETDV_SEND_IMM64)
			return ruet_set_imm64(wqe, ru, wr->imm64_data);
		ruet_set_imm(&ru->qp.queue.sq, wqe, wr->imm_data);
	}
	return 0;
}

static int ruet_put_ru_send(struct ruet_ru_qp *ru,
			    const struct uetdv_send_wr *wr)
{
	const struct ruet_op *op = ruet_op(wr->opcode);
	struct ruet_send_queue *sq = &ru->qp.queue.sq;
	struct ibv_sge sges[RUET_MAX_SGE];
	struct ibv_send_wr data = {
		.sg_list = wr->sg_list,
		.num_sge = wr->num_sge,
		.send_flags = wr->send_flags,
	};
	struct ruet_send_wqe *wqe;
	int err;

	err = ruet_begin_send(sq, wr->opcode, wr->wr_id, wr->send_flags, &wqe);
	if (unlikely(err))
		return err;

	if (wr->send_flags & UETDV_SEND_SGE64) {
		err = ruet_narrow_sges(sq->work.logger, sges, wr->sg64_list,
				       wr->num_sge);
		data.sg_list = sges;
	}

	wqe->job_key = htole32(wr->wr.ru.jkey);
	if (likely(!err))
		err = ruet_set_peer(wqe, &ru->qp.vqp.qp, wr->wr.ru.ah,
				    wr->wr.ru.addr_idx);
	if (likely(!err))
		err = ruet_set_operands(wqe, ru, op, wr);
	if (likely(!err))
		err = ruet_set_data(sq, op, wqe, &data);
	if (likely(!err))
		sq->work.ring.index++;
	return err;
}

static inline int ruet_check_ru(struct ibv_qp *qp)
{
	if (unlikely(!ruet_is_ours(qp->context)))
		return -EOPNOTSUPP;
	if (ruet_not_equal(qp->context, qp->qp_type, UETDV_QPT_RU) ||
	    ruet_refuse_if(qp->context, qp->state == IBV_QPS_RESET,
			   "the QP is in RESET"))
		return -EINVAL;
	return 0;
}

int uetdv_post_send(struct ibv_qp *qp, struct uetdv_send_wr *first,
		    struct uetdv_send_wr **bad_wr)
{
	struct uetdv_send_wr *wr = first;
	int err = ruet_check_ru(qp);
	struct ruet_queue *queue;

	if (unlikely(err)) {
		*bad_wr = wr;
		return -err;
	}

	queue = &to_ruet_qp(qp)->queue;
	ruet_queue_lock(queue, &queue->send_lock);
	while (wr && !(err = ruet_put_ru_send(to_ruet_ru_qp(qp), wr)))
		wr = wr->next;
	if (likely(wr != first))
		ruet_kick(queue, &queue->sq.work, RUET_DB_SEND);
	ruet_queue_unlock(queue, &queue->send_lock);

	if (unlikely(err))
		*bad_wr = wr;
	return -err;
}

static int ruet_put_recv64(struct ruet_queue *queue,
			   const struct uetdv_recv_wr64 *wr)
{
	struct ibv_sge sges[RUET_MAX_SGE];
	struct ibv_recv_wr narrow = {
		.wr_id = wr->wr_id,
		.sg_list = sges,
		.num_sge = wr->num_sge,
	};
	int err = ruet_narrow_sges(queue->rq.logger, sges, wr->sg_list,
				   wr->num_sge);

	return err ?: ruet_put_recv(&queue->rq, &narrow);
}

int uetdv_post_recv64(struct ibv_qp *qp, struct uetdv_recv_wr64 *first,
		      struct uetdv_recv_wr64 **bad_wr)
{
	struct uetdv_recv_wr64 *wr = first;
	int err = ruet_check_ru(qp);
	struct ruet_queue *queue;

	if (unlikely(err)) {
		*bad_wr = wr;
		return -err;
	}

	queue = &to_ruet_qp(qp)->queue;
	ruet_queue_lock(queue, &queue->recv_lock);
	while (wr && !(err = ruet_put_recv64(queue, wr)))
		wr = wr->next;
	if (likely(wr != first))
		ruet_kick(queue, &queue->rq, RUET_DB_RECV);
	ruet_queue_unlock(queue, &queue->recv_lock);

	if (unlikely(err))
		*bad_wr = wr;
	return -err;
}
