/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE: the protocol's table, and the way from a frame to its QP */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/multicast.h"
#include "hw/rdma-uet/core/stats.h"
#include "connection.h"
#include "datagram.h"
#include "roce.h"
#include "hw/rdma-uet/trace.h"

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

static const RuetTransport *const roce_transports[] = {
    &roce_rc_transport,
    &roce_uc_transport,
    &roce_ud_transport,
    &roce_gsi_transport,
    &roce_xrc_send_transport,
    &roce_xrc_recv_transport,
    NULL,
};

static bool roce_owns(const RuetQp *qp)
{
    const RuetTransport *const *each = roce_transports;

    while (*each && *each != qp->transport) {
        each++;
    }
    return *each;
}

/* A card has RoCEv1 only if its GIDs can. */
static bool roce_is_roce(const RuetPort *port, const RuetFrame *frame)
{
    return frame->grh ? port->core->interface->split_addresses :
                        roce_is_v2(frame);
}

static RuetQp *roce_qp_at(RuetPort *port, uint32_t qpn)
{
    return qpn == RUET_GSI_QPN ?
               port->gsi :
               ruet_object_by_number(port->core, RUET_KIND_QP, qpn);
}

static bool roce_takes(const RuetQp *qp, const RocePacket *packet)
{
    bool response = packet->traits & ROCE_IS_RESPONSE;

    if (packet->traits & ROCE_IS_CNP) {
        return roce_owns(qp) && qp->transport->connected;
    }
    if (!roce_owns(qp) ||
        qp->type == (response ? RUET_QPT_XRC_RECV : RUET_QPT_XRC_SEND)) {
        return false;
    }
    return roce_qp_service(qp) == roce_service(packet->opcode);
}

static RuetQp *roce_find_qp(RuetPort *port, const RocePacket *packet)
{
    RuetQp *qp = roce_qp_at(port, packet->dest_qpn);

    if (!qp || ruet_qp_number(qp) != packet->dest_qpn ||
        !roce_takes(qp, packet) || (qp->port && qp->port != port)) {
        return NULL;
    }
    return qp;
}

static bool roce_is_marked(const RuetFrame *frame, const RocePacket *packet)
{
    return (frame->key.traffic_class & RUET_ECN_MASK) == RUET_ECN_CONGESTED &&
           !(packet->traits & ROCE_IS_CNP);
}

static void roce_dispatch(RuetPort *port, RuetQp *qp, const RuetFrame *frame,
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
    } else if (packet->traits & ROCE_IS_CNP) {
        if (qp && ruet_qp_can_receive(qp) &&
            ruet_path_matches(&qp->path, frame)) {
            roce_dcqcn_notified(roce_qp(qp));
        } else {
            ruet_drop(port, qp, RUET_STAT_RP_CNP_IGNORED);
        }
    } else if (!qp) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_NO_QP);
    } else if (!ruet_qp_can_receive(qp)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_QP_STATE);
    } else if (roce_service(packet->opcode) == ROCE_UD) {
        roce_datagram_receive(qp, frame, packet);
    } else if (!ruet_path_matches(&qp->path, frame)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_WRONG_PEER);
    } else {
        if (unlikely(roce_is_marked(frame, packet))) {
            ruet_credit(port, qp, RUET_STAT_NP_ECN_MARKED_ROCE_PACKETS, 1);
            roce_cnp_marked(roce_qp(qp));
        }
        roce_connection_receive(roce_qp(qp), packet);
    }
}

static void roce_dispatch_to_group(RuetPort *port, const RuetGroup *group,
                                   const RuetFrame *frame,
                                   const RocePacket *packet)
{
    if (packet->dest_qpn != RUET_MULTICAST_QPN ||
        roce_service(packet->opcode) != ROCE_UD) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_MALFORMED);
        return;
    }
    for (unsigned i = 0; i < group->count; i++) {
        RuetQp *qp = group->qps[i];

        if (qp->type == RUET_QPT_UD && qp->port == port &&
            !(qp == frame->sender && qp->flags & RUET_QP_NO_OWN_MULTICAST)) {
            roce_dispatch(port, qp, frame, packet);
        }
    }
}

/* Takes only what is for a GID or group of the port. */
static bool roce_receive(RuetPort *port, const RuetFrame *frame)
{
    const RuetGroup *group = NULL;
    enum ruet_stat cause;
    RocePacket packet;

    if (!roce_is_roce(port, frame)) {
        return false;
    }
    if (is_multicast_ether_addr(frame->key.dmac)) {
        group = ruet_group_match(port, frame);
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
    if (unlikely(roce_is_marked(frame, &packet))) {
        ruet_count(port, NULL, RUET_STAT_NP_ECN_MARKED_ROCE_PACKETS, 1);
    }
    if (group) {
        ruet_count(port, NULL, RUET_STAT_RX_ROCE_MULTICAST, 1);
        roce_dispatch_to_group(port, group, frame, &packet);
    } else {
        roce_dispatch(port, roce_find_qp(port, &packet), frame, &packet);
    }
    return true;
}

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

static bool roce_classify(RuetFrameClass *class, RuetPort *port,
                          const RuetFrame *frame, RuetWay way)
{
    enum ruet_stat cause;
    RocePacket packet;

    if (!roce_is_roce(port, frame)) {
        return false;
    }
    if (roce_packet_parse(&packet, frame, &cause)) {
        class->opcode = packet.opcode;
        class->kind = roce_kind(&packet);
        if (way != RUET_WAY_OUT) {
            class->qps[RUET_RX] = roce_qp_at(port, packet.dest_qpn);
        }
    }
    return true;
}

/* The smallest of the port's send windows, and what all have in flight. */
static void roce_describe_port(Visitor *v, RuetPort *port)
{
    uint32_t size = 0, used = 0;
    GHashTableIter iter;
    void *value;

    g_hash_table_iter_init(&iter, roce_windows(port));
    while (g_hash_table_iter_next(&iter, NULL, &value)) {
        const RoceWindow *window = value;

        size = MIN_NON_ZERO(size, window->size);
        used += window->used;
    }
    ruet_put_number(v, "window", size ?: port->core->config.send_window);
    ruet_put_number(v, "in-flight", used);
}

static void *roce_init(RuetCore *core)
{
    RoceCard *card = g_new0(RoceCard, 1);

    for (unsigned i = 0; i < RUET_MAX_PORTS; i++) {
        card->windows[i] = g_hash_table_new(g_int64_hash, g_int64_equal);
        roce_notifier_init(&card->notifiers[i], &core->ports[i]);
    }
    return card;
}

static void roce_reset(RuetCore *core)
{
    for (unsigned i = 0; i < RUET_MAX_PORTS; i++) {
        ruet_task_unschedule(&roce_card(core)->notifiers[i].task);
    }
}

static void roce_finalize(RuetCore *core)
{
    RoceCard *card = roce_card(core);

    for (unsigned i = 0; i < RUET_MAX_PORTS; i++) {
        g_hash_table_destroy(card->windows[i]);
    }
    g_free(card);
}

const RuetProtocol roce_protocol = {
    .name = "roce",
    .transports = roce_transports,
    .init = roce_init,
    .reset = roce_reset,
    .finalize = roce_finalize,
    .receive = roce_receive,
    .classify = roce_classify,
    .visit_properties = roce_visit_properties,
    .describe_port = roce_describe_port,
};
