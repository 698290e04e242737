/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: creation, destruction and failure */
#include "qemu/osdep.h"
#include "device.h"
#include "qp.h"
#include "raw.h"
#include "../roce/roce.h"
#include "../trace.h"

static const RuetTransport *const transports[] = {
    [RUET_QPT_RC] = &roce_rc_transport,   [RUET_QPT_UC] = &roce_uc_transport,
    [RUET_QPT_UD] = &roce_ud_transport,   [RUET_QPT_GSI] = &roce_gsi_transport,
    [RUET_QPT_RAW] = &ruet_raw_transport,
};

static void qp_reset(RuetQp *qp)
{
    if (qp->transport->halt) {
        qp->transport->halt(qp);
    }
    if (qp->transport->reset) {
        qp->transport->reset(qp);
    }
    ruet_qp_unschedule(qp);
    ruet_ring_restart(&qp->sq);
    ruet_ring_restart(&qp->rq);
    qp->recv.held = false;
    qp->stale_sends = 0;
    memset(&qp->attr, 0, sizeof(qp->attr));
    if (qp->type != RUET_QPT_GSI && qp->obj.kind != RUET_KIND_WQ) {
        qp->port = NULL;
    }
}

void ruet_qp_set_state(RuetQp *qp, enum ruet_qp_state state)
{
    enum ruet_qp_state old = qp->state;

    trace_rdma_uet_qp_state(qp->obj.handle, old, state);
    qp->state = state;

    /*
     * New receives matter at once only when they are to be flushed.  If the
     * ring cannot be written, the next use of it finds that out.
     */
    if ((old == RUET_QPS_ERR) != (state == RUET_QPS_ERR)) {
        ruet_ring_want_doorbell(&qp->rq, state == RUET_QPS_ERR);
    }

    if (state == RUET_QPS_RESET) {
        qp_reset(qp);
        return;
    }
    if (old == RUET_QPS_SQE && state == RUET_QPS_RTS) {
        qp->stale_sends = qp->sq.driver_index - qp->sq.index;
    }
    ruet_qp_wake(qp);
}

void ruet_qp_fatal(RuetQp *qp)
{
    if (qp->state != RUET_QPS_ERR) {
        ruet_qp_set_state(qp, RUET_QPS_ERR);
        ruet_event_async(&qp->obj, qp->obj.kind == RUET_KIND_WQ ?
                                       RUET_EVENT_WQ_FATAL :
                                       RUET_EVENT_QP_FATAL);
    }
}

void ruet_qp_fail_recv(RuetQp *qp, RuetWcStatus status)
{
    qp->recv.status = status;
    if (qp->obj.kind == RUET_KIND_WQ) {
        ruet_qp_fatal(qp);
    } else {
        ruet_qp_set_state(qp, RUET_QPS_ERR);
    }
}

void ruet_qp_finalize(RuetObject *obj)
{
    RuetQp *qp = container_of(obj, RuetQp, obj);

    qp_reset(qp);
    if (qp->port && qp->port->gsi == qp) {
        qp->port->gsi = NULL;
    }
    ruet_ring_finalize(&qp->sq);
    ruet_ring_finalize(&qp->rq);
    ruet_object_put(qp->stat_set);
    ruet_object_put(qp->send_cq);
    ruet_object_put(qp->recv_cq);
    ruet_object_put(qp->pd);
}

void *ruet_qp_new(RuetContext *ctx, enum ruet_kind kind, enum ruet_qp_type type,
                  const RuetTransport *transport, RuetPd *pd)
{
    RuetQp *qp;

    qp = ruet_object_new(ctx, kind, transport->qp_size, ruet_qp_finalize);
    if (qp) {
        qp->transport = transport;
        qp->type = type;
        qp->pd = ruet_object_get(pd);
    }
    return qp;
}

