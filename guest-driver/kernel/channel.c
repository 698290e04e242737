// SPDX-License-Identifier: GPL-2.0-or-later
/* Building and taking down the queues and steering of an open netdev. */
#include <linux/if_vlan.h>

#include "netdev.h"

static unsigned int ruet_channel_vector(const struct ruet_channel *channel)
{
	return channel->index % ruet_num_comp_vectors(channel->port->dev);
}

static void ruet_channel_wake(struct ruet_channel *channel)
{
	struct ruet_port *port = channel->port;

	if (ruet_interrupt_was_lost(port->dev, ruet_channel_vector(channel)) &&
	    net_ratelimit())
		netdev_warn(port->netdev, "channel %u missed an interrupt\n",
			    channel->index);
	napi_schedule(&channel->napi);
}

static void ruet_channel_cq_notify(struct ruet_object *obj,
				   enum ruet_event event)
{
	struct ruet_channel *channel = container_of(obj, struct ruet_channel,
						    cq.obj);

	if (event == RUET_EVENT_COMPLETION)
		ruet_channel_wake(channel);
	else if (event == RUET_EVENT_CQ_ERROR)
		ruet_queue_failed(channel->port, &channel->failed,
				  "completion queue %u", channel->index);
}

static void ruet_channel_tx_notify(struct ruet_object *obj,
				   enum ruet_event event)
{
	struct ruet_channel *channel = container_of(obj, struct ruet_channel,
						    tx.obj);

	if (event == RUET_EVENT_QP_FATAL)
		ruet_queue_failed(channel->port, &channel->failed,
				  "send queue %u", channel->index);
}

static void ruet_channel_rx_notify(struct ruet_object *obj,
				   enum ruet_event event)
{
	struct ruet_channel *channel = container_of(obj, struct ruet_channel,
						    rx.obj);

	if (event == RUET_EVENT_WQ_FATAL)
		ruet_queue_failed(channel->port, &channel->failed,
				  "receive queue %u", channel->index);
}

static void ruet_steering_notify(struct ruet_object *obj, enum ruet_event event)
{
	struct ruet_steering *steering = container_of(obj, struct ruet_steering,
						      qp);

	if (event == RUET_EVENT_QP_FATAL)
		ruet_queue_failed(steering->port, &steering->failed, "RSS QP");
}

static int ruet_channel_create_cq(struct ruet_channel *channel)
{
	struct ruet_dev *dev = channel->port->dev;
	struct ruet_net_queue *cq = &channel->cq;
	int err;

	err = ruet_ring_alloc(dev, &cq->memory, &cq->ring,
			      ruet_ring_entries(RUET_TX_ENTRIES +
						RUET_RX_ENTRIES),
			      sizeof(struct ruet_cqe));
	if (err)
		return err;

	return ruet_create_hw_cq(dev, &cq->obj, RUET_ROOT_CONTEXT, &cq->memory,
				 ruet_channel_vector(channel), 0,
				 ruet_channel_cq_notify);
}

int ruet_channel_set_tx_state(struct ruet_channel *channel,
			      enum ruet_qp_state state, bool atomic)
{
	struct ruet_cmd_modify_qp cmd = {
		.qp = cpu_to_le32(channel->tx.obj.handle),
		.mask = cpu_to_le32(RUET_QP_STATE),
		.attr.state = state,
	};
	struct ruet_request req = {
		.opcode = RUET_CMD_MODIFY_QP,
		.in = &cmd,
		.in_size = sizeof(cmd),
		.atomic = atomic,
	};

	if (state == RUET_QPS_INIT) {
		cmd.mask |= cpu_to_le32(RUET_QP_PORT);
		cmd.attr.port = channel->port->number;
	}
	return ruet_execute(channel->port->dev, &req);
}

