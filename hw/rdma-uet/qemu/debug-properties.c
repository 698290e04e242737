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
#include "pci.h"

static RuetCore *rdma_uet_live_core(Object *obj)
{
    RdmaUetState *s = RDMA_UET_BASE(obj);

    return s->unplugged ? NULL : s->core;
}

static RuetCore *rdma_uet_need_core(Object *obj, Error **errp)
{
    if (!rdma_uet_live_core(obj)) {
        error_setg(errp, "the card has been unplugged");
    }
    return rdma_uet_live_core(obj);
}

static void rdma_uet_get_faults(Object *obj, Visitor *v, const char *name,
                                void *opaque, Error **errp)
{
    RuetCore *core = rdma_uet_live_core(obj);
    g_autofree char *rules =
        core ? ruet_faults_get(core) :
               g_strdup(RDMA_UET_BASE(obj)->first_faults ?: "");

    visit_type_str(v, name, &rules, errp);
}

static void rdma_uet_release_faults(Object *obj, const char *name, void *opaque)
{
    g_clear_pointer(&RDMA_UET_BASE(obj)->first_faults, g_free);
}

static void rdma_uet_set_faults(Object *obj, Visitor *v, const char *name,
                                void *opaque, Error **errp)
{
    g_autofree char *rules = NULL;

    if (!visit_type_str(v, name, &rules, errp)) {
        return;
    }
    if (rdma_uet_live_core(obj)) {
        ruet_faults_set(rdma_uet_live_core(obj), rules, errp);
    } else {
        rdma_uet_release_faults(obj, name, opaque);
        RDMA_UET_BASE(obj)->first_faults = g_steal_pointer(&rules);
    }
}

static void rdma_uet_add_faults(Object *obj, const char *rules, Error **errp)
{
    if (rdma_uet_need_core(obj, errp)) {
        ruet_faults_add(rdma_uet_live_core(obj), rules, errp);
    }
}

static void rdma_uet_remove_faults(Object *obj, const char *rules, Error **errp)
{
    if (rdma_uet_need_core(obj, errp)) {
        ruet_faults_remove(rdma_uet_live_core(obj), rules, errp);
    }
}

static void rdma_uet_get_seed(Object *obj, Visitor *v, const char *name,
                              void *opaque, Error **errp)
{
    visit_type_uint64(v, name, &RDMA_UET_BASE(obj)->fault_seed, errp);
}

static void rdma_uet_set_seed(Object *obj, Visitor *v, const char *name,
                              void *opaque, Error **errp)
{
    uint64_t seed;

    if (visit_type_uint64(v, name, &seed, errp)) {
        RDMA_UET_BASE(obj)->fault_seed = seed;
        if (rdma_uet_live_core(obj)) {
            ruet_faults_set_seed(rdma_uet_live_core(obj), seed);
        }
    }
}

static void rdma_uet_get_report(Object *obj, Visitor *v, const char *name,
                                void *opaque, Error **errp)
{
    if (rdma_uet_need_core(obj, errp)) {
        ruet_report(rdma_uet_live_core(obj), name, v);
    }
}

void rdma_uet_add_fault_properties(ObjectClass *klass)
{
    object_class_property_add(klass, "faults", "str", rdma_uet_get_faults,
                              rdma_uet_set_faults, rdma_uet_release_faults,
                              NULL);
    object_class_property_set_description(
        klass, "faults",
        "Rules of the form ACTION[:KEY=VALUE]..., joined by +");
    object_class_property_add(klass, "fault-seed", "uint64", rdma_uet_get_seed,
                              rdma_uet_set_seed, NULL, NULL);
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
    object_property_add_str(obj, "fault-add", NULL, rdma_uet_add_faults);
    object_property_add_str(obj, "fault-remove", NULL, rdma_uet_remove_faults);
    for (unsigned i = 0; (report = ruet_report_at(s->core, i)); i++) {
        object_property_add(obj, report->name, report->list ? "list" : "struct",
                            rdma_uet_get_report, NULL, NULL, NULL);
        object_property_set_description(obj, report->name, report->description);
    }
}
