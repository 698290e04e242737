// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * An ordinary verbs program, run on every node of a fabric.  The nodes form a
 * ring with rdma_cm.  Each writes a block into the memory of the next, tells it
 * so with a send, and checks the block that the previous one wrote.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_verbs.h>

#define SERVICE "7471"
#define WORDS (256 * 1024)

/* Where the previous node may write: the private data of our accept. */
struct target {
	uint64_t address;
	uint32_t rkey;
	uint32_t unused;
};

static uint32_t outgoing[WORDS], incoming[WORDS];

static void must(int failed, const char *what)
{
	if (failed)
		err(EXIT_FAILURE, "cannot %s", what);
}

static uint32_t from_environment(const char *name)
{
	const char *text = getenv(name);

	if (!text)
		errx(EXIT_FAILURE, "%s is not set: run this in a fabric", name);
	return strtoul(text, NULL, 10);
}

static void wait_for_all_nodes(void)
{
	if (system("fabric-barrier"))
		errx(EXIT_FAILURE, "another node has failed");
}

static uint32_t pattern(uint32_t rank, uint32_t word)
{
	return rank << 24 ^ word;
}

static struct rdma_cm_id *make_endpoint(uint32_t rank, int flags)
{
	struct rdma_addrinfo *address, hints = {
		.ai_flags = flags,
		.ai_port_space = RDMA_PS_TCP,
	};
	struct ibv_qp_init_attr attr = {
		.cap.max_send_wr = 2,
		.cap.max_recv_wr = 1,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.qp_type = IBV_QPT_RC,
	};
	struct rdma_cm_id *id;
	char host[16];

	snprintf(host, sizeof(host), "node%u", rank);
	must(rdma_getaddrinfo(host, SERVICE, &hints, &address), "find a node");
	must(rdma_create_ep(&id, address, NULL, &attr), "make an endpoint");
	rdma_freeaddrinfo(address);
	return id;
}

static struct rdma_cm_id *accept_previous(struct rdma_cm_id *listener)
{
	struct target target = { .address = (uintptr_t)incoming };
	struct rdma_conn_param offer = {
		.private_data = &target,
		.private_data_len = sizeof(target),
	};
	struct rdma_cm_id *id;
	struct ibv_mr *mr;

	must(rdma_get_request(listener, &id), "take a connection");
	mr = rdma_reg_write(id, incoming, sizeof(incoming));
	must(!mr, "register memory");
	target.rkey = mr->rkey;
	must(rdma_post_recvv(id, NULL, NULL, 0), "post a receive");
	must(rdma_accept(id, &offer), "accept");
	return id;
}

static void check_completion(int count, const struct ibv_wc *wc)
{
	must(count != 1, "wait for a completion");
	if (wc->status)
		errx(EXIT_FAILURE, "%s", ibv_wc_status_str(wc->status));
}

static void write_to(uint32_t next)
{
	struct rdma_cm_id *id = make_endpoint(next, 0);
	struct ibv_mr *mr = rdma_reg_msgs(id, outgoing, sizeof(outgoing));
	struct target target;
	struct ibv_wc wc;

	must(!mr, "register memory");
	must(rdma_connect(id, NULL), "connect");
	memcpy(&target, id->event->param.conn.private_data, sizeof(target));
	must(rdma_post_write(id, NULL, outgoing, sizeof(outgoing), mr, 0,
			     target.address, target.rkey),
	     "post a write");
	must(rdma_post_sendv(id, NULL, NULL, 0, IBV_SEND_SIGNALED),
	     "post a send");
	check_completion(rdma_get_send_comp(id, &wc), &wc);
}

int main(void)
{
	uint32_t rank = from_environment("FABRIC_RANK");
	uint32_t size = from_environment("FABRIC_SIZE");
	struct rdma_cm_id *listener, *from;
	uint32_t previous;
	struct ibv_wc wc;

	if (size < 2)
		errx(EXIT_FAILURE, "a ring needs two nodes");
	previous = (rank + size - 1) % size;
	for (uint32_t word = 0; word < WORDS; word++)
		outgoing[word] = pattern(rank, word);

	listener = make_endpoint(rank, RAI_PASSIVE);
	must(rdma_listen(listener, 1), "listen");
	wait_for_all_nodes();

	/* Connecting and accepting both block, so one node has to begin. */
	if (rank == 0)
		write_to(1);
	from = accept_previous(listener);
	if (rank != 0)
		write_to((rank + 1) % size);

	check_completion(rdma_get_recv_comp(from, &wc), &wc);
	for (uint32_t word = 0; word < WORDS; word++)
		if (incoming[word] != pattern(previous, word))
			errx(EXIT_FAILURE, "word %u is wrong", word);
	printf("%zu bytes from node%u are right\n", sizeof(incoming), previous);

	/* Wait for all: a peer may still need this node to resend an ACK. */
	wait_for_all_nodes();
	return 0;
}
