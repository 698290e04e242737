// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ways to post and poll that the stock tools leave out.  Each node does to
 * the other what is done to it; a pattern's seed is its sender's rank.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/ip.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/endpoint.h"

#define THREE_PACKETS 10000
#define GRH_BYTES sizeof(struct ibv_grh)
#define IMMEDIATE 0x01020304
#define SEND_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define WRITE_OPS \
	(IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)

static bool is_from_peer(const void *data, size_t size)
{
	return pattern_matches(data, size, !test_rank());
}

static struct ibv_qp_ex *connect_extended(struct endpoint *ep, uint64_t ops)
{
	struct ibv_qp_ex *qp;

	ep->init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	ep->init.send_ops_flags = ops;
	pattern_fill(ep->tx, THREE_PACKETS, test_rank());
	endpoint_connect(ep);
	qp = must(ibv_qp_to_qp_ex(ep->qp));
	qp->wr_flags = IBV_SEND_SIGNALED;
	return qp;
}

static void set_tx(struct ibv_qp_ex *qp, struct endpoint *ep, uint32_t length)
{
	ibv_wr_set_sge(qp, ep->mr->lkey, (uintptr_t)ep->tx, length);
}

static void check_receive(struct endpoint *ep, enum ibv_wc_opcode opcode,
			  uint32_t length, bool immediate)
{
	struct ibv_wc wc = poll_ok(ep->recv_cq);

	check_eq(wc.opcode, opcode);
	check_eq(wc.byte_len, length);
	check_eq(wc.qp_num, ep->qp->qp_num);
	check_eq(wc.wc_flags & IBV_WC_WITH_IMM,
		 immediate ? IBV_WC_WITH_IMM : 0);
	if (immediate)
		check_eq(wc.imm_data, htobe32(IMMEDIATE));
	if (opcode == IBV_WC_RECV)
		check(is_from_peer(ep->rx + wc.wr_id, length));
}

static void wr_batch(enum ibv_qp_type type)
{
	struct endpoint *ep = endpoint_new(type);
	struct ibv_qp_ex *qp = connect_extended(ep, SEND_OPS | WRITE_OPS);
	const uint32_t slot = ENDPOINT_BYTES / 4;

	for (int i = 0; i < 3; i++)
		endpoint_recv(ep, i * slot, slot);
	peer_sync();

	ibv_wr_start(qp);
	qp->wr_id = 0;
	ibv_wr_send(qp);
	set_tx(qp, ep, THREE_PACKETS);
	qp->wr_id = 1;
	ibv_wr_send_imm(qp, htobe32(IMMEDIATE));
	set_tx(qp, ep, 1);
	qp->wr_id = 2;
	ibv_wr_rdma_write(qp, ep->remote.rkey, ep->remote.addr + 2 * slot);
	set_tx(qp, ep, THREE_PACKETS);
	qp->wr_id = 3;
	ibv_wr_rdma_write_imm(qp, ep->remote.rkey, ep->remote.addr + 3 * slot,
			      htobe32(IMMEDIATE));
	set_tx(qp, ep, 4097);
	check_eq(ibv_wr_complete(qp), 0);

	for (int i = 0; i < 4; i++) {
		struct ibv_wc wc = poll_ok(ep->send_cq);

		check_eq(wc.wr_id, i);
		check_eq(wc.opcode, i < 2 ? IBV_WC_SEND : IBV_WC_RDMA_WRITE);
	}
	check_receive(ep, IBV_WC_RECV, THREE_PACKETS, false);
	check_receive(ep, IBV_WC_RECV, 1, true);
	check_receive(ep, IBV_WC_RECV_RDMA_WITH_IMM, 4097, true);
	check(is_from_peer(ep->rx + 2 * slot, THREE_PACKETS));
	check(is_from_peer(ep->rx + 3 * slot, 4097));
	check_eq(ep->rx[3 * slot + 4097], 0);
}

static void wr_rc(void)
{
	wr_batch(IBV_QPT_RC);
}

static void wr_uc(void)
{
	wr_batch(IBV_QPT_UC);
}

