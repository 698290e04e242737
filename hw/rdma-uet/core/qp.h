/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs, apart from what their transports add */
#ifndef HW_RDMA_UET_QP_H
#define HW_RDMA_UET_QP_H

#include "address.h"
#include "backpressure.h"
#include "srq.h"
#include "wqe.h"

#define RUET_QPN_MASK 0xffffff
#define RUET_GSI_QPN  1

/* The attributes that the QP's type takes on the way to each state. */
typedef struct RuetQpRules {
    uint32_t init; /* all needed from RESET, any allowed from INIT */
    uint32_t rtr;
    uint32_t rtr_optional;
    uint32_t rts;
    uint32_t rts_optional; /* also allowed from RTS, SQD and SQE */
    uint32_t sqd; /* allowed within SQD; 0 if the type has no such state */
} RuetQpRules;

/* What one type of QP does.  Each function may be NULL. */
typedef struct RuetTransport {
    const char *name;
    size_t qp_size;   /* of a struct that starts with RuetQp */
    uint32_t opcodes; /* a bit for each enum ruet_send_opcode */
    enum ruet_qp_state send_error_state;
    RuetQpRules rules;
    bool connected; /* all that it sends follows the QP's path */

    /*
     * Does one bounded piece of work, which may leave a frame in the core's
     * tx_frame.  False means that there is nothing to do until the next wake.
     */
    bool (*step)(RuetQp *qp);
    /* In place of the flushing of both rings in ERR; like a step. */
    bool (*flush)(RuetQp *qp);
    /* In place of @rules: whether a MODIFY_QP may lead to state @to. */
    RuetStatus (*transition)(RuetQp *qp, unsigned to, uint32_t mask);
    /* The last check of a MODIFY_QP that sets the port; commits on success. */
    RuetStatus (*bind_port)(RuetQp *qp, RuetPort *port);
    /* Sets aside the memory that a MODIFY_QP to @attr needs. */
    RuetStatus (*reserve)(RuetQp *qp, const struct ruet_qp_attr *attr);
    /* The attributes in @mask have been set. */
    void (*modified)(RuetQp *qp, uint32_t mask);
    /* Updates the attributes that traffic changes. */
    void (*query)(RuetQp *qp, struct ruet_qp_attr *attr);
    /* Whether a request has been started and not completed. */
    bool (*sending)(RuetQp *qp);
    /* Gives up timers and shared resources.  May be called repeatedly. */
    void (*halt)(RuetQp *qp);
    /* Forgets everything; follows halt. */
    void (*reset)(RuetQp *qp);
} RuetTransport;

struct RuetQp {
    RuetObject obj;
    const RuetTransport *transport;
    enum ruet_qp_type type;
    enum ruet_qp_state state;
    uint16_t flags;
    RuetPd *pd;
    RuetCq *send_cq;
    RuetCq *recv_cq;
    RuetSrq *srq;
    RuetXrcd *xrcd;
    /* With @xrcd: the handle of the SRQ that the request in hand names. */
    uint32_t xrc_srq;
    QLIST_ENTRY(RuetQp) holder; /* in the XRC SRQ of the request in @recv */
    GPtrArray *groups;          /* the RuetGroups that it has joined, or NULL */
    RuetStatSet *stat_set;
    RuetPort *port; /* NULL in RESET, but for GSI and RU QPs and WQs */

    struct ruet_qp_attr attr; /* as the driver gave them */
    RuetPath path;

    RuetRing sq;
    RuetRing rq;
    RuetRecv recv;
    /* Sends that were posted before the QP left SQE, and must be flushed. */
    uint32_t stale_sends;
    uint32_t segments_sent; /* raw: of the oldest send */
    /* The send ring asks for no doorbell, until it is next found empty. */
    bool hushed;
    bool notify_drained;
    bool last_wqe_reported;
    uint64_t last_frame;
    uint64_t stats[RUET_STAT_COUNT]; /* only reports show them */

    /* Where its last frame for the wire went, if @has_sent */
    uint8_t last_dmac[6];
    bool has_sent;
    bool released; /* from @wait_queue, and it has taken no step since */
    RuetWaitQueue *wait_queue;
    /* The core's runnable list, a port's, that of @wait_queue, or NULL */
    RuetQpList *list;
    QTAILQ_ENTRY(RuetQp) link;
};

static inline uint32_t ruet_qp_number(const RuetQp *qp)
{
    return qp->type == RUET_QPT_GSI ? RUET_GSI_QPN : qp->obj.handle;
}

static inline bool ruet_qp_can_receive(const RuetQp *qp)
{
    return qp->state != RUET_QPS_RESET && qp->state != RUET_QPS_INIT &&
           qp->state != RUET_QPS_ERR;
}

/* The SRQ that the QP now receives from, if any. */
RuetSrq *ruet_qp_srq(RuetQp *qp);

/* The PD in which the keys of the QP's peer count. */
static inline RuetPd *ruet_qp_pd(RuetQp *qp)
{
    RuetSrq *srq = qp->xrcd ? ruet_qp_srq(qp) : NULL;

    return srq ? srq->pd : qp->pd;
}

static inline bool ruet_qp_draining(RuetQp *qp)
{
    return qp->state == RUET_QPS_SQD && qp->transport->sending &&
           qp->transport->sending(qp);
}

extern const RuetRingLimits ruet_recv_limits;

/* The most host memory that a new QP of any type takes, without its rings. */
size_t ruet_qp_max_size(void);
/* Makes an unpublished QP or WQ, in RESET and with no rings. */
void *ruet_qp_new(RuetContext *ctx, enum ruet_kind kind, enum ruet_qp_type type,
                  const RuetTransport *transport, RuetPd *pd);
void ruet_qp_finalize(RuetObject *obj);
RuetStatus ruet_qp_add_recv_ring(RuetQp *qp, const struct ruet_ring_desc *desc,
                                 ruet_le32 cq);
/* Gives a new QP the rings, CQs and SRQ that @cmd names. */
RuetStatus ruet_qp_add_queues(RuetQp *qp, const struct ruet_cmd_create_qp *cmd);

/*
 * On the way to ERR or SQE this only notes the state, and leaves flushing to
 * the scheduler, so it is safe in the middle of a transport's work.
 */
void ruet_qp_set_state(RuetQp *qp, enum ruet_qp_state state);
/* The same for the card's own moves to ERR or SQE, and notes why. */
void G_GNUC_PRINTF(3, 4)
    ruet_qp_fail(RuetQp *qp, enum ruet_qp_state state, const char *fmt, ...);
/* Moves to ERR for a fault that no completion can report. */
void ruet_qp_fatal(RuetQp *qp, const char *reason);
/* Moves to ERR, where the held receive request completes with @status. */
void ruet_qp_fail_recv(RuetQp *qp, RuetWcStatus status);

/* The scheduler */
void ruet_qp_wake(RuetQp *qp);
/* Has @qp wait until the wire next says that it has room. */
void ruet_qp_park(RuetQp *qp);
void ruet_qp_unschedule(RuetQp *qp);
/* Returns whether to run the QP at once, rather than as deferred work. */
bool ruet_qp_send_doorbell(RuetQp *qp);
/* Every entry to the core ends here: runs QPs, then delivers events. */
void ruet_work(RuetCore *core);

RuetCommandFn ruet_create_qp;
RuetCommandFn ruet_modify_qp;
RuetCommandFn ruet_query_qp;

#endif
