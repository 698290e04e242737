/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The formats of rings and their entries */
#ifndef HW_RDMA_UET_NATIVE_RING_H
#define HW_RDMA_UET_NATIVE_RING_H

#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/qp.h"

/* Copies to or from the start of entry @index. */
bool ruet_native_copy_entry(RuetRing *ring, uint32_t index, void *buf,
                            size_t len, RuetCopy how);
/* Moves a CQ or SRQ to a new ring, and may pause.  Only success changes it. */
RuetStatus ruet_native_resize(RuetRing *ring, const RuetRingDesc *desc,
                              RuetRingType type, struct ruet_resp_resize *resp);

/* These are as in RuetInterface. */
RuetStatus ruet_native_ring_init(RuetRing *ring, RuetRingType type,
                                 const RuetPagesDesc *pages);
bool ruet_native_read_index(RuetRing *ring, uint32_t *index);
bool ruet_native_peek_index(const RuetRing *ring, uint32_t *index);
bool ruet_native_want_doorbell(RuetRing *ring, bool want);
bool ruet_native_fetch_send(RuetQp *qp, RuetSend *send, bool whole);
bool ruet_native_fetch_recv(RuetQp *qp, RuetRing *ring, RuetRecv *recv);
bool ruet_native_write_completion(RuetRing *ring,
                                  const RuetCompletion *completion);
bool ruet_native_write_event(RuetRing *ring, enum ruet_event event,
                             uint32_t handle);

#endif
