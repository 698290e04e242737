/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Test driver of -device connectx3: a card in the middle of its work */
#include "qemu/osdep.h"
#include "connectx3-workload.h"
#include "debug.h"

#define SIZE   9000
#define XRCD   3
#define VECTOR 5

static const HcaPath group = { .group = 9,
                               .network = NETWORK_IPV6,
                               .v1 = true };

void hca_check_working(Hca *hca)
{
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);

    hca_fill(a->mr, 0, 0, SIZE);
    hca_recv(b, hca_sge(b->mr, 0, SIZE));
    hca_complete(a, CQE_OK, WQE_SEND, { hca_sge(a->mr, 0, SIZE) });
    g_assert_cmpuint(hca_expect_recv(b, 0, CQE_OK).length, ==, SIZE);
    hca_expect_data(b->mr, 0, 0, SIZE);
    g_assert_false(hca_failed(hca));
}

static void create_reliable(HcaWorkload *w)
{
    Hca *hca = w->hca;
    HcaQp **qps = w->qps;

    w->eq = hca_eq_new(hca, 4, VECTOR);
    qps[HCA_RC_A] = hca_qp_new(hca, QP_RC, .psn = PSN_MASK - 5,
                               .path = { .network = NETWORK_IPV6_VLAN });
    qps[HCA_RC_B] = hca_qp_new(hca, QP_RC, .port = 2, .page = KERNEL_PAGE,
                               .psn = PSN_MASK - 5,
                               .recv_cq = hca_cq_new(hca, 4, w->eq, 0));
    hca_connect(qps[HCA_RC_A], qps[HCA_RC_B]);

    qps[HCA_XRC_A] = hca_qp_new(hca, QP_XRC, .path = { .v1 = true });
    qps[HCA_XRC_B] = hca_qp_new(hca, QP_XRC, .port = 2, .xrcd = XRCD);
    hca_connect(qps[HCA_XRC_A], qps[HCA_XRC_B]);
    w->srq = hca_srq_new(hca, 8, XRCD, qps[HCA_XRC_B]->recv_cq);
}

static void create_unreliable(HcaWorkload *w)
{
    Hca *hca = w->hca;
    HcaQp **qps = w->qps, *rss;
    uint8_t mac[6];

    qps[HCA_UD_A] = hca_qp_start(hca_qp_new(hca, QP_UD));
    qps[HCA_UD_B] = hca_qp_start(hca_qp_new(hca, QP_UD, .port = 2));
    hca_attach_group(qps[HCA_UD_B], &group);

    qps[HCA_RAW_A] = hca_qp_start(hca_qp_new(hca, QP_RAW));
    qps[HCA_WQ_B] = hca_qp_start(hca_qp_new(hca, QP_RAW, .port = 2));
    rss = hca_qp_new(hca, QP_RAW, .port = 2,
                     .rss = { qps[HCA_WQ_B]->number, 0, 0x3f, pattern(0) });
    station_mac(card_station(hca->card, 2), mac);
    hca_attach_mac(hca_qp_start(rss), mac);

    qps[HCA_FAILED] = hca_qp_start(hca_qp_new(hca, QP_UD));
    hca_qp_modify(qps[HCA_FAILED], TO_ERR_QP);
}

static void create_keys(HcaWorkload *w)
{
    HcaQp *b = w->qps[HCA_RC_B];

    w->fast = hca_memory(w->hca, SIZE, 12);
    w->fast->key = hca_fast_new(w->hca, 4) + 1;
    hca_complete(b, CQE_OK, WQE_REGISTER, .key = w->fast->key,
                 .memory = w->fast,
                 .rights = MPT_LOCAL_WRITE | MPT_REMOTE_WRITE);
    w->window = hca_window_new(w->hca, 2) + 1;
    hca_complete(b, CQE_OK, WQE_BIND, .key = w->window, .type_2 = true,
                 .remote = hca_sge(b->mr, SIZE, SIZE),
                 .rights = MPT_REMOTE_READ);
    w->lent = hca_mr_new(w->hca, SIZE, MPT_LOCAL_WRITE);
    w->lent_entry = hca_mpt_address(w->hca, w->lent->key);
    hca_run(w->hca, HW2SW_MPT, key_index(w->lent->key), 1);
}

