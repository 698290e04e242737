/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The interface's table */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma-uet/core/describe.h"
#include "hw/rdma-uet/core/stream.h"
#include "hw/rdma-uet/ethernet/ethernet.h"
#include "hw/rdma-uet/faults/faults.h"
#include "hw/rdma-uet/link/link.h"
#include "hw/rdma-uet/roce/roce.h"
#include "command.h"
#include "ring.h"

static void *native_init(RuetCore *core)
{
    ruet_faults_init(core);
    return g_new0(NativeCommandQueue, 1);
}

static void native_reset(RuetCore *core)
{
    *ruet_native_queue(core) = (NativeCommandQueue){ 0 };
    ruet_faults_reset(core);
}

static void native_finalize(RuetCore *core)
{
    ruet_faults_finalize(core);
    g_free(ruet_native_queue(core));
}

static void native_visit(RuetStream *s)
{
    RuetCore *core = s->core;
    NativeCommandQueue *queue = ruet_native_queue(core);

    VISIT(s, 64, queue->addr);
    VISIT(s, 32, queue->entries);
    if (core->state == RUET_DEVICE_RESET) {
        return;
    }
    VISIT(s, 32, queue->producer);
    VISIT(s, 32, queue->consumer);
    ruet_stream_require(s,
                        is_power_of_2(queue->entries) &&
                            queue->entries <= RUET_MAX_CMDQ_ENTRIES &&
                            queue->producer - queue->consumer <= queue->entries,
                        "the command queue's size or indices are impossible");
}

static void native_describe(Visitor *v, RuetCore *core)
{
    const NativeCommandQueue *queue = ruet_native_queue(core);

    ruet_put_number(v, "held-frames", ruet_faults_held_frames(core));
    ruet_begin_dict(v, "commands");
    ruet_put_number(v, "entries", queue->entries);
    ruet_put_number(v, "producer", queue->producer);
    ruet_put_number(v, "consumer", queue->consumer);
    ruet_put_bool(v, "stalled", ruet_faults_stalled(core));
    ruet_end_dict(v);
}

/* In this interface, every object's number is its handle. */
static uint32_t native_number(RuetObject *obj)
{
    return obj->handle;
}

static void *native_find(RuetCore *core, enum ruet_kind kind, uint32_t number)
{
    return ruet_object_find(core, number, kind);
}

static bool native_read_pages(RuetCore *core, const RuetPagesDesc *desc,
                              uint32_t first, uint32_t count, uint64_t *list)
{
    uint64_t addr = desc->addr;

    if (desc->layout == RUET_PAGES_LIST) {
        addr += first * sizeof(*list);
    } else if (ruet_dma_read(
                   core, addr + first / RUET_PAGE_TABLE_ENTRIES * sizeof(addr),
                   &addr, sizeof(addr))) {
        le64_to_cpus(&addr);
    } else {
        return false;
    }
    if (!ruet_dma_read(core, addr, list, count * sizeof(*list))) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        le64_to_cpus(&list[i]);
    }
    return true;
}

/* The order of the protocols is part of the saved state's format. */
static const RuetProtocol *const native_protocols[] = {
    &roce_protocol,      &uet_protocol, &ruet_ethernet_protocol,
    &ruet_link_protocol, NULL,
};

const RuetInterface ruet_native_interface = {
    .name = "rdma-uet",
    .protocols = native_protocols,
    .reports = ruet_fault_reports,
    .max_page_shift = RUET_MAX_PAGE_SHIFT,
    .max_segmented = RUET_MAX_SEGMENTED,
    .init = native_init,
    .reset = native_reset,
    .finalize = native_finalize,
    .run = ruet_native_commands_run,
    .visit = native_visit,
    .describe = native_describe,
    .command_opcode = ruet_native_command_opcode,
    .number = native_number,
    .find = native_find,
    .read_pages = native_read_pages,
    .ring_init = ruet_native_ring_init,
    .read_index = ruet_native_read_index,
    .peek_index = ruet_native_peek_index,
    .want_doorbell = ruet_native_want_doorbell,
    .fetch_send = ruet_native_fetch_send,
    .fetch_recv = ruet_native_fetch_recv,
    .write_completion = ruet_native_write_completion,
    .write_event = ruet_native_write_event,
};

RuetCore *ruet_native_new(const RuetConfig *config, const RuetUetConfig *uet,
                          const RuetOps *ops, void *opaque)
{
    RuetCore *core = ruet_core_new(config, &ruet_native_interface, ops, opaque);

    *uet_config(core) = *uet;
    return core;
}
