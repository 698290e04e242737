// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Device memory.  It is handed out in whole pages, since processes map it, and
 * a page is free again only when its last mapping has gone.
 */
#include "verbs.h"

/* Returns the first of @pages consecutive pages, or -ENOMEM. */
static long ruet_dm_claim(struct ruet_dev *dev, unsigned long pages,
			  unsigned int log_align)
{
	unsigned long align_mask = (BIT(log_align) - 1) >> PAGE_SHIFT;
	unsigned long first;

	guard(spinlock)(&dev->memory_lock);

	first = bitmap_find_next_zero_area(dev->memory_used, RUET_DM_PAGES, 0,
					   pages, align_mask);
	if (first >= RUET_DM_PAGES)
		return ruet_refuse(dev->ibdev, -ENOMEM,
				   "no room for %lu more pages", pages);

	bitmap_set(dev->memory_used, first, pages);
	return first;
}

void ruet_dm_release(struct ruet_dev *dev, unsigned long first_page,
		     unsigned long pages)
{
	guard(spinlock)(&dev->memory_lock);
	bitmap_clear(dev->memory_used, first_page, pages);
}

static struct ib_dm *ruet_alloc_dm(struct ib_device *ibdev,
				   struct ib_ucontext *ibucontext,
				   struct ib_dm_alloc_attr *attr,
				   struct uverbs_attr_bundle *attrs)
{
	struct ruet_dev *dev = to_ruet_dev(ibdev);
	unsigned long pages = PFN_UP(attr->length);
	struct ruet_dm *dm;
	long first;

	if (ruet_out_of_range(ibdev, attr->length, 1,
			      RUET_DEVICE_MEMORY_SIZE) ||
	    ruet_out_of_range(ibdev, attr->alignment, 0,
			      ilog2(RUET_DEVICE_MEMORY_SIZE)))
		return ERR_PTR(-EINVAL);

	dm = kzalloc(sizeof(*dm), GFP_KERNEL);
	if (!dm)
		return ERR_PTR(-ENOMEM);

	first = ruet_dm_claim(dev, pages, attr->alignment);
	if (first < 0)
		goto err_free;

	/* The last owner's data must be gone before the pages can be mapped. */
	memset_io(dev->memory + (first << PAGE_SHIFT), 0, pages << PAGE_SHIFT);
	dm->mapping = ruet_add_mapping(ibucontext, RUET_BAR_MEMORY, first,
				       pages);
	if (dm->mapping)
		return &dm->ibdm;

	ruet_dm_release(dev, first, pages);
err_free:
	kfree(dm);
	return ERR_PTR(-ENOMEM);
}

static int ruet_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	struct ruet_dm *dm = to_ruet_dm(ibdm);

	rdma_user_mmap_entry_remove(&dm->mapping->entry);
	kfree(dm);
	return 0;
}

/* ib_core has checked the range, and that the region is zero-based. */
static struct ib_mr *ruet_reg_dm_mr(struct ib_pd *ibpd, struct ib_dm *ibdm,
				    struct ib_dm_mr_attr *attr,
				    struct uverbs_attr_bundle *attrs)
{
	const struct ruet_mapping *mapping = to_ruet_dm(ibdm)->mapping;
	unsigned long skipped = PFN_DOWN(attr->offset);
	int access = attr->access_flags;
	struct ruet_cmd_create_mr cmd = {
		.pages.addr =
			cpu_to_le64(PFN_PHYS(mapping->first_page + skipped)),
		.pages.count = cpu_to_le32(mapping->pages - skipped),
		.pages.page_shift = PAGE_SHIFT,
		.pages.layout = RUET_PAGES_DEVICE,
		.length = cpu_to_le64(attr->length),
		.offset = cpu_to_le32(offset_in_page(attr->offset)),
	};
	struct ruet_mr *mr;
	int err;

	err = ruet_check_mr_access(ibpd->device, access);
	if (err)
		return ERR_PTR(err);

	mr = ruet_mr_create(ibpd, &cmd, access);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->ibmr.length = attr->length;
	return &mr->ibmr;
}

const struct ib_device_ops ruet_dm_ops = {
	.alloc_dm = ruet_alloc_dm,
	.dealloc_dm = ruet_dealloc_dm,
	.reg_dm_mr = ruet_reg_dm_mr,
};
