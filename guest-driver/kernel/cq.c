// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion queues, and polling those of the kernel. */
#include <linux/if_vlan.h>

#include "verbs.h"

static void ruet_cq_notify(struct ruet_object *obj, enum ruet_event event)
{
	struct ib_cq *ibcq = &container_of(obj, struct ruet_cq, obj)->ibcq;

	if (event == RUET_EVENT_COMPLETION && ibcq->comp_handler) {
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	} else if (event == RUET_EVENT_CQ_ERROR && ibcq->event_handler) {
		struct ib_event error = {
			.device = ibcq->device,
			.element.cq = ibcq,
			.event = IB_EVENT_CQ_ERR,
		};

		ibcq->event_handler(&error, ibcq->cq_context);
	}
}

static int ruet_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibcq->device);
	struct ruet_cq *cq = to_ruet_cq(ibcq);

	ruet_flush_remove_cq(cq);
	ruet_destroy(dev, &cq->obj);
	/* If the device is being removed, the process may still be polling. */
	ruet_cq_abandon(cq);
	ruet_ring_free(dev, &cq->memory);
	mutex_destroy(&cq->resize_mutex);
	return 0;
}

static int ruet_create_cq(struct ib_cq *ibcq,
			  const struct ib_cq_init_attr *attr,
			  RUET_CQ_CALLER *caller)
{
	struct ib_udata *udata = ruet_cq_udata(caller);
	struct ruet_dev *dev = to_ruet_dev(ibcq->device);
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	u32 flags = attr->flags ? RUET_CQ_TIMESTAMPS : 0;
	int err;

	if (ruet_unsupported(dev->ibdev, attr->flags,
			     IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION))
		return -EOPNOTSUPP;
	if (ruet_out_of_range(dev->ibdev, attr->cqe, 1, dev->limits.max_cqes) ||
	    ruet_out_of_range(dev->ibdev, attr->comp_vector, 0,
			      ruet_num_comp_vectors(dev) - 1))
		return -EINVAL;

	cq->obj.no_reserve = true;
	mutex_init(&cq->resize_mutex);
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->sources);
	ibcq->cqe = ruet_ring_entries(attr->cqe);
	err = ruet_ring_get(dev, &cq->memory, &cq->ring, ibcq->cqe,
			    sizeof(struct ruet_cqe), udata);
	if (err)
		return err;

	err = ruet_create_hw_cq(dev, &cq->obj, ruet_context_of(udata),
				&cq->memory, attr->comp_vector, flags,
				ruet_cq_notify);
	if (!err)
		err = ruet_udata_out_handle(udata, &cq->obj);
	if (err) {
		ruet_destroy(dev, &cq->obj);
		ruet_ring_free(dev, &cq->memory);
		return err;
	}

	ruet_flush_add_cq(cq);
	return 0;
}

static int ruet_resize_cq(struct ib_cq *ibcq, RUET_CQE_TYPE cqe,
			  struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibcq->device);
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	struct ruet_ring_memory memory = {};
	struct ruet_ring ring = {};
	u32 entries;
	int err;

	if (ruet_out_of_range(dev->ibdev, cqe, 1, dev->limits.max_cqes))
		return -EINVAL;

	entries = ruet_ring_entries(cqe);
	err = ruet_ring_get(dev, &memory, &ring, entries,
			    sizeof(struct ruet_cqe), udata);
	if (err)
		return err;

	guard(mutex)(&cq->resize_mutex);

	/* The provider locks a process's ring while the device copies it. */
	if (udata)
		err = ruet_resize(dev, &cq->obj, &memory, false);
	scoped_guard(spinlock_irqsave, &cq->lock) {
		if (!udata)
			err = ruet_resize(dev, &cq->obj, &memory, true);
		if (!err) {
			swap(cq->memory, memory);
			cq->ring = ring;
			ibcq->cqe = entries;
		}
	}
	/* A reset in the meantime has marked only the old ring as abandoned. */
	ruet_flush_if_stopped(dev);
	ruet_ring_free(dev, &memory);
	return err;
}

static int ruet_modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	struct ruet_cmd_modify_cq cmd = {
		.cq = cpu_to_le32(cq->obj.handle),
		.count = cpu_to_le16(count),
		.period_us = cpu_to_le16(period_us),
	};

	return ruet_modify(to_ruet_dev(ibcq->device), cq->obj.context,
			   RUET_CMD_MODIFY_CQ, &cmd, sizeof(cmd));
}

/* Removes the QP's CQEs.  Afterwards no poll of the CQ refers to the QP. */
void ruet_cq_discard(struct ib_cq *ibcq, struct ruet_qp *qp)
{
	struct ruet_cq *cq = to_ruet_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);

	if (qp->ibqp.srq) {
		struct ruet_srq *srq = to_ruet_srq(qp->ibqp.srq);

		guard(spinlock)(&srq->lock);
		ruet_cqes_discard(&cq->ring, qp->obj.handle, srq->obj.handle,
				  &srq->shared);
	} else {
		ruet_cqes_discard(&cq->ring, qp->obj.handle, 0, NULL);
	}
}

