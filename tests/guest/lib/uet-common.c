// SPDX-License-Identifier: GPL-2.0-or-later
#include "uet-common.h"

#include "net.h"

#define POLL_INTERVAL_US 100

uint8_t uet_gid_index(void)
{
	return 2 * atoi(fabric_setting("GID", 1));
}

struct uetdv_ah_attr_ex uet_address(int rank, uint32_t qpn)
{
	struct in_addr ip = node_address(rank).sin_addr;
	struct uetdv_ah_attr_ex attr = {
		.ah_attr.is_global = 1,
		.ah_attr.port_num = 1,
		.ah_attr.grh.sgid_index = uet_gid_index(),
		.ah_attr.grh.dgid.raw = { [10] = 0xff, 0xff },
		.remote_qpn = qpn,
	};

	memcpy(&attr.ah_attr.grh.dgid.raw[12], &ip, sizeof(ip));
	return attr;
}

struct uetdv_job_attr job_attr(uint32_t id)
{
	return (struct uetdv_job_attr){
		.comp_mask =
			UETDV_JOB_ATTR_ID | UETDV_JOB_ATTR_MAX_ADDR_ENTRIES |
			UETDV_JOB_ATTR_PORT_NUM | UETDV_JOB_ATTR_SGID_INDEX,
		.id = id,
		.max_addr_entries = TABLE_SIZE,
		.port_num = 1,
		.sgid_index = uet_gid_index(),
	};
}

struct uetdv_job *job_new(uint32_t id)
{
	struct uetdv_job_attr attr = job_attr(id);

	return must(uetdv_alloc_job(device_get()->context, &attr, NULL));
}

struct uetdv_job_key *job_join(uint32_t id, struct uetdv_job **out)
{
	int peer = (test_rank() + 1) % atoi(fabric_setting("SIZE", 1));
	struct uetdv_ah_attr_ex address = uet_address(peer, 0);
	struct uetdv_job *job = job_new(id);

	for (unsigned int i = 0; i < ENTRY_EMPTY; i++) {
		address.remote_qpn = i == ENTRY_ABSOLUTE ? ABSOLUTE : i;
		check_eq(uetdv_insert_addr(job, &address, i, 0), 0);
	}
	if (out)
		*out = job;
	return must(uetdv_create_jkey(device_get()->pd, job, 0));
}

uint64_t job_counter(struct uetdv_job *job, const char *name)
{
	struct uetdv_counter counters[256];
	size_t count = ARRAY_SIZE(counters);

	check_eq(uetdv_query_job_counters(job, counters, &count), 0);
	check(count <= ARRAY_SIZE(counters));
	for (size_t i = 0; i < count; i++)
		if (!strcmp(counters[i].name, name))
			return counters[i].value;

	printf("a job has no counter %s\n", name);
	exit(EXIT_FAILURE);
}

static struct ibv_cq_ex *create_cq(void)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 2 * RU_DEPTH,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};

	return must(ibv_create_cq_ex(device_get()->context, &attr));
}

struct ru *ru_new(struct uetdv_job_key *key, uint32_t qpn)
{
	struct ibv_pd *pd = key ? key->pd : device_get()->pd;
	struct ru *ru = must(calloc(1, sizeof(*ru)));

	ru->send_cq = create_cq();
	ru->recv_cq = create_cq();
	ru->mr = must(ibv_reg_mr(pd, ru->tx, 2 * RU_BYTES, ALL_ACCESS));
	ru->init = (struct ibv_qp_init_attr_ex){
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     IBV_QP_INIT_ATTR_CREATE_FLAGS |
			     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.qp_type = UETDV_QPT_RU,
		.pd = pd,
		.send_cq = ibv_cq_ex_to_cq(ru->send_cq),
		.recv_cq = ibv_cq_ex_to_cq(ru->recv_cq),
		.cap.max_send_wr = RU_DEPTH,
		.cap.max_recv_wr = RU_DEPTH,
		.cap.max_send_sge = ENDPOINT_SGES,
		.cap.max_recv_sge = ENDPOINT_SGES,
		.cap.max_inline_data = ENDPOINT_INLINE,
		.create_flags = IBV_QP_CREATE_SOURCE_QPN,
		.source_qpn = qpn,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	ru->uet.comp_mask = key ? UETDV_QP_INIT_ATTR_JKEY : 0;
	ru->uet.job_key = key;
	return ru;
}

struct ibv_qp *ru_create(struct ru *ru)
{
	ru->qp = uetdv_create_qp_ex(device_get()->context, &ru->init, &ru->uet);
	ru->qpx = ru->qp ? ibv_qp_to_qp_ex(ru->qp) : NULL;
	return ru->qp;
}

struct ru *ru_open(struct uetdv_job_key *key, uint32_t qpn)
{
	struct ru *ru = ru_new(key, qpn);

