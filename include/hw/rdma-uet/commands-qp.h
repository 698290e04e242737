/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: queue pair commands */
#ifndef HW_RDMA_UET_COMMANDS_QP_H
#define HW_RDMA_UET_COMMANDS_QP_H

#include "hw/rdma-uet/commands.h"

enum ruet_qp_type {
    RUET_QPT_RC = 0,
    RUET_QPT_UC = 1,
    RUET_QPT_UD = 2,
    RUET_QPT_GSI = 3, /* root only, one a port; its number is 1 */
    RUET_QPT_RAW = 4, /* whole Ethernet frames, without the FCS */
};

enum ruet_qp_flags {
    /* Raw QPs: frames go to the wire alone, as a netdev's must. */
    RUET_QP_NO_LOOPBACK = 1 << 0,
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
    uint8_t port; /* GSI only */
};
RUET_ASSERT_SIZE(ruet_cmd_create_qp, 64);

/* The values are those of enum ibv_qp_state. */
enum ruet_qp_state {
    RUET_QPS_RESET = 0,
    RUET_QPS_INIT = 1,
    RUET_QPS_RTR = 2,
    RUET_QPS_RTS = 3,
    RUET_QPS_SQE = 5, /* all but RC, after a failed send; leads back to RTS */
    RUET_QPS_ERR = 6,
};

/* The values are those of enum ibv_qp_attr_mask. */
enum ruet_qp_attr_mask {
    RUET_QP_STATE = 1 << 0,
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
    uint8_t path_mtu; /* 1 for 256 bytes to 5 for 4096; must fit the port's */
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
    uint8_t min_rnr_timer;
    uint8_t max_reads;      /* in flight to the peer */
    uint8_t max_peer_reads; /* in flight from the peer */
    uint8_t reserved[3];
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

#endif
