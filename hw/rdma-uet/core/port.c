/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet ports: where each frame goes */
#include "qemu/osdep.h"
#include "address.h"
#include "device.h"
#include "frame.h"
#include "qp.h"
#include "stats.h"
#include "../roce/roce.h"
#include "../uet/uet.h"
#include "../trace.h"

#define SPEED_MBPS  40000
#define DEFAULT_MTU 1500

void ruet_port_reset(RuetPort *port)
{
    RuetCore *core = port->core;

    port->flags = 0;
    port->mtu = DEFAULT_MTU;
    memcpy(port->mac, core->config.mac[port->number - 1], ETH_ALEN);
    memset(port->stats, 0, sizeof(port->stats));
    memset(port->bound_stats, 0, sizeof(port->bound_stats));
}

void ruet_port_init(RuetCore *core, unsigned number)
{
    RuetPort *port = &core->ports[number - 1];

    port->core = core;
    port->number = number;
    port->link_up = true;
    QTAILQ_INIT(&port->parked);
    ruet_backpressure_init(&port->backpressure);
    ruet_flow_table_init(&port->flows);
    port->windows = g_hash_table_new(g_int64_hash, g_int64_equal);
    ruet_port_reset(port);
}

void ruet_port_finalize(RuetPort *port)
{
    ruet_backpressure_finalize(&port->backpressure);
    g_hash_table_destroy(port->windows);
}

RuetPort *ruet_port_lookup(RuetCore *core, unsigned number)
{
    if (number < 1 || number > core->config.ports) {
        return ruet_refuse(core, NULL, "port %u: must be 1 to %u", number,
                           core->config.ports);
    }
    return &core->ports[number - 1];
}

RuetStatus ruet_query_port(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_query_port *cmd = in;
    struct ruet_resp_query_port *resp = out;
    RuetCore *core = ctx->obj.core;
    RuetPort *port;

    if (!ruet_check_zero(core, "reserved", cmd->reserved)) {
        return RUET_ERR_UNSUPPORTED;
    }
    port = ruet_port_lookup(core, cmd->port);
    if (!port) {
        return RUET_ERR_INVALID;
    }

    memcpy(resp->permanent_mac, core->config.mac[port->number - 1], ETH_ALEN);
    memcpy(resp->mac, port->mac, ETH_ALEN);
    resp->speed_mbps = cpu_to_le32(SPEED_MBPS);
    resp->mtu = cpu_to_le16(port->mtu);
    resp->link_up = port->link_up;
    resp->flags = port->flags;
    return RUET_OK;
}

RuetStatus ruet_set_port(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_set_port *cmd = in;
    uint16_t mtu = le16_to_cpu(cmd->mtu);
    RuetCore *core = ctx->obj.core;
    RuetPort *port;

    if (!ruet_check_bits(core, "flags", cmd->flags,
                         RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS) ||
        !ruet_check_zero(core, "reserved", cmd->reserved)) {
        return RUET_ERR_UNSUPPORTED;
    }
    port = ruet_port_lookup(core, cmd->port);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    if (mtu < RUET_MIN_MTU || mtu > RUET_MAX_MTU) {
        return ruet_refuse(core, RUET_ERR_INVALID, "mtu %u: must be %d to %d",
                           mtu, RUET_MIN_MTU, RUET_MAX_MTU);
    }
    if (is_multicast_ether_addr(cmd->mac)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "port %u: mac[0] 0x%02x: the MAC must be unicast",
                           cmd->port, cmd->mac[0]);
    }

    port->flags = cmd->flags;
    port->mtu = mtu;
    memcpy(port->mac, cmd->mac, ETH_ALEN);
    return RUET_OK;
}

void ruet_core_set_link(RuetCore *core, unsigned number, bool up)
{
    RuetPort *port = &core->ports[number - 1];

    if (port->link_up != up) {
        trace_rdma_uet_link(number, up);
        port->link_up = up;
        ruet_event_post(core->events.async, &port->event, number,
                        RUET_EVENT_PORT_CHANGE);
        ruet_work(core);
    }
}

static bool fits_mtu(const RuetPort *port, const RuetFrame *frame)
{
    size_t tag = ruet_frame_has(frame, RUET_LAYER_VLAN) ? RUET_VLAN_HLEN : 0;

    return frame->length <= ETH_HLEN + tag + port->mtu;
}

