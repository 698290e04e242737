/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: the far end of one QP, played by the test packet by packet */
#include "qemu/osdep.h"
#include "peer.h"

Peer *peer_attach(Qp *qp, enum ruet_qp_state state)
{
    Card *card = qp->ctx->card;
    Peer *peer = card_own(card, sizeof(*peer));

    peer->card = card;
    peer->qp = qp;
    peer->net = packet_between(PEER_STATION, card_station(card, qp->attr.port),
                               qp->attr.address.sgid_index);
    qp_aim(qp, PEER_STATION, PEER_QPN);
    qp_raise(qp, state);
    return peer;
}

Peer *peer_new(Card *card, enum ruet_qp_type type)
{
    return peer_attach(qp_new(card->root, type), RUET_QPS_RTS);
}

GByteArray *peer_build(Peer *peer, const Roce *roce)
{
    Roce full = *roce;

    full.pkey = full.pkey ?: 0xffff;
    full.dest_qpn = full.dest_qpn ?: peer->qp->number;
    full.qkey = full.qkey ?: peer->qp->attr.qkey;
    full.src_qpn = full.src_qpn ?: PEER_QPN;
    full.syndrome = full.syndrome ?: SYNDROME_ACK;
    full.data = full.data ?: pattern(0);
    return roce_build(&peer->net, &full);
}

void peer_inject(Peer *peer, GByteArray *frame)
{
    card_inject(peer->card, peer->qp->attr.port, frame);
}

void peer_answer(Peer *peer, uint32_t psn, uint8_t syndrome)
{
    peer_send(peer, ACKNOWLEDGE, .psn = psn, .syndrome = syndrome);
}

bool peer_take(Peer *peer)
{
    g_autoptr(GByteArray) frame = card_capture(peer->card, peer->qp->attr.port);
    Packet *net = &peer->got_net;
    Roce *got = &peer->got;

    if (!frame) {
        return false;
    }
    *got = roce_parse(frame, net);
    g_assert_cmpmem(net->dmac, 6, peer->net.smac, 6);
    g_assert_cmpmem(net->smac, 6, peer->net.dmac, 6);
    g_assert_cmpmem(net->dst, 16, peer->net.src, 16);
    g_assert_cmpmem(net->src, 16, peer->net.dst, 16);
    g_assert_cmpuint(net->tags, ==, peer->net.tags);
    g_assert_cmphex(got->dest_qpn, ==, PEER_QPN);
    g_assert_cmphex(got->pkey, ==, 0xffff);
    g_assert_cmpuint(got->version, ==, 0);
    g_assert_cmpuint(got->length, <=, sizeof(peer->data));
    got->data = memcpy(peer->data, got->data, got->length);
    net->data = NULL;
    return true;
}
