/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: CQs, SRQs and QP contexts */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "connectx3-verbs.h"
#include "shared.h"

#define END_OF_LIST 0x100
#define XRC_QPN     (1 << 23)
/* A QP's mailbox has the mask of optional fields, and then the context. */
#define QP_CONTEXT      8
#define QP_MAILBOX_SIZE 0x100

static void store_record(HcaRing *ring, uint32_t value)
{
    cpu_to_be32s(&value);
    bus_write(ring->hca->card->bus, ring->record, &value, sizeof(value));
}

HcaRing *hca_cq_new(Hca *hca, uint32_t entries, const HcaRing *eq,
                    uint32_t flags)
{
    HcaRing *cq = hca_ring_new(hca, entries, 32);
    uint8_t context[64] = { 0 };

    cq->number = hca->next_cq++;
    cq->page = USER_PAGE;
    stl_be_p(context, flags);
    stl_be_p(context + 0xc, ctz32(entries) << 24 | cq->page);
    context[0x17] = (eq ?: hca->events)->number;
    buffer_describe(&cq->buffer, context + 0x18);
    stq_be_p(context + 0x38, cq->record);
    hca_run(hca, SW2HW_CQ, cq->number, MAILBOX(context));
    return cq;
}

bool hca_cq_poll(HcaRing *cq, HcaCqe *cqe)
{
    const uint8_t *p = cqe->bytes;

    if (!hca_ring_take(cq, cqe->bytes)) {
        return false;
    }
    store_record(cq, cq->index & 0xffffff);
    cqe->qpn = ldl_be_p(p) & 0xffffff;
    cqe->tagged = p[0] & 0x20;
    cqe->imm = ldl_be_p(p + 4);
    cqe->source = ldl_be_p(p + 8) & 0xffffff;
    cqe->length = ldl_be_p(p + 0x14);
    cqe->index = lduw_be_p(p + 0x18);
    cqe->opcode = p[0x1f] & 0x1f;
    cqe->is_send = p[0x1f] & 0x40;
    cqe->syndrome = cqe->opcode == CQE_ERROR ? p[0x1b] : CQE_OK;
    return true;
}

HcaCqe hca_cq_wait(HcaRing *cq)
{
    HcaCqe cqe;

    for (int i = 0; !hca_cq_poll(cq, &cqe); i++) {
        g_assert_cmpint(i, <, BUS_MAX_POLLS);
        bus_settle(cq->hca->card->bus);
    }
    return cqe;
}

void hca_expect_no_cqe(HcaRing *cq)
{
    HcaCqe cqe;

    bus_settle(cq->hca->card->bus);
    g_assert_false(hca_cq_poll(cq, &cqe));
}

void hca_cq_arm(HcaRing *cq, unsigned how)
{
    /* Bits 28 and 29 count the CQ's events, and start at 1. */
    uint64_t first = 1 << 28 | how << 24 | cq->number;

    bus_write_doorbell64(cq->hca->card->bus, cq->page * HCA_PAGE + DOORBELL_CQ,
                         first << 32 | (cq->index & 0xffffff));
}

int hca_cq_resize(HcaRing *cq, uint32_t entries)
{
    HcaBuffer fresh = hca_buffer(cq->hca, 32 * entries, 12);
    uint8_t context[64] = { [0xc] = ctz32(entries) }, cqe[32];
    uint32_t first = cq->index;
    int status;

    buffer_describe(&fresh, context + 0x18);
    status = hca_try(cq->hca, MODIFY_CQ, cq->number, MAILBOX(context));
    if (status) {
        return status;
    }
    /* Each moves on by one, over the entry that ends the old ring. */
    for (;;) {
        g_assert_true(hca_ring_take(cq, cqe));
        if ((cqe[31] & 0x1f) == CQE_RESIZE) {
            break;
        }
        cqe[31] = (cqe[31] & 0x7f) | cq->index / entries % 2 << 7;
        buffer_write(cq->hca, &fresh, cq->index % entries * 32, cqe, 32);
    }
    cq->buffer = fresh;
    cq->entries = entries;
    cq->index = first + 1;
    return HCA_OK;
}

