/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reports on a card's state, written to a visitor.  Making one changes nothing,
 * in the card or in the guest.  docs/debugging.md lists what they hold.
 */
#ifndef HW_RDMA_UET_REPORT_H
#define HW_RDMA_UET_REPORT_H

#include "typedefs.h"

struct RuetReport {
    const char *name;
    const char *description;
    /* The members of a dict or, with @list, the elements of a list; ... */
    void (*contents)(Visitor *v, RuetCore *core);
    bool list;
    /* ... or else a list with a dict for each object of this kind. */
    const RuetKind *kind;
    /* The length of a list of contents, if the report "usage" is to have it. */
    uint32_t (*count)(RuetCore *core);
};

void ruet_reports_init(RuetCore *core);
/* @reports is NULL, or ends with one that has no name. */
void ruet_reports_add(RuetCore *core, const RuetReport *reports);
/* NULL after the last. */
const RuetReport *ruet_report_at(const RuetCore *core, unsigned index);
/* The card must have the report.  @v is an output visitor. */
void ruet_report(RuetCore *core, const char *name, Visitor *v);

#endif
