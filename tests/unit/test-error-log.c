/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each mistake is logged once, and each failure leaves its reason */
#include "qemu/osdep.h"
#include "core/device.h"
#include "driver/debug.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "fake/machine.h"
#include "fake/uet-peer.h"

/* Empties the log into lines that start "M " for a mistake, or else "F ". */
static char *take_log(Card *card, unsigned *mistakes)
{
    RuetErrors *errors = &fake_core(card->bus)->errors;
    GString *text = g_string_new(NULL);

    bus_settle(card->bus);
    g_assert_cmpuint(errors->total, <=, RUET_KEPT_ERRORS);
    *mistakes = 0;
    for (const RuetError *e = errors->entries; errors->total;
         errors->total--, e++) {
        for (uint64_t i = 0; i < e->count; i++) {
            g_string_append_printf(text, "%s%c %s", text->len ? "\n" : "",
                                   e->mistake ? 'M' : 'F', e->text);
            *mistakes += e->mistake;
        }
    }
    memset(errors, 0, sizeof(*errors));
    return g_string_free(text, false);
}

/* A '*' stands for anything within a line. */
static void G_GNUC_PRINTF(2, 3) expect_log(Card *card, const char *fmt, ...)
{
    g_autofree char *got = take_log(card, &(unsigned){ 0 });
    g_autofree char *want = NULL;
    g_auto(GStrv) got_lines = g_strsplit(got, "\n", 0);
    g_auto(GStrv) want_lines = NULL;
    va_list ap;

    va_start(ap, fmt);
    want = g_strdup_vprintf(fmt, ap);
    va_end(ap);

    want_lines = g_strsplit(want, "\n", 0);
    if (g_strv_length(got_lines) != g_strv_length(want_lines) ||
        !g_pattern_match_simple(want, got)) {
        g_error("wanted\n%s\ngot\n%s", want, got);
    }
}

static void expect_mistakes(Card *card, unsigned want, const char *what,
                            size_t byte)
{
    unsigned mistakes;
    g_autofree char *log = take_log(card, &mistakes);

    if (mistakes != want) {
        g_error("%s, byte %zu: wanted %u mistakes in\n%s", what, byte, want,
                log);
    }
}

/* A command that is refused logs one line, and one that succeeds none. */
static void test_any_command(Card *card)
{
    Context *ctx = context_new(card);
    uint32_t job = job_new(card, 1), key = job_key_new(ctx, job);
    struct ruet_uet_address address = ru_address(2, 1, NETWORK_IPV4, 0);
    Qp *ru = ru_new(ctx, key);
    Region region = region_new(ctx, .key = 5, .length = 100);
    Objects o = objects_new(ctx);
    bool seen[UINT8_MAX] = { 0 };
    guint count;

    ru_ah(ctx, address);
    expect_ok(job_address(card, RUET_CMD_SET_JOB_ADDRESS, job, 0, &address));
    expect_ok(region_attach(ru, &region.mr));
    expect_ok(region_detach(ru, &region.mr));
    expect_ok(srq_set_limit(o.srq, 1));
    expect_ok(ring_resize(o.srq, RUET_KIND_SRQ, 32));
    expect_ok(cq_moderate(o.qp->send_cq, 1, 1));
    expect_ok(group_command(qp_new(ctx, RUET_QPT_UD), RUET_CMD_ATTACH_GROUP, 1,
                            NETWORK_IPV4));
    qp_raise(qp_new(ctx, RUET_QPT_RC), RUET_QPS_RTR);
    expect_ok(context_destroy(ctx, RUET_KIND_MW, o.handles[RUET_KIND_MW]));
    expect_log(card, "%s", "");

    for (count = card->history->len; count--;) {
        struct ruet_command good =
            g_array_index(card->history, struct ruet_command, count);
        g_autofree char *what =
            g_strdup_printf("command 0x%x", le16_to_cpu(good.opcode));

        if (seen[le16_to_cpu(good.opcode)]) {
            continue;
        }
        seen[le16_to_cpu(good.opcode)] = true;
        /* Another opcode would make for many mistakes at once. */
        for (size_t i = 2 * sizeof(good); i-- > 2 * sizeof(good.opcode);) {
            struct ruet_command command = good;

            ((uint8_t *)&command)[i / 2] ^= i % 2 ? 0xe0 : 0x02;
            command.done = 0;
            expect_mistakes(card, card_submit(card, &command) != RUET_OK, what,
                            i / 2);
        }
    }
}

