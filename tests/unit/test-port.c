/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ports and raw QPs: frame sizes, loopback, checksums and back-pressure */
#include "qemu/osdep.h"
#include "driver/peer.h"
#include "driver/steering.h"
#include "fake/machine.h"

static GByteArray *frame_of(unsigned from, unsigned to, Network network,
                            size_t ip_size)
{
    Packet packet = packet_between(from, to, network);

    packet.length =
        ip_size - UDP_SIZE - (packet.version == 4 ? IPV4_SIZE : IPV6_SIZE);
    return packet_build(&packet);
}

static Qp *catch_all(Card *card)
{
    Qp *qp = raw_qp_new(card->root, 1);

    flow_new(qp);
    return qp;
}

static void check_on_wire(Card *card, const GByteArray *want)
{
    g_autoptr(GByteArray) frame = card_capture(card, 1);

    g_assert_nonnull(frame);
    g_assert_cmpmem(frame->data, frame->len, want->data, want->len);
}

static void test_settings(Card *card)
{
    const struct ruet_resp_query_port *port = &card->response.port;
    struct ruet_cmd_query_port query = { .port = 2 };
    struct ruet_cmd_set_port set = {
        .port = 2,
        .flags = RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS,
        .mac = { 2, 3, 4, 5, 6, 7 },
        .mtu = cpu_to_le16(RUET_MAX_MTU),
    };
    uint8_t permanent[6];

    station_mac(2, permanent);
    expect_ok(
        context_command(card->root, RUET_CMD_SET_PORT, &set, sizeof(set)));
    expect_ok(context_command(card->root, RUET_CMD_QUERY_PORT, &query,
                              sizeof(query)));
    g_assert_cmpmem(port->mac, 6, set.mac, 6);
    g_assert_cmpmem(port->permanent_mac, 6, permanent, 6);
    g_assert_cmpuint(le16_to_cpu(port->mtu), ==, RUET_MAX_MTU);
    g_assert_cmphex(port->flags, ==, set.flags);
    g_assert_true(port->link_up);

    bus_set_link(card->bus, 2, false);
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_enable(card);
    expect_ok(context_command(card->root, RUET_CMD_QUERY_PORT, &query,
                              sizeof(query)));
    g_assert_cmpmem(port->mac, 6, permanent, 6);
    g_assert_cmpuint(le16_to_cpu(port->mtu), ==, 1500);
    g_assert_cmphex(port->flags, ==, 0);
    g_assert_false(port->link_up);
}

static void test_down(Card *card)
{
    g_autoptr(GByteArray) in = frame_of(PEER_STATION, 1, NETWORK_IPV4, 100);
    g_autoptr(GByteArray) out = frame_of(1, PEER_STATION, NETWORK_IPV4, 100);
    Qp *qp = catch_all(card);

    bus_set_link(card->bus, 1, false);
    bus_inject(card->bus, 1, in);
    raw_send(qp, out, 0);
    bus_set_link(card->bus, 1, true);

    card_set_port(card, 1, 0, CARD_MTU);
    bus_inject(card->bus, 1, in);
    raw_send(qp, out, 0);
    raw_send(qp, in, 0);

    expect_stat(card, RX_DROP_PORT_DOWN, 2);
    expect_stat(card, TX_DROP_PORT_DOWN, 3);
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
    g_assert_true(cq_idle(qp->recv_cq));
}

static void test_receive_sizes(Card *card)
{
    Qp *qp = catch_all(card);
    g_autoptr(GByteArray) bare = frame_of(PEER_STATION, 1, NETWORK_IPV4, 100);

    card_set_port(card, 1, RUET_PORT_ENABLED, 1500);
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        g_autoptr(GByteArray) full = frame_of(PEER_STATION, 1, network, 1500);

        card_inject(card, 1, frame_of(PEER_STATION, 1, network, 1501));
        card_inject(card, 1, frame_of(PEER_STATION, 1, network, 65000));
        bus_inject(card->bus, 1, full);
        g_assert_cmpuint(slots_take(qp, full), ==, 1);
    }
    expect_stat(card, RX_DROP_OVERSIZED, 2 * NETWORK_COUNT);

    stw_be_p(bare->data + 12, 0x88b5);
    bus_inject(card->bus, 1, g_byte_array_set_size(bare, ETHERNET_SIZE));
    g_assert_cmpuint(slots_take(qp, bare), ==, 1);
    bus_inject(card->bus, 1, g_byte_array_set_size(bare, ETHERNET_SIZE - 1));
    expect_stat(card, RX_DROP_TRUNCATED, 1);

    /* A frame too long for its buffer leaves the buffer for the next. */
    card_set_port(card, 1, RUET_PORT_ENABLED, CARD_MTU);
    for (int over = 1; over >= 0; over--) {
        g_autoptr(GByteArray) frame = frame_of(
            PEER_STATION, 1, NETWORK_IPV4, SLOT_SIZE - ETHERNET_SIZE + over);

        bus_inject(card->bus, 1, frame);
        g_assert_cmpuint(slots_take(qp, frame), ==, !over);
    }
    expect_stat(card, RX_DROP_SHORT_BUFFER, 1);
    g_assert_true(mr_blank(qp->mr));
}

