// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Creating, modifying and destroying queue pairs. */
#include "ruet.h"

#define RUET_RSS_ATTRS (IBV_QP_INIT_ATTR_IND_TABLE | IBV_QP_INIT_ATTR_RX_HASH)
#define RUET_QP_ATTRS                                              \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |     \
	 IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | \
	 RUET_RSS_ATTRS)

DECLARE_DRV_CMD(ruet_create_qp, IB_USER_VERBS_EX_CMD_CREATE_QP,
		ruet_ib_create_qp, empty);

static int ruet_create_ring_qp(struct ruet_qp *qp, struct ibv_context *context,
			       struct ibv_qp_init_attr_ex *attr)
{
	bool xrc = attr->qp_type == IBV_QPT_XRC_SEND;
	struct ibv_qp_cap cap = attr->cap;
	struct ruet_queue *queue = &qp->queue;
	struct ruet_create_qp_resp resp = {};
	struct ruet_create_qp cmd = {};
	int err;

	if (xrc || attr->srq) {
		cap.max_recv_wr = 0;
		cap.max_recv_sge = 0;
	}
	if (ruet_missing(context, attr->send_cq) ||
	    (!xrc && ruet_missing(context, attr->recv_cq)))
		return EINVAL;

	if (attr->srq && !xrc)
		queue->srq = to_ruet_srq(attr->srq);

	err = ruet_queue_alloc_rings(queue, attr->pd, &cap);
	if (err)
		return err;

	cmd.send_ring = ruet_ring_describe(&queue->sq.work.ring);
	cmd.recv_ring = ruet_ring_describe(&queue->rq.ring);
	return ruet_cmd_create_qp(context, &qp->vqp, attr, &cmd.ibv_cmd,
				  sizeof(cmd), &resp.ibv_resp, sizeof(resp));
}

static int ruet_qp_init(struct ruet_qp *qp, struct ibv_context *context,
			struct ibv_qp_init_attr_ex *attr)
{
	bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	int type = ruet_qp_type(attr->qp_type);
	int err;

	if (type < 0)
		return ruet_refuse(context, EOPNOTSUPP,
				   "qp_type %u is not supported",
				   attr->qp_type);
	if (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS &&
	    ruet_unsupported(context, attr->create_flags,
			     IBV_QP_CREATE_BLOCK_SELF_MCAST_LB))
		return EOPNOTSUPP;
	if (ruet_missing(context, attr->comp_mask & IBV_QP_INIT_ATTR_PD) ||
	    ruet_missing(context, attr->pd))
		return EINVAL;

	qp->queue.sq.type_bit = 1 << type;
	qp->queue.sq.forced_flags = attr->sq_sig_all ? RUET_SEND_SIGNALED : 0;
	if (extended) {
		err = ruet_check_send_ops(context, attr->send_ops_flags,
					  qp->queue.sq.type_bit);
		if (err)
			return err;
	}

	if (!(attr->comp_mask & RUET_RSS_ATTRS))
		err = ruet_create_ring_qp(qp, context, attr);
	else if ((attr->comp_mask & RUET_RSS_ATTRS) == RUET_RSS_ATTRS)
		err = ruet_create_rss_qp(qp, context, attr);
	else
		err = ruet_refuse(context, EINVAL,
				  "RSS needs both IND_TABLE and RX_HASH");
	if (err)
		return err;

	err = ruet_queue_add(&qp->queue, qp->vqp.qp.qp_num);
	if (err) {
		ibv_cmd_destroy_qp(&qp->vqp.qp);
		return err;
	}

	if (extended)
		ruet_qp_init_ex(qp);
	return 0;
}

static struct ibv_qp *ruet_create_qp_ex(struct ibv_context *context,
					struct ibv_qp_init_attr_ex *attr)
{
	struct ibv_pd *pd = attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd :
								    NULL;
	struct ruet_qp *qp;
	int err;

	if (ruet_unsupported(context, attr->comp_mask, RUET_QP_ATTRS))
		return ruet_fail(EOPNOTSUPP);
	if (attr->qp_type == IBV_QPT_XRC_RECV)
		return ruet_create_xrc_recv_qp(context, attr);

	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;

	ruet_queue_init(&qp->queue, context, pd, attr->send_cq, attr->recv_cq);
	err = ruet_qp_init(qp, context, attr);
	if (err) {
		ruet_queue_free(&qp->queue);
		free(qp);
		return ruet_fail(err);
	}
	return &qp->vqp.qp;
}

static struct ibv_qp *ruet_create_qp(struct ibv_pd *pd,
				     struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex ex = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = ruet_create_qp_ex(pd->context, &ex);

	if (qp)
		attr->cap = ex.cap;
	return qp;
}

static int ruet_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};
	int err;

	err = ibv_cmd_modify_qp(qp, attr, mask, &cmd, sizeof(cmd));
	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		ruet_queue_restart(&to_ruet_qp(qp)->queue);
	return err;
}

static int ruet_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			 struct ibv_qp_init_attr *init_attr)
{
	struct ibv_query_qp cmd;

	return ibv_cmd_query_qp(qp, attr, mask, init_attr, &cmd, sizeof(cmd));
}

static int ruet_destroy_qp(struct ibv_qp *ibqp)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	int err = ibv_cmd_destroy_qp(ibqp);

	if (err)
		return err;

	if (ibqp->qp_type != IBV_QPT_XRC_RECV)
		ruet_queue_remove(&qp->queue);
	ruet_queue_free(&qp->queue);
	free(qp);
	return 0;
}

const struct verbs_context_ops ruet_qp_ops = {
	.create_qp = ruet_create_qp,
	.create_qp_ex = ruet_create_qp_ex,
	.modify_qp = ruet_modify_qp,
	.query_qp = ruet_query_qp,
	.destroy_qp = ruet_destroy_qp,
	.attach_mcast = ibv_cmd_attach_mcast,
	.detach_mcast = ibv_cmd_detach_mcast,
};
