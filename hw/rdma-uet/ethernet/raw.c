/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw Ethernet QPs */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/frame.h"
#include "ethernet.h"
#include "segment.h"
#include "hw/rdma-uet/core/stats.h"

/* A frame of a bad size is lost like any other, and the QP goes on. */
static RuetWcStatus raw_build_frame(RuetQp *qp, const RuetSend *send)
{
    RuetCore *core = qp->obj.core;

    if (send->length < ETH_HLEN || send->length > sizeof(core->tx_frame)) {
        ruet_guest_error(core, "QP 0x%x: frame of %u bytes: must be %d to %zu",
                         qp->obj.number, send->length, ETH_HLEN,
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

/* Gives the frame that has been built its VLAN tag and its route. */
static void raw_apply_options(RuetQp *qp, const RuetSendOptions *options)
{
    RuetCore *core = qp->obj.core;
    uint8_t *tag = core->tx_frame + 2 * ETH_ALEN;

    if (options->insert_vlan &&
        core->tx_length > sizeof(core->tx_frame) - RUET_VLAN_HLEN) {
        core->tx_length = 0;
        ruet_drop(qp->port, qp, RUET_STAT_TX_DROP_OVERSIZED);
        return;
    }
    if (options->insert_vlan) {
        memmove(tag + RUET_VLAN_HLEN, tag, core->tx_length - 2 * ETH_ALEN);
        stw_be_p(tag, ETH_P_VLAN);
        stw_be_p(tag + 2, options->vlan_tci);
        core->tx_length += RUET_VLAN_HLEN;
    }
    core->tx_route = options->route;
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
        status = raw_build_frame(qp, &send);
    }

    if (qp->obj.core->tx_length) {
        raw_apply_options(qp, &send.options);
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

static const RuetTransport raw_transport = {
    .name = "raw",
    .type = RUET_QPT_RAW,
    .qp_size = sizeof(RuetQp),
    .qp_flags = RUET_QP_NO_LOOPBACK,
    .opcodes = BIT(RUET_OP_SEND),
    .send_flags = RUET_SEND_SEGMENT,
    .send_error_state = RUET_QPS_SQE,
    .rules = { .init = RUET_QP_PORT },
    .step = raw_step,
    .reset = raw_reset,
};

static const RuetTransport *const raw_transports[] = { &raw_transport, NULL };

const RuetProtocol ruet_ethernet_protocol = {
    .name = "ethernet",
    .transports = raw_transports,
};
