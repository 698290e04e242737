/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCEv2: from a frame to its QP */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "../core/device.h"
#include "../core/frame.h"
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

static RuetQp *find_qp(RuetPort *port, const RocePacket *packet)
{
    static const uint8_t services[] = {
        [RUET_QPT_RC] = ROCE_RC,
        [RUET_QPT_UC] = ROCE_UC,
        [RUET_QPT_UD] = ROCE_UD,
        [RUET_QPT_GSI] = ROCE_UD,
    };
    RuetQp *qp =
        packet->dest_qpn == RUET_GSI_QPN ?
            port->gsi :
            ruet_object_find(port->core, packet->dest_qpn, RUET_KIND_QP);

    if (!qp || ruet_qp_number(qp) != packet->dest_qpn ||
        qp->type >= ARRAY_SIZE(services) ||
        services[qp->type] != roce_service(packet->opcode) ||
        (qp->port && qp->port != port)) {
        return NULL;
    }
    return qp;
}

static void dispatch(RuetPort *port, const RuetFrame *frame,
                     const RocePacket *packet)
{
    RuetQp *qp = find_qp(port, packet);

    trace_rdma_uet_roce_receive(packet->dest_qpn, packet->opcode, packet->psn,
                                packet->length);
    ruet_count(port, qp, RUET_STAT_RX_ROCE_PACKETS, 1);
    ruet_count(port, qp, RUET_STAT_RX_ROCE_BYTES, frame->length);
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

bool roce_receive(RuetPort *port, const RuetFrame *frame)
{
    enum ruet_stat cause;
    RocePacket packet;

    if (!ruet_frame_has(frame, RUET_LAYER_UDP) ||
        be16_to_cpu(frame->key.dst_port) != ROCE_UDP_PORT ||
        !ruet_gid_match(port, frame)) {
        return false;
    }

    if (roce_packet_parse(&packet, frame, &cause)) {
        dispatch(port, frame, &packet);
    } else {
        ruet_drop(port, NULL, cause);
    }
    return true;
}
