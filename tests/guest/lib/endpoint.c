// SPDX-License-Identifier: GPL-2.0-or-later
/* The verbs device, and connected QPs. */
#include <time.h>

#include "endpoint.h"

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

struct device *device_open(void)
{
	struct ibv_device **list = must(ibv_get_device_list(NULL));
	struct device *dev = must(calloc(1, sizeof(*dev)));
	const char *name = fabric_setting("DEV", 1);

	for (struct ibv_device **each = list; *each; each++)
		if (!strcmp(ibv_get_device_name(*each), name))
			dev->context = ibv_open_device(*each);
	ibv_free_device_list(list);
	dev->pd = must(ibv_alloc_pd(must(dev->context)));
	return dev;
}

struct device *device_get(void)
{
	static struct device *dev;

	if (!dev)
		dev = device_open();
	return dev;
}

struct ibv_async_event device_event(void)
{
	struct ibv_async_event event;

	check_eq(ibv_get_async_event(device_get()->context, &event), 0);
	ibv_ack_async_event(&event);
	return event;
}

bool is_connectx3(void)
{
	return !strncmp(fabric_setting("DEV", 1), "mlx4", strlen("mlx4"));
}

static const char *mlx4_counter(const char *name)
{
	static const char *const names[][2] = {
		{ "rnr_naks_sent", "rq_num_rnr" },
		{ "rnr_naks_received", "sq_num_rnr" },
		{ "ack_timeouts", "sq_num_to" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(name, names[i][0]))
			return names[i][1];
	return name;
}

/* Even with a lifespan of 0, ib_core asks the driver only once in a jiffy. */
static void await_next_jiffy(void)
{
	struct timespec start, now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &start);
	do {
		usleep(500);
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	} while (now.tv_sec == start.tv_sec && now.tv_nsec == start.tv_nsec);
}

uint64_t port_stat(int port, const char *name)
{
	uint64_t value;
	char *text;

	if (is_connectx3()) {
		/* mlx4_ib lets ib_core repeat a value for 10 ms. */
		usleep(10000);
		name = mlx4_counter(name);
	}
	await_next_jiffy();
	text = read_text("/sys/class/infiniband/%s/ports/%d/hw_counters/%s",
			 fabric_setting("DEV", 1), port, name);
	value = strtoull(text, NULL, 10);

	free(text);
	return value;
}

char *device_objects(void)
{
	return shell("cat /sys/kernel/debug/rdma_uet/*/objects");
}

struct ibv_qp_attr qp_default_attr(void)
{
	uint8_t port = atoi(fabric_setting("PORT", 1));

	return (struct ibv_qp_attr){
		.qp_state = IBV_QPS_RTS,
		.port_num = port,
		.qp_access_flags = REMOTE_ACCESS,
		.qkey = ENDPOINT_QKEY,
		.path_mtu = IBV_MTU_4096,
		/* Close to the end, so that most cases see the PSN wrap. */
		.sq_psn = 0xfffffd + test_rank(),
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
		.ah_attr.is_global = 1,
		.ah_attr.port_num = port,
		.ah_attr.grh.sgid_index = atoi(fabric_setting("GID", 1)),
		.ah_attr.grh.hop_limit = 64,
	};
}

static struct ibv_cq *create_cq(struct endpoint *ep)
{
	return must(ibv_create_cq(device_get()->context, ENDPOINT_DEPTH, ep,
				  ep->channel, 0));
}

struct endpoint *endpoint_new(enum ibv_qp_type type)
{
	struct endpoint *ep = must(calloc(1, sizeof(*ep)));
	struct device *dev = device_get();

	ep->channel = must(ibv_create_comp_channel(dev->context));
	ep->send_cq = create_cq(ep);
	ep->recv_cq = create_cq(ep);
	ep->mr = must(ibv_reg_mr(dev->pd, ep->tx,
				 sizeof(ep->tx) + sizeof(ep->rx),
				 IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS));
	ep->attr = qp_default_attr();
	ep->init = (struct ibv_qp_init_attr_ex){
		.qp_type = type,
		.send_cq = ep->send_cq,
		.recv_cq = ep->recv_cq,
		.cap.max_send_wr = ENDPOINT_DEPTH,
		.cap.max_recv_wr = ENDPOINT_DEPTH,
		.cap.max_send_sge = ENDPOINT_SGES,
		.cap.max_recv_sge = ENDPOINT_SGES,
		.cap.max_inline_data = ENDPOINT_INLINE,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = dev->pd,
	};
	return ep;
}

