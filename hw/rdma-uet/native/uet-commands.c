/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Commands for Ultra Ethernet */
#include "qemu/osdep.h"
#include "command.h"

static RuetStatus native_query_uet(NativeCall *call)
{
    const RuetUetConfig *config = uet_config(call->ctx->obj.core);
    struct ruet_resp_query_uet *resp = call->out;

    resp->max_job_addresses = cpu_to_le32(UET_MAX_JOB_ADDRESSES);
    resp->payload_size = cpu_to_le32(config->payload_size);
    resp->udp_port = cpu_to_le16(config->udp_port);
    resp->ip_protocol = config->ip_protocol;
    resp->crc = config->crc;
    return RUET_OK;
}

static UetAddressArgs native_uet_address(const struct ruet_uet_address *given)
{
    return (UetAddressArgs){ ruet_native_address(&given->address),
                             le32_to_cpu(given->qpn), given->encapsulation };
}

static RuetStatus native_create_job(NativeCall *call)
{
    const struct ruet_cmd_create_job *cmd = call->in;
    UetJobArgs args = {
        .id = le32_to_cpu(cmd->id),
        .addresses = le32_to_cpu(cmd->addresses),
        .port = cmd->port,
    };

    return uet_job_create(call->ctx, &args, &call->made);
}

static RuetStatus native_set_job_address(NativeCall *call)
{
    const struct ruet_cmd_job_address *cmd = call->in;
    UetAddressArgs given = native_uet_address(&cmd->address);

    return uet_job_set_address(call->target, le32_to_cpu(cmd->index), &given);
}

static RuetStatus native_clear_job_address(NativeCall *call)
{
    const struct ruet_cmd_job_address *cmd = call->in;

    return uet_job_clear_address(call->target, le32_to_cpu(cmd->index));
}

static RuetStatus native_query_job_address(NativeCall *call)
{
    const struct ruet_cmd_job_address *cmd = call->in;
    struct ruet_uet_address *resp = call->out;
    UetAddressArgs given;
    RuetStatus status =
        uet_job_query_address(call->target, le32_to_cpu(cmd->index), &given);

    if (!status) {
        resp->address = ruet_native_encode_address(&given.address);
        resp->qpn = cpu_to_le32(given.qpn);
        resp->encapsulation = given.encapsulation;
    }
    return status;
}

static RuetStatus native_create_job_key(NativeCall *call)
{
    const struct ruet_cmd_create_job_key *cmd = call->in;
    UetJobKeyArgs args = {
        .pd = le32_to_cpu(cmd->pd),
        .job = le32_to_cpu(cmd->job),
    };

    return uet_job_key_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_uet_ah(NativeCall *call)
{
    const struct ruet_cmd_create_uet_ah *cmd = call->in;
    UetAhArgs args = {
        .address = native_uet_address(&cmd->address),
        .pd = le32_to_cpu(cmd->pd),
    };

    return uet_ah_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_ru_qp(NativeCall *call)
{
    const struct ruet_cmd_create_ru_qp *cmd = call->in;
    UetQpArgs args = {
        .qp = ruet_native_qp_args(&cmd->qp),
        .job_key = le32_to_cpu(cmd->job_key),
        .number = le32_to_cpu(cmd->number),
        .src_id = le32_to_cpu(cmd->src_id),
        .flags = le32_to_cpu(cmd->flags),
    };

    return uet_qp_create(call->ctx, &args, &call->made);
}

static RuetStatus native_create_uet_mr(NativeCall *call)
{
    const struct ruet_cmd_create_uet_mr *cmd = call->in;
    UetMrArgs args = {
        .mr = ruet_native_mr_args(&cmd->mr),
        .key = le64_to_cpu(cmd->key),
        .job_key = le32_to_cpu(cmd->job_key),
        .parent = le32_to_cpu(cmd->parent),
    };
    RuetStatus status = uet_mr_create(call->ctx, &args, &call->made);
    struct ruet_resp_create_uet_mr *resp = call->out;

    if (!status) {
        resp->key =
            cpu_to_le64(uet_mr_key(container_of(call->made, RuetMr, obj)));
    }
    return status;
}

static RuetStatus native_attach_mr(NativeCall *call)
{
    const struct ruet_cmd_attach_mr *cmd = call->in;

    return uet_mr_attach(call->ctx, le32_to_cpu(cmd->qp), le32_to_cpu(cmd->mr));
}

static RuetStatus native_detach_mr(NativeCall *call)
{
    const struct ruet_cmd_attach_mr *cmd = call->in;

    return uet_mr_detach(call->ctx, le32_to_cpu(cmd->qp), le32_to_cpu(cmd->mr));
}

const NativeCommand ruet_native_uet_commands[] = {
    { NATIVE_OP(QUERY_UET, native_query_uet) },
    { NATIVE_OP(CREATE_JOB, native_create_job), NATIVE_INPUT(create_job),
      .root_only = true, .reserved = { NATIVE_FIELD(create_job, reserved) } },
    { NATIVE_OP(SET_JOB_ADDRESS, native_set_job_address),
      NATIVE_ON(JOB, job_address, job), .root_only = true,
      .reserved = { NATIVE_FIELD(job_address, address.reserved),
                    NATIVE_FIELD(job_address, address.address.reserved) } },
    { NATIVE_OP(CLEAR_JOB_ADDRESS, native_clear_job_address),
      NATIVE_ON(JOB, job_address, job), .root_only = true },
    { NATIVE_OP(QUERY_JOB_ADDRESS, native_query_job_address),
      NATIVE_ON(JOB, job_address, job), .root_only = true },
    { NATIVE_OP(CREATE_JOB_KEY, native_create_job_key),
      NATIVE_INPUT(create_job_key) },
    { NATIVE_OP(CREATE_UET_AH, native_create_uet_ah),
      NATIVE_INPUT(create_uet_ah),
      .reserved = { NATIVE_FIELD(create_uet_ah, address.reserved),
                    NATIVE_FIELD(create_uet_ah, address.address.reserved) } },
    { NATIVE_OP(CREATE_RU_QP, native_create_ru_qp), NATIVE_INPUT(create_ru_qp),
      .reserved = { NATIVE_FIELD(create_ru_qp, qp.send_ring.pages.reserved),
                    NATIVE_FIELD(create_ru_qp, qp.recv_ring.pages.reserved) } },
    { NATIVE_OP(CREATE_UET_MR, native_create_uet_mr),
      NATIVE_INPUT(create_uet_mr),
      .reserved = { NATIVE_FIELD(create_uet_mr, mr.pages.reserved) } },
    { NATIVE_OP(ATTACH_MR, native_attach_mr), NATIVE_INPUT(attach_mr) },
    { NATIVE_OP(DETACH_MR, native_detach_mr), NATIVE_INPUT(attach_mr) },
    {},
};
