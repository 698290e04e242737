/* SPDX-License-Identifier: GPL-2.0-or-later */
/* No command and no reset does more than a bounded amount in one entry */
#include "qemu/osdep.h"
#include "core/device.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "driver/uet.h"
#include "fake/machine.h"

#define MAX_DMA     (2 * MiB)
#define MAX_OBJECTS 4096
#define MANY        (4 * MAX_OBJECTS)

static uint32_t object_total(Card *card)
{
    uint32_t total = 0;

    for (int kind = 0; kind < RUET_KIND_COUNT; kind++) {
        total += ruet_core_object_count(fake_core(card->bus), kind);
    }
    return total;
}

static bool command_done(Card *card)
{
    return bus_read_register(card->bus, RUET_REG_CMDQ_CONSUMER) ==
           card->producer;
}

/* Submits @command, or with NULL runs deferred work once. */
static void bounded_entry(Card *card, const struct ruet_command *command)
{
    uint64_t dma = fake_core(card->bus)->dma_bytes;
    uint32_t objects = object_total(card);

    if (command) {
        card_post(card, command, 1);
    } else {
        g_assert_cmpint(fake_deadline(card->bus), ==, fake_now(card->bus));
        fake_step(card->bus, fake_now(card->bus));
    }
    g_assert_cmpuint(fake_core(card->bus)->dma_bytes - dma, <=, MAX_DMA);
    g_assert_cmpuint(objects, <=, object_total(card) + MAX_OBJECTS);
}

/* Submits a command that has to pause. */
static void begin(Card *card, const struct ruet_command *command)
{
    bounded_entry(card, command);
    g_assert_false(command_done(card));
}

/* Runs the command to its end, and fills in the card's response. */
static enum ruet_status finish(Card *card)
{
    struct ruet_command result;

    while (!command_done(card)) {
        bounded_entry(card, NULL);
    }
    bus_read(card->bus,
             card->cmdq +
                 (card->producer - 1) % CARD_CMDQ_ENTRIES * sizeof(result),
             &result, sizeof(result));
    g_assert_cmpuint(result.done, ==, 1);
    memcpy(card->response.bytes, result.body, sizeof(result.body));
    return result.status;
}

static struct ruet_command command_of(Context *ctx, enum ruet_opcode opcode,
                                      const void *body, size_t size)
{
    struct ruet_command command = { .opcode = cpu_to_le16(opcode),
                                    .context = cpu_to_le32(ctx->handle) };

    memcpy(command.body, body, size);
    return command;
}

static void begin_destroy(Context *ctx, enum ruet_kind kind, uint32_t handle)
{
    struct ruet_cmd_object cmd = { cpu_to_le32(handle), cpu_to_le32(kind) };
    struct ruet_command command =
        command_of(ctx, RUET_CMD_DESTROY, &cmd, sizeof(cmd));

    begin(ctx->card, &command);
}

static Ring *begin_resize(Ring *ring, enum ruet_kind kind, uint32_t entries)
{
    Ring *fresh = ring_new(ring->ctx, entries, ring->stride, ring->doorbell);
    struct ruet_cmd_resize cmd = {
        { cpu_to_le32(ring->handle), cpu_to_le32(kind) }, ring_desc(fresh)
    };
    struct ruet_command command =
        command_of(ring->ctx, RUET_CMD_RESIZE, &cmd, sizeof(cmd));

    fresh->handle = ring->handle;
    begin(ring->ctx->card, &command);
    return fresh;
}

static void repeat(Card *card, enum ruet_opcode opcode, unsigned count)
{
    struct ruet_command command = card_recall(card, opcode);

    while (count--) {
        expect_ok(card_submit(card, &command));
    }
}

/* CQEs keep coming while the ring is copied, and the card may migrate. */
static void test_cq_resize(Card *card)
{
    enum {
        ENTRIES = 65536
    };
    Ring *cq = cq_new(card->root, ENTRIES, NULL), *fresh;
    Qp *qp = qp_new(card->root, RUET_QPT_UD, .send_cq = cq);
    uint32_t made = 0, seen = 0;
    uint64_t memory = card_usage(card).host_memory;

    qp_raise(qp, RUET_QPS_INIT);
    expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
    for (int round = 0; round < 3; round++) {
        for (; seen < made / 4; seen++) {
            expect_send(qp, seen, FLUSH_ERR);
        }
        while (made - seen < ENTRIES - 10) {
            qp_send(qp, .id = made++);
            bus_settle(card->bus);
        }
        fresh = begin_resize(cq, RUET_KIND_CQ, ENTRIES);
        qp_send(qp, .id = made++);
        if (round == 1) {
            fake_migrate(card->bus);
        }
        expect_ok(finish(card));
        g_assert_cmpuint(le32_to_cpu(card->response.resize.copied), ==,
                         made - seen);
        *cq = *fresh;
    }

    /* The new ring is large enough at first, but not by the end. */
    for (; made - seen > ENTRIES / 2; seen++) {
        expect_send(qp, seen, FLUSH_ERR);
    }
    begin_resize(cq, RUET_KIND_CQ, ENTRIES / 2);
    qp_send(qp, .id = made++);
    expect_status(finish(card), RUET_ERR_INVALID);
    for (; seen < made; seen++) {
        expect_send(qp, seen, FLUSH_ERR);
    }
    g_assert_true(cq_idle(cq));
    g_assert_cmpuint(card_usage(card).host_memory, ==, memory);
}

