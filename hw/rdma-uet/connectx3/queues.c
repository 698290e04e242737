/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for EQs, CQs and SRQs */
#include "qemu/osdep.h"
#include "command.h"
#include "ring.h"

#define FILL_ENTRIES 512
/* The flags of a CQ's context that ask for something */
#define CQC_FLAGS_MASK 0x00ff0000
#define MAP_EQ_UNMAP   (1U << 31)

/*
 * The driver knows a new entry of a CQ or EQ by its owner bit alone.  So the
 * card marks a whole lap of @ring, from index @first on, as not yet written.
 */
static Cx3Status queues_mark_lap(Cx3Call *call, RuetRing *ring, uint32_t first)
{
    uint8_t chunk[FILL_ENTRIES][CX3_ENTRY_SIZE] = { 0 };
    Cx3Pause *pause = &call->card->pause;
    uint32_t end = first + ring->entries;
    uint32_t next = pause->progress;

    /* A CQ that is being resized goes on filling during a pause. */
    if (!pause->paused || next - first > ring->entries) {
        next = first;
    }
    while (next != end) {
        uint32_t count = MIN(end - next, ring->entries - next % ring->entries);

        count = MIN(count, FILL_ENTRIES);
        for (uint32_t i = 0; i < count; i++) {
            chunk[i][CX3_ENTRY_SIZE - 1] =
                next & ring->entries ? 0 : CX3_ENTRY_OWNER;
        }
        if (!cx3_copy_entry(ring, next, chunk, (size_t)count * CX3_ENTRY_SIZE,
                            RUET_TO_GUEST)) {
            return CX3_ICM_ERROR;
        }
        next += count;
        if (next != end && ruet_budget_spent(call->core)) {
            pause->progress = next;
            return CX3_PAUSED;
        }
    }
    return CX3_OK;
}

/* This comes before the queue exists, so that a pause leaves nothing behind. */
static Cx3Status queues_prepare_ring(Cx3Call *call, const RuetRingDesc *desc,
                                     RuetRingType type)
{
    RuetRing ring = { 0 };
    Cx3Status status =
        cx3_status(ruet_ring_init(&ring, &call->root->obj, desc, type)) ?:
            queues_mark_lap(call, &ring, 0);

    ruet_ring_finalize(&ring);
    return status;
}

static Cx3Status queues_destroy(Cx3Call *call, enum ruet_kind kind)
{
    RuetObject *obj = cx3_lookup(call->core, kind, call->modifier);

    return obj ? cx3_status(ruet_object_destroy(obj)) : CX3_BAD_RESOURCE_STATE;
}

static Cx3Status eq_give(Cx3Call *call)
{
    const uint8_t *context = call->in;
    RuetEqArgs args = {
        .ring = cx3_ring_desc(context + CX3_EQC_PAGES,
                              context[CX3_EQC_LOG_SIZE], CX3_ENTRY_SIZE),
        .vector = context[CX3_EQC_VECTOR],
    };
    Cx3Status status = cx3_claim(call->card, RUET_KIND_EQ, call->modifier) ?:
                           queues_prepare_ring(call, &args.ring, RUET_RING_EQ);
    RuetObject *made;

    call->card->next.eq_armed = true;
    return status ?: cx3_status(ruet_eq_create(call->root, &args, &made));
}

static Cx3Status eq_take_back(Cx3Call *call)
{
    return queues_destroy(call, RUET_KIND_EQ);
}

/* The input is a mask of events.  Linux's has all that the card can raise. */
static Cx3Status eq_map(Cx3Call *call)
{
    RuetEq *eq =
        cx3_lookup(call->core, RUET_KIND_EQ, call->modifier & ~MAP_EQ_UNMAP);

    if (!eq) {
        return CX3_BAD_RESOURCE;
    }
    if (!(call->modifier & MAP_EQ_UNMAP)) {
        ruet_events_set_async(call->core, eq);
    } else if (eq == call->core->events.async) {
        ruet_events_set_async(call->core, NULL);
    }
    return CX3_OK;
}

static RuetRingDesc cq_ring_desc(const uint8_t *context, uint64_t record)
{
    RuetRingDesc desc = cx3_ring_desc(
        context + CX3_CQC_PAGES, context[CX3_CQC_SIZE_PAGE], CX3_ENTRY_SIZE);

    desc.record = record;
    return desc;
}

