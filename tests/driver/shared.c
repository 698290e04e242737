/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: SRQs, XRC domains, multicast groups, and resizing */
#include "qemu/osdep.h"
#include "shared.h"

uint32_t xrcd_new(Card *card)
{
    return context_create(card->root, RUET_CMD_CREATE_XRCD, NULL, 0);
}

Ring *srq_new(Context *ctx, uint32_t entries, uint32_t xrcd, const Ring *cq)
{
    Ring *srq = ring_new(ctx, entries, sizeof(RecvEntry), RUET_DB_RECV);
    struct ruet_cmd_create_srq cmd = {
        .ring = ring_desc(srq),
        .pd = cpu_to_le32(ctx->pd),
        .xrcd = cpu_to_le32(xrcd),
        .cq = cpu_to_le32(cq ? cq->handle : 0),
    };

    srq->handle = context_create(ctx, RUET_CMD_CREATE_SRQ, &cmd, sizeof(cmd));
    return srq;
}

void srq_recv(Ring *srq, uint32_t id, Sge sge)
{
    RecvEntry entry = recv_entry(&(Recv){ id, { sge } });

    ring_push(srq, &entry, sizeof(entry));
    ring_publish(srq);
}

enum ruet_status srq_set_limit(Ring *srq, uint32_t limit)
{
    struct ruet_cmd_modify_srq cmd = {
        .srq = cpu_to_le32(srq->handle),
        .limit = cpu_to_le32(limit),
    };

    return context_command(srq->ctx, RUET_CMD_MODIFY_SRQ, &cmd, sizeof(cmd));
}

uint32_t srq_limit(Ring *srq)
{
    expect_ok(context_object(srq->ctx, RUET_CMD_QUERY_SRQ, RUET_KIND_SRQ,
                             srq->handle));
    return le32_to_cpu(srq->ctx->card->response.srq.limit);
}

enum ruet_status ring_resize(Ring *ring, enum ruet_kind kind, uint32_t entries)
{
    Ring *fresh = ring_new(ring->ctx, entries, ring->stride, ring->doorbell);
    struct ruet_cmd_resize cmd = {
        .object = { cpu_to_le32(ring->handle), cpu_to_le32(kind) },
        .ring = ring_desc(fresh),
    };
    enum ruet_status status =
        context_command(ring->ctx, RUET_CMD_RESIZE, &cmd, sizeof(cmd));

    if (status == RUET_OK) {
        fresh->handle = ring->handle;
        if (kind == RUET_KIND_SRQ) {
            fresh->index = le32_to_cpu(ring->ctx->card->response.resize.copied);
        }
        *ring = *fresh;
    }
    return status;
}

enum ruet_status cq_moderate(Ring *cq, uint16_t count, uint16_t period_us)
{
    struct ruet_cmd_modify_cq cmd = {
        .cq = cpu_to_le32(cq->handle),
        .count = cpu_to_le16(count),
        .period_us = cpu_to_le16(period_us),
    };

    return context_command(cq->ctx, RUET_CMD_MODIFY_CQ, &cmd, sizeof(cmd));
}

void group_address(unsigned n, Network network, uint8_t *gid, uint8_t *mac)
{
    bool ipv4 = network_version(network) == 4;

    memset(gid, 0, 16);
    stl_be_p(gid, ipv4 ? 0 : 0xff0e0000);
    stl_be_p(gid + 8, ipv4 ? 0xffff : 0);
    stl_be_p(gid + 12, (ipv4 ? 0xef000000 : 0) + n);
    stw_be_p(mac, ipv4 ? 0x0100 : 0x3333);
    stl_be_p(mac + 2, (ipv4 ? 0x5e000000 : 0) + n);
}

enum ruet_status group_command(Qp *qp, enum ruet_opcode opcode, unsigned n,
                               Network network)
{
    struct ruet_cmd_group cmd = { .qp = cpu_to_le32(qp->handle) };
    uint8_t mac[6];

    group_address(n, network, cmd.gid, mac);
    return context_command(qp->ctx, opcode, &cmd, sizeof(cmd));
}
