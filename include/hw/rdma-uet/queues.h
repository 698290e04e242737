/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: rings, work requests, completions and events */
#ifndef HW_RDMA_UET_QUEUES_H
#define HW_RDMA_UET_QUEUES_H

#include "hw/rdma-uet/types.h"

/*
 * A ring's memory is this header followed by its entries, and starts zeroed.
 * Indices count entries modulo 2^32; index i is in slot i % entries.
 *
 * The driver moves a ring on by writing @driver_index, issuing a full memory
 * barrier, and ringing the doorbell if @doorbell is non-zero.  A CQ needs
 * only the first step: there @doorbell invites RUET_DB_CQ_IDLE.
 */
struct ruet_ring_header {
    /* Send and receive rings: entries produced.  CQs and EQs: consumed. */
    ruet_le32 driver_index;
    /*
     * The device never touches this.  The kernel driver sets it in a process's
     * CQ that will get no more entries.
     */
    ruet_le32 abandoned;
    uint8_t reserved0[56];
    ruet_le32 doorbell; /* written by the device */
    uint8_t reserved1[60];
};
RUET_ASSERT_SIZE(ruet_ring_header, 128);

/*
 * The header starts the first page.  With RUET_FEATURE_PACKED_RINGS, a ring
 * with the contiguous layout may instead start at any multiple of
 * RUET_RING_ALIGN, if it ends in the same 4 KiB page.
 */
#define RUET_RING_ALIGN 128

struct ruet_ring_desc {
    struct ruet_pages pages;
    ruet_le32 entries; /* a power of two; 0 leaves a QP without the ring */
    ruet_le32 stride;  /* bytes in an entry, a multiple of 16 */
};
RUET_ASSERT_SIZE(ruet_ring_desc, 24);

#define RUET_MAX_SGE    32
#define RUET_MAX_INLINE 960

/* An SGE of length 0 is skipped, whatever its key. */
struct ruet_sge {
    ruet_le64 addr;
    ruet_le32 length;
    ruet_le32 key;
};
RUET_ASSERT_SIZE(ruet_sge, 16);

enum ruet_send_opcode {
    RUET_OP_SEND = 0,
    RUET_OP_SEND_IMM = 1,
    RUET_OP_WRITE = 2,
    RUET_OP_WRITE_IMM = 3,
    RUET_OP_READ = 4,
    /* Both return the old value in the first 8 bytes of their SGEs. */
    RUET_OP_COMPARE_SWAP = 5,
    RUET_OP_FETCH_ADD = 6,
    RUET_OP_SEND_INVALIDATE = 7,
    /*
     * These three send nothing.  Each acts in its turn, and completes in
     * order.  A failure is RUET_WC_MW_BIND_ERR.
     */
    RUET_OP_LOCAL_INVALIDATE = 8, /* waits for all earlier requests */
    RUET_OP_BIND_MW = 9,
    RUET_OP_REGISTER_MR = 10, /* a struct ruet_pages follows the header */
    /* Neither has SGEs. */
    RUET_OP_ATOMIC_WRITE = 11, /* of atomic.operand */
    RUET_OP_FLUSH = 12,
    /*
     * The rest are for RU QPs, with RUET_FEATURE_UET_PROFILES.  The first two
     * take @atomic_op and @atomic_type.  An ATOMIC's message is its operands,
     * one for each element, and fits in one packet.  The SGEs of a FETCH_ATOMIC
     * hold room for the old element, then the operand, and then for the
     * conditional operations the value to compare or the mask.
     */
    RUET_OP_ATOMIC = 13,
    RUET_OP_FETCH_ATOMIC = 14,
    /*
     * Receives the message of @offer into the SGEs, and drops what does not
     * fit.  The CQE has the number of bytes stored.  It needs no address.
     */
    RUET_OP_ACCEPT = 15,
};

enum ruet_send_flags {
    RUET_SEND_SIGNALED = 1 << 0, /* a failed request completes regardless */
    RUET_SEND_SOLICITED = 1 << 1,
    RUET_SEND_FENCE = 1 << 2,
    RUET_SEND_INLINE = 1 << 3,
    /* Raw QPs: fill in the IPv4, TCP and UDP checksums. */
    RUET_SEND_CHECKSUM = 1 << 4,
    /*
     * RU QPs: the immediate is @imm64.  An ATOMIC has one only with this flag.
     * Without it, @imm is sent as the upper half of 64 bits.  Other UET devices
     * read a 32-bit immediate from the lower half, so put it there instead.
     */
    RUET_SEND_IMM64 = 1 << 5,
    /*
     * Raw QPs, with RUET_FEATURE_SEGMENTATION: the message is one TCP packet,
     * to be sent as frames of @segment_size bytes of data.
     */
    RUET_SEND_SEGMENT = 1 << 6,

