// SPDX-License-Identifier: GPL-2.0-or-later
/* What keeps jobs apart, the four classes of region, and requests that fail. */
#include "lib/uet-common.h"

#include <netinet/in.h>
#include <sys/socket.h>

#define KEY 0x1122334455ULL
#define UNUSED_HOST 200

static bool is_zero(const struct ibv_mr *mr)
{
	static const uint8_t zero[RU_BYTES];

	return !memcmp(mr->addr, zero, mr->length);
}

static enum ibv_wc_status access_at(struct ru *ru, enum ibv_wr_opcode opcode,
				    uint32_t entry, uint64_t key,
				    uint64_t offset, uint32_t length)
{
	struct uetdv_send_wr wr = ru_wr(ru, opcode, length, entry);

	memset(ru->tx, 0xff, length);
	wr.wr.ru_atomic.rkey64 = key;
	wr.wr.ru_atomic.remote_addr = offset;
	wr.wr.ru_atomic.compare_add = 1;
	return ru_run(ru, &wr);
}

static enum ibv_wc_status write_to(struct ru *ru, uint32_t entry)
{
	return access_at(ru, IBV_WR_RDMA_WRITE, entry, KEY, 0, 8);
}

static void same_numbers(void)
{
	struct uetdv_job *jobs[2];
	struct ru *ru[2];

	for (int i = 0; i < 2; i++) {
		ru[i] = ru_open(job_join(10 + i, &jobs[i]), 0);
		pattern_fill(ru[i]->tx, RU_BYTES, i);
		for (int n = 0; n < 4; n++)
			ru_recv(ru[i], n * 16384, 16384);
	}
	peer_sync();

	for (int n = 0; n < 6; n++) {
		struct uetdv_send_wr wr = ru_wr(ru[n % 2], IBV_WR_SEND,
						n % 2 ? 16000 : 1, 0);

		check_eq(ru_post(ru[n % 2], &wr), 0);
	}
	for (int n = 0; n < 6; n++) {
		struct ru_wc wc = ru_poll_ok(ru[n % 2]->recv_cq);

		check_eq(wc.job_id, 10 + n % 2);
		check_eq(wc.length, n % 2 ? 16000 : 1);
		check(pattern_matches(&ru[n % 2]->rx[wc.wr_id], wc.length,
				      n % 2));
		ru_poll_ok(ru[n % 2]->send_cq);
	}
	peer_sync();

	for (int i = 0; i < 2; i++)
		check(cq_is_empty(ibv_cq_ex_to_cq(ru[i]->recv_cq)));
	check(job_counter(jobs[0], "rx_uet_packets") >= 3);
	check(job_counter(jobs[0], "rx_uet_bytes") < 16000);
	check(job_counter(jobs[1], "rx_uet_bytes") > 3 * 16000);
}

/* The key on the request, not the QP's, decides the JobID and the table. */
static void absolute_takes_any_job(void)
{
	struct uetdv_job_key *keys[] = { job_join(10, NULL),
					 job_join(11, NULL) };
	struct ru *ru = ru_open(NULL, ABSOLUTE);
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, 8, ENTRY_ABSOLUTE);

	check_eq(ru_run(ru, &wr), IBV_WC_LOC_QP_OP_ERR);
	peer_sync();
	for (int i = 0; i < 2; i++) {
		ru_recv(ru, 0, 8);
		wr.wr.ru.jkey = keys[i]->jkey;
		check_eq(ru_run(ru, &wr), IBV_WC_SUCCESS);
		check_eq(ru_poll_ok(ru->recv_cq).job_id, 10 + i);
	}
}

/*
 * Job A has a relative QP and an absolute one; job B has a relative QP.  That
 * makes four ways in to a region, which may be bound to A, attached to the
 * absolute QP, or both.
 */
