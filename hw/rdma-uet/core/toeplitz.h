/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Toeplitz hash, four bits at a time */
#ifndef HW_RDMA_UET_TOEPLITZ_H
#define HW_RDMA_UET_TOEPLITZ_H

#include "hw/rdma-uet/abi.h"

#define RUET_TOEPLITZ_MAX_INPUT (RUET_RSS_KEY_SIZE - 4)

/* What each value of each nibble of the input adds to the hash. */
typedef struct RuetToeplitz {
    uint32_t terms[2 * RUET_TOEPLITZ_MAX_INPUT][16];
} RuetToeplitz;

void ruet_toeplitz_init(RuetToeplitz *toeplitz, const uint8_t *key);
/* The hash of @len bytes that stand at @offset in an otherwise zero input. */
uint32_t ruet_toeplitz(const RuetToeplitz *toeplitz, size_t offset,
                       const void *input, size_t len);

#endif
