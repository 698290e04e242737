// SPDX-License-Identifier: GPL-2.0-or-later
/* A process that is killed leaves nothing in the card.  Both nodes do the same.
 */
#include <signal.h>
#include <sys/wait.h>

#include "lib/steering.h"

/* Kills a child that has run @create, which must add objects of all @kinds. */
static void check_kill(void (*create)(void), const char *const *kinds)
{
	char *before = device_objects(), *during, *after;
	pid_t child = fork();
	int status;

	if (!child) {
		create();
		raise(SIGSTOP);
		exit(EXIT_FAILURE);
	}
	check_eq(waitpid(child, &status, WUNTRACED), child);
	check(WIFSTOPPED(status));
	during = device_objects();
	check_eq(kill(child, SIGKILL), 0);
	check_eq(waitpid(child, &status, 0), child);
	after = device_objects();

	printf("before:\n%safter:\n%s", before, after);
	check(!strcmp(after, before));
	for (; *kinds; kinds++)
		check(number_after(during, *kinds) >
		      number_after(before, *kinds));
}

static void create_roce(void)
{
	struct endpoint *rc = endpoint_open(IBV_QPT_RC);

	endpoint_recv(endpoint_open(IBV_QPT_UD), 0, 100);
	check_eq(ibv_req_notify_cq(rc->send_cq, 0), 0);
	shell("rdma statistic qp bind link %s/1 lqpn %u",
	      fabric_setting("DEV", 1), rc->qp->qp_num);
	/* With no receive to meet it, this is still being retried at the end.
	 */
	endpoint_post(rc, IBV_WR_SEND, ENDPOINT_BYTES, 0);
	peer_sync();
}

static void roce(void)
{
	static const char *const kinds[] = {
		"context", "pd", "mr", "cq", "qp", "ah", "stat_set", NULL
	};

	check_kill(create_roce, kinds);
}

static void create_steering(void)
{
	struct ibv_counters *counters = counters_new();

	for (int port = 1; port <= 2; port++) {
		struct sink *wqs[] = { sink_wq(), sink_wq() },
			    *raw = sink_qp(port);
		struct rule sniffer = rule_new(IBV_FLOW_ATTR_SNIFFER);
		struct rule rule = rule_for_tests();

		rule.attr.port = port;
		rule_count(&rule, counters);
		must(ibv_create_flow(rss_qp(table_of(wqs, 2), HASH_ALL),
				     &rule.attr));
		sniffer.attr.port = port;
		must(ibv_create_flow(raw->qp, &sniffer.attr));
		sink_send(raw, PACKET());
	}
}

static void steering(void)
{
	static const char *const kinds[] = { "qp",   "wq",	 "rss_table",
					     "flow", "counters", NULL };

	check_kill(create_steering, kinds);
}

static const struct test_case cases[] = {
	{ "roce", roce },
	{ "steering", steering },
};

int main(void)
{
	return test_run("killed", cases, ARRAY_SIZE(cases), NULL);
}
