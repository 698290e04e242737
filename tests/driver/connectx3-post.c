/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: send requests, and their completions */
#include "qemu/osdep.h"
#include "connectx3-verbs.h"

#define INLINE     (1U << 31)
#define BLOCK_SIZE 64
/* A WQE's rights are those of an MPT entry, further left. */
#define RIGHTS_SHIFT 17

void hca_put_sge(uint8_t *segment, HcaSge sge)
{
    stl_be_p(segment, sge.length);
    stl_be_p(segment + 4, sge.key);
    stq_be_p(segment + 8, sge.addr);
}

/* Each of these fills in zeroed memory, and returns where its part ends. */
static uint8_t *put_address(uint8_t *p, const HcaQp *qp, const HcaPath *path)
{
    bool tagged = network_tagged(path->network);

    stl_be_p(p, qp->port << 24 | tagged << 29 | qp->pd);
    p[5] = 0x80;
    stw_be_p(p + 6, path->group ? 0xc000 : 0);
    p[9] = hca_gid_index(path->network, path->v1);
    p[0xb] = 64;
    stl_be_p(p + 0xc, (uint32_t)path->priority << 29 |
                          path->traffic_class << 20 | path->flow_label);
    path_destination(path, p + 0x10, p + 0x2a);
    stl_be_p(p + 0x20, path->group ? 0xffffff : path->qpn);
    stl_be_p(p + 0x24, HCA_QKEY);
    stw_be_p(p + 0x28, tagged ? path->priority << 13 | NETWORK_VLAN : 0xffff);
    return p + 48;
}

static uint8_t *put_registration(uint8_t *p, const HcaSend *send)
{
    const HcaMr *mr = send->memory;
    Card *card = mr->hca->card;
    uint64_t pages = mr->buffer.size >> mr->buffer.page_shift;
    uint64_t list = card_ram(card, 8 * pages, 64);

    for (uint64_t i = 0; i < pages; i++) {
        uint64_t entry = cpu_to_be64(
            buffer_address(&mr->buffer, i << mr->buffer.page_shift) | 1);

        bus_write(card->bus, list + 8 * i, &entry, sizeof(entry));
    }
    stl_be_p(p, (send->rights | MPT_LOCAL_READ) << RIGHTS_SHIFT);
    stl_be_p(p + 4, send->key);
    stq_be_p(p + 8, list);
    stq_be_p(p + 0x10, mr->iova);
    stq_be_p(p + 0x18, mr->length);
    stl_be_p(p + 0x24, mr->buffer.page_shift);
    return p + 48;
}

static uint8_t *put_operation(uint8_t *p, const HcaSend *send)
{
    switch (send->opcode) {
    case WQE_COMPARE_SWAP:
    case WQE_FETCH_ADD:
        stq_be_p(p + 0x10, send->swap_add);
        stq_be_p(p + 0x18, send->compare);
        /* fall through */
    case WQE_WRITE:
    case WQE_WRITE_IMM:
    case WQE_READ:
        stq_be_p(p, send->remote.addr);
        stl_be_p(p + 8, send->remote.key);
        return p + (send->opcode > WQE_READ ? 32 : 16);
    case WQE_BIND:
        stl_be_p(p, send->rights << RIGHTS_SHIFT);
        p[4] = send->type_2 << 7;
        stl_be_p(p + 8, send->key);
        stl_be_p(p + 0xc, send->remote.key);
        stq_be_p(p + 0x10, send->remote.addr);
        stq_be_p(p + 0x18, send->remote.length);
        return p + 32;
    case WQE_REGISTER:
        return put_registration(p, send);
    case WQE_INVALIDATE:
        stl_be_p(p + 8, send->key);
        return p + 32;
    case WQE_LSO:
        stl_be_p(p, send->mss << 16 | send->length);
        memcpy(p + 4, send->bytes, send->length);
        return p + ROUND_UP(4 + send->length, 16);
    default:
        return p;
    }
}

/* No piece crosses from one block into the next. */
static uint8_t *put_inline(uint8_t *wqe, uint8_t *p, const uint8_t *bytes,
                           size_t length)
{
    for (size_t run; length; bytes += run, length -= run) {
        run = MIN(length, BLOCK_SIZE - (p - wqe) % BLOCK_SIZE - 4);
        stl_be_p(p, INLINE | run);
        p = mempcpy(p + 4, bytes, run);
    }
    return wqe + ROUND_UP(p - wqe, 16);
}

