/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unreliable datagram QPs */
#ifndef HW_RDMA_UET_ROCE_DATAGRAM_H
#define HW_RDMA_UET_ROCE_DATAGRAM_H

#include "packet.h"

void roce_datagram_receive(RuetQp *qp, const RuetFrame *frame,
                           const RocePacket *packet);

#endif
