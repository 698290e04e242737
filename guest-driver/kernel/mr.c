// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory regions. */
#include "verbs.h"

/* These flags are only hints or permissions, so it is safe to ignore them. */
#define RUET_IGNORED_ACCESS (IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

int ruet_check_mr_access(struct ib_device *ibdev, int access)
{
	if (ruet_unsupported(ibdev, access,
			     RUET_HW_MR_ACCESS | RUET_IGNORED_ACCESS))
		return -EOPNOTSUPP;
	return 0;
}

/* Fills in the PD and the access flags of @cmd. */
struct ruet_mr *ruet_mr_create(struct ib_pd *ibpd,
			       struct ruet_cmd_create_mr *cmd, int access)
{
	struct ruet_pd *pd = to_ruet_pd(ibpd);
	struct ruet_mr *mr;
	int err;

	mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	mr->obj.no_reserve = true;
	cmd->pd = cpu_to_le32(pd->obj.handle);
	cmd->access = cpu_to_le32(access & RUET_HW_MR_ACCESS);
	err = ruet_create(to_ruet_dev(ibpd->device), &mr->obj, pd->obj.context,
			  RUET_CMD_CREATE_MR, cmd, sizeof(*cmd));
	if (err) {
		kfree(mr);
		return ERR_PTR(err);
	}

	mr->access = access;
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

/*
 * Pins a range of the caller's memory, and describes it in @cmd.  The caller
 * frees @list once the device has run the command.
 */
struct ib_umem *ruet_mr_pin(struct ruet_dev *dev, u64 start, u64 length,
			    u64 iova, int access, struct ruet_page_list *list,
			    struct ruet_cmd_create_mr *cmd)
{
	unsigned long page_size;
	struct ib_umem *umem;
	int err = -EINVAL;

	if (ruet_out_of_range(dev->ibdev, length, 1, dev->limits.max_mr_size))
		return ERR_PTR(-EINVAL);

	umem = ruet_pin(dev, start, length, access);
	if (IS_ERR(umem))
		return umem;

	/* The device is told the first byte's offset, so any iova suits it. */
	page_size = ib_umem_find_best_pgsz(umem, RUET_PAGE_SIZES, start);
	if (page_size)
		err = ruet_page_list_build(dev, list, umem, page_size);
	else
		ibdev_dbg(dev->ibdev, "no page size fits the region\n");
	if (err) {
		ib_umem_release(umem);
		return ERR_PTR(err);
	}

	cmd->pages = list->pages;
	cmd->iova = cpu_to_le64(iova);
	cmd->length = cpu_to_le64(length);
	cmd->offset = cpu_to_le32(ib_umem_dma_offset(umem, page_size));
	return umem;
}

static struct ib_mr *ruet_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length,
				      u64 iova, int access,
				      RUET_DMAH_AND(struct ib_udata *udata))
{
	struct ruet_dev *dev = to_ruet_dev(ibpd->device);
	struct ruet_cmd_create_mr cmd = {};
	struct ruet_ib_reg_mr req = {};
	struct ruet_page_list list;
	struct ib_umem *umem;
	struct ruet_mr *mr;
	int err;

	err = ruet_check_mr_access(dev->ibdev, access);
	if (!err && udata)
		err = ruet_udata_in(dev->ibdev, udata, &req, sizeof(req));
	if (err)
		return ERR_PTR(err);
	if (req.comp_mask & RUET_IB_MR_IOVA) {
		iova = req.iova;
		req.comp_mask &= ~RUET_IB_MR_IOVA;
		req.iova = 0;
	}
	if (memchr_inv(&req, 0, sizeof(req)))
		return ruet_reg_uet_mr(ibpd, start, length, iova, access, &req,
				       udata);

	umem = ruet_mr_pin(dev, start, length, iova, access, &list, &cmd);
	if (IS_ERR(umem))
		return ERR_CAST(umem);

	mr = ruet_mr_create(ibpd, &cmd, access);
	ruet_page_list_free(dev, &list);
	if (IS_ERR(mr)) {
		ib_umem_release(umem);
		return ERR_CAST(mr);
	}

	mr->umem = umem;
	mr->iova = iova;
	return &mr->ibmr;
}