static void test_command_texts(Card *card)
{
    struct ruet_cmd_query_port query = { .port = 1, .reserved[2] = 7 };
    Qp *qp = qp_new(card->root, RUET_QPT_RC);

    context_command(card->root, RUET_CMD_QUERY_PORT, &query, sizeof(query));
    expect_log(card, "M QUERY_PORT: reserved[2] 0x7: must be zero");
    context_command(card->root, RUET_CMD_CREATE_PD, &query, sizeof(query));
    expect_log(card, "M CREATE_PD: body[0] 0x1: must be zero");
    context_command(card->root, 0x77, NULL, 0);
    expect_log(card, "M unknown command 0x77");
    qp_modify(qp, RUET_QPS_INIT, BIT(30));
    expect_log(card,
               "M MODIFY_QP: mask 0x40000001: bits 0x40000000 must be zero");
    qp_modify(qp, RUET_QPS_RTS, 0);
    expect_log(card,
               "M MODIFY_QP: QP 0x%x: state 3: no transition from RESET to RTS",
               qp->handle);
    context_destroy(card->root, RUET_KIND_CQ, qp->send_cq->handle);
    expect_log(card, "M DESTROY: CQ 0x%x has 1 users", qp->send_cq->handle);
    context_doorbell(card->root, RUET_DB_SEND, 0x777);
    expect_log(card, "M context 0x0 has no QP 0x777");
}

/* A request that fails at once logs one line, on each type of QP. */
static void test_any_request(Card *card)
{
    Qp *qps[] = {
        peer_new(card, RUET_QPT_RC)->qp,
        peer_new(card, RUET_QPT_UC)->qp,
        peer_new(card, RUET_QPT_UD)->qp,
        raw_qp_new(card->root, 1),
        far_new(card, 0)->qp,
    };
    unsigned failures = 0;

    for (unsigned n = 0; n < ARRAY_SIZE(qps); n++) {
        Qp *qp = qps[n];
        uint32_t ah = qp->type == RUET_QPT_RU ?
                          ru_ah(card->root, ru_address(PEER_STATION, 1, 0, 0)) :
                          qp_new_ah(qp);

        for (size_t i = 0; i < 8 * (sizeof(struct ruet_send_wqe) + 16); i++) {
            SendEntry entry = send_entry(
                &(Send){ .ah = ah, .sge = { mr_sge(qp->mr, 0, 64) } });
            uint64_t lost = port_stat(card, 1, TX_DROP_TRUNCATED) +
                            port_stat(card, 1, TX_DROP_OVERSIZED);
            struct ruet_cqe cqe;
            bool failed;

            ((uint8_t *)&entry)[i / 8] ^= BIT(i % 8);
            ring_push(qp->send, &entry, sizeof(entry));
            ring_publish(qp->send);
            bus_settle(card->bus);
            failed = cq_poll(qp->send_cq, &cqe) && cqe.status;
            lost = port_stat(card, 1, TX_DROP_TRUNCATED) +
                   port_stat(card, 1, TX_DROP_OVERSIZED) - lost;
            failures += failed;
            expect_mistakes(card, failed || lost, "send", i / 8);
            qp_reset(qp);
            if (qp->type == RUET_QPT_RU) {
                expect_ok(qp_modify(qp, RUET_QPS_RTS, 0));
            } else {
                qp_raise(qp, RUET_QPS_RTS);
            }
        }
    }
    g_assert_cmpuint(failures, >, 500);
}

/* These are allowed, but are seldom what the program meant. */
static void test_likely_mistakes(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_RC)->qp;

    qp_send(qp, RUET_OP_FETCH_ADD, .sge = { mr_sge(qp->mr, 0, 16) });
    expect_log(card, "M QP *: atomic of 16 bytes: only 8 are used");

    qp = peer_new(card, RUET_QPT_UD)->qp;
    qp_send(qp, .ah = qp_new_ah(qp), .sge = { mr_sge(qp->mr, 0, 4097) });
    expect_log(card, "M QP *: datagram of 4097 bytes: the MTU is 4096");

    card_set_port(card, 1, RUET_PORT_ENABLED, 1500);
    qp = qp_new(card->root, RUET_QPT_RC);
    qp->attr.path_mtu = 4;
    peer_attach(qp, RUET_QPS_RTS);
    expect_log(card, "M MODIFY_QP: QP *: path MTU 2048: the port carries 1024");
}

