/* SPDX-License-Identifier: GPL-2.0-or-later */
/* -device connectx3: damaged saved states, and migration at awkward times */
#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qapi/error.h"
#include "core/state.h"
#include "driver/connectx3-workload.h"
#include "driver/debug.h"
#include "driver/qp.h"
#include "fake/machine.h"
#include "fake/wire.h"

#define HEADER_SIZE 16
#define CRC_SIZE    4

/* A card that refuses a state must be left with nothing of it. */
static bool loads(Card *card, const GByteArray *stream, size_t size)
{
    g_autofree uint8_t *copy = g_memdup2(stream->data, size);
    Error *error = NULL;

    ruet_state_seal(copy, size);
    if (ruet_core_load(fake_core(card->bus), copy, size, &error)) {
        return true;
    }
    error_free(error);
    expect_report(card, "usage", "{'host-memory': 0}");
    return false;
}

static void test_truncated(void)
{
    HcaWorkload *w = hca_workload_begin(true);
    Card *card = w->hca->card;
    g_autoptr(GByteArray) stream = fake_save(card->bus);

    for (size_t size = HEADER_SIZE + CRC_SIZE; size < stream->len; size += 7) {
        g_assert_false(loads(card, stream, size));
    }
    g_assert_true(loads(card, stream, stream->len));
    hca_workload_end(w);
}

/* A state that is wrong and yet loads must run, and be fit to move again. */
static void test_altered(const void *managed_steering)
{
    HcaWorkload *w = hca_workload_begin(managed_steering);
    Card *card = w->hca->card;
    g_autoptr(GByteArray) stream = fake_save(card->bus);
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    unsigned outcomes[2] = { 0 };

    card_faults(card, "%s", "");
    for (size_t i = HEADER_SIZE + !managed_steering; i < stream->len - CRC_SIZE;
         i += 3) {
        uint8_t change = 1 << g_rand_int_range(rand, 0, i % 2 ? 8 : 2);
        bool loaded;

        /* Most of the stream is the empty part of the ports' tables. */
        if (buffer_is_zero(stream->data + i - HEADER_SIZE,
                           MIN(2 * HEADER_SIZE, stream->len - i))) {
            continue;
        }
        stream->data[i] ^= change;
        loaded = loads(card, stream, stream->len);
        stream->data[i] ^= change;
        outcomes[loaded]++;
        if (loaded) {
            bus_advance(card->bus, 300 * MS);
            fake_migrate(card->bus);
        }
    }
    g_assert_cmpuint(outcomes[false], >, 200);
    g_assert_cmpuint(outcomes[true], >, 200);
    hca_free(w->hca);
    g_free(w);
}

static void test_other_card(Hca *hca)
{
    g_autoptr(Card) native = card_new(NULL);
    g_autoptr(GByteArray) ours = fake_save(hca->card->bus);
    g_autoptr(GByteArray) theirs = fake_save(native->bus);

    g_assert_false(loads(hca->card, theirs, theirs->len));
    g_assert_false(loads(native, ours, ours->len));
}

static void test_failed(Hca *hca)
{
    hca_check_working(hca);
    card_faults(hca->card, "fatal");
    fake_migrate(hca->card->bus);
    g_assert_true(hca_failed(hca));
    hca_start(hca);
    hca_check_working(hca);
}

