/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: RoCE frames of both versions, QP1 and multicast */
#include "qemu/osdep.h"
#include "driver/connectx3-verbs.h"
#include "fake/machine.h"

#define PEER_QPN 0xabcdef

/* The headers of a frame that goes out along @path, or comes back. */
static Packet headers(const HcaPath *path, bool out)
{
    Packet net = out ? packet_between(1, PEER_STATION, path->network) :
                       packet_between(PEER_STATION, 1, path->network);

    net.ethertype = path->v1 ? ROCE_V1_TYPE : 0;
    if (path->group) {
        path_destination(path, net.dst, net.dmac);
    }
    return net;
}

static GByteArray *build(const HcaPath *path, bool out, Roce roce)
{
    Packet net = headers(path, out);

    roce.pkey = 0xffff;
    roce.data = pattern(0);
    return roce_build(&net, &roce);
}

#define inject(hca, path, ...) \
    card_inject((hca)->card, 1, build(path, false, (Roce){ __VA_ARGS__ }))

/* Takes a packet that has gone along @path, with a good ICRC. */
static Roce expect_packet(Hca *hca, const HcaPath *path, Packet *net)
{
    g_autoptr(GByteArray) frame = card_capture(hca->card, 1);
    Packet want = headers(path, true);
    uint8_t ect;
    Roce roce;

    g_assert_nonnull(frame);
    roce = roce_parse(frame, net);
    g_assert_cmphex(net->ethertype, ==, want.ethertype);
    g_assert_cmpmem(net->dmac, 6, want.dmac, 6);
    g_assert_cmpmem(net->smac, 6, want.smac, 6);
    g_assert_cmpmem(net->dst, 16, want.dst, 16);
    g_assert_cmpmem(net->src, 16, want.src, 16);
    g_assert_cmpuint(net->tags, ==, want.tags);
    g_assert_cmphex(net->tci[0], ==,
                    want.tags ? path->priority << 13 | NETWORK_VLAN : 0);
    /* Connections over RoCEv2 are ECN-capable. */
    ect = net->ethertype != ROCE_V1_TYPE && roce.opcode < UD ? 2 : 0;
    g_assert_cmphex(net->traffic_class, ==, path->traffic_class | ect);
    g_assert_cmphex(net->flow_label, ==,
                    net->version == 4 ? 0 : path->flow_label);
    g_assert_cmpuint(net->hop_limit, ==, 64);
    g_assert_cmphex(roce.dest_qpn, ==, path->group ? 0xffffff : path->qpn);
    g_assert_cmpmem(roce.data, roce.length, pattern(0), roce.length);
    return roce;
}

/* Counts through each network in each version. */
static HcaPath nth_path(unsigned n)
{
    return (HcaPath){ PEER_STATION,
                      PEER_QPN,
                      n / 2,
                      n % 2,
                      .priority = 3,
                      .traffic_class = 0xb8,
                      .flow_label = 0x12345 };
}

static void test_connected(Hca *hca)
{
    for (unsigned i = 0; i < 2 * NETWORK_COUNT; i++) {
        HcaQp *qp = hca_qp_start(
            hca_qp_new(hca, QP_RC, .path = nth_path(i), .psn = 77));
        Roce send = { SEND_ONLY, .dest_qpn = qp->number, .psn = 77,
                      .ack_request = true, .length = 33 };
        HcaPath other_version = nth_path(i ^ 1);
        GByteArray *damaged = build(&qp->path, false, send);
        Packet net;
        Roce got;

        hca_send(qp, WQE_SEND, .bytes = pattern(0), .length = 101);
        got = expect_packet(hca, &qp->path, &net);
        g_assert_cmphex(got.opcode, ==, SEND_ONLY);
        g_assert_cmpuint(got.psn, ==, 77);
        g_assert_cmpuint(got.length, ==, 101);
        g_assert_cmphex(net.src_port, ==,
                        qp->path.v1 ? 0 : 0xc000 | qp->number);
        inject(hca, &qp->path, ACKNOWLEDGE, .dest_qpn = qp->number, .psn = 77,
               .syndrome = SYNDROME_ACK);
        hca_expect_send(qp, 0, CQE_OK);

        hca_recv(qp, hca_sge(qp->mr, 0, 33));
        damaged->data[damaged->len - 9] ^= 1;
        card_inject(hca->card, 1, damaged);
        card_inject(hca->card, 1, build(&other_version, false, send));
        hca_expect_no_cqe(qp->recv_cq);
        card_inject(hca->card, 1, build(&qp->path, false, send));
        hca_expect_recv(qp, 0, CQE_OK);
        hca_expect_data(qp->mr, 0, 0, 33);
        g_assert_cmphex(expect_packet(hca, &qp->path, &net).opcode, ==,
                        ACKNOWLEDGE);
    }
}

