/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registers, device states and the command queue */
#include "qemu/osdep.h"
#include "driver/objects.h"
#include "driver/peer.h"
#include "fake/machine.h"

static void control(Card *card, enum ruet_control value)
{
    bus_write_register(card->bus, RUET_REG_CONTROL, value);
}

static void check_recovers(Card *card)
{
    control(card, RUET_CONTROL_RESET);
    card_start(card);
    card_check_working(card);
}

static void test_registers(Card *card)
{
    RuetCore *core = fake_core(card->bus);
    Bus *bus = card->bus;

    g_assert_cmpuint(bus_read_register(bus, RUET_REG_VERSION), ==,
                     RUET_ABI_VERSION);
    g_assert_cmpuint(bus_read_register(bus, RUET_REG_CMDQ_CONSUMER), ==,
                     card->producer);

    /* None of these may take effect. */
    bus_write_register(bus, RUET_REG_STATUS, RUET_DEVICE_FAILED);
    bus_write_register(bus, RUET_REG_CMDQ_ADDR_LO, 0);
    bus_write_register(bus, RUET_REG_CMDQ_ADDR_HI, 0);
    bus_write_register(bus, RUET_REG_CMDQ_ENTRIES, 1);
    bus_write_register(bus, RUET_REG_CMDQ_CONSUMER, 0);
    control(card, RUET_CONTROL_ENABLE);
    control(card, 0x101);
    for (unsigned size = 1; size <= 8; size *= 2) {
        uint64_t skew = size == 4;

        g_assert_cmpuint(
            ruet_native_read_register(core, RUET_REG_VERSION + skew, size), ==,
            0);
        ruet_native_write_register(core, RUET_REG_CONTROL + skew,
                                   RUET_CONTROL_RESET, size);
    }
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_RUNNING);
    g_assert_cmphex(bus_read_register(bus, RUET_REG_CMDQ_ADDR_LO), ==,
                    (uint32_t)card->cmdq);
    g_assert_cmphex(bus_read_register(bus, RUET_REG_CMDQ_ADDR_HI), ==,
                    card->cmdq >> 32);
    g_assert_cmpuint(bus_read_register(bus, RUET_REG_CMDQ_ENTRIES), ==,
                     CARD_CMDQ_ENTRIES);
    card_check_working(card);
}

static void test_doorbell_widths(Card *card)
{
    Qp *qp = qp_new(card->root, RUET_QPT_UC);
    RuetCore *core = fake_core(card->bus);

    qp_raise(qp, RUET_QPS_RTS);
    qp_push_send(qp, &(Send){ 0 });
    ring_store_index(qp->send);
    for (unsigned size = 1; size <= 8; size *= 2) {
        ruet_native_write_doorbell(core, RUET_DB_SEND + (size == 4), qp->handle,
                                   size);
    }
    ruet_native_write_doorbell(core, 1ULL << 44, qp->handle, 4);
    context_doorbell(card->root, RUET_DB_SEND, qp->handle | 1 << 24);
    context_doorbell(card->root, RUET_DB_SEND, qp->send_cq->handle);
    context_doorbell(card->root, RUET_DB_CQ_ARM, qp->handle);
    context_doorbell(card->root, RUET_DB_EQ, qp->handle);
    g_assert_true(cq_idle(qp->send_cq));
    context_doorbell(card->root, RUET_DB_SEND, qp->handle);
    expect_send(qp, 0, SUCCESS);
}

static void test_bad_queue(Card *card)
{
    static const uint32_t sizes[] = { 0, 3, 2 * RUET_MAX_CMDQ_ENTRIES,
                                      1 << 31 };

    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        control(card, RUET_CONTROL_RESET);
        bus_write_register(card->bus, RUET_REG_CMDQ_ENTRIES, sizes[i]);
        control(card, RUET_CONTROL_ENABLE);
        g_assert_cmpuint(card_state(card), !=, RUET_DEVICE_RUNNING);
    }
    check_recovers(card);

    fake_fail_dma(card->bus, card->cmdq, 4 * KiB);
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, card->producer + 1);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);
    check_recovers(card);

    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, card->producer - 1);
    g_assert_cmpuint(card_state(card), ==, RUET_DEVICE_FAILED);
    check_recovers(card);
}

static void test_batch(Card *card)
{
    struct ruet_command batch[CARD_CMDQ_ENTRIES] = { 0 };
    uint32_t pds = card_count(card, RUET_KIND_PD);

    for (int i = 0; i < CARD_CMDQ_ENTRIES; i++) {
        batch[(card->producer + i) % CARD_CMDQ_ENTRIES].opcode =
            cpu_to_le16(i % 2 ? RUET_CMD_QUERY_USAGE : RUET_CMD_CREATE_PD);
    }
    bus_write(card->bus, card->cmdq, batch, sizeof(batch));
    card->producer += CARD_CMDQ_ENTRIES;
    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, card->producer);
    bus_settle(card->bus);

    bus_read(card->bus, card->cmdq, batch, sizeof(batch));
    for (int i = 1; i < CARD_CMDQ_ENTRIES; i += 2) {
        struct ruet_command *c =
            &batch[(card->producer + i) % CARD_CMDQ_ENTRIES];
        struct ruet_resp_query_usage usage;

        g_assert_cmpuint(c->done, ==, 1);
        memcpy(&usage, c->body, sizeof(usage));
        g_assert_cmpuint(le32_to_cpu(usage.objects[RUET_KIND_PD]), ==, ++pds);
    }
    g_assert_false(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
}

