/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rdma-uet PCI device: an RDMA NIC with RoCEv2, Ultra Ethernet and RSS.
 *
 *   -device rdma-uet-udp,id=wire,... -device rdma-uet,netdev=wire
 *
 * docs/device.md lists the properties.
 */
#include "qemu/osdep.h"
#include "qemu/guest-random.h"
#include "qemu/host-utils.h"
#include "qemu/module.h"
#include "qapi/error.h"
#include "hw/pci/msix.h"
#include "hw/rdma-uet/roce/packet.h"
#include "hw/rdma-uet/compat.h"
#include "pci.h"

static const Property native_properties[] = {
    DEFINE_PROP_UINT16("uet-udp-port", RdmaUetState, uet.udp_port,
                       RUET_DEFAULT_UET_UDP_PORT),
    DEFINE_PROP_UINT8("uet-ip-protocol", RdmaUetState, uet.ip_protocol,
                      RUET_DEFAULT_UET_PROTOCOL),
    DEFINE_PROP_UINT32("uet-payload-size", RdmaUetState, uet.payload_size,
                       RUET_DEFAULT_UET_PAYLOAD),
    DEFINE_PROP_BOOL("uet-crc", RdmaUetState, uet.crc, true),
    DEFINE_PROP_UINT8("uet-dscp-control", RdmaUetState, uet.control_dscp,
                      RUET_DEFAULT_UET_CONTROL_DSCP),
    DEFINE_PROP_UINT8("uet-dscp-trimmed", RdmaUetState, uet.trimmed_dscp,
                      RUET_DEFAULT_UET_TRIMMED_DSCP),
    DEFINE_PROP_UINT8("uet-dscp-last-hop", RdmaUetState, uet.last_hop_dscp,
                      RUET_DEFAULT_UET_LAST_HOP_DSCP),
};

/* The card would take these from the guest's own network stack. */
static bool native_is_host_protocol(uint8_t protocol)
{
    static const uint8_t taken[] = {
        IPPROTO_HOPOPTS, IPPROTO_ICMP,     IPPROTO_TCP,    IPPROTO_UDP,
        IPPROTO_ROUTING, IPPROTO_FRAGMENT, IPPROTO_ICMPV6, IPPROTO_DSTOPTS,
    };

    return memchr(taken, protocol, sizeof(taken));
}

static bool native_is_trimmed_dscp(const RuetUetConfig *uet, uint8_t dscp)
{
    return dscp && dscp <= RUET_MAX_DSCP && dscp != uet->control_dscp;
}

static bool native_check_uet(const RuetUetConfig *uet, Error **errp)
{
    if (!is_power_of_2(uet->payload_size) ||
        uet->payload_size < RUET_MIN_UET_PAYLOAD ||
        uet->payload_size > RUET_MAX_UET_PAYLOAD) {
        error_setg(errp, "uet-payload-size must be 1024, 2048, 4096 or 8192");
    } else if (!uet->udp_port || uet->udp_port == ROCE_UDP_PORT) {
        error_setg(errp, "uet-udp-port must be neither 0 nor RoCE's %d",
                   ROCE_UDP_PORT);
    } else if (native_is_host_protocol(uet->ip_protocol)) {
        error_setg(errp, "uet-ip-protocol must not be that of ICMP, TCP, UDP "
                         "or an IPv6 extension header");
    } else if (uet->control_dscp > RUET_MAX_DSCP) {
        error_setg(errp, "uet-dscp-control must be 0 to 63");
    } else if (!native_is_trimmed_dscp(uet, uet->trimmed_dscp) ||
               !native_is_trimmed_dscp(uet, uet->last_hop_dscp)) {
        error_setg(errp, "uet-dscp-trimmed and uet-dscp-last-hop must be 1 to "
                         "63, and differ from uet-dscp-control");
    } else {
        return true;
    }
    return false;
}

static uint64_t native_register_read(void *opaque, hwaddr addr, unsigned size)
{
    RdmaUetState *s = opaque;
    uint64_t value;

    if (addr == RUET_REG_INTX_STATUS && size == 4) {
        return rdma_uet_clear_intx(s);
    }
    rdma_uet_enter(s);
    value = ruet_native_read_register(s->core, addr, size);
    rdma_uet_leave(s);
    return value;
}