/* Requests that are used up while the ring is copied are not used again. */
static void test_srq_resize(Card *card)
{
    enum {
        ENTRIES = 16384
    };
    Ring *srq =
             ring_new(card->root, ENTRIES, RUET_MAX_RECV_STRIDE, RUET_DB_RECV),
         *fresh;
    struct ruet_cmd_create_srq cmd = { ring_desc(srq),
                                       cpu_to_le32(card->root->pd) };
    Qp *sender = qp_new(card->root, RUET_QPT_UC);
    uint32_t id = 0;
    Qp *qp;

    srq->handle =
        context_create(card->root, RUET_CMD_CREATE_SRQ, &cmd, sizeof(cmd));
    qp = qp_new(card->root, RUET_QPT_UC, .srq = srq);
    qp_connect(sender, qp);
    for (uint32_t i = 0; i < ENTRIES; i++) {
        srq_recv(srq, i, mr_sge(qp->mr, 0, 1));
    }

    fresh = begin_resize(srq, RUET_KIND_SRQ, 2 * ENTRIES);
    for (; id < ENTRIES + 1; id++) {
        if (id == 3) {
            g_assert_false(command_done(card));
            expect_ok(finish(card));
            fresh->index = le32_to_cpu(card->response.resize.copied);
            srq_recv(fresh, ENTRIES, mr_sge(qp->mr, 0, 1));
        }
        qp_send(sender, .id = id);
        expect_send(sender, id, SUCCESS);
        expect_recv(qp, id, SUCCESS);
    }
}

#define REGION_PAGES (4 * MiB)

/* Registers 16 GiB.  All its pages are the same, but for the last. */
static struct ruet_command huge_region(Card *card,
                                       enum ruet_pages_layout layout,
                                       uint64_t last_page)
{
    uint64_t list = card_ram(card, REGION_PAGES * sizeof(uint64_t), 4 * KiB);
    uint64_t directory = card_ram(
        card, REGION_PAGES / RUET_PAGE_TABLE_ENTRIES * sizeof(uint64_t), 8);
    struct ruet_cmd_create_mr cmd = {
        .pages = { cpu_to_le64(layout == RUET_PAGES_LIST ? list : directory),
                   cpu_to_le32(REGION_PAGES), RUET_MIN_PAGE_SHIFT, layout },
        .length = cpu_to_le64(REGION_PAGES * 4 * KiB),
        .pd = cpu_to_le32(card->root->pd),
        .access = cpu_to_le32(ACCESS_ALL),
    };

    for (uint64_t i = 0; i < REGION_PAGES / RUET_PAGE_TABLE_ENTRIES; i++) {
        bus_write(card->bus, directory + 8 * i,
                  &(uint64_t){ cpu_to_le64(list + i * 4 * KiB) }, 8);
    }
    bus_write(card->bus, list + 8 * (REGION_PAGES - 1),
              &(uint64_t){ cpu_to_le64(last_page) }, 8);
    return command_of(card->root, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd));
}

static void test_page_lists(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    uint64_t page = card_ram(card, 4 * KiB, 4 * KiB);
    struct ruet_resp_query_usage before;
    struct ruet_command command;

    qp_connect(qp, qp_new(card->root, RUET_QPT_RC));
    before = card_usage(card);
    for (int layout = RUET_PAGES_LIST; layout <= RUET_PAGES_DIRECTORY;
         layout++) {
        uint32_t handle;
        uint8_t bytes[10];

        command = huge_region(card, layout, page);
        begin(card, &command);
        fake_migrate(card->bus);
        expect_ok(finish(card));
        handle = card_handle(card);
        qp_send(
            qp, RUET_OP_WRITE, .inline_data = pattern(layout),
            .inline_length = sizeof(bytes),
            .remote = { (REGION_PAGES - 1) * 4 * KiB, 0, card_number(card) });
        expect_send(qp, 0, SUCCESS);
        bus_read(card->bus, page, bytes, sizeof(bytes));
        g_assert_cmpmem(bytes, sizeof(bytes), pattern(layout), sizeof(bytes));
        expect_ok(context_destroy(card->root, RUET_KIND_MR, handle));
        expect_usage(card, &before);
    }

    command = huge_region(card, RUET_PAGES_LIST, page + 1);
    begin(card, &command);
    expect_status(finish(card), RUET_ERR_INVALID);
    expect_usage(card, &before);

    /* A reset ends a command that is under way. */
    begin(card, &command);
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
    card_check_working(card);
}