HcaRing *hca_srq_new(Hca *hca, uint32_t entries, uint16_t xrcd,
                     const HcaRing *cq)
{
    HcaRing *srq = hca_ring_new(hca, entries, 64);
    uint8_t context[48] = { [4] = ctz32(srq->stride) - 4 };

    srq->number = hca->next_srq++;
    stl_be_p(context, ctz32(entries) << 24 | srq->number);
    stw_be_p(context + 6, xrcd);
    stl_be_p(context + 8, cq ? cq->number : 0);
    buffer_describe(&srq->buffer, context + 0x10);
    stl_be_p(context + 0x18, HCA_PD);
    stq_be_p(context + 0x28, srq->record);
    hca_run(hca, SW2HW_SRQ, srq->number, MAILBOX(context));
    return srq;
}

void hca_srq_post(HcaRing *srq, uint16_t entry, uint16_t next, HcaSge sge)
{
    uint8_t wqe[48] = { 0 };

    stw_be_p(wqe + 2, next);
    hca_put_sge(wqe + 0x10, sge);
    hca_put_sge(wqe + 0x20, (HcaSge){ .key = END_OF_LIST });
    buffer_write(srq->hca, &srq->buffer, entry * srq->stride, wqe, sizeof(wqe));
    store_record(srq, ++srq->index & 0xffff);
}

void hca_push_recv(HcaRing *rq, const uint8_t *entry)
{
    buffer_write(rq->hca, &rq->buffer,
                 rq->offset + rq->index % rq->entries * rq->stride, entry,
                 rq->stride);
    store_record(rq, ++rq->index & 0xffff);
}

void hca_post_recv(HcaQp *qp, const HcaSge *list)
{
    uint8_t entry[HCA_MAX_WQE] = { 0 }, *p = entry;

    for (; list->key; list++, p += 16) {
        hca_put_sge(p, *list);
    }
    hca_put_sge(p, (HcaSge){ .key = END_OF_LIST });
    hca_push_recv(&qp->rq, entry);
}

/* One buffer has both rings, and the one with the larger stride is first. */
static void make_rings(HcaQp *qp)
{
    HcaRing *sq = &qp->sq, *rq = &qp->rq;
    uint32_t sq_size, rq_size;

    sq->entries = sq->entries ?: 16;
    sq->stride = sq->stride ?: qp->type == QP_RAW ? 64 : 256;
    if (!qp->srq && qp->type != QP_XRC) {
        rq->entries = rq->entries ?: 16;
        rq->stride = rq->stride ?: 64;
        rq->record = card_ram(qp->hca->card, 4, 4);
    }
    sq_size = sq->entries * sq->stride;
    rq_size = rq->entries * rq->stride;
    sq->offset = rq->stride > sq->stride ? rq_size : 0;
    rq->offset = rq->stride > sq->stride ? 0 : sq_size;
    sq->buffer = rq->buffer = hca_buffer(qp->hca, sq_size + rq_size, 12);
    sq->hca = rq->hca = qp->hca;
}

HcaQp *hca_qp_create(Hca *hca, const HcaQp *wanted)
{
    HcaQp *qp = card_own(hca->card, sizeof(*qp));

    *qp = *wanted;
    qp->hca = hca;
    qp->number = qp->number ?: hca->next_qp++ | (qp->xrcd ? XRC_QPN : 0);
    qp->port = qp->port ?: 1;
    qp->page = qp->page ?: USER_PAGE;
    qp->pd = qp->pd ?: HCA_PD;
    qp->send_cq = qp->send_cq ?: hca_cq_new(hca, 64, NULL, 0);
    qp->recv_cq = qp->recv_cq ?: hca_cq_new(hca, 64, NULL, 0);
    qp->mr = qp->mr ?: hca_mr_new(hca, 32 * KiB, MPT_ALL_RIGHTS);
    if (!qp->rss.key) {
        make_rings(qp);
    }
    return qp;
}

void path_destination(const HcaPath *path, uint8_t *gid, uint8_t *mac)
{
    if (path->group) {
        group_address(path->group, path->network, gid, mac);
    } else {
        station_gid(path->station, path->network, gid);
        station_mac(path->station, mac);
    }
}

