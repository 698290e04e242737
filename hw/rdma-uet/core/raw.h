/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw Ethernet QPs */
#ifndef HW_RDMA_UET_RAW_H
#define HW_RDMA_UET_RAW_H

#include "qp.h"

extern const RuetTransport ruet_raw_transport;

/*
 * Puts @frame in the next buffer of @queue, a raw QP or a WQ.  @cqe holds
 * what steering knows.  The statistics go to @qp, which the flow named.
 */
void ruet_raw_receive(RuetQp *queue, RuetQp *qp, const RuetFrame *frame,
                      struct ruet_cqe *cqe);

#endif
