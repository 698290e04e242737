/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Test driver: two cards with transfers half done.
 *
 * The saved states in tests/unit/states/ are of this workload, so
 * workload_end() may ask only for what the oldest of them holds.
 */
#include "qemu/osdep.h"
#include "qemu/bitops.h"
#include "debug.h"
#include "workload.h"

#define LENGTH     6000
#define JOB        0x5ce7e
#define CHOSEN_KEY 0x123456789aULL
#define RSS_PORT   1766
#define GROUP      5
#define FAST_IOVA  (0x5000 + MR_OFFSET)
#define MAX_ROUNDS 10000

/* Places in the buffers of the RC and RU QPs. */
enum {
    SOURCE = 0,
    WRITTEN = 8 * KiB,
    READ = 16 * KiB,
    RECEIVED = 24 * KiB,
    SHARED = 32 * KiB,
    WINDOW = 40 * KiB,
    SUM = 48 * KiB + MR_ALIGNED,
    OLD = SUM + 8,
};

static BusConfig workload_config(unsigned side)
{
    return (BusConfig){
        .station = 1 + 2 * side,
        .ports = 2,
        .max_contexts = 4,
        .send_window = 64,
        .ack_timeout_floor_ms = 250,
        .max_host_memory = 16 * MiB,
        .uet_payload_size = 1024,
        .device_memory = true,
    };
}

static Side *peer_of(Workload *workload, const Side *side)
{
    return &workload->sides[side == workload->sides];
}

/* Carries each side's Nth frame if bit N of @kept is set, or beyond bit 63. */
static bool carry(Workload *workload, uint64_t kept)
{
    GQueue frames[2] = { G_QUEUE_INIT, G_QUEUE_INIT };
    bool any = false;
    GByteArray *frame;

    for (int i = 0; i < 2; i++) {
        bus_settle(workload->sides[i].card->bus);
        while ((frame = bus_capture(workload->sides[i].card->bus, 1))) {
            g_queue_push_tail(&frames[i], frame);
            any = true;
        }
    }
    for (int i = 0; i < 2; i++) {
        for (unsigned n = 0; (frame = g_queue_pop_head(&frames[i])); n++) {
            if (n >= 64 || kept >> n & 1) {
                bus_inject(workload->sides[!i].card->bus, 1, frame);
            }
            g_byte_array_unref(frame);
        }
    }
    return any;
}

/* Lets frames and time pass until @cq has @count successes. */
static void await(Workload *workload, Ring *cq, unsigned count)
{
    struct ruet_cqe cqe;

    for (unsigned rounds = 0; count; rounds++) {
        g_assert_cmpuint(rounds, <, MAX_ROUNDS);
        if (cq_poll(cq, &cqe)) {
            if (!workload->by_offset || !(cqe.flags & RUET_CQE_JOB) ||
                cqe.opcode == RUET_OP_SEND ||
                cqe.status != RUET_WC_REM_ACCESS_ERR) {
                g_assert_cmpuint(cqe.status, ==, RUET_WC_SUCCESS);
            }
            count--;
        } else if (!carry(workload, UINT64_MAX)) {
            bus_advance(workload->sides[0].card->bus, 20 * MS);
            bus_advance(workload->sides[1].card->bus, 20 * MS);
        }
    }
}

/* A row of Microsoft's verification suite. */
static GByteArray *rss_frame(Card *card)
{
    Packet packet =
        packet_between(PEER_STATION, card_station(card, 2), NETWORK_IPV4);

    stl_be_p(packet.src + 12, 0x420995bb);
    stl_be_p(packet.dst + 12, 0xa18e6450);
    packet.src_port = 2794;
    packet.dst_port = RSS_PORT;
    return packet_build(&packet);
}

static void steer_a_frame(Side *side)
{
    const uint32_t hash = 0x51ccc178;
    g_autoptr(GByteArray) frame = rss_frame(side->card);
    struct ruet_cqe cqe;

    bus_inject(side->card->bus, 2, frame);
    g_assert_true(slot_take(side->wqs[hash % WORKLOAD_WQS], frame, &cqe));
    g_assert_cmphex(cqe.rss_hash, ==, hash);
    g_assert_cmpuint(cqe.flow_tag, ==, 77);
}

