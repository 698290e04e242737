/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BARs: registers and doorbells */
#include "qemu/osdep.h"
#include "command.h"
#include "ring.h"
#include "hw/rdma-uet/trace.h"

/* What the error buffer starts with after a failure.  Any but 0 would do. */
#define FAILURE_WORD 0x01000000

/* Whether @offset is one of the @words registers from @first on. */
static bool registers_within(uint64_t offset, uint64_t first, unsigned words)
{
    return offset - first < words * sizeof(uint32_t);
}

static bool registers_access_ok(RuetCore *core, uint64_t offset, unsigned size)
{
    core->errors.input = RUET_INPUT_REGISTER;
    return (size == 4 && offset % 4 == 0) ||
           ruet_refuse(core, false,
                       "%u-byte access at 0x%" PRIx64
                       ": must be 32 bits and aligned",
                       size, offset);
}

uint64_t cx3_read_register(RuetCore *core, uint64_t offset, unsigned size)
{
    Cx3Card *card = cx3_card(core);
    bool owned = card->state.owned;

    if (!registers_access_ok(core, offset, size)) {
        return 0;
    }
    if (registers_within(offset, CX3_REG_COMMAND, CX3_HCR_WORDS)) {
        /*
         * A driver that waits reads this, and so keeps the card going.  Its
         * command then cannot time out because the host runs no other thread.
         */
        if (cx3_command_waits(card)) {
            cx3_commands_run(core);
            ruet_work(core);
        }
        return card->state.hcr[(offset - CX3_REG_COMMAND) / 4];
    }
    if (registers_within(offset, CX3_REG_ERRORS, CX3_ERROR_WORDS)) {
        return offset == CX3_REG_ERRORS && core->state == RUET_DEVICE_FAILED ?
                   FAILURE_WORD :
                   0;
    }
    switch (offset) {
    case CX3_REG_OWNER:
        card->state.owned = true;
        return owned;
    case CX3_REG_SEMAPHORE:
        return 0;
    default:
        return ruet_refuse(core, 0, "register 0x%" PRIx64 " cannot be read",
                           offset);
    }
}

static void registers_write_command(Cx3Card *card, unsigned word,
                                    uint32_t value)
{
    RuetCore *core = card->core;

    if (cx3_command_waits(card)) {
        ruet_guest_error(
            core, "command register, word %u: written while the go bit is set",
            word);
        return;
    }
    card->state.hcr[word] = value;
    if (cx3_command_waits(card)) {
        if (core->state == RUET_DEVICE_RESET) {
            core->state = RUET_DEVICE_RUNNING;
        }
        cx3_commands_run(core);
        ruet_work(core);
    }
}

void cx3_write_register(RuetCore *core, uint64_t offset, uint64_t value,
                        unsigned size)
{
    Cx3Card *card = cx3_card(core);

    /* The interrupt line is the machine's business. */
    if (registers_within(offset, CX3_REG_CLEAR_INT, 2) ||
        !registers_access_ok(core, offset, size)) {
        return;
    }
    if (registers_within(offset, CX3_REG_COMMAND, CX3_HCR_WORDS)) {
        registers_write_command(card, (offset - CX3_REG_COMMAND) / 4, value);
    } else if (offset == CX3_REG_OWNER) {
        card->state.owned = value;
    } else if (offset == CX3_REG_RESET) {
        ruet_core_reset(core);
    } else {
        ruet_guest_error(core, "register 0x%" PRIx64 " cannot be written",
                         offset);
    }
}

static bool doorbell_page_ok(const RuetObject *obj, uint32_t own, uint64_t page)
{
    return own == page ||
           ruet_refuse(obj->core, false,
                       "%s 0x%x: doorbell in page %" PRIu64 ": its page is %u",
                       ruet_object_name(obj), obj->number, page, own);
}

/* Each of these returns whether there may be work to do at once. */

