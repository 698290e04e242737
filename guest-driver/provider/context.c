// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Finding the device, opening it and asking what it can do. */
#include "ruet.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include <ccan/array_size.h>

DECLARE_DRV_CMD(ruet_alloc_ucontext, IB_USER_VERBS_CMD_GET_CONTEXT, empty,
		ruet_ib_alloc_ucontext_resp);

static int ruet_query_device_ex(struct ibv_context *context,
				const struct ibv_query_device_ex_input *input,
				struct ibv_device_attr_ex *attr,
				size_t attr_size)
{
	struct ib_uverbs_ex_query_device_resp resp;
	size_t resp_size = sizeof(resp);
	uint64_t version;
	int err;

	err = ibv_cmd_query_device_any(context, input, attr, attr_size, &resp,
				       &resp_size);
	if (err)
		return err;

	version = resp.base.fw_ver;
	snprintf(attr->orig_attr.fw_ver, sizeof(attr->orig_attr.fw_ver),
		 "%" PRIu32 ".%" PRIu16 ".%" PRIu16, (uint32_t)(version >> 32),
		 (uint16_t)(version >> 16), (uint16_t)version);

	/* uverbs has no field for these two. */
	if (attr_size >= offsetof(struct ibv_device_attr_ex, rss_caps) +
				 sizeof(attr->rss_caps)) {
		attr->rss_caps.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ;
		attr->rss_caps.rx_hash_fields_mask =
			IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 |
			IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6 |
			IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP |
			IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP;
	}
	return 0;
}

static int ruet_query_port(struct ibv_context *context, uint8_t port,
			   struct ibv_port_attr *attr)
{
	struct ibv_query_port cmd;

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

static int ruet_query_rt_values(struct ibv_context *context,
				struct ibv_values_ex *values)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE,
			       RUET_IB_METHOD_QUERY_CLOCK, 1);
	uint64_t now;
	int err;

	if (ruet_unsupported(context, values->comp_mask,
			     IBV_VALUES_MASK_RAW_CLOCK))
		return EOPNOTSUPP;
	if (!values->comp_mask)
		return 0;

	fill_attr_out_ptr(cmd, RUET_IB_ATTR_QUERY_CLOCK_NSEC, &now);
	err = execute_ioctl(context, cmd);
	/* Programs take tv_nsec alone as the count, as other cards give it. */
	if (!err)
		values->raw_clock = (struct timespec){ .tv_nsec = now };
	return err;
}

static void ruet_free_context(struct ibv_context *ibcontext)
{
	struct ruet_context *context = to_ruet_context(ibcontext);

	for (size_t i = 0; i < ARRAY_SIZE(context->table); i++)
		free(context->table[i]);
	pthread_mutex_destroy(&context->table_mutex);
	munmap(context->doorbells, RUET_DOORBELL_PAGE_SIZE);
	verbs_uninit_context(&context->vcontext);
	free(context);
}

static const struct verbs_context_ops ruet_context_ops = {
	.query_device_ex = ruet_query_device_ex,
	.query_port = ruet_query_port,
	.query_rt_values = ruet_query_rt_values,
	.free_context = ruet_free_context,
};

/* libibverbs answers EOPNOTSUPP for every verb that none of these has. */
static const struct verbs_context_ops *const ruet_all_ops[] = {
	&ruet_context_ops, &ruet_memory_ops,   &ruet_ah_ops,
	&ruet_cq_ops,	   &ruet_poll_ops,     &ruet_qp_ops,
	&ruet_post_ops,	   &ruet_wq_ops,       &ruet_rss_ops,
	&ruet_flow_ops,	   &ruet_counters_ops, &ruet_domain_ops,
	&ruet_dm_ops,	   &ruet_srq_ops,      &ruet_xrc_ops,
};

