/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A bus with the bare core on it: an array for RAM, and a clock set by hand */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/range.h"
#include "qapi/error.h"
#include "driver/frame.h"
#include "core/state.h"
#include "machine.h"

/* Above 4 GiB, where an address cut to 32 bits finds nothing. */
#define RAM_BASE (8 * GiB)
/* A core that is still busy after this many runs never will be idle. */
#define MAX_RUNS 1000000

typedef struct FakePort {
    GQueue sent;
    unsigned room; /* frames until the next pause; 0 for no limit */
    bool paused;
} FakePort;

struct Bus {
    RuetCore *core;
    RuetConfig core_config;
    RuetUetConfig uet_config;
    BusConfig config;
    FakePort ports[RUET_MAX_PORTS];
    FakeRemote remotes[UINT8_MAX + 1];
    uint32_t interrupts;

    int64_t now;
    int64_t timer;
    bool deferred;
    bool resting;
    unsigned migrate_every;
    unsigned entries;  /* since the last migration */
    size_t state_size; /* at that time */

    uint8_t *ram;
    void (*cpu)(void *opaque);
    void *cpu_opaque;
    uint64_t dma_count;
    uint64_t fault_addr;
    uint64_t fault_size;
    struct {
        uint64_t addr;
        uint64_t written;
    } watches[FAKE_WATCHES];
};

static uint8_t *find_ram(Bus *bus, uint64_t addr, size_t len)
{
    uint64_t offset = addr - RAM_BASE;

    if (offset > BUS_RAM_SIZE || len > BUS_RAM_SIZE - offset) {
        return NULL;
    }
    return bus->ram + offset;
}

static uint8_t *find_dma(Bus *bus, uint64_t addr, size_t len)
{
    bus->dma_count++;
    if (len && bus->fault_size &&
        ranges_overlap(addr, len, bus->fault_addr, bus->fault_size)) {
        return NULL;
    }
    return find_ram(bus, addr, len);
}

static FakePort *find_port(Bus *bus, unsigned port)
{
    g_assert_true(port >= 1 && port <= bus->config.ports);
    return &bus->ports[port - 1];
}

static FakeRemote *find_remote(Bus *bus, const uint8_t *mac)
{
    return &bus->remotes[mac[5]];
}

static void run_cpu(Bus *bus)
{
    if (bus->cpu) {
        bus->cpu(bus->cpu_opaque);
    }
}

static bool op_dma_read(void *opaque, uint64_t addr, void *buf, size_t len)
{
    const uint8_t *ram = find_dma(opaque, addr, len);

    if (ram) {
        memcpy(buf, ram, len);
        run_cpu(opaque);
    }
    return ram;
}

static bool op_dma_write(void *opaque, uint64_t addr, const void *buf,
                         size_t len)
{
    Bus *bus = opaque;
    uint8_t *ram = find_dma(bus, addr, len);

    if (!ram) {
        return false;
    }
    memcpy(ram, buf, len);
    for (int i = 0; i < FAKE_WATCHES; i++) {
        if (bus->watches[i].addr - addr < len) {
            bus->watches[i].written = bus->dma_count;
        }
    }
    run_cpu(bus);
    return true;
}

static void op_interrupt(void *opaque, unsigned vector)
{
    Bus *bus = opaque;

    g_assert_cmpuint(vector, <, RUET_MSIX_VECTORS);
    bus->interrupts |= 1U << vector;
}

static bool op_transmit(void *opaque, unsigned number, const uint8_t *frame,
                        size_t len)
{
    FakeRemote *remote = find_remote(opaque, frame);
    FakePort *port = find_port(opaque, number);

    g_assert_false(port->paused);
    g_assert_cmpuint(len, >=, ETHERNET_SIZE);
    g_assert_cmpuint(len, <=, RUET_MAX_FRAME);
    g_queue_push_tail(&port->sent,
                      g_byte_array_new_take(g_memdup2(frame, len), len));
    remote->room -= remote->room > 0;
    if (port->room) {
        port->paused = --port->room == 0;
    }
    return !port->paused;
}