static void add_steering(Side *side)
{
    Context *ctx = side->ctx;
    Qp *rss;

    for (int i = 0; i < WORKLOAD_WQS; i++) {
        side->wqs[i] = wq_new_ready(ctx);
    }
    rss = rss_qp_new(ctx, rss_table_new(ctx, side->wqs, WORKLOAD_WQS), RSS_ALL,
                     rss_key);
    side->counters = counters_new(ctx);
    flow_new(rss, .port = 2, .flags = RUET_FLOW_TAG, .tag = 77,
             .counters = side->counters,
             .value.dst_port = cpu_to_be16(RSS_PORT),
             .mask.dst_port = UINT16_MAX);
    flow_new(raw_qp_new(side->card->root, 2), RUET_FLOW_NETDEV, .port = 2);
    steer_a_frame(side);
}

static void add_datagrams(Side *side)
{
    Ring *srq = srq_new(side->ctx, 4, 0, NULL);

    qp_raise(qp_new(side->card->root, RUET_QPT_GSI, .mr = side->fast),
             RUET_QPS_RTS);
    side->ud = qp_new(side->ctx, RUET_QPT_UD, .srq = srq);
    qp_raise(side->ud, RUET_QPS_RTS);
    qp_new_ah(side->ud);
    srq_recv(srq, 0, mr_sge(side->ud->mr, RECEIVED, LENGTH));
    expect_ok(
        group_command(side->ud, RUET_CMD_ATTACH_GROUP, GROUP, NETWORK_IPV4));
}

static Qp *loopback_new(Context *ctx, Ring *send_cq)
{
    Qp *qp = qp_new(ctx, RUET_QPT_RC, .send_cq = send_cq);

    qp_raise(qp, RUET_QPS_RTS);
    return qp;
}

/* The two requests also raise one event more than the EQ holds. */
static void add_root_regions(Side *side)
{
    Context *root = side->card->root;
    struct ruet_cmd_create_mr cmd = {
        .pages = { cpu_to_le64(8 * KiB), cpu_to_le32(2), RUET_MIN_PAGE_SHIFT,
                   RUET_PAGES_DEVICE },
        .length = cpu_to_le64(LENGTH),
        .pd = cpu_to_le32(root->pd),
        .access = cpu_to_le32(ACCESS_ALL),
    };
    uint32_t key = mr_new_fast(side->card, 4) ^ 0x55;
    Qp *qp;

    mr_new_physical(side->card, ACCESS_ALL);
    context_create(root, RUET_CMD_CREATE_MR, &cmd, sizeof(cmd));
    side->device_key = card_number(side->card);
    side->eq = eq_new(side->card, 1, 2, 0);
    for (int i = 0; i < 2; i++) {
        side->woken[i] = cq_new(root, 4, side->eq);
        context_doorbell(root, RUET_DB_CQ_ARM, side->woken[i]->handle);
    }

    side->fast = mr_new(root, LENGTH, 0);
    side->fast->iova = FAST_IOVA;
    side->fast->key = key;
    qp = loopback_new(root, side->woken[0]);
    qp_send(qp, RUET_OP_REGISTER_MR, .access = ACCESS_ALL,
            .pages = &side->fast->pages, .remote = { FAST_IOVA, LENGTH, key });
    expect_send(qp, 0, SUCCESS);

    qp = loopback_new(root, side->woken[1]);
    qp_send(qp, RUET_OP_WRITE, .remote = { 0, 0, side->device_key },
            .sge = { mr_write(qp->mr, 0, pattern(7), LENGTH) });
    expect_send(qp, 0, SUCCESS);
}

static Mr *buffer_new(Context *ctx, enum ruet_pages_layout layout)
{
    Mr *mr = mr_new_paged(ctx, 52 * KiB, ACCESS_ATOMIC | RUET_ACCESS_MW_BIND,
                          layout, RUET_MIN_PAGE_SHIFT);

    mr_write(mr, SOURCE, pattern(0), LENGTH);
    mr_store64(mr, SUM, 100);
    return mr;
}

static void add_uet(Side *side, unsigned peer_station, bool ordered)
{
    struct ruet_uet_address to =
        ru_address(peer_station, 9, NETWORK_IPV6_VLAN, RUET_UET_IP);
    uint32_t job = job_new(side->card, JOB);
    Context *ctx = side->ctx;
    uint32_t key = job_key_new(ctx, job);

    side->job_key = key;
    expect_ok(job_address(side->card, RUET_CMD_SET_JOB_ADDRESS, job, 3, &to));
    side->ru = ru_new(ctx, key, ordered ? RUET_RU_ORDERED : 0, .number = 9,
                      .mr = buffer_new(ctx, RUET_PAGES_CONTIGUOUS));
    side->offers =
        ru_new(ctx, key, RUET_RU_OFFERS, .entries = 4, .recv_cq_entries = 8,
               .mr = buffer_new(ctx, RUET_PAGES_CONTIGUOUS));
    side->region = card_own(side->card, sizeof(Mr));
    *side->region = region_new(ctx, CHOSEN_KEY, key).mr;
    region_new(ctx, .parent = side->region, .offset = 8, .length = 16);
    expect_ok(region_attach(side->ru, side->region));
}

