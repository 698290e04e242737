/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The target's SES: from packets to QPs, receives and memory */
#ifndef HW_RDMA_UET_UET_TARGET_H
#define HW_RDMA_UET_UET_TARGET_H

#include "qp.h"

/* Messages of which some packets have come, on a PDC and on the card. */
#define UET_MAX_PDC_ASSEMBLIES (2 * UET_WINDOW)
#define UET_MAX_ASSEMBLIES     16384

/* Carries out a request and fills in @response, or else does nothing. */
UetNack uet_target_execute(UetPdc *pdc, const UetArrival *arrival,
                           UetResponse *response);
/* Fills in a packet of read data, with its payload in the core's tx_frame. */
void uet_target_build(UetPdc *pdc, const UetSlot *slot, UetPacket *packet);
/* A copy of @initial on the PDC, or NULL if there are too many. */
UetAssembly *uet_assembly_new(UetPdc *pdc, const UetAssembly *initial);
/* Gives up the messages that are not whole. */
void uet_target_abort(UetPdc *pdc);

#endif
