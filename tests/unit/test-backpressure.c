/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A peer that has no room holds back what is bound for it, and nothing else */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "driver/steering.h"
#include "driver/uet.h"
#include "fake/machine.h"

#define SLOW    PEER_STATION
#define FAST    (PEER_STATION + 1)
#define PACKETS 8

static FakeRemote *remote_with_room(Card *card, unsigned room)
{
    FakeRemote *remote = fake_remote(card->bus, SLOW);

    *remote = (FakeRemote){ .lossless = true, .limited = true, .room = room };
    return remote;
}

/* Posts PACKETS packets for @station on a new QP. */
static Qp *stream_to(Card *card, enum ruet_qp_type type, unsigned station)
{
    Packet packet = packet_between(1, station, NETWORK_IPV4);
    g_autoptr(GByteArray) frame = packet_build(&packet);
    Context *ctx = card->root;
    uint32_t ah;
    Qp *qp;

    if (type == RUET_QPT_RU) {
        qp = ru_new(ctx, job_key_new(ctx, job_new(card, station)));
        ah = ru_ah(ctx, ru_address(station, 1, NETWORK_IPV4, RUET_UET_UDP));
    } else {
        qp = qp_new(ctx, type);
        qp_aim(qp, station, qp->number);
        qp_raise(qp, RUET_QPS_RTS);
        ah = qp_new_ah(qp);
    }
    for (int i = 0; i < PACKETS; i++) {
        Sge sge = mr_write(qp->mr, 0, frame->data, frame->len);

        if (type == RUET_QPT_RU) {
            ru_send(qp, .ah = ah, .sge = { sge });
        } else {
            qp_send(qp, .ah = ah, .dest_qpn = qp->number, .sge = { sge });
        }
    }
    return qp;
}

static void test_one_peer(const void *data)
{
    enum ruet_qp_type type = GPOINTER_TO_UINT(data);
    g_autoptr(Card) card = card_new(NULL);
    FakeRemote *remote = remote_with_room(card, 3);
    Qp *held = stream_to(card, type, SLOW);

    g_assert_cmpuint(card_drain(card, 1), ==, 3);
    expect_object(card, "qps", held->handle, "{'send': {'waits-for': 'wire'}}");
    stream_to(card, type, FAST);
    g_assert_cmpuint(card_drain(card, 1), ==, PACKETS);

    fake_resume(card->bus, 1);
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
    remote->room = 100;
    fake_resume(card->bus, 1);
    g_assert_cmpuint(card_drain(card, 1), ==, PACKETS - 3);
}

/* However little room comes each time, every QP gets the same share of it. */
static void test_turns(Card *card)
{
    FakeRemote *remote = remote_with_room(card, 0);
    Qp *qps[20];

    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        qps[i] = stream_to(card, RUET_QPT_UC, SLOW);
    }
    bus_settle(card->bus);
    for (size_t round = 0; round < 2 * ARRAY_SIZE(qps); round++) {
        g_autoptr(GByteArray) frame = NULL;
        Packet net;

        remote->room = 1;
        fake_resume(card->bus, 1);
        frame = card_capture(card, 1);
        g_assert_cmphex(roce_parse(frame, &net).dest_qpn, ==,
                        qps[round % ARRAY_SIZE(qps)]->number);
    }
}

static void test_held_qp_goes(Card *card)
{
    FakeRemote *remote = remote_with_room(card, 0);
    Qp *destroyed = stream_to(card, RUET_QPT_UC, SLOW);
    Qp *failed = stream_to(card, RUET_QPT_RC, SLOW);

    stream_to(card, RUET_QPT_UC, SLOW);
    expect_ok(qp_destroy(destroyed));
    expect_ok(qp_modify(failed, RUET_QPS_ERR, 0));
    expect_send(failed, 0, FLUSH_ERR);
    remote->room = 100;
    fake_resume(card->bus, 1);
    g_assert_cmpuint(card_drain(card, 1), ==, PACKETS);
}

/* A queue that may hold frames for others is not left to wait for a stall. */
static void test_stalled_peer(Card *card)
{
    FakeRemote *remote = remote_with_room(card, 1);

    stream_to(card, RUET_QPT_RAW, SLOW);
    stream_to(card, RUET_QPT_UC, SLOW);
    g_assert_cmpuint(card_drain(card, 1), ==, 1);
    remote->stalled = true;
    fake_resume(card->bus, 1);
    g_assert_cmpuint(card_drain(card, 1), ==, PACKETS - 1);
}

/* With no send-window, the wire decides. */
static void test_chosen_window(const void *data)
{
    BusConfig config = BUS_DEFAULTS;
    bool lossless = data;
    g_autoptr(Card) card = NULL;
    Peer *peer;
    Mr *mr;

    config.send_window = 0;
    card = card_new(&config);
    peer = peer_new(card, RUET_QPT_RC);
    fake_remote(card->bus, PEER_STATION)->lossless = lossless;
    mr = mr_new(card->root, MiB, 0);
    qp_send(peer->qp, .sge = { mr_sge(mr, 0, mr->length) });
    g_assert_cmpuint(card_drain(card, 1), ==, lossless ? 512 : 16);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {
        [RUET_QPT_RC] = "rc",   [RUET_QPT_UC] = "uc",  [RUET_QPT_UD] = "ud",
        [RUET_QPT_RAW] = "raw", [RUET_QPT_RU] = "uet",
    };

    g_test_init(&argc, &argv, NULL);
    for (size_t type = 0; type < ARRAY_SIZE(names); type++) {
        g_autofree char *path =
            g_strconcat("/backpressure/one-peer/", names[type], NULL);

        if (names[type]) {
            g_test_add_data_func(path, GUINT_TO_POINTER(type), test_one_peer);
        }
    }
    card_test("/backpressure/turns", test_turns);
    card_test("/backpressure/held-qp-goes", test_held_qp_goes);
    card_test("/backpressure/stalled-peer", test_stalled_peer);
    g_test_add_data_func("/backpressure/window/lossy", NULL,
                         test_chosen_window);
    g_test_add_data_func("/backpressure/window/lossless", "",
                         test_chosen_window);
    return g_test_run();
}
