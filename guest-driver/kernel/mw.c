// SPDX-License-Identifier: GPL-2.0-or-later
/* Memory windows.  Processes bind and invalidate them with work requests. */
#include "verbs.h"

struct ruet_mw {
	struct ib_mw ibmw;
	struct ruet_object obj;
};

#define to_ruet_mw(p) container_of(p, struct ruet_mw, ibmw)

static int ruet_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct ruet_pd *pd = to_ruet_pd(ibmw->pd);
	struct ruet_mw *mw = to_ruet_mw(ibmw);
	struct ruet_cmd_create_mw cmd = {
		.pd = cpu_to_le32(pd->obj.handle),
		.type = cpu_to_le32(ibmw->type),
	};
	int err;

	err = ruet_udata_empty(ibmw->device, udata);
	if (err)
		return err;

	err = ruet_create(to_ruet_dev(ibmw->device), &mw->obj, pd->obj.context,
			  RUET_CMD_CREATE_MW, &cmd, sizeof(cmd));
	ibmw->rkey = mw->obj.number;
	return err;
}

static int ruet_dealloc_mw(struct ib_mw *ibmw)
{
	ruet_destroy(to_ruet_dev(ibmw->device), &to_ruet_mw(ibmw)->obj);
	ruet_reap_orphans(to_ruet_pd(ibmw->pd));
	return 0;
}

const struct ib_device_ops ruet_mw_ops = {
	.alloc_mw = ruet_alloc_mw,
	.dealloc_mw = ruet_dealloc_mw,

	INIT_RDMA_OBJ_SIZE(ib_mw, ruet_mw, ibmw),
};
