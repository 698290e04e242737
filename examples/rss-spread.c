// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Spreads UDP flows over work queues, and prints each queue's share and the
 * flow counters:
 *
 *   raw QP -> flow rule (counted) -> RSS QP -> indirection table -> WQs
 *
 * The frames are addressed to the port itself, so they stay inside the card and
 * one VM is enough.  Everything is freed when the process ends.
 *
 *   scripts/fabric run --nodes 1 -- rss-spread
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

#define PORT 1
#define LOG_QUEUES 2
#define QUEUES (1 << LOG_QUEUES)
#define FLOWS 1000
#define UDP_PORT 9000

struct frame {
	struct ether_header eth;
	struct iphdr ip;
	struct udphdr udp;
	uint8_t payload[22];
} __attribute__((packed));

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *send_cq, *recv_cq;
static struct ibv_wq *wqs[QUEUES];
/* A receive buffer for each WQ, followed by the send buffer. */
static struct frame frames[QUEUES + 1];

static void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "cannot %s", what);
	return object;
}

static void must(int error, const char *what)
{
	errno = error;
	if (error)
		err(EXIT_FAILURE, "cannot %s", what);
}

static void open_device(void)
{
	struct ibv_device **list = need(ibv_get_device_list(NULL),
					"list devices");

	if (!list[0])
		errx(EXIT_FAILURE, "there is no RDMA device");
	context = need(ibv_open_device(list[0]), "open the device");
	ibv_free_device_list(list);
	pd = need(ibv_alloc_pd(context), "allocate a PD");
	mr = need(ibv_reg_mr(pd, frames, sizeof(frames),
			     IBV_ACCESS_LOCAL_WRITE),
		  "register memory");
	send_cq = need(ibv_create_cq(context, 1, NULL, NULL, 0), "create a CQ");
	recv_cq = need(ibv_create_cq(context, QUEUES, NULL, NULL, 0),
		       "create a CQ");
}

static struct ibv_sge sge_of(const struct frame *frame)
{
	return (struct ibv_sge){ (uintptr_t)frame, sizeof(*frame), mr->lkey };
}

static void post_buffer(uint64_t queue)
{
	struct ibv_sge sge = sge_of(&frames[queue]);
	struct ibv_recv_wr wr = { .wr_id = queue,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	must(ibv_post_wq_recv(wqs[queue], &wr, &bad), "post a buffer");
}

static struct ibv_rwq_ind_table *create_queues(void)
{
	struct ibv_rwq_ind_table_init_attr table = { LOG_QUEUES, wqs };
	struct ibv_wq_attr ready = { IBV_WQ_ATTR_STATE, IBV_WQS_RDY };
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = 1,
		.max_sge = 1,
		.pd = pd,
		.cq = recv_cq,
	};

	for (int i = 0; i < QUEUES; i++) {
		wqs[i] = need(ibv_create_wq(context, &attr), "create a WQ");
		must(ibv_modify_wq(wqs[i], &ready), "make a WQ ready");
		post_buffer(i);
	}
	return need(ibv_create_rwq_ind_table(context, &table),
		    "create a table");
}

static struct ibv_qp *create_rss_qp(struct ibv_rwq_ind_table *table)
{
	uint8_t key[] = "Any forty bytes will do as Toeplitz key.";
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
			     IBV_QP_INIT_ATTR_RX_HASH,
		.pd = pd,
		.rwq_ind_tbl = table,
		.rx_hash_conf = {
			.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ,
			.rx_hash_key = key,
			.rx_hash_key_len = sizeof(key) - 1,
			.rx_hash_fields_mask =
				IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4 |
				IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP,
		},
	};

	return need(ibv_create_qp_ex(context, &attr), "create the RSS QP");
}

/* Sends UDP_PORT's frames to @qp.  Returns their packet and byte counters. */
static struct ibv_counters *steer(struct ibv_qp *qp)
{
	struct ibv_counter_attach_attr packets = { IBV_COUNTER_PACKETS, 0 };
	struct ibv_counter_attach_attr bytes = { IBV_COUNTER_BYTES, 1 };
	struct ibv_counters_init_attr init = {};
	struct ibv_counters *counters =
		need(ibv_create_counters(context, &init), "create counters");
	/* The specs follow the attributes with no gap. */
	struct {
		struct ibv_flow_attr attr;
		struct ibv_flow_spec_tcp_udp udp;
		struct ibv_flow_spec_counter_action count;
	} __attribute__((packed, aligned(4))) rule = {
		.attr = { .size = sizeof(rule),
			  .num_of_specs = 2,
			  .port = PORT },
		.udp = { IBV_FLOW_SPEC_UDP, sizeof(rule.udp),
			 .val.dst_port = htons(UDP_PORT),
			 .mask.dst_port = 0xffff },
		.count = { IBV_FLOW_SPEC_ACTION_COUNT, sizeof(rule.count),
			   counters },
	};