static bool doorbell_send(RuetCore *core, uint64_t page, uint32_t value)
{
    RuetQp *qp = cx3_lookup(core, RUET_KIND_QP, value >> 8);

    if (!qp || !doorbell_page_ok(&qp->obj, cx3_object(qp)->qp.page, page)) {
        return false;
    }
    cx3_object(qp)->qp.rung = true;
    if (ruet_spin_send_doorbell(qp)) {
        ruet_qp_wake(qp);
        core->ops->defer(core->opaque);
        core->ops->yield_cpu(core->opaque);
        return false;
    }
    return !ruet_qp_postpone_doorbell(qp) && ruet_qp_send_doorbell(qp);
}

/* Without @consumer, which a 32-bit guest writes apart, the record counts. */
static bool doorbell_cq(RuetCore *core, uint64_t page, uint32_t value,
                        const uint32_t *consumer)
{
    RuetCq *cq = cx3_lookup(core, RUET_KIND_CQ, value & CX3_NUMBER_MASK);
    unsigned request = extract32(value, 24, 2);

    if (!cq || !doorbell_page_ok(&cq->obj, cx3_object(cq)->cq_page, page) ||
        !ruet_check_range(core, "a CQ doorbell's request", request,
                          CX3_DB_CQ_SOLICITED, CX3_DB_CQ_ANY) ||
        (consumer && !cx3_consume(&cq->ring, *consumer))) {
        return false;
    }
    ruet_cq_arm(cq, request == CX3_DB_CQ_SOLICITED);
    return true;
}

static bool doorbell_eq(RuetCore *core, uint32_t number, uint32_t value)
{
    RuetEq *eq = cx3_lookup(core, RUET_KIND_EQ, number);

    if (!eq || !cx3_consume(&eq->ring, value)) {
        return false;
    }
    if (value & CX3_DB_EQ_ARM) {
        cx3_object(eq)->eq_armed = true;
        if (eq->ring.index != eq->ring.driver_index) {
            ruet_eq_interrupt(eq);
        }
    }
    ruet_eq_kick(eq);
    if (cx3_card(core)->state.answer_waits) {
        cx3_commands_run(core);
    }
    return true;
}

static bool doorbell_ring(RuetCore *core, uint64_t page, unsigned offset,
                          uint64_t value, unsigned size)
{
    unsigned eq = (offset - CX3_DB_EQ) / 8;
    uint32_t low = value;

    if (offset == CX3_DB_SEND && size == 4) {
        return doorbell_send(core, page, low);
    }
    if (offset == CX3_DB_CQ && size >= 4) {
        return size == 8 ? doorbell_cq(core, page, value >> 32, &low) :
                           doorbell_cq(core, page, low, NULL);
    }
    if (offset == CX3_DB_CQ + 4 && size == 4) {
        return false;
    }
    if (page < CX3_EQ_PAGES && eq < 4 && offset % 8 == 0 && size == 4) {
        return doorbell_eq(core, page * 4 + eq, low);
    }
    return ruet_refuse(core, false,
                       "page %" PRIu64 " has no doorbell of %u bytes at 0x%x",
                       page, size, offset);
}

void cx3_write_doorbell(RuetCore *core, uint64_t offset, uint64_t value,
                        unsigned size)
{
    const Cx3State *state = &cx3_card(core)->state;
    unsigned shift = CX3_PAGE_SHIFT + state->hca[CX3_HCA_LOG_PAGE];
    unsigned within = extract64(offset, 0, shift);

    core->errors.input = RUET_INPUT_DOORBELL;
    /* Programs go on ringing until they learn that the card has failed. */
    if (core->state == RUET_DEVICE_FAILED) {
        return;
    }
    if (!state->open) {
        ruet_guest_error(core, "a doorbell must come after INIT_HCA");
        return;
    }
    trace_rdma_uet_doorbell(offset >> shift, within,
                            size == 8 ? value >> 32 : value);
    if (doorbell_ring(core, offset >> shift, within, value, size)) {
        ruet_work(core);
    }
}
