/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What NSCC makes of the fields of an ACK, and of a trimmed packet */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"
#include "uet/pdc.h"

#define PAYLOAD 4096

static void post(Far *far, unsigned flags, unsigned packets)
{
    ru_send(far->qp, RUET_OP_WRITE, flags, .unsignaled = true, .ah = far->ah,
            .sge = { mr_sge(far->qp->mr, 0, packets * PAYLOAD) });
}

static const UetNscc *context_of(Far *far, UetMode mode)
{
    g_autoptr(GList) pdcs =
        uet_pdcs_sorted(uet_card(fake_core(far->card->bus)));

    for (const GList *each = pdcs; each; each = each->next) {
        const UetPdc *pdc = each->data;

        if (pdc->mode == mode) {
            return pdc->nscc;
        }
    }
    g_assert_not_reached();
}

/* Answers one new packet with @fields, and returns the window after that. */
static int64_t exchange(Far *far, int64_t rtt, UetPds fields)
{
    UetPacket ack;

    post(far, 0, 1);
    g_assert_true(far_take(far));
    bus_advance(far->card->bus, rtt);
    ack = far_ack(far, far->got.pds.psn, far->got.pds.psn);
    ack.pds.type = UET_ACK_CC;
    ack.pds.mpr = 1;
    ack.pds.brake = fields.brake;
    ack.pds.restore = fields.restore;
    ack.pds.received = fields.received;
    ack.pds.service_time = fields.service_time;
    far_send(far, &ack);
    return context_of(far, UET_MODE_RUD)->window;
}
#define answer(far, rtt, ...) exchange(far, rtt, (UetPds){ __VA_ARGS__ })

/* A brake of 64 takes half of the bytes that the ACK reports. */
static void test_received_bytes(Card *card)
{
    Far *far = far_new(card, 0);
    int64_t full = answer(far, 1000, .received = 0x7ffff0);

    answer(far, 1000, .received = 0xffffe0);
    g_assert_cmpint(answer(far, 1000, .received = 0x20, .brake = 64), ==,
                    full - 0x40 * 256 / 2);
    /* An older count is no news. */
    g_assert_cmpint(answer(far, 1000, .received = 0x10, .brake = 64), ==,
                    full - 0x40 * 256 / 2);
}

static void test_restore(Card *card)
{
    Far *far = far_new(card, 0);
    int64_t full = answer(far, 1000, 0);

    for (int restore = 1; restore >= 0; restore--) {
        int64_t window = full;

        for (unsigned i = 0; i < 8; i++) {
            window = answer(far, 1000, .brake = 127);
        }
        g_assert_cmpint(window, <, full * 2 / 3);
        window = answer(far, 1000, .restore = restore);
        g_assert_cmpint(window == full, ==, restore);
    }
}

static void test_service_time(Card *card)
{
    Far *far = far_new(card, 0);

    answer(far, 1000, .service_time = 1);
    answer(far, 3 * MS, .service_time = 0);
    answer(far, 1000 + 20000 * UET_SERVICE_NS, .service_time = 20001);
    g_assert_cmpint(context_of(far, UET_MODE_RUD)->average_delay, ==, 0);
    answer(far, 3 * MS, .service_time = 1);
    g_assert_cmpint(context_of(far, UET_MODE_RUD)->average_delay, >, 0);
}

static void test_own_context(Card *card)
{
    Far *far = far_new(card, 0);
    int64_t full = answer(far, 1000, 0);

    post(far, RUET_SEND_ROD, 1);
    g_assert_true(far_take(far));
    g_assert_cmpint(answer(far, 1000, .brake = 64), <, full);
    g_assert_cmpint(context_of(far, UET_MODE_ROD)->window, ==, full);
}

static void test_out_of_order_count(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket request = far_request(far, 0, UET_OP_SEND, 8);

    request.pds.type = UET_ROD;
    qp_recv_at(far->qp, 1, 0, 8);
    far_send(far, &request);
    expect_response(far, OK);
    g_assert_cmphex(far->got.pds.out_of_order, ==, 0xffff);
}

static void test_trimmed(Card *card)
{
    Far *far = far_new(card, 0);
    int64_t full = answer(far, 1000, 0);
    UetPacket sent;

    post(far, 0, 1);
    g_assert_true(far_take(far));
    sent = far->got;
    far_nack(far, &sent, UET_NACK_TRIMMED_LAST_HOP);
    g_assert_true(far_take(far));
    g_assert_cmphex(far->got.pds.psn, ==, sent.pds.psn);
    g_assert_cmpint(context_of(far, UET_MODE_RUD)->window, <, full);
    expect_stat(card, ACK_TIMEOUTS, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/nscc/received-bytes", test_received_bytes);
    card_test("/nscc/restore", test_restore);
    card_test("/nscc/service-time", test_service_time);
    card_test("/nscc/own-context", test_own_context);
    card_test("/nscc/out-of-order-count", test_out_of_order_count);
    card_test("/nscc/trimmed", test_trimmed);
    return g_test_run();
}
