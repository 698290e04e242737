/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The tail loss probe, as TCP has it.
 *
 * A responder notices a gap when a later packet arrives.  Nothing follows the
 * last packet in flight, so its loss, or its ACK's, would wait for the timeout.
 * A requester that hears nothing therefore sends one packet again much sooner,
 * which draws an ACK or a NAK.  That is no retry, and the timeout runs on.
 *
 * A healthy peer on a busy host can be silent for as long, so only a wire that
 * has lately lost a packet is probed.
 */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma-uet/core/stream.h"
#include "connection.h"
#include "hw/rdma-uet/trace.h"

#define SILENCE_NS     (10 * SCALE_MS)
#define LOSS_MEMORY_NS (10 * NANOSECONDS_PER_SECOND)

void roce_tail_probe_note_loss(RoceQp *rq)
{
    rq->requester.share.window->lossy_until =
        ruet_now(rq->qp.obj.core) + LOSS_MEMORY_NS;
}

static void tail_probe_expire(RuetTimer *timer)
{
    RoceQp *rq = container_of(timer, RoceQp, requester.tail_probe);

    rq->requester.tail_probe_due = true;
    ruet_qp_wake(&rq->qp);
}

void roce_tail_probe_start(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    RuetCore *core = rq->qp.obj.core;

    if (ruet_now(core) < req->share.window->lossy_until) {
        ruet_timer_start(core, &req->tail_probe, SILENCE_NS, tail_probe_expire);
    }
}

void roce_tail_probe_stop(RoceQp *rq)
{
    ruet_timer_stop(rq->qp.obj.core, &rq->requester.tail_probe);
    rq->requester.tail_probe_due = false;
}

bool roce_tail_probe_step(RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    uint32_t psn;

    if (likely(!req->tail_probe_due)) {
        return false;
    }
    req->tail_probe_due = false;
    /* After a NAK, the responder ignores all but the packet that it named. */
    psn = req->went_back ? req->unacked_psn : req->next_psn - 1;
    trace_rdma_uet_roce_tail_probe(rq->qp.obj.number,
                                   extract32(psn, 0, ROCE_PSN_BITS));
    return roce_request_repeat(rq, psn);
}

void roce_tail_probe_visit(RuetStream *s, RoceQp *rq)
{
    RoceRequester *req = &rq->requester;
    bool active;

    ruet_visit_future(s, &req->share.window->lossy_until);
    ruet_visit_timer(s, &req->tail_probe, tail_probe_expire);
    VISIT_BOOL(s, req->tail_probe_due);
    active = req->tail_probe_due || ruet_timer_pending(&req->tail_probe);
    ruet_stream_require(s, !active || req->next_psn != req->unacked_psn,
                        "it probes with nothing in flight");
}
