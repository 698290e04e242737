/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: keys, queues, requests and steering */
#ifndef RDMA_UET_TEST_CONNECTX3_VERBS_H
#define RDMA_UET_TEST_CONNECTX3_VERBS_H

#include "connectx3.h"
#include "roce.h"

#define HCA_PD      7
#define HCA_QKEY    0x11223344
#define GSI_QKEY    0x80010000
#define HCA_MAX_WQE 1024

/* connectx3-memory.c */

/* The flags of an MPT entry */
enum {
    MPT_REGION = 1 << 8,
    MPT_PHYSICAL = 1 << 9,
    MPT_LOCAL_READ = 1 << 10,
    MPT_LOCAL_WRITE = 1 << 11,
    MPT_REMOTE_READ = 1 << 12,
    MPT_REMOTE_WRITE = 1 << 13,
    MPT_ATOMIC = 1 << 14,
    MPT_BIND = 1 << 15,
    MPT_ALL_RIGHTS = 0xfc00,
};

typedef struct HcaMr {
    Hca *hca;
    HcaBuffer buffer;
    uint64_t iova;
    uint64_t length;
    uint32_t key;
} HcaMr;

typedef struct HcaSge {
    uint64_t addr;
    uint32_t length;
    uint32_t key;
} HcaSge;

/* Memory that starts in the middle of a page, and has no key yet. */
HcaMr *hca_memory(Hca *hca, uint64_t length, unsigned page_shift);
void hca_register(HcaMr *mr, uint32_t pd, uint32_t rights);
/* Both of those, in HCA_PD. */
HcaMr *hca_mr_new(Hca *hca, uint64_t length, uint32_t rights);
/* Each returns a key. */
uint32_t hca_physical_new(Hca *hca);
uint32_t hca_fast_new(Hca *hca, unsigned pages);
uint32_t hca_window_new(Hca *hca, unsigned type);

static inline uint32_t key_index(uint32_t key)
{
    return key >> 8 & 0x7ffff;
}

/* Where in RAM the key's MPT entry is. */
uint64_t hca_mpt_address(Hca *hca, uint32_t key);

HcaSge hca_sge(const HcaMr *mr, uint64_t offset, uint32_t length);
/* These two write and compare pattern(@start). */
void hca_fill(HcaMr *mr, uint64_t offset, size_t start, size_t length);
void hca_expect_data(HcaMr *mr, uint64_t offset, size_t start, size_t length);
void hca_read(HcaMr *mr, uint64_t offset, void *data, size_t length);
void hca_write(HcaMr *mr, uint64_t offset, const void *data, size_t length);

/* connectx3-queues.c */

enum {
    CQ_TIMESTAMPS = 1 << 19
};
enum {
    ARM_SOLICITED = 1,
    ARM_ANY
};

enum {
    CQE_WRITE_IMM,
    CQE_SEND,
    CQE_SEND_IMM,
    CQE_SEND_INVALIDATE,
    CQE_RESIZE = 0x16,
    CQE_ERROR = 0x1e,
};

/* Syndromes */
enum {
    CQE_OK,
    CQE_LOCAL_LENGTH,
    CQE_LOCAL_OPERATION,
    CQE_LOCAL_PROTECTION = 0x04,
    CQE_FLUSHED,
    CQE_BIND,
    CQE_BAD_RESPONSE = 0x10,
    CQE_LOCAL_ACCESS,
    CQE_REMOTE_INVALID,
    CQE_REMOTE_ACCESS,
    CQE_REMOTE_OPERATION,
    CQE_RETRIES,
    CQE_RNR_RETRIES,
};

typedef struct HcaCqe {
    uint32_t qpn;
    uint32_t imm; /* or the invalidated key, or the RSS hash */
    uint32_t source;
    uint32_t length;
    uint16_t index;
    uint8_t opcode;
    uint8_t syndrome;
    bool is_send;
    bool tagged;
    uint8_t bytes[32];
} HcaCqe;

/* With no @eq, its events go to the asynchronous one. */
HcaRing *hca_cq_new(Hca *hca, uint32_t entries, const HcaRing *eq,
                    uint32_t flags);
bool hca_cq_poll(HcaRing *cq, HcaCqe *cqe);
HcaCqe hca_cq_wait(HcaRing *cq);
void hca_expect_no_cqe(HcaRing *cq);
void hca_cq_arm(HcaRing *cq, unsigned how);
/* Returns the status.  What has not been polled moves to the new ring. */
int hca_cq_resize(HcaRing *cq, uint32_t entries);

/* An XRC SRQ has @xrcd and @cq; any other, 0 and NULL. */
HcaRing *hca_srq_new(Hca *hca, uint32_t entries, uint16_t xrcd,
                     const HcaRing *cq);
/* Fills @entry, which must be the one that the last post linked to. */
void hca_srq_post(HcaRing *srq, uint16_t entry, uint16_t next, HcaSge sge);

typedef enum HcaQpType {
    QP_RC,
    QP_UC,
    QP_UD = 3,
    QP_XRC = 6,
    QP_MLX, /* QP1, and its helper for RoCEv2 */
    QP_RAW = 8 | QP_MLX,
} HcaQpType;

enum {
    QP_INIT = 1,
    QP_RTR,
    QP_RTS,
    QP_SQ_ERROR,
    QP_SQD,
    QP_ERROR
};
enum {
    QP_KEEP_FCS = 1 << 29,
    QP_KEEP_VLAN = 1 << 30
};

typedef struct HcaPath {
    unsigned station;
    uint32_t qpn;
    Network network;
    bool v1;
    unsigned group; /* in place of the station, as for group_address() */
    uint8_t priority;
    uint8_t traffic_class;
    uint32_t flow_label;
} HcaPath;

