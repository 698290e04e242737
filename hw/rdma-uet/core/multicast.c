/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Multicast groups of UD QPs */
#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "describe.h"
#include "multicast.h"
#include "qp.h"
#include "stream.h"

static guint group_gid_hash(gconstpointer gid)
{
    return qemu_xxhash4(ldq_he_p(gid), ldq_he_p((const uint8_t *)gid + 8));
}

static gboolean group_gid_equal(gconstpointer a, gconstpointer b)
{
    return !memcmp(a, b, sizeof_field(RuetGroup, gid));
}

GHashTable *ruet_groups_new(void)
{
    return g_hash_table_new_full(group_gid_hash, group_gid_equal, NULL, g_free);
}

static gint group_compare(gconstpointer a, gconstpointer b, gpointer unused)
{
    const RuetGroup *x = a, *y = b;

    return memcmp(x->gid, y->gid, sizeof(x->gid));
}

uint32_t ruet_group_count(RuetCore *core)
{
    return g_hash_table_size(core->groups);
}

/* The caller frees the list. */
static GList *group_groups_sorted(RuetCore *core)
{
    return g_list_sort_with_data(g_hash_table_get_values(core->groups),
                                 group_compare, NULL);
}

const RuetGroup *ruet_group_match(RuetPort *port, const RuetFrame *frame)
{
    RuetCore *core = port->core;
    uint8_t gid[16];

    if (core->interface->find_group) {
        return core->interface->find_group(port, frame);
    }
    ruet_gid_of_destination(gid, frame);
    return g_hash_table_lookup(core->groups, gid);
}

/* The QP's place in the group, or group->count. */
static unsigned group_find_member(const RuetGroup *group, const RuetQp *qp)
{
    unsigned i = 0;

    while (i < group->count && group->qps[i] != qp) {
        i++;
    }
    return i;
}

/* Takes a member out of the group, which ends with its last one. */
static void group_remove(RuetGroup *group, RuetQp *qp)
{
    unsigned i = group_find_member(group, qp);

    group->qps[i] = group->qps[--group->count];
    if (!group->count) {
        g_hash_table_remove(qp->obj.core->groups, group->gid);
    }
}

void ruet_groups_leave(RuetQp *qp)
{
    g_autoptr(GPtrArray) groups = g_steal_pointer(&qp->groups);

    for (unsigned i = 0; groups && i < groups->len; i++) {
        group_remove(groups->pdata[i], qp);
        ruet_budget_spend(qp->obj.core, RUET_COST_VISIT);
    }
}

RuetStatus ruet_group_attach(RuetQp *qp, const uint8_t *gid)
{
    RuetCore *core = qp->obj.core;
    RuetGroup *group = g_hash_table_lookup(core->groups, gid);

    if (qp->type != RUET_QPT_UD || !ruet_gid_is_multicast(gid)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "QP 0x%x: a group needs a UD QP and a multicast GID",
                           qp->obj.number);
    }
    if (group && group_find_member(group, qp) < group->count) {
        return RUET_OK;
    }
    if (group ? group->count == RUET_MAX_GROUP_QPS :
                g_hash_table_size(core->groups) == RUET_MAX_GROUPS) {
        return ruet_refuse(core, RUET_ERR_NO_RESOURCES,
                           "QP 0x%x: at most %d groups, of %d QPs each",
                           qp->obj.number, RUET_MAX_GROUPS, RUET_MAX_GROUP_QPS);
    }

    if (!group) {
        group = g_new0(RuetGroup, 1);
        memcpy(group->gid, gid, sizeof(group->gid));
        g_hash_table_insert(core->groups, group->gid, group);
    }
    group->qps[group->count++] = qp;
    if (!qp->groups) {
        qp->groups = g_ptr_array_new();
    }
    g_ptr_array_add(qp->groups, group);
    return RUET_OK;
}

RuetStatus ruet_group_detach(RuetQp *qp, const uint8_t *gid)
{
    RuetCore *core = qp->obj.core;
    RuetGroup *group = g_hash_table_lookup(core->groups, gid);

    if (!group || group_find_member(group, qp) == group->count) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "QP 0x%x is not in that group", qp->obj.number);
    }
    g_ptr_array_remove_fast(qp->groups, group);
    group_remove(group, qp);
    return RUET_OK;
}

static void group_visit(RuetStream *s, RuetGroup *group)
{
    VISIT_BYTES(s, group->gid);
    VISIT_RANGE(s, 8, group->count, 1, RUET_MAX_GROUP_QPS);
    for (unsigned i = 0; i < group->count; i++) {
        RuetQp *qp = ruet_visit_object(s, group->qps[i], RUET_KIND_QP, false);

        if (ruet_stream_restoring(s)) {
            ruet_stream_check(s, ruet_group_attach(qp, group->gid));
        }
    }
}

void ruet_visit_groups(RuetStream *s)
{
    g_autoptr(GList) groups = group_groups_sorted(s->core);
    uint32_t count = g_list_length(groups);

    ruet_stream_subject(s, "multicast groups", 0);
    VISIT_RANGE(s, 32, count, 0, RUET_MAX_GROUPS);
    for (uint32_t i = 0; i < count && ruet_stream_ok(s); i++) {
        group_visit(s, s->loading ? &(RuetGroup){ 0 } : groups->data);
        groups = g_list_delete_link(groups, groups);
    }
}

void ruet_describe_groups(Visitor *v, RuetCore *core)
{
    g_autoptr(GList) groups = group_groups_sorted(core);

    for (GList *next = groups; next; next = next->next) {
        const RuetGroup *group = next->data;

        ruet_begin_dict(v, NULL);
        ruet_put_gid(v, "address", group->gid);
        ruet_begin_list(v, "qps");
        for (uint32_t i = 0; i < group->count; i++) {
            ruet_put_handle(v, NULL, group->qps[i]);
        }
        ruet_end_list(v);
        ruet_end_dict(v);
    }
}
