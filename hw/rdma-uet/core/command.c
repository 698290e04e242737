/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue: fetching, dispatch and completion */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "address.h"
#include "cq.h"
#include "device.h"
#include "flow.h"
#include "memory.h"
#include "multicast.h"
#include "mw.h"
#include "qp.h"
#include "rss.h"
#include "srq.h"
#include "stats.h"
#include "wq.h"
#include "../uet/uet.h"
#include "../trace.h"

typedef struct RuetCommandInfo {
    const char *name;
    RuetCommandFn *run;
    uint8_t input_size;
    bool root_only;
} RuetCommandInfo;

typedef union RuetCommandBody {
    uint8_t bytes[RUET_CMD_BODY_SIZE];
    uint64_t align;
} RuetCommandBody;

static RuetStatus resize(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_resize *cmd = in;

    return le32_to_cpu(cmd->object.kind) == RUET_KIND_SRQ ?
               ruet_resize_srq(ctx, in, out) :
               ruet_resize_cq(ctx, in, out);
}

#define IN(name)           sizeof(struct ruet_cmd_##name)
#define ANY(op, fn, size)  [RUET_CMD_##op] = { #op, fn, size, false }
#define ROOT(op, fn, size) [RUET_CMD_##op] = { #op, fn, size, true }

static const RuetCommandInfo commands[] = {
    ANY(QUERY_DEVICE, ruet_query_device, 0),
    ANY(QUERY_USAGE, ruet_query_usage, 0),
    ANY(QUERY_PORT, ruet_query_port, IN(query_port)),
    ROOT(SET_PORT, ruet_set_port, IN(set_port)),
    ROOT(QUERY_STATS, ruet_query_stats, IN(query_stats)),
    ANY(DESTROY, ruet_destroy, IN(object)),
    ANY(RESIZE, resize, IN(resize)),

    ROOT(CREATE_CONTEXT, ruet_create_context, 0),
    ROOT(CREATE_EQ, ruet_create_eq, IN(create_eq)),
    ROOT(CREATE_GID, ruet_create_gid, IN(create_gid)),
    ANY(CREATE_PD, ruet_create_pd, 0),
    ANY(CREATE_MR, ruet_create_mr, IN(create_mr)),
    ANY(CREATE_CQ, ruet_create_cq, IN(create_cq)),
    ANY(CREATE_AH, ruet_create_ah, IN(create_ah)),
    ROOT(CREATE_STAT_SET, ruet_create_stat_set, 0),
    ANY(MODIFY_CQ, ruet_modify_cq, IN(modify_cq)),
    ANY(MODIFY_MR, ruet_modify_mr, IN(modify_mr)),
    ANY(CREATE_MW, ruet_create_mw, IN(create_mw)),

    ANY(CREATE_QP, ruet_create_qp, IN(create_qp)),
    ANY(MODIFY_QP, ruet_modify_qp, IN(modify_qp)),
    ANY(QUERY_QP, ruet_query_qp, IN(object)),
    ANY(BIND_STAT_SET, ruet_bind_stat_set, IN(bind_stat_set)),
    ANY(CREATE_SRQ, ruet_create_srq, IN(create_srq)),
    ANY(MODIFY_SRQ, ruet_modify_srq, IN(modify_srq)),
    ANY(QUERY_SRQ, ruet_query_srq, IN(object)),
    ROOT(CREATE_XRCD, ruet_create_xrcd, 0),
    ANY(ATTACH_GROUP, ruet_attach_group, IN(group)),
    ANY(DETACH_GROUP, ruet_detach_group, IN(group)),

    ANY(CREATE_WQ, ruet_create_wq, IN(create_wq)),
    ANY(MODIFY_WQ, ruet_modify_wq, IN(modify_wq)),
    ANY(QUERY_WQ, ruet_query_wq, IN(object)),
    ANY(CREATE_RSS_TABLE, ruet_create_rss_table, IN(create_rss_table)),
    ANY(CREATE_RSS_QP, ruet_create_rss_qp, IN(create_rss_qp)),
    ANY(CREATE_FLOW, ruet_create_flow, IN(create_flow)),
    ANY(CREATE_COUNTERS, ruet_create_counters, 0),
    ANY(QUERY_COUNTERS, ruet_query_counters, IN(object)),

    ROOT(CREATE_JOB, uet_create_job, IN(create_job)),
    ROOT(SET_JOB_ADDRESS, uet_set_job_address, IN(job_address)),
    ROOT(CLEAR_JOB_ADDRESS, uet_clear_job_address, IN(job_address)),
    ROOT(QUERY_JOB_ADDRESS, uet_query_job_address, IN(job_address)),
    ANY(CREATE_JOB_KEY, uet_create_job_key, IN(create_job_key)),
    ANY(CREATE_UET_AH, uet_create_ah, IN(create_uet_ah)),
    ANY(CREATE_RU_QP, uet_create_qp, IN(create_ru_qp)),
    ANY(CREATE_UET_MR, uet_create_mr, IN(create_uet_mr)),
    ANY(ATTACH_MR, uet_attach_mr, IN(attach_mr)),
    ANY(DETACH_MR, uet_detach_mr, IN(attach_mr)),
    ANY(QUERY_UET, uet_query, 0),
};