    /*
     * The rest are for RU QPs, with RUET_FEATURE_UET_PROFILES.  One of the
     * first four replaces the QP's delivery mode.  Only ROD requests keep their
     * order, and only among themselves.
     */
    RUET_SEND_RUD = 1 << 7,
    RUET_SEND_ROD = 1 << 8,
    /* A read, or a write with no immediate, whose packets may run twice. */
    RUET_SEND_RUDI = 1 << 9,
    /* A plain send of one packet, which completes as it leaves. */
    RUET_SEND_UUD = 1 << 10,
    /* A send whose @remote_key is a tag. */
    RUET_SEND_TAGGED = 1 << 11,
    /*
     * A send that becomes an offer at its target, and completes once that has
     * been accepted.  A deferrable one does so only if the next receive cannot
     * hold it.  The data of a rendezvous is read by the target.
     */
    RUET_SEND_DEFERRABLE = 1 << 12,
    RUET_SEND_RENDEZVOUS = 1 << 13,
};

/* The most bytes in such a message, and in its headers from Ethernet to TCP. */
#define RUET_MAX_SEGMENTED       (128 << 10)
#define RUET_MAX_SEGMENT_HEADERS 256

/* The values are those of enum ibv_placement_type and ibv_selectivity_level. */
#define RUET_FLUSH_GLOBAL     (1 << 0)
#define RUET_FLUSH_PERSISTENT (1 << 1)
#define RUET_FLUSH_RANGE      0
#define RUET_FLUSH_REGION     1

/* Followed by @num_sge SGEs or, with RUET_SEND_INLINE, @inline_length bytes. */
struct ruet_send_wqe {
    uint8_t opcode;
    uint8_t num_sge;
    ruet_le16 flags;
    ruet_le32 id; /* the driver's own; comes back in the CQE */
    union {
        ruet_be32 imm;
        uint8_t imm64[8];
        ruet_le32 invalidate_key;
        ruet_le32 offer;
    };
    /* For a bind or a registration: its first address, and its new key. */
    ruet_le64 remote_addr;
    ruet_le64 remote_key; /* RoCE uses the low 32 bits */
    union {
        struct {
            ruet_le64 operand; /* to swap in, add or write */
            ruet_le64 compare;
        } atomic;
        struct {
            ruet_le64 length; /* 0 unbinds a window of type 1 */
            ruet_le32 access;
            ruet_le32 mr_key;
        } bind;
        struct {
            ruet_le64 length;
            ruet_le32 access;
            ruet_le32 offset; /* of the first byte in the first page */
        } reg;
        struct {
            ruet_le32 length;
            uint8_t placement;
            uint8_t level;
            uint8_t reserved[10];
        } flush;
    };
    ruet_le32 ah; /* UD, GSI and RU QPs */
    union {
        ruet_le32 dest_qpn;   /* UD and GSI */
        ruet_le32 dest_srq;   /* XRC */
        ruet_le32 addr_index; /* RU, if @ah is 0: in the job's address table */
    };
    union {
        ruet_le32 qkey;    /* UD and GSI; with bit 31 set, the QP's own */
        ruet_le32 job_key; /* RU; 0 for the QP's own */
    };
    ruet_le16 inline_length;
    union {
        ruet_le16 segment_size;
        struct {
            uint8_t atomic_op;   /* enum ruet_atomic_op */
            uint8_t atomic_type; /* enum ruet_atomic_type */
        };
    };
};
RUET_ASSERT_SIZE(ruet_send_wqe, 64);

/* Followed by @num_sge SGEs. */
struct ruet_recv_wqe {
    ruet_le32 id;
    uint8_t num_sge;
    uint8_t reserved[11];
};
RUET_ASSERT_SIZE(ruet_recv_wqe, 16);

#define RUET_MAX_SEND_STRIDE (sizeof(struct ruet_send_wqe) + RUET_MAX_INLINE)
#define RUET_MAX_RECV_STRIDE \
    (sizeof(struct ruet_recv_wqe) + RUET_MAX_SGE * sizeof(struct ruet_sge))

/* A UD receive starts with the packet's IP header, IPv4's in the last half. */
#define RUET_GRH_SIZE 40

/* The values are those of enum ibv_wc_status and the kernel's ib_wc_status. */
enum ruet_wc_status {
    RUET_WC_SUCCESS = 0,
    RUET_WC_LOC_LEN_ERR = 1,
    RUET_WC_LOC_QP_OP_ERR = 2,
    RUET_WC_LOC_PROT_ERR = 4,
    RUET_WC_FLUSH_ERR = 5,
    RUET_WC_MW_BIND_ERR = 6,
    RUET_WC_BAD_RESP_ERR = 7,
    RUET_WC_LOC_ACCESS_ERR = 8,
    RUET_WC_REM_INV_REQ_ERR = 9,
    RUET_WC_REM_ACCESS_ERR = 10,
    RUET_WC_REM_OP_ERR = 11,
    RUET_WC_RETRY_EXC_ERR = 12,
    RUET_WC_RNR_RETRY_EXC_ERR = 13,
};

