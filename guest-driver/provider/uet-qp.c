// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Creating RU QPs.  The ordinary verbs modify, query and destroy them. */
#include "uet.h"

#define RUET_CORE_ATTRS                                        \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS | \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
#define RUET_UET_ATTRS                                                  \
	(UETDV_QP_INIT_ATTR_QP_ATTR | UETDV_QP_INIT_ATTR_QP_SEMANTICS | \
	 UETDV_QP_INIT_ATTR_SRC_ID | UETDV_QP_INIT_ATTR_JKEY |          \
	 UETDV_QP_INIT_ATTR_OFFERS | UETDV_QP_INIT_ATTR_REUSE_SLOTS)
#define RUET_REMOTE_ACCESS                                  \
	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

DECLARE_DRV_CMD(ruet_create_ru_qp, IB_USER_VERBS_EX_CMD_CREATE_QP,
		ruet_ib_create_ru_qp, ruet_ib_create_ru_qp_resp);

static int ruet_parse_qp_attr(struct ibv_context *context,
			      struct ruet_ib_create_ru_qp *req,
			      const struct ibv_qp_attr *attr, int mask)
{
	if (ruet_unsupported(context, mask,
			     IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
				     IBV_QP_ACCESS_FLAGS))
		return EOPNOTSUPP;
	if (ruet_refuse_if(context, !attr, "qp_attr must be set") ||
	    (mask & IBV_QP_STATE &&
	     ruet_not_equal(context, attr->qp_state, IBV_QPS_RTS)) ||
	    (mask & IBV_QP_PKEY_INDEX &&
	     ruet_not_equal(context, attr->pkey_index, 0)))
		return EINVAL;
	/* Only regions limit remote access, so the QP must allow all of it. */
	if (mask & IBV_QP_ACCESS_FLAGS &&
	    ~attr->qp_access_flags & RUET_REMOTE_ACCESS)
		return ruet_refuse(context, EOPNOTSUPP,
				   "qp_access_flags %#x must include %#x",
				   attr->qp_access_flags, RUET_REMOTE_ACCESS);

	if (mask & IBV_QP_PORT)
		req->port = attr->port_num;
	return 0;
}

static int ruet_parse_semantics(struct ruet_ru_qp *ru,
				struct ruet_ib_create_ru_qp *req,
				const struct uetdv_qp_semantics *wanted)
{
	struct ibv_context *context = &ru->qp.queue.context->vcontext.context;
	int err;

	if (!wanted)
		return ruet_refuse(context, EINVAL, "qp_semantics must be set");
	err = ruet_check_semantics(context, wanted);
	if (err)
		return err;

	if (wanted->comp_mask & UETDV_QP_SEMANTICS_MASK_MSG_ORDER &&
	    wanted->msg_order)
		req->flags |= RUET_RU_ORDERED;
	if (wanted->comp_mask & UETDV_QP_SEMANTICS_MASK_IMM)
		ru->imm64 = wanted->imm_data_size == UETDV_IMM_DATA_SIZE_64;
	if (wanted->comp_mask & UETDV_QP_SEMANTICS_MASK_USAGE &&
	    !(wanted->usage_flags & UETDV_QP_USAGE_IMM_DATA_RQ))
		req->flags |= RUET_RU_IMM_WITHOUT_RECV;
	return 0;
}

static int ruet_parse_uet_attr(struct ruet_ru_qp *ru,
			       struct ruet_ib_create_ru_qp *req,
			       const struct ibv_pd *pd,
			       const struct uetdv_qp_init_attr *uet)
{
	int err = 0;

	if (uet->comp_mask & UETDV_QP_INIT_ATTR_JKEY) {
		if (ruet_other_pd(pd, uet->job_key))
			return EINVAL;
		req->job_key = uet->job_key->jkey;
		req->port = container_of(uet->job_key, struct ruet_job_key, dv)
				    ->port;
	}
	if (uet->comp_mask & UETDV_QP_INIT_ATTR_SRC_ID)
		req->src_id = uet->src_id;
	if (uet->comp_mask & UETDV_QP_INIT_ATTR_OFFERS)
		req->flags |= RUET_RU_OFFERS;
	if (uet->comp_mask & UETDV_QP_INIT_ATTR_QP_ATTR)
		err = ruet_parse_qp_attr(pd->context, req, uet->qp_attr,
					 uet->qp_attr_mask);
	if (!err && uet->comp_mask & UETDV_QP_INIT_ATTR_QP_SEMANTICS)
		err = ruet_parse_semantics(ru, req, uet->qp_semantics);
	return err;
}

static int ruet_parse_core_attr(struct ibv_context *context,
				struct ruet_ib_create_ru_qp *req,
				const struct ibv_qp_init_attr_ex *attr)
{
	uint32_t flags = 0;

	if (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS)
		flags = attr->create_flags;
	if (ruet_refuse_if(context, attr->srq, "an RU QP takes no srq") ||
	    ruet_unsupported(context, attr->comp_mask, RUET_CORE_ATTRS) ||
	    ruet_unsupported(context, flags, IBV_QP_CREATE_SOURCE_QPN))
		return EOPNOTSUPP;

	if (flags) {
		req->flags |= RUET_RU_CHOSEN_NUMBER;
		req->number = attr->source_qpn;
	}
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		return ruet_check_send_ops(context, attr->send_ops_flags,
					   RUET_ON_RU);
	return 0;
}

