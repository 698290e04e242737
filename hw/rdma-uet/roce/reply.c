/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an RC responder sends: answers to reads and atomics, then at most one
 * ACK or NAK.
 *
 * The order matters.  A requester that sees a later PSN acknowledged before
 * its read is answered takes the answer for lost (IBA 9.7.5.1).
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/stats.h"
#include "connection.h"

void roce_reply(RoceQp *rq, uint8_t syndrome, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;

    resp->reply = true;
    resp->syndrome = syndrome;
    resp->reply_psn = psn;
    ruet_qp_wake(&rq->qp);
}

void roce_reply_fatal(RoceQp *rq, uint8_t syndrome, uint32_t psn)
{
    rq->responder.failing = true;
    roce_reply(rq, syndrome, psn);
}

/* A read's answer carries the data of its range; the others carry none. */
static RuetSge reply_answer_range(const RocePacket *request)
{
    return request->traits & ROCE_IS_READ ? request->reth : (RuetSge){ 0 };
}

bool roce_answers_reserve(RoceQp *rq, uint32_t count)
{
    RoceResponder *resp = &rq->responder;
    RoceAnswer *many;

    if (count <= roce_answers_kept(resp)) {
        return true;
    }
    if (!ruet_object_charge(&rq->qp.obj, RUET_MAX_READS * sizeof(*many))) {
        return false;
    }
    many = g_new0(RoceAnswer, RUET_MAX_READS);
    for (uint32_t n = resp->next_answer - ROCE_FEW_ANSWERS;
         n != resp->next_answer; n++) {
        many[n % RUET_MAX_READS] = *roce_answer_at(resp, n);
    }
    resp->many_answers = many;
    return true;
}

void roce_answers_free(RoceQp *rq)
{
    if (rq->responder.many_answers) {
        ruet_object_refund(&rq->qp.obj, RUET_MAX_READS * sizeof(RoceAnswer));
        g_clear_pointer(&rq->responder.many_answers, g_free);
    }
}

static void reply_start_answer(RoceQp *rq, uint32_t number,
                               const RocePacket *request, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;
    RoceAnswer *answer = roce_answer_at(resp, number);

    answer->range = reply_answer_range(request);
    answer->next_psn = psn;
    answer->started = false;
    if (!resp->pending || (int32_t)(number - resp->first_pending) < 0) {
        resp->first_pending = number;
    }
    resp->pending += !answer->pending;
    answer->pending = true;
    ruet_qp_wake(&rq->qp);
}

static void reply_end_answer(RoceResponder *resp, RoceAnswer *answer)
{
    resp->pending -= answer->pending;
    resp->unsent -= answer->unsent;
    answer->pending = answer->unsent = false;
}

/* A replay does not count towards the limit: the requester may not need it. */
bool roce_answer_room(const RoceQp *rq)
{
    return rq->responder.unsent < rq->qp.attr.max_peer_reads;
}

void roce_answer(RoceQp *rq, const RocePacket *request, uint64_t original)
{
    RoceResponder *resp = &rq->responder;
    uint32_t number = resp->next_answer++;
    RoceAnswer *answer = roce_answer_at(resp, number);
    uint32_t psn = resp->expected_psn;

    reply_end_answer(resp, answer);
    resp->expected_psn +=
        roce_packet_count(rq, reply_answer_range(request).length);
    resp->unsent++;
    *answer = (RoceAnswer){
        .request = roce_operation(request->opcode),
        .first_psn = psn,
        .end_psn = resp->expected_psn,
        .msn = ++resp->msn,
        .xrc_srq = request->srq,
        .original = original,
        .unsent = true,
    };
    reply_start_answer(rq, number, request, psn);
}

/* A request that matches no remembered one is dropped in silence. */
void roce_answer_again(RoceQp *rq, const RocePacket *request, uint32_t psn)
{
    uint32_t packets =
        roce_packet_count(rq, reply_answer_range(request).length);
    RoceResponder *resp = &rq->responder;

    for (uint32_t n = resp->next_answer - roce_answers_kept(resp);
         n != resp->next_answer; n++) {
        const RoceAnswer *answer = roce_answer_at(resp, n);

        if (answer->request == roce_operation(request->opcode) &&
            psn - answer->first_psn < answer->end_psn - answer->first_psn &&
            packets <= answer->end_psn - psn) {
            reply_start_answer(rq, n, request, psn);
            return;
        }
    }
}

static void reply_build_acknowledge(RoceQp *rq, uint8_t syndrome, uint32_t psn)
{
    RuetQp *qp = &rq->qp;
    RocePacket packet = {
        .opcode = roce_qp_service(qp) | ROCE_ACKNOWLEDGE,
        .dest_qpn = qp->attr.dest_qpn,
        .psn = psn,
        .syndrome = syndrome,
        .msn = rq->responder.msn,
    };

    roce_packet_finish(qp, &qp->path, &packet,
                       roce_packet_begin(qp, &qp->path, &packet));
}