static void cq_set_moderation(RuetCq *cq, const uint8_t *context)
{
    cq->count = lduw_be_p(context + CX3_CQC_COUNT);
    cq->period_us = lduw_be_p(context + CX3_CQC_PERIOD);
}

static Cx3Status cq_give(Cx3Call *call)
{
    const uint8_t *context = call->in;
    uint32_t flags = ldl_be_p(context + CX3_CQC_FLAGS) & CQC_FLAGS_MASK;
    const RuetObject *eq =
        cx3_lookup(call->core, RUET_KIND_EQ, context[CX3_CQC_EQ]);
    RuetCqArgs args = {
        .ring = cq_ring_desc(context, ldq_be_p(context + CX3_CQC_RECORD)),
        .eq = eq ? eq->handle : 0,
        .flags = flags & CX3_CQC_TIMESTAMPS ? RUET_CQ_TIMESTAMPS : 0,
    };
    RuetObject *made;
    Cx3Status status;

    if (!eq) {
        return CX3_BAD_RESOURCE;
    }
    if (!ruet_check_bits(call->core, "flags", flags, CX3_CQC_TIMESTAMPS)) {
        return CX3_BAD_PARAMETER;
    }
    status = cx3_claim(call->card, RUET_KIND_CQ, call->modifier) ?:
                 queues_prepare_ring(call, &args.ring, RUET_RING_CQ);
    if (status) {
        return status;
    }
    call->card->next.cq_page =
        ldl_be_p(context + CX3_CQC_SIZE_PAGE) & CX3_NUMBER_MASK;
    status = cx3_status(ruet_cq_create(call->root, &args, &made));
    if (!status) {
        cq_set_moderation(container_of(made, RuetCq, obj), context);
    }
    return status;
}

static Cx3Status cq_take_back(Cx3Call *call)
{
    return queues_destroy(call, RUET_KIND_CQ);
}

/*
 * A CQE in the old ring marks its end, and the index carries on in the new one.
 * The driver itself moves the CQEs that it has not polled, each one place on.
 */
static Cx3Status cq_switch_rings(Cx3Call *call, RuetCq *cq, RuetRing *ring)
{
    uint8_t marker[CX3_ENTRY_SIZE] = { [CX3_CQE_OPCODE] = CX3_OP_RESIZE };
    RuetRing old = cq->ring;
    Cx3Status status;
    uint32_t count;

    if (cq->failed || !ruet_ring_unconsumed(&cq->ring, &count)) {
        return ruet_refuse(call->core, CX3_BAD_RESOURCE_STATE,
                           "CQ 0x%x is unusable", cq->obj.number);
    }
    if (count >= MIN(old.entries, ring->entries)) {
        return ruet_refuse(
            call->core, CX3_BAD_SIZE,
            "CQ 0x%x: from %u to %u entries: both must be over the %u that await polling",
            cq->obj.number, old.entries, ring->entries, count);
    }
    status = queues_mark_lap(call, ring, old.index + 1);
    if (status) {
        return status;
    }
    if (!cx3_write_entry(&cq->ring, marker)) {
        return CX3_ICM_ERROR;
    }
    ring->index = old.index + 1;
    ring->driver_index = ring->index - count;
    cq->ring = *ring;
    *ring = old;
    return CX3_OK;
}

static Cx3Status cq_resize(Cx3Call *call, RuetCq *cq)
{
    RuetRingDesc desc = cq_ring_desc(call->in, cq->ring.record);
    RuetRing ring = { 0 };
    Cx3Status status =
        cx3_status(ruet_ring_init(&ring, &cq->obj, &desc, RUET_RING_CQ)) ?:
            cq_switch_rings(call, cq, &ring);

    ruet_ring_finalize(&ring);
    return status;
}

static Cx3Status cq_modify(Cx3Call *call)
{
    RuetCq *cq = cx3_lookup(call->core, RUET_KIND_CQ, call->modifier);

    if (!cq) {
        return CX3_BAD_RESOURCE;
    }
    if (!ruet_check_range(call->core, "the opcode modifier", call->variant,
                          CX3_MODIFY_CQ_RESIZE, CX3_MODIFY_CQ_MODERATION)) {
        return CX3_BAD_PARAMETER;
    }
    if (call->variant == CX3_MODIFY_CQ_RESIZE) {
        return cq_resize(call, cq);
    }
    cq_set_moderation(cq, call->in);
    return CX3_OK;
}

