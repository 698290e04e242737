/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encoding the entries of CQs and EQs */
#include "qemu/osdep.h"
#include "net/eth.h"
#include "ring.h"

#define CHECKSUM_GOOD   0xffff
#define CQ_OVERRUN      1
#define CQ_ACCESS_ERROR 2

static const uint8_t entries_send_opcodes[] = {
    [RUET_OP_SEND] = CX3_OP_SEND,
    [RUET_OP_SEND_IMM] = CX3_OP_SEND_IMM,
    [RUET_OP_WRITE] = CX3_OP_WRITE,
    [RUET_OP_WRITE_IMM] = CX3_OP_WRITE_IMM,
    [RUET_OP_READ] = CX3_OP_READ,
    [RUET_OP_COMPARE_SWAP] = CX3_OP_COMPARE_SWAP,
    [RUET_OP_FETCH_ADD] = CX3_OP_FETCH_ADD,
    [RUET_OP_SEND_INVALIDATE] = CX3_OP_SEND_INVALIDATE,
    [RUET_OP_LOCAL_INVALIDATE] = CX3_OP_LOCAL_INVALIDATE,
    [RUET_OP_BIND_MW] = CX3_OP_BIND_MW,
    [RUET_OP_REGISTER_MR] = CX3_OP_REGISTER_MR,
};

static const uint8_t entries_syndromes[CX3_WC_STATUSES] = {
    [RUET_WC_LOC_LEN_ERR] = 0x01,    [RUET_WC_LOC_QP_OP_ERR] = 0x02,
    [RUET_WC_LOC_PROT_ERR] = 0x04,   [RUET_WC_FLUSH_ERR] = 0x05,
    [RUET_WC_MW_BIND_ERR] = 0x06,    [RUET_WC_BAD_RESP_ERR] = 0x10,
    [RUET_WC_LOC_ACCESS_ERR] = 0x11, [RUET_WC_REM_INV_REQ_ERR] = 0x12,
    [RUET_WC_REM_ACCESS_ERR] = 0x13, [RUET_WC_REM_OP_ERR] = 0x14,
    [RUET_WC_RETRY_EXC_ERR] = 0x15,  [RUET_WC_RNR_RETRY_EXC_ERR] = 0x16,
};

static const uint8_t entries_event_types[] = {
    [RUET_EVENT_COMPLETION] = CX3_EVENT_COMPLETION,
    [RUET_EVENT_PORT_CHANGE] = CX3_EVENT_PORT_CHANGE,
    [RUET_EVENT_CQ_ERROR] = CX3_EVENT_CQ_ERROR,
    [RUET_EVENT_QP_FATAL] = CX3_EVENT_QP_FATAL,
    [RUET_EVENT_QP_REQUEST_ERROR] = CX3_EVENT_REQUEST_ERROR,
    [RUET_EVENT_QP_ACCESS_ERROR] = CX3_EVENT_ACCESS_ERROR,
    [RUET_EVENT_QP_ESTABLISHED] = CX3_EVENT_ESTABLISHED,
    [RUET_EVENT_WQ_FATAL] = CX3_EVENT_QP_FATAL,
    [RUET_EVENT_SQ_DRAINED] = CX3_EVENT_SQ_DRAINED,
    [RUET_EVENT_SRQ_LIMIT] = CX3_EVENT_SRQ_LIMIT,
    [RUET_EVENT_SRQ_ERROR] = CX3_EVENT_SRQ_ERROR,
    [RUET_EVENT_QP_LAST_WQE] = CX3_EVENT_LAST_WQE,
};

/* A loaded state can have any opcode or status in a request. */
#define entries_pick(table, value) \
    ((value) < ARRAY_SIZE(table) ? (table)[value] : 0)

bool cx3_write_entry(RuetRing *ring, uint8_t *entry)
{
    entry[CX3_ENTRY_SIZE - 1] |=
        ring->index & ring->entries ? CX3_ENTRY_OWNER : 0;
    return cx3_copy_entry(ring, ring->index, entry, CX3_ENTRY_SIZE,
                          RUET_TO_GUEST_ORDERED);
}

static void entries_put_frame(uint8_t *cqe, const RuetCompletion *completion)
{
    uint8_t layers = completion->layers;
    bool good = completion->flags & RUET_CQE_L4_OK;

    stl_be_p(cqe + CX3_CQE_IMMEDIATE, completion->rss_hash);
    stl_be_p(
        cqe + CX3_CQE_CHECKS,
        (layers & RUET_LAYER_IPV4 ? CX3_CHECK_IPV4 : 0) |
            (layers & RUET_LAYER_IPV6 ? CX3_CHECK_IPV6 | CX3_CHECK_IP_OK : 0) |
            (layers & RUET_LAYER_TCP ? CX3_CHECK_TCP : 0) |
            (layers & RUET_LAYER_UDP ? CX3_CHECK_UDP : 0) |
            (completion->fragment ? CX3_CHECK_FRAGMENT : 0) |
            (completion->flags & RUET_CQE_L3_OK ? CX3_CHECK_IP_OK : 0) |
            (good ? CX3_CHECK_L4_OK : 0));
    stw_be_p(cqe + CX3_CQE_CHECKSUM, good ? CHECKSUM_GOOD : 0);
}

/*
 * Drivers report the tag's priority bits as a datagram's service level.  Later
 * ConnectX cards put the packet's type there, and UCX drops what it takes for
 * the wrong type.  QP1 keeps the priority, which the kernel's replies copy.
 */
