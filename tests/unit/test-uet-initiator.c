/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card as a UET initiator, against a peer that the test plays */
#include "qemu/osdep.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"
#include "uet/pdc.h"

#define PAYLOAD 4096

static void post(Far *far, enum ruet_send_opcode opcode, uint32_t id,
                 uint32_t length)
{
    ru_send(far->qp, opcode, .id = id, .ah = far->ah,
            .sge = { mr_sge(far->qp->mr, 0, length) });
}

static UetPacket take(Far *far)
{
    g_assert_true(far_take(far));
    return far->got;
}

static void acknowledge(Far *far, uint32_t cack, uint32_t psn)
{
    UetPacket ack = far_ack(far, cack, psn);

    far_send(far, &ack);
}

static void refuse(Far *far, uint32_t cack, uint32_t psn, UetCode code)
{
    UetPacket ack = far_ack(far, cack, psn);

    ack.pds.flags = UET_PDS_WANT_CLEAR;
    ack.ses.opcode = UET_RESPONSE;
    ack.ses.code = code;
    far_send(far, &ack);
}

static void complete_write(Far *far, uint32_t id)
{
    post(far, RUET_OP_WRITE, id, 1);
    take(far);
    acknowledge(far, far->got.pds.psn, far->got.pds.psn);
    expect_send(far->qp, id, SUCCESS);
}

static void test_life(Card *card)
{
    Far *far = far_new(card, 0);
    uint32_t start;

    post(far, RUET_OP_SEND, 1, PAYLOAD + 1);
    start = take(far).pds.psn;
    g_assert_cmphex(take(far).pds.flags, ==, UET_PDS_SYN | UET_PDS_ACK_NOW);
    g_assert_cmpuint(far->got.pds.destination, ==, 1);
    g_assert_cmphex(far->got.ses.job, ==, FAR_JOB);
    g_assert_cmpuint(far->got_net.traffic_class, ==, RUET_ECN_CAPABLE);
    acknowledge(far, start + 1, start + 1);
    expect_send(far->qp, 1, SUCCESS);

    bus_advance(card->bus, 400 * MS);
    post(far, RUET_OP_SEND, 2, 0);
    g_assert_cmphex(take(far).pds.flags, ==, UET_PDS_ACK_NOW);
    g_assert_cmphex(far->got.pds.destination, ==, FAR_PDC);
    acknowledge(far, start + 2, start + 2);
    g_assert_cmpint(fake_await_frame(card->bus, 1, 1000 * MS), ==, 500 * MS);
    g_assert_cmpuint(take(far).pds.type, ==, UET_CONTROL);
    g_assert_cmpuint(far->got.pds.next, ==, UET_CONTROL_CLOSE);
    acknowledge(far, start + 3, start + 3);
    expect_stat(card, UET_PDCS_CLOSED, 1);
    g_assert_cmpint(fake_await_frame(card->bus, 1, 10000 * MS), ==, -1);
}

static void test_entropy(const void *ordered)
{
    g_autoptr(Card) card = card_new(NULL);
    g_autoptr(GHashTable) ports = g_hash_table_new(NULL, NULL);
    Far *far = far_new(card, ordered ? RUET_RU_ORDERED : 0);

    post(far, RUET_OP_WRITE, 1, 8 * PAYLOAD);
    while (far_take(far)) {
        g_assert_cmpuint(far->got.pds.type, ==, ordered ? UET_ROD : UET_RUD);
        g_hash_table_add(ports, GUINT_TO_POINTER(far->got_net.src_port));
    }
    g_assert_cmpuint(g_hash_table_size(ports), ==, ordered ? 1 : 8);
}

static void test_selective(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket ack;
    uint32_t start;

    post(far, RUET_OP_WRITE, 1, 5 * PAYLOAD);
    start = take(far).pds.psn;
    card_drain(card, 1);
    ack = far_ack(far, start, start + 4);
    ack.pds.sack_offset = 1;
    ack.pds.sack = 0xe;
    far_send(far, &ack);
    bus_advance(card->bus, MS / 10);
    g_assert_cmphex(take(far).pds.psn, ==, start + 1);
    g_assert_true(far->got.pds.flags & UET_PDS_RETX);
    g_assert_false(far_take(far));
    expect_stat(card, ACK_TIMEOUTS, 0);

    /* The third arrived, but its response, which was an error, did not. */
    acknowledge(far, start + 1, start + 1);
    g_assert_cmpuint(take(far).pds.next, ==, UET_CONTROL_ACK_REQUEST);
    g_assert_cmphex(far->got.pds.psn, ==, start + 2);
    refuse(far, start + 1, start + 2, UET_RC_BAD_KEY);
    g_assert_cmpuint(take(far).pds.next, ==, UET_CONTROL_CLEAR);
    g_assert_cmphex(far->got.pds.payload, ==, start + 2);
    acknowledge(far, start + 4, start + 4);
    expect_send(far->qp, 1, REM_ACCESS_ERR);
    expect_qp_state(far->qp, RTS);
}

