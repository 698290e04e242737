/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The provider's objects.  Locks nest in this order: the context's queue
 * table, a CQ, a send ring, a receive ring or an SRQ.
 */
#ifndef RUET_PROVIDER_H
#define RUET_PROVIDER_H

#include <config.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <infiniband/driver.h>
#include <kernel-abi/rdma_uet-abi.h>
#include <rdma/rdma_uet-abi.h>
#include <util/compiler.h>
#include <util/mmio.h>

#include "common/shared.h"
#include "uetdv.h"

/* A handle's 24 bits index a table of two levels. */
#define RUET_TABLE_SHIFT 12
#define RUET_TABLE_SIZE (1U << RUET_TABLE_SHIFT)

struct ruet_td {
	struct ibv_td ibtd;
	atomic_uint users;
};

/* A protection domain, or a parent domain, which has a @base. */
struct ruet_pd {
	struct ibv_pd ibpd;
	atomic_uint users; /* a PD's parent domains; a parent domain's rings */
	struct ruet_pd *base;
	struct ruet_td *td;
	void *(*alloc)(struct ibv_pd *pd, void *pd_context, size_t size,
		       size_t alignment, uint64_t resource_type);
	void (*free)(struct ibv_pd *pd, void *pd_context, void *ptr,
		     uint64_t resource_type);
	void *pd_context;
};

/*
 * What a CQE can name: a QP; a WQ, which has no send ring; or an SRQ, which has
 * neither ring and is its own @srq.
 */
struct ruet_queue {
	uint32_t handle;
	uint32_t ru_number; /* an RU QP goes by this, not by its handle */
	struct ruet_context *context;
	struct ruet_cq *send_cq;
	struct ruet_cq *recv_cq;
	struct ruet_srq *srq;
	bool single_threaded; /* it is in a thread domain */
	pthread_spinlock_t send_lock;
	pthread_spinlock_t recv_lock;
	struct ruet_send_queue sq;
	struct ruet_work_ring rq;
};

struct ruet_srq {
	struct verbs_srq vsrq;
	struct ruet_queue queue;
	pthread_spinlock_t lock;
	struct ruet_shared_ring shared;
};

struct ruet_table_leaf {
	unsigned int used;
	struct ruet_queue *queues[RUET_TABLE_SIZE];
};

struct ruet_context {
	struct verbs_context vcontext;
	void *doorbells;
	uint32_t max_wqes;
	uint32_t max_cqes;
	bool packs_rings;
	/*
	 * Polling reads the table without the mutex: a queue is in it from
	 * before its first CQE until its last has been discarded.
	 */
	pthread_mutex_t table_mutex;
	struct ruet_table_leaf *table[RUET_TABLE_SIZE];
};

struct ruet_cq {
	struct verbs_cq vcq;
	uint32_t handle;
	bool single_threaded;
	pthread_spinlock_t lock;
	struct ruet_ring ring;
	struct ruet_cqe current; /* from ibv_start_poll() on */
	uint32_t qp_num; /* of @current */
	uint32_t idle_polls;
};

/* The state of ibv_wr_*(), which hold the send lock from start to finish. */
struct ruet_batch {
	uint32_t first_index;
	int err;
	const struct ruet_op *op;
	struct ruet_send_wqe *wqe; /* being built; NULL after an error */
};

struct ruet_qp {
	struct verbs_qp vqp;
	struct ruet_queue queue;
	struct ruet_batch batch;
};

struct ruet_mr {
	struct verbs_mr vmr; /* first, so that freeing it frees the whole */
	uint64_t iova; /* it counts only while the region is not zero-based */
	bool zero_based;
	uint64_t rkey64;
};

struct ruet_ah {
	union {
		struct ibv_ah ibah;
		struct uetdv_ah_ex ex; /* if @extended */
	};
	uint32_t handle;
	bool extended;
};

struct ruet_counters {
	struct verbs_counters vcounters;
	pthread_mutex_t mutex; /* all that follows */
	unsigned int flows;
	uint32_t num_points;
	struct ruet_ib_counter_point points[RUET_IB_MAX_COUNTER_POINTS];
};

static inline struct ruet_context *to_ruet_context(struct ibv_context *context)
{
	return container_of(context, struct ruet_context, vcontext.context);
}

static inline struct ruet_pd *to_ruet_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct ruet_pd, ibpd);
}

static inline struct ruet_srq *to_ruet_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct ruet_srq, vsrq.srq);
}

static inline struct ruet_cq *to_ruet_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct ruet_cq, vcq.cq);
}

static inline struct ruet_qp *to_ruet_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct ruet_qp, vqp.qp);
}

static inline struct ruet_qp *ruet_qp_of(struct ibv_qp_ex *qp)
{
	return to_ruet_qp(&qp->qp_base);
}

static inline struct ruet_mr *to_ruet_mr(struct ibv_mr *mr)
{
	return container_of(mr, struct ruet_mr, vmr.ibv_mr);
}

static inline struct ruet_ah *to_ruet_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct ruet_ah, ibah);
}

static inline struct ruet_counters *
to_ruet_counters(struct ibv_counters *counters)
{
	return container_of(counters, struct ruet_counters, vcounters.counters);
}

/* Allocates a zeroed region.  The result can be passed to free(). */
static inline struct verbs_mr *ruet_mr_new(void)
{
	struct ruet_mr *mr = calloc(1, sizeof(*mr));

	return mr ? &mr->vmr : NULL;
}

