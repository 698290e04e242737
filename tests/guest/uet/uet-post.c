// SPDX-License-Identifier: GPL-2.0-or-later
/* Every way to post to an RU QP, and what its completions say. */
#include "lib/uet-common.h"

#define JOB 0xabcdef
#define KEY 0xfedcba9876543210ULL
#define IMM64 0x0123456789abcdefULL
#define LENGTH 10000

static int peer(void)
{
	return !test_rank();
}

static struct ru *open_ordered(void)
{
	struct ru *ru = ru_new(job_join(JOB, NULL), 0);
	struct uetdv_qp_semantics best;

	check_eq(uetdv_query_qp_semantics(device_get()->context, UETDV_QPT_RU,
					  1, uet_gid_index(), &best,
					  sizeof(best)),
		 0);
	ru->uet.comp_mask |= UETDV_QP_INIT_ATTR_QP_SEMANTICS;
	ru->uet.qp_semantics = &best;
	must(ru_create(ru));
	ru->uet.qp_semantics = NULL;
	return ru;
}

static void completions(void)
{
	struct ru *ru = ru_new(job_join(JOB, NULL), 1);
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND_WITH_IMM, LENGTH, 1);
	struct ibv_wc plain;
	struct ru_wc wc;

	ru->uet.comp_mask |= UETDV_QP_INIT_ATTR_SRC_ID;
	ru->uet.src_id = 0xf0000000 + test_rank();
	must(ru_create(ru));
	pattern_fill(ru->tx, LENGTH, test_rank());
	ru_recv(ru, 16, LENGTH);
	peer_sync();

	wr.wr_id = 77;
	wr.send_flags |= UETDV_SEND_IMM64;
	wr.imm64_data = htobe64(IMM64);
	check_eq(ru_post(ru, &wr), 0);
	wc = ru_poll_ok(ru->send_cq);
	check(wc.wr_id == 77 && wc.opcode == IBV_WC_SEND && wc.qp_num == 1);
	check_eq(wc.job_id, JOB);

	wc = ru_poll_ok(ru->recv_cq);
	check(wc.wr_id == 16 && wc.opcode == IBV_WC_RECV && wc.qp_num == 1);
	check_eq(wc.flags, IBV_WC_WITH_IMM);
	check_eq(wc.length, LENGTH);
	check_eq(wc.job_id, JOB);
	check_eq(wc.src_id, 0xf0000000 + peer());
	check_eq(be64toh(wc.imm64), IMM64);
	check(pattern_matches(&ru->rx[16], LENGTH, peer()));

	ru_recv(ru, 0, LENGTH);
	wr.send_flags = IBV_SEND_SIGNALED;
	wr.imm_data = htobe32(0x11223344);
	check_eq(ru_run(ru, &wr), IBV_WC_SUCCESS);
	plain = poll_ok(ibv_cq_ex_to_cq(ru->recv_cq));
	check_eq(be32toh(plain.imm_data), 0x11223344);
	check_eq(plain.qp_num, 1);
	check_eq(plain.src_qp, 0xf0000000 + peer());
}

