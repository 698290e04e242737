/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Scattered guest pages, seen as one run of bytes */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "device.h"
#include "pages.h"
#include "words.h"

/*
 * The longest list that is loaded without a pause.  Only a region's can be
 * longer, so no command has to keep the progress of more than one list.
 */
#define SHORT_LIST (RUET_BUDGET / sizeof(uint64_t))

/* The part of a long list that a paused command has loaded. */
typedef struct RuetPartialList {
    RuetCore *core;
    uint64_t *list;
    uint32_t loaded;
} RuetPartialList;

static bool pages_page_aligned(RuetCore *core, uint64_t addr, unsigned shift)
{
    if (addr & (BIT_ULL(shift) - 1)) {
        return ruet_refuse(core, false,
                           "page 0x%" PRIx64 ": not aligned to 2^%u", addr,
                           shift);
    }
    return true;
}

RuetStatus ruet_pages_reserve(RuetPages *pages, RuetObject *owner,
                              uint32_t count)
{
    if (!ruet_object_charge(owner, count * sizeof(uint64_t))) {
        return RUET_ERR_NO_RESOURCES;
    }
    pages->owner = owner;
    pages->capacity = count;
    pages->list = g_try_new(uint64_t, count);
    return pages->list ? RUET_OK : RUET_ERR_NO_RESOURCES;
}

static RuetStatus pages_load_run(RuetPages *pages, RuetObject *owner,
                                 uint64_t base, uint64_t size)
{
    RuetCore *core = owner->core;
    uint64_t end = UINT64_MAX;

    if (pages->layout == RUET_PAGES_DEVICE) {
        end = owner->kind == RUET_KIND_MR && core->config.device_memory ?
                  RUET_DEVICE_MEMORY_SIZE :
                  0;
    }
    if (base > end || size > end - base) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "pages at 0x%" PRIx64 ": end beyond 0x%" PRIx64,
                           base, end);
    }
    pages->base = base;
    return pages_page_aligned(core, base, pages->shift) ? RUET_OK :
                                                          RUET_ERR_INVALID;
}

static RuetStatus pages_load_table(RuetPages *pages, RuetCore *core,
                                   const RuetPagesDesc *desc, uint32_t first,
                                   uint32_t count)
{
    if (desc->stored) {
        for (uint32_t i = first; i < first + count; i++) {
            pages->list[i] = ldq_le_p(desc->stored + i * sizeof(uint64_t));
        }
    } else if (!core->interface->read_pages(core, desc, first, count,
                                            pages->list + first)) {
        return ruet_refuse(core, RUET_ERR_DMA,
                           "page list at 0x%" PRIx64 ": DMA error", desc->addr);
    }
    for (uint32_t i = first; i < first + count; i++) {
        if (!pages_page_aligned(core, pages->list[i], pages->shift)) {
            return RUET_ERR_INVALID;
        }
    }
    return RUET_OK;
}

static void pages_partial_list_free(void *opaque)
{
    RuetPartialList *partial = opaque;

    ruet_budget_free(partial->core, partial->list,
                     partial->loaded * sizeof(uint64_t));
    g_free(partial);
}

static RuetStatus pages_load_list(RuetPages *pages, RuetObject *owner,
                                  const RuetPagesDesc *desc, uint32_t count)
{
    RuetCore *core = owner->core;
    RuetStatus status = RUET_OK;
    RuetPartialList *partial;
    uint32_t loaded = 0;

    if (!pages->list) {
        status = ruet_pages_reserve(pages, owner, MAX(count, 1));
    }
    partial = !status && count > SHORT_LIST ? ruet_budget_resume(core) : NULL;
    if (partial) {
        g_free(pages->list);
        pages->list = partial->list;
        loaded = partial->loaded;
        g_free(partial);
    }

    while (!status && loaded < count) {
        uint32_t entries = MIN(count - loaded, RUET_PAGE_TABLE_ENTRIES);

        if (count > SHORT_LIST && ruet_budget_spent(core)) {
            partial = g_new(RuetPartialList, 1);
            *partial = (RuetPartialList){ core, g_steal_pointer(&pages->list),
                                          loaded };
            return ruet_budget_pause(core, partial, pages_partial_list_free);
        }
        status = pages_load_table(pages, core, desc, loaded, entries);
        loaded += entries;
    }
    return status;
}

