/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The last hop: its settings, its queues, marking, and the port's own rate */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "fake/machine.h"

/* With the preamble, FCS and gap, it takes 1 ms at 8 Mbit/s. */
#define FRAME 976
#define ECT   2

static void inject(Card *card, unsigned count, uint8_t traffic_class)
{
    Packet packet = packet_between(PEER_STATION, 1, NETWORK_IPV4);

    packet.length = FRAME - ETHERNET_SIZE - IPV4_SIZE - UDP_SIZE;
    packet.traffic_class = traffic_class;
    while (count--) {
        card_inject(card, 1, packet_build(&packet));
    }
}

static void expect_setting(Card *card, const char *key, const char *value)
{
    expect_report(card, "links", "[{'settings': {%s: %s}}, {}]", key, value);
}

static void test_spellings(Card *card)
{
    static const char *const cases[][3] = {
        { "rate=200Mbit", "rate", "200Mbit" },
        { "rate=200mbit", "rate", "200Mbit" },
        { "RATE=0.2Gbit", "rate", "200Mbit" },
        { "rate=200000kbit/s", "rate", "200Mbit" },
        { "rate=Off", "rate", "off" },
        { "buffer=512k", "buffer", "512K" },
        { "buffer=0.5MiB", "buffer", "512K" },
        { "buffer=524288", "buffer", "512K" },
        { "delay=1.5ms, ecn=ON", "delay", "1500us" },
        { "pfc=3+0", "pfc", "0+3" },
        { "ecn-probability=0.5", "ecn-probability", "50%" },
        { "dcqcn-g=1/4", "dcqcn-g", "25%" },
        { "rate=200Mbit:buffer=auto", "buffer", "1M" },
    };

    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        card_link(card, "rate=1Gbit,buffer=2M");
        card_link(card, cases[i][0]);
        expect_setting(card, cases[i][1], cases[i][2]);
    }
}

static void test_refusals(Card *card)
{
    static const char *const cases[][2] = {
        { "rate=200", "rate cannot be '200'" },
        { "rate=200Mbps", "in kbit, Mbit or Gbit" },
        { "rate=-1Gbit", "rate cannot be" },
        { "rate=0.1bit", "rate cannot be" },
        { "rate=999kbit", "1Mbit to 800Gbit" },
        { "rate=1e99Gbit", "rate cannot be" },
        { "rate=nanGbit", "rate cannot be" },
        { "rate=on", "rate cannot be" },
        { "rate=", "rate cannot be" },
        { "buffer=1K", "buffer cannot be" },
        { "buffer=65M", "16K to 64M" },
        { "delay=5", "in ns, us, ms or s" },
        { "ecn=1", "on or off" },
        { "pfc=8", "pfc cannot be" },
        { "pfc=3+", "pfc cannot be" },
        { "dcqcn-g=1/0", "dcqcn-g cannot be" },
        { "ecn-probability=101%", "ecn-probability cannot be" },
        { "ecn-min=64K,ecn-max=32K", "ecn-min (64K) cannot be more than" },
        { "ecn-max=1M", "ecn-max (1M) cannot be more than buffer (512K)" },
        { "xoff=1M", "xoff (1M) cannot be more than buffer" },
        { "xoff=8K,xon=9K", "xon (9K) cannot be more than xoff" },
        { "speed=1Gbit", "no setting 'speed'" },
        { "port=3", "port cannot be" },
        { "ecn", "not KEY=VALUE" },
    };

    card_link(card, "rate=100Mbit,buffer=512K");
    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autofree char *text = g_strconcat("trim=on,", cases[i][0], NULL);
        g_autofree char *error = bus_set(card->bus, "link", text);

        g_test_message("%s: %s", text, error);
        g_assert_nonnull(error);
        g_assert_nonnull(strstr(error, cases[i][1]));
        expect_setting(card, "rate", "100Mbit");
        expect_setting(card, "trim", "off");
    }
}

static uint32_t speed_of(Card *card, uint8_t port)
{
    struct ruet_cmd_query_port cmd = { port };

    expect_ok(
        context_command(card->root, RUET_CMD_QUERY_PORT, &cmd, sizeof(cmd)));
    return le32_to_cpu(card->response.port.speed_mbps);
}