static bool is_connected(const HcaQp *qp)
{
    return qp->type == QP_RC || qp->type == QP_UC || qp->type == QP_XRC;
}

/* What mlx4_ib writes for no ring is the same as for a stride of 1 byte. */
static uint8_t ring_size(const HcaRing *ring)
{
    return ring->entries ?
               ctz32(ring->entries) << 3 | (ctz32(ring->stride) - 4) :
               0xfc;
}

static void put_rings(HcaQp *qp, uint8_t *context)
{
    const uint8_t not_ready = 0x80;

    qp->sq.index = qp->rq.index = 0;
    for (unsigned i = 0; i < qp->sq.entries; i++) {
        buffer_write(qp->hca, &qp->sq.buffer, qp->sq.offset + i * qp->sq.stride,
                     &not_ready, 1);
    }
    if (qp->rq.entries) {
        store_record(&qp->rq, 0);
    }
    stq_be_p(context + 0xa0, qp->rq.record);
    buffer_describe(&qp->sq.buffer, context + 0xc8);
}

static void put_rss(const HcaRss *rss, uint8_t *context)
{
    context[2] |= 1 << 5;
    stl_be_p(context + 0x3c, rss->log_size << 24 | rss->first_qpn);
    stl_be_p(context + 0x40, rss->first_qpn);
    context[0x46] = 1; /* Toeplitz */
    context[0x47] = rss->fields;
    memcpy(context + 0x48, rss->key, 40);
    stl_be_p(context + 0x70, rss->first_qpn);
}

static void put_path(const HcaQp *qp, uint8_t *context)
{
    const HcaPath *path = &qp->path;

    context[8] = 3 << 5 | 30; /* an MTU of 1024 */
    context[0xb] |= path->v1 ? 0 : 2 << 6;
    stl_be_p(context + 0x14, path->qpn);
    if (network_tagged(path->network)) {
        context[0x18] = 1 << 6;
        context[0x39] = VLAN_INDEX;
        context[0x3a] = 1 << 3;
    }
    context[0x1d] = 0x80; /* a GRH, and the first MAC */
    context[0x20] = 1;
    context[0x21] = hca_gid_index(path->network, path->v1);
    context[0x23] = 64;
    stl_be_p(context + 0x24, path->traffic_class << 20 | path->flow_label);
    path_destination(path, context + 0x28, context + 0x3e);
    context[0x38] |= path->priority << 3;
    context[0x3a] |= 1 << 6;
}

/* The fields that every transition has. */
static void put_constants(const HcaQp *qp, uint8_t *context)
{
    context[1] = qp->type & QP_MLX;
    context[2] = 3 << 3; /* migrated */
    stl_be_p(context + 4, qp->pd);
    context[8] = qp->type == QP_RAW ? 0xff : is_connected(qp) ? 0 : 5 << 5 | 13;
    context[9] = qp->rss.key ? 0 : ring_size(&qp->rq);
    context[0xa] = qp->rss.key ? 2 : ring_size(&qp->sq);
    stl_be_p(context + 0xc, qp->page);
    stl_be_p(context + 0x10, qp->number);
    context[0x20] = qp->type == QP_RAW;
    context[0x70] = 8 << 4; /* how often to ask for an ACK */
    context[0x72] = qp->page == KERNEL_PAGE ? 1 << 3 : 0; /* may register */
    stl_be_p(context + 0x7c, qp->send_cq->number);
    stl_be_p(context + 0x9c, qp->recv_cq->number);
    stl_be_p(context + 0xac, qp->srq ? 1 << 24 | qp->srq->number : 0);
}

static unsigned state_after(uint16_t opcode)
{
    switch (opcode) {
    case RST2INIT_QP:
    case INIT2INIT_QP:
        return QP_INIT;
    case INIT2RTR_QP:
        return QP_RTR;
    case RTS2SQD_QP:
    case SQD2SQD_QP:
        return QP_SQD;
    default:
        return opcode == TO_ERR_QP ? QP_ERROR : QP_RTS;
    }
}

