/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: pages of guest memory, and memory regions */
#include "qemu/osdep.h"
#include "region.h"

#define CHUNK (4 * KiB)

static const uint8_t blank[CHUNK] = { [0 ... CHUNK - 1] = 0xa5 };

static uint64_t write_table(Card *card, const uint64_t *table, size_t count)
{
    uint64_t addr = card_ram(card, count * sizeof(*table), CHUNK);

    bus_write(card->bus, addr, table, count * sizeof(*table));
    return addr;
}

static uint64_t write_directory(Card *card, const uint64_t *list, size_t count)
{
    size_t tables = DIV_ROUND_UP(count, RUET_PAGE_TABLE_ENTRIES);
    g_autofree uint64_t *directory = g_new(uint64_t, tables);

    for (size_t i = tables; i--;) {
        size_t first = i * RUET_PAGE_TABLE_ENTRIES;
        size_t entries = MIN(count - first, RUET_PAGE_TABLE_ENTRIES);

        directory[i] = cpu_to_le64(write_table(card, list + first, entries));
    }
    return write_table(card, directory, tables);
}

Pages pages_new(Card *card, uint64_t size, enum ruet_pages_layout layout,
                unsigned page_shift)
{
    uint64_t page = 1ULL << page_shift;
    uint32_t count = DIV_ROUND_UP(size, page);
    g_autofree uint64_t *list = g_new(uint64_t, count);
    Pages pages = {
        .card = card,
        .base = card_ram(card, count * page, page),
        .size = count * page,
        .desc.count = cpu_to_le32(count),
        .desc.page_shift = page_shift,
        .desc.layout = layout,
    };

    for (uint32_t i = 0; i < count; i++) {
        list[i] = cpu_to_le64(pages_address(&pages, i * page));
    }
    switch (layout) {
    case RUET_PAGES_CONTIGUOUS:
        pages.desc.addr = cpu_to_le64(pages.base);
        break;
    case RUET_PAGES_LIST:
        pages.desc.addr = cpu_to_le64(write_table(card, list, count));
        break;
    case RUET_PAGES_DIRECTORY:
        pages.desc.addr = cpu_to_le64(write_directory(card, list, count));
        break;
    default:
        g_assert_not_reached();
    }
    return pages;
}

uint64_t pages_address(const Pages *pages, uint64_t offset)
{
    uint64_t page = 1ULL << pages->desc.page_shift;

    g_assert_cmpuint(offset, <, pages->size);
    if (pages->desc.layout == RUET_PAGES_CONTIGUOUS) {
        return pages->base + offset;
    }
    return pages->base + pages->size - page - ROUND_DOWN(offset, page) +
           offset % page;
}

void pages_read(const Pages *pages, uint64_t offset, void *buf, size_t len)
{
    for (size_t done = 0, n; done < len; done += n) {
        n = MIN(len - done, CHUNK - (offset + done) % CHUNK);
        bus_read(pages->card->bus, pages_address(pages, offset + done),
                 buf + done, n);
    }
}

void pages_write(const Pages *pages, uint64_t offset, const void *buf,
                 size_t len)
{
    for (size_t done = 0, n; done < len; done += n) {
        n = MIN(len - done, CHUNK - (offset + done) % CHUNK);
        bus_write(pages->card->bus, pages_address(pages, offset + done),
                  buf + done, n);
    }
}

static void pages_erase(const Pages *pages, uint64_t offset, size_t len)
{
    for (size_t done = 0; done < len; done += CHUNK) {
        pages_write(pages, offset + done, blank, MIN(len - done, CHUNK));
    }
}

Mr *mr_new_paged(Context *ctx, uint64_t length, unsigned access,
                 enum ruet_pages_layout layout, unsigned page_shift)
{
    Mr *mr = card_own(ctx->card, sizeof(*mr));
    struct ruet_cmd_create_mr cmd;

    mr->pages = pages_new(ctx->card, MR_OFFSET + length, layout, page_shift);
    mr->iova = 0x7f0000000000ULL + mr->pages.base + MR_OFFSET;
    mr->length = length;
    pages_erase(&mr->pages, 0, mr->pages.size);

