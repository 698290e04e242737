/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ultra Ethernet between QPs of one card: operations, jobs and regions */
#include "qemu/osdep.h"
#include "driver/uet.h"

#define JOB_A 0xabcdef
#define JOB_B 0
#define IMM64 0x0123456789abcdefULL

typedef struct Pair {
    uint32_t job;
    uint32_t key;
    Qp *from;
    Qp *to;
    uint32_t ah;
} Pair;

static Pair pair_new(Context *ctx, uint32_t id, unsigned flags)
{
    Pair p = { .job = job_new(ctx->card, id) };

    p.key = job_key_new(ctx, p.job);
    p.from = ru_new(ctx, p.key, flags, .number = 1, .src_id = id + 1);
    p.to = ru_new(ctx, p.key, .number = 0x123456);
    p.ah = ru_ah_to(p.from, p.to);
    return p;
}

static void check_length(const Pair *p, uint32_t length)
{
    Mr *here = p->from->mr, *there = p->to->mr;
    Sge data = mr_write(here, 0, pattern(length), length);
    struct ruet_cqe cqe;

    qp_recv_at(p->to, 1, 0, length);
    ru_send(p->from, RUET_OP_SEND_IMM, .ah = p->ah, .sge = { data }, .imm = 77);
    cqe = expect_recv(p->to, 1, SUCCESS);
    g_assert_cmpuint(cqe.opcode, ==, RUET_OP_RECV);
    g_assert_cmpuint(cqe.length, ==, length);
    g_assert_cmpuint(cqe.imm, ==, 77);
    g_assert_cmpuint(cqe.job_id, ==, JOB_A);
    g_assert_cmpuint(cqe.src_id, ==, JOB_A + 1);
    g_assert_true(mr_take(there, 0, pattern(length), length));
    cqe = expect_send(p->from, 0, SUCCESS);
    g_assert_cmphex(cqe.flags, ==, RUET_CQE_JOB | RUET_CQE_RETIRED);
    g_assert_cmpuint(cqe.retired, ==, p->from->send->index);

    qp_recv(p->to, .id = 2);
    ru_send(p->from, RUET_OP_WRITE_IMM, RUET_SEND_IMM64, .ah = p->ah,
            .sge = { data }, .addr = there->iova + 9, .key = there->key,
            .imm = IMM64);
    cqe = expect_recv(p->to, 2, SUCCESS);
    g_assert_cmpuint(cqe.opcode, ==, RUET_OP_RECV_WRITE_IMM);
    g_assert_cmpuint(cqe.length, ==, length);
    g_assert_cmphex(cqe_imm64(&cqe), ==, IMM64);
    expect_send(p->from, 0, SUCCESS);

    mr_erase(here, 0, length);
    ru_send(p->from, RUET_OP_READ, .ah = p->ah, .sge = { data },
            .addr = there->iova + 9, .key = there->key);
    expect_send(p->from, 0, SUCCESS);
    g_assert_true(mr_take(here, 0, pattern(length), length));
    g_assert_true(mr_take(there, 9, pattern(length), length));
    g_assert_true(mr_blank(here) && mr_blank(there));
}

static void test_operations(Card *card)
{
    static const uint32_t lengths[] = { 0, 1, 16, 17, 4096, 4097, 40000 };
    Pair p = pair_new(context_new(card), JOB_A, 0);

    /* The least that carries a full packet over IPv6 and UDP. */
    card_set_port(card, 1, RUET_PORT_ENABLED, 4204);
    for (unsigned i = 0; i < 2 * NETWORK_COUNT; i++) {
        p.ah = ru_ah(p.from->ctx, ru_address(1, p.to->number, i / 2, i % 2));
        for (unsigned j = 0; j < ARRAY_SIZE(lengths); j++) {
            check_length(&p, lengths[j]);
        }
    }
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
    expect_stat(card, RETRANSMITS, 0);
    card_check_working(card);
}

static uint64_t atomic(const Pair *p, enum ruet_send_opcode opcode,
                       uint64_t operand, uint64_t compare)
{
    ru_send(p->from, opcode, .ah = p->ah, .sge = { mr_sge(p->from->mr, 0, 8) },
            .addr = p->to->mr->iova + MR_ALIGNED, .key = p->to->mr->key,
            .operand = operand, .compare = compare);
    expect_send(p->from, 0, SUCCESS);
    return mr_load64(p->from->mr, 0);
}

