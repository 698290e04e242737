/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The target's SES: from packets to QPs, receives and memory */
#ifndef HW_RDMA_UET_UET_TARGET_H
#define HW_RDMA_UET_UET_TARGET_H

#include "operation.h"

/* Messages of which some packets have come, on a PDC and on the card. */
#define UET_MAX_PDC_ASSEMBLIES (2 * UET_WINDOW)
#define UET_MAX_ASSEMBLIES     16384

/* Carries out a request and fills in @response, or else does nothing. */
UetNack uet_target_execute(UetPdc *pdc, const UetArrival *arrival,
                           UetResponse *response);
/* A copy of @initial on the PDC, or NULL if there are too many. */
UetAssembly *uet_assembly_new(UetPdc *pdc, const UetAssembly *initial);
/* Gives up the messages that are not whole. */
void uet_target_abort(UetPdc *pdc);

/* The steps of uet_target_execute() that requests without a PDC take too */
UetAssembly uet_assembly_for(const UetSes *ses);
UetRequest uet_target_request(const UetArrival *arrival, UetPdc *pdc,
                              UetAssembly *message);
/* These two set the message's code, and count an error. */
void uet_target_judge(UetRequest *req);
void uet_target_fail(UetRequest *req, UetCode code);

#endif
