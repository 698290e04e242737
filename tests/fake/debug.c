/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's properties, on the bare core */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qobject-output-visitor.h"
#include "qobject/qstring.h"
#include "debug/report.h"
#include "driver/debug.h"
#include "machine.h"

QObject *bus_get(Bus *bus, const char *property)
{
    const RuetReport *report = ruet_reports;
    QObject *result = NULL;
    Visitor *v;

    if (g_str_equal(property, "faults")) {
        g_autofree char *rules = ruet_core_get_faults(fake_core(bus));

        return QOBJECT(qstring_from_str(rules));
    }
    while (!g_str_equal(report->name, property)) {
        g_assert_nonnull((++report)->name);
    }
    v = qobject_output_visitor_new(&result);
    ruet_report(fake_core(bus), report, v);
    visit_complete(v, &result);
    visit_free(v);
    return result;
}

char *bus_set(Bus *bus, const char *property, const char *value)
{
    Error *error = NULL;
    char *message;

    if (g_str_equal(property, "fault-add")) {
        ruet_core_add_faults(fake_core(bus), value, &error);
    } else if (g_str_equal(property, "fault-remove")) {
        ruet_core_remove_faults(fake_core(bus), value, &error);
    } else {
        g_assert_cmpstr(property, ==, "faults");
        ruet_core_set_faults(fake_core(bus), value, &error);
    }
    message = error ? g_strdup(error_get_pretty(error)) : NULL;
    error_free(error);
    return message;
}

void bus_set_fault_seed(Bus *bus, uint64_t seed)
{
    ruet_core_set_fault_seed(fake_core(bus), seed);
}