typedef struct HcaRss {
    uint32_t first_qpn;
    uint8_t log_size;
    uint8_t fields;
    const uint8_t *key;
} HcaRss;

/* hca_qp_new() gives a default to each field that is left zero. */
typedef struct HcaQp {
    HcaQpType type;
    uint32_t number;
    unsigned port;
    uint32_t page;
    uint32_t pd;
    uint32_t flags;
    uint32_t psn; /* in both directions */
    uint16_t xrcd;
    HcaPath path;
    HcaRss rss;
    HcaRing sq;
    HcaRing rq;
    HcaRing *send_cq;
    HcaRing *recv_cq;
    HcaRing *srq;
    HcaMr *mr;
    Hca *hca;
} HcaQp;

/* The card hears of it only at RST2INIT_QP. */
HcaQp *hca_qp_create(Hca *hca, const HcaQp *wanted);
#define hca_qp_new(hca, ...) hca_qp_create(hca, &(HcaQp){ __VA_ARGS__ })
/* The command for a transition, which a test may still change. */
HcaCommand hca_qp_command(HcaQp *qp, uint16_t opcode);
void hca_qp_modify(HcaQp *qp, uint16_t opcode);
/* From RESET to RTS, and returns @qp. */
HcaQp *hca_qp_start(HcaQp *qp);
/* Aims each at the other, on @a's network, and starts both. */
void hca_connect(HcaQp *a, HcaQp *b);
/* Two new QPs that are connected, across the cable if there is one. */
HcaQp *hca_pair(Hca *hca, HcaQpType type, HcaQp **b);
unsigned hca_qp_state(HcaQp *qp);
void path_destination(const HcaPath *path, uint8_t *gid, uint8_t *mac);

/* connectx3-post.c */

enum {
    WQE_NOP,
    WQE_SEND_INVALIDATE,
    WQE_WRITE = 0x08,
    WQE_WRITE_IMM,
    WQE_SEND,
    WQE_SEND_IMM,
    WQE_LSO = 0x0e,
    WQE_READ = 0x10,
    WQE_COMPARE_SWAP,
    WQE_FETCH_ADD,
    WQE_BIND = 0x18,
    WQE_REGISTER,
    WQE_INVALIDATE = 0x1b,
};

enum {
    WQE_LOOPBACK = 1 << 0,
    WQE_SOLICITED = 1 << 1,
    WQE_CHECKSUMS = 3 << 4,
};

/* The opcode and the QP's type decide which fields are used. */
typedef struct HcaSend {
    uint8_t opcode;
    HcaSge sge[6];
    const uint8_t *bytes; /* inline; for LSO, the headers */
    size_t length;
    uint8_t flags;
    bool unsignaled;
    bool fence;
    uint32_t imm;
    uint16_t tci;
    uint16_t mss;
    uint32_t srq;
    HcaSge remote; /* or what a window is bound to */
    uint64_t swap_add;
    uint64_t compare;
    const HcaPath *path; /* in place of the QP's */

    uint32_t key; /* to bind, register or invalidate */
    uint32_t rights;
    bool type_2;
    const HcaMr *memory; /* to register */
} HcaSend;

/* Returns the size of what it has put in @wqe, which has HCA_MAX_WQE bytes. */
size_t hca_build_wqe(HcaQp *qp, const HcaSend *send, uint8_t *wqe);
/* Hands it to the card without a doorbell, and returns its index. */
uint16_t hca_push_wqe(HcaQp *qp, const uint8_t *wqe, size_t size);
void hca_doorbell(HcaQp *qp);
/* All three. */
uint16_t hca_post_send(HcaQp *qp, const HcaSend *send);
#define hca_send(qp, ...) hca_post_send(qp, &(HcaSend){ __VA_ARGS__ })

void hca_put_sge(uint8_t *segment, HcaSge sge);
/* Takes an entry of the ring's stride. */
void hca_push_recv(HcaRing *rq, const uint8_t *entry);
/* The list ends at an SGE with no key. */
void hca_post_recv(HcaQp *qp, const HcaSge *list);
#define hca_recv(qp, ...) hca_post_recv(qp, (HcaSge[]){ __VA_ARGS__, { 0 } })

HcaCqe hca_expect_send(HcaQp *qp, uint16_t index, uint8_t syndrome);
HcaCqe hca_expect_recv(HcaQp *qp, uint16_t index, uint8_t syndrome);
/* Posts a request, and waits for it to end with @syndrome. */
#define hca_complete(qp, syndrome, ...) \
    hca_expect_send(qp, hca_send(qp, __VA_ARGS__), syndrome)

/* connectx3-steering.c */

enum {
    RULE_REGULAR,
    RULE_ALL_DEFAULT,
    RULE_MULTICAST_DEFAULT = 3,
    RULE_MIRROR
};

/* A device-managed rule.  Of @match, the fields that are not zero count. */
typedef struct HcaRule {
    const HcaQp *qp;
    uint16_t priority;
    uint8_t type;
    Packet match;
    const uint8_t *gid;
} HcaRule;

HcaCommand hca_rule_command(const HcaRule *rule);
/* Returns the rule's id. */
uint64_t hca_attach_rule(const HcaRule *rule);
#define hca_rule(...) hca_attach_rule(&(HcaRule){ __VA_ARGS__ })

/* In either mode of steering.  Each returns what hca_detach() needs. */
uint64_t hca_attach_mac(const HcaQp *qp, const uint8_t *mac);
uint64_t hca_attach_group(const HcaQp *qp, const HcaPath *group);
void hca_detach(const HcaQp *qp, uint64_t id);
/* In B0 mode: makes @qp the port's only promiscuous one, or leaves none. */
void hca_set_promiscuous(const HcaQp *qp, bool unicast, bool on);

#endif
