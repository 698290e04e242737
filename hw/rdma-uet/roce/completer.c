/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The RC completer: responses, timeouts and retries (IBA 9.7.5 to 9.7.8) */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/core/names.h"
#include "connection.h"
#include "hw/rdma-uet/trace.h"

#define ACK_TIMEOUT_UNIT_NS 4096LL
#define RNR_RETRY_FOREVER   7

static RoceRequest *completer_oldest(RoceQp *rq)
{
    return roce_request(rq, rq->qp.sq.index);
}

void roce_completer_retire(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RuetQp *qp = &rq->qp;

    while (qp->state != RUET_QPS_ERR && qp->sq.index != req->fetched) {
        RoceRequest *request = completer_oldest(rq);
        bool done = !roce_psn_before(req->unacked_psn, request->end_psn);

        if (!done && !request->status) {
            break;
        }
        req->reading.valid = false;
        if (req->current == qp->sq.index) {
            req->current++;
        }
        ruet_send_complete(qp, request->id, request->opcode, request->length,
                           request->signaled,
                           done ? RUET_WC_SUCCESS : request->status);
    }
}

static void completer_fail_oldest(RoceQp *rq, RuetWcStatus status)
{
    completer_oldest(rq)->status = status;
    roce_completer_retire(rq);
}

static uint32_t completer_unacked_wire_psn(const RoceQp *rq)
{
    return extract32(rq->requester.unacked_psn, 0, ROCE_PSN_BITS);
}

static void completer_give_up(RoceQp *rq, RuetWcStatus status,
                              const char *answer, unsigned retries)
{
    RuetQp *qp = &rq->qp;
    char peer[RUET_GID_TEXT];

    ruet_failure(qp->obj.core,
                 "QP 0x%x: PSN 0x%06x to QP 0x%x at %s: %s after %u retries",
                 qp->obj.number, completer_unacked_wire_psn(rq),
                 qp->attr.dest_qpn, ruet_gid_text(qp->path.remote.gid, peer),
                 answer, retries);
    completer_fail_oldest(rq, status);
}

/* The peer's log is in another QEMU, so this one says what was asked. */
static void completer_refused(RoceQp *rq, RuetWcStatus status)
{
    const RoceRequest *request = completer_oldest(rq);
    const RuetSend *send = NULL;
    RuetQp *qp = &rq->qp;

    if (status == RUET_WC_REM_ACCESS_ERR &&
        request->opcode != RUET_OP_SEND_INVALIDATE) {
        send = roce_request_load(rq, &rq->requester.reading, qp->sq.index);
    }
    if (send) {
        ruet_guest_error(qp->obj.core,
                         "QP 0x%x: rkey 0x%x, %s of %u bytes at 0x%" PRIx64
                         ": the peer denies access",
                         qp->obj.number, (uint32_t)send->remote_key,
                         ruet_op_name(send->opcode), send->length,
                         send->remote_addr);
    } else if (status != RUET_WC_REM_OP_ERR) {
        ruet_guest_error(qp->obj.core,
                         "QP 0x%x: %s of %u bytes: the peer refuses it with %s",
                         qp->obj.number, ruet_op_name(request->opcode),
                         request->length, ruet_wc_status_name(status));
    }
    completer_fail_oldest(rq, status);
}

/* Leaves nothing in flight, so that sending resumes at unacked_psn. */
static void completer_restart_at_unacked(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;

    req->next_psn = req->unacked_psn;
    req->current = rq->qp.sq.index;
    req->reads = 0;
    req->burst = 0;
}

/* Brings the window and the timer into line with what is in flight. */
static void completer_settle(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    uint32_t in_flight = req->next_psn - req->unacked_psn;

    roce_window_trim(&req->share, in_flight + req->burst);
    req->rnr_wait = false;
    roce_tail_probe_stop(rq);
    if (in_flight) {
        roce_completer_start_timer(rq);
    } else {
        ruet_timer_stop(rq->qp.obj.core, &req->timer);
    }
    ruet_qp_wake(&rq->qp);
}

static void completer_go_back(RoceQp *rq)
{
    trace_rdma_uet_roce_go_back(rq->qp.obj.number,
                                completer_unacked_wire_psn(rq));
    rq->requester.went_back = true;
    completer_restart_at_unacked(rq);
    completer_settle(rq);
}

static void completer_retry(RoceQp *rq)
{
    if (rq->requester.retries++ >= rq->qp.attr.retry_count) {
        completer_give_up(rq, RUET_WC_RETRY_EXC_ERR, "no ACK",
                          rq->qp.attr.retry_count);
        return;
    }
    completer_go_back(rq);
}

/* The peer says, or its responses show, that unacked_psn was lost. */
static void completer_sequence_error(RoceQp *rq)
{
    if (!rq->requester.went_back) {
        roce_window_lost(&rq->requester.share);
        completer_retry(rq);
    }
}

