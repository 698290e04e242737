/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cards with a link model, and flows of checked writes between them */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "core/device.h"
#include "link/last-hop.h"
#include "fake/machine.h"
#include "incast.h"

#define PACKET  (4 * KiB)
#define MESSAGE (2 * PACKET)
#define SLOTS   128

static RuetPort *port_of(const Incast *incast, unsigned card)
{
    return &fake_core(incast->cards[card]->bus)->ports[0];
}

Incast *incast_new(const char *link)
{
    Incast *incast = g_new0(Incast, 1);

    for (unsigned i = 0; i < INCAST_CARDS; i++) {
        BusConfig config = BUS_DEFAULTS;
        Card *card;

        config.station = i + 1;
        config.ports = 1;
        config.send_window = RUET_LOSSLESS_WINDOW; /* as on the cable */
        card = incast->cards[i] = card_new(&config);
        card_set_port(card, 1, RUET_PORT_ENABLED, 9000);
        card_link(card, link);
        incast->contexts[i] = context_new(card);
        incast->job_keys[i] =
            job_key_new(incast->contexts[i], job_new(card, 1));
    }
    incast->rate = port_of(incast, 0)->link.rate;
    incast->buffer = port_of(incast, 0)->link.buffer;
    incast->faults.latency_ns = 100; /* the rest is the link's delay */
    incast->rand = g_rand_new_with_seed(1);
    incast->wire =
        wire_new(incast->rand, &incast->faults, incast->cards, INCAST_CARDS);
    return incast;
}

static Qp *new_rc(Context *ctx, unsigned priority)
{
    Qp *qp = qp_new(ctx, RUET_QPT_RC, .entries = SLOTS);

    qp->attr.path_mtu = 5;
    qp->attr.timeout = 14;
    qp->attr.retry_count = 7;
    qp->attr.max_reads = qp->attr.max_peer_reads = 16;
    qp->attr.address.traffic_class = priority << 5;
    return qp;
}

static void connect_uet(Incast *incast, Flow *flow, unsigned from, unsigned to,
                        unsigned priority)
{
    Qp *far = ru_new(incast->contexts[to], incast->job_keys[to]);
    struct ruet_uet_address address =
        ru_address(to + 1, far->number, NETWORK_IPV4, RUET_UET_UDP);

    address.address.traffic_class = priority << 5;
    flow->qp = ru_new(incast->contexts[from], incast->job_keys[from],
                      .entries = SLOTS);
    flow->ah = ru_ah(incast->contexts[from], address);
}

Flow *incast_add(Incast *incast, Transport transport, unsigned from,
                 unsigned to, unsigned priority)
{
    Flow *flow = &incast->flows[incast->flow_count++];

    flow->transport = transport;
    flow->active = true;
    flow->source = mr_new(incast->contexts[from], 2 * MESSAGE, ACCESS_ALL);
    mr_write(flow->source, 0, pattern(0), 2 * MESSAGE);
    flow->target = region_new(incast->contexts[to], incast->flow_count,
                              .length = SLOTS * MESSAGE);
    if (transport >= UET_RUD) {
        connect_uet(incast, flow, from, to, priority);
    } else {
        Qp *near = new_rc(incast->contexts[from], priority);
        Qp *far = new_rc(incast->contexts[to], priority);

        qp_connect(near, far);
        flow->qp = transport == ROCE_READ ? far : near;
    }
    return flow;
}

void incast_add_senders(Incast *incast, Transport transport, unsigned count)
{
    for (unsigned i = 1; i <= count; i++) {
        incast_add(incast, transport, i, 0, 0);
    }
}

/* A message differs from the last that had its slot. */
static uint32_t source_offset(uint32_t id)
{
    return id % 4093;
}

