// SPDX-License-Identifier: GPL-2.0-or-later
/* The calls of libuetdv that the libfabric provider does not use. */
#include "lib/uet-common.h"

#define JOB 0x16
#define KEY 0x0000ba9876543210ULL
#define IMM64 0x0123456789abcdefULL
#define LENGTH 10000

static void start(struct ru *ru)
{
	ibv_wr_start(ru->qpx);
	ru->qpx->wr_flags = IBV_SEND_SIGNALED;
}

/* Sends the request to the other node's QP 0, with the start of tx. */
static int finish(struct ru *ru, uint32_t length)
{
	uetdv_wr_set_ru_addr(ru->qpx, NULL, 0);
	ibv_wr_set_sge(ru->qpx, ru->mr->lkey, (uintptr_t)ru->tx, length);
	return ibv_wr_complete(ru->qpx);
}

static void immediates(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);
	uint64_t rkey = theirs(ru->mr->rkey), rx = theirs((uintptr_t)ru->rx);

	region_by_offset(ru->uet.job_key, KEY);
	for (int i = 0; i < 3; i++) {
		struct ru_wc wc;

		ru_recv(ru, 0, 0);
		peer_sync();
		start(ru);
		if (i == 0)
			uetdv_wr_rdma_write64_imm32(ru->qpx, KEY, 0,
						    htobe32(0x11223344));
		else if (i == 1)
			uetdv_wr_rdma_write64_imm64(ru->qpx, KEY, 0,
						    htobe64(IMM64));
		else
			uetdv_wr_rdma_write_imm64(ru->qpx, rkey, rx,
						  htobe64(IMM64));
		check_eq(finish(ru, 8), 0);
		ru_poll_ok(ru->send_cq);
		wc = ru_poll_ok(ru->recv_cq);
		check_eq(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
		check_eq(be64toh(wc.imm64), i ? IMM64 : 0x11223344);
		check_eq(be32toh(wc.imm), i ? (uint32_t)IMM64 : 0x11223344);
	}
}

static enum ibv_wc_status write_without_connection(struct ru *ru, uint64_t key)
{
	start(ru);
	uetdv_wr_rdma_write64(ru->qpx, key, 0);
	uetdv_wr_set_delivery(ru->qpx, UETDV_DELIVERY_RUDI);
	check_eq(finish(ru, LENGTH), 0);
	return ru_poll(ru->send_cq).status;
}

/* Only a region that is marked for it takes writes which may be repeated. */
static void rudi(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);
	struct uetdv_mr_init_attr attr = region_attr(ru->uet.job_key, 0);
	struct ibv_mr *plain = region_by_offset(ru->uet.job_key, KEY), *safe;

	attr.comp_mask |= UETDV_REG_MR_MASK_IOVA;
	attr.iova = 0;
	attr.access |= UETDV_ACCESS_IDEMPOTENT_SAFE;
	safe = must(uetdv_reg_mr_ex(ru->qp->pd, &attr));
	pattern_fill(ru->tx, LENGTH, 1);
	check_eq(write_without_connection(ru, theirs(uetdv_mr_rkey64(safe))),
		 IBV_WC_SUCCESS);
	check(write_without_connection(ru, KEY) != IBV_WC_SUCCESS);
	peer_sync();
	check(pattern_matches(safe->addr, LENGTH, 1));
	check(!memcmp(plain->addr, ru->rx, LENGTH));
}

static void send_by(struct ru *ru, enum uetdv_protocol protocol)
{
	start(ru);
	ibv_wr_send(ru->qpx);
	uetdv_wr_set_protocol(ru->qpx, protocol);
	check_eq(finish(ru, RU_BYTES), 0);
}

/* Such a QP takes a deferrable send as a plain one, and no rendezvous. */
static void without_offers(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);

	pattern_fill(ru->tx, RU_BYTES, 1);
	peer_sync();
	send_by(ru, UETDV_PROTOCOL_DEFERRABLE);
	peer_sync();
	ru_recv(ru, 0, RU_BYTES);
	check_eq(ru_poll_ok(ru->recv_cq).length, RU_BYTES);
	check(pattern_matches(ru->rx, RU_BYTES, 1));
	ru_poll_ok(ru->send_cq);

	send_by(ru, UETDV_PROTOCOL_RENDEZVOUS);
	check_eq(ru_poll(ru->send_cq).status, IBV_WC_REM_INV_REQ_ERR);
}

static void refusals(void)
{
	struct ru *ru = ru_open(job_join(JOB, NULL), 0);
	struct uetdv_job *job;

	check_eq(uetdv_join_job(device_get()->context, JOB, &job), ENOENT);
	start(ru);
	ibv_wr_send(ru->qpx);
	uetdv_wr_set_delivery(ru->qpx, UETDV_DELIVERY_UUD + 1);
	check_eq(finish(ru, 0), EINVAL);
	start(ru);
	uetdv_wr_atomic(ru->qpx, KEY, 0, UETDV_ATOMIC_MSWAP + 1,
			UETDV_TYPE_INT8);
	check_eq(finish(ru, 1), EINVAL);
}

static const struct test_case cases[] = {
	{ "immediates", immediates },
	{ "rudi", rudi },
	{ "without-offers", without_offers },
	{ "refusals", refusals },
};

int main(void)
{
	return test_run("profiles", cases, ARRAY_SIZE(cases), NULL);
}
