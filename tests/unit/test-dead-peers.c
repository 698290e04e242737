/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Peers that have gone, and peers that are merely not running */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"

#define DEAD_QPN  0x123
#define MAX_COST  (100 * MS)
#define FAILED_BY (2400 * MS)
#define STALL     (100000 * MS)

typedef struct Crowd {
    const char *name;
    unsigned count;
    unsigned station; /* of the dead QPs; the live one's is PEER_STATION */
    bool lossless;
} Crowd;

static const Crowd crowds[] = {
    { "same-peer/lossy/3", 3, PEER_STATION },
    { "same-peer/lossy/256", 256, PEER_STATION },
    { "same-peer/lossy/2000", 2000, PEER_STATION },
    { "same-peer/lossless/256", 256, PEER_STATION, true },
    { "same-peer/lossless/2000", 2000, PEER_STATION, true },
    { "other-peer/256", 256, PEER_STATION + 1 },
};

/* Writes a message on the live QP, and returns how long that took. */
static int64_t write_live(Peer *peer)
{
    Bus *bus = peer->card->bus;
    int64_t start = fake_now(bus);
    Qp *qp = peer->qp;
    struct ruet_cqe cqe;

    qp_send(qp, RUET_OP_WRITE, .sge = { mr_sge(qp->mr, 0, QP_BUFFER_SIZE) },
            .remote = PEER_MEMORY);
    while (!cq_poll(qp->send_cq, &cqe)) {
        g_autoptr(GByteArray) frame = NULL;
        Packet net;
        Roce roce;

        g_assert_cmpint(fake_await_frame(bus, 1, MAX_COST), >=, 0);
        frame = bus_capture(bus, 1);
        roce = roce_parse(frame, &net);
        if (roce.dest_qpn == PEER_QPN && roce.ack_request) {
            peer_answer(peer, roce.psn, SYNDROME_ACK);
        }
    }
    g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
    return fake_now(bus) - start;
}

static void test_crowd(const void *data)
{
    const Crowd *crowd = data;
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    int64_t waited = 0;
    Peer *live;
    Ring *cq;

    config.send_window = 0;
    card = card_new(&config);
    fake_remote(card->bus, PEER_STATION)->lossless = crowd->lossless;
    live = peer_new(card, RUET_QPT_RC);
    cq = cq_new(card->root, 2048, NULL);
    for (unsigned i = 0; i < crowd->count; i++) {
        Qp *qp = qp_new(card->root, RUET_QPT_RC, .entries = 2, .send_cq = cq,
                        .recv_cq = cq, .mr = live->qp->mr);

        qp_aim(qp, crowd->station, DEAD_QPN);
        qp_raise(qp, RUET_QPS_RTS);
        qp_send(qp, .sge = { mr_sge(qp->mr, 0, QP_BUFFER_SIZE) });
    }

    while (fake_now(card->bus) < FAILED_BY) {
        waited += write_live(live);
        bus_advance(card->bus, 7 * MS);
    }
    g_assert_cmpint(waited, <, crowd->station == PEER_STATION ? MAX_COST : 1);
    for (unsigned i = 0; i < crowd->count; i++) {
        expect_cqe(cq, 0, RUET_WC_RETRY_EXC_ERR);
    }
}

/* Each PDC fails in its own time, and not after the one before it. */
static void test_uet_crowd(Card *card)
{
    Far *far = far_new(card, 0);
    uint32_t key = job_key_new(card->root, far->job);
    Qp *qps[200];

    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        qps[i] =
            ru_new(card->root, key, .number = 0x1000 + i, .mr = far->qp->mr);
        ru_send(qps[i], .ah = far->ah,
                .sge = { mr_sge(far->qp->mr, 0, QP_BUFFER_SIZE) });
    }
    bus_advance(card->bus, FAILED_BY);
    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        expect_send(qps[i], 0, RETRY_EXC_ERR);
    }
}

static Peer *rc_without_retries(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    qp->attr.retry_count = 0;
    peer = peer_attach(qp, RUET_QPS_RTS);
    qp_send(qp, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    return peer;
}

/* Lets @ns pass with the peer stalled.  The card must send nothing. */
static void stall_peer(Card *card, int64_t ns)
{
    FakeRemote *remote = fake_remote(card->bus, PEER_STATION);

    remote->stalled = true;
    g_assert_cmpint(fake_await_frame(card->bus, 1, ns), ==, -1);
    remote->stalled = false;
}

static void test_rc_stalled(Card *card)
{
    Peer *peer = rc_without_retries(card);

    stall_peer(card, STALL);
    bus_advance(card->bus, 200 * MS);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
    expect_stat(card, ACK_TIMEOUTS, 0);
}

static void test_rc_stalled_then_gone(Card *card)
{
    Peer *peer = rc_without_retries(card);

    stall_peer(card, STALL);
    bus_advance(card->bus, 400 * MS);
    expect_send(peer->qp, 1, RETRY_EXC_ERR);
}

/* The timer fires before the card has read the ACK that came meanwhile. */
static void test_rc_own_stall(Card *card)
{
    Peer *peer = rc_without_retries(card);

    fake_step(card->bus, STALL);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
}

static void test_uet_target_stalled(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket ack;

    ru_send(far->qp, .id = 1, .ah = far->ah);
    g_assert_true(far_take(far));
    stall_peer(card, STALL);
    ack = far_ack(far, far->got.pds.psn, far->got.pds.psn);
    far_send(far, &ack);
    expect_send(far->qp, 1, SUCCESS);
}

/* The target keeps its half of a message, whichever end has stalled. */
static void test_uet_mid_message(const void *own)
{
    g_autoptr(Card) card = card_new(NULL);
    Far *far = far_new(card, 0);

    qp_recv_at(far->qp, 1, 0, 2000);
    for (unsigned part = 0; part < 2; part++) {
        UetPacket packet =
            far_part(far_request(far, part, UET_OP_SEND, 1000), part, 2);

        far_send(far, &packet);
        expect_response(far, OK);
        if (!part && own) {
            fake_step(card->bus, STALL);
        } else if (!part) {
            stall_peer(card, STALL);
            bus_advance(card->bus, 1000 * MS);
        }
    }
    expect_recv(far->qp, 1, SUCCESS);
    g_assert_true(mr_holds(far->qp->mr, 0, pattern(0), 2000));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(crowds); i++) {
        g_autofree char *path = g_strconcat("/dead/rc/", crowds[i].name, NULL);

        g_test_add_data_func(path, &crowds[i], test_crowd);
    }
    card_test("/dead/uet", test_uet_crowd);
    card_test("/stalled/rc/peer", test_rc_stalled);
    card_test("/stalled/rc/then-gone", test_rc_stalled_then_gone);
    card_test("/stalled/rc/self", test_rc_own_stall);
    card_test("/stalled/uet/target", test_uet_target_stalled);
    g_test_add_data_func("/stalled/uet/initiator", NULL, test_uet_mid_message);
    g_test_add_data_func("/stalled/uet/self", "", test_uet_mid_message);
    return g_test_run();
}
