// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Shared receive queues, basic and XRC. */
#include "ruet.h"

#define RUET_SRQ_ATTRS                                   \
	(IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | \
	 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ)

DECLARE_DRV_CMD(ruet_create_srq, IB_USER_VERBS_CMD_CREATE_XSRQ,
		ruet_ib_new_ring, ruet_ib_create_resp);
DECLARE_DRV_CMD(ruet_modify_srq, IB_USER_VERBS_CMD_MODIFY_SRQ, ruet_ib_new_ring,
		empty);

/* After a failure too, the caller frees @ring and @wr_ids. */
static int ruet_srq_alloc_ring(struct ruet_ring *ring, uint64_t **wr_ids,
			       struct ibv_pd *pd, uint32_t wanted,
			       uint32_t stride)
{
	*wr_ids = calloc(ruet_ring_entries(wanted), sizeof(**wr_ids));
	return *wr_ids ?
		       ruet_ring_alloc(ring, pd->context, pd, wanted, stride) :
		       ENOMEM;
}

static void ruet_srq_free(struct ruet_srq *srq)
{
	ruet_ring_free(&srq->shared.ring);
	free(srq->shared.wr_ids);
	pthread_spin_destroy(&srq->lock);
	ruet_queue_free(&srq->queue);
	free(srq);
}

static int ruet_srq_init(struct ruet_srq *srq, struct ibv_context *context,
			 struct ibv_srq_init_attr_ex *attr)
{
	struct ruet_create_srq_resp resp = {};
	struct ruet_create_srq cmd = {};
	struct ruet_ring ring = {};
	uint64_t *wr_ids;
	int err;

	err = ruet_srq_alloc_ring(&ring, &wr_ids, attr->pd, attr->attr.max_wr,
				  ruet_recv_stride(attr->attr.max_sge));
	if (err) {
		free(wr_ids);
		return err;
	}
	ruet_shared_set_ring(&srq->shared, &ring, wr_ids);

	cmd.ring = ruet_ring_describe(&ring);
	err = ibv_cmd_create_srq_ex(context, &srq->vsrq, attr, &cmd.ibv_cmd,
				    sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	if (err)
		return err;

	srq->vsrq.srq.pd = attr->pd;
	srq->vsrq.srq.srq_context = attr->srq_context;
	err = ruet_queue_add(&srq->queue, resp.handle);
	if (err)
		ibv_cmd_destroy_srq(&srq->vsrq.srq);
	return err;
}

static struct ibv_srq *ruet_create_srq_ex(struct ibv_context *context,
					  struct ibv_srq_init_attr_ex *attr)
{
	enum ibv_srq_type type = attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ?
					 attr->srq_type :
					 IBV_SRQT_BASIC;
	bool xrc = type == IBV_SRQT_XRC;
	struct ruet_srq *srq;
	int err;

	if (ruet_unsupported(context, attr->comp_mask, RUET_SRQ_ATTRS) ||
	    ruet_out_of_range(context, type, IBV_SRQT_BASIC, IBV_SRQT_XRC))
		return ruet_fail(EOPNOTSUPP);
	if (ruet_missing(context, attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) ||
	    ruet_missing(context, attr->pd) ||
	    (xrc && (ruet_not_equal(context, attr->comp_mask, RUET_SRQ_ATTRS) ||
		     ruet_missing(context, attr->xrcd && attr->cq))))
		return ruet_fail(EINVAL);
	if (ruet_out_of_range(context, attr->attr.max_wr, 1,
			      to_ruet_context(context)->max_wqes) ||
	    ruet_out_of_range(context, attr->attr.max_sge, 0, RUET_MAX_SGE))
		return ruet_fail(EINVAL);

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;

