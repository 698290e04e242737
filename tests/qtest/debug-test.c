/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults through QEMU's command line and monitor, and what QEMU's log shows */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/qemu.h"
#include "driver/steering.h"
#include "driver/uet.h"

#define FRAMES 64
#define RULES  "drop:rate=20%+duplicate:rate=20%+corrupt:rate=20%"

/* All the bytes that reach the wire when a card sends FRAMES frames. */
static GByteArray *survivors(Card *card)
{
    Packet packet = packet_between(1, PEER_STATION, NETWORK_IPV4);
    GByteArray *all = g_byte_array_new();
    Qp *qp = raw_qp_new(card->root, 1);
    uint64_t count;

    for (packet.src_port = 0; packet.src_port < FRAMES; packet.src_port++) {
        g_autoptr(GByteArray) frame = packet_build(&packet);

        raw_send(qp, frame, 0);
    }
    expect_fault_count(card, 0, "matched", FRAMES);
    for (unsigned rule = 0; rule < 3; rule++) {
        g_assert_cmpuint(fault_count(card, rule, "fired"), >, 0);
    }
    count =
        FRAMES - fault_count(card, 0, "fired") + fault_count(card, 1, "fired");
    while (count--) {
        g_autoptr(GByteArray) frame = card_capture(card, 1);

        g_assert_nonnull(frame);
        g_byte_array_append(all, frame->data, frame->len);
    }
    return all;
}

static GByteArray *from_command_line(unsigned seed)
{
    g_autofree char *properties =
        g_strdup_printf("faults=%s,fault-seed=%u", RULES, seed);
    BusConfig config = BUS_DEFAULTS;
    g_autoptr(Card) card = NULL;

    config.properties = properties;
    card = card_new(&config);
    expect_report(card, "faults", "%s", RULES);
    expect_report(card, "fault-seed", "%u", seed);
    return survivors(card);
}

static void test_seed(Card *card)
{
    g_autoptr(GByteArray) first = from_command_line(1);
    g_autoptr(GByteArray) other = from_command_line(2);
    g_autoptr(GByteArray) again = NULL;

    bus_advance(card->bus, 123 * MS);
    bus_set_fault_seed(card->bus, 1);
    card_faults(card, "%s", RULES);
    again = survivors(card);
    g_assert_cmpmem(again->data, again->len, first->data, first->len);
    g_assert_true(other->len != first->len ||
                  memcmp(other->data, first->data, first->len));
}

static void expect_error(Card *card, const char *property, const char *value,
                         const char *word)
{
    g_autofree char *error = bus_set(card->bus, property, value);

    g_assert_nonnull(error);
    g_test_message("%s", error);
    g_assert_nonnull(strstr(error, word));
}

static void test_wrong_arguments(Card *card)
{
    QTestState *qts = qemu_state(card->bus);
    g_autoptr(QDict) error = NULL;

    bus_set_fault_seed(card->bus, 5);
    card_faults(card, "ecn");
    g_assert_null(bus_set(card->bus, "fault-add", "drop+duplicate"));
    g_assert_null(bus_set(card->bus, "fault-remove", "drop"));

    expect_error(card, "faults", "fatal+drop:rate=7", "'drop:rate=7': rate");
    expect_error(card, "fault-add", "jam", "'jam'");
    expect_error(card, "fault-remove", "drop", "'drop': it is not set");
    expect_error(card, "fault-seed", "many", "fault-seed");
    expect_error(card, "qps", "none", "qps");
    error = qtest_qmp_assert_failure_ref(
        qts,
        "{'execute': 'qom-set', 'arguments': {'path': %s, "
        "'property': 'faults', 'value': 1}}",
        QEMU_DEVICE_ID);
    g_assert_nonnull(strstr(qdict_get_str(error, "desc"), "faults"));

    expect_report(card, "faults", "'ecn+duplicate'");
    expect_report(card, "fault-seed", "5");
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RUNNING);
}