static void test_send_sizes(Card *card)
{
    Qp *qp = raw_qp_new(card->root, 1);

    card_set_port(card, 1, RUET_PORT_ENABLED, RUET_MAX_MTU);
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        g_autoptr(GByteArray) full =
            frame_of(1, PEER_STATION, network, RUET_MAX_MTU);

        raw_send(qp, full, 0);
        check_on_wire(card, full);
    }
    for (int i = 0; i < 4; i++) {
        static const uint32_t lengths[] = {
            0,
            ETHERNET_SIZE - 1,
            ETHERNET_SIZE + RUET_MAX_MTU + 1,
            60000,
        };

        qp_send(qp, .sge = { mr_sge(qp->mr, 0, lengths[i]) });
        expect_send(qp, 0, SUCCESS);
        expect_qp_state(qp, RTS);
    }
    expect_stat(card, TX_DROP_TRUNCATED, 2);
    expect_stat(card, TX_DROP_OVERSIZED, 2);
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
}

static void test_loopback(Card *card)
{
    g_autoptr(GByteArray) own = frame_of(1, 1, NETWORK_IPV4, 100);
    g_autoptr(GByteArray) foreign = frame_of(1, PEER_STATION, NETWORK_IPV4, 28);
    g_autoptr(GByteArray) group = frame_of(1, PEER_STATION, NETWORK_IPV4, 100);
    Qp *netdev = qp_new(card->root, RUET_QPT_RAW, RUET_QP_NO_LOOPBACK);
    Qp *sender = raw_qp_new(card->root, 1);
    Qp *other = raw_qp_new(card->root, 1);

    group->data[0] |= 1;
    qp_raise(netdev, RUET_QPS_RTS);
    slots_post(netdev);
    flow_new(netdev, RUET_FLOW_NETDEV);
    flow_new(sender, .flags = RUET_FLOW_DONT_TRAP);
    flow_new(other, .flags = RUET_FLOW_DONT_TRAP);
    card_set_port(card, 1, RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS, CARD_MTU);

    raw_send(sender, own, 0);
    g_assert_cmpuint(slots_take(sender, own), ==, 1);
    g_assert_cmpuint(slots_take(other, own), ==, 1);
    g_assert_cmpuint(slots_take(netdev, own), ==, 1);
    g_assert_cmpuint(card_drain(card, 1), ==, 0);

    raw_send(sender, group, 0);
    check_on_wire(card, group);
    g_assert_cmpuint(slots_take(sender, group), ==, 1);
    g_assert_cmpuint(slots_take(other, group), ==, 1);
    g_assert_cmpuint(slots_take(netdev, group), ==, 1);

    raw_send(sender, foreign, 0);
    check_on_wire(card, foreign);
    g_assert_cmpuint(slots_take(other, foreign), ==, 1);

    raw_send(netdev, own, 0);
    check_on_wire(card, own);
    raw_send(netdev, group, 0);
    check_on_wire(card, group);
    g_assert_true(cq_idle(sender->recv_cq));
    g_assert_true(cq_idle(other->recv_cq));
    g_assert_true(cq_idle(netdev->recv_cq));
}

static Packet varied_packet(int i, unsigned from, unsigned to)
{
    Packet packet = packet_between(from, to, i % NETWORK_COUNT);

    packet.protocol = i & 4 ? IPPROTO_TCP : IPPROTO_UDP;
    packet.options = i & 8 ? 2 : 0;
    packet.length = i & 16 ? 0 : 101;
    return packet;
}

static void test_send_checksums(Card *card)
{
    Qp *qp = raw_qp_new(card->root, 1);

    for (int i = 0; i < 64; i++) {
        Packet packet = varied_packet(i, 1, PEER_STATION);
        g_autoptr(GByteArray) want = NULL;
        g_autoptr(GByteArray) bare = NULL;

        /* A fragment's L4 checksum covers bytes that are not in the frame. */
        packet.no_l4_checksum = packet.more_fragments = i & 32;
        want = g_byte_array_append(packet_build(&packet), pattern(5), 3);
        packet.no_l3_checksum = packet.no_l4_checksum = true;
        bare = g_byte_array_append(packet_build(&packet), pattern(5), 3);

        raw_send(qp, bare, 0);
        check_on_wire(card, bare);
        raw_send(qp, bare, RUET_SEND_CHECKSUM);
        check_on_wire(card, want);
        raw_send(qp, want, RUET_SEND_CHECKSUM);
        check_on_wire(card, want);
    }
}