/* The list is too long for one call, so SYNC_TPT stops in the middle of it. */
static void test_paused_sync(const void *migrate)
{
    const uint64_t pages = 1 << 19, virt = ICM_MTT + 8 * pages;
    g_autoptr(Hca) hca = hca_new(NULL);
    HcaQp *b, *a = hca_pair(hca, QP_RC, &b);
    uint64_t list = card_ram(hca->card, 8 * pages, 8 * pages);
    uint64_t entry = hca_mpt_address(hca, b->mr->key);
    uint64_t page = cpu_to_be64(buffer_address(&b->mr->buffer, 0) | 1);
    Bus *bus = hca->card->bus;
    uint8_t bytes[64];

    for (uint64_t i = 0; i < pages; i++) {
        bus_write(bus, list + 8 * i, &page, sizeof(page));
    }
    stq_be_p(bytes, virt);
    stq_be_p(bytes + 8, list | 10);
    hca_run(hca, MAP_ICM, 1, .mailbox = bytes, .size = 16);
    hca_run(hca, HW2SW_MPT, key_index(b->mr->key), 1);
    bus_read(bus, entry, bytes, sizeof(bytes));
    bytes[0] = 0;
    stq_be_p(bytes + 0x18, (pages - 1) * HCA_PAGE);
    stq_be_p(bytes + 0x2c, virt - ICM_MTT);
    bus_write(bus, entry, bytes, sizeof(bytes));

    hca_post(hca, &(HcaCommand){ SYNC_TPT });
    g_assert_cmpint(hca_poll(hca), ==, -1);
    if (migrate) {
        fake_migrate(bus);
    }
    bus_settle(bus);
    g_assert_cmpint(hca_poll(hca), ==, HCA_OK);
    hca_complete(a, CQE_OK, WQE_WRITE, .bytes = pattern(0), .length = 100,
                 .remote = hca_sge(b->mr, (pages - 2) * HCA_PAGE, 0));
    hca_expect_data(b->mr, 0, 0, 100);
}

/* Against rdma-uet, on a wire that loses frames and moves the cards. */
static void test_lossy(void)
{
    enum {
        MESSAGES = 6,
        SIZE = 5000
    };
    const WireFaults faults = { 0.03, 0.03, 0.05, 0.02, 0.1 };

    for (uint32_t seed = 0; seed < 10; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        BusConfig config = HCA_DEFAULTS;
        g_autoptr(Card) card = card_new(NULL);
        g_autoptr(Hca) hca = NULL;
        Qp *theirs = qp_new(card->root, RUET_QPT_RC);
        Card *cards[2] = { card };
        HcaCommand rts;
        HcaQp *ours;
        Wire *wire;

        config.station = 11;
        hca = hca_new(&config);
        cards[1] = hca->card;
        ours = hca_qp_new(hca, QP_RC, .path = { 1, theirs->number });
        rts = hca_qp_command(ours, RTR2RTS_QP);
        rts.mailbox[8 + 0x71] |= 7; /* retries */
        hca_qp_modify(ours, RST2INIT_QP);
        hca_qp_modify(ours, INIT2RTR_QP);
        g_assert_cmphex(hca_submit(hca, &rts), ==, HCA_OK);
        qp_aim(theirs, config.station, ours->number);
        qp_raise(theirs, RUET_QPS_RTS);

        for (size_t i = 0; i < MESSAGES; i++) {
            Sge there = mr_write(theirs->mr, i * SIZE, pattern(i), SIZE);

            hca_send(ours, WQE_READ, { hca_sge(ours->mr, i * SIZE, SIZE) },
                     .remote = { there.addr, .key = there.key });
            hca_send(ours, WQE_SEND, { hca_sge(ours->mr, i * SIZE, SIZE) },
                     .fence = true);
            qp_recv_at(theirs, i, (MESSAGES + i) * SIZE, SIZE);
        }
        wire = wire_new(rand, &faults, cards, 2);
        for (int steps = 0; wire_step(wire); steps++) {
            g_assert_cmpint(steps, <, 100000);
        }
        wire_free(wire);
        for (size_t i = 0; i < MESSAGES; i++) {
            hca_expect_send(ours, 2 * i, CQE_OK);
            hca_expect_send(ours, 2 * i + 1, CQE_OK);
            expect_recv(theirs, i, SUCCESS);
            g_assert_true(
                mr_holds(theirs->mr, (MESSAGES + i) * SIZE, pattern(i), SIZE));
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/migration/truncated", test_truncated);
    g_test_add_data_func("/migration/altered/b0", NULL, test_altered);
    g_test_add_data_func("/migration/altered/managed", "", test_altered);
    hca_test("/migration/other-card", test_other_card);
    hca_test("/migration/failed", test_failed);
    g_test_add_data_func("/migration/paused-sync/stays", NULL,
                         test_paused_sync);
    g_test_add_data_func("/migration/paused-sync/moves", "", test_paused_sync);
    g_test_add_func("/migration/lossy", test_lossy);
    return g_test_run();
}
