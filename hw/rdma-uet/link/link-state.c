/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last hops in saved states and in reports */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/core/stream.h"
#include "last-hop.h"

#define IN_FLIGHT RUET_PRIORITIES

static void link_load_frame(RuetStream *s, LastHop *hop, unsigned list)
{
    uint32_t length = 0;
    LinkFrame *frame;

    VISIT_RANGE(s, 16, length, ETH_HLEN, RUET_MAX_FRAME);
    frame = link_frame_new(hop, length);
    if (!frame) {
        ruet_stream_fail(s, "it holds too many frames");
        return;
    }
    if (list == IN_FLIGHT) {
        QSIMPLEQ_INSERT_TAIL(&hop->in_flight, frame, next);
    } else {
        link_queue_push(hop, list, frame);
    }
    ruet_visit_future(s, &frame->time);
    ruet_visit_bytes(s, frame->data, length);
}

/* @list is a priority, or IN_FLIGHT. */
static void link_visit_frames(RuetStream *s, LastHop *hop, unsigned list)
{
    LinkFrames *frames =
        list == IN_FLIGHT ? &hop->in_flight : &hop->queues[list].frames;
    uint32_t count = 0;
    LinkFrame *frame;

    QSIMPLEQ_FOREACH(frame, frames, next) {
        count++;
    }
    VISIT(s, 32, count);
    QSIMPLEQ_FOREACH(frame, frames, next) {
        VISIT(s, 16, frame->length);
        ruet_visit_future(s, &frame->time);
        ruet_visit_bytes(s, frame->data, frame->length);
    }
    for (; count && ruet_stream_restoring(s); count--) {
        link_load_frame(s, hop, list);
    }
}

static void link_visit_queues(RuetStream *s, LastHop *hop)
{
    bool has_frames = hop->memory;

    VISIT(s, 64, hop->draws);
    if (!VISIT_BOOL(s, has_frames)) {
        return;
    }
    ruet_visit_future(s, &hop->free_at);
    VISIT_RANGE(s, 8, hop->serving, 0, RUET_PRIORITIES - 1);
    for (unsigned i = 0; i < RUET_PRIORITIES; i++) {
        VISIT(s, 16, hop->queues[i].deficit);
        link_visit_frames(s, hop, i);
    }
    link_visit_frames(s, hop, IN_FLIGHT);
}

static void link_visit_stations(RuetStream *s, LastHop *hop)
{
    VISIT_RANGE(s, 8, hop->sender_count, 0, LINK_MAX_STATIONS);
    for (unsigned i = 0; i < hop->sender_count; i++) {
        LinkSender *sender = &hop->senders[i];

        VISIT_BYTES(s, sender->mac);
        VISIT(s, 8, sender->wanted);
        VISIT(s, 8, sender->told);
        ruet_visit_past(s, &sender->told_at);
    }
    VISIT_RANGE(s, 8, hop->pauser_count, 0, LINK_MAX_STATIONS);
    for (unsigned i = 0; i < hop->pauser_count; i++) {
        VISIT_BYTES(s, hop->pausers[i].mac);
        for (unsigned p = 0; p < RUET_PRIORITIES; p++) {
            ruet_visit_future(s, &hop->pausers[i].until[p]);
        }
    }
}

static void link_visit_egress(RuetStream *s, LastHop *hop)
{
    RuetPort *port = hop->port;
    uint8_t storms = 0;

    VISIT_RANGE(s, 8, port->pause.flags, 0, RUET_PAUSE_FLAGS);
    VISIT(s, 8, port->pause.pfc);
    ruet_visit_future(s, &port->egress.pacer.next_at);
    for (unsigned p = 0; p < RUET_PRIORITIES; p++) {
        storms |= (hop->watchdogs[p].storm_until > s->now) << p;
    }
    VISIT(s, 8, storms);
    VISIT(s, 8, port->egress.paused);
    for (unsigned p = 0; p < RUET_PRIORITIES; p++) {
        if (ruet_port_paused(port, p)) {
            ruet_visit_past(s, &hop->watchdogs[p].paused_since);
        }
        if (storms & BIT(p)) {
            ruet_visit_future(s, &hop->watchdogs[p].storm_until);
        }
    }
}

/* A state of format 1 leaves the settings as they are. */
void link_visit(RuetStream *s)
{
    LinkCard *card = link_card(s->core);

    for (unsigned i = 0; s->version >= 2 && i < s->core->config.ports; i++) {
        LastHop *hop = &card->hops[i];

        ruet_stream_subject(s, "link", i + 1);
        ruet_visit_link_settings(s, &card->config.ports[i]);
        link_visit_queues(s, hop);
        link_visit_stations(s, hop);
        link_visit_egress(s, hop);
        if (s->loading) {
            link_apply(hop);
        }
    }
}

static void link_describe(Visitor *v, const LastHop *hop)
{
    const RuetPort *port = hop->port;

    ruet_put_number(v, "port", port->number);
    ruet_put_number(v, "time-ns", ruet_now(port->core));
    ruet_put_number(v, "rate", port->link.rate);
    ruet_put_number(v, "buffer", port->link.buffer);
    ruet_begin_list(v, "queues");
    for (unsigned i = 0; i < RUET_PRIORITIES; i++) {
        ruet_put_number(v, NULL, hop->queues[i].bytes);
    }
    ruet_end_list(v);
    ruet_put_number(v, "peak", hop->peak_bytes);
    ruet_put_number(v, "host-memory", hop->memory);
    ruet_put_number(v, "lossless", link_lossless(port));
    ruet_put_number(v, "paused", port->egress.paused);
    ruet_put_number(v, "paused-senders", hop->sender_count);

    ruet_begin_dict(v, "settings");
    for (const RuetLinkKey *key = ruet_link_keys; key->name; key++) {
        g_autofree char *value = ruet_link_format_value(&port->link, key);

        ruet_put_string(v, key->name, value);
    }
    ruet_end_dict(v);
    ruet_put_counters(v, port->stats, false);
}

static void link_describe_all(Visitor *v, RuetCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_begin_dict(v, NULL);
        link_describe(v, link_hop(&core->ports[i]));
        ruet_end_dict(v);
    }
}

const RuetReport link_reports[] = {
    { "links", "The last hop of each port", link_describe_all, true },
    {},
};
