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

/* The members are as in struct ruet_qp_attr. */
typedef struct RuetQpAttr {
    RuetAddress address;
    uint32_t access;
    uint32_t qkey;
    uint32_t dest_qpn;
    uint32_t rq_psn;
    uint32_t sq_psn;
    uint8_t state;
    uint8_t port;
    uint8_t path_mtu;
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
    uint8_t max_reads;
    uint8_t max_peer_reads;
    bool draining;
} RuetQpAttr;

typedef struct RuetQpArgs {
    RuetRingDesc send_ring;
    RuetRingDesc recv_ring;
    uint32_t pd;
    uint32_t send_cq;
    uint32_t recv_cq;
    uint32_t srq;
    uint32_t xrcd;
    uint16_t flags;
    uint8_t type;
    uint8_t port;
} RuetQpArgs;

/* What one type of QP does.  Each function may be NULL. */
struct RuetTransport {
    const char *name;
    enum ruet_qp_type type;
    size_t qp_size;      /* of a struct that starts with RuetQp */
    size_t extra_size;   /* what else a new QP is charged, without its rings */
    uint16_t qp_flags;   /* those of enum ruet_qp_flags that it takes */
    uint32_t opcodes;    /* a bit for each enum ruet_send_opcode */
    uint16_t send_flags; /* beyond those that every type takes */
    enum ruet_qp_state send_error_state;
    uint8_t missing_states; /* a bit for each of INIT, RTR and RTS */
    RuetQpRules rules;
    bool root_only;
    bool fixed_port; /* a QP has its port from its creation on */
    bool connected;  /* all that it sends follows the QP's path */

    /*
     * Does one bounded piece of work, which may leave a frame in the core's
     * tx_frame.  False means that there is nothing to do until the next wake.
     */
    bool (*step)(RuetQp *qp);
    /* For a type that keeps its own records of requests: its step in ERR. */
    bool (*flush)(RuetQp *qp);
    /* In place of @rules: whether a MODIFY_QP may lead to state @to. */
    RuetStatus (*transition)(RuetQp *qp, unsigned to, uint32_t mask);
    /* The last check of a MODIFY_QP that sets the port; commits on success. */
    RuetStatus (*bind_port)(RuetQp *qp, RuetPort *port);
    /* Sets aside the memory that a MODIFY_QP to @attr needs. */
    RuetStatus (*reserve)(RuetQp *qp, const RuetQpAttr *attr);
    /* The attributes in @mask have been set. */
    void (*modified)(RuetQp *qp, uint32_t mask);
    /* Updates the attributes that traffic changes. */
    void (*query)(RuetQp *qp, RuetQpAttr *attr);
    /* Whether a request has been started and not completed. */
    bool (*sending)(RuetQp *qp);
    /* Gives up timers and shared resources.  May be called repeatedly. */
    void (*halt)(RuetQp *qp);
    /* Forgets everything; follows halt. */
    void (*reset)(RuetQp *qp);
    /* As in RuetKind. */
    bool (*dismantle)(RuetQp *qp);

