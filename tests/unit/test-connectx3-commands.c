/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: registers, the course of a command, ICM and reports */
#include "qemu/osdep.h"
#include "core/report.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "fake/machine.h"

#define expect_output(hca, offset, size, value) \
    g_assert_cmphex(hca_output(hca, offset, size), ==, value)

static void get_attribute(Hca *hca, uint16_t attribute)
{
    uint8_t mad[256] = { 1, 1, 1, 1 };

    stw_be_p(mad + 0x10, attribute);
    hca_run(hca, MAD_IFC, 2, 3, MAILBOX(mad));
}

/* What the drivers refuse to load without, or go wrong without. */
static void test_identity(Hca *hca)
{
    const uint64_t flags = 0xf | 1 << 6 | 1 << 30 | 1ULL << 34 | 3ULL << 41;
    const uint64_t guid = 0x505400fffe123402;

    hca_run(hca, QUERY_FW);
    expect_output(hca, 0xa, 2, 3);
    hca_run(hca, QUERY_DEV_CAP);
    expect_output(hca, 0x37, 1, 2);
    g_assert_cmphex(hca_output(hca, 0x40, 8) & flags, ==, flags);
    expect_output(hca, 0x4c, 1, 0); /* no BlueFlame */
    hca_run(hca, QUERY_PORT, 2);
    g_assert_cmphex(hca_output(hca, 0, 1) & 3, ==, 2); /* only Ethernet */
    expect_output(hca, 0x10, 8, 0x525400123402);
    hca_run(hca, MOD_STAT_CFG, 2 << 8, 2);
    expect_output(hca, 0x14, 4, guid >> 32);
    expect_output(hca, 0x1c, 4, (uint32_t)guid);

    get_attribute(hca, 0x10);
    expect_output(hca, 0x40, 8, ldq_be_p("ConnectX"));
    get_attribute(hca, 0x11);
    expect_output(hca, 0x40 + 20, 8, guid);
    expect_output(hca, 0x40 + 36, 4, 0x020002c9);
    get_attribute(hca, 0x15);
    expect_output(hca, 0x40 + 32, 1, 4);
    get_attribute(hca, 0x16);
    expect_output(hca, 4, 2, 0);
    expect_output(hca, 0x40, 2, 0xffff);
    get_attribute(hca, 0x17);
    expect_output(hca, 4, 2, 0xc);
}

static void test_cold(void)
{
    g_autoptr(Hca) hca = hca_new_cold(NULL);
    Packet packet = packet_between(PEER_STATION, 1, NETWORK_IPV4);
    Bus *bus = hca->card->bus;

    bus_write_doorbell(bus, USER_PAGE * HCA_PAGE + DOORBELL_SEND, 0x40000);
    card_inject(hca->card, 1, packet_build(&packet));
    g_assert_cmphex(hca_try(hca, SW2HW_EQ, .input = hca->inbox), ==,
                    HCA_BAD_SYSTEM_STATE);
    g_assert_cmphex(hca_try(hca, NOP, .by_event = true), ==, HCA_OK);
    bus_advance(bus, 1000 * MS);
    g_assert_cmpuint(fake_dma_count(bus), ==, 0);
}

static void test_sweep(Hca *hca)
{
    RuetCore *core = fake_core(hca->card->bus);

    for (uint64_t offset = 0; offset < MiB; offset += 4) {
        /* Each width and alignment comes in turn. */
        unsigned turn = offset / 4;

        cx3_read_register(core, offset, 4);
        cx3_write_register(core, offset, UINT32_MAX, 4);
        cx3_read_register(core, offset + turn / 4 % 4, 1 << turn % 4);
        cx3_write_doorbell(core, offset, UINT32_MAX, 4);
    }
    hca_start(hca);
    hca_check_working(hca);
}

static void expect_answer(Hca *hca, uint16_t token, uint8_t status,
                          uint64_t result)
{
    HcaEvent event = hca_eq_wait(hca->events);

    g_assert_cmphex(event.type, ==, EVENT_COMMAND);
    g_assert_cmphex(lduw_be_p(event.bytes + 6), ==, token);
    g_assert_cmphex(event.bytes[0xf], ==, status);
    g_assert_cmphex(ldq_be_p(event.bytes + 0x10), ==, result);
}

