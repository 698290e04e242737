// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * RC and UET transfers both ways, each byte checked, until /tmp/stop exists on
 * either node.  /tmp/progress is made again after each round.  A connectx3 has
 * no UET, so with the argument "rc" that is left out.
 *
 * Every round has data of its own, so a lost, late or repeated message shows,
 * and a counter that both sides know, so a repeated atomic does.
 */
#include <fcntl.h>

#include "lib/roles.h"
#include "lib/uet-common.h"

#define JOB 7
#define LENGTH 16000

/* Both kinds of QP have these two buffers. */
struct tx {
	uint64_t old;
	uint8_t sent[LENGTH];
	uint8_t written[LENGTH];
	uint8_t read[LENGTH];
};

struct rx {
	uint64_t sum;
	uint8_t written[LENGTH];
	uint8_t received[2][LENGTH];
};

struct lane {
	struct endpoint *rc; /* one or the other */
	struct ru *ru;
	struct tx *tx;
	struct rx *rx;
	uint64_t remote;
	uint32_t rkey;
};

static int lane_count = 2;

static void post_rc(struct lane *lane, enum ibv_wr_opcode opcode,
		    struct ibv_sge sge, uint64_t remote, bool last)
{
	struct ibv_send_wr wr = endpoint_wr(lane->rc, opcode, &sge);

	sge.lkey = lane->rc->mr->lkey;
	wr.imm_data = last;
	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = remote;
		wr.wr.atomic.rkey = lane->rkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = remote;
		wr.wr.rdma.rkey = lane->rkey;
	}
	check_eq(post_send(lane->rc->qp, &wr), 0);
}

static void post_ru(struct lane *lane, enum ibv_wr_opcode opcode,
		    struct ibv_sge sge, uint64_t remote, bool last)
{
	struct uetdv_send_wr wr = ru_wr(lane->ru, opcode, sge.length, 0);

	lane->ru->sge.addr = sge.addr;
	wr.imm_data = last;
	wr.wr.ru_atomic.remote_addr = remote;
	wr.wr.ru_atomic.rkey64 = lane->rkey;
	wr.wr.ru_atomic.compare_add = 1;
	check_eq(ru_post(lane->ru, &wr), 0);
}

static void post(struct lane *lane, enum ibv_wr_opcode opcode, void *data,
		 size_t offset, bool last)
{
	bool atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct ibv_sge sge = { .addr = (uintptr_t)data,
			       .length = atomic ? sizeof(uint64_t) : LENGTH };

	if (lane->rc)
		post_rc(lane, opcode, sge, lane->remote + offset, last);
	else
		post_ru(lane, opcode, sge, lane->remote + offset, last);
}

static void post_receive(struct lane *lane, uint32_t round)
{
	uint32_t offset = lane->rx->received[round % 2] - (uint8_t *)lane->rx;

	if (lane->rc)
		endpoint_recv(lane->rc, offset, LENGTH);
	else
		ru_recv(lane->ru, offset, LENGTH);
}

static void await_sends(struct lane *lane, int count)
{
	while (count--) {
		if (lane->rc)
			poll_ok(lane->rc->send_cq);
		else
			ru_poll_ok(lane->ru->send_cq);
	}
}

/* Returns whether the peer has called this round the last. */
static bool await_receive(struct lane *lane)
{
	struct ibv_wc rc;
	struct ru_wc ru;

	if (lane->rc) {
		rc = poll_ok(lane->rc->recv_cq);
		check_eq(rc.byte_len, LENGTH);
		return rc.imm_data;
	}
	ru = ru_poll_ok(lane->ru->recv_cq);
	check_eq(ru.length, LENGTH);
	return ru.imm;
}

static uint32_t seed(const struct lane *lane, uint32_t round, int rank)
{
	return 8 * round + 4 * !lane->rc + 2 * rank;
}

static void fill(struct lane *lane, uint32_t round)
{
	uint32_t mine = seed(lane, round, test_rank());

	pattern_fill(lane->tx->sent, LENGTH, mine);
	pattern_fill(lane->tx->written, LENGTH, mine + 1);
}

static void start(struct lane *lane, bool last)
{
	struct tx *tx = lane->tx;

	post(lane, IBV_WR_SEND_WITH_IMM, tx->sent, 0, last);
	post(lane, IBV_WR_RDMA_WRITE, tx->written, offsetof(struct rx, written),
	     false);
	post(lane, IBV_WR_ATOMIC_FETCH_AND_ADD, &tx->old,
	     offsetof(struct rx, sum), false);
}

static bool finish(struct lane *lane, uint32_t round)
{
	struct tx *tx = lane->tx;
	bool last;

	await_sends(lane, 3);
	check_eq(tx->old, round);
	post(lane, IBV_WR_RDMA_READ, tx->read, offsetof(struct rx, written),
	     false);
	await_sends(lane, 1);
	check(!memcmp(tx->read, tx->written, LENGTH));

	last = await_receive(lane);
	check(pattern_matches(lane->rx->received[round % 2], LENGTH,
			      seed(lane, round, !test_rank())));
	post_receive(lane, round);
	return last;
}

static struct lane uet_lane(void)
{
	struct uetdv_job *job;
	struct ru *ru = ru_open(job_join(JOB, &job), 0);

	return (struct lane){ .ru = ru,
			      .tx = (void *)ru->tx,
			      .rx = (void *)ru->rx,
			      .rkey = ru->mr->rkey };
}

static void open_lanes(struct lane *lanes)
{
	struct endpoint *rc = endpoint_permissive();

	lanes[0] = (struct lane){ .rc = rc,
				  .tx = (void *)rc->tx,
				  .rx = (void *)rc->rx,
				  .rkey = register_rx(rc, ALL_REMOTE)->rkey };
	if (lane_count > 1)
		lanes[1] = uet_lane();
	for (struct lane *lane = lanes; lane < lanes + lane_count; lane++) {
		post_receive(lane, 0);
		post_receive(lane, 1);
		lane->remote = theirs((uintptr_t)lane->rx);
		lane->rkey = theirs(lane->rkey);
	}
}

static void transfer(void)
{
	struct lane lanes[2];
	uint32_t round;
	bool last = false;

	alarm(0); /* whoever stops it has the time limit */
	open_lanes(lanes);
	for (round = 0; !last; round++) {
		last = !access("/tmp/stop", F_OK);
		for (int i = 0; i < lane_count; i++)
			fill(&lanes[i], round);
		for (int i = 0; i < lane_count; i++)
			start(&lanes[i], last);
		for (int i = 0; i < lane_count; i++)
			last |= finish(&lanes[i], round);
		close(must_fd(creat("/tmp/progress", 0644)));
	}

	peer_sync();
	check_eq(lanes[0].rx->sum, round);
	check(cq_is_empty(lanes[0].rc->recv_cq));
	if (lane_count > 1) {
		check_eq(lanes[1].rx->sum, round);
		check(cq_is_empty(ibv_cq_ex_to_cq(lanes[1].ru->recv_cq)));
	}
	printf("%u rounds of %d bytes\n", round, lane_count * 3 * LENGTH);
}

int main(int argc, char **argv)
{
	static const struct test_case cases[] = { { "transfer", transfer } };

	if (argc > 1 && !strcmp(argv[1], "rc"))
		lane_count = 1;
	return test_run("checked-traffic", cases, ARRAY_SIZE(cases), NULL);
}
