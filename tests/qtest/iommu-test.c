/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card behind intel-iommu: translation, and what each DMA fault becomes */
#include "qemu/osdep.h"
#include "driver/qemu.h"
#include "driver/steering.h"
#include "driver/uet.h"

/* VT-d's registers and legacy tables, with three levels of paging. */
#define VTD_BASE           0xfed90000
#define VTD_GCMD           (VTD_BASE + 0x18)
#define VTD_GCMD_ENABLE    (1U << 31)
#define VTD_GCMD_SET_ROOT  (1U << 30)
#define VTD_GSTS           (VTD_BASE + 0x1c)
#define VTD_RTADDR         (VTD_BASE + 0x20)
#define VTD_IOTLB          (VTD_BASE + 0xf8)
#define VTD_IOTLB_FLUSH    (1ULL << 63 | 1ULL << 60)
#define VTD_FAULT_ADDRESS  (VTD_BASE + 0x220)
#define VTD_FAULT_INFO     (VTD_BASE + 0x228)
#define VTD_FAULT_RECORDED (1ULL << 63)
#define VTD_PRESENT        1
#define VTD_THREE_LEVELS   1
#define VTD_DOMAIN         (1 << 8)

#define PAGE        (4 * KiB)
#define PTES        (PAGE / 8)
#define MAPPED      (256 * MiB)
#define MAY_READ    1
#define MAY_WRITE   2
#define MAY_DO_BOTH (MAY_READ | MAY_WRITE)

/* The tables lie below the RAM that the test driver hands out. */
#define ROOT_TABLE    (2 * MiB)
#define CONTEXT_TABLE (ROOT_TABLE + PAGE)
#define TOP_TABLE     (ROOT_TABLE + 2 * PAGE)
#define MIDDLE_TABLE  (ROOT_TABLE + 3 * PAGE)
#define LEAF_TABLES   (ROOT_TABLE + 4 * PAGE)

/* A message covers three pages of its region, and faults on the second. */
#define LENGTH (2 * PAGE + 500)
/* An offset in that page which suits an atomic. */
#define WORD (PAGE + MR_ALIGNED)

static void write_table(QTestState *qts, uint64_t table, uint64_t first,
                        size_t count)
{
    g_autofree uint64_t *entries = g_new(uint64_t, count);

    for (size_t i = 0; i < count; i++) {
        entries[i] = cpu_to_le64((first + i * PAGE) | MAY_DO_BOTH);
    }
    qtest_bufwrite(qts, table, entries, count * sizeof(*entries));
}

/* A card for which every page of RAM is mapped at its own address. */
static Card *translated_card(void)
{
    BusConfig config = BUS_DEFAULTS;
    uint64_t context;
    QTestState *qts;
    Card *card;

    config.backend = "-device intel-iommu -netdev hubport,id=wire1,hubid=0";
    card = card_new(&config);
    qts = qemu_state(card->bus);
    context = CONTEXT_TABLE + 16 * qemu_device(card->bus)->devfn;

    write_table(qts, LEAF_TABLES, 0, MAPPED / PAGE);
    write_table(qts, MIDDLE_TABLE, LEAF_TABLES, MAPPED / PAGE / PTES);
    write_table(qts, TOP_TABLE, MIDDLE_TABLE, 1);
    qtest_writeq(qts, context, TOP_TABLE | VTD_PRESENT);
    qtest_writeq(qts, context + 8, VTD_DOMAIN | VTD_THREE_LEVELS);
    qtest_writeq(qts, ROOT_TABLE, CONTEXT_TABLE | VTD_PRESENT);
    qtest_writeq(qts, VTD_RTADDR, ROOT_TABLE);
    qtest_writel(qts, VTD_GCMD, VTD_GCMD_SET_ROOT);
    qtest_writel(qts, VTD_GCMD, VTD_GCMD_ENABLE);
    g_assert_true(qtest_readl(qts, VTD_GSTS) & VTD_GCMD_ENABLE);
    return card;
}

static void map(Card *card, uint64_t iova, uint64_t addr, unsigned rights)
{
    QTestState *qts = qemu_state(card->bus);

    qtest_writeq(qts, LEAF_TABLES + iova / PAGE * 8,
                 ROUND_DOWN(addr, PAGE) | rights);
    qtest_writeq(qts, VTD_IOTLB, VTD_IOTLB_FLUSH);
}

/* Leaves the card only @rights to the page at @offset.  Returns the page. */
static uint64_t restrict_page(const Pages *pages, uint64_t offset,
                              unsigned rights)
{
    uint64_t page = pages_address(pages, ROUND_DOWN(offset, PAGE));

    map(pages->card, page, page, rights);
    return page;
}

static void expect_fault(Card *card, uint64_t page)
{
    QTestState *qts = qemu_state(card->bus);

    g_assert_true(qtest_readq(qts, VTD_FAULT_INFO) & VTD_FAULT_RECORDED);
    g_assert_cmphex(qtest_readq(qts, VTD_FAULT_ADDRESS), ==, page);
    qtest_writeq(qts, VTD_FAULT_INFO, VTD_FAULT_RECORDED);
}

