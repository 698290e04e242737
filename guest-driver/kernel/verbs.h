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
#define RUET_HW_ACCESS                                     \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE |  \
	 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC | \
	 IB_ACCESS_FLUSH_GLOBAL)
#define RUET_HW_MR_ACCESS (RUET_HW_ACCESS | IB_ACCESS_MW_BIND | IB_ZERO_BASED)
#define RUET_HW_QP_ACCESS (RUET_HW_ACCESS | IB_ACCESS_FLUSH_PERSISTENT)

/* The verbs' view of a port.  struct ruet_port is the netdev's. */
struct ruet_ib_port {
	struct ruet_object *gids; /* ib_core serialises changes */
	enum ib_port_state reported; /* under the RTNL */
};

/* An ib_device cannot be registered twice, so it ends with a reset. */
struct ruet_ib {
	struct ib_device ibdev;
	struct ruet_dev *dev;
	struct ruet_ib_port ports[RUET_MAX_PORTS]; /* by number less one */
	struct notifier_block netdev_notifier;
	struct mutex flush_mutex; /* @cqs, and the sources of each */
	struct list_head cqs;
};

/* Pages of a BAR that a process may map. */
struct ruet_mapping {
	struct rdma_user_mmap_entry entry;
	unsigned int bar;
	unsigned long first_page;
	unsigned long pages;
};

struct ruet_ucontext {
	struct ib_ucontext ibucontext;
	struct ruet_object obj;
	struct ruet_mapping *doorbells;
};

struct ruet_pd {
	struct ib_pd ibpd;
	struct ruet_object obj;
	struct mutex mutex; /* @orphans */
	struct list_head orphans; /* see ruet_dereg_mr() */
};

struct ruet_mr {
	struct ib_mr ibmr;
	struct ruet_object obj;
	struct ib_umem *umem;
	u64 iova; /* as given to the device; ib_core's may differ */
	int access;
	struct list_head orphan;
	struct ruet_mapping *mapping; /* an orphan's device memory */

	/* Only a fast MR has these: what IB_WR_REG_MR is to register. */
	__le64 *pages;
	dma_addr_t pages_dma;
	u32 max_pages;
	u32 num_pages;
	u32 offset;
};

struct ruet_dm {
	struct ib_dm ibdm;
	struct ruet_mapping *mapping;
};

/* Processes share a domain, so it lives in the root context. */
struct ruet_xrcd {
	struct ib_xrcd ibxrcd;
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
	struct mutex resize_mutex;
	spinlock_t lock; /* @memory; @ring, which only a kernel CQ has */
	struct ruet_ring ring;

	struct list_head link;
	struct list_head sources; /* changes under @lock and the flush mutex */
	bool ever_armed;
};

/* A ring of a kernel QP, on the list of the CQ that it completes to. */
struct ruet_flush_source {
	struct list_head link;
	struct ruet_cq *cq;
	struct ruet_qp *qp;
	struct ruet_work_ring *work;
};

struct ruet_srq {
	struct ib_srq ibsrq;
	struct ruet_object obj;
	struct mutex mutex; /* @memory, and serialises modification */
	struct ruet_ring_memory memory;
	spinlock_t lock; /* @shared, which only a kernel SRQ has */
	struct ruet_shared_ring shared;
};

struct ruet_qp {
	struct ib_qp ibqp;
	struct ruet_object obj;
	struct ib_qp_cap cap;
	enum ib_sig_type sig_type;
	struct ruet_ring_memory send_memory;
	struct ruet_ring_memory recv_memory;

	struct mutex mutex; /* serialises modification */
	/* The last state requested.  The device may since have set an error. */
	enum ib_qp_state state;
	struct list_head groups; /* under @mutex */

