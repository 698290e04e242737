/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the filters of fault rules can know of a frame */
#include "qemu/osdep.h"
#include "../core/frame.h"
#include "../roce/packet.h"
#include "../uet/qp.h"
#include "classify.h"

static RuetPacketKind roce_kind(const RocePacket *packet)
{
    if (packet->traits & ROCE_IS_READ) {
        return packet->traits & ROCE_IS_RESPONSE ? RUET_PACKET_READ_RESPONSE :
                                                   RUET_PACKET_READ;
    }
    if (packet->traits & ROCE_IS_RESPONSE) {
        return packet->syndrome < ROCE_RNR_NAK ? RUET_PACKET_ACK :
                                                 RUET_PACKET_NAK;
    }
    if (packet->traits & ROCE_HAS_ATOMIC_ETH ||
        roce_operation(packet->opcode) == ROCE_ATOMIC_WRITE) {
        return RUET_PACKET_ATOMIC;
    }
    return packet->traits & ROCE_IS_SEND  ? RUET_PACKET_SEND :
           packet->traits & ROCE_IS_WRITE ? RUET_PACKET_WRITE :
                                            RUET_PACKET_OTHER;
}

static void classify_roce(RuetFrameClass *class, RuetPort *port,
                          const RuetFrame *frame, RuetWay way)
{
    enum ruet_stat cause;
    RocePacket packet;

    class->protocol = RUET_PROTO_ROCE;
    if (!roce_packet_parse(&packet, frame, &cause)) {
        return;
    }
    class->opcode = packet.opcode;
    class->kind = roce_kind(&packet);
    if (way != RUET_WAY_OUT) {
        class->qps[RUET_RX] =
            packet.dest_qpn == RUET_GSI_QPN ?
                port->gsi :
                ruet_object_find(port->core, packet.dest_qpn, RUET_KIND_QP);
    }
}

static RuetPacketKind uet_kind(const UetPacket *packet)
{
    const UetPds *pds = &packet->pds;

    if (uet_is_ack(pds) || uet_is_nack(pds)) {
        return uet_is_ack(pds) ? RUET_PACKET_ACK : RUET_PACKET_NAK;
    }
    if (!uet_has_request(pds)) {
        return pds->type != UET_CONTROL && pds->next == UET_NEXT_DATA ?
                   RUET_PACKET_READ_RESPONSE :
                   RUET_PACKET_OTHER;
    }
    switch (packet->ses.opcode) {
    case UET_OP_SEND:
        return RUET_PACKET_SEND;
    case UET_OP_WRITE:
        return RUET_PACKET_WRITE;
    case UET_OP_READ:
        return RUET_PACKET_READ;
    case UET_OP_ATOMIC:
    case UET_OP_FETCHING_ATOMIC:
        return RUET_PACKET_ATOMIC;
    default:
        return RUET_PACKET_OTHER;
    }
}

/* Only an initiator's PDC belongs to one QP. */
static void add_pdc(RuetFrameClass *class, RuetCore *core, uint16_t id,
                    RuetDirection direction)
{
    UetPdc *pdc =
        g_hash_table_lookup(core->uet->pdcs_by_id, GUINT_TO_POINTER(id));

    if (pdc) {
        class->job = pdc->job;
        class->qps[direction] = pdc->messages.qp ? &pdc->messages.qp->qp : NULL;
    }
}

static void classify_uet(RuetFrameClass *class, RuetPort *port,
                         const RuetFrame *frame, RuetWay way)
{
    RuetGid anyone = { .port = port };
    UetArrival arrival;
    const UetPds *pds = &arrival.packet.pds;
    const UetSes *ses = &arrival.packet.ses;
    enum ruet_stat cause;
    UetQp *target;

    class->protocol = RUET_PROTO_UET;
    class->qps[RUET_TX] = NULL; /* that was the port's engine */
    if (!uet_frame_parse(&arrival, uet_config(port->core), &anyone, frame,
                         &cause)) {
        return;
    }
    class->kind = uet_kind(&arrival.packet);
    if (way != RUET_WAY_IN) {
        add_pdc(class, port->core, pds->source, RUET_TX);
    }
    if (uet_has_request(pds)) {
        class->opcode = ses->opcode;
        class->job = ses->job;
        target = uet_qp_find(port, ses->job, uet_ses_qpn(ses));
        class->qps[RUET_RX] =
            target && way != RUET_WAY_OUT ? &target->qp : NULL;
    } else if (way != RUET_WAY_OUT && (uet_is_ack(pds) || uet_is_nack(pds) ||
                                       !(pds->flags & UET_PDS_SYN))) {
        add_pdc(class, port->core, pds->destination, RUET_RX);
    }
}

RuetFrameClass ruet_frame_classify(RuetPort *port, const RuetFrame *frame,
                                   RuetWay way)
{
    RuetFrameClass class = {
        .kind = RUET_PACKET_OTHER,
        .opcode = RUET_UNKNOWN,
        .job = RUET_UNKNOWN,
        .qps[RUET_TX] = (RuetQp *)frame->sender,
    };

    if (ruet_frame_has(frame, RUET_LAYER_UDP) &&
        be16_to_cpu(frame->key.dst_port) == ROCE_UDP_PORT) {
        classify_roce(&class, port, frame, way);
    } else if (uet_frame_is_uet(uet_config(port->core), frame)) {
        classify_uet(&class, port, frame, way);
    }
    return class;
}
