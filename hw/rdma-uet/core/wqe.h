/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Work requests: taking them from rings, and completing them */
#ifndef HW_RDMA_UET_WQE_H
#define HW_RDMA_UET_WQE_H

#include "address.h"
#include "cq.h"
#include "message.h"
#include "port.h"

/* What only some interfaces can ask for.  The core zeroes it before a fetch. */
typedef struct RuetSendOptions {
    uint8_t more_slots; /* of the ring that the request takes, beyond one */
    uint8_t route;      /* raw: a RuetRoute */
    bool insert_vlan;   /* raw */
    bool has_path;      /* UD: RuetSend.path stands in for an AH */
    bool prebuilt;      /* UD: the message is a RoCE frame, up to its ICRC */
    uint16_t vlan_tci;
    /* Raw or prebuilt: so much of RuetSend.header comes before the SGEs. */
    uint16_t header_length;
} RuetSendOptions;

/* A private copy of a send ring's entry, in host byte order. */
struct RuetSend {
    uint32_t index; /* in the ring */
    uint32_t id;
    uint32_t length;
    uint16_t flags;
    uint8_t opcode;
    RuetSendOptions options;
    /* What is wrong with it, if anything; then only the above is valid. */
    RuetWcStatus status;
    /* The rest is as in struct ruet_send_wqe. */
    union {
        uint32_t imm; /* in the byte order of the wire */
        uint8_t imm64[8];
    };
    union {
        uint32_t invalidate_key;
        uint32_t offer;
    };
    uint64_t remote_addr;
    uint64_t remote_key;
    union {
        struct {
            uint64_t operand;
            uint64_t compare;
        } atomic;
        struct { /* a bind or a registration */
            uint64_t length;
            uint32_t access;
            union {
                uint32_t mr_key;
                uint32_t offset;
            };
        } region;
        struct {
            uint32_t length;
            uint8_t placement;
            uint8_t level;
        } flush;
        RuetPath path;
    };
    uint16_t segment_size;
    uint8_t atomic_op;
    uint8_t atomic_type;
    uint32_t ah;
    union {
        uint32_t dest_qpn;
        uint32_t dest_srq;
        uint32_t addr_index;
    };
    union {
        uint32_t qkey;
        uint32_t job_key;
    };
    union {
        struct {
            RuetSgList sg;
            uint8_t header[RUET_MAX_SEGMENT_HEADERS];
        };
        uint8_t data[RUET_MAX_INLINE];
        RuetPagesDesc pages;
    };
};

#define RUET_OPS_ATOMIC (BIT(RUET_OP_COMPARE_SWAP) | BIT(RUET_OP_FETCH_ADD))
/* The requests that write to their SGEs, and so cannot be inline. */
#define RUET_OPS_INTO_GUEST                                            \
    (RUET_OPS_ATOMIC | BIT(RUET_OP_READ) | BIT(RUET_OP_FETCH_ATOMIC) | \
     BIT(RUET_OP_ACCEPT))
/* The requests that send nothing. */
#define RUET_OPS_LOCAL                                      \
    (BIT(RUET_OP_LOCAL_INVALIDATE) | BIT(RUET_OP_BIND_MW) | \
     BIT(RUET_OP_REGISTER_MR))

/* Whether @opcode, which the guest gave, is one of the bits in @set. */
static inline bool ruet_op_in(uint8_t opcode, uint32_t set)
{
    return opcode < 32 && set & BIT(opcode);
}

/* The receive request that the next or current message goes to. */
struct RuetRecv {
    bool held;
    bool malformed;
    uint32_t id;
    uint32_t srq; /* the handle of the SRQ that it came from, or 0 */
    /* What it completes with if the QP fails while it is held. */
    RuetWcStatus status;
    RuetSgList sg;
};

/* Tells the driver to ring no send doorbell.  The QP must be woken too. */
void ruet_send_suppress_doorbells(RuetQp *qp);
/* Whether the send ring has entry @index.  If not, doorbells are wanted. */
RuetRingResult ruet_send_poll(RuetQp *qp, uint32_t index);
/*
 * Copies and checks entry @index of the send ring.  False means that there is
 * none, or that the ring is broken, in which case the QP has failed.
 */
bool ruet_send_fetch(RuetQp *qp, uint32_t index, RuetSend *send);
/*
 * For an interface that decodes a request.  The first checks its opcode and
 * flags.  The second checks send->sg, and sets send->length from it.
 */
RuetWcStatus ruet_send_check_opcode(RuetQp *qp, const RuetSend *send);
RuetWcStatus ruet_send_check_sg(RuetQp *qp, RuetSend *send);
/* Copies part of a request's message. */
bool ruet_send_read(RuetQp *qp, const RuetSend *send, uint32_t offset,
                    void *buf, size_t len);
/* The same for one of several packets.  The rest is as ruet_message_load(). */
bool ruet_send_load(RuetQp *qp, const RuetSend *send, RuetReadAhead *ahead,
                    RuetPayload payload, uint64_t packet, uint64_t next);
/* Reports a completion, and leaves the rings alone. */
void ruet_qp_complete(RuetQp *qp, RuetCq *cq, RuetCompletion *cqe,
                      bool solicited);
/* Finishes the oldest send.  A failure ends the QP's sending. */
void ruet_send_complete(RuetQp *qp, uint32_t id, uint8_t opcode,
                        uint32_t length, bool signaled, RuetWcStatus status);
/* The same, for a transport that has one request in hand at a time. */
void ruet_send_finish(RuetQp *qp, const RuetSend *send, RuetWcStatus status);
/* The step of a transport whose requests each make one frame, by @build. */
bool ruet_send_step(RuetQp *qp,
                    RuetWcStatus (*build)(RuetQp *qp, const RuetSend *send));

/* Makes sure that qp->recv holds a request.  False is as for a fetch. */
bool ruet_recv_hold(RuetQp *qp);
/* Whether qp->recv can take a message of @length bytes. */
RuetWcStatus ruet_recv_check(RuetQp *qp, uint64_t length);
/* Writes part of a message.  After RUET_WC_LOC_LEN_ERR it wrote nothing. */
RuetWcStatus ruet_recv_write(RuetQp *qp, uint64_t offset, const void *buf,
                             size_t len);
/* Finishes qp->recv.  The caller has filled in what is known of the message. */
void ruet_recv_complete(RuetQp *qp, RuetCompletion *cqe, bool solicited);
/* Finishes qp->recv with an error, and leaves the QP's state alone. */
void ruet_recv_reject(RuetQp *qp, RuetWcStatus status);

/* Forgets qp->recv, with no completion. */
void ruet_recv_drop(RuetQp *qp);
/* Hands back a request that an SRQ would otherwise never see again. */
void ruet_recv_abandon(RuetQp *qp);

/* Complete one request of a failed QP each, and say whether there was one. */
bool ruet_send_flush(RuetQp *qp);
bool ruet_recv_flush(RuetQp *qp);

#endif
