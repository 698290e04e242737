/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The card behind a root port: hot plug, INTx, AER, and how they migrate.
 * libqos's PC bus cannot see behind a root port, so this goes through ECAM.
 */
#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "qemu/units.h"
#include "qobject/qdict.h"
#include "libqtest.h"
#include "hw/pci/pci_regs.h"
#include "driver/connectx3.h"

#define ECAM         0xb0000000U
#define Q35_PCIEXBAR 0x60
#define ROOT_PORT    (ECAM + (4 << 15))
#define CARD         (ECAM + (1 << 20))
#define AER          0x100
#define WINDOW       0xe0000000U
#define REGISTERS    WINDOW
#define MSIX         (WINDOW + 0x1000)
#define CMDQ         0x100000
#define MESSAGE      0x200000
#define MESSAGE_DATA 0x600df00d
#define QMP_SECONDS  300

#define MACHINE \
    "-machine q35 -nodefaults -m 16M -device pcie-root-port,id=port0,addr=4 "
#define WITH_CARD MACHINE "-device rdma-uet,id=card,bus=port0"

#define REPORT_ALL_ERRORS \
    (PCI_EXP_DEVCTL_CERE | PCI_EXP_DEVCTL_NFERE | PCI_EXP_DEVCTL_FERE)

/*
 * The configuration space in a stream of format 1, as commit 064a76c saved it
 * after start_card() with a window of 8 MiB and enable_msix().  The rest is
 * zero: that card had neither INTx nor AER.
 */
static const uint8_t format_1_config[] = {
    0xf4, 0x1a, 0xf0, 0x10, 0x06, 0x00, 0x10, 0x00, 0x01, 0x00, 0x00, 0x02,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0xe0, 0x00, 0x00, 0x00, 0x00,
    0x04, 0x00, 0x40, 0xe0, 0x00, 0x00, 0x00, 0x00, 0x00, 0x10, 0x00, 0xe0,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0xf4, 0x1a, 0x00, 0x11,
    0x00, 0x00, 0x00, 0x00, 0x4c, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x00, 0x00, 0x11, 0x00, 0x1f, 0x80, 0x04, 0x00, 0x00, 0x00,
    0x04, 0x08, 0x00, 0x00, 0x10, 0x40, 0x02, 0x00, 0x20, 0x80, 0x00, 0x10,
    0x00, 0x00, 0x00, 0x00, 0x11, 0x04, 0x00, 0x00, 0x00, 0x00, 0x11, 0x00,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00,
    0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x30,
};

static char *stream_path;

static uint32_t capability(QTestState *qts, uint32_t function, uint8_t id)
{
    uint8_t at = qtest_readb(qts, function + PCI_CAPABILITY_LIST);

    while (qtest_readb(qts, function + at) != id) {
        at = qtest_readb(qts, function + at + PCI_CAP_LIST_NEXT);
        g_assert_cmpuint(at, !=, 0);
    }
    return function + at;
}

