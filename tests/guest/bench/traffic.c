// SPDX-License-Identifier: GPL-2.0-or-later
/* Bandwidth and latency over RC QPs between the two nodes. */
#include "bench.h"

#include <limits.h>
#include <sys/param.h>

/* What a stream keeps in flight on all its QPs, if their depths allow. */
#define WINDOW_BYTES (8 * MIB)
#define MIN_DEPTH 2
#define MAX_DEPTH 128
#define POLL_BATCH 64
#define MAX_ROUND_TRIPS 10000

/* Connected QPs on one CQ.  They all use the same memory, as perftest's do. */
struct bundle {
	struct ibv_cq *cq;
	struct ibv_mr *mr; /* a message to send, then room for one */
	struct endpoint_address remote;
	size_t bytes;
	unsigned int count;
	struct ibv_qp **qps;
};

static void bundle_connect(struct bundle *b, struct ibv_qp_attr attr)
{
	uint32_t *numbers = must(calloc(b->count, sizeof(*numbers)));
	struct endpoint_address local = {
		.addr = (uintptr_t)b->mr->addr + b->bytes,
		.rkey = b->mr->rkey,
		.psn = attr.sq_psn,
	};

	check_eq(ibv_query_gid(b->cq->context, attr.port_num,
			       attr.ah_attr.grh.sgid_index, &local.gid),
		 0);
	peer_exchange(&local, &b->remote, sizeof(local));
	for (unsigned int i = 0; i < b->count; i++)
		numbers[i] = b->qps[i]->qp_num;
	peer_exchange(numbers, numbers, b->count * sizeof(*numbers));

	attr.ah_attr.grh.dgid = b->remote.gid;
	attr.rq_psn = b->remote.psn;
	for (unsigned int i = 0; i < b->count; i++) {
		attr.dest_qp_num = numbers[i];
		qp_bring_up(b->qps[i], &attr);
	}
	free(numbers);
}

static struct bundle bundle_open(unsigned int count, unsigned int depth,
				 size_t bytes)
{
	struct bundle b = { .count = count, .bytes = bytes };
	struct device *dev = device_get();
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.cap = { depth, 1, 1, 1 },
		.sq_sig_all = 1,
	};
	void *memory = must(valloc(2 * bytes));

	memset(memory, 1, 2 * bytes);
	b.mr = must(
		ibv_reg_mr(dev->pd, memory, 2 * bytes,
			   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	b.cq = must(ibv_create_cq(dev->context, count * (depth + 1), NULL, NULL,
				  0));
	init.send_cq = b.cq;
	init.recv_cq = b.cq;
	b.qps = must(calloc(count, sizeof(struct ibv_qp *)));
	for (unsigned int i = 0; i < count; i++)
		b.qps[i] = must(ibv_create_qp(dev->pd, &init));
	bundle_connect(&b, qp_default_attr());
	return b;
}

/* Node 0 sleeps here while node 1 streams. */
static void bundle_close(struct bundle *b)
{
	void *memory = b->mr->addr;

	peer_sync();
	for (unsigned int i = 0; i < b->count; i++)
		check_eq(ibv_destroy_qp(b->qps[i]), 0);
	check_eq(ibv_destroy_cq(b->cq), 0);
	check_eq(ibv_dereg_mr(b->mr), 0);
	free(memory);
	free(b->qps);
}

static void post(const struct bundle *b, unsigned int qp,
		 enum ibv_wr_opcode opcode, size_t bytes)
{
	struct ibv_sge sge = { (uintptr_t)b->mr->addr, bytes, b->mr->lkey };
	struct ibv_send_wr wr = {
		.wr_id = qp,
		.opcode = opcode,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { b->remote.addr, b->remote.rkey },
	};

	check_eq(post_send(b->qps[qp], &wr), 0);
}

/* Takes some completions.  With @shares, counts and replaces each. */
static unsigned int reap(const struct bundle *b, unsigned int *shares)
{
	struct ibv_wc wcs[POLL_BATCH];
	int count = ibv_poll_cq(b->cq, POLL_BATCH, wcs);

	for (int i = 0; i < count; i++) {
		if (wcs[i].status)
			check_eq(wcs[i].status, IBV_WC_SUCCESS);
		if (shares) {
			shares[wcs[i].wr_id]++;
			post(b, wcs[i].wr_id, IBV_WR_RDMA_WRITE, b->bytes);
		}
	}
	return MAX(count, 0);
}

static void stream(const struct bundle *b, unsigned int depth, double seconds)
{
	unsigned int *shares = must(calloc(b->count, sizeof(*shares)));
	unsigned int window = b->count * depth, least = UINT_MAX, late = 0;
	double start, total = 0;

	puts("start");
	start = now();
	for (unsigned int i = 0; i < window; i++)
		post(b, i % b->count, IBV_WR_RDMA_WRITE, b->bytes);
	while (now() < start + seconds)
		total += reap(b, shares);
	/*
	 * What is in flight counts for the bandwidth, since much of it may have
	 * been sent, but not for the shares: a starved QP would catch up now.
	 */
	while (late < window &&
	       (now() < start + 2 * seconds || !(total + late)))
		late += reap(b, NULL);
	seconds = now() - start;

	for (unsigned int i = 0; i < b->count; i++)
		least = MIN(least, shares[i]);
	printf("result %zu %f %f\n", b->bytes,
	       (total + late) * b->bytes / MIB / seconds,
	       least ? 100.0 * least * b->count / total : 0);
	free(shares);
}

void bench_stream(const struct options *options, size_t bytes)
{
	unsigned int depth = MAX(WINDOW_BYTES / bytes / options->qps,
				 MIN_DEPTH);
	struct bundle b;

	depth = MIN(depth, MAX_DEPTH);
	b = bundle_open(options->qps, depth, bytes);
	peer_sync();
	if (test_rank())
		stream(&b, depth, options->seconds);
	bundle_close(&b);
}

static void post_receive(const struct bundle *b)
{
	struct ibv_sge sge = { (uintptr_t)b->mr->addr + b->bytes, b->bytes,
			       b->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	check_eq(ibv_post_recv(b->qps[0], &wr, &bad), 0);
}

/* Returns the message's length. */
static uint32_t receive(const struct bundle *b)
{
	struct ibv_wc wc;

	do {
		wc = poll_ok(b->cq);
	} while (wc.opcode != IBV_WC_RECV);
	post_receive(b);
	return wc.byte_len;
}

static int compare(const void *left, const void *right)
{
	const double *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* An empty message ends the exchange. */
static void ping(const struct bundle *b, double seconds)
{
	static double trips[MAX_ROUND_TRIPS];
	double last = now(), end = last + seconds;
	size_t count = 0;

	do {
		double start = last;

		post(b, 0, IBV_WR_SEND, b->bytes);
		receive(b);
		last = now();
		trips[count++] = last - start;
	} while (last < end && count < MAX_ROUND_TRIPS);
	post(b, 0, IBV_WR_SEND, 0);

	qsort(trips, count, sizeof(trips[0]), compare);
	printf("result %zu %f\n", b->bytes, trips[count / 2] / 2 * 1e6);
}

void bench_ping_pong(const struct options *options, size_t bytes)
{
	struct bundle b = bundle_open(1, MAX_DEPTH, bytes);

	post_receive(&b);
	peer_sync();
	if (test_rank())
		ping(&b, options->seconds);
	else
		while (receive(&b))
			post(&b, 0, IBV_WR_SEND, bytes);
	bundle_close(&b);
}
