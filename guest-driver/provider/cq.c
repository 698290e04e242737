// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Creating, arming and destroying completion queues. */
#include "ruet.h"

#define RUET_WC_FLAGS                                   \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_CVLAN | \
	 IBV_WC_EX_WITH_FLOW_TAG | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP)
#define RUET_CQ_ATTRS (IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD)

DECLARE_DRV_CMD(ruet_create_cq, IB_USER_VERBS_EX_CMD_CREATE_CQ,
		ruet_ib_new_ring, ruet_ib_create_resp);
DECLARE_DRV_CMD(ruet_resize_cq, IB_USER_VERBS_CMD_RESIZE_CQ, ruet_ib_new_ring,
		empty);

static int ruet_cq_init(struct ruet_cq *cq, struct ibv_context *context,
			const struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ?
				 attr->flags :
				 0;
	struct ibv_pd *pd = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD ?
				    attr->parent_domain :
				    NULL;
	struct ruet_create_cq_resp resp = {};
	struct ruet_create_cq cmd = {};
	int err;

	if (ruet_unsupported(context, attr->comp_mask, RUET_CQ_ATTRS) ||
	    ruet_unsupported(context, flags,
			     IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
	    ruet_unsupported(context, attr->wc_flags, RUET_WC_FLAGS))
		return EOPNOTSUPP;
	if (ruet_out_of_range(context, attr->cqe, 1,
			      to_ruet_context(context)->max_cqes))
		return EINVAL;

	err = ruet_ring_alloc(&cq->ring, context, pd, attr->cqe,
			      sizeof(struct ruet_cqe));
	if (err)
		return err;

	cmd.ring = ruet_ring_describe(&cq->ring);
	err = ruet_cmd_create_cq(context, attr, &cq->vcq, &cmd.ibv_cmd,
				 sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	if (err) {
		ruet_ring_free(&cq->ring);
		return err;
	}

	cq->handle = resp.handle;
	cq->single_threaded = flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED ||
			      (pd && to_ruet_pd(pd)->td);
	pthread_spin_init(&cq->lock, PTHREAD_PROCESS_PRIVATE);
	ruet_cq_init_ex(cq);
	return 0;
}

static struct ibv_cq_ex *ruet_create_cq_ex(struct ibv_context *context,
					   struct ibv_cq_init_attr_ex *attr)
{
	struct ruet_cq *cq = calloc(1, sizeof(*cq));
	int err;

	if (!cq)
		return NULL;

	err = ruet_cq_init(cq, context, attr);
	if (err) {
		free(cq);
		return ruet_fail(err);
	}
	return &cq->vcq.cq_ex;
}

static struct ibv_cq *ruet_create_cq(struct ibv_context *context, int cqe,
				     struct ibv_comp_channel *channel,
				     int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = cqe,
		.channel = channel,
		.comp_vector = comp_vector,
	};

	return ibv_cq_ex_to_cq(ruet_create_cq_ex(context, &attr));
}

static int ruet_resize_cq(struct ibv_cq *ibcq, int cqe)
{
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	struct ruet_pd *domain = cq->ring.domain;
	struct ruet_resize_cq_resp resp = {};
	struct ruet_resize_cq cmd = {};
	struct ruet_ring spare;
	int err;

	if (ruet_out_of_range(ibcq->context, cqe, 1,
			      to_ruet_context(ibcq->context)->max_cqes))
		return EINVAL;

	err = ruet_ring_alloc(&spare, ibcq->context,
			      domain ? &domain->ibpd : NULL, cqe,
			      sizeof(struct ruet_cqe));
	if (err)
		return err;

	cmd.ring = ruet_ring_describe(&spare);
	pthread_spin_lock(&cq->lock);
	err = ibv_cmd_resize_cq(ibcq, cqe, &cmd.ibv_cmd, sizeof(cmd),
				&resp.ibv_resp, sizeof(resp));
	if (!err) {
		struct ruet_ring old = cq->ring;

		cq->ring = spare;
		spare = old;
	}
	pthread_spin_unlock(&cq->lock);

	ruet_ring_free(&spare);
	return err;
}

static int ruet_modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	struct ibv_modify_cq cmd = {};

	return ibv_cmd_modify_cq(cq, attr, &cmd, sizeof(cmd));
}

static int ruet_destroy_cq(struct ibv_cq *ibcq)
{
	struct ruet_cq *cq = to_ruet_cq(ibcq);
	int err = ibv_cmd_destroy_cq(ibcq);

	if (err)
		return err;

	pthread_spin_destroy(&cq->lock);
	ruet_ring_free(&cq->ring);
	free(cq);
	return 0;
}

static int ruet_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	ruet_doorbell(to_ruet_context(cq->context),
		      solicited_only ? RUET_DB_CQ_ARM_SOLICITED :
				       RUET_DB_CQ_ARM,
		      to_ruet_cq(cq)->handle);
	return 0;
}

const struct verbs_context_ops ruet_cq_ops = {
	.create_cq = ruet_create_cq,
	.create_cq_ex = ruet_create_cq_ex,
	.resize_cq = ruet_resize_cq,
	.modify_cq = ruet_modify_cq,
	.destroy_cq = ruet_destroy_cq,
	.req_notify_cq = ruet_req_notify_cq,
};