static void entries_put_packet_type(RuetCore *core, uint8_t *cqe,
                                    const RuetCompletion *completion)
{
    enum {
        GRH,
        IPV6,
        IPV4
    };
    const RuetQp *qp = cx3_find(core, RUET_KIND_QP, completion->queue);
    unsigned type = completion->flags & RUET_CQE_IPV4 ? IPV4 :
                    completion->flags & RUET_CQE_IPV6 ? IPV6 :
                                                        GRH;

    if (qp && !cx3_object(qp)->qp.prebuilt) {
        stw_be_p(cqe + CX3_CQE_VLAN,
                 deposit32(lduw_be_p(cqe + CX3_CQE_VLAN), 13, 3, type));
    }
}

/* Returns the CQE's opcode. */
static uint8_t entries_put_receive(RuetCore *core, uint8_t *cqe,
                                   const RuetCompletion *completion)
{
    uint16_t flags = completion->flags;
    bool datagram = flags & RUET_CQE_GRH;

    if (datagram ? flags & RUET_CQE_VLAN : completion->vlan_stripped) {
        stl_be_p(cqe + CX3_CQE_QP, completion->queue | CX3_CQE_HAS_VLAN);
        stw_be_p(cqe + CX3_CQE_VLAN, completion->vlan_tci);
    }
    if (datagram) {
        stl_be_p(cqe + CX3_CQE_SOURCE, completion->src_qpn | CX3_CQE_HAS_GRH);
        memcpy(cqe + CX3_CQE_SMAC, completion->smac, ETH_ALEN);
        entries_put_packet_type(core, cqe, completion);
    } else if (completion->layers) {
        entries_put_frame(cqe, completion);
    }

    if (flags & RUET_CQE_INVALIDATED) {
        stl_be_p(cqe + CX3_CQE_IMMEDIATE, completion->invalidated_key);
        return CX3_RECV_SEND_INVALIDATE;
    }
    if (flags & RUET_CQE_IMM) {
        memcpy(cqe + CX3_CQE_IMMEDIATE, &completion->imm,
               sizeof(completion->imm));
        return completion->opcode == RUET_OP_RECV_WRITE_IMM ?
                   CX3_RECV_WRITE_IMM :
                   CX3_RECV_SEND_IMM;
    }
    return CX3_RECV_SEND;
}

/* Drivers add one to the high part when the low part is 0. */
static void entries_put_time(uint8_t *cqe, uint64_t time)
{
    uint16_t low = time;

    stl_be_p(cqe + CX3_CQE_TIME_HIGH, (time >> 16) - !low);
    stw_be_p(cqe + CX3_CQE_TIME_LOW, low);
}

bool cx3_write_completion(RuetRing *ring, const RuetCompletion *completion)
{
    RuetCore *core = ring->owner->core;
    bool receive = completion->opcode & RUET_OP_RECV;
    uint8_t cqe[CX3_ENTRY_SIZE] = { 0 };
    const RuetSrq *srq =
        completion->srq ?
            ruet_object_find(core, completion->srq, RUET_KIND_SRQ) :
            NULL;
    uint8_t opcode;

    stl_be_p(cqe + CX3_CQE_QP, completion->queue);
    stl_be_p(cqe + CX3_CQE_LENGTH, completion->length);
    stw_be_p(cqe + CX3_CQE_INDEX, completion->id);
    if (completion->status) {
        opcode = CX3_OP_ERROR;
        cqe[CX3_CQE_SYNDROME] =
            entries_pick(entries_syndromes, completion->status);
        cx3_count_error(core, completion);
    } else if (receive) {
        opcode = entries_put_receive(core, cqe, completion);
    } else {
        opcode = entries_pick(entries_send_opcodes, completion->opcode);
    }
    if (srq && srq->xrcd) {
        stl_be_p(cqe + CX3_CQE_SOURCE, srq->obj.number);
    }
    if (container_of(ring, RuetCq, ring)->timestamps) {
        entries_put_time(cqe, completion->timestamp);
    }
    cqe[CX3_CQE_OPCODE] = opcode | (receive ? 0 : CX3_CQE_IS_SEND);
    return cx3_write_entry(ring, cqe);
}

static void entries_put_object_event(uint8_t *eqe, enum ruet_event event,
                                     const RuetObject *obj)
{
    stl_be_p(eqe + CX3_EQE_NUMBER, obj->number);
    if (event == RUET_EVENT_CQ_ERROR && obj->kind == RUET_KIND_CQ) {
        const RuetRing *ring = &container_of(obj, RuetCq, obj)->ring;
        bool overrun = ring->index - ring->driver_index == ring->entries;

        eqe[CX3_EQE_STATUS] = overrun ? CQ_OVERRUN : CQ_ACCESS_ERROR;
        cx3_card(obj->core)->state.cq_overruns += overrun;
    }
}

bool cx3_write_event(RuetRing *ring, enum ruet_event event, uint32_t handle)
{
    uint8_t eqe[CX3_ENTRY_SIZE] = { [CX3_EQE_TYPE] =
                                        entries_event_types[event] };
    RuetCore *core = ring->owner->core;

    if (event == RUET_EVENT_PORT_CHANGE) {
        eqe[CX3_EQE_SUBTYPE] = cx3_port_is_active(&core->ports[handle - 1]) ?
                                   CX3_PORT_ACTIVE :
                                   CX3_PORT_DOWN;
        stl_be_p(eqe + CX3_EQE_PORT, handle << 28);
    } else {
        entries_put_object_event(eqe, event, ruet_object_at(core, handle));
    }
    return cx3_write_entry(ring, eqe);
}

/* An EQ interrupts once for each time that it is armed. */
bool cx3_take_interrupt(RuetEq *eq)
{
    bool armed = cx3_object(eq)->eq_armed;

    cx3_object(eq)->eq_armed = false;
    return armed;
}
