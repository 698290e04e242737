/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The last hop's queues.  A frame waits in the queue of its priority, is sent
 * at the link's rate, is in flight for the delay, and then reaches the port.
 *
 * Each of those times is worked out from the one before, not from the moment
 * at which a timer happens to fire.  So a late timer does not lower the rate.
 */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma-uet/core/stats.h"
#include "last-hop.h"
#include "hw/rdma-uet/trace.h"

/* The scheduler has a turn after this many, so that they can be answered. */
#define DELIVERY_BURST 64
/* What a priority may send in each round */
#define QUANTUM (2 * KiB)
/* The IP payload that a trimmed packet keeps: UDP's header and the PDS's */
#define TRIMMED_PAYLOAD 24

/*
 * While the host does not run this process, frames gather in its socket, and
 * then seem to arrive at once.  A real link would have been sending them
 * meanwhile.  So a busy last hop ticks, to notice such a stall, and the frames
 * that are read just after one may use the time in which the link was idle.
 */
#define TICK_NS     SCALE_MS
#define WATCH_NS    (50 * SCALE_MS)
#define BACKDATE_NS (2 * SCALE_MS)

static void queue_run(RuetTimer *timer);

static size_t queue_frame_memory(size_t length)
{
    return sizeof(LinkFrame) + MAX(length, ETH_ZLEN);
}

LinkFrame *link_frame_new(LastHop *hop, size_t length)
{
    LinkFrame *frame;

    if (hop->memory + queue_frame_memory(length) > RUET_LINK_MAX_MEMORY) {
        return NULL;
    }
    hop->memory += queue_frame_memory(length);
    frame = g_malloc(sizeof(*frame) + length);
    *frame = (LinkFrame){ .length = length };
    return frame;
}

static void queue_free_first(LastHop *hop, LinkFrames *frames)
{
    LinkFrame *frame = QSIMPLEQ_FIRST(frames);

    QSIMPLEQ_REMOVE_HEAD(frames, next);
    hop->memory -= queue_frame_memory(frame->length);
    g_free(frame);
}

void link_queue_push(LastHop *hop, unsigned priority, LinkFrame *frame)
{
    LinkQueue *queue = &hop->queues[priority];

    QSIMPLEQ_INSERT_TAIL(&queue->frames, frame, next);
    queue->bytes += frame->length;
    hop->backlogged |= BIT(priority);
}

/* Deficit round robin: the priorities that have frames get equal shares. */
static LinkQueue *queue_choose(LastHop *hop)
{
    for (;;) {
        LinkQueue *queue = &hop->queues[hop->serving];
        const LinkFrame *first = QSIMPLEQ_FIRST(&queue->frames);

        if (first && first->length <= queue->deficit) {
            queue->deficit -= first->length;
            return queue;
        }
        queue->deficit = first ? queue->deficit + QUANTUM : 0;
        hop->serving = (hop->serving + 1) % RUET_PRIORITIES;
    }
}

/* RED, on the bytes that are left behind a frame as it leaves */
static bool queue_is_congested(LastHop *hop, uint64_t depth)
{
    const RuetLinkSettings *link = &hop->port->link;
    uint64_t draw;

    if (depth <= link->ecn_min || depth > link->ecn_max) {
        return depth > link->ecn_max;
    }
    draw = qemu_xxhash4(hop->draws++, ruet_mac_value(hop->port->mac));
    return draw % RUET_ONE * (link->ecn_max - link->ecn_min) <
           link->ecn_probability * (depth - link->ecn_min);
}

static void queue_mark(LastHop *hop, LinkFrame *held, uint64_t depth)
{
    RuetFrame frame;

    ruet_frame_parse(&frame, held->data, held->length);
    if (frame.key.traffic_class & RUET_ECN_MASK && ruet_frame_l3_ok(&frame) &&
        queue_is_congested(hop, depth)) {
        ruet_frame_set_traffic_class(
            &frame, held->data, frame.key.traffic_class | RUET_ECN_CONGESTED);
        ruet_count(hop->port, NULL, RUET_STAT_RX_ECN_MARK, 1);
    }
}

/* Sends each frame whose turn on the link has come by @now. */
static void queue_advance(LastHop *hop, int64_t now)
{
    const RuetLinkSettings *link = &hop->port->link;

    while (hop->backlogged && hop->free_at <= now) {
        LinkQueue *queue = queue_choose(hop);
        LinkFrame *frame = QSIMPLEQ_FIRST(&queue->frames);

        QSIMPLEQ_REMOVE_HEAD(&queue->frames, next);
        queue->bytes -= frame->length;
        if (!queue->bytes) {
            hop->backlogged &= ~BIT(hop->serving);
        }
        if (link->ecn) {
            queue_mark(hop, frame, queue->bytes);
        }
        hop->free_at += ruet_wire_time(frame->length + RUET_WIRE_OVERHEAD,
                                       ruet_link_speed(link));
        frame->time = MAX(frame->time, hop->free_at) + link->delay;
        QSIMPLEQ_INSERT_TAIL(&hop->in_flight, frame, next);
    }
}

static void queue_notice_stall(LastHop *hop, int64_t now)
{
    if (now - hop->timer.deadline > TICK_NS / 2) {
        if (hop->timer.deadline > hop->backdate_until) {
            hop->stall_began = hop->timer.deadline;
        }
        hop->backdate_until = now + BACKDATE_NS;
    }
}

