// SPDX-License-Identifier: GPL-2.0-or-later
/* The rules for RU QPs and for regions that need no peer.  Needs two ports. */
#include "lib/uet-common.h"

#include <rdma/ib_user_verbs.h>

#define RAW_BITS \
	(UETDV_ORDER_ATOMIC_RAW | UETDV_ORDER_RDMA_RAW | UETDV_ORDER_RAW)
#define AFTER_READ_BITS                                                  \
	(UETDV_ORDER_RDMA_RAR | UETDV_ORDER_RDMA_WAR | UETDV_ORDER_SAR | \
	 UETDV_ORDER_RAR | UETDV_ORDER_WAR)

static struct uetdv_job_key *key_in_new_pd(struct uetdv_job *job)
{
	return must(
		uetdv_create_jkey(must(ibv_alloc_pd(job->context)), job, 0));
}

static void numbers(void)
{
	struct uetdv_job_key *a = job_join(1, NULL), *b = job_join(2, NULL);
	struct ru *first = ru_open(a, 0), *assigned = ru_new(a, 0);

	check_eq(first->qp->qp_num, 0);
	check_eq(first->qp->qp_type, UETDV_QPT_RU);
	check_eq(ru_open(a, 0xffffff)->qp->qp_num, 0xffffff);
	check_eq(ru_open(a, ABSOLUTE)->qp->qp_num, ABSOLUTE);
	check_eq(ru_open(NULL, ABSOLUTE | 1)->qp->qp_num, ABSOLUTE | 1);
	check_eq(ru_open(b, 0)->qp->qp_num, 0);

	check_refused(ru_create(ru_new(a, 0)), EEXIST);
	check_refused(ru_create(ru_new(b, ABSOLUTE)), EEXIST);
	check_refused(ru_create(ru_new(a, 1 << 24)), EINVAL);
	check_refused(ru_create(ru_new(NULL, 5)), EINVAL);

	assigned->init.create_flags = 0;
	check(must(ru_create(assigned))->qp_num);
	check(!(assigned->qp->qp_num &
		(ABSOLUTE | UETDV_QPN_UET_RESERVED_MASK)));
	check_eq(ibv_destroy_qp(first->qp), 0);
	ru_open(a, 0);
}

static void creation(void)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTS, .port_num = 2 };
	struct ru *ru = ru_new(NULL, ABSOLUTE);
	struct ibv_qp_init_attr init;
	struct uetdv_job *job;

	ru->uet.comp_mask = UETDV_QP_INIT_ATTR_QP_ATTR;
	ru->uet.qp_attr = &attr;
	ru->uet.qp_attr_mask = IBV_QP_STATE | IBV_QP_PORT;
	check_eq(ibv_query_qp(must(ru_create(ru)), &attr, IBV_QP_PORT, &init),
		 0);
	check_eq(attr.qp_state, IBV_QPS_RTS);
	check_eq(attr.port_num, 2);

	/* Its job is on the first port. */
	ru->init.source_qpn = 0;
	ru->uet.comp_mask |= UETDV_QP_INIT_ATTR_JKEY;
	ru->uet.job_key = job_join(1, &job);
	check_refused(ru_create(ru), EINVAL);
	ru->uet.qp_attr_mask = IBV_QP_STATE;
	attr.qp_state = IBV_QPS_INIT;
	check_refused(ru_create(ru), EINVAL);
	ru->uet.qp_attr_mask = IBV_QP_ACCESS_FLAGS;
	attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	check_refused(ru_create(ru), EOPNOTSUPP);

	ru = ru_new(ru->uet.job_key, 0);
	ru->init.send_ops_flags = IBV_QP_EX_WITH_BIND_MW;
	check_refused(ru_create(ru), EOPNOTSUPP);
	ru->init.send_ops_flags = 0;
	ru->uet.comp_mask |= 1U << 31;
	check_refused(ru_create(ru), EOPNOTSUPP);
	ru->uet.comp_mask = UETDV_QP_INIT_ATTR_JKEY;
	ru->uet.job_key = key_in_new_pd(job);
	check_refused(ru_create(ru), EINVAL);
	/* Nor does the device take it, should the library be deceived. */
	ru->uet.job_key->pd = ru->init.pd;
	check_refused(ru_create(ru), EINVAL);
}

