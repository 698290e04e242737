/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For cases with a requester and a responder, of which each node plays both. */
#ifndef GUEST_ROLES_H
#define GUEST_ROLES_H

#include <infiniband/uetdv.h>

#include "endpoint.h"

#define ALL_REMOTE                                          \
	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_ATOMIC)

/* Defines the case @name, whose body follows and runs once in each role. */
#define IN_BOTH_ROLES(name)                    \
	static void name##_as(bool requester); \
	static void name(void)                 \
	{                                      \
		name##_as(test_rank() == 0);   \
		peer_sync();                   \
		name##_as(test_rank() == 1);   \
	}                                      \
	static void name##_as(bool requester)

/* Whether this node has one of our cards, and not Soft-RoCE. */
static inline bool has_card(void)
{
	return is_connectx3() ||
	       uetdv_is_supported(device_get()->context->device);
}

/* An RC endpoint whose QP lets the peer do anything that a key allows. */
static inline struct endpoint *endpoint_permissive(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);

	ep->attr.qp_access_flags = ALL_REMOTE;
	endpoint_connect(ep);
	return ep;
}

/* A further region over the endpoint's rx buffer. */
static inline struct ibv_mr *register_rx(struct endpoint *ep, int access)
{
	return must(ibv_reg_mr(device_get()->pd, ep->rx, sizeof(ep->rx),
			       IBV_ACCESS_LOCAL_WRITE | access));
}

/* Both nodes call this.  Each aims its requests at what the other gives. */
static inline void offer(struct endpoint *ep, uint32_t rkey, const void *addr)
{
	struct endpoint_address mine = { .addr = (uintptr_t)addr,
					 .rkey = rkey };
	struct endpoint_address theirs;

	peer_exchange(&mine, &theirs, sizeof(mine));
	ep->remote.addr = theirs.addr;
	ep->remote.rkey = theirs.rkey;
}

/* The old value arrives at the start of tx. */
static inline void post_atomic(struct endpoint *ep, enum ibv_wr_opcode opcode,
			       uint64_t compare_add, uint64_t swap)
{
	struct ibv_sge sge = endpoint_sge(ep, ep->tx, sizeof(uint64_t));
	struct ibv_send_wr wr = endpoint_wr(ep, opcode, &sge);

	wr.wr.atomic.remote_addr = ep->remote.addr;
	wr.wr.atomic.rkey = ep->remote.rkey;
	wr.wr.atomic.compare_add = compare_add;
	wr.wr.atomic.swap = swap;
	check_eq(post_send(ep->qp, &wr), 0);
}

/*
 * The requester's last request must fail with @status, and the responder must
 * get @event.  Soft-RoCE raises no such events.
 */
static inline void check_refusal(struct endpoint *ep, bool requester,
				 enum ibv_wc_status status,
				 enum ibv_event_type event)
{
	if (requester) {
		check_eq(poll_one(ep->send_cq).status, status);
	} else if (has_card()) {
		struct ibv_async_event got = device_event();

		check_eq(got.event_type, event);
		check(got.element.qp == ep->qp);
		check_eq(qp_state(ep->qp), IBV_QPS_ERR);
	}
	peer_sync();
}

#endif
