/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A bus with QEMU on it: libqos PCI and MSI-X, and a socket for each port */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/sockets.h"
#include "hw/pci/pci_regs.h"
#include "libqos/pci-pc.h"
#include "frame.h"
#include "qemu.h"

#define SLOT 4
/* Each vector's message is a write to a word of its own here. */
#define MESSAGE_BASE (1 * MiB)
#define MESSAGE_DATA 0x600df00d
#define RAM_BASE     (32 * MiB)

struct Bus {
    CardKind kind;
    QTestState *qts;
    QPCIBus *pci;
    QPCIDevice *dev;
    QPCIDevice *root_port; /* or NULL */
    uint64_t mmio_start;
    QPCIBar bars[RUET_BAR_MSIX + 1];
    uint64_t bar_sizes[RUET_BAR_MSIX + 1];
    int sockets[RUET_MAX_PORTS];
    GByteArray *received[RUET_MAX_PORTS];
};

static void add_property(GString *line, const char *name, unsigned value)
{
    if (value) {
        g_string_append_printf(line, ",%s=%u", name, value);
    }
}

static char *command_line(const BusConfig *config, const int *fds)
{
    const char *place =
        config->root_port ? "bus=slot0" : "addr=" stringify(SLOT);
    GString *line = g_string_new(NULL);

    g_string_printf(line, "-machine q35 -nodefaults -m %" PRId64 "M",
                    (RAM_BASE + BUS_RAM_SIZE) / MiB);
    for (int i = 0; i < config->ports; i++) {
        if (!i && config->backend) {
            g_string_append_printf(line, " %s", config->backend);
        } else {
            g_string_append_printf(line, " -netdev socket,id=wire%d,fd=%d",
                                   i + 1, fds[i]);
        }
    }
    if (config->root_port) {
        g_string_append_printf(
            line,
            " -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off"
            " -device pcie-root-port,id=slot0,addr=%d",
            SLOT);
    }
    g_string_append_printf(
        line,
        " -device %s,id=" QEMU_DEVICE_ID ",%s,"
        "ports=%u,max-contexts=%u,send-window=%u,"
        "ack-timeout-floor-ms=%u,max-host-memory=%" PRIu64,
        config->kind == CARD_CONNECTX3 ? "connectx3" : "rdma-uet", place,
        config->ports, config->max_contexts, config->send_window,
        config->ack_timeout_floor_ms, config->max_host_memory);
    add_property(line, "uet-payload-size", config->uet_payload_size);
    add_property(line, "uet-udp-port", config->uet_udp_port);
    add_property(line, "uet-ip-protocol", config->uet_ip_protocol);
    if (config->properties) {
        g_string_append_printf(line, ",%s", config->properties);
    }
    if (config->uet_no_crc) {
        g_string_append(line, ",uet-crc=off");
    }
    for (int i = 0; i < config->ports; i++) {
        const char *suffix = i ? "2" : "";
        uint8_t mac[6];

        station_mac(config->station + i, mac);
        g_string_append_printf(line, ",netdev%s=wire%d,mac%s=%02x", suffix,
                               i + 1, suffix, mac[0]);
        for (int j = 1; j < sizeof(mac); j++) {
            g_string_append_printf(line, ":%02x", mac[j]);
        }
    }
    g_string_append_printf(line, " %s", config->options ?: "");
    return g_string_free(line, false);
}

/* Gives it bus 1 and the addresses that libqos uses.  Returns the card. */
static QPCIDevice *open_root_port(Bus *bus, QPCIDevice *port)
{
    bus->root_port = port;
    qpci_config_writel(port, PCI_PRIMARY_BUS, 0x010100);
    qpci_config_writew(port, PCI_MEMORY_BASE, bus->mmio_start >> 16);
    qpci_config_writew(port, PCI_MEMORY_LIMIT,
                       (bus->mmio_start + 16 * MiB - 1) >> 16);
    qpci_device_enable(port);
    return qpci_device_find(bus->pci, 1 << 8);
}

Bus *bus_new(const BusConfig *config)
{
    Bus *bus = g_new0(Bus, 1);
    g_autofree char *line = NULL;
    int fds[RUET_MAX_PORTS];

    if (config->cable) {
        g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    }
    for (int i = 0; i < config->ports && !config->cable; i++) {
        int pair[2];

        g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
        qemu_set_cloexec(pair[0]);
        bus->sockets[i] = pair[0];
        bus->received[i] = g_byte_array_new();
        fds[i] = pair[1];
    }
    bus->kind = config->kind;
    line = command_line(config, fds);
    bus->qts = qtest_init(line);
    for (int i = 0; i < config->ports; i++) {
        close(fds[i]);
    }

    bus->pci = qpci_new_pc(bus->qts, NULL);
    bus->mmio_start = bus->pci->mmio_alloc_ptr;
    bus->dev = qpci_device_find(bus->pci, QPCI_DEVFN(SLOT, 0));
    if (config->root_port) {
        bus->dev = open_root_port(bus, bus->dev);
    }
    g_assert_nonnull(bus->dev);
    qemu_configure(bus);
    return bus;
}

