/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Malformed work requests complete in error, in order, and send nothing */
#include "qemu/osdep.h"
#include "driver/peer.h"

typedef struct Fault {
    const char *name;
    enum ruet_qp_type type;
    enum ruet_wc_status status;
    struct ruet_send_wqe wqe; /* in host byte order */
    uint32_t lengths[2];      /* of the SGEs, in place of 64 bytes each */
} Fault;

/* Room for two SGEs or 32 inline bytes. */
#define STRIDE  (sizeof(struct ruet_send_wqe) + 32)
#define RC      RUET_QPT_RC
#define OP_ERR  RUET_WC_LOC_QP_OP_ERR
#define LEN_ERR RUET_WC_LOC_LEN_ERR

static const Fault faults[] = {
    { "opcode", RC, OP_ERR, { .opcode = 0x7f } },
    { "receive-opcode", RC, OP_ERR, { .opcode = RUET_OP_RECV } },
    { "flags", RC, OP_ERR, { .flags = 0x8000 } },
    { "sges-over-stride", RC, OP_ERR, { .num_sge = 3 } },
    { "sges-over-limit", RC, OP_ERR, { .num_sge = 255 } },
    { "inline-over-stride",
      RC,
      OP_ERR,
      { .flags = RUET_SEND_INLINE, .inline_length = 33 } },
    { "inline-over-limit",
      RC,
      OP_ERR,
      { .flags = RUET_SEND_INLINE, .inline_length = 0xffff } },
    { "inline-read",
      RC,
      OP_ERR,
      { RUET_OP_READ, .flags = RUET_SEND_INLINE, .inline_length = 8 } },
    { "over-2-gib", RC, LEN_ERR, { .num_sge = 2 }, { 1U << 31, 1 } },
    { "length-wraps", RC, LEN_ERR, { .num_sge = 2 }, { UINT32_MAX, 65 } },
    { "uc-read", RUET_QPT_UC, OP_ERR, { RUET_OP_READ, .num_sge = 1 } },
    { "ud-write", RUET_QPT_UD, OP_ERR, { RUET_OP_WRITE, .num_sge = 1 } },
    { "ud-read", RUET_QPT_UD, OP_ERR, { RUET_OP_READ, .num_sge = 1 } },
    { "ud-no-ah", RUET_QPT_UD, OP_ERR, { .ah = 0xfffff0 } },
    { "raw-write", RUET_QPT_RAW, OP_ERR, { RUET_OP_WRITE, .num_sge = 1 } },
    { "raw-imm", RUET_QPT_RAW, OP_ERR, { RUET_OP_SEND_IMM, .num_sge = 1 } },
};

static void test_send_fault(const void *data)
{
    const Fault *fault = data;
    g_autoptr(Card) card = card_new(NULL);
    Qp *qp = qp_new(card->root, fault->type, .send_stride = STRIDE);
    Peer *peer = peer_attach(qp, RUET_QPS_RTS);
    Sge sge = { bus_ram(card->bus), 64, mr_new_physical(card, ACCESS_ALL) };
    Send send = {
        .id = 1,
        .sge = { sge, sge },
        .ah = qp_new_ah(qp),
        .dest_qpn = PEER_QPN,
    };
    SendEntry bad = send_entry(&send);
    struct ruet_cqe cqe;

    bad.wqe.id = cpu_to_le32(2);
    bad.wqe.opcode = fault->wqe.opcode;
    bad.wqe.num_sge = fault->wqe.num_sge;
    bad.wqe.flags = cpu_to_le16(fault->wqe.flags);
    bad.wqe.inline_length = cpu_to_le16(fault->wqe.inline_length);
    bad.wqe.ah = cpu_to_le32(fault->wqe.ah ?: send.ah);
    for (int i = 0; i < 2; i++) {
        bad.sge[i].length = cpu_to_le32(fault->lengths[i] ?: sge.length);
    }
    qp_push_send(qp, &send);
    ring_push(qp->send, &bad, sizeof(bad));
    send.id = 3;
    qp_post_send(qp, &send);

    g_assert_cmpuint(card_drain(card, 1), ==, 1);
    if (fault->type == RC) {
        g_assert_true(cq_idle(qp->send_cq));
        peer_answer(peer, 0, SYNDROME_ACK);
    }
    expect_send(qp, 1, SUCCESS);
    cqe = expect_cqe(qp->send_cq, 2, fault->status);
    /* The driver tells the rings apart by this bit. */
    g_assert_false(cqe.opcode & RUET_OP_RECV);
    expect_send(qp, 3, FLUSH_ERR);
    expect_silence(peer);
    g_assert_cmpuint(qp_query(qp).state, ==,
                     fault->type == RC ? RUET_QPS_ERR : RUET_QPS_SQE);
}