static uint32_t device_control(QTestState *qts, uint32_t function)
{
    return capability(qts, function, PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL;
}

/* Sets the root port up as firmware does, with a memory window of @size. */
static QTestState *start_machine(const char *options, uint32_t size)
{
    QTestState *qts = qtest_init(options);

    qtest_outl(qts, 0xcf8, 0x80000000 | Q35_PCIEXBAR);
    qtest_outl(qts, 0xcfc, ECAM | 1);
    qtest_writel(qts, ROOT_PORT + PCI_PRIMARY_BUS, 0x010100);
    qtest_writew(qts, ROOT_PORT + PCI_MEMORY_BASE, WINDOW >> 16);
    qtest_writew(qts, ROOT_PORT + PCI_MEMORY_LIMIT, (WINDOW + size - 1) >> 16);
    qtest_writew(qts, ROOT_PORT + PCI_COMMAND,
                 PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    return qts;
}

static uint32_t doorbell_size(QTestState *qts, uint32_t function)
{
    uint32_t bar = function + PCI_BASE_ADDRESS_2;
    uint32_t address = qtest_readl(qts, bar), mask;

    qtest_writel(qts, bar, UINT32_MAX);
    mask = qtest_readl(qts, bar) & PCI_BASE_ADDRESS_MEM_MASK;
    qtest_writel(qts, bar, address);
    return -mask;
}

/* The doorbells go at the first address that suits them after the others. */
static void start_card(QTestState *qts)
{
    qtest_writel(qts, CARD + PCI_BASE_ADDRESS_0, REGISTERS);
    qtest_writel(qts, CARD + PCI_BASE_ADDRESS_2,
                 WINDOW + doorbell_size(qts, CARD));
    qtest_writel(qts, CARD + PCI_BASE_ADDRESS_4, MSIX);
    qtest_writew(qts, CARD + PCI_COMMAND,
                 PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    qtest_writel(qts, REGISTERS + RUET_REG_CMDQ_ADDR_LO, CMDQ);
    qtest_writel(qts, REGISTERS + RUET_REG_CMDQ_ENTRIES, 1);
    qtest_writel(qts, REGISTERS + RUET_REG_CONTROL, RUET_CONTROL_ENABLE);
    g_assert_cmpuint(qtest_readl(qts, REGISTERS + RUET_REG_STATUS), ==,
                     RUET_DEVICE_RUNNING);
}

static QTestState *start(void)
{
    QTestState *qts = start_machine(WITH_CARD, 8 * MiB);

    start_card(qts);
    return qts;
}

static void set_msix(QTestState *qts, bool enabled)
{
    qtest_writew(qts, capability(qts, CARD, PCI_CAP_ID_MSIX) + PCI_MSIX_FLAGS,
                 enabled ? PCI_MSIX_FLAGS_ENABLE : 0);
}

static void enable_msix(QTestState *qts)
{
    set_msix(qts, true);
    qtest_writel(qts, MSIX + PCI_MSIX_ENTRY_LOWER_ADDR, MESSAGE);
    qtest_writel(qts, MSIX + PCI_MSIX_ENTRY_DATA, MESSAGE_DATA);
    qtest_writel(qts, MSIX + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
}

/* Runs a command that has no input, and returns it with its response. */
static struct ruet_command run(QTestState *qts, uint16_t opcode, uint16_t flags)
{
    uint32_t producer = qtest_readl(qts, REGISTERS + RUET_REG_CMDQ_PRODUCER);
    struct ruet_command command = {
        .opcode = cpu_to_le16(opcode),
        .flags = cpu_to_le16(flags),
    };

    qtest_bufwrite(qts, CMDQ, &command, sizeof(command));
    qtest_writel(qts, REGISTERS + RUET_REG_CMDQ_PRODUCER, producer + 1);
    qtest_bufread(qts, CMDQ, &command, sizeof(command));
    g_assert_true(command.done);
    return command;
}

static void raise_command_vector(QTestState *qts)
{
    run(qts, RUET_CMD_QUERY_DEVICE, RUET_CMD_INTERRUPT);
}

static bool intx_asserted(QTestState *qts)
{
    return qtest_readw(qts, CARD + PCI_STATUS) & PCI_STATUS_INTERRUPT;
}

static void expect_intx(QTestState *qts, uint32_t vectors)
{
    g_assert_cmpint(intx_asserted(qts), ==, !!vectors);
    g_assert_cmphex(qtest_readl(qts, REGISTERS + RUET_REG_INTX_STATUS), ==,
                    vectors);
    g_assert_false(intx_asserted(qts));
}

/* Waits for the end of a migration, and returns whether it has succeeded. */
static bool migrated(QTestState *qts)
{
    int64_t deadline = g_get_monotonic_time() + QMP_SECONDS * G_USEC_PER_SEC;

    for (;;) {
        g_autoptr(QDict) answer =
            qtest_qmp_assert_success_ref(qts, "{'execute': 'query-migrate'}");
        const char *status = qdict_get_try_str(answer, "status");

        if (!g_strcmp0(status, "completed") || !g_strcmp0(status, "failed")) {
            return !strcmp(status, "completed");
        }
        g_assert_cmpint(g_get_monotonic_time(), <, deadline);
        g_usleep(5000);
    }
}

/* Saves the machine to the file, and ends it. */
static void save(QTestState *qts)
{
    g_autofree char *uri = g_strconcat("file:", stream_path, NULL);

    qtest_qmp_assert_success(
        qts, "{'execute': 'migrate', 'arguments': {'uri': %s}}", uri);
    g_assert_true(migrated(qts));
    qtest_quit(qts);
}

static QTestState *load(const char *options)
{
    g_autofree char *uri = g_strconcat("file:", stream_path, NULL);
    QTestState *qts = qtest_initf("%s -incoming defer", options);

    qtest_qmp_assert_success(
        qts, "{'execute': 'migrate-incoming', 'arguments': {'uri': %s}}", uri);
    g_assert_true(migrated(qts));
    return qts;
}

static QTestState *migrate(QTestState *qts)
{
    save(qts);
    return load(WITH_CARD);
}

/* What follows the core's state, which has its length before and within it. */
static uint8_t *find_pci_state(uint8_t *stream, size_t size)
{
    for (uint8_t *at = stream + 4; at + 16 < stream + size; at++) {
        if (!memcmp(at, "rdma-uet", 8) &&
            ldl_be_p(at - 4) == ldl_le_p(at + 12)) {
            return at + ldl_be_p(at - 4);
        }
    }
    g_assert_not_reached();
}

static void test_intx(void)
{
    QTestState *qts = start();

    g_assert_cmpuint(qtest_readb(qts, CARD + PCI_INTERRUPT_PIN), ==, 1);
    expect_intx(qts, 0);
    raise_command_vector(qts);
    g_assert_cmphex(qtest_readb(qts, REGISTERS + RUET_REG_INTX_STATUS), ==, 0);
    qts = migrate(qts);
    expect_intx(qts, 1 << RUET_COMMAND_VECTOR);
    expect_intx(qts, 0);

    /* Both a reset and the enabling of MSI-X lower the line. */
    raise_command_vector(qts);
    qtest_writel(qts, REGISTERS + RUET_REG_CONTROL, RUET_CONTROL_RESET);
    expect_intx(qts, 0);
    start_card(qts);
    raise_command_vector(qts);
    qtest_writew(qts, device_control(qts, CARD), PCI_EXP_DEVCTL_BCR_FLR);
    start_card(qts);
    expect_intx(qts, 0);
    raise_command_vector(qts);
    enable_msix(qts);
    expect_intx(qts, 0);

    raise_command_vector(qts);
    expect_intx(qts, 0);
    g_assert_cmphex(qtest_readl(qts, MESSAGE), ==, MESSAGE_DATA);
    qtest_quit(qts);
}

static void log_error(QTestState *qts)
{
    g_autofree char *answer =
        qtest_hmp(qts, "pcie_aer_inject_error card POISON_TLP 0x1234");

    g_assert_true(g_str_has_prefix(answer, "OK"));
    g_assert_cmphex(PCI_EXT_CAP_ID(qtest_readl(qts, CARD + AER)), ==,
                    PCI_EXT_CAP_ID_ERR);
    g_assert_cmphex(qtest_readl(qts, CARD + AER + PCI_ERR_UNCOR_STATUS), ==,
                    PCI_ERR_UNC_POISON_TLP);
}

/* After this QEMU cannot migrate the root port, which has noted the source. */
static void report_error(QTestState *qts)
{
    qtest_writew(qts, ROOT_PORT + PCI_BRIDGE_CONTROL, PCI_BRIDGE_CTL_SERR);
    qtest_writew(qts, device_control(qts, ROOT_PORT), REPORT_ALL_ERRORS);
    qtest_writew(qts, device_control(qts, CARD), REPORT_ALL_ERRORS);
    log_error(qts);
    g_assert_cmphex(qtest_readl(qts, ROOT_PORT + AER + PCI_ERR_ROOT_STATUS), ==,
                    PCI_ERR_ROOT_UNCOR_RCV | PCI_ERR_ROOT_NONFATAL_RCV);
}

static void test_aer(void)
{
    QTestState *qts = start();
    uint32_t header;

    log_error(qts);
    header = qtest_readl(qts, CARD + AER + PCI_ERR_HEADER_LOG);
    g_assert_cmphex(header, !=, 0);

    qts = migrate(qts);
    g_assert_cmphex(qtest_readl(qts, CARD + AER + PCI_ERR_HEADER_LOG), ==,
                    header);
    qtest_writel(qts, CARD + AER + PCI_ERR_UNCOR_STATUS,
                 PCI_ERR_UNC_POISON_TLP);
    g_assert_cmphex(qtest_readl(qts, CARD + AER + PCI_ERR_UNCOR_STATUS), ==, 0);
    g_assert_cmphex(qtest_readl(qts, CARD + AER + PCI_ERR_HEADER_LOG), ==, 0);
    report_error(qts);
    qtest_quit(qts);
}

/* The card offers a context for each doorbell page but the root's. */
static void expect_pages(QTestState *qts, uint32_t pages)
{
    struct ruet_command command = run(qts, RUET_CMD_QUERY_DEVICE, 0);
    struct ruet_resp_query_device device;

    memcpy(&device, command.body, sizeof(device));
    g_assert_cmpuint(le32_to_cpu(device.max_objects[RUET_KIND_CONTEXT]), ==,
                     pages - 1);
    g_assert_cmpuint(doorbell_size(qts, CARD), ==,
                     pages * RUET_DOORBELL_PAGE_SIZE);
}

static QTestState *hot_add(uint32_t window)
{
    QTestState *qts = start_machine(MACHINE, window);

    qtest_qmp_device_add(qts, "rdma-uet", "card", "{'bus': 'port0'}");
    start_card(qts);
    return qts;
}

static void test_hot_add(void)
{
    static const struct {
        uint32_t window, pages;
    } cases[] = {
        { 1 * MiB, 128 },
        { 2 * MiB, 256 },
        { 4 * MiB, 512 },
        { 8 * MiB, 1024 },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QTestState *qts = hot_add(cases[i].window);

        expect_pages(qts, cases[i].pages);
        qtest_quit(qts);
    }
}

static void test_hot_add_functions(void)
{
    QTestState *qts = start_machine(MACHINE, 2 * MiB);

    qtest_qmp_device_add(qts, "rdma-uet", "second",
                         "{'bus': 'port0', 'addr': '0.1'}");
    qtest_qmp_device_add(
        qts, "rdma-uet", "card",
        "{'bus': 'port0', 'addr': '0.0', 'multifunction': true}");
    g_assert_cmpuint(doorbell_size(qts, CARD + (1 << 12)), ==, MiB);
    g_assert_cmpuint(doorbell_size(qts, CARD), ==, 256 * KiB);
    qtest_quit(qts);
}

/* The destination has the card on its command line, where it is not shrunk. */
static void test_hot_add_migration(void)
{
    QTestState *qts = migrate(hot_add(2 * MiB));
    /* With -f, QEMU leaks each view that two address spaces share. */
    g_autofree char *map = qtest_hmp(qts, "info mtree");

    g_assert_nonnull(strstr(map, "00000000e0100000-00000000e01fffff "
                                 "(prio 1, i/o): rdma-uet-doorbells"));
    expect_pages(qts, 256);
    for (int i = 1; i <= 256; i++) {
        g_assert_cmpuint(run(qts, RUET_CMD_CREATE_CONTEXT, 0).status, ==,
                         i < 256 ? RUET_OK : RUET_ERR_NO_RESOURCES);
    }
    qts = migrate(qts);
    expect_pages(qts, 256);
    qtest_quit(qts);
}

/* The driver must hear of no more doorbell pages than the BAR has. */
static void expect_connectx3_bar(QTestState *qts, uint32_t size)
{
    qtest_writel(qts, REGISTERS + HCA_COMMAND + 0x10, bswap32(CMDQ));
    qtest_writel(qts, REGISTERS + HCA_CONTROL,
                 bswap32(CONTROL_GO | QUERY_DEV_CAP));
    g_assert_cmphex(qtest_readl(qts, REGISTERS + HCA_CONTROL), ==,
                    bswap32(QUERY_DEV_CAP));
    g_assert_cmpuint(MiB << qtest_readb(qts, CMDQ + 0x49), ==, size);
    g_assert_cmpuint(doorbell_size(qts, CARD), ==, size);
}

/* Its registers take 1 MiB of the window, and its doorbells 1 MiB or more. */
static void test_hot_add_connectx3(void)
{
    for (uint32_t window = 2 * MiB; window <= 8 * MiB; window *= 4) {
        QTestState *qts = start_machine(MACHINE, window);

        qtest_qmp_device_add(qts, "connectx3", "card", "{'bus': 'port0'}");
        qtest_writel(qts, CARD + PCI_BASE_ADDRESS_0, REGISTERS);
        qtest_writel(qts, CARD + PCI_BASE_ADDRESS_2, WINDOW + window / 2);
        qtest_writew(qts, CARD + PCI_COMMAND,
                     PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
        expect_connectx3_bar(qts, window / 2);
        save(qts);
        qts = load(MACHINE "-device connectx3,id=card,bus=port0");
        expect_connectx3_bar(qts, window / 2);
        qtest_quit(qts);
    }
}

/* Replaces all that follows the core's state with the bytes of format 1. */
static void rewrite_as_format_1(void)
{
    enum {
        CONFIG = 4,
        TABLE = CONFIG + 4096 + 16,
        SIZE = TABLE + 16 * 32 + 32 / 8 + 4 + 1,
        SECTION_FOOTER = 0x7e,
    };
    g_autofree char *stream = NULL;
    uint8_t *state;
    gsize size;

    g_assert_true(g_file_get_contents(stream_path, &stream, &size, NULL));
    state = find_pci_state((uint8_t *)stream, size);
    g_assert_cmphex(state[SIZE], ==, SECTION_FOOTER);
    memset(state, 0, SIZE);
    stl_be_p(state, 2);
    memcpy(state + CONFIG, format_1_config, sizeof(format_1_config));
    stl_le_p(state + TABLE + PCI_MSIX_ENTRY_LOWER_ADDR, MESSAGE);
    stl_le_p(state + TABLE + PCI_MSIX_ENTRY_DATA, MESSAGE_DATA);
    g_assert_true(g_file_set_contents(stream_path, stream, size, NULL));
}

static void test_format_1(void)
{
    QTestState *qts = start();

    enable_msix(qts);
    save(qts);
    rewrite_as_format_1();
    qts = load(WITH_CARD);
    raise_command_vector(qts);
    g_assert_cmphex(qtest_readl(qts, MESSAGE), ==, MESSAGE_DATA);
    expect_pages(qts, 1024);

    /* The card is today's, with all that the stream's did not have. */
    g_assert_cmpuint(qtest_readb(qts, CARD + PCI_INTERRUPT_PIN), ==, 1);
    set_msix(qts, false);
    raise_command_vector(qts);
    expect_intx(qts, 1 << RUET_COMMAND_VECTOR);
    qts = migrate(qts);
    report_error(qts);
    qtest_quit(qts);
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    close(g_file_open_tmp("rdma-uet-XXXXXX", &stream_path, NULL));
    g_test_add_func("/slot/intx", test_intx);
    g_test_add_func("/slot/aer", test_aer);
    g_test_add_func("/slot/hot-add/windows", test_hot_add);
    g_test_add_func("/slot/hot-add/functions", test_hot_add_functions);
    g_test_add_func("/slot/hot-add/migration", test_hot_add_migration);
    g_test_add_func("/slot/hot-add/connectx3", test_hot_add_connectx3);
    g_test_add_func("/slot/format-1", test_format_1);
    status = g_test_run();
    unlink(stream_path);
    g_free(stream_path);
    return status;
}
