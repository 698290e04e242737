/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys that change: windows, fast registration and re-registration */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/uet.h"

#define WRITE RUET_ACCESS_REMOTE_WRITE

/* @owner has the memory, and @user is its peer. */
typedef struct Pair {
    Qp *owner;
    Qp *user;
} Pair;

static Pair pair_new(Context *ctx)
{
    Pair p = { qp_new(ctx, RUET_QPT_RC), qp_new(ctx, RUET_QPT_RC) };

    qp_connect(p.owner, p.user);
    return p;
}

static enum ruet_wc_status outcome(Qp *qp, const Send *send)
{
    struct ruet_cqe cqe;

    qp_post_send(qp, send);
    g_assert_true(cq_wait(qp->send_cq, &cqe));
    return cqe.status;
}

#define expect_outcome(want, qp, ...) \
    g_assert_cmpint(outcome(qp, &(Send){ __VA_ARGS__ }), ==, RUET_WC_##want)

#define expect_write(want, qp, at, with)                               \
    expect_outcome(want, qp, RUET_OP_WRITE, .inline_data = pattern(0), \
                   .inline_length = 10, .remote = { at, 0, with })

/* Each refusal ends a connection, so this makes one for the purpose. */
#define expect_refused(ctx, at, with) \
    expect_write(REM_ACCESS_ERR, pair_new(ctx).user, at, with)

#define expect_bind(want, qp, window, mr, offset, length, rights) \
    expect_outcome(want, qp, RUET_OP_BIND_MW, .access = (rights), \
                   .mr_key = (mr)->key,                           \
                   .remote = { (mr)->iova + (offset), length, window })

static Mr *bindable(Context *ctx)
{
    return mr_new(ctx, 8192, RUET_ACCESS_LOCAL_WRITE | RUET_ACCESS_MW_BIND);
}

static void test_type_1(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t first = mw_new(ctx, 1), key = first ^ 1;
    Pair p = pair_new(ctx);
    Mr *mr = bindable(ctx);

    expect_refused(ctx, mr->iova, first);
    expect_bind(SUCCESS, p.owner, key, mr, 4000, 200, WRITE);
    expect_write(SUCCESS, pair_new(ctx).user, mr->iova + 4190, key);
    g_assert_true(mr_take(mr, 4190, pattern(0), 10));
    expect_refused(ctx, mr->iova + 4191, key);
    expect_refused(ctx, mr->iova + 3999, key);
    expect_refused(ctx, mr->iova + 4000, first);
    expect_refused(context_new(card), mr->iova + 4000, key);
    expect_outcome(REM_ACCESS_ERR, pair_new(ctx).user, RUET_OP_READ,
                   .sge = { mr_sge(p.user->mr, 0, 1) },
                   .remote = { mr->iova + 4000, 0, key });
    expect_outcome(LOC_PROT_ERR, pair_new(ctx).owner,
                   .sge = { { mr->iova + 4000, 1, key } });
    expect_outcome(MW_BIND_ERR, pair_new(ctx).owner, RUET_OP_LOCAL_INVALIDATE,
                   .invalidate = key);

    expect_status(context_destroy(ctx, RUET_KIND_MR, mr->handle),
                  RUET_ERR_BUSY);
    expect_bind(SUCCESS, p.owner, key, mr, 0, 0, 0);
    expect_refused(ctx, mr->iova + 4000, key);
    g_assert_true(mr_blank(mr));
    expect_ok(context_destroy(ctx, RUET_KIND_MR, mr->handle));
}

static void test_type_2(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t key = mw_new(ctx, 2);
    Pair p = pair_new(ctx), other = pair_new(ctx);
    Mr *mr = bindable(ctx);
    struct ruet_cqe cqe;

    expect_bind(SUCCESS, p.owner, key, mr, 64, 10,
                WRITE | RUET_ACCESS_ZERO_BASED);
    expect_write(SUCCESS, p.user, 0, key);
    g_assert_true(mr_take(mr, 64, pattern(0), 10));
    expect_refused(ctx, 0, key);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, mr, 0, 10, WRITE);

    qp_recv_at(other.owner, 1, 0, 10);
    expect_outcome(REM_ACCESS_ERR, other.user, RUET_OP_SEND_INVALIDATE,
                   .invalidate = key);
    expect_recv(other.owner, 1, LOC_ACCESS_ERR);

    qp_recv_at(p.owner, 2, 0, 3000);
    expect_outcome(SUCCESS, p.user, RUET_OP_SEND_INVALIDATE, .invalidate = key,
                   .sge = { mr_sge(p.user->mr, 0, 3000) });
    cqe = expect_recv(p.owner, 2, SUCCESS);
    g_assert_cmphex(cqe.flags, ==, RUET_CQE_INVALIDATED);
    /* cq_poll() has taken the field for an immediate. */
    g_assert_cmphex(bswap32(cqe.imm), ==, key);

    expect_bind(SUCCESS, p.owner, key ^ 1, mr, 0, 10, WRITE);
    expect_outcome(SUCCESS, p.owner, RUET_OP_LOCAL_INVALIDATE,
                   .invalidate = key ^ 1);
    expect_write(REM_ACCESS_ERR, p.user, mr->iova, key ^ 1);
    expect_qp_state(p.owner, ERR);
    g_assert_true(mr_blank(mr));
}

