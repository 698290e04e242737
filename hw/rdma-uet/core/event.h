/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues */
#ifndef HW_RDMA_UET_EVENT_H
#define HW_RDMA_UET_EVENT_H

#include "typedefs.h"

/*
 * Where the events of one object wait for an EQ.  Waiting takes no memory
 * beyond this, so no guest can make the device lose or hoard events.
 */
typedef struct RuetEventSource {
    QTAILQ_ENTRY(RuetEventSource) link;
    RuetEq *eq; /* set while @pending is not 0 */
    uint32_t handle;
    uint32_t pending; /* a bit for each enum ruet_event */
} RuetEventSource;

typedef struct RuetEvents {
    RuetEq *async;
    QTAILQ_HEAD(, RuetEq) busy;
} RuetEvents;

/* Does nothing if @eq is NULL. */
void ruet_event_post(RuetEq *eq, RuetEventSource *source, uint32_t handle,
                     enum ruet_event event);
void ruet_event_async(RuetObject *obj, enum ruet_event event);
void ruet_event_cancel(RuetEventSource *source);

/* Writes out the posted events, with one interrupt for each EQ. */
void ruet_events_deliver(RuetCore *core);
void ruet_eq_kick(RuetEq *eq);

/* The events that wait in the card.  Their objects have been visited. */
void ruet_visit_events(RuetStream *s);

#endif
