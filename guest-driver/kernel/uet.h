/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ultra Ethernet: what the files that define ioctl objects share. */
#ifndef RUET_UET_H
#define RUET_UET_H

#include <linux/kref.h>
#include <rdma/rdma_uet_ioctl.h>
#include <rdma/uverbs_std_types.h>

#define UVERBS_MODULE_NAME ruet
#include <rdma/uverbs_named_ioctl.h>

#include "verbs.h"

/*
 * Only uobjects refer to a job.  ib_core destroys those before it lets a
 * device go, so no job outlives @dev.
 */
struct ruet_job {
	struct kref kref;
	struct ruet_dev *dev;
	struct ruet_object obj;
	struct ruet_ib_job_attr attr;
};

/* A context's reference to a job, from allocating or importing it. */
struct ruet_job_handle {
	struct ib_uobject uobj;
	atomic_t keys;
};

#define RUET_ATTR_OBJECT(id, type, access) \
	UVERBS_ATTR_IDR(id, type, access, UA_MANDATORY)
#define RUET_ATTR_JOB(access) \
	RUET_ATTR_OBJECT(RUET_IB_ATTR_JOB, RUET_IB_OBJECT_JOB, access)
#define RUET_ATTR_IN(type, last)                                            \
	UVERBS_ATTR_PTR_IN(RUET_IB_ATTR_IN, UVERBS_ATTR_STRUCT(type, last), \
			   UA_MANDATORY)
#define RUET_ATTR_OUT(type)                   \
	UVERBS_ATTR_PTR_OUT(RUET_IB_ATTR_OUT, \
			    UVERBS_ATTR_MIN_SIZE(sizeof(type)), UA_MANDATORY)

static inline struct ruet_job_handle *
ruet_job_handle_of(struct uverbs_attr_bundle *attrs)
{
	return container_of(uverbs_attr_get_uobject(attrs, RUET_IB_ATTR_JOB),
			    struct ruet_job_handle, uobj);
}

static inline struct ruet_job *ruet_job_of(struct uverbs_attr_bundle *attrs)
{
	return ruet_job_handle_of(attrs)->uobj.object;
}

static inline int ruet_reply(struct uverbs_attr_bundle *attrs, const void *from,
			     size_t size)
{
	return uverbs_copy_to_struct_or_zero(attrs, RUET_IB_ATTR_OUT, from,
					     size);
}

extern const struct uapi_definition ruet_job_defs[];
extern const struct uapi_definition ruet_job_fd_defs[];
extern const struct uapi_definition ruet_job_key_defs[];
extern const struct uapi_definition ruet_job_addr_defs[];

/* uet-job.c */
void ruet_job_put(struct ruet_job *job);
void ruet_job_publish(struct uverbs_attr_bundle *attrs, struct ruet_job *job);

#endif