	must(ru_create(ru));
	return ru;
}

struct uetdv_send_wr ru_wr(struct ru *ru, enum ibv_wr_opcode opcode,
			   uint32_t length, uint32_t entry)
{
	ru->sge = (struct ibv_sge){ (uintptr_t)ru->tx, length, ru->mr->lkey };
	return (struct uetdv_send_wr){
		.sg_list = &ru->sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.ru.addr_idx = entry,
	};
}

int ru_post(struct ru *ru, struct uetdv_send_wr *wr)
{
	struct uetdv_send_wr *bad = NULL;
	int err = uetdv_post_send(ru->qp, wr, &bad);

	check_eq(!bad, !err);
	return err;
}

enum ibv_wc_status ru_run(struct ru *ru, struct uetdv_send_wr *wr)
{
	check_eq(ru_post(ru, wr), 0);
	return ru_poll(ru->send_cq).status;
}

void ru_recv(struct ru *ru, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)&ru->rx[offset], length,
			       ru->mr->lkey };
	struct ibv_recv_wr wr = { .wr_id = offset,
				  .sg_list = &sge,
				  .num_sge = 1 };
	struct ibv_recv_wr *bad;

	check_eq(ibv_post_recv(ru->qp, &wr, &bad), 0);
}

struct ru_wc ru_poll(struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = {};
	struct ru_wc wc;
	int err;

	while ((err = ibv_start_poll(cq, &attr)) == ENOENT)
		usleep(POLL_INTERVAL_US);
	check_eq(err, 0);

	wc = (struct ru_wc){
		.wr_id = cq->wr_id,
		.status = cq->status,
		.opcode = ibv_wc_read_opcode(cq),
		.flags = ibv_wc_read_wc_flags(cq),
		.length = ibv_wc_read_byte_len(cq),
		.qp_num = ibv_wc_read_qp_num(cq),
		.job_id = uetdv_wc_read_job_id(cq),
		.src_id = uetdv_wc_read_src_id(cq),
		.imm = ibv_wc_read_imm_data(cq),
		.imm64 = uetdv_wc_read_imm64_data(cq),
	};
	ibv_end_poll(cq);
	return wc;
}

struct ru_wc ru_poll_ok(struct ibv_cq_ex *cq)
{
	struct ru_wc wc = ru_poll(cq);

	check_eq(wc.status, IBV_WC_SUCCESS);
	return wc;
}

struct uetdv_mr_init_attr region_attr(struct uetdv_job_key *key, uint64_t rkey)
{
	return (struct uetdv_mr_init_attr){
		.comp_mask = (key ? UETDV_REG_MR_MASK_JKEY : 0) |
			     (rkey ? UETDV_REG_MR_MASK_RKEY : 0),
		.access = ALL_ACCESS,
		.addr = map_pages(RU_BYTES, 0),
		.length = RU_BYTES,
		.job_key = key,
		.rkey = rkey,
	};
}

struct ibv_mr *region_new(struct uetdv_job_key *key, uint64_t rkey)
{
	struct uetdv_mr_init_attr attr = region_attr(key, rkey);

	return must(uetdv_reg_mr_ex(device_get()->pd, &attr));
}

struct ibv_mr *region_by_offset(struct uetdv_job_key *key, uint64_t rkey)
{
	struct uetdv_mr_init_attr attr = region_attr(key, rkey);

	attr.comp_mask |= UETDV_REG_MR_MASK_IOVA;
	return must(uetdv_reg_mr_ex(device_get()->pd, &attr));
}

uint64_t theirs(uint64_t value)
{
	uint64_t other;

	peer_exchange(&value, &other, sizeof(other));
	return other;
}
