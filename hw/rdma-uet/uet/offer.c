/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Offers: messages of which a QP has kept only the header.
 *
 * The program sees an offer's tag, source and length, chooses a buffer, and
 * posts an ACCEPT.  So it can match messages as it likes, with no copy.
 */
#include "qemu/osdep.h"
#include "offer.h"

static int offer_compare(gconstpointer a, gconstpointer b, gpointer unused)
{
    return (GPOINTER_TO_UINT(a) > GPOINTER_TO_UINT(b)) -
           (GPOINTER_TO_UINT(a) < GPOINTER_TO_UINT(b));
}

GTree *uet_offer_table_new(void)
{
    return g_tree_new_full(offer_compare, NULL, NULL, g_free);
}

static UetOffer *offer_find(UetQp *qp, uint32_t handle)
{
    return g_tree_lookup(qp->offers, GUINT_TO_POINTER(handle));
}

bool uet_offer_add(UetQp *qp, const UetOffer *offer)
{
    if (!ruet_object_charge(&qp->qp.obj, sizeof(*offer))) {
        return false;
    }
    g_tree_insert(qp->offers, GUINT_TO_POINTER(offer->handle),
                  g_memdup2(offer, sizeof(*offer)));
    return true;
}

uint32_t uet_offer_keep(UetQp *qp, const UetRoute *from, const UetSes *ses)
{
    UetOffer offer = {
        .from.route = *from,
        .job = ses->job,
        .length = ses->length,
        .rendezvous = uet_op_is_rendezvous(ses->opcode),
        .key = ses->buffer_offset >> 32,
    };

    if (offer.rendezvous) {
        offer.from.qpn = uet_ses_qpn(&(UetSes){ .flags = ses->flags,
                                                .pid = ses->source.pid,
                                                .index = ses->source.index });
        offer.key = ses->source.key;
        offer.addr = ses->source.offset;
    }
    do {
        offer.handle = ++qp->last_offer;
    } while (!offer.handle || offer_find(qp, offer.handle));
    return uet_offer_add(qp, &offer) ? offer.handle : 0;
}

RuetWcStatus uet_offer_accept(UetMessage *message)
{
    UetTransfer *transfer = &message->transfer;
    RuetSend *send = &message->send;
    UetQp *qp = message->qp;
    UetOffer *offer = offer_find(qp, send->offer);

    if (!offer) {
        return ruet_refuse(qp->qp.obj.core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: it has no offer %u", qp->qp.obj.handle,
                           send->offer);
    }
    message->to = offer->from;
    message->job = offer->job;
    transfer->reads = offer->rendezvous;
    if (offer->rendezvous) {
        send->remote_key = offer->key;
        send->remote_addr = offer->addr;
        transfer->restart.length = offer->length;
    } else {
        transfer->restart.length = MIN(offer->length, send->length);
        transfer->restart.token = offer->key;
    }
    g_tree_remove(qp->offers, GUINT_TO_POINTER(send->offer));
    ruet_object_refund(&qp->qp.obj, sizeof(UetOffer));
    return RUET_WC_SUCCESS;
}

void uet_offers_drop(UetQp *qp)
{
    ruet_object_refund(&qp->qp.obj,
                       g_tree_nnodes(qp->offers) * sizeof(UetOffer));
    g_tree_unref(qp->offers);
    qp->offers = uet_offer_table_new();
}
