// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Flow counters.  Their points reach the kernel when a flow is created. */
#include "ruet.h"

static struct ibv_counters *ruet_create_counters(
	struct ibv_context *context, struct ibv_counters_init_attr *attr)
{
	struct ruet_counters *counters = calloc(1, sizeof(*counters));
	int err;

	if (!counters)
		return NULL;

	err = ibv_cmd_create_counters(context, attr, &counters->vcounters,
				      NULL);
	if (err) {
		free(counters);
		return ruet_fail(err);
	}

	pthread_mutex_init(&counters->mutex, NULL);
	return &counters->vcounters.counters;
}

static int ruet_destroy_counters(struct ibv_counters *ibcounters)
{
	struct ruet_counters *counters = to_ruet_counters(ibcounters);
	int err;

	pthread_mutex_lock(&counters->mutex);
	err = ibv_cmd_destroy_counters(&counters->vcounters);
	pthread_mutex_unlock(&counters->mutex);
	if (err)
		return err;

	pthread_mutex_destroy(&counters->mutex);
	free(counters);
	return 0;
}

static int ruet_attach_counters_point_flow(struct ibv_counters *ibcounters,
					   struct ibv_counter_attach_attr *attr,
					   struct ibv_flow *flow)
{
	struct ruet_counters *counters = to_ruet_counters(ibcounters);
	struct ibv_context *context = ibcounters->context;
	struct ruet_ib_counter_point point = { .index = attr->index };
	int err = 0;

	/* uverbs cannot add counters to a flow that exists. */
	if (ruet_refuse_if(context, flow, "flow must be NULL") ||
	    ruet_not_equal(context, attr->comp_mask, 0))
		return EOPNOTSUPP;

	switch (attr->counter_desc) {
	case IBV_COUNTER_PACKETS:
		point.counter = RUET_IB_COUNTER_PACKETS;
		break;
	case IBV_COUNTER_BYTES:
		point.counter = RUET_IB_COUNTER_BYTES;
		break;
	default:
		return ruet_refuse(context, EOPNOTSUPP,
				   "counter_desc %u is not supported",
				   attr->counter_desc);
	}

	pthread_mutex_lock(&counters->mutex);
	if (counters->flows)
		err = ruet_refuse(context, EBUSY, "a flow uses the counters");
	else if (counters->num_points == RUET_IB_MAX_COUNTER_POINTS)
		err = ruet_refuse(context, ENOMEM, "the limit is %u points",
				  RUET_IB_MAX_COUNTER_POINTS);
	else
		counters->points[counters->num_points++] = point;
	pthread_mutex_unlock(&counters->mutex);
	return err;
}

static int ruet_read_counters(struct ibv_counters *counters, uint64_t *values,
			      uint32_t count, uint32_t flags)
{
	if (ruet_unsupported(counters->context, flags,
			     IBV_READ_COUNTERS_ATTR_PREFER_CACHED))
		return EOPNOTSUPP;

	return ibv_cmd_read_counters(&to_ruet_counters(counters)->vcounters,
				     values, count, flags, NULL);
}

const struct verbs_context_ops ruet_counters_ops = {
	.create_counters = ruet_create_counters,
	.destroy_counters = ruet_destroy_counters,
	.attach_counters_point_flow = ruet_attach_counters_point_flow,
	.read_counters = ruet_read_counters,
};
