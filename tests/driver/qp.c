/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver: queue pairs, address handles and work requests */
#include "qemu/osdep.h"
#include "qp.h"

Qp *qp_create(Context *ctx, const QpConfig *config)
{
    uint32_t entries = config->entries ?: QP_ENTRIES;
    unsigned port = config->port ?: 1;
    Qp *qp = card_own(ctx->card, sizeof(*qp));
    struct ruet_cmd_create_qp cmd;

    qp->ctx = ctx;
    qp->type = config->type;
    qp->send = ring_new(ctx, entries, config->send_stride ?: sizeof(SendEntry),
                        RUET_DB_SEND);
    qp->recv = ring_new(ctx, entries, config->recv_stride ?: sizeof(RecvEntry),
                        RUET_DB_RECV);
    qp->send_cq = config->send_cq ?: cq_new(ctx, entries, NULL);
    qp->recv_cq = config->recv_cq ?: cq_new(ctx, entries, NULL);
    qp->mr = config->mr ?: mr_new(ctx, QP_BUFFER_SIZE, ACCESS_ALL);
    qp->attr = (struct ruet_qp_attr){
        .address.hop_limit = 64,
        .access = RUET_ACCESS_REMOTE_WRITE | RUET_ACCESS_REMOTE_READ,
        .qkey = QP_QKEY,
        .port = port,
        .path_mtu = __builtin_ctz(QP_PATH_MTU / 128),
        .timeout = 14,
        .retry_count = 7,
        .rnr_retry = 7,
        .min_rnr_timer = 12,
        .max_reads = 16,
        .max_peer_reads = 16,
    };

    cmd = (struct ruet_cmd_create_qp){
        .send_ring = ring_desc(qp->send),
        .recv_ring = ring_desc(qp->recv),
        .pd = cpu_to_le32(ctx->pd),
        .send_cq = cpu_to_le32(qp->send_cq->handle),
        .recv_cq = cpu_to_le32(qp->recv_cq->handle),
        .flags = cpu_to_le16(config->flags),
        .type = config->type,
        .port = config->type == RUET_QPT_GSI ? port : 0,
    };
    if (config->srq || config->xrcd || config->type == RUET_QPT_XRC_SEND) {
        cmd.recv_ring.entries = 0;
        cmd.srq = cpu_to_le32(config->srq ? config->srq->handle : 0);
    }
    if (config->xrcd) {
        cmd.send_ring.entries = 0;
        cmd.xrcd = cpu_to_le32(config->xrcd);
    }
    qp->handle = context_create(ctx, RUET_CMD_CREATE_QP, &cmd, sizeof(cmd));
    qp->number = card_number(ctx->card);
    qp->send->handle = qp->recv->handle = qp->handle;
    qp_aim(qp, card_station(ctx->card, port), qp->number);
    return qp;
}

enum ruet_status qp_destroy(Qp *qp)
{
    return context_destroy(qp->ctx, RUET_KIND_QP, qp->handle);
}

uint32_t qp_required(enum ruet_qp_type type, enum ruet_qp_state state)
{
    enum {
        PATH = RUET_QP_ADDRESS | RUET_QP_PATH_MTU | RUET_QP_DEST_QPN |
               RUET_QP_RQ_PSN,
    };
    static const uint32_t masks[][RUET_QPS_ERR + 1] = {
        [RUET_QPT_RC] = {
            [RUET_QPS_INIT] = RUET_QP_PORT | RUET_QP_ACCESS,
            [RUET_QPS_RTR] = PATH | RUET_QP_MAX_PEER_READS |
                             RUET_QP_MIN_RNR_TIMER,
            [RUET_QPS_RTS] = RUET_QP_SQ_PSN | RUET_QP_TIMEOUT |
                             RUET_QP_RETRY_COUNT | RUET_QP_RNR_RETRY |
                             RUET_QP_MAX_READS,
        },
        [RUET_QPT_UC] = {
            [RUET_QPS_INIT] = RUET_QP_PORT | RUET_QP_ACCESS,
            [RUET_QPS_RTR] = PATH,
            [RUET_QPS_RTS] = RUET_QP_SQ_PSN,
        },
        [RUET_QPT_UD] = {
            [RUET_QPS_INIT] = RUET_QP_PORT | RUET_QP_QKEY,
            [RUET_QPS_RTS] = RUET_QP_SQ_PSN,
        },
        [RUET_QPT_GSI] = {
            [RUET_QPS_INIT] = RUET_QP_QKEY,
            [RUET_QPS_RTS] = RUET_QP_SQ_PSN,
        },
        [RUET_QPT_RAW] = {
            [RUET_QPS_INIT] = RUET_QP_PORT,
        },
        [RUET_QPT_XRC_SEND] = {
            [RUET_QPS_INIT] = RUET_QP_PORT | RUET_QP_ACCESS,
            [RUET_QPS_RTR] = PATH,
            [RUET_QPS_RTS] = RUET_QP_SQ_PSN | RUET_QP_TIMEOUT |
                             RUET_QP_RETRY_COUNT | RUET_QP_RNR_RETRY |
                             RUET_QP_MAX_READS,
        },
        [RUET_QPT_XRC_RECV] = {
            [RUET_QPS_INIT] = RUET_QP_PORT | RUET_QP_ACCESS,
            [RUET_QPS_RTR] = PATH | RUET_QP_MAX_PEER_READS |
                             RUET_QP_MIN_RNR_TIMER,
            [RUET_QPS_RTS] = RUET_QP_SQ_PSN | RUET_QP_TIMEOUT,
        },
    };

    return masks[type][state];
}

