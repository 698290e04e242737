/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains and memory regions */
#include "qemu/osdep.h"
#include "device.h"
#include "memory.h"
#include "qp.h"

size_t ruet_mr_size(const RuetCore *core)
{
    return core->extension ? core->extension->mr_size : sizeof(RuetMr);
}

static bool mr_key_taken(RuetPd *pd, uint32_t key)
{
    const RuetExtension *extension = pd->obj.core->extension;

    return extension && extension->key_taken(pd, key);
}

uint32_t ruet_key_new(RuetObject *obj)
{
    return obj->number << RUET_KEY_TAG_BITS | obj->core->objects.next_key_tag++;
}

RuetMr *ruet_mr_find(RuetCore *core, uint32_t key)
{
    RuetMr *mr =
        ruet_object_by_number(core, RUET_KIND_MR, key >> RUET_KEY_TAG_BITS);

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

static RuetStatus mr_check_access(RuetCore *core, uint32_t access)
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

/* Fills @pages from @args and, if all is well, gives @mr its new bounds. */
static RuetStatus mr_map_pages(RuetMr *mr, RuetPages *pages,
                               const RuetMrArgs *args)
{
    uint64_t iova = args->iova;
    uint64_t length = args->length;
    uint32_t offset = args->offset;
    RuetCore *core = mr->obj.core;
    RuetStatus status;

    if (length > RUET_MAX_MR_SIZE || (length && iova + length - 1 < iova)) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR length 0x%" PRIx64 " at 0x%" PRIx64
                           ": too long, or the addresses wrap",
                           length, iova);
    }
    if (args->pages.page_shift < 32 && offset >> args->pages.page_shift) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR offset %u: beyond the first page", offset);
    }
    status = ruet_pages_load(pages, &mr->obj, &args->pages, offset + length);
    if (!status) {
        mr->given_iova = iova;
        mr->length = length;
        mr->offset = offset;
    }
    return status;
}

static RuetStatus mr_map_derived(RuetMr *mr, const RuetMrArgs *args)
{
    const RuetMr *parent = mr->parent;

    mr->given_iova = args->iova;
    mr->length = args->length;
    if (mr->flags || parent->flags || mr->pd != parent->pd ||
        args->access & ~parent->access & RUET_ACCESS_LOCAL_WRITE ||
        !ruet_range_within(mr->given_iova, mr->length, parent->iova,
                           parent->length)) {
        return ruet_refuse(mr->obj.core, RUET_ERR_INVALID,
                           "derived MR: must lie in the PD, range and local "
                           "rights of a plain region, unlike 0x%x",
                           parent->obj.number);
    }
    mr->backing = parent->backing;
    mr->offset = parent->offset + (mr->given_iova - parent->iova);
    return RUET_OK;
}

