/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Packet delivery contexts (PDCs): UET's short-lived connections.
 *
 * Each end has a sender and a receiver.  The initiator sends requests, and the
 * target sends the data of reads.  The card opens a PDC for each pair of an RU
 * QP and a remote QP that has traffic, so that one that stalls or fails takes
 * no other with it.  The RUD PDCs to a peer share a congestion window.
 *
 * RUDI has no PDCs on the wire.  But its initiator numbers packets and resends
 * them in the same way, so it has a UetPdc of which the target knows nothing.
 */
#ifndef HW_RDMA_UET_UET_PDC_H
#define HW_RDMA_UET_UET_PDC_H

#include "qemu/timer.h"
#include "job.h"
#include "nscc.h"

#define UET_WINDOW   (4 * UET_MPR_UNIT) /* PSNs, each way */
#define UET_MAX_PDCS 2048               /* of each role */
#define UET_ACK_DATA sizeof_field(UetAnswer, data)

#define UET_MIN_BACKOFF_NS (100 * SCALE_US)
#define UET_MAX_BACKOFF_NS (10 * SCALE_MS)

typedef enum UetMode {
    UET_MODE_RUD,
    UET_MODE_ROD,
    UET_MODE_RUDI,
} UetMode;

/* Has no padding.  A field that does not tell two of a kind apart is zero. */
typedef struct UetKey {
    uint8_t local[16];
    uint8_t remote[16];
    uint8_t remote_mac[6];
    uint16_t vlan;
    uint8_t port;
    uint8_t encapsulation;
    uint8_t traffic_class;
    uint8_t initiator;
    uint32_t source;      /* a QP's handle, or the initiator's PDC id */
    uint32_t destination; /* a QP number, or Start_PSN */
    uint32_t job;
    uint32_t mode; /* an initiator's */
} UetKey;

/* What the PDCs to one remote address share */
typedef struct UetPeer {
    UetKey key;
    UetNscc nscc; /* of all but the ROD PDCs */
    UetPdcList waiters;
    uint32_t users;
    uint32_t packets; /* in flight */
    uint32_t max_packets;
    int64_t rtt; /* smoothed */
    int64_t rtt_variation;
    int64_t reorder_ns; /* how late a packet may be before it is lost */
} UetPeer;

typedef enum UetSlotKind {
    UET_SLOT_REQUEST,
    UET_SLOT_CUT_SHORT, /* ends a message that has met an error */
    UET_SLOT_READ_DATA,
    UET_SLOT_CLOSE,
    UET_SLOT_ABANDONED, /* its message has gone, so it is resent as a NOOP */
} UetSlotKind;

typedef enum UetSlotState {
    UET_SLOT_WAITING, /* to be sent, or sent again */
    UET_SLOT_IN_FLIGHT,
    UET_SLOT_ARRIVED, /* but its response may yet be an error */
    UET_SLOT_DONE,
} UetSlotState;

/* One PSN of a sender.  The payload is read anew for each transmission. */
typedef struct UetSlot {
    union {
        UetMessage *message;
        UetAccess read;
    };
    int64_t sent_at;
    uint32_t serial; /* of its last transmission */
    uint32_t offset;
    uint16_t length;
    uint16_t weight; /* bytes that it holds of the peer's window */
    uint8_t kind;
    uint8_t state;
    uint8_t tries;
    bool arrived;
    bool guaranteed;
} UetSlot;

typedef struct UetSender {
    UetSlot *slots; /* made on first use */
    uint32_t base;  /* the oldest PSN not done */
    uint32_t sent;  /* the first never sent */
    uint32_t next;  /* the first without a slot */
    uint8_t mpr;    /* of the latest ACK, or 0 */
    uint32_t waiting;
    uint32_t in_flight;
    uint32_t serial;

    /* The latest transmission known to have arrived, and its round trip. */
    uint32_t latest_serial;
    int64_t latest_rtt;
    int64_t went_back_at;
    uint32_t received; /* the count in the latest ACK that had one */

    /* Timeouts and refusals since the last progress. */
    uint32_t timeouts;
    int64_t stuck_since;
    int64_t pause_ns;
    bool probe;   /* the next packet need not wait for the window */
    bool probing; /* one probe at a time */
    bool clear_due;
    RuetReadAhead ahead;

    RuetTimer timeout;
    RuetTimer reorder;
    RuetTimer pause;
} UetSender;

