/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saving and loading the core, and the states that a load must refuse */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "driver/peer.h"
#include "driver/workload.h"
#include "fake/machine.h"
#include "core/state.h"

#define VERSION_OFFSET 8
#define HEADER_SIZE    16
#define CRC_SIZE       4

static void test_workload(const void *migrate)
{
    Workload *workload = workload_begin();

    for (int i = 0; i < 2; i++) {
        if (migrate) {
            fake_migrate(workload->sides[i].card->bus);
        } else {
            g_byte_array_unref(fake_save(workload->sides[i].card->bus));
        }
    }
    workload_end(workload);
}

static void test_workload_has_every_kind(void)
{
    Workload *workload = workload_begin();

    for (int kind = 0; kind < RUET_KIND_COUNT; kind++) {
        g_assert_cmpuint(card_count(workload->sides[0].card, kind), >, 0);
    }
    workload_free(workload);
}

/* Returns the message if it is refused.  Unlike fake_load(), keeps the core. */
static char *try_load(Bus *bus, const uint8_t *stream, size_t size)
{
    g_autofree uint8_t *copy = g_memdup2(stream, size);
    RuetCore *core = fake_core(bus);
    Error *err = NULL;
    char *message;

    if (ruet_core_load(core, copy, size, &err)) {
        g_assert_null(err);
        return NULL;
    }
    g_assert_cmpuint(bus_read_register(bus, RUET_REG_STATUS), ==,
                     RUET_DEVICE_RESET);
    for (int kind = 0; kind < RUET_KIND_COUNT; kind++) {
        g_assert_cmpuint(ruet_core_object_count(core, kind), ==, 0);
    }
    message = g_strdup(error_get_pretty(err));
    error_free(err);
    return message;
}

static void expect_refusal(Bus *bus, const uint8_t *stream, size_t size,
                           const char *words)
{
    g_autofree char *message = try_load(bus, stream, size);

    if (!message || !strstr(message, words)) {
        g_error("'%s' lacks '%s'", message ?: "(loaded)", words);
    }
}

static void test_truncated_and_altered(void)
{
    Workload *workload = workload_begin();
    Bus *bus = workload->sides[0].card->bus;
    g_autoptr(GByteArray) stream = fake_save(bus);

    for (size_t i = 0; i < stream->len; i++) {
        expect_refusal(bus, stream->data, i, "bytes");
        stream->data[i] ^= 1 << i % 8;
        expect_refusal(bus, stream->data, stream->len,
                       i < HEADER_SIZE ? "the state " : "checksum");
        stream->data[i] ^= 1 << i % 8;
    }
    g_assert_null(try_load(bus, stream->data, stream->len));
    workload_end(workload);
}

/* The load stops at each point in turn, with the card half built. */
static void test_resealed_truncation(void)
{
    Workload *workload = workload_begin();
    Card *card = workload->sides[0].card;
    g_autoptr(GByteArray) stream = fake_save(card->bus);
    g_autofree uint8_t *copy = g_malloc0(stream->len + 1);
    g_autoptr(Card) fresh = card_new(&card->config);

    for (size_t size = HEADER_SIZE + CRC_SIZE; size < stream->len; size++) {
        memcpy(copy, stream->data, size);
        ruet_state_seal(copy, size);
        expect_refusal(card->bus, copy, size, "runs past the end");
    }
    memcpy(copy, stream->data, stream->len);
    ruet_state_seal(copy, stream->len + 1);
    expect_refusal(card->bus, copy, stream->len + 1, "left over");

    card_start(card);
    g_assert_cmpuint(card_usage(card).host_memory, ==,
                     card_usage(fresh).host_memory);
    card_check_working(card);
    workload_free(workload);
}

static void run_a_while(Bus *bus, const GPtrArray *frames)
{
    GByteArray *frame;

    for (unsigned i = 0; i < frames->len; i++) {
        bus_inject(bus, 1, frames->pdata[i]);
    }
    for (int i = 0; i < 4; i++) {
        fake_step(bus, fake_now(bus) + i * 100 * MS);
    }
    for (unsigned port = 1; port <= 2; port++) {
        while ((frame = bus_capture(bus, port))) {
            g_byte_array_unref(frame);
        }
    }
}

