/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Limits: what is advertised can be had, and the driver's reserve stays free */
#include "qemu/osdep.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "fake/machine.h"

typedef struct Kind {
    const char *name;
    enum ruet_kind kind;
    enum ruet_opcode opcode;
    uint32_t least; /* a ConnectX-3's count or more, if it has the kind */
    bool reserved;
} Kind;

#define KIND(name, ...) \
    { #name, RUET_KIND_##name, RUET_CMD_CREATE_##name, __VA_ARGS__ }

static const Kind kinds[] = {
    KIND(PD, 32768, true),
    KIND(MR, 1048576, true),
    KIND(CQ, 65536, true),
    KIND(AH, 524288, true),
    KIND(QP, 131072, true),
    KIND(WQ, 131072, true),
    KIND(RSS_TABLE, 131072, true),
    KIND(FLOW, 1048576, true),
    KIND(COUNTERS, 8192),
    KIND(MW, 524288),
    KIND(SRQ, 65536),
    KIND(XRCD, 65536),
    KIND(EQ, RUET_MSIX_VECTORS),
    KIND(STAT_SET, 1024),
};

static Card *card_with_memory(uint64_t max_host_memory)
{
    BusConfig config = BUS_DEFAULTS;

    config.max_host_memory = max_host_memory;
    return card_new(&config);
}

/* A command that makes an object of @kind in @ctx, if @ctx can have one. */
static struct ruet_command sample(Context *ctx, const Kind *kind)
{
    Card *card = ctx->card;

    objects_new(ctx);
    xrcd_new(card);
    eq_new(card, 4, 2, 0);
    context_create(card->root, RUET_CMD_CREATE_STAT_SET, NULL, 0);
    qp_new(ctx, RUET_QPT_RC, .entries = 1);
    return card_recall(card, kind->opcode);
}

/* A flow is for a new address each time, so that no two overlap. */
static enum ruet_status submit_another(Card *card, struct ruet_command command)
{
    struct ruet_cmd_create_flow *flow = (void *)command.body;
    static uint32_t serial;

    if (le16_to_cpu(command.opcode) == RUET_CMD_CREATE_FLOW) {
        flow->type = RUET_FLOW_NORMAL;
        stl_be_p(flow->mask.dst_ip, UINT32_MAX);
        stl_be_p(flow->value.dst_ip, serial++);
    }
    return card_submit(card, &command);
}

/* Repeats @command until it is refused, and returns how often it succeeded. */
static uint32_t exhaust(Card *card, const struct ruet_command *command)
{
    enum ruet_status status;
    uint32_t count = 0;

    while ((status = submit_another(card, *command)) == RUET_OK) {
        g_array_set_size(card->history, 0);
        g_assert_cmpuint(count++, <, 1 << 21);
    }
    expect_status(status, RUET_ERR_NO_RESOURCES);
    return count;
}

static void test_kind(const void *data)
{
    g_autoptr(Card) card = card_with_memory(RUET_DEFAULT_MAX_HOST_MEMORY);
    const Kind *kind = data;
    uint32_t reserve = kind->reserved ? RUET_RESERVED_OBJECTS : 0;
    uint32_t limit = card_limit(card, kind->kind);
    struct ruet_command own = sample(card->root, kind), consumer = own, user;
    uint32_t standing = card_count(card, kind->kind);
    Context *ctx = context_new(card);

    g_assert_cmpuint(limit - reserve, >=, kind->least);
    user = sample(ctx, kind);
    exhaust(card, &user);
    if (reserve) {
        g_assert_cmpuint(card_count(card, kind->kind) - standing, ==,
                         limit - reserve);
        consumer.flags = cpu_to_le16(RUET_CMD_NO_RESERVE);
        exhaust(card, &consumer);
        g_assert_cmpuint(exhaust(card, &own), ==, reserve / 2);
    }
    g_assert_cmpuint(card_count(card, kind->kind), ==, limit);
    expect_ok(context_close(ctx));
    card_check_working(card);
}

/* With less host memory the card advertises less, and that is there. */
static void test_little_memory(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        g_autoptr(Card) card = card_with_memory(1 * MiB);
        const Kind *kind = &kinds[i];
        uint32_t limit = card_limit(card, kind->kind);
        struct ruet_command user = sample(context_new(card), kind);

        if (kind->kind == RUET_KIND_MR) {
            stq_le_p(user.body + offsetof(struct ruet_cmd_create_mr, length),
                     1);
        }
        exhaust(card, &user);
        g_assert_cmpuint(card_count(card, kind->kind), >=,
                         limit - (kind->reserved ? RUET_RESERVED_OBJECTS : 0));
    }
}

