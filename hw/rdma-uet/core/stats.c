/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port statistics, and the sets that QPs can be bound to */
#include "qemu/osdep.h"
#include "device.h"
#include "stats.h"
#include "../uet/uet.h"
#include "../trace.h"

#define STAT_NAME(id, name) #name,
static const char *const stat_names[] = { RUET_STATS(STAT_NAME) };

const char *ruet_stat_name(enum ruet_stat stat)
{
    return stat_names[stat];
}

void ruet_drop(RuetPort *port, RuetQp *qp, enum ruet_stat cause)
{
    trace_rdma_uet_drop(port->number, qp ? qp->obj.handle : 0,
                        stat_names[cause]);
    ruet_count(port, qp, cause, 1);
}

uint64_t ruet_core_port_stat(const RuetCore *core, unsigned port,
                             enum ruet_stat stat)
{
    return core->ports[port - 1].stats[stat];
}

static RuetStatus read_stats(RuetContext *ctx, unsigned scope, uint32_t which,
                             uint64_t *values)
{
    const uint64_t *job;
    RuetStatSet *set;
    RuetPort *port;

    if (scope == RUET_STATS_JOB) {
        job = uet_job_stats(ctx, which);
        if (!job) {
            return RUET_ERR_HANDLE;
        }
        memcpy(values, job, RUET_STAT_COUNT * sizeof(*job));
        return RUET_OK;
    }
    if (scope == RUET_STATS_SET) {
        set = ruet_object_lookup(ctx, which, RUET_KIND_STAT_SET);
        if (!set) {
            return RUET_ERR_HANDLE;
        }
        memcpy(values, set->values, sizeof(set->values));
        return RUET_OK;
    }

    port = ruet_port_lookup(ctx->obj.core, which);
    if (!port) {
        return RUET_ERR_INVALID;
    }
    for (unsigned i = 0; i < RUET_STAT_COUNT; i++) {
        values[i] = port->stats[i];
        if (scope == RUET_STATS_UNBOUND) {
            /* Several bound QPs may each have had a copy of one frame. */
            values[i] -= MIN(values[i], port->bound_stats[i]);
        }
    }
    return RUET_OK;
}

RuetStatus ruet_query_stats(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_query_stats *cmd = in;
    uint64_t addr = le64_to_cpu(cmd->addr);
    uint16_t count = le16_to_cpu(cmd->count);
    uint64_t values[RUET_MAX_STATS] = { 0 };
    RuetCore *core = ctx->obj.core;
    RuetStatus status;

    if (!ruet_check_zero(core, "reserved", cmd->reserved) ||
        !ruet_check_range(core, "scope", cmd->scope, 0, RUET_STATS_JOB)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (count > RUET_MAX_STATS) {
        return ruet_refuse(core, RUET_ERR_INVALID, "stats count %u: over %d",
                           count, RUET_MAX_STATS);
    }
    status = read_stats(ctx, cmd->scope, le32_to_cpu(cmd->which), values);
    if (status) {
        return status;
    }

    for (unsigned i = 0; i < RUET_STAT_COUNT; i++) {
        cpu_to_le64s(&values[i]);
    }
    if (!ruet_dma_write(core, addr, values, count * sizeof(values[0]))) {
        return ruet_refuse(core, RUET_ERR_DMA,
                           "stats buffer at 0x%" PRIx64 ": DMA error", addr);
    }
    return RUET_OK;
}

RuetStatus ruet_create_stat_set(RuetContext *ctx, const void *in, void *out)
{
    return ruet_object_create_plain(ctx, RUET_KIND_STAT_SET,
                                    sizeof(RuetStatSet), out);
}

RuetStatus ruet_bind_stat_set(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_bind_stat_set *cmd = in;
    RuetQp *qp = ruet_object_lookup(ctx, le32_to_cpu(cmd->qp), RUET_KIND_QP);
    RuetStatSet *set = NULL;

    if (!qp) {
        return RUET_ERR_HANDLE;
    }
    if (cmd->stat_set) {
        set =
            ruet_object_lookup(&ctx->obj.core->objects.root,
                               le32_to_cpu(cmd->stat_set), RUET_KIND_STAT_SET);
        if (!set) {
            return RUET_ERR_HANDLE;
        }
    }
    ruet_object_put(qp->stat_set);
    qp->stat_set = ruet_object_get(set);
    return RUET_OK;
}
