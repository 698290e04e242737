/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card as a UET target, against a peer that the test plays */
#include "qemu/osdep.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"
#include "uet/read.h"
#include "uet/target.h"

#define WORD (8 - MR_OFFSET % 8)

static void send_part(Far *far, UetOpcode opcode, unsigned part, unsigned parts)
{
    UetPacket packet =
        far_part(far_request(far, part, opcode, 1000), part, parts);

    if (!part) {
        packet.ses.flags |= UET_SES_HEADER_DATA;
        packet.ses.header_data = 0x1122334455667788;
    }
    far_send(far, &packet);
}

static void test_out_of_order(Card *card)
{
    Far *far = far_new(card, 0);
    struct ruet_cqe cqe;

    qp_recv_at(far->qp, 1, 0, 3000);
    far->net.src_port = 0xc123;
    far->net.traffic_class = RUET_ECN_CONGESTED;
    send_part(far, UET_OP_SEND, 2, 3);
    expect_response(far, OK);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START - 1);
    g_assert_cmpint(far->got.pds.offset, ==, 3);
    g_assert_cmphex(far->got.pds.sack, ==, 1 << (3 - far->got.pds.sack_offset));
    g_assert_cmpuint(far->got.pds.out_of_order, ==, 1);
    g_assert_cmphex(far->got.pds.flags, ==, UET_PDS_MARKED);
    g_assert_cmphex(far->got_net.src_port, ==, 0xc123);
    /* It is placed at once, but for the word that it shares and the last. */
    g_assert_true(mr_holds(far->qp->mr, 2004, pattern(2004), 984));

    send_part(far, UET_OP_SEND, 1, 3);
    g_assert_true(cq_idle(far->qp->recv_cq));
    send_part(far, UET_OP_SEND, 0, 3);
    cqe = expect_recv(far->qp, 1, SUCCESS);
    g_assert_cmphex(cqe_imm64(&cqe), ==, 0x1122334455667788);
    g_assert_true(mr_holds(far->qp->mr, 0, pattern(0), 3000));
}

static void send_ordered(Far *far, uint32_t index, UetOpcode opcode,
                         uint8_t generation)
{
    UetPacket packet = far_request(far, index, opcode, 8);

    packet.pds.type = UET_ROD;
    packet.ses.generation = generation;
    far_send(far, &packet);
}

/* Nothing overtakes a send that has met no receive. */
static void test_ordered(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket unordered;

    send_ordered(far, 0, UET_OP_SEND, 0);
    expect_response(far, DISABLED_GENERATION);
    send_ordered(far, 2, UET_OP_WRITE, 0);
    expect_nack(far, OUT_OF_ORDER);
    g_assert_cmphex(far->got.pds.payload, ==, FAR_START + 1);
    send_ordered(far, 1, UET_OP_WRITE, 0);
    expect_response(far, DISABLED_GENERATION);
    qp_recv_at(far->qp, 1, 200, 8);
    send_ordered(far, 2, UET_OP_WRITE, 0);
    expect_response(far, BAD_GENERATION);
    g_assert_cmpuint(far->got.ses.generation, ==, 1);
    g_assert_true(mr_blank(far->qp->mr));

    send_ordered(far, 3, UET_OP_SEND, 1);
    expect_response(far, OK);
    send_ordered(far, 4, UET_OP_WRITE, 1);
    expect_response(far, OK);
    unordered = far_request(far, 5, UET_OP_WRITE, 100);
    far_send(far, &unordered);
    expect_nack(far, MODE_MISMATCH);
}