/* Through an AH, by offsets and 64-bit keys, as one list on an ordered QP. */
static void list(void)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_ATOMIC_CMP_AND_SWP,
		IBV_WR_RDMA_READ,
	};
	struct uetdv_ah_attr_ex address = uet_address(peer(), 0);
	struct ru *ru = open_ordered();
	struct ibv_ah *ah = must(uetdv_create_ah_ex(ru->qp->pd, &address));
	struct ibv_mr *local = region_new(NULL, 0);
	struct uetdv_send_wr wr[ARRAY_SIZE(opcodes)];
	struct uetdv_sge64 sge[ARRAY_SIZE(opcodes)];
	uint64_t *words = local->addr;

	region_by_offset(ru->uet.job_key, KEY);
	for (size_t i = 0; i < ARRAY_SIZE(wr); i++) {
		sge[i] = (struct uetdv_sge64){ (uintptr_t)&words[i],
					       uetdv_mr_lkey64(local), 8 };
		wr[i] = ru_wr(ru, opcodes[i], 0, ENTRY_EMPTY);
		wr[i].next = i + 1 < ARRAY_SIZE(wr) ? &wr[i + 1] : NULL;
		wr[i].sg64_list = &sge[i];
		wr[i].send_flags |= UETDV_SEND_SGE64;
		wr[i].wr.ru.ah = ah;
		wr[i].wr.ru.jkey = ru->uet.job_key->jkey;
		wr[i].wr.ru_rdma.remote_addr = 64;
		wr[i].wr.ru_rdma.rkey64 = KEY;
	}
	words[0] = 40;
	wr[1].wr.ru_atomic.compare_add = 2;
	wr[2].wr.ru_atomic.compare_add = 42;
	wr[2].wr.ru_atomic.swap = IMM64;
	peer_sync();

	check_eq(ru_post(ru, wr), 0);
	for (size_t i = 0; i < ARRAY_SIZE(wr); i++)
		ru_poll_ok(ru->send_cq);
	check_eq(words[1], 40);
	check_eq(words[2], 42);
	check_eq(words[3], IMM64);
}

static void scatter_gather64(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);
	struct ibv_mr *from = region_new(NULL, 0), *to = region_new(NULL, 0);
	uintptr_t source = (uintptr_t)from->addr, sink = (uintptr_t)to->addr;
	struct uetdv_sge64 gather[] = {
		{ source, uetdv_mr_lkey64(from), 5000 },
		{ source + 5000, uetdv_mr_lkey64(from), LENGTH - 5000 },
	}, scatter[] = {
		{ sink, uetdv_mr_lkey64(to), 3 },
		{ sink + 3, uetdv_mr_lkey64(to), LENGTH },
	};
	struct uetdv_recv_wr64 wr = { .sg_list = scatter, .num_sge = 2 }, *bad;

	pattern_fill(from->addr, LENGTH, test_rank());
	check_eq(uetdv_post_recv64(ru->qp, &wr, &bad), 0);
	peer_sync();

	ru->qpx->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_start(ru->qpx);
	ibv_wr_send(ru->qpx);
	uetdv_wr_set_ru_addr(ru->qpx, NULL, 0);
	uetdv_wr_set_sge64_list(ru->qpx, 2, gather);
	check_eq(ibv_wr_complete(ru->qpx), 0);
	ru_poll_ok(ru->send_cq);
	check_eq(ru_poll_ok(ru->recv_cq).length, LENGTH);
	check(pattern_matches(to->addr, LENGTH, peer()));

	/* A 64-bit key is a second name, and not the first one widened. */
	ibv_wr_start(ru->qpx);
	ibv_wr_send(ru->qpx);
	uetdv_wr_set_ru_addr(ru->qpx, NULL, 0);
	uetdv_wr_set_sge64(ru->qpx, from->lkey, source, 1);
	check_eq(ibv_wr_complete(ru->qpx), 0);
	check_eq(ru_poll(ru->send_cq).status, IBV_WC_LOC_PROT_ERR);
}

/* An ordinary region, by its address and 32-bit key, with inline data. */
static void ordinary_region(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);
	uint64_t addr = theirs((uintptr_t)ru->rx), rkey = theirs(ru->mr->rkey);
	uint8_t data[ENDPOINT_INLINE];
	struct ru_wc wc;

	ru_recv(ru, 0, 0);
	pattern_fill(data, sizeof(data), test_rank());
	ru->qpx->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_start(ru->qpx);
	ibv_wr_rdma_write_imm(ru->qpx, rkey, addr + 1, htobe32(5));
	uetdv_wr_set_ru_addr(ru->qpx, NULL, 0);
	ibv_wr_set_inline_data(ru->qpx, data, sizeof(data));
	check_eq(ibv_wr_complete(ru->qpx), 0);
	check_eq(ru_poll_ok(ru->send_cq).opcode, IBV_WC_RDMA_WRITE);

	wc = ru_poll_ok(ru->recv_cq);
	check_eq(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
	check_eq(be32toh(wc.imm), 5);
	check_eq(be64toh(wc.imm64), 5);
	check(pattern_matches(&ru->rx[1], sizeof(data), peer()));
}

