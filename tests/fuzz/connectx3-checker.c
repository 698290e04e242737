/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory that a driver has named to a connectx3 */
#include "qemu/osdep.h"
#include "connectx3-fixture.h"
#include "dma-checker.h"

/* Longer lists are taken to cover everything. */
#define MAX_LISTED_PAGES 1024
#define MPT_SIZE         64
#define MPT_FAST         (1 << 27)

/* What an extent belongs to: the opcode that destroys that, and its number. */
#define OWNER(opcode, number) ((uint64_t)(opcode) << 32 | (number))
#define THIS_COMMAND          0

typedef struct Extent {
    uint64_t first;
    uint64_t length;
    uint64_t owner;
    uint64_t virt; /* if it is a piece of ICM */
    bool writable;
} Extent;

static struct {
    const Hca *hca;
    GArray *extents;
    GArray *lent; /* MPT indices that a SYNC_TPT may take back */
    uint64_t forbidden;
    uint64_t mtt_base;
    uint64_t mpt_base;

    bool in_command;
    HcaCommand command;
    uint8_t box[HCA_PAGE];
    unsigned settled; /* the extents after these are the command's */
} checker;

static Extent *extent_at(unsigned index)
{
    return &g_array_index(checker.extents, Extent, index);
}

static void name(uint64_t owner, uint64_t first, uint64_t length, bool writable)
{
    g_array_append_vals(checker.extents,
                        &(Extent){ first, length, owner, 0, writable }, 1);
}

static void name_everything(uint64_t owner)
{
    name(owner, 0, UINT64_MAX, true);
}

static void peek(uint64_t addr, void *buf, size_t len)
{
    Bus *bus = checker.hca->card->bus;

    memset(buf, 0, len);
    if (addr - bus_ram(bus) <= BUS_RAM_SIZE - len) {
        bus_read(bus, addr, buf, len);
    }
}

/* Pieces that have been unmapped are still listed, so the latest one counts. */
static void peek_icm(uint64_t virt, uint8_t *buf, size_t len)
{
    for (size_t run; len; virt += run, buf += run, len -= run) {
        run = MIN(len, HCA_PAGE - virt % HCA_PAGE);
        memset(buf, 0, run);
        for (unsigned i = checker.extents->len; i--;) {
            const Extent *piece = extent_at(i);

            if (piece->owner == OWNER(UNMAP_ICM, 0) &&
                virt - piece->virt < piece->length) {
                peek(piece->first + (virt - piece->virt), buf, run);
                break;
            }
        }
    }
}

static void name_pages(uint64_t owner, uint64_t mtt, unsigned shift,
                       uint64_t offset, uint64_t length, bool writable)
{
    uint64_t size = 1ULL << shift % 64;

    if (length / size > MAX_LISTED_PAGES) {
        name_everything(owner);
        return;
    }
    offset %= size;
    for (uint64_t run; length; mtt += 8, offset = 0, length -= run) {
        uint8_t entry[8];

        peek_icm(checker.mtt_base + mtt, entry, sizeof(entry));
        run = MIN(length, size - offset);
        if (entry[7] & 1) {
            name(owner, (ldq_be_p(entry) & ~7ULL) + offset, run, writable);
        }
    }
}

/* @field is the eight bytes by which a context names its buffer. */
static void name_buffer(uint64_t owner, const uint8_t *field, uint64_t length,
                        bool writable)
{
    name_pages(owner, ldq_be_p(field) % TiB, 12 + field[0] % 64, 0, length,
               writable);
}

static void name_region(uint32_t index, const uint8_t *entry)
{
    uint64_t owner = OWNER(HW2SW_MPT, index);
    uint32_t flags = ldl_be_p(entry);

    if (!(flags & MPT_REGION)) {
        return;
    }
    if (ldl_be_p(entry + 0xc) & MPT_FAST) {
        /* Work requests choose its addresses. */
        name_everything(owner);
    } else if (flags & MPT_PHYSICAL) {
        name(owner, ldq_be_p(entry + 0x10), ldq_be_p(entry + 0x18),
             flags & MPT_LOCAL_WRITE);
    } else {
        name_pages(owner, ldq_be_p(entry + 0x2c), entry[0x3b],
                   ldq_be_p(entry + 0x10), ldq_be_p(entry + 0x18),
                   flags & MPT_LOCAL_WRITE);
    }
}

static uint64_t ring_bytes(uint8_t size)
{
    return size == 0xfc ? 0 : 16ULL << size % 8 << (size >> 3) % 16;
}

static void name_icm(const uint8_t *pairs, uint32_t count)
{
    for (unsigned i = 0; i < MIN(count, HCA_PAGE / 16); i++, pairs += 16) {
        uint64_t pair = ldq_be_p(pairs + 8);

        name(OWNER(UNMAP_ICM, 0), ROUND_DOWN(pair, HCA_PAGE),
             HCA_PAGE << pair % 32, true);
        extent_at(checker.extents->len - 1)->virt = ldq_be_p(pairs);
    }
}