/* A driver that polls STATUS needs no other thread of the host's to run. */
static void test_status_advances(Card *card)
{
    struct ruet_command command = huge_region(card, RUET_PAGES_LIST, 0);

    begin(card, &command);
    for (int polls = 0; !command_done(card); polls++) {
        g_assert_cmpint(polls, <, 100);
        g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RUNNING);
    }
    expect_ok(finish(card));
}

static Context *crowded_context(Card *card)
{
    Context *ctx = context_new(card);

    objects_new(ctx);
    repeat(card, RUET_CMD_CREATE_MR, MANY);
    repeat(card, RUET_CMD_CREATE_QP, MANY);
    repeat(card, RUET_CMD_CREATE_AH, MANY);
    return ctx;
}

static void test_close_context(Card *card)
{
    struct ruet_resp_query_usage before = card_usage(card);

    begin_destroy(card->root, RUET_KIND_CONTEXT, crowded_context(card)->handle);
    while (ruet_core_object_count(fake_core(card->bus), RUET_KIND_QP) >
           MANY / 2) {
        bounded_entry(card, NULL);
    }
    fake_migrate(card->bus);
    expect_ok(finish(card));
    expect_usage(card, &before);
}

/* What is left of the old objects does nothing, and no command sees it. */
static void test_reset(Card *card)
{
    static const struct ruet_resp_query_usage nothing;

    for (int round = 0; round < 2; round++) {
        Peer *peer = peer_new(card, RUET_QPT_RC);
        struct ruet_command query = { .opcode =
                                          cpu_to_le16(RUET_CMD_QUERY_USAGE) };
        uint32_t objects;

        crowded_context(card);
        objects = object_total(card);
        bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
        g_assert_cmpuint(objects - object_total(card), <=, MAX_OBJECTS);
        card_enable(card);
        peer_send(peer, WRITE_ONLY, .ack_request = true,
                  .addr = peer->qp->mr->iova, .rkey = peer->qp->mr->key,
                  .dma_length = 8, .length = 8);
        begin(card, &query);
        if (round) {
            fake_migrate(card->bus);
        }
        expect_ok(finish(card));
        g_assert_cmpmem(&card->response.usage, sizeof(nothing), &nothing,
                        sizeof(nothing));
        g_assert_true(mr_blank(peer->qp->mr));
        expect_silence(peer);

        bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
        card_start(card);
    }
}

static void test_attached_regions(Card *card)
{
    Qp *qp = ru_new(card->root, .number = RUET_RU_ABSOLUTE | 1,
                    .flags = RUET_RU_CHOSEN_NUMBER);
    struct ruet_command create = card_recall(card, RUET_CMD_CREATE_MR);
    Mr mr;

    for (int i = 0; i < MANY; i++) {
        expect_ok(card_submit(card, &create));
        mr.handle = card_handle(card);
        expect_ok(region_attach(qp, &mr));
    }
    begin_destroy(card->root, RUET_KIND_QP, qp->handle);
    expect_ok(finish(card));
    expect_ok(context_destroy(card->root, RUET_KIND_MR, mr.handle));
}

/* Each CQ has an unread CQE, so its arming leaves an event for the full EQ. */
static Ring *crowded_eq(Card *card, uint32_t entries)
{
    Ring *eq = eq_new(card, entries, 2, 0);

    for (int i = 0; i < 2 * entries; i++) {
        Ring *cq = cq_new(card->root, 1, eq);
        Qp *qp = qp_new(card->root, RUET_QPT_UD, .entries = 1, .send_cq = cq,
                        .recv_cq = cq, .mr = card_own(card, sizeof(Mr)));

        qp_raise(qp, RUET_QPS_INIT);
        expect_ok(qp_modify(qp, RUET_QPS_ERR, 0));
        qp_send(qp, .id = i);
        context_doorbell(card->root, RUET_DB_CQ_ARM, cq->handle);
    }
    return eq;
}

static void test_events(Card *card)
{
    enum {
        ENTRIES = 2048
    };
    Ring *eq = crowded_eq(card, ENTRIES);
    struct ruet_eqe eqe;
    unsigned count = 0;

    eq->index = ENTRIES;
    ring_publish(eq);
    while (eq_poll(eq, &eqe)) {
        count++;
    }
    g_assert_cmpuint(count, <=, ENTRIES / 2);
    for (; count < ENTRIES; count++) {
        g_assert_true(eq_wait(eq, &eqe));
    }
    g_assert_true(eq_idle(eq));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/budget/cq-resize", test_cq_resize);
    card_test("/budget/srq-resize", test_srq_resize);
    card_test("/budget/page-lists", test_page_lists);
    card_test("/budget/status-advances", test_status_advances);
    card_test("/budget/close-context", test_close_context);
    card_test("/budget/reset", test_reset);
    card_test("/budget/attached-regions", test_attached_regions);
    card_test("/budget/events", test_events);
    return g_test_run();
}
