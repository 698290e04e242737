/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A chain of atomics on one word, with binds between them.  Each result, and
 * the word at the end, is wrong if any request acts twice or out of order.
 */
#include "qemu/osdep.h"
#include "sim.h"

#define REQUESTS 24

typedef struct Atomics {
    Stream stream;
    Mr *word;
    Mr *results;
    uint32_t window;
    uint64_t value; /* what the word holds once all that is posted is done */
    uint64_t expected[REQUESTS];
    bool atomic[REQUESTS];
    unsigned posted;
    unsigned retired;
} Atomics;

static void post_request(Atomics *s, unsigned i)
{
    GRand *rand = s->stream.rand;
    Send send = {
        .opcode = RUET_OP_FETCH_ADD,
        .id = i,
        .sge = { mr_sge(s->results, 8ULL * i, 8) },
        .remote = mr_sge(s->word, MR_ALIGNED, 0),
        .operand = pick(rand, 1, 1 << 30),
    };

    s->atomic[i] = !one_in(rand, 4);
    s->expected[i] = s->value;
    if (!s->atomic[i]) {
        /* A window of type 2 cannot be bound twice running. */
        bool bound = s->window & 1;

        send = (Send){
            .opcode = bound ? RUET_OP_LOCAL_INVALIDATE : RUET_OP_BIND_MW,
            .id = i,
            .invalidate = s->window,
            .mr_key = s->results->key,
            .remote = { s->results->iova, 8, s->window | 1 },
        };
        s->window ^= 1;
    } else if (one_in(rand, 2)) {
        s->value += send.operand;
    } else {
        send.opcode = RUET_OP_COMPARE_SWAP;
        send.compare = s->value + one_in(rand, 4);
        s->value = send.compare == s->value ? send.operand : s->value;
    }
    qp_post_send(s->stream.from, &send);
}

static bool atomic_poll(Stream *stream)
{
    Atomics *s = container_of(stream, Atomics, stream);
    struct ruet_cqe cqe;

    for (; cq_poll(stream->from->send_cq, &cqe); s->retired++) {
        g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
        g_assert_cmpuint(cqe.id, ==, s->retired);
        if (s->atomic[cqe.id]) {
            g_assert_cmpuint(mr_load64(s->results, 8ULL * cqe.id), ==,
                             s->expected[cqe.id]);
            mr_erase(s->results, 8ULL * cqe.id, 8);
        }
    }
    while (s->posted < REQUESTS && !one_in(stream->rand, 3) &&
           s->posted - s->retired < stream->from->send->entries) {
        post_request(s, s->posted++);
    }
    return s->retired == REQUESTS;
}

static unsigned atomic_finish(Stream *stream)
{
    Atomics *s = container_of(stream, Atomics, stream);

    g_assert_cmpuint(mr_load64(s->word, MR_ALIGNED), ==, s->value);
    g_assert_true(mr_blank(s->results));
    return s->retired;
}

Stream *atomic_stream_new(GRand *rand, Qp *from, Qp *to)
{
    Atomics *s = card_own(from->ctx->card, sizeof(*s));

    s->stream = (Stream){ atomic_poll, atomic_finish, rand, from, to };
    s->word = mr_new(to->ctx, 16, ACCESS_ATOMIC);
    s->results = mr_new(from->ctx, 8ULL * REQUESTS,
                        RUET_ACCESS_LOCAL_WRITE | RUET_ACCESS_MW_BIND);
    s->window = mw_new(from->ctx, 2) & ~1;
    mr_store64(s->word, MR_ALIGNED, 0);
    return &s->stream;
}
