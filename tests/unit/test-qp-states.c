/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QP state machine, its attributes, and flushing */
#include "qemu/osdep.h"
#include "driver/peer.h"

static const enum ruet_qp_state states[] = {
    RUET_QPS_RESET, RUET_QPS_INIT, RUET_QPS_RTR,
    RUET_QPS_RTS,   RUET_QPS_SQE,  RUET_QPS_ERR,
};

static void enter(Qp *qp, enum ruet_qp_state state)
{
    qp_reset(qp);
    qp_raise(qp, MIN(state, RUET_QPS_RTS));
    if (state == RUET_QPS_SQE) {
        qp_send(qp, 0x7f);
        expect_send(qp, 0, LOC_QP_OP_ERR);
    } else if (state == RUET_QPS_ERR) {
        expect_ok(qp_modify(qp, state, 0));
    }
    g_assert_cmpuint(qp_query(qp).state, ==, state);
}

/* InfiniBand 10.3.1, without SQD. */
static bool allowed(enum ruet_qp_state from, enum ruet_qp_state to)
{
    switch (to) {
    case RUET_QPS_RESET:
        return true;
    case RUET_QPS_INIT:
        return from <= RUET_QPS_INIT;
    case RUET_QPS_RTR:
        return from == RUET_QPS_INIT;
    case RUET_QPS_RTS:
        return from >= RUET_QPS_RTR && from <= RUET_QPS_SQE;
    case RUET_QPS_ERR:
        return from != RUET_QPS_RESET;
    default:
        return false;
    }
}

static void check_transitions(Qp *qp, enum ruet_qp_state from)
{
    for (int i = 0; i < ARRAY_SIZE(states); i++) {
        enum ruet_qp_state to = states[i];
        uint32_t mask = to == from + 1 ? qp_required(qp->type, to) : 0;

        enter(qp, from);
        for (uint32_t bit = 1; bit <= mask; bit <<= 1) {
            if (mask & bit) {
                expect_status(qp_modify(qp, to, mask & ~bit), RUET_ERR_INVALID);
            }
        }
        if (to != RUET_QPS_RTR) {
            g_assert_cmpint(qp_modify(qp, to, mask | RUET_QP_DEST_QPN), !=,
                            RUET_OK);
        }
        g_assert_cmpint(qp_modify(qp, to, mask) == RUET_OK, ==,
                        allowed(from, to));
        g_assert_cmpuint(qp_query(qp).state, ==, allowed(from, to) ? to : from);
    }
}

static void test_transitions(Card *card)
{
    for (int type = RUET_QPT_RC; type <= RUET_QPT_RAW; type++) {
        Qp *qp = qp_new(card->root, type);

        g_assert_cmpuint(qp->number, ==, type == RUET_QPT_GSI ? 1 : qp->handle);
        for (int i = 0; i < ARRAY_SIZE(states); i++) {
            if (type != RUET_QPT_RC || states[i] != RUET_QPS_SQE) {
                check_transitions(qp, states[i]);
            }
        }
    }
}

static void test_query(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC, .port = 2);
    struct ruet_qp_attr *want = &qp->attr, got;

    want->address.sgid_index = NETWORK_IPV6_VLAN;
    want->address.flow_label = 0x12345;
    want->address.traffic_class = 0x68;
    want->address.sl = 3;
    want->qkey = 0;
    want->rq_psn = 0xff111111;
    want->sq_psn = 0xff222222;
    want->retry_count = 5;
    want->rnr_retry = 6;
    want->max_reads = 2;
    want->max_peer_reads = 4;
    peer_attach(qp, RUET_QPS_RTS);

    want->state = RUET_QPS_RTS;
    want->rq_psn &= PSN_MASK;
    want->sq_psn &= PSN_MASK;
    got = qp_query(qp);
    g_assert_cmpmem(&got, sizeof(got), want, sizeof(*want));
}