static void add_rc(Side *side)
{
    struct ruet_cmd_bind_stat_set cmd;

    side->rc = qp_new(side->ctx, RUET_QPT_RC,
                      .mr = buffer_new(side->ctx, RUET_PAGES_DIRECTORY));
    side->rc->attr.access = ACCESS_ATOMIC;
    side->rc->attr.sq_psn = 0xfffffc;
    side->stat_set =
        context_create(side->card->root, RUET_CMD_CREATE_STAT_SET, NULL, 0);
    cmd.qp = cpu_to_le32(side->rc->handle);
    cmd.stat_set = cpu_to_le32(side->stat_set);
    expect_ok(
        context_command(side->ctx, RUET_CMD_BIND_STAT_SET, &cmd, sizeof(cmd)));
}

/* A QP that has come and gone leaves its peer the memory of a PDC. */
static void close_a_pdc(Workload *workload, Side *side, Side *peer)
{
    Qp *qp = ru_new(side->ctx, .number = RUET_RU_ABSOLUTE | 1);

    ru_send(qp, RUET_OP_WRITE, .ah = ru_ah_to(qp, peer->ru),
            .job_key = side->job_key);
    await(workload, qp->send_cq, 1);
    expect_ok(qp_destroy(qp));
    while (carry(workload, UINT64_MAX)) {
        /* The CLOSE, and then its ACK. */
    }
}

static void bind_window(Side *side)
{
    Mr *mr = side->rc->mr;

    side->window_key = mw_new(side->ctx, 2) ^ 0x33;
    qp_send(side->rc, RUET_OP_BIND_MW, .mr_key = mr->key,
            .access = RUET_ACCESS_REMOTE_WRITE | RUET_ACCESS_ZERO_BASED,
            .remote = { mr->iova + WINDOW, LENGTH, side->window_key });
    expect_send(side->rc, 0, SUCCESS);
}

static void start_xrc(Side *side, Side *peer)
{
    uint32_t xrcd = xrcd_new(peer->card);
    Ring *srq;

    peer->xrc_cq = cq_new(peer->ctx, 4, NULL);
    srq = srq_new(peer->ctx, 4, xrcd, peer->xrc_cq);
    srq_recv(srq, 0, mr_sge(peer->rc->mr, SHARED, LENGTH));
    side->xrc = qp_new(side->ctx, RUET_QPT_XRC_SEND, .mr = side->rc->mr);
    qp_connect(side->xrc, qp_new(peer->card->root, RUET_QPT_XRC_RECV,
                                 .xrcd = xrcd, .mr = peer->fast));
    qp_send(side->xrc, .sge = { mr_sge(side->rc->mr, SOURCE, LENGTH) },
            .dest_qpn = srq->handle);
}

static void start_rc(Qp *qp, Qp *peer)
{
    qp_recv_at(peer, 0, RECEIVED, LENGTH);
    qp_send(qp, RUET_OP_FETCH_ADD, .sge = { mr_sge(qp->mr, OLD, 8) },
            .remote = mr_sge(peer->mr, SUM, 8), .operand = 5);
    qp_send(qp, RUET_OP_READ, .sge = { mr_sge(qp->mr, READ, LENGTH) },
            .remote = mr_sge(peer->mr, SOURCE, LENGTH));
    qp_send(qp, .sge = { mr_sge(qp->mr, SOURCE, LENGTH) });
    qp_send(qp, RUET_OP_WRITE, .sge = { mr_sge(qp->mr, SOURCE, LENGTH) },
            .remote = mr_sge(peer->mr, WRITTEN, LENGTH));
}

static void start_ru(Qp *qp, Qp *peer)
{
    RuSend send = { .addr_index = 3, .key = peer->mr->key, .operand = 5 };
    static const struct {
        enum ruet_send_opcode opcode;
        uint32_t local;
        uint32_t remote;
        uint32_t length;
    } requests[] = {
        { RUET_OP_FETCH_ADD, OLD, SUM, 8 },
        { RUET_OP_SEND, SOURCE, 0, LENGTH },
        { RUET_OP_READ, READ, SOURCE, LENGTH },
        { RUET_OP_WRITE, SOURCE, WRITTEN, LENGTH },
    };

    qp_recv_at(peer, 0, RECEIVED, LENGTH);
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        send.opcode = requests[i].opcode;
        send.sge[0] = mr_sge(qp->mr, requests[i].local, requests[i].length);
        send.addr = peer->mr->iova + requests[i].remote;
        ru_post(qp, &send);
    }
}

