/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What the Ultra Ethernet direct verbs share. */
#ifndef RUET_PROVIDER_UET_H
#define RUET_PROVIDER_UET_H

#include "ruet.h"

#include <infiniband/cmd_ioctl.h>
#include <rdma/rdma_uet_ioctl.h>

struct ruet_ru_qp {
	struct ruet_qp qp; /* first, so that freeing it frees the whole */
	bool imm64; /* its semantics allow 64-bit immediates */
};

struct ruet_job_key {
	struct uetdv_job_key dv;
	uint8_t port; /* its job's */
};

/* A parent domain stands for its PD, and has the same handle. */
static inline bool ruet_same_pd(const struct ibv_pd *a, const struct ibv_pd *b)
{
	return a->context == b->context && a->handle == b->handle;
}

/* Like the checks of refuse.h: true unless @object exists and is in @ours. */
#define ruet_other_pd(ours, object)                                    \
	ruet_refuse_if((ours)->context,                                \
		       !(object) || !ruet_same_pd((object)->pd, ours), \
		       #object " must be set, and be in the same PD")

/* NULL for another type of QP. */
static inline struct ruet_ru_qp *to_ruet_ru_qp(struct ibv_qp *qp)
{
	if (qp->qp_type != UETDV_QPT_RU)
		return NULL;
	return container_of(to_ruet_qp(qp), struct ruet_ru_qp, qp);
}

/* Each of the kernel's GIDs makes two of ours: one for each encapsulation. */
#define RUET_ENCAPSULATIONS 2

static inline uint32_t ruet_kernel_gid(uint32_t index)
{
	return index / RUET_ENCAPSULATIONS;
}

static inline enum ruet_encapsulation ruet_encapsulation(uint32_t index)
{
	return index % RUET_ENCAPSULATIONS;
}

static inline uint32_t ruet_uet_gid(uint32_t kernel_index,
				    enum ruet_encapsulation encapsulation)
{
	return kernel_index * RUET_ENCAPSULATIONS + encapsulation;
}

/*
 * The hardware's local keys have 32 bits.  A 64-bit one is that key with this
 * bit set, so that a program which confuses the two gets an error.
 */
#define RUET_LKEY64_TAG (1ULL << 32)

/* An untagged key becomes 0, which is never a valid key. */
static inline struct ibv_sge ruet_narrow_sge(const struct uetdv_sge64 *sge)
{
	uint64_t key = sge->lkey64 ^ RUET_LKEY64_TAG;

	return (struct ibv_sge){
		.addr = sge->addr,
		.length = sge->length,
		.lkey = key > UINT32_MAX ? 0 : key,
	};
}

/* Fills the caller's version of a structure, whether older or newer. */
static inline void ruet_copy_out(void *to, size_t to_size, const void *from,
				 size_t from_size)
{
	memset(to, 0, to_size);
	memcpy(to, from, to_size < from_size ? to_size : from_size);
}

/* uet-post.c */
struct ruet_send_wqe *ruet_ru_wqe(struct ibv_qp_ex *qp);

/* uet-query.c */
int ruet_check_semantics(struct ibv_context *context,
			 const struct uetdv_qp_semantics *wanted);

#endif