static const char *command_name(unsigned opcode)
{
    return (opcode < ARRAY_SIZE(commands) ? commands[opcode].name : NULL) ?:
               "unknown";
}

unsigned ruet_command_opcode(const char *name)
{
    for (unsigned opcode = 0; opcode < ARRAY_SIZE(commands); opcode++) {
        if (!g_strcmp0(commands[opcode].name, name)) {
            return opcode;
        }
    }
    return 0;
}

/* The root context also holds some objects for processes. */
static bool command_may_use_reserve(const struct ruet_command *cmd)
{
    if (le32_to_cpu(cmd->context) != RUET_ROOT_CONTEXT ||
        le16_to_cpu(cmd->flags) & RUET_CMD_NO_RESERVE) {
        return false;
    }
    switch (le16_to_cpu(cmd->opcode)) {
    case RUET_CMD_CREATE_CONTEXT:
    case RUET_CMD_CREATE_STAT_SET:
    case RUET_CMD_CREATE_XRCD:
    case RUET_CMD_CREATE_JOB:
    case RUET_CMD_MODIFY_QP: /* it takes memory only for connected QPs */
        return false;
    case RUET_CMD_CREATE_QP:
        return cmd->body[offsetof(struct ruet_cmd_create_qp, type)] !=
               RUET_QPT_XRC_RECV;
    default:
        return true;
    }
}

static RuetStatus execute(RuetCore *core, const struct ruet_command *cmd,
                          RuetCommandBody *out)
{
    uint16_t opcode = le16_to_cpu(cmd->opcode);
    uint32_t context = le32_to_cpu(cmd->context);
    RuetContext *ctx = &core->objects.root;
    const RuetCommandInfo *info;
    RuetCommandBody in;

    if (opcode >= ARRAY_SIZE(commands) || !commands[opcode].run) {
        return ruet_refuse(core, RUET_ERR_UNSUPPORTED, "unknown command 0x%x",
                           opcode);
    }
    info = &commands[opcode];
    core->errors.command = info->name;

    /* Trailing bytes must be zero, so that a later card can give them uses. */
    if (!ruet_check_bits(core, "command flags", le16_to_cpu(cmd->flags),
                         RUET_CMD_INTERRUPT | RUET_CMD_NO_RESERVE) ||
        !ruet_check_zero(core, "command reserved", cmd->reserved) ||
        !ruet_check_unused(core, "body", cmd->body, info->input_size,
                           sizeof(cmd->body))) {
        return RUET_ERR_UNSUPPORTED;
    }

    if (context != RUET_ROOT_CONTEXT) {
        ctx = ruet_object_lookup(ctx, context, RUET_KIND_CONTEXT);
        if (!ctx) {
            return RUET_ERR_HANDLE;
        }
        if (info->root_only) {
            return ruet_refuse(core, RUET_ERR_DENIED,
                               "context 0x%x: the command is only for the root",
                               context);
        }
    }

    memcpy(in.bytes, cmd->body, sizeof(in.bytes));
    return info->run(ctx, &in, out);
}

