/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: B0 and device-managed steering, and RSS */
#include "qemu/osdep.h"
#include "driver/connectx3-verbs.h"
#include "driver/debug.h"
#include "driver/steering.h"
#include "fake/machine.h"

#define QPS 4

typedef struct Rig {
    Hca *hca;
    HcaQp *qps[QPS]; /* with consecutive numbers, as an RSS table needs */
    Packet packet;   /* for the first port's MAC */
} Rig;

static void rig_start(Rig *rig, bool managed_steering, HcaQpType type)
{
    rig->hca = hca_new_cold(NULL);
    rig->hca->managed_steering = managed_steering;
    hca_start(rig->hca);
    for (int i = 0; i < QPS; i++) {
        rig->qps[i] = hca_qp_start(hca_qp_new(rig->hca, type));
        hca_recv(rig->qps[i], hca_sge(rig->qps[i]->mr, 0, 2000));
    }
    rig->packet = packet_between(PEER_STATION, 1, NETWORK_IPV4);
}

static void rig_stop(Rig *rig)
{
    hca_free(rig->hca);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_stop)

/* Returns a bit for each QP that has got a frame, and gives the last CQE. */
static unsigned receivers(Rig *rig, HcaCqe *cqe)
{
    unsigned mask = 0;

    for (int i = 0; i < QPS; i++) {
        HcaQp *qp = rig->qps[i];
        HcaCqe got;

        if (hca_cq_poll(qp->recv_cq, &got)) {
            g_assert_cmphex(got.syndrome, ==, CQE_OK);
            hca_expect_data(qp->mr, got.length - 100, 0, 100);
            hca_recv(qp, hca_sge(qp->mr, 0, 2000));
            hca_expect_no_cqe(qp->recv_cq);
            mask |= 1 << i;
            *cqe = got;
        }
    }
    return mask;
}

static unsigned steer(Rig *rig, const Packet *packet)
{
    card_inject(rig->hca->card, 1, packet_build(packet));
    return receivers(rig, &(HcaCqe){ 0 });
}
#define expect_steered(rig, packet, mask) \
    g_assert_cmphex(steer(rig, packet), ==, mask)

static void test_macs(const void *managed_steering)
{
    g_auto(Rig) rig;
    Packet group, stranger;
    uint64_t ids[2];

    rig_start(&rig, managed_steering, QP_RAW);
    group = stranger = rig.packet;
    group.dmac[0] = 1;
    stranger.dmac[5]++;
    expect_steered(&rig, &rig.packet, 0);
    hca_attach_mac(rig.qps[0], rig.packet.dmac);
    ids[0] = hca_attach_mac(rig.qps[1], group.dmac);
    ids[1] = hca_attach_mac(rig.qps[2], group.dmac);
    expect_steered(&rig, &rig.packet, 1);
    expect_steered(&rig, &group, 6);
    expect_steered(&rig, &stranger, 0);
    card_inject(rig.hca->card, 2, packet_build(&rig.packet));
    g_assert_cmphex(receivers(&rig, &(HcaCqe){ 0 }), ==, 0);

    hca_detach(rig.qps[1], ids[0]);
    expect_steered(&rig, &group, 4);
    /* The drivers reset a QP first, and detach it afterwards. */
    hca_qp_modify(rig.qps[2], TO_RST_QP);
    expect_steered(&rig, &group, 0);
    hca_detach(rig.qps[2], ids[1]);
}

static void test_promiscuous(void)
{
    g_auto(Rig) rig;
    Packet group, stranger;

    rig_start(&rig, false, QP_RAW);
    group = stranger = rig.packet;
    group.dmac[0] = 1;
    stranger.dmac[5]++;
    hca_attach_mac(rig.qps[0], rig.packet.dmac);
    hca_set_promiscuous(rig.qps[1], true, true);
    expect_steered(&rig, &group, 0);
    hca_set_promiscuous(rig.qps[2], false, true);
    expect_steered(&rig, &rig.packet, 1);
    expect_steered(&rig, &stranger, 2);
    expect_steered(&rig, &group, 4);
    expect_report(rig.hca->card, "steering",
                  "[{'port': 1, 'mac': '52:54:00:12:34:01', 'qps': [%u]},"
                  " {'promiscuous': 'multicast', 'qps': [%u]},"
                  " {'promiscuous': 'unicast', 'qps': [%u]}]",
                  rig.qps[0]->number, rig.qps[2]->number, rig.qps[1]->number);
    hca_set_promiscuous(rig.qps[1], true, false);
    expect_steered(&rig, &stranger, 0);
}