    cmd = (struct ruet_cmd_create_mr){
        .pages = mr->pages.desc,
        .iova = cpu_to_le64(mr->iova),
        .length = cpu_to_le64(length),
        .offset = cpu_to_le32(MR_OFFSET),
        .pd = cpu_to_le32(ctx->pd),
        .access = cpu_to_le32(access),
    };
    mr->handle = context_create(ctx, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd));
    mr->key = card_number(ctx->card);
    return mr;
}

Mr *mr_new(Context *ctx, uint64_t length, unsigned access)
{
    return mr_new_paged(ctx, length, access, RUET_PAGES_LIST,
                        RUET_MIN_PAGE_SHIFT);
}

uint32_t mr_new_physical(Card *card, unsigned access)
{
    struct ruet_cmd_create_mr cmd = {
        .pd = cpu_to_le32(card->root->pd),
        .access = cpu_to_le32(access),
        .flags = cpu_to_le32(RUET_MR_PHYSICAL),
    };

    context_create(card->root, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd));
    return card_number(card);
}

uint32_t mr_new_fast(Card *card, uint32_t pages)
{
    struct ruet_cmd_create_mr cmd = {
        .pages.count = cpu_to_le32(pages),
        .pd = cpu_to_le32(card->root->pd),
        .flags = cpu_to_le32(RUET_MR_FAST),
    };

    context_create(card->root, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd));
    return card_number(card);
}

uint32_t mw_new(Context *ctx, unsigned type)
{
    struct ruet_cmd_create_mw cmd = { cpu_to_le32(ctx->pd), cpu_to_le32(type) };

    context_create(ctx, RUET_CMD_CREATE_MW, &cmd, sizeof(cmd));
    return card_number(ctx->card);
}

uint64_t mr_load64(const Mr *mr, uint64_t offset)
{
    uint64_t value;

    mr_read(mr, offset, &value, sizeof(value));
    return le64_to_cpu(value);
}

Sge mr_store64(const Mr *mr, uint64_t offset, uint64_t value)
{
    cpu_to_le64s(&value);
    return mr_write(mr, offset, &value, sizeof(value));
}

Sge mr_sge(const Mr *mr, uint64_t offset, uint32_t length)
{
    return (Sge){ mr->iova + offset, length, mr->key };
}

void mr_read(const Mr *mr, uint64_t offset, void *buf, size_t len)
{
    g_assert_cmpuint(offset + len, <=, mr->length);
    pages_read(&mr->pages, MR_OFFSET + offset, buf, len);
}

Sge mr_write(const Mr *mr, uint64_t offset, const void *data, size_t len)
{
    g_assert_cmpuint(offset + len, <=, mr->length);
    pages_write(&mr->pages, MR_OFFSET + offset, data, len);
    return mr_sge(mr, offset, len);
}

void mr_erase(const Mr *mr, uint64_t offset, size_t len)
{
    g_assert_cmpuint(offset + len, <=, mr->length);
    pages_erase(&mr->pages, MR_OFFSET + offset, len);
}

bool mr_holds(const Mr *mr, uint64_t offset, const void *data, size_t len)
{
    uint8_t found[CHUNK];

    for (size_t done = 0, n; done < len; done += n) {
        n = MIN(len - done, CHUNK);
        mr_read(mr, offset + done, found, n);
        if (memcmp(found, data + done, n)) {
            return false;
        }
    }
    return true;
}

bool mr_take(const Mr *mr, uint64_t offset, const void *data, size_t len)
{
    bool held = mr_holds(mr, offset, data, len);

    mr_erase(mr, offset, len);
    return held;
}

bool mr_blank(const Mr *mr)
{
    uint8_t found[CHUNK];

    for (uint64_t offset = 0; offset < mr->pages.size; offset += CHUNK) {
        pages_read(&mr->pages, offset, found, CHUNK);
        if (memcmp(found, blank, CHUNK)) {
            return false;
        }
    }
    return true;
}
