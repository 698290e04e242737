/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of a card, and the services that all parts of the core use */
#ifndef HW_RDMA_UET_DEVICE_H
#define HW_RDMA_UET_DEVICE_H

#include "qemu/bswap.h"
#include "qemu/cutils.h"
#include "budget.h"
#include "errors.h"
#include "interface.h"
#include "protocol.h"

#define RUET_MAX_MESSAGE (1U << 31)
#define RUET_MAX_WQES    32768
#define RUET_MAX_READS   128
#define RUET_MAX_CQES    (1 << 22)

#define RUET_MAX_PROTOCOLS 4

/* Where faults can be injected.  Each is NULL while no rule needs it. */
typedef struct RuetFaultHooks {
    void (*run)(RuetCore *core);
    /* In place of ruet_port_forward(). */
    void (*frame)(RuetPort *port, const RuetFrame *frame, RuetWay way);
    /* Before a CQE is written.  May fail the CQ. */
    void (*completion)(RuetCq *cq);
    /* Returns whether the interrupt is lost. */
    bool (*interrupt)(RuetCore *core, unsigned vector);
} RuetFaultHooks;

struct RuetCore {
    RuetConfig config;
    const RuetOps *ops;
    void *opaque;

    const RuetInterface *interface;
    void *interface_state;
    void *protocol_states[RUET_MAX_PROTOCOLS];
    const RuetExtension *extension; /* or NULL */
    GPtrArray *transports;
    GArray *reports;

    bool stopped; /* the machine is, and its memory must not change */
    enum ruet_device_state state;
    /* A reset has objects left to destroy, and the card does nothing else. */
    bool resetting;
    RuetBudget budget;
    RuetObjectTable objects;
    RuetEvents events;
    RuetTimers timers;
    RuetPort ports[RUET_MAX_PORTS];
    GHashTable *groups; /* of RuetGroup, by GID */

    RuetTaskList runnable;
    /* Send doorbells since a frame last arrived or deferred work last ran */
    unsigned unanswered_doorbells;
    RuetTimer postponed_doorbells;
    /* A transport's step leaves here the frame that it wants sent. */
    uint8_t tx_frame[RUET_MAX_FRAME];
    size_t tx_length;
    RuetRoute tx_route;
    /* Counts the frames seen, so that no QP takes one of them twice. */
    uint64_t frame_serial;
    /* The handle of the QP at whose doorbell a CPU has yielded, or 0 */
    uint32_t backlogged_qp;
    /* The card has written something that a yielding CPU may poll. */
    bool has_news;
    uint64_t dma_bytes;

    RuetFaults *faults;
    RuetFaultHooks hooks;
    RuetErrors errors;
};

/* Calls @op of each protocol that has it, in the order of the list. */
#define RUET_EACH_PROTOCOL(core, op, ...)                                    \
    do {                                                                     \
        for (const RuetProtocol *const *each = (core)->interface->protocols; \
             *each; each++) {                                                \
            if ((*each)->op) {                                               \
                (*each)->op(__VA_ARGS__);                                    \
            }                                                                \
        }                                                                    \
    } while (0)

/* The card must have @protocol. */
static inline void *ruet_protocol_state(const RuetCore *core,
                                        const RuetProtocol *protocol)
{
    unsigned i = 0;

    while (core->interface->protocols[i] != protocol) {
        i++;
    }
    return core->protocol_states[i];
}

/* The object that the wire or a work request calls @number, or NULL. */
static inline void *ruet_object_by_number(RuetCore *core, enum ruet_kind kind,
                                          uint32_t number)
{
    return core->interface->find(core, kind, number);
}

static inline const char *ruet_object_name(const RuetObject *obj)
{
    return ruet_kind_name(obj->core, obj->kind);
}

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

#endif
