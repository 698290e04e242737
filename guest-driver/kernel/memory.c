// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory as the device is told about it: page lists and rings. */
#include <linux/vmalloc.h>
#include <rdma/rdma_uet-abi.h>

#include "ruet.h"

#define RUET_TABLE_BYTES (RUET_PAGE_TABLE_ENTRIES * sizeof(__le64))
/* Larger contiguous blocks are hard to find, and beyond 4 MiB impossible. */
#define RUET_CONTIGUOUS_RING_BYTES SZ_256K

struct ruet_page_table {
	__le64 *entries;
	dma_addr_t dma;
};

/* Users choose these sizes, so a failure must not warn in the kernel's log. */
static void *ruet_dma_alloc(struct ruet_dev *dev, size_t size, dma_addr_t *dma)
{
	return dma_alloc_coherent(&dev->pdev->dev, size, dma,
				  GFP_KERNEL | __GFP_NOWARN);
}

static int ruet_page_list_alloc(struct ruet_dev *dev,
				struct ruet_page_list *list, size_t pages)
{
	size_t count = DIV_ROUND_UP(pages, RUET_PAGE_TABLE_ENTRIES);

	list->tables = kvcalloc(count, sizeof(*list->tables),
				GFP_KERNEL | __GFP_NOWARN);
	if (!list->tables)
		return -ENOMEM;
	list->num_tables = count;

	for (size_t i = 0; i < count; i++) {
		struct ruet_page_table *table = &list->tables[i];

		table->entries = ruet_dma_alloc(dev, RUET_TABLE_BYTES,
						&table->dma);
		if (!table->entries)
			return -ENOMEM;
	}

	if (count == 1) {
		list->pages.layout = RUET_PAGES_LIST;
		list->pages.addr = cpu_to_le64(list->tables[0].dma);
		return 0;
	}

	list->directory = ruet_dma_alloc(dev, count * sizeof(*list->directory),
					 &list->directory_dma);
	if (!list->directory)
		return -ENOMEM;

	for (size_t i = 0; i < count; i++)
		list->directory[i] = cpu_to_le64(list->tables[i].dma);
	list->pages.layout = RUET_PAGES_DIRECTORY;
	list->pages.addr = cpu_to_le64(list->directory_dma);
	return 0;
}

static __le64 *ruet_page_list_entry(struct ruet_page_list *list, size_t i)
{
	return &list->tables[i / RUET_PAGE_TABLE_ENTRIES]
			.entries[i % RUET_PAGE_TABLE_ENTRIES];
}

static dma_addr_t ruet_first_page(struct ib_umem *umem, unsigned long page_size)
{
	return sg_dma_address(umem->sgt_append.sgt.sgl) + ib_umem_offset(umem) -
	       ib_umem_dma_offset(umem, page_size);
}

/*
 * ib_core's block iterator would give the same addresses, but makes a call
 * into another module for each page, which is slow under emulation.
 *
 * The first page may begin before the first segment.  Each of the others
 * begins inside a segment, @page_size bytes after the one before it.
 */
static void ruet_page_list_fill(struct ruet_page_list *list, size_t pages,
				struct ib_umem *umem, unsigned long page_size)
{
	u64 offset = (u64)ib_umem_offset(umem) + page_size -
		     ib_umem_dma_offset(umem, page_size);
	struct sg_table *table = &umem->sgt_append.sgt;
	struct scatterlist *sg;
	unsigned int segment;
	size_t i = 1;

	*ruet_page_list_entry(list, 0) =
		cpu_to_le64(ruet_first_page(umem, page_size));
	for_each_sg(table->sgl, sg, table->nents, segment) {
		dma_addr_t start = sg_dma_address(sg);
		unsigned int length = sg_dma_len(sg);

		for (; offset < length && i < pages; offset += page_size)
			*ruet_page_list_entry(list, i++) =
				cpu_to_le64(start + offset);
		if (i == pages)
			break;
		offset -= length;
	}
}

/* @page_size comes from ib_umem_find_best_pgsz(). */
int ruet_page_list_build(struct ruet_dev *dev, struct ruet_page_list *list,
			 struct ib_umem *umem, unsigned long page_size)
{
	size_t pages = ib_umem_num_dma_blocks(umem, page_size);
	int err;

	if (ruet_out_of_range(dev->ibdev, pages, 0, U32_MAX))
		return -EINVAL;

	*list = (struct ruet_page_list){
		.pages.count = cpu_to_le32(pages),
		.pages.page_shift = ilog2(page_size),
	};

	if (pages == 1) {
		list->pages.layout = RUET_PAGES_CONTIGUOUS;
		list->pages.addr =
			cpu_to_le64(ruet_first_page(umem, page_size));
		return 0;
	}

	err = ruet_page_list_alloc(dev, list, pages);
	if (err) {
		ruet_page_list_free(dev, list);
		return err;
	}

	ruet_page_list_fill(list, pages, umem, page_size);
	return 0;
}

void ruet_page_list_free(struct ruet_dev *dev, struct ruet_page_list *list)
{
	struct device *dma_dev = &dev->pdev->dev;

	if (list->directory)
		dma_free_coherent(dma_dev,
				  list->num_tables * sizeof(*list->directory),
				  list->directory, list->directory_dma);
	for (size_t i = 0; i < list->num_tables && list->tables[i].entries; i++)
		dma_free_coherent(dma_dev, RUET_TABLE_BYTES,
				  list->tables[i].entries, list->tables[i].dma);
	kvfree(list->tables);
	memset(list, 0, sizeof(*list));
}

