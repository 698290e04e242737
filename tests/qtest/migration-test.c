/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Migration, snapshots, and a VM that is stopped */
#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "driver/qemu.h"
#include "driver/workload.h"

#define ETHERTYPE_RARP 0x8035
#define QMP_SECONDS    300
#define SECOND_SLOT    5

static char *folder;

static char *path_of(const char *name)
{
    return g_build_filename(folder, name, NULL);
}

#define qmp_ok(bus, ...) qtest_qmp_assert_success(qemu_state(bus), __VA_ARGS__)

/* Waits for the "status" in a command's answer to be @want. */
static void await_status(Bus *bus, const char *query, const char *want)
{
    int64_t deadline = g_get_monotonic_time() + QMP_SECONDS * G_USEC_PER_SEC;

    for (;;) {
        g_autoptr(QDict) answer = qtest_qmp_assert_success_ref(
            qemu_state(bus), "{'execute': %s}", query);
        const char *status = qdict_get_try_str(answer, "status");

        if (!g_strcmp0(status, want)) {
            return;
        }
        g_assert_cmpstr(status, !=, "failed");
        g_assert_cmpint(g_get_monotonic_time(), <, deadline);
        g_usleep(5000);
    }
}

static void begin(Bus *bus, const char *command, const char *uri)
{
    qmp_ok(bus, "{'execute': 'migrate-set-parameters', "
                "'arguments': {'max-bandwidth': 100000000000}}");
    qmp_ok(bus, "{'execute': %s, 'arguments': {'uri': %s}}", command, uri);
}

/* QEMU's standard error goes to the file "log". */
static Bus *target_new(BusConfig config)
{
    g_autofree char *log = path_of("log");
    g_autofree char *options =
        g_strdup_printf("%s -incoming defer 2>%s", config.options ?: "", log);

    config.options = options;
    return bus_new(&config);
}

static void start_live(Bus *source, Bus *target)
{
    g_autofree char *uri = g_strdup_printf("unix:%s/socket", folder);

    for (int i = 0; i < 2; i++) {
        qmp_ok(i ? source : target,
               "{'execute': 'migrate-set-capabilities', 'arguments': {"
               "'capabilities': [{'capability': 'return-path', "
               "'state': true}]}}");
    }
    begin(target, "migrate-incoming", uri);
    begin(source, "migrate", uri);
}

/* The card goes on in a new QEMU, with new sockets for its ports. */
static void migrate(Card *card)
{
    Bus *target = target_new(card->config);

    start_live(card->bus, target);
    await_status(card->bus, "query-migrate", "completed");
    await_status(target, "query-migrate", "completed");
    bus_free(card->bus);
    card->bus = target;
}

static void test_live(void)
{
    Workload *workload = workload_begin();

    migrate(workload->sides[0].card);
    migrate(workload->sides[1].card);
    workload_end(workload);
}

static void test_connectx3_live(const void *managed_steering)
{
    HcaWorkload *workload = hca_workload_begin(managed_steering);

    migrate(workload->hca->card);
    hca_workload_end(workload);
}

static void hmp_ok(Bus *bus, const char *command)
{
    g_autofree char *answer = qtest_hmp(qemu_state(bus), "%s", command);

    g_assert_cmpstr(answer, ==, "");
}

static void add_snapshot_disk(Bus *bus)
{
    g_autofree char *path = path_of("disk");

    g_assert_true(g_file_set_contents(path, "", 0, NULL));
    qmp_ok(bus,
           "{'execute': 'blockdev-add', 'arguments': "
           "{'driver': 'file', 'node-name': 'file', 'filename': %s}}",
           path);
    qmp_ok(bus, "{'execute': 'blockdev-create', 'arguments': {'job-id': 'job', "
                "'options': {'driver': 'qcow2', 'file': 'file', 'size': 0}}}");
    for (bool done = false; !done;) {
        g_autoptr(QDict) event =
            qtest_qmp_eventwait_ref(qemu_state(bus), "JOB_STATUS_CHANGE");

        done = !strcmp(qdict_get_str(qdict_get_qdict(event, "data"), "status"),
                       "concluded");
    }
    qmp_ok(bus, "{'execute': 'job-dismiss', 'arguments': {'id': 'job'}}");
    qmp_ok(bus, "{'execute': 'blockdev-add', 'arguments': "
                "{'driver': 'qcow2', 'node-name': 'disk', 'file': 'file'}}");
}

