// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * connect-rounds ROUNDS [HOST]: connects with rdma_cm, sends one message and
 * closes, so many times.  Without a host it is the server, and says "ready".
 */
#include <rdma/rdma_verbs.h>

#include "lib/test.h"

#define SERVICE "18750"
#define BYTES 256

static struct rdma_cm_id *new_endpoint(const char *host)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, 1, 1, 1 },
					 .sq_sig_all = 1 };
	struct rdma_addrinfo *found, hints = {
		.ai_flags = host ? 0 : RAI_PASSIVE,
		.ai_family = AF_INET,
		.ai_port_space = RDMA_PS_TCP,
	};
	struct rdma_cm_id *id;

	check_eq(rdma_getaddrinfo(host, SERVICE, &hints, &found), 0);
	check_eq(rdma_create_ep(&id, found, NULL, &attr), 0);
	rdma_freeaddrinfo(found);
	return id;
}

static void serve(struct rdma_cm_id *id, int round)
{
	struct rdma_cm_event *event;
	uint8_t data[BYTES];
	struct ibv_mr *mr = must(rdma_reg_msgs(id, data, BYTES));
	struct ibv_wc wc;

	check_eq(rdma_post_recv(id, NULL, data, BYTES, mr), 0);
	check_eq(rdma_accept(id, NULL), 0);
	check_eq(rdma_get_recv_comp(id, &wc), 1);
	check_eq(wc.status, IBV_WC_SUCCESS);
	check(pattern_matches(data, BYTES, round));

	/* The client hangs up, once it has seen its send complete. */
	check_eq(rdma_get_cm_event(id->channel, &event), 0);
	check_eq(event->event, RDMA_CM_EVENT_DISCONNECTED);
	check_eq(rdma_ack_cm_event(event), 0);
	check_eq(rdma_dereg_mr(mr), 0);
}

static void call(struct rdma_cm_id *id, int round)
{
	uint8_t data[BYTES];
	struct ibv_mr *mr = must(rdma_reg_msgs(id, data, BYTES));
	struct ibv_wc wc;

	pattern_fill(data, BYTES, round);
	check_eq(rdma_connect(id, NULL), 0);
	check_eq(rdma_post_send(id, NULL, data, BYTES, mr, 0), 0);
	check_eq(rdma_get_send_comp(id, &wc), 1);
	check_eq(wc.status, IBV_WC_SUCCESS);
	check_eq(rdma_disconnect(id), 0);
	check_eq(rdma_dereg_mr(mr), 0);
}

int main(int argc, char **argv)
{
	struct rdma_cm_id *listener = NULL, *id;
	int rounds;

	check(argc == 2 || argc == 3);
	rounds = atoi(argv[1]);
	if (argc == 2) {
		listener = new_endpoint(NULL);
		check_eq(rdma_listen(listener, 1), 0);
		printf("ready\n");
		fflush(stdout);
	}

	for (int round = 0; round < rounds; round++) {
		if (listener) {
			check_eq(rdma_get_request(listener, &id), 0);
			serve(id, round);
		} else {
			id = new_endpoint(argv[2]);
			call(id, round);
		}
		rdma_destroy_ep(id);
	}
	return EXIT_SUCCESS;
}
