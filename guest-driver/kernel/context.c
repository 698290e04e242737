// SPDX-License-Identifier: GPL-2.0-or-later
/* User contexts, the driver data of their commands, and protection domains. */
#include "verbs.h"

/* The device context of a verb's caller.  The kernel passes no @udata. */
u32 ruet_context_of(struct ib_udata *udata)
{
	struct ruet_ucontext *ucontext =
		rdma_udata_to_drv_context(udata, struct ruet_ucontext,
					  ibucontext);

	return udata ? ucontext->obj.handle : RUET_ROOT_CONTEXT;
}

/* Applies the length rules of rdma_uet-abi.h; the caller checks the fields. */
int ruet_udata_in(struct ib_device *ibdev, struct ib_udata *udata, void *req,
		  size_t size)
{
	size_t known = min(size, udata->inlen);

	if (udata->inlen > size &&
	    !ib_is_udata_cleared(udata, size, udata->inlen - size))
		return ruet_refuse(ibdev, -EOPNOTSUPP,
				   "driver data past byte %zu must be zero",
				   size);

	memset(req + known, 0, size - known);
	return ib_copy_from_udata(req, udata, known);
}

/* Checks the driver data of a command for which the ABI defines none. */
int ruet_udata_empty(struct ib_device *ibdev, struct ib_udata *udata)
{
	if (udata && udata->inlen &&
	    !ib_is_udata_cleared(udata, 0, udata->inlen))
		return ruet_refuse(ibdev, -EOPNOTSUPP,
				   "driver data must be zero");
	return 0;
}

int ruet_udata_out(struct ib_udata *udata, void *resp, size_t size)
{
	size_t known = min(size, udata->outlen);

	if (udata->outlen > size &&
	    clear_user(udata->outbuf + size, udata->outlen - size))
		return -EFAULT;

	return ib_copy_to_udata(udata, resp, known);
}

int ruet_udata_out_handle(struct ib_udata *udata, const struct ruet_object *obj)
{
	struct ruet_ib_create_resp resp = { .handle = obj->handle };

	return udata ? ruet_udata_out(udata, &resp, sizeof(resp)) : 0;
}

/* Pins a process's CQ or SRQ ring, or allocates one for a kernel caller. */
int ruet_ring_get(struct ruet_dev *dev, struct ruet_ring_memory *memory,
		  struct ruet_ring *ring, u32 entries, u32 stride,
		  struct ib_udata *udata)
{
	struct ruet_ib_new_ring req;
	int err;

	if (!udata)
		return ruet_ring_alloc(dev, memory, ring, entries, stride);

	err = ruet_udata_in(dev->ibdev, udata, &req, sizeof(req));
	if (err)
		return err;
	if (ruet_not_equal(dev->ibdev, req.comp_mask, 0) ||
	    ruet_not_equal(dev->ibdev, req.reserved, 0))
		return -EOPNOTSUPP;

	return ruet_ring_pin(dev, memory, &req.ring, entries, stride);
}

static void ruet_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	struct ruet_ucontext *ucontext = to_ruet_ucontext(ibucontext);

	if (ucontext->doorbells)
		rdma_user_mmap_entry_remove(&ucontext->doorbells->entry);
	ruet_destroy(to_ruet_dev(ibucontext->device), &ucontext->obj);
}

/* The mapping is freed once its entry is removed and no process maps it. */
struct ruet_mapping *ruet_add_mapping(struct ib_ucontext *ibucontext,
				      unsigned int bar,
				      unsigned long first_page,
				      unsigned long pages)
{
	struct ruet_mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL);

	if (!mapping)
		return NULL;

	mapping->bar = bar;
	mapping->first_page = first_page;
	mapping->pages = pages;
	if (rdma_user_mmap_entry_insert(ibucontext, &mapping->entry,
					pages << PAGE_SHIFT)) {
		kfree(mapping);
		return NULL;
	}
	return mapping;
}

void ruet_describe_context(struct ib_ucontext *ibucontext,
			   struct ruet_ib_alloc_ucontext_resp *resp)
{
	struct ruet_mapping *doorbells =
		to_ruet_ucontext(ibucontext)->doorbells;
	struct ruet_dev *dev = to_ruet_dev(ibucontext->device);

