/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Direct verbs: what the rdma-uet device offers beyond libibverbs.  See
 * uetdv(7).
 *
 * A call that makes an object returns it, or NULL with errno set.  The others
 * return 0 or a positive errno value.  Every @flags must be 0.
 */
#ifndef INFINIBAND_UETDV_H
#define INFINIBAND_UETDV_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Whether @device is an rdma-uet device, so that the other calls work on it. */
bool uetdv_is_supported(struct ibv_device *device);

/*
 * Reads the Toeplitz hash of the current completion's frame; call it between
 * ibv_start_poll() and ibv_end_poll().  Returns 0, ENODATA if the frame was
 * not hashed, or EOPNOTSUPP if @cq belongs to another kind of device.
 */
int uetdv_wc_read_rss_hash(struct ibv_cq_ex *cq, uint32_t *hash);

/* The resource_type that the allocator of a parent domain is given. */
#define UETDV_RES_TYPE_RING 1

/* Discovery: uetdv_query_device(3) */

#define UETDV_DEVICE_RU (1ULL << 42)
#define UETDV_DEVICE_IMM64 (1ULL << 43)
#define UETDV_DEVICE_KEY64 (1ULL << 44)
#define UETDV_DEVICE_USER_RKEY (1ULL << 45)
#define UETDV_DEVICE_MR_UNRESTRICTED (1ULL << 46)
#define UETDV_DEVICE_MR_JOB_RESTRICTED (1ULL << 47)
#define UETDV_DEVICE_MR_QP_RESTRICTED (1ULL << 48)
#define UETDV_DEVICE_MR_QP_JOB_RESTRICTED (1ULL << 49)

struct uetdv_device_attr {
	uint64_t device_cap_flags_ex;
	uint32_t max_job_ids;
	uint32_t max_job_keys;
	uint32_t max_addr_entries;
	uint32_t max_msg_size;
	uint16_t udp_port;
	uint8_t ip_protocol;
	uint8_t crc;
	uint32_t reserved;
};

int uetdv_query_device(struct ibv_context *context,
		       struct uetdv_device_attr *attr, size_t size);

enum uetdv_gid_type {
	UETDV_GID_TYPE_UET_UDP = 3,
	UETDV_GID_TYPE_UET_IP = 4,
};

/* GID indices in this file come from these two calls, not from libibverbs. */
int uetdv_query_gid_ex(struct ibv_context *context, uint32_t port_num,
		       uint32_t gid_index, struct ibv_gid_entry *entry,
		       uint32_t flags);
/* Returns the number of entries, or a negative errno value. */
ssize_t uetdv_query_gid_table(struct ibv_context *context,
			      struct ibv_gid_entry *entries, size_t max_entries,
			      uint32_t flags);

/* Jobs: uetdv_alloc_job(3) */

struct uetdv_job {
	struct ibv_context *context;
	void *user_context;
	uint32_t handle;
};

enum uetdv_job_attr_mask {
	UETDV_JOB_ATTR_FLAGS = 1 << 0,
	UETDV_JOB_ATTR_ID = 1 << 1,
	UETDV_JOB_ATTR_MAX_ADDR_ENTRIES = 1 << 2,
	UETDV_JOB_ATTR_PORT_NUM = 1 << 3,
	UETDV_JOB_ATTR_SGID_INDEX = 1 << 4,
};

struct uetdv_job_attr {
	uint32_t comp_mask;
	uint32_t flags;
	uint32_t id;
	uint32_t max_addr_entries;
	uint8_t port_num;
	uint8_t sgid_index;
};

struct uetdv_job_key {
	struct ibv_pd *pd;
	uint32_t handle;
	uint32_t jkey;
};

struct uetdv_counter {
	const char *name;
	uint64_t value;
};

struct uetdv_job *uetdv_alloc_job(struct ibv_context *context,
				  const struct uetdv_job_attr *attr,
				  void *user_context);
