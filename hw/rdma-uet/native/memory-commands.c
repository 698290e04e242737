/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for PDs, regions and windows */
#include "qemu/osdep.h"
#include "hw/rdma-uet/core/mw.h"
#include "command.h"

static RuetStatus native_create_mr(NativeCall *call)
{
    RuetMrArgs args = ruet_native_mr_args(call->in);

    return ruet_mr_create(call->ctx, &args, &call->made);
}

static RuetStatus native_modify_mr(NativeCall *call)
{
    const struct ruet_cmd_modify_mr *cmd = call->in;
    RuetMrArgs to = ruet_native_mr_args(&cmd->to);

    return ruet_mr_modify(call->target, le32_to_cpu(cmd->mask), &to);
}

static RuetStatus native_create_mw(NativeCall *call)
{
    const struct ruet_cmd_create_mw *cmd = call->in;
    RuetMwArgs args = {
        .pd = le32_to_cpu(cmd->pd),
        .type = le32_to_cpu(cmd->type),
    };

    return ruet_mw_create(call->ctx, &args, &call->made);
}

const NativeCommand ruet_native_memory_commands[] = {
    { NATIVE_OP(CREATE_PD, NULL), .plain = &ruet_pd_kind },
    { NATIVE_OP(CREATE_MR, native_create_mr), NATIVE_INPUT(create_mr),
      .reserved = { NATIVE_FIELD(create_mr, pages.reserved) } },
    { NATIVE_OP(MODIFY_MR, native_modify_mr), NATIVE_ON(MR, modify_mr, mr),
      .reserved = { NATIVE_FIELD(modify_mr, to.pages.reserved) } },
    { NATIVE_OP(CREATE_MW, native_create_mw), NATIVE_INPUT(create_mw) },
    {},
};
