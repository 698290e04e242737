// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating and destroying queue pairs, and their events. */
#include "verbs.h"

static void ruet_qp_notify(struct ruet_object *obj, enum ruet_event event)
{
	struct ruet_qp *qp = container_of(obj, struct ruet_qp, obj);
	struct ib_qp *ibqp = &qp->ibqp;
	struct ib_event ibevent = { .device = ibqp->device,
				    .element.qp = ibqp };

	switch (event) {
	case RUET_EVENT_QP_FATAL:
		ibevent.event = IB_EVENT_QP_FATAL;
		break;
	case RUET_EVENT_QP_REQUEST_ERROR:
		ibevent.event = IB_EVENT_QP_REQ_ERR;
		break;
	case RUET_EVENT_QP_ACCESS_ERROR:
		ibevent.event = IB_EVENT_QP_ACCESS_ERR;
		break;
	case RUET_EVENT_QP_ESTABLISHED:
		ibevent.event = IB_EVENT_COMM_EST;
		break;
	case RUET_EVENT_SQ_DRAINED:
		ibevent.event = IB_EVENT_SQ_DRAINED;
		break;
	case RUET_EVENT_QP_LAST_WQE:
		qp->last_wqe_reported = true;
		ibevent.event = IB_EVENT_QP_LAST_WQE_REACHED;
		break;
	default:
		return;
	}

	if (ibqp->event_handler)
		ibqp->event_handler(&ibevent, ibqp->qp_context);
}

/* Rounds @cap up to what rings of the hardware's geometry hold. */
void ruet_qp_round_cap(struct ib_qp_cap *cap)
{
	u32 send = ruet_send_stride(cap->max_send_sge, cap->max_inline_data);
	u32 recv = ruet_recv_stride(cap->max_recv_sge);

	cap->max_send_wr = ruet_ring_entries(cap->max_send_wr);
	cap->max_send_sge = ruet_max_send_sge(send);
	cap->max_inline_data = ruet_max_inline(send);
	cap->max_recv_wr = ruet_ring_entries(cap->max_recv_wr);
	cap->max_recv_sge = ruet_max_recv_sge(recv);
}

static int ruet_work_ring_alloc(struct ruet_dev *dev,
				struct ruet_ring_memory *memory,
				struct ruet_work_ring *work, u32 entries,
				u32 stride)
{
	work->logger = dev->ibdev;
	work->wr_ids = kvcalloc(entries, sizeof(*work->wr_ids), GFP_KERNEL);
	if (!work->wr_ids)
		return -ENOMEM;

	return ruet_ring_alloc(dev, memory, &work->ring, entries, stride);
}

int ruet_qp_pin_rings(struct ruet_qp *qp, const struct ruet_ib_ring *send,
		      const struct ruet_ib_ring *recv)
{
	struct ruet_dev *dev = to_ruet_dev(qp->ibqp.device);
	const struct ib_qp_cap *cap = &qp->cap;
	int err;

	err = ruet_ring_pin(dev, &qp->send_memory, send, cap->max_send_wr,
			    ruet_send_stride(cap->max_send_sge,
					     cap->max_inline_data));
	if (err)
		return err;
	return ruet_ring_pin(dev, &qp->recv_memory, recv, cap->max_recv_wr,
			     ruet_recv_stride(cap->max_recv_sge));
}

static int ruet_qp_get_rings(struct ruet_dev *dev, struct ruet_qp *qp,
			     struct ib_udata *udata)
{
	const struct ib_qp_cap *cap = &qp->cap;
	u32 send = ruet_send_stride(cap->max_send_sge, cap->max_inline_data);
	u32 recv = ruet_recv_stride(cap->max_recv_sge);
	struct ruet_ib_create_qp req;
	int err;

	if (!udata) {
		err = ruet_work_ring_alloc(dev, &qp->send_memory, &qp->sq.work,
					   cap->max_send_wr, send);
		if (err)
			return err;
		return ruet_work_ring_alloc(dev, &qp->recv_memory, &qp->rq,
					    cap->max_recv_wr, recv);
	}

