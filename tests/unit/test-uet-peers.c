/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What other implementations of UET send, and expect in return */
#include "qemu/osdep.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"
#include "uet/pdc.h"

#define PAYLOAD   4096
#define UDP_START (ETHERNET_SIZE + 20)

/* The reference provider sends everything from 8 KiB on in this way. */
static void test_deferrable_as_send(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket send = far_request(far, 0, UET_OP_DEFERRABLE_SEND, 100);

    far_send(far, &send);
    expect_response(far, NO_MATCH);
    g_assert_cmpuint(far->got.ses.length, ==, 0);

    qp_recv_at(far->qp, 1, 0, 2 * PAYLOAD);
    for (unsigned i = 0; i < 2; i++) {
        send = far_part(
            far_request(far, 1 + i, UET_OP_DEFERRABLE_SEND, PAYLOAD), i, 2);
        send.ses.buffer_offset = 0x1111111122222222;
        far_send(far, &send);
        expect_response(far, OK);
        g_assert_cmpuint(far->got.ses.length, ==, 2 * (uint64_t)PAYLOAD);
    }
    expect_recv(far->qp, 1, SUCCESS);
    g_assert_true(mr_holds(far->qp->mr, 0, pattern(0), 2 * (uint64_t)PAYLOAD));
}

static void test_udp_checksum(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket write = far_request(far, 0, UET_OP_WRITE, 8);
    GByteArray *frame = far_build(far, &write);

    stw_be_p(frame->data + UDP_START + 6, 0x1234);
    card_inject(card, 1, frame);
    expect_response(far, OK);
    expect_stat(card, UET_CRC_ERRORS, 0);
}

static void test_ack_fields(Card *card)
{
    Far *far = far_new(card, 0);

    far->net.traffic_class = 5 << 2;
    for (unsigned index = 1; index < UET_WINDOW; index += 7) {
        UetPacket write = far_request(far, index, UET_OP_WRITE, 8);
        uint32_t first;

        far_send(far, &write);
        expect_response(far, OK);
        first = far->got.pds.psn + far->got.pds.sack_offset;
        g_assert_cmpuint(first % 8, ==, 0);
        g_assert_true(far->got.pds.sack >> (write.pds.psn - first) & 1);
        g_assert_cmpuint(far->got.pds.service_time, >, 0);
        g_assert_cmpuint(far->got_net.traffic_class, ==, 46 << 2);
    }

    /* Of the packets above, those with the indices 71 to 127. */
    far_control(far, UET_CONTROL_PROBE, 0, FAR_START + 66);
    g_assert_true(far_take(far));
    g_assert_cmphex(far->got.pds.flags, ==, UET_PDS_PROBED);
    g_assert_cmphex(far->got.pds.psn + far->got.pds.sack_offset, ==,
                    FAR_START + 66);
    g_assert_cmphex(far->got.pds.sack, ==, 0x0102040810204081ULL << 5);
}

static void test_control(Card *card)
{
    Far *far = far_new(card, 0);

    far_control(far, UET_CONTROL_PROBE, 0, 0);
    expect_nack(far, INVALID_PDC);
    expect_stat(card, UET_PDCS_OPENED, 0);
    far_control(far, UET_CONTROL_NEGOTIATION, 0, 0);
    expect_response(far, NULL);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START);

    far_control(far, UET_CONTROL_CREDIT, 0, 0);
    far_control(far, UET_CONTROL_CREDIT_REQUEST, 0, 0);
    expect_stat(card, RX_DROP_MALFORMED, 0);
    far_control(far, 15, 0, 0);
    expect_stat(card, RX_DROP_MALFORMED, 1);
    g_assert_false(far_take(far));
}

static void send_trimmed(Far *far, const UetPacket *packet, unsigned dscp)
{
    uint8_t headers[100];
    Packet net = far->net;
    GByteArray *frame;

    uet_packet_write_headers(packet, headers);
    net.traffic_class = dscp << 2;
    net.data = headers;
    net.length = 16;
    frame = packet_build(&net);
    stw_be_p(frame->data + UDP_START + 4, PAYLOAD);
    card_inject(far->card, 1, frame);
}

static void test_trimmed(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket packet = far_request(far, 0, UET_OP_WRITE, PAYLOAD);

    send_trimmed(far, &packet, RUET_DEFAULT_UET_TRIMMED_DSCP);
    expect_nack(far, TRIMMED);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START);
    g_assert_cmpuint(far->got.pds.source, ==, 0);
    expect_stat(card, UET_PDCS_OPENED, 0);

    /* A whole packet is whole, whatever its DSCP. */
    far->net.traffic_class = RUET_DEFAULT_UET_TRIMMED_DSCP << 2;
    far_send(far, &packet);
    expect_response(far, OK);
    packet = far_request(far, 1, UET_OP_WRITE, PAYLOAD);
    send_trimmed(far, &packet, RUET_DEFAULT_UET_LAST_HOP_DSCP);
    expect_nack(far, TRIMMED_LAST_HOP);
    g_assert_cmpuint(far->got.pds.source, !=, 0);

    packet.pds.type = UET_CONTROL;
    send_trimmed(far, &packet, RUET_DEFAULT_UET_TRIMMED_DSCP);
    expect_stat(card, RX_UET_TRIMMED, 3);
    send_trimmed(far, &packet, 0);
    expect_stat(card, RX_DROP_MALFORMED, 1);
    g_assert_false(far_take(far));
}

