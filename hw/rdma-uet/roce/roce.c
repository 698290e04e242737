/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv2: from a frame to its QP */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "../core/device.h"
#include "../core/frame.h"
#include "../core/multicast.h"
#include "../core/stats.h"
#include "connection.h"
#include "datagram.h"
#include "roce.h"
#include "../trace.h"

/* The allowance for headers that Linux makes in iboe_get_mtu(). */
#define MAX_OVERHEAD    96
#define PKEY_MEMBERSHIP 0x8000

unsigned roce_port_mtu(const RuetPort *port)
{
    if (port->mtu < roce_mtu_bytes(1) + MAX_OVERHEAD) {
        return 0;
    }
    return MIN(pow2floor(port->mtu - MAX_OVERHEAD), roce_mtu_bytes(5));
}

static bool takes(const RuetQp *qp, const RocePacket *packet)
{
    bool response = packet->traits & ROCE_IS_RESPONSE;

    if (qp->type == RUET_QPT_RAW || qp->type == RUET_QPT_RU ||
        qp->type == (response ? RUET_QPT_XRC_RECV : RUET_QPT_XRC_SEND)) {
        return false;
    }
    return roce_qp_service(qp) == roce_service(packet->opcode);
}

static RuetQp *find_qp(RuetPort *port, const RocePacket *packet)
{
    RuetQp *qp =
        packet->dest_qpn == RUET_GSI_QPN ?
            port->gsi :
            ruet_object_find(port->core, packet->dest_qpn, RUET_KIND_QP);

    if (!qp || ruet_qp_number(qp) != packet->dest_qpn || !takes(qp, packet) ||
        (qp->port && qp->port != port)) {
        return NULL;
    }
    return qp;
}

static void dispatch(RuetPort *port, RuetQp *qp, const RuetFrame *frame,
                     const RocePacket *packet)
{
    trace_rdma_uet_roce_receive(packet->dest_qpn, packet->opcode, packet->psn,
                                packet->length);
    ruet_credit(port, qp, RUET_STAT_RX_ROCE_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_ROCE_BYTES, frame->length);
    ruet_credit(port, qp, RUET_STAT_RX_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_BYTES, frame->length);

    if ((packet->pkey | PKEY_MEMBERSHIP) != ROCE_DEFAULT_PKEY) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_PKEY);
    } else if (!qp) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_NO_QP);
    } else if (!ruet_qp_can_receive(qp)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_QP_STATE);
    } else if (roce_service(packet->opcode) == ROCE_UD) {
        roce_datagram_receive(qp, frame, packet);
    } else if (!ruet_path_matches(&qp->path, frame)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_WRONG_PEER);
    } else {
        roce_connection_receive(roce_qp(qp), packet);
    }
}

static void dispatch_to_group(RuetPort *port, const RuetGroup *group,
                              const RuetFrame *frame, const RocePacket *packet)
{
    if (packet->dest_qpn != RUET_MULTICAST_QPN ||
        roce_service(packet->opcode) != ROCE_UD) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_MALFORMED);
        return;
    }
    for (unsigned i = 0; i < group->count; i++) {
        RuetQp *qp = group->qps[i];

        if (qp->port == port &&
            !(qp == frame->sender && qp->flags & RUET_QP_NO_OWN_MULTICAST)) {
            dispatch(port, qp, frame, packet);
        }
    }
}

bool roce_receive(RuetPort *port, const RuetFrame *frame)
{
    const RuetGroup *group = NULL;
    enum ruet_stat cause;
    RocePacket packet;

    if (!ruet_frame_has(frame, RUET_LAYER_UDP) ||
        be16_to_cpu(frame->key.dst_port) != ROCE_UDP_PORT) {
        return false;
    }
    if (is_multicast_ether_addr(frame->key.dmac)) {
        group = ruet_group_match(port->core, frame);
    }
    if (!group && !ruet_gid_match(port, frame)) {
        return false;
    }
    if (!roce_packet_parse(&packet, frame, &cause)) {
        ruet_drop(port, NULL, cause);
        return true;
    }

    ruet_count(port, NULL, RUET_STAT_RX_ROCE_PACKETS, 1);
    ruet_count(port, NULL, RUET_STAT_RX_ROCE_BYTES, frame->length);
    if (group) {
        ruet_count(port, NULL, RUET_STAT_RX_ROCE_MULTICAST, 1);
        dispatch_to_group(port, group, frame, &packet);
    } else {
        dispatch(port, find_qp(port, &packet), frame, &packet);
    }
    return true;
}
