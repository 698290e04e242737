/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: EQs, CQs and asynchronous events */
#include "qemu/osdep.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "fake/machine.h"

#define VECTOR 3
#define US     1000

/* A QP whose every send gives @cq a completion at once. */
static HcaQp *sender(HcaRing *cq)
{
    return hca_qp_start(
        hca_qp_new(cq->hca, QP_UC, .send_cq = cq, .path = { PEER_STATION, 9 }));
}

static void complete(HcaQp *qp, unsigned count)
{
    while (count--) {
        hca_send(qp, WQE_SEND);
        bus_settle(qp->hca->card->bus);
    }
}

#define expect_interrupt(hca, fired) \
    g_assert_cmpint(bus_take_interrupt((hca)->card->bus, VECTOR), ==, fired)

static void raise_event(HcaQp *qp)
{
    hca_cq_arm(qp->send_cq, ARM_ANY);
    hca_complete(qp, CQE_OK, WQE_SEND);
}

static void test_eq_arming(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 4, VECTOR);
    HcaQp *qp = sender(hca_cq_new(hca, 4, eq, 0));

    for (int lap = 0; lap < 5; lap++) {
        raise_event(qp);
        expect_interrupt(hca, true);
        raise_event(qp);
        expect_interrupt(hca, false);

        /* The second event is still there when the driver arms. */
        hca_expect_event(eq, EVENT_COMPLETION, qp->send_cq->number);
        expect_interrupt(hca, true);
        hca_eq_wait(eq);
        hca_eq_update(eq, false);
        raise_event(qp);
        expect_interrupt(hca, false);
        hca_expect_event(eq, EVENT_COMPLETION, qp->send_cq->number);
        expect_interrupt(hca, false);
    }
}

/* Events wait for room, and none is lost or overwritten. */
static void test_eq_full(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 2, VECTOR);
    HcaQp *qps[5];

    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        qps[i] = sender(hca_cq_new(hca, 4, eq, 0));
        raise_event(qps[i]);
    }
    /* A consumer index that cannot be right makes no room. */
    eq->index += 3;
    hca_eq_update(eq, true);
    eq->index -= 3;
    for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
        bus_advance(hca->card->bus, 100 * MS);
        hca_expect_event(eq, EVENT_COMPLETION, qps[i]->send_cq->number);
    }
    hca_expect_no_event(eq);
}

static void test_cq_arming(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 4, VECTOR), *cq = hca_cq_new(hca, 4, eq, 0);
    HcaQp *qp = sender(cq);
    Bus *bus = hca->card->bus;

    complete(qp, 1);
    hca_expect_no_event(eq);
    /* The CQ is past the doorbell's index. */
    hca_cq_arm(cq, ARM_ANY);
    hca_expect_event(eq, EVENT_COMPLETION, cq->number);
    complete(qp, 1);
    hca_expect_no_event(eq);
    hca_cq_wait(cq);
    hca_cq_wait(cq);

    /* A 32-bit guest writes the doorbell in halves. */
    bus_write_doorbell(bus, cq->page * HCA_PAGE + DOORBELL_CQ,
                       ARM_ANY << 24 | cq->number);
    bus_write_doorbell(bus, cq->page * HCA_PAGE + DOORBELL_CQ + 4, cq->index);
    hca_expect_no_event(eq);
    complete(qp, 1);
    hca_expect_event(eq, EVENT_COMPLETION, cq->number);
}

static void test_solicited(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 4, VECTOR), *cq = hca_cq_new(hca, 8, eq, 0);
    HcaQp *a = hca_qp_new(hca, QP_RC),
          *b = hca_qp_new(hca, QP_RC, .recv_cq = cq);

    hca_connect(a, b);
    hca_cq_arm(cq, ARM_SOLICITED);
    for (int solicited = 0; solicited <= 1; solicited++) {
        hca_expect_no_event(eq);
        hca_recv(b, { 0 });
        hca_complete(a, CQE_OK, WQE_SEND, .flags = solicited * WQE_SOLICITED);
    }
    hca_expect_event(eq, EVENT_COMPLETION, cq->number);
}

static void test_moderation(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 4, VECTOR), *cq = hca_cq_new(hca, 8, eq, 0);
    uint8_t context[64] = { [0x11] = 100, [0x13] = 3 };
    HcaQp *qp = sender(cq);

    hca_run(hca, MODIFY_CQ, cq->number, 1, MAILBOX(context));
    hca_cq_arm(cq, ARM_ANY);
    complete(qp, 2);
    hca_expect_no_event(eq);
    complete(qp, 1);
    hca_expect_event(eq, EVENT_COMPLETION, cq->number);

    for (int i = 0; i < 3; i++) {
        hca_cq_wait(cq);
    }
    hca_cq_arm(cq, ARM_ANY);
    complete(qp, 1);
    bus_advance(hca->card->bus, 99 * US);
    hca_expect_no_event(eq);
    bus_advance(hca->card->bus, 1 * US);
    hca_expect_event(eq, EVENT_COMPLETION, cq->number);
}

/* Each size is reached at another point of a lap, with completions unpolled. */
static void test_resize(Hca *hca)
{
    static const uint32_t sizes[] = { 256, 4, 8, 4, 1024, 16 };
    HcaRing *cq = hca_cq_new(hca, 4, NULL, 0);
    HcaQp *qp = sender(cq);
    uint16_t next = 0;

    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        complete(qp, i % 3);
        g_assert_cmphex(hca_cq_resize(cq, sizes[i]), ==, HCA_OK);
        for (int n = 0; n < 7; n++) {
            complete(qp, 1);
            while (next < qp->sq.index) {
                hca_expect_send(qp, next++, CQE_OK);
            }
            hca_expect_no_cqe(cq);
        }
    }
    complete(qp, 6);
    g_assert_cmphex(hca_cq_resize(cq, 4), ==, HCA_BAD_SIZE);
    hca_expect_send(qp, next, CQE_OK);
}

