/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: pages of guest memory, and memory regions */
#ifndef RDMA_UET_TEST_REGION_H
#define RDMA_UET_TEST_REGION_H

#include "card.h"

#define ACCESS_ALL                                        \
    (RUET_ACCESS_LOCAL_WRITE | RUET_ACCESS_REMOTE_WRITE | \
     RUET_ACCESS_REMOTE_READ)
#define ACCESS_ATOMIC (ACCESS_ALL | RUET_ACCESS_REMOTE_ATOMIC)

/*
 * Lists and directories give their pages in descending order, so a transfer
 * that runs over a page's end without a look-up lands in the wrong place.
 */
typedef struct Pages {
    Card *card;
    uint64_t base;
    uint64_t size;
    struct ruet_pages desc;
} Pages;

Pages pages_new(Card *card, uint64_t size, enum ruet_pages_layout layout,
                unsigned page_shift);
uint64_t pages_address(const Pages *pages, uint64_t offset);
void pages_read(const Pages *pages, uint64_t offset, void *buf, size_t len);
void pages_write(const Pages *pages, uint64_t offset, const void *buf,
                 size_t len);

/* In host byte order. */
typedef struct Sge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} Sge;

/*
 * A region begins MR_OFFSET bytes into its first page.  It starts out blank,
 * and so do the guard bytes that share its first and last pages.
 */
#define MR_OFFSET 100
/* The first offset in a region that is aligned for atomics. */
#define MR_ALIGNED 4

typedef struct Mr {
    Pages pages;
    uint32_t handle;
    uint32_t key;
    uint64_t iova;
    uint64_t length;
} Mr;

Mr *mr_new(Context *ctx, uint64_t length, unsigned access);
Mr *mr_new_paged(Context *ctx, uint64_t length, unsigned access,
                 enum ruet_pages_layout layout, unsigned page_shift);
/* Root only.  Returns the key. */
uint32_t mr_new_physical(Card *card, unsigned access);
/* Root only: a region for RUET_OP_REGISTER_MR.  Returns the key. */
uint32_t mr_new_fast(Card *card, uint32_t pages);
/* Returns the key; the handle is that without its low byte. */
uint32_t mw_new(Context *ctx, unsigned type);

uint64_t mr_load64(const Mr *mr, uint64_t offset);
Sge mr_store64(const Mr *mr, uint64_t offset, uint64_t value);
Sge mr_sge(const Mr *mr, uint64_t offset, uint32_t length);
void mr_read(const Mr *mr, uint64_t offset, void *buf, size_t len);
/* Returns the SGE of the bytes written. */
Sge mr_write(const Mr *mr, uint64_t offset, const void *data, size_t len);
void mr_erase(const Mr *mr, uint64_t offset, size_t len);
bool mr_holds(const Mr *mr, uint64_t offset, const void *data, size_t len);
/* mr_holds() and then mr_erase(), so that mr_blank() finds any other write. */
bool mr_take(const Mr *mr, uint64_t offset, const void *data, size_t len);
bool mr_blank(const Mr *mr);

#endif
