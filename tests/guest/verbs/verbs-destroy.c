// SPDX-License-Identifier: GPL-2.0-or-later
/* Destroying queues that still have events or completions. */
#include <pthread.h>

#include "lib/steering.h"
#include "lib/uet-common.h"

#define SPARE_QPN 5

static struct ibv_cq *cq_of(int entries)
{
	return must(
		ibv_create_cq(device_get()->context, entries, NULL, NULL, 0));
}

static struct ibv_srq *srq_new(void)
{
	struct ibv_srq_init_attr attr = { .attr = { 4, 1 } };

	return must(ibv_create_srq(device_get()->pd, &attr));
}

static struct ibv_wq *wq_new(struct ibv_cq *cq)
{
	struct ibv_wq_init_attr attr = { .wq_type = IBV_WQT_RQ,
					 .max_wr = 4,
					 .max_sge = 1,
					 .pd = device_get()->pd,
					 .cq = cq };

	return must(ibv_create_wq(device_get()->context, &attr));
}

/* A UC QP that is connected to itself. */
static struct ibv_qp *qp_new(struct ibv_cq *cq, struct ibv_srq *srq)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_UC,
					 .send_cq = cq,
					 .recv_cq = cq,
					 .srq = srq,
					 .cap = { 16, 16, 1, 1 } };
	struct ibv_qp *qp = must(ibv_create_qp(device_get()->pd, &init));
	struct ibv_qp_attr attr = qp_default_attr();
	struct ibv_global_route *grh = &attr.ah_attr.grh;

	check_eq(ibv_query_gid(qp->context, attr.port_num, grh->sgid_index,
			       &grh->dgid),
		 0);
	attr.dest_qp_num = qp->qp_num;
	attr.rq_psn = attr.sq_psn;
	qp_bring_up(qp, &attr);
	return qp;
}

static void *destroy_subject(void *argument)
{
	struct ibv_async_event *event = argument;

	if (event->event_type == IBV_EVENT_SRQ_LIMIT_REACHED)
		check_eq(ibv_destroy_srq(event->element.srq), 0);
	else if (event->event_type == IBV_EVENT_WQ_FATAL)
		check_eq(ibv_destroy_wq(event->element.wq), 0);
	else
		check_eq(ibv_destroy_qp(event->element.qp), 0);
	return NULL;
}

static struct ibv_async_event await_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	for (;;) {
		check_eq(ibv_get_async_event(device_get()->context, &event), 0);
		if (event.event_type == type)
			return event;
		ibv_ack_async_event(&event);
	}
}

/*
 * While another thread destroys the subject of @event, an object of @kind, this
 * one makes and destroys a queue of each sort.  Only then does it acknowledge.
 */
static void check_nothing_blocks(struct ibv_async_event event, const char *kind)
{
	uint64_t count = number_after(device_objects(), kind);
	struct ibv_cq *cq = cq_of(4);
	pthread_t thread;

	check_eq(pthread_create(&thread, NULL, destroy_subject, &event), 0);
	while (number_after(device_objects(), kind) == count)
		;
	check_eq(ibv_destroy_qp(qp_new(cq, NULL)), 0);
	check_eq(ibv_destroy_qp(ru_open(NULL, ABSOLUTE | SPARE_QPN)->qp), 0);
	check_eq(ibv_destroy_srq(srq_new()), 0);
	check_eq(ibv_destroy_wq(wq_new(cq)), 0);
	check_eq(ibv_destroy_cq(cq), 0);

	check_eq(pthread_tryjoin_np(thread, NULL), EBUSY);
	ibv_ack_async_event(&event);
	check_eq(pthread_join(thread, NULL), 0);
}

static void send_one(struct ibv_qp *qp, uint64_t id)
{
	struct ibv_send_wr wr = { .wr_id = id,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED };

	check_eq(post_send(qp, &wr), 0);
}

static void qp_event(void)
{
	check_eq(qp_set_state(qp_new(cq_of(4), srq_new()), IBV_QPS_ERR), 0);
	check_nothing_blocks(await_event(IBV_EVENT_QP_LAST_WQE_REACHED), "qp");
}

/* Two sends to no address overrun a CQ of one entry, which fails their QP. */
static void ru_qp_event(void)
{
	struct ru *ru = ru_new(NULL, ABSOLUTE);
	struct ibv_async_event event;

	ru->init.send_cq = cq_of(1);
	must(ru_create(ru));
	for (int i = 0; i < 2; i++) {
		struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, 1, 0);

		check_eq(ru_post(ru, &wr), 0);
	}
	event = await_event(IBV_EVENT_QP_FATAL);
	check_nothing_blocks(event, "qp");
}

