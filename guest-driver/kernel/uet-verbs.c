// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The Ultra Ethernet objects that use ib_core's own verbs: RU QPs, extended
 * address handles and restricted regions.  Job keys and parent regions come as
 * device handles, which the device looks up in the caller's context alone.
 */
#include "uet.h"

/* The caller cleans up after a failure. */
int ruet_create_ru_qp(struct ruet_qp *qp, struct ib_qp_init_attr *attr,
		      struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(qp->ibqp.device);
	struct ruet_pd *pd = to_ruet_pd(qp->ibqp.pd);
	struct ruet_ib_create_ru_qp_resp resp = {};
	struct ruet_ib_create_ru_qp req;
	struct ruet_cmd_create_ru_qp cmd;
	int err;

	if (ruet_kernel_caller(dev->ibdev, udata, "RU QPs") ||
	    ruet_refuse_if(dev->ibdev, attr->srq || attr->rwq_ind_tbl,
			   "an RU QP takes no srq or rwq_ind_tbl"))
		return -EOPNOTSUPP;
	err = ruet_udata_in(dev->ibdev, udata, &req, sizeof(req));
	if (err)
		return err;
	if (req.comp_mask || memchr_inv(req.reserved, 0, sizeof(req.reserved)))
		return ruet_refuse(dev->ibdev, -EOPNOTSUPP,
				   "comp_mask and reserved must be 0");
	if (!ruet_qp_cap_valid(dev->ibdev, &attr->cap, dev->limits.max_wqes))
		return -EINVAL;

	qp->cap = attr->cap;
	ruet_qp_round_cap(&qp->cap);
	err = ruet_qp_pin_rings(qp, &req.send_ring, &req.recv_ring);
	if (err)
		return err;

	cmd = (struct ruet_cmd_create_ru_qp){
		.qp.send_ring = qp->send_memory.desc,
		.qp.recv_ring = qp->recv_memory.desc,
		.qp.pd = cpu_to_le32(pd->obj.handle),
		.qp.send_cq = ruet_cq_handle(attr->send_cq,
					     qp->cap.max_send_wr),
		.qp.recv_cq = ruet_cq_handle(attr->recv_cq,
					     qp->cap.max_recv_wr),
		.qp.type = RUET_QPT_RU,
		.qp.port = req.port,
		.job_key = cpu_to_le32(req.job_key),
		.number = cpu_to_le32(req.number),
		.src_id = cpu_to_le32(req.src_id),
		.flags = cpu_to_le32(req.flags),
	};
	err = ruet_create(dev, &qp->obj, pd->obj.context, RUET_CMD_CREATE_RU_QP,
			  &cmd, sizeof(cmd));
	if (err)
		return err;

	/* ib_core needs a number of 24 bits that is unique on the device. */
	resp.number = qp->obj.number;
	qp->obj.number = qp->obj.handle;
	qp->ibqp.port = req.port;
	qp->state = IB_QPS_RTS;
	return ruet_udata_out(udata, &resp, sizeof(resp));
}

/* The caller has already filled in @ah->address. */
int ruet_create_uet_ah(struct ruet_ah *ah, const struct ruet_ib_create_ah *req)
{
	struct ruet_pd *pd = to_ruet_pd(ah->ibah.pd);
	struct ruet_cmd_create_uet_ah cmd = {
		.address.address = ah->address,
		.address.qpn = cpu_to_le32(req->qpn),
		.address.encapsulation = req->encapsulation,
		.pd = cpu_to_le32(pd->obj.handle),
	};

	if (ruet_not_equal(ah->ibah.device, req->comp_mask, RUET_IB_AH_UET) ||
	    ruet_refuse_if(ah->ibah.device,
			   memchr_inv(req->reserved, 0, sizeof(req->reserved)),
			   "reserved must be 0"))
		return -EOPNOTSUPP;

	return ruet_create(to_ruet_dev(ah->ibah.device), &ah->obj,
			   pd->obj.context, RUET_CMD_CREATE_UET_AH, &cmd,
			   sizeof(cmd));
}

static int ruet_create_uet_mr(struct ruet_pd *pd, struct ruet_mr *mr,
			      const struct ruet_cmd_create_uet_mr *cmd,
			      struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(pd->ibpd.device);
	struct ruet_resp_create_uet_mr hw;
	struct ruet_ib_reg_mr_resp resp;
	int err;

	err = ruet_run(dev, pd->obj.context, RUET_CMD_CREATE_UET_MR, cmd,
		       sizeof(*cmd), &hw, sizeof(hw));
	if (err)
		return err;

	mr->obj = (struct ruet_object){
		.context = pd->obj.context,
		.handle = le32_to_cpu(hw.create.handle),
		.number = le32_to_cpu(hw.create.number),
		.kind = RUET_KIND_MR,
	};
	mr->ibmr.lkey = mr->obj.number;
	mr->ibmr.rkey = mr->obj.number;

	resp.key_low = lower_32_bits(le64_to_cpu(hw.key));
	resp.key_high = upper_32_bits(le64_to_cpu(hw.key));
	/*
	 * Another thread may have guessed the handle and be using the region.
	 * Then it cannot be destroyed, so the call succeeds without the key.
	 */
	err = ruet_udata_out(udata, &resp, sizeof(resp));
	return err && !ruet_try_destroy(dev, &mr->obj) ? err : 0;
}

