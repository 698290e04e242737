// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Completions that a stopped device will never write.
 *
 * The kernel's consumers wait for every request that they posted before they
 * let the ib_device go, so the driver flushes their queues itself.  A process
 * gets no flushed completions: a flag in its ring makes its polls fail.
 */
#include "verbs.h"

void ruet_flush_add_cq(struct ruet_cq *cq)
{
	struct ruet_ib *ib = to_ruet_ib(cq->ibcq.device);

	guard(mutex)(&ib->flush_mutex);
	list_add_tail(&cq->link, &ib->cqs);
}

void ruet_flush_remove_cq(struct ruet_cq *cq)
{
	guard(mutex)(&to_ruet_ib(cq->ibcq.device)->flush_mutex);
	list_del(&cq->link);
}

static void ruet_source_add(struct ruet_flush_source *source,
			    struct ruet_qp *qp, struct ruet_work_ring *work,
			    struct ib_cq *ibcq)
{
	if (!ibcq)
		return;

	source->qp = qp;
	source->work = work;
	source->cq = to_ruet_cq(ibcq);
	guard(spinlock_irqsave)(&source->cq->lock);
	list_add_tail(&source->link, &source->cq->sources);
}

static void ruet_source_remove(struct ruet_flush_source *source)
{
	if (!source->cq)
		return;

	guard(spinlock_irqsave)(&source->cq->lock);
	list_del(&source->link);
}

/* The next two functions are only for kernel QPs. */
void ruet_flush_add_qp(struct ruet_qp *qp)
{
	guard(mutex)(&to_ruet_ib(qp->ibqp.device)->flush_mutex);
	ruet_source_add(&qp->send_source, qp, &qp->sq.work, qp->ibqp.send_cq);
	ruet_source_add(&qp->recv_source, qp, &qp->rq, qp->ibqp.recv_cq);
}

void ruet_flush_remove_qp(struct ruet_qp *qp)
{
	guard(mutex)(&to_ruet_ib(qp->ibqp.device)->flush_mutex);
	ruet_source_remove(&qp->send_source);
	ruet_source_remove(&qp->recv_source);
}

/* The published index can be read without the lock that posting takes. */
static bool ruet_outstanding(const struct ruet_work_ring *work)
{
	struct ruet_ring_header *header = work->ring.header;

	return header &&
	       le32_to_cpu(ruet_load_acquire(&header->driver_index)) !=
		       work->retired;
}

/* The next two need the CQ's lock, and the device to have stopped. */
bool ruet_flush_pending(struct ruet_cq *cq)
{
	struct ruet_flush_source *source;

	list_for_each_entry(source, &cq->sources, link)
		if (ruet_outstanding(source->work))
			return true;
	return false;
}

/* The CQ's ring must be empty, as real completions come first. */
int ruet_flush_poll(struct ruet_cq *cq, int max, struct ib_wc *wc)
{
	struct ruet_flush_source *source;
	int count = 0;

	list_for_each_entry(source, &cq->sources, link) {
		struct ruet_work_ring *work = source->work;
		struct ruet_qp *qp = source->qp;

		while (count < max && ruet_outstanding(work))
			wc[count++] = (struct ib_wc){
				.wr_id = ruet_work_retire(work, work->retired),
				.status = IB_WC_WR_FLUSH_ERR,
				.opcode = work == &qp->rq ? IB_WC_RECV :
							    IB_WC_SEND,
				.qp = &qp->ibqp,
				.port_num = qp->ibqp.port,
			};
	}
	return count;
}

/* Makes a process's polls fail once they have emptied the ring. */
void ruet_cq_abandon(struct ruet_cq *cq)
{
	const __le32 yes = cpu_to_le32(1);
	struct sg_table *pages;

	guard(spinlock_irqsave)(&cq->lock);

	if (!cq->memory.umem)
		return;

	pages = &cq->memory.umem->sgt_append.sgt;
	sg_pcopy_from_buffer(pages->sgl, pages->orig_nents, &yes, sizeof(yes),
			     ib_umem_offset(cq->memory.umem) +
				     offsetof(struct ruet_ring_header,
					      abandoned));
}

/* Raises the events that the device would have, had its QPs gone to ERR. */
static void ruet_flush_notify(struct ruet_cq *cq)
{
	struct ruet_flush_source *source;
	bool pending;

	list_for_each_entry(source, &cq->sources, link) {
		struct ruet_qp *qp = source->qp;

		if (qp->ibqp.srq && !qp->last_wqe_reported &&
		    READ_ONCE(qp->state) != IB_QPS_RESET)
			qp->obj.notify(&qp->obj, RUET_EVENT_QP_LAST_WQE);
	}

	/* ib_core warns of an event on a CQ that it polls directly. */
	if (!READ_ONCE(cq->ever_armed))
		return;

	scoped_guard(spinlock_irqsave, &cq->lock)
		pending = ruet_cqe_next(&cq->ring) || ruet_flush_pending(cq);
	if (pending)
		cq->obj.notify(&cq->obj, RUET_EVENT_COMPLETION);
}

void ruet_flush_work(struct work_struct *work)
{
	struct ruet_dev *dev = container_of(work, struct ruet_dev,
					    flush_work.dwork.work);
	struct ruet_ib *ib = to_ruet_ib(dev->ibdev);
	struct ruet_cq *cq;

	/* After this no interrupt calls a handler, so none overlaps itself. */
	ruet_eqs_synchronize(dev);

	guard(mutex)(&ib->flush_mutex);
	list_for_each_entry(cq, &ib->cqs, link) {
		ruet_cq_abandon(cq);
		local_bh_disable();
		ruet_flush_notify(cq);
		local_bh_enable();
	}
}
