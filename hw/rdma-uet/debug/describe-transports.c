/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reports on QPs and PDCs */
#include "qemu/osdep.h"
#include "../core/rss.h"
#include "../roce/connection.h"
#include "../uet/qp.h"
#include "describe.h"

static void put_psn(Visitor *v, const char *name, uint32_t psn)
{
    put_number(v, name, extract32(psn, 0, ROCE_PSN_BITS));
}

static bool is_connected(const RuetQp *qp)
{
    return qp->type == RUET_QPT_RC || qp->type == RUET_QPT_UC ||
           qp->type == RUET_QPT_XRC_SEND || qp->type == RUET_QPT_XRC_RECV;
}

/* Only an RNR NAK sends a QP back without using up a retry. */
static const char *roce_obstacle(const RoceRequester *req)
{
    if (req->rnr_wait || (req->went_back && !req->retries)) {
        return "peer-receive";
    }
    if (req->next_psn != req->unacked_psn) {
        return "ack";
    }
    return req->share.wait ? "window" : NULL;
}

static const char *uet_obstacle(const UetQp *qp)
{
    const UetPdc *pdc;

    if (QTAILQ_IN_USE(qp, wanting)) {
        return "pdc";
    }
    QLIST_FOREACH(pdc, &qp->pdcs, messages.siblings) {
        if (pdc->messages.starved || ruet_timer_pending(&pdc->sender.pause)) {
            return "peer-receive";
        }
        if (pdc->held) {
            return "wire";
        }
    }
    return QTAILQ_EMPTY(&qp->posted) ? NULL : "ack";
}

/* What the requests in the send ring, of which there are some, wait for. */
static const char *obstacle(RuetQp *qp)
{
    const char *found = NULL;

    if (qp->wait_queue || (qp->port && qp->port->blocked)) {
        return "wire";
    }
    if (qp->type == RUET_QPT_RU) {
        found = uet_obstacle(uet_qp(qp));
    } else if (is_connected(qp) && qp->state != RUET_QPS_ERR) {
        found = roce_obstacle(&roce_qp(qp)->requester);
    }
    return found                     ?:
               qp->list              ? "turn" :
           qp->state != RUET_QPS_RTS ? "rts" :
                                       "doorbell";
}

static void put_requester(Visitor *v, RoceQp *rq)
{
    const RoceRequester *req = &rq->requester;
    const struct ruet_qp_attr *attr = &rq->qp.attr;

    begin_dict(v, "requester");
    put_psn(v, "unacked-psn", req->unacked_psn);
    put_psn(v, "next-psn", req->next_psn);
    put_psn(v, "high-psn", req->high_psn);
    put_number(v, "reads", req->reads);
    put_number(v, "max-reads", attr->max_reads);
    put_number(v, "retries", req->retries);
    put_number(v, "retry-count", attr->retry_count);
    put_number(v, "rnr-retries", req->rnr_retries);
    put_number(v, "rnr-retry", attr->rnr_retry);
    put_number(v, "timeout", attr->timeout);
    ruet_put_timer(v, "timer-ns", rq->qp.obj.core, &req->timer);
    end_dict(v);
}

static void put_responder(Visitor *v, RoceQp *rq)
{
    const RoceResponder *resp = &rq->responder;

    begin_dict(v, "responder");
    put_psn(v, "expected-psn", resp->expected_psn);
    put_psn(v, "msn", resp->msn);
    put_bool(v, "in-message", resp->message);
    put_bool(v, "nak-sent", resp->nak_sent);
    put_number(v, "answers", resp->pending);
    put_number(v, "max-peer-reads", rq->qp.attr.max_peer_reads);
    put_number(v, "min-rnr-timer", rq->qp.attr.min_rnr_timer);
    end_dict(v);
}

static void put_connection(Visitor *v, RoceQp *rq)
{
    const struct ruet_qp_attr *attr = &rq->qp.attr;

    ruet_put_access(v, le32_to_cpu(attr->access));
    if (attr->path_mtu) { /* it has been through RTR */
        ruet_put_path(v, &rq->qp.path);
        put_number(v, "remote-qp", le32_to_cpu(attr->dest_qpn));
        put_number(v, "path-mtu", roce_path_mtu(rq));
        put_requester(v, rq);
        put_responder(v, rq);
    }
}

static void put_ru(Visitor *v, const UetQp *qp)
{
    const UetPdc *pdc;

    put_number(v, "ru-number", (uint32_t)qp->name);
    put_number(v, "src-id", qp->src_id);
    put_bool(v, "ordered", qp->ordered);
    if (qp->job_key) {
        put_number(v, "job", qp->job_key->job->id);
    }
    begin_list(v, "pdcs");
    QLIST_FOREACH(pdc, &qp->pdcs, messages.siblings) {
        put_number(v, NULL, pdc->id);
    }
    end_list(v);
}

