/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The guest's side of a fixture for -device connectx3.  The wire, the machine
 * and the form of a script are the same as for rdma-uet.
 */
#ifndef RDMA_UET_FUZZ_CONNECTX3_FIXTURE_H
#define RDMA_UET_FUZZ_CONNECTX3_FIXTURE_H

#include "driver/connectx3-verbs.h"
#include "fixture.h"

#define HCA_MR_SIZE (15 * KiB)

struct HcaFixture {
    Hca *hca;
    HcaRing *eq;
    HcaRing *cq; /* of every queue */
    HcaMr *mr;
    HcaMr *read_only;
    HcaMr *secret; /* of a PD that no queue has */
    HcaMr *spare;  /* memory with an MTT and no key */
    HcaQp *qps[SLOT_LIMIT];
    uint32_t windows[2];
    uint32_t physical_key;
    uint32_t fast_key;
    /* Built in advance, because its list of pages is in RAM */
    uint8_t registration[HCA_MAX_WQE];
    unsigned commands; /* how many of its history have built all this */
    int status;        /* of the last command since then */
};

/* The data of DO_COMMAND is this, in big-endian order, and then a mailbox. */
typedef struct CommandHead {
    uint16_t opcode;
    uint8_t variant;
    uint8_t flags;
    uint32_t modifier;
    uint64_t input;
} CommandHead;

enum {
    COMMAND_MAILBOX = 1 << 0,
    COMMAND_BY_EVENT = 1 << 1
};
/* For DO_POKE, in place of the first pages of RAM, which are the mailboxes */
enum {
    POKE_MTT,
    POKE_MPT
};

/* connectx3-fixture.c */
void hca_fixture_start(Fixture *s, BusConfig *config);
/* The command that undoes @command, or one with no opcode. */
HcaCommand hca_inverse(const HcaCommand *command);
/* Takes the card down, and checks that it gives everything back. */
void hca_fixture_stop(Fixture *s);

/* connectx3-play.c */
void hca_fixture_submit(Fixture *s, const HcaCommand *command);
/* Plays a step of the guest's kernel or of a process. */
void hca_fixture_play(Fixture *s, Step step);

/*
 * connectx3-checker.c: the memory that the driver has named, as learnt from
 * its commands and its MTT, and not from the card.
 */
void hca_checker_start(const HcaFixture *h);
void hca_checker_begin(const HcaCommand *command);
void hca_checker_end(bool success);
/* The secret region may be used from now on. */
void hca_checker_unforbid(void);
bool hca_checker_allows(uint64_t addr, size_t len, bool write);

#endif
