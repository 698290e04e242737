// SPDX-License-Identifier: GPL-2.0-or-later
/* Windows, invalidation, and keys that must open nothing. */
#include "lib/roles.h"

#define WINDOW_START 1000
#define WINDOW_BYTES 5000
#define UNTOUCHED 1
#define WRITTEN 2

static struct ibv_mw_bind_info window_of(struct endpoint *ep, struct ibv_mr *mr)
{
	return (struct ibv_mw_bind_info){
		.mr = mr,
		.addr = (uintptr_t)ep->rx + WINDOW_START,
		.length = WINDOW_BYTES,
		.mw_access_flags = IBV_ACCESS_REMOTE_WRITE,
	};
}

/* Returns the status of the bind, and leaves the new key in @mw. */
static enum ibv_wc_status bind_window(struct endpoint *ep, struct ibv_mw *mw,
				      struct ibv_mw_bind_info info)
{
	if (mw->type == IBV_MW_TYPE_1) {
		struct ibv_mw_bind request = {
			.send_flags = IBV_SEND_SIGNALED,
			.bind_info = info,
		};

		check_eq(ibv_bind_mw(ep->qp, mw, &request), 0);
	} else {
		struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_BIND_MW, NULL);

		wr.bind_mw.mw = mw;
		wr.bind_mw.rkey = ibv_inc_rkey(mw->rkey);
		wr.bind_mw.bind_info = info;
		check_eq(post_send(ep->qp, &wr), 0);
		mw->rkey = wr.bind_mw.rkey;
	}
	return poll_one(ep->send_cq).status;
}

/* Each node gets a window, and writes all of the other's to show it open. */
static struct ibv_mw *open_window(struct endpoint *ep, enum ibv_mw_type type)
{
	struct ibv_mw *mw = must(ibv_alloc_mw(device_get()->pd, type));
	struct ibv_mr *mr = register_rx(ep, IBV_ACCESS_MW_BIND);

	check_eq(bind_window(ep, mw, window_of(ep, mr)), IBV_WC_SUCCESS);
	offer(ep, mw->rkey, ep->rx + WINDOW_START);
	pattern_fill(ep->tx, WINDOW_BYTES, WRITTEN);
	endpoint_post(ep, IBV_WR_RDMA_WRITE, WINDOW_BYTES, 0);
	poll_ok(ep->send_cq);
	peer_sync();
	check(pattern_matches(ep->rx + WINDOW_START, WINDOW_BYTES, WRITTEN));
	return mw;
}

static void check_closed(struct endpoint *ep, bool requester)
{
	pattern_fill(ep->rx, sizeof(ep->rx), UNTOUCHED);
	peer_sync();
	if (requester)
		endpoint_post(ep, IBV_WR_RDMA_WRITE, 100, 0);
	check_refusal(ep, requester, IBV_WC_REM_ACCESS_ERR,
		      IBV_EVENT_QP_ACCESS_ERR);
	check(pattern_matches(ep->rx, sizeof(ep->rx), UNTOUCHED));
}

IN_BOTH_ROLES(past_the_window)
{
	struct endpoint *ep = endpoint_permissive();

	open_window(ep, IBV_MW_TYPE_1);
	ep->remote.addr += WINDOW_BYTES - 99;
	check_closed(ep, requester);
}

IN_BOTH_ROLES(rebound)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mw *mw = open_window(ep, IBV_MW_TYPE_1);

	check_eq(bind_window(ep, mw,
			     window_of(ep,
				       register_rx(ep, IBV_ACCESS_MW_BIND))),
		 IBV_WC_SUCCESS);
	check_closed(ep, requester);
}

IN_BOTH_ROLES(local_invalidate)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_LOCAL_INV, NULL);

	wr.invalidate_rkey = open_window(ep, IBV_MW_TYPE_2)->rkey;
	check_eq(post_send(ep->qp, &wr), 0);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_LOCAL_INV);
	check_closed(ep, requester);
}

IN_BOTH_ROLES(send_with_invalidate)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mw *mw = open_window(ep, IBV_MW_TYPE_2);
	struct ibv_sge sge = endpoint_sge(ep, ep->tx, WINDOW_BYTES);
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_SEND_WITH_INV, &sge);
	struct ibv_wc wc;

	endpoint_recv(ep, 0, WINDOW_BYTES);
	peer_sync();
	wr.invalidate_rkey = ep->remote.rkey;
	check_eq(post_send(ep->qp, &wr), 0);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_SEND);

	wc = poll_ok(ep->recv_cq);
	/* Soft-RoCE gives the kernel's flag, which is another bit. */
	if (has_card())
		check_eq(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM),
			 IBV_WC_WITH_INV);
	check_eq(wc.invalidated_rkey, mw->rkey);
	check(pattern_matches(ep->rx, WINDOW_BYTES, WRITTEN));
	check_closed(ep, requester);
}

