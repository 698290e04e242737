/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card with live objects, on which the fuzzers play their scripts */
#include "qemu/osdep.h"
#include "roce/roce.h"
#include "uet/fep.h"
#include "connectx3-fixture.h"
#include "target.h"
#include "dma-checker.h"

/* Rings and packets are small, so that a short script fills and wraps them. */
#define RING_ENTRIES 8
#define CQ_ENTRIES   32
#define SGE_ROOM     (4 * sizeof(struct ruet_sge))
#define SEND_STRIDE  (sizeof(struct ruet_send_wqe) + SGE_ROOM)
#define RECV_STRIDE  (sizeof(struct ruet_recv_wqe) + SGE_ROOM)

static Qp *add_qp(Fixture *s, Slot slot, Context *ctx, QpConfig config)
{
    bool root = ctx == s->card->root;
    Qp *qp;

    config.entries = RING_ENTRIES;
    config.send_stride = config.send_stride ?: SEND_STRIDE;
    config.recv_stride = config.recv_stride ?: RECV_STRIDE;
    config.send_cq = config.recv_cq = root ? s->root_cq : s->cq;
    config.mr = root ? s->root_mr : s->mr;
    qp = qp_create(ctx, &config);
    qp->attr.address.sgid_index = fixture_network(s);
    qp->attr.access |= RUET_ACCESS_REMOTE_ATOMIC | RUET_ACCESS_FLUSH_GLOBAL;
    qp->attr.path_mtu = 1;
    qp->attr.sq_psn = qp->attr.rq_psn = 0xfffffc; /* about to wrap */
    qp->attr.retry_count = qp->attr.rnr_retry = 2;
    qp->attr.max_reads = qp->attr.max_peer_reads = 4;
    qp_aim(qp, PEER_STATION, 0);
    s->qps[slot] = qp;
    return qp;
}

static void connect_pair(Qp *a, Qp *b)
{
    a->attr.dest_qpn = b->number;
    b->attr.dest_qpn = a->number;
    qp_raise(a, RUET_QPS_RTS);
    qp_raise(b, RUET_QPS_RTS);
}

static void add_rc(Fixture *s)
{
    Qp *a = add_qp(s, RC_A, s->user,
                   (QpConfig){ .send_stride = RUET_MAX_SEND_STRIDE });
    Qp *b = add_qp(s, RC_B, s->user,
                   (QpConfig){ .recv_stride = RUET_MAX_RECV_STRIDE });

    connect_pair(a, b);
    s->windows[0] = mw_new(s->user, 1);
    s->windows[1] = mw_new(s->user, 2);
}

static void add_kernel(Fixture *s)
{
    Qp *a = add_qp(s, KERNEL_A, s->card->root, (QpConfig){ 0 });
    Qp *b = add_qp(s, KERNEL_B, s->card->root, (QpConfig){ 0 });

    connect_pair(a, b);
    s->privileged = true;
    s->physical_key = mr_new_physical(s->card, RUET_ACCESS_LOCAL_WRITE);
    s->fast_key = mr_new_fast(s->card, 4);
    s->fast_pages = pages_new(s->card, 2 * FIXTURE_PAGE, RUET_PAGES_LIST,
                              RUET_MIN_PAGE_SHIFT);
}

static void add_shared(Fixture *s)
{
    uint32_t xrcd = xrcd_new(s->card);
    Ring *srq = srq_new(s->user, RING_ENTRIES, 0, NULL);
    Ring *xrc_srq = srq_new(s->user, RING_ENTRIES, xrcd, s->cq);

    add_qp(s, SRQ_A, s->user, (QpConfig){ 0 });
    add_qp(s, SRQ_B, s->user, (QpConfig){ .srq = srq })->recv = srq;
    connect_pair(s->qps[SRQ_A], s->qps[SRQ_B]);
    expect_ok(srq_set_limit(srq, 1));

    add_qp(s, XRC_A, s->user, (QpConfig){ RUET_QPT_XRC_SEND });
    add_qp(s, XRC_B, s->card->root,
           (QpConfig){ RUET_QPT_XRC_RECV, .xrcd = xrcd });
    s->qps[XRC_B]->recv = xrc_srq;
    connect_pair(s->qps[XRC_A], s->qps[XRC_B]);
}

static void add_unreliable(Fixture *s)
{
    Qp *a = add_qp(s, UC_A, s->user, (QpConfig){ RUET_QPT_UC });
    Qp *b = add_qp(s, UC_B, s->user, (QpConfig){ RUET_QPT_UC });
    Qp *ud = add_qp(s, UD_QP, s->user, (QpConfig){ RUET_QPT_UD });
    Qp *gsi = add_qp(s, GSI_QP, s->card->root, (QpConfig){ RUET_QPT_GSI });

    connect_pair(a, b);
    qp_raise(ud, RUET_QPS_RTS);
    qp_raise(gsi, RUET_QPS_RTS);
    s->ah = qp_new_ah(ud);
    expect_ok(group_command(ud, RUET_CMD_ATTACH_GROUP, 1, fixture_network(s)));
    group_address(1, fixture_network(s), gsi->attr.address.dgid,
                  gsi->attr.address.dmac);
    s->root_ah = qp_new_ah(gsi);
}

