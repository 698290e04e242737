// SPDX-License-Identifier: GPL-2.0-or-later
/* Shared receive queues. */
#include "lib/roles.h"

#define SRQ_DEPTH 8
/* More than a packet. */
#define MESSAGE 4100

static struct ibv_srq *srq_new(void)
{
	struct ibv_srq_init_attr attr = { .attr = { SRQ_DEPTH, 1 } };

	return must(ibv_create_srq(device_get()->pd, &attr));
}

static struct endpoint *endpoint_on(struct ibv_srq *srq)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	ep->init.srq = srq;
	endpoint_connect(ep);
	return ep;
}

/* Receives into the @slot'th message of the endpoint's rx. */
static int srq_post(struct endpoint *ep, unsigned int slot)
{
	struct ibv_sge sge = endpoint_sge(ep, ep->rx + slot * MESSAGE, MESSAGE);
	struct ibv_recv_wr wr = { .wr_id = slot,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	return ibv_post_srq_recv(ep->qp->srq, &wr, &bad);
}

static void srq_fill(struct endpoint *ep)
{
	for (int i = 0; i < SRQ_DEPTH; i++)
		check_eq(srq_post(ep, i), 0);
	peer_sync();
}

static void send_message(struct endpoint *ep, uint32_t seed)
{
	pattern_fill(ep->tx, MESSAGE, seed);
	endpoint_post(ep, IBV_WR_SEND, MESSAGE, 0);
	poll_ok(ep->send_cq);
}

/* @ep must have received message @seed, into @slot of @owner's rx. */
static void check_message(struct endpoint *ep, struct endpoint *owner,
			  unsigned int slot, uint32_t seed)
{
	struct ibv_wc wc = poll_ok(ep->recv_cq);

	check_eq(wc.wr_id, slot);
	check_eq(wc.qp_num, ep->qp->qp_num);
	check_eq(wc.byte_len, MESSAGE);
	check(pattern_matches(owner->rx + slot * MESSAGE, MESSAGE, seed));
}

/* Each QP has its own CQ, so completions are polled out of the ring's order. */
static void two_qps(void)
{
	struct ibv_srq *srq = srq_new();
	struct endpoint *eps[] = { endpoint_on(srq), endpoint_on(srq) };

	for (int round = 0; round < 3; round++) {
		srq_fill(eps[0]);
		for (int i = 0; i < SRQ_DEPTH; i++)
			send_message(eps[i % 2], round + i);
		for (int odd = 1; odd >= 0; odd--)
			for (int i = odd; i < SRQ_DEPTH; i += 2)
				check_message(eps[odd], eps[0], i, round + i);
	}
}

static void empty_at_first(void)
{
	struct endpoint *ep = endpoint_on(srq_new());
	uint64_t naks = has_card() ? port_stat(1, "rnr_naks_sent") : 0;

	pattern_fill(ep->tx, MESSAGE, 1);
	peer_sync();
	endpoint_post(ep, IBV_WR_SEND, MESSAGE, 0);
	while (has_card() && port_stat(1, "rnr_naks_sent") == naks)
		;
	peer_sync();
	check_eq(srq_post(ep, 0), 0);
	poll_ok(ep->send_cq);
	check_message(ep, ep, 0, 1);
}

/* Events keep their order, so one that is raised now shows any before it. */
static void check_no_event_waits(void)
{
	struct endpoint *marker = endpoint_on(srq_new());
	struct ibv_async_event event;

	check_eq(qp_set_state(marker->qp, IBV_QPS_ERR), 0);
	event = device_event();
	check_eq(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
	check(event.element.qp == marker->qp);
}

static void limit(void)
{
	struct ibv_srq_attr attr = { .srq_limit = SRQ_DEPTH - 1 };
	struct endpoint *ep = endpoint_on(srq_new());
	struct ibv_async_event event;

	srq_fill(ep);
	check_eq(ibv_modify_srq(ep->qp->srq, &attr, IBV_SRQ_LIMIT), 0);
	peer_sync();
	send_message(ep, 0);
	poll_ok(ep->recv_cq);
	check_no_event_waits();

	peer_sync();
	for (int i = 0; i < 2; i++) {
		send_message(ep, 0);
		poll_ok(ep->recv_cq);
	}
	event = device_event();
	check_eq(event.event_type, IBV_EVENT_SRQ_LIMIT_REACHED);
	check(event.element.srq == ep->qp->srq);
	check_no_event_waits();
	check_eq(ibv_query_srq(ep->qp->srq, &attr), 0);
	check_eq(attr.srq_limit, 0);
}

static void last_wqe_once(void)
{
	struct ibv_srq *srq = srq_new();
	struct endpoint *ep = endpoint_on(srq), *survivor = endpoint_on(srq);
	struct ibv_async_event event;

	srq_fill(ep);
	check_eq(qp_set_state(ep->qp, IBV_QPS_ERR), 0);
	event = device_event();
	check_eq(event.event_type, IBV_EVENT_QP_LAST_WQE_REACHED);
	check(event.element.qp == ep->qp);

	check_eq(qp_set_state(ep->qp, IBV_QPS_ERR), 0);
	endpoint_post(ep, IBV_WR_SEND, 0, 0);
	check_eq(poll_one(ep->send_cq).status, IBV_WC_WR_FLUSH_ERR);
	check_no_event_waits();

	check(cq_is_empty(ep->recv_cq));
	send_message(survivor, 1);
	check_message(survivor, ep, 0, 1);
}

static void resize(void)
{
	struct ibv_srq_attr attr = { .max_wr = SRQ_DEPTH - 1 };
	struct endpoint *ep = endpoint_on(srq_new());

	srq_fill(ep);
	check_eq(srq_post(ep, SRQ_DEPTH), ENOMEM);
	check_eq(ibv_modify_srq(ep->qp->srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
	/* One request is then complete but not polled, and the rest wait. */
	send_message(ep, 0);
	peer_sync();

	attr.max_wr = SRQ_DEPTH + 2;
	check_eq(ibv_modify_srq(ep->qp->srq, &attr, IBV_SRQ_MAX_WR), 0);
	check_eq(srq_post(ep, SRQ_DEPTH), 0);
	check_eq(srq_post(ep, SRQ_DEPTH + 1), 0);
	for (int i = 1; i < SRQ_DEPTH + 2; i++)
		send_message(ep, i);
	for (int i = 0; i < SRQ_DEPTH + 2; i++)
		check_message(ep, ep, i, i);
}

static void destroyed_qp_returns_room(void)
{
	struct ibv_srq *srq = srq_new();
	struct endpoint *ep = endpoint_on(srq), *survivor = endpoint_on(srq);

	srq_fill(ep);
	for (int i = 0; i < SRQ_DEPTH; i++)
		send_message(ep, 0);
	peer_sync();
	check_eq(ibv_destroy_srq(srq), EBUSY);
	check_eq(ibv_destroy_qp(ep->qp), 0);
	check(cq_is_empty(ep->recv_cq));

	srq_fill(survivor);
	send_message(survivor, 1);
	check_message(survivor, survivor, 0, 1);
}

static const struct test_case cases[] = {
	{ "two-qps", two_qps },
	{ "empty-at-first", empty_at_first },
};

static const struct test_case card_cases[] = {
	{ "limit", limit },
	{ "last-wqe-once", last_wqe_once },
	{ "resize", resize },
	{ "destroyed-qp-returns-room", destroyed_qp_returns_room },
};

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "card"))
		return test_run("srq", card_cases, ARRAY_SIZE(card_cases),
				NULL);
	return test_run("srq", cases, ARRAY_SIZE(cases), NULL);
}
