/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ultra Ethernet on a wire that drops, duplicates and reorders */
#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "driver/uet.h"
#include "fake/machine.h"
#include "fake/wire.h"
#include "seeds.h"
#include "sim.h"

#define NODES      8
#define JOB        0x123456
#define PAYLOAD    1024
#define MAX_LENGTH (6 * PAYLOAD)
#define RECEIVES   4
#define MAX_STEPS  2000000

/* A node's region: an aligned counter for each peer, then the rest. */
#define COUNTERS    MR_ALIGNED
#define FIRST_SPACE (COUNTERS + NODES * 8)

typedef struct Node {
    Card *card;
    Qp *qp;
    Mr *inbox;
    uint64_t used;          /* of qp->mr */
    uint32_t free_receives; /* a bit for each */
    uint32_t receives_due;
    uint32_t receives_done;
    uint32_t sends_done;
    GArray *outbox; /* of indices of messages */
    bool ordered;
} Node;

typedef struct Message {
    Node *from;
    Node *to;
    enum ruet_send_opcode opcode;
    uint32_t length;
    uint64_t local;
    uint64_t remote;
    uint32_t earlier_adds;
    int previous; /* between the same two nodes, or -1 */
    bool delivered;
    bool completed;
} Message;

typedef struct Run {
    GRand *rand;
    unsigned count;
    Node nodes[NODES];
    GArray *messages;
    int last[NODES][NODES];
    uint32_t adds[NODES][NODES];
    uint64_t sums_seen[NODES][NODES]; /* a bit for each old value */
    unsigned left;
    unsigned hold_receives; /* for this many steps */
} Run;

static Message *message_at(Run *run, unsigned index)
{
    g_assert_cmpuint(index, <, run->messages->len);
    return &g_array_index(run->messages, Message, index);
}

static const uint8_t *contents(unsigned index)
{
    return pattern(index * 61 % MiB);
}

static bool takes_receive(const Message *message)
{
    return message->opcode == RUET_OP_SEND_IMM ||
           message->opcode == RUET_OP_WRITE_IMM;
}

static uint64_t allocate(Node *node, uint32_t length)
{
    node->used += length;
    return node->used - length;
}

static void plan(Run *run, unsigned from, unsigned to,
                 enum ruet_send_opcode opcode, uint32_t length)
{
    int index = run->messages->len;
    Message message = {
        .from = &run->nodes[from],
        .to = &run->nodes[to],
        .opcode = opcode,
        .length = length,
        .earlier_adds = run->adds[from][to],
        .previous = run->last[from][to],
    };

    if (opcode == RUET_OP_FETCH_ADD) {
        message.length = 8;
        message.remote = COUNTERS + from * 8;
        run->adds[from][to]++;
    } else if (opcode != RUET_OP_SEND_IMM) {
        message.remote = allocate(message.to, length);
    }
    message.local = allocate(message.from, message.length);
    message.to->receives_due += takes_receive(&message);
    run->last[from][to] = index;
    run->left += 1 + takes_receive(&message);
    g_array_append_val(run->messages, message);
    g_array_append_val(message.from->outbox, index);
}

static Run *run_new(uint32_t seed, unsigned count)
{
    Run *run = g_new0(Run, 1);

    run->rand = g_rand_new_with_seed(seed);
    run->count = count;
    run->messages = g_array_new(false, false, sizeof(Message));
    memset(run->last, 0xff, sizeof(run->last));
    for (unsigned i = 0; i < count; i++) {
        run->nodes[i].used = FIRST_SPACE;
        run->nodes[i].outbox = g_array_new(false, false, sizeof(int));
        run->nodes[i].free_receives = (1 << RECEIVES) - 1;
    }
    return run;
}

static void start_node(Run *run, unsigned rank, BusConfig config)
{
    static const uint8_t zeroes[NODES * 8];
    Node *node = &run->nodes[rank];
    Context *ctx;
    uint32_t job;

    config.station = rank + 1;
    config.ports = 1;
    config.uet_payload_size = PAYLOAD;
    node->card = card_new(&config);
    ctx = context_new(node->card);
    job = job_new(node->card, JOB);
    node->inbox = mr_new(ctx, RECEIVES * MAX_LENGTH, ACCESS_ALL);
    node->qp = ru_new(ctx, .job_key = job_key_new(ctx, job), .number = rank + 1,
                      .src_id = rank, .entries = run->count == NODES ? 32 : 256,
                      .flags = node->ordered ? RUET_RU_ORDERED : 0,
                      .mr = mr_new(ctx, node->used, ACCESS_ATOMIC));
    mr_write(node->qp->mr, COUNTERS, zeroes, sizeof(zeroes));

    for (unsigned to = 0; to < run->count; to++) {
        struct ruet_uet_address address =
            ru_address(to + 1, to + 1, pick(run->rand, 0, NETWORK_COUNT - 1),
                       pick(run->rand, RUET_UET_UDP, RUET_UET_IP));

        expect_ok(job_address(node->card, RUET_CMD_SET_JOB_ADDRESS, job, to,
                              &address));
    }
}