static void test_answer_by_event(Hca *hca)
{
    uint16_t first;

    hca_run(hca, SET_ICM_SIZE, .input = GiB, .by_event = true);
    g_assert_true(bus_take_interrupt(hca->card->bus, ASYNC_VECTOR));
    expect_answer(hca, hca->token, HCA_OK, 1);
    hca_try(hca, 0x777, .by_event = true);
    expect_answer(hca, hca->token, HCA_BAD_OPCODE, 0);
    hca_eq_update(hca->events, true);

    /* With the EQ full, a command stays in the register, and takes no other. */
    first = hca->token + 1;
    for (unsigned i = 0; i <= hca->events->entries; i++) {
        hca_post(hca, &(HcaCommand){ NOP, .by_event = true });
    }
    g_assert_cmpint(hca_poll(hca), ==, -1);
    bus_write_register(hca->card->bus, HCA_COMMAND + 0x14, 0);
    for (unsigned i = 0; i <= hca->events->entries; i++) {
        expect_answer(hca, first + i, HCA_OK, 0);
        hca_eq_update(hca->events, true);
    }
    g_assert_cmpint(hca_poll(hca), ==, HCA_OK);
}

/* The events that wait for room follow MAP_EQ to another EQ. */
static void test_map_eq(Hca *hca)
{
    HcaRing *small = hca_eq_new(hca, 1, 2);

    hca_run(hca, MAP_EQ, small->number, .input = UINT32_MAX);
    hca_run(hca, CLOSE_PORT, 1);
    hca_run(hca, CLOSE_PORT, 2);
    hca_run(hca, MAP_EQ, hca->events->number, .input = UINT32_MAX);
    hca_expect_event(hca->events, EVENT_PORT_CHANGE, 2);
    hca_expect_event(small, EVENT_PORT_CHANGE, 1);
    hca_run(hca, MAP_EQ, 1U << 31 | hca->events->number, .input = UINT32_MAX);
    hca_run(hca, INIT_PORT, 1);
    hca_expect_no_event(hca->events);
    hca_expect_no_event(small);
}

/* One piece of four pages, of which the MTT has the last. */
static void test_large_piece(Hca *hca)
{
    const uint64_t virt = ICM_MTT + 4 * HCA_PAGE;
    uint64_t ram = card_ram(hca->card, 4 * HCA_PAGE, 4 * HCA_PAGE);
    HcaCommand region;
    uint8_t pair[16];

    stq_be_p(pair, virt);
    stq_be_p(pair + 8, ram | 2);
    hca_run(hca, MAP_ICM, 1, MAILBOX(pair));
    hca->mtt_pages[7] = ram + 3 * HCA_PAGE;
    hca->next_mtt = 7 * HCA_PAGE / 8;
    hca_check_working(hca);

    region = hca_recall(hca, SW2HW_MPT);
    hca_run(hca, HW2SW_MPT, region.modifier, 1);
    hca_run(hca, UNMAP_ICM, 4, .input = virt);
    g_assert_cmphex(hca_submit(hca, &region), ==, HCA_ICM_ERROR);
    /* Nothing answers there. */
    stq_be_p(pair + 8, BUS_HOLE | 2);
    hca_run(hca, MAP_ICM, 1, MAILBOX(pair));
    g_assert_cmphex(hca_submit(hca, &region), ==, HCA_ICM_ERROR);
}

/* Once the driver has that page back, SYNC_TPT must keep out of it. */
static void test_unmapped_entry(Hca *hca)
{
    HcaMr *mr = hca_mr_new(hca, 100, 0);
    uint64_t transfers;

    hca_run(hca, HW2SW_MPT, key_index(mr->key), 1);
    hca_run(hca, UNMAP_ICM, 1, .input = ICM_MPT + key_index(mr->key) * 64);
    transfers = fake_dma_count(hca->card->bus);
    hca_run(hca, SYNC_TPT);
    g_assert_cmpuint(fake_dma_count(hca->card->bus), ==, transfers);
}

static void test_host_memory(void)
{
    BusConfig config = HCA_DEFAULTS;
    g_autoptr(Hca) hca = NULL;
    uint8_t pairs[HCA_PAGE] = { 0 };
    int status = HCA_OK;

    config.max_host_memory = 1 * MiB;
    hca = hca_new(&config);
    for (uint64_t virt = 0; !status;) {
        g_assert_cmpuint(virt, <, 128 * MiB);
        for (size_t i = 0; i < sizeof(pairs); i += 16, virt += HCA_PAGE) {
            stq_be_p(pairs + i, virt);
        }
        status = hca_try(hca, MAP_ICM, sizeof(pairs) / 16, MAILBOX(pairs));
    }
    g_assert_cmphex(status, ==, HCA_OVER_LIMIT);
    hca_run(hca, UNMAP_ICM, 128 * MiB / HCA_PAGE);
    hca_check_working(hca);
}

