/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card that pauses its neighbours without end, as a stuck NIC does */
#include "qemu/osdep.h"
#include "hw/rdma-uet/link/link.h"
#include "fault.h"

/* Returns when to do it again. */
static int64_t storm_pause(RuetPort *port, const RuetRule *rule)
{
    if (!ruet_rule_admits(rule, RUET_KEY_PORT, port->number)) {
        return RUET_NEVER;
    }
    return ruet_link_pause_all(port, ruet_rule_has(rule, RUET_KEY_PRIORITY) ?
                                         BIT(rule->values[RUET_KEY_PRIORITY]) :
                                         ruet_port_pfc(port));
}

static void storm_renew(RuetTimer *timer)
{
    RuetFaults *faults = container_of(timer, RuetFaults, storm);
    RuetCore *core = faults->core;
    int64_t wait = RUET_NEVER;

    for (unsigned i = 0; i < faults->rules->len; i++) {
        const RuetRule *rule = faults->rules->pdata[i];

        if (rule->storm_until <= ruet_now(core)) {
            continue;
        }
        for (unsigned port = 0; port < core->config.ports; port++) {
            wait = MIN(wait, storm_pause(&core->ports[port], rule));
        }
    }
    if (wait != RUET_NEVER) {
        ruet_timer_start(core, timer, wait, storm_renew);
    }
}

void ruet_fault_pause_storm(RuetCore *core, RuetRule *rule)
{
    rule->storm_until = ruet_rule_has(rule, RUET_KEY_TIME) ?
                            ruet_now(core) + rule->values[RUET_KEY_TIME] :
                            RUET_NEVER;
    storm_renew(&core->faults->storm);
}
