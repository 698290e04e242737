/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A connectx3 with live objects */
#include "qemu/osdep.h"
#include "connectx3-fixture.h"

#define XRCD 2

static HcaQp *add_qp(Fixture *s, Slot slot, HcaQp wanted)
{
    HcaFixture *h = s->connectx3;

    wanted.send_cq = wanted.recv_cq = h->cq;
    wanted.mr = h->mr;
    wanted.psn = PSN_MASK - 3;
    wanted.sq.entries = wanted.type == QP_RAW ? 16 : 8;
    wanted.path = (HcaPath){
        .station = PEER_STATION,
        .network = fixture_network(s),
        .v1 = s->setup.options & OPTION_ROCE_V1,
    };
    h->qps[slot] = hca_qp_create(h->hca, &wanted);
    h->qps[slot]->path.qpn = h->qps[slot]->number;
    return h->qps[slot];
}

/* The second is in the slot after the first's. */
static void add_pair(Fixture *s, Slot slot, HcaQp first, HcaQp second)
{
    HcaQp *a = add_qp(s, slot, first), *b = add_qp(s, slot + 1, second);

    a->path.qpn = b->number;
    b->path.qpn = a->number;
    hca_qp_start(a);
    hca_qp_start(b);
}

static void add_rc(Fixture *s, HcaFixture *h)
{
    add_pair(s, RC_A, (HcaQp){ QP_RC }, (HcaQp){ QP_RC });
    h->windows[0] = hca_window_new(h->hca, 1);
    h->windows[1] = hca_window_new(h->hca, 2);
}

static void add_kernel(Fixture *s, HcaFixture *h)
{
    HcaQp kernel = { QP_RC, .page = KERNEL_PAGE };

    add_pair(s, KERNEL_A, kernel, kernel);
    h->physical_key = hca_physical_new(h->hca);
    h->fast_key = hca_fast_new(h->hca, 4) + 1;
    hca_build_wqe(h->qps[KERNEL_A],
                  &(HcaSend){ WQE_REGISTER, .key = h->fast_key,
                              .memory = h->spare,
                              .rights = MPT_LOCAL_WRITE | MPT_REMOTE_WRITE },
                  h->registration);
}

static void add_shared(Fixture *s, HcaFixture *h)
{
    add_pair(s, SRQ_A, (HcaQp){ QP_RC },
             (HcaQp){ QP_RC, .srq = hca_srq_new(h->hca, 8, 0, NULL) });
    add_pair(s, XRC_A, (HcaQp){ QP_XRC }, (HcaQp){ QP_XRC, .xrcd = XRCD });
    /* No context names it, but the scripts post to it through this slot. */
    h->qps[XRC_B]->srq = hca_srq_new(h->hca, 8, XRCD, h->cq);
}

static void add_unreliable(Fixture *s, HcaFixture *h)
{
    HcaQp *ud = hca_qp_start(add_qp(s, UD_QP, (HcaQp){ QP_UD }));
    HcaPath group = ud->path;

    group.group = 1;
    hca_attach_group(ud, &group);
    add_pair(s, UC_A, (HcaQp){ QP_UC }, (HcaQp){ QP_UC });
    hca_qp_start(add_qp(
        s, GSI_QP, (HcaQp){ QP_MLX, SPECIAL_QPS + 2, .page = KERNEL_PAGE }));
}

