/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tags, offers, typed atomics, RUDI and UUD, between two QPs of one card */
#include "qemu/osdep.h"
#include "driver/uet.h"
#include "fake/machine.h"
#include "uet/packet.h"

#define LONG         20000
#define TAG          0x0102030405060708
#define WITHOUT_RECV (RUET_RU_OFFERS | RUET_RU_IMM_WITHOUT_RECV)

typedef struct Pair {
    Qp *from;
    Qp *to;
    uint32_t ah;
} Pair;

static Pair pair_new(Card *card, unsigned flags)
{
    uint32_t key = job_key_new(card->root, job_new(card, 1));
    Pair pair = {
        ru_new(card->root, key, .src_id = 77),
        ru_new(card->root, key, flags, .entries = 4, .recv_cq_entries = 8),
    };

    pair.ah = ru_ah_to(pair.from, pair.to);
    mr_write(pair.from->mr, 0, pattern(0), LONG);
    return pair;
}

static void post_send(const Pair *pair, uint32_t id, unsigned flags,
                      uint32_t length)
{
    ru_send(pair->from, RUET_OP_SEND_IMM, flags | RUET_SEND_IMM64, .id = id,
            .ah = pair->ah, .key = TAG, .imm = id,
            .sge = { mr_sge(pair->from->mr, 0, length) });
}

static struct ruet_cqe take_offer(const Pair *pair)
{
    struct ruet_cqe cqe;

    bus_settle(pair->to->ctx->card->bus);
    g_assert_true(cq_poll(pair->to->recv_cq, &cqe));
    g_assert_cmphex(cqe.opcode, ==, RUET_OP_RECV_OFFER);
    g_assert_true(cqe.flags & RUET_CQE_NO_REQUEST);
    return cqe;
}

static void accept_offer(const Pair *pair, uint32_t offer, uint32_t length)
{
    ru_send(pair->to, RUET_OP_ACCEPT, .id = 9, .offer = offer,
            .sge = { mr_sge(pair->to->mr, 0, length) });
}

static void test_tagged(Card *card)
{
    static const unsigned flags[] = { 0, RUET_SEND_ROD, RUET_SEND_DEFERRABLE };
    Pair pair = pair_new(card, WITHOUT_RECV);

    for (unsigned i = 0; i < 2 * ARRAY_SIZE(flags); i++) {
        struct ruet_cqe cqe;

        qp_recv_at(pair.to, i, 0, LONG);
        post_send(&pair, i, flags[i / 2] | (i % 2 ? RUET_SEND_TAGGED : 0),
                  LONG);
        expect_send(pair.from, i, SUCCESS);
        cqe = expect_recv(pair.to, i, SUCCESS);
        g_assert_cmpuint(!!(cqe.flags & RUET_CQE_TAG), ==, i % 2);
        g_assert_cmphex(ldq_le_p(cqe.tag), ==, i % 2 ? TAG : 0);
        g_assert_cmpuint(cqe.src_id, ==, 77);
        g_assert_true(mr_take(pair.to->mr, 0, pattern(0), LONG));
    }
}

static void check_offer(Card *card, const Pair *pair, unsigned kind,
                        uint32_t length, uint32_t room)
{
    uint32_t stored = MIN(length, room);
    struct ruet_cqe offer;

    post_send(pair, 1, kind | RUET_SEND_TAGGED, length);
    offer = take_offer(pair);
    g_assert_cmpuint(offer.length, ==, length);
    g_assert_cmphex(ldq_le_p(offer.tag), ==, TAG);
    g_assert_cmpuint(cqe_imm64(&offer), ==, 1);

    /* This outlasts the PDCs, and several probes. */
    bus_advance(card->bus, 10000 * MS);
    g_assert_true(cq_idle(pair->from->send_cq) && mr_blank(pair->to->mr));
    accept_offer(pair, offer.id, room);
    g_assert_cmpuint(expect_send(pair->to, 9, SUCCESS).length, ==, stored);
    g_assert_true(mr_take(pair->to->mr, 0, pattern(0), stored) &&
                  mr_blank(pair->to->mr));
    bus_advance(card->bus, 2 * MS);
    expect_send(pair->from, 1, SUCCESS);
    accept_offer(pair, offer.id, room);
    expect_send(pair->to, 9, LOC_QP_OP_ERR);
}

