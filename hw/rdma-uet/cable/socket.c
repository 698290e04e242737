/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cable's socket, and what the kernel says beside the data */
#include "qemu/osdep.h"
#include <linux/errqueue.h>
#include <netinet/udp.h>
#include "qemu/bswap.h"
#include "qemu/sockets.h"
#include "qapi/error.h"
#include "cable.h"
#include "hw/rdma-uet/trace.h"

/*
 * "-netdev dgram" hands every datagram to its guest, so a cable cannot ask a
 * remote whether it knows credits.  Its frames say so instead, by a TTL that no
 * system uses by default, and that may lose some hops on the way.
 */
#define TTL_OFFER    200
#define TTL_ACCEPTED 168
#define MAX_HOPS     32

static bool cable_set_option(UdpCable *cable, int level, int name, int value)
{
    return !setsockopt(cable->fd, level, name, &value, sizeof(value));
}

static uint32_t cable_receive_buffer(UdpCable *cable)
{
    int size = 0;
    socklen_t length = sizeof(size);

    getsockopt(cable->fd, SOL_SOCKET, SO_RCVBUF, &size, &length);
    return size;
}

/* Only CAP_NET_ADMIN can exceed net.core.rmem_max and wmem_max. */
static void cable_set_buffers(UdpCable *cable, int size)
{
    if (!cable_set_option(cable, SOL_SOCKET, SO_RCVBUFFORCE, size)) {
        cable_set_option(cable, SOL_SOCKET, SO_RCVBUF, size);
    }
    if (!cable_set_option(cable, SOL_SOCKET, SO_SNDBUFFORCE, size)) {
        cable_set_option(cable, SOL_SOCKET, SO_SNDBUF, size);
    }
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
    /* Linux doubles the size that it is given. */
    if (cable_receive_buffer(cable) < 2 * CABLE_MIN_BUFFER) {
        cable_set_buffers(cable, CABLE_MIN_BUFFER);
    }
    return true;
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
    cable_set_buffers(cable, cable->buffer_size);
    return true;
}

bool cable_open(UdpCable *cable, Error **errp)
{
    CableRemotes *remotes = &cable->remotes;
    CableAddress local = { 0 };

    if (!(cable->local ? cable_bind : cable_adopt)(cable, &local, errp) ||
        !cable_remotes_init(remotes, cable->remote, &local, errp)) {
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

    /* An IPv6 socket needs IPv4's options too, for mapped addresses. */
    cable_set_option(cable, SOL_IP, IP_RECVTTL, true);
    cable_set_option(cable, SOL_IP, IP_RECVERR, true);
    if (local.any.sa_family == AF_INET6) {
        cable_set_option(cable, SOL_IPV6, IPV6_RECVHOPLIMIT, true);
        cable_set_option(cable, SOL_IPV6, IPV6_RECVERR, true);
    }
    /* A kernel that lacks these moves a datagram at a time. */
    cable_set_option(cable, SOL_UDP, UDP_GRO, true);
    if (cable_set_option(cable, SOL_UDP, UDP_SEGMENT, 0)) {
        cable->gso_limit = UINT32_MAX;
    }
    cable_grants_init(cable, cable_receive_buffer(cable));
    return true;
}

/*
 * A TTL among a message's control data would make Linux look its route up
 * afresh.  The socket's own changes only while remotes differ in their modes.
 */
static void cable_set_ttl(UdpCable *cable, int ttl)
{
    if (cable->ttl == ttl) {
        return;
    }
    cable->ttl = ttl;
    cable_set_option(cable, SOL_IP, IP_TTL, ttl);
    if (cable->remotes.list->any.sa_family == AF_INET6) {
        cable_set_option(cable, SOL_IPV6, IPV6_UNICAST_HOPS, ttl);
    }
}

void cable_address_message(CableLink *link, struct msghdr *message,
                           CableControl *control, uint16_t gso_size)
{
    cable_set_ttl(link->cable, link->credit.mode == CABLE_CREDITS ?
                                   TTL_ACCEPTED :
                                   TTL_OFFER);
    *message = (struct msghdr){ 0 };
    if (!link->cable->connected) {
        message->msg_name = (void *)link->address;
        message->msg_namelen = cable_address_size(link->address);
    }
    if (gso_size) {
        memset(control, 0, sizeof(*control));
        control->align = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(gso_size)),
            .cmsg_level = SOL_UDP,
            .cmsg_type = UDP_SEGMENT,
        };
        stw_he_p(CMSG_DATA(&control->align), gso_size);
        message->msg_control = control;
        message->msg_controllen = CMSG_SPACE(sizeof(gso_size));
    }
}

