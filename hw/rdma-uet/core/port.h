/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet ports: where each frame goes */
#ifndef HW_RDMA_UET_PORT_H
#define HW_RDMA_UET_PORT_H

#include "backpressure.h"
#include "egress.h"
#include "flow.h"
#include "link.h"

#define RUET_GIDS_PER_PORT 256
#define RUET_MORE_MACS     128

struct RuetPort {
    RuetCore *core;
    uint8_t number;
    uint8_t flags;
    uint8_t mac[6];
    /* With split addresses: the MACs that it answers to, in place of GIDs'. */
    uint8_t more_macs[RUET_MORE_MACS][6];
    unsigned more_mac_count;
    uint16_t mtu;
    bool link_up;
    /* The wire has pushed back; @parked tasks wait until it takes more. */
    bool blocked;
    RuetTaskList parked;
    RuetBackpressure backpressure;
    RuetEventSource event;

    RuetLinkSettings link; /* the host's, so they outlast a reset */
    RuetPauseConfig pause;
    RuetEgress egress;
    /* If set, takes each frame from the wire, for ruet_port_arrive(). */
    void (*last_hop)(RuetPort *port, const RuetFrame *frame);

    RuetGid *gids[RUET_GIDS_PER_PORT];
    unsigned gids_end; /* the entries of @gids from here on are empty */
    RuetQp *gsi;
    RuetFlowTable flows;

    uint64_t stats[RUET_STAT_COUNT];
    uint64_t bound_stats[RUET_STAT_COUNT]; /* the part that went to sets */
};

/* Where a frame is bound: for the wire, for the port, or from it back to it. */
typedef enum RuetWay {
    RUET_WAY_OUT,
    RUET_WAY_IN,
    RUET_WAY_LOOP,
} RuetWay;

/* Where a raw QP's request wants its frame to go */
typedef enum RuetRoute {
    RUET_ROUTE_ANY, /* as the destination MAC and the QP's flags say */
    RUET_ROUTE_WIRE,
    RUET_ROUTE_LOOP,
} RuetRoute;

void ruet_port_init(RuetCore *core, unsigned number);
/* All objects are gone by now. */
void ruet_port_reset(RuetPort *port);
void ruet_port_finalize(RuetPort *port);
/* Logs a number that the card does not have, and returns NULL. */
RuetPort *ruet_port_lookup(RuetCore *core, unsigned number);

/* Whether frames for @mac stay in the port. */
bool ruet_port_has_mac(RuetPort *port, const uint8_t *mac);
/*
 * Sends the frame that a step has left in the core's tx_frame, if there is one:
 * to the wire, back into the port, or both.  @qp is its sender, or NULL.
 */
void ruet_port_transmit(RuetPort *port, RuetQp *qp);
/* The rest of a frame's way from the wire, after the last hop. */
void ruet_port_arrive(RuetPort *port, const uint8_t *data, size_t length);
/* The rest of a frame's way, after the point where faults can befall it. */
void ruet_port_forward(RuetPort *port, const RuetFrame *frame, RuetWay way);

RuetStatus ruet_port_set(RuetPort *port, uint8_t flags, const uint8_t *mac,
                         uint16_t mtu);

/* The priorities for which the port sends and obeys PFC frames */
static inline uint8_t ruet_port_pfc(const RuetPort *port)
{
    return port->pause.flags & RUET_PAUSE_OWN_PFC ? port->pause.pfc :
                                                    port->link.pfc;
}

static inline bool ruet_port_paused(const RuetPort *port, unsigned priority)
{
    return port->egress.paused & 1 << priority;
}

void ruet_visit_port_state(RuetStream *s, RuetPort *port);
/* A reference to a port.  NULL only if it is @optional, or the load failed. */
RuetPort *ruet_visit_port(RuetStream *s, RuetPort *port, bool optional);

#endif
