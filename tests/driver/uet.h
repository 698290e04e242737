/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: jobs, RU QPs, and their addresses and regions */
#ifndef RDMA_UET_TEST_UET_H
#define RDMA_UET_TEST_UET_H

#include "qp.h"

#define JOB_ADDRESSES 8

/* These return handles.  The job is on port 1. */
uint32_t job_new(Card *card, uint32_t id);
uint32_t job_key_new(Context *ctx, uint32_t job);
/* @address may be NULL. */
enum ruet_status job_address(Card *card, enum ruet_opcode opcode, uint32_t job,
                             uint32_t index,
                             const struct ruet_uet_address *address);
#define job_stat(card, job, name) \
    card_stat(card, RUET_STATS_JOB, job, RUET_STAT_##name)

/* A field that is left zero gets a default. */
typedef struct RuConfig {
    uint32_t job_key;
    uint32_t flags;
    uint32_t number;
    uint32_t src_id;
    uint32_t entries;
    uint32_t recv_cq_entries;
    unsigned port;
    Mr *mr;
} RuConfig;

enum ruet_status ru_try(Context *ctx, const RuConfig *config, Qp **qp);
Qp *ru_create(Context *ctx, const RuConfig *config);
#define ru_new(ctx, ...) ru_create(ctx, &(RuConfig){ __VA_ARGS__ })
#define ru_status(ctx, ...) \
    ru_try(ctx, &(RuConfig){ __VA_ARGS__ }, &(Qp *){ NULL })

/* From port 1. */
struct ruet_uet_address ru_address(unsigned station, uint32_t qpn,
                                   Network network,
                                   enum ruet_encapsulation encapsulation);
uint32_t ru_ah(Context *ctx, struct ruet_uet_address address);
/* To port 1 of any card, over IPv4 and UDP. */
uint32_t ru_ah_to(Qp *from, Qp *to);

typedef struct RuSend {
    enum ruet_send_opcode opcode;
    unsigned flags;
    bool unsignaled;
    uint32_t id;
    uint32_t ah;
    uint32_t addr_index;
    uint32_t job_key;
    Sge sge[2];
    const void *inline_data;
    uint16_t inline_length;
    uint64_t addr;
    uint64_t key; /* or a tag */
    uint64_t imm;
    uint64_t operand;
    uint64_t compare;
    enum ruet_atomic_op atomic_op;
    enum ruet_atomic_type atomic_type;
    uint32_t offer;
} RuSend;

void ru_post(Qp *qp, const RuSend *send);
#define ru_send(qp, ...) ru_post(qp, &(RuSend){ __VA_ARGS__ })
/* Of a CQE from cq_poll(). */
uint64_t cqe_imm64(const struct ruet_cqe *cqe);

typedef struct RegionConfig {
    uint64_t key;
    uint32_t job_key;
    unsigned access;
    const Mr *parent;
    uint64_t offset; /* in the parent */
    uint64_t length;
} RegionConfig;

/* A derived region's bytes are reached through its parent. */
typedef struct Region {
    Mr mr;
    uint64_t key;
} Region;

enum ruet_status region_try(Context *ctx, const RegionConfig *config,
                            Region *region);
Region region_create(Context *ctx, const RegionConfig *config);
#define region_new(ctx, ...) region_create(ctx, &(RegionConfig){ __VA_ARGS__ })
#define region_status(ctx, ...) \
    region_try(ctx, &(RegionConfig){ __VA_ARGS__ }, &(Region){ 0 })
enum ruet_status region_attach(Qp *qp, const Mr *mr);
enum ruet_status region_detach(Qp *qp, const Mr *mr);

#endif
