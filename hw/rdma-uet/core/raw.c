/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw Ethernet QPs */
#include "qemu/osdep.h"
#include "device.h"
#include "frame.h"
#include "raw.h"
#include "segment.h"
#include "stats.h"

/* A frame of a bad size is lost like any other, and the QP goes on. */
static RuetWcStatus build_frame(RuetQp *qp, const RuetSend *send)
{
    RuetCore *core = qp->obj.core;

    if (send->length < ETH_HLEN || send->length > sizeof(core->tx_frame)) {
        ruet_guest_error(core, "QP 0x%x: frame of %u bytes: must be %d to %zu",
                         qp->obj.handle, send->length, ETH_HLEN,
                         sizeof(core->tx_frame));
        ruet_drop(qp->port, qp,
                  send->length < ETH_HLEN ? RUET_STAT_TX_DROP_TRUNCATED :
                                            RUET_STAT_TX_DROP_OVERSIZED);
    } else if (ruet_send_read(qp, send, 0, core->tx_frame, send->length)) {
        if (send->flags & RUET_SEND_CHECKSUM) {
            ruet_frame_set_checksums(core->tx_frame, send->length);
        }
        core->tx_length = send->length;
    } else {
        return RUET_WC_LOC_PROT_ERR;
    }
    return RUET_WC_SUCCESS;
}

static bool raw_step(RuetQp *qp)
{
    RuetWcStatus status;
    bool last = true;
    RuetSend send;

    if (qp->state != RUET_QPS_RTS ||
        !ruet_send_fetch(qp, qp->sq.index, &send)) {
        return false;
    }
    if (send.status) {
        status = send.status;
    } else if (send.flags & RUET_SEND_SEGMENT) {
        status = ruet_segment_build(qp, &send, &last);
    } else {
        status = build_frame(qp, &send);
    }

    if (status || last) {
        qp->segments_sent = 0;
        ruet_send_finish(qp, &send, status);
    } else {
        qp->segments_sent++;
    }
    return true;
}

static void raw_reset(RuetQp *qp)
{
    qp->segments_sent = 0;
}

void ruet_raw_receive(RuetQp *queue, RuetQp *qp, const RuetFrame *frame,
                      struct ruet_cqe *cqe)
{
    uint16_t flags = ruet_frame_cqe_flags(frame);
    RuetPort *port = qp->port;
    RuetWcStatus status;

    if (!ruet_qp_can_receive(queue)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_QP_STATE);
        return;
    }
    if (!ruet_recv_hold(queue)) {
        ruet_drop(port, qp, RUET_STAT_RX_DROP_NO_BUFFER);
        return;
    }
    status = ruet_recv_write(queue, 0, frame->data, frame->length);
    if (status == RUET_WC_LOC_LEN_ERR) {
        /* The buffer stays for the next frame: no sender can break a queue. */
        ruet_drop(port, qp, RUET_STAT_RX_DROP_SHORT_BUFFER);
        return;
    }
    if (status) {
        ruet_qp_fail_recv(queue, status);
        return;
    }

    ruet_credit(port, qp, RUET_STAT_RX_PACKETS, 1);
    ruet_credit(port, qp, RUET_STAT_RX_BYTES, frame->length);
    flags |= ruet_frame_l3_ok(frame) ? RUET_CQE_L3_OK : 0;
    flags |= ruet_frame_l4_ok(frame) ? RUET_CQE_L4_OK : 0;
    cqe->flags |= cpu_to_le16(flags);
    cqe->length = cpu_to_le32(frame->length);
    cqe->vlan_tci = cpu_to_le16(be16_to_cpu(frame->key.vlan_tci));
    ruet_recv_complete(queue, cqe, false);
}

const RuetTransport ruet_raw_transport = {
    .name = "raw",
    .qp_size = sizeof(RuetQp),
    .opcodes = BIT(RUET_OP_SEND),
    .send_error_state = RUET_QPS_SQE,
    .rules = { .init = RUET_QP_PORT },
    .step = raw_step,
    .reset = raw_reset,
};
