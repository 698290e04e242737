/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The properties that break the card and that look inside it.
 * docs/faults.md and docs/debugging.md describe them.
 *
 * The monitor runs under the BQL, so it never finds the core busy.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "hw/rdma-uet/faults/faults.h"
#include "hw/rdma-uet/core/report.h"
#include "pci.h"

static RuetCore *live_core(Object *obj)
{
    RdmaUetState *s = RDMA_UET(obj);

    return s->unplugged ? NULL : s->core;
}

static RuetCore *need_core(Object *obj, Error **errp)
{
    if (!live_core(obj)) {
        error_setg(errp, "the card has been unplugged");
    }
    return live_core(obj);
}

static void get_faults(Object *obj, Visitor *v, const char *name, void *opaque,
                       Error **errp)
{
    RuetCore *core = live_core(obj);
    g_autofree char *rules = core ? ruet_faults_get(core) :
                                    g_strdup(RDMA_UET(obj)->first_faults ?: "");

    visit_type_str(v, name, &rules, errp);
}

static void release_faults(Object *obj, const char *name, void *opaque)
{
    g_clear_pointer(&RDMA_UET(obj)->first_faults, g_free);
}

static void set_faults(Object *obj, Visitor *v, const char *name, void *opaque,
                       Error **errp)
{
    g_autofree char *rules = NULL;

    if (!visit_type_str(v, name, &rules, errp)) {
        return;
    }
    if (live_core(obj)) {
        ruet_faults_set(live_core(obj), rules, errp);
    } else {
        release_faults(obj, name, opaque);
        RDMA_UET(obj)->first_faults = g_steal_pointer(&rules);
    }
}

static void add_faults(Object *obj, const char *rules, Error **errp)
{
    if (need_core(obj, errp)) {
        ruet_faults_add(live_core(obj), rules, errp);
    }
}

static void remove_faults(Object *obj, const char *rules, Error **errp)
{
    if (need_core(obj, errp)) {
        ruet_faults_remove(live_core(obj), rules, errp);
    }
}

static void get_seed(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    visit_type_uint64(v, name, &RDMA_UET(obj)->fault_seed, errp);
}

static void set_seed(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    uint64_t seed;

    if (visit_type_uint64(v, name, &seed, errp)) {
        RDMA_UET(obj)->fault_seed = seed;
        if (live_core(obj)) {
            ruet_faults_set_seed(live_core(obj), seed);
        }
    }
}

static void get_report(Object *obj, Visitor *v, const char *name, void *opaque,
                       Error **errp)
{
    if (need_core(obj, errp)) {
        ruet_report(live_core(obj), name, v);
    }
}

void rdma_uet_add_fault_properties(ObjectClass *klass)
{
    object_class_property_add(klass, "faults", "str", get_faults, set_faults,
                              release_faults, NULL);
    object_class_property_set_description(
        klass, "faults",
        "Rules of the form ACTION[:KEY=VALUE]..., joined by +");
    object_class_property_add(klass, "fault-seed", "uint64", get_seed, set_seed,
                              NULL, NULL);
    object_class_property_set_description(klass, "fault-seed",
                                          "Decides which faults a rate picks");
}

/* The rest are of no use to -device, and so stay out of its help. */
void rdma_uet_start_debugging(RdmaUetState *s)
{
    Object *obj = OBJECT(s);
    const RuetReport *report;

    ruet_faults_set_seed(s->core, s->fault_seed);
    if (s->first_faults) {
        ruet_faults_set(s->core, s->first_faults, &error_abort);
    }
    if (object_property_find(obj, "fault-add")) {
        return; /* it has been realized before */
    }
    object_property_add_str(obj, "fault-add", NULL, add_faults);
    object_property_add_str(obj, "fault-remove", NULL, remove_faults);
    for (unsigned i = 0; (report = ruet_report_at(s->core, i)); i++) {
        object_property_add(obj, report->name, report->list ? "list" : "struct",
                            get_report, NULL, NULL, NULL);
        object_property_set_description(obj, report->name, report->description);
    }
}
