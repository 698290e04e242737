/* SPDX-License-Identifier: GPL-2.0-or-later */
/* GID tables, paths to peers, and address handles */
#ifndef HW_RDMA_UET_ADDRESS_H
#define HW_RDMA_UET_ADDRESS_H

#include "object.h"

/* One end of a path. */
typedef struct RuetEndpoint {
    uint8_t gid[16];
    uint8_t mac[6];
} RuetEndpoint;

struct RuetGid {
    RuetObject obj;
    RuetPort *port;
    RuetEndpoint endpoint;
    uint16_t vlan;
    uint8_t index;
    bool roce_v1;
};

typedef struct RuetGidArgs {
    RuetEndpoint endpoint;
    uint16_t vlan;
    uint8_t port;
    uint8_t index;
    bool roce_v1;
} RuetGidArgs;

/* A peer, as the driver names it */
typedef struct RuetAddress {
    uint8_t dgid[16];
    uint8_t dmac[6];
    uint8_t port;
    uint8_t sgid_index;
    uint32_t flow_label;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint8_t sl;
    /* Only with RuetInterface.split_addresses */
    uint8_t smac[6];
    uint16_t vlan;
    uint16_t src_port;
} RuetAddress;

struct RuetPath {
    RuetPort *port;
    RuetEndpoint local;
    RuetEndpoint remote;
    uint32_t flow_label;
    uint16_t vlan;
    uint8_t priority;
    uint8_t hop_limit;
    uint8_t traffic_class;
    bool ipv4;
    bool roce_v1;
    uint16_t src_port; /* UDP's, or 0 for the protocol to choose */
};

struct RuetAh {
    RuetObject obj;
    RuetPd *pd;
    RuetPath path; /* has no port if the AH is an extension's */
};

typedef struct RuetAhArgs {
    RuetAddress address;
    uint32_t pd;
} RuetAhArgs;

#define RUET_VLAN_ID_MASK   0xfff
#define RUET_MAX_FLOW_LABEL 0xfffff

extern const RuetKind ruet_gid_kind, ruet_ah_kind;

/* Checks @address, and copies into @path the GID entry that it names. */
RuetStatus ruet_path_init(RuetPath *path, RuetCore *core,
                          const RuetAddress *address);
/* The bytes that ruet_path_write_headers() takes. */
size_t ruet_path_header_size(const RuetPath *path);
/* Writes the Ethernet and IP headers for @payload bytes of @protocol. */
void ruet_path_write_headers(const RuetPath *path, uint8_t *frame,
                             uint8_t protocol, size_t payload);
/* That of the frames that are sent along @path */
unsigned ruet_path_priority(const RuetPath *path);
/* Whether a frame came down @path from the far end. */
bool ruet_path_matches(const RuetPath *path, const RuetFrame *frame);

bool ruet_gid_is_multicast(const uint8_t *gid);
void ruet_gid_of_destination(uint8_t *gid, const RuetFrame *frame);
/* The entry that a frame is addressed to, if any. */
RuetGid *ruet_gid_match(RuetPort *port, const RuetFrame *frame);
bool ruet_gid_has_mac(RuetPort *port, const uint8_t *mac);

/* An unpublished AH with no path, at the start of @size bytes; or NULL. */
void *ruet_ah_new(RuetPd *pd, size_t size);

RuetStatus ruet_gid_create(RuetContext *ctx, const RuetGidArgs *args,
                           RuetObject **made);
RuetStatus ruet_ah_create(RuetContext *ctx, const RuetAhArgs *args,
                          RuetObject **made);

void ruet_visit_address(RuetStream *s, RuetAddress *address);
void ruet_visit_path(RuetStream *s, RuetPath *path);

#endif
