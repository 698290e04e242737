/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copying to and from memory that the guest's CPUs use at the same time */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/bswap.h"
#include "qemu/host-utils.h"
#include "words.h"

/* A host moves each word of an aligned vector whole, or has no vector unit. */
typedef uint64_t WordPair __attribute__((vector_size(2 * RUET_WORD)));

#define UNROLLED (4 * sizeof(WordPair))

/* The largest aligned word at @shared that @len bytes cover. */
static size_t words_size(const uint8_t *shared, size_t len)
{
    uintptr_t bits = (uintptr_t)shared | RUET_WORD;

    return MIN(bits & -bits, pow2floor(len));
}

static inline void words_store_one(void *shared, const void *buf, size_t size)
{
    switch (size) {
    case 1:
        qatomic_set((uint8_t *)shared, ldub_p(buf));
        break;
    case 2:
        qatomic_set((uint16_t *)shared, lduw_he_p(buf));
        break;
    case 4:
        qatomic_set((uint32_t *)shared, ldl_he_p(buf));
        break;
    default:
        qatomic_set__nocheck((uint64_t *)shared, ldq_he_p(buf));
    }
}

static inline void words_load_one(void *buf, const void *shared, size_t size)
{
    switch (size) {
    case 1:
        stb_p(buf, qatomic_read((const uint8_t *)shared));
        break;
    case 2:
        stw_he_p(buf, qatomic_read((const uint16_t *)shared));
        break;
    case 4:
        stl_he_p(buf, qatomic_read((const uint32_t *)shared));
        break;
    default:
        stq_he_p(buf, qatomic_read__nocheck((const uint64_t *)shared));
    }
}

static inline void words_copy_one(uint8_t *shared, uint8_t *buf, size_t size,
                                  bool store)
{
    if (store) {
        words_store_one(shared, buf, size);
    } else {
        words_load_one(buf, shared, size);
    }
}

static inline void words_copy_pair(uint8_t *shared, uint8_t *buf, bool store)
{
    volatile WordPair *pair = (WordPair *)shared; /* one access, of that size */
    WordPair value;

    if (store) {
        memcpy(&value, buf, sizeof(value));
        *pair = value;
    } else {
        value = *pair;
        memcpy(buf, &value, sizeof(value));
    }
}

static inline QEMU_ALWAYS_INLINE void words_copy(uint8_t *shared, uint8_t *buf,
                                                 size_t len, bool store)
{
    size_t at = 0;

    while (at < len) {
        size_t size;

        if (len - at >= UNROLLED &&
            QEMU_PTR_IS_ALIGNED(shared + at, sizeof(WordPair))) {
            words_copy_pair(shared + at, buf + at, store);
            words_copy_pair(shared + at + 16, buf + at + 16, store);
            words_copy_pair(shared + at + 32, buf + at + 32, store);
            words_copy_pair(shared + at + 48, buf + at + 48, store);
            size = UNROLLED;
        } else {
            size = words_size(shared + at, len - at);
            words_copy_one(shared + at, buf + at, size, store);
        }
        at += size;
    }
}

void ruet_words_store(void *shared, const void *buf, size_t len)
{
    words_copy(shared, (void *)buf, len, true);
}

void ruet_words_load(void *buf, const void *shared, size_t len)
{
    words_copy((void *)shared, buf, len, false);
}
