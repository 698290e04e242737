// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Port statistics, and the sets that "rdma statistic qp" binds QPs to.  An
 * rdma_counter's id is the handle of its set.
 */
#include "verbs.h"

#define RUET_STAT_DESC(id, stat) { .name = #stat },
static const struct rdma_stat_desc ruet_stat_descs[] = { RUET_STATS(
	RUET_STAT_DESC) };

static struct rdma_hw_stats *ruet_alloc_stats(void)
{
	/* Reading costs little, so no value is ever served from a cache. */
	return rdma_alloc_hw_stats_struct(ruet_stat_descs, RUET_STAT_COUNT, 0);
}

static struct rdma_hw_stats *ruet_alloc_hw_port_stats(struct ib_device *ibdev,
						      u32 port)
{
	return ruet_alloc_stats();
}

/* ib_core adds what the port's sets, past and present, have counted. */
static int ruet_get_hw_stats(struct ib_device *ibdev,
			     struct rdma_hw_stats *stats, u32 port, int index)
{
	/* ib_core reads once on registration, and leaks @stats on an error. */
	if (index == RUET_STAT_COUNT)
		return RUET_STAT_COUNT;

	return ruet_query_stats(to_ruet_dev(ibdev), RUET_STATS_UNBOUND, port, stats->value) ?:
		       RUET_STAT_COUNT;
}

static struct rdma_hw_stats *
ruet_counter_alloc_stats(struct rdma_counter *counter)
{
	return ruet_alloc_stats();
}

static int ruet_counter_update_stats(struct rdma_counter *counter)
{
	return ruet_query_stats(to_ruet_dev(counter->device), RUET_STATS_SET,
				counter->id, counter->stats->value);
}

static int ruet_counter_dealloc(struct rdma_counter *counter)
{
	struct ruet_object set = {
		.context = RUET_ROOT_CONTEXT,
		.handle = counter->id,
		.kind = RUET_KIND_STAT_SET,
	};

	ruet_destroy(to_ruet_dev(counter->device), &set);
	return 0;
}

static int ruet_bind_stat_set(struct ib_qp *ibqp, u32 set)
{
	struct ruet_qp *qp = to_ruet_qp(ibqp);
	struct ruet_cmd_bind_stat_set cmd = {
		.qp = cpu_to_le32(qp->obj.handle),
		.stat_set = cpu_to_le32(set),
	};

	return ruet_modify(to_ruet_dev(ibqp->device), qp->obj.context,
			   RUET_CMD_BIND_STAT_SET, &cmd, sizeof(cmd));
}

static int ruet_counter_bind_qp(struct rdma_counter *counter,
				RUET_AND_PORT(struct ib_qp *ibqp))
{
	struct ruet_dev *dev = to_ruet_dev(counter->device);
	struct ruet_object fresh = {};
	int err;

	if (!counter->id) {
		err = ruet_create(dev, &fresh, RUET_ROOT_CONTEXT,
				  RUET_CMD_CREATE_STAT_SET, NULL, 0);
		if (err)
			return err;
	}

	err = ruet_bind_stat_set(ibqp, counter->id ?: fresh.handle);
	if (err) {
		ruet_destroy(dev, &fresh);
		return err;
	}

	counter->id = counter->id ?: fresh.handle;
	ibqp->counter = counter;
	return 0;
}

/* Part of destroying a QP, so it succeeds on a stopped device too. */
static int ruet_counter_unbind_qp(RUET_AND_PORT(struct ib_qp *ibqp))
{
	if (ruet_bind_stat_set(ibqp, 0))
		ruet_fail(to_ruet_dev(ibqp->device), "cannot unbind a counter");
	ibqp->counter = NULL;
	return 0;
}

#ifdef HAVE_COUNTER_SIZE
/* There is nothing to set up, but ib_core requires this operation. */
static void ruet_counter_init(struct rdma_counter *counter)
{
}
#endif

const struct ib_device_ops ruet_stats_ops = {
	.alloc_hw_port_stats = ruet_alloc_hw_port_stats,
	.get_hw_stats = ruet_get_hw_stats,
	.process_mad = ruet_process_mad,
	.counter_alloc_stats = ruet_counter_alloc_stats,
	.counter_update_stats = ruet_counter_update_stats,
	.counter_dealloc = ruet_counter_dealloc,
	.counter_bind_qp = ruet_counter_bind_qp,
	.counter_unbind_qp = ruet_counter_unbind_qp,
#ifdef HAVE_COUNTER_SIZE
	.counter_init = ruet_counter_init,
	.size_rdma_counter = sizeof(struct rdma_counter),
#endif
};
