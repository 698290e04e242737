/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET's bytes: known frames, the CRC, and frames that make no sense */
#include "qemu/osdep.h"
#include "qemu/crc32c.h"
#include "core/frame.h"
#include "fake/uet-peer.h"
#include "core/crc.h"
#include "uet/encap.h"

static GByteArray *from_hex(const char *text)
{
    GByteArray *bytes = g_byte_array_new();

    for (; *text; text += 2) {
        uint8_t byte;

        text += *text == ' ';
        byte =
            g_ascii_xdigit_value(text[0]) << 4 | g_ascii_xdigit_value(text[1]);
        g_byte_array_append(bytes, &byte, 1);
    }
    return bytes;
}

static void test_crc(void)
{
    g_assert_cmphex(ruet_crc32c((const uint8_t *)"123456789", 9), ==,
                    0xe3069283);
    for (size_t length = 0; length < 100; length++) {
        g_assert_cmphex(ruet_crc32c(pattern(length), length), ==,
                        crc32c(UINT32_MAX, pattern(length), length));
    }
}

/* @hex runs from the IP addresses to the CRC.  Parsing must lose nothing. */
static void check_frame(const UetPacket *packet, uint8_t from, uint8_t to,
                        const char *hex)
{
    static const RuetUetConfig config = { .udp_port = 4793, .crc = true };
    const size_t skip = ETHERNET_SIZE + 12;
    g_autoptr(GByteArray) want = from_hex(hex);
    UetRoute route = {
        .path = {
            .local.gid = { [10] = 0xff, 0xff, 10, 0, 0, from },
            .remote.gid = { [10] = 0xff, 0xff, 10, 0, 0, to },
            .vlan = RUET_NO_VLAN,
            .ipv4 = true,
        },
    };
    uint8_t first[200], second[200];
    enum ruet_stat cause;
    UetArrival arrival;
    RuetFrame frame;
    size_t length;

    for (int pass = 0; pass < 2; pass++) {
        uint8_t *data = pass ? second : first;

        if (packet->length) {
            memcpy(uet_frame_payload(data, &route, packet), packet->payload,
                   packet->length);
        }
        length = uet_frame_finish(data, &config, &route, packet, 0xc000);
        g_assert_cmpmem(data + skip, length - skip, want->data, want->len);
        ruet_frame_parse(&frame, data, length);
        g_assert_true(uet_frame_is_uet(&config, &frame));
        g_assert_true(uet_frame_parse(&arrival, &config, &(RuetGid){ 0 },
                                      &frame, &cause));
        packet = &arrival.packet;
    }
}

/* "ping" on a new RUD PDC, and its ACK. */
static void test_exchange(void)
{
    UetPacket request = {
        .pds = { UET_RUD, UET_NEXT_STANDARD, UET_PDS_ACK_NOW | UET_PDS_SYN,
                 .psn = 0x10000, .offset = -1, .source = 1 },
        .ses = { UET_OP_SEND, UET_SES_RELATIVE | UET_SES_START | UET_SES_END,
                 .message_id = 1, .job = 1, .pid = 2, .index = 3,
                 .initiator = 7, .length = 4 },
        .payload = (const uint8_t *)"ping",
        .length = 4,
    };
    UetPacket ack = {
        .pds = { UET_ACK, UET_NEXT_RESPONSE, .psn = 0x10000, .source = 9,
                 .destination = 1 },
        .ses = { .code = UET_RC_OK, .message_id = 1, .job = 1, .length = 4 },
    };

    check_frame(&request, 1, 2,
                "0a000001 0a000002 c00012b9 00480000 118cffff 00010000 "
                "00010000 050b0001 00000001 00020003 00000000 00000000 "
                "00000007 00000000 00000000 00000000 00000000 00000004 "
                "70696e67 da5796a7");
    check_frame(&ack, 2, 1,
                "0a000002 0a000001 c00012b9 00240000 3a000000 00010000 "
                "00090001 00010001 00000001 00000004 e1da33e8");
}

static void check_headers(const UetPacket *packet, const char *hex)
{
    g_autoptr(GByteArray) want = from_hex(hex);
    uint8_t data[100];
    UetPacket parsed;

    uet_packet_write_headers(packet, data);
    g_assert_cmpmem(data, uet_packet_header_size(packet), want->data,
                    want->len);
    for (size_t length = 0; length < want->len; length++) {
        g_assert_false(uet_packet_parse(&parsed, want->data, length));
    }
    g_assert_true(uet_packet_parse(&parsed, want->data, want->len));
    uet_packet_write_headers(&parsed, data);
    g_assert_cmpmem(data, uet_packet_header_size(&parsed), want->data,
                    want->len);
}

