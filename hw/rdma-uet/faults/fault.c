/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's fault rules, and the faults of the device itself */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "qapi/error.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/qp.h"
#include "fault.h"
#include "hw/rdma-uet/trace.h"

uint32_t ruet_rule_draw(const RuetCore *core, const RuetRule *rule,
                        uint32_t salt)
{
    return qemu_xxhash6(core->faults->seed, rule->matched,
                        g_str_hash(rule->text), salt);
}

bool ruet_rule_fires(RuetCore *core, RuetRule *rule)
{
    const uint64_t *values = rule->values;

    rule->matched++;
    if (rule->matched < values[RUET_KEY_NTH] ||
        (rule->matched - values[RUET_KEY_NTH]) % values[RUET_KEY_EVERY] ||
        rule->fired == values[RUET_KEY_LIMIT] ||
        ruet_rule_draw(core, rule, 0) >= values[RUET_KEY_RATE]) {
        return false;
    }
    rule->fired++;
    trace_rdma_uet_fault(rule->text, rule->matched);
    return true;
}

static char *fault_reason(const RuetRule *rule)
{
    return g_strdup_printf("fault rule '%s'", rule->text);
}

static void fault_overrun(RuetCq *cq, const RuetRule *rule)
{
    g_autofree char *reason = fault_reason(rule);

    ruet_cq_fail(cq, reason);
}

void ruet_fault_qp(RuetQp *qp, const RuetRule *rule)
{
    g_autofree char *reason = fault_reason(rule);

    ruet_qp_fatal(qp, reason);
}

void ruet_fault_fatal(RuetCore *core, const RuetRule *rule)
{
    g_autofree char *reason = fault_reason(rule);

    ruet_device_fail(core, reason);
}

static void fault_end_stall(RuetTimer *timer)
{
    RuetCore *core = container_of(timer, RuetFaults, resume)->core;

    ruet_timer_stop(core, timer);
    core->faults->stall = NULL;
}

static void fault_stall(RuetCore *core, const RuetRule *rule, uint32_t serial)
{
    RuetFaults *faults = core->faults;

    faults->stall = rule;
    faults->stalled_command = serial;
    if (ruet_rule_has(rule, RUET_KEY_TIME)) {
        ruet_timer_start(core, &faults->resume, rule->values[RUET_KEY_TIME],
                         fault_end_stall);
    }
}

/* Every rule counts the command.  The first that fires decides the outcome. */
RuetStatus ruet_fault_command(RuetCore *core, unsigned opcode, uint32_t serial)
{
    RuetFaults *faults = core->faults;
    const RuetRule *first = NULL;

    if (faults->stalled_command == serial) {
        faults->stalled_command = -1;
        return RUET_OK;
    }
    for (unsigned i = 0; i < faults->rules->len; i++) {
        RuetRule *rule = faults->rules->pdata[i];
        uint64_t wanted = rule->values[RUET_KEY_COMMAND];

        if (rule->occasion == RUET_ON_COMMAND &&
            (!wanted || wanted == opcode) && ruet_rule_fires(core, rule)) {
            first = first ?: rule;
        }
    }
    if (!first) {
        return RUET_OK;
    }
    if (first->action == RUET_DO_STALL_COMMAND) {
        fault_stall(core, first, serial);
    } else if (first->action == RUET_DO_FATAL) {
        ruet_fault_fatal(core, first);
    }
    return first->values[RUET_KEY_STATUS];
}

static const RuetRule *fault_first_firing(RuetCore *core, RuetOccasion occasion,
                                          RuetRuleKey filter, uint64_t value)
{
    const RuetRule *first = NULL;

    for (unsigned i = 0; i < core->faults->rules->len; i++) {
        RuetRule *rule = core->faults->rules->pdata[i];

        if (rule->occasion == occasion &&
            ruet_rule_admits(rule, filter, value) &&
            ruet_rule_fires(core, rule)) {
            first = first ?: rule;
        }
    }
    return first;
}

static void fault_completion(RuetCq *cq)
{
    const RuetRule *rule = fault_first_firing(cq->obj.core, RUET_ON_COMPLETION,
                                              RUET_KEY_CQ, cq->obj.number);

    if (rule) {
        fault_overrun(cq, rule);
    }
}

static bool fault_interrupt(RuetCore *core, unsigned vector)
{
    return fault_first_firing(core, RUET_ON_INTERRUPT, RUET_KEY_VECTOR, vector);
}

