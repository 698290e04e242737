/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults that befall frames.
 *
 * Frames come here, and leave, only between the scheduler's steps.  One that
 * has been held back meets no rule a second time.
 */
#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "net/checksum.h"
#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/qp.h"
#include "fault.h"

#define ECN_CONGESTED 3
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
typedef struct Fate {
    RuetFrame frame;
    uint8_t *copy; /* its data, once that has been changed */
    unsigned duplicates;
    int64_t delay;
    int64_t yield_time;
    uint32_t yields;
    RuetRule *holder; /* the last rule that needs it kept */
    bool lost;
} Fate;

static void forget(RuetFaults *faults, RuetHeldFrame *held)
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
        forget(core->faults, held);
    }
    ruet_timer_stop(core, &core->faults->release);
}

static void enqueue(RuetFaults *faults, RuetHeldFrame *held)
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

static void hold(RuetPort *port, RuetWay way, const Fate *fate, int64_t time,
                 uint32_t yields)
{
    RuetFaults *faults = port->core->faults;
    RuetHeldFrame *held;

    if (faults->held_count == RUET_MAX_HELD) {
        fate->holder->overflowed++;
        return;
    }
    held = g_malloc(sizeof(*held) + fate->frame.length);
    *held = (RuetHeldFrame){
        .port = port,
        .way = way,
        .due = ruet_now(port->core) + time,
        .yields = yields,
        .length = fate->frame.length,
    };
    memcpy(held->data, fate->frame.data, held->length);
    faults->held_count++;
    faults->yielding += yields > 0;
    enqueue(faults, held);
}

static void overtake(RuetPort *port, RuetWay way)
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
            enqueue(faults, held);
        }
    }
}

static void forward_held(const RuetHeldFrame *held)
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

static void release(RuetTimer *timer)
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
            forward_held(held);
            forget(core->faults, held);
            budget--;
        }
    }
    if (wait != RUET_NEVER) {
        ruet_timer_start(core, timer, wait, release);
    }
}

static uint8_t *writable(Fate *fate)
{
    if (!fate->copy) {
        fate->copy = g_memdup2(fate->frame.data, fate->frame.length);
        fate->frame.data = fate->copy;
    }
    return fate->copy;
}

/* Left to itself, this spares the headers that get the frame to its CRC. */
static void corrupt(RuetCore *core, const RuetRule *rule, Fate *fate)
{
    const RuetFrame *frame = &fate->frame;
    size_t start = frame->l4 ? frame->l4 + RUET_UDP_HLEN : frame->l3;
    size_t end = frame->l4 ? MIN(frame->l3_end, frame->length) : frame->length;
    uint32_t draw = ruet_rule_draw(core, rule, 1);
    size_t offset =
        start < end ? start + draw / 8 % (end - start) : frame->length - 1;

    if (ruet_rule_has(rule, RUET_KEY_OFFSET)) {
        offset = rule->values[RUET_KEY_OFFSET];
    }
    writable(fate)[offset] ^= 1 << draw % 8;
}

static void mark(Fate *fate)
{
    const RuetFrame *frame = &fate->frame;
    uint8_t *ip = writable(fate) + frame->l3;

    if (ruet_frame_has(frame, RUET_LAYER_IPV6)) {
        ip[1] |= ECN_CONGESTED << 4;
        return;
    }
    ip[1] |= ECN_CONGESTED;
    stw_be_p(ip + 10, 0);
    stw_be_p(ip + 10, net_raw_checksum(ip, frame->l4 - frame->l3));
}