static void test_headers(void)
{
    UetPacket ack = {
        .pds = { UET_ACK_CC, UET_NEXT_DATA, UET_PDS_MARKED, .psn = 0x01020304,
                 .offset = -2, .source = 5, .destination = 6, .mpr = 1,
                 .sack_offset = 7, .sack = 0x8000000000000009,
                 .service_time = 0x0a0b, .brake = 0x7f, .received = 0x0c0d0e,
                 .out_of_order = 0x0f },
        .ses = { UET_RESPONSE_WITH_DATA, .code = 1, .message_id = 0x11,
                 .read_id = 0x12, .job = 0x131415, .payload_length = 0x2000,
                 .message_offset = 0x16, .length = 0x17 },
    };
    UetPacket atomic = {
        .pds = { UET_ROD, UET_NEXT_STANDARD, UET_PDS_RETX, .destination = 9 },
        .ses = { UET_OP_FETCHING_ATOMIC, .generation = 1, .buffer_offset = 2,
                 .key = 3, .payload_length = 4, .message_offset = 5,
                 .atomic_opcode = 0x0d, .atomic_type = 7, .atomic_control = 2 },
    };
    UetPacket nack = { { UET_NACK, .nack_code = 0x0e, .psn = 1,
                         .payload = 2 } };
    UetPacket clear = { { UET_CONTROL, UET_CONTROL_CLEAR, .payload = 3 } };

    check_headers(&ack, "42a0fffe 01020304 00050006 00010007 80000000 00000009 "
                        "0a0b7f0c 0d0e000f 02010011 00131415 00122000 00000017 "
                        "00000016");
    check_headers(&atomic, "19900000 00000000 00000009 04000000 01000000 "
                           "00000000 00000000 00000002 00000000 00000000 "
                           "00000003 00000004 00000005 00000000 0d070200");
    check_headers(&nack, "50000e00 00000001 00000000 00000002");
    check_headers(&clear, "59000000 00000000 00000000 00000003");
}

/* A medium request with an immediate, which the card takes but never sends. */
static void test_medium(Card *card)
{
    g_autoptr(GByteArray) bytes =
        from_hex("110cffff 00000005 00010000 050c0002 00424242 00020003 "
                 "00000009 00000000 00000007 00000000 00000000 6869");
    Far *far = far_new(card, 0);
    struct ruet_cqe cqe;

    qp_recv_at(far->qp, 1, 0, 2);
    card_inject(card, 1, far_frame(far, bytes->data, bytes->len));
    expect_response(far, OK);
    cqe = expect_recv(far->qp, 1, SUCCESS);
    g_assert_true(cqe.imm == 9 && cqe.src_id == 7);
    g_assert_true(mr_holds(far->qp->mr, 0, "hi", 2));
}

#define pick(least, most) g_rand_int_range(rand, least, (most) + 1)

/* Something that the card might well accept, given what it last sent. */
static UetPacket plausible(GRand *rand, Far *far)
{
    const UetPacket *got = &far->got;
    uint32_t psn = got->pds.psn + pick(-2, 2);
    UetPacket packet = far_request(far, 0, pick(0, 5), 8 << pick(0, 8));

    if (pick(0, 1)) {
        packet = far_part(packet, pick(0, 2), pick(1, 3));
    }
    packet.ses.message_id = packet.ses.read_id = got->ses.message_id;
    packet.ses.flags |= pick(0, 1) * UET_SES_HEADER_DATA;
    packet.ses.atomic_opcode = RUET_ATOMIC_SUM;
    packet.ses.atomic_type = RUET_TYPE_UINT64;
    packet.pds.type = pick(UET_RUD, UET_ROD);
    packet.pds.psn = psn;
    switch (pick(0, 7)) {
    case 0:
        packet.pds.flags |= UET_PDS_SYN;
        packet.pds.destination = 0;
        break;
    case 1:
    case 2:
        packet.pds = far_ack(far, psn - pick(0, 1), psn).pds;
        packet.pds.next = pick(UET_NEXT_RESPONSE, UET_NEXT_DATA);
        packet.pds.sack = pick(0, 7);
        packet.ses.code = pick(0, 1) ? UET_RC_OK : pick(0, 7);
        break;
    case 3:
        packet.pds.type = pick(UET_NACK, UET_CONTROL);
        packet.pds.next = pick(0, packet.pds.type == UET_NACK ? 0 : 7);
        packet.pds.nack_code = pick(0, 0x1a);
        packet.pds.payload = psn;
        break;
    case 4:
        packet.pds.next = UET_NEXT_DATA;
        packet.ses.payload_length = packet.length;
        break;
    default:
        break;
    }
    return packet;
}

