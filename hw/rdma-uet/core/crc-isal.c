/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRCs by ISA-L, which uses the host's vector instructions */
#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "crc.h"

uint32_t ruet_crc32(uint32_t crc, const uint8_t *data, size_t length)
{
    return crc32_gzip_refl(crc, data, length);
}

uint32_t ruet_crc32c(const uint8_t *data, size_t length)
{
    return ~crc32_iscsi((uint8_t *)data, length, UINT32_MAX);
}
