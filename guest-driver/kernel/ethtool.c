// SPDX-License-Identifier: GPL-2.0-or-later
/* ethtool: identity, link, statistics, channels and RSS. */
#include <linux/ethtool.h>

#include "netdev.h"

#define RUET_STAT_NAME(id, name) #name,
static const char *const ruet_stat_names[] = { RUET_STATS(RUET_STAT_NAME) };

static const char *const ruet_queue_stat_names[] = {
	"rx_queue_%u_packets",
	"rx_queue_%u_bytes",
	"tx_queue_%u_packets",
	"tx_queue_%u_bytes",
};

static void ruet_get_drvinfo(struct net_device *netdev,
			     struct ethtool_drvinfo *info)
{
	struct ruet_port *port = netdev_priv(netdev);

	strscpy(info->driver, KBUILD_MODNAME, sizeof(info->driver));
	strscpy(info->bus_info, pci_name(port->dev->pdev),
		sizeof(info->bus_info));
	snprintf(info->fw_version, sizeof(info->fw_version), "%u.0.0",
		 RUET_ABI_VERSION);
}

static int ruet_get_link_ksettings(struct net_device *netdev,
				   struct ethtool_link_ksettings *settings)
{
	struct ruet_port *port = netdev_priv(netdev);

	settings->base.speed = port->speed;
	settings->base.duplex = DUPLEX_FULL;
	settings->base.port = PORT_OTHER;
	settings->base.autoneg = AUTONEG_DISABLE;
	return 0;
}

static void ruet_get_ringparam(struct net_device *netdev,
			       struct ethtool_ringparam *ring,
			       struct kernel_ethtool_ringparam *kernel_ring,
			       struct netlink_ext_ack *extack)
{
	ring->rx_max_pending = RUET_RX_ENTRIES;
	ring->rx_pending = RUET_RX_ENTRIES;
	ring->tx_max_pending = RUET_TX_ENTRIES;
	ring->tx_pending = RUET_TX_ENTRIES;
}

static int ruet_get_sset_count(struct net_device *netdev, int set)
{
	struct ruet_port *port = netdev_priv(netdev);

	if (set != ETH_SS_STATS)
		return -EOPNOTSUPP;
	return RUET_STAT_COUNT +
	       port->num_channels * ARRAY_SIZE(ruet_queue_stat_names);
}

static void ruet_get_strings(struct net_device *netdev, u32 set, u8 *data)
{
	struct ruet_port *port = netdev_priv(netdev);

	if (set != ETH_SS_STATS)
		return;

	for (int i = 0; i < RUET_STAT_COUNT; i++)
		ethtool_puts(&data, ruet_stat_names[i]);
	for (unsigned int queue = 0; queue < port->num_channels; queue++)
		for (int i = 0; i < ARRAY_SIZE(ruet_queue_stat_names); i++)
			ethtool_sprintf(&data, ruet_queue_stat_names[i], queue);
}

static void ruet_get_ethtool_stats(struct net_device *netdev,
				   struct ethtool_stats *stats, u64 *data)
{
	struct ruet_port *port = netdev_priv(netdev);

	/* This callback cannot fail: on an error the values stay zero. */
	ruet_query_stats(port->dev, RUET_STATS_PORT, port->number, data);
	data += RUET_STAT_COUNT;

	for (unsigned int i = 0; i < port->num_channels; i++) {
		struct ruet_queue_totals rx =
			ruet_queue_totals(&port->rx_stats[i]);
		struct ruet_queue_totals tx =
			ruet_queue_totals(&port->tx_stats[i]);

		*data++ = rx.packets;
		*data++ = rx.bytes;
		*data++ = tx.packets;
		*data++ = tx.bytes;
	}
}

void ruet_rss_default_table(struct ruet_rss_config *rss, unsigned int channels)
{
	for (int i = 0; i < ARRAY_SIZE(rss->table); i++)
		rss->table[i] = ethtool_rxfh_indir_default(i, channels);
}

static void ruet_get_channels(struct net_device *netdev,
			      struct ethtool_channels *channels)
{
	struct ruet_port *port = netdev_priv(netdev);

	channels->max_combined = RUET_MAX_CHANNELS;
	channels->combined_count = port->num_channels;
}

static int ruet_set_channels(struct net_device *netdev,
			     struct ethtool_channels *channels)
{
	struct ruet_port *port = netdev_priv(netdev);
	unsigned int count = channels->combined_count;
	struct ruet_rss_config rss = port->rss;
	int err;

	/* The core has checked that a table the user set still fits. */
	if (!netif_is_rxfh_configured(netdev))
		ruet_rss_default_table(&rss, count);

	err = ruet_port_rebuild(port, count, netdev->mtu, &rss);
	if (err)
		return err;

	port->num_channels = count;
	port->rss = rss;
	return 0;
}