static Cx3Status srq_create(Cx3Call *call, const RuetObject *pd,
                            const RuetObject *xrcd)
{
    const uint8_t *context = call->in;
    RuetSrqArgs args = {
        .ring = cx3_ring_desc(
            context + CX3_SRQC_PAGES, context[CX3_SRQC_LOG_SIZE] & 0xf,
            CX3_SEGMENT << (context[CX3_SRQC_LOG_STRIDE] & 7)),
        .pd = pd->handle,
    };
    RuetObject *made;

    args.ring.record = ldq_be_p(context + CX3_SRQC_RECORD);
    if (xrcd) {
        const RuetObject *cq =
            cx3_lookup(call->core, RUET_KIND_CQ,
                       ldl_be_p(context + CX3_SRQC_CQ) & CX3_NUMBER_MASK);

        if (!cq) {
            return CX3_BAD_RESOURCE;
        }
        args.cq = cq->handle;
        args.xrcd = xrcd->handle;
    }
    return cx3_claim(call->card, RUET_KIND_SRQ, call->modifier) ?:
               cx3_status(ruet_srq_create(call->root, &args, &made));
}

static Cx3Status srq_give(Cx3Call *call)
{
    uint32_t domain = lduw_be_p(call->in + CX3_SRQC_XRCD);
    RuetObject *pd = NULL, *xrcd = NULL;
    Cx3Status status =
        cx3_implicit(call->card, &ruet_pd_kind,
                     ldl_be_p(call->in + CX3_SRQC_PD) & CX3_NUMBER_MASK, &pd);

    if (!status && domain) {
        status = cx3_implicit(call->card, &ruet_xrcd_kind, domain, &xrcd);
    }
    status = status ?: srq_create(call, pd, xrcd);
    cx3_release(pd);
    cx3_release(xrcd);
    return status;
}

static Cx3Status srq_take_back(Cx3Call *call)
{
    const RuetSrq *srq = cx3_find(call->core, RUET_KIND_SRQ, call->modifier);
    RuetXrcd *xrcd = srq ? srq->xrcd : NULL;
    RuetPd *pd = srq ? srq->pd : NULL;
    Cx3Status status = queues_destroy(call, RUET_KIND_SRQ);

    cx3_release(pd);
    cx3_release(xrcd);
    return status;
}

static Cx3Status srq_arm(Cx3Call *call)
{
    RuetSrq *srq = cx3_lookup(call->core, RUET_KIND_SRQ, call->modifier);
    uint32_t limit = MIN(call->input, UINT32_MAX);
    RuetStatus status;

    if (!srq) {
        return CX3_BAD_RESOURCE;
    }
    status = ruet_srq_check_limit(srq, limit, srq->ring.entries);
    if (!status) {
        srq->limit = limit;
    }
    return status == RUET_ERR_STATE ? CX3_BAD_RESOURCE_STATE :
                                      cx3_status(status);
}

static Cx3Status srq_query(Cx3Call *call)
{
    const RuetSrq *srq = cx3_lookup(call->core, RUET_KIND_SRQ, call->modifier);

    if (!srq) {
        return CX3_BAD_RESOURCE;
    }
    stl_be_p(call->out + CX3_SRQC_LOG_SIZE,
             ctz32(srq->ring.entries) << 24 | srq->obj.number);
    stl_be_p(call->out + CX3_SRQC_PD, srq->pd->obj.number);
    stw_be_p(call->out + CX3_SRQC_LIMIT, srq->limit);
    return CX3_OK;
}

const Cx3Command cx3_queue_commands[] = {
    { CX3_COMMAND(SW2HW_EQ, eq_give), .in_size = CX3_QUEUE_CONTEXT_SIZE },
    { CX3_COMMAND(HW2SW_EQ, eq_take_back) },
    { CX3_COMMAND(MAP_EQ, eq_map) },
    { CX3_COMMAND(SW2HW_CQ, cq_give), .in_size = CX3_QUEUE_CONTEXT_SIZE },
    { CX3_COMMAND(HW2SW_CQ, cq_take_back) },
    { CX3_COMMAND(MODIFY_CQ, cq_modify), .in_size = CX3_QUEUE_CONTEXT_SIZE },
    { CX3_COMMAND(SW2HW_SRQ, srq_give), .in_size = CX3_QUEUE_CONTEXT_SIZE },
    { CX3_COMMAND(HW2SW_SRQ, srq_take_back) },
    { CX3_COMMAND(ARM_SRQ, srq_arm) },
    { CX3_COMMAND(QUERY_SRQ, srq_query), .out_size = CX3_QUEUE_CONTEXT_SIZE },
    {},
};
