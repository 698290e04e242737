/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: raw QPs, work queues, RSS and flows */
#ifndef RDMA_UET_TEST_STEERING_H
#define RDMA_UET_TEST_STEERING_H

#include "qp.h"

#define RSS_ALL (RUET_RSS_IPV4 | RUET_RSS_IPV6 | RUET_RSS_TCP | RUET_RSS_UDP)

/* Raw QPs and WQs receive into slots of their buffer; the id is the slot. */
#define SLOT_SIZE  2048
#define SLOT_COUNT 16

typedef struct Flow {
    Qp *qp;
    enum ruet_flow_type type;
    unsigned port; /* 0 stands for 1 */
    uint16_t priority;
    unsigned flags;
    uint32_t tag;
    uint32_t counters;
    struct ruet_flow_key value;
    struct ruet_flow_key mask;
} Flow;

/* The key of Microsoft's verification suite. */
extern const uint8_t rss_key[RUET_RSS_KEY_SIZE];

/* In RTS, with its slots posted. */
Qp *raw_qp_new(Context *ctx, unsigned port);
/* Sends @frame from the part of the buffer that the slots leave free. */
void raw_send(Qp *qp, const GByteArray *frame, unsigned flags);

void slots_post(Qp *qp);
/* Takes one completion, checks that it is @frame, and reposts the slot. */
bool slot_take(Qp *qp, const GByteArray *frame, struct ruet_cqe *cqe);
/* The same for all that have completed; returns their number. */
unsigned slots_take(Qp *qp, const GByteArray *frame);

/* In RESET, with nothing posted. */
Qp *wq_new(Context *ctx);
/* READY, with its slots posted. */
Qp *wq_new_ready(Context *ctx);
enum ruet_status wq_modify(Qp *wq, enum ruet_wq_state state);
struct ruet_resp_query_wq wq_query(Qp *wq);

enum ruet_status rss_table_create(Context *ctx, Qp *const *wqs, uint32_t size);
uint32_t rss_table_new(Context *ctx, Qp *const *wqs, uint32_t size);
Qp *rss_qp_new(Context *ctx, uint32_t table, uint32_t fields,
               const uint8_t *key);

enum ruet_status flow_create(const Flow *flow);
uint32_t flow_add(const Flow *flow);
#define flow_try(...) flow_create(&(Flow){ __VA_ARGS__ })
#define flow_new(...) flow_add(&(Flow){ __VA_ARGS__ })

uint32_t counters_new(Context *ctx);
struct ruet_resp_query_counters counters_query(Context *ctx, uint32_t handle);

#endif
