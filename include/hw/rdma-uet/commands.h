/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: the command queue, ports and the basic objects */
#ifndef HW_RDMA_UET_COMMANDS_H
#define HW_RDMA_UET_COMMANDS_H

#include "hw/rdma-uet/queues.h"

/*
 * A command's input is the struct ruet_cmd_* of the same name unless noted.
 * Every CREATE answers with struct ruet_resp_create.  Commands marked "root"
 * are refused in any other context.  Ports are numbered from 1.
 */
enum ruet_opcode {
    RUET_CMD_QUERY_DEVICE = 0x01, /* no input; ruet_resp_query_device */
    RUET_CMD_QUERY_USAGE = 0x02,  /* no input; ruet_resp_query_usage */
    RUET_CMD_QUERY_PORT = 0x03,   /* ruet_resp_query_port */
    RUET_CMD_SET_PORT = 0x04,     /* root */
    RUET_CMD_QUERY_STATS = 0x05,  /* root */
    RUET_CMD_DESTROY = 0x06,      /* ruet_cmd_object */
    RUET_CMD_RESIZE = 0x07,       /* ruet_resp_resize */
    RUET_CMD_QUERY_PAUSE =
        0x08,                  /* ruet_cmd_query_port; ruet_resp_query_pause */
    RUET_CMD_SET_PAUSE = 0x09, /* root */

    RUET_CMD_CREATE_CONTEXT = 0x10, /* root; no input */
    RUET_CMD_CREATE_EQ = 0x11,      /* root */
    RUET_CMD_CREATE_GID = 0x12,     /* root */
    RUET_CMD_CREATE_PD = 0x13,      /* no input */
    RUET_CMD_CREATE_MR = 0x14,
    RUET_CMD_CREATE_CQ = 0x15,
    RUET_CMD_CREATE_AH = 0x16,
    RUET_CMD_CREATE_STAT_SET = 0x17, /* root; no input */
    RUET_CMD_MODIFY_CQ = 0x18,
    RUET_CMD_MODIFY_MR = 0x19,
    RUET_CMD_CREATE_MW = 0x1a,

    RUET_CMD_CREATE_QP = 0x20,
    RUET_CMD_MODIFY_QP = 0x21,
    RUET_CMD_QUERY_QP = 0x22, /* ruet_cmd_object; ruet_qp_attr */
    RUET_CMD_BIND_STAT_SET = 0x23,
    RUET_CMD_CREATE_SRQ = 0x24,
    RUET_CMD_MODIFY_SRQ = 0x25,
    RUET_CMD_QUERY_SRQ = 0x26,    /* ruet_cmd_object; ruet_resp_query_srq */
    RUET_CMD_CREATE_XRCD = 0x27,  /* root; no input */
    RUET_CMD_ATTACH_GROUP = 0x28, /* both: ruet_cmd_group */
    RUET_CMD_DETACH_GROUP = 0x29,

    RUET_CMD_CREATE_WQ = 0x30,
    RUET_CMD_MODIFY_WQ = 0x31,
    RUET_CMD_QUERY_WQ = 0x32, /* ruet_cmd_object; ruet_resp_query_wq */
    RUET_CMD_CREATE_RSS_TABLE = 0x33,
    RUET_CMD_CREATE_RSS_QP = 0x34,
    RUET_CMD_CREATE_FLOW = 0x35,
    RUET_CMD_CREATE_COUNTERS = 0x36, /* no input */
    /* ruet_cmd_object; ruet_resp_query_counters */
    RUET_CMD_QUERY_COUNTERS = 0x37,

    RUET_CMD_CREATE_JOB = 0x40,      /* root */
    RUET_CMD_SET_JOB_ADDRESS = 0x41, /* root; all three: ruet_cmd_job_address */
    RUET_CMD_CLEAR_JOB_ADDRESS = 0x42, /* root */
    RUET_CMD_QUERY_JOB_ADDRESS = 0x43, /* root; ruet_uet_address */
    RUET_CMD_CREATE_JOB_KEY = 0x44,
    RUET_CMD_CREATE_UET_AH = 0x45,
    RUET_CMD_CREATE_RU_QP = 0x46,
    RUET_CMD_CREATE_UET_MR = 0x47, /* ruet_resp_create_uet_mr */
    RUET_CMD_ATTACH_MR = 0x48,     /* both: ruet_cmd_attach_mr */
    RUET_CMD_DETACH_MR = 0x49,
    RUET_CMD_QUERY_UET = 0x4a, /* no input; ruet_resp_query_uet */
};

/* A command that fails changes nothing. */
enum ruet_status {
    RUET_OK = 0,
    RUET_ERR_UNSUPPORTED = 1, /* unknown opcode or flag; reserved field set */
    RUET_ERR_INVALID = 2,
    RUET_ERR_HANDLE = 3, /* no object of that kind in that context */
    RUET_ERR_BUSY = 4,
    RUET_ERR_NO_RESOURCES = 5,
    RUET_ERR_STATE = 6,
    RUET_ERR_DENIED = 7,
    RUET_ERR_DMA = 8,
    RUET_ERR_EXISTS = 9, /* a chosen id, number or key is taken */
};

