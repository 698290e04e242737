// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Protection domains and memory regions. */
#include "ruet.h"

static struct ibv_pd *ruet_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp resp;
	struct ibv_alloc_pd cmd;
	int err;

	if (!pd)
		return NULL;

	err = ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	if (err) {
		free(pd);
		return ruet_fail(err);
	}
	return pd;
}

static int ruet_dealloc_pd(struct ibv_pd *pd)
{
	int err = ibv_cmd_dealloc_pd(pd);

	if (!err)
		free(pd);
	return err;
}

static struct ibv_mr *ruet_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				  uint64_t iova, int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp resp;
	struct ibv_reg_mr cmd;
	int err;

	if (!mr)
		return NULL;

	err = ibv_cmd_reg_mr(pd, addr, length, iova, access, mr, &cmd,
			     sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		free(mr);
		return ruet_fail(err);
	}
	return &mr->ibv_mr;
}

static int ruet_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (!err)
		free(mr);
	return err;
}

const struct verbs_context_ops ruet_memory_ops = {
	.alloc_pd = ruet_alloc_pd,
	.dealloc_pd = ruet_dealloc_pd,
	.reg_mr = ruet_reg_mr,
	.dereg_mr = ruet_dereg_mr,
};
