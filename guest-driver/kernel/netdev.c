// SPDX-License-Identifier: GPL-2.0-or-later
/* The netdev of each port: its life, link and configuration. */
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>

#include "netdev.h"

/* The least time between restarts of a port's queues. */
#define RUET_RESTART_INTERVAL (HZ / 4)

static int ruet_query_hw_port(struct ruet_port *port,
			      struct ruet_resp_query_port *resp)
{
	struct ruet_cmd_query_port cmd = { .port = port->number };

	return ruet_run(port->dev, RUET_ROOT_CONTEXT, RUET_CMD_QUERY_PORT, &cmd,
			sizeof(cmd), resp, sizeof(*resp));
}

static void ruet_update_link(struct ruet_port *port)
{
	struct ruet_resp_query_port resp = {};

	ASSERT_RTNL();
	/* Nothing retries this query, so a failure must reset the device. */
	if (port->datapath && ruet_query_hw_port(port, &resp))
		ruet_fail(port->dev, "cannot read the link's state");

	if (resp.link_up && !port->restart_failed) {
		port->speed = le32_to_cpu(resp.speed_mbps);
		netif_carrier_on(port->netdev);
	} else {
		netif_carrier_off(port->netdev);
	}
}

void ruet_link_work(struct work_struct *work)
{
	struct ruet_dev *dev = container_of(work, struct ruet_dev,
					    link_work.dwork.work);

	rtnl_lock();
	for (int i = 0; i < dev->limits.ports; i++)
		ruet_update_link(netdev_priv(dev->netdevs[i]));
	rtnl_unlock();
}

/* The caller holds the address lock, as the core does for ndo_set_rx_mode. */
static int ruet_configure(struct ruet_port *port, u8 flags, const u8 *mac,
			  unsigned int mtu)
{
	struct ruet_cmd_set_port cmd = {
		.port = port->number,
		.flags = flags,
		.mtu = cpu_to_le16(mtu),
	};
	struct ruet_request req = {
		.opcode = RUET_CMD_SET_PORT,
		.in = &cmd,
		.in_size = sizeof(cmd),
		.atomic = true,
	};
	int err;

	memcpy(cmd.mac, mac, ETH_ALEN);
	if (!memcmp(&cmd, &port->config, sizeof(cmd)))
		return 0;

	err = ruet_execute(port->dev, &req);
	if (!err)
		port->config = cmd;
	return err;
}

static int ruet_set_flag(struct ruet_port *port, u8 flag, bool on)
{
	u8 flags = on ? port->config.flags | flag : port->config.flags & ~flag;

	return ruet_configure(port, flags, port->config.mac,
			      le16_to_cpu(port->config.mtu));
}

static int ruet_set_enabled(struct ruet_port *port, bool enabled)
{
	int err;

	netif_addr_lock_bh(port->netdev);
	err = ruet_set_flag(port, RUET_PORT_ENABLED, enabled);
	netif_addr_unlock_bh(port->netdev);
	return err;
}

static int ruet_set_mac_and_mtu(struct ruet_port *port, const u8 *mac,
				unsigned int mtu)
{
	int err;

	netif_addr_lock_bh(port->netdev);
	err = ruet_configure(port, port->config.flags, mac, mtu);
	netif_addr_unlock_bh(port->netdev);
	return err;
}

/*
 * The port takes all multicast.  For a second unicast address the core sets
 * IFF_PROMISC, as this netdev claims no unicast filter.
 */
static void ruet_set_rx_mode(struct net_device *netdev)
{
	ruet_set_flag(netdev_priv(netdev), RUET_PORT_PROMISCUOUS,
		      netdev->flags & IFF_PROMISC);
}

static void ruet_resume(struct ruet_port *port)
{
	for (unsigned int i = 0; i < port->datapath->num_channels; i++) {
		struct napi_struct *napi = &port->datapath->channels[i]->napi;

		napi_enable(napi);
		/* The first poll arms the CQ. */
		local_bh_disable();
		napi_schedule(napi);
		local_bh_enable();
		netif_wake_subqueue(port->netdev, i);
	}
}

static void ruet_pause(struct ruet_port *port)
{
	/* NAPI stops first, since a poll can wake a queue. */
	for (unsigned int i = 0;
	     port->datapath && i < port->datapath->num_channels; i++)
		napi_disable(&port->datapath->channels[i]->napi);
	netif_tx_disable(port->netdev);
}

