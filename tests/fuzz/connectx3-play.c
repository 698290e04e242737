/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a script has the guest do to a connectx3 */
#include "qemu/osdep.h"
#include "core/device.h"
#include "core/qp.h"
#include "connectx3-fixture.h"
#include "dma-checker.h"

/* A command that takes more runs than this is left to itself. */
#define MAX_COMMAND_RUNS 4

void hca_fixture_submit(Fixture *s, const HcaCommand *command)
{
    HcaFixture *h = s->connectx3;
    Bus *bus = s->card->bus;

    hca_checker_begin(command);
    hca_post(h->hca, command);
    fixture_after_entry(s);
    for (int i = 0; (h->status = hca_poll(h->hca)) < 0 && i < MAX_COMMAND_RUNS;
         i++) {
        /* Meanwhile, traffic may overwrite what the command is to read. */
        dma_checker_allow_all();
        fake_step(bus, fake_now(bus));
        fixture_after_entry(s);
    }
    hca_checker_end(h->status == HCA_OK);
}

static void play_command(Fixture *s, Step step)
{
    CommandHead head;
    HcaCommand command;

    step_read(&step, &head, sizeof(head));
    command = (HcaCommand){
        .opcode = be16_to_cpu(head.opcode) % 4096,
        .modifier = be32_to_cpu(head.modifier),
        .variant = head.variant % 16,
        .by_event = head.flags & COMMAND_BY_EVENT,
        .input = be64_to_cpu(head.input),
    };
    if (head.flags & COMMAND_MAILBOX && step.size > sizeof(head)) {
        command.mailbox = (uint8_t *)step.data + sizeof(head);
        command.size = MIN(step.size - sizeof(head), HCA_PAGE);
    }
    hca_fixture_submit(s, &command);
}

/* Step.which chooses a register, and Access.page is an offset from there. */
static void play_register(Fixture *s, const Step *step)
{
    const Hca *hca = s->connectx3->hca;
    const uint32_t registers[] = {
        HCA_RESET,     HCA_COMMAND,          HCA_CONTROL,       HCA_OWNER,
        HCA_SEMAPHORE, hca->clear_interrupt, hca->error_buffer, hca->clock,
    };
    uint32_t offset = registers[step->which % ARRAY_SIZE(registers)];
    unsigned size;
    Access access;

    step_read(step, &access, sizeof(access));
    offset += le16_to_cpu(access.page);
    size = 1 << (access.odd_size + 2) % 4;
    if (access.read & 1) {
        cx3_read_register(fake_core(s->card->bus), offset, size);
        return;
    }
    /* The checker cannot follow a command that is started in this way. */
    if (offset + size > HCA_CONTROL && offset < HCA_CONTROL + 4) {
        dma_checker_allow_all();
    }
    cx3_write_register(fake_core(s->card->bus), offset,
                       le32_to_cpu(access.value), size);
}

static void play_poke(Fixture *s, Step step)
{
    HcaFixture *h = s->connectx3;
    uint64_t page = bus_ram(s->card->bus) + step.which * HCA_PAGE;
    uint16_t offset = step_shift(&step) % HCA_PAGE;

    if (step.which == POKE_MTT) {
        page = hca_mtt_address(h->hca, 0);
    } else if (step.which == POKE_MPT) {
        page = ROUND_DOWN(hca_mpt_address(h->hca, h->mr->key), HCA_PAGE);
    }
    if (step.size) {
        bus_write(s->card->bus, page + offset, step.data, step.size);
    }
}

/* Every fixture has a QP, and all but an RSS QP have a buffer. */
static HcaQp *choose_qp(Fixture *s, unsigned which, bool with_rings)
{
    for (;; which++) {
        HcaQp *qp = s->connectx3->qps[which % SLOT_LIMIT];

        if (qp && (qp->sq.buffer.size || !with_rings)) {
            return qp;
        }
    }
}

static void play_send(Fixture *s, const Step *step)
{
    HcaQp *qp = choose_qp(s, step->which, true);
    const RuetQp *card_qp = ruet_object_by_number(fake_core(s->card->bus),
                                                  RUET_KIND_QP, qp->number);
    uint8_t wqe[HCA_MAX_WQE];
    size_t size;

    step_read(step, wqe, sizeof(wqe));
    size = MAX(wqe[7] % 64, 1) * 16;
    hca_push_wqe(qp, wqe, qp->type == QP_RAW ? size : MIN(size, qp->sq.stride));
    s->rings_abused |=
        card_qp && qp->sq.index - card_qp->sq.index >= qp->sq.entries;
    hca_doorbell(qp);
}

/* An SRQ's entries are filled in turn, whatever their links say. */
static void play_recv(Fixture *s, const Step *step)
{
    HcaQp *qp = choose_qp(s, step->which, true);
    HcaRing *ring = qp->srq ?: &qp->rq;
    uint8_t entry[HCA_MAX_WQE];

    if (ring->entries) {
        step_read(step, entry, ring->stride);
        hca_push_recv(ring, entry);
    }
}