	err = ruet_udata_in(dev->ibdev, udata, &req, sizeof(req));
	if (err)
		return err;
	if (ruet_not_equal(dev->ibdev, req.comp_mask, 0) ||
	    ruet_not_equal(dev->ibdev, req.reserved, 0))
		return -EOPNOTSUPP;

	return ruet_qp_pin_rings(qp, &req.send_ring, &req.recv_ring);
}

__le32 ruet_cq_handle(struct ib_cq *ibcq, u32 entries)
{
	return cpu_to_le32(ibcq && entries ? to_ruet_cq(ibcq)->obj.handle : 0);
}

static int ruet_create_ring_qp(struct ruet_qp *qp, struct ib_qp_init_attr *attr,
			       struct ib_udata *udata)
{
	int type = attr->qp_type == IB_QPT_GSI ? RUET_QPT_GSI :
						 ruet_qp_type(attr->qp_type);
	bool receives = !attr->srq && type != RUET_QPT_XRC_SEND;
	struct ruet_dev *dev = to_ruet_dev(qp->ibqp.device);
	struct ruet_cmd_create_qp cmd;
	struct ruet_pd *pd;
	int err;

	if (type < 0)
		return ruet_refuse(dev->ibdev, type,
				   "qp_type %u is not supported",
				   attr->qp_type);
	/* A kernel work request has no field for the number of an XRC SRQ. */
	if (type == RUET_QPT_XRC_SEND &&
	    ruet_kernel_caller(dev->ibdev, udata, "XRC QPs"))
		return -EOPNOTSUPP;

	qp->cap = attr->cap;
	if (!receives) {
		qp->cap.max_recv_wr = 0;
		qp->cap.max_recv_sge = 0;
	}
	if (!ruet_qp_cap_valid(dev->ibdev, &qp->cap, dev->limits.max_wqes))
		return -EINVAL;

	ruet_qp_round_cap(&qp->cap);
	if (!receives)
		qp->cap.max_recv_sge = 0;
	qp->sq.type_bit = BIT(type);
	if (attr->sq_sig_type == IB_SIGNAL_ALL_WR)
		qp->sq.forced_flags = RUET_SEND_SIGNALED;

	err = ruet_qp_get_rings(dev, qp, udata);
	if (err)
		return err;

	pd = to_ruet_pd(qp->ibqp.pd);
	cmd = (struct ruet_cmd_create_qp){
		.send_ring = qp->send_memory.desc,
		.recv_ring = qp->recv_memory.desc,
		.pd = cpu_to_le32(pd->obj.handle),
		.send_cq = ruet_cq_handle(attr->send_cq, qp->cap.max_send_wr),
		.recv_cq = ruet_cq_handle(attr->recv_cq, qp->cap.max_recv_wr),
		.type = type,
		.port = type == RUET_QPT_GSI ? attr->port_num : 0,
	};
	if (attr->srq) {
		cmd.srq = cpu_to_le32(to_ruet_srq(attr->srq)->obj.handle);
		cmd.recv_cq = ruet_cq_handle(attr->recv_cq, 1);
	}
	if (attr->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK)
		cmd.flags = cpu_to_le16(RUET_QP_NO_OWN_MULTICAST);
	return ruet_create(dev, &qp->obj, pd->obj.context, RUET_CMD_CREATE_QP,
			   &cmd, sizeof(cmd));
}

/* The QP has no rings, and outlives its creator if other processes open it. */
static int ruet_create_xrc_recv_qp(struct ruet_qp *qp,
				   struct ib_qp_init_attr *attr)
{
	struct ruet_cmd_create_qp cmd = { .type = RUET_QPT_XRC_RECV };

	/* With a table, ib_core would drop a reference that it never took. */
	if (!attr->xrcd || attr->rwq_ind_tbl)
		return ruet_refuse(qp->ibqp.device, -EINVAL,
				   "an XRC QP needs xrcd and no rwq_ind_tbl");

	cmd.xrcd = cpu_to_le32(to_ruet_xrcd(attr->xrcd)->obj.handle);
	return ruet_create(to_ruet_dev(qp->ibqp.device), &qp->obj,
			   RUET_ROOT_CONTEXT, RUET_CMD_CREATE_QP, &cmd,
			   sizeof(cmd));
}

