/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the ConnectX-3 interface keeps beside the core's own state */
#ifndef HW_RDMA_UET_CONNECTX3_CARD_H
#define HW_RDMA_UET_CONNECTX3_CARD_H

#include "qemu/bitops.h"
#include "qemu/host-utils.h"
#include "hw/rdma-uet/core/device.h"
#include "hw/rdma-uet/core/multicast.h"
#include "hw/rdma-uet/core/qp.h"
#include "connectx3.h"

/* As on the real card.  The rings' counters have 16 bits. */
#define CX3_LOG_MAX_WQES 14
/* The most that INIT_HCA may ask for.  The core's limits on objects stand. */
#define CX3_LOG_MAX_QPS   20
#define CX3_LOG_MAX_MPTS  20
#define CX3_LOG_MAX_CQS   18 /* SRQs too */
#define CX3_LOG_MAX_MCGS  13
#define CX3_MAX_MCGS      (1 << CX3_LOG_MAX_MCGS)
#define CX3_LOG_MAX_CQES  22
#define CX3_MAX_RECV_SIZE (RUET_MAX_SGE * CX3_SEGMENT)
#define CX3_ICM_SIZE      BIT_ULL(40)
/* The last is the "sink", which counts nothing. */
#define CX3_COUNTERS 256

typedef struct Cx3Qp {
    uint32_t page; /* the only doorbell page that reaches it */
    bool rung;     /* the send ring may have entries that have not been seen */
    bool prebuilt; /* an MLX QP that sends RoCE frames, as QP1 does */
    bool may_register;
    bool strip_vlan;
    bool keep_fcs;
    bool watched;                /* see cx3_want_doorbell() */
    uint8_t path[CX3_PATH_SIZE]; /* as last given */
} Cx3Qp;

/* RuetObject.interface_state */
typedef struct Cx3Object {
    RuetObject *obj;
    QTAILQ_ENTRY(Cx3Object) link; /* of a QP that is watched */
    uint32_t number;
    uint32_t slot; /* in Cx3Card.numbers, or 0 */
    union {
        Cx3Qp qp;
        bool eq_armed;
        uint32_t cq_page;
        uint16_t srq_next; /* the entry that the next message takes */
        uint8_t mpt[CX3_MPT_SIZE];
    };
} Cx3Object;

/* An entry of the hash table of groups, or a port's promiscuous list */
typedef struct Cx3Mcg {
    uint32_t next;
    uint8_t protocol;
    uint8_t count;
    uint8_t key[16];
    uint32_t qps[RUET_MAX_GROUP_QPS];
} Cx3Mcg;

/* Two promiscuous lists for each port follow the table. */
#define CX3_MCG_SLOTS (CX3_MAX_MCGS + 2 * RUET_MAX_PORTS)

/* Eight priorities, and frames with no VLAN tag */
#define CX3_PRIORITIES 9
enum {
    CX3_STAT_FRAMES,
    CX3_STAT_BYTES,
    CX3_STAT_MULTICAST,
    CX3_STAT_BROADCAST,
    CX3_WIRE_STATS
};

#define CX3_WC_STATUSES (RUET_WC_RNR_RETRY_EXC_ERR + 1)

typedef struct Cx3Port {
    uint64_t macs[CX3_PORT_TABLE_SIZE];
    uint32_t vlans[CX3_PORT_TABLE_SIZE];
    uint64_t wire[RUET_DIRECTIONS][CX3_PRIORITIES][CX3_WIRE_STATS];
    /* The core's counters, when the driver last cleared its statistics */
    uint64_t cleared[RUET_STAT_COUNT];
    uint32_t errors[RUET_DIRECTIONS][CX3_WC_STATUSES];
} Cx3Port;

/* All of it is zero after a reset. */
typedef struct Cx3State {
    uint32_t hcr[CX3_HCR_WORDS];
    uint32_t commands; /* counts those that have been finished */
    bool answer_waits; /* the command has run, and its EQ is full */
    bool owned;
    bool open;                 /* between INIT_HCA and CLOSE_HCA */
    uint8_t hca[CX3_HCA_SIZE]; /* INIT_HCA's mailbox */
    uint32_t special_qps;      /* the first of their numbers */
    uint32_t cq_overruns;
    Cx3Port ports[RUET_MAX_PORTS];
} Cx3State;

/* A command that has paused.  A load starts it again from nothing. */
typedef struct Cx3Pause {
    bool paused;
    bool has_entry; /* SYNC_TPT: @mailbox has the entry at @progress */
    uint64_t progress;
    uint8_t mailbox[CX3_MAILBOX_SIZE];
} Cx3Pause;