/* Neither a process's objects nor those that the root holds for it get in. */
static void test_reserved_memory(void)
{
    g_autoptr(Card) card = card_with_memory(1 * MiB);
    Context *ctx = context_new(card);
    struct ruet_command xrc_qp, xrcd, pd;
    uint64_t used;

    pd = card_recall(card, RUET_CMD_CREATE_PD);
    qp_new(card->root, RUET_QPT_XRC_RECV, .xrcd = xrcd_new(card));
    xrc_qp = card_recall(card, RUET_CMD_CREATE_QP);
    xrcd = card_recall(card, RUET_CMD_CREATE_XRCD);
    exhaust(card, &xrc_qp);
    exhaust(card, &xrcd);
    exhaust(card, &pd);
    expect_status(context_command(card->root, RUET_CMD_CREATE_CONTEXT, NULL, 0),
                  RUET_ERR_NO_RESOURCES);
    used = card_usage(card).host_memory;
    g_assert_cmpuint(used, <=, 768 * KiB);

    for (int i = 0; i < 16; i++) {
        qp_new(card->root, RUET_QPT_RAW);
        wq_new(card->root);
    }
    g_assert_cmpuint(card_usage(card).host_memory, >, 768 * KiB);
    fake_migrate(card->bus);
    expect_ok(context_close(ctx));
}

/* A process that keeps one WQ of each range of numbers leaves ranges free. */
static void test_reserved_wq_numbers(Card *card)
{
    Context *ctx = context_new(card);
    struct ruet_command create;
    enum ruet_status status;

    wq_new(ctx);
    create = card_recall(card, RUET_CMD_CREATE_WQ);
    while ((status = card_submit(card, &create)) == RUET_OK) {
        g_array_set_size(card->history, 0);
        if (card_handle(card) % RUET_WQ_RANGE) {
            expect_ok(context_destroy(ctx, RUET_KIND_WQ, card_handle(card)));
        }
    }
    expect_status(status, RUET_ERR_NO_RESOURCES);
    g_assert_cmpuint(card_count(card, RUET_KIND_WQ), >, 4096);
    wq_new(card->root);
    fake_migrate(card->bus);
}

/* Each of these would be more work for a frame, unlike one for a new value. */
static void test_equal_flows(Card *card)
{
    for (int round = 0; round < 2; round++) {
        Context *ctx = context_new(card);
        struct ruet_command create;
        uint32_t count = 0;

        objects_new(ctx);
        create = card_recall(card, RUET_CMD_CREATE_FLOW);
        expect_ok(submit_another(card, create));
        while (card_submit(card, &create) == RUET_OK) {
            g_array_set_size(card->history, 0);
            g_assert_cmpuint(count++, <, 8192 + RUET_RESERVED_OBJECTS);
        }
        g_assert_cmpuint(count, >=, 8192);
        expect_ok(submit_another(card, create));
        fake_migrate(card->bus);
        expect_ok(context_close(ctx));
    }
}