/* The region keeps its key, and is left as it was if this fails. */
static struct ib_mr *ruet_rereg_user_mr(struct ib_mr *ibmr, int flags,
					u64 start, u64 length, u64 iova,
					int access, struct ib_pd *ibpd,
					struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibmr->device);
	struct ruet_mr *mr = to_ruet_mr(ibmr);
	struct ruet_cmd_modify_mr cmd = {};
	struct ruet_page_list list = {};
	struct ib_umem *umem = NULL;
	int err;

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->access;
	err = ruet_udata_empty(dev->ibdev, udata) ?:
		      ruet_check_mr_access(dev->ibdev, access);
	if (err)
		return ERR_PTR(err);
	if (!mr->umem)
		return ruet_refuse(dev->ibdev, ERR_PTR(-EINVAL),
				   "the MR has no pinned memory of its own");

	/* Pages that were pinned for reading may be shared, or read-only. */
	if (!(flags & IB_MR_REREG_TRANS) && ib_access_writable(access) &&
	    !mr->umem->writable) {
		if (mr->umem->owning_mm != current->mm)
			return ruet_refuse(dev->ibdev, ERR_PTR(-EINVAL),
					   "another process pinned the MR");
		flags |= IB_MR_REREG_TRANS;
		start = mr->umem->address;
		length = mr->umem->length;
		iova = mr->iova;
	}
	if (flags & IB_MR_REREG_TRANS) {
		umem = ruet_mr_pin(dev, start, length, iova, access, &list,
				   &cmd.to);
		if (IS_ERR(umem))
			return ERR_CAST(umem);
	}

	cmd.mr = cpu_to_le32(mr->obj.handle);
	cmd.mask = cpu_to_le32(flags);
	cmd.to.pd = cpu_to_le32(to_ruet_pd(ibpd)->obj.handle);
	cmd.to.access = cpu_to_le32(access & RUET_HW_MR_ACCESS);
	err = ruet_modify(dev, mr->obj.context, RUET_CMD_MODIFY_MR, &cmd,
			  sizeof(cmd));
	if (!err) {
		mr->access = access;
		if (umem) {
			swap(mr->umem, umem);
			mr->iova = iova;
		}
	}
	ruet_page_list_free(dev, &list);
	ib_umem_release(umem);
	return err ? ERR_PTR(err) : NULL;
}

static void ruet_mr_free(struct ruet_dev *dev, struct ruet_mr *mr)
{
	if (mr->pages)
		dma_free_coherent(&dev->pdev->dev,
				  mr->max_pages * sizeof(*mr->pages), mr->pages,
				  mr->pages_dma);
	if (mr->mapping)
		rdma_user_mmap_entry_put(&mr->mapping->entry);
	ib_umem_release(mr->umem);
	kfree(mr);
}

/*
 * Frees the orphans that are no longer busy.  Call it after destroying a window
 * or a region.  Only those of the same PD keep one busy, so none outlives it.
 */
void ruet_reap_orphans(struct ruet_pd *pd)
{
	struct ruet_dev *dev = to_ruet_dev(pd->ibpd.device);
	struct ruet_mr *mr, *next;

	guard(mutex)(&pd->mutex);

	/* The newest come first, so a derived region precedes its parent. */
	list_for_each_entry_safe(mr, next, &pd->orphans, orphan) {
		if (!ruet_try_destroy(dev, &mr->obj)) {
			list_del(&mr->orphan);
			ruet_mr_free(dev, mr);
		}
	}
}

/*
 * Only the device knows whether a region is busy.  But ib_core ignores -EBUSY
 * when it undoes a registration that it could not report, and another thread
 * may have guessed the key by then.  Such a region becomes an orphan: it stays
 * pinned, on a list of its PD, until the device can destroy it.
 */
static int ruet_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ruet_dev *dev = to_ruet_dev(ibmr->device);
	struct ruet_pd *pd = to_ruet_pd(ibmr->pd);
	struct ruet_mr *mr = to_ruet_mr(ibmr);

	scoped_guard(mutex, &pd->mutex) {
		if (ruet_try_destroy(dev, &mr->obj)) {
			if (!udata || !list_empty(&ibmr->uobject->list))
				return -EBUSY;

			if (ibmr->dm) {
				mr->mapping = to_ruet_dm(ibmr->dm)->mapping;
				kref_get(&mr->mapping->entry.ref);
			}
			list_add(&mr->orphan, &pd->orphans);
			return 0;
		}
	}

	ruet_mr_free(dev, mr);
	ruet_reap_orphans(pd);
	return 0;
}

const struct ib_device_ops ruet_mr_ops = {
	.get_dma_mr = ruet_get_dma_mr,
	.reg_user_mr = ruet_reg_user_mr,
	.rereg_user_mr = ruet_rereg_user_mr,
	.dereg_mr = ruet_dereg_mr,
};