static void test_atomics(Card *card)
{
    Pair p = pair_new(card->root, JOB_A, RUET_RU_ORDERED);

    mr_store64(p.to->mr, MR_ALIGNED, IMM64);
    g_assert_cmphex(atomic(&p, RUET_OP_FETCH_ADD, 0x11, 0), ==, IMM64);
    g_assert_cmphex(atomic(&p, RUET_OP_COMPARE_SWAP, 5, IMM64), ==,
                    IMM64 + 0x11);
    g_assert_cmphex(atomic(&p, RUET_OP_COMPARE_SWAP, 6, IMM64 + 0x11), ==,
                    IMM64 + 0x11);

    ru_send(p.from, RUET_OP_FETCH_ADD, .ah = p.ah,
            .addr = p.to->mr->iova + MR_ALIGNED + 4,
            .sge = { mr_sge(p.from->mr, 0, 8) }, .key = p.to->mr->key,
            .operand = 1);
    expect_send(p.from, 0, REM_INV_REQ_ERR);
    g_assert_true(
        mr_take(p.to->mr, MR_ALIGNED, &(uint64_t){ cpu_to_le64(6) }, 8));
    g_assert_true(mr_blank(p.to->mr));
}

static void test_two_jobs(Card *card)
{
    Pair a = pair_new(context_new(card), JOB_A, 0);
    Pair b = pair_new(context_new(card), JOB_B, 0);

    ru_send(a.from, .ah = a.ah, .inline_data = "a", .inline_length = 1);
    ru_send(b.from, .ah = b.ah, .inline_data = "b", .inline_length = 1);
    qp_recv_at(b.to, 1, 0, 8);
    qp_recv_at(b.to, 2, 8, 8);
    bus_advance(card->bus, 20 * MS);
    g_assert_cmpuint(expect_recv(b.to, 1, SUCCESS).job_id, ==, JOB_B);
    expect_send(b.from, 0, SUCCESS);
    g_assert_true(cq_idle(b.to->recv_cq) && cq_idle(a.from->send_cq));
    g_assert_true(mr_take(b.to->mr, 0, "b", 1) && mr_blank(b.to->mr));

    qp_recv_at(a.to, 3, 0, 8);
    bus_advance(card->bus, 20 * MS);
    g_assert_cmpuint(expect_recv(a.to, 3, SUCCESS).job_id, ==, JOB_A);
    expect_send(a.from, 0, SUCCESS);
    g_assert_true(mr_holds(a.to->mr, 0, "a", 1));

    /* Another process's job key is no use. */
    ru_send(a.from, .ah = a.ah, .job_key = b.key);
    expect_send(a.from, 0, LOC_QP_OP_ERR);
    g_assert_cmpuint(job_stat(card, a.job, TX_UET_PACKETS) +
                         job_stat(card, b.job, TX_UET_PACKETS),
                     ==, port_stat(card, 1, TX_UET_PACKETS));
    g_assert_cmpuint(job_stat(card, b.job, RX_UET_BYTES), >, 0);
    g_assert_cmpuint(job_stat(card, a.job, RNR_NAKS_SENT), >,
                     job_stat(card, b.job, RNR_NAKS_SENT));
}

/* Tries a write and a read, and says whether both were admitted. */
static bool reaches(Qp *from, Qp *to, const Region *region, uint64_t key)
{
    Sge data = mr_write(from->mr, 0, pattern(0), 5000);
    uint32_t ah = ru_ah_to(from, to);
    struct ruet_cqe write, read;

    ru_send(from, RUET_OP_WRITE, .ah = ah, .sge = { data }, .key = key,
            .addr = region->mr.iova);
    g_assert_true(cq_wait(from->send_cq, &write));
    ru_send(from, RUET_OP_READ, .ah = ah, .sge = { data }, .key = key,
            .addr = region->mr.iova);
    g_assert_true(cq_wait(from->send_cq, &read));
    g_assert_cmpuint(write.status, ==, read.status);
    if (write.status) {
        g_assert_cmpuint(write.status, ==, RUET_WC_REM_ACCESS_ERR);
    } else {
        g_assert_true(mr_take(&region->mr, 0, pattern(0), 5000));
    }
    g_assert_true(mr_blank(&region->mr));
    return !write.status;
}

static bool roce_reaches(Context *ctx, const Region *region)
{
    Qp *a = qp_new(ctx, RUET_QPT_RC), *b = qp_new(ctx, RUET_QPT_RC);
    struct ruet_cqe cqe;

    qp_connect(a, b);
    qp_send(a, RUET_OP_READ, .sge = { mr_sge(a->mr, 0, 8) },
            .remote = mr_sge(&region->mr, 0, 8));
    g_assert_true(cq_wait(a->send_cq, &cqe));
    return !cqe.status;
}