/* To or from little-endian. */
static struct ruet_qp_attr swap_attr(struct ruet_qp_attr attr)
{
    le32_to_cpus(&attr.address.flow_label);
    le32_to_cpus(&attr.access);
    le32_to_cpus(&attr.qkey);
    le32_to_cpus(&attr.dest_qpn);
    le32_to_cpus(&attr.rq_psn);
    le32_to_cpus(&attr.sq_psn);
    return attr;
}

enum ruet_status qp_modify(Qp *qp, enum ruet_qp_state state, uint32_t mask)
{
    struct ruet_cmd_modify_qp cmd = {
        .qp = cpu_to_le32(qp->handle),
        .mask = cpu_to_le32(mask | RUET_QP_STATE),
        .attr = swap_attr(qp->attr),
    };

    cmd.attr.state = state;
    return context_command(qp->ctx, RUET_CMD_MODIFY_QP, &cmd, sizeof(cmd));
}

struct ruet_qp_attr qp_query(Qp *qp)
{
    bus_settle(qp->ctx->card->bus);
    expect_ok(
        context_object(qp->ctx, RUET_CMD_QUERY_QP, RUET_KIND_QP, qp->handle));
    return swap_attr(qp->ctx->card->response.qp);
}

void qp_raise(Qp *qp, enum ruet_qp_state state)
{
    for (unsigned next = RUET_QPS_INIT; next <= state; next++) {
        expect_ok(qp_modify(qp, next, qp_required(qp->type, next)));
    }
}

void qp_reset(Qp *qp)
{
    expect_ok(qp_modify(qp, RUET_QPS_RESET, 0));
    qp->send->index = qp->recv->index = 0;
    ring_store_index(qp->send);
    ring_store_index(qp->recv);
}

void qp_aim(Qp *qp, unsigned station, uint32_t dest_qpn)
{
    struct ruet_address *address = &qp->attr.address;

    station_gid(station, address->sgid_index, address->dgid);
    station_mac(station, address->dmac);
    address->port = qp->attr.port;
    qp->attr.dest_qpn = dest_qpn;
}

void qp_connect(Qp *a, Qp *b)
{
    b->attr.address.sgid_index = a->attr.address.sgid_index;
    b->attr.path_mtu = a->attr.path_mtu;
    a->attr.rq_psn = b->attr.sq_psn;
    b->attr.rq_psn = a->attr.sq_psn;
    qp_aim(a, card_station(b->ctx->card, b->attr.port), b->number);
    qp_aim(b, card_station(a->ctx->card, a->attr.port), a->number);
    qp_raise(a, RUET_QPS_RTS);
    qp_raise(b, RUET_QPS_RTS);
}

uint32_t qp_new_ah(Qp *qp)
{
    struct ruet_cmd_create_ah cmd = {
        .address = swap_attr(qp->attr).address,
        .pd = cpu_to_le32(qp->ctx->pd),
    };

    return context_create(qp->ctx, RUET_CMD_CREATE_AH, &cmd, sizeof(cmd));
}

static uint8_t encode_sges(struct ruet_sge *to, const Sge *from)
{
    uint8_t count = 0;

    for (int i = 0; i < RUET_MAX_SGE; i++) {
        to[i].addr = cpu_to_le64(from[i].addr);
        to[i].length = cpu_to_le32(from[i].length);
        to[i].key = cpu_to_le32(from[i].key);
        if (from[i].length || from[i].key) {
            count = i + 1;
        }
    }
    return count;
}

