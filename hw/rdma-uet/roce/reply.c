/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an RC responder sends: read data, then at most one ACK or NAK.
 *
 * The order matters.  A requester that sees a later PSN acknowledged before
 * its read is answered takes the answer for lost (IBA 9.7.5.1).
 */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "../core/stats.h"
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

static void start_read(RoceQp *rq, unsigned slot, const RuetSge *range,
                       uint32_t psn)
{
    RoceRead *read = &rq->responder.reads[slot];

    read->range = *range;
    read->next_psn = psn;
    read->started = false;
    rq->responder.pending_reads |= BIT(slot);
    ruet_qp_wake(&rq->qp);
}

/* A replay does not count towards the limit: the requester may not need it. */
bool roce_reply_read(RoceQp *rq, const RuetSge *range, uint32_t psn)
{
    RoceResponder *resp = &rq->responder;
    unsigned slot = resp->next_read % RUET_MAX_READS;

    if (ctpop32(resp->new_reads) >= rq->qp.attr.max_peer_reads) {
        return false;
    }
    resp->next_read++;
    resp->new_reads |= BIT(slot);
    resp->reads[slot] = (RoceRead){
        .first_psn = psn,
        .end_psn = psn + roce_packet_count(rq, range->length),
        .msn = resp->msn + 1,
    };
    start_read(rq, slot, range, psn);
    return true;
}

/* One that matches no remembered read is dropped in silence. */
void roce_reply_read_again(RoceQp *rq, const RuetSge *range, uint32_t psn)
{
    for (unsigned slot = 0; slot < RUET_MAX_READS; slot++) {
        const RoceRead *read = &rq->responder.reads[slot];

        if (psn - read->first_psn < read->end_psn - read->first_psn &&
            roce_packet_count(rq, range->length) <= read->end_psn - psn) {
            start_read(rq, slot, range, psn);
            return;
        }
    }
}

static void build_acknowledge(RoceQp *rq, uint8_t syndrome, uint32_t psn)
{
    RuetQp *qp = &rq->qp;
    RocePacket packet = {
        .opcode = ROCE_RC | ROCE_ACKNOWLEDGE,
        .dest_qpn = le32_to_cpu(qp->attr.dest_qpn),
        .psn = psn,
        .syndrome = syndrome,
        .msn = rq->responder.msn,
    };

    roce_packet_finish(qp, &qp->path, &packet,
                       roce_packet_begin(qp, &qp->path, &packet));
}

/* The region went away between the request and this packet. */
static void read_failed(RoceQp *rq, unsigned slot)
{
    RoceResponder *resp = &rq->responder;
    uint32_t psn = resp->reads[slot].next_psn;

    ruet_count(rq->qp.port, &rq->qp, RUET_STAT_ACCESS_ERRORS, 1);
    if (resp->new_reads & BIT(slot)) {
        resp->pending_reads = 0;
        resp->recv_status = RUET_WC_SUCCESS;
        roce_reply_fatal(rq, ROCE_NAK_ACCESS, psn);
    } else {
        /* A stray duplicate must not end a healthy connection. */
        resp->pending_reads &= ~BIT(slot);
        build_acknowledge(rq, ROCE_NAK_ACCESS, psn);
    }
}

static void build_read_response(RoceQp *rq, unsigned slot)
{
    static const uint8_t operations[2][2] = {
        { ROCE_READ_RESPONSE_FIRST, ROCE_READ_RESPONSE_ONLY },
        { ROCE_READ_RESPONSE_MIDDLE, ROCE_READ_RESPONSE_LAST },
    };
    RoceResponder *resp = &rq->responder;
    RoceRead *read = &resp->reads[slot];
    bool last = read->range.length <= roce_path_mtu(rq);
    RuetQp *qp = &rq->qp;
    RocePacket packet = {
        .opcode = ROCE_RC | operations[read->started][last],
        .dest_qpn = le32_to_cpu(qp->attr.dest_qpn),
        .psn = read->next_psn,
        .length = last ? read->range.length : roce_path_mtu(rq),
        .syndrome = ROCE_ACK_NO_CREDITS,
        .msn = read->msn,
    };
    RuetSge piece = { read->range.addr, packet.length, read->range.key };
    uint8_t *payload = roce_packet_begin(qp, &qp->path, &packet);

    if (!ruet_key_copy(qp, &piece, RUET_ACCESS_REMOTE_READ, payload,
                       RUET_FROM_GUEST)) {
        read_failed(rq, slot);
        return;
    }
    roce_packet_finish(qp, &qp->path, &packet, payload);

    read->started = true;
    read->next_psn++;
    read->range.addr += packet.length;
    read->range.length -= packet.length;
    if (last) {
        resp->pending_reads &= ~BIT(slot);
        resp->new_reads &= ~BIT(slot);
    }
}

/* A receive's completion reports the fault if it can, else an event does. */
static void fail(RoceQp *rq)
{
    RoceResponder *resp = &rq->responder;

    if (resp->recv_status) {
        ruet_qp_fail_recv(&rq->qp, resp->recv_status);
        return;
    }
    ruet_qp_set_state(&rq->qp, RUET_QPS_ERR);
    ruet_event_async(&rq->qp.obj, resp->syndrome == ROCE_NAK_ACCESS ?
                                      RUET_EVENT_QP_ACCESS_ERROR :
                                      RUET_EVENT_QP_REQUEST_ERROR);
}

bool roce_reply_step(RoceQp *rq)
{
    RoceResponder *resp = &rq->responder;

    if (resp->pending_reads) {
        unsigned slot = resp->next_read % RUET_MAX_READS; /* the oldest */

        while (!(resp->pending_reads & BIT(slot))) {
            slot = (slot + 1) % RUET_MAX_READS;
        }
        build_read_response(rq, slot);
        return true;
    }
    if (!resp->reply) {
        return false;
    }

    resp->reply = false;
    build_acknowledge(rq, resp->syndrome, resp->reply_psn);
    if (resp->failing) {
        fail(rq);
    }
    return true;
}
