/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Real data through RC, UC and UD: in loopback, between ports and to a peer */
#include "qemu/osdep.h"
#include "driver/peer.h"

typedef struct Route {
    const char *name;
    unsigned port; /* the receiver's; the sender is on port 1 */
    Network network;
} Route;

static const Route routes[] = {
    { "loopback/ipv4", 1, NETWORK_IPV4 },
    { "loopback/ipv6-vlan", 1, NETWORK_IPV6_VLAN },
    { "cable/ipv6", 2, NETWORK_IPV6 },
    { "cable/ipv4-vlan", 2, NETWORK_IPV4_VLAN },
};

static const uint32_t sizes[] = {
    0, 1, QP_PATH_MTU - 1, QP_PATH_MTU, QP_PATH_MTU + 1, 40001,
};

static void check_send(Qp *a, Qp *b, uint32_t size, bool imm)
{
    struct ruet_cqe cqe;

    qp_recv_at(b, 1, 3, size + 10);
    qp_send(a, imm ? RUET_OP_SEND_IMM : RUET_OP_SEND, .id = 2, .imm = 0x1020304,
            .sge = { mr_write(a->mr, 5, pattern(size), size) });
    cqe = expect_recv(b, 1, SUCCESS);
    g_assert_cmpuint(cqe.queue, ==, b->handle);
    g_assert_cmpuint(cqe.opcode, ==, RUET_OP_RECV);
    g_assert_cmpuint(cqe.length, ==, size);
    g_assert_cmpuint(cqe.flags & (RUET_CQE_IMM | RUET_CQE_GRH), ==,
                     imm ? RUET_CQE_IMM : 0);
    g_assert_true(!imm || cqe.imm == 0x1020304);
    g_assert_true(mr_take(b->mr, 3, pattern(size), size));

    cqe = expect_send(a, 2, SUCCESS);
    g_assert_cmpuint(cqe.queue, ==, a->handle);
    g_assert_cmpuint(cqe.opcode, ==, imm ? RUET_OP_SEND_IMM : RUET_OP_SEND);
}

static void check_write(Qp *a, Qp *b, uint32_t size)
{
    Sge source = mr_write(a->mr, 0, pattern(0), size);
    struct ruet_cqe cqe;

    qp_recv(b, .id = 3);
    qp_send(a, RUET_OP_WRITE, .id = 4, .sge = { source },
            .remote = mr_sge(b->mr, QP_BUFFER_SIZE - size, size));
    qp_send(a, RUET_OP_WRITE_IMM, .id = 5, .imm = 77, .sge = { source },
            .remote = mr_sge(b->mr, QP_BUFFER_SIZE - size, size));
    cqe = expect_recv(b, 3, SUCCESS);
    g_assert_cmpuint(cqe.opcode, ==, RUET_OP_RECV_WRITE_IMM);
    g_assert_cmpuint(cqe.length, ==, size);
    g_assert_true(cqe.flags & RUET_CQE_IMM);
    g_assert_cmpuint(cqe.imm, ==, 77);
    g_assert_true(mr_take(b->mr, QP_BUFFER_SIZE - size, pattern(0), size));
    expect_send(a, 4, SUCCESS);
    expect_send(a, 5, SUCCESS);
}

static void check_read(Qp *a, Qp *b, uint32_t size)
{
    struct ruet_cqe cqe;

    qp_send(b, RUET_OP_READ, .id = 6, .sge = { mr_sge(b->mr, 7, size) },
            .remote = mr_write(a->mr, 9, pattern(9), size));
    cqe = expect_send(b, 6, SUCCESS);
    g_assert_cmpuint(cqe.opcode, ==, RUET_OP_READ);
    g_assert_cmpuint(cqe.length, ==, size);
    g_assert_true(mr_take(b->mr, 7, pattern(9), size));
}

