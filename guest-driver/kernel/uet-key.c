// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Job keys.  A key's value is its device handle, which QPs, regions and work
 * requests name directly: the device checks its context and PD, and knows
 * whether it is in use.
 */
#include "uet.h"

struct ruet_job_key {
	struct ib_uobject uobj;
	struct ruet_object obj;
	struct ruet_job_handle *job;
	struct ib_pd *ibpd;
};

static int ruet_job_key_destroy(struct ib_uobject *uobj,
				enum rdma_remove_reason why,
				struct uverbs_attr_bundle *attrs)
{
	struct ruet_job_key *key = uobj->object;
	int err;

	err = ruet_try_destroy(to_ruet_dev(key->ibpd->device), &key->obj);
	if (err)
		return err;

	atomic_dec(&key->job->keys);
	atomic_dec(&key->ibpd->usecnt);
	return 0;
}

static int
UVERBS_HANDLER(RUET_IB_METHOD_JKEY_CREATE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *uobj = uverbs_attr_get_uobject(attrs,
							  RUET_IB_ATTR_JKEY);
	struct ruet_job_key *key = container_of(uobj, struct ruet_job_key,
						uobj);
	struct ib_pd *ibpd = uverbs_attr_get_obj(attrs, RUET_IB_ATTR_PD);
	struct ruet_job *job = ruet_job_of(attrs);
	struct ruet_pd *pd = to_ruet_pd(ibpd);
	struct ruet_cmd_create_job_key cmd = {
		.pd = cpu_to_le32(pd->obj.handle),
		.job = cpu_to_le32(job->obj.handle),
	};
	int err;

	err = ruet_create(job->dev, &key->obj, pd->obj.context,
			  RUET_CMD_CREATE_JOB_KEY, &cmd, sizeof(cmd));
	if (err)
		return err;
	/*
	 * Another thread may have guessed the key and be using it.  Then it
	 * cannot be destroyed, so the call succeeds without reporting it.
	 */
	err = ruet_reply(attrs, &key->obj.handle, sizeof(key->obj.handle));
	if (err && !ruet_try_destroy(job->dev, &key->obj))
		return err;

	key->job = ruet_job_handle_of(attrs);
	atomic_inc(&key->job->keys);
	key->ibpd = ibpd;
	atomic_inc(&ibpd->usecnt);
	uobj->object = key;
	uverbs_finalize_uobj_create(attrs, RUET_IB_ATTR_JKEY);
	return 0;
}

#define RUET_ATTR_JKEY(access) \
	RUET_ATTR_OBJECT(RUET_IB_ATTR_JKEY, RUET_IB_OBJECT_JKEY, access)

DECLARE_UVERBS_NAMED_METHOD(
	RUET_IB_METHOD_JKEY_CREATE, RUET_ATTR_JKEY(UVERBS_ACCESS_NEW),
	RUET_ATTR_OBJECT(RUET_IB_ATTR_PD, UVERBS_OBJECT_PD, UVERBS_ACCESS_READ),
	RUET_ATTR_JOB(UVERBS_ACCESS_READ), RUET_ATTR_OUT(u32));
DECLARE_UVERBS_NAMED_METHOD_DESTROY(RUET_IB_METHOD_JKEY_DESTROY,
				    RUET_ATTR_JKEY(UVERBS_ACCESS_DESTROY));

DECLARE_UVERBS_NAMED_OBJECT(
	RUET_IB_OBJECT_JKEY,
	UVERBS_TYPE_ALLOC_IDR_SZ(sizeof(struct ruet_job_key),
				 ruet_job_key_destroy),
	&UVERBS_METHOD(RUET_IB_METHOD_JKEY_CREATE),
	&UVERBS_METHOD(RUET_IB_METHOD_JKEY_DESTROY));

const struct uapi_definition ruet_job_key_defs[] = {
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(RUET_IB_OBJECT_JKEY),
	{},
};
