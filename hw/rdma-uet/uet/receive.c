/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An RU QP's receive ring, which many messages may be filling at once */
#include "qemu/osdep.h"
#include "qp.h"

static bool ru_recv_add_spare(UetQp *qp)
{
    UetReceive *receive;

    if (!ruet_object_charge(&qp->qp.obj, sizeof(*receive))) {
        return false;
    }
    receive = g_new0(UetReceive, 1);
    receive->qp = qp;
    QTAILQ_INSERT_HEAD(&qp->spare_receives, receive, link);
    return true;
}

bool uet_receives_init(UetQp *qp)
{
    QTAILQ_INIT(&qp->receives);
    QTAILQ_INIT(&qp->spare_receives);
    return ru_recv_add_spare(qp);
}

static bool ru_recv_find_spare(UetQp *qp)
{
    return !QTAILQ_EMPTY(&qp->spare_receives) || ru_recv_add_spare(qp);
}

UetReceive *uet_receive_add(UetQp *qp, uint32_t index, const RuetRecv *recv)
{
    UetReceive *receive;

    if (!ru_recv_find_spare(qp)) {
        return NULL;
    }
    receive = QTAILQ_FIRST(&qp->spare_receives);
    QTAILQ_REMOVE(&qp->spare_receives, receive, link);
    QTAILQ_INSERT_TAIL(&qp->receives, receive, link);
    receive->index = index;
    receive->recv = *recv;
    qp->unclaimed++;
    return receive;
}

static UetReceive *ru_recv_fetch(UetQp *qp)
{
    uint32_t index = qp->qp.rq.index;

    if (!ru_recv_find_spare(qp) || !ruet_recv_hold(&qp->qp)) {
        return NULL;
    }
    qp->qp.recv.held = false;
    return uet_receive_add(qp, index, &qp->qp.recv);
}

void uet_receive_assign(UetReceive *receive, UetReceive **claim)
{
    receive->qp->unclaimed--;
    receive->claim = claim;
    *claim = receive;
}

UetReceive *uet_receive_peek(UetQp *qp)
{
    UetReceive *receive =
        qp->unclaimed ? QTAILQ_FIRST(&qp->receives) : ru_recv_fetch(qp);

    while (receive && receive->claim) {
        receive = QTAILQ_NEXT(receive, link);
    }
    return receive;
}

bool uet_receive_claim(UetQp *qp, UetReceive **claim)
{
    UetReceive *receive = uet_receive_peek(qp);

    if (receive) {
        uet_receive_assign(receive, claim);
    }
    return receive;
}

void uet_receive_return(UetReceive *receive)
{
    if (receive->claim) {
        *receive->claim = NULL;
        receive->claim = NULL;
        receive->qp->unclaimed++;
    }
}

static void ru_recv_recycle(UetReceive *receive)
{
    UetQp *qp = receive->qp;

    uet_receive_return(receive);
    qp->unclaimed--;
    QTAILQ_REMOVE(&qp->receives, receive, link);
    QTAILQ_INSERT_HEAD(&qp->spare_receives, receive, link);
}

/* The wire has no solicited bit, and a wake-up too many does no harm. */
void uet_receive_complete(UetReceive *receive, RuetCompletion *cqe)
{
    UetQp *qp = receive->qp;
    UetReceive *oldest;

    cqe->id = receive->recv.id;
    ru_recv_recycle(receive);
    oldest = QTAILQ_FIRST(&qp->receives);
    cqe->retired = oldest ? oldest->index : qp->qp.rq.index;
    cqe->flags |= RUET_CQE_RETIRED;
    cqe->opcode |= RUET_OP_RECV;
    ruet_qp_complete(&qp->qp, qp->qp.recv_cq, cqe, true);
}

/* A peer must not be able to overrun the CQ. */
static bool ru_recv_cq_has_spare(RuetQp *qp)
{
    RuetRing *cq = &qp->recv_cq->ring;
    uint32_t kept = qp->rq.entries, used;

    if (qp->send_cq == qp->recv_cq) {
        kept += qp->sq.entries;
    }
    return ruet_ring_unconsumed(cq, &used) && used + kept < cq->entries;
}

bool uet_qp_meets(UetQp *qp, UetNeed need)
{
    if (need == UET_NEED_RECEIVE) {
        return uet_receive_peek(qp);
    }
    return qp->qp.rq.entries && ru_recv_cq_has_spare(&qp->qp) &&
           (need != UET_NEED_OFFER ||
            g_tree_nnodes(qp->offers) < RUET_MAX_OFFERS);
}

void uet_receive_notify(UetQp *qp, RuetCompletion *cqe)
{
    cqe->flags |= RUET_CQE_NO_REQUEST;
    ruet_qp_complete(&qp->qp, qp->qp.recv_cq, cqe, true);
}

void uet_receives_halt(UetQp *qp)
{
    UetReceive *receive;

    QTAILQ_FOREACH(receive, &qp->receives, link) {
        uet_receive_return(receive);
    }
}

bool uet_receives_flush(UetQp *qp)
{
    UetReceive *receive = QTAILQ_FIRST(&qp->receives) ?: ru_recv_fetch(qp);
    RuetCompletion cqe = { .status = RUET_WC_FLUSH_ERR };

    if (receive) {
        uet_receive_complete(receive, &cqe);
    }
    return receive;
}

void uet_receives_reset(UetQp *qp)
{
    while (!QTAILQ_EMPTY(&qp->receives)) {
        ru_recv_recycle(QTAILQ_FIRST(&qp->receives));
    }
}

void uet_receives_finalize(UetQp *qp)
{
    UetReceive *receive, *next;

    QTAILQ_FOREACH_SAFE(receive, &qp->spare_receives, link, next) {
        g_free(receive);
    }
}
