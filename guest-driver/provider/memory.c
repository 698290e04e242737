// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Memory regions and windows. */
#include "ruet.h"

#include <unistd.h>

DECLARE_DRV_CMD(ruet_reg_mr, IB_USER_VERBS_CMD_REG_MR, ruet_ib_reg_mr,
		ruet_ib_reg_mr_resp);

/*
 * Registers @mr, which has its iova already.  ib_core wants an iova to have the
 * same offset in a page as @addr.  That rule is waived for the regions whose
 * addresses are offsets, which may begin anywhere.
 */
int ruet_mr_register(struct ruet_mr *mr, struct ibv_pd *pd, void *addr,
		     size_t length, int access,
		     const struct ruet_ib_reg_mr *req)
{
	struct ruet_reg_mr cmd = { .drv_payload = *req };
	struct ruet_reg_mr_resp resp = {};
	uint64_t iova = mr->iova;
	int err;

	mr->zero_based = access & IBV_ACCESS_ZERO_BASED;
	if ((!iova || mr->zero_based || req->parent) &&
	    (iova ^ (uintptr_t)addr) % sysconf(_SC_PAGESIZE)) {
		cmd.comp_mask |= RUET_IB_MR_IOVA;
		cmd.iova = iova;
		iova = (uintptr_t)addr;
	}

	err = ibv_cmd_reg_mr(pd, addr, length, iova, access, &mr->vmr,
			     &cmd.ibv_cmd, sizeof(cmd), &resp.ibv_resp,
			     sizeof(resp));
	mr->rkey64 = (uint64_t)resp.key_high << 32 | resp.key_low;
	return err;
}

static struct ibv_mr *ruet_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
				  uint64_t iova, int access)
{
	struct ruet_mr *mr = calloc(1, sizeof(*mr));
	struct ruet_ib_reg_mr req = {};
	int err;

	if (!mr)
		return NULL;

	mr->iova = iova;
	err = ruet_mr_register(mr, pd, addr, length, access, &req);
	if (err) {
		free(mr);
		return ruet_fail(err);
	}
	return &mr->vmr.ibv_mr;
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
	if (!err && flags & IBV_REREG_MR_CHANGE_ACCESS)
		to_ruet_mr(&mr->ibv_mr)->zero_based = access &
						      IBV_ACCESS_ZERO_BASED;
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
