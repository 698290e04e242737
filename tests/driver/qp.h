/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: queue pairs, address handles and work requests */
#ifndef RDMA_UET_TEST_QP_H
#define RDMA_UET_TEST_QP_H

#include "ring.h"

#define QP_BUFFER_SIZE (64 * KiB)
#define QP_ENTRIES     64
#define QP_QKEY        0x11223344
#define QP_PATH_MTU    1024

/* A field that is left zero gets a roomy default. */
typedef struct QpConfig {
    enum ruet_qp_type type;
    unsigned flags;
    unsigned port;
    uint32_t entries; /* of each ring */
    uint32_t send_stride;
    uint32_t recv_stride;
    Ring *send_cq;
    Ring *recv_cq;
    Mr *mr;
    Ring *srq;
    uint32_t xrcd;
} QpConfig;

/* Also stands for a WQ, which has no send half, or an RSS QP, with neither. */
typedef struct Qp {
    Context *ctx;
    enum ruet_qp_type type;
    uint32_t handle;
    uint32_t number;
    Ring *send;
    Ring *recv;
    Ring *send_cq;
    Ring *recv_cq;
    Mr *mr; /* a buffer for the test's use */
    /* What qp_modify() sends, in host byte order.  Tests edit it. */
    struct ruet_qp_attr attr;
} Qp;

/* A request's SGEs end with the last one that has a length or a key. */
typedef struct Send {
    enum ruet_send_opcode opcode;
    unsigned flags;
    bool unsignaled;
    uint32_t id;
    uint32_t imm;
    Sge sge[RUET_MAX_SGE];
    const void *inline_data;
    uint16_t inline_length;
    Sge remote; /* only a bind, a registration or a flush uses its length */
    uint32_t invalidate;
    uint64_t operand;
    uint64_t compare;
    uint32_t access; /* of a bind or registration; a flush's placement */
    uint32_t mr_key;
    const Pages *pages; /* to register, from MR_OFFSET on */
    uint32_t ah;
    uint32_t dest_qpn; /* or the XRC SRQ */
    uint32_t qkey;
} Send;

typedef struct Recv {
    uint32_t id;
    Sge sge[RUET_MAX_SGE];
} Recv;

typedef struct SendEntry {
    struct ruet_send_wqe wqe;
    union {
        struct ruet_sge sge[RUET_MAX_SGE];
        uint8_t data[RUET_MAX_INLINE];
        struct ruet_pages pages;
    };
} SendEntry;

typedef struct RecvEntry {
    struct ruet_recv_wqe wqe;
    struct ruet_sge sge[RUET_MAX_SGE];
} RecvEntry;

Qp *qp_create(Context *ctx, const QpConfig *config);
#define qp_new(ctx, ...) qp_create(ctx, &(QpConfig){ __VA_ARGS__ })
enum ruet_status qp_destroy(Qp *qp);

/* What InfiniBand requires on the way up to @state, besides the state. */
uint32_t qp_required(enum ruet_qp_type type, enum ruet_qp_state state);
enum ruet_status qp_modify(Qp *qp, enum ruet_qp_state state, uint32_t mask);
struct ruet_qp_attr qp_query(Qp *qp);
/* Takes the QP from RESET up to @state. */
void qp_raise(Qp *qp, enum ruet_qp_state state);
/* Moves the QP to RESET and restarts its rings. */
void qp_reset(Qp *qp);
/* Sets the peer in @qp->attr, whose sgid_index chooses the Network. */
void qp_aim(Qp *qp, unsigned station, uint32_t dest_qpn);
/* Aims two QPs, on any cards and ports, at each other and raises them. */
void qp_connect(Qp *a, Qp *b);
/* An AH for the address in @qp->attr. */
uint32_t qp_new_ah(Qp *qp);

SendEntry send_entry(const Send *send);
RecvEntry recv_entry(const Recv *recv);
/* These leave it to the caller to publish the ring. */
void qp_push_send(Qp *qp, const Send *send);
void qp_push_recv(Qp *qp, const Recv *recv);
void qp_post_send(Qp *qp, const Send *send);
void qp_post_recv(Qp *qp, const Recv *recv);
#define qp_send(qp, ...) qp_post_send(qp, &(Send){ __VA_ARGS__ })
#define qp_recv(qp, ...) qp_post_recv(qp, &(Recv){ __VA_ARGS__ })
/* A receive into @qp->mr. */
void qp_recv_at(Qp *qp, uint32_t id, uint64_t offset, uint32_t length);

/* Asserts that two new RC QPs can exchange a message in loopback. */
void card_check_working(Card *card);

#define expect_send(qp, id, status) \
    expect_cqe((qp)->send_cq, id, RUET_WC_##status)
#define expect_recv(qp, id, status) \
    expect_cqe((qp)->recv_cq, id, RUET_WC_##status)
#define expect_qp_state(qp, want) \
    g_assert_cmpuint(qp_query(qp).state, ==, RUET_QPS_##want)
#define expect_qp_event(qp, event) \
    expect_event((qp)->ctx->card->events, RUET_EVENT_##event, (qp)->handle)

#endif