/* Behind four requests in flight, others wait for an ACK or for 100 us. */
static void test_postponed(Hca *hca)
{
    HcaQp *qp = hca_qp_start(hca_qp_new(hca, QP_RC, .path = nth_path(0)));

    for (int i = 0; i < 7; i++) {
        hca_send(qp, WQE_SEND, .bytes = pattern(0), .length = 8);
    }
    g_assert_cmpuint(card_drain(hca->card, 1), ==, 4);
    inject(hca, &qp->path, ACKNOWLEDGE, .dest_qpn = qp->number,
           .syndrome = SYNDROME_ACK);
    g_assert_cmpuint(card_drain(hca->card, 1), ==, 3);

    hca_send(qp, WQE_SEND, .bytes = pattern(0), .length = 8);
    g_assert_cmpint(fake_await_frame(hca->card->bus, 1, MS), ==, MS / 10);
}

/* The ICRC leaves out what a switch may change, and covers the rest. */
static void test_v1_icrc(Hca *hca)
{
    static const struct {
        uint8_t offset, flip;
        bool taken;
    } cases[] = {
        { 0, 0x0f, true },  { 1, 0xff, true },  { 3, 0xff, true },
        { 7, 0x0f, true },  { 44, 0xff, true }, { 0, 0x20, false },
        { 5, 0x04, false }, { 6, 0x0a, false }, { 8, 0x01, false },
    };
    HcaPath path = { .network = NETWORK_IPV6, .v1 = true };
    HcaQp *qp = hca_qp_start(hca_qp_new(hca, QP_UD));
    HcaCqe cqe;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        GByteArray *frame =
            build(&path, false,
                  (Roce){ UD + SEND_ONLY, .dest_qpn = qp->number,
                          .qkey = HCA_QKEY, .length = 8 });

        hca_recv(qp, hca_sge(qp->mr, 0, 48));
        frame->data[ETHERNET_SIZE + cases[i].offset] ^= cases[i].flip;
        card_inject(hca->card, 1, frame);
        g_assert_cmpint(hca_cq_poll(qp->recv_cq, &cqe), ==, cases[i].taken);
    }
}

static void test_datagram(Hca *hca)
{
    HcaQp *qp = hca_qp_start(hca_qp_new(hca, QP_UD));

    for (unsigned i = 0; i < 2 * NETWORK_COUNT; i++) {
        HcaPath path = nth_path(i);
        Packet net;
        Roce got;

        hca_complete(qp, CQE_OK, WQE_SEND_IMM, .bytes = pattern(0),
                     .length = 150, .imm = i, .path = &path);
        got = expect_packet(hca, &path, &net);
        g_assert_cmphex(got.opcode, ==, UD + SEND_ONLY_IMM);
        g_assert_cmphex(got.src_qpn, ==, qp->number);
        g_assert_cmphex(got.qkey, ==, HCA_QKEY);
        g_assert_cmpuint(got.imm, ==, i);
        g_assert_cmpuint(got.length, ==, 150);
    }
}

/* The driver builds each frame but for its ICRC, and RoCEv2's on another QP. */
static void test_qp1(Hca *hca)
{
    HcaQp *gsi = hca_qp_start(
        hca_qp_new(hca, QP_MLX, SPECIAL_QPS + 2, .page = KERNEL_PAGE));
    HcaQp *helper = hca_qp_start(hca_qp_new(hca, QP_MLX, .page = KERNEL_PAGE));

    /* The second port's must not get the first's packets. */
    hca_qp_start(hca_qp_new(hca, QP_MLX, SPECIAL_QPS + 3, .port = 2));
    for (unsigned i = 0; i < 2 * NETWORK_COUNT; i++) {
        HcaPath path = nth_path(i);
        HcaQp *qp = path.v1 ? gsi : helper;
        Roce mad = { UD + SEND_ONLY,   .dest_qpn = 1, .src_qpn = 1,
                     .qkey = GSI_QKEY, .psn = i,      .length = 256 };
        g_autoptr(GByteArray) want = build(&path, true, mad);
        g_autoptr(GByteArray) got = NULL;
        HcaCqe cqe;

        hca_fill(qp->mr, 0, 0, 256);
        hca_complete(qp, CQE_OK, WQE_SEND, { hca_sge(qp->mr, 0, 256) },
                     .bytes = want->data,
                     .length = want->len - 256 - ICRC_SIZE);
        got = card_capture(hca->card, 1);
        g_assert_cmpmem(got->data, got->len, want->data, want->len);

        hca_recv(gsi, hca_sge(gsi->mr, 1000, 40 + 256));
        card_inject(hca->card, 1, build(&path, false, mad));
        cqe = hca_expect_recv(gsi, i, CQE_OK);
        g_assert_cmpuint(cqe.length, ==, 40 + 256);
        g_assert_cmpuint(cqe.source, ==, 1);
        hca_expect_data(gsi->mr, 1040, 0, 256);
    }
}