static void native_register_write(void *opaque, hwaddr addr, uint64_t value,
                                  unsigned size)
{
    RdmaUetState *s = opaque;

    if (addr == RUET_REG_CONTROL && size == 4 && value == RUET_CONTROL_RESET) {
        rdma_uet_clear_intx(s);
    }
    rdma_uet_enter(s);
    ruet_native_write_register(s->core, addr, value, size);
    rdma_uet_leave(s);
}

static const MemoryRegionOps native_register_ops = {
    .read = native_register_read,
    .write = native_register_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = RDMA_UET_ANY_ACCESS,
    .impl = RDMA_UET_ANY_ACCESS,
};

static const MemoryRegionOps native_doorbell_ops = {
    .read = rdma_uet_doorbell_read,
    .write = rdma_uet_doorbell_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = RDMA_UET_ANY_ACCESS,
    .impl = RDMA_UET_ANY_ACCESS,
};

static bool native_init_function(RdmaUetState *s, Error **errp)
{
    PCIDevice *pdev = &s->parent_obj;

    /* The core writes its memory through a pointer, and saves it itself. */
    if (!native_check_uet(&s->uet, errp) ||
        !memory_region_init_ram_flags_nomigrate(
            &s->memory, OBJECT(s), "rdma-uet-memory", RUET_DEVICE_MEMORY_SIZE,
            0, errp) ||
        msix_init_exclusive_bar(pdev, RUET_MSIX_VECTORS, RUET_BAR_MSIX, errp) ||
        !rdma_uet_init_express(s, 0, errp)) {
        return false;
    }
    memory_region_init_io(&s->registers, OBJECT(s), &native_register_ops, s,
                          "rdma-uet-registers", RUET_REGISTERS_SIZE);
    pci_register_bar(pdev, RUET_BAR_REGISTERS, PCI_BASE_ADDRESS_SPACE_MEMORY,
                     &s->registers);
    s->config.device_memory = memory_region_get_ram_ptr(&s->memory);
    pci_register_bar(pdev, RUET_BAR_MEMORY, PCI_BASE_ADDRESS_SPACE_MEMORY,
                     &s->memory);
    return true;
}

static void native_exit_msix(RdmaUetState *s)
{
    msix_uninit_exclusive_bar(&s->parent_obj);
}

static RuetCore *native_new_core(RdmaUetState *s, const RuetOps *ops)
{
    qemu_guest_getrandom_nofail(&s->uet.seed, sizeof(s->uet.seed));
    return ruet_native_new(&s->config, &s->uet, ops, s);
}

static uint32_t native_doorbell_pages(const RuetConfig *config)
{
    return pow2ceil(config->max_contexts);
}

static void native_class_init(ObjectClass *klass, RUET_CLASS_DATA data)
{
    RdmaUetClass *model = RDMA_UET_BASE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    model->interface = &ruet_native_interface;
    model->init_function = native_init_function;
    model->exit_msix = native_exit_msix;
    model->new_core = native_new_core;
    model->doorbell_ops = &native_doorbell_ops;
    model->write_doorbell = ruet_native_write_doorbell;
    model->min_doorbell_pages = 2; /* the root context's, and a process's */
    model->max_doorbell_pages = native_doorbell_pages;
    pc->vendor_id = RUET_PCI_VENDOR_ID;
    pc->device_id = RUET_PCI_DEVICE_ID;
    pc->revision = RUET_PCI_REVISION;
    dc->desc = "RDMA NIC with RoCEv2, Ultra Ethernet and RSS";
    dc->vmsd = &rdma_uet_vmstate;
    device_class_set_props(dc, native_properties);
}

static const TypeInfo native_types[] = {
    {
        .name = TYPE_RDMA_UET,
        .parent = TYPE_RDMA_UET_BASE,
        .class_init = native_class_init,
    },
};

DEFINE_TYPES(native_types)
