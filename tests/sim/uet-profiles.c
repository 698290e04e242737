/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tags, offers, typed atomics, RUDI and UUD on a wire that drops, duplicates
 * and reorders.  Each request chooses its delivery mode, and runs exactly once.
 * Only a datagram may be lost or repeated, and only RUDI data written again.
 */
#include "qemu/osdep.h"
#include "driver/uet.h"
#include "fake/machine.h"
#include "fake/wire.h"
#include "seeds.h"
#include "sim.h"

#define NODES      3
#define MESSAGES   60
#define PAYLOAD    1024
#define EAGER      (2 * PAYLOAD)
#define MAX_LENGTH (5 * PAYLOAD)
#define ENTRIES    64
#define RECEIVES   2
#define VECTOR     100     /* elements that an atomic adds to */
#define ACCEPTED   0x10000 /* in the id of an ACCEPT */

/* A message has the same place in the regions of both of its nodes. */
#define COUNTER    MR_ALIGNED
#define SUMS       (COUNTER + 8)
#define PLACE(i)   (SUMS + 4 * VECTOR + (uint64_t)(i) * MAX_LENGTH)
#define REGION_KEY (RUET_KEY_IDEMPOTENT | 1)

typedef enum Kind {
    TAGGED,
    DEFERRABLE,
    RENDEZVOUS,
    WRITE_IMM,
    VECTOR_SUM,
    FETCH_SUM,
    RUDI_WRITE,
    RUDI_READ,
    DATAGRAM,
    KINDS
} Kind;

typedef struct Node {
    Card *card;
    Qp *qp;
    Region region;
    Mr *inbox;
    unsigned idle_receives; /* a bit for each */
    unsigned vector_sums;
    unsigned fetches;
    uint64_t old_values; /* a bit for each that has been fetched from it */
} Node;

typedef struct Message {
    Kind kind;
    unsigned from, to;
    uint32_t length;
    uint32_t room;
    uint32_t offer; /* that is still to be accepted */
    bool ordered;
    bool arrived;
    bool stored;
    bool completed;
} Message;

typedef struct Totals {
    WireFaults faults;
    unsigned kinds[KINDS]; /* that have arrived */
    uint64_t stats[RUET_STAT_COUNT];
} Totals;

typedef struct Run {
    GRand *rand;
    Totals *totals;
    Node nodes[NODES];
    Message messages[MESSAGES];
    unsigned posted;
    unsigned left;
    int64_t accept_from;
} Run;

static const uint8_t *contents(unsigned index)
{
    return pattern(index * 61UL);
}

static void start_node(Run *run, unsigned rank)
{
    static const uint8_t zeroes[PLACE(0)];
    Node *node = &run->nodes[rank];
    BusConfig config = BUS_DEFAULTS;
    Context *ctx;
    uint32_t job;

    config.station = rank + 1;
    config.ports = 1;
    config.uet_payload_size = PAYLOAD;
    node->card = card_new(&config);
    ctx = context_new(node->card);
    job = job_new(node->card, 1);
    node->region = region_new(ctx, REGION_KEY, .length = PLACE(MESSAGES));
    node->inbox = mr_new(ctx, RECEIVES * (uint64_t)EAGER, ACCESS_ALL);
    node->idle_receives = BIT(RECEIVES) - 1;
    node->qp = ru_new(ctx, job_key_new(ctx, job),
                      RUET_RU_OFFERS | RUET_RU_IMM_WITHOUT_RECV,
                      .number = rank + 1, .src_id = rank, .entries = ENTRIES,
                      .recv_cq_entries = 2 * ENTRIES, .mr = &node->region.mr);
    mr_write(node->qp->mr, 0, zeroes, sizeof(zeroes));
    for (unsigned to = 0; to < NODES; to++) {
        struct ruet_uet_address address =
            ru_address(to + 1, to + 1, NETWORK_IPV4,
                       pick(run->rand, RUET_UET_UDP, RUET_UET_IP));

        expect_ok(job_address(node->card, RUET_CMD_SET_JOB_ADDRESS, job, to,
                              &address));
    }
}

