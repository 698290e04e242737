// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Flow steering.  This adds the counter points; the kernel checks the specs. */
#include "ruet.h"

struct ruet_flow {
	struct ibv_flow ibflow;
	struct ruet_counters *counters;
};

/* Leaves @counters alone if the rule has no count spec. */
static int ruet_find_counters(struct ibv_context *context,
			      const struct ibv_flow_attr *attr,
			      struct ruet_counters **counters)
{
	const char *next = (const char *)(attr + 1);

	/* The specs are packed by their sizes, so they may be unaligned. */
	for (int i = 0; i < attr->num_of_specs; i++) {
		struct ibv_flow_spec spec;

		memcpy(&spec.hdr, next, sizeof(spec.hdr));
		if (ruet_out_of_range(context, spec.hdr.size, sizeof(spec.hdr),
				      UINT16_MAX))
			return EINVAL;

		if (spec.hdr.type == IBV_FLOW_SPEC_ACTION_COUNT) {
			if (ruet_not_equal(context, spec.hdr.size,
					   sizeof(spec.flow_count)))
				return EINVAL;
			memcpy(&spec.flow_count, next, sizeof(spec.flow_count));
			if (ruet_refuse_if(context, *counters,
					   "the rule has two count specs") ||
			    ruet_missing(context, spec.flow_count.counters))
				return EINVAL;
			*counters = to_ruet_counters(spec.flow_count.counters);
		}
		next += spec.hdr.size;
	}
	return 0;
}

static int ruet_flow_init(struct ruet_flow *flow, struct ibv_qp *qp,
			  struct ibv_flow_attr *attr)
{
	struct ruet_ib_create_flow cmd = {};
	struct ruet_counters *counters;
	int err;

	if (ruet_not_equal(qp->context, attr->comp_mask, 0) ||
	    ruet_unsupported(qp->context, attr->flags,
			     IBV_FLOW_ATTR_FLAGS_DONT_TRAP))
		return EOPNOTSUPP;

	err = ruet_find_counters(qp->context, attr, &flow->counters);
	if (err)
		return err;

	counters = flow->counters;
	if (!counters)
		return ibv_cmd_create_flow(qp, &flow->ibflow, attr, &cmd,
					   sizeof(cmd));
	if (ruet_other_context(qp->context, &counters->vcounters.counters))
		return EINVAL;

	pthread_mutex_lock(&counters->mutex);
	cmd.points = (uintptr_t)counters->points;
	cmd.num_points = counters->num_points;
	err = ibv_cmd_create_flow(qp, &flow->ibflow, attr, &cmd, sizeof(cmd));
	if (!err)
		counters->flows++;
	pthread_mutex_unlock(&counters->mutex);
	return err;
}

static struct ibv_flow *ruet_create_flow(struct ibv_qp *qp,
					 struct ibv_flow_attr *attr)
{
	struct ruet_flow *flow = calloc(1, sizeof(*flow));
	int err;

	if (!flow)
		return NULL;

	err = ruet_flow_init(flow, qp, attr);
	if (err) {
		free(flow);
		return ruet_fail(err);
	}
	return &flow->ibflow;
}

static int ruet_destroy_flow(struct ibv_flow *ibflow)
{
	struct ruet_flow *flow = container_of(ibflow, struct ruet_flow, ibflow);
	struct ruet_counters *counters = flow->counters;
	int err;

	/* The mutex keeps ibv_destroy_counters() from freeing the counters. */
	if (counters)
		pthread_mutex_lock(&counters->mutex);
	err = ibv_cmd_destroy_flow(ibflow);
	if (counters) {
		counters->flows -= !err;
		pthread_mutex_unlock(&counters->mutex);
	}

	if (!err)
		free(flow);
	return err;
}

const struct verbs_context_ops ruet_flow_ops = {
	.create_flow = ruet_create_flow,
	.destroy_flow = ruet_destroy_flow,
};
