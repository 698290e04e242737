/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The initiator's SES: from messages to packets, and back to a status.
 *
 * The target refuses a message for which it has no receive.  Such messages are
 * deferred, and sent again under new PSNs.  Until one gets through, only the
 * oldest of them is tried, at growing intervals.
 */
#include "qemu/osdep.h"
#include "initiator.h"
#include "request.h"
#include "hw/rdma-uet/trace.h"

void uet_initiator_init(UetPdc *pdc, UetQp *qp)
{
    UetInitiator *in = &pdc->messages;

    in->qp = qp;
    in->next_id = 1;
    QTAILQ_INIT(&in->queued);
    QTAILQ_INIT(&in->open);
    QTAILQ_INIT(&in->deferred);
    QLIST_INSERT_HEAD(&qp->pdcs, pdc, messages.siblings);
}

void uet_initiator_finalize(UetPdc *pdc)
{
    QLIST_REMOVE(pdc, messages.siblings);
    ruet_timer_stop(pdc->port->core, &pdc->messages.retry);
    pdc->messages.qp = NULL;
}

void uet_initiator_submit(UetPdc *pdc, UetMessage *message)
{
    QTAILQ_INSERT_TAIL(&pdc->messages.queued, message, link);
    uet_fep_wake(pdc);
}

/* Both lists are in the order of posting. */
static void initiator_insert_in_order(UetMessageList *list, UetMessage *message)
{
    UetMessage *before = QTAILQ_LAST(list);

    if (before && uet_posted_before(message, QTAILQ_FIRST(list))) {
        before = NULL;
    }
    while (before && uet_posted_before(message, before)) {
        before = QTAILQ_PREV(before, link);
    }
    if (before) {
        QTAILQ_INSERT_AFTER(list, before, message, link);
    } else {
        QTAILQ_INSERT_HEAD(list, message, link);
    }
}

static bool initiator_must_defer(const UetPdc *pdc, const UetMessage *message)
{
    return pdc->messages.peer_not_ready && message != pdc->messages.trial &&
           (uet_pdc_is_ordered(pdc) || uet_request_needs_receive(message));
}

static UetMessage *initiator_start_next(UetPdc *pdc)
{
    UetInitiator *in = &pdc->messages;
    UetMessage *oldest = QTAILQ_FIRST(&in->open);
    UetMessage *message;

    while ((message = QTAILQ_FIRST(&in->queued)) &&
           initiator_must_defer(pdc, message)) {
        QTAILQ_REMOVE(&in->queued, message, link);
        initiator_insert_in_order(&in->deferred, message);
    }
    if (!message || (oldest && oldest->progress.id == in->next_id)) {
        return NULL;
    }
    QTAILQ_REMOVE(&in->queued, message, link);
    QTAILQ_INSERT_TAIL(&in->open, message, link);
    message->progress = (UetProgress){
        .id = in->next_id++,
        .first_psn = pdc->sender.next,
    };
    in->current = message;
    trace_rdma_uet_ses_start(in->qp->qp.obj.handle, message->send.id, pdc->id,
                             message->progress.id, pdc->sender.next);
    return message;
}

static bool initiator_has_stopped(const UetMessage *message)
{
    return message->progress.status || message->progress.no_receive;
}

bool uet_initiator_awaits_verdict(const UetPdc *pdc)
{
    const UetMessage *message = pdc->messages.current;

    return message && message->progress.offset && !message->progress.answered &&
           uet_request_may_be_deferred(message);
}

void uet_initiator_advance(UetPdc *pdc)
{
    uint32_t payload = uet_config(pdc->port->core)->payload_size;
    UetInitiator *in = &pdc->messages;
    UetMessage *message = in->current ?: initiator_start_next(pdc);
    UetProgress *progress;
    bool reading, ending;
    UetSlot *slot;

    /* A RUDI target keeps no state, so it need not be told of an error. */
    if (!message || uet_initiator_awaits_verdict(pdc) ||
        (pdc->mode == UET_MODE_RUDI && initiator_has_stopped(message))) {
        return;
    }
    progress = &message->progress;
    ending = initiator_has_stopped(message) || progress->deferred;
    reading = uet_request_opcode(message) == UET_OP_READ && !ending;
    /* A target queues a window of reads, but its ACKs may lag. */
    if (reading && in->reads >= uet_sender_window(&pdc->sender) / 2) {
        return;
    }

    slot = uet_sender_append(pdc, initiator_has_stopped(message) ?
                                      UET_SLOT_CUT_SHORT :
                                      UET_SLOT_REQUEST);
    slot->message = message;
    slot->offset = progress->offset;
    if (!ending) {
        slot->length = MIN(uet_request_span(message) - slot->offset, payload);
    }
    progress->offset += slot->length;
    progress->packets++;
    if (reading && slot->length) {
        progress->reads++;
        in->reads++;
    }
    if (ending || progress->offset == uet_request_span(message)) {
        in->current = NULL;
    }
}