static void post_next(Run *run, Node *node)
{
    unsigned index = g_array_index(node->outbox, int, node->qp->send->index);
    Message *message = message_at(run, index);
    Mr *local = node->qp->mr, *remote = message->to->qp->mr;

    if (message->opcode == RUET_OP_READ) {
        mr_write(remote, message->remote, contents(index), message->length);
    } else if (message->opcode != RUET_OP_FETCH_ADD) {
        mr_write(local, message->local, contents(index), message->length);
    }
    ru_send(node->qp, message->opcode, RUET_SEND_IMM64, .id = index,
            .addr_index = message->to - run->nodes, .imm = index, .operand = 1,
            .sge = { mr_sge(local, message->local, message->length) },
            .addr = remote->iova + message->remote, .key = remote->key);
}

/* A place is erased once checked, so a second write shows at the end. */
static void take_write(Run *run, Message *message)
{
    if (!message->delivered) {
        g_assert_true(mr_take(message->to->qp->mr, message->remote,
                              contents(message - message_at(run, 0)),
                              message->length));
        message->delivered = true;
    }
}

static void check_order(Run *run, const Message *message)
{
    for (int i = message->previous; i >= 0; i = message_at(run, i)->previous) {
        Message *earlier = message_at(run, i);

        if (earlier->opcode == RUET_OP_WRITE) {
            take_write(run, earlier);
        } else if (takes_receive(earlier)) {
            g_assert_true(earlier->delivered);
            break;
        }
    }
}

static void received(Run *run, Node *node, const struct ruet_cqe *cqe)
{
    unsigned index = cqe_imm64(cqe);
    Message *message = message_at(run, index);

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_true(message->to == node && takes_receive(message));
    g_assert_false(message->delivered);
    g_assert_cmpuint(cqe->length, ==, message->length);
    g_assert_cmpuint(cqe->job_id, ==, JOB);
    g_assert_cmpuint(cqe->src_id, ==, message->from - run->nodes);
    g_assert_cmpuint(cqe->retired, <=, ++node->receives_done);
    if (message->from->ordered) {
        check_order(run, message);
    }
    if (message->opcode == RUET_OP_WRITE_IMM) {
        take_write(run, message);
    } else {
        g_assert_true(mr_take(node->inbox, cqe->id * MAX_LENGTH,
                              contents(index), message->length));
        message->delivered = true;
    }
    node->free_receives |= 1 << cqe->id;
}

static void check_sum(Run *run, Message *message)
{
    uint64_t *seen =
        &run->sums_seen[message->from - run->nodes][message->to - run->nodes];
    uint64_t old = mr_load64(message->from->qp->mr, message->local);

    mr_erase(message->from->qp->mr, message->local, sizeof(old));
    g_assert_cmpuint(old, <, 64);
    g_assert_false(*seen & 1ULL << old);
    g_assert_true(!message->from->ordered || old == message->earlier_adds);
    *seen |= 1ULL << old;
}

static void completed(Run *run, Node *node, const struct ruet_cqe *cqe)
{
    Message *message = message_at(run, cqe->id);

    g_assert_cmpuint(cqe->status, ==, RUET_WC_SUCCESS);
    g_assert_true(message->from == node && !message->completed);
    message->completed = true;
    while (node->sends_done < node->qp->send->index &&
           message_at(run, g_array_index(node->outbox, int, node->sends_done))
               ->completed) {
        node->sends_done++;
    }
    g_assert_cmpuint(cqe->retired, ==, node->sends_done);

    if (message->opcode == RUET_OP_FETCH_ADD) {
        check_sum(run, message);
        return;
    }
    g_assert_true(mr_take(node->qp->mr, message->local, contents(cqe->id),
                          message->length));
    if (message->opcode == RUET_OP_WRITE || message->opcode == RUET_OP_READ) {
        take_write(run, message);
    }
}