static void ruet_qp_free(struct ruet_qp *qp)
{
	struct ruet_dev *dev = to_ruet_dev(qp->ibqp.device);

	ruet_destroy(dev, &qp->obj);
	ruet_ring_free(dev, &qp->recv_memory);
	ruet_ring_free(dev, &qp->send_memory);
	kvfree(qp->rq.wr_ids);
	kvfree(qp->sq.work.wr_ids);
	mutex_destroy(&qp->mutex);
}

static int ruet_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr,
			  struct ib_udata *udata)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	u32 known = attr->qp_type == IB_QPT_UD ?
			    IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK :
			    0;
	int err;

	if (ruet_unsupported(ibqp->device, attr->create_flags, known))
		return -EOPNOTSUPP;

	mutex_init(&qp->mutex);
	INIT_LIST_HEAD(&qp->groups);
	spin_lock_init(&qp->send_lock);
	spin_lock_init(&qp->recv_lock);
	qp->obj.no_reserve = attr->qp_type != IB_QPT_GSI;
	qp->sig_type = attr->sq_sig_type;
	qp->state = IB_QPS_RESET;

	if (attr->qp_type == IB_QPT_XRC_TGT)
		err = ruet_create_xrc_recv_qp(qp, attr);
	else if (attr->qp_type == IB_QPT_DRIVER)
		err = ruet_create_ru_qp(qp, attr, udata);
	else if (attr->rwq_ind_tbl)
		err = ruet_create_rss_qp(qp, attr, udata);
	else
		err = ruet_create_ring_qp(qp, attr, udata);
	if (!err)
		err = ruet_listen(to_ruet_dev(ibqp->device), &qp->obj,
				  ruet_qp_notify);
	if (err) {
		ruet_qp_free(qp);
		return err;
	}

	if (ruet_is_kernel_qp(qp))
		ruet_flush_add_qp(qp);
	ibqp->qp_num = qp->obj.number;
	attr->cap = qp->cap;
	return 0;
}

/* Empties the queues of a kernel QP that the device has just put in RESET. */
static void ruet_qp_restart(struct ruet_qp *qp)
{
	ruet_flush_remove_qp(qp);
	if (qp->ibqp.send_cq)
		ruet_cq_discard(qp->ibqp.send_cq, qp);
	if (qp->ibqp.recv_cq)
		ruet_cq_discard(qp->ibqp.recv_cq, qp);

	scoped_guard(spinlock_irqsave, &qp->send_lock)
		ruet_work_restart(&qp->sq.work);
	scoped_guard(spinlock_irqsave, &qp->recv_lock)
		ruet_work_restart(&qp->rq);
	qp->last_wqe_reported = false;
	ruet_flush_add_qp(qp);
}

/*
 * Moves a kernel QP to ERR or RESET.  Consumers cannot handle a failure, so if
 * the device has stopped, the driver flushes the QP's requests itself.
 */
void ruet_qp_force(struct ruet_qp *qp, enum ib_qp_state state)
{
	struct ruet_dev *dev = to_ruet_dev(qp->ibqp.device);
	struct ruet_cmd_modify_qp cmd = {
		.qp = cpu_to_le32(qp->obj.handle),
		.mask = cpu_to_le32(RUET_QP_STATE),
		.attr.state = state,
	};

	ruet_modify_or_reset(dev, qp->obj.context, RUET_CMD_MODIFY_QP, &cmd,
			     sizeof(cmd));
	WRITE_ONCE(qp->state, state);
	if (state == IB_QPS_RESET)
		ruet_qp_restart(qp);
	else
		ruet_flush_if_stopped(dev);
}

static int ruet_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);

	/* Remove the CQEs before another QP can get the same handle. */
	if (ruet_is_kernel_qp(qp)) {
		ruet_qp_force(qp, IB_QPS_RESET);
		ruet_flush_remove_qp(qp);
	}

	ruet_qp_free(qp);
	return 0;
}

const struct ib_device_ops ruet_qp_ops = {
	.create_qp = ruet_create_qp,
	.destroy_qp = ruet_destroy_qp,

	INIT_RDMA_OBJ_SIZE(ib_qp, ruet_qp, ibqp),
};
