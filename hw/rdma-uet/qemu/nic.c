/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rdma-uet ports, as QEMU NICs */
#include "qemu/osdep.h"
#include "qemu/defer-call.h"
#include "qemu/main-loop.h"
#include "system/runstate.h"
#include "pci.h"

/* The core has room for only so many answers, and the peer waits for them. */
#define MAX_BATCH 64

/* Follows each frame, or all that a back end delivers in one section. */
static void nic_end_batch(void *opaque)
{
    RdmaUetState *s = opaque;

    s->in_batch = false;
    if (s->in_core) {
        qemu_bh_schedule(s->bh);
        return;
    }
    rdma_uet_enter(s);
    ruet_core_end_batch(s->core);
    rdma_uet_leave(s);
}

/*
 * libslirp and hubs can call back from within a send.  The core cannot be
 * entered then, so the frame stays in the net layer's queue for a moment.
 * So it does in a stopped VM, whose queues the net layer may still flush.
 */
static ssize_t nic_receive(NetClientState *nc, const uint8_t *buf, size_t size)
{
    RdmaUetNic *nic = qemu_get_nic_opaque(nc);
    RdmaUetState *s = nic->state;

    if (s->in_core || !runstate_is_running()) {
        nic->receive_held = true;
        qemu_bh_schedule(s->bh);
        return 0;
    }
    rdma_uet_enter(s);
    if (++nic->batched % MAX_BATCH) {
        ruet_core_receive_batched(s->core, nic->number, buf, size);
    } else {
        ruet_core_receive(s->core, nic->number, buf, size);
    }
    rdma_uet_leave(s);
    s->in_batch = true;
    defer_call(nic_end_batch, s);
    /* 0 would ask for the frame again, and an empty one is done with too. */
    return size ?: -1;
}

static void nic_sent(NetClientState *nc, ssize_t len)
{
    RdmaUetNic *nic = qemu_get_nic_opaque(nc);

    nic->sent = true;
    qemu_bh_schedule(nic->state->bh);
}

bool rdma_uet_transmit(void *opaque, unsigned port, const uint8_t *frame,
                       size_t len)
{
    RdmaUetState *s = opaque;
    NetClientState *nc = qemu_get_queue(s->nics[port - 1].nic);

    return qemu_send_packet_async(nc, frame, len, nic_sent);
}

/* The cable is between two sends, so the core can usually go on at once. */
static void nic_room_made(Notifier *notifier, void *data)
{
    RdmaUetNic *nic = container_of(notifier, RdmaUetNic, room);
    RdmaUetState *s = nic->state;

    if (s->in_core || !runstate_is_running()) {
        nic->sent = true;
        qemu_bh_schedule(s->bh);
        return;
    }
    rdma_uet_enter(s);
    ruet_core_resume(s->core, nic->number);
    rdma_uet_leave(s);
}

static UdpCable *nic_cable(RdmaUetState *s, unsigned port)
{
    return s->nics[port - 1].cable;
}

bool rdma_uet_has_room(void *opaque, unsigned port, const uint8_t *mac,
                       bool shared)
{
    UdpCable *cable = nic_cable(opaque, port);

    return !cable || cable_has_room(cable, mac, shared);
}

bool rdma_uet_is_lossless(void *opaque, unsigned port, const uint8_t *mac)
{
    UdpCable *cable = nic_cable(opaque, port);

    return cable && cable_is_lossless(cable, mac);
}

bool rdma_uet_is_stalled(void *opaque, unsigned port, const uint8_t *mac,
                         uint64_t *probe)
{
    UdpCable *cable = nic_cable(opaque, port);

    return cable && cable_is_stalled(cable, mac, probe);
}

/*
 * While the VM is suspended, the net layer queues a frame without calling us,
 * and the back end stops reading.  Nothing else flushes that queue on wake-up.
 */
static void nic_woken(Notifier *notifier, void *data)
{
    RdmaUetNic *nic = container_of(notifier, RdmaUetNic, wakeup);

    nic->receive_held = true;
    qemu_bh_schedule(nic->state->bh);
}

static void nic_link_changed(NetClientState *nc)
{
    RdmaUetNic *nic = qemu_get_nic_opaque(nc);

    qemu_bh_schedule(nic->state->bh);
}

void rdma_uet_nic_catch_up(RdmaUetNic *nic)
{
    NetClientState *nc = qemu_get_queue(nic->nic);
    RuetCore *core = nic->state->core;

    rdma_uet_enter(nic->state);
    ruet_core_set_link(core, nic->number, !nc->link_down);
    if (nic->sent) {
        nic->sent = false;
        ruet_core_resume(core, nic->number);
    }
    rdma_uet_leave(nic->state);
    if (nic->receive_held) {
        nic->receive_held = false;
        qemu_flush_queued_packets(nc);
    }
}

static void nic_send_announcement(void *opaque, const uint8_t *frame,
                                  size_t len)
{
    qemu_send_packet(opaque, frame, len);
}

/* QEMU itself announces the MAC that the command line gave. */
static void nic_announce(NetClientState *nc)
{
    RdmaUetNic *nic = qemu_get_nic_opaque(nc);

    ruet_core_announce(nic->state->core, nic->number, nic_send_announcement,
                       nc);
}

static NetClientInfo nic_info = {
    .type = NET_CLIENT_DRIVER_NIC,
    .size = sizeof(NICState),
    .receive = nic_receive,
    .link_status_changed = nic_link_changed,
    .announce = nic_announce,
};

/* For set_link, the first port has the device's id and the second "ID.2". */
void rdma_uet_nic_init(RdmaUetState *s, unsigned number)
{
    RdmaUetNic *nic = &s->nics[number - 1];
    DeviceState *dev = DEVICE(s);
    g_autofree char *name = NULL;

    if (dev->id && number > 1) {
        name = g_strdup_printf("%s.%u", dev->id, number);
    }
    nic->state = s;
    nic->number = number;
    qemu_macaddr_default_if_unset(&nic->conf.macaddr);
    memcpy(s->config.mac[number - 1], nic->conf.macaddr.a, sizeof(MACAddr));
    nic->nic =
        qemu_new_nic(&nic_info, &nic->conf, object_get_typename(OBJECT(s)),
                     name ?: dev->id, &dev->mem_reentrancy_guard, nic);
    qemu_format_nic_info_str(qemu_get_queue(nic->nic), nic->conf.macaddr.a);

    nic->room.notify = nic_room_made;
    nic->cable = cable_attach(qemu_get_queue(nic->nic)->peer, &nic->room);
    nic->wakeup.notify = nic_woken;
    qemu_register_wakeup_notifier(&nic->wakeup);
}

void rdma_uet_nic_finalize(RdmaUetNic *nic)
{
    notifier_remove(&nic->wakeup);
    g_clear_pointer(&nic->cable, cable_detach);
    qemu_purge_queued_packets(qemu_get_queue(nic->nic));
    qemu_del_nic(nic->nic);
}
