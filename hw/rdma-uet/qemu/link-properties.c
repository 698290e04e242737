/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The properties of the last hop: "link", which changes several settings at
 * once, and one for each setting.  docs/congestion.md describes them.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "pci.h"

static bool rdma_uet_has_core(const RdmaUetState *s)
{
    return s->core && !s->unplugged;
}

static const RuetLinkConfig *rdma_uet_link_config(const RdmaUetState *s)
{
    return rdma_uet_has_core(s) ? ruet_link_config(s->core) : &s->first_link;
}

/* Reads the first port's.  @opaque is a RuetLinkKey, or NULL for all. */
static void rdma_uet_get_link(Object *obj, Visitor *v, const char *name,
                              void *opaque, Error **errp)
{
    const RuetLinkSettings *given =
        &rdma_uet_link_config(RDMA_UET_BASE(obj))->ports[0];
    RuetLinkSettings in_force = ruet_link_resolve(given);
    g_autofree char *text = opaque ? ruet_link_format_value(&in_force, opaque) :
                                     ruet_link_format(given);

    visit_type_str(v, name, &text, errp);
}

/* Until the card is realized, settings may come in any order. */
static void rdma_uet_set_link(Object *obj, Visitor *v, const char *name,
                              void *opaque, Error **errp)
{
    ERRP_GUARD();
    RdmaUetState *s = RDMA_UET_BASE(obj);
    RuetLinkConfig config = *rdma_uet_link_config(s);
    g_autofree char *text = NULL;

    if (!visit_type_str(v, name, &text, errp) ||
        (!opaque && !ruet_link_config_parse(&config, text, errp))) {
        return;
    }
    if (opaque && !ruet_link_config_set(&config, opaque, text, errp)) {
        error_prepend(errp, "link-"); /* the message begins with the key */
        return;
    }
    if (rdma_uet_has_core(s)) {
        ruet_link_configure(s->core, &config, errp);
    } else {
        s->first_link = config;
    }
}

static void rdma_uet_add_link_property(ObjectClass *klass, const char *name,
                                       const RuetLinkKey *key,
                                       const char *description)
{
    object_class_property_add(klass, name, "str", rdma_uet_get_link,
                              rdma_uet_set_link, NULL, (void *)key);
    object_class_property_set_description(klass, name, description);
}

void rdma_uet_add_link_properties(ObjectClass *klass)
{
    rdma_uet_add_link_property(klass, "link", NULL,
                               "Settings of the form KEY=VALUE, joined by :");
    for (const RuetLinkKey *key = ruet_link_keys; key->name; key++) {
        g_autofree char *name = g_strconcat("link-", key->name, NULL);

        rdma_uet_add_link_property(klass, name, key, key->description);
    }
}
