/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3 moves data from port to port, with each transport */
#include "qemu/osdep.h"
#include "driver/connectx3-workload.h"

static void cable_run(const void *data)
{
    void (*test)(Hca *hca) = data;
    BusConfig config = HCA_DEFAULTS;
    g_autoptr(Hca) hca = NULL;

    config.cable = true;
    hca = hca_new(&config);
    test(hca);
}

static void exchange(HcaQp *a, HcaQp *b)
{
    HcaCqe cqe;

    hca_fill(a->mr, 0, 0, 10000);
    hca_recv(b, hca_sge(b->mr, 0, 1), hca_sge(b->mr, 1, 9999));
    cqe = hca_complete(a, CQE_OK, WQE_SEND_IMM,
                       { hca_sge(a->mr, 0, 5000), hca_sge(a->mr, 5000, 4001) },
                       .imm = 0x01020304);
    g_assert_cmphex(cqe.opcode, ==, WQE_SEND_IMM);
    cqe = hca_expect_recv(b, 0, CQE_OK);
    g_assert_cmphex(cqe.opcode, ==, CQE_SEND_IMM);
    g_assert_cmphex(cqe.imm, ==, 0x01020304);
    g_assert_cmpuint(cqe.length, ==, 9001);
    hca_expect_data(b->mr, 0, 0, 9001);

    hca_recv(b, { 0 });
    hca_complete(a, CQE_OK, WQE_WRITE_IMM, { hca_sge(a->mr, 3, 7000) },
                 .remote = hca_sge(b->mr, 10000, 0), .imm = 5);
    cqe = hca_expect_recv(b, 1, CQE_OK);
    g_assert_cmphex(cqe.opcode, ==, CQE_WRITE_IMM);
    g_assert_cmpuint(cqe.length, ==, 7000);
    hca_expect_data(b->mr, 10000, 3, 7000);
}

static void test_rc(Hca *hca)
{
    for (int i = 0; i < 2 * NETWORK_COUNT; i++) {
        HcaQp *a = hca_qp_new(hca, QP_RC, .psn = PSN_MASK - i,
                              .path = { .network = i / 2, .v1 = i % 2 });
        HcaQp *b = hca_qp_new(hca, QP_RC, .port = 2, .psn = a->psn);
        HcaCqe cqe;

        hca_connect(a, b);
        exchange(a, b);
        cqe = hca_complete(a, CQE_OK, WQE_READ, { hca_sge(a->mr, 20000, 7000) },
                           .remote = hca_sge(b->mr, 10000, 0), .fence = true);
        g_assert_cmphex(cqe.opcode, ==, WQE_READ);
        g_assert_cmpuint(cqe.length, ==, 7000);
        hca_expect_data(a->mr, 20000, 3, 7000);
    }
}

static void test_uc(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_UC, &b);

    exchange(a, b);
}

static uint64_t load_word(HcaMr *mr, uint64_t offset)
{
    uint64_t word;

    hca_read(mr, offset, &word, sizeof(word));
    return le64_to_cpu(word);
}

static void test_atomics(Hca *hca)
{
    static const struct {
        uint8_t opcode;
        uint64_t swap_add, compare, before, after;
    } cases[] = {
        { WQE_FETCH_ADD, 0x1000000ff, 0, 0, 0x1000000ff },
        { WQE_FETCH_ADD, 1, 0, 0x1000000ff, 0x100000100 },
        { WQE_COMPARE_SWAP, 7, 0x100, 0x100000100, 0x100000100 },
        { WQE_COMPARE_SWAP, 7, 0x100000100, 0x100000100, 7 },
    };
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        hca_complete(a, CQE_OK, cases[i].opcode, { hca_sge(a->mr, 0, 8) },
                     .remote = hca_sge(b->mr, 16, 0),
                     .swap_add = cases[i].swap_add,
                     .compare = cases[i].compare);
        g_assert_cmphex(load_word(a->mr, 0), ==, cases[i].before);
        g_assert_cmphex(load_word(b->mr, 16), ==, cases[i].after);
    }
}

/* The lengths fall on each side of the blocks' ends, and both rings wrap. */
static void test_inline(Hca *hca)
{
    static const size_t lengths[] = { 0, 1, 12, 44, 45, 104, 105, 236, 900 };
    HcaQp *a = hca_qp_new(hca, QP_RC, .sq = { .entries = 4, .stride = 1024 });
    HcaQp *b = hca_qp_new(hca, QP_RC, .port = 2, .sq = { .stride = 64 },
                          .rq = { .entries = 4, .stride = 512 });

    hca_connect(a, b);
    for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
        hca_recv(b, hca_sge(b->mr, 0, 1000));
        hca_complete(a, CQE_OK, WQE_SEND, .bytes = pattern(i),
                     .length = lengths[i]);
        g_assert_cmpuint(hca_expect_recv(b, i, CQE_OK).length, ==, lengths[i]);
        hca_expect_data(b->mr, 0, i, lengths[i]);
    }
}