	must(ibv_attach_counters_point_flow(counters, &packets, NULL),
	     "count packets");
	must(ibv_attach_counters_point_flow(counters, &bytes, NULL),
	     "count bytes");
	need(ibv_create_flow(qp, &rule.attr), "create the flow");
	return counters;
}

static struct ibv_qp *create_sender(void)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.send_cq = send_cq,
		.recv_cq = send_cq,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};
	struct ibv_qp *qp = need(ibv_create_qp(pd, &init), "create a raw QP");
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .port_num = PORT };

	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT),
	     "set the port");
	attr.qp_state = IBV_QPS_RTR;
	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "go to RTR");
	attr.qp_state = IBV_QPS_RTS;
	must(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "go to RTS");
	return qp;
}

static void build_frame(struct frame *frame)
{
	union ibv_gid gid;

	*frame = (struct frame){
		.eth.ether_type = htons(ETHERTYPE_IP),
		.ip.version = IPVERSION,
		.ip.ihl = sizeof(frame->ip) / 4,
		.ip.tot_len = htons(sizeof(*frame) - sizeof(frame->eth)),
		.ip.ttl = IPDEFTTL,
		.ip.protocol = IPPROTO_UDP,
		.ip.saddr = htonl(0xc0000201), /* 192.0.2.1 */
		.ip.daddr = htonl(0xc0000202),
		.udp.dest = htons(UDP_PORT),
		.udp.len = htons(sizeof(frame->udp) + sizeof(frame->payload)),
	};

	/* GID 0 ends in the EUI-64 form of the port's MAC. */
	if (ibv_query_gid(context, PORT, 0, &gid))
		err(EXIT_FAILURE, "cannot read the port's address");
	gid.raw[8] ^= 2;
	memcpy(frame->eth.ether_dhost, gid.raw + 8, 3);
	memcpy(frame->eth.ether_dhost + 3, gid.raw + 13, 3);
}

/* Returns the wr_id of the next completion. */
static uint64_t await(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	do {
		count = ibv_poll_cq(cq, 1, &wc);
	} while (!count);
	if (count < 0 || wc.status)
		errx(EXIT_FAILURE, "a work request failed");
	return wc.wr_id;
}

/* Sends a frame from each of FLOWS source ports, and notes where it lands. */
static void run_flows(struct ibv_qp *sender, unsigned int *shares)
{
	struct frame *frame = &frames[QUEUES];
	struct ibv_sge sge = sge_of(frame);
	struct ibv_send_wr *bad, wr = {
		.opcode = IBV_WR_SEND,
		.sg_list = &sge,
		.num_sge = 1,
		.send_flags = IBV_SEND_SIGNALED | IBV_SEND_IP_CSUM,
	};

	build_frame(frame);
	for (int flow = 0; flow < FLOWS; flow++) {
		uint64_t queue;

		frame->udp.source = htons(1024 + 61 * flow);
		must(ibv_post_send(sender, &wr, &bad), "send a frame");
		await(send_cq);
		queue = await(recv_cq);
		shares[queue]++;
		post_buffer(queue);
	}
}

int main(void)
{
	unsigned int shares[QUEUES] = {};
	struct ibv_counters *counters;
	struct ibv_port_attr port;
	uint64_t totals[2];

	open_device();
	must(ibv_query_port(context, PORT, &port), "query the port");
	if (port.state != IBV_PORT_ACTIVE)
		errx(EXIT_FAILURE, "port %d is down", PORT);

	counters = steer(create_rss_qp(create_queues()));
	run_flows(create_sender(), shares);
	must(ibv_read_counters(counters, totals, 2, 0), "read the counters");

	printf("queue  WQ number  frames  share\n");
	for (int i = 0; i < QUEUES; i++) {
		printf("%5d  %#9x  %6u  %4.1f%%\n", i, wqs[i]->wq_num,
		       shares[i], 100.0 * shares[i] / FLOWS);
	}
	printf("flow counters: %" PRIu64 " packets, %" PRIu64 " bytes\n",
	       totals[0], totals[1]);
	return EXIT_SUCCESS;
}