static bool is_announced(const Message *message)
{
    return message->kind <= WRITE_IMM;
}

static void plan(Run *run, Message *message)
{
    static const uint32_t limits[KINDS] = {
        [TAGGED] = EAGER, [DATAGRAM] = PAYLOAD
    };
    GRand *rand = run->rand;

    message->kind = pick(rand, 0, KINDS - 1);
    message->from = pick(rand, 0, NODES - 1);
    message->to = (message->from + pick(rand, 1, NODES - 1)) % NODES;
    message->length = pick(rand, 0,
                           one_in(rand, 4)       ? 20 :
                           limits[message->kind] ?:
                                                   MAX_LENGTH);
    message->room =
        one_in(rand, 4) ? pick(rand, 0, message->length) : MAX_LENGTH;
    message->ordered = message->kind < RUDI_WRITE && one_in(rand, 2);
    run->left += 1 + is_announced(message);
}

static void prepare_atomic(Run *run, Message *message, RuSend *send)
{
    Node *to = &run->nodes[message->to];
    uint32_t operands[VECTOR];

    for (unsigned i = 0; i < VECTOR; i++) {
        operands[i] = cpu_to_le32(i);
    }
    send->atomic_op = RUET_ATOMIC_SUM;
    send->atomic_type = RUET_TYPE_UINT32;
    send->flags &= ~RUET_SEND_IMM64;
    send->addr =
        to->qp->mr->iova + (message->kind == VECTOR_SUM ? SUMS : COUNTER);
    send->sge[0].length = message->kind == VECTOR_SUM ? sizeof(operands) : 8;
    mr_write(run->nodes[message->from].qp->mr, PLACE(send->id), operands,
             sizeof(operands));
    to->vector_sums += message->kind == VECTOR_SUM;
    to->fetches += message->kind == FETCH_SUM;
}

static void post(Run *run, unsigned index)
{
    static const RuSend forms[KINDS] = {
        [TAGGED] = { RUET_OP_SEND_IMM, RUET_SEND_TAGGED },
        [DEFERRABLE] = { RUET_OP_SEND_IMM,
                         RUET_SEND_TAGGED | RUET_SEND_DEFERRABLE },
        [RENDEZVOUS] = { RUET_OP_SEND_IMM,
                         RUET_SEND_TAGGED | RUET_SEND_RENDEZVOUS },
        [WRITE_IMM] = { RUET_OP_WRITE_IMM },
        [VECTOR_SUM] = { RUET_OP_ATOMIC },
        [FETCH_SUM] = { RUET_OP_FETCH_ATOMIC },
        [RUDI_WRITE] = { RUET_OP_WRITE, RUET_SEND_RUDI },
        [RUDI_READ] = { RUET_OP_READ, RUET_SEND_RUDI },
        [DATAGRAM] = { RUET_OP_SEND_IMM, RUET_SEND_UUD },
    };
    Message *message = &run->messages[index];
    Qp *from = run->nodes[message->from].qp, *to = run->nodes[message->to].qp;
    RuSend send = forms[message->kind];

    send.flags |= RUET_SEND_IMM64 | (message->ordered ? RUET_SEND_ROD : 0);
    send.id = send.imm = index;
    send.addr_index = message->to;
    send.key = send.flags & RUET_SEND_TAGGED ? ~(uint64_t)index : REGION_KEY;
    send.addr = to->mr->iova + PLACE(index);
    send.sge[0] = mr_sge(from->mr, PLACE(index), message->length);
    if (message->kind == VECTOR_SUM || message->kind == FETCH_SUM) {
        prepare_atomic(run, message, &send);
    } else {
        mr_write(message->kind == RUDI_READ ? to->mr : from->mr, PLACE(index),
                 contents(index), message->length);
    }
    ru_post(from, &send);
}

