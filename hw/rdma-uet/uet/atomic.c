/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arithmetic of UET's atomics, on elements that are little-endian */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/bswap.h"
#include "qemu/host-utils.h"
#include "atomic.h"

typedef enum Domain {
    DOMAIN_UNSIGNED,
    DOMAIN_SIGNED,
    DOMAIN_REAL,
    DOMAIN_COMPLEX,
} Domain;

typedef struct Type {
    uint8_t size;
    Domain domain;
} Type;

static const Type types[] = {
    [RUET_TYPE_INT8] = { 1, DOMAIN_SIGNED },
    [RUET_TYPE_UINT8] = { 1, DOMAIN_UNSIGNED },
    [RUET_TYPE_INT16] = { 2, DOMAIN_SIGNED },
    [RUET_TYPE_UINT16] = { 2, DOMAIN_UNSIGNED },
    [RUET_TYPE_INT32] = { 4, DOMAIN_SIGNED },
    [RUET_TYPE_UINT32] = { 4, DOMAIN_UNSIGNED },
    [RUET_TYPE_INT64] = { 8, DOMAIN_SIGNED },
    [RUET_TYPE_UINT64] = { 8, DOMAIN_UNSIGNED },
    [RUET_TYPE_INT128] = { 16, DOMAIN_SIGNED },
    [RUET_TYPE_UINT128] = { 16, DOMAIN_UNSIGNED },
    [RUET_TYPE_FLOAT] = { 4, DOMAIN_REAL },
    [RUET_TYPE_DOUBLE] = { 8, DOMAIN_REAL },
    [RUET_TYPE_FLOAT_COMPLEX] = { 8, DOMAIN_COMPLEX },
    [RUET_TYPE_DOUBLE_COMPLEX] = { 16, DOMAIN_COMPLEX },
};

/*
 * An element of any type.  An integer is zero-extended.  The sum or product of
 * two floats rounds to the same float by way of a double.
 */
typedef struct Value {
    uint64_t low, high;
    double real, imaginary;
} Value;

/* The operations that only integers have, and those that need an order */
#define BITWISE_OPS                                                         \
    (BIT(RUET_ATOMIC_BOR) | BIT(RUET_ATOMIC_BAND) | BIT(RUET_ATOMIC_BXOR) | \
     BIT(RUET_ATOMIC_MSWAP))
#define ORDERING_OPS                                                           \
    (BIT(RUET_ATOMIC_MIN) | BIT(RUET_ATOMIC_MAX) | BIT(RUET_ATOMIC_CSWAP_LE) | \
     BIT(RUET_ATOMIC_CSWAP_LT) | BIT(RUET_ATOMIC_CSWAP_GE) |                   \
     BIT(RUET_ATOMIC_CSWAP_GT))

static bool atomic_is_integer(uint8_t type)
{
    return types[type].domain <= DOMAIN_SIGNED;
}

UetCode uet_atomic_check(uint8_t op, uint8_t type)
{
    if (op > RUET_ATOMIC_MSWAP) {
        return UET_RC_ATOMIC_OP;
    }
    if (type >= ARRAY_SIZE(types)) {
        return UET_RC_ATOMIC_TYPE;
    }
    if ((BIT(op) & BITWISE_OPS && !atomic_is_integer(type)) ||
        (BIT(op) & ORDERING_OPS && types[type].domain == DOMAIN_COMPLEX)) {
        return UET_RC_ATOMIC_OP;
    }
    return UET_RC_OK;
}

unsigned uet_atomic_size(uint8_t type)
{
    return types[type].size;
}

/* It is the size of one number, of which a complex element has two. */
unsigned uet_atomic_alignment(uint8_t type)
{
    return types[type].size >> (types[type].domain == DOMAIN_COMPLEX);
}

void uet_atomic_swap_bytes(uint8_t type, uint8_t *elements, size_t length)
{
    unsigned size = uet_atomic_alignment(type);

    for (uint8_t *number = elements; number < elements + length;
         number += size) {
        for (unsigned i = 0; i < size / 2; i++) {
            uint8_t byte = number[i];

            number[i] = number[size - 1 - i];
            number[size - 1 - i] = byte;
        }
    }
}

typedef union FloatBits {
    float number;
    uint32_t bits;
} FloatBits;

typedef union DoubleBits {
    double number;
    uint64_t bits;
} DoubleBits;

static double atomic_load_float(const uint8_t *bytes, unsigned size)
{
    DoubleBits wide;
    FloatBits narrow;

    if (size == sizeof(float)) {
        narrow.bits = ldl_le_p(bytes);
        return narrow.number;
    }
    wide.bits = ldq_le_p(bytes);
    return wide.number;
}

static void atomic_store_float(uint8_t *bytes, unsigned size, double number)
{
    DoubleBits wide = { .number = number };
    FloatBits narrow = { .number = number };

    if (size == sizeof(float)) {
        stl_le_p(bytes, narrow.bits);
    } else {
        stq_le_p(bytes, wide.bits);
    }
}

