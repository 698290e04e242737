/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: QP states, SRQs, and bad descriptors and doorbells */
#include "qemu/osdep.h"
#include "core/device.h"
#include "core/qp.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "fake/machine.h"

#define expect_state(qp, state) g_assert_cmpuint(hca_qp_state(qp), ==, state)
/* A field of the context that the last QUERY_QP has given */
#define expect_field(hca, offset, size, value) \
    g_assert_cmphex(hca_output(hca, 8 + (offset), size), ==, value)

static void test_query(Hca *hca)
{
    HcaQp *qp =
        hca_qp_new(hca, QP_RC, .port = 2, .psn = 0x123456,
                   .path = { PEER_STATION, 0xabcdef, NETWORK_IPV6_VLAN });
    HcaCommand change = hca_qp_command(qp, RTS2RTS_QP);
    HcaCommand rtr = hca_qp_command(qp, INIT2RTR_QP);

    expect_state(qp, 0);
    expect_state(hca_qp_start(qp), QP_RTS);
    expect_field(hca, 4, 4, HCA_PD);
    expect_field(hca, 8, 1, 3 << 5);
    expect_field(hca, 0x14, 4, 0xabcdef);
    expect_field(hca, 0x20, 1, 14 << 3 | 1);
    for (unsigned at = 0x21; at < 0x44; at++) {
        expect_field(hca, at, 1, rtr.mailbox[8 + at]);
    }
    expect_field(hca, 0x70, 4, 2 << 21 | 2 << 16 | 2 << 13);
    expect_field(hca, 0x78, 4, qp->psn);
    expect_field(hca, 0x90, 4, 2 << 21 | 7 << 13);
    expect_field(hca, 0x94, 4, 12 << 24 | qp->psn);

    /* Of all the fields that are zero, the mask names only the rights. */
    change.mailbox[3] = 7 << 1;
    g_assert_cmphex(hca_submit(hca, &change), ==, HCA_OK);
    expect_state(qp, QP_RTS);
    expect_field(hca, 0x90, 4, 2 << 21);
    expect_field(hca, 0x94, 4, 12 << 24 | qp->psn);
}

static void test_drain(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);
    HcaCommand retries = hca_qp_command(a, SQD2SQD_QP);

    hca_qp_modify(a, RTS2SQD_QP);
    hca_send(a, WQE_WRITE);
    hca_expect_no_cqe(a->send_cq);
    stl_be_p(retries.mailbox, 1 << 12);
    retries.mailbox[8 + 0x71] = 5;
    g_assert_cmphex(hca_submit(hca, &retries), ==, HCA_OK);
    expect_state(a, QP_SQD);
    expect_field(hca, 0x71, 1, 2 << 5 | 5);
    hca_qp_modify(a, SQD2RTS_QP);
    hca_expect_send(a, 0, CQE_OK);
}

static void test_send_error(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_UD, &b);

    hca_complete(a, CQE_LOCAL_PROTECTION, WQE_SEND, { { 0, 8, 0xbad } });
    expect_state(a, QP_SQ_ERROR);
    hca_complete(a, CQE_FLUSHED, WQE_SEND);
    hca_qp_modify(a, SQERR2RTS_QP);
    hca_recv(b, hca_sge(b->mr, 0, 40));
    hca_complete(a, CQE_OK, WQE_SEND);
    hca_expect_recv(b, 0, CQE_OK);
}

static void test_unsignaled(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    /* One doorbell is enough for a ring that is quite full. */
    for (unsigned lap = 1; lap <= 3; lap++) {
        for (unsigned i = 1; i <= a->sq.entries; i++) {
            HcaSend send = { WQE_WRITE, .unsignaled = i < a->sq.entries,
                             .bytes = pattern(lap + i), .length = 1,
                             .remote = hca_sge(b->mr, i, 0) };
            uint8_t wqe[HCA_MAX_WQE];

            hca_push_wqe(a, wqe, hca_build_wqe(a, &send, wqe));
        }
        hca_doorbell(a);
        hca_expect_send(a, lap * a->sq.entries - 1, CQE_OK);
        hca_expect_data(b->mr, 1, lap + 1, a->sq.entries);
    }
}