static void poll_node(Run *run, Node *node)
{
    Qp *qp = node->qp;
    struct ruet_cqe cqe;

    for (; cq_poll(qp->recv_cq, &cqe); run->left--) {
        received(run, node, &cqe);
    }
    for (; cq_poll(qp->send_cq, &cqe); run->left--) {
        completed(run, node, &cqe);
    }
    if (!run->hold_receives && node->receives_due && node->free_receives &&
        one_in(run->rand, 2)) {
        unsigned id = ctz32(node->free_receives);

        node->free_receives &= ~(1 << id);
        node->receives_due--;
        qp_recv(qp, id, { mr_sge(node->inbox, id * MAX_LENGTH, MAX_LENGTH) });
    }
    if (qp->send->index < node->outbox->len &&
        qp->send->index - node->sends_done < qp->send->entries) {
        post_next(run, node);
    }
}

static void check_end(Run *run, unsigned rank, uint64_t *totals)
{
    Node *node = &run->nodes[rank];

    for (unsigned from = 0; from < NODES; from++) {
        uint64_t sum = cpu_to_le64(run->adds[from][rank]);

        g_assert_true(mr_take(node->qp->mr, COUNTERS + from * 8, &sum, 8));
    }
    g_assert_true(mr_blank(node->qp->mr) && mr_blank(node->inbox));
    g_assert_true(cq_idle(node->qp->recv_cq) && cq_idle(node->qp->send_cq));
    g_assert_cmpuint(port_stat(node->card, 1, UET_PDCS_OPENED), ==,
                     port_stat(node->card, 1, UET_PDCS_CLOSED));
    for (int stat = 0; totals && stat < RUET_STAT_COUNT; stat++) {
        totals[stat] +=
            ruet_core_port_stat(fake_core(node->card->bus), 1, stat);
    }
}

/* Adds the first @counted nodes' statistics to @totals, and frees @run. */
static void execute(Run *run, const WireFaults *faults, BusConfig config,
                    uint64_t *totals, unsigned counted)
{
    Card *cards[NODES];
    unsigned turn = 0;
    Wire *wire;

    for (unsigned i = 0; i < run->count; i++) {
        start_node(run, i, config);
        cards[i] = run->nodes[i].card;
    }
    wire = wire_new(run->rand, faults, cards, run->count);
    for (unsigned steps = 0; wire_step(wire) || run->left; steps++) {
        g_assert_cmpuint(steps, <, MAX_STEPS);
        run->hold_receives -= !!run->hold_receives;
        turn = turn + 1 < run->count ? turn + 1 : 0;
        if (run->left) {
            poll_node(run, &run->nodes[turn]);
        }
    }
    wire_free(wire);

    for (unsigned i = 0; i < run->count; i++) {
        check_end(run, i, i < counted ? totals : NULL);
        g_array_unref(run->nodes[i].outbox);
        card_free(cards[i]);
    }
    g_array_unref(run->messages);
    g_rand_free(run->rand);
    g_free(run);
}

static uint32_t any_length(GRand *rand)
{
    if (one_in(rand, 4)) {
        return pick(rand, 0, 20);
    }
    if (one_in(rand, 3)) {
        return pick(rand, 1, 3) * PAYLOAD + pick(rand, 0, 2) - 1;
    }
    return pick(rand, 1, one_in(rand, 4) ? MAX_LENGTH : PAYLOAD);
}

static void plan_all_to_all(Run *run)
{
    static const enum ruet_send_opcode opcodes[] = {
        RUET_OP_SEND_IMM,  RUET_OP_SEND_IMM, RUET_OP_WRITE,
        RUET_OP_WRITE_IMM, RUET_OP_READ,     RUET_OP_FETCH_ADD,
    };
    GRand *rand = run->rand;

    for (unsigned from = 0; from < NODES; from++) {
        run->nodes[from].ordered = one_in(rand, 2);
        for (unsigned to = 0; to < NODES; to++) {
            for (int n = pick(rand, 1, one_in(rand, 16) ? 24 : 3); n; n--) {
                plan(run, from, to,
                     opcodes[pick(rand, 0, ARRAY_SIZE(opcodes) - 1)],
                     any_length(rand));
            }
        }
    }
}

typedef struct AllToAll {
    WireFaults faults;
    unsigned messages;
    uint64_t stats[RUET_STAT_COUNT];
} AllToAll;

