// SPDX-License-Identifier: GPL-2.0-or-later
/* What a CPU sees of words that the card is writing at that very moment. */
#include "lib/roles.h"

#define MESSAGES 20000
#define SLOT 1024

/* Every byte of word @n differs from those of its neighbours. */
static uint64_t word_of(unsigned int n)
{
	return n == MESSAGES ? UINT64_MAX : n % 255 * 0x0101010101010101ULL;
}

static uint64_t *aligned(uint8_t *bytes)
{
	return (uint64_t *)(bytes + -(uintptr_t)bytes % sizeof(uint64_t));
}

/* Writes messages whose first word counts them, and whose last is word_of(). */
static void stream(struct endpoint *ep, unsigned int words)
{
	const unsigned int depth = ENDPOINT_DEPTH / 2;

	for (unsigned int n = 1; n < MESSAGES + depth; n++) {
		uint64_t *slot = aligned(ep->tx + (size_t)(n % depth) * SLOT);
		struct ibv_sge sge = endpoint_sge(ep, slot, words * 8);
		struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_RDMA_WRITE,
						    &sge);

		if (n >= depth)
			poll_ok(ep->send_cq);
		if (n > MESSAGES)
			continue;
		slot[0] = n;
		slot[words - 1] = word_of(n);
		check_eq(post_send(ep->qp, &wr), 0);
	}
}

static uint64_t load(const uint64_t *word)
{
	return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void watch(const uint64_t *message, unsigned int words)
{
	uint64_t last;

	do {
		uint64_t before = load(message), after;

		last = load(message + words - 1);
		after = load(message);
		check_eq(last, (uint8_t)last * 0x0101010101010101ULL);
		/* The last word is that of this message or of the one before.
		 */
		if (words > 1 && before && before == after)
			check(last == word_of(before) ||
			      last == word_of(before - 1));
	} while (last != UINT64_MAX);
}

static void run(unsigned int words)
{
	struct endpoint *ep = endpoint_permissive();

	memset(ep->rx, 0, sizeof(ep->rx));
	offer(ep, register_rx(ep, IBV_ACCESS_REMOTE_WRITE)->rkey,
	      aligned(ep->rx));
	if (test_rank())
		stream(ep, words);
	else
		watch(aligned(ep->rx), words);
	peer_sync();
}

static void one_word(void)
{
	run(1);
}

static void last_word(void)
{
	run(SLOT / sizeof(uint64_t));
}

static const struct test_case cases[] = {
	{ "whole", one_word },
	{ "last", last_word },
};

int main(void)
{
	return test_run("words", cases, ARRAY_SIZE(cases), NULL);
}
