// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Posting lists of work requests, with at most one doorbell a list. */
#include "ruet.h"

static inline int ruet_put_send(struct ruet_send_queue *sq,
				const struct ibv_send_wr *wr)
{
	const struct ruet_op *op = ruet_op(wr->opcode);
	struct ruet_send_wqe *wqe;
	int err;

	err = ruet_begin_send(sq, op, wr->wr_id, wr->send_flags, &wqe);
	if (unlikely(err))
		return err;

	if (op->traits & RUET_TAKES_IMM)
		wqe->imm = wr->imm_data;
	if (op->traits & RUET_TAKES_REMOTE)
		ruet_set_remote(wqe, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	if (sq->type_bit & RUET_ON_DATAGRAM) {
		if (unlikely(!wr->wr.ud.ah))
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
	int err = qp->state < IBV_QPS_RTS ? -EINVAL : 0;
	struct ibv_send_wr *wr = first;

	pthread_spin_lock(&queue->send_lock);
	while (!err && wr) {
		err = ruet_put_send(&queue->sq, wr);
		if (likely(!err))
			wr = wr->next;
	}
	if (likely(wr != first))
		ruet_kick(queue, &queue->sq.work, RUET_DB_SEND);
	pthread_spin_unlock(&queue->send_lock);

	if (unlikely(err))
		*bad = wr;
	return -err;
}

int ruet_queue_post_recv(struct ruet_queue *queue, struct ibv_recv_wr *first,
			 struct ibv_recv_wr **bad)
{
	struct ibv_recv_wr *wr;
	int err = 0;

	pthread_spin_lock(&queue->recv_lock);
	for (wr = first; wr; wr = wr->next) {
		err = ruet_put_recv(&queue->rq, wr);
		if (unlikely(err)) {
			*bad = wr;
			break;
		}
	}
	if (likely(wr != first))
		ruet_kick(queue, &queue->rq, RUET_DB_RECV);
	pthread_spin_unlock(&queue->recv_lock);
	return -err;
}

static int ruet_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
			  struct ibv_recv_wr **bad)
{
	struct ruet_queue *queue = &to_ruet_qp(qp)->queue;

	if (unlikely(qp->state == IBV_QPS_RESET || !queue->rq.ring.entries)) {
		*bad = wr;
		return EINVAL;
	}
	return ruet_queue_post_recv(queue, wr, bad);
}

const struct verbs_context_ops ruet_post_ops = {
	.post_send = ruet_post_send,
	.post_recv = ruet_post_recv,
};