/* A derived region pins nothing: its parent stays busy while it exists. */
struct ib_mr *ruet_reg_uet_mr(struct ib_pd *ibpd, u64 start, u64 length,
			      u64 iova, int access,
			      const struct ruet_ib_reg_mr *req,
			      struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibpd->device);
	struct ruet_pd *pd = to_ruet_pd(ibpd);
	struct ruet_cmd_create_uet_mr cmd = {
		.mr.iova = cpu_to_le64(iova),
		.mr.length = cpu_to_le64(length),
		.mr.pd = cpu_to_le32(pd->obj.handle),
		.mr.access = cpu_to_le32(access & RUET_HW_MR_ACCESS),
		.key = cpu_to_le64(req->key),
		.job_key = cpu_to_le32(req->job_key),
		.parent = cpu_to_le32(req->parent),
	};
	struct ruet_page_list list = {};
	struct ib_umem *umem = NULL;
	struct ruet_mr *mr;
	int err;

	if (ruet_not_equal(dev->ibdev, req->comp_mask, RUET_IB_MR_UET) ||
	    ruet_not_equal(dev->ibdev, req->reserved, 0) ||
	    ruet_not_equal(dev->ibdev, req->iova, 0))
		return ERR_PTR(-EOPNOTSUPP);
	if (ruet_missing(dev->ibdev, length))
		return ERR_PTR(-EINVAL);

	if (!req->parent) {
		umem = ruet_mr_pin(dev, start, length, iova, access, &list,
				   &cmd.mr);
		if (IS_ERR(umem))
			return ERR_CAST(umem);
	}

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	err = mr ? ruet_create_uet_mr(pd, mr, &cmd, udata) : -ENOMEM;
	ruet_page_list_free(dev, &list);
	if (err) {
		ib_umem_release(umem);
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->umem = umem;
	mr->iova = iova;
	mr->access = access;
	return &mr->ibmr;
}

static int ruet_attachment(struct uverbs_attr_bundle *attrs,
			   enum ruet_opcode opcode)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, RUET_IB_ATTR_QP);
	struct ib_mr *ibmr = uverbs_attr_get_obj(attrs, RUET_IB_ATTR_MR);
	struct ruet_cmd_attach_mr cmd;
	struct ruet_qp *qp;

	/* First, since an opened XRC QP is not inside a struct ruet_qp. */
	if (ruet_not_equal(ibqp->device, ibqp->qp_type, IB_QPT_DRIVER))
		return -EINVAL;

	qp = to_ruet_qp(ibqp);
	cmd.qp = cpu_to_le32(qp->obj.handle);
	cmd.mr = cpu_to_le32(to_ruet_mr(ibmr)->obj.handle);
	return ruet_modify(to_ruet_dev(ibqp->device), qp->obj.context, opcode,
			   &cmd, sizeof(cmd));
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_ATTACH_MR)(struct uverbs_attr_bundle *attrs)
{
	return ruet_attachment(attrs, RUET_CMD_ATTACH_MR);
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_DETACH_MR)(struct uverbs_attr_bundle *attrs)
{
	return ruet_attachment(attrs, RUET_CMD_DETACH_MR);
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_UET_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibucontext = ib_uverbs_get_ucontext(attrs);
	struct ruet_resp_query_uet resp;
	struct ruet_ib_uet_caps caps;
	struct ruet_dev *dev;
	int err;

	if (IS_ERR(ibucontext))
		return PTR_ERR(ibucontext);

	dev = to_ruet_dev(ibucontext->device);
	err = ruet_run(dev, RUET_ROOT_CONTEXT, RUET_CMD_QUERY_UET, NULL, 0,
		       &resp, sizeof(resp));
	if (err)
		return err;

	caps = (struct ruet_ib_uet_caps){
		.max_jobs = dev->limits.max_objects[RUET_KIND_JOB],
		.max_job_keys = dev->limits.max_objects[RUET_KIND_JOB_KEY],
		.max_job_addresses = le32_to_cpu(resp.max_job_addresses),
		.max_message_size = dev->limits.max_message_size,
		.payload_size = le32_to_cpu(resp.payload_size),
		.udp_port = le16_to_cpu(resp.udp_port),
		.ip_protocol = resp.ip_protocol,
		.crc = resp.crc,
	};
	return ruet_reply(attrs, &caps, sizeof(caps));
}

#define RUET_ATTR_QP \
	RUET_ATTR_OBJECT(RUET_IB_ATTR_QP, UVERBS_OBJECT_QP, UVERBS_ACCESS_READ)
#define RUET_ATTR_MR \
	RUET_ATTR_OBJECT(RUET_IB_ATTR_MR, UVERBS_OBJECT_MR, UVERBS_ACCESS_READ)

DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_UET_QUERY,
			    RUET_ATTR_OUT(struct ruet_ib_uet_caps));
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_ATTACH_MR, RUET_ATTR_QP,
			    RUET_ATTR_MR);
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_DETACH_MR, RUET_ATTR_QP,
			    RUET_ATTR_MR);

DECLARE_UVERBS_GLOBAL_METHODS(RUET_IB_OBJECT_UET,
			      &UVERBS_METHOD(RUET_IB_METHOD_UET_QUERY),
			      &UVERBS_METHOD(RUET_IB_METHOD_ATTACH_MR),
			      &UVERBS_METHOD(RUET_IB_METHOD_DETACH_MR));

const struct uapi_definition ruet_uet_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(RUET_IB_OBJECT_UET),
	UAPI_DEF_CHAIN(ruet_job_defs),
	UAPI_DEF_CHAIN(ruet_job_fd_defs),
	UAPI_DEF_CHAIN(ruet_job_key_defs),
	UAPI_DEF_CHAIN(ruet_job_addr_defs),
	{},
};
