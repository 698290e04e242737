/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs and the requests in hand: their saved state and reports */
#include "qemu/osdep.h"
#include "describe.h"
#include "stats.h"
#include "stream.h"

/* Format 1 has no fragments.  Each use of one checks its offset afresh. */
void ruet_visit_fragment(RuetStream *s, RuetFragment *fragment)
{
    if (s->version > 1 && VISIT(s, 16, fragment->present)) {
        VISIT(s, 32, fragment->offset);
        VISIT_RANGE(s, 8, fragment->length, 1, sizeof(fragment->bytes));
        VISIT_BYTES(s, fragment->bytes);
    }
}

void ruet_visit_read_ahead(RuetStream *s, RuetReadAhead *ahead)
{
    if (s->version > 1 && VISIT_RANGE(s, 8, ahead->length, 0, RUET_WORD - 1)) {
        VISIT(s, 64, ahead->packet);
        VISIT_BYTES(s, ahead->bytes);
    }
}

void ruet_visit_sge(RuetStream *s, RuetSge *sge)
{
    VISIT(s, 64, sge->addr);
    VISIT(s, 32, sge->length);
    VISIT(s, 32, sge->key);
}

/* The keys are checked at each use. */
static void qp_visit_sg_list(RuetStream *s, RuetSgList *sg, RuetPd *pd)
{
    uint64_t length = 0;

    VISIT_RANGE(s, 8, sg->count, 0, RUET_MAX_SGE);
    for (unsigned i = 0; i < sg->count; i++) {
        ruet_visit_sge(s, &sg->sge[i]);
        length += sg->sge[i].length;
    }
    if (s->loading) {
        sg->pd = pd;
        sg->length = length;
    }
}

void ruet_visit_recv(RuetStream *s, RuetRecv *recv, RuetPd *pd)
{
    VISIT(s, 32, recv->id);
    VISIT_BOOL(s, recv->malformed);
    VISIT(s, 8, recv->status);
    qp_visit_sg_list(s, &recv->sg, pd);
}

void ruet_visit_send_header(RuetStream *s, RuetSend *send)
{
    VISIT(s, 32, send->id);
    VISIT(s, 8, send->opcode);
    VISIT(s, 16, send->flags);
    VISIT_RANGE(s, 32, send->length, 0, RUET_MAX_MESSAGE);
}

void ruet_visit_send_message(RuetStream *s, RuetQp *qp, RuetSend *send)
{
    bool atomic = ruet_op_in(send->opcode, RUET_OPS_ATOMIC);

    ruet_stream_require(
        s, ruet_op_in(send->opcode, qp->transport->opcodes & ~RUET_OPS_LOCAL),
        "a request's opcode is not for this type of QP");
    VISIT_BYTES(s, send->imm64);
    VISIT(s, 64, send->remote_addr);
    VISIT(s, 64, send->remote_key);
    if (atomic) {
        VISIT(s, 64, send->atomic.operand);
        VISIT(s, 64, send->atomic.compare);
    } else if (send->opcode == RUET_OP_ATOMIC ||
               send->opcode == RUET_OP_FETCH_ATOMIC) {
        VISIT(s, 8, send->atomic_op);
        VISIT(s, 8, send->atomic_type);
    }

    if (!(send->flags & RUET_SEND_INLINE)) {
        qp_visit_sg_list(s, &send->sg, qp->pd);
        ruet_stream_require(
            s,
            send->length == (atomic ? sizeof(uint64_t) : send->sg.length) &&
                send->length <= send->sg.length,
            "a request's length is not that of its data");
    } else if (ruet_stream_require(
                   s,
                   send->length <= RUET_MAX_INLINE &&
                       !ruet_op_in(send->opcode, RUET_OPS_INTO_GUEST),
                   "a request cannot have its inline data")) {
        ruet_visit_bytes(s, send->data, send->length);
    }
}

static void qp_visit_held_recv(RuetStream *s, RuetQp *qp)
{
    RuetRecv *recv = &qp->recv;
    RuetSrq *srq = qp->srq;
    bool held = recv->held;
    bool possible;

    if (!VISIT_BOOL(s, held)) {
        return;
    }
    if (qp->xrcd) {
        srq = ruet_visit_object(
            s, ruet_object_find(s->core, recv->srq, RUET_KIND_SRQ),
            RUET_KIND_SRQ, false);
        possible = srq && srq->xrcd == qp->xrcd;
    } else {
        possible = (srq || qp->rq.entries) && !qp->transport->flush;
    }
    if (ruet_stream_require(s, possible, "it holds a receive of no queue")) {
        ruet_visit_recv(s, recv, srq ? srq->pd : qp->pd);
        recv->srq = srq ? srq->obj.handle : 0;
        recv->held = true;
        if (s->loading) {
            ruet_srq_lend(srq, qp);
        }
    }
}

