/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Requests that need the peer to act before they can complete */
#ifndef HW_RDMA_UET_UET_TRANSFER_H
#define HW_RDMA_UET_UET_TRANSFER_H

#include "qp.h"

/* With a token, the key of a rendezvous.  Bits 55 to 48 are the vendor's. */
#define UET_RENDEZVOUS_KEY (0x52ULL << 48)

/* Whether @message is a request of that sort. */
bool uet_is_transfer(const UetMessage *message);
/* Gives a new request its token, if it needs one. */
void uet_transfer_begin(UetMessage *message);
/* Takes the token back.  Any request may be given, and more than once. */
void uet_transfer_end(UetMessage *message);
/*
 * @message has left its PDC with *@status.  True means that it is not complete,
 * and that the transfer has taken it over.
 */
bool uet_transfer_goes_on(UetMessage *message, RuetWcStatus *status);
void uet_transfer_probe(RuetTimer *timer);

/* These find the request that a peer's message is about, or return NULL. */
UetMessage *uet_transfer_of_read(const UetRoute *from, const UetAccess *read);
UetMessage *uet_transfer_of_restart(const UetRoute *from,
                                    const UetAccess *restart);

/* The peer has done its part, or never will.  @message may complete. */
void uet_transfer_answered(UetMessage *message, RuetWcStatus status);
/* So many more bytes of a rendezvous have reached the peer. */
void uet_transfer_was_read(UetMessage *message, uint32_t bytes);
/* Carries out a READY_TO_RESTART. */
UetCode uet_transfer_restart(const UetRoute *from, const UetAccess *ready);

#endif
