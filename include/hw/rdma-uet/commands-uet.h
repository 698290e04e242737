/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: Ultra Ethernet jobs, RU QPs and their regions */
#ifndef HW_RDMA_UET_COMMANDS_UET_H
#define HW_RDMA_UET_COMMANDS_UET_H

#include "hw/rdma-uet/commands-memory.h"
#include "hw/rdma-uet/commands-qp.h"

struct ruet_resp_query_uet {
    ruet_le32 max_job_addresses;
    ruet_le32 payload_size; /* of a packet; ports must be able to carry it */
    ruet_le16 udp_port;
    uint8_t ip_protocol;
    uint8_t crc;
};
RUET_ASSERT_SIZE(ruet_resp_query_uet, 12);

#define RUET_MAX_JOB_ID 0xffffff

/* Jobs belong to the root, because processes share them. */
struct ruet_cmd_create_job {
    ruet_le32 id;        /* unique on the card */
    ruet_le32 addresses; /* the size of its table, which starts empty */
    uint8_t port;
    uint8_t reserved[3];
};
RUET_ASSERT_SIZE(ruet_cmd_create_job, 12);

/* An RU QP's number.  Bits 30 to 24 are zero. */
#define RUET_RU_ABSOLUTE    0x80000000U
#define RUET_RU_RESERVED    0x7f000000U
#define RUET_RU_INDEX_SHIFT 12
#define RUET_RU_INDEX_MASK  0x00fff000U
#define RUET_RU_PID_MASK    0x00000fffU

enum ruet_encapsulation {
    RUET_UET_UDP = 0,
    RUET_UET_IP = 1,
};

struct ruet_uet_address {
    struct ruet_address address;
    ruet_le32 qpn;
    uint8_t encapsulation;
    uint8_t reserved[3];
};
RUET_ASSERT_SIZE(ruet_uet_address, 40);

/*
 * Only SET uses @address, which must be on the job's port.  An index beyond
 * the table is RUET_ERR_INVALID; to query or clear an empty entry is
 * RUET_ERR_STATE.
 */
struct ruet_cmd_job_address {
    ruet_le32 job;
    ruet_le32 index;
    struct ruet_uet_address address;
};
RUET_ASSERT_SIZE(ruet_cmd_job_address, 48);

/* Admits a PD to one of the root's jobs.  The key is the handle. */
struct ruet_cmd_create_job_key {
    ruet_le32 pd;
    ruet_le32 job;
};
RUET_ASSERT_SIZE(ruet_cmd_create_job_key, 8);

/* Makes an object of RUET_KIND_AH that only RU QPs can use. */
struct ruet_cmd_create_uet_ah {
    struct ruet_uet_address address;
    ruet_le32 pd;
};
RUET_ASSERT_SIZE(ruet_cmd_create_uet_ah, 44);

enum ruet_ru_flags {
    RUET_RU_CHOSEN_NUMBER = 1 << 0, /* otherwise a relative one is assigned */
    /*
     * A peer carries out the QP's requests to it in the order posted (ROD),
     * though a read may return data that a later request wrote.  Without the
     * flag nothing is ordered (RUD).
     */
    RUET_RU_ORDERED = 1 << 1,
    /*
     * These two need RUET_FEATURE_UET_PROFILES and a receive ring.  Each makes
     * CQEs that use up no receive, but only while the CQ would still have room
     * for all entries of the QP's rings.  Until then the sender waits.
     */
    RUET_RU_IMM_WITHOUT_RECV = 1 << 2, /* of a write or an atomic */
    /*
     * Deferrable and rendezvous sends can become offers.  Without the flag, the
     * former are plain sends and the latter are refused.
     */
    RUET_RU_OFFERS = 1 << 3,
};

/* A QP's offers that have not been accepted.  Further senders wait. */
#define RUET_MAX_OFFERS 16384

