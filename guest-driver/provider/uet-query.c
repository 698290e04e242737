// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Ultra Ethernet discovery: limits, GIDs and what an RU QP can promise. */
#include "uet.h"

#define RUET_SEMANTICS_MASK                                                \
	(UETDV_QP_SEMANTICS_MASK_MSG_ORDER | UETDV_QP_SEMANTICS_MASK_RAW | \
	 UETDV_QP_SEMANTICS_MASK_WAR | UETDV_QP_SEMANTICS_MASK_WAW |       \
	 UETDV_QP_SEMANTICS_MASK_PDU | UETDV_QP_SEMANTICS_MASK_IMM |       \
	 UETDV_QP_SEMANTICS_MASK_USAGE)

#define RUET_ORDER_RAW \
	(UETDV_ORDER_ATOMIC_RAW | UETDV_ORDER_RDMA_RAW | UETDV_ORDER_RAW)
#define RUET_ORDER_WAW \
	(UETDV_ORDER_ATOMIC_WAW | UETDV_ORDER_RDMA_WAW | UETDV_ORDER_WAW)

/*
 * The orders that RUET_RU_ORDERED guarantees.  An RDMA read may return data
 * that a later request wrote, so no order after an RDMA read is among them.
 */
#define RUET_ORDER                                                  \
	(RUET_ORDER_RAW | RUET_ORDER_WAW | UETDV_ORDER_ATOMIC_RAR | \
	 UETDV_ORDER_RAS | UETDV_ORDER_SAS | UETDV_ORDER_SAW |      \
	 UETDV_ORDER_WAS)

#define ruet_too_small(context, field, min)                               \
	ruet_refuse_if(context, (field) < (min),                          \
		       #field " is %zu, but must be at least %zu", field, \
		       (size_t)(min))

static int ruet_query_caps(struct ibv_context *context,
			   struct ruet_ib_uet_caps *caps)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_UET,
			       RUET_IB_METHOD_UET_QUERY, 1);

	if (!ruet_is_ours(context))
		return EOPNOTSUPP;

	fill_attr_out_ptr(cmd, RUET_IB_ATTR_OUT, caps);
	return execute_ioctl(context, cmd);
}

int uetdv_query_device(struct ibv_context *context,
		       struct uetdv_device_attr *attr, size_t size)
{
	struct ruet_ib_uet_caps caps = {};
	struct uetdv_device_attr all;
	int err;

	err = ruet_query_caps(context, &caps);
	if (err)
		return err;
	if (ruet_too_small(context, size, sizeof(attr->device_cap_flags_ex)))
		return EINVAL;

	all = (struct uetdv_device_attr){
		.device_cap_flags_ex = UETDV_DEVICE_RU | UETDV_DEVICE_IMM64 |
				       UETDV_DEVICE_KEY64 |
				       UETDV_DEVICE_USER_RKEY |
				       UETDV_DEVICE_MR_UNRESTRICTED |
				       UETDV_DEVICE_MR_JOB_RESTRICTED |
				       UETDV_DEVICE_MR_QP_RESTRICTED |
				       UETDV_DEVICE_MR_QP_JOB_RESTRICTED,
		.max_job_ids = caps.max_jobs,
		.max_job_keys = caps.max_job_keys,
		.max_addr_entries = caps.max_job_addresses,
		.max_msg_size = caps.max_message_size,
		.udp_port = caps.udp_port,
		.ip_protocol = caps.ip_protocol,
		.crc = caps.crc,
	};
	ruet_copy_out(attr, size, &all, sizeof(all));
	return 0;
}

static struct ibv_gid_entry ruet_uet_entry(struct ibv_gid_entry entry,
					   enum ruet_encapsulation how)
{
	entry.gid_index = ruet_uet_gid(entry.gid_index, how);
	entry.gid_type = how == RUET_UET_IP ? UETDV_GID_TYPE_UET_IP :
					      UETDV_GID_TYPE_UET_UDP;
	return entry;
}

int uetdv_query_gid_ex(struct ibv_context *context, uint32_t port_num,
		       uint32_t gid_index, struct ibv_gid_entry *entry,
		       uint32_t flags)
{
	int err;

	if (!ruet_is_ours(context))
		return EOPNOTSUPP;

	if (ruet_out_of_range(context, gid_index, 0, UINT8_MAX))
		return EINVAL;

	err = ibv_query_gid_ex(context, port_num, ruet_kernel_gid(gid_index),
			       entry, flags);
	if (!err)
		*entry = ruet_uet_entry(*entry, ruet_encapsulation(gid_index));
	return err;
}