static void post_something(GRand *rand, Far *far, unsigned *sends,
                           unsigned *receives)
{
    Qp *qp = far->qp;
    struct ruet_cqe cqe;

    while (cq_poll(qp->send_cq, &cqe)) {
        *sends = cqe.retired;
    }
    while (cq_poll(qp->recv_cq, &cqe)) {
        *receives = cqe.retired;
    }
    if (qp->send->index - *sends < 8) {
        unsigned opcode = pick(RUET_OP_SEND, RUET_OP_FETCH_ADD);

        ru_send(qp, opcode, .ah = far->ah,
                .sge = { mr_sge(
                    qp->mr, 0, opcode > RUET_OP_READ ? 8 : 8 << pick(0, 11)) });
    }
    if (qp->recv->index - *receives < 2) {
        qp_recv_at(qp, 0, 0, pick(0, 8000));
    }
}

static void run_garbage(uint32_t seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(Card) card = card_new(NULL);
    Far *far = far_new(card, seed % 2 ? RUET_RU_ORDERED : 0);
    Mr *secret = mr_new(context_new(card), 8 * KiB, ACCESS_ATOMIC);
    unsigned sends = 0, receives = 0;
    struct ruet_cqe cqe;

    for (int i = 0; i < 3000; i++) {
        UetPacket packet = plausible(rand, far);
        size_t header = uet_packet_header_size(&packet);
        uint8_t bytes[100 + 2048] = { 0 };

        packet.ses.key = pick(0, 7) ? packet.ses.key : secret->key;
        uet_packet_write_headers(&packet, bytes);
        for (int flips = pick(-3, 3); flips > 0; flips--) {
            bytes[pick(0, header - 1)] ^= 1 << pick(0, 7);
        }
        card_inject(
            card, 1,
            far_frame(far, bytes,
                      pick(0, 15) ? header + packet.length : pick(0, header)));
        if (!pick(0, 7)) {
            post_something(rand, far, &sends, &receives);
            bus_advance(card->bus, pick(0, 99) ? pick(0, 3 * MS) : 900 * MS);
        }
        if (!pick(0, 499)) {
            expect_ok(qp_modify(far->qp, RUET_QPS_ERR, 0));
            post_something(rand, far, &sends, &receives);
            qp_reset(far->qp);
            while (cq_poll(far->qp->send_cq, &cqe) ||
                   cq_poll(far->qp->recv_cq, &cqe)) {
                g_assert_cmpuint(cqe.status, ==, RUET_WC_FLUSH_ERR);
            }
            sends = receives = 0;
            expect_ok(qp_modify(far->qp, RUET_QPS_RTS, 0));
        }
        while (far_take(far)) {
            g_assert_cmpuint(far->got.length, <=, 4096);
        }
    }

    /* Once the wire is quiet, every request ends and every PDC goes. */
    bus_advance(card->bus, 30000 * MS);
    while (cq_poll(far->qp->send_cq, &cqe)) {
        sends = cqe.retired;
    }
    g_assert_cmpuint(sends, ==, far->qp->send->index);
    expect_stat(card, UET_PDCS_CLOSED, port_stat(card, 1, UET_PDCS_OPENED));
    g_assert_true(mr_blank(secret));
    card_check_working(card);
}

static void test_garbage(void)
{
    for (uint32_t seed = 0; seed < (g_test_thorough() ? 2000 : 100); seed++) {
        run_garbage(seed);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/uet-wire/crc", test_crc);
    g_test_add_func("/uet-wire/exchange", test_exchange);
    g_test_add_func("/uet-wire/headers", test_headers);
    card_test("/uet-wire/medium", test_medium);
    g_test_add_func("/uet-wire/garbage", test_garbage);
    return g_test_run();
}