static void test_speed(Card *card)
{
    card_link(card, "port=2,rate=2.5Gbit");
    expect_event(card->events, RUET_EVENT_PORT_CHANGE, 2);
    g_assert_cmpuint(speed_of(card, 1), ==, 40000);
    g_assert_cmpuint(speed_of(card, 2), ==, 2500);
}

static void test_rate_and_delay(Card *card)
{
    card_link(card, "rate=8Mbit,delay=10ms");
    inject(card, 5, 0);
    bus_advance(card->bus, 11 * MS - 1);
    expect_stat(card, RX_PACKETS, 0);
    for (unsigned i = 1; i <= 5; i++) {
        bus_advance(card->bus, i == 1 ? 1 : MS);
        expect_stat(card, RX_PACKETS, i);
    }
}

static void test_tail_drop(Card *card)
{
    card_link(card, "rate=8Mbit,buffer=16K");
    /* One is on the link and 16 fit.  Another priority has its own buffer. */
    inject(card, 20, 0);
    inject(card, 1, 3 << 5);
    expect_stat(card, RX_DISCARDS_PHY, 3);
    bus_advance(card->bus, 4 * MS);
    expect_report(card, "links", "[{'queues': [%d, 0, 0, 0, 0, 0, 0, 0]}, {}]",
                  13 * FRAME);
    bus_advance(card->bus, 14 * MS);
    expect_stat(card, RX_PACKETS, 18);
}

static void test_vlan_priority(Card *card)
{
    Packet packet = packet_between(PEER_STATION, 1, NETWORK_IPV6_VLAN);

    card_link(card, "rate=8Mbit");
    inject(card, 1, 0);
    packet.traffic_class = 2 << 5;
    card_inject(card, 1, packet_build(&packet));
    packet.tci[0] |= 5 << 13;
    card_inject(card, 1, packet_build(&packet));
    expect_report(card, "links",
                  "[{'queues': [0, 0, 166, 0, 0, 166, 0, 0]}, {}]");
}

static void test_marking(Card *card)
{
    uint64_t marks;

    card_link(card, "rate=8Mbit,buffer=1M,ecn=on,ecn-min=9760,ecn-max=9760");
    inject(card, 30, 0);
    bus_advance(card->bus, 30 * MS);
    expect_stat(card, RX_ECN_MARK, 0);
    /* Those that leave more than ten behind, but for the first. */
    inject(card, 30, ECT);
    bus_advance(card->bus, 30 * MS);
    expect_stat(card, RX_ECN_MARK, 18);

    /* The chance rises from 0 to a half, so a quarter are marked. */
    card_link(card, "ecn-min=0,ecn-max=390400,ecn-probability=50%");
    inject(card, 400, ECT);
    bus_advance(card->bus, 400 * MS);
    marks = port_stat(card, 1, RX_ECN_MARK) - 18;
    g_assert_cmpuint(marks, >, 75);
    g_assert_cmpuint(marks, <, 125);
}

static void test_turning_off(Card *card)
{
    card_link(card, "rate=8Mbit");
    inject(card, 10, 0);
    card_link(card, "rate=off");
    bus_advance(card->bus, 2 * MS);
    expect_stat(card, RX_PACKETS, 10);
    inject(card, 1, 0);
    expect_stat(card, RX_PACKETS, 11);
}

static void test_reset(Card *card)
{
    card_link(card, "rate=8Mbit");
    inject(card, 10, 0);
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    expect_report(card, "links", "[{'rate': 8000000, 'host-memory': 0}, {}]");
}

/* Frames that gathered while the host did not run the card do not overflow. */
static void test_host_stall(Card *card)
{
    card_link(card, "rate=8Mbit,buffer=16K");
    inject(card, 1, 0);
    bus_advance(card->bus, 2 * MS);
    fake_step(card->bus, 42 * MS);
    inject(card, 40, 0);
    expect_stat(card, RX_DISCARDS_PHY, 0);
    /* The lost time cannot be used twice. */
    inject(card, 40, 0);
    g_assert_cmpuint(port_stat(card, 1, RX_DISCARDS_PHY), >=, 23);
}