static bool qp_can_fail_sends(const RuetQp *qp)
{
    return qp->transport->send_error_state == RUET_QPS_SQE;
}

static bool qp_has_state(const RuetQp *qp, unsigned state)
{
    switch (state) {
    case RUET_QPS_SQD:
        return qp->transport->rules.sqd;
    case RUET_QPS_SQE:
        return qp_can_fail_sends(qp);
    default:
        return !(qp->transport->missing_states & BIT(state));
    }
}

/* A fixed port was given at creation, and a WQ keeps its port in RESET. */
static bool qp_suits_port(const RuetQp *qp, unsigned state,
                          const RuetPort *port)
{
    if (qp->port) {
        return port == qp->port;
    }
    if (state == RUET_QPS_RESET) {
        return !port || qp->obj.kind == RUET_KIND_WQ;
    }
    return port || state == RUET_QPS_ERR;
}

static void qp_visit_state_and_port(RuetStream *s, RuetQp *qp)
{
    RuetPort *port = ruet_visit_port(s, qp->port, true);
    unsigned state = qp->state;

    VISIT_RANGE(s, 8, state, RUET_QPS_RESET, RUET_QPS_ERR);
    ruet_stream_require(s, qp_has_state(qp, state),
                        "its type has no such state");
    ruet_stream_require(s, qp_suits_port(qp, state, port),
                        "its port does not suit its type and state");
    if (!ruet_stream_restoring(s)) {
        return;
    }

    if (port && qp->transport->bind_port &&
        qp->transport->bind_port(qp, port)) {
        ruet_stream_refused(s);
        return;
    }
    qp->port = port;
    qp->state = state;
    /* The ring's header may say so, and turning them on again is harmless. */
    qp->doorbells_suppressed = true;
    ruet_qp_wake(qp);
}

void ruet_visit_qp_state(RuetStream *s, RuetQp *qp)
{
    RuetStatSet *set =
        ruet_visit_object(s, qp->stat_set, RUET_KIND_STAT_SET, true);

    if (s->loading) {
        qp->stat_set = ruet_object_get(set);
    }
    qp_visit_state_and_port(s, qp);
    ruet_visit_work_ring(s, &qp->sq);
    ruet_visit_work_ring(s, &qp->rq);
    qp_visit_held_recv(s, qp);
    ruet_visit_stats(s, qp->stats);
}

static bool qp_type_has_fixed_port(const RuetCore *core, unsigned type)
{
    for (unsigned i = 0; i < core->transports->len; i++) {
        const RuetTransport *transport = core->transports->pdata[i];

        if (transport->type == type && transport->fixed_port) {
            return true;
        }
    }
    return false;
}

void ruet_visit_qp_args(RuetStream *s, RuetQpArgs *args, const RuetQp *qp)
{
    if (qp) {
        args->type = qp->type;
        args->flags = qp->flags;
        args->port = qp->port ? qp->port->number : 0;
    }
    VISIT(s, 8, args->type);
    VISIT(s, 16, args->flags);
    if (qp_type_has_fixed_port(s->core, args->type)) {
        VISIT(s, 8, args->port);
    }
    args->pd = ruet_visit_handle(s, qp ? qp->pd : NULL);
    args->send_cq = ruet_visit_handle(s, qp ? qp->send_cq : NULL);
    args->recv_cq = ruet_visit_handle(s, qp ? qp->recv_cq : NULL);
    args->srq = ruet_visit_handle(s, qp ? qp->srq : NULL);
    args->xrcd = ruet_visit_handle(s, qp ? qp->xrcd : NULL);
    ruet_visit_ring_desc(s, &args->send_ring, qp ? &qp->sq : NULL);
    ruet_visit_ring_desc(s, &args->recv_ring, qp ? &qp->rq : NULL);
}