IN_BOTH_ROLES(window_of_another_qp)
{
	struct endpoint *ep = endpoint_permissive();
	struct endpoint *other = endpoint_permissive();
	struct ibv_mw *mw = open_window(other, IBV_MW_TYPE_2);

	offer(ep, mw->rkey, other->rx + WINDOW_START);
	memset(ep->tx, 0, sizeof(ep->tx));
	check_closed(ep, requester);
	check(pattern_matches(other->rx + WINDOW_START, WINDOW_BYTES, WRITTEN));
}

IN_BOTH_ROLES(deregistered)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mr *mr = register_rx(ep, ALL_REMOTE);

	offer(ep, mr->rkey, ep->rx);
	check_eq(ibv_dereg_mr(mr), 0);
	register_rx(ep, ALL_REMOTE);
	check_closed(ep, requester);
}

static struct ibv_mr *register_elsewhere(struct endpoint *ep)
{
	return must(ibv_reg_mr(device_open()->pd, ep->rx, sizeof(ep->rx),
			       IBV_ACCESS_LOCAL_WRITE | ALL_REMOTE));
}

IN_BOTH_ROLES(foreign_rkey)
{
	struct endpoint *ep = endpoint_permissive();

	offer(ep, register_elsewhere(ep)->rkey, ep->rx);
	check_closed(ep, requester);
}

/* A read into rx by @lkey fails at the requester, and stores nothing. */
static void check_bad_lkey(struct endpoint *ep, uint32_t lkey)
{
	struct ibv_sge sge = { (uintptr_t)ep->rx, 100, lkey };
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_RDMA_READ, &sge);

	pattern_fill(ep->rx, sizeof(ep->rx), UNTOUCHED + test_rank());
	peer_sync();
	check_eq(post_send(ep->qp, &wr), 0);
	check_eq(poll_one(ep->send_cq).status, IBV_WC_LOC_PROT_ERR);
	check(pattern_matches(ep->rx, sizeof(ep->rx), UNTOUCHED + test_rank()));
}

static void stale_lkey(void)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mr *mr = register_rx(ep, 0);
	uint32_t lkey = mr->lkey;

	check_eq(ibv_dereg_mr(mr), 0);
	check_bad_lkey(ep, lkey);
}

static void foreign_lkey(void)
{
	struct endpoint *ep = endpoint_permissive();

	check_bad_lkey(ep, register_elsewhere(ep)->lkey);
}

static void bind_without_the_right(void)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mw *mw = must(ibv_alloc_mw(device_get()->pd, IBV_MW_TYPE_2));

	check_eq(bind_window(ep, mw, window_of(ep, ep->mr)),
		 IBV_WC_MW_BIND_ERR);
}

/* The second window is left bound, for the kernel to clean up in any order. */
static void bound_region_is_busy(void)
{
	struct endpoint *ep = endpoint_permissive();
	struct ibv_mw *older =
		must(ibv_alloc_mw(device_get()->pd, IBV_MW_TYPE_2));
	struct ibv_mw *mw = must(ibv_alloc_mw(device_get()->pd, IBV_MW_TYPE_1));
	struct ibv_mr *mr = register_rx(ep, IBV_ACCESS_MW_BIND);

	check_eq(bind_window(ep, mw, window_of(ep, mr)), IBV_WC_SUCCESS);
	check_eq(ibv_dereg_mr(mr), EBUSY);
	check_eq(ibv_dealloc_mw(mw), 0);
	check_eq(ibv_dereg_mr(mr), 0);

	mr = register_rx(ep, IBV_ACCESS_MW_BIND);
	check_eq(bind_window(ep, older, window_of(ep, mr)), IBV_WC_SUCCESS);
}

static const struct test_case cases[] = {
	{ "rebound", rebound },
	{ "local-invalidate", local_invalidate },
	{ "send-with-invalidate", send_with_invalidate },
	{ "window-of-another-qp", window_of_another_qp },
	{ "deregistered", deregistered },
	{ "foreign-rkey", foreign_rkey },
};

/* Soft-RoCE does not check the bounds of a window, among other things. */
static const struct test_case card_cases[] = {
	{ "past-the-window", past_the_window },
	{ "stale-lkey", stale_lkey },
	{ "foreign-lkey", foreign_lkey },
	{ "bind-without-the-right", bind_without_the_right },
	{ "bound-region-is-busy", bound_region_is_busy },
};

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "card"))
		return test_run("keys", card_cases, ARRAY_SIZE(card_cases),
				NULL);
	return test_run("keys", cases, ARRAY_SIZE(cases), NULL);
}
