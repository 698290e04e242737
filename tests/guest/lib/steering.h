/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A bench for raw QPs, WQs and flows, on a fabric with two ports.  Node 0 runs
 * the cases, and node 1 puts on the wire whatever frames they ask for.
 */
#ifndef GUEST_STEERING_H
#define GUEST_STEERING_H

#include "endpoint.h"
#include "packet.h"

#define SINK_DEPTH 16

#define HASH_IPV4 (IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4)
#define HASH_IPV6 (IBV_RX_HASH_SRC_IPV6 | IBV_RX_HASH_DST_IPV6)
#define HASH_TCP (IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP)
#define HASH_UDP (IBV_RX_HASH_SRC_PORT_UDP | IBV_RX_HASH_DST_PORT_UDP)
#define HASH_ALL (HASH_IPV4 | HASH_IPV6 | HASH_TCP | HASH_UDP)

/* Node 1's part: the partner for test_run(). */
void wire_serve(void);
/* Returns once the frame has crossed the cable and the card has steered it. */
void wire_send(int port, const struct packet *packet);
/* The same, for a frame that node 1's card sends with these send flags. */
void wire_send_with(int port, const struct packet *packet, unsigned int flags);
uint64_t port_mac(int port);

/* A raw QP or a WQ, with a CQ and buffers of its own. */
struct sink {
	struct ibv_cq_ex *cq;
	struct ibv_cq *send_cq;
	struct ibv_qp *qp;
	struct ibv_wq *wq;
	struct ibv_mr *mr;
	uint8_t buffers[SINK_DEPTH][FRAME_MAX];
	struct frame outgoing;

	/* The newest frame that sink_take() counted. */
	struct {
		struct frame frame;
		unsigned int flags;
		uint32_t tag;
		uint16_t vlan;
		uint32_t hash;
		int hash_status;
	} last;
};

/* A raw QP in RTS, with no buffer posted. */
struct sink *sink_empty_qp(int port);
/* The same with all buffers posted. */
struct sink *sink_qp(int port);
/* A WQ in RESET, with no buffer posted. */
struct sink *sink_empty_wq(void);
/* A ready WQ with all buffers posted. */
struct sink *sink_wq(void);
void sink_post(struct sink *sink, int slot, uint32_t length);
void sink_fill(struct sink *sink);
/* Consumes and reposts what has arrived.  Returns how many test frames it was.
 */
int sink_take(struct sink *sink);
/* Sends from a raw QP, and waits for the completion. */
void sink_send(struct sink *sink, const struct packet *packet);

struct ibv_wq_init_attr wq_attr(struct ibv_cq *cq);
int wq_set_state(struct ibv_wq *wq, enum ibv_wq_state state);
/* @count is a power of two. */
struct ibv_rwq_ind_table *table_of(struct sink *const *sinks, size_t count);

extern uint8_t rss_key[RSS_KEY_SIZE];
struct ibv_qp_init_attr_ex rss_attr(struct ibv_rwq_ind_table *table,
				    uint64_t fields);
struct ibv_qp *rss_qp(struct ibv_rwq_ind_table *table, uint64_t fields);
/* Takes a raw or RSS QP from RESET to RTR.  Returns 0 or an errno. */
int raw_qp_start(struct ibv_qp *qp, int port);

struct rule {
	struct ibv_flow_attr attr;
	uint8_t specs[512];
};

/* A rule for port 1, with no specs. */
struct rule rule_new(enum ibv_flow_attr_type type);
/* A normal rule for port 1 that matches TEST_DMAC. */
struct rule rule_for_tests(void);
/* Appends a spec, whose size follows from its type. */
void rule_add(struct rule *rule, struct ibv_flow_spec spec);
/* Steers the frames for TEST_DMAC on @port to @qp. */
struct ibv_flow *steer_tests(struct ibv_qp *qp, int port);

/* Counters with packets at index 0 and bytes at index 1. */
struct ibv_counters *counters_new(void);
void rule_count(struct rule *rule, struct ibv_counters *counters);

#endif