static void qp_visit_ordinary_qp(RuetStream *s, RuetQp *qp)
{
    RuetQpArgs args = { 0 };

    ruet_visit_qp_args(s, &args, qp);
    qp = RUET_STREAM_CREATE(s, qp, ruet_qp_create, &args);
    if (!qp) {
        return;
    }
    ruet_visit_qp_state(s, qp);
    ruet_visit_qp_attr(s, &qp->attr);
    VISIT_RANGE(s, 32, qp->stale_sends, 0,
                qp_can_fail_sends(qp) ? qp->sq.entries : 0);
    VISIT_RANGE(s, 32, qp->segments_sent, 0,
                qp->transport->send_flags & RUET_SEND_SEGMENT ?
                    s->core->interface->max_segmented :
                    0);
    VISIT_BOOL(s, qp->notify_drained);
    VISIT_BOOL(s, qp->last_wqe_reported);
    if (qp->transport->visit && ruet_stream_ok(s)) {
        qp->transport->visit(s, qp);
    }
}

static void qp_visit(RuetStream *s, void *object)
{
    RuetQp *qp = object;
    unsigned constructor = 0;
    const RuetTransport *transport;

    if (qp) {
        constructor = qp->transport->constructor;
    }
    if (!VISIT(s, 8, constructor)) {
        qp_visit_ordinary_qp(s, qp);
        return;
    }
    transport = ruet_transport_find(s->core, constructor, 0);
    if (transport) {
        transport->visit_object(s, qp);
    } else {
        ruet_stream_fail(s, "constructor %u: there is no such one",
                         constructor);
    }
}

/* What the requests in the send ring, of which there are some, wait for. */
static const char *qp_waits_for(RuetQp *qp)
{
    const char *cause =
        qp->transport->waits_for ? qp->transport->waits_for(qp) : NULL;

    if (qp->task.wait_queue || qp->task.keeps_place ||
        (qp->port && qp->port->blocked)) {
        return "wire";
    }
    if (qp->port && qp->port->egress.paused &&
        qp->task.list == &qp->port->parked) {
        return "pause";
    }
    if (cause) {
        return cause;
    }
    if (qp->task.list) {
        return "turn";
    }
    return qp->state == RUET_QPS_RTS ? "doorbell" : "rts";
}

static void qp_put_queues(Visitor *v, RuetQp *qp)
{
    RuetRing sq = qp->sq;

    if (qp->transport->oldest_send) {
        sq.index = qp->transport->oldest_send(qp);
    }
    if (sq.entries) {
        if (ruet_begin_ring(v, "send", &sq, false)) {
            ruet_put_string(v, "waits-for", qp_waits_for(qp));
        }
        ruet_put_handle(v, "cq", qp->send_cq);
        ruet_end_dict(v);
    }
    if (qp->rq.entries) {
        ruet_begin_ring(v, "recv", &qp->rq, false);
    } else if (qp->srq) {
        ruet_begin_dict(v, "recv");
        ruet_put_handle(v, "srq", qp->srq);
    } else {
        return;
    }
    ruet_put_handle(v, "cq", qp->recv_cq);
    ruet_end_dict(v);
}

static void qp_describe(Visitor *v, RuetObject *obj)
{
    RuetQp *qp = container_of(obj, RuetQp, obj);

    ruet_put_number(v, "number", ruet_qp_number(qp));
    ruet_put_string(v, "type", qp->transport->name);
    ruet_put_string(v, "state", ruet_qp_state_name(qp->state));
    ruet_put_handle(v, "pd", qp->pd);
    ruet_put_handle(v, "xrcd", qp->xrcd);
    ruet_put_handle(v, "stat-set", qp->stat_set);
    if (qp->port) {
        ruet_put_number(v, "port", qp->port->number);
    }
    qp_put_queues(v, qp);
    if (qp->transport->describe) {
        qp->transport->describe(v, qp);
    }
    ruet_put_counters(v, qp->stats, false);
}

/* The most host memory that a new QP of any type takes, without its rings. */
static size_t qp_max_size(const RuetCore *core)
{
    size_t size = 0;

    for (unsigned i = 0; i < core->transports->len; i++) {
        const RuetTransport *transport = core->transports->pdata[i];

        size = MAX(size, transport->qp_size + transport->extra_size);
    }
    return size;
}

static bool qp_dismantle(RuetObject *obj)
{
    RuetQp *qp = container_of(obj, RuetQp, obj);

    return !qp->transport->dismantle || qp->transport->dismantle(qp);
}

const RuetKind ruet_qp_kind = {
    .id = RUET_KIND_QP,
    .name = "QP",
    .order = 140,
    .limit = 131072,
    .reserve = RUET_RESERVED_OBJECTS,
    .get_size = qp_max_size,
    .dismantle = qp_dismantle,
    .visit = qp_visit,
    .report = { "qps", "Queue pairs", qp_describe },
};
