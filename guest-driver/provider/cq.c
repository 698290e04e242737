// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Creating, arming and destroying completion queues. */
#include "ruet.h"

#define RUET_WC_FLAGS \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_CVLAN | IBV_WC_EX_WITH_FLOW_TAG)

DECLARE_DRV_CMD(ruet_create_cq, IB_USER_VERBS_EX_CMD_CREATE_CQ,
		ruet_ib_create_cq, ruet_ib_create_resp);

static int ruet_cq_init(struct ruet_cq *cq, struct ibv_context *context,
			const struct ibv_cq_init_attr_ex *attr)
{
	uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ?
				 attr->flags :
				 0;
	struct ruet_create_cq_resp resp = {};
	struct ruet_create_cq cmd = {};
	int err;

	if (!check_comp_mask(attr->comp_mask, IBV_CQ_INIT_ATTR_MASK_FLAGS) ||
	    !check_comp_mask(flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
	    !check_comp_mask(attr->wc_flags, RUET_WC_FLAGS))
		return EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > to_ruet_context(context)->max_cqes)
		return EINVAL;

	err = ruet_ring_alloc(&cq->ring, attr->cqe, sizeof(struct ruet_cqe));
	if (err)
		return err;

	cmd.ring = ruet_ring_describe(&cq->ring);
	err = ibv_cmd_create_cq_ex(context, attr, &cq->vcq, &cmd.ibv_cmd,
				   sizeof(cmd), &resp.ibv_resp, sizeof(resp),
				   0);
	if (err) {
		ruet_ring_free(&cq->ring);
		return err;
	}

	cq->handle = resp.handle;
	cq->single_threaded = flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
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
	.destroy_cq = ruet_destroy_cq,
	.req_notify_cq = ruet_req_notify_cq,
};
