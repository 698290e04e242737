// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The performance management agent (PMA), which ib_core asks for the values in
 * a port's counters/ directory.  As on ConnectX, the traffic counters there are
 * for RDMA alone, and leave out what the netdev and raw QPs carry.
 */
#include <linux/netdevice.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_pma.h>

#include "verbs.h"

/* The attributes count data in words of four bytes. */
#define RUET_PMA_WORD 4

/* An error counter is narrow, and stops at its largest value. */
static __be16 ruet_pma_be16(u64 value)
{
	return cpu_to_be16(min_t(u64, value, U16_MAX));
}

static void ruet_pma_class_port_info(struct ib_class_port_info *info)
{
	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = 1;
	info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
}

/* The other counters are for InfiniBand's physical link, and stay zero. */
static void ruet_pma_errors(struct ib_pma_portcounters *out, const u64 *stats,
			    struct net_device *netdev)
{
	out->link_downed_counter =
		min_t(u32, atomic_read(&netdev->carrier_down_count), U8_MAX);
	out->port_rcv_errors = ruet_pma_be16(
		stats[RUET_STAT_ICRC_ERRORS] + stats[RUET_STAT_UET_CRC_ERRORS] +
		stats[RUET_STAT_RX_DROP_OVERSIZED] +
		stats[RUET_STAT_RX_DROP_TRUNCATED] +
		stats[RUET_STAT_RX_DROP_MALFORMED]);
	out->port_xmit_discards =
		ruet_pma_be16(stats[RUET_STAT_TX_DROP_PORT_DOWN] +
			      stats[RUET_STAT_TX_DROP_OVERSIZED] +
			      stats[RUET_STAT_TX_DROP_TRUNCATED] +
			      stats[RUET_STAT_TX_DROP_UET_ANSWER]);
	out->port_rcv_constraint_errors =
		min_t(u64, stats[RUET_STAT_RX_DROP_PKEY], U8_MAX);
}

static void ruet_pma_traffic(struct ib_pma_portcounters_ext *out,
			     const u64 *stats)
{
	u64 tx_bytes = stats[RUET_STAT_TX_ROCE_BYTES] +
		       stats[RUET_STAT_TX_UET_BYTES];
	u64 rx_bytes = stats[RUET_STAT_RX_ROCE_BYTES] +
		       stats[RUET_STAT_RX_UET_BYTES];
	u64 tx_packets = stats[RUET_STAT_TX_ROCE_PACKETS] +
			 stats[RUET_STAT_TX_UET_PACKETS];
	u64 rx_packets = stats[RUET_STAT_RX_ROCE_PACKETS] +
			 stats[RUET_STAT_RX_UET_PACKETS];
	u64 tx_multicast = stats[RUET_STAT_TX_ROCE_MULTICAST];
	u64 rx_multicast = stats[RUET_STAT_RX_ROCE_MULTICAST];

	out->port_xmit_data = cpu_to_be64(tx_bytes / RUET_PMA_WORD);
	out->port_rcv_data = cpu_to_be64(rx_bytes / RUET_PMA_WORD);
	out->port_xmit_packets = cpu_to_be64(tx_packets);
	out->port_rcv_packets = cpu_to_be64(rx_packets);
	out->port_unicast_xmit_packets = cpu_to_be64(tx_packets - tx_multicast);
	out->port_unicast_rcv_packets = cpu_to_be64(rx_packets - rx_multicast);
	out->port_multicast_xmit_packets = cpu_to_be64(tx_multicast);
	out->port_multicast_rcv_packets = cpu_to_be64(rx_multicast);
}

static int ruet_pma_counters(struct ruet_dev *dev, u32 port, __be16 attribute,
			     void *out)
{
	u64 stats[RUET_STAT_COUNT];
	int err;

	err = ruet_query_stats(dev, RUET_STATS_PORT, port, stats);
	if (err)
		return err;

	if (attribute == IB_PMA_PORT_COUNTERS_EXT)
		ruet_pma_traffic(out, stats);
	else
		ruet_pma_errors(out, stats, dev->netdevs[port - 1]);
	return 0;
}

/* Answers only ib_core.  A MAD from the wire goes on to its MAD agent. */
int ruet_process_mad(struct ib_device *ibdev, int flags, u32 port,
		     const struct ib_wc *in_wc, const struct ib_grh *in_grh,
		     const struct ib_mad *in, struct ib_mad *out,
		     size_t *out_size, u16 *out_pkey_index)
{
	void *data = ((struct ib_pma_mad *)out)->data;
	__be16 attribute = in->mad_hdr.attr_id;

	if (in_wc || in->mad_hdr.mgmt_class != IB_MGMT_CLASS_PERF_MGMT ||
	    in->mad_hdr.method != IB_MGMT_METHOD_GET)
		return IB_MAD_RESULT_SUCCESS;

	switch (attribute) {
	case IB_PMA_CLASS_PORT_INFO:
		ruet_pma_class_port_info(data);
		break;
	case IB_PMA_PORT_COUNTERS:
	case IB_PMA_PORT_COUNTERS_EXT:
		if (ruet_pma_counters(to_ruet_dev(ibdev), port, attribute,
				      data))
			return IB_MAD_RESULT_FAILURE;
		break;
	default:
		return IB_MAD_RESULT_SUCCESS;
	}
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
