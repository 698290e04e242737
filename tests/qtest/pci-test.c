/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI shell: identity, BARs, MSI-X, resets, DMA and back-pressure */
#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "driver/peer.h"
#include "driver/qemu.h"

static void test_identity(Card *card)
{
    QPCIDevice *dev = qemu_device(card->bus);
    uint64_t size;

    g_assert_cmphex(qpci_config_readw(dev, PCI_VENDOR_ID), ==, 0x1af4);
    g_assert_cmphex(qpci_config_readw(dev, PCI_DEVICE_ID), ==, 0x10f0);
    g_assert_cmphex(qpci_config_readb(dev, PCI_REVISION_ID), ==,
                    RUET_PCI_REVISION);
    g_assert_cmpuint(qpci_find_capability(dev, PCI_CAP_ID_EXP, 0), !=, 0);
    g_assert_cmpuint(qpci_msix_table_size(dev), ==, RUET_MSIX_VECTORS);
    g_assert_true(qpci_config_readl(dev, PCI_BASE_ADDRESS_2) &
                  PCI_BASE_ADDRESS_MEM_TYPE_64);
    qemu_bar(card->bus, RUET_BAR_REGISTERS, &size);
    g_assert_cmpuint(size, ==, RUET_REGISTERS_SIZE);
    qemu_bar(card->bus, RUET_BAR_DOORBELLS, &size);
    g_assert_cmpuint(size, ==,
                     card->config.max_contexts * RUET_DOORBELL_PAGE_SIZE);

    for (unsigned port = 1; port <= 2; port++) {
        struct ruet_cmd_query_port query = { .port = port };
        uint8_t mac[6];

        station_mac(card_station(card, port), mac);
        expect_ok(context_command(card->root, RUET_CMD_QUERY_PORT, &query,
                                  sizeof(query)));
        g_assert_cmpmem(card->response.port.permanent_mac, 6, mac, 6);
    }
}

static void sweep(Card *card, unsigned bar, uint64_t value)
{
    uint64_t size;
    uint64_t base = qemu_bar(card->bus, bar, &size);

    for (unsigned width = 1; width <= 8; width *= 2) {
        for (uint64_t offset = 0; offset + width <= size; offset++) {
            uint64_t found = qemu_read(card->bus, base + offset, width);

            if (bar == RUET_BAR_DOORBELLS ||
                (bar == RUET_BAR_REGISTERS &&
                 (width < 4 || offset > RUET_REG_CLOCK_HI))) {
                g_assert_cmphex(found, ==, 0);
            }
            qemu_write(card->bus, base + offset, width, value);
        }
    }
}

static void test_sweep_registers(Card *card)
{
    sweep(card, RUET_BAR_REGISTERS, UINT64_MAX);
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
    card_check_working(card);
}

/* Two pages, the root's and a user's, are all the kinds that there are. */
static void test_sweep_doorbells(void)
{
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    Qp *qp;

    config.max_contexts = 2;
    card = card_new(&config);
    qp = qp_new(context_new(card), RUET_QPT_RC);
    qp_raise(qp, RUET_QPS_RTS);
    sweep(card, RUET_BAR_DOORBELLS, qp->handle);
    expect_qp_state(qp, RTS);
    card_check_working(card);
}

static void test_sweep_msix(Card *card)
{
    sweep(card, RUET_BAR_MSIX, UINT64_MAX);
    qemu_configure(card->bus);
    card_check_working(card);
    bus_set_link(card->bus, 1, false);
    g_assert_true(bus_take_interrupt(card->bus, CARD_EVENT_VECTOR));
}

