// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The sending side of an endpoint: messages, RMA and atomics. */
#include "ep.h"

#define UET_KINDS \
	(FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_SEND | FI_READ | FI_WRITE)

void uet_tx_init(struct uet_ep *ep)
{
	STAILQ_INIT(&ep->free_ops);
	for (size_t i = 0; i < UET_MAX_OPS; i++)
		STAILQ_INSERT_TAIL(&ep->free_ops, &ep->pool->ops[i], link);
	for (size_t i = 0; i < UET_TX_SLOTS; i++)
		ep->free_tx_slots[ep->free_tx_count++] = ep->pool->tx_slots[i];
}

static struct uet_flow *uet_flow_get(struct uet_ep *ep, struct uet_peer *peer)
{
	struct uet_flow *flow;

	LIST_FOREACH(flow, &peer->flows, link)
	if (flow->ep == ep)
		return flow;

	flow = malloc(sizeof(*flow));
	if (flow) {
		*flow = (struct uet_flow){ .ep = ep, .peer = peer };
		STAILQ_INIT(&flow->fenced);
		LIST_INSERT_HEAD(&peer->flows, flow, link);
	}
	return flow;
}

static bool uet_is_rma_read(const struct uet_request *request)
{
	return request->flags & FI_RMA && request->flags & FI_READ;
}

/* Chooses what the device is to use: a copy, or the buffer itself. */
static int uet_op_stage(struct uet_op *op)
{
	bool reading = uet_is_rma_read(&op->request);
	struct uet_buffer *buffer = &op->buffer;
	struct uet_ep *ep = op->flow->ep;
	int count;

	if (buffer->length <= UET_INJECT_SIZE) {
		op->copy = op->small;
	} else if (buffer->length <= UET_EAGER_SIZE && ep->free_tx_count &&
		   !uet_buffer_is_registered(buffer, reading)) {
		op->copy = ep->free_tx_slots[--ep->free_tx_count];
	} else {
		count = uet_buffer_pin(buffer, ep->domain, buffer->length,
				       reading, op->sges);
		op->sge_count = MAX(count, 0);
		return MIN(count, 0);
	}

	if (!reading)
		uet_buffer_gather(buffer, op->copy);
	op->sges[0] = (struct ibv_sge){ (uintptr_t)op->copy, buffer->length,
					ep->pool_mr->lkey };
	op->sge_count = 1;
	return 0;
}

static void uet_op_free(struct uet_op *op)
{
	struct uet_flow *flow = op->flow;
	struct uet_ep *ep = flow->ep;

	uet_buffer_unpin(&op->buffer);
	if (op->copy && op->copy != op->small)
		ep->free_tx_slots[ep->free_tx_count++] = op->copy;
	ep->silent_ops -= op->request.silent;
	op->flow = NULL;
	STAILQ_INSERT_HEAD(&ep->free_ops, op, link);
	if (!--flow->count) {
		LIST_REMOVE(flow, link);
		uet_peer_release(flow->peer);
		free(flow);
	}
}

/* An error is reported even if a completion was not asked for. */
static void uet_op_report(const struct uet_op *op, int err, int code)
{
	const struct uet_request *request = &op->request;
	struct uet_ep *ep = op->flow->ep;
	struct uet_completion completion = {
		.entry.op_context = request->context,
		.entry.flags = request->flags & UET_KINDS,
		.source = FI_ADDR_NOTAVAIL,
		.err = err,
		.code = code,
	};
	enum uet_counter counter = UET_COUNT_SEND;

	if (!(request->flags & FI_SEND))
		counter = request->flags & FI_READ ? UET_COUNT_READ :
						     UET_COUNT_WRITE;
	if (ep->tx.cq &&
	    (err || (!request->silent &&
		     (request->flags | ep->tx.forced_flags) & FI_COMPLETION)))
		uet_cq_push(ep->tx.cq, &completion);
	uet_cntr_count(ep->counters[counter], err);
}

static void uet_build_send(struct ibv_qp_ex *qp, const struct uet_op *op)
{
	const struct uet_request *request = &op->request;

	if (request->flags & FI_REMOTE_CQ_DATA)
		uetdv_wr_send_imm64(qp, htobe64(request->data));
	else
		ibv_wr_send(qp);
	if (request->flags & FI_TAGGED)
		uetdv_wr_set_tag(qp, request->key);

	/* A rendezvous is not over until a receive has taken it. */
	if (op->flow->ep->datagram)
		return;
	if (request->flags & FI_MATCH_COMPLETE)
		uetdv_wr_set_protocol(qp, UETDV_PROTOCOL_RENDEZVOUS);
	else if (op->buffer.length > UET_EAGER_SIZE)
		uetdv_wr_set_protocol(qp, UETDV_PROTOCOL_DEFERRABLE);
}

static void uet_build_access(struct ibv_qp_ex *qp,
			     const struct uet_request *request)
{
	/* No region has a key without the mark. */
	uint64_t key = request->key < UET_KEY_MARK ?
			       request->key | UET_KEY_MARK :
			       0;
	bool has_data = request->flags & FI_REMOTE_CQ_DATA;

	if (request->flags & FI_ATOMIC && request->flags & FI_READ) {
		uetdv_wr_fetch_atomic(qp, key, request->addr, request->op,
				      request->type);
	} else if (request->flags & FI_ATOMIC) {
		uetdv_wr_atomic(qp, key, request->addr, request->op,
				request->type);
		if (has_data)
			uetdv_wr_set_imm64(qp, htobe64(request->data));
	} else if (request->flags & FI_READ) {
		uetdv_wr_rdma_read64(qp, key, request->addr);
	} else if (has_data) {
		uetdv_wr_rdma_write64_imm64(qp, key, request->addr,
					    htobe64(request->data));
	} else {
		uetdv_wr_rdma_write64(qp, key, request->addr);
	}
}