HcaCommand hca_qp_command(HcaQp *qp, uint16_t opcode)
{
    uint8_t *box = card_own(qp->hca->card, QP_MAILBOX_SIZE);
    uint8_t *context = box + QP_CONTEXT;
    bool reliable = qp->type == QP_RC || qp->type == QP_XRC;

    if (opcode == TO_RST_QP) {
        return (HcaCommand){ opcode, qp->number, 2 };
    }
    put_constants(qp, context);
    context[0] = state_after(opcode) << 4;
    if (opcode == RST2INIT_QP) {
        stl_be_p(box, is_connected(qp) ? 0x1e : 0x30);
        context[0x92] = is_connected(qp) ? 1 << 6 : 0; /* writes */
        stl_be_p(context + 0x98, qp->xrcd);
        stl_be_p(context + 0xa8, qp->type == QP_UD  ? HCA_QKEY :
                                 qp->type == QP_MLX ? GSI_QKEY :
                                                      0);
        stl_be_p(context + 0xc0, qp->flags);
        if (qp->rss.key) {
            put_rss(&qp->rss, context);
        } else {
            put_rings(qp, context);
        }
    } else if (opcode == INIT2RTR_QP) {
        stl_be_p(box, 1 << 20 | (reliable ? 0x24e : 0) |
                          (qp->type < QP_MLX ? 1 << 16 | 1 << 7 : 0));
        context[0x1c] = qp->port - 1; /* the counter */
        context[0x38] = 0x83 | (qp->port - 1) << 6;
        context[0x20] |= qp->type == QP_UD;
        if (is_connected(qp)) {
            put_path(qp, context);
            /* 4 reads at once, all rights, and an RNR timer of 0.64 ms */
            stl_be_p(context + 0x90, reliable ? 2 << 21 | 7 << 13 : 0);
            stl_be_p(context + 0x94, (reliable ? 12 << 24 : 0) | qp->psn);
        }
    } else if (opcode == RTR2RTS_QP) {
        if (reliable) {
            /* 4 reads at once, 2 retries of each kind, and a 67 ms timeout */
            stl_be_p(box, 7 << 12 | 1 << 8);
            stl_be_p(context + 0x70,
                     ldl_be_p(context + 0x70) | 2 << 21 | 2 << 16 | 2 << 13);
            context[0x20] = 14 << 3;
        }
        stl_be_p(context + 0x78, qp->psn);
        stw_be_p(context + 0x80, 0xc000 | qp->number);
    }
    return (HcaCommand){ opcode, qp->number, .mailbox = box,
                         .size = QP_MAILBOX_SIZE };
}

void hca_qp_modify(HcaQp *qp, uint16_t opcode)
{
    HcaCommand command = hca_qp_command(qp, opcode);

    g_assert_cmphex(hca_submit(qp->hca, &command), ==, HCA_OK);
}

HcaQp *hca_qp_start(HcaQp *qp)
{
    hca_qp_modify(qp, RST2INIT_QP);
    hca_qp_modify(qp, INIT2RTR_QP);
    if (!qp->rss.key) {
        hca_qp_modify(qp, RTR2RTS_QP);
    }
    return qp;
}

void hca_connect(HcaQp *a, HcaQp *b)
{
    b->path = a->path;
    a->path.station = card_station(b->hca->card, b->port);
    a->path.qpn = b->number;
    b->path.station = card_station(a->hca->card, a->port);
    b->path.qpn = a->number;
    hca_qp_start(a);
    hca_qp_start(b);
}

HcaQp *hca_pair(Hca *hca, HcaQpType type, HcaQp **b)
{
    HcaQp *a = hca_qp_new(hca, type);

    *b = hca_qp_new(hca, type, .port = 1 + hca->card->config.cable);
    hca_connect(a, *b);
    return a;
}

unsigned hca_qp_state(HcaQp *qp)
{
    bus_settle(qp->hca->card->bus);
    hca_run(qp->hca, QUERY_QP, qp->number);
    return hca_output(qp->hca, QP_CONTEXT, 1) >> 4;
}
