/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Eight senders into one port, with tail drop, PFC, ECN and trimming.  Time is
 * exact here, so these tests can assert on rates.  Every message is checked.
 */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "incast.h"

#define SLOW "rate=200Mbit,buffer=512K,delay=10us,"
/* The parameters of the DCQCN paper */
#define PAPER                                                          \
    "rate=40Gbit,delay=2us,"                                           \
    "buffer=4M,ecn=on,pfc=on,ecn-min=5000,ecn-max=200000,"             \
    "ecn-probability=1%,dcqcn-cnp-interval=50us,dcqcn-cut-interval=0," \
    "dcqcn-alpha-interval=55us,dcqcn-increase-interval=55us,"          \
    "dcqcn-byte-counter=10000000,dcqcn-g=1/256,dcqcn-ai=40Mbit,"       \
    "dcqcn-clamp=on,dcqcn-window=0"
/* htsim's: a buffer of one round trip, marked from 20% to 80% of it */
#define HTSIM                                                \
    "rate=100Gbit,delay=9.6us,buffer=249000,ecn=on,trim=on," \
    "ecn-min=49800,ecn-max=199200,"                          \
    "ecn-probability=1"

/* Times are counted in packets: 1,000 take 164 ms at 200 Mbit/s. */
#define WINDOW 1000

#define stat(incast, name) incast_stat(incast, RUET_STAT_##name)

typedef struct Case {
    const char *path;
    void (*test)(const void *c);
    Transport transport;
    const char *link;
    unsigned windows; /* that the shares may take to settle */
} Case;

static void report(const char *what, const Span *span)
{
    g_test_message("%s: %.1f%% of the link, Jain's index %.3f, queue up to "
                   "%" PRIu64 " KiB, %" PRIu64 " drops",
                   what, 100 * span->total, span->fairness, span->peak / KiB,
                   span->drops);
}

static void test_alone(const void *data)
{
    const Case *c = data;
    g_autoptr(Incast) incast = incast_new(c->link);
    Span span;

    incast_add_senders(incast, c->transport, 1);
    span = incast_run(incast, WINDOW);
    report("alone", &span);
    g_assert_cmpfloat(span.total, >, 0.95);
    g_assert_cmpfloat(span.total, <, 1);
    g_assert_cmpuint(stat(incast, RX_ECN_MARK), ==, 0);
    g_assert_cmpuint(stat(incast, RETRANSMITS), ==, 0);
}

static void test_tail_drop(const void *data)
{
    const Case *c = data;
    g_autoptr(Incast) incast = incast_new(c->link);
    Span span;

    incast_add_senders(incast, c->transport, INCAST_SENDERS);
    span = incast_run(incast, 6 * WINDOW);
    report("tail drop", &span);
    g_assert_cmpuint(span.drops, >, 0);
    g_assert_cmpuint(span.peak, <=, incast->buffer + KiB);
    g_assert_cmpuint(stat(incast, RETRANSMITS), >, 0);
}

/* The first sender also has a flow to a port that is not congested. */
static double innocent_share(const Case *c, unsigned priority)
{
    g_autoptr(Incast) incast = incast_new(c->link);
    Span span;

    incast_add_senders(incast, c->transport, INCAST_SENDERS);
    incast_add(incast, c->transport, 1, INCAST_BYSTANDER, priority);
    span = incast_run(incast, 3 * WINDOW);
    g_test_message("an innocent flow in priority %u gets %.1f%%; queue up to "
                   "%" PRIu64 " KiB",
                   priority, 100 * span.shares[INCAST_SENDERS],
                   span.peak / KiB);
    g_assert_cmpuint(span.drops, ==, 0);
    g_assert_cmpfloat(span.total - span.shares[INCAST_SENDERS], >, 0.95);
    g_assert_cmpuint(stat(incast, RETRANSMITS), ==, 0);
    g_assert_cmpuint(stat(incast, TX_PAUSE_CTRL_PHY), >, 0);
    g_assert_cmpuint(stat(incast, TX_PAUSE_STORM_ERROR_EVENTS), ==, 0);
    return span.shares[INCAST_SENDERS];
}

static void test_pfc(const void *data)
{
    g_assert_cmpfloat(innocent_share(data, 0), <, 0.15);
    /* Its sender's link also carries a share of the incast. */
    g_assert_cmpfloat(innocent_share(data, 3), >, 0.85);
}

static void test_plain_pause(const void *data)
{
    g_assert_cmpfloat(innocent_share(data, 3), <, 0.15);
}

static void test_no_headroom(const void *data)
{
    const Case *c = data;
    g_autoptr(Incast) incast = incast_new(c->link);

    incast_add_senders(incast, c->transport, INCAST_SENDERS);
    g_assert_cmpuint(incast_run(incast, WINDOW).drops, >, 0);
}

/* Runs until two windows in a row are full and fair. */
static void settle(Incast *incast, const char *what, unsigned limit)
{
    unsigned windows = 0, good = 0;

    while (good < 2) {
        Span span = incast_run(incast, WINDOW);

        windows++;
        good = span.total >= 0.9 && span.fairness >= 0.95 ? good + 1 : 0;
        g_assert_cmpuint(windows - good, <=, limit);
    }
    g_test_message("%s: settled after %u windows of %.2f ms", what,
                   windows - good, incast_time(incast, WINDOW) / 1e6);
}

