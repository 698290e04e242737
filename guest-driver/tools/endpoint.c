// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
#include "endpoint.h"

#include <poll.h>
#include <sys/mman.h>

/* The bits of a key above the 48th have meanings of their own. */
#define MAIL_KEY 0x55454d41494cULL

/* Requests that complete out of order occupy their queue slots for longer. */
#define QUEUE_ENTRIES (4 * MAX_DEPTH)
#define POLLS_BEFORE_SLEEP 200
/* A long wait is for a transfer, from which each wake-up takes CPU time. */
#define MAIL_POLL_US 500
#define MAIL_POLL_SHARE 32
#define MAIL_RETRY_US 20000
#define MAIL_REPEAT_SECONDS 0.5

/* Peers poll @barrier.  It comes last, as the device writes that byte last. */
struct barrier_message {
	uint64_t value;
	uint32_t reserved;
	__be32 barrier;
};

/*
 * A peer is at most one barrier ahead, so two slots alternate.  Its first
 * message has its own slot, since it may be meant for our next run in the job.
 */
struct mailbox {
	struct barrier_message hello;
	struct barrier_message later[2];
	struct barrier_message outgoing;
};

static uint64_t from_environment(const char *name, uint64_t min, uint64_t max)
{
	const char *text = getenv(name);

	if (!text)
		die_usage("not in a job; run: uet-job -- %s",
			  program_invocation_short_name);
	return parse_number(text, min, max, name);
}

void join_job(struct membership *member)
{
	int fd = from_environment("UET_JOB_FD", 0, INT32_MAX);

	member->size = from_environment("UET_JOB_SIZE", 1, INT32_MAX);
	member->rank = from_environment("UET_JOB_RANK", 0, member->size - 1);
	member->context = open_device(getenv("UET_JOB_DEV"));
	need_ok(uetdv_import_job(member->context, fd, &member->job),
		"join the job");
}

static struct uetdv_ah_attr_ex own_address(const struct endpoint *ep,
					   bool secondary)
{
	struct uetdv_ah_attr_ex address;

	need_ok(uetdv_query_addr(ep->member->job, ep->member->rank, &address,
				 0),
		"read the job's address table");
	address.remote_qpn ^= secondary;
	return address;
}

static struct ibv_mr *make_region(struct endpoint *ep, size_t size,
				  uint64_t key)
{
	struct uetdv_mr_init_attr attr = {
		.comp_mask = UETDV_REG_MR_MASK_IOVA | UETDV_REG_MR_MASK_JKEY |
			     UETDV_REG_MR_MASK_RKEY,
		.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
		.addr = mmap(NULL, size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		.length = size,
		.job_key = ep->key,
		.rkey = key,
	};
	struct ibv_mr *mr;

	if (attr.addr == MAP_FAILED)
		die(errno, "cannot allocate %zu bytes", size);
	mr = uetdv_reg_mr_ex(ep->pd, &attr);
	if (!mr)
		die(errno, "cannot register %zu bytes", size);
	return mr;
}

static void free_region(struct ibv_mr *mr)
{
	size_t size = mr->length;
	void *memory = mr->addr;

	need_ok(ibv_dereg_mr(mr), "deregister memory");
	munmap(memory, size);
}

static struct ibv_cq_ex *make_cq(struct endpoint *ep)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = QUEUE_ENTRIES,
		.channel = ep->channel,
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_IMM,
	};

	return need(ibv_create_cq_ex(ep->member->context, &attr), "make a CQ");
}

static void make_qp(struct endpoint *ep)
{
	struct uetdv_ah_attr_ex self = own_address(ep, ep->secondary);
	struct ibv_context *context = ep->member->context;
	struct uetdv_qp_semantics semantics;
	struct ibv_qp_init_attr_ex attr = {
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_CREATE_FLAGS |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.qp_type = UETDV_QPT_RU,
		.pd = ep->pd,
		.send_cq = ibv_cq_ex_to_cq(ep->send_cq),
		.recv_cq = ibv_cq_ex_to_cq(ep->recv_cq),
		.cap.max_send_wr = QUEUE_ENTRIES,
		.cap.max_recv_wr = QUEUE_ENTRIES,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_all = 1,
		.create_flags = IBV_QP_CREATE_SOURCE_QPN,
		.source_qpn = self.remote_qpn,
		.send_ops_flags = IBV_QP_EX_WITH_SEND |
				  IBV_QP_EX_WITH_SEND_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_WRITE |
				  IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
				  IBV_QP_EX_WITH_RDMA_READ |
				  IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
				  IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
	};
	struct uetdv_qp_init_attr uet = {
		.comp_mask = UETDV_QP_INIT_ATTR_JKEY |
			     UETDV_QP_INIT_ATTR_SRC_ID |
			     UETDV_QP_INIT_ATTR_QP_SEMANTICS,
		.job_key = ep->key,
		.src_id = ep->member->rank,
		.qp_semantics = &semantics,
	};

	need_ok(uetdv_query_qp_semantics(context, UETDV_QPT_RU,
					 self.ah_attr.port_num,
					 self.ah_attr.grh.sgid_index,
					 &semantics, sizeof(semantics)),
		"query QP semantics");
	if (!ep->ordered)
		semantics.msg_order = 0;
	ep->qp = ibv_qp_to_qp_ex(need(uetdv_create_qp_ex(context, &attr, &uet),
				      "make an RU QP"));
}

