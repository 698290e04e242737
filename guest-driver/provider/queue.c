// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Ring memory, and what QPs, WQs and SRQs have in common. */
#include "ruet.h"

#include <sys/mman.h>
#include <unistd.h>

#include <util/util.h>

/*
 * Where pinned pages have to be kept from a child process, a ring has pages of
 * its own, so that this takes no other data away from the child.
 */
static void *ruet_map_pages(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;

	if (ibv_dontfork_range(memory, size)) {
		munmap(memory, size);
		return NULL;
	}
	return memory;
}

/*
 * A page for each small ring would be most of the memory that a QP takes.  An
 * alignment no less than its size keeps such a ring within one page.
 */
static void *ruet_pack_ring(size_t size)
{
	void *memory;

	if (posix_memalign(&memory, roundup_pow_of_two(size), size))
		return NULL;
	return memset(memory, 0, size);
}

/* If @pd is a parent domain, its allocator is asked first. */
int ruet_ring_alloc(struct ruet_ring *ring, struct ibv_context *context,
		    struct ibv_pd *pd, uint32_t wanted, uint32_t stride)
{
	struct ruet_pd *domain = pd && to_ruet_pd(pd)->base ? to_ruet_pd(pd) :
							      NULL;
	uint32_t entries = ruet_ring_entries(wanted);
	size_t page = sysconf(_SC_PAGESIZE);
	size_t bytes = ruet_ring_bytes(entries, stride);
	size_t size = align(bytes, page);
	void *memory = IBV_ALLOCATOR_USE_DEFAULT;
	bool custom, packed;

	if (!entries)
		return 0;

	if (domain && domain->alloc)
		memory = domain->alloc(pd, domain->pd_context, size, page,
				       UETDV_RES_TYPE_RING);
	custom = memory != IBV_ALLOCATOR_USE_DEFAULT;
	packed = !custom && to_ruet_context(context)->packs_rings &&
		 bytes <= page / 2;
	if (packed)
		memory = ruet_pack_ring(bytes);
	else if (!custom)
		memory = ruet_map_pages(size);
	if (!memory)
		return ruet_refuse(context, ENOMEM,
				   "no memory for a ring of %zu bytes", bytes);

	if (custom)
		memset(memory, 0, size);
	if (domain)
		atomic_fetch_add(&domain->users, 1);
	*ring = (struct ruet_ring){
		.header = memory,
		.entries = entries,
		.stride = stride,
		.domain = domain,
		.custom = custom,
		.packed = packed,
	};
	return 0;
}

void ruet_ring_free(struct ruet_ring *ring)
{
	size_t size = ruet_ring_bytes(ring->entries, ring->stride);
	struct ruet_pd *domain = ring->domain;

	if (!ring->header)
		return;

	if (ring->custom) {
		domain->free(&domain->ibpd, domain->pd_context, ring->header,
			     UETDV_RES_TYPE_RING);
	} else if (ring->packed) {
		free(ring->header);
	} else {
		ibv_dofork_range(ring->header, size);
		munmap(ring->header, size);
	}
	if (domain)
		atomic_fetch_sub(&domain->users, 1);
}

struct ruet_ib_ring ruet_ring_describe(const struct ruet_ring *ring)
{
	return (struct ruet_ib_ring){
		.addr = (uintptr_t)ring->header,
		.entries = ring->entries,
		.stride = ring->stride,
	};
}

/* ruet_queue_free() cleans up, after a failure too. */
int ruet_work_ring_alloc(struct ruet_work_ring *work, struct ibv_pd *pd,
			 uint32_t wanted, uint32_t stride)
{
	int err = ruet_ring_alloc(&work->ring, pd->context, pd, wanted, stride);

	if (err || !work->ring.entries)
		return err;

	work->wr_ids = calloc(work->ring.entries, sizeof(*work->wr_ids));
	return work->wr_ids ? 0 : ENOMEM;
}

void ruet_queue_init(struct ruet_queue *queue, struct ibv_context *context,
		     struct ibv_pd *pd, struct ibv_cq *send_cq,
		     struct ibv_cq *recv_cq)
{
	queue->context = to_ruet_context(context);
	queue->sq.work.logger = context;
	queue->rq.logger = context;
	queue->single_threaded = pd && to_ruet_pd(pd)->td;
	queue->send_cq = send_cq ? to_ruet_cq(send_cq) : NULL;
	queue->recv_cq = recv_cq ? to_ruet_cq(recv_cq) : NULL;
	pthread_spin_init(&queue->send_lock, PTHREAD_PROCESS_PRIVATE);
	pthread_spin_init(&queue->recv_lock, PTHREAD_PROCESS_PRIVATE);
}