static void test_offers(Card *card)
{
    static const uint32_t lengths[] = { 0, 1, 16, 17, 4096, 4097, LONG };
    Pair pair = pair_new(card, WITHOUT_RECV);

    for (unsigned kind = RUET_SEND_DEFERRABLE; kind <= RUET_SEND_RENDEZVOUS;
         kind *= 2) {
        for (unsigned i = 0; i < ARRAY_SIZE(lengths); i++) {
            check_offer(card, &pair, kind, lengths[i], LONG);
            check_offer(card, &pair, kind, LONG, lengths[i]);
        }
    }
}

static void test_peer_gone(const void *kind)
{
    g_autoptr(Card) card = card_new(NULL);
    Pair pair = pair_new(card, WITHOUT_RECV);
    struct ruet_cqe offer;

    post_send(&pair, 1, GPOINTER_TO_UINT(kind), LONG);
    offer = take_offer(&pair);
    qp_reset(pair.from);
    accept_offer(&pair, offer.id, LONG);
    bus_settle(card->bus);
    g_assert_true(cq_poll(pair.to->send_cq, &offer) && offer.status);

    expect_ok(qp_modify(pair.from, RUET_QPS_RTS, 0));
    post_send(&pair, 2, GPOINTER_TO_UINT(kind), LONG);
    take_offer(&pair);
    expect_ok(qp_destroy(pair.to));
    bus_advance(card->bus, 2100 * MS);
    g_assert_cmphex(expect_send(pair.from, 2, REM_INV_REQ_ERR).code, ==,
                    UET_RC_BAD_INDEX);
}

/* One send that waits must not keep the ring from going round. */
static void test_ring_passes(Card *card)
{
    Pair pair = pair_new(card, WITHOUT_RECV);
    struct ruet_cqe offer;

    post_send(&pair, 1, RUET_SEND_DEFERRABLE, LONG);
    offer = take_offer(&pair);
    for (unsigned i = 0; i < 3 * QP_ENTRIES; i++) {
        ru_send(pair.from, RUET_OP_WRITE, .id = 2, .ah = pair.ah);
        g_assert_cmpuint(expect_send(pair.from, 2, SUCCESS).retired, ==, 0);
    }
    accept_offer(&pair, offer.id, LONG);
    expect_send(pair.from, 1, SUCCESS);
}

/* The CQ has eight entries, and keeps four for receives. */
static void test_cq_room(Card *card)
{
    Pair pair = pair_new(card, WITHOUT_RECV);
    struct ruet_cqe cqe;
    unsigned seen = 0;

    for (unsigned i = 0; i < 20; i++) {
        ru_send(pair.from, i % 2 ? RUET_OP_WRITE_IMM : RUET_OP_SEND_IMM,
                RUET_SEND_ROD | RUET_SEND_IMM64 |
                    (i % 2 ? 0 : RUET_SEND_RENDEZVOUS),
                .ah = pair.ah, .imm = i);
    }
    while (seen < 20) {
        unsigned before = seen;

        bus_advance(card->bus, 50 * MS);
        for (; cq_poll(pair.to->recv_cq, &cqe); seen++) {
            g_assert_cmpuint(cqe_imm64(&cqe), ==, seen);
            g_assert_true(cqe.flags & RUET_CQE_NO_REQUEST);
        }
        g_assert_cmpuint(seen - before, ==, 4);
    }
}