/* The region went away between the request and this packet. */
static void reply_read_failed(RoceQp *rq, RoceAnswer *answer)
{
    RoceResponder *resp = &rq->responder;
    uint32_t psn = answer->next_psn;

    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_ACCESS_ERRORS, 1);
    if (answer->unsent) {
        for (uint32_t n = 0; n < roce_answers_kept(resp); n++) {
            reply_end_answer(resp, roce_answer_at(resp, n));
        }
        resp->recv_status = RUET_WC_SUCCESS;
        roce_reply_fatal(rq, ROCE_NAK_ACCESS, psn);
    } else {
        /* A stray duplicate must not end a healthy connection. */
        reply_end_answer(resp, answer);
        reply_build_acknowledge(rq, ROCE_NAK_ACCESS, psn);
    }
}

static void reply_build_answer(RoceQp *rq, RoceAnswer *answer)
{
    static const uint8_t operations[2][2] = {
        { ROCE_READ_RESPONSE_FIRST, ROCE_READ_RESPONSE_ONLY },
        { ROCE_READ_RESPONSE_MIDDLE, ROCE_READ_RESPONSE_LAST },
    };
    RoceResponder *resp = &rq->responder;
    bool last = answer->range.length <= roce_path_mtu(rq);
    RuetQp *qp = &rq->qp;
    RocePacket packet = {
        .opcode = roce_qp_service(qp) | operations[answer->started][last],
        .dest_qpn = qp->attr.dest_qpn,
        .psn = answer->next_psn,
        .length = last ? answer->range.length : roce_path_mtu(rq),
        .syndrome = ROCE_ACK_NO_CREDITS,
        .msn = answer->msn,
    };
    RuetBuffer buffer = { .qp = qp, .length = answer->range.length };
    uint8_t *payload;

    if (answer->request == ROCE_COMPARE_SWAP ||
        answer->request == ROCE_FETCH_ADD) {
        packet.opcode = roce_qp_service(qp) | ROCE_ATOMIC_ACKNOWLEDGE;
        packet.original = answer->original;
    }
    qp->xrc_srq = answer->xrc_srq;
    payload = roce_packet_begin(qp, &qp->path, &packet);
    if (!ruet_key_resolve(qp, &answer->range, RUET_ACCESS_REMOTE_READ,
                          &buffer.mr, &buffer.start) ||
        !ruet_message_load(&buffer, &resp->ahead,
                           (RuetPayload){ payload, 0, packet.length },
                           packet.psn, packet.psn + 1)) {
        reply_read_failed(rq, answer);
        return;
    }
    roce_packet_finish(qp, &qp->path, &packet, payload);

    answer->started = true;
    answer->next_psn++;
    answer->range.addr += packet.length;
    answer->range.length -= packet.length;
    if (last) {
        reply_end_answer(resp, answer);
    }
}

/* A receive's completion reports the fault if it can, else an event does. */
static void reply_fail(RoceQp *rq)
{
    RoceResponder *resp = &rq->responder;

    if (resp->recv_status) {
        ruet_qp_fail_recv(&rq->qp, resp->recv_status);
        return;
    }
    ruet_qp_fail(&rq->qp, RUET_QPS_ERR, "it has refused PSN 0x%06x as %s",
                 extract32(resp->reply_psn, 0, ROCE_PSN_BITS),
                 resp->syndrome == ROCE_NAK_ACCESS ? "an access error" :
                                                     "an invalid request");
    ruet_event_async(&rq->qp.obj, resp->syndrome == ROCE_NAK_ACCESS ?
                                      RUET_EVENT_QP_ACCESS_ERROR :
                                      RUET_EVENT_QP_REQUEST_ERROR);
}

bool roce_reply_step(RoceQp *rq)
{
    RoceResponder *resp = &rq->responder;

    if (resp->pending) {
        uint32_t age = MIN(resp->next_answer - resp->first_pending,
                           roce_answers_kept(resp));

        resp->first_pending = resp->next_answer - age;
        while (!roce_answer_at(resp, resp->first_pending)->pending) {
            resp->first_pending++;
        }
        reply_build_answer(rq, roce_answer_at(resp, resp->first_pending));
        return true;
    }
    if (!resp->reply) {
        return false;
    }

    resp->reply = false;
    reply_build_acknowledge(rq, resp->syndrome, resp->reply_psn);
    if (resp->failing) {
        reply_fail(rq);
    }
    return true;
}
