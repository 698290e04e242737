/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: queue pairs, shared receive queues and multicast */
#ifndef HW_RDMA_UET_COMMANDS_QP_H
#define HW_RDMA_UET_COMMANDS_QP_H

#include "hw/rdma-uet/commands.h"

enum ruet_qp_type {
    RUET_QPT_RC = 0,
    RUET_QPT_UC = 1,
    RUET_QPT_UD = 2,
    RUET_QPT_GSI = 3,      /* root only, one a port; its number is 1 */
    RUET_QPT_RAW = 4,      /* whole Ethernet frames, without the FCS */
    RUET_QPT_XRC_SEND = 5, /* has no receive ring */
    /* Root only, since processes share it.  Has an @xrcd, and no PD or ring. */
    RUET_QPT_XRC_RECV = 6,
    RUET_QPT_RU = 7, /* made by CREATE_RU_QP alone */
};

enum ruet_qp_flags {
    /* Raw QPs: frames go to the wire alone, as a netdev's must. */
    RUET_QP_NO_LOOPBACK = 1 << 0,
    /* UD QPs: the QP does not receive the multicasts that it sends. */
    RUET_QP_NO_OWN_MULTICAST = 1 << 1,
};

/*
 * The QP starts in RESET, and its number is its handle.  A stride sets how
 * many SGEs or inline bytes a request may have.  A ring of no entries needs
 * no CQ.
 */
struct ruet_cmd_create_qp {
    struct ruet_ring_desc send_ring;
    struct ruet_ring_desc recv_ring;
    ruet_le32 pd;
    ruet_le32 send_cq;
    ruet_le32 recv_cq;
    ruet_le16 flags;
    uint8_t type;
    uint8_t port;  /* GSI and RU only */
    ruet_le32 srq; /* RC, UC and UD: in place of a receive ring, or 0 */
    ruet_le32 xrcd;
};
RUET_ASSERT_SIZE(ruet_cmd_create_qp, 72);

/* The values are those of enum ibv_qp_state. */
enum ruet_qp_state {
    RUET_QPS_RESET = 0,
    RUET_QPS_INIT = 1,
    RUET_QPS_RTR = 2,
    RUET_QPS_RTS = 3,
    RUET_QPS_SQD = 4, /* RoCE QPs only */
    RUET_QPS_SQE =
        5, /* not RC or XRC; after a failed send; leads back to RTS */
    RUET_QPS_ERR = 6,
};

/* The values are those of enum ibv_qp_attr_mask. */
enum ruet_qp_attr_mask {
    RUET_QP_STATE = 1 << 0,
    RUET_QP_NOTIFY_DRAINED = 1 << 2, /* RTS to SQD: raise the event */
    RUET_QP_ACCESS = 1 << 3,
    RUET_QP_PORT = 1 << 5,
    RUET_QP_QKEY = 1 << 6,
    RUET_QP_ADDRESS = 1 << 7,
    RUET_QP_PATH_MTU = 1 << 8,
    RUET_QP_TIMEOUT = 1 << 9,
    RUET_QP_RETRY_COUNT = 1 << 10,
    RUET_QP_RNR_RETRY = 1 << 11,
    RUET_QP_RQ_PSN = 1 << 12,
    RUET_QP_MAX_READS = 1 << 13,
    RUET_QP_MIN_RNR_TIMER = 1 << 15,
    RUET_QP_SQ_PSN = 1 << 16,
    RUET_QP_MAX_PEER_READS = 1 << 17,
    RUET_QP_DEST_QPN = 1 << 20,
};

/* Encodings are InfiniBand's.  Only the low 24 bits of a PSN count. */
struct ruet_qp_attr {
    struct ruet_address address; /* on the QP's port */
    ruet_le32 access;
    ruet_le32 qkey;
    ruet_le32 dest_qpn;
    ruet_le32 rq_psn;
    ruet_le32 sq_psn;
    uint8_t state;
    uint8_t port;
    uint8_t path_mtu; /* 1 for 256 bytes to 5 for 4096 */
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
    uint8_t max_reads;      /* in flight to the peer */
    uint8_t max_peer_reads; /* in flight from the peer */
    uint8_t draining;       /* from QUERY_QP: in SQD, with sends in progress */
    uint8_t reserved[2];
};
RUET_ASSERT_SIZE(ruet_qp_attr, 64);

/*
 * Transitions, and the attributes that each needs or allows, are InfiniBand's.
 * In RESET the device has forgotten both rings' indices: the driver zeroes
 * their driver_index, and discards the QP's CQEs, before it goes on.
 */
struct ruet_cmd_modify_qp {
    ruet_le32 qp;
    ruet_le32 mask;
    struct ruet_qp_attr attr;
};
RUET_ASSERT_SIZE(ruet_cmd_modify_qp, 72);

/*
 * The device takes an SRQ's entries in order, but they complete in any.  A
 * ring slot is free once any one more entry has completed.  It needs no
 * doorbell.  The SRQ's number is its handle.
 */
struct ruet_cmd_create_srq {
    struct ruet_ring_desc ring;
    ruet_le32 pd;
    ruet_le32 xrcd; /* one of the root's, for an XRC SRQ; else 0 */
    ruet_le32 cq;   /* for an XRC SRQ; else 0 */
    uint8_t reserved[4];
};
RUET_ASSERT_SIZE(ruet_cmd_create_srq, 40);

/* One event when fewer than @limit entries are left; the limit then is 0. */
struct ruet_cmd_modify_srq {
    ruet_le32 srq;
    ruet_le32 limit;
};
RUET_ASSERT_SIZE(ruet_cmd_modify_srq, 8);

struct ruet_resp_query_srq {
    ruet_le32 limit;
};
RUET_ASSERT_SIZE(ruet_resp_query_srq, 4);

#define RUET_MULTICAST_QPN 0xffffff

/*
 * Joins a UD QP to an IPv6 or IPv4 multicast group, on whichever port the QP
 * has.  Joining twice is joining once.  Destroying the QP leaves its groups.
 */
struct ruet_cmd_group {
    uint8_t gid[16];
    ruet_le32 qp;
};
RUET_ASSERT_SIZE(ruet_cmd_group, 20);

#endif