static void srq_event(void)
{
	struct ibv_srq_attr attr = { .srq_limit = 1 };
	struct ibv_srq *srq = srq_new();
	struct ibv_qp *qp = qp_new(cq_of(4), srq);
	struct ibv_recv_wr wr = {}, *bad;
	struct ibv_async_event event;

	check_eq(ibv_post_srq_recv(srq, &wr, &bad), 0);
	check_eq(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), 0);
	send_one(qp, 0);
	event = await_event(IBV_EVENT_SRQ_LIMIT_REACHED);
	check_eq(ibv_destroy_qp(qp), 0);
	check_nothing_blocks(event, "srq");
}

/* A frame that loops back meets a receive with a bad key. */
static void wq_event(void)
{
	struct sink *sink = sink_empty_wq();
	struct ibv_rwq_ind_table *table = table_of(&sink, 1);
	struct ibv_qp *qp = rss_qp(table, HASH_IPV4);
	struct ibv_flow *flow = steer_tests(qp, 1);
	struct ibv_async_event event;

	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), 0);
	sink->mr = must(ibv_reg_mr(device_get()->pd, sink, sizeof(*sink), 0));
	sink_post(sink, 0, FRAME_MAX);
	sink_send(sink_qp(1), PACKET());
	event = await_event(IBV_EVENT_WQ_FATAL);
	check_eq(ibv_destroy_flow(flow), 0);
	check_eq(ibv_destroy_qp(qp), 0);
	check_eq(ibv_destroy_rwq_ind_table(table), 0);
	check_nothing_blocks(event, "wq");
}

/* A QP in ERR completes each send at once. */
static struct ibv_qp *flusher_new(struct ibv_cq *cq)
{
	struct ibv_qp *qp = qp_new(cq, NULL);

	check_eq(qp_set_state(qp, IBV_QPS_ERR), 0);
	return qp;
}

/* A command follows the doorbells, so the card has acted on them by its end. */
static void complete(struct ibv_qp *qp, uint64_t id)
{
	send_one(qp, id);
	check_eq(qp_state(qp), IBV_QPS_ERR);
}

/* The CQ is full at each discard, and its entries wrap round the ring. */
static void discarded_room(void)
{
	struct ibv_cq *cq = cq_of(8);
	struct ibv_qp *stays = flusher_new(cq);
	uint64_t posted = 0, polled = 0;

	for (int round = 0; round < 6; round++) {
		struct ibv_qp *goes = flusher_new(cq);

		for (int i = 0; i < cq->cqe; i++)
			if (i % 3)
				complete(goes, UINT64_MAX);
			else
				complete(stays, posted++);
		check_eq(round % 2 ? qp_set_state(goes, IBV_QPS_RESET) :
				     ibv_destroy_qp(goes),
			 0);

		while (posted - polled < (uint64_t)cq->cqe)
			complete(stays, posted++);
		while (polled < posted)
			check_eq(poll_one(cq).wr_id, polled++);
		check(cq_is_empty(cq));
	}
}

/* The SRQ gets its requests back too, and the CQ can shrink to what is left. */
static void discarded_shared_room(void)
{
	struct ibv_cq *cq = cq_of(16);
	struct ibv_srq *srq = srq_new();
	struct ibv_qp *stays = flusher_new(cq), *goes = qp_new(cq, srq);
	struct ibv_recv_wr wr = {}, *bad;

	complete(stays, 1);
	for (int i = 0; i < 4; i++) {
		check_eq(ibv_post_srq_recv(srq, &wr, &bad), 0);
		send_one(goes, 0);
	}
	complete(stays, 2);
	check_eq(ibv_post_srq_recv(srq, &wr, &bad), ENOMEM);
	check_eq(ibv_destroy_qp(goes), 0);

	check_eq(ibv_resize_cq(cq, 2), 0);
	for (int i = 0; i < 4; i++)
		check_eq(ibv_post_srq_recv(srq, &wr, &bad), 0);
	check_eq(poll_one(cq).wr_id, 1);
	check_eq(poll_one(cq).wr_id, 2);
	check(cq_is_empty(cq));
}

static const struct test_case cases[] = {
	{ "qp-event", qp_event },
	{ "ru-qp-event", ru_qp_event },
	{ "srq-event", srq_event },
	{ "wq-event", wq_event },
	{ "discarded-room", discarded_room },
	{ "discarded-shared-room", discarded_shared_room },
};

int main(void)
{
	return test_run("destroy", cases, ARRAY_SIZE(cases), NULL);
}