static void test_local(Card *card)
{
    Qp *qp = peer_new(card, RUET_QPT_RC)->qp;
    Sge sge = mr_sge(qp->mr, QP_BUFFER_SIZE - 4, 5);

    qp_send(qp, RUET_OP_READ, .id = 7, .sge = { sge });
    expect_log(card,
               "M QP 0x%x: lkey 0x%x, write of 5 bytes at 0x%" PRIx64
               ": outside the key's 65536 bytes at 0x%" PRIx64 "\n"
               "F QP 0x%x goes from RTS to ERR: READ request 7 has met "
               "LOC_PROT_ERR",
               qp->handle, sge.key, sge.addr, qp->mr->iova, qp->handle);

    qp = peer_new(card, RUET_QPT_UD)->qp;
    qp_send(qp, RUET_OP_WRITE);
    expect_log(card, "M QP *: opcode 2, flags 0x1: not for a UD QP\n"
                     "F QP * goes from RTS to SQE: * LOC_QP_OP_ERR");

    qp = peer_new(card, RUET_QPT_RC)->qp;
    qp->send->index = 1000;
    ring_publish(qp->send);
    expect_log(card,
               "M QP 0x%x: driver_index 1000: must be 0 to 64\n"
               "F QP * to ERR: a ring is unusable",
               qp->handle);

    qp = peer_new(card, RUET_QPT_RC)->qp;
    fake_fail_dma(card->bus, qp->mr->pages.base, qp->mr->pages.size);
    qp_send(qp, .sge = { mr_sge(qp->mr, 0, 9) });
    expect_log(card,
               "M MR 0x%x: DMA read of 9 bytes at 0x* failed\n"
               "F QP * LOC_PROT_ERR",
               qp->mr->handle);

    qp =
        qp_new(card->root, RUET_QPT_UC, .send_cq = cq_new(card->root, 1, NULL));
    peer_attach(qp, RUET_QPS_RTS);
    qp_send(qp, RUET_OP_SEND);
    qp_send(qp, RUET_OP_SEND);
    expect_log(card,
               "M CQ 0x%x: overrun: all 1 entries await polling\n"
               "F CQ * has failed: it was overrun\n"
               "F QP * to ERR: its CQ has failed",
               qp->send_cq->handle);
}

static void test_responder(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    peer_send(peer, WRITE_ONLY, .addr = 0x1000, .rkey = 0xbad, .dma_length = 4,
              .length = 4);
    expect_log(
        card,
        "M QP 0x%x: rkey 0xbad, write of 4 bytes at 0x1000: no such key\n"
        "F QP * to ERR: it has refused PSN 0x000000 as an access error",
        peer->qp->handle);

    peer = peer_new(card, RUET_QPT_RC);
    peer_send(peer, SEND_LAST, .length = 4);
    expect_log(card, "M QP *: the peer's opcode 0x02, PSN 0x000000, 4 bytes: "
                     "opcode out of order\nF QP * as an invalid request");

    peer = peer_new(card, RUET_QPT_RC);
    qp_recv_at(peer->qp, 3, 0, 10);
    peer_send(peer, SEND_ONLY, .length = 12);
    expect_log(card, "M QP *: receive of 10 bytes: the message has 12 or more\n"
                     "F QP * to ERR: receive 3 has met LOC_LEN_ERR");

    peer = peer_new(card, RUET_QPT_UD);
    peer_send(peer, UD + SEND_ONLY, .qkey = 5);
    expect_log(card, "M QP *: Q_Key 0x5 from QP 0x%x: must be 0x%x", PEER_QPN,
               QP_QKEY);
}

