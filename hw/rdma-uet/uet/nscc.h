/* SPDX-License-Identifier: GPL-2.0-or-later */
/* NSCC: a window in bytes that follows ECN marks and queueing delay */
#ifndef HW_RDMA_UET_UET_NSCC_H
#define HW_RDMA_UET_UET_NSCC_H

typedef struct UetNscc {
    int64_t window;
    int64_t packet; /* the largest, which is also the smallest window */
    int64_t max_window;

    int64_t base_rtt; /* 0 until there is a sample */
    int64_t average_delay;
    int64_t decreased_at;
    int64_t undelayed_bytes; /* acknowledged since delay was last seen */

    /* Quick adapt compares what got through in a period with the maximum. */
    int64_t period_end;
    int64_t period_bytes;
    bool quick_adapt_due;
} UetNscc;

/* What one ACK says. */
typedef struct UetSignals {
    int64_t bytes; /* newly known to have arrived */
    int64_t rtt;   /* 0 if it gives no sample */
    bool marked;
    uint8_t brake; /* the receiver's, in 128ths */
} UetSignals;

void uet_nscc_init(UetNscc *nscc, uint32_t packet, uint32_t max_packets);
void uet_nscc_ack(UetNscc *nscc, int64_t now, const UetSignals *signals);
void uet_nscc_loss(UetNscc *nscc, uint32_t bytes);

#endif
