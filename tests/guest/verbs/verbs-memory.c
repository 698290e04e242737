// SPDX-License-Identifier: GPL-2.0-or-later
/* Re-registration, huge pages and device memory. */
#include <sys/mman.h>

#include "lib/roles.h"

#define BYTES 6000
#define PAGE 4096
#define HUGE_PAGE (2UL << 20)
#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

/* Has the other node write pattern @seed to @addr. */
static void get_written(struct endpoint *ep, struct ibv_mr *mr, void *addr,
			uint32_t seed)
{
	offer(ep, mr->rkey, addr);
	pattern_fill(ep->tx, BYTES, seed);
	endpoint_post(ep, IBV_WR_RDMA_WRITE, BYTES, 0);
	poll_ok(ep->send_cq);
	peer_sync();
}

static void rereg_translation_and_pd(void)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_pd *pd = must(ibv_alloc_pd(device_get()->context));
	uint8_t *first = map_pages(BYTES, 0);
	uint8_t *second = (uint8_t *)map_pages(BYTES + 1, 0) + 1;
	struct ibv_mr *mr = must(ibv_reg_mr(pd, first, BYTES, WRITABLE));

	check_eq(ibv_rereg_mr(mr,
			      IBV_REREG_MR_CHANGE_TRANSLATION |
				      IBV_REREG_MR_CHANGE_PD,
			      device_get()->pd, second, BYTES, 0),
		 0);
	check_eq(ibv_dealloc_pd(pd), 0);
	get_written(ep, mr, second, 1);
	check(pattern_matches(second, BYTES, 1));
	check_eq(first[0] | first[BYTES - 1], 0);
}

/* Pages that were never written must not stay the kernel's page of zeroes. */
static void rereg_to_writable(void)
{
	struct endpoint *ep = endpoint_permissive();
	uint8_t *memory = map_pages(BYTES, 0);
	struct ibv_mr *mr =
		must(ibv_reg_mr(device_get()->pd, memory, BYTES, 0));

	check_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			      WRITABLE),
		 0);
	get_written(ep, mr, memory, 1);
	check(pattern_matches(memory, BYTES, 1));

	memory = map_pages(BYTES, 0);
	check_eq(mprotect(memory, BYTES, PROT_READ), 0);
	mr = must(ibv_reg_mr(device_get()->pd, memory, BYTES, 0));
	check_eq(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			      WRITABLE),
		 IBV_REREG_MR_ERR_CMD);
}

static void huge_pages(void)
{
	struct endpoint *ep = endpoint_permissive();
	uint8_t *memory, *across;
	struct ibv_mr *mr;
	uint64_t held;

	shell("echo 2 >/proc/sys/vm/nr_hugepages");
	memory = map_pages(2 * HUGE_PAGE, MAP_HUGETLB);
	across = memory + HUGE_PAGE - BYTES / 2;
	held = number_after(device_objects(), "host_memory");
	mr = must(ibv_reg_mr(device_get()->pd, memory + 1, 2 * HUGE_PAGE - 1,
			     WRITABLE | IBV_ACCESS_HUGETLB));
	/* A list of small pages would take eight times as much. */
	check(number_after(device_objects(), "host_memory") - held < 1024);

	get_written(ep, mr, across, 1);
	check(pattern_matches(across, BYTES, 1));
}

static struct ibv_dm *dm_new(size_t length)
{
	struct ibv_alloc_dm_attr attr = { .length = length };

	return ibv_alloc_dm(device_get()->context, &attr);
}

static void device_memory(void)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_dm *neighbour = must(dm_new(4)),
		      *dm = must(dm_new(3 * PAGE));
	const size_t start = PAGE + 8;
	struct ibv_mr *mr =
		must(ibv_reg_dm_mr(device_get()->pd, dm, start, BYTES,
				   WRITABLE | IBV_ACCESS_ZERO_BASED));
	struct ibv_sge sge = { 0, BYTES, mr->lkey };
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_SEND, &sge);

	get_written(ep, mr, NULL, 1);
	check_eq(ibv_memcpy_from_dm(ep->rx, dm, start, BYTES), 0);
	check(pattern_matches(ep->rx, BYTES, 1));

	pattern_fill(ep->tx, BYTES, 2);
	check_eq(ibv_memcpy_to_dm(dm, start, ep->tx, BYTES), 0);
	endpoint_recv(ep, 0, BYTES);
	check_eq(post_send(ep->qp, &wr), 0);
	poll_ok(ep->recv_cq);
	check(pattern_matches(ep->rx, BYTES, 2));
	poll_ok(ep->send_cq);

	check_eq(ibv_free_dm(dm), EBUSY);
	check_eq(ibv_free_dm(neighbour), 0);
}

static void all_device_memory_comes_zeroed(void)
{
	struct ibv_device_attr_ex attr;
	uint8_t *copy, *zeroes;
	size_t size;

	check_eq(ibv_query_device_ex(device_get()->context, NULL, &attr), 0);
	size = attr.max_dm_size;
	copy = map_pages(size, 0);
	zeroes = map_pages(size, 0);
	check_refused(dm_new(size + 1), EINVAL);

	for (int owner = 0; owner < 2; owner++) {
		struct ibv_dm *dm = must(dm_new(size));

		check_refused(dm_new(4), ENOMEM);
		check_eq(ibv_memcpy_from_dm(copy, dm, 0, size), 0);
		check_eq(memcmp(copy, zeroes, size), 0);
		pattern_fill(copy, size, 1);
		check_eq(ibv_memcpy_to_dm(dm, 0, copy, size), 0);
		check_eq(ibv_free_dm(dm), 0);
	}
}

static const struct test_case cases[] = {
	{ "rereg-translation-and-pd", rereg_translation_and_pd },
	{ "rereg-to-writable", rereg_to_writable },
	{ "huge-pages", huge_pages },
	{ "device-memory", device_memory },
	{ "all-device-memory-comes-zeroed", all_device_memory_comes_zeroed },
};

int main(void)
{
	return test_run("memory", cases, ARRAY_SIZE(cases), NULL);
}
