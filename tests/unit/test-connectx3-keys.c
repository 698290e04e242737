/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: the MTT, regions, windows and fast registration */
#include "qemu/osdep.h"
#include "driver/connectx3-workload.h"
#include "fake/machine.h"

#define SIZE 10000

/* Has @a write pattern(1) to @to, which must end with @syndrome. */
static void write_through(HcaQp *a, HcaSge to, uint8_t syndrome)
{
    hca_fill(a->mr, 0, 1, to.length);
    hca_complete(a, syndrome, WQE_WRITE, { hca_sge(a->mr, 0, to.length) },
                 .remote = to);
}

/* The same from a new pair of QPs, since a refusal fails both. */
static void expect_write(Hca *hca, HcaSge to, uint8_t syndrome)
{
    HcaQp *b;

    write_through(hca_pair(hca, QP_RC, &b), to, syndrome);
}

static void test_page_sizes(Hca *hca)
{
    static const unsigned shifts[] = { 12, 13, 16, 21 };

    for (size_t i = 0; i < ARRAY_SIZE(shifts); i++) {
        uint64_t page = 1ULL << shifts[i];
        HcaMr *mr = hca_memory(hca, page + SIZE, shifts[i]);

        hca_register(mr, HCA_PD, MPT_ALL_RIGHTS);
        expect_write(hca, hca_sge(mr, page - 4000, SIZE), CQE_OK);
        hca_expect_data(mr, page - 4000, 1, SIZE);
    }
}

/* Its list lies in three pieces of ICM, and the card copies it. */
static void test_long_list(Hca *hca)
{
    HcaMr *mr = hca_mr_new(hca, 1200 * HCA_PAGE, MPT_ALL_RIGHTS);
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    for (unsigned page = 0; page < 1200; page++) {
        bus_write(hca->card->bus,
                  hca_mtt_address(hca, mr->buffer.mtt + 8 * page),
                  &(uint64_t){ 0 }, 8);
    }
    for (uint64_t at = 0; at + 30000 < mr->length; at += 71 * HCA_PAGE) {
        write_through(a, hca_sge(mr, at, 30000), CQE_OK);
        hca_expect_data(mr, at, 1, 30000);
    }
}

static void test_protection(Hca *hca)
{
    HcaMr *mr = hca_mr_new(hca, SIZE, MPT_ALL_RIGHTS);
    HcaMr *local = hca_mr_new(hca, SIZE, MPT_ALL_RIGHTS & ~MPT_REMOTE_WRITE);
    HcaMr *foreign = hca_memory(hca, SIZE, 12);
    uint8_t zeros[SIZE] = { 0 }, found[SIZE];

    hca_register(foreign, HCA_PD + 1, MPT_ALL_RIGHTS);
    expect_write(hca, hca_sge(foreign, 0, 8), CQE_REMOTE_ACCESS);
    expect_write(hca, hca_sge(local, 0, 8), CQE_REMOTE_ACCESS);
    expect_write(hca, hca_sge(mr, -1, 8), CQE_REMOTE_ACCESS);
    expect_write(hca, hca_sge(mr, 1, SIZE), CQE_REMOTE_ACCESS);
    /* All 32 bits of a key count, and not only those of its index. */
    expect_write(hca, (HcaSge){ mr->iova, 8, mr->key ^ 1 }, CQE_REMOTE_ACCESS);
    expect_write(hca, (HcaSge){ mr->iova, 8, mr->key ^ 1U << 31 },
                 CQE_REMOTE_ACCESS);
    hca_read(mr, 0, found, SIZE);
    g_assert_cmpmem(found, SIZE, zeros, SIZE);

    expect_write(hca, hca_sge(mr, 0, SIZE), CQE_OK);
    hca_run(hca, HW2SW_MPT, key_index(mr->key), 1);
    expect_write(hca, hca_sge(mr, 0, 8), CQE_REMOTE_ACCESS);
}

static void test_read_only(Hca *hca)
{
    HcaMr *mr = hca_mr_new(hca, SIZE, MPT_REMOTE_READ);
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    hca_fill(mr, 0, 9, 8);
    hca_recv(b, hca_sge(mr, 0, 8));
    hca_complete(a, CQE_REMOTE_OPERATION, WQE_SEND, { hca_sge(a->mr, 0, 8) });
    hca_expect_recv(b, 0, CQE_LOCAL_PROTECTION);
    hca_expect_data(mr, 0, 9, 8);
}

static void test_physical(Hca *hca)
{
    HcaSge sge = { card_ram(hca->card, SIZE, 1), SIZE, hca_physical_new(hca) };
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    bus_write(hca->card->bus, sge.addr, pattern(5), SIZE);
    hca_complete(a, CQE_OK, WQE_WRITE, { sge }, .remote = hca_sge(b->mr, 0, 0));
    hca_expect_data(b->mr, 0, 5, SIZE);
    sge.addr = BUS_HOLE;
    hca_complete(a, CQE_LOCAL_PROTECTION, WQE_WRITE, { sge },
                 .remote = hca_sge(b->mr, 0, 0));
}