size_t hca_build_wqe(HcaQp *qp, const HcaSend *send, uint8_t *wqe)
{
    uint8_t *p = wqe + 16;

    memset(wqe, 0, HCA_MAX_WQE);
    if (qp->type == QP_UD) {
        p = put_address(p, qp, send->path ?: &qp->path);
    }
    p = put_operation(p, send);
    if (send->opcode != WQE_LSO) {
        p = put_inline(wqe, p, send->bytes, send->length);
    }
    for (int i = 0; i < ARRAY_SIZE(send->sge) && send->sge[i].key; i++) {
        hca_put_sge(p, send->sge[i]);
        p += 16;
    }
    if (qp->type == QP_MLX) {
        p = put_inline(wqe, p, (uint8_t[]){ 0, 0, 0, 0 }, ICRC_SIZE);
    }

    wqe[3] = send->opcode;
    stw_be_p(wqe + 4, send->tci);
    wqe[6] = send->tci ? 1 << 6 : 0;
    wqe[7] = send->fence << 6 | (p - wqe) / 16;
    stl_be_p(wqe + 8, send->srq << 8 | (send->unsignaled ? 0 : 3 << 2) |
                          (qp->type == QP_MLX ? 1 << 4 : 0) | send->flags);
    stl_be_p(wqe + 0xc, send->imm);
    return p - wqe;
}

static uint64_t slot_offset(const HcaRing *sq, uint32_t index)
{
    return sq->offset + index % sq->entries * sq->stride;
}

/* The slot may have been the middle of a request on the last lap. */
static void withhold(HcaRing *sq, uint32_t index)
{
    uint8_t byte;

    buffer_read(sq->hca, &sq->buffer, slot_offset(sq, index), &byte, 1);
    byte = (byte & 0x7f) | (index / sq->entries + 1) % 2 << 7;
    buffer_write(sq->hca, &sq->buffer, slot_offset(sq, index), &byte, 1);
}

uint16_t hca_push_wqe(HcaQp *qp, const uint8_t *wqe, size_t size)
{
    HcaRing *sq = &qp->sq;
    uint32_t first = sq->index;

    /* The first byte, which has the owner, is written last. */
    for (size_t at = 0; at < size; at += sq->stride) {
        buffer_write(sq->hca, &sq->buffer, slot_offset(sq, sq->index++) + !at,
                     wqe + at + !at, MIN(size - at, sq->stride) - !at);
    }
    withhold(sq, sq->index);
    buffer_write(sq->hca, &sq->buffer, slot_offset(sq, first),
                 &(uint8_t){ (wqe[0] & 0x7f) | first / sq->entries % 2 << 7 },
                 1);
    return first;
}

void hca_doorbell(HcaQp *qp)
{
    bus_write_doorbell(qp->hca->card->bus, qp->page * HCA_PAGE + DOORBELL_SEND,
                       qp->number << 8);
}

uint16_t hca_post_send(HcaQp *qp, const HcaSend *send)
{
    uint8_t wqe[HCA_MAX_WQE];
    uint16_t index = hca_push_wqe(qp, wqe, hca_build_wqe(qp, send, wqe));

    hca_doorbell(qp);
    return index;
}

static HcaCqe expect_cqe(HcaQp *qp, bool send, uint16_t index, uint8_t syndrome)
{
    HcaCqe cqe = hca_cq_wait(send ? qp->send_cq : qp->recv_cq);

    g_assert_cmphex(cqe.syndrome, ==, syndrome);
    g_assert_cmphex(cqe.qpn, ==, qp->number);
    g_assert_cmpint(cqe.is_send, ==, send);
    g_assert_cmpuint(cqe.index, ==, index);
    return cqe;
}

HcaCqe hca_expect_send(HcaQp *qp, uint16_t index, uint8_t syndrome)
{
    return expect_cqe(qp, true, index, syndrome);
}

HcaCqe hca_expect_recv(HcaQp *qp, uint16_t index, uint8_t syndrome)
{
    return expect_cqe(qp, false, index, syndrome);
}