/* Replaces the paused datapath, if any, with @path, which may be NULL. */
static void ruet_replace_datapath(struct ruet_port *port,
				  struct ruet_datapath *path)
{
	if (port->datapath) {
		for (unsigned int i = 0; i < port->datapath->num_channels; i++)
			netdev_tx_reset_queue(
				netdev_get_tx_queue(port->netdev, i));
		ruet_datapath_destroy(port, port->datapath);
	}
	port->datapath = path;
	if (port->restart_failed) {
		port->restart_failed = false;
		ruet_work_queue(&port->dev->link_work);
	}
}

/* The port stays enabled meanwhile, so RDMA connections notice nothing. */
int ruet_port_rebuild(struct ruet_port *port, unsigned int channels,
		      unsigned int mtu, const struct ruet_rss_config *rss)
{
	struct ruet_datapath *path;
	int err;

	if (!netif_running(port->netdev))
		return netif_set_real_num_queues(port->netdev, channels,
						 channels);

	path = ruet_datapath_create(port, channels, mtu, rss);
	if (IS_ERR(path))
		return PTR_ERR(path);

	ruet_pause(port);
	err = netif_set_real_num_queues(port->netdev, channels, channels);
	if (err)
		ruet_datapath_destroy(port, path);
	else
		ruet_replace_datapath(port, path);
	if (port->datapath)
		ruet_resume(port);
	return err;
}

/*
 * Reports a queue that will carry nothing more, and has the port's queues
 * replaced.  @failed is the flag of its channel or steering.  Never sleeps.
 *
 * A send queue that merely makes no progress is no fault, since the wire may
 * hold it back for as long as a peer is slow.  So there is no ndo_tx_timeout.
 */
void ruet_queue_failed(struct ruet_port *port, bool *failed, const char *format,
		       ...)
{
	unsigned long now = jiffies, next = READ_ONCE(port->next_restart);
	struct va_format what = { .fmt = format };
	unsigned long delay = 0;
	va_list args;

	if (READ_ONCE(*failed))
		return;
	WRITE_ONCE(*failed, true);

	va_start(args, format);
	what.va = &args;
	if (net_ratelimit())
		netdev_err(port->netdev, "%pV failed\n", &what);
	va_end(args);

	if (time_in_range(next, now, now + RUET_RESTART_INTERVAL))
		delay = next - now;
	queue_delayed_work(system_dfl_wq, &port->restart_work, delay);
}

static void ruet_restart_queues(struct ruet_port *port)
{
	int err;

	WRITE_ONCE(port->next_restart, jiffies + RUET_RESTART_INTERVAL);
	err = ruet_port_rebuild(port, port->num_channels, port->netdev->mtu,
				&port->rss);
	if (!err) {
		if (net_ratelimit())
			netdev_info(port->netdev, "queues restarted\n");
		return;
	}

	if (!port->restart_failed)
		netdev_err(port->netdev, "cannot restart the queues yet: %pe\n",
			   ERR_PTR(err));
	port->restart_failed = true;
	netif_carrier_off(port->netdev);
	queue_delayed_work(system_dfl_wq, &port->restart_work,
			   RUET_RESTART_INTERVAL);
}

static void ruet_restart_work(struct work_struct *work)
{
	struct ruet_port *port = container_of(work, struct ruet_port,
					      restart_work.work);

	rtnl_lock();
	/* A stopped device gets new queues when it is restarted. */
	if (port->datapath && !ruet_stopped(port->dev) &&
	    (port->restart_failed || ruet_datapath_failed(port->datapath)))
		ruet_restart_queues(port);
	rtnl_unlock();
}

static int ruet_stop(struct net_device *netdev)
{
	struct ruet_port *port = netdev_priv(netdev);

	netif_carrier_off(netdev);
	ruet_set_enabled(port, false);
	ruet_pause(port);
	ruet_replace_datapath(port, NULL);
	return 0;
}

static int ruet_open(struct net_device *netdev)
{
	struct ruet_port *port = netdev_priv(netdev);
	int err;

	err = ruet_port_rebuild(port, port->num_channels, netdev->mtu,
				&port->rss);
	if (err)
		return err;

	err = ruet_set_enabled(port, true);
	if (err) {
		ruet_stop(netdev);
		return err;
	}

	ruet_update_link(port);
	return 0;
}

static int ruet_change_mtu(struct net_device *netdev, int mtu)
{
	struct ruet_port *port = netdev_priv(netdev);
	int err;

	err = ruet_set_mac_and_mtu(port, netdev->dev_addr, mtu);
	if (err)
		return err;

	err = ruet_port_rebuild(port, port->num_channels, mtu, &port->rss);
	if (err) {
		ruet_set_mac_and_mtu(port, netdev->dev_addr, netdev->mtu);
		return err;
	}

	WRITE_ONCE(netdev->mtu, mtu);
	return 0;
}

