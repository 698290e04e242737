// SPDX-License-Identifier: GPL-2.0-or-later
/* A region has the same addresses for local requests, RoCE and UET. */
#include "lib/uet-common.h"

/* Each region begins in the middle of a page, and ends in another. */
#define START 1000
#define LENGTH 5000
#define WORD 8
#define ZERO_BASED (ALL_ACCESS | IBV_ACCESS_ZERO_BASED)

static uint8_t *bytes_new(void)
{
	return (uint8_t *)map_pages(RU_BYTES, 0) + START;
}

static enum ibv_wc_status write_by_uet(const struct ibv_mr *mr, uint64_t addr)
{
	static struct ru *ru;
	struct uetdv_send_wr wr;

	ru = ru ?: ru_open(job_join(10, NULL), 0);
	wr = ru_wr(ru, IBV_WR_RDMA_WRITE, WORD, 0);
	pattern_fill(ru->tx, WORD, 1);
	wr.wr.ru_rdma.rkey64 = theirs(mr->rkey);
	wr.wr.ru_rdma.remote_addr = theirs(addr);
	return ru_run(ru, &wr);
}

/* A refusal ends a connection, so each node writes over one of its own. */
static enum ibv_wc_status write_by_roce(const struct ibv_mr *mr, uint64_t addr)
{
	struct endpoint *eps[] = { endpoint_open(IBV_QPT_RC),
				   endpoint_open(IBV_QPT_RC) };
	struct endpoint *ep = eps[test_rank()];

	pattern_fill(ep->tx, WORD, 1);
	ep->remote.rkey = theirs(mr->rkey);
	ep->remote.addr = theirs(addr);
	endpoint_post(ep, IBV_WR_RDMA_WRITE, WORD, 0);
	return poll_one(ep->send_cq).status;
}

/* Reads the peer's tx buffer into this node's region. */
static enum ibv_wc_status write_locally(const struct ibv_mr *mr, uint64_t addr)
{
	struct endpoint *eps[] = { endpoint_open(IBV_QPT_RC),
				   endpoint_open(IBV_QPT_RC) };
	struct endpoint *ep = eps[test_rank()];
	struct ibv_sge sge = { addr, WORD, mr->lkey };
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_RDMA_READ, &sge);

	pattern_fill(eps[!test_rank()]->rx, WORD, 1);
	peer_sync();
	check_eq(post_send(ep->qp, &wr), 0);
	return poll_one(ep->send_cq).status;
}

/* @mr covers LENGTH @bytes, which must have the addresses from @first on. */
static void check_addresses(const struct ibv_mr *mr, uint8_t *bytes,
			    uint64_t first)
{
	enum ibv_wc_status (*const ways[])(const struct ibv_mr *, uint64_t) = {
		write_by_uet, write_by_roce, write_locally
	};
	static const uint8_t zero[LENGTH + 2 * WORD];
	uint64_t other = first ? 0 : (uintptr_t)bytes;
	uint8_t *last = bytes + LENGTH - WORD;

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		int refused = ways[i] == write_locally ? IBV_WC_LOC_PROT_ERR :
							 IBV_WC_REM_ACCESS_ERR;

		check_eq(ways[i](mr, other), refused);
		check_eq(ways[i](mr, first - 1), refused);
		check_eq(ways[i](mr, first + LENGTH - WORD + 1), refused);
		check_eq(ways[i](mr, first + LENGTH - WORD), IBV_WC_SUCCESS);
		peer_sync();
		check(pattern_matches(last, WORD, 1));
		memset(last, 0, WORD);
		check(!memcmp(bytes - WORD, zero, sizeof(zero)));
	}
}

static void registration(void)
{
	struct ibv_pd *pd = device_get()->pd;
	uint8_t *bytes = bytes_new();

	check_addresses(must(ibv_reg_mr(pd, bytes, LENGTH, ALL_ACCESS)), bytes,
			(uintptr_t)bytes);
	check_addresses(must(ibv_reg_mr(pd, bytes, LENGTH, ZERO_BASED)), bytes,
			0);
	check_addresses(must(ibv_reg_mr_iova(pd, bytes, LENGTH, START,
					     ALL_ACCESS)),
			bytes, START);
	check_addresses(must(ibv_reg_mr_iova(pd, bytes, LENGTH, 0, ALL_ACCESS)),
			bytes, 0);
}

static void reregistration(void)
{
	const int access = IBV_REREG_MR_CHANGE_ACCESS;
	uint8_t *bytes = bytes_new(), *others = bytes_new();
	struct ibv_mr *mr =
		must(ibv_reg_mr_iova(device_get()->pd, bytes, LENGTH, 0, 0));

	/* The pages are pinned again, now for writing, and keep their iova. */
	check_eq(ibv_rereg_mr(mr, access, NULL, NULL, 0, ALL_ACCESS), 0);
	check_addresses(mr, bytes, 0);
	check_eq(ibv_rereg_mr(mr, access, NULL, NULL, 0, ZERO_BASED), 0);
	check_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, others,
			      LENGTH, 0),
		 0);
	check_addresses(mr, others, 0);
	check_eq(ibv_rereg_mr(mr, access, NULL, NULL, 0, ALL_ACCESS), 0);
	check_addresses(mr, others, (uintptr_t)others);
}

static void derivation(void)
{
	struct ibv_pd *pd = device_get()->pd;
	uint8_t *bytes = bytes_new();
	struct uetdv_mr_init_attr attr = { .access = ZERO_BASED,
					   .addr = bytes - 100,
					   .length = 2 * LENGTH };

	attr.cur_mr = must(uetdv_reg_mr_ex(pd, &attr));
	attr.comp_mask = UETDV_REG_MR_MASK_CUR_MR;
	attr.addr = bytes;
	attr.length = LENGTH;
	check_addresses(must(uetdv_reg_mr_ex(pd, &attr)), bytes, 0);
	attr.access = ALL_ACCESS;
	check_addresses(must(uetdv_reg_mr_ex(pd, &attr)), bytes, 100);
	attr.comp_mask |= UETDV_REG_MR_MASK_IOVA;
	check_addresses(must(uetdv_reg_mr_ex(pd, &attr)), bytes, 0);
}

static const struct test_case cases[] = {
	{ "registration", registration },
	{ "reregistration", reregistration },
	{ "derivation", derivation },
};

int main(void)
{
	return test_run("addresses", cases, ARRAY_SIZE(cases), NULL);
}
