/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CRCs of the wire, from crc-isal.c or else from crc-portable.c */
#ifndef HW_RDMA_UET_CORE_CRC_H
#define HW_RDMA_UET_CORE_CRC_H

/* Ethernet's CRC-32.  @crc is that of the bytes before, or 0. */
uint32_t ruet_crc32(uint32_t crc, const uint8_t *data, size_t length);
uint32_t ruet_crc32c(const uint8_t *data, size_t length);

#endif