ssize_t uetdv_query_gid_table(struct ibv_context *context,
			      struct ibv_gid_entry *entries, size_t max_entries,
			      uint32_t flags)
{
	const size_t all = RUET_MAX_PORTS * (UINT8_MAX + 1);
	struct ibv_gid_entry *gids;
	ssize_t count;
	size_t used = 0;

	if (!ruet_is_ours(context))
		return -EOPNOTSUPP;
	if (ruet_missing(context, entries) ||
	    ruet_too_small(context, max_entries, RUET_ENCAPSULATIONS))
		return -EINVAL;

	gids = calloc(all, sizeof(*gids));
	if (!gids)
		return -ENOMEM;

	count = ibv_query_gid_table(context, gids, all, flags);
	for (ssize_t i = 0; i < count; i++) {
		/* No address could name this entry, as indices have 8 bits. */
		if (ruet_uet_gid(gids[i].gid_index, RUET_UET_IP) > UINT8_MAX)
			continue;
		if (ruet_too_small(context, max_entries,
				   used + RUET_ENCAPSULATIONS)) {
			count = -EINVAL;
			break;
		}
		entries[used++] = ruet_uet_entry(gids[i], RUET_UET_UDP);
		entries[used++] = ruet_uet_entry(gids[i], RUET_UET_IP);
	}
	free(gids);
	return count < 0 ? count : (ssize_t)used;
}

static int ruet_device_semantics(struct ibv_context *context,
				 struct uetdv_qp_semantics *best)
{
	struct ruet_ib_uet_caps caps = {};
	int err = ruet_query_caps(context, &caps);

	memset(best, 0, sizeof(*best));
	best->comp_mask = RUET_SEMANTICS_MASK;
	best->msg_order = RUET_ORDER;
	best->max_rdma_raw_size = caps.max_message_size;
	best->max_rdma_waw_size = caps.max_message_size;
	best->max_pdu = caps.payload_size;
	best->imm_data_size = UETDV_IMM_DATA_SIZE_64;
	best->usage_flags = UETDV_QP_USAGE_IMM_DATA_RQ;
	return err;
}

int uetdv_query_qp_semantics(struct ibv_context *context,
			     enum ibv_qp_type qp_type, uint8_t port_num,
			     uint8_t sgid_index,
			     struct uetdv_qp_semantics *semantics, size_t size)
{
	struct uetdv_qp_semantics best;
	struct ibv_gid_entry gid;
	int err;

	if (ruet_not_equal(context, qp_type, UETDV_QPT_RU))
		return EOPNOTSUPP;

	err = ruet_device_semantics(context, &best);
	if (err)
		return err;
	if (ruet_too_small(context, size, sizeof(best)))
		return EINVAL;
	if (uetdv_query_gid_ex(context, port_num, sgid_index, &gid, 0))
		return ruet_refuse(context, EINVAL, "port %u has no GID %u",
				   port_num, sgid_index);

	ruet_copy_out(semantics, size, &best, sizeof(best));
	return 0;
}

/* Returns EINVAL if @wanted asks for more than the device guarantees. */
int ruet_check_semantics(struct ibv_context *context,
			 const struct uetdv_qp_semantics *wanted)
{
	uint32_t mask = wanted->comp_mask, order = 0;
	struct uetdv_qp_semantics best;
	int err;

	if (ruet_unsupported(context, mask, RUET_SEMANTICS_MASK))
		return EOPNOTSUPP;

	err = ruet_device_semantics(context, &best);
	if (err)
		return err;

	if (mask & UETDV_QP_SEMANTICS_MASK_MSG_ORDER)
		order = wanted->msg_order;
	if (ruet_unsupported(context, order, best.msg_order))
		return EINVAL;

	/* A size of 0 promises no order, so it cannot go with an order bit. */
	if (mask & UETDV_QP_SEMANTICS_MASK_RAW &&
	    ruet_out_of_range(context, wanted->max_rdma_raw_size,
			      !!(order & RUET_ORDER_RAW),
			      best.max_rdma_raw_size))
		return EINVAL;
	if (mask & UETDV_QP_SEMANTICS_MASK_WAW &&
	    ruet_out_of_range(context, wanted->max_rdma_waw_size,
			      !!(order & RUET_ORDER_WAW),
			      best.max_rdma_waw_size))
		return EINVAL;
	if (mask & UETDV_QP_SEMANTICS_MASK_WAR &&
	    ruet_not_equal(context, wanted->max_rdma_war_size, 0))
		return EINVAL;
	if (mask & UETDV_QP_SEMANTICS_MASK_PDU &&
	    ruet_out_of_range(context, wanted->max_pdu, 0, best.max_pdu))
		return EINVAL;
	if (mask & UETDV_QP_SEMANTICS_MASK_IMM &&
	    wanted->imm_data_size != UETDV_IMM_DATA_SIZE_32 &&
	    wanted->imm_data_size != UETDV_IMM_DATA_SIZE_64)
		return ruet_refuse(context, EINVAL,
				   "imm_data_size is %u, but must be 32 or 64",
				   wanted->imm_data_size);
	if (mask & UETDV_QP_SEMANTICS_MASK_USAGE &&
	    ruet_unsupported(context, wanted->usage_flags, best.usage_flags))
		return EINVAL;
	return 0;
}
