/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Traffic statistics, and sets of them that QPs are bound to */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/steering.h"
#include "fake/machine.h"

#define HEADERS (ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE + BTH_SIZE + ICRC_SIZE)

static enum ruet_status bind_set(Qp *qp, uint32_t set)
{
    struct ruet_cmd_bind_stat_set cmd = {
        .qp = cpu_to_le32(qp->handle),
        .stat_set = cpu_to_le32(set),
    };

    return context_command(qp->ctx, RUET_CMD_BIND_STAT_SET, &cmd, sizeof(cmd));
}

static void test_traffic(Card *card)
{
    static const uint8_t foreign[60] = { 2 };
    Peer *peer = peer_new(card, RUET_QPT_UC);
    g_autoptr(GByteArray) plain = packet_build(&peer->net);
    Qp *raw = raw_qp_new(card->root, 1);
    uint64_t want[RUET_STAT_COUNT] = {
        [RUET_STAT_TX_PACKETS] = 3,
        [RUET_STAT_TX_BYTES] = 2 * HEADERS + 2000 + 60,
        [RUET_STAT_TX_ROCE_PACKETS] = 2,
        [RUET_STAT_TX_ROCE_BYTES] = 2 * HEADERS + 2000,
        [RUET_STAT_RX_PACKETS] = 2,
        [RUET_STAT_RX_BYTES] = HEADERS + 8 + plain->len,
        [RUET_STAT_RX_ROCE_PACKETS] = 1,
        [RUET_STAT_RX_ROCE_BYTES] = HEADERS + 8,
    };

    flow_new(raw);
    qp_recv_at(peer->qp, 0, 0, 8);
    qp_send(peer->qp, .sge = { mr_sge(peer->qp->mr, 0, 2000) });
    qp_send(raw, .inline_data = foreign, .inline_length = 60);
    peer_send(peer, UC + SEND_ONLY, .length = 5);
    bus_inject(card->bus, 1, plain);

    for (int stat = 0; stat < RUET_STAT_COUNT; stat++) {
        g_assert_cmpuint(card_stat(card, RUET_STATS_PORT, 1, stat), ==,
                         want[stat]);
        g_assert_cmpuint(ruet_core_port_stat(fake_core(card->bus), 1, stat), ==,
                         want[stat]);
        g_assert_cmpuint(card_stat(card, RUET_STATS_PORT, 2, stat), ==, 0);
    }
}

static void test_error_completions(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_UC)->qp;

    qp_send(qp, .id = 0);
    qp_send(qp, .sge = { { .length = 1 } });
    expect_stat(card, ERROR_COMPLETIONS, 1);
}

static void test_count(Card *card)
{
    static const uint16_t counts[] = { 0, 1, RUET_MAX_STATS };
    Qp *qp = peer_new(card, RUET_QPT_UC)->qp;

    qp_send(qp, .id = 0);
    for (int i = 0; i < ARRAY_SIZE(counts); i++) {
        uint64_t values[RUET_MAX_STATS + 1];
        uint64_t addr = card_ram(card, sizeof(values), 8);
        struct ruet_cmd_query_stats cmd = {
            .addr = cpu_to_le64(addr),
            .which = cpu_to_le32(1),
            .count = cpu_to_le16(counts[i]),
        };

        memset(values, 0xff, sizeof(values));
        bus_write(card->bus, addr, values, sizeof(values));
        expect_ok(context_command(card->root, RUET_CMD_QUERY_STATS, &cmd,
                                  sizeof(cmd)));
        bus_read(card->bus, addr, values, sizeof(values));
        for (int stat = 0; stat < ARRAY_SIZE(values); stat++) {
            g_assert_cmphex(le64_to_cpu(values[stat]), ==,
                            stat >= counts[i] ?
                                UINT64_MAX :
                            stat >= RUET_STAT_COUNT ?
                                0 :
                                card_stat(card, RUET_STATS_PORT, 1, stat));
        }
    }
}

static void exchange(Peer *peer)
{
    qp_send(peer->qp, .id = 0);
    peer_send(peer, UC + SEND_ONLY);
}

static void check_split(Card *card, uint32_t set, uint64_t bound,
                        uint64_t unbound)
{
    static const enum ruet_stat stats[] = {
        RUET_STAT_TX_ROCE_PACKETS,
        RUET_STAT_RX_ROCE_PACKETS,
        RUET_STAT_RX_DROP_NO_BUFFER,
    };

    for (int i = 0; i < ARRAY_SIZE(stats); i++) {
        g_assert_cmpuint(card_stat(card, RUET_STATS_SET, set, stats[i]), ==,
                         bound);
        g_assert_cmpuint(card_stat(card, RUET_STATS_UNBOUND, 1, stats[i]), ==,
                         unbound);
        g_assert_cmpuint(card_stat(card, RUET_STATS_PORT, 1, stats[i]), ==,
                         bound + unbound);
    }
}

static void test_sets(Card *card)
{
    Context *ctx = context_new(card);
    Peer *a = peer_attach(qp_new(ctx, RUET_QPT_UC), RUET_QPS_RTS);
    Peer *b = peer_new(card, RUET_QPT_UC);
    uint32_t set =
        context_create(card->root, RUET_CMD_CREATE_STAT_SET, NULL, 0);

    exchange(a);
    expect_ok(bind_set(a->qp, set));
    check_split(card, set, 0, 1);
    exchange(a);
    exchange(b);
    check_split(card, set, 1, 2);
    expect_ok(bind_set(b->qp, set));
    exchange(b);
    check_split(card, set, 2, 2);
    expect_ok(bind_set(b->qp, 0));
    exchange(b);
    check_split(card, set, 2, 3);

    expect_status(context_destroy(card->root, RUET_KIND_STAT_SET, set),
                  RUET_ERR_BUSY);
    expect_ok(context_close(ctx));
    check_split(card, set, 2, 3);
    expect_ok(context_destroy(card->root, RUET_KIND_STAT_SET, set));
    expect_stat(card, TX_ROCE_PACKETS, 5);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/stats/traffic", test_traffic);
    card_test("/stats/error-completions", test_error_completions);
    card_test("/stats/count", test_count);
    card_test("/stats/sets", test_sets);
    return g_test_run();
}
