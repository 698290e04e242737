/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI shell of -device connectx3: identity, BARs, interrupts and resets */
#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "driver/qemu.h"

static void test_identity(Hca *hca)
{
    Bus *bus = hca->card->bus;
    QPCIDevice *dev = qemu_device(bus);
    uint64_t size;

    g_assert_cmphex(qpci_config_readl(dev, PCI_VENDOR_ID), ==, 0x100715b3);
    g_assert_cmphex(qpci_config_readw(dev, PCI_CLASS_DEVICE), ==, 0x0200);
    g_assert_cmpuint(qpci_find_capability(dev, PCI_CAP_ID_EXP, 0), !=, 0);
    g_assert_cmpuint(qpci_msix_table_size(dev), ==, RUET_MSIX_VECTORS);
    for (int bar = 0; bar <= 2; bar += 2) {
        g_assert_true(qpci_config_readl(dev, PCI_BASE_ADDRESS_0 + 4 * bar) &
                      PCI_BASE_ADDRESS_MEM_TYPE_64);
        qemu_bar(bus, bar, &size);
        g_assert_cmpuint(size, ==, 1 * MiB);
    }
    /* The driver wants the BAR to be no smaller than the card says. */
    hca_run(hca, QUERY_DEV_CAP);
    g_assert_cmpuint(MiB << (hca_output(hca, 0x49, 1) & 0x3f), ==, size);

    /* It reads these two in the byte order of the CPU. */
    g_assert_cmphex(bus_read_register(bus, HCA_SEMAPHORE), ==, 0);
    g_assert_cmphex(bus_read_register(bus, HCA_OWNER), ==, 0);
    g_assert_cmphex(bus_read_register(bus, HCA_OWNER), !=, 0);
    bus_write_register(bus, HCA_OWNER, 0);
    g_assert_cmphex(bus_read_register(bus, HCA_OWNER), ==, 0);
}

/* Every offset and width in the 64 bytes from @offset on. */
static void sweep(Bus *bus, unsigned bar, uint64_t offset, uint64_t value)
{
    uint64_t base = qemu_bar(bus, bar, NULL) + offset;

    for (unsigned width = 1; width <= 8; width *= 2) {
        for (unsigned i = 0; i + width <= 64; i++) {
            uint64_t found = qemu_read(bus, base + i, width);

            g_assert_true(bar == 0 || !found);
            qemu_write(bus, base + i, width, value);
        }
    }
}

/* The unit tests sweep all of the registers, which would take minutes here. */
static void test_sweep(Hca *hca)
{
    Bus *bus = hca->card->bus;
    QPCIDevice *dev = qemu_device(bus);
    const uint32_t registers[] = {
        0,
        HCA_COMMAND,
        HCA_SEMAPHORE - 32,
        hca->error_buffer,
        hca->clear_interrupt,
        dev->msix_table_off,
        dev->msix_pba_off,
        HCA_RESET - 16,
        MiB - 64,
    };
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    sweep(bus, 2, USER_PAGE * HCA_PAGE, bswap32(a->number << 8));
    sweep(bus, 2, hca->events->page * HCA_PAGE + DOORBELL_EQ, UINT64_MAX);
    sweep(bus, 2, MiB - 64, UINT64_MAX);
    g_assert_cmpuint(hca_qp_state(a), ==, QP_RTS);
    hca_check_working(hca);

    for (int i = 0; i < ARRAY_SIZE(registers); i++) {
        sweep(bus, 0, registers[i], UINT64_MAX);
    }
    qemu_configure(bus);
    hca_start(hca);
    hca_check_working(hca);
}

static HcaQp *interrupting_qp(Hca *hca, HcaRing *eq)
{
    return hca_qp_start(
        hca_qp_new(hca, QP_RAW, .send_cq = hca_cq_new(hca, 4, eq, 0)));
}

static void raise_event(HcaQp *qp, HcaRing *eq)
{
    hca_cq_arm(qp->send_cq, ARM_ANY);
    hca_complete(qp, CQE_OK, WQE_SEND, .bytes = pattern(0), .length = 60);
    hca_expect_event(eq, EVENT_COMPLETION, qp->send_cq->number);
}

static void test_msix(Hca *hca)
{
    const unsigned last = RUET_MSIX_VECTORS - 1;
    HcaRing *eq = hca_eq_new(hca, 4, last);
    HcaQp *qp = interrupting_qp(hca, eq);
    Bus *bus = hca->card->bus;

    for (int masked = 0; masked <= 1; masked++) {
        qemu_mask_vector(bus, last, masked);
        raise_event(qp, eq);
        g_assert_cmpint(bus_take_interrupt(bus, last), ==, !masked);
        g_assert_cmpint(qpci_msix_pending(qemu_device(bus), last), ==, masked);
    }
    qemu_mask_vector(bus, last, false);
    for (int vector = 0; vector <= last; vector++) {
        g_assert_cmpint(bus_take_interrupt(bus, vector), ==, vector == last);
    }
}

