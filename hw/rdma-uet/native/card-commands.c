/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for the card as a whole, its ports, statistics and addresses */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/frame.h"
#include "hw/rdma-uet/core/multicast.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/link/link.h"
#include "command.h"

static RuetStatus native_query_device(NativeCall *call)
{
    RuetCore *core = call->ctx->obj.core;
    struct ruet_resp_query_device *resp = call->out;

    resp->features =
        cpu_to_le64(RUET_FEATURE_SEGMENTATION | RUET_FEATURE_RESERVE |
                    RUET_FEATURE_PACKED_RINGS | RUET_FEATURE_PAUSE |
                    RUET_FEATURE_UET_PROFILES);
    resp->max_mr_size = cpu_to_le64(RUET_MAX_MR_SIZE);
    resp->max_message_size = cpu_to_le32(RUET_MAX_MESSAGE);
    resp->max_wqes = cpu_to_le32(RUET_MAX_WQES);
    resp->max_cqes = cpu_to_le32(RUET_MAX_CQES);
    resp->max_mtu = cpu_to_le16(RUET_MAX_MTU);
    resp->max_rss_table_size = cpu_to_le16(RUET_MAX_RSS_TABLE_SIZE);
    resp->ports = core->config.ports;
    resp->gids_per_port = MIN(RUET_GIDS_PER_PORT, UINT8_MAX);
    resp->gid_table_size = cpu_to_le16(RUET_GIDS_PER_PORT);
    resp->max_reads = RUET_MAX_READS;
    resp->max_group_qps = RUET_MAX_GROUP_QPS;
    resp->max_groups = cpu_to_le16(RUET_MAX_GROUPS);
    resp->max_fast_mr_pages = cpu_to_le16(RUET_MAX_FAST_MR_PAGES);
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        resp->max_objects[kind] =
            cpu_to_le32(ruet_quota_advertised(core, kind));
    }
    return RUET_OK;
}

static RuetStatus native_query_usage(NativeCall *call)
{
    const RuetObjectTable *table = &call->ctx->obj.core->objects;
    struct ruet_resp_query_usage *resp = call->out;

    resp->host_memory = cpu_to_le64(table->host_memory);
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        resp->objects[kind] = cpu_to_le32(table->counts[kind]);
    }
    return RUET_OK;
}

static RuetStatus native_destroy(NativeCall *call)
{
    const struct ruet_cmd_object *cmd = call->in;
    uint32_t kind = le32_to_cpu(cmd->kind);
    RuetObject *obj;

    if (kind >= RUET_KIND_COUNT) {
        return ruet_refuse(call->ctx->obj.core, RUET_ERR_HANDLE,
                           "kind %u: there is no such kind", kind);
    }
    obj = ruet_native_lookup(call, cmd->handle, kind);
    return obj ? ruet_object_destroy(obj) : RUET_ERR_HANDLE;
}

static RuetStatus native_create_context(NativeCall *call)
{
    return ruet_context_create(call->ctx, NULL, &call->made);
}

static RuetStatus native_query_port(NativeCall *call)
{
    const struct ruet_cmd_query_port *cmd = call->in;
    struct ruet_resp_query_port *resp = call->out;
    RuetCore *core = call->ctx->obj.core;
    RuetPort *port = ruet_port_lookup(core, cmd->port);

    if (!port) {
        return RUET_ERR_INVALID;
    }

    memcpy(resp->permanent_mac, core->config.mac[port->number - 1], ETH_ALEN);
    memcpy(resp->mac, port->mac, ETH_ALEN);
    resp->speed_mbps = cpu_to_le32(ruet_link_speed(&port->link) / RUET_MBIT);
    resp->mtu = cpu_to_le16(port->mtu);
    resp->link_up = port->link_up;
    resp->flags = port->flags;
    return RUET_OK;
}

static RuetStatus native_set_port(NativeCall *call)
{
    const struct ruet_cmd_set_port *cmd = call->in;
    RuetPort *port = ruet_port_lookup(call->ctx->obj.core, cmd->port);

    if (!port) {
        return RUET_ERR_INVALID;
    }
    return ruet_port_set(port, cmd->flags, cmd->mac, le16_to_cpu(cmd->mtu));
}

static RuetStatus native_query_pause(NativeCall *call)
{
    const struct ruet_cmd_query_port *cmd = call->in;
    struct ruet_resp_query_pause *resp = call->out;
    RuetPort *port = ruet_port_lookup(call->ctx->obj.core, cmd->port);

    if (!port) {
        return RUET_ERR_INVALID;
    }
    resp->flags = port->pause.flags;
    resp->pfc = ruet_port_pfc(port);
    return RUET_OK;
}

static RuetStatus native_set_pause(NativeCall *call)
{
    const struct ruet_cmd_set_pause *cmd = call->in;
    RuetCore *core = call->ctx->obj.core;
    RuetPort *port = ruet_port_lookup(core, cmd->port);

    if (!port) {
        return RUET_ERR_INVALID;
    }
    if (!ruet_check_bits(core, "flags", cmd->flags, RUET_PAUSE_FLAGS)) {
        return RUET_ERR_UNSUPPORTED;
    }
    ruet_link_set_pause(port, (RuetPauseConfig){ cmd->flags, cmd->pfc });
    return RUET_OK;
}