static void test_bad_binds(Card *card)
{
    Context *ctx = context_new(card), *other = context_new(card);
    uint32_t key = mw_new(ctx, 1);
    Mr *mr = bindable(ctx), *foreign = bindable(other);
    Mr *unbindable = mr_new(ctx, 100, ACCESS_ALL);
    Mr *read_only = mr_new(ctx, 100, RUET_ACCESS_MW_BIND);

    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, mr, 8000, 193, WRITE);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, mr, -1, 10, WRITE);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, mr, 0, 10,
                RUET_ACCESS_ZERO_BASED);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, foreign, 0, 10, WRITE);
    expect_bind(MW_BIND_ERR, pair_new(other).owner, key, foreign, 0, 10, WRITE);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, unbindable, 0, 10,
                WRITE);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, key, read_only, 0, 10, WRITE);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, mr->key, mr, 0, 10, WRITE);
    expect_bind(MW_BIND_ERR, pair_new(ctx).owner, mw_new(ctx, 2), mr, 0, 0, 0);

    /* Closing a context undoes a bind before it frees the region. */
    expect_bind(SUCCESS, pair_new(ctx).owner, key, mr, 0, 10, WRITE);
    expect_ok(context_close(ctx));
}

#define expect_register(want, qp, key, mr)                              \
    expect_outcome(want, qp, RUET_OP_REGISTER_MR, .access = ACCESS_ALL, \
                   .pages = &(mr)->pages,                               \
                   .remote = { 0x5000 + MR_OFFSET, (mr)->length, key })

static void test_fast(Card *card)
{
    Context *root = card->root;
    uint32_t key = mr_new_fast(card, 2);
    Mr *mr = mr_new(root, 8000, 0), *large = mr_new(root, 9000, 0);
    uint64_t end = 0x5000 + MR_OFFSET + 8000;
    Pair p = pair_new(root);

    expect_refused(root, 0, key);
    expect_register(MW_BIND_ERR, pair_new(root).owner, key, large);
    expect_register(MW_BIND_ERR, pair_new(root).owner, mr->key, mr);
    expect_register(MW_BIND_ERR, pair_new(context_new(card)).owner, key, mr);

    for (int round = 0; round < 3; round++) {
        key ^= 1 << round;
        expect_register(SUCCESS, p.owner, key, mr);
        expect_register(MW_BIND_ERR, pair_new(root).owner, key, mr);
        expect_write(SUCCESS, p.user, end - 10, key);
        g_assert_true(mr_take(mr, 7990, pattern(0), 10));
        expect_refused(root, end - 9, key);
        expect_refused(root, end - 10, key ^ 1 << round);
        if (round % 2) {
            qp_recv(p.owner, 0);
            expect_outcome(SUCCESS, p.user, RUET_OP_SEND_INVALIDATE,
                           .invalidate = key);
        } else {
            expect_outcome(SUCCESS, p.owner, RUET_OP_LOCAL_INVALIDATE,
                           .invalidate = key);
        }
        expect_refused(root, end - 10, key);
    }
    expect_outcome(MW_BIND_ERR, p.owner, RUET_OP_LOCAL_INVALIDATE,
                   .invalidate = mr->key);
    g_assert_true(mr_blank(mr));
}

/* A send that has to be repeated must still find its key. */
static void test_invalidate_waits(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    uint32_t key = mr_new_fast(card, 1);
    Mr *mr = mr_new(card->root, 100, 0);
    Qp *qp = peer->qp;

    mr_write(mr, 0, pattern(0), 100);
    qp_send(qp, .id = 1);
    qp_send(qp, RUET_OP_REGISTER_MR, .id = 2, .pages = &mr->pages,
            .remote = { 0, 100, key });
    qp_send(qp, .id = 3, .sge = { { 0, 100, key } });
    qp_send(qp, RUET_OP_LOCAL_INVALIDATE, .id = 4, .invalidate = key);
    qp_send(qp, .id = 5);
    for (int try = 0; try < 2; try++) {
        expect_packet(peer, SEND_ONLY, 0);
        expect_packet(peer, SEND_ONLY, 1);
        expect_data(peer, 0, 100);
        expect_silence(peer);
        g_assert_true(cq_idle(qp->send_cq));
        peer_answer(peer, try, try ? SYNDROME_ACK : NAK_SEQUENCE);
    }
    expect_packet(peer, SEND_ONLY, 2);
    peer_answer(peer, 2, SYNDROME_ACK);
    for (int id = 1; id <= 5; id++) {
        expect_send(qp, id, SUCCESS);
    }
}

