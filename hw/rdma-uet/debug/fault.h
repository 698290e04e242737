/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults on purpose.
 *
 * The rules are the host's, not the guest's: they outlast a reset of the card,
 * and are no part of its saved state.  The core calls a hook below only if
 * ruet_faults_watch() says so, which is all that it pays without rules.
 */
#ifndef HW_RDMA_UET_DEBUG_FAULT_H
#define HW_RDMA_UET_DEBUG_FAULT_H

#include "../core/port.h"
#include "../core/timer.h"
#include "rule.h"

/* Frames that a card holds back at one time.  One more is dropped. */
#define RUET_MAX_HELD 4096

typedef struct RuetHeldFrame RuetHeldFrame;

typedef struct RuetFaults {
    uint32_t watched; /* a bit for each RuetOccasion */
    GPtrArray *rules;
    uint64_t seed;

    QTAILQ_HEAD(, RuetHeldFrame) held; /* the earliest due first */
    uint32_t held_count;
    uint32_t yielding; /* those that wait for other frames to pass */
    RuetTimer release;

    const RuetRule *stall; /* the rule that holds up the command queue */
    RuetTimer resume;
    /* The index of the command that was stalled last, or -1. */
    int64_t stalled_command;
} RuetFaults;

#define ruet_faults_watch(core, occasion) \
    unlikely(((core)->faults.watched >> (occasion)) & 1)

void ruet_faults_init(RuetCore *core);
void ruet_faults_reset(RuetCore *core);
void ruet_faults_finalize(RuetCore *core);
/* Carries out the rules that strike at once. */
void ruet_faults_strike(RuetCore *core);

/* In place of ruet_port_forward(). */
void ruet_fault_frame(RuetPort *port, const RuetFrame *frame, RuetWay way);
/* The status to fail the next command with, if any.  May set faults.stall. */
RuetStatus ruet_fault_command(RuetCore *core, unsigned opcode);
/* Before a CQE is written.  May fail the CQ. */
void ruet_fault_completion(RuetCq *cq);
/* Whether the interrupt is lost. */
bool ruet_fault_interrupt(RuetCore *core, unsigned vector);

/* Between fault.c and fault-wire.c */
/* Counts a match, and says whether the rule fires on it. */
bool ruet_rule_fires(RuetCore *core, RuetRule *rule);
/* Depends on the seed, the rule, its count of matches and @salt alone. */
uint32_t ruet_rule_draw(const RuetCore *core, const RuetRule *rule,
                        uint32_t salt);
void ruet_fault_qp(RuetQp *qp, const RuetRule *rule);
void ruet_fault_fatal(RuetCore *core, const RuetRule *rule);
void ruet_faults_discard_frames(RuetCore *core);

#endif
