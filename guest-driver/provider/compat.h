/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * What differs between rdma-core 39 and later releases.  The configure script
 * sets each HAVE_ macro by what the headers declare, since distributions take
 * such changes whatever their version.
 */
#ifndef RUET_PROVIDER_COMPAT_H
#define RUET_PROVIDER_COMPAT_H

#include <config.h>

#include <infiniband/driver.h>

/*
 * Where libibverbs has no builder for an operation, its opcodes keep their
 * later values, and no flag in send_ops_flags can ask for it.
 */
#ifdef HAVE_WR_ATOMIC_WRITE
#define ruet_set_wr_atomic_write(qp, call) ((qp)->wr_atomic_write = (call))
#else
#define ruet_set_wr_atomic_write(qp, call) ((void)(qp), (void)(call))
#define IBV_QP_EX_WITH_ATOMIC_WRITE 0
#define IBV_WC_ATOMIC_WRITE 9
#define IBV_WR_ATOMIC_WRITE 15
#endif

#ifdef HAVE_WR_FLUSH
#define ruet_set_wr_flush(qp, call) ((qp)->wr_flush = (call))
#else
#define ruet_set_wr_flush(qp, call) ((void)(qp), (void)(call))
#define IBV_QP_EX_WITH_FLUSH 0
#define IBV_WC_FLUSH 8
#define IBV_WR_FLUSH 14
#endif

/* Each of these commands has gained an argument that we have no use for. */

static inline int ruet_cmd_get_context(struct verbs_context *context,
				       struct ibv_get_context *cmd,
				       size_t cmd_size,
				       struct ib_uverbs_get_context_resp *resp,
				       size_t resp_size)
{
#ifdef HAVE_GET_CONTEXT_FDS
	return ibv_cmd_get_context(context, cmd, cmd_size, NULL, resp,
				   resp_size);
#else
	return ibv_cmd_get_context(context, cmd, cmd_size, resp, resp_size);
#endif
}

static inline int ruet_cmd_create_cq(
	struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr,
	struct verbs_cq *cq, struct ibv_create_cq_ex *cmd, size_t cmd_size,
	struct ib_uverbs_ex_create_cq_resp *resp, size_t resp_size)
{
#ifdef HAVE_CREATE_CQ_PROV_ATTR
	return ibv_cmd_create_cq_ex(context, attr, NULL, cq, cmd, cmd_size,
				    resp, resp_size, 0);
#else
	return ibv_cmd_create_cq_ex(context, attr, cq, cmd, cmd_size, resp,
				    resp_size, 0);
#endif
}

static inline int ruet_cmd_create_qp(struct ibv_context *context,
				     struct verbs_qp *qp,
				     struct ibv_qp_init_attr_ex *attr,
				     struct ibv_create_qp_ex *cmd,
				     size_t cmd_size,
				     struct ib_uverbs_ex_create_qp_resp *resp,
				     size_t resp_size)
{
#ifdef HAVE_CREATE_QP_DRIVER_ATTRS
	return ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp,
				     resp_size, NULL);
#else
	return ibv_cmd_create_qp_ex2(context, qp, attr, cmd, cmd_size, resp,
				     resp_size);
#endif
}

#endif
