/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An MSI-X message is a plain write, so a guest can aim it at config space */
#include "qemu/osdep.h"
#include "libqtest.h"
#include "hw/pci/pci_regs.h"
#include "hw/rdma-uet/abi.h"

#define ECAM         0xb0000000U
#define Q35_PCIEXBAR 0x60
#define ROOT_PORT    (ECAM + (4 << 15))
#define CARD         (ECAM + (1 << 20))
#define REGISTERS    0xe0000000U
#define MSIX         (REGISTERS + 0x1000)
#define CMDQ         0x100000

static uint32_t capability(QTestState *qts, uint32_t function, uint8_t id)
{
    uint8_t at = qtest_readb(qts, function + PCI_CAPABILITY_LIST);

    while (qtest_readb(qts, function + at) != id) {
        at = qtest_readb(qts, function + at + PCI_CAP_LIST_NEXT);
        g_assert_cmpuint(at, !=, 0);
    }
    return function + at;
}

/* libqos's PC bus cannot see behind a root port, so this goes through ECAM. */
static QTestState *start(void)
{
    QTestState *qts = qtest_init(
        "-machine q35 -nodefaults -device pcie-root-port,id=port0,addr=4 "
        "-global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off "
        "-device rdma-uet,id=card,bus=port0");
    uint16_t enable = PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER;

    qtest_outl(qts, 0xcf8, 0x80000000 | Q35_PCIEXBAR);
    qtest_outl(qts, 0xcfc, ECAM | 1);
    qtest_writel(qts, ROOT_PORT + PCI_PRIMARY_BUS, 0x010100);
    qtest_writel(qts, ROOT_PORT + PCI_MEMORY_BASE, REGISTERS | REGISTERS >> 16);
    qtest_writew(qts, ROOT_PORT + PCI_COMMAND, enable);

    qtest_writel(qts, CARD + PCI_BASE_ADDRESS_0, REGISTERS);
    qtest_writel(qts, CARD + PCI_BASE_ADDRESS_4, MSIX);
    qtest_writew(qts, CARD + PCI_COMMAND, enable);
    qtest_writew(qts, capability(qts, CARD, PCI_CAP_ID_MSIX) + PCI_MSIX_FLAGS,
                 PCI_MSIX_FLAGS_ENABLE);
    qtest_writel(qts, REGISTERS + RUET_REG_CMDQ_ADDR_LO, CMDQ);
    qtest_writel(qts, REGISTERS + RUET_REG_CMDQ_ENTRIES, 1);
    qtest_writel(qts, REGISTERS + RUET_REG_CONTROL, RUET_CONTROL_ENABLE);
    g_assert_cmpuint(qtest_readl(qts, REGISTERS + RUET_REG_STATUS), ==,
                     RUET_DEVICE_RUNNING);
    return qts;
}

/* Runs a command whose interrupt writes @value to @addr. */
static void interrupt_to(QTestState *qts, uint32_t addr, uint32_t value)
{
    qtest_writel(qts, MSIX + PCI_MSIX_ENTRY_LOWER_ADDR, addr);
    qtest_writel(qts, MSIX + PCI_MSIX_ENTRY_DATA, value);
    qtest_writel(qts, MSIX + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    qtest_writel(qts, CMDQ, RUET_CMD_INTERRUPT << 16 | RUET_CMD_CREATE_PD);
    qtest_writel(qts, REGISTERS + RUET_REG_CMDQ_PRODUCER, 1);
}

static void test_reset(void)
{
    QTestState *qts = start();

    interrupt_to(qts, capability(qts, CARD, PCI_CAP_ID_EXP) + PCI_EXP_DEVCTL,
                 PCI_EXP_DEVCTL_BCR_FLR);
    qtest_writel(qts, CARD + PCI_BASE_ADDRESS_0, REGISTERS);
    qtest_writew(qts, CARD + PCI_COMMAND, PCI_COMMAND_MEMORY);
    g_assert_cmpuint(qtest_readl(qts, REGISTERS + RUET_REG_VERSION), ==,
                     RUET_ABI_VERSION);
    g_assert_cmpuint(qtest_readl(qts, REGISTERS + RUET_REG_STATUS), ==,
                     RUET_DEVICE_RESET);
    qtest_quit(qts);
}

static void test_unplug(void)
{
    QTestState *qts = start();

    interrupt_to(qts,
                 capability(qts, ROOT_PORT, PCI_CAP_ID_EXP) + PCI_EXP_SLTCTL,
                 PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF);
    qtest_qmp_eventwait(qts, "DEVICE_DELETED");
    g_assert_cmphex(qtest_readw(qts, CARD + PCI_VENDOR_ID), ==, 0xffff);
    qtest_quit(qts);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/reentry/reset", test_reset);
    g_test_add_func("/reentry/unplug", test_unplug);
    return g_test_run();
}
