// SPDX-License-Identifier: GPL-2.0-or-later
/* A verbs port: its GIDs, and the attributes and events of its netdev. */
#include <linux/netdevice.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_mad.h>

#include "verbs.h"

static enum ib_port_state ruet_port_state(const struct net_device *netdev)
{
	return netif_running(netdev) && netif_carrier_ok(netdev) ?
		       IB_PORT_ACTIVE :
		       IB_PORT_DOWN;
}

static int ruet_query_port(struct ib_device *ibdev, u32 port,
			   struct ib_port_attr *attr)
{
	struct ruet_dev *dev = to_ruet_dev(ibdev);
	struct net_device *netdev = dev->netdevs[port - 1];

	attr->state = ruet_port_state(netdev);
	if (attr->state == IB_PORT_ACTIVE)
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	else if (netif_running(netdev))
		attr->phys_state = IB_PORT_PHYS_STATE_POLLING;
	else
		attr->phys_state = IB_PORT_PHYS_STATE_DISABLED;

	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = iboe_get_mtu(READ_ONCE(netdev->mtu)) ?: IB_MTU_256;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->ip_gids = true;
	attr->gid_tbl_len = dev->limits.gids_per_port;
	attr->pkey_tbl_len = 1;
	attr->max_msg_sz = dev->limits.max_message_size;
	attr->max_vl_num = 1;
	return ib_get_eth_speed(ibdev, port, &attr->active_speed,
				&attr->active_width);
}

static int ruet_get_port_immutable(struct ib_device *ibdev, u32 port,
				   struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP |
				    RDMA_CORE_PORT_RAW_PACKET;
	immutable->gid_tbl_len = to_ruet_dev(ibdev)->limits.gids_per_port;
	immutable->pkey_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer ruet_get_link_layer(struct ib_device *ibdev,
						u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

static int ruet_query_pkey(struct ib_device *ibdev, u32 port, u16 index,
			   u16 *pkey)
{
	if (ruet_not_equal(ibdev, index, 0))
		return -EINVAL;

	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

static struct ruet_object *ruet_gid_object(const struct ib_gid_attr *attr)
{
	struct ruet_ib *ib = to_ruet_ib(attr->device);

	return &ib->ports[attr->port_num - 1].gids[attr->index];
}

static int ruet_add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct ruet_cmd_create_gid cmd = {
		.port = attr->port_num,
		.index = attr->index,
	};
	u16 vlan;
	int err;

	err = rdma_read_gid_l2_fields(attr, &vlan, cmd.mac);
	if (err)
		return err;

	cmd.vlan = cpu_to_le16(vlan < VLAN_N_VID ? vlan : RUET_NO_VLAN);
	memcpy(cmd.gid, attr->gid.raw, sizeof(cmd.gid));
	return ruet_create(to_ruet_dev(attr->device), ruet_gid_object(attr),
			   RUET_ROOT_CONTEXT, RUET_CMD_CREATE_GID, &cmd,
			   sizeof(cmd));
}

static int ruet_del_gid(const struct ib_gid_attr *attr, void **context)
{
	ruet_destroy(to_ruet_dev(attr->device), ruet_gid_object(attr));
	return 0;
}

static void ruet_report_state(struct ruet_ib *ib, unsigned int index)
{
	enum ib_port_state state = ruet_port_state(ib->dev->netdevs[index]);
	struct ib_event event = {
		.device = &ib->ibdev,
		.element.port_num = index + 1,
		.event = state == IB_PORT_ACTIVE ? IB_EVENT_PORT_ACTIVE :
						   IB_EVENT_PORT_ERR,
	};

	if (state == ib->ports[index].reported)
		return;

	ib->ports[index].reported = state;
	ib_dispatch_event(&event);
}

int ruet_netdev_event(struct notifier_block *block, unsigned long event,
		      void *info)
{
	struct ruet_ib *ib = container_of(block, struct ruet_ib,
					  netdev_notifier);
	struct ruet_dev *dev = ib->dev;

	if (event != NETDEV_UP && event != NETDEV_DOWN &&
	    event != NETDEV_CHANGE)
		return NOTIFY_DONE;

	for (unsigned int i = 0; i < dev->limits.ports; i++)
		if (dev->netdevs[i] == netdev_notifier_info_to_dev(info))
			ruet_report_state(ib, i);
	return NOTIFY_DONE;
}

#ifdef HAVE_REPORT_PORT_EVENT
/* Without this, ib_core would repeat what ruet_netdev_event() reports. */
static void ruet_report_port_event(struct ib_device *ibdev,
				   struct net_device *netdev,
				   unsigned long event)
{
}
#endif

const struct ib_device_ops ruet_port_ops = {
#ifdef HAVE_REPORT_PORT_EVENT
	.report_port_event = ruet_report_port_event,
#endif
	.query_port = ruet_query_port,
	.get_port_immutable = ruet_get_port_immutable,
	.get_link_layer = ruet_get_link_layer,
	.query_pkey = ruet_query_pkey,
	.add_gid = ruet_add_gid,
	.del_gid = ruet_del_gid,
};
