/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC and UC QPs: the state that requester, completer and responder share */
#ifndef HW_RDMA_UET_ROCE_CONNECTION_H
#define HW_RDMA_UET_ROCE_CONNECTION_H

#include "../core/device.h"
#include "packet.h"

#define ROCE_MAX_REQUESTS 128

/*
 * What is kept of a request in flight.  The rest is fetched and checked again
 * when a retransmission or a read response needs it.
 */
typedef struct RoceRequest {
    uint32_t id;
    uint32_t length;
    uint32_t first_psn;
    uint32_t end_psn;
    uint8_t opcode;
    bool signaled;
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
    uint8_t reads;  /* read requests between unacked_psn and next_psn */
    uint8_t retries;
    uint8_t rnr_retries;
    bool went_back; /* since the last progress; later NAKs are old news */
    bool rnr_wait;  /* @timer is the RNR delay, not the ACK timeout */
    RuetTimer timer;
    RoceShare share;
} RoceRequester;

/* A read that has been accepted.  It is kept in case it is asked for again. */
typedef struct RoceRead {
    uint32_t first_psn;
    uint32_t end_psn;
    uint32_t msn;
    /* What is still to be sent, while the read is pending. */
    RuetSge range;
    uint32_t next_psn;
    bool started;
} RoceRead;

typedef struct RoceResponder {
    uint32_t expected_psn;
    uint32_t msn;
    bool established;

    /* The message that is arriving */
    uint32_t message; /* ROCE_IS_SEND, ROCE_IS_WRITE or 0 */
    uint32_t received;
    RuetSge target;

    /* One ACK or NAK waits behind the reads; a later one replaces it. */
    bool reply;
    uint8_t syndrome;
    uint32_t reply_psn;
    bool nak_sent; /* for expected_psn, so later packets go unanswered */
    /* The reply is a fatal NAK.  The QP fails when it has been sent. */
    bool failing;
    RuetWcStatus recv_status;

    RoceRead reads[RUET_MAX_READS];
    uint32_t next_read;
    uint32_t pending_reads; /* a bit for each of @reads */
    uint32_t new_reads;     /* those of them not yet answered in full */
} RoceResponder;

typedef struct RoceQp {
    RuetQp qp;
    RoceRequester requester;
    RoceResponder responder;
} RoceQp;

static inline RoceQp *roce_qp(RuetQp *qp)
{
    return container_of(qp, RoceQp, qp);
}

static inline uint32_t roce_path_mtu(const RoceQp *rq)
{
    return 128U << rq->qp.attr.path_mtu;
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

void roce_connection_receive(RoceQp *rq, const RocePacket *packet);

/* requester.c */
bool roce_rc_request_step(RoceQp *rq);
bool roce_uc_request_step(RoceQp *rq);
/* The whole of request @index, or NULL after setting its status. */
const RuetSend *roce_request_load(RoceQp *rq, RoceCachedSend *cache,
                                  uint32_t index);
/* The end of the read request that asks for @psn of @request. */
uint32_t roce_read_end(RoceQp *rq, const RoceRequest *request, uint32_t psn);

/* completer.c */
void roce_completer_receive(RoceQp *rq, const RocePacket *packet);
void roce_completer_retire(RoceQp *rq);
void roce_completer_start_timer(RoceQp *rq);

/* responder.c */
void roce_rc_respond(RoceQp *rq, const RocePacket *packet);
void roce_uc_respond(RoceQp *rq, const RocePacket *packet);

/* reply.c */
bool roce_reply_step(RoceQp *rq);
void roce_reply(RoceQp *rq, uint8_t syndrome, uint32_t psn);
/* Sends a fatal NAK, then fails the QP. */
void roce_reply_fatal(RoceQp *rq, uint8_t syndrome, uint32_t psn);
/* False means that the peer has too many reads in flight. */
bool roce_reply_read(RoceQp *rq, const RuetSge *range, uint32_t psn);
void roce_reply_read_again(RoceQp *rq, const RuetSge *range, uint32_t psn);

#endif