/* The sends all come before their receives, and are of falling sizes. */
static void early_sends_keep_order(void)
{
	const uint32_t slot = RU_BYTES / 8;
	struct ru *ru = open_ordered();

	peer_sync();
	for (uint32_t i = 0; i < 8; i++) {
		struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, slot >> i, 0);

		check_eq(ru_post(ru, &wr), 0);
	}
	peer_sync();

	for (uint32_t i = 0; i < 8; i++) {
		ru_recv(ru, i * slot, slot);
		check_eq(ru_poll_ok(ru->recv_cq).length, slot >> i);
	}
	for (uint32_t i = 0; i < 8; i++)
		ru_poll_ok(ru->send_cq);
}

static void unsignalled(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);

	region_by_offset(NULL, KEY);
	peer_sync();
	for (int i = 1; i <= 4 * RU_DEPTH; i++) {
		bool last = i % RU_DEPTH == 0;
		struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_RDMA_WRITE,
						last ? 1 : RU_BYTES, 0);

		wr.wr_id = i;
		wr.send_flags = last ? IBV_SEND_SIGNALED : 0;
		wr.wr.ru_rdma.rkey64 = KEY;
		check_eq(ru_post(ru, &wr), 0);
		if (last)
			check_eq(ru_poll_ok(ru->send_cq).wr_id, i);
	}
}

/* A send that waits for its receive is overtaken, but keeps its ring slot. */
static void overtaking(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, 8, 0);

	region_by_offset(NULL, KEY);
	peer_sync();
	check_eq(ru_post(ru, &wr), 0);
	wr.opcode = IBV_WR_RDMA_WRITE;
	wr.wr.ru_rdma.rkey64 = KEY;
	for (wr.wr_id = 1; wr.wr_id < RU_DEPTH; wr.wr_id++) {
		check_eq(ru_post(ru, &wr), 0);
		check_eq(ru_poll_ok(ru->send_cq).wr_id, wr.wr_id);
	}
	check_eq(ru_post(ru, &wr), ENOMEM);
	peer_sync();

	ru_recv(ru, 0, 8);
	check_eq(ru_poll_ok(ru->send_cq).wr_id, 0);
	for (int i = 0; i < RU_DEPTH; i++)
		check_eq(ru_post(ru, &wr), 0);
	for (int i = 0; i < RU_DEPTH; i++)
		ru_poll_ok(ru->send_cq);
}

/* The sender's QP is the same before and after its peer's job is made anew. */
static void peer_restarts(void)
{
	struct uetdv_job *job;
	struct ru *ru = ru_open(job_join(JOB, &job), 0);

	for (int round = 0; round < 2; round++) {
		struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, LENGTH, 0);

		peer_sync();
		if (!test_rank()) {
			check_eq(ru_run(ru, &wr), IBV_WC_SUCCESS);
			peer_sync();
			continue;
		}

		ru_recv(ru, 0, LENGTH);
		check_eq(ru_poll_ok(ru->recv_cq).length, LENGTH);
		peer_sync();
		check_eq(ibv_destroy_qp(ru->qp), 0);
		check_eq(uetdv_destroy_jkey(ru->uet.job_key), 0);
		check_eq(uetdv_dealloc_job(job), 0);
		ru = ru_open(job_join(JOB, &job), 0);
	}
}

static const struct test_case cases[] = {
	{ "completions", completions },
	{ "list", list },
	{ "scatter-gather64", scatter_gather64 },
	{ "ordinary-region", ordinary_region },
	{ "early-sends-keep-order", early_sends_keep_order },
	{ "unsignalled", unsignalled },
	{ "overtaking", overtaking },
	{ "peer-restarts", peer_restarts },
};

int main(void)
{
	return test_run("post", cases, ARRAY_SIZE(cases), NULL);
}
