/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unreliable datagram QPs (IBA 9.8.3) */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/stats.h"
#include "datagram.h"
#include "roce.h"

#define QKEY_USE_OWN 0x80000000

static const RuetPath *datagram_find_path(RuetQp *qp, const RuetSend *send)
{
    RuetAh *ah;

    if (send->options.has_path) {
        return &send->path;
    }
    ah = ruet_object_lookup(qp->obj.owner, send->ah, RUET_KIND_AH);
    if (ah && (ah->pd != qp->pd || ah->path.port != qp->port)) {
        return ruet_refuse(qp->obj.core, NULL,
                           "QP 0x%x: AH 0x%x is of another PD or port",
                           qp->obj.number, send->ah);
    }
    return ah ? &ah->path : NULL;
}

static RuetWcStatus datagram_build_packet(RuetQp *qp, const RuetSend *send)
{
    const RuetPath *path = datagram_find_path(qp, send);
    RocePacket packet = {
        .opcode =
            ROCE_UD | (send->opcode == RUET_OP_SEND_IMM ? ROCE_SEND_ONLY_IMM :
                                                          ROCE_SEND_ONLY),
        .solicited = send->flags & RUET_SEND_SOLICITED,
        .dest_qpn = send->dest_qpn,
        .psn = qp->attr.sq_psn,
        .length = send->length,
        .qkey = send->qkey & QKEY_USE_OWN ? qp->attr.qkey : send->qkey,
        .src_qpn = ruet_qp_number(qp),
        .imm = send->imm,
    };
    uint8_t *payload;

    if (!path) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    /* It is not sent, and that is no error (IBA C10-93.1.1). */
    if (send->length > roce_port_mtu(qp->port)) {
        ruet_guest_error(qp->obj.core,
                         "QP 0x%x: datagram of %u bytes: the MTU is %u",
                         qp->obj.number, send->length, roce_port_mtu(qp->port));
        ruet_drop(qp->port, qp, RUET_STAT_TX_DROP_OVERSIZED);
        return RUET_WC_SUCCESS;
    }

    payload = roce_packet_begin(qp, path, &packet);
    if (!ruet_send_read(qp, send, 0, payload, send->length)) {
        return RUET_WC_LOC_PROT_ERR;
    }
    roce_packet_finish(qp, path, &packet, payload);
    qp->attr.sq_psn = extract32(packet.psn + 1, 0, ROCE_PSN_BITS);
    return RUET_WC_SUCCESS;
}

static RuetWcStatus datagram_copy_frame(RuetQp *qp, const RuetSend *send)
{
    RuetCore *core = qp->obj.core;

    if (!ruet_send_read(qp, send, 0, core->tx_frame,
                        MIN(send->length, sizeof(core->tx_frame)))) {
        return RUET_WC_LOC_PROT_ERR;
    }
    if (!roce_packet_finish_prebuilt(qp, send->length)) {
        return ruet_refuse(core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: message of %u bytes: must be a RoCE frame",
                           qp->obj.number, send->length);
    }
    return RUET_WC_SUCCESS;
}

static RuetWcStatus datagram_build(RuetQp *qp, const RuetSend *send)
{
    return send->options.prebuilt ? datagram_copy_frame(qp, send) :
                                    datagram_build_packet(qp, send);
}

static bool datagram_step(RuetQp *qp)
{
    return ruet_send_step(qp, datagram_build);
}

static RuetWcStatus datagram_write_message(RuetQp *qp, const RuetFrame *frame,
                                           const RocePacket *packet)
{
    size_t ip_size = frame->l4 - frame->l3;
    uint8_t grh[RUET_GRH_SIZE] = { 0 };
    RuetWcStatus status;

    memcpy(grh + sizeof(grh) - ip_size, frame->data + frame->l3, ip_size);
    status = ruet_recv_check(qp, sizeof(grh) + packet->length);
    if (!status) {
        status = ruet_recv_write(qp, 0, grh, sizeof(grh));
    }
    if (!status) {
        status =
            ruet_recv_write(qp, sizeof(grh), packet->payload, packet->length);
    }
    return status;
}

static void datagram_complete_message(RuetQp *qp, const RuetFrame *frame,
                                      const RocePacket *packet)
{
    uint16_t flags = RUET_CQE_GRH | ruet_frame_cqe_flags(frame) |
                     (packet->traits & ROCE_HAS_IMM ? RUET_CQE_IMM : 0);
    RuetCompletion cqe = {
        .length = RUET_GRH_SIZE + packet->length,
        .src_qpn = packet->src_qpn,
        .imm = packet->imm,
        .flags = flags,
        .vlan_tci = be16_to_cpu(frame->key.vlan_tci),
    };

    memcpy(cqe.smac, frame->key.smac, ETH_ALEN);
    ruet_recv_complete(qp, &cqe, packet->solicited);
}

void roce_datagram_receive(RuetQp *qp, const RuetFrame *frame,
                           const RocePacket *packet)
{
    RuetWcStatus status;

    if (packet->qkey != qp->attr.qkey) {
        ruet_guest_error(
            qp->obj.core, "QP 0x%x: Q_Key 0x%x from QP 0x%x: must be 0x%x",
            qp->obj.number, packet->qkey, packet->src_qpn, qp->attr.qkey);
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_QKEY);
        return;
    }
    if (!ruet_recv_hold(qp)) {
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_NO_BUFFER);
        return;
    }

    status = datagram_write_message(qp, frame, packet);
    if (!status) {
        datagram_complete_message(qp, frame, packet);
    } else if (status != RUET_WC_LOC_LEN_ERR) {
        ruet_qp_fail_recv(qp, status);
    } else {
        /*
         * Anyone can send a long datagram, so the QP lives on.  Linux's MAD
         * layer takes any failed receive for the end of its QP: spare it.
         */
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_SHORT_BUFFER);
        if (qp->type != RUET_QPT_GSI) {
            ruet_recv_reject(qp, status);
        }
    }
}

static void datagram_describe(Visitor *v, RuetQp *qp)
{
    ruet_put_number(v, "qkey", qp->attr.qkey);
    ruet_put_number(v, "next-psn",
                    extract32(qp->attr.sq_psn, 0, ROCE_PSN_BITS));
}

#define DATAGRAM                                                          \
    .qp_size = sizeof(RuetQp),                                            \
    .opcodes = BIT(RUET_OP_SEND) | BIT(RUET_OP_SEND_IMM),                 \
    .send_error_state = RUET_QPS_SQE, .rules.rtr_optional = RUET_QP_QKEY, \
    .rules.rts = RUET_QP_SQ_PSN, .rules.rts_optional = RUET_QP_QKEY,      \
    .rules.sqd = RUET_QP_QKEY, .step = datagram_step,                     \
    .describe = datagram_describe

const RuetTransport roce_ud_transport = {
    .name = "UD",
    .type = RUET_QPT_UD,
    .qp_flags = RUET_QP_NO_OWN_MULTICAST,
    .rules.init = RUET_QP_QKEY | RUET_QP_PORT,
    DATAGRAM,
};

const RuetTransport roce_gsi_transport = {
    .name = "GSI",
    .type = RUET_QPT_GSI,
    .root_only = true,
    .fixed_port = true,
    .rules.init = RUET_QP_QKEY,
    DATAGRAM,
};
