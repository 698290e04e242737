/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Seeded garbage, made by damaging valid commands, requests and frames.  The
 * card must go idle, leak nothing, and leave a bystander's objects alone.
 */
#include "qemu/osdep.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "fake/machine.h"

#define SEEDS  40
#define ROUNDS 1000
#define PEERS  4

typedef struct Workload {
    Card *card;
    GRand *rand;
    Context *ctx;
    Peer *peers[PEERS]; /* RC, UC, UD and RC again, the last looped back */
    Objects objects;
    unsigned first_command;
    unsigned command_count;
} Workload;

static uint32_t below(Workload *s, uint32_t limit)
{
    return g_rand_int(s->rand) % limit;
}

static void damage(Workload *s, void *buf, size_t len)
{
    static const uint8_t edges[] = { 0, 1, 0x7f, 0x80, 0xff };

    for (int n = below(s, 4); n && len; n--) {
        size_t at = below(s, len);
        uint8_t *p = buf + at;
        size_t run = 1 + below(s, 4);

        switch (below(s, 3)) {
        case 0:
            *p ^= 1 << below(s, 8);
            break;
        case 1:
            *p = below(s, 256);
            break;
        default:
            memset(p, edges[below(s, sizeof(edges))], MIN(run, len - at));
        }
    }
}

static void random_command(Workload *s)
{
    Card *card = s->card;
    struct ruet_command command =
        g_array_index(card->history, struct ruet_command,
                      s->first_command + below(s, s->command_count));

    damage(s, command.body, below(s, 4) ? 72 : sizeof(command.body));
    g_assert_cmpuint(card_submit(card, &command), <=, RUET_ERR_DMA);
    if (!below(s, 20)) {
        context_destroy(s->ctx, below(s, RUET_KIND_COUNT),
                        s->ctx->pd + below(s, 100));
    }
}

static void restart_if_failed(Qp *qp)
{
    Card *card = qp->ctx->card;
    struct ruet_cqe cqe;

    if (context_object(qp->ctx, RUET_CMD_QUERY_QP, RUET_KIND_QP, qp->handle) ==
            RUET_OK &&
        card->response.qp.state != RUET_QPS_RTS) {
        qp_reset(qp);
        qp_raise(qp, RUET_QPS_RTS);
    }
    while (cq_poll(qp->send_cq, &cqe) || cq_poll(qp->recv_cq, &cqe)) {
        g_assert_cmpuint(cqe.status, <=, RUET_WC_RNR_RETRY_EXC_ERR);
    }
}

static void random_request(Workload *s, Qp *qp)
{
    Sge sge = mr_sge(qp->mr, below(s, 1000), below(s, 5000));
    SendEntry send = send_entry(&(Send){
        .opcode = below(s, 2) ? RUET_OP_SEND : below(s, RUET_OP_READ + 1),
        .flags = below(s, 4) ? 0 : 1 << below(s, 5),
        .sge = { sge, sge },
        .remote = sge,
        .ah = s->objects.handles[RUET_KIND_AH],
        .dest_qpn = s->peers[RUET_QPT_UD]->qp->number,
        .qkey = QP_QKEY,
    });
    RecvEntry recv = recv_entry(&(Recv){ .sge = { sge, sge, sge } });
    Ring *ring = below(s, 2) ? qp->send : qp->recv;

    if (!below(s, 3)) {
        damage(s, &send, sizeof(send.wqe) + 32);
        damage(s, &recv, sizeof(recv.wqe) + 48);
    }
    /* Now and then, overwrite requests that are in flight. */
    ring->index -= below(s, 10) ? 0 : below(s, 3);
    if (ring == qp->send) {
        ring_push(ring, &send, sizeof(send));
    } else {
        ring_push(ring, &recv, sizeof(recv));
    }
    if (!below(s, 50)) {
        damage(s, &ring->index, sizeof(ring->index));
    }
    ring_publish(ring);
}

static void random_roce(Workload *s, Peer *peer)
{
    static const uint8_t transports[] = { 0, UC, UD };
    static const uint8_t syndromes[] = {
        SYNDROME_ACK,
        SYNDROME_ACK,
        SYNDROME_RNR + 1,
        NAK_SEQUENCE,
    };
    uint8_t opcode = below(s, ACKNOWLEDGE + 1);
    uint32_t length = below(s, 2) ? QP_PATH_MTU : below(s, 3) * 4;
    const struct ruet_qp_attr *now = &s->card->response.qp;
    Qp *qp = peer->qp;
    GByteArray *frame;

    context_object(qp->ctx, RUET_CMD_QUERY_QP, RUET_KIND_QP, qp->handle);
    frame = peer_frame(
        peer, transports[qp->type] + opcode, .ack_request = below(s, 2),
        .psn = le32_to_cpu(opcode > READ_REQUEST ? now->sq_psn : now->rq_psn) -
               (below(s, 2) ? 0 : below(s, 8)),
        .addr = qp->mr->iova, .rkey = qp->mr->key,
        .dma_length = length * (1 + below(s, 2) * below(s, 9)),
        .syndrome = syndromes[below(s, sizeof(syndromes))],
        .length = opcode == READ_REQUEST || opcode == ACKNOWLEDGE ? 0 : length);
    if (!below(s, 3)) {
        damage(s, frame->data + roce_offset(frame),
               MIN(32, frame->len - roce_offset(frame)));
        roce_seal(frame);
    }
    peer_inject(peer, frame);
}