/* A send ring's CQEs carry the request's opcode, a receive ring's these. */
enum ruet_recv_opcode {
    RUET_OP_RECV = 0x80, /* this bit marks every receive, failed ones too */
    RUET_OP_RECV_WRITE_IMM = 0x81,
    /* RU: a message of @length bytes waits for an ACCEPT whose offer is @id. */
    RUET_OP_RECV_OFFER = 0x82,
};

enum ruet_cqe_flags {
    RUET_CQE_IMM = 1 << 0,
    RUET_CQE_GRH = 1 << 1,  /* UD and GSI: @src_qpn and @smac are valid too */
    RUET_CQE_VLAN = 1 << 2, /* the frame had the tag in @vlan_tci */
    RUET_CQE_IPV4 = 1 << 3, /* UD, GSI and raw receives */
    RUET_CQE_IPV6 = 1 << 4,
    RUET_CQE_L3_OK = 1 << 5,   /* raw: IPv6, or IPv4 with a good checksum */
    RUET_CQE_L4_OK = 1 << 6,   /* raw: TCP or UDP with a good checksum */
    RUET_CQE_HASH_L3 = 1 << 7, /* @rss_hash covers the addresses */
    RUET_CQE_HASH_L4 = 1 << 8, /* ... and the ports */
    RUET_CQE_FLOW_TAG = 1 << 9,
    RUET_CQE_INVALIDATED = 1 << 10,
    RUET_CQE_IMM64 = 1 << 11, /* with RUET_CQE_IMM: all of @imm64 is valid */
    RUET_CQE_JOB = 1 << 12,   /* RU: @job_id is valid; in receives, @src_id */
    /*
     * RU sends and receives complete in any order.  All entries of the CQE's
     * ring before index @retired are done with.  A signaled send waits for the
     * unsignaled ones before it.  With RUET_FEATURE_UET_PROFILES, a driver that
     * has a CQE for each request may instead post one more for each CQE.
     */
    RUET_CQE_RETIRED = 1 << 13,
    RUET_CQE_TAG = 1 << 14,
    RUET_CQE_NO_REQUEST = 1 << 15, /* RU: it has used up no receive */
};

/*
 * The device writes the @owner of a CQE or EQE last: 1 on its first pass over
 * the ring, 0 on the second, and so on.
 */
static inline uint8_t ruet_owner(uint32_t index, uint32_t entries)
{
    return !(index & entries);
}

struct ruet_cqe {
    ruet_le32 queue; /* the handle of the QP or WQ; never 0 */
    ruet_le32 id;
    ruet_le32 length;
    union {
        ruet_le32 src_qpn;
        ruet_le32 src_id;
    };
    union {
        ruet_be32 imm;
        uint8_t imm64[8];
        ruet_le32 invalidated_key;
    };
    union {
        ruet_le32 rss_hash;
        ruet_le32 retired;
    };
    union {
        ruet_le32 flow_tag;
        ruet_le32 job_id;
    };
    ruet_le64 timestamp; /* if the CQ has RUET_CQ_TIMESTAMPS */
    ruet_le16 flags;
    ruet_le16 vlan_tci;
    union {
        uint8_t smac[6];
        uint8_t tag[8]; /* little-endian */
    };
    ruet_le32 srq; /* the handle of the SRQ that the request came from, or 0 */
    uint8_t reserved1[4];
    uint8_t opcode;
    uint8_t status;
    uint8_t code; /* RU: UET's return code, if the target refused the request */
    uint8_t owner;
};
RUET_ASSERT_SIZE(ruet_cqe, 64);

enum ruet_event {
    RUET_EVENT_COMPLETION = 0, /* to the CQ's own EQ; the rest are async */
    RUET_EVENT_PORT_CHANGE = 1,
    RUET_EVENT_CQ_ERROR = 2,
    RUET_EVENT_QP_FATAL = 3,
    RUET_EVENT_QP_REQUEST_ERROR = 4,
    RUET_EVENT_QP_ACCESS_ERROR = 5,
    RUET_EVENT_QP_ESTABLISHED = 6,
    RUET_EVENT_WQ_FATAL = 7,
    RUET_EVENT_SQ_DRAINED = 8,
    RUET_EVENT_SRQ_LIMIT = 9,
    RUET_EVENT_SRQ_ERROR = 10,
    RUET_EVENT_QP_LAST_WQE = 11,
};

/*
 * Events are never lost: while an EQ is full they wait in the device, where
 * repeats merge, and the EQ asks for its doorbell.
 */
struct ruet_eqe {
    ruet_le32 handle; /* for RUET_EVENT_PORT_CHANGE, the port */
    uint8_t event;
    uint8_t reserved[10];
    uint8_t owner;
};
RUET_ASSERT_SIZE(ruet_eqe, 16);

#endif
