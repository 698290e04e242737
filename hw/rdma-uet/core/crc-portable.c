/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRCs by what every QEMU has, for a host without ISA-L */
#include "qemu/osdep.h"
#include <zlib.h>
#include "qemu/crc32c.h"
#include "crc.h"

uint32_t ruet_crc32(uint32_t crc, const uint8_t *data, size_t length)
{
    return crc32_z(crc, data, length);
}

uint32_t ruet_crc32c(const uint8_t *data, size_t length)
{
    return crc32c(UINT32_MAX, data, length);
}
