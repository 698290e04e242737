// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory regions. */
#include "verbs.h"

/*
 * Flags that only permit or hint at something, so that ignoring them is safe.
 */
#define RUET_IGNORED_ACCESS \
	(IB_ACCESS_MW_BIND | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

struct ruet_mr {
	struct ib_mr ibmr;
	struct ruet_object obj;
	struct ib_umem *umem;
};

static struct ruet_mr *ruet_mr_create(struct ib_pd *ibpd,
				      struct ruet_cmd_create_mr *cmd,
				      int access)
{
	struct ruet_pd *pd = to_ruet_pd(ibpd);
	struct ruet_mr *mr;
	int err;

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	cmd->pd = cpu_to_le32(pd->obj.handle);
	cmd->access = cpu_to_le32(access & RUET_HW_ACCESS);
	err = ruet_create(to_ruet_dev(ibpd->device), &mr->obj, pd->obj.context,
			  RUET_CMD_CREATE_MR, cmd, sizeof(*cmd));
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->ibmr.lkey = mr->obj.number;
	mr->ibmr.rkey = mr->obj.number;
	return mr;
}

static struct ib_mr *ruet_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct ruet_cmd_create_mr cmd = { .flags = cpu_to_le32(
						  RUET_MR_PHYSICAL) };
	struct ruet_mr *mr = ruet_mr_create(ibpd, &cmd, access);

	return IS_ERR(mr) ? ERR_CAST(mr) : &mr->ibmr;
}

static struct ruet_mr *ruet_mr_from_umem(struct ib_pd *ibpd,
					 struct ib_umem *umem, u64 iova,
					 int access)
{
	struct ruet_dev *dev = to_ruet_dev(ibpd->device);
	struct ruet_cmd_create_mr cmd = {
		.iova = cpu_to_le64(iova),
		.length = cpu_to_le64(umem->length),
	};
	struct ruet_page_list list;
	unsigned long page_size;
	struct ruet_mr *mr;
	int err;

	page_size = ib_umem_find_best_pgsz(umem, RUET_PAGE_SIZES, iova);
	if (!page_size)
		return ERR_PTR(-EINVAL);

	err = ruet_page_list_build(dev, &list, umem, page_size);
	if (err)
		return ERR_PTR(err);

	cmd.pages = list.pages;
	cmd.offset = cpu_to_le32(ib_umem_dma_offset(umem, page_size));
	mr = ruet_mr_create(ibpd, &cmd, access);
	ruet_page_list_free(dev, &list);
	return mr;
}

static struct ib_mr *ruet_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length,
				      u64 iova, int access,
				      struct ib_udata *udata)
{
	struct ib_umem *umem;
	struct ruet_mr *mr;
	int err;

	err = ruet_udata_empty(udata);
	if (err)
		return ERR_PTR(err);
	if (access & ~(RUET_HW_ACCESS | RUET_IGNORED_ACCESS))
		return ERR_PTR(-EOPNOTSUPP);
	if (!length || length > to_ruet_dev(ibpd->device)->limits.max_mr_size)
		return ERR_PTR(-EINVAL);

	umem = ib_umem_get(ibpd->device, start, length, access);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	mr = ruet_mr_from_umem(ibpd, umem, iova, access);
	if (IS_ERR(mr)) {
		ib_umem_release(umem);
		return ERR_CAST(mr);
	}

	mr->umem = umem;
	return &mr->ibmr;
}

static int ruet_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ruet_mr *mr = container_of(ibmr, struct ruet_mr, ibmr);

	ruet_destroy(to_ruet_dev(ibmr->device), &mr->obj);
	ib_umem_release(mr->umem);
	kfree(mr);
	return 0;
}

const struct ib_device_ops ruet_mr_ops = {
	.get_dma_mr = ruet_get_dma_mr,
	.reg_user_mr = ruet_reg_user_mr,
	.dereg_mr = ruet_dereg_mr,
};