static Value atomic_load(uint8_t type, const uint8_t *element)
{
    unsigned part = uet_atomic_alignment(type);
    uint8_t bytes[UET_MAX_ELEMENT] = { 0 };

    memcpy(bytes, element, types[type].size);
    if (atomic_is_integer(type)) {
        return (Value){ ldq_le_p(bytes), ldq_le_p(bytes + 8) };
    }
    return (Value){ .real = atomic_load_float(bytes, part),
                    .imaginary = atomic_load_float(bytes + part, part) };
}

static void atomic_store(uint8_t type, uint8_t *element, Value value)
{
    unsigned part = uet_atomic_alignment(type);
    uint8_t bytes[UET_MAX_ELEMENT];

    if (atomic_is_integer(type)) {
        stq_le_p(bytes, value.low);
        stq_le_p(bytes + 8, value.high);
    } else {
        atomic_store_float(bytes, part, value.real);
        atomic_store_float(bytes + part, part, value.imaginary);
    }
    memcpy(element, bytes, types[type].size);
}

static bool atomic_equal(Value a, Value b)
{
    return a.low == b.low && a.high == b.high && a.real == b.real &&
           a.imaginary == b.imaginary;
}

static bool atomic_less(uint8_t type, Value a, Value b)
{
    unsigned size = types[type].size;
    uint64_t sign =
        types[type].domain == DOMAIN_SIGNED ? BIT_ULL((8 * size - 1) % 64) : 0;

    if (!atomic_is_integer(type)) {
        return a.real < b.real;
    }
    /* With their sign bits flipped, signed numbers sort as unsigned ones do. */
    if (size < UET_MAX_ELEMENT) {
        return (a.low ^ sign) < (b.low ^ sign);
    }
    return a.high == b.high ? a.low < b.low : (a.high ^ sign) < (b.high ^ sign);
}

/* For the operations that either store the operand or do nothing. */
static bool atomic_takes_operand(uint8_t op, uint8_t type, Value target,
                                 Value other)
{
    switch (op) {
    case RUET_ATOMIC_MIN:
    case RUET_ATOMIC_CSWAP_LT:
        return atomic_less(type, other, target);
    case RUET_ATOMIC_MAX:
    case RUET_ATOMIC_CSWAP_GT:
        return atomic_less(type, target, other);
    case RUET_ATOMIC_CSWAP_LE:
        return atomic_less(type, other, target) || atomic_equal(other, target);
    case RUET_ATOMIC_CSWAP_GE:
        return atomic_less(type, target, other) || atomic_equal(other, target);
    case RUET_ATOMIC_CSWAP:
        return atomic_equal(other, target);
    case RUET_ATOMIC_CSWAP_NE:
        return !atomic_equal(other, target);
    default:
        return op == RUET_ATOMIC_WRITE;
    }
}

static Value atomic_product(Value a, Value b)
{
    Value product = {
        .real = a.real * b.real - a.imaginary * b.imaginary,
        .imaginary = a.real * b.imaginary + a.imaginary * b.real,
    };

    mulu64(&product.low, &product.high, a.low, b.low);
    product.high += a.low * b.high + a.high * b.low;
    return product;
}

static Value atomic_truth(bool holds)
{
    return (Value){ .low = holds, .real = holds };
}

static Value atomic_combine(uint8_t op, Value a, Value b, Value mask)
{
    bool has_a = !atomic_equal(a, (Value){ 0 });
    bool has_b = !atomic_equal(b, (Value){ 0 });

    switch (op) {
    case RUET_ATOMIC_SUM:
        return (Value){ a.low + b.low,
                        a.high + b.high + (a.low + b.low < a.low),
                        a.real + b.real, a.imaginary + b.imaginary };
    case RUET_ATOMIC_DIFF:
        return (Value){ a.low - b.low, a.high - b.high - (a.low < b.low),
                        a.real - b.real, a.imaginary - b.imaginary };
    case RUET_ATOMIC_PROD:
        return atomic_product(a, b);
    case RUET_ATOMIC_LOR:
        return atomic_truth(has_a || has_b);
    case RUET_ATOMIC_LAND:
        return atomic_truth(has_a && has_b);
    case RUET_ATOMIC_LXOR:
        return atomic_truth(has_a != has_b);
    case RUET_ATOMIC_BOR:
        return (Value){ a.low | b.low, a.high | b.high };
    case RUET_ATOMIC_BAND:
        return (Value){ a.low & b.low, a.high & b.high };
    case RUET_ATOMIC_BXOR:
        return (Value){ a.low ^ b.low, a.high ^ b.high };
    default:
        return (Value){ (a.low & mask.low) ^ b.low,
                        (a.high & mask.high) ^ b.high };
    }
}

void uet_atomic_apply(uint8_t op, uint8_t type, uint8_t *target,
                      const uint8_t *operand, const uint8_t *compare)
{
    Value old = atomic_load(type, target);
    Value other =
        atomic_load(type, uet_atomic_is_conditional(op) ? compare : operand);

    if ((op >= RUET_ATOMIC_SUM && op <= RUET_ATOMIC_BXOR) ||
        op == RUET_ATOMIC_MSWAP) {
        atomic_store(
            type, target,
            atomic_combine(op, old, atomic_load(type, operand), other));
    } else if (atomic_takes_operand(op, type, old, other)) {
        memcpy(target, operand, types[type].size);
    }
}
