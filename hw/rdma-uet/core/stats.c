/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port statistics, and the sets that QPs can be bound to */
#include "qemu/osdep.h"
#include "describe.h"
#include "stats.h"
#include "stream.h"
#include "hw/rdma-uet/trace.h"

#define STAT_NAME(id, name) #name,
static const char *const stat_names[] = { RUET_STATS(STAT_NAME) };

const char *ruet_stat_name(enum ruet_stat stat)
{
    return stat_names[stat];
}

void ruet_drop(RuetPort *port, RuetQp *qp, enum ruet_stat cause)
{
    trace_rdma_uet_drop(port->number, qp ? qp->obj.number : 0,
                        stat_names[cause]);
    ruet_count(port, qp, cause, 1);
}

uint64_t ruet_core_port_stat(const RuetCore *core, unsigned port,
                             enum ruet_stat stat)
{
    return core->ports[port - 1].stats[stat];
}

RuetStatus ruet_qp_bind_stat_set(RuetQp *qp, uint32_t handle)
{
    RuetContext *root = &qp->obj.core->objects.root;
    RuetStatSet *set =
        handle ? ruet_object_use(root, handle, RUET_KIND_STAT_SET) : NULL;

    if (handle && !set) {
        return RUET_ERR_HANDLE;
    }
    ruet_object_put(qp->stat_set);
    qp->stat_set = set;
    return RUET_OK;
}

/* Only those that are not zero, so that a release may add more. */
void ruet_visit_stats(RuetStream *s, uint64_t *stats)
{
    unsigned count = 0, statistic = 0;

    for (unsigned i = 0; i < RUET_STAT_COUNT; i++) {
        count += !!stats[i];
    }
    for (VISIT(s, 16, count); count && ruet_stream_ok(s); count--) {
        while (!s->loading && !stats[statistic]) {
            statistic++;
        }
        VISIT_RANGE(s, 16, statistic, 0, RUET_STAT_COUNT - 1);
        VISIT(s, 64, stats[statistic]);
        statistic++;
    }
}

static void stat_set_visit(RuetStream *s, void *object)
{
    RuetStatSet *set =
        RUET_STREAM_CREATE(s, object, ruet_object_create_plain, s->kind);

    if (set) {
        ruet_visit_stats(s, set->values);
    }
}

static void stat_set_describe(Visitor *v, RuetObject *obj)
{
    ruet_put_counters(v, container_of(obj, RuetStatSet, obj)->values, false);
}

const RuetKind ruet_stat_set_kind = {
    .id = RUET_KIND_STAT_SET,
    .name = "stat set",
    .order = 40,
    .root_only = true,
    .limit = 1024,
    .size = sizeof(RuetStatSet),
    .visit = stat_set_visit,
    .report = { "stat-sets", "Sets of QP counters", stat_set_describe },
};