void roce_completer_expire(RuetTimer *timer)
{
    RoceQp *rq = container_of(timer, RoceQp, requester.timer);

    if (rq->qp.state == RUET_QPS_ERR) {
        return;
    }
    if (rq->requester.rnr_wait) {
        completer_settle(rq);
        return;
    }
    if (ruet_peer_extend_timeout(rq->qp.port, rq->qp.path.remote.mac, timer)) {
        return;
    }
    trace_rdma_uet_roce_timeout(rq->qp.obj.number,
                                completer_unacked_wire_psn(rq),
                                rq->requester.retries);
    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_ACK_TIMEOUTS, 1);
    roce_window_timed_out(&rq->requester.share);
    completer_retry(rq);
}

void roce_completer_start_timer(RoceQp *rq)
{
    RuetCore *core = rq->qp.obj.core;
    int64_t floor = (int64_t)core->config.ack_timeout_floor_ms * SCALE_MS;
    uint8_t timeout = rq->qp.attr.timeout;

    if (timeout) { /* 0 means for ever */
        ruet_timer_start(core, &rq->requester.timer,
                         MAX(ACK_TIMEOUT_UNIT_NS << timeout, floor),
                         roce_completer_expire);
        roce_tail_probe_start(rq);
    } else {
        ruet_timer_stop(core, &rq->requester.timer);
    }
}

/* Everything before @psn has been carried out. */
static void completer_progress(RoceQp *rq, uint32_t psn)
{
    RoceRequester *req = &rq->requester;

    roce_window_answered(&req->share, psn - req->unacked_psn);
    if (req->retries) { /* going back has helped */
        roce_tail_probe_note_loss(rq);
    }
    req->unacked_psn = psn;
    req->retries = req->rnr_retries = 0;
    req->went_back = false;
    roce_completer_retire(rq);
    /* A late ACK of the first transmission can be ahead of the resend. */
    if (roce_psn_before(req->next_psn, psn)) {
        completer_restart_at_unacked(rq);
    }
    completer_settle(rq);
}

/*
 * Acknowledges the sends and writes before @psn.  Only its own response
 * completes a read or atomic, so this stops at one, and returns false.
 */
static bool completer_acknowledge(RoceQp *rq, uint32_t psn)
{
    RoceRequester *req = &rq->requester;
    uint32_t reached = req->unacked_psn;

    for (uint32_t i = rq->qp.sq.index; reached != psn; i++) {
        const RoceRequest *request = roce_request(rq, i);

        if (ruet_op_in(request->opcode, ROCE_OPS_ANSWERED)) {
            break;
        }
        reached =
            roce_psn_before(psn, request->end_psn) ? psn : request->end_psn;
    }
    if (reached != req->unacked_psn) {
        completer_progress(rq, reached);
    }
    return reached == psn;
}

/* Whether @packet is what the oldest request awaits at @psn. */
static bool completer_expected(RoceQp *rq, const RocePacket *packet,
                               uint32_t psn)
{
    RoceRequest *request = completer_oldest(rq);
    uint32_t offset = (psn - request->first_psn) * roce_path_mtu(rq);
    uint32_t length = 0;

    if (request->opcode == RUET_OP_READ) {
        length = MIN(request->length - offset, roce_path_mtu(rq));
    }
    return ruet_op_in(request->opcode, ROCE_OPS_ANSWERED) &&
           ruet_op_in(request->opcode, RUET_OPS_ATOMIC) ==
               !(packet->traits & ROCE_IS_READ) &&
           packet->length == length &&
           !!(packet->traits & ROCE_IS_LAST) ==
               (psn + 1 == roce_read_end(request, psn));
}

static RuetWcStatus completer_place_read_data(RoceQp *rq,
                                              const RocePacket *packet,
                                              uint32_t psn)
{
    RoceRequest *request = completer_oldest(rq);
    uint32_t offset = (psn - request->first_psn) * roce_path_mtu(rq);
    bool atomic = packet->traits & ROCE_HAS_ATOMIC_ACK_ETH;
    uint64_t original = cpu_to_le64(packet->original);
    size_t length = atomic ? sizeof(original) : packet->length;
    RuetPayload payload = { (void *)packet->payload, offset, length };
    const RuetSend *send;
    RuetBuffer buffer;

    if (!completer_expected(rq, packet, psn)) {
        return ruet_refuse(
            rq->qp.obj.core, RUET_WC_BAD_RESP_ERR,
            "QP 0x%x: the peer's opcode 0x%02x, PSN 0x%06x, %u bytes: not the response that %s awaits",
            rq->qp.obj.number, packet->opcode, packet->psn, packet->length,
            ruet_op_name(request->opcode));
    }
    if (!length) {
        return RUET_WC_SUCCESS;
    }
    send = roce_request_load(rq, &rq->requester.reading, rq->qp.sq.index);
    if (!send) {
        return request->status;
    }
    if (atomic) {
        payload.data = &original;
    }
    buffer = ruet_sg_buffer(&rq->qp, &send->sg, send->length);
    if (!ruet_message_store_in_order(&buffer, &rq->requester.held, payload,
                                     psn + 1 == request->end_psn)) {
        return RUET_WC_LOC_PROT_ERR;
    }
    return RUET_WC_SUCCESS;
}

