/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From the NIC to the socket.  Frames gather in a queue for each remote, and
 * leave together as far as that remote's credit goes.
 */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/defer-call.h"
#include "qemu/iov.h"
#include "qemu/main-loop.h"
#include "net/eth.h"
#include "system/runstate.h"
#include "cable.h"
#include "hw/rdma-uet/trace.h"

#define MAX_MESSAGES 64 /* of one sendmmsg() */

/*
 * Amounts of cost, which is about twice the bytes.  From the first, a queue is
 * flushed without waiting for the end of the NIC's batch.  At the second it
 * holds the NIC back, until it is below the first again.
 */
#define FLUSH_COST (256 * KiB)
#define FULL_COST  (768 * KiB)

/*
 * A stalled remote must not hold up a NIC's queue that serves other remotes.
 * Once it has been silent for a moment, such frames pile up here instead, to a
 * limit for all remotes together.  If it stays silent they are then dropped.
 */
#define PILE_UP_MS   50
#define MAX_PILED_UP (32 * MiB)
#define DISCARD_MS   1000

/* What one of sendmmsg()'s messages points to. */
typedef struct CableSend {
    struct iovec iov;
    CableControl control;
    CableBatch batch;
} CableSend;

/* The first datagrams of @batch that @credit covers, and that can go as one. */
static CableBatch cable_cut_batch(CableLink *link, CableBatch batch,
                                  uint64_t credit)
{
    if (batch.datagram_size >= link->cable->gso_limit) {
        batch.length = MIN(batch.length, batch.datagram_size);
    }
    return cable_queue_afford(&link->queue, batch, credit);
}

static int cable_gather(CableLink *link, struct mmsghdr *messages,
                        CableSend *sends)
{
    uint64_t credit = cable_credit_available(link);
    const CableQueue *queue = &link->queue;
    uint8_t *data = queue->bytes->data + queue->first_byte;
    int count = 0;

    for (unsigned i = 0; i < cable_queue_count(queue); i++) {
        CableBatch left = *cable_queue_batch(queue, i);

        while (left.length) {
            CableBatch part = cable_cut_batch(link, left, credit);
            bool single = part.length <= part.datagram_size;
            struct msghdr *message = &messages[count].msg_hdr;

            if (!part.length || count == MAX_MESSAGES) {
                return count;
            }
            sends[count].iov = (struct iovec){ data, part.length };
            sends[count].batch = part;
            cable_address_message(link, message, &sends[count].control,
                                  single ? 0 : part.datagram_size);
            message->msg_iov = &sends[count++].iov;
            message->msg_iovlen = 1;
            credit -= cable_queue_charge(queue, part);
            data += part.length;
            left.length -= part.length;
        }
    }
    return count;
}

/* Deals with @error from sending @batch.  Returns whether to give that up. */
static bool cable_send_failed(UdpCable *cable, CableBatch batch, int error)
{
    if (error == EAGAIN) {
        cable_block(cable);
    } else if (cable_take_errors(cable) || error == ECONNREFUSED) {
        /* This reports an earlier datagram, once.  Ours has not been tried. */
    } else if (batch.length > batch.datagram_size &&
               (error == EINVAL || error == EMSGSIZE || error == EIO)) {
        /* The datagrams exceed the route's MTU, or it has no GSO at all. */
        cable->gso_limit = batch.datagram_size;
        trace_rdma_uet_udp_no_gso(cable->gso_limit, error);
    } else {
        trace_rdma_uet_udp_send_error(batch.length, error);
        return true;
    }
    return false;
}

/* Returns false if there was nothing that could be sent. */
static bool cable_send_some(CableLink *link)
{
    struct mmsghdr messages[MAX_MESSAGES];
    CableSend sends[MAX_MESSAGES];
    UdpCable *cable = link->cable;
    int count = cable_gather(link, messages, sends);

    if (!count) {
        return false;
    }
    count = RETRY_ON_EINTR(sendmmsg(cable->fd, messages, count, 0));
    if (count < 0) {
        count = cable_send_failed(cable, sends[0].batch, errno);
    }
    for (int i = 0; i < count; i++) {
        CableBatch batch = sends[i].batch;

        cable_queue_pop(&link->queue, batch);
        cable->queued -= cable_queue_cost(&link->queue, batch);
        cable_pace_count(&cable->pace, batch.length, batch.datagram_size);
        link->credit.sent += cable_queue_charge(&link->queue, batch);
    }
    return true;
}

static void cable_flush_link(CableLink *link)
{
    UdpCable *cable = link->cable;
    bool more;

    do {
        more = cable_send_some(link);
        if (!cable->blocked) {
            cable_credit_request(link);
        }
    } while (more && !cable->blocked);

    if (link->held && link->queue.cost < FLUSH_COST) {
        link->held = false;
        cable->room_made = true;
    }
}

void cable_wake(CableLink *link)
{
    if (!QTAILQ_IN_USE(link, to_flush)) {
        QTAILQ_INSERT_TAIL(&link->cable->to_flush, link, to_flush);
    }
}

