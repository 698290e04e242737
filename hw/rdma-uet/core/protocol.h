/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a protocol gives the core.
 *
 * Every member but the name may be NULL.  Each list ends with NULL or {}.
 */
#ifndef HW_RDMA_UET_PROTOCOL_H
#define HW_RDMA_UET_PROTOCOL_H

#include "port.h"

typedef enum RuetDirection {
    RUET_TX,
    RUET_RX,
    RUET_DIRECTIONS
} RuetDirection;

/* The same for all protocols, and above every opcode of any. */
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

/* No filter of a fault rule has this value. */
#define RUET_UNKNOWN UINT32_MAX

/* What the filters of fault rules can know of a frame */
typedef struct RuetFrameClass {
    RuetPacketKind kind;
    uint32_t opcode; /* as on the wire */
    uint32_t job;
    /* This card's QPs that have sent it and that it is for, where known. */
    RuetQp *qps[RUET_DIRECTIONS];
} RuetFrameClass;

/* For the one protocol that adds fields of its own to regions and AHs */
typedef struct RuetExtension {
    size_t mr_size; /* of every region of the card; it starts with RuetMr */
    size_t ah_size; /* of the protocol's own AHs; it starts with RuetAh */
    /* Whether a region of @pd cannot have @key, since the protocol uses it. */
    bool (*key_taken)(RuetPd *pd, uint32_t key);
    /* For a region that is marked as extended.  In a load, it creates it. */
    RuetMr *(*visit_mr)(RuetStream *s, RuetMr *mr, RuetMrArgs *args);
    void (*describe_mr)(Visitor *v, RuetMr *mr);
    void (*visit_ah)(RuetStream *s, RuetAh *ah);
    /* Returns the path that the AH leads along. */
    const RuetPath *(*describe_ah)(Visitor *v, RuetAh *ah);
} RuetExtension;

struct RuetProtocol {
    const char *name;
    const RuetTransport *const *transports;
    const RuetKind *const *kinds;
    const RuetReport *reports;
    const RuetExtension *extension;

    /* Returns the protocol's own state, for ruet_protocol_state(). */
    void *(*init)(RuetCore *core);
    /* All objects are gone by the time of these two. */
    void (*reset)(RuetCore *core);
    void (*finalize)(RuetCore *core);
    /* Before a load: forgets what a guest's reset would keep. */
    void (*wipe)(RuetCore *core);

    /* Each returns false, and does nothing, if @frame is not the protocol's. */
    bool (*receive)(RuetPort *port, const RuetFrame *frame);
    bool (*classify)(RuetFrameClass *class, RuetPort *port,
                     const RuetFrame *frame, RuetWay way);
    /* The DSCP that a switch gives @frame if it trims it; 0 if it may not. */
    uint8_t (*trimmed_dscp)(RuetPort *port, const RuetFrame *frame);

    /* A save or load calls the first before any object, the second last. */
    void (*visit_properties)(RuetStream *s);
    void (*visit)(RuetStream *s);
    void (*describe_port)(Visitor *v, RuetPort *port);
};

#endif
