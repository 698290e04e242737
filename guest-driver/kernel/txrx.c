// SPDX-License-Identifier: GPL-2.0-or-later
/* The netdev's data path.  Both rings complete in order. */
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/ipv6.h>
#include <linux/tcp.h>

#include "netdev.h"

#define RUET_TX_WAKE_ROOM (RUET_TX_ENTRIES / 4)

static struct device *ruet_dma_dev(const struct ruet_channel *channel)
{
	return &channel->port->dev->pdev->dev;
}

static void ruet_account(struct ruet_queue_stats *stats,
			 const struct ruet_queue_totals *totals)
{
	u64_stats_update_begin(&stats->sync);
	u64_stats_add(&stats->packets, totals->packets);
	u64_stats_add(&stats->bytes, totals->bytes);
	u64_stats_add(&stats->errors, totals->errors);
	u64_stats_update_end(&stats->sync);
}

static void ruet_kick(struct ruet_channel *channel,
		      struct ruet_net_queue *queue, enum ruet_doorbell doorbell)
{
	if (ruet_ring_publish(&queue->ring))
		ruet_doorbell(channel->port->dev, doorbell, &queue->obj);
}

static u32 ruet_tx_room(struct ruet_channel *channel)
{
	return RUET_TX_ENTRIES - (READ_ONCE(channel->tx.ring.index) -
				  ruet_load_acquire(&channel->tx_retired));
}

/* The first SGE is the skb's head, and the others its fragments. */
static void ruet_tx_unmap(struct device *dma_dev,
			  const struct ruet_send_wqe *wqe)
{
	const struct ruet_sge *sges = (const void *)(wqe + 1);

	for (int i = 0; i < wqe->num_sge; i++) {
		dma_addr_t addr = le64_to_cpu(sges[i].addr);
		u32 length = le32_to_cpu(sges[i].length);

		if (i)
			dma_unmap_page(dma_dev, addr, length, DMA_TO_DEVICE);
		else
			dma_unmap_single(dma_dev, addr, length, DMA_TO_DEVICE);
	}
}

static int ruet_tx_map(struct ruet_channel *channel, struct sk_buff *skb,
		       struct ruet_send_wqe *wqe)
{
	struct device *dma_dev = ruet_dma_dev(channel);
	struct ruet_sge *sges = (void *)(wqe + 1);

	for (int i = 0; i <= skb_shinfo(skb)->nr_frags; i++) {
		dma_addr_t addr;
		u32 length;

		if (i) {
			const skb_frag_t *frag = &skb_shinfo(skb)->frags[i - 1];

			length = skb_frag_size(frag);
			addr = skb_frag_dma_map(dma_dev, frag, 0, length,
						DMA_TO_DEVICE);
		} else {
			length = skb_headlen(skb);
			addr = dma_map_single(dma_dev, skb->data, length,
					      DMA_TO_DEVICE);
		}
		if (dma_mapping_error(dma_dev, addr)) {
			ruet_tx_unmap(dma_dev, wqe);
			return -ENOMEM;
		}
		ruet_set_sge(&sges[wqe->num_sge++], addr, length,
			     channel->port->mr.number);
	}
	return 0;
}

static int ruet_tx_put(struct ruet_channel *channel, struct sk_buff *skb)
{
	struct ruet_ring *ring = &channel->tx.ring;
	struct ruet_send_wqe *wqe = ruet_ring_slot(ring, ring->index);
	u16 flags = RUET_SEND_SIGNALED;
	int err;

	if (skb_shinfo(skb)->nr_frags >= RUET_TX_MAX_SGE && skb_linearize(skb))
		return -ENOMEM;
	if (skb->ip_summed == CHECKSUM_PARTIAL)
		flags |= RUET_SEND_CHECKSUM;
	if (skb_is_gso(skb))
		flags |= RUET_SEND_SEGMENT;

	*wqe = (struct ruet_send_wqe){
		.opcode = RUET_OP_SEND,
		.flags = cpu_to_le16(flags),
		.id = cpu_to_le32(ring->index),
		.segment_size = cpu_to_le16(skb_shinfo(skb)->gso_size),
	};
	err = ruet_tx_map(channel, skb, wqe);
	if (err)
		return err;

	channel->tx_skbs[ring->index % RUET_TX_ENTRIES] = skb;
	WRITE_ONCE(ring->index, ring->index + 1);
	return 0;
}

