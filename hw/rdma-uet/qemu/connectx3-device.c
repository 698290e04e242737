/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The connectx3 PCI device: a ConnectX-3 Pro, for the mlx4 drivers.
 *
 *   -device rdma-uet-udp,id=wire,... -device connectx3,netdev=wire
 *
 * docs/connectx3.md says what is modelled.
 */
#include "qemu/osdep.h"
#include "qemu/module.h"
#include "hw/pci/msix.h"
#include "hw/rdma-uet/connectx3/connectx3.h"
#include "hw/rdma-uet/compat.h"
#include "pci.h"

/* Where the real card has them.  Linux does not restore 0x58 to 0x5f. */
#define EXPRESS_CAPABILITY 0x60
#define MSIX_CAPABILITY    0x9c

QEMU_BUILD_BUG_ON(CX3_BAR_DOORBELLS != RUET_BAR_DOORBELLS ||
                  CX3_PAGE_SIZE != RUET_DOORBELL_PAGE_SIZE);

static uint64_t connectx3_register_read(void *opaque, hwaddr addr,
                                        unsigned size)
{
    RdmaUetState *s = opaque;
    uint64_t value;

    rdma_uet_enter(s);
    value = cx3_read_register(s->core, addr, size);
    rdma_uet_leave(s);
    return value;
}

static void connectx3_register_write(void *opaque, hwaddr addr, uint64_t value,
                                     unsigned size)
{
    RdmaUetState *s = opaque;

    if (QEMU_ALIGN_DOWN(addr, 8) == CX3_REG_CLEAR_INT ||
        addr == CX3_REG_RESET) {
        rdma_uet_clear_intx(s);
    }
    rdma_uet_enter(s);
    cx3_write_register(s->core, addr, value, size);
    rdma_uet_leave(s);
}

static const MemoryRegionOps connectx3_register_ops = {
    .read = connectx3_register_read,
    .write = connectx3_register_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = RDMA_UET_ANY_ACCESS,
    .impl = RDMA_UET_ANY_ACCESS,
};

static const MemoryRegionOps connectx3_doorbell_ops = {
    .read = rdma_uet_doorbell_read,
    .write = rdma_uet_doorbell_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = RDMA_UET_ANY_ACCESS,
    .impl = RDMA_UET_ANY_ACCESS,
};

static bool connectx3_init_function(RdmaUetState *s, Error **errp)
{
    PCIDevice *pdev = &s->parent_obj;

    memory_region_init_io(&s->registers, OBJECT(s), &connectx3_register_ops, s,
                          "connectx3-registers", CX3_REGISTERS_SIZE);
    if (msix_init(pdev, RUET_MSIX_VECTORS, &s->registers, CX3_BAR_REGISTERS,
                  CX3_REG_MSIX_TABLE, &s->registers, CX3_BAR_REGISTERS,
                  CX3_REG_MSIX_PBA, MSIX_CAPABILITY, errp) ||
        !rdma_uet_init_express(s, EXPRESS_CAPABILITY, errp)) {
        return false;
    }
    pci_register_bar(pdev, CX3_BAR_REGISTERS,
                     PCI_BASE_ADDRESS_SPACE_MEMORY |
                         PCI_BASE_ADDRESS_MEM_TYPE_64,
                     &s->registers);
    return true;
}

static void connectx3_exit_msix(RdmaUetState *s)
{
    msix_uninit(&s->parent_obj, &s->registers, &s->registers);
}

static RuetCore *connectx3_new_core(RdmaUetState *s, const RuetOps *ops)
{
    return cx3_new(&s->config, ops, s);
}

static void connectx3_class_init(ObjectClass *klass, RUET_CLASS_DATA data)
{
    RdmaUetClass *model = RDMA_UET_BASE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    model->interface = &cx3_interface;
    model->init_function = connectx3_init_function;
    model->exit_msix = connectx3_exit_msix;
    model->new_core = connectx3_new_core;
    model->doorbell_ops = &connectx3_doorbell_ops;
    model->write_doorbell = cx3_write_doorbell;
    model->min_doorbell_pages = CX3_MIN_DOORBELL_PAGES;
    model->max_doorbell_pages = cx3_doorbell_pages;
    pc->vendor_id = CX3_PCI_VENDOR_ID;
    pc->device_id = CX3_PCI_DEVICE_ID;
    dc->desc = "ConnectX-3 Pro Ethernet and RoCE NIC";
    dc->vmsd = &connectx3_vmstate;
}

static const TypeInfo connectx3_types[] = {
    {
        .name = TYPE_CONNECTX3,
        .parent = TYPE_RDMA_UET_BASE,
        .class_init = connectx3_class_init,
    },
};

DEFINE_TYPES(connectx3_types)
