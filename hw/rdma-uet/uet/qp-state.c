/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state and reports of RU QPs, and of their requests in flight */
#include "qemu/osdep.h"
#include "region.h"
#include "request.h"
#include "state.h"

static int ru_compare_places(const UetQp *a, uint32_t a_index, const UetQp *b,
                             uint32_t b_index)
{
    uint64_t x = (uint64_t)a->qp.obj.handle << 32 | a_index;
    uint64_t y = (uint64_t)b->qp.obj.handle << 32 | b_index;

    return (x > y) - (x < y);
}

static int ru_compare_messages(gconstpointer a, gconstpointer b)
{
    const UetMessage *x = a, *y = b;

    return ru_compare_places(x->qp, x->send.index, y->qp, y->send.index);
}

static int ru_compare_receives(gconstpointer a, gconstpointer b)
{
    const UetReceive *x = a, *y = b;

    return ru_compare_places(x->qp, x->index, y->qp, y->index);
}

void uet_load_begin(RuetStream *s)
{
    uet_card(s->core)->loaded_messages = g_tree_new(ru_compare_messages);
    uet_card(s->core)->loaded_receives = g_tree_new(ru_compare_receives);
}

void uet_load_end(RuetStream *s)
{
    ruet_stream_subject(s, "RU QPs", 0);
    ruet_stream_require(s, !g_tree_nnodes(uet_card(s->core)->loaded_messages),
                        "a request that is under way has no PDC");
    g_tree_unref(uet_card(s->core)->loaded_messages);
    g_tree_unref(uet_card(s->core)->loaded_receives);
}

static void *ru_take(RuetStream *s, GTree *tree, const void *wanted)
{
    void *found = g_tree_lookup(tree, wanted);

    if (!ruet_stream_require(s, found, "it has a request that is not free")) {
        return NULL;
    }
    g_tree_remove(tree, found);
    return found;
}

UetMessage *uet_stream_take_message(RuetStream *s, UetQp *qp, uint32_t index)
{
    return ru_take(s, uet_card(s->core)->loaded_messages,
                   &(UetMessage){ .qp = qp, .send.index = index });
}

UetReceive *uet_stream_take_receive(RuetStream *s, UetQp *qp, uint32_t index)
{
    return ru_take(s, uet_card(s->core)->loaded_receives,
                   &(UetReceive){ .qp = qp, .index = index });
}

/* Enters a message, for which @saved is a stand-in, in the QP's lists. */
static UetMessage *ru_restore_message(RuetStream *s, UetQp *qp,
                                      const UetMessage *saved)
{
    UetMessage *message = uet_message_spare(qp);

    if (!message) {
        ruet_stream_refused(s);
        return NULL;
    }
    message->send = saved->send;
    uet_message_post(qp, message);
    message->job_key = ruet_object_get(saved->job_key);
    message->job = saved->job_key ? saved->job_key->job->id : saved->job;
    message->to = saved->to;
    message->done = saved->done;
    message->status = saved->status;
    message->progress.code = saved->progress.code;
    return message;
}

/* Returns whether the QP holds it back. */
static bool ru_visit_request(RuetStream *s, UetQp *qp, UetMessage *message)
{
    RuetSend *send = &message->send;
    bool held = message == qp->held;

    ruet_visit_send_header(s, send);
    VISIT_BOOL(s, message->done);
    message->job_key =
        ruet_visit_object(s, message->job_key, RUET_KIND_JOB_KEY,
                          message->done || send->opcode == RUET_OP_ACCEPT);
    ruet_stream_require(s,
                        !message->job_key || message->job_key->pd == qp->qp.pd,
                        "a request has a job key of another PD");

    if (message->done) {
        VISIT(s, 8, message->status);
        if (s->version >= 2) {
            VISIT(s, 8, message->progress.code);
        }
        ruet_stream_require(s,
                            qp->halted || (send->flags & RUET_SEND_SIGNALED &&
                                           !QTAILQ_EMPTY(&qp->unsignaled)),
                            "a finished request waits for nothing");
        return false;
    }
    ruet_visit_send_message(s, &qp->qp, send);
    if (ruet_stream_restoring(s) && uet_request_check(message)) {
        ruet_stream_refused(s);
    }
    if (!message->job_key) {
        VISIT(s, 32, message->job);
    }
    uet_visit_address(s, &message->to);
    ruet_stream_require(s, message->to.route.path.port == qp->qp.port,
                        "a request has an address on another port");
    return VISIT_RANGE(s, 8, held, 0, !qp->held);
}

/* The index of @message is @first or later. */
static void ru_visit_message(RuetStream *s, UetQp *qp, UetMessage *message,
                             uint32_t first)
{
    bool held;

    VISIT(s, 32, message->send.index);
    ruet_stream_require(s,
                        message->send.index - first < qp->qp.sq.index - first,
                        "its requests are not in the order of the ring");
    held = ru_visit_request(s, qp, message);
    if (s->loading) {
        message = ruet_stream_ok(s) ? ru_restore_message(s, qp, message) : NULL;
    }
    if (message && held) {
        qp->held = message;
    }
    if (message && !message->done && !qp->halted &&
        !uet_visit_transfer(s, message) && !held && s->loading) {
        g_tree_insert(uet_card(s->core)->loaded_messages, message, message);
    }
}