static u64 ruet_hashed_fields(u32 flow_type)
{
	switch (flow_type) {
	case TCP_V4_FLOW:
	case UDP_V4_FLOW:
	case TCP_V6_FLOW:
	case UDP_V6_FLOW:
		return RXH_IP_SRC | RXH_IP_DST | RXH_L4_B_0_1 | RXH_L4_B_2_3;
	case IPV4_FLOW:
	case SCTP_V4_FLOW:
	case AH_ESP_V4_FLOW:
	case AH_V4_FLOW:
	case ESP_V4_FLOW:
	case IPV6_FLOW:
	case SCTP_V6_FLOW:
	case AH_ESP_V6_FLOW:
	case AH_V6_FLOW:
	case ESP_V6_FLOW:
		return RXH_IP_SRC | RXH_IP_DST;
	default:
		return 0;
	}
}

static u32 ruet_get_rx_ring_count(struct net_device *netdev)
{
	struct ruet_port *port = netdev_priv(netdev);

	return port->num_channels;
}

#ifdef HAVE_RXFH_FIELDS
static int ruet_get_rxfh_fields(struct net_device *netdev,
				struct ethtool_rxfh_fields *fields)
{
	fields->data = ruet_hashed_fields(fields->flow_type);
	return 0;
}
#endif

/* Newer kernels use get_rx_ring_count() and get_rxfh_fields() instead. */
static int ruet_get_rxnfc(struct net_device *netdev, struct ethtool_rxnfc *nfc,
			  u32 *rules)
{
	switch (nfc->cmd) {
	case ETHTOOL_GRXRINGS:
		nfc->data = ruet_get_rx_ring_count(netdev);
		return 0;
	case ETHTOOL_GRXFH:
		nfc->data = ruet_hashed_fields(nfc->flow_type);
		return 0;
	default:
		netdev_dbg(netdev, "command %#x is not supported\n", nfc->cmd);
		return -EOPNOTSUPP;
	}
}

static u32 ruet_get_rxfh_key_size(struct net_device *netdev)
{
	return RUET_RSS_KEY_SIZE;
}

static u32 ruet_get_rxfh_indir_size(struct net_device *netdev)
{
	return RUET_MAX_RSS_TABLE_SIZE;
}

int ruet_get_rxfh(struct net_device *netdev, struct ethtool_rxfh_param *rxfh)
{
	struct ruet_port *port = netdev_priv(netdev);

	rxfh->hfunc = ETH_RSS_HASH_TOP;
	if (rxfh->key)
		memcpy(rxfh->key, port->rss.key, sizeof(port->rss.key));
	if (rxfh->indir)
		memcpy(rxfh->indir, port->rss.table, sizeof(port->rss.table));
	return 0;
}

int ruet_set_rxfh(struct net_device *netdev, struct ethtool_rxfh_param *rxfh,
		  struct netlink_ext_ack *extack)
{
	struct ruet_port *port = netdev_priv(netdev);
	struct ruet_rss_config rss = port->rss;

	if (rxfh->hfunc != ETH_RSS_HASH_NO_CHANGE &&
	    rxfh->hfunc != ETH_RSS_HASH_TOP) {
		netdev_dbg(netdev, "hfunc %#x is not Toeplitz\n", rxfh->hfunc);
		return -EOPNOTSUPP;
	}

	if (rxfh->key)
		memcpy(rss.key, rxfh->key, sizeof(rss.key));
	if (rxfh->indir)
		memcpy(rss.table, rxfh->indir, sizeof(rss.table));

	if (port->datapath) {
		int err = ruet_datapath_steer(port, port->datapath, &rss);

		if (err)
			return err;
	}
	port->rss = rss;
	return 0;
}

const struct ethtool_ops ruet_ethtool_ops = {
	.get_drvinfo = ruet_get_drvinfo,
	.get_link = ethtool_op_get_link,
	.get_link_ksettings = ruet_get_link_ksettings,
	.get_ts_info = ethtool_op_get_ts_info,
	.get_ringparam = ruet_get_ringparam,
	.get_pauseparam = ruet_get_pauseparam,
	.set_pauseparam = ruet_set_pauseparam,
	.get_pause_stats = ruet_get_pause_stats,
	.get_sset_count = ruet_get_sset_count,
	.get_strings = ruet_get_strings,
	.get_ethtool_stats = ruet_get_ethtool_stats,
	.get_channels = ruet_get_channels,
	.set_channels = ruet_set_channels,
	.get_rxnfc = ruet_get_rxnfc,
#ifdef HAVE_RX_RING_COUNT
	.get_rx_ring_count = ruet_get_rx_ring_count,
#endif
#ifdef HAVE_RXFH_FIELDS
	.get_rxfh_fields = ruet_get_rxfh_fields,
#endif
	.get_rxfh_key_size = ruet_get_rxfh_key_size,
	.get_rxfh_indir_size = ruet_get_rxfh_indir_size,
	.get_rxfh = RUET_RXFH_OP(ruet_get_rxfh),
	.set_rxfh = RUET_RXFH_OP(ruet_set_rxfh),
};
