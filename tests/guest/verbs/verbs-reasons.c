// SPDX-License-Identifier: GPL-2.0-or-later
/* The provider and the driver log why they refuse a call, if asked to. */
#include <infiniband/uetdv.h>

#include "lib/endpoint.h"

#define LOG_FILE "/tmp/verbs-reasons.log"
#define DYNAMIC_DEBUG "echo module rdma_uet %s >/proc/dynamic_debug/control"

/* Makes calls that the provider, the driver and the device each refuse. */
static void make_mistakes(void)
{
	struct uetdv_job_attr job = {
		.comp_mask = UETDV_JOB_ATTR_ID |
			     UETDV_JOB_ATTR_MAX_ADDR_ENTRIES,
		.id = 7,
		.max_addr_entries = 1,
	};
	struct ibv_context *context = device_get()->context;
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_qp *qp = must(ibv_create_qp_ex(context, &ep->init));
	struct ibv_srq_init_attr init = { .attr = { 1, 1 } };
	struct ibv_srq *srq = must(ibv_create_srq(qp->pd, &init));
	struct uetdv_job *first = must(uetdv_alloc_job(context, &job, NULL));
	struct ibv_recv_wr recv = { .num_sge = 2 }, *bad;
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };

	check_refused(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
	check_eq(post_send(qp, &send), EINVAL);
	check_eq(ibv_post_srq_recv(srq, &recv, &bad), EINVAL);
	check_eq(qp_set_state(qp, IBV_QPS_RTS), EINVAL);
	check_refused(uetdv_alloc_job(context, &job, NULL), EEXIST);
	check_eq(uetdv_dealloc_job(first), 0);
}

static void provider(void)
{
	const char *log;

	unlink(LOG_FILE);
	setenv("VERBS_LOG_LEVEL", "1", true);
	setenv("VERBS_LOG_FILE", LOG_FILE, true);
	make_mistakes();
	fflush(NULL);

	log = read_text(LOG_FILE);
	printf("%s", log);
	check(strstr(log, "attr->cqe is 0, but must be from 1 to "));
	check(strstr(log, "the QP is in state 0, before RTS"));
	check(strstr(log, "wr->num_sge is 2, but must be from 0 to 1"));
}

static void driver(void)
{
	const char *log;

	make_mistakes();
	check(!strstr(shell("dmesg"), "rdma_uet"));

	shell(DYNAMIC_DEBUG, "+p");
	make_mistakes();
	shell(DYNAMIC_DEBUG, "-p");

	log = shell("dmesg");
	printf("%s", log);
	check(strstr(log, "mask 0x1 cannot take state 0 to 3"));
	check(strstr(log, "CREATE_JOB with status 9: the id or key is taken"));
}

static const struct test_case cases[] = {
	{ "provider", provider },
	{ "driver", driver },
};

int main(void)
{
	return test_run("reasons", cases, ARRAY_SIZE(cases), NULL);
}