static void test_ud(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_UD, &b);
    uint8_t mac[6], gid[16], grh[40];

    station_mac(1, mac);
    hca_fill(a->mr, 0, 0, 5000);
    for (int i = 0; i < 2 * NETWORK_COUNT; i++) {
        HcaPath path = { 2, b->number, i / 2, i % 2, .priority = 5 };
        bool ipv4 = !path.v1 && network_version(path.network) == 4;
        HcaCqe cqe;

        hca_recv(b, hca_sge(b->mr, 0, 40 + 4096));
        hca_complete(a, CQE_OK, WQE_SEND, { hca_sge(a->mr, i, 4096) },
                     .path = &path);
        cqe = hca_expect_recv(b, i, CQE_OK);
        g_assert_cmpuint(cqe.length, ==, 40 + 4096);
        g_assert_cmphex((uint32_t)ldl_be_p(cqe.bytes + 8), ==,
                        1U << 31 | a->number);
        g_assert_cmpmem(cqe.bytes + 0xe, 6, mac, 6);
        g_assert_cmpint(cqe.tagged, ==, network_tagged(path.network));
        /* The packet's type, which UCX reads, replaces the tag's priority. */
        g_assert_cmphex(lduw_be_p(cqe.bytes + 0xc), ==,
                        (!path.v1 + ipv4) << 13 |
                            (cqe.tagged ? NETWORK_VLAN : 0));
        hca_expect_data(b->mr, 40, i, 4096);

        /* An IPv4 header is in the second half of the GRH's place. */
        hca_read(b->mr, 0, grh, sizeof(grh));
        station_gid(1, path.network, gid);
        g_assert_cmpmem(grh + (ipv4 ? 32 : 8), ipv4 ? 4 : 16,
                        gid + (ipv4 ? 12 : 0), ipv4 ? 4 : 16);
    }
}

/* As mlx4_en sends: in several blocks, which come to wrap round the ring. */
static void test_raw(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_RAW, &b);
    Packet packet = packet_between(1, 2, NETWORK_IPV4);

    hca_attach_mac(b, packet.dmac);
    for (int i = 0; i < 24; i++) {
        g_autoptr(GByteArray) frame = NULL;
        HcaSend send = { WQE_SEND };
        uint8_t got[4000];

        packet.length = i % 2 ? 30 + 8 * i : 3000 + i;
        frame = packet_build(&packet);
        hca_write(a->mr, 0, frame->data, frame->len);
        if (i % 2) {
            send.bytes = frame->data;
            send.length = frame->len;
        }
        for (int j = 0; j < 6 && !send.bytes; j++) {
            send.sge[j] = hca_sge(a->mr, 9 * j, j < 5 ? 9 : frame->len - 45);
        }
        hca_recv(b, hca_sge(b->mr, 0, 1536), hca_sge(b->mr, 1536, 4096));
        hca_expect_send(a, hca_post_send(a, &send), CQE_OK);
        g_assert_cmpuint(hca_expect_recv(b, i, CQE_OK).length, ==, frame->len);
        hca_read(b->mr, 0, got, frame->len);
        g_assert_cmpmem(got, frame->len, frame->data, frame->len);
    }
    g_assert_cmpuint(a->sq.index, >, 3 * a->sq.entries);
}

static void test_workload(const void *managed_steering)
{
    hca_workload_end(hca_workload_begin(managed_steering));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/traffic/rc", test_rc, cable_run);
    g_test_add_data_func("/traffic/uc", test_uc, cable_run);
    g_test_add_data_func("/traffic/atomics", test_atomics, cable_run);
    g_test_add_data_func("/traffic/inline", test_inline, cable_run);
    g_test_add_data_func("/traffic/ud", test_ud, cable_run);
    g_test_add_data_func("/traffic/raw", test_raw, cable_run);
    /* It stops its transfers with fault rules, which do not migrate. */
    if (!getenv("RDMA_UET_MIGRATE")) {
        g_test_add_data_func("/traffic/workload/b0", NULL, test_workload);
        g_test_add_data_func("/traffic/workload/managed", "", test_workload);
    }
    return g_test_run();
}