static void add_steering(Fixture *s, HcaFixture *h)
{
    HcaQp *raw = add_qp(s, RAW_QP, (HcaQp){ QP_RAW, .flags = QP_KEEP_VLAN });
    HcaQp wq = { QP_RAW, SPECIAL_QPS + 0x100, .flags = QP_KEEP_FCS };
    HcaQp rss = { QP_RAW, .rss = { wq.number, 1, 0x3f, pattern(0) } };
    uint8_t mac[6];

    hca_qp_start(raw);
    hca_qp_start(add_qp(s, WQ_A, wq));
    wq.number++;
    hca_qp_start(add_qp(s, WQ_B, wq));
    station_mac(card_station(s->card, 1), mac);
    hca_attach_mac(hca_qp_start(add_qp(s, NETDEV_QP, rss)), mac);
    if (h->hca->managed_steering) {
        hca_rule(raw, .type = RULE_ALL_DEFAULT);
        hca_rule(
            raw,
            .match = { .version = 4, .protocol = IPPROTO_TCP, .dst_port = 80 });
    } else {
        hca_set_promiscuous(raw, true, true);
    }
}

void hca_fixture_start(Fixture *s, BusConfig *config)
{
    static void (*const parts[])(Fixture *s, HcaFixture *h) = {
        add_rc, add_kernel, add_shared, add_unreliable, NULL, add_steering,
    };
    HcaFixture *h;
    Hca *hca;

    config->kind = CARD_CONNECTX3;
    hca = hca_new_cold(config);
    hca->managed_steering = s->setup.options & OPTION_MANAGED_STEERING;
    hca_start(hca);
    s->card = hca->card;
    s->connectx3 = h = card_own(s->card, sizeof(*h));

    h->hca = hca;
    h->eq = hca_eq_new(hca, 4, 2);
    h->cq = hca_cq_new(hca, 32, h->eq, 0);
    h->mr = hca_mr_new(hca, HCA_MR_SIZE, MPT_ALL_RIGHTS);
    h->read_only = hca_mr_new(hca, 1000, MPT_REMOTE_READ | MPT_BIND);
    h->secret = hca_memory(hca, 1000, 12);
    hca_register(h->secret, HCA_PD + 1, MPT_ALL_RIGHTS);
    h->spare = hca_memory(hca, 2 * HCA_PAGE, 12);
    for (unsigned i = 0; i < ARRAY_SIZE(parts); i++) {
        if (s->setup.parts & 1 << i) {
            parts[i](s, h);
        }
    }
    h->commands = hca->history->len;
    hca_checker_start(h);
}

HcaCommand hca_inverse(const HcaCommand *command)
{
    static const uint16_t pairs[][2] = {
        { SW2HW_EQ, HW2SW_EQ },     { SW2HW_CQ, HW2SW_CQ },
        { SW2HW_SRQ, HW2SW_SRQ },   { SW2HW_MPT, HW2SW_MPT },
        { RST2INIT_QP, TO_RST_QP },
    };

    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        if (command->opcode == pairs[i][0]) {
            return (HcaCommand){ pairs[i][1], command->modifier,
                                 command->opcode == RST2INIT_QP ? 2 : 1 };
        }
    }
    return (HcaCommand){ 0 };
}

/* PDs and XRC domains have no commands, and must go with their last user. */
static void dismantle(Fixture *s)
{
    static const enum ruet_kind kinds[] = {
        RUET_KIND_QP, RUET_KIND_SRQ, RUET_KIND_CQ, RUET_KIND_EQ,
        RUET_KIND_MR, RUET_KIND_MW,  RUET_KIND_PD, RUET_KIND_XRCD,
    };
    HcaFixture *h = s->connectx3;

    for (unsigned i = h->commands; i--;) {
        HcaCommand command =
            hca_inverse(&g_array_index(h->hca->history, HcaCommand, i));

        if (command.opcode) {
            hca_fixture_submit(s, &command);
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        g_assert_cmpuint(
            ruet_core_object_count(fake_core(s->card->bus), kinds[i]), ==, 0);
    }
}

void hca_fixture_stop(Fixture *s)
{
    if (s->setup.options & OPTION_DISMANTLE && !s->privileged) {
        dismantle(s);
    }
    bus_write_register(s->card->bus, HCA_RESET, 1 << 24);
    bus_settle(s->card->bus);
    fixture_check_empty(s);
    hca_free(s->connectx3->hca);
}
