// SPDX-License-Identifier: GPL-2.0-or-later
/* What the driver adds to the standard objects of the ioctl interface. */
#define UVERBS_MODULE_NAME ruet
#include <rdma/uverbs_named_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "verbs.h"

/* Serves ibv_import_device(). */
int ruet_query_ucontext(struct ib_ucontext *ibucontext,
			struct uverbs_attr_bundle *attrs)
{
	struct ruet_ib_alloc_ucontext_resp resp;

	ruet_describe_context(ibucontext, &resp);
	return uverbs_copy_to_struct_or_zero(attrs,
					     RUET_IB_ATTR_QUERY_CONTEXT_RESP,
					     &resp, sizeof(resp));
}

ADD_UVERBS_ATTRIBUTES_SIMPLE(
	ruet_context_attrs, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
	UVERBS_ATTR_PTR_OUT(
		RUET_IB_ATTR_QUERY_CONTEXT_RESP,
		UVERBS_ATTR_STRUCT(struct ruet_ib_alloc_ucontext_resp,
				   reserved),
		UA_MANDATORY));

static u64 ruet_read_clock(struct ruet_dev *dev)
{
	u32 high = readl(dev->registers + RUET_REG_CLOCK_HI);
	u32 low = readl(dev->registers + RUET_REG_CLOCK_LO);
	u32 later = readl(dev->registers + RUET_REG_CLOCK_HI);

	/* If the low half wrapped meanwhile, return the time of the wrap. */
	return (u64)later << 32 | (later == high ? low : 0);
}

/* The clock shares its page with registers that a process must not see. */
static int
UVERBS_HANDLER(RUET_IB_METHOD_QUERY_CLOCK)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *ibucontext = ib_uverbs_get_ucontext(attrs);
	u64 now;

	if (IS_ERR(ibucontext))
		return PTR_ERR(ibucontext);

	now = ruet_read_clock(to_ruet_dev(ibucontext->device));
	return uverbs_copy_to(attrs, RUET_IB_ATTR_QUERY_CLOCK_NSEC, &now,
			      sizeof(now));
}

DECLARE_UVERBS_NAMED_METHOD(RUET_IB_METHOD_QUERY_CLOCK,
			    UVERBS_ATTR_PTR_OUT(RUET_IB_ATTR_QUERY_CLOCK_NSEC,
						UVERBS_ATTR_TYPE(u64),
						UA_MANDATORY));
ADD_UVERBS_METHODS(ruet_device_methods, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(RUET_IB_METHOD_QUERY_CLOCK));

static int
UVERBS_HANDLER(RUET_IB_METHOD_QUERY_DM)(struct uverbs_attr_bundle *attrs)
{
	struct ib_dm *ibdm = uverbs_attr_get_obj(attrs,
						 RUET_IB_ATTR_QUERY_DM_HANDLE);
	u64 offset =
		rdma_user_mmap_get_offset(&to_ruet_dm(ibdm)->mapping->entry);
	u64 length = ibdm->length;
	int err;

	err = uverbs_copy_to(attrs, RUET_IB_ATTR_QUERY_DM_OFFSET, &offset,
			     sizeof(offset));
	if (err)
		return err;
	return uverbs_copy_to(attrs, RUET_IB_ATTR_QUERY_DM_LENGTH, &length,
			      sizeof(length));
}

DECLARE_UVERBS_NAMED_METHOD(
	RUET_IB_METHOD_QUERY_DM,
	UVERBS_ATTR_IDR(RUET_IB_ATTR_QUERY_DM_HANDLE, UVERBS_OBJECT_DM,
			UVERBS_ACCESS_READ, UA_MANDATORY),
	UVERBS_ATTR_PTR_OUT(RUET_IB_ATTR_QUERY_DM_OFFSET, UVERBS_ATTR_TYPE(u64),
			    UA_MANDATORY),
	UVERBS_ATTR_PTR_OUT(RUET_IB_ATTR_QUERY_DM_LENGTH, UVERBS_ATTR_TYPE(u64),
			    UA_MANDATORY));
ADD_UVERBS_METHODS(ruet_dm_methods, UVERBS_OBJECT_DM,
		   &UVERBS_METHOD(RUET_IB_METHOD_QUERY_DM));

const struct uapi_definition ruet_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &ruet_context_attrs),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &ruet_device_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &ruet_dm_methods),
	UAPI_DEF_CHAIN(ruet_uet_defs),
	{},
};
