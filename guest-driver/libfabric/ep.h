/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Endpoints.  Each is one RU QP, and matches messages itself.
 *
 * A short message lands in one of the QP's receives, and is copied from there.
 * A long one is a deferrable send, of which the device reports only the header,
 * as an offer.  Once that has a match, the device fetches the data into the
 * program's own buffer.
 */
#ifndef UET_FI_EP_H
#define UET_FI_EP_H

#include "uet.h"

#define UET_TX_SLOTS 32
#define UET_RX_SLOTS 128
/* Their part of the send queue, which no other operation can take */
#define UET_MAX_ACCEPTS 1024
/* Marks the wr_id of an accept, which points to its struct uet_recv. */
#define UET_ACCEPT_ID 1

/* The program's memory for one operation */
struct uet_buffer {
	struct iovec iov[UET_IOV_LIMIT];
	struct uet_mr *mrs[UET_IOV_LIMIT]; /* that the program has given */
	struct ibv_mr *pinned[UET_IOV_LIMIT]; /* for this operation alone */
	size_t count;
	size_t length;
};

/* What to send.  @flags are those of the call, and of its completion. */
struct uet_request {
	uint64_t flags;
	void *context;
	fi_addr_t peer;
	uint64_t data;
	uint64_t addr;
	uint64_t key; /* or a tag */
	enum uetdv_atomic_op op;
	enum uetdv_atomic_type type;
	struct iovec result; /* of an atomic that fetches */
	bool silent; /* it is of the fi_inject() family */
};

struct uet_op {
	STAILQ_ENTRY(uet_op) link;
	struct uet_flow *flow;
	struct uet_request request;
	struct uet_buffer buffer;
	uint8_t *copy; /* @small, a slot, or NULL if the device uses @buffer */
	struct ibv_sge sges[UET_IOV_LIMIT];
	size_t sge_count;
	uint8_t small[UET_INJECT_SIZE];
};

STAILQ_HEAD(uet_ops, uet_op);

/* One endpoint's operations to one peer, while there are any */
struct uet_flow {
	LIST_ENTRY(uet_flow) link;
	struct uet_ep *ep;
	struct uet_peer *peer;
	unsigned int count;
	unsigned int posted;
	struct uet_ops fenced;
};

struct uet_header {
	uint64_t flags; /* FI_MSG or FI_TAGGED, and FI_REMOTE_CQ_DATA */
	uint64_t tag;
	uint64_t data;
	size_t length;
	uint32_t initiator;
	uint32_t offer; /* 0 if the data has come too */
};

/* A message that has come before its receive */
struct uet_unexpected {
	TAILQ_ENTRY(uet_unexpected) link;
	struct uet_header header;
	void *claimed_by;
	uint8_t data[];
};

TAILQ_HEAD(uet_messages, uet_unexpected);

struct uet_recv {
	TAILQ_ENTRY(uet_recv) link;
	uint64_t flags;
	void *context;
	uint64_t tag;
	uint64_t ignore;
	uint32_t initiator;
	bool directed;
	struct uet_buffer buffer;
	struct uet_header header; /* once it has a message */
	int err; /* why the message cannot be stored, as a positive number */

	/* Each message in a multi-receive buffer gets its own receive. */
	struct uet_recv *whole;
	size_t used;
	unsigned int holds; /* one for each part, and one while it is posted */
};

TAILQ_HEAD(uet_recvs, uet_recv);

/* One for messages, and one for tagged messages */
struct uet_match_queue {
	struct uet_recvs posted;
	struct uet_messages unexpected;
};

/* What the device reads and writes, as one region */
struct uet_pool {
	uint8_t rx_slots[UET_RX_SLOTS][UET_EAGER_SIZE];
	uint8_t tx_slots[UET_TX_SLOTS][UET_EAGER_SIZE];
	struct uet_op ops[UET_MAX_OPS];
};

/* The sending or the receiving side */
struct uet_side {
	struct uet_cq *cq;
	uint64_t op_flags;
	uint64_t forced_flags; /* FI_COMPLETION, unless that is selective */
};

enum uet_counter {
	UET_COUNT_SEND,
	UET_COUNT_RECV,
	UET_COUNT_READ,
	UET_COUNT_WRITE,
	UET_COUNTERS
};