static void apply(RuetCore *core, RuetRule *rule, RuetQp *qp, Fate *fate)
{
    switch (rule->action) {
    case RUET_DO_DUPLICATE:
        fate->duplicates++;
        fate->holder = rule;
        break;
    case RUET_DO_REORDER:
        fate->yields += rule->values[RUET_KEY_BY];
        fate->yield_time += rule->values[RUET_KEY_TIME];
        fate->holder = rule;
        break;
    case RUET_DO_DELAY:
        fate->delay += rule->values[RUET_KEY_TIME];
        fate->holder = rule;
        break;
    case RUET_DO_CORRUPT:
        corrupt(core, rule, fate);
        break;
    case RUET_DO_ECN:
        mark(fate);
        break;
    case RUET_DO_QP_ERROR:
        ruet_fault_qp(qp, rule);
        break;
    case RUET_DO_FATAL:
        ruet_fault_fatal(core, rule);
        fate->lost = true;
        break;
    default:
        fate->lost = true;
    }
}

static bool matches_frame(const RuetRule *rule, const RuetPort *port,
                          const RuetFrame *frame, const RuetFrameClass *class, RuetRuleProtocol protocol)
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

static bool matches_end(const RuetRule *rule, RuetDirection direction,
                        const RuetFrame *frame, const RuetQp *qp)
{
    const uint8_t *peer =
        direction == RUET_TX ? frame->key.dmac : frame->key.smac;

    return rule->values[RUET_KEY_DIR] & BIT(direction) &&
           ruet_rule_admits(rule, RUET_KEY_PEER, ruet_mac_value(peer)) &&
           ruet_rule_admits(rule, RUET_KEY_QP,
                            qp ? qp->obj.handle : RUET_UNKNOWN) &&
           (rule->action != RUET_DO_QP_ERROR ||
            (qp && ruet_qp_can_receive(qp)));
}

static RuetRuleProtocol fault_classify(RuetFrameClass *class, RuetPort *port, const RuetFrame *frame, RuetWay way)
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
static void judge(RuetPort *port, const RuetFrame *frame, RuetWay way,
                  Fate *fate)
{
    RuetFrameClass class = {
        .kind = RUET_PACKET_OTHER,
        .opcode = RUET_UNKNOWN,
        .job = RUET_UNKNOWN,
        .qps[RUET_TX] = (RuetQp *)frame->sender,
    };
    RuetRuleProtocol protocol = fault_classify(&class, port, frame, way);
    GPtrArray *rules = port->core->faults->rules;

    for (unsigned i = 0; i < rules->len && !fate->lost; i++) {
        RuetRule *rule = rules->pdata[i];
        RuetQp *qp;

        if (!matches_frame(rule, port, frame, &class, protocol)) {
            continue;
        }
        if (way != RUET_WAY_IN &&
            matches_end(rule, RUET_TX, frame, class.qps[RUET_TX])) {
            qp = class.qps[RUET_TX];
        } else if (way != RUET_WAY_OUT &&
                   matches_end(rule, RUET_RX, frame, class.qps[RUET_RX])) {
            qp = class.qps[RUET_RX];
        } else {
            continue;
        }
        if (ruet_rule_fires(port->core, rule)) {
            apply(port->core, rule, qp, fate);
        }
    }
}

static void dispatch(RuetPort *port, RuetWay way, Fate *fate)
{
    RuetFaults *faults = port->core->faults;
    int64_t time = fate->delay + fate->yield_time;
    /* No frame that passes can cut a delay short. */
    uint32_t yields = fate->delay ? 0 : fate->yields;

    if (time) {
        hold(port, way, fate, time, yields);
    } else {
        if (fate->copy) {
            ruet_frame_parse(&fate->frame, fate->copy, fate->frame.length);
        }
        ruet_port_forward(port, &fate->frame, way);
        if (faults->yielding) {
            overtake(port, way);
        }
    }
    for (unsigned i = 0; i < fate->duplicates; i++) {
        hold(port, way, fate, time, yields);
    }
    if (faults->held_count) {
        release(&faults->release);
    }
}

void ruet_fault_frame(RuetPort *port, const RuetFrame *frame, RuetWay way)
{
    Fate fate = { .frame = *frame };

    judge(port, frame, way, &fate);
    if (!fate.lost) {
        dispatch(port, way, &fate);
    }
    g_free(fate.copy);
}