static void expect_no_fault(Card *card)
{
    g_assert_false(qtest_readq(qemu_state(card->bus), VTD_FAULT_INFO) &
                   VTD_FAULT_RECORDED);
}

typedef struct Pair {
    Qp *from;
    Qp *to;
    uint32_t ah;
} Pair;

static Pair pair_new(Context *ctx, enum ruet_qp_type type)
{
    Mr *here = mr_new(ctx, LENGTH, ACCESS_ATOMIC);
    Mr *there = mr_new(ctx, LENGTH, ACCESS_ATOMIC);
    Pair p = { 0 };

    if (type == RUET_QPT_RU) {
        uint32_t key = job_key_new(ctx, job_new(ctx->card, ctx->handle));

        p.from = ru_new(ctx, key, .number = 1, .mr = here);
        p.to = ru_new(ctx, key, .number = 2, .mr = there);
        p.ah = ru_ah_to(p.from, p.to);
    } else {
        p.from = qp_new(ctx, .type = type, .mr = here);
        p.to = qp_new(ctx, .type = type, .mr = there);
        p.to->attr.access = ACCESS_ATOMIC;
        qp_connect(p.from, p.to);
    }
    return p;
}

static void post(const Pair *p, enum ruet_send_opcode opcode)
{
    bool atomic = opcode == RUET_OP_FETCH_ADD;
    uint32_t offset = atomic ? WORD : 0, length = atomic ? 8 : LENGTH;
    Sge local = mr_sge(p->from->mr, offset, length);
    Sge remote = mr_sge(p->to->mr, offset, length);

    if (opcode == RUET_OP_SEND) {
        qp_recv_at(p->to, 0, 0, LENGTH);
    }
    if (p->from->type == RUET_QPT_RU) {
        ru_send(p->from, opcode, .ah = p->ah, .sge = { local }, .operand = 1,
                .addr = remote.addr, .key = remote.key);
    } else {
        qp_send(p->from, opcode, .sge = { local }, .remote = remote,
                .operand = 1);
    }
}

/* The data goes where the tables say, and needs no right beyond its use. */
static void test_translation(Card *card)
{
    static const enum ruet_qp_type types[] = { RUET_QPT_RC, RUET_QPT_RU };

    for (int i = 0; i < ARRAY_SIZE(types); i++) {
        Pair p = pair_new(context_new(card), types[i]);
        Mr *elsewhere = mr_new(p.to->ctx, LENGTH, 0);

        mr_write(p.from->mr, 0, pattern(i), LENGTH);
        for (uint64_t at = 0; at < elsewhere->pages.size; at += PAGE) {
            restrict_page(&p.from->mr->pages, at, MAY_READ);
            map(card, pages_address(&p.to->mr->pages, at),
                pages_address(&elsewhere->pages, at), MAY_WRITE);
        }
        post(&p, RUET_OP_WRITE);
        expect_send(p.from, 0, SUCCESS);
        g_assert_true(mr_holds(elsewhere, 0, pattern(i), LENGTH));
        g_assert_true(mr_blank(p.to->mr));
    }
    expect_no_fault(card);
}

typedef struct Fault {
    enum ruet_qp_type type;
    enum ruet_send_opcode opcode;
    bool remote;
    unsigned rights; /* that the page keeps */
    enum ruet_wc_status status;
    enum ruet_wc_status recv_status; /* if a receive fails too */
} Fault;