/* In UDP a checksum that comes to zero is sent as ones. */
static void test_zero_checksum(Card *card)
{
    Packet packet = packet_between(1, PEER_STATION, NETWORK_IPV6);
    Qp *qp = raw_qp_new(card->root, 1);
    uint8_t data[2] = { 0 };
    g_autoptr(GByteArray) first = NULL;
    g_autoptr(GByteArray) want = NULL;

    packet.data = data;
    packet.length = sizeof(data);
    first = packet_build(&packet);
    memcpy(data, first->data + first->len - 4, sizeof(data));
    want = packet_build(&packet);
    g_assert_cmphex(lduw_be_p(want->data + want->len - 4), ==, 0xffff);
    raw_send(qp, want, RUET_SEND_CHECKSUM);
    check_on_wire(card, want);
}

static unsigned receive_flags(Qp *qp, GByteArray *frame)
{
    struct ruet_cqe cqe;

    bus_inject(qp->ctx->card->bus, 1, frame);
    g_assert_true(slot_take(qp, frame, &cqe));
    g_assert_true(!(cqe.flags & RUET_CQE_VLAN) || cqe.vlan_tci == NETWORK_VLAN);
    g_byte_array_unref(frame);
    return cqe.flags;
}

static void test_receive_checksums(Card *card)
{
    Qp *qp = catch_all(card);
    Packet packet;

    for (int i = 0; i < 32; i++) {
        GByteArray *frame;
        unsigned l3;

        packet = varied_packet(i, PEER_STATION, 1);
        l3 = RUET_CQE_L3_OK | (packet.tags ? RUET_CQE_VLAN : 0) |
             (packet.version == 4 ? RUET_CQE_IPV4 : RUET_CQE_IPV6);
        frame = g_byte_array_append(packet_build(&packet), pattern(5), 3);
        g_assert_cmphex(receive_flags(qp, frame), ==, l3 | RUET_CQE_L4_OK);

        frame = packet_build(&packet);
        frame->data[frame->len - 1] ^= 1;
        g_assert_cmphex(receive_flags(qp, frame), ==, l3);

        packet.more_fragments = true;
        g_assert_cmphex(receive_flags(qp, packet_build(&packet)), ==, l3);
    }

    packet = packet_between(PEER_STATION, 1, NETWORK_IPV4);
    packet.no_l3_checksum = true;
    g_assert_false(receive_flags(qp, packet_build(&packet)) & RUET_CQE_L3_OK);
    packet = packet_between(PEER_STATION, 1, NETWORK_IPV6);
    packet.no_l4_checksum = true;
    g_assert_false(receive_flags(qp, packet_build(&packet)) & RUET_CQE_L4_OK);
    packet.version = 0;
    packet.ethertype = 0x0806;
    g_assert_cmphex(receive_flags(qp, packet_build(&packet)), ==, 0);
}

/* The fake machine itself asserts that a paused port sends nothing. */
static void test_back_pressure(Card *card)
{
    enum {
        EACH = 10
    };
    Qp *qps[4], *elsewhere = raw_qp_new(card->root, 2);
    unsigned frames = 0;

    fake_congest(card->bus, 1, 1);
    for (int i = 0; i < ARRAY_SIZE(qps); i++) {
        Qp *qp = peer_new(card, i == RUET_QPT_GSI ? RUET_QPT_RAW : i)->qp;
        uint32_t ah = qp_new_ah(qp);

        for (int id = 0; id < EACH; id++) {
            qp_send(qp, .id = id, .ah = ah, .dest_qpn = PEER_QPN,
                    .sge = { mr_sge(qp->mr, 0, 100) });
        }
        qps[i] = qp;
    }
    qp_send(elsewhere, .sge = { mr_sge(elsewhere->mr, 0, 100) });
    g_assert_cmpuint(card_drain(card, 2), ==, 1);

    while (fake_paused(card->bus, 1)) {
        frames += card_drain(card, 1);
        fake_congest(card->bus, 1, 1 + frames % 3);
        fake_resume(card->bus, 1);
        bus_settle(card->bus);
    }
    g_assert_cmpuint(frames + card_drain(card, 1), ==, ARRAY_SIZE(qps) * EACH);
    for (int i = 1; i < ARRAY_SIZE(qps); i++) {
        for (int id = 0; id < EACH; id++) {
            expect_send(qps[i], id, SUCCESS);
        }
    }
}

static void test_reset_while_paused(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);

    fake_congest(card->bus, 1, 1);
    qp_send(peer->qp, .sge = { mr_sge(peer->qp->mr, 0, 5000) });
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
    card_drain(card, 1);
    peer = peer_new(card, RUET_QPT_UC);
    fake_resume(card->bus, 1);
    qp_send(peer->qp, .id = 1);
    expect_packet(peer, UC + SEND_ONLY, 0);
    expect_silence(peer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/port/settings", test_settings);
    card_test("/port/down", test_down);
    card_test("/port/receive-sizes", test_receive_sizes);
    card_test("/port/send-sizes", test_send_sizes);
    card_test("/port/loopback", test_loopback);
    card_test("/port/checksums/send", test_send_checksums);
    card_test("/port/checksums/zero", test_zero_checksum);
    card_test("/port/checksums/receive", test_receive_checksums);
    card_test("/port/back-pressure", test_back_pressure);
    card_test("/port/reset-while-paused", test_reset_while_paused);
    return g_test_run();
}
