// SPDX-License-Identifier: GPL-2.0-or-later
/* RMA, atomics and counters.  Each node works on the other's region. */
#include "end.h"

#include <complex.h>

#define KEY 0xa1b2c3d4e5f6ULL
#define DATA 0x0123456789abcdefULL
#define SIZE (2 << 20)
#define READ_AND_WRITE (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* Returns the region's memory, once both nodes have theirs. */
static void *expose(struct end *end, uint64_t access, uint64_t key,
		    struct fid_mr **mr)
{
	void *memory = map_pages(SIZE, 0);
	struct fid_mr *unused;

	check_eq(fi_mr_reg(end->domain, memory, SIZE, access, 0, key, 0,
			   mr ?: &unused, NULL),
		 0);
	peer_sync();
	return memory;
}

static void write_and_read(void)
{
	static const size_t sizes[] = { 0, 1, 257, 16385, SIZE - 3 };
	struct end *end = end_open(FI_RMA);
	char *region = expose(end, READ_AND_WRITE, KEY, NULL);
	void *in = must(malloc(SIZE));

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		check_eq(fi_write(end->ep, patterned(sizes[i], i), sizes[i],
				  NULL, end->peer, 3, KEY, NULL),
			 0);
		check_eq(next_success(end->tx).flags, FI_RMA | FI_WRITE);
		check_eq(fi_read(end->ep, in, sizes[i], NULL, end->peer, 3, KEY,
				 NULL),
			 0);
		check_eq(next_success(end->tx).flags, FI_RMA | FI_READ);
		check(pattern_matches(in, sizes[i], i));
		peer_sync();
		check(pattern_matches(region + 3, sizes[i], i));
		peer_sync();
	}
}

/* As programs that were written for the verbs provider ask. */
static void provider_keys(void)
{
	struct fi_info *hints = hints_for(FI_RMA);
	struct fi_rma_iov mine, theirs;
	struct fid_mr *mr;
	struct end *end;
	char *region;

	hints->domain_attr->mr_mode |= FI_MR_LOCAL | FI_MR_VIRT_ADDR |
				       FI_MR_PROV_KEY;
	end = end_connect(end_new(hints, 0));
	region = expose(end, READ_AND_WRITE | FI_WRITE, 0, &mr);
	mine = (struct fi_rma_iov){ (uintptr_t)region, SIZE, fi_mr_key(mr) };
	peer_exchange(&mine, &theirs, sizeof(mine));
	pattern_fill(region, LONG, 1);
	check_eq(fi_write(end->ep, region, LONG, fi_mr_desc(mr), end->peer,
			  theirs.addr + LONG, theirs.key, NULL),
		 0);
	next_success(end->tx);
	peer_sync();
	check(pattern_matches(region + LONG, LONG, 1));
}