/* The sends wait for receives, so the test decides when each one completes. */
static void test_rest(Hca *hca)
{
    Bus *bus = hca->card->bus;
    HcaQp *a = hca_qp_new(hca, QP_RC, .sq = { .entries = 64 });
    HcaQp *b = hca_qp_new(hca, QP_RC);

    fake_core(bus)->config.yield_vcpus = true;
    hca_connect(a, b);
    hca_complete(a, CQE_OK, WQE_WRITE, { hca_sge(a->mr, 0, 16 * KiB) },
                 .remote = hca_sge(b->mr, 0, 0));
    for (int i = 1; i <= 16; i++) {
        g_assert_false(fake_resting(bus));
        hca_send(a, WQE_SEND);
    }
    for (int i = 1; i <= 8; i++) {
        bus_settle(bus);
        g_assert_true(fake_resting(bus));
        hca_recv(b, { 0 });
        bus_advance(bus, MS);
        hca_expect_send(a, i, CQE_OK);
    }
    g_assert_false(fake_resting(bus));
}

/* The CQE's index and the receive ring's counter have only 16 bits. */
static void test_counters_wrap(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_UC, &b);

    for (unsigned i = 0; i < UINT16_MAX + 20; i++) {
        hca_recv(b, { 0 });
        hca_complete(a, CQE_OK, WQE_SEND);
        hca_expect_recv(b, i, CQE_OK);
    }
}

/* No doorbell tells of a receive, yet a driver waits for it to be flushed. */
static void test_flush(Hca *hca)
{
    Bus *bus = hca->card->bus;
    HcaQp *qps[3];

    for (int i = 0; i < 3; i++) {
        qps[i] = hca_qp_start(hca_qp_new(hca, i ? QP_UD : QP_RAW));
        hca_recv(qps[i], { 0 });
        hca_qp_modify(qps[i], TO_ERR_QP);
        hca_expect_recv(qps[i], 0, CQE_FLUSHED);
    }
    for (int round = 1; round < 4; round++) {
        for (int i = 0; i < 3; i++) {
            hca_recv(qps[i], { 0 });
            bus_advance(bus, 50 * MS);
            hca_expect_recv(qps[i], round, CQE_FLUSHED);
            hca_complete(qps[i], CQE_FLUSHED, WQE_SEND, .bytes = pattern(0),
                         .length = 100);
        }
        bus_advance(bus, 10000 * MS);
    }
    for (int i = 0; i < 3; i++) {
        hca_qp_modify(qps[i], TO_RST_QP);
    }
    bus_advance(bus, 50 * MS);
    g_assert_cmpint(fake_deadline(bus), ==, RUET_NEVER);
}

static void test_retries(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);
    HcaQp *lonely =
        hca_qp_new(hca, QP_RC, .port = 2, .path = { PEER_STATION, 9 });

    hca_send(a, WQE_SEND);
    hca_send(hca_qp_start(lonely), WQE_SEND);
    bus_advance(hca->card->bus, 5000 * MS);
    hca_expect_send(a, 0, CQE_RNR_RETRIES);
    hca_expect_send(lonely, 0, CQE_RETRIES);

    /* Port 0 stands for both. */
    for (unsigned port = 0; port <= 2; port++) {
        hca_run(hca, DIAG_RPRT, port, 2);
        g_assert_cmpuint(hca_output(hca, 0x5c, 4), ==, port != 1);
        g_assert_cmpuint(hca_output(hca, 0x64, 4), ==, port != 2);
    }
}

static void test_srq(Hca *hca)
{
    static const uint16_t order[] = { 0, 6, 3, 7, 0, 3, 1 };
    HcaRing *srq = hca_srq_new(hca, 8, 0, NULL);
    HcaQp *senders[2], *receivers[2];

    for (int i = 0; i < 2; i++) {
        senders[i] = hca_qp_new(hca, QP_RC);
        receivers[i] = hca_qp_new(hca, QP_RC, .srq = srq);
        hca_connect(senders[i], receivers[i]);
    }
    for (size_t i = 0; i + 1 < ARRAY_SIZE(order); i++) {
        HcaMr *mr = receivers[0]->mr;

        hca_srq_post(srq, order[i], order[i + 1], hca_sge(mr, 0, 100));
        hca_complete(senders[i % 2], CQE_OK, WQE_SEND, .bytes = pattern(i),
                     .length = 100);
        hca_expect_recv(receivers[i % 2], order[i], CQE_OK);
        hca_expect_data(mr, 0, i, 100);
    }

    for (int i = 1; i <= 3; i++) {
        hca_srq_post(srq, i, i + 1, hca_sge(receivers[0]->mr, 0, 1));
    }
    hca_run(hca, ARM_SRQ, srq->number, .input = 2);
    for (int i = 0; i < 2; i++) {
        hca_expect_no_event(hca->events);
        hca_run(hca, QUERY_SRQ, srq->number);
        g_assert_cmpuint(hca_output(hca, 0x1c, 2), ==, 2);
        hca_complete(senders[0], CQE_OK, WQE_SEND);
    }
    hca_expect_event(hca->events, EVENT_SRQ_LIMIT, srq->number);
    hca_qp_modify(receivers[1], TO_ERR_QP);
    hca_expect_event(hca->events, EVENT_LAST_WQE, receivers[1]->number);
}