static void check_scatter_and_inline(Qp *a, Qp *b)
{
    enum {
        PIECE = 101,
        TOTAL = RUET_MAX_SGE * PIECE
    };
    Send send = { .id = 7 };

    for (int i = 0; i < RUET_MAX_SGE; i++) {
        send.sge[i] = mr_write(a->mr, 1000 * (RUET_MAX_SGE - i),
                               pattern(i * PIECE), PIECE);
    }
    qp_recv(b, .id = 8,
            .sge = { mr_sge(b->mr, 9000, 1500),
                     { .key = 0xbad },
                     mr_sge(b->mr, 0, TOTAL) });
    qp_post_send(a, &send);
    g_assert_cmpuint(expect_recv(b, 8, SUCCESS).length, ==, TOTAL);
    g_assert_true(mr_take(b->mr, 9000, pattern(0), 1500));
    g_assert_true(mr_take(b->mr, 0, pattern(1500), TOTAL - 1500));
    expect_send(a, 7, SUCCESS);

    qp_recv_at(b, 9, 0, RUET_MAX_INLINE);
    qp_send(a, .unsignaled = true, .inline_data = pattern(1),
            .inline_length = RUET_MAX_INLINE);
    expect_recv(b, 9, SUCCESS);
    g_assert_true(mr_take(b->mr, 0, pattern(1), RUET_MAX_INLINE));
    g_assert_true(cq_idle(a->send_cq));
}

static void check_connected(Qp *a, Qp *b)
{
    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        check_send(a, b, sizes[i], false);
        check_send(a, b, sizes[i], true);
        check_write(a, b, sizes[i]);
        if (a->type == RUET_QPT_RC) {
            check_read(a, b, sizes[i]);
        }
    }
    check_scatter_and_inline(a, b);
    g_assert_true(mr_blank(b->mr));
}

static void check_datagrams(Qp *a, Qp *b)
{
    static const uint32_t lengths[] = { 0, 1, 4095, 4096 };
    uint32_t ah = qp_new_ah(a);

    for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
        uint32_t size = lengths[i];
        struct ruet_cqe cqe;

        qp_recv_at(b, i, 0, RUET_GRH_SIZE + size);
        qp_send(a, RUET_OP_SEND_IMM, .id = i, .imm = size, .ah = ah,
                .dest_qpn = b->number, .qkey = QP_QKEY,
                .sge = { mr_write(a->mr, 0, pattern(size), size) });
        expect_send(a, i, SUCCESS);
        cqe = expect_recv(b, i, SUCCESS);
        g_assert_cmpuint(cqe.length, ==, RUET_GRH_SIZE + size);
        g_assert_cmpuint(cqe.src_qpn, ==, a->number);
        g_assert_cmpuint(cqe.imm, ==, size);
        g_assert_true(mr_take(b->mr, RUET_GRH_SIZE, pattern(size), size));
    }
    mr_erase(b->mr, 0, RUET_GRH_SIZE);
    g_assert_true(mr_blank(b->mr));
}

static void test_route(const void *data)
{
    const Route *route = data;
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    Context *sender, *receiver;

    config.cable = route->port == 2;
    card = card_new(&config);
    sender = context_new(card);
    receiver = context_new(card);

    for (int type = RUET_QPT_RC; type <= RUET_QPT_UD; type++) {
        Qp *a = qp_new(sender, type);
        Qp *b = qp_new(receiver, type, .port = route->port);

        a->attr.address.sgid_index = route->network;
        a->attr.sq_psn = PSN_MASK - 20;
        qp_connect(a, b);
        if (type == RUET_QPT_UD) {
            check_datagrams(a, b);
        } else {
            check_connected(a, b);
        }
    }

    expect_stat(card, RETRANSMITS, 0);
    if (config.cable) {
        expect_stat(card, LOOPBACK_PACKETS, 0);
        expect_stat(card, TX_BYTES, port_stat(card, 2, RX_BYTES));
        expect_stat(card, RX_PACKETS, port_stat(card, 2, TX_PACKETS));
    } else {
        g_assert_cmpuint(port_stat(card, 1, LOOPBACK_PACKETS), >, 0);
        g_assert_cmpuint(card_drain(card, 1), ==, 0);
    }
}