	ruet_queue_init(&srq->queue, context, attr->pd, NULL,
			xrc ? attr->cq : NULL);
	srq->queue.srq = srq;
	srq->shared.logger = context;
	pthread_spin_init(&srq->lock, PTHREAD_PROCESS_PRIVATE);
	err = ruet_srq_init(srq, context, attr);
	if (err) {
		ruet_srq_free(srq);
		return ruet_fail(err);
	}
	return &srq->vsrq.srq;
}

static struct ibv_srq *ruet_create_srq(struct ibv_pd *pd,
				       struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex ex = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_srq *srq = ruet_create_srq_ex(pd->context, &ex);

	if (srq)
		attr->attr = ex.attr;
	return srq;
}

/* The kernel takes the new ring only if it is larger than the present one. */
static int ruet_resize_srq(struct ruet_srq *srq, struct ibv_srq_attr *attr)
{
	struct ruet_shared_ring *shared = &srq->shared;
	struct ibv_srq *ibsrq = &srq->vsrq.srq;
	struct ruet_modify_srq cmd = {};
	struct ruet_ring spare = {};
	uint64_t *wr_ids;
	int err;

	if (ruet_out_of_range(shared->logger, attr->max_wr, 1,
			      srq->queue.context->max_wqes))
		return EINVAL;

	err = ruet_srq_alloc_ring(&spare, &wr_ids, ibsrq->pd, attr->max_wr,
				  shared->ring.stride);
	cmd.ring = ruet_ring_describe(&spare);

	pthread_spin_lock(&srq->lock);
	if (!err && attr->max_wr < shared->outstanding)
		err = ruet_refuse(shared->logger, EINVAL,
				  "max_wr %u is below the %u posted requests",
				  attr->max_wr, shared->outstanding);
	if (!err)
		err = ibv_cmd_modify_srq(ibsrq, attr, IBV_SRQ_MAX_WR,
					 &cmd.ibv_cmd, sizeof(cmd));
	if (!err && spare.entries > shared->ring.entries) {
		struct ruet_ring old = shared->ring;

		wr_ids = ruet_shared_set_ring(shared, &spare, wr_ids);
		spare = old;
	}
	if (!err)
		attr->max_wr = shared->ring.entries;
	pthread_spin_unlock(&srq->lock);

	ruet_ring_free(&spare);
	free(wr_ids);
	return err;
}

static int ruet_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr,
			   int mask)
{
	struct ibv_modify_srq cmd = {};

	/* Resize separately, so that a failure means the old ring stays. */
	if (mask & IBV_SRQ_MAX_WR) {
		uint32_t now = to_ruet_srq(srq)->shared.ring.entries;
		int err;

		if (ruet_unsupported(srq->context, mask,
				     IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
			return EOPNOTSUPP;
		if (mask & IBV_SRQ_LIMIT && attr->srq_limit > now &&
		    ruet_out_of_range(srq->context, attr->srq_limit, 0,
				      ruet_ring_entries(attr->max_wr)))
			return EINVAL;

		err = ruet_resize_srq(to_ruet_srq(srq), attr);
		if (err || !(mask & IBV_SRQ_LIMIT))
			return err;
		mask = IBV_SRQ_LIMIT;
	}
	return ibv_cmd_modify_srq(srq, attr, mask, &cmd, sizeof(cmd));
}

static int ruet_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;

	return ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));
}

static int ruet_get_srq_num(struct ibv_srq *ibsrq, uint32_t *number)
{
	struct ruet_srq *srq = to_ruet_srq(ibsrq);

	if (ruet_not_equal(ibsrq->context, srq->vsrq.srq_type, IBV_SRQT_XRC))
		return EOPNOTSUPP;

	*number = srq->vsrq.srq_num;
	return 0;
}

static int ruet_destroy_srq(struct ibv_srq *ibsrq)
{
	struct ruet_srq *srq = to_ruet_srq(ibsrq);
	int err = ibv_cmd_destroy_srq(ibsrq);

	if (err)
		return err;

	ruet_queue_remove(&srq->queue);
	ruet_srq_free(srq);
	return 0;
}

static int ruet_post_srq_recv(struct ibv_srq *ibsrq, struct ibv_recv_wr *first,
			      struct ibv_recv_wr **bad)
{
	struct ruet_srq *srq = to_ruet_srq(ibsrq);
	struct ibv_recv_wr *wr;
	int err = 0;

	pthread_spin_lock(&srq->lock);
	for (wr = first; wr; wr = wr->next) {
		err = ruet_shared_put(&srq->shared, wr);
		if (unlikely(err)) {
			*bad = wr;
			break;
		}
	}
	if (likely(wr != first))
		ruet_ring_publish(&srq->shared.ring);
	pthread_spin_unlock(&srq->lock);
	return -err;
}

const struct verbs_context_ops ruet_srq_ops = {
	.create_srq = ruet_create_srq,
	.create_srq_ex = ruet_create_srq_ex,
	.modify_srq = ruet_modify_srq,
	.query_srq = ruet_query_srq,
	.get_srq_num = ruet_get_srq_num,
	.destroy_srq = ruet_destroy_srq,
	.post_srq_recv = ruet_post_srq_recv,
};
