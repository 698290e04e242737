/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a NIC may ask the cable about the remote behind a MAC.
 *
 * QEMU's net layer can only stop a NIC as a whole.  A NIC that asks here
 * before it sends can hold back what is bound for one remote, and go on
 * sending to the others.  All calls need the BQL.
 */
#ifndef HW_RDMA_UET_CABLE_FLOW_CONTROL_H
#define HW_RDMA_UET_CABLE_FLOW_CONTROL_H

#include "qemu/notify.h"
#include "net/net.h"

typedef struct UdpCable UdpCable;

/*
 * Returns NULL unless @backend is a cable.  @room is called, never from within
 * a send, when it is worth asking cable_has_room() again.
 */
UdpCable *cable_attach(NetClientState *backend, Notifier *room);
void cable_detach(UdpCable *cable);

/*
 * Whether to send more to @mac now.  @shared says that the sender's queue may
 * hold frames for other remotes too, which must not wait for a stalled one.
 */
bool cable_has_room(UdpCable *cable, const uint8_t *mac, bool shared);

/* Whether the remote gives credits, so that no frame for it is lost. */
bool cable_is_lossless(UdpCable *cable, const uint8_t *mac);

/*
 * Tells a remote that is merely not running from one that does not answer.
 * The caller zeroes *@probe, and calls from time to time.  The result is true
 * until the remote has read all that was sent before the first call, or has
 * gone.  It is false at once for a remote that gives no credits.
 */
bool cable_is_stalled(UdpCable *cable, const uint8_t *mac, uint64_t *probe);

#endif
