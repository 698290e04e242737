/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's fault rules, and the frames and commands that they hold back */
#ifndef HW_RDMA_UET_FAULT_H
#define HW_RDMA_UET_FAULT_H

#include "hw/rdma-uet/core/device.h"
#include "faults.h"
#include "rule.h"

/* Frames that a card holds back at one time.  One more is dropped. */
#define RUET_MAX_HELD 4096

typedef struct RuetHeldFrame RuetHeldFrame;

struct RuetFaults {
    RuetCore *core;
    GPtrArray *rules;
    uint64_t seed;

    QTAILQ_HEAD(, RuetHeldFrame) held; /* the earliest due first */
    uint32_t held_count;
    uint32_t yielding; /* those that wait for other frames to pass */
    RuetTimer release;

    const RuetRule *stall; /* the rule that holds up the command queue */
    RuetTimer resume;
    /* The serial number of the command that was stalled last, or -1. */
    int64_t stalled_command;

    RuetTimer storm; /* renews the pauses of all pause storms */
};

/* RuetFaultHooks.frame */
void ruet_fault_frame(RuetPort *port, const RuetFrame *frame, RuetWay way);
/* Counts a match, and says whether the rule fires on it. */
bool ruet_rule_fires(RuetCore *core, RuetRule *rule);
/* Depends on the seed, the rule, its count of matches and @salt alone. */
uint32_t ruet_rule_draw(const RuetCore *core, const RuetRule *rule,
                        uint32_t salt);
void ruet_fault_qp(RuetQp *qp, const RuetRule *rule);
void ruet_fault_fatal(RuetCore *core, const RuetRule *rule);
void ruet_faults_discard_frames(RuetCore *core);
void ruet_fault_pause_storm(RuetCore *core, RuetRule *rule);

#endif
