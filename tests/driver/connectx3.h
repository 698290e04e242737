/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Test driver of -device connectx3: bring-up, commands, ICM and events.
 *
 * It does what the mlx4 drivers do, and calls the card an HCA as they do.  It
 * shares no header with the device, whose judge it is, so its numbers and
 * offsets are its own.  Every field is big-endian.
 */
#ifndef RDMA_UET_TEST_CONNECTX3_H
#define RDMA_UET_TEST_CONNECTX3_H

#include "card.h"

#define HCA_PAGE (4 * KiB)

/* In BAR 0 */
enum {
    HCA_COMMAND = 0x80680,
    HCA_CONTROL = HCA_COMMAND + 0x18,
    HCA_OWNER = 0x8069c,
    HCA_RESET = 0xf0010,
    HCA_SEMAPHORE = 0xf03fc,
};

enum {
    CONTROL_TOGGLE = 1 << 21,
    CONTROL_EVENT = 1 << 22,
    CONTROL_GO = 1 << 23,
};

/* Pages of BAR 2.  Those before them have the EQs' doorbells. */
enum {
    KERNEL_PAGE = 128,
    USER_PAGE
};
enum {
    DOORBELL_SEND = 0x14,
    DOORBELL_CQ = 0x20,
    DOORBELL_EQ = 0x800
};

enum {
    QUERY_DEV_CAP = 0x03,
    QUERY_FW,
    QUERY_ADAPTER = 0x06,
    INIT_HCA,
    CLOSE_HCA,
    INIT_PORT,
    CLOSE_PORT,
    QUERY_HCA,
    SET_PORT,
    SW2HW_MPT,
    HW2SW_MPT = 0x0f,
    MAP_EQ = 0x12,
    SW2HW_EQ,
    HW2SW_EQ,
    SW2HW_CQ = 0x16,
    HW2SW_CQ,
    RST2INIT_QP = 0x19,
    INIT2RTR_QP,
    RTR2RTS_QP,
    RTS2RTS_QP,
    SQERR2RTS_QP,
    TO_ERR_QP,
    RTS2SQD_QP,
    SQD2RTS_QP,
    TO_RST_QP,
    QUERY_QP,
    CONF_SPECIAL_QP,
    MAD_IFC,
    READ_MCG,
    WRITE_MCG,
    MGID_HASH,
    MODIFY_CQ = 0x2c,
    INIT2INIT_QP,
    SYNC_TPT = 0x2f,
    DIAG_RPRT,
    NOP,
    MOD_STAT_CFG = 0x34,
    SW2HW_SRQ,
    HW2SW_SRQ,
    QUERY_SRQ,
    SQD2SQD_QP,
    CONFIG_DEV = 0x3a,
    ARM_SRQ = 0x40,
    QUERY_PORT = 0x43,
    SET_VLAN_FLTR = 0x47,
    SET_MCAST_FLTR,
    DUMP_ETH_STATS,
    QUERY_IF_STAT = 0x54,
    FLOW_ATTACH = 0x65,
    FLOW_DETACH,
    RUN_FW = 0xff6,
    UNMAP_ICM = 0xff9,
    MAP_ICM,
    UNMAP_ICM_AUX,
    MAP_ICM_AUX,
    SET_ICM_SIZE,
    UNMAP_FA,
    MAP_FA,
};

enum {
    HCA_OK,
    HCA_INTERNAL_ERROR,
    HCA_BAD_OPCODE,
    HCA_BAD_PARAMETER,
    HCA_BAD_SYSTEM_STATE,
    HCA_BAD_RESOURCE,
    HCA_BUSY,
    HCA_OVER_LIMIT = 0x08,
    HCA_BAD_RESOURCE_STATE,
    HCA_BAD_INDEX,
    HCA_ICM_ERROR = 0x0c,
    HCA_BAD_QP_STATE = 0x10,
    HCA_REGION_BOUND = 0x21,
    HCA_BAD_PACKET = 0x30,
    HCA_BAD_SIZE = 0x40,
};

enum {
    EVENT_COMPLETION,
    EVENT_ESTABLISHED = 0x02,
    EVENT_SQ_DRAINED,
    EVENT_CQ_ERROR,
    EVENT_QP_FATAL,
    EVENT_PORT_CHANGE = 0x09,
    EVENT_COMMAND,
    EVENT_INVALID_REQUEST = 0x10,
    EVENT_ACCESS_ERROR,
    EVENT_SRQ_FATAL,
    EVENT_LAST_WQE,
    EVENT_SRQ_LIMIT,
};

/* What SET_PORT sets */
enum {
    PORT_GENERAL,
    PORT_MACS = 2,
    PORT_VLANS,
    PORT_GIDS = 0xd
};

/* Where this driver puts things */
#define ICM_MPT      0x100000000ULL
#define ICM_MTT      0x200000000ULL
#define SPECIAL_QPS  0x400
#define ASYNC_VECTOR 1
#define VLAN_INDEX   2

typedef struct Hca Hca;

/* Memory that an MTT describes.  Its pages are in reverse order in RAM. */
typedef struct HcaBuffer {
    uint64_t base;
    uint64_t size;
    uint64_t mtt; /* a byte offset into that table */
    uint32_t page_shift;
} HcaBuffer;

