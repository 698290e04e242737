// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Protection, parent and thread domains.  Only PDs exist in the kernel. */
#include "ruet.h"

#define RUET_PARENT_ATTRS                         \
	(IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | \
	 IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)

static struct ruet_td *to_ruet_td(struct ibv_td *td)
{
	return container_of(td, struct ruet_td, ibtd);
}

static struct ibv_pd *ruet_alloc_pd(struct ibv_context *context)
{
	struct ruet_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;
	int err;

	if (!pd)
		return NULL;

	err = ibv_cmd_alloc_pd(context, &pd->ibpd, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	if (err) {
		free(pd);
		return ruet_fail(err);
	}
	return &pd->ibpd;
}

/* The kernel checks the handle when it is first used. */
static struct ibv_pd *ruet_import_pd(struct ibv_context *context,
				     uint32_t handle)
{
	struct ruet_pd *pd = calloc(1, sizeof(*pd));

	if (!pd)
		return NULL;

	pd->ibpd.context = context;
	pd->ibpd.handle = handle;
	return &pd->ibpd;
}

static void ruet_unimport_pd(struct ibv_pd *ibpd)
{
	struct ruet_pd *pd = to_ruet_pd(ibpd);

	if (pd->base)
		atomic_fetch_sub(&pd->base->users, 1);
	if (pd->td)
		atomic_fetch_sub(&pd->td->users, 1);
	free(pd);
}

static int ruet_dealloc_pd(struct ibv_pd *ibpd)
{
	struct ruet_pd *pd = to_ruet_pd(ibpd);
	int err;

	if (atomic_load(&pd->users))
		return ruet_refuse(ibpd->context, EBUSY,
				   "the domain is in use");

	err = pd->base ? 0 : ibv_cmd_dealloc_pd(ibpd);
	if (!err)
		ruet_unimport_pd(ibpd);
	return err;
}

static struct ibv_pd *ruet_alloc_parent_domain(
	struct ibv_context *context, struct ibv_parent_domain_init_attr *attr)
{
	bool allocators = attr->comp_mask &
			  IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
	struct ruet_pd *pd;

	if (ruet_unsupported(context, attr->comp_mask, RUET_PARENT_ATTRS))
		return ruet_fail(EOPNOTSUPP);
	if (ruet_missing(context, attr->pd) ||
	    ruet_other_context(context, attr->pd) ||
	    (allocators && ruet_missing(context, attr->alloc && attr->free)))
		return ruet_fail(EINVAL);

	pd = calloc(1, sizeof(*pd));
	if (!pd)
		return NULL;

	ibv_initialize_parent_domain(&pd->ibpd, attr->pd);
	pd->base = to_ruet_pd(attr->pd);
	atomic_fetch_add(&pd->base->users, 1);
	if (attr->td) {
		pd->td = to_ruet_td(attr->td);
		atomic_fetch_add(&pd->td->users, 1);
	}
	if (allocators) {
		pd->alloc = attr->alloc;
		pd->free = attr->free;
	}
	if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
		pd->pd_context = attr->pd_context;
	return &pd->ibpd;
}

/* QPs, WQs and CQs in a thread domain take no locks on the data path. */
static struct ibv_td *ruet_alloc_td(struct ibv_context *context,
				    struct ibv_td_init_attr *attr)
{
	struct ruet_td *td;

	if (ruet_not_equal(context, attr->comp_mask, 0))
		return ruet_fail(EOPNOTSUPP);

	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;

	td->ibtd.context = context;
	return &td->ibtd;
}

static int ruet_dealloc_td(struct ibv_td *ibtd)
{
	struct ruet_td *td = to_ruet_td(ibtd);

	if (atomic_load(&td->users))
		return ruet_refuse(ibtd->context, EBUSY,
				   "the domain is in use");

	free(td);
	return 0;
}

const struct verbs_context_ops ruet_domain_ops = {
	.alloc_pd = ruet_alloc_pd,
	.dealloc_pd = ruet_dealloc_pd,
	.import_pd = ruet_import_pd,
	.unimport_pd = ruet_unimport_pd,
	.alloc_parent_domain = ruet_alloc_parent_domain,
	.alloc_td = ruet_alloc_td,
	.dealloc_td = ruet_dealloc_td,
};
