/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ultra Ethernet, as an interface sees it */
#ifndef HW_RDMA_UET_UET_UET_H
#define HW_RDMA_UET_UET_UET_H

#include "hw/rdma-uet/core/qp.h"

#define RUET_MIN_UET_PAYLOAD      1024
#define RUET_MAX_UET_PAYLOAD      8192
#define RUET_DEFAULT_UET_PAYLOAD  4096
#define RUET_DEFAULT_UET_UDP_PORT 4793
/* None is assigned: this one is for experiments (RFC 3692). */
#define RUET_DEFAULT_UET_PROTOCOL 253
/* As in the reference provider */
#define RUET_DEFAULT_UET_CONTROL_DSCP 46
/* UET assigns none: these are for local use (RFC 2474, pool 2). */
#define RUET_DEFAULT_UET_TRIMMED_DSCP  43
#define RUET_DEFAULT_UET_LAST_HOP_DSCP 47
#define RUET_MAX_DSCP                  63

#define UET_MAX_JOB_ADDRESSES 65536

typedef struct UetJob UetJob;

typedef struct RuetUetConfig {
    uint32_t payload_size; /* a power of two */
    uint32_t seed;         /* for PDC ids, PSNs and entropy */
    uint16_t udp_port;
    uint8_t ip_protocol;
    bool crc;
    uint8_t control_dscp; /* of ACKs, NACKs and control packets */
    /* What switches give the packets that they trim; 0 if they do not. */
    uint8_t trimmed_dscp;
    uint8_t last_hop_dscp;
} RuetUetConfig;

typedef struct UetJobArgs {
    uint32_t id;
    uint32_t addresses;
    uint8_t port;
} UetJobArgs;

typedef struct UetJobKeyArgs {
    uint32_t pd;
    uint32_t job;
} UetJobKeyArgs;

/* A peer's QP, as the driver names it */
typedef struct UetAddressArgs {
    RuetAddress address;
    uint32_t qpn;
    uint8_t encapsulation;
} UetAddressArgs;

typedef struct UetAhArgs {
    UetAddressArgs address;
    uint32_t pd;
} UetAhArgs;

typedef struct UetQpArgs {
    RuetQpArgs qp;
    uint32_t job_key;
    uint32_t number;
    uint32_t src_id;
    uint32_t flags;
} UetQpArgs;

typedef struct UetMrArgs {
    RuetMrArgs mr;
    uint64_t key;
    uint32_t job_key;
    uint32_t parent;
} UetMrArgs;

extern const RuetProtocol uet_protocol;

/* The interface fills this in when it has made the core. */
RuetUetConfig *uet_config(const RuetCore *core);

RuetStatus uet_job_create(RuetContext *ctx, const UetJobArgs *args,
                          RuetObject **made);
RuetStatus uet_job_key_create(RuetContext *ctx, const UetJobKeyArgs *args,
                              RuetObject **made);
RuetStatus uet_ah_create(RuetContext *ctx, const UetAhArgs *args,
                         RuetObject **made);
RuetStatus uet_qp_create(RuetContext *ctx, const UetQpArgs *args,
                         RuetObject **made);
RuetStatus uet_mr_create(RuetContext *ctx, const UetMrArgs *args,
                         RuetObject **made);

RuetStatus uet_job_set_address(UetJob *job, uint32_t index,
                               const UetAddressArgs *given);
RuetStatus uet_job_clear_address(UetJob *job, uint32_t index);
RuetStatus uet_job_query_address(UetJob *job, uint32_t index,
                                 UetAddressArgs *given);
const uint64_t *uet_job_stats(const UetJob *job);

/* The number by which peers name an RU QP, and the second key of a region */
uint32_t uet_qp_number(RuetQp *qp);
uint64_t uet_mr_key(RuetMr *mr);
/* Restricts a region to an RU QP, or ends that.  Both are of @ctx. */
RuetStatus uet_mr_attach(RuetContext *ctx, uint32_t qp_handle,
                         uint32_t mr_handle);
RuetStatus uet_mr_detach(RuetContext *ctx, uint32_t qp_handle,
                         uint32_t mr_handle);

#endif