/* What a rule that acts at once is aimed at; NULL if that is not there. */
static void *fault_find_target(RuetCore *core, const RuetRule *rule)
{
    uint32_t number = rule->values[RUET_KEY_QP];
    RuetQp *qp;

    if (!ruet_running(core)) {
        return NULL;
    }
    if (rule->action == RUET_DO_FATAL || rule->action == RUET_DO_PAUSE_STORM) {
        return core;
    }
    if (rule->action == RUET_DO_CQ_OVERRUN) {
        return ruet_object_by_number(core, RUET_KIND_CQ,
                                     rule->values[RUET_KEY_CQ]);
    }
    qp = ruet_object_by_number(core, RUET_KIND_QP, number) ?:
             ruet_object_by_number(core, RUET_KIND_WQ, number);
    return qp && qp->state != RUET_QPS_RESET ? qp : NULL;
}

/* Carries out the rules that act as soon as they are set. */
static void fault_run(RuetCore *core)
{
    core->hooks.run = NULL;
    for (unsigned i = 0; i < core->faults->rules->len; i++) {
        RuetRule *rule = core->faults->rules->pdata[i];
        void *target;

        if (rule->occasion != RUET_ON_SETTING || rule->spent) {
            continue;
        }
        rule->spent = true;
        target = fault_find_target(core, rule);
        if (!target || !ruet_rule_fires(core, rule)) {
            continue;
        }
        if (rule->action == RUET_DO_FATAL) {
            ruet_fault_fatal(core, rule);
        } else if (rule->action == RUET_DO_PAUSE_STORM) {
            ruet_fault_pause_storm(core, rule);
        } else if (rule->action == RUET_DO_CQ_OVERRUN) {
            fault_overrun(target, rule);
        } else {
            ruet_fault_qp(target, rule);
        }
    }
}

/* A card that is yet to be made has no @core. */
static const char *fault_find_mismatch(const RuetRule *rule,
                                       const RuetConfig *config, RuetCore *core)
{
    if (rule->values[RUET_KEY_PORT] > config->ports) {
        return "the card has no such port";
    }
    if (rule->occasion != RUET_ON_SETTING) {
        return NULL;
    }
    if (!core || !ruet_running(core)) {
        return "it would strike at once, but no driver has the card running";
    }
    if (fault_find_target(core, rule)) {
        return NULL;
    }
    return rule->action == RUET_DO_QP_ERROR ?
               "there is no such QP or WQ, or it is in RESET" :
               "there is no such CQ";
}

static GPtrArray *fault_parse_for(const RuetConfig *config,
                                  const RuetInterface *interface,
                                  RuetCore *core, const char *text,
                                  unsigned others, Error **errp)
{
    g_autoptr(GPtrArray) rules =
        ruet_rules_parse(interface, text, others, errp);

    for (unsigned i = 0; rules && i < rules->len; i++) {
        const RuetRule *rule = rules->pdata[i];
        const char *mismatch = fault_find_mismatch(rule, config, core);

        if (mismatch) {
            error_setg(errp, "fault rule '%s': %s", rule->text, mismatch);
            return NULL;
        }
    }
    return g_steal_pointer(&rules);
}

bool ruet_faults_check(const RuetConfig *config, const RuetInterface *interface,
                       const char *rules, Error **errp)
{
    ERRP_GUARD();
    g_autoptr(GPtrArray) parsed =
        fault_parse_for(config, interface, NULL, rules, 0, errp);

    if (!parsed) {
        error_prepend(errp, "faults: ");
    }
    return parsed;
}

/* The VM may be stopped, so what the change sets off waits for the next run. */
static void fault_rules_changed(RuetCore *core)
{
    const GPtrArray *rules = core->faults->rules;
    unsigned wanted = 0;

    for (unsigned i = 0; i < rules->len; i++) {
        wanted |= BIT(((const RuetRule *)rules->pdata[i])->occasion);
    }
    core->hooks = (RuetFaultHooks){
        .run = wanted & BIT(RUET_ON_SETTING) ? fault_run : NULL,
        .frame = wanted & BIT(RUET_ON_FRAME) ? ruet_fault_frame : NULL,
        .completion =
            wanted & BIT(RUET_ON_COMPLETION) ? fault_completion : NULL,
        .interrupt = wanted & BIT(RUET_ON_INTERRUPT) ? fault_interrupt : NULL,
    };
    core->ops->defer(core->opaque);
}