static void check_class(bool bound, bool attached)
{
	struct uetdv_job_key *a = job_join(10, NULL), *b = job_join(11, NULL);
	struct ru *senders[] = { ru_open(a, 0), ru_open(b, 0) };
	struct ibv_qp *absolute = ru_open(a, ABSOLUTE)->qp;
	struct ibv_mr *mr = region_by_offset(bound ? a : NULL, KEY);
	const uint64_t keys[] = { KEY, theirs(mr->rkey) };

	if (attached)
		check_eq(uetdv_attach_mr(absolute, mr), 0);

	for (int way = 0; way < 4; way++) {
		bool by_b = way & 1, over_absolute = way & 2;
		bool admitted = (!bound || !by_b) &&
				(!attached || over_absolute);
		int expected = admitted ? IBV_WC_SUCCESS :
					  IBV_WC_REM_ACCESS_ERR;
		uint32_t entry = over_absolute ? ENTRY_ABSOLUTE : 0;
		struct ru *ru = senders[by_b];

		memset(mr->addr, 0, mr->length);
		peer_sync();
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
			check_eq(access_at(ru, IBV_WR_RDMA_WRITE, entry,
					   keys[i], 0, 9000),
				 expected);
			check_eq(access_at(ru, IBV_WR_RDMA_READ, entry, keys[i],
					   0, 8),
				 expected);
			check_eq(access_at(ru, IBV_WR_ATOMIC_FETCH_AND_ADD,
					   entry, keys[i], 0, 8),
				 expected);
		}
		peer_sync();
		check_eq(is_zero(mr), !admitted);
	}

	if (attached)
		check_eq(uetdv_detach_mr(absolute, mr), 0);
	peer_sync();
	check_eq(write_to(senders[0], 0), IBV_WC_SUCCESS);
}

static void unrestricted(void)
{
	check_class(false, false);
}

static void job_restricted(void)
{
	check_class(true, false);
}

static void qp_restricted(void)
{
	check_class(false, true);
}

static void qp_job_restricted(void)
{
	check_class(true, true);
}

/* Even an unrestricted region is closed to the QPs of another PD. */
static void other_pd(void)
{
	struct uetdv_mr_init_attr attr = region_attr(NULL, KEY);
	struct ru *ru = ru_open(job_join(10, NULL), 0);
	struct ibv_pd *pd = must(ibv_alloc_pd(ru->qp->context));
	struct ibv_mr *mr;
	uint64_t rkey;

	attr.access |= IBV_ACCESS_ZERO_BASED;
	mr = must(uetdv_reg_mr_ex(pd, &attr));
	rkey = theirs(mr->rkey);
	check_eq(write_to(ru, 0), IBV_WC_REM_ACCESS_ERR);
	check_eq(access_at(ru, IBV_WR_RDMA_WRITE, 0, rkey, 0, 8),
		 IBV_WC_REM_ACCESS_ERR);
	peer_sync();
	check(is_zero(mr));
}

static void closed_to_roce(void)
{
	struct ibv_mr *mr = region_new(job_join(10, NULL), 0);
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	ep->remote.addr = theirs((uintptr_t)mr->addr);
	ep->remote.rkey = theirs(mr->rkey);
	if (!test_rank()) {
		memset(ep->tx, 0xff, 8);
		endpoint_post(ep, IBV_WR_RDMA_WRITE, 8, 0);
		check_eq(poll_one(ep->send_cq).status, IBV_WC_REM_ACCESS_ERR);
	}
	peer_sync();
	check(is_zero(mr));
}

