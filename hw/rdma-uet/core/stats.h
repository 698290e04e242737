/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port statistics, and the sets that QPs can be bound to */
#ifndef HW_RDMA_UET_CORE_STATS_H
#define HW_RDMA_UET_CORE_STATS_H

#include "port.h"
#include "qp.h"

struct RuetStatSet {
    RuetObject obj;
    uint64_t values[RUET_STAT_COUNT];
};

/* Credits @qp, if it is not NULL, with what its port has already counted. */
static inline void ruet_credit(RuetPort *port, RuetQp *qp, enum ruet_stat stat,
                               uint64_t n)
{
    if (!qp) {
        return;
    }
    qp->stats[stat] += n;
    if (qp->stat_set) {
        qp->stat_set->values[stat] += n;
        port->bound_stats[stat] += n;
    }
}

static inline void ruet_count(RuetPort *port, RuetQp *qp, enum ruet_stat stat,
                              uint64_t n)
{
    port->stats[stat] += n;
    ruet_credit(port, qp, stat, n);
}

const char *ruet_stat_name(enum ruet_stat stat);

/* Counts and traces a frame that goes no further. */
void ruet_drop(RuetPort *port, RuetQp *qp, enum ruet_stat cause);

extern const RuetKind ruet_stat_set_kind;

/* @handle is one of the root's sets, or 0 for none. */
RuetStatus ruet_qp_bind_stat_set(RuetQp *qp, uint32_t handle);
void ruet_visit_stats(RuetStream *s, uint64_t *stats);

#endif