static void test_first_error(Card *card)
{
    Far *far = far_new(card, 0);

    for (unsigned i = 0; i < 3; i++) {
        UetPacket send = far_part(far_request(far, i, UET_OP_SEND, 100), i, 3);

        far_send(far, &send);
        expect_response(far, NO_MATCH);
        g_assert_cmphex(far->got.pds.flags, ==, i ? 0 : UET_PDS_WANT_CLEAR);
    }
    far_control(far, UET_CONTROL_CLEAR, 0, FAR_START);
    g_assert_true(far_take(far));
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START + 2);
}

/* All requests come before any data leaves.  Later ones give no length. */
static void test_long_read(Card *card)
{
    enum {
        PARTS = 1000
    };
    Far *far = far_new(card, 0);
    Mr *mr = mr_new(card->root, PARTS * (uint64_t)PAYLOAD, ACCESS_ALL);
    unsigned parts = 0;

    mr_write(mr, (PARTS - 1) * (uint64_t)PAYLOAD, pattern(0), PAYLOAD);
    fake_congest(card->bus, 1, 1);
    for (unsigned i = 0; i < PARTS; i++) {
        UetPacket read =
            far_part(far_request(far, i, UET_OP_READ, PAYLOAD), i, PARTS);

        read.ses.key = mr->key;
        read.ses.buffer_offset = mr->iova;
        read.ses.payload_length = 0;
        far_send(far, &read);
    }
    fake_resume(card->bus, 1);
    while (far_take(far)) {
        if (far->got.pds.type == UET_RUD) {
            UetPacket ack = far_ack(far, far->got.pds.psn, far->got.pds.psn);

            g_assert_cmpuint(far->got.ses.message_offset, ==,
                             parts++ * (uint64_t)PAYLOAD);
            g_assert_cmpuint(far->got.length, ==, PAYLOAD);
            far_send(far, &ack);
        }
    }
    g_assert_cmpuint(parts, ==, PARTS);
    g_assert_cmpmem(far->data, PAYLOAD, pattern(0), PAYLOAD);
    expect_stat(card, UET_NACKS_SENT, 0);
}

static void test_ack_of_read_data(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket data;

    ru_send(far->qp, RUET_OP_READ, .ah = far->ah,
            .sge = { mr_sge(far->qp->mr, 0, PAYLOAD + 1) });
    g_assert_true(far_take(far));
    card_drain(card, 1);
    data = far_request(far, 0, UET_RESPONSE_WITH_DATA, PAYLOAD);
    data.pds.next = UET_NEXT_DATA;
    data.pds.psn = far->got.pds.psn;
    data.ses.code = UET_RC_OK;
    data.ses.read_id = far->got.ses.message_id;
    data.ses.payload_length = PAYLOAD;
    data.ses.length = PAYLOAD + 1;
    far_send(far, &data);
    expect_response(far, OK);
    g_assert_cmpuint(far->got.ses.length, ==, PAYLOAD + 1);
}

/* The resource index of a small header stands for a key. */
static void test_small_write(Card *card)
{
    static const uint8_t write[] = {
        0x10,
        0x8c,
        0xff,
        0xff,
        0,
        0,
        0,
        5,
        0,
        1,
        0,
        0, /* RUD, small, SYN */
        UET_OP_WRITE,
        UET_SES_RELATIVE,
        0,
        2,
        0,
        0x42,
        0x42,
        0x42,
        0,
        7,
        0x0a,
        0xbc,
        0,
        0,
        0,
        0,
        0,
        0,
        0,
        9,
        'h',
        'i',
    };
    Far *far = far_new(card, 0);
    Region region = region_new(card->root, RUET_KEY_OPTIMIZED | 0xabc,
                               .access = ACCESS_ALL | RUET_ACCESS_ZERO_BASED);

    ru_new(card->root, job_key_new(card->root, far->job), .number = 7);
    card_inject(card, 1, far_frame(far, write, sizeof(write)));
    expect_response(far, OK);
    g_assert_true(mr_holds(&region.mr, 9, "hi", 2));
}

/* A target that takes only a part must not pass for one that took all. */
static void test_shortened(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket ack;

    ru_send(far->qp, .id = 1, .ah = far->ah,
            .sge = { mr_sge(far->qp->mr, 0, 100) });
    g_assert_true(far_take(far));
    ack = far_ack(far, far->got.pds.psn, far->got.pds.psn);
    ack.ses.opcode = UET_RESPONSE;
    ack.ses.length = 60;
    far_send(far, &ack);
    g_assert_cmphex(expect_send(far->qp, 1, REM_INV_REQ_ERR).code, ==,
                    UET_RC_TOO_LONG);
}

