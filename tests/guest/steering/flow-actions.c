// SPDX-License-Identifier: GPL-2.0-or-later
/* Which flows act on a frame, what they do with it, and how they count it. */
#include <sys/socket.h>

#include "lib/steering.h"

#define MULTICAST_MAC 0x030000000001
#define UDP_HEADERS 42

static const struct ibv_flow_spec drop_spec = {
	.drop.type = IBV_FLOW_SPEC_ACTION_DROP
};

static struct ibv_flow *newest_flow;

static struct sink *sink_for(struct rule rule)
{
	struct sink *sink = sink_qp(rule.attr.port);

	newest_flow = must(ibv_create_flow(sink->qp, &rule.attr));
	return sink;
}

static struct rule at_priority(uint16_t priority, uint32_t flags)
{
	struct rule rule = rule_for_tests();

	rule.attr.priority = priority;
	rule.attr.flags = flags;
	return rule;
}

static struct rule for_udp_port(uint16_t port)
{
	struct rule rule = rule_new(IBV_FLOW_ATTR_NORMAL);
	struct ibv_flow_spec spec = { .tcp_udp.type = IBV_FLOW_SPEC_UDP };

	spec.tcp_udp.val.dst_port = htons(port);
	spec.tcp_udp.mask.dst_port = 0xffff;
	rule_add(&rule, spec);
	return rule;
}

static void priorities(void)
{
	struct sink *low = sink_for(at_priority(3, 0));
	struct sink *high = sink_for(for_udp_port(TEST_DPORT));
	struct ibv_flow *high_flow = newest_flow;
	struct sink *middle[] = { sink_for(at_priority(2, 0)),
				  sink_for(at_priority(2, 0)) };

	wire_send(1, PACKET());
	check_eq(sink_take(high), 1);
	check_eq(sink_take(middle[0]) + sink_take(middle[1]), 0);

	check_eq(ibv_destroy_flow(high_flow), 0);
	wire_send(1, PACKET());
	check_eq(sink_take(middle[0]), 1);
	check_eq(sink_take(middle[1]), 1);
	check_eq(sink_take(high) + sink_take(low), 0);
}

static void dont_trap(void)
{
	struct sink *tap =
		sink_for(at_priority(1, IBV_FLOW_ATTR_FLAGS_DONT_TRAP));
	struct sink *trap = sink_for(at_priority(2, 0));
	struct sink *late =
		sink_for(at_priority(3, IBV_FLOW_ATTR_FLAGS_DONT_TRAP));

	wire_send(1, PACKET());
	check_eq(sink_take(tap), 1);
	check_eq(sink_take(trap), 1);
	check_eq(sink_take(late), 0);
}

static void one_copy_for_a_qp(void)
{
	struct sink *sink = sink_for(for_udp_port(TEST_DPORT));

	steer_tests(sink->qp, 1);
	wire_send(1, PACKET());
	check_eq(sink_take(sink), 1);
}

static void defaults(void)
{
	struct sink *multicast = sink_for(rule_new(IBV_FLOW_ATTR_MC_DEFAULT));
	struct sink *all = sink_for(rule_new(IBV_FLOW_ATTR_ALL_DEFAULT));
	struct sink *normal = sink_for(for_udp_port(7));

	wire_send(1, PACKET());
	check_eq(sink_take(all), 1);
	check_eq(sink_take(multicast), 0);

	wire_send(1, PACKET(.dmac = MULTICAST_MAC));
	check_eq(sink_take(all), 1);
	check_eq(sink_take(multicast), 1);

	wire_send(1, PACKET(.dmac = MULTICAST_MAC, .dport = 7));
	check_eq(sink_take(normal), 1);
	check_eq(sink_take(all) + sink_take(multicast), 0);
}

static void sniffer(void)
{
	struct sink *copies = sink_for(rule_new(IBV_FLOW_ATTR_SNIFFER));
	struct sink *normal = sink_for(rule_for_tests());

	sink_send(normal, PACKET(.length = 100));
	wire_send(1, PACKET());
	check_eq(sink_take(copies), 2);
	check_eq(sink_take(normal), 1);
}

static void per_port(void)
{
	struct rule second = rule_for_tests();
	struct sink *sinks[2];

	sinks[0] = sink_for(rule_for_tests());
	second.attr.port = 2;
	sinks[1] = sink_for(second);
	check_refused(ibv_create_flow(sinks[0]->qp, &second.attr), EINVAL);

	for (int port = 1; port <= 2; port++) {
		wire_send(port, PACKET());
		check_eq(sink_take(sinks[0]), port == 1);
		check_eq(sink_take(sinks[1]), port == 2);
	}
}

static void tag(void)
{
	struct rule tagging = for_udp_port(7);
	struct ibv_flow_spec spec = {
		.flow_tag = { .type = IBV_FLOW_SPEC_ACTION_TAG,
			      .tag_id = 0xfedcba98 },
	};
	struct sink *sink = sink_wq();
	struct ibv_qp *qp = rss_qp(table_of(&sink, 1), HASH_ALL);
	struct rule plain = at_priority(1, 0);

	rule_add(&tagging, spec);
	must(ibv_create_flow(qp, &tagging.attr));
	must(ibv_create_flow(qp, &plain.attr));
	wire_send(1, PACKET(.dport = 7));
	check_eq(sink_take(sink), 1);
	check_eq(sink->last.tag, 0xfedcba98);
	wire_send(1, PACKET());
	check_eq(sink_take(sink), 1);
	check_eq(sink->last.tag, 0);
}