static void random_frame(Workload *s)
{
    Packet packet = packet_between(PEER_STATION, 1, below(s, NETWORK_COUNT));
    g_autoptr(GByteArray) frame = NULL;
    Qp *raw = s->objects.qp;

    packet.options = below(s, 3);
    packet.more_fragments = !below(s, 8);
    packet.protocol = below(s, 2) ? IPPROTO_TCP : IPPROTO_UDP;
    packet.dst_port = ROCE_PORT + below(s, 2);
    packet.length = below(s, 50);
    frame = packet_build(&packet);
    damage(s, frame->data, frame->len - packet.length);
    if (!below(s, 3)) {
        g_byte_array_set_size(frame, below(s, frame->len) + 1);
    }
    bus_inject(s->card->bus, 1, frame);
    qp_send(raw, .flags = RUET_SEND_CHECKSUM, .inline_data = frame->data,
            .inline_length = frame->len);
}

static void random_step(Workload *s, bool commands)
{
    unsigned which = below(s, PEERS + 1);
    Qp *qp = which < PEERS ? s->peers[which]->qp : s->objects.qp;
    Bus *bus = s->card->bus;

    switch (below(s, 12)) {
    case 0:
        random_frame(s);
        break;
    case 1:
        restart_if_failed(qp);
        break;
    case 2:
        bus_advance(bus, below(s, 100) * MS);
        break;
    case 3:
        context_doorbell(s->ctx, below(s, 6) * 4, s->ctx->pd + below(s, 100));
        break;
    case 4:
        fake_congest(bus, 1, below(s, 2) * below(s, 5));
        fake_resume(bus, 1);
        break;
    case 5 ... 7:
        random_request(s, qp);
        break;
    default:
        if (commands && below(s, 2)) {
            random_command(s);
        } else {
            random_roce(s, s->peers[below(s, PEERS - 1)]);
        }
    }
}

/* Once it has grown back, none of the port's window has gone missing. */
static void check_window(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Mr *mr = mr_new(card->root, 512 * QP_PATH_MTU, 0);
    unsigned sent = 0, burst = 0;

    card_drain(card, 1);
    qp_send(peer->qp, .sge = { mr_sge(mr, 0, mr->length) });
    for (int i = 0; i < 20; i++) {
        burst = card_drain(card, 1);
        sent += burst;
        peer_answer(peer, sent - 1, SYNDROME_ACK);
    }
    g_assert_cmpuint(burst, ==, card->config.send_window);
}

static void run_seed(uint32_t seed, bool commands)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    g_autoptr(Card) card = card_new(NULL);
    Qp *bystander = qp_new(context_new(card), RUET_QPT_RC);
    Workload s = { .card = card, .rand = rand };
    struct ruet_resp_query_usage before;

    qp_raise(bystander, RUET_QPS_RTS);
    before = card_usage(card);
    s.ctx = context_new(card);
    s.first_command = card->history->len;
    s.objects = objects_new(s.ctx);
    flow_new(s.objects.rss, RUET_FLOW_SNIFFER);
    for (int i = 0; i < PEERS; i++) {
        Qp *qp = qp_new(s.ctx, i % 3);

        qp->attr.rnr_retry = 3;
        s.peers[i] = peer_attach(qp, RUET_QPS_RESET);
        if (i == PEERS - 1) {
            qp_aim(qp, 1, qp->number);
        }
        qp_raise(qp, RUET_QPS_RTS);
    }
    s.command_count = card->history->len - s.first_command;

    for (int round = 0; round < ROUNDS; round++) {
        random_step(&s, commands);
    }
    card_drain(card, 1);
    fake_congest(card->bus, 1, 0);
    fake_resume(card->bus, 1);

    expect_ok(context_close(s.ctx));
    expect_usage(card, &before);
    g_assert_true(mr_blank(bystander->mr));
    expect_qp_state(bystander, RTS);
    card_check_working(card);
    check_window(card);
}

static void test_seed(const void *data)
{
    uint32_t seed = GPOINTER_TO_UINT(data);

    run_seed(seed, false);
    run_seed(seed, true);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (unsigned seed = 0; seed < (g_test_slow() ? 100 * SEEDS : SEEDS);
         seed++) {
        g_autofree char *path = g_strdup_printf("/garbage/%u", seed);

        g_test_add_data_func(path, GUINT_TO_POINTER(seed), test_seed);
    }
    return g_test_run();
}
