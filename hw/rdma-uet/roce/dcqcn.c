/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * DCQCN's reaction point, as in section 3.1 of the paper.
 *
 * A CNP cuts the QP's rate by alpha / 2, where alpha estimates how often CNPs
 * come.  The rate then climbs halfway back to a target at each step of a timer
 * and of a byte counter.  After some steps the target itself rises.
 *
 * Neither of the paper's timers really runs.  Their steps are caught up with
 * when the QP next sends or is notified.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/core/stream.h"
#include "connection.h"
#include "hw/rdma-uet/trace.h"

/* After so many steps with no CNP and no packet, a QP starts afresh. */
#define MAX_IDLE_STEPS 4096
#define MAX_STEPS      UINT16_MAX
#define MIN_RATE       1000

static void dcqcn_increase(RoceDcqcn *flow, const RuetLinkSettings *link)
{
    uint32_t fewer = MIN(flow->timer_steps, flow->byte_steps);
    uint32_t more = MAX(flow->timer_steps, flow->byte_steps);
    const RuetDcqcnSettings *settings = &link->dcqcn;

    if (fewer > settings->fast_steps) {
        flow->target += (fewer - settings->fast_steps) * settings->hyper_step;
    } else if (more > settings->fast_steps) {
        flow->target += settings->additive_step;
    }
    flow->target = MIN(flow->target, ruet_link_speed(link));
    flow->rate = DIV_ROUND_UP(flow->rate + flow->target, 2);
}

/* Moves *@since on by whole intervals, and returns how many. */
static int64_t dcqcn_steps_due(int64_t *since, int64_t now, int64_t interval)
{
    int64_t steps = (now - *since) / interval;

    *since += steps * interval;
    return steps;
}

static void dcqcn_catch_up(RoceQp *rq, int64_t now)
{
    const RuetLinkSettings *link = &rq->qp.port->link;
    RoceDcqcn *flow = &rq->dcqcn;
    int64_t decays =
        dcqcn_steps_due(&flow->alpha_at, now, link->dcqcn.alpha_interval);
    int64_t increases = dcqcn_steps_due(&flow->increased_at, now,
                                        link->dcqcn.increase_interval);

    if (increases > MAX_IDLE_STEPS || !link->dcqcn.enabled) {
        flow->rate = 0;
        return;
    }
    for (decays = MIN(decays, MAX_IDLE_STEPS); decays > 0; decays--) {
        flow->alpha -= flow->alpha * link->dcqcn.gain / RUET_ONE;
    }
    for (; increases > 0; increases--) {
        flow->timer_steps += flow->timer_steps < MAX_STEPS;
        dcqcn_increase(flow, link);
    }
    if (flow->rate >= ruet_link_speed(link)) {
        flow->rate = 0;
    }
}

static void dcqcn_cut(RoceDcqcn *flow, const RuetLinkSettings *link,
                      int64_t now)
{
    const RuetDcqcnSettings *settings = &link->dcqcn;
    uint64_t floor = MIN(settings->min_rate, ruet_link_speed(link));

    /*
     * The CNPs of one episode go on coming until the queue has drained.  Like
     * ConnectX, keep the target from before the first of them.
     */
    if (settings->clamp_target || flow->timer_steps || flow->byte_steps) {
        flow->target = flow->rate;
    }
    flow->rate -= flow->rate * flow->alpha / (2 * RUET_ONE);
    flow->rate = MAX(flow->rate, floor);
    flow->target = MAX(flow->target, floor);
    flow->alpha += (RUET_ONE - flow->alpha) * settings->gain / RUET_ONE;
    flow->timer_steps = flow->byte_steps = flow->bytes = 0;
    flow->cut_at = flow->alpha_at = flow->increased_at = now;
}

void roce_dcqcn_notified(RoceQp *rq)
{
    RuetPort *port = rq->qp.port;
    const RuetLinkSettings *link = &port->link;
    int64_t now = ruet_now(port->core);
    RoceDcqcn *flow = &rq->dcqcn;

    if (!link->dcqcn.enabled) {
        ruet_drop(port, &rq->qp, RUET_STAT_RP_CNP_IGNORED);
        return;
    }
    ruet_count(port, &rq->qp, RUET_STAT_RP_CNP_HANDLED, 1);
    if (flow->rate) {
        dcqcn_catch_up(rq, now);
    }
    if (!flow->rate) {
        flow->rate = flow->target = ruet_link_speed(link);
        flow->alpha = RUET_ONE;
    } else if (now - flow->cut_at < link->dcqcn.cut_interval) {
        return;
    }
    dcqcn_cut(flow, link, now);
    trace_rdma_uet_roce_rate_cut(rq->qp.obj.number, flow->rate, flow->alpha);
}

static void dcqcn_resume(RuetTimer *timer)
{
    RoceQp *rq = container_of(timer, RoceQp, dcqcn.pacer.timer);

    ruet_pacer_expired(rq->qp.port, &rq->dcqcn.pacer);
    ruet_qp_wake(&rq->qp);
}

bool roce_dcqcn_holds(RoceQp *rq)
{
    dcqcn_catch_up(rq, ruet_now(rq->qp.obj.core));
    return rq->dcqcn.rate &&
           ruet_pacer_holds(rq->qp.port, &rq->dcqcn.pacer, dcqcn_resume);
}

void roce_dcqcn_sent(RoceQp *rq, size_t length)
{
    RuetPort *port = rq->qp.port;
    RoceDcqcn *flow = &rq->dcqcn;

    ruet_pacer_charge(port, &flow->pacer, length, flow->rate);
    flow->bytes += length;
    if (flow->bytes >= port->link.dcqcn.byte_counter) {
        flow->bytes = 0;
        flow->byte_steps += flow->byte_steps < MAX_STEPS;
        dcqcn_increase(flow, &port->link);
    }
}

void roce_dcqcn_halt(RoceQp *rq)
{
    ruet_timer_stop(rq->qp.obj.core, &rq->dcqcn.pacer.timer);
    rq->dcqcn = (RoceDcqcn){ 0 };
}

void roce_dcqcn_visit(RuetStream *s, RoceQp *rq)
{
    RoceDcqcn *flow = &rq->dcqcn;
    bool limited = flow->rate;

    if (!VISIT_BOOL(s, limited)) {
        return;
    }
    VISIT_RANGE(s, 64, flow->rate, MIN_RATE, RUET_MAX_RATE);
    VISIT_RANGE(s, 64, flow->target, MIN_RATE, RUET_MAX_RATE);
    VISIT_RANGE(s, 32, flow->alpha, 0, RUET_ONE);
    VISIT(s, 16, flow->timer_steps);
    VISIT(s, 16, flow->byte_steps);
    VISIT(s, 32, flow->bytes);
    ruet_visit_past(s, &flow->cut_at);
    ruet_visit_past(s, &flow->alpha_at);
    ruet_visit_past(s, &flow->increased_at);
    ruet_visit_future(s, &flow->pacer.next_at);
}

void roce_dcqcn_describe(Visitor *v, RoceQp *rq)
{
    const RoceDcqcn *flow = &rq->dcqcn;

    if (flow->rate) {
        ruet_begin_dict(v, "dcqcn");
        ruet_put_number(v, "rate", flow->rate);
        ruet_put_number(v, "target-rate", flow->target);
        ruet_put_number(v, "alpha-ppm", flow->alpha * 1000000ULL / RUET_ONE);
        ruet_end_dict(v);
    }
}
