// SPDX-License-Identifier: GPL-2.0-or-later
/* Flow control: pause frames for "ethtool -A", and PFC for "dcb pfc". */
#include <linux/ethtool.h>
#include <net/dcbnl.h>

#include "netdev.h"

static int ruet_send_pause(struct ruet_port *port, u8 flags, u8 pfc)
{
	struct ruet_cmd_set_pause cmd = {
		.port = port->number,
		.flags = flags,
		.pfc = pfc,
	};
	int err;

	if (!(port->dev->limits.features & RUET_FEATURE_PAUSE))
		return -EOPNOTSUPP;

	err = ruet_modify(port->dev, RUET_ROOT_CONTEXT, RUET_CMD_SET_PAUSE,
			  &cmd, sizeof(cmd));
	if (!err)
		port->pause = cmd;
	return err;
}

/* A reset has left the device with its defaults. */
int ruet_restore_pause(struct ruet_port *port)
{
	if (!(port->dev->limits.features & RUET_FEATURE_PAUSE))
		return 0;
	return ruet_send_pause(port, port->pause.flags, port->pause.pfc);
}

void ruet_get_pauseparam(struct net_device *netdev,
			 struct ethtool_pauseparam *pause)
{
	struct ruet_port *port = netdev_priv(netdev);

	pause->rx_pause = !!(port->pause.flags & RUET_PAUSE_RX);
	pause->tx_pause = !!(port->pause.flags & RUET_PAUSE_TX);
}

int ruet_set_pauseparam(struct net_device *netdev,
			struct ethtool_pauseparam *pause)
{
	struct ruet_port *port = netdev_priv(netdev);
	u8 flags = port->pause.flags & RUET_PAUSE_OWN_PFC;

	if (pause->autoneg)
		return -EINVAL;

	if (pause->rx_pause)
		flags |= RUET_PAUSE_RX;
	if (pause->tx_pause)
		flags |= RUET_PAUSE_TX;
	return ruet_send_pause(port, flags, port->pause.pfc);
}

void ruet_get_pause_stats(struct net_device *netdev,
			  struct ethtool_pause_stats *stats)
{
	struct ruet_port *port = netdev_priv(netdev);
	u64 values[RUET_STAT_COUNT];

	if (ruet_query_stats(port->dev, RUET_STATS_PORT, port->number, values))
		return;

	stats->rx_pause_frames = values[RUET_STAT_RX_PAUSE_CTRL_PHY];
	stats->tx_pause_frames = values[RUET_STAT_TX_PAUSE_CTRL_PHY];
}

#ifdef CONFIG_DCB
/* Until it is set, this shows the priorities that the link has PFC for. */
static int ruet_ieee_getpfc(struct net_device *netdev, struct ieee_pfc *pfc)
{
	struct ruet_port *port = netdev_priv(netdev);
	struct ruet_cmd_query_port cmd = { .port = port->number };
	struct ruet_resp_query_pause resp;
	u64 values[RUET_STAT_COUNT];
	int err;

	err = ruet_run(port->dev, RUET_ROOT_CONTEXT, RUET_CMD_QUERY_PAUSE, &cmd,
		       sizeof(cmd), &resp, sizeof(resp));
	if (err)
		return err;

	err = ruet_query_stats(port->dev, RUET_STATS_PORT, port->number,
			       values);
	if (err)
		return err;

	pfc->pfc_cap = IEEE_8021QAZ_MAX_TCS;
	pfc->pfc_en = resp.pfc;
	for (int i = 0; i < IEEE_8021QAZ_MAX_TCS; i++) {
		pfc->requests[i] = values[RUET_STAT_TX_PRIO0_PAUSE + i];
		pfc->indications[i] = values[RUET_STAT_RX_PRIO0_PAUSE + i];
	}
	return 0;
}

static int ruet_ieee_setpfc(struct net_device *netdev, struct ieee_pfc *pfc)
{
	struct ruet_port *port = netdev_priv(netdev);

	if (pfc->mbc || pfc->delay) {
		netdev_dbg(netdev, "PFC has no MACsec bypass or delay\n");
		return -EOPNOTSUPP;
	}
	return ruet_send_pause(port, port->pause.flags | RUET_PAUSE_OWN_PFC,
			       pfc->pfc_en);
}

static u8 ruet_getdcbx(struct net_device *netdev)
{
	return DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE;
}

/* Returns nonzero for a mode that the device does not have. */
static u8 ruet_setdcbx(struct net_device *netdev, u8 mode)
{
	return mode != ruet_getdcbx(netdev);
}

static const struct dcbnl_rtnl_ops ruet_dcbnl_ops = {
	.ieee_getpfc = ruet_ieee_getpfc,
	.ieee_setpfc = ruet_ieee_setpfc,
	.getdcbx = ruet_getdcbx,
	.setdcbx = ruet_setdcbx,
};
#endif

void ruet_pause_init(struct ruet_port *port)
{
	if (!(port->dev->limits.features & RUET_FEATURE_PAUSE))
		return;

	port->pause.flags = RUET_PAUSE_RX | RUET_PAUSE_TX;
#ifdef CONFIG_DCB
	port->netdev->dcbnl_ops = &ruet_dcbnl_ops;
#endif
}