static int ruet_channel_create_tx(struct ruet_channel *channel)
{
	struct ruet_cmd_create_qp cmd = {
		.pd = cpu_to_le32(channel->port->pd.handle),
		.send_cq = cpu_to_le32(channel->cq.obj.handle),
		.flags = cpu_to_le16(RUET_QP_NO_LOOPBACK),
		.type = RUET_QPT_RAW,
	};
	struct ruet_dev *dev = channel->port->dev;
	struct ruet_net_queue *tx = &channel->tx;
	int err;

	err = ruet_ring_alloc(dev, &tx->memory, &tx->ring, RUET_TX_ENTRIES,
			      ruet_send_stride(RUET_TX_MAX_SGE, 0));
	if (err)
		return err;

	cmd.send_ring = tx->memory.desc;
	err = ruet_create(dev, &tx->obj, RUET_ROOT_CONTEXT, RUET_CMD_CREATE_QP,
			  &cmd, sizeof(cmd));
	if (!err)
		err = ruet_listen(dev, &tx->obj, ruet_channel_tx_notify);
	for (int state = RUET_QPS_INIT; !err && state <= RUET_QPS_RTS; state++)
		err = ruet_channel_set_tx_state(channel, state, false);
	return err;
}

static int ruet_channel_create_pool(struct ruet_channel *channel)
{
	struct page_pool_params params = {
		.flags = PP_FLAG_DMA_MAP | PP_FLAG_DMA_SYNC_DEV,
		.pool_size = RUET_RX_ENTRIES * channel->pages_per_frame,
		.nid = NUMA_NO_NODE,
		.dev = &channel->port->dev->pdev->dev,
		.dma_dir = DMA_FROM_DEVICE,
		.max_len = PAGE_SIZE,
	};
	struct page_pool *pool;

	ruet_pool_set_owner(&params, &channel->napi, channel->port->netdev);
	pool = page_pool_create(&params);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	channel->pool = pool;
	return 0;
}

static int ruet_channel_create_rx(struct ruet_channel *channel,
				  unsigned int mtu)
{
	struct ruet_cmd_create_wq create = {
		.pd = cpu_to_le32(channel->port->pd.handle),
		.cq = cpu_to_le32(channel->cq.obj.handle),
	};
	struct ruet_cmd_modify_wq modify = { .state = cpu_to_le32(
						     RUET_WQS_READY) };
	struct ruet_dev *dev = channel->port->dev;
	struct ruet_net_queue *rx = &channel->rx;
	int err;

	channel->pages_per_frame = DIV_ROUND_UP(mtu + RUET_FRAME_OVERHEAD +
							PAGE_SIZE -
							RUET_RX_HEAD_BYTES,
						PAGE_SIZE);
	err = ruet_channel_create_pool(channel);
	if (err)
		return err;

	err = ruet_ring_alloc(dev, &rx->memory, &rx->ring, RUET_RX_ENTRIES,
			      ruet_recv_stride(channel->pages_per_frame));
	if (err)
		return err;

	create.ring = rx->memory.desc;
	err = ruet_create(dev, &rx->obj, RUET_ROOT_CONTEXT, RUET_CMD_CREATE_WQ,
			  &create, sizeof(create));
	if (!err)
		err = ruet_listen(dev, &rx->obj, ruet_channel_rx_notify);
	if (err)
		return err;

	modify.wq = cpu_to_le32(rx->obj.handle);
	err = ruet_modify(dev, RUET_ROOT_CONTEXT, RUET_CMD_MODIFY_WQ, &modify,
			  sizeof(modify));
	if (err)
		return err;

	return ruet_rx_fill(channel);
}

/* Takes a channel at any stage of its creation.  Its NAPI is not enabled. */
static void ruet_channel_destroy(struct ruet_channel *channel)
{
	struct ruet_dev *dev = channel->port->dev;

	ruet_destroy(dev, &channel->rx.obj);
	ruet_destroy(dev, &channel->tx.obj);
	ruet_destroy(dev, &channel->cq.obj);
	ruet_channel_free_buffers(channel);
	page_pool_destroy(channel->pool);
	ruet_ring_free(dev, &channel->rx.memory);
	ruet_ring_free(dev, &channel->tx.memory);
	ruet_ring_free(dev, &channel->cq.memory);
	netif_napi_del(&channel->napi);
	kvfree(channel);
}

static struct ruet_channel *ruet_channel_create(struct ruet_port *port,
						unsigned int index,
						unsigned int mtu)
{
	struct ruet_channel *channel;
	int err;

	channel = kvzalloc(sizeof(*channel), GFP_KERNEL);
	if (!channel)
		return ERR_PTR(-ENOMEM);

	channel->port = port;
	channel->index = index;
	netif_napi_add(port->netdev, &channel->napi, ruet_napi_poll);

	err = ruet_channel_create_cq(channel);
	if (!err)
		err = ruet_channel_create_tx(channel);
	if (!err)
		err = ruet_channel_create_rx(channel, mtu);
	if (err) {
		ruet_channel_destroy(channel);
		return ERR_PTR(err);
	}
	return channel;
}