/* Under ROD an earlier message may be about to be refused. */
static bool initiator_can_retry(const UetPdc *pdc)
{
    const UetInitiator *in = &pdc->messages;

    return !in->trial && !QTAILQ_EMPTY(&in->deferred) &&
           (!uet_pdc_is_ordered(pdc) || QTAILQ_EMPTY(&in->open));
}

void uet_initiator_retry(RuetTimer *timer)
{
    UetPdc *pdc = container_of(timer, UetPdc, messages.retry);
    UetInitiator *in = &pdc->messages;

    if (!initiator_can_retry(pdc)) {
        return;
    }
    in->generation = in->next_generation;
    in->trial = QTAILQ_FIRST(&in->deferred);
    QTAILQ_REMOVE(&in->deferred, in->trial, link);
    QTAILQ_INSERT_HEAD(&in->queued, in->trial, link);
    uet_fep_wake(pdc);
}

static void initiator_plan_retry(UetPdc *pdc)
{
    UetInitiator *in = &pdc->messages;

    if (initiator_can_retry(pdc) && !ruet_timer_pending(&in->retry)) {
        in->backoff_ns = uet_next_backoff(in->backoff_ns);
        ruet_timer_start(pdc->port->core, &in->retry, in->backoff_ns,
                         uet_initiator_retry);
    }
}

static void initiator_requeue(UetInitiator *in, UetMessageList *list)
{
    UetMessage *message;

    while ((message = QTAILQ_LAST(list))) {
        QTAILQ_REMOVE(list, message, link);
        QTAILQ_INSERT_HEAD(&in->queued, message, link);
    }
}

static void initiator_stop_deferring(UetPdc *pdc)
{
    UetInitiator *in = &pdc->messages;

    ruet_timer_stop(pdc->port->core, &in->retry);
    in->peer_not_ready = false;
    in->trial = NULL;
    in->backoff_ns = 0;
    initiator_requeue(in, &in->deferred);
}

/* A message is over once no slot points to it, and no data is due. */
static void initiator_settle(UetPdc *pdc, UetMessage *message)
{
    UetProgress *progress = &message->progress;
    UetInitiator *in = &pdc->messages;

    if (pdc->mode == UET_MODE_RUDI && message == in->current &&
        initiator_has_stopped(message)) {
        in->current = NULL;
    }
    if (progress->packets || message == in->current ||
        (progress->reads && !initiator_has_stopped(message))) {
        return;
    }
    in->reads -= progress->reads;
    QTAILQ_REMOVE(&in->open, message, link);

    if (progress->no_receive && !progress->status) {
        if (message == in->trial) {
            in->trial = NULL;
        }
        in->peer_not_ready = true;
        initiator_insert_in_order(&in->deferred, message);
        return;
    }
    if (message == in->trial) {
        initiator_stop_deferring(pdc);
    }
    if (progress->shortened && !progress->status) {
        progress->code = UET_RC_TOO_LONG;
        progress->status = uet_request_status(progress->code);
        uet_request_refused(message, progress->code);
    }
    uet_message_complete(message, progress->status);
}

/* Only a full response says how much of the message the target takes. */
static void initiator_take_length(UetMessage *message, const UetSes *ses)
{
    UetOpcode opcode = uet_request_opcode(message);

    if (uet_request_may_be_deferred(message) &&
        ses->list == UET_LIST_OVERFLOW) {
        message->progress.deferred =
            ses->length < uet_request_span(message) || !ses->length;
    } else if (uet_op_is_send(opcode) || opcode == UET_OP_WRITE) {
        message->progress.shortened |= ses->length < uet_request_span(message);
    }
}