int ruet_queue_alloc_rings(struct ruet_queue *queue, struct ibv_pd *pd,
			   const struct ibv_qp_cap *cap)
{
	int err;

	if (!ruet_qp_cap_valid(pd->context, cap, queue->context->max_wqes))
		return EINVAL;

	err = ruet_work_ring_alloc(&queue->sq.work, pd, cap->max_send_wr,
				   ruet_send_stride(cap->max_send_sge,
						    cap->max_inline_data));
	if (err)
		return err;
	return ruet_work_ring_alloc(&queue->rq, pd, cap->max_recv_wr,
				    ruet_recv_stride(cap->max_recv_sge));
}

void ruet_queue_free(struct ruet_queue *queue)
{
	ruet_ring_free(&queue->sq.work.ring);
	ruet_ring_free(&queue->rq.ring);
	free(queue->sq.work.wr_ids);
	free(queue->rq.wr_ids);
	free(queue->sq.work.ids);
	free(queue->rq.ids);
	pthread_spin_destroy(&queue->send_lock);
	pthread_spin_destroy(&queue->recv_lock);
}

static struct ruet_table_leaf **ruet_leaf_of(const struct ruet_queue *queue)
{
	return &queue->context->table[(queue->handle >> RUET_TABLE_SHIFT) %
				      RUET_TABLE_SIZE];
}

static void ruet_discard_from(struct ruet_cq *cq,
			      const struct ruet_queue *queue)
{
	pthread_spin_lock(&cq->lock);
	if (queue->srq) {
		pthread_spin_lock(&queue->srq->lock);
		ruet_cqes_discard(&cq->ring, queue->handle,
				  queue->srq->queue.handle,
				  &queue->srq->shared);
		pthread_spin_unlock(&queue->srq->lock);
	} else {
		ruet_cqes_discard(&cq->ring, queue->handle, 0, NULL);
	}
	pthread_spin_unlock(&cq->lock);
}

static void ruet_queue_discard(const struct ruet_queue *queue)
{
	if (queue->sq.work.ring.entries)
		ruet_discard_from(queue->send_cq, queue);
	if (queue->rq.ring.entries || (queue->srq && queue->recv_cq))
		ruet_discard_from(queue->recv_cq, queue);
}

/*
 * Lets polls find a queue that has no CQEs yet.  The handle's last owner may
 * still be in the table, if the thread that destroys it is waiting for an
 * event to be acknowledged.  The new queue then takes its place.
 */
int ruet_queue_add(struct ruet_queue *queue, uint32_t handle)
{
	struct ruet_table_leaf **leaf;
	int err = 0;

	queue->handle = handle;
	leaf = ruet_leaf_of(queue);

	pthread_mutex_lock(&queue->context->table_mutex);
	if (!*leaf)
		*leaf = calloc(1, sizeof(**leaf));
	if (*leaf) {
		struct ruet_queue **slot =
			&(*leaf)->queues[handle % RUET_TABLE_SIZE];

		if (*slot)
			ruet_queue_discard(*slot);
		else
			(*leaf)->used++;
		*slot = queue;
	} else {
		err = ENOMEM;
	}
	pthread_mutex_unlock(&queue->context->table_mutex);
	return err;
}

/*
 * Forgets a queue that has been destroyed in the device.  The destroy command
 * waits until the program has acknowledged the queue's events, so the caller
 * must run that command first, with no lock held.
 */
void ruet_queue_remove(struct ruet_queue *queue)
{
	struct ruet_table_leaf **leaf = ruet_leaf_of(queue);

	pthread_mutex_lock(&queue->context->table_mutex);
	if (ruet_queue_find(queue->context, queue->handle) == queue) {
		ruet_queue_discard(queue);
		(*leaf)->queues[queue->handle % RUET_TABLE_SIZE] = NULL;
		if (!--(*leaf)->used) {
			free(*leaf);
			*leaf = NULL;
		}
	}
	pthread_mutex_unlock(&queue->context->table_mutex);
}

/* Empties a queue that the device has just put in RESET. */
void ruet_queue_restart(struct ruet_queue *queue)
{
	ruet_queue_discard(queue);

	pthread_spin_lock(&queue->send_lock);
	ruet_work_restart(&queue->sq.work);
	pthread_spin_unlock(&queue->send_lock);

	pthread_spin_lock(&queue->recv_lock);
	ruet_work_restart(&queue->rq);
	pthread_spin_unlock(&queue->recv_lock);
}