/* A list that loops, or leaves the ring, gives only as many as were posted. */
static void test_srq_loop(Hca *hca)
{
    HcaRing *srq = hca_srq_new(hca, 4, 0, NULL);
    HcaQp *a = hca_qp_new(hca, QP_UC), *b = hca_qp_new(hca, QP_UC, .srq = srq);

    hca_connect(a, b);
    for (int i = 0; i < 3; i++) {
        hca_srq_post(srq, 0, 0xfffc, hca_sge(b->mr, 0, 8));
    }
    for (int i = 0; i < 5; i++) {
        hca_complete(a, CQE_OK, WQE_SEND);
    }
    for (int i = 0; i < 3; i++) {
        hca_expect_recv(b, 0, CQE_OK);
    }
    hca_expect_no_cqe(b->recv_cq);

    /* Its counter cannot be more than a ring ahead. */
    srq->index += 100;
    hca_srq_post(srq, 0, 0, hca_sge(b->mr, 0, 8));
    hca_complete(a, CQE_OK, WQE_SEND);
    hca_expect_event(hca->events, EVENT_SRQ_FATAL, srq->number);
}

static void test_xrc(Hca *hca)
{
    HcaQp *a = hca_qp_new(hca, QP_XRC), *b = hca_qp_new(hca, QP_XRC, .xrcd = 5);
    HcaRing *srq;

    hca_connect(a, b);
    for (int i = 0; i < 2; i++) {
        HcaRing *cq = hca_cq_new(hca, 4, NULL, 0);
        HcaCqe cqe;

        srq = hca_srq_new(hca, 4, b->xrcd, cq);
        hca_srq_post(srq, 0, 1, hca_sge(b->mr, 0, 50));
        hca_complete(a, CQE_OK, WQE_SEND, .bytes = pattern(i), .length = 50,
                     .srq = srq->number);
        /* Bit 23 of the QP's number has a driver look for the SRQ's. */
        cqe = hca_cq_wait(cq);
        g_assert_cmphex(cqe.qpn, ==, b->number);
        g_assert_cmphex(cqe.source, ==, srq->number);
        hca_expect_data(b->mr, 0, i, 50);
    }
    srq = hca_srq_new(hca, 4, b->xrcd + 1, b->recv_cq);
    hca_srq_post(srq, 0, 1, hca_sge(b->mr, 0, 50));
    hca_complete(a, CQE_REMOTE_INVALID, WQE_SEND, .srq = srq->number);
}

/* RoCE has no masks, so the card takes only those that mean the whole word. */
static void test_masked_atomics(Hca *hca)
{
    for (int i = 0; i < 4; i++) {
        HcaQp *b, *a = hca_pair(hca, QP_RC, &b);
        bool swap = i % 2, whole = i < 2;
        uint8_t wqe[HCA_MAX_WQE];
        size_t size = hca_build_wqe(a,
                                    &(HcaSend){ WQE_FETCH_ADD,
                                                { hca_sge(a->mr, 0, 8) },
                                                .remote = hca_sge(b->mr, 0, 0),
                                                .swap_add = 9,
                                                .compare = !swap && !whole },
                                    wqe);
        uint64_t word;

        wqe[3] = swap ? 0x14 : 0x15;
        if (swap) {
            memcpy(wqe + 64, wqe + 48, 16);
            memset(wqe + 48, whole ? 0xff : 0x0f, 16);
            size += 16;
            wqe[7]++;
        }
        hca_push_wqe(a, wqe, size);
        hca_doorbell(a);
        hca_expect_send(a, 0, whole ? CQE_OK : CQE_LOCAL_OPERATION);
        hca_read(b->mr, 0, &word, sizeof(word));
        g_assert_cmpuint(le64_to_cpu(word), ==, whole ? 9 : 0);
    }
}