	/* Only a kernel QP has these. */
	spinlock_t send_lock; /* posting to @sq */
	struct ruet_send_queue sq;
	spinlock_t recv_lock; /* posting to @rq */
	struct ruet_work_ring rq;
	struct ruet_flush_source send_source;
	struct ruet_flush_source recv_source;
	bool last_wqe_reported;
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

#define to_ruet_ib(p) container_of(p, struct ruet_ib, ibdev)
#define to_ruet_dev(p) (to_ruet_ib(p)->dev)
#define to_ruet_ucontext(p) container_of(p, struct ruet_ucontext, ibucontext)
#define to_ruet_pd(p) container_of(p, struct ruet_pd, ibpd)
#define to_ruet_mr(p) container_of(p, struct ruet_mr, ibmr)
#define to_ruet_dm(p) container_of(p, struct ruet_dm, ibdm)
#define to_ruet_xrcd(p) container_of(p, struct ruet_xrcd, ibxrcd)
#define to_ruet_srq(p) container_of(p, struct ruet_srq, ibsrq)
#define to_ruet_ah(p) container_of(p, struct ruet_ah, ibah)
#define to_ruet_cq(p) container_of(p, struct ruet_cq, ibcq)
#define to_ruet_qp(p) container_of(p, struct ruet_qp, ibqp)
#define to_ruet_wq(p) container_of(p, struct ruet_wq, ibwq)
#define to_ruet_rss_table(p) container_of(p, struct ruet_rss_table, ibtable)
#define to_ruet_counters(p) container_of(p, struct ruet_counters, ibcounters)

/* Two more checks like those of refuse.h. */
#define ruet_lacks(ibdev, capability)               \
	ruet_refuse_if(ibdev, !capable(capability), \
		       "the caller needs " #capability)
#define ruet_kernel_caller(ibdev, udata, what) \
	ruet_refuse_if(ibdev, !(udata), "only a process can have " what)

/* An XRC target has no uobject of its own, but no rings either. */
static inline bool ruet_is_kernel_qp(const struct ruet_qp *qp)
{
	return !qp->ibqp.uobject && qp->ibqp.qp_type != IB_QPT_XRC_TGT;
}

/* Call this after a change that a running device would answer with CQEs. */
static inline void ruet_flush_if_stopped(struct ruet_dev *dev)
{
	if (unlikely(ruet_stopped(dev)))
		ruet_work_queue(&dev->flush_work);
}

/* The device's operations, in one table for each file. */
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
extern const struct ib_device_ops ruet_srq_ops;
extern const struct ib_device_ops ruet_fast_mr_ops;
extern const struct ib_device_ops ruet_mw_ops;
extern const struct ib_device_ops ruet_dm_ops;
extern const struct ib_device_ops ruet_multicast_ops;

/* ioctl.c */
extern const struct uapi_definition ruet_uapi[];
int ruet_query_ucontext(struct ib_ucontext *ibucontext,
			struct uverbs_attr_bundle *attrs);

/* context.c */
u32 ruet_context_of(struct ib_udata *udata);
void ruet_describe_context(struct ib_ucontext *ibucontext,
			   struct ruet_ib_alloc_ucontext_resp *resp);
int ruet_udata_in(struct ib_device *ibdev, struct ib_udata *udata, void *req,
		  size_t size);
int ruet_udata_empty(struct ib_device *ibdev, struct ib_udata *udata);
int ruet_udata_out(struct ib_udata *udata, void *resp, size_t size);
int ruet_udata_out_handle(struct ib_udata *udata,
			  const struct ruet_object *obj);
int ruet_ring_get(struct ruet_dev *dev, struct ruet_ring_memory *memory,
		  struct ruet_ring *ring, u32 entries, u32 stride,
		  struct ib_udata *udata);
struct ruet_mapping *ruet_add_mapping(struct ib_ucontext *ibucontext,
				      unsigned int bar,
				      unsigned long first_page,
				      unsigned long pages);

/* mr.c */
struct ruet_mr *ruet_mr_create(struct ib_pd *ibpd,
			       struct ruet_cmd_create_mr *cmd, int access);
int ruet_check_mr_access(struct ib_device *ibdev, int access);
void ruet_reap_orphans(struct ruet_pd *pd);
struct ib_umem *ruet_mr_pin(struct ruet_dev *dev, u64 start, u64 length,
			    u64 iova, int access, struct ruet_page_list *list,
			    struct ruet_cmd_create_mr *cmd);

/* fast_mr.c */
int ruet_set_registration(struct ruet_send_wqe *wqe,
			  const struct ib_reg_wr *wr);

/* dm.c */
void ruet_dm_release(struct ruet_dev *dev, unsigned long first_page,
		     unsigned long pages);

/* port.c */
int ruet_netdev_event(struct notifier_block *block, unsigned long event,
		      void *info);

/* ah.c */
void ruet_address_from_attr(struct ruet_address *address,
			    const struct rdma_ah_attr *attr);
int ruet_resolve_next_hop(struct ruet_address *address,
			  const struct ib_gid_attr *sgid);
int ruet_address_resolve(struct ruet_address *address,
			 const struct rdma_ah_attr *attr);
void ruet_address_to_attr(const struct ruet_address *address,
			  struct rdma_ah_attr *attr);

/* cq.c */
void ruet_cq_discard(struct ib_cq *ibcq, struct ruet_qp *qp);

/* flush.c */
void ruet_flush_add_cq(struct ruet_cq *cq);
void ruet_flush_remove_cq(struct ruet_cq *cq);
void ruet_flush_add_qp(struct ruet_qp *qp);
void ruet_flush_remove_qp(struct ruet_qp *qp);
bool ruet_flush_pending(struct ruet_cq *cq);
int ruet_flush_poll(struct ruet_cq *cq, int max, struct ib_wc *wc);
void ruet_cq_abandon(struct ruet_cq *cq);

/* qp.c */
void ruet_qp_round_cap(struct ib_qp_cap *cap);
int ruet_qp_pin_rings(struct ruet_qp *qp, const struct ruet_ib_ring *send,
		      const struct ruet_ib_ring *recv);
__le32 ruet_cq_handle(struct ib_cq *ibcq, u32 entries);
void ruet_qp_force(struct ruet_qp *qp, enum ib_qp_state state);

/* uet-verbs.c */
extern const struct uapi_definition ruet_uet_defs[];
int ruet_create_ru_qp(struct ruet_qp *qp, struct ib_qp_init_attr *attr,
		      struct ib_udata *udata);
int ruet_create_uet_ah(struct ruet_ah *ah, const struct ruet_ib_create_ah *req);
struct ib_mr *ruet_reg_uet_mr(struct ib_pd *ibpd, u64 start, u64 length,
			      u64 iova, int access,
			      const struct ruet_ib_reg_mr *req,
			      struct ib_udata *udata);

/* rss.c */
int ruet_create_rss_qp(struct ruet_qp *qp, struct ib_qp_init_attr *attr,
		       struct ib_udata *udata);

/* counters.c */
struct ruet_ib_counter_point *ruet_counter_points_get(
	struct ib_device *ibdev, const struct ruet_ib_create_flow *req);
void ruet_counters_describe(struct ruet_counters *counters,
			    struct ruet_ib_counter_point *points, u32 count);

#endif
