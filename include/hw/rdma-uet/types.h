/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: integer types, and how guest memory is described */
#ifndef HW_RDMA_UET_TYPES_H
#define HW_RDMA_UET_TYPES_H

#ifdef __KERNEL__
#include <linux/types.h>
typedef __le16 ruet_le16;
typedef __le32 ruet_le32;
typedef __le64 ruet_le64;
typedef __be16 ruet_be16;
typedef __be32 ruet_be32;
#else
#include <stdint.h>
typedef uint16_t ruet_le16;
typedef uint32_t ruet_le32;
typedef uint64_t ruet_le64;
typedef uint16_t ruet_be16;
typedef uint32_t ruet_be32;
#endif

#define RUET_ASSERT_SIZE(name, size) \
    _Static_assert(sizeof(struct name) == (size), "size of " #name)

#define RUET_MIN_PAGE_SHIFT     12
#define RUET_MAX_PAGE_SHIFT     30
#define RUET_PAGE_TABLE_ENTRIES 512

enum ruet_pages_layout {
    /* @addr is the first of @count consecutive pages. */
    RUET_PAGES_CONTIGUOUS = 0,
    /* @addr is an array of @count 64-bit page addresses. */
    RUET_PAGES_LIST = 1,
    /* @addr is an array of addresses of lists, of 512 pages each. */
    RUET_PAGES_DIRECTORY = 2,
    /* MRs only: @addr is the offset of @count pages in RUET_BAR_MEMORY. */
    RUET_PAGES_DEVICE = 3,
};

/*
 * The pages of a ring or a memory region.  Each is aligned to its size.  The
 * device copies lists and directories while it runs the command, so the
 * driver may free them afterwards.
 */
struct ruet_pages {
    ruet_le64 addr;
    ruet_le32 count;
    uint8_t page_shift;
    uint8_t layout;
    uint8_t reserved[2];
};
RUET_ASSERT_SIZE(ruet_pages, 16);

#endif