static bool counted(struct ibv_counters *counters, uint64_t packets,
		    uint64_t bytes)
{
	uint64_t values[2];

	check_eq(ibv_read_counters(counters, values, 2, 0), 0);
	return values[0] == packets && values[1] == bytes;
}

static void drop(void)
{
	uint64_t drops = port_stat(1, "rx_drop_by_flow");
	struct ibv_counters *counters = counters_new();
	struct sink *later = sink_for(at_priority(1, 0)), *sink;
	struct rule rule = for_udp_port(7);

	rule_add(&rule, drop_spec);
	rule_count(&rule, counters);
	sink = sink_for(rule);
	wire_send(1, PACKET(.dport = 7));
	check_eq(sink_take(sink) + sink_take(later), 0);
	check_eq(port_stat(1, "rx_drop_by_flow") - drops, 1);
	check(counted(counters, 1, TEST_LENGTH));
}

static void send_to_socket(uint64_t dmac, uint16_t payload)
{
	wire_send(1,
		  PACKET(.dmac = dmac, .src = "10.77.1.2", .dst = "10.77.1.1",
			 .length = UDP_HEADERS + payload));
}

/* The datagrams keep their order, so each that arrives shows any before it. */
static void netdev_gets_the_rest(void)
{
	struct sockaddr_in address = { AF_INET, htons(TEST_DPORT) };
	uint64_t unclaimed = port_stat(1, "rx_drop_unclaimed");
	struct rule rule = for_udp_port(TEST_DPORT);
	int fd = must_fd(socket(AF_INET, SOCK_DGRAM, 0));
	struct sink *sink = sink_for(for_udp_port(7));

	check_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	send_to_socket(TEST_DMAC, 100);
	check_eq(port_stat(1, "rx_drop_unclaimed") - unclaimed, 1);
	send_to_socket(port_mac(1), 101);
	check_eq(recv(fd, NULL, 0, MSG_TRUNC), 101);
	check_eq(sink_take(sink), 0);

	sink = sink_for(rule);
	send_to_socket(port_mac(1), 102);
	check_eq(sink_take(sink), 1);
	check_eq(ibv_destroy_flow(newest_flow), 0);

	rule.attr.flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
	sink = sink_for(rule);
	send_to_socket(port_mac(1), 103);
	check_eq(sink_take(sink), 1);
	check_eq(recv(fd, NULL, 0, MSG_TRUNC), 103);
}

static void counters_shared(void)
{
	struct ibv_counters *shared = counters_new(), *apart = counters_new();
	struct rule rules[] = { for_udp_port(1), for_udp_port(2),
				for_udp_port(3) };

	rules[1].attr.port = 2;
	for (int i = 0; i < 3; i++) {
		rule_count(&rules[i], i < 2 ? shared : apart);
		sink_for(rules[i]);
	}
	check(counted(shared, 0, 0));

	wire_send(1, PACKET(.dport = 1, .length = 61));
	wire_send(2, PACKET(.dport = 2, .length = 9014));
	wire_send(1, PACKET(.dport = 2));
	wire_send(1, PACKET(.dport = 3, .length = 200));
	check(counted(shared, 2, 61 + 9014));
	check(counted(apart, 1, 200));
}

static void counters_need_no_buffer(void)
{
	struct ibv_counters *counters = counters_new();
	struct rule rule = rule_for_tests();

	rule_count(&rule, counters);
	must(ibv_create_flow(sink_empty_qp(1)->qp, &rule.attr));
	wire_send(1, PACKET());
	check(counted(counters, 1, TEST_LENGTH));
}

static void counter_points(void)
{
	struct ibv_counter_attach_attr point = { IBV_COUNTER_PACKETS, 3 };
	struct ibv_counters *counters = counters_new();
	struct rule rule = rule_for_tests();
	uint64_t values[4] = { 9, 9, 9, 9 };

	check_eq(ibv_attach_counters_point_flow(counters, &point, NULL), 0);
	point.index = 1;
	check_eq(ibv_attach_counters_point_flow(counters, &point, NULL), 0);
	check_eq(ibv_read_counters(counters, values, 4, 0), EINVAL);
	rule_count(&rule, counters);
	sink_for(rule);
	wire_send(1, PACKET());

	check_eq(ibv_read_counters(counters, values, 4,
				   IBV_READ_COUNTERS_ATTR_PREFER_CACHED),
		 0);
	check_eq(values[0], 1);
	check_eq(values[1], TEST_LENGTH + 1);
	check_eq(values[2], 0);
	check_eq(values[3], 1);
	check_eq(ibv_read_counters(counters, values, 3, 0), EINVAL);
}

static const struct test_case cases[] = {
	{ "priorities", priorities },
	{ "dont-trap", dont_trap },
	{ "one-copy-for-a-qp", one_copy_for_a_qp },
	{ "defaults", defaults },
	{ "sniffer", sniffer },
	{ "per-port", per_port },
	{ "tag", tag },
	{ "drop", drop },
	{ "netdev-gets-the-rest", netdev_gets_the_rest },
	{ "counters/shared", counters_shared },
	{ "counters/need-no-buffer", counters_need_no_buffer },
	{ "counters/points", counter_points },
};

int main(void)
{
	return test_run("flow", cases, ARRAY_SIZE(cases), wire_serve);
}
