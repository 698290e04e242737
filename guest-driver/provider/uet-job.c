// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Jobs and job keys. */
#include "uet.h"

#include <infiniband/cmd_write.h>

#define RUET_JOB_ATTRS                                               \
	(UETDV_JOB_ATTR_FLAGS | UETDV_JOB_ATTR_ID |                  \
	 UETDV_JOB_ATTR_MAX_ADDR_ENTRIES | UETDV_JOB_ATTR_PORT_NUM | \
	 UETDV_JOB_ATTR_SGID_INDEX)

/* Adds the attribute for a new job's handle to @cmd, and runs it. */
static struct uetdv_job *ruet_new_job(struct ibv_context *context,
				      struct ibv_command_buffer *cmd)
{
	struct ib_uverbs_attr *handle;
	struct uetdv_job *job;
	int err;

	if (!ruet_is_ours(context))
		return ruet_fail(EOPNOTSUPP);

	job = calloc(1, sizeof(*job));
	if (!job)
		return NULL;

	handle = fill_attr_out_obj(cmd, RUET_IB_ATTR_JOB);
	err = execute_ioctl(context, cmd);
	if (err) {
		free(job);
		return ruet_fail(err);
	}

	job->context = context;
	job->handle = read_attr_obj(RUET_IB_ATTR_JOB, handle);
	return job;
}

struct uetdv_job *uetdv_alloc_job(struct ibv_context *context,
				  const struct uetdv_job_attr *attr,
				  void *user_context)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB,
			       RUET_IB_METHOD_JOB_ALLOC, 2);
	struct ruet_ib_job_attr in = {
		.id = attr->id,
		.addresses = attr->max_addr_entries,
		.port = 1,
	};
	uint32_t mask = attr->comp_mask;
	struct uetdv_job *job;

	if (ruet_unsupported(context, mask, RUET_JOB_ATTRS))
		return ruet_fail(EOPNOTSUPP);
	if (ruet_missing(context, mask & UETDV_JOB_ATTR_ID) ||
	    ruet_missing(context, mask & UETDV_JOB_ATTR_MAX_ADDR_ENTRIES) ||
	    (mask & UETDV_JOB_ATTR_FLAGS &&
	     ruet_not_equal(context, attr->flags, 0)))
		return ruet_fail(EINVAL);

	if (mask & UETDV_JOB_ATTR_PORT_NUM)
		in.port = attr->port_num;
	if (mask & UETDV_JOB_ATTR_SGID_INDEX) {
		in.sgid_index = ruet_kernel_gid(attr->sgid_index);
		in.encapsulation = ruet_encapsulation(attr->sgid_index);
	}

	fill_attr_in_ptr(cmd, RUET_IB_ATTR_IN, &in);
	job = ruet_new_job(context, cmd);
	if (job)
		job->user_context = user_context;
	return job;
}

int uetdv_import_job(struct ibv_context *context, int fd,
		     struct uetdv_job **job)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB,
			       RUET_IB_METHOD_JOB_IMPORT, 2);
	struct uetdv_job *imported;

	if (fd < 0)
		return ruet_refuse(context, EBADF, "fd %d is not open", fd);

	fill_attr_in_fd(cmd, RUET_IB_ATTR_FD, fd);
	imported = ruet_new_job(context, cmd);
	if (!imported)
		return errno;

	*job = imported;
	return 0;
}

int uetdv_export_job(struct uetdv_job *job, int *fd)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB_FD,
			       RUET_IB_METHOD_JOB_EXPORT, 2);
	struct ib_uverbs_attr *file;
	int err;

	fill_attr_in_obj(cmd, RUET_IB_ATTR_JOB, job->handle);
	file = fill_attr_out_fd(cmd, RUET_IB_ATTR_FD, 0);
	err = execute_ioctl(job->context, cmd);
	if (!err)
		*fd = read_attr_fd(RUET_IB_ATTR_FD, file);
	return err;
}

/* As in libibverbs, a program may ask that a removed device be no error. */
static int ruet_run_destroy(struct ibv_context *context,
			    struct ibv_command_buffer *cmd)
{
	int err = execute_ioctl(context, cmd);

	return err == EIO && verbs_allow_disassociate_destroy ? 0 : err;
}

