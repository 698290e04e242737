/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injected faults of the card itself: commands, queues, interrupts */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/peer.h"
#include "driver/steering.h"
#include "driver/uet.h"
#include "fake/machine.h"

static enum ruet_status create_pd(Card *card)
{
    return context_command(card->root, RUET_CMD_CREATE_PD, NULL, 0);
}

/* Does not wait for the answer. */
static void submit(Card *card, enum ruet_opcode opcode)
{
    struct ruet_command command = { .opcode = cpu_to_le16(opcode) };

    card_post(card, &command, 1);
}

static uint32_t unanswered(Card *card)
{
    bus_settle(card->bus);
    return card->producer -
           bus_read_register(card->bus, RUET_REG_CMDQ_CONSUMER);
}

static void restart(Card *card)
{
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_start(card);
}

static void test_fail(Card *card)
{
    uint32_t pds = card_count(card, RUET_KIND_PD);

    card_faults(card, "fail-command:command=CREATE_PD:nth=2+"
                      "fail-command:command=create-pd:nth=3:status=dma");
    expect_ok(create_pd(card));
    card_usage(card);
    expect_status(create_pd(card), RUET_ERR_NO_RESOURCES);
    g_assert_cmpuint(card_handle(card), ==, 0);
    expect_status(create_pd(card), RUET_ERR_DMA);
    expect_ok(create_pd(card));
    g_assert_cmpuint(card_count(card, RUET_KIND_PD), ==, pds + 2);
    expect_report(card, "fault-counts",
                  "[{'matched': 4, 'fired': 1}, {'matched': 4, 'fired': 1}]");
}

static void test_outlasts_reset(Card *card)
{
    card_faults(card, "fail-command:command=any:nth=2");
    expect_ok(create_pd(card));
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    card_enable(card);
    expect_status(create_pd(card), RUET_ERR_NO_RESOURCES);
    expect_ok(create_pd(card));
}

static void test_stall_for_a_time(Card *card)
{
    uint32_t pds = card_count(card, RUET_KIND_PD);

    card_faults(card, "stall-command:command=CREATE_PD:time=2ms");
    submit(card, RUET_CMD_CREATE_PD);
    submit(card, RUET_CMD_QUERY_USAGE);
    submit(card, RUET_CMD_CREATE_PD);
    bus_advance(card->bus, 2 * MS - 1);
    g_assert_cmpuint(unanswered(card), ==, 3);
    bus_advance(card->bus, 1);
    g_assert_cmpuint(unanswered(card), ==, 1);
    bus_advance(card->bus, 2 * MS);
    g_assert_cmpuint(card_count(card, RUET_KIND_PD), ==, pds + 2);
    expect_report(card, "fault-counts", "[{'matched': 2, 'fired': 2}]");
}

static void test_stall_for_good(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    card_faults(card, "stall-command:nth=1");
    submit(card, RUET_CMD_CREATE_PD);
    bus_advance(card->bus, 10000 * MS);
    g_assert_null(bus_set(card->bus, "fault-add", "ecn"));
    g_assert_cmpuint(unanswered(card), ==, 1);
    expect_report(card, "state", "{'commands': {'stalled': true}}");
    qp_send(peer->qp, RUET_OP_SEND);
    expect_packet(peer, SEND_ONLY, 0);

    g_assert_null(bus_set(card->bus, "fault-remove", "stall-command:nth=1"));
    g_assert_cmpuint(unanswered(card), ==, 0);

    card_faults(card, "stall-command:nth=1:time=1s");
    submit(card, RUET_CMD_CREATE_PD);
    restart(card);
    card_check_working(card);
}

static void test_lose_interrupt(Card *card)
{
    card_faults(card, "lose-interrupt:vector=2+lose-interrupt:vector=%d:nth=1",
                CARD_EVENT_VECTOR);
    bus_set_link(card->bus, 1, false);
    expect_event(card->events, RUET_EVENT_PORT_CHANGE, 1);
    g_assert_false(bus_take_interrupt(card->bus, CARD_EVENT_VECTOR));
    bus_set_link(card->bus, 1, true);
    g_assert_true(bus_take_interrupt(card->bus, CARD_EVENT_VECTOR));
    expect_report(card, "fault-counts",
                  "[{'matched': 0}, {'matched': 2, 'fired': 1}]");
}

/* The VM may be stopped when the rule is set, and then no DMA is allowed. */
static void test_qp_error_at_once(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_RC)->qp;
    g_autofree char *rule = g_strdup_printf("qp-error:qp=%u", qp->handle);
    g_autofree char *error = NULL;
    uint64_t dma;

    qp_send(qp, RUET_OP_SEND, .id = 1);
    qp_recv(qp, .id = 2);
    bus_settle(card->bus);
    dma = fake_dma_count(card->bus);
    g_assert_null(bus_set(card->bus, "faults", rule));
    g_assert_cmpuint(fake_dma_count(card->bus), ==, dma);
    expect_qp_event(qp, QP_FATAL);
    expect_send(qp, 1, FLUSH_ERR);
    expect_recv(qp, 2, FLUSH_ERR);

    /* It strikes once, whatever becomes of the other rules. */
    qp_reset(qp);
    error = bus_set(card->bus, "fault-add", rule);
    g_assert_nonnull(strstr(error, "RESET"));
    qp_raise(qp, RUET_QPS_RTS);
    g_assert_null(bus_set(card->bus, "fault-add", "ecn"));
    bus_settle(card->bus);
    expect_qp_state(qp, RTS);
    expect_fault_count(card, 0, "fired", 1);
}

