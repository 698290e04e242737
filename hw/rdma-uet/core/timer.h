/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any number of timers, on the one that the machine provides */
#ifndef HW_RDMA_UET_TIMER_H
#define HW_RDMA_UET_TIMER_H

#include "typedefs.h"

typedef struct RuetTimer RuetTimer;

/* Zeroed, a timer is stopped. */
struct RuetTimer {
    void (*expire)(RuetTimer *timer);
    int64_t deadline;
    uint32_t position; /* in the heap, from 1; 0 while stopped */
    /* As it was started, before any extension */
    int64_t period;
    int64_t first_deadline;
    uint64_t probe; /* for ruet_peer_extend_timeout() */
};

#define RUET_PROBE_DONE UINT64_MAX

typedef struct RuetTimers {
    GPtrArray *heap;
    int64_t programmed;
} RuetTimers;

void ruet_timers_init(RuetTimers *timers);
void ruet_timers_finalize(RuetTimers *timers);
void ruet_timers_expire(RuetCore *core);
/* Makes sure that the machine's timer fires no later than the first. */
void ruet_timers_program(RuetCore *core);

/* Starts or restarts @timer.  @delay_ns must be positive. */
void ruet_timer_start(RuetCore *core, RuetTimer *timer, int64_t delay_ns,
                      void (*expire)(RuetTimer *timer));
/* Lets a timer that has just expired run for another @delay_ns. */
void ruet_timer_extend(RuetCore *core, RuetTimer *timer, int64_t delay_ns);
void ruet_timer_stop(RuetCore *core, RuetTimer *timer);

static inline bool ruet_timer_pending(const RuetTimer *timer)
{
    return timer->position;
}

#endif
