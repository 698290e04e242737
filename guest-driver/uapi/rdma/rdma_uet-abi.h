/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The driver data that the rdma-uet provider adds to uverbs commands.
 *
 * Structures grow only at the end.  The kernel reads what a short request
 * leaves out as zero, and answers EOPNOTSUPP to any non-zero byte that it does
 * not know: a comp_mask bit, a reserved field or a longer request.
 */
#ifndef RDMA_UET_ABI_USER_H
#define RDMA_UET_ABI_USER_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

#define RUET_UVERBS_ABI_VERSION 1

enum ruet_ib_context_flags {
	/* A ring that lies within a page need only be aligned to 128 bytes. */
	RUET_IB_CONTEXT_PACKED_RINGS = 1 << 0,
};

struct ruet_ib_alloc_ucontext_resp {
	__aligned_u64 doorbell_offset; /* for mmap() of one page */
	__u32 comp_mask;
	__u32 max_wqes;
	__u32 max_cqes;
	__u32 reserved;
};

/* A ring of the hardware ABI, in zeroed memory that the process owns. */
struct ruet_ib_ring {
	__aligned_u64 addr; /* page aligned, unless rings are packed */
	__u32 entries; /* 0 if a QP does without the ring */
	__u32 stride;
};

/* For creating or resizing a CQ or an SRQ. */
struct ruet_ib_new_ring {
	struct ruet_ib_ring ring;
	__u32 comp_mask;
	__u32 reserved;
};

/* The handle of a new CQ, SRQ or AH.  QPs and WQs go by their numbers. */
struct ruet_ib_create_resp {
	__u32 comp_mask;
	__u32 handle;
};

struct ruet_ib_create_qp {
	struct ruet_ib_ring send_ring;
	struct ruet_ib_ring recv_ring;
	__u32 comp_mask;
	__u32 reserved;
};

/* Replaces struct ruet_ib_create_qp for IB_QPT_DRIVER: an RU QP. */
struct ruet_ib_create_ru_qp {
	struct ruet_ib_ring send_ring;
	struct ruet_ib_ring recv_ring;
	__u32 comp_mask;
	__u32 job_key; /* these five as in the hardware's CREATE_RU_QP */
	__u32 number;
	__u32 src_id;
	__u32 flags;
	__u8 port;
	__u8 reserved[3];
};

struct ruet_ib_create_ru_qp_resp {
	__u32 comp_mask;
	__u32 number; /* all 32 bits; ib_core's QP number is the handle */
};

/* The fields of the next two requests must be zero without their flags. */
enum ruet_ib_uet_flags {
	RUET_IB_AH_UET = 1 << 0,
	RUET_IB_MR_UET = 1 << 0,
	RUET_IB_MR_IOVA = 1 << 1,
};

struct ruet_ib_create_ah {
	__u32 comp_mask;
	__u32 qpn;
	__u8 encapsulation;
	__u8 reserved[7];
};

struct ruet_ib_reg_mr {
	__aligned_u64 key; /* these three as in the hardware's CREATE_UET_MR */
	__u32 job_key;
	__u32 parent;
	__u32 comp_mask;
	__u32 reserved;
	/*
	 * Replaces the command's iova, which ib_core takes only if it has the
	 * same offset in a page as the region's first byte.
	 */
	__aligned_u64 iova;
};

/* The key is split in two, as ib_core's 12 bytes leave this unaligned. */
struct ruet_ib_reg_mr_resp {
	__u32 key_low;
	__u32 key_high;
};

struct ruet_ib_create_wq {
	struct ruet_ib_ring ring;
	__u32 comp_mask;
	__u32 reserved;
};

/* The values of these two are libibverbs'. */
enum ruet_ib_hash_function {
	RUET_IB_HASH_TOEPLITZ = 1 << 0,
};

enum ruet_ib_hash_fields {
	RUET_IB_HASH_SRC_IPV4 = 1 << 0,
	RUET_IB_HASH_DST_IPV4 = 1 << 1,
	RUET_IB_HASH_SRC_IPV6 = 1 << 2,
	RUET_IB_HASH_DST_IPV6 = 1 << 3,
	RUET_IB_HASH_SRC_PORT_TCP = 1 << 4,
	RUET_IB_HASH_DST_PORT_TCP = 1 << 5,
	RUET_IB_HASH_SRC_PORT_UDP = 1 << 6,
	RUET_IB_HASH_DST_PORT_UDP = 1 << 7,
};

/* Replaces struct ruet_ib_create_qp for a QP with an indirection table. */
struct ruet_ib_create_rss_qp {
	__aligned_u64 hash_fields;
	__u32 comp_mask;
	__u8 hash_function;
	__u8 key_len;
	__u16 reserved;
	__u8 key[40];
};

enum ruet_ib_counter {
	RUET_IB_COUNTER_PACKETS = 0,
	RUET_IB_COUNTER_BYTES = 1,
};

/* Reading the counters object adds @counter to the value at @index. */
struct ruet_ib_counter_point {
	__u32 counter;
	__u32 index;
};

#define RUET_IB_MAX_COUNTER_POINTS 256

/* The points, if any, describe the counters object of the flow's count spec. */
struct ruet_ib_create_flow {
	__aligned_u64 points;
	__u32 num_points;
	__u32 comp_mask;
};

/* What the driver adds to the standard objects of the ioctl interface. */
enum ruet_ib_query_context_attrs {
	/* struct ruet_ib_alloc_ucontext_resp */
	RUET_IB_ATTR_QUERY_CONTEXT_RESP = 1U << UVERBS_ID_NS_SHIFT,
};

enum ruet_ib_device_methods {
	RUET_IB_METHOD_QUERY_CLOCK = 1U << UVERBS_ID_NS_SHIFT,
};

enum ruet_ib_query_clock_attrs {
	/* __u64, as in the timestamps of completions */
	RUET_IB_ATTR_QUERY_CLOCK_NSEC = 1U << UVERBS_ID_NS_SHIFT,
};

enum ruet_ib_dm_methods {
	RUET_IB_METHOD_QUERY_DM = 1U << UVERBS_ID_NS_SHIFT,
};

enum ruet_ib_query_dm_attrs {
	RUET_IB_ATTR_QUERY_DM_HANDLE = 1U << UVERBS_ID_NS_SHIFT,
	RUET_IB_ATTR_QUERY_DM_OFFSET, /* __u64, for mmap() */
	RUET_IB_ATTR_QUERY_DM_LENGTH, /* __u64 */
};

#endif
