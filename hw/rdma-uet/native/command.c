/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue: fetching, dispatch and completion */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "hw/rdma-uet/core/mw.h"
#include "hw/rdma-uet/faults/faults.h"
#include "command.h"
#include "hw/rdma-uet/trace.h"

typedef union RuetCommandBody {
    uint8_t bytes[RUET_CMD_BODY_SIZE];
    uint64_t align;
} RuetCommandBody;

static const NativeCommand *const native_tables[] = {
    ruet_native_card_commands,   ruet_native_queue_commands,
    ruet_native_memory_commands, ruet_native_steering_commands,
    ruet_native_uet_commands,
};

/* By @name or, if that is NULL, by @opcode. */
static const NativeCommand *native_find_command(unsigned opcode,
                                                const char *name)
{
    for (unsigned i = 0; i < ARRAY_SIZE(native_tables); i++) {
        for (const NativeCommand *c = native_tables[i]; c->name; c++) {
            if (name ? !strcmp(c->name, name) : c->opcode == opcode) {
                return c;
            }
        }
    }
    return NULL;
}

unsigned ruet_native_command_opcode(const char *name)
{
    const NativeCommand *info = native_find_command(0, name);

    return info ? info->opcode : 0;
}

void *ruet_native_object(NativeCall *call, enum ruet_kind kind)
{
    const struct ruet_cmd_object *cmd = call->in;
    RuetCore *core = call->ctx->obj.core;

    if (le32_to_cpu(cmd->kind) != kind) {
        return ruet_refuse(core, NULL, "kind %u: must be %u (%s)",
                           le32_to_cpu(cmd->kind), kind,
                           ruet_kind_name(core, kind));
    }
    return ruet_native_lookup(call, cmd->handle, kind);
}

/* What the response to a CREATE has beside the handle */
static uint32_t native_response_number(RuetObject *obj)
{
    switch (obj->kind) {
    case RUET_KIND_CONTEXT:
        return container_of(obj, RuetContext, obj)->page;
    case RUET_KIND_MR:
        return container_of(obj, RuetMr, obj)->key;
    case RUET_KIND_MW:
        return container_of(obj, RuetMw, obj)->key;
    case RUET_KIND_QP: {
        RuetQp *qp = container_of(obj, RuetQp, obj);

        return qp->type == RUET_QPT_RU ? uet_qp_number(qp) : ruet_qp_number(qp);
    }
    case RUET_KIND_SRQ:
    case RUET_KIND_WQ:
    case RUET_KIND_JOB_KEY:
        return obj->number;
    default:
        return 0;
    }
}

static RuetStatus native_call(const NativeCommand *info, RuetContext *ctx,
                              const uint8_t *body, RuetCommandBody *out)
{
    RuetCommandBody in;
    NativeCall call = { ctx, &in, out };
    struct ruet_resp_create *resp = call.out;
    RuetStatus status;

    for (unsigned i = 0; i < ARRAY_SIZE(info->reserved); i++) {
        const NativeField *field = &info->reserved[i];

        if (!ruet_check_unused(ctx->obj.core, field->name, body + field->offset,
                               0, field->size)) {
            return RUET_ERR_UNSUPPORTED;
        }
    }
    memcpy(in.bytes, body, sizeof(in.bytes));
    if (info->target) {
        call.target =
            info->names_kind ?
                ruet_native_object(&call, info->target) :
                ruet_object_lookup(ctx, ldl_le_p(body + info->target_offset),
                                   info->target);
        if (!call.target) {
            return RUET_ERR_HANDLE;
        }
    }
    status = info->run ? info->run(&call) :
                         ruet_object_create_plain(ctx, info->plain, &call.made);
    if (call.made) {
        resp->handle = cpu_to_le32(call.made->handle);
        resp->number = cpu_to_le32(native_response_number(call.made));
    }
    return status;
}

/* The root context also holds some objects for processes. */
static bool native_command_may_use_reserve(const struct ruet_command *cmd)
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

