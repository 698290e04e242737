/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * One RU QP in the job that uet-job made, and its memory.
 *
 * Peers exchange no addresses.  The job's table names their QPs, and every
 * endpoint registers its regions at address 0, under keys that all know.
 */
#ifndef UET_TOOLS_ENDPOINT_H
#define UET_TOOLS_ENDPOINT_H

#include "util.h"

#define MAX_DEPTH 256

#define DATA_KEY 0x554544415441ULL

struct membership {
	struct ibv_context *context;
	struct uetdv_job *job;
	uint32_t rank;
	uint32_t size;
};

struct endpoint {
	/* The caller sets these before endpoint_open(). */
	const struct membership *member;
	size_t data_size;
	unsigned int timeout; /* seconds without progress */
	bool ordered;
	bool secondary; /* the loopback peer; its QPN has bit 0 flipped */

	struct ibv_pd *pd;
	struct uetdv_job_key *key;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *send_cq;
	struct ibv_cq_ex *recv_cq;
	struct ibv_qp_ex *qp;
	struct ibv_mr *data;
	struct ibv_mr *mail;

	/* The current peer: a table entry, unless there is an AH. */
	uint32_t peer;
	struct ibv_ah *ah;
	uint32_t barriers;
};

struct completion {
	uint64_t wr_id;
	enum ibv_wc_status status;
	enum ibv_wc_opcode opcode;
	uint32_t length;
	bool has_imm;
	uint32_t imm;
	uint64_t imm64;
	uint32_t src_id;
};

void join_job(struct membership *member);

void endpoint_open(struct endpoint *ep);
void endpoint_close(struct endpoint *ep);

/*
 * Waits until rank @peer has made the same call for this rank, with the same
 * @plan.  If @peer is our own rank, the peer is this rank's other endpoint.
 */
void endpoint_connect(struct endpoint *ep, uint32_t peer, uint64_t plan);
/*
 * Waits for the peer to get here too, and returns its @value.  No request may
 * be outstanding.
 */
uint64_t endpoint_barrier(struct endpoint *ep, uint64_t value);
/* The last barrier with a peer, which may exit as soon as it has passed it. */
void endpoint_disconnect(struct endpoint *ep);

/*
 * Completes a batch of one request with its destination and its data.  False
 * if the send queue has no room until another request completes.
 */
bool endpoint_submit(struct endpoint *ep, struct ibv_mr *mr, uint64_t offset,
		     uint32_t length);
/* Returns false if the receive queue is full until a request completes. */
bool endpoint_post_recv(struct endpoint *ep, uint64_t wr_id, uint64_t offset,
			uint32_t length);
/* The next completion of one of the two CQs, which must be a success. */
struct completion endpoint_wait(struct endpoint *ep, struct ibv_cq_ex *cq);

#endif
