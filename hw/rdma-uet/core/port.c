/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet ports: where each frame goes */
#include "qemu/osdep.h"
#include "frame.h"
#include "stats.h"
#include "stream.h"
#include "hw/rdma-uet/trace.h"

#define DEFAULT_MTU 1500

void ruet_port_reset(RuetPort *port)
{
    RuetCore *core = port->core;

    port->flags = 0;
    port->more_mac_count = 0;
    port->mtu = DEFAULT_MTU;
    port->pause = (RuetPauseConfig){ .flags = RUET_PAUSE_RX | RUET_PAUSE_TX };
    ruet_egress_reset(port);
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
    ruet_egress_init(port);
    ruet_flow_table_init(&port->flows);
    ruet_port_reset(port);
}

void ruet_port_finalize(RuetPort *port)
{
    ruet_backpressure_finalize(&port->backpressure);
}

RuetPort *ruet_port_lookup(RuetCore *core, unsigned number)
{
    if (number < 1 || number > core->config.ports) {
        return ruet_refuse(core, NULL, "port %u: must be 1 to %u", number,
                           core->config.ports);
    }
    return &core->ports[number - 1];
}

RuetStatus ruet_port_set(RuetPort *port, uint8_t flags, const uint8_t *mac,
                         uint16_t mtu)
{
    RuetCore *core = port->core;

    if (!ruet_check_bits(core, "flags", flags,
                         RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (mtu < RUET_MIN_MTU || mtu > RUET_MAX_MTU) {
        return ruet_refuse(core, RUET_ERR_INVALID, "mtu %u: must be %d to %d",
                           mtu, RUET_MIN_MTU, RUET_MAX_MTU);
    }
    if (is_multicast_ether_addr(mac)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "port %u: mac[0] 0x%02x: the MAC must be unicast",
                           port->number, mac[0]);
    }

    port->flags = flags;
    port->mtu = mtu;
    memcpy(port->mac, mac, ETH_ALEN);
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

static bool port_fits_mtu(const RuetPort *port, const RuetFrame *frame)
{
    size_t tag = ruet_frame_has(frame, RUET_LAYER_VLAN) ? RUET_VLAN_HLEN : 0;

    return frame->length <= ETH_HLEN + tag + port->mtu;
}

/* Offers a frame that has reached the port to each protocol, then to flows. */
static void port_deliver(RuetPort *port, const RuetFrame *frame)
{
    RuetCore *core = port->core;
    const RuetProtocol *const *each = core->interface->protocols;
    RuetInput outer = core->errors.input;

    core->errors.input = RUET_INPUT_PACKET;
    core->unanswered_doorbells = 0;
    ruet_count(port, NULL, RUET_STAT_RX_PACKETS, 1);
    ruet_count(port, NULL, RUET_STAT_RX_BYTES, frame->length);
    while (*each && !((*each)->receive && (*each)->receive(port, frame))) {
        each++;
    }
    if (!*each) {
        ruet_flow_steer(port, frame);
    }
    core->errors.input = outer;
}

void ruet_port_forward(RuetPort *port, const RuetFrame *frame, RuetWay way)
{
    RuetCore *core = port->core;

    if (core->interface->observe && way != RUET_WAY_LOOP) {
        core->interface->observe(port, frame, way == RUET_WAY_OUT);
    }
    if (way == RUET_WAY_OUT) {
        port->blocked = !core->ops->transmit(core->opaque, port->number,
                                             frame->data, frame->length);
        return;
    }
    if (way == RUET_WAY_IN) {
        core->frame_serial++;
        ruet_flow_sniff(port, frame);
    }
    port_deliver(port, frame);
}

static inline void port_pass(RuetPort *port, const RuetFrame *frame,
                             RuetWay way)
{
    if (unlikely(port->core->hooks.frame)) {
        port->core->hooks.frame(port, frame, way);
    } else {
        ruet_port_forward(port, frame, way);
    }
}

static void port_receive(RuetPort *port, const uint8_t *data, size_t length,
                         bool from_wire)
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
    if (!port_fits_mtu(port, &frame)) {
        ruet_drop(port, NULL, RUET_STAT_RX_DROP_OVERSIZED);
        return;
    }
    if (unlikely(port->last_hop) && from_wire &&
        !ruet_frame_is_mac_control(&frame)) {
        port->last_hop(port, &frame);
        return;
    }
    port_pass(port, &frame, RUET_WAY_IN);
}

void ruet_port_arrive(RuetPort *port, const uint8_t *data, size_t length)
{
    port_receive(port, data, length, false);
}

void ruet_core_receive_batched(RuetCore *core, unsigned number,
                               const uint8_t *frame, size_t len)
{
    trace_rdma_uet_receive(number, len);
    core->errors.input = RUET_INPUT_PACKET;
    port_receive(&core->ports[number - 1], frame, len, true);
}

void ruet_core_receive(RuetCore *core, unsigned number, const uint8_t *frame,
                       size_t len)
{
    ruet_core_receive_batched(core, number, frame, len);
    ruet_core_end_batch(core);
}

bool ruet_port_has_mac(RuetPort *port, const uint8_t *mac)
{
    if (!port->core->interface->split_addresses) {
        return !memcmp(mac, port->mac, ETH_ALEN) || ruet_gid_has_mac(port, mac);
    }
    for (unsigned i = 0; i < port->more_mac_count; i++) {
        if (!memcmp(mac, port->more_macs[i], ETH_ALEN)) {
            return true;
        }
    }
    return !memcmp(mac, port->mac, ETH_ALEN);
}

void ruet_port_transmit(RuetPort *port, RuetQp *qp)
{
    RuetRoute route = port->core->tx_route;
    bool loopback =
        route != RUET_ROUTE_WIRE && (!qp || !(qp->flags & RUET_QP_NO_LOOPBACK));
    uint32_t number = qp ? qp->obj.number : 0;
    RuetCore *core = port->core;
    size_t length = core->tx_length;
    RuetFrame frame;
    bool local;

    if (!length) {
        return;
    }
    core->tx_length = 0;
    core->tx_route = RUET_ROUTE_ANY;
    ruet_frame_parse(&frame, core->tx_frame, length);
    frame.sender = qp;
    local = route == RUET_ROUTE_LOOP ||
            (loopback && ruet_port_has_mac(port, frame.key.dmac));
    if (!(port->flags & RUET_PORT_ENABLED) || (!local && !port->link_up)) {
        ruet_drop(port, qp, RUET_STAT_TX_DROP_PORT_DOWN);
        return;
    }
    if (!port_fits_mtu(port, &frame)) {
        ruet_guest_error(
            core, "QP 0x%x: frame of %zu bytes: port %u has an MTU of %u",
            number, length, port->number, port->mtu);
        ruet_drop(port, qp, RUET_STAT_TX_DROP_OVERSIZED);
        return;
    }

    trace_rdma_uet_transmit(port->number, number, length, local);
    ruet_count(port, qp, RUET_STAT_TX_PACKETS, 1);
    ruet_count(port, qp, RUET_STAT_TX_BYTES, length);
    core->frame_serial++;
    ruet_flow_sniff(port, &frame);

    if (local) {
        ruet_count(port, qp, RUET_STAT_LOOPBACK_PACKETS, 1);
        port_pass(port, &frame, RUET_WAY_LOOP);
        return;
    }
    if (qp) {
        memcpy(qp->last_dmac, frame.key.dmac, ETH_ALEN);
        qp->last_priority = ruet_frame_priority(&frame);
        qp->has_sent = true;
    }
    if (unlikely(port->link.rate)) {
        ruet_egress_charge(port, length);
    }
    port_pass(port, &frame, RUET_WAY_OUT);
    if (loopback && is_multicast_ether_addr(frame.key.dmac)) {
        ruet_count(port, qp, RUET_STAT_LOOPBACK_PACKETS, 1);
        port_deliver(port, &frame);
    } else if (loopback && qp && qp->type == RUET_QPT_RAW) {
        ruet_flow_steer_outgoing(qp, &frame);
    }
}

void ruet_visit_port_state(RuetStream *s, RuetPort *port)
{
    ruet_stream_subject(s, "port", port->number);
    VISIT_RANGE(s, 8, port->flags, 0,
                RUET_PORT_ENABLED | RUET_PORT_PROMISCUOUS);
    VISIT_BYTES(s, port->mac);
    ruet_stream_require(s, !is_multicast_ether_addr(port->mac),
                        "the MAC is not unicast");
    VISIT_RANGE(s, 16, port->mtu, RUET_MIN_MTU, RUET_MAX_MTU);
    VISIT_BOOL(s, port->link_up);
    if (s->version == 1) {
        /* The size and growth of the port's one window: peers start afresh. */
        ruet_stream_skip(s, 2 * sizeof(uint32_t));
    }
    ruet_visit_stats(s, port->stats);
    ruet_visit_stats(s, port->bound_stats);
}

RuetPort *ruet_visit_port(RuetStream *s, RuetPort *port, bool optional)
{
    unsigned number =
        ruet_visit_number(s, 8, port ? port->number : 0, !optional,
                          s->core->config.ports, "port");

    if (!s->loading) {
        return port;
    }
    return number && ruet_stream_ok(s) ? &s->core->ports[number - 1] : NULL;
}
