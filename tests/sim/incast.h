/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cards with a link model, and flows of checked writes between them */
#ifndef RDMA_UET_TEST_INCAST_H
#define RDMA_UET_TEST_INCAST_H

#include "driver/uet.h"
#include "fake/wire.h"

#define INCAST_SENDERS 8
/* Card 0 is the receiver, then come the senders, and last a bystander. */
#define INCAST_BYSTANDER (INCAST_SENDERS + 1)
#define INCAST_CARDS     (INCAST_SENDERS + 2)

typedef enum Transport {
    ROCE_WRITE,
    ROCE_READ, /* the flow's receiver reads from its sender */
    UET_RUD,
    UET_ROD,
} Transport;

typedef struct Flow {
    Transport transport;
    Qp *qp;
    uint32_t ah;
    Mr *source;
    Region target;
    bool active; /* it keeps its queue full */
    uint32_t posted;
    uint32_t done;
    uint32_t slots_busy[4];
} Flow;

typedef struct Incast {
    Card *cards[INCAST_CARDS];
    Context *contexts[INCAST_CARDS];
    uint32_t job_keys[INCAST_CARDS];
    Flow flows[INCAST_SENDERS + 2];
    unsigned flow_count;
    WireFaults faults;
    GRand *rand;
    Wire *wire;
    uint64_t rate;
    uint64_t buffer;
} Incast;

/* What happened in a span of time */
typedef struct Span {
    double shares[INCAST_SENDERS + 2]; /* each flow's data, over the rate */
    double total;                      /* these two: of the active flows */
    double fairness;                   /* Jain's index */
    uint64_t peak;                     /* of the receiver's queues */
    uint64_t drops;
} Span;

/* Every card gets the @link settings. */
Incast *incast_new(const char *link);
/* Lets every flow finish what it has posted. */
void incast_free(Incast *incast);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Incast, incast_free)

Flow *incast_add(Incast *incast, Transport transport, unsigned from,
                 unsigned to, unsigned priority);
/* A flow from each of the first @count senders to the receiver */
void incast_add_senders(Incast *incast, Transport transport, unsigned count);
/* Runs until the flow has finished what it has posted. */
void incast_stop(Incast *incast, Flow *flow);
/* Runs for the time that so many packets of 4 KiB take on a link. */
Span incast_run(Incast *incast, unsigned packets);
int64_t incast_time(const Incast *incast, unsigned packets);
/* The sum over all cards */
uint64_t incast_stat(const Incast *incast, enum ruet_stat stat);

#endif
