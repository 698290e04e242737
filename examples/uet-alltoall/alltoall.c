// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * A checked all-to-all over Ultra Ethernet, to be started by uet-job.  With one
 * QP and no connections, every rank sends ROUNDS blocks to every other.  A
 * block's content depends on its job, source, destination and round, so one
 * that goes astray is noticed.
 */
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/uetdv.h>

#define ROUNDS 8
#define WORDS 8192
#define TIMEOUT_SECONDS 120
#define POLL_US 2000
#define RETRY_US 100000

struct block {
	uint64_t words[WORDS];
};

static uint32_t rank, size, job_id;
static struct ibv_cq_ex *send_cq, *recv_cq;
static struct ibv_qp_ex *qp;
static struct ibv_mr *mr;
/* A send buffer for each rank, then a receive buffer for each message. */
static struct block *blocks;

static void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "cannot %s", what);
	return object;
}

static void must(int error, const char *what)
{
	errno = error;
	if (error)
		err(EXIT_FAILURE, "cannot %s", what);
}

static const char *from_environment(const char *name)
{
	const char *text = getenv(name);

	if (!text)
		errx(EXIT_FAILURE, "%s is not set: run this with uet-job",
		     name);
	return text;
}

static uint32_t messages(void)
{
	return (size - 1) * (ROUNDS + 1);
}

static uint64_t pattern(uint32_t from, uint32_t to, uint32_t round,
			uint32_t word)
{
	return (uint64_t)job_id << 40 ^ (uint64_t)from << 30 ^
	       (uint64_t)to << 20 ^ round << 16 ^ word;
}

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **list = need(ibv_get_device_list(NULL),
					"list cards");

	for (; *list; list++)
		if (!strcmp(ibv_get_device_name(*list), name))
			return need(ibv_open_device(*list), "open the card");
	errx(EXIT_FAILURE, "there is no device %s", name);
}

static struct ibv_cq_ex *make_cq(struct ibv_context *context)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = messages(),
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM,
	};

	return need(ibv_create_cq_ex(context, &attr), "make a CQ");
}

static void make_qp(struct ibv_pd *pd, struct uetdv_job *job)
{
	struct ibv_qp_init_attr_ex attr = {
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_CREATE_FLAGS |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.qp_type = UETDV_QPT_RU,
		.pd = pd,
		.send_cq = ibv_cq_ex_to_cq(send_cq),
		.recv_cq = ibv_cq_ex_to_cq(recv_cq),
		.cap.max_send_wr = size,
		.cap.max_recv_wr = messages(),
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_all = 1,
		.create_flags = IBV_QP_CREATE_SOURCE_QPN,
		.send_ops_flags = IBV_QP_EX_WITH_SEND_WITH_IMM,
	};
	struct uetdv_qp_init_attr uet = {
		.comp_mask = UETDV_QP_INIT_ATTR_JKEY |
			     UETDV_QP_INIT_ATTR_SRC_ID,
		.job_key = need(uetdv_create_jkey(pd, job, 0),
				"make a job key"),
		.src_id = rank,
	};
	struct uetdv_ah_attr_ex self;

	/* The other ranks' tables have this number for us. */
	must(uetdv_query_addr(job, rank, &self, 0), "read the job's table");
	attr.source_qpn = self.remote_qpn;
	qp = ibv_qp_to_qp_ex(need(uetdv_create_qp_ex(pd->context, &attr, &uet),
				  "make an RU QP"));
}

static void join_job(void)
{
	int fd = strtol(from_environment("UET_JOB_FD"), NULL, 10);
	struct ibv_context *context =
		open_device(from_environment("UET_JOB_DEV"));
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "make a PD");
	size_t count = size + messages();
	struct uetdv_job_attr attr = { .comp_mask = UETDV_JOB_ATTR_ID };
	struct uetdv_job *job;

	must(uetdv_import_job(context, fd, &job), "join the job");
	must(uetdv_query_job(job, &attr), "query the job");
	job_id = attr.id;
	blocks = need(calloc(count, sizeof(*blocks)), "allocate the blocks");
	mr = need(ibv_reg_mr(pd, blocks, count * sizeof(*blocks),
			     IBV_ACCESS_LOCAL_WRITE),
		  "register the blocks");
	send_cq = make_cq(context);
	recv_cq = make_cq(context);
	make_qp(pd, job);
}

