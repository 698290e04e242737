/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page lists, keys, rights and ranges: no byte moves outside a named region */
#include "qemu/osdep.h"
#include "driver/qp.h"
#include "fake/machine.h"

#define SIZE 6000

static void test_layouts(Card *card)
{
    static const struct {
        unsigned page_shift;
        uint32_t length;
    } shapes[] = {
        { 12, 1 },
        { 12, 4096 - MR_OFFSET },
        { 12, 512 * 4096 - MR_OFFSET },
        { 12, 512 * 4096 - MR_OFFSET + 1 },
        { 16, 200000 },
        { 21, PATTERN_SIZE },
    };
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    qp->attr.path_mtu = 5;
    qp_raise(qp, RUET_QPS_RTS);
    for (int i = 0; i < ARRAY_SIZE(shapes); i++) {
        for (int layout = 0; layout <= RUET_PAGES_DIRECTORY; layout++) {
            uint32_t length = shapes[i].length;
            Mr *from = mr_new_paged(card->root, length, 0, layout,
                                    shapes[i].page_shift);
            Mr *to = mr_new_paged(card->root, length, ACCESS_ALL,
                                  (layout + 1) % 3, shapes[i].page_shift);

            /* The driver may free a list once the command is done. */
            if (layout != RUET_PAGES_CONTIGUOUS) {
                bus_write(card->bus, le64_to_cpu(from->pages.desc.addr),
                          pattern(0), 8);
            }
            qp_send(qp, RUET_OP_WRITE, .remote = mr_sge(to, 0, length),
                    .sge = { mr_write(from, 0, pattern(0), length) });
            expect_send(qp, 0, SUCCESS);
            g_assert_true(mr_take(to, 0, pattern(0), length));
            g_assert_true(mr_blank(to));
        }
    }
}

static void test_bad_lists(Card *card)
{
    static const struct {
        enum ruet_pages_layout layout;
        uint64_t entry;
        enum ruet_status status;
    } cases[] = {
        { RUET_PAGES_CONTIGUOUS, 0x10008, RUET_ERR_INVALID },
        { RUET_PAGES_CONTIGUOUS, -4096ULL, RUET_ERR_INVALID },
        { RUET_PAGES_LIST, 0x10008, RUET_ERR_INVALID },
        { RUET_PAGES_DIRECTORY, BUS_HOLE, RUET_ERR_DMA },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        Mr *mr = mr_new_paged(card->root, 3 * MiB, 0, cases[i].layout, 12);
        struct ruet_command command = card_recall(card, RUET_CMD_CREATE_MR);
        uint64_t memory = card_usage(card).host_memory;
        uint64_t entry = cpu_to_le64(cases[i].entry);

        if (cases[i].layout == RUET_PAGES_CONTIGUOUS) {
            memcpy(command.body, &entry, sizeof(entry));
        } else {
            bus_write(card->bus, le64_to_cpu(mr->pages.desc.addr) + 8, &entry,
                      sizeof(entry));
        }
        expect_status(card_submit(card, &command), cases[i].status);
        g_assert_cmpuint(card_usage(card).host_memory, ==, memory);
    }
}

/* The device may treat neighbouring pages as one run, but only those. */
static void test_runs(Card *card)
{
    static const unsigned order[] = { 3, 4, 5, 0, 1, 6, 2 };
    enum {
        PAGE = 4096,
        LENGTH = ARRAY_SIZE(order) * PAGE - MR_OFFSET
    };
    Mr *mr = mr_new(card->root, LENGTH, ACCESS_ALL);
    struct ruet_command command = card_recall(card, RUET_CMD_CREATE_MR);
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Sge source = mr_write(qp->mr, 0, pattern(MR_OFFSET), LENGTH);
    Sge target = mr_sge(mr, 0, LENGTH);

    for (int i = 0; i < ARRAY_SIZE(order); i++) {
        uint64_t entry = cpu_to_le64(mr->pages.base + order[i] * PAGE);

        bus_write(card->bus, le64_to_cpu(mr->pages.desc.addr) + 8 * i, &entry,
                  sizeof(entry));
    }
    expect_ok(card_submit(card, &command));
    target.key = card_number(card);
    qp_raise(qp, RUET_QPS_RTS);
    qp_send(qp, RUET_OP_WRITE, .sge = { source }, .remote = target);
    expect_send(qp, 0, SUCCESS);

    for (int i = 0; i < ARRAY_SIZE(order); i++) {
        size_t skip = i ? 0 : MR_OFFSET;
        uint8_t found[PAGE];

        bus_read(card->bus, mr->pages.base + order[i] * PAGE, found, PAGE);
        g_assert_cmpmem(found + skip, PAGE - skip, pattern(i * PAGE + skip),
                        PAGE - skip);
    }
}

