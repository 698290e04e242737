/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The base type of the rdma-uet and connectx3 devices.
 *
 * The cards themselves are in native/, connectx3/ and the folders below those.
 * This file gives them DMA, interrupts and time.  Everything runs under the
 * BQL.
 */
#include "qemu/osdep.h"
#include "qemu/defer-call.h"
#include "qemu/main-loop.h"
#include "qemu/module.h"
#include "qemu/timer.h"
#include "qapi/error.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "hw/pci/pcie_aer.h"
#include "system/runstate.h"
#include "pci.h"

#define AER_OFFSET PCI_CONFIG_SPACE_SIZE

/*
 * The guard stops an MSI-X message that is aimed at our own BARs.  QEMU engages
 * it for MMIO, frames and bottom halves, but not for timers or deferred calls.
 */
void rdma_uet_enter(RdmaUetState *s)
{
    MemReentrancyGuard *guard = &s->parent_obj.qdev.mem_reentrancy_guard;

    s->was_guarded = guard->engaged_in_io;
    guard->engaged_in_io = true;
    s->in_core = true;
    ruet_core_set_stopped(s->core, !runstate_is_running());
}

void rdma_uet_leave(RdmaUetState *s)
{
    s->parent_obj.qdev.mem_reentrancy_guard.engaged_in_io = s->was_guarded;
    s->in_core = false;
    if (s->reset_wanted) {
        s->reset_wanted = false;
        ruet_core_reset(s->core);
    }
}

static int64_t rdma_uet_now(void *opaque)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static void rdma_uet_set_timer(void *opaque, int64_t deadline)
{
    RdmaUetState *s = opaque;

    timer_mod(s->timer, deadline);
}

static void rdma_uet_defer(void *opaque)
{
    RdmaUetState *s = opaque;

    qemu_bh_schedule(s->bh);
}

static const RuetOps rdma_uet_ops = {
    .dma_read = rdma_uet_dma_read,
    .dma_write = rdma_uet_dma_write,
    .interrupt = rdma_uet_interrupt,
    .transmit = rdma_uet_transmit,
    .has_room = rdma_uet_has_room,
    .is_lossless = rdma_uet_is_lossless,
    .is_stalled = rdma_uet_is_stalled,
    .now = rdma_uet_now,
    .set_timer = rdma_uet_set_timer,
    .defer = rdma_uet_defer,
    .yield_cpu = rdma_uet_yield_cpu,
    .wake_cpus = rdma_uet_end_yield,
};

static void rdma_uet_run(void *opaque)
{
    RdmaUetState *s = opaque;

    /* A stopped VM's memory must not change; starting it brings us back. */
    if (!runstate_is_running()) {
        return;
    }
    defer_call_begin();
    for (unsigned i = 0; i < s->config.ports; i++) {
        rdma_uet_nic_catch_up(&s->nics[i]);
    }
    rdma_uet_enter(s);
    rdma_uet_raise_held_vectors(s);
    ruet_core_run(s->core);
    rdma_uet_leave(s);
    defer_call_end();
}

static void rdma_uet_vm_state(void *opaque, bool running, RunState state)
{
    if (running) {
        rdma_uet_defer(opaque);
    }
}

uint64_t rdma_uet_doorbell_read(void *opaque, hwaddr addr, unsigned size)
{
    return 0;
}

void rdma_uet_doorbell_write(void *opaque, hwaddr addr, uint64_t value,
                             unsigned size)
{
    RdmaUetState *s = opaque;

    /* The section lets a back end send all the frames in one system call. */
    defer_call_begin();
    rdma_uet_enter(s);
    RDMA_UET_BASE_GET_CLASS(s)->write_doorbell(s->core, addr, value, size);
    rdma_uet_leave(s);
    defer_call_end();
}

static void rdma_uet_init_aer(PCIDevice *pdev)
{
    pcie_cap_deverr_init(pdev);
    pcie_aer_init(pdev, PCI_ERR_VER, AER_OFFSET, PCI_ERR_SIZEOF, &error_abort);

    /*
     * QEMU refuses a stream whose read-only bits differ from ours.  These may:
     * the stream's card may have had no AER, and an error changes the log.
     * pcie_aer_inject_error() also zeroes the word that follows DEVSTA.
     */
    memset(pdev->cmask + AER_OFFSET, 0, PCI_ERR_SIZEOF);
    pci_set_word(pdev->cmask + pdev->exp.exp_cap + PCI_EXP_LNKCAP, 0);
}

/*
 * A stream replaces the whole configuration space, and its card may have had
 * neither INTx nor AER.  The guest finds them when it next scans the bus.
 */
void rdma_uet_restore_capabilities(RdmaUetState *s)
{
    PCIDevice *pdev = &s->parent_obj;

    pci_config_set_interrupt_pin(pdev->config, 1);
    if (pci_get_long(pdev->config + AER_OFFSET) !=
        PCI_EXT_CAP(PCI_EXT_CAP_ID_ERR, PCI_ERR_VER, 0)) {
        pcie_aer_exit(pdev);
        memset(pdev->config + AER_OFFSET, 0, PCI_ERR_SIZEOF);
        rdma_uet_init_aer(pdev);
    }
}

