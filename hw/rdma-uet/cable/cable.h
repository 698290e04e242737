/* SPDX-License-Identifier: GPL-2.0-or-later */
/* rdma-uet-udp: a network back end that moves frames over UDP in batches */
#ifndef HW_RDMA_UET_CABLE_H
#define HW_RDMA_UET_CABLE_H

#include "qemu/units.h"
#include "net/net.h"
#include "system/iothread.h"
#include "../compat.h"
#include "remotes.h"

#define TYPE_RDMA_UET_UDP "rdma-uet-udp"
OBJECT_DECLARE_SIMPLE_TYPE(UdpCable, RDMA_UET_UDP)

/* The most that a UDP datagram holds over IPv4, and so a train of them. */
#define CABLE_MAX_DATAGRAM 65507
#define CABLE_MAX_TRAINS   64
#define CABLE_TX_BYTES     (128 * KiB)
#define CABLE_RX_TRAINS    16
#define CABLE_RX_SLOT      (64 * KiB)
#define CABLE_NO_VNI       UINT32_MAX

/* RFC 7348, section 5 */
#define VXLAN_HLEN     8
#define VXLAN_FLAG_VNI 0x08
#define VXLAN_MAX_VNI  0xffffff

/*
 * Datagrams that the kernel handles as one, under GSO and GRO.  All are of
 * one size, but the last may be shorter.
 */
typedef struct CableTrain {
    uint32_t offset;
    uint32_t length;
    uint16_t datagram_size;
    int16_t remote; /* or CABLE_EVERYONE */
} CableTrain;

/* How far a flush has come.  A flooded train goes to each remote in turn. */
typedef struct CableProgress {
    unsigned train;
    unsigned remote;
    uint32_t byte;
} CableProgress;

typedef struct CableTx {
    uint8_t *buffer;
    CableTrain trains[CABLE_MAX_TRAINS];
    unsigned count;
    CableProgress sent;
    /* Trains of datagrams this long have been refused, as by a small MTU. */
    uint32_t gso_limit;
    bool blocked;
} CableTx;

struct UdpCable {
    DeviceState parent_obj;

    char *local;
    char *remote;
    char *pcap;
    int32_t given_fd;
    uint32_t vni;
    uint64_t buffer_size;

    int fd;
    bool connected;
    NetClientState *nc; /* NULL once QEMU is on its way out */
    IOThread *reader;
    VMChangeStateEntry *vm_state;
    CableRemotes remotes;
    CableTx tx;
    uint8_t *rx_buffer;  /* the reader's; all else needs the BQL */
    unsigned rx_waiting; /* frames that the NIC has yet to take */
    bool receiving;      /* what is sent meanwhile leaves afterwards */
};

typedef struct CableClient {
    NetClientState nc;
    UdpCable *cable;
} CableClient;

static inline UdpCable *cable_of(NetClientState *nc)
{
    return container_of(nc, CableClient, nc)->cable;
}

static inline size_t cable_header_size(const UdpCable *cable)
{
    return cable->vni == CABLE_NO_VNI ? 0 : VXLAN_HLEN;
}

/* Makes the threads wait for what the cable can handle now. */
void cable_watch(UdpCable *cable);

/* Returns 0 if the frame has to wait, as NetClientInfo.receive does. */
ssize_t cable_transmit(UdpCable *cable, const struct iovec *iov, int count);
void cable_flush(void *opaque);
void cable_writable(void *opaque);
bool cable_start_reader(UdpCable *cable, Error **errp);
void cable_readable(void *opaque);

#endif
