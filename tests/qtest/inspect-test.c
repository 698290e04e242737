/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reports that show a card's objects and errors to the host */
#include "qemu/osdep.h"
#include "driver/debug.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "driver/uet.h"

#define JOB 0xabcdef

static void test_card(Card *card)
{
    struct ruet_resp_query_usage usage = card_usage(card);

    expect_report(card, "state",
                  "{'state': 'running', 'commands': {'entries': %d, "
                  "'producer': %u, 'consumer': %u, 'stalled': false}}",
                  CARD_CMDQ_ENTRIES, card->producer, card->producer);
    expect_report(card, "usage",
                  "{'host-memory': %" PRIu64 ", 'objects': {'gids': 8, "
                  "'eqs': 1, 'pds': 1, 'qps': 0, 'pdcs': 0}}",
                  usage.host_memory);
    expect_object(card, "gids", card->gids[1][NETWORK_IPV6_VLAN],
                  "{'port': 2, 'index': %d, 'vlan': %d}", NETWORK_IPV6_VLAN,
                  NETWORK_VLAN);

    bus_set_link(card->bus, 2, false);
    bus_settle(card->bus);
    card_check_working(card);
    expect_report(card, "port-states",
                  "[{'port': 1, 'link': true, 'mtu': %d, 'window': 16, "
                  "'counters': {'loopback_packets': 6, 'icrc_errors': 0}}, "
                  "{'port': 2, 'link': false}]",
                  CARD_MTU);
    expect_report(card, "eqs",
                  "[{'async': true, 'vector': %d, "
                  "'ring': {'producer': 1, 'consumer': 0}}]",
                  CARD_EVENT_VECTOR);

    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    expect_report(card, "state", "{'state': 'reset'}");
    expect_report(card, "usage", "{'host-memory': 0}");
    expect_report(card, "contexts", "[{'handle': 0, 'objects': 0}]");
    expect_report(card, "qps", "[]");
}

static void test_objects(Card *card)
{
    Context *ctx = context_new(card);
    Objects o = objects_new(ctx);
    const uint32_t *h = o.handles;
    Qp *ud = qp_new(ctx, RUET_QPT_UD);
    uint32_t flow = flow_new(o.qp, .priority = 3, .flags = RUET_FLOW_DROP,
                             .value.dst_port = cpu_to_be16(0x1230),
                             .mask.dst_port = cpu_to_be16(0xfff0));

    expect_object(card, "contexts", ctx->handle, "{'doorbell-page': %u}",
                  ctx->page);
    expect_object(card, "pds", ctx->pd, "{'context': %u}", ctx->handle);
    expect_object(card, "mrs", h[RUET_KIND_MR],
                  "{'pd': %u, 'key': %u, 'iova': %" PRIu64 ", 'length': %d, "
                  "'access': ['local-write', 'remote-write', 'remote-read']}",
                  ctx->pd, o.qp->mr->key, o.qp->mr->iova, (int)QP_BUFFER_SIZE);
    expect_object(card, "mws", h[RUET_KIND_MW], "{'type': 1}");
    expect_object(card, "ahs", h[RUET_KIND_AH], "{'type': 'roce', 'port': 1}");
    expect_object(card, "wqs", h[RUET_KIND_WQ],
                  "{'state': 'READY', 'ring': {'producer': %d, 'consumer': 0}}",
                  SLOT_COUNT);
    expect_object(card, "rss-tables", h[RUET_KIND_RSS_TABLE],
                  "{'wqs': [%u], 'users': 1}", h[RUET_KIND_WQ]);
    expect_object(card, "qps", o.rss->handle,
                  "{'state': 'RESET', 'rss-table': %u}",
                  h[RUET_KIND_RSS_TABLE]);
    expect_object(card, "flows", flow,
                  "{'type': 'normal', 'priority': 3, 'drop': true, 'qp': %u, "
                  "'match': {'dst-port': '1230/fff0'}}",
                  o.qp->handle);
    expect_object(card, "flows", flow_new(o.qp, RUET_FLOW_MC_DEFAULT),
                  "{'type': 'mc-default'}");
    expect_object(card, "xrcds", xrcd_new(card), "{'context': 0, 'users': 0}");
    expect_object(card, "stat-sets",
                  context_create(card->root, RUET_CMD_CREATE_STAT_SET, NULL, 0),
                  "{'counters': {}}");

    srq_recv(o.srq, 0, (Sge){ 0 });
    expect_object(card, "srqs", h[RUET_KIND_SRQ],
                  "{'state': 'ok', 'ring': {'entries': 16, 'producer': 1}}");
    card_inject(card, 1,
                packet_build(&(Packet){ .data = pattern(0), .length = 50 }));
    expect_report(card, "flow-counters", "[{'packets': 1, 'bytes': 64}]");
    expect_ok(group_command(ud, RUET_CMD_ATTACH_GROUP, 1, NETWORK_IPV4));
    expect_report(card, "groups", "[{'qps': [%u]}]", ud->handle);

    expect_ok(context_close(ctx));
    expect_report(card, "qps", "[]");
}

