/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRC-32C, by the host's own instruction where it has one */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/crc32c.h"
#include "crc.h"

#ifdef HOST_X86_64
#include <nmmintrin.h>

/* QEMU's crc32c() takes a table look-up for each byte. */
static uint32_t __attribute__((target("sse4.2"))) crc32c_sse42(
    const uint8_t *data, size_t length)
{
    uint64_t crc = UINT32_MAX;

    for (; length >= sizeof(crc); length -= sizeof(crc)) {
        crc = _mm_crc32_u64(crc, ldq_le_p(data));
        data += sizeof(crc);
    }
    return crc32c(crc, data, length);
}
#endif

uint32_t uet_crc32c(const uint8_t *data, size_t length)
{
#ifdef HOST_X86_64
    if (__builtin_cpu_supports("sse4.2")) {
        return crc32c_sse42(data, length);
    }
#endif
    return crc32c(UINT32_MAX, data, length);
}
