// SPDX-License-Identifier: GPL-2.0-or-later
/* Completion events and asynchronous events. */
#include "lib/endpoint.h"

static struct ibv_cq *next_event(struct endpoint *ep)
{
	struct ibv_cq *cq;
	void *context;

	check_eq(ibv_get_cq_event(ep->channel, &cq, &context), 0);
	check(context == ep);
	ibv_ack_cq_events(cq, 1);
	return cq;
}

/* Events keep their order, so one that is raised now shows any before it. */
static bool no_event_waits(struct endpoint *ep)
{
	check_eq(ibv_req_notify_cq(ep->send_cq, 0), 0);
	endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);
	poll_ok(ep->send_cq);
	return next_event(ep) == ep->send_cq;
}

static void swap_messages(struct endpoint *ep, unsigned int flags)
{
	endpoint_recv(ep, 0, 1);
	peer_sync();
	endpoint_post(ep, IBV_WR_SEND, 1, flags);
	poll_ok(ep->send_cq);
	poll_ok(ep->recv_cq);
}

static void one_event_per_arming(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	swap_messages(ep, 0);
	check(no_event_waits(ep));
	check_eq(ibv_req_notify_cq(ep->recv_cq, 0), 0);
	swap_messages(ep, 0);
	swap_messages(ep, 0);
	check(next_event(ep) == ep->recv_cq);
	check(no_event_waits(ep));
}

static void solicited(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	check_eq(ibv_req_notify_cq(ep->recv_cq, 1), 0);
	swap_messages(ep, 0);
	check(no_event_waits(ep));
	swap_messages(ep, IBV_SEND_SOLICITED);
	check(next_event(ep) == ep->recv_cq);
}

/* As on ConnectX, and as UCX expects when it goes to sleep. */
static void armed_after_completion(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	for (int solicited_only = 0; solicited_only < 2; solicited_only++) {
		endpoint_recv(ep, 0, 1);
		peer_sync();
		endpoint_post(ep, IBV_WR_SEND, 1,
			      solicited_only ? IBV_SEND_SOLICITED : 0);
		poll_ok(ep->send_cq);
		peer_sync();
		check_eq(ibv_req_notify_cq(ep->recv_cq, solicited_only), 0);
		check(next_event(ep) == ep->recv_cq);
		poll_ok(ep->recv_cq);
	}
	check_eq(ibv_req_notify_cq(ep->recv_cq, 0), 0);
	check(no_event_waits(ep));
}

static void error_is_solicited(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	endpoint_recv(ep, 0, 1);
	check_eq(ibv_req_notify_cq(ep->recv_cq, 1), 0);
	check_eq(qp_set_state(ep->qp, IBV_QPS_ERR), 0);
	check(next_event(ep) == ep->recv_cq);
	check_eq(poll_one(ep->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
}

static void established(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_async_event event;

	if (test_rank())
		ep->attr.qp_state = IBV_QPS_RTR;
	endpoint_connect(ep);
	if (!test_rank()) {
		endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);
		poll_ok(ep->send_cq);
		return;
	}

	event = device_event();
	check_eq(event.event_type, IBV_EVENT_COMM_EST);
	check(event.element.qp == ep->qp);
}

static void cq_overrun(void)
{
	struct ibv_cq *cq =
		must(ibv_create_cq(device_get()->context, 1, NULL, NULL, 0));
	struct endpoint *ep = endpoint_new(IBV_QPT_UC);
	struct ibv_async_event event;

	ep->init.send_cq = cq;
	endpoint_connect(ep);
	/* The ring of an mlx4 has one entry more than it reports. */
	for (int i = 0; i <= cq->cqe + is_connectx3(); i++)
		endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);

	event = device_event();
	check_eq(event.event_type, IBV_EVENT_CQ_ERR);
	check(event.element.cq == cq);
}

static void gid_change(void)
{
	const char *netdev = fabric_setting("NETDEV", 1);

	device_get();
	for (int i = 0; i < 2; i++) {
		struct ibv_async_event event;

		shell("ip address %s 10.77.9.%d/24 dev %s",
		      i ? "delete" : "add", test_rank() + 1, netdev);
		event = device_event();
		check_eq(event.event_type, IBV_EVENT_GID_CHANGE);
		check_eq(event.element.port_num, 1);
	}
}

static const struct test_case cases[] = {
	{ "one-per-arming", one_event_per_arming },
	{ "solicited", solicited },
	{ "armed-after-completion", armed_after_completion },
	{ "error-is-solicited", error_is_solicited },
	{ "established", established },
	{ "cq-overrun", cq_overrun },
	{ "gid-change", gid_change },
};

int main(void)
{
	return test_run("events", cases, ARRAY_SIZE(cases), NULL);
}