static void add_uet(Fixture *s)
{
    static const RuConfig configs[] = {
        { .number = 0x001001 },
        { .number = 0x002001, .flags = RUET_RU_ORDERED },
        { .number = RUET_RU_ABSOLUTE | 0x003001,
          .flags = RUET_RU_OFFERS,
          .recv_cq_entries = 4 * RING_ENTRIES },
    };
    bool over_ip = s->setup.options & OPTION_UET_OVER_IP;

    s->job = job_new(s->card, FIXTURE_JOB);
    s->job_key = job_key_new(s->user, s->job);
    for (unsigned i = 0; i < ARRAY_SIZE(configs); i++) {
        RuConfig config = configs[i];
        struct ruet_uet_address address =
            ru_address(PEER_STATION, config.number, fixture_network(s),
                       over_ip ? RUET_UET_IP : RUET_UET_UDP);

        config.job_key = config.number & RUET_RU_ABSOLUTE ? 0 : s->job_key;
        config.entries = RING_ENTRIES;
        config.mr = s->mr;
        s->qps[RUD_QP + i] = ru_create(s->user, &config);
        s->uet_ahs[i] = ru_ah(s->user, address);
        expect_ok(job_address(s->card, RUET_CMD_SET_JOB_ADDRESS, s->job, i,
                              &address));
    }
    s->region = region_new(s->user, .key = 0x1234, .job_key = s->job_key,
                           .length = 3000);
    s->idempotent =
        region_new(s->user, RUET_KEY_IDEMPOTENT | 1, .length = 3000);
    s->derived = region_new(s->user, .parent = &s->region.mr,
                            .offset = MR_ALIGNED, .length = 2000);
    expect_ok(region_attach(s->qps[ROD_QP], &s->derived.mr));
}

static Qp *add_wq(Fixture *s, Slot slot)
{
    Qp *wq = card_own(s->card, sizeof(*wq));
    struct ruet_cmd_create_wq cmd = {
        .pd = cpu_to_le32(s->user->pd),
        .cq = cpu_to_le32(s->cq->handle),
    };

    *wq = (Qp){ .ctx = s->user, .mr = s->mr, .recv_cq = s->cq };
    wq->recv = ring_new(s->user, RING_ENTRIES, RECV_STRIDE, RUET_DB_RECV);
    cmd.ring = ring_desc(wq->recv);
    wq->handle = context_create(s->user, RUET_CMD_CREATE_WQ, &cmd, sizeof(cmd));
    wq->recv->handle = wq->handle;
    expect_ok(wq_modify(wq, RUET_WQS_READY));
    s->qps[slot] = wq;
    return wq;
}

static void add_steering(Fixture *s)
{
    Qp *raw =
        add_qp(s, RAW_QP, s->user,
               (QpConfig){ RUET_QPT_RAW, .send_stride = RUET_MAX_SEND_STRIDE });
    Qp *netdev = add_qp(s, NETDEV_QP, s->card->root,
                        (QpConfig){ RUET_QPT_RAW, RUET_QP_NO_LOOPBACK });
    Qp *wqs[] = { add_wq(s, WQ_A), add_wq(s, WQ_B) };
    Qp *rss =
        rss_qp_new(s->user, rss_table_new(s->user, wqs, 2), RSS_ALL, rss_key);

    qp_raise(raw, RUET_QPS_RTS);
    qp_raise(netdev, RUET_QPS_RTS);
    s->counters = counters_new(s->user);
    flow_new(rss, .value.layers = RUET_LAYER_UDP, .mask.layers = RUET_LAYER_UDP,
             .priority = 1, .counters = s->counters);
    flow_new(rss, .value.layers = RUET_LAYER_TCP, .mask.layers = RUET_LAYER_TCP,
             .flags = RUET_FLOW_DONT_TRAP | RUET_FLOW_TAG, .tag = 7);
    flow_new(raw, .value.hop_limit = 1, .mask.hop_limit = 0xff,
             .flags = RUET_FLOW_DROP);
    flow_new(raw, RUET_FLOW_MC_DEFAULT);
    flow_new(netdev, RUET_FLOW_NETDEV);
}

