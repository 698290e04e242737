// SPDX-License-Identifier: GPL-2.0-or-later
/* Posting to the kernel's queue pairs.  A process posts to its own rings. */
#include "verbs.h"

static int ruet_put_send(struct ruet_send_queue *sq,
			 const struct ib_send_wr *wr)
{
	const struct ruet_op *op = ruet_op(wr->opcode);
	struct ruet_send_wqe *wqe;
	int err;

	err = ruet_begin_send(sq, op, wr->wr_id, wr->send_flags, &wqe);
	if (err)
		return err;

	if (op->traits & RUET_TAKES_IMM)
		wqe->imm = wr->ex.imm_data;
	if (op->traits & RUET_TAKES_REMOTE)
		ruet_set_remote(wqe, rdma_wr(wr)->remote_addr,
				rdma_wr(wr)->rkey);
	if (sq->type_bit & RUET_ON_DATAGRAM)
		ruet_set_destination(wqe, to_ruet_ah(ud_wr(wr)->ah)->obj.handle,
				     ud_wr(wr)->remote_qpn,
				     ud_wr(wr)->remote_qkey);

	err = ruet_set_data(sq, op, wqe, wr);
	if (!err)
		sq->work.ring.index++;
	return err;
}

static int ruet_check_post(struct ruet_qp *qp, enum ib_qp_state earliest)
{
	if (qp->ibqp.uobject)
		return -EOPNOTSUPP;
	return READ_ONCE(qp->state) < earliest ? -EINVAL : 0;
}

static int ruet_post_send(struct ib_qp *ibqp, const struct ib_send_wr *first,
			  const struct ib_send_wr **bad)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	const struct ib_send_wr *wr = first;
	int err;

	guard(spinlock_irqsave)(&qp->send_lock);

	err = ruet_check_post(qp, IB_QPS_RTS);
	while (!err && wr) {
		err = ruet_put_send(&qp->sq, wr);
		if (!err)
			wr = wr->next;
	}

	if (wr != first && ruet_ring_publish(&qp->sq.work.ring))
		ruet_doorbell(to_ruet_dev(ibqp->device), RUET_DB_SEND,
			      &qp->obj);
	if (err)
		*bad = wr;
	return err;
}

static int ruet_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *first,
			  const struct ib_recv_wr **bad)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	const struct ib_recv_wr *wr = first;
	int err;

	guard(spinlock_irqsave)(&qp->recv_lock);

	err = ruet_check_post(qp, IB_QPS_INIT);
	while (!err && wr) {
		err = ruet_put_recv(&qp->rq, wr);
		if (!err)
			wr = wr->next;
	}

	if (wr != first && ruet_ring_publish(&qp->rq.ring))
		ruet_doorbell(to_ruet_dev(ibqp->device), RUET_DB_RECV,
			      &qp->obj);
	if (err)
		*bad = wr;
	return err;
}

const struct ib_device_ops ruet_post_ops = {
	.post_send = ruet_post_send,
	.post_recv = ruet_post_recv,
};
