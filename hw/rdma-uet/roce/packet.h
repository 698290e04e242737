/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE packets (IBA chapter 9, and annexes A16 and A17) */
#ifndef HW_RDMA_UET_ROCE_PACKET_H
#define HW_RDMA_UET_ROCE_PACKET_H

#include "qemu/bitops.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/qp.h"

#define ROCE_UDP_PORT          4791
#define ROCE_FIRST_SOURCE_PORT 0xc000
#define ROCE_DEFAULT_PKEY      0xffff
#define ROCE_PSN_BITS          24

/* An opcode is a service in its top three bits, and an operation. */
enum {
    ROCE_RC = 0x00,
    ROCE_UC = 0x20,
    ROCE_UD = 0x60,
    ROCE_XRC = 0xa0,
};

/* A congestion notification packet belongs to no service. */
#define ROCE_CNP 0x81

enum {
    ROCE_SEND_FIRST = 0x00,
    ROCE_SEND_MIDDLE = 0x01,
    ROCE_SEND_LAST = 0x02,
    ROCE_SEND_LAST_IMM = 0x03,
    ROCE_SEND_ONLY = 0x04,
    ROCE_SEND_ONLY_IMM = 0x05,
    ROCE_WRITE_FIRST = 0x06,
    ROCE_WRITE_MIDDLE = 0x07,
    ROCE_WRITE_LAST = 0x08,
    ROCE_WRITE_LAST_IMM = 0x09,
    ROCE_WRITE_ONLY = 0x0a,
    ROCE_WRITE_ONLY_IMM = 0x0b,
    ROCE_READ_REQUEST = 0x0c,
    ROCE_READ_RESPONSE_FIRST = 0x0d,
    ROCE_READ_RESPONSE_MIDDLE = 0x0e,
    ROCE_READ_RESPONSE_LAST = 0x0f,
    ROCE_READ_RESPONSE_ONLY = 0x10,
    ROCE_ACKNOWLEDGE = 0x11,
    ROCE_ATOMIC_ACKNOWLEDGE = 0x12,
    ROCE_COMPARE_SWAP = 0x13,
    ROCE_FETCH_ADD = 0x14,
    ROCE_SEND_LAST_INVALIDATE = 0x16,
    ROCE_SEND_ONLY_INVALIDATE = 0x17,
    ROCE_FLUSH = 0x1c,
    ROCE_ATOMIC_WRITE = 0x1d,
};

static inline uint8_t roce_service(uint8_t opcode)
{
    return opcode & 0xe0;
}

static inline uint8_t roce_operation(uint8_t opcode)
{
    return opcode & 0x1f;
}

/* The service of a RoCE QP. */
static inline uint8_t roce_qp_service(const RuetQp *qp)
{
    switch (qp->type) {
    case RUET_QPT_RC:
        return ROCE_RC;
    case RUET_QPT_UC:
        return ROCE_UC;
    case RUET_QPT_XRC_SEND:
    case RUET_QPT_XRC_RECV:
        return ROCE_XRC;
    default:
        return ROCE_UD;
    }
}

/* What an opcode implies.  One that the card does not know has no traits. */
enum {
    ROCE_IS_SEND = BIT(0),
    ROCE_IS_WRITE = BIT(1),
    ROCE_IS_READ = BIT(2),
    ROCE_IS_RESPONSE = BIT(3),
    ROCE_IS_FIRST = BIT(4),
    ROCE_IS_LAST = BIT(5),
    ROCE_HAS_DETH = BIT(6),
    ROCE_HAS_RETH = BIT(7),
    ROCE_HAS_AETH = BIT(8),
    ROCE_HAS_IMM = BIT(9),
    ROCE_HAS_IETH = BIT(10),
    ROCE_HAS_XRCETH = BIT(11),
    ROCE_HAS_FETH = BIT(12),
    ROCE_HAS_ATOMIC_ETH = BIT(13),
    ROCE_HAS_ATOMIC_ACK_ETH = BIT(14),
    /* A request that gets a response of its own, not just an ACK. */
    ROCE_IS_ANSWERED = BIT(15),
    ROCE_IS_CNP = BIT(16),
};

/* An AETH's syndrome is a type in its top three bits, and a detail. */
#define ROCE_SYNDROME_DETAIL 0x1f

enum {
    ROCE_ACK = 0x00,
    ROCE_ACK_NO_CREDITS = 0x1f, /* end-to-end flow control is off */
    ROCE_RNR_NAK = 0x20,
    ROCE_NAK_SEQUENCE = 0x60,
    ROCE_NAK_INVALID_REQUEST = 0x61,
    ROCE_NAK_ACCESS = 0x62,
    ROCE_NAK_OPERATION = 0x63,
};

typedef struct RocePacket {
    uint8_t opcode;
    bool solicited;
    bool ack_request;
    uint32_t dest_qpn;
    uint32_t psn;
    uint32_t length; /* of the payload, without padding */

    /* Each counts only if the opcode has its header. */
    uint32_t qkey;
    uint32_t src_qpn;
    uint32_t srq;
    uint8_t placement;
    uint8_t level;
    RuetSge reth; /* or the AtomicETH's address and key */
    uint64_t operand;
    uint64_t compare;
    uint64_t original;
    uint32_t invalidate_key;
    uint8_t syndrome;
    uint32_t msn;
    uint32_t imm; /* in the byte order of the wire */

    /* Only in received packets. */
    uint32_t traits;
    uint16_t pkey;
    const uint8_t *payload;
} RocePacket;

/*
 * Inside the card PSNs have 32 bits, so that no two of a 2 GiB message look
 * alike.  This gives the one nearest to @near that ends in @wire's 24.
 */
static inline uint32_t roce_psn_expand(uint32_t wire, uint32_t near)
{
    return near + sextract32(wire - near, 0, ROCE_PSN_BITS);
}

static inline bool roce_psn_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

static inline bool roce_is_v2(const RuetFrame *frame)
{
    return ruet_frame_has(frame, RUET_LAYER_UDP) &&
           be16_to_cpu(frame->key.dst_port) == ROCE_UDP_PORT;
}

/* Checks the lengths and the ICRC; on failure, says what to count. */
bool roce_packet_parse(RocePacket *packet, const RuetFrame *frame,
                       enum ruet_stat *cause);

/*
 * Sending takes three steps, so that a payload is copied only once: begin
 * writes the headers into the core's tx_frame, the caller puts the payload
 * where the result points, and finish hands the frame to the scheduler.
 */
uint8_t *roce_packet_begin(RuetQp *qp, const RuetPath *path,
                           const RocePacket *packet);
void roce_packet_finish(RuetQp *qp, const RuetPath *path,
                        const RocePacket *packet, uint8_t *payload);
/*
 * Finishes @length bytes in tx_frame that the driver has built, by adding the
 * ICRC.  False means that they are no RoCE frame.
 */
bool roce_packet_finish_prebuilt(RuetQp *qp, size_t length);

#endif
