/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injected faults of the wire, and the filters that aim them */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "faults/fault.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "driver/steering.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"

/* Frames on one of their three ways, each with a letter as its last byte. */
typedef struct Path {
    Card *card;
    RuetWay way;
    Qp *from;
    Qp *to;
} Path;

static GByteArray *lettered(const Path *path, char letter)
{
    Packet packet = packet_between(path->way == RUET_WAY_IN ? PEER_STATION : 1,
                                   path->way == RUET_WAY_OUT ? PEER_STATION : 1,
                                   NETWORK_IPV4);
    GByteArray *frame = packet_build(&packet);

    frame->data[frame->len - 1] = letter;
    return frame;
}

static void send_letters(const Path *path, const char *letters)
{
    for (; *letters; letters++) {
        g_autoptr(GByteArray) frame = lettered(path, *letters);

        if (path->way == RUET_WAY_IN) {
            bus_inject(path->card->bus, 1, frame);
        } else {
            raw_send(path->from, frame, 0);
        }
    }
}

static GByteArray *arrival(const Path *path)
{
    struct ruet_cqe cqe;
    GByteArray *frame;

    if (path->way == RUET_WAY_OUT) {
        return bus_capture(path->card->bus, 1);
    }
    if (!cq_poll(path->to->recv_cq, &cqe)) {
        return NULL;
    }
    frame = g_byte_array_set_size(g_byte_array_new(), cqe.length);
    mr_read(path->to->mr, (uint64_t)cqe.id * SLOT_SIZE, frame->data,
            frame->len);
    qp_recv_at(path->to, cqe.id, (uint64_t)cqe.id * SLOT_SIZE, SLOT_SIZE);
    return frame;
}

static void expect_letters(const Path *path, const char *want)
{
    g_autoptr(GString) got = g_string_new(NULL);
    GByteArray *frame;

    while ((frame = arrival(path))) {
        g_string_append_c(got, frame->data[frame->len - 1]);
        g_byte_array_unref(frame);
    }
    g_assert_cmpstr(got->str, ==, want);
}

static void check(const Path *path, const char *rules, const char *sent,
                  const char *want)
{
    card_faults(path->card, "%s", rules);
    send_letters(path, sent);
    expect_letters(path, want);
}

static void check_later(const Path *path, int64_t ns, const char *want)
{
    bus_advance(path->card->bus, ns - 1);
    expect_letters(path, "");
    bus_advance(path->card->bus, 1);
    expect_letters(path, want);
}

static void check_damage(const Path *path, const char *rule, unsigned first,
                         unsigned last)
{
    g_autoptr(GByteArray) sent = lettered(path, 'a');

    card_faults(path->card, "%s", rule);
    for (int round = 0; round < 50; round++) {
        g_autoptr(GByteArray) got = NULL;
        unsigned bits = 0;

        send_letters(path, "a");
        got = arrival(path);
        g_assert_cmpuint(got->len, ==, sent->len);
        for (unsigned i = 0; i < got->len; i++) {
            bits += ctpop8(got->data[i] ^ sent->data[i]);
            g_assert_true(got->data[i] == sent->data[i] ||
                          (i >= first && i <= last));
        }
        g_assert_cmpuint(bits, ==, 1);
    }
}

static Path path_new(Card *card, RuetWay way)
{
    Path path = { card, way, raw_qp_new(card->root, 1),
                  raw_qp_new(card->root, 1) };

    flow_new(path.to, RUET_FLOW_ALL_DEFAULT);
    return path;
}

