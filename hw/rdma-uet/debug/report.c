/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The list of reports, and those on the card as a whole */
#include "qemu/osdep.h"
#include "../uet/fep.h"
#include "../roce/window.h"
#include "describe.h"

static void describe_state(Visitor *v, RuetCore *core)
{
    static const char *const states[] = {
        [RUET_DEVICE_RESET] = "reset",
        [RUET_DEVICE_RUNNING] = "running",
        [RUET_DEVICE_FAILED] = "failed",
    };

    put_string(v, "state", ruet_name_in(states, core->state));
    put_number(v, "time-ns", ruet_now(core));
    put_number(v, "held-frames", core->faults.held_count);

    begin_dict(v, "commands");
    put_number(v, "entries", core->commands.entries);
    put_number(v, "producer", core->commands.producer);
    put_number(v, "consumer", core->commands.consumer);
    put_bool(v, "stalled", core->faults.stall);
    end_dict(v);
}

static void describe_usage(Visitor *v, RuetCore *core)
{
    put_number(v, "host-memory", core->objects.host_memory);
    put_number(v, "max-host-memory", core->config.max_host_memory);

    begin_dict(v, "objects");
    for (const RuetReport *report = ruet_reports; report->name; report++) {
        if (!report->contents) {
            put_number(v, report->name, core->objects.counts[report->kind]);
        }
    }
    put_number(v, "groups", g_hash_table_size(core->groups));
    put_number(v, "pdcs", g_hash_table_size(core->uet->pdcs_by_id));
    end_dict(v);
}

/* The smallest of the port's send windows, and what all have in flight. */
static void describe_windows(Visitor *v, const RuetPort *port)
{
    uint32_t size = 0, used = 0;
    GHashTableIter iter;
    void *value;

    g_hash_table_iter_init(&iter, port->windows);
    while (g_hash_table_iter_next(&iter, NULL, &value)) {
        const RoceWindow *window = value;

        size = MIN_NON_ZERO(size, window->size);
        used += window->used;
    }
    put_number(v, "window", size ?: port->core->config.send_window);
    put_number(v, "in-flight", used);
}

static void describe_ports(Visitor *v, RuetCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        const RuetPort *port = &core->ports[i];

        begin_dict(v, NULL);
        put_number(v, "port", port->number);
        ruet_put_mac(v, "mac", port->mac);
        put_number(v, "mtu", port->mtu);
        put_bool(v, "link", port->link_up);
        put_bool(v, "enabled", port->flags & RUET_PORT_ENABLED);
        put_bool(v, "promiscuous", port->flags & RUET_PORT_PROMISCUOUS);
        put_bool(v, "blocked", port->blocked);
        describe_windows(v, port);
        ruet_put_counters(v, port->stats, true);
        end_dict(v);
    }
}

static void describe_errors(Visitor *v, RuetCore *core)
{
    uint64_t total = core->errors.total;

    for (uint64_t n = total - MIN(total, RUET_KEPT_ERRORS); n < total; n++) {
        const RuetError *error = &core->errors.entries[n % RUET_KEPT_ERRORS];

        begin_dict(v, NULL);
        put_number(v, "serial", n + 1);
        put_number(v, "time-ns", error->time);
        put_number(v, "count", error->count);
        put_string(v, "kind", error->mistake ? "mistake" : "failure");
        put_string(v, "text", error->text);
        end_dict(v);
    }
}

static void describe_faults(Visitor *v, RuetCore *core)
{
    for (unsigned i = 0; i < core->faults.rules->len; i++) {
        const RuetRule *rule = core->faults.rules->pdata[i];

        begin_dict(v, NULL);
        put_string(v, "rule", rule->text);
        put_number(v, "matched", rule->matched);
        put_number(v, "fired", rule->fired);
        put_number(v, "overflowed", rule->overflowed);
        end_dict(v);
    }
}

#define OBJECTS(label, text, which, fn) \
    { label, text, .list = true, .kind = RUET_KIND_##which, .describe = (fn) }

const RuetReport ruet_reports[] = {
    { "state", "The card and its command queue", describe_state },
    { "usage", "Counts of objects, and their host memory", describe_usage },
    { "port-states", "Ports and their counters", describe_ports, true },
    { "errors", "The last mistakes and failures", describe_errors, true },
    { "fault-counts", "What each fault rule has done", describe_faults, true },
    OBJECTS("contexts", "Contexts", CONTEXT, ruet_describe_context),
    OBJECTS("gids", "GID table entries", GID, ruet_describe_gid),
    OBJECTS("eqs", "Event queues", EQ, ruet_describe_eq),
    OBJECTS("cqs", "Completion queues", CQ, ruet_describe_cq),
    OBJECTS("qps", "Queue pairs", QP, ruet_describe_qp),
    OBJECTS("srqs", "Shared receive queues", SRQ, ruet_describe_srq),
    OBJECTS("xrcds", "XRC domains", XRCD, NULL),
    OBJECTS("pds", "Protection domains", PD, NULL),
    OBJECTS("mrs", "Memory regions", MR, ruet_describe_mr),
    OBJECTS("mws", "Memory windows", MW, ruet_describe_mw),
    OBJECTS("ahs", "Address handles", AH, ruet_describe_ah),
    OBJECTS("stat-sets", "Sets of QP counters", STAT_SET,
            ruet_describe_stat_set),
    OBJECTS("wqs", "Work queues", WQ, ruet_describe_wq),
    OBJECTS("rss-tables", "Indirection tables", RSS_TABLE,
            ruet_describe_rss_table),
    OBJECTS("flows", "Flow rules", FLOW, ruet_describe_flow),
    OBJECTS("flow-counters", "Flow counters", COUNTERS, ruet_describe_counters),
    OBJECTS("jobs", "UET jobs", JOB, ruet_describe_job),
    OBJECTS("job-keys", "UET job keys", JOB_KEY, ruet_describe_job_key),
    { "groups", "Multicast groups", ruet_describe_groups, true },
    { "pdcs", "UET packet delivery contexts", ruet_describe_pdcs, true },
    {},
};

static void describe_object(Visitor *v, const RuetReport *report,
                            RuetObject *obj)
{
    begin_dict(v, NULL);
    put_number(v, "handle", obj->handle);
    if (obj->kind != RUET_KIND_CONTEXT) {
        put_handle(v, "context", obj->owner);
        put_number(v, "users", obj->users);
    }
    if (report->describe) {
        report->describe(v, obj);
    }
    end_dict(v);
}

/* By context, and the oldest first. */
static void describe_objects(Visitor *v, const RuetReport *report,
                             RuetCore *core)
{
    if (report->kind == RUET_KIND_CONTEXT) {
        describe_object(v, report, &core->objects.root.obj);
    }
    for (unsigned page = 0; page < core->config.max_contexts; page++) {
        RuetContext *ctx = core->objects.by_page[page];
        RuetObject *obj;

        if (ctx) {
            QTAILQ_FOREACH_REVERSE(obj, &ctx->objects[report->kind], siblings) {
                describe_object(v, report, obj);
            }
        }
    }
}

void ruet_report(RuetCore *core, const RuetReport *report, Visitor *v)
{
    if (!report->list) {
        begin_dict(v, report->name);
        report->contents(v, core);
        end_dict(v);
        return;
    }
    begin_list(v, report->name);
    if (report->contents) {
        report->contents(v, core);
    } else {
        describe_objects(v, report, core);
    }
    end_list(v);
}
