/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv2, as the rest of the core sees it */
#ifndef HW_RDMA_UET_ROCE_H
#define HW_RDMA_UET_ROCE_H

#include "../core/qp.h"

extern const RuetTransport roce_rc_transport;
extern const RuetTransport roce_xrc_send_transport;
extern const RuetTransport roce_xrc_recv_transport;
extern const RuetTransport roce_uc_transport;
extern const RuetTransport roce_ud_transport;
extern const RuetTransport roce_gsi_transport;

/* Takes @frame, and returns true, if it is RoCE for a GID or group of ours. */
bool roce_receive(RuetPort *port, const RuetFrame *frame);

static inline unsigned roce_mtu_bytes(unsigned code)
{
    return 128U << code;
}

/* The largest path MTU that the port's frames can carry, or 0 if none. */
unsigned roce_port_mtu(const RuetPort *port);

#endif
