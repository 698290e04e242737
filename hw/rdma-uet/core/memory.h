/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains and memory regions */
#ifndef HW_RDMA_UET_MEMORY_H
#define HW_RDMA_UET_MEMORY_H

#include "object.h"
#include "pages.h"

#define RUET_MAX_MR_SIZE       (1ULL << 40)
#define RUET_MAX_FAST_MR_PAGES 512

/* A key is a handle, then a tag that tells its uses apart. */
#define RUET_KEY_TAG_BITS 8

#define RUET_ACCESS_REMOTE_MODIFY \
    (RUET_ACCESS_REMOTE_WRITE | RUET_ACCESS_REMOTE_ATOMIC)
#define RUET_ACCESS_REMOTE                                 \
    (RUET_ACCESS_REMOTE_MODIFY | RUET_ACCESS_REMOTE_READ | \
     RUET_ACCESS_FLUSH_GLOBAL)

struct RuetPd {
    RuetObject obj;
};

struct RuetMr {
    RuetObject obj;
    RuetPd *pd;
    RuetMr *parent;
    const RuetPages *backing; /* @pages, or an ancestor's */
    RuetPages pages;
    uint64_t given_iova; /* as in the command or request */
    uint64_t iova;       /* the same, or 0 while the region is zero-based */
    uint64_t length;
    uint64_t offset; /* of the first byte in @backing */
    uint32_t access;
    uint32_t key;
    uint32_t flags;
    bool valid;      /* false only for a fast region that is not registered */
    bool restricted; /* out of the reach of RoCE peers and windows */
    bool fixed;      /* refuses MODIFY_MR */
    struct {
        uint64_t key; /* a second one, or 0 */
        bool chosen;
        uint32_t derived;
        RuetMr *same_key; /* in another job */
        UetJobKey *job_key;
        UetQp *qp;
        QLIST_ENTRY(RuetMr) attached;
    } uet;
};

/*
 * Makes an unpublished region, which shares @parent's pages unless that is
 * NULL.  ruet_object_free() undoes it.
 */
RuetStatus ruet_mr_build(RuetContext *ctx, const struct ruet_cmd_create_mr *cmd,
                         RuetMr *parent, RuetMr **result);
/* Frees @mr if it fails. */
RuetStatus ruet_mr_publish(RuetMr *mr, struct ruet_resp_create *resp);
void ruet_mr_finalize(RuetObject *obj);

/* The valid region that has @key, in whatever PD. */
RuetMr *ruet_mr_find(RuetCore *core, uint32_t key);
/* The caller has checked that the bytes from @offset on are in the region. */
bool ruet_mr_copy(RuetMr *mr, uint64_t offset, void *buf, size_t len,
                  RuetCopy how);
/* Carries out a RUET_OP_REGISTER_MR. */
bool ruet_mr_register(RuetQp *qp, const RuetSend *send);

/* Whether @length bytes at @addr lie in the @size bytes at @base. */
static inline bool ruet_range_within(uint64_t addr, uint64_t length,
                                     uint64_t base, uint64_t size)
{
    return addr >= base && length <= size && addr - base <= size - length;
}

/* The first key of a newly published region or window. */
uint32_t ruet_key_new(RuetObject *obj);

RuetCommandFn ruet_create_pd;
RuetCommandFn ruet_create_mr;
RuetCommandFn ruet_modify_mr;

#endif
