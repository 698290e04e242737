/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: creation, destruction and failure */
#include "qemu/osdep.h"
#include "device.h"
#include "multicast.h"
#include "qp.h"
#include "raw.h"
#include "rss.h"
#include "../debug/names.h"
#include "../roce/roce.h"
#include "../uet/qp.h"
#include "../trace.h"

static const RuetTransport *const transports[] = {
    [RUET_QPT_RC] = &roce_rc_transport,
    [RUET_QPT_UC] = &roce_uc_transport,
    [RUET_QPT_UD] = &roce_ud_transport,
    [RUET_QPT_GSI] = &roce_gsi_transport,
    [RUET_QPT_RAW] = &ruet_raw_transport,
    [RUET_QPT_XRC_SEND] = &roce_xrc_send_transport,
    [RUET_QPT_XRC_RECV] = &roce_xrc_recv_transport,
};

const RuetRingLimits ruet_recv_limits = {
    .name = "receive ring",
    .max_entries = RUET_MAX_WQES,
    .min_stride = sizeof(struct ruet_recv_wqe),
    .max_stride = RUET_MAX_RECV_STRIDE,
};

static const RuetRingLimits send_limits = {
    .name = "send ring",
    .max_entries = RUET_MAX_WQES,
    .min_stride = sizeof(struct ruet_send_wqe),
    .max_stride = RUET_MAX_SEND_STRIDE,
};

/* An XRC SRQ can go at any time, so a QP never keeps a pointer to one. */
RuetSrq *ruet_qp_srq(RuetQp *qp)
{
    RuetSrq *srq;

    if (!qp->xrcd) {
        return qp->srq;
    }
    srq = ruet_object_find(qp->obj.core, qp->xrc_srq, RUET_KIND_SRQ);
    return srq && srq->xrcd == qp->xrcd ? srq : NULL;
}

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
    ruet_recv_abandon(qp);
    qp->last_wqe_reported = false;
    qp->stale_sends = 0;
    memset(&qp->attr, 0, sizeof(qp->attr));
    if (qp->type != RUET_QPT_GSI && qp->type != RUET_QPT_RU &&
        qp->obj.kind != RUET_KIND_WQ) {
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
    /* The same goes for a send ring that cannot be read. */
    if (old == RUET_QPS_SQE && state == RUET_QPS_RTS) {
        ruet_ring_available(&qp->sq, &qp->stale_sends);
    }
    ruet_qp_wake(qp);
}

void ruet_qp_fail(RuetQp *qp, enum ruet_qp_state state, const char *fmt, ...)
{
    g_autofree char *reason = NULL;
    va_list ap;

    va_start(ap, fmt);
    reason = g_strdup_vprintf(fmt, ap);
    va_end(ap);

    if (ruet_running(qp->obj.core)) { /* or else the card's failure is why */
        ruet_failure(qp->obj.core, "%s 0x%x goes from %s to %s: %s",
                     ruet_kind_name(qp->obj.kind), qp->obj.handle,
                     ruet_qp_state_name(qp->state), ruet_qp_state_name(state),
                     reason);
    }
    ruet_qp_set_state(qp, state);
}

void ruet_qp_fatal(RuetQp *qp, const char *reason)
{
    if (qp->state != RUET_QPS_ERR) {
        ruet_qp_fail(qp, RUET_QPS_ERR, "%s", reason);
        ruet_event_async(&qp->obj, qp->obj.kind == RUET_KIND_WQ ?
                                       RUET_EVENT_WQ_FATAL :
                                       RUET_EVENT_QP_FATAL);
    }
}

void ruet_qp_fail_recv(RuetQp *qp, RuetWcStatus status)
{
    qp->recv.status = status;
    if (qp->obj.kind == RUET_KIND_WQ) {
        ruet_qp_fatal(qp, "a receive has failed");
    } else {
        ruet_qp_fail(qp, RUET_QPS_ERR, "receive %u has met %s", qp->recv.id,
                     ruet_wc_status_name(status));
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
    ruet_groups_leave(qp);
    ruet_object_put(qp->srq);
    ruet_object_put(qp->xrcd);
    ruet_object_put(qp->stat_set);
    ruet_object_put(qp->send_cq);
    ruet_object_put(qp->recv_cq);
    ruet_object_put(qp->pd);
}

size_t ruet_qp_max_size(void)
{
    size_t ru = sizeof(UetQp) + sizeof(UetMessage) + sizeof(UetReceive);

    return MAX(MAX(ru, sizeof(RuetRssQp)), roce_rc_transport.qp_size);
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
                           ruet_le32 cq_handle, const RuetRingLimits *limits)
{
    *cq = ruet_object_use(qp->obj.owner, cq_handle, RUET_KIND_CQ);
    return *cq ? ruet_ring_init(ring, &qp->obj, desc, limits) : RUET_ERR_HANDLE;
}

RuetStatus ruet_qp_add_recv_ring(RuetQp *qp, const struct ruet_ring_desc *desc,
                                 ruet_le32 cq)
{
    return add_ring(qp, &qp->rq, &qp->recv_cq, desc, cq, &ruet_recv_limits);
}

static RuetStatus add_srq(RuetQp *qp, const struct ruet_cmd_create_qp *cmd)
{
    qp->srq = ruet_object_use(qp->obj.owner, cmd->srq, RUET_KIND_SRQ);
    qp->recv_cq = ruet_object_use(qp->obj.owner, cmd->recv_cq, RUET_KIND_CQ);
    if (!qp->srq || !qp->recv_cq) {
        return RUET_ERR_HANDLE;
    }
    if (qp->srq->xrcd) {
        return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                           "SRQ 0x%x serves only XRC", qp->srq->obj.handle);
    }
    return RUET_OK;
}

