/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Access to memory by key */
#include "qemu/osdep.h"
#include "device.h"
#include "key.h"
#include "mw.h"
#include "qp.h"

/* What a key opens: a region, or a window's part of one. */
typedef struct View {
    RuetMr *mr;
    uint64_t iova;
    uint64_t length;
    uint64_t offset;
    uint32_t access;
} View;

/* Returns the rule that is broken, if any. */
static const char *key_open_view(View *view, RuetQp *qp, RuetPd *pd,
                                 uint32_t key, uint32_t access)
{
    bool remote = access & ~RUET_ACCESS_LOCAL_WRITE;
    RuetMr *mr = ruet_mr_find(qp->obj.core, key);
    RuetMw *mw = !mr && remote ? ruet_mw_find(qp->obj.core, key) : NULL;

    if (mr) {
        *view = (View){ mr, mr->iova, mr->length, 0, mr->access };
    } else if (mw && mw->mr) {
        *view = (View){ mw->mr, mw->iova, mw->length, mw->offset, mw->access };
    } else {
        return "no such key";
    }

    if (view->mr->pd != pd) {
        return "the key is of another PD";
    }
    if (mw && mw->type == 2 && mw->qp != qp->obj.number) {
        return "the window is another QP's";
    }
    if (remote && view->mr->restricted) {
        return "the region is restricted to a job or QP";
    }
    return access & ~view->access ? "the key lacks the right" : NULL;
}

static const char *key_use_name(uint32_t access)
{
    switch (access) {
    case 0:
    case RUET_ACCESS_REMOTE_READ:
        return "read";
    case RUET_ACCESS_LOCAL_WRITE:
    case RUET_ACCESS_REMOTE_WRITE:
        return "write";
    case RUET_ACCESS_REMOTE_ATOMIC:
        return "atomic";
    default:
        return "flush";
    }
}

static bool key_refuse(RuetQp *qp, const RuetSge *range, uint32_t access,
                       const char *rule)
{
    return ruet_refuse(
        qp->obj.core, false,
        "QP 0x%x: %s 0x%x, %s of %u bytes at 0x%" PRIx64 ": %s", qp->obj.number,
        access & ~RUET_ACCESS_LOCAL_WRITE ? "rkey" : "lkey", range->key,
        key_use_name(access), range->length, range->addr, rule);
}

static bool key_refuse_bounds(RuetQp *qp, const RuetSge *range, uint32_t access,
                              const View *view)
{
    g_autofree char *rule =
        g_strdup_printf("outside the key's %" PRIu64 " bytes at 0x%" PRIx64,
                        view->length, view->iova);

    return key_refuse(qp, range, access, rule);
}

static bool key_resolve(View *view, RuetQp *qp, RuetPd *pd,
                        const RuetSge *range, uint32_t access)
{
    const char *rule = key_open_view(view, qp, pd, range->key, access);

    if (rule) {
        return key_refuse(qp, range, access, rule);
    }
    if (range->length && !ruet_range_within(range->addr, range->length,
                                            view->iova, view->length)) {
        return key_refuse_bounds(qp, range, access, view);
    }
    return true;
}

static bool key_check(RuetQp *qp, RuetPd *pd, const RuetSge *range,
                      uint32_t access)
{
    View view;

    return !range->length || key_resolve(&view, qp, pd, range, access);
}

static bool key_copy(RuetQp *qp, RuetPd *pd, const RuetSge *range,
                     uint32_t access, void *buf, RuetCopy how)
{
    View view;

    return !range->length ||
           (key_resolve(&view, qp, pd, range, access) &&
            ruet_mr_copy(view.mr, view.offset + (range->addr - view.iova), buf,
                         range->length, how));
}

bool ruet_key_check(RuetQp *qp, const RuetSge *range, uint32_t access)
{
    return key_check(qp, ruet_qp_pd(qp), range, access);
}

bool ruet_key_copy(RuetQp *qp, const RuetSge *range, uint32_t access, void *buf,
                   RuetCopy how)
{
    return key_copy(qp, ruet_qp_pd(qp), range, access, buf, how);
}

bool ruet_key_resolve(RuetQp *qp, const RuetSge *range, uint32_t access,
                      RuetMr **mr, uint64_t *offset)
{
    View view = { 0 };

    if (range->length &&
        !key_resolve(&view, qp, ruet_qp_pd(qp), range, access)) {
        return false;
    }
    *mr = view.mr;
    *offset = view.offset + (range->addr - view.iova);
    return true;
}

bool ruet_key_check_rights(RuetQp *qp, uint32_t key, uint32_t access)
{
    View view;

    return key_resolve(&view, qp, ruet_qp_pd(qp), &(RuetSge){ .key = key },
                       access);
}

bool ruet_sg_check(RuetQp *qp, const RuetSgList *sg, uint32_t access)
{
    for (unsigned i = 0; i < sg->count; i++) {
        if (!key_check(qp, sg->pd, &sg->sge[i], access)) {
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
                               qp->obj.number, piece.addr);
        }
        piece.addr += offset;
        piece.length = MIN(piece.length - offset, len);
        if (!key_copy(qp, sg->pd, &piece, access, buf, how)) {
            return false;
        }
        buf = (uint8_t *)buf + piece.length;
        len -= piece.length;
        offset = 0;
    }
    return !len;
}
