/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files of link/ share */
#ifndef HW_RDMA_UET_LINK_LAST_HOP_H
#define HW_RDMA_UET_LINK_LAST_HOP_H

#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/report.h"
#include "link.h"

/* Stations that a port tells apart, among those that it pauses or obeys */
#define LINK_MAX_STATIONS 64

/* MAC control frames (IEEE 802.3, annexes 31B and 31D) */
#define LINK_PAUSE_OPCODE 0x0001
#define LINK_PFC_OPCODE   0x0101
#define LINK_MAX_QUANTA   0xffff
#define LINK_QUANTUM      64 /* bytes' worth of time */
extern const uint8_t link_pause_address[ETH_ALEN];

typedef struct LinkFrame {
    QSIMPLEQ_ENTRY(LinkFrame) next;
    int64_t time; /* of its arrival or, once it is in flight, its delivery */
    uint32_t length;
    uint8_t data[];
} LinkFrame;

typedef QSIMPLEQ_HEAD(, LinkFrame) LinkFrames;

typedef struct LinkQueue {
    LinkFrames frames;
    uint64_t bytes;
    uint32_t deficit; /* of deficit round robin */
} LinkQueue;

/* A sender that the last hop has paused.  The masks are of priorities. */
typedef struct LinkSender {
    uint8_t mac[ETH_ALEN];
    uint8_t wanted;
    uint8_t told;
    int64_t told_at;
} LinkSender;

/* A station that has paused this port */
typedef struct LinkPauser {
    uint8_t mac[ETH_ALEN];
    int64_t until[RUET_PRIORITIES];
} LinkPauser;

typedef struct LinkWatchdog {
    int64_t paused_since;
    int64_t storm_until; /* pauses are ignored, unless this has passed */
} LinkWatchdog;

typedef struct LastHop {
    RuetPort *port;

    LinkQueue queues[RUET_PRIORITIES];
    uint8_t backlogged; /* a bit for each queue that has frames */
    uint8_t serving;
    LinkFrames in_flight;
    uint64_t memory;
    int64_t free_at; /* when the link has sent all that is in flight */
    uint64_t draws;
    RuetTimer timer;
    uint64_t peak_bytes; /* of any one queue, for reports; not saved */

    /* How queue.c allows for a host that has not run us; not saved. */
    int64_t watch_until;
    int64_t stall_began;
    int64_t backdate_until;

    LinkSender senders[LINK_MAX_STATIONS];
    unsigned sender_count;

    LinkPauser pausers[LINK_MAX_STATIONS];
    unsigned pauser_count;
    LinkWatchdog watchdogs[RUET_PRIORITIES];
    RuetTimer pause_timer;
} LastHop;

typedef struct LinkCard {
    RuetLinkConfig config;
    LastHop hops[RUET_MAX_PORTS];
} LinkCard;

static inline LinkCard *link_card(const RuetCore *core)
{
    return ruet_protocol_state(core, &ruet_link_protocol);
}

static inline LastHop *link_hop(const RuetPort *port)
{
    return &link_card(port->core)->hops[port->number - 1];
}

/* link.c: makes the port follow its part of LinkCard.config. */
void link_apply(LastHop *hop);

/* queue.c */
/* NULL if the last hop's memory is used up. */
LinkFrame *link_frame_new(LastHop *hop, size_t length);
void link_queue_push(LastHop *hop, unsigned priority, LinkFrame *frame);
/* Has the queues looked at soon, after a change from outside. */
void link_queues_kick(LastHop *hop);
void link_queues_clear(LastHop *hop);

/* pause-send.c */
/* The priorities in which the last hop pauses senders, rather than drop */
uint8_t link_lossless(const RuetPort *port);
/* @mac has added a frame to the queue of @priority. */
void link_note_sender(LastHop *hop, const uint8_t *mac, unsigned priority);
/* Sends the frames that are due.  Returns when to call again, or RUET_NEVER. */
int64_t link_update_senders(LastHop *hop, int64_t now);

/* pause-receive.c */
bool link_receive_pause(RuetPort *port, const RuetFrame *frame);
/* Has the pauses looked at soon, after a change from outside. */
void link_pauses_kick(LastHop *hop);

/* link-state.c */
void link_visit(RuetStream *s);
extern const RuetReport link_reports[];

#endif