/* The attributes that each step of a QP's way up requires. */
static int required_attrs(enum ibv_qp_type type, enum ibv_qp_state state)
{
	const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			 IBV_QP_RQ_PSN;
	const int responder = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const int requester = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			      IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	bool rc = type == IBV_QPT_RC, ud = type == IBV_QPT_UD;

	if (state == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR)
		return (ud ? 0 : path) | (rc ? responder : 0);
	return IBV_QP_SQ_PSN | (rc ? requester : 0);
}

void qp_bring_up(struct ibv_qp *qp, const struct ibv_qp_attr *attr)
{
	struct ibv_qp_attr step = *attr;

	for (int state = IBV_QPS_INIT; state <= (int)attr->qp_state; state++) {
		int mask = IBV_QP_STATE | required_attrs(qp->qp_type, state);

		step.qp_state = state;
		check_eq(ibv_modify_qp(qp, &step, mask), 0);
	}
}

void endpoint_connect(struct endpoint *ep)
{
	struct device *dev = device_get();
	struct ibv_qp_attr attr = ep->attr;
	struct endpoint_address local;

	if (!ep->qp)
		ep->qp = must(ibv_create_qp_ex(dev->context, &ep->init));

	local = (struct endpoint_address){
		.addr = (uintptr_t)ep->rx,
		.rkey = ep->mr->rkey,
		.qpn = ep->qp->qp_num,
		.psn = attr.sq_psn,
	};
	check_eq(ibv_query_gid(dev->context, attr.port_num,
			       attr.ah_attr.grh.sgid_index, &local.gid),
		 0);
	peer_exchange(&local, &ep->remote, sizeof(local));

	attr.ah_attr.grh.dgid = ep->remote.gid;
	attr.dest_qp_num = ep->remote.qpn;
	attr.rq_psn = ep->remote.psn;
	qp_bring_up(ep->qp, &attr);
	if (ep->qp->qp_type == IBV_QPT_UD)
		ep->ah = must(ibv_create_ah(dev->pd, &attr.ah_attr));
	peer_sync();
}

struct endpoint *endpoint_open(enum ibv_qp_type type)
{
	struct endpoint *ep = endpoint_new(type);

	endpoint_connect(ep);
	return ep;
}

struct ibv_sge endpoint_sge(const struct endpoint *ep, const void *data,
			    uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)data, length, ep->mr->lkey };
}

struct ibv_send_wr endpoint_wr(const struct endpoint *ep,
			       enum ibv_wr_opcode opcode, struct ibv_sge *sge)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.sg_list = sge,
		.num_sge = !!sge,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (ep->ah) {
		wr.wr.ud.ah = ep->ah;
		wr.wr.ud.remote_qpn = ep->remote.qpn;
		wr.wr.ud.remote_qkey = ENDPOINT_QKEY;
	} else {
		wr.wr.rdma.remote_addr = ep->remote.addr;
		wr.wr.rdma.rkey = ep->remote.rkey;
	}
	return wr;
}

int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(qp, wr, &bad);
}

void endpoint_post(struct endpoint *ep, enum ibv_wr_opcode opcode,
		   uint32_t length, unsigned int flags)
{
	struct ibv_sge sge = endpoint_sge(ep, ep->tx, length);
	struct ibv_send_wr wr = endpoint_wr(ep, opcode, length ? &sge : NULL);

	wr.send_flags |= flags;
	check_eq(post_send(ep->qp, &wr), 0);
}

void endpoint_recv(struct endpoint *ep, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(ep, ep->rx + offset, length);
	struct ibv_recv_wr wr = { .wr_id = offset,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	check_eq(ibv_post_recv(ep->qp, &wr, &bad), 0);
}

struct ibv_wc poll_one(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	do {
		count = ibv_poll_cq(cq, 1, &wc);
	} while (!count);
	check_eq(count, 1);
	return wc;
}

struct ibv_wc poll_ok(struct ibv_cq *cq)
{
	struct ibv_wc wc = poll_one(cq);

	check_eq(wc.status, IBV_WC_SUCCESS);
	return wc;
}

bool cq_is_empty(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	return !ibv_poll_cq(cq, 1, &wc);
}

enum ibv_qp_state qp_state(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	check_eq(ibv_query_qp(qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

int qp_set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };

	return ibv_modify_qp(qp, &attr, IBV_QP_STATE);
}