static void cable_flush_links(UdpCable *cable)
{
    CableLink *link;

    while (!cable->blocked && (link = QTAILQ_FIRST(&cable->to_flush))) {
        QTAILQ_REMOVE(&cable->to_flush, link, to_flush);
        cable_flush_link(link);
        if (cable->blocked) {
            cable_wake(link);
        }
    }
}

/* The NIC may be in the middle of a send, so it hears of new room later. */
void cable_flush(void *opaque)
{
    UdpCable *cable = opaque;

    cable_flush_links(cable);
    if (cable->room_made) {
        qemu_bh_schedule(cable->resume_bh);
    }
}

void cable_resume(void *opaque)
{
    UdpCable *cable = opaque;

    cable_flush_links(cable);
    if (!cable->room_made || !cable->nc) {
        return;
    }
    cable->room_made = false;
    defer_call_begin();
    if (cable->nc->receive_disabled) {
        qemu_flush_queued_packets(cable->nc);
    }
    /* A NIC whose frame is still in the net layer's queue hears from there. */
    if (cable->room && !cable->nc->receive_disabled) {
        cable->room->notify(cable->room, NULL);
    }
    defer_call_end();
}

static void cable_writable(void *opaque)
{
    UdpCable *cable = opaque;

    qemu_set_fd_handler(cable->fd, NULL, NULL, NULL);
    cable->blocked = false;
    cable->room_made = true;
    cable_resume(cable);
}

void cable_block(UdpCable *cable)
{
    cable->blocked = true;
    qemu_set_fd_handler(cable->fd, NULL, cable_writable, cable);
}

static bool cable_link_discards(const CableLink *link)
{
    return link->queue.cost >= FULL_COST && link->cable->remotes.count > 1 &&
           link->cable->queued >= MAX_PILED_UP &&
           cable_credit_silent(link, DISCARD_MS);
}

static bool cable_link_has_room(const CableLink *link, bool shared)
{
    const UdpCable *cable = link->cable;

    if (link->queue.cost < FULL_COST) {
        return true;
    }
    return shared && cable->remotes.count > 1 &&
           cable_credit_silent(link, PILE_UP_MS) &&
           (cable->queued < MAX_PILED_UP || cable_link_discards(link));
}

/* The links that a frame for @mac goes to: one, or all. */
static CableLink *cable_route(UdpCable *cable, const uint8_t *mac,
                              CableLink **end)
{
    int remote = cable_remotes_route(&cable->remotes, mac);

    if (remote == CABLE_EVERYONE) {
        *end = cable->links + cable->remotes.count;
        return cable->links;
    }
    *end = cable->links + remote + 1;
    return cable->links + remote;
}

bool cable_has_room(UdpCable *cable, const uint8_t *mac, bool shared)
{
    CableLink *end, *link = cable_route(cable, mac, &end);

    /* A frame that is flooded is for other remotes too. */
    shared |= end - link > 1;
    for (; link < end; link++) {
        if (!cable_link_has_room(link, shared)) {
            link->held = true;
            return false;
        }
    }
    return true;
}

/*
 * A NIC that asks before it sends is stopped as a whole only if it sends far
 * too much all the same.  A VM that is stopping has nowhere to keep a frame.
 */
static bool cable_must_wait(UdpCable *cable, const uint8_t *mac)
{
    if (!runstate_is_running()) {
        return false;
    }
    if (cable->blocked) {
        return true;
    }
    if (cable->room && cable->queued < 2 * MAX_PILED_UP) {
        return false;
    }
    return !cable_has_room(cable, mac, true);
}

static void cable_enqueue(CableLink *link, const struct iovec *iov, int count,
                          size_t length)
{
    UdpCable *cable = link->cable;
    size_t header = cable_header_size(cable);
    uint8_t *datagram;

    if (cable_link_discards(link)) {
        trace_rdma_uet_udp_drop(length, "its remote has stalled");
        return;
    }
    cable->queued -= link->queue.cost;
    datagram = cable_queue_push(&link->queue, header + length);
    cable->queued += link->queue.cost;
    if (header) {
        stq_be_p(datagram, (uint64_t)VXLAN_FLAG_VNI << 56 | cable->vni << 8);
    }
    iov_to_buf(iov, count, 0, datagram + header, length);

    cable_wake(link);
    if (link->queue.cost >= FLUSH_COST) {
        cable_flush(cable);
    }
}

ssize_t cable_transmit(UdpCable *cable, const struct iovec *iov, int count)
{
    size_t length = iov_size(iov, count);
    size_t size = cable_header_size(cable) + length;
    uint8_t mac[ETH_ALEN];
    CableLink *link, *end;

    if (length < ETH_HLEN || size > CABLE_MAX_DATAGRAM) {
        trace_rdma_uet_udp_send_error(size, EMSGSIZE);
        return -1;
    }
    iov_to_buf(iov, count, 0, mac, sizeof(mac));
    if (cable_must_wait(cable, mac)) {
        return 0;
    }
    for (link = cable_route(cable, mac, &end); link < end; link++) {
        cable_enqueue(link, iov, count, length);
    }
    if (!cable->receiving) {
        defer_call(cable_flush, cable);
    }
    return length;
}
