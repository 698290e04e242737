// SPDX-License-Identifier: GPL-2.0-or-later
/* The rules of WQs: numbers, ports, states, users and errors. */
#include "lib/steering.h"

#define RANGE 128

static struct ibv_qp *rss_over(struct sink *sink)
{
	return rss_qp(table_of(&sink, 1), HASH_ALL);
}

static int received(struct sink *sink, int port)
{
	wire_send(port, PACKET());
	return sink_take(sink);
}

static struct ibv_wq *bare_wq(struct device *dev)
{
	struct ibv_wq_init_attr attr =
		wq_attr(must(ibv_create_cq(dev->context, 1, NULL, NULL, 0)));

	attr.pd = dev->pd;
	return must(ibv_create_wq(dev->context, &attr));
}

static void range_per_context(void)
{
	struct device *one = device_get(), *other = device_open();
	uint32_t first = bare_wq(one)->wq_num;
	uint32_t other_first = bare_wq(other)->wq_num;

	check_eq(first % RANGE, 0);
	check_eq(other_first % RANGE, 0);
	check(first != other_first);
	check_eq(bare_wq(one)->wq_num, first + 1);
	check_eq(bare_wq(other)->wq_num, other_first + 1);
}

static void number_not_reused(void)
{
	uint32_t first = bare_wq(device_get())->wq_num;

	for (int i = 1; i < 4; i++) {
		struct ibv_wq *wq = bare_wq(device_get());

		check_eq(wq->wq_num, first + i);
		check_eq(ibv_destroy_wq(wq), 0);
	}
}

static void second_range(void)
{
	struct sink *first = sink_wq(), *next;

	for (int i = 1; i < RANGE; i++)
		check_eq(bare_wq(device_get())->wq_num, first->wq->wq_num + i);
	next = sink_wq();
	check_eq(next->wq->wq_num % RANGE, 0);
	check(next->wq->wq_num != first->wq->wq_num);

	steer_tests(rss_over(first), 1);
	steer_tests(rss_over(next), 2);
	check_eq(received(first, 1), 1);
	check_eq(received(next, 2), 1);
}

static void port_from_modify(void)
{
	struct sink *sink = sink_wq();
	struct ibv_qp *qp = rss_over(sink);

	check_eq(raw_qp_start(qp, 2), 0);
	check_eq(raw_qp_start(rss_over(sink), 1), EINVAL);
	steer_tests(qp, 2);
	check_eq(received(sink, 1), 0);
	check_eq(received(sink, 2), 1);
}

static void port_from_flow(void)
{
	struct rule port_1 = rule_for_tests();
	struct sink *sink = sink_wq();
	struct ibv_qp *qp = rss_over(sink);

	steer_tests(qp, 2);
	check_refused(ibv_create_flow(qp, &port_1.attr), EINVAL);
	check_refused(ibv_create_flow(rss_over(sink), &port_1.attr), EINVAL);
	check_eq(received(sink, 1), 0);
	check_eq(received(sink, 2), 1);
}

static void port_for_life(void)
{
	struct sink *sink = sink_wq();
	struct ibv_qp *qp = rss_over(sink);

	check_eq(raw_qp_start(qp, 2), 0);
	check_eq(ibv_destroy_qp(qp), 0);
	check_eq(wq_set_state(sink->wq, IBV_WQS_RESET), 0);
	check_eq(raw_qp_start(rss_over(sink), 1), EINVAL);
	check_eq(raw_qp_start(rss_over(sink), 2), 0);
}

static void refusal_gives_no_port(void)
{
	struct sink *sinks[] = { sink_wq(), sink_wq() };

	check_eq(raw_qp_start(rss_over(sinks[1]), 2), 0);
	check_eq(raw_qp_start(rss_qp(table_of(sinks, 2), HASH_ALL), 1), EINVAL);
	check_eq(raw_qp_start(rss_over(sinks[0]), 2), 0);
}

static void state_waits_for_port(void)
{
	struct sink *sink = sink_wq();

	check_eq(wq_set_state(sink->wq, IBV_WQS_ERR), 0);
	check(cq_is_empty(ibv_cq_ex_to_cq(sink->cq)));
	check_eq(raw_qp_start(rss_over(sink), 2), 0);
	for (int i = 0; i < SINK_DEPTH; i++)
		check_eq(poll_one(ibv_cq_ex_to_cq(sink->cq)).status,
			 IBV_WC_WR_FLUSH_ERR);
}

