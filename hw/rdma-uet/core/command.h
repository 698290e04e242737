/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue */
#ifndef HW_RDMA_UET_COMMAND_H
#define HW_RDMA_UET_COMMAND_H

#include "typedefs.h"

typedef struct RuetCommandQueue {
    uint64_t addr;
    uint32_t entries;
    uint32_t producer;
    uint32_t consumer;
} RuetCommandQueue;

/* For a name such as "CREATE_QP"; 0 if there is no such command. */
unsigned ruet_command_opcode(const char *name);

void ruet_commands_submit(RuetCore *core, uint32_t producer);
/* Runs submitted commands, up to a budget. */
void ruet_commands_run(RuetCore *core);

#endif
