/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Toeplitz hash, four bits at a time */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "toeplitz.h"

/* The 32 bits of the key from @bit on, counting from its first, highest bit. */
static uint32_t toeplitz_key_window(const uint8_t *key, unsigned bit)
{
    const uint8_t *at = key + bit / 8;

    return (uint32_t)ldl_be_p(at) << bit % 8 | at[4] >> (8 - bit % 8);
}

void ruet_toeplitz_init(RuetToeplitz *toeplitz, const uint8_t *key)
{
    memset(toeplitz, 0, sizeof(*toeplitz));
    for (unsigned bit = 0; bit < 8 * RUET_TOEPLITZ_MAX_INPUT; bit++) {
        uint32_t window = toeplitz_key_window(key, bit);

        for (unsigned value = 0; value < 16; value++) {
            if (value & 8 >> bit % 4) {
                toeplitz->terms[bit / 4][value] ^= window;
            }
        }
    }
}

uint32_t ruet_toeplitz(const RuetToeplitz *toeplitz, size_t offset,
                       const void *input, size_t len)
{
    const uint8_t *bytes = input;
    uint32_t hash = 0;

    for (size_t i = 0; i < len; i++) {
        hash ^= toeplitz->terms[2 * (offset + i)][bytes[i] >> 4] ^
                toeplitz->terms[2 * (offset + i) + 1][bytes[i] & 0xf];
    }
    return hash;
}