static void test_gids(Card *card)
{
    struct ruet_command create = card_recall(card, RUET_CMD_CREATE_GID);
    struct ruet_cmd_create_gid *gid = (void *)create.body;
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    expect_ok(context_command(card->root, RUET_CMD_QUERY_DEVICE, NULL, 0));
    g_assert_cmpuint(le16_to_cpu(card->response.device.gid_table_size), ==,
                     256);
    g_assert_cmpuint(card->response.device.gids_per_port, ==, 255);

    gid->vlan = cpu_to_le16(RUET_NO_VLAN);
    for (gid->port = 2; gid->port; gid->port--) {
        for (unsigned index = NETWORK_COUNT; index < 256; index++) {
            gid->index = index;
            station_gid(index, NETWORK_IPV6, gid->gid);
            station_mac(index, gid->mac);
            expect_ok(card_submit(card, &create));
        }
    }
    fake_migrate(card->bus);

    /* The QP reaches itself at the last entry's MAC and address. */
    qp->attr.address.sgid_index = 255;
    memcpy(qp->attr.address.dgid, gid->gid, sizeof(gid->gid));
    memcpy(qp->attr.address.dmac, gid->mac, sizeof(gid->mac));
    qp->attr.dest_qpn = qp->number;
    qp->attr.rq_psn = qp->attr.sq_psn;
    qp_raise(qp, RUET_QPS_RTS);
    qp_recv(qp, .id = 1);
    qp_send(qp, .id = 2);
    expect_recv(qp, 1, SUCCESS);
    expect_send(qp, 2, SUCCESS);
}

/* Small rings share pages, so that many QPs take little guest memory. */
static void test_packed_rings(Card *card)
{
    uint64_t page = card_ram(card, 8 * KiB, 4 * KiB);
    Ring *cq = ring_new(card->root, 2, sizeof(struct ruet_cqe), RUET_DB_CQ_ARM);
    struct ruet_cmd_create_cq cmd = { .ring = ring_desc(cq) };
    static const uint64_t bad[] = { 64, 4 * KiB - 128 };
    Qp *qp;

    cmd.ring.pages.layout = RUET_PAGES_CONTIGUOUS;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        cmd.ring.pages.addr = cpu_to_le64(page + bad[i]);
        expect_status(
            context_command(card->root, RUET_CMD_CREATE_CQ, &cmd, sizeof(cmd)),
            RUET_ERR_INVALID);
    }
    cq->pages.base = page + 4 * KiB - 256;
    cmd.ring.pages.addr = cpu_to_le64(cq->pages.base);
    cq->pages.desc = cmd.ring.pages;
    cq->handle =
        context_create(card->root, RUET_CMD_CREATE_CQ, &cmd, sizeof(cmd));

    qp = qp_new(card->root, RUET_QPT_UC, .send_cq = cq);
    qp_raise(qp, RUET_QPS_RTS);
    for (int id = 0; id < 5; id++) {
        qp_send(qp, .id = id);
        expect_send(qp, id, SUCCESS);
        fake_migrate(card->bus);
    }
}

/* The largest entry has room for more SGEs than a request may have. */
static void test_largest_entry(Card *card)
{
    Qp *a =
        qp_new(card->root, RUET_QPT_RC, .send_stride = RUET_MAX_SEND_STRIDE);
    Qp *b = qp_new(card->root, RUET_QPT_RC);
    SendEntry entry = send_entry(&(Send){ .id = 2 });

    qp_connect(a, b);
    qp_recv_at(b, 1, 0, 960);
    qp_send(a, .id = 1, .inline_data = pattern(0), .inline_length = 960);
    expect_send(a, 1, SUCCESS);
    g_assert_true(mr_holds(b->mr, 0, pattern(0), 960));

    entry.wqe.num_sge = RUET_MAX_SGE + 1;
    ring_push(a->send, &entry, sizeof(entry));
    ring_publish(a->send);
    expect_send(a, 2, LOC_QP_OP_ERR);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        g_autofree char *path = g_strconcat("/limits/", kinds[i].name, NULL);

        g_test_add_data_func(path, &kinds[i], test_kind);
    }
    g_test_add_func("/limits/little-memory", test_little_memory);
    g_test_add_func("/limits/reserved-memory", test_reserved_memory);
    card_test("/limits/reserved-wq-numbers", test_reserved_wq_numbers);
    card_test("/limits/equal-flows", test_equal_flows);
    card_test("/limits/gids", test_gids);
    card_test("/limits/packed-rings", test_packed_rings);
    card_test("/limits/largest-entry", test_largest_entry);
    return g_test_run();
}
