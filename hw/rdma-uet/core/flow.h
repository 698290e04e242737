/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow steering and flow counters */
#ifndef HW_RDMA_UET_FLOW_H
#define HW_RDMA_UET_FLOW_H

#include "typedefs.h"

typedef QTAILQ_HEAD(RuetFlowList, RuetFlow) RuetFlowList;

typedef struct RuetFlowTable {
    /* NORMAL flows, grouped by mask: a frame costs one lookup a group. */
    QTAILQ_HEAD(, RuetFlowGroup) groups;
    RuetFlowList lists[RUET_FLOW_NETDEV + 1]; /* the other types, by age */
    uint64_t next_serial;
} RuetFlowTable;

void ruet_flow_table_init(RuetFlowTable *table);

void ruet_flow_sniff(RuetPort *port, const RuetFrame *frame);
/* Steers a frame that no transport has claimed. */
void ruet_flow_steer(RuetPort *port, const RuetFrame *frame);
/* Offers a raw QP's frame for another host to the NORMAL flows of other QPs. */
void ruet_flow_steer_outgoing(RuetQp *sender, const RuetFrame *frame);

RuetCommandFn ruet_create_flow;
RuetCommandFn ruet_create_counters;
RuetCommandFn ruet_query_counters;

#endif
