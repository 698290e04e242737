// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ib_device.
 *
 * ib_core takes the RTNL to register a device, to unregister it and to query a
 * port, so none of those happens here with the RTNL held.
 */
#include <net/addrconf.h>
#include <net/net_namespace.h>

#include "verbs.h"

/* Leaves out the objects reserved for the driver, which no process can have. */
static u32 ruet_advertised(const struct ruet_limits *limits,
			   enum ruet_kind kind)
{
	u32 all = limits->max_objects[kind];

	return all - min_t(u32, all, RUET_RESERVED_OBJECTS);
}

static int ruet_query_device(struct ib_device *ibdev,
			     struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibdev);
	const struct ruet_limits *limits = &dev->limits;
	const u32 *max = limits->max_objects;
	int err;

	err = ruet_udata_empty(ibdev, udata);
	if (err)
		return err;

	*attr = (struct ib_device_attr){
		.fw_ver = (u64)RUET_ABI_VERSION << 32,
		.sys_image_guid = ibdev->node_guid,
		.vendor_id = dev->pdev->vendor,
		.vendor_part_id = dev->pdev->device,
		.hw_ver = dev->pdev->revision,
		.device_cap_flags = IB_DEVICE_CURR_QP_STATE_MOD |
				    IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN |
				    IB_DEVICE_RAW_IP_CSUM |
				    IB_DEVICE_MANAGED_FLOW_STEERING |
				    IB_DEVICE_SRQ_RESIZE | IB_DEVICE_XRC |
				    IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_MEM_WINDOW |
				    IB_DEVICE_MEM_WINDOW_TYPE_2B |
				    IB_DEVICE_FLUSH_GLOBAL |
				    IB_DEVICE_ATOMIC_WRITE,
		.kernel_cap_flags = IBK_BLOCK_MULTICAST_LOOPBACK,
		.raw_packet_caps = IB_RAW_PACKET_CAP_IP_CSUM,
		.atomic_cap = IB_ATOMIC_HCA,
		.max_pkeys = 1,
		.max_pd = ruet_advertised(limits, RUET_KIND_PD),
		.max_ah = ruet_advertised(limits, RUET_KIND_AH),
		.max_mr = ruet_advertised(limits, RUET_KIND_MR),
		.max_mr_size = limits->max_mr_size,
		.page_size_cap = RUET_PAGE_SIZES,
		.max_fast_reg_page_list_len = limits->max_fast_mr_pages,
		.max_mw = max[RUET_KIND_MW],
		.max_dm_size = RUET_DEVICE_MEMORY_SIZE,
		.max_cq = ruet_advertised(limits, RUET_KIND_CQ),
		.max_cqe = limits->max_cqes,
		.cq_caps = {
			.max_cq_moderation_count = U16_MAX,
			.max_cq_moderation_period = U16_MAX,
		},
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_MSEC, /* in kHz */
		.max_srq = max[RUET_KIND_SRQ],
		.max_srq_wr = limits->max_wqes,
		.max_srq_sge = RUET_MAX_SGE,
		.max_mcast_grp = limits->max_groups,
		.max_mcast_qp_attach = limits->max_group_qps,
		.max_total_mcast_qp_attach = limits->max_groups * limits->max_group_qps,
		.max_qp = ruet_advertised(limits, RUET_KIND_QP),
		.max_qp_wr = limits->max_wqes,
		.max_send_sge = RUET_MAX_SGE,
		.max_recv_sge = RUET_MAX_SGE,
		.max_sge_rd = RUET_MAX_SGE,
		.max_qp_rd_atom = limits->max_reads,
		.max_qp_init_rd_atom = limits->max_reads,
		.max_res_rd_atom = limits->max_reads * ruet_advertised(limits, RUET_KIND_QP),
		.max_wq_type_rq = ruet_advertised(limits, RUET_KIND_WQ),
		.rss_caps = {
			.supported_qpts = BIT(IB_QPT_RAW_PACKET),
			.max_rwq_indirection_tables = ruet_advertised(limits, RUET_KIND_RSS_TABLE),
			.max_rwq_indirection_table_size = limits->max_rss_table_size,
		},
	};
	return 0;
}

static void ruet_get_dev_fw_str(struct ib_device *ibdev, char *str)
{
	snprintf(str, IB_FW_VERSION_NAME_MAX, "%u.0.0", RUET_ABI_VERSION);
}

static const struct ib_device_ops ruet_device_ops = {
	.owner = THIS_MODULE,
	/* No id is assigned to this driver; its provider matches by PCI id. */
	.driver_id = RDMA_DRIVER_UNKNOWN,
	.uverbs_abi_ver = RUET_UVERBS_ABI_VERSION,

	.query_device = ruet_query_device,
	.get_dev_fw_str = ruet_get_dev_fw_str,
};

static const struct ib_device_ops *const ruet_all_ops[] = {
	&ruet_device_ops,    &ruet_port_ops,	 &ruet_stats_ops,
	&ruet_context_ops,   &ruet_mr_ops,	 &ruet_ah_ops,
	&ruet_cq_ops,	     &ruet_qp_ops,	 &ruet_qp_attr_ops,
	&ruet_post_ops,	     &ruet_wq_ops,	 &ruet_rss_ops,
	&ruet_flow_ops,	     &ruet_counters_ops, &ruet_srq_ops,
	&ruet_fast_mr_ops,   &ruet_mw_ops,	 &ruet_dm_ops,
	&ruet_multicast_ops,
};

