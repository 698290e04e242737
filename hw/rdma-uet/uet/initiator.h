/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The initiator's SES: from messages to packets, and back to a status */
#ifndef HW_RDMA_UET_UET_INITIATOR_H
#define HW_RDMA_UET_UET_INITIATOR_H

#include "qp.h"

void uet_initiator_init(UetPdc *pdc, UetQp *qp);
/* Parts the PDC, which has no messages, from its QP. */
void uet_initiator_finalize(UetPdc *pdc);

void uet_initiator_submit(UetPdc *pdc, UetMessage *message);

/* Appends the next packet, if there is one, to a sender that has room. */
void uet_initiator_advance(UetPdc *pdc);
/* Whether a deferrable send has sent its first packet, and waits to go on. */
bool uet_initiator_awaits_verdict(const UetPdc *pdc);
/* @response is NULL if an ACK covered the packet without naming it. */
void uet_initiator_answered(UetPdc *pdc, const UetSlot *slot,
                            const UetPacket *response);
/* Takes read data that came in the return direction. */
void uet_initiator_data(UetPdc *pdc, const UetPacket *packet,
                        UetResponse *response);
/* Ends a round of the calls above.  Any PDC may be given. */
void uet_initiator_resume(UetPdc *pdc);
/* Lets the first of the deferred messages try again. */
void uet_initiator_retry(RuetTimer *timer);

/* Ends all messages.  The caller then restarts the sender. */
void uet_initiator_abort(UetPdc *pdc, RuetWcStatus status);
/* The same, except that those that start at @psn or later are queued again. */
void uet_initiator_rewind(UetPdc *pdc, uint32_t psn);

#endif
