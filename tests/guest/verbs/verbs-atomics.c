// SPDX-License-Identifier: GPL-2.0-or-later
/* Atomics, atomic write and flush. */
#include "lib/roles.h"

#define FIRST_VALUE 0x0123456789abcdefULL

static uint64_t word(const uint8_t *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static void offer_word(struct endpoint *ep, int access)
{
	uint64_t value = FIRST_VALUE;

	memcpy(ep->rx, &value, sizeof(value));
	offer(ep, register_rx(ep, access)->rkey, ep->rx);
}

static void fetch_add(void)
{
	struct endpoint *ep = endpoint_permissive();
	const uint64_t step = 0xfffffffffULL;

	offer_word(ep, IBV_ACCESS_REMOTE_ATOMIC);
	for (int i = 0; i < ENDPOINT_DEPTH; i++)
		post_atomic(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, step, 0);
	for (int i = 0; i < ENDPOINT_DEPTH; i++)
		check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_FETCH_ADD);
	check_eq(word(ep->tx), FIRST_VALUE + (ENDPOINT_DEPTH - 1) * step);
	peer_sync();
	check_eq(word(ep->rx), FIRST_VALUE + ENDPOINT_DEPTH * step);
}

static void compare_swap(void)
{
	struct endpoint *ep = endpoint_permissive();

	offer_word(ep, IBV_ACCESS_REMOTE_ATOMIC);
	post_atomic(ep, IBV_WR_ATOMIC_CMP_AND_SWP, FIRST_VALUE + 1, 1);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_COMP_SWAP);
	check_eq(word(ep->tx), FIRST_VALUE);

	post_atomic(ep, IBV_WR_ATOMIC_CMP_AND_SWP, FIRST_VALUE, 2);
	poll_ok(ep->send_cq);
	check_eq(word(ep->tx), FIRST_VALUE);
	peer_sync();
	check_eq(word(ep->rx), 2);
}

IN_BOTH_ROLES(without_the_right)
{
	struct endpoint *ep = endpoint_permissive();

	offer_word(ep, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
	if (requester)
		post_atomic(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);
	check_refusal(ep, requester, IBV_WC_REM_ACCESS_ERR,
		      IBV_EVENT_QP_ACCESS_ERR);
	check_eq(word(ep->rx), FIRST_VALUE);
}

IN_BOTH_ROLES(misaligned)
{
	struct endpoint *ep = endpoint_permissive();

	offer_word(ep, IBV_ACCESS_REMOTE_ATOMIC);
	ep->remote.addr += 4;
	if (requester)
		post_atomic(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0);
	check_refusal(ep, requester, IBV_WC_REM_INV_REQ_ERR,
		      IBV_EVENT_QP_REQ_ERR);
	check_eq(word(ep->rx), FIRST_VALUE);
}

#ifdef HAVE_WR_ATOMIC_WRITE
/* Begins a batch with an atomic write of ~FIRST_VALUE. */
static struct ibv_qp_ex *start_write(struct endpoint *ep, uint64_t more_ops,
				     int more_access)
{
	const int access = IBV_ACCESS_REMOTE_WRITE | more_access;
	static const uint64_t value = ~FIRST_VALUE;
	struct ibv_qp_ex *qp;

	ep->init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	ep->init.send_ops_flags = IBV_QP_EX_WITH_ATOMIC_WRITE | more_ops;
	ep->attr.qp_access_flags = access;
	endpoint_connect(ep);
	offer_word(ep, access);

	qp = must(ibv_qp_to_qp_ex(ep->qp));
	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_write(qp, ep->remote.rkey, ep->remote.addr, &value);
	return qp;
}

static void atomic_write(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	check_eq(ibv_wr_complete(start_write(ep, 0, 0)), 0);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_ATOMIC_WRITE);
	peer_sync();
	check_eq(word(ep->rx), ~FIRST_VALUE);
}
#endif

#ifdef HAVE_WR_FLUSH
static void write_and_flush(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_qp_ex *qp = start_write(ep, IBV_QP_EX_WITH_FLUSH,
					   IBV_ACCESS_FLUSH_GLOBAL);

	ibv_wr_flush(qp, ep->remote.rkey, ep->remote.addr, sizeof(uint64_t),
		     IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE);
	check_eq(ibv_wr_complete(qp), 0);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_ATOMIC_WRITE);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_FLUSH);
	peer_sync();
	check_eq(word(ep->rx), ~FIRST_VALUE);
}
#endif

static const struct test_case cases[] = {
	{ "fetch-add", fetch_add },
	{ "compare-swap", compare_swap },
	{ "without-the-right", without_the_right },
#ifdef HAVE_WR_ATOMIC_WRITE
	{ "write", atomic_write },
#endif
};

/*
 * Soft-RoCE refuses to post a misaligned atomic, and its ICRC of a flush covers
 * the headers twice.
 */
static const struct test_case card_cases[] = {
	{ "misaligned", misaligned },
#ifdef HAVE_WR_FLUSH
	{ "flush", write_and_flush },
#endif
};

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "card"))
		return test_run("atomics", card_cases, ARRAY_SIZE(card_cases),
				NULL);
	return test_run("atomics", cases, ARRAY_SIZE(cases), NULL);
}
