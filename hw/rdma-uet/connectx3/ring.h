/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rings in the ConnectX-3's formats */
#ifndef HW_RDMA_UET_CONNECTX3_RING_H
#define HW_RDMA_UET_CONNECTX3_RING_H

#include "hw/rdma-uet/core/eq.h"
#include "card.h"

/* The bytes that a send request has, by its control segment. */
static inline unsigned cx3_wqe_size(const uint8_t *control)
{
    return (control[CX3_WQE_SIZE] & 0x3f) * CX3_SEGMENT;
}

/* ring.c */

/* A ring at the start of the buffer that a context's @pages field gives. */
RuetRingDesc cx3_ring_desc(const uint8_t *pages, unsigned log_entries,
                           uint32_t stride);
RuetStatus cx3_ring_init(RuetRing *ring, RuetRingType type,
                         const RuetPagesDesc *pages);
/* Copies from the start of entry @index.  @len must not pass the ring's end. */
bool cx3_copy_entry(RuetRing *ring, uint32_t index, void *buf, size_t len,
                    RuetCopy how);
/* The entries that a send request takes, by its control segment. */
unsigned cx3_send_slots(const RuetQp *qp, const uint8_t *control);
bool cx3_read_index(RuetRing *ring, uint32_t *index);
bool cx3_peek_index(const RuetRing *ring, uint32_t *index);
/* Takes a doorbell's consumer index.  False if the ring cannot be there. */
bool cx3_consume(RuetRing *ring, uint32_t low_bits);
bool cx3_want_doorbell(RuetRing *ring, bool want);
void cx3_watch(Cx3Object *own, bool watch);

/* wqe.c */
bool cx3_fetch_send(RuetQp *qp, RuetSend *send, bool whole);
bool cx3_fetch_recv(RuetQp *qp, RuetRing *ring, RuetRecv *recv);

/* entries.c */

/* Writes entry ring->index of a CQ or EQ, after setting its owner bit. */
bool cx3_write_entry(RuetRing *ring, uint8_t *entry);
bool cx3_write_completion(RuetRing *ring, const RuetCompletion *completion);
bool cx3_write_event(RuetRing *ring, enum ruet_event event, uint32_t handle);
bool cx3_take_interrupt(RuetEq *eq);

#endif
