/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the wire says of single peers, and the tasks that wait for one.
 *
 * A slow peer holds back only the tasks that send to it.  They wait in a queue
 * for each destination and are woken one at a time, so that each gets its turn
 * and the work does not grow with their number.
 */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "device.h"
#include "frame.h"

/* The least and the most time between two questions about a stalled peer. */
#define MIN_POLL_NS SCALE_MS
#define MAX_POLL_NS (100 * SCALE_MS)
/* A timeout that is held up for less than this has met no stall. */
#define MIN_STALL_NS (50 * SCALE_MS)

struct RuetWaitQueue {
    RuetBackpressure *pressure;
    uint64_t key;
    uint8_t mac[ETH_ALEN];
    bool shared;
    uint32_t tried; /* the count of resumes when it was last found full */
    RuetTaskList tasks;
    QTAILQ_ENTRY(RuetWaitQueue) link;
};

void ruet_backpressure_init(RuetBackpressure *pressure)
{
    pressure->queues = g_hash_table_new(g_int64_hash, g_int64_equal);
    QTAILQ_INIT(&pressure->to_try);
    QTAILQ_INIT(&pressure->full);
}

void ruet_backpressure_finalize(RuetBackpressure *pressure)
{
    g_hash_table_destroy(pressure->queues);
}

static bool backpressure_has_room(RuetPort *port, const uint8_t *mac,
                                  bool shared)
{
    RuetCore *core = port->core;

    return !core->ops->has_room ||
           core->ops->has_room(core->opaque, port->number, mac, shared) ||
           ruet_port_has_mac(port, mac);
}

bool ruet_peer_has_room(RuetPort *port, const uint8_t *mac)
{
    return backpressure_has_room(port, mac, false);
}

bool ruet_peer_is_lossless(RuetPort *port, const uint8_t *mac)
{
    RuetCore *core = port->core;

    return core->ops->is_lossless &&
           core->ops->is_lossless(core->opaque, port->number, mac);
}

uint32_t ruet_peer_window(RuetPort *port, const uint8_t *mac)
{
    if (port->core->config.send_window) {
        return port->core->config.send_window;
    }
    if (ruet_peer_is_lossless(port, mac) || ruet_port_has_mac(port, mac)) {
        return RUET_LOSSLESS_WINDOW;
    }
    return RUET_LOSSY_WINDOW;
}

bool ruet_peer_extend_timeout(RuetPort *port, const uint8_t *mac,
                              RuetTimer *timer)
{
    RuetCore *core = port->core;
    int64_t overdue = ruet_now(core) - timer->first_deadline;

    if (timer->probe == RUET_PROBE_DONE) {
        return false;
    }
    if (core->ops->is_stalled && !ruet_port_has_mac(port, mac) &&
        core->ops->is_stalled(core->opaque, port->number, mac, &timer->probe)) {
        ruet_timer_extend(core, timer,
                          MIN(MAX(overdue / 2, MIN_POLL_NS), MAX_POLL_NS));
        return true;
    }
    if (overdue < MIN_STALL_NS) {
        return false;
    }
    /* Whichever end has just run again needs time to catch up. */
    timer->probe = RUET_PROBE_DONE;
    ruet_timer_extend(core, timer, MIN(overdue, timer->period));
    return true;
}

static RuetWaitQueue *backpressure_queue(RuetPort *port, const uint8_t *mac,
                                         bool shared)
{
    RuetBackpressure *pressure = &port->backpressure;
    uint64_t key = ruet_mac_value(mac) << 1 | shared;
    RuetWaitQueue *queue = g_hash_table_lookup(pressure->queues, &key);

    if (!queue) {
        queue = g_new0(RuetWaitQueue, 1);
        queue->pressure = pressure;
        queue->key = key;
        memcpy(queue->mac, mac, ETH_ALEN);
        queue->shared = shared;
        queue->tried = pressure->resumes;
        QTAILQ_INIT(&queue->tasks);
        QTAILQ_INSERT_TAIL(&pressure->full, queue, link);
        g_hash_table_insert(pressure->queues, &queue->key, queue);
    }
    return queue;
}

bool ruet_backpressure_hold(RuetPort *port, RuetTask *task, const uint8_t *mac,
                            bool shared)
{
    bool was_first = task->released;

    task->released = false;
    if (backpressure_has_room(port, mac, shared)) {
        return false;
    }

    ruet_task_unschedule(task);
    task->wait_queue = backpressure_queue(port, mac, shared);
    task->list = &task->wait_queue->tasks;
    /* One that others have overtaken since it was woken keeps its place. */
    if (was_first) {
        QTAILQ_INSERT_HEAD(task->list, task, link);
    } else {
        QTAILQ_INSERT_TAIL(task->list, task, link);
    }
    return true;
}

void ruet_backpressure_leave(RuetTask *task)
{
    RuetWaitQueue *queue = g_steal_pointer(&task->wait_queue);
    RuetBackpressure *pressure = queue->pressure;

    if (!QTAILQ_EMPTY(&queue->tasks)) {
        return;
    }
    if (queue->tried == pressure->resumes) {
        QTAILQ_REMOVE(&pressure->full, queue, link);
    } else {
        QTAILQ_REMOVE(&pressure->to_try, queue, link);
    }
    g_hash_table_remove(pressure->queues, &queue->key);
    g_free(queue);
}

void ruet_backpressure_resume(RuetPort *port)
{
    RuetBackpressure *pressure = &port->backpressure;
    RuetWaitQueue *queue;

    pressure->resumes++;
    while ((queue = QTAILQ_FIRST(&pressure->full))) {
        QTAILQ_REMOVE(&pressure->full, queue, link);
        QTAILQ_INSERT_TAIL(&pressure->to_try, queue, link);
    }
}

void ruet_backpressure_release(RuetPort *port)
{
    RuetBackpressure *pressure = &port->backpressure;
    RuetWaitQueue *queue;

    while ((queue = QTAILQ_FIRST(&pressure->to_try))) {
        RuetTask *task = QTAILQ_FIRST(&queue->tasks);

        QTAILQ_REMOVE(&pressure->to_try, queue, link);
        if (backpressure_has_room(port, queue->mac, queue->shared)) {
            QTAILQ_INSERT_TAIL(&pressure->to_try, queue, link);
            task->released = true;
            ruet_task_wake(port->core, task);
            return;
        }
        queue->tried = pressure->resumes;
        QTAILQ_INSERT_TAIL(&pressure->full, queue, link);
    }
}