static void encode_operands(SendEntry *entry, const Send *send)
{
    struct ruet_send_wqe *wqe = &entry->wqe;

    switch (send->opcode) {
    case RUET_OP_SEND_INVALIDATE:
    case RUET_OP_LOCAL_INVALIDATE:
    case RUET_OP_ACCEPT: /* its offer is in the same place */
        wqe->invalidate_key = cpu_to_le32(send->invalidate);
        break;
    case RUET_OP_BIND_MW:
        wqe->bind.length = cpu_to_le64(send->remote.length);
        wqe->bind.access = cpu_to_le32(send->access);
        wqe->bind.mr_key = cpu_to_le32(send->mr_key);
        break;
    case RUET_OP_REGISTER_MR:
        wqe->reg.length = cpu_to_le64(send->remote.length);
        wqe->reg.access = cpu_to_le32(send->access);
        wqe->reg.offset = cpu_to_le32(MR_OFFSET);
        if (send->pages) {
            entry->pages = send->pages->desc;
        }
        break;
    case RUET_OP_FLUSH:
        wqe->flush.length = cpu_to_le32(send->remote.length);
        wqe->flush.placement = send->access;
        wqe->flush.level =
            send->remote.length ? RUET_FLUSH_RANGE : RUET_FLUSH_REGION;
        break;
    default:
        wqe->atomic.operand = cpu_to_le64(send->operand);
        wqe->atomic.compare = cpu_to_le64(send->compare);
    }
}

SendEntry send_entry(const Send *send)
{
    SendEntry entry = {
        .wqe = {
            .opcode = send->opcode,
            .flags = cpu_to_le16(send->flags |
                                 (send->unsignaled ? 0 : RUET_SEND_SIGNALED) |
                                 (send->inline_data ? RUET_SEND_INLINE : 0)),
            .id = cpu_to_le32(send->id),
            .imm = cpu_to_be32(send->imm),
            .remote_addr = cpu_to_le64(send->remote.addr),
            .remote_key = cpu_to_le64(send->remote.key),
            .ah = cpu_to_le32(send->ah),
            .dest_qpn = cpu_to_le32(send->dest_qpn),
            .qkey = cpu_to_le32(send->qkey),
            .inline_length = cpu_to_le16(send->inline_length),
        },
    };

    if (send->inline_data) {
        memcpy(entry.data, send->inline_data,
               MIN(send->inline_length, sizeof(entry.data)));
    } else {
        entry.wqe.num_sge = encode_sges(entry.sge, send->sge);
    }
    encode_operands(&entry, send);
    return entry;
}

RecvEntry recv_entry(const Recv *recv)
{
    RecvEntry entry = { .wqe.id = cpu_to_le32(recv->id) };

    entry.wqe.num_sge = encode_sges(entry.sge, recv->sge);
    return entry;
}

void qp_push_send(Qp *qp, const Send *send)
{
    SendEntry entry = send_entry(send);

    ring_push(qp->send, &entry, sizeof(entry));
}

void qp_push_recv(Qp *qp, const Recv *recv)
{
    RecvEntry entry = recv_entry(recv);

    ring_push(qp->recv, &entry, sizeof(entry));
}

void qp_post_send(Qp *qp, const Send *send)
{
    qp_push_send(qp, send);
    ring_publish(qp->send);
}

void qp_post_recv(Qp *qp, const Recv *recv)
{
    qp_push_recv(qp, recv);
    ring_publish(qp->recv);
}

void qp_recv_at(Qp *qp, uint32_t id, uint64_t offset, uint32_t length)
{
    qp_recv(qp, .id = id, .sge = { mr_sge(qp->mr, offset, length) });
}

void card_check_working(Card *card)
{
    Qp *a = qp_new(card->root, RUET_QPT_RC);
    Qp *b = qp_new(card->root, RUET_QPT_RC);

    qp_connect(a, b);
    qp_recv_at(b, 1, 0, 5000);
    qp_send(a, .id = 2, .sge = { mr_write(a->mr, 0, pattern(0), 5000) });
    expect_recv(b, 1, SUCCESS);
    expect_send(a, 2, SUCCESS);
    g_assert_true(mr_holds(b->mr, 0, pattern(0), 5000));
}