/* Step.which chooses a QP, one of its rings, and the entries or the record. */
static void play_scribble(Fixture *s, Step step)
{
    HcaQp *qp = choose_qp(s, step.which / 4, true);
    HcaRing *ring = step.which & 1 ? qp->recv_cq : qp->srq ?: &qp->rq;
    uint64_t offset = step_shift(&step) % ring->buffer.size;

    if (step.which & 2 && ring->record && step.size) {
        bus_write(s->card->bus, ring->record, step.data, MIN(step.size, 4));
    } else {
        buffer_write(qp->hca, &ring->buffer, offset, step.data,
                     MIN(step.size, ring->buffer.size - offset));
    }
}

/* Access.page counts from a process's own, and Access.read is a second word. */
static void play_doorbell(Fixture *s, const Step *step)
{
    uint64_t page, value;
    unsigned size;
    Access access;

    step_read(step, &access, sizeof(access));
    page = (le16_to_cpu(access.page) + USER_PAGE) % 512;
    size = 1 << (access.odd_size + 2) % 4;
    value = le32_to_cpu(access.value);
    s->privileged |= page < KERNEL_PAGE;
    cx3_write_doorbell(fake_core(s->card->bus),
                       page * HCA_PAGE + step->which +
                           (page < KERNEL_PAGE ? DOORBELL_EQ : 0),
                       size == 8 ? value << 32 | access.read : value, size);
}

static void drain_eq(Fixture *s, HcaRing *eq)
{
    uint32_t end = eq->index + eq->entries;
    uint8_t entry[32];

    while (eq->index != end && hca_ring_take(eq, entry)) {
        /* The events are of no use to a script. */
    }
    hca_eq_update(eq, true);
    fixture_after_entry(s);
}

static void play_poll(Fixture *s, unsigned arm)
{
    HcaFixture *h = s->connectx3;
    HcaCqe cqe;

    for (unsigned i = 0; i < h->cq->entries && hca_cq_poll(h->cq, &cqe); i++) {
        *(cqe.syndrome ? &s->failures : &s->successes) += 1;
    }
    drain_eq(s, h->eq);
    drain_eq(s, h->hca->events);
    if (arm) {
        hca_cq_arm(h->cq, arm & 1 ? ARM_ANY : ARM_SOLICITED);
    }
}

static void modify(Fixture *s, HcaQp *qp, uint16_t opcode)
{
    HcaCommand command = hca_qp_command(qp, opcode);

    /* Asks for an event when the send queue has drained. */
    command.modifier |= opcode == RTS2SQD_QP ? 1U << 31 : 0;
    hca_fixture_submit(s, &command);
}

/* Step.which chooses among the commands that have built the fixture. */
static void play_destroy(Fixture *s, unsigned which)
{
    HcaFixture *h = s->connectx3;
    HcaCommand command = { 0 };

    while (!command.opcode) {
        command = hca_inverse(
            &g_array_index(h->hca->history, HcaCommand, which++ % h->commands));
    }
    /* No process can take an EQ away. */
    s->privileged |= command.opcode == HW2SW_EQ;
    hca_fixture_submit(s, &command);
}

void hca_fixture_play(Fixture *s, Step step)
{
    static const uint16_t transitions[8] = {
        TO_RST_QP,  INIT2INIT_QP, SQERR2RTS_QP, RTS2RTS_QP,
        RTS2SQD_QP, SQD2RTS_QP,   TO_ERR_QP,    SQD2SQD_QP,
    };
    static const uint16_t restart[] = { TO_RST_QP, RST2INIT_QP, INIT2RTR_QP,
                                        RTR2RTS_QP };
    HcaQp *qp = choose_qp(s, step.which, false);

    if (step.action <= DO_POKE) {
        hca_checker_unforbid();
    }
    switch (step.action) {
    case DO_COMMAND:
        play_command(s, step);
        break;
    case DO_REGISTER:
        play_register(s, &step);
        break;
    case DO_POKE:
        play_poke(s, step);
        break;
    case DO_SEND:
        play_send(s, &step);
        break;
    case DO_RECV:
        play_recv(s, &step);
        break;
    case DO_SCRIBBLE:
        play_scribble(s, step);
        break;
    case DO_DOORBELL:
        play_doorbell(s, &step);
        break;
    case DO_POLL:
        play_poll(s, step.which);
        break;
    case DO_STATE:
        modify(s, qp, transitions[step_shift(&step) % 8]);
        break;
    case DO_RESTART:
        for (size_t i = 0; i < ARRAY_SIZE(restart); i++) {
            modify(s, qp, restart[i]);
        }
        break;
    default:
        play_destroy(s, step.which);
    }
}
