/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What both PCI devices share: the machine that the core runs in */
#ifndef HW_RDMA_UET_PCI_H
#define HW_RDMA_UET_PCI_H

#include "hw/pci/pci_device.h"
#include "net/net.h"
#include "hw/rdma-uet/cable/flow-control.h"
#include "hw/rdma-uet/compat.h"
#include "hw/rdma-uet/link/link.h"
#include "hw/rdma-uet/native/native.h"

#define TYPE_RDMA_UET_BASE "rdma-uet-base"
OBJECT_DECLARE_TYPE(RdmaUetState, RdmaUetClass, RDMA_UET_BASE)

#define TYPE_RDMA_UET  "rdma-uet"
#define TYPE_CONNECTX3 "connectx3"

/* One model of card: its BARs, capabilities and programming interface */
struct RdmaUetClass {
    PCIDeviceClass parent_class;

    const RuetInterface *interface;
    /* Sets up the capabilities, and every BAR but the doorbells. */
    bool (*init_function)(RdmaUetState *s, Error **errp);
    void (*exit_msix)(RdmaUetState *s);
    RuetCore *(*new_core)(RdmaUetState *s, const RuetOps *ops);

    const MemoryRegionOps *doorbell_ops;
    void (*write_doorbell)(RuetCore *core, uint64_t offset, uint64_t value,
                           unsigned size);
    uint32_t min_doorbell_pages;
    uint32_t (*max_doorbell_pages)(const RuetConfig *config);
};

typedef struct RdmaUetNic {
    RdmaUetState *state;
    unsigned number;
    NICConf conf;
    NICState *nic;
    UdpCable *cable; /* NULL with any other back end */
    Notifier room;
    Notifier wakeup;
    /* What the net layer said while the core could not be told. */
    bool receive_held;
    bool sent;
    unsigned batched; /* counts the frames received */
} RdmaUetNic;

/* The addresses from @start to the end of their section of the memory map */
typedef struct RdmaUetSection {
    uint64_t start;
    MemoryRegionCache cache;
} RdmaUetSection;

typedef struct RdmaUetDma {
    MemoryListener listener;
    RdmaUetSection sections[8];
    unsigned count;
} RdmaUetDma;

struct RdmaUetState {
    PCIDevice parent_obj;

    RuetConfig config;
    RuetUetConfig uet;  /* only for the native card, like @memory */
    char *first_faults; /* the rules that it is to start with */
    uint64_t fault_seed;
    RuetLinkConfig first_link;
    RuetCore *core;
    RdmaUetDma dma;
    RdmaUetNic nics[RUET_MAX_PORTS];
    MemoryRegion registers;
    MemoryRegion memory;
    MemoryRegion doorbells;
    uint32_t doorbell_pages; /* the size of @doorbells */
    QEMUBH *bh;
    QEMUTimer *timer;
    VMChangeStateEntry *vm_state;
    GSList *yielding; /* of CPUState */
    /*
     * A frame or an MSI-X message that the core sends can come straight back:
     * as another frame, or as a write to config space that resets or unplugs
     * the card.  Each has to wait until the core has returned.
     */
    bool in_core;
    bool was_guarded; /* before the core was entered */
    bool in_batch;    /* a deferred call still needs the core */
    bool reset_wanted;
    bool unplugged;
    uint32_t held_vectors; /* a bit for each, raised while the VM was stopped */
    uint32_t intx_vectors; /* the same, since INTX_STATUS was last read */
    uint8_t links_down;    /* a bit for each port; only for migration */
};

extern const VMStateDescription rdma_uet_vmstate, connectx3_vmstate;

/* The core sees each access whole, and refuses the odd ones itself. */
#define RDMA_UET_ANY_ACCESS \
    { .min_access_size = 1, .max_access_size = 8, .unaligned = true }

uint64_t rdma_uet_doorbell_read(void *opaque, hwaddr addr, unsigned size);
void rdma_uet_doorbell_write(void *opaque, hwaddr addr, uint64_t value,
                             unsigned size);
/* @offset is in the configuration space, or 0 for any. */
bool rdma_uet_init_express(RdmaUetState *s, uint8_t offset, Error **errp);

void rdma_uet_add_properties(DeviceClass *dc);
bool rdma_uet_check_properties(RdmaUetState *s, Error **errp);
void rdma_uet_add_fault_properties(ObjectClass *klass);
void rdma_uet_add_link_properties(ObjectClass *klass);
/* The last step of realizing. */
void rdma_uet_start_debugging(RdmaUetState *s);

/* For a configuration space that has come from a stream. */
void rdma_uet_restore_capabilities(RdmaUetState *s);

uint32_t rdma_uet_max_doorbell_pages(RdmaUetState *s);
/* As many of those as the bridge above a hot-plugged card has room for. */
uint32_t rdma_uet_fit_doorbell_pages(RdmaUetState *s);
/* Returns false if the BAR cannot have that size. */
bool rdma_uet_resize_doorbells(RdmaUetState *s, uint32_t pages);

void rdma_uet_interrupt(void *opaque, unsigned vector);
/* Raises the vectors that had to wait while the VM was stopped. */
void rdma_uet_raise_held_vectors(RdmaUetState *s);
/* Lowers the INTx line, and returns the vectors that had raised it. */
uint32_t rdma_uet_clear_intx(RdmaUetState *s);

/* Every call that lets the core do work goes between these.  None nest. */
void rdma_uet_enter(RdmaUetState *s);
void rdma_uet_leave(RdmaUetState *s);

void rdma_uet_yield_init(Object *obj);
/* The current vCPU yields once its MMIO is over, until the second call. */
void rdma_uet_yield_cpu(void *opaque);
void rdma_uet_end_yield(void *opaque);

void rdma_uet_dma_init(RdmaUetState *s);
void rdma_uet_dma_finalize(RdmaUetState *s);
bool rdma_uet_dma_read(void *opaque, uint64_t addr, void *buf, size_t len);
bool rdma_uet_dma_write(void *opaque, uint64_t addr, const void *buf,
                        size_t len);

void rdma_uet_nic_init(RdmaUetState *s, unsigned number);
void rdma_uet_nic_finalize(RdmaUetNic *nic);
/* Tells the core what it missed while it was busy. */
void rdma_uet_nic_catch_up(RdmaUetNic *nic);
bool rdma_uet_transmit(void *opaque, unsigned port, const uint8_t *frame,
                       size_t len);
bool rdma_uet_has_room(void *opaque, unsigned port, const uint8_t *mac,
                       bool shared);
bool rdma_uet_is_lossless(void *opaque, unsigned port, const uint8_t *mac);
bool rdma_uet_is_stalled(void *opaque, unsigned port, const uint8_t *mac,
                         uint64_t *probe);

#endif
