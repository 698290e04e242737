// SPDX-License-Identifier: GPL-2.0-or-later
/* Address handles.  The MAD layer makes and drops them in atomic context. */
#include <linux/etherdevice.h>
#include <net/if_inet6.h>
#include <net/ip.h>
#include <rdma/ib_addr.h>

#include "verbs.h"

/* As long as ib_core waits for a process's neighbour. */
#define RUET_RESOLVE_TIMEOUT_MS 1000

struct ruet_resolution {
	struct completion done;
	int err;
};

static void ruet_resolved(int status, struct sockaddr *source,
			  struct rdma_dev_addr *addr, void *context)
{
	struct ruet_resolution *resolution = context;

	resolution->err = status;
	complete(&resolution->done);
}

/*
 * Finds the next hop's MAC in the routing and neighbour tables of @sgid's
 * netdev.  It may sleep.  Returns the route's hop limit, or a negative errno.
 */
int ruet_resolve_next_hop(struct ruet_address *address,
			  const struct ib_gid_attr *sgid)
{
	struct rdma_dev_addr found = { .net = &init_net, .sgid_attr = sgid };
	struct sockaddr_storage source, destination;
	struct ruet_resolution resolution;
	union ib_gid dgid;
	int err;

	memcpy(dgid.raw, address->dgid, sizeof(dgid.raw));
	rdma_gid2ip((struct sockaddr *)&source, &sgid->gid);
	rdma_gid2ip((struct sockaddr *)&destination, &dgid);
	init_completion(&resolution.done);
	err = rdma_resolve_ip((struct sockaddr *)&source,
			      (struct sockaddr *)&destination, &found,
			      RUET_RESOLVE_TIMEOUT_MS, ruet_resolved, true,
			      &resolution);
	if (!err) {
		wait_for_completion(&resolution.done);
		err = resolution.err;
	}
	if (err)
		return ruet_refuse(sgid->device, err,
				   "cannot resolve dgid %pI6c: error %d",
				   dgid.raw, err);

	memcpy(address->dmac, found.dst_dev_addr, sizeof(address->dmac));
	return found.hoplimit;
}

/*
 * ib_core finds the destination's MAC only for processes.  A kernel consumer
 * may leave it zero, as SMC-R does, and then this finds it.  It may sleep.
 */
int ruet_address_resolve(struct ruet_address *address,
			 const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	const struct in6_addr *dgid = (const struct in6_addr *)grh->dgid.raw;

	if (!is_zero_ether_addr(address->dmac))
		return 0;

	if (ipv6_addr_is_multicast(dgid)) {
		ipv6_eth_mc_map(dgid, address->dmac);
		return 0;
	}
	if (ipv6_addr_v4mapped(dgid) && ipv4_is_multicast(dgid->s6_addr32[3])) {
		ip_eth_mc_map(dgid->s6_addr32[3], address->dmac);
		return 0;
	}

	return min(ruet_resolve_next_hop(address, grh->sgid_attr), 0);
}

/* ib_core has checked that there is a GRH. */
void ruet_address_from_attr(struct ruet_address *address,
			    const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	*address = (struct ruet_address){
		.port = rdma_ah_get_port_num(attr),
		.sgid_index = grh->sgid_index,
		.flow_label = cpu_to_le32(grh->flow_label &
					  IB_GRH_FLOWLABEL_MASK),
		.hop_limit = grh->hop_limit,
		.traffic_class = grh->traffic_class,
		.sl = rdma_ah_get_sl(attr),
	};
	memcpy(address->dgid, grh->dgid.raw, sizeof(address->dgid));
	memcpy(address->dmac, attr->roce.dmac, sizeof(address->dmac));
}

void ruet_address_to_attr(const struct ruet_address *address,
			  struct rdma_ah_attr *attr)
{
	union ib_gid dgid;

	memcpy(dgid.raw, address->dgid, sizeof(dgid.raw));
	*attr = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_ROCE };
	rdma_ah_set_port_num(attr, address->port);
	rdma_ah_set_sl(attr, address->sl);
	rdma_ah_set_grh(attr, &dgid, le32_to_cpu(address->flow_label),
			address->sgid_index, address->hop_limit,
			address->traffic_class);
	memcpy(attr->roce.dmac, address->dmac, sizeof(attr->roce.dmac));
}

static int ruet_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr,
			  struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibah->device);
	struct ruet_pd *pd = to_ruet_pd(ibah->pd);
	struct ruet_cmd_create_ah cmd = { .pd = cpu_to_le32(pd->obj.handle) };
	struct ruet_ah *ah = to_ruet_ah(ibah);
	struct ruet_ib_create_ah req = {};
	int err;

	err = udata ? ruet_udata_in(ibah->device, udata, &req, sizeof(req)) : 0;
	if (err)
		return err;

	ruet_address_from_attr(&ah->address, attr->ah_attr);
	if (!udata && attr->flags & RDMA_CREATE_AH_SLEEPABLE) {
		err = ruet_address_resolve(&ah->address, attr->ah_attr);
		if (err)
			return err;
	}

	cmd.address = ah->address;
	if (memchr_inv(&req, 0, sizeof(req)))
		err = ruet_create_uet_ah(ah, &req);
	else
		err = __ruet_create(dev, &ah->obj, pd->obj.context,
				    RUET_CMD_CREATE_AH, &cmd, sizeof(cmd),
				    !(attr->flags & RDMA_CREATE_AH_SLEEPABLE));
	if (err)
		return err;

	err = ruet_udata_out_handle(udata, &ah->obj);
	if (err)
		ruet_destroy(dev, &ah->obj);
	return err;
}

static int ruet_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	ruet_address_to_attr(&to_ruet_ah(ibah)->address, attr);
	return 0;
}

static int ruet_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	__ruet_destroy(to_ruet_dev(ibah->device), &to_ruet_ah(ibah)->obj,
		       !(flags & RDMA_DESTROY_AH_SLEEPABLE));
	return 0;
}

const struct ib_device_ops ruet_ah_ops = {
	.create_ah = ruet_create_ah,
	.create_user_ah = ruet_create_ah,
	.query_ah = ruet_query_ah,
	.destroy_ah = ruet_destroy_ah,

	INIT_RDMA_OBJ_SIZE(ib_ah, ruet_ah, ibah),
};
