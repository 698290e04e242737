/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The list of reports, and those on the card as a whole */
#include "qemu/osdep.h"
#include "describe.h"
#include "multicast.h"
#include "report.h"

static void report_describe_state(Visitor *v, RuetCore *core)
{
    static const char *const states[] = {
        [RUET_DEVICE_RESET] = "reset",
        [RUET_DEVICE_RUNNING] = "running",
        [RUET_DEVICE_FAILED] = "failed",
    };

    ruet_put_string(v, "state", ruet_name_in(states, core->state));
    ruet_put_number(v, "time-ns", ruet_now(core));
    core->interface->describe(v, core);
}

static void report_describe_usage(Visitor *v, RuetCore *core)
{
    const RuetReport *report;

    ruet_put_number(v, "host-memory", core->objects.host_memory);
    ruet_put_number(v, "max-host-memory", core->config.max_host_memory);

    ruet_begin_dict(v, "objects");
    for (unsigned i = 0; (report = ruet_report_at(core, i)); i++) {
        if (report->kind) {
            ruet_put_number(v, report->name,
                            core->objects.counts[report->kind->id]);
        } else if (report->count) {
            ruet_put_number(v, report->name, report->count(core));
        }
    }
    ruet_end_dict(v);
}

static void report_describe_ports(Visitor *v, RuetCore *core)
{
    for (unsigned i = 0; i < core->config.ports; i++) {
        RuetPort *port = &core->ports[i];

        ruet_begin_dict(v, NULL);
        ruet_put_number(v, "port", port->number);
        ruet_put_mac(v, "mac", port->mac);
        ruet_put_number(v, "mtu", port->mtu);
        ruet_put_bool(v, "link", port->link_up);
        ruet_put_bool(v, "enabled", port->flags & RUET_PORT_ENABLED);
        ruet_put_bool(v, "promiscuous", port->flags & RUET_PORT_PROMISCUOUS);
        ruet_put_bool(v, "blocked", port->blocked);
        RUET_EACH_PROTOCOL(core, describe_port, v, port);
        ruet_put_counters(v, port->stats, true);
        ruet_end_dict(v);
    }
}

static void report_describe_errors(Visitor *v, RuetCore *core)
{
    uint64_t total = core->errors.total;

    for (uint64_t n = total - MIN(total, RUET_KEPT_ERRORS); n < total; n++) {
        const RuetError *error = &core->errors.entries[n % RUET_KEPT_ERRORS];

        ruet_begin_dict(v, NULL);
        ruet_put_number(v, "serial", n + 1);
        ruet_put_number(v, "time-ns", error->time);
        ruet_put_number(v, "count", error->count);
        ruet_put_string(v, "kind", error->mistake ? "mistake" : "failure");
        ruet_put_string(v, "text", error->text);
        ruet_end_dict(v);
    }
}

static const RuetReport report_table[] = {
    { "state", "The card and its command queue", report_describe_state },
    { "usage", "Counts of objects, and their host memory",
      report_describe_usage },
    { "port-states", "Ports and their counters", report_describe_ports, true },
    { "errors", "The last mistakes and failures", report_describe_errors,
      true },
    { "groups", "Multicast groups", ruet_describe_groups, true,
      .count = ruet_group_count },
    {},
};

void ruet_reports_init(RuetCore *core)
{
    core->reports = g_array_new(false, false, sizeof(RuetReport));
    ruet_reports_add(core, report_table);
}

void ruet_reports_add(RuetCore *core, const RuetReport *reports)
{
    for (; reports && reports->name; reports++) {
        g_array_append_vals(core->reports, reports, 1);
    }
}

const RuetReport *ruet_report_at(const RuetCore *core, unsigned index)
{
    return index < core->reports->len ?
               &g_array_index(core->reports, RuetReport, index) :
               NULL;
}

static void report_describe_object(Visitor *v, const RuetKind *kind,
                                   RuetObject *obj)
{
    ruet_begin_dict(v, NULL);
    ruet_put_number(v, "handle", obj->number);
    if (obj->kind != RUET_KIND_CONTEXT) {
        ruet_put_handle(v, "context", obj->owner);
        ruet_put_number(v, "users", obj->users);
    }
    if (kind->report.describe) {
        kind->report.describe(v, obj);
    }
    ruet_end_dict(v);
}

/* By context, and the oldest first. */
static void report_describe_objects(Visitor *v, const RuetKind *kind,
                                    RuetCore *core)
{
    if (kind->id == RUET_KIND_CONTEXT) {
        report_describe_object(v, kind, &core->objects.root.obj);
    }
    for (unsigned page = 0; page < core->config.max_contexts; page++) {
        RuetContext *ctx = core->objects.by_page[page];
        RuetObject *obj;

        if (ctx) {
            QTAILQ_FOREACH_REVERSE(obj, &ctx->objects[kind->id], siblings) {
                report_describe_object(v, kind, obj);
            }
        }
    }
}

void ruet_report(RuetCore *core, const char *name, Visitor *v)
{
    const RuetReport *report = ruet_report_at(core, 0);

    for (unsigned i = 1; strcmp(report->name, name); i++) {
        report = ruet_report_at(core, i);
    }
    if (!report->list) {
        ruet_begin_dict(v, report->name);
        report->contents(v, core);
        ruet_end_dict(v);
        return;
    }
    ruet_begin_list(v, report->name);
    if (report->contents) {
        report->contents(v, core);
    } else {
        report_describe_objects(v, report->kind, core);
    }
    ruet_end_list(v);
}
