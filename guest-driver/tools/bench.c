// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#include "bench.h"

#include <getopt.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/param.h>

#define MAX_SIZES 64
#define MAX_SIZE (1U << 31)
#define ALL_SIZES "0,1,8,64,512,4K,32K,256K,2M,16M,64M"
/* Large messages get fewer slots and, by default, fewer iterations. */
#define WINDOW_BYTES (8 << 20)
#define DEFAULT_BYTES (64 << 20)

static const struct operation operations[] = {
	{ "send", IBV_WR_SEND },
	{ "send-imm", IBV_WR_SEND_WITH_IMM, 32 },
	{ "send-imm64", IBV_WR_SEND_WITH_IMM, 64 },
	{ "write", IBV_WR_RDMA_WRITE },
	{ "write-imm", IBV_WR_RDMA_WRITE_WITH_IMM, 32 },
	{ "write-imm64", IBV_WR_RDMA_WRITE_WITH_IMM, 64 },
	{ "read", IBV_WR_RDMA_READ },
	{ "fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD },
	{ "cmp-swap", IBV_WR_ATOMIC_CMP_AND_SWP },
};

/* The parameters that both sides must agree on. */
struct plan {
	uint32_t operations; /* a bit for each */
	uint32_t iters; /* 0 for the default */
	uint32_t depth;
	uint32_t check;
	uint32_t ordered;
	uint32_t num_sizes;
	uint32_t sizes[MAX_SIZES];
};

struct side {
	const struct bench *bench;
	const struct plan *plan;
	struct endpoint ep;
};

static void print_usage(const struct bench *bench)
{
	printf("usage: uet-job -- %s [OPTION...]\n%s\n\n",
	       program_invocation_short_name, bench->summary);
	printf("  -o, --op LIST      operations, with commas, or all (default %s):\n"
	       "                     send send-imm send-imm64 write write-imm write-imm64\n"
	       "                     read fetch-add cmp-swap\n"
	       "  -s, --size LIST    sizes such as 0,100,4K,64M, or all (default %s)\n"
	       "  -n, --iters N      messages of each (default %u, and fewer if large)\n",
	       bench->op, bench->size, bench->iters);
	if (bench->depth)
		printf("  -q, --depth N      requests in flight, at most (default %u)\n",
		       bench->depth);
	printf("  -c, --check        check every byte, immediate and completion\n"
	       "  -O, --ordered      ask for ordering (ROD rather than RUD)\n"
	       "  -t, --timeout N    seconds to wait for a silent peer (default 60)\n"
	       "  -h, --help\n");
}

static uint32_t parse_operation(const char *name)
{
	if (!strcmp(name, "all"))
		return (1U << ARRAY_SIZE(operations)) - 1;
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (!strcmp(name, operations[i].name))
			return 1U << i;
	die_usage("'%s' is not an operation; try --help", name);
	return 0;
}

static void parse_lists(struct plan *plan, const char *ops, const char *sizes)
{
	char *copy, *rest;

	copy = need(strdup(ops), "read the options");
	for (rest = copy; rest;)
		plan->operations |= parse_operation(strsep(&rest, ","));
	free(copy);

	copy = need(strdup(strcmp(sizes, "all") ? sizes : ALL_SIZES),
		    "read the options");
	for (rest = copy; rest;) {
		if (plan->num_sizes == MAX_SIZES)
			die_usage("there can be at most %d sizes", MAX_SIZES);
		plan->sizes[plan->num_sizes++] =
			parse_number(strsep(&rest, ","), 0, MAX_SIZE, "a size");
	}
	free(copy);
}

static void parse_options(struct side *side, struct plan *plan, int argc,
			  char **argv)
{
	static const struct option names[] = {
		{ "op", required_argument, NULL, 'o' },
		{ "size", required_argument, NULL, 's' },
		{ "iters", required_argument, NULL, 'n' },
		{ "depth", required_argument, NULL, 'q' },
		{ "check", no_argument, NULL, 'c' },
		{ "ordered", no_argument, NULL, 'O' },
		{ "timeout", required_argument, NULL, 't' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	const struct bench *bench = side->bench;
	const char *ops = bench->op, *sizes = bench->size;
	int letter;

	while ((letter = getopt_long(argc, argv, "o:s:n:q:cOt:h", names,
				     NULL)) != -1) {
		switch (letter) {
		case 'o':
			ops = optarg;
			break;
		case 's':
			sizes = optarg;
			break;
		case 'n':
			plan->iters = parse_number(optarg, 1, INT32_MAX,
						   "the count");
			break;
		case 'q':
			plan->depth = parse_number(optarg, 1,
						   bench->depth ? MAX_DEPTH : 1,
						   "the depth");
			break;
		case 'c':
			plan->check = true;
			break;
		case 'O':
			plan->ordered = true;
			break;
		case 't':
			side->ep.timeout = parse_number(optarg, 1, 86400,
							"the timeout");
			break;
		case 'h':
			print_usage(bench);
			exit(EXIT_SUCCESS);
		default:
			die_usage("try --help");
		}
	}
	if (optind < argc)
		die_usage("unexpected argument '%s'; try --help", argv[optind]);
	parse_lists(plan, ops, sizes);
}

/* Hashes the program and its parameters, so that peers detect a mismatch. */
static uint64_t fingerprint(const struct side *side)
{
	const uint8_t *bytes = (const uint8_t *)side->plan;
	uint64_t hash = side->bench->depth;

	for (size_t i = 0; i < sizeof(*side->plan); i++)
		hash = hash * 257 + bytes[i];
	return hash;
}

static uint32_t depth_at(const struct plan *plan, uint32_t size)
{
	return MIN(plan->depth, WINDOW_BYTES / slot_size(size) ?: 1);
}

static size_t data_size(const struct plan *plan)
{
	size_t half = plan->depth * slot_size(sizeof(uint64_t));

	for (uint32_t i = 0; i < plan->num_sizes; i++)
		half = MAX(half, depth_at(plan, plan->sizes[i]) *
					 slot_size(plan->sizes[i]));
	return 2 * half;
}

static void measure(const struct side *side, struct transfer *t, uint32_t size)
{
	const struct bench *bench = side->bench;
	double seconds;

	t->size = size;
	t->depth = depth_at(side->plan, size);
	t->count = side->plan->iters ?:
				       MIN(bench->iters,
				   DEFAULT_BYTES / slot_size(size) ?: 1);
	seconds = bench->run(t);
	if (!t->initiator)
		return;

	printf("%4u  %-11s %10u %7u", t->ep->peer, t->op->name, size, t->count);
	bench->report(t, seconds);
}

static void run_against(struct side *side, uint32_t peer, bool initiator)
{
	const struct plan *plan = side->plan;
	struct transfer t = {
		.ep = &side->ep,
		.initiator = initiator,
		.check = plan->check,
	};

	endpoint_connect(t.ep, peer, fingerprint(side));
	t.peer_rkey = endpoint_barrier(t.ep, t.ep->data->rkey);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		if (!(plan->operations & 1U << i))
			continue;

		t.op = &operations[i];
		if (is_atomic(t.op))
			measure(side, &t, sizeof(uint64_t));
		else
			for (uint32_t j = 0; j < plan->num_sizes; j++)
				measure(side, &t, plan->sizes[j]);
	}
	endpoint_disconnect(t.ep);
}

static void *respond(void *side)
{
	run_against(side, 0, false);
	return NULL;
}

/* A job of one rank measures against a second QP, in loopback. */
static void run_alone(struct side *side)
{
	struct side secondary = *side;
	pthread_t thread;

	secondary.ep.secondary = true;
	endpoint_open(&secondary.ep);
	need_ok(pthread_create(&thread, NULL, respond, &secondary),
		"start a thread");
	run_against(side, 0, true);
	pthread_join(thread, NULL);
	endpoint_close(&secondary.ep);
}

static void print_heading(const struct side *side)
{
	const struct membership *member = side->ep.member;
	struct uetdv_job_attr job = {
		.comp_mask = UETDV_JOB_ATTR_ID | UETDV_JOB_ATTR_PORT_NUM |
			     UETDV_JOB_ATTR_SGID_INDEX,
	};
	struct ibv_gid_entry gid;

	need_ok(uetdv_query_job(member->job, &job), "query the job");
	need_ok(uetdv_query_gid_ex(member->context, job.port_num,
				   job.sgid_index, &gid, 0),
		"query the job's GID");
	printf("job %u, %u rank%s, UET over %sIPv%d, %s%s\n", job.id,
	       member->size, member->size == 1 ? "" : "s",
	       gid.gid_type == UETDV_GID_TYPE_UET_UDP ? "UDP/" : "",
	       IN6_IS_ADDR_V4MAPPED((struct in6_addr *)gid.gid.raw) ? 4 : 6,
	       side->plan->ordered ? "ordered" : "unordered",
	       side->plan->check ? ", data checked" : "");
	printf("peer  operation        bytes   iters%s\n",
	       side->bench->heading);
}

int bench_main(const struct bench *bench, int argc, char **argv)
{
	struct plan plan = { .depth = bench->depth ?: 1 };
	struct membership member;
	struct side side = {
		.bench = bench,
		.plan = &plan,
		.ep.member = &member,
		.ep.timeout = 60,
	};

	setlinebuf(stdout);
	parse_options(&side, &plan, argc, argv);
	join_job(&member);
	side.ep.data_size = data_size(&plan);
	side.ep.ordered = plan.ordered;
	endpoint_open(&side.ep);

	if (member.rank) {
		respond(&side);
	} else {
		print_heading(&side);
		if (member.size == 1)
			run_alone(&side);
		for (uint32_t peer = 1; peer < member.size; peer++)
			run_against(&side, peer, true);
	}

	endpoint_close(&side.ep);
	need_ok(uetdv_dealloc_job(member.job), "leave the job");
	ibv_close_device(member.context);
	return EXIT_SUCCESS;
}
