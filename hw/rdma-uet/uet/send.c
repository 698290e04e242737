/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An RU QP's send ring.
 *
 * Requests leave the ring at once for the PDCs of their peers, so that none
 * waits for another peer's, and complete as they finish.  But a program takes
 * a completion to mean that earlier unsignaled requests are done, so a signaled
 * request waits for those.  The card holds as many requests as the ring can.
 */
#include "qemu/osdep.h"
#include "connectionless.h"
#include "initiator.h"
#include "offer.h"
#include "request.h"
#include "transfer.h"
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
    QTAILQ_INIT(&qp->resumed);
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
                      RUET_OPS_INTO_GUEST & ~BIT(RUET_OP_ACCEPT));
}

static void ru_send_recycle(UetMessage *message)
{
    UetQp *qp = message->qp;

    qp->posted_count--;
    QTAILQ_REMOVE(&qp->posted, message, posted);
    if (!ru_send_is_signaled(message)) {
        QTAILQ_REMOVE(&qp->unsignaled, message, unsignaled);
    }
    ruet_object_put(message->job_key);
    QTAILQ_INSERT_HEAD(&qp->spare_messages, message, link);
}

uint32_t uet_sends_oldest(RuetQp *qp)
{
    const UetMessage *oldest = QTAILQ_FIRST(&uet_qp(qp)->posted);

    return oldest ? oldest->send.index : qp->sq.index;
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
        .code = message->progress.code,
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
        cqe.retired = uet_sends_oldest(qp);
        ruet_qp_complete(qp, qp->send_cq, &cqe, false);
    }
}

static void ru_send_finish(UetMessage *message, RuetWcStatus status)
{
    UetQp *qp = message->qp;
    UetMessage *barrier = QTAILQ_FIRST(&qp->unsignaled);
    UetMessage *next = QTAILQ_NEXT(message, posted);
    bool was_barrier = message == barrier;

    uet_transfer_end(message);
    if (message->send.opcode == RUET_OP_ACCEPT) {
        message->send.length =
            MIN(message->send.length, message->transfer.restart.length);
    }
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
    bool stalled = qp->held || QTAILQ_EMPTY(&qp->spare_messages) ||
                   qp->posted_count == qp->qp.sq.entries;

    if (uet_transfer_goes_on(message, &status)) {
        return;
    }
    qp->fetches -= uet_message_is_fetch(message);
    ru_send_finish(message, status);
    if (stalled) {
        ruet_qp_wake(&qp->qp);
    }
}

void uet_message_resume(UetMessage *message)
{
    message->transfer.resumed = true;
    QTAILQ_INSERT_TAIL(&message->qp->resumed, message, link);
    ruet_qp_wake(&message->qp->qp);
}

UetMessage *uet_message_spare(UetQp *qp)
{
    if (qp->posted_count == qp->qp.sq.entries ||
        (QTAILQ_EMPTY(&qp->spare_messages) && !ru_send_add_spare(qp))) {
        return NULL;
    }
    return QTAILQ_FIRST(&qp->spare_messages);
}

void uet_message_post(UetQp *qp, UetMessage *message)
{
    QTAILQ_REMOVE(&qp->spare_messages, message, link);
    memset(message, 0, offsetof(UetMessage, send));
    message->qp = qp;
    qp->posted_count++;
    QTAILQ_INSERT_TAIL(&qp->posted, message, posted);
    if (!ru_send_is_signaled(message)) {
        QTAILQ_INSERT_TAIL(&qp->unsignaled, message, unsignaled);
    }
}

static UetMessage *ru_send_fetch(UetQp *qp)
{
    uint32_t index = qp->qp.sq.index;
    UetMessage *message;

    if (ruet_send_poll(&qp->qp, index) == RUET_RING_WAIT) {
        return NULL;
    }
    message = uet_message_spare(qp);
    if (!message || !ruet_send_fetch(&qp->qp, index, &message->send)) {
        return NULL;
    }
    qp->qp.sq.index++;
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
    message->job = key->job->id;
    message->to = *to;
    return RUET_WC_SUCCESS;
}

static RuetWcStatus ru_send_prepare(UetMessage *message)
{
    RuetWcStatus status = message->send.status ?: uet_request_check(message);

    if (status) {
        return status;
    }
    status = message->send.opcode == RUET_OP_ACCEPT ?
                 uet_offer_accept(message) :
                 ru_send_address(message);
    if (status) {
        return status;
    }
    if (!uet_request_fits(message)) {
        return RUET_WC_LOC_LEN_ERR;
    }
    uet_transfer_begin(message);
    return RUET_WC_SUCCESS;
}

static UetPdc *ru_send_find_pdc(const UetMessage *message)
{
    return uet_pdc_get(message->qp, &message->to, message->job,
                       uet_request_mode(message));
}

static bool ru_send_resume(UetQp *qp)
{
    UetMessage *message = QTAILQ_FIRST(&qp->resumed);
    UetPdc *pdc = message ? ru_send_find_pdc(message) : NULL;

    if (pdc) {
        message->transfer.resumed = false;
        QTAILQ_REMOVE(&qp->resumed, message, link);
        uet_initiator_submit(pdc, message);
    }
    return pdc;
}

bool uet_sends_step(UetQp *qp)
{
    UetMessage *message = qp->held;
    RuetWcStatus status;
    UetPdc *pdc;

    if (ru_send_resume(qp)) {
        return true;
    }
    if (!message) {
        message = ru_send_fetch(qp);
        if (!message) {
            return false;
        }
        status = ru_send_prepare(message);
        if (status) {
            ru_send_finish(message, status);
            return true;
        }
    }

    qp->held = message;
    if (message->send.flags & RUET_SEND_FENCE && qp->fetches) {
        return false;
    }
    if (message->send.flags & RUET_SEND_UUD) {
        qp->held = NULL;
        ru_send_finish(message, uet_uud_send(message));
        return true;
    }
    pdc = ru_send_find_pdc(message);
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
}

void uet_sends_finalize(UetQp *qp)
{
    UetMessage *message, *next;

    QTAILQ_FOREACH_SAFE(message, &qp->spare_messages, link, next) {
        g_free(message);
    }
}
