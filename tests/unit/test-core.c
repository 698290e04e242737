/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The core alone, with none of the card's protocols and no guest ABI.
 *
 * A small interface and protocol stand in for them.  The interface's rings are
 * host arrays, and its numbers differ from the handles.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qobject-output-visitor.h"
#include "qobject/qlist.h"
#include "core/crc.h"
#include "core/frame.h"
#include "core/qp.h"
#include "core/report.h"
#include "core/state.h"
#include "core/stream.h"

#define NUMBER_BASE 0x1000
#define ENTRIES     8

static struct {
    RuetSend sends[ENTRIES];
    uint32_t posted;
    RuetCompletion completions[ENTRIES];
    uint32_t completed;
    uint8_t memory[4096];
    uint8_t wire[RUET_MAX_FRAME];
    size_t wire_length;
    unsigned claimed; /* frames that the protocol has taken */
    unsigned deferrals;
} world;

static bool op_dma_read(void *opaque, uint64_t addr, void *buf, size_t len)
{
    g_assert_cmpuint(addr + len, <=, sizeof(world.memory));
    memcpy(buf, world.memory + addr, len);
    return true;
}

static bool op_transmit(void *opaque, unsigned port, const uint8_t *frame,
                        size_t len)
{
    memcpy(world.wire, frame, len);
    world.wire_length = len;
    return true;
}

static int64_t op_now(void *opaque)
{
    return 0;
}

static void op_defer(void *opaque)
{
    world.deferrals++;
}

static const RuetOps ops = {
    .dma_read = op_dma_read,
    .transmit = op_transmit,
    .now = op_now,
    .defer = op_defer,
};

static RuetWcStatus toy_build(RuetQp *qp, const RuetSend *send)
{
    RuetCore *core = qp->obj.core;

    g_assert_true(ruet_send_read(qp, send, 0, core->tx_frame, send->length));
    core->tx_length = send->length;
    return RUET_WC_SUCCESS;
}

static bool toy_step(RuetQp *qp)
{
    return ruet_send_step(qp, toy_build);
}

static const RuetTransport toy_transport = {
    .name = "toy",
    .type = RUET_QPT_UC,
    .qp_size = sizeof(RuetQp),
    .opcodes = BIT(RUET_OP_SEND),
    .send_error_state = RUET_QPS_ERR,
    .rules.init = RUET_QP_PORT,
    .step = toy_step,
};

/* It borrows a number that no kind of the core has. */
static const RuetKind toy_kind = {
    .id = RUET_KIND_JOB,
    .name = "toy",
    .order = 15,
    .limit = 2,
    .size = sizeof(RuetObject),
    .visit = ruet_visit_plain,
    .report = { "toys" },
};

static bool toy_receive(RuetPort *port, const RuetFrame *frame)
{
    bool ours = frame->data[ETH_HLEN] == 'T';

    world.claimed += ours;
    return ours;
}

static const RuetTransport *const toy_transports[] = { &toy_transport, NULL };
static const RuetKind *const toy_kinds[] = { &toy_kind, NULL };

static const RuetProtocol toy_protocol = {
    .name = "toy",
    .transports = toy_transports,
    .kinds = toy_kinds,
    .receive = toy_receive,
};

static void *host_init(RuetCore *core)
{
    return NULL;
}

static void host_nothing(RuetCore *core)
{
}

static void host_run(RuetCore *core)
{
    ruet_device_catch_up(core);
}

static void host_visit(RuetStream *s)
{
}

static uint32_t host_number(RuetObject *obj)
{
    return obj->handle + NUMBER_BASE;
}

static void *host_find(RuetCore *core, enum ruet_kind kind, uint32_t number)
{
    return ruet_object_find(core, number - NUMBER_BASE, kind);
}

static RuetStatus host_ring_init(RuetRing *ring, RuetRingType type,
                                 const RuetPagesDesc *pages)
{
    return RUET_OK;
}

static bool host_read_index(RuetRing *ring, uint32_t *index)
{
    *index = ring->owner->kind == RUET_KIND_QP ? world.posted : 0;
    return true;
}

static bool host_want_doorbell(RuetRing *ring, bool want)
{
    return true;
}

static bool host_fetch_send(RuetQp *qp, RuetSend *send, bool whole)
{
    *send = world.sends[send->index];
    send->status =
        ruet_send_check_opcode(qp, send) ?: ruet_send_check_sg(qp, send);
    return true;
}

static bool host_write_completion(RuetRing *ring,
                                  const RuetCompletion *completion)
{
    world.completions[world.completed++] = *completion;
    return true;
}

