/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow steering and flow counters, on a card with two ports */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/steering.h"

#define QP_COUNT 6

typedef struct Bench {
    Card *card;
    Qp *qps[QP_COUNT];
    Packet packet;
} Bench;

static Bench bench_new(Card *card)
{
    Bench bench = {
        .card = card,
        .packet = packet_between(PEER_STATION, 1, NETWORK_IPV4),
    };

    for (int i = 0; i < QP_COUNT; i++) {
        bench.qps[i] = raw_qp_new(card->root, 1);
    }
    return bench;
}

/* Injects the packet.  Bit n of the result says that QP n got it. */
static unsigned steer(Bench *bench)
{
    g_autoptr(GByteArray) frame = packet_build(&bench->packet);
    unsigned got = 0;

    bus_inject(bench->card->bus, 1, frame);
    for (int i = 0; i < QP_COUNT; i++) {
        unsigned copies = slots_take(bench->qps[i], frame);

        g_assert_cmpuint(copies, <=, 1);
        got |= copies << i;
    }
    return got;
}

static void remove_flow(Card *card, uint32_t flow)
{
    expect_ok(context_destroy(card->root, RUET_KIND_FLOW, flow));
}

static struct ruet_flow_key key_of(const Packet *p)
{
    bool fragment = p->more_fragments || p->fragment_offset;
    size_t size = p->version == 4 ? 4 : 16;
    struct ruet_flow_key key = {
        .ethertype = cpu_to_be16(p->version == 4 ? 0x0800 :
                                 p->version == 6 ? 0x86dd :
                                                   p->ethertype),
        .vlan_tci = cpu_to_be16(p->tags ? p->tci[0] : 0),
        .layers = p->tags ? RUET_LAYER_VLAN : 0,
    };

    memcpy(key.dmac, p->dmac, 6);
    memcpy(key.smac, p->smac, 6);
    if (!p->version) {
        return key;
    }
    memcpy(key.src_ip, p->src + 16 - size, size);
    memcpy(key.dst_ip, p->dst + 16 - size, size);
    key.protocol = p->protocol;
    key.traffic_class = p->traffic_class;
    key.hop_limit = p->hop_limit;
    if (p->version == 4) {
        key.layers |= RUET_LAYER_IPV4;
        key.ipv4_flags = p->dont_fragment << 1 | p->more_fragments;
    } else {
        key.layers |= RUET_LAYER_IPV6;
        key.flow_label = cpu_to_be32(p->flow_label);
    }
    if (!fragment && p->protocol != IPPROTO_ICMP) {
        key.layers |=
            p->protocol == IPPROTO_TCP ? RUET_LAYER_TCP : RUET_LAYER_UDP;
        key.src_port = cpu_to_be16(p->src_port);
        key.dst_port = cpu_to_be16(p->dst_port);
    }
    return key;
}

static bool matches(Bench *bench, const Flow *flow)
{
    uint32_t handle = flow_add(flow);
    bool matched = steer(bench);

    remove_flow(bench->card, handle);
    return matched;
}

/* Each bit of the key counts when the mask has it, and only then. */
static void check_every_bit(Bench *bench)
{
    Flow exact = { .qp = bench->qps[0], .value = key_of(&bench->packet) };

    memset(&exact.mask, 0xff, offsetof(struct ruet_flow_key, reserved));
    exact.mask.layers = 0x1f;
    g_assert_true(matches(bench, &exact));

    for (int bit = 0; bit < 8 * sizeof(exact.mask); bit++) {
        Flow flow = exact;
        uint8_t *mask = (uint8_t *)&flow.mask + bit / 8;

        if (*mask & 1 << bit % 8) {
            ((uint8_t *)&flow.value)[bit / 8] ^= 1 << bit % 8;
            g_assert_false(matches(bench, &flow));
            *mask &= ~(1 << bit % 8);
            g_assert_true(matches(bench, &flow));
        }
    }
}

