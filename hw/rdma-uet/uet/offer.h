/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Offers: messages of which a QP has kept only the header */
#ifndef HW_RDMA_UET_UET_OFFER_H
#define HW_RDMA_UET_UET_OFFER_H

#include "qp.h"

GTree *uet_offer_table_new(void);
/* Keeps a copy.  False if the card has no memory for it. */
bool uet_offer_add(UetQp *qp, const UetOffer *offer);
/* The same for the first packet of a message.  Returns its handle, or 0. */
uint32_t uet_offer_keep(UetQp *qp, const UetRoute *from, const UetSes *ses);
/* Addresses an ACCEPT to the sender of its offer, which it uses up. */
RuetWcStatus uet_offer_accept(UetMessage *message);
void uet_offers_drop(UetQp *qp);

#endif