static RuetStatus native_read_stats(NativeCall *call, uint64_t *values)
{
    const struct ruet_cmd_query_stats *cmd = call->in;
    const uint64_t *source;
    RuetStatSet *set;
    RuetPort *port = NULL;
    UetJob *job;

    if (cmd->scope == RUET_STATS_JOB) {
        job = ruet_native_lookup(call, cmd->which, RUET_KIND_JOB);
        source = job ? uet_job_stats(job) : NULL;
    } else if (cmd->scope == RUET_STATS_SET) {
        set = ruet_native_lookup(call, cmd->which, RUET_KIND_STAT_SET);
        source = set ? set->values : NULL;
    } else {
        port = ruet_port_lookup(call->ctx->obj.core, le32_to_cpu(cmd->which));
        if (!port) {
            return RUET_ERR_INVALID;
        }
        source = port->stats;
    }
    if (!source) {
        return RUET_ERR_HANDLE;
    }

    for (unsigned i = 0; i < RUET_STAT_COUNT; i++) {
        /* Several bound QPs may each have had a copy of one frame. */
        uint64_t bound = port && cmd->scope == RUET_STATS_UNBOUND ?
                             MIN(source[i], port->bound_stats[i]) :
                             0;

        values[i] = cpu_to_le64(source[i] - bound);
    }
    return RUET_OK;
}

static RuetStatus native_query_stats(NativeCall *call)
{
    const struct ruet_cmd_query_stats *cmd = call->in;
    uint64_t addr = le64_to_cpu(cmd->addr);
    uint16_t count = le16_to_cpu(cmd->count);
    uint64_t values[RUET_MAX_STATS] = { 0 };
    RuetCore *core = call->ctx->obj.core;
    RuetStatus status;

    if (!ruet_check_range(core, "scope", cmd->scope, 0, RUET_STATS_JOB)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (count > RUET_MAX_STATS) {
        return ruet_refuse(core, RUET_ERR_INVALID, "stats count %u: over %d",
                           count, RUET_MAX_STATS);
    }
    status = native_read_stats(call, values);
    if (!status &&
        !ruet_dma_write(core, addr, values, count * sizeof(values[0]))) {
        return ruet_refuse(core, RUET_ERR_DMA,
                           "stats buffer at 0x%" PRIx64 ": DMA error", addr);
    }
    return status;
}

static RuetStatus native_bind_stat_set(NativeCall *call)
{
    const struct ruet_cmd_bind_stat_set *cmd = call->in;

    return ruet_qp_bind_stat_set(call->target, le32_to_cpu(cmd->stat_set));
}

static RuetStatus native_create_gid(NativeCall *call)
{
    const struct ruet_cmd_create_gid *cmd = call->in;
    RuetGidArgs args = {
        .vlan = le16_to_cpu(cmd->vlan),
        .port = cmd->port,
        .index = cmd->index,
    };

    memcpy(args.endpoint.gid, cmd->gid, sizeof(cmd->gid));
    memcpy(args.endpoint.mac, cmd->mac, sizeof(cmd->mac));
    return ruet_gid_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_ah(NativeCall *call)
{
    const struct ruet_cmd_create_ah *cmd = call->in;
    RuetAhArgs args = {
        .address = ruet_native_address(&cmd->address),
        .pd = le32_to_cpu(cmd->pd),
    };

    return ruet_ah_create(call->ctx, &args, &call->made);
}

const NativeCommand ruet_native_card_commands[] = {
    { NATIVE_OP(QUERY_DEVICE, native_query_device) },
    { NATIVE_OP(QUERY_USAGE, native_query_usage) },
    { NATIVE_OP(DESTROY, native_destroy), NATIVE_INPUT(object) },
    { NATIVE_OP(CREATE_CONTEXT, native_create_context), .root_only = true },
    { NATIVE_OP(QUERY_PORT, native_query_port), NATIVE_INPUT(query_port),
      .reserved = { NATIVE_FIELD(query_port, reserved) } },
    { NATIVE_OP(SET_PORT, native_set_port), NATIVE_INPUT(set_port),
      .root_only = true, .reserved = { NATIVE_FIELD(set_port, reserved) } },
    { NATIVE_OP(QUERY_PAUSE, native_query_pause), NATIVE_INPUT(query_port),
      .reserved = { NATIVE_FIELD(query_port, reserved) } },
    { NATIVE_OP(SET_PAUSE, native_set_pause), NATIVE_INPUT(set_pause),
      .root_only = true, .reserved = { NATIVE_FIELD(set_pause, reserved) } },
    { NATIVE_OP(QUERY_STATS, native_query_stats), NATIVE_INPUT(query_stats),
      .root_only = true, .reserved = { NATIVE_FIELD(query_stats, reserved) } },
    { NATIVE_OP(CREATE_STAT_SET, NULL), .plain = &ruet_stat_set_kind,
      .root_only = true },
    { NATIVE_OP(BIND_STAT_SET, native_bind_stat_set),
      NATIVE_ON(QP, bind_stat_set, qp) },
    { NATIVE_OP(CREATE_GID, native_create_gid), NATIVE_INPUT(create_gid),
      .root_only = true, .reserved = { NATIVE_FIELD(create_gid, reserved) } },
    { NATIVE_OP(CREATE_AH, native_create_ah), NATIVE_INPUT(create_ah),
      .reserved = { NATIVE_FIELD(create_ah, address.reserved) } },
    {},
};
