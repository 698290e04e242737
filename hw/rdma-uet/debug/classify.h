/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the filters of fault rules can know of a frame */
#ifndef HW_RDMA_UET_DEBUG_CLASSIFY_H
#define HW_RDMA_UET_DEBUG_CLASSIFY_H

#include "qemu/bswap.h"
#include "../core/port.h"

typedef enum RuetDirection {
    RUET_TX,
    RUET_RX,
    RUET_DIRECTIONS
} RuetDirection;

typedef enum RuetProtocol {
    RUET_PROTO_OTHER,
    RUET_PROTO_ROCE,
    RUET_PROTO_UET,
} RuetProtocol;

/* The same for both transports, and above every opcode of either. */
typedef enum RuetPacketKind {
    RUET_PACKET_OTHER = 0x100,
    RUET_PACKET_SEND,
    RUET_PACKET_WRITE,
    RUET_PACKET_READ,
    RUET_PACKET_READ_RESPONSE,
    RUET_PACKET_ATOMIC,
    RUET_PACKET_ACK,
    RUET_PACKET_NAK,
} RuetPacketKind;

/* No filter has this value. */
#define RUET_UNKNOWN UINT32_MAX

typedef struct RuetFrameClass {
    RuetProtocol protocol;
    RuetPacketKind kind;
    uint32_t opcode; /* the BTH's, or a SES request's */
    uint32_t job;
    /* This card's QPs that have sent it and that it is for, where known. */
    RuetQp *qps[RUET_DIRECTIONS];
} RuetFrameClass;

RuetFrameClass ruet_frame_classify(RuetPort *port, const RuetFrame *frame,
                                   RuetWay way);

#endif
