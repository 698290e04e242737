// SPDX-License-Identifier: GPL-2.0-or-later
/* Draining, CQ resizing, moderation and timestamps, multicast, and domains. */
#include <fcntl.h>

#include "lib/roles.h"

IN_BOTH_ROLES(drain)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD,
				    .en_sqd_async_notify = 1 };
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);
	uint64_t naks = port_stat(1, "rnr_naks_received");
	struct ibv_qp_init_attr init;

	if (!requester) {
		peer_sync();
		endpoint_recv(ep, 0, 1);
		peer_sync();
		check_eq(ep->rx[1], 0);
		peer_sync();
		peer_sync();
		check_eq(ep->rx[1], 1);
		return;
	}

	/* With no receive for it, the send stays in progress. */
	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	while (port_stat(1, "rnr_naks_received") == naks)
		;
	check_eq(ibv_modify_qp(ep->qp, &attr,
			       IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY),
		 0);
	check_eq(ibv_query_qp(ep->qp, &attr, IBV_QP_STATE, &init), 0);
	check_eq(attr.sq_draining, 1);
	ep->tx[1] = 1;
	endpoint_post(ep, IBV_WR_RDMA_WRITE, 2, 0);
	peer_sync();

	check_eq(device_event().event_type, IBV_EVENT_SQ_DRAINED);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_SEND);
	check_eq(ibv_query_qp(ep->qp, &attr, IBV_QP_STATE, &init), 0);
	check_eq(attr.qp_state, IBV_QPS_SQD);
	check_eq(attr.sq_draining, 0);
	check_eq(ibv_modify_qp(ep->qp, &attr, IBV_QP_PORT), 0);
	check_eq(ibv_query_qp(ep->qp, &attr, IBV_QP_AV, &init), 0);
	check_eq(ibv_modify_qp(ep->qp, &attr, IBV_QP_AV), 0);
	peer_sync();
	peer_sync();

	check(cq_is_empty(ep->send_cq));
	check_eq(qp_set_state(ep->qp, IBV_QPS_RTS), 0);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_RDMA_WRITE);
	peer_sync();
}

static void swap_messages(struct endpoint *ep, int first, int count)
{
	for (int i = 0; i < count; i++)
		endpoint_recv(ep, first + i, 1);
	for (int i = 0; i < count; i++) {
		endpoint_post(ep, IBV_WR_SEND, 1, 0);
		poll_ok(ep->send_cq);
	}
	peer_sync();
}

static void cq_resize(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	check_eq(ibv_resize_cq(ep->recv_cq, 4), 0);
	check_eq(ep->recv_cq->cqe, 4);
	swap_messages(ep, 0, 3);
	for (int i = 0; i < 3; i++)
		check_eq(poll_ok(ep->recv_cq).wr_id, i);

	/* These wrap round the ring. */
	swap_messages(ep, 0, 4);
	check_eq(ibv_resize_cq(ep->recv_cq, 2), EINVAL);
	check_eq(ibv_resize_cq(ep->recv_cq, 16), 0);
	swap_messages(ep, 4, 12);
	for (int i = 0; i < 16; i++)
		check_eq(poll_ok(ep->recv_cq).wr_id, i);
	check(cq_is_empty(ep->recv_cq));
}

static uint64_t card_clock(void)
{
	struct ibv_values_ex values = { .comp_mask =
						IBV_VALUES_MASK_RAW_CLOCK };

	check_eq(ibv_query_rt_values_ex(device_get()->context, &values), 0);
	return values.raw_clock.tv_nsec;
}

/* The count is never reached, so the event must wait for the whole period. */
static void cq_moderation(void)
{
	struct ibv_modify_cq_attr attr = {
		.attr_mask = IBV_CQ_ATTR_MODERATE,
		.moderate = { .cq_count = 2, .cq_period = UINT16_MAX },
	};
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);
	struct ibv_cq *cq;
	uint64_t start;
	void *context;

	check_eq(ibv_modify_cq(ep->send_cq, &attr), 0);
	check_eq(ibv_req_notify_cq(ep->send_cq, 0), 0);
	start = card_clock();
	endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);
	check_eq(ibv_get_cq_event(ep->channel, &cq, &context), 0);
	check(card_clock() - start >= UINT16_MAX * 1000ULL);
	poll_ok(cq);
}

static void cq_timestamps(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 1,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};
	struct ibv_cq_ex *cq =
		must(ibv_create_cq_ex(device_get()->context, &attr));
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_poll_cq_attr poll = {};
	uint64_t before;

	ep->init.send_cq = ibv_cq_ex_to_cq(cq);
	endpoint_connect(ep);
	before = card_clock();
	endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);
	while (ibv_start_poll(cq, &poll))
		;
	check(ibv_wc_read_completion_ts(cq) > before);
	check(ibv_wc_read_completion_ts(cq) < card_clock());
	ibv_end_poll(cq);
}

