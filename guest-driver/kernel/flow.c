// SPDX-License-Identifier: GPL-2.0-or-later
/* Flow steering: a list of verbs specs becomes one key, mask and action. */
#include <linux/if_ether.h>
#include <linux/in.h>

#include "verbs.h"

#define RUET_HW_DONT_FRAG 2
#define RUET_HW_MORE_FRAGS 1

struct ruet_flow {
	struct ib_flow ibflow;
	struct ruet_object obj;
};

/* A rule has at most one spec of each. */
enum ruet_rule_part {
	RUET_PART_L2 = BIT(0),
	RUET_PART_L3 = BIT(1),
	RUET_PART_L4 = BIT(2),
	RUET_PART_TAG = BIT(3),
	RUET_PART_DROP = BIT(4),
	RUET_PART_COUNT = BIT(5),
	RUET_PARTS_MATCH = RUET_PART_L2 | RUET_PART_L3 | RUET_PART_L4,
};

struct ruet_rule {
	struct ib_device *ibdev;
	struct ruet_cmd_create_flow cmd;
	struct ruet_counters *counters;
	unsigned int parts;
};

static void ruet_need_layer(struct ruet_rule *rule, enum ruet_flow_layers layer)
{
	rule->cmd.value.layers |= layer;
	rule->cmd.mask.layers |= layer;
}

static void ruet_key_eth(struct ruet_flow_key *key,
			 const struct ib_flow_eth_filter *eth)
{
	memcpy(key->dmac, eth->dst_mac, sizeof(key->dmac));
	memcpy(key->smac, eth->src_mac, sizeof(key->smac));
	key->ethertype = eth->ether_type;
	key->vlan_tci = eth->vlan_tag;
}

static int ruet_parse_eth(struct ruet_rule *rule,
			  const union ib_flow_spec *spec)
{
	ruet_key_eth(&rule->cmd.value, &spec->eth.val);
	ruet_key_eth(&rule->cmd.mask, &spec->eth.mask);
	if (spec->eth.mask.vlan_tag)
		ruet_need_layer(rule, RUET_LAYER_VLAN);
	return 0;
}

static void ruet_key_ipv4(struct ruet_flow_key *key,
			  const struct ib_flow_ipv4_filter *ip)
{
	memcpy(key->src_ip, &ip->src_ip, sizeof(ip->src_ip));
	memcpy(key->dst_ip, &ip->dst_ip, sizeof(ip->dst_ip));
	key->protocol = ip->proto;
	key->traffic_class = ip->tos;
	key->hop_limit = ip->ttl;
	key->ipv4_flags =
		(ip->flags & IB_IPV4_DONT_FRAG ? RUET_HW_DONT_FRAG : 0) |
		(ip->flags & IB_IPV4_MORE_FRAG ? RUET_HW_MORE_FRAGS : 0);
}

static int ruet_parse_ipv4(struct ruet_rule *rule,
			   const union ib_flow_spec *spec)
{
	if (ruet_unsupported(rule->ibdev,
			     spec->ipv4.val.flags & spec->ipv4.mask.flags,
			     IB_IPV4_DONT_FRAG | IB_IPV4_MORE_FRAG))
		return -EOPNOTSUPP;

	ruet_key_ipv4(&rule->cmd.value, &spec->ipv4.val);
	ruet_key_ipv4(&rule->cmd.mask, &spec->ipv4.mask);
	ruet_need_layer(rule, RUET_LAYER_IPV4);
	return 0;
}

static void ruet_key_ipv6(struct ruet_flow_key *key,
			  const struct ib_flow_ipv6_filter *ip)
{
	memcpy(key->src_ip, ip->src_ip, sizeof(key->src_ip));
	memcpy(key->dst_ip, ip->dst_ip, sizeof(key->dst_ip));
	key->flow_label = ip->flow_label;
	key->protocol = ip->next_hdr;
	key->traffic_class = ip->traffic_class;
	key->hop_limit = ip->hop_limit;
}

static int ruet_parse_ipv6(struct ruet_rule *rule,
			   const union ib_flow_spec *spec)
{
	ruet_key_ipv6(&rule->cmd.value, &spec->ipv6.val);
	ruet_key_ipv6(&rule->cmd.mask, &spec->ipv6.mask);
	ruet_need_layer(rule, RUET_LAYER_IPV6);
	return 0;
}

static int ruet_parse_ports(struct ruet_rule *rule,
			    const union ib_flow_spec *spec)
{
	rule->cmd.value.src_port = spec->tcp_udp.val.src_port;
	rule->cmd.value.dst_port = spec->tcp_udp.val.dst_port;
	rule->cmd.mask.src_port = spec->tcp_udp.mask.src_port;
	rule->cmd.mask.dst_port = spec->tcp_udp.mask.dst_port;
	ruet_need_layer(rule, spec->type == IB_FLOW_SPEC_TCP ? RUET_LAYER_TCP :
							       RUET_LAYER_UDP);
	return 0;
}