/* Each takes several calls, and starts again if the card migrates meanwhile. */
static void test_long_commands(Hca *hca)
{
    Bus *bus = hca->card->bus;
    HcaRing *cq = hca_cq_new(hca, 1 << 17, NULL, 0);
    HcaCommand create = hca_recall(hca, SW2HW_CQ);
    uint8_t entry[32];

    hca_run(hca, HW2SW_CQ, cq->number, 1);
    buffer_write(hca, &cq->buffer, cq->buffer.size - 1, "", 1);
    hca_post(hca, &create);
    g_assert_cmpint(hca_poll(hca), ==, -1);
    fake_migrate(bus);
    bus_settle(bus);
    g_assert_cmpint(hca_poll(hca), ==, HCA_OK);
    for (; cq->index < cq->entries; cq->index++) {
        g_assert_false(hca_ring_take(cq, entry));
    }
    cq->index = 0;
    g_assert_cmphex(hca_cq_resize(cq, 1 << 18), ==, HCA_OK);
    hca_expect_no_cqe(cq);
}

static void test_close(Hca *hca)
{
    hca_check_working(hca);
    hca_attach_mac(hca_qp_start(hca_qp_new(hca, QP_RAW)), pattern(0));
    hca_run(hca, CLOSE_HCA);
    hca_run(hca, UNMAP_ICM, 2 * ICM_MTT / HCA_PAGE);
    hca_run(hca, UNMAP_ICM_AUX);
    hca_run(hca, UNMAP_FA);
    expect_report(hca->card, "usage", "{'host-memory': 0}");
    expect_report(hca->card, "state", "{'icm-pieces': 0}");
}

static void test_fault_rules(Hca *hca)
{
    Bus *bus = hca->card->bus;

    card_faults(hca->card, "fail-command:command=NOP:nth=2:status=busy");
    hca_run(hca, NOP);
    hca_run(hca, QUERY_FW);
    g_assert_cmphex(hca_try(hca, NOP), ==, HCA_BUSY);

    card_faults(hca->card, "stall-command:command=NOP:time=5ms");
    hca_post(hca, &(HcaCommand){ NOP });
    bus_advance(bus, 4 * MS);
    g_assert_cmpint(hca_poll(hca), ==, -1);
    bus_advance(bus, 1 * MS);
    g_assert_cmpint(hca_poll(hca), ==, HCA_OK);

    card_faults(hca->card, "fatal:command=SYNC_TPT:nth=1");
    g_assert_cmphex(hca_try(hca, SYNC_TPT), ==, HCA_INTERNAL_ERROR);
    g_assert_true(hca_failed(hca));
    hca_eq_update(hca->events, true);
    hca_start(hca);
    hca_check_working(hca);
}

/* Objects go by the driver's numbers, and looking at them changes nothing. */
static void test_reports(void)
{
    HcaWorkload *w = hca_workload_begin(true);
    Card *card = w->hca->card;
    HcaQp *qp = w->qps[HCA_RC_A];
    g_autoptr(GByteArray) before = fake_save(card->bus);
    g_autoptr(GByteArray) after = NULL;
    const RuetReport *report;

    for (unsigned i = 0; (report = ruet_report_at(fake_core(card->bus), i));
         i++) {
        qobject_unref(bus_get(card->bus, report->name));
    }
    expect_report(card, "state",
                  "{'state': 'running', 'steering': 'device-managed'}");
    expect_object(card, "qps", qp->number,
                  "{'type': 'RC', 'state': 'RTS', 'pd': %d,"
                  " 'send': {'producer': 3, 'consumer': 0, 'cq': %u}}",
                  HCA_PD, qp->send_cq->number);
    expect_object(card, "srqs", w->srq->number, "{'ring': {'producer': 2}}");
    expect_object(card, "mrs", key_index(qp->mr->key), "{'key': %u}",
                  qp->mr->key);
    expect_report(card, "steering", "[{'gid': 'ff0e::9', 'qps': [%u]}]",
                  w->qps[HCA_UD_B]->number);
    after = fake_save(card->bus);
    g_assert_cmpmem(after->data, after->len, before->data, before->len);
    hca_workload_end(w);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    hca_test("/commands/identity", test_identity);
    g_test_add_func("/commands/cold", test_cold);
    hca_test("/commands/answer-by-event", test_answer_by_event);
    hca_test("/commands/map-eq", test_map_eq);
    hca_test("/commands/icm/large-piece", test_large_piece);
    hca_test("/commands/icm/unmapped-entry", test_unmapped_entry);
    hca_test("/commands/close", test_close);
    if (!getenv("RDMA_UET_MIGRATE")) {
        hca_test("/commands/sweep", test_sweep);
        g_test_add_func("/commands/icm/host-memory", test_host_memory);
        hca_test("/commands/long", test_long_commands);
        hca_test("/commands/fault-rules", test_fault_rules);
        g_test_add_func("/commands/reports", test_reports);
    }
    return g_test_run();
}