static void test_fields(Card *card)
{
    Bench bench = bench_new(card);
    Packet *packet = &bench.packet;

    for (int i = 0; i < 11; i++) {
        *packet = packet_between(PEER_STATION, 1, i % 2);
        packet->tags = i % 3;
        packet->tci[0] = 0xa123;
        packet->tci[1] = 0x0456;
        packet->traffic_class = 0xb9;
        packet->flow_label = 0xfedcb;
        packet->options = i / 2 == 1 ? 2 : 0;
        packet->protocol = i < 2  ? IPPROTO_TCP :
                           i == 8 ? IPPROTO_ICMP :
                                    IPPROTO_UDP;
        packet->more_fragments = i / 2 == 2;
        packet->fragment_offset = i / 2 == 3 ? 100 : 0;
        if (i == 10) {
            packet->version = 0;
            packet->ethertype = 0x88b5;
        }
        check_every_bit(&bench);
    }
}

static void test_priorities(Card *card)
{
    Bench bench = bench_new(card);
    Qp **qps = bench.qps;
    uint32_t first, second;

    flow_new(qps[4], .priority = UINT16_MAX);
    first = flow_new(qps[2], .priority = 5);
    flow_new(qps[1], .priority = 1, .flags = RUET_FLOW_DONT_TRAP);
    flow_new(qps[1], .priority = 2, .flags = RUET_FLOW_DONT_TRAP);
    flow_new(qps[0], .mask.protocol = 0xff, .value.protocol = IPPROTO_TCP);
    second = flow_new(qps[3], .priority = 5);

    g_assert_cmphex(steer(&bench), ==, 0x0e);
    remove_flow(card, first);
    g_assert_cmphex(steer(&bench), ==, 0x0a);
    remove_flow(card, second);
    g_assert_cmphex(steer(&bench), ==, 0x12);
    bench.packet.protocol = IPPROTO_TCP;
    g_assert_cmphex(steer(&bench), ==, 0x01);
}

/* Each mask has a look-up of its own, and the priorities cut across them. */
static void test_many_masks(Card *card)
{
    Bench bench = bench_new(card);
    uint32_t flows[101];

    for (unsigned i = 0; i < ARRAY_SIZE(flows); i++) {
        unsigned priority = i * 37 % ARRAY_SIZE(flows);

        flows[priority] =
            flow_new(bench.qps[priority % QP_COUNT], .priority = priority,
                     .value = key_of(&bench.packet), .mask.hop_limit = i % 43);
    }
    for (unsigned priority = 0; priority < ARRAY_SIZE(flows); priority++) {
        g_assert_cmphex(steer(&bench), ==, 1 << priority % QP_COUNT);
        remove_flow(card, flows[priority]);
    }
}

static void test_defaults(Card *card)
{
    enum {
        NETDEV = 1,
        NEWER = 2,
        MULTICAST = 4,
        ALL = 8,
        NORMAL = 16
    };
    Bench bench = bench_new(card);
    uint8_t *dmac = bench.packet.dmac;
    uint32_t newer, flow;

    g_assert_cmphex(steer(&bench), ==, 0);
    flow_new(bench.qps[0], RUET_FLOW_NETDEV);
    g_assert_cmphex(steer(&bench), ==, NETDEV);
    newer = flow_new(bench.qps[1], RUET_FLOW_NETDEV);
    g_assert_cmphex(steer(&bench), ==, NEWER);
    remove_flow(card, newer);

    dmac[5] = 99;
    g_assert_cmphex(steer(&bench), ==, 0);
    expect_stat(card, RX_DROP_UNCLAIMED, 2);
    card_set_port(card, 1, RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS, CARD_MTU);
    g_assert_cmphex(steer(&bench), ==, NETDEV);
    card_set_port(card, 1, RUET_PORT_ENABLED, CARD_MTU);
    dmac[0] |= 1;
    g_assert_cmphex(steer(&bench), ==, NETDEV);

    flow_new(bench.qps[2], RUET_FLOW_MC_DEFAULT);
    g_assert_cmphex(steer(&bench), ==, MULTICAST);
    station_mac(1, dmac);
    g_assert_cmphex(steer(&bench), ==, NETDEV);
    flow = flow_new(bench.qps[4], .flags = RUET_FLOW_DONT_TRAP);
    g_assert_cmphex(steer(&bench), ==, NORMAL | NETDEV);
    flow_new(bench.qps[3], RUET_FLOW_ALL_DEFAULT);
    g_assert_cmphex(steer(&bench), ==, NORMAL | ALL);
    memset(dmac, 0xff, 6);
    g_assert_cmphex(steer(&bench), ==, NORMAL | ALL | MULTICAST);
    remove_flow(card, flow);
    flow_new(bench.qps[4]);
    g_assert_cmphex(steer(&bench), ==, NORMAL);
}

