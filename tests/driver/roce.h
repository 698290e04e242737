/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Test driver: RoCE packets, from chapter 9 and annexes A16 and A17 of the
 * InfiniBand specification.  This shares no code with the device, whose judge
 * it is.
 */
#ifndef RDMA_UET_TEST_ROCE_H
#define RDMA_UET_TEST_ROCE_H

#include "frame.h"

/* A Packet with this EtherType is RoCEv1, which has a GRH for IP and UDP. */
#define ROCE_V1_TYPE 0x8915

#define ROCE_PORT 4791
#define BTH_SIZE  12
#define ICRC_SIZE 4
#define PSN_MASK  0xffffff

/* RC's opcodes.  Adding UC or UD gives those transports'. */
enum {
    SEND_FIRST,
    SEND_MIDDLE,
    SEND_LAST,
    SEND_LAST_IMM,
    SEND_ONLY,
    SEND_ONLY_IMM,
    WRITE_FIRST,
    WRITE_MIDDLE,
    WRITE_LAST,
    WRITE_LAST_IMM,
    WRITE_ONLY,
    WRITE_ONLY_IMM,
    READ_REQUEST,
    READ_FIRST,
    READ_MIDDLE,
    READ_LAST,
    READ_ONLY,
    ACKNOWLEDGE,

    UC = 0x20,
    UD = 0x60,

    CNP = 0x81,
};

/* AETH syndromes */
enum {
    SYNDROME_ACK = 0x1f, /* with no credit count */
    SYNDROME_RNR = 0x20, /* plus a timer code */
    NAK_SEQUENCE = 0x60,
    NAK_INVALID_REQUEST,
    NAK_REMOTE_ACCESS,
    NAK_REMOTE_OPERATION,
};

/* The opcode decides which fields are on the wire. */
typedef struct Roce {
    uint8_t opcode;
    bool solicited;
    bool migrated;
    bool ack_request;
    uint8_t version;
    uint16_t pkey;
    uint32_t dest_qpn;
    uint32_t psn;

    uint32_t qkey;
    uint32_t src_qpn;
    uint64_t addr;
    uint32_t rkey;
    uint32_t dma_length;
    uint8_t syndrome;
    uint32_t msn;
    uint32_t imm;

    const uint8_t *data;
    size_t length; /* without the pad */
} Roce;

/* Takes all that precedes the UDP destination port from @net. */
GByteArray *roce_build(const Packet *net, const Roce *roce);
/* Asserts that @frame is well-formed, with a good ICRC. */
Roce roce_parse(const GByteArray *frame, Packet *net);
/* Where the BTH starts, in a frame with no IP options. */
size_t roce_offset(const GByteArray *frame);
/* Brings the ICRC, the frame's last four bytes, up to date after an edit. */
void roce_seal(GByteArray *frame);

#endif
