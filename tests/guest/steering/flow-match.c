// SPDX-License-Identifier: GPL-2.0-or-later
/* Each field of each kind of flow spec, under a mask. */
#include <arpa/inet.h>

#include "lib/steering.h"

#define SPEC(...) ((struct ibv_flow_spec){ __VA_ARGS__ })
#define ETH(...) SPEC(.eth = { .type = IBV_FLOW_SPEC_ETH, __VA_ARGS__ })
#define IPV4(...) SPEC(.ipv4 = { .type = IBV_FLOW_SPEC_IPV4, __VA_ARGS__ })
#define IPV4_EXT(...) \
	SPEC(.ipv4_ext = { .type = IBV_FLOW_SPEC_IPV4_EXT, __VA_ARGS__ })
#define IPV6(...) SPEC(.ipv6 = { .type = IBV_FLOW_SPEC_IPV6, __VA_ARGS__ })
#define PORTS(kind, ...) SPEC(.tcp_udp = { .type = kind, __VA_ARGS__ })
#define PACKET6(...) PACKET(.ipv6 = true, __VA_ARGS__)

/* The kernel's IB_IPV4_DONT_FRAG and IB_IPV4_MORE_FRAG, which libibverbs lacks.
 */
#define DONT_FRAGMENT 2
#define MORE_FRAGMENTS 4

static struct ibv_flow *flow;
static struct sink *sink;

static void install(struct rule *rule)
{
	sink = sink ?: sink_qp(1);
	if (flow)
		check_eq(ibv_destroy_flow(flow), 0);
	flow = must(ibv_create_flow(sink->qp, &rule->attr));
}

static void match_on(struct ibv_flow_spec spec)
{
	struct rule rule = rule_new(IBV_FLOW_ATTR_NORMAL);

	rule_add(&rule, spec);
	install(&rule);
}

static bool matches(const struct packet *packet)
{
	wire_send(1, packet);
	return sink_take(sink);
}

static void macs(void)
{
	struct ibv_flow_spec dst = ETH(), src = ETH();

	mac_put(dst.eth.val.dst_mac, 0x020000000120);
	mac_put(dst.eth.mask.dst_mac, 0xfffffffffff0);
	match_on(dst);
	check(matches(PACKET(.dmac = 0x02000000012f)));
	check(!matches(PACKET(.dmac = 0x020000000130)));
	check(!matches(PACKET(.dmac = 0x060000000120)));

	mac_put(src.eth.val.src_mac, TEST_SMAC);
	mac_put(src.eth.mask.src_mac, 0xfffffffffffd);
	match_on(src);
	check(matches(PACKET(.smac = TEST_SMAC ^ 2)));
	check(!matches(PACKET(.smac = TEST_SMAC ^ 4)));
}

static void ethertype(void)
{
	match_on(ETH(.val.ether_type = htons(0x88b4),
		     .mask.ether_type = htons(0xfffe)));
	check(matches(PACKET(.ethertype = 0x88b5)));
	check(matches(PACKET(.ethertype = 0x88b5, .vlans = { 5 })));
	check(!matches(PACKET(.ethertype = 0x88b6)));
}

static void vlan(void)
{
	match_on(ETH(.val.vlan_tag = htons(5), .mask.vlan_tag = htons(0xfff)));
	check(matches(PACKET(.vlans = { 0xe005 })));
	check(matches(PACKET(.vlans = { 5, 6 })));
	check(!matches(PACKET(.vlans = { 6, 5 })));

	match_on(ETH(.mask.vlan_tag = htons(0xe000)));
	check(matches(PACKET(.vlans = { 7 })));
	check(!matches(PACKET(.vlans = { 0x2007 })));
	check(!matches(PACKET()));
}

static void ipv4_addresses(void)
{
	match_on(IPV4());
	check(matches(PACKET()));
	check(!matches(PACKET6()));

	match_on(IPV4(.val.src_ip = inet_addr("192.0.2.16"),
		      .mask.src_ip = htonl(~0xfU)));
	check(matches(PACKET(.src = "192.0.2.31")));
	check(!matches(PACKET(.src = "192.0.2.32", .dst = "192.0.2.16")));

	match_on(IPV4(.val.dst_ip = inet_addr("192.0.2.16"),
		      .mask.dst_ip = htonl(~0xfU)));
	check(matches(PACKET(.dst = "192.0.2.31", .vlans = { 5 })));
	check(!matches(PACKET(.dst = "192.0.2.32", .src = "192.0.2.16")));
}