#define expect_qp(qp, ...) \
    expect_object((qp)->ctx->card, "qps", (qp)->handle, __VA_ARGS__)

static void test_roce(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_RC);
    Peer *peer;

    qp->attr.sq_psn = PSN_MASK;
    qp->attr.rq_psn = 70;
    peer = peer_attach(qp, RUET_QPS_RTS);
    qp_recv(qp, .id = 1);
    peer_send(peer, SEND_ONLY, .psn = 70);
    qp_send(qp, RUET_OP_SEND, .sge = { mr_sge(qp->mr, 0, 3 * QP_PATH_MTU) });
    peer_answer(peer, PSN_MASK, SYNDROME_ACK);
    bus_advance(card->bus, 260 * MS);
    expect_qp(qp,
              "{'type': 'RC', 'state': 'RTS', 'port': 1, 'remote-qp': %d, "
              "'path-mtu': %d, 'recv': {'producer': 1, 'consumer': 1}, "
              "'send': {'producer': 1, 'consumer': 0, 'waits-for': 'ack'}, "
              "'requester': {'unacked-psn': 0, 'next-psn': 2, 'retries': 1}, "
              "'responder': {'expected-psn': 71, 'msn': 1}, 'counters': "
              "{'tx_packets': 5, 'rx_packets': 2, 'retransmits': 2}}",
              PEER_QPN, QP_PATH_MTU);

    peer_answer(peer, 0, SYNDROME_RNR | 1);
    expect_qp(qp, "{'send': {'waits-for': 'peer-receive'}, "
                  "'requester': {'timer-ns': 10000}}");
    bus_advance(card->bus, MS);
    expect_qp(qp, "{'send': {'waits-for': 'peer-receive'}, "
                  "'requester': {'next-psn': 1}}");

    context_doorbell(card->root, RUET_DB_CQ_ARM_SOLICITED, qp->recv_cq->handle);
    expect_object(card, "cqs", qp->recv_cq->handle,
                  "{'armed': 'solicited', 'state': 'ok', "
                  "'ring': {'producer': 1, 'consumer': 0}}");
    expect_recv(qp, 1, SUCCESS);
    expect_object(card, "cqs", qp->recv_cq->handle,
                  "{'ring': {'consumer': 1}}");
}

/* Looking must not wake the QP, or the fault would vanish under inspection. */
static void test_stuck(Card *card)
{
    Peer *peer = peer_attach(qp_new(card->root, RUET_QPT_RC), RUET_QPS_RTR);
    Qp *qp = peer_new(card, RUET_QPT_UC)->qp;

    qp_send(peer->qp, RUET_OP_SEND);
    bus_settle(card->bus);
    expect_qp(peer->qp, "{'state': 'RTR', 'send': {'waits-for': 'rts'}}");

    qp_push_send(qp, &(Send){ RUET_OP_SEND });
    ring_store_index(qp->send);
    for (int i = 0; i < 2; i++) {
        expect_qp(qp, "{'send': {'producer': 1, 'waits-for': 'doorbell'}}");
        bus_settle(card->bus);
    }
    ring_publish(qp->send);
    expect_send(qp, 0, SUCCESS);
}