static void post_receive(uint32_t index)
{
	struct ibv_sge sge = { (uintptr_t)&blocks[index], sizeof(*blocks),
			       mr->lkey };
	struct ibv_recv_wr *bad,
		wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };

	must(ibv_post_recv(&qp->qp_base, &wr, &bad), "post a receive");
}

/* Round 0 is an empty message, which shows that the peer is ready. */
static void post_send(uint32_t to, uint32_t round)
{
	for (uint32_t word = 0; round && word < WORDS; word++)
		blocks[to].words[word] = pattern(rank, to, round, word);

	ibv_wr_start(qp);
	ibv_wr_send_imm(qp, htobe32(round));
	uetdv_wr_set_ru_addr(qp, NULL, to);
	ibv_wr_set_sge(qp, mr->lkey, (uintptr_t)&blocks[to],
		       round ? sizeof(*blocks) : 0);
	must(ibv_wr_complete(qp), "post a send");
}

/* Sleeps between polls, since the nodes may outnumber the host's CPUs. */
static void start_poll(struct ibv_cq_ex *cq)
{
	time_t deadline = time(NULL) + TIMEOUT_SECONDS;
	struct ibv_poll_cq_attr attr = {};
	int error = ibv_start_poll(cq, &attr);

	while (error == ENOENT && time(NULL) < deadline) {
		usleep(POLL_US);
		error = ibv_start_poll(cq, &attr);
	}
	must(error == ENOENT ? ETIMEDOUT : error, "get a completion");
}

static enum ibv_wc_status finish_send(void)
{
	enum ibv_wc_status status;

	start_poll(send_cq);
	status = send_cq->status;
	ibv_end_poll(send_cq);
	return status;
}

/* A send fails until the peer has a QP.  Our QP stays usable, so retry. */
static void wait_for_peer(uint32_t to)
{
	time_t deadline = time(NULL) + TIMEOUT_SECONDS;

	for (post_send(to, 0); finish_send(); post_send(to, 0)) {
		if (time(NULL) > deadline)
			errx(EXIT_FAILURE, "rank %u does not answer", to);
		usleep(RETRY_US);
	}
}

static void send_round(uint32_t round)
{
	for (uint32_t step = 1; step < size; step++)
		post_send((rank + step) % size, round);
	for (uint32_t step = 1; step < size; step++) {
		enum ibv_wc_status status = finish_send();

		if (status)
			errx(EXIT_FAILURE, "a send failed: %s",
			     ibv_wc_status_str(status));
	}
}

/* Messages come in any order.  @seen has a bit for each round of each rank. */
static void check_message(uint32_t *seen)
{
	const struct block *block;
	uint32_t from, round;

	start_poll(recv_cq);
	if (recv_cq->status)
		errx(EXIT_FAILURE, "a receive failed: %s",
		     ibv_wc_status_str(recv_cq->status));
	block = &blocks[recv_cq->wr_id];
	from = uetdv_wc_read_src_id(recv_cq);
	round = be32toh(ibv_wc_read_imm_data(recv_cq));
	if (uetdv_wc_read_job_id(recv_cq) != job_id || from >= size ||
	    from == rank || round > ROUNDS || seen[from] & 1U << round ||
	    ibv_wc_read_byte_len(recv_cq) != (round ? sizeof(*block) : 0))
		errx(EXIT_FAILURE, "stray round %u from rank %u", round, from);
	ibv_end_poll(recv_cq);

	seen[from] |= 1U << round;
	for (uint32_t word = 0; round && word < WORDS; word++)
		if (block->words[word] != pattern(from, rank, round, word))
			errx(EXIT_FAILURE, "round %u from rank %u is wrong",
			     round, from);
}

int main(void)
{
	uint32_t *seen;

	rank = strtoul(from_environment("UET_JOB_RANK"), NULL, 10);
	size = strtoul(from_environment("UET_JOB_SIZE"), NULL, 10);
	if (size < 2)
		errx(EXIT_FAILURE, "an all-to-all needs two ranks");
	seen = need(calloc(size, sizeof(*seen)), "allocate the record");

	join_job();
	for (uint32_t message = 0; message < messages(); message++)
		post_receive(size + message);
	for (uint32_t step = 1; step < size; step++)
		wait_for_peer((rank + step) % size);
	for (uint32_t round = 1; round <= ROUNDS; round++)
		send_round(round);
	for (uint32_t message = 0; message < messages(); message++)
		check_message(seen);

	printf("job %u, rank %u: %u blocks from %u ranks are right\n", job_id,
	       rank, (size - 1) * ROUNDS, size - 1);
	free(seen);
	return 0;
}