static void ipv4_fields(void)
{
	match_on(IPV4_EXT(.val.proto = IPPROTO_SCTP, .mask.proto = 0xff));
	check(matches(PACKET(.protocol = IPPROTO_SCTP)));
	check(!matches(PACKET()));

	match_on(IPV4_EXT(.val.tos = 0xb8, .mask.tos = 0xfc));
	check(matches(PACKET(.tos = 0xb9)));
	check(!matches(PACKET(.tos = 0xbc)));

	match_on(IPV4_EXT(.val.ttl = 2, .mask.ttl = 0xfe));
	check(matches(PACKET(.ttl = 3)));
	check(!matches(PACKET(.ttl = 4)));

	match_on(IPV4_EXT(.val.flags = DONT_FRAGMENT,
			  .mask.flags = DONT_FRAGMENT));
	check(matches(PACKET(.fragment = IP_DF)));
	check(!matches(PACKET(.fragment = IP_MF)));

	match_on(IPV4_EXT(.val.flags = MORE_FRAGMENTS,
			  .mask.flags = MORE_FRAGMENTS));
	check(matches(PACKET(.fragment = IP_MF)));
	check(!matches(PACKET(.fragment = IP_DF)));
}

static void ipv6_addresses(void)
{
	struct ibv_flow_spec src = IPV6(), dst = IPV6();

	match_on(IPV6());
	check(matches(PACKET6()));
	check(!matches(PACKET()));

	inet_pton(AF_INET6, "2001:db8:0:1::", src.ipv6.val.src_ip);
	memset(src.ipv6.mask.src_ip, 0xff, 8);
	match_on(src);
	check(matches(PACKET6(.src = "2001:db8:0:1::99")));
	check(!matches(PACKET6(.dst = "2001:db8:0:1::99")));

	inet_pton(AF_INET6, "2001:db8::100", dst.ipv6.val.dst_ip);
	memset(dst.ipv6.mask.dst_ip, 0xff, 15);
	match_on(dst);
	check(matches(PACKET6(.dst = "2001:db8::1ff")));
	check(!matches(PACKET6(.dst = "2001:db8::200")));
}

static void ipv6_fields(void)
{
	match_on(IPV6(.val.flow_label = htonl(0xabc00),
		      .mask.flow_label = htonl(0xfff00)));
	check(matches(PACKET6(.flow_label = 0xabcde, .tos = 0xff)));
	check(!matches(PACKET6(.flow_label = 0xbbcde)));

	match_on(IPV6(.val.next_hdr = IPPROTO_TCP, .mask.next_hdr = 0xff));
	check(matches(PACKET6(.protocol = IPPROTO_TCP, .options = true)));
	check(!matches(PACKET6()));

	match_on(IPV6(.val.traffic_class = 0xb8, .mask.traffic_class = 0xfc));
	check(matches(PACKET6(.tos = 0xb9)));
	check(!matches(PACKET6(.tos = 0xbc)));

	match_on(IPV6(.val.hop_limit = 2, .mask.hop_limit = 0xfe));
	check(matches(PACKET6(.ttl = 3)));
	check(!matches(PACKET6(.ttl = 4)));
}

static void ports(enum ibv_flow_spec_type kind, uint8_t protocol, uint8_t other)
{
	match_on(PORTS(kind, .val.dst_port = htons(0x1200),
		       .mask.dst_port = htons(0xff00)));
	check(matches(PACKET(.protocol = protocol, .dport = 0x12ff)));
	check(matches(PACKET6(.protocol = protocol, .dport = 0x1200,
			      .options = true)));
	check(!matches(PACKET(.protocol = protocol, .dport = 0x1300,
			      .sport = 0x1200)));
	check(!matches(PACKET(.protocol = protocol, .dport = 0x1200,
			      .fragment = IP_MF)));
	check(!matches(PACKET(.protocol = other, .dport = 0x1200)));

	match_on(
		PORTS(kind, .val.src_port = htons(7), .mask.src_port = 0xffff));
	check(matches(
		PACKET(.protocol = protocol, .sport = 7, .options = true)));
	check(!matches(PACKET(.protocol = protocol, .dport = 7)));
}

static void tcp(void)
{
	ports(IBV_FLOW_SPEC_TCP, IPPROTO_TCP, IPPROTO_UDP);
}

static void udp(void)
{
	ports(IBV_FLOW_SPEC_UDP, IPPROTO_UDP, IPPROTO_TCP);
}

static void three_layers(void)
{
	struct rule rule = rule_for_tests();

	rule_add(&rule,
		 IPV4(.val.dst_ip = inet_addr(TEST_DST4), .mask.dst_ip = ~0U));
	rule_add(&rule,
		 PORTS(IBV_FLOW_SPEC_UDP, .val.dst_port = htons(TEST_DPORT),
		       .mask.dst_port = 0xffff));
	install(&rule);
	check(matches(PACKET()));
	check(!matches(PACKET(.dmac = TEST_DMAC + 1)));
	check(!matches(PACKET(.dst = "192.0.2.3")));
	check(!matches(PACKET(.dport = TEST_DPORT + 1)));
}

static const struct test_case cases[] = {
	{ "macs", macs },
	{ "ethertype", ethertype },
	{ "vlan", vlan },
	{ "ipv4-addresses", ipv4_addresses },
	{ "ipv4-fields", ipv4_fields },
	{ "ipv6-addresses", ipv6_addresses },
	{ "ipv6-fields", ipv6_fields },
	{ "tcp", tcp },
	{ "udp", udp },
	{ "three-layers", three_layers },
};

int main(void)
{
	return test_run("match", cases, ARRAY_SIZE(cases), wire_serve);
}
