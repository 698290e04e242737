/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fabric's verbs device, and QPs that are connected to the other node's. */
#ifndef GUEST_ENDPOINT_H
#define GUEST_ENDPOINT_H

#include <infiniband/verbs.h>

#include "test.h"

#define ENDPOINT_BYTES 65536
#define ENDPOINT_DEPTH 64
#define ENDPOINT_SGES 4
#define ENDPOINT_INLINE 256
#define ENDPOINT_QKEY 0x11223344

struct device {
	struct ibv_context *context;
	struct ibv_pd *pd;
};

/* The process's own context and PD, opened on first use. */
struct device *device_get(void);
/* A further context, with a PD. */
struct device *device_open(void);
/* Waits for the context's next asynchronous event, and acknowledges it. */
struct ibv_async_event device_event(void);
/* Whether the device is a connectx3, which Linux's mlx4 drivers run. */
bool is_connectx3(void);
/* One of a port's hw_counters, by rdma-uet's name for it. */
uint64_t port_stat(int port, const char *name);
/* What the card holds, as lines of "KIND COUNT". */
char *device_objects(void);

struct endpoint_address {
	union ibv_gid gid;
	uint64_t addr; /* of rx */
	uint32_t rkey;
	uint32_t qpn;
	uint32_t psn;
};

struct endpoint {
	/* Defaults, which a case may change before endpoint_connect(). */
	struct ibv_qp_init_attr_ex init;
	struct ibv_qp_attr attr;

	struct ibv_comp_channel *channel; /* of both CQs */
	struct ibv_cq *send_cq;
	struct ibv_cq *recv_cq;
	struct ibv_mr *mr; /* of both buffers */
	struct ibv_qp *qp;
	struct ibv_ah *ah; /* UD only */
	struct endpoint_address remote;
	uint8_t tx[ENDPOINT_BYTES];
	uint8_t rx[ENDPOINT_BYTES];
};

/* An RC, UC or UD endpoint on the first port, as yet without a QP. */
struct endpoint *endpoint_new(enum ibv_qp_type type);
/*
 * Creates the QP unless there is one, and takes it from RESET to attr.qp_state,
 * which is RTS or RTR.  Returns when the other node has done the same.
 */
void endpoint_connect(struct endpoint *ep);
/* Both of the above. */
struct endpoint *endpoint_open(enum ibv_qp_type type);

struct ibv_sge endpoint_sge(const struct endpoint *ep, const void *data,
			    uint32_t length);
/* A signalled request that is aimed at the other node's QP or rx buffer. */
struct ibv_send_wr endpoint_wr(const struct endpoint *ep,
			       enum ibv_wr_opcode opcode, struct ibv_sge *sge);
/* Posts such a request for the start of tx, with @flags added. */
void endpoint_post(struct endpoint *ep, enum ibv_wr_opcode opcode,
		   uint32_t length, unsigned int flags);
/* Posts a receive for part of rx.  Its wr_id is @offset. */
void endpoint_recv(struct endpoint *ep, uint32_t offset, uint32_t length);

int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr);
/* Spins, with no system call, until there is a completion. */
struct ibv_wc poll_one(struct ibv_cq *cq);
/* The same, for a completion that must be a success. */
struct ibv_wc poll_ok(struct ibv_cq *cq);
bool cq_is_empty(struct ibv_cq *cq);

/* An endpoint's default attributes, which lack only the other end's address. */
struct ibv_qp_attr qp_default_attr(void);
/* Takes a QP from RESET to attr->qp_state. */
void qp_bring_up(struct ibv_qp *qp, const struct ibv_qp_attr *attr);
enum ibv_qp_state qp_state(struct ibv_qp *qp);
/* For the transitions that take no other attribute. */
int qp_set_state(struct ibv_qp *qp, enum ibv_qp_state state);

#endif
