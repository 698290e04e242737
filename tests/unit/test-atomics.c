/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Atomics, atomic writes and flushes */
#include "qemu/osdep.h"
#include "driver/peer.h"

enum {
    ATOMIC_ACKNOWLEDGE = 0x12,
    FETCH_ADD = 0x14
};

typedef struct Pair {
    Qp *qp;
    Qp *target;
    Mr *mr;
    Sge word; /* in @mr, and 40 to begin with */
} Pair;

static Pair pair_new(Card *card, unsigned qp_access, unsigned mr_access)
{
    Pair p = {
        .qp = qp_new(card->root, RUET_QPT_RC),
        .target = qp_new(card->root, RUET_QPT_RC),
        .mr = mr_new(card->root, 100, mr_access),
    };

    p.target->attr.access = qp_access;
    p.word = mr_store64(p.mr, MR_ALIGNED, 40);
    qp_connect(p.qp, p.target);
    return p;
}

static uint64_t run(Pair *p, enum ruet_send_opcode opcode, uint64_t operand,
                    uint64_t compare)
{
    qp_send(p->qp, opcode, .sge = { mr_sge(p->qp->mr, 1, 8) },
            .remote = p->word, .operand = operand, .compare = compare);
    g_assert_cmpuint(expect_send(p->qp, 0, SUCCESS).length, ==, 8);
    return mr_load64(p->qp->mr, 1);
}

static void test_results(Card *card)
{
    Pair p = pair_new(card, ACCESS_ATOMIC, ACCESS_ATOMIC);

    g_assert_cmpuint(run(&p, RUET_OP_FETCH_ADD, 2, 0), ==, 40);
    g_assert_cmpuint(run(&p, RUET_OP_COMPARE_SWAP, 7, 41), ==, 42);
    g_assert_cmpuint(run(&p, RUET_OP_COMPARE_SWAP, 1ULL << 40, 42), ==, 42);
    g_assert_cmpuint(run(&p, RUET_OP_FETCH_ADD, -1, 0), ==, 1ULL << 40);
    g_assert_cmpuint(mr_load64(p.mr, MR_ALIGNED), ==, (1ULL << 40) - 1);

    qp_send(p.qp, RUET_OP_ATOMIC_WRITE, .remote = p.word,
            .operand = 0x1122334455667788);
    expect_send(p.qp, 0, SUCCESS);
    g_assert_cmphex(mr_load64(p.mr, MR_ALIGNED), ==, 0x1122334455667788);
    mr_erase(p.mr, MR_ALIGNED, 8);
    g_assert_true(mr_blank(p.mr));
}

static void test_long_buffer(Card *card)
{
    Pair p = pair_new(card, ACCESS_ATOMIC, ACCESS_ATOMIC);
    uint64_t old = cpu_to_le64(40);

    qp_send(p.qp, RUET_OP_FETCH_ADD, .sge = { mr_sge(p.qp->mr, 1, 64) },
            .remote = p.word, .operand = 2);
    g_assert_cmpuint(expect_send(p.qp, 0, SUCCESS).length, ==, 8);
    g_assert_true(mr_take(p.qp->mr, 1, &old, sizeof(old)));
    g_assert_true(mr_blank(p.qp->mr));
    g_assert_cmpuint(mr_load64(p.mr, MR_ALIGNED), ==, 42);
}

static void test_refusals(Card *card)
{
    static const struct {
        unsigned qp_access, mr_access;
        int misplaced;
        uint32_t local_length;
        enum ruet_wc_status status;
    } cases[] = {
        { ACCESS_ALL, ACCESS_ATOMIC, 0, 8, RUET_WC_REM_INV_REQ_ERR },
        { ACCESS_ATOMIC, ACCESS_ALL, 0, 8, RUET_WC_REM_ACCESS_ERR },
        { ACCESS_ATOMIC, ACCESS_ATOMIC, 4, 8, RUET_WC_REM_INV_REQ_ERR },
        { ACCESS_ATOMIC, ACCESS_ATOMIC, 96, 8, RUET_WC_REM_ACCESS_ERR },
        { ACCESS_ATOMIC, ACCESS_ATOMIC, 0, 4, RUET_WC_LOC_LEN_ERR },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        Pair p = pair_new(card, cases[i].qp_access, cases[i].mr_access);

        p.word.addr += cases[i].misplaced;
        qp_send(p.qp, RUET_OP_FETCH_ADD, .remote = p.word, .operand = 1,
                .sge = { mr_sge(p.qp->mr, 0, cases[i].local_length) });
        expect_cqe(p.qp->send_cq, 0, cases[i].status);
        g_assert_cmpuint(mr_load64(p.mr, MR_ALIGNED), ==, 40);
        mr_erase(p.mr, MR_ALIGNED, 8);
        g_assert_true(mr_blank(p.mr) && mr_blank(p.qp->mr));
    }
}

