// SPDX-License-Identifier: GPL-2.0-or-later
/* WQs, indirection tables, RSS QPs and flows, through mlx4_ib and libmlx4. */
#include <arpa/inet.h>

#include <infiniband/mlx4dv.h>

#include "lib/steering.h"

#define MAX_TABLE 128

static struct sink *queues[MAX_TABLE];
static size_t table_size;

/* The card's table is a run of WQ numbers that is aligned to its size. */
static struct ibv_qp *rss_over_new_wqs(size_t size, uint64_t fields, int port)
{
	uint8_t log_size = __builtin_ctz(size);
	struct ibv_qp *qp;

	check_eq(mlx4dv_set_context_attr(device_get()->context,
					 MLX4DV_SET_CTX_ATTR_LOG_WQS_RANGE_SZ,
					 &log_size),
		 0);
	for (size_t i = 0; i < size; i++) {
		queues[i] = sink_empty_wq();
		check_eq(wq_set_state(queues[i]->wq, IBV_WQS_RDY), 0);
	}
	table_size = size;
	qp = rss_qp(table_of(queues, size), fields);
	check_eq(raw_qp_start(qp, port), 0);
	for (size_t i = 0; i < size; i++)
		sink_fill(queues[i]);
	return qp;
}

static struct ibv_flow *spread(size_t size, uint64_t fields)
{
	return steer_tests(rss_over_new_wqs(size, fields, 1), 1);
}

/* The frame arrives whole on the WQ that @hash selects, and on no other. */
static void check_lands(int port, const struct packet *packet, uint32_t hash)
{
	size_t predicted = hash % table_size;

	wire_send(port, packet);
	for (size_t i = 0; i < table_size; i++)
		check_eq(sink_take(queues[i]), i == predicted);
	check(frame_equals(&queues[predicted]->last.frame, packet));
}

/* Microsoft's RSS verification suite, whose key is rss_key. */
static const struct published {
	const char *src, *dst;
	uint16_t sport, dport;
	uint32_t of_addresses, with_ports;
} published[] = {
	{ "66.9.149.187", "161.142.100.80", 2794, 1766, 0x323e8fc2,
	  0x51ccc178 },
	{ "199.92.111.2", "65.69.140.83", 14230, 4739, 0xd718262a, 0xc626b0ea },
	{ "24.19.198.95", "12.22.207.184", 12898, 38024, 0xd2d0a5de,
	  0x5c2b394a },
	{ "38.27.205.30", "209.142.163.6", 48228, 2217, 0x82989176,
	  0xafc7327f },
	{ "153.39.163.191", "202.188.127.2", 44251, 1303, 0x5d1809c5,
	  0x10e828a2 },
	{ "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", 2794, 1766, 0x2cc18cd5,
	  0x40207d3d },
	{ "3ffe:501:8::260:97ff:fe40:efab", "ff02::1", 14230, 4739, 0x0f0c461c,
	  0xdde51bbf },
	{ "3ffe:1900:4545:3:200:f8ff:fe21:67cf", "fe80::200:f8ff:fe21:67cf",
	  44251, 38024, 0x4b61e985, 0x02d1feef },
};

static void check_published(bool ports)
{
	spread(MAX_TABLE, ports ? HASH_ALL : HASH_IPV4 | HASH_IPV6);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(published); i++) {
		const struct published *row = &published[i / 2];

		check_lands(1,
			    PACKET(.ipv6 = strchr(row->src, ':'),
				   .protocol = i % 2 ? IPPROTO_TCP :
						       IPPROTO_UDP,
				   .src = row->src, .dst = row->dst,
				   .sport = row->sport, .dport = row->dport),
			    ports ? row->with_ports : row->of_addresses);
	}
}

static void published_addresses(void)
{
	check_published(false);
}

static void published_ports(void)
{
	check_published(true);
}

static void keys_and_table_sizes(void)
{
	for (size_t size = 1; size <= 16; size *= 4) {
		struct ibv_flow *flow;

		pattern_fill(rss_key, sizeof(rss_key), size);
		flow = spread(size, HASH_ALL);
		for (int i = 0; i < 8; i++) {
			struct packet packet = { .ipv6 = i & 1,
						 .vlans = { i & 2 ? 5 : 0 },
						 .sport = 1 + 7919 * i };

			check_lands(1, &packet,
				    packet_hash(&packet, rss_key, true));
		}
		check_eq(ibv_destroy_flow(flow), 0);
	}
}

static void some_fields(void)
{
	const struct packet *tcp = PACKET(.protocol = IPPROTO_TCP);

	spread(16, HASH_IPV4 | HASH_TCP);
	check_lands(1, tcp, packet_hash(tcp, rss_key, true));
	check_lands(1, PACKET(), packet_hash(PACKET(), rss_key, false));
	check_lands(1, PACKET(.protocol = IPPROTO_TCP, .fragment = IP_MF),
		    packet_hash(tcp, rss_key, false));
	check_lands(1, PACKET(.ipv6 = true), 0);
	check_lands(1, PACKET(.ethertype = 0x88b5), 0);
}

static void second_port(void)
{
	steer_tests(rss_over_new_wqs(4, HASH_ALL, 2), 2);
	wire_send(1, PACKET());
	check_lands(2, PACKET(), packet_hash(PACKET(), rss_key, true));
}