/* QEMU's own savevm and loadvm leak.  Any other leak still fails the test. */
static void excuse_snapshot_leaks(void)
{
    g_autofree char *path = path_of("leaks");
    g_autofree char *options = g_strdup_printf(
        "suppressions=%s:fast_unwind_on_malloc=0:malloc_context_size=9", path);

    g_assert_true(g_file_set_contents(
        path, "leak:qio_channel_block_new\nleak:migrate_init\n", -1, NULL));
    g_setenv("LSAN_OPTIONS", options, true);
}

/* Between the two, the card lives another life. */
static void test_snapshot(void)
{
    Workload *workload;
    Card *card, saved;

    excuse_snapshot_leaks();
    workload = workload_begin();
    g_unsetenv("LSAN_OPTIONS");
    card = workload->sides[0].card;
    saved = *card;
    add_snapshot_disk(card->bus);
    hmp_ok(card->bus, "savevm half-done");
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
    card_check_working(card);
    hmp_ok(card->bus, "loadvm half-done");
    *card = saved;
    workload_end(workload);
}

static void test_connectx3_snapshot(void)
{
    HcaWorkload *workload;
    Hca *hca, saved;

    excuse_snapshot_leaks();
    workload = hca_workload_begin(false);
    g_unsetenv("LSAN_OPTIONS");
    hca = workload->hca;
    saved = *hca;
    add_snapshot_disk(hca->card->bus);
    hmp_ok(hca->card->bus, "savevm half-done");
    /* The rules outlast a reset, and the new QPs have the old numbers. */
    g_assert_null(bus_set(hca->card->bus, "faults", ""));
    hca_start(hca);
    hca_check_working(hca);
    hmp_ok(hca->card->bus, "loadvm half-done");
    *hca = saved;
    hca_workload_end(workload);
}

static void expect_refusal(Bus *target, const char *words)
{
    g_autofree char *path = path_of("log");
    g_autofree char *log = NULL;

    qtest_set_expected_status(qemu_state(target), EXIT_FAILURE);
    qtest_wait_qemu(qemu_state(target));
    bus_free(target);
    g_assert_true(g_file_get_contents(path, &log, NULL, NULL));
    if (!strstr(log, words)) {
        g_error("'%s' lacks '%s'", log, words);
    }
}

static void test_wrong_property(Card *card)
{
    BusConfig config = card->config;
    Bus *target;

    config.max_contexts = 64;
    target = target_new(config);
    start_live(card->bus, target);
    expect_refusal(target,
                   "card: properties: max-contexts is 64 here, and was 4");
    await_status(card->bus, "query-migrate", "failed");
    await_status(card->bus, "query-status", "running");
    card_check_working(card);
}

static void offer(Card *card, const uint8_t *stream, size_t size,
                  const char *words)
{
    g_autofree char *path = path_of("offered");
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    Bus *target = target_new(card->config);

    g_assert_true(g_file_set_contents_full(path, (const char *)stream, size,
                                           G_FILE_SET_CONTENTS_NONE, 0600,
                                           NULL));
    /* QEMU may be gone before it has answered. */
    qtest_qmp_send(qemu_state(target),
                   "{'execute': 'migrate-incoming', 'arguments': {'uri': %s}}",
                   uri);
    expect_refusal(target, words);
}

/* It has its length twice: before its magic, and after its version. */
static uint8_t *find_state(uint8_t *stream, size_t size)
{
    for (uint8_t *at = stream + 4; at + 16 < stream + size; at++) {
        if (!memcmp(at, "rdma-uet", 8) &&
            ldl_be_p(at - 4) == ldl_le_p(at + 12)) {
            return at;
        }
    }
    g_assert_not_reached();
}

