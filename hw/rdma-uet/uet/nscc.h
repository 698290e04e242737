/* SPDX-License-Identifier: GPL-2.0-or-later */
/* NSCC: a window in bytes that follows ECN marks and queueing delay */
#ifndef HW_RDMA_UET_UET_NSCC_H
#define HW_RDMA_UET_UET_NSCC_H

#include "hw/rdma-uet/core/link.h"

/* A congestion control context (CCC) */
typedef struct UetNscc {
    int64_t window;
    int64_t in_flight;
    int64_t saved_window; /* from before the receiver's brake, or 0 */
    int64_t packet;       /* the largest, which is also the smallest window */

    /* From uet_nscc_configure() */
    int64_t max_window;
    int64_t unloaded_rtt; /* what lies beyond it is queueing delay */
    int64_t network_rtt;  /* sets the pace of changes */
    int64_t target_delay;
    int64_t step; /* the unit of all increases, in bytes */
    int64_t delay_samples;

    int64_t base_rtt; /* 0 until there is a sample */
    int64_t average_delay;
    int64_t decreased_at;
    int64_t undelayed_bytes; /* acknowledged since delay was last seen */

    /* Quick adapt compares what got through in a period with the maximum. */
    int64_t period_end;
    int64_t period_bytes;
    int64_t bytes_to_ignore; /* that were in flight when it last acted */
    bool quick_adapt_due;
} UetNscc;

/* What one ACK says. */
typedef struct UetSignals {
    int64_t bytes; /* newly known to have arrived */
    int64_t rtt;   /* 0 if it gives no sample */
    bool held;     /* @rtt may include a time for which the ACK was put off */
    bool marked;
    uint8_t brake; /* the receiver's, in 128ths */
    bool restore;
} UetSignals;

void uet_nscc_init(UetNscc *nscc, uint32_t packet, const RuetLinkSettings *link,
                   uint32_t max_packets);
/* Follows a change in the link, the packet limit or the base RTT. */
void uet_nscc_configure(UetNscc *nscc, const RuetLinkSettings *link,
                        uint32_t max_packets);
void uet_nscc_ack(UetNscc *nscc, int64_t now, const UetSignals *signals);
void uet_nscc_loss(UetNscc *nscc, uint32_t bytes);
/* A switch has trimmed a packet, so its queue is full. */
void uet_nscc_trimmed(UetNscc *nscc, int64_t now, uint32_t bytes);

static inline bool uet_nscc_has_room(const UetNscc *nscc)
{
    return nscc->in_flight + nscc->packet <= nscc->window;
}

#endif
