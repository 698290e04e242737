// SPDX-License-Identifier: GPL-2.0-or-later
/* A job's address table.  The device holds it, and checks its indices. */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "uet.h"

static int ruet_job_address_build(struct ruet_job *job,
				  const struct ruet_ib_job_addr *user,
				  struct ruet_uet_address *hw)
{
	struct ib_device *ibdev = job->dev->ibdev;
	const struct ib_gid_attr *sgid;
	int hops;

	if (ruet_not_equal(ibdev, user->reserved, 0))
		return -EOPNOTSUPP;
	if (ruet_not_equal(ibdev, user->port, job->attr.port) ||
	    ruet_unsupported(ibdev, user->qpn, (u32)~RUET_RU_RESERVED))
		return -EINVAL;

	*hw = (struct ruet_uet_address){
		.address.port = user->port,
		.address.sgid_index = user->sgid_index,
		.address.flow_label = cpu_to_le32(user->flow_label &
						  IB_GRH_FLOWLABEL_MASK),
		.address.hop_limit = user->hop_limit,
		.address.traffic_class = user->traffic_class,
		.address.sl = user->sl,
		.qpn = cpu_to_le32(user->qpn),
		.encapsulation = user->encapsulation,
	};
	memcpy(hw->address.dgid, user->dgid, sizeof(user->dgid));

	if (rdma_is_multicast_addr((struct in6_addr *)user->dgid))
		return ruet_refuse(ibdev, -EINVAL, "dgid %pI6c is multicast",
				   user->dgid);

	sgid = rdma_get_gid_attr(ibdev, user->port, user->sgid_index);
	if (IS_ERR(sgid))
		return ruet_refuse(ibdev, -EINVAL, "port %u has no GID %u",
				   user->port, user->sgid_index);

	/* ib_core resolves addresses only for its own objects. */
	hops = ruet_resolve_next_hop(&hw->address, sgid);
	rdma_put_gid_attr(sgid);
	if (hops < 0)
		return hops;

	hw->address.hop_limit = user->hop_limit ?: hops;
	return 0;
}

/* Starts a command about the entry that the method names. */
static int ruet_job_address_cmd(struct uverbs_attr_bundle *attrs,
				struct ruet_cmd_job_address *cmd)
{
	struct ruet_job *job = ruet_job_of(attrs);
	u32 index;
	int err;

	err = uverbs_copy_from(&index, attrs, RUET_IB_ATTR_INDEX);
	if (err)
		return err;
	if (ruet_out_of_range(job->dev->ibdev, index, 0,
			      job->attr.addresses - 1))
		return -EINVAL;

	*cmd = (struct ruet_cmd_job_address){
		.job = cpu_to_le32(job->obj.handle),
		.index = cpu_to_le32(index),
	};
	return 0;
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_ADDR_INSERT)(struct uverbs_attr_bundle *attrs)
{
	struct ruet_job *job = ruet_job_of(attrs);
	struct ruet_cmd_job_address cmd;
	struct ruet_ib_job_addr user;
	int err;

	if (ruet_lacks(attrs->context->device, CAP_NET_ADMIN))
		return -EPERM;

	err = ruet_job_address_cmd(attrs, &cmd);
	if (!err)
		err = uverbs_copy_from_or_zero(&user, attrs, RUET_IB_ATTR_IN);
	if (!err)
		err = ruet_job_address_build(job, &user, &cmd.address);
	if (err)
		return err;

	return ruet_modify(job->dev, RUET_ROOT_CONTEXT,
			   RUET_CMD_SET_JOB_ADDRESS, &cmd, sizeof(cmd));
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_ADDR_REMOVE)(struct uverbs_attr_bundle *attrs)
{
	struct ruet_cmd_job_address cmd;
	int err;

	if (ruet_lacks(attrs->context->device, CAP_NET_ADMIN))
		return -EPERM;

	err = ruet_job_address_cmd(attrs, &cmd);
	if (err)
		return err;

	return ruet_modify(ruet_job_of(attrs)->dev, RUET_ROOT_CONTEXT,
			   RUET_CMD_CLEAR_JOB_ADDRESS, &cmd, sizeof(cmd));
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_ADDR_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ruet_cmd_job_address cmd;
	struct ruet_ib_job_addr user;
	struct ruet_uet_address hw;
	int err;

	err = ruet_job_address_cmd(attrs, &cmd);
	if (!err)
		err = ruet_run(ruet_job_of(attrs)->dev, RUET_ROOT_CONTEXT,
			       RUET_CMD_QUERY_JOB_ADDRESS, &cmd, sizeof(cmd),
			       &hw, sizeof(hw));
	if (err)
		return err;

	user = (struct ruet_ib_job_addr){
		.qpn = le32_to_cpu(hw.qpn),
		.flow_label = le32_to_cpu(hw.address.flow_label),
		.port = hw.address.port,
		.sgid_index = hw.address.sgid_index,
		.encapsulation = hw.encapsulation,
		.hop_limit = hw.address.hop_limit,
		.traffic_class = hw.address.traffic_class,
		.sl = hw.address.sl,
	};
	memcpy(user.dgid, hw.address.dgid, sizeof(user.dgid));
	return ruet_reply(attrs, &user, sizeof(user));
}

#define RUET_ATTR_INDEX                                               \
	UVERBS_ATTR_PTR_IN(RUET_IB_ATTR_INDEX, UVERBS_ATTR_TYPE(u32), \
			   UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_ADDR_INSERT,
			    RUET_ATTR_JOB(UVERBS_ACCESS_READ), RUET_ATTR_INDEX,
			    RUET_ATTR_IN(struct ruet_ib_job_addr, reserved));
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_ADDR_REMOVE,
			    RUET_ATTR_JOB(UVERBS_ACCESS_READ), RUET_ATTR_INDEX);
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_ADDR_QUERY,
			    RUET_ATTR_JOB(UVERBS_ACCESS_READ), RUET_ATTR_INDEX,
			    RUET_ATTR_OUT(struct ruet_ib_job_addr));

ADD_UVERBS_METHODS(ruet_job_addr, RUET_IB_OBJECT_JOB,
		   &UVERBS_METHOD(RUET_IB_METHOD_ADDR_INSERT),
		   &UVERBS_METHOD(RUET_IB_METHOD_ADDR_REMOVE),
		   &UVERBS_METHOD(RUET_IB_METHOD_ADDR_QUERY));

const struct uapi_definition ruet_job_addr_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(RUET_IB_OBJECT_JOB, &ruet_job_addr),
	{},
};