typedef struct Cx3Card {
    RuetCore *core;
    Cx3State state;
    Cx3Pause pause;

    GTree *icm;
    /* A bit for each MPT entry that is in ICM for the driver to change */
    unsigned long *lent_mpts;
    Cx3Mcg *mcgs[CX3_MCG_SLOTS];
    RuetGroup group; /* scratch, while a multicast packet is delivered */

    RuetHandles numbers; /* the objects that the driver has numbered */
    Cx3Object next;      /* for the object that is being made */

    QTAILQ_HEAD(, Cx3Object) watched;
    RuetTimer watch_timer;
    int64_t watch_period;
} Cx3Card;

static inline Cx3Card *cx3_card(const RuetCore *core)
{
    return core->interface_state;
}

static inline Cx3Port *cx3_port(const RuetPort *port)
{
    return &cx3_card(port->core)->state.ports[port->number - 1];
}

/* Takes any of the core's objects. */
static inline Cx3Object *cx3_object(const void *object)
{
    return ((const RuetObject *)object)->interface_state;
}

/* One of the sizes that INIT_HCA has given, such as CX3_HCA_LOG_QPS */
static inline uint32_t cx3_table_size(const Cx3Card *card, unsigned field)
{
    return 1U << (card->state.hca[field] & 0x1f);
}

static inline bool cx3_managed_steering(const Cx3Card *card)
{
    return ldl_be_p(card->state.hca + CX3_HCA_FLAGS) & CX3_HCA_MANAGED_STEERING;
}

static inline bool cx3_command_waits(const Cx3Card *card)
{
    return card->state.hcr[CX3_HCR_CONTROL] & CX3_HCR_GO;
}

/* Where a region that starts at @iova starts in its first page.  Any @shift. */
static inline uint32_t cx3_page_offset(uint64_t iova, uint32_t shift)
{
    return shift < 32 ? iova % BIT_ULL(shift) : 0;
}

/* card.c.  Forgets all that the driver has set up after INIT_HCA. */
void cx3_close(Cx3Card *card);

/* numbers.c */
bool cx3_is_numbered(enum ruet_kind kind);
/* Starts Cx3Card.next for an object that is to have @number. */
Cx3Status cx3_claim(Cx3Card *card, enum ruet_kind kind, uint32_t number);
uint32_t cx3_number(RuetObject *obj);
void cx3_forget(RuetObject *obj);
void *cx3_find(RuetCore *core, enum ruet_kind kind, uint32_t number);
/* The same, and logs a miss. */
void *cx3_lookup(RuetCore *core, enum ruet_kind kind, uint32_t number);
/* The region or window in entry @index of the MPT, or NULL. */
RuetObject *cx3_find_mpt(Cx3Card *card, uint32_t index);
/*
 * PDs, XRC domains and counters have no commands.  The first function makes one
 * on its first use, and the second frees one, or NULL, that nothing uses.
 */
Cx3Status cx3_implicit(Cx3Card *card, const RuetKind *kind, uint32_t number,
                       RuetObject **obj);
void cx3_release(void *obj);

/* icm.c */
GTree *cx3_icm_new(void);
void cx3_icm_clear(Cx3Card *card);
bool cx3_icm_copy(Cx3Card *card, uint64_t addr, void *buf, size_t len,
                  RuetCopy how);
/* Pages that the MTT lists from byte @offset on. */
RuetPagesDesc cx3_mtt_pages(uint64_t offset, unsigned shift);
bool cx3_read_pages(RuetCore *core, const RuetPagesDesc *desc, uint32_t first,
                    uint32_t count, uint64_t *list);
void cx3_visit_icm(RuetStream *s);

/* firmware.c.  Takes INIT_HCA's mailbox, or logs why it cannot. */
bool cx3_open(Cx3Card *card, const uint8_t *hca);

/* port.c */
void cx3_port_apply_macs(RuetPort *port);
/* Each looks a table's entry up, and logs one that is not valid. */
bool cx3_port_mac(RuetPort *port, unsigned index, uint8_t *mac);
bool cx3_port_vlan(RuetPort *port, unsigned index, uint16_t *vlan);
bool cx3_port_is_active(const RuetPort *port);

/* statistics.c */
void cx3_observe(RuetPort *port, const RuetFrame *frame, bool outgoing);
void cx3_count_error(RuetCore *core, const RuetCompletion *completion);

/* groups.c */
bool cx3_steer(RuetPort *port, const RuetFrame *frame);
const RuetGroup *cx3_find_group(RuetPort *port, const RuetFrame *frame);
/* With device-managed steering the card keeps the table.  @qp has its flag. */
Cx3Status cx3_group_join(Cx3Card *card, const uint8_t *gid, uint32_t qp,
                         uint32_t *index);
bool cx3_group_leave(Cx3Card *card, uint32_t index, uint32_t qp);
void cx3_groups_clear(Cx3Card *card);
void cx3_visit_mcgs(RuetStream *s);
void cx3_describe_mcgs(Visitor *v, RuetCore *core);

/* state.c */
void cx3_visit(RuetStream *s);
void cx3_visit_object(RuetStream *s, RuetObject *obj);
void cx3_visit_ring(RuetStream *s, RuetRingDesc *desc);

#endif
