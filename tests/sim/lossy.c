/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Several cards on a wire that drops, duplicates and reorders */
#include "qemu/osdep.h"
#include "driver/roce.h"
#include "fake/machine.h"
#include "fake/wire.h"
#include "seeds.h"
#include "sim.h"

#define CARDS     3
#define MAX_PAIRS 4
#define MAX_STEPS 200000

static const WireFaults lossy = {
    .drop = 0.05,
    .duplicate = 0.02,
    .reorder = 0.03,
    .pause = 0.02,
};

typedef struct Case {
    const char *path;
    enum ruet_qp_type type;
    unsigned seeds;
    double migrate;
} Case;

static const Case cases[] = {
    { "/lossy/rc", RUET_QPT_RC, 1000 },
    { "/lossy/uc", RUET_QPT_UC, 200 },
    { "/lossy/ud", RUET_QPT_UD, 200 },
    { "/lossy/migrating/rc", RUET_QPT_RC, 100, 0.02 },
    { "/lossy/migrating/uc", RUET_QPT_UC, 40, 0.05 },
    { "/lossy/migrating/ud", RUET_QPT_UD, 20, 0.1 },
};

typedef struct Totals {
    const Case *of;
    uint64_t messages;
    uint64_t stats[RUET_STAT_COUNT];
} Totals;

static Qp *new_qp(GRand *rand, Context *ctx, enum ruet_qp_type type)
{
    Qp *qp = qp_new(ctx, type, .entries = 4 << pick(rand, 0, 2),
                    .recv_stride = 80, .mr = mr_new(ctx, 1, 0));

    qp->attr.address.sgid_index = pick(rand, 0, NETWORK_COUNT - 1);
    qp->attr.path_mtu = pick(rand, 1, one_in(rand, 3) ? 5 : 3);
    qp->attr.sq_psn = one_in(rand, 2) ? PSN_MASK - pick(rand, 0, 60) :
                                        pick(rand, 0, PSN_MASK);
    qp->attr.timeout = pick(rand, 8, 14);
    qp->attr.min_rnr_timer = pick(rand, 1, 12);
    qp->attr.max_reads = 1 << pick(rand, 0, 4);
    return qp;
}

static void add_pair(GRand *rand, Context **contexts, enum ruet_qp_type type,
                     Stream **streams)
{
    Stream *(*stream_new)(GRand *, Qp *, Qp *) =
        type == RUET_QPT_RC ? reliable_stream_new : unreliable_stream_new;
    unsigned first = pick(rand, 0, CARDS - 1);
    /* Now and then both ends are on one card. */
    unsigned second = (first + pick(rand, !one_in(rand, 4), CARDS - 1)) % CARDS;
    Qp *a = new_qp(rand, contexts[first], type);
    Qp *b = new_qp(rand, contexts[second], type);

    a->attr.max_peer_reads = b->attr.max_reads;
    b->attr.max_peer_reads = a->attr.max_reads;
    b->attr.access = ACCESS_ATOMIC;
    qp_connect(a, b);
    streams[0] = type == RUET_QPT_RC && one_in(rand, 4) ?
                     atomic_stream_new(rand, a, b) :
                     stream_new(rand, a, b);
    streams[1] = stream_new(rand, b, a);
}

static void run_streams(Wire *wire, Stream **streams, unsigned count)
{
    bool busy = true;

    for (unsigned steps = 0; busy; steps++) {
        g_assert_cmpuint(steps, <, MAX_STEPS);
        busy = wire_step(wire);
        for (unsigned i = 0; i < count; i++) {
            busy |= !streams[i]->poll(streams[i]);
        }
    }
}

static void run_seed(uint32_t seed, void *opaque)
{
    Totals *totals = opaque;
    const Case *c = totals->of;
    WireFaults faults = lossy;
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    unsigned count = 2 * pick(rand, 1, MAX_PAIRS);
    Stream *streams[2 * MAX_PAIRS];
    Context *contexts[CARDS];
    Card *cards[CARDS];
    Wire *wire;

    for (int i = 0; i < CARDS; i++) {
        BusConfig config = BUS_DEFAULTS;

        config.station = i + 1;
        config.ports = 1;
        config.send_window = pick(rand, 2, one_in(rand, 2) ? 8 : 64);
        config.ack_timeout_floor_ms = pick(rand, 0, 2);
        cards[i] = card_new(&config);
        contexts[i] = context_new(cards[i]);
    }
    for (unsigned i = 0; i < count; i += 2) {
        add_pair(rand, contexts, c->type, &streams[i]);
    }

    faults.migrate = c->migrate;
    wire = wire_new(rand, &faults, cards, CARDS);
    run_streams(wire, streams, count);
    wire_free(wire);

    for (unsigned i = 0; i < count; i++) {
        totals->messages += streams[i]->finish(streams[i]);
    }
    for (int i = 0; i < CARDS; i++) {
        g_assert_true(eq_idle(cards[i]->events));
        for (int stat = 0; stat < RUET_STAT_COUNT; stat++) {
            totals->stats[stat] +=
                ruet_core_port_stat(fake_core(cards[i]->bus), 1, stat);
        }
        card_free(cards[i]);
    }
}

static void test_transport(const void *data)
{
    const Case *c = data;
    unsigned usual = c->seeds;
    Totals totals = { .of = c };
    const uint64_t *stats = totals.stats;
    unsigned count = run_seeds(usual, run_seed, &totals);

    g_test_message("%u seeds, %" PRIu64 " messages, %" PRIu64 " packets, "
                   "%" PRIu64 " retransmitted",
                   count, totals.messages, stats[RUET_STAT_TX_ROCE_PACKETS],
                   stats[RUET_STAT_RETRANSMITS]);

    /* The run proves something only if it reached the recovery paths. */
    if (count >= usual) {
        g_assert_cmpuint(totals.messages, >, 10 * count);
    }
    if (count >= usual && c->type == RUET_QPT_RC) {
        g_assert_cmpuint(stats[RUET_STAT_ACK_TIMEOUTS], >, count);
        g_assert_cmpuint(stats[RUET_STAT_DUPLICATE_REQUESTS], >, count);
        g_assert_cmpuint(stats[RUET_STAT_SEQUENCE_NAKS_RECEIVED], >, count);
        g_assert_cmpuint(stats[RUET_STAT_RNR_NAKS_RECEIVED], >, count);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        g_test_add_data_func(cases[i].path, &cases[i], test_transport);
    }
    return g_test_run();
}
