/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults that befall frames.
 *
 * Frames come here, and leave, only between the scheduler's steps.  One that
 * has been held back meets no rule a second time.
 */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/qp.h"
#include "fault.h"

/* The scheduler has a turn after this many, so that they can be answered. */
#define RELEASE_BURST    64
#define BLOCKED_RETRY_NS (100 * SCALE_US)

struct RuetHeldFrame {
    QTAILQ_ENTRY(RuetHeldFrame) link;
    RuetPort *port;
    RuetWay way;
    int64_t due;
    uint32_t yields; /* it is due sooner if this many more frames pass it */
    size_t length;
    uint8_t data[];
};

/* What the rules have made of one frame so far. */
typedef struct FaultOutcome {
    RuetFrame frame;
    uint8_t *copy; /* its data, once that has been changed */
    unsigned duplicates;
    int64_t delay;
    int64_t yield_time;
    uint32_t yields;
    RuetRule *holder; /* the last rule that needs it kept */
    bool lost;
} FaultOutcome;

static void fault_forget(RuetFaults *faults, RuetHeldFrame *held)
{
    QTAILQ_REMOVE(&faults->held, held, link);
    faults->held_count--;
    faults->yielding -= held->yields > 0;
    g_free(held);
}

void ruet_faults_discard_frames(RuetCore *core)
{
    RuetHeldFrame *held, *next;

    QTAILQ_FOREACH_SAFE(held, &core->faults->held, link, next) {
        fault_forget(core->faults, held);
    }
    ruet_timer_stop(core, &core->faults->release);
}

static void fault_enqueue(RuetFaults *faults, RuetHeldFrame *held)
{
    RuetHeldFrame *earlier;

    QTAILQ_FOREACH_REVERSE(earlier, &faults->held, link) {
        if (earlier->due <= held->due) {
            QTAILQ_INSERT_AFTER(&faults->held, earlier, held, link);
            return;
        }
    }
    QTAILQ_INSERT_HEAD(&faults->held, held, link);
}

static void fault_hold(RuetPort *port, RuetWay way, const FaultOutcome *outcome,
                       int64_t time, uint32_t yields)
{
    RuetFaults *faults = port->core->faults;
    RuetHeldFrame *held;

    if (faults->held_count == RUET_MAX_HELD) {
        outcome->holder->overflowed++;
        return;
    }
    held = g_malloc(sizeof(*held) + outcome->frame.length);
    *held = (RuetHeldFrame){
        .port = port,
        .way = way,
        .due = ruet_now(port->core) + time,
        .yields = yields,
        .length = outcome->frame.length,
    };
    memcpy(held->data, outcome->frame.data, held->length);
    faults->held_count++;
    faults->yielding += yields > 0;
    fault_enqueue(faults, held);
}

static void fault_overtake(RuetPort *port, RuetWay way)
{
    RuetFaults *faults = port->core->faults;
    RuetHeldFrame *held, *next;

    QTAILQ_FOREACH_SAFE(held, &faults->held, link, next) {
        if (!held->yields || held->port != port || held->way != way) {
            continue;
        }
        if (--held->yields == 0) {
            faults->yielding--;
            held->due = MIN(held->due, ruet_now(port->core));
            QTAILQ_REMOVE(&faults->held, held, link);
            fault_enqueue(faults, held);
        }
    }
}

static void fault_forward_held(const RuetHeldFrame *held)
{
    RuetPort *port = held->port;
    RuetFrame frame;

    if (ruet_running(port->core) && port->flags & RUET_PORT_ENABLED &&
        (port->link_up || held->way == RUET_WAY_LOOP)) {
        ruet_frame_parse(&frame, held->data, held->length);
        port->core->frame_serial++;
        ruet_port_forward(port, &frame, held->way);
    }
}

