/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arithmetic of UET's atomics, on elements that are little-endian */
#ifndef HW_RDMA_UET_UET_ATOMIC_H
#define HW_RDMA_UET_UET_ATOMIC_H

#include "packet.h"

#define UET_MAX_ELEMENT 16
/* On the wire: compare, then swap.  Each ends its UET_MAX_ELEMENT bytes. */
#define UET_CSWAP_SIZE (2 * UET_MAX_ELEMENT)

static inline bool uet_atomic_is_conditional(uint8_t op)
{
    return op >= RUET_ATOMIC_CSWAP;
}

/* Whether the card has that operation on that type.  The rest assume so. */
UetCode uet_atomic_check(uint8_t op, uint8_t type);
unsigned uet_atomic_size(uint8_t type);
unsigned uet_atomic_alignment(uint8_t type);
/* Converts @length bytes of elements to or from the wire's byte order. */
void uet_atomic_swap_bytes(uint8_t type, uint8_t *elements, size_t length);
/* Updates one element.  Only conditional operations read @compare. */
void uet_atomic_apply(uint8_t op, uint8_t type, uint8_t *target,
                      const uint8_t *operand, const uint8_t *compare);

#endif
