/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Bounding the work that commands and resets do in one entry to the core.
 *
 * A handler whose work grows with its input asks between steps whether the
 * budget is spent.  If so it returns RUET_PAUSED, and runs again in a later
 * entry.  What it has done so far is not migrated, so a handler must be able to
 * start again from nothing.
 */
#ifndef HW_RDMA_UET_BUDGET_H
#define HW_RDMA_UET_BUDGET_H

#include "typedefs.h"

/* Work is measured in bytes of DMA, and other costs are given as such. */
#define RUET_BUDGET (1 * MiB)
/* Following a pointer to an object that is in no cache. */
#define RUET_COST_VISIT 256

/* A handler's status that the guest never sees. */
#define RUET_PAUSED ((RuetStatus)UINT8_MAX)

typedef struct RuetBudget {
    bool counting; /* otherwise work has no bound, as in the load of a state */
    uint64_t dma_start;
    uint64_t spent; /* apart from DMA */
    void *progress; /* of the paused command */
    GDestroyNotify free_progress;
    GSList *garbage; /* large blocks that are freed a part at a time */
} RuetBudget;

void ruet_budget_open(RuetCore *core);
void ruet_budget_close(RuetCore *core);
void ruet_budget_spend(RuetCore *core, uint64_t cost);
bool ruet_budget_spent(const RuetCore *core);

/* Keeps @progress for the handler's next run, and returns RUET_PAUSED. */
RuetStatus ruet_budget_pause(RuetCore *core, void *progress,
                             GDestroyNotify free_progress);
/* Hands that progress back.  NULL means that the command starts afresh. */
void *ruet_budget_resume(RuetCore *core);
/* Frees the progress that no handler has taken back. */
void ruet_budget_abandon(RuetCore *core);

/* Like g_free(), but leaves a large block to ruet_budget_collect(). */
void ruet_budget_free(RuetCore *core, void *block, size_t size);
/* Returns false if the budget is spent before all such blocks are free. */
bool ruet_budget_collect(RuetCore *core);

#endif
