// SPDX-License-Identifier: GPL-2.0-or-later
/* The time that it takes to register memory and to create QPs. */
#include "bench.h"

#include <sys/mman.h>

#define QP_DEPTH 16

static void report(size_t amount, double start)
{
	printf("result %zu %f\n", amount, (now() - start) * 1e3);
}

/* The memory is resident, and in small pages: those make the longest lists. */
void bench_register(const struct options *options, size_t mebibytes)
{
	struct ibv_pd *pd = device_get()->pd;
	size_t bytes = mebibytes * MIB;
	void *memory = map_pages(bytes, 0);
	struct ibv_mr *mr;
	double start;

	check_eq(madvise(memory, bytes, MADV_NOHUGEPAGE), 0);
	check_eq(madvise(memory, bytes, MADV_POPULATE_WRITE), 0);

	start = now();
	mr = must(ibv_reg_mr(pd, memory, bytes,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
	report(mebibytes, start);

	check_eq(ibv_dereg_mr(mr), 0);
	check_eq(munmap(memory, bytes), 0);
}

void bench_create(const struct options *options, size_t count)
{
	struct ibv_qp **qps = must(calloc(count, sizeof(struct ibv_qp *)));
	struct device *dev = device_get();
	struct ibv_cq *cq =
		must(ibv_create_cq(dev->context, QP_DEPTH, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
	};
	double start = now();

	for (size_t i = 0; i < count; i++) {
		init.cap = (struct ibv_qp_cap){ QP_DEPTH, QP_DEPTH, 1, 1 };
		qps[i] = must(ibv_create_qp(dev->pd, &init));
	}
	report(count, start);

	for (size_t i = 0; i < count; i++)
		check_eq(ibv_destroy_qp(qps[i]), 0);
	check_eq(ibv_destroy_cq(cq), 0);
	free(qps);
}
