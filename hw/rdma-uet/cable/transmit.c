/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From the NIC to the socket: frames gather into trains, and leave together */
#include "qemu/osdep.h"
#include <netinet/udp.h>
#include "qemu/bswap.h"
#include "qemu/defer-call.h"
#include "qemu/iov.h"
#include "net/eth.h"
#include "cable.h"
#include "../trace.h"

/* The lowest value that Linux's UDP_MAX_SEGMENTS has had. */
#define MAX_TRAIN_DATAGRAMS 64

/* One message for sendmmsg(), and how far the flush has come once it is out. */
typedef struct Parcel {
    struct iovec iov;
    union {
        struct cmsghdr align;
        char bytes[CMSG_SPACE(sizeof(uint16_t))];
    } control;
    uint16_t datagram_size;
    CableProgress after;
} Parcel;

/* Wraps what comes at @at: a whole train if it may go as one, or a datagram. */
static void wrap(UdpCable *cable, CableProgress at, Parcel *parcel,
                 struct msghdr *message)
{
    const CableTrain *train = &cable->tx.trains[at.train];
    bool flood = train->remote == CABLE_EVERYONE;
    uint32_t length = train->length - at.byte;

    if (train->datagram_size >= cable->tx.gso_limit) {
        length = MIN(length, train->datagram_size);
    }
    parcel->iov.iov_base = cable->tx.buffer + train->offset + at.byte;
    parcel->iov.iov_len = length;
    parcel->datagram_size = train->datagram_size;
    *message = (struct msghdr){ .msg_iov = &parcel->iov, .msg_iovlen = 1 };

    if (!cable->connected) {
        message->msg_name =
            &cable->remotes.list[flood ? at.remote : train->remote];
        message->msg_namelen = cable_address_size(message->msg_name);
    }
    if (length > train->datagram_size) {
        struct cmsghdr *control = &parcel->control.align;

        message->msg_control = control;
        message->msg_controllen = sizeof(parcel->control.bytes);
        control->cmsg_level = SOL_UDP;
        control->cmsg_type = UDP_SEGMENT;
        control->cmsg_len = CMSG_LEN(sizeof(uint16_t));
        stw_he_p(CMSG_DATA(control), train->datagram_size);
    }

    at.byte += length;
    if (at.byte == train->length) {
        at.byte = 0;
        if (!flood || ++at.remote == cable->remotes.count) {
            at = (CableProgress){ .train = at.train + 1 };
        }
    }
    parcel->after = at;
}

/* Returns false if the socket is full. */
static bool send_some(UdpCable *cable)
{
    struct mmsghdr messages[CABLE_MAX_TRAINS];
    Parcel parcels[CABLE_MAX_TRAINS];
    CableTx *tx = &cable->tx;
    CableProgress at = tx->sent;
    int count = 0;

    do {
        wrap(cable, at, &parcels[count], &messages[count].msg_hdr);
        at = parcels[count++].after;
    } while (count < CABLE_MAX_TRAINS && at.train < tx->count);

    count = RETRY_ON_EINTR(sendmmsg(cable->fd, messages, count, 0));
    if (count > 0) {
        tx->sent = parcels[count - 1].after;
    } else if (errno == EAGAIN) {
        return false;
    } else if (errno == ECONNREFUSED) {
        /* This reports an earlier datagram, once.  Ours has not been tried. */
    } else if (messages[0].msg_hdr.msg_control &&
               (errno == EINVAL || errno == EMSGSIZE || errno == EIO)) {
        /* The datagrams exceed the route's MTU, or it has no GSO at all. */
        tx->gso_limit = parcels[0].datagram_size;
        trace_rdma_uet_udp_no_gso(tx->gso_limit, errno);
    } else {
        trace_rdma_uet_udp_send_error(parcels[0].iov.iov_len, errno);
        tx->sent = parcels[0].after;
    }
    return true;
}

void cable_flush(void *opaque)
{
    UdpCable *cable = opaque;
    CableTx *tx = &cable->tx;

    while (!tx->blocked && tx->sent.train < tx->count) {
        if (!send_some(cable)) {
            tx->blocked = true;
            cable_watch(cable);
        }
    }
    if (!tx->blocked) {
        tx->count = tx->sent.train = 0;
    }
}

void cable_writable(void *opaque)
{
    UdpCable *cable = opaque;

    cable->tx.blocked = false;
    cable_watch(cable);
    cable_flush(cable);
    qemu_flush_queued_packets(cable->nc);
}

static uint32_t bytes_used(const CableTx *tx)
{
    const CableTrain *last = tx->count ? &tx->trains[tx->count - 1] : NULL;

    return last ? last->offset + last->length : 0;
}

static bool can_join(const CableTrain *train, size_t size, int remote)
{
    return train->remote == remote && size <= train->datagram_size &&
           !(train->length % train->datagram_size) &&
           train->length / train->datagram_size < MAX_TRAIN_DATAGRAMS &&
           train->length + size <= CABLE_MAX_DATAGRAM;
}

ssize_t cable_transmit(UdpCable *cable, const struct iovec *iov, int count)
{
    size_t length = iov_size(iov, count);
    size_t header = cable_header_size(cable);
    size_t size = header + length;
    CableTx *tx = &cable->tx;
    uint32_t offset;
    int remote;

    if (length < ETH_HLEN || size > CABLE_MAX_DATAGRAM) {
        trace_rdma_uet_udp_send_error(size, EMSGSIZE);
        return -1;
    }
    if (tx->count == CABLE_MAX_TRAINS ||
        bytes_used(tx) + size > CABLE_TX_BYTES) {
        cable_flush(cable);
    }
    if (tx->blocked) {
        return 0;
    }

    offset = bytes_used(tx);
    if (header) {
        stq_be_p(tx->buffer + offset,
                 (uint64_t)VXLAN_FLAG_VNI << 56 | cable->vni << 8);
    }
    iov_to_buf(iov, count, 0, tx->buffer + offset + header, length);
    remote = cable_remotes_route(&cable->remotes, tx->buffer + offset + header);
    if (tx->count && can_join(&tx->trains[tx->count - 1], size, remote)) {
        tx->trains[tx->count - 1].length += size;
    } else {
        tx->trains[tx->count++] = (CableTrain){ offset, size, size, remote };
    }

    if (!cable->receiving) {
        defer_call(cable_flush, cable);
    }
    return length;
}