static void wq_in_error_is_flushed(void)
{
	struct ibv_cq *cq;

	spread(1, HASH_ALL);
	cq = ibv_cq_ex_to_cq(queues[0]->cq);
	check_eq(wq_set_state(queues[0]->wq, IBV_WQS_ERR), 0);
	for (int i = 0; i < SINK_DEPTH; i++)
		check_eq(poll_one(cq).status, IBV_WC_WR_FLUSH_ERR);
	wire_send(1, PACKET());
	check(cq_is_empty(cq));
}

static int arrivals(struct sink *sink, const struct packet *packet)
{
	wire_send(1, packet);
	return sink_take(sink);
}

static void three_layers(void)
{
	struct sink *sink = sink_qp(1);
	struct rule rule = rule_for_tests();
	struct ibv_flow_spec ip = { .ipv4.type = IBV_FLOW_SPEC_IPV4 };
	struct ibv_flow_spec udp = { .tcp_udp.type = IBV_FLOW_SPEC_UDP };
	struct ibv_flow *flow;

	ip.ipv4.val.dst_ip = inet_addr(TEST_DST4);
	ip.ipv4.mask.dst_ip = UINT32_MAX;
	udp.tcp_udp.val.dst_port = htons(TEST_DPORT);
	udp.tcp_udp.mask.dst_port = UINT16_MAX;
	rule_add(&rule, ip);
	rule_add(&rule, udp);
	flow = must(ibv_create_flow(sink->qp, &rule.attr));
	check_eq(arrivals(sink, PACKET()), 1);
	check_eq(arrivals(sink, PACKET(.dmac = TEST_DMAC + 1)), 0);
	check_eq(arrivals(sink, PACKET(.dst = "192.0.2.3")), 0);
	check_eq(arrivals(sink, PACKET(.dport = TEST_DPORT + 1)), 0);
	check_eq(arrivals(sink, PACKET(.protocol = IPPROTO_TCP)), 0);
	check_eq(ibv_destroy_flow(flow), 0);
	check_eq(arrivals(sink, PACKET()), 0);
}

static void vlan_and_priority(void)
{
	struct sink *tagged = sink_qp(1), *rest = sink_qp(1);
	struct rule first = rule_new(IBV_FLOW_ATTR_NORMAL);
	struct rule second = rule_for_tests();
	struct ibv_flow_spec eth = { .eth.type = IBV_FLOW_SPEC_ETH };

	mac_put(eth.eth.val.dst_mac, TEST_DMAC);
	mac_put(eth.eth.mask.dst_mac, UINT64_MAX);
	eth.eth.val.vlan_tag = htons(5);
	eth.eth.mask.vlan_tag = htons(0xfff);
	rule_add(&first, eth);
	second.attr.priority = 1;
	must(ibv_create_flow(rest->qp, &second.attr));
	must(ibv_create_flow(tagged->qp, &first.attr));
	check_eq(arrivals(tagged, PACKET(.vlans = { 0x6005 })), 1);
	check_eq(sink_take(rest), 0);
	check_eq(arrivals(rest, PACKET(.vlans = { 6 })), 1);
	check_eq(sink_take(tagged), 0);
}

static void default_rule(void)
{
	struct sink *matched = sink_qp(1), *rest = sink_qp(1);
	struct rule rule = rule_new(IBV_FLOW_ATTR_ALL_DEFAULT);

	steer_tests(matched->qp, 1);
	must(ibv_create_flow(rest->qp, &rule.attr));
	check_eq(arrivals(rest, PACKET()), 0);
	check_eq(sink_take(matched), 1);
	check_eq(arrivals(rest, PACKET(.dmac = TEST_DMAC + 1)), 1);
}

static void sniffer(void)
{
	struct sink *matched = sink_qp(1), *copies = sink_qp(1);
	struct rule rule = rule_new(IBV_FLOW_ATTR_SNIFFER);

	steer_tests(matched->qp, 1);
	must(ibv_create_flow(copies->qp, &rule.attr));
	check_eq(arrivals(copies, PACKET()), 1);
	check_eq(sink_take(matched), 1);
}

/* In this mode only mlx4_en can steer to an RSS QP, as netdev-rss shows. */
static void b0_has_no_flows(void)
{
	struct ibv_qp *qp = rss_over_new_wqs(4, HASH_ALL, 1);
	struct rule rule = rule_for_tests();

	check_refused(ibv_create_flow(qp, &rule.attr), EOPNOTSUPP);
	check_eq(ibv_destroy_qp(qp), 0);
}

static const struct test_case cases[] = {
	{ "published/addresses", published_addresses },
	{ "published/ports", published_ports },
	{ "keys-and-table-sizes", keys_and_table_sizes },
	{ "some-fields", some_fields },
	{ "second-port", second_port },
	{ "wq-in-error-is-flushed", wq_in_error_is_flushed },
	{ "three-layers", three_layers },
	{ "vlan-and-priority", vlan_and_priority },
	{ "default-rule", default_rule },
	{ "sniffer", sniffer },
};

static const struct test_case b0_cases[] = {
	{ "b0-has-no-flows", b0_has_no_flows },
};

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "b0"))
		return test_run("steering", b0_cases, ARRAY_SIZE(b0_cases),
				wire_serve);
	return test_run("steering", cases, ARRAY_SIZE(cases), wire_serve);
}
