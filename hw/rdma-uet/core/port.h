/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet ports: where each frame goes */
#ifndef HW_RDMA_UET_PORT_H
#define HW_RDMA_UET_PORT_H

#include "backpressure.h"
#include "event.h"
#include "flow.h"

#define RUET_GIDS_PER_PORT 256

struct RuetPort {
    RuetCore *core;
    uint8_t number;
    uint8_t flags;
    uint8_t mac[6];
    uint16_t mtu;
    bool link_up;
    /* The wire has pushed back; @parked QPs wait until it takes more. */
    bool blocked;
    RuetQpList parked;
    RuetBackpressure backpressure;
    RuetEventSource event;

    RuetGid *gids[RUET_GIDS_PER_PORT];
    unsigned gids_end; /* the entries of @gids from here on are empty */
    RuetQp *gsi;
    RuetFlowTable flows;
    GHashTable *windows; /* of RoceWindow, by MAC */

    uint64_t stats[RUET_STAT_COUNT];
    uint64_t bound_stats[RUET_STAT_COUNT]; /* the part that went to sets */
};

/* Where a frame is bound: for the wire, for the port, or from it back to it. */
typedef enum RuetWay {
    RUET_WAY_OUT,
    RUET_WAY_IN,
    RUET_WAY_LOOP,
} RuetWay;

void ruet_port_init(RuetCore *core, unsigned number);
/* All objects are gone by now. */
void ruet_port_reset(RuetPort *port);
void ruet_port_finalize(RuetPort *port);
/* Logs a number that the card does not have, and returns NULL. */
RuetPort *ruet_port_lookup(RuetCore *core, unsigned number);

/* Whether frames for @mac stay in the port. */
bool ruet_port_has_mac(RuetPort *port, const uint8_t *mac);
/* Sends a frame of @qp's to the wire, back into the port, or both. */
void ruet_port_transmit(RuetQp *qp, const uint8_t *data, size_t length);
/* The rest of a frame's way, after the point where faults can befall it. */
void ruet_port_forward(RuetPort *port, const RuetFrame *frame, RuetWay way);

RuetCommandFn ruet_query_port;
RuetCommandFn ruet_set_port;

#endif