static void fault_release(RuetTimer *timer)
{
    RuetCore *core = container_of(timer, RuetFaults, release)->core;
    int64_t now = ruet_now(core), wait = RUET_NEVER;
    unsigned budget = RELEASE_BURST;
    RuetHeldFrame *held, *next;

    QTAILQ_FOREACH_SAFE(held, &core->faults->held, link, next) {
        if (held->due > now || !budget) {
            wait = MIN(wait, MAX(held->due - now, 1));
            break;
        }
        if (held->way == RUET_WAY_OUT && held->port->blocked) {
            wait = BLOCKED_RETRY_NS;
        } else {
            fault_forward_held(held);
            fault_forget(core->faults, held);
            budget--;
        }
    }
    if (wait != RUET_NEVER) {
        ruet_timer_start(core, timer, wait, fault_release);
    }
}

static uint8_t *fault_writable(FaultOutcome *outcome)
{
    if (!outcome->copy) {
        outcome->copy = g_memdup2(outcome->frame.data, outcome->frame.length);
        outcome->frame.data = outcome->copy;
    }
    return outcome->copy;
}

/*
 * Without an offset, this spares the headers, so that the frame reaches the
 * check of its CRC.
 */
static void fault_corrupt(RuetCore *core, const RuetRule *rule,
                          FaultOutcome *outcome)
{
    const RuetFrame *frame = &outcome->frame;
    size_t start = frame->l4 ? frame->l4 + RUET_UDP_HLEN : frame->l3;
    size_t end = frame->l4 ? MIN(frame->l3_end, frame->length) : frame->length;
    uint32_t draw = ruet_rule_draw(core, rule, 1);
    size_t offset =
        start < end ? start + draw / 8 % (end - start) : frame->length - 1;

    if (ruet_rule_has(rule, RUET_KEY_OFFSET)) {
        offset = rule->values[RUET_KEY_OFFSET];
    }
    fault_writable(outcome)[offset] ^= 1 << draw % 8;
}

static void fault_mark(FaultOutcome *outcome)
{
    const RuetFrame *frame = &outcome->frame;

    ruet_frame_set_traffic_class(frame, fault_writable(outcome),
                                 frame->key.traffic_class | RUET_ECN_CONGESTED);
}

static void fault_apply(RuetCore *core, RuetRule *rule, RuetQp *qp,
                        FaultOutcome *outcome)
{
    switch (rule->action) {
    case RUET_DO_DUPLICATE:
        outcome->duplicates++;
        outcome->holder = rule;
        break;
    case RUET_DO_REORDER:
        outcome->yields += rule->values[RUET_KEY_BY];
        outcome->yield_time += rule->values[RUET_KEY_TIME];
        outcome->holder = rule;
        break;
    case RUET_DO_DELAY:
        outcome->delay += rule->values[RUET_KEY_TIME];
        outcome->holder = rule;
        break;
    case RUET_DO_CORRUPT:
        fault_corrupt(core, rule, outcome);
        break;
    case RUET_DO_ECN:
        fault_mark(outcome);
        break;
    case RUET_DO_QP_ERROR:
        ruet_fault_qp(qp, rule);
        break;
    case RUET_DO_FATAL:
        ruet_fault_fatal(core, rule);
        outcome->lost = true;
        break;
    default:
        outcome->lost = true;
    }
}

static bool fault_matches_frame(const RuetRule *rule, const RuetPort *port,
                                const RuetFrame *frame,
                                const RuetFrameClass *class,
                                RuetRuleProtocol protocol)
{
    return rule->occasion == RUET_ON_FRAME &&
           ruet_rule_admits(rule, RUET_KEY_PORT, port->number) &&
           ruet_rule_admits(rule, RUET_KEY_PROTO, protocol) &&
           ruet_rule_admits(rule, RUET_KEY_JOB, class->job) &&
           (ruet_rule_admits(rule, RUET_KEY_OPCODE, class->opcode) ||
            ruet_rule_admits(rule, RUET_KEY_OPCODE, class->kind)) &&
           rule->values[RUET_KEY_OFFSET] < frame->length &&
           (rule->action != RUET_DO_ECN ||
            ruet_frame_has(frame, RUET_LAYER_IPV4 | RUET_LAYER_IPV6));
}