static RuetCore *card_new(const RuetProtocol *protocol)
{
    static const RuetConfig config = {
        .ports = 1,
        .mac = { { 2, 0, 0, 0, 0, 1 } },
        .max_contexts = 4,
        .max_host_memory = 16 * MiB,
    };
    static const RuetProtocol *protocols[2];
    static const RuetInterface interface = {
        .name = "test",
        .protocols = protocols,
        .max_page_shift = RUET_MAX_PAGE_SHIFT,
        .init = host_init,
        .reset = host_nothing,
        .finalize = host_nothing,
        .run = host_run,
        .visit = host_visit,
        .number = host_number,
        .find = host_find,
        .ring_init = host_ring_init,
        .read_index = host_read_index,
        .want_doorbell = host_want_doorbell,
        .fetch_send = host_fetch_send,
        .write_completion = host_write_completion,
    };
    RuetCore *core;

    memset(&world, 0, sizeof(world));
    protocols[0] = protocol;
    core = ruet_core_new(&config, &interface, &ops, NULL);
    core->state = RUET_DEVICE_RUNNING;
    g_assert_cmpint(
        ruet_port_set(&core->ports[0], RUET_PORT_ENABLED, config.mac[0], 1500),
        ==, RUET_OK);
    return core;
}

#define CREATE(ctx, constructor, args)                                \
    ({                                                                \
        RuetObject *made_ = NULL;                                     \
        g_assert_cmpint(constructor(ctx, args, &made_), ==, RUET_OK); \
        (void *)made_;                                                \
    })

static RuetMr *region_new(RuetPd *pd)
{
    RuetMrArgs args = {
        .pages = { .count = 1, .page_shift = RUET_MIN_PAGE_SHIFT },
        .length = sizeof(world.memory),
        .pd = pd->obj.handle,
    };

    return CREATE(pd->obj.owner, ruet_mr_create, &args);
}

static RuetQp *qp_new(RuetPd *pd)
{
    RuetContext *ctx = pd->obj.owner;
    RuetCqArgs cq_args = { .ring.entries = ENTRIES };
    RuetCq *cq = CREATE(ctx, ruet_cq_create, &cq_args);
    RuetQpArgs args = {
        .send_ring.entries = ENTRIES,
        .pd = pd->obj.handle,
        .send_cq = cq->obj.handle,
        .type = RUET_QPT_UC,
    };
    RuetQp *qp = CREATE(ctx, ruet_qp_create, &args);

    for (unsigned state = RUET_QPS_INIT; state <= RUET_QPS_RTS; state++) {
        uint32_t mask = RUET_QP_STATE | (qp->port ? 0 : RUET_QP_PORT);
        RuetQpAttr attr = { .state = state, .port = 1 };

        g_assert_cmpint(ruet_qp_modify(qp, mask, &attr), ==, RUET_OK);
    }
    return qp;
}

static void post_send(RuetQp *qp, uint32_t key, uint32_t length)
{
    world.sends[world.posted] = (RuetSend){
        .index = world.posted,
        .id = 100 + world.posted,
        .flags = RUET_SEND_SIGNALED,
        .sg = { .count = 1, .length = length, .sge = { { 0, length, key } } },
    };
    world.posted++;
    ruet_qp_send_doorbell(qp);
    ruet_core_run(qp->obj.core);
}

static void test_no_protocol(void)
{
    RuetCore *core = card_new(NULL);
    RuetContext *ctx = CREATE(&core->objects.root, ruet_context_create, NULL);
    RuetPd *pd = CREATE(ctx, ruet_object_create_plain, &ruet_pd_kind);
    RuetQpArgs args = { .pd = pd->obj.handle, .type = RUET_QPT_RC };
    RuetObject *made;

    g_assert_cmpint(ruet_qp_create(ctx, &args, &made), ==,
                    RUET_ERR_UNSUPPORTED);
    region_new(pd);
    g_assert_cmpint(ruet_object_destroy(&pd->obj), ==, RUET_ERR_BUSY);
    g_assert_cmpint(ruet_object_destroy(&ctx->obj), ==, RUET_OK);
    g_assert_cmpuint(ruet_core_object_count(core, RUET_KIND_MR), ==, 0);
    g_assert_cmpuint(core->objects.host_memory, ==, 0);
    ruet_core_free(core);
}