/* The SES's verdict on one packet. */
typedef struct UetResponse {
    uint32_t psn;
    uint32_t job;
    uint32_t length;
    uint16_t message_id;
    uint8_t code; /* UET_RC_NULL if the packet was no request */
    bool arrived;
    bool guaranteed; /* it is kept until the initiator has seen it */
    bool deferred;   /* the target has kept only the message's header */
    uint8_t generation;
    bool has_data;
    uint8_t data_length;
    uint8_t data[UET_ACK_DATA];
} UetResponse;

typedef struct UetReceiver {
    UetResponse responses[UET_WINDOW];
    uint32_t cack;     /* stays below a guaranteed response until its clear */
    uint32_t expected; /* the first PSN that has not arrived */
    uint32_t ahead;    /* packets that have arrived beyond it */
    uint64_t bytes;

    /* What an ACK that is being put off covers. */
    uint32_t owed_bytes;
    uint32_t owed_psn;
    uint16_t owed_entropy;
    int64_t owed_at;
    RuetTimer delay;
} UetReceiver;

/* The messages of an initiator.  Each is on one of the three lists. */
typedef struct UetInitiator {
    UetQp *qp; /* NULL once the PDC is closing */
    QLIST_ENTRY(UetPdc) siblings;
    UetMessageList queued;
    UetMessageList open;
    UetMessageList deferred; /* until the target has receives again */
    UetMessage *current;     /* the open one that has more packets to come */
    UetMessage *trial;       /* the deferred one that is being tried */
    uint32_t reads;          /* packets of read data that are still due */
    uint16_t next_id;
    uint8_t generation;
    uint8_t next_generation; /* from the next trial on */
    bool peer_not_ready; /* it has refused a message for want of a receive */
    int64_t backoff_ns;
    RuetTimer retry;
} UetInitiator;

/* What a message needs of its QP before it can be delivered */
typedef enum UetNeed {
    UET_NEED_NOTHING,
    UET_NEED_RECEIVE,
    UET_NEED_CQE, /* room for one that uses up no receive */
    UET_NEED_OFFER,
} UetNeed;

/*
 * After a ROD message has been refused, none that follows it may run.  So the
 * target refuses all until the QP is ready, and then raises the generation that
 * requests must carry.  Each PDC has its own, so that no other is held up.
 */
typedef struct UetGeneration {
    uint8_t number;
    UetNeed disabled_for;
    uint32_t job;
    uint32_t qpn;
} UetGeneration;

typedef struct UetAssembly UetAssembly;

struct UetPdc {
    UetKey key;
    RuetPort *port;
    UetRoute route;
    UetPeer *peer;
    /* The peer's or, since ROD keeps to one path, @own_nscc */
    UetNscc *nscc;
    UetNscc own_nscc;
    uint32_t job;
    uint32_t start_psn;
    uint16_t id;
    uint16_t remote_id; /* 0 while requests carry SYN */
    uint16_t entropy;
    bool initiator;
    UetMode mode;
    bool closing;  /* of a target: it has failed, and refuses all */
    bool draining; /* a closing initiator, until all of its PSNs are done */
    bool close_wanted;
    bool held; /* @ready is in the list of those that wait for the wire */

    UetSender sender;
    UetReceiver receiver;
    UetInitiator messages;
    QLIST_HEAD(, UetAssembly) assemblies;
    uint32_t assembly_count;
    GQueue reads; /* of UetRead: data that a target has still to give PSNs */
    UetGeneration generation;

    int64_t active_at;
    RuetTimer lifetime;
    QTAILQ_ENTRY(UetPdc) ready;
    QTAILQ_ENTRY(UetPdc) waiter;
    QTAILQ_ENTRY(UetPdc) idle;
};

static inline int32_t uet_psn_diff(uint32_t a, uint32_t b)
{
    return a - b;
}

static inline bool uet_pdc_is_ordered(const UetPdc *pdc)
{
    return pdc->mode == UET_MODE_ROD;
}

/* Any receiver has room for one unit of PSNs.  Its ACKs may offer more. */
static inline uint32_t uet_sender_window(const UetSender *sender)
{
    return CLAMP(sender->mpr * UET_MPR_UNIT, UET_MPR_UNIT, UET_WINDOW);
}

static inline UetSlot *uet_slot(UetPdc *pdc, uint32_t psn)
{
    return &pdc->sender.slots[psn % UET_WINDOW];
}

/* Names the packet with @psn, which holds a message's bytes from @offset on. */
static inline uint64_t uet_packet_name(uint16_t psn, uint16_t message_id,
                                       uint32_t offset)
{
    return (uint64_t)psn << 48 | (uint64_t)message_id << 32 | offset;
}

