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
 */
#ifndef RDMA_UET_FUZZ_WARDEN_H
#define RDMA_UET_FUZZ_WARDEN_H

#include "driver/bus.h"

/* Forgets all, for a new card. */
void warden_start(void);
/* A call into the core has returned. */
void warden_after_entry(Bus *bus);
/* Since warden_start(). */
uint64_t warden_transfers(void);

/* Nothing that a process or a peer does may reach this region. */
void warden_forbid(uint32_t handle);
/* The guest's kernel is acting, and it may. */
void warden_unforbid(void);
/* Memory has been registered by other means than commands. */
void warden_allow_all(void);

#endif
