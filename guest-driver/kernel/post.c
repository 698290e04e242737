// SPDX-License-Identifier: GPL-2.0-or-later
/* Posting to the kernel's queue pairs.  A process posts to its own rings. */
#include "verbs.h"

static int ruet_put_send(struct ruet_send_queue *sq,
			 const struct ib_send_wr *wr)
{
	const struct ruet_op *op = ruet_op(wr->opcode);
	struct ruet_send_wqe *wqe;
	int err;

	err = ruet_begin_send(sq, wr->opcode, wr->wr_id, wr->send_flags, &wqe);
	if (err)
		return err;

	if (op->traits & RUET_TAKES_IMM)
		wqe->imm = wr->ex.imm_data;
	if (op->traits & RUET_TAKES_REMOTE)
		ruet_set_remote(wqe, rdma_wr(wr)->remote_addr,
				rdma_wr(wr)->rkey);
	if (op->traits & RUET_TAKES_INVALIDATE)
		wqe->invalidate_key = cpu_to_le32(wr->ex.invalidate_rkey);
	if (op->traits & RUET_TAKES_ATOMIC) {
		const struct ib_atomic_wr *atomic = atomic_wr(wr);

		ruet_set_remote(wqe, atomic->remote_addr, atomic->rkey);
		ruet_set_atomic(wqe, atomic->compare_add, atomic->swap);
	}
	if (sq->type_bit & RUET_ON_DATAGRAM)
		ruet_set_destination(wqe, to_ruet_ah(ud_wr(wr)->ah)->obj.handle,
				     ud_wr(wr)->remote_qpn,
				     ud_wr(wr)->remote_qkey);

	if (wr->opcode == IB_WR_REG_MR)
		err = ruet_set_registration(wqe, reg_wr(wr));
	else
		err = ruet_set_data(sq, op, wqe, wr);
	if (!err)
		sq->work.ring.index++;
	return err;
}

/*
 * A QP in error only flushes, so a request needs no operands and need not suit
 * its type.  ib_drain_sq() relies on that: it posts a write even to a UD QP.
 */
static int ruet_put_flushed(struct ruet_send_queue *sq,
			    const struct ib_send_wr *wr)
{
	const struct ruet_op *op = ruet_op(wr->opcode);
	struct ruet_send_wqe *wqe;

	if (!op)
		return ruet_refuse(sq->work.logger, -EOPNOTSUPP,
				   "opcode %u is not supported", wr->opcode);

	wqe = ruet_work_reserve(&sq->work, wr->wr_id);
	if (!wqe)
		return -ENOMEM;

	*wqe = (struct ruet_send_wqe){
		.opcode = op->opcode,
		.id = cpu_to_le32(sq->work.ring.index++),
	};
	return 0;
}

static int ruet_check_post(struct ruet_qp *qp, enum ib_qp_state earliest)
{
	enum ib_qp_state state = READ_ONCE(qp->state);

	if (qp->ibqp.uobject)
		return ruet_refuse(qp->ibqp.device, -EOPNOTSUPP,
				   "a process owns the QP");
	if (ruet_out_of_range(qp->ibqp.device, state, earliest, IB_QPS_ERR))
		return -EINVAL;
	return 0;
}

static void ruet_publish(struct ruet_qp *qp, struct ruet_work_ring *work,
			 enum ruet_doorbell doorbell)
{
	struct ruet_dev *dev = to_ruet_dev(qp->ibqp.device);

	if (ruet_ring_publish(&work->ring))
		ruet_doorbell(dev, doorbell, &qp->obj);
	/* Publishing has a fence, so a concurrent stop misses no request. */
	ruet_flush_if_stopped(dev);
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
		if (READ_ONCE(qp->state) == IB_QPS_ERR)
			err = ruet_put_flushed(&qp->sq, wr);
		else
			err = ruet_put_send(&qp->sq, wr);
		if (!err)
			wr = wr->next;
	}

	if (wr != first)
		ruet_publish(qp, &qp->sq.work, RUET_DB_SEND);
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

	if (ibqp->srq)
		err = ruet_refuse(ibqp->device, -EINVAL, "the QP has an SRQ");
	else
		err = ruet_check_post(qp, IB_QPS_INIT);
	while (!err && wr) {
		err = ruet_put_recv(&qp->rq, wr);
		if (!err)
			wr = wr->next;
	}

	if (wr != first)
		ruet_publish(qp, &qp->rq, RUET_DB_RECV);
	if (err)
		*bad = wr;
	return err;
}

const struct ib_device_ops ruet_post_ops = {
	.post_send = ruet_post_send,
	.post_recv = ruet_post_recv,
};