#define FAULT(type, opcode, remote, rights, status, ...) \
    { RUET_QPT_##type, RUET_OP_##opcode, remote,         \
      rights,          RUET_WC_##status, __VA_ARGS__ }

static const Fault faults[] = {
    FAULT(RC, SEND, false, 0, LOC_PROT_ERR),
    FAULT(RC, WRITE, false, MAY_WRITE, LOC_PROT_ERR),
    FAULT(RC, READ, false, MAY_READ, LOC_PROT_ERR),
    FAULT(RC, FETCH_ADD, false, MAY_READ, LOC_PROT_ERR),
    FAULT(RC, SEND, true, 0, REM_OP_ERR, RUET_WC_LOC_PROT_ERR),
    FAULT(RC, WRITE, true, MAY_READ, REM_ACCESS_ERR),
    FAULT(RC, READ, true, MAY_WRITE, REM_ACCESS_ERR),
    FAULT(RC, FETCH_ADD, true, MAY_READ, REM_ACCESS_ERR),
    FAULT(RC, FETCH_ADD, true, MAY_WRITE, REM_ACCESS_ERR),
    FAULT(UC, SEND, false, 0, LOC_PROT_ERR),
    FAULT(UC, SEND, true, 0, SUCCESS, RUET_WC_LOC_PROT_ERR),
    FAULT(RU, SEND, false, 0, LOC_PROT_ERR),
    FAULT(RU, WRITE, false, MAY_WRITE, LOC_PROT_ERR),
    FAULT(RU, READ, false, MAY_READ, LOC_PROT_ERR),
    FAULT(RU, FETCH_ADD, false, MAY_READ, LOC_PROT_ERR),
    FAULT(RU, SEND, true, 0, REM_OP_ERR, RUET_WC_LOC_PROT_ERR),
    FAULT(RU, WRITE, true, MAY_READ, REM_OP_ERR),
    FAULT(RU, READ, true, MAY_WRITE, REM_OP_ERR),
    FAULT(RU, FETCH_ADD, true, MAY_READ, REM_OP_ERR),
};

static void test_data(Card *card)
{
    for (int i = 0; i < ARRAY_SIZE(faults); i++) {
        const Fault *fault = &faults[i];
        Context *ctx = context_new(card);
        Pair p = pair_new(ctx, fault->type);
        Mr *mr = fault->remote ? p.to->mr : p.from->mr;
        uint64_t page = restrict_page(&mr->pages, PAGE, fault->rights);

        g_test_message("fault %d", i);
        post(&p, fault->opcode);
        expect_cqe(p.from->send_cq, 0, fault->status);
        if (fault->recv_status) {
            expect_cqe(p.to->recv_cq, 0, fault->recv_status);
        }
        /* QEMU records no fault for a write that hits a read's IOTLB entry. */
        if (fault->opcode != RUET_OP_FETCH_ADD || !fault->remote ||
            fault->rights != MAY_READ) {
            expect_fault(card, page);
        }
        expect_ok(context_close(ctx));
    }
    card_check_working(card);
}

/* A netdev's frames take this path. */
static void test_raw(Card *card)
{
    Packet packet =
        packet_between(PEER_STATION, card_station(card, 2), NETWORK_IPV4);
    Qp *qp = raw_qp_new(card->root, 2);
    uint64_t page = restrict_page(&qp->mr->pages, 0, 0);

    flow_new(qp, RUET_FLOW_SNIFFER, .port = 2);
    qp_send(qp, .sge = { mr_sge(qp->mr, 0, 100) });
    expect_send(qp, 0, LOC_PROT_ERR);
    expect_fault(card, page);
    g_assert_cmpuint(card_drain(card, 2), ==, 0);

    card_inject(card, 2, packet_build(&packet));
    expect_recv(qp, 0, LOC_PROT_ERR);
    expect_fault(card, page);
    card_check_working(card);
}

/* A fault on a ring cannot complete a request, so it is an event. */
static void test_rings(Card *card)
{
    Pair p = pair_new(card->root, RUET_QPT_RC);
    uint64_t page = restrict_page(&p.from->send->pages, 0, 0);

    post(&p, RUET_OP_WRITE);
    expect_qp_event(p.from, QP_FATAL);
    expect_fault(card, page);

    p = pair_new(card->root, RUET_QPT_RC);
    page = restrict_page(&p.from->send_cq->pages, 0, MAY_READ);
    post(&p, RUET_OP_WRITE);
    expect_event(card->events, RUET_EVENT_CQ_ERROR, p.from->send_cq->handle);
    expect_qp_event(p.from, QP_FATAL);
    expect_fault(card, page);
    card_check_working(card);
}

static void test_page_list(Card *card)
{
    Mr *mr = mr_new(card->root, LENGTH, ACCESS_ALL);
    struct ruet_command again = card_recall(card, RUET_CMD_CREATE_MR);
    uint64_t list = le64_to_cpu(mr->pages.desc.addr);

    map(card, list, list, 0);
    expect_status(card_submit(card, &again), RUET_ERR_DMA);
    expect_fault(card, list);
    g_assert_cmpuint(card_count(card, RUET_KIND_MR), ==, 1);
}

static void expect_failure(Card *card, uint64_t page)
{
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);
    g_assert_true(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
    expect_fault(card, page);

    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
    card_check_working(card);
    g_assert_false(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
}

static void test_command_queue(Card *card)
{
    map(card, card->cmdq, card->cmdq, 0);
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, card->producer + 1);
    expect_failure(card, card->cmdq);
}

static void test_event_queue(Card *card)
{
    uint64_t page = restrict_page(&card->events->pages, 0, MAY_READ);

    bus_set_link(card->bus, 2, false);
    bus_set_link(card->bus, 2, true);
    bus_settle(card->bus);
    expect_failure(card, page);
}

static void run(const void *data)
{
    void (*test)(Card *card) = data;
    g_autoptr(Card) card = NULL;

    if (!qtest_has_device("intel-iommu")) {
        g_test_skip("this QEMU has no intel-iommu");
        return;
    }
    card = translated_card();
    test(card);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/iommu/translation", test_translation, run);
    g_test_add_data_func("/iommu/fault/data", test_data, run);
    g_test_add_data_func("/iommu/fault/raw", test_raw, run);
    g_test_add_data_func("/iommu/fault/rings", test_rings, run);
    g_test_add_data_func("/iommu/fault/page-list", test_page_list, run);
    g_test_add_data_func("/iommu/fault/command-queue", test_command_queue, run);
    g_test_add_data_func("/iommu/fault/event-queue", test_event_queue, run);
    return g_test_run();
}
