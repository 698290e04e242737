/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every command with one thing wrong: it gets a status and changes nothing */
#include "qemu/osdep.h"
#include "driver/objects.h"
#include "driver/uet.h"

typedef struct Fault {
    const char *name;
    enum ruet_opcode opcode;
    size_t offset;
    size_t size;
    uint64_t value;
    enum ruet_status status;
} Fault;

#define FAULT(op, type, field, value, status)      \
    { #op "/" #field "=" #value,                   \
      RUET_CMD_##op,                               \
      offsetof(struct ruet_cmd_##type, field),     \
      sizeof_field(struct ruet_cmd_##type, field), \
      value,                                       \
      RUET_ERR_##status }

/* These apply to every command that takes pages or a ring. */
#define RING_FAULT(field, value, status)          \
    { "RING/" #field "=" #value,                  \
      0,                                          \
      offsetof(struct ruet_ring_desc, field),     \
      sizeof_field(struct ruet_ring_desc, field), \
      value,                                      \
      RUET_ERR_##status }

static const Fault page_faults[] = {
    RING_FAULT(pages.addr, BUS_HOLE, DMA),
    RING_FAULT(pages.count, 0, INVALID),
    RING_FAULT(pages.page_shift, 11, INVALID),
    RING_FAULT(pages.page_shift, 31, INVALID),
    RING_FAULT(pages.page_shift, 255, INVALID),
    RING_FAULT(pages.layout, RUET_PAGES_DEVICE, INVALID),
    RING_FAULT(pages.layout, 4, UNSUPPORTED),
    RING_FAULT(pages.reserved[1], 1, UNSUPPORTED),
};

static const Fault ring_faults[] = {
    RING_FAULT(entries, 3, INVALID),
    RING_FAULT(entries, 4096, INVALID),
    RING_FAULT(entries, 0x80000000, INVALID),
    RING_FAULT(stride, 0, INVALID),
    RING_FAULT(stride, 72, INVALID),
    RING_FAULT(stride, 0x10000000, INVALID),
};

#define NONE 0xfffff0

static const Fault faults[] = {
    FAULT(QUERY_PORT, query_port, port, 0, INVALID),
    FAULT(QUERY_PORT, query_port, port, 3, INVALID),
    FAULT(QUERY_PORT, query_port, reserved[2], 1, UNSUPPORTED),
    FAULT(QUERY_PAUSE, query_port, port, 3, INVALID),
    FAULT(SET_PAUSE, set_pause, port, 3, INVALID),
    FAULT(SET_PAUSE, set_pause, reserved, 1, UNSUPPORTED),
    FAULT(SET_PORT, set_port, port, 0, INVALID),
    FAULT(SET_PORT, set_port, port, 3, INVALID),
    FAULT(SET_PORT, set_port, flags, 0x80, UNSUPPORTED),
    FAULT(SET_PORT, set_port, mac[0], 1, INVALID),
    FAULT(SET_PORT, set_port, mtu, 67, INVALID),
    FAULT(SET_PORT, set_port, mtu, 9601, INVALID),
    FAULT(SET_PORT, set_port, reserved[0], 1, UNSUPPORTED),
    FAULT(QUERY_STATS, query_stats, addr, BUS_HOLE, DMA),
    FAULT(QUERY_STATS, query_stats, which, 0, INVALID),
    FAULT(QUERY_STATS, query_stats, which, 0x101, INVALID),
    FAULT(QUERY_STATS, query_stats, count, 513, INVALID),
    FAULT(QUERY_STATS, query_stats, scope, RUET_STATS_SET, HANDLE),
    FAULT(QUERY_STATS, query_stats, scope, 4, UNSUPPORTED),
    FAULT(QUERY_STATS, query_stats, reserved, 1, UNSUPPORTED),
    FAULT(DESTROY, object, handle, 0, HANDLE),
    FAULT(DESTROY, object, handle, 1, HANDLE),
    FAULT(DESTROY, object, handle, UINT32_MAX, HANDLE),
    FAULT(DESTROY, object, kind, UINT32_MAX, HANDLE),

    FAULT(CREATE_EQ, create_eq, ring.entries, 0, INVALID),
    FAULT(CREATE_EQ, create_eq, ring.stride, 32, INVALID),
    FAULT(CREATE_EQ, create_eq, vector, RUET_MSIX_VECTORS, INVALID),
    FAULT(CREATE_EQ, create_eq, flags, RUET_EQ_ASYNC, BUSY),
    FAULT(CREATE_EQ, create_eq, flags, 2, UNSUPPORTED),
    FAULT(CREATE_EQ, create_eq, reserved[3], 1, UNSUPPORTED),
    FAULT(CREATE_GID, create_gid, vlan, 4096, INVALID),
    FAULT(CREATE_GID, create_gid, port, 0, INVALID),
    FAULT(CREATE_GID, create_gid, port, 3, INVALID),
    FAULT(CREATE_GID, create_gid, index, 0, BUSY),
    FAULT(CREATE_GID, create_gid, reserved[0], 1, UNSUPPORTED),

    FAULT(CREATE_MR, create_mr, pages.count, 1, INVALID),
    FAULT(CREATE_MR, create_mr, iova, UINT64_MAX - 10, INVALID),
    FAULT(CREATE_MR, create_mr, length, 1 * MiB, INVALID),
    FAULT(CREATE_MR, create_mr, length, UINT64_MAX - 10, INVALID),
    FAULT(CREATE_MR, create_mr, offset, 4096, INVALID),
    FAULT(CREATE_MR, create_mr, pd, NONE, HANDLE),
    FAULT(CREATE_MR, create_mr, access, RUET_ACCESS_REMOTE_WRITE, INVALID),
    FAULT(CREATE_MR, create_mr, access, RUET_ACCESS_REMOTE_ATOMIC, INVALID),
    FAULT(CREATE_MR, create_mr, access, 0x80000000, UNSUPPORTED),
    FAULT(CREATE_MR, create_mr, flags, RUET_MR_PHYSICAL, DENIED),
    FAULT(CREATE_MR, create_mr, flags, 0x80000000, UNSUPPORTED),
    FAULT(CREATE_CQ, create_cq, ring.entries, 0, INVALID),
    FAULT(CREATE_CQ, create_cq, ring.stride, 48, INVALID),
    FAULT(CREATE_CQ, create_cq, eq, NONE, HANDLE),
    FAULT(CREATE_CQ, create_cq, flags, 2, UNSUPPORTED),
    FAULT(MODIFY_CQ, modify_cq, cq, NONE, HANDLE),
    FAULT(RESIZE, resize, object.handle, NONE, HANDLE),
    FAULT(RESIZE, resize, object.kind, RUET_KIND_QP, HANDLE),
    FAULT(RESIZE, resize, ring.entries, 3, INVALID),
    FAULT(RESIZE, resize, ring.stride, 32, INVALID),
    FAULT(CREATE_MR, create_mr, flags, RUET_MR_FAST, DENIED),
    FAULT(CREATE_MR, create_mr, access, RUET_ACCESS_FLUSH_PERSISTENT,
          UNSUPPORTED),
    FAULT(MODIFY_MR, modify_mr, mr, NONE, HANDLE),
    FAULT(MODIFY_MR, modify_mr, mask, 8, UNSUPPORTED),
    FAULT(MODIFY_MR, modify_mr, to.pd, NONE, HANDLE),
    FAULT(MODIFY_MR, modify_mr, to.access, RUET_ACCESS_REMOTE_WRITE, INVALID),
    FAULT(MODIFY_MR, modify_mr, to.pages.addr, BUS_HOLE, DMA),
    FAULT(CREATE_MW, create_mw, pd, NONE, HANDLE),
    FAULT(CREATE_MW, create_mw, type, 3, INVALID),
    FAULT(CREATE_SRQ, create_srq, ring.entries, 0, INVALID),
    FAULT(CREATE_SRQ, create_srq, pd, NONE, HANDLE),
    FAULT(CREATE_SRQ, create_srq, xrcd, NONE, HANDLE),
    FAULT(CREATE_SRQ, create_srq, reserved[0], 1, UNSUPPORTED),
    FAULT(MODIFY_SRQ, modify_srq, srq, NONE, HANDLE),
    FAULT(MODIFY_SRQ, modify_srq, limit, 17, INVALID),
    FAULT(QUERY_SRQ, object, handle, NONE, HANDLE),
    FAULT(ATTACH_GROUP, group, qp, NONE, HANDLE),
    FAULT(ATTACH_GROUP, group, gid[12], 10, INVALID),
    FAULT(DETACH_GROUP, group, qp, NONE, HANDLE),
    FAULT(DETACH_GROUP, group, gid[15], 99, INVALID),
    FAULT(CREATE_AH, create_ah, address.dgid[10], 0, INVALID),
    FAULT(CREATE_AH, create_ah, address.port, 0, INVALID),
    FAULT(CREATE_AH, create_ah, address.port, 3, INVALID),
    FAULT(CREATE_AH, create_ah, address.sgid_index, NETWORK_IPV6, INVALID),
    FAULT(CREATE_AH, create_ah, address.sgid_index, 20, INVALID),
    FAULT(CREATE_AH, create_ah, address.sgid_index, 255, INVALID),
    FAULT(CREATE_AH, create_ah, address.flow_label, 0x100000, INVALID),
    FAULT(CREATE_AH, create_ah, address.reserved, 1, UNSUPPORTED),
    FAULT(CREATE_AH, create_ah, pd, NONE, HANDLE),

    FAULT(CREATE_QP, create_qp, send_ring.stride, 48, INVALID),
    FAULT(CREATE_QP, create_qp, send_ring.stride, RUET_MAX_SEND_STRIDE + 16,
          INVALID),
    FAULT(CREATE_QP, create_qp, recv_ring.stride, 544, INVALID),
    FAULT(CREATE_QP, create_qp, pd, NONE, HANDLE),
    FAULT(CREATE_QP, create_qp, send_cq, 0, HANDLE),
    FAULT(CREATE_QP, create_qp, recv_cq, NONE, HANDLE),
    FAULT(CREATE_QP, create_qp, flags, 0x8000, UNSUPPORTED),
    FAULT(CREATE_QP, create_qp, type, RUET_QPT_GSI, DENIED),
    FAULT(CREATE_QP, create_qp, type, RUET_QPT_XRC_SEND, INVALID),
    FAULT(CREATE_QP, create_qp, type, RUET_QPT_XRC_RECV, DENIED),
    FAULT(CREATE_QP, create_qp, srq, NONE, INVALID),
    FAULT(CREATE_QP, create_qp, xrcd, NONE, INVALID),
    FAULT(CREATE_QP, create_qp, type, 0x7f, UNSUPPORTED),
    FAULT(MODIFY_QP, modify_qp, qp, NONE, HANDLE),
    FAULT(MODIFY_QP, modify_qp, mask, 0x80000001, UNSUPPORTED),
    FAULT(MODIFY_QP, modify_qp, attr.state, 7, STATE),
    FAULT(MODIFY_QP, modify_qp, attr.state, 255, STATE),
    FAULT(MODIFY_QP, modify_qp, attr.reserved[0], 1, UNSUPPORTED),
    FAULT(QUERY_QP, object, handle, NONE, HANDLE),
    FAULT(BIND_STAT_SET, bind_stat_set, qp, NONE, HANDLE),
    FAULT(BIND_STAT_SET, bind_stat_set, stat_set, NONE, HANDLE),

    FAULT(CREATE_WQ, create_wq, ring.entries, 0, INVALID),
    FAULT(CREATE_WQ, create_wq, pd, NONE, HANDLE),
    FAULT(CREATE_WQ, create_wq, cq, NONE, HANDLE),
    FAULT(MODIFY_WQ, modify_wq, wq, NONE, HANDLE),
    FAULT(MODIFY_WQ, modify_wq, state, 3, INVALID),
    FAULT(MODIFY_WQ, modify_wq, state, 0x101, INVALID),
    FAULT(QUERY_WQ, object, handle, NONE, HANDLE),
    FAULT(CREATE_RSS_TABLE, create_rss_table, addr, BUS_HOLE, DMA),
    FAULT(CREATE_RSS_TABLE, create_rss_table, size, 0, INVALID),
    FAULT(CREATE_RSS_TABLE, create_rss_table, size, 2, HANDLE),
    FAULT(CREATE_RSS_TABLE, create_rss_table, size, 3, INVALID),
    FAULT(CREATE_RSS_TABLE, create_rss_table, size, 256, INVALID),
    FAULT(CREATE_RSS_TABLE, create_rss_table, reserved[0], 1, UNSUPPORTED),
    FAULT(CREATE_RSS_QP, create_rss_qp, pd, NONE, HANDLE),
    FAULT(CREATE_RSS_QP, create_rss_qp, table, NONE, HANDLE),
    FAULT(CREATE_RSS_QP, create_rss_qp, fields, RUET_RSS_TCP, UNSUPPORTED),
    FAULT(CREATE_RSS_QP, create_rss_qp, fields, RUET_RSS_UDP, UNSUPPORTED),
    FAULT(CREATE_RSS_QP, create_rss_qp, fields, 0x11, UNSUPPORTED),
    FAULT(CREATE_FLOW, create_flow, mask.reserved[0], 1, UNSUPPORTED),
    FAULT(CREATE_FLOW, create_flow, mask.layers, 0x80, UNSUPPORTED),
    FAULT(CREATE_FLOW, create_flow, qp, NONE, HANDLE),
    FAULT(CREATE_FLOW, create_flow, counters, NONE, HANDLE),
    FAULT(CREATE_FLOW, create_flow, port, 0, INVALID),
    FAULT(CREATE_FLOW, create_flow, port, 2, INVALID),
    FAULT(CREATE_FLOW, create_flow, port, 3, INVALID),
    FAULT(CREATE_FLOW, create_flow, type, RUET_FLOW_NETDEV, DENIED),
    FAULT(CREATE_FLOW, create_flow, type, 5, UNSUPPORTED),
    FAULT(CREATE_FLOW, create_flow, flags, 8, UNSUPPORTED),
    FAULT(QUERY_COUNTERS, object, handle, NONE, HANDLE),
};

static void run_group_commands(Context *ctx)
{
    Qp *qp = qp_new(ctx, RUET_QPT_UD);

    expect_ok(group_command(qp, RUET_CMD_ATTACH_GROUP, 1, NETWORK_IPV4));
    expect_ok(group_command(qp, RUET_CMD_DETACH_GROUP, 1, NETWORK_IPV4));
    expect_ok(group_command(qp, RUET_CMD_ATTACH_GROUP, 1, NETWORK_IPV4));
}

static void run_uet_commands(Context *ctx)
{
    static const enum ruet_opcode address_commands[] = {
        RUET_CMD_SET_JOB_ADDRESS,
        RUET_CMD_QUERY_JOB_ADDRESS,
        RUET_CMD_CLEAR_JOB_ADDRESS,
    };
    struct ruet_uet_address address =
        ru_address(PEER_STATION, 1, NETWORK_IPV4, RUET_UET_UDP);
    uint32_t job = job_new(ctx->card, 1);
    Qp *qp = ru_new(ctx, job_key_new(ctx, job));
    Region region = region_new(ctx, .length = 100);

    for (int i = 0; i < ARRAY_SIZE(address_commands); i++) {
        expect_ok(job_address(ctx->card, address_commands[i], job, 0,
                              i ? NULL : &address));
    }
    ru_ah(ctx, address);
    expect_ok(region_attach(qp, &region.mr));
    expect_ok(region_detach(qp, &region.mr));
    expect_ok(context_command(ctx, RUET_CMD_QUERY_UET, NULL, 0));
}

static void run_modify_commands(Context *ctx, const Objects *o)
{
    struct ruet_cmd_modify_mr mr = {
        .mr = cpu_to_le32(o->wq->mr->handle),
        .mask = cpu_to_le32(RUET_MR_TRANSLATION | RUET_MR_PD | RUET_MR_ACCESS),
    };

    memcpy(&mr.to, card_recall(ctx->card, RUET_CMD_CREATE_MR).body,
           sizeof(mr.to));
    expect_ok(context_command(ctx, RUET_CMD_MODIFY_MR, &mr, sizeof(mr)));
    expect_ok(cq_moderate(o->qp->send_cq, 2, 2));
    expect_ok(ring_resize(o->qp->send_cq, RUET_KIND_CQ, 16));
    expect_ok(srq_set_limit(o->srq, 1));
    srq_limit(o->srq);
}

/* Leaves in the card's history a command of each kind that can run again. */
static Context *run_every_command(Card *card)
{
    Context *ctx = context_new(card);
    struct ruet_command destroy;
    struct ruet_cmd_query_port port = { .port = 1 };
    struct ruet_cmd_set_pause pause = { .port = 1 };
    struct ruet_cmd_bind_stat_set bind;
    Objects o;

    run_uet_commands(ctx);
    run_group_commands(ctx);
    o = objects_new(ctx);
    run_modify_commands(ctx, &o);
    xrcd_new(card);
    bind.qp = cpu_to_le32(o.qp->handle);
    bind.stat_set = cpu_to_le32(
        context_create(card->root, RUET_CMD_CREATE_STAT_SET, NULL, 0));
    expect_ok(
        context_command(ctx, RUET_CMD_BIND_STAT_SET, &bind, sizeof(bind)));
    expect_ok(context_command(ctx, RUET_CMD_QUERY_PORT, &port, sizeof(port)));
    expect_ok(context_command(ctx, RUET_CMD_QUERY_PAUSE, &port, sizeof(port)));
    expect_ok(
        context_command(card->root, RUET_CMD_SET_PAUSE, &pause, sizeof(pause)));
    expect_ok(context_destroy(card->root, RUET_KIND_GID,
                              card->gids[1][NETWORK_COUNT - 1]));
    eq_new(card, 16, 2, 0);
    expect_qp_state(o.qp, RTS);
    wq_query(o.wq);
    counters_query(ctx, o.handles[RUET_KIND_COUNTERS]);
    expect_stat(card, TX_PACKETS, 0);
    card_limit(card, RUET_KIND_QP);
    card_usage(card);

    destroy = card_recall(card, RUET_CMD_DESTROY);
    destroy.context = cpu_to_le32(ctx->handle);
    stl_le_p(destroy.body, o.handles[RUET_KIND_AH]);
    stl_le_p(destroy.body + 4, RUET_KIND_AH);
    g_array_append_val(card->history, destroy);
    return ctx;
}

static void check_refused(Card *card, const struct ruet_command *command,
                          enum ruet_status status)
{
    struct ruet_resp_query_usage before = card_usage(card);

    expect_status(card_submit(card, command), status);
    expect_usage(card, &before);
}

static void check_fault(const Fault *fault, enum ruet_opcode opcode,
                        size_t base)
{
    g_autoptr(Card) card = card_new(NULL);
    struct ruet_command good, bad;

    run_every_command(card);
    good = bad = card_recall(card, opcode);
    stn_le_p(bad.body + base + fault->offset, fault->size, fault->value);
    check_refused(card, &bad, fault->status);
    expect_ok(card_submit(card, &good));
}

static void test_fault(const void *data)
{
    const Fault *fault = data;

    check_fault(fault, fault->opcode, 0);
}

/* Each of these commands starts with a ring, and so with its pages. */
static void test_ring_fault(const void *fault)
{
    check_fault(fault, RUET_CMD_CREATE_EQ, 0);
    check_fault(fault, RUET_CMD_CREATE_CQ, 0);
    check_fault(fault, RUET_CMD_CREATE_WQ, 0);
    check_fault(fault, RUET_CMD_CREATE_SRQ, 0);
    check_fault(fault, RUET_CMD_CREATE_QP, 0);
    check_fault(fault, RUET_CMD_CREATE_QP,
                offsetof(struct ruet_cmd_create_qp, recv_ring));
}

static void test_page_fault(const void *fault)
{
    check_fault(fault, RUET_CMD_CREATE_MR, 0);
    test_ring_fault(fault);
}

static GHashTable *latest_commands(Card *card)
{
    GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    for (unsigned i = 0; i < card->history->len; i++) {
        struct ruet_command *c =
            &g_array_index(card->history, struct ruet_command, i);

        g_hash_table_insert(table, GUINT_TO_POINTER(le16_to_cpu(c->opcode)),
                            g_memdup2(c, sizeof(*c)));
    }
    return table;
}

static bool root_only(unsigned opcode)
{
    return opcode == RUET_CMD_SET_PORT || opcode == RUET_CMD_SET_PAUSE ||
           opcode == RUET_CMD_QUERY_STATS ||
           opcode == RUET_CMD_CREATE_CONTEXT || opcode == RUET_CMD_CREATE_EQ ||
           opcode == RUET_CMD_CREATE_GID ||
           opcode == RUET_CMD_CREATE_STAT_SET ||
           opcode == RUET_CMD_CREATE_XRCD ||
           (opcode >= RUET_CMD_CREATE_JOB &&
            opcode <= RUET_CMD_QUERY_JOB_ADDRESS);
}

static void test_headers(Card *card)
{
    Context *ctx = run_every_command(card);
    g_autoptr(GHashTable) commands = latest_commands(card);

    for (unsigned opcode = 0; opcode < 0x200; opcode++) {
        const struct ruet_command *good =
            g_hash_table_lookup(commands, GUINT_TO_POINTER(opcode));
        struct ruet_command bad = { .opcode = cpu_to_le16(opcode) };

        /* This also fails if run_every_command() lacks a new command. */
        if (!good) {
            check_refused(card, &bad, RUET_ERR_UNSUPPORTED);
            continue;
        }
        bad = *good;
        bad.flags = cpu_to_le16(2);
        check_refused(card, &bad, RUET_ERR_UNSUPPORTED);
        bad = *good;
        bad.reserved[5] = 1;
        check_refused(card, &bad, RUET_ERR_UNSUPPORTED);
        bad = *good;
        bad.body[RUET_CMD_BODY_SIZE - 1] = 1;
        check_refused(card, &bad, RUET_ERR_UNSUPPORTED);
        bad = *good;
        bad.context = cpu_to_le32(ctx->pd);
        check_refused(card, &bad, RUET_ERR_HANDLE);
        if (root_only(opcode)) {
            bad.context = cpu_to_le32(ctx->handle);
            check_refused(card, &bad, RUET_ERR_DENIED);
        }
    }
}

static void test_one_port(void)
{
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    struct ruet_cmd_query_port query = { .port = 2 };
    Qp *qp;

    config.ports = 1;
    card = card_new(&config);
    qp = qp_new(card->root, RUET_QPT_RAW, .port = 2);
    expect_status(
        context_command(card->root, RUET_CMD_QUERY_PORT, &query, sizeof(query)),
        RUET_ERR_INVALID);
    expect_status(qp_modify(qp, RUET_QPS_INIT, RUET_QP_PORT), RUET_ERR_INVALID);
    expect_status(flow_try(qp, .port = 2), RUET_ERR_INVALID);
}

static void add_faults(const Fault *list, size_t count, GTestDataFunc test)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("/commands/%s", list[i].name);

        g_test_add_data_func(g_strdelimit(path, " ", '_'), &list[i], test);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_faults(faults, ARRAY_SIZE(faults), test_fault);
    add_faults(page_faults, ARRAY_SIZE(page_faults), test_page_fault);
    add_faults(ring_faults, ARRAY_SIZE(ring_faults), test_ring_fault);
    card_test("/commands/headers", test_headers);
    g_test_add_func("/commands/one-port", test_one_port);
    return g_test_run();
}
