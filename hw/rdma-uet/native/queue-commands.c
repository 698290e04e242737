/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for EQs, CQs, SRQs, QPs and multicast groups */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/eq.h"
#include "hw/rdma-uet/core/multicast.h"
#include "command.h"
#include "ring.h"

static RuetStatus native_create_eq(NativeCall *call)
{
    const struct ruet_cmd_create_eq *cmd = call->in;
    RuetEqArgs args = {
        .ring = ruet_native_ring(&cmd->ring),
        .vector = le16_to_cpu(cmd->vector),
        .flags = le16_to_cpu(cmd->flags),
    };

    return ruet_eq_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_cq(NativeCall *call)
{
    const struct ruet_cmd_create_cq *cmd = call->in;
    RuetCqArgs args = {
        .ring = ruet_native_ring(&cmd->ring),
        .eq = le32_to_cpu(cmd->eq),
        .flags = le32_to_cpu(cmd->flags),
    };

    return ruet_cq_create(call->ctx, &args, &call->made);
}

static RuetStatus native_modify_cq(NativeCall *call)
{
    const struct ruet_cmd_modify_cq *cmd = call->in;
    RuetCq *cq = call->target;

    cq->count = le16_to_cpu(cmd->count);
    cq->period_us = le16_to_cpu(cmd->period_us);
    return RUET_OK;
}

static RuetStatus native_create_srq(NativeCall *call)
{
    const struct ruet_cmd_create_srq *cmd = call->in;
    RuetSrqArgs args = {
        .ring = ruet_native_ring(&cmd->ring),
        .pd = le32_to_cpu(cmd->pd),
        .xrcd = le32_to_cpu(cmd->xrcd),
        .cq = le32_to_cpu(cmd->cq),
    };

    return ruet_srq_create(call->ctx, &args, &call->made);
}

static RuetStatus native_modify_srq(NativeCall *call)
{
    const struct ruet_cmd_modify_srq *cmd = call->in;
    RuetSrq *srq = call->target;
    uint32_t limit = le32_to_cpu(cmd->limit);
    RuetStatus status = ruet_srq_check_limit(srq, limit, srq->ring.entries);

    if (!status) {
        srq->limit = limit;
    }
    return status;
}

static RuetStatus native_query_srq(NativeCall *call)
{
    RuetSrq *srq = call->target;
    struct ruet_resp_query_srq *resp = call->out;

    resp->limit = cpu_to_le32(srq->limit);
    return RUET_OK;
}

static RuetStatus native_resize_cq(RuetCq *cq, const RuetRingDesc *ring,
                                   struct ruet_resp_resize *resp)
{
    RuetStatus status;

    if (cq->failed) {
        return ruet_refuse(cq->obj.core, RUET_ERR_STATE, "CQ 0x%x has failed",
                           cq->obj.handle);
    }
    status = ruet_native_resize(&cq->ring, ring, RUET_RING_CQ, resp);
    if (!status) {
        cq->spin.asking = false; /* the new ring's header is zeroed */
    }
    return status;
}

static RuetStatus native_resize(NativeCall *call)
{
    const struct ruet_cmd_resize *cmd = call->in;
    RuetRingDesc ring = ruet_native_ring(&cmd->ring);
    RuetSrq *srq;
    RuetCq *cq;

    if (le32_to_cpu(cmd->object.kind) != RUET_KIND_SRQ) {
        cq = ruet_native_object(call, RUET_KIND_CQ);
        return cq ? native_resize_cq(cq, &ring, call->out) : RUET_ERR_HANDLE;
    }
    srq = ruet_native_object(call, RUET_KIND_SRQ);
    if (!srq) {
        return RUET_ERR_HANDLE;
    }
    return ruet_srq_check_limit(srq, srq->limit, ring.entries) ?:
               ruet_native_resize(&srq->ring, &ring, RUET_RING_RECV, call->out);
}

static RuetStatus native_create_qp(NativeCall *call)
{
    RuetQpArgs args = ruet_native_qp_args(call->in);

    return ruet_qp_create(call->ctx, &args, &call->made);
}

static RuetStatus native_modify_qp(NativeCall *call)
{
    const struct ruet_cmd_modify_qp *cmd = call->in;
    RuetQpAttr attr = {
        .address = ruet_native_address(&cmd->attr.address),
        .access = le32_to_cpu(cmd->attr.access),
        .qkey = le32_to_cpu(cmd->attr.qkey),
        .dest_qpn = le32_to_cpu(cmd->attr.dest_qpn),
        .rq_psn = le32_to_cpu(cmd->attr.rq_psn),
        .sq_psn = le32_to_cpu(cmd->attr.sq_psn),
        .state = cmd->attr.state,
        .port = cmd->attr.port,
        .path_mtu = cmd->attr.path_mtu,
        .timeout = cmd->attr.timeout,
        .retry_count = cmd->attr.retry_count,
        .rnr_retry = cmd->attr.rnr_retry,
        .min_rnr_timer = cmd->attr.min_rnr_timer,
        .max_reads = cmd->attr.max_reads,
        .max_peer_reads = cmd->attr.max_peer_reads,
    };

    return ruet_qp_modify(call->target, le32_to_cpu(cmd->mask), &attr);
}

static RuetStatus native_query_qp(NativeCall *call)
{
    struct ruet_qp_attr *resp = call->out;
    RuetQpAttr attr = ruet_qp_query(call->target);

    resp->address = ruet_native_encode_address(&attr.address);
    resp->access = cpu_to_le32(attr.access);
    resp->qkey = cpu_to_le32(attr.qkey);
    resp->dest_qpn = cpu_to_le32(attr.dest_qpn);
    resp->rq_psn = cpu_to_le32(attr.rq_psn);
    resp->sq_psn = cpu_to_le32(attr.sq_psn);
    resp->state = attr.state;
    resp->port = attr.port;
    resp->path_mtu = attr.path_mtu;
    resp->timeout = attr.timeout;
    resp->retry_count = attr.retry_count;
    resp->rnr_retry = attr.rnr_retry;
    resp->min_rnr_timer = attr.min_rnr_timer;
    resp->max_reads = attr.max_reads;
    resp->max_peer_reads = attr.max_peer_reads;
    resp->draining = attr.draining;
    return RUET_OK;
}

static RuetStatus native_attach_group(NativeCall *call)
{
    const struct ruet_cmd_group *cmd = call->in;

    return ruet_group_attach(call->target, cmd->gid);
}

static RuetStatus native_detach_group(NativeCall *call)
{
    const struct ruet_cmd_group *cmd = call->in;

    return ruet_group_detach(call->target, cmd->gid);
}

const NativeCommand ruet_native_queue_commands[] = {
    { NATIVE_OP(CREATE_EQ, native_create_eq), NATIVE_INPUT(create_eq),
      .root_only = true,
      .reserved = { NATIVE_FIELD(create_eq, reserved),
                    NATIVE_FIELD(create_eq, ring.pages.reserved) } },
    { NATIVE_OP(CREATE_CQ, native_create_cq), NATIVE_INPUT(create_cq),
      .reserved = { NATIVE_FIELD(create_cq, ring.pages.reserved) } },
    { NATIVE_OP(MODIFY_CQ, native_modify_cq), NATIVE_ON(CQ, modify_cq, cq) },
    { NATIVE_OP(CREATE_XRCD, NULL), .plain = &ruet_xrcd_kind,
      .root_only = true },
    { NATIVE_OP(CREATE_SRQ, native_create_srq), NATIVE_INPUT(create_srq),
      .reserved = { NATIVE_FIELD(create_srq, reserved),
                    NATIVE_FIELD(create_srq, ring.pages.reserved) } },
    { NATIVE_OP(MODIFY_SRQ, native_modify_srq),
      NATIVE_ON(SRQ, modify_srq, srq) },
    { NATIVE_OP(QUERY_SRQ, native_query_srq), NATIVE_QUERY(SRQ) },
    { NATIVE_OP(RESIZE, native_resize), NATIVE_INPUT(resize),
      .reserved = { NATIVE_FIELD(resize, ring.pages.reserved) } },
    { NATIVE_OP(CREATE_QP, native_create_qp), NATIVE_INPUT(create_qp),
      .reserved = { NATIVE_FIELD(create_qp, send_ring.pages.reserved),
                    NATIVE_FIELD(create_qp, recv_ring.pages.reserved) } },
    { NATIVE_OP(MODIFY_QP, native_modify_qp), NATIVE_ON(QP, modify_qp, qp),
      .reserved = { NATIVE_FIELD(modify_qp, attr.reserved),
                    NATIVE_FIELD(modify_qp, attr.address.reserved) } },
    { NATIVE_OP(QUERY_QP, native_query_qp), NATIVE_QUERY(QP) },
    { NATIVE_OP(ATTACH_GROUP, native_attach_group), NATIVE_ON(QP, group, qp) },
    { NATIVE_OP(DETACH_GROUP, native_detach_group), NATIVE_ON(QP, group, qp) },
    {},
};
