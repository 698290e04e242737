/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An RU QP's send ring.
 *
 * Requests leave the ring at once for the PDCs of their peers, so that none
 * waits for another peer's, and complete as they finish.  But a program takes
 * a completion to mean that earlier unsignaled requests are done, so a signaled
 * request waits for those.
 */
#include "qemu/osdep.h"
#include "initiator.h"
#include "request.h"
#include "hw/rdma-uet/trace.h"

static bool ru_send_add_spare(UetQp *qp)
{
    UetMessage *message;

    if (!ruet_object_charge(&qp->qp.obj, sizeof(*message))) {
        return false;
    }
    message = g_new(UetMessage, 1);
    QTAILQ_INSERT_HEAD(&qp->spare_messages, message, link);
    return true;
}

bool uet_sends_init(UetQp *qp)
{
    QTAILQ_INIT(&qp->posted);
    QTAILQ_INIT(&qp->unsignaled);
    QTAILQ_INIT(&qp->spare_messages);
    return ru_send_add_spare(qp);
}

static bool ru_send_is_signaled(const UetMessage *message)
{
    return message->send.flags & RUET_SEND_SIGNALED;
}

bool uet_message_is_fetch(const UetMessage *message)
{
    return ruet_op_in(message->send.opcode,
                      BIT(RUET_OP_READ) | RUET_OPS_ATOMIC);
}

static void ru_send_recycle(UetMessage *message)
{
    UetQp *qp = message->qp;
    UetMessage *oldest;

    QTAILQ_REMOVE(&qp->posted, message, posted);
    if (!ru_send_is_signaled(message)) {
        QTAILQ_REMOVE(&qp->unsignaled, message, unsignaled);
    }
    ruet_object_put(message->job_key);
    QTAILQ_INSERT_HEAD(&qp->spare_messages, message, link);
    oldest = QTAILQ_FIRST(&qp->posted);
    qp->qp.sq.index = oldest ? oldest->send.index : qp->fetched;
}

static void ru_send_retire(UetMessage *message)
{
    const RuetSend *send = &message->send;
    RuetQp *qp = &message->qp->qp;
    RuetCompletion cqe = {
        .id = send->id,
        .length = message->status ? 0 : send->length,
        .flags = RUET_CQE_RETIRED,
        .opcode = send->opcode & ~RUET_OP_RECV,
        .status = message->status,
    };
    bool wanted = ru_send_is_signaled(message) || message->status;

    if (message->job_key) {
        UetJob *job = message->job_key->job;

        cqe.flags |= RUET_CQE_JOB;
        cqe.job_id = job->id;
        job->stats[RUET_STAT_ERROR_COMPLETIONS] +=
            cqe.status && cqe.status != RUET_WC_FLUSH_ERR;
    }
    trace_rdma_uet_send_done(qp->obj.handle, send->id, message->status);
    ru_send_recycle(message);
    if (wanted) {
        cqe.retired = qp->sq.index;
        ruet_qp_complete(qp, qp->send_cq, &cqe, false);
    }
}

static void ru_send_finish(UetMessage *message, RuetWcStatus status)
{
    UetQp *qp = message->qp;
    UetMessage *barrier = QTAILQ_FIRST(&qp->unsignaled);
    UetMessage *next = QTAILQ_NEXT(message, posted);
    bool was_barrier = message == barrier;

    message->done = true;
    message->status = status;
    if (qp->halted || (ru_send_is_signaled(message) && barrier &&
                       uet_posted_before(barrier, message))) {
        return;
    }
    ru_send_retire(message);

    while (was_barrier && next && ru_send_is_signaled(next)) {
        message = next;
        next = QTAILQ_NEXT(message, posted);
        if (message->done) {
            ru_send_retire(message);
        }
    }
}

void uet_message_complete(UetMessage *message, RuetWcStatus status)
{
    UetQp *qp = message->qp;
    bool stalled = qp->held || QTAILQ_EMPTY(&qp->spare_messages);

    qp->fetches -= uet_message_is_fetch(message);
    ru_send_finish(message, status);
    if (stalled) {
        ruet_qp_wake(&qp->qp);
    }
}

