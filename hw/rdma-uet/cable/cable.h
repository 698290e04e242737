/* SPDX-License-Identifier: GPL-2.0-or-later */
/* rdma-uet-udp: a network back end that moves frames over UDP in batches */
#ifndef HW_RDMA_UET_CABLE_H
#define HW_RDMA_UET_CABLE_H

#include "qemu/event_notifier.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "hw/rdma-uet/compat.h"
#include "flow-control.h"
#include "pace.h"
#include "queue.h"
#include "remotes.h"

#define TYPE_RDMA_UET_UDP "rdma-uet-udp"
OBJECT_DECLARE_SIMPLE_TYPE(UdpCable, RDMA_UET_UDP)

#define CABLE_RX_BATCHES 16
#define CABLE_RX_SLOT    (64 * KiB)
#define CABLE_NO_VNI     UINT32_MAX
#define CABLE_MIN_BUFFER (64 * KiB)

/* Real time that stops with the VM.  It runs under qtest too. */
#define CABLE_CLOCK QEMU_CLOCK_VIRTUAL_RT

/* RFC 7348, section 5 */
#define VXLAN_HLEN     8
#define VXLAN_FLAG_VNI 0x08
#define VXLAN_MAX_VNI  0xffffff

/*
 * A credit message, in network byte order.  It is shorter than any frame, so
 * no guest can forge one.  The type has VXLAN's I flag clear.
 */
typedef struct QEMU_PACKED CableMessage {
    uint8_t type;
    uint32_t position; /* the cost of all that the requester has sent */
    uint32_t amount;   /* request: what waits; grant: the window */
    uint32_t first;    /* request: the cost of the first that waits */
} CableMessage;

#define CABLE_REQUEST 0xc1
#define CABLE_GRANT   0xc2
/* What a credit message costs in a socket. */
#define CABLE_MESSAGE_COST 1280

/* What a datagram's TTL says of its sender. */
typedef enum CableMark {
    CABLE_MARK_NONE,     /* it is no cable that knows credits */
    CABLE_MARK_OFFER,    /* it knows credits, and has had none from us */
    CABLE_MARK_ACCEPTED, /* it sends on our credits */
} CableMark;

typedef enum CableMode {
    CABLE_UNKNOWN,    /* the remote has not been heard yet, or has gone */
    CABLE_CREDITS,    /* frames wait for its credits */
    CABLE_NO_CREDITS, /* frames go as they come */
} CableMode;

/* The credit that we have from a remote.  Positions add up costs. */
typedef struct CableCredit {
    CableMode mode;
    uint64_t sent;
    uint64_t limit;
    uint64_t requested; /* the position of the last request */
    uint64_t answered;  /* the position of the last request that was answered */
    uint64_t probe;     /* a request beyond this position must be answered */
    uint32_t window;    /* of the last grant */
    bool declared;      /* the last request said that frames wait */
    bool granted;       /* since @timer last started */
    unsigned retries;   /* expiries of @timer with no answer */
    QEMUTimer timer;
} CableCredit;

/* The credit that we have given a remote, and its last request. */
typedef struct CableGrant {
    uint32_t position;
    uint32_t window;
    uint32_t backlog;
    uint32_t first;
    int64_t renewed_at;
} CableGrant;