static void test_requester(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);
    Qp *qp = peer->qp;

    qp_send(qp, RUET_OP_WRITE, .sge = { mr_sge(qp->mr, 0, 8) },
            .remote = PEER_MEMORY);
    bus_settle(card->bus);
    peer_answer(peer, 0, NAK_REMOTE_ACCESS);
    expect_log(card, "M QP *: rkey 0x99aabbcc, WRITE of 8 bytes at "
                     "0x1122334455660000: the peer denies access\n"
                     "F QP * WRITE request 0 has met REM_ACCESS_ERR");

    peer = peer_new(card, RUET_QPT_RC);
    qp_send(peer->qp, RUET_OP_SEND);
    bus_settle(card->bus);
    peer_answer(peer, 0, NAK_INVALID_REQUEST);
    expect_log(card, "M QP *: SEND of 0 bytes: the peer refuses it with "
                     "REM_INV_REQ_ERR\nF QP * REM_INV_REQ_ERR");

    peer = peer_new(card, RUET_QPT_RC);
    qp_send(peer->qp, RUET_OP_SEND);
    bus_advance(card->bus, 10000 * MS);
    expect_log(
        card,
        "F QP *: PSN 0x000000 to QP 0x%x at *.%d: no ACK after 7 retries\n"
        "F QP * RETRY_EXC_ERR",
        PEER_QPN, PEER_STATION);

    qp = qp_new(card->root, RUET_QPT_RC);
    qp->attr.rnr_retry = 2;
    qp_connect(qp, qp_new(card->root, RUET_QPT_RC));
    qp_send(qp, RUET_OP_SEND);
    bus_advance(card->bus, 10 * MS);
    expect_log(card, "F QP *: no receive posted after 2 retries\n"
                     "F QP * RNR_RETRY_EXC_ERR");
}

/* Both ends are on one card here, so each mistake has the lines of both. */
static void test_uet(Card *card)
{
    uint32_t key = job_key_new(card->root, job_new(card, 9));
    Qp *from = ru_new(card->root, key), *to = ru_new(card->root, key);
    Sge data = mr_sge(from->mr, 0, 20000), word = mr_sge(from->mr, 0, 8);
    uint32_t ah = ru_ah_to(from, to);
    Mr *mr = mr_new(card->root, 100, ACCESS_ATOMIC);

    ru_send(from, RUET_OP_WRITE, .ah = ah, .sge = { data }, .key = 0xbad);
    expect_log(
        card,
        "M QP 0x%x: job 9, key 0xbad, 20000 bytes at 0x0: no such key *\n"
        "M QP 0x%x: WRITE of 20000 bytes to QP 0x%x of job 9, key 0xbad "
        "at 0x0: the target answers: no such key",
        to->handle, from->handle, to->number);

    ru_send(from, .ah = ru_ah(card->root, ru_address(1, 0x777, 0, 0)));
    expect_log(card, "M PDC *: the peer's opcode 5 to QP 0x777 of job 9, *: no "
                     "such QP\nM QP *: SEND *: the target answers: no such QP");

    ru_send(from, RUET_OP_FETCH_ADD, .ah = ah, .sge = { word }, .key = mr->key,
            .addr = mr->iova + MR_ALIGNED + 1);
    expect_log(card, "M PDC *: an atomic must be aligned to its type\n"
                     "M QP *: FETCH_ADD *: an atomic must be aligned *");

    qp_recv_at(to, 0, 0, 10);
    ru_send(from, .ah = ah, .sge = { data });
    expect_log(card, "M QP *: receive of 10 bytes: the message has 20000\n"
                     "M QP *: longer than the receive");

    ru_send(from, .addr_index = 3);
    expect_log(card, "M job 9: address 3 is empty");

    card_faults(card, "drop");
    ru_send(from, RUET_OP_WRITE, .ah = ah);
    bus_advance(card->bus, 5000 * MS);
    expect_log(card,
               "F PDC * from QP 0x%x to * fails with RETRY_EXC_ERR: no "
               "retry has made progress",
               from->handle);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/error-log/any-command", test_any_command);
    card_test("/error-log/command-texts", test_command_texts);
    card_test("/error-log/any-request", test_any_request);
    card_test("/error-log/likely-mistakes", test_likely_mistakes);
    card_test("/error-log/local", test_local);
    card_test("/error-log/responder", test_responder);
    card_test("/error-log/requester", test_requester);
    card_test("/error-log/uet", test_uet);
    return g_test_run();
}
