// SPDX-License-Identifier: GPL-2.0-or-later
/* Messages and their matching.  Both nodes send, and both receive. */
#include "end.h"

#define TAG 0xfedcba9876543210ULL
#define DATA 0x0123456789abcdefULL

static const size_t both_kinds[] = { SHORT, LONG };

static void send_tagged(struct end *end, size_t size, uint64_t tag)
{
	check_eq(fi_tsend(end->ep, patterned(size, tag), size, NULL, end->peer,
			  tag, NULL),
		 0);
}

static void *post_tagged(struct end *end, size_t size, uint64_t tag,
			 uint64_t ignore)
{
	void *buffer = must(calloc(1, size + 1));

	check_eq(fi_trecv(end->ep, buffer, size, NULL, FI_ADDR_UNSPEC, tag,
			  ignore, buffer),
		 0);
	return buffer;
}

/* The next completion must be for a whole message of send_tagged(). */
static void expect_tagged(struct end *end, size_t size, uint64_t tag)
{
	struct fi_cq_err_entry entry = next_success(end->rx);

	check_eq(entry.tag, tag);
	check_eq(entry.len, size);
	check(pattern_matches(entry.op_context, size, tag));
}

static void every_size(void)
{
	static const size_t sizes[] = { 0,    1,     256,   257,    4096,
					4097, 16384, 16385, 5 << 20 };
	struct end *end = end_open(FI_MSG);

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		void *in = must(malloc(sizes[i] + 1));
		struct fi_cq_err_entry entry;

		check_eq(fi_recv(end->ep, in, sizes[i] + 1, NULL,
				 FI_ADDR_UNSPEC, NAME(1)),
			 0);
		check_eq(fi_senddata(end->ep, patterned(sizes[i], i), sizes[i],
				     NULL, DATA + i, end->peer, NAME(2)),
			 0);
		entry = next_success(end->rx);
		check_eq(entry.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
		check(entry.op_context == NAME(1));
		check_eq(entry.len, sizes[i]);
		check_eq(entry.data, DATA + i);
		check(pattern_matches(in, sizes[i], i));
		entry = next_success(end->tx);
		check_eq(entry.flags, FI_MSG | FI_SEND);
		check(entry.op_context == NAME(2));
	}
}

static void vectors(void)
{
	struct end *end = end_open(FI_MSG);

	for (size_t i = 0; i < ARRAY_SIZE(both_kinds); i++) {
		size_t size = both_kinds[i];
		char *out = patterned(size, 1), *in = must(malloc(size));
		struct iovec from[] = { { out, 1 },
					{ NULL, 0 },
					{ out + 1, size - 1 } };
		struct iovec to[] = { { in, 700 }, { in + 700, size - 700 } };

		check_eq(fi_recvv(end->ep, to, NULL, 2, FI_ADDR_UNSPEC, NULL),
			 0);
		check_eq(fi_sendv(end->ep, from, NULL, 3, end->peer, NULL), 0);
		check_eq(next_success(end->rx).len, size);
		check(pattern_matches(in, size, 1));
	}
}

/* All have come before the first receive, and are taken in another order. */
static void unexpected(void)
{
	struct end *end = end_open(FI_TAGGED);

	for (int i = 0; i < 6; i++)
		send_tagged(end, both_kinds[i % 2], TAG + i);
	for (int i = 5; i >= 0; i--) {
		post_tagged(end, LONG, TAG + i, 0);
		expect_tagged(end, both_kinds[i % 2], TAG + i);
	}
	for (int i = 0; i < 6; i++)
		next_success(end->tx);
}

/* A short message does not overtake a long one in matching. */
static void wildcards_keep_order(void)
{
	struct end *end = end_open(FI_TAGGED);
	void *other = post_tagged(end, SHORT, 0x100, 0xff);
	void *first = post_tagged(end, LONG, 0x200, 0xff);
	void *second = post_tagged(end, LONG, 0, UINT64_MAX);

	send_tagged(end, LONG, 0x2aa);
	send_tagged(end, SHORT, 0x2bb);
	for (int i = 0; i < 2; i++)
		check(next_success(end->rx).op_context != other);
	check(pattern_matches(first, LONG, 0x2aa));
	check(pattern_matches(second, SHORT, 0x2bb));
}