static void test_physical(Card *card)
{
    uint32_t key = mr_new_physical(card, RUET_ACCESS_LOCAL_WRITE);
    uint64_t addr = card_ram(card, 2 * SIZE, 1);
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    uint8_t found[SIZE];

    qp_raise(qp, RUET_QPS_RTS);
    bus_write(card->bus, addr, pattern(0), SIZE);
    qp_recv(qp, .sge = { { addr + SIZE, SIZE, key } });
    qp_send(qp, .sge = { { addr, SIZE, key } });
    expect_recv(qp, 0, SUCCESS);
    expect_send(qp, 0, SUCCESS);
    bus_read(card->bus, addr + SIZE, found, SIZE);
    g_assert_cmpmem(found, SIZE, pattern(0), SIZE);

    qp_send(qp, .sge = { { BUS_HOLE, SIZE, key } });
    expect_send(qp, 0, LOC_PROT_ERR);
}

typedef enum Flaw {
    FLAW_NO_KEY,
    FLAW_KEY_TAG,
    FLAW_KEY_OF_A_PD,
    FLAW_DESTROYED,
    FLAW_OTHER_PD,
    FLAW_RIGHTS,
    FLAW_BEFORE,
    FLAW_AFTER,
    FLAW_WRAPS,
    FLAW_DMA_FAILS,
    FLAW_COUNT
} Flaw;

static Sge flawed_sge(Context *ctx, Flaw flaw, unsigned right, Mr **mr)
{
    unsigned access = right == RUET_ACCESS_LOCAL_WRITE ?
                          RUET_ACCESS_REMOTE_READ :
                          ACCESS_ALL & ~right;
    Context other_pd = *ctx;
    struct ruet_command again;
    Sge sge;

    other_pd.pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    *mr = mr_new(flaw == FLAW_OTHER_PD ? &other_pd : ctx, SIZE,
                 flaw == FLAW_RIGHTS ? access : ACCESS_ALL);
    sge = mr_sge(*mr, 0, SIZE);
    switch (flaw) {
    case FLAW_NO_KEY:
        sge.key = 0;
        break;
    case FLAW_KEY_TAG:
        sge.key ^= 1;
        break;
    case FLAW_KEY_OF_A_PD:
        sge.key = ctx->pd << 8;
        break;
    case FLAW_DESTROYED:
        expect_ok(context_destroy(ctx, RUET_KIND_MR, (*mr)->handle));
        again = card_recall(ctx->card, RUET_CMD_CREATE_MR);
        expect_ok(card_submit(ctx->card, &again));
        break;
    case FLAW_BEFORE:
        sge.addr--;
        break;
    case FLAW_AFTER:
        sge.addr++;
        break;
    case FLAW_WRAPS:
        sge.addr = -SIZE / 2;
        break;
    case FLAW_DMA_FAILS:
        fake_fail_dma(ctx->card->bus, (*mr)->pages.base, (*mr)->pages.size);
        break;
    default:
        break;
    }
    return sge;
}

/* The flawed buffer in each of the places where a request can name one. */
typedef enum Role {
    ROLE_SOURCE,
    ROLE_READ_TARGET,
    ROLE_RECEIVE,
    ROLE_REMOTE_WRITE,
    ROLE_REMOTE_READ,
    ROLE_COUNT
} Role;

