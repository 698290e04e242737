/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the host schedules the cable's reader */
#ifndef HW_RDMA_UET_CABLE_PACE_H
#define HW_RDMA_UET_CABLE_PACE_H

typedef struct CablePace {
    uint64_t bytes; /* traffic since @since, as cable_pace_count() has it */
    int64_t since;
    bool streaming;
    bool fixed; /* the user has chosen QEMU's scheduling policy */
    int boost;  /* how much it has lowered its nice value */
} CablePace;

/* Counts a batch that has been sent or received. */
void cable_pace_count(CablePace *pace, size_t length, size_t datagram_size);

/* In the reader's thread: once as it starts, and then after each read. */
void cable_pace_init(CablePace *pace);
void cable_pace_update(CablePace *pace);

#endif
