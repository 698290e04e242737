// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Passing a job to another process as a file descriptor.
 *
 * The file is a uobject of the exporting context.  When that context or the
 * device goes, ib_core destroys the uobject, and the file is left empty.
 */
#include <linux/file.h>

#include "uet.h"

struct ruet_job_file {
	struct ib_uobject uobj;
	struct ruet_job *job; /* uobj.object is the struct file */
};

/* Guards each file's @job.  It is global, as a file can outlive its device. */
static DEFINE_SPINLOCK(ruet_job_file_lock);

static const struct file_operations ruet_job_fops = {
	.owner = THIS_MODULE,
	.release = uverbs_uobject_fd_release,
};

static struct ruet_job_file *to_ruet_job_file(struct ib_uobject *uobj)
{
	return container_of(uobj, struct ruet_job_file, uobj);
}

static void ruet_job_file_destroy(struct ib_uobject *uobj,
				  enum rdma_remove_reason why)
{
	struct ruet_job *job = NULL;

	scoped_guard(spinlock, &ruet_job_file_lock)
		swap(job, to_ruet_job_file(uobj)->job);
	ruet_job_put(job);
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_JOB_EXPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs,
							  RUET_IB_ATTR_FD);
	struct ruet_job *job = ruet_job_of(attrs);

	kref_get(&job->kref);
	to_ruet_job_file(uobj)->job = job;
	uverbs_finalize_uobj_create(attrs, RUET_IB_ATTR_FD);
	return 0;
}

/* A reference to the job of @dev that @file holds, or NULL. */
static struct ruet_job *ruet_job_from_file(struct ruet_dev *dev,
					   struct file *file)
{
	struct ruet_job *job;

	if (file->f_op != &ruet_job_fops)
		return NULL;

	guard(spinlock)(&ruet_job_file_lock);
	job = to_ruet_job_file(file->private_data)->job;
	if (!job || job->dev != dev)
		return NULL;

	kref_get(&job->kref);
	return job;
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_JOB_IMPORT)(struct uverbs_attr_bundle *attrs)
{
	struct ib_device *ibdev = attrs->context->device;
	struct ruet_job *job;
	struct file *file;
	int err, fd;

	err = uverbs_get_raw_fd(&fd, attrs, RUET_IB_ATTR_FD);
	if (err)
		return err;

	file = fget(fd);
	if (!file)
		return ruet_refuse(ibdev, -EBADF, "fd %d is not open", fd);

	job = ruet_job_from_file(to_ruet_dev(ibdev), file);
	fput(file);
	if (!job)
		return ruet_refuse(ibdev, -EINVAL,
				   "fd %d holds no job of this device", fd);

	ruet_job_publish(attrs, job);
	return 0;
}

DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_JOB_EXPORT,
			    RUET_ATTR_JOB(UVERBS_ACCESS_READ),
			    UVERBS_ATTR_FD(RUET_IB_ATTR_FD,
					   RUET_IB_OBJECT_JOB_FD,
					   UVERBS_ACCESS_NEW, UA_MANDATORY));
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_JOB_IMPORT,
			    RUET_ATTR_JOB(UVERBS_ACCESS_NEW),
			    UVERBS_ATTR_RAW_FD(RUET_IB_ATTR_FD, UA_MANDATORY));

DECLARE_UVERBS_NAMED_OBJECT(RUET_IB_OBJECT_JOB_FD,
			    UVERBS_TYPE_ALLOC_FD(sizeof(struct ruet_job_file),
						 ruet_job_file_destroy,
						 &ruet_job_fops, "[uet_job]",
						 O_RDONLY),
			    &UVERBS_METHOD(RUET_IB_METHOD_JOB_EXPORT));
ADD_UVERBS_METHODS(ruet_job_import, RUET_IB_OBJECT_JOB,
		   &UVERBS_METHOD(RUET_IB_METHOD_JOB_IMPORT));

const struct uapi_definition ruet_job_fd_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(RUET_IB_OBJECT_JOB_FD),
	UAPI_DEF_CHAIN_OBJ_TREE(RUET_IB_OBJECT_JOB, &ruet_job_import),
	{},
};
