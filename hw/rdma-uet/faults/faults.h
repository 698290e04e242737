/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults on purpose, in the language of docs/faults.md.
 *
 * The rules are the host's, not the guest's: they outlast a reset of the card,
 * and are no part of its saved state.  They act through RuetCore.hooks, so that
 * a card with no rules pays only for a test of each hook.
 */
#ifndef HW_RDMA_UET_FAULTS_FAULTS_H
#define HW_RDMA_UET_FAULTS_FAULTS_H

#include "hw/rdma-uet/core/report.h"

/* A call that fails changes nothing, and none of them touches guest memory. */
bool ruet_faults_set(RuetCore *core, const char *rules, Error **errp);
bool ruet_faults_add(RuetCore *core, const char *rules, Error **errp);
bool ruet_faults_remove(RuetCore *core, const char *rules, Error **errp);
char *ruet_faults_get(const RuetCore *core);
void ruet_faults_set_seed(RuetCore *core, uint64_t seed);
/* Whether a new card would take @rules. */
bool ruet_faults_check(const RuetConfig *config, const RuetInterface *interface,
                       const char *rules, Error **errp);

/* The rest is for an interface to call. */
extern const RuetReport ruet_fault_reports[];

void ruet_faults_init(RuetCore *core);
void ruet_faults_reset(RuetCore *core);
void ruet_faults_finalize(RuetCore *core);
/*
 * Before a command runs; @serial tells it from the one before.  Returns the
 * status to fail it with, if any.  It may stall the queue, or fail the card.
 */
RuetStatus ruet_fault_command(RuetCore *core, unsigned opcode, uint32_t serial);
bool ruet_faults_stalled(const RuetCore *core);
uint32_t ruet_faults_held_frames(const RuetCore *core);

#endif
