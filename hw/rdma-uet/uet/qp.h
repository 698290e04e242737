/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reliable unconnected (RU) QPs, and their work requests */
#ifndef HW_RDMA_UET_UET_QP_H
#define HW_RDMA_UET_UET_QP_H

#include "pdc.h"

/* One attempt to deliver a message. */
typedef struct UetProgress {
    uint32_t first_psn;
    uint32_t offset;  /* bytes that have been given to packets */
    uint32_t packets; /* that are not done */
    uint32_t reads;   /* packets of data that are due */
    uint16_t id;
    bool no_receive; /* the target has no receive for it */
    bool answered;   /* one of its packets is done */
    bool deferred;   /* the target has kept only its header */
    bool shortened;  /* the target takes only some of it */
    uint8_t code;    /* with which the target has failed it */
    RuetWcStatus status;
    RuetFragments held; /* of the data that a read has fetched */
} UetProgress;

typedef enum UetStage {
    UET_STAGE_OPENING,
    UET_STAGE_AWAITING, /* the peer's part.  Whatever is sent is a probe. */
    UET_STAGE_RESTART,  /* of a deferrable send */
} UetStage;

/* The bytes that the target of a deferrable send asks for, and its token */
typedef struct UetRestart {
    uint32_t start;
    uint32_t length;
    uint32_t token;
} UetRestart;

/* A deferrable or rendezvous send, or the ACCEPT of one: see transfer.c */
typedef struct UetTransfer {
    uint32_t token; /* by which the peer names it; 0 if it cannot */
    UetStage stage;
    UetRestart restart; /* of an ACCEPT, what it asks for */
    UetRestart asked;   /* of a deferrable send, the next restart */
    uint32_t unread;    /* of a rendezvous send */
    bool reads;         /* an ACCEPT of a rendezvous */
    bool resumed;       /* it is in the QP's list of that name */
    bool answered;      /* the peer has done its part, with @status */
    RuetWcStatus status;
    RuetTimer probe; /* runs while it has nothing to send */
} UetTransfer;

struct UetMessage {
    UetQp *qp;
    /* Held, so that the JobID cannot change hands.  An ACCEPT has none. */
    UetJobKey *job_key;
    uint32_t job;
    UetAddress to;
    UetProgress progress;
    UetTransfer transfer;
    bool done;
    RuetWcStatus status;
    QTAILQ_ENTRY(UetMessage) link;   /* in its PDC, resumed, or spare */
    QTAILQ_ENTRY(UetMessage) posted; /* until it is retired */
    QTAILQ_ENTRY(UetMessage) unsignaled;
    RuetSend send;
};

/* A request that has left the receive ring and is not complete. */
typedef struct UetReceive {
    UetQp *qp;
    /* The pointer to it in its message; NULL if that message was given up. */
    struct UetReceive **claim;
    uint32_t index;
    QTAILQ_ENTRY(UetReceive) link;
    RuetRecv recv;
} UetReceive;

/* A message of which the QP has kept only the header */
typedef struct UetOffer {
    uint32_t handle;
    UetAddress from;
    uint32_t job;
    uint32_t length;
    bool rendezvous;
    uint64_t key; /* to read it with, or else the sender's token */
    uint64_t addr;
} UetOffer;

struct UetQp {
    RuetQp qp;
    UetJobKey *job_key;
    uint64_t name; /* its number and, if that is relative, its job */
    uint32_t src_id;
    uint32_t flags; /* enum ruet_ru_flags */
    bool halted;
    QLIST_HEAD(, UetPdc) pdcs;
    QLIST_HEAD(, UetRegion) regions;
    QTAILQ_ENTRY(UetQp) wanting;

    uint32_t fetches; /* reads and atomics under way */
    UetMessage *held; /* at a fence, or for want of a PDC */
    uint32_t posted_count;
    UetMessageList posted;
    UetMessageList resumed; /* transfers that have something to send again */
    UetMessageList unsignaled;
    UetMessageList spare_messages;

    QTAILQ_HEAD(, UetReceive) receives; /* in the order of the ring */
    QTAILQ_HEAD(, UetReceive) spare_receives;
    uint32_t unclaimed;

    GTree *offers; /* by handle */
    uint32_t last_offer;
};

extern const RuetTransport uet_ru_transport;

static inline UetQp *uet_qp(RuetQp *qp)
{
    return container_of(qp, UetQp, qp);
}

static inline bool uet_posted_before(const UetMessage *a, const UetMessage *b)
{
    return (int32_t)(a->send.index - b->send.index) < 0;
}

/* The QP that the wire names, in whatever state. */
UetQp *uet_qp_find(RuetPort *port, uint32_t job, uint32_t qpn);

/*
 * send.c and receive.c.  Records of requests are charged to the QP as it needs
 * more of them, and kept.  It always has one of each.
 */
bool uet_sends_init(UetQp *qp);
bool uet_sends_step(UetQp *qp);
bool uet_sends_flush(UetQp *qp);
/* The ring's index of the oldest request that is not complete */
uint32_t uet_sends_oldest(RuetQp *qp);
void uet_sends_reset(UetQp *qp);
void uet_sends_finalize(UetQp *qp);
/* The next free record, or NULL.  Once its request is filled in, post it. */
UetMessage *uet_message_spare(UetQp *qp);
void uet_message_post(UetQp *qp, UetMessage *message);
bool uet_message_is_fetch(const UetMessage *message);
/* @message is on no list of a PDC. */
void uet_message_complete(UetMessage *message, RuetWcStatus status);
/* Has the QP give such a message to a PDC again. */
void uet_message_resume(UetMessage *message);

bool uet_receives_init(UetQp *qp);
/* Records entry @index of the ring, unclaimed.  NULL for want of memory. */
UetReceive *uet_receive_add(UetQp *qp, uint32_t index, const RuetRecv *recv);
void uet_receive_assign(UetReceive *receive, UetReceive **claim);
/* The request that the next claim will get, or NULL. */
UetReceive *uet_receive_peek(UetQp *qp);
/* Sets *@claim, which the QP clears if it stops.  False if none is posted. */
bool uet_receive_claim(UetQp *qp, UetReceive **claim);
/* Leaves the request for the next message. */
void uet_receive_return(UetReceive *receive);
void uet_receive_complete(UetReceive *receive, RuetCompletion *cqe);
/* Whether the QP has what a message needs. */
bool uet_qp_meets(UetQp *qp, UetNeed need);
/* Reports a message that uses up no receive.  The QP must meet UET_NEED_CQE. */
void uet_receive_notify(UetQp *qp, RuetCompletion *cqe);
void uet_receives_halt(UetQp *qp);
bool uet_receives_flush(UetQp *qp);
void uet_receives_reset(UetQp *qp);
void uet_receives_finalize(UetQp *qp);

#endif
