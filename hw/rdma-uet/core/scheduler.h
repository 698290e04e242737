/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sharing the card between tasks */
#ifndef HW_RDMA_UET_SCHEDULER_H
#define HW_RDMA_UET_SCHEDULER_H

#include "typedefs.h"

typedef QTAILQ_HEAD(RuetTaskList, RuetTask) RuetTaskList;
typedef struct RuetEgress RuetEgress;
typedef struct RuetWaitQueue RuetWaitQueue;

/* Something that has work to do, such as a QP */
struct RuetTask {
    /*
     * Does one bounded piece of work.  False means that there is nothing to do
     * until the next wake.
     */
    bool (*step)(RuetTask *task);
    /* The core's runnable list, a port's, that of @wait_queue, or NULL */
    RuetTaskList *list;
    QTAILQ_ENTRY(RuetTask) link;
    RuetWaitQueue *wait_queue;
    bool released;    /* from @wait_queue, and it has taken no step since */
    bool keeps_place; /* in a port's egress, where a wake leaves it */
    RuetEgress *released_by; /* until it leaves the runnable list */
};

void ruet_task_wake(RuetCore *core, RuetTask *task);
/* Has @task wait until @port's wire next says that it has room. */
void ruet_task_park(RuetPort *port, RuetTask *task);
void ruet_task_unschedule(RuetTask *task);
/* Has all that wait for @port's wire, or for the end of a pause, try again. */
void ruet_port_wake_tasks(RuetPort *port);

/* Every entry to the core ends here: runs tasks, then delivers events. */
void ruet_work(RuetCore *core);

#endif