static bool op_has_room(void *opaque, unsigned port, const uint8_t *mac,
                        bool shared)
{
    const FakeRemote *remote = find_remote(opaque, mac);

    return !remote->limited || remote->room || (shared && remote->stalled);
}

static bool op_is_lossless(void *opaque, unsigned port, const uint8_t *mac)
{
    return find_remote(opaque, mac)->lossless;
}

static bool op_is_stalled(void *opaque, unsigned port, const uint8_t *mac,
                          uint64_t *probe)
{
    return find_remote(opaque, mac)->stalled;
}

static int64_t op_now(void *opaque)
{
    return fake_now(opaque);
}

static void op_set_timer(void *opaque, int64_t deadline)
{
    Bus *bus = opaque;

    bus->timer = deadline;
}

static void op_yield_cpu(void *opaque)
{
    Bus *bus = opaque;

    bus->resting = true;
}

static void op_wake_cpus(void *opaque)
{
    Bus *bus = opaque;

    bus->resting = false;
}

static void op_defer(void *opaque)
{
    Bus *bus = opaque;

    bus->deferred = true;
}

static const RuetOps ops = {
    .dma_read = op_dma_read,
    .dma_write = op_dma_write,
    .interrupt = op_interrupt,
    .transmit = op_transmit,
    .has_room = op_has_room,
    .is_lossless = op_is_lossless,
    .is_stalled = op_is_stalled,
    .now = op_now,
    .set_timer = op_set_timer,
    .defer = op_defer,
    .yield_cpu = op_yield_cpu,
    .wake_cpus = op_wake_cpus,
};

static bool is_connectx3(const Bus *bus)
{
    return bus->config.kind == CARD_CONNECTX3;
}

static RuetCore *core_new(Bus *bus)
{
    return is_connectx3(bus) ?
               cx3_new(&bus->core_config, &ops, bus) :
               ruet_native_new(&bus->core_config, &bus->uet_config, &ops, bus);
}