static void check_role(Card *card, Flaw flaw, Role role)
{
    static const unsigned rights[ROLE_COUNT] = {
        [ROLE_READ_TARGET] = RUET_ACCESS_LOCAL_WRITE,
        [ROLE_RECEIVE] = RUET_ACCESS_LOCAL_WRITE,
        [ROLE_REMOTE_WRITE] = RUET_ACCESS_REMOTE_WRITE,
        [ROLE_REMOTE_READ] = RUET_ACCESS_REMOTE_READ,
    };
    Qp *a = qp_new(card->root, RUET_QPT_RC);
    Qp *b = qp_new(card->root, RUET_QPT_RC);
    Sge good = mr_write(a->mr, 0, pattern(0), SIZE);
    Mr *mr;
    Sge bad = flawed_sge(card->root, flaw, rights[role], &mr);

    qp_connect(a, b);
    switch (role) {
    case ROLE_SOURCE:
        qp_recv_at(b, 0, 0, SIZE);
        qp_send(a, .sge = { bad });
        expect_send(a, 0, LOC_PROT_ERR);
        g_assert_true(cq_idle(b->recv_cq));
        break;
    case ROLE_READ_TARGET:
        qp_send(a, RUET_OP_READ, .sge = { bad }, .remote = good);
        expect_send(a, 0, LOC_PROT_ERR);
        break;
    case ROLE_RECEIVE:
        qp_recv(b, .sge = { bad });
        qp_send(a, .sge = { good });
        expect_recv(b, 0, LOC_PROT_ERR);
        expect_send(a, 0, REM_OP_ERR);
        break;
    default:
        qp_send(a, role == ROLE_REMOTE_READ ? RUET_OP_READ : RUET_OP_WRITE,
                .sge = { good }, .remote = bad);
        expect_send(a, 0, REM_ACCESS_ERR);
        expect_qp_event(b, QP_ACCESS_ERROR);
        g_assert_true(mr_holds(a->mr, 0, pattern(0), SIZE));
    }
    expect_qp_state(a, ERR);
    g_assert_cmpuint(qp_query(b).state, ==,
                     role >= ROLE_RECEIVE ? RUET_QPS_ERR : RUET_QPS_RTS);
    g_assert_true(eq_idle(card->events));

    /* A local buffer may be checked packet by packet, as it is used. */
    if (flaw == FLAW_AFTER && role <= ROLE_RECEIVE) {
        mr_erase(mr, 1, SIZE - 1);
    }
    g_assert_true(mr_blank(mr));
}

static void test_flaws(const void *data)
{
    Role role = GPOINTER_TO_UINT(data);
    g_autoptr(Card) card = card_new(NULL);

    for (Flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
        /* Reading a local buffer takes no right. */
        if (flaw != FLAW_RIGHTS || role != ROLE_SOURCE) {
            g_test_message("flaw %d", flaw);
            check_role(card, flaw, role);
        }
    }
}

static void test_qp_rights(Card *card)
{
    for (int read = 0; read <= 1; read++) {
        Qp *a = qp_new(card->root, RUET_QPT_RC);
        Qp *b = qp_new(card->root, RUET_QPT_RC);

        b->attr.access =
            read ? RUET_ACCESS_REMOTE_WRITE : RUET_ACCESS_REMOTE_READ;
        qp_connect(a, b);
        qp_send(a, read ? RUET_OP_READ : RUET_OP_WRITE,
                .sge = { mr_write(a->mr, 0, pattern(0), 8) },
                .remote = mr_sge(b->mr, 0, 8));
        expect_send(a, 0, REM_INV_REQ_ERR);
        g_assert_true(mr_holds(a->mr, 0, pattern(0), 8));
        g_assert_true(mr_blank(b->mr));
    }
}

static void test_zero_length(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    qp_raise(qp, RUET_QPS_RTS);
    for (int read = 0; read <= 1; read++) {
        qp_send(qp, read ? RUET_OP_READ : RUET_OP_WRITE,
                .sge = { { BUS_HOLE, 0, 0xbad } },
                .remote = { BUS_HOLE, 0, 0xbad });
        expect_send(qp, 0, SUCCESS);
    }
}

int main(int argc, char **argv)
{
    static const char *const roles[ROLE_COUNT] = {
        "/memory/flaws/source",      "/memory/flaws/read-target",
        "/memory/flaws/receive",     "/memory/flaws/remote-write",
        "/memory/flaws/remote-read",
    };

    g_test_init(&argc, &argv, NULL);
    card_test("/memory/layouts", test_layouts);
    card_test("/memory/bad-lists", test_bad_lists);
    card_test("/memory/runs", test_runs);
    card_test("/memory/physical", test_physical);
    for (Role role = 0; role < ROLE_COUNT; role++) {
        g_test_add_data_func(roles[role], GUINT_TO_POINTER(role), test_flaws);
    }
    card_test("/memory/qp-rights", test_qp_rights);
    card_test("/memory/zero-length", test_zero_length);
    return g_test_run();
}
