// SPDX-License-Identifier: GPL-2.0-or-later
/* Work queues.  Only processes use them, as ib_core cannot post to one. */
#include "verbs.h"

static void ruet_wq_notify(struct ruet_object *obj, enum ruet_event event)
{
	struct ib_wq *ibwq = &container_of(obj, struct ruet_wq, obj)->ibwq;
	struct ib_event fatal = {
		.device = ibwq->device,
		.element.wq = ibwq,
		.event = IB_EVENT_WQ_FATAL,
	};

	/* uverbs attaches the object that its handler needs after creation. */
	if (event == RUET_EVENT_WQ_FATAL && READ_ONCE(ibwq->uobject))
		ibwq->event_handler(&fatal, ibwq->wq_context);
}

static int ruet_destroy_wq(struct ib_wq *ibwq, struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibwq->device);
	struct ruet_wq *wq = to_ruet_wq(ibwq);

	ruet_destroy(dev, &wq->obj);
	ruet_ring_free(dev, &wq->memory);
	kfree(wq);
	return 0;
}

static int ruet_wq_init(struct ruet_wq *wq, struct ruet_pd *pd,
			struct ib_wq_init_attr *attr, struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(pd->ibpd.device);
	struct ruet_cmd_create_wq cmd = {
		.pd = cpu_to_le32(pd->obj.handle),
		.cq = cpu_to_le32(to_ruet_cq(attr->cq)->obj.handle),
	};
	struct ruet_ib_create_wq req;
	u32 stride;
	int err;

	err = ruet_udata_in(dev->ibdev, udata, &req, sizeof(req));
	if (err)
		return err;
	if (ruet_not_equal(dev->ibdev, req.comp_mask, 0) ||
	    ruet_not_equal(dev->ibdev, req.reserved, 0) ||
	    ruet_not_equal(dev->ibdev, attr->create_flags, 0) ||
	    ruet_not_equal(dev->ibdev, attr->wq_type, IB_WQT_RQ))
		return -EOPNOTSUPP;
	if (ruet_out_of_range(dev->ibdev, attr->max_wr, 1,
			      dev->limits.max_wqes) ||
	    ruet_out_of_range(dev->ibdev, attr->max_sge, 0, RUET_MAX_SGE))
		return -EINVAL;

	stride = ruet_recv_stride(attr->max_sge);
	attr->max_wr = ruet_ring_entries(attr->max_wr);
	attr->max_sge = ruet_max_recv_sge(stride);
	err = ruet_ring_pin(dev, &wq->memory, &req.ring, attr->max_wr, stride);
	if (err)
		return err;

	cmd.ring = wq->memory.desc;
	err = ruet_create(dev, &wq->obj, pd->obj.context, RUET_CMD_CREATE_WQ,
			  &cmd, sizeof(cmd));
	if (err)
		return err;

	wq->ibwq.wq_num = wq->obj.number;
	return ruet_listen(dev, &wq->obj, ruet_wq_notify);
}

static struct ib_wq *ruet_create_wq(struct ib_pd *ibpd,
				    struct ib_wq_init_attr *attr,
				    struct ib_udata *udata)
{
	struct ruet_wq *wq;
	int err;

	if (ruet_kernel_caller(ibpd->device, udata, "WQs"))
		return ERR_PTR(-EOPNOTSUPP);

	/*
	 * A WQ serves only RSS QPs, which need this too.  Without it, anyone
	 * could reach the reference that uverbs leaks on a bad WQ state.
	 */
	if (ruet_lacks(ibpd->device, CAP_NET_RAW))
		return ERR_PTR(-EPERM);

	wq = kzalloc(sizeof(*wq), GFP_KERNEL);
	if (!wq)
		return ERR_PTR(-ENOMEM);

	wq->ibwq.device = ibpd->device;
	wq->ibwq.event_handler = attr->event_handler;
	wq->ibwq.state = IB_WQS_RESET;
	err = ruet_wq_init(wq, to_ruet_pd(ibpd), attr, udata);
	if (err) {
		ruet_destroy_wq(&wq->ibwq, udata);
		return ERR_PTR(err);
	}
	return &wq->ibwq;
}

static int ruet_modify_wq(struct ib_wq *ibwq, struct ib_wq_attr *attr, u32 mask,
			  struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibwq->device);
	struct ruet_wq *wq = to_ruet_wq(ibwq);
	struct ruet_cmd_modify_wq cmd = {
		.wq = cpu_to_le32(wq->obj.handle),
		.state = cpu_to_le32(attr->wq_state),
	};
	int err;

	err = ruet_udata_empty(dev->ibdev, udata);
	if (err)
		return err;
	if (mask & IB_WQ_FLAGS &&
	    ruet_not_equal(dev->ibdev, attr->flags & attr->flags_mask, 0))
		return -EOPNOTSUPP;

	if (mask & IB_WQ_CUR_STATE) {
		struct ruet_resp_query_wq now;

		err = ruet_query(dev, &wq->obj, RUET_CMD_QUERY_WQ, &now,
				 sizeof(now));
		if (err)
			return err;
		if (ruet_not_equal(dev->ibdev, attr->curr_wq_state, now.state))
			return -EINVAL;
	}

	if (!(mask & IB_WQ_STATE))
		return 0;

	err = ruet_modify(dev, wq->obj.context, RUET_CMD_MODIFY_WQ, &cmd,
			  sizeof(cmd));
	if (!err)
		ibwq->state = attr->wq_state;
	return err;
}

const struct ib_device_ops ruet_wq_ops = {
	.create_wq = ruet_create_wq,
	.modify_wq = ruet_modify_wq,
	.destroy_wq = ruet_destroy_wq,
};