static void fault_remove_rule(RuetCore *core, unsigned index)
{
    RuetFaults *faults = core->faults;

    if (faults->stall == faults->rules->pdata[index]) {
        fault_end_stall(&faults->resume);
    }
    g_ptr_array_remove_index(faults->rules, index);
}

/* Puts the rules in @text after the first @keep of the present ones. */
static bool fault_install(RuetCore *core, const char *text, unsigned keep,
                          Error **errp)
{
    GPtrArray *rules =
        fault_parse_for(&core->config, core->interface, core, text, keep, errp);

    if (!rules) {
        return false;
    }
    while (core->faults->rules->len > keep) {
        fault_remove_rule(core, core->faults->rules->len - 1);
    }
    g_ptr_array_extend_and_steal(core->faults->rules, rules);
    fault_rules_changed(core);
    return true;
}

bool ruet_faults_set(RuetCore *core, const char *rules, Error **errp)
{
    return fault_install(core, rules, 0, errp);
}

bool ruet_faults_add(RuetCore *core, const char *rules, Error **errp)
{
    return fault_install(core, rules, core->faults->rules->len, errp);
}

static gboolean fault_same_text(gconstpointer a, gconstpointer b)
{
    return !strcmp(((const RuetRule *)a)->text, ((const RuetRule *)b)->text);
}

bool ruet_faults_remove(RuetCore *core, const char *rules, Error **errp)
{
    g_autoptr(GPtrArray) unwanted =
        ruet_rules_parse(core->interface, rules, 0, errp);
    GPtrArray *present = core->faults->rules;

    if (!unwanted) {
        return false;
    }
    for (unsigned i = 0; i < unwanted->len; i++) {
        const RuetRule *rule = unwanted->pdata[i];

        if (!g_ptr_array_find_with_equal_func(present, rule, fault_same_text,
                                              NULL)) {
            error_setg(errp, "fault rule '%s': it is not set", rule->text);
            return false;
        }
    }
    for (unsigned i = present->len; i--;) {
        if (g_ptr_array_find_with_equal_func(unwanted, present->pdata[i],
                                             fault_same_text, NULL)) {
            fault_remove_rule(core, i);
        }
    }
    fault_rules_changed(core);
    return true;
}

char *ruet_faults_get(const RuetCore *core)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < core->faults->rules->len; i++) {
        const RuetRule *rule = core->faults->rules->pdata[i];

        g_string_append_printf(text, "%s%s", i ? "+" : "", rule->text);
    }
    return g_string_free(text, false);
}

void ruet_faults_set_seed(RuetCore *core, uint64_t seed)
{
    core->faults->seed = seed;
}

void ruet_faults_init(RuetCore *core)
{
    core->faults = g_new0(RuetFaults, 1);
    core->faults->core = core;
    core->faults->rules = g_ptr_array_new_with_free_func(g_free);
    core->faults->stalled_command = -1;
    QTAILQ_INIT(&core->faults->held);
}

void ruet_faults_reset(RuetCore *core)
{
    ruet_faults_discard_frames(core);
    fault_end_stall(&core->faults->resume);
    core->faults->stalled_command = -1;
}

void ruet_faults_finalize(RuetCore *core)
{
    g_ptr_array_free(core->faults->rules, true);
    g_free(core->faults);
}

bool ruet_faults_stalled(const RuetCore *core)
{
    return core->faults->stall;
}

uint32_t ruet_faults_held_frames(const RuetCore *core)
{
    return core->faults->held_count;
}

static void fault_describe_rules(Visitor *v, RuetCore *core)
{
    for (unsigned i = 0; i < core->faults->rules->len; i++) {
        const RuetRule *rule = core->faults->rules->pdata[i];

        ruet_begin_dict(v, NULL);
        ruet_put_string(v, "rule", rule->text);
        ruet_put_number(v, "matched", rule->matched);
        ruet_put_number(v, "fired", rule->fired);
        ruet_put_number(v, "overflowed", rule->overflowed);
        ruet_end_dict(v);
    }
}

const RuetReport ruet_fault_reports[] = {
    { "fault-counts", "What each fault rule has done", fault_describe_rules,
      true },
    {},
};
