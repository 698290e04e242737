// SPDX-License-Identifier: GPL-2.0-or-later
/* Fast registration: regions that a kernel consumer maps with work requests. */
#include "verbs.h"

static struct ib_mr *ruet_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type,
				   u32 max_pages)
{
	struct ruet_dev *dev = to_ruet_dev(ibpd->device);
	struct ruet_cmd_create_mr cmd = {
		.pages.count = cpu_to_le32(max_pages),
		.flags = cpu_to_le32(RUET_MR_FAST),
	};
	struct ruet_mr *mr;

	if (ruet_not_equal(dev->ibdev, type, IB_MR_TYPE_MEM_REG))
		return ERR_PTR(-EOPNOTSUPP);

	/* The device checks @max_pages. */
	mr = ruet_mr_create(ibpd, &cmd, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->max_pages = max_pages;
	mr->pages = dma_alloc_coherent(&dev->pdev->dev,
				       max_pages * sizeof(*mr->pages),
				       &mr->pages_dma,
				       GFP_KERNEL | __GFP_NOWARN);
	if (!mr->pages) {
		ruet_destroy(dev, &mr->obj);
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}
	return &mr->ibmr;
}

static int ruet_add_page(struct ib_mr *ibmr, u64 addr)
{
	struct ruet_mr *mr = to_ruet_mr(ibmr);

	if (mr->num_pages == mr->max_pages)
		return ruet_refuse(ibmr->device, -ENOMEM,
				   "the MR is full with %u pages",
				   mr->max_pages);

	mr->pages[mr->num_pages++] = cpu_to_le64(addr);
	return 0;
}

static int ruet_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			  unsigned int *sg_offset)
{
	struct ruet_mr *mr = to_ruet_mr(ibmr);
	int mapped;

	if (!is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & RUET_PAGE_SIZES))
		return ruet_refuse(ibmr->device, -EINVAL,
				   "page_size %u is not in page_size_cap",
				   ibmr->page_size);

	mr->num_pages = 0;
	mapped = ib_sg_to_pages(ibmr, sg, nents, sg_offset, ruet_add_page);
	/* A consumer may change the iova before it posts the request. */
	mr->offset = ibmr->iova & (ibmr->page_size - 1);
	return mapped;
}

/* The device reads the page list later, when it executes the request. */
int ruet_set_registration(struct ruet_send_wqe *wqe, const struct ib_reg_wr *wr)
{
	struct ruet_mr *mr = to_ruet_mr(wr->mr);

	if (!mr->num_pages || (wr->key ^ mr->obj.number) > U8_MAX)
		return ruet_refuse(wr->mr->device, -EINVAL,
				   "key %#x is not that of a mapped MR",
				   wr->key);

	ruet_set_remote(wqe, wr->mr->iova, wr->key);
	wqe->reg.length = cpu_to_le64(wr->mr->length);
	wqe->reg.access = cpu_to_le32(wr->access & RUET_HW_MR_ACCESS);
	wqe->reg.offset = cpu_to_le32(mr->offset);
	/* This fits: it is as large as an SGE, and every WQE holds one. */
	*(struct ruet_pages *)(wqe + 1) = (struct ruet_pages){
		.addr = cpu_to_le64(mr->pages_dma),
		.count = cpu_to_le32(mr->num_pages),
		.page_shift = ilog2(wr->mr->page_size),
		.layout = RUET_PAGES_LIST,
	};
	return 0;
}

const struct ib_device_ops ruet_fast_mr_ops = {
	.alloc_mr = ruet_alloc_mr,
	.map_mr_sg = ruet_map_mr_sg,
};
