/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scattered guest pages, seen as one run of bytes */
#ifndef HW_RDMA_UET_PAGES_H
#define HW_RDMA_UET_PAGES_H

#include "typedefs.h"

typedef struct RuetPages {
    RuetObject *owner; /* who is charged for @list */
    uint64_t *list;
    uint32_t capacity;
    uint64_t base; /* of pages that need no list */
    uint8_t layout;
    uint8_t shift;
} RuetPages;

/* Pages as the driver describes them */
struct RuetPagesDesc {
    uint64_t addr;
    uint32_t count;
    uint8_t page_shift;
    uint8_t layout; /* enum ruet_pages_layout */
    /* Only in a load: the list, which is then not in guest memory. */
    const uint8_t *stored;
};

typedef enum RuetCopy {
    RUET_FROM_GUEST,
    RUET_TO_GUEST,
    /* The last word lands last: programs poll it to see a message arrive. */
    RUET_TO_GUEST_ORDERED,
} RuetCopy;

/* Makes room for a list of @count pages, for any number of loads. */
RuetStatus ruet_pages_reserve(RuetPages *pages, RuetObject *owner,
                              uint32_t count);
/* Copies as much of @desc as covers @size bytes.  A region's load may pause. */
RuetStatus ruet_pages_load(RuetPages *pages, RuetObject *owner,
                           const RuetPagesDesc *desc, uint64_t size);
void ruet_pages_free(RuetPages *pages);

/* The bus address of a byte that the caller knows @pages to have */
static inline uint64_t ruet_pages_address(const RuetPages *pages,
                                          uint64_t offset)
{
    return pages->list ? pages->list[offset >> pages->shift] +
                             offset % (1ULL << pages->shift) :
                         pages->base + offset;
}

/* The caller has checked the range.  False means a DMA error. */
bool ruet_pages_copy(RuetObject *user, const RuetPages *pages, uint64_t offset,
                     void *buf, size_t len, RuetCopy how);

/* Fills in @desc from the stream.  @pages, in a save, cover @size bytes. */
void ruet_visit_pages(RuetStream *s, RuetPagesDesc *desc,
                      const RuetPages *pages, uint64_t size);

#endif
