/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: rings, completion queues and event queues */
#include "qemu/osdep.h"
#include "ring.h"

static uint64_t entry_offset(const Ring *ring)
{
    return sizeof(struct ruet_ring_header) +
           (uint64_t)(ring->index % ring->entries) * ring->stride;
}

Ring *ring_new(Context *ctx, uint32_t entries, uint32_t stride,
               enum ruet_doorbell doorbell)
{
    Ring *ring = card_own(ctx->card, sizeof(*ring));
    uint64_t size = sizeof(struct ruet_ring_header) + entries * stride;

    ring->ctx = ctx;
    ring->doorbell = doorbell;
    ring->pages =
        pages_new(ctx->card, size, RUET_PAGES_LIST, RUET_MIN_PAGE_SHIFT);
    ring->entries = entries;
    ring->stride = stride;
    return ring;
}

struct ruet_ring_desc ring_desc(const Ring *ring)
{
    return (struct ruet_ring_desc){
        .pages = ring->pages.desc,
        .entries = cpu_to_le32(ring->entries),
        .stride = cpu_to_le32(ring->stride),
    };
}

void ring_push(Ring *ring, const void *entry, size_t size)
{
    pages_write(&ring->pages, entry_offset(ring), entry,
                MIN(size, ring->stride));
    ring->index++;
}

void ring_store_index(Ring *ring)
{
    uint32_t index = cpu_to_le32(ring->index);

    pages_write(&ring->pages, offsetof(struct ruet_ring_header, driver_index),
                &index, sizeof(index));
}

void ring_publish(Ring *ring)
{
    uint32_t wanted;

    ring_store_index(ring);
    pages_read(&ring->pages, offsetof(struct ruet_ring_header, doorbell),
               &wanted, sizeof(wanted));
    if (wanted) {
        context_doorbell(ring->ctx, ring->doorbell, ring->handle);
    }
}

/* CQEs and EQEs both end in their owner byte. */
static bool ring_pop(Ring *ring, void *entry)
{
    const uint8_t *owner = entry + ring->stride - 1;

    pages_read(&ring->pages, entry_offset(ring), entry, ring->stride);
    if (*owner != ruet_owner(ring->index, ring->entries)) {
        return false;
    }
    ring->index++;
    return true;
}

Ring *cq_new(Context *ctx, uint32_t entries, const Ring *eq)
{
    Ring *cq = ring_new(ctx, entries, sizeof(struct ruet_cqe), RUET_DB_CQ_ARM);
    struct ruet_cmd_create_cq cmd = {
        .ring = ring_desc(cq),
        .eq = cpu_to_le32(eq ? eq->handle : 0),
    };

    cq->handle = context_create(ctx, RUET_CMD_CREATE_CQ, &cmd, sizeof(cmd));
    return cq;
}

bool cq_poll(Ring *cq, struct ruet_cqe *cqe)
{
    if (!ring_pop(cq, cqe)) {
        return false;
    }
    ring_store_index(cq);
    le32_to_cpus(&cqe->queue);
    le32_to_cpus(&cqe->id);
    le32_to_cpus(&cqe->length);
    le32_to_cpus(&cqe->src_qpn);
    be32_to_cpus(&cqe->imm);
    le32_to_cpus(&cqe->rss_hash);
    le32_to_cpus(&cqe->flow_tag);
    le64_to_cpus(&cqe->timestamp);
    le32_to_cpus(&cqe->srq);
    le16_to_cpus(&cqe->flags);
    le16_to_cpus(&cqe->vlan_tci);
    return true;
}

bool cq_wait(Ring *cq, struct ruet_cqe *cqe)
{
    for (int i = 0; i < BUS_MAX_POLLS; i++) {
        if (cq_poll(cq, cqe)) {
            return true;
        }
        bus_settle(cq->ctx->card->bus);
    }
    return false;
}

struct ruet_cqe cq_expect(Ring *cq, uint32_t id, enum ruet_wc_status status,
                          const char *file, int line)
{
    struct ruet_cqe cqe;

    if (!cq_wait(cq, &cqe)) {
        g_error("%s:%d: no completion for id %u", file, line, id);
    }
    if (cqe.id != id || cqe.status != status) {
        g_error("%s:%d: id %u with status %u, not id %u with status %u", file,
                line, cqe.id, cqe.status, id, status);
    }
    return cqe;
}

bool cq_idle(Ring *cq)
{
    struct ruet_cqe cqe;

    bus_settle(cq->ctx->card->bus);
    return !cq_poll(cq, &cqe);
}

Ring *eq_new(Card *card, uint32_t entries, unsigned vector, unsigned flags)
{
    Ring *eq =
        ring_new(card->root, entries, sizeof(struct ruet_eqe), RUET_DB_EQ);
    struct ruet_cmd_create_eq cmd = {
        .ring = ring_desc(eq),
        .vector = cpu_to_le16(vector),
        .flags = cpu_to_le16(flags),
    };

    eq->handle =
        context_create(card->root, RUET_CMD_CREATE_EQ, &cmd, sizeof(cmd));
    return eq;
}

bool eq_poll(Ring *eq, struct ruet_eqe *eqe)
{
    if (!ring_pop(eq, eqe)) {
        return false;
    }
    ring_publish(eq);
    le32_to_cpus(&eqe->handle);
    return true;
}

bool eq_wait(Ring *eq, struct ruet_eqe *eqe)
{
    for (int i = 0; i < BUS_MAX_POLLS; i++) {
        if (eq_poll(eq, eqe)) {
            return true;
        }
        bus_settle(eq->ctx->card->bus);
    }
    return false;
}

bool eq_idle(Ring *eq)
{
    struct ruet_eqe eqe;

    bus_settle(eq->ctx->card->bus);
    return !eq_poll(eq, &eqe);
}
