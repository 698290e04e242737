/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A test that runs once for each seed.  A failure prints its seed.
 *
 * RDMA_UET_SIM_SEED=N runs that seed alone, and RDMA_UET_SIM_SEEDS=N that many.
 */
#ifndef RDMA_UET_TEST_SEEDS_H
#define RDMA_UET_TEST_SEEDS_H

/* Returns the number of runs, which is @usual if neither variable is set. */
unsigned run_seeds(unsigned usual, void (*run)(uint32_t seed, void *opaque),
                   void *opaque);

#endif