void bus_free(Bus *bus)
{
    g_free(bus->root_port);
    g_free(bus->dev);
    qpci_free_pc(bus->pci);
    qtest_quit(bus->qts);
    for (int i = 0; i < RUET_MAX_PORTS && bus->received[i]; i++) {
        close(bus->sockets[i]);
        g_byte_array_unref(bus->received[i]);
    }
    g_free(bus);
}

static void write_vector(Bus *bus, unsigned vector, int field, uint32_t value)
{
    qpci_io_writel(
        bus->dev, bus->dev->msix_table_bar,
        bus->dev->msix_table_off + vector * PCI_MSIX_ENTRY_SIZE + field, value);
}

void qemu_mask_vector(Bus *bus, unsigned vector, bool masked)
{
    write_vector(bus, vector, PCI_MSIX_ENTRY_VECTOR_CTRL,
                 masked ? PCI_MSIX_ENTRY_CTRL_MASKBIT : 0);
}

static void map_rdma_uet(Bus *bus)
{
    for (int bar = 0; bar <= RUET_BAR_MSIX; bar += 2) {
        bus->bars[bar] = qpci_iomap(bus->dev, bar, &bus->bar_sizes[bar]);
    }
    bus->bars[RUET_BAR_MEMORY] =
        qpci_iomap(bus->dev, RUET_BAR_MEMORY, &bus->bar_sizes[RUET_BAR_MEMORY]);
    qpci_msix_enable(bus->dev);
    bus->bars[RUET_BAR_MSIX] = bus->dev->msix_table_bar;
}

/* To enable MSI-X, libqos maps the table's BAR anew, and that is BAR 0. */
static void map_connectx3(Bus *bus)
{
    bus->bars[0] = qpci_iomap(bus->dev, 0, &bus->bar_sizes[0]);
    bus->bars[2] = qpci_iomap(bus->dev, 2, &bus->bar_sizes[2]);
    qpci_msix_enable(bus->dev);
    bus->bars[0] = bus->dev->msix_table_bar;
}

void qemu_configure(Bus *bus)
{
    bus->pci->mmio_alloc_ptr = bus->mmio_start;
    if (bus->kind == CARD_CONNECTX3) {
        map_connectx3(bus);
    } else {
        map_rdma_uet(bus);
    }
    qpci_device_enable(bus->dev);

    for (int vector = 0; vector < RUET_MSIX_VECTORS; vector++) {
        write_vector(bus, vector, PCI_MSIX_ENTRY_LOWER_ADDR,
                     MESSAGE_BASE + 4 * vector);
        write_vector(bus, vector, PCI_MSIX_ENTRY_UPPER_ADDR, 0);
        write_vector(bus, vector, PCI_MSIX_ENTRY_DATA, MESSAGE_DATA);
        qemu_mask_vector(bus, vector, false);
    }
}

QTestState *qemu_state(Bus *bus)
{
    return bus->qts;
}

QPCIDevice *qemu_device(Bus *bus)
{
    return bus->dev;
}

uint64_t qemu_bar(Bus *bus, unsigned bar, uint64_t *size)
{
    if (size) {
        *size = bus->bar_sizes[bar];
    }
    return bus->bars[bar].addr;
}

uint64_t qemu_read(Bus *bus, uint64_t addr, unsigned width)
{
    return width == 1 ? qtest_readb(bus->qts, addr) :
           width == 2 ? qtest_readw(bus->qts, addr) :
           width == 4 ? qtest_readl(bus->qts, addr) :
                        qtest_readq(bus->qts, addr);
}

void qemu_write(Bus *bus, uint64_t addr, unsigned width, uint64_t value)
{
    switch (width) {
    case 1:
        qtest_writeb(bus->qts, addr, value);
        break;
    case 2:
        qtest_writew(bus->qts, addr, value);
        break;
    case 4:
        qtest_writel(bus->qts, addr, value);
        break;
    default:
        qtest_writeq(bus->qts, addr, value);
    }
}

void qemu_reset_function(Bus *bus)
{
    QPCIDevice *dev = bus->dev;
    uint8_t cap = qpci_find_capability(dev, PCI_CAP_ID_EXP, 0);

    g_assert_true(qpci_config_readl(dev, cap + PCI_EXP_DEVCAP) &
                  PCI_EXP_DEVCAP_FLR);
    qpci_config_writew(dev, cap + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_BCR_FLR);
    qemu_configure(bus);
}

