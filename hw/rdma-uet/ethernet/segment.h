/* SPDX-License-Identifier: GPL-2.0-or-later */
/* TCP segmentation for raw QPs */
#ifndef HW_RDMA_UET_SEGMENT_H
#define HW_RDMA_UET_SEGMENT_H

#include "hw/rdma-uet/core/qp.h"

/* Leaves segment qp->segments_sent of @send in the core's tx_frame. */
RuetWcStatus ruet_segment_build(RuetQp *qp, const RuetSend *send, bool *last);

#endif
