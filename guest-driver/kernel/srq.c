// SPDX-License-Identifier: GPL-2.0-or-later
/* Shared receive queues and XRC domains. */
#include "verbs.h"

static void ruet_srq_notify(struct ruet_object *obj, enum ruet_event event)
{
	struct ib_srq *ibsrq = &container_of(obj, struct ruet_srq, obj)->ibsrq;
	struct ib_event ibevent = {
		.device = ibsrq->device,
		.element.srq = ibsrq,
		.event = event == RUET_EVENT_SRQ_LIMIT ?
				 IB_EVENT_SRQ_LIMIT_REACHED :
				 IB_EVENT_SRQ_ERR,
	};

	if (ibsrq->event_handler)
		ibsrq->event_handler(&ibevent, ibsrq->srq_context);
}

/* Gives the SRQ its first ring, or a larger one. */
static int ruet_srq_set_ring(struct ruet_srq *srq, u32 entries, u32 stride,
			     struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(srq->ibsrq.device);
	struct ruet_ring_memory memory = {};
	struct ruet_ring ring = {};
	u64 *wr_ids = NULL;
	int err;

	if (!udata) {
		wr_ids = kvcalloc(entries, sizeof(*wr_ids), GFP_KERNEL);
		if (!wr_ids)
			return -ENOMEM;
	}

	err = ruet_ring_get(dev, &memory, &ring, entries, stride, udata);
	if (!err && srq->obj.handle && udata)
		err = ruet_resize(dev, &srq->obj, &memory, false);
	scoped_guard(spinlock_irqsave, &srq->lock) {
		if (!err && srq->obj.handle && !udata)
			err = ruet_resize(dev, &srq->obj, &memory, true);
		if (!err && wr_ids)
			wr_ids = ruet_shared_set_ring(&srq->shared, &ring,
						      wr_ids);
	}
	if (!err)
		swap(srq->memory, memory);

	ruet_ring_free(dev, &memory);
	kvfree(wr_ids);
	return err;
}

static int ruet_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibsrq->device);
	struct ruet_srq *srq = to_ruet_srq(ibsrq);

	ruet_destroy(dev, &srq->obj);
	ruet_ring_free(dev, &srq->memory);
	kvfree(srq->shared.wr_ids);
	mutex_destroy(&srq->mutex);
	return 0;
}

static int ruet_create_hw_srq(struct ruet_srq *srq)
{
	struct ruet_dev *dev = to_ruet_dev(srq->ibsrq.device);
	struct ruet_pd *pd = to_ruet_pd(srq->ibsrq.pd);
	struct ib_srq *ibsrq = &srq->ibsrq;
	struct ruet_cmd_create_srq cmd = {
		.ring = srq->memory.desc,
		.pd = cpu_to_le32(pd->obj.handle),
	};
	int err;

	if (ibsrq->srq_type == IB_SRQT_XRC) {
		cmd.xrcd = cpu_to_le32(
			to_ruet_xrcd(ibsrq->ext.xrc.xrcd)->obj.handle);
		cmd.cq = cpu_to_le32(to_ruet_cq(ibsrq->ext.cq)->obj.handle);
	}

	err = ruet_create(dev, &srq->obj, pd->obj.context, RUET_CMD_CREATE_SRQ,
			  &cmd, sizeof(cmd));
	if (err)
		return err;

	ibsrq->ext.xrc.srq_num = srq->obj.number;
	return 0;
}

static int ruet_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			   struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibsrq->device);
	struct ruet_srq *srq = to_ruet_srq(ibsrq);
	struct ib_srq_attr *attr = &init->attr;
	u32 entries, stride;
	int err;

	/* ib_core gives XRC domains to processes alone. */
	if (init->srq_type != IB_SRQT_BASIC &&
	    (ruet_out_of_range(dev->ibdev, init->srq_type, 0, IB_SRQT_XRC) ||
	     ruet_kernel_caller(dev->ibdev, udata, "XRC SRQs")))
		return -EOPNOTSUPP;
	if (ruet_out_of_range(dev->ibdev, attr->max_wr, 1,
			      dev->limits.max_wqes) ||
	    ruet_out_of_range(dev->ibdev, attr->max_sge, 0, RUET_MAX_SGE))
		return -EINVAL;

	srq->obj.no_reserve = true;
	srq->shared.logger = dev->ibdev;
	mutex_init(&srq->mutex);
	spin_lock_init(&srq->lock);
	entries = ruet_ring_entries(attr->max_wr);
	stride = ruet_recv_stride(attr->max_sge);
	err = ruet_srq_set_ring(srq, entries, stride, udata);
	if (!err)
		err = ruet_create_hw_srq(srq);
	if (!err)
		err = ruet_udata_out_handle(udata, &srq->obj);
	/* Do this last: ib_core keeps the events of an SRQ that failed. */
	if (!err)
		err = ruet_listen(dev, &srq->obj, ruet_srq_notify);
	if (err) {
		ruet_destroy_srq(ibsrq, udata);
		return err;
	}

	attr->max_wr = entries;
	attr->max_sge = ruet_max_recv_sge(stride);
	return 0;
}