/* The test driver knows no atomic headers, so they travel as its payload. */
static void test_duplicate(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC,
                    .mr = mr_new(card->root, 100, ACCESS_ATOMIC));
    Sge word = mr_store64(qp->mr, MR_ALIGNED, 40);
    uint8_t header[28] = { 0 };
    Peer *peer;

    qp->attr.access = ACCESS_ATOMIC;
    peer = peer_attach(qp, RUET_QPS_RTS);
    stq_be_p(header, word.addr);
    stl_be_p(header + 8, word.key);
    stq_be_p(header + 12, 5);

    for (int i = 0; i < 6; i++) {
        uint32_t psn = i % 2;

        peer_send(peer, FETCH_ADD, .psn = psn, .data = header,
                  .length = sizeof(header));
        expect_packet(peer, ATOMIC_ACKNOWLEDGE, psn);
        g_assert_cmpuint(peer->got.length, ==, 12);
        g_assert_cmpuint(ldq_be_p(peer->got.data + 4), ==, 40 + 5 * psn);
    }
    g_assert_cmpuint(mr_load64(qp->mr, MR_ALIGNED), ==, 50);
}

static void test_wrong_response(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    qp_send(peer->qp, RUET_OP_FETCH_ADD, .remote = PEER_MEMORY, .operand = 9,
            .sge = { mr_sge(peer->qp->mr, 0, 8) });
    expect_packet(peer, FETCH_ADD, 0);
    g_assert_cmphex(ldq_be_p(peer->got.data), ==, PEER_MEMORY.addr);
    g_assert_cmpuint(ldq_be_p(peer->got.data + 12), ==, 9);

    /* A plain ACK shows that the answer was lost. */
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_packet(peer, FETCH_ADD, 0);
    peer_send(peer, READ_ONLY, .length = 8);
    expect_send(peer->qp, 0, BAD_RESP_ERR);
    g_assert_true(mr_blank(peer->qp->mr));
}

static void test_flush(Card *card)
{
    enum {
        GLOBAL = RUET_ACCESS_FLUSH_GLOBAL,
        BOTH = GLOBAL | RUET_ACCESS_FLUSH_PERSISTENT,
    };
    static const struct {
        unsigned qp_access, mr_access, placement;
        uint32_t length; /* 0 for the whole region */
        enum ruet_wc_status status;
    } cases[] = {
        { GLOBAL, GLOBAL, RUET_FLUSH_GLOBAL, 96, RUET_WC_SUCCESS },
        { GLOBAL, GLOBAL, RUET_FLUSH_GLOBAL, 0, RUET_WC_SUCCESS },
        { GLOBAL, GLOBAL, RUET_FLUSH_GLOBAL, 97, RUET_WC_REM_ACCESS_ERR },
        { GLOBAL, 0, RUET_FLUSH_GLOBAL, 0, RUET_WC_REM_ACCESS_ERR },
        { 0, GLOBAL, RUET_FLUSH_GLOBAL, 8, RUET_WC_REM_ACCESS_ERR },
        { BOTH, GLOBAL, RUET_FLUSH_PERSISTENT, 8, RUET_WC_REM_ACCESS_ERR },
        { BOTH, GLOBAL, 4, 8, RUET_WC_REM_INV_REQ_ERR },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        Pair p = pair_new(card, cases[i].qp_access, cases[i].mr_access);

        p.word.length = cases[i].length;
        qp_send(p.qp, RUET_OP_FLUSH, .remote = p.word,
                .access = cases[i].placement);
        expect_cqe(p.qp->send_cq, 0, cases[i].status);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/atomics/results", test_results);
    card_test("/atomics/long-buffer", test_long_buffer);
    card_test("/atomics/refusals", test_refusals);
    card_test("/atomics/duplicate", test_duplicate);
    card_test("/atomics/wrong-response", test_wrong_response);
    card_test("/atomics/flush", test_flush);
    return g_test_run();
}
