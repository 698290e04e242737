/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's properties, on the bare core */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qobject-output-visitor.h"
#include "qobject/qstring.h"
#include "core/report.h"
#include "faults/faults.h"
#include "link/link.h"
#include "driver/debug.h"
#include "machine.h"

QObject *bus_get(Bus *bus, const char *property)
{
    QObject *result = NULL;
    Visitor *v;

    if (g_str_equal(property, "faults")) {
        g_autofree char *rules = ruet_faults_get(fake_core(bus));

        return QOBJECT(qstring_from_str(rules));
    }
    v = qobject_output_visitor_new(&result);
    ruet_report(fake_core(bus), property, v);
    visit_complete(v, &result);
    visit_free(v);
    return result;
}

char *bus_set(Bus *bus, const char *property, const char *value)
{
    Error *error = NULL;
    char *message;

    if (g_str_equal(property, "fault-add")) {
        ruet_faults_add(fake_core(bus), value, &error);
    } else if (g_str_equal(property, "fault-remove")) {
        ruet_faults_remove(fake_core(bus), value, &error);
    } else if (g_str_equal(property, "link")) {
        ruet_link_change(fake_core(bus), value, &error);
    } else {
        g_assert_cmpstr(property, ==, "faults");
        ruet_faults_set(fake_core(bus), value, &error);
    }
    message = error ? g_strdup(error_get_pretty(error)) : NULL;
    error_free(error);
    return message;
}

void bus_set_fault_seed(Bus *bus, uint64_t seed)
{
    ruet_faults_set_seed(fake_core(bus), seed);
}