/* Unregistering tells processes too, but only once other clients have left. */
void ruet_ib_report_fatal(struct ruet_dev *dev)
{
	struct ib_event event = {
		.device = dev->ibdev,
		.event = IB_EVENT_DEVICE_FATAL,
	};

	if (dev->ibdev)
		ib_dispatch_event(&event);
}

static int ruet_ib_port_init(struct ruet_ib *ib, unsigned int index)
{
	struct ruet_ib_port *port = &ib->ports[index];
	struct ruet_dev *dev = ib->dev;

	port->reported = IB_PORT_DOWN;
	port->gids = kcalloc(dev->limits.gids_per_port, sizeof(*port->gids),
			     GFP_KERNEL);
	if (!port->gids)
		return -ENOMEM;

	return ib_device_set_netdev(&ib->ibdev, dev->netdevs[index], index + 1);
}

static struct ruet_ib *ruet_ib_alloc(struct ruet_dev *dev)
{
	struct ruet_ib *ib = ib_alloc_device(ruet_ib, ibdev);
	struct ib_device *ibdev;

	if (!ib)
		return NULL;

	ib->dev = dev;
	ib->netdev_notifier.notifier_call = ruet_netdev_event;
	mutex_init(&ib->flush_mutex);
	INIT_LIST_HEAD(&ib->cqs);

	ibdev = &ib->ibdev;
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = dev->limits.ports;
	ibdev->num_comp_vectors = ruet_num_comp_vectors(dev);
	ibdev->dev.parent = &dev->pdev->dev;
	ibdev->driver_def = ruet_uapi;
	strscpy(ibdev->node_desc, "QEMU rdma-uet", sizeof(ibdev->node_desc));
	/* The GUID outlasts a restart, even if the MAC has been changed. */
	if (!dev->guid)
		addrconf_addr_eui48((u8 *)&dev->guid,
				    dev->netdevs[0]->dev_addr);
	ibdev->node_guid = dev->guid;
	for (int i = 0; i < ARRAY_SIZE(ruet_all_ops); i++)
		ib_set_device_ops(ibdev, ruet_all_ops[i]);

	dev->ibdev = ibdev;
	ruet_work_enable(&dev->flush_work);
	return ib;
}

static void ruet_ib_free(struct ruet_ib *ib)
{
	ruet_work_disable_sync(&ib->dev->flush_work);
	ib->dev->ibdev = NULL;
	for (int i = 0; i < ARRAY_SIZE(ib->ports); i++)
		kfree(ib->ports[i].gids);
	mutex_destroy(&ib->flush_mutex);
	ib_dealloc_device(&ib->ibdev);
}

/*
 * The last ib_device's network namespace, or the initial one if that has gone.
 * The driver keeps no reference, which would keep a deleted namespace alive.
 */
static struct net *ruet_ib_get_net(struct ruet_dev *dev)
{
	struct net *net;

	guard(rcu)();
	for_each_net_rcu(net) {
		if (net->net_cookie == dev->ib_net_cookie && maybe_get_net(net))
			return net;
	}
	return get_net(&init_net);
}

/* Registers in the last ib_device's namespace, and with its name if free. */
static int ruet_ib_publish(struct ruet_dev *dev)
{
	struct net *net = ruet_ib_get_net(dev);
	int err = -ENFILE;

	write_pnet(&dev->ibdev->coredev.rdma_net, net);
	/* ib_core reads a name with a percent sign as a pattern. */
	if (dev->ib_name[0] && !strchr(dev->ib_name, '%'))
		err = ib_register_device(dev->ibdev, dev->ib_name,
					 &dev->pdev->dev);
	if (err == -ENFILE)
		err = ib_register_device(dev->ibdev, "uet_%d", &dev->pdev->dev);
	/* If the namespace ends from now on, ib_core moves the device out. */
	put_net(net);
	return err;
}

int ruet_ib_register(struct ruet_dev *dev)
{
	struct ruet_ib *ib = ruet_ib_alloc(dev);
	int err;

	if (!ib)
		return -ENOMEM;

	for (unsigned int i = 0; i < dev->limits.ports; i++) {
		err = ruet_ib_port_init(ib, i);
		if (err)
			goto err_free;
	}

	err = ruet_ib_publish(dev);
	if (err)
		goto err_free;

	err = register_netdevice_notifier(&ib->netdev_notifier);
	if (err)
		goto err_unregister;
	return 0;

err_unregister:
	ib_unregister_device(&ib->ibdev);
err_free:
	ruet_ib_free(ib);
	return err;
}

/* Does nothing if there is no ib_device. */
void ruet_ib_unregister(struct ruet_dev *dev)
{
	struct ruet_ib *ib;

	if (!dev->ibdev)
		return;

	ib = to_ruet_ib(dev->ibdev);
	scoped_guard(rcu)
		dev->ib_net_cookie =
			read_pnet_rcu(&ib->ibdev.coredev.rdma_net)->net_cookie;
	unregister_netdevice_notifier(&ib->netdev_notifier);
	ib_unregister_device(&ib->ibdev);
	strscpy(dev->ib_name, dev_name(&ib->ibdev.dev), sizeof(dev->ib_name));
	ruet_ib_free(ib);
}