static void kinds_do_not_mix(void)
{
	struct end *end = end_open(FI_MSG | FI_TAGGED);
	char byte;

	post_tagged(end, SHORT, 0, UINT64_MAX);
	check_eq(fi_inject(end->ep, "m", 1, end->peer), 0);
	send_tagged(end, SHORT, 0);
	expect_tagged(end, SHORT, 0);
	check_eq(fi_recv(end->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, NULL), 0);
	check_eq(next_success(end->rx).flags, FI_MSG | FI_RECV);
	check_eq(byte, 'm');
}

static struct fi_cq_err_entry probe(struct end *end, uint64_t tag,
				    struct iovec *iov, uint64_t flags)
{
	static struct fi_context claim;
	struct fi_msg_tagged msg = { .msg_iov = iov,
				     .iov_count = !!iov,
				     .addr = FI_ADDR_UNSPEC,
				     .tag = tag,
				     .context = &claim };

	check_eq(fi_trecvmsg(end->ep, &msg, flags), 0);
	return next_entry(end->rx);
}

static void peek_and_claim(void)
{
	struct end *end = end_open(FI_TAGGED);

	for (size_t i = 0; i < ARRAY_SIZE(both_kinds); i++) {
		size_t size = both_kinds[i];
		struct iovec in = { must(malloc(size)), size };

		check_eq(probe(end, TAG, NULL, FI_PEEK).err, FI_ENOMSG);
		peer_sync();
		send_tagged(end, size, TAG);
		send_tagged(end, size, TAG + 1);
		while (probe(end, TAG + 1, NULL, FI_PEEK).err)
			usleep(1000);

		check_eq(probe(end, TAG, NULL, FI_PEEK | FI_CLAIM).len, size);
		check_eq(probe(end, TAG, NULL, FI_PEEK).err, FI_ENOMSG);
		check_eq(probe(end, TAG, &in, FI_CLAIM).len, size);
		check(pattern_matches(in.iov_base, size, (uint32_t)TAG));

		check_eq(probe(end, TAG + 1, NULL, FI_PEEK | FI_DISCARD).err,
			 0);
		check_eq(probe(end, TAG + 1, NULL, FI_PEEK).err, FI_ENOMSG);
		next_success(end->tx);
		next_success(end->tx);
	}
}

/* Each node has two endpoints, of which the second sends first. */
static void directed(void)
{
	struct fi_info *hints = hints_for(FI_MSG | FI_DIRECTED_RECV |
					  FI_SOURCE);
	struct end *ends[2];
	struct sockaddr_in mine, theirs;
	fi_addr_t senders[2], source;
	struct fi_cq_tagged_entry entry;
	char byte;

	hints->domain_attr->av_type = FI_AV_MAP;
	ends[0] = end_connect(end_new(hints, 0));
	ends[1] = end_connect(end_new(hints, 0));
	mine = end_name(ends[1]);
	peer_exchange(&mine, &theirs, sizeof(mine));
	senders[0] = ends[0]->peer;
	senders[1] = end_insert(ends[0], theirs);
	mine = end_name(ends[0]);
	peer_exchange(&mine, &theirs, sizeof(mine));

	for (int i = 1; i >= 0; i--) {
		check_eq(fi_send(ends[i]->ep, &"01"[i], 1, NULL,
				 end_insert(ends[i], theirs), NULL),
			 0);
		next_success(ends[i]->tx);
	}
	for (int i = 0; i < 2; i++) {
		check_eq(fi_recv(ends[0]->ep, &byte, 1, NULL, senders[i], NULL),
			 0);
		check_eq(fi_cq_sreadfrom(ends[0]->rx, &entry, 1, &source, NULL,
					 -1),
			 1);
		check_eq(byte, '0' + i);
		check_eq(source, senders[i]);
	}
}

static void multi_receive(void)
{
	struct end *end = end_open(FI_MSG | FI_MULTI_RECV);
	size_t total = 2 * SHORT + LONG, used = 0;
	struct iovec in = { must(malloc(total)), total };
	struct fi_msg msg = { &in, NULL, 1, FI_ADDR_UNSPEC };

	check_eq(fi_recvmsg(end->ep, &msg, FI_MULTI_RECV), 0);
	for (int i = 0; i < 3; i++) {
		size_t size = both_kinds[i % 2];
		struct fi_cq_err_entry entry;

		check_eq(fi_send(end->ep, patterned(size, i), size, NULL,
				 end->peer, NULL),
			 0);
		entry = next_success(end->rx);
		check(entry.buf == (char *)in.iov_base + used);
		check(pattern_matches(entry.buf, size, i));
		check_eq(entry.flags & FI_MULTI_RECV,
			 i == 2 ? FI_MULTI_RECV : 0);
		used += entry.len;
		next_success(end->tx);
		peer_sync();
	}
	check_eq(used, total);
}

