/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Valid use of a fixture, recorded as scripts for the fuzzers to start from */
#ifndef RDMA_UET_FUZZ_SEEDS_H
#define RDMA_UET_FUZZ_SEEDS_H

#include "fixture.h"

typedef struct Seed {
    const char *name;
    unsigned part;
    void (*play)(Fixture *s);
    unsigned completions; /* all of which must be successes */
} Seed;

/* traffic.c and connectx3-seeds.c.  In each, the last entry has no name. */
extern const Seed traffic_seeds[], hca_traffic_seeds[], hca_command_seeds[],
    hca_icm_seeds[];

/* seeds.c.  These play a step, and add it to the seed that is being made. */
void record(Fixture *s, Action action, uint8_t which, const void *data,
            size_t size);
void record_command(Fixture *s, const Context *ctx, enum ruet_opcode opcode,
                    const void *body, size_t size);
void record_frame(Fixture *s, const GByteArray *frame);
/* Lets the card run, and carries frames until there are none. */
void record_exchange(Fixture *s);

#endif