/* All that concerns one remote. */
typedef struct CableLink {
    UdpCable *cable;
    const CableAddress *address;
    CableQueue queue;
    CableCredit credit;
    CableGrant grant;
    bool held; /* the NIC has been told that there is no room */
    QTAILQ_ENTRY(CableLink) to_flush;
    QTAILQ_ENTRY(CableLink) to_grant;
} CableLink;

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
    int ttl;            /* that the socket has been given */
    NetClientState *nc; /* NULL once QEMU is on its way out */
    VMChangeStateEntry *vm_state;
    CableRemotes remotes;
    CableLink *links; /* one for each of @remotes */

    /* Sending */
    QTAILQ_HEAD(, CableLink) to_flush;
    uint64_t queued; /* the cost of all queues */
    /* Batches of datagrams this long have been refused, as by a small MTU. */
    uint32_t gso_limit;
    bool blocked;   /* our own socket is full */
    bool room_made; /* the NIC has yet to hear of it */
    Notifier *room; /* of a NIC that asks before it sends */
    QEMUBH *resume_bh;

    /* The division of our socket's buffer among the remotes */
    uint32_t reserved; /* for each */
    uint32_t shared;   /* for those whose frames wait */
    QTAILQ_HEAD(, CableLink) to_grant;

    /* Receiving.  The reader needs the BQL for all but the first three. */
    uint8_t *rx_buffer;
    bool reading;
    EventNotifier reading_changed;
    unsigned rx_waiting; /* frames that the NIC has yet to take */
    QEMUTimer rx_watchdog;
    CablePace pace;
    bool receiving; /* what is sent meanwhile leaves afterwards */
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

static inline int cable_link_index(const CableLink *link)
{
    return link - link->cable->links;
}

/* socket.c: the socket, and what the kernel says beside the data */

/* Room for the control messages of one datagram, in either direction */
typedef union CableControl {
    struct cmsghdr align;
    char bytes[2 * CMSG_SPACE(sizeof(int))];
} CableControl;

bool cable_open(UdpCable *cable, Error **errp);
/* Fills in @message, but for its data.  @gso_size is 0 for one datagram. */
void cable_address_message(CableLink *link, struct msghdr *message,
                           CableControl *control, uint16_t gso_size);
/* Leaves *@gso_size alone unless @message is a batch. */
CableMark cable_parse_control(struct msghdr *message, size_t *gso_size);
/* Returns false if our own socket is full. */
bool cable_send_message(CableLink *link, uint8_t type, uint32_t position,
                        uint32_t amount, uint32_t first);
/* Acts on the ICMP errors that have come, and says whether there were any. */
bool cable_take_errors(UdpCable *cable);

/* transmit.c */
/* Returns 0 if the frame has to wait, as NetClientInfo.receive does. */
ssize_t cable_transmit(UdpCable *cable, const struct iovec *iov, int count);
/* Has the next flush look at @link. */
void cable_wake(CableLink *link);
void cable_flush(void *opaque);
/* Flushes, and lets the NIC send again if it has been waiting for room. */
void cable_resume(void *opaque);
/* Our own socket is full: nothing is sent until it has room. */
void cable_block(UdpCable *cable);

/* credit.c: the sender's side of flow control */
void cable_credit_init(CableLink *link);
/* How much may be sent before cable_credit_request() is due again. */
uint64_t cable_credit_available(const CableLink *link);
/* Sends a request if one is due.  Follows each send, or attempt to. */
void cable_credit_request(CableLink *link);
void cable_credit_granted(CableLink *link, uint32_t position, uint32_t window);
/* The remote has sent a credit message, or frames that carried @mark. */
void cable_credit_accept(CableLink *link);
void cable_credit_marked(CableLink *link, CableMark mark);
/* Starts afresh, since the remote has gone or may be another by now. */
void cable_credit_reset(CableLink *link);
/* Sends all that waits, whether or not the remote has room. */
void cable_credit_abandon(CableLink *link);
/* Whether the remote has answered nothing for @ms. */
bool cable_credit_silent(const CableLink *link, unsigned ms);

/* grant.c: the receiver's side of flow control */
void cable_grants_init(UdpCable *cable, uint32_t buffer_size);
void cable_grant_requested(CableLink *link, uint32_t position, uint32_t backlog,
                           uint32_t first);

/* receive.c */
void cable_start_reader(UdpCable *cable);
/* Starts or stops reading, to suit the VM and the NIC. */
void cable_update_reader(UdpCable *cable);

#endif