/* False means a DMA error. */
static bool run_one(RuetCore *core, uint64_t addr, bool *interrupt)
{
    RuetCommandQueue *queue = &core->commands;
    RuetCommandBody out = { 0 };
    RuetStatus fault = RUET_OK;
    struct ruet_command cmd = queue->current;

    if (!queue->paused && !ruet_dma_read(core, addr, &cmd, sizeof(cmd))) {
        return false;
    }
    if (!queue->paused && ruet_faults_watch(core, RUET_ON_COMMAND)) {
        fault = ruet_fault_command(core, le16_to_cpu(cmd.opcode));
        if (core->faults.stall || !ruet_running(core)) {
            return true;
        }
    }

    queue->current = cmd;
    core->objects.reserve_open = command_may_use_reserve(&cmd);
    cmd.status = fault ?: execute(core, &cmd, &out);
    core->objects.reserve_open = false;
    core->errors.command = NULL;
    queue->paused = cmd.status == RUET_PAUSED;
    if (queue->paused) {
        return true;
    }

    ruet_budget_abandon(core);
    *interrupt |= le16_to_cpu(cmd.flags) & RUET_CMD_INTERRUPT;
    trace_rdma_uet_command(command_name(le16_to_cpu(cmd.opcode)),
                           le32_to_cpu(cmd.context), cmd.status);
    cmd.done = 1;
    if (!ruet_dma_write(core, addr + offsetof(struct ruet_command, body),
                        out.bytes, sizeof(out.bytes)) ||
        !ruet_dma_write(core, addr + offsetof(struct ruet_command, status),
                        &cmd.status, 1)) {
        return false;
    }
    smp_wmb(); /* the response is whole before it is marked done */
    if (!ruet_dma_write(core, addr + offsetof(struct ruet_command, done),
                        &cmd.done, 1)) {
        return false;
    }
    core->commands.consumer++;
    return true;
}

void ruet_commands_submit(RuetCore *core, uint32_t producer)
{
    RuetCommandQueue *queue = &core->commands;
    uint32_t limit = queue->consumer + queue->entries;

    if (core->state != RUET_DEVICE_RUNNING) {
        ruet_guest_error(core, "CMDQ_PRODUCER needs the RUNNING state");
    } else if (producer - queue->producer > limit - queue->producer) {
        ruet_guest_error(core, "CMDQ_PRODUCER %u: must be %u to %u", producer,
                         queue->producer, limit);
        ruet_device_fail(core, "command queue overrun");
    } else {
        queue->producer = producer;
        ruet_commands_run(core);
    }
}

static bool commands_ready(const RuetCore *core)
{
    return ruet_running(core) && !core->stopped && !core->faults.stall &&
           core->commands.consumer != core->commands.producer;
}

void ruet_commands_run(RuetCore *core)
{
    RuetCommandQueue *queue = &core->commands;
    bool interrupt = false;
    bool caught_up;

    ruet_budget_open(core);
    while ((caught_up = ruet_device_catch_up(core)) && commands_ready(core) &&
           !ruet_budget_spent(core)) {
        uint64_t addr = queue->addr + queue->consumer % queue->entries *
                                          sizeof(struct ruet_command);

        if (!run_one(core, addr, &interrupt)) {
            ruet_guest_error(core, "command at 0x%" PRIx64 ": DMA error", addr);
            ruet_device_fail(core, "DMA error on the command queue");
        }
    }
    ruet_budget_close(core);

    queue->unfinished = !caught_up || commands_ready(core);
    if (queue->unfinished) {
        core->ops->defer(core->opaque);
    }
    if (interrupt) {
        ruet_interrupt(core, RUET_COMMAND_VECTOR);
    }
}
