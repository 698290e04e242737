// SPDX-License-Identifier: GPL-2.0-or-later
/* A job's address table.  The device holds it, and checks its indices. */
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "uet.h"

/* As long as ib_core waits for an address handle's neighbour. */
#define RUET_RESOLVE_TIMEOUT_MS 1000

struct ruet_resolution {
	struct completion done;
	int err;
};

static void ruet_resolved(int status, struct sockaddr *source,
			  struct rdma_dev_addr *found, void *context)
{
	struct ruet_resolution *resolution = context;

	resolution->err = status;
	complete(&resolution->done);
}

/* Finds the next hop's MAC, which ib_core does only for its own objects. */
static int ruet_resolve(const struct ib_gid_attr *sgid,
			struct ruet_address *address)
{
	struct rdma_dev_addr found = { .net = &init_net, .sgid_attr = sgid };
	struct sockaddr_storage source, destination;
	struct ruet_resolution resolution;
	union ib_gid dgid;
	int err;

	memcpy(dgid.raw, address->dgid, sizeof(dgid.raw));
	if (rdma_is_multicast_addr((struct in6_addr *)dgid.raw))
		return -EINVAL;

	rdma_gid2ip((struct sockaddr *)&source, &sgid->gid);
	rdma_gid2ip((struct sockaddr *)&destination, &dgid);
	init_completion(&resolution.done);
	err = rdma_resolve_ip((struct sockaddr *)&source,
			      (struct sockaddr *)&destination, &found,
			      RUET_RESOLVE_TIMEOUT_MS, ruet_resolved, true,
			      &resolution);
	if (err)
		return err;

	wait_for_completion(&resolution.done);
	if (resolution.err)
		return resolution.err;

	memcpy(address->dmac, found.dst_dev_addr, ETH_ALEN);
	address->hop_limit = address->hop_limit ?: found.hoplimit;
	return 0;
}

static int ruet_job_address_build(struct ruet_job *job,
				  const struct ruet_ib_job_addr *user,
				  struct ruet_uet_address *hw)
{
	const struct ib_gid_attr *sgid;
	int err;

	if (user->reserved)
		return -EOPNOTSUPP;
	if (user->port != job->attr.port || user->qpn & RUET_RU_RESERVED)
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

	sgid = rdma_get_gid_attr(job->dev->ibdev, user->port, user->sgid_index);
	if (IS_ERR(sgid))
		return -EINVAL;

	err = ruet_resolve(sgid, &hw->address);
	rdma_put_gid_attr(sgid);
	return err;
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
	if (index >= job->attr.addresses)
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

	if (!capable(CAP_NET_ADMIN))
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

	if (!capable(CAP_NET_ADMIN))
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
	struct ruet_request req = {
		.opcode = RUET_CMD_QUERY_JOB_ADDRESS,
		.in = &cmd,
		.in_size = sizeof(cmd),
		.out = &hw,
		.out_size = sizeof(hw),
	};
	int err;

	err = ruet_job_address_cmd(attrs, &cmd);
	if (!err)
		err = ruet_execute(ruet_job_of(attrs)->dev, &req);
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