static void test_drop_and_tag(Card *card)
{
    Bench bench = bench_new(card);
    g_autoptr(GByteArray) frame = packet_build(&bench.packet);
    uint32_t drop = flow_new(bench.qps[0], .flags = RUET_FLOW_DROP);
    struct ruet_cqe cqe;

    flow_new(bench.qps[1], .priority = 1, .flags = RUET_FLOW_TAG,
             .tag = 0xfeedface);
    flow_new(bench.qps[2], .priority = 1);
    g_assert_cmphex(steer(&bench), ==, 0);
    expect_stat(card, RX_DROP_BY_FLOW, 1);
    expect_stat(card, RX_DROP_UNCLAIMED, 0);

    remove_flow(card, drop);
    bus_inject(card->bus, 1, frame);
    g_assert_true(slot_take(bench.qps[1], frame, &cqe));
    g_assert_true(cqe.flags & RUET_CQE_FLOW_TAG);
    g_assert_cmphex(cqe.flow_tag, ==, 0xfeedface);
    g_assert_true(slot_take(bench.qps[2], frame, &cqe));
    g_assert_false(cqe.flags & RUET_CQE_FLOW_TAG);
}

static void test_sniffer(Card *card)
{
    Bench bench = bench_new(card);
    Peer *peer = peer_new(card, RUET_QPT_RC);
    g_autoptr(GByteArray) request =
        peer_frame(peer, WRITE_ONLY, .ack_request = true);
    g_autoptr(GByteArray) plain = packet_build(&bench.packet);
    g_autoptr(GByteArray) ack = NULL;
    Qp *sniffer = bench.qps[0];
    struct ruet_cqe cqe;

    flow_new(sniffer, RUET_FLOW_SNIFFER);
    flow_new(bench.qps[1]);
    g_assert_cmphex(steer(&bench), ==, 0x03);
    flow_new(sniffer);
    g_assert_cmphex(steer(&bench), ==, 0x03);

    /* It sees RoCE both ways, which no other flow can take from the QP. */
    bus_inject(card->bus, 1, request);
    ack = card_capture(card, 1);
    g_assert_nonnull(ack);
    g_assert_true(slot_take(sniffer, request, &cqe));
    g_assert_cmpuint(slots_take(sniffer, ack), ==, 1);
    g_assert_true(cq_idle(bench.qps[1]->recv_cq));

    /* A frame that loops back is one frame. */
    raw_send(bench.qps[2], plain, 0);
    g_assert_cmpuint(slots_take(sniffer, plain), ==, 1);
    plain->data[0] |= 1;
    raw_send(bench.qps[2], plain, 0);
    g_assert_cmpuint(slots_take(sniffer, plain), ==, 1);
}

