// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel verbs that no consumer in the guest uses.  Loading the module runs
 * one case on a QP that is connected to itself, and fails if the case does.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/iopoll.h>
#include <linux/module.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_verbs.h>

#define PORT 1
#define SMALL 4
#define LARGE 16
#define POLL_US 100
#define TIMEOUT_US (60 * USEC_PER_SEC)
#define ACCESS (IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_ATOMIC)

static char *device = "";
module_param(device, charp, 0);
MODULE_PARM_DESC(device, "the RDMA device");

static char *test = "";
module_param(test, charp, 0);
MODULE_PARM_DESC(test, "the case to run");

struct words {
	u64 target;
	u64 fetched;
	u64 message;
	u64 received[LARGE];
};

static struct ib_device *ibdev;
static DECLARE_COMPLETION(notified);
static struct ib_pd *pd;
static struct ib_cq *send_cq, *recv_cq;
static struct ib_srq *srq;
static struct ib_qp *qp;
static struct ib_mr *mr;
static struct words *words;
static dma_addr_t words_dma;
static bool failed;

static void check_at(int line, s64 actual, s64 expected)
{
	if (actual != expected && !failed)
		pr_err("line %d: got %lld, expected %lld\n", line, actual,
		       expected);
	failed |= actual != expected;
}

#define check_eq(actual, expected) check_at(__LINE__, actual, expected)

static void *or_null(int line, void *object)
{
	check_at(line, PTR_ERR_OR_ZERO(object), 0);
	return IS_ERR(object) ? NULL : object;
}

#define must(object) or_null(__LINE__, object)

static struct ib_sge sge_of(const u64 *word)
{
	return (struct ib_sge){
		.addr = words_dma + ((const u8 *)word - (const u8 *)words),
		.length = sizeof(*word),
		.lkey = pd->local_dma_lkey,
	};
}

static struct ib_wc poll_one(struct ib_cq *cq)
{
	struct ib_wc wc = { .status = IB_WC_GENERAL_ERR };
	int count;

	read_poll_timeout(ib_poll_cq, count, count || failed, POLL_US,
			  TIMEOUT_US, false, cq, 1, &wc);
	check_eq(count, 1);
	return wc;
}

static struct ib_wc run_request(const struct ib_send_wr *wr)
{
	check_eq(ib_post_send(qp, wr, NULL), 0);
	return poll_one(send_cq);
}

/* Like SMC-R, this leaves the destination MAC to the driver. */
static void connect_to_self(void)
{
	const struct ib_gid_attr *gid =
		must((void *)rdma_get_gid_attr(ibdev, PORT, 0));
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = PORT,
		.qp_access_flags = ACCESS,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
		.ah_attr.port_num = PORT,
	};

	if (!gid)
		return;
	rdma_ah_set_grh(&attr.ah_attr, (union ib_gid *)&gid->gid, 0, 0, 1, 0);
	rdma_put_gid_attr(gid);

	check_eq(ib_modify_qp(qp, &attr,
			      IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
				      IB_QP_ACCESS_FLAGS),
		 0);
	attr.qp_state = IB_QPS_RTR;
	check_eq(ib_modify_qp(qp, &attr,
			      IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
				      IB_QP_DEST_QPN | IB_QP_RQ_PSN |
				      IB_QP_MAX_DEST_RD_ATOMIC |
				      IB_QP_MIN_RNR_TIMER),
		 0);
	attr.qp_state = IB_QPS_RTS;
	check_eq(ib_modify_qp(qp, &attr,
			      IB_QP_STATE | IB_QP_SQ_PSN | IB_QP_TIMEOUT |
				      IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
				      IB_QP_MAX_QP_RD_ATOMIC),
		 0);
}

static void notify(struct ib_cq *cq, void *context)
{
	complete(&notified);
}