UetMessage *uet_message_spare(UetQp *qp)
{
    if (QTAILQ_EMPTY(&qp->spare_messages) && !ru_send_add_spare(qp)) {
        return NULL;
    }
    return QTAILQ_FIRST(&qp->spare_messages);
}

void uet_message_post(UetQp *qp, UetMessage *message)
{
    QTAILQ_REMOVE(&qp->spare_messages, message, link);
    memset(message, 0, offsetof(UetMessage, send));
    message->qp = qp;
    QTAILQ_INSERT_TAIL(&qp->posted, message, posted);
    if (!ru_send_is_signaled(message)) {
        QTAILQ_INSERT_TAIL(&qp->unsignaled, message, unsignaled);
    }
}

static UetMessage *ru_send_fetch(UetQp *qp)
{
    UetMessage *message;

    if (ruet_send_poll(&qp->qp, qp->fetched) == RUET_RING_WAIT) {
        return NULL;
    }
    message = uet_message_spare(qp);
    if (!message || !ruet_send_fetch(&qp->qp, qp->fetched, &message->send)) {
        return NULL;
    }
    qp->fetched++;
    uet_message_post(qp, message);
    return message;
}

/* The JobID comes from a key of the QP's PD, and so cannot be forged. */
static RuetWcStatus ru_send_address(UetMessage *message)
{
    const RuetSend *send = &message->send;
    RuetQp *qp = &message->qp->qp;
    const UetAddress *to;
    UetJobKey *key;

    if (uet_job_key_lookup(qp->pd, send->job_key, &key)) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    key = key ?: message->qp->job_key;
    if (!key) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: neither it nor the request has a job key",
                           qp->obj.handle);
    }
    to = send->ah ? uet_ah_address(qp->pd, send->ah) :
                    uet_job_address(key->job, send->addr_index);
    if (!to) {
        return RUET_WC_LOC_QP_OP_ERR;
    }
    if (key->job->port != qp->port || to->route.path.port != qp->port) {
        return ruet_refuse(qp->obj.core, RUET_WC_LOC_QP_OP_ERR,
                           "QP 0x%x: the job or address is on another port",
                           qp->obj.handle);
    }
    message->job_key = ruet_object_get(key);
    message->to = *to;
    return uet_request_fits(message) ? RUET_WC_SUCCESS : RUET_WC_LOC_LEN_ERR;
}

bool uet_sends_step(UetQp *qp)
{
    UetMessage *message = qp->held;
    RuetWcStatus status;
    UetPdc *pdc;

    if (!message) {
        message = ru_send_fetch(qp);
        if (!message) {
            return false;
        }
        status = message->send.status ?: ru_send_address(message);
        if (status) {
            ru_send_finish(message, status);
            return true;
        }
    }

    qp->held = message;
    if (message->send.flags & RUET_SEND_FENCE && qp->fetches) {
        return false;
    }
    pdc = uet_pdc_get(qp, &message->to, message->job_key->job->id);
    if (!pdc) {
        return false;
    }
    qp->held = NULL;
    qp->fetches += uet_message_is_fetch(message);
    uet_initiator_submit(pdc, message);
    return true;
}

bool uet_sends_flush(UetQp *qp)
{
    UetMessage *message = QTAILQ_FIRST(&qp->posted) ?: ru_send_fetch(qp);

    qp->held = NULL;
    if (!message) {
        return false;
    }
    if (!message->done) {
        message->status = RUET_WC_FLUSH_ERR;
    }
    ru_send_retire(message);
    return true;
}

void uet_sends_reset(UetQp *qp)
{
    while (!QTAILQ_EMPTY(&qp->posted)) {
        ru_send_recycle(QTAILQ_FIRST(&qp->posted));
    }
    qp->held = NULL;
    qp->fetched = 0;
}

void uet_sends_finalize(UetQp *qp)
{
    UetMessage *message, *next;

    QTAILQ_FOREACH_SAFE(message, &qp->spare_messages, link, next) {
        g_free(message);
    }
}