void endpoint_open(struct endpoint *ep)
{
	const struct membership *member = ep->member;

	ep->pd = need(ibv_alloc_pd(member->context), "make a PD");
	ep->key = need(uetdv_create_jkey(ep->pd, member->job, 0),
		       "make a job key");
	ep->channel = need(ibv_create_comp_channel(member->context),
			   "make a completion channel");
	ep->send_cq = make_cq(ep);
	ep->recv_cq = make_cq(ep);
	ep->data = make_region(ep, ep->data_size, DATA_KEY);
	ep->mail = make_region(ep, member->size * sizeof(struct mailbox),
			       MAIL_KEY);
	make_qp(ep);
}

void endpoint_close(struct endpoint *ep)
{
	need_ok(ibv_destroy_qp(&ep->qp->qp_base), "destroy the QP");
	if (ep->ah)
		need_ok(ibv_destroy_ah(ep->ah), "destroy an AH");
	free_region(ep->mail);
	free_region(ep->data);
	need_ok(ibv_destroy_cq(ibv_cq_ex_to_cq(ep->recv_cq)), "destroy a CQ");
	need_ok(ibv_destroy_cq(ibv_cq_ex_to_cq(ep->send_cq)), "destroy a CQ");
	need_ok(ibv_destroy_comp_channel(ep->channel), "destroy a channel");
	need_ok(uetdv_destroy_jkey(ep->key), "destroy the job key");
	need_ok(ibv_dealloc_pd(ep->pd), "destroy the PD");
}

bool endpoint_submit(struct endpoint *ep, struct ibv_mr *mr, uint64_t offset,
		     uint32_t length)
{
	int err;

	uetdv_wr_set_ru_addr(ep->qp, ep->ah, ep->peer);
	uetdv_wr_set_job_key(ep->qp, ep->key->jkey);
	ibv_wr_set_sge(ep->qp, mr->lkey, offset, length);
	err = ibv_wr_complete(ep->qp);
	need_ok(err == ENOMEM ? 0 : err, "post a request");
	return !err;
}