    /* Saves or loads what the transport adds to a QP of ruet_qp_create(). */
    void (*visit)(RuetStream *s, RuetQp *qp);
    /*
     * For a type with a constructor of its own: the number, not 0, by which a
     * saved state names that, and then its whole RuetKind.visit.
     */
    uint8_t constructor;
    void (*visit_object)(RuetStream *s, void *object);
    void (*describe)(Visitor *v, RuetQp *qp);
    /* For a report: the oldest send, if that is not the ring's index. */
    uint32_t (*oldest_send)(RuetQp *qp);
    /* For a report: what holds up the send ring, or NULL if it cannot tell. */
    const char *(*waits_for)(RuetQp *qp);
};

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
    /* With @xrcd: the number of the SRQ that the request in hand names. */
    uint32_t xrc_srq;
    QLIST_ENTRY(RuetQp) holder; /* in the XRC SRQ of the request in @recv */
    GPtrArray *groups;          /* the RuetGroups that it has joined, or NULL */
    RuetStatSet *stat_set;
    RuetPort *port; /* NULL in RESET, but for a fixed port or a WQ */

    RuetQpAttr attr; /* as the driver gave them */
    RuetPath path;

    RuetRing sq;
    RuetRing rq;
    RuetRecv recv;
    /* Sends that were posted before the QP left SQE, and must be flushed. */
    uint32_t stale_sends;
    uint32_t segments_sent; /* raw: of the oldest send */
    /* The send ring asks for no doorbell, until it is next found empty. */
    bool doorbells_suppressed;
    /* Raw: how frames are delivered.  An interface sets and saves these. */
    bool strip_vlan;
    bool keep_fcs;
    bool notify_drained;
    bool last_wqe_reported;
    uint64_t last_frame;
    uint64_t stats[RUET_STAT_COUNT]; /* only reports show them */

    /* Where its last frame for the wire went, if @has_sent */
    uint8_t last_dmac[6];
    uint8_t last_priority;
    bool has_sent;
    RuetTask task;
};

static inline uint32_t ruet_qp_number(const RuetQp *qp)
{
    return qp->type == RUET_QPT_GSI ? RUET_GSI_QPN : qp->obj.number;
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

extern const RuetKind ruet_qp_kind;

RuetStatus ruet_qp_create(RuetContext *ctx, const RuetQpArgs *args,
                          RuetObject **made);
/* @mask is of enum ruet_qp_attr_mask. */
RuetStatus ruet_qp_modify(RuetQp *qp, uint32_t mask, const RuetQpAttr *attr);
RuetQpAttr ruet_qp_query(RuetQp *qp);

/* The card's transport that has this constructor and, for 0, this type. */
const RuetTransport *ruet_transport_find(const RuetCore *core,
                                         unsigned constructor, unsigned type);
/* Makes an unpublished QP or WQ, in RESET and with no rings. */
void *ruet_qp_new(RuetContext *ctx, enum ruet_kind kind,
                  const RuetTransport *transport, RuetPd *pd);
void ruet_qp_finalize(RuetObject *obj);
RuetStatus ruet_qp_add_recv_ring(RuetQp *qp, const RuetRingDesc *desc,
                                 uint32_t cq);
/* Gives a new QP the rings, CQs and SRQ that @args names. */
RuetStatus ruet_qp_add_queues(RuetQp *qp, const RuetQpArgs *args);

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

/* qp-step.c */
bool ruet_qp_step(RuetTask *task);
void ruet_qp_wake(RuetQp *qp);
/* Returns whether to run the QP at once, rather than as deferred work. */
bool ruet_qp_send_doorbell(RuetQp *qp);
/*
 * For a driver that rings for every request.  Returns true if the QP will run
 * later, and false if the caller is to go on to ruet_qp_send_doorbell().
 */
bool ruet_qp_postpone_doorbell(RuetQp *qp);

/* For saved states.  @qp is NULL in a load of the arguments. */
void ruet_visit_qp_args(RuetStream *s, RuetQpArgs *args, const RuetQp *qp);
/* What every type of QP has, and a WQ too. */
void ruet_visit_qp_state(RuetStream *s, RuetQp *qp);
void ruet_visit_qp_attr(RuetStream *s, RuetQpAttr *attr);
void ruet_visit_recv(RuetStream *s, RuetRecv *recv, RuetPd *pd);
/* What a request's completion needs; and then, what its packets need. */
void ruet_visit_send_header(RuetStream *s, RuetSend *send);
void ruet_visit_send_message(RuetStream *s, RuetQp *qp, RuetSend *send);
void ruet_visit_fragment(RuetStream *s, RuetFragment *fragment);
void ruet_visit_read_ahead(RuetStream *s, RuetReadAhead *ahead);
void ruet_visit_sge(RuetStream *s, RuetSge *sge);

#endif
