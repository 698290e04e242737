/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A port's netdev, built from the same objects that verbs programs use. */
#ifndef RUET_NETDEV_H
#define RUET_NETDEV_H

#include <linux/ethtool.h>
#include <linux/netdevice.h>
#include <linux/u64_stats_sync.h>

#include "ruet.h"

#define RUET_MAX_CHANNELS 16
#define RUET_TX_ENTRIES 256
#define RUET_RX_ENTRIES 512
#define RUET_TX_MAX_SGE MIN(MAX_SKB_FRAGS + 1, RUET_MAX_SGE)

/* A frame fills whole pages, of which the first becomes the skb's head. */
#define RUET_RX_MAX_PAGES 4
#define RUET_RX_HEADROOM (NET_SKB_PAD + NET_IP_ALIGN)
#define RUET_RX_HEAD_BYTES (SKB_WITH_OVERHEAD(PAGE_SIZE) - RUET_RX_HEADROOM)
#define RUET_RX_MAX_BYTES \
	(RUET_RX_HEAD_BYTES + (RUET_RX_MAX_PAGES - 1) * PAGE_SIZE)
#define RUET_FRAME_OVERHEAD (ETH_HLEN + 2 * VLAN_HLEN)

#define RUET_NETDEV_RSS_FIELDS \
	(RUET_RSS_IPV4 | RUET_RSS_IPV6 | RUET_RSS_TCP | RUET_RSS_UDP)

struct ruet_queue_stats {
	struct u64_stats_sync sync;
	u64_stats_t packets;
	u64_stats_t bytes;
	u64_stats_t errors;
};

struct ruet_queue_totals {
	u64 packets;
	u64 bytes;
	u64 errors;
};

struct ruet_net_queue {
	struct ruet_object obj;
	struct ruet_ring_memory memory;
	struct ruet_ring ring;
};

/* A raw QP that sends and a WQ that receives, on one CQ. */
struct ruet_channel {
	struct ruet_port *port;
	unsigned int index;
	struct napi_struct napi;
	struct ruet_net_queue cq;
	bool failed; /* see ruet_queue_failed() */

	struct ruet_net_queue tx;
	u32 tx_retired;
	struct sk_buff *tx_skbs[RUET_TX_ENTRIES];

	struct ruet_net_queue rx;
	struct page_pool *pool;
	unsigned int pages_per_frame;
	struct page *rx_pages[RUET_RX_ENTRIES][RUET_RX_MAX_PAGES];
};

struct ruet_rss_config {
	u8 key[RUET_RSS_KEY_SIZE];
	u32 table[RUET_MAX_RSS_TABLE_SIZE]; /* of channels */
};

/* The objects that steer the port's received frames to its channels. */
struct ruet_steering {
	struct ruet_port *port;
	bool failed; /* see ruet_queue_failed() */
	struct ruet_object table;
	struct ruet_object qp;
	struct ruet_object flow;
};

/*
 * All that an open netdev needs.  A change of configuration builds a new one
 * beside the old, so that a failure changes nothing.
 */
struct ruet_datapath {
	struct ruet_steering *steering;
	unsigned int num_channels;
	struct ruet_channel *channels[RUET_MAX_CHANNELS];
};

/* Under the RTNL unless noted. */
struct ruet_port {
	struct ruet_dev *dev;
	struct net_device *netdev;
	u8 number;
	u32 speed;
	struct ruet_cmd_set_port config; /* under the address lock */
	struct ruet_cmd_set_pause pause;
	struct ruet_object pd;
	struct ruet_object mr; /* covers all bus addresses */

	unsigned int num_channels;
	struct ruet_rss_config rss;
	struct ruet_datapath *datapath; /* changes with TX stopped */
	struct delayed_work restart_work; /* replaces a datapath that failed */
	unsigned long next_restart; /* in jiffies; read without the RTNL */
	bool restart_failed; /* keeps the carrier off */

	/* These outlive the channels, whose NAPI polls write them. */
	struct ruet_queue_stats tx_stats[RUET_MAX_CHANNELS];
	struct ruet_queue_stats rx_stats[RUET_MAX_CHANNELS];
};

/* netdev.c */
int ruet_port_rebuild(struct ruet_port *port, unsigned int channels,
		      unsigned int mtu, const struct ruet_rss_config *rss);
__printf(3, 4) void ruet_queue_failed(struct ruet_port *port, bool *failed,
				      const char *format, ...);
struct ruet_queue_totals
ruet_queue_totals(const struct ruet_queue_stats *stats);

/* channel.c */
struct ruet_datapath *ruet_datapath_create(struct ruet_port *port,
					   unsigned int channels,
					   unsigned int mtu,
					   const struct ruet_rss_config *rss);
void ruet_datapath_destroy(struct ruet_port *port, struct ruet_datapath *path);
bool ruet_datapath_failed(const struct ruet_datapath *path);
int ruet_datapath_steer(struct ruet_port *port, struct ruet_datapath *path,
			const struct ruet_rss_config *rss);
int ruet_channel_set_tx_state(struct ruet_channel *channel,
			      enum ruet_qp_state state, bool atomic);

/* txrx.c */
netdev_features_t ruet_features_check(struct sk_buff *skb,
				      struct net_device *netdev,
				      netdev_features_t features);
netdev_tx_t ruet_start_xmit(struct sk_buff *skb, struct net_device *netdev);
int ruet_napi_poll(struct napi_struct *napi, int budget);
int ruet_rx_fill(struct ruet_channel *channel);
void ruet_channel_free_buffers(struct ruet_channel *channel);

/* pause.c */
void ruet_pause_init(struct ruet_port *port);
int ruet_restore_pause(struct ruet_port *port);
void ruet_get_pauseparam(struct net_device *netdev,
			 struct ethtool_pauseparam *pause);
int ruet_set_pauseparam(struct net_device *netdev,
			struct ethtool_pauseparam *pause);
void ruet_get_pause_stats(struct net_device *netdev,
			  struct ethtool_pause_stats *stats);

/* ethtool.c */
extern const struct ethtool_ops ruet_ethtool_ops;
void ruet_rss_default_table(struct ruet_rss_config *rss, unsigned int channels);

#endif
