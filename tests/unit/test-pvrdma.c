/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kinds of fault that QEMU's former pvrdma device had.  SECURITY.md lists
 * all seven; the other two have their tests with the registers and the BARs.
 */
#include "qemu/osdep.h"
#include "core/device.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "driver/uet.h"
#include "fake/machine.h"

#define PAGE (4 * KiB)

/* Leaves in the history each CREATE that has a count, or several stages. */
static Context *create_everything(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t job_key = job_key_new(ctx, job_new(card, 1));

    eq_new(card, 16, 2, 0);
    mr_new_fast(card, 4);
    ru_new(ctx, job_key);
    region_new(ctx, .job_key = job_key);
    objects_new(ctx);
    return ctx;
}

#define COUNT(op, type, field)                                \
    { RUET_CMD_##op, offsetof(struct ruet_cmd_##type, field), \
      sizeof_field(struct ruet_cmd_##type, field) }

static void test_counts_in_commands(Card *card)
{
    static const struct {
        enum ruet_opcode opcode;
        size_t offset;
        size_t size;
    } counts[] = {
        COUNT(CREATE_EQ, create_eq, ring.entries),
        COUNT(CREATE_CQ, create_cq, ring.entries),
        COUNT(CREATE_SRQ, create_srq, ring.entries),
        COUNT(CREATE_WQ, create_wq, ring.entries),
        COUNT(CREATE_QP, create_qp, send_ring.entries),
        COUNT(CREATE_QP, create_qp, send_ring.stride),
        COUNT(CREATE_QP, create_qp, recv_ring.entries),
        COUNT(CREATE_QP, create_qp, recv_ring.stride),
        COUNT(CREATE_RU_QP, create_ru_qp, qp.send_ring.entries),
        COUNT(CREATE_MR, create_mr, length),
        COUNT(CREATE_MR, create_mr, offset),
        COUNT(CREATE_UET_MR, create_uet_mr, mr.length),
        COUNT(CREATE_RSS_TABLE, create_rss_table, size),
        COUNT(CREATE_JOB, create_job, addresses),
    };
    struct ruet_resp_query_usage before;

    create_everything(card);
    before = card_usage(card);
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        struct ruet_command good = card_recall(card, counts[i].opcode);

        /* Products of these with any element size wrap at 32 or 64 bits. */
        for (unsigned bit = 21; bit < 8 * counts[i].size; bit++) {
            for (int less = 0; less <= 1; less++) {
                struct ruet_command bad = good;

                stn_le_p(bad.body + counts[i].offset, counts[i].size,
                         (1ULL << bit << less) - less);
                expect_status(card_submit(card, &bad), RUET_ERR_INVALID);
            }
        }
        g_array_append_val(card->history, good);
        expect_usage(card, &before);
    }
}

static void test_counts_in_descriptors(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    for (int is_inline = 0; is_inline <= 1; is_inline++) {
        SendEntry entry = send_entry(&(Send){
            .flags = is_inline ? RUET_SEND_INLINE : 0,
            .inline_length = UINT16_MAX,
        });

        entry.wqe.num_sge = UINT8_MAX;
        ring_push(qp->send, &entry, sizeof(entry));
        ring_publish(qp->send);
        expect_send(qp, 0, LOC_QP_OP_ERR);
        expect_silence(peer);
        qp_reset(qp);
        qp_raise(qp, RUET_QPS_RTS);
    }

    ring_push(qp->recv, &(RecvEntry){ .wqe.num_sge = UINT8_MAX },
              sizeof(RecvEntry));
    ring_publish(qp->recv);
    peer_send(peer, SEND_ONLY, .length = 8);
    expect_recv(qp, 0, LOC_QP_OP_ERR);
    g_assert_true(mr_blank(qp->mr));
}

/* With a mapping, the card would go on writing to a page that has gone. */
static void test_no_mappings(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Mr *mr = peer->qp->mr;

    peer_send(peer, WRITE_FIRST, .addr = mr->iova, .rkey = mr->key,
              .dma_length = 2 * QP_PATH_MTU, .length = QP_PATH_MTU);
    g_assert_true(mr_take(mr, 0, pattern(0), QP_PATH_MTU - MR_ALIGNED));
    card_drain(card, 1);

    fake_fail_dma(card->bus, pages_address(&mr->pages, 0), PAGE);
    peer_send(peer, WRITE_LAST, .psn = 1, .length = QP_PATH_MTU);
    expect_nak(peer, 1, NAK_REMOTE_ACCESS);
    g_assert_true(mr_blank(mr));
}

static const struct {
    enum ruet_opcode opcode;
    enum ruet_kind kind;
    bool has_dma;
} staged[] = {
    { RUET_CMD_CREATE_EQ, RUET_KIND_EQ, true },
    { RUET_CMD_CREATE_CQ, RUET_KIND_CQ, true },
    { RUET_CMD_CREATE_MR, RUET_KIND_MR, true },
    { RUET_CMD_CREATE_QP, RUET_KIND_QP, true },
    { RUET_CMD_CREATE_SRQ, RUET_KIND_SRQ, true },
    { RUET_CMD_CREATE_WQ, RUET_KIND_WQ, true },
    { RUET_CMD_CREATE_RSS_TABLE, RUET_KIND_RSS_TABLE, true },
    { RUET_CMD_CREATE_RU_QP, RUET_KIND_QP, true },
    { RUET_CMD_CREATE_UET_MR, RUET_KIND_MR, true },
    { RUET_CMD_CREATE_RSS_QP, RUET_KIND_QP },
    { RUET_CMD_CREATE_FLOW, RUET_KIND_FLOW },
    { RUET_CMD_CREATE_JOB, RUET_KIND_JOB },
};

static uint32_t total_users(Card *card)
{
    RuetCore *core = fake_core(card->bus);
    uint32_t users = 0;

    for (uint32_t handle = 0; handle < core->objects.next_handle; handle++) {
        const RuetObject *obj = ruet_object_at(core, handle);

        users += obj ? obj->users : 0;
    }
    return users;
}

/* Returns the status.  A failure must leave nothing, and nothing in use. */
static enum ruet_status attempt(Card *card, const struct ruet_command *command)
{
    struct ruet_resp_query_usage before = card_usage(card);
    uint32_t users = total_users(card);
    enum ruet_status status = card_submit(card, command);

    if (status) {
        expect_usage(card, &before);
        g_assert_cmpuint(total_users(card), ==, users);
    }
    return status;
}

/* Each page of RAM fails in turn, and so each stage that touches one. */
static void test_half_built(Card *card)
{
    Context *ctx = create_everything(card);

    for (size_t i = 0; i < ARRAY_SIZE(staged) && staged[i].has_dma; i++) {
        struct ruet_command command = card_recall(card, staged[i].opcode);
        unsigned failures = 0;

        for (uint64_t page = card->events->pages.base + 2 * PAGE;
             page < bus_ram(card->bus) + card->ram_used; page += PAGE) {
            enum ruet_status status;

            fake_fail_dma(card->bus, page, PAGE);
            status = attempt(card, &command);
            if (status) {
                expect_status(status, RUET_ERR_DMA);
                failures++;
            } else {
                expect_ok(context_destroy(command.context ? ctx : card->root,
                                          staged[i].kind, card_handle(card)));
            }
        }
        g_assert_cmpuint(failures, >, 0);
    }
    fake_fail_dma(card->bus, 0, 0);
    expect_ok(context_close(ctx));
    card_check_working(card);
}

/* Host memory runs out at each allocation in turn. */
static void test_error_paths(Card *card)
{
    Context *ctx = create_everything(card);

    for (size_t i = 0; i < ARRAY_SIZE(staged); i++) {
        struct ruet_command command = card_recall(card, staged[i].opcode);
        enum ruet_status status;

        if (staged[i].opcode == RUET_CMD_CREATE_JOB) {
            stl_le_p(command.body + offsetof(struct ruet_cmd_create_job, id),
                     2);
        }
        fake_core(card->bus)->config.max_host_memory =
            card_usage(card).host_memory;
        expect_status(attempt(card, &command), RUET_ERR_NO_RESOURCES);
        do {
            fake_core(card->bus)->config.max_host_memory += 8;
            status = attempt(card, &command);
        } while (status == RUET_ERR_NO_RESOURCES);
        expect_ok(status);
    }
    fake_core(card->bus)->config.max_host_memory = card->config.max_host_memory;
    expect_ok(context_close(ctx));
    card_check_working(card);
}

/* Each request adds 1 to its own ring's index, so there is always another. */
static void test_endless_ring(Card *card)
{
    uint32_t key = mr_new_physical(card, ACCESS_ATOMIC);
    Qp *a = qp_new(card->root, RUET_QPT_RC);
    Qp *b = qp_new(card->root, RUET_QPT_RC);
    uint32_t index = 1, last;
    uint64_t transfers;

    b->attr.access |= RUET_ACCESS_REMOTE_ATOMIC;
    qp_connect(a, b);
    for (int i = 0; i < QP_ENTRIES; i++) {
        qp_push_send(a, &(Send){ RUET_OP_FETCH_ADD, .unsignaled = true,
                                 .operand = 1, .sge = { mr_sge(a->mr, 0, 8) },
                                 .remote = { pages_address(&a->send->pages, 0),
                                             0, key } });
    }
    a->send->index = index;
    ring_publish(a->send);

    /* Every call returns, after a share of the work. */
    for (int run = 0; run < 100; run++) {
        last = index;
        pages_read(&a->send->pages, 0, &index, sizeof(index));
        index = le32_to_cpu(index);
        g_assert_cmpuint(index - last, >, 0);
        g_assert_cmpuint(index - last, <=, 256);
        fake_step(card->bus, fake_now(card->bus));
    }

    expect_ok(qp_destroy(a));
    bus_settle(card->bus);
    transfers = fake_dma_count(card->bus);
    bus_advance(card->bus, 10000 * MS);
    g_assert_cmpuint(fake_dma_count(card->bus), ==, transfers);
    card_check_working(card);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/counts/commands", test_counts_in_commands);
    card_test("/counts/descriptors", test_counts_in_descriptors);
    card_test("/no-mappings", test_no_mappings);
    card_test("/half-built", test_half_built);
    card_test("/error-paths", test_error_paths);
    card_test("/endless-ring", test_endless_ring);
    return g_test_run();
}