static void test_msix(Card *card)
{
    enum {
        VECTOR = RUET_MSIX_VECTORS - 1
    };
    struct ruet_command command = {
        .opcode = cpu_to_le16(RUET_CMD_QUERY_DEVICE),
        .flags = cpu_to_le16(RUET_CMD_INTERRUPT),
    };
    Ring *eq = eq_new(card, 4, VECTOR, 0);
    Ring *cq = cq_new(card->root, 4, eq);
    Qp *qp = qp_new(card->root, RUET_QPT_UC, .send_cq = cq);
    Bus *bus = card->bus;

    qp_raise(qp, RUET_QPS_RTS);
    g_assert_false(bus_take_interrupt(bus, RUET_COMMAND_VECTOR));
    expect_ok(card_submit(card, &command));
    g_assert_true(bus_take_interrupt(bus, RUET_COMMAND_VECTOR));

    for (int masked = 0; masked <= 1; masked++) {
        qemu_mask_vector(bus, VECTOR, masked);
        context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
        qp_send(qp, .id = masked);
        expect_event(eq, RUET_EVENT_COMPLETION, cq->handle);
        expect_send(qp, masked, SUCCESS);
        g_assert_cmpint(bus_take_interrupt(bus, VECTOR), ==, !masked);
        g_assert_cmpint(qpci_msix_pending(qemu_device(bus), VECTOR), ==,
                        masked);
    }
    qemu_mask_vector(bus, VECTOR, false);
    for (int vector = 0; vector < RUET_MSIX_VECTORS; vector++) {
        g_assert_cmpint(bus_take_interrupt(bus, vector), ==, vector == VECTOR);
    }
}

static void reset_by_register(Bus *bus)
{
    bus_write_register(bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
}

static void test_resets(Card *card)
{
    static void (*const resets[])(Bus *bus) = {
        reset_by_register,
        qemu_reset_function,
        qemu_reset_machine,
    };
    struct ruet_resp_query_usage fresh = card_usage(card);

    for (int i = 0; i < ARRAY_SIZE(resets); i++) {
        Qp *qp = qp_new(context_new(card), RUET_QPT_RC);
        Peer *peer = peer_attach(qp, RUET_QPS_RTS);

        qp_send(qp, .id = 1);
        expect_packet(peer, SEND_ONLY, 0);
        resets[i](card->bus);
        g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RESET);

        peer_send(peer, WRITE_ONLY, .ack_request = true, .addr = qp->mr->iova,
                  .rkey = qp->mr->key, .dma_length = 8, .length = 8);
        bus_advance(card->bus, 10000 * MS);
        expect_silence(peer);
        g_assert_true(mr_blank(qp->mr));
        g_assert_true(cq_idle(qp->send_cq));

        card_start(card);
        expect_usage(card, &fresh);
        card_check_working(card);
    }
}

static void test_sweep_memory(Card *card)
{
    sweep(card, RUET_BAR_MEMORY, UINT64_MAX);
    card_check_working(card);
}

static void test_device_memory(Card *card)
{
    QTestState *qts = qemu_state(card->bus);
    uint64_t size, base = qemu_bar(card->bus, RUET_BAR_MEMORY, &size);
    g_autofree uint8_t *seen = g_malloc(size);
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    struct ruet_cmd_create_mr cmd = {
        .pages = { cpu_to_le64(size - 4096), cpu_to_le32(2), 12,
                   RUET_PAGES_DEVICE },
        .length = cpu_to_le64(4097),
        .pd = cpu_to_le32(card->root->pd),
        .access = cpu_to_le32(ACCESS_ALL),
    };
    uint32_t key;

    g_assert_cmpuint(size, ==, RUET_DEVICE_MEMORY_SIZE);
    qtest_bufwrite(qts, base, pattern(0), size);
    qtest_bufread(qts, base, seen, size);
    g_assert_cmpmem(seen, size, pattern(0), size);

    expect_status(
        context_command(card->root, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd)),
        RUET_ERR_INVALID);
    cmd.length = cpu_to_le64(4096);
    context_create(card->root, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd));
    key = card_number(card);
    qp_connect(qp, qp_new(card->root, RUET_QPT_RC));
    qp_send(qp, RUET_OP_READ, .sge = { mr_sge(qp->mr, 0, 4096) },
            .remote = { 0, 0, key });
    expect_send(qp, 0, SUCCESS);
    g_assert_true(mr_holds(qp->mr, 0, pattern(size - 4096), 4096));
    qp_send(qp, RUET_OP_WRITE, .inline_data = "word", .inline_length = 4,
            .remote = { 4092, 0, key });
    expect_send(qp, 0, SUCCESS);
    qtest_bufread(qts, base + size - 4, seen, 4);
    g_assert_cmpmem(seen, 4, "word", 4);

    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    g_assert_cmpuint(qemu_read(card->bus, base + size - 4, 4), ==, 0);
}