/* The wait before a refused packet or message goes again.  @last may be 0. */
static inline int64_t uet_next_backoff(int64_t last)
{
    return MIN(MAX(2 * last, UET_MIN_BACKOFF_NS), UET_MAX_BACKOFF_NS);
}

static inline const uint8_t *uet_pdc_mac(const UetPdc *pdc)
{
    return pdc->route.path.remote.mac;
}

/* Counts for the PDC's port, job and QP. */
void uet_pdc_count(UetPdc *pdc, enum ruet_stat stat);
/* The longest wait for one ACK, and how long a PDC may make no progress. */
int64_t uet_max_timeout(const RuetCore *core);
int64_t uet_give_up_ns(const RuetCore *core);

/* pdc.c: the table, and the life of a PDC */
void uet_pdcs_init(UetCard *card);
void uet_pdcs_reset(UetCard *card);
void uet_pdcs_finalize(UetCard *card);
/* All PDCs, by id.  The caller frees the list. */
GList *uet_pdcs_sorted(UetCard *card);
/* Finds or opens one.  After NULL, @qp is woken when it may try again. */
UetPdc *uet_pdc_get(UetQp *qp, const UetAddress *to, uint32_t job,
                    UetMode mode);
UetPdc *uet_pdc_demultiplex(const UetArrival *arrival, UetNack *refusal);
/* An initiator has no message left. */
void uet_pdc_rest(UetPdc *pdc);
/* These four may free the PDC.  The first ends an initiator with no message. */
void uet_pdc_close(UetPdc *pdc);
void uet_pdc_fail(UetPdc *pdc, RuetWcStatus status, const char *reason);
void uet_pdc_forgotten(UetPdc *pdc, uint32_t psn);
void uet_pdc_free(UetPdc *pdc);
void uet_pdc_expire(RuetTimer *timer);
/* The part of a key that comes from the route. */
UetKey uet_route_key(const UetRoute *route);
/* The caller counts the PDC, and gives it an id and PSNs. */
UetPdc *uet_pdc_new(const UetKey *key, const UetRoute *route, uint32_t job,
                    UetMode mode);
void uet_pdc_remember_closed(UetCard *card, const UetKey *key);

/* peer.c: the shared window */
void uet_peer_get(UetPdc *pdc);
void uet_peer_put(UetPdc *pdc);
bool uet_peer_has_room(const UetPdc *pdc);
/* After a refusal the PDC is woken when it is worth asking again. */
bool uet_peer_admit(UetPdc *pdc);
void uet_peer_leave(UetPdc *pdc);
/* Has each PDC that waits for the window send a probe outside it. */
void uet_peer_stalled(UetPeer *peer);
void uet_peer_charge(UetPdc *pdc, UetSlot *slot, uint16_t weight);
void uet_peer_release(UetPdc *pdc, UetSlot *slot);
void uet_peer_sample(UetPeer *peer, int64_t rtt);
/* What a packet counts as, in windows and in the bytes that ACKs report. */
uint16_t uet_packet_weight(const UetPacket *packet);

/* sender.c: PSNs and transmission */
/* The new slot is waiting to be sent.  NULL if the window has no PSN left. */
UetSlot *uet_sender_append(UetPdc *pdc, UetSlotKind kind);
bool uet_sender_has_room(const UetPdc *pdc);
void uet_sender_set_state(UetPdc *pdc, UetSlot *slot, UetSlotState state);
/* Sends at most one packet, and says whether it did. */
bool uet_sender_step(UetPdc *pdc);
/* Parts the slots from their messages, and forgets those that were not sent. */
void uet_sender_abandon(UetPdc *pdc);
/* Forgets every slot.  The next one gets @psn. */
void uet_sender_restart(UetPdc *pdc, uint32_t psn);

/* recovery.c: what ACKs, NACKs and silence mean.  These may free the PDC. */
void uet_sender_ack(UetPdc *pdc, const UetPacket *ack);
void uet_sender_nack(UetPdc *pdc, const UetPds *nack);
/* Makes sure that the timeout runs. */
void uet_sender_watch(UetPdc *pdc);
void uet_sender_progress(UetPdc *pdc);
void uet_sender_timed_out(RuetTimer *timer);
void uet_sender_detect_losses(RuetTimer *timer);
void uet_sender_pause_over(RuetTimer *timer);

/* receiver.c */
void uet_receiver_restart(UetPdc *pdc);
/* Derives @expected and @ahead from @cack and the responses. */
void uet_receiver_find_gap(UetReceiver *receiver);
void uet_receiver_delay_over(RuetTimer *timer);
/* Takes a request or control packet.  May free the PDC. */
void uet_receiver_take(UetPdc *pdc, const UetArrival *arrival);

#endif