static void states(void)
{
	uint64_t drops = port_stat(1, "rx_drop_qp_state");
	struct sink *sink = sink_empty_wq();
	struct ibv_wq_attr wrong_guess = {
		.attr_mask = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE,
		.curr_wq_state = IBV_WQS_RDY,
		.wq_state = IBV_WQS_RDY,
	};

	steer_tests(rss_over(sink), 1);
	check_eq(wq_set_state(sink->wq, IBV_WQS_ERR), EINVAL);
	check_eq(ibv_modify_wq(sink->wq, &wrong_guess), EINVAL);
	check_eq(received(sink, 1), 0);
	check_eq(port_stat(1, "rx_drop_qp_state") - drops, 1);

	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), 0);
	sink_fill(sink);
	check_eq(received(sink, 1), 1);

	/* RESET forgets the buffers without completing them. */
	check_eq(wq_set_state(sink->wq, IBV_WQS_RESET), 0);
	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), 0);
	check_eq(received(sink, 1), 0);
}

static void several_users(void)
{
	struct sink *sink = sink_wq();
	struct ibv_qp *one = rss_over(sink), *other = rss_over(sink);
	struct ibv_flow *flow;

	check_eq(raw_qp_start(one, 1), 0);
	flow = steer_tests(other, 1);
	check_eq(ibv_destroy_qp(one), 0);
	check_eq(received(sink, 1), 1);

	/* Its state and buffers outlast its last user too. */
	check_eq(ibv_destroy_flow(flow), 0);
	check_eq(ibv_destroy_qp(other), 0);
	steer_tests(rss_over(sink), 1);
	check_eq(received(sink, 1), 1);
}

static void fatal_error(void)
{
	struct sink *sink = sink_empty_wq();
	struct ibv_cq *cq = ibv_cq_ex_to_cq(sink->cq);
	struct ibv_mr *good = sink->mr;
	struct ibv_async_event event;

	steer_tests(rss_over(sink), 1);
	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), 0);
	sink->mr = must(ibv_reg_mr(device_get()->pd, sink, sizeof(*sink), 0));
	sink_post(sink, 0, FRAME_MAX);
	sink->mr = good;
	sink_post(sink, 1, FRAME_MAX);
	wire_send(1, PACKET());

	event = device_event();
	check_eq(event.event_type, IBV_EVENT_WQ_FATAL);
	check(event.element.wq == sink->wq);
	check_eq(poll_one(cq).status, IBV_WC_LOC_PROT_ERR);
	check_eq(poll_one(cq).status, IBV_WC_WR_FLUSH_ERR);

	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), EINVAL);
	check_eq(wq_set_state(sink->wq, IBV_WQS_RESET), 0);
	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), 0);
	sink_fill(sink);
	check_eq(received(sink, 1), 1);
}

static void empty_beside_full(void)
{
	struct sink *sinks[] = { sink_empty_wq(), sink_wq() };
	uint64_t drops = port_stat(1, "rx_drop_no_buffer");
	int expected[2] = {};

	check_eq(wq_set_state(sinks[0]->wq, IBV_WQS_RDY), 0);
	steer_tests(rss_qp(table_of(sinks, 2), HASH_ALL), 1);
	for (int i = 1; i <= SINK_DEPTH; i++) {
		expected[packet_hash(PACKET(.sport = i), rss_key, true) % 2]++;
		wire_send(1, PACKET(.sport = i));
	}
	check(expected[0] && expected[1]);
	check_eq(port_stat(1, "rx_drop_no_buffer") - drops, expected[0]);
	check_eq(sink_take(sinks[1]), expected[1]);
}

static const struct test_case cases[] = {
	{ "range-per-context", range_per_context },
	{ "number-not-reused", number_not_reused },
	{ "second-range", second_range },
	{ "port-from-modify", port_from_modify },
	{ "port-from-flow", port_from_flow },
	{ "port-for-life", port_for_life },
	{ "refusal-gives-no-port", refusal_gives_no_port },
	{ "state-waits-for-port", state_waits_for_port },
	{ "states", states },
	{ "several-users", several_users },
	{ "fatal-error", fatal_error },
	{ "empty-beside-full", empty_beside_full },
};

int main(void)
{
	return test_run("wq", cases, ARRAY_SIZE(cases), wire_serve);
}