/* Every command, doorbell, frame and timer, on a device that is not running. */
static void check_inert(Card *card, Peer *peer, enum ruet_device_state state)
{
    uint64_t dma = fake_dma_count(card->bus);

    for (int opcode = 0; opcode < 0x100; opcode++) {
        struct ruet_command command = { .opcode = cpu_to_le16(opcode) };

        for (int slot = 0; slot < CARD_CMDQ_ENTRIES; slot++) {
            bus_write(card->bus, card->cmdq + slot * sizeof(command), &command,
                      sizeof(command));
        }
        bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, 1);
        bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER, ++card->producer);
    }
    for (uint32_t handle = 0; handle < 1024; handle++) {
        for (int db = 0; db <= RUET_DB_CQ_IDLE; db += 4) {
            context_doorbell(card->root, db, handle);
        }
    }
    peer_send(peer, SEND_ONLY, .ack_request = true, .length = 8);
    peer_answer(peer, 0, SYNDROME_ACK);
    card_inject(card, 1, packet_build(&peer->net));
    bus_set_link(card->bus, 1, false);
    bus_set_link(card->bus, 1, true);
    fake_resume(card->bus, 1);
    bus_advance(card->bus, 10000 * MS);

    g_assert_cmpuint(card_state(card), ==, state);
    g_assert_cmpuint(fake_dma_count(card->bus), ==, dma);
    expect_silence(peer);
    check_recovers(card);
}

static Peer *busy_card(Card *card)
{
    Peer *peer = peer_new(card, RUET_QPT_RC);

    objects_new(card->root);
    qp_recv_at(peer->qp, 0, 0, 100);
    qp_send(peer->qp, .id = 1);
    expect_packet(peer, SEND_ONLY, 0);
    return peer;
}

static void test_reset_state(Card *card)
{
    Peer *peer = busy_card(card);

    control(card, RUET_CONTROL_RESET);
    check_inert(card, peer, RUET_DEVICE_RESET);
}

static void test_failed_state(Card *card)
{
    Peer *peer = busy_card(card);

    bus_write_register(card->bus, RUET_REG_CMDQ_PRODUCER,
                       card->producer + CARD_CMDQ_ENTRIES + 1);
    control(card, RUET_CONTROL_ENABLE);
    g_assert_true(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
    check_inert(card, peer, RUET_DEVICE_FAILED);
    g_assert_false(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
}

static void test_broken_eq(Card *card)
{
    Peer *peer = busy_card(card);

    fake_fail_dma(card->bus, card->events->pages.base,
                  card->events->pages.size);
    bus_set_link(card->bus, 1, false);
    bus_settle(card->bus);
    g_assert_true(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
    check_inert(card, peer, RUET_DEVICE_FAILED);
    g_assert_false(bus_take_interrupt(card->bus, RUET_COMMAND_VECTOR));
}

static void test_advertised_limits(Card *card)
{
    const struct ruet_resp_query_device *device = &card->response.device;

    g_assert_cmpuint(card_limit(card, RUET_KIND_MR), >=, 16384);
    g_assert_cmpuint(card_limit(card, RUET_KIND_QP), >=, 4096);
    g_assert_cmpuint(card_limit(card, RUET_KIND_RSS_TABLE), >=, 128);
    g_assert_cmpuint(le32_to_cpu(device->max_wqes), >=, 16384);
    g_assert_cmpuint(le32_to_cpu(device->max_cqes), >=, 4194303);
    g_assert_cmpuint(le16_to_cpu(device->max_groups), >=, 8192);
    g_assert_cmpuint(device->max_group_qps, >=, 248);
    g_assert_cmpuint(le32_to_cpu(device->max_message_size), >=, 2 * GiB);
    g_assert_cmpuint(le16_to_cpu(device->max_rss_table_size), ==, 128);
    g_assert_cmpuint(device->gids_per_port, >=, 32);
    g_assert_cmpuint(device->max_reads, >=, 16);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    card_test("/device/registers", test_registers);
    card_test("/device/doorbell-widths", test_doorbell_widths);
    card_test("/device/bad-queue", test_bad_queue);
    card_test("/device/batch", test_batch);
    card_test("/device/reset-state", test_reset_state);
    card_test("/device/failed-state", test_failed_state);
    card_test("/device/broken-eq", test_broken_eq);
    card_test("/device/advertised-limits", test_advertised_limits);
    return g_test_run();
}
