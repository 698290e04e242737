/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saved state: what all QPs have, requests in hand, and multicast groups */
#include "qemu/osdep.h"
#include "../core/multicast.h"
#include "../core/rss.h"
#include "../core/stats.h"
#include "visit.h"

/* The command that made a QP. */
enum {
    MADE_BY_CREATE_QP = 0,
    MADE_BY_CREATE_RSS_QP = 1,
    MADE_BY_CREATE_RU_QP = 2,
};

/* Format 1 wrote every byte at once.  Each use checks the offset afresh. */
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
static void visit_sg_list(RuetStream *s, RuetSgList *sg, RuetPd *pd)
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
    visit_sg_list(s, &recv->sg, pd);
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
    }

    if (!(send->flags & RUET_SEND_INLINE)) {
        visit_sg_list(s, &send->sg, qp->pd);
        ruet_stream_require(
            s,
            send->length == (atomic ? sizeof(uint64_t) : send->sg.length) &&
                send->length <= send->sg.length,
            "a request's length is not that of its data");
    } else if (ruet_stream_require(s,
                                   send->length <= RUET_MAX_INLINE && !atomic &&
                                       send->opcode != RUET_OP_READ,
                                   "a request cannot have its inline data")) {
        ruet_visit_bytes(s, send->data, send->length);
    }
}

static void visit_held_recv(RuetStream *s, RuetQp *qp)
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
        possible = (srq || qp->rq.entries) && qp->type != RUET_QPT_RU;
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

static void visit_attributes(RuetStream *s, struct ruet_qp_attr *attr)
{
    ruet_visit_address(s, &attr->address);
    VISIT_BYTES(s, attr->access);
    VISIT_BYTES(s, attr->qkey);
    VISIT_BYTES(s, attr->dest_qpn);
    VISIT_BYTES(s, attr->rq_psn);
    VISIT_BYTES(s, attr->sq_psn);
    VISIT_RANGE(s, 8, attr->path_mtu, 0, 5);
    VISIT_RANGE(s, 8, attr->timeout, 0, 31);
    VISIT_RANGE(s, 8, attr->retry_count, 0, 7);
    VISIT_RANGE(s, 8, attr->rnr_retry, 0, 7);
    VISIT_RANGE(s, 8, attr->min_rnr_timer, 0, 31);
    VISIT_RANGE(s, 8, attr->max_reads, 0, RUET_MAX_READS);
    VISIT_RANGE(s, 8, attr->max_peer_reads, 0, RUET_MAX_READS);
}

static bool can_fail_sends(const RuetQp *qp)
{
    return qp->transport->send_error_state == RUET_QPS_SQE;
}

static bool has_state(const RuetQp *qp, unsigned state)
{
    bool wq = qp->obj.kind == RUET_KIND_WQ, ru = qp->type == RUET_QPT_RU;

    switch (state) {
    case RUET_QPS_INIT:
        return !wq && !ru;
    case RUET_QPS_RTR:
        return !ru;
    case RUET_QPS_RTS:
        return !wq;
    case RUET_QPS_SQD:
        return qp->transport->rules.sqd;
    case RUET_QPS_SQE:
        return can_fail_sends(qp);
    default:
        return true;
    }
}

/* A GSI or RU QP has had its port from the start, and a WQ keeps its own. */
static bool suits_port(const RuetQp *qp, unsigned state, const RuetPort *port)
{
    if (qp->port) {
        return port == qp->port;
    }
    if (state == RUET_QPS_RESET) {
        return !port || qp->obj.kind == RUET_KIND_WQ;
    }
    return port || state == RUET_QPS_ERR;
}

