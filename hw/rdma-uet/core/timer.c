/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any number of timers, on the one that the machine provides */
#include "qemu/osdep.h"
#include "device.h"

static RuetTimer *timer_heap_at(GPtrArray *heap, uint32_t position)
{
    return heap->pdata[position - 1];
}

static void timer_heap_put(GPtrArray *heap, uint32_t position, RuetTimer *timer)
{
    heap->pdata[position - 1] = timer;
    timer->position = position;
}

/* Puts @timer into the hole at @at, moving the hole up or down to suit. */
static void timer_heap_settle(GPtrArray *heap, uint32_t at, RuetTimer *timer)
{
    while (at > 1 && timer_heap_at(heap, at / 2)->deadline > timer->deadline) {
        timer_heap_put(heap, at, timer_heap_at(heap, at / 2));
        at /= 2;
    }
    for (uint32_t child = 2 * at; child <= heap->len; child = 2 * at) {
        if (child < heap->len && timer_heap_at(heap, child + 1)->deadline <
                                     timer_heap_at(heap, child)->deadline) {
            child++;
        }
        if (timer_heap_at(heap, child)->deadline >= timer->deadline) {
            break;
        }
        timer_heap_put(heap, at, timer_heap_at(heap, child));
        at = child;
    }
    timer_heap_put(heap, at, timer);
}

void ruet_timer_extend(RuetCore *core, RuetTimer *timer, int64_t delay_ns)
{
    GPtrArray *heap = core->timers.heap;

    timer->deadline = ruet_now(core) + delay_ns;
    if (!timer->position) {
        g_ptr_array_add(heap, timer);
        timer->position = heap->len;
    }
    timer_heap_settle(heap, timer->position, timer);
}

void ruet_timer_start(RuetCore *core, RuetTimer *timer, int64_t delay_ns,
                      void (*expire)(RuetTimer *timer))
{
    ruet_timer_extend(core, timer, delay_ns);
    timer->expire = expire;
    timer->period = delay_ns;
    timer->first_deadline = timer->deadline;
    timer->probe = 0;
}

void ruet_timer_stop(RuetCore *core, RuetTimer *timer)
{
    GPtrArray *heap = core->timers.heap;
    RuetTimer *last;

    if (!timer->position) {
        return;
    }
    last = g_ptr_array_remove_index(heap, heap->len - 1);
    if (last != timer) {
        timer_heap_settle(heap, timer->position, last);
    }
    timer->position = 0;
}

void ruet_timers_expire(RuetCore *core)
{
    RuetTimers *timers = &core->timers;
    int64_t now = ruet_now(core);

    if (timers->programmed <= now) {
        timers->programmed = RUET_NEVER;
    }
    while (timers->heap->len &&
           timer_heap_at(timers->heap, 1)->deadline <= now) {
        RuetTimer *timer = timer_heap_at(timers->heap, 1);

        ruet_timer_stop(core, timer);
        timer->expire(timer);
    }
}

/*
 * Each ACK puts a deadline back.  Following that would cost a wake-up of the
 * machine's main loop per packet; firing early costs one per timeout period.
 */
void ruet_timers_program(RuetCore *core)
{
    RuetTimers *timers = &core->timers;

    if (timers->heap->len &&
        timer_heap_at(timers->heap, 1)->deadline < timers->programmed) {
        timers->programmed = timer_heap_at(timers->heap, 1)->deadline;
        core->ops->set_timer(core->opaque, timers->programmed);
    }
}

void ruet_timers_init(RuetTimers *timers)
{
    timers->heap = g_ptr_array_new();
    timers->programmed = RUET_NEVER;
}

void ruet_timers_finalize(RuetTimers *timers)
{
    g_ptr_array_free(timers->heap, true);
}
