// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Waits in every way that the verbs and rdma_cm offer, says "ready", and exits
 * once each of the waits has ended as it should when the card goes.
 */
#include <pthread.h>

#include <rdma/rdma_cma.h>

#include "lib/endpoint.h"
#include "lib/net.h"

#define POLL_INTERVAL_US 20000

static void *poll_plain(void *cq)
{
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		usleep(POLL_INTERVAL_US);
	check_eq(count, -EIO);
	return NULL;
}

static void *poll_extended(void *cq)
{
	struct ibv_poll_cq_attr attr = {};
	int err;

	while ((err = ibv_start_poll(cq, &attr)) == ENOENT)
		usleep(POLL_INTERVAL_US);
	check_eq(err, EIO);
	return NULL;
}

static void *await_completion(void *channel)
{
	struct ibv_cq *cq;
	void *context;

	check_eq(ibv_get_cq_event(channel, &cq, &context), -1);
	check_eq(errno, EIO);
	return NULL;
}

static void *await_cm_event(void *channel)
{
	struct rdma_cm_event *event;

	check_eq(rdma_get_cm_event(channel, &event), 0);
	check_eq(event->event, RDMA_CM_EVENT_DEVICE_REMOVAL);
	return NULL;
}

/* The channel of an id that is bound to the card. */
static struct rdma_event_channel *bound_channel(void)
{
	struct rdma_event_channel *channel = must(rdma_create_event_channel());
	struct sockaddr_in address = node_address(test_rank());
	struct rdma_cm_id *id;

	check_eq(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP), 0);
	check_eq(rdma_bind_addr(id, (struct sockaddr *)&address), 0);
	check(id->verbs);
	return channel;
}

static pthread_t start(void *(*wait)(void *), void *object)
{
	pthread_t thread;

	check_eq(pthread_create(&thread, NULL, wait, object), 0);
	return thread;
}

int main(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_context *context = device_get()->context;
	struct ibv_cq_init_attr_ex attr = { .cqe = 1 };
	pthread_t threads[] = {
		start(poll_plain, ep->send_cq),
		start(poll_extended, must(ibv_create_cq_ex(context, &attr))),
		start(await_completion, ep->channel),
		start(await_cm_event, bound_channel()),
	};

	check_eq(ibv_req_notify_cq(ep->recv_cq, 0), 0);
	printf("ready\n");
	fflush(stdout);

	/* The port may be seen to go down first. */
	while (device_event().event_type != IBV_EVENT_DEVICE_FATAL)
		continue;
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		check_eq(pthread_join(threads[i], NULL), 0);
	check_refused(ibv_alloc_pd(context), EIO);
	return EXIT_SUCCESS;
}