static void wr_ud(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_UD);
	struct ibv_qp_ex *qp = connect_extended(ep, SEND_OPS);
	struct ibv_wc wc;

	endpoint_recv(ep, 0, ENDPOINT_BYTES);
	peer_sync();
	ibv_wr_start(qp);
	ibv_wr_send_imm(qp, htobe32(IMMEDIATE));
	ibv_wr_set_ud_addr(qp, ep->ah, ep->remote.qpn, ENDPOINT_QKEY);
	set_tx(qp, ep, 4096);
	check_eq(ibv_wr_complete(qp), 0);
	poll_ok(ep->send_cq);

	wc = poll_ok(ep->recv_cq);
	check_eq(wc.byte_len, GRH_BYTES + 4096);
	check_eq(wc.wc_flags, IBV_WC_GRH | IBV_WC_WITH_IMM);
	check_eq(wc.src_qp, ep->remote.qpn);
	check(is_from_peer(ep->rx + GRH_BYTES, 4096));
	/* The IPv4 header takes the end of the GRH's space. */
	check(!memcmp(ep->rx + GRH_BYTES - sizeof(struct iphdr) +
			      offsetof(struct iphdr, saddr),
		      ep->remote.gid.raw + 12, 4));
}

static void wr_read_scattered(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_qp_ex *qp = connect_extended(ep, IBV_QP_EX_WITH_RDMA_READ);
	struct ibv_sge sges[] = {
		endpoint_sge(ep, ep->tx + 20000, 4097),
		endpoint_sge(ep, ep->tx + 4097, THREE_PACKETS - 4097),
	};
	struct ibv_wc wc;

	pattern_fill(ep->rx, THREE_PACKETS, test_rank());
	peer_sync();
	ibv_wr_start(qp);
	ibv_wr_rdma_read(qp, ep->remote.rkey, ep->remote.addr);
	ibv_wr_set_sge_list(qp, ARRAY_SIZE(sges), sges);
	check_eq(ibv_wr_complete(qp), 0);

	wc = poll_ok(ep->send_cq);
	check_eq(wc.opcode, IBV_WC_RDMA_READ);
	check_eq(wc.byte_len, THREE_PACKETS);
	memcpy(ep->tx, ep->tx + 20000, 4097);
	check(is_from_peer(ep->tx, THREE_PACKETS));
}

static void wr_abandoned_batches(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_qp_ex *qp = connect_extended(ep, SEND_OPS);

	endpoint_recv(ep, 0, ENDPOINT_BYTES);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	set_tx(qp, ep, 1);
	ibv_wr_abort(qp);

	ibv_wr_start(qp);
	ibv_wr_send(qp);
	set_tx(qp, ep, 2);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, ep->tx, ep->init.cap.max_inline_data + 1);
	check(ibv_wr_complete(qp));

	endpoint_post(ep, IBV_WR_SEND, 3, 0);
	check_receive(ep, IBV_WC_RECV, 3, false);
}

/* No receive is posted until the source is wiped, so only a copy can arrive. */
static void inline_data(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_qp_ex *qp = connect_extended(ep, SEND_OPS);
	uint8_t data[ENDPOINT_INLINE];
	struct ibv_data_buf parts[] = { { data, 7 }, { data + 7, 100 } };
	struct ibv_sge sges[] = {
		{ .addr = (uintptr_t)data, .length = 1 },
		{ .addr = (uintptr_t)data + 1, .length = sizeof(data) - 1 },
	};
	struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_SEND, sges);

	pattern_fill(data, sizeof(data), test_rank());
	wr.num_sge = ARRAY_SIZE(sges);
	wr.send_flags |= IBV_SEND_INLINE;
	check_eq(post_send(ep->qp, &wr), 0);
	ibv_wr_start(qp);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data_list(qp, ARRAY_SIZE(parts), parts);
	check_eq(ibv_wr_complete(qp), 0);
	explicit_bzero(data, sizeof(data));
	peer_sync();

	endpoint_recv(ep, 0, 1024);
	endpoint_recv(ep, 1024, 1024);
	check_receive(ep, IBV_WC_RECV, sizeof(data), false);
	check_receive(ep, IBV_WC_RECV, 107, false);
}

static void zero_length(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);

	endpoint_recv(ep, 0, 1);
	endpoint_post(ep, IBV_WR_RDMA_WRITE, 0, 0);
	endpoint_post(ep, IBV_WR_RDMA_READ, 0, 0);
	endpoint_post(ep, IBV_WR_SEND, 0, 0);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_RDMA_WRITE);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_RDMA_READ);
	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_SEND);
	check_receive(ep, IBV_WC_RECV, 0, false);
}

