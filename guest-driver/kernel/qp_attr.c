// SPDX-License-Identifier: GPL-2.0-or-later
/* Modifying and querying queue pairs. */
#include "verbs.h"

/* The attributes that the hardware has; their mask bits are the verbs'. */
#define RUET_HW_QP_ATTRS                                                 \
	(IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT | IB_QP_QKEY |    \
	 IB_QP_AV | IB_QP_PATH_MTU | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |   \
	 IB_QP_RNR_RETRY | IB_QP_RQ_PSN | IB_QP_MAX_QP_RD_ATOMIC |       \
	 IB_QP_MIN_RNR_TIMER | IB_QP_SQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | \
	 IB_QP_DEST_QPN | IB_QP_EN_SQD_ASYNC_NOTIFY)

/* The attributes that the driver checks and does not pass on. */
#define RUET_SW_QP_ATTRS \
	(IB_QP_CUR_STATE | IB_QP_PKEY_INDEX | IB_QP_PATH_MIG_STATE)

static int ruet_query_hw_qp(struct ruet_qp *qp, struct ruet_qp_attr *attr)
{
	return ruet_query(to_ruet_dev(qp->ibqp.device), &qp->obj,
			  RUET_CMD_QUERY_QP, attr, sizeof(*attr));
}

static int ruet_check_modify(struct ruet_qp *qp, const struct ib_qp_attr *attr,
			     int mask)
{
	struct ib_device *ibdev = qp->ibqp.device;
	enum ib_qp_state from, to;
	struct ruet_qp_attr now;
	int err;

	/* ib_core has no table of RU transitions, so the device checks them. */
	if (qp->ibqp.qp_type == IB_QPT_DRIVER) {
		if (ruet_missing(ibdev, mask & IB_QP_STATE))
			return -EINVAL;
		if (ruet_unsupported(ibdev, mask,
				     IB_QP_STATE | IB_QP_CUR_STATE))
			return -EOPNOTSUPP;
		return 0;
	}

	if (ruet_unsupported(ibdev, mask, RUET_HW_QP_ATTRS | RUET_SW_QP_ATTRS))
		return -EOPNOTSUPP;
	if (mask & IB_QP_PATH_MIG_STATE &&
	    ruet_not_equal(ibdev, attr->path_mig_state, IB_MIG_MIGRATED))
		return -EOPNOTSUPP;
	if (mask & IB_QP_PKEY_INDEX &&
	    ruet_not_equal(ibdev, attr->pkey_index, 0))
		return -EINVAL;

	/* An error, or a flow to an RSS QP, may have changed the state. */
	err = ruet_query_hw_qp(qp, &now);
	if (err)
		return err;
	if (ruet_out_of_range(ibdev, now.state, 0, IB_QPS_ERR))
		return -EIO;

	from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : now.state;
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	if (!ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask))
		return ruet_refuse(ibdev, -EINVAL,
				   "mask %#x cannot take state %u to %u", mask,
				   from, to);
	return 0;
}

/* The device reads only the fields that the mask names. */
static void ruet_qp_attr_to_hw(const struct ib_qp_attr *attr, int mask,
			       struct ruet_qp_attr *hw)
{
	*hw = (struct ruet_qp_attr){
		/* Ignore rights to operations that the device lacks. */
		.access = cpu_to_le32(attr->qp_access_flags &
				      RUET_HW_QP_ACCESS),
		.qkey = cpu_to_le32(attr->qkey),
		.dest_qpn = cpu_to_le32(attr->dest_qp_num),
		.rq_psn = cpu_to_le32(attr->rq_psn),
		.sq_psn = cpu_to_le32(attr->sq_psn),
		.state = attr->qp_state,
		.port = attr->port_num,
		.path_mtu = attr->path_mtu,
		.timeout = attr->timeout,
		.retry_count = attr->retry_cnt,
		.rnr_retry = attr->rnr_retry,
		.min_rnr_timer = attr->min_rnr_timer,
		.max_reads = attr->max_rd_atomic,
		.max_peer_reads = attr->max_dest_rd_atomic,
	};
	if (mask & IB_QP_AV)
		ruet_address_from_attr(&hw->address, &attr->ah_attr);
}