static bool intx_asserted(Bus *bus)
{
    return qpci_config_readw(qemu_device(bus), PCI_STATUS) &
           PCI_STATUS_INTERRUPT;
}

/* With no MSI-X, Linux gives every EQ vector 0. */
static void test_intx(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 4, 0);
    HcaQp *qp = interrupting_qp(hca, eq);
    Bus *bus = hca->card->bus;
    unsigned pin;

    hca_run(hca, QUERY_ADAPTER);
    pin = hca_output(hca, 0x10, 1);
    qpci_msix_disable(qemu_device(bus));
    for (int i = 0; i < 2; i++) {
        g_assert_false(intx_asserted(bus));
        raise_event(qp, eq);
        g_assert_true(intx_asserted(bus));
        bus_write_register(bus, hca->clear_interrupt + (pin < 32 ? 4 : 0),
                           1U << pin % 32);
    }
    raise_event(qp, eq);
    bus_write_register(bus, HCA_RESET, 1 << 24);
    g_assert_false(intx_asserted(bus));
}

static void reset_by_register(Bus *bus)
{
    bus_write_register(bus, HCA_RESET, 1 << 24);
}

/* Leaves a request that waits for its ACK, and a receive that is polled for. */
static HcaQp *start_work(Hca *hca)
{
    HcaQp *qp =
        hca_qp_start(hca_qp_new(hca, QP_RC, .path = { PEER_STATION, 9 }));

    hca_send(qp, WQE_SEND);
    g_byte_array_unref(card_capture(hca->card, 1));
    hca_qp_modify(hca_qp_start(hca_qp_new(hca, QP_UD)), TO_ERR_QP);
    return qp;
}

static void test_resets(Hca *hca)
{
    static void (*const resets[])(Bus *bus) = {
        reset_by_register,
        qemu_reset_function,
        qemu_reset_machine,
    };
    Card *card = hca->card;

    for (int i = 0; i < ARRAY_SIZE(resets); i++) {
        HcaQp *qp = start_work(hca);

        resets[i](card->bus);
        bus_advance(card->bus, 10000 * MS);
        g_assert_cmpuint(card_drain(card, 1), ==, 0);
        hca_expect_no_cqe(qp->send_cq);
        expect_report(card, "usage", "{'host-memory': 0}");
        hca_start(hca);
        hca_check_working(hca);
    }
}

static void test_unplug(void)
{
    BusConfig config = HCA_DEFAULTS;
    g_autoptr(Hca) hca = NULL;
    HcaQp *qp;

    config.root_port = true;
    hca = hca_new(&config);
    hca_check_working(hca);
    qp = start_work(hca);
    qemu_unplug(hca->card->bus);
    g_assert_cmphex(
        qpci_config_readw(qemu_device(hca->card->bus), PCI_VENDOR_ID), ==,
        0xffff);
    bus_advance(hca->card->bus, 10000 * MS);
    g_assert_cmpuint(card_drain(hca->card, 1), ==, 0);
    hca_expect_no_cqe(qp->send_cq);
}

/* The driver polls the error buffer, and then resets the card. */
static void test_fatal(Hca *hca)
{
    start_work(hca);
    g_assert_false(hca_failed(hca));
    card_faults(hca->card, "fatal");
    g_assert_true(hca_failed(hca));
    hca_start(hca);
    hca_check_working(hca);
}

static void test_dma_to_own_bars(Hca *hca)
{
    uint64_t registers = qemu_bar(hca->card->bus, 0, NULL);
    HcaSge reset = { registers + HCA_RESET, 4, hca_physical_new(hca) };
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    hca_recv(b, reset);
    hca_complete(a, CQE_REMOTE_OPERATION, WQE_SEND,
                 .bytes = (const uint8_t *)"\1\0\0\0", .length = 4);
    hca_expect_recv(b, 0, CQE_LOCAL_PROTECTION);
    g_assert_cmphex(hca_try(hca, SW2HW_CQ, 0x900, .input = registers), !=,
                    HCA_OK);
    hca_check_working(hca);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/pci/identity", test_identity);
    hca_test("/pci/sweep", test_sweep);
    hca_test("/pci/msix", test_msix);
    hca_test("/pci/intx", test_intx);
    hca_test("/pci/resets", test_resets);
    g_test_add_func("/pci/unplug", test_unplug);
    hca_test("/pci/fatal", test_fatal);
    hca_test("/pci/dma-to-own-bars", test_dma_to_own_bars);
    return g_test_run();
}
