/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The target of a read: from requests to the packets that carry the data */
#ifndef HW_RDMA_UET_UET_READ_H
#define HW_RDMA_UET_UET_READ_H

#include "operation.h"

#define UET_MAX_READS (2 * UET_WINDOW) /* on a PDC */

/* Bytes of one read that have been asked for, and have no PSNs yet. */
typedef struct UetRead {
    UetAccess access;
    uint32_t offset;
    uint32_t length;
} UetRead;

/* Answers a short read in its ACK, and queues a longer one. */
UetCode uet_read_run(const UetRequest *req);
/* Appends the next packet, if there is one, to a sender that has room. */
void uet_reads_advance(UetPdc *pdc);
/* Fills in a packet of read data, with its payload in the core's tx_frame. */
void uet_read_build(const UetRoute *route, const UetAccess *access,
                    uint32_t offset, uint32_t length, RuetReadAhead *ahead,
                    UetPacket *packet);

/* The rest tell the source of a rendezvous what has become of its data. */
void uet_read_delivered(UetPdc *pdc, const UetSlot *slot);
void uet_read_failed(UetPdc *pdc, const UetAccess *access);
/* A close stands for the ACKs of all that has been sent. */
void uet_reads_closed(UetPdc *pdc);
/* Also empties the queue.  The caller then restarts the sender. */
void uet_reads_abort(UetPdc *pdc);

#endif
