// SPDX-License-Identifier: GPL-2.0-or-later
/* Bad requests for WQs, tables, RSS QPs, flows and counters. */
#include "lib/steering.h"

#define UNKNOWN_BIT (1U << 30)

static void wq_attributes(void)
{
	struct ibv_context *context = device_get()->context;
	struct sink *sink = sink_wq();
	const struct ibv_wq_init_attr good = wq_attr(ibv_cq_ex_to_cq(sink->cq));
	struct ibv_wq_attr change = { .attr_mask = UNKNOWN_BIT };
	struct ibv_wq_init_attr attr = good;

	attr.comp_mask = UNKNOWN_BIT;
	check_refused(ibv_create_wq(context, &attr), EOPNOTSUPP);
	attr.comp_mask = IBV_WQ_INIT_ATTR_FLAGS;
	attr.create_flags = IBV_WQ_FLAGS_SCATTER_FCS;
	check_refused(ibv_create_wq(context, &attr), EOPNOTSUPP);
	attr.create_flags = UNKNOWN_BIT;
	check_refused(ibv_create_wq(context, &attr), EOPNOTSUPP);
	attr = good;
	attr.wq_type = IBV_WQT_RQ + 1;
	check_refused(ibv_create_wq(context, &attr), EOPNOTSUPP);
	attr = good;
	attr.max_wr = UINT32_MAX;
	check_refused(ibv_create_wq(context, &attr), EINVAL);
	attr = good;
	attr.max_sge = UINT32_MAX;
	check_refused(ibv_create_wq(context, &attr), EINVAL);

	check_eq(ibv_modify_wq(sink->wq, &change), EOPNOTSUPP);
	change.attr_mask = IBV_WQ_ATTR_FLAGS;
	change.flags = IBV_WQ_FLAGS_CVLAN_STRIPPING;
	change.flags_mask = change.flags;
	check_eq(ibv_modify_wq(sink->wq, &change), EOPNOTSUPP);
}

/* Linux 6.12 leaks a reference when it refuses these, so the provider must. */
static void wq_state(void)
{
	struct ibv_wq *wq = sink_wq()->wq;
	struct ibv_wq_attr attr = {
		.attr_mask = IBV_WQ_ATTR_CURR_STATE,
		.curr_wq_state = IBV_WQS_UNKNOWN,
	};

	check_eq(wq_set_state(wq, IBV_WQS_UNKNOWN), EINVAL);
	check_eq(ibv_modify_wq(wq, &attr), EINVAL);
	check_eq(ibv_destroy_wq(wq), 0);
}

static void table_attributes(void)
{
	struct ibv_context *context = device_get()->context;
	struct ibv_wq *wqs[256] = { sink_wq()->wq };
	struct ibv_rwq_ind_table_init_attr attr = { .ind_tbl = wqs,
						    .comp_mask = 1 };

	for (size_t i = 1; i < ARRAY_SIZE(wqs); i++)
		wqs[i] = wqs[0];
	check_refused(ibv_create_rwq_ind_table(context, &attr), EOPNOTSUPP);
	attr.comp_mask = 0;
	attr.log_ind_tbl_size = 8;
	check_refused(ibv_create_rwq_ind_table(context, &attr), EINVAL);
}

static void hash_attributes(void)
{
	static const uint64_t masks[] = {
		0,
		IBV_RX_HASH_SRC_IPV4,
		IBV_RX_HASH_DST_IPV6,
		IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV6,
		HASH_TCP,
		HASH_TCP | HASH_UDP,
		HASH_IPV4 | IBV_RX_HASH_SRC_PORT_TCP,
		HASH_IPV6 | IBV_RX_HASH_DST_PORT_UDP,
		HASH_IPV4 | IBV_RX_HASH_IPSEC_SPI,
		HASH_IPV4 | IBV_RX_HASH_INNER,
		HASH_IPV4 | 1ULL << 40,
	};
	struct ibv_context *context = device_get()->context;
	struct sink *sink = sink_wq();
	struct ibv_rwq_ind_table *table = table_of(&sink, 1);
	struct ibv_qp_init_attr_ex attr;

	for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
		attr = rss_attr(table, masks[i]);
		check_refused(ibv_create_qp_ex(context, &attr), EOPNOTSUPP);
	}

	attr = rss_attr(table, HASH_ALL);
	attr.rx_hash_conf.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ << 1;
	check_refused(ibv_create_qp_ex(context, &attr), EOPNOTSUPP);
	attr = rss_attr(table, HASH_ALL);
	attr.comp_mask |= UNKNOWN_BIT;
	check_refused(ibv_create_qp_ex(context, &attr), EOPNOTSUPP);
	attr = rss_attr(table, HASH_ALL);
	attr.qp_type = IBV_QPT_UD;
	check_refused(ibv_create_qp_ex(context, &attr), EOPNOTSUPP);
	attr = rss_attr(table, HASH_ALL);
	attr.rx_hash_conf.rx_hash_key_len--;
	check_refused(ibv_create_qp_ex(context, &attr), EINVAL);
}

