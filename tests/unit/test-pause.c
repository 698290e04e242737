/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pause and PFC frames, both ways, and the watchdog */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "fake/machine.h"

#define OTHER_STATION (PEER_STATION + 1)
#define LONGEST       0xffff
/* At 512 Mbit/s a quantum is a microsecond. */
#define RATE "rate=512Mbit,"
#define US   1000LL

static Qp *new_sender(Card *card, unsigned priority)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UC);

    qp->attr.address.traffic_class = priority << 5;
    peer_attach(qp, RUET_QPS_RTS);
    return qp;
}

static void post(Qp *qp)
{
    qp_send(qp, RUET_OP_SEND, .unsignaled = true,
            .sge = { mr_sge(qp->mr, 0, 8) });
}

static void send_pause(Card *card, uint8_t priorities, uint16_t quanta)
{
    card_inject(card, 1,
                pause_build(PEER_STATION, ALL_STATIONS, priorities, quanta));
}

/* Whether a new packet of @qp leaves within 10 us. */
static bool can_send(Qp *qp)
{
    Card *card = qp->ctx->card;

    post(qp);
    bus_advance(card->bus, 10 * US);
    return card_drain(card, 1);
}

static enum ruet_status set_pause(Card *card, uint8_t flags, uint8_t pfc)
{
    struct ruet_cmd_set_pause cmd = { 1, flags, pfc };

    return context_command(card->root, RUET_CMD_SET_PAUSE, &cmd, sizeof(cmd));
}

static uint8_t query_pfc(Card *card)
{
    struct ruet_cmd_query_port cmd = { 1 };

    expect_ok(
        context_command(card->root, RUET_CMD_QUERY_PAUSE, &cmd, sizeof(cmd)));
    return card->response.bytes[offsetof(struct ruet_resp_query_pause, pfc)];
}

static void expect_pause(Card *card, unsigned to, uint8_t priorities,
                         uint16_t quanta)
{
    g_autoptr(GByteArray) want = pause_build(1, to, priorities, quanta);
    g_autoptr(GByteArray) got = bus_capture(card->bus, 1);

    g_assert_nonnull(got);
    g_assert_cmpmem(got->data, got->len, want->data, want->len);
}

static void test_obey_pfc(Card *card)
{
    Qp *paused = new_sender(card, 3), *other = new_sender(card, 2);

    card_link(card, RATE "pfc=3");
    send_pause(card, BIT(3) | BIT(2), 1000);
    g_assert_false(can_send(paused));
    expect_object(card, "qps", paused->handle,
                  "{'send': {'waits-for': 'pause'}}");
    g_assert_true(can_send(other));
    g_assert_cmpint(fake_await_frame(card->bus, 1, 10 * MS), ==, 980 * US);
    expect_stat(card, RX_PAUSE_CTRL_PHY, 1);
    expect_stat(card, RX_PRIO3_PAUSE, 1);

    card_drain(card, 1);
    send_pause(card, 0, LONGEST);
    g_assert_true(can_send(other));
}

static void test_obey_plain(Card *card)
{
    Qp *qp = new_sender(card, 5);

    send_pause(card, BIT(5), LONGEST);
    g_assert_true(can_send(qp));
    card_inject(card, 1, pause_build(PEER_STATION, OTHER_STATION, 0, LONGEST));
    g_assert_true(can_send(qp));
    send_pause(card, 0, LONGEST);
    g_assert_false(can_send(qp));
    expect_ok(set_pause(card, RUET_PAUSE_TX, 0));
    g_assert_true(can_send(qp));
    send_pause(card, 0, LONGEST);
    g_assert_true(can_send(qp));
}

static void test_two_pausers(Card *card)
{
    Qp *qp = new_sender(card, 0);

    card_link(card, RATE "pfc=on");
    send_pause(card, 1, LONGEST);
    card_inject(card, 1, pause_build(OTHER_STATION, 1, 1, LONGEST));
    send_pause(card, 1, 0);
    g_assert_false(can_send(qp));
    card_inject(card, 1, pause_build(OTHER_STATION, 1, 1, 0));
    g_assert_true(can_send(qp));
}

static void test_commands(Card *card)
{
    card_link(card, "pfc=3");
    g_assert_cmphex(query_pfc(card), ==, BIT(3));
    expect_ok(set_pause(card, RUET_PAUSE_OWN_PFC, BIT(4)));
    g_assert_cmphex(query_pfc(card), ==, BIT(4));
    expect_status(set_pause(card, 0x80, 0), RUET_ERR_UNSUPPORTED);
    g_assert_cmphex(query_pfc(card), ==, BIT(4));
}