/* Interrupt on RUET_COMMAND_VECTOR when the command is done. */
#define RUET_CMD_INTERRUPT (1 << 0)
/*
 * With RUET_FEATURE_RESERVE: this command of the root context is for some other
 * kernel consumer than the driver itself, and may not use the reserve.
 */
#define RUET_CMD_NO_RESERVE (1 << 2)

/*
 * The reserve: of the limits on PDs, MRs, CQs, AHs, QPs, WQs, RSS tables and
 * flows, so many are kept for the driver's netdevs and management datagrams.
 */
#define RUET_RESERVED_OBJECTS 256

/* Exists from RUET_CONTROL_ENABLE on, and holds the driver's own objects. */
#define RUET_ROOT_CONTEXT 0

#define RUET_CMD_BODY_SIZE 240

/*
 * An entry of the command queue.  The driver zeroes what it does not use.
 * The device replaces @body with the response, writes @status, then sets
 * @done to 1.  Commands run in order.
 */
struct ruet_command {
    ruet_le16 opcode;
    ruet_le16 flags;
    ruet_le32 context;
    uint8_t reserved[6];
    uint8_t status;
    uint8_t done;
    uint8_t body[RUET_CMD_BODY_SIZE];
};
RUET_ASSERT_SIZE(ruet_command, 256);

enum ruet_kind {
    RUET_KIND_CONTEXT = 0,
    RUET_KIND_EQ = 1,
    RUET_KIND_GID = 2,
    RUET_KIND_PD = 3,
    RUET_KIND_MR = 4,
    RUET_KIND_CQ = 5,
    RUET_KIND_AH = 6,
    RUET_KIND_QP = 7, /* RSS QPs too */
    RUET_KIND_STAT_SET = 8,
    RUET_KIND_WQ = 9,
    RUET_KIND_RSS_TABLE = 10,
    RUET_KIND_FLOW = 11,
    RUET_KIND_COUNTERS = 12,
    RUET_KIND_MW = 13,
    RUET_KIND_SRQ = 14,
    RUET_KIND_XRCD = 15,
    RUET_KIND_JOB = 16,
    RUET_KIND_JOB_KEY = 17,
    RUET_KIND_COUNT
};

#define RUET_KIND_SLOTS 32

/*
 * Handles have 24 bits, are unique across kinds, and are never 0 or 1.
 * DESTROY refuses an object that another one uses, except that a context
 * (which belongs to the root) takes all of its objects with it.
 */
struct ruet_cmd_object {
    ruet_le32 handle;
    ruet_le32 kind;
};
RUET_ASSERT_SIZE(ruet_cmd_object, 8);

struct ruet_resp_create {
    ruet_le32 handle;
    /* A context's doorbell page, an MR's or MW's key, or a queue's number. */
    ruet_le32 number;
};
RUET_ASSERT_SIZE(ruet_resp_create, 8);

enum ruet_feature {
    RUET_FEATURE_SEGMENTATION = 1 << 0, /* RUET_SEND_SEGMENT */
    RUET_FEATURE_RESERVE = 1 << 1,      /* RUET_CMD_NO_RESERVE */
    RUET_FEATURE_PACKED_RINGS = 1 << 2, /* see struct ruet_ring_desc */
    RUET_FEATURE_UET_PROFILES = 1 << 3, /* what is marked so in this ABI */
    RUET_FEATURE_PAUSE = 1 << 4,        /* QUERY_PAUSE and SET_PAUSE */
};

struct ruet_resp_query_device {
    ruet_le64 features;
    ruet_le64 max_mr_size;
    ruet_le32 max_message_size;
    ruet_le32 max_wqes;
    ruet_le32 max_cqes; /* EQEs too */
    ruet_le16 max_mtu;
    ruet_le16 max_rss_table_size;
    uint8_t ports;
    uint8_t gids_per_port; /* @gid_table_size, or 255 if that is less */
    uint8_t max_reads;     /* and atomics, in flight on a QP, each way */
    uint8_t max_group_qps;
    ruet_le16 max_groups;
    ruet_le16 max_fast_mr_pages;
    ruet_le32 max_objects[RUET_KIND_SLOTS]; /* by enum ruet_kind */
    ruet_le16 gid_table_size;
    uint8_t reserved[6];
};
RUET_ASSERT_SIZE(ruet_resp_query_device, 176);

struct ruet_resp_query_usage {
    ruet_le64 host_memory;              /* bytes that objects hold */
    ruet_le32 objects[RUET_KIND_SLOTS]; /* not counting the root context */
};
RUET_ASSERT_SIZE(ruet_resp_query_usage, 136);

struct ruet_cmd_query_port {
    uint8_t port;
    uint8_t reserved[3];
};
RUET_ASSERT_SIZE(ruet_cmd_query_port, 4);

