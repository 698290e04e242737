/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The card's properties, through QMP */
#include "qemu/osdep.h"
#include "debug.h"
#include "qemu.h"

#define ARGUMENTS \
    "'arguments': {'path': '/machine/peripheral/" QEMU_DEVICE_ID "', "

QObject *bus_get(Bus *bus, const char *property)
{
    g_autoptr(QDict) reply = qtest_qmp(
        qemu_state(bus), "{'execute': 'qom-get', " ARGUMENTS "'property': %s}}",
        property);

    g_assert_true(qdict_haskey(reply, "return"));
    return qobject_ref(qdict_get(reply, "return"));
}

char *bus_set(Bus *bus, const char *property, const char *value)
{
    g_autoptr(QDict) reply = qtest_qmp(qemu_state(bus),
                                       "{'execute': 'qom-set', " ARGUMENTS
                                       "'property': %s, 'value': %s}}",
                                       property, value);
    QDict *error = qdict_get_qdict(reply, "error");

    return error ? g_strdup(qdict_get_str(error, "desc")) : NULL;
}

void bus_set_fault_seed(Bus *bus, uint64_t seed)
{
    qtest_qmp_assert_success(qemu_state(bus),
                             "{'execute': 'qom-set', " ARGUMENTS
                             "'property': 'fault-seed', 'value': %" PRIu64 "}}",
                             seed);
}