static void test_actions(const void *way)
{
    g_autoptr(Card) card = card_new(NULL);
    Path path = path_new(card, GPOINTER_TO_INT(way));

    check(&path, "drop:dir=both:every=2", "abcde", "ace");
    expect_report(card, "fault-counts", "[{'matched': 5, 'fired': 2}]");
    check(&path, "duplicate:dir=both:nth=2", "abc", "abbc");
    check(&path, "reorder:dir=both:nth=1", "abc", "bac");
    check(&path, "reorder:dir=both:every=2:by=2", "abcdefg", "acebgd");
    check_later(&path, MS, "f");
    check(&path, "reorder:dir=both:time=5ms", "a", "");
    check_later(&path, 5 * MS, "a");

    /* Removing a rule hurries nothing that it has held back. */
    check(&path, "delay:dir=both:time=2.5ms:count=2", "abc", "c");
    card_faults(card, "%s", "");
    check_later(&path, 5 * MS / 2, "ab");

    /* Rules add up, and none sees a frame that an earlier one dropped. */
    check(&path,
          "drop:dir=both:nth=1+duplicate:dir=both:nth=1+"
          "delay:dir=both:time=1ms+delay:dir=both:time=1ms:nth=1",
          "abc", "");
    check_later(&path, MS, "c");
    check_later(&path, MS, "bb");

    check_damage(&path, "corrupt:dir=both",
                 ETHERNET_SIZE + IPV4_SIZE + UDP_SIZE, UINT_MAX);
    check_damage(&path, "corrupt:dir=both:offset=20", 20, 20);
    check(&path, "corrupt:dir=both:offset=2000", "a", "a");

    check(&path, "drop", "a", path.way == RUET_WAY_IN ? "a" : "");
    check(&path, "drop:dir=rx", "a", path.way == RUET_WAY_OUT ? "a" : "");
}

static void test_held_frames_are_bounded(Card *card)
{
    Path path = path_new(card, RUET_WAY_OUT);

    card_faults(card, "delay:time=1s");
    for (int i = 0; i < RUET_MAX_HELD + 10; i++) {
        send_letters(&path, "a");
    }
    expect_fault_count(card, 0, "overflowed", 10);
    expect_report(card, "state", "{'held-frames': %d}", RUET_MAX_HELD);
    bus_advance(card->bus, 1001 * MS);
    g_assert_cmpuint(card_drain(card, 1), ==, RUET_MAX_HELD);
}

static void test_held_frames_heed_the_port(Card *card)
{
    Path path = path_new(card, RUET_WAY_OUT);

    fake_congest(card->bus, 1, 1);
    check(&path, "duplicate", "a", "a");
    bus_advance(card->bus, 10 * MS);
    expect_letters(&path, "");
    fake_resume(card->bus, 1);
    bus_advance(card->bus, MS);
    expect_letters(&path, "a");

    check(&path, "delay:time=1ms", "a", "");
    bus_set_link(card->bus, 1, false);
    bus_advance(card->bus, MS);
    bus_set_link(card->bus, 1, true);
    expect_letters(&path, "");

    send_letters(&path, "b");
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
    bus_advance(card->bus, MS);
    expect_letters(&path, "");
}

/* The test's own parser vouches for the IPv4 checksum and the ICRC. */
static void test_ecn(Card *card)
{
    Path path = path_new(card, RUET_WAY_OUT);
    g_autoptr(GByteArray) not_ip = packet_build(
        &(Packet){ .ethertype = 0x88b5, .data = pattern(0), .length = 50 });

    card_faults(card, "ecn");
    for (Network network = 0; network < NETWORK_COUNT; network++) {
        Qp *qp = qp_new(card->root, RUET_QPT_UC);
        Peer *peer;

        qp->attr.address.sgid_index = network;
        qp->attr.address.traffic_class = 0xa2;
        peer = peer_attach(qp, RUET_QPS_RTS);
        qp_send(qp, RUET_OP_SEND);
        expect_packet(peer, UC + SEND_ONLY, 0);
        g_assert_cmphex(peer->got_net.traffic_class, ==, 0xa3);
    }
    raw_send(path.from, not_ip, 0);
    g_assert_cmpuint(card_drain(card, 1), ==, 1);
    expect_fault_count(card, 0, "matched", NETWORK_COUNT);
}

static void test_filter_port_and_peer(Card *card)
{
    Path out = path_new(card, RUET_WAY_OUT), in = out;
    g_autofree char *rule = NULL;
    uint8_t m[6];

    in.way = RUET_WAY_IN;
    check(&out, "drop:port=2", "a", "a");
    check(&out, "drop:port=1", "a", "");
    check(&out, "drop:proto=roce+drop:proto=uet", "a", "a");
    check(&out, "drop:proto=other", "a", "");
    check(&out, "drop:opcode=send+drop:job=0", "a", "a");

    for (unsigned station = 1; station <= PEER_STATION; station += 199) {
        station_mac(station, m);
        g_free(rule);
        rule =
            g_strdup_printf("drop:peer=%02x:%02x:%02x:%02x:%02x:%02X:dir=both",
                            m[0], m[1], m[2], m[3], m[4], m[5]);
        check(&out, rule, "a", station == PEER_STATION ? "" : "a");
        check(&in, rule, "a", station == PEER_STATION ? "" : "a");
    }
}

