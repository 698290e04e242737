/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the socket to the NIC.
 *
 * A thread of its own reads the socket, because a pass of the main loop takes
 * longer than a small message does.  It holds the BQL only to deliver.
 */
#include "qemu/osdep.h"
#include <netinet/udp.h>
#include <sys/syscall.h>
#include "qemu/bswap.h"
#include "qemu/defer-call.h"
#include "qemu/main-loop.h"
#include "qapi/error.h"
#include "net/eth.h"
#include "cable.h"
#include "../trace.h"

/* The far end must get answers well before it has used up its window. */
#define SECTION_BYTES (192 * KiB)
/* The shortest time slice that Linux grants. */
#define READER_SLICE_NS 100000

typedef struct Arrival {
    struct iovec iov;
    CableAddress source;
    union {
        struct cmsghdr align;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
} Arrival;

static void frame_taken(NetClientState *nc, ssize_t length)
{
    UdpCable *cable = cable_of(nc);

    if (!--cable->rx_waiting) {
        cable_watch(cable);
    }
}

static void deliver(UdpCable *cable, int remote, const uint8_t *data,
                    size_t size)
{
    size_t header = cable_header_size(cable);

    if (size < header + ETH_HLEN) {
        trace_rdma_uet_udp_drop(size, "shorter than its headers");
        return;
    }
    if (header && (!(data[0] & VXLAN_FLAG_VNI) ||
                   (uint32_t)ldl_be_p(data + 4) >> 8 != cable->vni)) {
        trace_rdma_uet_udp_drop(size, "another VNI");
        return;
    }
    data += header;
    size -= header;
    cable_remotes_learn(&cable->remotes, data + ETH_ALEN, remote);
    if (!qemu_send_packet_async(cable->nc, data, size, frame_taken) &&
        !cable->rx_waiting++) {
        cable_watch(cable);
    }
}

static size_t datagram_size(struct mmsghdr *message)
{
    struct cmsghdr *control = CMSG_FIRSTHDR(&message->msg_hdr);

    if (control && control->cmsg_level == SOL_UDP &&
        control->cmsg_type == UDP_GRO) {
        return ldl_he_p(CMSG_DATA(control));
    }
    return message->msg_len;
}

static void deliver_train(UdpCable *cable, struct mmsghdr *message)
{
    const uint8_t *data = message->msg_hdr.msg_iov->iov_base;
    size_t step = datagram_size(message);
    size_t length = message->msg_len;
    /* VXLAN senders put a hash of the frame in the source port. */
    int remote = cable_remotes_identify(
        &cable->remotes, message->msg_hdr.msg_name, cable_header_size(cable));

    if (remote == CABLE_STRANGER) {
        trace_rdma_uet_udp_drop(length, "not from a remote");
        return;
    }
    for (size_t at = 0; at < length; at += step) {
        deliver(cable, remote, data + at, MIN(step, length - at));
    }
}

static void deliver_batch(UdpCable *cable, struct mmsghdr *messages, int count)
{
    BQL_LOCK_GUARD();

    for (int i = 0; i < count && cable->nc;) {
        /* The NIC may put off its answers and interrupts to a section's end. */
        cable->receiving = true;
        defer_call_begin();
        for (size_t bytes = 0; i < count && bytes < SECTION_BYTES; i++) {
            deliver_train(cable, &messages[i]);
            bytes += messages[i].msg_len;
        }
        defer_call_end();
        cable->receiving = false;
        cable_flush(cable);
    }
}

void cable_readable(void *opaque)
{
    UdpCable *cable = opaque;
    struct mmsghdr messages[CABLE_RX_TRAINS];
    Arrival arrivals[CABLE_RX_TRAINS];
    int count;

    for (int i = 0; i < CABLE_RX_TRAINS; i++) {
        arrivals[i].iov.iov_base = cable->rx_buffer + i * CABLE_RX_SLOT;
        arrivals[i].iov.iov_len = CABLE_RX_SLOT;
        messages[i].msg_hdr = (struct msghdr){
            .msg_name = &arrivals[i].source,
            .msg_namelen = sizeof(arrivals[i].source),
            .msg_iov = &arrivals[i].iov,
            .msg_iovlen = 1,
            .msg_control = &arrivals[i].control,
            .msg_controllen = sizeof(arrivals[i].control.bytes),
        };
    }
    count = recvmmsg(cable->fd, messages, CABLE_RX_TRAINS, 0, NULL);
    if (count > 0) {
        deliver_batch(cable, messages, count);
    }
}

/*
 * From Linux 6.12, a thread that asks for short slices runs as soon as it
 * wakes, rather than after a spinning vCPU's.  It gets no more time in all.
 */
static void ask_for_short_slices(void *opaque)
{
    /* The first version of struct sched_attr, which glibc lacks before 2.41 */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = { 0 };

    if (!syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) &&
        attr.policy == SCHED_OTHER) {
        attr.runtime = READER_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attr, 0);
    }
}

bool cable_start_reader(UdpCable *cable, Error **errp)
{
    g_autofree char *name = g_strconcat("udp-", DEVICE(cable)->id, NULL);
    AioContext *context;

    cable->reader = iothread_create(name, errp);
    if (!cable->reader) {
        return false;
    }
    context = iothread_get_aio_context(cable->reader);
    aio_bh_schedule_oneshot(context, ask_for_short_slices, NULL);
    return true;
}
