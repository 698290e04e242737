// SPDX-License-Identifier: GPL-2.0-or-later
/* Indirection tables, and the RSS QPs that hash frames over them. */
#include "verbs.h"

int ruet_create_hw_rss_table(struct ruet_dev *dev, struct ruet_object *obj,
			     u32 context, const u32 *wqs, u32 size)
{
	struct ruet_cmd_create_rss_table cmd = { .size = cpu_to_le32(size) };
	size_t bytes = size * sizeof(__le32);
	__le32 *handles;
	dma_addr_t dma;
	int err;

	handles = dma_alloc_coherent(&dev->pdev->dev, bytes, &dma, GFP_KERNEL);
	if (!handles)
		return -ENOMEM;

	for (u32 i = 0; i < size; i++)
		handles[i] = cpu_to_le32(wqs[i]);
	cmd.addr = cpu_to_le64(dma);
	err = ruet_create(dev, obj, context, RUET_CMD_CREATE_RSS_TABLE, &cmd,
			  sizeof(cmd));

	dma_free_coherent(&dev->pdev->dev, bytes, handles, dma);
	return err;
}

static int ruet_create_rwq_ind_table(struct ib_rwq_ind_table *ibtable,
				     struct ib_rwq_ind_table_init_attr *attr,
				     struct ib_udata *udata)
{
	struct ruet_rss_table *table = to_ruet_rss_table(ibtable);
	u32 wqs[RUET_MAX_RSS_TABLE_SIZE];
	u32 size;
	int err;

	err = ruet_udata_empty(ibtable->device, udata);
	if (err)
		return err;
	if (ruet_out_of_range(ibtable->device, attr->log_ind_tbl_size, 0,
			      ilog2(ARRAY_SIZE(wqs))))
		return -EINVAL;

	size = BIT(attr->log_ind_tbl_size);
	for (u32 i = 0; i < size; i++)
		wqs[i] = to_ruet_wq(attr->ind_tbl[i])->obj.handle;

	err = ruet_create_hw_rss_table(to_ruet_dev(ibtable->device),
				       &table->obj, ruet_context_of(udata), wqs,
				       size);
	if (!err)
		ibtable->ind_tbl_num = table->obj.handle;
	return err;
}

static int ruet_destroy_rwq_ind_table(struct ib_rwq_ind_table *ibtable)
{
	ruet_destroy(to_ruet_dev(ibtable->device),
		     &to_ruet_rss_table(ibtable)->obj);
	return 0;
}

/* Translates the hash fields.  Source and destination must come together. */
static int ruet_rss_fields(u64 wanted)
{
	static const struct {
		u8 verbs;
		u8 hardware;
	} pairs[] = {
		{ RUET_IB_HASH_SRC_IPV4 | RUET_IB_HASH_DST_IPV4,
		  RUET_RSS_IPV4 },
		{ RUET_IB_HASH_SRC_IPV6 | RUET_IB_HASH_DST_IPV6,
		  RUET_RSS_IPV6 },
		{ RUET_IB_HASH_SRC_PORT_TCP | RUET_IB_HASH_DST_PORT_TCP,
		  RUET_RSS_TCP },
		{ RUET_IB_HASH_SRC_PORT_UDP | RUET_IB_HASH_DST_PORT_UDP,
		  RUET_RSS_UDP },
	};
	int fields = 0;

	for (int i = 0; i < ARRAY_SIZE(pairs); i++) {
		if ((wanted & pairs[i].verbs) == pairs[i].verbs) {
			wanted ^= pairs[i].verbs;
			fields |= pairs[i].hardware;
		}
	}

	if (wanted || !(fields & (RUET_RSS_IPV4 | RUET_RSS_IPV6)))
		return -EOPNOTSUPP;
	return fields;
}

int ruet_create_rss_qp(struct ruet_qp *qp, struct ib_qp_init_attr *attr,
		       struct ib_udata *udata)
{
	struct ruet_rss_table *table = to_ruet_rss_table(attr->rwq_ind_tbl);
	struct ruet_cmd_create_rss_qp cmd = { .table = cpu_to_le32(
						      table->obj.handle) };
	struct ib_device *ibdev = qp->ibqp.device;
	struct ruet_ib_create_rss_qp req;
	struct ruet_pd *pd;
	int fields, err;

	/* An RSS QP only receives, and its hash comes from driver data. */
	if (ruet_kernel_caller(ibdev, udata, "RSS QPs") ||
	    ruet_not_equal(ibdev, attr->qp_type, IB_QPT_RAW_PACKET) ||
	    ruet_not_equal(ibdev, attr->cap.max_send_wr, 0))
		return -EOPNOTSUPP;

	err = ruet_udata_in(ibdev, udata, &req, sizeof(req));
	if (err)
		return err;
	if (ruet_not_equal(ibdev, req.comp_mask, 0) ||
	    ruet_not_equal(ibdev, req.reserved, 0) ||
	    ruet_not_equal(ibdev, req.hash_function, RUET_IB_HASH_TOEPLITZ))
		return -EOPNOTSUPP;
	if (ruet_not_equal(ibdev, req.key_len, sizeof(cmd.key)))
		return -EINVAL;

	fields = ruet_rss_fields(req.hash_fields);
	if (fields < 0)
		return ruet_refuse(ibdev, fields,
				   "hash fields %#llx lack IP or are unpaired",
				   req.hash_fields);

	pd = to_ruet_pd(qp->ibqp.pd);
	cmd.pd = cpu_to_le32(pd->obj.handle);
	cmd.fields = cpu_to_le32(fields);
	memcpy(cmd.key, req.key, sizeof(cmd.key));
	return ruet_create(to_ruet_dev(ibdev), &qp->obj, pd->obj.context,
			   RUET_CMD_CREATE_RSS_QP, &cmd, sizeof(cmd));
}

const struct ib_device_ops ruet_rss_ops = {
	.create_rwq_ind_table = ruet_create_rwq_ind_table,
	.destroy_rwq_ind_table = ruet_destroy_rwq_ind_table,

	INIT_RDMA_OBJ_SIZE(ib_rwq_ind_table, ruet_rss_table, ibtable),
};