static void run_all_to_all(uint32_t seed, void *opaque)
{
    Run *run = run_new(seed, NODES);
    BusConfig config = BUS_DEFAULTS;
    AllToAll *all = opaque;

    config.send_window = pick(run->rand, 2, 64);
    plan_all_to_all(run);
    all->messages += run->messages->len;
    execute(run, &all->faults, config, all->stats, NODES);
}

static void test_all_to_all(const void *migrating)
{
    AllToAll all = {
        .faults.drop = 0.05,
        .faults.duplicate = 0.02,
        .faults.reorder = 0.05,
        .faults.pause = 0.01,
        .faults.migrate = migrating ? 0.03 : 0,
    };
    const uint64_t *stats = all.stats;
    unsigned count = run_seeds(migrating ? 50 : 1000, run_all_to_all, &all);

    g_test_message("%u seeds, %u messages, %" PRIu64 " packets, %" PRIu64
                   " retransmitted",
                   count, all.messages, stats[RUET_STAT_TX_UET_PACKETS],
                   stats[RUET_STAT_RETRANSMITS]);

    /* The run proves something only if it reached the recovery paths. */
    g_assert_cmpuint(stats[RUET_STAT_ACK_TIMEOUTS], >=, count);
    g_assert_cmpuint(stats[RUET_STAT_DUPLICATE_REQUESTS], >=, count);
    g_assert_cmpuint(stats[RUET_STAT_OUT_OF_SEQUENCE], >=, count);
    g_assert_cmpuint(stats[RUET_STAT_RNR_NAKS_RECEIVED], >=, count);
}

/* One way, so that all that the first node sends is requests. */
static void test_resend_share(const void *data)
{
    const WireFaults *faults = data;
    uint64_t stats[RUET_STAT_COUNT] = { 0 };
    uint64_t sent, resent;

    for (unsigned seed = 0; seed < 10; seed++) {
        Run *run = run_new(seed, 2);

        for (int i = 0; i < 1000; i++) {
            plan(run, 0, 1, RUET_OP_WRITE, pick(run->rand, 1, 16 * PAYLOAD));
        }
        execute(run, faults, (BusConfig)BUS_DEFAULTS, stats, 1);
    }
    sent = stats[RUET_STAT_TX_UET_PACKETS];
    resent = stats[RUET_STAT_RETRANSMITS];
    g_test_message("%" PRIu64 " of %" PRIu64 " packets resent (%.2f%%), "
                   "%" PRIu64 " timeouts",
                   resent, sent, 100.0 * resent / sent,
                   stats[RUET_STAT_ACK_TIMEOUTS]);
    g_assert_cmpuint(resent * 100, <, sent * 3);
    g_assert_cmpuint(resent * 200, >, sent);
    g_assert_cmpuint(stats[RUET_STAT_ACK_TIMEOUTS] * 10, <, resent);
}

/* The window is 128 PSNs, and these messages make several hundred packets. */
static void test_no_receives(const void *ordered)
{
    WireFaults faults = { .drop = 0.05, .duplicate = 0.02, .reorder = 0.05 };
    uint64_t stats[RUET_STAT_COUNT] = { 0 };

    for (unsigned seed = 0; seed < 20; seed++) {
        Run *run = run_new(seed, 2);

        run->nodes[0].ordered = ordered;
        run->hold_receives = 5000;
        faults.migrate = seed < 4 ? 0.02 : 0;
        for (int i = 0; i < 256; i++) {
            plan(run, 0, 1, i % 4 ? RUET_OP_SEND_IMM : RUET_OP_WRITE_IMM,
                 any_length(run->rand));
        }
        execute(run, &faults, (BusConfig)BUS_DEFAULTS, stats, 1);
    }
    g_assert_cmpuint(stats[RUET_STAT_RNR_NAKS_RECEIVED], >, 20 * 100);
}

int main(int argc, char **argv)
{
    static const WireFaults loss = { .drop = 0.01 };
    static const WireFaults spray = { .drop = 0.01, .reorder = 0.2 };

    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/uet/all-to-all", NULL, test_all_to_all);
    g_test_add_data_func("/uet/migrating", "", test_all_to_all);
    g_test_add_data_func("/uet/resend-share/loss", &loss, test_resend_share);
    g_test_add_data_func("/uet/resend-share/reordering", &spray,
                         test_resend_share);
    g_test_add_data_func("/uet/no-receives/rud", NULL, test_no_receives);
    g_test_add_data_func("/uet/no-receives/rod", "", test_no_receives);
    return g_test_run();
}