static int ruet_ring_alloc_scattered(struct ruet_dev *dev,
				     struct ruet_ring_memory *memory,
				     size_t size)
{
	struct ruet_page_list *list = &memory->list;
	struct device *dma_dev = &dev->pdev->dev;
	size_t pages = size >> PAGE_SHIFT;

	memory->cpu = __vmalloc(size, GFP_KERNEL | __GFP_ZERO | __GFP_NOWARN);
	if (!memory->cpu || ruet_page_list_alloc(dev, list, pages))
		return -ENOMEM;

	while (memory->mapped < pages) {
		void *page = memory->cpu + (memory->mapped << PAGE_SHIFT);
		dma_addr_t dma = dma_map_page(dma_dev, vmalloc_to_page(page), 0,
					      PAGE_SIZE, DMA_BIDIRECTIONAL);

		if (dma_mapping_error(dma_dev, dma))
			return -ENOMEM;
		*ruet_page_list_entry(list,
				      memory->mapped++) = cpu_to_le64(dma);
		/* Both sides use a ring at once, so it cannot be bounced. */
		if (dma_need_sync(dma_dev, dma))
			return -EOPNOTSUPP;
	}

	memory->desc.pages = list->pages;
	return 0;
}

static int ruet_ring_alloc_contiguous(struct ruet_dev *dev,
				      struct ruet_ring_memory *memory,
				      size_t size)
{
	memory->cpu = ruet_dma_alloc(dev, size, &memory->dma);
	if (!memory->cpu)
		return -ENOMEM;

	memory->size = size;
	memory->desc.pages.addr = cpu_to_le64(memory->dma);
	memory->desc.pages.layout = RUET_PAGES_CONTIGUOUS;
	return 0;
}

/* Makes a ring for the kernel's own use.  One of no entries takes no memory. */
int ruet_ring_alloc(struct ruet_dev *dev, struct ruet_ring_memory *memory,
		    struct ruet_ring *ring, u32 entries, u32 stride)
{
	size_t size = PAGE_ALIGN(ruet_ring_bytes(entries, stride));

	if (!entries)
		return 0;

	if (size > RUET_CONTIGUOUS_RING_BYTES &&
	    ruet_ring_alloc_scattered(dev, memory, size))
		ruet_ring_free(dev, memory);
	if (!memory->cpu && ruet_ring_alloc_contiguous(dev, memory, size))
		return -ENOMEM;

	memory->desc.pages.count = cpu_to_le32(size >> PAGE_SHIFT);
	memory->desc.pages.page_shift = PAGE_SHIFT;
	memory->desc.entries = cpu_to_le32(entries);
	memory->desc.stride = cpu_to_le32(stride);
	*ring = (struct ruet_ring){
		.header = memory->cpu,
		.entries = entries,
		.stride = stride,
	};
	return 0;
}

/* Pins a range of the calling process's memory. */
struct ib_umem *ruet_pin(struct ruet_dev *dev, u64 addr, u64 size, int access)
{
	struct ib_umem *umem = ib_umem_get_va(dev->ibdev, addr, size, access);

	if (IS_ERR(umem))
		ibdev_dbg(dev->ibdev, "cannot pin %llu bytes at %#llx: %pe\n",
			  size, addr, umem);
	return umem;
}

/*
 * Pins a process's ring, which must have the geometry that the kernel worked
 * out from the same verbs attributes.
 */
int ruet_ring_pin(struct ruet_dev *dev, struct ruet_ring_memory *memory,
		  const struct ruet_ib_ring *user, u32 entries, u32 stride)
{
	size_t size = ruet_ring_bytes(entries, stride);
	size_t offset = offset_in_page(user->addr);
	struct ib_umem *umem;
	int err;

	if (ruet_not_equal(dev->ibdev, user->entries, entries))
		return -EINVAL;
	if (!entries)
		return 0;
	if (ruet_not_equal(dev->ibdev, user->stride, stride))
		return -EINVAL;
	if (offset &&
	    (!(dev->limits.features & RUET_FEATURE_PACKED_RINGS) ||
	     !IS_ALIGNED(offset, RUET_RING_ALIGN) || offset + size > PAGE_SIZE))
		return ruet_refuse(dev->ibdev, -EINVAL,
				   "the ring at %#llx is misaligned",
				   user->addr);

	umem = ruet_pin(dev, user->addr, size, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	err = ruet_page_list_build(dev, &memory->list, umem, PAGE_SIZE);
	if (err) {
		ib_umem_release(umem);
		return err;
	}

	memory->umem = umem;
	memory->desc = (struct ruet_ring_desc){
		.pages = memory->list.pages,
		.entries = cpu_to_le32(entries),
		.stride = cpu_to_le32(stride),
	};
	le64_add_cpu(&memory->desc.pages.addr, offset);
	return 0;
}

/* Safe on a zeroed @memory, whether or not it was ever filled in. */
void ruet_ring_free(struct ruet_dev *dev, struct ruet_ring_memory *memory)
{
	for (size_t i = 0; i < memory->mapped; i++) {
		__le64 *entry = ruet_page_list_entry(&memory->list, i);

		dma_unmap_page(&dev->pdev->dev, le64_to_cpu(*entry), PAGE_SIZE,
			       DMA_BIDIRECTIONAL);
	}
	ruet_page_list_free(dev, &memory->list);
	ib_umem_release(memory->umem);
	if (memory->size)
		dma_free_coherent(&dev->pdev->dev, memory->size, memory->cpu,
				  memory->dma);
	else
		vfree(memory->cpu);
	memset(memory, 0, sizeof(*memory));
}