/* A response is kept until it is cleared, and a closed PDC stays closed. */
static void test_once(Card *card)
{
    static const uint8_t one[8] = { [7] = 1 }, zero[8];
    Far *far = far_new(card, 0);
    UetPacket add = far_request(far, 0, UET_OP_FETCHING_ATOMIC, 8);

    add.ses.atomic_opcode = RUET_ATOMIC_SUM;
    add.ses.atomic_type = RUET_TYPE_UINT64;
    add.ses.buffer_offset += WORD;
    add.payload = one;
    mr_write(far->qp->mr, WORD, zero, 8);
    for (int i = 0; i < 3; i++) {
        if (i < 2) {
            far_send(far, &add);
        } else {
            far_control(far, UET_CONTROL_ACK_REQUEST, 0, 0);
        }
        expect_response(far, OK);
        g_assert_cmphex(far->got.pds.psn, ==, FAR_START - 1);
        g_assert_cmphex(far->got.pds.flags, ==, UET_PDS_WANT_CLEAR);
        g_assert_cmpmem(far->got.payload, far->got.length, zero, 8);
    }
    far_control(far, UET_CONTROL_ACK_REQUEST, 1, 0);
    expect_nack(far, NOT_RECEIVED);
    far_control(far, UET_CONTROL_CLEAR, 0, FAR_START);
    far_send(far, &add);
    expect_response(far, OK);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START);

    far_control(far, UET_CONTROL_CLOSE, 1, 0);
    expect_response(far, NULL);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START + 1);
    expect_stat(card, UET_PDCS_CLOSED, 1);
    far_send(far, &add);
    expect_nack(far, INVALID_SYN);
    g_assert_true(
        mr_holds(far->qp->mr, WORD, &(uint64_t){ cpu_to_le64(1) }, 8));
    expect_stat(card, DUPLICATE_REQUESTS, 2);
}

static void check_refusal(Far *far, const UetPacket *packet, UetCode code,
                          enum ruet_stat stat)
{
    uint64_t before = card_stat(far->card, RUET_STATS_PORT, 1, stat);

    far_send(far, packet);
    g_assert_true(far_take(far));
    g_assert_cmphex(far->got.ses.code, ==, code);
    g_assert_cmpuint(far->got.ses.opcode, ==, UET_RESPONSE);
    g_assert_cmpuint(far->got.ses.length, ==, 0);
    g_assert_cmphex(far->got.pds.flags, ==, UET_PDS_WANT_CLEAR);
    g_assert_cmpuint(card_stat(far->card, RUET_STATS_PORT, 1, stat), ==,
                     before + 1);
    g_assert_true(mr_blank(far->qp->mr));
}