/*
 * IPv6 extension headers may be too long for the device, or hide the address
 * that the checksum covers.  A bridge may pass on any segment size.
 */
static bool ruet_can_segment(const struct sk_buff *skb, unsigned int mtu)
{
	if (skb_is_gso_v6(skb) &&
	    skb_network_header_len(skb) != sizeof(struct ipv6hdr))
		return false;
	return skb_gso_validate_network_len(skb, mtu);
}

netdev_features_t ruet_features_check(struct sk_buff *skb,
				      struct net_device *netdev,
				      netdev_features_t features)
{
	if (skb_is_gso(skb) && !ruet_can_segment(skb, READ_ONCE(netdev->mtu)))
		features &= ~(NETIF_F_GSO_MASK | NETIF_F_CSUM_MASK);
	return vlan_features_check(skb, features);
}

netdev_tx_t ruet_start_xmit(struct sk_buff *skb, struct net_device *netdev)
{
	struct ruet_port *port = netdev_priv(netdev);
	u16 index = skb_get_queue_mapping(skb);
	struct netdev_queue *txq = netdev_get_tx_queue(netdev, index);
	struct ruet_channel *channel = port->datapath->channels[index];

	/* The queue can be full only if a failed rebuild has woken it. */
	if (unlikely(!netif_txq_maybe_stop(txq, ruet_tx_room(channel), 1, 1)))
		return NETDEV_TX_BUSY;

	if (unlikely(ruet_tx_put(channel, skb))) {
		dev_core_stats_tx_dropped_inc(netdev);
		dev_kfree_skb_any(skb);
		ruet_kick(channel, &channel->tx, RUET_DB_SEND);
		return NETDEV_TX_OK;
	}

	skb_tx_timestamp(skb);
	netif_txq_maybe_stop(txq, ruet_tx_room(channel), 1, RUET_TX_WAKE_ROOM);
	if (__netdev_tx_sent_queue(txq, skb->len, netdev_xmit_more()))
		ruet_kick(channel, &channel->tx, RUET_DB_SEND);
	return NETDEV_TX_OK;
}

/* Takes the oldest frame off the send ring. */
static struct sk_buff *ruet_tx_retire(struct ruet_channel *channel)
{
	u32 index = channel->tx_retired;
	struct sk_buff *skb = channel->tx_skbs[index % RUET_TX_ENTRIES];

	ruet_tx_unmap(ruet_dma_dev(channel),
		      ruet_ring_slot(&channel->tx.ring, index));
	ruet_store_release(&channel->tx_retired, index + 1);
	return skb;
}

/* The statistics are those of the wire, where each segment has headers. */
static void ruet_tx_count(struct ruet_queue_totals *totals,
			  const struct sk_buff *skb)
{
	totals->packets++;
	totals->bytes += skb->len;
	if (skb_is_gso(skb) && skb_shinfo(skb)->gso_segs) {
		u64 more = skb_shinfo(skb)->gso_segs - 1;

		totals->packets += more;
		totals->bytes += more * skb_tcp_all_headers(skb);
	}
}

/* Returns the skb's length. */
static unsigned int ruet_tx_complete(struct ruet_channel *channel,
				     const struct ruet_cqe *cqe, int budget,
				     struct ruet_queue_totals *totals)
{
	struct sk_buff *skb = ruet_tx_retire(channel);
	unsigned int length = skb->len;

