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
    bool unfinished; /* the last run spent its budget with work left */
    bool paused;     /* @current has begun, and is to be run again */
    struct ruet_command current;
} RuetCommandQueue;

/* For a name such as "CREATE_QP"; 0 if there is no such command. */
unsigned ruet_command_opcode(const char *name);

void ruet_commands_submit(RuetCore *core, uint32_t producer);
/* Ends a reset and runs submitted commands, as far as one budget goes. */
void ruet_commands_run(RuetCore *core);

#endif