#define expect_refusal(op, field, value, code, stat)                  \
    do {                                                              \
        UetPacket packet = far_request(far, index++, UET_OP_##op, 8); \
        packet.ses.field = value;                                     \
        check_refusal(far, &packet, UET_RC_##code, RUET_STAT_##stat); \
    } while (0)

static void test_refusals(Card *card)
{
    Far *far = far_new(card, 0);
    Mr *local = mr_new(card->root, 100, RUET_ACCESS_LOCAL_WRITE);
    uint64_t end = far->qp->mr->iova + QP_BUFFER_SIZE;
    unsigned index = 0;
    UetPacket first;

    job_new(card, 9);
    expect_refusal(SEND, job, FAR_JOB, NO_MATCH, RNR_NAKS_SENT);
    qp_recv_at(far->qp, 1, 0, 100);
    expect_refusal(SEND, job, 8, BAD_JOB, RX_DROP_NO_JOB);
    expect_refusal(WRITE, job, 9, BAD_INDEX, RX_DROP_NO_QP);
    expect_refusal(SEND, index, 4, BAD_INDEX, RX_DROP_NO_QP);
    expect_refusal(SEND, pid, 4, BAD_INDEX, RX_DROP_NO_QP);
    expect_refusal(SEND, flags, 3, BAD_INDEX, RX_DROP_NO_QP);
    expect_refusal(WRITE, key, 0, BAD_KEY, ACCESS_ERRORS);
    expect_refusal(WRITE, key, far->qp->mr->key | 1ULL << 47, BAD_KEY,
                   ACCESS_ERRORS);
    expect_refusal(WRITE, key, local->key, OP_VIOLATION, ACCESS_ERRORS);
    expect_refusal(READ, key, local->key, OP_VIOLATION, ACCESS_ERRORS);
    expect_refusal(WRITE, buffer_offset, end - 7, BAD_ADDRESS, ACCESS_ERRORS);
    expect_refusal(READ, buffer_offset, -4, BAD_ADDRESS, ACCESS_ERRORS);
    /* No address outside the region is taken for an offset into it. */
    expect_refusal(WRITE, buffer_offset, 0, BAD_ADDRESS, ACCESS_ERRORS);
    expect_refusal(READ, buffer_offset, 256, BAD_ADDRESS, ACCESS_ERRORS);
    expect_refusal(WRITE, buffer_offset, far->qp->mr->iova - 1, BAD_ADDRESS,
                   ACCESS_ERRORS);
    expect_refusal(WRITE, length, 7, UNSUPPORTED_SIZE, INVALID_REQUESTS);
    expect_refusal(SEND, length, 9, UNSUPPORTED_SIZE, INVALID_REQUESTS);
    expect_refusal(SEND, opcode, 0x30, UNSUPPORTED_OP, INVALID_REQUESTS);
    expect_refusal(ATOMIC, atomic_opcode, 20, ATOMIC_OP, INVALID_REQUESTS);
    expect_refusal(ATOMIC, atomic_type, 14, ATOMIC_TYPE, INVALID_REQUESTS);
    expect_refusal(WRITE, generation, 5, BAD_GENERATION, RNR_NAKS_SENT);

    /* This packet lies in the region, but its message does not. */
    first = far_part(far_request(far, index++, UET_OP_WRITE, 1000), 0, 100);
    check_refusal(far, &first, UET_RC_BAD_ADDRESS, RUET_STAT_ACCESS_ERRORS);
    g_assert_true(cq_idle(far->qp->recv_cq));
    g_assert_cmpuint(job_stat(card, far->job, ACCESS_ERRORS), ==, 10);

    expect_ok(qp_modify(far->qp, RUET_QPS_ERR, 0));
    expect_refusal(WRITE, job, FAR_JOB, UNDELIVERABLE, RX_DROP_QP_STATE);
}

static void test_bad_packets(Card *card)
{
    static const uint8_t uud[4] = { UET_UUD << 3 };
    Far *far = far_new(card, 0);
    UetPacket packet = far_request(far, 0, UET_OP_WRITE, 8);
    GByteArray *frame = far_build(far, &packet);

    frame->data[frame->len - 5] ^= 1;
    card_inject(card, 1, frame);
    card_inject(card, 1, far_frame(far, (const uint8_t[]){ 0x11, 0x80 }, 2));
    card_inject(card, 1, far_frame(far, uud, sizeof(uud)));
    g_assert_false(far_take(far));
    g_assert_true(mr_blank(far->qp->mr));
    expect_stat(card, UET_CRC_ERRORS, 1);
    expect_stat(card, RX_DROP_MALFORMED, 2);
    far_send(far, &packet);
    expect_response(far, OK);

    packet = far_request(far, UET_WINDOW + 1, UET_OP_WRITE, 8);
    far_send(far, &packet);
    expect_nack(far, OUT_OF_WINDOW);
    packet.pds.source++;
    far_send(far, &packet);
    expect_nack(far, PDC_MISMATCH);
    packet.pds.destination++;
    far_send(far, &packet);
    expect_nack(far, INVALID_PDC);
    expect_stat(card, RX_DROP_UET_WINDOW, 1);
    expect_stat(card, RX_DROP_NO_PDC, 2);
}

static void test_coalescing(Card *card)
{
    Far *far = far_new(card, 0);

    for (unsigned i = 0; i < 6; i++) {
        UetPacket packet = far_request(far, i, UET_OP_WRITE, 4096);

        packet.pds.flags &= ~UET_PDS_ACK_NOW;
        far_send(far, &packet);
        g_assert_cmpint(far_take(far), ==, i % 4 == 0);
    }
    bus_advance(card->bus, MS);
    expect_response(far, OK);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START + 5);
    g_assert_cmpuint(far->got.pds.service_time, ==, MS / 128);
}

/* A batch gets one ACK, but no failure is lost in it. */
static void test_batch(Card *card)
{
    Far *far = far_new(card, 0);

    for (unsigned i = 0; i < 8; i++) {
        UetPacket packet = far_request(far, i, UET_OP_WRITE, 8);
        g_autoptr(GByteArray) frame = NULL;

        packet.ses.key += i == 6;
        frame = far_build(far, &packet);
        fake_inject_batched(card->bus, 1, frame);
    }
    ruet_core_end_batch(fake_core(card->bus));

    expect_response(far, OK);
    g_assert_cmphex(far->got.pds.psn, ==, FAR_START + 5);
    expect_response(far, BAD_KEY);
    g_assert_cmpint(far->got.pds.offset, ==, 1);
    expect_response(far, OK);
    g_assert_cmpint(far->got.pds.offset, ==, 2);
    g_assert_false(far_take(far));
}

/* A receive whose message never ends serves the next one. */
static void test_abandoned(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket packet;

    qp_recv_at(far->qp, 1, 0, 3000);
    qp_recv_at(far->qp, 2, 0, 3000);
    send_part(far, UET_OP_SEND, 0, 3);
    far->own_pdc++;
    send_part(far, UET_OP_SEND, 0, 1);
    g_assert_cmpuint(expect_recv(far->qp, 2, SUCCESS).retired, ==, 0);

    bus_advance(card->bus, 8000 * MS);
    expect_stat(card, UET_PDCS_CLOSED, 2);
    far->own_pdc++;
    packet = far_request(far, 0, UET_OP_SEND, 8);
    far_send(far, &packet);
    g_assert_cmpuint(expect_recv(far->qp, 1, SUCCESS).retired, ==, 2);
}

static void test_pdc_cap(Card *card)
{
    Far *far = far_new(card, 0);
    UetPacket packet = far_request(far, 0, UET_OP_WRITE, 8);

    for (unsigned i = 1; i <= UET_MAX_PDCS; i++) {
        packet.pds.source = i;
        far_send(far, &packet);
        expect_response(far, OK);
    }
    g_assert_cmphex(far->got.pds.flags, ==, UET_PDS_WANT_CLOSE);
    packet.pds.source++;
    far_send(far, &packet);
    expect_nack(far, NO_PDC);
    expect_stat(card, RX_DROP_UET_LIMIT, 1);
    bus_advance(card->bus, 8000 * MS);
    far_send(far, &packet);
    expect_response(far, OK);
}

/* Returns how many messages a new PDC could begin. */
static unsigned open_messages(Far *far)
{
    far->own_pdc++;
    for (unsigned i = 0;; i++) {
        UetPacket packet;

        far->card_pdc = 0;
        packet = far_part(far_request(far, i, UET_OP_WRITE, 8), 0, 2);
        packet.ses.message_id = i;
        far_send(far, &packet);
        g_assert_true(far_take(far));
        if (far->got.pds.type == UET_NACK) {
            g_assert_cmphex(far->got.pds.nack_code, ==, UET_NACK_NO_MESSAGE);
            return i;
        }
    }
}

static void test_message_caps(Card *card)
{
    Far *far = far_new(card, 0);

    for (unsigned n = 0; n < UET_MAX_ASSEMBLIES; n += UET_MAX_PDC_ASSEMBLIES) {
        g_assert_cmpuint(open_messages(far), ==, UET_MAX_PDC_ASSEMBLIES);
    }
    g_assert_cmpuint(open_messages(far), ==, 0);
}

/* Neither read data nor ACKs pile up without end behind a blocked port. */
static void test_queue_caps(Card *card)
{
    Far *far = far_new(card, 0);

    fake_congest(card->bus, 1, 1);
    /* The ACKs that wait merge into one, and then each packet gets a NACK. */
    for (unsigned i = 0; i < UET_MAX_READS + UET_MAX_ANSWERS; i++) {
        UetPacket packet =
            far_request(far, MIN(i, UET_MAX_READS), UET_OP_READ, 99);

        far_send(far, &packet);
    }
    expect_stat(card, UET_NACKS_SENT, UET_MAX_ANSWERS);
    expect_stat(card, TX_DROP_UET_ANSWER, 1);

    /* Nobody acknowledges the data, so the PDC fails and then goes. */
    fake_resume(card->bus, 1);
    bus_advance(card->bus, 8000 * MS);
    expect_stat(card, UET_PDC_FAILURES, 1);
    expect_stat(card, UET_PDCS_CLOSED, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/uet-target/out-of-order", test_out_of_order);
    card_test("/uet-target/ordered", test_ordered);
    card_test("/uet-target/once", test_once);
    card_test("/uet-target/refusals", test_refusals);
    card_test("/uet-target/bad-packets", test_bad_packets);
    card_test("/uet-target/coalescing", test_coalescing);
    card_test("/uet-target/abandoned", test_abandoned);
    card_test("/uet-target/caps/pdcs", test_pdc_cap);
    card_test("/uet-target/caps/messages", test_message_caps);
    card_test("/uet-target/caps/queues", test_queue_caps);
    card_test("/uet-target/batch", test_batch);
    return g_test_run();
}