static void test_offer_cap(Card *card)
{
    Pair pair = pair_new(card, WITHOUT_RECV);
    Qp *from = ru_new(card->root, .number = RUET_RU_ABSOLUTE | 1,
                      .entries = 2 * RUET_MAX_OFFERS);
    uint32_t key = job_key_new(card->root, job_new(card, 2)), first = 0;

    pair.to = ru_new(card->root, key, WITHOUT_RECV, .entries = 4,
                     .recv_cq_entries = 8);
    pair.ah = ru_ah_to(from, pair.to);
    for (unsigned i = 0; i <= RUET_MAX_OFFERS; i++) {
        ru_send(from, .flags = RUET_SEND_DEFERRABLE, .ah = pair.ah,
                .job_key = key);
        first = i < RUET_MAX_OFFERS ? take_offer(&pair).id : first;
    }
    bus_advance(card->bus, 50 * MS);
    g_assert_true(cq_idle(pair.to->recv_cq));
    accept_offer(&pair, first, 0);
    bus_advance(card->bus, 50 * MS);
    take_offer(&pair);
}

typedef union Element {
    int8_t i8;
    uint8_t u8;
    int32_t i32;
    uint64_t wide[2];
    float f[2];
    double d[2];
} Element;

typedef struct AtomicCase {
    enum ruet_atomic_op op;
    enum ruet_atomic_type type;
    unsigned size;
    Element target, operand, want, compare;
} AtomicCase;

