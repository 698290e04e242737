// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Verbs whose tests in ../verbs rely on rdma-uet's provider.  Each node does to
 * the other what is done to it.
 */
#include <sys/mman.h>
#include <time.h>

#include "lib/roles.h"

#define BYTES 6000
#define HUGE_PAGE (2UL << 20)
#define WRITABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)
#define MAX_INLINE 900

/* Inline data breaks at every 64 bytes of a WQE, so every length differs. */
static void inline_data(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	uint8_t data[MAX_INLINE];

	ep->init.cap.max_inline_data = MAX_INLINE;
	endpoint_connect(ep);
	for (uint32_t length = 1; length <= MAX_INLINE; length += 13) {
		struct ibv_sge sges[] = {
			{ (uintptr_t)data, length / 2 },
			{ (uintptr_t)data + length / 2, length - length / 2 },
		};
		struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_SEND, sges);

		endpoint_recv(ep, 0, MAX_INLINE);
		pattern_fill(data, length, length + test_rank());
		wr.num_sge = ARRAY_SIZE(sges);
		wr.send_flags |= IBV_SEND_INLINE;
		check_eq(post_send(ep->qp, &wr), 0);
		explicit_bzero(data, length);
		poll_ok(ep->send_cq);
		check_eq(poll_ok(ep->recv_cq).byte_len, length);
		check(pattern_matches(ep->rx, length, length + !test_rank()));
	}
}

static void receive_more(struct endpoint *ep, int *posted, int count)
{
	for (int i = 0; i < count; i++)
		endpoint_recv(ep, (*posted)++, 1);
	peer_sync();
	for (int i = 0; i < count; i++) {
		endpoint_post(ep, IBV_WR_SEND, 1, 0);
		poll_ok(ep->send_cq);
	}
	peer_sync();
}

/* Completions wait in the ring at each resize, at ever other places in it. */
static void cq_resize(void)
{
	static const int sizes[] = { 7, 31, 15, 63, 7, 15, 7 };
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);
	int posted = 0, polled = 0;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		receive_more(ep, &posted, 5);
		check_eq(ibv_resize_cq(ep->recv_cq, sizes[i]), 0);
		check_eq(ep->recv_cq->cqe, sizes[i]);
		receive_more(ep, &posted, sizes[i] - 5);
		while (polled < posted)
			check_eq(poll_ok(ep->recv_cq).wr_id, polled++);
		check(cq_is_empty(ep->recv_cq));
	}
}

static uint64_t microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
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
	start = microseconds();
	endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);
	check_eq(ibv_get_cq_event(ep->channel, &cq, &context), 0);
	/* The guest's clock is not quite the card's. */
	check(microseconds() - start >= UINT16_MAX * 9 / 10);
	poll_ok(cq);
}

/* Has the other node write to @iova, which must be at @bytes. */
static void check_written(struct endpoint *ep, struct ibv_mr *mr, uint64_t iova,
			  const uint8_t *bytes)
{
	offer(ep, mr->rkey, (void *)iova);
	pattern_fill(ep->tx, BYTES, test_rank());
	endpoint_post(ep, IBV_WR_RDMA_WRITE, BYTES, 0);
	poll_ok(ep->send_cq);
	peer_sync();
	check(pattern_matches(bytes, BYTES, !test_rank()));
	check_eq(bytes[-1] | bytes[BYTES], 0);
}

/*
 * mlx4_ib chooses a region's page size by its virtual address, so the iova must
 * have the same offset in a page of any size.
 */
static void iova(void)
{
	struct endpoint *ep = endpoint_permissive();
	uint8_t *bytes = (uint8_t *)map_pages(2 * BYTES, 0) + 1000;
	uint64_t first = (uintptr_t)bytes + (1ULL << 50);

	check_written(ep,
		      must(ibv_reg_mr_iova(device_get()->pd, bytes, BYTES,
					   first, WRITABLE)),
		      first, bytes);
}

static void huge_pages(void)
{
	struct endpoint *ep = endpoint_permissive();
	uint8_t *memory, *across;
	struct ibv_mr *mr;

	shell("echo 2 >/proc/sys/vm/nr_hugepages");
	memory = map_pages(2 * HUGE_PAGE, MAP_HUGETLB);
	across = memory + HUGE_PAGE - BYTES / 2;
	mr = must(ibv_reg_mr(device_get()->pd, memory + 1, 2 * HUGE_PAGE - 1,
			     WRITABLE));
	check_written(ep, mr, (uintptr_t)across, across);
}

/* The driver edits the card's entry in place, in ICM. */
IN_BOTH_ROLES(rereg_access)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mr *mr = register_rx(ep, 0);
	const int access = IBV_REREG_MR_CHANGE_ACCESS;

	check_eq(ibv_rereg_mr(mr, access, NULL, NULL, 0, WRITABLE), 0);
	check_written(ep, mr, (uintptr_t)ep->rx + 1, ep->rx + 1);
	check_eq(ibv_rereg_mr(mr, access, NULL, NULL, 0,
			      IBV_ACCESS_LOCAL_WRITE),
		 0);
	peer_sync();
	if (requester)
		endpoint_post(ep, IBV_WR_RDMA_WRITE, 1, 0);
	check_refusal(ep, requester, IBV_WC_REM_ACCESS_ERR,
		      IBV_EVENT_QP_ACCESS_ERR);
}

/* GID 0 is for RoCEv1, which has a GRH where RoCEv2 has IP. */
static void roce_v1_datagram(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_UD);
	const struct ibv_grh *grh = (void *)ep->rx;
	struct ibv_wc wc;

	ep->attr.ah_attr.grh.sgid_index = 0;
	endpoint_connect(ep);
	endpoint_recv(ep, 0, 200);
	peer_sync();
	endpoint_post(ep, IBV_WR_SEND, 100, 0);
	wc = poll_ok(ep->recv_cq);
	check_eq(wc.byte_len, sizeof(*grh) + 100);
	check_eq(wc.src_qp, ep->remote.qpn);
	check(wc.wc_flags & IBV_WC_GRH);
	check_eq(wc.sl, 0);
	check_eq(grh->next_hdr, 0x1b);
	check(!memcmp(&grh->sgid, &ep->remote.gid, sizeof(grh->sgid)));
}

/* UCX takes a service level of 2 to mean RoCEv2 over IPv4. */
static void datagram_type(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_UD);

	endpoint_recv(ep, 0, 200);
	peer_sync();
	endpoint_post(ep, IBV_WR_SEND, 100, 0);
	check_eq(poll_ok(ep->recv_cq).sl, 2);
}

static const struct test_case cases[] = {
	{ "inline", inline_data },
	{ "cq-resize", cq_resize },
	{ "cq-moderation", cq_moderation },
	{ "iova", iova },
	{ "huge-pages", huge_pages },
	{ "rereg-access", rereg_access },
	{ "roce-v1-datagram", roce_v1_datagram },
	{ "datagram-type", datagram_type },
};

int main(void)
{
	return test_run("mlx4", cases, ARRAY_SIZE(cases), NULL);
}
