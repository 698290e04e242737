/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: jobs, RU QPs, and their addresses and regions */
#include "qemu/osdep.h"
#include "uet.h"

uint32_t job_new(Card *card, uint32_t id)
{
    struct ruet_cmd_create_job cmd = {
        .id = cpu_to_le32(id),
        .addresses = cpu_to_le32(JOB_ADDRESSES),
        .port = 1,
    };

    return context_create(card->root, RUET_CMD_CREATE_JOB, &cmd, sizeof(cmd));
}

uint32_t job_key_new(Context *ctx, uint32_t job)
{
    struct ruet_cmd_create_job_key cmd = {
        .pd = cpu_to_le32(ctx->pd),
        .job = cpu_to_le32(job),
    };

    return context_create(ctx, RUET_CMD_CREATE_JOB_KEY, &cmd, sizeof(cmd));
}

enum ruet_status job_address(Card *card, enum ruet_opcode opcode, uint32_t job,
                             uint32_t index,
                             const struct ruet_uet_address *address)
{
    struct ruet_cmd_job_address cmd = {
        .job = cpu_to_le32(job),
        .index = cpu_to_le32(index),
    };

    if (address) {
        cmd.address = *address;
    }
    return context_command(card->root, opcode, &cmd, sizeof(cmd));
}

enum ruet_status ru_try(Context *ctx, const RuConfig *config, Qp **result)
{
    uint32_t entries = config->entries ?: QP_ENTRIES;
    Qp *qp = card_own(ctx->card, sizeof(*qp));
    struct ruet_cmd_create_ru_qp cmd;
    enum ruet_status status;

    qp->ctx = ctx;
    qp->type = RUET_QPT_RU;
    qp->send = ring_new(ctx, entries, sizeof(SendEntry), RUET_DB_SEND);
    qp->recv = ring_new(ctx, entries, sizeof(RecvEntry), RUET_DB_RECV);
    qp->send_cq = cq_new(ctx, entries, NULL);
    qp->recv_cq = cq_new(ctx, config->recv_cq_entries ?: entries, NULL);
    qp->mr = config->mr ?: mr_new(ctx, QP_BUFFER_SIZE, ACCESS_ATOMIC);
    qp->attr.port = config->port ?: 1;

    cmd = (struct ruet_cmd_create_ru_qp){
        .qp = {
            .send_ring = ring_desc(qp->send),
            .recv_ring = ring_desc(qp->recv),
            .pd = cpu_to_le32(ctx->pd),
            .send_cq = cpu_to_le32(qp->send_cq->handle),
            .recv_cq = cpu_to_le32(qp->recv_cq->handle),
            .type = RUET_QPT_RU,
            .port = qp->attr.port,
        },
        .job_key = cpu_to_le32(config->job_key),
        .number = cpu_to_le32(config->number),
        .src_id = cpu_to_le32(config->src_id),
        .flags = cpu_to_le32(config->flags |
                             (config->number ? RUET_RU_CHOSEN_NUMBER : 0)),
    };
    status = context_command(ctx, RUET_CMD_CREATE_RU_QP, &cmd, sizeof(cmd));
    qp->handle = card_handle(ctx->card);
    qp->number = card_number(ctx->card);
    qp->send->handle = qp->recv->handle = qp->handle;
    *result = qp;
    return status;
}

Qp *ru_create(Context *ctx, const RuConfig *config)
{
    Qp *qp;

    expect_ok(ru_try(ctx, config, &qp));
    return qp;
}

struct ruet_uet_address ru_address(unsigned station, uint32_t qpn,
                                   Network network,
                                   enum ruet_encapsulation encapsulation)
{
    struct ruet_uet_address to = {
        .address = { .port = 1, .sgid_index = network, .hop_limit = 64 },
        .qpn = cpu_to_le32(qpn),
        .encapsulation = encapsulation,
    };

    station_gid(station, network, to.address.dgid);
    station_mac(station, to.address.dmac);
    return to;
}

uint32_t ru_ah(Context *ctx, struct ruet_uet_address address)
{
    struct ruet_cmd_create_uet_ah cmd = {
        .address = address,
        .pd = cpu_to_le32(ctx->pd),
    };

    return context_create(ctx, RUET_CMD_CREATE_UET_AH, &cmd, sizeof(cmd));
}