static void completer_read_response(RoceQp *rq, const RocePacket *packet,
                                    uint32_t psn)
{
    RoceRequester *req = &rq->requester;
    RuetWcStatus status = completer_place_read_data(rq, packet, psn);

    if (status) {
        completer_fail_oldest(rq, status);
        return;
    }
    if (packet->traits & ROCE_IS_LAST && roce_psn_before(psn, req->next_psn)) {
        req->reads--;
    }
    completer_progress(rq, psn + 1);
}

/* IBA table 45: 10 us, 20 us, then alternate steps of 3/2 and 4/3. */
static int64_t completer_rnr_delay_ns(unsigned code)
{
    code = code ?: 32;
    if (code == 1) {
        return 10 * SCALE_US;
    }
    return (code % 2 ? 15LL : 10LL) * SCALE_US << code / 2;
}

static void completer_rnr_nak(RoceQp *rq, unsigned code)
{
    RoceRequester *req = &rq->requester;
    uint8_t limit = rq->qp.attr.rnr_retry;

    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_RNR_NAKS_RECEIVED, 1);
    if (req->rnr_wait) {
        return;
    }
    if (limit != RNR_RETRY_FOREVER && req->rnr_retries++ >= limit) {
        completer_give_up(rq, RUET_WC_RNR_RETRY_EXC_ERR, "no receive posted",
                          limit);
        return;
    }
    completer_go_back(rq);
    req->retries = 0; /* the peer is alive */
    req->rnr_wait = true;
    ruet_timer_start(rq->qp.obj.core, &req->timer, completer_rnr_delay_ns(code),
                     roce_completer_expire);
}

static RuetWcStatus completer_nak_status(uint8_t syndrome)
{
    switch (syndrome) {
    case ROCE_NAK_INVALID_REQUEST:
        return RUET_WC_REM_INV_REQ_ERR;
    case ROCE_NAK_ACCESS:
        return RUET_WC_REM_ACCESS_ERR;
    case ROCE_NAK_OPERATION:
        return RUET_WC_REM_OP_ERR;
    default:
        return RUET_WC_SUCCESS;
    }
}

static bool completer_well_formed(const RocePacket *packet)
{
    uint8_t type = packet->syndrome & ~ROCE_SYNDROME_DETAIL;

    if (roce_operation(packet->opcode) != ROCE_ACKNOWLEDGE) {
        return type == ROCE_ACK;
    }
    return !packet->length && (type == ROCE_ACK || type == ROCE_RNR_NAK ||
                               packet->syndrome == ROCE_NAK_SEQUENCE ||
                               completer_nak_status(packet->syndrome));
}

void roce_completer_receive(RoceQp *rq, const RocePacket *packet)
{
    RoceRequester *req = &rq->requester;
    uint32_t psn = roce_psn_expand(packet->psn, req->unacked_psn);
    uint8_t type = packet->syndrome & ~ROCE_SYNDROME_DETAIL;
    bool ack =
        roce_operation(packet->opcode) == ROCE_ACKNOWLEDGE && type == ROCE_ACK;
    RuetQp *qp = &rq->qp;
    bool reached;

    trace_rdma_uet_roce_response(qp->obj.number, packet->psn, packet->syndrome);
    if (!completer_well_formed(packet)) {
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_MALFORMED);
        return;
    }
    if (psn - req->unacked_psn >= req->high_psn - req->unacked_psn) {
        ruet_drop(qp->port, qp, RUET_STAT_RX_DROP_STALE_RESPONSE);
        return;
    }
    roce_window_answered(&req->share, 0);
    if (packet->syndrome == ROCE_NAK_SEQUENCE) {
        ruet_count(qp->port, qp, RUET_STAT_SEQUENCE_NAKS_RECEIVED, 1);
    }

    /* Every response acknowledges what came before it; an ACK, itself too. */
    reached = completer_acknowledge(rq, psn + ack);
    if (qp->state == RUET_QPS_ERR || (ack && reached)) {
        return;
    }

    if (completer_nak_status(packet->syndrome) &&
        roce_psn_before(psn, completer_oldest(rq)->end_psn)) {
        completer_refused(rq, completer_nak_status(packet->syndrome));
    } else if (!reached || packet->syndrome == ROCE_NAK_SEQUENCE) {
        completer_sequence_error(rq);
    } else if (type == ROCE_RNR_NAK) {
        completer_rnr_nak(rq, packet->syndrome & ROCE_SYNDROME_DETAIL);
    } else {
        completer_read_response(rq, packet, psn);
    }
}