/* Takes a region's entry from the card, and returns where that has put it. */
static uint64_t borrow(HcaMr *mr, uint8_t *entry)
{
    uint64_t addr = hca_mpt_address(mr->hca, mr->key);

    hca_run(mr->hca, HW2SW_MPT, key_index(mr->key), 1);
    bus_read(mr->hca->card->bus, addr, entry, 64);
    g_assert_cmphex(entry[0], ==, 0xf0);
    g_assert_cmphex(ldq_be_p(entry + 0x10), ==, mr->iova);
    return addr;
}

static void test_reregistration(Hca *hca)
{
    HcaMr *old = hca_mr_new(hca, 100, 0), *moved = hca_memory(hca, SIZE, 13);
    HcaMr *gone = hca_mr_new(hca, 100, MPT_ALL_RIGHTS);
    uint8_t entry[64];
    uint64_t addr;

    /* A region that was only destroyed stays with the driver. */
    borrow(gone, entry);
    addr = borrow(old, entry);
    stl_be_p(entry, (ldl_be_p(entry) & 0xffffff) | MPT_ALL_RIGHTS);
    stq_be_p(entry + 0x18, moved->length);
    stq_be_p(entry + 0x2c, moved->buffer.mtt);
    stl_be_p(entry + 0x38, moved->buffer.page_shift);
    bus_write(hca->card->bus, addr, entry, sizeof(entry));
    expect_write(hca, hca_sge(old, 0, 8), CQE_REMOTE_ACCESS);

    hca_run(hca, SYNC_TPT);
    expect_write(hca, hca_sge(old, 0, SIZE), CQE_OK);
    hca_expect_data(moved, 0, 1, SIZE);
    expect_write(hca, hca_sge(gone, 0, 8), CQE_REMOTE_ACCESS);

    addr = borrow(old, entry);
    entry[0] = 0;
    entry[0xf]++; /* the PD */
    bus_write(hca->card->bus, addr, entry, sizeof(entry));
    hca_run(hca, SYNC_TPT);
    expect_write(hca, hca_sge(old, 0, 8), CQE_REMOTE_ACCESS);
}

/* A driver resets a card whose SYNC_TPT fails, so that only hands it back. */
static void test_bad_reregistration(Hca *hca)
{
    HcaMr *mr = hca_mr_new(hca, 100, MPT_ALL_RIGHTS);
    uint8_t entry[64];
    uint64_t addr = borrow(mr, entry);

    entry[0] = 0;
    stq_be_p(entry + 0x2c, GiB);
    bus_write(hca->card->bus, addr, entry, sizeof(entry));
    hca_run(hca, SYNC_TPT);
    bus_read(hca->card->bus, addr, entry, sizeof(entry));
    g_assert_cmphex(entry[0], ==, 0xf0);
    expect_write(hca, hca_sge(mr, 0, 8), CQE_REMOTE_ACCESS);
    hca_run(hca, HW2SW_MPT, key_index(mr->key), 1);
}

static void test_physical_range(Hca *hca)
{
    HcaSge sge = { card_ram(hca->card, SIZE, 1), SIZE, hca_physical_new(hca) };
    HcaCommand region = hca_recall(hca, SW2HW_MPT);
    uint8_t found[SIZE];

    hca_run(hca, HW2SW_MPT, region.modifier, 1);
    region.mailbox[2] |= MPT_REMOTE_WRITE >> 8;
    stq_be_p(region.mailbox + 0x10, sge.addr);
    stq_be_p(region.mailbox + 0x18, SIZE);
    g_assert_cmphex(hca_submit(hca, &region), ==, HCA_OK);
    expect_write(hca, sge, CQE_OK);
    bus_read(hca->card->bus, sge.addr, found, SIZE);
    g_assert_cmpmem(found, SIZE, pattern(1), SIZE);
    sge.addr++;
    expect_write(hca, sge, CQE_REMOTE_ACCESS);
}