static void derived(void)
{
	struct uetdv_job_key *a = job_join(10, NULL);
	struct ru *ru = ru_open(a, 0),
		  *foreign = ru_open(job_join(11, NULL), 0);
	struct uetdv_mr_init_attr attr = region_attr(a, 0);
	uint8_t *bytes = attr.addr;
	uint64_t first;

	attr.comp_mask |= UETDV_REG_MR_MASK_IOVA;
	attr.iova = 1ULL << 40;
	attr.access = IBV_ACCESS_LOCAL_WRITE;
	attr.cur_mr = must(uetdv_reg_mr_ex(a->pd, &attr));
	attr.comp_mask = UETDV_REG_MR_MASK_CUR_MR | UETDV_REG_MR_MASK_RKEY;
	attr.access |= IBV_ACCESS_REMOTE_WRITE;
	attr.addr = &bytes[5000];
	attr.length = 8;
	attr.rkey = KEY;
	must(uetdv_reg_mr_ex(a->pd, &attr));
	peer_sync();

	first = attr.iova + 5000;
	check_eq(access_at(foreign, IBV_WR_RDMA_WRITE, 0, KEY, first, 8),
		 IBV_WC_REM_ACCESS_ERR);
	check_eq(access_at(ru, IBV_WR_RDMA_READ, 0, KEY, first, 8),
		 IBV_WC_REM_ACCESS_ERR);
	check_eq(access_at(ru, IBV_WR_RDMA_WRITE, 0, KEY, first, 9),
		 IBV_WC_REM_ACCESS_ERR);
	check_eq(write_to(ru, 0), IBV_WC_REM_ACCESS_ERR);
	check_eq(access_at(ru, IBV_WR_RDMA_WRITE, 0, KEY, first, 8),
		 IBV_WC_SUCCESS);
	peer_sync();
	for (int i = 0; i < RU_BYTES; i++)
		check_eq(bytes[i], i >= 5000 && i < 5008 ? 0xff : 0);
}

static void bad_key_range_index(void)
{
	struct uetdv_job *job;
	struct ru *ru = ru_open(job_join(10, &job), 0);
	struct ibv_mr *mr = region_by_offset(NULL, KEY);
	uint64_t no_qp = port_stat(1, "rx_drop_no_qp");

	peer_sync();
	check_eq(access_at(ru, IBV_WR_RDMA_WRITE, 0, KEY + 1, 0, 8),
		 IBV_WC_REM_ACCESS_ERR);
	/* All of its packets but the last are in range. */
	check_eq(access_at(ru, IBV_WR_RDMA_WRITE, 0, KEY, 1, RU_BYTES),
		 IBV_WC_REM_ACCESS_ERR);
	check_eq(access_at(ru, IBV_WR_RDMA_WRITE, 0, KEY, -4, 8),
		 IBV_WC_REM_ACCESS_ERR);
	check_eq(access_at(ru, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, KEY, 4, 8),
		 IBV_WC_REM_INV_REQ_ERR);
	check_eq(write_to(ru, 1), IBV_WC_REM_INV_REQ_ERR);
	peer_sync();

	check(is_zero(mr));
	check_eq(job_counter(job, "access_errors"), 3);
	check_eq(job_counter(job, "error_completions"), 5);
	check_eq(port_stat(1, "rx_drop_no_qp"), no_qp + 1);
	peer_sync();
	check_eq(qp_state(ru->qp), IBV_QPS_RTS);
	check_eq(write_to(ru, 0), IBV_WC_SUCCESS);
}

static void unknown_job(void)
{
	struct ru *ru = ru_open(job_join(10 + test_rank(), NULL), 0);
	uint64_t before = port_stat(1, "rx_drop_no_job");
	struct ibv_mr *mr = region_by_offset(NULL, KEY);

	peer_sync();
	check_eq(write_to(ru, 0), IBV_WC_REM_ACCESS_ERR);
	peer_sync();
	check(is_zero(mr));
	check_eq(port_stat(1, "rx_drop_no_job"), before + 1);
}