static void test_dma_to_own_bars(Card *card)
{
    uint32_t key = mr_new_physical(card, ACCESS_ALL);
    uint32_t reset = cpu_to_le32(RUET_CONTROL_RESET);
    uint64_t registers = qemu_bar(card->bus, RUET_BAR_REGISTERS, NULL);

    for (int bar = 0; bar <= RUET_BAR_MSIX; bar += 2) {
        Sge target = {
            qemu_bar(card->bus, bar, NULL) + RUET_REG_CONTROL,
            4,
            key,
        };
        Qp *a = qp_new(card->root, RUET_QPT_RC);
        Qp *b = qp_new(card->root, RUET_QPT_RC);

        qp_connect(a, b);
        qp_recv(b, .sge = { target });
        qp_send(a, .inline_data = &reset, .inline_length = sizeof(reset));
        expect_recv(b, 0, LOC_PROT_ERR);
        expect_send(a, 0, REM_OP_ERR);

        qp_reset(a);
        qp_raise(a, RUET_QPS_RTS);
        qp_send(a, .sge = { target });
        expect_send(a, 0, LOC_PROT_ERR);
        card_check_working(card);
    }

    reset_by_register(card->bus);
    bus_write_register(card->bus, RUET_REG_CMDQ_ADDR_LO, registers);
    bus_write_register(card->bus, RUET_REG_CMDQ_ENTRIES, 1);
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_ENABLE);
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, 1);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);
    reset_by_register(card->bus);
    card_start(card);
    card_check_working(card);
}

static void test_bus_master_off(Card *card)
{
    QPCIDevice *dev = qemu_device(card->bus);
    Peer *peer = peer_new(card, RUET_QPT_UC);
    Mr *mr = peer->qp->mr;

    qpci_config_writew(dev, PCI_COMMAND, PCI_COMMAND_MEMORY);
    peer_send(peer, UC + WRITE_ONLY, .addr = mr->iova, .rkey = mr->key,
              .dma_length = 8, .length = 8);
    g_assert_true(mr_blank(mr));
    qpci_device_enable(dev);
    reset_by_register(card->bus);
    card_start(card);
    card_check_working(card);
}

/* UC has no window, so only a full socket holds the sender back. */
static void test_full_socket(Card *card)
{
    enum {
        MESSAGES = 32,
        PACKETS = QP_BUFFER_SIZE / QP_PATH_MTU
    };
    Peer *peer = peer_new(card, RUET_QPT_UC);
    Sge sge = mr_write(peer->qp->mr, 0, pattern(0), QP_BUFFER_SIZE);

    for (int id = 0; id < MESSAGES; id++) {
        qp_send(peer->qp, .id = id, .sge = { sge });
    }
    for (int psn = 0; psn < MESSAGES * PACKETS; psn++) {
        g_assert_true(peer_take(peer));
        g_assert_cmpuint(peer->got.psn, ==, psn);
        expect_data(peer, psn % PACKETS * QP_PATH_MTU, QP_PATH_MTU);
    }
    for (int id = 0; id < MESSAGES; id++) {
        expect_send(peer->qp, id, SUCCESS);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/pci/identity", test_identity);
    card_test("/pci/sweep/registers", test_sweep_registers);
    g_test_add_func("/pci/sweep/doorbells", test_sweep_doorbells);
    card_test("/pci/sweep/msix", test_sweep_msix);
    card_test("/pci/msix", test_msix);
    card_test("/pci/resets", test_resets);
    card_test("/pci/dma-to-own-bars", test_dma_to_own_bars);
    card_test("/pci/bus-master-off", test_bus_master_off);
    card_test("/pci/full-socket", test_full_socket);
    card_test("/pci/sweep/memory", test_sweep_memory);
    card_test("/pci/device-memory", test_device_memory);
    return g_test_run();
}