static bool queue_may_trim(LastHop *hop, const RuetFrame *frame, uint8_t *dscp)
{
    const RuetProtocol *const *each = hop->port->core->interface->protocols;

    *dscp = 0;
    for (; *each && !*dscp; each++) {
        if ((*each)->trimmed_dscp) {
            *dscp = (*each)->trimmed_dscp(hop->port, frame);
        }
    }
    return *dscp && frame->l3_end <= frame->length &&
           frame->l3_end > frame->l4 + TRIMMED_PAYLOAD &&
           ruet_frame_l3_ok(frame);
}

/* Queues a copy of the first @length bytes, if there is room. */
static LinkFrame *queue_admit(LastHop *hop, const RuetFrame *frame,
                              size_t length, unsigned priority)
{
    const RuetLinkSettings *link = &hop->port->link;
    bool lossless = link_lossless(hop->port) & BIT(priority);
    uint64_t depth = hop->queues[priority].bytes + length;
    LinkFrame *held;

    if (depth > link->buffer + (lossless ? link->headroom : 0)) {
        return NULL;
    }
    held = link_frame_new(hop, length);
    if (held) {
        held->time = ruet_now(hop->port->core);
        memcpy(held->data, frame->data, length);
        link_queue_push(hop, priority, held);
        hop->peak_bytes = MAX(hop->peak_bytes, depth);
    }
    return held;
}

/* The headers go on in another priority, so that the loss is known at once. */
static bool queue_trim(LastHop *hop, const RuetFrame *frame)
{
    size_t length = frame->l4 + TRIMMED_PAYLOAD;
    uint8_t dscp, traffic_class;
    LinkFrame *held;

    if (!hop->port->link.trim || !queue_may_trim(hop, frame, &dscp)) {
        return false;
    }
    traffic_class =
        dscp << RUET_DSCP_SHIFT | (frame->key.traffic_class & RUET_ECN_MASK);
    held = queue_admit(hop, frame, length, ruet_priority(0, traffic_class));
    if (!held) {
        return false;
    }
    if (ruet_frame_has(frame, RUET_LAYER_IPV4)) {
        stw_be_p(held->data + frame->l3 + 2, length - frame->l3);
    } else {
        stw_be_p(held->data + frame->l3 + 4,
                 length - frame->l3 - RUET_IPV6_HLEN);
    }
    ruet_frame_set_traffic_class(frame, held->data, traffic_class);
    trace_rdma_uet_link_trim(hop->port->number, frame->length);
    ruet_count(hop->port, NULL, RUET_STAT_RX_TRIMS_PHY, 1);
    return true;
}

static void queue_schedule(LastHop *hop, int64_t now)
{
    const LinkFrame *first = QSIMPLEQ_FIRST(&hop->in_flight);
    int64_t next = link_update_senders(hop, now);

    if (first) {
        next = MIN(next, first->time);
    }
    if (hop->backlogged) {
        next = MIN(next, hop->free_at);
    }
    if (now < hop->watch_until) {
        next = MIN(next, now + TICK_NS);
    }
    if (next != RUET_NEVER) {
        ruet_timer_start(hop->port->core, &hop->timer, MAX(next - now, 1),
                         queue_run);
    }
}

/* RuetPort.last_hop */
static void queue_receive(RuetPort *port, const RuetFrame *frame)
{
    unsigned priority = ruet_frame_priority(frame);
    int64_t now = ruet_now(port->core);
    LastHop *hop = link_hop(port);

    if (ruet_timer_pending(&hop->timer)) {
        queue_notice_stall(hop, now);
    }
    queue_advance(hop, now);
    if (!hop->backlogged) {
        hop->free_at = MAX(hop->free_at,
                           now < hop->backdate_until ? hop->stall_began : now);
    }
    if (!queue_admit(hop, frame, frame->length, priority) &&
        !queue_trim(hop, frame)) {
        ruet_drop(port, NULL, RUET_STAT_RX_DISCARDS_PHY);
    }
    queue_advance(hop, now);
    link_note_sender(hop, frame->key.smac, priority);
    hop->watch_until = now + WATCH_NS;
    queue_schedule(hop, now);
}

/* A last hop that is turned off stays until it is empty, to keep the order. */
static void queue_update_hook(LastHop *hop)
{
    RuetPort *port = hop->port;
    bool needed = port->link.rate || port->link.delay || hop->memory;

    port->last_hop = needed ? queue_receive : NULL;
}

static void queue_run(RuetTimer *timer)
{
    LastHop *hop = container_of(timer, LastHop, timer);
    int64_t now = ruet_now(hop->port->core);

    queue_notice_stall(hop, now);
    queue_advance(hop, now);
    for (unsigned i = 0; i < DELIVERY_BURST; i++) {
        const LinkFrame *frame = QSIMPLEQ_FIRST(&hop->in_flight);

        if (!frame || frame->time > now) {
            break;
        }
        ruet_port_arrive(hop->port, frame->data, frame->length);
        queue_free_first(hop, &hop->in_flight);
    }
    queue_update_hook(hop);
    queue_schedule(hop, now);
}

void link_queues_kick(LastHop *hop)
{
    queue_update_hook(hop);
    if (hop->memory || hop->sender_count) {
        ruet_timer_start(hop->port->core, &hop->timer, 1, queue_run);
    }
}

void link_queues_clear(LastHop *hop)
{
    for (unsigned i = 0; i < RUET_PRIORITIES; i++) {
        QSIMPLEQ_CONCAT(&hop->in_flight, &hop->queues[i].frames);
    }
    while (!QSIMPLEQ_EMPTY(&hop->in_flight)) {
        queue_free_first(hop, &hop->in_flight);
    }
    ruet_timer_stop(hop->port->core, &hop->timer);
}
