/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Microsoft's "Verifying the RSS Hash Calculation", from the wire to a WQ */
#include "qemu/osdep.h"
#include "qemu/sockets.h"
#include "driver/steering.h"

#define WQ_COUNT 8

static const struct {
    const char *dst;
    uint16_t dst_port;
    const char *src;
    uint16_t src_port;
    uint32_t without_ports;
    uint32_t with_ports;
} rows[] = {
    { "::ffff:161.142.100.80", 1766, "::ffff:66.9.149.187", 2794, 0x323e8fc2,
      0x51ccc178 },
    { "::ffff:65.69.140.83", 4739, "::ffff:199.92.111.2", 14230, 0xd718262a,
      0xc626b0ea },
    { "::ffff:12.22.207.184", 38024, "::ffff:24.19.198.95", 12898, 0xd2d0a5de,
      0x5c2b394a },
    { "::ffff:209.142.163.6", 2217, "::ffff:38.27.205.30", 48228, 0x82989176,
      0xafc7327f },
    { "::ffff:202.188.127.2", 1303, "::ffff:153.39.163.191", 44251, 0x5d1809c5,
      0x10e828a2 },
    { "3ffe:2501:200:3::1", 1766, "3ffe:2501:200:1fff::7", 2794, 0x2cc18cd5,
      0x40207d3d },
    { "ff02::1", 4739, "3ffe:501:8::260:97ff:fe40:efab", 14230, 0x0f0c461c,
      0xdde51bbf },
    { "fe80::200:f8ff:fe21:67cf", 38024, "3ffe:1900:4545:3:200:f8ff:fe21:67cf",
      44251, 0x4b61e985, 0x02d1feef },
};

static void check_rows(Card *card, Qp **wqs, uint8_t protocol, bool ports)
{
    for (int i = 0; i < ARRAY_SIZE(rows); i++) {
        bool ipv4 = strchr(rows[i].src, '.');
        Packet packet = packet_between(PEER_STATION, card_station(card, 1),
                                       ipv4 ? NETWORK_IPV4 : NETWORK_IPV6);
        uint32_t hash = ports ? rows[i].with_ports : rows[i].without_ports;
        g_autoptr(GByteArray) frame = NULL;
        struct ruet_cqe cqe;

        g_assert_cmpint(inet_pton(AF_INET6, rows[i].src, packet.src), ==, 1);
        g_assert_cmpint(inet_pton(AF_INET6, rows[i].dst, packet.dst), ==, 1);
        packet.protocol = protocol;
        packet.src_port = rows[i].src_port;
        packet.dst_port = rows[i].dst_port;
        frame = packet_build(&packet);
        bus_inject(card->bus, 1, frame);

        g_assert_true(slot_take(wqs[hash % WQ_COUNT], frame, &cqe));
        g_assert_cmphex(cqe.rss_hash, ==, hash);
        g_assert_cmphex(cqe.flags & (RUET_CQE_HASH_L3 | RUET_CQE_HASH_L4), ==,
                        RUET_CQE_HASH_L3 | (ports ? RUET_CQE_HASH_L4 : 0));
    }
}

static void test_verification(Card *card)
{
    static const uint32_t l4_fields[] = {
        0,
        RUET_RSS_TCP,
        RUET_RSS_UDP,
        RUET_RSS_TCP | RUET_RSS_UDP,
    };
    Context *ctx = context_new(card);
    Qp *wqs[WQ_COUNT];
    uint32_t table;

    for (int i = 0; i < WQ_COUNT; i++) {
        wqs[i] = wq_new_ready(ctx);
    }
    table = rss_table_new(ctx, wqs, WQ_COUNT);

    for (int i = 0; i < ARRAY_SIZE(l4_fields); i++) {
        uint32_t fields = RUET_RSS_IPV4 | RUET_RSS_IPV6 | l4_fields[i];
        uint32_t flow = flow_new(rss_qp_new(ctx, table, fields, rss_key));

        check_rows(card, wqs, IPPROTO_TCP, fields & RUET_RSS_TCP);
        check_rows(card, wqs, IPPROTO_UDP, fields & RUET_RSS_UDP);
        expect_ok(context_destroy(ctx, RUET_KIND_FLOW, flow));
    }
    for (int i = 0; i < WQ_COUNT; i++) {
        g_assert_true(cq_idle(wqs[i]->recv_cq));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/rss/verification", test_verification);
    return g_test_run();
}
