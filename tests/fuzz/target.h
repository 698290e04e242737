/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fuzz targets.  All play scripts, and differ in what they vary. */
#ifndef RDMA_UET_FUZZ_TARGET_H
#define RDMA_UET_FUZZ_TARGET_H

#include "seeds.h"

#define ACTION(name) (1U << DO_##name)

typedef struct Target {
    const char *name;
    unsigned parts;
    uint32_t focus; /* the actions whose data gets most mutations */
    uint32_t extra; /* those it may add besides, and beyond the common ones */
    const Seed *seeds; /* traffic_seeds, if it is NULL */
    CardKind card;
} Target;

extern const Target *target;

/* seeds.c: writes the target's first corpus, from valid traffic. */
void seeds_write(const char *folder);

/* libFuzzer's interface, which has no header for C. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                               unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *a, size_t a_size,
                                 const uint8_t *b, size_t b_size, uint8_t *out,
                                 size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

#endif