/* The device writes a CQE for no request only if it has room to spare. */
static int ruet_check_spare_cqes(struct ruet_queue *queue)
{
	uint32_t kept = queue->rq.ring.entries;

	if (queue->send_cq == queue->recv_cq)
		kept += queue->sq.work.ring.entries;
	if (!queue->rq.ring.entries || !queue->recv_cq ||
	    queue->recv_cq->ring.entries <= kept)
		return ruet_refuse(
			queue->rq.logger, EINVAL,
			"the QP needs a receive queue, whose CQ has more than %u entries",
			kept);
	return 0;
}

static int ruet_reuse_slots(struct ruet_work_ring *work)
{
	if (!work->ring.entries)
		return 0;

	work->ids = calloc(work->ring.entries, sizeof(*work->ids));
	if (!work->ids)
		return ENOMEM;
	ruet_work_restart(work);
	return 0;
}

static int ruet_ru_alloc_rings(struct ruet_queue *queue,
			       const struct ibv_qp_init_attr_ex *attr,
			       uint32_t flags, bool reuse_slots)
{
	int err = ruet_queue_alloc_rings(queue, attr->pd, &attr->cap);

	if (!err && flags & (RUET_RU_IMM_WITHOUT_RECV | RUET_RU_OFFERS))
		err = ruet_check_spare_cqes(queue);
	if (err || !reuse_slots)
		return err;
	if (ruet_missing(attr->pd->context, attr->sq_sig_all))
		return EINVAL;
	return ruet_reuse_slots(&queue->sq.work) ?:
						   ruet_reuse_slots(&queue->rq);
}

static int ruet_ru_qp_init(struct ruet_ru_qp *ru, struct ibv_context *context,
			   struct ibv_qp_init_attr_ex *attr,
			   const struct uetdv_qp_init_attr *uet)
{
	struct ruet_create_ru_qp cmd = { .port = 1 };
	struct ruet_create_ru_qp_resp resp = {};
	struct ibv_qp_init_attr_ex core = *attr;
	struct ruet_queue *queue = &ru->qp.queue;
	struct ibv_qp *ibqp = &ru->qp.vqp.qp;
	int err;

	ru->imm64 = true;
	err = ruet_parse_core_attr(context, &cmd.drv_payload, attr);
	if (!err)
		err = ruet_parse_uet_attr(ru, &cmd.drv_payload, attr->pd, uet);
	if (!err)
		err = ruet_ru_alloc_rings(
			queue, attr, cmd.drv_payload.flags,
			uet->comp_mask & UETDV_QP_INIT_ATTR_REUSE_SLOTS);
	if (err)
		return err;

	cmd.send_ring = ruet_ring_describe(&queue->sq.work.ring);
	cmd.recv_ring = ruet_ring_describe(&queue->rq.ring);

	/* ib_core takes a source QPN to mean an IPoIB underlay QP. */
	core.comp_mask = IBV_QP_INIT_ATTR_PD;
	err = ruet_cmd_create_qp(context, &ru->qp.vqp, &core, &cmd.ibv_cmd,
				 sizeof(cmd), &resp.ibv_resp, sizeof(resp));
	if (err)
		return err;

	err = ruet_queue_add(queue, ibqp->qp_num);
	if (err) {
		ibv_cmd_destroy_qp(ibqp);
		return err;
	}

	queue->ru_number = resp.number;
	queue->sq.type_bit = RUET_ON_RU;
	queue->sq.forced_flags = attr->sq_sig_all ? RUET_SEND_SIGNALED : 0;
	ibqp->qp_num = resp.number;
	ibqp->state = IBV_QPS_RTS;
	attr->cap = core.cap;
	if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)
		ruet_qp_init_ex(&ru->qp);
	return 0;
}

struct ibv_qp *uetdv_create_qp_ex(struct ibv_context *context,
				  struct ibv_qp_init_attr_ex *attr,
				  const struct uetdv_qp_init_attr *uet_attr)
{
	static const struct uetdv_qp_init_attr none;
	const struct uetdv_qp_init_attr *uet = uet_attr ?: &none;
	struct ruet_ru_qp *ru;
	int err;

	if (!ruet_is_ours(context) ||
	    ruet_unsupported(context, uet->comp_mask, RUET_UET_ATTRS))
		return ruet_fail(EOPNOTSUPP);
	if (attr->qp_type != UETDV_QPT_RU)
		return ruet_not_equal(context, uet->comp_mask, 0) ?
			       ruet_fail(EOPNOTSUPP) :
			       ibv_create_qp_ex(context, attr);
	if (ruet_missing(context, attr->comp_mask & IBV_QP_INIT_ATTR_PD) ||
	    ruet_missing(context, attr->pd) ||
	    ruet_missing(context, attr->send_cq && attr->recv_cq))
		return ruet_fail(EINVAL);

	ru = calloc(1, sizeof(*ru));
	if (!ru)
		return NULL;

	ruet_queue_init(&ru->qp.queue, context, attr->pd, attr->send_cq,
			attr->recv_cq);
	err = ruet_ru_qp_init(ru, context, attr, uet);
	if (err) {
		ruet_queue_free(&ru->qp.queue);
		free(ru);
		return ruet_fail(err);
	}
	return &ru->qp.vqp.qp;
}