static uint64_t timestamp(HcaCqe cqe)
{
    uint64_t low = lduw_be_p(cqe.bytes + 0x1d);

    return ((uint64_t)(uint32_t)ldl_be_p(cqe.bytes + 0xc) + !low) << 16 | low;
}

static void test_timestamps(Hca *hca)
{
    HcaQp *qp = sender(hca_cq_new(hca, 4, NULL, CQ_TIMESTAMPS));
    Bus *bus = hca->card->bus;
    uint64_t mhz;

    hca_run(hca, QUERY_HCA);
    mhz = hca_output(hca, 0xc, 2);
    g_assert_cmpuint(mhz, >, 0);
    /* The second comes when the low half is zero, which is a special case. */
    for (int i = 0; i < 2; i++) {
        bus_advance(bus, i ? 65536 * US - fake_now(bus) : 12345 * US);
        g_assert_cmpuint(timestamp(hca_complete(qp, CQE_OK, WQE_SEND)), ==,
                         fake_now(bus) * mhz / US);
    }
}

static void test_overrun(Hca *hca)
{
    HcaRing *cq = hca_cq_new(hca, 4, NULL, 0);
    HcaQp *qp = sender(cq);

    complete(qp, 5);
    g_assert_cmphex(
        hca_expect_event(hca->events, EVENT_CQ_ERROR, cq->number).bytes[0xf],
        ==, 1);
    hca_expect_event(hca->events, EVENT_QP_FATAL, qp->number);
    for (int i = 0; i < 4; i++) {
        hca_expect_send(qp, i, CQE_OK);
    }
    g_assert_cmphex(hca_cq_resize(cq, 16), ==, HCA_BAD_RESOURCE_STATE);
}

static void test_link(Hca *hca)
{
    for (int up = 0; up <= 1; up++) {
        bus_set_link(hca->card->bus, 2, up);
        g_assert_cmpuint(
            hca_expect_event(hca->events, EVENT_PORT_CHANGE, 2).subtype, ==,
            up ? 4 : 1);
        g_assert_true(bus_take_interrupt(hca->card->bus, ASYNC_VECTOR));
        hca_run(hca, QUERY_PORT, 2);
        g_assert_cmpint(hca_output(hca, 0, 1) >> 7, ==, up);
    }
}

static void test_qp_events(Hca *hca)
{
    HcaQp *a = hca_qp_new(hca, QP_RC), *b = hca_qp_new(hca, QP_RC);
    HcaCommand drain;

    hca_connect(a, b);
    hca_qp_modify(b, TO_RST_QP);
    hca_qp_modify(b, RST2INIT_QP);
    hca_qp_modify(b, INIT2RTR_QP);
    hca_complete(a, CQE_OK, WQE_WRITE);
    hca_expect_event(hca->events, EVENT_ESTABLISHED, b->number);

    drain = hca_qp_command(a, RTS2SQD_QP);
    drain.modifier |= 1U << 31;
    g_assert_cmphex(hca_submit(hca, &drain), ==, HCA_OK);
    hca_expect_event(hca->events, EVENT_SQ_DRAINED, a->number);
    hca_qp_modify(a, SQD2RTS_QP);

    hca_complete(a, CQE_REMOTE_ACCESS, WQE_WRITE, { hca_sge(a->mr, 0, 8) });
    hca_expect_event(hca->events, EVENT_ACCESS_ERROR, b->number);

    a = hca_pair(hca, QP_RC, &b);
    hca_complete(a, CQE_REMOTE_INVALID, WQE_FETCH_ADD, { hca_sge(a->mr, 0, 8) },
                 .remote = hca_sge(b->mr, 4, 0));
    hca_expect_event(hca->events, EVENT_INVALID_REQUEST, b->number);
}

/* The rules name objects by the driver's numbers. */
static void test_fault_rules(Hca *hca)
{
    HcaRing *eq = hca_eq_new(hca, 4, VECTOR);
    HcaQp *qp = sender(hca_cq_new(hca, 4, eq, 0));

    card_faults(hca->card, "lose-interrupt:vector=%d", VECTOR);
    raise_event(qp);
    hca_expect_event(eq, EVENT_COMPLETION, qp->send_cq->number);
    expect_interrupt(hca, false);

    card_faults(hca->card, "qp-error:qp=%u", qp->number);
    hca_expect_event(hca->events, EVENT_QP_FATAL, qp->number);
    g_assert_cmpuint(hca_qp_state(qp), ==, QP_ERROR);
    card_faults(hca->card, "cq-overrun:cq=%u", qp->recv_cq->number);
    hca_expect_event(hca->events, EVENT_CQ_ERROR, qp->recv_cq->number);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/events/eq/arming", test_eq_arming);
    hca_test("/events/eq/full", test_eq_full);
    hca_test("/events/cq/arming", test_cq_arming);
    hca_test("/events/cq/solicited", test_solicited);
    hca_test("/events/cq/moderation", test_moderation);
    hca_test("/events/cq/resize", test_resize);
    hca_test("/events/cq/timestamps", test_timestamps);
    hca_test("/events/cq/overrun", test_overrun);
    hca_test("/events/link", test_link);
    hca_test("/events/qp", test_qp_events);
    /* Rules do not migrate. */
    if (!getenv("RDMA_UET_MIGRATE")) {
        hca_test("/events/fault-rules", test_fault_rules);
    }
    return g_test_run();
}