static void initiator_take_code(UetPdc *pdc, UetMessage *message,
                                const UetSes *ses)
{
    UetProgress *progress = &message->progress;

    if (ses->code == UET_RC_OK && ses->opcode == UET_RESPONSE) {
        initiator_take_length(message, ses);
    }
    if (ses->code <= UET_RC_OK || initiator_has_stopped(message)) {
        return;
    }
    if (ses->code == UET_RC_BAD_GENERATION) {
        pdc->messages.next_generation = ses->generation;
        pdc->messages.backoff_ns = 0;
    }
    progress->status = uet_request_status(ses->code);
    if (progress->status) {
        progress->code = ses->code;
        uet_request_refused(message, ses->code);
    } else {
        progress->no_receive = true;
        uet_pdc_count(pdc, RUET_STAT_RNR_NAKS_RECEIVED);
    }
}

static void initiator_take_data(UetPdc *pdc, UetMessage *message,
                                const UetPacket *packet)
{
    UetProgress *progress = &message->progress;

    if (initiator_has_stopped(message)) {
        return;
    }
    progress->status = uet_request_take_data(message, packet);
    if (progress->reads) {
        progress->reads--;
        pdc->messages.reads--;
    }
}

void uet_initiator_answered(UetPdc *pdc, const UetSlot *slot,
                            const UetPacket *response)
{
    UetMessage *message = slot->message;
    UetProgress *progress = &message->progress;

    if (response) {
        initiator_take_code(pdc, message, &response->ses);
    }
    if (response && response->pds.next == UET_NEXT_DATA) {
        initiator_take_data(pdc, message, response);
    } else if (uet_request_opcode(message) == UET_OP_FETCHING_ATOMIC &&
               !initiator_has_stopped(message)) {
        progress->status = ruet_refuse(
            pdc->port->core, RUET_WC_BAD_RESP_ERR,
            "QP 0x%x: atomic request %u: the response lacks the old value",
            message->qp->qp.obj.handle, message->send.id);
    }
    progress->answered = true;
    progress->packets--;
    initiator_settle(pdc, message);
}

void uet_initiator_data(UetPdc *pdc, const UetPacket *packet,
                        UetResponse *response)
{
    UetMessage *message;

    response->code = UET_RC_OK;
    response->message_id = packet->ses.message_id;
    response->job = packet->ses.job;
    response->length = packet->ses.length;

    QTAILQ_FOREACH(message, &pdc->messages.open, link) {
        if (message->progress.id == packet->ses.read_id &&
            message->progress.reads) {
            initiator_take_code(pdc, message, &packet->ses);
            initiator_take_data(pdc, message, packet);
            initiator_settle(pdc, message);
            uet_sender_progress(pdc);
            return;
        }
    }
    uet_drop(pdc->port, NULL, pdc->job, RUET_STAT_RX_DROP_STALE_RESPONSE);
}

void uet_initiator_resume(UetPdc *pdc)
{
    UetInitiator *in = &pdc->messages;

    if (!in->qp) {
        return;
    }
    initiator_plan_retry(pdc);
    if (!QTAILQ_EMPTY(&in->queued) || in->current) {
        uet_fep_wake(pdc);
    } else if (QTAILQ_EMPTY(&in->open) && QTAILQ_EMPTY(&in->deferred)) {
        uet_pdc_rest(pdc);
    }
}

static void initiator_reclaim_all(UetPdc *pdc)
{
    UetInitiator *in = &pdc->messages;

    initiator_stop_deferring(pdc);
    initiator_requeue(in, &in->open);
    in->current = NULL;
    in->reads = 0;
}

void uet_initiator_abort(UetPdc *pdc, RuetWcStatus status)
{
    UetMessage *message;

    initiator_reclaim_all(pdc);
    while ((message = QTAILQ_FIRST(&pdc->messages.queued))) {
        QTAILQ_REMOVE(&pdc->messages.queued, message, link);
        uet_message_complete(message, status);
    }
}

void uet_initiator_rewind(UetPdc *pdc, uint32_t psn)
{
    UetMessage *message, *next;

    QTAILQ_FOREACH_SAFE(message, &pdc->messages.open, link, next) {
        UetProgress *progress = &message->progress;

        /* Unlike a difference of PSNs, this holds for a message of any age. */
        if (progress->first_psn - psn > pdc->sender.next - psn) {
            QTAILQ_REMOVE(&pdc->messages.open, message, link);
            ruet_failure(
                pdc->port->core,
                "PDC 0x%x from QP 0x%x: the peer has forgotten it, with a request under way",
                pdc->id, pdc->key.source);
            uet_message_complete(message,
                                 progress->status ?: RUET_WC_RETRY_EXC_ERR);
        }
    }
    initiator_reclaim_all(pdc);
}