static int ruet_parse_tag(struct ruet_rule *rule,
			  const union ib_flow_spec *spec)
{
	rule->cmd.flags |= cpu_to_le32(RUET_FLOW_TAG);
	rule->cmd.tag = cpu_to_le32(spec->flow_tag.tag_id);
	return 0;
}

static int ruet_parse_drop(struct ruet_rule *rule,
			   const union ib_flow_spec *spec)
{
	rule->cmd.flags |= cpu_to_le32(RUET_FLOW_DROP);
	return 0;
}

static int ruet_parse_count(struct ruet_rule *rule,
			    const union ib_flow_spec *spec)
{
	rule->counters = to_ruet_counters(spec->flow_count.counters);
	rule->cmd.counters = cpu_to_le32(rule->counters->obj.handle);
	return 0;
}

static const struct ruet_spec_parser {
	u32 type;
	enum ruet_rule_part part;
	int (*parse)(struct ruet_rule *rule, const union ib_flow_spec *spec);
} ruet_spec_parsers[] = {
	{ IB_FLOW_SPEC_ETH, RUET_PART_L2, ruet_parse_eth },
	{ IB_FLOW_SPEC_IPV4, RUET_PART_L3, ruet_parse_ipv4 },
	{ IB_FLOW_SPEC_IPV6, RUET_PART_L3, ruet_parse_ipv6 },
	{ IB_FLOW_SPEC_TCP, RUET_PART_L4, ruet_parse_ports },
	{ IB_FLOW_SPEC_UDP, RUET_PART_L4, ruet_parse_ports },
	{ IB_FLOW_SPEC_ACTION_TAG, RUET_PART_TAG, ruet_parse_tag },
	{ IB_FLOW_SPEC_ACTION_DROP, RUET_PART_DROP, ruet_parse_drop },
	{ IB_FLOW_SPEC_ACTION_COUNT, RUET_PART_COUNT, ruet_parse_count },
};

static int ruet_parse_spec(struct ruet_rule *rule,
			   const union ib_flow_spec *spec)
{
	for (int i = 0; i < ARRAY_SIZE(ruet_spec_parsers); i++) {
		const struct ruet_spec_parser *parser = &ruet_spec_parsers[i];

		if (parser->type != spec->type)
			continue;
		if (rule->parts & parser->part)
			return ruet_refuse(rule->ibdev, -EINVAL,
					   "spec %#x repeats a layer or action",
					   spec->type);
		rule->parts |= parser->part;
		return parser->parse(rule, spec);
	}
	return ruet_refuse(rule->ibdev, -EOPNOTSUPP,
			   "spec type %#x is not supported", spec->type);
}

/* uverbs packs the specs by their own sizes, so they may be unaligned. */
static int ruet_parse_specs(struct ruet_rule *rule,
			    const struct ib_flow_attr *attr)
{
	const void *next = attr->flows;

	for (int i = 0; i < attr->num_of_specs; i++) {
		union ib_flow_spec spec;
		int err;

		memcpy(&spec, next, offsetofend(union ib_flow_spec, size));
		memcpy(&spec, next, min_t(size_t, spec.size, sizeof(spec)));
		next += spec.size;

		err = ruet_parse_spec(rule, &spec);
		if (err)
			return err;
	}
	return 0;
}

static bool ruet_allows_ethertype(const struct ruet_cmd_create_flow *cmd,
				  u16 type)
{
	return !((cmd->value.ethertype ^ htons(type)) & cmd->mask.ethertype);
}

static bool ruet_allows_protocol(const struct ruet_cmd_create_flow *cmd,
				 u8 protocol)
{
	return !((cmd->value.protocol ^ protocol) & cmd->mask.protocol);
}

/* False if one spec excludes the header that another one matches on. */
static bool ruet_can_match(const struct ruet_cmd_create_flow *cmd)
{
	bool ipv4 = ruet_allows_ethertype(cmd, ETH_P_IP);
	bool ipv6 = ruet_allows_ethertype(cmd, ETH_P_IPV6);
	u8 layers = cmd->value.layers;

	if ((layers & RUET_LAYER_IPV4 && !ipv4) ||
	    (layers & RUET_LAYER_IPV6 && !ipv6))
		return false;
	if (layers & RUET_LAYER_TCP)
		return (ipv4 || ipv6) && ruet_allows_protocol(cmd, IPPROTO_TCP);
	if (layers & RUET_LAYER_UDP)
		return (ipv4 || ipv6) && ruet_allows_protocol(cmd, IPPROTO_UDP);
	return true;
}