bool endpoint_post_recv(struct endpoint *ep, uint64_t wr_id, uint64_t offset,
			uint32_t length)
{
	struct ibv_sge sge = { offset, length, ep->data->lkey };
	struct ibv_recv_wr wr = { .wr_id = wr_id,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;
	int err = ibv_post_recv(&ep->qp->qp_base, &wr, &bad);

	need_ok(err == ENOMEM ? 0 : err, "post a receive");
	return !err;
}

static bool poll_once(struct ibv_cq_ex *cq, struct completion *done)
{
	struct ibv_poll_cq_attr attr = {};
	int err = ibv_start_poll(cq, &attr);

	if (err == ENOENT)
		return false;
	need_ok(err, "poll a CQ");

	*done = (struct completion){
		.wr_id = cq->wr_id,
		.status = cq->status,
		.opcode = ibv_wc_read_opcode(cq),
		.length = ibv_wc_read_byte_len(cq),
		.has_imm = ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM,
		.imm = be32toh(ibv_wc_read_imm_data(cq)),
		.imm64 = be64toh(uetdv_wc_read_imm64_data(cq)),
		.src_id = uetdv_wc_read_src_id(cq),
	};
	ibv_end_poll(cq);
	return true;
}

static void sleep_until_event(struct endpoint *ep)
{
	struct pollfd channel = { .fd = ep->channel->fd, .events = POLLIN };
	int ready = poll(&channel, 1, ep->timeout * 1000);
	struct ibv_cq *cq;
	void *unused;

	if (!ready)
		die(0, "nothing from rank %u for %u seconds", ep->peer,
		    ep->timeout);
	if (ready < 0 && errno == EINTR)
		return;
	if (ready < 0 || ibv_get_cq_event(ep->channel, &cq, &unused))
		die(errno, "cannot wait for a completion");
	ibv_ack_cq_events(cq, 1);
}

/* Spins only briefly: the device or the peer may need this very CPU. */
static struct completion next_completion(struct endpoint *ep,
					 struct ibv_cq_ex *cq)
{
	struct completion done;

	for (int i = 0; i < POLLS_BEFORE_SLEEP; i++)
		if (poll_once(cq, &done))
			return done;

	while (!poll_once(cq, &done)) {
		need_ok(ibv_req_notify_cq(ibv_cq_ex_to_cq(cq), 0), "arm a CQ");
		if (poll_once(cq, &done))
			break;
		sleep_until_event(ep);
	}
	return done;
}

struct completion endpoint_wait(struct endpoint *ep, struct ibv_cq_ex *cq)
{
	struct completion done = next_completion(ep, cq);

	if (done.status)
		die(0, "a %s rank %u failed: %s",
		    cq == ep->send_cq ? "request to" : "receive from", ep->peer,
		    ibv_wc_status_str(done.status));
	return done;
}

static struct mailbox *mailbox_of(const struct endpoint *ep, uint32_t rank)
{
	return (struct mailbox *)ep->mail->addr + rank;
}

/* Returns the slot for @rank's message in the current barrier. */
static struct barrier_message *message_from(const struct endpoint *ep,
					    uint32_t rank)
{
	struct mailbox *box = mailbox_of(ep, rank);

	return ep->barriers == 1 ? &box->hello : &box->later[ep->barriers % 2];
}

static bool has_arrived(const struct endpoint *ep)
{
	return __atomic_load_n(&message_from(ep, ep->peer)->barrier,
			       __ATOMIC_ACQUIRE) == htobe32(ep->barriers);
}

static enum ibv_wc_status send_message(struct endpoint *ep, uint64_t value)
{
	struct barrier_message *message = &mailbox_of(ep, ep->peer)->outgoing;
	char *base = ep->mail->addr;

	message->value = value;
	message->barrier = htobe32(ep->barriers);
	ibv_wr_start(ep->qp);
	uetdv_wr_rdma_write64(ep->qp, MAIL_KEY,
			      (char *)message_from(ep, ep->member->rank) -
				      base);
	if (!endpoint_submit(ep, ep->mail, (char *)message - base,
			     sizeof(*message)))
		die(ENOMEM, "cannot post a request");
	return next_completion(ep, ep->send_cq).status;
}

/*
 * Resends our message until the peer's arrives.  As long as those writes
 * succeed the peer is alive, however long it is busy with other ranks.
 */
static uint64_t barrier(struct endpoint *ep, uint64_t value, bool last)
{
	double alive = now();

	ep->barriers++;
	for (;;) {
		/* Until its hello arrives, the peer may be an earlier run. */
		bool known = ep->barriers > 1 || has_arrived(ep);
		enum ibv_wc_status status = send_message(ep, value);

		if (status && last && has_arrived(ep))
			break;
		if (status && now() - alive > ep->timeout)
			die(0, "cannot reach rank %u: %s", ep->peer,
			    ibv_wc_status_str(status));
		if (status) {
			usleep(MAIL_RETRY_US);
			continue;
		}

		alive = now();
		while (!has_arrived(ep) && now() - alive < MAIL_REPEAT_SECONDS)
			usleep(MAIL_POLL_US +
			       (now() - alive) * 1e6 / MAIL_POLL_SHARE);
		if (known && has_arrived(ep))
			break;
	}
	return message_from(ep, ep->peer)->value;
}

void endpoint_connect(struct endpoint *ep, uint32_t peer, uint64_t plan)
{
	if (peer == ep->member->rank) {
		struct uetdv_ah_attr_ex other = own_address(ep, !ep->secondary);

		ep->ah = need(uetdv_create_ah_ex(ep->pd, &other), "make an AH");
	}

	ep->peer = peer;
	ep->barriers = 0;
	if (barrier(ep, plan, false) != plan)
		die(0, "rank %u runs another program, or has other options",
		    peer);
}

uint64_t endpoint_barrier(struct endpoint *ep, uint64_t value)
{
	return barrier(ep, value, false);
}

void endpoint_disconnect(struct endpoint *ep)
{
	barrier(ep, 0, true);
}