static void put_queues(Visitor *v, RuetQp *qp)
{
    if (qp->sq.entries) {
        if (ruet_begin_ring(v, "send", &qp->sq, false)) {
            put_string(v, "waits-for", obstacle(qp));
        }
        put_handle(v, "cq", qp->send_cq);
        end_dict(v);
    }
    if (qp->rq.entries) {
        ruet_begin_ring(v, "recv", &qp->rq, false);
    } else if (qp->srq) {
        begin_dict(v, "recv");
        put_handle(v, "srq", qp->srq);
    } else {
        return;
    }
    put_handle(v, "cq", qp->recv_cq);
    end_dict(v);
}

void ruet_describe_qp(Visitor *v, RuetObject *obj)
{
    RuetQp *qp = container_of(obj, RuetQp, obj);

    put_number(v, "number", ruet_qp_number(qp));
    put_string(v, "type", qp->transport->name);
    put_string(v, "state", ruet_qp_state_name(qp->state));
    put_handle(v, "pd", qp->pd);
    put_handle(v, "xrcd", qp->xrcd);
    put_handle(v, "stat-set", qp->stat_set);
    if (qp->port) {
        put_number(v, "port", qp->port->number);
    }
    put_queues(v, qp);

    if (is_connected(qp)) {
        put_connection(v, roce_qp(qp));
    } else if (qp->type == RUET_QPT_RU) {
        put_ru(v, uet_qp(qp));
    } else if (ruet_qp_is_rss(qp)) {
        put_handle(v, "rss-table", container_of(qp, RuetRssQp, qp)->table);
        put_number(v, "rss-fields", container_of(qp, RuetRssQp, qp)->fields);
    } else if (qp->type != RUET_QPT_RAW) {
        put_number(v, "qkey", le32_to_cpu(qp->attr.qkey));
        put_psn(v, "next-psn", le32_to_cpu(qp->attr.sq_psn));
    }
    ruet_put_counters(v, qp->stats, false);
}

static uint32_t count_messages(const UetMessageList *list)
{
    const UetMessage *message;
    uint32_t count = 0;

    QTAILQ_FOREACH(message, list, link) {
        count++;
    }
    return count;
}

static const char *pdc_state(const UetPdc *pdc)
{
    if (pdc->closing) {
        return pdc->initiator ? "closing" : "failed";
    }
    return QTAILQ_IN_USE(pdc, idle) ? "idle" :
           pdc->remote_id           ? "established" :
                                      "opening";
}

static void put_ends(Visitor *v, const UetPdc *pdc)
{
    const UetSender *sender = &pdc->sender;

    begin_dict(v, "sender");
    put_number(v, "unacked-psn", sender->base);
    put_number(v, "next-psn", sender->sent);
    put_number(v, "in-flight", sender->in_flight);
    put_number(v, "waiting", sender->waiting);
    put_number(v, "strikes", sender->strikes);
    ruet_put_timer(v, "timer-ns", pdc->port->core, &sender->timeout);
    end_dict(v);

    begin_dict(v, "receiver");
    put_number(v, "cack-psn", pdc->receiver.cack);
    put_number(v, "expected-psn", pdc->receiver.expected);
    put_number(v, "ahead", pdc->receiver.ahead);
    put_number(v, "bytes", pdc->receiver.bytes);
    put_number(v, "partial-messages", pdc->assembly_count);
    end_dict(v);

    begin_dict(v, "congestion");
    put_number(v, "window", pdc->peer->nscc.window);
    put_number(v, "in-flight", pdc->peer->bytes);
    put_number(v, "rtt-ns", pdc->peer->rtt);
    end_dict(v);
}

static void describe_pdc(Visitor *v, const UetPdc *pdc)
{
    const UetInitiator *in = &pdc->messages;

    put_number(v, "id", pdc->id);
    put_number(v, "remote-id", pdc->remote_id);
    put_string(v, "role", pdc->initiator ? "initiator" : "target");
    put_string(v, "mode", pdc->ordered ? "ROD" : "RUD");
    put_string(v, "state", pdc_state(pdc));
    put_number(v, "port", pdc->port->number);
    ruet_put_path(v, &pdc->route.path);
    put_number(v, "start-psn", pdc->start_psn);
    if (pdc->job != UET_NO_JOB) {
        put_number(v, "job", pdc->job);
    }
    put_ends(v, pdc);
    if (in->qp) {
        put_handle(v, "qp", in->qp);
        put_number(v, "remote-qp", pdc->key.destination);
        begin_dict(v, "messages");
        put_number(v, "queued", count_messages(&in->queued));
        put_number(v, "open", count_messages(&in->open));
        put_number(v, "deferred", count_messages(&in->deferred));
        end_dict(v);
    }
}

void ruet_describe_pdcs(Visitor *v, RuetCore *core)
{
    g_autoptr(GList) pdcs = uet_pdcs_sorted(core->uet);

    for (GList *next = pdcs; next; next = next->next) {
        begin_dict(v, NULL);
        describe_pdc(v, next->data);
        end_dict(v);
    }
}
