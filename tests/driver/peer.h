/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: the far end of one QP, played by the test packet by packet */
#ifndef RDMA_UET_TEST_PEER_H
#define RDMA_UET_TEST_PEER_H

#include "qp.h"
#include "roce.h"

#define PEER_QPN 0xabcdef
/* Somewhere in the peer's memory. */
#define PEER_MEMORY ((Sge){ .addr = 0x1122334455660000, .key = 0x99aabbcc })

typedef struct Peer {
    Card *card;
    Qp *qp;
    Packet net;     /* the headers that the peer sends */
    Roce got;       /* the last packet that it took */
    Packet got_net; /* ... and its outer headers */
    uint8_t data[4096];
} Peer;

/* Aims @qp at a new peer, as its attributes stand, and raises it to @state. */
Peer *peer_attach(Qp *qp, enum ruet_qp_state state);
/* The same for a new QP in the root context, in RTS.  Both PSNs are 0. */
Peer *peer_new(Card *card, enum ruet_qp_type type);

/*
 * Fields that are left zero get the values that the QP accepts.  The data
 * defaults to pattern(0).
 */
GByteArray *peer_build(Peer *peer, const Roce *roce);
void peer_inject(Peer *peer, GByteArray *frame);
#define peer_frame(peer, ...) peer_build(peer, &(Roce){ __VA_ARGS__ })
#define peer_send(peer, ...)  peer_inject(peer, peer_frame(peer, __VA_ARGS__))
void peer_answer(Peer *peer, uint32_t psn, uint8_t syndrome);

/* Waits for a packet to the peer, and leaves it in @peer->got. */
bool peer_take(Peer *peer);

#define expect_packet(peer, want_opcode, want_psn)                   \
    do {                                                             \
        g_assert_true(peer_take(peer));                              \
        g_assert_cmphex((peer)->got.opcode, ==, want_opcode);        \
        g_assert_cmphex((peer)->got.psn, ==, (want_psn) & PSN_MASK); \
    } while (0)

#define expect_data(peer, start, len) \
    g_assert_cmpmem((peer)->got.data, (peer)->got.length, pattern(start), len)

#define expect_ack(peer, psn)                                   \
    do {                                                        \
        expect_packet(peer, ACKNOWLEDGE, psn);                  \
        g_assert_cmphex((peer)->got.syndrome, <, SYNDROME_RNR); \
    } while (0)

#define expect_nak(peer, psn, want)                      \
    do {                                                 \
        expect_packet(peer, ACKNOWLEDGE, psn);           \
        g_assert_cmphex((peer)->got.syndrome, ==, want); \
    } while (0)

#define expect_silence(peer) \
    g_assert_cmpuint(card_drain((peer)->card, (peer)->qp->attr.port), ==, 0)

#endif