static void set_up(u32 recv_cqes, u32 srq_wrs)
{
	struct ib_srq_init_attr srq_attr = { .attr = { srq_wrs, 1 } };
	struct ib_cq_init_attr cq_attr = { .cqe = recv_cqes };
	struct ib_qp_init_attr qp_attr = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_ALL_WR,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};

	words = dma_alloc_coherent(ibdev->dma_device, sizeof(*words),
				   &words_dma, GFP_KERNEL);
	check_eq(!words, false);
	send_cq = must(ib_create_cq(ibdev, NULL, NULL, NULL, &cq_attr));
	recv_cq = must(ib_create_cq(ibdev, notify, NULL, NULL, &cq_attr));
	pd = must(ib_alloc_pd(ibdev, 0));
	if (failed)
		return;

	mr = must(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, 1));
	srq = must(ib_create_srq(pd, &srq_attr));
	if (failed)
		return;

	qp_attr.send_cq = send_cq;
	qp_attr.recv_cq = recv_cq;
	qp_attr.srq = srq;
	qp = must(ib_create_qp(pd, &qp_attr));
	if (qp)
		connect_to_self();
}

static void tear_down(void)
{
	if (qp)
		check_eq(ib_destroy_qp(qp), 0);
	if (srq)
		ib_destroy_srq(srq);
	if (mr)
		check_eq(ib_dereg_mr(mr), 0);
	if (pd)
		ib_dealloc_pd(pd);
	if (recv_cq)
		ib_destroy_cq(recv_cq);
	if (send_cq)
		ib_destroy_cq(send_cq);
	if (words)
		dma_free_coherent(ibdev->dma_device, sizeof(*words), words,
				  words_dma);
}

static void register_words(int access)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = mr,
		.key = mr->rkey,
		.access = access,
	};
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = words_dma;
	sg_dma_len(&sg) = sizeof(*words);
	check_eq(ib_map_mr_sg(mr, &sg, 1, NULL, PAGE_SIZE), 1);
	check_eq(run_request(&wr.wr).status, IB_WC_SUCCESS);
}

static void atomics(void)
{
	struct ib_sge sge = sge_of(&words->fetched);
	struct ib_atomic_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = 1 },
		.remote_addr = sge_of(&words->target).addr,
		.rkey = mr->rkey,
	};

	register_words(ACCESS);
	words->target = 0x1ffffffff;
	wr.wr.opcode = IB_WR_ATOMIC_FETCH_AND_ADD;
	wr.compare_add = 0x100000002;
	check_eq(run_request(&wr.wr).opcode, IB_WC_FETCH_ADD);
	check_eq(words->fetched, 0x1ffffffff);
	check_eq(words->target, 0x300000001);

	wr.wr.opcode = IB_WR_ATOMIC_CMP_AND_SWP;
	wr.swap = 0x500000006;
	check_eq(run_request(&wr.wr).opcode, IB_WC_COMP_SWAP);
	check_eq(words->fetched, 0x300000001);
	check_eq(words->target, 0x300000001);

	wr.compare_add = 0x300000001;
	check_eq(run_request(&wr.wr).status, IB_WC_SUCCESS);
	check_eq(words->target, 0x500000006);

	/* A wrong key fails the responder first, which is the same QP. */
	wr.rkey = ib_inc_rkey(wr.rkey);
	wr.compare_add = words->target;
	wr.swap = 0;
	check_eq(run_request(&wr.wr).status, IB_WC_WR_FLUSH_ERR);
	check_eq(words->target, 0x500000006);
}

static void zero_based(void)
{
	struct ib_sge sge = sge_of(&words->fetched);
	struct ib_atomic_wr wr = {
		.wr = { .opcode = IB_WR_ATOMIC_FETCH_AND_ADD,
			.sg_list = &sge,
			.num_sge = 1 },
		.remote_addr = offsetof(struct words, message),
		.compare_add = 5,
		.rkey = mr->rkey,
	};

	register_words(ACCESS | IB_ZERO_BASED);
	check_eq(run_request(&wr.wr).status, IB_WC_SUCCESS);
	check_eq(words->message, 5);
}

static int post_receive(int id)
{
	struct ib_sge sge = sge_of(&words->received[id % LARGE]);
	struct ib_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };

	return ib_post_srq_recv(srq, &wr, NULL);
}

/* The next three work on the messages numbered from @id to before @end. */
static void post_receives(int id, int end)
{
	for (; id < end; id++)
		check_eq(post_receive(id), 0);
}

