/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RC, XRC and UC connections: their saved state and reports */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/stream.h"
#include "connection.h"

/* Format 1 had the send window, which decided how a long read was divided. */
void roce_visit_properties(RuetStream *s)
{
    if (s->version == 1) {
        uint32_t window =
            ruet_visit_number(s, 32, 0, RUET_MIN_SEND_WINDOW,
                              RUET_MAX_SEND_WINDOW, "send-window");

        roce_card(s->core)->read_piece = MIN(window / 2, ROCE_MAX_READ_PIECE);
    }
}

static uint32_t connection_posted(const RuetQp *qp)
{
    return qp->sq.driver_index - qp->sq.index;
}

/* The rest of a request is in the ring, and is fetched and checked again. */
static uint32_t connection_visit_request(RuetStream *s, RoceQp *rq,
                                         RoceRequest *request, uint32_t psn)
{
    bool sends = request->first_psn != request->end_psn;
    bool local;

    VISIT(s, 32, request->id);
    VISIT_RANGE(s, 32, request->length, 0, RUET_MAX_MESSAGE);
    VISIT(s, 8, request->opcode);
    VISIT_BOOL(s, request->signaled);
    VISIT(s, 8, request->status);
    VISIT_BOOL(s, sends);
    if (s->version == 1) {
        request->piece = roce_card(s->core)->read_piece;
    } else {
        VISIT_RANGE(s, 8, request->piece, 1, ROCE_MAX_READ_PIECE);
    }
    local = ruet_op_in(request->opcode, RUET_OPS_LOCAL);
    ruet_stream_require(s, sends ? !local || request->status : local,
                        "a request's PSNs do not suit its opcode");
    if (s->loading) {
        request->first_psn = psn;
        request->end_psn =
            psn + (sends ? roce_packet_count(rq, request->length) : 0);
    }
    return request->end_psn;
}

static void connection_visit_requests(RuetStream *s, RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    uint32_t oldest = rq->qp.sq.index;
    uint32_t requests = req->fetched - oldest;
    uint32_t sent = req->current - oldest;
    uint32_t psn =
        requests ? roce_request(rq, oldest)->first_psn : req->fetch_psn;

    VISIT_RANGE(s, 16, requests, 0,
                MIN(connection_posted(&rq->qp), ROCE_MAX_REQUESTS));
    VISIT_RANGE(s, 16, sent, 0, requests);
    VISIT(s, 32, psn);
    for (uint32_t i = 0; i < requests; i++) {
        psn =
            connection_visit_request(s, rq, roce_request(rq, oldest + i), psn);
    }
    req->fetched = oldest + requests;
    req->current = oldest + sent;
    req->fetch_psn = psn;
}

/* A request that sends nothing is at the PSN of the one after it. */
static bool connection_is_at(const RoceRequest *request, uint32_t psn)
{
    return psn == request->first_psn ||
           psn - request->first_psn < request->end_psn - request->first_psn;
}

/* Returns the rule that is broken, if any. */
static const char *connection_broken_psn_rule(RoceQp *rq)
{
    const RoceRequester *req = &rq->requester;
    const RoceRequest *oldest = roce_request(rq, rq->qp.sq.index);
    const RoceRequest *current = roce_request(rq, req->current);
    uint32_t unacked = req->unacked_psn;

    if (req->next_psn - unacked > req->high_psn - unacked ||
        req->high_psn - unacked > req->fetch_psn - unacked) {
        return "the PSNs are out of order";
    }
    if (req->fetched == rq->qp.sq.index ? unacked != req->fetch_psn :
                                          !connection_is_at(oldest, unacked)) {
        return "the unacknowledged PSN is not the oldest request's";
    }
    if (req->current == req->fetched) {
        return req->next_psn != req->fetch_psn || req->burst ?
                   "it has packets to send, but no request" :
                   NULL;
    }
    if (!connection_is_at(current, req->next_psn) ||
        req->burst > current->end_psn - req->next_psn ||
        (req->burst && ruet_op_in(current->opcode, ROCE_OPS_ANSWERED))) {
        return "the next packets are not the current request's";
    }
    return NULL;
}

/* The queues of the window form again as its QPs wake. */
static void connection_visit_share(RuetStream *s, RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RoceShare *share = &req->share;
    RoceWindow *window;
    uint32_t packets;

    if (s->loading) {
        roce_window_join(share, &rq->qp);
    }
    window = share->window;
    packets = share->epoch == window->epoch ? share->packets : 0;
    VISIT_RANGE(s, 32, packets, 0,
                req->next_psn - req->unacked_psn + req->burst);
    if (s->version > 1) {
        VISIT_RANGE(s, 16, window->size, RUET_MIN_SEND_WINDOW,
                    RUET_MAX_SEND_WINDOW);
        VISIT(s, 32, window->growth);
    }
    if (s->loading) {
        share->packets = packets;
        window->used += packets;
    }
}