/* So many keys that some share a hash; then, a chain that never ends. */
static void test_chains(void)
{
    uint8_t loop[0x24] = { [4] = 0x40, [7] = 1 };
    uint32_t indices[300];
    g_auto(Rig) rig;

    rig_start(&rig, false, QP_RAW);
    for (size_t i = 0; i < ARRAY_SIZE(indices); i++) {
        stw_be_p(rig.packet.dmac + 3, i);
        indices[i] = hca_attach_mac(rig.qps[i % QPS], rig.packet.dmac);
    }
    g_assert_cmpuint(rig.hca->next_mcg, >, 1 << 12);
    for (size_t i = 0; i < ARRAY_SIZE(indices); i++) {
        stw_be_p(rig.packet.dmac + 3, i);
        expect_steered(&rig, &rig.packet, 1 << i % QPS);
    }

    stw_be_p(rig.packet.dmac + 3, 0);
    stl_be_p(loop, indices[0] << 6);
    hca_run(rig.hca, WRITE_MCG, indices[0], MAILBOX(loop));
    expect_steered(&rig, &rig.packet, 0);
}

static void send_to_group(Rig *rig, const HcaPath *group)
{
    hca_complete(rig->qps[0], CQE_OK, WQE_SEND, .bytes = pattern(0),
                 .length = 100, .path = group);
    card_drain(rig->hca->card, 1);
}

/* Here the card makes the chains, and must mend them as groups come and go. */
static void test_managed_groups(void)
{
    HcaPath group = { .network = NETWORK_IPV6, .v1 = true };
    uint64_t ids[300];
    g_auto(Rig) rig;

    rig_start(&rig, true, QP_UD);
    for (group.group = 1; group.group < ARRAY_SIZE(ids); group.group++) {
        ids[group.group] = hca_attach_group(rig.qps[1], &group);
    }
    for (unsigned gone = 0; gone < 2; gone++) {
        for (unsigned i = 1 + gone; i < ARRAY_SIZE(ids); i += 2) {
            hca_detach(rig.qps[1], ids[i]);
        }
        for (group.group = 1; group.group < ARRAY_SIZE(ids); group.group++) {
            send_to_group(&rig, &group);
            g_assert_cmphex(receivers(&rig, &(HcaCqe){ 0 }), ==,
                            gone || group.group % 2 ? 0 : 2);
        }
    }
    expect_report(rig.hca->card, "steering", "[]");
    g_assert_cmphex(hca_try(rig.hca, FLOW_DETACH, .input = ids[1]), ==,
                    HCA_BAD_RESOURCE);
}

static void test_full_group(void)
{
    HcaPath group = { .group = 1, .network = NETWORK_IPV6 };
    g_auto(Rig) rig;
    HcaCommand attach;

    rig_start(&rig, true, QP_UD);
    for (int i = 0; i < 248; i++) {
        hca_attach_group(rig.qps[1], &group);
    }
    attach = hca_recall(rig.hca, FLOW_ATTACH);
    g_assert_cmphex(hca_submit(rig.hca, &attach), ==, HCA_OVER_LIMIT);
    /* However often it has joined, a QP gets a message once. */
    hca_recv(rig.qps[1], hca_sge(rig.qps[1]->mr, 0, 2000));
    send_to_group(&rig, &group);
    g_assert_cmphex(receivers(&rig, &(HcaCqe){ 0 }), ==, 2);
}

static void test_own_multicast(void)
{
    HcaPath group = { .group = 1, .network = NETWORK_IPV6 };
    uint8_t gid[16], mac[6];
    g_auto(Rig) rig;

    rig_start(&rig, true, QP_UD);
    path_destination(&group, gid, mac);
    for (int loopback = 0; loopback <= 1; loopback++) {
        HcaCommand attach =
            hca_rule_command(&(HcaRule){ rig.qps[0], .gid = gid });

        attach.mailbox[3] = loopback << 3;
        g_assert_cmphex(hca_submit(rig.hca, &attach), ==, HCA_OK);
        send_to_group(&rig, &group);
        g_assert_cmphex(receivers(&rig, &(HcaCqe){ 0 }), ==, loopback);
    }
}

/* A frame that differs from a rule in any one field does not match. */
static void test_rule_fields(void)
{
    static const size_t fields[] = {
        offsetof(Packet, dmac[5]),  offsetof(Packet, smac[5]),
        offsetof(Packet, src[15]),  offsetof(Packet, dst[15]),
        offsetof(Packet, src_port), offsetof(Packet, dst_port),
        offsetof(Packet, protocol), offsetof(Packet, tci[0]),
    };
    g_auto(Rig) rig;

    rig_start(&rig, true, QP_RAW);
    for (int tcp = 0; tcp <= 1; tcp++) {
        Packet match = packet_between(PEER_STATION, 1, NETWORK_IPV4_VLAN);
        uint64_t id;

        match.protocol = tcp ? IPPROTO_TCP : IPPROTO_UDP;
        id = hca_rule(rig.qps[0], .match = match);
        expect_steered(&rig, &match, 1);
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
            Packet other = match;

            ((uint8_t *)&other)[fields[i]] ^= 1;
            expect_steered(&rig, &other, 0);
        }
        hca_detach(rig.qps[0], id);
        expect_steered(&rig, &match, 0);
    }
}

