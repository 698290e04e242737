/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A seeded switch that joins port 1 of several fake machines, and one clock */
#include "qemu/osdep.h"
#include "machine.h"
#include "wire.h"

#define LATENCY_NS   10000
#define MAX_DELAY_NS (8 * LATENCY_NS)

/* A frame on its way to @bus or, with no frame, the end of a pause there. */
typedef struct Arrival {
    int64_t time;
    Bus *bus;
    GByteArray *frame;
} Arrival;

struct Wire {
    GRand *rand;
    const WireFaults *faults;
    Card **cards;
    unsigned count;
    GQueue arrivals; /* by time */
    int64_t now;
};

Wire *wire_new(GRand *rand, const WireFaults *faults, Card **cards,
               unsigned count)
{
    Wire *wire = g_new(Wire, 1);

    *wire = (Wire){
        .rand = rand,
        .faults = faults,
        .cards = cards,
        .count = count,
    };
    return wire;
}

static void arrival_free(void *data)
{
    Arrival *arrival = data;

    g_clear_pointer(&arrival->frame, g_byte_array_unref);
    g_free(arrival);
}

void wire_free(Wire *wire)
{
    g_queue_clear_full(&wire->arrivals, arrival_free);
    g_free(wire);
}

static bool happens(Wire *wire, double chance)
{
    return g_rand_double(wire->rand) < chance;
}

static void schedule(Wire *wire, Bus *bus, GByteArray *frame, bool late)
{
    Arrival *arrival = g_new(Arrival, 1);
    GList *before = wire->arrivals.tail;

    arrival->time = wire->now + (wire->faults->latency_ns ?: LATENCY_NS);
    if (late) {
        arrival->time += g_rand_int_range(wire->rand, 1, MAX_DELAY_NS);
    }
    arrival->bus = bus;
    arrival->frame = frame ? g_byte_array_ref(frame) : NULL;
    while (before && ((Arrival *)before->data)->time > arrival->time) {
        before = before->prev;
    }
    g_queue_insert_after(&wire->arrivals, before, arrival);
}

static Bus *destination(Wire *wire, const GByteArray *frame)
{
    for (unsigned i = 0; i < wire->count; i++) {
        uint8_t mac[6];

        station_mac(card_station(wire->cards[i], 1), mac);
        if (!memcmp(frame->data, mac, sizeof(mac))) {
            return wire->cards[i]->bus;
        }
    }
    g_assert_not_reached();
}

static void collect(Wire *wire, Bus *from)
{
    const WireFaults *faults = wire->faults;
    GByteArray *frame;
    bool sent = false;

    while ((frame = bus_capture(from, 1))) {
        Bus *to = destination(wire, frame);

        if (!happens(wire, faults->drop)) {
            schedule(wire, to, frame, happens(wire, faults->reorder));
            if (happens(wire, faults->duplicate)) {
                schedule(wire, to, frame, happens(wire, 0.5));
            }
        }
        if (happens(wire, faults->pause)) {
            fake_congest(from, 1, g_rand_int_range(wire->rand, 1, 4));
        }
        g_byte_array_unref(frame);
        sent = true;
    }
    if (sent && fake_paused(from, 1)) {
        schedule(wire, from, NULL, true);
    }
}

/* Frames that reach a card together mostly do so in one batch. */
static bool batch_goes_on(Wire *wire, const Arrival *arrival)
{
    const Arrival *next = g_queue_peek_nth(&wire->arrivals, 1);

    return next && next->frame && next->bus == arrival->bus &&
           next->time == arrival->time && happens(wire, 0.8);
}

bool wire_step(Wire *wire)
{
    int64_t next = RUET_NEVER;
    Arrival *arrival;

    for (unsigned i = 0; i < wire->count; i++) {
        collect(wire, wire->cards[i]->bus);
        next = MIN(next, fake_deadline(wire->cards[i]->bus));
    }
    arrival = g_queue_peek_head(&wire->arrivals);
    wire->now = MIN(next, arrival ? arrival->time : RUET_NEVER);
    if (wire->now == RUET_NEVER) {
        wire->now = fake_now(wire->cards[0]->bus);
        return false;
    }

    for (unsigned i = 0; i < wire->count; i++) {
        fake_step(wire->cards[i]->bus, wire->now);
    }
    if (arrival && arrival->time == wire->now) {
        if (!arrival->frame) {
            fake_resume(arrival->bus, 1);
        } else if (batch_goes_on(wire, arrival)) {
            fake_inject_batched(arrival->bus, 1, arrival->frame);
        } else {
            bus_inject(arrival->bus, 1, arrival->frame);
        }
        if (wire->faults->migrate && happens(wire, wire->faults->migrate)) {
            fake_migrate(arrival->bus);
        }
        arrival_free(g_queue_pop_head(&wire->arrivals));
    }
    return true;
}