HcaWorkload *hca_workload_begin(bool managed_steering)
{
    HcaWorkload *w = g_new0(HcaWorkload, 1);
    BusConfig config = HCA_DEFAULTS;
    HcaQp *a, *b, *xrc;

    config.cable = true;
    w->hca = hca_new_cold(&config);
    w->hca->managed_steering = managed_steering;
    hca_start(w->hca);
    create_reliable(w);
    create_unreliable(w);
    create_keys(w);

    a = w->qps[HCA_RC_A];
    b = w->qps[HCA_RC_B];
    xrc = w->qps[HCA_XRC_A];
    hca_fill(a->mr, 0, 0, 2 * SIZE);
    hca_fill(b->mr, SIZE, 100, SIZE);
    hca_fill(xrc->mr, 0, 200, SIZE);
    hca_recv(b, hca_sge(b->mr, 0, SIZE));
    hca_cq_arm(b->recv_cq, ARM_ANY);
    hca_srq_post(w->srq, 0, 5, hca_sge(w->qps[HCA_XRC_B]->mr, 0, SIZE));
    hca_srq_post(w->srq, 5, 1, hca_sge(w->qps[HCA_XRC_B]->mr, SIZE, SIZE));

    /* Of each connection's first message, three packets arrive. */
    card_faults(w->hca->card,
                "drop:qp=%u:nth=4:count=all+drop:qp=%u:nth=4:count=all",
                a->number, xrc->number);
    hca_send(a, WQE_SEND_IMM, { hca_sge(a->mr, 0, SIZE) }, .imm = 42);
    hca_send(a, WQE_WRITE, { hca_sge(a->mr, SIZE, SIZE) },
             .remote = hca_sge(w->fast, 0, SIZE));
    hca_send(a, WQE_READ, { hca_sge(a->mr, 2 * SIZE, SIZE) },
             .remote = { b->mr->iova + SIZE, .key = w->window });
    hca_send(xrc, WQE_SEND, { hca_sge(xrc->mr, 0, SIZE) },
             .srq = w->srq->number);
    hca_expect_no_cqe(a->send_cq);
    hca_expect_no_cqe(xrc->send_cq);
    return w;
}

static void finish_reliable(HcaWorkload *w)
{
    HcaQp *a = w->qps[HCA_RC_A], *b = w->qps[HCA_RC_B];
    HcaQp *xrc = w->qps[HCA_XRC_A], *target = w->qps[HCA_XRC_B];

    for (int i = 0; i < 3; i++) {
        hca_expect_send(a, i, CQE_OK);
    }
    hca_expect_event(w->eq, EVENT_COMPLETION, b->recv_cq->number);
    g_assert_true(bus_take_interrupt(w->hca->card->bus, VECTOR));
    g_assert_cmpuint(hca_expect_recv(b, 0, CQE_OK).imm, ==, 42);
    hca_expect_data(b->mr, 0, 0, SIZE);
    hca_expect_data(w->fast, 0, SIZE, SIZE);
    hca_expect_data(a->mr, 2 * SIZE, 100, SIZE);

    hca_expect_send(xrc, 0, CQE_OK);
    hca_expect_recv(target, 0, CQE_OK);
    hca_expect_data(target->mr, 0, 200, SIZE);
    hca_complete(xrc, CQE_OK, WQE_SEND, { hca_sge(xrc->mr, 7, 50) },
                 .srq = w->srq->number);
    hca_expect_recv(target, 5, CQE_OK);
    hca_expect_data(target->mr, SIZE, 207, 50);
}

static void use_unreliable(HcaWorkload *w)
{
    HcaQp *ud = w->qps[HCA_UD_B], *wq = w->qps[HCA_WQ_B];
    HcaQp *failed = w->qps[HCA_FAILED];
    Packet packet = packet_between(1, 2, NETWORK_IPV4);
    g_autoptr(GByteArray) frame = packet_build(&packet);

    hca_recv(ud, hca_sge(ud->mr, 0, 140));
    hca_complete(w->qps[HCA_UD_A], CQE_OK, WQE_SEND, .bytes = pattern(3),
                 .length = 100, .path = &group);
    hca_expect_recv(ud, 0, CQE_OK);
    hca_expect_data(ud->mr, 40, 3, 100);

    hca_recv(wq, hca_sge(wq->mr, 0, 2000));
    hca_complete(w->qps[HCA_RAW_A], CQE_OK, WQE_SEND, .bytes = frame->data,
                 .length = frame->len);
    g_assert_cmphex(hca_expect_recv(wq, 0, CQE_OK).imm, !=, 0);
    hca_expect_data(wq->mr, frame->len - packet.length, 0, packet.length);

    hca_recv(failed, hca_sge(failed->mr, 0, 8));
    bus_advance(w->hca->card->bus, 1000 * MS);
    hca_expect_recv(failed, 0, CQE_FLUSHED);
}

void hca_workload_end(HcaWorkload *w)
{
    Card *card = w->hca->card;
    HcaQp *a = w->qps[HCA_RC_A];

    card_faults(card, "%s", "");
    bus_advance(card->bus, 300 * MS);
    finish_reliable(w);
    use_unreliable(w);

    bus_write(card->bus, w->lent_entry, "", 1);
    hca_run(w->hca, SYNC_TPT);
    hca_complete(a, CQE_OK, WQE_READ, { hca_sge(w->lent, 0, SIZE) },
                 .remote = hca_sge(w->qps[HCA_RC_B]->mr, 0, SIZE));
    hca_expect_data(w->lent, 0, 0, SIZE);

    hca_check_working(w->hca);
    hca_free(w->hca);
    g_free(w);
}
