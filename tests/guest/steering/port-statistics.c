// SPDX-License-Identifier: GPL-2.0-or-later
/* RoCE traffic as statistics and a sniffer show it.  Both nodes do the same. */
#include "hw/rdma-uet/stats.h"
#include "lib/steering.h"

#define STAT_NAME(id, name) #name,

#define PAYLOAD 100
/* Ethernet, IPv4, UDP and base transport headers; then the ICRC. */
#define BTH_OFFSET (14 + 20 + 8)
#define HEADERS (BTH_OFFSET + 12)
#define FRAME_BYTES (HEADERS + PAYLOAD + 4)

static const char *const names[] = { RUET_STATS(STAT_NAME) };

static const char *device_name(void)
{
	return fabric_setting("DEV", 1);
}

/* UC has neither ACKs nor retries, so each message is exactly one frame. */
static void swap_messages(struct endpoint *ep, int count)
{
	for (int i = 0; i < count; i++)
		endpoint_recv(ep, 0, PAYLOAD);
	peer_sync();
	for (int i = 0; i < count; i++) {
		endpoint_post(ep, IBV_WR_SEND, PAYLOAD, 0);
		poll_ok(ep->send_cq);
		poll_ok(ep->recv_cq);
	}
}

static void port_counters(void)
{
	static const char *const moving[] = { "tx_roce_packets",
					      "rx_roce_packets",
					      "tx_roce_bytes",
					      "rx_roce_bytes" };
	struct endpoint *ep = endpoint_open(IBV_QPT_UC);
	uint64_t other_port = port_stat(2, "tx_roce_packets");
	uint64_t before[ARRAY_SIZE(moving)];
	char *rdma, *ethtool;

	for (size_t i = 0; i < ARRAY_SIZE(moving); i++)
		before[i] = port_stat(1, moving[i]);
	swap_messages(ep, 3);
	for (size_t i = 0; i < ARRAY_SIZE(moving); i++)
		check_eq(port_stat(1, moving[i]) - before[i],
			 i < 2 ? 3 : 3 * FRAME_BYTES);
	check_eq(port_stat(2, "tx_roce_packets"), other_port);

	/* The kernels chatter, so each tool's value lies between two of sysfs.
	 */
	for (int port = 1; port <= 2; port++) {
		uint64_t least[ARRAY_SIZE(names)];

		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			least[i] = port_stat(port, names[i]);
		rdma = shell("rdma statistic show link %s/%d", device_name(),
			     port);
		ethtool = shell("ethtool -S %s",
				fabric_setting("NETDEV", port));
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			check(least[i] <= number_after(rdma, names[i]));
			check(number_after(rdma, names[i]) <=
			      number_after(ethtool, names[i]));
			check(number_after(ethtool, names[i]) <=
			      port_stat(port, names[i]));
		}
	}
}

static char *bound_counters(void)
{
	return shell("rdma statistic qp show link %s/1", device_name());
}

static void check_bound(int messages)
{
	char *shown = bound_counters();

	check_eq(number_after(shown, "tx_packets"), messages);
	check_eq(number_after(shown, "rx_packets"), messages);
	check_eq(number_after(shown, "tx_roce_bytes"), messages * FRAME_BYTES);
	check_eq(number_after(shown, "rx_roce_bytes"), messages * FRAME_BYTES);
}

static void bind_by_hand(void)
{
	struct endpoint *bound = endpoint_open(IBV_QPT_UC);
	struct endpoint *other = endpoint_open(IBV_QPT_UC);
	uint64_t before = port_stat(1, "tx_roce_packets");

	swap_messages(bound, 1);
	shell("rdma statistic qp bind link %s/1 lqpn %u", device_name(),
	      bound->qp->qp_num);
	swap_messages(bound, 2);
	swap_messages(other, 4);
	check_bound(2);
	check_eq(port_stat(1, "tx_roce_packets") - before, 7);

	shell("rdma statistic qp unbind link %s/1 cntn %d", device_name(),
	      (int)number_after(bound_counters(), "cntn"));
	check(!strstr(bound_counters(), "cntn"));
	swap_messages(bound, 1);
	check_eq(port_stat(1, "tx_roce_packets") - before, 8);
}

static void bind_by_type(void)
{
	struct endpoint *one, *other;

	shell("rdma statistic qp set link %s/1 auto type on", device_name());
	one = endpoint_open(IBV_QPT_UC);
	other = endpoint_open(IBV_QPT_UC);
	swap_messages(one, 1);
	swap_messages(other, 2);
	check_bound(3);

	check_eq(ibv_destroy_qp(one->qp), 0);
	check_eq(ibv_destroy_qp(other->qp), 0);
	shell("rdma statistic qp set link %s/1 auto off", device_name());
	check_eq(number_after(device_objects(), "stat_set"), 0);
}

static void sniffer_sees_roce(void)
{
	struct rule rule = rule_new(IBV_FLOW_ATTR_SNIFFER);
	struct endpoint *ep = endpoint_open(IBV_QPT_UC);
	struct sink *sink = sink_qp(1);
	bool seen[2] = {};

	must(ibv_create_flow(sink->qp, &rule.attr));
	pattern_fill(ep->tx, PAYLOAD, test_rank());
	swap_messages(ep, 1);
	check(pattern_matches(ep->rx, PAYLOAD, !test_rank()));

	while (!seen[0] || !seen[1]) {
		struct ibv_wc wc = poll_ok(ibv_cq_ex_to_cq(sink->cq));
		const uint8_t *payload = sink->buffers[wc.wr_id] + HEADERS;

		for (int rank = 0; rank < 2; rank++)
			seen[rank] |= wc.byte_len == FRAME_BYTES &&
				      pattern_matches(payload, PAYLOAD, rank);
		sink_post(sink, wc.wr_id, FRAME_MAX);
	}
}

static const struct test_case cases[] = {
	{ "port-counters", port_counters },
	{ "bind-by-hand", bind_by_hand },
	{ "bind-by-type", bind_by_type },
	{ "sniffer-sees-roce", sniffer_sees_roce },
};

int main(void)
{
	return test_run("statistics", cases, ARRAY_SIZE(cases), NULL);
}