static void connection_visit_rc_requester(RuetStream *s, RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    const char *rule;

    connection_visit_requests(s, rq);
    VISIT(s, 32, req->unacked_psn);
    VISIT(s, 32, req->next_psn);
    VISIT(s, 32, req->burst);
    rule = connection_broken_psn_rule(rq);
    ruet_stream_require(s, !rule, rule);

    VISIT(s, 8, req->reads);
    VISIT(s, 8, req->retries);
    VISIT(s, 8, req->rnr_retries);
    VISIT_BOOL(s, req->went_back);
    VISIT_BOOL(s, req->rnr_wait);
    ruet_visit_timer(s, &req->timer, roce_completer_expire);
    ruet_stream_require(s, !req->rnr_wait || ruet_timer_pending(&req->timer),
                        "it waits for an RNR timer that does not run");
    connection_visit_share(s, rq);
    ruet_visit_fragment(s, &req->held);
    if (s->version > 1) {
        roce_tail_probe_visit(s, rq);
    }
}

static void connection_visit_uc_requester(RuetStream *s, RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RuetSend *send = &req->sending.send;
    uint32_t sent = req->next_psn - req->unacked_psn;

    if (!VISIT(s, 32, sent)) {
        return;
    }
    ruet_visit_send_header(s, send);
    ruet_visit_send_message(s, &rq->qp, send);
    ruet_stream_require(s,
                        sent < roce_packet_count(rq, send->length) &&
                            connection_posted(&rq->qp) && !rq->qp.stale_sends,
                        "it is in the middle of no request");
    req->unacked_psn = req->next_psn - sent;
}

static void connection_visit_answer(RuetStream *s, RoceResponder *resp,
                                    RoceAnswer *answer)
{
    uint32_t packets = answer->end_psn - answer->first_psn;

    VISIT(s, 8, answer->request);
    VISIT(s, 32, answer->first_psn);
    VISIT_RANGE(s, 32, packets, 1, BIT(ROCE_PSN_BITS));
    VISIT(s, 32, answer->msn);
    VISIT(s, 32, answer->xrc_srq);
    VISIT(s, 64, answer->original);
    VISIT_BOOL(s, answer->unsent);
    if (VISIT_BOOL(s, answer->pending)) {
        ruet_visit_sge(s, &answer->range);
        VISIT(s, 32, answer->next_psn);
        VISIT_BOOL(s, answer->started);
    }
    if (s->loading) {
        answer->end_psn = answer->first_psn + packets;
        resp->pending += answer->pending;
        resp->unsent += answer->unsent;
    }
}

/* The oldest comes first. */
static void connection_visit_answers(RuetStream *s, RoceQp *rq)
{
    RoceResponder *resp = &rq->responder;
    uint32_t answers = 0;

    for (uint32_t n = 0; n < roce_answers_kept(resp); n++) {
        const RoceAnswer *answer = roce_answer_at(resp, n);

        answers += answer->first_psn != answer->end_psn;
    }
    VISIT_RANGE(s, 8, answers, 0, RUET_MAX_READS);
    if (s->loading) {
        if (!roce_answers_reserve(rq,
                                  MAX(answers, rq->qp.attr.max_peer_reads))) {
            ruet_stream_refused(s);
            return;
        }
        resp->next_answer = answers;
    }
    for (; answers; answers--) {
        connection_visit_answer(
            s, resp, roce_answer_at(resp, resp->next_answer - answers));
    }
}

/* Each packet checks its key and range afresh, so any values here are safe. */
static void connection_visit_responder(RuetStream *s, RoceQp *rq)
{
    RoceResponder *resp = &rq->responder;

    QEMU_BUILD_BUG_ON(ROCE_IS_SEND != 1 || ROCE_IS_WRITE != 2);
    VISIT(s, 32, resp->msn);
    VISIT_BOOL(s, resp->established);
    if (VISIT_RANGE(s, 8, resp->message, 0, ROCE_IS_WRITE)) {
        VISIT(s, 32, resp->message_srq);
        VISIT(s, 32, resp->received);
        ruet_visit_fragment(s, &resp->held);
    }
    if (resp->message == ROCE_IS_WRITE) {
        ruet_visit_sge(s, &resp->target);
    }
    if (rq->qp.type == RUET_QPT_UC) {
        return;
    }

    if (VISIT_BOOL(s, resp->reply)) {
        VISIT(s, 8, resp->syndrome);
        VISIT(s, 32, resp->reply_psn);
    }
    VISIT_BOOL(s, resp->nak_sent);
    if (VISIT_BOOL(s, resp->failing)) {
        VISIT(s, 8, resp->recv_status);
    }
    connection_visit_answers(s, rq);
    ruet_visit_read_ahead(s, &resp->ahead);
}