static void test_receive_fault(Card *card)
{
    static const uint8_t counts[] = { 2, RUET_MAX_SGE + 1, 255 };

    for (int i = 0; i < ARRAY_SIZE(counts); i++) {
        Qp *qp = qp_new(card->root, RUET_QPT_RC, .recv_stride = 32);
        Peer *peer = peer_attach(qp, RUET_QPS_RTS);
        RecvEntry bad = recv_entry(&(Recv){ 1, { mr_sge(qp->mr, 0, 100) } });

        bad.wqe.num_sge = counts[i];
        ring_push(qp->recv, &bad, sizeof(bad));
        qp_recv_at(qp, 2, 0, 100);
        peer_send(peer, SEND_ONLY, .length = 8);
        expect_nak(peer, 0, NAK_REMOTE_OPERATION);
        expect_recv(qp, 1, LOC_QP_OP_ERR);
        expect_recv(qp, 2, FLUSH_ERR);
        g_assert_true(mr_blank(qp->mr));
    }
}

static void test_unreachable_data(Card *card)
{
    Sge sge = { BUS_HOLE, 64, mr_new_physical(card, 0) };

    for (int type = RUET_QPT_RC; type <= RUET_QPT_RAW; type++) {
        Peer *peer = peer_new(card, type);

        qp_send(peer->qp, .sge = { sge }, .ah = qp_new_ah(peer->qp),
                .dest_qpn = PEER_QPN);
        expect_send(peer->qp, 0, LOC_PROT_ERR);
        expect_silence(peer);
    }
}

static void test_no_reads_allowed(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    qp->attr.max_reads = 0;
    qp_raise(qp, RUET_QPS_RTS);
    qp_send(qp, RUET_OP_READ);
    expect_send(qp, 0, LOC_QP_OP_ERR);
}

static void test_foreign_ah(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UD);
    uint32_t other_port = qp_new_ah(qp_new(card->root, RUET_QPT_UD, .port = 2));
    uint32_t destroyed = qp_new_ah(qp);
    uint32_t ahs[] = { other_port, destroyed, qp->mr->handle, 0 };

    card->root->pd = context_create(card->root, RUET_CMD_CREATE_PD, NULL, 0);
    ahs[3] = qp_new_ah(qp);
    expect_ok(context_destroy(card->root, RUET_KIND_AH, destroyed));
    qp_raise(qp, RUET_QPS_RTS);
    for (int i = 0; i < ARRAY_SIZE(ahs); i++) {
        qp_send(qp, .id = i, .ah = ahs[i], .dest_qpn = PEER_QPN);
        expect_send(qp, i, LOC_QP_OP_ERR);
        expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
    }
}

/* A request that changes while in flight still ends, within its own buffer. */
static void test_rewritten_request(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;
    struct ruet_cqe cqe;

    qp_send(qp, RUET_OP_READ, .sge = { mr_sge(qp->mr, 0, 3 * QP_PATH_MTU) });
    expect_packet(peer, READ_REQUEST, 0);
    peer_send(peer, READ_FIRST, .length = QP_PATH_MTU);
    qp->send->index = 0;
    qp_send(qp, RUET_OP_READ, .sge = { mr_sge(qp->mr, 0, 1) });
    peer_send(peer, READ_MIDDLE, .psn = 1, .length = QP_PATH_MTU);
    peer_send(peer, READ_LAST, .psn = 2, .length = QP_PATH_MTU);
    bus_advance(card->bus, 10000 * MS);
    g_assert_true(cq_wait(qp->send_cq, &cqe));
    mr_erase(qp->mr, 0, 3 * QP_PATH_MTU);
    g_assert_true(mr_blank(qp->mr));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (int i = 0; i < ARRAY_SIZE(faults); i++) {
        g_autofree char *path =
            g_strconcat("/descriptors/send/", faults[i].name, NULL);

        g_test_add_data_func(path, &faults[i], test_send_fault);
    }
    card_test("/descriptors/receive", test_receive_fault);
    card_test("/descriptors/unreachable-data", test_unreachable_data);
    card_test("/descriptors/no-reads-allowed", test_no_reads_allowed);
    card_test("/descriptors/foreign-ah", test_foreign_ah);
    card_test("/descriptors/rewritten", test_rewritten_request);
    return g_test_run();
}
