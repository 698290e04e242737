/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rules that the fuzzers hold a card's DMA to */
#include "qemu/osdep.h"
#include "fake/machine.h"
#include "native/command.h"
#include "connectx3-fixture.h"
#include "dma-checker.h"

/* A step may move each of 32 SGEs in two pieces, at both ends of a loopback. */
#define MAX_TRANSFERS_PER_ENTRY (512 * 4 * RUET_MAX_SGE)
/* Longer lists are taken to cover everything. */
#define MAX_LISTED_PAGES 1024

typedef struct Extent {
    uint64_t first;
    uint64_t last;
    uint32_t handle;
    enum ruet_kind kind;
    bool writable;
} Extent;

static struct {
    GArray *extents;
    uint32_t forbidden;
    bool allow_all;
    uint64_t transfers;
    uint64_t transfers_in_entry;

    /* The command in progress, and what it registers if it succeeds. */
    bool in_command;
    struct ruet_command command;
    uint64_t command_addr;
    uint32_t consumer;
    GArray *proposed;
    uint32_t counts[RUET_KIND_COUNT];
    uint64_t host_memory;
} checker;

static uint64_t peek(Bus *bus, uint64_t addr)
{
    uint64_t value = 0;

    if (addr - bus_ram(bus) <= BUS_RAM_SIZE - sizeof(value)) {
        bus_read(bus, addr, &value, sizeof(value));
    }
    return le64_to_cpu(value);
}

static void propose(uint64_t first, uint64_t last, bool writable)
{
    Extent extent = { first, last, .writable = writable };
    GArray *all = checker.proposed;
    Extent *previous = all->len ? &g_array_index(all, Extent, all->len - 1) : 0;

    if (previous && previous->last + 1 == first &&
        previous->writable == writable) {
        previous->last = last;
    } else {
        g_array_append_val(all, extent);
    }
}

static uint64_t page_address(Bus *bus, const struct ruet_pages *pages,
                             uint64_t index)
{
    uint64_t list = le64_to_cpu(pages->addr);

    if (pages->layout == RUET_PAGES_DIRECTORY) {
        list = peek(bus, list + index / RUET_PAGE_TABLE_ENTRIES * 8);
        index %= RUET_PAGE_TABLE_ENTRIES;
    }
    return peek(bus, list + index * 8);
}

static void propose_pages(Bus *bus, const struct ruet_pages *pages,
                          uint64_t offset, uint64_t length, bool writable)
{
    uint64_t size = 1ULL << pages->page_shift % 64;

    if (!length || pages->layout == RUET_PAGES_DEVICE) {
        return;
    }
    if (pages->layout == RUET_PAGES_CONTIGUOUS) {
        uint64_t first = le64_to_cpu(pages->addr) + offset;

        propose(first, first + length - 1, writable);
    } else if (length / size > MAX_LISTED_PAGES) {
        propose(0, UINT64_MAX, writable);
    } else {
        for (uint64_t run; length; offset += run, length -= run) {
            uint64_t first =
                page_address(bus, pages, offset / size) + offset % size;

            run = MIN(length, size - offset % size);
            propose(first, first + run - 1, writable);
        }
    }
}

static void propose_ring(Bus *bus, const struct ruet_ring_desc *ring,
                         bool card_produces)
{
    const size_t header = sizeof(struct ruet_ring_header);
    uint64_t entries = le32_to_cpu(ring->entries);

    if (entries) {
        propose_pages(bus, &ring->pages, 0, header, true);
        propose_pages(bus, &ring->pages, header,
                      entries * le32_to_cpu(ring->stride), card_produces);
    }
}

static bool grants_write(const struct ruet_cmd_create_mr *mr)
{
    return le32_to_cpu(mr->access) & RUET_ACCESS_LOCAL_WRITE;
}

static void propose_mr(Bus *bus, const struct ruet_cmd_create_mr *mr)
{
    if (mr->flags) {
        /* Work requests choose the addresses of these. */
        propose(0, UINT64_MAX, true);
    } else {
        propose_pages(bus, &mr->pages, le32_to_cpu(mr->offset),
                      le64_to_cpu(mr->length), grants_write(mr));
    }
}

typedef union Body {
    struct ruet_ring_desc ring; /* starts each CREATE of a single ring */
    struct ruet_cmd_create_qp qp;
    struct ruet_cmd_create_uet_mr mr;
    struct ruet_cmd_modify_mr modify_mr;
    struct ruet_cmd_resize resize;
} Body;

