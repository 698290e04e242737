/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Frames of many flows cross a lossy wire to an RSS QP, while both cards
 * migrate.  Each must reach the WQ that its flow reached before any migration.
 */
#include "qemu/osdep.h"
#include "driver/steering.h"
#include "fake/machine.h"
#include "fake/wire.h"
#include "seeds.h"
#include "sim.h"

#define SEEDS  10
#define WQS    4
#define TABLE  16
#define FLOWS  24
#define FRAMES 300

typedef struct Spread {
    Qp *sender;
    Qp *wqs[WQS];
    uint32_t counters;
    GByteArray *frames[FLOWS];
    struct ruet_cqe first[FLOWS];
    unsigned received;
} Spread;

static void spread_init(Spread *s, GRand *rand, Card **cards)
{
    Context *ctx = context_new(cards[1]);
    Qp *table[TABLE];

    s->sender = raw_qp_new(context_new(cards[0]), 1);
    for (int i = 0; i < WQS; i++) {
        s->wqs[i] = wq_new_ready(ctx);
    }
    for (int i = 0; i < TABLE; i++) {
        table[i] = s->wqs[pick(rand, 0, WQS - 1)];
    }
    s->counters = counters_new(ctx);
    flow_new(rss_qp_new(ctx, rss_table_new(ctx, table, TABLE), RSS_ALL,
                        pattern(pick(rand, 0, MiB))),
             .counters = s->counters);

    for (int i = 0; i < FLOWS; i++) {
        Packet packet = packet_between(1, 2, pick(rand, 0, NETWORK_COUNT - 1));

        packet.protocol = one_in(rand, 2) ? IPPROTO_TCP : IPPROTO_UDP;
        packet.src_port = pick(rand, 5000, UINT16_MAX);
        packet.data = pattern(pick(rand, 0, MiB));
        packet.length = 200 + 50 * i; /* tells the flows apart */
        s->frames[i] = packet_build(&packet);
    }
}

static void take(Spread *s, Qp *wq, const struct ruet_cqe *cqe)
{
    unsigned flow = 0;

    while (s->frames[flow]->len != cqe->length) {
        g_assert_cmpuint(++flow, <, FLOWS);
    }
    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_true(mr_take(wq->mr, cqe->id * SLOT_SIZE, s->frames[flow]->data,
                          cqe->length));
    qp_recv_at(wq, cqe->id, cqe->id * SLOT_SIZE, SLOT_SIZE);
    if (!s->first[flow].queue) {
        s->first[flow] = *cqe;
    }
    g_assert_cmphex(cqe->queue, ==, s->first[flow].queue);
    g_assert_cmphex(cqe->rss_hash, ==, s->first[flow].rss_hash);
    s->received++;
}

static void poll_wqs(Spread *s)
{
    struct ruet_cqe cqe;

    for (int i = 0; i < WQS; i++) {
        while (cq_poll(s->wqs[i]->recv_cq, &cqe)) {
            take(s, s->wqs[i], &cqe);
        }
    }
}

static void run_seed(uint32_t seed, void *opaque)
{
    static const WireFaults faults = {
        .drop = 0.05, .duplicate = 0.02, .reorder = 0.05, .migrate = 0.1
    };
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Spread s = { 0 };
    Card *cards[2];
    Wire *wire;

    for (int i = 0; i < 2; i++) {
        BusConfig config = BUS_DEFAULTS;

        config.station = i + 1;
        config.ports = 1;
        cards[i] = card_new(&config);
    }
    spread_init(&s, rand, cards);
    for (int i = 0; i < FLOWS; i++) {
        bus_inject(cards[1]->bus, 1, s.frames[i]);
        poll_wqs(&s);
    }

    wire = wire_new(rand, &faults, cards, 2);
    for (unsigned sent = 0; wire_step(wire) || sent < FRAMES; poll_wqs(&s)) {
        if (sent < FRAMES) {
            raw_send(s.sender, s.frames[pick(rand, 0, FLOWS - 1)], 0);
            if (++sent % 50 == 0) {
                fake_migrate(cards[0]->bus);
            }
        }
    }
    wire_free(wire);

    g_assert_cmpuint(s.received, >, FRAMES * 9 / 10);
    g_assert_cmpuint(counters_query(s.wqs[0]->ctx, s.counters).packets, ==,
                     s.received);
    expect_stat(cards[0], TX_PACKETS, FRAMES);
    expect_stat(cards[1], RX_PACKETS, s.received);
    for (int i = 0; i < FLOWS; i++) {
        g_byte_array_unref(s.frames[i]);
    }
    card_free(cards[0]);
    card_free(cards[1]);
}

static void test_migrating(void)
{
    run_seeds(SEEDS, run_seed, NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/rss/migrating", test_migrating);
    return g_test_run();
}