/* All PDCs to a peer share a window, however small their packets. */
static void test_window(Card *card)
{
    Far *far = far_new(card, 0);
    uint32_t other = ru_ah(card->root, ru_address(PEER_STATION, 2, 0, 0));

    for (unsigned i = 0; i < 20; i++) {
        post(far, RUET_OP_WRITE, i, 1);
        ru_send(far->qp, RUET_OP_WRITE, .ah = other);
    }
    g_assert_cmpuint(card_drain(card, 1), ==, card->config.send_window);
}

/* A card of the first release offers one unit of PSNs, and this one four. */
static void test_psn_range(const void *data)
{
    BusConfig config = BUS_DEFAULTS;
    unsigned mpr = GPOINTER_TO_UINT(data);
    g_autoptr(Card) card = NULL;
    uint32_t first;
    UetPacket ack;
    Far *far;
    Mr *mr;

    config.send_window = 4096;
    card = card_new(&config);
    far = far_new(card, 0);
    mr = mr_new(card->root, 4 * MiB, RUET_ACCESS_LOCAL_WRITE);
    ru_send(far->qp, RUET_OP_WRITE, .ah = far->ah,
            .sge = { mr_sge(mr, 0, 4 * MiB) });
    first = take(far).pds.psn;
    g_assert_cmpuint(1 + card_drain(card, 1), ==, 128);

    ack = far_ack(far, first + 127, first + 127);
    ack.pds.mpr = mpr;
    far_send(far, &ack);
    g_assert_cmpuint(card_drain(card, 1), ==, 128 * CLAMP(mpr, 1, 4));
    fake_migrate(card->bus);
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
}

/* Acknowledges whole windows, and returns the size of the last. */
static unsigned run_windows(Far *far, int rounds, int64_t rtt, unsigned flags)
{
    unsigned count = 0;

    while (rounds--) {
        uint32_t first = take(far).pds.psn;

        count = 1 + card_drain(far->card, 1);
        bus_advance(far->card->bus, rtt);
        for (unsigned i = 0; i < count; i++) {
            UetPacket ack = far_ack(far, first + i, first + i);

            ack.pds.flags = flags;
            far_send(far, &ack);
        }
    }
    return count;
}

static void test_congestion(Card *card)
{
    Far *far = far_new(card, 0);

    for (unsigned i = 0; i < 100; i++) {
        post(far, RUET_OP_WRITE, i, 16 * PAYLOAD);
    }
    g_assert_cmpuint(run_windows(far, 5, MS / 10, 0), ==, 16);
    g_assert_cmpuint(run_windows(far, 5, MS / 10, UET_PDS_MARKED), ==, 16);
    g_assert_cmpuint(run_windows(far, 5, 3 * MS, 0), ==, 16);
    g_assert_cmpuint(run_windows(far, 5, 3 * MS, UET_PDS_MARKED), <=, 2);
    g_assert_cmpuint(run_windows(far, 8, MS / 10, 0), ==, 16);
    g_assert_cmpuint(port_stat(card, 1, UET_ECN_ECHOES), >, 0);
}

static void check_first_timeout(uint32_t floor_ms, int64_t want)
{
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    Far *far;

    config.ack_timeout_floor_ms = floor_ms;
    card = card_new(&config);
    far = far_new(card, 0);
    post(far, RUET_OP_WRITE, 1, 1);
    take(far);
    g_assert_cmpint(fake_await_frame(card->bus, 1, 2 * want), ==, want);
    g_assert_true(take(far).pds.flags & UET_PDS_RETX);
}

static void test_first_timeout(void)
{
    check_first_timeout(0, 5 * MS);
    check_first_timeout(320, 20 * MS);
}

