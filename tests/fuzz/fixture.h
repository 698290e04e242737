/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card with live objects, on which the fuzzers play their scripts */
#ifndef RDMA_UET_FUZZ_FIXTURE_H
#define RDMA_UET_FUZZ_FIXTURE_H

#include "driver/shared.h"
#include "driver/steering.h"
#include "driver/uet.h"
#include "fake/machine.h"
#include "script.h"

#define FIXTURE_MR_SIZE (15 * KiB + MR_ALIGNED)
#define FIXTURE_JOB     0x424242
#define FIXTURE_PAGE    (4 * KiB)

/* Every QP's peer is PEER_STATION, and the wire reflects what is sent there. */
typedef enum Slot {
    RC_A,
    RC_B,
    KERNEL_A,
    KERNEL_B,
    SRQ_A,
    SRQ_B, /* whose receive ring is an SRQ's */
    XRC_A,
    XRC_B, /* likewise */
    UC_A,
    UC_B,
    UD_QP,
    GSI_QP,
    RUD_QP,
    ROD_QP,
    ABSOLUTE_QP,
    RAW_QP,
    NETDEV_QP,
    WQ_A,
    WQ_B,
    SLOT_LIMIT
} Slot;

typedef struct HcaFixture HcaFixture;

typedef struct Fixture {
    Setup setup;
    Card *card;
    /* If there is one, it stands for all from here to the wire. */
    HcaFixture *connectx3;
    Context *user;
    Ring *cq;      /* of all the user's queues */
    Ring *root_cq; /* and of the root's */
    Mr *mr;
    Mr *root_mr;
    Mr *read_only;
    Mr *secret; /* of another context, and open to any peer of that */
    Qp *qps[SLOT_LIMIT];

    uint32_t windows[2]; /* keys, by type */
    uint32_t physical_key;
    uint32_t fast_key;
    Pages fast_pages;
    uint32_t ah;
    uint32_t root_ah;
    uint32_t job;
    uint32_t job_key;
    uint32_t uet_ahs[3]; /* to each RU QP */
    Region region;
    Region derived;
    Region idempotent;
    uint32_t counters;

    GQueue wire;
    bool privileged;   /* so the card may have been made to fail */
    bool rings_abused; /* so the card may not know what they hold */
    bool altered;      /* it has loaded a stream with patches */
    bool over;         /* it has refused one */
    /* Of the completions polled so far. */
    unsigned successes;
    unsigned failures;
} Fixture;

static inline Network fixture_network(const Fixture *s)
{
    return s->setup.options & OPTION_NETWORK;
}

/* fixture.c */
Fixture *fixture_new(Setup setup);
/* The card is in reset, and holds nothing. */
void fixture_check_empty(Fixture *s);
/* Checks that the card gives everything back. */
void fixture_free(Fixture *s);

/* play.c */
void fixture_play(Fixture *s, Step step);
/* A card at rest has nothing to send that a needless doorbell would bring. */
void fixture_check_awake(Fixture *s);
/* Follows each call into the core. */
void fixture_after_entry(Fixture *s);

/* alter.c */
void fixture_alter(Fixture *s, Step step);

/* mirror.c */
void mirror_collect(Fixture *s);
void mirror_play(Fixture *s, Step step);

#endif