/* Two more checks like those of refuse.h. */
#define ruet_other_context(ours, object)                  \
	ruet_refuse_if(ours, (object)->context != (ours), \
		       #object " belongs to another context")
#define ruet_cannot_send(qp)                                     \
	ruet_refuse_if((qp)->context, (qp)->state < IBV_QPS_RTS, \
		       "the QP is in state %u, before RTS", (qp)->state)

static inline bool ruet_is_ours(struct ibv_context *context)
{
	return !ruet_refuse_if(context, !uetdv_is_supported(context->device),
			       "this is not an rdma-uet device");
}

/* Sets errno and returns NULL, for a verb that fails to create an object. */
static inline void *ruet_fail(int err)
{
	errno = err;
	return NULL;
}

static inline void ruet_doorbell(struct ruet_context *context,
				 enum ruet_doorbell which, uint32_t handle)
{
	mmio_write32((char *)context->doorbells + which, handle);
}

/* For posting: @lock is the queue's send or receive lock. */
static inline void ruet_queue_lock(const struct ruet_queue *queue,
				   pthread_spinlock_t *lock)
{
	if (!queue->single_threaded)
		pthread_spin_lock(lock);
}

static inline void ruet_queue_unlock(const struct ruet_queue *queue,
				     pthread_spinlock_t *lock)
{
	if (!queue->single_threaded)
		pthread_spin_unlock(lock);
}

static inline void ruet_kick(struct ruet_queue *queue,
			     struct ruet_work_ring *work,
			     enum ruet_doorbell which)
{
	if (ruet_ring_publish(&work->ring))
		ruet_doorbell(queue->context, which, queue->handle);
}

/* UET has only 64-bit immediates, of which a 32-bit one is the low half. */
static inline void ruet_set_imm(const struct ruet_send_queue *sq,
				struct ruet_send_wqe *wqe, __be32 imm)
{
	if (sq->type_bit == RUET_ON_RU) {
		wqe->flags |= htole16(RUET_SEND_IMM64);
		memcpy(wqe->imm64 + sizeof(imm), &imm, sizeof(imm));
	} else {
		wqe->imm = imm;
	}
}

/* Fails the batch unless @err is 0.  Its first error is the one reported. */
static inline void ruet_batch_check(struct ruet_batch *batch, int err)
{
	if (unlikely(err)) {
		batch->err = batch->err ?: err;
		batch->wqe = NULL;
	}
}

static inline struct ruet_queue *ruet_queue_find(struct ruet_context *context,
						 uint32_t handle)
{
	struct ruet_table_leaf *leaf =
		context->table[(handle >> RUET_TABLE_SHIFT) % RUET_TABLE_SIZE];

	return leaf ? leaf->queues[handle % RUET_TABLE_SIZE] : NULL;
}

/* The context's operations, in one table for each file. */
extern const struct verbs_context_ops ruet_memory_ops;
extern const struct verbs_context_ops ruet_ah_ops;
extern const struct verbs_context_ops ruet_cq_ops;
extern const struct verbs_context_ops ruet_poll_ops;
extern const struct verbs_context_ops ruet_qp_ops;
extern const struct verbs_context_ops ruet_post_ops;
extern const struct verbs_context_ops ruet_wq_ops;
extern const struct verbs_context_ops ruet_rss_ops;
extern const struct verbs_context_ops ruet_flow_ops;
extern const struct verbs_context_ops ruet_counters_ops;
extern const struct verbs_context_ops ruet_domain_ops;
extern const struct verbs_context_ops ruet_dm_ops;
extern const struct verbs_context_ops ruet_srq_ops;
extern const struct verbs_context_ops ruet_xrc_ops;

/* Those of these that return an int return 0 or a positive errno. */

/* queue.c */
int ruet_ring_alloc(struct ruet_ring *ring, struct ibv_context *context,
		    struct ibv_pd *pd, uint32_t wanted, uint32_t stride);
void ruet_ring_free(struct ruet_ring *ring);
struct ruet_ib_ring ruet_ring_describe(const struct ruet_ring *ring);
int ruet_work_ring_alloc(struct ruet_work_ring *work, struct ibv_pd *pd,
			 uint32_t wanted, uint32_t stride);
void ruet_queue_init(struct ruet_queue *queue, struct ibv_context *context,
		     struct ibv_pd *pd, struct ibv_cq *send_cq,
		     struct ibv_cq *recv_cq);
int ruet_queue_alloc_rings(struct ruet_queue *queue, struct ibv_pd *pd,
			   const struct ibv_qp_cap *cap);
void ruet_queue_free(struct ruet_queue *queue);
int ruet_queue_add(struct ruet_queue *queue, uint32_t handle);
void ruet_queue_remove(struct ruet_queue *queue);
void ruet_queue_restart(struct ruet_queue *queue);

/* memory.c */
int ruet_mr_register(struct ruet_mr *mr, struct ibv_pd *pd, void *addr,
		     size_t length, int access,
		     const struct ruet_ib_reg_mr *req);

/* poll.c */
void ruet_cq_init_ex(struct ruet_cq *cq);

/* post.c */
int ruet_queue_post_recv(struct ruet_queue *queue, struct ibv_recv_wr *first,
			 struct ibv_recv_wr **bad);
int ruet_set_bind(struct ruet_send_wqe *wqe, const struct ibv_mw *mw,
		  uint32_t rkey, const struct ibv_mw_bind_info *info);

/* xrc.c */
struct ibv_qp *ruet_create_xrc_recv_qp(struct ibv_context *context,
				       struct ibv_qp_init_attr_ex *attr);

/* wr.c */
int ruet_check_send_ops(struct ibv_context *context, uint64_t send_ops_flags,
			uint16_t type_bit);
void ruet_qp_init_ex(struct ruet_qp *qp);

/* rss.c */
int ruet_create_rss_qp(struct ruet_qp *qp, struct ibv_context *context,
		       struct ibv_qp_init_attr_ex *attr);

#endif
