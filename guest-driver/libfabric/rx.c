// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The receiving side of an endpoint: matching messages with receives. */
#include "ep.h"

/* Beyond this, no slot is posted, and the device makes senders wait. */
#define UET_MAX_UNEXPECTED_BYTES (64 << 20)

#define UET_MATCH_FLAGS (FI_MSG | FI_TAGGED | FI_REMOTE_CQ_DATA)

void uet_rx_init(struct uet_ep *ep)
{
	for (size_t i = 0; i < ARRAY_SIZE(ep->queues); i++) {
		TAILQ_INIT(&ep->queues[i].posted);
		TAILQ_INIT(&ep->queues[i].unexpected);
	}
	TAILQ_INIT(&ep->claimed);
	TAILQ_INIT(&ep->accepting);
	TAILQ_INIT(&ep->waiting_to_accept);
	for (unsigned int slot = 0; slot < UET_RX_SLOTS; slot++)
		ep->idle_rx_slots[ep->idle_rx_count++] = slot;
}

void uet_rx_refill(struct uet_ep *ep)
{
	while (ep->idle_rx_count &&
	       ep->unexpected_bytes < UET_MAX_UNEXPECTED_BYTES) {
		unsigned int slot = ep->idle_rx_slots[ep->idle_rx_count - 1];
		struct ibv_sge sge = { (uintptr_t)ep->pool->rx_slots[slot],
				       UET_EAGER_SIZE, ep->pool_mr->lkey };
		struct ibv_recv_wr wr = { .wr_id = slot,
					  .sg_list = &sge,
					  .num_sge = 1 },
				   *bad;

		if (ibv_post_recv(&ep->qp->qp_base, &wr, &bad))
			return;
		ep->idle_rx_count--;
	}
}

static struct uet_match_queue *uet_queue_for(struct uet_ep *ep, uint64_t flags)
{
	return &ep->queues[!!(flags & FI_TAGGED)];
}

static bool uet_matches(const struct uet_recv *recv,
			const struct uet_header *header)
{
	return !((recv->tag ^ header->tag) & ~recv->ignore) &&
	       (!recv->directed || recv->initiator == header->initiator);
}

static void uet_recv_free(struct uet_ep *ep, struct uet_recv *recv)
{
	uet_buffer_unpin(&recv->buffer);
	ep->recv_count--;
	free(recv);
}

static struct uet_recv *uet_recv_new(struct uet_ep *ep,
				     const struct uet_recv *model)
{
	struct uet_recv *recv = malloc(sizeof(*recv));

	if (recv) {
		*recv = *model;
		ep->recv_count++;
	}
	return recv;
}

/* Returns whether the multi-receive buffer is now the program's again. */
static bool uet_whole_put(struct uet_ep *ep, struct uet_recv *whole)
{
	if (--whole->holds)
		return false;

	uet_recv_free(ep, whole);
	return true;
}

static void uet_recv_report(struct uet_ep *ep, const struct uet_recv *recv,
			    bool released, int err, int code)
{
	const struct uet_header *header = &recv->header;
	bool probing = recv->flags & (FI_PEEK | FI_DISCARD);
	size_t length = probing ? header->length :
				  MIN(header->length, recv->buffer.length);
	struct uet_completion completion = {
		.entry.op_context = recv->context,
		.entry.flags = FI_RECV |
			       ((recv->flags | header->flags) &
				UET_MATCH_FLAGS) |
			       (released ? FI_MULTI_RECV : 0),
		.entry.len = length,
		.entry.buf = probing ? NULL : recv->buffer.iov[0].iov_base,
		.entry.data = header->data,
		.entry.tag = header->flags ? header->tag : recv->tag,
		.source = header->flags && ep->caps & FI_SOURCE ?
				  uet_av_source(ep->av, header->initiator) :
				  FI_ADDR_NOTAVAIL,
		.overflow = header->length - length,
		.err = err,
		.code = code,
	};

	if (!err && completion.overflow)
		completion.err = FI_ETRUNC;
	if (ep->rx.cq && (completion.err || probing || released ||
			  (recv->flags | ep->rx.forced_flags) & FI_COMPLETION))
		uet_cq_push(ep->rx.cq, &completion);
	if (!(recv->flags & FI_PEEK))
		uet_cntr_count(ep->counters[UET_COUNT_RECV], completion.err);
}

