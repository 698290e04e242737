/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the socket to the NIC.
 *
 * A thread of its own reads the socket, because a pass of the main loop takes
 * longer than a small message does.  It holds the BQL only to deliver.  It is
 * no IOThread: virtio takes a caller in one for its dataplane, and sends the
 * interrupt to an irqfd that nobody reads.
 */
#include "qemu/osdep.h"
#include <poll.h>
#include "qemu/bswap.h"
#include "qemu/defer-call.h"
#include "qemu/main-loop.h"
#include "qemu/rcu.h"
#include "qapi/error.h"
#include "net/eth.h"
#include "system/runstate.h"
#include "cable.h"
#include "hw/rdma-uet/trace.h"

/* The far end must get answers well before it has used up its window. */
#define SECTION_BYTES (192 * KiB)
/*
 * A NIC that takes no frame for this long has no driver behind it.  Frames are
 * then dropped, so that remotes do not wait for it as for a stalled VM.
 */
#define NIC_WAIT_MS 2000

/* What one of recvmmsg()'s messages points to. */
typedef struct CableArrival {
    struct iovec iov;
    CableAddress source;
    CableControl control;
} CableArrival;

/*
 * A stopped VM leaves the socket alone, since its successor may share it.  A
 * suspended one reads on, because no state handler is called when it wakes.
 */
void cable_update_reader(UdpCable *cable)
{
    bool reading = cable->nc && runstate_is_live(runstate_get()) &&
                   !timer_pending(&cable->rx_watchdog);

    if (reading != cable->reading) {
        qatomic_set(&cable->reading, reading);
        event_notifier_set(&cable->reading_changed);
    }
}

static void cable_rx_watchdog(void *opaque)
{
    cable_update_reader(opaque);
}

static void cable_frame_taken(NetClientState *nc, ssize_t length)
{
    UdpCable *cable = cable_of(nc);

    if (--cable->rx_waiting) {
        timer_mod(&cable->rx_watchdog,
                  qemu_clock_get_ms(CABLE_CLOCK) + NIC_WAIT_MS);
    } else {
        timer_del(&cable->rx_watchdog);
    }
    cable_update_reader(cable);
}

static void cable_deliver_frame(UdpCable *cable, const uint8_t *frame,
                                size_t size)
{
    if (runstate_check(RUN_STATE_SUSPENDED)) {
        trace_rdma_uet_udp_drop(size, "the VM is suspended");
    } else if (cable->rx_waiting && !timer_pending(&cable->rx_watchdog)) {
        trace_rdma_uet_udp_drop(size, "the NIC takes no frames");
    } else if (!qemu_send_packet_async(cable->nc, frame, size,
                                       cable_frame_taken) &&
               !cable->rx_waiting++) {
        timer_mod(&cable->rx_watchdog,
                  qemu_clock_get_ms(CABLE_CLOCK) + NIC_WAIT_MS);
        cable_update_reader(cable);
    }
}

/* Returns false if the datagram is no credit message. */
static bool cable_take_message(CableLink *link, const uint8_t *data,
                               size_t size)
{
    const CableMessage *message = (const CableMessage *)data;

    if (size != sizeof(*message) ||
        (message->type != CABLE_REQUEST && message->type != CABLE_GRANT)) {
        return false;
    }
    cable_credit_accept(link);
    if (message->type == CABLE_REQUEST) {
        cable_grant_requested(link, be32_to_cpu(message->position),
                              be32_to_cpu(message->amount),
                              be32_to_cpu(message->first));
    } else {
        cable_credit_granted(link, be32_to_cpu(message->position),
                             be32_to_cpu(message->amount));
    }
    return true;
}