/* A second of delay at a high rate would hold far more than the cap. */
static void test_memory_cap(Card *card)
{
    Packet packet = packet_between(PEER_STATION, 1, NETWORK_IPV4);
    g_autoptr(GByteArray) frame = NULL;
    g_autoptr(QDict) link = NULL;

    packet.length = 4 * KiB;
    frame = packet_build(&packet);
    card_link(card, "rate=800Gbit,delay=1s,buffer=64M");
    for (unsigned i = 0; i < 33000; i++) {
        bus_inject(card->bus, 1, frame);
        bus_advance(card->bus, 50);
    }
    link = card_find(card, "links", "port", 1);
    g_assert_cmpint(qdict_get_int(link, "host-memory"), <=, 128 * MiB);
    g_assert_cmpuint(port_stat(card, 1, RX_DISCARDS_PHY), >, 0);
}

/* The port sends at the link's rate too, and its QPs take turns. */
static void test_sending(Card *card)
{
    Peer *peers[] = { peer_new(card, RUET_QPT_UC),
                      peer_new(card, RUET_QPT_UC) };

    card_link(card, "rate=8Mbit");
    for (unsigned i = 0; i < ARRAY_SIZE(peers); i++) {
        Qp *qp = peers[i]->qp;

        qp_send(qp, RUET_OP_SEND, .sge = { mr_sge(qp->mr, 0, 20 * KiB) });
    }
    /* A frame has 1,024 bytes of data and 82 of overhead. */
    bus_advance(card->bus, 20 * 1106000 - 1);
    expect_stat(card, TX_PACKETS, 20);
    for (unsigned i = 0; i < ARRAY_SIZE(peers); i++) {
        uint32_t sent = qp_query(peers[i]->qp).sq_psn;

        g_assert_true(sent >= 9 && sent <= 11);
    }
}

/* QPs that wait for the link with nothing to send do not hold up the next. */
static void test_busy_neighbour(Card *card)
{
    Qp *first = peer_new(card, RUET_QPT_UC)->qp;
    Qp *second = peer_new(card, RUET_QPT_UC)->qp;
    Qp *busy = qp_new(card->root, RUET_QPT_UC, .port = 2,
                      .mr = mr_new(card->root, 4 * MiB, 0));

    peer_attach(busy, RUET_QPS_RTS);
    card_link(card, "port=1,rate=8848kbit");
    qp_send(first, RUET_OP_SEND, .sge = { mr_sge(first->mr, 0, KiB) });
    qp_send(second, RUET_OP_SEND, .sge = { mr_sge(second->mr, 0, KiB) });
    qp_send(busy, RUET_OP_SEND, .sge = { mr_sge(busy->mr, 0, 4 * MiB) });
    fake_step(card->bus, MS);
    g_assert_cmpuint(
        ruet_core_port_stat(fake_core(card->bus), 1, RUET_STAT_TX_PACKETS), ==,
        2);
    g_assert_cmpuint(
        ruet_core_port_stat(fake_core(card->bus), 2, RUET_STAT_TX_PACKETS), <,
        4096);
}

/* A late timer costs no rate, up to an eighth of the buffer. */
static void test_late_timer(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_UC)->qp;

    card_link(card, "rate=8848kbit,buffer=32K");
    qp_send(qp, RUET_OP_SEND, .sge = { mr_sge(qp->mr, 0, 60 * KiB) });
    fake_step(card->bus, 3 * MS);
    bus_advance(card->bus, 2 * MS);
    expect_stat(card, TX_PACKETS, 6);
    fake_step(card->bus, 100 * MS);
    expect_stat(card, TX_PACKETS, 10);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/link/spellings", test_spellings);
    card_test("/link/refusals", test_refusals);
    card_test("/link/speed", test_speed);
    card_test("/link/rate-and-delay", test_rate_and_delay);
    card_test("/link/tail-drop", test_tail_drop);
    card_test("/link/vlan-priority", test_vlan_priority);
    card_test("/link/marking", test_marking);
    card_test("/link/turning-off", test_turning_off);
    card_test("/link/reset", test_reset);
    card_test("/link/host-stall", test_host_stall);
    card_test("/link/memory-cap", test_memory_cap);
    card_test("/link/sending", test_sending);
    card_test("/link/busy-neighbour", test_busy_neighbour);
    card_test("/link/late-timer", test_late_timer);
    return g_test_run();
}
