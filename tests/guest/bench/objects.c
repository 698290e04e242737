// SPDX-License-Identifier: GPL-2.0-or-later
/* The time to register memory, and to create and close objects. */
#include "bench.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/steering.h"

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

/* The kernel and the card close all of a process's objects as it exits. */
static void time_process(void (*make)(size_t number), size_t count)
{
	double start = now();
	pid_t child = fork();
	int status;

	if (!child) {
		for (size_t i = 0; i < count; i++)
			make(i);
		_exit(EXIT_SUCCESS);
	}
	check_eq(waitpid(child, &status, 0), child);
	check_eq(status, 0);
	report(count, start);
}

static void make_qp(size_t number)
{
	static struct ibv_cq *cq;
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC,
					 .cap = { 1, 1, 1, 1 } };

	if (!cq)
		cq = must(
			ibv_create_cq(device_get()->context, 1, NULL, NULL, 0));
	init.send_cq = cq;
	init.recv_cq = cq;
	must(ibv_create_qp(device_get()->pd, &init));
}

static void make_region(size_t number)
{
	static char byte;

	must(ibv_reg_mr(device_get()->pd, &byte, 1, 0));
}

static void make_flow(size_t number)
{
	struct ibv_flow_spec ip = { .ipv4.type = IBV_FLOW_SPEC_IPV4 };
	struct rule rule = rule_new(IBV_FLOW_ATTR_NORMAL);
	static struct sink *sink;

	if (!sink)
		sink = sink_empty_qp(1);
	ip.ipv4.val.dst_ip = htobe32(0xc6000000 + number);
	ip.ipv4.mask.dst_ip = UINT32_MAX;
	rule_add(&rule, ip);
	must(ibv_create_flow(sink->qp, &rule.attr));
}

void bench_scale_qps(const struct options *options, size_t count)
{
	time_process(make_qp, count);
}

void bench_scale_regions(const struct options *options, size_t count)
{
	time_process(make_region, count);
}

void bench_scale_flows(const struct options *options, size_t count)
{
	time_process(make_flow, count);
}