/* A place is erased once checked, so a second write shows at the end. */
static void take_data(Run *run, unsigned index, Mr *mr, uint64_t at,
                      uint32_t length)
{
    g_assert_false(run->messages[index].stored);
    g_assert_true(mr_take(mr, at, contents(index), length));
    run->messages[index].stored = run->messages[index].kind != DATAGRAM;
}

static void check_order(Run *run, unsigned index)
{
    const Message *message = &run->messages[index];

    for (const Message *earlier = run->messages;
         message->ordered && earlier < message; earlier++) {
        g_assert_true(
            earlier->arrived || !earlier->ordered || !is_announced(earlier) ||
            earlier->from != message->from || earlier->to != message->to);
    }
}

static void received(Run *run, Node *node, const struct ruet_cqe *cqe)
{
    unsigned index = cqe_imm64(cqe);
    Message *message = &run->messages[index];

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_true(index < run->posted && &run->nodes[message->to] == node);
    g_assert_true(!message->arrived || message->kind == DATAGRAM);
    g_assert_cmpuint(cqe->length, ==, message->length);
    g_assert_cmpuint(cqe->src_id, ==, message->from);
    g_assert_cmphex(ldq_le_p(cqe->tag), ==,
                    message->kind < WRITE_IMM ? ~(uint64_t)index : 0);
    check_order(run, index);
    message->arrived = true;
    run->totals->kinds[message->kind]++;

    if (cqe->opcode == RUET_OP_RECV_OFFER) {
        message->offer = cqe->id;
        return;
    }
    if (message->kind == WRITE_IMM) {
        take_data(run, index, node->qp->mr, PLACE(index), message->length);
    } else {
        take_data(run, index, node->inbox, cqe->id * (uint64_t)EAGER,
                  message->length);
        node->idle_receives |= BIT(cqe->id);
    }
    run->left -= is_announced(message);
}

static void completed(Run *run, Node *node, const struct ruet_cqe *cqe)
{
    unsigned index = cqe->id & ~ACCEPTED;
    Message *message = &run->messages[index];
    Node *to = &run->nodes[message->to];
    uint64_t old;

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    run->left--;
    if (cqe->id & ACCEPTED) {
        g_assert_cmpuint(cqe->length, ==, MIN(message->length, message->room));
        take_data(run, index, node->qp->mr, PLACE(index), cqe->length);
        return;
    }
    g_assert_false(message->completed || message->offer);
    message->completed = true;
    run->totals->kinds[message->kind] +=
        !is_announced(message) && message->kind != DATAGRAM;
    if (message->kind == FETCH_SUM) {
        old = BIT_ULL((uint32_t)mr_load64(node->qp->mr, PLACE(index)));
        g_assert_false(to->old_values & old);
        to->old_values |= old;
    } else if (message->kind == RUDI_READ || message->kind == RUDI_WRITE) {
        g_assert_true(mr_holds(node->qp->mr, PLACE(index), contents(index),
                               message->length));
        g_assert_true(mr_holds(to->qp->mr, PLACE(index), contents(index),
                               message->length));
    }
    /* The buffer is the program's again. */
    mr_erase(node->qp->mr, PLACE(index), MAX_LENGTH);
}

static void act(Run *run)
{
    unsigned index = pick(run->rand, 0, MESSAGES - 1),
             slot = pick(run->rand, 0, RECEIVES - 1);
    Node *node = &run->nodes[pick(run->rand, 0, NODES - 1)];
    Message *message = &run->messages[index];
    struct ruet_cqe cqe;

    while (cq_poll(node->qp->recv_cq, &cqe)) {
        received(run, node, &cqe);
    }
    while (cq_poll(node->qp->send_cq, &cqe)) {
        completed(run, node, &cqe);
    }
    if (node->idle_receives & BIT(slot) && one_in(run->rand, 2)) {
        node->idle_receives &= ~BIT(slot);
        qp_recv(node->qp, slot,
                { mr_sge(node->inbox, slot * (uint64_t)EAGER, EAGER) });
    }
    if (message->offer && fake_now(node->card->bus) >= run->accept_from) {
        Qp *qp = run->nodes[message->to].qp;

        ru_send(qp, RUET_OP_ACCEPT, .id = ACCEPTED | index,
                .offer = message->offer,
                .sge = { mr_sge(qp->mr, PLACE(index), message->room) });
        message->offer = 0;
    }
    if (run->posted < MESSAGES) {
        post(run, run->posted++);
    }
}