static void ruet_fill_datagram_wc(const struct ruet_cqe *cqe, u16 flags,
				  struct ib_wc *wc)
{
	u16 tci = le16_to_cpu(cqe->vlan_tci);

	wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_SMAC |
			IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->src_qp = le32_to_cpu(cqe->src_qpn);
	wc->network_hdr_type = flags & RUET_CQE_IPV4 ? RDMA_NETWORK_IPV4 :
						       RDMA_NETWORK_IPV6;
	memcpy(wc->smac, cqe->smac, sizeof(wc->smac));
	if (!(flags & RUET_CQE_VLAN))
		return;

	wc->sl = tci >> VLAN_PRIO_SHIFT;
	/* A tag with id 0 carries a priority, but names no VLAN. */
	wc->vlan_id = tci & VLAN_VID_MASK;
	if (wc->vlan_id)
		wc->wc_flags |= IB_WC_WITH_VLAN;
}

static void ruet_fill_wc(struct ruet_qp *qp, const struct ruet_cqe *cqe,
			 struct ib_wc *wc)
{
	u16 flags = le16_to_cpu(cqe->flags);

	*wc = (struct ib_wc){
		.qp = &qp->ibqp,
		.status = cqe->status,
		.opcode = ruet_wc_opcode(cqe->opcode),
		.byte_len = le32_to_cpu(cqe->length),
		.port_num = qp->ibqp.port,
	};
	if (flags & RUET_CQE_IMM) {
		wc->wc_flags |= IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->imm;
	}
	if (flags & RUET_CQE_INVALIDATED) {
		wc->wc_flags |= IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = le32_to_cpu(cqe->invalidated_key);
	}
	if (flags & RUET_CQE_GRH)
		ruet_fill_datagram_wc(cqe, flags, wc);
}

static u64 ruet_retire(struct ruet_qp *qp, bool receive, u32 id)
{
	if (receive && qp->ibqp.srq) {
		struct ruet_srq *srq = to_ruet_srq(qp->ibqp.srq);

		guard(spinlock)(&srq->lock);
		return ruet_shared_retire(&srq->shared, id);
	}
	return ruet_work_retire(receive ? &qp->rq : &qp->sq.work, id);
}

static int ruet_poll_cq(struct ib_cq *ibcq, int max, struct ib_wc *wc)
{
	struct ruet_dev *dev = to_ruet_dev(ibcq->device);
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	/* Read this first, so that no CQE can follow a flushed completion. */
	bool stopped = ruet_stopped(dev);
	const struct ruet_cqe *cqe;
	int count = 0;

	if (ruet_refuse_if(dev->ibdev, !cq->ring.header,
			   "a process owns the CQ"))
		return -EOPNOTSUPP;

	guard(spinlock_irqsave)(&cq->lock);

	while (count < max && (cqe = ruet_cqe_next(&cq->ring))) {
		struct ruet_object *obj = xa_load(&dev->listeners,
						  le32_to_cpu(cqe->queue));
		u32 id = le32_to_cpu(cqe->id);
		bool receive = cqe->opcode & RUET_OP_RECV;
		struct ruet_qp *qp;

		if (WARN_ON_ONCE(!obj || obj->kind != RUET_KIND_QP)) {
			ruet_cqe_release(&cq->ring);
			continue;
		}

		qp = container_of(obj, struct ruet_qp, obj);
		ruet_fill_wc(qp, cqe, &wc[count]);
		ruet_cqe_release(&cq->ring);
		wc[count++].wr_id = ruet_retire(qp, receive, id);
	}
	if (unlikely(stopped) && count < max)
		count += ruet_flush_poll(cq, max - count, wc + count);
	return count;
}

static int ruet_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	bool solicited = (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct ruet_dev *dev = to_ruet_dev(ibcq->device);
	struct ruet_cq *cq = to_ruet_cq(ibcq);

	if (ruet_refuse_if(dev->ibdev, !cq->ring.header,
			   "a process owns the CQ"))
		return -EOPNOTSUPP;

	WRITE_ONCE(cq->ever_armed, true);
	ruet_doorbell(dev,
		      solicited ? RUET_DB_CQ_ARM_SOLICITED : RUET_DB_CQ_ARM,
		      &cq->obj);
	if (!(flags & IB_CQ_REPORT_MISSED_EVENTS)) {
		/* A stopped device raises no event for the CQEs that wait. */
		ruet_flush_if_stopped(dev);
		return 0;
	}

	guard(spinlock_irqsave)(&cq->lock);
	return ruet_cqe_next(&cq->ring) ||
	       (ruet_stopped(dev) && ruet_flush_pending(cq));
}

const struct ib_device_ops ruet_cq_ops = {
	.create_cq = ruet_create_cq,
	.destroy_cq = ruet_destroy_cq,
	.resize_user_cq = ruet_resize_cq,
	.modify_cq = ruet_modify_cq,
	.poll_cq = ruet_poll_cq,
	.req_notify_cq = ruet_req_notify_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, ruet_cq, ibcq),
};
