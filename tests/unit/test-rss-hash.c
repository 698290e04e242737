/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The RSS hash against QEMU's own Toeplitz, on random keys, masks and frames */
#include "qemu/osdep.h"
#include "net/checksum.h"
#include "driver/steering.h"

#define SETUPS   200
#define FRAMES   50
#define WQ_COUNT 5

static void random_bytes(GRand *rand, void *buf, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        ((uint8_t *)buf)[i] = g_rand_int(rand);
    }
}

static Packet random_packet(GRand *rand)
{
    static const uint8_t versions[] = { 0, 4, 4, 4, 6, 6, 6 };
    static const uint8_t protocols[] = {
        IPPROTO_TCP, IPPROTO_TCP,  IPPROTO_UDP,
        IPPROTO_UDP, IPPROTO_ICMP, IPPROTO_SCTP,
    };
    Packet packet = packet_between(PEER_STATION, 1, NETWORK_IPV4);

    packet.tags = g_rand_int_range(rand, 0, 3);
    random_bytes(rand, packet.tci, sizeof(packet.tci));
    packet.version = versions[g_rand_int(rand) % ARRAY_SIZE(versions)];
    packet.ethertype = 0x0806;
    random_bytes(rand, packet.src, sizeof(packet.src));
    random_bytes(rand, packet.dst, sizeof(packet.dst));
    packet.options = g_rand_boolean(rand) ? g_rand_int_range(rand, 1, 6) : 0;
    packet.more_fragments = g_rand_int(rand) % 8 == 0;
    packet.fragment_offset = g_rand_int(rand) % 8 ? 0 : 185;
    packet.protocol = protocols[g_rand_int(rand) % ARRAY_SIZE(protocols)];
    packet.src_port = g_rand_int(rand);
    packet.dst_port = g_rand_int(rand);
    packet.length = g_rand_int_range(rand, 0, 200);
    return packet;
}

static uint32_t predict(const Packet *packet, uint32_t fields, uint8_t *key,
                        unsigned *flags)
{
    uint32_t l3 = packet->version == 4 ? RUET_RSS_IPV4 :
                  packet->version == 6 ? RUET_RSS_IPV6 :
                                         0;
    uint32_t l4 = packet->more_fragments || packet->fragment_offset ? 0 :
                  packet->protocol == IPPROTO_TCP ? RUET_RSS_TCP :
                  packet->protocol == IPPROTO_UDP ? RUET_RSS_UDP :
                                                    0;
    size_t size = packet->version == 4 ? 4 : 16;
    net_toeplitz_key state;
    uint8_t input[36];
    uint32_t hash = 0;

    *flags = 0;
    if (!(fields & l3)) {
        return 0;
    }
    *flags = RUET_CQE_HASH_L3 | (fields & l4 ? RUET_CQE_HASH_L4 : 0);
    memcpy(input, packet->src + 16 - size, size);
    memcpy(input + size, packet->dst + 16 - size, size);
    stw_be_p(input + 2 * size, packet->src_port);
    stw_be_p(input + 2 * size + 2, packet->dst_port);
    net_toeplitz_key_init(&state, key);
    net_toeplitz_add(&hash, input, 2 * size + (fields & l4 ? 4 : 0), &state);
    return hash;
}

static void check_setup(Context *ctx, Qp **wqs, GRand *rand)
{
    uint32_t size = 1 << g_rand_int_range(rand, 0, 8);
    uint32_t fields = g_rand_int_range(rand, 1, 4);
    uint8_t key[RUET_RSS_KEY_SIZE] QEMU_ALIGNED(4);
    Qp *entries[RUET_MAX_RSS_TABLE_SIZE];
    uint32_t table, flow;
    Qp *rss;

    fields |= g_rand_int(rand) & (RUET_RSS_TCP | RUET_RSS_UDP);
    random_bytes(rand, key, sizeof(key));
    for (uint32_t i = 0; i < ARRAY_SIZE(entries); i++) {
        entries[i] = wqs[g_rand_int(rand) % WQ_COUNT];
    }
    table = rss_table_new(ctx, entries, size);
    rss = rss_qp_new(ctx, table, fields, key);
    flow = flow_new(rss);

    for (int i = 0; i < FRAMES; i++) {
        Packet packet = random_packet(rand);
        g_autoptr(GByteArray) frame = packet_build(&packet);
        struct ruet_cqe cqe;
        unsigned flags;
        uint32_t hash = predict(&packet, fields, key, &flags);

        bus_inject(ctx->card->bus, 1, frame);
        g_assert_true(slot_take(entries[hash & (size - 1)], frame, &cqe));
        g_assert_cmphex(cqe.rss_hash, ==, hash);
        g_assert_cmphex(cqe.flags & (RUET_CQE_HASH_L3 | RUET_CQE_HASH_L4), ==,
                        flags);
    }
    expect_ok(context_destroy(ctx, RUET_KIND_FLOW, flow));
    expect_ok(qp_destroy(rss));
    expect_ok(context_destroy(ctx, RUET_KIND_RSS_TABLE, table));
}

static void test_random(Card *card)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    Context *ctx = context_new(card);
    Qp *wqs[WQ_COUNT];

    for (int i = 0; i < WQ_COUNT; i++) {
        wqs[i] = wq_new_ready(ctx);
    }
    for (int i = 0; i < SETUPS; i++) {
        check_setup(ctx, wqs, rand);
    }
    for (int i = 0; i < WQ_COUNT; i++) {
        g_assert_true(cq_idle(wqs[i]->recv_cq));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/rss/random", test_random);
    return g_test_run();
}
