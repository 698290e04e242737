// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Regions with a job, a chosen key or a parent, and attaching them to QPs. */
#include "uet.h"

#define RUET_MR_ATTRS                                        \
	(UETDV_REG_MR_MASK_IOVA | UETDV_REG_MR_MASK_JKEY |   \
	 UETDV_REG_MR_MASK_RKEY | UETDV_REG_MR_MASK_CUR_MR | \
	 UETDV_REG_MR_MASK_DERIVE_CNT)

/* A 32-bit key is the region's handle, then this many bits that vary. */
#define RUET_KEY_VARIANT_BITS 8

/* With a serial number, a key that is idempotent.  Bit 49 is the vendor's. */
#define RUET_IDEMPOTENT_KEYS (RUET_KEY_IDEMPOTENT | 1ULL << 49)

static bool ruet_lies_within(const struct uetdv_mr_init_attr *attr,
			     const struct ibv_mr *parent)
{
	size_t offset = (uintptr_t)attr->addr - (uintptr_t)parent->addr;

	return offset <= parent->length &&
	       attr->length <= parent->length - offset;
}

static int ruet_parse_mr_attr(struct ruet_ib_reg_mr *req, uint64_t *iova,
			      int *access, const struct ibv_pd *pd,
			      const struct uetdv_mr_init_attr *attr)
{
	static atomic_ullong serial;
	uint32_t mask = attr->comp_mask;

	*iova = mask & UETDV_REG_MR_MASK_IOVA ? attr->iova :
						(uintptr_t)attr->addr;
	if (mask & UETDV_REG_MR_MASK_JKEY) {
		if (ruet_other_pd(pd, attr->job_key))
			return EINVAL;
		req->job_key = attr->job_key->jkey;
	}
	if (mask & UETDV_REG_MR_MASK_RKEY) {
		if (ruet_missing(pd->context, attr->rkey))
			return EINVAL;
		req->key = attr->rkey;
	}
	if (*access & UETDV_ACCESS_IDEMPOTENT_SAFE) {
		*access &= ~UETDV_ACCESS_IDEMPOTENT_SAFE;
		req->key = req->key ? req->key | RUET_KEY_IDEMPOTENT :
				      RUET_IDEMPOTENT_KEYS | serial++;
	}
	if (mask & UETDV_REG_MR_MASK_CUR_MR) {
		struct ibv_mr *parent = attr->cur_mr;
		uint64_t inherited;

		if (ruet_other_pd(pd, parent) ||
		    ruet_refuse_if(pd->context, !ruet_lies_within(attr, parent),
				   "the range must lie within cur_mr"))
			return EINVAL;

		/* The device finds the bytes by their address in the parent. */
		inherited = (uintptr_t)attr->addr - (uintptr_t)parent->addr;
		if (!to_ruet_mr(parent)->zero_based)
			inherited += to_ruet_mr(parent)->iova;
		if (mask & UETDV_REG_MR_MASK_IOVA && !*iova)
			*access |= IBV_ACCESS_ZERO_BASED;
		else if (mask & UETDV_REG_MR_MASK_IOVA &&
			 ruet_not_equal(pd->context, *iova, inherited))
			return EINVAL;
		*iova = inherited;
		req->parent = parent->lkey >> RUET_KEY_VARIANT_BITS;
	}
	return 0;
}

static int ruet_uet_mr_init(struct ruet_mr *mr, struct ibv_pd *pd,
			    const struct uetdv_mr_init_attr *attr)
{
	struct ruet_ib_reg_mr req = { .comp_mask = RUET_IB_MR_UET };
	int access = attr->access;
	int err;

	err = ruet_parse_mr_attr(&req, &mr->iova, &access, pd, attr);
	if (err)
		return err;

	/* ibv_dereg_mr() undoes this. */
	if (ibv_dontfork_range(attr->addr, attr->length))
		return ruet_refuse(pd->context, ENOMEM,
				   "madvise() refused the range at %p",
				   attr->addr);

	err = ruet_mr_register(mr, pd, attr->addr, attr->length, access, &req);
	if (err) {
		ibv_dofork_range(attr->addr, attr->length);
		return err;
	}

	mr->vmr.ibv_mr.pd = pd;
	mr->vmr.ibv_mr.addr = attr->addr;
	mr->vmr.ibv_mr.length = attr->length;
	return 0;
}

struct ibv_mr *uetdv_reg_mr_ex(struct ibv_pd *pd,
			       const struct uetdv_mr_init_attr *attr)
{
	struct ruet_mr *mr;
	int err;

	if (!ruet_is_ours(pd->context) ||
	    ruet_unsupported(pd->context, attr->comp_mask, RUET_MR_ATTRS))
		return ruet_fail(EOPNOTSUPP);

	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return NULL;

	err = ruet_uet_mr_init(mr, pd, attr);
	if (err) {
		free(mr);
		return ruet_fail(err);
	}
	return &mr->vmr.ibv_mr;
}

uint64_t uetdv_mr_rkey64(struct ibv_mr *mr)
{
	return ruet_is_ours(mr->context) ? to_ruet_mr(mr)->rkey64 : 0;
}

uint64_t uetdv_mr_lkey64(struct ibv_mr *mr)
{
	return uetdv_mr_rkey64(mr) ? RUET_LKEY64_TAG | mr->lkey : 0;
}

static int ruet_attachment(struct ibv_qp *qp, struct ibv_mr *mr,
			   uint16_t method)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_UET, method, 2);

	if (!ruet_is_ours(qp->context))
		return EOPNOTSUPP;
	if (ruet_other_context(qp->context, mr))
		return EINVAL;

	fill_attr_in_obj(cmd, RUET_IB_ATTR_QP, qp->handle);
	fill_attr_in_obj(cmd, RUET_IB_ATTR_MR, mr->handle);
	return execute_ioctl(qp->context, cmd);
}

int uetdv_attach_mr(struct ibv_qp *qp, struct ibv_mr *mr)
{
	return ruet_attachment(qp, mr, RUET_IB_METHOD_ATTACH_MR);
}

int uetdv_detach_mr(struct ibv_qp *qp, struct ibv_mr *mr)
{
	return ruet_attachment(qp, mr, RUET_IB_METHOD_DETACH_MR);
}
