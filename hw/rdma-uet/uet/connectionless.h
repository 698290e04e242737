/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The delivery modes without a PDC: RUDI, which may repeat, and UUD */
#ifndef HW_RDMA_UET_UET_CONNECTIONLESS_H
#define HW_RDMA_UET_UET_CONNECTIONLESS_H

#include "qp.h"

/* The id of a RUDI packet is that of its UetPdc, then this much of a PSN. */
#define UET_RUDI_PSN_BITS 16

static inline uint32_t uet_rudi_id(const UetPdc *pdc, uint32_t psn)
{
    return (uint32_t)pdc->id << UET_RUDI_PSN_BITS | (uint16_t)psn;
}

static inline bool uet_is_rudi_answer(const UetPds *pds)
{
    return pds->type == UET_RUDI_RESPONSE ||
           (uet_is_nack(pds) && pds->flags & UET_PDS_FOR_RUDI);
}

/* Takes a response or NACK.  May free the PDC. */
void uet_rudi_answered(UetPdc *pdc, const UetPacket *answer);
/* From a step: leaves the message's packet in the core's tx_frame. */
RuetWcStatus uet_uud_send(UetMessage *message);
/* Carries out a RUDI or UUD request, and answers the former. */
void uet_connectionless_request(const UetArrival *arrival);

#endif