/* An SRQ never shrinks: the verbs promise only at least the size asked for. */
static int ruet_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			   enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibsrq->device);
	struct ruet_srq *srq = to_ruet_srq(ibsrq);
	struct ruet_cmd_modify_srq cmd = {
		.srq = cpu_to_le32(srq->obj.handle),
		.limit = cpu_to_le32(attr->srq_limit),
	};
	u32 now, entries;
	int err;

	if (ruet_unsupported(dev->ibdev, mask, IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EOPNOTSUPP;

	guard(mutex)(&srq->mutex);

	now = le32_to_cpu(srq->memory.desc.entries);
	entries = now;
	if (mask & IB_SRQ_MAX_WR) {
		u32 least = READ_ONCE(srq->shared.outstanding) ?: 1;

		if (ruet_out_of_range(dev->ibdev, attr->max_wr, least,
				      dev->limits.max_wqes))
			return -EINVAL;
		entries = max(now, ruet_ring_entries(attr->max_wr));
	}
	if (mask & IB_SRQ_LIMIT &&
	    ruet_out_of_range(dev->ibdev, attr->srq_limit, 0, entries))
		return -EINVAL;

	if (entries > now) {
		err = ruet_srq_set_ring(srq, entries,
					le32_to_cpu(srq->memory.desc.stride),
					udata);
		if (err)
			return err;
	}

	if (!(mask & IB_SRQ_LIMIT))
		return 0;
	return ruet_modify(dev, srq->obj.context, RUET_CMD_MODIFY_SRQ, &cmd,
			   sizeof(cmd));
}

static int ruet_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct ruet_srq *srq = to_ruet_srq(ibsrq);
	struct ruet_resp_query_srq resp;
	int err;

	guard(mutex)(&srq->mutex);

	err = ruet_query(to_ruet_dev(ibsrq->device), &srq->obj,
			 RUET_CMD_QUERY_SRQ, &resp, sizeof(resp));
	if (err)
		return err;

	attr->max_wr = le32_to_cpu(srq->memory.desc.entries);
	attr->max_sge = ruet_max_recv_sge(le32_to_cpu(srq->memory.desc.stride));
	attr->srq_limit = le32_to_cpu(resp.limit);
	return 0;
}

static int ruet_post_srq_recv(struct ib_srq *ibsrq,
			      const struct ib_recv_wr *first,
			      const struct ib_recv_wr **bad)
{
	struct ruet_srq *srq = to_ruet_srq(ibsrq);
	const struct ib_recv_wr *wr = first;
	int err = 0;

	if (ibsrq->uobject)
		err = ruet_refuse(ibsrq->device, -EOPNOTSUPP,
				  "a process owns the SRQ");

	guard(spinlock_irqsave)(&srq->lock);

	while (!err && wr) {
		err = ruet_shared_put(&srq->shared, wr);
		if (!err)
			wr = wr->next;
	}

	if (wr != first)
		ruet_ring_publish(&srq->shared.ring);
	if (err)
		*bad = wr;
	return err;
}

static int ruet_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	int err = ruet_udata_empty(ibxrcd->device, udata);

	if (err)
		return err;
	return ruet_create(to_ruet_dev(ibxrcd->device),
			   &to_ruet_xrcd(ibxrcd)->obj, RUET_ROOT_CONTEXT,
			   RUET_CMD_CREATE_XRCD, NULL, 0);
}

static int ruet_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	ruet_destroy(to_ruet_dev(ibxrcd->device), &to_ruet_xrcd(ibxrcd)->obj);
	return 0;
}

const struct ib_device_ops ruet_srq_ops = {
	.create_srq = ruet_create_srq,
	.modify_srq = ruet_modify_srq,
	.query_srq = ruet_query_srq,
	.destroy_srq = ruet_destroy_srq,
	.post_srq_recv = ruet_post_srq_recv,
	.alloc_xrcd = ruet_alloc_xrcd,
	.dealloc_xrcd = ruet_dealloc_xrcd,

	INIT_RDMA_OBJ_SIZE(ib_srq, ruet_srq, ibsrq),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, ruet_xrcd, ibxrcd),
};
