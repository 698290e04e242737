/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The far end of an RU QP, played by the test packet by packet.  It borrows the
 * card's codec, which has tests of its own, but not its framing or CRC.
 */
#ifndef RDMA_UET_TEST_UET_PEER_H
#define RDMA_UET_TEST_UET_PEER_H

#include "driver/uet.h"
#include "uet/packet.h"

#define FAR_JOB   0x424242
#define FAR_PDC   0x77
#define FAR_START 0xfffffffeU /* so that PSNs wrap */

typedef struct Far {
    Card *card;
    uint32_t job;
    Qp *qp;
    uint32_t ah; /* from @qp to the peer */
    Packet net;
    uint16_t own_pdc;
    uint16_t card_pdc; /* 0 until the card has sent something */
    UetPacket got;
    Packet got_net;
    uint8_t data[4096];
} Far;

/* @flags are those of the card's QP. */
Far *far_new(Card *card, unsigned flags);

GByteArray *far_frame(Far *far, const uint8_t *bytes, size_t size);
/* The payload defaults to pattern(message_offset). */
GByteArray *far_build(Far *far, const UetPacket *packet);
void far_send(Far *far, const UetPacket *packet);
/* A one-packet RUD request with the @index-th PSN, for the test to edit. */
UetPacket far_request(Far *far, uint32_t index, UetOpcode opcode,
                      uint32_t length);
/* Makes it the @part-th of a message of @parts packets of that length. */
UetPacket far_part(UetPacket packet, unsigned part, unsigned parts);
/* For the card's packet with @psn; all up to @cack are done. */
UetPacket far_ack(Far *far, uint32_t cack, uint32_t psn);
void far_control(Far *far, UetControl control, uint32_t index,
                 uint32_t payload);
void far_nack(Far *far, const UetPacket *packet, UetNack code);

/* Leaves the card's next packet, if it has sent one, in @far->got. */
bool far_take(Far *far);

#define expect_response(far, want)                               \
    do {                                                         \
        g_assert_true(far_take(far));                            \
        g_assert_cmpuint((far)->got.pds.type, ==, UET_ACK_CC);   \
        g_assert_cmphex((far)->got.ses.code, ==, UET_RC_##want); \
    } while (0)

#define expect_nack(far, want)                                          \
    do {                                                                \
        g_assert_true(far_take(far));                                   \
        g_assert_cmpuint((far)->got.pds.type, ==, UET_NACK);            \
        g_assert_cmphex((far)->got.pds.nack_code, ==, UET_NACK_##want); \
    } while (0)

#endif
