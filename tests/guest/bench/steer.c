// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The packet rate through flow rules and RSS.  A raw QP sends to the port's own
 * MAC, so that no cable hides the cost of steering and no frame is lost.
 */
#include "bench.h"

#include <arpa/inet.h>

#include "lib/steering.h"

#define FLOWS 1000
#define QUEUES 4
#define BATCH 50
#define FRAME_BYTES 64

struct rig {
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_qp *sender;
	struct ibv_wq *wqs[QUEUES];
	struct ibv_qp *rss;
	struct ibv_mr *mr;
	struct ibv_sge sges[FLOWS];
	struct ibv_send_wr wrs[FLOWS];
	/* One for each flow, and one to receive into. */
	uint8_t frames[FLOWS + 1][FRAME_BYTES];
};

static struct ibv_sge sge_of(const struct rig *rig, int frame)
{
	return (struct ibv_sge){ (uintptr_t)rig->frames[frame], FRAME_BYTES,
				 rig->mr->lkey };
}

static void post_buffer(const struct rig *rig, uint64_t queue)
{
	struct ibv_sge sge = sge_of(rig, FLOWS);
	struct ibv_recv_wr *bad, wr = { queue, NULL, &sge, 1 };

	check_eq(ibv_post_wq_recv(rig->wqs[queue], &wr, &bad), 0);
}

static void add_receivers(struct rig *rig)
{
	struct ibv_rwq_ind_table_init_attr table = { __builtin_ctz(QUEUES),
						     rig->wqs };
	struct ibv_context *context = device_get()->context;
	struct ibv_wq_init_attr attr;

	rig->recv_cq = must(ibv_create_cq(context, BATCH, NULL, NULL, 0));
	attr = wq_attr(rig->recv_cq);
	attr.max_wr = BATCH;
	for (int queue = 0; queue < QUEUES; queue++) {
		rig->wqs[queue] = must(ibv_create_wq(context, &attr));
		check_eq(wq_set_state(rig->wqs[queue], IBV_WQS_RDY), 0);
		for (int i = 0; i < BATCH; i++)
			post_buffer(rig, queue);
	}
	rig->rss = rss_qp(must(ibv_create_rwq_ind_table(context, &table)),
			  HASH_IPV4 | HASH_UDP);
}

/* The requests are chained in batches, of which the last one is signalled. */
static void add_sender(struct rig *rig)
{
	struct device *dev = device_get();
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.cap = { .max_send_wr = BATCH, .max_send_sge = 1 },
	};
	uint64_t mac = port_mac(1);
	struct frame frame;

	rig->send_cq = must(ibv_create_cq(dev->context, 1, NULL, NULL, 0));
	init.send_cq = rig->send_cq;
	init.recv_cq = rig->send_cq;
	rig->sender = must(ibv_create_qp(dev->pd, &init));
	check_eq(raw_qp_start(rig->sender, 1), 0);
	check_eq(qp_set_state(rig->sender, IBV_QPS_RTS), 0);

	for (int i = 0; i < FLOWS; i++) {
		bool last = i % BATCH == BATCH - 1;

		frame_build(&frame, PACKET(.dmac = mac, .dport = TEST_DPORT + i,
					   .length = FRAME_BYTES));
		memcpy(rig->frames[i], frame.data, FRAME_BYTES);
		rig->sges[i] = sge_of(rig, i);
		rig->wrs[i] = (struct ibv_send_wr){
			.next = last ? NULL : &rig->wrs[i + 1],
			.opcode = IBV_WR_SEND,
			.sg_list = &rig->sges[i],
			.num_sge = 1,
			.send_flags = last ? IBV_SEND_SIGNALED : 0,
		};
	}
}

static struct rig *rig_get(void)
{
	static struct rig rig;

	if (!rig.mr) {
		rig.mr = must(ibv_reg_mr(device_get()->pd, rig.frames,
					 sizeof(rig.frames),
					 IBV_ACCESS_LOCAL_WRITE));
		add_receivers(&rig);
		add_sender(&rig);
	}
	return &rig;
}

/*
 * Rule 0 has a lower priority and takes every flow that has no rule of its own.
 * The others come in four masks, since a classifier may pay for each mask.
 */
static struct ibv_flow *add_rule(const struct rig *rig, unsigned int number)
{
	struct ibv_flow_spec udp = { .tcp_udp.type = IBV_FLOW_SPEC_UDP };
	struct ibv_flow_spec ip = { .ipv4.type = IBV_FLOW_SPEC_IPV4 };
	struct rule rule = rule_new(IBV_FLOW_ATTR_NORMAL);

	ip.ipv4.val.src_ip = inet_addr(TEST_SRC4);
	ip.ipv4.val.dst_ip = inet_addr(TEST_DST4);
	ip.ipv4.mask.src_ip = number & 1 ? UINT32_MAX : 0;
	ip.ipv4.mask.dst_ip = UINT32_MAX;
	udp.tcp_udp.val.src_port = htons(TEST_SPORT);
	udp.tcp_udp.val.dst_port = htons(TEST_DPORT + number);
	udp.tcp_udp.mask.src_port = number & 2 ? UINT16_MAX : 0;
	udp.tcp_udp.mask.dst_port = number ? UINT16_MAX : 0;
	rule.attr.priority = !number;
	rule_add(&rule, ip);
	rule_add(&rule, udp);
	return must(ibv_create_flow(rig->rss, &rule.attr));
}

static void send_batch(struct rig *rig, int first)
{
	struct ibv_wc wcs[BATCH];
	int count;

	check_eq(post_send(rig->sender, &rig->wrs[first]), 0);
	poll_ok(rig->send_cq);
	for (int left = BATCH; left; left -= count) {
		count = ibv_poll_cq(rig->recv_cq, left, wcs);
		check(count >= 0);
		for (int i = 0; i < count; i++) {
			check_eq(wcs[i].status, IBV_WC_SUCCESS);
			post_buffer(rig, wcs[i].wr_id);
		}
	}
}

void bench_steer(const struct options *options, size_t rules)
{
	struct ibv_flow *flows[FLOWS];
	struct rig *rig = rig_get();
	double start, frames = 0;

	check(rules <= FLOWS);
	for (size_t i = 0; i < rules; i++)
		flows[i] = add_rule(rig, i);

	start = now();
	do {
		for (int first = 0; first < FLOWS; first += BATCH)
			send_batch(rig, first);
		frames += FLOWS;
	} while (now() < start + options->seconds);
	printf("result %zu %f\n", rules, frames / (now() - start));

	for (size_t i = 0; i < rules; i++)
		check_eq(ibv_destroy_flow(flows[i]), 0);
}