void qemu_reset_machine(Bus *bus)
{
    qtest_system_reset(bus->qts);
    qemu_configure(bus);
}

/* The guest switches the slot off, as it does when asked to by device_del. */
void qemu_unplug(Bus *bus)
{
    uint8_t cap = qpci_find_capability(bus->root_port, PCI_CAP_ID_EXP, 0);

    qtest_qmp_device_del_send(bus->qts, QEMU_DEVICE_ID);
    qpci_config_writew(bus->root_port, cap + PCI_EXP_SLTCTL,
                       PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF);
    qtest_qmp_eventwait(bus->qts, "DEVICE_DELETED");
}

uint64_t bus_ram(Bus *bus)
{
    return RAM_BASE;
}

void bus_read(Bus *bus, uint64_t addr, void *buf, size_t len)
{
    qtest_bufread(bus->qts, addr, buf, len);
}

void bus_write(Bus *bus, uint64_t addr, const void *buf, size_t len)
{
    qtest_bufwrite(bus->qts, addr, buf, len);
}

/* libqos takes every register to be little-endian. */
static uint32_t card_order(Bus *bus, uint32_t value)
{
    return bus->kind == CARD_CONNECTX3 ? bswap32(value) : value;
}

uint32_t bus_read_register(Bus *bus, uint32_t offset)
{
    return card_order(
        bus, qpci_io_readl(bus->dev, bus->bars[RUET_BAR_REGISTERS], offset));
}

void bus_write_register(Bus *bus, uint32_t offset, uint32_t value)
{
    qpci_io_writel(bus->dev, bus->bars[RUET_BAR_REGISTERS], offset,
                   card_order(bus, value));
}

void bus_write_doorbell(Bus *bus, uint32_t offset, uint32_t value)
{
    qpci_io_writel(bus->dev, bus->bars[RUET_BAR_DOORBELLS], offset,
                   card_order(bus, value));
}

void bus_write_doorbell64(Bus *bus, uint32_t offset, uint64_t value)
{
    qpci_io_writeq(bus->dev, bus->bars[RUET_BAR_DOORBELLS], offset,
                   bswap64(value));
}

bool bus_take_interrupt(Bus *bus, unsigned vector)
{
    uint64_t addr = MESSAGE_BASE + 4 * vector;
    bool fired = qtest_readl(bus->qts, addr) == MESSAGE_DATA;

    qtest_writel(bus->qts, addr, 0);
    return fired;
}

/*
 * QEMU's main loop serves the qtest protocol, the sockets and bottom halves.
 * The first reply may come from a pass that was already under way, and the
 * second from the middle of a pass, but the third follows a whole one.
 */
void bus_settle(Bus *bus)
{
    for (int i = 0; i < 3; i++) {
        qtest_readb(bus->qts, MESSAGE_BASE);
    }
}

void bus_advance(Bus *bus, int64_t ns)
{
    bus_settle(bus);
    qtest_clock_step(bus->qts, ns);
    bus_settle(bus);
}

void bus_set_link(Bus *bus, unsigned port, bool up)
{
    g_autofree char *name = g_strdup_printf("wire%u", port);

    qtest_qmp_assert_success(bus->qts,
                             "{'execute': 'set_link', "
                             "'arguments': {'name': %s, 'up': %i}}",
                             name, up);
}

/* On a stream socket, each frame follows its big-endian 32-bit length. */
void bus_inject(Bus *bus, unsigned port, const GByteArray *frame)
{
    g_autoptr(GByteArray) record = g_byte_array_new();
    uint32_t length = cpu_to_be32(frame->len);

    g_byte_array_append(record, (uint8_t *)&length, sizeof(length));
    g_byte_array_append(record, frame->data, frame->len);
    g_assert_cmpint(
        qemu_send_full(bus->sockets[port - 1], record->data, record->len), ==,
        record->len);
    bus_settle(bus);
}

GByteArray *bus_capture(Bus *bus, unsigned port)
{
    GByteArray *received = bus->received[port - 1];
    GByteArray *frame;

    while (received->len < 4 || received->len < 4 + ldl_be_p(received->data)) {
        uint8_t buf[4096];
        ssize_t n =
            recv(bus->sockets[port - 1], buf, sizeof(buf), MSG_DONTWAIT);

        if (n <= 0) {
            return NULL;
        }
        g_byte_array_append(received, buf, n);
    }
    frame = g_byte_array_new();
    g_byte_array_append(frame, received->data + 4, ldl_be_p(received->data));
    g_byte_array_remove_range(received, 0, 4 + frame->len);
    return frame;
}
