/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands for regions and windows, which are entries of the MPT.
 *
 * To change a region, the driver takes its entry back, edits it in ICM, marks
 * it as the card's, and issues SYNC_TPT.  That names no entry, and taking one
 * back is also how a region is freed.  So the card lends every entry that is
 * taken back, and SYNC_TPT looks at all that it has lent.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/mw.h"
#include "command.h"

#define MPT_PD_MASK 0x1ffff

static uint32_t keys_access(uint32_t flags)
{
    return (flags & CX3_MPT_LOCAL_WRITE ? RUET_ACCESS_LOCAL_WRITE : 0) |
           (flags & CX3_MPT_REMOTE_READ ? RUET_ACCESS_REMOTE_READ : 0) |
           (flags & CX3_MPT_REMOTE_WRITE ? RUET_ACCESS_REMOTE_WRITE : 0) |
           (flags & CX3_MPT_ATOMIC ? RUET_ACCESS_REMOTE_ATOMIC : 0) |
           (flags & CX3_MPT_BIND ? RUET_ACCESS_MW_BIND : 0);
}

static RuetMrArgs keys_decode_region(const uint8_t *entry)
{
    uint32_t flags = ldl_be_p(entry + CX3_MPT_FLAGS);
    uint32_t shift = ldl_be_p(entry + CX3_MPT_PAGE_SHIFT);
    RuetMrArgs args = {
        .iova = ldq_be_p(entry + CX3_MPT_START),
        .length = ldq_be_p(entry + CX3_MPT_LENGTH),
        .access = keys_access(flags),
    };

    if (ldl_be_p(entry + CX3_MPT_PD) & CX3_MPT_PD_FAST) {
        args.flags = RUET_MR_FAST;
        args.pages.count = ldl_be_p(entry + CX3_MPT_MTT_COUNT);
    } else if (!(flags & CX3_MPT_PHYSICAL)) {
        args.pages = cx3_mtt_pages(ldq_be_p(entry + CX3_MPT_MTT), shift);
        args.offset = cx3_page_offset(args.iova, shift);
    } else if (!args.iova && args.length == UINT64_MAX) {
        args.flags = RUET_MR_PHYSICAL;
    } else {
        args.offset = args.iova % CX3_PAGE_SIZE;
        args.pages = (RuetPagesDesc){ args.iova - args.offset, UINT32_MAX,
                                      CX3_PAGE_SHIFT, RUET_PAGES_CONTIGUOUS };
    }
    return args;
}

static RuetStatus keys_create_object(RuetContext *root, const uint8_t *entry,
                                     uint32_t pd)
{
    RuetMwArgs window = { pd, ldl_be_p(entry + CX3_MPT_QP) & CX3_MPT_QP_TYPE_2 ?
                                  2 :
                                  1 };
    RuetObject *made;

    if (ldl_be_p(entry + CX3_MPT_FLAGS) & CX3_MPT_REGION) {
        RuetMrArgs region = keys_decode_region(entry);

        region.pd = pd;
        return ruet_mr_create(root, &region, &made);
    }
    return ruet_mw_create(root, &window, &made);
}

static Cx3Status keys_create(Cx3Call *call, uint32_t index,
                             const uint8_t *entry)
{
    uint32_t rotated = ldl_be_p(entry + CX3_MPT_KEY);
    uint32_t domain = ldl_be_p(entry + CX3_MPT_PD) & MPT_PD_MASK;
    Cx3Card *card = call->card;
    RuetObject *pd = NULL;
    Cx3Status status;

    if (index != (rotated & (cx3_table_size(card, CX3_HCA_LOG_MPTS) - 1))) {
        return ruet_refuse(call->core, CX3_BAD_INDEX,
                           "MPT entry 0x%x: key 0x%x belongs in another", index,
                           rol32(rotated, RUET_KEY_TAG_BITS));
    }
    status = cx3_implicit(card, &ruet_pd_kind, domain, &pd) ?:
                 cx3_claim(card, RUET_KIND_MR, rotated & CX3_NUMBER_MASK);
    if (!status) {
        memcpy(card->next.mpt, entry, CX3_MPT_SIZE);
        call->core->objects.next_key_tag = rotated >> 24;
        status = cx3_status(keys_create_object(call->root, entry, pd->handle));
    }
    if (!status) {
        clear_bit(index, card->lent_mpts);
    }
    cx3_release(pd);
    return status;
}

