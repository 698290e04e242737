/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: SRQs, XRC domains, multicast groups, and resizing */
#ifndef RDMA_UET_TEST_SHARED_H
#define RDMA_UET_TEST_SHARED_H

#include "qp.h"

uint32_t xrcd_new(Card *card);

/* An XRC SRQ has @xrcd and @cq; any other, 0 and NULL. */
Ring *srq_new(Context *ctx, uint32_t entries, uint32_t xrcd, const Ring *cq);
void srq_recv(Ring *srq, uint32_t id, Sge sge);
enum ruet_status srq_set_limit(Ring *srq, uint32_t limit);
uint32_t srq_limit(Ring *srq);

/* On success @ring goes on in new memory. */
enum ruet_status ring_resize(Ring *ring, enum ruet_kind kind, uint32_t entries);
enum ruet_status cq_moderate(Ring *cq, uint16_t count, uint16_t period_us);

/* The GID of group @n on a network, and the MAC that goes with it. */
void group_address(unsigned n, Network network, uint8_t *gid, uint8_t *mac);
/* @opcode attaches or detaches. */
enum ruet_status group_command(Qp *qp, enum ruet_opcode opcode, unsigned n,
                               Network network);

#endif
