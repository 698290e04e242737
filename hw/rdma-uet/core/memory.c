/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains and memory regions */
#include "qemu/osdep.h"
#include "device.h"
#include "memory.h"
#include "qp.h"
#include "../uet/uet.h"

RuetStatus ruet_create_pd(RuetContext *ctx, const void *in, void *out)
{
    return ruet_object_create_plain(ctx, RUET_KIND_PD, sizeof(RuetPd), out);
}

uint32_t ruet_key_new(RuetObject *obj)
{
    return obj->handle << RUET_KEY_TAG_BITS | obj->core->objects.next_key_tag++;
}

RuetMr *ruet_mr_find(RuetCore *core, uint32_t key)
{
    RuetMr *mr = ruet_object_find(core, key >> RUET_KEY_TAG_BITS, RUET_KIND_MR);

    return mr && mr->key == key && mr->valid ? mr : NULL;
}

bool ruet_mr_copy(RuetMr *mr, uint64_t offset, void *buf, size_t len,
                  RuetCopy how)
{
    return ruet_pages_copy(&mr->obj, mr->backing, mr->offset + offset, buf, len,
                           how);
}

void ruet_mr_finalize(RuetObject *obj)
{
    RuetMr *mr = container_of(obj, RuetMr, obj);

    ruet_pages_free(&mr->pages);
    ruet_object_put(mr->parent);
    ruet_object_put(mr->pd);
}

static RuetStatus check_access(RuetCore *core, uint32_t access)
{
    if (!ruet_check_bits(core, "MR access", access,
                         RUET_ACCESS_LOCAL_WRITE | RUET_ACCESS_REMOTE |
                             RUET_ACCESS_MW_BIND | RUET_ACCESS_ZERO_BASED)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (access & RUET_ACCESS_REMOTE_MODIFY &&
        !(access & RUET_ACCESS_LOCAL_WRITE)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR access 0x%x: remote writes need LOCAL_WRITE",
                           access);
    }
    return RUET_OK;
}

/* Comes after the pages are mapped, since the rights affect the addresses. */
static void mr_set_access(RuetMr *mr, uint32_t access)
{
    mr->access = access;
    mr->iova = access & RUET_ACCESS_ZERO_BASED ? 0 : mr->given_iova;
}

/* Fills @pages from @cmd and, if all is well, gives @mr its new bounds. */
static RuetStatus map_pages(RuetMr *mr, RuetPages *pages,
                            const struct ruet_cmd_create_mr *cmd)
{
    uint64_t iova = le64_to_cpu(cmd->iova);
    uint64_t length = le64_to_cpu(cmd->length);
    uint32_t offset = le32_to_cpu(cmd->offset);
    RuetCore *core = mr->obj.core;
    RuetStatus status;

    if (length > RUET_MAX_MR_SIZE || (length && iova + length - 1 < iova)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR length 0x%" PRIx64 " at 0x%" PRIx64
                           ": too long, or the addresses wrap",
                           length, iova);
    }
    if (cmd->pages.page_shift < 32 && offset >> cmd->pages.page_shift) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR offset %u: beyond the first page", offset);
    }
    status = ruet_pages_load(pages, &mr->obj, &cmd->pages, offset + length);
    if (!status) {
        mr->given_iova = iova;
        mr->length = length;
        mr->offset = offset;
    }
    return status;
}

static RuetStatus map_derived(RuetMr *mr, const struct ruet_cmd_create_mr *cmd)
{
    const RuetMr *parent = mr->parent;

    mr->given_iova = le64_to_cpu(cmd->iova);
    mr->length = le64_to_cpu(cmd->length);
    if (mr->flags || parent->flags || mr->pd != parent->pd ||
        le32_to_cpu(cmd->access) & ~parent->access & RUET_ACCESS_LOCAL_WRITE ||
        !ruet_range_within(mr->given_iova, mr->length, parent->iova,
                           parent->length)) {
        return ruet_refuse(mr->obj.core, RUET_ERR_INVALID,
                           "derived MR: must lie in the PD, range and local "
                           "rights of a plain region, unlike 0x%x",
                           parent->obj.handle);
    }
    mr->backing = parent->backing;
    mr->offset = parent->offset + (mr->given_iova - parent->iova);
    return RUET_OK;
}

static RuetStatus map_new(RuetMr *mr, const struct ruet_cmd_create_mr *cmd)
{
    uint32_t count = le32_to_cpu(cmd->pages.count);
    RuetCore *core = mr->obj.core;

    if (!mr->flags) {
        return map_pages(mr, &mr->pages, cmd);
    }
    /* Both other sorts let a work request name any bus address. */
    if (!ruet_context_is_root(mr->obj.owner)) {
        return ruet_refuse(core, RUET_ERR_DENIED,
                           "MR flags 0x%x: only for the root context",
                           mr->flags);
    }
    if (mr->flags == RUET_MR_PHYSICAL) {
        mr->length = UINT64_MAX;
        return RUET_OK;
    }
    if (mr->flags != RUET_MR_FAST || !count || count > RUET_MAX_FAST_MR_PAGES) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "fast MR of %u pages: must be 1 to %d, not physical",
                           count, RUET_MAX_FAST_MR_PAGES);
    }
    mr->valid = false;
    return ruet_pages_reserve(&mr->pages, &mr->obj, count);
}