struct uet_ep {
	struct fid_ep fid;
	struct uet_domain *domain;

	LIST_ENTRY(uet_ep) link;
	struct uet_address address;
	uint64_t caps;
	uint64_t order;
	size_t max_msg_size;
	bool datagram;
	bool enabled;

	struct uet_av *av;
	struct uet_side tx;
	struct uet_side rx;
	struct uet_cntr *counters[UET_COUNTERS];

	struct ibv_cq_ex *cq;
	struct ibv_qp_ex *qp;
	struct uet_pool *pool;
	struct ibv_mr *pool_mr;

	struct uet_ops free_ops;
	uint8_t *free_tx_slots[UET_TX_SLOTS];
	unsigned int free_tx_count;
	unsigned int silent_ops;

	struct uet_match_queue queues[2];
	struct uet_messages claimed;
	struct uet_recvs accepting;
	struct uet_recvs waiting_to_accept;
	unsigned int accepts;
	size_t recv_count;
	size_t unexpected_bytes;
	size_t min_multi_recv;
	/* Slots that are not posted, so that senders wait */
	unsigned int idle_rx_slots[UET_RX_SLOTS];
	unsigned int idle_rx_count;
};

extern struct fi_ops_msg uet_msg_ops;
extern struct fi_ops_tagged uet_tagged_ops;
extern struct fi_ops_rma uet_rma_ops;
extern struct fi_ops_atomic uet_atomic_ops;

/* buffer.c.  @desc may be NULL. */
int uet_buffer_init(struct uet_buffer *buffer, const struct iovec *iov,
		    void **desc, size_t count);
void uet_buffer_gather(const struct uet_buffer *buffer, void *to);
void uet_buffer_scatter(const struct uet_buffer *buffer, const void *from,
			size_t length);
bool uet_buffer_is_registered(const struct uet_buffer *buffer, bool write);
/* Describes the first @length bytes, and returns the number of SGEs. */
int uet_buffer_pin(struct uet_buffer *buffer, struct uet_domain *domain,
		   size_t length, bool write, struct ibv_sge *sges);
void uet_buffer_unpin(struct uet_buffer *buffer);

/* qp.c */
int uet_qp_open(struct uet_ep *ep);
void uet_qp_close(struct uet_ep *ep);
void uet_qp_progress(struct uet_ep *ep);

/* tx.c.  The first takes the lock.  @desc may be NULL. */
ssize_t uet_transmit(struct fid_ep *fid, const struct uet_request *request,
		     const struct iovec *iov, void **desc, size_t count);
void uet_tx_init(struct uet_ep *ep);
void uet_tx_complete(struct uet_op *op, int err, int code);
/* The QP has gone. */
void uet_tx_fini(struct uet_ep *ep);

/* rx.c.  The first two take the lock. */
ssize_t uet_receive(struct fid_ep *fid, const struct fi_msg_tagged *msg,
		    uint64_t flags);
ssize_t uet_cancel(struct fid *fid, void *context);
void uet_rx_init(struct uet_ep *ep);
/* Posts the idle slots, unless too many unexpected messages are held. */
void uet_rx_refill(struct uet_ep *ep);
/* @data is NULL for an offer. */
void uet_rx_arrive(struct uet_ep *ep, const struct uet_header *header,
		   const void *data);
void uet_rx_accepted(struct uet_ep *ep, struct uet_recv *recv, int err,
		     int code);
void uet_rx_fini(struct uet_ep *ep);

static inline uint64_t uet_tx_flags(struct fid_ep *fid)
{
	return uet_of(ep, fid)->tx.op_flags;
}

static inline uint64_t uet_rx_flags(struct fid_ep *fid)
{
	return uet_of(ep, fid)->rx.op_flags;
}

/* The flags that fi_sendmsg() and its like can be given */
static inline uint64_t uet_call_flags(uint64_t flags)
{
	return flags & (UET_TX_FLAGS | FI_REMOTE_CQ_DATA | FI_FENCE);
}

static inline ssize_t uet_transmit_one(struct fid_ep *fid,
				       const struct uet_request *request,
				       const void *buf, size_t len, void *desc)
{
	return uet_transmit(fid, request, &(struct iovec){ (void *)buf, len },
			    &desc, 1);
}

#endif