static RuetStatus add_ring(RuetQp *qp, RuetRing *ring, RuetCq **cq,
                           const struct ruet_ring_desc *desc,
                           uint32_t cq_handle, const RuetRingLimits *limits)
{
    *cq = ruet_object_get(
        ruet_object_lookup(qp->obj.owner, cq_handle, RUET_KIND_CQ));
    return *cq ? ruet_ring_init(ring, &qp->obj, desc, limits) : RUET_ERR_HANDLE;
}

RuetStatus ruet_qp_add_recv_ring(RuetQp *qp, const struct ruet_ring_desc *desc,
                                 uint32_t cq)
{
    static const RuetRingLimits limits = {
        .name = "receive ring",
        .max_entries = RUET_MAX_WQES,
        .min_stride = sizeof(struct ruet_recv_wqe),
        .max_stride = RUET_MAX_RECV_STRIDE,
    };

    return add_ring(qp, &qp->rq, &qp->recv_cq, desc, cq, &limits);
}

static RuetStatus add_rings(RuetQp *qp, const struct ruet_cmd_create_qp *cmd)
{
    static const RuetRingLimits limits = {
        .name = "send ring",
        .max_entries = RUET_MAX_WQES,
        .min_stride = sizeof(struct ruet_send_wqe),
        .max_stride = RUET_MAX_SEND_STRIDE,
    };
    RuetStatus status = RUET_OK;

    if (cmd->send_ring.entries) {
        status = add_ring(qp, &qp->sq, &qp->send_cq, &cmd->send_ring,
                          le32_to_cpu(cmd->send_cq), &limits);
    }
    if (!status && cmd->recv_ring.entries) {
        status = ruet_qp_add_recv_ring(qp, &cmd->recv_ring,
                                       le32_to_cpu(cmd->recv_cq));
    }
    if (!status && !ruet_ring_want_doorbell(&qp->sq, true)) {
        status = RUET_ERR_DMA;
    }
    return status;
}

static RuetStatus claim_gsi(RuetQp *qp, unsigned number)
{
    RuetCore *core = qp->obj.core;

    if (!ruet_context_is_root(qp->obj.owner)) {
        return ruet_refuse(core, RUET_ERR_DENIED,
                           "a GSI QP is only for the root context");
    }
    qp->port = ruet_port_lookup(core, number);
    if (!qp->port) {
        return RUET_ERR_INVALID;
    }
    if (qp->port->gsi) {
        return ruet_refuse(core, RUET_ERR_BUSY, "port %u already has a GSI QP",
                           number);
    }
    qp->port->gsi = qp;
    return RUET_OK;
}

RuetStatus ruet_create_qp(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_qp *cmd = in;
    uint16_t flags = le16_to_cpu(cmd->flags);
    struct ruet_resp_create *resp = out;
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    RuetPd *pd;
    RuetQp *qp;

    if (cmd->type >= ARRAY_SIZE(transports)) {
        return ruet_refuse(core, RUET_ERR_UNSUPPORTED, "unknown QP type %u",
                           cmd->type);
    }
    if (flags & ~(cmd->type == RUET_QPT_RAW ? RUET_QP_NO_LOOPBACK : 0)) {
        return ruet_refuse_reserved(core, "CREATE_QP");
    }
    pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    if (!pd) {
        return RUET_ERR_HANDLE;
    }

    qp = ruet_qp_new(ctx, RUET_KIND_QP, cmd->type, transports[cmd->type], pd);
    if (!qp) {
        return RUET_ERR_NO_RESOURCES;
    }
    qp->flags = flags;
    status = cmd->type == RUET_QPT_GSI ? claim_gsi(qp, cmd->port) : RUET_OK;
    if (!status) {
        status = add_rings(qp, cmd);
    }
    if (status) {
        ruet_object_free(&qp->obj);
        return status;
    }

    ruet_object_publish(&qp->obj, resp);
    resp->number = cpu_to_le32(ruet_qp_number(qp));
    return RUET_OK;
}