void roce_connection_visit(RuetStream *s, RuetQp *qp)
{
    RoceQp *rq = roce_qp(qp);
    RoceRequester *req = &rq->requester;

    /* QUERY_QP shows these two in any state. */
    VISIT(s, 32, req->high_psn);
    VISIT(s, 32, rq->responder.expected_psn);
    if (s->loading) {
        req->unacked_psn = req->next_psn = req->fetch_psn = req->high_psn;
        req->current = req->fetched = qp->sq.index;
    }
    if (!ruet_qp_can_receive(qp)) {
        return;
    }

    ruet_visit_path(s, &qp->path);
    if (!ruet_stream_require(s, qp->path.port == qp->port && qp->attr.path_mtu,
                             "it is connected, but has no path on its port")) {
        return;
    }
    connection_visit_responder(s, rq);
    if (s->version >= 2) {
        roce_cnp_visit(s, rq);
        roce_dcqcn_visit(s, rq);
    }
    if (qp->state != RUET_QPS_RTS && qp->state != RUET_QPS_SQD) {
        return;
    }
    ruet_visit_read_ahead(s, &req->ahead);
    if (qp->type == RUET_QPT_UC) {
        connection_visit_uc_requester(s, rq);
    } else {
        connection_visit_rc_requester(s, rq);
    }
}

static void connection_put_psn(Visitor *v, const char *name, uint32_t psn)
{
    ruet_put_number(v, name, extract32(psn, 0, ROCE_PSN_BITS));
}

/* Only an RNR NAK sends a QP back without using up a retry. */
const char *roce_connection_waits_for(RuetQp *qp)
{
    const RoceRequester *req = &roce_qp(qp)->requester;

    if (qp->state == RUET_QPS_ERR) {
        return NULL;
    }
    if (req->rnr_wait || roce_peer_not_ready(req)) {
        return "peer-receive";
    }
    if (ruet_timer_pending(&roce_qp(qp)->dcqcn.pacer.timer)) {
        return "rate";
    }
    if (req->next_psn != req->unacked_psn) {
        return "ack";
    }
    return req->share.wait ? "window" : NULL;
}

static void connection_put_requester(Visitor *v, RoceQp *rq)
{
    const RoceRequester *req = &rq->requester;
    const RuetQpAttr *attr = &rq->qp.attr;

    ruet_begin_dict(v, "requester");
    connection_put_psn(v, "unacked-psn", req->unacked_psn);
    connection_put_psn(v, "next-psn", req->next_psn);
    connection_put_psn(v, "high-psn", req->high_psn);
    ruet_put_number(v, "reads", req->reads);
    ruet_put_number(v, "max-reads", attr->max_reads);
    ruet_put_number(v, "retries", req->retries);
    ruet_put_number(v, "retry-count", attr->retry_count);
    ruet_put_number(v, "rnr-retries", req->rnr_retries);
    ruet_put_number(v, "rnr-retry", attr->rnr_retry);
    ruet_put_number(v, "timeout", attr->timeout);
    ruet_put_timer(v, "timer-ns", rq->qp.obj.core, &req->timer);
    ruet_end_dict(v);
}

static void connection_put_responder(Visitor *v, RoceQp *rq)
{
    const RoceResponder *resp = &rq->responder;

    ruet_begin_dict(v, "responder");
    connection_put_psn(v, "expected-psn", resp->expected_psn);
    connection_put_psn(v, "msn", resp->msn);
    ruet_put_bool(v, "in-message", resp->message);
    ruet_put_bool(v, "nak-sent", resp->nak_sent);
    ruet_put_number(v, "answers", resp->pending);
    ruet_put_number(v, "max-peer-reads", rq->qp.attr.max_peer_reads);
    ruet_put_number(v, "min-rnr-timer", rq->qp.attr.min_rnr_timer);
    ruet_end_dict(v);
}

void roce_connection_describe(Visitor *v, RuetQp *qp)
{
    RoceQp *rq = roce_qp(qp);
    const RuetQpAttr *attr = &rq->qp.attr;

    ruet_put_access(v, attr->access);
    if (attr->path_mtu) { /* it has been through RTR */
        ruet_put_path(v, &rq->qp.path);
        ruet_put_number(v, "remote-qp", attr->dest_qpn);
        ruet_put_number(v, "path-mtu", roce_path_mtu(rq));
        connection_put_requester(v, rq);
        connection_put_responder(v, rq);
        roce_dcqcn_describe(v, rq);
    }
}
