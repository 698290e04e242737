/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ultra Ethernet, as the rest of the core sees it */
#ifndef HW_RDMA_UET_UET_H
#define HW_RDMA_UET_UET_H

#include "../core/typedefs.h"

void uet_init(RuetCore *core);
/* All objects are gone by now. */
void uet_reset(RuetCore *core);
void uet_finalize(RuetCore *core);

/* Takes @frame, and returns true, if it is UET for one of the port's GIDs. */
bool uet_receive(RuetPort *port, const RuetFrame *frame);

/* Whether a chosen key in @pd would hide a region that was given @key. */
bool uet_key_taken(RuetPd *pd, uint32_t key);
/* The statistics of one of the root's jobs; NULL if there is no such job. */
const uint64_t *uet_job_stats(RuetContext *root, uint32_t handle);
/* For a QP of any type.  False if the budget is spent before the last one. */
bool uet_regions_detach(RuetQp *qp);

RuetCommandFn uet_query;
RuetCommandFn uet_create_job;
RuetCommandFn uet_set_job_address;
RuetCommandFn uet_clear_job_address;
RuetCommandFn uet_query_job_address;
RuetCommandFn uet_create_job_key;
RuetCommandFn uet_create_ah;
RuetCommandFn uet_create_qp;
RuetCommandFn uet_create_mr;
RuetCommandFn uet_attach_mr;
RuetCommandFn uet_detach_mr;

#endif