/* What the peer sends when its timers run out. */
static GPtrArray *peer_frames(Bus *peer)
{
    GPtrArray *frames =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
    GByteArray *frame;

    bus_advance(peer, 300 * MS);
    while ((frame = bus_capture(peer, 1))) {
        g_ptr_array_add(frames, frame);
    }
    return frames;
}

/* A state that is wrong and yet loads must run, and be fit to move again. */
static void test_resealed_alteration(void)
{
    Workload *workload = workload_begin();
    Bus *bus = workload->sides[0].card->bus;
    g_autoptr(GByteArray) stream = fake_save(bus);
    g_autoptr(GPtrArray) frames = peer_frames(workload->sides[1].card->bus);
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    unsigned refused = 0, loaded = 0;

    for (size_t i = HEADER_SIZE; i < stream->len - CRC_SIZE; i++) {
        uint8_t change = 1 << g_rand_int_range(rand, 0, i % 2 ? 8 : 2);
        g_autofree char *message = NULL;
        g_autoptr(GByteArray) again = NULL;

        stream->data[i] ^= change;
        ruet_state_seal(stream->data, stream->len);
        message = try_load(bus, stream->data, stream->len);
        stream->data[i] ^= change;
        if (message) {
            refused++;
            continue;
        }
        loaded++;
        run_a_while(bus, frames);
        again = fake_save(bus);
        g_assert_cmpstr(try_load(bus, again->data, again->len), ==, NULL);
    }
    g_test_message("%u refused, %u loaded", refused, loaded);
    g_assert_cmpuint(refused, >, 1000);
    g_assert_cmpuint(loaded, >, 1000);
    workload_free(workload);
}

static void test_later_format(Card *card)
{
    g_autoptr(GByteArray) stream = fake_save(card->bus);

    stl_le_p(stream->data + VERSION_OFFSET, RUET_STATE_VERSION + 1);
    ruet_state_seal(stream->data, stream->len);
    expect_refusal(card->bus, stream->data, stream->len, "reads up to");
}

/* @words is NULL if the state must load. */
static void load_into(const GByteArray *stream, const BusConfig *config,
                      const char *words)
{
    Bus *bus = bus_new(config);

    if (words) {
        expect_refusal(bus, stream->data, stream->len, words);
    } else {
        g_assert_null(try_load(bus, stream->data, stream->len));
    }
    bus_free(bus);
}

#define with(field, value, words)          \
    do {                                   \
        BusConfig config = card->config;   \
        config.field = (value);            \
        load_into(stream, &config, words); \
    } while (0)

static void test_properties(Card *card)
{
    g_autoptr(GByteArray) stream = fake_save(card->bus);

    with(ports, 1, "ports is 1 here, and was 2");
    with(max_contexts, 5, "max-contexts is 5 here, and was 4");
    with(uet_payload_size, 2048, "uet-payload-size is 2048 here");
    with(uet_udp_port, 9, "uet-udp-port is 9 here");
    with(uet_ip_protocol, 254, "uet-ip-protocol is 254 here");
    with(uet_no_crc, true, "uet-crc is 0 here, and was 1");
    with(station, 7, "mac differs");
    with(ack_timeout_floor_ms, 1, NULL);
    with(send_window, 17, NULL);
}

static void test_host_memory(Card *card)
{
    g_autoptr(GByteArray) stream = NULL;
    uint64_t used;

    mr_new(card->root, 4 * MiB, ACCESS_ALL);
    used = card_usage(card).host_memory;
    stream = fake_save(card->bus);
    with(max_host_memory, used, NULL);
    with(max_host_memory, used - 1, "max-host-memory");
}

static void test_failed_and_reset(Card *card)
{
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, 1000);
    fake_migrate(card->bus);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);

    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    bus_write_register(card->bus, RUET_REG_CMDQ_ENTRIES, 3);
    fake_migrate(card->bus);
    g_assert_cmpuint(bus_read_register(card->bus, RUET_REG_CMDQ_ENTRIES), ==,
                     3);
    card_start(card);
    card_check_working(card);
}