static void test_reregister(Card *card)
{
    Context *ctx = context_new(card);
    Mr *mr = mr_new(ctx, 100, 0), *to = mr_new(ctx, 9000, ACCESS_ALL);
    struct ruet_cmd_modify_mr cmd = { .mr = cpu_to_le32(mr->handle) };
    uint32_t first_pd = ctx->pd;

    memcpy(&cmd.to, card_recall(card, RUET_CMD_CREATE_MR).body, sizeof(cmd.to));
    expect_refused(ctx, mr->iova, mr->key);
    cmd.mask = cpu_to_le32(RUET_MR_ACCESS);
    expect_ok(context_command(ctx, RUET_CMD_MODIFY_MR, &cmd, sizeof(cmd)));
    expect_write(SUCCESS, pair_new(ctx).user, mr->iova, mr->key);
    g_assert_true(mr_take(mr, 0, pattern(0), 10));

    ctx->pd = context_create(ctx, RUET_CMD_CREATE_PD, NULL, 0);
    cmd.to.pd = cpu_to_le32(ctx->pd);
    cmd.mask = cpu_to_le32(RUET_MR_TRANSLATION | RUET_MR_PD);
    expect_ok(context_command(ctx, RUET_CMD_MODIFY_MR, &cmd, sizeof(cmd)));
    expect_refused(ctx, mr->iova, mr->key);
    expect_write(SUCCESS, pair_new(ctx).user, to->iova + 8990, mr->key);
    g_assert_true(mr_take(to, 8990, pattern(0), 10));
    ctx->pd = first_pd;
    expect_refused(ctx, to->iova, mr->key);
    g_assert_true(mr_blank(mr) && mr_blank(to));
}

static void test_zero_based(Card *card)
{
    const unsigned zero_based = ACCESS_ALL | RUET_ACCESS_ZERO_BASED;
    Context *root = card->root;
    Mr *mr = mr_new(root, 100, zero_based);
    struct ruet_cmd_modify_mr cmd = { .mr = cpu_to_le32(mr->handle),
                                      .mask = cpu_to_le32(RUET_MR_ACCESS) };
    uint32_t fast = mr_new_fast(card, 1);
    Pair p = pair_new(root);

    expect_write(SUCCESS, p.user, 90, mr->key);
    expect_outcome(SUCCESS, p.owner, RUET_OP_WRITE,
                   .sge = { { 90, 10, mr->key } },
                   .remote = mr_sge(p.user->mr, 0, 0));
    g_assert_true(mr_take(mr, 90, pattern(0), 10));
    g_assert_true(mr_take(p.user->mr, 0, pattern(0), 10));
    expect_refused(root, 91, mr->key);
    expect_refused(root, mr->iova, mr->key);

    for (int round = 0; round < 2; round++) {
        cmd.to.access = cpu_to_le32(round ? zero_based : ACCESS_ALL);
        expect_ok(context_command(root, RUET_CMD_MODIFY_MR, &cmd, sizeof(cmd)));
        expect_refused(root, round ? mr->iova : 0, mr->key);
        expect_write(SUCCESS, p.user, round ? 0 : mr->iova, mr->key);
        g_assert_true(mr_take(mr, 0, pattern(0), 10));
    }

    expect_outcome(SUCCESS, p.owner, RUET_OP_REGISTER_MR, .access = zero_based,
                   .pages = &mr->pages, .remote = { mr->iova, 100, fast });
    expect_refused(root, mr->iova, fast);
    expect_write(SUCCESS, p.user, 5, fast);
    g_assert_true(mr_take(mr, 5, pattern(0), 10));
    g_assert_true(mr_blank(mr));
}

static void test_zero_based_derived(Card *card)
{
    Region parent = region_new(card->root, .length = 1000);
    Region part =
        region_new(card->root, .parent = &parent.mr, .offset = 500,
                   .length = 20, .access = ACCESS_ALL | RUET_ACCESS_ZERO_BASED);

    expect_refused(card->root, part.mr.iova, part.mr.key);
    expect_refused(card->root, 11, part.mr.key);
    expect_write(SUCCESS, pair_new(card->root).user, 10, part.mr.key);
    g_assert_true(mr_take(&parent.mr, 510, pattern(0), 10));
    g_assert_true(mr_blank(&parent.mr));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/keys/window/type-1", test_type_1);
    card_test("/keys/window/type-2", test_type_2);
    card_test("/keys/window/bad-binds", test_bad_binds);
    card_test("/keys/fast", test_fast);
    card_test("/keys/invalidate-waits", test_invalidate_waits);
    card_test("/keys/reregister", test_reregister);
    card_test("/keys/zero-based", test_zero_based);
    card_test("/keys/zero-based-derived", test_zero_based_derived);
    return g_test_run();
}