/* Each is a good request with two SGEs, and then with one field changed. */
static const struct {
    HcaQpType type;
    uint8_t opcode;
    uint8_t offset, size;
    uint32_t value;
    const char *words; /* in the log */
    uint8_t syndrome;  /* if not CQE_LOCAL_OPERATION */
} bad_requests[] = {
    { QP_RC, WQE_SEND, 3, 1, 0x1f, "no such opcode" },
    { QP_RC, WQE_SEND, 7, 1, 0, "passes its end" },
    { QP_RC, WQE_SEND, 7, 1, 17, "longer than its entries" },
    { QP_RC, WQE_SEND, 16, 4, 1U << 31 | 29, "passes its end" },
    { QP_RC, WQE_SEND, 16, 4, 1U << 31 | 12, "too much inline" },
    { QP_RC, WQE_SEND, 32, 4, 1U << 31 | 12, "follows a pointer" },
    { QP_RC, WQE_SEND, 20, 4, 0xbad, "no such key", CQE_LOCAL_PROTECTION },
    { QP_RC, WQE_SEND, 16, 4, 1 << 20, "outside", CQE_LOCAL_PROTECTION },
    { QP_RC, WQE_SEND, 3, 1, WQE_LSO, "flags" },
    { QP_RC, WQE_WRITE, 7, 1, 1, "passes its end" },
    { QP_RC, WQE_READ, 32, 4, 1U << 31 | 12, "in a read" },
    { QP_RC, WQE_FETCH_ADD, 7, 1, 2, "passes its end" },
    { QP_RC, WQE_BIND, 7, 1, 2, "passes its end" },
    { QP_RC, WQE_INVALIDATE, 7, 1, 2, "passes its end" },
    { QP_RC, WQE_SEND, 3, 1, WQE_REGISTER, "passes its end" },
    { QP_UC, WQE_SEND, 3, 1, WQE_READ, "opcode" },
    { QP_UD, WQE_SEND, 7, 1, 3, "passes its end" },
    { QP_UD, WQE_SEND, 16, 1, 2, "another PD or port" },
    { QP_UD, WQE_SEND, 19, 1, HCA_PD + 1, "another PD or port" },
    { QP_UD, WQE_SEND, 25, 1, 100, "no such GID" },
    { QP_MLX, WQE_SEND, 0, 0, 0, "RoCE" },
    { QP_RAW, WQE_LSO, 18, 2, 500, "passes its end" },
    { QP_RAW, WQE_SEND, 3, 1, WQE_WRITE, "opcode" },
};

static void test_bad_requests(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(bad_requests); i++) {
        g_autoptr(Hca) hca = hca_new(NULL);
        HcaQp *qp = hca_qp_start(
            hca_qp_new(hca, bad_requests[i].type, .path = { PEER_STATION, 9 }));
        HcaSge sge = hca_sge(qp->mr, 0, 64);
        uint8_t wqe[HCA_MAX_WQE];
        size_t size = hca_build_wqe(qp,
                                    &(HcaSend){ bad_requests[i].opcode,
                                                { sge, sge },
                                                .bytes = pattern(0) },
                                    wqe);

        g_test_message("%zu: %s", i, bad_requests[i].words);
        if (bad_requests[i].size) {
            stn_be_p(wqe + bad_requests[i].offset, bad_requests[i].size,
                     bad_requests[i].value);
        }
        hca_push_wqe(qp, wqe, size);
        hca_doorbell(qp);
        expect_mistake(hca->card, bad_requests[i].words);
        hca_expect_send(qp, 0, bad_requests[i].syndrome ?: CQE_LOCAL_OPERATION);
        g_assert_cmpuint(card_drain(hca->card, 1), ==, 0);
        hca_check_working(hca);
    }
}

static void test_too_many_pointers(Hca *hca)
{
    HcaQp *qp = hca_qp_start(hca_qp_new(hca, QP_RAW, .sq = { .entries = 32 }));
    uint8_t wqe[HCA_MAX_WQE];

    hca_build_wqe(qp, &(HcaSend){ WQE_SEND }, wqe);
    for (wqe[7] = 1; wqe[7] <= 33; wqe[7]++) {
        hca_put_sge(wqe + 16 * (size_t)wqe[7], hca_sge(qp->mr, 0, 2));
    }
    hca_push_wqe(qp, wqe, 16 * (size_t)wqe[7]);
    hca_doorbell(qp);
    hca_expect_send(qp, 0, CQE_LOCAL_OPERATION);
    /* The next request starts after all of that one's blocks. */
    g_assert_cmpuint(hca_complete(qp, CQE_FLUSHED, WQE_SEND).index, ==, 9);
}

