/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw Ethernet: QPs that send whole frames, and receive what flows steer */
#ifndef HW_RDMA_UET_ETHERNET_ETHERNET_H
#define HW_RDMA_UET_ETHERNET_ETHERNET_H

#include "hw/rdma-uet/core/typedefs.h"

extern const RuetProtocol ruet_ethernet_protocol;

#endif
