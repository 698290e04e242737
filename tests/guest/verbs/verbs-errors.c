// SPDX-License-Identifier: GPL-2.0-or-later
/* Error completions, flushes and refused requests.  Node 0 is the requester. */
#include "lib/endpoint.h"

/* Posts @wr and a good request, which the failure of @wr must flush. */
static void check_fails(struct endpoint *ep, struct ibv_send_wr *wr,
			enum ibv_wc_status status)
{
	struct ibv_send_wr next = endpoint_wr(ep, IBV_WR_RDMA_WRITE, NULL);
	struct ibv_wc wc;

	/* An error completes whether or not it is signalled. */
	wr->send_flags = 0;
	wr->wr_id = 1;
	wr->next = &next;
	next.wr_id = 2;
	check_eq(post_send(ep->qp, wr), 0);

	wc = poll_one(ep->send_cq);
	check_eq(wc.status, status);
	check_eq(wc.wr_id, 1);
	check_eq(wc.qp_num, ep->qp->qp_num);
	wc = poll_one(ep->send_cq);
	check_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
	check_eq(wc.wr_id, 2);
	check_eq(qp_state(ep->qp), IBV_QPS_ERR);
}

static void check_request_fails(struct endpoint *ep, enum ibv_wr_opcode opcode,
				enum ibv_wc_status status)
{
	struct ibv_sge sge = endpoint_sge(ep, ep->tx, 100);
	struct ibv_send_wr wr = endpoint_wr(ep, opcode, &sge);

	check_fails(ep, &wr, status);
}

static void check_access_error(struct endpoint *ep, enum ibv_wr_opcode opcode)
{
	struct ibv_async_event event;

	pattern_fill(ep->rx, sizeof(ep->rx), 1);
	endpoint_recv(ep, 0, 1);
	peer_sync();
	if (!test_rank()) {
		check_request_fails(ep, opcode, IBV_WC_REM_ACCESS_ERR);
		return;
	}

	event = device_event();
	check_eq(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
	check(event.element.qp == ep->qp);
	check_eq(poll_one(ep->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	check(pattern_matches(ep->rx, sizeof(ep->rx), 1));
}

static void wrong_rkey(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	ep->remote.rkey ^= 1;
	check_access_error(ep, IBV_WR_RDMA_WRITE);
}

static void past_the_region(enum ibv_wr_opcode opcode)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	ep->remote.addr += ENDPOINT_BYTES - 99;
	check_access_error(ep, opcode);
}

static void write_past_the_region(void)
{
	past_the_region(IBV_WR_RDMA_WRITE);
}

static void read_past_the_region(void)
{
	past_the_region(IBV_WR_RDMA_READ);
}

static void read_only_region(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	ep->mr = must(
		ibv_reg_mr(device_get()->pd, ep->mr->addr, ep->mr->length,
			   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ));
	endpoint_connect(ep);
	check_access_error(ep, IBV_WR_RDMA_WRITE);
}

static void lkey_of_another_pd(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);
	struct ibv_pd *other = must(ibv_alloc_pd(device_get()->context));

	ep->mr = must(ibv_reg_mr(other, ep->tx, sizeof(ep->tx), 0));
	check_request_fails(ep, IBV_WR_SEND, IBV_WC_LOC_PROT_ERR);
}

static void short_receive(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	if (!test_rank()) {
		memset(ep->tx, 0xff, 100);
		check_request_fails(ep, IBV_WR_SEND, IBV_WC_REM_INV_REQ_ERR);
		return;
	}
	endpoint_recv(ep, 0, 99);
	check_eq(poll_one(ep->recv_cq).status, IBV_WC_LOC_LEN_ERR);
	check_eq(ep->rx[99], 0);
}

static void rnr_retries_exceeded(void)
{
	uint64_t sent = port_stat(1, "rnr_naks_sent");
	uint64_t received = port_stat(1, "rnr_naks_received");
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	ep->attr.rnr_retry = 2;
	/* Never time out, so that each NAK answers one try. */
	ep->attr.timeout = 0;
	endpoint_connect(ep);
	if (!test_rank())
		check_request_fails(ep, IBV_WR_SEND, IBV_WC_RNR_RETRY_EXC_ERR);
	peer_sync();
	check_eq(port_stat(1, "rnr_naks_sent") - sent, test_rank() ? 3 : 0);
	check_eq(port_stat(1, "rnr_naks_received") - received,
		 test_rank() ? 0 : 3);
}

static void retries_exceeded(void)
{
	uint64_t timeouts = port_stat(1, "ack_timeouts");
	uint64_t retransmits = is_connectx3() ? 0 : port_stat(1, "retransmits");
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	ep->attr.timeout = 1;
	ep->attr.retry_cnt = 1;
	endpoint_connect(ep);
	if (test_rank())
		check_eq(ibv_destroy_qp(ep->qp), 0);
	peer_sync();
	if (test_rank())
		return;

	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	check_eq(poll_one(ep->send_cq).status, IBV_WC_RETRY_EXC_ERR);
	check_eq(port_stat(1, "ack_timeouts") - timeouts, 2);
	if (!is_connectx3())
		check_eq(port_stat(1, "retransmits") - retransmits, 1);
}

static void flush_and_reuse(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	endpoint_recv(ep, 0, 1);
	check_eq(qp_set_state(ep->qp, IBV_QPS_ERR), 0);
	endpoint_recv(ep, 1, 1);
	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	check_eq(poll_one(ep->send_cq).status, IBV_WC_WR_FLUSH_ERR);
	for (int i = 0; i < 2; i++) {
		struct ibv_wc wc = poll_one(ep->recv_cq);

		check_eq(wc.status, IBV_WC_WR_FLUSH_ERR);
		check_eq(wc.wr_id, i);
	}

	check_eq(qp_set_state(ep->qp, IBV_QPS_RESET), 0);
	endpoint_connect(ep);
	endpoint_recv(ep, 2, 1);
	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	poll_ok(ep->send_cq);
	check_eq(poll_ok(ep->recv_cq).wr_id, 2);
}

static void wrong_qkey(void)
{
	uint64_t drops = is_connectx3() ? 0 : port_stat(1, "rx_drop_qkey");
	struct endpoint *ep = endpoint_open(IBV_QPT_UD);
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_SEND, NULL);

	endpoint_recv(ep, 0, 100);
	peer_sync();
	wr.wr.ud.remote_qkey++;
	check_eq(post_send(ep->qp, &wr), 0);
	endpoint_post(ep, IBV_WR_SEND, 1, 0);
	check_eq(poll_ok(ep->recv_cq).byte_len, sizeof(struct ibv_grh) + 1);
	if (!is_connectx3())
		check_eq(port_stat(1, "rx_drop_qkey") - drops, 1);
}

