/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ICM: the guest memory that the driver lends to the card, in an address space
 * of its own.  A real card keeps all its contexts there.  This one uses only
 * the two tables that the driver writes to as well, the MTT and the MPT.
 */
#include "qemu/osdep.h"
#include "qemu/bitmap.h"
#include "hw/rdma-uet/core/stream.h"
#include "command.h"

#define MAX_PIECES (1 << 18)
/* With the node of the tree */
#define PIECE_COST     (sizeof(Cx3Piece) + 64)
#define MAP_ENTRY_SIZE 16

typedef struct Cx3Piece {
    uint64_t start;
    uint64_t size;
    uint64_t bus;
} Cx3Piece;

/* Pieces that overlap are equal, so a look-up finds one that has an address. */
static gint icm_compare(gconstpointer a, gconstpointer b, gpointer unused)
{
    const Cx3Piece *x = a, *y = b;

    return (x->start >= y->start + y->size) - (y->start >= x->start + x->size);
}

GTree *cx3_icm_new(void)
{
    return g_tree_new_full(icm_compare, NULL, g_free, NULL);
}

static RuetObject *icm_payer(Cx3Card *card)
{
    return &card->core->objects.root.obj;
}

void cx3_icm_clear(Cx3Card *card)
{
    ruet_object_refund(icm_payer(card), g_tree_nnodes(card->icm) * PIECE_COST);
    g_tree_destroy(card->icm);
    card->icm = cx3_icm_new();
}

static bool icm_range_ok(uint64_t start, uint64_t size)
{
    return size && start < CX3_ICM_SIZE && size <= CX3_ICM_SIZE - start;
}

static Cx3Piece *icm_find(Cx3Card *card, uint64_t start, uint64_t size)
{
    Cx3Piece key = { start, size };

    return icm_range_ok(start, size) ? g_tree_lookup(card->icm, &key) : NULL;
}

static Cx3Status icm_add(Cx3Card *card, const Cx3Piece *piece)
{
    RuetCore *core = card->core;
    Cx3Piece *copy;

    if (!icm_range_ok(piece->start, piece->size) ||
        piece->start % CX3_PAGE_SIZE ||
        piece->size - 1 > UINT64_MAX - piece->bus) {
        return ruet_refuse(
            core, CX3_BAD_PARAMETER,
            "ICM at 0x%" PRIx64 ", 0x%" PRIx64
            " bytes: must be whole pages below 2^40, that do not wrap on the bus",
            piece->start, piece->size);
    }
    if (icm_find(card, piece->start, piece->size)) {
        return ruet_refuse(core, CX3_BAD_RESOURCE_STATE,
                           "ICM at 0x%" PRIx64 ": mapped already",
                           piece->start);
    }
    if (g_tree_nnodes(card->icm) == MAX_PIECES) {
        return ruet_refuse(core, CX3_EXCEEDS_LIMIT,
                           "ICM: all %d pieces are in use", MAX_PIECES);
    }
    if (!ruet_object_charge(icm_payer(card), PIECE_COST)) {
        return CX3_EXCEEDS_LIMIT;
    }
    copy = g_memdup2(piece, sizeof(*piece));
    g_tree_insert(card->icm, copy, copy);
    return CX3_OK;
}

/* The MPT entries in a piece are no longer there for SYNC_TPT to read. */
static void icm_forget_lent(Cx3Card *card, const Cx3Piece *piece)
{
    uint64_t base = ldq_be_p(card->state.hca + CX3_HCA_MPT_BASE);
    uint64_t end = piece->start + piece->size;
    uint64_t first, last;

    if (!card->lent_mpts || end <= base) {
        return;
    }
    first = (MAX(piece->start, base) - base) / CX3_MPT_SIZE;
    last = MIN(DIV_ROUND_UP(end - base, CX3_MPT_SIZE),
               cx3_table_size(card, CX3_HCA_LOG_MPTS));
    if (first < last) {
        bitmap_clear(card->lent_mpts, first, last - first);
    }
}

static void icm_remove(Cx3Card *card, const Cx3Piece *piece)
{
    icm_forget_lent(card, piece);
    g_tree_remove(card->icm, piece);
    ruet_object_refund(icm_payer(card), PIECE_COST);
}

bool cx3_icm_copy(Cx3Card *card, uint64_t addr, void *buf, size_t len,
                  RuetCopy how)
{
    while (len) {
        const Cx3Piece *piece = icm_find(card, addr, 1);
        uint64_t bus;
        size_t run;

        if (!piece) {
            return ruet_refuse(card->core, false,
                               "ICM at 0x%" PRIx64 ": not mapped", addr);
        }
        bus = piece->bus + (addr - piece->start);
        run = MIN(len, piece->start + piece->size - addr);
        if (!(how == RUET_FROM_GUEST ?
                  ruet_dma_read(card->core, bus, buf, run) :
                  ruet_dma_write(card->core, bus, buf, run))) {
            return ruet_refuse(card->core, false,
                               "ICM at 0x%" PRIx64 ": DMA error at 0x%" PRIx64,
                               addr, bus);
        }
        addr += run;
        buf = (uint8_t *)buf + run;
        len -= run;
    }
    return true;
}

/* The core's two layouts of listed pages stand for the MTT and a plain list. */
RuetPagesDesc cx3_mtt_pages(uint64_t offset, unsigned shift)
{
    return (RuetPagesDesc){
        .addr = offset,
        .count = UINT32_MAX,
        .page_shift = MIN(shift, UINT8_MAX),
        .layout = RUET_PAGES_DIRECTORY,
    };
}

