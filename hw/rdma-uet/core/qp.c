/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: creation, destruction and failure */
#include "qemu/osdep.h"
#include "device.h"
#include "multicast.h"
#include "names.h"
#include "qp.h"
#include "hw/rdma-uet/trace.h"

const RuetTransport *ruet_transport_find(const RuetCore *core,
                                         unsigned constructor, unsigned type)
{
    for (unsigned i = 0; i < core->transports->len; i++) {
        const RuetTransport *transport = core->transports->pdata[i];

        if (transport->constructor == constructor &&
            (constructor || transport->type == type)) {
            return transport;
        }
    }
    return NULL;
}

/* An XRC SRQ can go at any time, so a QP never keeps a pointer to one. */
RuetSrq *ruet_qp_srq(RuetQp *qp)
{
    RuetSrq *srq;

    if (!qp->xrcd) {
        return qp->srq;
    }
    srq = ruet_object_by_number(qp->obj.core, RUET_KIND_SRQ, qp->xrc_srq);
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
    ruet_task_unschedule(&qp->task);
    ruet_ring_restart(&qp->sq);
    ruet_ring_restart(&qp->rq);
    ruet_recv_abandon(qp);
    qp->last_wqe_reported = false;
    qp->stale_sends = 0;
    memset(&qp->attr, 0, sizeof(qp->attr));
    if (!qp->transport->fixed_port && qp->obj.kind != RUET_KIND_WQ) {
        qp->port = NULL;
    }
}

void ruet_qp_set_state(RuetQp *qp, enum ruet_qp_state state)
{
    enum ruet_qp_state old = qp->state;

    trace_rdma_uet_qp_state(qp->obj.number, old, state);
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
                     ruet_object_name(&qp->obj), qp->obj.number,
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

void *ruet_qp_new(RuetContext *ctx, enum ruet_kind kind,
                  const RuetTransport *transport, RuetPd *pd)
{
    RuetQp *qp;

    qp = ruet_object_new(ctx, kind, transport->qp_size, ruet_qp_finalize);
    if (qp) {
        qp->transport = transport;
        qp->type = transport->type;
        qp->task.step = ruet_qp_step;
        qp->pd = ruet_object_get(pd);
    }
    return qp;
}

static RuetStatus qp_add_ring(RuetQp *qp, RuetRing *ring, RuetCq **cq,
                              const RuetRingDesc *desc, uint32_t cq_handle,
                              RuetRingType type)
{
    *cq = ruet_object_use(qp->obj.owner, cq_handle, RUET_KIND_CQ);
    return *cq ? ruet_ring_init(ring, &qp->obj, desc, type) : RUET_ERR_HANDLE;
}

RuetStatus ruet_qp_add_recv_ring(RuetQp *qp, const RuetRingDesc *desc,
                                 uint32_t cq)
{
    return qp_add_ring(qp, &qp->rq, &qp->recv_cq, desc, cq, RUET_RING_RECV);
}

static RuetStatus qp_add_srq(RuetQp *qp, const RuetQpArgs *args)
{
    qp->srq = ruet_object_use(qp->obj.owner, args->srq, RUET_KIND_SRQ);
    qp->recv_cq = ruet_object_use(qp->obj.owner, args->recv_cq, RUET_KIND_CQ);
    if (!qp->srq || !qp->recv_cq) {
        return RUET_ERR_HANDLE;
    }
    if (qp->srq->xrcd) {
        return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                           "SRQ 0x%x serves only XRC", qp->srq->obj.number);
    }
    return RUET_OK;
}

static bool qp_queues_suit_type(enum ruet_qp_type type, const RuetQpArgs *args)
{
    bool receives = args->srq || args->recv_ring.entries;

    switch (type) {
    case RUET_QPT_RC:
    case RUET_QPT_UC:
    case RUET_QPT_UD:
        return !args->xrcd && !(args->srq && args->recv_ring.entries);
    case RUET_QPT_XRC_SEND:
        return !args->xrcd && !receives;
    case RUET_QPT_XRC_RECV:
        return !args->send_ring.entries && !receives;
    default:
        return !args->xrcd && !args->srq;
    }
}

RuetStatus ruet_qp_add_queues(RuetQp *qp, const RuetQpArgs *args)
{
    RuetStatus status = RUET_OK;

    if (!qp_queues_suit_type(qp->type, args)) {
        return ruet_refuse(qp->obj.core, RUET_ERR_INVALID,
                           "a %s QP cannot have these rings, SRQ or XRC domain",
                           qp->transport->name);
    }
    if (args->send_ring.entries) {
        status = qp_add_ring(qp, &qp->sq, &qp->send_cq, &args->send_ring,
                             args->send_cq, RUET_RING_SEND);
    }
    if (!status && args->recv_ring.entries) {
        status = ruet_qp_add_recv_ring(qp, &args->recv_ring, args->recv_cq);
    }
    if (!status && args->srq) {
        status = qp_add_srq(qp, args);
    }
    if (!status && !ruet_ring_want_doorbell(&qp->sq, true)) {
        status = RUET_ERR_DMA;
    }
    return status;
}

static RuetStatus qp_claim_gsi(RuetQp *qp, unsigned number)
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

static RuetStatus qp_check_type(RuetContext *ctx,
                                const RuetTransport *transport,
                                const RuetQpArgs *args)
{
    RuetCore *core = ctx->obj.core;

    if (!transport) {
        return ruet_refuse(core, RUET_ERR_UNSUPPORTED, "unknown QP type %u",
                           args->type);
    }
    if (!ruet_check_bits(core, "flags", args->flags, transport->qp_flags)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (transport->root_only && !ruet_context_is_root(ctx)) {
        return ruet_refuse(core, RUET_ERR_DENIED,
                           "a %s QP is only for the root context",
                           transport->name);
    }
    return RUET_OK;
}

RuetStatus ruet_qp_create(RuetContext *ctx, const RuetQpArgs *args,
                          RuetObject **made)
{
    const RuetTransport *transport =
        ruet_transport_find(ctx->obj.core, 0, args->type);
    RuetStatus status = qp_check_type(ctx, transport, args);
    RuetXrcd *xrcd = NULL;
    RuetPd *pd = NULL;
    RuetQp *qp;

    if (status) {
        return status;
    }
    if (args->type == RUET_QPT_XRC_RECV) {
        xrcd = ruet_object_lookup(ctx, args->xrcd, RUET_KIND_XRCD);
    } else {
        pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    }
    if (!pd && !xrcd) {
        return RUET_ERR_HANDLE;
    }

    qp = ruet_qp_new(ctx, RUET_KIND_QP, transport, pd);
    if (!qp) {
        return RUET_ERR_NO_RESOURCES;
    }
    qp->xrcd = ruet_object_get(xrcd);
    qp->flags = args->flags;
    status =
        args->type == RUET_QPT_GSI ? qp_claim_gsi(qp, args->port) : RUET_OK;
    if (!status) {
        status = ruet_qp_add_queues(qp, args);
    }
    return ruet_object_finish(&qp->obj, status, made);
}