/* One offer of each kind is accepted, and the peer never hears of that. */
static void start_offers(Workload *workload, Side *side, Side *peer)
{
    Qp *from = side->offers, *to = peer->offers;
    struct ruet_cqe offer;

    for (unsigned i = 0; i < 4; i++) {
        ru_send(from,
                .flags = i % 2 ? RUET_SEND_RENDEZVOUS : RUET_SEND_DEFERRABLE,
                .ah = ru_ah_to(from, to),
                .sge = { mr_sge(from->mr, SOURCE, LENGTH) });
    }
    while (carry(workload, UINT64_MAX)) {
        /* Until all four are offers */
    }
    for (unsigned i = 0; i < 2; i++) {
        g_assert_true(cq_poll(to->recv_cq, &offer));
        ru_send(to, RUET_OP_ACCEPT, .offer = offer.id,
                .sge = { mr_sge(to->mr, i ? READ : WRITTEN, LENGTH) });
    }
    carry(workload, 0);
}

static void finish_offers(Workload *workload, Side *side, Side *peer)
{
    static const uint32_t places[] = { RECEIVED, SHARED, READ, WRITTEN };
    Qp *to = peer->offers;
    struct ruet_cqe offer;

    for (unsigned i = 0; i < 2; i++) {
        g_assert_true(cq_poll(to->recv_cq, &offer));
        ru_send(to, RUET_OP_ACCEPT, .offer = offer.id,
                .sge = { mr_sge(to->mr, places[i], LENGTH) });
    }
    await(workload, to->send_cq, 4);
    await(workload, side->offers->send_cq, 4);
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        g_assert_true(mr_holds(to->mr, places[i], pattern(0), LENGTH));
    }
}

/* Some packets of what has been posted arrive, and no answer does. */
static void interrupt(Workload *workload, uint64_t kept)
{
    carry(workload, kept);
    carry(workload, 0);
}

/* Port 2 has frames in its last hop, has paused a sender, and is paused. */
static void congest(Card *card)
{
    unsigned station = card_station(card, 2);
    Packet packet = packet_between(PEER_STATION, station, NETWORK_IPV4);

    card_link(card, "port=2,delay=1us,pfc=on,xoff=0");
    for (unsigned i = 0; i < 2; i++) {
        card_inject(card, 2, packet_build(&packet));
    }
    card_inject(card, 2, pause_build(PEER_STATION, station, BIT(7), 100));
    g_assert_cmpuint(card_drain(card, 2), ==, 1);
}

Workload *workload_begin(void)
{
    Workload *workload = g_new0(Workload, 1);

    for (unsigned i = 0; i < 2; i++) {
        BusConfig config = workload_config(i);
        Side *side = &workload->sides[i];
        Context *gone;

        side->card = card_new(&config);
        gone = context_new(side->card);
        side->ctx = context_new(side->card);
        expect_ok(context_close(gone));
        add_root_regions(side);
        add_steering(side);
        add_datagrams(side);
        add_rc(side);
        add_uet(side, workload_config(!i).station, i);
    }
    qp_connect(workload->sides[0].rc, workload->sides[1].rc);
    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        bind_window(side);
        close_a_pdc(workload, side, peer_of(workload, side));
    }
    start_offers(workload, &workload->sides[0], &workload->sides[1]);

    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        start_xrc(side, peer_of(workload, side));
    }
    interrupt(workload, 0x7);
    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        start_rc(side->rc, peer_of(workload, side)->rc);
    }
    interrupt(workload, 0x1f);
    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        start_ru(side->ru, peer_of(workload, side)->ru);
        side->last_handle =
            context_create(side->ctx, RUET_CMD_CREATE_PD, NULL, 0);
        expect_ok(context_destroy(side->ctx, RUET_KIND_PD, side->last_handle));
    }
    interrupt(workload, 0x63f7);
    congest(workload->sides[0].card);
    return workload;
}