static RuetStatus native_execute(RuetCore *core, const NativeCommand *info,
                                 const struct ruet_command *cmd,
                                 RuetCommandBody *out)
{
    uint16_t opcode = le16_to_cpu(cmd->opcode);
    uint32_t context = le32_to_cpu(cmd->context);
    RuetContext *ctx = &core->objects.root;

    if (!info) {
        return ruet_refuse(core, RUET_ERR_UNSUPPORTED, "unknown command 0x%x",
                           opcode);
    }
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
    return native_call(info, ctx, cmd->body, out);
}

/* False means a DMA error. */
static bool native_run_one(RuetCore *core, uint64_t addr, bool *interrupt)
{
    NativeCommandQueue *queue = ruet_native_queue(core);
    RuetCommandBody out = { 0 };
    RuetStatus fault = RUET_OK;
    struct ruet_command cmd = queue->current;
    const NativeCommand *info;

    if (!queue->paused && !ruet_dma_read(core, addr, &cmd, sizeof(cmd))) {
        return false;
    }
    if (!queue->paused) {
        fault =
            ruet_fault_command(core, le16_to_cpu(cmd.opcode), queue->consumer);
        if (ruet_faults_stalled(core) || !ruet_running(core)) {
            return true;
        }
    }

    info = native_find_command(le16_to_cpu(cmd.opcode), NULL);
    queue->current = cmd;
    core->objects.reserve_open = native_command_may_use_reserve(&cmd);
    cmd.status = fault ?: native_execute(core, info, &cmd, &out);
    core->objects.reserve_open = false;
    core->errors.command = NULL;
    queue->paused = cmd.status == RUET_PAUSED;
    if (queue->paused) {
        return true;
    }

    ruet_budget_abandon(core);
    *interrupt |= le16_to_cpu(cmd.flags) & RUET_CMD_INTERRUPT;
    trace_rdma_uet_command(info ? info->name : "unknown",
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
    queue->consumer++;
    return true;
}

void ruet_native_commands_submit(RuetCore *core, uint32_t producer)
{
    NativeCommandQueue *queue = ruet_native_queue(core);
    uint32_t limit = queue->consumer + queue->entries;

    if (core->state != RUET_DEVICE_RUNNING) {
        ruet_guest_error(core, "CMDQ_PRODUCER needs the RUNNING state");
    } else if (producer - queue->producer > limit - queue->producer) {
        ruet_guest_error(core, "CMDQ_PRODUCER %u: must be %u to %u", producer,
                         queue->producer, limit);
        ruet_device_fail(core, "command queue overrun");
    } else {
        queue->producer = producer;
        ruet_native_commands_run(core);
    }
}

static bool native_commands_ready(const RuetCore *core)
{
    const NativeCommandQueue *queue = ruet_native_queue(core);

    return ruet_running(core) && !core->stopped && !ruet_faults_stalled(core) &&
           queue->consumer != queue->producer;
}

void ruet_native_commands_run(RuetCore *core)
{
    NativeCommandQueue *queue = ruet_native_queue(core);
    bool interrupt = false;
    bool caught_up;

    core->errors.input = RUET_INPUT_COMMAND;
    ruet_budget_open(core);
    while ((caught_up = ruet_device_catch_up(core)) &&
           native_commands_ready(core) && !ruet_budget_spent(core)) {
        uint64_t addr = queue->addr + queue->consumer % queue->entries *
                                          sizeof(struct ruet_command);

        if (!native_run_one(core, addr, &interrupt)) {
            ruet_guest_error(core, "command at 0x%" PRIx64 ": DMA error", addr);
            ruet_device_fail(core, "DMA error on the command queue");
        }
    }
    ruet_budget_close(core);

    queue->unfinished = !caught_up || native_commands_ready(core);
    if (queue->unfinished) {
        core->ops->defer(core->opaque);
    }
    if (interrupt) {
        ruet_interrupt(core, RUET_COMMAND_VECTOR);
    }
}