static void other_types(void)
{
	struct ru *ru = ru_new(job_join(1, NULL), 0);

	ru->init.qp_type = IBV_QPT_RC;
	ru->init.create_flags = 0;
	for (int bit = 0; bit < 4; bit++) {
		ru->uet.comp_mask = 1 << bit;
		check_refused(ru_create(ru), EOPNOTSUPP);
	}
	ru->uet.comp_mask = 0;
	check_eq(must(ru_create(ru))->state, IBV_QPS_RESET);
	check_eq(uetdv_attach_mr(ru->qp, ru->mr), EINVAL);

	ibv_wr_start(ru->qpx);
	uetdv_wr_send_imm64(ru->qpx, 0);
	check_eq(ibv_wr_complete(ru->qpx), EINVAL);
}

static void states(void)
{
	struct ru *ru = ru_open(job_join(1, NULL), 0);
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_SEND, 1, 0);
	struct ibv_qp_attr attr = {};

	check_eq(ru->qp->state, IBV_QPS_RTS);
	check_eq(qp_state(ru->qp), IBV_QPS_RTS);
	check_eq(qp_set_state(ru->qp, IBV_QPS_RTS), 0);
	check_eq(qp_set_state(ru->qp, IBV_QPS_INIT), EOPNOTSUPP);
	check_eq(qp_set_state(ru->qp, IBV_QPS_RTR), EOPNOTSUPP);
	check_eq(ibv_modify_qp(ru->qp, &attr, IBV_QP_QKEY), EINVAL);

	ru_recv(ru, 8, 1);
	check_eq(qp_set_state(ru->qp, IBV_QPS_ERR), 0);
	check_eq(ru_poll(ru->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	check_eq(ru_run(ru, &wr), IBV_WC_WR_FLUSH_ERR);
	check_eq(qp_set_state(ru->qp, IBV_QPS_RTS), EINVAL);

	check_eq(qp_set_state(ru->qp, IBV_QPS_RESET), 0);
	check_eq(ru_post(ru, &wr), EINVAL);
	check_eq(qp_set_state(ru->qp, IBV_QPS_RTS), 0);
	ru_recv(ru, 0, 1);
	check_eq(ru_run(ru, &wr), IBV_WC_SUCCESS);
	check_eq(ru_poll_ok(ru->recv_cq).wr_id, 0);
}

/* Returns the errno of a uverbs command that is written by hand. */
static int raw_command(uint32_t command, void *body, size_t size)
{
	uint64_t message[32] = {}, response[8];
	struct ib_uverbs_cmd_hdr header = {
		.command = command,
		.in_words = (sizeof(header) + size) / 4,
		.out_words = sizeof(response) / 4,
	};

	memcpy(message, &header, sizeof(header));
	memcpy(&message[1], body, size);
	message[1] = (uintptr_t)response;
	return write(device_get()->context->cmd_fd, message,
		     sizeof(header) + size) < 0 ?
		       errno :
		       0;
}

static void kernel_posts(void)
{
	struct ru *ru = ru_open(job_join(1, NULL), 0);
	struct ib_uverbs_post_send send = { .qp_handle = ru->qp->handle };
	struct ib_uverbs_post_recv recv = { .qp_handle = ru->qp->handle };

	check_eq(raw_command(IB_USER_VERBS_CMD_POST_SEND, &send, sizeof(send)),
		 EOPNOTSUPP);
	check_eq(raw_command(IB_USER_VERBS_CMD_POST_RECV, &recv, sizeof(recv)),
		 EOPNOTSUPP);
}

static void semantics(void)
{
	struct ibv_context *context = device_get()->context;
	struct ru *ru = ru_new(job_join(1, NULL), 0);
	struct uetdv_qp_semantics best, more[7];
	struct uetdv_send_wr wr;

	check_eq(uetdv_query_qp_semantics(context, IBV_QPT_RC, 1, 0, &best,
					  sizeof(best)),
		 EOPNOTSUPP);
	check_eq(uetdv_query_qp_semantics(context, UETDV_QPT_RU, 3, 0, &best,
					  sizeof(best)),
		 EINVAL);
	check_eq(uetdv_query_qp_semantics(context, UETDV_QPT_RU, 1, 60, &best,
					  sizeof(best)),
		 EINVAL);
	check_eq(uetdv_query_qp_semantics(context, UETDV_QPT_RU, 1, 0, &best,
					  4),
		 EINVAL);
	check_eq(uetdv_query_qp_semantics(context, UETDV_QPT_RU, 1, 0, &best,
					  sizeof(best)),
		 0);
	check_eq(best.comp_mask, 0x7f);
	check_eq(best.msg_order & (AFTER_READ_BITS | RAW_BITS), RAW_BITS);
	check_eq(best.max_rdma_war_size, 0);
	check_eq(best.imm_data_size, UETDV_IMM_DATA_SIZE_64);
	check_eq(best.usage_flags, UETDV_QP_USAGE_IMM_DATA_RQ);

	for (size_t i = 0; i < ARRAY_SIZE(more); i++)
		more[i] = best;
	more[0].msg_order |= UETDV_ORDER_RDMA_WAR;
	more[1].max_rdma_war_size = 1;
	more[2].max_rdma_waw_size++;
	more[3].max_rdma_raw_size = 0;
	more[4].max_pdu++;
	more[5].imm_data_size = 128;
	more[6].usage_flags = 3;
	ru->uet.comp_mask |= UETDV_QP_INIT_ATTR_QP_SEMANTICS;
	for (size_t i = 0; i < ARRAY_SIZE(more); i++) {
		ru->uet.qp_semantics = &more[i];
		check_refused(ru_create(ru), EINVAL);
	}

	best.msg_order &= ~RAW_BITS;
	best.max_rdma_raw_size = 0;
	best.imm_data_size = UETDV_IMM_DATA_SIZE_32;
	ru->uet.qp_semantics = &best;
	must(ru_create(ru));
	wr = ru_wr(ru, IBV_WR_SEND_WITH_IMM, 0, 0);
	wr.send_flags |= UETDV_SEND_IMM64;
	check_eq(ru_post(ru, &wr), EINVAL);
}

static void refused_posts(void)
{
	struct ru *ru = ru_open(job_join(1, NULL), 0);
	struct uetdv_ah_attr_ex address = uet_address(0, 0);
	struct ibv_send_wr plain = { .opcode = IBV_WR_SEND };
	struct uetdv_send_wr wr = ru_wr(ru, IBV_WR_LOCAL_INV, 0, 0);

	check_eq(post_send(ru->qp, &plain), EINVAL);
	check_eq(ru_post(ru, &wr), EINVAL);
	wr.opcode = IBV_WR_SEND;
	wr.send_flags |= UETDV_SEND_SGE64;
	wr.num_sge = -1;
	check_eq(ru_post(ru, &wr), EINVAL);

	wr = ru_wr(ru, IBV_WR_SEND, 0, 0);
	wr.wr.ru.ah = must(uetdv_create_ah_ex(device_open()->pd, &address));
	check_eq(ru_post(ru, &wr), EINVAL);
	address.ah_attr.grh.sgid_index /= 2;
	wr.wr.ru.ah = must(ibv_create_ah(ru->qp->pd, &address.ah_attr));
	check_eq(ru_post(ru, &wr), EINVAL);

	ibv_wr_start(ru->qpx);
	ibv_wr_send(ru->qpx);
	check_eq(ibv_wr_complete(ru->qpx), 0);
	check_eq(ru_poll(ru->send_cq).status, IBV_WC_LOC_QP_OP_ERR);
}

static void region_keys(void)
{
	struct uetdv_job *job;
	struct uetdv_job_key *a = job_join(1, &job), *b = job_join(2, NULL);
	struct ibv_mr *assigned = region_new(NULL, 0),
		      *plain = ru_new(a, 0)->mr;
	struct uetdv_mr_init_attr attr = region_attr(a, 1ULL << 40);

	check(uetdv_mr_rkey64(assigned) &&
	      uetdv_mr_rkey64(assigned) != assigned->rkey);
	check(uetdv_mr_lkey64(assigned) &&
	      uetdv_mr_lkey64(assigned) != assigned->lkey);
	check_eq(uetdv_mr_rkey64(plain) | uetdv_mr_lkey64(plain), 0);

	check_eq(uetdv_mr_rkey64(region_new(a, attr.rkey)), attr.rkey);
	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EEXIST);
	region_new(b, attr.rkey);
	attr.rkey = 0;
	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EINVAL);

	attr = region_attr(key_in_new_pd(job), 0);
	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EINVAL);
	attr.job_key->pd = a->pd;
	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EINVAL);
}