Bus *bus_new(const BusConfig *config)
{
    RuetConfig core = {
        .ports = config->ports,
        .max_contexts = config->max_contexts,
        .send_window = config->send_window,
        .ack_timeout_floor_ms = config->ack_timeout_floor_ms,
        .max_host_memory = config->max_host_memory,
    };
    Bus *bus = g_new0(Bus, 1);

    for (int i = 0; i < config->ports; i++) {
        station_mac(config->station + i, core.mac[i]);
    }
    if (config->device_memory) {
        core.device_memory = g_malloc0(RUET_DEVICE_MEMORY_SIZE);
    }
    bus->core_config = core;
    bus->uet_config = (RuetUetConfig){
        .payload_size = config->uet_payload_size ?: RUET_DEFAULT_UET_PAYLOAD,
        .udp_port = config->uet_udp_port ?: RUET_DEFAULT_UET_UDP_PORT,
        .ip_protocol = config->uet_ip_protocol ?: RUET_DEFAULT_UET_PROTOCOL,
        .crc = !config->uet_no_crc,
        .control_dscp = RUET_DEFAULT_UET_CONTROL_DSCP,
        .trimmed_dscp = RUET_DEFAULT_UET_TRIMMED_DSCP,
        .last_hop_dscp = RUET_DEFAULT_UET_LAST_HOP_DSCP,
    };
    bus->config = *config;
    g_assert_cmpint(qemu_strtoui(getenv("RDMA_UET_MIGRATE") ?: "0", NULL, 0,
                                 &bus->migrate_every),
                    ==, 0);
    bus->timer = RUET_NEVER;
    /* Unlike the sanitizers' malloc(), this costs only the pages touched. */
    bus->ram = mmap(NULL, BUS_RAM_SIZE, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    g_assert_true(bus->ram != MAP_FAILED);
    madvise(bus->ram, BUS_RAM_SIZE, MADV_NOHUGEPAGE);
    bus->core = core_new(bus);
    return bus;
}

void bus_free(Bus *bus)
{
    ruet_core_free(bus->core);
    g_free(bus->core_config.device_memory);
    for (int i = 0; i < RUET_MAX_PORTS; i++) {
        g_queue_clear_full(&bus->ports[i].sent,
                           (GDestroyNotify)g_byte_array_unref);
    }
    munmap(bus->ram, BUS_RAM_SIZE);
    g_free(bus);
}

GByteArray *fake_save(Bus *bus)
{
    GByteArray *stream = g_byte_array_new();

    g_assert_true(ruet_core_save(bus->core, stream));
    return stream;
}

bool fake_load(Bus *bus, const GByteArray *stream, Error **errp)
{
    g_autofree uint8_t *copy = g_memdup2(stream->data, stream->len);
    uint64_t dma_count = bus->dma_count;
    bool ok;

    ruet_core_free(bus->core);
    bus->core = core_new(bus);
    bus->timer = RUET_NEVER;
    for (int i = 0; i < RUET_MAX_PORTS; i++) {
        bus->ports[i].paused = false;
    }
    ok = ruet_core_load(bus->core, copy, stream->len, errp);
    g_assert_cmpuint(bus->dma_count, ==, dma_count);
    return ok;
}

void fake_migrate(Bus *bus)
{
    g_autoptr(GByteArray) before = fake_save(bus);
    g_autoptr(GByteArray) after = NULL;

    fake_load(bus, before, &error_abort);
    after = fake_save(bus);
    bus->state_size = after->len;
    bus->entries = 0;
    g_assert_cmpmem(after->data, after->len, before->data, before->len);
}

/* A pause would be lost, and a test that has made one looks for it. */
static void enter(Bus *bus)
{
    size_t interval = bus->migrate_every * MAX(bus->state_size / (4 * KiB), 1);

    if (interval && ++bus->entries >= interval && !bus->ports[0].paused &&
        !bus->ports[1].paused) {
        fake_migrate(bus);
    }
}

uint64_t bus_ram(Bus *bus)
{
    return RAM_BASE;
}

void bus_read(Bus *bus, uint64_t addr, void *buf, size_t len)
{
    const uint8_t *ram = find_ram(bus, addr, len);

    g_assert(ram);
    memcpy(buf, ram, len);
}

void bus_write(Bus *bus, uint64_t addr, const void *buf, size_t len)
{
    uint8_t *ram = find_ram(bus, addr, len);

    g_assert(ram);
    memcpy(ram, buf, len);
}

uint32_t bus_read_register(Bus *bus, uint32_t offset)
{
    return is_connectx3(bus) ? cx3_read_register(bus->core, offset, 4) :
                               ruet_native_read_register(bus->core, offset, 4);
}

void bus_write_register(Bus *bus, uint32_t offset, uint32_t value)
{
    enter(bus);
    if (is_connectx3(bus)) {
        cx3_write_register(bus->core, offset, value, 4);
    } else {
        ruet_native_write_register(bus->core, offset, value, 4);
    }
}

void bus_write_doorbell(Bus *bus, uint32_t offset, uint32_t value)
{
    enter(bus);
    if (is_connectx3(bus)) {
        cx3_write_doorbell(bus->core, offset, value, 4);
    } else {
        ruet_native_write_doorbell(bus->core, offset, value, 4);
    }
}

void bus_write_doorbell64(Bus *bus, uint32_t offset, uint64_t value)
{
    g_assert_true(is_connectx3(bus));
    enter(bus);
    cx3_write_doorbell(bus->core, offset, value, 8);
}

bool bus_take_interrupt(Bus *bus, unsigned vector)
{
    bool fired = bus->interrupts & 1U << vector;

    bus->interrupts &= ~(1U << vector);
    return fired;
}

static bool carry_over_cable(Bus *bus)
{
    bool carried = false;

    for (unsigned port = 1; bus->config.cable && port <= 2; port++) {
        g_autoptr(GByteArray) frame = bus_capture(bus, port);

        if (frame) {
            bus_inject(bus, 3 - port, frame);
            carried = true;
        }
    }
    return carried;
}

void bus_settle(Bus *bus)
{
    int runs = 0;

    while (carry_over_cable(bus) || fake_deadline(bus) <= bus->now) {
        g_assert_cmpint(runs++, <, MAX_RUNS);
        fake_step(bus, bus->now);
    }
}

void bus_advance(Bus *bus, int64_t ns)
{
    int64_t end = bus->now + ns;

    bus_settle(bus);
    while (bus->now < end) {
        fake_step(bus, MIN(fake_deadline(bus), end));
        bus_settle(bus);
    }
}

void bus_set_link(Bus *bus, unsigned port, bool up)
{
    ruet_core_set_link(bus->core, port, up);
}

void fake_inject_batched(Bus *bus, unsigned port, const GByteArray *frame)
{
    /* A copy of the exact size lets ASan see a read past the end. */
    g_autofree uint8_t *copy = g_malloc(MAX(frame->len, 1));

    if (frame->len) {
        memcpy(copy, frame->data, frame->len);
    }
    enter(bus);
    ruet_core_receive_batched(bus->core, port, copy, frame->len);
}

void bus_inject(Bus *bus, unsigned port, const GByteArray *frame)
{
    fake_inject_batched(bus, port, frame);
    ruet_core_end_batch(bus->core);
}

GByteArray *bus_capture(Bus *bus, unsigned port)
{
    return g_queue_pop_head(&find_port(bus, port)->sent);
}

RuetCore *fake_core(Bus *bus)
{
    return bus->core;
}

bool fake_resting(Bus *bus)
{
    return bus->resting;
}

int64_t fake_now(Bus *bus)
{
    return bus->now;
}

int64_t fake_deadline(Bus *bus)
{
    return bus->deferred ? bus->now : MAX(bus->timer, bus->now);
}

void fake_step(Bus *bus, int64_t now)
{
    bool due = fake_deadline(bus) <= now;

    g_assert_cmpint(now, >=, bus->now);
    bus->now = now;
    if (due) {
        if (bus->timer <= now) {
            bus->timer = RUET_NEVER;
        }
        bus->deferred = false;
        ruet_core_run(bus->core);
    }
}

int64_t fake_await_frame(Bus *bus, unsigned port, int64_t limit)
{
    int64_t start = bus->now;

    bus_settle(bus);
    while (g_queue_is_empty(&find_port(bus, port)->sent)) {
        if (bus->now == start + limit) {
            return -1;
        }
        bus_advance(bus, MIN(bus->timer, start + limit) - bus->now);
    }
    return bus->now - start;
}

void fake_congest(Bus *bus, unsigned port, unsigned frames)
{
    find_port(bus, port)->room = frames;
}

bool fake_paused(Bus *bus, unsigned port)
{
    return find_port(bus, port)->paused;
}

void fake_resume(Bus *bus, unsigned port)
{
    find_port(bus, port)->paused = false;
    ruet_core_resume(bus->core, port);
}

FakeRemote *fake_remote(Bus *bus, uint8_t station)
{
    uint8_t mac[6];

    station_mac(station, mac);
    return find_remote(bus, mac);
}

void fake_between_dma(Bus *bus, void (*cpu)(void *opaque), void *opaque)
{
    bus->cpu = cpu;
    bus->cpu_opaque = opaque;
}

void fake_fail_dma(Bus *bus, uint64_t addr, uint64_t size)
{
    bus->fault_addr = addr;
    bus->fault_size = size;
}

uint64_t fake_dma_count(Bus *bus)
{
    return bus->dma_count;
}

void fake_watch(Bus *bus, unsigned watch, uint64_t addr)
{
    bus->watches[watch].addr = addr;
    bus->watches[watch].written = 0;
}

uint64_t fake_watched(Bus *bus, unsigned watch)
{
    return bus->watches[watch].written;
}