/* Each class of region, from each of two jobs, through each of two QPs. */
static void test_restrictions(Card *card)
{
    Context *ctx = context_new(card);
    Pair jobs[] = { pair_new(ctx, JOB_A, 0), pair_new(ctx, JOB_B, 0) };
    Qp *doors[] = {
        ru_new(ctx, jobs[0].key, .number = RUET_RU_ABSOLUTE | 1),
        ru_new(ctx, .number = RUET_RU_ABSOLUTE | 2),
    };

    for (unsigned kind = 0; kind < 4; kind++) {
        bool by_job = kind & 1, by_qp = kind & 2;
        Region region = region_new(ctx, .job_key = by_job ? jobs[0].key : 0);

        g_assert_cmphex(region.key, >, UINT32_MAX);
        if (by_qp) {
            expect_ok(region_attach(doors[0], &region.mr));
        }
        for (unsigned i = 0; i < 8; i++) {
            unsigned job = i & 1, door = i >> 1 & 1;

            g_assert_cmpint(reaches(jobs[job].from, doors[door], &region,
                                    i & 4 ? region.key : region.mr.key),
                            ==, !(by_job && job) && !(by_qp && door));
        }
        g_assert_cmpint(roce_reaches(ctx, &region), ==, !kind);
        if (by_qp) {
            expect_ok(region_detach(doors[0], &region.mr));
            g_assert_true(reaches(jobs[0].from, doors[1], &region, region.key));
        }
    }
}

static void test_chosen_keys(Card *card)
{
    Context *ctx = context_new(card), *other = context_new(card);
    Pair a = pair_new(ctx, JOB_A, 0), b = pair_new(ctx, JOB_B, 0);
    Region of_a = region_new(ctx, IMM64, a.key);
    Region of_b = region_new(ctx, IMM64, b.key);
    Region foreign = region_new(other, 7);

    g_assert_cmphex(of_a.key, ==, IMM64);
    g_assert_true(reaches(a.from, a.to, &of_a, IMM64));
    g_assert_true(reaches(b.from, b.to, &of_b, IMM64));
    g_assert_false(reaches(a.from, a.to, &of_a, (uint32_t)IMM64));
    g_assert_false(reaches(a.from, a.to, &foreign, 7));
    g_assert_false(reaches(a.from, a.to, &foreign, foreign.mr.key));
    expect_status(region_status(ctx, IMM64, a.key), RUET_ERR_EXISTS);
    expect_status(region_status(ctx, a.to->mr->key), RUET_ERR_EXISTS);

    expect_ok(context_destroy(ctx, RUET_KIND_MR, of_b.mr.handle));
    g_assert_false(reaches(b.from, b.to, &of_a, IMM64));
    g_assert_true(reaches(a.from, a.to, &of_a, IMM64));
}

static void test_derived(Card *card)
{
    Pair p = pair_new(card->root, JOB_A, 0);
    Region parent = region_new(card->root, .job_key = p.key,
                               .access = RUET_ACCESS_LOCAL_WRITE);
    Region child = region_new(card->root, .parent = &parent.mr, .offset = 4000,
                              .length = 100);
    Sge data = mr_write(p.from->mr, 0, pattern(0), 100);

    g_assert_false(reaches(p.from, p.to, &parent, parent.key));
    ru_send(p.from, RUET_OP_WRITE, .ah = p.ah, .sge = { data },
            .addr = child.mr.iova + 1, .key = child.key);
    expect_send(p.from, 0, REM_ACCESS_ERR);
    ru_send(p.from, RUET_OP_WRITE, .ah = p.ah, .sge = { data },
            .addr = child.mr.iova, .key = child.key);
    expect_send(p.from, 0, SUCCESS);
    g_assert_true(mr_take(&parent.mr, 4000, pattern(0), 100));
    g_assert_true(mr_blank(&parent.mr));
    g_assert_false(roce_reaches(card->root, &child));
}

/* Each property shows in the first frame. */
static void test_properties(void)
{
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    Pair p;

    config.uet_payload_size = 2048;
    config.uet_udp_port = 5000;
    config.uet_ip_protocol = 200;
    config.uet_no_crc = true;
    card = card_new(&config);
    p = pair_new(card->root, JOB_A, 0);
    check_length(&p, 5000);

    for (unsigned form = RUET_UET_UDP; form <= RUET_UET_IP; form++) {
        const unsigned shim = ETHERNET_SIZE + IPV4_SIZE;
        g_autoptr(GByteArray) frame = NULL;

        ru_send(p.from, .sge = { mr_sge(p.from->mr, 0, 2049) },
                .ah = ru_ah(card->root,
                            ru_address(PEER_STATION, 1, NETWORK_IPV4, form)));
        frame = card_capture(card, 1);
        g_assert_cmpuint(frame->len, ==, shim + (form ? 4 : 8) + 56 + 2048);
        g_assert_cmpuint(frame->data[ETHERNET_SIZE + 9], ==,
                         form ? 200 : IPPROTO_UDP);
        g_assert_cmpuint(lduw_be_p(frame->data + shim + 2), ==,
                         form ? 0 : 5000);
        g_byte_array_unref(card_capture(card, 1));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uet/operations", test_operations);
    card_test("/uet/atomics", test_atomics);
    card_test("/uet/two-jobs", test_two_jobs);
    card_test("/uet/regions/restrictions", test_restrictions);
    card_test("/uet/regions/chosen-keys", test_chosen_keys);
    card_test("/uet/regions/derived", test_derived);
    g_test_add_func("/uet/properties", test_properties);
    return g_test_run();
}