#define check_bad(qp, next, field, value)                                    \
    do {                                                                     \
        struct ruet_qp_attr saved = (qp)->attr, before, after;               \
        enter(qp, RUET_QPS_##next - 1);                                      \
        before = qp_query(qp);                                               \
        (qp)->attr.field = value;                                            \
        g_assert_cmpint(qp_modify(qp, RUET_QPS_##next,                       \
                                  qp_required((qp)->type, RUET_QPS_##next)), \
                        !=, RUET_OK);                                        \
        after = qp_query(qp);                                                \
        g_assert_cmpmem(&after, sizeof(after), &before, sizeof(before));     \
        (qp)->attr = saved;                                                  \
    } while (0)

static void test_bad_attributes(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    check_bad(qp, INIT, port, 0);
    check_bad(qp, INIT, port, 3);
    check_bad(qp, INIT, access, 1 << 20);
    check_bad(qp, RTR, address.port, 2);
    check_bad(qp, RTR, address.sgid_index, NETWORK_IPV6);
    check_bad(qp, RTR, address.sgid_index, 20);
    check_bad(qp, RTR, dest_qpn, 1 << 24);
    check_bad(qp, RTR, path_mtu, 0);
    check_bad(qp, RTR, path_mtu, 6);
    check_bad(qp, RTR, min_rnr_timer, 32);
    check_bad(qp, RTR, max_peer_reads, 255);
    check_bad(qp, RTS, timeout, 32);
    check_bad(qp, RTS, retry_count, 8);
    check_bad(qp, RTS, rnr_retry, 8);
    check_bad(qp, RTS, max_reads, 255);
}

static void test_flush(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    for (int id = 0; id < 40; id++) {
        qp_send(qp, .id = id, .unsignaled = id % 2);
        qp_recv_at(qp, id, 0, 5000);
    }
    peer_send(peer, SEND_FIRST, .length = QP_PATH_MTU);
    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    card_drain(card, 1);
    for (int id = 0; id < 42; id++) {
        if (id >= 40) {
            qp_send(qp, .id = id);
            qp_recv(qp, .id = id);
        }
        expect_send(qp, id, FLUSH_ERR);
        g_assert_true(expect_recv(qp, id, FLUSH_ERR).opcode & RUET_OP_RECV);
    }

    peer_send(peer, SEND_LAST, .psn = 1, .ack_request = true, .length = 4);
    bus_advance(card->bus, 10000 * MS);
    expect_silence(peer);
    expect_stat(card, RX_DROP_QP_STATE, 1);
    g_assert_true(cq_idle(qp->send_cq) && cq_idle(qp->recv_cq));
    g_assert_true(eq_idle(card->events));
}

static void test_reuse(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    qp_recv_at(qp, 1, 0, 5000);
    peer_send(peer, SEND_FIRST, .length = QP_PATH_MTU);
    qp_send(qp, .id = 1);
    qp_reset(qp);
    card_drain(card, 1);
    bus_advance(card->bus, 10000 * MS);
    expect_silence(peer);
    g_assert_true(cq_idle(qp->send_cq) && cq_idle(qp->recv_cq));

    qp->attr.rq_psn = 50;
    qp->attr.sq_psn = 60;
    qp_raise(qp, RUET_QPS_RTS);
    qp_recv_at(qp, 2, 0, 100);
    peer_send(peer, SEND_ONLY, .psn = 50, .ack_request = true, .length = 4);
    expect_ack(peer, 50);
    g_assert_cmpuint(peer->got.msn, ==, 1);
    g_assert_cmpuint(expect_recv(qp, 2, SUCCESS).length, ==, 4);
    qp_send(qp, .id = 2);
    expect_packet(peer, SEND_ONLY, 60);
    peer_answer(peer, 60, SYNDROME_ACK);
    expect_send(qp, 2, SUCCESS);
}

static void test_before_rts(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer = peer_attach(qp, RUET_QPS_INIT);

    qp_recv(qp, .id = 0);
    qp_recv(qp, .id = 1);
    peer_send(peer, SEND_ONLY, .ack_request = true);
    expect_stat(card, RX_DROP_QP_STATE, 1);

    expect_ok(qp_modify(qp, RUET_QPS_RTR, qp_required(qp->type, RUET_QPS_RTR)));
    qp_push_send(qp, &(Send){ 0 });
    ring_store_index(qp->send);
    context_doorbell(qp->ctx, RUET_DB_SEND, qp->handle);
    expect_silence(peer);
    for (int psn = 0; psn < 2; psn++) {
        peer_send(peer, SEND_ONLY, .psn = psn, .ack_request = true);
        expect_ack(peer, psn);
        expect_recv(qp, psn, SUCCESS);
        if (!psn) {
            expect_qp_event(qp, QP_ESTABLISHED);
        }
    }
    g_assert_true(eq_idle(card->events));
}

static void test_send_queue_error(Card *card)
{
    for (int type = RUET_QPT_UC; type <= RUET_QPT_UD; type++) {
        Peer *peer = peer_new(card, type);
        uint8_t opcode = (type == RUET_QPT_UC ? UC : UD) + SEND_ONLY;
        Qp *qp = peer->qp;
        Send send = { .ah = qp_new_ah(qp), .dest_qpn = PEER_QPN };
        Send bad = send;

        bad.sge[0] = (Sge){ .length = 1 };
        qp_push_send(qp, &bad);
        qp_post_send(qp, &send);
        expect_send(qp, 0, LOC_PROT_ERR);
        expect_send(qp, 0, FLUSH_ERR);
        qp_post_send(qp, &send);
        expect_send(qp, 0, FLUSH_ERR);
        expect_qp_state(qp, SQE);
        expect_silence(peer);

        qp_recv_at(qp, 1, 0, 100);
        peer_send(peer, opcode, .length = 4);
        expect_recv(qp, 1, SUCCESS);

        expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
        qp_post_send(qp, &send);
        expect_send(qp, 0, SUCCESS);
        expect_packet(peer, opcode, 0);
    }
}

/* Requests behind the failed one are flushed, however soon RTS comes. */
static void test_early_recovery(Card *card)
{
    enum {
        DEPTH = 4096
    };
    Qp *qp =
        qp_new(card->root, RUET_QPT_UC, .entries = DEPTH, .send_stride = 64);
    Peer *peer = peer_attach(qp, RUET_QPS_RTS);

    for (int id = 0; id < DEPTH - 1; id++) {
        qp_push_send(qp, &(Send){ id ? RUET_OP_SEND : RUET_OP_READ, .id = id });
    }
    ring_publish(qp->send);
    expect_send(qp, 0, LOC_QP_OP_ERR);
    expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
    qp_send(qp, .id = DEPTH);
    for (int id = 1; id < DEPTH - 1; id++) {
        expect_send(qp, id, FLUSH_ERR);
    }
    expect_send(qp, DEPTH, SUCCESS);
    expect_packet(peer, UC + SEND_ONLY, 0);
    expect_silence(peer);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/qp/transitions", test_transitions);
    card_test("/qp/query", test_query);
    card_test("/qp/bad-attributes", test_bad_attributes);
    card_test("/qp/flush", test_flush);
    card_test("/qp/reuse", test_reuse);
    card_test("/qp/before-rts", test_before_rts);
    card_test("/qp/send-queue-error", test_send_queue_error);
    card_test("/qp/early-recovery", test_early_recovery);
    return g_test_run();
}
