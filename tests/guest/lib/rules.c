// SPDX-License-Identifier: GPL-2.0-or-later
/* WQs, tables, RSS QPs, flow rules and counters, with the usual attributes. */
#include "steering.h"

/* The key of Microsoft's RSS verification suite. */
uint8_t rss_key[RSS_KEY_SIZE] = {
	0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67,
	0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb,
	0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3, 0x80, 0x30,
	0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

struct ibv_wq_init_attr wq_attr(struct ibv_cq *cq)
{
	return (struct ibv_wq_init_attr){
		.wq_type = IBV_WQT_RQ,
		.max_wr = SINK_DEPTH,
		.max_sge = 1,
		.pd = device_get()->pd,
		.cq = cq,
	};
}

int wq_set_state(struct ibv_wq *wq, enum ibv_wq_state state)
{
	struct ibv_wq_attr attr = { .attr_mask = IBV_WQ_ATTR_STATE,
				    .wq_state = state };

	return ibv_modify_wq(wq, &attr);
}

struct ibv_rwq_ind_table *table_of(struct sink *const *sinks, size_t count)
{
	struct ibv_wq *wqs[128];
	struct ibv_rwq_ind_table_init_attr attr = {
		.log_ind_tbl_size = __builtin_ctz(count),
		.ind_tbl = wqs,
	};

	for (size_t i = 0; i < count; i++)
		wqs[i] = sinks[i]->wq;
	return must(ibv_create_rwq_ind_table(device_get()->context, &attr));
}

struct ibv_qp_init_attr_ex rss_attr(struct ibv_rwq_ind_table *table,
				    uint64_t fields)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
			     IBV_QP_INIT_ATTR_RX_HASH,
		.pd = device_get()->pd,
		.rwq_ind_tbl = table,
		.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
		.rx_hash_conf.rx_hash_key_len = sizeof(rss_key),
		.rx_hash_conf.rx_hash_key = rss_key,
		.rx_hash_conf.rx_hash_fields_mask = fields,
	};
}

struct ibv_qp *rss_qp(struct ibv_rwq_ind_table *table, uint64_t fields)
{
	struct ibv_qp_init_attr_ex attr = rss_attr(table, fields);

	return must(ibv_create_qp_ex(device_get()->context, &attr));
}

struct rule rule_new(enum ibv_flow_attr_type type)
{
	return (struct rule){
		.attr = { .type = type,
			  .size = sizeof(struct ibv_flow_attr),
			  .port = 1 },
	};
}

static uint16_t spec_size(const struct ibv_flow_spec *spec)
{
	switch (spec->hdr.type) {
	case IBV_FLOW_SPEC_ETH:
		return sizeof(spec->eth);
	case IBV_FLOW_SPEC_IPV4:
		return sizeof(spec->ipv4);
	case IBV_FLOW_SPEC_IPV4_EXT:
		return sizeof(spec->ipv4_ext);
	case IBV_FLOW_SPEC_IPV6:
		return sizeof(spec->ipv6);
	case IBV_FLOW_SPEC_TCP:
	case IBV_FLOW_SPEC_UDP:
		return sizeof(spec->tcp_udp);
	case IBV_FLOW_SPEC_ACTION_TAG:
		return sizeof(spec->flow_tag);
	case IBV_FLOW_SPEC_ACTION_DROP:
		return sizeof(spec->drop);
	case IBV_FLOW_SPEC_ACTION_COUNT:
		return sizeof(spec->flow_count);
	default:
		return spec->hdr.size;
	}
}

void rule_add(struct rule *rule, struct ibv_flow_spec spec)
{
	spec.hdr.size = spec_size(&spec);
	memcpy((uint8_t *)rule + rule->attr.size, &spec, spec.hdr.size);
	rule->attr.size += spec.hdr.size;
	rule->attr.num_of_specs++;
}

struct rule rule_for_tests(void)
{
	struct ibv_flow_spec spec = { .eth.type = IBV_FLOW_SPEC_ETH };
	struct rule rule = rule_new(IBV_FLOW_ATTR_NORMAL);

	mac_put(spec.eth.val.dst_mac, TEST_DMAC);
	mac_put(spec.eth.mask.dst_mac, UINT64_MAX);
	rule_add(&rule, spec);
	return rule;
}

struct ibv_flow *steer_tests(struct ibv_qp *qp, int port)
{
	struct rule rule = rule_for_tests();

	rule.attr.port = port;
	return must(ibv_create_flow(qp, &rule.attr));
}

struct ibv_counters *counters_new(void)
{
	struct ibv_counter_attach_attr packets = { IBV_COUNTER_PACKETS, 0 };
	struct ibv_counter_attach_attr bytes = { IBV_COUNTER_BYTES, 1 };
	struct ibv_counters_init_attr attr = {};
	struct ibv_counters *counters;

	counters = must(ibv_create_counters(device_get()->context, &attr));
	check_eq(ibv_attach_counters_point_flow(counters, &packets, NULL), 0);
	check_eq(ibv_attach_counters_point_flow(counters, &bytes, NULL), 0);
	return counters;
}

void rule_count(struct rule *rule, struct ibv_counters *counters)
{
	struct ibv_flow_spec spec = {
		.flow_count = { .type = IBV_FLOW_SPEC_ACTION_COUNT,
				.counters = counters },
	};

	rule_add(rule, spec);
}