static int ruet_get_context(struct verbs_context *context,
			    struct ruet_ib_alloc_ucontext_resp *out)
{
	struct ruet_alloc_ucontext_resp resp = {};
	struct ruet_alloc_ucontext cmd = {};
	int err;

	err = ruet_cmd_get_context(context, &cmd.ibv_cmd, sizeof(cmd),
				   &resp.ibv_resp, sizeof(resp));
	*out = resp.drv_payload;
	return err;
}

static int ruet_query_context(struct verbs_context *context,
			      struct ruet_ib_alloc_ucontext_resp *out)
{
	DECLARE_COMMAND_BUFFER_LINK(cmd, UVERBS_OBJECT_DEVICE,
				    UVERBS_METHOD_QUERY_CONTEXT, 1, NULL);

	fill_attr_out_ptr(cmd, RUET_IB_ATTR_QUERY_CONTEXT_RESP, out);
	return ibv_cmd_query_context(&context->context, cmd);
}

static struct verbs_context *ruet_open(struct ibv_device *device, int cmd_fd,
				       bool imported)
{
	struct ruet_ib_alloc_ucontext_resp resp = {};
	struct ruet_context *context;
	int err;

	context = verbs_init_and_alloc_context(device, cmd_fd, context,
					       vcontext, RDMA_DRIVER_UNKNOWN);
	if (!context)
		return NULL;

	if (imported)
		err = ruet_query_context(&context->vcontext, &resp);
	else
		err = ruet_get_context(&context->vcontext, &resp);
	if (err)
		goto err_uninit;

	context->doorbells = mmap(NULL, RUET_DOORBELL_PAGE_SIZE, PROT_WRITE,
				  MAP_SHARED, cmd_fd, resp.doorbell_offset);
	if (context->doorbells == MAP_FAILED) {
		err = errno;
		goto err_uninit;
	}

	context->max_wqes = resp.max_wqes;
	context->max_cqes = resp.max_cqes;
	/* Pinned heap pages are safe only if fork() gives the child copies. */
	context->packs_rings = resp.comp_mask & RUET_IB_CONTEXT_PACKED_RINGS &&
			       ibv_is_fork_initialized() == IBV_FORK_UNNEEDED;
	pthread_mutex_init(&context->table_mutex, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ruet_all_ops); i++)
		verbs_set_ops(&context->vcontext, ruet_all_ops[i]);
	return &context->vcontext;

err_uninit:
	verbs_uninit_context(&context->vcontext);
	free(context);
	return ruet_fail(err);
}

static struct verbs_context *ruet_alloc_context(struct ibv_device *device,
						int cmd_fd, void *private_data)
{
	return ruet_open(device, cmd_fd, false);
}

static struct verbs_context *ruet_import_context(struct ibv_device *device,
						 int cmd_fd)
{
	return ruet_open(device, cmd_fd, true);
}

static struct verbs_device *ruet_alloc_device(struct verbs_sysfs_dev *sysfs_dev)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void ruet_uninit_device(struct verbs_device *device)
{
	free(device);
}

/* The driver has no assigned id, and udev may rename the device. */
static const struct verbs_match_ent ruet_matches[] = {
	VERBS_PCI_MATCH(RUET_PCI_VENDOR_ID, RUET_PCI_DEVICE_ID, NULL),
	{},
};

static const struct verbs_device_ops ruet_device_ops = {
	.name = "rdma_uet",
	.match_min_abi_version = RUET_UVERBS_ABI_VERSION,
	.match_max_abi_version = RUET_UVERBS_ABI_VERSION,
	.match_table = ruet_matches,
	.alloc_device = ruet_alloc_device,
	.uninit_device = ruet_uninit_device,
	.alloc_context = ruet_alloc_context,
	.import_context = ruet_import_context,
};
PROVIDER_DRIVER(rdma_uet, ruet_device_ops);

bool uetdv_is_supported(struct ibv_device *device)
{
	return verbs_get_device(device)->ops == &ruet_device_ops;
}
