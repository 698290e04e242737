/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains and memory regions */
#ifndef HW_RDMA_UET_MEMORY_H
#define HW_RDMA_UET_MEMORY_H

#include "object.h"
#include "pages.h"

#define RUET_MAX_MR_SIZE       (1ULL << 40)
#define RUET_MAX_FAST_MR_PAGES 512

/* A key is an object's number, then a tag that tells its uses apart. */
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
    bool restricted; /* only the extension lets peers reach it */
    bool fixed;      /* ruet_mr_modify() refuses it */
    bool extended;   /* the card's RuetExtension has created it */
};

struct RuetMrArgs {
    RuetPagesDesc pages;
    uint64_t iova;
    uint64_t length;
    uint32_t offset;
    uint32_t pd;
    uint32_t access;
    uint32_t flags;
};

extern const RuetKind ruet_pd_kind, ruet_mr_kind;

/* The host memory that a region takes, without its page list. */
size_t ruet_mr_size(const RuetCore *core);
/*
 * Makes an unpublished region, which shares @parent's pages unless that is
 * NULL.  ruet_object_free() undoes it.
 */
RuetStatus ruet_mr_build(RuetContext *ctx, const RuetMrArgs *args,
                         RuetMr *parent, RuetMr **result);
/* Frees @mr if it fails. */
RuetStatus ruet_mr_publish(RuetMr *mr, RuetObject **made);
RuetStatus ruet_mr_create(RuetContext *ctx, const RuetMrArgs *args,
                          RuetObject **made);
/* @mask is of enum ruet_modify_mr_mask. */
RuetStatus ruet_mr_modify(RuetMr *mr, uint32_t mask, const RuetMrArgs *to);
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

/* memory-state.c.  @mr is NULL in a load. */
void ruet_visit_device_memory(RuetStream *s);
void ruet_visit_translation(RuetStream *s, RuetMrArgs *args, const RuetMr *mr,
                            bool derived);
/* Returns the tag of @key, which in a load the next new key gets. */
uint8_t ruet_visit_key_tag(RuetStream *s, uint32_t key);
/* In a load, repeats a bind or registration for a QP that may be long gone. */
void ruet_stream_key_request(RuetStream *s, RuetPd *pd, uint32_t qp_number,
                             const RuetSend *send);

#endif