int uetdv_dealloc_job(struct uetdv_job *job);
int uetdv_query_job(struct uetdv_job *job, struct uetdv_job_attr *attr);
int uetdv_export_job(struct uetdv_job *job, int *fd);
int uetdv_import_job(struct ibv_context *context, int fd,
		     struct uetdv_job **job);
/* Imports the job with that JobID from the uet-job that runs it. */
int uetdv_join_job(struct ibv_context *context, uint32_t id,
		   struct uetdv_job **job);
/* Fills up to @*count counters, and sets @*count to how many there are. */
int uetdv_query_job_counters(struct uetdv_job *job,
			     struct uetdv_counter *counters, size_t *count);

struct uetdv_job_key *uetdv_create_jkey(struct ibv_pd *pd,
					struct uetdv_job *job,
					unsigned int flags);
int uetdv_destroy_jkey(struct uetdv_job_key *job_key);

/* Addresses: uetdv_insert_addr(3) */

struct uetdv_ah_attr_ex {
	struct ibv_ah_attr ah_attr;
	uint32_t remote_qpn;
};

struct uetdv_ah_ex {
	struct ibv_ah ah_base;
	uint32_t remote_qpn;
};

int uetdv_insert_addr(struct uetdv_job *job,
		      const struct uetdv_ah_attr_ex *attr,
		      unsigned int addr_idx, unsigned int flags);
int uetdv_remove_addr(struct uetdv_job *job, unsigned int addr_idx,
		      unsigned int flags);
int uetdv_query_addr(struct uetdv_job *job, unsigned int addr_idx,
		     struct uetdv_ah_attr_ex *attr, unsigned int flags);

struct ibv_ah *uetdv_create_ah_ex(struct ibv_pd *pd,
				  const struct uetdv_ah_attr_ex *attr);
/* NULL unless uetdv_create_ah_ex() made @ah. */
struct uetdv_ah_ex *uetdv_ah_to_ah_ex(struct ibv_ah *ah);

/* Reliable unconnected QPs: uetdv_create_qp_ex(3) */

#define UETDV_QPT_RU IBV_QPT_DRIVER

#define UETDV_QPN_UET_ABSOLUTE_ADDR_BIT 0x80000000U
#define UETDV_QPN_UET_RESERVED_MASK 0x7f000000U
#define UETDV_QPN_UET_RI_MASK 0x00fff000U
#define UETDV_QPN_UET_RI_SHIFT 12
#define UETDV_QPN_UET_PID_ON_FEP_MASK 0x00000fffU
#define UETDV_QPN_UET_PID_ON_FEP_SHIFT 0

/* XAY: an X posted after a Y does not overtake it (Read, Write, Send). */
enum uetdv_qp_msg_order {
	UETDV_ORDER_ATOMIC_RAR = 1 << 0,
	UETDV_ORDER_ATOMIC_RAW = 1 << 1,
	UETDV_ORDER_ATOMIC_WAR = 1 << 2,
	UETDV_ORDER_ATOMIC_WAW = 1 << 3,
	UETDV_ORDER_RDMA_RAR = 1 << 4,
	UETDV_ORDER_RDMA_RAW = 1 << 5,
	UETDV_ORDER_RDMA_WAR = 1 << 6,
	UETDV_ORDER_RDMA_WAW = 1 << 7,
	UETDV_ORDER_RAS = 1 << 8,
	UETDV_ORDER_SAR = 1 << 9,
	UETDV_ORDER_SAS = 1 << 10,
	UETDV_ORDER_SAW = 1 << 11,
	UETDV_ORDER_WAS = 1 << 12,
	UETDV_ORDER_RAR = 1 << 13,
	UETDV_ORDER_RAW = 1 << 14,
	UETDV_ORDER_WAR = 1 << 15,
	UETDV_ORDER_WAW = 1 << 16,
};