/* The send carries what the read fetches, which is the receiver's own data. */
static void unsignalled_read_then_fence(void)
{
	struct endpoint *ep = endpoint_open(IBV_QPT_RC);
	struct ibv_sge sge = endpoint_sge(ep, ep->tx, THREE_PACKETS);
	struct ibv_send_wr fetch = endpoint_wr(ep, IBV_WR_RDMA_READ, &sge);
	struct ibv_send_wr send = endpoint_wr(ep, IBV_WR_SEND, &sge);

	pattern_fill(ep->rx, THREE_PACKETS, test_rank());
	endpoint_recv(ep, THREE_PACKETS, THREE_PACKETS);
	peer_sync();
	fetch.send_flags = 0;
	fetch.next = &send;
	send.send_flags |= IBV_SEND_FENCE;
	check_eq(post_send(ep->qp, &fetch), 0);

	check_eq(poll_ok(ep->send_cq).opcode, IBV_WC_SEND);
	check(cq_is_empty(ep->send_cq));
	poll_ok(ep->recv_cq);
	check(pattern_matches(ep->rx + THREE_PACKETS, THREE_PACKETS,
			      test_rank()));
}

static void extended_cq(void)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 4,
					    .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct ibv_cq_ex *cq =
		must(ibv_create_cq_ex(device_get()->context, &attr));
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	struct ibv_poll_cq_attr poll = {};

	ep->init.recv_cq = ibv_cq_ex_to_cq(cq);
	endpoint_connect(ep);
	check_eq(ibv_start_poll(cq, &poll), ENOENT);
	for (int i = 0; i < 3; i++) {
		struct ibv_sge sge = endpoint_sge(ep, ep->tx, 10 + i);
		struct ibv_send_wr wr = endpoint_wr(ep, IBV_WR_SEND_WITH_IMM,
						    &sge);

		endpoint_recv(ep, i, 100);
		wr.imm_data = htobe32(IMMEDIATE + i);
		check_eq(post_send(ep->qp, &wr), 0);
		poll_ok(ep->send_cq);
	}
	peer_sync();

	for (int i = 0; i < 3; i++) {
		check_eq(i ? ibv_next_poll(cq) : ibv_start_poll(cq, &poll), 0);
		check_eq(cq->status, IBV_WC_SUCCESS);
		check_eq(cq->wr_id, i);
		check_eq(ibv_wc_read_opcode(cq), IBV_WC_RECV);
		check_eq(ibv_wc_read_byte_len(cq), 10 + i);
		check_eq(ibv_wc_read_imm_data(cq), htobe32(IMMEDIATE + i));
		check_eq(ibv_wc_read_qp_num(cq), ep->qp->qp_num);
		check_eq(ibv_wc_read_wc_flags(cq), IBV_WC_WITH_IMM);
	}
	check_eq(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

/* From here on, any system call of this thread but exit kills the process. */
static void forbid_system_calls(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog program = { ARRAY_SIZE(code), code };

	check_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

static void *confined_traffic(void *argument)
{
	struct endpoint *ep = argument;
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	forbid_system_calls();
	/* Enough for every ring to wrap. */
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < ENDPOINT_DEPTH; i++)
			endpoint_recv(ep, 0, 100);
		check_eq(ibv_req_notify_cq(ep->recv_cq, 0), 0);
		for (int i = 0; i < ENDPOINT_DEPTH / 2; i++) {
			endpoint_post(ep, IBV_WR_SEND, 100, 0);
			ibv_wr_start(qp);
			ibv_wr_send(qp);
			set_tx(qp, ep, 100);
			check_eq(ibv_wr_complete(qp), 0);
		}
		for (int i = 0; i < ENDPOINT_DEPTH; i++) {
			poll_ok(ep->send_cq);
			check_receive(ep, IBV_WC_RECV, 100, false);
		}
	}
	/* Returning would have the C library make calls of its own. */
	syscall(SYS_exit, 0);
	return NULL;
}

static void no_system_call(void)
{
	struct endpoint *ep = endpoint_new(IBV_QPT_RC);
	pthread_t thread;

	connect_extended(ep, SEND_OPS);
	check_eq(pthread_create(&thread, NULL, confined_traffic, ep), 0);
	check_eq(pthread_join(thread, NULL), 0);
}

static const struct test_case cases[] = {
	{ "wr/rc", wr_rc },
	{ "wr/uc", wr_uc },
	{ "wr/ud", wr_ud },
	{ "wr/read-scattered", wr_read_scattered },
	{ "wr/abandoned-batches", wr_abandoned_batches },
	{ "inline", inline_data },
	{ "zero-length", zero_length },
	{ "unsignalled-read-then-fence", unsignalled_read_then_fence },
	{ "extended-cq", extended_cq },
	{ "no-system-call", no_system_call },
};

int main(void)
{
	return test_run("post", cases, ARRAY_SIZE(cases), NULL);
}