static bool cable_control_is(const struct cmsghdr *control, int level, int type)
{
    return control->cmsg_level == level && control->cmsg_type == type;
}

CableMark cable_parse_control(struct msghdr *message, size_t *gso_size)
{
    struct cmsghdr *control;
    unsigned ttl = 0;

    for (control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control)) {
        if (cable_control_is(control, SOL_UDP, UDP_GRO)) {
            *gso_size = ldl_he_p(CMSG_DATA(control));
        } else if (cable_control_is(control, SOL_IP, IP_TTL) ||
                   cable_control_is(control, SOL_IPV6, IPV6_HOPLIMIT)) {
            ttl = ldl_he_p(CMSG_DATA(control));
        }
    }
    if (TTL_OFFER - ttl < MAX_HOPS) {
        return CABLE_MARK_OFFER;
    }
    return TTL_ACCEPTED - ttl < MAX_HOPS ? CABLE_MARK_ACCEPTED :
                                           CABLE_MARK_NONE;
}

bool cable_send_message(CableLink *link, uint8_t type, uint32_t position,
                        uint32_t amount, uint32_t first)
{
    CableMessage body = { type, cpu_to_be32(position), cpu_to_be32(amount),
                          cpu_to_be32(first) };
    struct iovec iov = { &body, sizeof(body) };
    struct msghdr message;
    CableControl control;
    ssize_t sent;

    trace_rdma_uet_udp_credit(cable_link_index(link), type, position, amount);
    cable_address_message(link, &message, &control, 0);
    message.msg_iov = &iov;
    message.msg_iovlen = 1;
    /* The first failure may be the report of an earlier datagram's. */
    sent = sendmsg(link->cable->fd, &message, 0);
    if (sent < 0) {
        sent = sendmsg(link->cable->fd, &message, 0);
    }
    return sent >= 0 || errno != EAGAIN;
}

/* Returns the errno that an ICMP message stands for, or else 0. */
static int cable_icmp_errno(struct msghdr *message)
{
    struct sock_extended_err error = { 0 };
    struct cmsghdr *control;

    for (control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control)) {
        if (cable_control_is(control, SOL_IP, IP_RECVERR) ||
            cable_control_is(control, SOL_IPV6, IPV6_RECVERR)) {
            memcpy(&error, CMSG_DATA(control), sizeof(error));
        }
    }
    if (error.ee_origin != SO_EE_ORIGIN_ICMP &&
        error.ee_origin != SO_EE_ORIGIN_ICMP6) {
        return 0;
    }
    return error.ee_errno;
}

/* This is how a remote that has gone is told from one that is not running. */
bool cable_take_errors(UdpCable *cable)
{
    bool any = false;

    for (unsigned i = 0; i < CABLE_MAX_REMOTES; i++) {
        struct cmsghdr controls[16];
        CableAddress to = { 0 };
        struct msghdr message = {
            .msg_name = &to,
            .msg_namelen = sizeof(to),
            .msg_control = controls,
            .msg_controllen = sizeof(controls),
        };
        int error, remote;

        if (recvmsg(cable->fd, &message, MSG_ERRQUEUE) < 0) {
            break;
        }
        error = cable_icmp_errno(&message);
        remote = cable_remotes_identify(&cable->remotes, &to, false);
        if (error && error != EMSGSIZE && remote >= 0) {
            cable_credit_reset(&cable->links[remote]);
        }
        any |= error != 0;
    }
    return any;
}