static void test_unreachable(Card *card)
{
    Far *far = far_new(card, 0);
    uint32_t self = ru_ah_to(far->qp, far->qp);

    for (unsigned id = 0; id < 10; id++) {
        post(far, RUET_OP_WRITE, id, QP_BUFFER_SIZE);
    }
    ru_send(far->qp, RUET_OP_WRITE, .id = 10, .ah = self);
    g_assert_cmpuint(expect_send(far->qp, 10, SUCCESS).retired, ==, 0);
    bus_advance(card->bus, 2000 * MS);
    g_assert_true(cq_idle(far->qp->send_cq));
    bus_advance(card->bus, 300 * MS);
    for (unsigned id = 0; id < 10; id++) {
        g_assert_cmpuint(expect_send(far->qp, id, RETRY_EXC_ERR).retired, ==,
                         id < 9 ? id + 1 : 11);
    }
    g_assert_cmpuint(card_drain(card, 1), <, 16 + 20);

    complete_write(far, 11);
}

/* The clock jumps, as it does when the host does not run the card. */
static void test_own_pause(Card *card)
{
    Far *far = far_new(card, 0);
    uint32_t psn;

    post(far, RUET_OP_WRITE, 1, 1);
    psn = take(far).pds.psn;
    bus_advance(card->bus, 10 * MS);
    fake_step(card->bus, 60000 * MS);
    acknowledge(far, psn, psn);
    expect_send(far->qp, 1, SUCCESS);
}

static void test_endless_nacks(Card *card)
{
    Far *far = far_new(card, 0);

    post(far, RUET_OP_WRITE, 1, 1);
    while (fake_await_frame(card->bus, 1, 100 * MS) >= 0) {
        take(far);
        far_nack(far, &far->got, UET_NACK_NO_PDC);
        g_assert_cmpint(fake_now(card->bus), <, 2100 * MS);
    }
    expect_send(far->qp, 1, RETRY_EXC_ERR);
}

static void test_restart(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket lost;

    complete_write(far, 1);

    /* The first of these may have run before the restart; the others not. */
    post(far, RUET_OP_WRITE, 2, 2);
    post(far, RUET_OP_WRITE, 3, 3);
    post(far, RUET_OP_WRITE, 4, 4);
    take(far);
    lost = take(far);
    take(far);
    far_nack(far, &lost, UET_NACK_INVALID_PDC);
    expect_send(far->qp, 2, RETRY_EXC_ERR);
    far->own_pdc++;
    for (unsigned id = 3; id <= 4; id++) {
        g_assert_true(take(far).pds.flags & UET_PDS_SYN);
        g_assert_cmpuint(far->got.length, ==, id);
        acknowledge(far, far->got.pds.psn, far->got.pds.psn);
        expect_send(far->qp, id, SUCCESS);
    }
}

/* A late first copy meets no PDC, but the second may have run. */
static void test_restart_after_resend(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket late;

    complete_write(far, 1);

    post(far, RUET_OP_FETCH_ADD, 2, 8);
    late = take(far);
    bus_advance(card->bus, 16 * MS);
    g_assert_cmphex(take(far).pds.psn, ==, late.pds.psn);
    far_nack(far, &late, UET_NACK_INVALID_PDC);
    expect_send(far->qp, 2, RETRY_EXC_ERR);
    g_assert_false(far_take(far));
}

static void test_no_match(Card *card)
{
    Far *far = far_new(card, 0);
    Mr *big = mr_new(card->root, 100 * PAYLOAD, 0);
    uint32_t start;

    ru_send(far->qp, .ah = far->ah, .sge = { mr_sge(big, 0, 100 * PAYLOAD) });
    start = take(far).pds.psn;
    card_drain(card, 1);
    for (unsigned i = 0; i < 18; i++) {
        refuse(far, start - 1, start + i, UET_RC_NO_MATCH);
    }
    while (take(far).ses.opcode != UET_OP_MESSAGE_ERROR) {
        g_assert_cmpuint(far->got.ses.message_offset, <=, 16 * PAYLOAD);
    }
    g_assert_cmpuint(far->got.ses.message_offset, ==, 17 * PAYLOAD);
    card_drain(card, 1);
    bus_advance(card->bus, MS);
    g_assert_true(take(far).ses.flags & UET_SES_START);
    g_assert_cmphex(far->got.pds.psn, ==, start + 18);
}

static void test_region_gone(Card *card)
{
    Far *far = far_new(card, 0);

    post(far, RUET_OP_WRITE, 1, 8);
    take(far);
    expect_ok(context_destroy(card->root, RUET_KIND_MR, far->qp->mr->handle));
    bus_advance(card->bus, 16 * MS);
    g_assert_true(take(far).ses.flags & UET_SES_INITIATOR_ERROR);
    refuse(far, far->got.pds.psn - 1, far->got.pds.psn, UET_RC_INITIATOR_ERROR);
    expect_send(far->qp, 1, LOC_PROT_ERR);
}