/* A discarded message has been reported already. */
static void uet_recv_complete(struct uet_ep *ep, struct uet_recv *recv, int err,
			      int code)
{
	if (!(recv->flags & FI_DISCARD))
		uet_recv_report(ep, recv,
				recv->whole && uet_whole_put(ep, recv->whole),
				err, code);
	uet_recv_free(ep, recv);
}

static int uet_accept(struct uet_ep *ep, struct uet_recv *recv)
{
	struct ibv_sge sges[UET_IOV_LIMIT];
	int count = uet_buffer_pin(&recv->buffer, ep->domain,
				   recv->header.length, true, sges);
	int err;

	/* Memory that other accepts have pinned will be free again. */
	if (count == -FI_ENOMEM && ep->accepts)
		return -FI_EAGAIN;

	/* Even if the buffer is of no use, the sender gets its answer. */
	recv->err = MAX(-count, 0);
	ibv_wr_start(ep->qp);
	ep->qp->wr_id = (uintptr_t)recv + UET_ACCEPT_ID;
	uetdv_wr_accept(ep->qp, recv->header.offer);
	ibv_wr_set_sge_list(ep->qp, MAX(count, 0), sges);
	err = ibv_wr_complete(ep->qp);
	ep->accepts += !err;
	return -err;
}

static void uet_accept_waiting(struct uet_ep *ep)
{
	struct uet_recv *recv = TAILQ_FIRST(&ep->waiting_to_accept), *next;

	for (; recv && ep->accepts < UET_MAX_ACCEPTS; recv = next) {
		int err = uet_accept(ep, recv);

		if (err == -FI_EAGAIN)
			return;

		next = TAILQ_NEXT(recv, link);
		TAILQ_REMOVE(&ep->waiting_to_accept, recv, link);
		if (err)
			uet_recv_complete(ep, recv, -err, 0);
		else
			TAILQ_INSERT_TAIL(&ep->accepting, recv, link);
	}
}

void uet_rx_accepted(struct uet_ep *ep, struct uet_recv *recv, int err,
		     int code)
{
	TAILQ_REMOVE(&ep->accepting, recv, link);
	ep->accepts--;
	uet_recv_complete(ep, recv, recv->err ?: err, code);
	uet_accept_waiting(ep);
}

/* @recv is on no list. */
static void uet_deliver(struct uet_ep *ep, struct uet_recv *recv,
			const struct uet_header *header, const void *data)
{
	recv->header = *header;
	if (header->offer) {
		TAILQ_INSERT_TAIL(&ep->waiting_to_accept, recv, link);
		uet_accept_waiting(ep);
	} else {
		uet_buffer_scatter(&recv->buffer, data, header->length);
		uet_recv_complete(ep, recv, 0, 0);
	}
}

/* Takes a multi-receive buffer off its queue, with no message to report. */
static void uet_whole_retire(struct uet_ep *ep, struct uet_recv *whole)
{
	struct uet_completion completion = {
		.entry.op_context = whole->context,
		.entry.flags = FI_MULTI_RECV,
		.source = FI_ADDR_NOTAVAIL,
	};

	TAILQ_REMOVE(&uet_queue_for(ep, whole->flags)->posted, whole, link);
	if (uet_whole_put(ep, whole) && ep->rx.cq)
		uet_cq_push(ep->rx.cq, &completion);
}

/*
 * Returns the receive that is to take a message which the posted @recv matches.
 * NULL means that @recv has been released, since the message would not fit.
 * Sets *@gone if @recv has left its queue.
 */
static struct uet_recv *uet_take(struct uet_ep *ep, struct uet_recv *recv,
				 size_t length, bool *gone)
{
	struct uet_recvs *posted = &uet_queue_for(ep, recv->flags)->posted;
	size_t room = recv->buffer.length - recv->used;
	struct uet_recv *part;

	*gone = true;
	if (!(recv->flags & FI_MULTI_RECV)) {
		TAILQ_REMOVE(posted, recv, link);
		return recv;
	}
	part = length > room && recv->used ? NULL : uet_recv_new(ep, recv);
	if (!part) {
		uet_whole_retire(ep, recv);
		return NULL;
	}

	part->whole = recv;
	part->buffer.length = MIN(length, room);
	part->buffer.iov[0] = (struct iovec){
		(char *)recv->buffer.iov[0].iov_base + recv->used,
		part->buffer.length
	};
	recv->used += part->buffer.length;
	*gone = room - part->buffer.length < MAX(ep->min_multi_recv, 1);
	if (*gone)
		TAILQ_REMOVE(posted, recv, link);
	else
		recv->holds++;
	return part;
}

