/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC, XRC and UC QPs: what requester, completer and responder share */
#ifndef HW_RDMA_UET_ROCE_CONNECTION_H
#define HW_RDMA_UET_ROCE_CONNECTION_H

#include "packet.h"
#include "roce.h"
#include "window.h"

#define ROCE_MAX_REQUESTS 128
/* The most responses that one read request asks for. */
#define ROCE_MAX_READ_PIECE 32

/* The requests that only a response of their own completes. */
#define ROCE_OPS_ANSWERED                                              \
    (BIT(RUET_OP_READ) | RUET_OPS_ATOMIC | BIT(RUET_OP_ATOMIC_WRITE) | \
     BIT(RUET_OP_FLUSH))

/*
 * What is kept of a request in flight.  The rest is fetched and checked again
 * when a retransmission or a read response needs it.
 */
typedef struct RoceRequest {
    uint32_t id;
    uint32_t length;
    uint32_t first_psn;
    uint32_t end_psn; /* the same, for one that sends nothing */
    uint8_t opcode;
    bool signaled;
    uint8_t piece;  /* the most packets that one read request asks for */
    uint8_t status; /* a failure, reported once the request is the oldest */
} RoceRequest;

typedef struct RoceCachedSend {
    bool valid;
    RuetSend send;
} RoceCachedSend;

/*
 * Ring indices: qp.sq.index <= current <= fetched.
 * PSNs: unacked <= next <= high <= fetch.  Going back lowers next and current.
 */
typedef struct RoceRequester {
    RoceRequest requests[ROCE_MAX_REQUESTS];
    RoceCachedSend sending;
    RoceCachedSend reading;
    uint32_t current;
    uint32_t fetched;
    uint32_t unacked_psn;
    uint32_t next_psn;
    uint32_t high_psn;
    uint32_t fetch_psn;

    uint32_t burst; /* packets reserved in the window and not yet sent */
    uint8_t reads;  /* answered requests between unacked_psn and next_psn */
    uint8_t retries;
    uint8_t rnr_retries;
    bool went_back; /* since the last progress; later NAKs are old news */
    bool rnr_wait;  /* @timer is the RNR delay, not the ACK timeout */
    bool tail_probe_due;
    RuetTimer timer;
    RuetTimer tail_probe;
    RoceShare share;
    RuetReadAhead ahead; /* of the message that is being sent */
    RuetFragment held;   /* of the read that is being answered */
} RoceRequester;

/*
 * A read, atomic or flush that has been accepted.  It is kept in case it is
 * asked for again, so that an atomic is never carried out twice.
 */
typedef struct RoceAnswer {
    uint8_t request; /* its operation */
    uint32_t first_psn;
    uint32_t end_psn;
    uint32_t msn;
    uint32_t xrc_srq;
    uint64_t original; /* an atomic's result */
    /* What is still to be sent, while the answer is pending. */
    RuetSge range;
    uint32_t next_psn;
    bool started;
    bool pending;
    bool unsent; /* it is pending, and has never gone out in full */
} RoceAnswer;

/* Most QPs allow no more than this many, and need no memory for the rest. */
#define ROCE_FEW_ANSWERS 16

typedef struct RoceResponder {
    uint32_t expected_psn;
    uint32_t msn;
    bool established;

    /* The message that is arriving */
    uint32_t message; /* ROCE_IS_SEND, ROCE_IS_WRITE or 0 */
    uint32_t message_srq;
    uint32_t received;
    RuetSge target;
    RuetFragment held;

    /* One ACK or NAK waits behind the answers; a later one replaces it. */
    bool reply;
    uint8_t syndrome;
    uint32_t reply_psn;
    bool nak_sent; /* for expected_psn, so later packets go unanswered */
    /* The reply is a fatal NAK.  The QP fails when it has been sent. */
    bool failing;
    RuetWcStatus recv_status;

    /* The latest answers, by number.  Use roce_answer_at(). */
    RoceAnswer few_answers[ROCE_FEW_ANSWERS];
    RoceAnswer *many_answers; /* RUET_MAX_READS in their place, or NULL */
    uint32_t next_answer;
    uint32_t first_pending; /* no earlier answer is pending */
    /* How many answers have each of these flags */
    uint32_t pending;
    uint32_t unsent;
    RuetReadAhead ahead;
} RoceResponder;