/* Rules that only count, one for each filter in @filters. */
static void count_with(Card *card, const char *filters)
{
    g_auto(GStrv) each = g_strsplit(filters, " ", 0);
    g_autofree char *rules = g_strjoinv("+drop:rate=0:", each);

    card_faults(card, "drop:rate=0:%s", rules);
}

static void expect_matches(Card *card, const char *want)
{
    g_autoptr(GString) got = g_string_new(NULL);

    for (unsigned i = 0; i < strlen(want); i++) {
        g_string_append_printf(got, "%" PRIu64,
                               fault_count(card, i, "matched"));
    }
    g_assert_cmpstr(got->str, ==, want);
}

static void test_filter_roce(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp, *other = peer_new(card, RUET_QPT_RC)->qp;
    g_autofree char *filters = g_strdup_printf(
        "proto=roce qp=%u qp=%u:dir=rx qp=%u:dir=both opcode=send opcode=write "
        "opcode=read opcode=atomic opcode=read-response opcode=ack:dir=rx "
        "opcode=nak proto=roce:opcode=0x07 proto=uet:opcode=0x07",
        qp->handle, qp->handle, other->handle);

    count_with(card, filters);
    qp_send(other, RUET_OP_SEND);
    qp_send(qp, RUET_OP_WRITE, .sge = { mr_sge(qp->mr, 0, 3 * QP_PATH_MTU) });
    qp_send(qp, RUET_OP_READ);
    qp_send(qp, RUET_OP_FETCH_ADD, .sge = { mr_sge(qp->mr, 0, 8) });
    bus_settle(card->bus);
    peer_answer(peer, 0, SYNDROME_ACK);
    peer_send(peer, READ_REQUEST);
    peer_send(peer, SEND_ONLY, .psn = 1);
    expect_matches(card, "8731131111110");
}

static void test_filter_uet(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket request = far_request(far, 0, UET_OP_READ, 100), ack;
    Qp *qp = far->qp;
    g_autofree char *filters = g_strdup_printf(
        "proto=uet qp=%u qp=%u:dir=rx job=%u job=%u:dir=rx job=1:dir=both "
        "opcode=send opcode=write opcode=read:dir=rx opcode=atomic "
        "opcode=read-response opcode=ack:dir=both opcode=nak "
        "proto=uet:opcode=5",
        qp->handle, qp->handle, FAR_JOB, FAR_JOB);

    count_with(card, filters);
    ru_send(qp, RUET_OP_SEND, .ah = far->ah);
    g_assert_true(far_take(far));
    ack = far_ack(far, far->got.pds.psn, far->got.pds.psn);
    far_send(far, &ack);
    ru_send(qp, RUET_OP_WRITE, .ah = far->ah);
    ru_send(qp, RUET_OP_FETCH_ADD, .ah = far->ah,
            .sge = { mr_sge(qp->mr, 0, 8) });
    bus_settle(card->bus);
    far_send(far, &request);
    request.pds.flags &= ~UET_PDS_SYN;
    far_send(far, &request);
    expect_matches(card, "63353011211211");
}

#define MAYHEM                                                             \
    "drop:rate=5%%+duplicate:rate=5%%+reorder:rate=5%%:by=3+ecn:rate=5%%+" \
    "delay:rate=5%%:time=3ms+corrupt:rate=5%%"

static void await(Card *card, Qp *qp)
{
    struct ruet_cqe cqe;

    for (int i = 0; !cq_poll(qp->send_cq, &cqe); i++) {
        g_assert_cmpint(i, <, 100000);
        bus_advance(card->bus, MS);
    }
    g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
}