/* ROD is for the kinds of operation whose order was asked for. */
static enum uetdv_delivery uet_delivery_of(const struct uet_ep *ep,
					   uint64_t flags)
{
	uint64_t order = flags & FI_SEND ? FI_ORDER_SAS | FI_ORDER_SAW :
					   ~FI_ORDER_SAS;

	if (ep->datagram)
		return UETDV_DELIVERY_UUD;
	return ep->order & order ? UETDV_DELIVERY_ROD : UETDV_DELIVERY_RUD;
}

static int uet_op_post(struct uet_op *op)
{
	struct uet_flow *flow = op->flow;
	struct ibv_qp_ex *qp = flow->ep->qp;
	int err = flow->peer->ah ?
			  0 :
			  uet_peer_resolve(flow->peer, flow->ep->domain);

	if (err)
		return err;

	ibv_wr_start(qp);
	qp->wr_id = (uintptr_t)op;
	if (op->request.flags & FI_SEND)
		uet_build_send(qp, op);
	else
		uet_build_access(qp, &op->request);
	uetdv_wr_set_delivery(qp, uet_delivery_of(flow->ep, op->request.flags));
	uetdv_wr_set_ru_addr(qp, flow->peer->ah, 0);
	ibv_wr_set_sge_list(qp, op->sge_count, op->sges);
	err = ibv_wr_complete(qp);
	flow->posted += !err;
	return -err;
}

/* Posts what no fence holds back.  The flow goes with its last operation. */
static void uet_flow_release(struct uet_flow *flow)
{
	struct uet_op *op;

	while ((op = STAILQ_FIRST(&flow->fenced)) &&
	       !(op->request.flags & FI_FENCE && flow->posted)) {
		bool last = flow->count == 1;
		int err;

		STAILQ_REMOVE_HEAD(&flow->fenced, link);
		err = uet_op_post(op);
		if (!err)
			continue;

		uet_op_report(op, -err, 0);
		uet_op_free(op);
		if (last)
			break;
	}
}

void uet_tx_complete(struct uet_op *op, int err, int code)
{
	const struct uet_request *request = &op->request;

	if (!err && op->copy && uet_is_rma_read(request))
		uet_buffer_scatter(&op->buffer, op->copy, op->buffer.length);
	else if (!err && request->result.iov_len)
		memcpy(request->result.iov_base, op->small,
		       request->result.iov_len);
	uet_op_report(op, err, code);
	op->flow->posted--;
	uet_flow_release(op->flow);
	uet_op_free(op);
}

static int uet_check_request(const struct uet_ep *ep,
			     const struct uet_request *request, size_t length)
{
	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	if (ep->datagram && !(request->flags & FI_MSG))
		return -FI_EOPNOTSUPP;
	if (length > ep->max_msg_size)
		return -FI_EMSGSIZE;
	if (request->flags & FI_INJECT && !uet_is_rma_read(request) &&
	    length > UET_INJECT_SIZE)
		return -FI_EMSGSIZE;
	return 0;
}

static int uet_submit(struct uet_ep *ep, const struct uet_request *request,
		      const struct uet_buffer *buffer)
{
	struct uet_op *op = STAILQ_FIRST(&ep->free_ops);
	int err = uet_check_request(ep, request, buffer->length);
	struct uet_peer *peer;
	struct uet_flow *flow;

	if (err)
		return err;
	peer = uet_av_peer(ep->av, request->peer);
	if (!peer)
		return -FI_EINVAL;
	if (!op)
		return -FI_EAGAIN;
	flow = uet_flow_get(ep, peer);
	if (!flow)
		return -FI_ENOMEM;
	/* A peer that takes nothing must leave room for the others. */
	if (flow->count == UET_TX_SIZE)
		return -FI_EAGAIN;

	STAILQ_REMOVE_HEAD(&ep->free_ops, link);
	op->flow = flow;
	op->request = *request;
	op->buffer = *buffer;
	op->copy = NULL;
	flow->count++;
	ep->silent_ops += request->silent;
	err = uet_op_stage(op);
	if (err) {
		/* What other operations have pinned will be free again. */
		if (err == -FI_ENOMEM && flow->count > 1)
			err = -FI_EAGAIN;
		uet_op_free(op);
		return err;
	}

	STAILQ_INSERT_TAIL(&flow->fenced, op, link);
	uet_flow_release(flow);
	return 0;
}

ssize_t uet_transmit(struct fid_ep *fid, const struct uet_request *request,
		     const struct iovec *iov, void **desc, size_t count)
{
	struct uet_ep *ep = uet_of(ep, fid);
	struct uet_buffer buffer;
	int err = uet_buffer_init(&buffer, iov, desc, count);

	if (err)
		return err;

	uet_lock(ep->domain);
	err = uet_submit(ep, request, &buffer);
	if (err == -FI_EAGAIN)
		uet_domain_progress(ep->domain);
	uet_unlock(ep->domain);
	return err;
}

void uet_tx_fini(struct uet_ep *ep)
{
	for (size_t i = 0; i < UET_MAX_OPS; i++)
		if (ep->pool->ops[i].flow)
			uet_op_free(&ep->pool->ops[i]);
}
