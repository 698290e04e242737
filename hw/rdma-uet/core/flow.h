/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow steering and flow counters */
#ifndef HW_RDMA_UET_FLOW_H
#define HW_RDMA_UET_FLOW_H

#include "object.h"

/* What a group and a hash table entry cost, at most, for the memory cap. */
#define RUET_FLOW_INDEX_BYTES 512

typedef QTAILQ_HEAD(RuetFlowList, RuetFlow) RuetFlowList;

typedef union RuetFlowKey {
    struct ruet_flow_key fields;
    uint64_t words[sizeof(struct ruet_flow_key) / 8];
} RuetFlowKey;

typedef struct RuetCounters {
    RuetObject obj;
    uint64_t packets;
    uint64_t bytes;
} RuetCounters;

typedef struct RuetFlowGroup {
    QTAILQ_ENTRY(RuetFlowGroup) link;
    RuetFlowKey mask;
    GHashTable *buckets; /* of RuetFlowBucket, by value */
} RuetFlowGroup;

/* The NORMAL flows that have one mask and one value. */
typedef struct RuetFlowBucket {
    RuetFlowKey value;
    RuetFlowGroup *group;
    RuetFlowList flows; /* in the order that they act */
} RuetFlowBucket;

typedef struct RuetFlow RuetFlow;

struct RuetFlow {
    RuetObject obj;
    QTAILQ_ENTRY(RuetFlow) link;
    RuetFlowList *list;
    RuetFlowBucket *bucket;
    RuetFlow *next_match; /* scratch, while a frame is steered */
    RuetPort *port;
    RuetQp *qp; /* NULL with late binding */
    uint32_t qp_number;
    RuetCounters *counters;
    uint64_t serial;
    uint32_t flags;
    uint32_t tag;
    uint16_t priority;
};

typedef struct RuetFlowTable {
    /* NORMAL flows, grouped by mask: a frame costs one lookup a group. */
    QTAILQ_HEAD(, RuetFlowGroup) groups;
    RuetFlowList lists[RUET_FLOW_NETDEV + 1]; /* the other types, by age */
    uint64_t next_serial;
    /*
     * Bounds the work for one frame: the groups, plus the flows other than the
     * first of each bucket.
     */
    uint32_t cost;
} RuetFlowTable;

typedef struct RuetFlowArgs {
    struct ruet_flow_key value;
    struct ruet_flow_key mask;
    uint32_t qp; /* a handle, or with late binding a number */
    uint32_t counters;
    uint32_t tag;
    uint32_t flags;
    uint16_t priority;
    uint8_t port;
    uint8_t type;
} RuetFlowArgs;

extern const RuetKind ruet_flow_kind, ruet_counters_kind;

RuetStatus ruet_flow_create(RuetContext *ctx, const RuetFlowArgs *args,
                            RuetObject **made);
void ruet_flow_table_init(RuetFlowTable *table);

/* Delivers a frame to a raw or RSS QP, which may be NULL, at most once. */
void ruet_flow_deliver(RuetPort *port, RuetQp *qp, const RuetFrame *frame,
                       RuetCompletion *cqe);
void ruet_flow_sniff(RuetPort *port, const RuetFrame *frame);
/* Steers a frame that no protocol has claimed. */
void ruet_flow_steer(RuetPort *port, const RuetFrame *frame);
/* Offers a raw QP's frame for another host to the NORMAL flows of other QPs. */
void ruet_flow_steer_outgoing(RuetQp *sender, const RuetFrame *frame);

#endif
