/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues */
#ifndef HW_RDMA_UET_CQ_H
#define HW_RDMA_UET_CQ_H

#include "object.h"
#include "ring.h"
#include "timer.h"
#include "yield.h"

/* Each level includes the one before, and arming never lowers it. */
typedef enum RuetCqArm {
    RUET_CQ_UNARMED,
    RUET_CQ_ARMED_SOLICITED,
    RUET_CQ_ARMED,
} RuetCqArm;

struct RuetCq {
    RuetObject obj;
    RuetRing ring;
    RuetEq *eq;
    RuetEventSource completion;
    RuetCqArm arm;
    bool timestamps;
    bool failed;
    /* CQEs since the last solicited or failed one, up to RUET_MAX_CQES. */
    uint32_t unsolicited;
    /*
     * The unconsumed CQEs at the last event, or 0 if a CQE has come since.  It
     * is not migrated, which at worst makes an event come early.
     */
    uint32_t announced;
    RuetSpin spin;

    /* Moderation: @held CQEs would each have raised the event by now. */
    RuetTimer timer;
    uint16_t count;
    uint16_t period_us;
    uint16_t held;
};

typedef struct RuetCqArgs {
    RuetRingDesc ring;
    uint32_t eq;
    uint32_t flags;
} RuetCqArgs;

/* A completion, before an interface encodes it */
struct RuetCompletion {
    uint32_t queue; /* the number of the QP or WQ */
    uint32_t id;
    uint32_t length;
    uint32_t srq; /* the handle of the SRQ that the request came from, or 0 */
    uint64_t timestamp;
    uint64_t tag;
    uint8_t opcode;
    uint8_t status;
    uint8_t code;   /* the transport's own, for a request that has failed */
    uint16_t flags; /* enum ruet_cqe_flags, which tell what else is valid */
    uint16_t vlan_tci;
    uint8_t smac[6];
    uint8_t layers;     /* raw: enum ruet_flow_layers */
    bool fragment;      /* raw */
    bool vlan_stripped; /* raw */
    union {
        uint32_t src_qpn;
        uint32_t src_id;
    };
    uint32_t invalidated_key;
    union { /* in the byte order of the wire */
        uint32_t imm;
        uint8_t imm64[8];
    };
    union {
        uint32_t rss_hash;
        uint32_t retired;
    };
    union {
        uint32_t flow_tag;
        uint32_t job_id;
    };
};

extern const RuetKind ruet_cq_kind;

RuetStatus ruet_cq_create(RuetContext *ctx, const RuetCqArgs *args,
                          RuetObject **made);
/* False means that the CQ has failed, and the completion is lost. */
bool ruet_cq_push(RuetCq *cq, RuetCompletion *cqe, bool solicited);
void ruet_cq_fail(RuetCq *cq, const char *reason);
/* CQEs that the driver has not yet consumed count as if they came now. */
void ruet_cq_arm(RuetCq *cq, bool solicited_only);

#endif
