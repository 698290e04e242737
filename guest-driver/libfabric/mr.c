// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Memory regions, which only the domain's own job can reach. */
#include "unsupported.h"

static int uet_mr_close(struct fid *fid)
{
	struct uet_mr *mr = uet_of(mr, fid);
	int err = mr->verbs ? ibv_dereg_mr(mr->verbs) : 0;

	if (err)
		return -err;

	uet_domain_release(mr->domain, NULL);
	free(mr);
	return 0;
}

static struct fi_ops uet_mr_fid_ops = {
	.size = sizeof(struct fi_ops),
	.close = uet_mr_close,
	.bind = uet_no_bind,
	.control = uet_no_control,
	.ops_open = uet_no_ops_open,
};

static unsigned int uet_verbs_access(uint64_t access)
{
	unsigned int rights = 0;

	if (access & (FI_RECV | FI_READ | FI_REMOTE_WRITE))
		rights |= IBV_ACCESS_LOCAL_WRITE;
	if (access & FI_REMOTE_READ)
		rights |= IBV_ACCESS_REMOTE_READ;
	if (access & FI_REMOTE_WRITE)
		rights |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
	return rights;
}

static int uet_mr_register(struct uet_mr *mr, const struct fi_mr_attr *attr)
{
	struct uet_domain *domain = mr->domain;
	struct uetdv_mr_init_attr init = {
		.comp_mask = UETDV_REG_MR_MASK_IOVA | UETDV_REG_MR_MASK_JKEY,
		.access = uet_verbs_access(attr->access),
		.addr = attr->mr_iov->iov_base,
		.length = attr->mr_iov->iov_len,
		.job_key = domain->job_key,
	};

	mr->fid.key = attr->requested_key;
	if (domain->mr_mode & FI_MR_PROV_KEY) {
		uet_lock(domain);
		mr->fid.key = ++domain->last_key;
		uet_unlock(domain);
	}
	/* A key means nothing unless peers may use it. */
	if (attr->access & (FI_REMOTE_READ | FI_REMOTE_WRITE)) {
		if (mr->fid.key >= UET_KEY_MARK)
			return -FI_EKEYREJECTED;
		init.comp_mask |= UETDV_REG_MR_MASK_RKEY;
		init.rkey = mr->fid.key | UET_KEY_MARK;
	}
	if (domain->mr_mode & FI_MR_VIRT_ADDR)
		init.iova = (uintptr_t)init.addr;
	mr->iova = init.iova;
	mr->writable = init.access & IBV_ACCESS_LOCAL_WRITE;
	if (!init.length)
		return 0;

	mr->verbs = uetdv_reg_mr_ex(domain->pd, &init);
	if (!mr->verbs)
		return errno == EEXIST ? -FI_ENOKEY : -errno;
	return 0;
}

static int uet_mr_regattr(struct fid *fid, const struct fi_mr_attr *attr,
			  uint64_t flags, struct fid_mr **made)
{
	struct uet_domain *domain = uet_of(domain, fid);
	struct uet_mr *mr;
	int err;

	if (flags)
		return -FI_EBADFLAGS;
	if (attr->iov_count != 1 || attr->offset)
		return -FI_EINVAL;
	if (FI_VERSION_GE(domain->fabric->fid.api_version, FI_VERSION(1, 10)) &&
	    attr->iface != FI_HMEM_SYSTEM)
		return -FI_ENOSYS;
	if (!uet_job_admits(&domain->job, attr->auth_key, attr->auth_key_size))
		return -FI_EACCES;
	mr = calloc(1, sizeof(*mr));
	if (!mr)
		return -FI_ENOMEM;

	mr->domain = domain;
	err = uet_mr_register(mr, attr);
	if (err) {
		free(mr);
		return err;
	}

	mr->fid.fid = (struct fid){ FI_CLASS_MR, attr->context,
				    &uet_mr_fid_ops };
	mr->fid.mem_desc = mr;
	uet_domain_adopt(domain);
	*made = &mr->fid;
	return 0;
}

static int uet_mr_regv(struct fid *fid, const struct iovec *iov, size_t count,
		       uint64_t access, uint64_t offset, uint64_t key,
		       uint64_t flags, struct fid_mr **made, void *context)
{
	struct fi_mr_attr attr = {
		.mr_iov = iov,
		.iov_count = count,
		.access = access,
		.offset = offset,
		.requested_key = key,
		.context = context,
	};

	return uet_mr_regattr(fid, &attr, flags, made);
}

static int uet_mr_reg(struct fid *fid, const void *buf, size_t len,
		      uint64_t access, uint64_t offset, uint64_t key,
		      uint64_t flags, struct fid_mr **made, void *context)
{
	struct iovec iov = { (void *)buf, len };

	return uet_mr_regv(fid, &iov, 1, access, offset, key, flags, made,
			   context);
}

struct fi_ops_mr uet_mr_ops = {
	.size = sizeof(struct fi_ops_mr),
	.reg = uet_mr_reg,
	.regv = uet_mr_regv,
	.regattr = uet_mr_regattr,
};