/* A QP that stops fills the gaps in its PSNs before it closes. */
static void test_drain(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket ack;
    uint32_t psn;

    ru_send(far->qp, RUET_OP_WRITE, .ah = far->ah);
    g_assert_true(far_take(far));
    psn = far->got.pds.psn;
    expect_ok(qp_destroy(far->qp));
    g_assert_false(far_take(far));
    bus_advance(card->bus, 16 * MS);
    for (unsigned i = 0; i < 2; i++) {
        g_assert_true(far_take(far));
        g_assert_cmpuint(far->got.pds.type, ==, UET_CONTROL);
        g_assert_cmpuint(far->got.pds.next, ==,
                         i ? UET_CONTROL_CLOSE : UET_CONTROL_NOOP);
        g_assert_cmphex(far->got.pds.psn, ==, psn + i);
        ack = far_ack(far, psn + i, psn + i);
        far_send(far, &ack);
    }
    expect_stat(card, UET_PDCS_CLOSED, 1);
}

/* This target keeps the first packet, and asks for the rest. */
static void test_partial_restart(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket packet;
    uint64_t tokens;

    mr_write(far->qp->mr, 0, pattern(0), 2 * (uint64_t)PAYLOAD);
    ru_send(far->qp, .flags = RUET_SEND_DEFERRABLE | RUET_SEND_TAGGED, .id = 1,
            .key = 0x7a6, .ah = far->ah,
            .sge = { mr_sge(far->qp->mr, 0, PAYLOAD + 50) });
    for (unsigned i = 0; i < 2; i++) {
        g_assert_true(far_take(far));
        g_assert_cmphex(far->got.ses.opcode, ==, 0x0b);
        g_assert_cmphex(far->got.ses.key, ==, 0x7a6);
        g_assert_cmphex(far->got.ses.flags, ==,
                        UET_SES_RELATIVE | (i ? UET_SES_END : UET_SES_START));
        g_assert_cmpuint(far->got.length, ==, i ? 0 : PAYLOAD);
        g_assert_false(far_take(far));
        packet = far_ack(far, far->got.pds.psn, far->got.pds.psn);
        packet.ses.opcode = UET_RESPONSE;
        packet.ses.list = UET_LIST_OVERFLOW;
        far_send(far, &packet);
    }
    tokens = far->got.ses.buffer_offset | 0x55;

    far->card_pdc = 0;
    packet = far_request(far, 0, UET_OP_READY_TO_RESTART, 50);
    packet.length = 0;
    packet.ses.buffer_offset = PAYLOAD;
    packet.ses.key = tokens << 32 | tokens >> 32;
    far_send(far, &packet);
    expect_response(far, OK);
    g_assert_true(far_take(far));
    g_assert_cmphex(far->got.ses.buffer_offset, ==, tokens);
    g_assert_cmpmem(far->got.payload, far->got.length, pattern(PAYLOAD), 50);
    g_assert_true(cq_idle(far->qp->send_cq));
    packet = far_ack(far, far->got.pds.psn, far->got.pds.psn);
    far_send(far, &packet);
    expect_send(far->qp, 1, SUCCESS);
}

/* A token is of no use to another job or another host. */
static void test_foreign_token(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket read;
    uint64_t key;

    ru_send(far->qp, .flags = RUET_SEND_RENDEZVOUS, .ah = far->ah,
            .sge = { mr_sge(far->qp->mr, 0, 8) });
    g_assert_true(far_take(far));
    key = far->got.ses.source.key;
    for (unsigned i = 0; i < 3; i++) {
        far->card_pdc = 0;
        far->own_pdc++;
        far->net.src[15] ^= i ? 0x80 : 0;
        read = far_request(far, 0, UET_OP_READ, 8);
        read.ses.key = key;
        read.ses.buffer_offset = 0;
        read.ses.job += !i;
        far_send(far, &read);
        g_assert_true(far_take(far));
        g_assert_cmpint(far->got.ses.code == UET_RC_OK, ==, i == 2);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uet-peers/deferrable-as-send", test_deferrable_as_send);
    card_test("/uet-peers/udp-checksum", test_udp_checksum);
    card_test("/uet-peers/ack-fields", test_ack_fields);
    card_test("/uet-peers/control", test_control);
    card_test("/uet-peers/trimmed", test_trimmed);
    card_test("/uet-peers/first-error", test_first_error);
    card_test("/uet-peers/long-read", test_long_read);
    card_test("/uet-peers/ack-of-read-data", test_ack_of_read_data);
    card_test("/uet-peers/small-write", test_small_write);
    card_test("/uet-peers/shortened", test_shortened);
    card_test("/uet-peers/drain", test_drain);
    card_test("/uet-peers/partial-restart", test_partial_restart);
    card_test("/uet-peers/foreign-token", test_foreign_token);
    return g_test_run();
}
