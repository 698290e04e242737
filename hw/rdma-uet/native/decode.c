/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts that several commands have, in host byte order */
#include "qemu/osdep.h"
#include "command.h"

RuetPagesDesc ruet_native_pages(const struct ruet_pages *pages)
{
    return (RuetPagesDesc){ le64_to_cpu(pages->addr), le32_to_cpu(pages->count),
                            pages->page_shift, pages->layout };
}

RuetRingDesc ruet_native_ring(const struct ruet_ring_desc *ring)
{
    return (RuetRingDesc){ ruet_native_pages(&ring->pages),
                           le32_to_cpu(ring->entries),
                           le32_to_cpu(ring->stride) };
}

RuetMrArgs ruet_native_mr_args(const struct ruet_cmd_create_mr *cmd)
{
    return (RuetMrArgs){
        .pages = ruet_native_pages(&cmd->pages),
        .iova = le64_to_cpu(cmd->iova),
        .length = le64_to_cpu(cmd->length),
        .offset = le32_to_cpu(cmd->offset),
        .pd = le32_to_cpu(cmd->pd),
        .access = le32_to_cpu(cmd->access),
        .flags = le32_to_cpu(cmd->flags),
    };
}

RuetQpArgs ruet_native_qp_args(const struct ruet_cmd_create_qp *cmd)
{
    return (RuetQpArgs){
        .send_ring = ruet_native_ring(&cmd->send_ring),
        .recv_ring = ruet_native_ring(&cmd->recv_ring),
        .pd = le32_to_cpu(cmd->pd),
        .send_cq = le32_to_cpu(cmd->send_cq),
        .recv_cq = le32_to_cpu(cmd->recv_cq),
        .srq = le32_to_cpu(cmd->srq),
        .xrcd = le32_to_cpu(cmd->xrcd),
        .flags = le16_to_cpu(cmd->flags),
        .type = cmd->type,
        .port = cmd->port,
    };
}

RuetAddress ruet_native_address(const struct ruet_address *given)
{
    RuetAddress address = {
        .port = given->port,
        .sgid_index = given->sgid_index,
        .flow_label = le32_to_cpu(given->flow_label),
        .hop_limit = given->hop_limit,
        .traffic_class = given->traffic_class,
        .sl = given->sl,
    };

    memcpy(address.dgid, given->dgid, sizeof(address.dgid));
    memcpy(address.dmac, given->dmac, sizeof(address.dmac));
    return address;
}

struct ruet_address ruet_native_encode_address(const RuetAddress *address)
{
    struct ruet_address resp = {
        .port = address->port,
        .sgid_index = address->sgid_index,
        .flow_label = cpu_to_le32(address->flow_label),
        .hop_limit = address->hop_limit,
        .traffic_class = address->traffic_class,
        .sl = address->sl,
    };

    memcpy(resp.dgid, address->dgid, sizeof(resp.dgid));
    memcpy(resp.dmac, address->dmac, sizeof(resp.dmac));
    return resp;
}
