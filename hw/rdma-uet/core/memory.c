/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains, memory regions, and access by key */
#include "qemu/osdep.h"
#include "device.h"
#include "memory.h"
#include "qp.h"

#define KEY_TAG_BITS 8

typedef struct RuetMr {
    RuetObject obj;
    RuetPd *pd;
    RuetPages pages;
    uint64_t iova;
    uint64_t length;
    uint32_t offset;
    uint32_t access;
    uint32_t key;
} RuetMr;

RuetStatus ruet_create_pd(RuetContext *ctx, const void *in, void *out)
{
    RuetPd *pd = ruet_object_new(ctx, RUET_KIND_PD, sizeof(*pd), NULL);

    if (!pd) {
        return RUET_ERR_NO_RESOURCES;
    }
    ruet_object_publish(&pd->obj, out);
    return RUET_OK;
}

static void mr_finalize(RuetObject *obj)
{
    RuetMr *mr = container_of(obj, RuetMr, obj);

    ruet_pages_free(&mr->pages);
    ruet_object_put(mr->pd);
}

static RuetStatus mr_check_access(RuetCore *core, uint32_t access)
{
    uint32_t modify = RUET_ACCESS_REMOTE_WRITE | RUET_ACCESS_REMOTE_ATOMIC;

    if (access &
        ~(modify | RUET_ACCESS_LOCAL_WRITE | RUET_ACCESS_REMOTE_READ)) {
        return ruet_refuse_reserved(core, "MR access");
    }
    if (access & modify && !(access & RUET_ACCESS_LOCAL_WRITE)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR access 0x%x: remote writes need LOCAL_WRITE",
                           access);
    }
    return RUET_OK;
}

static RuetStatus mr_map(RuetMr *mr, const struct ruet_cmd_create_mr *cmd)
{
    RuetCore *core = mr->obj.core;

    if (le32_to_cpu(cmd->flags) & RUET_MR_PHYSICAL) {
        if (!ruet_context_is_root(mr->obj.owner)) {
            return ruet_refuse(core, RUET_ERR_DENIED,
                               "a physical MR is only for the root context");
        }
        mr->length = UINT64_MAX;
        return RUET_OK;
    }

    mr->iova = le64_to_cpu(cmd->iova);
    mr->length = le64_to_cpu(cmd->length);
    mr->offset = le32_to_cpu(cmd->offset);
    if (mr->length > RUET_MAX_MR_SIZE ||
        (mr->length && mr->iova + mr->length - 1 < mr->iova)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR length 0x%" PRIx64 " at 0x%" PRIx64
                           ": too long, or the addresses wrap",
                           mr->length, mr->iova);
    }
    if (cmd->pages.page_shift < 32 && mr->offset >> cmd->pages.page_shift) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR offset %u: beyond the first page", mr->offset);
    }
    return ruet_pages_load(&mr->pages, &mr->obj, &cmd->pages,
                           mr->offset + mr->length);
}

RuetStatus ruet_create_mr(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_create_mr *cmd = in;
    struct ruet_resp_create *resp = out;
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    RuetPd *pd;
    RuetMr *mr;

    if (le32_to_cpu(cmd->flags) & ~RUET_MR_PHYSICAL) {
        return ruet_refuse_reserved(core, "CREATE_MR");
    }
    status = mr_check_access(core, le32_to_cpu(cmd->access));
    if (status) {
        return status;
    }
    pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    if (!pd) {
        return RUET_ERR_HANDLE;
    }

    mr = ruet_object_new(ctx, RUET_KIND_MR, sizeof(*mr), mr_finalize);
    if (!mr) {
        return RUET_ERR_NO_RESOURCES;
    }
    mr->pd = ruet_object_get(pd);
    mr->access = le32_to_cpu(cmd->access);
    status = mr_map(mr, cmd);
    if (status) {
        ruet_object_free(&mr->obj);
        return status;
    }

    ruet_object_publish(&mr->obj, resp);
    mr->key = mr->obj.handle << KEY_TAG_BITS | core->objects.next_key_tag++;
    resp->number = cpu_to_le32(mr->key);
    return RUET_OK;
}

static RuetMr *resolve(RuetQp *qp, const RuetSge *range, uint32_t access)
{
    RuetCore *core = qp->obj.core;
    RuetMr *mr =
        ruet_object_find(core, range->key >> KEY_TAG_BITS, RUET_KIND_MR);
    const char *rule;

    if (!mr || mr->key != range->key) {
        rule = "no such key";
    } else if (mr->pd != qp->pd) {
        rule = "the region is in another PD";
    } else if (access & ~mr->access) {
        rule = "the region lacks the right";
    } else if (range->addr < mr->iova || range->length > mr->length ||
               range->addr - mr->iova > mr->length - range->length) {
        rule = "outside the region";
    } else {
        return mr;
    }
    return ruet_refuse(
        core, NULL,
        "QP 0x%x: key 0x%x, %u bytes at 0x%" PRIx64 ", access 0x%x: %s",
        qp->obj.handle, range->key, range->length, range->addr, access, rule);
}

bool ruet_key_check(RuetQp *qp, const RuetSge *range, uint32_t access)
{
    return !range->length || resolve(qp, range, access);
}

bool ruet_key_copy(RuetQp *qp, const RuetSge *range, uint32_t access, void *buf,
                   RuetCopy how)
{
    RuetMr *mr;

    if (!range->length) {
        return true;
    }
    mr = resolve(qp, range, access);
    return mr && ruet_pages_copy(qp->obj.core, &mr->pages,
                                 range->addr - mr->iova + mr->offset, buf,
                                 range->length, how);
}

bool ruet_sg_check(RuetQp *qp, const RuetSgList *sg, uint32_t access)
{
    for (unsigned i = 0; i < sg->count; i++) {
        if (!ruet_key_check(qp, &sg->sge[i], access)) {
            return false;
        }
    }
    return true;
}

bool ruet_sg_copy(RuetQp *qp, const RuetSgList *sg, uint64_t offset, void *buf,
                  size_t len, RuetCopy how)
{
    uint32_t access = how == RUET_FROM_GUEST ? 0 : RUET_ACCESS_LOCAL_WRITE;

    for (unsigned i = 0; len && i < sg->count; i++) {
        RuetSge piece = sg->sge[i];

        if (offset >= piece.length) {
            offset -= piece.length;
            continue;
        }
        if (piece.addr + offset < piece.addr) {
            return ruet_refuse(qp->obj.core, false,
                               "QP 0x%x: SGE at 0x%" PRIx64 " wraps",
                               qp->obj.handle, piece.addr);
        }
        piece.addr += offset;
        piece.length = MIN(piece.length - offset, len);
        if (!ruet_key_copy(qp, &piece, access, buf, how)) {
            return false;
        }
        buf = (uint8_t *)buf + piece.length;
        len -= piece.length;
        offset = 0;
    }
    return !len;
}
