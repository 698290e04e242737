/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CRC-32C, by the host's own instruction where it has one */
#ifndef HW_RDMA_UET_UET_CRC_H
#define HW_RDMA_UET_UET_CRC_H

#include <isa-l/crc.h>

static inline uint32_t uet_crc32c(const uint8_t *data, size_t length)
{
    return ~crc32_iscsi((uint8_t *)data, length, UINT32_MAX);
}

#endif
