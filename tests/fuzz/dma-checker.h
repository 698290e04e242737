/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Watches a card's DMA, and aborts if the card:
 *
 * - touches a byte that no live ring or region covers, or writes one that is
 *   registered for reading only;
 * - holds other objects or memory after a failed command than before it;
 * - does more in one call than its budgets allow.
 *
 * What is registered is learnt from the commands, and not from the card.
 * connectx3-checker.c knows that card's commands.
 */
#ifndef RDMA_UET_FUZZ_DMA_CHECKER_H
#define RDMA_UET_FUZZ_DMA_CHECKER_H

#include "driver/bus.h"

/* Forgets all, for a new card. */
void dma_checker_start(void);
/* A call into the core has returned. */
void dma_checker_after_entry(Bus *bus);
/* Since dma_checker_start(). */
uint64_t dma_checker_transfers(void);

/* Nothing that a process or a peer does may reach this region. */
void dma_checker_forbid(uint32_t handle);
/* The guest's kernel is acting, and it may. */
void dma_checker_unforbid(void);
/* Memory has been registered by other means than commands. */
void dma_checker_allow_all(void);

#endif
