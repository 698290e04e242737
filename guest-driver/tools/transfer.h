/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Moving and checking messages between two endpoints.
 *
 * An endpoint's data region has two halves of @depth slots each.  Data flows
 * from a slot of the first half to a slot of the peer's second.
 */
#ifndef UET_TOOLS_TRANSFER_H
#define UET_TOOLS_TRANSFER_H

#include "endpoint.h"

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	unsigned int imm_bits;
};

/* One operation at one size. */
struct transfer {
	struct endpoint *ep;
	bool initiator;
	const struct operation *op;
	uint32_t size;
	uint32_t depth;
	uint32_t count;
	uint32_t peer_rkey; /* the 32-bit name of its data region */
	bool check;
};

bool is_atomic(const struct operation *op);
bool uses_receive(const struct operation *op);
/* The room that a message of @size bytes takes in each half. */
size_t slot_size(uint32_t size);

/* Both return the seconds that the initiator's messages took in all. */

/* Keeps @depth requests in flight. */
double stream(const struct transfer *t);
/* Has the peer answer each message with one like it.  Needs receives. */
double ping_pong(const struct transfer *t);

#endif