static size_t uet_unexpected_size(const struct uet_header *header)
{
	return sizeof(struct uet_unexpected) +
	       (header->offer ? 0 : header->length);
}

static void uet_unexpected_free(struct uet_ep *ep, struct uet_messages *list,
				struct uet_unexpected *message)
{
	TAILQ_REMOVE(list, message, link);
	ep->unexpected_bytes -= uet_unexpected_size(&message->header);
	free(message);
}

void uet_rx_arrive(struct uet_ep *ep, const struct uet_header *header,
		   const void *data)
{
	struct uet_match_queue *queue = uet_queue_for(ep, header->flags);
	struct uet_recv *recv, *next, *taker;
	struct uet_unexpected *message;
	bool gone;

	for (recv = TAILQ_FIRST(&queue->posted); recv; recv = next) {
		next = TAILQ_NEXT(recv, link);
		taker = uet_matches(recv, header) ?
				uet_take(ep, recv, header->length, &gone) :
				NULL;
		if (taker) {
			uet_deliver(ep, taker, header, data);
			return;
		}
	}

	message = malloc(uet_unexpected_size(header));
	if (!message) {
		FI_WARN(&uet_provider, FI_LOG_EP_DATA,
			"no memory for an unexpected message\n");
		if (ep->rx.cq)
			ep->rx.cq->overrun = true;
		return;
	}
	message->header = *header;
	if (data)
		memcpy(message->data, data, header->length);
	ep->unexpected_bytes += uet_unexpected_size(header);
	TAILQ_INSERT_TAIL(&queue->unexpected, message, link);
}

static int uet_post(struct uet_ep *ep, const struct uet_recv *wanted)
{
	struct uet_match_queue *queue = uet_queue_for(ep, wanted->flags);
	struct uet_recv *recv = uet_recv_new(ep, wanted), *taker;
	struct uet_unexpected *message, *next;
	bool gone = false;

	if (!recv)
		return -FI_ENOMEM;

	TAILQ_INSERT_TAIL(&queue->posted, recv, link);
	for (message = TAILQ_FIRST(&queue->unexpected); message && !gone;
	     message = next) {
		next = TAILQ_NEXT(message, link);
		taker = uet_matches(recv, &message->header) ?
				uet_take(ep, recv, message->header.length,
					 &gone) :
				NULL;
		if (taker) {
			uet_deliver(ep, taker, &message->header, message->data);
			uet_unexpected_free(ep, &queue->unexpected, message);
		}
	}
	return 0;
}

/* Receives or discards a message that a peek has found. */
static int uet_consume(struct uet_ep *ep, struct uet_recv *wanted,
		       struct uet_messages *list,
		       struct uet_unexpected *message)
{
	struct uet_recv *recv;

	if (wanted->flags & FI_DISCARD)
		wanted->buffer = (struct uet_buffer){};
	wanted->header = message->header;
	recv = uet_recv_new(ep, wanted);
	if (!recv)
		return -FI_ENOMEM;

	if (wanted->flags & FI_DISCARD)
		uet_recv_report(ep, wanted, false, 0, 0);
	uet_deliver(ep, recv, &message->header, message->data);
	uet_unexpected_free(ep, list, message);
	return 0;
}

static int uet_peek(struct uet_ep *ep, struct uet_recv *wanted)
{
	struct uet_messages *list =
		&uet_queue_for(ep, wanted->flags)->unexpected;
	struct uet_unexpected *message;

	uet_qp_progress(ep);
	TAILQ_FOREACH(message, list, link)
	if (uet_matches(wanted, &message->header))
		break;
	if (!message) {
		uet_recv_report(ep, wanted, false, FI_ENOMSG, 0);
		return 0;
	}
	if (wanted->flags & FI_DISCARD)
		return uet_consume(ep, wanted, list, message);

	if (wanted->flags & FI_CLAIM) {
		message->claimed_by = wanted->context;
		TAILQ_REMOVE(list, message, link);
		TAILQ_INSERT_TAIL(&ep->claimed, message, link);
	}
	wanted->header = message->header;
	uet_recv_report(ep, wanted, false, 0, 0);
	return 0;
}