static void test_bad_read_data(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket ack;

    post(far, RUET_OP_READ, 1, 8);
    take(far);
    ack = far_ack(far, far->got.pds.psn, far->got.pds.psn);
    ack.pds.next = UET_NEXT_DATA;
    ack.length = ack.ses.payload_length = 9;
    far_send(far, &ack);
    expect_send(far->qp, 1, BAD_RESP_ERR);

    /* This one is acknowledged, but its data never comes. */
    post(far, RUET_OP_READ, 2, 100);
    take(far);
    acknowledge(far, far->got.pds.psn, far->got.pds.psn);
    bus_advance(card->bus, 2300 * MS);
    expect_send(far->qp, 2, RETRY_EXC_ERR);
    g_assert_true(mr_blank(far->qp->mr));
}

/* At the cap, a request waits for the longest idle PDC to close. */
static void test_pdc_cap(Card *card)
{
    Far *far = far_new(card, 0);

    for (unsigned qpn = 0; qpn <= UET_MAX_PDCS; qpn++) {
        far->ah = ru_ah(card->root, ru_address(PEER_STATION, qpn, 0, 0));
        post(far, RUET_OP_WRITE, qpn, 0);
        if (qpn == UET_MAX_PDCS) {
            g_assert_cmpuint(take(far).pds.type, ==, UET_CONTROL);
            g_assert_false(far_take(far));
            acknowledge(far, far->got.pds.psn, far->got.pds.psn);
        }
        g_assert_cmpuint(take(far).pds.type, ==, UET_RUD);
        acknowledge(far, far->got.pds.psn, far->got.pds.psn);
        expect_send(far->qp, qpn, SUCCESS);
    }
}

/* 2 GiB, as 32 SGEs that all name the same memory. */
static void test_longest(Card *card)
{
    Qp *qp = ru_new(card->root, job_key_new(card->root, job_new(card, 1)));
    Mr *from = mr_new(card->root, 64 * MiB, 0);
    Mr *to = mr_new(card->root, 64 * MiB, ACCESS_ALL);
    Send send = { .ah = ru_ah_to(qp, qp) };
    Recv recv = { 0 };

    for (unsigned i = 0; i < RUET_MAX_SGE; i++) {
        send.sge[i] = mr_sge(from, 0, 64 * MiB);
        recv.sge[i] = mr_sge(to, 0, 64 * MiB);
    }
    mr_write(from, 64 * MiB - 8, pattern(0), 8);
    qp_post_recv(qp, &recv);
    qp_post_send(qp, &send);
    g_assert_cmpuint(expect_recv(qp, 0, SUCCESS).length, ==, 2 * GiB);
    g_assert_cmpuint(expect_send(qp, 0, SUCCESS).length, ==, 2 * GiB);
    g_assert_true(mr_holds(to, 64 * MiB - 8, pattern(0), 8));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uet-initiator/life", test_life);
    g_test_add_data_func("/uet-initiator/entropy/rud", NULL, test_entropy);
    g_test_add_data_func("/uet-initiator/entropy/rod", "", test_entropy);
    card_test("/uet-initiator/selective", test_selective);
    card_test("/uet-initiator/window", test_window);
    for (unsigned mpr = 0; mpr <= 5; mpr++) {
        g_autofree char *path =
            g_strdup_printf("/uet-initiator/psn-range/%u", mpr);

        g_test_add_data_func(path, GUINT_TO_POINTER(mpr), test_psn_range);
    }
    card_test("/uet-initiator/congestion", test_congestion);
    g_test_add_func("/uet-initiator/first-timeout", test_first_timeout);
    card_test("/uet-initiator/unreachable", test_unreachable);
    card_test("/uet-initiator/own-pause", test_own_pause);
    card_test("/uet-initiator/endless-nacks", test_endless_nacks);
    card_test("/uet-initiator/restart", test_restart);
    card_test("/uet-initiator/restart-after-resend", test_restart_after_resend);
    card_test("/uet-initiator/no-match", test_no_match);
    card_test("/uet-initiator/region-gone", test_region_gone);
    card_test("/uet-initiator/bad-read-data", test_bad_read_data);
    card_test("/uet-initiator/pdc-cap", test_pdc_cap);
    card_test("/uet-initiator/longest", test_longest);
    return g_test_run();
}
