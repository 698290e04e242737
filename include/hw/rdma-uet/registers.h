/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: PCI identity, registers and doorbells */
#ifndef HW_RDMA_UET_REGISTERS_H
#define HW_RDMA_UET_REGISTERS_H

#define RUET_PCI_VENDOR_ID 0x1af4
#define RUET_PCI_DEVICE_ID 0x10f0
#define RUET_PCI_REVISION  1

#define RUET_BAR_REGISTERS 0
#define RUET_BAR_MEMORY    1 /* plain memory, for the driver to hand out */
#define RUET_BAR_DOORBELLS 2 /* 64-bit */
#define RUET_BAR_MSIX      4

#define RUET_REGISTERS_SIZE     4096
#define RUET_DEVICE_MEMORY_SIZE (256 * 1024)
#define RUET_MSIX_VECTORS       32
#define RUET_COMMAND_VECTOR     0
#define RUET_MAX_PORTS          2

/* Changes only if a driver for the previous value would stop working. */
#define RUET_ABI_VERSION 1

/*
 * Registers and doorbells take aligned 32-bit accesses.  Others read 0 and
 * write nothing.
 */
enum ruet_register {
    RUET_REG_VERSION = 0x00,      /* read: RUET_ABI_VERSION */
    RUET_REG_CONTROL = 0x04,      /* write: enum ruet_control */
    RUET_REG_STATUS = 0x08,       /* read: enum ruet_device_state */
    RUET_REG_CMDQ_ADDR_LO = 0x10, /* these three: writable only in RESET */
    RUET_REG_CMDQ_ADDR_HI = 0x14,
    RUET_REG_CMDQ_ENTRIES = 0x18,  /* a power of two */
    RUET_REG_CMDQ_PRODUCER = 0x1c, /* commands submitted; a write runs them */
    RUET_REG_CMDQ_CONSUMER = 0x20, /* read: commands finished */
    RUET_REG_CLOCK_LO = 0x28,      /* read: nanoseconds, as in CQEs */
    RUET_REG_CLOCK_HI = 0x2c,
    /*
     * read: a bit for each vector that was raised with MSI-X off.  INTx is
     * asserted while any is set.  Reading clears them all, as a reset does.
     */
    RUET_REG_INTX_STATUS = 0x30,
};

#define RUET_MAX_CMDQ_ENTRIES 64

/* Both are complete by the time that a read of RUET_REG_STATUS returns. */
enum ruet_control {
    RUET_CONTROL_RESET = 1, /* destroy every object and stop all DMA */
    RUET_CONTROL_ENABLE = 2,
};

enum ruet_device_state {
    RUET_DEVICE_RESET = 0,
    RUET_DEVICE_RUNNING = 1,
    /*
     * A fatal error, such as an unusable command or event queue.  The device
     * raises RUET_COMMAND_VECTOR once, and does no DMA until a reset.
     */
    RUET_DEVICE_FAILED = 2,
};

/*
 * Each context has one page of RUET_BAR_DOORBELLS; page 0 is the root
 * context's.  The value written is the handle of an object of that context.
 */
#define RUET_DOORBELL_PAGE_SIZE 4096

enum ruet_doorbell {
    RUET_DB_SEND = 0x00,             /* QP: its send ring has new entries */
    RUET_DB_RECV = 0x04,             /* QP or WQ: so has its receive ring */
    RUET_DB_CQ_ARM = 0x08,           /* CQ: one event, once a CQE waits */
    RUET_DB_CQ_ARM_SOLICITED = 0x0c, /* ... a solicited or failed one */
    RUET_DB_EQ = 0x10,               /* EQ: there is room again */
    RUET_DB_CQ_IDLE = 0x14,          /* CQ: this CPU keeps finding it empty */
};

#endif
