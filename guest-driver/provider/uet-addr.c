// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The two ways to name a peer: a job's address table, and extended AHs. */
#include "uet.h"

static void ruet_fill_entry_attrs(struct ibv_command_buffer *cmd,
				  const struct uetdv_job *job,
				  unsigned int index)
{
	fill_attr_in_obj(cmd, RUET_IB_ATTR_JOB, job->handle);
	fill_attr_in_uint32(cmd, RUET_IB_ATTR_INDEX, index);
}

static bool ruet_peer_valid(struct ibv_context *context,
			    const struct uetdv_ah_attr_ex *attr)
{
	return !ruet_missing(context, attr->ah_attr.is_global) &&
	       !ruet_unsupported(context, attr->remote_qpn,
				 ~UETDV_QPN_UET_RESERVED_MASK);
}

int uetdv_insert_addr(struct uetdv_job *job,
		      const struct uetdv_ah_attr_ex *attr,
		      unsigned int addr_idx, unsigned int flags)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB,
			       RUET_IB_METHOD_ADDR_INSERT, 3);
	const struct ibv_global_route *grh = &attr->ah_attr.grh;
	struct ruet_ib_job_addr in = {
		.qpn = attr->remote_qpn,
		.flow_label = grh->flow_label,
		.port = attr->ah_attr.port_num,
		.sgid_index = ruet_kernel_gid(grh->sgid_index),
		.encapsulation = ruet_encapsulation(grh->sgid_index),
		.hop_limit = grh->hop_limit,
		.traffic_class = grh->traffic_class,
		.sl = attr->ah_attr.sl,
	};

	if (ruet_not_equal(job->context, flags, 0) ||
	    !ruet_peer_valid(job->context, attr))
		return EINVAL;

	memcpy(in.dgid, grh->dgid.raw, sizeof(in.dgid));
	ruet_fill_entry_attrs(cmd, job, addr_idx);
	fill_attr_in_ptr(cmd, RUET_IB_ATTR_IN, &in);
	return execute_ioctl(job->context, cmd);
}

int uetdv_remove_addr(struct uetdv_job *job, unsigned int addr_idx,
		      unsigned int flags)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB,
			       RUET_IB_METHOD_ADDR_REMOVE, 2);

	if (ruet_not_equal(job->context, flags, 0))
		return EINVAL;

	ruet_fill_entry_attrs(cmd, job, addr_idx);
	return execute_ioctl(job->context, cmd);
}

int uetdv_query_addr(struct uetdv_job *job, unsigned int addr_idx,
		     struct uetdv_ah_attr_ex *attr, unsigned int flags)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB,
			       RUET_IB_METHOD_ADDR_QUERY, 3);
	struct ibv_global_route *grh = &attr->ah_attr.grh;
	struct ruet_ib_job_addr out = {};
	int err;

	if (ruet_not_equal(job->context, flags, 0))
		return EINVAL;

	ruet_fill_entry_attrs(cmd, job, addr_idx);
	fill_attr_out_ptr(cmd, RUET_IB_ATTR_OUT, &out);
	err = execute_ioctl(job->context, cmd);
	if (err)
		return err;

	memset(attr, 0, sizeof(*attr));
	attr->remote_qpn = out.qpn;
	attr->ah_attr.is_global = 1;
	attr->ah_attr.port_num = out.port;
	attr->ah_attr.sl = out.sl;
	memcpy(grh->dgid.raw, out.dgid, sizeof(out.dgid));
	grh->flow_label = out.flow_label;
	grh->sgid_index = ruet_uet_gid(out.sgid_index, out.encapsulation);
	grh->hop_limit = out.hop_limit;
	grh->traffic_class = out.traffic_class;
	return 0;
}

/* ibv_cmd_create_ah() cannot send driver data, so this builds the command. */
static int ruet_cmd_create_ah(struct ruet_ah *ah, struct ibv_pd *pd,
			      const struct uetdv_ah_attr_ex *attr)
{
	DECLARE_COMMAND_BUFFER(cmd, UVERBS_OBJECT_DEVICE,
			       UVERBS_METHOD_INVOKE_WRITE, 5);
	const struct ibv_global_route *grh = &attr->ah_attr.grh;
	struct ib_uverbs_create_ah core = {
		.user_handle = (uintptr_t)&ah->ibah,
		.pd_handle = pd->handle,
		.attr.grh.flow_label = grh->flow_label,
		.attr.grh.sgid_index = ruet_kernel_gid(grh->sgid_index),
		.attr.grh.hop_limit = grh->hop_limit,
		.attr.grh.traffic_class = grh->traffic_class,
		.attr.sl = attr->ah_attr.sl,
		.attr.is_global = 1,
		.attr.port_num = attr->ah_attr.port_num,
	};
	struct ruet_ib_create_ah req = {
		.comp_mask = RUET_IB_AH_UET,
		.qpn = attr->remote_qpn,
		.encapsulation = ruet_encapsulation(grh->sgid_index),
	};
	struct ib_uverbs_create_ah_resp core_resp = {};
	struct ruet_ib_create_resp resp = {};
	int err;

	memcpy(core.attr.grh.dgid, grh->dgid.raw, sizeof(grh->dgid.raw));
	fill_attr_const_in(cmd, UVERBS_ATTR_WRITE_CMD,
			   IB_USER_VERBS_CMD_CREATE_AH);
	fill_attr_in_ptr(cmd, UVERBS_ATTR_CORE_IN, &core);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_CORE_OUT, &core_resp);
	fill_attr_in_ptr(cmd, UVERBS_ATTR_UHW_IN, &req);
	fill_attr_out_ptr(cmd, UVERBS_ATTR_UHW_OUT, &resp);
	err = execute_ioctl(pd->context, cmd);

	ah->ibah.handle = core_resp.ah_handle;
	ah->handle = resp.handle;
	return err;
}

struct ibv_ah *uetdv_create_ah_ex(struct ibv_pd *pd,
				  const struct uetdv_ah_attr_ex *attr)
{
	struct ruet_ah *ah;
	int err;

	if (!ruet_is_ours(pd->context))
		return ruet_fail(EOPNOTSUPP);
	if (!ruet_peer_valid(pd->context, attr))
		return ruet_fail(EINVAL);

	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return NULL;

	err = ruet_cmd_create_ah(ah, pd, attr);
	if (err) {
		free(ah);
		return ruet_fail(err);
	}

	ah->ibah.context = pd->context;
	ah->ibah.pd = pd;
	ah->ex.remote_qpn = attr->remote_qpn;
	ah->extended = true;
	return &ah->ibah;
}

struct uetdv_ah_ex *uetdv_ah_to_ah_ex(struct ibv_ah *ah)
{
	if (!ruet_is_ours(ah->context) || !to_ruet_ah(ah)->extended)
		return NULL;
	return &to_ruet_ah(ah)->ex;
}