static void check_end(Run *run, Node *node)
{
    Mr *mr = node->qp->mr;

    g_assert_cmpuint((uint32_t)mr_load64(mr, COUNTER), ==, node->fetches);
    g_assert_cmphex(node->old_values, ==, BIT_ULL(node->fetches) - 1);
    for (unsigned i = 0; i < VECTOR; i++) {
        uint32_t sum = cpu_to_le32(i * node->vector_sums);

        g_assert_true(mr_holds(mr, SUMS + 4 * i, &sum, sizeof(sum)));
    }
    mr_erase(mr, 0, PLACE(0));
    for (unsigned i = 0; i < MESSAGES; i++) {
        if (run->messages[i].kind == RUDI_READ ||
            run->messages[i].kind == RUDI_WRITE) {
            mr_erase(&run->nodes[run->messages[i].to].region.mr, PLACE(i),
                     run->messages[i].length);
        }
    }
    g_assert_true(mr_blank(mr) && cq_idle(node->qp->send_cq));
    expect_stat(node->card, UET_PDCS_CLOSED,
                port_stat(node->card, 1, UET_PDCS_OPENED));
    for (int stat = 0; stat < RUET_STAT_COUNT; stat++) {
        run->totals->stats[stat] +=
            ruet_core_port_stat(fake_core(node->card->bus), 1, stat);
    }
}

static void run_seed(uint32_t seed, void *opaque)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Run run = { .rand = rand, .totals = opaque };
    Card *cards[NODES];
    Wire *wire;

    /* Now and then the offers wait until their senders have begun to probe. */
    run.accept_from = one_in(rand, 8) ? 2000 * MS : 0;
    for (unsigned i = 0; i < NODES; i++) {
        start_node(&run, i);
        cards[i] = run.nodes[i].card;
    }
    for (unsigned i = 0; i < MESSAGES; i++) {
        plan(&run, &run.messages[i]);
    }
    wire = wire_new(rand, &run.totals->faults, cards, NODES);
    for (unsigned steps = 0; wire_step(wire) || run.left; steps++) {
        g_assert_cmpuint(steps, <, 1000000);
        act(&run);
    }
    wire_free(wire);
    for (unsigned i = 0; i < NODES; i++) {
        check_end(&run, &run.nodes[i]);
    }
    for (unsigned i = 0; i < NODES; i++) {
        card_free(cards[i]);
    }
}

static void test_operations(const void *migrating)
{
    Totals totals = {
        .faults = { .drop = 0.05,
                    .duplicate = 0.02,
                    .reorder = 0.05,
                    .pause = 0.01,
                    .migrate = migrating ? 0.05 : 0 },
    };
    unsigned count = run_seeds(migrating ? 50 : 1000, run_seed, &totals);

    /* The run proves something only if it reached the recovery paths. */
    for (Kind kind = 0; kind < KINDS; kind++) {
        g_assert_cmpuint(totals.kinds[kind], >=, count);
    }
    g_assert_cmpuint(totals.stats[RUET_STAT_UET_OFFERS], >=, count);
    g_assert_cmpuint(totals.stats[RUET_STAT_RETRANSMITS], >=, count);
    g_assert_cmpuint(totals.stats[RUET_STAT_RNR_NAKS_RECEIVED], >=, count);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/uet-profiles/operations", NULL, test_operations);
    g_test_add_data_func("/uet-profiles/migrating", "", test_operations);
    return g_test_run();
}
