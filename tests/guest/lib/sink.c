// SPDX-License-Identifier: GPL-2.0-or-later
/* Raw QPs and WQs that receive, and the node that sends to them. */
#include "steering.h"

#include <infiniband/uetdv.h>

/* A frame that follows each test frame, and that sink_take() overlooks. */
#define MARKER_MAC 0x020000ffffff

struct wire_request {
	uint32_t port;
	uint32_t flags;
	uint32_t length; /* of the frame that follows */
};

static struct sink *sink_new(void)
{
	struct sink *sink = must(calloc(1, sizeof(*sink)));
	struct device *dev = device_get();
	struct ibv_cq_init_attr_ex attr = {
		.cqe = SINK_DEPTH,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM,
	};

	if (!is_connectx3())
		attr.wc_flags |= IBV_WC_EX_WITH_CVLAN | IBV_WC_EX_WITH_FLOW_TAG;
	sink->cq = must(ibv_create_cq_ex(dev->context, &attr));
	sink->mr = must(ibv_reg_mr(dev->pd, sink, sizeof(*sink),
				   IBV_ACCESS_LOCAL_WRITE));
	return sink;
}

int raw_qp_start(struct ibv_qp *qp, int port)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = port };
	int err = ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT);

	return err ?: qp_set_state(qp, IBV_QPS_RTR);
}

struct sink *sink_empty_qp(int port)
{
	struct device *dev = device_get();
	struct sink *sink = sink_new();
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = must(ibv_create_cq(dev->context, 1, NULL, NULL, 0)),
		.recv_cq = ibv_cq_ex_to_cq(sink->cq),
		.cap = { 1, SINK_DEPTH, 1, 1 },
		.sq_sig_all = 1,
	};

	sink->send_cq = attr.send_cq;
	sink->qp = must(ibv_create_qp(dev->pd, &attr));
	check_eq(raw_qp_start(sink->qp, port), 0);
	check_eq(qp_set_state(sink->qp, IBV_QPS_RTS), 0);
	return sink;
}

struct sink *sink_qp(int port)
{
	struct sink *sink = sink_empty_qp(port);

	sink_fill(sink);
	return sink;
}

struct sink *sink_empty_wq(void)
{
	struct sink *sink = sink_new();
	struct ibv_wq_init_attr attr = wq_attr(ibv_cq_ex_to_cq(sink->cq));

	sink->wq = must(ibv_create_wq(device_get()->context, &attr));
	return sink;
}

struct sink *sink_wq(void)
{
	struct sink *sink = sink_empty_wq();

	check_eq(wq_set_state(sink->wq, IBV_WQS_RDY), 0);
	sink_fill(sink);
	return sink;
}

void sink_post(struct sink *sink, int slot, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)sink->buffers[slot], length,
			       sink->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = slot,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	if (sink->wq)
		check_eq(ibv_post_wq_recv(sink->wq, &wr, &bad), 0);
	else
		check_eq(ibv_post_recv(sink->qp, &wr, &bad), 0);
}

void sink_fill(struct sink *sink)
{
	for (int slot = 0; slot < SINK_DEPTH; slot++)
		sink_post(sink, slot, FRAME_MAX);
}

static void remember(struct sink *sink)
{
	struct ibv_cq_ex *cq = sink->cq;

	sink->last.frame.length = ibv_wc_read_byte_len(cq);
	memcpy(sink->last.frame.data, sink->buffers[cq->wr_id],
	       sink->last.frame.length);
	sink->last.flags = ibv_wc_read_wc_flags(cq);
	if (is_connectx3())
		return;
	sink->last.tag = ibv_wc_read_flow_tag(cq);
	sink->last.vlan = ibv_wc_read_cvlan(cq);
	sink->last.hash_status = uetdv_wc_read_rss_hash(cq, &sink->last.hash);
}

int sink_take(struct sink *sink)
{
	struct ibv_poll_cq_attr attr = {};
	struct ibv_cq_ex *cq = sink->cq;
	int count = 0;

	while (!ibv_start_poll(cq, &attr)) {
		check_eq(cq->status, IBV_WC_SUCCESS);
		check_eq(ibv_wc_read_opcode(cq), IBV_WC_RECV);
		check_eq(ibv_wc_read_qp_num(cq),
			 sink->wq ? sink->wq->wq_num : sink->qp->qp_num);
		if (frame_is_test(sink->buffers[cq->wr_id])) {
			remember(sink);
			count++;
		}
		sink_post(sink, cq->wr_id, FRAME_MAX);
		ibv_end_poll(cq);
	}
	return count;
}

static void send_outgoing(struct sink *sink, unsigned int flags)
{
	struct ibv_sge sge = { (uintptr_t)sink->outgoing.data,
			       sink->outgoing.length, sink->mr->lkey };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_SEND,
		.sg_list = &sge,
		.num_sge = 1,
		.send_flags = flags,
	};

	check_eq(post_send(sink->qp, &wr), 0);
	poll_ok(sink->send_cq);
}

void sink_send(struct sink *sink, const struct packet *packet)
{
	frame_build(&sink->outgoing, packet);
	send_outgoing(sink, 0);
}

void wire_serve(void)
{
	struct sink *ports[] = { sink_empty_qp(1), sink_empty_qp(2) };
	struct wire_request request;

	while (peer_read(&request, sizeof(request))) {
		struct sink *sink = ports[request.port - 1];

		sink->outgoing.length = request.length;
		check(peer_read(sink->outgoing.data, request.length));
		send_outgoing(sink, request.flags);
		sink_send(sink,
			  PACKET(.dmac = MARKER_MAC, .smac = MARKER_MAC - 1));
	}
}

static struct sink *marker_sink(int port)
{
	static struct sink *sinks[2];
	struct ibv_flow_spec eth = { .eth.type = IBV_FLOW_SPEC_ETH };
	struct rule rule = rule_new(IBV_FLOW_ATTR_NORMAL);

	if (!sinks[port - 1]) {
		sinks[port - 1] = sink_empty_qp(port);
		mac_put(eth.eth.val.dst_mac, MARKER_MAC);
		mac_put(eth.eth.mask.dst_mac, UINT64_MAX);
		rule_add(&rule, eth);
		rule.attr.port = port;
		must(ibv_create_flow(sinks[port - 1]->qp, &rule.attr));
	}
	return sinks[port - 1];
}

void wire_send_with(int port, const struct packet *packet, unsigned int flags)
{
	struct sink *marker = marker_sink(port);
	struct wire_request request = { port, flags };
	struct frame frame;

	sink_post(marker, 0, FRAME_MAX);
	frame_build(&frame, packet);
	request.length = frame.length;
	peer_write(&request, sizeof(request));
	peer_write(frame.data, frame.length);
	poll_ok(ibv_cq_ex_to_cq(marker->cq));
}

void wire_send(int port, const struct packet *packet)
{
	wire_send_with(port, packet, 0);
}

uint64_t port_mac(int port)
{
	char *text = read_text("/sys/class/net/%s/address",
			       fabric_setting("NETDEV", port));
	uint64_t mac = 0;

	for (int i = 0; i < 6; i++)
		mac = mac << 8 | strtoul(text + 3 * i, NULL, 16);
	free(text);
	return mac;
}