static void refused_posts(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_UC);
	const struct ibv_qp_cap *cap = &ep->init.cap;
	struct ibv_sge sges[64] = { endpoint_sge(ep, ep->tx,
						 cap->max_inline_data + 1) };
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_RDMA_READ, sges);

	check_eq(post_send(ep->qp, &wr), EINVAL);
	wr.opcode = IBV_WR_RDMA_WRITE;
	wr.send_flags = IBV_SEND_INLINE;
	check(post_send(ep->qp, &wr));
	wr.send_flags = 0;
	wr.num_sge = cap->max_send_sge + 1;
	check(post_send(ep->qp, &wr));

	/* An unsignalled request keeps its place until a later one completes.
	 */
	wr.num_sge = 0;
	for (uint32_t i = 0; i < cap->max_send_wr; i++)
		check_eq(post_send(ep->qp, &wr), 0);
	check_eq(post_send(ep->qp, &wr), ENOMEM);
	check_eq(qp_state(ep->qp), IBV_QPS_RTS);
}

static const struct test_case cases[] = {
	{ "wrong-rkey", wrong_rkey },
	{ "write-past-the-region", write_past_the_region },
	{ "read-past-the-region", read_past_the_region },
	{ "read-only-region", read_only_region },
	{ "lkey-of-another-pd", lkey_of_another_pd },
	{ "short-receive", short_receive },
	{ "rnr-retries-exceeded", rnr_retries_exceeded },
	{ "retries-exceeded", retries_exceeded },
	{ "flush-and-reuse", flush_and_reuse },
	{ "wrong-qkey", wrong_qkey },
	{ "refused-posts", refused_posts },
};

int main(void)
{
	return test_run("errors", cases, ARRAY_SIZE(cases), NULL);
}