static void test_ecn(const void *data)
{
    const Case *c = data;
    g_autoptr(Incast) incast = incast_new(c->link);
    Span span;

    incast_add_senders(incast, c->transport, INCAST_SENDERS);
    settle(incast, "eight start", c->windows);
    span = incast_run(incast, 10 * WINDOW);
    report("settled", &span);
    g_assert_cmpfloat(span.total, >=, 0.9);
    g_assert_cmpfloat(span.fairness, >=, 0.95);
    g_assert_cmpuint(span.drops, ==, 0);
    /* htsim's marking is meant to fill most of its small buffer. */
    if (!strstr(c->link, "trim=on")) {
        g_assert_cmpuint(span.peak, <, incast->buffer / 2);
    }
    if (c->transport <= ROCE_READ) {
        g_assert_cmpuint(stat(incast, RP_CNP_HANDLED), >, 0);
    } else {
        g_assert_cmpuint(stat(incast, UET_ECN_ECHOES), >, 0);
    }

    incast_stop(incast, &incast->flows[0]);
    settle(incast, "one leaves", c->windows);
    /* It starts afresh, and knows nothing of the queue. */
    incast_add(incast, c->transport, INCAST_BYSTANDER, 0, 0);
    settle(incast, "one joins", c->windows);
}

static void test_trimming(const void *data)
{
    const Case *c = data;
    g_autoptr(Incast) incast = incast_new(c->link);
    Span span;

    incast_add_senders(incast, c->transport, INCAST_SENDERS);
    span = incast_run(incast, 5 * WINDOW);
    report("trimming", &span);
    g_test_message("%" PRIu64 " trims", stat(incast, RX_TRIMS_PHY));
    g_assert_cmpuint(stat(incast, RX_TRIMS_PHY), >, 0);
    g_assert_cmpuint(stat(incast, RX_UET_TRIMMED), >, 0);
    g_assert_cmpuint(stat(incast, ACK_TIMEOUTS), ==, 0);
    g_assert_cmpuint(span.drops, ==, 0);
}

/* Cards migrate with frames queued, senders paused and rates cut. */
static void test_migration(const void *data)
{
    const Case *c = data;
    g_autoptr(Incast) incast = incast_new(c->link);
    Span span;

    incast->faults.migrate = 0.02;
    incast_add_senders(incast, c->transport, INCAST_SENDERS);
    span = incast_run(incast, WINDOW);
    report("migrating", &span);
    g_assert_cmpfloat(span.total, <, 1);
    g_assert_cmpuint(span.drops, ==, 0);
    g_assert_cmpuint(stat(incast, RX_ECN_MARK), >, 0);
    g_assert_cmpuint(stat(incast, RX_PAUSE_CTRL_PHY), >, 0);
    g_assert_cmpuint(stat(incast, RETRANSMITS), ==, 0);
    incast->faults.migrate = 0;
}

static const Case cases[] = {
    { "alone/roce", test_alone, ROCE_WRITE, SLOW "ecn=on" },
    { "alone/uet", test_alone, UET_RUD, SLOW "ecn=on" },
    { "tail-drop/roce", test_tail_drop, ROCE_WRITE, SLOW "ecn=off" },
    { "tail-drop/uet", test_tail_drop, UET_RUD, SLOW "ecn=off" },
    { "pfc/roce", test_pfc, ROCE_WRITE, SLOW "pfc=on,headroom=0" },
    { "pfc/uet", test_pfc, UET_RUD, SLOW "pfc=on,xoff=64K" },
    { "pfc/no-headroom", test_no_headroom, ROCE_WRITE,
      SLOW "pfc=on,xoff=512K,headroom=0" },
    { "pause", test_plain_pause, ROCE_WRITE, SLOW "pause=on" },
    { "dcqcn/write", test_ecn, ROCE_WRITE, SLOW "ecn=on", 10 },
    { "dcqcn/read", test_ecn, ROCE_READ, SLOW "ecn=on", 10 },
    { "dcqcn/paper", test_ecn, ROCE_WRITE, PAPER, 20 },
    { "nscc/rud", test_ecn, UET_RUD, SLOW "ecn=on", 3 },
    { "nscc/rod", test_ecn, UET_ROD, SLOW "ecn=on", 3 },
    { "nscc/htsim", test_ecn, UET_RUD, HTSIM, 10 },
    { "trimming/rud", test_trimming, UET_RUD,
      "rate=200Mbit,buffer=64K,ecn=on,trim=on" },
    { "trimming/rod", test_trimming, UET_ROD,
      "rate=200Mbit,buffer=64K,ecn=on,trim=on" },
    /* Not even one packet of each sender fits. */
    { "trimming/tiny", test_trimming, UET_RUD,
      "rate=200Mbit,buffer=24K,trim=on" },
    { "migrating/roce", test_migration, ROCE_WRITE,
      "rate=200Mbit,buffer=128K,delay=100us,ecn=on,pfc=on" },
    { "migrating/uet", test_migration, UET_ROD,
      "rate=200Mbit,buffer=128K,delay=100us,ecn=on,pfc=on" },
};

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *path =
            g_strconcat("/congestion/", cases[i].path, NULL);

        g_test_add_data_func(path, &cases[i], cases[i].test);
    }
    return g_test_run();
}