static void truncated(void)
{
	struct end *end = end_open(FI_TAGGED);

	for (size_t i = 0; i < ARRAY_SIZE(both_kinds); i++) {
		size_t room = both_kinds[i] - 7;
		char *in = post_tagged(end, room, TAG, 0);
		struct fi_cq_err_entry entry;

		send_tagged(end, both_kinds[i], TAG);
		entry = next_entry(end->rx);
		check_eq(entry.err, FI_ETRUNC);
		check_eq(entry.len, room);
		check_eq(entry.olen, 7);
		check(pattern_matches(in, room, (uint32_t)TAG) && !in[room]);
		next_success(end->tx);
	}
}

static void cancelled(void)
{
	struct end *end = end_open(FI_TAGGED);
	void *first = post_tagged(end, SHORT, TAG, 0);
	struct fi_cq_err_entry entry;

	post_tagged(end, SHORT, TAG, 0);
	check_eq(fi_cancel(&end->ep->fid, first), 0);
	entry = next_entry(end->rx);
	check(entry.err == FI_ECANCELED && entry.op_context == first);
	send_tagged(end, SHORT, TAG);
	expect_tagged(end, SHORT, TAG);
}

static void match_complete(void)
{
	struct end *end = end_open(FI_TAGGED);
	struct iovec out = { patterned(SHORT, 5), SHORT };
	struct fi_msg_tagged msg = { &out, NULL, 1, end->peer, 5 };

	check_eq(fi_tsendmsg(end->ep, &msg, FI_MATCH_COMPLETE), 0);
	expect_silence(end->tx);
	peer_sync();
	post_tagged(end, SHORT, 5, 0);
	expect_tagged(end, SHORT, 5);
	next_success(end->tx);
}

static void inject_and_close(void)
{
	struct end *end = end_open(FI_TAGGED);
	size_t size = end->info->tx_attr->inject_size;
	void *out = must(malloc(size));

	for (int tag = 0; tag < 100; tag++) {
		if (test_rank()) {
			post_tagged(end, size, 0, UINT64_MAX);
			expect_tagged(end, size, tag);
			continue;
		}
		pattern_fill(out, size, tag);
		check_eq(fi_tinject(end->ep, out, size, end->peer, tag), 0);
	}
	if (!test_rank())
		check_eq(fi_close(&end->ep->fid), 0);
}

static void to_itself(void)
{
	struct end *end = end_open(FI_TAGGED);
	struct sockaddr_in name = end_name(end);

	end->peer = end_insert(end, name);
	name.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	check_eq(end_insert(end, name), end->peer);
	for (size_t i = 0; i < ARRAY_SIZE(both_kinds); i++) {
		send_tagged(end, both_kinds[i], TAG);
		post_tagged(end, LONG, TAG, 0);
		expect_tagged(end, both_kinds[i], TAG);
	}
}

static void datagrams(void)
{
	struct fi_info *hints = hints_for(FI_MSG);
	struct end *end;
	size_t size;
	void *in;

	hints->ep_attr->type = FI_EP_DGRAM;
	hints->tx_attr->msg_order = 0;
	end = end_connect(end_new(hints, 0));
	size = end->info->ep_attr->max_msg_size;
	in = must(malloc(size + 1));
	check_eq(fi_send(end->ep, in, size + 1, NULL, end->peer, NULL),
		 -FI_EMSGSIZE);
	check_eq(fi_recv(end->ep, in, size, NULL, FI_ADDR_UNSPEC, NULL), 0);
	check_eq(fi_send(end->ep, patterned(size, 1), size, NULL, end->peer,
			 NULL),
		 0);
	next_success(end->tx);
	check_eq(next_success(end->rx).len, size);
	check(pattern_matches(in, size, 1));
}

static const struct test_case cases[] = {
	{ "every-size", every_size },
	{ "vectors", vectors },
	{ "unexpected", unexpected },
	{ "wildcards-keep-order", wildcards_keep_order },
	{ "kinds-do-not-mix", kinds_do_not_mix },
	{ "peek-and-claim", peek_and_claim },
	{ "directed", directed },
	{ "multi-receive", multi_receive },
	{ "truncated", truncated },
	{ "cancelled", cancelled },
	{ "match-complete", match_complete },
	{ "inject-and-close", inject_and_close },
	{ "to-itself", to_itself },
	{ "datagrams", datagrams },
};

int main(void)
{
	return test_run("messages", cases, ARRAY_SIZE(cases), NULL);
}
