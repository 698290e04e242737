// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * XRC domains and receive QPs.  Such a QP is only a handle here, and a process
 * may open one several times.  Its completions are looked up by their SRQ.
 */
#include "ruet.h"

static struct ibv_xrcd *ruet_open_xrcd(struct ibv_context *context,
				       struct ibv_xrcd_init_attr *attr)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp resp;
	struct ibv_open_xrcd cmd;
	int err;

	if (!xrcd)
		return NULL;

	err = ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), attr, &cmd,
				sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		free(xrcd);
		return ruet_fail(err);
	}
	return &xrcd->xrcd;
}

static int ruet_close_xrcd(struct ibv_xrcd *ibxrcd)
{
	struct verbs_xrcd *xrcd = container_of(ibxrcd, struct verbs_xrcd, xrcd);
	int err = ibv_cmd_close_xrcd(xrcd);

	if (!err)
		free(xrcd);
	return err;
}

/* Gives the QP a queue with no rings, so that the usual checks refuse posts. */
static struct ibv_qp *ruet_finish_recv_qp(struct ruet_qp *qp,
					  struct ibv_context *context, int err)
{
	if (err) {
		free(qp);
		return ruet_fail(err);
	}

	ruet_queue_init(&qp->queue, context, NULL, NULL, NULL);
	return &qp->vqp.qp;
}

struct ibv_qp *ruet_create_xrc_recv_qp(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr)
{
	struct ib_uverbs_ex_create_qp_resp resp = {};
	struct ibv_create_qp_ex cmd = {};
	struct ruet_qp *qp;
	int err;

	if (ruet_missing(context, attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) ||
	    ruet_missing(context, attr->xrcd))
		return ruet_fail(EINVAL);

	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;

	err = ruet_cmd_create_qp(context, &qp->vqp, attr, &cmd, sizeof(cmd),
				 &resp, sizeof(resp));
	return ruet_finish_recv_qp(qp, context, err);
}

static struct ibv_qp *ruet_open_qp(struct ibv_context *context,
				   struct ibv_qp_open_attr *attr)
{
	struct ruet_qp *qp = calloc(1, sizeof(*qp));
	struct ib_uverbs_create_qp_resp resp;
	struct ibv_open_qp cmd = {};
	int err;

	if (!qp)
		return NULL;

	err = ibv_cmd_open_qp(context, &qp->vqp, sizeof(qp->vqp), attr, &cmd,
			      sizeof(cmd), &resp, sizeof(resp));
	return ruet_finish_recv_qp(qp, context, err);
}

const struct verbs_context_ops ruet_xrc_ops = {
	.open_xrcd = ruet_open_xrcd,
	.close_xrcd = ruet_close_xrcd,
	.open_qp = ruet_open_qp,
};
