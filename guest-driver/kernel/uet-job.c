// SPDX-License-Identifier: GPL-2.0-or-later
/* Jobs, which live in the root context because processes share them. */
#include <rdma/ib_cache.h>

#include "uet.h"

static void ruet_job_release(struct kref *kref)
{
	struct ruet_job *job = container_of(kref, struct ruet_job, kref);

	ruet_destroy(job->dev, &job->obj);
	kfree(job);
}

void ruet_job_put(struct ruet_job *job)
{
	kref_put(&job->kref, ruet_job_release);
}

/* Gives the caller's reference to the method's new job handle. */
void ruet_job_publish(struct uverbs_attr_bundle *attrs, struct ruet_job *job)
{
	ruet_job_handle_of(attrs)->uobj.object = job;
	uverbs_finalize_uobj_create(attrs, RUET_IB_ATTR_JOB);
}

static int ruet_job_handle_destroy(struct ib_uobject *uobj,
				   enum rdma_remove_reason why,
				   struct uverbs_attr_bundle *attrs)
{
	struct ruet_job_handle *handle =
		container_of(uobj, struct ruet_job_handle, uobj);
	struct ruet_job *job = uobj->object;

	if (atomic_read(&handle->keys))
		return ruet_refuse(job->dev->ibdev, -EBUSY,
				   "the job still has keys");

	ruet_job_put(job);
	return 0;
}

static int ruet_check_job_attr(struct ib_device *ibdev,
			       const struct ruet_ib_job_attr *attr)
{
	const struct ib_gid_attr *gid;

	if (ruet_not_equal(ibdev, attr->reserved, 0))
		return -EOPNOTSUPP;
	if (ruet_missing(ibdev, attr->addresses) ||
	    ruet_out_of_range(ibdev, attr->encapsulation, 0, RUET_UET_IP))
		return -EINVAL;

	gid = rdma_get_gid_attr(ibdev, attr->port, attr->sgid_index);
	if (IS_ERR(gid))
		return ruet_refuse(ibdev, -EINVAL, "port %u has no GID %u",
				   attr->port, attr->sgid_index);
	rdma_put_gid_attr(gid);
	return 0;
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_JOB_ALLOC)(struct uverbs_attr_bundle *attrs)
{
	struct ib_device *ibdev = attrs->context->device;
	struct ruet_cmd_create_job cmd = {};
	struct ruet_ib_job_attr attr;
	struct ruet_job *job;
	int err;

	if (ruet_lacks(ibdev, CAP_NET_ADMIN))
		return -EPERM;

	err = uverbs_copy_from_or_zero(&attr, attrs, RUET_IB_ATTR_IN);
	if (err)
		return err;
	err = ruet_check_job_attr(ibdev, &attr);
	if (err)
		return err;

	job = kzalloc(sizeof(*job), GFP_KERNEL);
	if (!job)
		return -ENOMEM;

	kref_init(&job->kref);
	job->dev = to_ruet_dev(ibdev);
	job->attr = attr;
	cmd.id = cpu_to_le32(attr.id);
	cmd.addresses = cpu_to_le32(attr.addresses);
	cmd.port = attr.port;
	err = ruet_create(job->dev, &job->obj, RUET_ROOT_CONTEXT,
			  RUET_CMD_CREATE_JOB, &cmd, sizeof(cmd));
	if (err) {
		kfree(job);
		return err;
	}

	ruet_job_publish(attrs, job);
	return 0;
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_JOB_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct ruet_job *job = ruet_job_of(attrs);

	return ruet_reply(attrs, &job->attr, sizeof(job->attr));
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_JOB_COUNTERS)(struct uverbs_attr_bundle *attrs)
{
	struct ruet_job *job = ruet_job_of(attrs);
	u64 values[RUET_STAT_COUNT];
	int err;

	err = ruet_query_stats(job->dev, RUET_STATS_JOB, job->obj.handle,
			       values);
	return err ?: ruet_reply(attrs, values, sizeof(values));
}

DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_JOB_ALLOC,
			    RUET_ATTR_JOB(UVERBS_ACCESS_NEW),
			    RUET_ATTR_IN(struct ruet_ib_job_attr, reserved));
DECLARE_UVERBS_NAMED_METHOD_DESTROY(RUET_IB_METHOD_JOB_DEALLOC,
				    RUET_ATTR_JOB(UVERBS_ACCESS_DESTROY));
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_JOB_QUERY,
			    RUET_ATTR_JOB(UVERBS_ACCESS_READ),
			    RUET_ATTR_OUT(struct ruet_ib_job_attr));
DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_JOB_COUNTERS,
			    RUET_ATTR_JOB(UVERBS_ACCESS_READ),
			    RUET_ATTR_OUT(u64));

DECLARE_UVERBS_NAMED_OBJECT(
	RUET_IB_OBJECT_JOB,
	UVERBS_TYPE_ALLOC_IDR_SZ(sizeof(struct ruet_job_handle),
				 ruet_job_handle_destroy),
	&UVERBS_METHOD(RUET_IB_METHOD_JOB_ALLOC),
	&UVERBS_METHOD(RUET_IB_METHOD_JOB_DEALLOC),
	&UVERBS_METHOD(RUET_IB_METHOD_JOB_QUERY),
	&UVERBS_METHOD(RUET_IB_METHOD_JOB_COUNTERS));

const struct uapi_definition ruet_job_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(RUET_IB_OBJECT_JOB),
	{},
};
