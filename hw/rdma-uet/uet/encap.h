/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UET packets in frames: the two encapsulations, and the CRC trailer */
#ifndef HW_RDMA_UET_UET_ENCAP_H
#define HW_RDMA_UET_UET_ENCAP_H

#include "hw/rdma-uet/core/frame.h"
#include "packet.h"
#include "uet.h"

typedef struct UetRoute {
    RuetPath path;
    enum ruet_encapsulation encapsulation;
} UetRoute;

/* A packet, and what its frame said besides. */
typedef struct UetArrival {
    UetPacket packet;
    UetRoute back; /* to its sender */
    size_t frame_length;
    uint16_t entropy;
    bool marked;
    /* If a switch has trimmed it, the NACK for that.  It has no SES header. */
    UetNack trimmed;
} UetArrival;

static inline UetRoute uet_control_route(const RuetUetConfig *config,
                                         const UetRoute *route)
{
    UetRoute control = *route;

    control.path.traffic_class = config->control_dscp << RUET_DSCP_SHIFT;
    return control;
}

/* Whether @frame has UET's UDP port or IP protocol. */
bool uet_frame_is_uet(const RuetUetConfig *config, const RuetFrame *frame);
/* Reads such a frame, which came to @gid.  False leaves a reason in @cause. */
bool uet_frame_parse(UetArrival *arrival, const RuetUetConfig *config,
                     const RuetGid *gid, const RuetFrame *frame,
                     enum ruet_stat *cause);

/* The MTU that a port needs for @packet. */
size_t uet_frame_mtu(const RuetUetConfig *config, const UetRoute *route,
                     const UetPacket *packet);
/* Where @packet's payload goes in @frame. */
uint8_t *uet_frame_payload(uint8_t *frame, const UetRoute *route,
                           const UetPacket *packet);
/* Writes all around the payload, and returns the frame's length. */
size_t uet_frame_finish(uint8_t *frame, const RuetUetConfig *config,
                        const UetRoute *route, const UetPacket *packet,
                        uint16_t entropy);

#endif