/* An EQ, a CQ, an SRQ, or one half of a QP */
typedef struct HcaRing {
    Hca *hca;
    HcaBuffer buffer;
    uint64_t record; /* the address of the doorbell record */
    uint32_t offset; /* in the buffer */
    uint32_t entries;
    uint32_t stride;
    uint32_t number;
    uint32_t page;
    uint32_t index; /* the driver's */
} HcaRing;

typedef struct HcaCommand {
    uint16_t opcode;
    uint32_t modifier;
    uint8_t variant; /* the opcode's own modifier */
    bool by_event;
    uint64_t input; /* unless there is a mailbox */
    uint8_t *mailbox;
    size_t size;
} HcaCommand;

struct Hca {
    Card *card; /* only its bus, RAM and host memory */
    bool managed_steering;
    uint64_t inbox;
    uint64_t outbox;
    uint64_t result; /* the last command's immediate output */
    uint32_t toggle;
    uint32_t token;
    GArray *history; /* of HcaCommand */

    /* Where QUERY_FW has said that they are in BAR 0 */
    uint32_t error_buffer;
    uint32_t clear_interrupt;
    uint32_t clock;

    /* The RAM behind each 4 KiB of the two tables that live in ICM */
    uint64_t mtt_pages[64];
    uint64_t mpt_pages[64];
    uint32_t next_mtt;
    uint32_t next_mpt;
    uint32_t next_eq;
    uint32_t next_cq;
    uint32_t next_srq;
    uint32_t next_qp;
    uint32_t next_mcg;
    HcaRing *events;
};

#define HCA_DEFAULTS               \
    { .kind = CARD_CONNECTX3,      \
      .station = 1,                \
      .ports = 2,                  \
      .max_contexts = 4,           \
      .send_window = 16,           \
      .ack_timeout_floor_ms = 250, \
      .max_host_memory = 256 * MiB }

/* A machine whose card has had no command.  @config may be NULL. */
Hca *hca_new_cold(const BusConfig *config);
/* The same after hca_start(). */
Hca *hca_new(const BusConfig *config);
void hca_free(Hca *hca);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hca, hca_free)
/* Adds a test that gets hca_new(NULL). */
void hca_test(const char *path, void (*test)(Hca *hca));

/* Resets the card, and brings it up with an asynchronous EQ and its ports. */
void hca_start(Hca *hca);
/* Whether the error buffer tells of a catastrophic error. */
bool hca_failed(Hca *hca);

/* Writes the command register, and does not wait. */
void hca_post(Hca *hca, const HcaCommand *command);
/* The status of what was posted, or -1 if it is not finished. */
int hca_poll(Hca *hca);
/* Does both, and returns the status. */
int hca_submit(Hca *hca, const HcaCommand *command);
#define hca_try(hca, ...) hca_submit(hca, &(HcaCommand){ __VA_ARGS__ })
#define hca_run(hca, ...) g_assert_cmphex(hca_try(hca, __VA_ARGS__), ==, HCA_OK)
#define MAILBOX(array)    .mailbox = (array), .size = sizeof(array)
/* A field of the output mailbox. */
uint64_t hca_output(Hca *hca, unsigned offset, unsigned size);
/* A copy of the latest command with this opcode, or else an empty one. */
HcaCommand hca_recall(Hca *hca, uint16_t opcode);

/* Gives the card a page of RAM for the 4 KiB of ICM at @virt. */
uint64_t hca_map_icm(Hca *hca, uint64_t virt);
/* Where in RAM the MTT entry at this byte offset is. */
uint64_t hca_mtt_address(Hca *hca, uint64_t offset);
HcaBuffer hca_buffer(Hca *hca, uint64_t size, unsigned page_shift);
uint64_t buffer_address(const HcaBuffer *buffer, uint64_t offset);
void buffer_write(Hca *hca, const HcaBuffer *buffer, uint64_t offset,
                  const void *data, size_t size);
void buffer_read(Hca *hca, const HcaBuffer *buffer, uint64_t offset, void *data,
                 size_t size);
/* The eight bytes by which a context names its buffer. */
void buffer_describe(const HcaBuffer *buffer, uint8_t *field);

HcaRing *hca_ring_new(Hca *hca, uint32_t entries, uint32_t stride);
/* Takes the next 32 bytes of an EQ or CQ, if the card has written them. */
bool hca_ring_take(HcaRing *ring, uint8_t *entry);

typedef struct HcaEvent {
    uint8_t type;
    uint8_t subtype;
    uint32_t number; /* of the object */
    uint8_t bytes[32];
} HcaEvent;

/* It starts armed. */
HcaRing *hca_eq_new(Hca *hca, uint32_t entries, unsigned vector);
/* Rings the doorbell with the consumer index. */
void hca_eq_update(HcaRing *eq, bool arm);
/* Waits for an event and takes it, without a doorbell. */
HcaEvent hca_eq_wait(HcaRing *eq);
/* Takes an event, and arms the EQ again. */
HcaEvent hca_expect_event(HcaRing *eq, uint8_t type, uint32_t number);
void hca_expect_no_event(HcaRing *eq);

void hca_set_mtu(Hca *hca, unsigned port, unsigned mtu);
/* The GID table has a RoCEv1 entry and then a RoCEv2 one for each Network. */
static inline unsigned hca_gid_index(Network network, bool v1)
{
    return 2 * network + !v1;
}

#endif