static bool queues_suit_type(enum ruet_qp_type type,
                             const struct ruet_cmd_create_qp *cmd)
{
    bool receives = cmd->srq || cmd->recv_ring.entries;

    switch (type) {
    case RUET_QPT_RC:
    case RUET_QPT_UC:
    case RUET_QPT_UD:
        return !cmd->xrcd && !(cmd->srq && cmd->recv_ring.entries);
    case RUET_QPT_XRC_SEND:
        return !cmd->xrcd && !receives;
    case RUET_QPT_XRC_RECV:
        return !cmd->send_ring.entries && !receives;
    default:
        return !cmd->xrcd && !cmd->srq;
    }
}

RuetStatus ruet_qp_add_queues(RuetQp *qp, const struct ruet_cmd_create_qp *cmd)
{
    RuetStatus status = RUET_OK;

    if (!queues_suit_type(qp->type, cmd)) {
        return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                           "a %s QP cannot have these rings, SRQ or XRC domain",
                           qp->transport->name);
    }
    if (cmd->send_ring.entries) {
        status = add_ring(qp, &qp->sq, &qp->send_cq, &cmd->send_ring,
                          cmd->send_cq, &send_limits);
    }
    if (!status && cmd->recv_ring.entries) {
        status = ruet_qp_add_recv_ring(qp, &cmd->recv_ring, cmd->recv_cq);
    }
    if (!status && cmd->srq) {
        status = add_srq(qp, cmd);
    }
    if (!status && !ruet_ring_want_doorbell(&qp->sq, true)) {
        status = RUET_ERR_DMA;
    }
    return status;
}

static RuetStatus claim_gsi(RuetQp *qp, unsigned number)
{
    RuetCore *core = qp->obj.core;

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

static RuetStatus check_type(RuetContext *ctx, unsigned type, uint16_t flags)
{
    uint16_t known = type == RUET_QPT_RAW ? RUET_QP_NO_LOOPBACK :
                     type == RUET_QPT_UD  ? RUET_QP_NO_OWN_MULTICAST :
                                            0;
    RuetCore *core = ctx->obj.core;

    if (type >= ARRAY_SIZE(transports)) {
        return ruet_refuse(core, RUET_ERR_UNSUPPORTED, "unknown QP type %u",
                           type);
    }
    if (!ruet_check_bits(core, "flags", flags, known)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if ((type == RUET_QPT_GSI || type == RUET_QPT_XRC_RECV) &&
        !ruet_context_is_root(ctx)) {
        return ruet_refuse(core, RUET_ERR_DENIED,
                           "a %s QP is only for the root context",
                           transports[type]->name);
    }
    return RUET_OK;
}

RuetStatus ruet_create_qp(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_qp *cmd = in;
    RuetStatus status = check_type(ctx, cmd->type, le16_to_cpu(cmd->flags));
    struct ruet_resp_create *resp = out;
    RuetXrcd *xrcd = NULL;
    RuetPd *pd = NULL;
    RuetQp *qp;

    if (status) {
        return status;
    }
    if (cmd->type == RUET_QPT_XRC_RECV) {
        xrcd = ruet_object_lookup(ctx, le32_to_cpu(cmd->xrcd), RUET_KIND_XRCD);
    } else {
        pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    }
    if (!pd && !xrcd) {
        return RUET_ERR_HANDLE;
    }

    qp = ruet_qp_new(ctx, RUET_KIND_QP, cmd->type, transports[cmd->type], pd);
    if (!qp) {
        return RUET_ERR_NO_RESOURCES;
    }
    qp->xrcd = ruet_object_get(xrcd);
    qp->flags = le16_to_cpu(cmd->flags);
    status = cmd->type == RUET_QPT_GSI ? claim_gsi(qp, cmd->port) : RUET_OK;
    if (!status) {
        status = ruet_qp_add_queues(qp, cmd);
    }
    if (status) {
        ruet_object_free(&qp->obj);
        return status;
    }

    ruet_object_publish(&qp->obj, resp);
    resp->number = cpu_to_le32(ruet_qp_number(qp));
    return RUET_OK;
}
