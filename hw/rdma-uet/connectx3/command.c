/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command register: dispatch, mailboxes and answers */
#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "hw/rdma-uet/faults/faults.h"
#include "command.h"
#include "ring.h"
#include "hw/rdma-uet/trace.h"

static const Cx3Command *const command_tables[] = {
    cx3_firmware_commands,   cx3_icm_commands,   cx3_key_commands,
    cx3_queue_commands,      cx3_qp_commands,    cx3_port_commands,
    cx3_statistics_commands, cx3_group_commands, cx3_rule_commands,
};

/* By @name or, if that is NULL, by @opcode. */
static const Cx3Command *command_find(unsigned opcode, const char *name)
{
    for (unsigned i = 0; i < ARRAY_SIZE(command_tables); i++) {
        for (const Cx3Command *c = command_tables[i]; c->name; c++) {
            if (name ? !strcmp(c->name, name) : c->opcode == opcode) {
                return c;
            }
        }
    }
    return NULL;
}

unsigned cx3_command_opcode(const char *name)
{
    const Cx3Command *command = command_find(0, name);

    return command ? command->opcode : 0;
}

Cx3Status cx3_status(RuetStatus status)
{
    static const Cx3Status statuses[] = {
        [RUET_OK] = CX3_OK,
        [RUET_ERR_UNSUPPORTED] = CX3_BAD_PARAMETER,
        [RUET_ERR_INVALID] = CX3_BAD_PARAMETER,
        [RUET_ERR_HANDLE] = CX3_BAD_RESOURCE,
        [RUET_ERR_BUSY] = CX3_RESOURCE_BUSY,
        [RUET_ERR_NO_RESOURCES] = CX3_EXCEEDS_LIMIT,
        [RUET_ERR_STATE] = CX3_BAD_QP_STATE,
        [RUET_ERR_DENIED] = CX3_BAD_RESOURCE,
        [RUET_ERR_DMA] = CX3_ICM_ERROR,
        [RUET_ERR_EXISTS] = CX3_BAD_RESOURCE_STATE,
    };

    return status == RUET_PAUSED ? CX3_PAUSED : statuses[status];
}

static uint64_t command_parameter(const Cx3Card *card, unsigned word)
{
    return (uint64_t)card->state.hcr[word] << 32 | card->state.hcr[word + 1];
}

static Cx3Status command_refuse_mailbox(RuetCore *core, uint64_t addr)
{
    return ruet_refuse(core, CX3_BAD_PARAMETER,
                       "mailbox at 0x%" PRIx64 ": DMA error", addr);
}

static Cx3Status command_call(Cx3Call *call, const Cx3Command *command)
{
    Cx3Pause *pause = &call->card->pause;
    uint64_t output = command_parameter(call->card, CX3_HCR_OUTPUT);
    RuetCore *core = call->core;
    uint8_t out[CX3_MAILBOX_SIZE];
    Cx3Status status;

    if (!command->early && !call->card->state.open) {
        return ruet_refuse(core, CX3_BAD_SYSTEM_STATE,
                           "it must come after INIT_HCA");
    }
    if (!pause->paused && command->in_size &&
        !ruet_dma_read(core, call->input, pause->mailbox, command->in_size)) {
        return command_refuse_mailbox(core, call->input);
    }
    memset(out, 0, command->out_size);
    call->in = pause->mailbox;
    call->out = out;
    call->out_size = command->out_size;
    status = command->run ? command->run(call) : CX3_OK;
    call->out = NULL;
    if (!status && call->out_size &&
        !ruet_dma_write(core, output, out, call->out_size)) {
        return command_refuse_mailbox(core, output);
    }
    return status;
}

/* Clears the go bit, and leaves the toggle bit as the driver wrote it. */
static void command_finish(Cx3Card *card)
{
    card->state.hcr[CX3_HCR_CONTROL] &= ~CX3_HCR_GO;
    card->state.answer_waits = false;
    card->state.commands++;
}

static void command_set_status(Cx3Card *card, Cx3Status status)
{
    uint32_t *control = &card->state.hcr[CX3_HCR_CONTROL];

    *control = deposit32(*control, 24, 8, status);
    card->pause.paused = false;
    ruet_budget_abandon(card->core);
}

