/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the wire says of single peers, and the tasks that wait for one */
#ifndef HW_RDMA_UET_BACKPRESSURE_H
#define HW_RDMA_UET_BACKPRESSURE_H

#include "scheduler.h"
#include "timer.h"

typedef struct RuetBackpressure {
    GHashTable *queues; /* of RuetWaitQueue, by destination */
    /* Those that may have room since the last resume, and the rest. */
    QTAILQ_HEAD(, RuetWaitQueue) to_try, full;
    uint32_t resumes;
} RuetBackpressure;

void ruet_backpressure_init(RuetBackpressure *pressure);
void ruet_backpressure_finalize(RuetBackpressure *pressure);

/* Whether a sender that has only this destination may send to @mac now. */
bool ruet_peer_has_room(RuetPort *port, const uint8_t *mac);
/* Whether nothing that is sent to @mac is lost for want of room. */
bool ruet_peer_is_lossless(RuetPort *port, const uint8_t *mac);
/* The most packets that a reliable transport may have in flight to @mac. */
uint32_t ruet_peer_window(RuetPort *port, const uint8_t *mac);

/*
 * For the callback of a timer that waits for @mac.  A timeout does not count
 * if the peer's QEMU or our own was not running.  Until that is known, this
 * starts @timer again and returns true.
 */
bool ruet_peer_extend_timeout(RuetPort *port, const uint8_t *mac,
                              RuetTimer *timer);

/*
 * Returns true, and has @task wait, if the wire has no room for frames to @mac.
 * A task that is @shared sends to other destinations too.
 */
bool ruet_backpressure_hold(RuetPort *port, RuetTask *task, const uint8_t *mac,
                            bool shared);
void ruet_backpressure_leave(RuetTask *task);
/* The wire may have room again, for any destination. */
void ruet_backpressure_resume(RuetPort *port);
/* Wakes the next task that has waited and has room, if there is one. */
void ruet_backpressure_release(RuetPort *port);

#endif
