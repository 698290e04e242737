// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Indirection tables and RSS QPs. */
#include "ruet.h"

DECLARE_DRV_CMD(ruet_create_rss_qp, IB_USER_VERBS_EX_CMD_CREATE_QP,
		ruet_ib_create_rss_qp, empty);

static struct ibv_rwq_ind_table *ruet_create_rwq_ind_table(
	struct ibv_context *context, struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = {};
	struct ibv_rwq_ind_table *table;
	int err;

	if (ruet_not_equal(context, attr->comp_mask, 0))
		return ruet_fail(EOPNOTSUPP);
	/* libibverbs would read a table of any size, onto its stack. */
	if (ruet_out_of_range(context, attr->log_ind_tbl_size, 0,
			      __builtin_ctz(RUET_MAX_RSS_TABLE_SIZE)))
		return ruet_fail(EINVAL);

	table = calloc(1, sizeof(*table));
	if (!table)
		return NULL;

	err = ibv_cmd_create_rwq_ind_table(context, attr, table, &resp,
					   sizeof(resp));
	if (err) {
		free(table);
		return ruet_fail(err);
	}
	return table;
}

static int ruet_destroy_rwq_ind_table(struct ibv_rwq_ind_table *table)
{
	int err = ibv_cmd_destroy_rwq_ind_table(table);

	if (!err)
		free(table);
	return err;
}

int ruet_create_rss_qp(struct ruet_qp *qp, struct ibv_context *context,
		       struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;
	struct ruet_create_rss_qp_resp resp = {};
	struct ruet_create_rss_qp cmd = {};

	if (ruet_not_equal(context, attr->cap.max_send_wr, 0) ||
	    ruet_not_equal(context, hash->rx_hash_function,
			   IBV_RX_HASH_FUNC_TOEPLITZ))
		return EOPNOTSUPP;
	if (ruet_missing(context, attr->rwq_ind_tbl) ||
	    ruet_missing(context, hash->rx_hash_key) ||
	    ruet_not_equal(context, hash->rx_hash_key_len, sizeof(cmd.key)))
		return EINVAL;

	cmd.hash_function = RUET_IB_HASH_TOEPLITZ;
	cmd.hash_fields = hash->rx_hash_fields_mask;
	cmd.key_len = sizeof(cmd.key);
	memcpy(cmd.key, hash->rx_hash_key, sizeof(cmd.key));
	return ruet_cmd_create_qp(context, &qp->vqp, attr, &cmd.ibv_cmd,
				  sizeof(cmd), &resp.ibv_resp, sizeof(resp));
}

const struct verbs_context_ops ruet_rss_ops = {
	.create_rwq_ind_table = ruet_create_rwq_ind_table,
	.destroy_rwq_ind_table = ruet_destroy_rwq_ind_table,
};