RuetStatus ruet_mr_build(RuetContext *ctx, const struct ruet_cmd_create_mr *cmd,
                         RuetMr *parent, RuetMr **result)
{
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    RuetPd *pd;
    RuetMr *mr;

    if (!ruet_check_bits(core, "MR flags", le32_to_cpu(cmd->flags),
                         RUET_MR_PHYSICAL | RUET_MR_FAST)) {
        return RUET_ERR_UNSUPPORTED;
    }
    status = check_access(core, le32_to_cpu(cmd->access));
    if (status) {
        return status;
    }
    pd = ruet_object_lookup(ctx, le32_to_cpu(cmd->pd), RUET_KIND_PD);
    if (!pd) {
        return RUET_ERR_HANDLE;
    }

    mr = ruet_object_new(ctx, RUET_KIND_MR, sizeof(*mr), ruet_mr_finalize);
    if (!mr) {
        return RUET_ERR_NO_RESOURCES;
    }
    mr->pd = ruet_object_get(pd);
    mr->parent = ruet_object_get(parent);
    mr->backing = &mr->pages;
    mr->flags = le32_to_cpu(cmd->flags);
    mr->valid = true;
    status = parent ? map_derived(mr, cmd) : map_new(mr, cmd);
    if (status) {
        ruet_object_free(&mr->obj);
        return status;
    }
    mr_set_access(mr, le32_to_cpu(cmd->access));
    *result = mr;
    return RUET_OK;
}

RuetStatus ruet_mr_publish(RuetMr *mr, struct ruet_resp_create *resp)
{
    RuetCore *core = mr->obj.core;

    ruet_object_publish(&mr->obj, resp);
    for (int tags = 1 << RUET_KEY_TAG_BITS; tags; tags--) {
        mr->key = ruet_key_new(&mr->obj);
        if (!uet_key_taken(mr->pd, mr->key)) {
            resp->number = cpu_to_le32(mr->key);
            return RUET_OK;
        }
    }
    ruet_object_free(&mr->obj);
    resp->handle = 0;
    return ruet_refuse(core, RUET_ERR_NO_RESOURCES,
                       "MR: chosen keys take all those of its handle");
}

RuetStatus ruet_create_mr(RuetContext *ctx, const void *in, void *out)
{
    RuetMr *mr = NULL;
    RuetStatus status = ruet_mr_build(ctx, in, NULL, &mr);

    return status ?: ruet_mr_publish(mr, out);
}

static RuetStatus remap(RuetMr *mr, const struct ruet_cmd_create_mr *cmd)
{
    RuetPages pages = { 0 };
    RuetStatus status = map_pages(mr, &pages, cmd);

    ruet_pages_free(status ? &pages : &mr->pages);
    if (!status) {
        mr->pages = pages;
    }
    return status;
}

RuetStatus ruet_modify_mr(RuetContext *ctx, const void *in, void *out)
{
    const struct ruet_cmd_modify_mr *cmd = in;
    uint32_t mask = le32_to_cpu(cmd->mask);
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    uint32_t access;
    RuetMr *mr;
    RuetPd *pd;

    if (!ruet_check_bits(core, "mask", mask,
                         RUET_MR_TRANSLATION | RUET_MR_PD | RUET_MR_ACCESS) ||
        !ruet_check_bits(core, "to.flags", le32_to_cpu(cmd->to.flags), 0)) {
        return RUET_ERR_UNSUPPORTED;
    }
    mr = ruet_object_lookup(ctx, le32_to_cpu(cmd->mr), RUET_KIND_MR);
    if (!mr) {
        return RUET_ERR_HANDLE;
    }
    if (mr->flags || mr->parent || mr->fixed) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR 0x%x: only a plain region can change",
                           mr->obj.handle);
    }
    if (mr->obj.users) {
        return ruet_refuse(core, RUET_ERR_BUSY, "MR 0x%x has %u users",
                           mr->obj.handle, mr->obj.users);
    }
    pd = mask & RUET_MR_PD ?
             ruet_object_lookup(ctx, le32_to_cpu(cmd->to.pd), RUET_KIND_PD) :
             mr->pd;
    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    if (pd != mr->pd && uet_key_taken(pd, mr->key)) {
        return ruet_refuse(core, RUET_ERR_EXISTS,
                           "MR key 0x%x: a region of PD 0x%x has chosen it",
                           mr->key, pd->obj.handle);
    }
    access = mask & RUET_MR_ACCESS ? le32_to_cpu(cmd->to.access) : mr->access;

    status = check_access(core, access);
    if (!status && mask & RUET_MR_TRANSLATION) {
        status = remap(mr, &cmd->to);
    }
    if (!status) {
        ruet_object_put(mr->pd);
        mr->pd = ruet_object_get(pd);
        mr_set_access(mr, access);
    }
    return status;
}

bool ruet_mr_register(RuetQp *qp, const RuetSend *send)
{
    struct ruet_cmd_create_mr cmd = {
        .pages = send->pages,
        .iova = cpu_to_le64(send->remote_addr),
        .length = cpu_to_le64(send->region.length),
        .offset = cpu_to_le32(send->region.offset),
    };
    RuetCore *core = qp->obj.core;
    uint32_t key = send->remote_key;
    RuetMr *mr = ruet_object_find(core, key >> RUET_KEY_TAG_BITS, RUET_KIND_MR);

    if (!mr || mr->pd != qp->pd || mr->flags != RUET_MR_FAST || mr->valid ||
        uet_key_taken(mr->pd, key)) {
        return ruet_refuse(core, false,
                           "QP 0x%x: key 0x%x: not a free fast MR of its PD",
                           qp->obj.handle, key);
    }
    if (check_access(core, send->region.access) ||
        map_pages(mr, &mr->pages, &cmd)) {
        return false;
    }
    mr_set_access(mr, send->region.access);
    mr->key = key;
    mr->valid = true;
    return true;
}