static void test_rule_order(void)
{
    Packet arp, group;
    g_auto(Rig) rig;

    rig_start(&rig, true, QP_RAW);
    arp = group = rig.packet;
    arp.version = 0;
    arp.ethertype = 0x0806;
    group.dmac[0] = 1;
    hca_rule(rig.qps[0], .type = RULE_MULTICAST_DEFAULT);
    expect_steered(&rig, &rig.packet, 0);
    expect_steered(&rig, &group, 1);
    hca_rule(rig.qps[1], .type = RULE_ALL_DEFAULT);
    expect_steered(&rig, &rig.packet, 2);
    hca_attach_mac(rig.qps[2], rig.packet.dmac);
    /* A program's rules have lower numbers than the netdev's, and win. */
    hca_rule(rig.qps[3], 0x1000, .match = { .ethertype = arp.ethertype });
    expect_steered(&rig, &rig.packet, 4);
    expect_steered(&rig, &arp, 8);
    hca_rule(rig.qps[0], .type = RULE_MIRROR);
    expect_steered(&rig, &arp, 9);
}

/* Two rows of Microsoft's verification suite, with each choice of fields. */
static void test_rss(const void *managed_steering)
{
    static const struct {
        const char *src, *dst;
        uint8_t protocol, fields;
        uint32_t hash;
    } cases[] = {
#define IPV4_ROW "::ffff:66.9.149.187", "::ffff:161.142.100.80"
#define IPV6_ROW "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1"
        { IPV4_ROW, IPPROTO_TCP, 0x30, 0x51ccc178 },
        { IPV4_ROW, IPPROTO_UDP, 0x22, 0x51ccc178 },
        { IPV4_ROW, IPPROTO_UDP, 0x3c, 0x323e8fc2 },
        { IPV4_ROW, IPPROTO_TCP, 0x0c, 0 },
        { IPV6_ROW, IPPROTO_TCP, 0x0c, 0x40207d3d },
        { IPV6_ROW, IPPROTO_UDP, 0x3f, 0x40207d3d },
        { IPV6_ROW, IPPROTO_TCP, 0x28, 0x2cc18cd5 },
    };
    g_auto(Rig) rig;

    rig_start(&rig, managed_steering, QP_RAW);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        HcaRss table = { rig.qps[0]->number, 2, cases[i].fields, rss_key };
        HcaQp *rss = hca_qp_start(hca_qp_new(rig.hca, QP_RAW, .rss = table));
        uint64_t id = hca_attach_mac(rss, rig.packet.dmac);
        Packet packet = rig.packet;
        HcaCqe cqe;

        inet_pton(AF_INET6, cases[i].src, packet.src);
        inet_pton(AF_INET6, cases[i].dst, packet.dst);
        packet.version = packet.src[0] ? 6 : 4;
        packet.protocol = cases[i].protocol;
        packet.src_port = 2794;
        packet.dst_port = 1766;
        card_inject(rig.hca->card, 1, packet_build(&packet));
        g_assert_cmphex(receivers(&rig, &cqe), ==, 1 << cases[i].hash % QPS);
        g_assert_cmphex(cqe.imm, ==, cases[i].hash);
        g_assert_cmphex(cqe.qpn, ==, rig.qps[cases[i].hash % QPS]->number);
        hca_detach(rss, id);
    }
}

/* An entry of a table may be a QP that is not there, or is of no use. */
static void test_rss_holes(void)
{
    g_auto(Rig) rig;

    rig_start(&rig, false, QP_UD);
    for (uint32_t first = rig.qps[0]->number; first; first &= first - 1) {
        HcaRss table = { first, 0, 0x3f, rss_key };

        hca_attach_mac(hca_qp_start(hca_qp_new(rig.hca, QP_RAW, .rss = table)),
                       rig.packet.dmac);
    }
    hca_attach_mac(rig.qps[1], rig.packet.dmac);
    expect_steered(&rig, &rig.packet, 0);
    g_assert_false(hca_failed(rig.hca));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/steering/b0/macs", NULL, test_macs);
    g_test_add_func("/steering/b0/promiscuous", test_promiscuous);
    g_test_add_func("/steering/b0/chains", test_chains);
    g_test_add_data_func("/steering/b0/rss", NULL, test_rss);
    g_test_add_func("/steering/b0/rss-holes", test_rss_holes);
    g_test_add_data_func("/steering/managed/macs", "", test_macs);
    g_test_add_func("/steering/managed/groups", test_managed_groups);
    g_test_add_func("/steering/managed/full-group", test_full_group);
    g_test_add_func("/steering/managed/own-multicast", test_own_multicast);
    g_test_add_func("/steering/managed/fields", test_rule_fields);
    g_test_add_func("/steering/managed/order", test_rule_order);
    g_test_add_data_func("/steering/managed/rss", "", test_rss);
    return g_test_run();
}