static void ru_visit_sends(RuetStream *s, UetQp *qp)
{
    UetMessage *message = QTAILQ_FIRST(&qp->posted);
    RuetRing *ring = &qp->qp.sq;
    uint32_t span = message ? ring->index - message->send.index : 0;
    uint32_t count = qp->posted_count, first;

    /* In format 1, the ring's index is that of the oldest request. */
    if (s->version == 1) {
        ring->index +=
            VISIT_RANGE(s, 32, span, 0, ring->driver_index - ring->index);
    } else {
        VISIT(s, 32, span);
    }
    first = ring->index - span;
    VISIT_RANGE(s, 32, count, !!span, MIN(span, ring->entries));

    QTAILQ_FOREACH(message, &qp->posted, posted) {
        ru_visit_message(s, qp, message, first);
    }
    for (; count && ruet_stream_restoring(s); count--) {
        UetMessage saved = { .qp = qp };

        ru_visit_message(s, qp, &saved, first);
        first = saved.send.index + 1;
    }
    message = QTAILQ_FIRST(&qp->posted);
    ruet_stream_require(s,
                        !message || message->send.index == ring->index - span,
                        "its oldest request is not the ring's");
}

static void ru_visit_receive(RuetStream *s, UetQp *qp, UetReceive *receive)
{
    VISIT(s, 32, receive->index);
    ruet_visit_recv(s, &receive->recv, qp->qp.pd);
    if (!ruet_stream_restoring(s)) {
        return;
    }

    receive = uet_receive_add(qp, receive->index, &receive->recv);
    if (!receive) {
        ruet_stream_refused(s);
    } else if (!qp->halted) {
        g_tree_replace(uet_card(s->core)->loaded_receives, receive, receive);
    }
}

static void ru_visit_receives(RuetStream *s, UetQp *qp)
{
    UetReceive *receive;
    uint32_t count = 0;

    QTAILQ_FOREACH(receive, &qp->receives, link) {
        count++;
    }
    VISIT_RANGE(s, 32, count, 0, qp->qp.rq.entries ? UINT32_MAX : 0);
    QTAILQ_FOREACH(receive, &qp->receives, link) {
        ru_visit_receive(s, qp, receive);
    }
    for (; count && ruet_stream_restoring(s); count--) {
        ru_visit_receive(s, qp, &(UetReceive){ 0 });
    }
}

static void ru_visit_regions(RuetStream *s, UetQp *qp)
{
    g_autoptr(GPtrArray) newest_first = g_ptr_array_new();
    UetRegion *region;
    uint32_t count;

    QLIST_FOREACH(region, &qp->regions, attached) {
        g_ptr_array_add(newest_first, region);
    }
    count = newest_first->len;
    for (VISIT(s, 32, count); count && ruet_stream_ok(s); count--) {
        uint32_t handle = ruet_visit_handle(
            s, s->loading ? NULL : newest_first->pdata[count - 1]);

        if (ruet_stream_restoring(s)) {
            ruet_stream_check(
                s, uet_mr_attach(s->owner, qp->qp.obj.handle, handle));
        }
    }
}

void uet_visit_qp(RuetStream *s, void *object)
{
    UetQpArgs args = { 0 };
    UetQp *qp = object;
    /* All but RUET_RU_CHOSEN_NUMBER, which is the lowest */
    uint32_t flags = qp ? qp->flags >> 1 : 0;

    if (qp) {
        args.number = qp->name;
        args.src_id = qp->src_id;
    }
    ruet_visit_qp_args(s, &args.qp, qp ? &qp->qp : NULL);
    args.job_key = ruet_visit_handle(s, qp ? qp->job_key : NULL);
    VISIT(s, 32, args.number);
    VISIT(s, 32, args.src_id);
    args.flags = VISIT(s, 8, flags) << 1 | RUET_RU_CHOSEN_NUMBER;
    qp = RUET_STREAM_CREATE(s, qp, uet_qp_create, &args);
    if (!qp) {
        return;
    }

    ruet_visit_qp_state(s, &qp->qp);
    VISIT_RANGE(s, 8, qp->halted, 0, qp->qp.state == RUET_QPS_ERR);
    ru_visit_regions(s, qp);
    ru_visit_sends(s, qp);
    ru_visit_receives(s, qp);
    if (qp->flags & RUET_RU_OFFERS) {
        uet_visit_offers(s, qp);
    }
}

const char *uet_qp_waits_for(RuetQp *base)
{
    const UetQp *qp = uet_qp(base);
    const UetMessage *oldest = QTAILQ_FIRST(&qp->posted);
    const UetPdc *pdc;

    if (QTAILQ_IN_USE(qp, wanting)) {
        return "pdc";
    }
    QLIST_FOREACH(pdc, &qp->pdcs, messages.siblings) {
        if (pdc->messages.peer_not_ready ||
            ruet_timer_pending(&pdc->sender.pause)) {
            return "peer-receive";
        }
        if (pdc->held) {
            return "wire";
        }
    }
    if (!oldest) {
        return NULL;
    }
    return oldest->transfer.stage == UET_STAGE_AWAITING ? "peer-receive" :
                                                          "ack";
}

void uet_describe_qp(Visitor *v, RuetQp *base)
{
    const UetQp *qp = uet_qp(base);
    const UetPdc *pdc;

    ruet_put_number(v, "ru-number", (uint32_t)qp->name);
    ruet_put_number(v, "src-id", qp->src_id);
    ruet_put_bool(v, "ordered", qp->flags & RUET_RU_ORDERED);
    if (qp->flags & RUET_RU_OFFERS) {
        ruet_put_number(v, "offers", g_tree_nnodes(qp->offers));
    }
    if (qp->job_key) {
        ruet_put_number(v, "job", qp->job_key->job->id);
    }
    ruet_begin_list(v, "pdcs");
    QLIST_FOREACH(pdc, &qp->pdcs, messages.siblings) {
        ruet_put_number(v, NULL, pdc->id);
    }
    ruet_end_list(v);
}