static Body command_body(void)
{
    Body body;

    memcpy(&body, checker.command.body, sizeof(body));
    return body;
}

/* Lists are read now, since the command may write over them. */
static void begin_command(Bus *bus, uint64_t addr)
{
    RuetCore *core = fake_core(bus);
    Body body;

    checker.in_command = true;
    checker.command_addr = addr;
    checker.consumer = ruet_native_queue(core)->consumer;
    checker.host_memory = core->objects.host_memory;
    memcpy(checker.counts, core->objects.counts, sizeof(checker.counts));
    bus_read(bus, addr, &checker.command, sizeof(checker.command));
    g_array_set_size(checker.proposed, 0);

    body = command_body();
    switch (le16_to_cpu(checker.command.opcode)) {
    case RUET_CMD_CREATE_EQ:
    case RUET_CMD_CREATE_CQ:
        propose_ring(bus, &body.ring, true);
        break;
    case RUET_CMD_CREATE_SRQ:
    case RUET_CMD_CREATE_WQ:
        propose_ring(bus, &body.ring, false);
        break;
    case RUET_CMD_CREATE_QP:
    case RUET_CMD_CREATE_RU_QP:
        propose_ring(bus, &body.qp.send_ring, false);
        propose_ring(bus, &body.qp.recv_ring, false);
        break;
    case RUET_CMD_RESIZE:
        propose_ring(bus, &body.resize.ring,
                     le32_to_cpu(body.resize.object.kind) == RUET_KIND_CQ);
        break;
    case RUET_CMD_CREATE_UET_MR:
        if (body.mr.parent) {
            break;
        }
        /* fall through */
    case RUET_CMD_CREATE_MR:
    case RUET_CMD_MODIFY_MR:
        propose_mr(bus, &body.mr.mr);
        break;
    default:
        break;
    }
}

static void replace_extents(RuetCore *core, uint32_t handle)
{
    GArray *extents = checker.extents;

    for (unsigned i = extents->len; i--;) {
        if (g_array_index(extents, Extent, i).handle == handle) {
            g_array_remove_index_fast(extents, i);
        }
    }
    for (unsigned i = 0; i < checker.proposed->len; i++) {
        Extent *extent = &g_array_index(checker.proposed, Extent, i);

        extent->handle = handle;
        extent->kind = ruet_object_at(core, handle)->kind;
        g_array_append_val(extents, *extent);
    }
}

static void modify_mr(RuetCore *core, const struct ruet_cmd_modify_mr *cmd)
{
    uint32_t handle = le32_to_cpu(cmd->mr), mask = le32_to_cpu(cmd->mask);

    if (mask & RUET_MR_TRANSLATION) {
        replace_extents(core, handle);
    }
    for (unsigned i = 0; i < checker.extents->len; i++) {
        Extent *extent = &g_array_index(checker.extents, Extent, i);

        /* The old rights of a region that had no bytes were not noted. */
        if (extent->handle == handle && mask & ~RUET_MR_PD) {
            extent->writable =
                !(mask & RUET_MR_ACCESS) || grants_write(&cmd->to);
        }
    }
}

static void end_command(Bus *bus)
{
    RuetCore *core = fake_core(bus);
    Body body = command_body();
    struct ruet_command result;

    checker.in_command = false;
    bus_read(bus, checker.command_addr, &result, sizeof(result));
    g_assert_cmpuint(result.done, ==, 1);
    if (result.status) {
        g_assert_cmpuint(core->objects.host_memory, ==, checker.host_memory);
        g_assert_cmpmem(core->objects.counts, sizeof(checker.counts),
                        checker.counts, sizeof(checker.counts));
    } else if (le16_to_cpu(result.opcode) == RUET_CMD_MODIFY_MR) {
        modify_mr(core, &body.modify_mr);
    } else if (le16_to_cpu(result.opcode) == RUET_CMD_RESIZE) {
        replace_extents(core, le32_to_cpu(body.resize.object.handle));
    } else if (checker.proposed->len) {
        replace_extents(core, ldl_le_p(result.body));
    }
}

static void follow_commands(Bus *bus)
{
    if (checker.in_command &&
        ruet_native_queue(fake_core(bus))->consumer != checker.consumer) {
        end_command(bus);
    }
}

static bool fetches_command(Bus *bus, uint64_t addr, size_t len)
{
    const NativeCommandQueue *queue = ruet_native_queue(fake_core(bus));

    return queue->consumer != queue->producer &&
           len == sizeof(struct ruet_command) &&
           addr == queue->addr + queue->consumer % queue->entries * len &&
           addr - bus_ram(bus) <= BUS_RAM_SIZE - len;
}

