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
#include <netinet/udp.h>
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/sockets.h"
#include "qapi/error.h"
#include "system/runstate.h"
#include "cable.h"

#define MIN_BUFFER (64 * KiB)
#define MAX_BUFFER GiB

/* A stopped VM leaves the socket alone: its successor may share it. */
void cable_watch(UdpCable *cable)
{
    bool read = cable->nc && runstate_is_running() && !cable->rx_waiting;
    bool write = cable->nc && cable->tx.blocked;

    aio_set_fd_handler(iothread_get_aio_context(cable->reader), cable->fd,
                       read ? cable_readable : NULL, NULL, NULL, NULL, cable);
    qemu_set_fd_handler(cable->fd, NULL, write ? cable_writable : NULL, cable);
}

static void cable_vm_state(void *opaque, bool running, RunState state)
{
    cable_watch(opaque);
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
    cable_watch(cable);
}

static NetClientInfo cable_info = {
    .type = NET_CLIENT_DRIVER_DGRAM,
    .size = sizeof(CableClient),
    .receive_iov = cable_receive_iov,
    .cleanup = cable_cleanup,
};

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
    } else if (cable->buffer_size < MIN_BUFFER ||
               cable->buffer_size > MAX_BUFFER) {
        error_setg(errp, "buffer must be from 64K to 1G");
    } else {
        return true;
    }
    return false;
}

static bool cable_adopt(UdpCable *cable, CableAddress *local, Error **errp)
{
    socklen_t address_size = sizeof(*local);
    int protocol = 0;
    socklen_t size = sizeof(protocol);
    int fd = cable->given_fd;

    if (getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) ||
        protocol != IPPROTO_UDP ||
        getsockname(fd, &local->any, &address_size) ||
        !cable_address_port(local)) {
        error_setg(errp, "fd %d is not a bound UDP socket", fd);
        return false;
    }
    cable->fd = fd;
    return true;
}

/* Only CAP_NET_ADMIN can exceed net.core.rmem_max and wmem_max. */
static void cable_set_buffer(UdpCable *cable, int forced, int capped)
{
    int size = cable->buffer_size;

    if (setsockopt(cable->fd, SOL_SOCKET, forced, &size, sizeof(size))) {
        setsockopt(cable->fd, SOL_SOCKET, capped, &size, sizeof(size));
    }
}

static bool cable_bind(UdpCable *cable, CableAddress *local, Error **errp)
{
    if (!cable_address_parse(local, "local", cable->local, AF_UNSPEC, errp)) {
        return false;
    }
    cable->fd = qemu_socket(local->any.sa_family, SOCK_DGRAM, 0);
    if (cable->fd < 0 ||
        bind(cable->fd, &local->any, cable_address_size(local))) {
        error_setg_errno(errp, errno, "local: cannot bind to %s", cable->local);
        return false;
    }
    cable_set_buffer(cable, SO_RCVBUFFORCE, SO_RCVBUF);
    cable_set_buffer(cable, SO_SNDBUFFORCE, SO_SNDBUF);
    return true;
}

static bool cable_open(UdpCable *cable, Error **errp)
{
    CableRemotes *remotes = &cable->remotes;
    CableAddress local = { 0 };
    int on = 1;
    int none = 0;

    if (!(cable->local ? cable_bind : cable_adopt)(cable, &local, errp) ||
        !cable_remotes_init(remotes, cable->remote, local.any.sa_family,
                            errp)) {
        return false;
    }
    if (cable_remotes_identify(remotes, &local, false) >= 0) {
        error_setg(errp, "remote lists the cable's own address");
        return false;
    }
    /* A connected socket keeps its route, and strangers cannot fill it. */
    cable->connected = remotes->count == 1 && !cable_header_size(cable);
    if (cable->connected && connect(cable->fd, &remotes->list->any,
                                    cable_address_size(remotes->list))) {
        error_setg_errno(errp, errno, "remote: cannot reach %s", cable->remote);
        return false;
    }
    if (fcntl(cable->fd, F_SETFL, O_NONBLOCK)) {
        error_setg_errno(errp, errno, "cannot make the socket non-blocking");
        return false;
    }

    /* A kernel that lacks these moves a datagram at a time. */
    setsockopt(cable->fd, SOL_UDP, UDP_GRO, &on, sizeof(on));
    if (!setsockopt(cable->fd, SOL_UDP, UDP_SEGMENT, &none, sizeof(none))) {
        cable->tx.gso_limit = UINT32_MAX;
    }
    return true;
}

static void cable_realize(DeviceState *dev, Error **errp)
{
    ERRP_GUARD();
    UdpCable *cable = RDMA_UET_UDP(dev);

    if (!cable_check(cable, errp) || !cable_open(cable, errp) ||
        !cable_start_reader(cable, errp)) {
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
    cable->tx.buffer = g_malloc(CABLE_TX_BYTES);
    cable->rx_buffer = g_malloc(CABLE_RX_TRAINS * CABLE_RX_SLOT);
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

    g_clear_pointer(&cable->reader, iothread_destroy);
    if (cable->fd >= 0) {
        close(cable->fd);
    }
    cable_remotes_finalize(&cable->remotes);
    g_free(cable->tx.buffer);
    g_free(cable->rx_buffer);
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