static RuetStatus mr_map_new(RuetMr *mr, const RuetMrArgs *args)
{
    uint32_t count = args->pages.count;
    RuetCore *core = mr->obj.core;

    if (!mr->flags) {
        return mr_map_pages(mr, &mr->pages, args);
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

RuetStatus ruet_mr_build(RuetContext *ctx, const RuetMrArgs *args,
                         RuetMr *parent, RuetMr **result)
{
    RuetCore *core = ctx->obj.core;
    RuetStatus status;
    RuetPd *pd;
    RuetMr *mr;

    if (!ruet_check_bits(core, "MR flags", args->flags,
                         RUET_MR_PHYSICAL | RUET_MR_FAST)) {
        return RUET_ERR_UNSUPPORTED;
    }
    status = mr_check_access(core, args->access);
    if (status) {
        return status;
    }
    pd = ruet_object_lookup(ctx, args->pd, RUET_KIND_PD);
    if (!pd) {
        return RUET_ERR_HANDLE;
    }

    mr = ruet_object_new(ctx, RUET_KIND_MR, ruet_mr_size(core),
                         ruet_mr_finalize);
    if (!mr) {
        return RUET_ERR_NO_RESOURCES;
    }
    mr->pd = ruet_object_get(pd);
    mr->parent = ruet_object_get(parent);
    mr->backing = &mr->pages;
    mr->flags = args->flags;
    mr->valid = true;
    status = parent ? mr_map_derived(mr, args) : mr_map_new(mr, args);
    if (status) {
        ruet_object_free(&mr->obj);
        return status;
    }
    mr_set_access(mr, args->access);
    *result = mr;
    return RUET_OK;
}

RuetStatus ruet_mr_publish(RuetMr *mr, RuetObject **made)
{
    RuetCore *core = mr->obj.core;

    ruet_object_publish(&mr->obj);
    for (int tags = 1 << RUET_KEY_TAG_BITS; tags; tags--) {
        mr->key = ruet_key_new(&mr->obj);
        if (!mr_key_taken(mr->pd, mr->key)) {
            *made = &mr->obj;
            return RUET_OK;
        }
    }
    ruet_object_free(&mr->obj);
    return ruet_refuse(core, RUET_ERR_NO_RESOURCES,
                       "MR: chosen keys take all those of its handle");
}

RuetStatus ruet_mr_create(RuetContext *ctx, const RuetMrArgs *args,
                          RuetObject **made)
{
    RuetMr *mr = NULL;
    RuetStatus status = ruet_mr_build(ctx, args, NULL, &mr);

    return status ?: ruet_mr_publish(mr, made);
}

static RuetStatus mr_remap(RuetMr *mr, const RuetMrArgs *args)
{
    RuetPages pages = { 0 };
    RuetStatus status = mr_map_pages(mr, &pages, args);

    ruet_pages_free(status ? &pages : &mr->pages);
    if (!status) {
        mr->pages = pages;
    }
    return status;
}

RuetStatus ruet_mr_modify(RuetMr *mr, uint32_t mask, const RuetMrArgs *to)
{
    RuetContext *ctx = mr->obj.owner;
    RuetCore *core = mr->obj.core;
    RuetStatus status;
    uint32_t access;
    RuetPd *pd;

    if (!ruet_check_bits(core, "mask", mask,
                         RUET_MR_TRANSLATION | RUET_MR_PD | RUET_MR_ACCESS) ||
        !ruet_check_bits(core, "to.flags", to->flags, 0)) {
        return RUET_ERR_UNSUPPORTED;
    }
    if (mr->flags || mr->parent || mr->fixed) {
        return ruet_refuse(core, RUET_ERR_INVALID,
                           "MR 0x%x: only a plain region can change",
                           mr->obj.number);
    }
    if (mr->obj.users) {
        return ruet_refuse(core, RUET_ERR_BUSY, "MR 0x%x has %u users",
                           mr->obj.number, mr->obj.users);
    }
    pd = mask & RUET_MR_PD ? ruet_object_lookup(ctx, to->pd, RUET_KIND_PD) :
                             mr->pd;
    if (!pd) {
        return RUET_ERR_HANDLE;
    }
    if (pd != mr->pd && mr_key_taken(pd, mr->key)) {
        return ruet_refuse(core, RUET_ERR_EXISTS,
                           "MR key 0x%x: a region of PD 0x%x has chosen it",
                           mr->key, pd->obj.number);
    }
    access = mask & RUET_MR_ACCESS ? to->access : mr->access;

    status = mr_check_access(core, access);
    if (!status && mask & RUET_MR_TRANSLATION) {
        status = mr_remap(mr, to);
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
    RuetMrArgs args = {
        .pages = send->pages,
        .iova = send->remote_addr,
        .length = send->region.length,
        .offset = send->region.offset,
    };
    RuetCore *core = qp->obj.core;
    uint32_t key = send->remote_key;
    RuetMr *mr =
        ruet_object_by_number(core, RUET_KIND_MR, key >> RUET_KEY_TAG_BITS);

    if (!mr || mr->pd != qp->pd || mr->flags != RUET_MR_FAST || mr->valid ||
        mr_key_taken(mr->pd, key)) {
        return ruet_refuse(core, false,
                           "QP 0x%x: key 0x%x: not a free fast MR of its PD",
                           qp->obj.number, key);
    }
    if (mr_check_access(core, send->region.access) ||
        mr_map_pages(mr, &mr->pages, &args)) {
        return false;
    }
    mr_set_access(mr, send->region.access);
    mr->key = key;
    mr->valid = true;
    return true;
}
