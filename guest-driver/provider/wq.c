// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Work queues. */
#include "ruet.h"

DECLARE_DRV_CMD(ruet_create_wq, IB_USER_VERBS_EX_CMD_CREATE_WQ,
		ruet_ib_create_wq, empty);

struct ruet_wq {
	struct ibv_wq ibwq;
	struct ruet_queue queue;
};

static struct ruet_wq *to_ruet_wq(struct ibv_wq *wq)
{
	return container_of(wq, struct ruet_wq, ibwq);
}

static int ruet_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr,
			     struct ibv_recv_wr **bad)
{
	return ruet_queue_post_recv(&to_ruet_wq(wq)->queue, wr, bad);
}

static int ruet_wq_init(struct ruet_wq *wq, struct ibv_context *context,
			struct ibv_wq_init_attr *attr)
{
	struct ruet_queue *queue = &wq->queue;
	struct ruet_create_wq_resp resp = {};
	struct ruet_create_wq cmd = {};
	int err;

	if (ruet_not_equal(context, attr->wq_type, IBV_WQT_RQ) ||
	    ruet_unsupported(context, attr->comp_mask, IBV_WQ_INIT_ATTR_FLAGS))
		return EOPNOTSUPP;
	if (ruet_missing(context, attr->pd) ||
	    ruet_missing(context, attr->cq) ||
	    ruet_out_of_range(context, attr->max_wr, 0,
			      queue->context->max_wqes) ||
	    ruet_out_of_range(context, attr->max_sge, 0, RUET_MAX_SGE))
		return EINVAL;

	err = ruet_work_ring_alloc(&queue->rq, attr->pd, attr->max_wr,
				   ruet_recv_stride(attr->max_sge));
	if (err)
		return err;

	cmd.ring = ruet_ring_describe(&queue->rq.ring);
	err = ibv_cmd_create_wq(context, attr, &wq->ibwq, &cmd.ibv_cmd,
				sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	if (err)
		return err;

	err = ruet_queue_add(queue, wq->ibwq.wq_num);
	if (err) {
		ibv_cmd_destroy_wq(&wq->ibwq);
		return err;
	}

	wq->ibwq.state = IBV_WQS_RESET;
	wq->ibwq.post_recv = ruet_post_wq_recv;
	return 0;
}

static struct ibv_wq *ruet_create_wq(struct ibv_context *context,
				     struct ibv_wq_init_attr *attr)
{
	struct ruet_wq *wq = calloc(1, sizeof(*wq));
	int err;

	if (!wq)
		return NULL;

	ruet_queue_init(&wq->queue, context, attr->pd, NULL, attr->cq);
	err = ruet_wq_init(wq, context, attr);
	if (err) {
		ruet_queue_free(&wq->queue);
		free(wq);
		return ruet_fail(err);
	}
	return &wq->ibwq;
}

static int ruet_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	struct ibv_modify_wq cmd;
	int err;

	if (ruet_unsupported(wq->context, attr->attr_mask,
			     IBV_WQ_ATTR_RESERVED - 1))
		return EOPNOTSUPP;
	/*
	 * Linux 6.12 refuses these too, but keeps a reference, after which the
	 * WQ cannot be destroyed.
	 */
	if ((attr->attr_mask & IBV_WQ_ATTR_STATE &&
	     ruet_out_of_range(wq->context, attr->wq_state, 0, IBV_WQS_ERR)) ||
	    (attr->attr_mask & IBV_WQ_ATTR_CURR_STATE &&
	     ruet_out_of_range(wq->context, attr->curr_wq_state, 0,
			       IBV_WQS_ERR)))
		return EINVAL;

	err = ibv_cmd_modify_wq(wq, attr, &cmd, sizeof(cmd));
	if (!err && attr->attr_mask & IBV_WQ_ATTR_STATE &&
	    attr->wq_state == IBV_WQS_RESET)
		ruet_queue_restart(&to_ruet_wq(wq)->queue);
	return err;
}

static int ruet_destroy_wq(struct ibv_wq *ibwq)
{
	struct ruet_wq *wq = to_ruet_wq(ibwq);
	int err = ibv_cmd_destroy_wq(ibwq);

	if (err)
		return err;

	ruet_queue_remove(&wq->queue);
	ruet_queue_free(&wq->queue);
	free(wq);
	return 0;
}

const struct verbs_context_ops ruet_wq_ops = {
	.create_wq = ruet_create_wq,
	.modify_wq = ruet_modify_wq,
	.destroy_wq = ruet_destroy_wq,
};