static void test_ports(Card *card)
{
    Qp *qps[] = { raw_qp_new(card->root, 1), raw_qp_new(card->root, 2) };
    Packet first = packet_between(PEER_STATION, 1, NETWORK_IPV4);

    for (unsigned port = 1; port <= 2; port++) {
        flow_new(qps[port - 1], .port = port);
        flow_new(qps[port - 1], RUET_FLOW_SNIFFER, .port = port);
    }
    for (unsigned port = 1; port <= 2; port++) {
        Packet packet = packet_between(PEER_STATION, port, NETWORK_IPV4);
        g_autoptr(GByteArray) frame = packet_build(&packet);

        bus_inject(card->bus, port, frame);
        g_assert_cmpuint(slots_take(qps[port - 1], frame), ==, 1);
        g_assert_true(cq_idle(qps[2 - port]->recv_cq));
    }

    /* A QP cannot take its flows' frames along to another port. */
    qp_reset(qps[0]);
    qps[0]->attr.port = 2;
    expect_ok(qp_modify(qps[0], RUET_QPS_INIT, RUET_QP_PORT));
    expect_ok(qp_modify(qps[0], RUET_QPS_RTR, 0));
    slots_post(qps[0]);
    card_inject(card, 1, packet_build(&first));
    g_assert_true(cq_idle(qps[0]->recv_cq));
}

static void test_refused(Card *card)
{
    Qp *qp = raw_qp_new(card->root, 1);

    for (int type = RUET_QPT_RC; type < RUET_QPT_RAW; type++) {
        g_assert_cmpint(flow_try(peer_new(card, type)->qp), !=, RUET_OK);
    }
    for (int type = RUET_FLOW_ALL_DEFAULT; type <= RUET_FLOW_NETDEV; type++) {
        expect_status(flow_try(qp, type, .mask.dmac = { 1 }), RUET_ERR_INVALID);
        expect_status(flow_try(qp, type, .priority = 1), RUET_ERR_INVALID);
        expect_status(flow_try(qp, type, .flags = RUET_FLOW_DONT_TRAP),
                      RUET_ERR_INVALID);
    }
}

static void test_counters(Card *card)
{
    Context *ctx = context_new(card);
    Qp *qps[] = { raw_qp_new(ctx, 1), raw_qp_new(ctx, 2) };
    uint32_t counters = counters_new(ctx);
    struct ruet_resp_query_counters got;
    uint64_t packets = 0, bytes = 0;
    uint32_t flows[2];

    for (int i = 0; i < 2; i++) {
        flows[i] = flow_new(qps[i], .port = i + 1, .counters = counters,
                            .flags = i ? RUET_FLOW_DROP : 0,
                            .mask.layers = RUET_LAYER_UDP,
                            .value.layers = RUET_LAYER_UDP);
    }

    /* Far more than the QP has buffers for; the TCP ones do not match. */
    for (int i = 0; i < 300; i++) {
        Packet packet = packet_between(PEER_STATION, 1, i % NETWORK_COUNT);
        GByteArray *frame;

        packet.protocol = i % 3 ? IPPROTO_UDP : IPPROTO_TCP;
        packet.length = i;
        frame = packet_build(&packet);
        if (i % 3) {
            packets++;
            bytes += frame->len;
        }
        card_inject(card, 1 + i % 2, frame);
    }

    for (int i = 0; i <= 2; i++) {
        got = counters_query(ctx, counters);
        g_assert_cmpuint(got.packets, ==, packets);
        g_assert_cmpuint(got.bytes, ==, bytes);
        expect_status(context_destroy(ctx, RUET_KIND_COUNTERS, counters),
                      i < 2 ? RUET_ERR_BUSY : RUET_OK);
        if (i < 2) {
            expect_ok(context_destroy(ctx, RUET_KIND_FLOW, flows[i]));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/flow/fields", test_fields);
    card_test("/flow/priorities", test_priorities);
    card_test("/flow/many-masks", test_many_masks);
    card_test("/flow/defaults", test_defaults);
    card_test("/flow/drop-and-tag", test_drop_and_tag);
    card_test("/flow/sniffer", test_sniffer);
    card_test("/flow/ports", test_ports);
    card_test("/flow/refused", test_refused);
    card_test("/flow/counters", test_counters);
    return g_test_run();
}