static void test_stopped_and_reset(Card *card)
{
    QTestState *qts = qemu_state(card->bus);
    Qp *qp = raw_qp_new(card->root, 1);
    struct ruet_eqe eqe;

    qtest_qmp_assert_success(qts, "{'execute': 'stop'}");
    card_faults(card, "qp-error:qp=%u+fail-command:nth=1", qp->handle);
    expect_object(card, "qps", qp->handle, "{'state': 'RTS'}");
    g_assert_false(eq_poll(card->events, &eqe));
    qtest_qmp_assert_success(qts, "{'execute': 'cont'}");
    expect_qp_event(qp, QP_FATAL);

    qtest_system_reset(qts);
    qemu_configure(card->bus);
    card_enable(card);
    expect_status(context_command(card->root, RUET_CMD_CREATE_PD, NULL, 0),
                  RUET_ERR_NO_RESOURCES);
    expect_report(card, "fault-counts", "[{'fired': 1}, {'fired': 1}]");
}

/* Turns on what "-D FILE -d guest_errors" and, if asked, "-trace" would. */
static char *start_log(Card *card, bool trace)
{
    QTestState *qts = qemu_state(card->bus);
    char *path;

    close(g_file_open_tmp("rdma-uet-log-XXXXXX", &path, NULL));
    g_free(qtest_hmp(qts, "logfile %s", path));
    g_free(
        qtest_hmp(qts, "log guest_errors%s", trace ? ",trace:rdma_uet_*" : ""));
    return path;
}

static char *finish_log(Card *card, char *path)
{
    char *text;

    bus_settle(card->bus);
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    unlink(path);
    g_free(path);
    return text;
}

static void test_guest_errors(Card *card)
{
    Qp *a = qp_new(card->root, RUET_QPT_RC), *b = qp_new(card->root, a->type);
    char *path = start_log(card, false);
    g_autofree char *want = g_strdup_printf(
        "rdma-uet: QP 0x%x: rkey 0xbad, read of 8 bytes at 0x10: no such key\n"
        "rdma-uet: QP 0x%x: rkey 0xbad, READ of 8 bytes at 0x10: the peer "
        "denies access\n",
        b->handle, a->handle);
    g_autofree char *got = NULL;

    card_check_working(card);
    qp_connect(a, b);
    qp_send(a, RUET_OP_READ, .sge = { mr_sge(a->mr, 0, 8) },
            .remote = { .addr = 0x10, .key = 0xbad });
    expect_send(a, 0, REM_ACCESS_ERR);
    got = finish_log(card, path);
    g_assert_cmpstr(got, ==, want);
}

/* The log has lines that end in these, in this order.  '*' is as in a shell. */
static void G_GNUC_PRINTF(3, 4)
    expect_trace(Card *card, char *path, const char *fmt, ...)
{
    g_autofree char *log = finish_log(card, path);
    g_auto(GStrv) lines = g_strsplit(log, "\n", 0);
    g_autofree char *text = NULL;
    g_auto(GStrv) wanted = NULL;
    char **line = lines;
    va_list ap;

    va_start(ap, fmt);
    text = g_strdup_vprintf(fmt, ap);
    va_end(ap);

    wanted = g_strsplit(text, "\n", 0);
    for (char **want = wanted; *want; want++, line++) {
        g_autofree char *pattern = g_strconcat("*rdma_uet_", *want, NULL);

        while (*line && !g_pattern_match_simple(pattern, *line)) {
            line++;
        }
        if (!*line) {
            g_error("no '%s' in its turn in\n%s", *want, log);
        }
    }
}

static void test_trace_roce(Card *card)
{
    Ring *eq = eq_new(card, 8, 2, 0);
    Qp *a =
        qp_new(card->root, RUET_QPT_RC, .send_cq = cq_new(card->root, 8, eq));
    Qp *b = qp_new(card->root, RUET_QPT_RC);
    char *path;

    qp_connect(a, b);
    qp_recv_at(b, 8, 0, 100);
    context_doorbell(card->root, RUET_DB_CQ_ARM, a->send_cq->handle);
    path = start_log(card, true);
    qp_send(a, .id = 7, .sge = { mr_sge(a->mr, 0, 64) });
    expect_send(a, 7, SUCCESS);
    expect_trace(card, path,
                 "doorbell page 0 offset 0x0 handle 0x%x\n"
                 "send_fetch QP 0x%x index 0 id 7 opcode 0 length 64\n"
                 "roce_request QP * id 7 psn 0x000000 packets 1\n"
                 "roce_send QP * opcode 0x04 psn 0x000000 length 64\n"
                 "transmit port 1 *\n"
                 "roce_receive QP 0x%x opcode 0x04 psn 0x000000 length 64\n"
                 "recv_fetch QP * index 0 id 8 length 100\n"
                 "completion CQ * id 8 opcode 0x80 status 0 length 64\n"
                 "roce_send QP * opcode 0x11 psn 0x000000 length 0\n"
                 "roce_response QP * psn 0x000000 syndrome 0x1f\n"
                 "send_done QP 0x%x id 7 status 0\n"
                 "completion CQ 0x%x * id 7 opcode 0x0 status 0 length 64\n"
                 "event EQ * event 0 *\n"
                 "interrupt vector 2",
                 a->handle, a->handle, b->handle, a->handle,
                 a->send_cq->handle);
}