static void post(Flow *flow)
{
    uint32_t id = flow->posted++;
    Sge source = mr_sge(flow->source, source_offset(id), MESSAGE);
    Sge target = mr_sge(&flow->target.mr, id % SLOTS * MESSAGE, MESSAGE);

    flow->slots_busy[id % SLOTS / 32] |= 1U << id % 32;
    if (flow->transport == ROCE_WRITE) {
        qp_send(flow->qp, RUET_OP_WRITE, .id = id, .sge = { source },
                .remote = target);
    } else if (flow->transport == ROCE_READ) {
        qp_send(flow->qp, RUET_OP_READ, .id = id, .sge = { target },
                .remote = source);
    } else {
        ru_send(flow->qp, RUET_OP_WRITE, .id = id, .ah = flow->ah,
                .flags = flow->transport == UET_ROD ? RUET_SEND_ROD : 0,
                .sge = { source }, .addr = target.addr,
                .key = flow->target.key);
    }
}

static void serve(Flow *flow)
{
    struct ruet_cqe cqe;

    while (cq_poll(flow->qp->send_cq, &cqe)) {
        uint8_t got[MESSAGE];

        g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
        mr_read(&flow->target.mr, cqe.id % SLOTS * MESSAGE, got, MESSAGE);
        g_assert_cmpmem(got, MESSAGE, pattern(source_offset(cqe.id)), MESSAGE);
        flow->slots_busy[cqe.id % SLOTS / 32] &= ~(1U << cqe.id % 32);
        flow->done++;
    }
    while (flow->active && !(flow->slots_busy[flow->posted % SLOTS / 32] &
                             1U << flow->posted % 32)) {
        post(flow);
    }
}

static bool step(Incast *incast)
{
    for (unsigned i = 0; i < incast->flow_count; i++) {
        serve(&incast->flows[i]);
    }
    return wire_step(incast->wire);
}

int64_t incast_time(const Incast *incast, unsigned packets)
{
    return ruet_wire_time((uint64_t)packets * PACKET, incast->rate);
}

uint64_t incast_stat(const Incast *incast, enum ruet_stat stat)
{
    uint64_t sum = 0;

    for (unsigned i = 0; i < INCAST_CARDS; i++) {
        sum += port_of(incast, i)->stats[stat];
    }
    return sum;
}

static uint64_t depth(const Incast *incast)
{
    const LastHop *hop = link_hop(port_of(incast, 0));
    uint64_t bytes = 0;

    for (unsigned i = 0; i < RUET_PRIORITIES; i++) {
        bytes += hop->queues[i].bytes;
    }
    return bytes;
}

Span incast_run(Incast *incast, unsigned packets)
{
    Bus *clock = incast->cards[0]->bus;
    int64_t end = fake_now(clock) + incast_time(incast, packets);
    uint64_t drops = incast_stat(incast, RUET_STAT_RX_DISCARDS_PHY);
    uint32_t before[ARRAY_SIZE(incast->flows)] = { 0 };
    double squares = 0;
    unsigned active = 0;
    Span span = { 0 };

    for (unsigned i = 0; i < incast->flow_count; i++) {
        before[i] = incast->flows[i].done;
    }
    while (fake_now(clock) < end) {
        g_assert_true(step(incast));
        span.peak = MAX(span.peak, depth(incast));
    }
    for (unsigned i = 0; i < incast->flow_count; i++) {
        const Flow *flow = &incast->flows[i];

        span.shares[i] =
            1.0 * (flow->done - before[i]) * MESSAGE / PACKET / packets;
        if (flow->active) {
            span.total += span.shares[i];
            squares += span.shares[i] * span.shares[i];
            active++;
        }
    }
    span.fairness = squares ? span.total * span.total / active / squares : 0;
    span.drops = incast_stat(incast, RUET_STAT_RX_DISCARDS_PHY) - drops;
    return span;
}

void incast_stop(Incast *incast, Flow *flow)
{
    flow->active = false;
    serve(flow);
    while (flow->done != flow->posted) {
        bool busy = step(incast);

        serve(flow);
        g_assert_true(busy || flow->done == flow->posted);
    }
}

void incast_free(Incast *incast)
{
    for (unsigned i = 0; i < incast->flow_count; i++) {
        incast->flows[i].active = false;
    }
    for (unsigned i = 0; i < incast->flow_count; i++) {
        incast_stop(incast, &incast->flows[i]);
    }
    wire_free(incast->wire);
    g_rand_free(incast->rand);
    for (unsigned i = 0; i < INCAST_CARDS; i++) {
        card_free(incast->cards[i]);
    }
    g_free(incast);
}