static void test_qp_error_other_types(Card *card)
{
    Qp *ru = ru_new(card->root, job_key_new(card->root, job_new(card, 1)));
    Qp *wq = wq_new_ready(card->root);

    flow_new(rss_qp_new(card->root, rss_table_new(card->root, &wq, 1), RSS_ALL,
                        rss_key));
    card_faults(card, "qp-error:qp=%u+qp-error:qp=%u", ru->handle, wq->handle);
    expect_qp_event(ru, QP_FATAL);
    expect_qp_event(wq, WQ_FATAL);
    expect_recv(wq, 0, FLUSH_ERR);
}

static void test_qp_error_at_packet(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    card_faults(card, "qp-error:nth=2");
    qp_send(qp, RUET_OP_SEND, .sge = { mr_sge(qp->mr, 0, 4 * QP_PATH_MTU) });
    expect_qp_event(qp, QP_FATAL);
    expect_send(qp, 0, FLUSH_ERR);
    g_assert_cmpuint(card_drain(card, 1), ==, 2);

    peer = peer_new(card, RUET_QPT_RC);
    card_faults(card, "qp-error:dir=rx:nth=1");
    peer_send(peer, SEND_ONLY, .dest_qpn = 0x7777);
    expect_fault_count(card, 0, "matched", 0);
    peer_send(peer, SEND_ONLY);
    expect_qp_event(peer->qp, QP_FATAL);
    expect_silence(peer);
}

static void test_cq_overrun(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_UC)->qp;

    card_faults(card, "cq-overrun:cq=%u+cq-overrun:cq=%u:nth=2",
                qp->recv_cq->handle, qp->send_cq->handle);
    expect_event(card->events, RUET_EVENT_CQ_ERROR, qp->recv_cq->handle);
    qp_send(qp, RUET_OP_SEND, .id = 1);
    expect_send(qp, 1, SUCCESS);
    qp_send(qp, RUET_OP_SEND, .id = 2);
    expect_event(card->events, RUET_EVENT_CQ_ERROR, qp->send_cq->handle);
    expect_qp_event(qp, QP_FATAL);
    g_assert_true(cq_idle(qp->send_cq));
}

static void expect_failed(Card *card)
{
    bus_settle(card->bus);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);
    g_assert_true(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
    restart(card);
    bus_settle(card->bus);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RUNNING);
}

static void test_fatal(Card *card)
{
    g_autofree char *error = NULL;
    Qp *qp;

    card_faults(card, "fatal");
    error = bus_set(card->bus, "faults", "fatal");
    g_assert_nonnull(strstr(error, "no driver has the card running"));
    expect_failed(card);

    card_faults(card, "fatal:command=QUERY_UET:nth=1");
    submit(card, RUET_CMD_QUERY_UET);
    g_assert_cmpuint(unanswered(card), ==, 1);
    expect_failed(card);

    qp = peer_new(card, RUET_QPT_RC)->qp;
    card_faults(card, "fatal:nth=3");
    qp_send(qp, RUET_OP_SEND, .sge = { mr_sge(qp->mr, 0, 8 * QP_PATH_MTU) });
    expect_failed(card);
    g_assert_cmpuint(card_drain(card, 1), ==, 2);
    card_check_working(card);

    /* What the card could not do any more is nobody's mistake. */
    expect_report(
        card, "errors", "[{'text': %s}, {'text': %s}, {'text': %s}]",
        "the card has failed: fault rule 'fatal'",
        "the card has failed: fault rule 'fatal:command=QUERY_UET:nth=1'",
        "the card has failed: fault rule 'fatal:nth=3'");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/device-faults/fail", test_fail);
    card_test("/device-faults/outlasts-reset", test_outlasts_reset);
    card_test("/device-faults/stall/for-a-time", test_stall_for_a_time);
    card_test("/device-faults/stall/for-good", test_stall_for_good);
    card_test("/device-faults/lose-interrupt", test_lose_interrupt);
    card_test("/device-faults/qp-error/at-once", test_qp_error_at_once);
    card_test("/device-faults/qp-error/other-types", test_qp_error_other_types);
    card_test("/device-faults/qp-error/at-packet", test_qp_error_at_packet);
    card_test("/device-faults/cq-overrun", test_cq_overrun);
    card_test("/device-faults/fatal", test_fatal);
    return g_test_run();
}