static void test_doorbell_pages(Hca *hca)
{
    static const uint32_t others[] = { 0, KERNEL_PAGE, USER_PAGE + 1, 255 };
    HcaQp *qp =
        hca_qp_start(hca_qp_new(hca, QP_UC, .path = { PEER_STATION, 9 }));
    HcaRing *cq = qp->send_cq;

    hca_complete(qp, CQE_OK, WQE_SEND);
    cq->index--;
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        qp->page = cq->page = others[i];
        hca_cq_arm(cq, ARM_ANY);
        hca_send(qp, WQE_SEND);
        expect_mistake(hca->card, "its page is 129");
    }
    /* Nor does a process's page reach an EQ. */
    bus_write_doorbell(hca->card->bus, USER_PAGE * HCA_PAGE + DOORBELL_EQ,
                       1U << 31);
    expect_mistake(hca->card, "has no doorbell");
    hca_expect_no_event(hca->events);
    g_assert_cmpuint(card_drain(hca->card, 1), ==, 1);

    qp->page = USER_PAGE;
    hca_doorbell(qp);
    g_assert_cmpuint(card_drain(hca->card, 1), ==, ARRAY_SIZE(others));
}

/* A CPU that fills each entry again as soon as the card is done with it */
static void refill(void *opaque)
{
    HcaQp *qp = opaque;
    const RuetQp *card_qp = ruet_object_by_number(fake_core(qp->hca->card->bus),
                                                  RUET_KIND_QP, qp->number);
    HcaSend send = { WQE_SEND, .unsignaled = true };
    uint8_t wqe[HCA_MAX_WQE];

    while (card_qp && qp->sq.index - card_qp->sq.index < qp->sq.entries) {
        hca_push_wqe(qp, wqe, hca_build_wqe(qp, &send, wqe));
    }
}

static void test_endless_ring(Hca *hca)
{
    HcaQp *qp =
        hca_qp_start(hca_qp_new(hca, QP_UC, .path = { PEER_STATION, 9 }));
    Bus *bus = hca->card->bus;

    refill(qp);
    fake_between_dma(bus, refill, qp);
    for (int run = 0; run < 20; run++) {
        uint32_t before = qp->sq.index;

        hca_doorbell(qp);
        fake_step(bus, fake_now(bus));
        g_assert_cmpuint(qp->sq.index - before, >, 0);
        g_assert_cmpuint(qp->sq.index - before, <=, 512);
    }
    hca_qp_modify(qp, TO_RST_QP);
    fake_between_dma(bus, NULL, NULL);
    hca_check_working(hca);
}

/* Memory that a queue was given goes away. */
static void test_lost_memory(Hca *hca)
{
    Bus *bus = hca->card->bus;
    HcaQp *b, *a = hca_pair(hca, QP_UC, &b);

    fake_fail_dma(bus, b->rq.record, 4);
    hca_complete(a, CQE_OK, WQE_SEND);
    hca_expect_event(hca->events, EVENT_QP_FATAL, b->number);

    fake_fail_dma(bus, a->sq.buffer.base, a->sq.buffer.size);
    hca_send(a, WQE_SEND);
    hca_expect_event(hca->events, EVENT_QP_FATAL, a->number);
    hca_check_working(hca);

    fake_fail_dma(bus, hca->events->buffer.base, HCA_PAGE);
    bus_set_link(bus, 1, false);
    bus_settle(bus);
    g_assert_true(hca_failed(hca));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/queues/qp/query", test_query);
    hca_test("/queues/qp/drain", test_drain);
    hca_test("/queues/qp/send-error", test_send_error);
    hca_test("/queues/qp/unsignaled", test_unsignaled);
    hca_test("/queues/qp/flush", test_flush);
    hca_test("/queues/qp/retries", test_retries);
    hca_test("/queues/qp/masked-atomics", test_masked_atomics);
    hca_test("/queues/srq/list", test_srq);
    hca_test("/queues/srq/loop", test_srq_loop);
    hca_test("/queues/srq/xrc", test_xrc);
    hca_test("/queues/bad/pointers", test_too_many_pointers);
    hca_test("/queues/bad/lost-memory", test_lost_memory);
    /* The log and rests do not migrate, and the others would take too long. */
    if (!getenv("RDMA_UET_MIGRATE")) {
        hca_test("/queues/qp/counters-wrap", test_counters_wrap);
        hca_test("/queues/qp/rest", test_rest);
        g_test_add_func("/queues/bad/requests", test_bad_requests);
        hca_test("/queues/bad/doorbell-pages", test_doorbell_pages);
        hca_test("/queues/bad/endless-ring", test_endless_ring);
    }
    return g_test_run();
}