bool cx3_read_pages(RuetCore *core, const RuetPagesDesc *desc, uint32_t first,
                    uint32_t count, uint64_t *list)
{
    Cx3Card *card = cx3_card(core);
    uint64_t addr = desc->addr + first * sizeof(*list);
    uint64_t mtt = ldq_be_p(card->state.hca + CX3_HCA_MTT_BASE);
    size_t size = count * sizeof(*list);

    if (!(desc->layout == RUET_PAGES_LIST ?
              ruet_dma_read(core, addr, list, size) :
              cx3_icm_copy(card, mtt + addr, list, size, RUET_FROM_GUEST))) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        be64_to_cpus(&list[i]);
        if (!(list[i] & CX3_MTT_PRESENT)) {
            return ruet_refuse(core, false,
                               "page list at 0x%" PRIx64
                               ": entry %u lacks the present bit",
                               desc->addr, first + i);
        }
        list[i] -= CX3_MTT_PRESENT;
    }
    return true;
}

/* The low bits of the bus address are the logarithm of a count of pages. */
static Cx3Piece icm_decode_piece(const uint8_t *entry)
{
    uint64_t bus = ldq_be_p(entry + 8);
    unsigned shift = CX3_PAGE_SHIFT + bus % CX3_PAGE_SIZE;

    return (Cx3Piece){
        .start = ldq_be_p(entry),
        .size = shift < 64 ? BIT_ULL(shift) : 0,
        .bus = QEMU_ALIGN_DOWN(bus, CX3_PAGE_SIZE),
    };
}

static Cx3Status icm_map(Cx3Call *call)
{
    Cx3Status status = CX3_OK;
    uint32_t mapped = 0;

    if (!ruet_check_range(call->core, "the count of entries", call->modifier, 1,
                          CX3_MAILBOX_SIZE / MAP_ENTRY_SIZE)) {
        return CX3_BAD_PARAMETER;
    }
    while (!status && mapped < call->modifier) {
        Cx3Piece piece =
            icm_decode_piece(call->in + (size_t)mapped * MAP_ENTRY_SIZE);

        status = icm_add(call->card, &piece);
        mapped += !status;
    }
    while (status && mapped--) {
        Cx3Piece piece =
            icm_decode_piece(call->in + (size_t)mapped * MAP_ENTRY_SIZE);

        icm_remove(call->card, &piece);
    }
    return status;
}

/* A piece that lies partly in the range goes whole. */
static Cx3Status icm_unmap(Cx3Call *call)
{
    uint64_t size = (uint64_t)call->modifier * CX3_PAGE_SIZE;
    const Cx3Piece *piece;

    if (!icm_range_ok(call->input, size)) {
        return ruet_refuse(call->core, CX3_BAD_PARAMETER,
                           "ICM at 0x%" PRIx64
                           ", %u pages: must be some, and below 2^40",
                           call->input, call->modifier);
    }
    while ((piece = icm_find(call->card, call->input, size))) {
        if (ruet_budget_spent(call->core)) {
            return CX3_PAUSED;
        }
        icm_remove(call->card, piece);
        ruet_budget_spend(call->core, RUET_COST_VISIT);
    }
    return CX3_OK;
}

/* The answer is how many pages of auxiliary area the card wants. */
static Cx3Status icm_set_size(Cx3Call *call)
{
    if (call->input > CX3_ICM_SIZE) {
        return ruet_refuse(call->core, CX3_EXCEEDS_LIMIT,
                           "ICM of 0x%" PRIx64 " bytes: over 2^40",
                           call->input);
    }
    call->result = 1;
    return CX3_OK;
}

/* The card never touches the firmware area or the auxiliary area. */
const Cx3Command cx3_icm_commands[] = {
    { CX3_COMMAND(MAP_FA, NULL), .early = true },
    { CX3_COMMAND(UNMAP_FA, NULL), .early = true },
    { CX3_COMMAND(MAP_ICM_AUX, NULL), .early = true },
    { CX3_COMMAND(UNMAP_ICM_AUX, NULL), .early = true },
    { CX3_COMMAND(SET_ICM_SIZE, icm_set_size), .early = true },
    { CX3_COMMAND(MAP_ICM, icm_map), .in_size = CX3_MAILBOX_SIZE,
      .early = true },
    { CX3_COMMAND(UNMAP_ICM, icm_unmap), .early = true },
    {},
};

static gboolean icm_visit_piece(gpointer key, gpointer value, gpointer stream)
{
    Cx3Piece *piece = value;
    RuetStream *s = stream;

    VISIT(s, 64, piece->start);
    VISIT(s, 64, piece->size);
    VISIT(s, 64, piece->bus);
    return false;
}

void cx3_visit_icm(RuetStream *s)
{
    Cx3Card *card = cx3_card(s->core);
    uint32_t count = g_tree_nnodes(card->icm);

    ruet_stream_subject(s, "ICM", 0);
    VISIT_RANGE(s, 32, count, 0, MAX_PIECES);
    g_tree_foreach(card->icm, icm_visit_piece, s);
    for (; count && ruet_stream_restoring(s); count--) {
        Cx3Piece piece = { 0 };

        icm_visit_piece(NULL, &piece, s);
        if (ruet_stream_ok(s) && icm_add(card, &piece)) {
            ruet_stream_refused(s);
        }
    }
}