uint32_t ru_ah_to(Qp *from, Qp *to)
{
    return ru_ah(from->ctx, ru_address(card_station(to->ctx->card, 1),
                                       to->number, NETWORK_IPV4, RUET_UET_UDP));
}

void ru_post(Qp *qp, const RuSend *send)
{
    SendEntry entry = send_entry(&(Send){
        .opcode = send->opcode,
        .flags = send->flags,
        .unsignaled = send->unsignaled,
        .id = send->id,
        .imm = send->imm,
        .sge = { send->sge[0], send->sge[1] },
        .inline_data = send->inline_data,
        .inline_length = send->inline_length,
        .ah = send->ah,
    });

    if (send->flags & RUET_SEND_IMM64) {
        stq_be_p(entry.wqe.imm64, send->imm);
    }
    if (send->opcode == RUET_OP_ACCEPT) {
        entry.wqe.offer = cpu_to_le32(send->offer);
    }
    entry.wqe.atomic_op = send->atomic_op;
    entry.wqe.atomic_type = send->atomic_type;
    entry.wqe.remote_addr = cpu_to_le64(send->addr);
    entry.wqe.remote_key = cpu_to_le64(send->key);
    entry.wqe.atomic.operand = cpu_to_le64(send->operand);
    entry.wqe.atomic.compare = cpu_to_le64(send->compare);
    entry.wqe.addr_index = cpu_to_le32(send->addr_index);
    entry.wqe.job_key = cpu_to_le32(send->job_key);
    ring_push(qp->send, &entry, sizeof(entry));
    ring_publish(qp->send);
}

uint64_t cqe_imm64(const struct ruet_cqe *cqe)
{
    return (uint64_t)cqe->imm << 32 | (uint32_t)ldl_be_p(cqe->imm64 + 4);
}

enum ruet_status region_try(Context *ctx, const RegionConfig *config,
                            Region *region)
{
    struct ruet_resp_create_uet_mr resp;
    struct ruet_cmd_create_uet_mr cmd;
    const Mr *parent = config->parent;
    Mr *mr = &region->mr;
    enum ruet_status status;

    /* A plain region that is gone at once leaves blank pages to use. */
    if (parent) {
        *mr = (Mr){ .iova = parent->iova + config->offset,
                    .length = config->length };
    } else {
        *mr = *mr_new(ctx, config->length ?: 8 * KiB, 0);
        expect_ok(context_destroy(ctx, RUET_KIND_MR, mr->handle));
    }
    cmd = (struct ruet_cmd_create_uet_mr){
        .mr = {
            .pages = mr->pages.desc,
            .iova = cpu_to_le64(mr->iova),
            .length = cpu_to_le64(mr->length),
            .offset = cpu_to_le32(parent ? 0 : MR_OFFSET),
            .pd = cpu_to_le32(ctx->pd),
            .access = cpu_to_le32(config->access ?: ACCESS_ATOMIC),
        },
        .key = cpu_to_le64(config->key),
        .job_key = cpu_to_le32(config->job_key),
        .parent = cpu_to_le32(parent ? parent->handle : 0),
    };
    status = context_command(ctx, RUET_CMD_CREATE_UET_MR, &cmd, sizeof(cmd));
    memcpy(&resp, ctx->card->response.bytes, sizeof(resp));
    mr->handle = le32_to_cpu(resp.create.handle);
    mr->key = le32_to_cpu(resp.create.number);
    region->key = le64_to_cpu(resp.key);
    return status;
}

Region region_create(Context *ctx, const RegionConfig *config)
{
    Region region;

    expect_ok(region_try(ctx, config, &region));
    return region;
}

static enum ruet_status pair_command(enum ruet_opcode opcode, Qp *qp,
                                     const Mr *mr)
{
    struct ruet_cmd_attach_mr cmd = {
        .qp = cpu_to_le32(qp->handle),
        .mr = cpu_to_le32(mr->handle),
    };

    return context_command(qp->ctx, opcode, &cmd, sizeof(cmd));
}

enum ruet_status region_attach(Qp *qp, const Mr *mr)
{
    return pair_command(RUET_CMD_ATTACH_MR, qp, mr);
}

enum ruet_status region_detach(Qp *qp, const Mr *mr)
{
    return pair_command(RUET_CMD_DETACH_MR, qp, mr);
}