/* A newer library's restriction must not be dropped on the way. */
static void unknown_restriction(void)
{
	struct uetdv_mr_init_attr attr = region_attr(NULL, 0);
	struct ibv_pd *pd = device_get()->pd;
	struct ib_uverbs_reg_mr core = {
		.start = (uintptr_t)attr.addr,
		.hca_va = (uintptr_t)attr.addr,
		.length = attr.length,
		.pd_handle = pd->handle,
	};
	uint64_t body[sizeof(core) / 8 + 8] = {};

	attr.comp_mask = 1U << 31;
	check_refused(uetdv_reg_mr_ex(pd, &attr), EOPNOTSUPP);

	memcpy(body, &core, sizeof(core));
	check_eq(raw_command(IB_USER_VERBS_CMD_REG_MR, body, sizeof(body)), 0);
	for (size_t i = sizeof(core) / 8; i < ARRAY_SIZE(body); i++) {
		body[i] = 1U << 31;
		check_eq(raw_command(IB_USER_VERBS_CMD_REG_MR, body,
				     sizeof(body)),
			 EOPNOTSUPP);
		body[i] = 0;
	}
}

/* Returns the errno. */
static int reregister(struct ibv_mr *mr)
{
	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
			    ALL_ACCESS) ?
		       errno :
		       0;
}