/* No series of commands would make these again as they stand. */
static void test_outlived(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_UC);
    Qp *moved = raw_qp_new(card->root, 1);
    Qp *wq = wq_new_ready(card->root);
    Qp *rss = rss_qp_new(card->root, rss_table_new(card->root, &wq, 1), RSS_ALL,
                         rss_key);

    qp_new_ah(peer->qp);
    flow_new(moved);
    qp_reset(moved);
    moved->attr.port = 2;
    qp_raise(moved, RUET_QPS_RTS);
    flow_new(rss);
    expect_ok(qp_modify(rss, RUET_QPS_RESET, 0));
    expect_ok(context_destroy(card->root, RUET_KIND_GID,
                              card->gids[0][NETWORK_IPV4]));

    fake_migrate(card->bus);
    g_assert_cmpuint(qp_query(moved).port, ==, 2);
    expect_qp_state(rss, RESET);
    g_assert_cmpuint(wq_query(wq).rss_users, ==, 0);
    qp_send(peer->qp, .id = 1);
    expect_packet(peer, UC + SEND_ONLY, 0);
}

static void test_numbering(Card *card)
{
    Context *ctx = context_new(card);
    Qp *first = wq_new(ctx), *second = wq_new(ctx);
    uint32_t key = mw_new(ctx, 1);

    expect_ok(context_destroy(ctx, RUET_KIND_WQ, second->handle));
    expect_ok(context_destroy(ctx, RUET_KIND_MW, key >> 8));
    fake_migrate(card->bus);
    g_assert_cmphex(mw_new(ctx, 1), ==, key + 0x101);
    g_assert_cmphex(wq_new(ctx)->number, ==, first->number + 2);
    g_assert_cmphex(wq_new(card->root)->number, ==,
                    first->number + RUET_WQ_RANGE);
}

/* The other machine's clock need not agree. */
static void test_timers_keep_their_distance(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    g_autoptr(GByteArray) stream = NULL;

    qp_send(peer->qp, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    bus_advance(card->bus, 100 * MS);
    stream = fake_save(card->bus);

    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    bus_advance(card->bus, 60000 * MS);
    fake_load(card->bus, stream, &error_abort);
    g_assert_cmpint(fake_await_frame(card->bus, 1, 1000 * MS), ==, 150 * MS);
}

/* What a stopped card has been asked to do travels with it. */
static void test_stopped(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    struct ruet_command command = {
        .opcode = cpu_to_le16(RUET_CMD_CREATE_PD),
    };
    uint64_t dma_count = fake_dma_count(card->bus);

    ruet_core_set_stopped(fake_core(card->bus), true);
    qp_send(peer->qp, .id = 1);
    card_post(card, &command, 1);
    context_doorbell(card->root, RUET_DB_CQ_IDLE, peer->qp->send_cq->handle);
    bus_set_link(card->bus, 2, false);
    g_assert_cmpuint(fake_dma_count(card->bus), ==, dma_count);

    fake_migrate(card->bus);
    expect_packet(peer, SEND_ONLY, 0);
    expect_event(card->events, RUET_EVENT_PORT_CHANGE, 2);
    g_assert_cmpuint(card_count(card, RUET_KIND_PD), ==, 2);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/migration/workload/saved", NULL, test_workload);
    g_test_add_data_func("/migration/workload/migrated", "", test_workload);
    g_test_add_func("/migration/workload/kinds", test_workload_has_every_kind);
    card_test("/migration/failed-and-reset", test_failed_and_reset);
    card_test("/migration/outlived", test_outlived);
    card_test("/migration/numbering", test_numbering);
    card_test("/migration/timers", test_timers_keep_their_distance);
    card_test("/migration/stopped", test_stopped);
    card_test("/migration/refused/later-format", test_later_format);
    card_test("/migration/refused/properties", test_properties);
    card_test("/migration/refused/host-memory", test_host_memory);
    g_test_add_func("/migration/refused/truncated-and-altered",
                    test_truncated_and_altered);
    g_test_add_func("/migration/resealed/truncated", test_resealed_truncation);
    g_test_add_func("/migration/resealed/altered", test_resealed_alteration);
    return g_test_run();
}