	if (likely(cqe->status == RUET_WC_SUCCESS)) {
		ruet_tx_count(totals, skb);
	} else {
		totals->errors++;
		/* A failed send leaves the QP in SQE. */
		if (cqe->status != RUET_WC_FLUSH_ERR &&
		    ruet_channel_set_tx_state(channel, RUET_QPS_RTS, true))
			ruet_queue_failed(channel->port, &channel->failed,
					  "send queue %u", channel->index);
	}
	napi_consume_skb(skb, budget);
	return length;
}

/* Where the @i'th page of a frame takes data, and how much. */
static u32 ruet_rx_offset(unsigned int i)
{
	return i ? 0 : RUET_RX_HEADROOM;
}

static u32 ruet_rx_capacity(unsigned int i)
{
	return i ? PAGE_SIZE : RUET_RX_HEAD_BYTES;
}

/* The ring is always full, so the slot to post is also the one to complete. */
static struct page **ruet_rx_slot(struct ruet_channel *channel)
{
	return channel->rx_pages[channel->rx.ring.index % RUET_RX_ENTRIES];
}

static void ruet_rx_post(struct ruet_channel *channel)
{
	struct ruet_ring *ring = &channel->rx.ring;
	struct ruet_recv_wqe *wqe = ruet_ring_slot(ring, ring->index);
	struct ruet_sge *sges = (void *)(wqe + 1);
	struct page **pages = ruet_rx_slot(channel);

	for (unsigned int i = 0; i < channel->pages_per_frame; i++)
		ruet_set_sge(&sges[i],
			     page_pool_get_dma_addr(pages[i]) +
				     ruet_rx_offset(i),
			     ruet_rx_capacity(i), channel->port->mr.number);
	wqe->num_sge = channel->pages_per_frame;
	wqe->id = cpu_to_le32(ring->index++);
}

int ruet_rx_fill(struct ruet_channel *channel)
{
	while (channel->rx.ring.index < RUET_RX_ENTRIES) {
		struct page **pages = ruet_rx_slot(channel);

		for (unsigned int i = 0; i < channel->pages_per_frame; i++) {
			pages[i] = page_pool_alloc_pages(channel->pool,
							 GFP_KERNEL);
			if (!pages[i])
				return -ENOMEM;
		}
		ruet_rx_post(channel);
	}
	ruet_kick(channel, &channel->rx, RUET_DB_RECV);
	return 0;
}

/*
 * A page leaves the ring only once it has a replacement, so a shortage of
 * memory drops frames but never leaves the ring empty.
 */
static struct sk_buff *ruet_rx_build_skb(struct ruet_channel *channel,
					 u32 length)
{
	struct page **pages = ruet_rx_slot(channel);
	struct sk_buff *skb = NULL;

	for (unsigned int i = 0; length && i < channel->pages_per_frame; i++) {
		struct page *fresh = page_pool_dev_alloc_pages(channel->pool);
		u32 bytes = min(length, ruet_rx_capacity(i));

		if (!fresh) {
			kfree_skb(skb);
			return NULL;
		}

		page_pool_dma_sync_for_cpu(channel->pool, pages[i],
					   ruet_rx_offset(i), bytes);
		if (skb) {
			skb_add_rx_frag(skb, i - 1, pages[i], 0, bytes,
					PAGE_SIZE);
		} else {
			skb = napi_build_skb(page_address(pages[i]), PAGE_SIZE);
			if (!skb) {
				page_pool_recycle_direct(channel->pool, fresh);
				return NULL;
			}
			skb_mark_for_recycle(skb);
			skb_reserve(skb, RUET_RX_HEADROOM);
			skb_put(skb, bytes);
		}
		pages[i] = fresh;
		length -= bytes;
	}
	return skb;
}