static void ruet_steering_destroy(struct ruet_dev *dev,
				  struct ruet_steering *steering)
{
	if (!steering)
		return;

	ruet_destroy(dev, &steering->flow);
	ruet_destroy(dev, &steering->qp);
	ruet_destroy(dev, &steering->table);
	kfree(steering);
}

static int ruet_steering_create(struct ruet_port *port,
				struct ruet_steering *steering, const u32 *wqs,
				const u8 *key)
{
	struct ruet_cmd_create_rss_qp qp = {
		.pd = cpu_to_le32(port->pd.handle),
		.fields = cpu_to_le32(RUET_NETDEV_RSS_FIELDS),
	};
	struct ruet_cmd_create_flow flow = {
		.port = port->number,
		.type = RUET_FLOW_NETDEV,
	};
	struct ruet_dev *dev = port->dev;
	int err;

	err = ruet_create_hw_rss_table(dev, &steering->table, RUET_ROOT_CONTEXT,
				       wqs, RUET_MAX_RSS_TABLE_SIZE);
	if (err)
		return err;

	qp.table = cpu_to_le32(steering->table.handle);
	memcpy(qp.key, key, sizeof(qp.key));
	err = ruet_create(dev, &steering->qp, RUET_ROOT_CONTEXT,
			  RUET_CMD_CREATE_RSS_QP, &qp, sizeof(qp));
	if (!err)
		err = ruet_listen(dev, &steering->qp, ruet_steering_notify);
	if (err)
		return err;

	flow.qp = cpu_to_le32(steering->qp.handle);
	return ruet_create(dev, &steering->flow, RUET_ROOT_CONTEXT,
			   RUET_CMD_CREATE_FLOW, &flow, sizeof(flow));
}

/* The port's newest netdev flow takes over at once, so no frame is lost. */
int ruet_datapath_steer(struct ruet_port *port, struct ruet_datapath *path,
			const struct ruet_rss_config *rss)
{
	u32 wqs[RUET_MAX_RSS_TABLE_SIZE];
	struct ruet_steering *steering;
	int err;

	steering = kzalloc(sizeof(*steering), GFP_KERNEL);
	if (!steering)
		return -ENOMEM;

	steering->port = port;
	for (int i = 0; i < ARRAY_SIZE(wqs); i++)
		wqs[i] = path->channels[rss->table[i]]->rx.obj.handle;

	err = ruet_steering_create(port, steering, wqs, rss->key);
	if (!err)
		swap(steering, path->steering);
	ruet_steering_destroy(port->dev, steering);
	return err;
}

bool ruet_datapath_failed(const struct ruet_datapath *path)
{
	for (unsigned int i = 0; i < path->num_channels; i++)
		if (READ_ONCE(path->channels[i]->failed))
			return true;
	return READ_ONCE(path->steering->failed);
}

void ruet_datapath_destroy(struct ruet_port *port, struct ruet_datapath *path)
{
	ruet_steering_destroy(port->dev, path->steering);
	while (path->num_channels)
		ruet_channel_destroy(path->channels[--path->num_channels]);
	kfree(path);
}

struct ruet_datapath *ruet_datapath_create(struct ruet_port *port,
					   unsigned int channels,
					   unsigned int mtu,
					   const struct ruet_rss_config *rss)
{
	struct ruet_datapath *path;
	int err;

	path = kzalloc(sizeof(*path), GFP_KERNEL);
	if (!path)
		return ERR_PTR(-ENOMEM);

	while (path->num_channels < channels) {
		struct ruet_channel *channel;

		channel = ruet_channel_create(port, path->num_channels, mtu);
		if (IS_ERR(channel)) {
			err = PTR_ERR(channel);
			goto err_destroy;
		}
		path->channels[path->num_channels++] = channel;
	}

	err = ruet_datapath_steer(port, path, rss);
	if (err)
		goto err_destroy;
	return path;

err_destroy:
	ruet_datapath_destroy(port, path);
	return ERR_PTR(err);
}