/* Hands a frame that has reached the port to a transport or to steering. */
static void deliver(RuetPort *port, const RuetFrame *frame)
{
    port->core->unanswered_doorbells = 0;
    ruet_count(port, NULL, RUET_STAT_RX_PACKETS, 1);
    ruet_count(port, NULL, RUET_STAT_RX_BYTES, frame->length);
    if (!roce_receive(port, frame) && !uet_receive(port, frame)) {
        ruet_flow_steer(port, frame);
    }
}

void ruet_port_forward(RuetPort *port, const RuetFrame *frame, RuetWay way)
{
    RuetCore *core = port->core;

    if (way == RUET_WAY_OUT) {
        port->blocked = !core->ops->transmit(core->opaque, port->number,
                                             frame->data, frame->length);
        return;
    }
    if (way == RUET_WAY_IN) {
        core->frame_serial++;
        ruet_flow_sniff(port, frame);
    }
    deliver(port, frame);
}

static inline void pass(RuetPort *port, const RuetFrame *frame, RuetWay way)
{
    if (ruet_faults_watch(port->core, RUET_ON_FRAME)) {
        ruet_fault_frame(port, frame, way);
    } else {
        ruet_port_forward(port, frame, way);
    }
}

static void receive(RuetPort *port, const uint8_t *data, size_t length)
{
    RuetFrame frame;

    if (!ruet_running(port->core) || !(port->flags & RUET_PORT_ENABLED) ||
        !port->link_up) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_PORT_DOWN);
        return;
    }
    if (length < ETH_HLEN) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_TRUNCATED);
        return;
    }
    ruet_frame_parse(&frame, data, length);
    if (!fits_mtu(port, &frame)) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_OVERSIZED);
        return;
    }
    pass(port, &frame, RUET_WAY_IN);
}

void ruet_core_receive_batched(RuetCore *core, unsigned number,
                               const uint8_t *frame, size_t len)
{
    trace_rdma_uet_receive(number, len);
    receive(&core->ports[number - 1], frame, len);
}

void ruet_core_receive(RuetCore *core, unsigned number, const uint8_t *frame,
                       size_t len)
{
    ruet_core_receive_batched(core, number, frame, len);
    ruet_core_end_batch(core);
}

bool ruet_port_has_mac(RuetPort *port, const uint8_t *mac)
{
    return !memcmp(mac, port->mac, ETH_ALEN) || ruet_gid_has_mac(port, mac);
}

void ruet_port_transmit(RuetQp *qp, const uint8_t *data, size_t length)
{
    bool loopback = !(qp->flags & RUET_QP_NO_LOOPBACK);
    RuetPort *port = qp->port;
    RuetCore *core = port->core;
    RuetFrame frame;
    bool local;

    ruet_frame_parse(&frame, data, length);
    frame.sender = qp;
    local = loopback && ruet_port_has_mac(port, frame.key.dmac);
    if (!(port->flags & RUET_PORT_ENABLED) || (!local && !port->link_up)) {
        ruet_drop(port, qp, RUET_STAT_TX_DROP_PORT_DOWN);
        return;
    }
    if (!fits_mtu(port, &frame)) {
        ruet_guest_error(
            core, "QP 0x%x: frame of %zu bytes: port %u has an MTU of %u",
            qp->obj.handle, length, port->number, port->mtu);
        ruet_drop(port, qp, RUET_STAT_TX_DROP_OVERSIZED);
        return;
    }

    trace_rdma_uet_transmit(port->number, qp->obj.handle, length, local);
    ruet_count(port, qp, RUET_STAT_TX_PACKETS, 1);
    ruet_count(port, qp, RUET_STAT_TX_BYTES, length);
    core->frame_serial++;
    ruet_flow_sniff(port, &frame);

    if (local) {
        ruet_count(port, qp, RUET_STAT_LOOPBACK_PACKETS, 1);
        pass(port, &frame, RUET_WAY_LOOP);
        return;
    }
    memcpy(qp->last_dmac, frame.key.dmac, ETH_ALEN);
    /* Ultra Ethernet holds back each of its PDCs itself. */
    qp->has_sent = qp->type != RUET_QPT_RU;
    pass(port, &frame, RUET_WAY_OUT);
    if (loopback && is_multicast_ether_addr(frame.key.dmac)) {
        ruet_count(port, qp, RUET_STAT_LOOPBACK_PACKETS, 1);
        deliver(port, &frame);
    } else if (loopback && qp->type == RUET_QPT_RAW) {
        ruet_flow_steer_outgoing(qp, &frame);
    }
}