/* Each round also ends the pause, but leaves no time to send. */
static void test_watchdog(Card *card)
{
    Qp *qp = new_sender(card, 0);
    unsigned ms;

    card_link(card, RATE "pfc=on,watchdog=100ms");
    send_pause(card, 1, LONGEST);
    post(qp);
    for (ms = 0; !card_drain(card, 1); ms += 10) {
        g_assert_cmpuint(ms, <, 1000);
        send_pause(card, 1, 0);
        send_pause(card, 1, LONGEST);
        bus_advance(card->bus, 10 * MS);
    }
    g_assert_cmpuint(ms, ==, 100);
    for (unsigned i = 0; i < 30; i++) {
        send_pause(card, 1, LONGEST);
        bus_advance(card->bus, 10 * MS);
        g_assert_true(can_send(qp));
    }
    expect_stat(card, TX_PAUSE_STORM_ERROR_EVENTS, 1);

    bus_advance(card->bus, 100 * MS);
    send_pause(card, 1, LONGEST);
    g_assert_false(can_send(qp));
}

static void test_many_pausers(Card *card)
{
    Qp *qp = new_sender(card, 0);
    GByteArray *runt = pause_build(PEER_STATION, 1, 1, LONGEST);

    card_link(card, RATE "pfc=on");
    card_inject(card, 1, g_byte_array_set_size(runt, 19));
    expect_stat(card, RX_DROP_TRUNCATED, 1);
    for (unsigned station = 10; station < 200; station++) {
        card_inject(card, 1, pause_build(station, 1, 1, 1000));
    }
    post(qp);
    g_assert_cmpint(fake_await_frame(card->bus, 1, 10 * MS), ==, MS);
}

static void fill(Card *card, unsigned from, unsigned frames)
{
    Packet packet = packet_between(from, 1, NETWORK_IPV4);

    packet.length = 934; /* 1 ms at 8 Mbit/s */
    packet.traffic_class = 3 << 5;
    while (frames--) {
        card_inject(card, 1, packet_build(&packet));
    }
}

static void check_sending(Card *card, const char *mode, uint8_t priorities)
{
    card_link(card, "rate=8Mbit,buffer=16K,xoff=9760,xon=4880,headroom=4K");
    card_link(card, mode);
    fill(card, OTHER_STATION, 11);
    g_assert_null(bus_capture(card->bus, 1));
    fill(card, PEER_STATION, 11);
    expect_pause(card, PEER_STATION, priorities, LONGEST);
    expect_stat(card, RX_DISCARDS_PHY, 1);

    g_assert_cmpint(fake_await_frame(card->bus, 1, 100 * MS), ==, 15 * MS);
    expect_pause(card, PEER_STATION, priorities, 0);
    expect_stat(card, TX_PAUSE_CTRL_PHY, 2);
    expect_stat(card, TX_PRIO3_PAUSE, priorities ? 2 : 0);
}

static void test_send_pfc(Card *card)
{
    check_sending(card, "pfc=3", BIT(3));
}

static void test_send_plain(Card *card)
{
    check_sending(card, "pause=on", 0);
    expect_ok(set_pause(card, RUET_PAUSE_RX, 0));
    fill(card, PEER_STATION, 20);
    g_assert_null(bus_capture(card->bus, 1));
}

static void test_many_senders(Card *card)
{
    card_link(card, "rate=8Mbit,xoff=0,pfc=on");
    for (unsigned station = 10; station < 75; station++) {
        fill(card, station, 1);
    }
    g_assert_cmpuint(card_drain(card, 1), ==, 64);
    bus_advance(card->bus, MS / 2);
    fill(card, 100, 1);
    expect_pause(card, ALL_STATIONS, BIT(3), LONGEST);
}

static void test_storm(Card *card)
{
    card_link(card, RATE "pfc=on");
    card_faults(card, "pause-storm:port=1:priority=3:time=100ms");
    expect_pause(card, ALL_STATIONS, BIT(3), LONGEST);
    bus_advance(card->bus, 1000 * MS);
    g_assert_cmpuint(card_drain(card, 1), ==, 3);
    g_assert_cmpuint(card_drain(card, 2), ==, 0);

    card_faults(card, "pause-storm");
    expect_pause(card, ALL_STATIONS, 0xff, LONGEST);
    card_faults(card, "%s", "");
    bus_advance(card->bus, 1000 * MS);
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/pause/obey-pfc", test_obey_pfc);
    card_test("/pause/obey-plain", test_obey_plain);
    card_test("/pause/two-pausers", test_two_pausers);
    card_test("/pause/commands", test_commands);
    card_test("/pause/watchdog", test_watchdog);
    card_test("/pause/many-pausers", test_many_pausers);
    card_test("/pause/send-pfc", test_send_pfc);
    card_test("/pause/send-plain", test_send_plain);
    card_test("/pause/many-senders", test_many_senders);
    /* Fault rules do not migrate. */
    if (!getenv("RDMA_UET_MIGRATE")) {
        card_test("/pause/storm", test_storm);
    }
    return g_test_run();
}
