/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card's life, and its two BARs */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "qemu/host-utils.h"
#include "cq.h"
#include "device.h"
#include "memory.h"
#include "multicast.h"
#include "qp.h"
#include "../uet/uet.h"
#include "../trace.h"

void ruet_interrupt(RuetCore *core, unsigned vector)
{
    if (ruet_faults_watch(core, RUET_ON_INTERRUPT) &&
        ruet_fault_interrupt(core, vector)) {
        return;
    }
    trace_rdma_uet_interrupt(vector);
    core->ops->interrupt(core->opaque, vector);
}

void ruet_device_fail(RuetCore *core, const char *reason)
{
    if (core->state == RUET_DEVICE_RUNNING) {
        ruet_failure(core, "the card has failed: %s", reason);
        core->state = RUET_DEVICE_FAILED;
        ruet_interrupt(core, RUET_COMMAND_VECTOR);
    }
}

RuetCore *ruet_core_new(const RuetConfig *config, const RuetOps *ops,
                        void *opaque)
{
    RuetCore *core = g_new0(RuetCore, 1);

    core->config = *config;
    core->ops = ops;
    core->opaque = opaque;
    QTAILQ_INIT(&core->runnable);
    QTAILQ_INIT(&core->events.busy);
    ruet_timers_init(&core->timers);
    ruet_faults_init(core);
    ruet_objects_init(core);
    core->groups = ruet_groups_new();
    for (unsigned i = 0; i < config->ports; i++) {
        ruet_port_init(core, i + 1);
    }
    uet_init(core);
    return core;
}

static void device_begin_reset(RuetCore *core)
{
    trace_rdma_uet_reset();
    core->state = RUET_DEVICE_RESET;
    core->resetting = true;
    core->commands = (RuetCommandQueue){ 0 };
    ruet_budget_abandon(core);
    ruet_faults_reset(core);
    if (core->config.device_memory) {
        memset(core->config.device_memory, 0, RUET_DEVICE_MEMORY_SIZE);
    }
}

bool ruet_device_catch_up(RuetCore *core)
{
    if (core->resetting) {
        if (!ruet_objects_reset(core)) {
            return false;
        }
        uet_reset(core);
        for (unsigned i = 0; i < core->config.ports; i++) {
            ruet_port_reset(&core->ports[i]);
        }
        core->resetting = false;
    }
    return ruet_budget_collect(core);
}

void ruet_device_reset_now(RuetCore *core)
{
    device_begin_reset(core);
    ruet_device_catch_up(core);
}

/* To the guest it is over at once, since commands wait for what is left. */
void ruet_core_reset(RuetCore *core)
{
    device_begin_reset(core);
    ruet_commands_run(core);
}

void ruet_core_free(RuetCore *core)
{
    ruet_device_reset_now(core);
    ruet_faults_finalize(core);
    uet_finalize(core);
    for (unsigned i = 0; i < core->config.ports; i++) {
        ruet_port_finalize(&core->ports[i]);
    }
    g_hash_table_destroy(core->groups);
    ruet_timers_finalize(&core->timers);
    g_free(core);
}

RuetStatus ruet_query_device(RuetContext *ctx, const void *in, void *out)
{
    RuetCore *core = ctx->obj.core;
    struct ruet_resp_query_device *resp = out;

    resp->features =
        cpu_to_le64(RUET_FEATURE_SEGMENTATION | RUET_FEATURE_RESERVE |
                    RUET_FEATURE_PACKED_RINGS);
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

static bool access_ok(RuetCore *core, uint64_t offset, unsigned size)
{
    if (size != 4 || offset % 4) {
        return ruet_refuse(core, false,
                           "%u-byte access at 0x%" PRIx64
                           ": must be 32 bits and aligned",
                           size, offset);
    }
    return true;
}

uint64_t ruet_core_read_register(RuetCore *core, uint64_t offset, unsigned size)
{
    if (!access_ok(core, offset, size)) {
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
        if (core->commands.unfinished) {
            ruet_commands_run(core);
            ruet_work(core);
        }
        return core->state;
    case RUET_REG_CMDQ_ADDR_LO:
        return extract64(core->commands.addr, 0, 32);
    case RUET_REG_CMDQ_ADDR_HI:
        return extract64(core->commands.addr, 32, 32);
    case RUET_REG_CMDQ_ENTRIES:
        return core->commands.entries;
    case RUET_REG_CMDQ_PRODUCER:
        return core->commands.producer;
    case RUET_REG_CMDQ_CONSUMER:
        return core->commands.consumer;
    case RUET_REG_CLOCK_LO:
        return extract64(ruet_now(core), 0, 32);
    case RUET_REG_CLOCK_HI:
        return extract64(ruet_now(core), 32, 32);
    default:
        return ruet_refuse(core, 0, "register 0x%" PRIx64 " cannot be read",
                           offset);
    }
}

static void write_control(RuetCore *core, uint32_t value)
{
    uint32_t entries = core->commands.entries;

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
        trace_rdma_uet_enable(core->commands.addr, entries);
        core->state = RUET_DEVICE_RUNNING;
    }
}

static void write_cmdq_setup(RuetCore *core, uint64_t offset, uint32_t value)
{
    RuetCommandQueue *queue = &core->commands;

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

void ruet_core_write_register(RuetCore *core, uint64_t offset, uint64_t value,
                              unsigned size)
{
    if (!access_ok(core, offset, size)) {
        return;
    }

    switch (offset) {
    case RUET_REG_CONTROL:
        write_control(core, value);
        break;
    case RUET_REG_CMDQ_ADDR_LO:
    case RUET_REG_CMDQ_ADDR_HI:
    case RUET_REG_CMDQ_ENTRIES:
        write_cmdq_setup(core, offset, value);
        break;
    case RUET_REG_CMDQ_PRODUCER:
        ruet_commands_submit(core, value);
        ruet_work(core);
        break;
    default:
        ruet_guest_error(core, "register 0x%" PRIx64 " cannot be written",
                         offset);
    }
}

/* Returns whether there may be work to do at once. */
static bool ring_doorbell(RuetContext *ctx, unsigned doorbell, uint32_t handle)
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
            ctx->obj.core->ops->rest(ctx->obj.core->opaque);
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

void ruet_core_write_doorbell(RuetCore *core, uint64_t offset, uint64_t value,
                              unsigned size)
{
    uint64_t page = offset / RUET_DOORBELL_PAGE_SIZE;
    unsigned doorbell = offset % RUET_DOORBELL_PAGE_SIZE;

    if (!access_ok(core, offset, size)) {
        return;
    }
    if (!ruet_running(core) || page >= core->config.max_contexts ||
        !core->objects.by_page[page]) {
        ruet_guest_error(core, "doorbell page %" PRIu64 " has no live context",
                         page);
        return;
    }

    trace_rdma_uet_doorbell(page, doorbell, value);
    if (ring_doorbell(core->objects.by_page[page], doorbell, value)) {
        ruet_work(core);
    }
}