static void cable_deliver(UdpCable *cable, int remote, CableMark mark,
                          const uint8_t *data, size_t size)
{
    CableLink *link = remote >= 0 ? &cable->links[remote] : NULL;
    size_t header = cable_header_size(cable);

    if (link && cable_take_message(link, data, size)) {
        return;
    }
    if (size < header + ETH_HLEN) {
        trace_rdma_uet_udp_drop(size, "shorter than its headers");
        return;
    }
    if (header && (!(data[0] & VXLAN_FLAG_VNI) ||
                   (uint32_t)ldl_be_p(data + 4) >> 8 != cable->vni)) {
        trace_rdma_uet_udp_drop(size, "another VNI");
        return;
    }
    if (link) {
        cable_credit_marked(link, mark);
    }
    cable_remotes_learn(&cable->remotes, data + header + ETH_ALEN, remote);
    cable_deliver_frame(cable, data + header, size - header);
}

static void cable_deliver_batch(UdpCable *cable, struct mmsghdr *message)
{
    const uint8_t *data = message->msg_hdr.msg_iov->iov_base;
    size_t length = message->msg_len;
    size_t step = length;
    CableMark mark = cable_parse_control(&message->msg_hdr, &step);
    /* VXLAN senders put a hash of the frame in the source port. */
    int remote = cable_remotes_identify(
        &cable->remotes, message->msg_hdr.msg_name, cable_header_size(cable));

    if (remote == CABLE_STRANGER) {
        trace_rdma_uet_udp_drop(length, "not from a remote");
        return;
    }
    cable_pace_count(&cable->pace, length, step);
    for (size_t at = 0; at < length; at += step) {
        cable_deliver(cable, remote, mark, data + at, MIN(step, length - at));
    }
}

static void cable_deliver_all(UdpCable *cable, struct mmsghdr *messages,
                              int count)
{
    BQL_LOCK_GUARD();

    for (int i = 0; i < count && cable->nc;) {
        /* The NIC may put off its answers and interrupts to a section's end. */
        cable->receiving = true;
        defer_call_begin();
        for (size_t bytes = 0; i < count && bytes < SECTION_BYTES; i++) {
            cable_deliver_batch(cable, &messages[i]);
            bytes += messages[i].msg_len;
        }
        defer_call_end();
        cable->receiving = false;
        cable_resume(cable);
    }
    cable_pace_update(&cable->pace);
}

static void cable_read(UdpCable *cable)
{
    struct mmsghdr messages[CABLE_RX_BATCHES];
    CableArrival arrivals[CABLE_RX_BATCHES];
    int count;

    for (int i = 0; i < CABLE_RX_BATCHES; i++) {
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
    count = recvmmsg(cable->fd, messages, CABLE_RX_BATCHES, 0, NULL);
    if (count > 0) {
        cable_deliver_all(cable, messages, count);
    }
}

static void cable_read_errors(UdpCable *cable)
{
    BQL_LOCK_GUARD();

    cable_take_errors(cable);
    cable_resume(cable);
}

/* Like the cable, which cannot be unplugged, this lasts as long as QEMU. */
static void *cable_reader(void *opaque)
{
    UdpCable *cable = opaque;

    rcu_register_thread();
    cable_pace_init(&cable->pace);
    for (;;) {
        struct pollfd fds[] = {
            { event_notifier_get_fd(&cable->reading_changed), POLLIN },
            { cable->fd, POLLIN },
        };

        poll(fds, qatomic_read(&cable->reading) ? 2 : 1, -1);
        if (fds[0].revents) {
            event_notifier_test_and_clear(&cable->reading_changed);
        } else if (fds[1].revents) {
            if (fds[1].revents & POLLERR) {
                cable_read_errors(cable);
            }
            cable_read(cable);
        }
    }
    return NULL;
}

void cable_start_reader(UdpCable *cable)
{
    g_autofree char *name = g_strconcat("udp-", DEVICE(cable)->id, NULL);
    QemuThread thread;

    cable->rx_buffer = g_malloc(CABLE_RX_BATCHES * CABLE_RX_SLOT);
    timer_init_ms(&cable->rx_watchdog, CABLE_CLOCK, cable_rx_watchdog, cable);
    qemu_thread_create(&thread, name, cable_reader, object_ref(cable),
                       QEMU_THREAD_DETACHED);
}
