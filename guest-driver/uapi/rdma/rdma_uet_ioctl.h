/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The driver's own ioctl objects and methods, which carry the Ultra Ethernet
 * verbs that ib_core lacks.  Structures grow as in rdma_uet-abi.h.
 */
#ifndef RDMA_UET_IOCTL_USER_H
#define RDMA_UET_IOCTL_USER_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

#define RUET_IB_FIRST_ID (1U << UVERBS_ID_NS_SHIFT)

enum ruet_ib_objects {
	RUET_IB_OBJECT_UET = RUET_IB_FIRST_ID, /* has methods, and no handles */
	RUET_IB_OBJECT_JOB,
	RUET_IB_OBJECT_JOB_FD,
	RUET_IB_OBJECT_JKEY,
};

/* The comment on a method names its attributes, which are all mandatory. */
enum ruet_ib_uet_methods {
	RUET_IB_METHOD_UET_QUERY = RUET_IB_FIRST_ID, /* OUT: uet_caps */
	RUET_IB_METHOD_ATTACH_MR, /* QP, MR */
	RUET_IB_METHOD_DETACH_MR, /* QP, MR */
};

/* ib_core allows an object no more than these eight methods. */
enum ruet_ib_job_methods {
	RUET_IB_METHOD_JOB_ALLOC = RUET_IB_FIRST_ID, /* JOB, IN: job_attr */
	RUET_IB_METHOD_JOB_DEALLOC, /* JOB */
	RUET_IB_METHOD_JOB_QUERY, /* JOB, OUT: job_attr */
	RUET_IB_METHOD_JOB_IMPORT, /* JOB, FD */
	RUET_IB_METHOD_JOB_COUNTERS, /* JOB, OUT: a __u64 for each statistic */
	RUET_IB_METHOD_ADDR_INSERT, /* JOB, INDEX, IN: job_addr */
	RUET_IB_METHOD_ADDR_REMOVE, /* JOB, INDEX */
	RUET_IB_METHOD_ADDR_QUERY, /* JOB, INDEX, OUT: job_addr */
};

enum ruet_ib_job_fd_methods {
	RUET_IB_METHOD_JOB_EXPORT = RUET_IB_FIRST_ID, /* JOB, FD */
};

enum ruet_ib_jkey_methods {
	RUET_IB_METHOD_JKEY_CREATE = RUET_IB_FIRST_ID, /* JKEY, PD, JOB, OUT */
	RUET_IB_METHOD_JKEY_DESTROY, /* JKEY */
};

enum ruet_ib_attrs {
	RUET_IB_ATTR_JOB = RUET_IB_FIRST_ID,
	RUET_IB_ATTR_JKEY,
	RUET_IB_ATTR_PD,
	RUET_IB_ATTR_QP,
	RUET_IB_ATTR_MR,
	RUET_IB_ATTR_FD,
	RUET_IB_ATTR_INDEX,
	RUET_IB_ATTR_IN,
	RUET_IB_ATTR_OUT,
};

struct ruet_ib_uet_caps {
	__u32 max_jobs;
	__u32 max_job_keys;
	__u32 max_job_addresses;
	__u32 max_message_size;
	__u32 payload_size;
	__u16 udp_port;
	__u8 ip_protocol;
	__u8 crc;
};

/* GID indices are the kernel's; encapsulations are the hardware ABI's. */
struct ruet_ib_job_attr {
	__u32 id;
	__u32 addresses;
	__u8 port;
	__u8 sgid_index;
	__u8 encapsulation;
	__u8 reserved;
};

struct ruet_ib_job_addr {
	__u8 dgid[16];
	__u32 qpn;
	__u32 flow_label;
	__u8 port;
	__u8 sgid_index;
	__u8 encapsulation;
	__u8 hop_limit; /* 0 for the route's */
	__u8 traffic_class;
	__u8 sl;
	__u16 reserved;
};

#endif