/* More than a doorbell's budget, and more than a socket holds. */
static void test_large(const void *data)
{
    enum {
        SIZE = 1 * MiB + 1
    };
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    Qp *a, *b;

    config.cable = true;
    config.send_window = GPOINTER_TO_UINT(data);
    card = card_new(&config);
    a = qp_new(card->root, .mr = mr_new(card->root, SIZE, ACCESS_ALL));
    b = qp_new(card->root, .mr = mr_new(card->root, SIZE, ACCESS_ALL),
               .port = 2);
    a->attr.path_mtu = 5;
    qp_connect(a, b);

    qp_send(a, RUET_OP_WRITE, .sge = { mr_write(a->mr, 0, pattern(0), SIZE) },
            .remote = mr_sge(b->mr, 0, SIZE));
    expect_send(a, 0, SUCCESS);
    mr_erase(a->mr, 0, SIZE);
    qp_send(a, RUET_OP_READ, .sge = { mr_sge(a->mr, 0, SIZE) },
            .remote = mr_sge(b->mr, 0, SIZE));
    expect_send(a, 0, SUCCESS);
    g_assert_true(mr_holds(a->mr, 0, pattern(0), SIZE));
    expect_stat(card, RETRANSMITS, 0);
}

static void test_peer(Card *card)
{
    for (unsigned port = 1; port <= 2; port++) {
        Qp *qp = qp_new(card->root, RUET_QPT_RC, .port = port);
        Peer *peer = peer_attach(qp, RUET_QPS_RTS);

        qp_recv_at(qp, 1, 0, 2000);
        peer_send(peer, SEND_FIRST, .length = QP_PATH_MTU);
        peer_send(peer, SEND_LAST, .psn = 1, .ack_request = true,
                  .data = pattern(QP_PATH_MTU), .length = 7);
        expect_ack(peer, 1);
        expect_recv(qp, 1, SUCCESS);
        g_assert_true(mr_holds(qp->mr, 0, pattern(0), QP_PATH_MTU + 7));

        qp_send(qp, .id = 2, .sge = { mr_sge(qp->mr, 0, 50) });
        expect_packet(peer, SEND_ONLY, 0);
        expect_data(peer, 0, 50);
        peer_answer(peer, 0, SYNDROME_ACK);
        expect_send(qp, 2, SUCCESS);
    }
}

static void test_timeout(Card *card)
{
    int64_t floor = card->config.ack_timeout_floor_ms * MS;
    Peer *peer = peer_new(card, RUET_QPT_RC);

    qp_send(peer->qp, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    bus_advance(card->bus, floor - 1);
    expect_silence(peer);
    bus_advance(card->bus, floor / 2);
    expect_packet(peer, SEND_ONLY, 0);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
}

static void test_link(Card *card)
{
    struct ruet_cmd_query_port query = { .port = 2 };
    Qp *qp = qp_new(card->root, RUET_QPT_RC, .port = 2);
    Peer *peer = peer_attach(qp, RUET_QPS_RTS);

    for (int up = 0; up <= 1; up++) {
        bus_set_link(card->bus, 2, up);
        expect_event(card->events, RUET_EVENT_PORT_CHANGE, 2);
        g_assert_true(bus_take_interrupt(card->bus, CARD_EVENT_VECTOR));
        expect_ok(context_command(card->root, RUET_CMD_QUERY_PORT, &query,
                                  sizeof(query)));
        g_assert_cmpuint(card->response.port.link_up, ==, up);
        if (!up) {
            qp_send(qp, .id = 1);
            expect_silence(peer);
            g_assert_cmpuint(port_stat(card, 2, TX_DROP_PORT_DOWN), ==, 1);
            card_check_working(card);
        }
    }
    g_assert_true(eq_idle(card->events));

    bus_advance(card->bus, card->config.ack_timeout_floor_ms * MS * 3 / 2);
    expect_packet(peer, SEND_ONLY, 0);
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(qp, 1, SUCCESS);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (int i = 0; i < ARRAY_SIZE(routes); i++) {
        g_autofree char *path = g_strconcat("/traffic/", routes[i].name, NULL);

        g_test_add_data_func(path, &routes[i], test_route);
    }
    g_test_add_data_func("/traffic/large/window-2", GUINT_TO_POINTER(2),
                         test_large);
    g_test_add_data_func("/traffic/large/window-4096", GUINT_TO_POINTER(4096),
                         test_large);
    card_test("/traffic/peer", test_peer);
    card_test("/traffic/timeout", test_timeout);
    card_test("/traffic/link", test_link);
    return g_test_run();
}
