/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What holds a port's frames back on purpose: its rate, and pauses */
#ifndef HW_RDMA_UET_EGRESS_H
#define HW_RDMA_UET_EGRESS_H

#include "scheduler.h"
#include "timer.h"

/* Spaces frames out to a rate.  Zeroed, it lets the next one go. */
typedef struct RuetPacer {
    int64_t next_at;
    int64_t credit; /* how far @next_at may lag behind the present */
    RuetTimer timer;
} RuetPacer;

struct RuetEgress {
    RuetPort *port;
    RuetPacer pacer;
    RuetTaskList waiting; /* for the link, in the order of their turns */
    const RuetTask *turn; /* may send ahead of those; only ever compared */
    bool releasing;       /* that task is yet to run */
    uint8_t paused;       /* a bit for each priority */
};

/* Returns true, and has @expire called later, if the next frame must wait. */
bool ruet_pacer_holds(RuetPort *port, RuetPacer *pacer,
                      void (*expire)(RuetTimer *timer));
/* For @expire to call. */
void ruet_pacer_expired(RuetPort *port, RuetPacer *pacer);
void ruet_pacer_charge(RuetPort *port, RuetPacer *pacer, size_t length,
                       uint64_t rate);

void ruet_egress_init(RuetPort *port);
void ruet_egress_reset(RuetPort *port);
/* Returns true, and has @task wait its turn, if the link is taken. */
bool ruet_egress_hold(RuetPort *port, RuetTask *task);
/* The port has sent a frame on a link that has a rate. */
void ruet_egress_charge(RuetPort *port, size_t length);
/* Wakes the first task that waits, if the link is free. */
void ruet_egress_release(RuetPort *port);
void ruet_egress_set_paused(RuetPort *port, uint8_t priorities);

#endif