static void test_trace_uet(Card *card)
{
    uint32_t key = job_key_new(card->root, job_new(card, 1));
    Qp *a = ru_new(card->root, key), *b = ru_new(card->root, key);
    uint32_t ah = ru_ah_to(a, b);
    char *path;

    qp_recv_at(b, 8, 0, 100);
    card_faults(card, "drop:nth=1");
    path = start_log(card, true);
    ru_send(a, .id = 7, .ah = ah, .sge = { mr_sge(a->mr, 0, 64) });
    bus_advance(card->bus, 250 * MS);
    expect_send(a, 7, SUCCESS);
    expect_trace(card, path,
                 "doorbell page 0 offset 0x0 handle 0x%x\n"
                 "send_fetch QP 0x%x index 0 id 7 opcode 0 length 64\n"
                 "pdc_open PDC * initiator 1 *\n"
                 "ses_start QP * id 7 PDC * message 1 psn *\n"
                 "pds_send PDC * type 2 * length 64\n"
                 "fault drop:nth=1 at match 1\n"
                 "pds_timeout PDC * strikes 0\n"
                 "pds_send PDC * type 2 * length 64\n"
                 "pds_receive PDC * type 2 * length 64\n"
                 "recv_fetch QP * id 8 length 100\n"
                 "ses_execute PDC * message 1 QP 0x%x opcode 5 * code 0x01\n"
                 "completion CQ * id 8 opcode 0x80 status 0 length 64\n"
                 "pds_receive PDC * type 8 *\n"
                 "send_done QP 0x%x id 7 status 0\n"
                 "completion CQ * id 7 opcode 0x0 status 0 length 64",
                 a->handle, a->handle, b->handle, a->handle);
}

static void test_trace_refusals(Card *card)
{
    Qp *a = qp_new(card->root, RUET_QPT_RC), *b = qp_new(card->root, a->type);
    char *path;

    qp_connect(a, b);
    path = start_log(card, true);
    bus_write_register(card->bus, RUET_REG_VERSION, 0);
    context_doorbell(card->root, RUET_DB_SEND, 0xbad);
    g_assert_cmpint(context_destroy(card->root, RUET_KIND_PD, 0xbad), ==,
                    RUET_ERR_HANDLE);
    qp_send(a, RUET_OP_READ, .sge = { mr_sge(a->mr, 0, 8) },
            .remote = { .addr = 0x10, .key = 0xbad });
    expect_send(a, 0, REM_ACCESS_ERR);
    a = qp_new(card->root, RUET_QPT_RC);
    qp_connect(a, qp_new(card->root, a->type));
    qp_send(a, .sge = { { .length = 8, .key = 0xbad } });
    expect_send(a, 0, LOC_PROT_ERR);
    expect_trace(card, path,
                 "refuse_register register 0x0 cannot be written\n"
                 "refuse_doorbell context 0x0 has no QP 0xbad\n"
                 "refuse_command DESTROY: context 0x0 has no PD 0xbad\n"
                 "refuse_packet QP * rkey 0xbad*: no such key\n"
                 "refuse_request QP * lkey 0xbad*: no such key");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/debug/faults/seed", test_seed);
    card_test("/debug/faults/wrong-arguments", test_wrong_arguments);
    card_test("/debug/faults/stopped-and-reset", test_stopped_and_reset);
    card_test("/debug/log/guest-errors", test_guest_errors);
    card_test("/debug/log/trace-roce", test_trace_roce);
    card_test("/debug/log/trace-uet", test_trace_uet);
    card_test("/debug/log/trace-refusals", test_trace_refusals);
    return g_test_run();
}