/* Whether this is a legal move of a kernel QP to ERR or RESET. */
static bool ruet_is_teardown(struct ruet_qp *qp, const struct ib_qp_attr *attr,
			     int mask)
{
	/* The device never moves such a QP to or from RESET by itself. */
	return ruet_is_kernel_qp(qp) &&
	       (mask & ~IB_QP_CUR_STATE) == IB_QP_STATE &&
	       (attr->qp_state == IB_QPS_RESET ||
		(attr->qp_state == IB_QPS_ERR && qp->state != IB_QPS_RESET));
}

static int ruet_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	struct ruet_cmd_modify_qp cmd = {
		.qp = cpu_to_le32(qp->obj.handle),
		.mask = cpu_to_le32(mask & RUET_HW_QP_ATTRS),
	};
	int err;

	guard(mutex)(&qp->mutex);

	if (ruet_is_teardown(qp, attr, mask)) {
		ruet_qp_force(qp, attr->qp_state);
		return 0;
	}

	err = ruet_udata_empty(ibqp->device, udata) ?:
		      ruet_check_modify(qp, attr, mask);
	if (err)
		return err;

	if (!attr->en_sqd_async_notify)
		cmd.mask &= ~cpu_to_le32(RUET_QP_NOTIFY_DRAINED);
	ruet_qp_attr_to_hw(attr, mask, &cmd.attr);
	if (mask & IB_QP_AV && !udata) {
		err = ruet_address_resolve(&cmd.attr.address, &attr->ah_attr);
		if (err)
			return err;
	}

	err = ruet_modify(to_ruet_dev(ibqp->device), qp->obj.context,
			  RUET_CMD_MODIFY_QP, &cmd, sizeof(cmd));
	if (err || !(mask & IB_QP_STATE))
		return err;

	WRITE_ONCE(qp->state, attr->qp_state);
	return 0;
}

static int ruet_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			 struct ib_qp_init_attr *init)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	struct ruet_qp_attr hw;
	int err;

	err = ruet_query_hw_qp(qp, &hw);
	if (err)
		return err;

	*attr = (struct ib_qp_attr){
		.qp_state = hw.state,
		.cur_qp_state = hw.state,
		.path_mtu = hw.path_mtu,
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = le32_to_cpu(hw.qkey),
		.rq_psn = le32_to_cpu(hw.rq_psn),
		.sq_psn = le32_to_cpu(hw.sq_psn),
		.dest_qp_num = le32_to_cpu(hw.dest_qpn),
		.qp_access_flags = le32_to_cpu(hw.access),
		.cap = qp->cap,
		.sq_draining = hw.draining,
		.max_rd_atomic = hw.max_reads,
		.max_dest_rd_atomic = hw.max_peer_reads,
		.min_rnr_timer = hw.min_rnr_timer,
		.port_num = hw.port,
		.timeout = hw.timeout,
		.retry_cnt = hw.retry_count,
		.rnr_retry = hw.rnr_retry,
	};
	if (hw.address.port)
		ruet_address_to_attr(&hw.address, &attr->ah_attr);

	*init = (struct ib_qp_init_attr){
		.event_handler = ibqp->registered_event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.xrcd = ibqp->xrcd,
		.cap = qp->cap,
		.sq_sig_type = qp->sig_type,
		.qp_type = ibqp->qp_type,
		.port_num = hw.port,
		.rwq_ind_tbl = ibqp->rwq_ind_tbl,
	};
	return 0;
}

const struct ib_device_ops ruet_qp_attr_ops = {
	.modify_qp = ruet_modify_qp,
	.query_qp = ruet_query_qp,
};