/* A request may put its page list anywhere, even across the top of the bus. */
static bool covers(const Extent *extent, uint64_t addr, size_t len)
{
    return (!extent->first && extent->last == UINT64_MAX) ||
           (addr >= extent->first && addr <= extent->last &&
            len - 1 <= extent->last - addr);
}

static bool is_registered(RuetCore *core, uint64_t addr, size_t len, bool write)
{
    for (unsigned i = 0; i < checker.extents->len; i++) {
        const Extent *extent = &g_array_index(checker.extents, Extent, i);

        if (covers(extent, addr, len) && (extent->writable || !write) &&
            extent->handle != checker.forbidden &&
            ruet_object_find(core, extent->handle, extent->kind)) {
            return true;
        }
    }
    return false;
}

static bool is_allowed(Bus *bus, uint64_t addr, size_t len, bool write)
{
    RuetCore *core = fake_core(bus);

    follow_commands(bus);
    if (!checker.in_command && !write && fetches_command(bus, addr, len)) {
        begin_command(bus, addr);
    }
    /* A command may name any buffer. */
    if (checker.in_command) {
        return true;
    }

    g_assert_cmpuint(++checker.transfers_in_entry, <, MAX_TRANSFERS_PER_ENTRY);
    /* A command that waits may be fetched from where there is no RAM. */
    return !len || checker.allow_all || is_registered(core, addr, len, write) ||
           ruet_native_queue(core)->consumer !=
               ruet_native_queue(core)->producer;
}

static bool is_allowed_connectx3(uint64_t addr, size_t len, bool write)
{
    g_assert_cmpuint(++checker.transfers_in_entry, <, MAX_TRANSFERS_PER_ENTRY);
    return checker.allow_all || hca_checker_allows(addr, len, write);
}

static bool is_connectx3(Bus *bus)
{
    return fake_core(bus)->interface == &cx3_interface;
}

static void observe(Bus *bus, uint64_t addr, size_t len, bool write)
{
    g_assert_cmpuint(fake_core(bus)->state, ==, RUET_DEVICE_RUNNING);
    checker.transfers++;
    if (is_connectx3(bus) ? !is_allowed_connectx3(addr, len, write) :
                            !is_allowed(bus, addr, len, write)) {
        g_error("DMA %s of %zu bytes at 0x%" PRIx64 " is not allowed",
                write ? "write" : "read", len, addr);
    }
}

static RuetOps machine_ops;

static bool observe_read(void *bus, uint64_t addr, void *buf, size_t len)
{
    observe(bus, addr, len, false);
    return machine_ops.dma_read(bus, addr, buf, len);
}

static bool observe_write(void *bus, uint64_t addr, const void *buf, size_t len)
{
    observe(bus, addr, len, true);
    return machine_ops.dma_write(bus, addr, buf, len);
}

/* The linker's --wrap gives these two their names. */
typeof(ruet_core_new) __real_ruet_core_new, __wrap_ruet_core_new;

RuetCore *__wrap_ruet_core_new(const RuetConfig *config,
                               const RuetInterface *interface,
                               const RuetOps *ops, void *bus)
{
    static RuetOps observed;

    machine_ops = observed = *ops;
    observed.dma_read = observe_read;
    observed.dma_write = observe_write;
    return __real_ruet_core_new(config, interface, &observed, bus);
}

void dma_checker_start(void)
{
    GArray *extents = checker.extents, *proposed = checker.proposed;

    memset(&checker, 0, sizeof(checker));
    checker.extents = extents ?: g_array_new(false, false, sizeof(Extent));
    checker.proposed = proposed ?: g_array_new(false, false, sizeof(Extent));
    g_array_set_size(checker.extents, 0);
}

void dma_checker_after_entry(Bus *bus)
{
    /* A command whose result could not be written has failed the card. */
    if (ruet_running(fake_core(bus)) && !is_connectx3(bus)) {
        follow_commands(bus);
    }
    checker.in_command = false;
    checker.transfers_in_entry = 0;
}

uint64_t dma_checker_transfers(void)
{
    return checker.transfers;
}

void dma_checker_forbid(uint32_t handle)
{
    checker.forbidden = handle;
}

void dma_checker_unforbid(void)
{
    checker.forbidden = 0;
}

void dma_checker_allow_all(void)
{
    checker.allow_all = true;
}