/* The sum shows that the atomic ran once, though it was asked for twice. */
static void check_buffer(const Mr *mr)
{
    g_assert_true(mr_holds(mr, WRITTEN, pattern(0), LENGTH));
    g_assert_true(mr_holds(mr, READ, pattern(0), LENGTH));
    g_assert_true(mr_holds(mr, RECEIVED, pattern(0), LENGTH));
    g_assert_cmpuint(mr_load64(mr, SUM), ==, 105);
    g_assert_cmpuint(mr_load64(mr, OLD), ==, 100);
}

static void use_remote_keys(Workload *workload, Side *side, Side *peer)
{
    qp_send(side->rc, RUET_OP_WRITE, .remote = { 0, 0, peer->window_key },
            .sge = { mr_sge(side->rc->mr, SOURCE, LENGTH) });
    ru_send(side->ru, RUET_OP_WRITE, .addr_index = 3, .key = CHOSEN_KEY,
            .addr = peer->region->iova,
            .sge = { mr_sge(side->ru->mr, SOURCE, LENGTH) });
    await(workload, side->rc->send_cq, 1);
    await(workload, side->ru->send_cq, 1);
    g_assert_true(mr_holds(peer->rc->mr, WINDOW, pattern(0), LENGTH));
    g_assert_true(mr_holds(peer->region, 0, pattern(0), LENGTH));
}

static void use_root_regions(Side *side)
{
    Qp *qp = loopback_new(side->card->root, NULL);

    qp_send(qp, RUET_OP_READ, .sge = { mr_sge(side->fast, 0, LENGTH) },
            .remote = { 0, 0, side->device_key });
    expect_send(qp, 0, SUCCESS);
    g_assert_true(mr_holds(side->fast, 0, pattern(7), LENGTH));

    bus_take_interrupt(side->card->bus, 2);
    expect_event(side->eq, RUET_EVENT_COMPLETION, side->woken[0]->handle);
    expect_event(side->eq, RUET_EVENT_COMPLETION, side->woken[1]->handle);
    g_assert_true(bus_take_interrupt(side->card->bus, 2));
}

static void use_group(Side *side)
{
    Qp *qp = qp_new(side->ctx, RUET_QPT_UD);
    struct ruet_address *address = &qp->attr.address;

    qp_raise(qp, RUET_QPS_RTS);
    group_address(GROUP, NETWORK_IPV4, address->dgid, address->dmac);
    qp_send(qp, .inline_data = pattern(3), .inline_length = 100,
            .ah = qp_new_ah(qp), .dest_qpn = RUET_MULTICAST_QPN,
            .qkey = QP_QKEY);
    expect_recv(side->ud, 0, SUCCESS);
    g_assert_true(
        mr_holds(side->ud->mr, RECEIVED + RUET_GRH_SIZE, pattern(3), 100));
    card_drain(side->card, 1);
}

void workload_end(Workload *workload)
{
    card_link(workload->sides[0].card, "delay=0");
    bus_advance(workload->sides[0].card->bus, 2000);
    card_drain(workload->sides[0].card, 2);
    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        g_assert_cmpuint(context_create(side->ctx, RUET_CMD_CREATE_PD, NULL, 0),
                         >, side->last_handle);
        await(workload, side->rc->send_cq, 4);
        await(workload, side->ru->send_cq, 4);
        await(workload, side->xrc->send_cq, 1);
        await(workload, side->rc->recv_cq, 1);
        await(workload, side->ru->recv_cq, 1);
        await(workload, side->xrc_cq, 1);
    }
    if (workload->sides[0].offers) {
        finish_offers(workload, &workload->sides[0], &workload->sides[1]);
    }
    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        check_buffer(side->rc->mr);
        if (workload->by_offset) {
            g_assert_true(mr_holds(side->ru->mr, RECEIVED, pattern(0), LENGTH));
        } else {
            check_buffer(side->ru->mr);
        }
        g_assert_true(mr_holds(side->rc->mr, SHARED, pattern(0), LENGTH));
        g_assert_cmpuint(card_stat(side->card, RUET_STATS_SET, side->stat_set,
                                   RUET_STAT_DUPLICATE_REQUESTS),
                         >, 0);
        use_remote_keys(workload, side, peer_of(workload, side));
    }
    for (Side *side = workload->sides; side < workload->sides + 2; side++) {
        use_root_regions(side);
        use_group(side);
        steer_a_frame(side);
        g_assert_cmpuint(counters_query(side->ctx, side->counters).packets, ==,
                         2);
        g_assert_true(eq_idle(side->card->events));
        expect_ok(context_close(side->ctx));
    }
    workload_free(workload);
}

void workload_free(Workload *workload)
{
    card_free(workload->sides[0].card);
    card_free(workload->sides[1].card);
    g_free(workload);
}
