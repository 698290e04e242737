/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sharing the card between tasks.
 *
 * A frame is sent only as the last act of a step.  So a frame that loops back
 * never finds its sender in the middle of something, and an answer to it waits
 * its turn and does not recurse.
 */
#include "qemu/osdep.h"
#include "device.h"
#include "yield.h"

/* Steps for one entry to the core, and for one task in each turn */
#define BUDGET 256
#define TURN   16

void ruet_task_unschedule(RuetTask *task)
{
    if (task->list) {
        QTAILQ_REMOVE(task->list, task, link);
        task->list = NULL;
        task->keeps_place = false;
    }
    if (unlikely(task->released_by)) {
        task->released_by->releasing = false;
        task->released_by = NULL;
    }
    if (task->wait_queue) {
        ruet_backpressure_leave(task);
    }
}

static void scheduler_move_to(RuetTask *task, RuetTaskList *list)
{
    if (task->list != list && !task->keeps_place) {
        ruet_task_unschedule(task);
        QTAILQ_INSERT_TAIL(list, task, link);
        task->list = list;
    }
}

void ruet_task_wake(RuetCore *core, RuetTask *task)
{
    scheduler_move_to(task, &core->runnable);
}

void ruet_task_park(RuetPort *port, RuetTask *task)
{
    scheduler_move_to(task, &port->parked);
}

/* Returns the number of steps taken. */
static int scheduler_take_turn(RuetCore *core, RuetTask *task)
{
    ruet_task_unschedule(task);
    for (int steps = 1; steps <= TURN; steps++) {
        if (!task->step(task)) {
            return steps;
        }
    }
    ruet_task_wake(core, task);
    return TURN;
}

/* Between any two turns, a task that has waited for the wire can wake. */
static RuetTask *scheduler_next(RuetCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_backpressure_release(&core->ports[i]);
        if (unlikely(!QTAILQ_EMPTY(&core->ports[i].egress.waiting))) {
            ruet_egress_release(&core->ports[i]);
        }
    }
    return QTAILQ_FIRST(&core->runnable);
}

void ruet_work(RuetCore *core)
{
    int budget = BUDGET;
    RuetTask *task;

    if (core->stopped) {
        return;
    }
    core->errors.input = RUET_INPUT_REQUEST;
    while (ruet_running(core) && (task = scheduler_next(core))) {
        if (budget <= 0) {
            core->ops->defer(core->opaque);
            break;
        }
        budget -= scheduler_take_turn(core, task);
    }
    if (ruet_running(core)) {
        ruet_events_deliver(core);
        ruet_timers_program(core);
    }
    if (core->config.yield_vcpus) {
        ruet_spin_progress(core);
    }
}

void ruet_core_end_batch(RuetCore *core)
{
    ruet_work(core);
}

void ruet_core_set_stopped(RuetCore *core, bool stopped)
{
    core->stopped = stopped;
}

void ruet_core_run(RuetCore *core)
{
    core->unanswered_doorbells = 0;
    core->errors.input = RUET_INPUT_REQUEST;
    if (unlikely(core->hooks.run)) {
        core->hooks.run(core);
    }
    ruet_timers_expire(core);
    core->interface->run(core);
    ruet_work(core);
}

void ruet_port_wake_tasks(RuetPort *port)
{
    ruet_backpressure_resume(port);
    while (!QTAILQ_EMPTY(&port->parked)) {
        ruet_task_wake(port->core, QTAILQ_FIRST(&port->parked));
    }
}

void ruet_core_resume(RuetCore *core, unsigned number)
{
    RuetPort *port = &core->ports[number - 1];

    port->blocked = false;
    ruet_port_wake_tasks(port);
    ruet_work(core);
}
