/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE, versions 1 and 2 */
#ifndef HW_RDMA_UET_ROCE_H
#define HW_RDMA_UET_ROCE_H

#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/qp.h"
#include "dcqcn.h"

extern const RuetProtocol roce_protocol;
extern const RuetTransport roce_rc_transport;
extern const RuetTransport roce_xrc_send_transport;
extern const RuetTransport roce_xrc_recv_transport;
extern const RuetTransport roce_uc_transport;
extern const RuetTransport roce_ud_transport;
extern const RuetTransport roce_gsi_transport;

typedef struct RoceCard {
    GHashTable *windows[RUET_MAX_PORTS]; /* of RoceWindow, by MAC */
    RoceNotifier notifiers[RUET_MAX_PORTS];
    /* A saved state of format 1 has this once, and later ones per request. */
    uint8_t read_piece;
} RoceCard;

static inline RoceCard *roce_card(const RuetCore *core)
{
    return ruet_protocol_state(core, &roce_protocol);
}

static inline GHashTable *roce_windows(const RuetPort *port)
{
    return roce_card(port->core)->windows[port->number - 1];
}

static inline unsigned roce_mtu_bytes(unsigned code)
{
    return 128U << code;
}

/* The largest path MTU that the port's frames can carry, or 0 if none. */
unsigned roce_port_mtu(const RuetPort *port);

#endif