static void ruet_rx_deliver(struct ruet_channel *channel,
			    const struct ruet_cqe *cqe, struct sk_buff *skb)
{
	const u16 checked = RUET_CQE_L3_OK | RUET_CQE_L4_OK;
	struct net_device *netdev = channel->port->netdev;
	u16 flags = le16_to_cpu(cqe->flags);

	if (netdev->features & NETIF_F_RXCSUM && (flags & checked) == checked)
		skb->ip_summed = CHECKSUM_UNNECESSARY;
	if (netdev->features & NETIF_F_RXHASH &&
	    flags & (RUET_CQE_HASH_L3 | RUET_CQE_HASH_L4))
		skb_set_hash(skb, le32_to_cpu(cqe->rss_hash),
			     flags & RUET_CQE_HASH_L4 ? PKT_HASH_TYPE_L4 :
							PKT_HASH_TYPE_L3);
	skb_record_rx_queue(skb, channel->index);
	skb->protocol = eth_type_trans(skb, netdev);
	napi_gro_receive(&channel->napi, skb);
}

static void ruet_rx_complete(struct ruet_channel *channel,
			     const struct ruet_cqe *cqe,
			     struct ruet_queue_totals *totals)
{
	u32 length = le32_to_cpu(cqe->length);
	struct sk_buff *skb;

	/* The WQ has failed, and its event has the queues replaced. */
	if (unlikely(cqe->status != RUET_WC_SUCCESS)) {
		/* A flushed buffer held no frame, so it is not an error. */
		if (cqe->status != RUET_WC_FLUSH_ERR)
			totals->errors++;
		return;
	}

	skb = ruet_rx_build_skb(channel, length);
	ruet_rx_post(channel);
	if (unlikely(!skb)) {
		dev_core_stats_rx_dropped_inc(channel->port->netdev);
		return;
	}

	totals->packets++;
	totals->bytes += length;
	ruet_rx_deliver(channel, cqe, skb);
}

int ruet_napi_poll(struct napi_struct *napi, int budget)
{
	struct ruet_channel *channel = container_of(napi, struct ruet_channel,
						    napi);
	struct ruet_queue_totals tx = {}, rx = {};
	struct ruet_port *port = channel->port;
	struct ruet_ring *cq = &channel->cq.ring;
	unsigned int sent = 0, sent_bytes = 0;
	const struct ruet_cqe *next;
	int received = 0;

	while ((next = ruet_ring_peek(cq, cq->index))) {
		bool is_rx = next->opcode & RUET_OP_RECV;
		struct ruet_cqe cqe;

		if (is_rx ? received == budget : sent == RUET_TX_ENTRIES)
			break;

		cqe = *next;
		ruet_cqe_release(cq);
		if (is_rx) {
			ruet_rx_complete(channel, &cqe, &rx);
			received++;
		} else {
			sent_bytes += ruet_tx_complete(channel, &cqe, budget,
						       &tx);
			sent++;
		}
	}

	if (sent) {
		ruet_account(&port->tx_stats[channel->index], &tx);
		netif_txq_completed_wake(
			netdev_get_tx_queue(port->netdev, channel->index), sent,
			sent_bytes, ruet_tx_room(channel), RUET_TX_WAKE_ROOM);
	}
	if (received) {
		ruet_account(&port->rx_stats[channel->index], &rx);
		ruet_kick(channel, &channel->rx, RUET_DB_RECV);
	}
	if (next || received == budget)
		return budget;

	if (napi_complete_done(napi, received)) {
		ruet_doorbell(port->dev, RUET_DB_CQ_ARM, &channel->cq.obj);
		/* A CQE that came before the arming raises no event. */
		if (ruet_ring_peek(cq, READ_ONCE(cq->index)))
			napi_schedule(napi);
	}
	return received;
}

/* The channel's queues must already have been destroyed in the device. */
void ruet_channel_free_buffers(struct ruet_channel *channel)
{
	while (channel->tx_retired != channel->tx.ring.index)
		dev_kfree_skb(ruet_tx_retire(channel));

	for (int slot = 0; slot < RUET_RX_ENTRIES; slot++) {
		struct page **pages = channel->rx_pages[slot];

		for (int i = 0; i < RUET_RX_MAX_PAGES && pages[i]; i++)
			page_pool_put_full_page(channel->pool, pages[i], false);
	}
}