/* The numbers are UET's.  Each stores the result in the target's element. */
enum ruet_atomic_op {
    RUET_ATOMIC_MIN = 0,
    RUET_ATOMIC_MAX = 1,
    RUET_ATOMIC_SUM = 2,
    RUET_ATOMIC_DIFF = 3, /* target - operand */
    RUET_ATOMIC_PROD = 4,
    RUET_ATOMIC_LOR = 5,
    RUET_ATOMIC_LAND = 6,
    RUET_ATOMIC_BOR = 7,
    RUET_ATOMIC_BAND = 8,
    RUET_ATOMIC_LXOR = 9,
    RUET_ATOMIC_BXOR = 10,
    RUET_ATOMIC_READ = 11, /* needs REMOTE_READ in place of REMOTE_ATOMIC */
    RUET_ATOMIC_WRITE = 12,
    /* The conditional ones.  LE stores the operand if compare <= target. */
    RUET_ATOMIC_CSWAP = 13,
    RUET_ATOMIC_CSWAP_NE = 14,
    RUET_ATOMIC_CSWAP_LE = 15,
    RUET_ATOMIC_CSWAP_LT = 16,
    RUET_ATOMIC_CSWAP_GE = 17,
    RUET_ATOMIC_CSWAP_GT = 18,
    RUET_ATOMIC_MSWAP = 19, /* (target & mask) ^ operand */
};

/* The numbers are UET's.  Elements are little-endian in memory. */
enum ruet_atomic_type {
    RUET_TYPE_INT8 = 0,
    RUET_TYPE_UINT8 = 1,
    RUET_TYPE_INT16 = 2,
    RUET_TYPE_UINT16 = 3,
    RUET_TYPE_INT32 = 4,
    RUET_TYPE_UINT32 = 5,
    RUET_TYPE_INT64 = 6,
    RUET_TYPE_UINT64 = 7,
    RUET_TYPE_INT128 = 8,
    RUET_TYPE_UINT128 = 9,
    RUET_TYPE_FLOAT = 10,
    RUET_TYPE_DOUBLE = 11,
    RUET_TYPE_FLOAT_COMPLEX = 12,
    RUET_TYPE_DOUBLE_COMPLEX = 13,
};

/* Bits of a chosen key.  RUDI requests reach only regions with the first. */
#define RUET_KEY_IDEMPOTENT (1ULL << 63)
/* A small request header names such a key by its low 12 bits. */
#define RUET_KEY_OPTIMIZED (1ULL << 62)

/*
 * Makes a QP that is in RTS on qp.port, which must be its job's.  A relative
 * number needs a job key and is unique in the job; an absolute one is unique
 * on the card.  The response's number is the 32-bit one.
 *
 * MODIFY_QP takes the state alone: any to ERR or RESET, and RESET or RTS to
 * RTS.  INIT and RTR are RUET_ERR_UNSUPPORTED.  A failed request does not
 * change the state.  The wire tells neither an immediate's width nor whether an
 * event is solicited: each arrives as 64 bits, and each receive counts as
 * solicited.  A job key is busy while a request uses it.
 */
struct ruet_cmd_create_ru_qp {
    struct ruet_cmd_create_qp qp;
    ruet_le32 job_key; /* of the QP's PD, or 0 */
    ruet_le32 number;
    ruet_le32 src_id;
    ruet_le32 flags;
};
RUET_ASSERT_SIZE(ruet_cmd_create_ru_qp, 88);

/*
 * Makes an object of RUET_KIND_MR.  Any region, however made, can be reached
 * through an RU QP of its PD by its 32-bit key, unless it is restricted to a
 * job or a QP.  RoCE peers cannot reach a restricted region at all, and no
 * window can be bound to one.
 */
struct ruet_cmd_create_uet_mr {
    struct ruet_cmd_create_mr mr;
    ruet_le64 key;     /* a second remote key, unique in the PD and job; or 0 */
    ruet_le32 job_key; /* restricts it to that job; or 0 */
    /*
     * Or 0.  A derived region lies within its parent's addresses, shares its
     * pages (mr.pages and mr.offset are not used), PD and job, and keeps it
     * busy.  It has LOCAL_WRITE only if the parent does.  If it is zero-based,
     * mr.iova still tells where it begins in the parent.
     */
    ruet_le32 parent;
};
RUET_ASSERT_SIZE(ruet_cmd_create_uet_mr, 64);

struct ruet_resp_create_uet_mr {
    struct ruet_resp_create create;
    ruet_le64 key; /* the chosen one, or else one that the card assigned */
};
RUET_ASSERT_SIZE(ruet_resp_create_uet_mr, 16);

/*
 * An attached region is restricted to the QP, and is busy.  The QP is an RU
 * QP of the region's PD and, if the region has a job, of that job.
 * Destroying the QP detaches its regions.
 */
struct ruet_cmd_attach_mr {
    ruet_le32 qp;
    ruet_le32 mr;
};
RUET_ASSERT_SIZE(ruet_cmd_attach_mr, 8);

#endif
