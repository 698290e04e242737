/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A seeded switch that joins port 1 of several fake machines, and one clock */
#ifndef RDMA_UET_TEST_WIRE_H
#define RDMA_UET_TEST_WIRE_H

#include "driver/card.h"

typedef struct Wire Wire;

/* Each is the chance that it happens to a frame. */
typedef struct WireFaults {
    double drop;
    double duplicate;
    double reorder;
    double pause;       /* of the sender's port, through back-pressure */
    double migrate;     /* the card that it has just reached */
    int64_t latency_ns; /* not a chance; 0 for the usual */
} WireFaults;

/* Borrows its arguments. */
Wire *wire_new(GRand *rand, const WireFaults *faults, Card **cards,
               unsigned count);
void wire_free(Wire *wire);

/* Moves on to the next frame or timer.  False if there is none. */
bool wire_step(Wire *wire);

#endif
