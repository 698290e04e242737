/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How work requests look on the wire, and what their responses mean */
#ifndef HW_RDMA_UET_UET_REQUEST_H
#define HW_RDMA_UET_UET_REQUEST_H

#include "qp.h"

static inline bool uet_request_is_atomic(const UetMessage *message)
{
    return ruet_op_in(message->send.opcode, RUET_OPS_ATOMIC);
}

static inline bool uet_request_needs_receive(const UetMessage *message)
{
    return ruet_op_in(message->send.opcode, BIT(RUET_OP_SEND) |
                                                BIT(RUET_OP_SEND_IMM) |
                                                BIT(RUET_OP_WRITE_IMM));
}

/* Whether the port can carry the packets of @message.  Logs why not. */
bool uet_request_fits(const UetMessage *message);
/* Fills in the SES header, and puts the payload in the core's tx_frame. */
void uet_request_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet);

/* For an error's code.  Success means that the message is to be sent again. */
RuetWcStatus uet_request_status(UetCode code);
/* Logs a code that fails the request. */
void uet_request_refused(const UetMessage *message, UetCode code);
/* Checks and stores the data that answers a read or an atomic. */
RuetWcStatus uet_request_take_data(UetMessage *message,
                                   const UetPacket *packet);

#endif