enum uetdv_qp_semantics_mask {
	UETDV_QP_SEMANTICS_MASK_MSG_ORDER = 1 << 0,
	UETDV_QP_SEMANTICS_MASK_RAW = 1 << 1,
	UETDV_QP_SEMANTICS_MASK_WAR = 1 << 2,
	UETDV_QP_SEMANTICS_MASK_WAW = 1 << 3,
	UETDV_QP_SEMANTICS_MASK_PDU = 1 << 4,
	UETDV_QP_SEMANTICS_MASK_IMM = 1 << 5,
	UETDV_QP_SEMANTICS_MASK_USAGE = 1 << 6,
};

enum uetdv_imm_data_size {
	UETDV_IMM_DATA_SIZE_32 = 32,
	UETDV_IMM_DATA_SIZE_64 = 64,
};

enum uetdv_qp_usage_flags {
	UETDV_QP_USAGE_IMM_DATA_RQ = 1 << 0,
};

struct uetdv_qp_semantics {
	uint32_t comp_mask;
	uint32_t msg_order;
	uint32_t max_rdma_raw_size;
	uint32_t max_rdma_war_size;
	uint32_t max_rdma_waw_size;
	uint32_t max_pdu;
	uint8_t imm_data_size;
	uint32_t usage_flags;
};

int uetdv_query_qp_semantics(struct ibv_context *context,
			     enum ibv_qp_type qp_type, uint8_t port_num,
			     uint8_t sgid_index,
			     struct uetdv_qp_semantics *semantics, size_t size);

enum uetdv_qp_init_attr_mask {
	UETDV_QP_INIT_ATTR_QP_ATTR = 1 << 0,
	UETDV_QP_INIT_ATTR_QP_SEMANTICS = 1 << 1,
	UETDV_QP_INIT_ATTR_SRC_ID = 1 << 2,
	UETDV_QP_INIT_ATTR_JKEY = 1 << 3,
	/* These two have no field. */
	UETDV_QP_INIT_ATTR_OFFERS = 1 << 4,
	UETDV_QP_INIT_ATTR_REUSE_SLOTS = 1 << 5,
};

struct uetdv_qp_init_attr {
	uint32_t comp_mask;
	int qp_attr_mask;
	const struct ibv_qp_attr *qp_attr;
	const struct uetdv_qp_semantics *qp_semantics;
	struct uetdv_job_key *job_key;
	uint32_t src_id;
};

struct ibv_qp *uetdv_create_qp_ex(struct ibv_context *context,
				  struct ibv_qp_init_attr_ex *attr,
				  const struct uetdv_qp_init_attr *uet_attr);

/* Memory regions: uetdv_reg_mr_ex(3) */

enum uetdv_mr_init_attr_mask {
	UETDV_REG_MR_MASK_IOVA = 1 << 0,
	UETDV_REG_MR_MASK_JKEY = 1 << 1,
	UETDV_REG_MR_MASK_RKEY = 1 << 2,
	UETDV_REG_MR_MASK_CUR_MR = 1 << 3,
	UETDV_REG_MR_MASK_DERIVE_CNT = 1 << 4,
};

/* This goes with enum ibv_access_flags. */
#define UETDV_ACCESS_IDEMPOTENT_SAFE (1U << 16)

struct uetdv_mr_init_attr {
	uint32_t comp_mask;
	unsigned int access;
	void *addr;
	size_t length;
	uint64_t iova;
	struct uetdv_job_key *job_key;
	uint64_t rkey;
	struct ibv_mr *cur_mr;
	uint32_t derive_cnt;
};

struct ibv_mr *uetdv_reg_mr_ex(struct ibv_pd *pd,
			       const struct uetdv_mr_init_attr *attr);
/* Both are 0 unless uetdv_reg_mr_ex() made @mr. */
uint64_t uetdv_mr_lkey64(struct ibv_mr *mr);
uint64_t uetdv_mr_rkey64(struct ibv_mr *mr);
int uetdv_attach_mr(struct ibv_qp *qp, struct ibv_mr *mr);
int uetdv_detach_mr(struct ibv_qp *qp, struct ibv_mr *mr);

