// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Memory regions and windows. */
#include "ruet.h"

static struct ibv_mr *ruet_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				  uint64_t iova, int access)
{
	struct verbs_mr *mr = ruet_mr_new();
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

	to_ruet_mr(&mr->ibv_mr)->iova = iova;
	return &mr->ibv_mr;
}

static int ruet_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (!err)
		free(mr);
	return err;
}

static int ruet_rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd,
			 void *addr, size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp resp;
	struct ibv_rereg_mr cmd;
	int err;

	err = ibv_cmd_rereg_mr(mr, flags, addr, length, (uintptr_t)addr, access,
			       pd, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (!err && flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		to_ruet_mr(&mr->ibv_mr)->iova = (uintptr_t)addr;
	return err;
}

static struct ibv_mr *ruet_import_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct verbs_mr *mr = ruet_mr_new();
	int err;

	if (!mr)
		return NULL;

	err = ibv_cmd_query_mr(pd, mr, handle);
	if (err) {
		free(mr);
		return ruet_fail(err);
	}
	return &mr->ibv_mr;
}

static void ruet_unimport_mr(struct ibv_mr *mr)
{
	free(verbs_get_mr(mr));
}

static struct ibv_mw *ruet_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp resp;
	struct ibv_alloc_mw cmd;
	int err;

	if (!mw)
		return NULL;

	err = ibv_cmd_alloc_mw(pd, type, mw, &cmd, sizeof(cmd), &resp,
			       sizeof(resp));
	if (err) {
		free(mw);
		return ruet_fail(err);
	}
	return mw;
}

static int ruet_dealloc_mw(struct ibv_mw *mw)
{
	int err = ibv_cmd_dealloc_mw(mw);

	if (!err)
		free(mw);
	return err;
}

const struct verbs_context_ops ruet_memory_ops = {
	.reg_mr = ruet_reg_mr,
	.dereg_mr = ruet_dereg_mr,
	.rereg_mr = ruet_rereg_mr,
	.import_mr = ruet_import_mr,
	.unimport_mr = ruet_unimport_mr,
	.alloc_mw = ruet_alloc_mw,
	.dealloc_mw = ruet_dealloc_mw,
};