static int uet_claim(struct uet_ep *ep, struct uet_recv *wanted)
{
	struct uet_unexpected *message;

	TAILQ_FOREACH(message, &ep->claimed, link)
	if (message->claimed_by == wanted->context)
		return uet_consume(ep, wanted, &ep->claimed, message);
	return -FI_EINVAL;
}

static int uet_receive_locked(struct uet_ep *ep, struct uet_recv *wanted,
			      fi_addr_t source)
{
	const struct uet_peer *peer;

	if (!ep->enabled)
		return -FI_EOPBADSTATE;
	if ((wanted->flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM)
		return uet_claim(ep, wanted);

	wanted->directed = ep->caps & FI_DIRECTED_RECV &&
			   source != FI_ADDR_UNSPEC;
	if (wanted->directed) {
		peer = uet_av_peer(ep->av, source);
		if (!peer)
			return -FI_EINVAL;
		wanted->initiator = peer->initiator;
	}
	if (wanted->flags & FI_PEEK)
		return uet_peek(ep, wanted);
	if (wanted->flags & FI_DISCARD)
		return -FI_EBADFLAGS;
	return ep->recv_count < UET_MAX_RECVS ? uet_post(ep, wanted) :
						-FI_EAGAIN;
}

ssize_t uet_receive(struct fid_ep *fid, const struct fi_msg_tagged *msg,
		    uint64_t flags)
{
	struct uet_ep *ep = uet_of(ep, fid);
	struct uet_recv wanted = {
		.flags = flags & ~FI_REMOTE_CQ_DATA,
		.context = msg->context,
		.tag = msg->tag,
		.ignore = msg->ignore,
		.holds = 1,
	};
	int err = uet_buffer_init(&wanted.buffer, msg->msg_iov, msg->desc,
				  msg->iov_count);

	if (err)
		return err;
	if (flags & FI_MULTI_RECV && wanted.buffer.count != 1)
		return -FI_EINVAL;

	uet_lock(ep->domain);
	err = uet_receive_locked(ep, &wanted, msg->addr);
	if (!err)
		uet_rx_refill(ep);
	uet_unlock(ep->domain);
	return err;
}

static bool uet_cancel_in(struct uet_ep *ep, struct uet_recvs *posted,
			  void *context)
{
	struct uet_recv *recv;

	TAILQ_FOREACH(recv, posted, link)
	if (recv->context == context)
		break;
	if (!recv)
		return false;

	/* A multi-receive buffer is released by its last part to fill. */
	TAILQ_REMOVE(posted, recv, link);
	uet_recv_report(ep, recv,
			recv->flags & FI_MULTI_RECV && recv->holds == 1,
			FI_ECANCELED, 0);
	uet_whole_put(ep, recv);
	return true;
}

/* An operation that has started runs to its end, and that is no error. */
ssize_t uet_cancel(struct fid *fid, void *context)
{
	struct uet_ep *ep = uet_of(ep, fid);

	uet_lock(ep->domain);
	if (!uet_cancel_in(ep, &ep->queues[0].posted, context))
		uet_cancel_in(ep, &ep->queues[1].posted, context);
	uet_unlock(ep->domain);
	return 0;
}

static void uet_free_recvs(struct uet_ep *ep, struct uet_recvs *list)
{
	struct uet_recv *recv, *next;

	for (recv = TAILQ_FIRST(list); recv; recv = next) {
		next = TAILQ_NEXT(recv, link);
		if (recv->whole)
			uet_whole_put(ep, recv->whole);
		uet_recv_free(ep, recv);
	}
}

static void uet_free_messages(struct uet_messages *list)
{
	struct uet_unexpected *message, *next;

	for (message = TAILQ_FIRST(list); message; message = next) {
		next = TAILQ_NEXT(message, link);
		free(message);
	}
}

/* Parts go before the buffers that they belong to. */
void uet_rx_fini(struct uet_ep *ep)
{
	uet_free_recvs(ep, &ep->accepting);
	uet_free_recvs(ep, &ep->waiting_to_accept);
	uet_free_messages(&ep->claimed);
	for (size_t i = 0; i < ARRAY_SIZE(ep->queues); i++) {
		uet_free_recvs(ep, &ep->queues[i].posted);
		uet_free_messages(&ep->queues[i].unexpected);
	}
}