static void bad_destination(void)
{
	struct uetdv_job *job;
	struct ru *ru = ru_open(job_join(10, &job), 0);
	struct ibv_pd *pd = must(ibv_alloc_pd(job->context));
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, 8, 0);

	region_by_offset(NULL, KEY);
	peer_sync();
	check_eq(write_to(ru, ENTRY_EMPTY), IBV_WC_LOC_QP_OP_ERR);
	check_eq(write_to(ru, TABLE_SIZE), IBV_WC_LOC_QP_OP_ERR);

	/* Neither another PD's key nor a JobID gets a request on the wire. */
	wr.wr.ru.jkey = must(uetdv_create_jkey(pd, job, 0))->jkey;
	check_eq(ru_run(ru, &wr), IBV_WC_LOC_QP_OP_ERR);
	wr.wr.ru.jkey = 10;
	check_eq(ru_run(ru, &wr), IBV_WC_LOC_QP_OP_ERR);

	check_eq(write_to(ru, 0), IBV_WC_SUCCESS);
	check_eq(uetdv_remove_addr(job, 0, 0), 0);
	check_eq(write_to(ru, 0), IBV_WC_LOC_QP_OP_ERR);
}

static void unreachable_peer(void)
{
	struct uetdv_ah_attr_ex nobody = uet_address(0, 0);
	uint8_t *ip = &nobody.ah_attr.grh.dgid.raw[12];
	struct uetdv_job *job;
	struct ru *ru = ru_open(job_join(10, &job), 0);
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_RDMA_WRITE, 8, ENTRY_EMPTY);

	ip[3] = UNUSED_HOST;
	free(shell(
		"ip neigh replace %u.%u.%u.%u lladdr 02:00:00:00:00:01 dev %s",
		ip[0], ip[1], ip[2], ip[3], fabric_setting("NETDEV", 1)));
	check_eq(uetdv_insert_addr(job, &nobody, ENTRY_EMPTY, 0), 0);
	region_by_offset(NULL, KEY);
	peer_sync();

	wr.wr.ru_rdma.rkey64 = KEY;
	for (wr.wr_id = 0; wr.wr_id < 2; wr.wr_id++) {
		check_eq(ru_post(ru, &wr), 0);
		wr.wr.ru.addr_idx = 0;
	}
	for (int i = 0; i < 2; i++) {
		struct ru_wc wc = ru_poll(ru->send_cq);

		check_eq(wc.status,
			 wc.wr_id ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR);
	}
	check_eq(write_to(ru, 0), IBV_WC_SUCCESS);
}

/* A datagram from a socket reaches the UET port without a valid CRC. */
static void bad_crc(void)
{
	struct uetdv_ah_attr_ex peer = uet_address(!test_rank(), 0);
	struct sockaddr_in to = { .sin_family = AF_INET };
	uint64_t before = port_stat(1, "uet_crc_errors");
	struct uetdv_device_attr attr;
	int fd = must_fd(socket(AF_INET, SOCK_DGRAM, 0));
	uint8_t packet[128];

	check_eq(uetdv_query_device(device_get()->context, &attr, sizeof(attr)),
		 0);
	to.sin_port = htons(attr.udp_port);
	memcpy(&to.sin_addr, &peer.ah_attr.grh.dgid.raw[12], 4);
	pattern_fill(packet, sizeof(packet), 1);
	peer_sync();

	check_eq(sendto(fd, packet, sizeof(packet), 0, (struct sockaddr *)&to,
			sizeof(to)),
		 sizeof(packet));
	while (port_stat(1, "uet_crc_errors") == before)
		usleep(1000);
	check_eq(port_stat(1, "uet_crc_errors"), before + 1);
}

static const struct test_case cases[] = {
	{ "same-numbers", same_numbers },
	{ "absolute-takes-any-job", absolute_takes_any_job },
	{ "unrestricted", unrestricted },
	{ "job-restricted", job_restricted },
	{ "qp-restricted", qp_restricted },
	{ "qp-job-restricted", qp_job_restricted },
	{ "other-pd", other_pd },
	{ "closed-to-roce", closed_to_roce },
	{ "derived", derived },
	{ "bad-key-range-index", bad_key_range_index },
	{ "unknown-job", unknown_job },
	{ "bad-destination", bad_destination },
	{ "unreachable-peer", unreachable_peer },
	{ "bad-crc", bad_crc },
};

int main(void)
{
	return test_run("isolation", cases, ARRAY_SIZE(cases), NULL);
}