int uetdv_dealloc_job(struct uetdv_job *job)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB,
			       RUET_IB_METHOD_JOB_DEALLOC, 1);
	int err;

	fill_attr_in_obj(cmd, RUET_IB_ATTR_JOB, job->handle);
	err = ruet_run_destroy(job->context, cmd);
	if (err)
		return err;

	free(job);
	return 0;
}

static int ruet_read_job(struct uetdv_job *job, uint16_t method, void *out,
			 size_t size)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JOB, method, 2);

	fill_attr_in_obj(cmd, RUET_IB_ATTR_JOB, job->handle);
	fill_attr_out(cmd, RUET_IB_ATTR_OUT, out, size);
	return execute_ioctl(job->context, cmd);
}

int uetdv_query_job(struct uetdv_job *job, struct uetdv_job_attr *attr)
{
	struct ruet_ib_job_attr out = {};
	int err;

	err = ruet_read_job(job, RUET_IB_METHOD_JOB_QUERY, &out, sizeof(out));
	if (err)
		return err;

	attr->comp_mask &= RUET_JOB_ATTRS;
	if (attr->comp_mask & UETDV_JOB_ATTR_FLAGS)
		attr->flags = 0;
	if (attr->comp_mask & UETDV_JOB_ATTR_ID)
		attr->id = out.id;
	if (attr->comp_mask & UETDV_JOB_ATTR_MAX_ADDR_ENTRIES)
		attr->max_addr_entries = out.addresses;
	if (attr->comp_mask & UETDV_JOB_ATTR_PORT_NUM)
		attr->port_num = out.port;
	if (attr->comp_mask & UETDV_JOB_ATTR_SGID_INDEX)
		attr->sgid_index = ruet_uet_gid(out.sgid_index,
						out.encapsulation);
	return 0;
}

#define RUET_STAT_NAME(id, name) #name,

int uetdv_query_job_counters(struct uetdv_job *job,
			     struct uetdv_counter *counters, size_t *count)
{
	static const char *const names[] = { RUET_STATS(RUET_STAT_NAME) };
	uint64_t values[RUET_STAT_COUNT] = {};
	int err;

	err = ruet_read_job(job, RUET_IB_METHOD_JOB_COUNTERS, values,
			    sizeof(values));
	if (err)
		return err;

	for (size_t i = 0; i < *count && i < RUET_STAT_COUNT; i++)
		counters[i] = (struct uetdv_counter){ names[i], values[i] };
	*count = RUET_STAT_COUNT;
	return 0;
}

struct uetdv_job_key *uetdv_create_jkey(struct ibv_pd *pd,
					struct uetdv_job *job,
					unsigned int flags)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JKEY,
			       RUET_IB_METHOD_JKEY_CREATE, 4);
	struct uetdv_job_attr attr = { .comp_mask = UETDV_JOB_ATTR_PORT_NUM };
	struct ib_uverbs_attr *handle;
	struct ruet_job_key *key;
	int err;

	if (ruet_not_equal(pd->context, flags, 0) ||
	    ruet_other_context(pd->context, job))
		return ruet_fail(EINVAL);

	err = uetdv_query_job(job, &attr);
	if (err)
		return ruet_fail(err);

	key = calloc(1, sizeof(*key));
	if (!key)
		return NULL;

	handle = fill_attr_out_obj(cmd, RUET_IB_ATTR_JKEY);
	fill_attr_in_obj(cmd, RUET_IB_ATTR_PD, pd->handle);
	fill_attr_in_obj(cmd, RUET_IB_ATTR_JOB, job->handle);
	fill_attr_out_ptr(cmd, RUET_IB_ATTR_OUT, &key->dv.jkey);
	err = execute_ioctl(pd->context, cmd);
	if (err) {
		free(key);
		return ruet_fail(err);
	}

	key->dv.pd = pd;
	key->dv.handle = read_attr_obj(RUET_IB_ATTR_JKEY, handle);
	key->port = attr.port_num;
	return &key->dv;
}

int uetdv_destroy_jkey(struct uetdv_job_key *job_key)
{
	DECLARE_COMMAND_BUFFER(cmd, RUET_IB_OBJECT_JKEY,
			       RUET_IB_METHOD_JKEY_DESTROY, 1);
	int err;

	fill_attr_in_obj(cmd, RUET_IB_ATTR_JKEY, job_key->handle);
	err = ruet_run_destroy(job_key->pd->context, cmd);
	if (err)
		return err;

	free(container_of(job_key, struct ruet_job_key, dv));
	return 0;
}
