/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a programming interface gives the core.
 *
 * An interface is the card as a driver sees it: its registers, its commands,
 * and the formats of its rings.  It calls the core's functions with arguments
 * in host byte order, and the core calls back through this table.
 */
#ifndef HW_RDMA_UET_INTERFACE_H
#define HW_RDMA_UET_INTERFACE_H

#include "ring.h"

struct RuetInterface {
    const char *name; /* in logs */
    /* The protocols that the card has.  Each list ends with NULL or {}. */
    const RuetProtocol *const *protocols;
    const RuetReport *reports;

    unsigned max_page_shift;
    uint32_t max_segmented; /* bytes in a TCP packet that a raw QP divides */
    /*
     * A GID has a RoCE version, and no MAC or VLAN.  Each address names those
     * two for itself, and its UDP port.
     */
    bool split_addresses;
    /* Flows and RSS QPs name QPs by number, and those need not exist. */
    bool late_binding;

    /* Returns the interface's own state, for RuetCore.interface_state. */
    void *(*init)(RuetCore *core);
    void (*reset)(RuetCore *core);
    void (*finalize)(RuetCore *core);
    /* Calls ruet_device_catch_up(), and then runs the commands that wait. */
    void (*run)(RuetCore *core);
    /* Saves or loads the registers. */
    void (*visit)(RuetStream *s);
    /* Adds the registers to the report "state". */
    void (*describe)(Visitor *v, RuetCore *core);
    /* For a name such as "CREATE_QP".  0 means that there is no such one. */
    unsigned (*command_opcode)(const char *name);

    /*
     * The number by which the wire and work requests name a new object, and
     * the reverse look-up, which must take any number.
     */
    uint32_t (*number)(RuetObject *obj);
    void *(*find)(RuetCore *core, enum ruet_kind kind, uint32_t number);

    /* From here to observe, each member may be 0 or NULL. */

    size_t object_size; /* of RuetObject.interface_state */
    /* An object that has a number is being freed. */
    void (*forget)(RuetObject *obj);
    /* Comes before the kind's own visit.  In a load, @obj is NULL. */
    void (*visit_object)(RuetStream *s, RuetObject *obj);
    /* Saves or loads the offset and the record of a ring. */
    void (*visit_ring)(RuetStream *s, RuetRingDesc *desc);
    /* Whether an EQ that has new entries raises its interrupt. */
    bool (*take_interrupt)(RuetEq *eq);
    /* Steers a frame ahead of the flows, and returns whether a QP got it. */
    bool (*steer)(RuetPort *port, const RuetFrame *frame);
    /* In place of the core's own multicast groups. */
    const RuetGroup *(*find_group)(RuetPort *port, const RuetFrame *frame);
    /* Sees each frame that goes to the wire or comes from it. */
    void (*observe)(RuetPort *port, const RuetFrame *frame, bool outgoing);

    /* Reads up to RUET_PAGE_TABLE_ENTRIES addresses, from entry @first on. */
    bool (*read_pages)(RuetCore *core, const RuetPagesDesc *desc,
                       uint32_t first, uint32_t count, uint64_t *list);

    /* Checks the ring's entries and stride, and loads its pages. */
    RuetStatus (*ring_init)(RuetRing *ring, RuetRingType type,
                            const RuetPagesDesc *pages);

    /* The rest return false for a DMA error. */

    /* How many entries the driver has produced, or of a CQ or EQ consumed. */
    bool (*read_index)(RuetRing *ring, uint32_t *index);
    /* The same for a report: it logs and counts nothing. */
    bool (*peek_index)(const RuetRing *ring, uint32_t *index);
    bool (*want_doorbell)(RuetRing *ring, bool want);
    /* Decodes entry send->index.  Unless @whole, only its id and opcode. */
    bool (*fetch_send)(RuetQp *qp, RuetSend *send, bool whole);
    /* The next three act on entry ring->index. */
    bool (*fetch_recv)(RuetQp *qp, RuetRing *ring, RuetRecv *recv);
    bool (*write_completion)(RuetRing *ring, const RuetCompletion *completion);
    bool (*write_event)(RuetRing *ring, enum ruet_event event, uint32_t handle);
};

#endif