bool rdma_uet_init_express(RdmaUetState *s, uint8_t offset, Error **errp)
{
    PCIDevice *pdev = &s->parent_obj;

    if (pcie_endpoint_cap_init(pdev, offset) < 0) {
        error_setg(errp, "cannot add the PCI Express capability");
        RDMA_UET_BASE_GET_CLASS(s)->exit_msix(s);
        return false;
    }
    pcie_cap_flr_init(pdev);
    rdma_uet_init_aer(pdev);
    return true;
}

static void rdma_uet_realize(PCIDevice *pdev, Error **errp)
{
    RdmaUetClass *model = RDMA_UET_BASE_GET_CLASS(pdev);
    RdmaUetState *s = RDMA_UET_BASE(pdev);

    if (!rdma_uet_check_properties(s, errp) || !model->init_function(s, errp)) {
        return;
    }
    pci_config_set_interrupt_pin(pdev->config, 1);
    for (unsigned vector = 0; vector < RUET_MSIX_VECTORS; vector++) {
        msix_vector_use(pdev, vector);
    }
    memory_region_init_io(
        &s->doorbells, OBJECT(s), model->doorbell_ops, s, "rdma-uet-doorbells",
        (uint64_t)rdma_uet_max_doorbell_pages(s) * RUET_DOORBELL_PAGE_SIZE);
    pci_register_bar(pdev, RUET_BAR_DOORBELLS,
                     PCI_BASE_ADDRESS_SPACE_MEMORY |
                         PCI_BASE_ADDRESS_MEM_TYPE_64,
                     &s->doorbells);

    for (unsigned port = 1; port <= s->config.ports; port++) {
        rdma_uet_nic_init(s, port);
    }
    rdma_uet_dma_init(s);
    s->core = model->new_core(s, &rdma_uet_ops);
    rdma_uet_resize_doorbells(s, rdma_uet_fit_doorbell_pages(s));
    s->bh =
        qemu_bh_new_guarded(rdma_uet_run, s, &DEVICE(s)->mem_reentrancy_guard);
    s->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, rdma_uet_run, s);
    s->vm_state = qemu_add_vm_change_state_handler(rdma_uet_vm_state, s);
    ruet_link_configure(s->core, &s->first_link, &error_abort);
    rdma_uet_start_debugging(s);
}

static void rdma_uet_release(void *opaque)
{
    RdmaUetState *s = opaque;

    for (unsigned i = 0; i < s->config.ports; i++) {
        rdma_uet_nic_finalize(&s->nics[i]);
    }
    qemu_del_vm_change_state_handler(s->vm_state);
    ruet_core_free(s->core);
    timer_free(s->timer);
    qemu_bh_delete(s->bh);
    object_unref(s);
}

static void rdma_uet_exit(PCIDevice *pdev)
{
    RdmaUetState *s = RDMA_UET_BASE(pdev);

    s->unplugged = true;
    rdma_uet_dma_finalize(s);
    object_ref(s);
    if (s->in_core || s->in_batch) {
        aio_bh_schedule_oneshot(qemu_get_aio_context(), rdma_uet_release, s);
    } else {
        rdma_uet_release(s);
    }
    pcie_aer_exit(pdev);
    pcie_cap_exit(pdev);
    RDMA_UET_BASE_GET_CLASS(s)->exit_msix(s);
}

static void rdma_uet_write_config(PCIDevice *pdev, uint32_t addr,
                                  uint32_t value, int len)
{
    pci_default_write_config(pdev, addr, value, len);
    if (msix_enabled(pdev)) {
        rdma_uet_clear_intx(RDMA_UET_BASE(pdev));
    }
    pcie_aer_write_config(pdev, addr, value, len);
    pcie_cap_flr_write_config(pdev, addr, value, len);
}

static void rdma_uet_reset_hold(Object *obj, ResetType type)
{
    RdmaUetState *s = RDMA_UET_BASE(obj);

    s->held_vectors = 0;
    rdma_uet_clear_intx(s);
    pcie_cap_deverr_reset(&s->parent_obj);
    if (s->in_core) {
        s->reset_wanted = true;
    } else {
        ruet_core_reset(s->core);
    }
}

static void rdma_uet_instance_init(Object *obj)
{
    ruet_link_config_init(&RDMA_UET_BASE(obj)->first_link);
    rdma_uet_yield_init(obj);
}

static void rdma_uet_class_init(ObjectClass *klass, RUET_CLASS_DATA data)
{
    ResettableClass *rc = RESETTABLE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);
    DeviceClass *dc = DEVICE_CLASS(klass);

    pc->realize = rdma_uet_realize;
    pc->exit = rdma_uet_exit;
    pc->config_write = rdma_uet_write_config;
    pc->class_id = PCI_CLASS_NETWORK_ETHERNET;
    rc->phases.hold = rdma_uet_reset_hold;
    rdma_uet_add_properties(dc);
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
}

static const TypeInfo rdma_uet_types[] = {
    {
        .name = TYPE_RDMA_UET_BASE,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(RdmaUetState),
        .instance_init = rdma_uet_instance_init,
        .abstract = true,
        .class_size = sizeof(RdmaUetClass),
        .class_init = rdma_uet_class_init,
        .interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, {} },
    },
};

DEFINE_TYPES(rdma_uet_types)