#define CASE(op, type, size, ...) \
    { RUET_ATOMIC_##op, RUET_TYPE_##type, size, __VA_ARGS__ }
#define INT32_CASE(op, a, b, want, compare)                         \
    CASE(op, INT32, 4, { .i32 = a }, { .i32 = b }, { .i32 = want }, \
         { .i32 = compare })

static const AtomicCase atomic_cases[] = {
    INT32_CASE(MIN, 3, -4, -4, 0),
    INT32_CASE(MAX, 3, -4, 3, 0),
    INT32_CASE(SUM, 3, -4, -1, 0),
    INT32_CASE(DIFF, 3, -4, 7, 0),
    INT32_CASE(PROD, 3, -4, -12, 0),
    INT32_CASE(LOR, 0, 4, 1, 0),
    INT32_CASE(LAND, 3, 0, 0, 0),
    INT32_CASE(LXOR, 3, 4, 0, 0),
    INT32_CASE(BOR, 3, 6, 7, 0),
    INT32_CASE(BAND, 3, 6, 2, 0),
    INT32_CASE(BXOR, 3, 6, 5, 0),
    INT32_CASE(READ, 3, 6, 3, 0),
    INT32_CASE(WRITE, 3, 6, 6, 0),
    INT32_CASE(CSWAP, 3, 6, 6, 3),
    INT32_CASE(CSWAP, 3, 6, 3, 4),
    INT32_CASE(CSWAP_NE, 3, 6, 3, 3),
    INT32_CASE(CSWAP_LE, 3, 6, 6, 3),
    INT32_CASE(CSWAP_LT, 3, 6, 6, -1),
    INT32_CASE(CSWAP_GE, 3, 6, 3, -1),
    INT32_CASE(CSWAP_GT, 3, 6, 3, 3),
    INT32_CASE(MSWAP, 0xff, 0x101, 0x10e, 0x0f),
    CASE(MIN, UINT8, 1, { .u8 = 3 }, { .u8 = 200 }, { .u8 = 3 }),
    CASE(SUM, INT8, 1, { .i8 = 127 }, { .i8 = 1 }, { .i8 = -128 }),
    CASE(SUM, UINT128, 16, { .wide = { -1, 1 } }, { .wide = { 2, 1 } },
         { .wide = { 1, 3 } }),
    CASE(PROD, INT128, 16, { .wide = { -2, -1 } }, { .wide = { 0, 3 } },
         { .wide = { 0, -6 } }),
    CASE(MAX, INT128, 16, { .wide = { 9, -1 } }, { .wide = { 1, 0 } },
         { .wide = { 1, 0 } }),
    CASE(CSWAP, UINT128, 16, { .wide = { 1, 2 } }, { .wide = { 3, 4 } },
         { .wide = { 3, 4 } }, { .wide = { 1, 2 } }),
    CASE(SUM, FLOAT, 4, { .f = { 1.5F } }, { .f = { -4 } }, { .f = { -2.5F } }),
    CASE(MIN, DOUBLE, 8, { .d = { -1 } }, { .d = { -2 } }, { .d = { -2 } }),
    CASE(LAND, DOUBLE, 8, { .d = { 0.5 } }, { .d = { -2 } }, { .d = { 1 } }),
    CASE(PROD, FLOAT_COMPLEX, 8, { .f = { 1, 2 } }, { .f = { 3, 4 } },
         { .f = { -5, 10 } }),
    CASE(DIFF, DOUBLE_COMPLEX, 16, { .d = { 1, 2 } }, { .d = { 3, 1 } },
         { .d = { -2, 1 } }),
};

static void check_atomic(const Pair *pair, const AtomicCase *c, bool fetching)
{
    Mr *local = pair->from->mr, *remote = pair->to->mr;
    size_t at = 16 - remote->iova % 16, size = c->size;
    unsigned count = fetching ? 1 : 5;

    for (unsigned i = 0; i < count; i++) {
        mr_write(remote, at + i * size, &c->target, size);
        mr_write(local, (i + fetching) * size, &c->operand, size);
    }
    mr_write(local, (count + 1) * size, &c->compare, size);
    ru_send(pair->from, fetching ? RUET_OP_FETCH_ATOMIC : RUET_OP_ATOMIC,
            .ah = pair->ah, .atomic_op = c->op, .atomic_type = c->type,
            .key = remote->key, .addr = remote->iova + at,
            .sge = { mr_sge(local, 0,
                            (count + fetching + (c->op >= RUET_ATOMIC_CSWAP)) *
                                size) });
    expect_send(pair->from, 0, SUCCESS);
    for (unsigned i = 0; i < count; i++) {
        g_assert_true(mr_take(remote, at + i * size, &c->want, size));
    }
    g_assert_true(mr_blank(remote));
    g_assert_true(!fetching || mr_holds(local, 0, &c->target, size));
}

static void test_atomics(Card *card)
{
    Pair pair = pair_new(card, 0);

    if (HOST_BIG_ENDIAN) {
        g_test_skip("the cases are in the host's byte order");
        return;
    }
    for (const AtomicCase *c = atomic_cases;
         c < atomic_cases + ARRAY_SIZE(atomic_cases); c++) {
        check_atomic(&pair, c, true);
        if (c->op < RUET_ATOMIC_CSWAP && c->op != RUET_ATOMIC_READ) {
            check_atomic(&pair, c, false);
        }
    }
}

static void test_rudi(Card *card)
{
    Pair pair = pair_new(card, 0);
    Region safe =
        region_new(card->root, RUET_KEY_IDEMPOTENT | 5, .length = LONG);
    RuSend request = {
        RUET_OP_WRITE,        RUET_SEND_RUDI,
        .ah = pair.ah,        .key = safe.key,
        .addr = safe.mr.iova, .sge = { mr_sge(pair.from->mr, 0, LONG) },
    };

    ru_post(pair.from, &request);
    expect_send(pair.from, 0, SUCCESS);
    request.opcode = RUET_OP_READ;
    request.sge[0] = mr_sge(pair.from->mr, LONG, LONG);
    ru_post(pair.from, &request);
    expect_send(pair.from, 0, SUCCESS);
    g_assert_true(mr_holds(pair.from->mr, LONG, pattern(0), LONG));
    /* Five packets each way, and one response to each */
    expect_stat(card, TX_UET_PACKETS, 20);

    request.key = pair.to->mr->key;
    request.addr = pair.to->mr->iova;
    ru_post(pair.from, &request);
    g_assert_cmphex(expect_send(pair.from, 0, REM_ACCESS_ERR).code, ==,
                    UET_RC_OP_VIOLATION);
}

static void test_uud(Card *card)
{
    Pair pair = pair_new(card, 0);

    post_send(&pair, 1, RUET_SEND_UUD, 100);
    expect_send(pair.from, 1, SUCCESS);
    expect_stat(card, RX_DROP_NO_BUFFER, 1);
    qp_recv_at(pair.to, 2, 0, 4096);
    post_send(&pair, 2, RUET_SEND_UUD, 4096);
    g_assert_cmpuint(expect_recv(pair.to, 2, SUCCESS).src_id, ==, 77);
    g_assert_true(mr_holds(pair.to->mr, 0, pattern(0), 4096));
    expect_stat(card, TX_UET_PACKETS, 2);
    expect_stat(card, UET_PDCS_OPENED, 0);
}

static void test_refusals(Card *card)
{
    static const struct {
        RuSend send;
        uint32_t length;
        enum ruet_wc_status status;
    } cases[] = {
        { { .flags = RUET_SEND_RUD | RUET_SEND_ROD },
          8,
          RUET_WC_LOC_QP_OP_ERR },
        { { .flags = RUET_SEND_DEFERRABLE | RUET_SEND_RENDEZVOUS },
          8,
          RUET_WC_LOC_QP_OP_ERR },
        { { .flags = RUET_SEND_UUD | RUET_SEND_TAGGED },
          8,
          RUET_WC_LOC_QP_OP_ERR },
        { { .flags = RUET_SEND_RUDI }, 8, RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_WRITE, RUET_SEND_TAGGED }, 8, RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_WRITE_IMM, RUET_SEND_RUDI }, 8, RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_ATOMIC, .atomic_op = RUET_ATOMIC_CSWAP },
          8,
          RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_ATOMIC, .atomic_type = 200 }, 8, RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_ATOMIC, .atomic_type = RUET_TYPE_INT32 },
          6,
          RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_ATOMIC, .atomic_type = RUET_TYPE_FLOAT_COMPLEX },
          8,
          RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_FETCH_ATOMIC }, 3, RUET_WC_LOC_QP_OP_ERR },
        { { RUET_OP_ATOMIC }, 4097, RUET_WC_LOC_LEN_ERR },
        { { .flags = RUET_SEND_UUD }, 4097, RUET_WC_LOC_LEN_ERR },
        { { .flags = RUET_SEND_RENDEZVOUS }, 8, RUET_WC_REM_INV_REQ_ERR },
    };
    Pair pair = pair_new(card, 0);

    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        RuSend request = cases[i].send;

        request.id = i;
        request.ah = pair.ah;
        request.sge[0] = mr_sge(pair.from->mr, 0, cases[i].length);
        ru_post(pair.from, &request);
        expect_cqe(pair.from->send_cq, i, cases[i].status);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uet-profiles/tagged", test_tagged);
    card_test("/uet-profiles/offers", test_offers);
    g_test_add_data_func("/uet-profiles/peer-gone/deferrable",
                         GUINT_TO_POINTER(RUET_SEND_DEFERRABLE),
                         test_peer_gone);
    g_test_add_data_func("/uet-profiles/peer-gone/rendezvous",
                         GUINT_TO_POINTER(RUET_SEND_RENDEZVOUS),
                         test_peer_gone);
    card_test("/uet-profiles/ring-passes", test_ring_passes);
    card_test("/uet-profiles/cq-room", test_cq_room);
    card_test("/uet-profiles/offer-cap", test_offer_cap);
    card_test("/uet-profiles/atomics", test_atomics);
    card_test("/uet-profiles/rudi", test_rudi);
    card_test("/uet-profiles/uud", test_uud);
    card_test("/uet-profiles/refusals", test_refusals);
    return g_test_run();
}