/* Posting by builder calls: uetdv_wr_post(3) */

struct uetdv_sge64 {
	uint64_t addr;
	uint64_t lkey64;
	uint32_t length;
};

void uetdv_wr_send_imm64(struct ibv_qp_ex *qp, __be64 imm);
void uetdv_wr_rdma_read64(struct ibv_qp_ex *qp, uint64_t rkey64,
			  uint64_t remote_addr);
void uetdv_wr_rdma_write64(struct ibv_qp_ex *qp, uint64_t rkey64,
			   uint64_t remote_addr);
void uetdv_wr_rdma_write64_imm(struct ibv_qp_ex *qp, uint64_t rkey64,
			       uint64_t remote_addr, __be64 imm);
void uetdv_wr_rdma_write64_imm32(struct ibv_qp_ex *qp, uint64_t rkey64,
				 uint64_t remote_addr, __be32 imm);
void uetdv_wr_rdma_write64_imm64(struct ibv_qp_ex *qp, uint64_t rkey64,
				 uint64_t remote_addr, __be64 imm);
void uetdv_wr_rdma_write_imm64(struct ibv_qp_ex *qp, uint32_t rkey,
			       uint64_t remote_addr, __be64 imm);
void uetdv_wr_atomic_cmp_swp64(struct ibv_qp_ex *qp, uint64_t rkey64,
			       uint64_t remote_addr, uint64_t compare,
			       uint64_t swap);
void uetdv_wr_atomic_fetch_add64(struct ibv_qp_ex *qp, uint64_t rkey64,
				 uint64_t remote_addr, uint64_t add);
void uetdv_wr_set_ru_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah,
			  unsigned int addr_idx);
void uetdv_wr_set_job_key(struct ibv_qp_ex *qp, uint32_t jkey);
void uetdv_wr_set_sge64(struct ibv_qp_ex *qp, uint64_t lkey64, uint64_t addr,
			uint32_t length);
void uetdv_wr_set_sge64_list(struct ibv_qp_ex *qp, size_t num_sge,
			     const struct uetdv_sge64 *sg_list);

/* Tags, offers and delivery modes: uetdv_wr_set_tag(3) */

enum uetdv_delivery {
	UETDV_DELIVERY_RUD,
	UETDV_DELIVERY_ROD,
	UETDV_DELIVERY_RUDI,
	UETDV_DELIVERY_UUD,
};

enum uetdv_protocol {
	UETDV_PROTOCOL_EAGER,
	UETDV_PROTOCOL_DEFERRABLE,
	UETDV_PROTOCOL_RENDEZVOUS,
};

#define UETDV_WC_RECV_OFFER IBV_WC_DRIVER1

void uetdv_wr_set_delivery(struct ibv_qp_ex *qp, enum uetdv_delivery delivery);
void uetdv_wr_set_protocol(struct ibv_qp_ex *qp, enum uetdv_protocol protocol);
void uetdv_wr_set_tag(struct ibv_qp_ex *qp, uint64_t tag);
void uetdv_wr_accept(struct ibv_qp_ex *qp, uint32_t offer);
/* Returns 0, or ENODATA if the current completion has no tag. */
int uetdv_wc_read_tag(struct ibv_cq_ex *cq, uint64_t *tag);
uint32_t uetdv_wc_read_offer(struct ibv_cq_ex *cq);

/* Typed atomics: uetdv_wr_atomic(3) */