/* No receive is posted. */
static void remote_cq_data(void)
{
	struct end *end = end_open(FI_RMA);
	void *region = expose(end, FI_REMOTE_WRITE, KEY, NULL);
	struct fi_cq_err_entry entry;

	check_eq(fi_writedata(end->ep, patterned(LONG, 1), LONG, NULL, DATA,
			      end->peer, 0, KEY, NULL),
		 0);
	entry = next_success(end->rx);
	check_eq(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
	check_eq(entry.data, DATA);
	check(pattern_matches(region, LONG, 1));
	next_success(end->tx);
}

static void fence(void)
{
	struct end *end = end_open(FI_RMA | FI_MSG | FI_FENCE);
	void *region = expose(end, FI_REMOTE_WRITE, KEY, NULL);
	struct fi_msg done = { .addr = end->peer };

	check_eq(fi_recv(end->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL), 0);
	check_eq(fi_write(end->ep, patterned(SIZE, 1), SIZE, NULL, end->peer, 0,
			  KEY, NULL),
		 0);
	check_eq(fi_sendmsg(end->ep, &done, FI_FENCE), 0);
	next_success(end->rx);
	check(pattern_matches(region, SIZE, 1));
	check_eq(next_success(end->tx).flags, FI_RMA | FI_WRITE);
	next_success(end->tx);
}

static int outcome_of_write(struct end *end, uint64_t offset, uint64_t key)
{
	check_eq(fi_write(end->ep, "ab", 2, NULL, end->peer, offset, key, NULL),
		 0);
	return next_entry(end->tx).err;
}

/* The endpoint goes on after each. */
static void refused_access(void)
{
	struct end *end = end_open(FI_RMA);
	char *writable = expose(end, FI_REMOTE_WRITE, KEY, NULL);
	char *readable = expose(end, FI_REMOTE_READ, 0, NULL);
	struct fid_mr *mr;

	expose(end, FI_REMOTE_WRITE, 1, &mr);
	check_eq(fi_close(&mr->fid), 0);
	check_eq(fi_mr_reg(end->domain, writable, 1, FI_REMOTE_READ, 0, KEY, 0,
			   &mr, NULL),
		 -FI_ENOKEY);
	check_eq(fi_mr_reg(end->domain, writable, 1, FI_REMOTE_READ, 0,
			   UINT64_MAX, 0, &mr, NULL),
		 -FI_EKEYREJECTED);
	peer_sync();

	check_eq(outcome_of_write(end, 0, KEY + 1), FI_EKEYREJECTED);
	check_eq(outcome_of_write(end, 0, KEY | 1ULL << 48), FI_EKEYREJECTED);
	check_eq(outcome_of_write(end, 0, 1), FI_EKEYREJECTED);
	check_eq(outcome_of_write(end, 0, 0), FI_EACCES);
	check_eq(outcome_of_write(end, SIZE - 1, KEY), FI_EACCES);
	check_eq(outcome_of_write(end, 1, KEY), 0);
	peer_sync();
	check(!memcmp(writable, "\0ab", 4));
	check(!writable[SIZE - 1] && !readable[0]);
}

static void vector_atomics(void)
{
	struct end *end = end_open(FI_ATOMIC);
	double *sums = expose(end, READ_AND_WRITE, KEY, NULL), terms[128];
	int16_t *least = expose(end, READ_AND_WRITE, 1, NULL);
	size_t most;

	check_eq(fi_atomicvalid(end->ep, FI_DOUBLE, FI_SUM, &most), 0);
	check_eq(most, ARRAY_SIZE(terms));
	for (size_t i = 0; i < most; i++)
		terms[i] = (double)i + 0.25;
	for (int i = 0; i < 2; i++)
		check_eq(fi_atomic(end->ep, terms, most, NULL, end->peer, 0,
				   KEY, FI_DOUBLE, FI_SUM, NULL),
			 0);
	check_eq(fi_atomic(end->ep, ((int16_t[]){ -5, 5 }), 2, NULL, end->peer,
			   0, 1, FI_INT16, FI_MIN, NULL),
		 0);
	for (int i = 0; i < 3; i++)
		check_eq(next_success(end->tx).flags, FI_ATOMIC | FI_WRITE);
	peer_sync();
	for (size_t i = 0; i < most; i++)
		check(sums[i] == 2.0 * (double)i + 0.5);
	check(least[0] == -5 && least[1] == 0);

	check_eq(fi_atomic(end->ep, terms, most + 1, NULL, end->peer, 0, KEY,
			   FI_DOUBLE, FI_SUM, NULL),
		 -FI_EMSGSIZE);
	check_eq(fi_atomicvalid(end->ep, FI_DOUBLE, FI_BOR, &most),
		 -FI_EOPNOTSUPP);
	check_eq(fi_atomicvalid(end->ep, FI_LONG_DOUBLE, FI_SUM, &most),
		 -FI_EOPNOTSUPP);
}

static void fetching_atomics(void)
{
	/* Each step starts from what the one before has left. */
	static const struct {
		enum fi_op op;
		int32_t operand, compare, after;
	} steps[] = {
		{ FI_ATOMIC_WRITE, 6, 0, 6 },	{ FI_SUM, -10, 0, -4 },
		{ FI_PROD, -3, 0, 12 },		{ FI_MAX, -1, 0, 12 },
		{ FI_BXOR, 5, 0, 9 },		{ FI_CSWAP, 1, 8, 9 },
		{ FI_CSWAP, 20, 9, 20 },	{ FI_CSWAP_LT, 30, 19, 30 },
		{ FI_CSWAP_GE, 40, 29, 30 },	{ FI_CSWAP_NE, 0x55, 0, 0x55 },
		{ FI_MSWAP, 0xaa, 0x0f, 0x5a }, { FI_LAND, 7, 0, 1 },
		{ FI_ATOMIC_READ, 0, 0, 1 },
	};
	struct end *end = end_open(FI_ATOMIC);

	double complex *number = expose(end, READ_AND_WRITE, 1, NULL), was;
	int32_t old;

	*number = 1 + 2 * I;
	expose(end, READ_AND_WRITE, KEY, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (steps[i].op >= FI_CSWAP)
			check_eq(fi_compare_atomic(end->ep, &steps[i].operand,
						   1, NULL, &steps[i].compare,
						   NULL, &old, NULL, end->peer,
						   4, KEY, FI_INT32,
						   steps[i].op, NULL),
				 0);
		else
			check_eq(fi_fetch_atomic(end->ep, &steps[i].operand, 1,
						 NULL, &old, NULL, end->peer, 4,
						 KEY, FI_INT32, steps[i].op,
						 NULL),
				 0);
		check_eq(next_success(end->tx).flags, FI_ATOMIC | FI_READ);
		check_eq(old, i ? steps[i - 1].after : 0);
	}

	check_eq(fi_fetch_atomic(end->ep, &(double complex){ 3 + 4 * I }, 1,
				 NULL, &was, NULL, end->peer, 0, 1,
				 FI_DOUBLE_COMPLEX, FI_PROD, NULL),
		 0);
	next_success(end->tx);
	peer_sync();
	check(was == 1 + 2 * I && *number == -5 + 10 * I);
}

static struct fid_cntr *bind_counter(struct end *end, uint64_t events)
{
	struct fi_cntr_attr attr = { .wait_obj = FI_WAIT_UNSPEC };
	struct fid_cntr *counter;

	check_eq(fi_cntr_open(end->domain, &attr, &counter, NULL), 0);
	check_eq(fi_ep_bind(end->ep, &counter->fid, events), 0);
	return counter;
}

/* With selective completions, only the error reaches a CQ. */
static void counters(void)
{
	struct end *end = end_new(hints_for(FI_RMA | FI_MSG),
				  FI_SELECTIVE_COMPLETION);
	struct fid_cntr *out = bind_counter(end, FI_WRITE | FI_SEND);
	struct fid_cntr *in = bind_counter(end, FI_RECV);

	expose(end_connect(end), FI_REMOTE_WRITE, KEY, NULL);
	for (int i = 0; i < 10; i++)
		check_eq(fi_inject_write(end->ep, "a", 1, end->peer, i, KEY),
			 0);
	check_eq(fi_recv(end->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL), 0);
	check_eq(fi_send(end->ep, NULL, 0, NULL, end->peer, NULL), 0);
	check_eq(fi_cntr_wait(out, 11, -1), 0);
	check_eq(fi_cntr_wait(in, 1, -1), 0);
	check_eq(fi_cntr_wait(in, 2, 10), -FI_ETIMEDOUT);

	check_eq(outcome_of_write(end, 0, 0), FI_EKEYREJECTED);
	check(fi_cntr_read(out) == 11 && fi_cntr_readerr(out) == 1);
	expect_silence(end->rx);
}

static const struct test_case cases[] = {
	{ "write-and-read", write_and_read },
	{ "provider-keys", provider_keys },
	{ "remote-cq-data", remote_cq_data },
	{ "fence", fence },
	{ "refused-access", refused_access },
	{ "vector-atomics", vector_atomics },
	{ "fetching-atomics", fetching_atomics },
	{ "counters", counters },
};

int main(void)
{
	return test_run("memory", cases, ARRAY_SIZE(cases), NULL);
}
