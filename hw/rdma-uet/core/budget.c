/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bounding the work that commands and resets do in one entry to the core */
#include "qemu/osdep.h"
#include "device.h"

/* Giving so much memory back to the host takes about one budget's time. */
#define FREE_STEP (8 * MiB)

void ruet_budget_open(RuetCore *core)
{
    core->budget.counting = true;
    core->budget.dma_start = core->dma_bytes;
    core->budget.spent = 0;
}

void ruet_budget_close(RuetCore *core)
{
    core->budget.counting = false;
}

void ruet_budget_spend(RuetCore *core, uint64_t cost)
{
    core->budget.spent += cost;
}

bool ruet_budget_spent(const RuetCore *core)
{
    const RuetBudget *budget = &core->budget;

    return budget->counting &&
           core->dma_bytes - budget->dma_start + budget->spent >= RUET_BUDGET;
}

RuetStatus ruet_budget_pause(RuetCore *core, void *progress,
                             GDestroyNotify free_progress)
{
    core->budget.progress = progress;
    core->budget.free_progress = free_progress;
    return RUET_PAUSED;
}

void *ruet_budget_resume(RuetCore *core)
{
    return g_steal_pointer(&core->budget.progress);
}

void ruet_budget_abandon(RuetCore *core)
{
    void *progress = ruet_budget_resume(core);

    if (progress) {
        core->budget.free_progress(progress);
    }
}

/* A block that waits to be freed holds its own size in its first bytes. */
void ruet_budget_free(RuetCore *core, void *block, size_t size)
{
    if (!block || size <= FREE_STEP) {
        g_free(block);
        return;
    }
    *(size_t *)block = size;
    core->budget.garbage = g_slist_prepend(core->budget.garbage, block);
}

bool ruet_budget_collect(RuetCore *core)
{
    RuetBudget *budget = &core->budget;

    while (budget->garbage && !ruet_budget_spent(core)) {
        size_t *block = budget->garbage->data;
        size_t rest = *block - FREE_STEP;

        budget->garbage = g_slist_delete_link(budget->garbage, budget->garbage);
        if (budget->counting && rest > FREE_STEP) {
            ruet_budget_free(core, g_realloc(block, rest), rest);
        } else {
            g_free(block);
        }
        ruet_budget_spend(core, RUET_BUDGET);
    }
    return !budget->garbage;
}
