// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Posting lists of work requests, with at most one doorbell a list. */
#include "ruet.h"

#define RUET_KEY_TAG_MASK 0xffU

/* The caller chooses only the low bits of the window's new key. */
int ruet_set_bind(struct ruet_send_wqe *wqe, const struct ibv_mw *mw,
		  uint32_t rkey, const struct ibv_mw_bind_info *info)
{
	if (info->length && ruet_missing(mw->context, info->mr))
		return -EINVAL;

	ruet_set_remote(wqe, info->addr,
			(mw->rkey & ~RUET_KEY_TAG_MASK) |
				(rkey & RUET_KEY_TAG_MASK));
	wqe->bind.length = htole64(info->length);
	wqe->bind.access = htole32(info->mw_access_flags);
	wqe->bind.mr_key = htole32(info->mr ? info->mr->lkey : 0);
	return 0;
}

static inline int ruet_set_operands(const struct ruet_send_queue *sq,
				    struct ruet_send_wqe *wqe,
				    const struct ruet_op *op,
				    const struct ibv_send_wr *wr)
{
	if (op->traits & RUET_TAKES_IMM)
		wqe->imm = wr->imm_data;
	if (op->traits & RUET_TAKES_REMOTE)
		ruet_set_remote(wqe, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	if (op->traits & RUET_TAKES_INVALIDATE)
		wqe->invalidate_key = htole32(wr->invalidate_rkey);
	if (op->traits & RUET_TAKES_ATOMIC) {
		ruet_set_remote(wqe, wr->wr.atomic.remote_addr,
				wr->wr.atomic.rkey);
		ruet_set_atomic(wqe, wr->wr.atomic.compare_add,
				wr->wr.atomic.swap);
	}
	if (unlikely(wr->opcode == IBV_WR_BIND_MW)) {
		if (ruet_missing(sq->work.logger, wr->bind_mw.mw) ||
		    ruet_not_equal(sq->work.logger, wr->bind_mw.mw->type,
				   IBV_MW_TYPE_2))
			return -EINVAL;
		return ruet_set_bind(wqe, wr->bind_mw.mw, wr->bind_mw.rkey,
				     &wr->bind_mw.bind_info);
	}
	if (op->traits & RUET_BUILDER_ONLY)
		return ruet_refuse(sq->work.logger, -EOPNOTSUPP,
				   "opcode %u needs ibv_wr_*()", wr->opcode);
	return 0;
}

static inline int ruet_put_send(struct ruet_send_queue *sq,
				const struct ibv_send_wr *wr)
{
	const struct ruet_op *op = ruet_op(wr->opcode);
	struct ruet_send_wqe *wqe;
	int err;

	err = ruet_begin_send(sq, wr->opcode, wr->wr_id, wr->send_flags, &wqe);
	if (likely(!err))
		err = ruet_set_operands(sq, wqe, op, wr);
	if (unlikely(err))
		return err;

	if (sq->type_bit & RUET_ON_XRC)
		wqe->dest_srq = htole32(wr->qp_type.xrc.remote_srqn);
	if (sq->type_bit & RUET_ON_DATAGRAM) {
		if (ruet_missing(sq->work.logger, wr->wr.ud.ah))
			return -EINVAL;
		ruet_set_destination(wqe, to_ruet_ah(wr->wr.ud.ah)->handle,
				     wr->wr.ud.remote_qpn,
				     wr->wr.ud.remote_qkey);
	}

	err = ruet_set_data(sq, op, wqe, wr);
	if (likely(!err))
		sq->work.ring.index++;
	return err;
}

static int ruet_post_send(struct ibv_qp *qp, struct ibv_send_wr *first,
			  struct ibv_send_wr **bad)
{
	struct ruet_queue *queue = &to_ruet_qp(qp)->queue;
	int err = ruet_cannot_send(qp) ? -EINVAL : 0;
	struct ibv_send_wr *wr = first;

	/* struct ibv_send_wr has no field that can name an RU QP's peer. */
	if (unlikely(queue->sq.type_bit == RUET_ON_RU))
		err = ruet_refuse(qp->context, -EINVAL,
				  "an RU QP needs uetdv_post_send()");

	ruet_queue_lock(queue, &queue->send_lock);
	while (!err && wr) {
		err = ruet_put_send(&queue->sq, wr);
		if (likely(!err))
			wr = wr->next;
	}
	if (likely(wr != first))
		ruet_kick(queue, &queue->sq.work, RUET_DB_SEND);
	ruet_queue_unlock(queue, &queue->send_lock);

	if (unlikely(err))
		*bad = wr;
	return -err;
}

/* libibverbs has checked that the window is of type 1. */
static int ruet_bind_mw(struct ibv_qp *qp, struct ibv_mw *mw,
			struct ibv_mw_bind *bind)
{
	struct ruet_queue *queue = &to_ruet_qp(qp)->queue;
	uint32_t rkey = ibv_inc_rkey(mw->rkey);
	struct ruet_send_wqe *wqe;
	int err;

	if (ruet_cannot_send(qp))
		return EINVAL;

	ruet_queue_lock(queue, &queue->send_lock);
	err = ruet_begin_send(&queue->sq, IBV_WR_BIND_MW, bind->wr_id,
			      bind->send_flags, &wqe);
	if (!err)
		err = ruet_set_bind(wqe, mw, rkey, &bind->bind_info);
	if (!err) {
		mw->rkey = rkey;
		queue->sq.work.ring.index++;
		ruet_kick(queue, &queue->sq.work, RUET_DB_SEND);
	}
	ruet_queue_unlock(queue, &queue->send_lock);
	return -err;
}

int ruet_queue_post_recv(struct ruet_queue *queue, struct ibv_recv_wr *first,
			 struct ibv_recv_wr **bad)
{
	struct ibv_recv_wr *wr;
	int err = 0;

	ruet_queue_lock(queue, &queue->recv_lock);
	for (wr = first; wr; wr = wr->next) {
		err = ruet_put_recv(&queue->rq, wr);
		if (unlikely(err)) {
			*bad = wr;
			break;
		}
	}
	if (likely(wr != first))
		ruet_kick(queue, &queue->rq, RUET_DB_RECV);
	ruet_queue_unlock(queue, &queue->recv_lock);
	return -err;
}

static int ruet_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
			  struct ibv_recv_wr **bad)
{
	struct ruet_queue *queue = &to_ruet_qp(qp)->queue;

	if (ruet_refuse_if(qp->context, qp->state == IBV_QPS_RESET,
			   "the QP is in RESET") ||
	    ruet_refuse_if(qp->context, !queue->rq.ring.entries,
			   "the QP has no receive queue")) {
		*bad = wr;
		return EINVAL;
	}
	return ruet_queue_post_recv(queue, wr, bad);
}

const struct verbs_context_ops ruet_post_ops = {
	.post_send = ruet_post_send,
	.bind_mw = ruet_bind_mw,
	.post_recv = ruet_post_recv,
};
