// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#include "transfer.h"

#include <assert.h>
#include <sys/param.h>

#define SLOT_ALIGN 64
#define ODD_CONSTANT 0x9e3779b97f4a7c15ULL
#define ADDEND 0x0102030405060708ULL

enum half {
	OUT,
	IN
};

bool is_atomic(const struct operation *op)
{
	return op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD ||
	       op->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

static bool is_send(const struct operation *op)
{
	return op->opcode == IBV_WR_SEND || op->opcode == IBV_WR_SEND_WITH_IMM;
}

/* Whether the data flows towards the initiator. */
static bool fetches(const struct operation *op)
{
	return op->opcode == IBV_WR_RDMA_READ || is_atomic(op);
}

bool uses_receive(const struct operation *op)
{
	return is_send(op) || op->imm_bits;
}

size_t slot_size(uint32_t size)
{
	return roundup((size_t)size ?: 1, SLOT_ALIGN);
}

static uint64_t offset_of(const struct transfer *t, enum half which,
			  uint32_t slot)
{
	/* Like perftest, reuse one buffer unless its contents matter. */
	return (which * t->depth + (t->check ? slot : 0)) * slot_size(t->size);
}

static uint64_t *memory_of(const struct transfer *t, enum half which,
			   uint32_t slot)
{
	return (uint64_t *)((char *)t->ep->data->addr +
			    offset_of(t, which, slot));
}

/*
 * A message's first word and its immediate.  It differs from round to round,
 * so that stale data never passes.  Its low byte is left for the source's slot,
 * since sends may take the receives in any order.
 */
static uint64_t signature(const struct transfer *t)
{
	uint64_t target = t->initiator ? t->ep->peer : t->ep->member->rank;

	static_assert(MAX_DEPTH <= 256, "a slot must fit a byte");
	return (t->ep->barriers + (target << 32)) * ODD_CONSTANT & ~0xffULL;
}

/* Slots are padded, so the last word may be written whole. */
static void fill(const struct transfer *t, uint32_t slot, uint64_t word)
{
	uint64_t *data = memory_of(t, OUT, slot);
	size_t words = howmany((size_t)t->size, sizeof(word));

	for (size_t i = 0; i < words; i++, word += ODD_CONSTANT)
		data[i] = htole64(word);
}

static void expect(const struct transfer *t, bool good, const char *what)
{
	if (!good)
		die(0, "%s of %u bytes with rank %u: wrong %s", t->op->name,
		    t->size, t->ep->peer, what);
}

static void verify(const struct transfer *t, uint32_t slot, uint64_t word)
{
	const uint64_t *data = memory_of(t, IN, slot);
	size_t words = t->size / sizeof(word), i;

	for (i = 0; i < words && data[i] == htole64(word); i++)
		word += ODD_CONSTANT;

	word = htole64(word);
	expect(t,
	       i == words && !memcmp(&data[i], &word, t->size % sizeof(word)),
	       "data");
}

static bool post(const struct transfer *t, uint32_t slot, uint64_t word)
{
	uint64_t remote = offset_of(t, fetches(t->op) ? OUT : IN, slot);
	uint64_t local = offset_of(t, fetches(t->op) ? IN : OUT, slot);
	struct ibv_qp_ex *qp = t->ep->qp;

	ibv_wr_start(qp);
	switch (t->op->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		if (t->op->imm_bits == 64)
			uetdv_wr_send_imm64(qp, htobe64(word));
		else
			ibv_wr_send_imm(qp, htobe32(word));
		break;
	case IBV_WR_RDMA_WRITE:
		uetdv_wr_rdma_write64(qp, DATA_KEY, remote);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		if (t->op->imm_bits == 64)
			uetdv_wr_rdma_write64_imm(qp, DATA_KEY, remote,
						  htobe64(word));
		else
			ibv_wr_rdma_write_imm(qp, t->peer_rkey, remote,
					      htobe32(word));
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		uetdv_wr_atomic_fetch_add64(qp, DATA_KEY, remote, ADDEND);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		uetdv_wr_atomic_cmp_swp64(qp, DATA_KEY, remote, word,
					  word + ADDEND);
		break;
	default:
		uetdv_wr_rdma_read64(qp, DATA_KEY, remote);
	}
	return endpoint_submit(t->ep, t->ep->data, local, t->size);
}

/* Posts the receives from @posted up to @limit that fit; returns the total. */
static uint32_t post_receives(const struct transfer *t, uint32_t posted,
			      uint32_t limit)
{
	for (; posted < limit; posted++) {
		uint32_t slot = posted % t->depth;

		if (!endpoint_post_recv(t->ep, slot, offset_of(t, IN, slot),
					is_send(t->op) ? t->size : 0))
			break;
	}
	return posted;
}

static void check_arrival(const struct transfer *t,
			  const struct completion *done, uint64_t word)
{
	bool send = is_send(t->op);

	expect(t,
	       done->opcode == (send ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM),
	       "opcode");
	expect(t, done->length == t->size, "length");
	expect(t, done->src_id == t->ep->peer, "source id");
	expect(t, done->has_imm == !!t->op->imm_bits, "flags");
	if (t->op->imm_bits)
		expect(t,
		       t->op->imm_bits == 64 ? done->imm64 == word :
					       done->imm == (uint32_t)word,
		       "immediate");
	verify(t, send ? done->wr_id : word & 0xff, word);
}

/* Returns a message's source slot, or @guess for an empty send without one. */
static uint8_t source_slot(const struct transfer *t,
			   const struct completion *done, uint32_t guess)
{
	if (t->op->imm_bits)
		return t->op->imm_bits == 64 ? done->imm64 : done->imm;
	return t->size ? *(uint8_t *)memory_of(t, IN, done->wr_id) : guess;
}

static void send_all(const struct transfer *t, uint32_t count, uint64_t word)
{
	uint32_t posted = 0;

	for (uint32_t done = 0; done < count; done++) {
		while (posted < count && posted - done < t->depth &&
		       post(t, posted % t->depth, word | posted % t->depth))
			posted++;
		endpoint_wait(t->ep, t->ep->send_cq);
	}
}

static void receive_all(const struct transfer *t, uint32_t posted,
			uint32_t count, uint64_t word)
{
	bool seen[MAX_DEPTH] = {};

	for (uint32_t i = 0; i < count; i++) {
		struct completion done = endpoint_wait(t->ep, t->ep->recv_cq);
		uint8_t slot = source_slot(t, &done, i);

		posted = post_receives(t, posted,
				       MIN(count, i + 1 + 2 * t->depth));
		if (!t->check)
			continue;

		expect(t, slot < count && !seen[slot], "message");
		expect(t,
		       !t->ep->ordered || !is_send(t->op) || slot == done.wr_id,
		       "order");
		seen[slot] = true;
		check_arrival(t, &done, word | slot);
	}
}

/* Checks the data that arrives without a completion, once the round is over. */
static void check_memory(const struct transfer *t, uint32_t count,
			 uint64_t word)
{
	for (uint32_t slot = 0; slot < count; slot++) {
		if (t->initiator == fetches(t->op))
			verify(t, slot, word | slot);
		else if (is_atomic(t->op))
			expect(t,
			       le64toh(*memory_of(t, OUT, slot)) ==
				       (word | slot) + ADDEND,
			       "result");
	}
}

/* With checking, @count is at most the depth, so no slot is used twice. */
static double stream_round(const struct transfer *t, uint32_t count)
{
	bool receives = !t->initiator && uses_receive(t->op);
	uint64_t word = signature(t);
	uint32_t posted = 0;
	double seconds;

	if (t->check && t->initiator != fetches(t->op))
		for (uint32_t slot = 0; slot < count; slot++)
			fill(t, slot, word | slot);
	if (receives)
		posted = post_receives(t, 0, MIN(count, 2 * t->depth));
	endpoint_barrier(t->ep, 0);

	seconds = now();
	if (t->initiator)
		send_all(t, count, word);
	else if (receives)
		receive_all(t, posted, count, word);
	seconds = now() - seconds;

	endpoint_barrier(t->ep, 0);
	if (t->check && !uses_receive(t->op))
		check_memory(t, count, word);
	return seconds;
}

double stream(const struct transfer *t)
{
	uint32_t round = t->check ? t->depth : t->count;
	double seconds = 0;

	for (uint32_t done = 0; done < t->count; done += round)
		seconds += stream_round(t, MIN(round, t->count - done));
	return seconds;
}

static void hit(const struct transfer *t, uint64_t word)
{
	if (t->check)
		fill(t, 0, word);
	if (!post(t, 0, word))
		die(ENOMEM, "cannot post a request");
	endpoint_wait(t->ep, t->ep->send_cq);
}

static void take(const struct transfer *t, uint64_t word, bool more)
{
	struct completion done = endpoint_wait(t->ep, t->ep->recv_cq);

	if (t->check)
		check_arrival(t, &done, word);
	post_receives(t, 0, more);
}

double ping_pong(const struct transfer *t)
{
	uint64_t word = signature(t);
	double start;

	post_receives(t, 0, 1);
	endpoint_barrier(t->ep, 0);

	start = now();
	for (uint32_t left = t->count; left--; word += 0x100) {
		uint64_t answer = word ^ ~0xffULL;

		if (t->initiator) {
			hit(t, word);
			take(t, answer, left);
		} else {
			take(t, word, left);
			hit(t, answer);
		}
	}
	return now() - start;
}