static void flow_attributes(void)
{
	struct ibv_flow_spec ipv4 = { .ipv4.type = IBV_FLOW_SPEC_IPV4 };
	struct ibv_flow_spec ipv6 = { .ipv6.type = IBV_FLOW_SPEC_IPV6 };
	struct ibv_flow_spec esp = { .esp = { IBV_FLOW_SPEC_ESP,
					      sizeof(esp.esp) } };
	struct ibv_qp *qp = sink_qp(1)->qp;
	struct rule rule = rule_for_tests();

	rule.attr.comp_mask = 1;
	check_refused(ibv_create_flow(qp, &rule.attr), EOPNOTSUPP);
	rule = rule_for_tests();
	rule.attr.flags = IBV_FLOW_ATTR_FLAGS_EGRESS;
	check_refused(ibv_create_flow(qp, &rule.attr), EOPNOTSUPP);
	rule = rule_for_tests();
	rule_add(&rule, esp);
	check_refused(ibv_create_flow(qp, &rule.attr), EOPNOTSUPP);

	rule = rule_for_tests();
	rule.attr.port = 3;
	check_refused(ibv_create_flow(qp, &rule.attr), EINVAL);
	rule = rule_for_tests();
	rule.attr.type = IBV_FLOW_ATTR_SNIFFER;
	check_refused(ibv_create_flow(qp, &rule.attr), EINVAL);
	rule = rule_for_tests();
	rule_add(&rule, ipv4);
	rule_add(&rule, ipv6);
	check_refused(ibv_create_flow(qp, &rule.attr), EINVAL);
}

static void counter_attributes(void)
{
	struct ibv_counter_attach_attr point = { .comp_mask = 1 };
	struct ibv_counters_init_attr attr = { .comp_mask = 1 };
	struct ibv_counters *counters = counters_new();
	struct rule rule = rule_for_tests();
	uint64_t values[2];

	check_refused(ibv_create_counters(device_get()->context, &attr),
		      EOPNOTSUPP);
	check_eq(ibv_attach_counters_point_flow(counters, &point, NULL),
		 EOPNOTSUPP);
	point = (struct ibv_counter_attach_attr){ IBV_COUNTER_BYTES + 1 };
	check_eq(ibv_attach_counters_point_flow(counters, &point, NULL),
		 EOPNOTSUPP);

	rule_count(&rule, counters);
	must(ibv_create_flow(sink_qp(1)->qp, &rule.attr));
	check_eq(ibv_read_counters(counters, values, 2, UNKNOWN_BIT),
		 EOPNOTSUPP);
	point.counter_desc = IBV_COUNTER_BYTES;
	check_eq(ibv_attach_counters_point_flow(counters, &point, NULL), EBUSY);
}

static void objects_in_use(void)
{
	struct ibv_counters *counters = counters_new();
	struct sink *sink = sink_wq();
	struct ibv_rwq_ind_table *table = table_of(&sink, 1);
	struct ibv_qp *qp = rss_qp(table, HASH_ALL);
	struct rule rule = rule_for_tests();
	struct ibv_flow *flow;
	uint64_t values[2];
	char *before;

	rule_count(&rule, counters);
	flow = must(ibv_create_flow(qp, &rule.attr));
	before = device_objects();
	check_eq(ibv_destroy_counters(counters), EBUSY);
	check_eq(ibv_destroy_qp(qp), EBUSY);
	check_eq(ibv_destroy_rwq_ind_table(table), EBUSY);
	check_eq(ibv_destroy_wq(sink->wq), EBUSY);
	check_eq(ibv_destroy_cq(ibv_cq_ex_to_cq(sink->cq)), EBUSY);
	check(!strcmp(device_objects(), before));

	wire_send(1, PACKET());
	check_eq(sink_take(sink), 1);
	check_eq(ibv_read_counters(counters, values, 2, 0), 0);
	check_eq(values[0], 1);

	check_eq(ibv_destroy_flow(flow), 0);
	check_eq(ibv_destroy_counters(counters), 0);
	check_eq(ibv_destroy_qp(qp), 0);
	check_eq(ibv_destroy_rwq_ind_table(table), 0);
	check_eq(ibv_destroy_wq(sink->wq), 0);
	check_eq(ibv_destroy_cq(ibv_cq_ex_to_cq(sink->cq)), 0);
}

static const struct test_case cases[] = {
	{ "wq", wq_attributes },
	{ "table", table_attributes },
	{ "hash", hash_attributes },
	{ "flow", flow_attributes },
	{ "counters", counter_attributes },
	{ "objects-in-use", objects_in_use },
	{ "wq-state", wq_state },
};

int main(void)
{
	return test_run("refused", cases, ARRAY_SIZE(cases), wire_serve);
}
