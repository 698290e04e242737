/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's UET state, and its ports as fabric endpoints (FEPs) */
#ifndef HW_RDMA_UET_UET_FEP_H
#define HW_RDMA_UET_UET_FEP_H

#include "hw/rdma-uet/core/device.h"
#include "encap.h"

#define UET_MAX_ANSWERS 256

typedef struct UetJobKey UetJobKey;
typedef struct UetMessage UetMessage;
typedef struct UetPdc UetPdc;
typedef struct UetQp UetQp;

typedef QTAILQ_HEAD(UetPdcList, UetPdc) UetPdcList;
typedef QTAILQ_HEAD(UetMessageList, UetMessage) UetMessageList;

/* What a request asks of the memory of a QP, which may go at any time. */
typedef struct UetAccess {
    uint64_t key; /* or a send's tag */
    uint64_t addr;
    uint32_t length;
    uint32_t job;
    uint32_t qpn;
    uint16_t message_id;
} UetAccess;

/*
 * An ACK, NACK or RUDI response that waits for the scheduler, and may outlive
 * its PDC.  The data of a RUDI read is loaded as its response leaves.
 */
typedef struct UetAnswer {
    UetRoute route;
    UetPacket packet;
    uint32_t job;
    uint16_t entropy;
    union {
        uint8_t data[16];
        UetAccess read;
    };
} UetAnswer;

typedef struct UetFep {
    RuetTask task; /* its steps send all of the port's UET packets */
    RuetPort *port;
    UetPdcList ready;
    UetPdcList held;  /* they are paused, or the wire has no room */
    uint32_t resumes; /* the port's count of them, when @held last emptied */
    UetAnswer answers[UET_MAX_ANSWERS];
    uint32_t first_answer;
    uint32_t answer_count;
} UetFep;

typedef struct UetCard {
    RuetUetConfig config;
    UetFep feps[RUET_MAX_PORTS];
    GHashTable *jobs;      /* by JobID */
    GHashTable *qps;       /* by UetQp.name */
    GHashTable *regions;   /* by second key */
    GHashTable *transfers; /* the UetMessages that have a token, by that */
    uint32_t next_token;
    uint32_t next_qp_number;
    uint64_t draws;

    GHashTable *pdcs_by_id;
    GHashTable *pdcs_by_key;
    GHashTable *peers;
    uint32_t initiators;
    uint32_t targets;
    uint32_t assemblies;
    uint16_t next_pdc_id;
    UetPdcList idle;              /* initiators, the longest idle first */
    QTAILQ_HEAD(, UetQp) wanting; /* QPs that wait for a PDC */
    /* The keys of target PDCs that have gone, as a set and by age. */
    GHashTable *closed;
    GQueue closed_order;

    /* During a load: the requests of RU QPs that no PDC has claimed yet */
    GTree *loaded_messages;
    GTree *loaded_receives;
} UetCard;

/* In place of a JobID, for traffic that belongs to none. */
#define UET_NO_JOB UINT32_MAX

static inline UetCard *uet_card(const RuetCore *core)
{
    return ruet_protocol_state(core, &uet_protocol);
}

static inline UetFep *uet_fep(RuetPort *port)
{
    return &uet_card(port->core)->feps[port->number - 1];
}

/* Requests use UDP's dynamic ports. */
#define UET_FIRST_ENTROPY 0xc000

uint32_t uet_random(RuetCore *core);

/* Count on the port, and for the job with that id and @qp if they exist. */
void uet_count(RuetPort *port, RuetQp *qp, uint32_t job, enum ruet_stat stat,
               uint64_t n);
void uet_drop(RuetPort *port, RuetQp *qp, uint32_t job, enum ruet_stat cause);

void uet_fep_init(UetFep *fep, RuetPort *port);
/* Takes @frame, and returns true, if it is UET for one of the port's GIDs. */
bool uet_fep_receive(RuetPort *port, const RuetFrame *frame);
/* Has the port's task call uet_sender_step() until that has nothing to do. */
void uet_fep_wake(UetPdc *pdc);
void uet_fep_forget(UetPdc *pdc);
/* Queues an answer, and copies its payload.  NULL if too many wait. */
UetAnswer *uet_fep_queue(const UetRoute *route, const UetPacket *packet,
                         uint16_t entropy, uint32_t job);
/* The same for an ACK or NACK, which may take the place of the one before. */
void uet_fep_answer(const UetRoute *route, const UetPacket *packet,
                    uint16_t entropy, uint32_t job);
void uet_fep_nack(const UetArrival *arrival, const UetPdc *pdc, UetNack code);
/* From a step: finishes the core's tx_frame, whose payload is in place. */
void uet_fep_emit(const UetRoute *route, const UetPacket *packet,
                  uint16_t entropy, RuetQp *qp, uint32_t job);

#endif
