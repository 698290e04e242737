// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What fi_getinfo() offers, waiting, threads, limits, and peers that fail.
 * It runs in job 1, while job 2 of the same user runs too.
 */
#include "end.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>

#define EAGER_SIZE 16384
/* About as many of those as the cap of 64 MiB holds, with their headers */
#define HELD_MESSAGES 4000
#define THREADS 4
#define ROUNDS 25

static int offer_for(const struct fi_info *hints)
{
	struct fi_info *info;

	return fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info);
}

static struct fi_info *hints_for_job(uint8_t id)
{
	struct fi_info *hints = hints_for(FI_MSG);

	hints->domain_attr->auth_key_size = 3;
	hints->domain_attr->auth_key = must(calloc(1, 3));
	hints->domain_attr->auth_key[0] = id;
	return hints;
}

static void offers(void)
{
	struct fi_info *hints[10];

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		hints[i] = hints_for(FI_RMA);
	check_eq(offer_for(hints[0]), 0);
	hints[0]->caps |= FI_RMA_EVENT;
	hints[1]->caps |= FI_HMEM;
	hints[2]->ep_attr->type = FI_EP_MSG;
	hints[3]->ep_attr->type = FI_EP_DGRAM;
	hints[4]->tx_attr->msg_order = FI_ORDER_WAR;
	hints[5]->tx_attr->inject_size = 1 << 20;
	hints[6]->domain_attr->data_progress = FI_PROGRESS_AUTO;
	hints[7]->domain_attr->mr_mode = 0;
	hints[8]->domain_attr->name = must(strdup("no_such_card"));
	hints[9] = hints_for_job(3);
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		check_eq(offer_for(hints[i]), -FI_ENODATA);
}

static void misuse(void)
{
	struct end *end = end_new(hints_for(FI_MSG), 0);
	struct sockaddr_in name = end_name(end);
	static char bytes[SHORT];
	struct iovec many[5] = {};
	struct fid_ep *twin;

	check_eq(fi_inject(end->ep, bytes, 1, 0), -FI_EOPBADSTATE);
	end_connect(end);
	check_eq(fi_inject(end->ep, bytes, 1, end->peer + 1), -FI_EINVAL);
	check_eq(fi_inject(end->ep, bytes, SHORT, end->peer), -FI_EMSGSIZE);
	check_eq(fi_sendv(end->ep, many, NULL, 5, end->peer, NULL), -FI_EINVAL);
	check_eq(fi_send(end->ep, NULL, LONG, NULL, end->peer, NULL), -EFAULT);
	check_eq(fi_close(&end->tx->fid), -FI_EBUSY);
	check_eq(fi_close(&end->domain->fid), -FI_EBUSY);
	memcpy(end->info->src_addr, &name, sizeof(name));
	check_eq(fi_endpoint(end->domain, end->info, &twin, NULL),
		 -FI_EADDRINUSE);

	/* Operations that are in progress go with the endpoint. */
	check_eq(fi_send(end->ep, patterned(LONG, 0), LONG, NULL, end->peer,
			 NULL),
		 0);
	expect_silence(end->tx);
	check_eq(fi_close(&end->ep->fid), 0);
	check_eq(fi_close(&end->tx->fid), 0);
	check_eq(fi_close(&end->rx->fid), 0);
	check_eq(fi_close(&end->av->fid), 0);
	check_eq(fi_close(&end->domain->fid), 0);
	check_eq(fi_close(&end->fabric->fid), 0);
}

static void descriptor(void)
{
	struct end *end = end_open(FI_MSG);
	struct pollfd set = { .events = POLLIN };
	struct fi_cq_tagged_entry entry;
	struct fid *cq = &end->rx->fid;

	check_eq(fi_control(cq, FI_GETWAIT, &set.fd), 0);
	check_eq(fi_recv(end->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL), 0);
	check_eq(fi_trywait(end->fabric, &cq, 1), 0);
	check_eq(poll(&set, 1, 100), 0);
	peer_sync();
	check_eq(fi_inject(end->ep, NULL, 0, end->peer), 0);
	do
		check_eq(poll(&set, 1, -1), 1);
	while (!fi_trywait(end->fabric, &cq, 1));
	check_eq(fi_cq_read(end->rx, &entry, 1), 1);

	check_eq(fi_cq_signal(end->rx), 0);
	check_eq(fi_cq_sread(end->rx, &entry, 1, NULL, -1), -FI_EAGAIN);
}

/* Takes any thread's completions, and checks the messages by their tags. */
static void *exchange(void *argument)
{
	static unsigned int tags;
	struct end *end = argument;

	for (int i = 0; i < ROUNDS; i++) {
		unsigned int tag = __atomic_fetch_add(&tags, 1,
						      __ATOMIC_RELAXED);
		size_t size = tag % 2 ? LONG / 10 : SHORT;
		void *in = must(malloc(LONG));
		struct fi_cq_err_entry entry;

		check_eq(fi_trecv(end->ep, in, LONG, NULL, FI_ADDR_UNSPEC, 0,
				  UINT64_MAX, in),
			 0);
		check_eq(fi_tsend(end->ep, patterned(size, tag), size, NULL,
				  end->peer, tag, NULL),
			 0);
		entry = next_success(end->rx);
		check_eq(entry.len, entry.tag % 2 ? LONG / 10 : SHORT);
		check(pattern_matches(entry.op_context, entry.len, entry.tag));
		next_success(end->tx);
	}
	return NULL;
}

