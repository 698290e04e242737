/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: regions and windows */
#include "qemu/osdep.h"
#include "connectx3-verbs.h"

#define MPT_SIZE 64
#define IOVA     0x7f0000000468ULL

/* More flags of an entry, and those that share a word with its PD */
#define MPT_MEMORY_IO     (1U << 17)
#define MPT_NOT_VALID     (0x3U << 28)
#define MPT_DRIVER_OWNS   (0xfU << 28)
#define PD_INVALIDATE     (3U << 24)
#define PD_FAST           (3U << 27)
#define MPT_NORMAL_REGION (MPT_DRIVER_OWNS | MPT_MEMORY_IO | MPT_REGION)

uint64_t hca_mpt_address(Hca *hca, uint32_t key)
{
    uint64_t offset = key_index(key) * MPT_SIZE;
    unsigned index = offset / HCA_PAGE;

    g_assert_cmpuint(index, <, ARRAY_SIZE(hca->mpt_pages));
    if (!hca->mpt_pages[index]) {
        hca->mpt_pages[index] = hca_map_icm(hca, ICM_MPT + index * HCA_PAGE);
    }
    return hca->mpt_pages[index] + offset % HCA_PAGE;
}

/* The entry has the key rotated right by 8. */
static uint32_t enable(Hca *hca, uint8_t *entry, uint32_t flags, uint32_t pd)
{
    uint32_t index = hca->next_mpt++, key = index << 8 | 0x5a;

    hca_mpt_address(hca, key);
    stl_be_p(entry, flags);
    stl_be_p(entry + 8, key << 24 | key >> 8);
    stl_be_p(entry + 0xc, pd);
    hca_run(hca, SW2HW_MPT, index, .mailbox = entry, .size = MPT_SIZE);
    return key;
}

static uint64_t first_byte(const HcaMr *mr)
{
    return mr->iova % (1ULL << mr->buffer.page_shift);
}

HcaMr *hca_memory(Hca *hca, uint64_t length, unsigned page_shift)
{
    HcaMr *mr = card_own(hca->card, sizeof(*mr));

    *mr = (HcaMr){ .hca = hca, .iova = IOVA, .length = length };
    mr->buffer = hca_buffer(hca, IOVA % HCA_PAGE + length, page_shift);
    return mr;
}

void hca_register(HcaMr *mr, uint32_t pd, uint32_t rights)
{
    uint8_t entry[MPT_SIZE] = { 0 };

    stq_be_p(entry + 0x10, mr->iova);
    stq_be_p(entry + 0x18, mr->length);
    stq_be_p(entry + 0x2c, mr->buffer.mtt);
    stl_be_p(entry + 0x38, mr->buffer.page_shift);
    mr->key =
        enable(mr->hca, entry, MPT_NORMAL_REGION | MPT_LOCAL_READ | rights,
               pd | PD_INVALIDATE);
}

HcaMr *hca_mr_new(Hca *hca, uint64_t length, uint32_t rights)
{
    HcaMr *mr = hca_memory(hca, length, 12);

    hca_register(mr, HCA_PD, rights);
    return mr;
}

uint32_t hca_physical_new(Hca *hca)
{
    uint8_t entry[MPT_SIZE] = { 0 };

    stq_be_p(entry + 0x18, UINT64_MAX);
    return enable(hca, entry,
                  MPT_NORMAL_REGION | MPT_PHYSICAL | MPT_LOCAL_READ |
                      MPT_LOCAL_WRITE,
                  HCA_PD | PD_INVALIDATE);
}

uint32_t hca_fast_new(Hca *hca, unsigned pages)
{
    uint8_t entry[MPT_SIZE] = { 0 };

    stq_be_p(entry + 0x2c, 8 * hca->next_mtt);
    stl_be_p(entry + 0x34, pages);
    for (unsigned i = 0; i < pages; i++) {
        hca_mtt_address(hca, 8 * hca->next_mtt++);
    }
    return enable(hca, entry, MPT_NOT_VALID | MPT_MEMORY_IO | MPT_REGION,
                  HCA_PD | PD_INVALIDATE | PD_FAST);
}

uint32_t hca_window_new(Hca *hca, unsigned type)
{
    uint8_t entry[MPT_SIZE] = { [7] = type == 2 ? 0x80 : 0 };

    return type == 2 ?
               enable(hca, entry, MPT_NOT_VALID, HCA_PD | PD_INVALIDATE) :
               enable(hca, entry, 0, HCA_PD);
}

HcaSge hca_sge(const HcaMr *mr, uint64_t offset, uint32_t length)
{
    return (HcaSge){ mr->iova + offset, length, mr->key };
}

void hca_read(HcaMr *mr, uint64_t offset, void *data, size_t length)
{
    buffer_read(mr->hca, &mr->buffer, first_byte(mr) + offset, data, length);
}

void hca_write(HcaMr *mr, uint64_t offset, const void *data, size_t length)
{
    buffer_write(mr->hca, &mr->buffer, first_byte(mr) + offset, data, length);
}

void hca_fill(HcaMr *mr, uint64_t offset, size_t start, size_t length)
{
    hca_write(mr, offset, pattern(start), length);
}

void hca_expect_data(HcaMr *mr, uint64_t offset, size_t start, size_t length)
{
    g_autofree uint8_t *data = g_malloc(length);

    hca_read(mr, offset, data, length);
    g_assert_cmpmem(data, length, pattern(start), length);
}
