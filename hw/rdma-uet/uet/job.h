/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs, their address tables and keys, and UET address handles */
#ifndef HW_RDMA_UET_UET_JOB_H
#define HW_RDMA_UET_UET_JOB_H

#include "fep.h"

typedef struct UetAddress {
    UetRoute route; /* has no port if this is an empty entry of a table */
    uint32_t qpn;
} UetAddress;

typedef struct UetAh {
    RuetAh ah; /* has no path, and so is of no use to a UD QP */
    UetAddress address;
} UetAh;

typedef struct UetJobEntry {
    UetAddress address;
    UetAddressArgs given;
} UetJobEntry;

struct UetJob {
    RuetObject obj;
    RuetPort *port;
    uint32_t id;
    uint32_t size;
    UetJobEntry *table;
    uint64_t stats[RUET_STAT_COUNT];
};

struct UetJobKey {
    RuetObject obj;
    RuetPd *pd;
    UetJob *job;
};

/* For the wire. */
UetJob *uet_job_find(RuetPort *port, uint32_t id);
/* For the guest: these log what is wrong. */
RuetStatus uet_job_key_lookup(RuetPd *pd, uint32_t handle, UetJobKey **key);
const UetAddress *uet_job_address(UetJob *job, uint32_t index);
const UetAddress *uet_ah_address(RuetPd *pd, uint32_t handle);

#endif