/* What follows the core's state is fixed too, for later releases to read. */
static void check_section_end(const uint8_t *rest)
{
    enum {
        PCI = 4 + 4096 + 16,
        MSIX = 16 * RUET_MSIX_VECTORS + RUET_MSIX_VECTORS / 8,
        OWN = 4 + 1,
        SECTION_FOOTER = 0x7e,
    };

    g_assert_cmphex(rest[PCI + MSIX + OWN], ==, SECTION_FOOTER);
}

static void test_bad_streams(Card *card)
{
    g_autofree char *path = path_of("saved");
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    Peer *peer = peer_new(card, RUET_QPT_RC);
    g_autofree uint8_t *stream = NULL;
    uint32_t length;
    uint8_t *state;
    gsize size;

    qp_send(peer->qp, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    begin(card->bus, "migrate", uri);
    await_status(card->bus, "query-migrate", "completed");
    g_assert_true(g_file_get_contents(path, (char **)&stream, &size, NULL));
    state = find_state(stream, size);
    length = ldl_be_p(state - 4);
    check_section_end(state + length);

    offer(card, stream, state - stream + length / 2, "is cut short");
    state[length / 2] ^= 1;
    offer(card, stream, size, "card: the state does not match its checksum");
    stl_be_p(state - 4, UINT32_MAX);
    offer(card, stream, size, "passes max-host-memory");

    qmp_ok(card->bus, "{'execute': 'cont'}");
    peer_answer(peer, 0, SYNDROME_ACK);
    expect_send(peer->qp, 1, SUCCESS);
}

static void expect_announcement(Card *card, unsigned station, bool tagged)
{
    uint8_t mac[6];

    station_mac(station, mac);
    for (;;) {
        g_autoptr(GByteArray) frame = card_capture(card, 1);

        g_assert(frame);
        if (!memcmp(frame->data + sizeof(mac), mac, sizeof(mac)) &&
            lduw_be_p(frame->data + 12 + (tagged ? TAG_SIZE : 0)) ==
                ETHERTYPE_RARP) {
            g_assert_true(!tagged ||
                          lduw_be_p(frame->data + 14) == NETWORK_VLAN);
            return;
        }
    }
}

/* A second card, a masked interrupt, a pulled cable and a changed MAC. */
static void test_surroundings(void)
{
    struct ruet_cmd_set_port cmd = { 1, RUET_PORT_ENABLED,
                                     .mtu = cpu_to_le16(CARD_MTU) };
    struct ruet_cmd_query_port query = { .port = 2 };
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;
    g_autofree QPCIDevice *second = NULL;
    uint64_t memory[2];

    config.options = "-device rdma-uet,addr=" stringify(SECOND_SLOT);
    card = card_new(&config);
    second = qpci_device_find(qemu_device(card->bus)->bus,
                              QPCI_DEVFN(SECOND_SLOT, 0));
    memory[0] = qemu_bar(card->bus, RUET_BAR_MEMORY, NULL);
    memory[1] = qpci_iomap(second, RUET_BAR_MEMORY, NULL).addr;
    qpci_device_enable(second);
    for (int i = 0; i < 2; i++) {
        qtest_writel(qemu_state(card->bus), memory[i] + 5000, 0xca4d0 + i);
    }
    station_mac(77, cmd.mac);
    expect_ok(
        context_command(card->root, RUET_CMD_SET_PORT, &cmd, sizeof(cmd)));
    qemu_mask_vector(card->bus, CARD_EVENT_VECTOR, true);
    bus_set_link(card->bus, 2, false);
    expect_event(card->events, RUET_EVENT_PORT_CHANGE, 2);

    migrate(card);
    for (int i = 0; i < 2; i++) {
        g_assert_cmphex(qtest_readl(qemu_state(card->bus), memory[i] + 5000),
                        ==, 0xca4d0 + i);
    }
    expect_announcement(card, card_station(card, 1), false);
    expect_announcement(card, 77, false);
    expect_announcement(card, card_station(card, 1), true);
    g_assert_false(bus_take_interrupt(card->bus, CARD_EVENT_VECTOR));
    qemu_mask_vector(card->bus, CARD_EVENT_VECTOR, false);
    g_assert_true(bus_take_interrupt(card->bus, CARD_EVENT_VECTOR));
    g_assert_true(eq_idle(card->events));
    expect_ok(context_command(card->root, RUET_CMD_QUERY_PORT, &query,
                              sizeof(query)));
    g_assert_false(card->response.port.link_up);
}

static GBytes *ram_of(Card *card)
{
    void *ram = g_malloc(card->ram_used);

    bus_read(card->bus, bus_ram(card->bus), ram, card->ram_used);
    return g_bytes_new_take(ram, card->ram_used);
}

static void expect_quiet(Card *card)
{
    for (unsigned vector = 0; vector < RUET_MSIX_VECTORS; vector++) {
        g_assert_false(bus_take_interrupt(card->bus, vector));
    }
    g_assert_cmpuint(card_drain(card, 1), ==, 0);
}

/* A frame, a timer, a bottom half, a doorbell and a command all wait. */
static void test_stopped(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp, *doomed = qp_new(card->root, RUET_QPT_RC);
    struct ruet_command command = {
        .opcode = cpu_to_le16(RUET_CMD_CREATE_PD),
        .flags = cpu_to_le16(RUET_CMD_INTERRUPT),
    };
    g_autoptr(GBytes) before = NULL;
    g_autoptr(GBytes) after = NULL;

    doomed->attr.retry_count = 0;
    peer_attach(doomed, RUET_QPS_RTS);
    qp_send(doomed, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    qp_push_send(qp, &(Send){ .id = 2 });
    ring_store_index(qp->send);
    bus_write(card->bus,
              card->cmdq + card->producer % CARD_CMDQ_ENTRIES * sizeof(command),
              &command, sizeof(command));

    qmp_ok(card->bus, "{'execute': 'stop'}");
    before = ram_of(card);
    peer_send(peer, WRITE_ONLY, .addr = qp->mr->iova, .rkey = qp->mr->key,
              .dma_length = 8, .length = 8);
    context_doorbell(card->root, RUET_DB_SEND, qp->handle);
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, ++card->producer);
    bus_set_link(card->bus, 2, false);
    bus_advance(card->bus, 300 * MS);
    after = ram_of(card);
    g_assert_true(g_bytes_equal(before, after));
    expect_quiet(card);

    qmp_ok(card->bus, "{'execute': 'cont'}");
    expect_packet(peer, SEND_ONLY, 0);
    /* A timer that fires late runs on for as long again. */
    bus_advance(card->bus, 50 * MS);
    expect_send(doomed, 1, RETRY_EXC_ERR);
    expect_event(card->events, RUET_EVENT_PORT_CHANGE, 2);
    g_assert_true(mr_holds(qp->mr, 0, pattern(0), 8));
    g_assert_true(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
    g_assert_cmpuint(card_count(card, RUET_KIND_PD), ==, 2);
}

/* The interrupt that reports a failure waits too, and moves with the VM. */
static void test_stopped_failure(Card *card)
{
    qmp_ok(card->bus, "{'execute': 'stop'}");
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, 1000);
    expect_quiet(card);
    migrate(card);
    g_assert_false(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));

    qmp_ok(card->bus, "{'execute': 'cont'}");
    bus_settle(card->bus);
    g_assert_true(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);
}

static void remove_folder(void)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    const char *name;

    while ((name = g_dir_read_name(dir))) {
        g_autofree char *path = path_of(name);

        unlink(path);
    }
    rmdir(folder);
    g_free(folder);
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    folder = g_dir_make_tmp("rdma-uet-XXXXXX", NULL);
    g_test_add_func("/migration/live", test_live);
    g_test_add_func("/migration/snapshot", test_snapshot);
    g_test_add_func("/migration/surroundings", test_surroundings);
    g_test_add_data_func("/migration/connectx3/b0", NULL, test_connectx3_live);
    g_test_add_data_func("/migration/connectx3/managed", "",
                         test_connectx3_live);
    g_test_add_func("/migration/connectx3/snapshot", test_connectx3_snapshot);
    card_test("/migration/refused/property", test_wrong_property);
    card_test("/migration/refused/streams", test_bad_streams);
    card_test("/migration/stopped/quiet", test_stopped);
    card_test("/migration/stopped/failure", test_stopped_failure);
    status = g_test_run();
    remove_folder();
    return status;
}