struct RoceQp {
    RuetQp qp;
    RoceRequester requester;
    RoceResponder responder;
    RoceDcqcn dcqcn;
    RoceCnp cnp;
};

static inline RoceQp *roce_qp(RuetQp *qp)
{
    return container_of(qp, RoceQp, qp);
}

static inline uint32_t roce_path_mtu(const RoceQp *rq)
{
    return roce_mtu_bytes(rq->qp.attr.path_mtu);
}

/* A message of no bytes takes a packet too. */
static inline uint32_t roce_packet_count(const RoceQp *rq, uint32_t length)
{
    return length ? (length - 1) / roce_path_mtu(rq) + 1 : 1;
}

static inline RoceRequest *roce_request(RoceQp *rq, uint32_t index)
{
    return &rq->requester.requests[index % ROCE_MAX_REQUESTS];
}

/* Whether the last response was an RNR NAK, and no timeout has come since. */
static inline bool roce_peer_not_ready(const RoceRequester *req)
{
    return req->went_back && !req->retries;
}

static inline uint32_t roce_answers_kept(const RoceResponder *resp)
{
    return resp->many_answers ? RUET_MAX_READS : ROCE_FEW_ANSWERS;
}

static inline RoceAnswer *roce_answer_at(RoceResponder *resp, uint32_t number)
{
    RoceAnswer *answers = resp->many_answers ?: resp->few_answers;

    return &answers[number % roce_answers_kept(resp)];
}

void roce_connection_receive(RoceQp *rq, const RocePacket *packet);

/* requester.c */
bool roce_rc_request_step(RoceQp *rq);
bool roce_uc_request_step(RoceQp *rq);
/* The whole of request @index, or NULL after setting its status. */
const RuetSend *roce_request_load(RoceQp *rq, RoceCachedSend *cache,
                                  uint32_t index);
/* The end of the read request that asks for @psn of @request. */
uint32_t roce_read_end(const RoceRequest *request, uint32_t psn);
/* Sends @psn, which is in flight, once more and out of turn. */
bool roce_request_repeat(RoceQp *rq, uint32_t psn);

/* completer.c */
void roce_completer_receive(RoceQp *rq, const RocePacket *packet);
void roce_completer_retire(RoceQp *rq);
void roce_completer_start_timer(RoceQp *rq);
void roce_completer_expire(RuetTimer *timer);

/* tail-probe.c: the probe runs beside the ACK timer */
void roce_tail_probe_note_loss(RoceQp *rq);
void roce_tail_probe_start(RoceQp *rq);
void roce_tail_probe_stop(RoceQp *rq);
bool roce_tail_probe_step(RoceQp *rq);
void roce_tail_probe_visit(RuetStream *s, RoceQp *rq);

/* responder.c */
void roce_rc_respond(RoceQp *rq, const RocePacket *packet);
void roce_uc_respond(RoceQp *rq, const RocePacket *packet);

/* atomic.c: false means an access error */
bool roce_execute_atomic(RoceQp *rq, const RocePacket *packet,
                         uint64_t *original);
bool roce_execute_flush(RoceQp *rq, const RocePacket *packet);

/* reply.c */
bool roce_reply_step(RoceQp *rq);
void roce_reply(RoceQp *rq, uint8_t syndrome, uint32_t psn);
/* Sends a fatal NAK, then fails the QP. */
void roce_reply_fatal(RoceQp *rq, uint8_t syndrome, uint32_t psn);
/* Makes room to remember @count answers.  False means that memory is short. */
bool roce_answers_reserve(RoceQp *rq, uint32_t count);
void roce_answers_free(RoceQp *rq);
/* Whether the peer may have another read or atomic in flight. */
bool roce_answer_room(const RoceQp *rq);
/* Queues the answer to the request at expected_psn, and moves that on. */
void roce_answer(RoceQp *rq, const RocePacket *request, uint64_t original);
void roce_answer_again(RoceQp *rq, const RocePacket *request, uint32_t psn);

/* connection-state.c */
void roce_visit_properties(RuetStream *s);
void roce_connection_visit(RuetStream *s, RuetQp *qp);
void roce_connection_describe(Visitor *v, RuetQp *qp);
const char *roce_connection_waits_for(RuetQp *qp);

#endif