static void name_lent_regions(void)
{
    for (unsigned i = 0; i < checker.lent->len; i++) {
        uint32_t index = g_array_index(checker.lent, uint32_t, i);
        uint8_t entry[MPT_SIZE];

        peek_icm(checker.mpt_base + (uint64_t)index * MPT_SIZE, entry,
                 MPT_SIZE);
        name_region(index, entry);
    }
}

static void name_in_mailbox(const HcaCommand *command, const uint8_t *box)
{
    uint64_t owner = OWNER(hca_inverse(command).opcode, command->modifier);

    switch (command->opcode) {
    case MAP_ICM:
        name_icm(box, command->modifier);
        break;
    case SW2HW_MPT:
        name_region(command->modifier, box);
        break;
    case SYNC_TPT:
        name_lent_regions();
        break;
    case SW2HW_CQ:
        name(owner, ldq_be_p(box + 0x38), 4, false);
        /* fall through */
    case SW2HW_EQ:
        name_buffer(owner, box + 0x18, 32ULL << box[0xc] % 32, true);
        break;
    case MODIFY_CQ:
        if (!command->variant) {
            name_buffer(OWNER(HW2SW_CQ, command->modifier), box + 0x18,
                        32ULL << box[0xc] % 32, true);
        }
        break;
    case SW2HW_SRQ:
        name(owner, ldq_be_p(box + 0x28), 4, false);
        name_buffer(owner, box + 0x10, 16ULL << box[4] % 8 << box[0] % 16,
                    false);
        break;
    case RST2INIT_QP:
        name(owner, ldq_be_p(box + 8 + 0xa0), 4, false);
        name_buffer(owner, box + 8 + 0xc8,
                    ring_bytes(box[8 + 9]) + ring_bytes(box[8 + 0xa]), false);
        break;
    default:
        break;
    }
}

void hca_checker_begin(const HcaCommand *command)
{
    checker.in_command = true;
    checker.command = *command;
    checker.settled = checker.extents->len;
    if (command->mailbox) {
        memset(mempcpy(checker.box, command->mailbox, command->size), 0,
               HCA_PAGE - command->size);
        checker.command.input = checker.hca->inbox;
    } else {
        peek(command->input, checker.box, HCA_PAGE);
    }
    name(THIS_COMMAND, checker.command.input, HCA_PAGE, false);
    name(THIS_COMMAND, checker.hca->outbox, HCA_PAGE, true);
    name_in_mailbox(command, checker.box);
}

static void forget(uint64_t owner)
{
    for (unsigned i = checker.extents->len; i--;) {
        if (extent_at(i)->owner == owner) {
            g_array_remove_index(checker.extents, i);
        }
    }
}

void hca_checker_end(bool success)
{
    const HcaCommand *command = &checker.command;

    checker.in_command = false;
    if (!success) {
        g_array_set_size(checker.extents, checker.settled);
    }
    forget(THIS_COMMAND);
    /* It may have failed only in writing its mailbox. */
    if (command->opcode == HW2SW_MPT) {
        g_array_append_val(checker.lent, command->modifier);
    }
    if (!success) {
        return;
    }
    if (command->opcode == INIT_HCA) {
        checker.mpt_base = ldq_be_p(checker.box + 0xf0);
        checker.mtt_base = ldq_be_p(checker.box + 0x100);
    }
    if (command->opcode != UNMAP_ICM) {
        forget(OWNER(command->opcode, command->modifier));
    }
}

void hca_checker_start(const HcaFixture *h)
{
    checker.hca = h->hca;
    checker.forbidden = OWNER(HW2SW_MPT, key_index(h->secret->key));
    checker.extents =
        checker.extents ?: g_array_new(false, false, sizeof(Extent));
    checker.lent = checker.lent ?: g_array_new(false, false, sizeof(uint32_t));
    g_array_set_size(checker.extents, 0);
    g_array_set_size(checker.lent, 0);
    for (unsigned i = 0; i < h->commands; i++) {
        hca_checker_begin(&g_array_index(h->hca->history, HcaCommand, i));
        hca_checker_end(true);
    }
}

void hca_checker_unforbid(void)
{
    checker.forbidden = OWNER(NOP, 0);
}

bool hca_checker_allows(uint64_t addr, size_t len, bool write)
{
    /* The card may join pages that are adjacent in RAM into one transfer. */
    for (unsigned i = checker.extents->len; i-- && len;) {
        const Extent *extent = extent_at(i);
        uint64_t offset = addr - extent->first;

        if (extent->length == UINT64_MAX) {
            return true;
        }
        if (offset < extent->length && (extent->writable || !write) &&
            extent->owner != checker.forbidden &&
            (checker.in_command || extent->owner != OWNER(UNMAP_ICM, 0))) {
            size_t run = MIN(len, extent->length - offset);

            addr += run;
            len -= run;
            i = checker.extents->len;
        }
    }
    return !len;
}