static unsigned take_all(HcaQp *qp)
{
    unsigned count = 0;

    bus_settle(qp->hca->card->bus);
    for (HcaCqe cqe; hca_cq_poll(qp->recv_cq, &cqe); count++) {
        g_assert_cmpuint(cqe.length, ==, 40 + 20);
        hca_expect_data(qp->mr, 40, 0, 20);
    }
    return count;
}

static void test_multicast(const void *managed_steering)
{
    g_autoptr(Hca) hca = hca_new_cold(NULL);
    Roce roce = { UD + SEND_ONLY, .dest_qpn = 0xffffff, .qkey = HCA_QKEY,
                  .length = 20 };
    HcaQp *qps[3];
    Packet net;

    hca->managed_steering = managed_steering;
    hca_start(hca);
    for (int i = 0; i < 3; i++) {
        qps[i] = hca_qp_start(hca_qp_new(hca, QP_UD));
        for (int j = 0; j < 16; j++) {
            hca_recv(qps[i], hca_sge(qps[i]->mr, 0, 100));
        }
    }
    for (int v1 = 0; v1 <= 1; v1++) {
        HcaPath group = { .group = 5 + v1, .network = NETWORK_IPV6, .v1 = v1 };
        uint64_t first = hca_attach_group(qps[0], &group);
        uint64_t second = hca_attach_group(qps[1], &group);

        card_inject(hca->card, 1, build(&group, false, roce));
        hca_complete(qps[2], CQE_OK, WQE_SEND, .bytes = pattern(0),
                     .length = 20, .path = &group);
        expect_packet(hca, &group, &net);
        hca_detach(qps[0], first);
        card_inject(hca->card, 1, build(&group, false, roce));
        hca_detach(qps[1], second);
        card_inject(hca->card, 1, build(&group, false, roce));
        g_assert_cmpuint(take_all(qps[0]), ==, 2);
        g_assert_cmpuint(take_all(qps[1]), ==, 3);
        g_assert_cmpuint(take_all(qps[2]), ==, 0);
    }
}

/* Each table comes whole, and a QP keeps the addresses that it was given. */
static void test_tables(Hca *hca)
{
    HcaPath path = { PEER_STATION, PEER_QPN };
    HcaQp *ud = hca_qp_start(hca_qp_new(hca, QP_UD));
    HcaQp *uc = hca_qp_start(hca_qp_new(hca, QP_UC, .path = path));
    Roce roce = { UD + SEND_ONLY, .dest_qpn = ud->number, .qkey = HCA_QKEY,
                  .length = 20 };
    uint8_t macs[16] = { 0x80, [8] = 0x80 }, gids[32] = { [0x1b] = 2 };
    GByteArray *frame = build(&path, false, roce);
    Packet net;

    for (int i = 0; i < 4; i++) {
        hca_recv(ud, hca_sge(ud->mr, 0, 100));
    }
    frame->data[5] = 50;
    bus_inject(hca->card->bus, 1, frame);
    g_assert_cmpuint(take_all(ud), ==, 0);
    station_mac(1, macs + 2);
    station_mac(50, macs + 10);
    hca_run(hca, SET_PORT, PORT_MACS << 8 | 1, 1, MAILBOX(macs));
    bus_inject(hca->card->bus, 1, frame);
    g_assert_cmpuint(take_all(ud), ==, 1);

    station_gid(50, NETWORK_IPV4, gids);
    hca_run(hca, SET_PORT, PORT_GIDS << 8 | 1, 1, MAILBOX(gids));
    card_inject(hca->card, 1, frame);
    g_assert_cmpuint(take_all(ud), ==, 0);
    hca_complete(uc, CQE_OK, WQE_SEND);
    expect_packet(hca, &path, &net);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/wire/connected", test_connected);
    if (!getenv("RDMA_UET_MIGRATE")) { /* which sends them all */
        hca_test("/wire/postponed", test_postponed);
    }
    hca_test("/wire/v1-icrc", test_v1_icrc);
    hca_test("/wire/datagram", test_datagram);
    hca_test("/wire/qp1", test_qp1);
    g_test_add_data_func("/wire/multicast/b0", NULL, test_multicast);
    g_test_add_data_func("/wire/multicast/managed", "", test_multicast);
    hca_test("/wire/tables", test_tables);
    return g_test_run();
}