static void test_window(const void *type_2)
{
    g_autoptr(Hca) hca = hca_new(NULL);
    HcaMr *mr = hca_mr_new(hca, SIZE, MPT_LOCAL_WRITE | MPT_BIND);
    uint32_t key = hca_window_new(hca, type_2 ? 2 : 1) + 1;
    HcaSge inside = { mr->iova + 100, 5000, key };
    HcaSend bind = { WQE_BIND, .key = key, .type_2 = type_2,
                     .remote = hca_sge(mr, 100, 5000),
                     .rights = MPT_REMOTE_WRITE };
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);
    HcaCqe cqe;

    expect_write(hca, inside, CQE_REMOTE_ACCESS);
    cqe = hca_expect_send(b, hca_post_send(b, &bind), CQE_OK);
    g_assert_cmphex(cqe.opcode, ==, WQE_BIND);
    write_through(a, inside, CQE_OK);
    hca_expect_data(mr, 100, 1, 5000);
    /* One of type 2 serves only the QP that has bound it. */
    expect_write(hca, inside, type_2 ? CQE_REMOTE_ACCESS : CQE_OK);
    g_assert_cmphex(hca_try(hca, HW2SW_MPT, key_index(mr->key), 1), ==,
                    HCA_REGION_BOUND);

    if (type_2) {
        hca_recv(b, { 0 });
        hca_complete(a, CQE_OK, WQE_SEND_INVALIDATE, .imm = key);
        cqe = hca_expect_recv(b, 0, CQE_OK);
        g_assert_cmphex(cqe.opcode, ==, CQE_SEND_INVALIDATE);
        g_assert_cmphex(cqe.imm, ==, key);
    }
    inside.key = ++bind.key;
    hca_expect_send(b, hca_post_send(b, &bind), CQE_OK);
    write_through(a, inside, CQE_OK);
    inside.addr++;
    write_through(a, inside, CQE_REMOTE_ACCESS);

    hca_run(hca, HW2SW_MPT, key_index(key), 1);
    hca_run(hca, HW2SW_MPT, key_index(mr->key), 1);
}

static void test_bad_bind(Hca *hca)
{
    HcaMr *mr = hca_mr_new(hca, SIZE, MPT_LOCAL_WRITE);
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    hca_complete(a, CQE_BIND, WQE_BIND, .key = hca_window_new(hca, 1) + 1,
                 .remote = hca_sge(mr, 0, 8), .rights = MPT_REMOTE_READ);
}

static HcaQp *kernel_qp(Hca *hca)
{
    HcaQp *qp = hca_qp_new(hca, QP_RC, .page = KERNEL_PAGE);

    hca_connect(qp, hca_qp_new(hca, QP_RC));
    return qp;
}

static void test_fast(Hca *hca)
{
    uint32_t key = hca_fast_new(hca, 4);
    HcaQp *qp = kernel_qp(hca);

    for (unsigned shift = 12; shift <= 14; shift += 2) {
        HcaMr *mr = hca_memory(hca, 3 << shift, shift);

        mr->key = ++key;
        expect_write(hca, hca_sge(mr, 0, 8), CQE_REMOTE_ACCESS);
        hca_complete(qp, CQE_OK, WQE_REGISTER, .key = key, .memory = mr,
                     .rights = MPT_LOCAL_WRITE | MPT_REMOTE_WRITE);
        expect_write(hca, hca_sge(mr, mr->length - SIZE, SIZE), CQE_OK);
        hca_expect_data(mr, mr->length - SIZE, 1, SIZE);
        hca_complete(qp, CQE_OK, WQE_INVALIDATE, .key = key);
        expect_write(hca, hca_sge(mr, 0, 8), CQE_REMOTE_ACCESS);
    }
}

static void expect_no_registration(HcaQp *qp, HcaMr *mr)
{
    hca_send(qp, WQE_REGISTER, .key = mr->key, .memory = mr,
             .rights = MPT_LOCAL_WRITE | MPT_REMOTE_WRITE);
    g_assert_cmphex(hca_cq_wait(qp->send_cq).syndrome, !=, CQE_OK);
    expect_write(qp->hca, hca_sge(mr, 0, 8), CQE_REMOTE_ACCESS);
}

/* Such a request names bus addresses, so a process must not make one. */
static void test_bad_fast(Hca *hca)
{
    HcaMr *mr = hca_memory(hca, 3 * HCA_PAGE, 12);
    HcaQp *b;

    mr->key = hca_fast_new(hca, 4);
    expect_no_registration(hca_pair(hca, QP_RC, &b), mr);
    mr->key = hca_fast_new(hca, 2);
    expect_no_registration(kernel_qp(hca), mr);
    mr->key = hca_mr_new(hca, 8, 0)->key;
    expect_no_registration(kernel_qp(hca), mr);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/keys/page-sizes", test_page_sizes);
    hca_test("/keys/long-list", test_long_list);
    hca_test("/keys/protection", test_protection);
    hca_test("/keys/read-only", test_read_only);
    hca_test("/keys/physical", test_physical);
    hca_test("/keys/physical-range", test_physical_range);
    hca_test("/keys/reregistration/valid", test_reregistration);
    hca_test("/keys/reregistration/refused", test_bad_reregistration);
    g_test_add_data_func("/keys/window/type-1", NULL, test_window);
    g_test_add_data_func("/keys/window/type-2", "", test_window);
    hca_test("/keys/window/refused", test_bad_bind);
    hca_test("/keys/fast/valid", test_fast);
    hca_test("/keys/fast/refused", test_bad_fast);
    return g_test_run();
}
