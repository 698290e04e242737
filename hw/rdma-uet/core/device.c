/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's life: its creation, reset, failure and end */
#include "qemu/osdep.h"
#include "device.h"
#include "eq.h"
#include "multicast.h"
#include "mw.h"
#include "report.h"
#include "rss.h"
#include "stats.h"
#include "hw/rdma-uet/trace.h"

static const RuetKind *const device_kinds[] = {
    &ruet_ah_kind,
    &ruet_context_kind,
    &ruet_counters_kind,
    &ruet_cq_kind,
    &ruet_eq_kind,
    &ruet_flow_kind,
    &ruet_gid_kind,
    &ruet_mr_kind,
    &ruet_mw_kind,
    &ruet_pd_kind,
    &ruet_qp_kind,
    &ruet_rss_table_kind,
    &ruet_srq_kind,
    &ruet_stat_set_kind,
    &ruet_wq_kind,
    &ruet_xrcd_kind,
    NULL,
};

void ruet_interrupt(RuetCore *core, unsigned vector)
{
    if (unlikely(core->hooks.interrupt) &&
        core->hooks.interrupt(core, vector)) {
        return;
    }
    trace_rdma_uet_interrupt(vector);
    core->ops->interrupt(core->opaque, vector);
}

void ruet_device_fail(RuetCore *core, const char *reason)
{
    if (core->state == RUET_DEVICE_RUNNING) {
        ruet_failure(core, "the card has failed: %s", reason);
        core->state = RUET_DEVICE_FAILED;
        ruet_interrupt(core, RUET_COMMAND_VECTOR);
    }
}

static void device_add_protocol(RuetCore *core, unsigned index)
{
    const RuetProtocol *protocol = core->interface->protocols[index];

    assert(index < RUET_MAX_PROTOCOLS);
    ruet_kinds_add(core, protocol->kinds);
    ruet_reports_add(core, protocol->reports);
    for (unsigned i = 0; protocol->transports && protocol->transports[i]; i++) {
        g_ptr_array_add(core->transports, (void *)protocol->transports[i]);
    }
    if (protocol->extension) {
        assert(!core->extension);
        core->extension = protocol->extension;
    }
    if (protocol->init) {
        core->protocol_states[index] = protocol->init(core);
    }
}

RuetCore *ruet_core_new(const RuetConfig *config,
                        const RuetInterface *interface, const RuetOps *ops,
                        void *opaque)
{
    RuetCore *core = g_new0(RuetCore, 1);

    core->config = *config;
    core->interface = interface;
    core->ops = ops;
    core->opaque = opaque;
    QTAILQ_INIT(&core->runnable);
    QTAILQ_INIT(&core->events.busy);
    ruet_timers_init(&core->timers);
    ruet_objects_init(core);
    ruet_reports_init(core);
    ruet_kinds_add(core, device_kinds);
    core->groups = ruet_groups_new();
    core->transports = g_ptr_array_new();
    g_ptr_array_add(core->transports, (void *)&ruet_rss_transport);
    for (unsigned i = 0; i < config->ports; i++) {
        ruet_port_init(core, i + 1);
    }
    for (unsigned i = 0; interface->protocols[i]; i++) {
        device_add_protocol(core, i);
    }
    ruet_reports_add(core, interface->reports);
    core->interface_state = interface->init(core);
    return core;
}

static void device_begin_reset(RuetCore *core)
{
    trace_rdma_uet_reset();
    core->state = RUET_DEVICE_RESET;
    core->resetting = true;
    ruet_budget_abandon(core);
    ruet_timer_stop(core, &core->postponed_doorbells);
    core->interface->reset(core);
    if (core->config.device_memory) {
        memset(core->config.device_memory, 0, RUET_DEVICE_MEMORY_SIZE);
    }
}

bool ruet_device_catch_up(RuetCore *core)
{
    if (core->resetting) {
        if (!ruet_objects_reset(core)) {
            return false;
        }
        RUET_EACH_PROTOCOL(core, reset, core);
        for (unsigned i = 0; i < core->config.ports; i++) {
            ruet_port_reset(&core->ports[i]);
        }
        core->resetting = false;
    }
    return ruet_budget_collect(core);
}

void ruet_device_reset_now(RuetCore *core)
{
    device_begin_reset(core);
    ruet_device_catch_up(core);
}

/* To the guest it is over at once, since commands wait for what is left. */
void ruet_core_reset(RuetCore *core)
{
    device_begin_reset(core);
    core->interface->run(core);
}

void ruet_core_free(RuetCore *core)
{
    ruet_device_reset_now(core);
    core->interface->finalize(core);
    RUET_EACH_PROTOCOL(core, finalize, core);
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_port_finalize(&core->ports[i]);
    }
    g_hash_table_destroy(core->groups);
    ruet_timers_finalize(&core->timers);
    g_ptr_array_unref(core->objects.order);
    g_ptr_array_unref(core->transports);
    g_array_unref(core->reports);
    g_free(core);
}
