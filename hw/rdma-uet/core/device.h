/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a card, and the services that all parts of the core use */
#ifndef HW_RDMA_UET_DEVICE_H
#define HW_RDMA_UET_DEVICE_H

#include "qemu/bswap.h"
#include "qemu/cutils.h"
#include "budget.h"
#include "command.h"
#include "event.h"
#include "object.h"
#include "port.h"
#include "timer.h"
#include "../debug/errors.h"
#include "../debug/fault.h"

#define RUET_MAX_MESSAGE (1U << 31)
#define RUET_MAX_WQES    32768
#define RUET_MAX_READS   128
#define RUET_MAX_CQES    (1 << 22)

struct RuetCore {
    RuetConfig config;
    const RuetOps *ops;
    void *opaque;

    bool stopped; /* the machine is, and its memory must not change */
    enum ruet_device_state state;
    /* A reset has objects left to destroy, and the card does nothing else. */
    bool resetting;
    RuetCommandQueue commands;
    RuetBudget budget;
    RuetObjectTable objects;
    RuetEvents events;
    RuetTimers timers;
    RuetPort ports[RUET_MAX_PORTS];
    UetCard *uet;
    GHashTable *groups; /* of RuetGroup, by GID */

    RuetQpList runnable;
    /* Send doorbells since a frame last arrived or deferred work last ran */
    unsigned unanswered_doorbells;
    /* A transport's step leaves here the frame that it wants sent. */
    uint8_t tx_frame[RUET_MAX_FRAME];
    size_t tx_length;
    /* Counts the frames seen, so that no QP takes one of them twice. */
    uint64_t frame_serial;
    uint64_t dma_bytes;

    RuetFaults faults;
    RuetErrors errors;
};

static inline bool ruet_running(const RuetCore *core)
{
    return core->state == RUET_DEVICE_RUNNING && !core->resetting;
}

static inline int64_t ruet_now(RuetCore *core)
{
    return core->ops->now(core->opaque);
}

static inline bool ruet_dma_read(RuetCore *core, uint64_t addr, void *buf,
                                 size_t len)
{
    core->dma_bytes += len;
    return ruet_running(core) &&
           core->ops->dma_read(core->opaque, addr, buf, len);
}

static inline bool ruet_dma_write(RuetCore *core, uint64_t addr,
                                  const void *buf, size_t len)
{
    core->dma_bytes += len;
    return ruet_running(core) &&
           core->ops->dma_write(core->opaque, addr, buf, len);
}

void ruet_interrupt(RuetCore *core, unsigned vector);

/* ruet_guest_error(), as an expression whose value is @result. */
#define ruet_refuse(core, result, ...) \
    (ruet_guest_error(core, __VA_ARGS__), (result))

#define ruet_is_zero(field) buffer_is_zero(&(field), sizeof(field))

/* Resets the card, however long that takes. */
void ruet_device_reset_now(RuetCore *core);
/*
 * Does what a reset or a command has left to do in the host's memory.  False
 * means that the budget is spent first.
 */
bool ruet_device_catch_up(RuetCore *core);

/* Stops the card until it is reset. */
void ruet_device_fail(RuetCore *core, const char *reason);

RuetCommandFn ruet_query_device;

#endif
