/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reports on a card's state, written to a visitor.  Making one changes nothing,
 * in the card or in the guest.  docs/debugging.md lists what they hold.
 */
#ifndef HW_RDMA_UET_DEBUG_REPORT_H
#define HW_RDMA_UET_DEBUG_REPORT_H

#include "qapi/visitor.h"
#include "../core/typedefs.h"

typedef struct RuetReport {
    const char *name;
    const char *description;
    /* The members of a dict or, with @list, the elements of a list; ... */
    void (*contents)(Visitor *v, RuetCore *core);
    bool list;
    /* ... or else a list with a dict for each object of a kind. */
    enum ruet_kind kind;
    void (*describe)(Visitor *v, RuetObject *obj);
} RuetReport;

/* The last has no name. */
extern const RuetReport ruet_reports[];

/* @v is an output visitor. */
void ruet_report(RuetCore *core, const RuetReport *report, Visitor *v);

#endif