static void threads(void)
{
	struct end *end = end_open(FI_TAGGED);
	pthread_t all[THREADS];

	check_eq(end->info->domain_attr->threading, FI_THREAD_SAFE);
	for (int i = 0; i < THREADS; i++)
		check_eq(pthread_create(&all[i], NULL, exchange, end), 0);
	for (int i = 0; i < THREADS; i++)
		check_eq(pthread_join(all[i], NULL), 0);
}

static void flood(struct end *end, int count)
{
	struct fi_cq_tagged_entry entries[64];
	void *out = patterned(EAGER_SIZE, 1);
	int sent = 0, done = 0;
	bool held = false;

	while (done < count) {
		ssize_t result;

		while (sent < count && sent - done < 32)
			check_eq(fi_tsend(end->ep, out, EAGER_SIZE, NULL,
					  end->peer, sent++, NULL),
				 0);
		result = fi_cq_sread(end->tx, entries, ARRAY_SIZE(entries),
				     NULL, 1000);
		if (result != -FI_EAGAIN) {
			check(result > 0);
			done += result;
		} else if (!held && done > HELD_MESSAGES) {
			held = true;
			peer_write("", 1);
		}
	}
	check(held);
}

/* Node 1 makes progress, but posts nothing until the sender has had to wait. */
static void past_the_cap(void)
{
	int count = HELD_MESSAGES + 600;
	struct end *end = end_open(FI_TAGGED);
	static char in[EAGER_SIZE];

	if (!test_rank()) {
		flood(end, count);
		return;
	}
	while (!peer_has_written())
		expect_silence(end->rx);
	check(peer_read(in, 1));
	for (int i = 0; i < count; i++) {
		check_eq(fi_trecv(end->ep, in, sizeof(in), NULL, FI_ADDR_UNSPEC,
				  0, UINT64_MAX, NULL),
			 0);
		check_eq(next_success(end->rx).tag, i);
		check(i % 100 || pattern_matches(in, sizeof(in), 1));
	}
}

static int outcome_of_send(struct end *end, fi_addr_t peer)
{
	check_eq(fi_send(end->ep, "a", 1, NULL, peer, NULL), 0);
	return next_entry(end->tx).err;
}

static void foreign_job(void)
{
	struct end *second = end_connect(end_new(hints_for_job(2), 0));
	struct sockaddr_in mine = end_name(second), theirs;
	struct end *first = end_open(FI_MSG);
	struct fid_ep *ep;
	char byte;

	peer_exchange(&mine, &theirs, sizeof(mine));
	check_eq(fi_recv(second->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, NULL), 0);
	check_eq(outcome_of_send(first, end_insert(first, theirs)),
		 FI_EHOSTUNREACH);
	expect_silence(second->rx);
	peer_sync();
	check_eq(outcome_of_send(second, second->peer), 0);
	next_success(second->rx);

	first->info->ep_attr->auth_key = second->info->domain_attr->auth_key;
	first->info->ep_attr->auth_key_size = 3;
	check_eq(fi_endpoint(first->domain, first->info, &ep, NULL),
		 -FI_EACCES);
}

/* Node 1's endpoint goes while a long message waits for a receive there. */
static void dead_peer(void)
{
	struct end *dying = end_open(FI_MSG), *end = end_open(FI_MSG);
	struct sockaddr_in mine = end_name(dying), theirs;
	fi_addr_t dead;

	peer_exchange(&mine, &theirs, sizeof(mine));
	dead = end_insert(end, theirs);
	if (!test_rank())
		check_eq(fi_send(end->ep, patterned(LONG, 0), LONG, NULL, dead,
				 NULL),
			 0);
	expect_silence(end->tx);
	peer_sync();
	if (test_rank()) {
		check_eq(fi_close(&dying->ep->fid), 0);
		return;
	}
	check_eq(next_entry(end->tx).err, FI_EHOSTUNREACH);
	check_eq(outcome_of_send(end, dead), FI_EHOSTUNREACH);
	theirs.sin_addr.s_addr = htonl(ntohl(theirs.sin_addr.s_addr) + 100);
	check_eq(outcome_of_send(end, end_insert(end, theirs)),
		 FI_EHOSTUNREACH);
	check_eq(outcome_of_send(end, end->peer), 0);
}

static const struct test_case cases[] = {
	{ "offers", offers },
	{ "misuse", misuse },
	{ "descriptor", descriptor },
	{ "threads", threads },
	{ "past-the-cap", past_the_cap },
	{ "foreign-job", foreign_job },
	{ "dead-peer", dead_peer },
};

int main(void)
{
	return test_run("endpoints", cases, ARRAY_SIZE(cases), NULL);
}
