/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command queue, and what the handlers of commands share */
#ifndef HW_RDMA_UET_NATIVE_COMMAND_H
#define HW_RDMA_UET_NATIVE_COMMAND_H

#include "hw/rdma-uet/core/device.h"
#include "native.h"

typedef struct NativeCommandQueue {
    uint64_t addr;
    uint32_t entries;
    uint32_t producer;
    uint32_t consumer;
    bool unfinished; /* the last run spent its budget with work left */
    bool paused;     /* @current has begun, and is to be run again */
    struct ruet_command current;
} NativeCommandQueue;

/* One run of a command */
typedef struct NativeCall {
    RuetContext *ctx;
    const void *in;   /* a private copy of the body */
    void *out;        /* the response, which starts zeroed */
    void *target;     /* the object that the command acts on, if it has one */
    RuetObject *made; /* if a handler sets this, the response names it */
} NativeCall;

typedef struct NativeField {
    const char *name;
    uint8_t offset;
    uint8_t size;
} NativeField;

typedef struct NativeCommand {
    enum ruet_opcode opcode;
    const char *name;
    RuetStatus (*run)(NativeCall *call);
    uint8_t input_size;
    bool root_only;
    /* If not 0: the kind of NativeCall.target, and where the input names it */
    enum ruet_kind target;
    uint8_t target_offset;
    bool names_kind;         /* the input is a struct ruet_cmd_object */
    const RuetKind *plain;   /* in place of @run: creates such an object */
    NativeField reserved[2]; /* those of the input, which must be zero */
} NativeCommand;

#define NATIVE_OP(op, handler) \
    .opcode = RUET_CMD_##op, .name = #op, .run = handler
#define NATIVE_INPUT(type) sizeof(struct ruet_cmd_##type)
#define NATIVE_ON(kind, type, member)               \
    NATIVE_INPUT(type), .target = RUET_KIND_##kind, \
        .target_offset = offsetof(struct ruet_cmd_##type, member)
#define NATIVE_QUERY(kind) NATIVE_ON(kind, object, handle), .names_kind = true
#define NATIVE_FIELD(type, member)                       \
    { #member, offsetof(struct ruet_cmd_##type, member), \
      sizeof_field(struct ruet_cmd_##type, member) }

/* Each ends with an entry that has no name. */
extern const NativeCommand ruet_native_card_commands[],
    ruet_native_queue_commands[], ruet_native_memory_commands[],
    ruet_native_steering_commands[], ruet_native_uet_commands[];

static inline NativeCommandQueue *ruet_native_queue(const RuetCore *core)
{
    return core->interface_state;
}

unsigned ruet_native_command_opcode(const char *name);
void ruet_native_commands_submit(RuetCore *core, uint32_t producer);
/* Ends a reset and runs submitted commands, as far as one budget goes. */
void ruet_native_commands_run(RuetCore *core);

/* This and the next log a miss, and return NULL. */
static inline void *ruet_native_lookup(NativeCall *call, ruet_le32 handle,
                                       enum ruet_kind kind)
{
    return ruet_object_lookup(call->ctx, le32_to_cpu(handle), kind);
}

/* For an input that starts with a struct ruet_cmd_object. */
void *ruet_native_object(NativeCall *call, enum ruet_kind kind);

/* decode.c: the parts that several commands have */
RuetPagesDesc ruet_native_pages(const struct ruet_pages *pages);
RuetRingDesc ruet_native_ring(const struct ruet_ring_desc *ring);
RuetMrArgs ruet_native_mr_args(const struct ruet_cmd_create_mr *cmd);
RuetQpArgs ruet_native_qp_args(const struct ruet_cmd_create_qp *cmd);
RuetAddress ruet_native_address(const struct ruet_address *given);
struct ruet_address ruet_native_encode_address(const RuetAddress *address);

#endif