static int ruet_set_mac_address(struct net_device *netdev, void *data)
{
	struct sockaddr *addr = data;
	int err;

	err = eth_prepare_mac_addr_change(netdev, addr);
	if (err)
		return err;

	err = ruet_set_mac_and_mtu(netdev_priv(netdev), addr->sa_data,
				   netdev->mtu);
	if (err)
		return err;

	eth_commit_mac_addr_change(netdev, addr);
	return 0;
}

struct ruet_queue_totals ruet_queue_totals(const struct ruet_queue_stats *stats)
{
	struct ruet_queue_totals totals;
	unsigned int start;

	do {
		start = u64_stats_fetch_begin(&stats->sync);
		totals.packets = u64_stats_read(&stats->packets);
		totals.bytes = u64_stats_read(&stats->bytes);
		totals.errors = u64_stats_read(&stats->errors);
	} while (u64_stats_fetch_retry(&stats->sync, start));
	return totals;
}

static void ruet_get_stats64(struct net_device *netdev,
			     struct rtnl_link_stats64 *stats)
{
	struct ruet_port *port = netdev_priv(netdev);

	for (int i = 0; i < RUET_MAX_CHANNELS; i++) {
		struct ruet_queue_totals tx =
			ruet_queue_totals(&port->tx_stats[i]);
		struct ruet_queue_totals rx =
			ruet_queue_totals(&port->rx_stats[i]);

		stats->tx_packets += tx.packets;
		stats->tx_bytes += tx.bytes;
		stats->tx_errors += tx.errors;
		stats->rx_packets += rx.packets;
		stats->rx_bytes += rx.bytes;
		stats->rx_errors += rx.errors;
	}
}

static const struct net_device_ops ruet_netdev_ops = {
	.ndo_open = ruet_open,
	.ndo_stop = ruet_stop,
	.ndo_start_xmit = ruet_start_xmit,
	.ndo_features_check = ruet_features_check,
	.ndo_set_rx_mode = ruet_set_rx_mode,
	.ndo_set_mac_address = ruet_set_mac_address,
	.ndo_validate_addr = eth_validate_addr,
	.ndo_change_mtu = ruet_change_mtu,
	.ndo_get_stats64 = ruet_get_stats64,
};

/* Programs the netdev's settings into a device that has just been reset. */
static int ruet_restore_config(struct ruet_port *port)
{
	struct net_device *netdev = port->netdev;
	/* The core ignores a detached netdev's second unicast address. */
	bool all = netdev->flags & IFF_PROMISC || !netdev_uc_empty(netdev);
	u8 flags = all ? RUET_PORT_PROMISCUOUS : 0;

	port->config = (struct ruet_cmd_set_port){};
	return ruet_configure(port, flags, netdev->dev_addr, netdev->mtu);
}

static int ruet_port_load(struct ruet_port *port)
{
	struct ruet_cmd_create_mr mr = {
		.access = cpu_to_le32(RUET_ACCESS_LOCAL_WRITE),
		.flags = cpu_to_le32(RUET_MR_PHYSICAL),
	};
	int err;

	err = ruet_create(port->dev, &port->pd, RUET_ROOT_CONTEXT,
			  RUET_CMD_CREATE_PD, NULL, 0);
	if (err)
		return err;

	mr.pd = cpu_to_le32(port->pd.handle);
	return ruet_create(port->dev, &port->mr, RUET_ROOT_CONTEXT,
			   RUET_CMD_CREATE_MR, &mr, sizeof(mr));
}

static void ruet_port_unload(struct ruet_port *port)
{
	ruet_destroy(port->dev, &port->mr);
	ruet_destroy(port->dev, &port->pd);
}

static int ruet_port_init_hw(struct ruet_port *port)
{
	struct ruet_resp_query_port resp;
	int err;

	err = ruet_query_hw_port(port, &resp);
	if (err)
		return err;

	port->speed = le32_to_cpu(resp.speed_mbps);
	if (is_valid_ether_addr(resp.permanent_mac))
		eth_hw_addr_set(port->netdev, resp.permanent_mac);
	else
		eth_hw_addr_random(port->netdev);
	/* The address lock is neither set up nor needed until registration. */
	return ruet_restore_config(port) ?: ruet_port_load(port);
}

static void ruet_port_free(struct ruet_port *port)
{
	cancel_delayed_work_sync(&port->restart_work);
	ruet_port_unload(port);
	free_netdev(port->netdev);
}

