/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the interface adds to a card's saved state */
#include "qemu/osdep.h"
#include "qemu/bitmap.h"
#include "hw/rdma-uet/core/stats.h"
#include "hw/rdma-uet/core/stream.h"
#include "card.h"

#define FIRST_FORMAT 2

static void state_visit_port(RuetStream *s, RuetPort *port)
{
    Cx3Port *own = cx3_port(port);

    ruet_stream_subject(s, "port", port->number);
    for (unsigned i = 0; i < CX3_PORT_TABLE_SIZE; i++) {
        VISIT(s, 64, own->macs[i]);
        VISIT(s, 32, own->vlans[i]);
    }
    for (unsigned way = 0; way < RUET_DIRECTIONS; way++) {
        for (unsigned priority = 0; priority < CX3_PRIORITIES; priority++) {
            for (unsigned stat = 0; stat < CX3_WIRE_STATS; stat++) {
                VISIT(s, 64, own->wire[way][priority][stat]);
            }
        }
        for (unsigned status = 0; status < CX3_WC_STATUSES; status++) {
            VISIT(s, 32, own->errors[way][status]);
        }
    }
    ruet_visit_stats(s, own->cleared);
    if (s->loading) {
        cx3_port_apply_macs(port);
    }
}

static void state_visit_lent(RuetStream *s, Cx3Card *card)
{
    uint32_t size = cx3_table_size(card, CX3_HCA_LOG_MPTS);
    uint32_t count = bitmap_count_one(card->lent_mpts, size);
    uint32_t index = 0;

    ruet_stream_subject(s, "the MPT", 0);
    for (VISIT_RANGE(s, 32, count, 0, size); count && ruet_stream_ok(s);
         count--) {
        if (!s->loading) {
            index = find_next_bit(card->lent_mpts, size, index);
        }
        set_bit(VISIT_RANGE(s, 32, index, 0, size - 1), card->lent_mpts);
        index++;
    }
}

/* What exists between INIT_HCA and CLOSE_HCA */
static void state_visit_open(RuetStream *s, Cx3Card *card)
{
    Cx3State *state = &card->state;
    uint8_t hca[CX3_HCA_SIZE];

    memcpy(hca, state->hca, sizeof(hca));
    VISIT_BYTES(s, hca);
    if (ruet_stream_restoring(s) && !cx3_open(card, hca)) {
        ruet_stream_refused(s);
    }
    if (!ruet_stream_ok(s)) {
        return;
    }
    VISIT_RANGE(s, 32, state->special_qps, 0, CX3_NUMBER_MASK);
    VISIT(s, 32, state->cq_overruns);
    for (unsigned i = 0; i < s->core->config.ports; i++) {
        state_visit_port(s, &s->core->ports[i]);
    }
    state_visit_lent(s, card);
    cx3_visit_mcgs(s);
}

void cx3_visit(RuetStream *s)
{
    Cx3Card *card = cx3_card(s->core);
    Cx3State *state = &card->state;
    bool open = state->open;

    ruet_stream_require(s, s->version >= FIRST_FORMAT,
                        "the format is older than this card");
    for (unsigned i = 0; i < CX3_HCR_WORDS; i++) {
        VISIT(s, 32, state->hcr[i]);
    }
    VISIT(s, 32, state->commands);
    VISIT_RANGE(s, 8, state->answer_waits, 0, cx3_command_waits(card));
    VISIT_BOOL(s, state->owned);
    if (s->core->state == RUET_DEVICE_RESET) {
        ruet_stream_require(s, !cx3_command_waits(card),
                            "a command waits on a card that is in reset");
        return;
    }
    if (VISIT_BOOL(s, open)) {
        state_visit_open(s, card);
    }
    cx3_visit_icm(s);
}

static void state_visit_qp(RuetStream *s, Cx3Qp *qp)
{
    VISIT_RANGE(s, 32, qp->page, 0, CX3_NUMBER_MASK);
    VISIT_BOOL(s, qp->rung);
    VISIT_BOOL(s, qp->prebuilt);
    VISIT_BOOL(s, qp->may_register);
    VISIT_BOOL(s, qp->strip_vlan);
    VISIT_BOOL(s, qp->keep_fcs);
    VISIT_BOOL(s, qp->watched);
    VISIT_BYTES(s, qp->path);
}

void cx3_visit_object(RuetStream *s, RuetObject *obj)
{
    Cx3Card *card = cx3_card(s->core);
    Cx3Object *own = obj ? cx3_object(obj) : &card->next;
    enum ruet_kind kind = s->kind->id;
    uint32_t number = obj ? obj->number : 0;

    if (!ruet_stream_require(s,
                             card->state.open && (cx3_is_numbered(kind) ||
                                                  kind == RUET_KIND_GID ||
                                                  kind == RUET_KIND_FLOW),
                             "this card has no such objects, or is not open") ||
        !cx3_is_numbered(kind)) {
        return;
    }
    VISIT(s, 32, number);
    if (ruet_stream_restoring(s) && cx3_claim(card, kind, number)) {
        ruet_stream_refused(s);
    }
    if (!ruet_stream_ok(s)) {
        return; /* Cx3Card.next still has the last object, of any kind */
    }

    switch (kind) {
    case RUET_KIND_QP:
        state_visit_qp(s, &own->qp);
        break;
    case RUET_KIND_EQ:
        VISIT_BOOL(s, own->eq_armed);
        break;
    case RUET_KIND_CQ:
        VISIT(s, 32, own->cq_page);
        break;
    case RUET_KIND_SRQ:
        VISIT(s, 16, own->srq_next);
        break;
    case RUET_KIND_MR:
    case RUET_KIND_MW:
        VISIT_BYTES(s, own->mpt);
        break;
    default:
        break;
    }
}

void cx3_visit_ring(RuetStream *s, RuetRingDesc *desc)
{
    VISIT(s, 32, desc->offset);
    VISIT(s, 64, desc->record);
}
