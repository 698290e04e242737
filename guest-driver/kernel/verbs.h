/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The verbs objects.  A process's objects live in its own device context, and
 * their rings in its memory; the kernel's live in the root context.
 */
#ifndef RUET_VERBS_H
#define RUET_VERBS_H

#include <rdma/rdma_uet-abi.h>
#include <rdma/uverbs_ioctl.h>

#include "ruet.h"

#define RUET_PAGE_SIZES GENMASK(RUET_MAX_PAGE_SHIFT, RUET_MIN_PAGE_SHIFT)

/* The access flags that the hardware has; their values are the verbs'. */
#define RUET_HW_ACCESS                                    \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
	 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

struct ruet_ucontext {
	struct ib_ucontext ibucontext;
	struct ruet_object obj;
	struct rdma_user_mmap_entry *doorbells;
};

struct ruet_pd {
	struct ib_pd ibpd;
	struct ruet_object obj;
};

struct ruet_ah {
	struct ib_ah ibah;
	struct ruet_object obj;
	struct ruet_address address;
};

struct ruet_cq {
	struct ib_cq ibcq;
	struct ruet_object obj;
	struct ruet_ring_memory memory;
	spinlock_t lock; /* @ring, which only a kernel CQ has */
	struct ruet_ring ring;
};

struct ruet_qp {
	struct ib_qp ibqp;
	struct ruet_object obj;
	struct ib_qp_cap cap;
	enum ib_sig_type sig_type;
	struct ruet_ring_memory send_memory;
	struct ruet_ring_memory recv_memory;

	struct mutex mutex; /* serialises modification */
	/*
	 * The last state asked for.  The device may have gone on to an error.
	 */
	enum ib_qp_state state;

	/* Only a kernel QP has these. */
	spinlock_t send_lock; /* posting to @sq */
	struct ruet_send_queue sq;
	spinlock_t recv_lock; /* posting to @rq */
	struct ruet_work_ring rq;
};

struct ruet_wq {
	struct ib_wq ibwq;
	struct ruet_object obj;
	struct ruet_ring_memory memory;
};

struct ruet_rss_table {
	struct ib_rwq_ind_table ibtable;
	struct ruet_object obj;
};

struct ruet_counters {
	struct ib_counters ibcounters;
	struct ruet_object obj;
	struct mutex mutex; /* the points */
	struct ruet_ib_counter_point *points;
	u32 num_points;
};

#define to_ruet_dev(p) container_of(p, struct ruet_dev, ibdev)
#define to_ruet_ucontext(p) container_of(p, struct ruet_ucontext, ibucontext)
#define to_ruet_pd(p) container_of(p, struct ruet_pd, ibpd)
#define to_ruet_ah(p) container_of(p, struct ruet_ah, ibah)
#define to_ruet_cq(p) container_of(p, struct ruet_cq, ibcq)
#define to_ruet_qp(p) container_of(p, struct ruet_qp, ibqp)
#define to_ruet_wq(p) container_of(p, struct ruet_wq, ibwq)
#define to_ruet_rss_table(p) container_of(p, struct ruet_rss_table, ibtable)
#define to_ruet_counters(p) container_of(p, struct ruet_counters, ibcounters)

/* Each file's share of the device's operations. */
extern const struct ib_device_ops ruet_port_ops;
extern const struct ib_device_ops ruet_stats_ops;
extern const struct ib_device_ops ruet_context_ops;
extern const struct ib_device_ops ruet_mr_ops;
extern const struct ib_device_ops ruet_ah_ops;
extern const struct ib_device_ops ruet_cq_ops;
extern const struct ib_device_ops ruet_qp_ops;
extern const struct ib_device_ops ruet_qp_attr_ops;
extern const struct ib_device_ops ruet_post_ops;
extern const struct ib_device_ops ruet_wq_ops;
extern const struct ib_device_ops ruet_rss_ops;
extern const struct ib_device_ops ruet_flow_ops;
extern const struct ib_device_ops ruet_counters_ops;

/* context.c */
u32 ruet_context_of(struct ib_udata *udata);
int ruet_udata_in(struct ib_udata *udata, void *req, size_t size);
int ruet_udata_empty(struct ib_udata *udata);
int ruet_udata_out(struct ib_udata *udata, void *resp, size_t size);
int ruet_udata_out_handle(struct ib_udata *udata,
			  const struct ruet_object *obj);

/* port.c */
int ruet_netdev_event(struct notifier_block *block, unsigned long event,
		      void *info);

/* ah.c */
void ruet_address_from_attr(struct ruet_address *address,
			    const struct rdma_ah_attr *attr);
void ruet_address_to_attr(const struct ruet_address *address,
			  struct rdma_ah_attr *attr);

/* cq.c */
void ruet_cq_discard(struct ib_cq *ibcq, const struct ruet_object *queue);

/* qp.c */
void ruet_qp_restart(struct ruet_qp *qp);

/* rss.c */
int ruet_create_rss_qp(struct ruet_qp *qp, struct ib_qp_init_attr *attr,
		       struct ib_udata *udata);

/* counters.c */
struct ruet_ib_counter_point *
ruet_counter_points_get(const struct ruet_ib_create_flow *req);
void ruet_counters_describe(struct ruet_counters *counters,
			    struct ruet_ib_counter_point *points, u32 count);

#endif