/* A key and a completion have the interface's number, and never the handle. */
static void test_numbers(void)
{
    RuetCore *core = card_new(&toy_protocol);
    RuetPd *pd =
        CREATE(&core->objects.root, ruet_object_create_plain, &ruet_pd_kind);
    RuetMr *mr = region_new(pd);
    RuetQp *qp = qp_new(pd);

    g_assert_cmpuint(mr->key >> RUET_KEY_TAG_BITS, ==,
                     mr->obj.handle + NUMBER_BASE);
    memset(world.memory, 0x42, 60);
    post_send(qp, mr->key, 60);
    g_assert_cmpmem(world.wire, world.wire_length, world.memory, 60);
    post_send(qp, mr->key - (NUMBER_BASE << RUET_KEY_TAG_BITS), 60);

    g_assert_cmpuint(world.completed, ==, 2);
    g_assert_cmpuint(world.completions[0].queue, ==,
                     qp->obj.handle + NUMBER_BASE);
    g_assert_cmpuint(world.completions[0].id, ==, 100);
    g_assert_cmpuint(world.completions[0].status, ==, RUET_WC_SUCCESS);
    g_assert_cmpuint(world.completions[1].status, ==, RUET_WC_LOC_PROT_ERR);
    ruet_core_free(core);
}

static void test_receive(void)
{
    RuetCore *core = card_new(&toy_protocol);
    uint8_t frame[60] = { [ETH_HLEN] = 'T' };

    ruet_core_receive(core, 1, frame, sizeof(frame));
    frame[ETH_HLEN] = 0;
    ruet_core_receive(core, 1, frame, sizeof(frame));
    g_assert_cmpuint(world.claimed, ==, 1);
    g_assert_cmpuint(ruet_core_port_stat(core, 1, RUET_STAT_RX_DROP_UNCLAIMED),
                     ==, 1);
    ruet_core_free(core);
}

static size_t report_length(RuetCore *core, const char *name)
{
    QObject *result = NULL;
    Visitor *v = qobject_output_visitor_new(&result);
    size_t length;

    ruet_report(core, name, v);
    visit_complete(v, &result);
    visit_free(v);
    length = qlist_size(qobject_to(QList, result));
    qobject_unref(result);
    return length;
}

/* Its descriptor is all that a kind needs for limits, saving and reports. */
static void test_new_kind(void)
{
    g_autoptr(GByteArray) stream = g_byte_array_new();
    RuetCore *core = card_new(&toy_protocol);
    RuetContext *root = &core->objects.root;
    RuetObject *toy = NULL;
    uint32_t handle;

    for (unsigned i = 0; i < toy_kind.limit; i++) {
        toy = CREATE(root, ruet_object_create_plain, &toy_kind);
    }
    handle = toy->handle;
    g_assert_cmpint(ruet_object_create_plain(root, &toy_kind, &toy), ==,
                    RUET_ERR_NO_RESOURCES);

    g_assert_true(ruet_core_save(core, stream));
    ruet_core_reset(core);
    g_assert_cmpuint(report_length(core, "toys"), ==, 0);
    ruet_core_load(core, stream->data, stream->len, &error_abort);
    g_assert_cmpuint(report_length(core, "toys"), ==, toy_kind.limit);
    g_assert_nonnull(ruet_object_find(core, handle, toy_kind.id));
    ruet_core_free(core);
}

typedef struct Counter {
    RuetTask task;
    unsigned steps;
} Counter;

static bool counter_step(RuetTask *task)
{
    return ++container_of(task, Counter, task)->steps;
}

/* Two tasks that never finish share an entry, and leave the rest for later. */
static void test_tasks(void)
{
    RuetCore *core = card_new(NULL);
    Counter a = { .task.step = counter_step }, b = a;

    ruet_task_wake(core, &a.task);
    ruet_task_wake(core, &b.task);
    ruet_core_run(core);
    g_assert_cmpuint(a.steps, >, 0);
    g_assert_cmpuint(a.steps, ==, b.steps);
    g_assert_cmpuint(world.deferrals, ==, 1);

    ruet_task_unschedule(&b.task);
    ruet_task_park(&core->ports[0], &a.task);
    ruet_core_run(core);
    g_assert_cmpuint(a.steps, ==, b.steps);
    ruet_core_resume(core, 1);
    g_assert_cmpuint(a.steps, >, b.steps);
    ruet_task_unschedule(&a.task);
    ruet_core_free(core);
}

/* The standard check values.  This program has the CRCs without ISA-L. */
static void test_portable_crcs(void)
{
    const uint8_t *digits = (const uint8_t *)"123456789";

    g_assert_cmphex(ruet_crc32(ruet_crc32(0, digits, 4), digits + 4, 5), ==,
                    0xcbf43926);
    g_assert_cmphex(ruet_crc32c(digits, 9), ==, 0xe3069283);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/core/no-protocol", test_no_protocol);
    g_test_add_func("/core/numbers", test_numbers);
    g_test_add_func("/core/receive", test_receive);
    g_test_add_func("/core/new-kind", test_new_kind);
    g_test_add_func("/core/tasks", test_tasks);
    g_test_add_func("/core/portable-crcs", test_portable_crcs);
    return g_test_run();
}