Fixture *fixture_new(Setup setup)
{
    static void (*const parts[])(Fixture *s) = {
        add_rc, add_kernel, add_shared, add_unreliable, add_uet, add_steering,
    };
    BusConfig config = BUS_DEFAULTS;
    Fixture *s = g_new0(Fixture, 1);

    config.max_host_memory = 1 * MiB;
    config.send_window = setup.options & OPTION_NARROW_WINDOW ? 2 : 16;
    config.uet_payload_size = RUET_MIN_UET_PAYLOAD;
    config.device_memory = setup.options & OPTION_DEVICE_MEMORY;
    config.uet_no_crc = setup.options & OPTION_NO_UET_CRC;

    dma_checker_start();
    s->setup = setup;
    if (target->card == CARD_CONNECTX3) {
        dma_checker_allow_all();
        hca_fixture_start(s, &config);
        dma_checker_start();
        return s;
    }
    s->card = card_new(&config);
    s->secret = mr_new(context_new(s->card), 1000, ACCESS_ATOMIC);
    s->user = context_new(s->card);
    s->cq = cq_new(s->user, CQ_ENTRIES, s->card->events);
    s->root_cq = cq_new(s->card->root, CQ_ENTRIES, s->card->events);
    s->mr =
        mr_new(s->user, FIXTURE_MR_SIZE,
               ACCESS_ATOMIC | RUET_ACCESS_MW_BIND | RUET_ACCESS_FLUSH_GLOBAL);
    s->root_mr = mr_new_paged(s->card->root, 3000, ACCESS_ATOMIC,
                              RUET_PAGES_CONTIGUOUS, RUET_MIN_PAGE_SHIFT);
    s->read_only =
        mr_new(s->user, 1000, RUET_ACCESS_REMOTE_READ | RUET_ACCESS_MW_BIND);
    for (unsigned i = 0; i < ARRAY_SIZE(parts); i++) {
        if (setup.parts & 1 << i) {
            parts[i](s);
        }
    }
    dma_checker_forbid(s->secret->handle);
    fixture_after_entry(s);
    return s;
}

static void list_objects(RuetContext *ctx, GArray *handles)
{
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        RuetObject *obj;

        QTAILQ_FOREACH(obj, &ctx->objects[kind], siblings) {
            /* A context would take its objects along, used or not. */
            if (kind != RUET_KIND_CONTEXT && !obj->users) {
                g_array_append_val(handles, obj->handle);
            }
        }
    }
}

/* An object whose users have all gone must not stay busy. */
static void dismantle(Fixture *s)
{
    RuetCore *core = fake_core(s->card->bus);
    g_autoptr(GArray) unused = g_array_new(false, false, sizeof(uint32_t));

    do {
        g_array_set_size(unused, 0);
        for (unsigned page = 0; page < core->config.max_contexts; page++) {
            if (core->objects.by_page[page]) {
                list_objects(core->objects.by_page[page], unused);
            }
        }
        for (unsigned i = 0; i < unused->len; i++) {
            RuetObject *obj =
                ruet_object_at(core, g_array_index(unused, uint32_t, i));

            ruet_object_free(obj);
        }
    } while (unused->len);

    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        if (kind != RUET_KIND_CONTEXT) {
            g_assert_cmpuint(ruet_core_object_count(core, kind), ==, 0);
        }
    }
}

void fixture_check_empty(Fixture *s)
{
    RuetCore *core = fake_core(s->card->bus);

    g_assert_cmpuint(core->state, ==, RUET_DEVICE_RESET);
    for (unsigned kind = 0; kind < RUET_KIND_COUNT; kind++) {
        g_assert_cmpuint(ruet_core_object_count(core, kind), ==, 0);
    }
    g_assert_cmpuint(core->objects.host_memory, ==, 0);
    g_assert_cmpuint(core->timers.heap->len, ==, 0);
    g_assert_true(QTAILQ_EMPTY(&core->runnable));
    if (!s->connectx3) {
        g_assert_cmpuint(uet_card(core)->initiators + uet_card(core)->targets,
                         ==, 0);
        g_assert_cmpuint(uet_card(core)->assemblies, ==, 0);
        g_assert_cmpuint(g_hash_table_size(uet_card(core)->peers), ==, 0);
    }
    for (unsigned i = 0; i < core->config.ports; i++) {
        g_assert_cmpuint(g_hash_table_size(roce_windows(&core->ports[i])), ==,
                         0);
    }
}

static void stop(Fixture *s)
{
    if (s->setup.options & OPTION_DISMANTLE) {
        dismantle(s);
    }
    bus_write_register(s->card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    fixture_check_empty(s);
    card_free(s->card);
}

void fixture_free(Fixture *s)
{
    if (s->connectx3) {
        hca_fixture_stop(s);
    } else {
        stop(s);
    }
    g_queue_clear_full(&s->wire, (GDestroyNotify)g_byte_array_unref);
    g_free(s);
}