static Cx3Status keys_give(Cx3Call *call)
{
    return keys_create(call, call->modifier, call->in);
}

static bool keys_copy_entry(Cx3Card *card, uint32_t index, uint8_t *entry,
                            size_t size, RuetCopy how)
{
    uint64_t base = ldq_be_p(card->state.hca + CX3_HCA_MPT_BASE);

    return cx3_icm_copy(card, base + (uint64_t)index * CX3_MPT_SIZE, entry,
                        size, how);
}

static Cx3Status keys_take_back(Cx3Call *call)
{
    uint32_t index = call->modifier;
    Cx3Card *card = call->card;
    RuetObject *obj;
    RuetPd *pd;

    if (!ruet_check_range(call->core, "the MPT entry", index, 0,
                          cx3_table_size(card, CX3_HCA_LOG_MPTS) - 1)) {
        return CX3_BAD_INDEX;
    }
    /* With a variant, the driver has no mailbox for the entry. */
    call->out_size = call->variant ? 0 : call->out_size;
    obj = cx3_find_mpt(card, index);
    if (!obj) {
        /* SYNC_TPT had no way to tell the driver that it refused an entry. */
        return test_bit(index, card->lent_mpts) ?
                   CX3_OK :
                   ruet_refuse(call->core, CX3_BAD_RESOURCE_STATE,
                               "MPT entry 0x%x is not the card's", index);
    }
    if (obj->users) {
        return ruet_refuse(call->core, CX3_REGION_BOUND,
                           "MR 0x%x has %u windows", obj->number, obj->users);
    }

    memcpy(call->out, cx3_object(obj)->mpt, CX3_MPT_SIZE);
    call->out[0] = CX3_MPT_DRIVER_OWNS;
    if (keys_copy_entry(card, index, call->out, CX3_MPT_SIZE, RUET_TO_GUEST)) {
        set_bit(index, card->lent_mpts);
    }
    pd = obj->kind == RUET_KIND_MR ? container_of(obj, RuetMr, obj)->pd :
                                     container_of(obj, RuetMw, obj)->pd;
    ruet_object_free(obj);
    cx3_release(pd);
    return CX3_OK;
}

/* Returns false if it has to pause. */
static bool keys_sync_entry(Cx3Call *call, uint32_t index)
{
    Cx3Pause *pause = &call->card->pause;
    uint8_t *entry = pause->mailbox;
    Cx3Status status;

    if (!pause->has_entry && (!keys_copy_entry(call->card, index, entry,
                                               CX3_MPT_SIZE, RUET_FROM_GUEST) ||
                              entry[0] != CX3_MPT_CARD_OWNS)) {
        return true;
    }
    status = keys_create(call, index, entry);
    pause->has_entry = status == CX3_PAUSED;
    if (status && !pause->has_entry) {
        entry[0] = CX3_MPT_DRIVER_OWNS;
        keys_copy_entry(call->card, index, entry, 1, RUET_TO_GUEST);
    }
    return !pause->has_entry;
}

/* The driver resets the card if this fails, so a refusal is only logged. */
static Cx3Status keys_sync(Cx3Call *call)
{
    uint32_t size = cx3_table_size(call->card, CX3_HCA_LOG_MPTS);
    uint64_t *index = &call->card->pause.progress;

    while ((*index = find_next_bit(call->card->lent_mpts, size, *index)) <
           size) {
        if (ruet_budget_spent(call->core) || !keys_sync_entry(call, *index)) {
            return CX3_PAUSED;
        }
        ruet_budget_abandon(call->core);
        ruet_budget_spend(call->core, RUET_COST_VISIT);
        ++*index;
    }
    return CX3_OK;
}

const Cx3Command cx3_key_commands[] = {
    { CX3_COMMAND(SW2HW_MPT, keys_give), .in_size = CX3_MPT_SIZE },
    { CX3_COMMAND(HW2SW_MPT, keys_take_back), .out_size = CX3_MPT_SIZE },
    { CX3_COMMAND(SYNC_TPT, keys_sync) },
    {},
};