static bool pages_is_listed(const RuetPages *pages)
{
    return pages->layout == RUET_PAGES_LIST ||
           pages->layout == RUET_PAGES_DIRECTORY;
}

RuetStatus ruet_pages_load(RuetPages *pages, RuetObject *owner,
                           const RuetPagesDesc *desc, uint64_t size)
{
    uint32_t room = desc->count;
    unsigned shift = desc->page_shift;
    RuetCore *core = owner->core;
    uint64_t count;

    if (!ruet_check_range(core, "pages.layout", desc->layout, 0,
                          RUET_PAGES_DEVICE)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (shift < RUET_MIN_PAGE_SHIFT ||
        shift > core->interface->max_page_shift) {
        return ruet_refuse(
            core, RUET_ERR_INVALID, "page_shift %u: must be %d to %u", shift,
            RUET_MIN_PAGE_SHIFT, core->interface->max_page_shift);
    }
    count = DIV_ROUND_UP(size, BIT_ULL(shift));
    room = pages->list ? MIN(room, pages->capacity) : room;
    if (count > room) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "%u pages: too few for %" PRIu64 " bytes", room,
                           size);
    }

    pages->shift = shift;
    pages->layout = desc->layout;
    return pages_is_listed(pages) ?
               pages_load_list(pages, owner, desc, count) :
               pages_load_run(pages, owner, desc->addr, size);
}

void ruet_pages_free(RuetPages *pages)
{
    if (pages->owner) {
        size_t size = pages->capacity * sizeof(uint64_t);

        ruet_object_refund(pages->owner, size);
        ruet_budget_free(pages->owner->core, pages->list, size);
    }
    *pages = (RuetPages){ 0 };
}

static bool pages_copy_runs(RuetObject *user, const RuetPages *pages,
                            uint64_t offset, uint8_t *buf, size_t len,
                            bool write)
{
    uint64_t page_size = BIT_ULL(pages->shift);
    RuetCore *core = user->core;

    if (pages->layout == RUET_PAGES_DEVICE) {
        uint8_t *memory = core->config.device_memory + pages->base + offset;

        if (write) {
            ruet_words_store(memory, buf, len);
        } else {
            ruet_words_load(buf, memory, len);
        }
        return true;
    }

    while (len) {
        uint64_t addr = pages->base + offset;
        size_t run = len;

        if (pages_is_listed(pages)) {
            const uint64_t *page = &pages->list[offset >> pages->shift];

            addr = *page + offset % page_size;
            run = page_size - offset % page_size;
            for (; run < len && page[1] == addr + run; page++) {
                run += page_size;
            }
            run = MIN(run, len);
        }
        if (!(write ? ruet_dma_write(core, addr, buf, run) :
                      ruet_dma_read(core, addr, buf, run))) {
            /* A card that has failed does no DMA, which is no mistake. */
            return ruet_running(core) &&
                   ruet_refuse(core, false,
                               "%s 0x%x: DMA %s of %zu bytes at 0x%" PRIx64
                               " failed",
                               ruet_object_name(user), user->number,
                               write ? "write" : "read", run, addr);
        }
        offset += run;
        buf += run;
        len -= run;
    }
    return true;
}

bool ruet_pages_copy(RuetObject *user, const RuetPages *pages, uint64_t offset,
                     void *buf, size_t len, RuetCopy how)
{
    size_t last, rest;

    /* That is a queue's entry, the end of a message, or an atomic's target. */
    user->core->has_news |= how == RUET_TO_GUEST_ORDERED ||
                            (how == RUET_TO_GUEST && len <= 2 * RUET_WORD);
    if (how != RUET_TO_GUEST_ORDERED) {
        return pages_copy_runs(user, pages, offset, buf, len,
                               how == RUET_TO_GUEST);
    }

    /* Pages are aligned, so an offset into them is as aligned as its byte. */
    last = MIN(len, (offset + len - 1) % RUET_WORD + 1);
    rest = len - last;
    if (!pages_copy_runs(user, pages, offset, buf, rest, true)) {
        return false;
    }
    smp_wmb(); /* pairs with the read barrier of whoever polls the last word */
    return pages_copy_runs(user, pages, offset + rest, (uint8_t *)buf + rest,
                           last, true);
}
