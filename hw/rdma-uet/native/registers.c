/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BARs: registers and doorbells */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/host-utils.h"
#include "command.h"
#include "hw/rdma-uet/trace.h"

static bool native_access_ok(RuetCore *core, RuetInput input, uint64_t offset,
                             unsigned size)
{
    core->errors.input = input;
    if (size != 4 || offset % 4) {
        return ruet_refuse(core, false,
                           "%u-byte access at 0x%" PRIx64
                           ": must be 32 bits and aligned",
                           size, offset);
    }
    return true;
}

uint64_t ruet_native_read_register(RuetCore *core, uint64_t offset,
                                   unsigned size)
{
    const NativeCommandQueue *queue = ruet_native_queue(core);

    if (!native_access_ok(core, RUET_INPUT_REGISTER, offset, size)) {
        return 0;
    }

    switch (offset) {
    case RUET_REG_VERSION:
        return RUET_ABI_VERSION;
    case RUET_REG_STATUS:
        /*
         * A driver that waits reads this, and so keeps the card going.  Its
         * command then cannot time out because the host runs no other thread.
         */
        if (queue->unfinished) {
            ruet_native_commands_run(core);
            ruet_work(core);
        }
        return core->state;
    case RUET_REG_CMDQ_ADDR_LO:
        return extract64(queue->addr, 0, 32);
    case RUET_REG_CMDQ_ADDR_HI:
        return extract64(queue->addr, 32, 32);
    case RUET_REG_CMDQ_ENTRIES:
        return queue->entries;
    case RUET_REG_CMDQ_PRODUCER:
        return queue->producer;
    case RUET_REG_CMDQ_CONSUMER:
        return queue->consumer;
    case RUET_REG_CLOCK_LO:
        return extract64(ruet_now(core), 0, 32);
    case RUET_REG_CLOCK_HI:
        return extract64(ruet_now(core), 32, 32);
    default:
        return ruet_refuse(core, 0, "register 0x%" PRIx64 " cannot be read",
                           offset);
    }
}

static void native_write_control(RuetCore *core, uint32_t value)
{
    const NativeCommandQueue *queue = ruet_native_queue(core);
    uint32_t entries = queue->entries;

    if (value == RUET_CONTROL_RESET) {
        ruet_core_reset(core);
    } else if (value != RUET_CONTROL_ENABLE) {
        ruet_guest_error(core, "CONTROL: unknown value %u", value);
    } else if (core->state != RUET_DEVICE_RESET) {
        ruet_guest_error(core, "CONTROL: ENABLE needs the RESET state");
    } else if (!is_power_of_2(entries) || entries > RUET_MAX_CMDQ_ENTRIES) {
        ruet_guest_error(core, "CMDQ_ENTRIES %u: not a power of two up to %d",
                         entries, RUET_MAX_CMDQ_ENTRIES);
    } else {
        trace_rdma_uet_enable(queue->addr, entries);
        core->state = RUET_DEVICE_RUNNING;
    }
}

static void native_write_cmdq_setup(RuetCore *core, uint64_t offset,
                                    uint32_t value)
{
    NativeCommandQueue *queue = ruet_native_queue(core);

    if (core->state != RUET_DEVICE_RESET) {
        ruet_guest_error(core, "register 0x%" PRIx64 " needs the RESET state",
                         offset);
    } else if (offset == RUET_REG_CMDQ_ENTRIES) {
        queue->entries = value;
    } else {
        queue->addr = deposit64(
            queue->addr, offset == RUET_REG_CMDQ_ADDR_HI ? 32 : 0, 32, value);
    }
}

void ruet_native_write_register(RuetCore *core, uint64_t offset, uint64_t value,
                                unsigned size)
{
    if (!native_access_ok(core, RUET_INPUT_REGISTER, offset, size)) {
        return;
    }

    switch (offset) {
    case RUET_REG_CONTROL:
        native_write_control(core, value);
        break;
    case RUET_REG_CMDQ_ADDR_LO:
    case RUET_REG_CMDQ_ADDR_HI:
    case RUET_REG_CMDQ_ENTRIES:
        native_write_cmdq_setup(core, offset, value);
        break;
    case RUET_REG_CMDQ_PRODUCER:
        ruet_native_commands_submit(core, value);
        ruet_work(core);
        break;
    default:
        ruet_guest_error(core, "register 0x%" PRIx64 " cannot be written",
                         offset);
    }
}

/* Returns whether there may be work to do at once. */
static bool native_ring_doorbell(RuetContext *ctx, unsigned doorbell,
                                 uint32_t handle)
{
    enum ruet_kind kind = RUET_KIND_QP;
    void *obj;

    switch (doorbell) {
    case RUET_DB_SEND:
        obj = ruet_object_lookup(ctx, handle, kind);
        return obj && ruet_qp_send_doorbell(obj);
    case RUET_DB_RECV:
        if (ruet_object_find(ctx->obj.core, handle, RUET_KIND_WQ)) {
            kind = RUET_KIND_WQ;
        }
        obj = ruet_object_lookup(ctx, handle, kind);
        if (obj) {
            ruet_qp_wake(obj);
        }
        break;
    case RUET_DB_CQ_ARM:
    case RUET_DB_CQ_ARM_SOLICITED:
        obj = ruet_object_lookup(ctx, handle, RUET_KIND_CQ);
        if (obj) {
            ruet_cq_arm(obj, doorbell == RUET_DB_CQ_ARM_SOLICITED);
        }
        break;
    case RUET_DB_CQ_IDLE:
        obj = ruet_object_lookup(ctx, handle, RUET_KIND_CQ);
        if (obj && ruet_spin_doorbell(obj)) {
            ctx->obj.core->ops->yield_cpu(ctx->obj.core->opaque);
        }
        return false;
    case RUET_DB_EQ:
        obj = ruet_object_lookup(ctx, handle, RUET_KIND_EQ);
        if (obj) {
            ruet_eq_kick(obj);
        }
        break;
    default:
        ruet_guest_error(ctx->obj.core, "no doorbell at 0x%x", doorbell);
    }
    return true;
}

void ruet_native_write_doorbell(RuetCore *core, uint64_t offset, uint64_t value,
                                unsigned size)
{
    uint64_t page = offset / RUET_DOORBELL_PAGE_SIZE;
    unsigned doorbell = offset % RUET_DOORBELL_PAGE_SIZE;

    if (!native_access_ok(core, RUET_INPUT_DOORBELL, offset, size)) {
        return;
    }
    if (!ruet_running(core) || page >= core->config.max_contexts ||
        !core->objects.by_page[page]) {
        ruet_guest_error(core, "doorbell page %" PRIu64 " has no live context",
                         page);
        return;
    }

    trace_rdma_uet_doorbell(page, doorbell, value);
    if (native_ring_doorbell(core->objects.by_page[page], doorbell, value)) {
        ruet_work(core);
    }
}
