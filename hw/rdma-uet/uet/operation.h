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
    RuetFragments held;
};

/* One packet on its way through. */
typedef struct UetRequest {
    UetPdc *pdc;
    const UetPacket *packet;
    UetResponse *response;
    UetAssembly *message;
    UetQp *qp;
    uint32_t offset;
    uint32_t length; /* of the part of the message that it holds or asks for */
} UetRequest;

/* Logs a request that is wrong whatever its key, and returns @code. */
UetCode uet_operation_refuse(const UetRequest *req, UetCode code);
/* The packet agrees with its message, and lies within it. */
UetCode uet_operation_run(UetRequest *req);
/* Completes the receive that @message holds. */
void uet_operation_complete(UetAssembly *message, RuetWcStatus status);

#endif
