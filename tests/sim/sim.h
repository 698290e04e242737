/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The simulator's workloads.  A stream is one direction of a pair of QPs. */
#ifndef RDMA_UET_TEST_SIM_H
#define RDMA_UET_TEST_SIM_H

#include "driver/qp.h"

typedef struct Stream Stream;

struct Stream {
    /* Posts some work and checks what has completed.  True once all is done. */
    bool (*poll)(Stream *stream);
    /* Runs when the wire has gone quiet.  Returns the messages delivered. */
    unsigned (*finish)(Stream *stream);
    GRand *rand;
    Qp *from;
    Qp *to;
};

/* A stream lasts as long as the sender's card. */
Stream *reliable_stream_new(GRand *rand, Qp *from, Qp *to);
Stream *atomic_stream_new(GRand *rand, Qp *from, Qp *to);
Stream *unreliable_stream_new(GRand *rand, Qp *from, Qp *to);

static inline uint32_t pick(GRand *rand, uint32_t least, uint32_t most)
{
    return g_rand_int_range(rand, least, most + 1);
}

static inline bool one_in(GRand *rand, uint32_t n)
{
    return pick(rand, 1, n) == 1;
}

/* A message length, with the edges of a packet well represented. */
static inline uint32_t pick_length(GRand *rand, const Qp *qp)
{
    uint32_t mtu = 128 << qp->attr.path_mtu;

    if (one_in(rand, 10)) {
        return 0;
    }
    if (one_in(rand, 3)) {
        return pick(rand, 1, 3) * mtu + pick(rand, 0, 2) - 1;
    }
    return pick(rand, 1, one_in(rand, 8) ? 12 * KiB : 2 * mtu);
}

#endif
