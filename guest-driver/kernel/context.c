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
int ruet_udata_in(struct ib_udata *udata, void *req, size_t size)
{
	size_t known = min(size, udata->inlen);

	if (udata->inlen > size &&
	    !ib_is_udata_cleared(udata, size, udata->inlen - size))
		return -EOPNOTSUPP;

	memset(req + known, 0, size - known);
	return ib_copy_from_udata(req, udata, known);
}

/* For a command that has no driver data yet. */
int ruet_udata_empty(struct ib_udata *udata)
{
	if (udata && udata->inlen &&
	    !ib_is_udata_cleared(udata, 0, udata->inlen))
		return -EOPNOTSUPP;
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

static void ruet_dealloc_ucontext(struct ib_ucontext *ibucontext)
{
	struct ruet_ucontext *ucontext = to_ruet_ucontext(ibucontext);

	rdma_user_mmap_entry_remove(ucontext->doorbells);
	ruet_destroy(to_ruet_dev(ibucontext->device), &ucontext->obj);
}

static int ruet_offer_doorbells(struct ruet_ucontext *ucontext)
{
	struct rdma_user_mmap_entry *entry;
	int err;

	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return -ENOMEM;

	err = rdma_user_mmap_entry_insert(&ucontext->ibucontext, entry,
					  PAGE_SIZE);
	if (err) {
		kfree(entry);
		return err;
	}

	ucontext->doorbells = entry;
	return 0;
}

static int ruet_alloc_ucontext(struct ib_ucontext *ibucontext,
			       struct ib_udata *udata)
{
	struct ruet_ucontext *ucontext = to_ruet_ucontext(ibucontext);
	struct ruet_dev *dev = to_ruet_dev(ibucontext->device);
	struct ruet_ib_alloc_ucontext_resp resp = {
		.max_wqes = dev->limits.max_wqes,
		.max_cqes = dev->limits.max_cqes,
	};
	int err;

	/* A larger page would hold other contexts' doorbells. */
	if (PAGE_SIZE != RUET_DOORBELL_PAGE_SIZE)
		return -EOPNOTSUPP;

	err = ruet_udata_empty(udata);
	if (err)
		return err;

	err = ruet_create(dev, &ucontext->obj, RUET_ROOT_CONTEXT,
			  RUET_CMD_CREATE_CONTEXT, NULL, 0);
	if (err)
		return err;

	err = ruet_offer_doorbells(ucontext);
	if (err)
		goto err_dealloc;

	resp.doorbell_offset = rdma_user_mmap_get_offset(ucontext->doorbells);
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
	unsigned long pfn =
		PHYS_PFN(pci_resource_start(pdev, RUET_BAR_DOORBELLS)) +
		to_ruet_ucontext(ibucontext)->obj.number;
	struct rdma_user_mmap_entry *entry;
	int err;

	entry = rdma_user_mmap_entry_get(ibucontext, vma);
	if (!entry)
		return -EINVAL;

	err = rdma_user_mmap_io(ibucontext, vma, pfn, PAGE_SIZE,
				pgprot_noncached(vma->vm_page_prot), entry);
	rdma_user_mmap_entry_put(entry);
	return err;
}

static void ruet_mmap_free(struct rdma_user_mmap_entry *entry)
{
	kfree(entry);
}

/*
 * ib_core revokes the doorbell mappings itself.  Having this operation tells
 * it that removal need not wait for processes to close the device.
 */
static void ruet_disassociate_ucontext(struct ib_ucontext *ibucontext)
{
}

static int ruet_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	return ruet_udata_empty(udata) ?:
					 ruet_create(to_ruet_dev(ibpd->device),
						     &to_ruet_pd(ibpd)->obj,
						     ruet_context_of(udata), RUET_CMD_CREATE_PD,
						     NULL, 0);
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
	.mmap = ruet_mmap,
	.mmap_free = ruet_mmap_free,
	.alloc_pd = ruet_alloc_pd,
	.dealloc_pd = ruet_dealloc_pd,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, ruet_ucontext, ibucontext),
	INIT_RDMA_OBJ_SIZE(ib_pd, ruet_pd, ibpd),
};
