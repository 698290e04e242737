/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copying to and from memory that the guest's CPUs use at the same time.
 *
 * memcpy() may touch a word in pieces, in any order, or twice.  Programs poll
 * words that the card writes, and clear them when they have seen them.  So
 * these touch each byte once, from the first to the last, and each naturally
 * aligned word of up to 8 bytes in one access.
 */
#ifndef HW_RDMA_UET_WORDS_H
#define HW_RDMA_UET_WORDS_H

#define RUET_WORD 8

void ruet_words_store(void *shared, const void *buf, size_t len);
void ruet_words_load(void *buf, const void *shared, size_t len);

#endif