static void test_uet(Card *card)
{
    uint32_t job = job_new(card, JOB);
    uint32_t key = job_key_new(card->root, job);
    Qp *from = ru_new(card->root, key, RUET_RU_ORDERED, .number = 0x1001);
    Qp *to = ru_new(card->root, key, .number = 0x2002);
    uint32_t ah = ru_ah_to(from, to);
    g_autoptr(QDict) pdc = NULL;
    uint32_t start;

    ru_send(from, RUET_OP_WRITE, .ah = ah);
    expect_send(from, 0, SUCCESS);
    card_faults(card, "drop");
    ru_send(from, RUET_OP_WRITE, .ah = ah);
    bus_settle(card->bus);

    pdc = card_find(card, "pdcs", "qp", from->handle);
    start = qdict_get_int(pdc, "start-psn");
    expect_json(
        qobject_ref(pdc),
        "{'role': 'initiator', 'mode': 'ROD', 'state': 'established', "
        "'job': %d, 'remote-qp': %u, 'messages': {'open': 1}, 'sender': "
        "{'unacked-psn': %u, 'next-psn': %u, 'in-flight': 1}}",
        JOB, to->number, start + 1, start + 2);
    expect_json(card_find(card, "pdcs", "id", qdict_get_int(pdc, "remote-id")),
                "{'role': 'target', 'receiver': {'expected-psn': %u}}",
                start + 1);
    expect_qp(from,
              "{'type': 'RU', 'ru-number': %u, 'job': %d, 'pdcs': [%d], "
              "'send': {'producer': 2, 'consumer': 1, 'waits-for': 'ack'}}",
              from->number, JOB, (int)qdict_get_int(pdc, "id"));
    expect_object(card, "jobs", job,
                  "{'job': %d, 'table-size': %d, 'addresses': 0, "
                  "'counters': {'uet_pdcs_opened': 2}}",
                  JOB, JOB_ADDRESSES);
    expect_object(card, "job-keys", key, "{'job': %d}", JOB);
    expect_object(card, "ahs", ah, "{'type': 'uet', 'remote-qp': %u}",
                  to->number);
}

static void test_errors(Card *card)
{
    g_autoptr(QList) kept = NULL;

    bus_advance(card->bus, 5 * MS);
    for (int i = 0; i < 3; i++) {
        bus_write_register(card->bus, RUET_REG_CONTROL, 9);
    }
    card_faults(card, "fatal");
    bus_write_register(card->bus, RUET_REG_CONTROL, RUET_CONTROL_RESET);
    expect_report(card, "errors",
                  "[{'serial': 1, 'kind': 'mistake', 'count': 3, "
                  "'time-ns': 5000000, 'text': 'CONTROL: unknown value 9'}, "
                  "{'serial': 2, 'kind': 'failure', 'count': 1}]");

    for (int value = 10; value < 110; value++) {
        bus_write_register(card->bus, RUET_REG_CONTROL, value);
    }
    kept = qobject_to(QList, bus_get(card->bus, "errors"));
    g_assert_cmpuint(qlist_size(kept), ==, 64);
    expect_json(qlist_pop(kept),
                "{'serial': 39, 'text': 'CONTROL: unknown value 46'}");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/inspect/card", test_card);
    card_test("/inspect/objects", test_objects);
    card_test("/inspect/roce", test_roce);
    card_test("/inspect/stuck", test_stuck);
    card_test("/inspect/uet", test_uet);
    card_test("/inspect/errors", test_errors);
    return g_test_run();
}
