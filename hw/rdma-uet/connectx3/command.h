/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands, and what their handlers share */
#ifndef HW_RDMA_UET_CONNECTX3_COMMAND_H
#define HW_RDMA_UET_CONNECTX3_COMMAND_H

#include "card.h"

/* A handler's status that the guest never sees: see core/budget.h. */
#define CX3_PAUSED ((Cx3Status)RUET_PAUSED)

typedef struct Cx3Call {
    RuetCore *core;
    Cx3Card *card;
    RuetContext *root; /* which has every object */
    Cx3Opcode opcode;
    uint8_t variant;   /* the opcode's modifier */
    uint32_t modifier; /* the input's */
    uint64_t input;
    const uint8_t *in; /* a copy of the mailbox at @input */
    uint8_t *out;      /* starts zeroed */
    size_t out_size;   /* how much of that goes to the output mailbox */
    uint64_t result;   /* of a command that has no output mailbox */
} Cx3Call;

typedef struct Cx3Command {
    Cx3Opcode opcode;
    const char *name;
    Cx3Status (*run)(Cx3Call *call); /* NULL if there is nothing to do */
    uint16_t in_size;
    uint16_t out_size;
    bool early; /* it may come before INIT_HCA */
} Cx3Command;

#define CX3_COMMAND(op, handler) \
    .opcode = CX3_CMD_##op, .name = #op, .run = (handler)

/* Each ends with a command that has no name. */
extern const Cx3Command cx3_firmware_commands[], cx3_icm_commands[],
    cx3_key_commands[], cx3_queue_commands[], cx3_qp_commands[],
    cx3_port_commands[], cx3_statistics_commands[], cx3_group_commands[],
    cx3_rule_commands[];

Cx3Status cx3_status(RuetStatus status);
unsigned cx3_command_opcode(const char *name);
void cx3_commands_run(RuetCore *core);

/* firmware.c: the GUID of a port, or for port 0 of the card. */
uint64_t cx3_guid(const RuetCore *core, unsigned port);
/* qp-context.c */
/* Makes the QP that RST2INIT describes, in RESET. */
Cx3Status cx3_qp_create(Cx3Call *call, uint32_t number, const uint8_t *context,
                        RuetQp **result);
/* Frees its PD and XRC domain too, if nothing else uses them. */
Cx3Status cx3_qp_destroy(RuetQp *qp);
/* management.c */
Cx3Status cx3_mad_ifc(Cx3Call *call);

#endif
