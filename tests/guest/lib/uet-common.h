/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs and RU QPs for cases that both nodes run alike, each towards the other.
 */
#ifndef GUEST_UET_COMMON_H
#define GUEST_UET_COMMON_H

#include <infiniband/uetdv.h>

#include "endpoint.h"

#define RU_BYTES 65536
#define RU_DEPTH 16
#define ABSOLUTE UETDV_QPN_UET_ABSOLUTE_ADDR_BIT
#define ALL_ACCESS                                          \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
	 IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

/* Entries 0 and 1 are the other node's relative QPs of those numbers. */
enum table_entry {
	ENTRY_ABSOLUTE = 2, /* its absolute QP 0 */
	ENTRY_EMPTY,
	TABLE_SIZE,
};

/* The first port's IPv4 GID, with UDP. */
uint8_t uet_gid_index(void);
struct uetdv_ah_attr_ex uet_address(int rank, uint32_t qpn);
struct uetdv_job_attr job_attr(uint32_t id);
/* A job with an empty table. */
struct uetdv_job *job_new(uint32_t id);
/* A job with the table above, and its key in the process's PD. */
struct uetdv_job_key *job_join(uint32_t id, struct uetdv_job **job);
uint64_t job_counter(struct uetdv_job *job, const char *name);

struct ru {
	/* Defaults, which a case may change before ru_create(). */
	struct ibv_qp_init_attr_ex init;
	struct uetdv_qp_init_attr uet;

	struct ibv_cq_ex *send_cq;
	struct ibv_cq_ex *recv_cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *qpx;
	struct ibv_mr *mr; /* an ordinary one, of both buffers */
	struct ibv_sge sge;
	uint8_t tx[RU_BYTES] __attribute__((aligned(8)));
	uint8_t rx[RU_BYTES];
};

struct ru_wc {
	uint64_t wr_id;
	enum ibv_wc_status status;
	enum ibv_wc_opcode opcode;
	unsigned int flags;
	uint32_t length;
	uint32_t qp_num;
	uint32_t job_id;
	uint32_t src_id;
	__be32 imm;
	__be64 imm64;
};

/* As yet without a QP.  @key may be NULL. */
struct ru *ru_new(struct uetdv_job_key *key, uint32_t qpn);
/* Returns NULL if the QP is refused. */
struct ibv_qp *ru_create(struct ru *ru);
/* Both of the above. */
struct ru *ru_open(struct uetdv_job_key *key, uint32_t qpn);

/* A signalled request for the start of tx, to table entry @entry. */
struct uetdv_send_wr ru_wr(struct ru *ru, enum ibv_wr_opcode opcode,
			   uint32_t length, uint32_t entry);
int ru_post(struct ru *ru, struct uetdv_send_wr *wr);
/* Posts a request and waits for it. */
enum ibv_wc_status ru_run(struct ru *ru, struct uetdv_send_wr *wr);
/* Posts a receive for part of rx.  Its wr_id is @offset. */
void ru_recv(struct ru *ru, uint32_t offset, uint32_t length);
struct ru_wc ru_poll(struct ibv_cq_ex *cq);
/* The same, for a completion that must be a success. */
struct ru_wc ru_poll_ok(struct ibv_cq_ex *cq);

/* For a region of fresh, zeroed pages with every right.  Either may be 0. */
struct uetdv_mr_init_attr region_attr(struct uetdv_job_key *key, uint64_t rkey);
struct ibv_mr *region_new(struct uetdv_job_key *key, uint64_t rkey);
/* The same with an iova of 0, so that its addresses are offsets. */
struct ibv_mr *region_by_offset(struct uetdv_job_key *key, uint64_t rkey);
/* The other node's @value. */
uint64_t theirs(uint64_t value);

#endif
