// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Flow counters.  The device counts packets and bytes; the points that arrive
 * with a flow say where in the reader's array each of the two goes.
 */
#include "verbs.h"

/* Returns a checked copy of the request's points, or NULL if it has none. */
struct ruet_ib_counter_point *ruet_counter_points_get(
	struct ib_device *ibdev, const struct ruet_ib_create_flow *req)
{
	struct ruet_ib_counter_point *points;

	if (!req->num_points)
		return NULL;
	if (ruet_out_of_range(ibdev, req->num_points, 0,
			      RUET_IB_MAX_COUNTER_POINTS))
		return ERR_PTR(-EINVAL);

	points = memdup_array_user(u64_to_user_ptr(req->points),
				   req->num_points, sizeof(*points));
	if (IS_ERR(points))
		return points;

	for (u32 i = 0; i < req->num_points; i++) {
		if (ruet_out_of_range(ibdev, points[i].counter, 0,
				      RUET_IB_COUNTER_BYTES)) {
			kfree(points);
			return ERR_PTR(-EOPNOTSUPP);
		}
	}
	return points;
}

/* Takes ownership of @points. */
void ruet_counters_describe(struct ruet_counters *counters,
			    struct ruet_ib_counter_point *points, u32 count)
{
	guard(mutex)(&counters->mutex);

	kfree(counters->points);
	counters->points = points;
	counters->num_points = count;
}

static int ruet_create_counters(struct ib_counters *ibcounters,
				struct uverbs_attr_bundle *attrs)
{
	struct ruet_counters *counters = to_ruet_counters(ibcounters);
	struct ruet_ucontext *ucontext = to_ruet_ucontext(attrs->context);

	mutex_init(&counters->mutex);
	return ruet_create(to_ruet_dev(ibcounters->device), &counters->obj,
			   ucontext->obj.handle, RUET_CMD_CREATE_COUNTERS, NULL,
			   0);
}

static int ruet_destroy_counters(struct ib_counters *ibcounters)
{
	struct ruet_counters *counters = to_ruet_counters(ibcounters);

	ruet_destroy(to_ruet_dev(ibcounters->device), &counters->obj);
	kfree(counters->points);
	mutex_destroy(&counters->mutex);
	return 0;
}

/* uverbs has zeroed the buffer, and has refused counters that have no flow. */
static int ruet_read_counters(struct ib_counters *ibcounters,
			      struct ib_counters_read_attr *attr,
			      struct uverbs_attr_bundle *attrs)
{
	struct ruet_counters *counters = to_ruet_counters(ibcounters);
	struct ruet_resp_query_counters resp;
	int err;

	err = ruet_query(to_ruet_dev(ibcounters->device), &counters->obj,
			 RUET_CMD_QUERY_COUNTERS, &resp, sizeof(resp));
	if (err)
		return err;

	guard(mutex)(&counters->mutex);

	for (u32 i = 0; i < counters->num_points; i++) {
		const struct ruet_ib_counter_point *point =
			&counters->points[i];
		bool bytes = point->counter == RUET_IB_COUNTER_BYTES;

		if (point->index >= attr->ncounters)
			return ruet_refuse(ibcounters->device, -EINVAL,
					   "ncounters %u omits index %u",
					   attr->ncounters, point->index);
		attr->counters_buff[point->index] +=
			le64_to_cpu(bytes ? resp.bytes : resp.packets);
	}
	return 0;
}

const struct ib_device_ops ruet_counters_ops = {
	.create_counters = ruet_create_counters,
	.destroy_counters = ruet_destroy_counters,
	.read_counters = ruet_read_counters,

	INIT_RDMA_OBJ_SIZE(ib_counters, ruet_counters, ibcounters),
};
