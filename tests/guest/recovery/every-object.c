// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Makes an object of every kind, one verb at a time, and then sends for ever.
 *
 *   every-object         says "ready" when its traffic has begun
 *   every-object step    first waits for a line before each verb, answers with
 *                        "ERRNO VERB", and repeats a verb until it succeeds
 *
 * The last verb is "end", which does nothing.  It says "gone" and exits when a
 * poll fails, which a reset must bring about.
 */
#include <fcntl.h>

#include "lib/steering.h"
#include "lib/uet-common.h"

#define DEPTH 8
#define BYTES 16384
#define JOB_ID 4242
#define SEND_INTERVAL_US 2000

static bool stepping;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_mr *mr;
static uint8_t buffer[BYTES];

static void await_turn(void)
{
	char line[8];

	if (stepping && !fgets(line, sizeof(line), stdin))
		exit(EXIT_SUCCESS);
}

static bool went_well(int err, const char *verb)
{
	if (stepping || err)
		printf("%d %.*s\n", err, (int)strcspn(verb, "("), verb);
	check(stepping || !err);
	return !err;
}

/* For a verb that returns 0 or an errno. */
#define step(verb)            \
	do {                  \
		await_turn(); \
	} while (!went_well(verb, #verb))

/* For one that returns an object. */
#define make(verb)                                                     \
	({                                                             \
		typeof(verb) made_;                                    \
		do {                                                   \
			await_turn();                                  \
			made_ = verb;                                  \
		} while (!went_well(made_ ? 0 : errno ?: EIO, #verb)); \
		made_;                                                 \
	})

static int rereg_mr(struct ibv_mr *region)
{
	int flags = IBV_REREG_MR_CHANGE_TRANSLATION;

	return ibv_rereg_mr(region, flags, NULL, buffer, BYTES, 0) ? errno : 0;
}

static void make_memory(void)
{
	struct ibv_alloc_dm_attr dm_attr = { .length = 4096 };
	struct ibv_dm *dm;

	mr = make(ibv_reg_mr(pd, buffer, BYTES / 2, ALL_ACCESS));
	step(rereg_mr(mr));
	make(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	make(ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	dm = make(ibv_alloc_dm(context, &dm_attr));
	make(ibv_reg_dm_mr(pd, dm, 0, dm_attr.length, IBV_ACCESS_ZERO_BASED));
}

static struct ibv_qp_init_attr_ex qp_attr(enum ibv_qp_type type)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_type = type,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { DEPTH, DEPTH, 1, 1 },
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
}

static struct ibv_qp *make_qp(struct ibv_qp_init_attr_ex attr)
{
	return make(ibv_create_qp_ex(context, &attr));
}

/* Returns the RC QP. */
static struct ibv_qp *make_roce(void)
{
	union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_qp_attr attr = qp_default_attr();
	struct ibv_qp *ud = make_qp(qp_attr(IBV_QPT_UD));
	struct ibv_qp *rc = make_qp(qp_attr(IBV_QPT_RC));
	struct ibv_qp *uc = make_qp(qp_attr(IBV_QPT_UC));
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

	step(ibv_modify_qp(uc, &init,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				   IBV_QP_ACCESS_FLAGS));
	step(ibv_attach_mcast(ud, &group, 0));
	check_eq(ibv_query_gid(context, 1, attr.ah_attr.grh.sgid_index,
			       &attr.ah_attr.grh.dgid),
		 0);
	make(ibv_create_ah(pd, &attr.ah_attr));
	return rc;
}

static void make_shared_queues(void)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_srq_init_attr_ex xrc = {
		.attr = { DEPTH, 1 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.cq = cq,
	};
	struct ibv_srq_init_attr basic = { .attr = { DEPTH, 1 } };
	struct ibv_srq_attr larger = { .max_wr = 2 * DEPTH };
	struct ibv_qp_init_attr_ex attr = qp_attr(IBV_QPT_RC);

	attr.srq = make(ibv_create_srq(pd, &basic));
	step(ibv_modify_srq(attr.srq, &larger, IBV_SRQ_MAX_WR));
	make_qp(attr);

	xrc.xrcd = make(ibv_open_xrcd(context, &domain));
	make(ibv_create_srq_ex(context, &xrc));
	make_qp(qp_attr(IBV_QPT_XRC_SEND));
	make_qp((struct ibv_qp_init_attr_ex){
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = xrc.xrcd,
	});
}

static void make_steering(void)
{
	struct ibv_counter_attach_attr packets = { IBV_COUNTER_PACKETS, 0 };
	struct ibv_wq_init_attr wq_init = {
		.max_wr = DEPTH, .max_sge = 1, .pd = pd, .cq = cq
	};
	struct ibv_wq *wq = make(ibv_create_wq(context, &wq_init));
	struct ibv_rwq_ind_table_init_attr table = { .ind_tbl = &wq };
	struct ibv_counters_init_attr no_attr = {};
	struct rule rule = rule_for_tests();
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
			     IBV_QP_INIT_ATTR_RX_HASH,
		.pd = pd,
		.rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(rss_key),
				  rss_key, HASH_ALL },
	};
	struct ibv_counters *counters;
	struct ibv_qp *rss;

	step(wq_set_state(wq, IBV_WQS_RDY));
	attr.rwq_ind_tbl = make(ibv_create_rwq_ind_table(context, &table));
	rss = make_qp(attr);
	make_qp(qp_attr(IBV_QPT_RAW_PACKET));

	counters = make(ibv_create_counters(context, &no_attr));
	check_eq(ibv_attach_counters_point_flow(counters, &packets, NULL), 0);
	rule_count(&rule, counters);
	make(ibv_create_flow(rss, &rule.attr));
}

/* Returns an RU QP whose own address is the first of its job's table. */
static struct ibv_qp *make_uet(void)
{
	struct uetdv_ah_attr_ex address = uet_address(test_rank(), 1);
	struct ibv_qp_init_attr_ex attr = qp_attr(UETDV_QPT_RU);
	struct uetdv_qp_init_attr uet = { UETDV_QP_INIT_ATTR_JKEY };
	struct uetdv_job_attr job_init = job_attr(JOB_ID);
	struct uetdv_mr_init_attr region;
	struct uetdv_job *job, *imported;
	struct ibv_mr *parent;
	struct ibv_qp *qp;
	int fd;

	job = make(uetdv_alloc_job(context, &job_init, NULL));
	step(uetdv_insert_addr(job, &address, 0, 0));
	step(uetdv_export_job(job, &fd));
	step(uetdv_import_job(context, fd, &imported));
	uet.job_key = make(uetdv_create_jkey(pd, imported, 0));
	make(uetdv_create_ah_ex(pd, &address));

	attr.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	attr.create_flags = IBV_QP_CREATE_SOURCE_QPN;
	attr.source_qpn = address.remote_qpn;
	qp = make(uetdv_create_qp_ex(context, &attr, &uet));

	region = region_attr(uet.job_key, 0);
	parent = make(uetdv_reg_mr_ex(pd, &region));
	step(uetdv_attach_mr(qp, parent));
	region.comp_mask |= UETDV_REG_MR_MASK_CUR_MR;
	region.cur_mr = parent;
	make(uetdv_reg_mr_ex(pd, &region));
	return qp;
}

static void connect_to_itself(struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = qp_default_attr();

	attr.dest_qp_num = qp->qp_num;
	attr.rq_psn = attr.sq_psn;
	check_eq(ibv_query_gid(context, 1, attr.ah_attr.grh.sgid_index,
			       &attr.ah_attr.grh.dgid),
		 0);
	qp_bring_up(qp, &attr);
}

/* A write on each transport.  False once the CQ has failed. */
static bool write_both(struct ibv_qp *rc, struct ibv_qp *ru)
{
	struct ibv_sge sge = { (uintptr_t)buffer, BYTES, mr->lkey };
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma = { sge.addr, mr->rkey },
	};
	struct uetdv_send_wr *bad, ru_wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.ru_rdma.remote_addr = sge.addr,
		.wr.ru_rdma.rkey64 = mr->rkey,
	};

	check_eq(post_send(rc, &wr), 0);
	check_eq(uetdv_post_send(ru, &ru_wr, &bad), 0);
	for (int done = 0, count; done < 2; done += count) {
		struct ibv_wc wc;

		usleep(SEND_INTERVAL_US);
		count = ibv_poll_cq(cq, 1, &wc);
		if (count < 0)
			return false;
		if (count)
			check_eq(wc.status, IBV_WC_SUCCESS);
	}
	return true;
}

int main(int argc, char **argv)
{
	struct ibv_device **list = must(ibv_get_device_list(NULL));
	struct ibv_qp *rc, *ru;

	stepping = argc > 1 && !strcmp(argv[1], "step");
	setlinebuf(stdout);

	context = make(ibv_open_device(must(list[0])));
	pd = make(ibv_alloc_pd(context));
	cq = make(ibv_create_cq(context, DEPTH, NULL, NULL, 0));
	step(ibv_resize_cq(cq, 4 * DEPTH));
	make_memory();
	rc = make_roce();
	make_shared_queues();
	make_steering();
	ru = make_uet();

	if (stepping) {
		await_turn();
		printf("0 end\n");
		await_turn();
	}
	connect_to_itself(rc);
	check(write_both(rc, ru));
	printf("ready\n");
	while (write_both(rc, ru))
		continue;
	printf("gone\n");
	return EXIT_SUCCESS;
}