static void send_messages(int id, int end)
{
	struct ib_sge sge = sge_of(&words->message);
	struct ib_send_wr wr = { .opcode = IB_WR_SEND,
				 .sg_list = &sge,
				 .num_sge = 1 };

	for (; id < end; id++) {
		words->message = ~(u64)id;
		check_eq(run_request(&wr).status, IB_WC_SUCCESS);
	}
}

static void check_received(int id, int end)
{
	struct ib_wc wc;

	for (; id < end; id++) {
		wc = poll_one(recv_cq);
		check_eq(wc.status, IB_WC_SUCCESS);
		check_eq(wc.wr_id, id);
		check_eq(words->received[id % LARGE], ~(u64)id);
	}
	check_eq(ib_poll_cq(recv_cq, 1, &wc), 0);
}

static void exchange(int id, int end)
{
	post_receives(id, end);
	send_messages(id, end);
	check_received(id, end);
}

static void cq_resize(void)
{
	/* What follows then wraps round the ring. */
	exchange(0, 3);
	post_receives(3, 3 + LARGE);
	send_messages(3, 3 + SMALL);
	check_eq(ib_resize_cq(recv_cq, SMALL / 2), -EINVAL);
	check_eq(ib_resize_cq(recv_cq, LARGE), 0);
	check_eq(recv_cq->cqe, LARGE);
	send_messages(3 + SMALL, 3 + LARGE);
	check_received(3, 3 + LARGE);

	check_eq(ib_resize_cq(recv_cq, SMALL), 0);
	exchange(0, SMALL);
}

static void srq_resize(void)
{
	struct ib_srq_attr attr = { .max_wr = SMALL - 1 };

	exchange(0, 3);
	post_receives(3, 3 + SMALL);
	check_eq(post_receive(0), -ENOMEM);
	check_eq(ib_modify_srq(srq, &attr, IB_SRQ_MAX_WR), -EINVAL);
	/* One request is then complete but not polled, and the rest wait. */
	send_messages(3, 4);

	attr.max_wr = LARGE;
	check_eq(ib_modify_srq(srq, &attr, IB_SRQ_MAX_WR), 0);
	attr.max_wr = 0;
	check_eq(ib_query_srq(srq, &attr), 0);
	check_eq(attr.max_wr, LARGE);
	post_receives(3 + SMALL, 3 + LARGE);
	check_eq(post_receive(0), -ENOMEM);
	send_messages(4, 3 + LARGE);
	check_received(3, 3 + LARGE);
	exchange(0, LARGE);
}

static void armed_late(void)
{
	post_receives(0, 1);
	send_messages(0, 1);
	check_eq(ib_req_notify_cq(recv_cq, IB_CQ_NEXT_COMP), 0);
	check_eq(!wait_for_completion_timeout(&notified,
					      usecs_to_jiffies(TIMEOUT_US)),
		 false);
	check_received(0, 1);
}

static const struct test_case {
	const char *name;
	void (*run)(void);
	u32 recv_cqes;
	u32 srq_wrs;
} cases[] = {
	{ "atomics", atomics, SMALL, SMALL },
	{ "zero-based", zero_based, SMALL, SMALL },
	{ "armed-late", armed_late, SMALL, SMALL },
	{ "cq-resize", cq_resize, SMALL, LARGE },
	{ "srq-resize", srq_resize, LARGE, SMALL },
};

static int run_case(const struct test_case *chosen)
{
	ibdev = ib_device_get_by_name(device, RDMA_DRIVER_UNKNOWN);
	if (!ibdev)
		return -ENODEV;

	set_up(chosen->recv_cqes, chosen->srq_wrs);
	if (!failed)
		chosen->run();
	tear_down();
	ib_device_put(ibdev);
	return failed ? -EPROTO : 0;
}

static int __init kernel_verbs_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(cases); i++)
		if (!strcmp(test, cases[i].name))
			return run_case(&cases[i]);
	return -EINVAL;
}

static void __exit kernel_verbs_exit(void)
{
}

module_init(kernel_verbs_init);
module_exit(kernel_verbs_exit);
MODULE_DESCRIPTION("Tests of kernel verbs");
MODULE_LICENSE("GPL");