/* Frees all that the netdevs have in the device, but leaves them registered. */
void ruet_netdevs_detach(struct ruet_dev *dev)
{
	rtnl_lock();
	for (int i = 0; i < dev->limits.ports; i++) {
		netif_device_detach(dev->netdevs[i]);
		if (netif_running(dev->netdevs[i]))
			ruet_stop(dev->netdevs[i]);
		ruet_port_unload(netdev_priv(dev->netdevs[i]));
	}
	rtnl_unlock();
}

/* After a failure the caller detaches them again. */
int ruet_netdevs_attach(struct ruet_dev *dev)
{
	int err = 0;

	rtnl_lock();
	for (int i = 0; !err && i < dev->limits.ports; i++) {
		struct net_device *netdev = dev->netdevs[i];

		netif_addr_lock_bh(netdev);
		err = ruet_restore_config(netdev_priv(netdev));
		netif_addr_unlock_bh(netdev);
		if (!err)
			err = ruet_restore_pause(netdev_priv(netdev));
		if (!err)
			err = ruet_port_load(netdev_priv(netdev));
		if (!err && netif_running(netdev))
			err = ruet_open(netdev);
		if (!err)
			netif_device_attach(netdev);
	}
	rtnl_unlock();
	return err;
}

static int ruet_netdev_create(struct ruet_dev *dev, unsigned int index)
{
	struct net_device *netdev;
	struct ruet_port *port;
	int err;

	netdev = alloc_etherdev_mq(sizeof(*port), RUET_MAX_CHANNELS);
	if (!netdev)
		return -ENOMEM;

	SET_NETDEV_DEV(netdev, &dev->pdev->dev);
	netdev->dev_port = index;
	netdev->netdev_ops = &ruet_netdev_ops;
	netdev->ethtool_ops = &ruet_ethtool_ops;
	netdev->priv_flags |= IFF_LIVE_ADDR_CHANGE;
	netdev->hw_features = NETIF_F_SG | NETIF_F_IP_CSUM | NETIF_F_IPV6_CSUM |
			      NETIF_F_RXCSUM | NETIF_F_RXHASH;
	if (dev->limits.features & RUET_FEATURE_SEGMENTATION)
		netdev->hw_features |= NETIF_F_TSO | NETIF_F_TSO6 |
				       NETIF_F_TSO_ECN;
	netdev->features = netdev->hw_features | NETIF_F_HIGHDMA;
	netdev->vlan_features = netdev->features;
	netdev->min_mtu = RUET_MIN_MTU;
	netdev->max_mtu = min_t(unsigned int, dev->limits.max_mtu,
				RUET_RX_MAX_BYTES - RUET_FRAME_OVERHEAD);
	netif_carrier_off(netdev);

	port = netdev_priv(netdev);
	port->dev = dev;
	port->netdev = netdev;
	port->number = index + 1;
	INIT_DELAYED_WORK(&port->restart_work, ruet_restart_work);
	ruet_pause_init(port);
	port->num_channels = min(netif_get_num_default_rss_queues(),
				 RUET_MAX_CHANNELS);
	netdev_rss_key_fill(port->rss.key, sizeof(port->rss.key));
	ruet_rss_default_table(&port->rss, port->num_channels);
	for (int i = 0; i < RUET_MAX_CHANNELS; i++) {
		u64_stats_init(&port->tx_stats[i].sync);
		u64_stats_init(&port->rx_stats[i].sync);
	}

	err = netif_set_real_num_queues(netdev, port->num_channels,
					port->num_channels);
	if (err)
		goto err_free;

	err = ruet_port_init_hw(port);
	if (err)
		goto err_free;

	err = register_netdev(netdev);
	if (err)
		goto err_free;

	dev->netdevs[index] = netdev;
	return 0;

err_free:
	ruet_port_free(port);
	return err;
}

int ruet_netdevs_create(struct ruet_dev *dev)
{
	for (unsigned int i = 0; i < dev->limits.ports; i++) {
		int err = ruet_netdev_create(dev, i);

		if (err) {
			ruet_netdevs_destroy(dev);
			return err;
		}
	}

	/* A netdev may be open already, and have missed a change of link. */
	ruet_work_enable(&dev->link_work);
	ruet_work_queue(&dev->link_work);
	return 0;
}

void ruet_netdevs_destroy(struct ruet_dev *dev)
{
	ruet_work_disable_sync(&dev->link_work);
	for (int i = 0; i < dev->limits.ports && dev->netdevs[i]; i++) {
		unregister_netdev(dev->netdevs[i]);
		ruet_port_free(netdev_priv(dev->netdevs[i]));
		dev->netdevs[i] = NULL;
	}
}