struct ruet_resp_query_port {
    uint8_t permanent_mac[6];
    uint8_t mac[6];
    ruet_le32 speed_mbps;
    ruet_le16 mtu;
    uint8_t link_up;
    uint8_t flags;
};
RUET_ASSERT_SIZE(ruet_resp_query_port, 20);

enum ruet_port_flags {
    /* Without this the port neither sends nor receives, even in loopback. */
    RUET_PORT_ENABLED = 1 << 0,
    RUET_PORT_PROMISCUOUS = 1 << 1,
};

#define RUET_MIN_MTU 68

/* After a reset: disabled, with the permanent MAC and an MTU of 1500. */
struct ruet_cmd_set_port {
    uint8_t port;
    uint8_t flags;
    uint8_t mac[6];
    ruet_le16 mtu; /* bytes after the Ethernet header and any VLAN tag */
    uint8_t reserved[2];
};
RUET_ASSERT_SIZE(ruet_cmd_set_port, 12);

/* The first two are for plain pause frames, and count only without PFC. */
enum ruet_pause_flags {
    RUET_PAUSE_RX = 1 << 0, /* the port obeys them */
    RUET_PAUSE_TX = 1 << 1, /* its last hop may send them */
    /* @pfc counts, in place of the priorities that the link has. */
    RUET_PAUSE_OWN_PFC = 1 << 2,
};

#define RUET_PAUSE_FLAGS (RUET_PAUSE_RX | RUET_PAUSE_TX | RUET_PAUSE_OWN_PFC)

/* After a reset: RUET_PAUSE_RX and RUET_PAUSE_TX. */
struct ruet_cmd_set_pause {
    uint8_t port;
    uint8_t flags;
    uint8_t pfc; /* a bit for each priority */
    uint8_t reserved;
};
RUET_ASSERT_SIZE(ruet_cmd_set_pause, 4);

struct ruet_resp_query_pause {
    uint8_t flags;
    uint8_t pfc; /* the priorities that have PFC now, by whoever's choice */
    uint8_t reserved[2];
};
RUET_ASSERT_SIZE(ruet_resp_query_pause, 4);

/* This EQ gets the asynchronous events.  At most one has the flag. */
#define RUET_EQ_ASYNC (1 << 0)

/* The device interrupts after it has written EQEs; nothing needs arming. */
struct ruet_cmd_create_eq {
    struct ruet_ring_desc ring;
    ruet_le16 vector;
    ruet_le16 flags;
    uint8_t reserved[4];
};
RUET_ASSERT_SIZE(ruet_cmd_create_eq, 32);

#define RUET_NO_VLAN 0xffff

/*
 * An entry of a port's GID table.  The port takes RoCE frames that match all
 * three addresses.  AHs and QPs copy the entry, so they do not keep it busy.
 */
struct ruet_cmd_create_gid {
    uint8_t gid[16]; /* an IPv6 address, or an IPv4 one as ::ffff:a.b.c.d */
    uint8_t mac[6];
    ruet_le16 vlan; /* a VLAN id or RUET_NO_VLAN */
    uint8_t port;
    uint8_t index;
    uint8_t reserved[2];
};
RUET_ASSERT_SIZE(ruet_cmd_create_gid, 28);

#define RUET_CQ_TIMESTAMPS (1 << 0)

/* A CQ holds ring.entries CQEs.  One more is an overrun, and fatal to it. */
struct ruet_cmd_create_cq {
    struct ruet_ring_desc ring;
    ruet_le32 eq; /* one of the root's, or 0 for no completion events */
    ruet_le32 flags;
};
RUET_ASSERT_SIZE(ruet_cmd_create_cq, 32);

/*
 * Holds an armed CQ's event back until @count CQEs have come, or @period_us
 * has passed since the first.  0 in either turns that off.
 */
struct ruet_cmd_modify_cq {
    ruet_le32 cq;
    ruet_le16 count;
    ruet_le16 period_us;
};
RUET_ASSERT_SIZE(ruet_cmd_modify_cq, 8);

/*
 * Gives a CQ or SRQ a new, zeroed ring of the same stride, while the driver
 * keeps off the old one.  The device copies the entries not yet consumed to
 * indices 0 on, and sets an SRQ's driver_index to their number.
 */
struct ruet_cmd_resize {
    struct ruet_cmd_object object;
    struct ruet_ring_desc ring;
};
RUET_ASSERT_SIZE(ruet_cmd_resize, 32);

struct ruet_resp_resize {
    ruet_le32 copied;
};
RUET_ASSERT_SIZE(ruet_resp_resize, 4);

/* A path to a peer.  Both GIDs are of one IP version. */
struct ruet_address {
    uint8_t dgid[16];
    uint8_t dmac[6];
    uint8_t port;
    uint8_t sgid_index;
    ruet_le32 flow_label;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint8_t sl; /* the low three bits are the VLAN priority */
    uint8_t reserved;
};
RUET_ASSERT_SIZE(ruet_address, 32);

struct ruet_cmd_create_ah {
    struct ruet_address address;
    ruet_le32 pd;
};
RUET_ASSERT_SIZE(ruet_cmd_create_ah, 36);

#endif