static void test_transports_survive(Card *card)
{
    uint32_t key = job_key_new(card->root, job_new(card, 1));
    Qp *a = qp_new(card->root, RUET_QPT_RC), *b = qp_new(card->root, a->type);
    Qp *u = ru_new(card->root, key), *v = ru_new(card->root, key);
    uint32_t ah = ru_ah_to(u, v), size = QP_BUFFER_SIZE;

    qp_connect(a, b);
    card_faults(card, MAYHEM);
    for (unsigned i = 0; i < 30; i++) {
        qp_send(a, RUET_OP_WRITE,
                .sge = { mr_write(a->mr, 0, pattern(i), size) },
                .remote = mr_sge(b->mr, 0, 0));
        ru_send(u, RUET_OP_WRITE, .ah = ah, .key = v->mr->key,
                .addr = v->mr->iova,
                .sge = { mr_write(u->mr, 0, pattern(i), size) });
        await(card, a);
        await(card, u);
        g_assert_true(mr_holds(b->mr, 0, pattern(i), size));
        g_assert_true(mr_holds(v->mr, 0, pattern(i), size));
    }
    g_assert_cmpuint(port_stat(card, 1, RETRANSMITS), >, 0);
    g_assert_cmpuint(port_stat(card, 1, DUPLICATE_REQUESTS), >, 0);
    g_assert_cmpuint(port_stat(card, 1, ICRC_ERRORS), >, 0);
    g_assert_cmpuint(port_stat(card, 1, UET_CRC_ERRORS), >, 0);
    g_assert_cmpuint(port_stat(card, 1, UET_ECN_ECHOES), >, 0);
}

/* More messages than a PDC has PSNs, and no receive for a long time. */
static void test_unexpected_messages(const void *flags)
{
    enum {
        COUNT = 400,
        SIZE = 100
    };
    g_autoptr(Card) card = card_new(NULL);
    uint32_t key = job_key_new(card->root, job_new(card, 1));
    Qp *from = ru_new(card->root, key, GPOINTER_TO_UINT(flags), .entries = 512);
    Qp *to = ru_new(card->root, key, .entries = 512);
    uint32_t ah = ru_ah_to(from, to);
    bool arrived[COUNT] = { 0 };

    card_faults(card, "drop:rate=1%%+delay:time=50us");
    for (uint32_t i = 0; i < COUNT; i++) {
        ru_send(from, RUET_OP_SEND_IMM, .ah = ah, .imm = i,
                .inline_data = pattern(i), .inline_length = SIZE);
    }
    bus_advance(card->bus, 5000 * MS);
    g_assert_true(cq_idle(from->send_cq));

    for (uint32_t i = 0; i < COUNT; i++) {
        qp_recv_at(to, i, (uint64_t)i * SIZE, SIZE);
    }
    for (uint32_t i = 0; i < COUNT; i++) {
        await(card, from);
    }
    for (uint32_t i = 0; i < COUNT; i++) {
        uint32_t n = expect_recv(to, i, SUCCESS).imm;

        g_assert_true(flags ? n == i : n < COUNT && !arrived[n]);
        g_assert_true(mr_holds(to->mr, (uint64_t)i * SIZE, pattern(n), SIZE));
        arrived[n] = true;
    }
    g_assert_cmpuint(fault_count(card, 0, "fired"), >, 0);
    g_assert_cmpuint(port_stat(card, 1, RETRANSMITS), >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/wire-faults/actions/out",
                         GINT_TO_POINTER(RUET_WAY_OUT), test_actions);
    g_test_add_data_func("/wire-faults/actions/in",
                         GINT_TO_POINTER(RUET_WAY_IN), test_actions);
    g_test_add_data_func("/wire-faults/actions/loop",
                         GINT_TO_POINTER(RUET_WAY_LOOP), test_actions);
    card_test("/wire-faults/actions/ecn", test_ecn);
    card_test("/wire-faults/held/bounded", test_held_frames_are_bounded);
    card_test("/wire-faults/held/port", test_held_frames_heed_the_port);
    card_test("/wire-faults/filter/port-and-peer", test_filter_port_and_peer);
    card_test("/wire-faults/filter/roce", test_filter_roce);
    card_test("/wire-faults/filter/uet", test_filter_uet);
    card_test("/wire-faults/transports-survive", test_transports_survive);
    g_test_add_data_func("/wire-faults/unexpected-messages/unordered", NULL,
                         test_unexpected_messages);
    g_test_add_data_func("/wire-faults/unexpected-messages/ordered",
                         GUINT_TO_POINTER(RUET_RU_ORDERED),
                         test_unexpected_messages);
    return g_test_run();
}
