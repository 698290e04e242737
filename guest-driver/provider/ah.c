// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Address handles.  The kernel resolves the peer's MAC. */
#include "ruet.h"

DECLARE_DRV_CMD(ruet_create_ah, IB_USER_VERBS_CMD_CREATE_AH, empty,
		ruet_ib_create_resp);

static struct ibv_ah *ruet_create_ah(struct ibv_pd *pd,
				     struct ibv_ah_attr *attr)
{
	struct ruet_ah *ah = calloc(1, sizeof(*ah));
	struct ruet_create_ah_resp resp = {};
	int err;

	if (!ah)
		return NULL;

	err = ibv_cmd_create_ah(pd, &ah->ibah, attr, &resp.ibv_resp,
				sizeof(resp));
	if (err) {
		free(ah);
		return ruet_fail(err);
	}

	ah->handle = resp.handle;
	return &ah->ibah;
}

static int ruet_destroy_ah(struct ibv_ah *ah)
{
	int err = ibv_cmd_destroy_ah(ah);

	if (!err)
		free(to_ruet_ah(ah));
	return err;
}

const struct verbs_context_ops ruet_ah_ops = {
	.create_ah = ruet_create_ah,
	.destroy_ah = ruet_destroy_ah,
};
