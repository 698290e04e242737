/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each kind of request does at its target */
#ifndef HW_RDMA_UET_UET_OPERATION_H
#define HW_RDMA_UET_UET_OPERATION_H

#include "qp.h"

/* A message of which some packets have come. */
struct UetAssembly {
    QLIST_ENTRY(UetAssembly) link;
    UetAccess access;
    UetReceive *receive;
    uint64_t bytes;
    uint64_t immediate;
    uint32_t expected; /* less than the length if it is cut short */
    uint32_t initiator;
    uint8_t opcode;
    UetCode code;
    bool has_immediate;
    bool claimed;
    bool deferred; /* it is an offer, or will be when its first packet comes */
    RuetFragments held;
};

/* One packet on its way through. */
typedef struct UetRequest {
    const UetArrival *arrival;
    const UetPacket *packet;
    RuetPort *port;
    UetPdc *pdc; /* NULL under RUDI and UUD */
    UetResponse *response;
    UetAssembly *message;
    UetQp *qp;
    uint32_t offset;
    uint32_t length; /* of the part of the message that it holds or asks for */
    UetNeed lacks;   /* after NO_MATCH */
} UetRequest;

/* Logs a request that is wrong whatever its key, and returns @code. */
UetCode uet_operation_refuse(const UetRequest *req, UetCode code);
/* Finds the QP that @access names.  *@qp is set even if it is not ready. */
UetCode uet_operation_find_qp(RuetPort *port, const UetAccess *access,
                              UetQp **qp);
/* Finds the memory that @access names.  An empty range needs no key. */
UetCode uet_operation_buffer(UetQp *qp, const UetAccess *access,
                             uint32_t rights, RuetBuffer *buffer);
/* The packet agrees with its message, and lies within it. */
UetCode uet_operation_run(UetRequest *req);
/* All of the message has come, with this packet, and it has not failed. */
void uet_operation_finish(const UetRequest *req);

#endif