static int ruet_parse_rule(struct ruet_rule *rule,
			   const struct ib_flow_attr *attr)
{
	static const u8 types[] = {
		[IB_FLOW_ATTR_NORMAL] = RUET_FLOW_NORMAL,
		[IB_FLOW_ATTR_ALL_DEFAULT] = RUET_FLOW_ALL_DEFAULT,
		[IB_FLOW_ATTR_MC_DEFAULT] = RUET_FLOW_MC_DEFAULT,
		[IB_FLOW_ATTR_SNIFFER] = RUET_FLOW_SNIFFER,
	};
	struct ruet_cmd_create_flow *cmd = &rule->cmd;
	int err;

	if (ruet_out_of_range(rule->ibdev, attr->type, 0,
			      ARRAY_SIZE(types) - 1) ||
	    ruet_unsupported(rule->ibdev, attr->flags,
			     IB_FLOW_ATTR_FLAGS_DONT_TRAP))
		return -EOPNOTSUPP;

	err = ruet_parse_specs(rule, attr);
	if (err)
		return err;

	/* A dropped frame has no completion to carry a tag. */
	if (rule->parts & RUET_PART_DROP && rule->parts & RUET_PART_TAG)
		return ruet_refuse(rule->ibdev, -EINVAL,
				   "a rule cannot both drop and tag");

	cmd->port = attr->port;
	cmd->type = types[attr->type];
	if (cmd->type != RUET_FLOW_NORMAL && rule->parts & RUET_PARTS_MATCH)
		return ruet_refuse(rule->ibdev, -EINVAL,
				   "type %u takes no match specs", attr->type);
	if (cmd->type != RUET_FLOW_NORMAL)
		return 0;

	cmd->priority = cpu_to_le16(attr->priority);
	if (attr->flags & IB_FLOW_ATTR_FLAGS_DONT_TRAP)
		cmd->flags |= cpu_to_le32(RUET_FLOW_DONT_TRAP);
	if (!ruet_can_match(cmd))
		return ruet_refuse(rule->ibdev, -EINVAL,
				   "the specs exclude each other");
	return 0;
}

static struct ib_flow *ruet_create_flow(struct ib_qp *ibqp,
					struct ib_flow_attr *attr,
					struct ib_udata *udata)
{
	struct ruet_ib_counter_point *points __free(kfree) = NULL;
	struct ruet_flow *flow __free(kfree) = NULL;
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	struct ruet_rule rule = { .cmd.qp = cpu_to_le32(qp->obj.handle) };
	struct ruet_ib_create_flow req;
	int err;

	rule.ibdev = ibqp->device;
	if (ruet_kernel_caller(rule.ibdev, udata, "flows") ||
	    ruet_not_equal(rule.ibdev, ibqp->qp_type, IB_QPT_RAW_PACKET))
		return ERR_PTR(-EOPNOTSUPP);

	err = ruet_udata_in(rule.ibdev, udata, &req, sizeof(req));
	if (err)
		return ERR_PTR(err);
	if (ruet_not_equal(rule.ibdev, req.comp_mask, 0))
		return ERR_PTR(-EOPNOTSUPP);

	err = ruet_parse_rule(&rule, attr);
	if (err)
		return ERR_PTR(err);
	if (req.num_points && !rule.counters)
		return ruet_refuse(rule.ibdev, ERR_PTR(-EINVAL),
				   "counter points need a count spec");

	points = ruet_counter_points_get(rule.ibdev, &req);
	if (IS_ERR(points))
		return ERR_CAST(points);

	flow = kzalloc(sizeof(*flow), GFP_KERNEL);
	if (!flow)
		return ERR_PTR(-ENOMEM);

	err = ruet_create(to_ruet_dev(ibqp->device), &flow->obj,
			  qp->obj.context, RUET_CMD_CREATE_FLOW, &rule.cmd,
			  sizeof(rule.cmd));
	if (err)
		return ERR_PTR(err);

	if (rule.counters)
		ruet_counters_describe(rule.counters, no_free_ptr(points),
				       req.num_points);
	return &no_free_ptr(flow)->ibflow;
}

static int ruet_destroy_flow(struct ib_flow *ibflow)
{
	struct ruet_flow *flow = container_of(ibflow, struct ruet_flow, ibflow);

	ruet_destroy(to_ruet_dev(ibflow->device), &flow->obj);
	kfree(flow);
	return 0;
}

const struct ib_device_ops ruet_flow_ops = {
	.create_flow = ruet_create_flow,
	.destroy_flow = ruet_destroy_flow,
};
