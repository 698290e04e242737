/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* rdma-uet hardware ABI: work queues, RSS, flow steering and flow counters */
#ifndef HW_RDMA_UET_COMMANDS_STEERING_H
#define HW_RDMA_UET_COMMANDS_STEERING_H

#include "hw/rdma-uet/commands.h"

/*
 * A context draws WQ numbers, which are also their handles, in order from an
 * aligned range of this size, and takes another range when it is spent.
 */
#define RUET_WQ_RANGE 128

struct ruet_cmd_create_wq {
    struct ruet_ring_desc ring;
    ruet_le32 pd;
    ruet_le32 cq;
};
RUET_ASSERT_SIZE(ruet_cmd_create_wq, 32);

/* The values are those of enum ibv_wq_state. */
enum ruet_wq_state {
    RUET_WQS_RESET = 0, /* restarts the ring, as for a QP */
    RUET_WQS_READY = 1, /* not from ERR */
    RUET_WQS_ERR = 2,   /* not from RESET */
};

/* The state takes effect once an RSS QP has given the WQ its port. */
struct ruet_cmd_modify_wq {
    ruet_le32 wq;
    ruet_le32 state;
};
RUET_ASSERT_SIZE(ruet_cmd_modify_wq, 8);

struct ruet_resp_query_wq {
    ruet_le32 rss_users;
    uint8_t state;
    uint8_t port; /* 0 until it has one */
    uint8_t reserved[2];
};
RUET_ASSERT_SIZE(ruet_resp_query_wq, 8);

#define RUET_MAX_RSS_TABLE_SIZE 128

struct ruet_cmd_create_rss_table {
    ruet_le64 addr; /* of @size 32-bit WQ handles, in any order */
    ruet_le32 size; /* a power of two */
    uint8_t reserved[4];
};
RUET_ASSERT_SIZE(ruet_cmd_create_rss_table, 16);

/* Each names a source and destination pair.  Ports need an address pair. */
enum ruet_rss_fields {
    RUET_RSS_IPV4 = 1 << 0,
    RUET_RSS_IPV6 = 1 << 1,
    RUET_RSS_TCP = 1 << 2,
    RUET_RSS_UDP = 1 << 3,
};

#define RUET_RSS_KEY_SIZE 40

/*
 * A QP with no rings, which spreads frames over a table by their Toeplitz
 * hash.  It gets its port from MODIFY_QP to INIT and receives from RTR on.  If
 * it is in RESET when it gets its first flow, it takes that flow's port and
 * moves to RTR by itself.  Either step is RUET_ERR_INVALID if a WQ of the
 * table has another port.
 */
struct ruet_cmd_create_rss_qp {
    ruet_le32 pd;
    ruet_le32 table;
    ruet_le32 fields;
    uint8_t key[RUET_RSS_KEY_SIZE];
};
RUET_ASSERT_SIZE(ruet_cmd_create_rss_qp, 52);

enum ruet_flow_layers {
    RUET_LAYER_VLAN = 1 << 0,
    RUET_LAYER_IPV4 = 1 << 1,
    RUET_LAYER_IPV6 = 1 << 2,
    RUET_LAYER_TCP = 1 << 3, /* neither is set for a fragment */
    RUET_LAYER_UDP = 1 << 4,
};

/* What a flow can match.  The fields of a layer that a frame lacks are 0. */
struct ruet_flow_key {
    uint8_t dmac[6];
    uint8_t smac[6];
    ruet_be16 ethertype; /* after any VLAN tags */
    ruet_be16 vlan_tci;  /* of the outer tag */
    uint8_t src_ip[16];  /* IPv4 uses the first four bytes */
    uint8_t dst_ip[16];
    ruet_be16 src_port;
    ruet_be16 dst_port;
    ruet_be32 flow_label;
    uint8_t layers;
    uint8_t protocol; /* after any IPv6 extension headers */
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t ipv4_flags; /* 2 is don't-fragment, 1 more-fragments */
    uint8_t reserved[3];
};
RUET_ASSERT_SIZE(ruet_flow_key, 64);

/* Only NORMAL flows have a match, a priority or RUET_FLOW_DONT_TRAP. */
enum ruet_flow_type {
    RUET_FLOW_NORMAL = 0,
    RUET_FLOW_ALL_DEFAULT = 1, /* frames that no NORMAL flow trapped */
    RUET_FLOW_MC_DEFAULT = 2,  /* the multicast and broadcast ones of those */
    RUET_FLOW_SNIFFER = 3,     /* a copy of all frames, both ways, RoCE too */
    /*
     * Root only: what is left, if it is multicast, is for the port's MAC or
     * the port is promiscuous.  Only a port's newest such flow receives, so
     * that a driver can change its RSS set-up without a gap.
     */
    RUET_FLOW_NETDEV = 4,
};

enum ruet_flow_flags {
    RUET_FLOW_DONT_TRAP = 1 << 0, /* later flows see the frame too */
    RUET_FLOW_DROP = 1 << 1,      /* count it, but do not deliver it */
    RUET_FLOW_TAG = 1 << 2,
};

/* A frame matches if its key equals @value in every bit of @mask. */
struct ruet_cmd_create_flow {
    struct ruet_flow_key value;
    struct ruet_flow_key mask;
    ruet_le32 qp;       /* raw or RSS; if it has a port, @port */
    ruet_le32 counters; /* or 0 */
    ruet_le32 tag;
    ruet_le16 priority; /* lowest first */
    uint8_t port;
    uint8_t type;
    ruet_le32 flags;
};
RUET_ASSERT_SIZE(ruet_cmd_create_flow, 148);

/* Frames that the flows matched, whether or not a buffer awaited them. */
struct ruet_resp_query_counters {
    ruet_le64 packets;
    ruet_le64 bytes;
};
RUET_ASSERT_SIZE(ruet_resp_query_counters, 16);

#endif