static bool fault_matches_end(const RuetRule *rule, RuetDirection direction,
                              const RuetFrame *frame, const RuetQp *qp)
{
    const uint8_t *peer =
        direction == RUET_TX ? frame->key.dmac : frame->key.smac;

    return rule->values[RUET_KEY_DIR] & BIT(direction) &&
           ruet_rule_admits(rule, RUET_KEY_PEER, ruet_mac_value(peer)) &&
           ruet_rule_admits(rule, RUET_KEY_QP,
                            qp ? qp->obj.number : RUET_UNKNOWN) &&
           (rule->action != RUET_DO_QP_ERROR ||
            (qp && ruet_qp_can_receive(qp)));
}

static RuetRuleProtocol fault_classify(RuetFrameClass *class, RuetPort *port,
                                       const RuetFrame *frame, RuetWay way)
{
    const RuetProtocol *const *each = port->core->interface->protocols;

    for (; *each; each++) {
        if ((*each)->classify && (*each)->classify(class, port, frame, way)) {
            return ruet_rule_protocol((*each)->name);
        }
    }
    return RUET_PROTO_OTHER;
}

/* A frame that loops back is both sent and received, but matches only once. */
static void fault_match_rules(RuetPort *port, const RuetFrame *frame,
                              RuetWay way, FaultOutcome *outcome)
{
    RuetFrameClass class = {
        .kind = RUET_PACKET_OTHER,
        .opcode = RUET_UNKNOWN,
        .job = RUET_UNKNOWN,
        .qps[RUET_TX] = (RuetQp *)frame->sender,
    };
    RuetRuleProtocol protocol = fault_classify(&class, port, frame, way);
    GPtrArray *rules = port->core->faults->rules;

    for (unsigned i = 0; i < rules->len && !outcome->lost; i++) {
        RuetRule *rule = rules->pdata[i];
        RuetQp *qp;

        if (!fault_matches_frame(rule, port, frame, &class, protocol)) {
            continue;
        }
        if (way != RUET_WAY_IN &&
            fault_matches_end(rule, RUET_TX, frame, class.qps[RUET_TX])) {
            qp = class.qps[RUET_TX];
        } else if (way != RUET_WAY_OUT &&
                   fault_matches_end(rule, RUET_RX, frame,
                                     class.qps[RUET_RX])) {
            qp = class.qps[RUET_RX];
        } else {
            continue;
        }
        if (ruet_rule_fires(port->core, rule)) {
            fault_apply(port->core, rule, qp, outcome);
        }
    }
}

static void fault_dispatch(RuetPort *port, RuetWay way, FaultOutcome *outcome)
{
    RuetFaults *faults = port->core->faults;
    int64_t time = outcome->delay + outcome->yield_time;
    /* No frame that passes can cut a delay short. */
    uint32_t yields = outcome->delay ? 0 : outcome->yields;

    if (time) {
        fault_hold(port, way, outcome, time, yields);
    } else {
        if (outcome->copy) {
            ruet_frame_parse(&outcome->frame, outcome->copy,
                             outcome->frame.length);
        }
        ruet_port_forward(port, &outcome->frame, way);
        if (faults->yielding) {
            fault_overtake(port, way);
        }
    }
    for (unsigned i = 0; i < outcome->duplicates; i++) {
        fault_hold(port, way, outcome, time, yields);
    }
    if (faults->held_count) {
        fault_release(&faults->release);
    }
}

void ruet_fault_frame(RuetPort *port, const RuetFrame *frame, RuetWay way)
{
    FaultOutcome outcome = { .frame = *frame };

    fault_match_rules(port, frame, way, &outcome);
    if (!outcome.lost) {
        fault_dispatch(port, way, &outcome);
    }
    g_free(outcome.copy);
}