/* Node 0's QP hears its own multicasts; node 1's has asked not to. */
static void multicast(void)
{
	const union ibv_gid group = {
		.raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 }
	};
	struct endpoint *ep = endpoint_new(IBV_QPT_UD);
	struct endpoint_address unicast;
	struct ibv_ah *peer;

	ep->init.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	ep->init.create_flags = test_rank() ?
					IBV_QP_CREATE_BLOCK_SELF_MCAST_LB :
					0;
	endpoint_connect(ep);
	for (int i = 0; i < 3; i++)
		endpoint_recv(ep, 0, 100);
	/* A second LID does not make it a second group. */
	check_eq(ibv_attach_mcast(ep->qp, &group, 0), 0);
	check_eq(ibv_attach_mcast(ep->qp, &group, 1), 0);
	check_eq(ibv_detach_mcast(ep->qp, &group, 0), 0);
	peer_sync();

	unicast = ep->remote;
	peer = ep->ah;
	ep->attr.ah_attr.grh.dgid = group;
	ep->ah = must(ibv_create_ah(device_get()->pd, &ep->attr.ah_attr));
	ep->remote.qpn = 0xffffff;
	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	for (int i = test_rank(); i < 2; i++)
		check_eq(poll_ok(ep->recv_cq).byte_len, 41);
	check_eq(ibv_detach_mcast(ep->qp, &group, 1), 0);
	peer_sync();

	/* The unicast follows a multicast that must no longer arrive. */
	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	ep->ah = peer;
	ep->remote = unicast;
	endpoint_post(ep, IBV_WR_SEND, 2, 0);
	check_eq(poll_ok(ep->recv_cq).byte_len, 42);
}

static int rings_in_use;

static void *ring_alloc(struct ibv_pd *pd, void *context, size_t size,
			size_t alignment, uint64_t type)
{
	check(context == &rings_in_use);
	check_eq(type, UETDV_RES_TYPE_RING);
	rings_in_use++;
	return aligned_alloc(alignment, size);
}

static void ring_free(struct ibv_pd *pd, void *context, void *ring,
		      uint64_t type)
{
	rings_in_use--;
	free(ring);
}

static void domains(void)
{
	struct device *dev = device_get();
	struct ibv_td_init_attr td_attr = {};
	struct ibv_parent_domain_init_attr attr = {
		.pd = dev->pd,
		.td = must(ibv_alloc_td(dev->context, &td_attr)),
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = ring_alloc,
		.free = ring_free,
		.pd_context = &rings_in_use,
	};
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	ep->init.pd = must(ibv_alloc_parent_domain(dev->context, &attr));
	endpoint_connect(ep);
	check_eq(rings_in_use, 2);
	swap_messages(ep, 0, 1);
	poll_ok(ep->recv_cq);

	check_eq(ibv_dealloc_td(attr.td), EBUSY);
	check_eq(ibv_dealloc_pd(ep->init.pd), EBUSY);
	check_eq(ibv_destroy_qp(ep->qp), 0);
	check_eq(rings_in_use, 0);
	check_eq(ibv_dealloc_pd(ep->init.pd), 0);
	check_eq(ibv_dealloc_td(attr.td), 0);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, int fd)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fd,
		.oflags = O_CREAT,
	};

	return must(ibv_open_xrcd(context, &attr));
}

static void xrc_qp_outlives_its_creator(void)
{
	struct ibv_context *first = device_open()->context;
	struct ibv_context *second = device_get()->context;
	int fd = fileno(must(tmpfile()));
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = open_xrcd(first, fd),
	};
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
			     IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = must(ibv_create_qp_ex(first, &init))->qp_num,
		.xrcd = open_xrcd(second, -1),
		.qp_type = IBV_QPT_XRC_RECV,
	};
	struct ibv_qp *qp;

	check_refused(ibv_open_qp(second, &attr), EINVAL);
	attr.xrcd = open_xrcd(second, fd);
	qp = must(ibv_open_qp(second, &attr));
	check_eq(ibv_close_device(first), 0);
	check_eq(qp_state(qp), IBV_QPS_RESET);

	check_eq(ibv_destroy_qp(qp), 0);
	check_refused(ibv_open_qp(second, &attr), EINVAL);
	check_eq(ibv_close_xrcd(attr.xrcd), 0);
}

static const struct test_case cases[] = {
	{ "drain", drain },
	{ "cq-resize", cq_resize },
	{ "cq-moderation", cq_moderation },
	{ "cq-timestamps", cq_timestamps },
	{ "multicast", multicast },
	{ "domains", domains },
	{ "xrc-qp-outlives-its-creator", xrc_qp_outlives_its_creator },
};

int main(void)
{
	return test_run("queues", cases, ARRAY_SIZE(cases), NULL);
}
