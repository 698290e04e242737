/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How work requests look on the wire, and what their responses mean */
#ifndef HW_RDMA_UET_UET_REQUEST_H
#define HW_RDMA_UET_UET_REQUEST_H

#include "qp.h"

#define UET_SEND_MODES \
    (RUET_SEND_RUD | RUET_SEND_ROD | RUET_SEND_RUDI | RUET_SEND_UUD)
#define UET_SEND_TRANSFERS (RUET_SEND_DEFERRABLE | RUET_SEND_RENDEZVOUS)
#define UET_SEND_KINDS     (RUET_SEND_TAGGED | UET_SEND_TRANSFERS)

/* Whether the request's opcode, flags and length go together.  Logs why not. */
RuetWcStatus uet_request_check(const UetMessage *message);
/* Whether the port can carry the packets of @message.  Logs why not. */
bool uet_request_fits(const UetMessage *message);

/* These describe what @message sends next, which depends on its stage. */
UetOpcode uet_request_opcode(const UetMessage *message);
UetMode uet_request_mode(const UetMessage *message);
/* The bytes that are divided among its packets. */
uint32_t uet_request_span(const UetMessage *message);
bool uet_request_needs_receive(const UetMessage *message);
bool uet_request_may_be_deferred(const UetMessage *message);

/* Of any request that is an atomic */
uint8_t uet_request_atomic_type(const RuetSend *send);

/* Fills in the SES header, and puts the payload in the core's tx_frame. */
void uet_request_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet);
/* The same for a message of one packet, which has no PDC. */
void uet_request_build_alone(UetMessage *message, UetPacket *packet);

/* response.c */
/* For an error's code.  Success means that the message is to be sent again. */
RuetWcStatus uet_request_status(UetCode code);
/* Logs a code that fails the request. */
void uet_request_refused(const UetMessage *message, UetCode code);
/* Checks and stores the data that answers a read or an atomic. */
RuetWcStatus uet_request_take_data(UetMessage *message,
                                   const UetPacket *packet);

#endif