static void visit_state_and_port(RuetStream *s, RuetQp *qp)
{
    RuetPort *port = ruet_visit_port(s, qp->port, true);
    unsigned state = qp->state;

    VISIT_RANGE(s, 8, state, RUET_QPS_RESET, RUET_QPS_ERR);
    ruet_stream_require(s, has_state(qp, state), "its type has no such state");
    ruet_stream_require(s, suits_port(qp, state, port),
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
    qp->hushed = true; /* the ring may say so, and asking again is harmless */
    ruet_qp_wake(qp);
}

void ruet_visit_qp_state(RuetStream *s, RuetQp *qp)
{
    RuetStatSet *set =
        ruet_visit_object(s, qp->stat_set, RUET_KIND_STAT_SET, true);

    if (s->loading) {
        qp->stat_set = ruet_object_get(set);
    }
    visit_state_and_port(s, qp);
    ruet_visit_work_ring(s, &qp->sq);
    ruet_visit_work_ring(s, &qp->rq);
    visit_held_recv(s, qp);
    ruet_visit_stats(s, qp->stats);
}

void ruet_visit_qp_queues(RuetStream *s, struct ruet_cmd_create_qp *cmd,
                          const RuetQp *qp)
{
    if (qp) {
        cmd->type = qp->type;
        cmd->flags = cpu_to_le16(qp->flags);
        cmd->port = qp->port ? qp->port->number : 0;
    }
    VISIT_BYTES(s, cmd->type);
    VISIT_BYTES(s, cmd->flags);
    if (cmd->type == RUET_QPT_GSI || cmd->type == RUET_QPT_RU) {
        VISIT_BYTES(s, cmd->port);
    }
    cmd->pd = ruet_visit_handle(s, qp ? qp->pd : NULL);
    cmd->send_cq = ruet_visit_handle(s, qp ? qp->send_cq : NULL);
    cmd->recv_cq = ruet_visit_handle(s, qp ? qp->recv_cq : NULL);
    cmd->srq = ruet_visit_handle(s, qp ? qp->srq : NULL);
    cmd->xrcd = ruet_visit_handle(s, qp ? qp->xrcd : NULL);
    ruet_visit_ring_desc(s, &cmd->send_ring, qp ? &qp->sq : NULL);
    ruet_visit_ring_desc(s, &cmd->recv_ring, qp ? &qp->rq : NULL);
}

static void visit_ordinary_qp(RuetStream *s, RuetQp *qp)
{
    struct ruet_cmd_create_qp cmd = { 0 };

    ruet_visit_qp_queues(s, &cmd, qp);
    qp = ruet_stream_create(s, qp, ruet_create_qp, &cmd);
    if (!qp) {
        return;
    }
    ruet_visit_qp_state(s, qp);
    visit_attributes(s, &qp->attr);
    VISIT_RANGE(s, 32, qp->stale_sends, 0,
                can_fail_sends(qp) ? qp->sq.entries : 0);
    VISIT_RANGE(s, 32, qp->segments_sent, 0,
                qp->type == RUET_QPT_RAW ? RUET_MAX_SEGMENTED : 0);
    VISIT_BOOL(s, qp->notify_drained);
    VISIT_BOOL(s, qp->last_wqe_reported);
    if (qp->transport->rules.rtr & RUET_QP_ADDRESS && ruet_stream_ok(s)) {
        ruet_visit_connection(s, qp);
    }
}

void ruet_visit_qp(RuetStream *s, void *object)
{
    unsigned maker = MADE_BY_CREATE_QP;
    RuetQp *qp = object;

    if (qp && ruet_qp_is_rss(qp)) {
        maker = MADE_BY_CREATE_RSS_QP;
    } else if (qp && qp->type == RUET_QPT_RU) {
        maker = MADE_BY_CREATE_RU_QP;
    }
    switch (VISIT_RANGE(s, 8, maker, 0, MADE_BY_CREATE_RU_QP)) {
    case MADE_BY_CREATE_RSS_QP:
        ruet_visit_rss_qp(s, qp);
        break;
    case MADE_BY_CREATE_RU_QP:
        uet_visit_qp(s, qp);
        break;
    default:
        visit_ordinary_qp(s, qp);
    }
}

static void visit_group(RuetStream *s, RuetGroup *group)
{
    struct ruet_cmd_group cmd = { 0 };

    VISIT_BYTES(s, group->gid);
    VISIT_RANGE(s, 8, group->count, 1, RUET_MAX_GROUP_QPS);
    memcpy(cmd.gid, group->gid, sizeof(cmd.gid));
    for (unsigned i = 0; i < group->count; i++) {
        RuetQp *qp = ruet_visit_object(s, group->qps[i], RUET_KIND_QP, false);

        if (qp) {
            s->owner = qp->obj.owner;
            cmd.qp = cpu_to_le32(qp->obj.handle);
            ruet_stream_command(s, ruet_attach_group, &cmd);
        }
    }
}

void ruet_visit_groups(RuetStream *s)
{
    g_autoptr(GList) groups = ruet_groups_sorted(s->core);
    uint32_t count = g_list_length(groups);

    ruet_stream_subject(s, "multicast groups", 0);
    VISIT_RANGE(s, 32, count, 0, RUET_MAX_GROUPS);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        visit_group(s, s->loading ? &(RuetGroup){ 0 } : groups->data);
        groups = g_list_delete_link(groups, groups);
    }
}