static void derivation(void)
{
	struct uetdv_job_key *a = job_join(1, NULL), *b = job_join(2, NULL);
	struct ibv_mr *parent = ru_new(a, 0)->mr, *bound = region_new(a, 0),
		      *child;
	struct uetdv_mr_init_attr attr = {
		.comp_mask = UETDV_REG_MR_MASK_CUR_MR |
			     UETDV_REG_MR_MASK_DERIVE_CNT,
		.addr = (char *)parent->addr + 1,
		.length = parent->length,
		.cur_mr = parent,
		.derive_cnt = 4,
	};

	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EINVAL);
	attr.length--;
	check_refused(uetdv_reg_mr_ex(must(ibv_alloc_pd(a->pd->context)),
				      &attr),
		      EINVAL);
	child = must(uetdv_reg_mr_ex(a->pd, &attr));
	check_eq(ibv_dereg_mr(parent), EBUSY);
	check_eq(reregister(parent), EINVAL);
	check_eq(reregister(child), EINVAL);
	check_eq(reregister(bound), EINVAL);
	check_eq(ibv_dereg_mr(child), 0);
	check_eq(reregister(parent), 0);
	check_eq(ibv_dereg_mr(parent), 0);

	attr.comp_mask |= UETDV_REG_MR_MASK_JKEY;
	attr.cur_mr = bound;
	attr.addr = bound->addr;
	attr.length = 1;
	attr.job_key = b;
	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EINVAL);

	/* The parent's pages were pinned for reading alone. */
	attr.job_key = a;
	attr.cur_mr = must(ibv_reg_mr(a->pd, attr.addr, 1, 0));
	attr.access = ALL_ACCESS;
	check_refused(uetdv_reg_mr_ex(a->pd, &attr), EINVAL);
}

static void attachment(void)
{
	struct uetdv_job *job;
	struct uetdv_job_key *a = job_join(1, &job), *b = job_join(2, NULL);
	struct ibv_qp *qp = ru_open(a, 0)->qp, *sibling = ru_open(a, 1)->qp;
	struct ibv_mr *mr = region_new(NULL, 0);

	check_eq(uetdv_attach_mr(qp, region_new(b, 0)), EINVAL);
	check_eq(uetdv_attach_mr(ru_open(key_in_new_pd(job), 2)->qp, mr),
		 EINVAL);
	check_eq(uetdv_detach_mr(qp, mr), EINVAL);

	check_eq(uetdv_attach_mr(qp, mr), 0);
	check_eq(uetdv_attach_mr(sibling, mr), EBUSY);
	check_eq(uetdv_detach_mr(sibling, mr), EINVAL);
	check_eq(ibv_dereg_mr(mr), EBUSY);
	check_eq(reregister(mr), EINVAL);

	check_eq(uetdv_detach_mr(qp, mr), 0);
	check_eq(uetdv_attach_mr(sibling, mr), 0);
	check_eq(ibv_destroy_qp(sibling), 0);
	check_eq(ibv_dereg_mr(mr), 0);
}

static const struct test_case cases[] = {
	{ "numbers", numbers },
	{ "creation", creation },
	{ "other-types", other_types },
	{ "states", states },
	{ "kernel-posts", kernel_posts },
	{ "semantics", semantics },
	{ "refused-posts", refused_posts },
	{ "region-keys", region_keys },
	{ "unknown-restriction", unknown_restriction },
	{ "derivation", derivation },
	{ "attachment", attachment },
};

int main(void)
{
	return test_run("objects", cases, ARRAY_SIZE(cases), NULL);
}