enum uetdv_atomic_op {
	UETDV_ATOMIC_MIN,
	UETDV_ATOMIC_MAX,
	UETDV_ATOMIC_SUM,
	UETDV_ATOMIC_DIFF,
	UETDV_ATOMIC_PROD,
	UETDV_ATOMIC_LOR,
	UETDV_ATOMIC_LAND,
	UETDV_ATOMIC_BOR,
	UETDV_ATOMIC_BAND,
	UETDV_ATOMIC_LXOR,
	UETDV_ATOMIC_BXOR,
	UETDV_ATOMIC_READ,
	UETDV_ATOMIC_WRITE,
	UETDV_ATOMIC_CSWAP,
	UETDV_ATOMIC_CSWAP_NE,
	UETDV_ATOMIC_CSWAP_LE,
	UETDV_ATOMIC_CSWAP_LT,
	UETDV_ATOMIC_CSWAP_GE,
	UETDV_ATOMIC_CSWAP_GT,
	UETDV_ATOMIC_MSWAP,
};

enum uetdv_atomic_type {
	UETDV_TYPE_INT8,
	UETDV_TYPE_UINT8,
	UETDV_TYPE_INT16,
	UETDV_TYPE_UINT16,
	UETDV_TYPE_INT32,
	UETDV_TYPE_UINT32,
	UETDV_TYPE_INT64,
	UETDV_TYPE_UINT64,
	UETDV_TYPE_INT128,
	UETDV_TYPE_UINT128,
	UETDV_TYPE_FLOAT,
	UETDV_TYPE_DOUBLE,
	UETDV_TYPE_FLOAT_COMPLEX,
	UETDV_TYPE_DOUBLE_COMPLEX,
};

void uetdv_wr_atomic(struct ibv_qp_ex *qp, uint64_t rkey64,
		     uint64_t remote_addr, enum uetdv_atomic_op op,
		     enum uetdv_atomic_type type);
void uetdv_wr_fetch_atomic(struct ibv_qp_ex *qp, uint64_t rkey64,
			   uint64_t remote_addr, enum uetdv_atomic_op op,
			   enum uetdv_atomic_type type);
void uetdv_wr_set_imm64(struct ibv_qp_ex *qp, __be64 imm);

/* Posting lists: uetdv_post_send(3) */

/* These go with enum ibv_send_flags. */
enum uetdv_send_flags {
	UETDV_SEND_SGE64 = 1 << 16,
	UETDV_SEND_IMM64 = 1 << 17,
};

struct uetdv_send_wr {
	uint64_t wr_id;
	struct uetdv_send_wr *next;
	union {
		struct ibv_sge *sg_list;
		struct uetdv_sge64 *sg64_list;
	};
	int num_sge;
	enum ibv_wr_opcode opcode;
	unsigned int send_flags;
	union {
		__be32 imm_data;
		__be64 imm64_data;
	};
	/* Each member begins with the fields of the one before it. */
	union {
		struct {
			struct ibv_ah *ah;
			uint32_t addr_idx;
			uint32_t jkey;
		} ru;
		struct {
			struct ibv_ah *ah;
			uint32_t addr_idx;
			uint32_t jkey;
			uint64_t remote_addr;
			uint64_t rkey64;
		} ru_rdma;
		struct {
			struct ibv_ah *ah;
			uint32_t addr_idx;
			uint32_t jkey;
			uint64_t remote_addr;
			uint64_t rkey64;
			uint64_t compare_add;
			uint64_t swap;
		} ru_atomic;
	} wr;
};

struct uetdv_recv_wr64 {
	uint64_t wr_id;
	struct uetdv_recv_wr64 *next;
	struct uetdv_sge64 *sg_list;
	int num_sge;
};

int uetdv_post_send(struct ibv_qp *qp, struct uetdv_send_wr *wr,
		    struct uetdv_send_wr **bad_wr);
int uetdv_post_recv64(struct ibv_qp *qp, struct uetdv_recv_wr64 *wr,
		      struct uetdv_recv_wr64 **bad_wr);

/* The current completion of an RU QP: uetdv_wc_read_job_id(3) */

__be64 uetdv_wc_read_imm64_data(struct ibv_cq_ex *cq);
uint32_t uetdv_wc_read_job_id(struct ibv_cq_ex *cq);
uint32_t uetdv_wc_read_src_id(struct ibv_cq_ex *cq);

#ifdef __cplusplus
}
#endif

#endif
