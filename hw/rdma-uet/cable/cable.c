/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * rdma-uet-udp: a network back end that moves frames over UDP in batches.
 *
 *   -device rdma-uet-udp,id=wire,local=5000,remote=5001
 *   -device rdma-uet,netdev=wire
 *
 * On the wire it is "-netdev dgram", or VXLAN.  It is a device, though the
 * guest never sees it, because the kinds of -netdev are a closed QAPI enum and
 * objects are made before the net layer exists.
 */
#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qapi/error.h"
#include "system/runstate.h"
#include "cable.h"

#define MAX_BUFFER GiB

static void cable_vm_state(void *opaque, bool running, RunState state)
{
    UdpCable *cable = opaque;

    cable->ttl = 0; /* the other end of a migration may share the socket */
    cable_update_reader(cable);
    /* Frames that wait for credit are not in the stream: they go now. */
    for (unsigned i = 0; i < cable->remotes.count; i++) {
        if (state == RUN_STATE_FINISH_MIGRATE && cable->links[i].queue.cost) {
            cable_credit_abandon(&cable->links[i]);
        }
    }
    cable_flush(cable);
}

static ssize_t cable_receive_iov(NetClientState *nc, const struct iovec *iov,
                                 int count)
{
    return cable_transmit(cable_of(nc), iov, count);
}

/* The reader may be waiting for the BQL, so it is not joined. */
static void cable_cleanup(NetClientState *nc)
{
    UdpCable *cable = cable_of(nc);

    g_clear_pointer(&cable->vm_state, qemu_del_vm_change_state_handler);
    cable->nc = NULL;
    cable_update_reader(cable);
}

static NetClientInfo cable_info = {
    .type = NET_CLIENT_DRIVER_DGRAM,
    .size = sizeof(CableClient),
    .receive_iov = cable_receive_iov,
    .cleanup = cable_cleanup,
};

UdpCable *cable_attach(NetClientState *backend, Notifier *room)
{
    if (!backend || backend->info != &cable_info) {
        return NULL;
    }
    cable_of(backend)->room = room;
    return cable_of(backend);
}

void cable_detach(UdpCable *cable)
{
    cable->room = NULL;
}

static bool cable_check(UdpCable *cable, Error **errp)
{
    const char *id = DEVICE(cable)->id;

    if (!id) {
        error_setg(errp, "id is needed: it is the name for a NIC's netdev");
    } else if (qemu_find_netdev(id)) {
        error_setg(errp, "id '%s' is that of a netdev", id);
    } else if (!cable->local == (cable->given_fd < 0)) {
        error_setg(errp, "exactly one of local and fd is needed");
    } else if (!cable->remote) {
        error_setg(errp, "remote is needed");
    } else if (cable->vni != CABLE_NO_VNI && cable->vni > VXLAN_MAX_VNI) {
        error_setg(errp, "vni must be from 0 to %d", VXLAN_MAX_VNI);
    } else if (cable->buffer_size < CABLE_MIN_BUFFER ||
               cable->buffer_size > MAX_BUFFER) {
        error_setg(errp, "buffer must be from 64K to 1G");
    } else {
        return true;
    }
    return false;
}

static void cable_init_links(UdpCable *cable)
{
    QTAILQ_INIT(&cable->to_flush);
    cable->links = g_new0(CableLink, cable->remotes.count);
    for (unsigned i = 0; i < cable->remotes.count; i++) {
        CableLink *link = &cable->links[i];

        link->cable = cable;
        link->address = &cable->remotes.list[i];
        cable_queue_init(&link->queue,
                         cable_address_is_loopback(link->address));
        cable_credit_init(link);
    }
}

static void cable_realize(DeviceState *dev, Error **errp)
{
    ERRP_GUARD();
    UdpCable *cable = RDMA_UET_UDP(dev);

    if (!cable_check(cable, errp) || !cable_open(cable, errp)) {
        return;
    }
    if (event_notifier_init(&cable->reading_changed, false)) {
        error_setg_errno(errp, errno, "cannot make an event notifier");
        return;
    }
    cable->nc =
        qemu_new_net_client(&cable_info, NULL, TYPE_RDMA_UET_UDP, dev->id);
    container_of(cable->nc, CableClient, nc)->cable = cable;
    qemu_set_info_str(cable->nc, "remote=%s", cable->remote);

    /* QEMU makes the command line's filters before any device. */
    if (cable->pcap &&
        !object_new_with_props("filter-dump", OBJECT(dev), "capture", errp,
                               "netdev", dev->id, "file", cable->pcap, NULL)) {
        error_prepend(errp, "pcap: ");
        qemu_del_net_client(cable->nc);
        return;
    }
    cable->resume_bh =
        qemu_bh_new_guarded(cable_resume, cable, &dev->mem_reentrancy_guard);
    cable_init_links(cable);
    cable_start_reader(cable);
    cable->vm_state = qemu_add_vm_change_state_handler(cable_vm_state, cable);
}

static void cable_init(Object *obj)
{
    RDMA_UET_UDP(obj)->fd = -1;
}

/* The cable cannot be unplugged, so this follows only a failed realize. */
static void cable_finalize(Object *obj)
{
    UdpCable *cable = RDMA_UET_UDP(obj);

    event_notifier_cleanup(&cable->reading_changed);
    if (cable->fd >= 0) {
        close(cable->fd);
    }
    cable_remotes_finalize(&cable->remotes);
}

static const Property cable_properties[] = {
    DEFINE_PROP_STRING("local", UdpCable, local),
    DEFINE_PROP_INT32("fd", UdpCable, given_fd, -1),
    DEFINE_PROP_STRING("remote", UdpCable, remote),
    DEFINE_PROP_UINT32("vni", UdpCable, vni, CABLE_NO_VNI),
    DEFINE_PROP_SIZE("buffer", UdpCable, buffer_size, 4 * MiB),
    DEFINE_PROP_STRING("pcap", UdpCable, pcap),
};

static void cable_class_init(ObjectClass *klass, RUET_CLASS_DATA data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    dc->desc = "Network back end: Ethernet in UDP or VXLAN, in batches";
    dc->realize = cable_realize;
    dc->hotpluggable = false;
    device_class_set_props(dc, cable_properties);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

static const TypeInfo cable_types[] = {
    {
        .name = TYPE_RDMA_UET_UDP,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(UdpCable),
        .instance_init = cable_init,
        .instance_finalize = cable_finalize,
        .class_init = cable_class_init,
    },
};

DEFINE_TYPES(cable_types)
