// SPDX-License-Identifier: GPL-2.0-or-later
/* What each kind of frame hashes to, and which WQ that selects. */
#include "lib/steering.h"

#define QUEUES 5
#define MAX_TABLE 128

enum hashed {
	NOTHING,
	ADDRESSES,
	PORTS
};

static struct sink *queues[QUEUES], *table[MAX_TABLE];
static size_t table_size;

/* The table has the queues in no order, and repeats them. */
static struct ibv_flow *spread(size_t size, uint64_t fields)
{
	uint8_t choices[MAX_TABLE];

	for (int i = 0; i < QUEUES; i++)
		queues[i] = queues[i] ?: sink_wq();
	pattern_fill(choices, size, size);
	for (size_t i = 0; i < size; i++)
		table[i] = queues[choices[i] % QUEUES];
	table_size = size;
	return steer_tests(rss_qp(table_of(table, size), fields), 1);
}

static bool hashes(const struct packet *packet, enum hashed what)
{
	uint32_t hash = what == NOTHING ?
				0 :
				packet_hash(packet, rss_key, what == PORTS);
	struct sink *predicted = table[hash % table_size];

	wire_send(1, packet);
	for (int i = 0; i < QUEUES; i++)
		if (sink_take(queues[i]) != (queues[i] == predicted))
			return false;
	if (!frame_equals(&predicted->last.frame, packet))
		return false;
	if (what == NOTHING)
		return predicted->last.hash_status == ENODATA;
	return !predicted->last.hash_status && predicted->last.hash == hash;
}

/* Microsoft's published values vouch for the predictions.  Nothing is sent. */
static void reference(void)
{
	struct packet ipv4 = { .src = "66.9.149.187",
			       .dst = "161.142.100.80",
			       .sport = 2794,
			       .dport = 1766 };
	struct packet ipv6 = { .ipv6 = true,
			       .src = "3ffe:2501:200:1fff::7",
			       .dst = "3ffe:2501:200:3::1",
			       .sport = 2794,
			       .dport = 1766 };

	check_eq(packet_hash(&ipv4, rss_key, false), 0x323e8fc2);
	check_eq(packet_hash(&ipv4, rss_key, true), 0x51ccc178);
	check_eq(packet_hash(&ipv6, rss_key, false), 0x2cc18cd5);
	check_eq(packet_hash(&ipv6, rss_key, true), 0x40207d3d);
}

static void keys_and_table_sizes(void)
{
	for (size_t size = 1; size <= MAX_TABLE; size *= 2) {
		struct ibv_flow *flow;

		pattern_fill(rss_key, sizeof(rss_key), 1000 + size);
		flow = spread(size, HASH_ALL);
		for (int i = 0; i < 8; i++) {
			struct packet packet = {
				.ipv6 = i & 1,
				.protocol = i & 2 ? IPPROTO_TCP : IPPROTO_UDP,
				.sport = 1 + 7919 * i,
			};

			check(hashes(&packet, PORTS));
		}
		check_eq(ibv_destroy_flow(flow), 0);
	}
}

static void every_field_mask(void)
{
	static const uint64_t l3[] = { HASH_IPV4, HASH_IPV6,
				       HASH_IPV4 | HASH_IPV6 };
	static const uint64_t l4[] = { 0, HASH_TCP, HASH_UDP,
				       HASH_TCP | HASH_UDP };

	for (size_t i = 0; i < ARRAY_SIZE(l3) * ARRAY_SIZE(l4); i++) {
		uint64_t fields = l3[i / ARRAY_SIZE(l4)] |
				  l4[i % ARRAY_SIZE(l4)];
		struct ibv_flow *flow = spread(16, fields);

		for (int kind = 0; kind < 4; kind++) {
			bool ipv6 = kind & 1, tcp = kind & 2;
			enum hashed what = fields & (tcp ? HASH_TCP :
							   HASH_UDP) ?
						   PORTS :
						   ADDRESSES;

			if (!(fields & (ipv6 ? HASH_IPV6 : HASH_IPV4)))
				what = NOTHING;
			check(hashes(PACKET(.ipv6 = ipv6,
					    .protocol = tcp ? IPPROTO_TCP :
							      IPPROTO_UDP),
				     what));
		}
		check_eq(ibv_destroy_flow(flow), 0);
	}
}

static void vlan_tags(void)
{
	spread(16, HASH_ALL);
	check(hashes(PACKET(.vlans = { 5 }), PORTS));
	check(hashes(PACKET(.vlans = { 5, 6 }, .ipv6 = true), PORTS));
}

static void options_and_extensions(void)
{
	spread(16, HASH_ALL);
	check(hashes(PACKET(.options = true), PORTS));
	check(hashes(PACKET(.options = true, .ipv6 = true), PORTS));
}

static void fragments(void)
{
	spread(16, HASH_ALL);
	check(hashes(PACKET(.fragment = IP_DF), PORTS));
	for (int ipv6 = 0; ipv6 < 2; ipv6++) {
		check(hashes(PACKET(.ipv6 = ipv6, .fragment = IP_MF),
			     ADDRESSES));
		check(hashes(PACKET(.ipv6 = ipv6, .fragment = 100), ADDRESSES));
	}
}

static void other_protocols(void)
{
	spread(16, HASH_ALL);
	check(hashes(PACKET(.protocol = IPPROTO_SCTP), ADDRESSES));
	check(hashes(PACKET(.protocol = IPPROTO_AH, .ipv6 = true), ADDRESSES));
	check(hashes(PACKET(.ethertype = 0x88b5), NOTHING));
}

static void plain_qp_has_no_hash(void)
{
	struct sink *sink = sink_qp(1);

	steer_tests(sink->qp, 1);
	wire_send(1, PACKET());
	check_eq(sink_take(sink), 1);
	check_eq(sink->last.hash_status, ENODATA);
}

static void capabilities(void)
{
	struct sink *sink = sink_wq();
	struct ibv_device_attr_ex attr;

	check_eq(ibv_query_device_ex(device_get()->context, NULL, &attr), 0);
	check_eq(attr.rss_caps.supported_qpts, 1 << IBV_QPT_RAW_PACKET);
	check_eq(attr.rss_caps.rx_hash_function, IBV_RX_HASH_FUNC_TOEPLITZ);
	check_eq(attr.rss_caps.rx_hash_fields_mask, HASH_ALL);
	check_eq(attr.rss_caps.max_rwq_indirection_table_size, MAX_TABLE);
	check(attr.rss_caps.max_rwq_indirection_tables >= 128);
	check(attr.max_wq_type_rq > 128);
	for (int i = 0; i < 128; i++)
		table_of(&sink, 1);
}

static const struct test_case cases[] = {
	{ "reference", reference },
	{ "keys-and-table-sizes", keys_and_table_sizes },
	{ "every-field-mask", every_field_mask },
	{ "vlan-tags", vlan_tags },
	{ "options-and-extensions", options_and_extensions },
	{ "fragments", fragments },
	{ "other-protocols", other_protocols },
	{ "plain-qp-has-no-hash", plain_qp_has_no_hash },
	{ "capabilities", capabilities },
};

int main(void)
{
	return test_run("rss", cases, ARRAY_SIZE(cases), wire_serve);
}