/* Returns false if the EQ is full, and so the command cannot end yet. */
static bool command_send_event(Cx3Card *card)
{
    const uint32_t *hcr = card->state.hcr;
    uint8_t eqe[CX3_ENTRY_SIZE] = { [CX3_EQE_TYPE] = CX3_EVENT_COMMAND };
    RuetEq *eq = card->core->events.async;

    if (!eq) {
        return ruet_refuse(
            card->core, true,
            "a command wants an event, and MAP_EQ has named no EQ");
    }
    if (ruet_ring_room(&eq->ring) == RUET_RING_WAIT) {
        return false;
    }
    stw_be_p(eqe + CX3_EQE_TOKEN, hcr[CX3_HCR_TOKEN] >> 16);
    eqe[CX3_EQE_STATUS] = hcr[CX3_HCR_CONTROL] >> 24;
    stq_be_p(eqe + CX3_EQE_OUTPUT, command_parameter(card, CX3_HCR_OUTPUT));
    smp_wmb(); /* the mailbox is whole before the event tells of it */
    if (cx3_write_entry(&eq->ring, eqe)) {
        eq->ring.index++;
        ruet_eq_interrupt(eq);
    } else {
        ruet_device_fail(card->core, "an event queue is unusable");
    }
    return true;
}

/* Returns whether the command has its status. */
static bool command_execute(Cx3Card *card)
{
    uint32_t *hcr = card->state.hcr;
    RuetCore *core = card->core;
    Cx3Call call = {
        .core = core,
        .card = card,
        .root = &core->objects.root,
        .opcode = extract32(hcr[CX3_HCR_CONTROL], 0, 12),
        .variant = extract32(hcr[CX3_HCR_CONTROL], 12, 4),
        .modifier = hcr[CX3_HCR_MODIFIER],
        .input = command_parameter(card, CX3_HCR_INPUT),
    };
    const Cx3Command *command = command_find(call.opcode, NULL);
    Cx3Status status = CX3_OK;

    if (!card->pause.paused) {
        status = cx3_status(
            ruet_fault_command(core, call.opcode, card->state.commands));
        if (ruet_faults_stalled(core) || !ruet_running(core)) {
            return false;
        }
        card->pause.has_entry = false;
        card->pause.progress = 0;
    }
    if (!command) {
        status = ruet_refuse(core, CX3_BAD_OPCODE, "unknown command 0x%x",
                             call.opcode);
    } else if (!status) {
        core->errors.command = command->name;
        /* The card cannot tell a process's objects from the driver's own. */
        core->objects.reserve_open = true;
        status = command_call(&call, command);
        core->errors.command = NULL;
    }
    if (status == CX3_PAUSED) {
        card->pause.paused = true;
        return false;
    }

    trace_rdma_uet_cx3_command(command ? command->name : "unknown",
                               call.variant, call.modifier, status);
    if (!call.out_size) {
        hcr[CX3_HCR_OUTPUT] = call.result >> 32;
        hcr[CX3_HCR_OUTPUT + 1] = call.result;
    }
    command_set_status(card, status);
    return true;
}

static void command_advance(Cx3Card *card)
{
    Cx3State *state = &card->state;

    state->answer_waits = state->answer_waits || command_execute(card);
    if (state->answer_waits &&
        (!(state->hcr[CX3_HCR_CONTROL] & CX3_HCR_EVENT) ||
         command_send_event(card))) {
        command_finish(card);
    }
}

static bool command_ready(const Cx3Card *card)
{
    const RuetCore *core = card->core;

    return cx3_command_waits(card) && ruet_running(core) && !core->stopped &&
           !ruet_faults_stalled(core);
}

void cx3_commands_run(RuetCore *core)
{
    Cx3Card *card = cx3_card(core);
    bool caught_up;

    core->errors.input = RUET_INPUT_COMMAND;
    ruet_budget_open(core);
    caught_up = ruet_device_catch_up(core);
    if (caught_up && command_ready(card) && !ruet_budget_spent(core)) {
        command_advance(card);
    }
    ruet_budget_close(core);

    if (core->state == RUET_DEVICE_FAILED && cx3_command_waits(card)) {
        command_set_status(card, CX3_INTERNAL_ERROR);
        command_finish(card);
    }
    /* An answer that waits is sent when the EQ's doorbell makes room. */
    if (!caught_up || core->budget.garbage ||
        (command_ready(card) && !card->state.answer_waits)) {
        core->ops->defer(core->opaque);
    }
}