	*resp = (struct ruet_ib_alloc_ucontext_resp){
		.doorbell_offset = rdma_user_mmap_get_offset(&doorbells->entry),
		.max_wqes = dev->limits.max_wqes,
		.max_cqes = dev->limits.max_cqes,
	};
	if (dev->limits.features & RUET_FEATURE_PACKED_RINGS)
		resp->comp_mask |= RUET_IB_CONTEXT_PACKED_RINGS;
}

static int ruet_alloc_ucontext(struct ib_ucontext *ibucontext,
			       struct ib_udata *udata)
{
	struct ruet_ucontext *ucontext = to_ruet_ucontext(ibucontext);
	struct ruet_dev *dev = to_ruet_dev(ibucontext->device);
	struct ruet_ib_alloc_ucontext_resp resp;
	int err;

	/* A larger page would hold other contexts' doorbells. */
	if (ruet_not_equal(dev->ibdev, PAGE_SIZE, RUET_DOORBELL_PAGE_SIZE))
		return -EOPNOTSUPP;

	err = ruet_udata_empty(dev->ibdev, udata);
	if (err)
		return err;

	err = ruet_create(dev, &ucontext->obj, RUET_ROOT_CONTEXT,
			  RUET_CMD_CREATE_CONTEXT, NULL, 0);
	if (err)
		return err;

	ucontext->doorbells = ruet_add_mapping(ibucontext, RUET_BAR_DOORBELLS,
					       ucontext->obj.number, 1);
	if (!ucontext->doorbells) {
		err = -ENOMEM;
		goto err_dealloc;
	}

	ruet_describe_context(ibucontext, &resp);
	err = ruet_udata_out(udata, &resp, sizeof(resp));
	if (err)
		goto err_dealloc;
	return 0;

err_dealloc:
	ruet_dealloc_ucontext(ibucontext);
	return err;
}

static int ruet_mmap(struct ib_ucontext *ibucontext, struct vm_area_struct *vma)
{
	struct pci_dev *pdev = to_ruet_dev(ibucontext->device)->pdev;
	struct rdma_user_mmap_entry *entry;
	struct ruet_mapping *mapping;
	unsigned long pfn;
	int err;

	entry = rdma_user_mmap_entry_get(ibucontext, vma);
	if (!entry)
		return ruet_refuse(ibucontext->device, -EINVAL,
				   "no shared mapping of that size at page %lu",
				   vma->vm_pgoff);

	mapping = container_of(entry, struct ruet_mapping, entry);
	pfn = PHYS_PFN(pci_resource_start(pdev, mapping->bar)) +
	      mapping->first_page;
	err = rdma_user_mmap_io(ibucontext, vma, pfn,
				mapping->pages << PAGE_SHIFT,
				pgprot_noncached(vma->vm_page_prot), entry);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static void ruet_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct ruet_mapping *mapping = container_of(entry, struct ruet_mapping,
						    entry);

	if (mapping->bar == RUET_BAR_MEMORY)
		ruet_dm_release(to_ruet_dev(entry->ucontext->device),
				mapping->first_page, mapping->pages);
	kfree(mapping);
}

/*
 * ib_core revokes the mappings itself.  Having this operation tells
 * it that removal need not wait for processes to close the device.
 */
static void ruet_disassociate_ucontext(struct ib_ucontext *ibucontext)
{
}

static int ruet_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	int err = ruet_udata_empty(ibpd->device, udata);

	if (err)
		return err;

	mutex_init(&to_ruet_pd(ibpd)->mutex);
	INIT_LIST_HEAD(&to_ruet_pd(ibpd)->orphans);
	to_ruet_pd(ibpd)->obj.no_reserve = true;
	return ruet_create(to_ruet_dev(ibpd->device), &to_ruet_pd(ibpd)->obj,
			   ruet_context_of(udata), RUET_CMD_CREATE_PD, NULL, 0);
}

static int ruet_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ruet_destroy(to_ruet_dev(ibpd->device), &to_ruet_pd(ibpd)->obj);
	return 0;
}

const struct ib_device_ops ruet_context_ops = {
	.alloc_ucontext = ruet_alloc_ucontext,
	.dealloc_ucontext = ruet_dealloc_ucontext,
	.disassociate_ucontext = ruet_disassociate_ucontext,
	.query_ucontext = ruet_query_ucontext,
	.mmap = ruet_mmap,
	.mmap_free = ruet_mmap_free,
	.alloc_pd = ruet_alloc_pd,
	.dealloc_pd = ruet_dealloc_pd,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, ruet_ucontext, ibucontext),
	INIT_RDMA_OBJ_SIZE(ib_pd, ruet_pd, ibpd),
};
