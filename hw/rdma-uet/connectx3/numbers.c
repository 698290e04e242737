/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The numbers that the driver gives to objects.
 *
 * Each kind has a table, whose size INIT_HCA sets.  The low bits of a number
 * are its entry in the table.  The driver varies the high bits, so that a stale
 * packet or key misses the entry's next object.
 */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/stats.h"
#include "command.h"
#include "ring.h"

typedef struct Cx3Table {
    uint32_t first_slot; /* in Cx3Card.numbers */
    uint32_t numbers;    /* how many there are */
    unsigned size_field; /* in INIT_HCA, or 0 for an entry for each number */
} Cx3Table;

#define ANY_NUMBER (CX3_NUMBER_MASK + 1)
#define PDS        (1 << 17)
#define XRCDS      (1 << 16)
#define EQS        (4 * CX3_EQ_PAGES)

enum {
    FIRST_QP = 1,
    FIRST_MPT = FIRST_QP + (1 << CX3_LOG_MAX_QPS),
    FIRST_CQ = FIRST_MPT + (1 << CX3_LOG_MAX_MPTS),
    FIRST_SRQ = FIRST_CQ + (1 << CX3_LOG_MAX_CQS),
    FIRST_PD = FIRST_SRQ + (1 << CX3_LOG_MAX_CQS),
    FIRST_XRCD = FIRST_PD + PDS,
    FIRST_EQ = FIRST_XRCD + XRCDS,
    FIRST_COUNTER = FIRST_EQ + EQS,
};
QEMU_BUILD_BUG_ON(FIRST_COUNTER + CX3_COUNTERS > RUET_HANDLES);

static const Cx3Table numbers_tables[RUET_KIND_COUNT] = {
    [RUET_KIND_QP] = { FIRST_QP, ANY_NUMBER, CX3_HCA_LOG_QPS },
    [RUET_KIND_MR] = { FIRST_MPT, ANY_NUMBER, CX3_HCA_LOG_MPTS },
    [RUET_KIND_MW] = { FIRST_MPT, ANY_NUMBER, CX3_HCA_LOG_MPTS },
    [RUET_KIND_CQ] = { FIRST_CQ, ANY_NUMBER, CX3_HCA_LOG_CQS },
    [RUET_KIND_SRQ] = { FIRST_SRQ, ANY_NUMBER, CX3_HCA_LOG_SRQS },
    [RUET_KIND_PD] = { FIRST_PD, PDS },
    [RUET_KIND_XRCD] = { FIRST_XRCD, XRCDS },
    [RUET_KIND_EQ] = { FIRST_EQ, EQS },
    [RUET_KIND_STAT_SET] = { FIRST_COUNTER, CX3_COUNTERS },
};

bool cx3_is_numbered(enum ruet_kind kind)
{
    return numbers_tables[kind].numbers;
}

/* Returns 0 for a number that no object of the kind can have. */
static uint32_t numbers_slot(const Cx3Card *card, enum ruet_kind kind,
                             uint32_t number)
{
    const Cx3Table *table = &numbers_tables[kind];

    if (number >= table->numbers) {
        return 0;
    }
    if (table->size_field) {
        number &= cx3_table_size(card, table->size_field) - 1;
    }
    return table->first_slot + number;
}

Cx3Status cx3_claim(Cx3Card *card, enum ruet_kind kind, uint32_t number)
{
    uint32_t slot = numbers_slot(card, kind, number);
    const RuetObject *holder = ruet_handles_find(&card->numbers, slot);
    const char *name = ruet_kind_name(card->core, kind);

    if (!slot) {
        return ruet_refuse(card->core, CX3_BAD_INDEX,
                           "%s 0x%x: must be below 0x%x", name, number,
                           numbers_tables[kind].numbers);
    }
    if (kind == RUET_KIND_QP && number <= RUET_GSI_QPN) {
        return ruet_refuse(card->core, CX3_BAD_INDEX,
                           "QP 0x%x: the number is reserved", number);
    }
    if (holder) {
        return ruet_refuse(card->core, CX3_BAD_RESOURCE_STATE,
                           "%s 0x%x: %s 0x%x has its entry", name, number,
                           ruet_object_name(holder), holder->number);
    }
    memset(&card->next, 0, sizeof(card->next));
    card->next.number = number;
    card->next.slot = slot;
    return CX3_OK;
}

uint32_t cx3_number(RuetObject *obj)
{
    Cx3Card *card = cx3_card(obj->core);
    Cx3Object *own = cx3_object(obj);

    if (!cx3_is_numbered(obj->kind)) {
        return obj->handle;
    }
    *own = card->next;
    own->obj = obj;
    ruet_handles_add(&card->numbers, own->slot, obj);
    if (obj->kind == RUET_KIND_QP) {
        RuetQp *qp = container_of(obj, RuetQp, obj);

        qp->strip_vlan = own->qp.strip_vlan;
        qp->keep_fcs = own->qp.keep_fcs;
        cx3_watch(own, own->qp.watched);
    }
    return own->number;
}

void cx3_forget(RuetObject *obj)
{
    Cx3Object *own = cx3_object(obj);

    if (obj->kind == RUET_KIND_QP) {
        cx3_watch(own, false);
    }
    if (own->slot) {
        ruet_handles_remove(&cx3_card(obj->core)->numbers, own->slot);
    }
}

void *cx3_find(RuetCore *core, enum ruet_kind kind, uint32_t number)
{
    const Cx3Card *card = cx3_card(core);
    RuetObject *obj =
        ruet_handles_find(&card->numbers, numbers_slot(card, kind, number));

    return obj && obj->kind == kind && obj->number == number ? obj : NULL;
}

void *cx3_lookup(RuetCore *core, enum ruet_kind kind, uint32_t number)
{
    return cx3_find(core, kind, number) ?:
               ruet_refuse(core, NULL, "there is no %s 0x%x",
                           ruet_kind_name(core, kind), number);
}

RuetObject *cx3_find_mpt(Cx3Card *card, uint32_t index)
{
    return ruet_handles_find(&card->numbers,
                             numbers_slot(card, RUET_KIND_MR, index));
}

Cx3Status cx3_implicit(Cx3Card *card, const RuetKind *kind, uint32_t number,
                       RuetObject **obj)
{
    *obj = cx3_find(card->core, kind->id, number);
    if (*obj) {
        return CX3_OK;
    }
    return cx3_claim(card, kind->id, number) ?:
               cx3_status(ruet_object_create_plain(&card->core->objects.root,
                                                   kind, obj));
}

void cx3_release(void *obj)
{
    if (obj && !((RuetObject *)obj)->users) {
        ruet_object_free(obj);
    }
}
